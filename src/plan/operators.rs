//! The relational operators and what each holds.

use std::sync::Arc;

use super::{
    AggCall, Attribute, DataType, Distribution, ExprId, Extension, Named, Rel, Rex, SortKey, Table,
    UserFunction, Value, WindowCall,
};

/// What a relational operator is.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum RelKind {
    /// Reads a table.
    Scan(Scan),
    /// Constant rows.
    Values(Values),
    /// Keeps the rows on which a condition is true.
    Filter(Filter),
    /// Computes columns, keeping the rows' order.
    Project(Project),
    /// Joins two independent inputs.
    Join(Join),
    /// A lateral join: the right input may read the left's columns. Never right or full.
    Correlate(Join),
    /// Groups rows. DISTINCT is an aggregate without calls.
    Aggregate(Aggregate),
    /// Appends the results of window functions to its input's columns.
    Window(Window),
    /// Sorts, skips and limits rows.
    Sort(Sort),
    /// UNION, INTERSECT or EXCEPT.
    SetOp(SetOp),
    /// Computes a subplan once, for every [`CteRef`] to it in the body.
    With(With),
    /// Reads the rows of an enclosing [`With`] or [`Recursive`].
    CteRef(CteRef),
    /// A recursive query. The optimizer does not look inside.
    Recursive(Recursive),
    /// The rows of a function known only by name.
    TableFunction(TableFunction),
    /// Moves rows between partitions. As a bag, its result is its input.
    Exchange(Exchange),
    /// An engine's own operator.
    Extension(Extension),
}

/// See [`RelKind::Scan`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scan {
    /// The table.
    pub table: Arc<Table>,
    /// The user's name for this use of it.
    pub alias: Option<Arc<str>>,
    /// One attribute per column of the table, in order.
    pub columns: Vec<Attribute>,
    /// The work that the table's source does itself.
    pub pushed: Pushed,
}

/// What a scan asks of its table's source: first the filters, then the limit, then the projection.
/// Only [`Rel::push_into_scans`] fills it, and [`Rel::to_logical`] takes it out again.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Pushed {
    /// Conditions on [`Scan::columns`] that every row meets.
    pub filters: Vec<Rex>,
    /// How many rows to return at most.
    pub limit: Option<u64>,
    /// The positions of the columns that are output; `None` for all.
    pub projection: Option<Vec<usize>>,
}

impl Pushed {
    /// Whether the scan reads the whole table.
    pub fn is_empty(&self) -> bool {
        self.filters.is_empty() && self.limit.is_none() && self.projection.is_none()
    }
}

impl Scan {
    /// A scan of all of `table`, with fresh attributes.
    pub fn new(table: Arc<Table>, alias: Option<Arc<str>>) -> Self {
        let columns = table
            .columns
            .iter()
            .map(|column| {
                Attribute::new(column.name.clone(), column.ty).with_nullable(column.nullable)
            })
            .collect();
        Self { table, alias, columns, pushed: Pushed::default() }
    }
}

/// See [`RelKind::Values`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Values {
    /// The output columns. A SELECT without FROM reads one row of none.
    pub columns: Vec<Attribute>,
    /// The rows.
    pub rows: Vec<Vec<Rex>>,
}

/// See [`RelKind::Filter`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Filter {
    /// The input.
    pub input: Rel,
    /// The condition.
    pub condition: Rex,
}

/// See [`RelKind::Project`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Project {
    /// The input.
    pub input: Rel,
    /// The output columns, with distinct ids. There may be none.
    pub columns: Vec<Named<Rex>>,
    /// The user's name for the derived table that this is.
    pub alias: Option<Arc<str>>,
}

/// Which rows a join keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinKind {
    /// The matching pairs.
    Inner,
    /// The matching pairs, and unmatched left rows padded with NULLs.
    Left,
    /// The matching pairs, and unmatched right rows padded with NULLs.
    Right,
    /// The matching pairs, and the unmatched rows of both sides.
    Full,
    /// The left rows that have a match; only the left's columns.
    Semi,
    /// The left rows that have no match; only the left's columns.
    Anti,
}

/// See [`RelKind::Join`] and [`RelKind::Correlate`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Join {
    /// The left input: in an optimized plan, the probe side.
    pub left: Rel,
    /// The right input: in an optimized plan, the build side.
    pub right: Rel,
    /// Which rows are kept.
    pub kind: JoinKind,
    /// A pair matches if this is true.
    pub condition: Rex,
}

/// See [`RelKind::Aggregate`]. The output is the keys, then the calls.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Aggregate {
    /// The input.
    pub input: Rel,
    /// The grouping keys. Without any, there is one row even for an empty input.
    pub keys: Vec<Named<Rex>>,
    /// Sets of positions in `keys`; the result is the UNION ALL of one aggregate per set, with NULL
    /// for the other keys. `None` groups by all keys.
    pub grouping_sets: Option<Vec<Vec<usize>>>,
    /// The aggregate calls.
    pub calls: Vec<Named<AggCall>>,
}

/// See [`RelKind::Window`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// The input.
    pub input: Rel,
    /// The calls, each over the input's columns.
    pub calls: Vec<Named<WindowCall>>,
}

/// See [`RelKind::Sort`]. A plan's result is ordered if a sort is at its root, below nothing but
/// projections, keyless sorts and the bodies of [`With`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sort {
    /// The input.
    pub input: Rel,
    /// The keys; none for a plain LIMIT.
    pub keys: Vec<SortKey>,
    /// How many rows to skip: a literal, a parameter, or a pass-through call that reads no column.
    pub offset: Option<Rex>,
    /// How many rows to keep at most, in the same forms.
    pub fetch: Option<Rex>,
}

impl Sort {
    /// `LIMIT rows` of `input`.
    pub(crate) fn first(input: Rel, rows: u64) -> Rel {
        let rows = Value::integer(rows.try_into().unwrap_or(i64::MAX));
        let fetch = Some(Rex::literal(rows, DataType::BigInt));
        Rel::new(RelKind::Sort(Self { input, keys: Vec::new(), offset: None, fetch }))
    }

    /// How many rows of its input are enough, if it is a LIMIT by constants and without keys.
    pub(crate) fn rows_taken(&self) -> Option<u64> {
        let count = |rows: &Rex| rows.as_literal()?.as_integer().filter(|rows| *rows >= 0);
        let skipped = self.offset.as_ref().map_or(Some(0), count)?;
        let rows = count(self.fetch.as_ref()?)?.checked_add(skipped)?;
        self.keys.is_empty().then_some(rows.unsigned_abs())
    }
}

/// Which set operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SetKind {
    /// The rows of any input.
    Union,
    /// The rows of every input.
    Intersect,
    /// The rows of the first input, less those of the others.
    Except,
}

/// See [`RelKind::SetOp`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SetOp {
    /// The operation.
    pub kind: SetKind,
    /// Whether duplicates count.
    pub all: bool,
    /// Two or more inputs, matched by position.
    pub inputs: Vec<Rel>,
    /// The output columns, with ids of their own and the inputs' common types.
    pub columns: Vec<Attribute>,
}

/// The identity of a common table expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CteId(pub(crate) ExprId);

impl CteId {
    /// An id that no other has.
    pub fn fresh() -> Self {
        Self(ExprId::fresh())
    }
}

/// See [`RelKind::With`]. The output is the body's.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct With {
    /// What references name.
    pub id: CteId,
    /// The user's name for it.
    pub name: Arc<str>,
    /// The shared subplan.
    pub definition: Rel,
    /// The plan that uses it.
    pub body: Rel,
    /// Whether the user asked that it be computed on its own, so that nothing moves in or out.
    pub materialized: bool,
}

/// See [`RelKind::CteRef`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CteRef {
    /// The definition.
    pub id: CteId,
    /// The user's name for this use of it.
    pub alias: Arc<str>,
    /// The definition's columns by position, with ids of their own.
    pub columns: Vec<Attribute>,
}

/// See [`RelKind::Recursive`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recursive {
    /// What `step` names to read the previous round's rows.
    pub id: CteId,
    /// The user's name for it.
    pub name: Arc<str>,
    /// The first round.
    pub anchor: Rel,
    /// Each later round, until one is empty.
    pub step: Rel,
    /// Whether duplicates are kept.
    pub all: bool,
    /// The output columns.
    pub columns: Vec<Attribute>,
}

/// See [`RelKind::TableFunction`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TableFunction {
    /// The function, or the [syntax](UserFunction::syntax) of a whole item of FROM.
    pub function: UserFunction,
    /// Its arguments.
    pub args: Vec<Rex>,
    /// The output columns.
    pub columns: Vec<Attribute>,
}

/// See [`RelKind::Exchange`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Exchange {
    /// The input.
    pub input: Rel,
    /// Where the rows go.
    pub distribution: Distribution,
}
