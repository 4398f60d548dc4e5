//! Version 1 of the stored form, as serde types. They are apart from the plan's own types so that
//! those can change while this cannot.
//!
//! A `usize` called a column, table or node is a position in that list of the [`Document`].

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::words::Word;
use crate::plan::{
    AggFunc, Algorithm, Convention, DataType, Decimal, Direction, Float, FrameUnits, JoinKind,
    Lifetime, NullDirection, Op, SetKind, SubqueryKind, UserFunction, WindowFunc,
};
use crate::tree::grow;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares structs whose fields after the `;` are left out when empty.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident {
        $($field:ident: $ty:ty),* ; $($optional:ident: $optional_ty:ty = $empty:literal),*
    })*) => {$(
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $(pub $field: $ty,)*
            $(#[serde(default, skip_serializing_if = $empty)] pub $optional: $optional_ty,)*
        }
    )*};
}

/// First line and column, last line and the column past the end.
pub(super) type Span = [u32; 4];
pub(super) type Name = Arc<str>;

records! {
    /// Each node comes after those that it uses, and the last is the root.
    Document {
        format: String, version: u64, columns: Vec<Column>, tables: Vec<Table>, nodes: Vec<Node>;
    }
    /// Entries with the same `id` are one column under different names or nullabilities.
    Column { id: usize, name: Name, r#type: Word<DataType>, nullable: bool; }
    Table {
        name: Vec<Name>, columns: Vec<TableColumn>, lifetime: Word<Lifetime>;
        streaming: bool = "is_default",
        abilities: Abilities = "is_default",
        unique: Vec<Vec<usize>> = "Vec::is_empty",
        foreign_keys: Vec<ForeignKey> = "Vec::is_empty",
        checks: Vec<Check> = "Vec::is_empty",
        cautions: Cautions = "is_default",
        rows: Option<f64> = "Option::is_none",
        statistics: Vec<Statistics> = "Vec::is_empty"
    }
    #[derive(Default, PartialEq)]
    Cautions {
        ; apart: Vec<Vec<usize>> = "Vec::is_empty",
        restricted: Vec<usize> = "Vec::is_empty",
        opaque: bool = "is_default",
        has_identity: bool = "is_default",
        declared: Option<usize> = "Option::is_none"
    }
    #[derive(Default, PartialEq)]
    Abilities {
        ; filter: bool = "is_default", projection: bool = "is_default", limit: bool = "is_default"
    }
    TableColumn { name: Name, r#type: Word<DataType>, nullable: bool; }
    ForeignKey { columns: Vec<usize>, table: Vec<Name>, referenced: Vec<usize>; }
    Check { columns: Vec<usize>, condition: Expression; }
    Statistics {
        ; distinct: Option<f64> = "Option::is_none",
        nulls: Option<f64> = "Option::is_none",
        min: Option<Value> = "Option::is_none",
        max: Option<Value> = "Option::is_none",
        most_common: Vec<(Value, f64)> = "Vec::is_empty",
        histogram: Vec<Value> = "Vec::is_empty"
    }
    Node {
        op: Operator;
        hints: Vec<Hint> = "Vec::is_empty",
        algorithm: Option<Word<Algorithm>> = "Option::is_none",
        traits: Option<Traits> = "Option::is_none",
        origin: Span = "is_default"
    }
    Hint { name: Name; options: Vec<Name> = "Vec::is_empty" }
    Traits { convention: Word<Convention>, collation: Vec<Field>, distribution: Distribution; }
    Field { id: usize, direction: Word<Direction>, nulls: Word<NullDirection>; }
    Expression { is: Term, r#type: Word<DataType>; origin: Span = "is_default" }
    Named { column: usize, value: Expression; }
    SortKey { value: Expression, descending: bool, nulls_first: bool; }
    AggCall {
        column: usize, function: Word<AggFunc>, args: Vec<Expression>;
        distinct: bool = "is_default",
        filter: Option<Expression> = "Option::is_none",
        order: Vec<SortKey> = "Vec::is_empty"
    }
    WindowCall {
        column: usize, function: Word<WindowFunc>, args: Vec<Expression>,
        units: Word<FrameUnits>, start: Bound, end: Bound;
        distinct: bool = "is_default",
        ignore_nulls: bool = "is_default",
        filter: Option<Expression> = "Option::is_none",
        partition: Vec<Expression> = "Vec::is_empty",
        order: Vec<SortKey> = "Vec::is_empty"
    }
    Scan {
        table: usize, columns: Vec<usize>;
        alias: Option<Name> = "Option::is_none",
        filters: Vec<Expression> = "Vec::is_empty",
        limit: Option<u64> = "Option::is_none",
        projection: Option<Vec<usize>> = "Option::is_none"
    }
    Join { left: usize, right: usize, r#type: Word<JoinKind>, condition: Expression; }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Operator {
    Scan(Scan),
    Values {
        columns: Vec<usize>,
        rows: Vec<Vec<Expression>>,
    },
    Filter {
        input: usize,
        condition: Expression,
    },
    Project {
        input: usize,
        columns: Vec<Named>,
        alias: Option<Name>,
    },
    Join(Join),
    Correlate(Join),
    Aggregate {
        input: usize,
        keys: Vec<Named>,
        sets: Option<Vec<Vec<usize>>>,
        calls: Vec<AggCall>,
    },
    Window {
        input: usize,
        calls: Vec<WindowCall>,
    },
    Sort {
        input: usize,
        keys: Vec<SortKey>,
        offset: Option<Expression>,
        fetch: Option<Expression>,
    },
    SetOp {
        kind: Word<SetKind>,
        all: bool,
        inputs: Vec<usize>,
        columns: Vec<usize>,
    },
    With {
        id: usize,
        name: Name,
        definition: usize,
        body: usize,
        #[serde(default, skip_serializing_if = "is_default")]
        materialized: bool,
    },
    CteRef {
        id: usize,
        alias: Name,
        columns: Vec<usize>,
    },
    Recursive {
        id: usize,
        name: Name,
        anchor: usize,
        step: usize,
        all: bool,
        columns: Vec<usize>,
    },
    TableFunction {
        function: Word<UserFunction>,
        args: Vec<Expression>,
        columns: Vec<usize>,
    },
    Exchange {
        input: usize,
        distribution: Distribution,
    },
    Extension {
        name: String,
        rust_type: String,
        settings: Option<String>,
        inputs: Vec<usize>,
        args: Vec<Expression>,
        columns: Vec<usize>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Term {
    Literal(Value),
    Column(usize),
    Param(Name),
    Call { op: Word<Op>, args: Operands },
    Subquery { kind: Word<SubqueryKind>, args: Operands, node: usize },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Value {
    Null,
    Boolean(bool),
    Exact(Word<Decimal>),
    Float(Word<Float>),
    String(Name),
    Date(i32),
    Time(i64),
    Timestamp(i64),
    Interval { months: i32, days: i32, micros: i64 },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Bound {
    Unbounded,
    Preceding(Value),
    CurrentRow,
    Following(Value),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Distribution {
    Any,
    Single,
    Hash(Vec<usize>),
    Broadcast,
}

/// The only place where the document nests without bound, so the only one that grows the stack.
pub(super) struct Operands(pub Vec<Expression>);

impl Serialize for Operands {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        grow(|| self.0.serialize(serializer))
    }
}

impl<'de> Deserialize<'de> for Operands {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        grow(|| Vec::deserialize(deserializer).map(Self))
    }
}

impl Drop for Operands {
    fn drop(&mut self) {
        grow(|| self.0.clear());
    }
}
