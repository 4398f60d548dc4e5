//! Searching terms and replacing their parts. A large shared subterm is entered once.

use rustc_hash::FxHashMap;

use super::{Kind, Term, Terms};
use crate::egraph::ir::bits::Bits;
use crate::egraph::ir::block::{Class, Label};
use crate::tree::grow;

impl Terms {
    /// Replaces the outermost subterms for which `f` has an answer.
    pub fn replace(&self, term: Term, f: &mut impl FnMut(Term) -> Option<Term>) -> Term {
        self.replace_with(term, f, &mut FxHashMap::default())
    }

    fn replace_with(
        &self,
        term: Term,
        f: &mut impl FnMut(Term) -> Option<Term>,
        memo: &mut FxHashMap<Term, Term>,
    ) -> Term {
        self.meter.charge(1);
        if let Some(new) = f(term) {
            return new;
        }
        let size = self.size(term);
        if size == 1 {
            return term;
        }
        let mut args = self.operands(term);
        if size < 64 {
            args.iter_mut().for_each(|arg| *arg = self.replace_with(*arg, f, memo));
            return self.with_args(term, args);
        }
        // A large term may be a graph whose tree is exponential.
        if let Some(&new) = memo.get(&term) {
            return new;
        }
        grow(|| args.iter_mut().for_each(|arg| *arg = self.replace_with(*arg, f, memo)));
        let new = self.with_args(term, args);
        memo.insert(term, new);
        new
    }

    /// Replaces every column, flag and parameter at once.
    pub fn map_variables(&self, term: Term, f: &mut impl FnMut(Term) -> Term) -> Term {
        self.replace(term, &mut |term| {
            if self.is_variable(term) {
                Some(f(term))
            } else {
                (!self.has(term, Bits::VARIABLE)).then_some(term)
            }
        })
    }

    /// Replaces the columns of one input by the terms at their positions, and its flag by `flag`.
    pub fn substitute(
        &self,
        term: Term,
        label: Label,
        columns: &[Term],
        flag: Option<Term>,
    ) -> Term {
        self.replace(term, &mut |term| match self.kind(term) {
            Kind::Column(of, index) if of == label => columns.get(index as usize).copied(),
            Kind::Flag(of) if of == label => flag,
            _ => (!self.may_mention(term, label)).then_some(term),
        })
    }

    /// Each term with `columns` in place of those of one input.
    pub fn substitute_all(&self, terms: &[Term], label: Label, columns: &[Term]) -> Vec<Term> {
        terms.iter().map(|&term| self.substitute(term, label, columns, None)).collect()
    }

    /// Visits subterms from the top, entering those for which `f` is true. A large shared subterm
    /// is entered once.
    pub fn walk(&self, term: Term, f: &mut impl FnMut(Term) -> bool) {
        if self.size(term) < 64 {
            self.meter.charge(1);
            let below = if f(term) { self.args(term) } else { &[] };
            return below.iter().for_each(|&arg| self.walk(arg, f));
        }
        let (mut stack, mut entered) = (vec![term], rustc_hash::FxHashSet::default());
        while let Some(term) = stack.pop() {
            self.meter.charge(1);
            if f(term) && (self.size(term) < 64 || entered.insert(term)) {
                stack.extend(self.args(term).iter().rev().copied());
            }
        }
    }

    /// The parts of the terms that are `wanted`, from the top, below only those that it `enters`.
    pub fn parts(
        &self,
        terms: impl IntoIterator<Item = Term>,
        enters: impl Fn(Term) -> bool,
        wanted: impl Fn(Term) -> bool,
    ) -> Vec<Term> {
        let mut found = Vec::new();
        for term in terms {
            self.walk(term, &mut |part| {
                found.extend(wanted(part).then_some(part));
                enters(part)
            });
        }
        found
    }

    /// The same below all.
    pub fn all_parts(
        &self,
        terms: impl IntoIterator<Item = Term>,
        wanted: impl Fn(Term) -> bool,
    ) -> Vec<Term> {
        self.parts(terms, |_| true, wanted)
    }

    /// Whether some part of one of the terms passes the test.
    pub fn occurs(
        &self,
        terms: impl IntoIterator<Item = Term>,
        test: impl Fn(Term) -> bool,
    ) -> bool {
        !self.all_parts(terms, test).is_empty()
    }

    /// Each subquery in the terms and its class, always in the same order.
    pub fn subqueries(&self, terms: impl IntoIterator<Item = Term>) -> Vec<(Term, Class)> {
        let holds = |term| self.has(term, Bits::SUBQUERY);
        let found = self.parts(terms.into_iter().filter(|&it| holds(it)), holds, holds).into_iter();
        Vec::from_iter(found.filter_map(|it| match self.kind(it) {
            Kind::Subquery(_, class, _) => Some((it, class)),
            _ => None,
        }))
    }

    /// Whether `test` holds of every column, flag and parameter in the term.
    pub fn all_variables(&self, term: Term, mut test: impl FnMut(Term) -> bool) -> bool {
        let mut holds = true;
        self.walk(term, &mut |term| {
            holds = holds && (!self.is_variable(term) || test(term));
            holds
        });
        holds
    }

    /// Appends the term's columns, flags and parameters that `found` lacks.
    pub fn variables(&self, term: Term, found: &mut Vec<Term>) {
        self.all_variables(term, |variable| {
            if !found.contains(&variable) {
                found.push(variable);
            }
            true
        });
    }

    /// False only if the term reads nothing of this input.
    pub fn may_mention(&self, term: Term, label: Label) -> bool {
        self.entry(term).labels & label.bit() != 0
    }

    /// Whether the term reads a column or the flag of this input.
    pub fn mentions(&self, term: Term, label: Label) -> bool {
        self.may_mention(term, label)
            && !self.all_variables(term, |variable| self.label(variable) != Some(label))
    }

    pub fn any_mentions(&self, terms: &[Term], label: Label) -> bool {
        terms.iter().any(|&term| self.mentions(term, label))
    }

    /// Replaces names by what they stand for. A call over many rows is never taken for a name.
    pub fn resolve(&self, term: Term, names: &[(Term, Term)]) -> Term {
        if names.is_empty() {
            return term;
        }
        self.replace(term, &mut |term| {
            let spans_rows =
                matches!(self.kind(term), Kind::Aggregate(..) | Kind::Filtered | Kind::Window(_));
            names
                .iter()
                .find(|name| name.0 == term && !spans_rows && self.value(term).is_none())
                .map(|name| name.1)
        })
    }

    /// Whether a term reads only these inputs and parameters.
    pub fn is_over(&self, term: Term, labels: &[Label]) -> bool {
        self.all_variables(term, |variable| {
            self.label(variable).is_none_or(|label| labels.contains(&label))
        })
    }

    /// Replaces each of `old` by the term at its position in `new`, outermost first.
    pub fn rename(&self, term: Term, old: &[Term], new: &[Term]) -> Term {
        self.replace(term, &mut |term| {
            old.iter().position(|&other| other == term).map(|index| new[index])
        })
    }
}
