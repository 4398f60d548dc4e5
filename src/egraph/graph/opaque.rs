//! Leaves that stand for whole plans.

use crate::plan::{
    AggFunc, Attribute, AttributeSet, Extension, Op, Rel, RelKind, Rex, RexKind, WindowFunc,
};

/// A plan that the e-graph does not look into.
#[derive(Debug)]
pub(crate) struct Opaque {
    pub rel: Rel,
    /// The same with blanks for its parameters, by which leaves are compared.
    closed: Rel,
    /// Whether it has a limit, window or aggregate that could depend on the order of tied rows.
    pub picks_ties: bool,
    /// The enclosing plan's columns that it reads: its class's parameters.
    pub params: Vec<Attribute>,
    pub promises: Promises,
}

/// What an engine says of its own operator's rows, by the positions of its columns.
#[derive(Debug, Default)]
pub(crate) struct Promises {
    pub not_null: Vec<usize>,
    pub keys: Vec<Vec<usize>>,
    pub max_rows: Option<u64>,
}

impl Promises {
    fn of(mut rel: &Rel) -> Self {
        loop {
            match rel.kind() {
                RelKind::With(with) => rel = &with.body,
                RelKind::Extension(extension) => return Self::of_extension(rel, extension),
                _ => return Self::default(),
            }
        }
    }

    fn of_extension(rel: &Rel, extension: &Extension) -> Self {
        let positions = |set: &AttributeSet| {
            (0..rel.output().len()).filter(|at| set.contains(rel.output()[*at].id)).collect()
        };
        let constraints = rel.constraints();
        let known =
            constraints.iter().filter_map(|it| it.as_call(Op::IsNotNull)?.first()?.as_column());
        Self {
            not_null: positions(&known.collect()),
            keys: rel.unique_keys().iter().map(positions).collect(),
            max_rows: extension.operator.max_rows(extension),
        }
    }
}

impl Opaque {
    pub fn new(rel: Rel) -> Self {
        let (params, promises) = (rel.free_attributes().to_vec(), Promises::of(&rel));
        Self { closed: closed(&rel), picks_ties: may_pick_ties(&rel), params, promises, rel }
    }

    /// Whether the two are the same function of their parameters.
    pub fn is_like(&self, other: &Self) -> bool {
        self.closed.canonicalized() == other.closed.canonicalized()
    }
}

/// A plan with a query parameter for each column that it reads from outside.
fn closed(rel: &Rel) -> Rel {
    let outer = rel.free_attributes();
    if outer.is_empty() {
        return rel.clone();
    }
    rel.transform_all_expressions_with_subqueries(|rex| {
        let id = rex.as_column()?.id;
        let at = outer.iter().position(|column| column.id == id)?;
        Some(Rex::new(RexKind::Param(format!("@{at}").into()), rex.ty()))
    })
}

/// Whether a plan has a limit, window or aggregate that could depend on the order of tied rows.
pub(crate) fn may_pick_ties(rel: &Rel) -> bool {
    rel.preorder_with_subqueries().any(|rel| match rel.kind() {
        RelKind::Sort(sort) => sort.fetch.is_some() || sort.offset.is_some(),
        RelKind::Aggregate(it) => it
            .calls
            .iter()
            .any(|call| matches!(call.value.func, AggFunc::User(_) | AggFunc::AnyValue)),
        RelKind::TableFunction(call) => call.function.ordered,
        RelKind::Extension(it) => !it.operator.is_deterministic(),
        RelKind::Window(window) => window.calls.iter().any(|call| match call.value.func {
            WindowFunc::Rank | WindowFunc::DenseRank => false,
            WindowFunc::Aggregate(AggFunc::User(_)) => true,
            WindowFunc::Aggregate(_) => call.value.frame.units == crate::plan::FrameUnits::Rows,
            _ => true,
        }),
        _ => false,
    })
}
