//! Finds the classes below the root, estimates each, and prices each of their e-nodes by itself.

use std::rc::Rc;

use smallvec::SmallVec;

use super::describe::Piece;
use super::{Candidate, Extractor, Group};
use crate::cost::{
    Arranged, Arranger, Care, Conjunct, Estimate, InputSet, JoinGraph, JoinOrder, Link, MAX_INPUTS,
    MAX_ROWS, Operand, Scope, Spread, Work, only, row_count,
};
use crate::egraph::ir::{
    Bits, Body, Class, Grouping, Head, Kind, Operator, Role, Stop, Term, Terms,
};
use crate::plan::{AggFunc, Op, Rex};
use crate::tree::{Origin, grow};
use crate::{Error, Result};

/// The most steps that the exact enumeration of one block may take.
const BLOCK_BUDGET: usize = 40_000;

/// What pricing an e-node yields. The estimate is made only for the first of its class.
struct Price {
    own: f64,
    estimate: Option<Estimate>,
    joins: Option<Rc<(JoinGraph, JoinOrder)>>,
}

/// The inputs that some of `list` read.
fn inputs_read(terms: &Terms, list: &[Term]) -> InputSet {
    let mut inputs = 0;
    for term in list {
        terms.all_variables(*term, |variable| {
            inputs |= terms.label(variable).map_or(0, |label| only(label.index()));
            true
        });
    }
    inputs
}

/// Whether a subquery term has to run again for each row.
fn is_correlated(terms: &Terms, term: Term) -> bool {
    let Kind::Subquery(_, _, operands) = terms.kind(term) else { return false };
    inputs_read(terms, &terms.args(term)[operands as usize..]) != 0
}

impl Extractor<'_> {
    /// Adds the group of `root` and all below it, with the `oldest` few e-nodes of each class. The
    /// root has only `forced`, if there is one.
    pub(super) fn explore(
        &mut self,
        root: Class,
        forced: Option<Rc<Operator>>,
        oldest: usize,
    ) -> usize {
        let (graph, class, group) = (self.graph, self.graph.find(root), self.groups.len());
        if forced.is_none() {
            let known = *self.index.entry(class).or_insert(group);
            if known != group {
                return known;
            }
        }
        self.groups.push(Group { class, candidates: Vec::new(), estimate: None, least: MAX_ROWS });
        let candidate = |member, operator, retired| {
            let children = SmallVec::new();
            Candidate { member, operator, retired, children, own: None, joins: None }
        };
        let mut candidates = match forced {
            Some(operator) => vec![candidate(None, operator, false)],
            None => Vec::from_iter(graph.class(class).members.iter().take(oldest).map(|id| {
                candidate(Some(*id), graph.member(*id).operator.clone(), graph.member(*id).retired)
            })),
        };
        for candidate in &mut candidates {
            let inputs = candidate.operator.body.inputs.iter();
            let mut below: SmallVec<[Class; 8]> = inputs.map(|input| input.class).collect();
            below.extend(graph.terms.subqueries(candidate.operator.terms()).iter().map(|it| it.1));
            let child = |class| (grow(|| self.explore(class, None, oldest)), 1.0);
            candidate.children = below.into_iter().map(child).collect();
        }
        self.groups[group].candidates = candidates;
        group
    }

    /// Prices every e-node. One that lies on a cycle waits until the classes on it have estimates.
    pub(super) fn price_all(&mut self) -> Result<()> {
        loop {
            let mut progress = false;
            self.price_below(0, &mut vec![false; self.groups.len()], &mut progress)?;
            let mut all = self.groups.iter().flat_map(|group| &group.candidates);
            if !progress || all.all(|candidate| candidate.own.is_some()) {
                return Ok(());
            }
        }
    }

    fn price_below(&mut self, group: usize, seen: &mut [bool], progress: &mut bool) -> Result<()> {
        if std::mem::replace(&mut seen[group], true) {
            return Ok(());
        }
        // Live e-nodes go first: they are the ones to estimate the class, and to get the budget.
        let count = self.groups[group].candidates.len();
        for (retired, at) in
            [false, true].into_iter().flat_map(|r| (0..count).map(move |at| (r, at)))
        {
            let candidate = &self.groups[group].candidates[at];
            let is_unwritable = |term| self.graph.terms.has(term, Bits::UNWRITABLE);
            if candidate.retired != retired || candidate.operator.terms().any(is_unwritable) {
                continue;
            }
            let (operator, mut children) = (candidate.operator.clone(), candidate.children.clone());
            let priced = candidate.own.is_some();
            for (child, _) in &children {
                grow(|| self.price_below(*child, seen, progress))?;
            }
            if priced || children.iter().any(|(child, _)| self.groups[*child].estimate.is_none()) {
                continue;
            }
            let wanted = self.groups[group].estimate.is_none();
            let price = self.price(group, &operator, &mut children, wanted)?;
            let below = children.iter().map(|(child, runs)| self.groups[*child].least * runs);
            let total = price.own + below.sum::<f64>();
            let facts = &self.graph.class(self.groups[group].class).facts;
            let group = &mut self.groups[group];
            group.least = group.least.min(total);
            if let Some(mut estimate) = price.estimate {
                estimate.columns.resize(facts.types.len(), Spread::unknown(estimate.rows));
                let most = facts.max_rows.map(|rows| rows as f64).filter(|it| *it < estimate.rows);
                let estimate = if most.is_some() { estimate.limited(0.0, most) } else { estimate };
                group.estimate = Some(Rc::new(estimate));
            }
            let candidate = &mut group.candidates[at];
            (candidate.own, candidate.joins) = (Some(price.own.min(MAX_ROWS)), price.joins);
            (candidate.children, *progress) = (children, true);
        }
        Ok(())
    }

    fn price(
        &mut self,
        group: usize,
        operator: &Operator,
        children: &mut [(usize, f64)],
        wanted: bool,
    ) -> Result<Price> {
        let terms = &self.graph.terms;
        let estimates: SmallVec<[Rc<Estimate>; 8]> =
            children.iter().filter_map(|(child, _)| self.groups[*child].estimate.clone()).collect();
        let inputs = &estimates[..operator.body.inputs.len()];
        let subject = self.subject(group, operator);
        let leaf = |it: Estimate| (subject.cost(Work::Scan { rows: it.rows }, Piece::Head), it);
        let (own, estimate) = match operator.head {
            Head::Scan(table) => {
                let table = &self.graph.tables[table as usize].table;
                leaf(Estimate::scan(table, |rows| subject.estimate(Piece::Head, rows)))
            }
            Head::Opaque(at) => {
                let costed = self.context.walker.visit(&self.context.opaques[at as usize]);
                (costed.cost, (*costed.estimate).clone())
            }
            Head::Values { rows } => {
                let width = operator.outputs.len().checked_div(rows).unwrap_or(0);
                let value = |row, column| terms.value(operator.outputs[row * width + column]);
                leaf(Estimate::values(rows, width, value))
            }
            Head::Set { kind, all } => {
                let rows: Vec<Vec<Rex>> =
                    operator.rows().map(|row| self.positional.all(row)).collect();
                // Each row reads its own branch alone.
                let locate = |id| Some(crate::cost::Slot { input: 0, ..self.positional.slot(id)? });
                let branch = |(row, input): (&Vec<Rex>, &Rc<Estimate>)| {
                    let scope = Scope::new([&**input], &locate);
                    let columns = row.iter().map(|rex| scope.spread(rex)).collect();
                    Estimate { rows: input.rows, columns }
                };
                let branches: Vec<Estimate> = rows.iter().zip(inputs).map(branch).collect();
                let branches: Vec<&Estimate> = branches.iter().collect();
                let estimate = Estimate::set(kind, all, &branches);
                let work = Work::set(kind, all, &branches, estimate.rows);
                (
                    work.map_or(0.0, |work| self.subject(group, operator).cost(work, Piece::Head)),
                    estimate,
                )
            }
            _ => return self.price_block(group, operator, children, &estimates, wanted),
        };
        Ok(Price { own, estimate: wanted.then_some(estimate), joins: None })
    }

    fn conjuncts(&mut self, list: impl IntoIterator<Item = Term>) -> Vec<Conjunct> {
        let terms = &self.graph.terms;
        let conjunct = |term| {
            let mut care = match terms.has(term, Bits::FALLIBLE) {
                false => Care::Free,
                // Nothing tells which input's rows it was first computed for.
                true if inputs_read(terms, &[term]) == 0 => Care::Last,
                true => Care::Whole,
            };
            for (subquery, _) in terms.subqueries([term]) {
                care =
                    care.max(if is_correlated(terms, subquery) { Care::Last } else { Care::Whole });
            }
            Conjunct { rex: self.positional.rex(term), care }
        };
        list.into_iter().map(conjunct).collect()
    }

    /// A body as `cost` takes it. A mark whose flag is a conjunct is a semi or an anti join.
    fn operands(
        &mut self,
        body: &Body,
        children: &[(usize, f64)],
    ) -> (Vec<Operand>, Vec<Conjunct>) {
        let terms = &self.graph.terms;
        let mut operands = Vec::with_capacity(body.inputs.len() + 1);
        for (input, (child, _)) in body.inputs.iter().zip(children) {
            let link = match input.role {
                Role::Inner => Link::Inner,
                Role::Left => Link::Left,
                Role::Mark => Link::Mark,
            };
            let (on, reads) =
                (self.conjuncts(input.on.iter().copied()), inputs_read(terms, &input.args));
            operands.push(Operand { link, on, reads, repeat: self.groups[*child].least });
        }
        let stays = |term: &Term| {
            let negated = terms.is(*term, Op::Not);
            match terms.kind(if negated { terms.args(*term)[0] } else { *term }) {
                Kind::Flag(label) if operands[label.index()].link == Link::Mark => {
                    operands[label.index()].link = if negated { Link::Anti } else { Link::Semi };
                    false
                }
                _ => true,
            }
        };
        let filter = self.conjuncts(body.filter.iter().copied().filter(stays));
        // Something has to be there for the others to attach to: one row without columns.
        if operands.iter().all(|operand| operand.link != Link::Inner || operand.reads != 0) {
            operands.push(Operand::default());
        }
        (operands, filter)
    }

    fn price_block(
        &mut self,
        group: usize,
        operator: &Operator,
        children: &mut [(usize, f64)],
        estimates: &[Rc<Estimate>],
        wanted: bool,
    ) -> Result<Price> {
        let (terms, count) = (&self.graph.terms, operator.body.inputs.len());
        if count >= MAX_INPUTS {
            return Err(Error::Limit(format!("a join of {count} inputs"), Origin::UNKNOWN));
        }
        let (mut operands, mut filter) = self.operands(&operator.body, children);
        let full = operator.head == Head::FullJoin;
        if full {
            (operands[1].link, operands[1].on) = (Link::Left, std::mem::take(&mut filter));
        }
        let shown = match operator.head {
            _ if wanted => operator.outputs.len(),
            Head::Aggregate { keys, .. } => keys,
            _ => 0,
        };
        let outputs: Vec<Output> =
            operator.outputs[..shown].iter().map(|t| self.output(*t)).collect();
        let offset = |term: Option<Term>| term.map(|term| row_count(&self.positional.rex(term)));
        let limits = match operator.head {
            Head::Limit { offset: skip, fetch } => [skip, fetch].map(offset),
            _ => [None, None],
        };

        let locate = |id| self.positional.slot(id);
        let unit = Estimate::opaque(1.0, 0);
        let inputs = estimates[..count].iter().map(|it| &**it).chain(std::iter::once(&unit));
        let inputs = inputs.take(operands.len());
        let is_late = terms.meter.check() == Some(Stop::Timeout);
        let granted = if is_late { 0 } else { BLOCK_BUDGET.min(*self.context.budget) };
        let (subject, mut left) = (self.subject(group, operator), granted);
        let cyclic = || Error::Invalid("joins that depend on each other".into(), Origin::UNKNOWN);
        let Arranged { scope, graph, order } =
            Arranger { advice: &subject, infer: !full, budget: &mut left, polish: !is_late }
                .cheapest(|| Scope::new(inputs.clone(), &locate), operands, filter)
                .ok_or_else(cyclic)?;
        let rows = order.rows.max(if full { estimates[1].rows } else { 0.0 });

        let mut own = order.cost;
        for (probe, build) in &order.joins {
            if let Some(input) = graph.attachment(*build).filter(|input| graph.is_lateral(*input)) {
                // The order's cost counts the further runs at the input's provisional price.
                let runs = graph.rows(*probe).max(1.0);
                own = (own - (runs - 1.0) * self.groups[children[input].0].least).max(runs);
                children[input].1 = runs;
            }
        }
        for ((term, class), at) in terms.subqueries(operator.terms()).into_iter().zip(count..) {
            children[at].1 = if is_correlated(terms, term) { rows.max(1.0) } else { 1.0 };
            own += subject
                .cost(Work::join(true, rows, estimates[at].rows, rows), Piece::Lookup(class));
        }

        let spread = |output: &Output, result: f64| match output {
            Output::Scalar(rex) => scope.spread(rex).within(rows),
            Output::Call(func, arg) => {
                Spread::aggregated(*func, arg.as_ref().map(|arg| scope.spread(arg)), result)
            }
        };
        let plain =
            || Estimate { rows, columns: outputs.iter().map(|it| spread(it, rows)).collect() };
        let price = |work| subject.cost(work, Piece::Head);
        let (head, estimate) = match &operator.head {
            Head::Aggregate { keys, grouping } => {
                let sets = if let Grouping::Sets(sets) = grouping { Some(&**sets) } else { None };
                let columns = outputs[..*keys].iter().map(|key| spread(key, rows)).collect();
                let estimate = Estimate::grouped(columns, sets, rows);
                let groups = subject.estimate(Piece::Head, estimate.rows);
                let mut estimate = estimate.resized(groups);
                estimate.columns.extend(outputs[*keys..].iter().map(|call| spread(call, groups)));
                let rows = rows * sets.map_or(1, <[_]>::len) as f64;
                let distinct = operator.outputs[*keys..].iter().filter(|call| {
                    matches!(terms.kind(terms.unfiltered(**call).0), Kind::Aggregate(_, true))
                });
                let distinct = distinct.count() as f64 * price(Work::distinct(rows));
                (price(Work::aggregate(*keys, rows, groups)) + distinct, estimate)
            }
            Head::Window => (price(Work::Window { rows }) + price(Work::Sort { rows }), plain()),
            Head::Sort | Head::Limit { .. } => {
                let skipped = limits[0].unwrap_or(0.0);
                let estimate = plain().limited(skipped, limits[1]);
                let work = Work::sort(rows, skipped + estimate.rows);
                (if operator.order.is_empty() { 0.0 } else { price(work) }, estimate)
            }
            _ => (0.0, plain()),
        };
        let projects = !matches!(operator.head, Head::Aggregate { .. } | Head::Window);
        if projects && !operator.outputs.iter().all(|term| terms.is_variable(*term)) {
            own += subject.cost(Work::Project { rows: estimate.rows }, Piece::Outputs);
        }
        drop(scope);
        *self.context.budget -= granted - left;
        Ok(Price {
            own: own + head,
            estimate: wanted.then_some(estimate),
            joins: Some(Rc::new((graph, order))),
        })
    }

    fn output(&mut self, term: Term) -> Output {
        let terms = &self.graph.terms;
        let call = terms.unfiltered(term).0;
        match terms.kind(call) {
            Kind::Aggregate(func, _) => {
                Output::Call(func, terms.args(call).first().map(|arg| self.positional.rex(*arg)))
            }
            Kind::Window(_) => Output::Call(AggFunc::Count, None),
            _ => Output::Scalar(self.positional.rex(term)),
        }
    }
}

/// An output column, as far as its estimate cares.
enum Output {
    Scalar(Rex),
    /// An aggregate or window call, with its first argument.
    Call(AggFunc, Option<Rex>),
}
