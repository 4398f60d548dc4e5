//! The SQL dialects. The binder resolves them: a plan means the same whichever it was read in.

use std::fmt;
use std::str::FromStr;

use crate::tree::Origin;
use crate::{Error, Result};

/// Whose SQL a text is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Lenient parsing, with the meaning of PostgreSQL in the C locale. Names ignore case.
    #[default]
    Generic,
    /// PostgreSQL.
    Postgres,
    /// DuckDB.
    DuckDb,
    /// Spark SQL in ANSI mode.
    Spark,
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &[Self] = &[Self::Generic, Self::Postgres, Self::DuckDb, Self::Spark];

    /// The dialect's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Postgres => "postgres",
            Self::DuckDb => "duckdb",
            Self::Spark => "spark",
        }
    }

    /// Whether NULLs come first in a sort key that does not say.
    pub(crate) fn nulls_first(self, descending: bool) -> bool {
        match self {
            Self::Generic | Self::Postgres => descending,
            Self::DuckDb => false,
            Self::Spark => !descending,
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Dialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let wanted = if name.eq_ignore_ascii_case("postgresql") { "postgres" } else { name };
        Self::ALL.iter().copied().find(|d| d.name().eq_ignore_ascii_case(wanted)).ok_or_else(|| {
            let message =
                format!("unknown dialect `{name}`: use generic, postgres, duckdb or spark");
            Error::Name(message, Origin::UNKNOWN)
        })
    }
}
