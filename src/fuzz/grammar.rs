//! The SQL that queries are confined to. The caller gives it as data, in layers such as those of
//! `tests/grammars`, whose first file explains the templates.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

/// A type of generated expressions, by its letter in templates.
pub(super) type Type = char;

pub(super) const INT: Type = 'i';
pub(super) const TEXT: Type = 't';
pub(super) const BOOL: Type = 'b';
pub(super) const DECIMAL: Type = 'n';
/// A float, or a quotient that engines round.
pub(super) const INEXACT: Type = 'x';

/// Syntax that not every engine has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Feature {
    /// VALUES, grouping sets, BOOL_AND, and OFFSET without LIMIT.
    Standard,
    Lateral,
    /// EXCEPT ALL and INTERSECT ALL.
    Bags,
    Greatest,
    /// ORDER BY without a place for NULLs.
    DefaultNulls,
    /// FILTER after an aggregate.
    Filters,
    /// A value of any type may stand anywhere. No edit is then sure to keep the meaning.
    MixedTypes,
    /// EXISTS reads an INTERSECT or EXCEPT only through a derived table.
    WrappedExists,
    Recursion,
    /// `(a, b) = (c, d)`, with the meaning of `a = c AND b = d`.
    RowEquality,
    RowIn,
    /// ANY and ALL.
    Quantifiers,
    /// FILTER and GROUPS in a window.
    FullWindows,
    /// A FULL JOIN without an equality.
    FullJoins,
    DistinctOn,
    Qualify,
    Fetch,
    /// Every ORDER BY names all columns, so that few results rest on ties.
    TotalOrders,
}

/// What to draw.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grammar {
    features: Vec<Feature>,
    /// What each `{word}` of a template stands for.
    pub(super) words: BTreeMap<String, String>,
    /// Text of a finished query, and what the engine has in its place. It need not mean the same.
    pub(super) spellings: Vec<(String, String)>,
    /// The statements that come before the tables.
    pub(super) schema: Vec<String>,
    /// Statements of which only the engine is told.
    pub(super) setup: Vec<String>,
    /// The types of output columns, each as often as it is to come up, and the simplest first.
    pub(super) outputs: Vec<Type>,
    pub(super) columns: Vec<ColumnKind>,
    /// Templates of whole queries.
    pub(super) statements: Vec<String>,
    pub(super) types: BTreeMap<Type, Vocabulary>,
}

/// A column that tables may have.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ColumnKind {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// The ways to declare it. With none, it has its type's name.
    #[serde(default)]
    pub declared: Vec<String>,
    /// How many schemas in a hundred have it.
    pub percent: u8,
    /// Whether an engine refuses it as a key.
    #[serde(default)]
    pub keyless: bool,
}

/// The ways to write a value of one type.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Vocabulary {
    pub name: String,
    pub literals: Vec<String>,
    /// What rows hold besides the literals.
    pub values: Vec<String>,
    /// The values of a parameter.
    pub parameters: Vec<Json>,
    pub functions: Vec<String>,
    pub aggregates: Vec<String>,
    /// Templates of queries with an integer `c0` and a `c1` of this type.
    pub sources: Vec<String>,
}

impl Grammar {
    /// Each layer adds to the lists of those before it, and replaces their other values.
    pub fn from_layers(layers: impl IntoIterator<Item = Json>) -> serde_json::Result<Self> {
        fn merge(all: &mut Json, layer: Json) {
            match (all, layer) {
                (Json::Array(all), Json::Array(more)) => all.extend(more),
                (Json::Object(all), Json::Object(more)) => more
                    .into_iter()
                    .for_each(|(key, value)| merge(all.entry(key).or_insert(Json::Null), value)),
                (all, layer) => *all = layer,
            }
        }
        let mut all = Json::Null;
        layers.into_iter().for_each(|layer| merge(&mut all, layer));
        serde_json::from_value(all)
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub(super) fn of(&self, ty: Type) -> &Vocabulary {
        &self.types[&ty]
    }
}
