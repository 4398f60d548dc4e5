//! Looking into the selects that inputs read, and keeping a draft's references up to date.

use std::rc::Rc;

use super::Graph;
use super::analysis::MemberId;
use crate::egraph::ir::{
    Args, Bits, Body, Class, Head, Input, Kind, Label, Operator, Relation, Term,
};

/// All of these lie below the fresh labels. It is odd so that the inputs' label bits differ.
const LABELS_PER_INPUT: u32 = 4099;

impl Graph {
    /// Brings classes, and the types of their columns, up to date.
    pub fn refresh_references(&self, operator: &mut Operator) {
        let terms = &self.terms;
        operator.body.inputs.iter_mut().for_each(|input| input.class = self.find(input.class));
        for term in operator.terms_mut() {
            *term = self.refresh_subqueries(*term);
        }
        if terms.semantics.by_value {
            let types: rustc_hash::FxHashMap<Label, _> = operator
                .body
                .inputs
                .iter()
                .map(|input| (input.label, self.facts(input.class).clone()))
                .collect();
            operator.rewrite_variables(terms, |variable| match terms.kind(variable) {
                kind @ Kind::Column(label, index) => {
                    match types.get(&label).map(|facts| facts.types[index as usize]) {
                        Some(ty) if ty != terms.ty(variable) => terms.leaf(kind, ty),
                        _ => variable,
                    }
                }
                _ => variable,
            });
        }
    }

    pub fn refresh_subqueries(&self, term: Term) -> Term {
        let terms = &self.terms;
        if !terms.has(term, Bits::SUBQUERY) {
            return term;
        }
        let args = terms
            .operands(term)
            .iter()
            .map(|&arg| crate::tree::grow(|| self.refresh_subqueries(arg)))
            .collect();
        match terms.kind(term) {
            Kind::Subquery(kind, class, _) => {
                let new = self.subquery(kind, class, Vec::from_iter::<Args>(args));
                terms.inherit(term, new)
            }
            _ => terms.with_args(term, args),
        }
    }

    /// The select that a class stands for, if it is nothing else that is still matched.
    pub fn definition(&self, class: Class) -> Option<MemberId> {
        let class = self.find(class);
        if self.shared.contains(&class)
            || self.live(class).any(|id| self.member(id).operator.head != Head::Select)
        {
            return None;
        }
        let inputs = |id: &MemberId| &self.member(*id).operator.body.inputs;
        let finite =
            self.live(class).filter(|id| inputs(id).iter().all(|it| self.find(it.class) != class));
        // One that only reorders the columns of another class leads to all the forms of that one.
        finite.min_by_key(|id| inputs(id).len() != 1 || self.member(*id).operator.body.discards())
    }

    /// A select member of an input's class, ready to take the input's place.
    pub fn open(&self, input: &Input, member: MemberId) -> Relation {
        let operator = self.member(member).operator.clone();
        let mut opened = operator.instantiate(&self.terms, &input.args);
        self.refresh_references(&mut opened);
        if let [only] = &mut opened.body.inputs[..]
            && self.table_of(only.class).is_none()
        {
            only.source = input.source.clone().or(only.source.take());
        }
        Relation { body: opened.body, columns: opened.outputs }
    }

    /// A member as an input of a finished operator reads it. Every rule asks for this, so it is kept,
    /// and its labels follow from the input's position. One match may therefore ask only once.
    pub fn open_at(&self, input: &Input, member: MemberId) -> Option<Rc<Operator>> {
        let (operator, first) = (
            &self.member(member).operator,
            input.label.0.checked_add(1)?.checked_mul(LABELS_PER_INPUT)?,
        );
        (input.args.is_empty()
            && input.label.0 < u64::BITS
            && operator.body.inputs.len() < LABELS_PER_INPUT as usize)
            .then_some(())?;
        let labels = || Vec::from_iter((first..).map(Label).take(operator.body.inputs.len()));
        let copy = || operator.with_labels(&self.terms, &labels(), &[]).into();
        Some(self.opened.borrow_mut().entry((member, input.label)).or_insert_with(copy).clone())
    }

    /// The rows that match a mark, if it reads a select: that one's body under the mark's ON.
    pub fn matches_of(&self, mark: &Input) -> Option<Body> {
        let Relation { mut body, columns } = self.open(mark, self.definition(mark.class)?);
        body.filter.extend(self.terms.substitute_all(&mark.on, mark.label, &columns));
        Some(body)
    }

    /// An input as the select that it stands for, or else as it is.
    pub fn opened(&self, input: &Input) -> Relation {
        match self.definition(input.class) {
            Some(member) => self.open(input, member),
            None => self.read(self.find(input.class), input.args.clone()),
        }
    }

    /// Whether two inputs read the same rows.
    pub fn read_alike(&self, a: &Input, b: &Input) -> bool {
        let may_differ = if self.terms.semantics.same_ties { Bits::NONE } else { Bits::TIES };
        a.label != b.label
            && a.class == b.class
            && a.args == b.args
            && !self.class(a.class).bits.meets(may_differ)
    }
}
