//! What holds of every row of a plan's output, read off the tree: conditions and unique keys.
//! Both are sound and incomplete; the e-graph derives more.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{
    AggFunc, Attribute, AttributeSet, DataType, Join, JoinKind, Named, NullBehavior, Op, Rel,
    RelKind, Rex, RexKind, SetKind,
};
use crate::tree::{TreeNode, grow};

/// A join can multiply its inputs' numbers of keys, so only this many are kept.
const MAX_KEYS: usize = 16;

/// A join's condition, split into equalities between the two sides and the rest.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct JoinInfo {
    /// For each equality, the position of its column in the left input.
    pub left_keys: Vec<usize>,
    /// For each equality, the position of its column in the right input.
    pub right_keys: Vec<usize>,
    /// The other conjuncts.
    pub non_equi: Vec<Rex>,
}

impl Join {
    /// The conjuncts of the form `left column = right column`, and the others.
    pub fn join_info(&self) -> JoinInfo {
        let position = |side: &Rel, operand: &Rex| {
            let id = operand.as_column()?.id;
            side.output().iter().position(|column| column.id == id)
        };
        let pair = |left, right| position(&self.left, left).zip(position(&self.right, right));
        let mut info = JoinInfo::default();
        for conjunct in self.condition.conjuncts() {
            if let Some([a, b]) = conjunct.as_call(Op::Eq)
                && let Some((left, right)) = pair(a, b).or_else(|| pair(b, a))
            {
                info.left_keys.push(left);
                info.right_keys.push(right);
            } else {
                info.non_equi.push(conjunct.clone());
            }
        }
        info
    }
}

impl Rel {
    /// Conditions on the output columns that are true on every row.
    pub fn constraints(&self) -> Vec<Rex> {
        let mut known = grow(|| candidates(self));
        if !matches!(self.kind(), RelKind::Sort(_) | RelKind::Window(_) | RelKind::Exchange(_)) {
            let output = self.output_set();
            known.retain(|condition| condition.references().is_subset(&output));
        }
        known.into_iter().collect::<IndexSet<_, FxBuildHasher>>().into_iter().collect()
    }

    /// Sets of output columns on which no two rows agree, counting NULLs as equal. The empty set
    /// means that there is at most one row.
    pub fn unique_keys(&self) -> Vec<AttributeSet> {
        let output = self.output_set();
        let mut found = grow(|| keys(self));
        found.sort_by_key(AttributeSet::len);
        let mut minimal: Vec<AttributeSet> = Vec::new();
        for key in found {
            if key.is_subset(&output) && !minimal.iter().any(|smaller| smaller.is_subset(&key)) {
                minimal.push(key);
            }
        }
        minimal.truncate(MAX_KEYS);
        minimal
    }
}

fn not_null(column: &Attribute) -> Rex {
    Rex::call(Op::IsNotNull, vec![Rex::column(column)], DataType::Boolean)
}

/// A condition's conjuncts, and that the columns which would make one NULL are not.
fn implied_by(condition: &Rex) -> Vec<Rex> {
    let mut known = Vec::new();
    for conjunct in condition.conjuncts() {
        if conjunct.is_volatile() || conjunct.has_subquery() {
            continue;
        }
        known.push(conjunct.clone());
        let mut strict = vec![conjunct];
        while let Some(next) = strict.pop() {
            match next.kind() {
                RexKind::Column(column) => known.push(not_null(column)),
                RexKind::Call(op, operands) => {
                    if matches!(
                        op.null_behavior(),
                        NullBehavior::ExactlyIfAny | NullBehavior::IfAny
                    ) {
                        strict.extend(operands.iter().rev());
                    }
                }
                _ => {}
            }
        }
    }
    known
}

/// The input's constraints in terms of the columns that `named` computes.
fn through(input: &Rel, named: &[Named<Rex>]) -> Vec<Rex> {
    let holder = |node: &Rex| {
        let holds = |named: &&Named<Rex>| match (node.as_column(), named.value.as_column()) {
            (Some(a), Some(b)) => a.id == b.id,
            _ => node.as_literal().is_none() && named.value == *node,
        };
        let named = named.iter().find(holds).filter(|named| named.attribute.ty == node.ty())?;
        Some(Rex::column(&named.attribute))
    };
    let mut known: Vec<Rex> =
        input.constraints().iter().map(|it| it.transform_down(holder)).collect();
    for Named { attribute, value } in named {
        match value.as_literal() {
            Some(constant) if value.ty().has_equality() => {
                let column = Rex::column(attribute);
                known.extend(implied_by(&match constant.is_null() {
                    true => Rex::call(Op::IsNull, vec![column], DataType::Boolean),
                    false => Rex::call(Op::Eq, vec![column, value.clone()], DataType::Boolean),
                }));
            }
            _ => {}
        }
    }
    known
}

fn candidates(node: &Rel) -> Vec<Rex> {
    match node.kind() {
        RelKind::Scan(scan) => {
            let columns = scan.table.columns.iter().zip(&scan.columns);
            let required = columns.filter(|(declared, _)| !declared.nullable);
            let required = required.map(|(_, column)| not_null(column));
            required.chain(scan.pushed.filters.iter().flat_map(implied_by)).collect()
        }
        RelKind::Filter(filter) => {
            [filter.input.constraints(), implied_by(&filter.condition)].concat()
        }
        RelKind::Project(project) => through(&project.input, &project.columns),
        RelKind::Join(join) | RelKind::Correlate(join) => {
            let (left, right) = (|| join.left.constraints(), || join.right.constraints());
            match join.kind {
                JoinKind::Inner => [left(), right(), implied_by(&join.condition)].concat(),
                JoinKind::Semi => [left(), implied_by(&join.condition)].concat(),
                JoinKind::Left | JoinKind::Anti => left(),
                JoinKind::Right => right(),
                JoinKind::Full => Vec::new(),
            }
        }
        RelKind::Aggregate(aggregate) => {
            let counts = aggregate.calls.iter().filter(|call| call.value.func == AggFunc::Count);
            let mut known: Vec<Rex> = counts.map(|call| not_null(&call.attribute)).collect();
            if aggregate.grouping_sets.is_none() && !aggregate.keys.is_empty() {
                known.extend(through(&aggregate.input, &aggregate.keys));
            }
            known
        }
        RelKind::SetOp(set) => {
            let of_input = |input: &Rel| {
                let named = |(attribute, column): (&Attribute, _)| Named {
                    attribute: attribute.clone(),
                    value: Rex::column(column),
                };
                through(
                    input,
                    &set.columns.iter().zip(input.output()).map(named).collect::<Vec<_>>(),
                )
            };
            let mut known = set.inputs.first().map(of_input).unwrap_or_default();
            for other in set.inputs.iter().skip(1).filter(|_| set.kind == SetKind::Union) {
                let other = of_input(other);
                known.retain(|condition| other.contains(condition));
            }
            known
        }
        RelKind::Extension(it) => {
            // What holds of an input is a filter that drops nothing, below the operator as above.
            let filterable = it.operator.filterable(it);
            let mut known: Vec<Rex> = it.inputs.iter().flat_map(Rel::constraints).collect();
            known.retain(|condition| {
                let read = condition.references();
                !read.is_empty() && read.is_subset(&filterable)
            });
            known.extend(it.operator.not_null(it).iter().map(not_null));
            known
        }
        RelKind::Sort(_) | RelKind::Window(_) | RelKind::Exchange(_) | RelKind::With(_) => {
            node.children().next_back().map(Rel::constraints).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

fn keys(node: &Rel) -> Vec<AttributeSet> {
    match node.kind() {
        RelKind::Scan(scan) => {
            let required = |at: &usize| {
                scan.columns
                    .get(*at)
                    .filter(|_| scan.table.columns.get(*at).is_some_and(|it| !it.nullable))
            };
            scan.table.unique.iter().filter_map(|key| key.iter().map(required).collect()).collect()
        }
        RelKind::Values(values) if values.rows.len() <= 1 => vec![AttributeSet::default()],
        RelKind::Project(project) => {
            let copy_of = |column: &Attribute| {
                let copies =
                    |it: &&Named<Rex>| it.value.as_column().is_some_and(|it| it.id == column.id);
                project.columns.iter().find(copies).map(|named| &named.attribute)
            };
            let keys = project.input.unique_keys();
            keys.iter().filter_map(|key| key.iter().map(copy_of).collect()).collect()
        }
        RelKind::Join(join) => join_keys(join, false),
        RelKind::Correlate(join) => join_keys(join, true),
        RelKind::Aggregate(aggregate) if aggregate.grouping_sets.is_none() => {
            vec![aggregate.keys.iter().map(|key| &key.attribute).collect()]
        }
        RelKind::SetOp(set) if !set.all => vec![node.output_set()],
        RelKind::Sort(sort)
            if matches!(
                sort.fetch.as_ref().and_then(|it| it.as_literal()?.as_integer()),
                Some(0 | 1)
            ) =>
        {
            vec![AttributeSet::default()]
        }
        RelKind::Filter(_) | RelKind::Sort(_) | RelKind::Window(_) => {
            node.children().flat_map(Rel::unique_keys).collect()
        }
        RelKind::Exchange(exchange) => exchange.input.unique_keys(),
        RelKind::With(with) => with.body.unique_keys(),
        RelKind::Extension(it) => match it.operator.max_rows(it) {
            Some(0 | 1) => vec![AttributeSet::default()],
            _ => it.operator.unique_keys(it),
        },
        _ => Vec::new(),
    }
}

fn join_keys(join: &Join, lateral: bool) -> Vec<AttributeSet> {
    match join.kind {
        JoinKind::Semi | JoinKind::Anti => return join.left.unique_keys(),
        JoinKind::Full => return Vec::new(),
        _ => {}
    }
    let (left, right, info) = (join.left.unique_keys(), join.right.unique_keys(), join.join_info());
    let matches_once = |side: &Rel, keys: &[AttributeSet], joined: &[usize]| {
        let joined = joined.iter().map(|at| &side.output()[*at]);
        let joined: AttributeSet = joined.filter(|column| column.ty.has_equality()).collect();
        keys.iter().any(|key| key.is_subset(&joined))
    };
    let mut keys: Vec<_> = left.iter().flat_map(|a| right.iter().map(|b| a.union(b))).collect();
    if join.kind != JoinKind::Right && matches_once(&join.right, &right, &info.right_keys) {
        keys.extend(left.iter().cloned());
    }
    if join.kind != JoinKind::Left && !lateral && matches_once(&join.left, &left, &info.left_keys) {
        keys.extend(right);
    }
    keys
}
