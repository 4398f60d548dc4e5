//! A batch of ordinary tree rules that counts the nodes at which they are tried.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use isoplan::plan::pattern::*;
use isoplan::plan::{DataType, JoinKind, Op, Rel, RelKind, Rex, RexKind, SetKind, Value};
use isoplan::tree::{Batch, PatternBits, RuleExecutor, RuleId, Strategy, TreeNode, TreePattern};

enum Rewrite {
    Operator(fn(&Rel) -> Option<Rel>),
    Expression(fn(&Rex) -> Option<Rex>),
}

/// Each rule's name, the patterns without which it cannot match, and the rule.
const RULES: &[(&str, &[TreePattern], Rewrite)] = &[
    ("merge-filters", &[FILTER], Rewrite::Operator(merge_filters)),
    ("drop-true-filter", &[FILTER, BOOLEAN_LITERAL], Rewrite::Operator(drop_true_filter)),
    ("filter-into-join", &[FILTER, INNER_JOIN], Rewrite::Operator(filter_into_join)),
    ("flatten-union", &[SET_OP], Rewrite::Operator(flatten_union)),
    ("flatten-or", &[OR], Rewrite::Expression(flatten_or)),
    ("push-not", &[NOT], Rewrite::Expression(push_not)),
    ("single-in", &[IN_LIST], Rewrite::Expression(single_in)),
    ("drop-cast", &[CAST], Rewrite::Expression(drop_cast)),
    ("compare-null", &[COMPARISON, NULL_LITERAL], Rewrite::Expression(compare_null)),
    ("coalesce-constant", &[CONDITIONAL, LITERAL], Rewrite::Expression(coalesce_constant)),
];

static IDS: LazyLock<Vec<RuleId>> =
    LazyLock::new(|| RULES.iter().map(|_| RuleId::fresh()).collect());

/// The rules as a fixpoint batch, and the number of nodes that it has visited.
pub fn executor(pruning: bool) -> (RuleExecutor<Rel>, Arc<AtomicUsize>) {
    let visited = Arc::new(AtomicUsize::new(0));
    let mut batch = Batch::new("simplify", Strategy::FixedPoint(100));
    for ((name, needs, rewrite), id) in RULES.iter().zip(&*IDS) {
        let (visited, id) = (visited.clone(), if pruning { *id } else { RuleId::UNKNOWN });
        let possible =
            move |bits: PatternBits| !pruning || bits.contains_all(needs.iter().copied());
        batch = batch.rule(*name, move |plan: &Rel| {
            let visit = || visited.fetch_add(1, Ordering::Relaxed);
            plan.transform_up_with_subqueries_and_pruning(possible, id, |node| {
                visit();
                match rewrite {
                    Rewrite::Operator(rule) => rule(node),
                    Rewrite::Expression(rule) => Some(node.map_expressions(|expression| {
                        expression.transform_up_with_pruning(possible, id, |node| {
                            visit();
                            rule(node)
                        })
                    })),
                }
            })
        });
    }
    (RuleExecutor::new([batch]), visited)
}

fn both(a: &Rex, b: &Rex) -> Option<Rex> {
    let all = a.conjuncts().into_iter().chain(b.conjuncts()).cloned();
    (!a.is_volatile() && !b.is_volatile()).then(|| Rex::and(all))
}

fn merge_filters(node: &Rel) -> Option<Rel> {
    let RelKind::Filter(outer) = node.kind() else { return None };
    let RelKind::Filter(inner) = outer.input.kind() else { return None };
    let merged = both(&inner.condition, &outer.condition)?;
    Some(outer.input.map_expressions(|_| merged.clone()))
}

fn drop_true_filter(node: &Rel) -> Option<Rel> {
    let RelKind::Filter(filter) = node.kind() else { return None };
    filter.condition.is_true().then(|| filter.input.clone())
}

fn filter_into_join(node: &Rel) -> Option<Rel> {
    let RelKind::Filter(filter) = node.kind() else { return None };
    let RelKind::Join(join) = filter.input.kind() else { return None };
    let merged =
        both(&join.condition, &filter.condition).filter(|_| join.kind == JoinKind::Inner)?;
    Some(filter.input.map_expressions(|_| merged.clone()))
}

fn flatten_union(node: &Rel) -> Option<Rel> {
    let is_union_all = |plan: &Rel| {
        matches!(plan.kind(), RelKind::SetOp(set) if set.kind == SetKind::Union && set.all)
            && plan.row_type() == node.row_type()
    };
    let RelKind::SetOp(set) = node.kind() else { return None };
    let at = node.children().position(is_union_all).filter(|_| is_union_all(node))?;
    let mut flat = set.clone();
    flat.inputs.splice(at..=at, set.inputs[at].children().cloned());
    Some(node.with_kind(RelKind::SetOp(flat)))
}

fn flatten_or(node: &Rex) -> Option<Rex> {
    let operands = node.as_call(Op::Or)?;
    let at = operands.iter().position(|operand| operand.as_call(Op::Or).is_some())?;
    let flat = [&operands[..at], operands[at].operands(), &operands[at + 1..]].concat();
    Some(Rex::call(Op::Or, flat, DataType::Boolean))
}

fn push_not(node: &Rex) -> Option<Rex> {
    let RexKind::Call(op, operands) = node.as_call(Op::Not)?[0].kind() else { return None };
    let opposite = match op {
        Op::Not => return Some(operands[0].clone()),
        Op::Eq => Op::NotEq,
        Op::NotEq => Op::Eq,
        Op::IsNull => Op::IsNotNull,
        _ => return None,
    };
    Some(Rex::call(opposite, operands.clone(), DataType::Boolean))
}

fn single_in(node: &Rex) -> Option<Rex> {
    let operands = node.as_call(Op::In).filter(|operands| operands.len() == 2)?;
    Some(Rex::call(Op::Eq, operands.to_vec(), DataType::Boolean))
}

fn drop_cast(node: &Rex) -> Option<Rex> {
    node.as_call(Op::Cast)?.first().filter(|operand| operand.ty() == node.ty()).cloned()
}

fn compare_null(node: &Rex) -> Option<Rex> {
    let RexKind::Call(op, operands) = node.kind() else { return None };
    let has_null = operands.iter().any(|operand| operand.as_literal() == Some(&Value::Null));
    (op.is_comparison() && has_null).then(|| Rex::literal(Value::Null, DataType::Boolean))
}

fn coalesce_constant(node: &Rex) -> Option<Rex> {
    let first = node.as_call(Op::Coalesce)?.first()?;
    (!first.as_literal()?.is_null() && first.ty() == node.ty()).then(|| first.clone())
}
