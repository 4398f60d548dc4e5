//! Saturation: each rule is an `egg::Rewrite`, and egg's runner drives them, phase by phase.
//!
//! A match is a class that is worth a try. Patterns bind lists and parts of blocks, which no
//! `Subst` can hold, so it is the applier that matches them.

use std::sync::Arc;
use std::time::Duration;

use egg::{
    Applier, BackoffScheduler, EGraph, Id, PatternAst, Rewrite, RewriteScheduler, Runner,
    SearchMatches, Searcher, SimpleScheduler, StopReason, Subst, Symbol, Var,
};
use indexmap::IndexMap;
use ref_cast::RefCast;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::settings::{Scheduler, Search};
use crate::egraph::canon::{Canon, compare_blocks, compare_classes, merge_alternatives, settle};
use crate::egraph::graph::{Graph, Layer, MemberId, Node};
use crate::egraph::ir::{Bits, Class, Stop};
use crate::egraph::job::{Entry, RuleId, Step};
use crate::egraph::rules::ast::Rule;
use crate::egraph::rules::{Library, Phase, fire, unite_rows};

type Egg = EGraph<Node, Layer>;
type Matches<'a> = Vec<SearchMatches<'a, Node>>;

/// Offers may take one in so many of the e-nodes that the budget allows.
const OFFER_SHARE: usize = 25;
/// The members of a class that one rule is tried at in one iteration.
const MOST_TRIES: usize = 64;
/// The matches beyond which egg's `BackoffScheduler` puts a rule off.
const BACKOFF_MATCHES: usize = 1000;

/// The steps that run like rules. All but the first read other classes too.
const LATE_STEPS: [Step; 4] =
    [Step::MergeAlternatives, Step::CompareBlocks, Step::CompareSets, Step::CompareTotals];

/// A rule, or a step that runs like one, as egg sees it.
#[derive(Clone)]
struct AsRewrite {
    id: RuleId,
    library: Arc<Library>,
}

fn worth_a_try<'a>(class: Class) -> SearchMatches<'a, Node> {
    SearchMatches { eclass: class.into(), substs: vec![Subst::default()], ast: None }
}

impl Searcher<Node, Layer> for AsRewrite {
    fn search_eclass_with_limit(
        &self,
        _: &Egg,
        id: Id,
        limit: usize,
    ) -> Option<SearchMatches<'_, Node>> {
        (limit > 0).then(|| worth_a_try(id.into()))
    }

    fn search_with_limit(&self, egraph: &Egg, limit: usize) -> Matches<'_> {
        egraph.analysis.frontier.reachable.iter().take(limit).copied().map(worth_a_try).collect()
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl Applier<Node, Layer> for AsRewrite {
    fn apply_matches(
        &self,
        egraph: &mut Egg,
        matches: &[SearchMatches<Node>],
        _: Symbol,
    ) -> Vec<Id> {
        let (mut matches, mut changed) = (matches.iter().peekable(), Vec::new());
        if matches.peek().is_some() {
            Canon::with(Graph::ref_cast_mut(egraph), |canon| {
                if let Some(&step) = LATE_STEPS[2..].iter().find(|&&it| self.id == it.into()) {
                    let before = canon.clock;
                    canon.job.attempt(self.id, || compare_classes(canon, step));
                    let roots = canon.frontier.roots.iter().map(|&root| Id::from(root));
                    return changed.extend(roots.filter(|_| canon.clock != before));
                }
                for class in canon.frontier.reachable.clone() {
                    // The search could not foresee a change, and the later classes may read it.
                    let is_due = matches.next_if(|it| it.eclass == class.into()).is_some()
                        || !changed.is_empty();
                    changed.extend((is_due && self.apply(canon, class)).then(|| Id::from(class)));
                }
            });
        }
        changed
    }

    fn apply_one(
        &self,
        egraph: &mut Egg,
        id: Id,
        _: &Subst,
        _: Option<&PatternAst<Node>>,
        name: Symbol,
    ) -> Vec<Id> {
        self.apply_matches(egraph, &[worth_a_try(id.into())], name)
    }
}

impl AsRewrite {
    /// Tries it at each live member of a class, and at those that it adds in their place.
    fn apply(&self, canon: &mut Canon, class: Class) -> bool {
        let (id, library, rule) = (self.id, &*self.library, self.library.rule(self.id));
        let (before, newest, mut tried) = (canon.clock, canon.members.len(), Vec::new());
        while !canon.is_exhausted() && tried.len() < MOST_TRIES {
            let is_due = |member: &MemberId| {
                !tried.contains(member)
                    && ((member.0 as usize) < newest || rule.is_some_and(|rule| rule.retires))
            };
            let Some(member) = canon.live(class).find(is_due) else { break };
            tried.push(member);
            match rule {
                Some(rule) if rule.scalar_head().is_some() => {
                    unite_rows(canon, library, id, member)
                }
                Some(_) => canon.job.attempt(id, || fire(canon, library, id, member)),
                None if id == Step::CompareBlocks.into() => {
                    canon.job.attempt(id, || compare_blocks(canon, member))
                }
                None => canon.job.attempt(id, || merge_alternatives(canon, member)),
            }
        }
        canon.clock != before
    }
}

/// Our scheduler. Its search skips a class whose pattern bits lack something that the rule needs,
/// and one where the rule has run and nothing that it could read has changed since.
struct Pruning {
    /// By name, each rule's id, the bits that it needs, and when it last ran.
    rules: FxHashMap<Symbol, (RuleId, Bits, Option<u32>)>,
    filters: (bool, bool),
    /// For each class of the frontier, the bits of its members and their inputs' members, which are
    /// all that a left side tests, and when it or anything below it last changed.
    classes: IndexMap<Class, (Bits, u32), FxBuildHasher>,
    as_of: Option<u32>,
}

impl Pruning {
    fn survey(&mut self, graph: &Graph) {
        let own = |&class: &Class| {
            let inputs = graph.live(class).flat_map(|id| &graph.member(id).operator.body.inputs);
            let data = graph.class(class);
            let bits = inputs.fold(data.own_bits, |bits, it| bits | graph.class(it.class).own_bits);
            // No rule has run at a class that is new to the frontier.
            (
                class,
                (bits, self.classes.get(&class).map_or(graph.clock, |old| old.1.max(data.changed))),
            )
        };
        self.classes = graph.frontier.reachable.iter().map(own).collect();
        // Children come first, so only a cycle makes a second pass find anything.
        let mut pass = || {
            (0..self.classes.len())
                .filter(|&at| {
                    let members = graph.live(graph.frontier.reachable[at]);
                    let below = members.flat_map(|id| graph.children(&graph.member(id).operator));
                    let times =
                        below.map(|it| self.classes.get(&it).map_or(graph.clock, |it| it.1));
                    let latest = times.fold(self.classes[at].1, u32::max);
                    std::mem::replace(&mut self.classes[at].1, latest) != latest
                })
                .count()
        };
        while pass() > 0 {}
    }
}

impl RewriteScheduler<Node, Layer> for Pruning {
    fn search_rewrite<'a>(
        &mut self,
        _: usize,
        egraph: &Egg,
        rewrite: &'a Rewrite<Node, Layer>,
    ) -> Matches<'a> {
        let graph = Graph::ref_cast(egraph);
        if self.as_of.replace(graph.clock) != Some(graph.clock) {
            self.survey(graph);
        }
        let (id, required, ran) = self.rules[&rewrite.name];
        let mut counts = graph.job.count(id);
        let mut admits = |&(bits, changed): &(Bits, u32)| {
            let lacks_bits = self.filters.0 && !bits.contains(required);
            let compares = LATE_STEPS[1..].iter().any(|&step| id == step.into());
            let is_ineffective = self.filters.1 && ran >= Some(changed) && !compares;
            counts.skipped_by_bits += u64::from(lacks_bits);
            counts.skipped_as_ineffective += u64::from(is_ineffective && !lacks_bits);
            !lacks_bits && !is_ineffective
        };
        self.classes.iter().filter(|it| admits(it.1)).map(|it| worth_a_try(*it.0)).collect()
    }

    fn apply_rewrite(
        &mut self,
        _: usize,
        egraph: &mut Egg,
        rewrite: &Rewrite<Node, Layer>,
        matches: Matches,
    ) -> usize {
        self.rules.entry(rewrite.name).and_modify(|rule| rule.2 = Some(egraph.analysis.clock));
        rewrite.apply(egraph, &matches).len()
    }
}

/// Makes a scheduler search again for a rule if an earlier one has changed the graph.
///
/// egg searches for all rules before it applies any. But rules retire members, so which of two gets
/// to a class first decides the result, and that must not depend on what a scheduler skips.
struct UpToDate<S>(S);

impl<S: RewriteScheduler<Node, Layer>> RewriteScheduler<Node, Layer> for UpToDate<S> {
    fn can_stop(&mut self, iteration: usize) -> bool {
        self.0.can_stop(iteration)
    }

    fn search_rewrite<'a>(
        &mut self,
        iteration: usize,
        egraph: &Egg,
        rewrite: &'a Rewrite<Node, Layer>,
    ) -> Matches<'a> {
        self.0.search_rewrite(iteration, egraph, rewrite)
    }

    fn apply_rewrite(
        &mut self,
        iteration: usize,
        egraph: &mut Egg,
        rewrite: &Rewrite<Node, Layer>,
        matches: Matches,
    ) -> usize {
        let is_current = egraph.analysis.clock == egraph.analysis.frontier.began;
        let matches =
            if is_current { matches } else { self.search_rewrite(iteration, egraph, rewrite) };
        self.0.apply_rewrite(iteration, egraph, rewrite, matches)
    }
}

/// Runs the relational rules that `takes` picks.
pub(super) fn saturate(
    graph: &mut Graph,
    search: &Search,
    roots: &[Class],
    takes: fn(&Rule) -> bool,
) -> Stop {
    let most_members = graph.members.len().saturating_add(search.budget.nodes);
    graph.frontier.roots = roots.to_vec();
    graph.frontier.most_offers = search.budget.nodes / OFFER_SHARE;
    let mut phases = search.rules.0.schedule.clone();
    phases.retain(|phase| phase.only_for.is_none_or(|goal| graph.job.strategy.goal.includes(goal)));
    if phases.is_empty() {
        phases.push(Phase::whole("all"));
    }
    // The roots are new, and a phase that its own limit cut short may have left members to canonicalize.
    let resume = |graph: &mut Graph| {
        graph.batch(|graph| {
            (graph.frontier.most_members, graph.frontier.settled) = (most_members, None)
        });
        graph.reason_to_stop()
    };
    let (mut iterations, mut outcome) = (search.budget.iterations, Stop::Saturated);
    for phase in &phases {
        if resume(graph).is_some() {
            break;
        }
        graph.frontier.most_members =
            most_members.min(graph.members.len().saturating_add(phase.nodes));
        let (stop, used) = run_phase(graph, search, phase, takes, iterations.min(phase.iterations));
        log::debug!("phase {}: {stop} after {used} iterations", phase.name);
        iterations = iterations.saturating_sub(used);
        // Only a phase with all the rules makes up for an earlier one that was cut short.
        if stop != Stop::Saturated || phase.sets.is_empty() {
            outcome = stop;
        }
    }
    if outcome == Stop::NodeLimit {
        resume(graph);
    }
    record_size(graph);
    for &class in graph.frontier.reachable.iter().filter(|_| log::log_enabled!(log::Level::Debug)) {
        for id in graph.live(class) {
            log::debug!("class {}: {}", class.0, graph.show(&graph.member(id).operator));
        }
    }
    graph.reason_to_stop().unwrap_or(outcome)
}

fn record_size(graph: &Graph) {
    graph.job.profile.borrow_mut().growth.push((graph.0.total_size(), graph.0.number_of_classes()));
}

/// Says why the phase ended, and how many iterations it took.
fn run_phase(
    graph: &mut Graph,
    search: &Search,
    phase: &Phase,
    takes: fn(&Rule) -> bool,
    iterations: usize,
) -> (Stop, usize) {
    let in_files = search.rules.rules().filter(|(_, rule)| {
        takes(rule)
            && !(rule.retires && rule.scalar_head().is_some())
            && (phase.sets.is_empty() || phase.sets.contains(&rule.set))
    });
    let steps = LATE_STEPS.map(|it| (it.into(), it.name().into(), Bits::NONE));
    let all = in_files.map(|(id, rule)| (id, rule.name, rule.required)).chain(steps);
    let (mut rewrites, mut rules) = (Vec::new(), FxHashMap::default());
    for (id, name, required) in all.filter(|it| graph.job.is_active(it.0)) {
        let rewrite = AsRewrite { id, library: search.rules.0.clone() };
        rewrites.extend(Rewrite::new(name, rewrite.clone(), rewrite));
        rules.insert(name, (id, required, None));
    }
    let backs_off = search.scheduler == Scheduler::Backoff;
    let blank = Layer::new(graph.terms.clone(), graph.job.clone(), graph.rules.clone(), settle);
    let runner = Runner::<Node, Layer, ()>::new(blank)
        .with_iter_limit(iterations)
        .with_node_limit(usize::MAX)
        .with_time_limit(Duration::MAX);
    let runner = runner.with_hook(move |runner| {
        let graph = Graph::ref_cast_mut(&mut runner.egraph);
        graph.frontier.began = graph.clock;
        record_size(graph);
        if backs_off && graph.frontier.reachable.len() > BACKOFF_MATCHES {
            graph.job.ledger.enter(Entry::Declined);
        }
        graph.terms.meter.check();
        graph.reason_to_stop().map_or(Ok(()), |stop| Err(stop.to_string()))
    });
    let filters = (search.pattern_filter, search.ineffective_filter);
    let mut runner = match search.scheduler {
        Scheduler::Simple => runner.with_scheduler(UpToDate(SimpleScheduler)),
        Scheduler::Backoff => runner.with_scheduler(UpToDate(BackoffScheduler::default())),
        Scheduler::Pruning => runner.with_scheduler(UpToDate(Pruning {
            rules,
            filters,
            classes: IndexMap::default(),
            as_of: None,
        })),
    };
    std::mem::swap(&mut runner.egraph, &mut graph.0);
    // The runner times itself, which nothing here reads, with a clock that would first spin for up
    // to 200 ms to calibrate.
    let runner = quanta::with_clock(&quanta::Clock::mock().0, || runner.run(&rewrites));
    graph.0 = runner.egraph;
    let (stop, used) = match runner.stop_reason {
        Some(StopReason::IterationLimit(_)) => (Stop::IterationLimit, iterations),
        _ => (Stop::Saturated, runner.iterations.len()),
    };
    (graph.reason_to_stop().unwrap_or(stop), used)
}
