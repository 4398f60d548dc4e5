//! The relational operators of the e-graph.
//!
//! A class is a function from its parameters to a bag of rows with positional columns. It is closed:
//! a correlated input receives all that it reads as arguments. In a finished operator the input at
//! position `n` has the label `n`; in a draft, labels are arbitrary names.

use std::hash::Hash;
use std::rc::Rc;

use super::term::Term;
use crate::plan::{Rel, SetKind};

/// A relational e-class.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Class(pub u32);

/// The name of one input of an operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label(pub u32);

impl Label {
    /// Stands for a class's own rows in its facts.
    pub const SELF: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }
}

/// How an input takes part in its block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    /// A factor of the product. It has no ON and no flag.
    Inner,
    /// Each row is joined with its matches, or padded with NULLs if it has none.
    Left,
    /// Each row only learns whether it has a match: the columns are visible in the ON alone. A semi
    /// join is a mark whose flag is a conjunct of the filter; an anti join negates it.
    Mark,
}

#[derive(Debug, Clone)]
pub(crate) struct Input {
    pub label: Label,
    pub class: Class,
    pub role: Role,
    /// The conjuncts that make a match. They may read any other input, without cycles.
    pub on: Vec<Term>,
    /// The class's arguments. If they read other inputs, the join is lateral.
    pub args: Vec<Term>,
    /// The user's plan node that this came from, for its alias, origin, tags and hints only.
    pub source: Option<Rel>,
}

/// FROM and WHERE: the inputs, attached in any order that their ONs and arguments allow, then the
/// filter. Without inputs it has one row. The conjuncts are like those of one WHERE, so each may be
/// evaluated as soon as its inputs are there, even one that can fail.
#[derive(Debug, Clone, Default)]
pub(crate) struct Body {
    pub inputs: Vec<Input>,
    pub filter: Vec<Term>,
}

/// What an operator makes of its body.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Head {
    /// All columns of `Layer::tables[n]`. No body and no outputs.
    Scan(u32),
    /// The plan `Layer::opaques[n]`, which is kept as it is. No body and no outputs.
    Opaque(u32),
    /// So many rows, one after another in `outputs`. No body. The empty relation has no columns.
    Values { rows: usize },
    /// Computes the outputs for each row.
    Select,
    /// A select whose rows are sorted by `order`. Only a root is one.
    Sort,
    /// A select that sorts by `order`, skips and limits. The result is a bag.
    Limit { offset: Option<Term>, fetch: Option<Term> },
    /// A select in which some outputs are window calls.
    Window,
    /// The first `keys` outputs are grouping keys, the others aggregate calls.
    Aggregate { keys: usize, grouping: Grouping },
    /// A full join of two inner inputs, whose ON is the filter. The outputs are plain columns.
    FullJoin,
    /// A set operation over inner inputs. `outputs` holds one row per input, over that input alone.
    /// A union is always `all`: DISTINCT is an aggregate above it.
    Set { kind: SetKind, all: bool },
}

/// Which groups an aggregate forms.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Grouping {
    /// No keys, and one row even for an empty body.
    Scalar,
    /// One row per value of the keys. No group is empty, *even if there are no keys*.
    Keyed,
    /// Grouping sets, as positions among the keys.
    Sets(Rc<[Vec<usize>]>),
}

/// A relational e-node in the form that rules and the extractor read.
#[derive(Debug, Clone)]
pub(crate) struct Operator {
    pub head: Head,
    pub body: Body,
    pub outputs: Vec<Term>,
    /// The sort keys of a `Sort` or `Limit`.
    pub order: Vec<Term>,
}

/// A select that is still open, so that more joins and filters can fuse with it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Relation {
    pub body: Body,
    pub columns: Vec<Term>,
}

impl Input {
    /// Its ON and its arguments.
    pub fn terms(&self) -> impl Iterator<Item = Term> + Clone {
        self.on.iter().chain(&self.args).copied()
    }

    /// The same class and arguments, as a factor of a product.
    pub fn as_inner(&self) -> Self {
        let (args, source) = (self.args.clone(), self.source.clone());
        Self { role: Role::Inner, on: Vec::new(), args, source, ..*self }
    }
}

impl Head {
    pub fn grouping(&self) -> Option<&Grouping> {
        match self {
            Self::Aggregate { grouping, .. } => Some(grouping),
            _ => None,
        }
    }

    pub fn is_keyed(&self) -> bool {
        self.grouping() == Some(&Grouping::Keyed)
    }

    pub fn has_sets(&self) -> bool {
        matches!(self.grouping(), Some(Grouping::Sets(_)))
    }
}

impl Body {
    pub fn of(input: Input) -> Self {
        Self { inputs: vec![input], filter: Vec::new() }
    }

    /// Becomes the product with `other`, whose labels are distinct from its own.
    pub fn absorb(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.filter.extend(other.filter);
    }

    pub fn input(&self, label: Label) -> Option<&Input> {
        let guess = self.inputs.get(label.index()).filter(|input| input.label == label);
        guess.or_else(|| self.inputs.iter().find(|input| input.label == label))
    }

    /// Whether a condition may leave some row of an input without a row in the result.
    pub fn discards(&self) -> bool {
        !self.filter.is_empty() || self.inputs.iter().any(|input| input.role != Role::Inner)
    }

    /// Whether a condition may, or else a product with an empty input.
    pub fn may_lose_rows(&self) -> bool {
        self.discards() || self.inputs.len() > 1
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.inputs.iter().flat_map(Input::terms).chain(self.filter.iter().copied())
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let inputs = self.inputs.iter_mut();
        inputs.flat_map(|input| input.on.iter_mut().chain(&mut input.args)).chain(&mut self.filter)
    }
}

impl Operator {
    pub fn new(head: Head, body: Body, outputs: Vec<Term>) -> Self {
        Self { head, body, outputs, order: Vec::new() }
    }

    /// Whether the body is a join, as opposed to absent or a list of branches.
    pub fn is_block(&self) -> bool {
        use Head::*;
        matches!(self.head, Select | Sort | Limit { .. } | Window | Aggregate { .. })
    }

    /// The rows of a `Values` or `Set`.
    pub fn rows(&self) -> impl Iterator<Item = &[Term]> {
        let rows = match self.head {
            Head::Values { rows } => rows,
            _ => self.body.inputs.len(),
        };
        let width = self.outputs.len().checked_div(rows).unwrap_or(0);
        (0..rows).map(move |row| &self.outputs[row * width..][..width])
    }

    /// The terms that are computed from the body's rows.
    pub fn head_terms(&self) -> impl Iterator<Item = Term> {
        self.outputs.iter().chain(&self.order).copied()
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.body.terms().chain(self.head_terms())
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        self.body.terms_mut().chain(&mut self.outputs).chain(&mut self.order)
    }
}

impl From<Relation> for Operator {
    fn from(relation: Relation) -> Self {
        Self::new(Head::Select, relation.body, relation.columns)
    }
}
