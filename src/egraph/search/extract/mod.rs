//! Extraction: the cheapest plan among all that an e-class stands for.
//!
//! Rows are estimated per class, so what an e-node costs by itself does not depend on the plans
//! chosen for its inputs. Each e-node is priced once, with its joins ordered (`price`); the cheapest
//! of each class is chosen, and what to compute only once (`choose`); the winner becomes a [`Rel`]
//! (`build`).

mod block;
mod build;
mod choose;
mod describe;
mod positional;
mod price;
mod repeated;
mod reshape;
#[cfg(test)]
mod tests;
mod variants;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::choose::Choice;
use self::describe::Subject;
use self::positional::Positional;
pub(crate) use self::variants::{Key, Variant, Variants};
use crate::Result;
use crate::cost::{CostModel, DefaultCostModel, Estimate, JoinGraph, JoinOrder, Walker};
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Class, Operator, Role};
use crate::egraph::job::Goal;
use crate::plan::{Attribute, CteId, Rel, Rex};

/// What the caller supplies beside the graph.
pub(crate) struct Context<'a> {
    pub model: &'a dyn CostModel,
    /// Estimates the opaque plans.
    pub walker: &'a mut Walker,
    /// The plan to use for each of the graph's opaque leaves.
    pub opaques: &'a [Rel],
    /// The user's names of common table expressions.
    pub names: &'a FxHashMap<CteId, Arc<str>>,
    /// The steps of join enumeration that are left.
    pub budget: &'a mut usize,
}

/// The cheapest plan of a class.
pub(crate) struct Extracted {
    pub plan: Rel,
    /// The e-nodes that it is made of.
    pub members: Vec<MemberId>,
    /// False if some join order came from the heuristic.
    pub exact: bool,
}

/// A class that the root can reach.
struct Group {
    class: Class,
    candidates: Vec<Candidate>,
    estimate: Option<Rc<Estimate>>,
    /// The cost of the cheapest candidate priced so far.
    least: f64,
}

/// An e-node, and once it is priced, how to run it.
struct Candidate {
    member: Option<MemberId>,
    operator: Rc<Operator>,
    retired: bool,
    /// The groups of its inputs and then of its subqueries, each with how often it runs.
    children: SmallVec<[(usize, f64); 4]>,
    /// Its cost without that of the children.
    own: Option<f64>,
    joins: Option<Rc<(JoinGraph, JoinOrder)>>,
}

impl Candidate {
    /// Whether a child runs whenever this does.
    fn is_sure_to_run(&self, child: usize) -> bool {
        let input = self.operator.body.inputs.get(child);
        input.is_some_and(|it| it.args.is_empty() && it.role != Role::Mark)
    }
}

struct Extractor<'a> {
    graph: &'a Graph,
    context: Context<'a>,
    positional: Positional<'a>,
    /// The root is the first.
    groups: Vec<Group>,
    index: FxHashMap<Class, usize>,
}

/// The cheapest plan of `root`, whose parameters are `args` and whose columns become `output`.
pub(crate) fn cheapest<'a>(
    graph: &'a Graph,
    root: Class,
    args: &[Attribute],
    output: &[Attribute],
    context: Context<'a>,
) -> Result<Extracted> {
    let mut extractor = Extractor::new(graph, context);
    extractor.explore(root, None, usize::MAX);
    extractor.price_all()?;
    let choice = extractor.choose()?;
    let args: Vec<Rex> = args.iter().map(Rex::column).collect();
    let plan = extractor.build_root(&choice, &args, Some(output))?;
    let members = extractor.members(&choice);
    let orders = extractor.groups.iter().flat_map(|group| &group.candidates);
    let exact = orders.filter_map(|it| it.joins.as_deref()).all(|(_, order)| order.exact);
    Ok(Extracted { plan, members, exact })
}

/// One e-node of `class` as a plan, for a person to read. Its inputs take their oldest form, and
/// its parameters print as query parameters.
pub(crate) fn plan_of(graph: &Graph, class: Class, operator: &Operator) -> Result<Rel> {
    let opaques: Vec<Rel> = graph.opaques.iter().map(|opaque| opaque.rel.clone()).collect();
    let context = Context {
        model: &DefaultCostModel,
        walker: &mut Walker::new(Arc::new(DefaultCostModel), 1),
        opaques: &opaques,
        names: &FxHashMap::default(),
        budget: &mut 0,
    };
    let mut extractor = Extractor::new(graph, context);
    extractor.explore(class, Some(Rc::new(operator.clone())), 1);
    extractor.price_all()?;
    let choice = extractor.choose()?;
    let param = |(index, ty): (usize, &_)| {
        Rex::new(crate::plan::RexKind::Param(format!(":outer{index}").into()), *ty)
    };
    let args: Vec<Rex> =
        graph.class(graph.find(class)).params.iter().enumerate().map(param).collect();
    extractor.build_root(&choice, &args, None)
}

impl<'a> Extractor<'a> {
    fn new(graph: &'a Graph, context: Context<'a>) -> Self {
        let positional = Positional::new(&graph.terms);
        Self { graph, context, positional, groups: Vec::new(), index: FxHashMap::default() }
    }

    /// An e-node of a group, to be priced.
    fn subject<'s>(&'s self, group: usize, operator: &'s Operator) -> Subject<'s> {
        Subject {
            graph: self.graph,
            positional: &self.positional,
            class: self.groups[group].class,
            operator,
            model: self.context.model,
            estimator: self.context.walker.estimator.as_deref(),
        }
    }

    fn members(&self, choice: &Choice) -> Vec<MemberId> {
        choice.used().filter_map(|group| self.chosen(choice, group).member).collect()
    }

    /// Whether an engine picks the build sides and the way to run a subquery, so that the plainest
    /// SQL is best.
    fn is_for_engine(&self) -> bool {
        self.graph.job.strategy.goal == Goal::Engine
    }

    fn group_of(&self, class: Class) -> usize {
        self.index[&self.graph.find(class)]
    }
}
