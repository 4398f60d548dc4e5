//! Builds the relations and calls that right sides describe.

use super::ast::Shape;
use super::guard::suits_call;
use super::matcher::set_kind;
use super::value::{Val, View};
use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{
    Args, Bits, Body, Grouping, Head, Input, Kind, Operator, Relation, Role, Term, Terms,
};
use crate::egraph::solver::Reading;
use crate::plan::{DataType, Op, Value};

pub(crate) fn construct(canon: &mut Canon, shape: Shape, args: &[Val]) -> Option<View> {
    let terms = canon.terms;
    if let Some((kind, all)) = set_kind(shape) {
        // Once begun, a union is built to its end, so its branches are paid for first.
        canon.terms.meter.charge(400 * args[1].items().len());
        (!canon.terms.meter.is_spent()).then_some(())?;
        let names: Vec<Term> = args[0].columns()?.into_iter().map(|column| column.0).collect();
        let branches = args[1]
            .items()
            .iter()
            .map(|branch| Some(relation_of(terms, branch.view()?, &names)))
            .collect::<Option<Vec<_>>>()?;
        return (!branches.is_empty())
            .then(|| named_view(canon.combine(kind, all, branches), names));
    }
    let input = || args.last()?.view().cloned();
    match shape {
        Shape::Filter => {
            let mut view = input()?;
            view.body
                .filter
                .extend(args[0].terms()?.into_iter().map(|term| terms.resolve(term, &view.names)));
            Some(view)
        }
        Shape::Join => join_views(terms, args[0].view()?.clone(), input()?),
        Shape::AnyJoin if args[3].term()? == Term::TRUE => {
            let joined = construct(canon, Shape::Join, &args[..2])?;
            construct(canon, Shape::Filter, &[args[2].clone(), joined.into()])
        }
        Shape::AnyJoin => construct(canon, Shape::Left, args),
        Shape::Left | Shape::Mark => {
            let mut right = padded_view(canon, args[1].view()?);
            let input = &mut right.body.inputs[0];
            (input.role, input.on) =
                (if shape == Shape::Left { Role::Left } else { Role::Mark }, args[2].terms()?);
            input.on.iter_mut().for_each(|term| *term = terms.resolve(*term, &right.names));
            if shape == Shape::Mark {
                right.names.clear();
            }
            right.names.push((args[3].term()?, terms.flag(input.label)));
            join_views(terms, args[0].view()?.clone(), right)
        }
        Shape::Select => {
            let mut view = input()?;
            let added: Vec<_> = args[0]
                .columns()?
                .into_iter()
                .map(|(name, value)| (name, terms.resolve(value, &view.names)))
                .collect();
            view.names.splice(0..0, added);
            Some(view)
        }
        Shape::Aggregate => aggregate_view(
            canon,
            Grouping::Keyed,
            &args[0].columns()?,
            &args[1].columns()?,
            input()?,
        ),
        Shape::ScalarAggregate => {
            aggregate_view(canon, Grouping::Scalar, &[], &args[0].columns()?, input()?)
        }
        Shape::AnyAggregate => match (args[0].term()?, args[1].items()) {
            (Term::TRUE, []) => construct(canon, Shape::ScalarAggregate, &args[2..]),
            (Term::FALSE, _) => construct(canon, Shape::Aggregate, &args[1..]),
            _ => None,
        },
        Shape::GroupingSets => {
            let keys = args[1].columns()?;
            let positions = |set: &Val| {
                set.columns()?
                    .iter()
                    .map(|key| keys.iter().position(|other| other.0 == key.0))
                    .collect()
            };
            let sets = args[0].items().iter().map(positions).collect::<Option<_>>()?;
            aggregate_view(canon, Grouping::Sets(sets), &keys, &args[2].columns()?, input()?)
        }
        Shape::Window => rowwise_view(canon, Head::Window, &args[0], Vec::new(), input()?),
        Shape::Limit => {
            let count = |value: &Val| value.term().filter(|&term| !terms.is_null(term));
            let counts = [count(&args[1]), count(&args[2])]
                .map(|count| count.map(|term| row_count(canon, term)));
            let [offset, fetch] =
                counts.map(|count| count.map_or(Some(None), |count| count.map(Some)));
            rowwise_view(
                canon,
                Head::Limit { offset: offset?, fetch: fetch? },
                &args[3],
                args[0].terms()?,
                input()?,
            )
        }
        Shape::Full => {
            let (left, right) =
                (padded_view(canon, args[2].view()?), padded_view(canon, args[3].view()?));
            let mut both = join_views(terms, left, right)?;
            both.body.filter =
                args[1].terms()?.into_iter().map(|term| terms.resolve(term, &both.names)).collect();
            rowwise_view(canon, Head::FullJoin, &args[0], Vec::new(), both)
        }
        _ => None,
    }
}

/// A count for a limit: a whole number that is not negative, or a query parameter.
fn row_count(graph: &Graph, term: Term) -> Option<Term> {
    let term = graph.solver().simplify(term, Reading::Value);
    match graph.terms.value(term) {
        Some(value) => value
            .as_integer()
            .filter(|&count| count >= 0)
            .map(|count| graph.terms.literal(Value::integer(count), DataType::BigInt)),
        None => matches!(graph.terms.kind(term), Kind::Placeholder(_)).then_some(term),
    }
}

pub(crate) fn relation_of(terms: &Terms, view: &View, names: &[Term]) -> Relation {
    Relation {
        body: view.body.clone(),
        columns: names.iter().map(|&name| terms.resolve(name, &view.names)).collect(),
    }
}

/// A view of one input, as the select that the input stands for.
pub(crate) fn opened_view(graph: &Graph, view: &View) -> Option<View> {
    let ([input], false) = (&view.body.inputs[..], view.body.discards()) else { return None };
    let Relation { body, columns } = graph.opened(input);
    let names = view
        .names
        .iter()
        .map(|&(name, value)| (name, graph.terms.substitute(value, input.label, &columns, None)));
    Some(View { body, names: names.collect() })
}

/// The product, in which each side may read the other's names.
fn join_views(terms: &Terms, mut left: View, mut right: View) -> Option<View> {
    if left.body.inputs.iter().any(|input| right.body.input(input.label).is_some()) {
        return None;
    }
    for _ in 0..2 {
        let values = left.names.iter_mut().map(|name| &mut name.1);
        left.body
            .terms_mut()
            .chain(values)
            .for_each(|term| *term = terms.resolve(*term, &right.names));
        std::mem::swap(&mut left, &mut right);
    }
    left.body.absorb(right.body);
    left.names.extend(right.names);
    Some(left)
}

/// The view as a single input, all of whose names are columns of it.
fn padded_view(canon: &mut Canon, view: &View) -> View {
    let mut names: Vec<Term> = view.names.iter().map(|name| name.0).collect();
    let relation = relation_of(canon.terms, view, &names);
    if relation.is_plain(canon.terms) {
        return view.clone();
    }
    let visible: Vec<&Input> =
        view.body.inputs.iter().filter(|input| input.role != Role::Mark).collect();
    names.extend(visible.into_iter().flat_map(|input| canon.columns(input)).collect::<Vec<_>>());
    let relation = relation_of(canon.terms, view, &names);
    named_view(canon.seal(relation, Seal::Columns).into(), names)
}

/// Each of `results` is an expression over calls and the names of keys.
fn aggregate_view(
    canon: &mut Canon,
    grouping: Grouping,
    keys: &[(Term, Term)],
    results: &[(Term, Term)],
    input: View,
) -> Option<View> {
    let terms = canon.terms;
    let mut asked: Vec<Term> = keys.iter().map(|key| key.1).collect();
    let mut calls = Vec::new();
    results.iter().for_each(|result| terms.collect_calls(result.1, &mut calls));
    asked.extend(&calls);
    let Relation { body, columns } = relation_of(terms, &input, &asked);
    let built =
        canon.build(Operator::new(Head::Aggregate { keys: keys.len(), grouping }, body, columns));
    let mut names: Vec<(Term, Term)> =
        keys.iter().map(|key| key.0).zip(built.columns.iter().copied()).collect();
    let old: Vec<Term> = names.iter().map(|name| name.0).chain(calls).collect();
    let computed = old.iter().zip(&built.columns).filter(|(term, _)| terms.value(**term).is_none());
    let (old, new): (Vec<Term>, Vec<Term>) = computed.unzip();
    names.splice(
        0..0,
        results
            .iter()
            .map(|&(name, value)| (name, terms.rename(value, &old, &new)))
            .collect::<Vec<_>>(),
    );
    Some(View { body: built.body, names })
}

fn rowwise_view(
    canon: &mut Canon,
    head: Head,
    outputs: &Val,
    order: Vec<Term>,
    input: View,
) -> Option<View> {
    let (names, values): (Vec<Term>, Vec<Term>) = outputs.columns()?.into_iter().unzip();
    if !order.iter().all(|&key| matches!(canon.terms.kind(key), Kind::SortKey(..))) {
        return None;
    }
    let order = order.into_iter().map(|key| canon.terms.resolve(key, &input.names)).collect();
    let Relation { body, columns } = relation_of(canon.terms, &input, &values);
    Some(named_view(canon.build(Operator { head, body, outputs: columns, order }), names))
}

/// The conditions that an input's rows must meet to count in a block, less those that they all do.
pub(crate) fn known_about(graph: &Graph, body: &Body, input: &Input) -> Vec<Term> {
    let terms = &graph.terms;
    let mut conditions = graph.afresh(|solver| {
        let own = &input.on;
        let possible = match input.role {
            Role::Inner => solver.enter(graph, body),
            _ => {
                solver.enter_base(graph, body) && solver.see(graph, input) && solver.assume_all(own)
            }
        };
        if !possible || !solver.restate_conditions() {
            return Vec::new();
        }
        let columns = graph.columns(input);
        let mut conditions = Vec::new();
        let mut stand_ins: Vec<(Term, Term)> = Vec::new();
        for &column in &columns {
            let (rep, domain) = (solver.rep(column), solver.domain(column));
            let is_written =
                |term: Term| terms.is(term, Op::IsNotNull) && terms.args(term) == [column];
            // That a join key is not NULL is worth a filter of its own only in a proof.
            if graph.job.strategy.one_spelling
                || !domain.clone().or_null(true).is_anything()
                || body.filter.iter().chain(own).any(|&term| is_written(term))
            {
                conditions.extend(solver.describe(column, &domain));
            }
            match stand_ins.iter().find(|stand_in| stand_in.0 == rep) {
                Some(&(_, first)) => conditions.push(terms.test(Op::Eq, [first, column])),
                None => stand_ins.push((rep, column)),
            }
        }
        for condition in solver.known.conditions.clone() {
            let stand_in = |variable: Term| {
                stand_ins
                    .iter()
                    .find(|stand_in| stand_in.0 == solver.rep(variable))
                    .map(|stand_in| stand_in.1)
            };
            let condition = terms
                .map_variables(condition, &mut |variable| stand_in(variable).unwrap_or(variable));
            conditions.extend(part_over(terms, condition, &columns));
        }
        conditions
    });
    conditions.sort_unstable();
    conditions.dedup();
    graph.afresh(|solver| {
        solver.see(graph, input);
        conditions.retain(|&term| solver.simplify(term, Reading::Truth) != Term::TRUE);
    });
    conditions
}

/// A consequence of a condition that reads only `columns`: all of it, or a part of each operand of an OR.
pub(crate) fn part_over(terms: &Terms, condition: Term, columns: &[Term]) -> Option<Term> {
    if terms.all_variables(condition, |variable| columns.contains(&variable))
        && !terms.has(condition, Bits::SUBQUERY)
    {
        return Some(condition).filter(|&term| !terms.is_pinned(term));
    }
    let args = terms.operands(condition);
    let kind = terms.kind(condition);
    let parts = args.iter().map(|&arg| crate::tree::grow(|| part_over(terms, arg, columns)));
    match kind {
        Kind::Call(Op::And) => {
            let parts: Vec<Term> = parts.flatten().collect();
            (!parts.is_empty()).then(|| terms.test(Op::And, parts))
        }
        Kind::Call(Op::Or) => {
            parts.collect::<Option<Vec<Term>>>().map(|parts| terms.test(Op::Or, parts))
        }
        _ => None,
    }
}

fn named_view(relation: Relation, names: Vec<Term>) -> View {
    View { names: names.into_iter().zip(relation.columns).collect(), body: relation.body }
}

/// A call whose type follows from its operands; `None` if they do not suit it.
pub(crate) fn typed_call(terms: &Terms, kind: Kind, mut args: Args) -> Option<Term> {
    suits_call(terms, kind, &args).then_some(())?;
    let types: Vec<DataType> = args.iter().map(|&arg| terms.ty(arg)).collect();
    let ty = match kind {
        Kind::Within => terms.set(*args.get(1)?).map(|_| DataType::Boolean)?,
        Kind::Call(Op::And | Op::Or) => DataType::Boolean,
        Kind::Call(Op::Not) if matches!(args[..], [Term::TRUE | Term::FALSE]) => {
            return Some(Term::boolean(args[0] == Term::FALSE));
        }
        Kind::Call(Op::Coalesce | Op::Add | Op::Multiply) if args.len() == 1 => {
            return Some(args[0]);
        }
        Kind::Call(Op::Add | Op::Multiply) if args.len() > 2 && terms.semantics.by_value => {
            DataType::Numeric
        }
        Kind::Call(Op::Case) if args.len().is_multiple_of(2) => return None,
        Kind::Call(Op::Case) if args.len() == 1 => return Some(args[0]),
        Kind::Call(op) => op.result_type(&types)?,
        Kind::Aggregate(func, _) => func.result_type(&types)?,
        _ => *types.first()?,
    };
    // A bare NULL or number in a rule takes the type of the other results.
    if matches!(kind, Kind::Call(Op::Case | Op::Coalesce)) {
        let last = args.len() - 1;
        for (index, arg) in args.iter_mut().enumerate() {
            let is_result = kind == Kind::Call(Op::Coalesce) || index % 2 == 1 || index == last;
            if is_result && (terms.is_null(*arg) || (ty.is_float() && terms.ty(*arg) != ty)) {
                *arg = if terms.is_null(*arg) {
                    terms.null(ty)
                } else {
                    terms.make(Kind::Call(Op::Cast), ty, [*arg])
                };
            }
        }
    }
    Some(terms.make(kind, ty, args))
}
