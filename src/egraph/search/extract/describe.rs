//! Describes the operators that an e-node may become, for the cost model and the estimator.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::positional::Positional;
use crate::cost::{
    Advice, CostModel, Describe, InputSet, Node, NodeKind, RowEstimator, Step, Work, corrected,
    only, single, tables_below,
};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Class, Head, Input, Kind, Operator, Role, Term};
use crate::plan::{Attribute, Column, Rex, Table};
use crate::tree::TreeNode;

/// Through how many operators a column's name is looked for; it also ends the search in a cycle.
const NAME_DEPTH: usize = 32;

/// An e-node, and those who price and estimate it.
pub(super) struct Subject<'a> {
    pub graph: &'a Graph,
    pub positional: &'a Positional<'a>,
    pub class: Class,
    pub operator: &'a Operator,
    pub model: &'a dyn CostModel,
    pub estimator: Option<&'a dyn RowEstimator>,
}

/// One of the operators that an e-node becomes.
#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Step(Step<'a>),
    /// What its head does: a scan, a set operation, a grouping, a window or a sort.
    Head,
    /// The projection of its outputs.
    Outputs,
    /// Looking its rows up in those of a subquery.
    Lookup(Class),
    /// Storing its rows, or reading them back.
    Stored,
}

impl Subject<'_> {
    pub fn cost(&self, work: Work, piece: Piece) -> f64 {
        self.model.cost_of(work, &Node(&Described { subject: self, piece }))
    }

    pub fn estimate(&self, piece: Piece, rows: f64) -> f64 {
        corrected(self.estimator, &Described { subject: self, piece }, rows)
    }
}

impl Advice for Subject<'_> {
    fn price(&self, work: Work, step: Step) -> f64 {
        self.cost(work, Piece::Step(step))
    }

    fn corrects_rows(&self) -> bool {
        self.estimator.is_some()
    }

    fn rows(&self, step: Step, estimate: f64) -> f64 {
        self.estimate(Piece::Step(step), estimate)
    }
}

struct Described<'a> {
    subject: &'a Subject<'a>,
    piece: Piece<'a>,
}

/// Rows that a piece reads or gives.
enum Rows {
    /// The e-node's own.
    Result,
    /// The join of some of its inputs.
    Joined(InputSet),
    Class(Class),
}

impl Described<'_> {
    fn rows(&self, input: Option<usize>) -> Option<Rows> {
        let operator = self.subject.operator;
        Some(match (self.piece, input) {
            (Piece::Step(Step::Filter(set, _)), None | Some(0)) => Rows::Joined(set),
            (Piece::Step(Step::Join(_, probe, build)), _) => Rows::Joined(
                input.map_or(Some(probe | build), |at| [probe, build].get(at).copied())?,
            ),
            (_, None) | (Piece::Stored, Some(0)) => Rows::Result,
            (Piece::Head, Some(at)) if matches!(operator.head, Head::Set { .. }) => {
                Rows::Class(operator.body.inputs.get(at)?.class)
            }
            (_, Some(0)) => Rows::Joined(InputSet::MAX),
            (Piece::Lookup(class), Some(1)) => Rows::Class(class),
            _ => return None,
        })
    }

    fn inputs(&self, set: InputSet) -> impl Iterator<Item = &Input> {
        let inputs = self.subject.operator.body.inputs.iter().enumerate();
        inputs.filter(move |(at, _)| set & only(*at) != 0).map(|(_, input)| input)
    }

    /// An expression with the names of the columns that it reads.
    fn named(&self, rex: &Rex, positional: &Positional) -> Rex {
        let Subject { graph, operator, .. } = self.subject;
        rex.transform_up(|part| {
            let column = part.as_column()?;
            let Kind::Column(label, at) = positional.variable(column.id)? else { return None };
            let class = operator.body.input(label)?.class;
            let name = name(graph, form(graph, class)?, at as usize)?;
            Some(Rex::column(&Attribute { name, ..column.clone() }))
        })
    }

    /// The scalar expressions in these terms, which may be calls over many rows or sort keys.
    fn scalars(&self, list: &[Term]) -> Vec<Rex> {
        let terms = &self.subject.graph.terms;
        let mut positional = Positional::new(terms);
        let (mut pending, mut found) = (Vec::from_iter(list.iter().rev()), Vec::new());
        while let Some(&term) = pending.pop() {
            match terms.kind(term) {
                Kind::Aggregate(..) | Kind::Filtered | Kind::Window(_) | Kind::SortKey(..) => {
                    pending.extend(terms.args(term).iter().rev());
                }
                _ => found.push(positional.rex(term)),
            }
        }
        found.iter().map(|rex| self.named(rex, &positional)).collect()
    }
}

impl Describe for Described<'_> {
    fn kind(&self) -> NodeKind {
        match (self.piece, &self.subject.operator.head) {
            (Piece::Step(Step::Filter(..)), _) => NodeKind::Filter,
            (Piece::Step(Step::Join(..)), _) => NodeKind::Join,
            (Piece::Outputs, _) => NodeKind::Project,
            (Piece::Head, Head::Scan(_)) => NodeKind::Scan,
            (Piece::Head, Head::Aggregate { .. }) => NodeKind::Aggregate,
            _ => NodeKind::Other,
        }
    }

    fn tables(&self, input: Option<usize>) -> Vec<Arc<Table>> {
        let graph = self.subject.graph;
        let below = match self.rows(input) {
            Some(Rows::Result) => vec![self.subject.operator],
            Some(Rows::Joined(set)) => {
                self.inputs(set).filter_map(|it| form(graph, it.class)).collect()
            }
            Some(Rows::Class(class)) => Vec::from_iter(form(graph, class)),
            None => Vec::new(),
        };
        tables(graph, below)
    }

    fn columns(&self, input: Option<usize>) -> Vec<Column> {
        let Subject { graph, operator, class, .. } = *self.subject;
        let of_class =
            |class| form(graph, class).map_or(Vec::new(), |it| columns(graph, class, it));
        match self.rows(input) {
            Some(Rows::Result) => columns(graph, class, operator),
            Some(Rows::Joined(set)) => {
                let shown = |input: &&Input| input.role != Role::Mark || single(set).is_some();
                self.inputs(set).filter(shown).flat_map(|input| of_class(input.class)).collect()
            }
            Some(Rows::Class(class)) => of_class(class),
            None => Vec::new(),
        }
    }

    fn expressions(&self) -> Vec<Rex> {
        let Subject { graph, operator, positional, .. } = *self.subject;
        let named = |rex: &Rex| self.named(rex, positional);
        match (self.piece, &operator.head) {
            (Piece::Step(Step::Filter(_, conjuncts)), _) => {
                conjuncts.iter().map(|conjunct| named(&conjunct.rex)).collect()
            }
            (Piece::Step(Step::Join(joins, probe, build)), _) => {
                let placement = joins.place(probe, build);
                placement.on.iter().chain(&placement.after).map(named).collect()
            }
            (Piece::Lookup(_) | Piece::Stored, _) | (_, Head::Set { .. }) => Vec::new(),
            (Piece::Head, Head::Sort | Head::Limit { .. }) => self.scalars(&operator.order),
            (Piece::Head, Head::Window) => {
                let calls = operator.outputs.iter().filter(|it| !graph.terms.is_variable(**it));
                self.scalars(&Vec::from_iter(calls.copied()))
            }
            (Piece::Head | Piece::Outputs, _) => self.scalars(&operator.outputs),
        }
    }
}

/// The e-node that stands for a class: the first that the rules have not replaced.
fn form(graph: &Graph, class: Class) -> Option<&Operator> {
    let first = graph.live(class).next().or(graph.class(class).members.first().copied())?;
    Some(&graph.member(first).operator)
}

fn tables<'a>(graph: &'a Graph, mut pending: Vec<&'a Operator>) -> Vec<Arc<Table>> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(operator) = pending.pop() {
        match operator.head {
            Head::Scan(at) => found.push(graph.tables[at as usize].table.clone()),
            Head::Opaque(at) => {
                found.extend(tables_below(&graph.opaques[at as usize].rel, &FxHashMap::default()));
            }
            _ => {}
        }
        let classes = operator.body.inputs.iter().map(|input| graph.find(input.class));
        pending.extend(classes.filter(|it| seen.insert(*it)).filter_map(|it| form(graph, it)));
    }
    found
}

/// The columns of a class, as one of its e-nodes names them.
fn columns(graph: &Graph, class: Class, operator: &Operator) -> Vec<Column> {
    let facts = graph.facts(class);
    let column = |(at, ty): (usize, &_)| {
        Column::new(name(graph, operator, at).unwrap_or_default(), *ty, !facts.not_null[at])
    };
    facts.types.iter().enumerate().map(column).collect()
}

/// The name of an e-node's output: that of the stored column that it is, or else the user's.
fn name<'a>(graph: &'a Graph, mut operator: &'a Operator, mut at: usize) -> Option<Arc<str>> {
    for _ in 0..NAME_DEPTH {
        let term = match operator.head {
            Head::Scan(table) => {
                return Some(graph.tables[table as usize].table.columns.get(at)?.name.clone());
            }
            Head::Opaque(leaf) => {
                return Some(graph.opaques[leaf as usize].rel.output().get(at)?.name.clone());
            }
            _ => *operator.outputs.get(at)?,
        };
        let Kind::Column(label, column) = graph.terms.kind(term) else {
            return graph.terms.note(term).name.clone();
        };
        (operator, at) = (form(graph, operator.body.input(label)?.class)?, column as usize);
    }
    None
}
