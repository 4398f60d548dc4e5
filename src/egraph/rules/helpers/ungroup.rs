//! Lazy aggregation: an aggregate over groups becomes one over the rows that were grouped.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::ir::{
    Args, Body, Grouping, Head, Input, Kind, Operator, Relation, Role, Term, Terms, regroups,
};
use crate::egraph::rules::value::Val;
use crate::egraph::rules::views::typed_call;
use crate::plan::{AggFunc, Op, SetKind};

super::helpers! {
    "ungrouped" (Relation) -> Relation grows: "An aggregate with one aggregate among its inputs replaced by that one's rows."
        OnGraph(|canon, args| ungrouped(canon, args[0].operator()?).map(Val::from));
    "ungrouped-branches" (Relation) -> Relation grows: "An aggregate of a union with the aggregates in its branches replaced by their rows."
        OnGraph(|canon, args| ungrouped_branches(canon, args[0].operator()?).map(Val::from));
}

/// An aggregated input, opened.
struct Groups {
    input: Input,
    keys: usize,
    /// What each of its columns computes.
    columns: Vec<Term>,
    /// For a left input, the flag of the rows that take its place.
    flag: Option<Term>,
    /// Which columns count all rows of their group.
    counts: Vec<bool>,
}

fn ungrouped(canon: &mut Canon, operator: &Operator) -> Option<Operator> {
    let Head::Aggregate { keys, grouping: Grouping::Keyed | Grouping::Scalar } = operator.head
    else {
        return None;
    };
    let (body, outputs) = ungroup(canon, &operator.body, &operator.outputs, keys, Grouping::Keyed)?;
    Some(Operator { body, outputs, ..operator.clone() })
}

/// Opens the first input of this grouping for which every call can be put in terms of its rows.
fn ungroup(
    canon: &mut Canon,
    body: &Body,
    outputs: &[Term],
    keys: usize,
    grouping: Grouping,
) -> Option<(Body, Vec<Term>)> {
    let terms = canon.terms;
    body.inputs
        .iter()
        .enumerate()
        .filter(|(_, input)| {
            input.role == Role::Inner || (input.role == Role::Left && grouping == Grouping::Keyed)
        })
        .find_map(|(index, input)| {
            let is_grouped = |other: &Operator| {
                matches!(&other.head, Head::Aggregate { grouping: own, .. } if *own == grouping)
                    && !canon.children(other).contains(&canon.find(input.class))
            };
            let inner = canon.operator_where(input.class, is_grouped)?;
            let Head::Aggregate { keys: inner_keys, .. } = inner.head else { return None };
            let mut inner = inner.instantiate(terms, &input.args);
            let counts = inner
                .outputs
                .iter()
                .map(|&call| {
                    // A scalar aggregate's row may stand for no row at all.
                    grouping == Grouping::Keyed
                        && is_plain_sum(terms, call)
                        && terms
                            .value(terms.args(call)[0])
                            .is_some_and(|one| one.as_integer() == Some(1))
                })
                .collect();
            let flag =
                (input.role == Role::Left).then(|| pad(canon, &mut inner, inner_keys, input));
            let groups = Groups {
                input: input.clone(),
                keys: inner_keys,
                columns: inner.outputs,
                flag,
                counts,
            };
            let is_safe = |&term: &Term| terms.semantics.identity(terms.ty(term));
            if !groups.columns[..inner_keys].iter().all(is_safe)
                || body
                    .terms()
                    .chain(groups.columns.iter().copied())
                    .any(|term| terms.is_pinned(term))
            {
                return None;
            }
            let mut body = body.clone();
            body.inputs.remove(index);
            let own_on = inner
                .body
                .inputs
                .iter_mut()
                .filter(|_| flag.is_some())
                .flat_map(|padded| &mut padded.on);
            for term in body.terms_mut().chain(own_on) {
                *term = per_key(terms, *term, &groups)?;
            }
            let mut new = outputs[..keys]
                .iter()
                .map(|&key| per_key(terms, key, &groups))
                .collect::<Option<Vec<_>>>()?;
            for &call in &outputs[keys..] {
                new.push(over_rows(terms, call, &groups)?);
            }
            body.absorb(inner.body);
            Some((body, new))
        })
}

/// Makes an aggregate read its rows as a left input like `input`. Returns that one's flag.
fn pad(canon: &mut Canon, aggregate: &mut Operator, keys: usize, input: &Input) -> Term {
    let terms = canon.terms;
    let mut wanted = aggregate.outputs[..keys].to_vec();
    let is_call = |call: Term| matches!(terms.kind(call), Kind::Aggregate(..));
    wanted.extend(
        aggregate.outputs[keys..]
            .iter()
            .filter(|&&call| is_call(call))
            .flat_map(|&call| terms.args(call)),
    );
    let (rows, columns) = canon.seal(
        Relation { body: std::mem::take(&mut aggregate.body), columns: wanted.clone() },
        Seal::Columns,
    );
    aggregate.outputs.iter_mut().for_each(|term| *term = terms.rename(*term, &wanted, &columns));
    let flag = terms.flag(rows.label);
    aggregate.body = Body::of(Input { role: Role::Left, on: input.on.clone(), ..rows });
    flag
}

/// A term that reads only the keys of the groups, for their rows.
fn per_key(terms: &Terms, term: Term, groups: &Groups) -> Option<Term> {
    let label = groups.input.label;
    let is_key = |variable| !matches!(terms.kind(variable), Kind::Column(of, index) if of == label && index as usize >= groups.keys);
    terms
        .all_variables(term, is_key)
        .then(|| terms.substitute(term, label, &groups.columns, groups.flag))
}

fn over_rows(terms: &Terms, call: Term, groups: &Groups) -> Option<Term> {
    let Kind::Aggregate(func, distinct) = terms.kind(call) else { return None };
    let is_extreme =
        matches!(func, AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr);
    if distinct && !is_extreme {
        return per_key(terms, call, groups).filter(|_| !matches!(func, AggFunc::User(_)));
    }
    if !is_extreme && (func != AggFunc::Sum || !terms.ty(call).is_exact()) {
        return None;
    }
    let share = share(terms, terms.args(call)[0], func, groups)?;
    typed_call(terms, Kind::Aggregate(func, false), Args::from_slice(&[share]))
}

/// A term for each row of a group, such that `func` over those gives `term` for the group.
fn share(terms: &Terms, term: Term, func: AggFunc, groups: &Groups) -> Option<Term> {
    let args = terms.operands(term);
    let is_zero =
        |term: Term| terms.value(term).and_then(crate::plan::Value::as_integer) == Some(0);
    let sums = func == AggFunc::Sum;
    if let Some(same) = per_key(terms, term, groups) {
        return (!sums || is_zero(term) || terms.is_null(term)).then_some(same);
    }
    let shares: Option<Args> = match terms.kind(term) {
        Kind::Column(_, index) => {
            let call = groups.columns[index as usize];
            return (terms.kind(call) == Kind::Aggregate(func, false)).then(|| terms.args(call)[0]);
        }
        Kind::Call(Op::Case) => {
            let is_condition = |index: usize| index.is_multiple_of(2) && index + 1 < args.len();
            args.iter()
                .enumerate()
                .map(|(index, &arg)| {
                    if is_condition(index) {
                        per_key(terms, arg, groups)
                    } else {
                        share(terms, arg, func, groups)
                    }
                })
                .collect()
        }
        Kind::Call(Op::Coalesce) if sums && args.len() == 2 && is_zero(args[1]) => {
            args.iter().map(|&arg| share(terms, arg, func, groups)).collect()
        }
        // The number of rows that a group or its padding stands for.
        Kind::Call(Op::Coalesce) if sums && args.len() == 2 && args[1] == terms.integer(1) => {
            let is_count = matches!(terms.kind(args[0]), Kind::Column(label, index) if label == groups.input.label && groups.counts[index as usize]);
            return is_count.then_some(args[1]);
        }
        Kind::Call(Op::Multiply)
            if sums && terms.semantics.by_value && regroups(terms.ty(term)) =>
        {
            let factors: Vec<Option<Term>> =
                args.iter().map(|&arg| per_key(terms, arg, groups)).collect();
            let is_linear = factors.iter().filter(|factor| factor.is_none()).count() == 1;
            factors
                .iter()
                .zip(&args)
                .map(|(factor, &arg)| {
                    factor.or_else(|| share(terms, arg, func, groups)).filter(|_| is_linear)
                })
                .collect()
        }
        _ => None,
    };
    typed_call(terms, terms.kind(term), shares?)
}

fn ungrouped_branches(canon: &mut Canon, operator: &Operator) -> Option<Operator> {
    let terms = canon.terms;
    let (
        Head::Aggregate { keys, grouping: grouping @ (Grouping::Keyed | Grouping::Scalar) },
        [only],
        false,
    ) = (&operator.head, &operator.body.inputs[..], operator.body.discards())
    else {
        return None;
    };
    let union = canon.operator_where(only.class, |other| {
        matches!(other.head, Head::Set { kind: SetKind::Union, .. })
    })?;
    let union = union.instantiate(terms, &only.args);
    let calls = &operator.outputs[*keys..];
    if !calls.iter().all(|&call| matches!(terms.kind(call), Kind::Aggregate(func, _) if !matches!(func, AggFunc::User(_)))) {
            return None;
        }
    // The sums that have a value in every group. In them, a zero may just as well be NULL.
    let mut total: Vec<bool> = canon.afresh(|solver| {
        solver.known.grouped = *grouping == Grouping::Keyed;
        solver.see(canon.graph, only);
        calls.iter().map(|&call| !solver.can_be_null(call)).collect()
    });
    let (mut branches, mut changed) = (Vec::new(), false);
    for (input, row) in union.body.inputs.iter().zip(union.rows()) {
        let Relation { body, columns } = canon.opened(input);
        let row: Vec<Term> =
            row.iter().map(|&term| terms.substitute(term, input.label, &columns, None)).collect();
        let outputs: Vec<Term> = operator
            .outputs
            .iter()
            .map(|&term| terms.substitute(term, only.label, &row, None))
            .collect();
        let mut ungrouped = ungroup(canon, &body, &outputs, *keys, Grouping::Keyed);
        // A scalar aggregate's row is there even if no row was grouped, and then holds NULLs or zeros.
        if ungrouped.is_none()
            && *grouping == Grouping::Scalar
            && body.inputs.len() == 1
            && !body.discards()
            && let Some(args) = outputs
                .iter()
                .map(|&call| terms.args(call).first().copied())
                .collect::<Option<Vec<Term>>>()
        {
            let counts: Vec<bool> = outputs
                .iter()
                .zip(&args)
                .map(|(&call, &arg)| is_plain_sum(terms, call) && without_zero(terms, arg) != arg)
                .collect();
            let is_simple = |(&arg, &count): (&Term, &bool)| {
                count || terms.is_null(arg) || terms.label(arg).is_some()
            };
            if args.iter().zip(&counts).all(is_simple) {
                ungrouped = ungroup(canon, &body, &outputs, 0, Grouping::Scalar);
                total
                    .iter_mut()
                    .zip(counts)
                    .for_each(|(total, count)| *total |= count && ungrouped.is_some());
            }
        }
        changed |= ungrouped.is_some();
        branches.push(ungrouped.unwrap_or((body, outputs)));
    }
    changed.then_some(())?;
    let total: Vec<bool> =
        calls.iter().zip(total).map(|(&call, total)| total && is_plain_sum(terms, call)).collect();
    let mut relations = Vec::new();
    for (body, outputs) in branches {
        let mut columns = outputs[..*keys].to_vec();
        for (&call, &total) in outputs[*keys..].iter().zip(&total) {
            columns.extend(
                terms
                    .operands(call)
                    .into_iter()
                    .map(|arg| if total { without_zero(terms, arg) } else { arg }),
            );
        }
        relations.push(Relation { body, columns });
    }
    let Relation { body, columns } = canon.combine(SetKind::Union, true, relations);
    let (mut outputs, mut rest) = (columns[..*keys].to_vec(), columns[*keys..].iter().copied());
    for (&call, total) in calls.iter().zip(total) {
        let call = terms.with_args(call, rest.by_ref().take(terms.args(call).len()).collect());
        let zero = terms.integer(0);
        outputs.push(if total {
            typed_call(terms, Kind::Call(Op::Coalesce), Args::from_slice(&[call, zero]))?
        } else {
            call
        });
    }
    Some(Operator { body, outputs, ..operator.clone() })
}

fn is_plain_sum(terms: &Terms, call: Term) -> bool {
    terms.kind(call) == Kind::Aggregate(AggFunc::Sum, false) && terms.ty(call).is_exact()
}

/// `x` for `COALESCE(x, 0)`.
fn without_zero(terms: &Terms, term: Term) -> Term {
    match *terms.args(term) {
        [value, zero]
            if terms.is(term, Op::Coalesce)
                && terms.value(zero).and_then(crate::plan::Value::as_integer) == Some(0) =>
        {
            value
        }
        _ => term,
    }
}
