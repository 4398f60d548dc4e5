//! The e-nodes that stand for operators and terms in egg.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use egg::{Id, Language};
use smallvec::SmallVec;

use crate::egraph::ir::{Body, Class, Head, Input, Kind, Label, Operator, Role, Term};
use crate::plan::DataType;

impl From<Class> for Id {
    fn from(class: Class) -> Self {
        Self::from(class.0 as usize)
    }
}

impl From<Id> for Class {
    fn from(id: Id) -> Self {
        Self(usize::from(id) as u32)
    }
}

/// All of an operator but its children.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    pub head: Head,
    pub params: Vec<DataType>,
    /// Each input's role, and how many ON conjuncts and arguments follow its class.
    pub inputs: Vec<(Role, usize, usize)>,
    /// How many conjuncts and outputs come next; the sort keys are the rest.
    pub counts: (usize, usize),
}

/// An e-node: one language for relations and row expressions, so that congruence spans both.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    /// A row expression. A subquery's class is its last child, and is blanked in its kind.
    Row(Kind, DataType, SmallVec<[Id; 2]>),
    Rel(Rc<Shape>, Box<[Id]>),
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Row(kind, _, children) => (kind.quick_hash(), children).hash(state),
            Self::Rel(shape, children) => (shape, children).hash(state),
        }
    }
}

impl Language for Node {
    type Discriminant = std::mem::Discriminant<Self>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(self)
    }

    fn matches(&self, other: &Self) -> bool {
        self.len() == other.len()
            && match (self, other) {
                (Self::Row(a, s, _), Self::Row(b, t, _)) => (a, s) == (b, t),
                (Self::Rel(a, _), Self::Rel(b, _)) => a == b,
                _ => false,
            }
    }

    fn children(&self) -> &[Id] {
        match self {
            Self::Row(_, _, children) => children,
            Self::Rel(_, children) => children,
        }
    }

    fn children_mut(&mut self) -> &mut [Id] {
        match self {
            Self::Row(_, _, children) => children,
            Self::Rel(_, children) => children,
        }
    }
}

impl Shape {
    pub fn of(operator: &Operator, params: &[DataType]) -> Self {
        let inputs = operator.body.inputs.iter().map(|it| (it.role, it.on.len(), it.args.len()));
        let counts = (operator.body.filter.len(), operator.outputs.len());
        Self {
            head: operator.head.clone(),
            params: params.to_vec(),
            inputs: inputs.collect(),
            counts,
        }
    }

    /// The operator with these children, given the term that stands for each row expression.
    pub fn operator(&self, mut children: &[Id], term: impl Fn(&Id) -> Term) -> Operator {
        let mut take =
            |count: usize| children.split_off(..count.min(children.len())).unwrap_or_default();
        let terms = |ids: &[Id]| ids.iter().map(&term).collect();
        let input = |(&(role, on, args), label)| {
            let (class, on, args) = (take(1)[0].into(), terms(take(on)), terms(take(args)));
            Input { label: Label(label), class, role, on, args, source: None }
        };
        let inputs = self.inputs.iter().zip(0..).map(input).collect();
        let [filter, outputs, order] =
            [self.counts.0, self.counts.1, usize::MAX].map(take).map(terms);
        Operator { head: self.head.clone(), body: Body { inputs, filter }, outputs, order }
    }
}
