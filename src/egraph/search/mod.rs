//! One search from end to end: plans are encoded, the rules run, and a plan is extracted.

mod encode;
pub(crate) mod extract;
mod schedule;
mod settings;
mod untyped;
mod views;

use std::rc::Rc;

use egg::EGraph;

use self::encode::Sites;
use crate::Result;
use crate::egraph::canon::{Canon, settle};
use crate::egraph::graph::{Graph, Layer, Trace};
use crate::egraph::ir::{Class, Meter, Semantics, Stop, Terms, harmless_calls};
use crate::egraph::job::{Goal, Job, Profile, RuleId, Step, Strategy};
use crate::egraph::rules::Directed;
use crate::plan::Rel;

pub(crate) use encode::Root;
pub use settings::{Scheduler, Search};
pub(crate) use untyped::lost_type;
pub use views::Views;
pub(crate) use views::{Reuse, Tried};

/// An e-graph, and the settings that it is searched under.
pub(crate) struct Space {
    pub graph: Graph,
    pub search: Search,
    /// Where its plans make undeclared calls.
    pub sites: Sites,
}

impl Space {
    /// One in which to optimize. All those of one query draw on one meter.
    pub fn optimizing(search: &Search, meter: Rc<Meter>) -> Self {
        Self::new(Strategy::OPTIMIZE, Semantics::EXACT, search, meter)
    }

    /// The same, for an engine that plans the result again.
    pub fn for_engine(search: &Search, meter: Rc<Meter>) -> Self {
        Self::new(Strategy::ENGINE, Semantics::EXACT, search, meter)
    }

    /// One in which to compare plans that may, or may not, see the types of their numbers.
    pub fn proving(search: &Search, sees_types: bool) -> Self {
        Self::new(Strategy::PROVE, Semantics::proof(sees_types), search, search.meter())
    }

    pub fn new(
        strategy: &'static Strategy,
        semantics: Semantics,
        search: &Search,
        meter: Rc<Meter>,
    ) -> Self {
        let library = search.rules.0.clone();
        let takes_part = |id: RuleId| {
            search.rules.is_enabled(id)
                && match library.rule(id) {
                    Some(rule) => rule.is_for(strategy.goal, semantics),
                    None => strategy.takes(Step::ALL[id.0]),
                }
        };
        let profile = Profile::feeding(search.rules.len(), search.sink.clone());
        let job = Job::new(strategy, (0..search.rules.len()).map(RuleId).map(takes_part), profile);
        let rules = Rc::new(Directed { library, pattern_filter: search.pattern_filter });
        let layer = Layer::new(Terms::new(semantics, meter).into(), job.into(), rules, settle);
        Self { graph: Graph(EGraph::new(layer)), search: search.clone(), sites: Sites::default() }
    }

    /// Makes the graph, which must be empty, record its steps.
    pub fn traced(mut self) -> Self {
        self.graph.0 =
            self.graph.0.with_explanations_enabled().without_explanation_length_optimization();
        self.graph.trace = Some(Trace::default());
        self.graph.job.term_steps.replace(Some(Vec::new()));
        self
    }

    /// Lets rules make the calls that a plan has, even before it is added.
    pub fn expect(&self, rel: &Rel) {
        let callees = &self.search.rules.0.callees;
        if !callees.is_empty() {
            self.graph.terms.bound.borrow_mut().add_plan(rel, |name| callees.contains_key(&name));
        }
    }

    /// Adds a plan. If `ordered`, the order of its result is part of its meaning.
    pub fn encode(&mut self, rel: &Rel, ordered: bool) -> Result<Root> {
        self.expect(rel);
        let rel = match self.graph.terms.semantics.written {
            true => rel.to_logical().with_kept_orders(ordered),
            false => self.sites.isolate(&rel.to_logical().with_explicit_orders(ordered)),
        };
        if !self.graph.terms.semantics.total {
            self.graph.terms.harmless.replace(harmless_calls(&rel));
        }
        Canon::with(&mut self.graph, |canon| encode::root(canon, &rel, ordered))
    }

    /// Applies the rules until nothing changes, two roots are one, or a budget runs out.
    pub fn saturate(&mut self, roots: &[Class]) -> Stop {
        schedule::saturate(&mut self.graph, &self.search, roots, |rule| {
            rule.only_for != Some(Goal::Views)
        })
    }
}
