//! What holds of every row of a class. Facts only grow as classes merge, and their number is bounded.

use super::bits::Bits;
use super::domain::Domain;
use super::graph::Graph;
use super::language::{Body, Grouping, Head, Label, Operator, Role};
use super::term::{Kind, Term};
use super::typing::Typing;
use super::value_set::ValueSet;
use crate::plan::{AggFunc, DataType, FrameUnits, Op, SetKind, Value, WindowFunc};

const MOST_PREDICATES: usize = 64;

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
    fn unknown(types: Vec<DataType>) -> Self {
        Self {
            not_null: vec![false; types.len()],
            types,
            predicates: Vec::new(),
            min_rows: 0,
            max_rows: None,
        }
    }

    pub fn at_most(&self, rows: u64) -> bool {
        self.max_rows.is_some_and(|most| most <= rows)
    }

    /// Adds what is known of an equal relation. This is the one way in which facts change.
    pub fn absorb(&mut self, other: &Self, typing: Typing) {
        self.types.iter_mut().zip(&other.types).for_each(|(a, &b)| *a = typing.meet(*a, b));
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

fn least(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

impl Graph {
    /// The facts that follow from one operator and the facts of its inputs.
    pub fn derive(&mut self, operator: &Operator) -> Facts {
        self.afresh(|graph| match &operator.head {
            Head::Scan(table) => graph.scan_facts(*table),
            Head::Opaque(index) => {
                let output = graph.opaques[*index as usize].rel.output();
                Facts::unknown(
                    output.iter().map(|column| graph.terms.typing.stored(column.ty)).collect(),
                )
            }
            Head::Values { rows: 0 } => Facts { max_rows: Some(0), ..Facts::unknown(Vec::new()) },
            Head::Values { .. } | Head::Set { .. } => graph.branch_facts(operator),
            Head::FullJoin => {
                let mut facts = Facts::unknown(
                    operator.outputs.iter().map(|&term| graph.terms.ty(term)).collect(),
                );
                facts.min_rows = operator
                    .body
                    .inputs
                    .iter()
                    .map(|input| graph.facts(input.class).min_rows)
                    .max()
                    .unwrap_or(0);
                facts
            }
            _ => graph.block_facts(operator),
        })
    }

    fn scan_facts(&mut self, table: u32) -> Facts {
        let table = self.tables[table as usize].clone();
        let mut facts = Facts::unknown(
            table.columns.iter().map(|column| self.terms.typing.stored(column.ty)).collect(),
        );
        facts.not_null = table.columns.iter().map(|column| !column.nullable).collect();
        if table.checks.is_empty() {
            return facts;
        }
        let own = std::rc::Rc::new(facts.clone());
        self.known.inputs.insert(Label::SELF, super::known::Visible { facts: own, padded: false });
        for (attributes, check) in &table.checks {
            let Some(check) = self.encode_check(attributes, check) else { continue };
            let violated = self.terms.test(Op::Not, [check]);
            let holds = self.not_true(violated);
            let holds = self.simplify(holds, super::simplify::Reading::Truth);
            facts.predicates.extend(self.terms.split(Op::And, holds));
        }
        facts.predicates.retain(|&term| !self.terms.has(term, Bits::FALLIBLE));
        facts
    }

    /// What is known of `outputs` in the present scope, as facts of the relation that they make.
    fn known_of(&mut self, outputs: &[Term], related: usize) -> (Vec<Domain>, Vec<Term>) {
        let domains: Vec<Domain> = outputs.iter().map(|&term| self.domain(term)).collect();
        let mut predicates = Vec::new();
        let mut columns = rustc_hash::FxHashMap::default();
        for (index, &output) in outputs[..related].iter().enumerate() {
            let column = self.terms.column(Label::SELF, index, self.terms.ty(output));
            let first = *columns.entry(self.known.rep(output)).or_insert(column);
            if first != column && !domains[index].null && self.terms.value(output).is_none() {
                predicates.push(self.terms.test(Op::Eq, [first, column]));
            }
        }
        let params =
            self.known.linked().filter(|&term| matches!(self.terms.kind(term), Kind::Param(_)));
        for param in params.collect::<Vec<_>>() {
            predicates.extend(
                columns
                    .get(&self.known.rep(param))
                    .map(|&column| self.terms.test(Op::Eq, [column, param])),
            );
        }
        for condition in self.known.conditions.clone() {
            if self.terms.has(condition, Bits::SUBQUERY)
                || self.terms.size(condition) > 400
                || self.is_pinned(condition)
            {
                continue;
            }
            let (known, mut closed) = (&self.known, true);
            let renamed = self.terms.replace(condition, &mut |terms, term| {
                // Equal keys that are not identical may differ in what a function makes of them.
                let column =
                    columns.get(&known.rep(term)).filter(|_| terms.has(term, Bits::VARIABLE));
                closed &= column.is_some() || terms.label(term).is_none();
                column.copied()
            });
            if closed && !predicates.contains(&renamed) {
                predicates.push(renamed);
            }
        }
        (domains, predicates)
    }

    fn facts_from(&mut self, types: Vec<DataType>, domains: &[Domain], others: Vec<Term>) -> Facts {
        let mut facts = Facts::unknown(types);
        for (index, domain) in domains.iter().enumerate() {
            facts.not_null[index] = !domain.null;
            if !domain.clone().or_null(true).is_anything() {
                let column = self.terms.column(Label::SELF, index, facts.types[index]);
                facts.predicates.extend(self.describe(column, domain));
            }
        }
        facts.predicates.extend(others);
        facts.predicates.truncate(MOST_PREDICATES);
        facts
    }

    fn block_facts(&mut self, operator: &Operator) -> Facts {
        let outputs = &operator.outputs;
        let types = outputs.iter().map(|&term| self.terms.ty(term)).collect();
        if !self.enter(&operator.body) {
            self.known = Default::default();
        }
        let (mut min_rows, mut max_rows) = self.row_bounds(&operator.body);
        let related = match &operator.head {
            Head::Aggregate { keys, grouping: Grouping::Keyed } => *keys,
            Head::Aggregate { .. } => 0,
            _ => outputs.len(),
        };
        self.known.grouped =
            matches!(operator.head, Head::Aggregate { grouping: Grouping::Keyed, .. });
        let (mut domains, mut predicates) = self.known_of(outputs, related);
        match &operator.head {
            Head::Aggregate { grouping: Grouping::Scalar, .. } => {
                (min_rows, max_rows) = (1, Some(1));
                predicates = self.null_without_rows(outputs);
            }
            Head::Aggregate { keys: 0, grouping: Grouping::Keyed } => max_rows = Some(1),
            Head::Aggregate { keys, grouping: Grouping::Sets(sets) } => {
                for key in (0..*keys).filter(|key| !sets.iter().all(|set| set.contains(key))) {
                    domains[key].null = true;
                }
                max_rows = None;
                predicates.clear();
            }
            Head::Window => {
                // No row's number or rank exceeds the number of rows.
                let most = max_rows
                    .and_then(|rows| i64::try_from(rows).ok())
                    .map(|rows| ValueSet::comparing(Op::LtEq, Value::integer(rows)));
                for (domain, &output) in domains.iter_mut().zip(outputs) {
                    if let (Kind::Window(spec), Some(most)) = (self.terms.kind(output), &most)
                        && matches!(
                            self.terms.window(spec).func,
                            WindowFunc::RowNumber | WindowFunc::Rank | WindowFunc::DenseRank
                        )
                    {
                        *domain = domain.both(&Domain::within(most.clone().into(), false));
                    }
                }
            }
            Head::Limit { offset, fetch } => {
                let count = |term: &Option<Term>| {
                    u64::try_from(self.terms.value((*term)?).and_then(Value::as_integer)?).ok()
                };
                if offset.is_some()
                    || (fetch.is_some() && count(fetch).is_none_or(|rows| rows == 0))
                {
                    min_rows = 0;
                }
                max_rows = least(
                    max_rows.map(|rows| rows.saturating_sub(count(offset).unwrap_or(0))),
                    count(fetch),
                );
            }
            _ => {}
        }
        Facts { min_rows, max_rows, ..self.facts_from(types, &domains, predicates) }
    }

    /// If a sum of values that are never NULL is NULL there was no row, and the other sums are NULL too.
    fn null_without_rows(&mut self, calls: &[Term]) -> Vec<Term> {
        let is_sum =
            |index: &usize| self.terms.kind(calls[*index]) == Kind::Aggregate(AggFunc::Sum, false);
        let sums = (0..calls.len()).filter(is_sum).filter(|_| self.proving());
        let (nullable, mut total): (Vec<usize>, Vec<usize>) =
            sums.partition(|&index| self.can_be_null(self.terms.args(calls[index])[0]));
        total.sort_by_key(|&index| self.terms.value(self.terms.args(calls[index])[0]).is_none());
        let Some((&rows, others)) = total.split_first() else { return Vec::new() };
        let implied = |(null, also_null): (usize, usize)| {
            let tests = [(Op::IsNotNull, null), (Op::IsNull, also_null)].map(|(op, index)| {
                let column = self.terms.column(Label::SELF, index, self.terms.ty(calls[index]));
                self.terms.test(op, [column])
            });
            self.terms.test(Op::Or, tests)
        };
        let forward = nullable.iter().chain(others).map(|&index| (rows, index));
        forward.chain(others.iter().map(|&index| (index, rows))).map(implied).collect()
    }

    /// The least (0 or 1) and greatest number of rows of a body.
    pub fn row_bounds(&self, body: &Body) -> (u64, Option<u64>) {
        if self.is_empty_body(body) {
            return (0, Some(0));
        }
        let (mut least, mut most) = (u64::from(body.filter.is_empty()), Some(1u64));
        for input in body.inputs.iter().filter(|input| input.role != Role::Mark) {
            let facts = self.facts(input.class);
            if input.role == Role::Inner {
                least = least.min(facts.min_rows);
            }
            most = most.zip(facts.max_rows).and_then(|(a, b)| a.checked_mul(b.max(1)));
        }
        if most != Some(1) && self.determines_row(body, &[]) {
            most = Some(1);
        }
        (least, most)
    }

    /// The facts of `Values` and of set operations: what all rows, or the kept ones, agree on.
    fn branch_facts(&mut self, operator: &Operator) -> Facts {
        let typing = self.terms.typing;
        let (mut types, mut branches): (Vec<DataType>, Vec<_>) = (Vec::new(), Vec::new());
        for (index, row) in operator.rows().enumerate() {
            types.resize(row.len(), DataType::Null);
            types
                .iter_mut()
                .zip(row)
                .for_each(|(ty, &term)| *ty = typing.join(*ty, self.terms.ty(term)));
            let input = operator.body.inputs.get(index);
            let bounds = input.map_or((1, Some(1)), |input| {
                (self.facts(input.class).min_rows, self.facts(input.class).max_rows)
            });
            let (domains, predicates) = self.afresh(|graph| {
                input.map(|input| graph.see(input));
                graph.known_of(row, row.len())
            });
            branches.push((domains, predicates, bounds));
        }
        let kind = match operator.head {
            Head::Set { kind, .. } => kind,
            _ => SetKind::Union,
        };
        if kind != SetKind::Union {
            let most = if kind == SetKind::Intersect {
                branches.iter().filter_map(|branch| branch.2.1).min()
            } else {
                branches[0].2.1
            };
            branches.truncate(1);
            branches[0].2 = (0, most);
        }
        let column = |index: usize| {
            branches.iter().map(|branch| branch.0[index].clone()).collect::<Vec<_>>()
        };
        let domains: Vec<Domain> =
            (0..types.len()).map(|index| Domain::either(&column(index))).collect();
        let mut common = branches[0].1.clone();
        common.retain(|predicate| branches[1..].iter().all(|branch| branch.1.contains(predicate)));
        Facts {
            min_rows: branches.iter().map(|branch| branch.2.0).max().unwrap_or(0),
            max_rows: branches.iter().try_fold(0u64, |sum, branch| sum.checked_add(branch.2.1?)),
            ..self.facts_from(types, &domains, common)
        }
    }

    /// The ways in which running an operator twice may give two results.
    pub fn hazards(&self, operator: &Operator) -> Bits {
        let ties = match &operator.head {
            Head::Opaque(index)
                if super::encode::may_pick_ties(&self.opaques[*index as usize].rel) =>
            {
                return Bits::FALLIBLE | Bits::TIES;
            }
            Head::Opaque(_) => return Bits::FALLIBLE,
            Head::Limit { .. } => {
                let keys = self.sorted_terms(&operator.order);
                !self.determines_all(&operator.body, &keys, &operator.outputs)
            }
            Head::Window => {
                operator.outputs.iter().any(|&call| self.window_has_ties(&operator.body, call))
            }
            Head::Aggregate { .. } => operator.outputs.iter().any(|&call| {
                let call = if self.terms.kind(call) == Kind::Filtered {
                    self.terms.args(call)[0]
                } else {
                    call
                };
                matches!(self.terms.kind(call), Kind::Aggregate(func, _) if func.may_see_order())
            }),
            _ => false,
        };
        if ties { Bits::TIES } else { Bits::NONE }
    }

    /// The terms that sort keys compare; other terms stay.
    pub fn sorted_terms(&self, keys: &[Term]) -> Vec<Term> {
        let inner = |&key: &Term| match self.terms.kind(key) {
            Kind::SortKey(..) => self.terms.args(key)[0],
            _ => key,
        };
        keys.iter().map(inner).collect()
    }

    fn window_has_ties(&self, body: &Body, call: Term) -> bool {
        let Kind::Window(spec) = self.terms.kind(call) else { return false };
        let spec = self.terms.window(spec);
        let by_peers = match spec.func {
            WindowFunc::Rank
            | WindowFunc::DenseRank
            | WindowFunc::PercentRank
            | WindowFunc::CumeDist => true,
            WindowFunc::Aggregate(func) if func.may_see_order() => false,
            WindowFunc::Aggregate(_) => {
                let whole = [&spec.frame.start, &spec.frame.end]
                    .iter()
                    .all(|bound| **bound == crate::plan::FrameBound::Unbounded);
                whole || spec.frame.units != FrameUnits::Rows
            }
            _ => false,
        };
        !by_peers
            && !self.determines_row(
                body,
                &self.sorted_terms(&self.terms.args(call)[spec.arguments + 1..]),
            )
    }
}
