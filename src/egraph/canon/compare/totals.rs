//! A block in terms of *totals*: aggregate calls over the rows of a join that may read the block's row.
//!
//! A mark is a count that is not NULL. A grouped input is a *key*, which takes every value once, and a
//! count of the rows with that key. A left join that matches once is the one value of its matches.

use std::ops::Bound;

use super::branches::read_by;
use super::detached;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{
    Body, Grouping, Head, Input, Kind, Operator, Relation, Role, Term, Terms, ValueSet,
};
use crate::egraph::solver::Order;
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
}

/// A member as it is and, if it is an aggregate, as a select of its groups.
pub(super) fn forms(graph: &Graph, member: MemberId) -> Vec<Form> {
    let (operator, class) = (&graph.member(member).operator, graph.class_of(member));
    if !operator.is_block() || operator.head.has_sets() {
        return Vec::new();
    }
    let groups = operator.head.grouping().map(|_| graph.read(class, graph.params(class)).into());
    groups.into_iter().chain([detached(graph, member)]).map(|it| unfold(graph, it)).collect()
}

pub(super) fn is_alike(a: &Form, b: &Form) -> bool {
    let inputs = |form: &Form| {
        let mut inputs =
            Vec::from_iter(form.block.body.inputs.iter().map(|it| (it.role, it.class)));
        inputs.sort_unstable();
        inputs
    };
    (&a.block.head, a.block.order.len()) == (&b.block.head, b.block.order.len())
        && a.keys.len() == b.keys.len()
        && !(a.totals.is_empty() && b.totals.is_empty())
        && inputs(a) == inputs(b)
}

fn unfold(graph: &Graph, block: Operator) -> Form {
    let mut form = Form { block, keys: Vec::new(), totals: Vec::new() };
    for _ in 0..MOST_INPUTS {
        let mut positions = (0..form.block.body.inputs.len()).rev();
        let Some(next) = positions.find_map(|index| form.without(graph, index)) else { break };
        form = next;
    }
    let mut block = form.block.clone();
    for term in block.terms_mut() {
        *term = graph.terms.replace(*term, &mut |test| form.test_of_extreme(&graph.terms, test));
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
fn equated(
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

impl Form {
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let totals =
            self.totals.iter_mut().flat_map(|it| it.rows.terms_mut().chain([&mut it.value]));
        self.block.terms_mut().chain(totals)
    }

    fn total(&mut self, terms: &Terms, func: AggFunc, rows: &Body, value: Term) -> Term {
        self.call(terms, (func, false), terms.ty(value), rows, value)
    }

    fn call(
        &mut self,
        terms: &Terms,
        (func, distinct): (AggFunc, bool),
        ty: DataType,
        rows: &Body,
        value: Term,
    ) -> Term {
        let name = variable(terms, ty);
        self.totals.push(Total { name, func, distinct, rows: rows.clone(), value });
        name
    }

    /// Whether one of the rows meets a condition.
    fn exists(&mut self, terms: &Terms, rows: &Body, condition: Term) -> Term {
        let mut rows = rows.clone();
        rows.filter.push(condition);
        let count =
            self.call(terms, (AggFunc::Sum, false), DataType::BigInt, &rows, terms.integer(1));
        terms.test(Op::IsNotNull, [count])
    }

    /// The same rows without one input, if totals can stand for it.
    fn without(&self, graph: &Graph, index: usize) -> Option<Self> {
        let (terms, input) = (&graph.terms, &self.block.body.inputs[index]);
        let is_inner = input.role == Role::Inner;
        (!(is_inner && graph.table_of(input.class).is_some()) && !terms.meter.is_spent())
            .then_some(())?;
        let (inner, mut form) = (read_by(graph, input)?, self.clone());
        form.block.body.inputs.remove(index);
        let (columns, flag) = match inner.head {
            Head::Select if is_inner => {
                form.block.body.absorb(inner.body);
                (inner.outputs, Term::TRUE)
            }
            Head::Aggregate { keys, grouping: Grouping::Keyed | Grouping::Scalar } => {
                form.ungroup(graph, &self.block, input, inner, keys)?
            }
            _ if is_inner || (input.role == Role::Left && !graph.matches_once(input)) => {
                return None;
            }
            _ => {
                let Relation { mut body, columns } = graph.read(input.class, input.args.clone());
                body.filter = terms.substitute_all(&input.on, input.label, &columns);
                let values = columns.iter().filter(|_| input.role == Role::Left);
                let values = values.map(|&it| form.total(terms, AggFunc::AnyValue, &body, it));
                (values.collect(), form.exists(terms, &body, Term::TRUE))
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

    /// The columns and the flag of an input of `block` that reads these groups.
    fn ungroup(
        &mut self,
        graph: &Graph,
        block: &Operator,
        input: &Input,
        groups: Operator,
        keys: usize,
    ) -> Option<(Vec<Term>, Term)> {
        let (terms, own) = (&graph.terms, graph.columns(input));
        let (is_inner, is_keyed) = (input.role == Role::Inner, groups.head.is_keyed());
        let (mut rows, (keys, calls)) = (groups.body, groups.outputs.split_at(keys));
        if is_inner && is_keyed {
            // An input whose row the keys determine has that row in no other group.
            let fixed = graph.agreement(&rows, keys).rows;
            self.block.body.inputs.extend(rows.inputs.extract_if(.., |it| {
                it.role == Role::Inner && it.args.is_empty() && fixed.contains(&it.label)
            }));
        }
        let is_free =
            |term: Term| {
                block.body.inputs.iter().filter(|it| terms.mentions(term, it.label)).all(|other| {
                    other.label != input.label && !block.depends_on(terms, other, input)
                })
            };
        let (mut on, mut values) = (input.on.clone(), Vec::new());
        for (&key, &column) in keys.iter().zip(&own) {
            let tests = if is_inner { &mut self.block.body.filter } else { &mut on };
            let is_outer = |term: Term| is_outside(terms, &rows, term);
            let is_plain = |it| is_free(it) && self.totals.iter().all(|total| total.name != it);
            values.push(if is_outer(key) {
                key
            } else if let Some((_, value)) = equated(terms, &rows.filter, key, is_outer) {
                value
            } else if let Some((at, value)) = equated(terms, tests, column, is_plain) {
                rows.filter.push(terms.rename(tests.remove(at), &[column], &[key]));
                value
            } else {
                let value = variable(terms, terms.ty(key));
                (is_inner && terms.ty(key).has_equality()).then(|| self.keys.push(value))?;
                rows.filter.push(terms.test(Op::IsNotDistinctFrom, [key, value]));
                value
            });
        }
        if is_inner && is_keyed {
            self.take_what_keys_decide(graph, &mut rows, keys, &values);
        }
        let mut columns = Vec::new();
        for ((&key, &value), &column) in keys.iter().zip(&values).zip(&own) {
            let is_exact =
                key == value || terms.semantics.interchangeable(terms.ty(key), terms.ty(value));
            columns.push(if is_exact {
                value
            } else {
                self.total(terms, AggFunc::AnyValue, &rows, key)
            });
            if is_inner && !is_exact {
                self.terms_mut().for_each(|term| *term = with_equal(terms, *term, column, value));
            }
        }
        for &call in calls {
            columns.push(self.result(terms, call, &rows)?);
        }
        let mut conjuncts = terms.substitute_all(&on, input.label, &columns);
        conjuncts.extend(is_keyed.then(|| self.exists(terms, &rows, Term::TRUE)));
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
    fn take_what_keys_decide(
        &mut self,
        graph: &Graph,
        rows: &mut Body,
        keys: &[Term],
        values: &[Term],
    ) {
        let terms = &graph.terms;
        let by_keys = |term: Term| {
            keys.iter()
                .zip(values)
                .fold(term, |term, (&key, &value)| with_equal(terms, term, key, value))
        };
        for index in (0..rows.inputs.len()).rev() {
            let mut rest = rows.clone();
            let mut input = rest.inputs.remove(index);
            input.on.iter_mut().chain(&mut input.args).for_each(|term| *term = by_keys(*term));
            if input.terms().all(|term| is_outside(terms, &rest, term))
                && (input.role == Role::Mark
                    || (input.role == Role::Left && graph.matches_once(&input)))
            {
                self.block.body.inputs.push(input);
                *rows = rest;
            }
        }
        for term in std::mem::take(&mut rows.filter) {
            let decided = Some(by_keys(term)).filter(|&it| is_outside(terms, rows, it));
            self.block.body.filter.extend(decided);
            // The equalities that the keys' values come from stay too.
            let ties = |(&key, &value)| equated(terms, &[term], key, |it| it == value).is_some();
            if decided.is_none() || keys.iter().zip(values).any(ties) {
                rows.filter.push(term);
            }
        }
    }

    /// An aggregate call in terms of totals.
    fn result(&mut self, terms: &Terms, call: Term, rows: &Body) -> Option<Term> {
        let (Kind::Aggregate(func, distinct), &[value]) = (terms.kind(call), terms.args(call))
        else {
            return None;
        };
        let ty = terms.ty(call);
        Some(match func {
            AggFunc::BoolOr | AggFunc::BoolAnd => {
                let [yes, no] =
                    [value, terms.test(Op::Not, [value])].map(|it| self.exists(terms, rows, it));
                let mut arms = [[yes, Term::TRUE], [no, Term::FALSE]];
                arms.rotate_left((func == AggFunc::BoolAnd).into());
                terms.make(
                    Kind::Call(Op::Case),
                    ty,
                    arms.concat().into_iter().chain([terms.null(ty)]),
                )
            }
            AggFunc::Count => {
                let count = self.call(terms, (func, distinct), ty, rows, value);
                terms.make(Kind::Call(Op::Coalesce), ty, [count, terms.over_no_rows(call)?])
            }
            AggFunc::Sum | AggFunc::Avg | AggFunc::Min | AggFunc::Max => {
                self.call(terms, (func, distinct), ty, rows, value)
            }
            _ => return None,
        })
    }

    /// A comparison of a least or greatest value, in terms of which rows there are.
    fn test_of_extreme(&mut self, terms: &Terms, test: Term) -> Option<Term> {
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
                    self.extreme_is(terms, &total, Order::of(op), test)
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
                self.extreme_is(terms, &total, order, |op| terms.test(op, [total.value, other]))
            }
            _ => return None,
        };
        Some(terms.guarded(terms.test(Op::And, present), holds))
    }

    /// Whether an extreme that exists stands in one of these orders to a limit. `test` compares a row with that.
    fn extreme_is(
        &mut self,
        terms: &Terms,
        total: &Total,
        order: Order,
        test: impl Fn(Op) -> Term,
    ) -> Term {
        let (order, ops) = match total.func {
            AggFunc::Max => (order, [Op::Gt, Op::GtEq]),
            _ => (order.flipped(), [Op::Lt, Op::LtEq]),
        };
        let mut exists = |at: usize| self.exists(terms, &total.rows, test(ops[at]));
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
