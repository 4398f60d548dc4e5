//! A nest of filters, projections and joins as an engine sees it: one list of inputs and one of conditions.

use rustc_hash::FxHashMap;

use super::{Need, Planner};
use crate::cost::derive::equality;
use crate::cost::graph::Link;
use crate::plan::{
    Attribute, DataType, ExprId, JoinKind, Named, Op, Rel, RelKind, Rex, RexKind, SetKind, SortKey,
    SubqueryKind,
};
use crate::tree::{TreeNode, grow};

/// What some columns compute.
#[derive(Default)]
pub(super) struct Definitions(FxHashMap<ExprId, Rex>);

impl Definitions {
    pub fn of(columns: &[Named<Rex>]) -> Self {
        let computed = columns.iter().filter(|it| !it.passes_through());
        Self(computed.map(|it| (it.attribute.id, it.value.clone())).collect())
    }

    /// Each outer column as the inner one at its position.
    pub fn pairing(outer: &[Attribute], inner: &[Attribute]) -> Self {
        Self(outer.iter().zip(inner).map(|(outer, inner)| (outer.id, Rex::column(inner))).collect())
    }

    pub fn expand(&self, rex: &Rex) -> Rex {
        match rex.as_column() {
            _ if self.0.is_empty() => rex.clone(),
            Some(column) => self.0.get(&column.id).unwrap_or(rex).clone(),
            None => rex.transform_up(|node| self.0.get(&node.as_column()?.id).cloned()),
        }
    }

    pub fn keys(&self, keys: &[SortKey]) -> Vec<SortKey> {
        keys.iter().map(|key| SortKey { expr: self.expand(&key.expr), ..*key }).collect()
    }

    pub fn need(&self, need: &Need) -> Need {
        let filters = need.filters.iter().map(|filter| self.expand(filter)).collect();
        Need { filters, order: self.keys(&need.order), ..*need }
    }
}

pub(super) struct Input {
    pub plan: Rel,
    pub link: Link,
    pub on: Vec<Rex>,
    /// The conditions of a subquery on its own join, which count in its estimate.
    pub own: Vec<Rex>,
}

#[derive(Default)]
pub(super) struct Block {
    pub inputs: Vec<Input>,
    pub filters: Vec<Rex>,
    pub definitions: Definitions,
}

impl Block {
    /// The share of a scan's rows below which those that pass may all lie far into it. Time tends to
    /// follow the order of a scan, so a range need not be narrow for that.
    pub fn rare_share(&self) -> f64 {
        let is_range = |rex: &Rex| {
            matches!(rex.kind(), RexKind::Call(Op::Lt | Op::LtEq | Op::Gt | Op::GtEq, _))
        };
        let subqueries = self.inputs.iter().filter(|input| input.link == Link::Semi);
        match subqueries.flat_map(|input| input.on.iter().chain(&input.own)).any(is_range) {
            true => f64::INFINITY,
            false if self.filters.iter().any(is_range) => 0.9,
            false => 0.1,
        }
    }
}

/// Whether a plan only picks columns of one table.
pub(super) fn is_bare(plan: &Rel) -> bool {
    plan.preorder().all(|it| matches!(it.kind(), RelKind::Scan(_) | RelKind::Project(_)))
}

/// A condition, and the conjuncts that all its arms have if it is an OR. Those are then taken out of it.
fn with_common_factors(condition: &Rex) -> Vec<Rex> {
    let arms: Vec<Vec<&Rex>> =
        condition.as_call(Op::Or).unwrap_or(&[]).iter().map(Rex::conjuncts).collect();
    let first = arms.first().into_iter().flatten().copied();
    let common: Vec<&Rex> = first.filter(|it| arms.iter().all(|arm| arm.contains(it))).collect();
    if common.is_empty() {
        return vec![condition.clone()];
    }
    let rest =
        |arm: &Vec<&Rex>| Rex::and(arm.iter().copied().filter(|it| !common.contains(it)).cloned());
    let rest = Rex::call(Op::Or, arms.iter().map(rest).collect(), condition.ty());
    common.iter().copied().cloned().chain([rest]).collect()
}

impl Planner {
    /// Whether a join's condition can reach the tables of an input.
    pub(super) fn takes_probes(&self, plan: &Rel) -> bool {
        match plan.kind() {
            RelKind::SetOp(set) => {
                set.all && set.kind == SetKind::Union && set.inputs.iter().all(is_bare)
            }
            RelKind::CteRef(read) => self.inlined(read).is_some_and(|it| self.takes_probes(&it)),
            RelKind::Scan(_) | RelKind::Project(_) | RelKind::Filter(_) | RelKind::Join(_) => {
                plan.children().all(|input| grow(|| self.takes_probes(input)))
            }
            _ => false,
        }
    }

    pub(super) fn merged(&self, plan: &Rel, filters: &[Rex]) -> Block {
        let mut block = Block::default();
        self.merge(plan, &mut block);
        filters.iter().for_each(|filter| self.add_filter(filter, &mut block));
        // A left join whose padded rows a comparison rejects is an inner one.
        for input in block.inputs.iter_mut().rev().filter(|input| input.link == Link::Left) {
            let is_own = |rex: &Rex| {
                rex.as_column()
                    .is_some_and(|it| input.plan.output().iter().any(|own| own.id == it.id))
            };
            let rejects = |filter: &Rex| match filter.kind() {
                RexKind::Call(Op::In | Op::Like | Op::IsNotNull, args) => is_own(&args[0]),
                RexKind::Call(op, args) => op.is_comparison() && args.iter().any(is_own),
                _ => is_own(filter),
            };
            if block.filters.iter().any(rejects) {
                input.link = Link::Inner;
                block.filters.append(&mut input.on);
            }
        }
        block
    }

    fn merge(&self, plan: &Rel, block: &mut Block) {
        match plan.kind() {
            RelKind::Filter(filter) => {
                grow(|| self.merge(&filter.input, block));
                self.add_filter(&filter.condition, block);
            }
            RelKind::Project(project) if self.is_transparent(&project.columns) => {
                grow(|| self.merge(&project.input, block));
                self.define(&project.columns, block);
            }
            // A NOT EXISTS that reads no outer row runs once.
            RelKind::Join(join) if join.kind == JoinKind::Anti && join.condition.is_true() => {
                grow(|| self.merge(&join.left, block));
                let exists =
                    RexKind::Subquery(SubqueryKind::Exists, Vec::new(), join.right.clone());
                let exists = Rex::new(exists, DataType::Boolean);
                self.add_filter(&Rex::call(Op::Not, vec![exists], DataType::Boolean), block);
            }
            RelKind::Join(join) | RelKind::Correlate(join) if join.kind != JoinKind::Full => {
                let (kept, other, link) = match join.kind {
                    JoinKind::Inner => (&join.left, &join.right, Link::Inner),
                    JoinKind::Right => (&join.right, &join.left, Link::Left),
                    JoinKind::Semi => (&join.left, &join.right, Link::Semi),
                    JoinKind::Anti => (&join.left, &join.right, Link::Anti),
                    JoinKind::Left | JoinKind::Full => (&join.left, &join.right, Link::Left),
                };
                grow(|| self.merge(kept, block));
                if link != Link::Inner {
                    return self.attach(other, link, std::slice::from_ref(&join.condition), block);
                }
                grow(|| self.merge(other, block));
                self.add_filter(&join.condition, block);
            }
            _ => {
                let (on, own) = Default::default();
                block.inputs.push(Input { plan: plan.clone(), link: Link::Inner, on, own });
            }
        }
    }

    fn is_transparent(&self, columns: &[Named<Rex>]) -> bool {
        let is_dear = |rex: &Rex| rex.has_subquery() || rex.is_volatile();
        !columns.iter().any(|it| is_dear(&it.value) && self.usage.reads(&it.attribute))
    }

    fn define(&self, columns: &[Named<Rex>], block: &mut Block) {
        for it in
            columns.iter().filter(|it| !it.passes_through() && self.usage.reads(&it.attribute))
        {
            let value = block.definitions.expand(&it.value);
            block.definitions.0.insert(it.attribute.id, value);
        }
    }

    fn add_filter(&self, condition: &Rex, block: &mut Block) {
        for conjunct in condition.conjuncts().into_iter().flat_map(with_common_factors) {
            let conjunct = block.definitions.expand(&conjunct);
            let negated = conjunct.as_call(Op::Not).map(|operands| &operands[0]);
            let link = if negated.is_some() { Link::Anti } else { Link::Semi };
            let RexKind::Subquery(kind, operands, plan) = negated.unwrap_or(&conjunct).kind()
            else {
                block.filters.push(conjunct);
                continue;
            };
            let is_closed = plan.free_attributes().is_empty();
            let is_join = match kind {
                SubqueryKind::Exists => !is_closed && self.profile.joins_exists,
                SubqueryKind::Any(Op::Eq) => {
                    link == Link::Semi && (is_closed || self.profile.decorrelates)
                }
                _ => false,
            };
            let equal =
                |(operand, column): (&Rex, _)| equality(operand.clone(), Rex::column(column));
            let on: Vec<Rex> = operands.iter().zip(plan.output()).map(equal).collect();
            match is_join {
                true => self.attach(plan, link, &on, block),
                false => block.filters.push(conjunct),
            }
        }
    }

    /// Adds the side of an outer, semi or anti join. Its conditions on the outer row join its ON.
    fn attach(&self, plan: &Rel, link: Link, on: &[Rex], block: &mut Block) {
        let (outer, mut above, mut below) = (plan.free_attributes(), Vec::new(), plan);
        loop {
            let input = match below.kind() {
                RelKind::Project(it) if self.is_transparent(&it.columns) => &it.input,
                RelKind::Filter(it) => &it.input,
                // A limit changes nothing under EXISTS.
                RelKind::Sort(it) if link != Link::Left && on.is_empty() => &it.input,
                _ => break,
            };
            above.push(std::mem::replace(&mut below, input));
        }
        let mut input = Input { plan: below.clone(), link, on: Vec::new(), own: Vec::new() };
        let is_table = matches!(below.kind(), RelKind::Scan(_));
        let reads_outer = |rex: &Rex| {
            !outer.is_empty() && {
                let read = rex.references();
                outer.iter().any(|it| read.contains(it.id))
            }
        };
        for operator in above.into_iter().rev() {
            if let RelKind::Project(project) = operator.kind() {
                self.define(&project.columns, block);
            } else if let RelKind::Filter(filter) = operator.kind() {
                for conjunct in filter.condition.conjuncts() {
                    let list = if is_table || reads_outer(conjunct) {
                        &mut input.on
                    } else {
                        &mut input.own
                    };
                    list.push(block.definitions.expand(conjunct));
                }
            }
        }
        input.on.extend(on.iter().flat_map(Rex::conjuncts).map(|it| block.definitions.expand(it)));
        block.inputs.push(input);
    }
}
