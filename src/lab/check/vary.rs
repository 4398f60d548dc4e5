//! Small changes to a plan: random ones, which explore around a plan on which a rule fired, and
//! simplifying ones, which shrink a counterexample. Neither keeps the plan's meaning.

use fastrand::Rng;

use super::generate::{Generator, filter, project};
use super::sample::{self, AGGREGATES};
use super::scalar::call;
use crate::plan::{
    Attribute, DataType, Func, JoinKind, Named, Op, Rel, RelKind, Rex, RexKind, SetKind,
};
use crate::refute::sample::Draw;
use crate::tree::TreeNode;

/// `plan` with its n-th operator replaced, if the result is a valid plan.
fn replaced(plan: &Rel, mut n: usize, mut edit: impl FnMut(&Rel) -> Option<Rel>) -> Option<Rel> {
    let edited = plan.transform_up_with_subqueries(|node| {
        n = n.wrapping_sub(1);
        if n == usize::MAX { edit(node) } else { None }
    });
    (edited != *plan && !edited.output().is_empty() && is_valid(&edited)).then_some(edited)
}

/// Whether a plan is valid, and each exact type in it holds the values that flow into it. No reader makes
/// a plan in which one does not, and rules may rely on that.
pub(super) fn is_valid(plan: &Rel) -> bool {
    let holds =
        |from: DataType, to: DataType| !from.is_exact() || !to.is_exact() || from.widens_to(to);
    let is_typed = |value: &Rex| {
        let RexKind::Call(op, operands) = value.kind() else { return true };
        let all = |operands: &[Rex]| operands.iter().all(|it| holds(it.ty(), value.ty()));
        match op {
            Op::Case | Op::Coalesce | Op::Func(Func::Greatest | Func::Least) => all(operands),
            Op::NullIf => all(&operands[..1]),
            Op::Cast => true,
            _ => Rex::checked_call(*op, operands.clone())
                .ok()
                .is_none_or(|own| holds(own.ty(), value.ty())),
        }
    };
    let is_sound = |node: &Rel| {
        let named = |all: &[Named<Rex>]| all.iter().all(|it| holds(it.value.ty(), it.attribute.ty));
        let fits = |input: &Rel| {
            input.output().iter().zip(node.output()).all(|(from, to)| holds(from.ty, to.ty))
        };
        let is_read = |value: &Rex| {
            let own =
                value.as_column().and_then(|column| node.readable().find(|it| it.id == column.id));
            own.is_none_or(|own| holds(own.ty, value.ty()))
        };
        node.expressions().flat_map(Rex::preorder).all(|it| is_typed(it) && is_read(it))
            && match node.kind() {
                RelKind::Project(project) => named(&project.columns),
                RelKind::Aggregate(aggregate) => named(&aggregate.keys),
                RelKind::SetOp(set) => set.inputs.iter().all(fits),
                _ => true,
            }
    };
    plan.validate().is_ok() && plan.preorder_with_subqueries().all(is_sound)
}

/// `node` with the n-th node of its expressions replaced.
fn with_expression(node: &Rel, mut n: usize, mut edit: impl FnMut(&Rex) -> Option<Rex>) -> Rel {
    node.transform_expressions_up(|expression| {
        n = n.wrapping_sub(1);
        if n == usize::MAX { edit(expression) } else { None }
    })
}

fn expression_count(node: &Rel) -> usize {
    node.expressions().flat_map(Rex::preorder).count()
}

/// The plan after one random change, if that gave a valid plan.
pub(super) fn mutated(plan: &Rel, generator: &mut Generator) -> Option<Rel> {
    let nodes: Vec<&Rel> = plan.preorder_with_subqueries().collect();
    let everywhere: Vec<Attribute> = nodes.iter().flat_map(|node| node.output()).cloned().collect();
    replaced(plan, generator.rng.pick(nodes.len()), |node| {
        let (near, rng) = (Vec::from_iter(node.all_attributes().cloned()), &mut generator.rng);
        match rng.choice(0..expression_count(node)) {
            Some(n) if rng.u8(..3) > 0 => {
                let columns = if rng.u8(..6) == 0 { &everywhere } else { &near };
                Some(with_expression(node, n, |old| other_expression(old, columns, generator)))
            }
            _ if rng.u8(..4) == 0 => Some(filter(node.clone(), generator.condition(node.output()))),
            _ if rng.u8(..4) == 0 => rng.choice(simpler_operators(node)),
            _ => other_operator(node, rng),
        }
    })
}

fn other_expression(old: &Rex, columns: &[Attribute], generator: &mut Generator) -> Option<Rex> {
    let (ty, operands) = (old.ty(), old.operands().to_vec());
    let (constant, rng) = (generator.constant(ty), &mut generator.rng);
    match old.kind() {
        _ if rng.u8(..8) == 0 => Some(constant),
        _ if rng.u8(..8) == 0 && ty == DataType::Boolean => call(Op::Not, [old.clone()]),
        _ if rng.u8(..12) == 0 => {
            call(rng.one_of(&[Op::Coalesce, Op::NullIf]), [old.clone(), constant])
        }
        RexKind::Literal(_) if rng.u8(..4) > 0 => Some(constant),
        RexKind::Call(Op::IsNotNull, _) if rng.bool() => generator.membership(operands[0].clone()),
        RexKind::Call(op, _) => {
            let families: [&[Op]; 5] = [
                &[Op::Eq, Op::NotEq, Op::Lt, Op::LtEq, Op::Gt, Op::GtEq, Op::IsNotDistinctFrom],
                &[Op::And, Op::Or],
                &[Op::IsNull, Op::IsNotNull],
                &[Op::Not, Op::IsTrue],
                &[Op::Add, Op::Subtract, Op::Multiply, Op::IntDivide],
            ];
            match families.into_iter().find(|family| family.contains(op)) {
                Some(family) => call(rng.one_of(family), operands),
                None => Some(old.with_new_children(operands.into_iter().rev().collect())),
            }
        }
        _ => sample::column(rng, columns, ty),
    }
}

fn other_operator(node: &Rel, rng: &mut Rng) -> Option<Rel> {
    let mut kind = node.kind().clone();
    match &mut kind {
        RelKind::Join(join) | RelKind::Correlate(join) => {
            join.kind =
                rng.one_of(&[JoinKind::Inner, JoinKind::Left, JoinKind::Right, JoinKind::Full]);
        }
        RelKind::Aggregate(aggregate) if aggregate.grouping_sets.is_some() && rng.bool() => {
            let set = rng.choice(aggregate.grouping_sets.as_mut()?)?;
            *set = (0..aggregate.keys.len()).filter(|_| rng.bool()).collect();
        }
        RelKind::Aggregate(aggregate) => {
            let named = rng.choice(aggregate.calls.iter_mut())?;
            match rng.u8(..3) {
                0 => named.value.distinct ^= !named.value.args.is_empty(),
                _ => named.value.func = rng.one_of(&AGGREGATES),
            }
            let ty = named
                .value
                .func
                .result_type(&named.value.args.iter().map(Rex::ty).collect::<Vec<_>>())?;
            // What reads the column goes on taking it for the type that it had.
            (ty.is_integer() == named.attribute.ty.is_integer()).then_some(())?;
        }
        RelKind::Sort(sort) => match (rng.u8(..3), rng.choice(sort.keys.iter_mut())) {
            (0, Some(key)) => key.descending ^= true,
            (1, Some(key)) => key.nulls_first ^= true,
            _ => sort.offset = Some(sample::count(rng.i64(0..3))),
        },
        RelKind::SetOp(set) => {
            (set.kind, set.all) =
                (rng.one_of(&[SetKind::Union, SetKind::Intersect, SetKind::Except]), rng.bool());
        }
        _ => return None,
    }
    Some(node.with_kind(kind))
}

/// The operator's inputs, and the operator with one of its parts left out.
fn simpler_operators(node: &Rel) -> Vec<Rel> {
    fn drop_at<T>(items: &mut Vec<T>, at: usize) -> bool {
        (at < items.len()).then(|| items.remove(at)).is_some()
    }
    let without = |at: usize| {
        let mut kind = node.kind().clone();
        let dropped = match &mut kind {
            RelKind::Project(project) => {
                project.columns.len() > 1 && drop_at(&mut project.columns, at)
            }
            RelKind::Sort(sort) => drop_at(&mut sort.keys, at) || sort.offset.take().is_some(),
            RelKind::SetOp(set) => drop_at(&mut set.inputs, at),
            RelKind::Aggregate(it) if at < it.calls.len() => drop_at(&mut it.calls, at),
            RelKind::Aggregate(it) => drop_at(&mut it.keys, at - it.calls.len()),
            _ => false,
        };
        dropped.then(|| node.with_kind(kind))
    };
    node.children().cloned().chain((0..node.output().len().max(3)).filter_map(without)).collect()
}

/// Every valid plan that is one simplification away.
pub(super) fn simpler(plan: &Rel) -> Vec<Rel> {
    let alone = |column| {
        let input = match plan.kind() {
            RelKind::Project(project) if project.columns.iter().all(Named::passes_through) => {
                &project.input
            }
            _ => plan,
        };
        project(input.clone(), vec![Named::column(column)])
    };
    let mut plans: Vec<Rel> =
        plan.output().iter().filter(|_| plan.output().len() > 1).map(alone).collect();
    for n in 0..plan.preorder_with_subqueries().count() {
        let mut options = Vec::new();
        replaced(plan, n, |node| {
            options = simpler_operators(node);
            for (at, operand) in
                (0..expression_count(node)).flat_map(|at| (0..3).map(move |it| (at, it)))
            {
                options.push(with_expression(node, at, |old| {
                    old.operands()
                        .get(operand)
                        .filter(|it| sample::is_like(it.ty(), old.ty()))
                        .cloned()
                }));
            }
            None
        });
        plans.extend(
            options.into_iter().filter_map(|option| replaced(plan, n, |_| Some(option.clone()))),
        );
    }
    plans
}
