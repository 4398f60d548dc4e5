//! What holds of every row of a class. Facts only grow as classes merge, and their number is bounded.

use super::block::Label;
use super::semantics::Semantics;
use super::term::{Term, Terms};
use crate::plan::DataType;

pub(crate) const MOST_PREDICATES: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Facts {
    pub types: Vec<DataType>,
    pub not_null: Vec<bool>,
    /// True conditions over the columns of [`Label::SELF`] and the class's parameters.
    pub predicates: Vec<Term>,
    /// 1 if there is always a row, else 0.
    pub min_rows: u64,
    pub max_rows: Option<u64>,
}

impl Facts {
    pub fn unknown(types: Vec<DataType>) -> Self {
        Self {
            not_null: vec![false; types.len()],
            types,
            predicates: Vec::new(),
            min_rows: 0,
            max_rows: None,
        }
    }

    /// All columns, as those of the input with this label.
    pub fn columns(&self, terms: &Terms, label: Label) -> Vec<Term> {
        self.types.iter().enumerate().map(|(index, &ty)| terms.column(label, index, ty)).collect()
    }

    pub fn at_most(&self, rows: u64) -> bool {
        self.max_rows.is_some_and(|most| most <= rows)
    }

    /// Adds what is known of an equal relation. This is the one way in which facts change.
    pub fn absorb(&mut self, other: &Self, semantics: Semantics) {
        self.types.iter_mut().zip(&other.types).for_each(|(a, &b)| *a = semantics.meet(*a, b));
        self.not_null.iter_mut().zip(&other.not_null).for_each(|(a, b)| *a |= b);
        for predicate in &other.predicates {
            if self.predicates.len() < MOST_PREDICATES && !self.predicates.contains(predicate) {
                self.predicates.push(*predicate);
            }
        }
        self.min_rows = self.min_rows.max(other.min_rows);
        self.max_rows = least(self.max_rows, other.max_rows);
    }
}

pub(crate) fn least(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}
