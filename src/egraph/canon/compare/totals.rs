//! A block in terms of *totals*: aggregate calls over the rows of a join that may read the block's row.
//!
//! A mark is a count that is not NULL. A grouped input is a *key*, which takes every value once, and a
//! count of the rows with that key. A left join that matches once is the one value of its matches.

use std::ops::Bound;

use super::branches::read_by;
use super::detached;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{
    Body, Grouping, Head, Input, Kind, Label, Operator, Relation, Role, Term, Terms, ValueSet,
};
use crate::egraph::solver::{Order, Reading};
use crate::plan::{AggFunc, DataType, Op, Value};

/// The most inputs that are turned into totals.
const MOST_INPUTS: usize = 16;

/// A call over the values that are not NULL. It is NULL if there are none.
#[derive(Clone)]
pub(super) struct Total {
    pub name: Term,
    pub func: AggFunc,
    pub distinct: bool,
    pub rows: Body,
    pub value: Term,
}

/// A block that has a row for each row of its inputs and each value of its keys, if that passes.
/// Neither its inputs nor its totals read a total.
#[derive(Clone)]
pub(super) struct Form {
    pub block: Operator,
    pub keys: Vec<Term>,
    pub totals: Vec<Total>,
    /// Whether its inputs are read as they were written, and not as rules left them.
    as_written: bool,
}

/// A member as it is. An aggregate is also a select of its groups, and if duplicates do not count, an
/// aggregate of distinct rows.
pub(super) fn forms(graph: &Graph, member: MemberId, as_written: bool) -> Vec<Form> {
    let (operator, class) = (&graph.member(member).operator, graph.class_of(member));
    if !operator.is_block() || operator.head.has_sets() {
        return Vec::new();
    }
    let groups = operator.head.grouping().map(|_| graph.read(class, graph.params(class)).into());
    let own = Form::from(detached(graph, member));
    let forms = [groups.map(|it: Operator| it.into()), own.over_distinct_rows(graph), Some(own)];
    forms.into_iter().flatten().map(|form| unfold(graph, Form { as_written, ..form })).collect()
}

impl From<Operator> for Form {
    fn from(block: Operator) -> Self {
        Self { block, keys: Vec::new(), totals: Vec::new(), as_written: false }
    }
}

pub(super) fn is_alike(a: &Form, b: &Form) -> bool {
    let inputs = |form: &Form| {
        let mut inputs =
            Vec::from_iter(form.block.body.inputs.iter().map(|it| (it.role, it.class)));
        inputs.sort_unstable();
        inputs
    };
    (&a.block.head, a.block.order.len()) == (&b.block.head, b.block.order.len())
        && (a.keys.len(), a.as_written) == (b.keys.len(), b.as_written)
        && !(a.totals.is_empty() && b.totals.is_empty())
        && inputs(a) == inputs(b)
}

fn unfold(graph: &Graph, mut form: Form) -> Form {
    for _ in 0..MOST_INPUTS {
        let mut positions = (0..form.block.body.inputs.len()).rev();
        let Some(next) = positions.find_map(|index| form.without(graph, index)) else { break };
        form = next;
    }
    let mut block = form.block.clone();
    for term in block.terms_mut() {
        *term = graph.terms.replace(*term, &mut |test| form.test_of_extreme(graph, test));
    }
    Form { block, ..form }
}

pub(super) fn variable(terms: &Terms, ty: DataType) -> Term {
    terms.column(terms.fresh_label(), 0, ty)
}

fn is_outside(terms: &Terms, body: &Body, term: Term) -> bool {
    terms.all_variables(term, |it| !body.owns(terms, it))
}

/// The position of a conjunct that equates a term, as grouping does, and the other side.
pub(super) fn equated(
    terms: &Terms,
    conjuncts: &[Term],
    term: Term,
    accepts: impl Fn(Term) -> bool,
) -> Option<(usize, Term)> {
    conjuncts.iter().enumerate().find_map(|(at, &test)| {
        let (Kind::Call(Op::Eq | Op::IsNotDistinctFrom), &[a, b]) =
            (terms.kind(test), terms.args(test))
        else {
            return None;
        };
        let (s, t) = (terms.ty(a), terms.ty(b));
        let other = if a == term { b } else { Some(a).filter(|_| b == term)? };
        let groups = (s == t && s.has_equality()) || terms.semantics.interchangeable(s, t);
        (groups && accepts(other)).then_some((at, other))
    })
}

/// The term with `new` wherever that serves as well as `old`, which it equals but may differ from.
fn with_equal(terms: &Terms, term: Term, old: Term, new: Term) -> Term {
    if terms.semantics.interchangeable(terms.ty(old), terms.ty(new)) {
        return terms.rename(term, &[old], &[new]);
    }
    terms.replace(term, &mut |test| {
        let args = terms.args(test);
        let compares = match terms.kind(test) {
            Kind::Within | Kind::Call(Op::IsNull | Op::IsNotNull) => true,
            Kind::Call(Op::IsNotDistinctFrom) => terms.is_ordered(Op::Eq, args),
            Kind::Call(op) => terms.is_ordered(op, args),
            _ => false,
        };
        let replaced = || args.iter().map(|&arg| if arg == old { new } else { arg }).collect();
        (compares && args.contains(&old)).then(|| terms.with_args(test, replaced()))
    })
}

/// A total of a select's output, if its input at `index` has no match and so none of the others has.
fn of_padded_row(
    graph: &Graph,
    mut select: Operator,
    mut index: usize,
    func: AggFunc,
    ty: DataType,
) -> Option<Term> {
    let (terms, solver) = (&graph.terms, &mut graph.solver());
    loop {
        let input = select.body.inputs.remove(index);
        let nulls = Vec::from_iter(graph.facts(input.class).types.iter().map(|&ty| terms.null(ty)));
        select.replace_input_terms(terms, input.label, &nulls, Some(Term::FALSE));
        if select.body.inputs.is_empty() {
            break;
        }
        index = select.body.inputs.iter().position(|it| {
            solver.simplify(terms.test(Op::And, it.on.iter().copied()), Reading::Truth)
                == Term::FALSE
        })?;
    }
    let passes = terms.test(Op::And, select.body.filter);
    let value = solver.simplify(terms.guarded(passes, select.outputs[0]), Reading::Value);
    match func {
        _ if terms.is_null(value) => Some(value),
        AggFunc::Count => Some(terms.guarded(terms.test(Op::IsNotNull, [value]), terms.integer(1))),
        AggFunc::Avg | AggFunc::User(_) => None,
        AggFunc::Sum => (terms.semantics.by_value && ty.is_exact()).then_some(value),
        _ => Some(value),
    }
}

impl Form {
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let totals =
            self.totals.iter_mut().flat_map(|it| it.rows.terms_mut().chain([&mut it.value]));
        self.block.terms_mut().chain(totals)
    }

    fn total(&mut self, graph: &Graph, func: AggFunc, rows: &Body, value: Term) -> Term {
        let terms = &graph.terms;
        self.call(graph, (func, false), terms.ty(value), rows, value)
    }

    fn call(
        &mut self,
        graph: &Graph,
        (func, distinct): (AggFunc, bool),
        ty: DataType,
        rows: &Body,
        value: Term,
    ) -> Term {
        let terms = &graph.terms;
        let is_padded = |input: &Input| {
            let mut others = rows.inputs.iter().filter(|it| it.label != input.label);
            input.role == Role::Left
                && others.all(|it| it.role != Role::Inner && !input.reads(terms, it.label))
        };
        // The rows of a left join that nothing precedes are its matches, or else one padded row.
        if let Some(index) = rows.inputs.iter().position(is_padded) {
            let mut matched = Operator::new(Head::Select, rows.clone(), vec![value]);
            let alone = of_padded_row(graph, matched.clone(), index, func, ty);
            matched.make_inner(terms, index);
            if let Some(alone) = alone {
                let total =
                    self.call(graph, (func, distinct), ty, &matched.body, matched.outputs[0]);
                if terms.is_null(alone) {
                    return total;
                }
                let input = &rows.inputs[index];
                let matches = Body { inputs: vec![input.as_inner()], filter: input.on.clone() };
                let found = self.exists(graph, &matches, Term::TRUE);
                return terms.make(Kind::Call(Op::Case), ty, [found, total, alone]);
            }
        }
        let name = variable(terms, ty);
        self.totals.push(Total { name, func, distinct, rows: rows.clone(), value });
        name
    }

    /// Whether one of the rows meets a condition.
    fn exists(&mut self, graph: &Graph, rows: &Body, condition: Term) -> Term {
        let terms = &graph.terms;
        let mut rows = rows.clone();
        rows.filter.push(condition);
        let count =
            self.call(graph, (AggFunc::Sum, false), DataType::BigInt, &rows, terms.integer(1));
        terms.test(Op::IsNotNull, [count])
    }

    /// An aggregate whose calls ignore duplicates, over the distinct values of the columns that it reads.
    fn over_distinct_rows(&self, graph: &Graph) -> Option<Self> {
        let (terms, block) = (&graph.terms, &self.block);
        let read = block.body.variables_of(terms, block.outputs.iter().copied());
        (block.ignores_duplicates(terms)
            && block.outputs.iter().any(|&term| terms.is_aggregate(term))
            && read.iter().all(|&term| terms.is_identity(term)))
        .then_some(())?;
        let head = Head::Aggregate { keys: read.len(), grouping: Grouping::Keyed };
        let names = Vec::from_iter(read.iter().map(|&term| variable(terms, terms.ty(term))));
        let mut form = Self::from(Operator { body: Body::default(), ..block.clone() });
        form.terms_mut().for_each(|term| *term = terms.rename(*term, &read, &names));
        let groups = Operator::new(head, block.body.clone(), read);
        let (columns, _) = form.ungroup(graph, groups, &names, None, |_| false)?;
        form.terms_mut().for_each(|term| *term = terms.rename(*term, &names, &columns));
        Some(form)
    }

    /// The same rows without one input, if totals can stand for it.
    fn without(&self, graph: &Graph, index: usize) -> Option<Self> {
        let (terms, input) = (&graph.terms, &self.block.body.inputs[index]);
        let is_inner = input.role == Role::Inner;
        if (is_inner && graph.table_of(input.class).is_some()) || terms.meter.is_spent() {
            return None;
        }
        let (inner, mut form) = (read_by(graph, input, self.as_written)?, self.clone());
        form.block.body.inputs.remove(index);
        let (columns, flag) = match inner.head {
            Head::Select if is_inner => {
                form.block.body.absorb(inner.body);
                (inner.outputs, Term::TRUE)
            }
            Head::Aggregate { grouping: Grouping::Keyed | Grouping::Scalar, .. } => {
                let block = &self.block;
                let is_free = |term: Term| {
                    let mut read =
                        block.body.inputs.iter().filter(|it| terms.mentions(term, it.label));
                    read.all(|it| it.label != input.label && !block.depends_on(terms, it, input))
                };
                let on = (!is_inner).then(|| input.on.clone());
                form.ungroup(graph, inner, &graph.columns(input), on, is_free)?
            }
            _ if is_inner || (input.role == Role::Left && !graph.matches_once(input)) => {
                return None;
            }
            _ => {
                let Relation { mut body, columns } = graph.read(input.class, input.args.clone());
                body.filter = terms.substitute_all(&input.on, input.label, &columns);
                let values = columns.iter().filter(|_| input.role == Role::Left);
                let values = values.map(|&it| form.total(graph, AggFunc::AnyValue, &body, it));
                (values.collect(), form.exists(graph, &body, Term::TRUE))
            }
        };
        form.terms_mut()
            .for_each(|it| *it = terms.substitute(*it, input.label, &columns, Some(flag)));
        let is_name = |term: Term| form.totals.iter().any(|total| total.name == term);
        let totals = form.totals.iter().flat_map(|it| it.rows.terms().chain([it.value]));
        let below = form.block.body.inputs.iter().flat_map(Input::terms).chain(totals);
        (!terms.occurs(below, is_name)).then_some(())?;
        let read = terms.all_parts(form.block.terms(), is_name);
        form.totals.retain(|total| read.contains(&total.name));
        Some(form)
    }

    /// What stands for the columns `own` and the flag of an input that reads these groups. It is inner
    /// unless it has an ON. `is_free` tells the terms that do not depend on it.
    fn ungroup(
        &mut self,
        graph: &Graph,
        groups: Operator,
        own: &[Term],
        on: Option<Vec<Term>>,
        is_free: impl Fn(Term) -> bool,
    ) -> Option<(Vec<Term>, Term)> {
        let (terms, &Head::Aggregate { keys, .. }) = (&graph.terms, &groups.head) else {
            return None;
        };
        let (is_inner, is_keyed) = (on.is_none(), groups.head.is_keyed());
        let (mut rows, (keys, calls)) = (groups.body, groups.outputs.split_at(keys));
        if is_inner && is_keyed {
            // An input whose row the keys determine has that row in no other group.
            let fixed = graph.agreement(&rows, keys).rows;
            self.block.body.inputs.extend(rows.inputs.extract_if(.., |it| {
                it.role == Role::Inner && it.args.is_empty() && fixed.contains(&it.label)
            }));
        }
        let (mut on, mut values, mut ties) = (on.unwrap_or_default(), Vec::new(), Vec::new());
        for (&key, &column) in keys.iter().zip(own) {
            let tests = if is_inner { &mut self.block.body.filter } else { &mut on };
            let is_outer = |term: Term| is_outside(terms, &rows, term);
            let is_plain = |it| is_free(it) && self.totals.iter().all(|total| total.name != it);
            values.push(if is_outer(key) {
                key
            } else if let Some((at, value)) = equated(terms, &rows.filter, key, is_outer) {
                ties.push(rows.filter[at]);
                value
            } else if let Some((at, value)) = equated(terms, tests, column, is_plain) {
                rows.filter.push(terms.rename(tests.remove(at), &[column], &[key]));
                ties.extend(rows.filter.last());
                value
            } else {
                let value = variable(terms, terms.ty(key));
                (is_inner && terms.ty(key).has_equality()).then(|| self.keys.push(value))?;
                rows.filter.push(terms.test(Op::IsNotDistinctFrom, [key, value]));
                ties.extend(rows.filter.last());
                value
            });
        }
        if is_inner && is_keyed {
            self.take_what_keys_decide(graph, &mut rows, keys, &values, &ties);
        }
        let mut columns = Vec::new();
        for ((&key, &value), &column) in keys.iter().zip(&values).zip(own) {
            let is_exact =
                key == value || terms.semantics.interchangeable(terms.ty(key), terms.ty(value));
            columns.push(if is_exact {
                value
            } else {
                self.total(graph, AggFunc::AnyValue, &rows, key)
            });
            if is_inner && !is_exact {
                self.terms_mut().for_each(|term| *term = with_equal(terms, *term, column, value));
            }
        }
        for &call in calls {
            columns.push(self.result(graph, call, &rows)?);
        }
        let mut conjuncts =
            Vec::from_iter(on.iter().map(|&term| terms.rename(term, own, &columns)));
        conjuncts.extend(is_keyed.then(|| self.exists(graph, &rows, Term::TRUE)));
        if is_inner {
            self.block.body.filter.extend(conjuncts);
            return Some((columns, Term::TRUE));
        }
        let flag = terms.all_hold(conjuncts);
        let is_total = |term| on.is_empty() && self.totals.iter().any(|it| it.name == term);
        let padded = |&term: &Term| if is_total(term) { term } else { terms.guarded(flag, term) };
        Some((columns.iter().map(padded).collect(), flag))
    }

    /// Takes over the lookups and conditions that are the same for all rows of a group that must exist.
    /// The equalities that the keys' values come from, `ties`, stay too.
    fn take_what_keys_decide(
        &mut self,
        graph: &Graph,
        rows: &mut Body,
        keys: &[Term],
        values: &[Term],
        ties: &[Term],
    ) {
        let terms = &graph.terms;
        // In its own ON, an input's columns are those of any row that might match.
        let by_keys = |term: Term, within: Option<Label>| {
            let others = keys.iter().zip(values);
            (others.filter(|it| within.is_none_or(|label| !terms.mentions(*it.0, label))))
                .fold(term, |term, (&key, &value)| with_equal(terms, term, key, value))
        };
        for index in (0..rows.inputs.len()).rev() {
            let mut rest = rows.clone();
            let mut input = rest.inputs.remove(index);
            let label = Some(input.label);
            input.on.iter_mut().chain(&mut input.args).for_each(|it| *it = by_keys(*it, label));
            if input.terms().all(|term| is_outside(terms, &rest, term))
                && (input.role == Role::Mark
                    || (input.role == Role::Left && graph.matches_once(&input)))
            {
                self.block.body.inputs.push(input);
                *rows = rest;
            }
        }
        for term in std::mem::take(&mut rows.filter) {
            let decided = Some(by_keys(term, None)).filter(|&it| is_outside(terms, rows, it));
            self.block.body.filter.extend(decided);
            if decided.is_none() || ties.contains(&term) {
                rows.filter.push(term);
            }
        }
    }

    /// An aggregate call in terms of totals.
    fn result(&mut self, graph: &Graph, call: Term, rows: &Body) -> Option<Term> {
        let terms = &graph.terms;
        let (Kind::Aggregate(func, distinct), &[value]) = (terms.kind(call), terms.args(call))
        else {
            return None;
        };
        let ty = terms.ty(call);
        Some(match func {
            AggFunc::BoolOr | AggFunc::BoolAnd => {
                let [yes, no] =
                    [value, terms.test(Op::Not, [value])].map(|it| self.exists(graph, rows, it));
                let mut arms = [[yes, Term::TRUE], [no, Term::FALSE]];
                arms.rotate_left((func == AggFunc::BoolAnd).into());
                terms.make(
                    Kind::Call(Op::Case),
                    ty,
                    arms.concat().into_iter().chain([terms.null(ty)]),
                )
            }
            AggFunc::Count => {
                let count = self.call(graph, (func, distinct), ty, rows, value);
                terms.make(Kind::Call(Op::Coalesce), ty, [count, terms.over_no_rows(call)?])
            }
            AggFunc::Sum | AggFunc::Avg | AggFunc::Min | AggFunc::Max | AggFunc::User(_)
                if func.skips_nulls() =>
            {
                self.call(graph, (func, distinct), ty, rows, value)
            }
            _ => return None,
        })
    }

    /// A comparison of a least or greatest value, in terms of which rows there are.
    fn test_of_extreme(&mut self, graph: &Graph, test: Term) -> Option<Term> {
        let terms = &graph.terms;
        let &[a, b] = terms.args(test) else { return None };
        let mut totals = self.totals.iter();
        let total = totals
            .find(|it| matches!(it.func, AggFunc::Min | AggFunc::Max) && [a, b].contains(&it.name))?
            .clone();
        let (other, ty) = (if total.name == a { b } else { a }, terms.ty(total.name));
        // `<` compares bytes, while MIN and MAX of strings may follow the database's collation.
        let is_name = |term: Term| self.totals.iter().any(|it| it.name == term);
        (ty.is_ordered() && !ty.is_string() && !terms.occurs([other], is_name)).then_some(())?;
        let mut present = vec![terms.test(Op::IsNotNull, [total.name])];
        let holds = match terms.kind(test) {
            Kind::Within => {
                let mut side = |bound: Bound<&Value>, closed: Op, open: Op| {
                    let (op, limit) = match bound {
                        Bound::Included(limit) => (closed, limit),
                        Bound::Excluded(limit) => (open, limit),
                        Bound::Unbounded => return Term::TRUE,
                    };
                    let test =
                        |op| terms.within(total.value, ValueSet::comparing(op, limit.clone()));
                    self.extreme_is(graph, &total, Order::of(op), test)
                };
                let set = terms.set(b).filter(|set| set.ranges().count() <= 2)?;
                let ranges = set.ranges().map(|(low, high)| {
                    terms.test(Op::And, [side(low, Op::GtEq, Op::Gt), side(high, Op::LtEq, Op::Lt)])
                });
                terms.test(Op::Or, Vec::from_iter(ranges))
            }
            Kind::Call(op)
                if terms.is_ordered(op, &[a, b]) && terms.is_ordered(Op::Lt, &[a, b]) =>
            {
                let order = if total.name == a { Order::of(op) } else { Order::of(op).flipped() };
                present.push(terms.test(Op::IsNotNull, [other]));
                self.extreme_is(graph, &total, order, |op| terms.test(op, [total.value, other]))
            }
            _ => return None,
        };
        Some(terms.guarded(terms.test(Op::And, present), holds))
    }

    /// Whether an extreme that exists stands in one of these orders to a limit. `test` compares a row with that.
    fn extreme_is(
        &mut self,
        graph: &Graph,
        total: &Total,
        order: Order,
        test: impl Fn(Op) -> Term,
    ) -> Term {
        let terms = &graph.terms;
        let (order, ops) = match total.func {
            AggFunc::Max => (order, [Op::Gt, Op::GtEq]),
            _ => (order.flipped(), [Op::Lt, Op::LtEq]),
        };
        let mut exists = |at: usize| self.exists(graph, &total.rows, test(ops[at]));
        let not = |term: Term| terms.test(Op::Not, [term]);
        match order.op() {
            Some(Op::Gt) => exists(0),
            Some(Op::GtEq) => exists(1),
            Some(Op::LtEq) => not(exists(0)),
            Some(Op::Lt) => not(exists(1)),
            Some(Op::Eq) => terms.test(Op::And, [exists(1), not(exists(0))]),
            _ => terms.test(Op::Or, [not(exists(1)), exists(0)]),
        }
    }
}
