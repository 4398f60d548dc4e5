//! Reading and editing a draft: its labels, its parameters and the roles of its inputs.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::bits::Bits;
use super::block::{Body, Input, Label, Operator, Relation, Role};
use super::term::{Kind, Term, Terms};
use crate::plan::AggFunc;

impl Operator {
    /// A copy of an operator with fresh labels, and `args` in place of its parameters.
    pub fn instantiate(&self, terms: &Terms, args: &[Term]) -> Operator {
        self.with_labels(
            terms,
            &Vec::from_iter(self.body.inputs.iter().map(|_| terms.fresh_label())),
            args,
        )
    }

    /// The same with the given labels.
    pub fn with_labels(&self, terms: &Terms, labels: &[Label], args: &[Term]) -> Operator {
        let mut copy = self.clone();

        copy.body.inputs.iter_mut().zip(labels).for_each(|(input, &label)| input.label = label);
        copy.rewrite_variables(terms, |variable| {
            let ty = terms.ty(variable);
            match terms.kind(variable) {
                Kind::Column(label, index) => {
                    terms.leaf(Kind::Column(labels[label.index()], index), ty)
                }
                Kind::Flag(label) => terms.flag(labels[label.index()]),
                Kind::Param(index) => args[index as usize],
                _ => variable,
            }
        });
        copy
    }

    /// Replaces every column, flag and parameter of an operator at once.
    pub fn rewrite_variables(&mut self, terms: &Terms, mut f: impl FnMut(Term) -> Term) {
        for term in self.terms_mut() {
            *term = terms.map_variables(*term, &mut f);
        }
    }

    /// The terms that its head computes from one row of its body.
    pub fn row_terms(&self, terms: &Terms) -> Vec<Term> {
        let spans_rows = |it| {
            terms.is_aggregate(it) || matches!(terms.kind(it), Kind::Window(_) | Kind::SortKey(..))
        };
        let all = terms.parts(self.head_terms(), spans_rows, |it| {
            !spans_rows(it) && terms.value(it).is_none()
        });
        IndexSet::<_, FxBuildHasher>::from_iter(all).into_iter().collect()
    }

    /// Whether the head gives the same result however often a row of the body repeats.
    pub fn ignores_duplicates(&self, terms: &Terms) -> bool {
        let counts = |it| matches!(terms.kind(it), Kind::Aggregate(func, false) if !func.is_extreme() && func != AggFunc::AnyValue);
        self.head.grouping().is_some() && !terms.occurs(self.outputs.iter().copied(), counts)
    }

    pub fn number_inputs(&mut self, terms: &Terms) {
        let labels: Vec<Label> = (0..self.body.inputs.len() as u32).map(Label).collect();
        self.relabel(terms, &labels);
    }

    /// The parameters that an operator reads, as they first occur.
    pub fn params_read(&self, terms: &Terms) -> Vec<Term> {
        let mut params = Vec::new();
        self.terms()
            .filter(|&term| terms.has(term, Bits::PARAM))
            .for_each(|term| terms.variables(term, &mut params));
        params.retain(|&term| matches!(terms.kind(term), Kind::Param(_)));
        params
    }

    /// Numbers the parameters as they stand in `params`. Says whether that changed any.
    pub fn number_params(&mut self, terms: &Terms, params: &[Term]) -> bool {
        let changed =
            params.iter().zip(0..).any(|(&param, index)| terms.kind(param) != Kind::Param(index));
        if changed {
            self.rewrite_variables(terms, |variable| {
                match params.iter().position(|&param| param == variable) {
                    Some(index) => terms.leaf(Kind::Param(index as u32), terms.ty(variable)),
                    None => variable,
                }
            });
        }
        changed
    }

    /// Makes an input inner: its ON joins the filter.
    pub fn make_inner(&mut self, terms: &Terms, index: usize) {
        let input = &mut self.body.inputs[index];
        input.role = Role::Inner;
        let label = input.label;
        self.body.filter.append(&mut input.on);
        self.replace_input_terms(terms, label, &[], Some(Term::TRUE));
    }

    /// Makes an input a mark. Outside its ON, `columns` take the place of its own.
    pub fn make_mark(&mut self, terms: &Terms, index: usize, columns: &[Term]) {
        let input = &mut self.body.inputs[index];
        let (label, on) = (input.label, std::mem::take(&mut input.on));
        self.replace_input_terms(terms, label, columns, None);
        let input = &mut self.body.inputs[index];
        (input.role, input.on) = (Role::Mark, on);
    }

    /// The positions of an input's columns that it reads, in ascending order.
    pub fn columns_read(&self, terms: &Terms, input: &Input) -> Vec<usize> {
        let (enters, is_own) =
            (|it| terms.may_mention(it, input.label), |it| terms.label(it) == Some(input.label));
        let position = |it| match terms.kind(it) {
            Kind::Column(_, index) => Some(index as usize),
            _ => None,
        };
        let mut read = Vec::from_iter(
            terms.parts(self.terms(), enters, is_own).into_iter().filter_map(position),
        );
        read.sort_unstable();
        read.dedup();
        read
    }

    /// A copy with fresh labels and the same parameters.
    pub fn detach(&self, terms: &Terms) -> Operator {
        let mut copy = self.clone();
        copy.relabel(terms, &Vec::from_iter(self.body.inputs.iter().map(|_| terms.fresh_label())));
        copy
    }

    /// Gives the inputs these labels, by position.
    pub fn relabel(&mut self, terms: &Terms, labels: &[Label]) {
        let inputs = self.body.inputs.iter_mut().zip(labels);
        let renamed: rustc_hash::FxHashMap<Label, Label> = inputs
            .map(|(input, &new)| (std::mem::replace(&mut input.label, new), new))
            .filter(|(old, new)| old != new)
            .collect();
        if renamed.is_empty() {
            return;
        }
        self.rewrite_variables(terms, |variable| {
            match (
                terms.kind(variable),
                terms.label(variable).and_then(|label| renamed.get(&label)),
            ) {
                (Kind::Column(_, index), Some(&label)) => {
                    terms.leaf(Kind::Column(label, index), terms.ty(variable))
                }
                (_, Some(&label)) => terms.flag(label),
                _ => variable,
            }
        });
    }

    /// Turns what a draft reads from outside into parameters, and returns what they stand for.
    pub fn lift_params(&mut self, terms: &Terms) -> Vec<Term> {
        let own: rustc_hash::FxHashSet<Label> =
            self.body.inputs.iter().map(|input| input.label).collect();
        let is_own = |terms: &Terms, variable: Term| {
            terms.label(variable).is_some_and(|label| own.contains(&label))
        };
        let mut free = indexmap::IndexSet::<Term, rustc_hash::FxBuildHasher>::default();
        if !self.terms().all(|term| terms.all_variables(term, |variable| is_own(terms, variable))) {
            self.rewrite_variables(terms, |variable| match is_own(terms, variable) {
                true => variable,
                false => {
                    terms.leaf(Kind::Param(free.insert_full(variable).0 as u32), terms.ty(variable))
                }
            });
        }
        free.into_iter().collect()
    }

    /// Replaces an input's columns and flag throughout an operator.
    pub fn replace_input_terms(
        &mut self,
        terms: &Terms,
        label: Label,
        columns: &[Term],
        flag: Option<Term>,
    ) {
        for term in self.terms_mut() {
            *term = terms.substitute(*term, label, columns, flag);
        }
    }

    pub fn swap_input(&mut self, terms: &Terms, index: usize, new: Input, columns: &[Term]) {
        let flag = terms.flag(new.label);
        let old = &mut self.body.inputs[index];
        let label = std::mem::replace(&mut old.label, new.label);
        (old.class, old.args) = (new.class, new.args);
        old.source = old.source.take().or(new.source);
        self.replace_input_terms(terms, label, columns, Some(flag));
    }

    /// Whether `dependent` needs `input` to be attached first, directly or through others.
    pub fn depends_on(&self, terms: &Terms, dependent: &Input, input: &Input) -> bool {
        let mut needed = vec![dependent];
        let mut next = 0;
        while let Some(&current) = needed.get(next) {
            let reads = |other: &&Input| current.reads(terms, other.label);
            let new: Vec<&Input> = self
                .body
                .inputs
                .iter()
                .filter(|other| needed.iter().all(|old| old.label != other.label))
                .filter(reads)
                .collect();
            needed.extend(new);
            next += 1;
        }
        needed[1..].iter().any(|other| other.label == input.label)
    }
}

impl Input {
    /// Whether its ON or its arguments read the input with this label.
    pub fn reads(&self, terms: &Terms, label: Label) -> bool {
        self.terms().any(|term| terms.mentions(term, label))
    }
}

impl Body {
    /// Whether a term is a column or flag of one of its inputs.
    pub fn owns(&self, terms: &Terms, term: Term) -> bool {
        terms.label(term).is_some_and(|label| self.input(label).is_some())
    }

    /// The inner inputs that depend on no left or mark input.
    pub fn base_labels(&self, terms: &Terms) -> Vec<Label> {
        let mut base: Vec<Label> = Vec::new();
        loop {
            let ready = self.inputs.iter().filter(|input| {
                input.role == Role::Inner
                    && !base.contains(&input.label)
                    && input.args.iter().all(|&arg| terms.is_over(arg, &base))
            });
            let ready: Vec<Label> = ready.map(|input| input.label).collect();
            if ready.is_empty() {
                return base;
            }
            base.extend(ready);
        }
    }

    /// The columns and flags of a body's inputs that the terms read.
    pub fn variables_of(&self, terms: &Terms, list: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut found = indexmap::IndexSet::<Term, rustc_hash::FxBuildHasher>::default();
        for term in list {
            terms.all_variables(term, |variable| {
                if terms.label(variable).is_some_and(|label| self.input(label).is_some()) {
                    found.insert(variable);
                }
                true
            });
        }
        found.into_iter().collect()
    }
}

impl Relation {
    /// Whether a relation is just some columns of one input.
    pub fn is_plain(&self, terms: &Terms) -> bool {
        let [only] = &self.body.inputs[..] else { return false };
        let is_own = |&term: &Term| matches!(terms.kind(term), Kind::Column(label, _) if label == only.label);
        !self.body.discards() && self.columns.iter().all(is_own)
    }
}

pub(crate) fn lower_params<'a>(
    terms: &Terms,
    list: impl Iterator<Item = &'a mut Term>,
    free: &[Term],
) {
    for term in list.filter(|_| !free.is_empty()) {
        *term = terms.map_variables(*term, &mut |variable| match terms.kind(variable) {
            Kind::Param(index) => free[index as usize],
            _ => variable,
        });
    }
}
