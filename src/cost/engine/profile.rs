//! The engines, what each does by itself, and what its operators cost.

use std::fmt;
use std::str::FromStr;

use crate::tree::Origin;
use crate::{Error, Result};

/// Who plans the written SQL again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Any of the others: a rewrite must gain on one of them and lose on none.
    Unnamed,
    /// PostgreSQL.
    Postgres,
    /// DuckDB.
    DuckDb,
    /// Spark SQL.
    Spark,
}

impl Engine {
    /// Every engine.
    pub const ALL: &[Self] = &[Self::Unnamed, Self::Postgres, Self::DuckDb, Self::Spark];

    /// The engine's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unnamed => "unnamed",
            Self::Postgres => "postgres",
            Self::DuckDb => "duckdb",
            Self::Spark => "spark",
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|engine| engine.name()).collect();
            let message = format!("unknown engine `{name}`: use one of {}", names.join(", "));
            Error::Name(message, Origin::UNKNOWN)
        })
    }
}
