//! Fires one rule on one plan, and runs on data what the e-graph then holds to be equal.

use std::sync::Arc;

use crate::cost::{DefaultCostModel, Walker};
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Head, Operator, Semantics, Term};
use crate::egraph::job::{Goal, RuleId, Step, Strategy};
use crate::egraph::search::{Reuse, Root, Space, Views, extract};
use crate::egraph::{Rules, Search};
use crate::plan::{Catalog, DataType, Op, Rel, Rex, RexKind, UserFunction};
use crate::refute::{self, Claim, Effort, Finding};
use crate::sql::Schema;
use crate::tree::TreeNode;
use crate::verify::failures::has_fallible_join_condition;
use crate::verify::survey::Survey;

/// The most pairs of plans that one trial runs.
const MAX_PAIRS: usize = 8;
/// A rule is judged by its first few firings, so a trial's e-graph stays small.
const ITERATIONS: usize = 3;
const NODES: usize = 40;

/// What runs beside the rule. Others can bring a plan into the form that the rule matches, but
/// they can also get there first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Company {
    Alone,
    Steps,
    Everything,
}

/// The circumstances of a trial.
#[derive(Clone)]
pub(super) struct Setting {
    pub search: Search,
    strategy: &'static Strategy,
    semantics: Semantics,
}

/// Two plans that the e-graph holds equal, and a database on which they are not.
pub(super) struct Refutation {
    pub before: Rel,
    pub after: Rel,
    pub finding: Finding,
}

pub(super) struct Trial<'p> {
    plan: &'p Rel,
    graph: Graph,
    root: Root,
    views: Views,
    rules: Rules,
    /// Members, each with one row expression replaced by another of its class.
    variants: Vec<(MemberId, Operator)>,
}

impl Setting {
    /// Every setting in which the rule can fire.
    pub fn all(search: &Search, id: RuleId, company: Company) -> Vec<Self> {
        let mut search = search.clone();
        (search.budget.iterations, search.budget.nodes, search.timeout) = (ITERATIONS, NODES, None);
        for other in (0..search.rules.len()).map(RuleId).filter(|other| *other != id) {
            if company == Company::Alone
                || (company == Company::Steps && other.0 >= Step::ALL.len())
            {
                search.rules.set_enabled(other, false);
            }
        }
        let rule = search.rules.rule(id);
        let proving = |sees_types| (Strategy::PROVE, Semantics::proof(sees_types));
        let is_for_engine = rule.is_some_and(|it| it.only_for == Some(Goal::Engine));
        let optimizing = if is_for_engine { Strategy::ENGINE } else { Strategy::OPTIMIZE };
        let all = [(optimizing, Semantics::EXACT), proving(false), proving(true)].into_iter();
        all.filter(|(strategy, semantics)| {
            rule.is_none_or(|it| it.is_for(strategy.goal, *semantics))
        })
        .map(|(strategy, semantics)| Self { search: search.clone(), strategy, semantics })
        .collect()
    }

    pub fn without(&self, id: RuleId) -> Self {
        let mut setting = self.clone();
        setting.search.rules.set_enabled(id, false);
        setting
    }

    pub fn run<'p>(&self, plan: &'p Rel, schema: &Schema) -> Option<Trial<'p>> {
        if self.semantics.by_value && Survey::of(plan).sees_types {
            return None;
        }
        let mut space =
            Space::new(self.strategy, self.semantics, &self.search, self.search.meter());
        let root = space.encode(plan, true).ok()?;
        space.saturate(&[root.class]);
        let views = if self.semantics.written { Views::of(schema) } else { Views::default() };
        Reuse::new(&views).offer(
            &mut space,
            root.class,
            &mut Walker::new(Arc::new(DefaultCostModel), 1),
        );
        let (variants, rules) = (variants(&space.graph), space.search.rules);
        Some(Trial { plan, variants, graph: space.graph, root, views, rules })
    }
}

/// An operator is built from the smallest of equal row expressions, so the others stand in no member.
fn variants(graph: &Graph) -> Vec<(MemberId, Operator)> {
    let mut variants = Vec::new();
    for new in graph.equal_rows.clone() {
        let uses = (0..graph.members.len() as u32).map(MemberId).find_map(|member| {
            let mut old: Option<Term> = None;
            for term in graph.member(member).operator.terms() {
                graph.terms.walk(term, &mut |part| {
                    let is_equal =
                        part != new && graph.terms.best_term(part) == graph.terms.best_term(new);
                    old = old.or(is_equal.then_some(part));
                    old.is_none()
                });
            }
            Some((member, old?))
        });
        let Some((member, old)) = uses else { continue };
        let mut operator = Operator::clone(&graph.member(member).operator);
        for term in operator.terms_mut() {
            *term = graph.terms.replace(*term, &mut |part| (part == old).then_some(new));
        }
        variants.push((member, operator));
    }
    variants
}

impl Trial<'_> {
    pub fn fired(&self, id: RuleId) -> bool {
        self.graph.job.count(id).fired()
    }

    /// The plan of an operator in a member's class. The functions that rules name get just their operands.
    fn plan_of(&self, member: MemberId, operator: &Operator) -> Option<Rel> {
        let plan = extract::plan_of(&self.graph, self.graph.class_of(member), operator).ok()?;
        let call = |rex: &Rex| {
            let op = Op::User(self.callee(rex)?);
            let (_, operands) = rex.operands().split_last()?;
            self.graph.terms.has_signature(op).then(|| Rex::call(op, operands.to_vec(), rex.ty()))
        };
        Some(plan.transform_all_expressions_with_subqueries(call))
    }

    /// The function of a call, if a rule names it.
    fn callee(&self, rex: &Rex) -> Option<UserFunction> {
        let RexKind::Call(Op::User(function), _) = rex.kind() else { return None };
        (!function.internal && self.rules.0.callees.contains_key(&function.name))
            .then_some(*function)
    }

    /// Whether a plan calls a function of which rules know more than the interpreter does.
    fn cannot_run(&self, plan: &Rel) -> bool {
        let is_unknown = |rex: &Rex| self.callee(rex).is_some_and(|it| !it.is_computed());
        plan.preorder_with_subqueries().flat_map(Rel::expressions).any(|it| it.exists(is_unknown))
    }

    /// Pairs of plans that should be equal, each with whether order counts: the user's plan and what
    /// it was encoded as, each variant with its member, and each e-node with the oldest of its class,
    /// the rule's own first.
    fn claims(&self, id: RuleId) -> impl Iterator<Item = (Rel, Rel, bool)> {
        let graph = &self.graph;
        let oldest = move |member| graph.class(graph.class_of(member)).members[0];
        let plan_of = move |member| self.plan_of(member, &graph.member(member).operator);
        let members = (0..graph.members.len() as u32).map(MemberId);
        let mut later: Vec<_> = members.filter(|member| oldest(*member) != *member).collect();

        later.sort_by_key(|member| graph.member(*member).rule != Some(id));
        let encoded = plan_of(graph.class(self.root.class).members[0]);
        let united = later.into_iter().filter_map(move |member| {
            // Every class but that of a sorted root is a bag, even if it is a limit.
            let ordered = graph.member(member).operator.head == Head::Sort;
            Some((plan_of(oldest(member))?, plan_of(member)?, ordered))
        });
        // In a proof, a call that merges a value of unknown type stays a function known only by name.
        let is_hidden = |rex: &Rex| rex.ty() == DataType::Unknown && !rex.operands().is_empty();
        let mut all = self.plan.preorder_with_subqueries().flat_map(Rel::expressions);
        let is_comparable = graph.terms.semantics.written || !all.any(|rex| rex.exists(is_hidden));
        let encoded =
            encoded.filter(|_| is_comparable).map(|encoded| (self.plan.clone(), encoded, true));
        let varied = self.variants.iter().filter_map(move |(member, operator)| {
            let variant = self.plan_of(*member, operator)?;
            Some((plan_of(*member)?, variant, operator.head == Head::Sort))
        });
        encoded.into_iter().chain(varied.take(MAX_PAIRS / 2)).chain(united).take(MAX_PAIRS)
    }

    /// A refutation if one is found, and an error if nothing could be run.
    pub fn test(
        &self,
        id: RuleId,
        catalog: &dyn Catalog,
        effort: Effort,
    ) -> Result<Option<Refutation>, ()> {
        let no_new_errors =
            !self.graph.terms.semantics.total && !has_fallible_join_condition(self.plan);
        let mut outcome = Err(());
        for (before, after, ordered) in self.claims(id) {
            let [before, after] = [before, after].map(|plan| self.views.expand(&plan));
            if self.cannot_run(&before) || self.cannot_run(&after) {
                return Err(());
            }
            let claim = Claim { no_new_errors, ignore_order: !ordered, ..Claim::default() };
            match refute::disagreement(&before, &after, catalog, claim, effort) {
                Ok(Some(finding)) => return Ok(Some(Refutation { before, after, finding })),
                Ok(None) => outcome = Ok(None),
                Err(_) => {}
            }
        }
        outcome
    }
}
