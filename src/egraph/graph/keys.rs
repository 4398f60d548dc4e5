//! Keys and functional dependencies: what is the same in two rows that agree on some terms.
//!
//! "Agree" is as in GROUP BY: both NULL, or equal.

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Graph;
use crate::egraph::ir::{
    Bits, Body, Class, Grouping, Head, Input, Kind, Label, Operator, Role, Term,
};
use crate::egraph::solver::Domain;
use crate::plan::{DataType, Op, SetKind, Value, WindowFunc};

/// How many operators deep a key is looked for; it also ends the search in a cyclic class.
const DEPTH: u32 = 6;

/// What two rows of a body agree on. Parameters and columns of enclosing blocks always count.
pub(crate) struct Agreement<'a> {
    graph: &'a Graph,
    body: &'a Body,
    terms: FxHashSet<Term>,
    /// The inputs of which both come from the same row.
    pub rows: Vec<Label>,
    depth: u32,
}

impl Agreement<'_> {
    /// Whether a variable comes from outside the body, or from an input whose row is the same in both.
    fn is_fixed(&self, variable: Term) -> bool {
        let label = self.graph.terms.label(variable);
        label.is_none_or(|label| self.rows.contains(&label) || self.body.input(label).is_none())
    }

    pub fn covers(&self, term: Term) -> bool {
        let terms = &self.graph.terms;
        if terms.is_variable(term) {
            return self.terms.contains(&term) || self.is_fixed(term);
        }
        let mut covered = true;
        terms.walk(term, &mut |part| {
            // A function can tell apart equal values that are not identical.
            if self.terms.contains(&part) && (part == term || terms.is_identity(part)) {
                return false;
            }
            let spans_rows = matches!(terms.kind(part), Kind::Aggregate(..) | Kind::Window(_));
            covered &= !spans_rows && (!terms.is_variable(part) || self.is_fixed(part));
            covered
        });
        covered
    }

    /// The integer or date to which this adds a constant integer, and which it so determines.
    fn moved_by(&self, sum: Term) -> Option<Term> {
        let terms = &self.graph.terms;
        let (true, &[a, b]) = (terms.is(sum, Op::Add), terms.args(sum)) else { return None };
        let (value, step) = if terms.value(a).is_some() { (b, a) } else { (a, b) };
        let is_whole = terms.ty(value).is_integer() || terms.ty(value) == DataType::Date;
        let is_step = terms.value(step).and_then(Value::as_integer).is_some();
        (is_whole && is_step && terms.ty(step).is_exact()).then_some(value)
    }

    /// The sides that equalities among `conjuncts` fix, given what is covered.
    fn pinned(
        &self,
        conjuncts: &[Term],
        is_fixed: impl Fn(Term) -> bool,
        found: &mut Vec<(Term, bool)>,
    ) {
        let terms = &self.graph.terms;
        for &conjunct in conjuncts {
            match (terms.kind(conjunct), terms.args(conjunct)) {
                (Kind::Call(op @ (Op::Eq | Op::IsNotDistinctFrom)), &[a, b]) => {
                    let (s, t) = (terms.ty(a), terms.ty(b));
                    if (s == t && s.has_equality())
                        || (s.is_string() && t.is_string())
                        || (s.is_exact() && t.is_exact())
                    {
                        let sides =
                            [(a, b), (b, a)].into_iter().filter(|&(_, other)| is_fixed(other));
                        let fixed = sides.flat_map(|(side, _)| [Some(side), self.moved_by(side)]);
                        found.extend(fixed.flatten().map(|side| (side, op == Op::Eq)));
                    }
                }
                (Kind::Within, &[value, set])
                    if terms.set(set).is_some_and(|set| set.point().is_some()) =>
                {
                    found.push((value, true))
                }
                (Kind::Call(Op::IsNull | Op::Not), &[value]) => found.push((value, false)),
                _ if terms.is_variable(conjunct) => found.push((conjunct, true)),
                _ => {}
            }
        }
    }

    /// Whether the covered columns of an input, with those in `extra`, hold a key of it.
    fn has_key(&self, input: &Input, extra: &[(Term, bool)], conjuncts: &[Term]) -> bool {
        let terms = &self.graph.terms;
        let position = |term: Term| match terms.kind(term) {
            Kind::Column(label, index) if label == input.label => Some(index as usize),
            _ => None,
        };
        let columns: smallvec::SmallVec<[usize; 8]> = self
            .terms
            .iter()
            .copied()
            .chain(extra.iter().map(|pin| pin.0))
            .filter_map(position)
            .collect();
        let Some(table) = self.graph.table_of(input.class) else {
            return self.graph.is_unique(input.class, &columns, self.depth);
        };
        let is_present = |index: usize| {
            !table.columns[index].nullable
                || terms
                    .strict_variables(conjuncts)
                    .into_iter()
                    .any(|term| position(term) == Some(index))
        };
        table.unique.iter().any(|key| {
            key.iter().all(|index| columns.contains(index))
                && key.iter().all(|&index| is_present(index))
        })
    }

    /// Whether at most one row of a left or mark input is left, once the other inputs' rows are
    /// fixed; `is_fixed` says which terms over those are.
    fn has_one_match(&self, input: &Input, is_fixed: impl Fn(Term) -> bool) -> bool {
        let terms = &self.graph.terms;
        let mut pins = Vec::new();
        self.pinned(
            &input.on,
            |term| !terms.mentions(term, input.label) && is_fixed(term),
            &mut pins,
        );
        // Equalities are stars, so one more step reaches all equal columns.
        let first = pins.clone();
        self.pinned(&input.on, |term| first.iter().any(|pin| pin.0 == term), &mut pins);
        self.has_key(input, &pins, &input.on)
    }

    fn close(&mut self) {
        let body = self.body;
        let mut pins = Vec::new();
        loop {
            self.graph.terms.meter.charge(4 + body.filter.len() + 4 * body.inputs.len());
            let before = (self.terms.len(), self.rows.len());
            self.pinned(&body.filter, |term| self.covers(term), &mut pins);
            self.terms.extend(pins.drain(..).map(|pin| pin.0));
            if self.terms.len() > before.0 {
                continue;
            }
            for input in &body.inputs {
                if self.rows.contains(&input.label)
                    || !input.args.iter().all(|&arg| self.covers_exactly(arg))
                {
                    continue;
                }
                let same_matches = || {
                    let own = |term: Term| self.graph.terms.label(term) == Some(input.label);
                    input.on.iter().all(|&on| {
                        self.graph
                            .terms
                            .all_variables(on, |term| own(term) || self.covers_exactly(term))
                    })
                };
                let same_row = match input.role {
                    Role::Inner => self.has_key(input, &[], &body.filter),
                    Role::Left => same_matches() && self.has_one_match(input, |_| true),
                    Role::Mark => same_matches(),
                };
                if same_row {
                    self.rows.push(input.label);
                }
            }
            if self.rows.len() == before.1 {
                return;
            }
        }
    }

    /// Whether the term has identical, and not just equal, values in both rows.
    pub fn covers_exactly(&self, term: Term) -> bool {
        let terms = &self.graph.terms;
        self.covers(term)
            && (terms.is_identity(term) || terms.all_variables(term, |it| self.is_fixed(it)))
    }

    /// Whether the two rows are one.
    pub fn is_total(&self) -> bool {
        self.body
            .inputs
            .iter()
            .all(|input| input.role == Role::Mark || self.rows.contains(&input.label))
    }
}

impl Graph {
    /// What two rows of a body agree on, if they agree on `given`.
    pub fn agreement<'a>(&'a self, body: &'a Body, given: &[Term]) -> Agreement<'a> {
        self.agreement_to(body, given, DEPTH)
    }

    fn agreement_to<'a>(&'a self, body: &'a Body, given: &[Term], depth: u32) -> Agreement<'a> {
        let mut terms = FxHashSet::with_capacity_and_hasher(28, FxBuildHasher);
        terms.extend(given);
        let mut agreement = Agreement { graph: self, body, terms, rows: Vec::new(), depth };
        agreement.close();
        agreement
    }

    /// Whether no two rows of a body agree on `given`.
    pub fn determines_row(&self, body: &Body, given: &[Term]) -> bool {
        self.agreement(body, given).is_total()
    }

    /// Whether rows that agree on `given` agree on all of `wanted`.
    pub fn determines_all(&self, body: &Body, given: &[Term], wanted: &[Term]) -> bool {
        let agreement = self.agreement(body, given);
        wanted.iter().all(|&term| agreement.covers(term))
    }

    /// Whether a left or mark input has at most one match for each row.
    pub fn matches_once(&self, input: &Input) -> bool {
        let body = Body::default();
        let nothing = Agreement {
            graph: self,
            body: &body,
            terms: FxHashSet::default(),
            rows: Vec::new(),
            depth: DEPTH,
        };
        nothing.has_one_match(input, |_| true)
    }

    /// Whether no two rows of a class agree on these columns.
    fn is_unique(&self, class: Class, columns: &[usize], depth: u32) -> bool {
        self.facts(class).at_most(1)
            || (depth > 0
                && !self.terms.meter.is_spent()
                && !columns.is_empty()
                && self
                    .live(class)
                    .take(3)
                    .any(|id| self.has_key(&self.member(id).operator, columns, depth - 1)))
    }

    fn has_key(&self, operator: &Operator, columns: &[usize], depth: u32) -> bool {
        let terms = &self.terms;
        let pick = |row: &[Term]| columns.iter().map(|&index| row[index]).collect::<Vec<_>>();
        let body = &operator.body;
        let branch_has_key = |(input, row): (&Input, &[Term])| {
            self.agreement_to(&Body::of(input.clone()), &pick(row), depth).is_total()
        };
        let branches = || body.inputs.iter().zip(operator.rows());
        match &operator.head {
            Head::Scan(table) => {
                let table = &self.tables[*table as usize].table;
                table.unique.iter().any(|key| {
                    key.iter()
                        .all(|&index| columns.contains(&index) && !table.columns[index].nullable)
                })
            }
            Head::Opaque(at) => {
                let keys = &self.opaques[*at as usize].promises.keys;
                keys.iter().any(|key| key.iter().all(|index| columns.contains(index)))
            }
            Head::Select | Head::Sort | Head::Limit { .. } => {
                self.agreement_to(body, &pick(&operator.outputs), depth).is_total()
            }
            Head::Window => {
                let given = pick(&operator.outputs);
                let agreement = self.agreement_to(body, &given, depth);
                let numbers_rows = |&call: &Term| {
                    let Kind::Window(spec) = terms.kind(call) else { return false };
                    let spec = terms.window(spec);
                    let partition = &terms.args(call)[spec.arguments + 1..][..spec.partition];
                    spec.func == WindowFunc::RowNumber
                        && partition.iter().all(|&term| agreement.covers(term))
                };
                agreement.is_total() || given.iter().any(numbers_rows)
            }
            Head::Aggregate { keys, grouping: Grouping::Keyed } => {
                let mut given = pick(&operator.outputs);
                given.retain(|&term| !terms.has(term, Bits::AGGREGATE_CALL));
                let all = &operator.outputs[..*keys];
                all.iter().all(|key| given.contains(key)) || {
                    let agreement = self.agreement_to(body, &given, depth);
                    all.iter().all(|&key| agreement.covers(key))
                }
            }
            Head::Values { rows } => {
                let constants = |row: Vec<Term>| {
                    let plain =
                        |&term: &Term| terms.value(term).filter(|_| terms.is_identity(term));
                    row.iter().map(plain).collect::<Option<Vec<_>>>()
                };
                let distinct: Option<FxHashSet<_>> =
                    operator.rows().map(|row| constants(pick(row))).collect();
                distinct.is_some_and(|distinct| distinct.len() == *rows)
            }
            Head::Set { kind: SetKind::Union, .. } => {
                let disjoint = |a: (&Input, &[Term]), b: (&Input, &[Term])| {
                    columns.iter().any(|&index| {
                        self.stated_domain(a.0, a.1[index])
                            .both(&self.stated_domain(b.0, b.1[index]))
                            .is_impossible()
                    })
                };
                body.inputs.len() <= 16
                    && branches()
                        .enumerate()
                        .all(|(index, a)| branches().take(index).all(|b| disjoint(a, b)))
                    && branches().all(branch_has_key)
            }
            Head::Set { kind, all } => {
                let width = operator.rows().next().map_or(0, <[Term]>::len);
                let sources = if *kind == SetKind::Intersect { body.inputs.len() } else { 1 };
                (!all && (0..width).all(|index| columns.contains(&index)))
                    || branches().take(sources).any(branch_has_key)
            }
            _ => false,
        }
    }

    /// The domain of a constant, or of a column as its input's facts state it outright.
    fn stated_domain(&self, input: &Input, term: Term) -> Domain {
        let terms = &self.terms;

        let Kind::Column(_, index) = terms.kind(term) else {
            return if terms.value(term).is_some() {
                self.solver().domain(term)
            } else {
                Domain::ANYTHING
            };
        };
        let facts = self.facts(input.class);
        let sets = facts.predicates.iter().filter_map(|&predicate| terms.as_within(predicate));
        let mut own =
            sets.filter(|(value, _)| terms.kind(*value) == Kind::Column(Label::SELF, index));
        own.next().map_or(Domain::ANYTHING.or_null(!facts.not_null[index as usize]), |(_, set)| {
            Domain::within(set.clone(), false)
        })
    }
}
