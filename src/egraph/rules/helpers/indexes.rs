//! Helpers that spell conditions and sort keys as an index wants them.

use std::ops::Bound;

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Head, Kind, Operator, Term, Terms, ValueSet};
use crate::egraph::rules::value::{Val, constant};
use crate::plan::{DataType, Func, Index, Op, RowComparison};

super::helpers! {
    "hiding-keys" (List Relation) -> List grows: "The conditions that do more than compare a column, and read one that an index may have as a key. It may only save work."
        OnGraph(|canon, args| hiding_keys(canon, args));
    "inequality" (Scalar) -> List: "For `<`, `<=` or the like on strings: the lesser side, the greater, whether equal ones pass, and whether a collation orders them."
        OnTerms(|terms, args| inequality(terms, args[0].term()?).map(Val::from_iter));
    "equates" (Scalar Scalar Scalar) -> Scalar: "Whether a condition is the equality of two terms."
        OnTerms(equates);
    "row-comparison" (Scalar Scalar List) -> Scalar: "A comparison of rows, from the last two items of an `inequality` and each lesser field followed by the greater. Only an engine tells it from its ORs."
        OnTerms(row_comparison);
    "compared-rows" (Scalar) -> List: "For a `row-comparison` without a collation: whether equal rows pass, then each lesser field followed by the greater."
        OnTerms(|terms, args| compared_rows(terms, args[0].term()?));
    "with-nulls-greatest" (Relation) -> Relation grows: "A sort or limit whose keys that are never NULL put NULL after all values, if that changes one."
        OnGraph(|canon, args| with_nulls_greatest(canon, args[0].operator()?).map(Val::from));
}

fn hiding_keys(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (terms, body) = (&graph.terms, &args[1].view()?.body);
    let is_plain = |&term: &Term| terms.is_variable(term) || !terms.has(term, Bits::VARIABLE);
    let hides = |test: &&Val| {
        test.term().is_some_and(|test| {
            let is_passed = matches!(terms.kind(test), Kind::Call(Op::User(_)));
            (is_passed || !terms.args(test).iter().all(is_plain))
                && !terms.all_variables(test, |it| !may_be_key(graph, body, it))
        })
    };
    Some(args[0].items().iter().filter(hides).cloned().collect())
}

fn may_be_key(graph: &Graph, body: &Body, variable: Term) -> bool {
    let Kind::Column(label, at) = graph.terms.kind(variable) else { return false };
    let Some(table) = body.input(label).and_then(|input| graph.table_of(input.class)) else {
        return true;
    };
    let has_it = |index: &Index| {
        let column = index.columns.get(at as usize).map(|it| it.id);
        index.keys.iter().any(|key| key.expr.as_column().map(|it| it.id) == column)
    };
    table.indexes.iter().any(has_it) || table.unique.iter().any(|key| key.contains(&(at as usize)))
}

fn inequality(terms: &Terms, test: Term) -> Option<[Term; 4]> {
    let precedes = Op::Func(Func::Precedes);
    let (low, high, or_equal, collated) = match (terms.kind(test), terms.args(test)) {
        (Kind::Call(op @ (Op::Lt | Op::LtEq)), &[a, b]) if terms.is_ordered(op, &[a, b]) => {
            (a, b, op == Op::LtEq, false)
        }
        (Kind::Call(op), &[a, b]) if op == precedes => (a, b, false, true),
        (Kind::Call(Op::Not), &[inner]) if terms.is(inner, precedes) => {
            (*terms.args(inner).get(1)?, terms.args(inner)[0], true, true)
        }
        _ => {
            let (value, set) = terms.as_within(test).filter(|it| it.1.size() == 1)?;
            let ty = terms.ty(value);
            let constant = |key| match ValueSet::has_keys(ty) {
                true => Some(terms.literal(ValueSet::value(key, ty)?, ty)),
                false => Some(constant(terms, key)),
            };
            match set.ranges().next()? {
                (end @ (Bound::Included(it) | Bound::Excluded(it)), _) => {
                    (constant(it)?, value, end == Bound::Included(it), false)
                }
                (_, end @ (Bound::Included(it) | Bound::Excluded(it))) => {
                    (value, constant(it)?, end == Bound::Included(it), false)
                }
                _ => return None,
            }
        }
    };
    Some([low, high, Term::boolean(or_equal), Term::boolean(collated)])
}

fn equates(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (test, a, b) = (args[0].term()?, args[1].term()?, args[2].term()?);
    let is_it = |(a, b): (Term, Term)| match terms.as_within(test) {
        Some((value, set)) => {
            value == a && set.point().is_some_and(|it| terms.set_member(b).as_ref() == Some(it))
        }
        None => terms.is(test, Op::Eq) && terms.args(test) == [a, b],
    };
    Some([(a, b), (b, a)].into_iter().any(is_it).into())
}

fn row_comparison(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (flags, fields) = ([args[0].term()?, args[1].term()?], args[2].terms()?);
    let is_whole = flags.iter().all(|it| [Term::TRUE, Term::FALSE].contains(it))
        && fields.len() >= 4
        && fields.len().is_multiple_of(2);
    let kind = Kind::Call(Op::User(RowComparison::function()));
    (is_whole && terms.semantics.written)
        .then(|| terms.make(kind, DataType::Boolean, flags.into_iter().chain(fields)).into())
}

fn compared_rows(terms: &Terms, test: Term) -> Option<Val> {
    let [or_equal, collated, fields @ ..] = terms.args(test) else { return None };
    let is_one = *collated == Term::FALSE && terms.is(test, Op::User(RowComparison::function()));
    is_one.then(|| [or_equal].into_iter().chain(fields).copied().collect())
}

fn with_nulls_greatest(graph: &Graph, operator: &Operator) -> Option<Operator> {
    let terms = &graph.terms;
    let is_other =
        |&key: &Term| matches!(terms.kind(key), Kind::SortKey(down, first) if down != first);
    let sorts = matches!(operator.head, Head::Sort | Head::Limit { .. });
    (sorts && operator.order.iter().any(is_other)).then_some(())?;
    let order: Vec<Term> = graph.afresh(|solver| {
        let is_entered = solver.enter(graph, &operator.body);
        let turned = |&key: &Term| match (terms.kind(key), terms.args(key)) {
            (Kind::SortKey(down, _), &[value]) if is_entered && !solver.can_be_null(value) => {
                terms.make(Kind::SortKey(down, down), terms.ty(key), [value])
            }
            _ => key,
        };
        operator.order.iter().map(turned).collect()
    });
    (order != operator.order).then(|| Operator { order, ..operator.clone() })
}
