//! Builds checked plans without SQL.

mod expr;

use std::sync::Arc;

pub use expr::{Expr, Measure, Order, col};

use super::{
    AggCall, Aggregate, Attribute, AttributeSet, Catalog, DataType, Filter, Hint, Join, JoinKind,
    Named, Project, Rel, RelKind, Rex, Scan, SetKind, SetOp, Sort, SortKey, Table, Value, Values,
    Window, WindowCall,
};
use crate::tree::{Origin, TreeNode};
use crate::{Error, Result};

/// Makes a plan one operator at a time. The first mistake is kept, and [`build`](Self::build)
/// returns it.
///
/// ```
/// use isoplan::plan::{AggFunc, Builder, Column, DataType, Measure, Table, col};
///
/// let columns = ["dept", "pay"].map(|name| Column::new(name, DataType::Integer, false));
/// let plan = Builder::table(Table::new(["staff"], columns.into()))
///     .filter(col("pay").gt(100))
///     .aggregate([col("dept")], [Measure::new("total", AggFunc::Sum, [col("pay")])])
///     .sort([col("total").desc()])
///     .limit(0, Some(3))
///     .build()?;
/// assert_eq!(
///     plan.to_string(),
///     "Sort [total DESC] fetch=3
/// +- Aggregate [sum(pay) AS total] BY [dept]
///    +- Filter pay > 100
///       +- Scan staff
/// "
/// );
/// # Ok::<(), isoplan::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder(Result<Scope>);

/// A plan, and the table name that may qualify each of its columns.
#[derive(Debug, Clone)]
struct Scope {
    plan: Rel,
    qualifiers: Vec<Option<Arc<str>>>,
}

impl Scope {
    fn new(plan: Rel, qualifier: Option<Arc<str>>) -> Self {
        Self { qualifiers: vec![qualifier; plan.output().len()], plan }
    }

    /// The scope of an operator that keeps this one's columns and may append some.
    fn under(mut self, kind: RelKind) -> Self {
        self.plan = Rel::new(kind);
        self.qualifiers.resize(self.plan.output().len(), None);
        self
    }

    fn find(&self, name: &str) -> Result<&Attribute> {
        let mut found =
            self.plan.output().iter().zip(&self.qualifiers).filter(|(column, table)| {
                let qualified =
                    table.as_ref().and_then(|it| name.strip_prefix(&**it)?.strip_prefix('.'));
                *column.name == *name || qualified == Some(&column.name)
            });
        let problem = match (found.next(), found.next()) {
            (Some((column, _)), None) => return Ok(column),
            (None, _) => "unknown",
            _ => "ambiguous",
        };
        Err(Error::Name(format!("{problem} column `{name}`"), Origin::UNKNOWN))
    }

    fn resolve_all(&self, expressions: &[Expr]) -> Result<Vec<Rex>> {
        expressions.iter().map(|expression| expression.resolve(self)).collect()
    }

    /// A plain column keeps its id, the first time that it is listed.
    fn named(&self, expressions: impl IntoIterator<Item = Expr>) -> Result<Vec<Named<Rex>>> {
        let mut passed = AttributeSet::default();
        let named = |expression: Expr| {
            let value = expression.resolve(self)?;
            let attribute = match (value.as_column(), expression.name) {
                (Some(column), None) if passed.insert(column) => column.clone(),
                (Some(column), None) => column.new_instance(),
                (_, name) => Attribute::new(name.unwrap_or_default(), value.ty()),
            };
            Ok(Named { attribute, value })
        };
        expressions.into_iter().map(named).collect()
    }
}

pub(super) fn type_error(message: String) -> Error {
    Error::Type(message, Origin::UNKNOWN)
}

/// The type at which a column's values meet.
pub(super) fn common_type(types: impl IntoIterator<Item = DataType>) -> Result<DataType> {
    types.into_iter().try_fold(DataType::Null, |a, b| {
        DataType::common(a, b).ok_or_else(|| type_error(format!("{a} and {b} have no common type")))
    })
}

pub(super) fn same_width(expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(type_error(format!("expected {expected} columns, found {found}")))
}

impl From<Rel> for Builder {
    /// Continues an existing plan.
    fn from(plan: Rel) -> Self {
        Self(Ok(Scope::new(plan, None)))
    }
}

impl Builder {
    /// Reads the table of `catalog` with this name, whose parts are separated by dots.
    pub fn scan(catalog: &dyn Catalog, name: &str) -> Self {
        match catalog.table(&name.split('.').collect::<Vec<_>>()) {
            Some(table) => Self::table(table),
            None => Self(Err(Error::Name(format!("unknown table `{name}`"), Origin::UNKNOWN))),
        }
    }

    /// Reads a table that need not be in any catalog.
    pub fn table(table: impl Into<Arc<Table>>) -> Self {
        let table: Arc<Table> = table.into();
        let qualifier = table.name.last().cloned();
        Self(Ok(Scope::new(Rel::new(RelKind::Scan(Scan::new(table, None))), qualifier)))
    }

    /// Constant rows with columns of these names.
    pub fn values(names: &[&str], rows: impl IntoIterator<Item = Vec<Expr>>) -> Self {
        let nothing = Values { columns: Vec::new(), rows: Vec::new() };
        Self::from(Rel::new(RelKind::Values(nothing))).then(|scope| {
            let rows = rows.into_iter().map(|row| {
                same_width(names.len(), row.len()).and_then(|()| scope.resolve_all(&row))
            });
            let mut rows = rows.collect::<Result<Vec<_>>>()?;
            let mut columns = Vec::new();
            for (at, name) in names.iter().enumerate() {
                let ty = common_type(rows.iter().map(|row| row[at].ty()))?;
                rows.iter_mut().for_each(|row| row[at] = row[at].clone().coerce_to(ty));
                columns.push(Attribute::new(*name, ty));
            }
            Ok(Scope::new(Rel::new(RelKind::Values(Values { columns, rows })), None))
        })
    }

    fn then(self, step: impl FnOnce(Scope) -> Result<Scope>) -> Self {
        Self(self.0.and_then(step))
    }

    /// Qualifies every column by `name` from here on.
    pub fn alias(self, name: &str) -> Self {
        self.then(|Scope { plan, .. }| {
            let alias = Some(Arc::from(name));
            let mut kind = plan.kind().clone();
            match &mut kind {
                RelKind::Scan(scan) => scan.alias = alias.clone(),
                RelKind::Project(project) => project.alias = alias.clone(),
                _ => {}
            }
            Ok(Scope::new(plan.with_kind(kind), alias))
        })
    }

    /// One of this plan's columns, for use inside a subquery or on the right of a join, where it
    /// is a correlation.
    pub fn field(&self, name: &str) -> Expr {
        let column = self.resolve(col(name));
        Expr::new(move |_| column.clone())
    }

    /// Types an expression over this plan's columns.
    pub fn resolve(&self, expression: Expr) -> Result<Rex> {
        expression.resolve(self.0.as_ref().map_err(Error::clone)?)
    }

    /// Keeps the rows on which `condition` is true.
    pub fn filter(self, condition: Expr) -> Self {
        self.then(|scope| {
            let filter =
                Filter { input: scope.plan.clone(), condition: condition.resolve(&scope)? };
            Ok(scope.under(RelKind::Filter(filter)))
        })
    }

    /// Computes these columns.
    pub fn project(self, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.then(|scope| {
            let project =
                Project { columns: scope.named(columns)?, input: scope.plan, alias: None };
            Ok(Scope::new(Rel::new(RelKind::Project(project)), None))
        })
    }

    /// Joins `right` on a condition over the columns of both. The join is lateral if `right` reads
    /// a [`field`](Self::field) of this plan. A plan may be joined to a clone of itself.
    pub fn join(self, kind: JoinKind, right: Builder, condition: Expr) -> Self {
        self.then(|mut scope| {
            let Scope { plan: mut right, qualifiers } = right.0?;
            let (left, own) = (scope.plan.clone(), scope.plan.output_set());
            if right.output().iter().any(|column| own.contains(column.id)) {
                right = right.new_instance();
            }
            let lateral = right.free_attributes().iter().any(|column| own.contains(column.id));
            let pairs = Join { left, right, kind: JoinKind::Inner, condition: Rex::boolean(true) };
            scope.qualifiers.extend(qualifiers);
            let scope = scope.under(RelKind::Join(pairs.clone()));
            let join = Join { kind, condition: condition.resolve(&scope)?, ..pairs };
            Ok(scope.under(if lateral { RelKind::Correlate(join) } else { RelKind::Join(join) }))
        })
    }

    /// Groups by `keys`. The output is the keys, then the measures.
    pub fn aggregate(
        self,
        keys: impl IntoIterator<Item = Expr>,
        measures: impl IntoIterator<Item = Measure>,
    ) -> Self {
        self.then(|scope| {
            let call = |Measure { name, func, args, distinct, filter }| {
                let args = scope.resolve_all(&args)?;
                let filter = filter.map(|condition| condition.resolve(&scope)).transpose()?;
                Named::aggregate(name, AggCall { distinct, filter, ..AggCall::new(func, args) })
            };
            let calls = measures.into_iter().map(call).collect::<Result<_>>()?;
            let keys = scope.named(keys)?;
            let aggregate = Aggregate { input: scope.plan, keys, grouping_sets: None, calls };
            Ok(Scope::new(Rel::new(RelKind::Aggregate(aggregate)), None))
        })
    }

    /// Drops repeated rows.
    pub fn distinct(self) -> Self {
        self.then(|scope| {
            let (input, calls) = (scope.plan.clone(), Vec::new());
            let keys = input.output().iter().map(Named::column).collect();
            Ok(scope.under(RelKind::Aggregate(Aggregate {
                input,
                keys,
                grouping_sets: None,
                calls,
            })))
        })
    }

    /// Appends a column of type `ty` that holds a window function's result. The call's expressions
    /// come from [`resolve`](Self::resolve).
    pub fn window(self, name: &str, ty: DataType, call: WindowCall) -> Self {
        self.then(|scope| {
            let calls = vec![Named { attribute: Attribute::new(name, ty), value: call }];
            let window = Window { input: scope.plan.clone(), calls };
            Ok(scope.under(RelKind::Window(window)))
        })
    }

    /// Sorts the rows.
    pub fn sort(self, keys: impl IntoIterator<Item = Order>) -> Self {
        self.then(|scope| {
            let key = |Order { expr, descending, nulls_first }| {
                Ok(SortKey { expr: expr.resolve(&scope)?, descending, nulls_first })
            };
            let keys = keys.into_iter().map(key).collect::<Result<_>>()?;
            let sort = Sort { input: scope.plan.clone(), keys, offset: None, fetch: None };
            Ok(scope.under(RelKind::Sort(sort)))
        })
    }

    /// Skips `offset` rows and keeps at most `fetch`, in the order of a sort directly before.
    pub fn limit(self, offset: u64, fetch: Option<u64>) -> Self {
        let count = |rows: u64| {
            Rex::literal(Value::integer(rows.try_into().unwrap_or(i64::MAX)), DataType::BigInt)
        };
        self.then(|scope| {
            let (input, keys) = match scope.plan.kind() {
                RelKind::Sort(Sort { input, keys, offset: None, fetch: None }) => {
                    (input.clone(), keys.clone())
                }
                _ => (scope.plan.clone(), Vec::new()),
            };
            let (offset, fetch) = ((offset > 0).then(|| count(offset)), fetch.map(count));
            Ok(scope.under(RelKind::Sort(Sort { input, keys, offset, fetch })))
        })
    }

    /// A union, intersection or difference with `other`; with `all`, duplicates count. The columns
    /// are named as this plan's.
    pub fn set_op(self, kind: SetKind, all: bool, other: Builder) -> Self {
        self.then(|Scope { plan: left, .. }| {
            let right = other.partial()?.new_instance();
            Ok(Scope::new(SetOp::checked(kind, all, vec![left, right])?, None))
        })
    }

    /// Adds a hint to the last operator.
    pub fn hint(self, hint: Hint) -> Self {
        self.then(|scope| {
            let hints = [scope.plan.hints(), &[hint]].concat();
            Ok(Scope { plan: scope.plan.with_hints(hints), ..scope })
        })
    }

    /// The plan so far, which may be correlated.
    pub(crate) fn partial(&self) -> Result<Rel> {
        self.0.as_ref().map(|scope| scope.plan.clone()).map_err(Error::clone)
    }

    /// The plan, if no step failed and it passes [`Rel::validate`].
    pub fn build(self) -> Result<Rel> {
        let plan = self.0?.plan;
        plan.validate().map(|()| plan)
    }
}

/// `input` with the casts, if any, that it needs to fill `columns`.
pub(super) fn converted(input: Rel, columns: &[Attribute]) -> Rel {
    let convert = |(from, to): (&Attribute, &Attribute)| {
        let column = Named::column(from);
        match column.value.clone().coerce_to(to.ty) {
            value if value.ptr_eq(&column.value) => column,
            value => Named { attribute: to.new_instance(), value },
        }
    };
    let columns: Vec<_> = input.output().iter().zip(columns).map(convert).collect();
    if columns.iter().all(Named::passes_through) {
        return input;
    }
    Rel::new(RelKind::Project(Project { input, columns, alias: None }))
}
