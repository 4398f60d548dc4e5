//! Random schemas. All tables draw on one set of column names, so USING and NATURAL apply.

use fastrand::Rng;

use super::grammar::{Grammar, INT, Type};
use crate::refute::sample::Draw;

const KEYS: [&str; 7] = [
    "PRIMARY KEY (id)",
    "PRIMARY KEY (id)",
    "UNIQUE (id)",
    "PRIMARY KEY (id, a)",
    "UNIQUE (a, r)",
    "",
    "",
];
const CHECKS: [&str; 8] =
    ["CHECK (a > 0)", "CHECK (a <= r)", "CHECK (a IN (0, 1, 2) OR r IS NULL)", "", "", "", "", ""];

#[derive(Debug, Clone, Copy)]
pub(super) struct Field<'g> {
    pub name: &'g str,
    pub ty: Type,
    declared: &'g str,
    not_null: bool,
}

/// Tables `t0`, `t1`, and so on. Each starts with `id`, `a` and `r`, which may refer to the `id` of
/// the table before it.
#[derive(Debug, Clone)]
pub(super) struct RandomSchema<'g> {
    pub ddl: String,
    pub tables: Vec<Vec<Field<'g>>>,
    /// The types that outputs are drawn from.
    pub types: Vec<Type>,
}

impl<'g> RandomSchema<'g> {
    pub fn new(grammar: &'g Grammar, rng: &mut Rng) -> Self {
        let field = |name, ty, declared| Field { name, ty, declared, not_null: false };
        let (mut optional, mut keys) = (Vec::new(), Vec::new());
        for column in &grammar.columns {
            let declared = rng.choice(&column.declared).unwrap_or(&grammar.of(column.ty).name);
            if rng.u8(..100) < column.percent {
                optional.push(field(&column.name, column.ty, declared));
                keys.extend((!column.keyless).then_some(column.name.as_str()));
            }
        }
        let mut schema = Self {
            ddl: grammar.schema.iter().map(|statement| format!("{statement};\n")).collect(),
            tables: Vec::new(),
            types: grammar.outputs.iter().copied().chain(optional.iter().map(|f| f.ty)).collect(),
        };
        // A column of any type that is a key, a foreign key, or both.
        let linked = rng.choice(keys);
        let mut parent_keys = Vec::new();
        for table in 0..3 {
            let mut fields = ["id", "a", "r"].map(|name| field(name, INT, "INTEGER")).to_vec();
            fields.extend(optional.iter().filter(|_| rng.u8(..10) < 8));
            let mut parts = Vec::new();
            for field in &mut fields {
                field.not_null = rng.u8(..10) < 4;
                let not_null = if field.not_null { " NOT NULL" } else { "" };
                parts.push(format!("{} {}{not_null}", field.name, field.declared));
            }
            let (key, check) = (rng.one_of(&KEYS), rng.one_of(&CHECKS));
            parts.extend([key, check].into_iter().filter(|part| !part.is_empty()).map(Into::into));
            let linked = linked.filter(|name| fields.iter().any(|field| field.name == *name));
            for (own, parent) in [("r", "id")].into_iter().chain(linked.zip(linked)) {
                if parent_keys.contains(&parent) && rng.u8(..4) > 0 {
                    parts.push(format!("FOREIGN KEY ({own}) REFERENCES t{} ({parent})", table - 1));
                }
            }
            parent_keys = Vec::from_iter(linked.filter(|_| rng.u8(..4) == 0));
            parts.extend(parent_keys.iter().map(|name| format!("UNIQUE ({name})")));
            parent_keys.extend(key.ends_with("(id)").then_some("id"));
            schema.ddl += &format!("CREATE TABLE t{table} ({});\n", parts.join(", "));
            schema.tables.push(fields);
        }
        schema
    }

    /// For each table, rows of the grammar's own values. Some of them break its constraints.
    pub fn rows(&self, grammar: &Grammar, rng: &mut Rng) -> Vec<Vec<String>> {
        let mut value = |field: &Field| {
            let vocabulary = grammar.of(field.ty);
            let values: Vec<_> = vocabulary.literals.iter().chain(&vocabulary.values).collect();
            match field.name {
                _ if !field.not_null && rng.u8(..6) == 0 => "NULL".to_owned(),
                "id" => rng.u8(..7).to_string(),
                _ => rng.one_of(&values).clone(),
            }
        };
        let mut row =
            |fields: &[Field]| fields.iter().map(&mut value).collect::<Vec<_>>().join(", ");
        self.tables.iter().map(|fields| (0..12).map(|_| row(fields)).collect()).collect()
    }
}
