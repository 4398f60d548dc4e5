//! What the variables of a rule hold while it fires.

use std::rc::Rc;

use crate::egraph::ir::{Body, Operator, Term, Terms};
use crate::plan::{DataType, Value};

#[derive(Debug, Clone)]
pub(crate) enum Val {
    Term(Term),
    /// An output column: the name that readers use, and what it computes.
    Named(Term, Term),
    List(Rc<[Val]>),
    View(Rc<View>),
    /// A whole operator, with the columns and parameters of the matched one.
    Operator(Rc<Operator>),
}

/// A relation. It offers the columns of its inputs, and `names`: each stands for a term over those.
#[derive(Debug, Clone, Default)]
pub(crate) struct View {
    pub body: Body,
    pub names: Vec<(Term, Term)>,
}

impl Val {
    /// A term, or what a named column computes.
    pub fn term(&self) -> Option<Term> {
        match *self {
            Self::Term(term) | Self::Named(_, term) => Some(term),
            _ => None,
        }
    }

    /// A column's name and what it computes. A plain term is its own name.
    pub fn named(&self) -> Option<(Term, Term)> {
        match *self {
            Self::Named(name, value) => Some((name, value)),
            _ => self.term().map(|term| (term, term)),
        }
    }

    /// The items of a list; anything else is its own only item.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    pub fn terms(&self) -> Option<Vec<Term>> {
        self.items().iter().map(Self::term).collect()
    }

    pub fn columns(&self) -> Option<Vec<(Term, Term)>> {
        self.items().iter().map(Self::named).collect()
    }

    pub fn view(&self) -> Option<&View> {
        match self {
            Self::View(view) => Some(view),
            _ => None,
        }
    }

    /// The body of a relation that has no names but its inputs' own, as those that a pattern binds.
    pub fn body(&self) -> Option<&Body> {
        self.view().filter(|view| view.names.is_empty()).map(|view| &view.body)
    }

    pub fn operator(&self) -> Option<&Operator> {
        match self {
            Self::Operator(operator) => Some(operator),
            _ => None,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.is_same(b))
            }
            (Self::View(a), Self::View(b)) => Rc::ptr_eq(a, b),
            _ => self.term().is_some() && self.term() == other.term(),
        }
    }
}

impl From<Term> for Val {
    fn from(term: Term) -> Self {
        Self::Term(term)
    }
}

impl From<bool> for Val {
    fn from(value: bool) -> Self {
        Self::Term(Term::boolean(value))
    }
}

impl From<View> for Val {
    fn from(view: View) -> Self {
        Self::View(Rc::new(view))
    }
}

impl From<Body> for Val {
    fn from(body: Body) -> Self {
        View { body, names: Vec::new() }.into()
    }
}

impl From<Operator> for Val {
    fn from(operator: Operator) -> Self {
        Self::Operator(Rc::new(operator))
    }
}

impl<T: Into<Val>> FromIterator<T> for Val {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

pub(crate) fn constant(terms: &Terms, value: &Value) -> Term {
    terms.literal(value.clone(), own_type(value))
}

pub(super) fn own_type(value: &Value) -> DataType {
    match value {
        Value::String(_) => DataType::TEXT,
        Value::Exact(number) => match number.digits() {
            Some((whole, 0)) if i32::try_from(whole).is_ok() => DataType::Integer,
            Some((whole, 0)) if i64::try_from(whole).is_ok() => DataType::BigInt,
            Some((_, scale)) => DataType::Decimal(38, scale as u8),
            None => DataType::Numeric,
        },
        Value::Null => DataType::Null,
        Value::Boolean(_) => DataType::Boolean,
        Value::Float(_) => DataType::Double,
        Value::Date(_) => DataType::Date,
        Value::Time(_) => DataType::Time,
        Value::Timestamp(_) => DataType::Timestamp,
        Value::Interval(_) => DataType::Interval,
        _ => DataType::Unknown,
    }
}
