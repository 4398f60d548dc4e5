//! Views that are derived from a random pair of queries, and the check that reading them changes no result.

use std::sync::Arc;

use fastrand::Rng;

use crate::optimize::Views;
use crate::plan::{
    AggCall, AggFunc, Attribute, DataType, JoinKind, Named, Op, Project, Rel, RelKind, Rex, Value,
};
use crate::tree::TreeNode;

/// How many views each query is offered. They are called `v0`, `v1` and so on.
const VIEWS: usize = 3;

/// Tiny views over parts of the plans, some of them changed so that they hold more, less or other rows.
pub(super) fn derived(plans: [&Rel; 2], rng: &mut Rng) -> (Views, Vec<Rel>) {
    let is_whole = |it: &&Rel| {
        it.free_attributes().is_empty() && it.free_ctes().is_empty() && !it.output().is_empty()
    };
    let parts: Vec<&Rel> =
        plans.iter().flat_map(|it| it.preorder_with_subqueries()).filter(is_whole).collect();
    let (mut views, mut definitions) = (Views::default(), Vec::new());
    for _ in 0..8 * VIEWS {
        let Some(part) = rng.choice(&parts).filter(|_| definitions.len() < VIEWS) else { break };
        // A view of a whole table would hide the others.
        if part.children().next().is_none() && rng.u8(..8) > 0 {
            continue;
        }
        let plan = part.transform_up(|node| (rng.u8(..3) == 0).then(|| changed(node, rng))?);
        let table = Views::table_for(&format!("v{}", definitions.len()), &plan).with_row_count(1.0);
        let column = |(own, column): (&Attribute, &crate::plan::Column)| Named {
            attribute: Attribute::new(column.name.clone(), own.ty),
            value: Rex::column(own),
        };
        let columns = plan.output().iter().zip(&table.columns).map(column).collect();
        let plan = Rel::new(RelKind::Project(Project { input: plan, columns, alias: None }));
        if plan.validate().is_ok() && views.add_table(Arc::new(table), &plan).is_ok() {
            definitions.push(plan);
        }
    }
    (views, definitions)
}

fn changed(node: &Rel, rng: &mut Rng) -> Option<Rel> {
    let inputs: Vec<&Attribute> = node.all_attributes().collect();
    let column = (*rng.choice(&inputs)?).clone();
    let copy = Named { attribute: column.new_instance(), value: Rex::column(&column) };
    let mut kind = node.kind().clone();
    let condition = match &mut kind {
        RelKind::Join(join) if rng.bool() => {
            let is_plain = !matches!(join.kind, JoinKind::Semi | JoinKind::Anti);
            join.kind = *rng
                .choice(&[JoinKind::Inner, JoinKind::Left, JoinKind::Right])
                .filter(|_| is_plain)?;
            None
        }
        RelKind::Join(join) => Some(&mut join.condition),
        RelKind::Filter(filter) => Some(&mut filter.condition),
        RelKind::Project(project) => {
            let all = inputs
                .iter()
                .map(|it| Named { attribute: it.new_instance(), value: Rex::column(it) });
            project.columns.extend(all);
            None
        }
        RelKind::Aggregate(aggregate) => {
            let (attribute, value) =
                (Attribute::new("n", DataType::BigInt), AggCall::new(AggFunc::Count, Vec::new()));
            aggregate.calls.push(Named { attribute, value });
            if column.ty.has_equality() {
                let at = aggregate.keys.len();
                aggregate
                    .grouping_sets
                    .iter_mut()
                    .flatten()
                    .filter(|_| rng.bool())
                    .for_each(|set| set.push(at));
                aggregate.keys.push(copy);
            }
            None
        }
        _ => return None,
    };
    if let Some(condition) = condition {
        let mut conjuncts: Vec<Rex> = condition.conjuncts().into_iter().cloned().collect();
        if column.ty.is_integer() && rng.bool() {
            let bound = Rex::literal(Value::integer(rng.i64(0..3)), DataType::Integer);
            conjuncts.push(Rex::call(Op::Gt, vec![Rex::column(&column), bound], DataType::Boolean));
        } else if !conjuncts.is_empty() {
            conjuncts.remove(rng.usize(..conjuncts.len()));
        }
        *condition = Rex::and(conjuncts);
    }
    Some(node.with_kind(kind))
}
