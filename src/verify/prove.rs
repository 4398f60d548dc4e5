//! The search for a proof: both plans go into one e-graph, and the rules run until they meet.

use super::assumptions::Survey;
use super::{Assumption, Proof, ProofStep, SameOptions};
use crate::Result;
use crate::egraph::Stop;
use crate::egraph::graph::{Graph, Shown, Trace};
use crate::egraph::ir::Class;
use crate::egraph::job::Entry;
use crate::egraph::search::{Space, lost_type};
use crate::plan::{Attribute, DataType, Named, Project, Rel, RelKind, Rex};

/// An e-graph in which two plans were compared.
pub(crate) struct Attempt {
    pub graph: Graph,
    pub roots: [Class; 2],
    pub stop: Stop,
    /// The steps that put each plan in canonical form, if they were recorded.
    steps: [Vec<Shown>; 2],
    surveys: [Survey; 2],
    /// Whether the plans make the same undeclared calls.
    same_calls: bool,
}

impl Attempt {
    pub fn new(left: &Rel, right: &Rel, options: &SameOptions) -> Result<Self> {
        let surveys = [Survey::of(left), Survey::of(right)];
        let sees_types = surveys.iter().any(|survey| survey.sees_types);
        let space = Space::proving(&options.search, sees_types);
        let mut space = if options.explain { space.traced() } else { space };
        let mut encode = |rel: &Rel, other: &Rel| -> Result<(Class, Vec<Shown>)> {
            let root =
                space.encode(&at_common_types(rel, other, !sees_types), !options.ignore_order)?;
            if let Some(column) = root.args.first() {
                return Err(crate::Error::Invalid(
                    format!("no input has the column `{}`", column.name),
                    rel.origin(),
                ));
            }
            Ok((root.class, space.graph.trace.as_mut().map(Trace::take).unwrap_or_default()))
        };
        let ((first, left_steps), (second, right_steps)) =
            (encode(left, right)?, encode(right, left)?);
        let stop = space.saturate(&[first, second]);
        Ok(Self {
            same_calls: space.sites.agree(),
            graph: space.graph,
            roots: [first, second],
            stop,
            steps: [left_steps, right_steps],
            surveys,
        })
    }

    /// Empty results are equal whatever their columns.
    pub fn is_proved(&self) -> bool {
        self.obstacle().is_none()
            && (self.stop == Stop::Proved
                || self.roots.iter().all(|&root| self.graph.facts(root).at_most(0)))
    }

    /// Whether the plans have the same calls that can fail, under the same guards.
    pub fn fails_alike(&self) -> bool {
        let [left, right] =
            self.surveys.each_ref().map(|it| it.failures(self.graph.job.ledger.has(Entry::OneRow)));
        left == right
    }

    fn obstacle(&self) -> Option<String> {
        let other_calls = || {
            let names: Vec<_> =
                self.surveys[0].undeclared.union(&self.surveys[1].undeclared).collect();
            let name = names.first().filter(|_| !self.same_calls)?;
            Some(format!(
                "`{name}` is undeclared, and the queries do not make the same calls of it"
            ))
        };
        let obstacle = self.surveys.iter().find_map(Survey::obstacle);
        obstacle.or_else(other_calls).or_else(|| lost_type(&self.graph))
    }

    /// The steps of the proof, each with the side that it works on. The graph must have been traced.
    pub fn steps(&mut self) -> Vec<(&'static str, Shown)> {
        let rest = if self.stop == Stop::Proved {
            self.graph.explain(self.roots[0], self.roots[1])
        } else {
            Vec::new()
        };
        let [left, right] = std::mem::take(&mut self.steps);
        let sided =
            |side: &'static str, steps: Vec<Shown>| steps.into_iter().map(move |step| (side, step));
        sided("left", left).chain(sided("right", right)).chain(sided("both", rest)).collect()
    }

    fn assumptions(&self, left: &Rel, right: &Rel) -> Vec<Assumption> {
        let (graph, [a, b]) = (&self.graph, &self.surveys);
        let may_fail = a.can_fail
            || b.can_fail
            || graph.job.ledger.has(Entry::OneRow)
            || !self.fails_alike()
            || graph.job.ledger.entries().iter().any(|it| matches!(it, Entry::Errors(..)));
        let errors = may_fail && !is_same_tree(left, right);
        let ties = graph.job.ledger.has(Entry::Ties);
        let functions =
            a.undeclared.union(&b.undeclared).map(|name| Assumption::Function(name.to_string()));
        errors
            .then_some(Assumption::Errors)
            .into_iter()
            .chain(ties.then_some(Assumption::Ties))
            .chain(functions)
            .collect()
    }

    fn why_not(&self) -> String {
        if let Some(obstacle) = self.obstacle() {
            return obstacle;
        }
        let budget = match self.stop {
            Stop::IterationLimit => "the budget of iterations ran out",
            Stop::NodeLimit => "the budget of e-nodes ran out",
            Stop::WorkLimit => "the budget of work on expressions ran out",
            Stop::Timeout => "the time ran out",
            _ => "no rule applies any more",
        };
        let [left, right] = self.graph.smallest_difference(self.roots);
        format!("{budget}; these parts did not match: {left} | {right}")
    }
}

fn is_same_tree(left: &Rel, right: &Rel) -> bool {
    // Counting is much quicker than canonicalizing, and tells most pairs apart. Projections are
    // not counted, since canonicalizing drops some.
    let size = |plan: &Rel| {
        let counts = |rel: &&Rel| !matches!(rel.kind(), RelKind::Project(_));
        plan.to_logical().preorder_with_subqueries().filter(counts).count()
    };
    size(left) == size(right) && left.canonicalized() == right.canonicalized()
}

/// A proof, or the reason why there is none.
pub(crate) fn prove(
    left: &Rel,
    right: &Rel,
    options: &SameOptions,
) -> Result<Result<Proof, String>> {
    let mut attempt = Attempt::new(left, right, options)?;
    if !attempt.is_proved() {
        return Ok(Err(attempt.why_not()));
    }
    let steps = if options.explain { attempt.steps() } else { Vec::new() };
    let step = |(side, (rule, before, after))| ProofStep {
        side,
        rule: options.search.rules.name(rule).into(),
        before,
        after,
    };
    Ok(Ok(Proof {
        steps: steps.into_iter().map(step).collect(),
        assumes: attempt.assumptions(left, right),
    }))
}

/// The plan with each output converted to the type that it shares with the other plan's.
fn at_common_types(rel: &Rel, other: &Rel, by_value: bool) -> Rel {
    let common = |(own, theirs): (&Attribute, &Attribute)| {
        let by_value =
            by_value && [own.ty, theirs.ty].iter().all(|&ty| ty.is_exact() || ty == DataType::Null);
        // A conversion that can make different values equal, or that reads text, would prove too much.
        let is_faithful = |ty: &DataType| {
            [own.ty, theirs.ty].iter().all(|from| from == ty || from.widens_to(*ty))
        };
        DataType::common(own.ty, theirs.ty)
            .filter(|ty| !by_value && !ty.is_string() && *ty != own.ty && is_faithful(ty))
    };
    let types: Vec<Option<DataType>> =
        rel.output().iter().zip(other.output()).map(common).collect();
    if types.len() != rel.output().len() || types.iter().all(Option::is_none) {
        return rel.clone();
    }
    let convert = |(column, ty): (&Attribute, Option<DataType>)| {
        let ty = ty.unwrap_or(column.ty);
        Named {
            attribute: Attribute::new(column.name.clone(), ty),
            value: Rex::column(column).cast_to(ty),
        }
    };
    Rel::new(RelKind::Project(Project {
        input: rel.clone(),
        columns: rel.output().iter().zip(types).map(convert).collect(),
        alias: None,
    }))
}
