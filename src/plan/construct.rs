//! A checked constructor for each operator.
//!
//! Each checks the one node that it makes. That node may read columns and common table expressions
//! from around it, so only [`Rel::validate`] of the whole plan checks scopes.

use std::sync::Arc;

use super::builder::{common_type, converted, same_width};
use super::validate::check_node;
use super::{
    AggCall, Aggregate, Attribute, CteId, CteRef, Distribution, Exchange, Extension, Filter, Join,
    JoinKind, Named, Project, Recursive, Rel, RelKind, Rex, Scan, SetKind, SetOp, Sort, SortKey,
    Table, TableFunction, UserFunction, UserOperator, Values, Window, WindowCall, With,
};
use crate::Result;

impl Rel {
    /// A plan node whose types, positions and column ids fit, as [`validate`](Self::validate)
    /// requires. Its inputs and subqueries are taken on trust, and it may be correlated.
    ///
    /// Each operator has a `checked` of its own, which takes its parts.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use isoplan::plan::*;
    ///
    /// let table = Table::new(["t"], vec![Column::new("x", DataType::Integer, true)]);
    /// let scan = Scan::checked(Arc::new(table), None)?;
    /// let x = Rex::column(&scan.output()[0]);
    /// assert!(Filter::checked(scan.clone(), x.clone()).is_err());
    /// let known = Rex::checked_call(Op::IsNotNull, vec![x])?;
    /// Filter::checked(scan, known)?.validate()?;
    /// # Ok::<(), isoplan::Error>(())
    /// ```
    pub fn checked(kind: RelKind) -> Result<Self> {
        let node = Self::new(kind);
        check_node(&node).map(|()| node)
    }
}

impl Scan {
    /// Reads all of `table`, into fresh columns.
    pub fn checked(table: Arc<Table>, alias: Option<Arc<str>>) -> Result<Rel> {
        Rel::checked(RelKind::Scan(Self::new(table, alias)))
    }
}

impl Values {
    /// These rows, each with a value for each column.
    pub fn checked(columns: Vec<Attribute>, rows: Vec<Vec<Rex>>) -> Result<Rel> {
        Rel::checked(RelKind::Values(Self { columns, rows }))
    }
}

impl Filter {
    /// The rows of `input` on which `condition` is true.
    pub fn checked(input: Rel, condition: Rex) -> Result<Rel> {
        Rel::checked(RelKind::Filter(Self { input, condition }))
    }
}

impl Project {
    /// These columns of each row of `input`.
    pub fn checked(input: Rel, columns: Vec<Named<Rex>>) -> Result<Rel> {
        Rel::checked(RelKind::Project(Self { input, columns, alias: None }))
    }
}

impl Join {
    /// A join of two inputs that share no column id.
    pub fn checked(left: Rel, right: Rel, kind: JoinKind, condition: Rex) -> Result<Rel> {
        Rel::checked(RelKind::Join(Self { left, right, kind, condition }))
    }

    /// A [lateral join](RelKind::Correlate), in which `right` may read the columns of `left`.
    pub fn checked_lateral(left: Rel, right: Rel, kind: JoinKind, condition: Rex) -> Result<Rel> {
        Rel::checked(RelKind::Correlate(Self { left, right, kind, condition }))
    }
}

impl Aggregate {
    /// Groups `input` by all `keys`, or by each of the `grouping_sets` of positions among them.
    pub fn checked(
        input: Rel,
        mut keys: Vec<Named<Rex>>,
        grouping_sets: Option<Vec<Vec<usize>>>,
        calls: Vec<Named<AggCall>>,
    ) -> Result<Rel> {
        for (at, key) in keys.iter_mut().enumerate() {
            key.attribute.nullable |= grouping_sets.iter().flatten().any(|set| !set.contains(&at));
        }
        Rel::checked(RelKind::Aggregate(Self { input, keys, grouping_sets, calls }))
    }
}

impl Window {
    /// The columns of `input`, and then the results of `calls`.
    pub fn checked(input: Rel, calls: Vec<Named<WindowCall>>) -> Result<Rel> {
        Rel::checked(RelKind::Window(Self { input, calls }))
    }
}

impl Sort {
    /// Sorts `input` by `keys`, skips `offset` rows and keeps at most `fetch`.
    pub fn checked(
        input: Rel,
        keys: Vec<SortKey>,
        offset: Option<Rex>,
        fetch: Option<Rex>,
    ) -> Result<Rel> {
        Rel::checked(RelKind::Sort(Self { input, keys, offset, fetch }))
    }
}

impl SetOp {
    /// A set operation on two or more inputs, which are cast to their common types. Its columns are
    /// fresh, and named as those of the first input.
    pub fn checked(kind: SetKind, all: bool, inputs: Vec<Rel>) -> Result<Rel> {
        let first = inputs.first().map_or(&[][..], Rel::output);
        inputs.iter().try_for_each(|input| same_width(first.len(), input.output().len()))?;
        let column = |(at, column): (usize, &Attribute)| {
            let ty = common_type(inputs.iter().map(|input| input.output()[at].ty))?;
            Ok(Attribute::new(column.name.clone(), ty))
        };
        let columns = first.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        let inputs = inputs.into_iter().map(|input| converted(input, &columns)).collect();
        Rel::checked(RelKind::SetOp(Self { kind, all, inputs, columns }))
    }
}

impl With {
    /// `body`, in which each [`CteRef`] to `id` reads the rows of `definition`.
    pub fn checked(
        id: CteId,
        name: impl Into<Arc<str>>,
        definition: Rel,
        body: Rel,
        materialized: bool,
    ) -> Result<Rel> {
        Rel::checked(RelKind::With(Self { id, name: name.into(), definition, body, materialized }))
    }
}

impl CteRef {
    /// Reads `id` into fresh columns like those of `definition`: of a recursive query, its anchor.
    pub fn checked(id: CteId, alias: impl Into<Arc<str>>, definition: &Rel) -> Result<Rel> {
        let columns = definition.fresh_columns();
        Rel::checked(RelKind::CteRef(Self { id, alias: alias.into(), columns }))
    }
}

impl Recursive {
    /// The rows of `anchor`, and of each round of `step`, which reads the round before as `id`. Its
    /// columns are fresh, and like those of `anchor`.
    pub fn checked(
        id: CteId,
        name: impl Into<Arc<str>>,
        anchor: Rel,
        step: Rel,
        all: bool,
    ) -> Result<Rel> {
        // Later rounds may put NULLs in any column.
        let (name, columns) = (name.into(), anchor.fresh_columns());
        Rel::checked(RelKind::Recursive(Self { id, name, anchor, step, all, columns }))
    }
}

impl TableFunction {
    /// The rows that `function` gives for `args`.
    pub fn checked(function: UserFunction, args: Vec<Rex>, columns: Vec<Attribute>) -> Result<Rel> {
        Rel::checked(RelKind::TableFunction(Self { function, args, columns }))
    }
}

impl Exchange {
    /// The rows of `input`, sent where `distribution` says.
    pub fn checked(input: Rel, distribution: Distribution) -> Result<Rel> {
        Rel::checked(RelKind::Exchange(Self { input, distribution }))
    }
}

impl Extension {
    /// An engine's own operator, with the [columns](UserOperator::columns) that it says it has.
    pub fn checked(
        operator: Arc<dyn UserOperator>,
        inputs: Vec<Rel>,
        args: Vec<Rex>,
    ) -> Result<Rel> {
        let columns = operator.columns(&inputs, &args)?;
        Rel::checked(RelKind::Extension(Self { operator, inputs, args, columns }))
    }
}

impl Named<Rex> {
    /// A fresh column that holds `value`.
    pub fn computed(name: impl Into<Arc<str>>, value: Rex) -> Self {
        Self { attribute: Attribute::new(name, value.ty()), value }
    }
}

impl Named<AggCall> {
    /// A fresh column of the type that `call` gives, or why it does not apply to its arguments.
    pub fn aggregate(name: impl Into<Arc<str>>, call: AggCall) -> Result<Self> {
        let ty = call.func.result_type(&call.args.iter().map(Rex::ty).collect::<Vec<_>>());
        let misfit = || {
            let problem = format!("`{}` does not apply to its arguments", call.func.name());
            super::builder::type_error(problem)
        };
        Ok(Self { attribute: Attribute::new(name, ty.ok_or_else(misfit)?), value: call })
    }
}
