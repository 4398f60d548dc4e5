//! Random schemas. All tables draw on one set of column names, so USING and NATURAL apply.

use fastrand::Rng;

use super::Grammar;

/// The types that generated expressions have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Int,
    Text,
    Bool,
    Decimal,
    Date,
    /// A float, or a quotient that engines round. It is never rounded further or made into text.
    Inexact,
}

impl Type {
    pub fn sql(self, grammar: Grammar) -> &'static str {
        match (self, grammar) {
            (Self::Int, _) => "INTEGER",
            (Self::Text, Grammar::Spark) => "STRING",
            (Self::Text, _) => "TEXT",
            (Self::Bool, _) => "BOOLEAN",
            (Self::Decimal, _) => "DECIMAL(12, 2)",
            (Self::Date, _) => "DATE",
            (Self::Inexact, Grammar::Spark) => "DOUBLE",
            (Self::Inexact, _) => "DOUBLE PRECISION",
        }
    }
}

/// Tables `t0`, `t1`, and so on. Each starts with `id`, `a` and `r`, which may refer to the `id` of
/// the table before it.
#[derive(Debug, Clone)]
pub(super) struct RandomSchema {
    pub ddl: String,
    pub tables: Vec<Vec<(&'static str, Type)>>,
}

impl RandomSchema {
    pub fn new(grammar: Grammar, rng: &mut Rng) -> Self {
        let mut schema = Self { ddl: String::new(), tables: Vec::new() };
        let mut parent_has_key = false;
        for table in 0..3 {
            let mut columns = vec![("id", Type::Int), ("a", Type::Int), ("r", Type::Int)];
            let more = [
                ("b", Type::Int),
                ("s", Type::Text),
                ("f", Type::Bool),
                ("d", Type::Decimal),
                ("w", Type::Date),
                ("x", Type::Inexact),
            ];
            let more = &more[..if grammar == Grammar::Sqlite { 3 } else { 6 }];
            columns.extend(
                more.iter().filter(|(name, _)| rng.u8(..10) < if *name == "x" { 2 } else { 5 }),
            );
            let mut parts: Vec<String> = Vec::new();
            for (name, ty) in &columns {
                let ty = match *name {
                    "b" => ["INTEGER", "SMALLINT", "BIGINT"][rng.usize(..3)],
                    "d" => ["DECIMAL(6, 2)", "DECIMAL(5, 1)"][rng.usize(..2)],
                    "s" if rng.bool() => "VARCHAR(4)",
                    _ => ty.sql(grammar),
                };
                parts.push(format!(
                    "{name} {ty}{}",
                    if rng.u8(..10) < 4 { " NOT NULL" } else { "" }
                ));
            }
            let key = [
                "PRIMARY KEY (id)",
                "PRIMARY KEY (id)",
                "UNIQUE (id)",
                "PRIMARY KEY (id, a)",
                "UNIQUE (a, r)",
                "",
                "",
            ][rng.usize(..7)];
            let check = [
                "CHECK (a > 0)",
                "CHECK (a <= r)",
                "CHECK (a IN (0, 1, 2) OR r IS NULL)",
                "",
                "",
                "",
                "",
                "",
            ][rng.usize(..8)];
            parts.extend(
                [key, check].into_iter().filter(|part| !part.is_empty()).map(str::to_owned),
            );
            if parent_has_key && rng.u8(..4) > 0 {
                parts.push(format!("FOREIGN KEY (r) REFERENCES t{} (id)", table - 1));
            }
            parent_has_key = key.ends_with("(id)");
            schema.ddl += &format!("CREATE TABLE t{table} ({});\n", parts.join(", "));
            schema.tables.push(columns);
        }
        schema
    }
}
