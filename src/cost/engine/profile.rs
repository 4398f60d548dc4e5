//! The engines, what each does by itself, and what its operators cost.

use std::fmt;
use std::str::FromStr;

use crate::tree::Origin;
use crate::{Error, Result};

/// Who plans the written SQL again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// PostgreSQL or DuckDB: a rewrite must gain on one of them and lose on neither.
    Unnamed,
    /// PostgreSQL.
    Postgres,
    /// DuckDB.
    DuckDb,
    /// Spark SQL.
    Spark,
    /// MySQL 8 with InnoDB.
    MySql,
    /// SQLite.
    Sqlite,
}

impl Engine {
    /// Every engine.
    pub const ALL: &[Self] =
        &[Self::Unnamed, Self::Postgres, Self::DuckDb, Self::Spark, Self::MySql, Self::Sqlite];

    /// The engine's name on the command line.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub(super) fn profiles(self) -> &'static [Profile] {
        self.facts().1
    }

    fn facts(self) -> (&'static str, &'static [Profile]) {
        match self {
            Self::Unnamed => ("unnamed", &[POSTGRES, DUCKDB]),
            Self::Postgres => ("postgres", &[POSTGRES]),
            Self::DuckDb => ("duckdb", &[DUCKDB]),
            Self::Spark => ("spark", &[SPARK]),
            Self::MySql => ("mysql", &[MYSQL]),
            Self::Sqlite => ("sqlite", &[SQLITE]),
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

/// What an engine does by itself, and the microseconds that one core takes over data in memory.
/// A price is for one row unless it says otherwise.
#[derive(Debug)]
pub(super) struct Profile {
    /// Without indexes, there are no probes, and no scan gives an order.
    pub indexes: Option<IndexPrices>,
    /// Whether it runs every correlated subquery as a join, once for all outer rows.
    pub decorrelates: bool,
    /// Whether it can read the table of a correlated EXISTS once, and not for each outer row.
    pub joins_exists: bool,
    /// Whether it stores a CTE that is read twice, in place of planning each read.
    pub stores_ctes: bool,
    /// The rows of a hash table that fit in memory.
    pub memory: f64,
    /// For a whole statement, so that nothing is rewritten to save less than planning takes.
    pub statement: f64,
    pub scan: f64,
    /// For each column that a scan reads.
    pub column: f64,
    /// For each operator or call in an expression.
    pub call: f64,
    pub hash_build: f64,
    pub hash_probe: f64,
    /// For a row that a join gives, or that is stored or read back.
    pub emit: f64,
    /// For each group of an aggregate.
    pub group: f64,
    /// For one comparison in a sort.
    pub compare: f64,
    pub window: f64,
}

#[derive(Debug)]
pub(super) struct IndexPrices {
    /// For finding the first entry.
    pub descent: f64,
    pub entry: f64,
    /// For reading the row of an entry from its table.
    pub fetch: f64,
    /// Whether a comparison of rows starts a scan.
    pub seeks_rows: bool,
}

const POSTGRES: Profile = Profile {
    indexes: Some(IndexPrices { descent: 1.5, entry: 0.06, fetch: 0.35, seeks_rows: true }),
    decorrelates: false,
    joins_exists: true,
    stores_ctes: true,
    memory: 150_000.0,
    statement: 300.0,
    scan: 0.06,
    column: 0.005,
    call: 0.01,
    hash_build: 0.15,
    hash_probe: 0.08,
    emit: 0.05,
    group: 0.25,
    compare: 0.03,
    window: 0.25,
};

const DUCKDB: Profile = Profile {
    indexes: None,
    decorrelates: true,
    joins_exists: true,
    // It does store them, but only with the rows that some reader wants.
    stores_ctes: false,
    memory: 1e8,
    statement: 1000.0,
    scan: 0.001,
    column: 0.002,
    call: 0.001,
    hash_build: 0.03,
    hash_probe: 0.005,
    emit: 0.01,
    group: 0.05,
    compare: 0.004,
    window: 0.03,
};

const SPARK: Profile = Profile {
    indexes: None,
    decorrelates: true,
    joins_exists: true,
    stores_ctes: false,
    memory: 1e6,
    statement: 200_000.0,
    scan: 0.02,
    column: 0.015,
    call: 0.005,
    hash_build: 0.3,
    hash_probe: 0.02,
    emit: 0.02,
    group: 0.8,
    compare: 0.03,
    window: 0.3,
};

const MYSQL: Profile = Profile {
    indexes: Some(IndexPrices { descent: 2.0, entry: 0.15, fetch: 2.0, seeks_rows: false }),
    decorrelates: false,
    joins_exists: true,
    stores_ctes: true,
    // What does not fit is still found by a key.
    memory: 1e8,
    statement: 300.0,
    scan: 0.15,
    column: 0.03,
    call: 0.02,
    hash_build: 0.4,
    hash_probe: 0.3,
    emit: 0.1,
    group: 0.8,
    compare: 0.03,
    window: 1.0,
};

const SQLITE: Profile = Profile {
    indexes: Some(IndexPrices { descent: 0.3, entry: 0.03, fetch: 0.35, seeks_rows: true }),
    decorrelates: false,
    joins_exists: false,
    stores_ctes: true,
    memory: 1e8,
    statement: 100.0,
    scan: 0.03,
    column: 0.015,
    call: 0.01,
    // It has no hash tables. These are the prices of a temporary index.
    hash_build: 0.6,
    hash_probe: 0.3,
    emit: 0.03,
    group: 0.3,
    compare: 0.04,
    window: 0.8,
};

impl Profile {
    /// The work of putting rows in a hash table, which is written to disk in parts if it is large.
    pub fn hash(&self, rows: f64) -> f64 {
        rows * self.hash_build * if rows > self.memory { 2.0 } else { 1.0 }
    }

    /// The work of finding the groups of `rows` by hashing so many keys.
    pub fn hash_groups(&self, rows: f64, groups: f64, keys: usize) -> f64 {
        let spill = if groups > self.memory { 2.0 } else { 1.0 };
        (rows * (self.hash_probe + 3.0 * self.call * keys as f64) + groups * self.group) * spill
    }

    /// The work of sorting `rows` of which only the first may be wanted.
    pub fn sort(&self, rows: f64, wanted: Option<f64>) -> f64 {
        let kept = wanted.unwrap_or(rows).min(rows);
        self.compare * (3.0 * rows + kept * (kept + 2.0).log2())
    }
}
