//! Saturation: each rule is an `egg::Rewrite`, and egg's runner drives them through our scheduler.
//!
//! The scheduler skips a rule at a class whose pattern bits lack something that the rule needs, and at
//! a class where it already ran and nothing that it could read has changed. Neither changes a result.

use std::sync::Arc;
use std::time::Duration;

use egg::{
    Applier, BackoffScheduler, EGraph, Id, PatternAst, Rewrite, RewriteScheduler, Runner,
    SearchMatches, Searcher, SimpleScheduler, StopReason, Subst, Symbol, Var,
};
use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::graph::{Graph, Layer};
use super::language::{Class, Node};
use super::profile::RuleId;
use super::search::{Budget, Scheduler, Stop};
use super::step::Step;
use super::typing::Goal;

type Inner = EGraph<Node, Layer>;

/// Lends egg's e-graph back to the graph that is parked in it.
fn unparked<R>(egraph: &mut Inner, f: impl FnOnce(&mut Graph) -> R) -> R {
    let mut graph =
        egraph.analysis.parked.take().expect("the graph is parked while the runner runs");
    std::mem::swap(egraph, &mut graph.egraph);
    let result = f(&mut graph);
    std::mem::swap(egraph, &mut graph.egraph);
    egraph.analysis.parked = Some(graph);
    result
}

/// A rule as egg sees it. Matching builds terms, so the searcher only names the classes that are worth
/// a try, and the applier matches and fires.
#[derive(Clone, Copy)]
struct AsRewrite(RuleId);

impl Searcher<Node, Layer> for AsRewrite {
    fn search_eclass_with_limit(
        &self,
        _: &Inner,
        eclass: Id,
        limit: usize,
    ) -> Option<SearchMatches<'_, Node>> {
        (limit > 0).then(|| SearchMatches { eclass, substs: vec![Subst::default()], ast: None })
    }

    fn search_with_limit(&self, egraph: &Inner, limit: usize) -> Vec<SearchMatches<'_, Node>> {
        let classes = egraph.analysis.parked.iter().flat_map(|graph| &graph.progress.reachable);
        classes.take(limit).filter_map(|class| self.search_eclass(egraph, class.0)).collect()
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl Applier<Node, Layer> for AsRewrite {
    fn apply_matches(
        &self,
        egraph: &mut Inner,
        matches: &[SearchMatches<Node>],
        name: Symbol,
    ) -> Vec<Id> {
        let none = Subst::default();
        let changed: Vec<Id> = matches
            .iter()
            .flat_map(|found| self.apply_one(egraph, found.eclass, &none, None, name))
            .collect();
        unparked(egraph, Graph::settle);
        changed
    }

    fn apply_one(
        &self,
        egraph: &mut Inner,
        eclass: Id,
        _: &Subst,
        _: Option<&PatternAst<Node>>,
        _: Symbol,
    ) -> Vec<Id> {
        unparked(egraph, |graph| graph.apply(self.0, Class(eclass)))
            .then_some(eclass)
            .into_iter()
            .collect()
    }
}

/// Our scheduler. It decides as it applies, so that its filters see the graph as it then is.
struct Pruning {
    ids: FxHashMap<Symbol, RuleId>,
    /// When each rule last ran at each class.
    marks: FxHashMap<(RuleId, Class), u32>,
    /// Each class's pattern bits and latest change, and the time at which they were read.
    bits: FxHashMap<Class, (u32, Bits)>,
    stamps: FxHashMap<Class, (u32, u32)>,
}

fn cached<T: Copy>(
    cache: &mut FxHashMap<Class, (u32, T)>,
    graph: &Graph,
    class: Class,
    read: fn(&Graph, Class) -> T,
) -> T {
    let entry = cache.entry(class).or_insert_with(|| (graph.clock(), read(graph, class)));
    if entry.0 != graph.clock() {
        *entry = (graph.clock(), read(graph, class));
    }
    entry.1
}

impl Pruning {
    fn admits(&mut self, graph: &mut Graph, id: RuleId, class: Class) -> bool {
        let required = graph.rules.rule(id).map_or(Bits::NONE, |rule| rule.required);
        if graph.search.pattern_filter
            && !cached(&mut self.bits, graph, class, Graph::near_bits).contains(required)
        {
            graph.profile.count(id).skipped_by_bits += 1;
            return false;
        }
        // A comparison also reads the other classes, so no mark holds for it.
        if graph.search.ineffective_filter
            && id != Step::CompareBlocks.into()
            && let Some(mark) = self.marks.insert((id, class), graph.clock())
            && cached(&mut self.stamps, graph, class, Graph::last_change) <= mark
        {
            graph.profile.count(id).skipped_as_ineffective += 1;
            return false;
        }
        true
    }
}

impl RewriteScheduler<Node, Layer> for Pruning {
    fn search_rewrite<'a>(
        &mut self,
        _: usize,
        _: &Inner,
        _: &'a Rewrite<Node, Layer>,
    ) -> Vec<SearchMatches<'a, Node>> {
        Vec::new()
    }

    fn apply_rewrite(
        &mut self,
        _: usize,
        egraph: &mut Inner,
        rewrite: &Rewrite<Node, Layer>,
        _: Vec<SearchMatches<Node>>,
    ) -> usize {
        let id = self.ids[&rewrite.name];
        unparked(egraph, |graph| {
            let mut changes = 0;
            for class in graph.progress.reachable.clone() {
                let class = graph.find(class);
                changes += usize::from(self.admits(graph, id, class) && graph.apply(id, class));
            }
            graph.settle();
            changes
        })
    }
}

/// One stage of a schedule.
#[derive(Debug, Clone)]
pub(crate) struct Phase {
    name: Arc<str>,
    /// The sets whose rules run; all of them if there are none.
    pub sets: Vec<Arc<str>>,
    /// The one job that it is for, if not both.
    pub only_for: Option<Goal>,
    /// It ends where either this or the budget of the whole search runs out.
    pub budget: Budget,
}

impl Phase {
    /// A phase with every rule and no budget of its own.
    pub fn whole(name: &str) -> Self {
        let budget = Budget { iterations: usize::MAX, nodes: usize::MAX, work: u64::MAX };
        Self { name: name.into(), sets: Vec::new(), only_for: None, budget }
    }
}

/// The state of a saturation.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// The classes whose members matter. If there are two, the search ends when they are one.
    pub roots: Vec<Class>,
    /// Further classes to keep rewriting: subplans that may be computed once and shared.
    pub kept: Vec<Class>,
    /// The classes below those, through members that are not retired; children first.
    pub reachable: Vec<Class>,
    /// When the graph was last settled.
    pub settled: Option<u32>,
    /// When the iteration began.
    pub began: u32,
    /// Whether some cost-based alternative was not offered, because there were too many.
    pub declined: bool,
    most_members: usize,
}

impl Graph {
    /// Applies the rules, phase by phase, until nothing changes, two roots are one, or a budget runs out.
    pub fn saturate(&mut self, roots: &[Class]) -> Stop {
        let stop = self.run_rules(roots);
        self.record_size();
        stop
    }

    fn record_size(&mut self) {
        self.profile.growth.push((self.egraph.total_size(), self.egraph.number_of_classes()));
    }

    fn run_rules(&mut self, roots: &[Class]) -> Stop {
        let Progress { kept, .. } = std::mem::take(&mut self.progress);
        let most_members = self.members.len().saturating_add(self.search.budget.nodes);
        self.progress =
            Progress { roots: roots.to_vec(), kept, most_members, ..Progress::default() };
        self.settle();
        if let Some(stop) = self.reason_to_stop() {
            return stop;
        }
        let mut phases = self.rules.0.schedule.clone();
        phases.retain(|phase| phase.only_for.is_none_or(|goal| goal == self.terms.typing.goal));
        if phases.is_empty() {
            phases.push(Phase::whole("all"));
        }
        let (mut iterations, mut outcome) = (self.search.budget.iterations, Stop::Saturated);
        for phase in &phases {
            let own = self.members.len().saturating_add(phase.budget.nodes);
            self.progress.most_members = most_members.min(own);
            let (stop, used) = self.run_phase(phase, iterations.min(phase.budget.iterations));
            log::debug!("phase {}: {stop} after {used} iterations", phase.name);
            iterations = iterations.saturating_sub(used);
            self.progress.most_members = most_members;
            // A phase that its own budget cut short may have left members to canonicalize.
            if stop == Stop::NodeLimit && !self.is_exhausted() {
                self.progress.settled = None;
                self.settle();
            }
            if let Some(stop) = self.reason_to_stop() {
                return stop;
            }
            // Only a phase with all the rules makes up for an earlier one that was cut short.
            if stop != Stop::Saturated || phase.sets.is_empty() {
                outcome = stop;
            }
        }
        outcome
    }

    /// Says why the phase ended, and how many iterations it took.
    fn run_phase(&mut self, phase: &Phase, iterations: usize) -> (Stop, usize) {
        let in_files = self.rules.rules().filter(|&(id, rule)| {
            self.is_active(id, rule)
                && !(rule.retires && rule.scalar_head().is_some())
                && (phase.sets.is_empty() || phase.sets.contains(&rule.set))
        });
        let steps = [Step::MergeAlternatives, Step::CompareBlocks]
            .into_iter()
            .filter(|&step| self.is_enabled(step));
        let ids = in_files
            .map(|(id, rule)| (rule.name, id))
            .chain(steps.map(|step| (step.name().into(), step.into())));
        let ids: Vec<(Symbol, RuleId)> = ids.collect();
        let rewrites: Vec<_> = ids
            .iter()
            .filter_map(|&(name, id)| Rewrite::new(name, AsRewrite(id), AsRewrite(id)).ok())
            .collect();

        let (search, typing) = (self.search.clone(), self.terms.typing);
        let mut graph = Box::new(std::mem::replace(self, Self::with_typing(typing, &search)));
        let mut egraph = std::mem::replace(&mut graph.egraph, Layer::egraph(typing));
        egraph.analysis.parked = Some(graph);
        let runner = Runner::<Node, Layer, ()>::new(Layer::egraph(typing).analysis)
            .with_egraph(egraph)
            .with_iter_limit(iterations)
            .with_node_limit(usize::MAX)
            .with_time_limit(Duration::MAX)
            .with_hook(|runner| unparked(&mut runner.egraph, Self::begin_iteration));
        let runner = match search.scheduler {
            Scheduler::Simple => runner.with_scheduler(SimpleScheduler),
            Scheduler::Backoff => runner.with_scheduler(BackoffScheduler::default()),
            Scheduler::Pruning => {
                let ids = ids.into_iter().collect();
                runner.with_scheduler(Pruning {
                    ids,
                    marks: Default::default(),
                    bits: Default::default(),
                    stamps: Default::default(),
                })
            }
        };
        // The runner times itself, which nothing here reads, with a clock that would first spin for up
        // to 200 ms to calibrate.
        let mut runner = quanta::with_clock(&quanta::Clock::mock().0, || runner.run(&rewrites));
        *self = *runner
            .egraph
            .analysis
            .parked
            .take()
            .expect("the graph is parked while the runner runs");
        self.egraph = runner.egraph;
        let (stop, used) = match runner.stop_reason {
            Some(StopReason::IterationLimit(_)) => (Stop::IterationLimit, iterations),
            _ => (Stop::Saturated, runner.iterations.len()),
        };
        (self.reason_to_stop().unwrap_or(stop), used)
    }

    fn begin_iteration(&mut self) -> Result<(), String> {
        self.settle();
        self.progress.began = self.clock();
        self.record_size();
        self.reason_to_stop().map_or(Ok(()), |stop| Err(stop.to_string()))
    }

    fn reason_to_stop(&self) -> Option<Stop> {
        let progress = &self.progress;
        match progress.roots[..] {
            [a, b] if self.find(a) == self.find(b) => Some(Stop::Proved),
            _ if self.members.len() > progress.most_members => Some(Stop::NodeLimit),
            _ => self.meter.reached(),
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.reason_to_stop().is_some()
    }

    /// Tries a rule at each live member of a class, and at those that it adds in their place.
    fn apply(&mut self, id: RuleId, class: Class) -> bool {
        let (before, start) = (self.clock(), self.profile.start());
        let rules = self.rules.clone();
        let rule = rules.rule(id);
        let mut tried = Vec::new();
        let newest = self.members.len();
        while !self.is_exhausted() && tried.len() < 64 {
            let is_due = |member: &super::graph::MemberId| {
                !tried.contains(member)
                    && ((member.0 as usize) < newest || rule.is_some_and(|rule| rule.retires))
            };
            let Some(member) = self.live(class).find(is_due) else { break };
            tried.push(member);
            let Some(rule) = rule else {
                self.profile.count(id).searches += 1;
                if id == Step::MergeAlternatives.into() {
                    self.merge_alternatives(member)
                } else {
                    self.compare_blocks(member)
                }
                continue;
            };
            if rule.scalar_head().is_some() {
                self.unite_rows(id, member);
            } else {
                self.profile.count(id).searches += 1;
                if rule.can_match(&self.member(member).operator) {
                    self.fire(id, member);
                }
            }
        }
        self.profile.stop(id, start);
        self.clock() != before
    }

    /// The bits of a class's live members and of their inputs' live members: all that a left side tests.
    fn near_bits(&self, class: Class) -> Bits {
        let mut bits = Bits::NONE;
        for member in self.live(class).map(|id| self.member(id)) {
            let below = member.operator.body.inputs.iter().flat_map(|input| self.live(input.class));
            bits = below.fold(bits | member.bits, |bits, id| bits | self.member(id).bits);
        }
        bits
    }

    /// When a class, or anything below it, last changed.
    pub fn last_change(&self, class: Class) -> u32 {
        self.below(&[class]).into_iter().map(|class| self.class(class).changed).max().unwrap_or(0)
    }
}
