//! Helpers about lists, named columns and relations.

use super::super::value::Val;
use crate::egraph::Bits;
use crate::egraph::graph::Graph;
use crate::egraph::language::{Head, Input, Operator, Role};
use crate::egraph::term::{Kind, Term};
use crate::plan::{AggFunc, DataType, Op, SetKind};

super::helpers! {
    "none" (List) -> Scalar "Whether a list is empty."
        |_, args| Some(args[0].items().is_empty().into());
    "member" (Scalar List) -> Scalar "Whether a list has the term."
        |_, args| Some(args[1].items().iter().any(|item| item.is_same(&args[0])).into());
    "without" (List Unknown) -> List "The items of a list that are not among the others."
        |_, args| Some(args[0].items().iter().filter(|item| !args[1].items().iter().any(|other| other.is_same(item))).cloned().collect());
    "zip" (List List) -> List "The pairs of items at the same position."
        |_, args| Some(args[0].items().iter().zip(args[1].items()).map(|(a, b)| [a.clone(), b.clone()].into_iter().collect::<Val>()).collect());
    "above" () -> List "What the matched block computes from each of its rows."
        |_, _| None;
    "names" (List) -> List "The names of columns."
        |_, args| Some(args[0].columns()?.into_iter().map(|column| column.0).collect());
    "values" (List) -> List "What columns compute."
        |_, args| Some(args[0].terms()?.into_iter().collect());
    "fresh" (Scalar) -> Scalar "A column with a new name that computes the term."
        fresh;
    "expand" (Scalar List) -> Scalar "The term with the names of columns replaced by what they compute."
        |graph, args| Some(graph.resolve(args[0].term()?, &args[1].columns()?).into());
    "read-in" (Scalar Relation) -> Scalar "What a term means in a relation, by that relation's names."
        |graph, args| Some(graph.resolve(args[0].term()?, &args[1].view()?.names).into());
    "only" (List List) -> List "What the conditions imply of these columns alone, in terms of what they compute."
        only;
    "reads" (Unknown Unknown) -> Scalar "Whether the terms, or a relation's own terms, read one of the columns, or a column of the relation."
        reads;
    "closed" (Unknown) -> Scalar "Whether a relation reads no column from outside, or terms read no column at all."
        closed;
    "inside" (Unknown Relation) -> Scalar "Whether the terms read only columns of the relation."
        inside;
    "outside" (Unknown Relation) -> Scalar "Whether the terms read no column of the relation."
        |graph, args| Some((reads(graph, args)?.term()? == Term::FALSE).into());
    "columns-in" (Unknown Relation) -> List "The columns of a relation that the terms read."
        |graph, args| Some(graph.variables_of(&args[1].view()?.body, args[0].terms()?).into_iter().collect());
    "unique" (List Relation) -> Scalar "Whether no two rows of the relation agree on the terms."
        |graph, args| agreeing(graph, args).map(|(body, given)| graph.determines_row(&body, &given).into());
    "determines" (List Relation Unknown) -> Scalar "Whether rows that agree on the first terms agree on the last."
        determines;
    "deterministic" (Relation) -> Scalar "Whether the relation may be read twice."
        deterministic;
    "nothing-else" (Relation) -> Scalar "Whether the relation has no inputs and no filter."
        |_, args| args[0].view().map(|view| (view.body.inputs.is_empty() && view.body.filter.is_empty()).into());
    "never-empty" (Relation) -> Scalar "Whether the relation always has a row."
        |graph, args| Some((graph.row_bounds(&args[0].view()?.body).0 > 0).into());
    "at-most" (Scalar Relation) -> Scalar "Whether the relation has no more rows than this."
        at_most;
    "few-branches" (List Relation) -> Scalar "Whether copying the relation into each branch keeps the plan small."
        few_branches;
    "rejects-nulls" (List List) -> Scalar "Whether the conditions are never all true if these columns are NULL."
        rejects_nulls;
    "in-every-set" (List List) -> List "The keys that every grouping set has."
        |_, args| Some(args[0].items().iter().filter(|key| args[1].items().iter().all(|set| set.items().iter().any(|other| other.named() == key.named()))).cloned().collect());
    "over-no-rows" (Scalar) -> Scalar "An aggregate call's value over no rows."
        |graph, args| graph.over_no_rows(args[0].term()?).map(Val::Term);
    "ignores-duplicates" (Scalar) -> Scalar "Whether repeating rows leaves an aggregate call's value as it is."
        |graph, args| Some(matches!(graph.terms.kind(args[0].term()?), Kind::Aggregate(AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr, _) | Kind::Aggregate(_, true)).into());
    "no-input" () -> Relation "The relation of one row and no columns."
        |_, _| Some(crate::egraph::language::Body::default().into());
    "unnamed" (Relation) -> Relation "The relation with just its inputs' own columns."
        |_, args| Some(args[0].view()?.body.clone().into());
    "opened" (Relation) -> Relation "A relation of one input, as the select that the input stands for."
        |graph, args| graph.opened_view(args[0].view()?).map(Val::from);
    "cannot-fail" (Relation) -> Scalar "Whether the relation may be computed for more rows than it was."
        |graph, args| args[0].view().map(|view| (!graph.has_pinned(&view.body)).into());
    "correlations" (List Relation) -> List "Each equality between the relation and the outer row, with its inner and its outer side."
        correlations;
    "skipped-if-null" (Scalar) -> List "The arguments of an aggregate call that skips rows in which one is NULL."
        |graph, args| args[0].term().filter(|&call| skips_nulls(graph, call)).map(|call| graph.terms.args(call).iter().copied().collect());
    "same" (Unknown Unknown) -> Scalar "Whether two terms, or two lists, are the same."
        |_, args| Some(args[0].is_same(&args[1]).into());
    "triple" (Unknown Unknown Unknown) -> List "A list of three items, which unlike `list` keeps lists whole."
        |_, args| Some(args.iter().cloned().collect());
    "length-of" (List) -> Scalar "The number of items."
        |graph, args| Some(graph.terms.integer(args[0].items().len() as i64).into());
    "counted-when" (Scalar Relation) -> Scalar "The condition under which an aggregate call does not skip a row of the relation."
        counted_when;
    "never-null-in" (Scalar Relation) -> Scalar "Whether the term is never NULL in the relation's rows."
        |graph, args| args[0].term().zip(args[1].view()).map(|(term, view)| graph.afresh(|graph| graph.enter(&view.body) && !graph.can_be_null(term)).into());
    "is-distinct" (Scalar) -> Scalar "Whether an aggregate call has DISTINCT."
        |graph, args| Some(matches!(graph.terms.kind(args[0].term()?), Kind::Aggregate(_, true)).into());
    "keeps-rows" (Relation Relation) -> Scalar "Whether joining the second relation loses no row of the first."
        keeps_rows;
}

fn fresh(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (value, label) = (args[0].term()?, graph.fresh_label());
    Some(Val::Named(graph.terms.column(label, 0, graph.terms.ty(value)), value))
}

fn only(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let columns = args[1].columns()?;
    let names: Vec<Term> = columns.iter().map(|column| column.0).collect();
    let mut found = Vec::new();
    for condition in args[0].terms()? {
        // A group or partition holds values that are equal, so only identical ones fare alike in any test.
        let is_safe = |graph: &Graph, term: Term| {
            let compares = matches!(
                graph.terms.kind(term),
                Kind::Within | Kind::Call(Op::IsNull | Op::IsNotNull)
            ) || matches!(graph.terms.kind(term), Kind::Call(op) if op.is_comparison());
            (compares && graph.terms.args(term).iter().all(|&arg| graph.terms.size(arg) == 1))
                || graph.terms.all_variables(term, |variable| {
                    graph.terms.typing.identity(graph.terms.ty(variable))
                })
        };
        let part = graph.part_over(condition, &names).filter(|&term| is_safe(graph, term));
        found.extend(
            part.map(|term| graph.resolve(term, &columns)).filter(|&term| !graph.is_pinned(term)),
        );
    }
    Some(found.into_iter().collect())
}

fn own_terms(value: &Val) -> Option<Vec<Term>> {
    value
        .view()
        .map(|view| view.body.terms().chain(view.names.iter().map(|name| name.1)).collect())
        .or_else(|| value.terms())
}

fn reads(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (names, view) = match args[1].view() {
        Some(view) => (view.names.clone(), Some(view)),
        None => (args[1].columns()?, None),
    };
    let is_theirs = |variable: Term| {
        names.iter().any(|name| name.0 == variable)
            || view
                .zip(graph.terms.label(variable))
                .is_some_and(|(view, label)| view.body.input(label).is_some())
    };
    Some(
        own_terms(&args[0])?
            .into_iter()
            .any(|term| !graph.terms.all_variables(term, |variable| !is_theirs(variable)))
            .into(),
    )
}

fn closed(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let is_own = |variable: Term| {
        args[0]
            .view()
            .zip(graph.terms.label(variable))
            .is_some_and(|(view, label)| view.body.input(label).is_some())
    };
    Some(
        own_terms(&args[0])?.into_iter().all(|term| graph.terms.all_variables(term, is_own)).into(),
    )
}

fn inside(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let view = args[1].view()?;
    let is_own = |variable: Term| {
        view.names.iter().any(|name| name.0 == variable)
            || graph.terms.label(variable).is_some_and(|label| view.body.input(label).is_some())
    };
    Some(args[0].terms()?.into_iter().all(|term| graph.terms.all_variables(term, is_own)).into())
}

fn agreeing(graph: &mut Graph, args: &[Val]) -> Option<(crate::egraph::language::Body, Vec<Term>)> {
    let relation = graph.relation_of(args[1].view()?, &args[0].terms()?);
    Some((relation.body, relation.columns))
}

fn determines(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (body, given) = agreeing(graph, args)?;
    let wanted = graph.relation_of(args[1].view()?, &args[2].terms()?).columns;
    let agreement = graph.agreement(&body, &given);
    Some(wanted.iter().all(|&term| agreement.covers_exactly(term)).into())
}

fn deterministic(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let body = &args[0].view()?.body;
    let may_differ = if graph.proving() { Bits::NONE } else { Bits::TIES };
    Some(
        (!body.inputs.iter().any(|input| graph.class(input.class).bits.meets(may_differ))
            && !body.terms().any(|term| graph.terms.has(term, may_differ)))
        .into(),
    )
}

fn at_most(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let count = graph.afresh(|graph| {
        Some(graph.simplify(args[0].term()?, crate::egraph::simplify::Reading::Value))
    })?;
    let count = u64::try_from(graph.terms.value(count)?.as_integer()?).ok()?;
    Some(graph.row_bounds(&args[1].view()?.body).1.is_some_and(|most| most <= count).into())
}

fn few_branches(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let inputs = &args[1].view()?.body.inputs;
    let width = |class| {
        graph
            .operator_where(class, |other| {
                matches!(other.head, Head::Set { kind: SetKind::Union, .. })
            })
            .map_or(1, |union| union.body.inputs.len())
    };
    let copies = inputs
        .iter()
        .filter(|input| input.role == Role::Inner)
        .map(|input| width(input.class))
        .fold(args[0].items().len(), usize::saturating_mul);
    Some((inputs.is_empty() || copies <= 32).into())
}

fn rejects_nulls(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let nulls: Vec<(Term, Term)> = args[1]
        .columns()?
        .into_iter()
        .map(|(name, _)| (name, graph.terms.null(graph.terms.ty(name))))
        .collect();
    let all = graph.terms.make(Kind::Call(Op::And), DataType::Boolean, args[0].terms()?);
    let padded = graph.resolve(all, &nulls);
    Some(
        (graph.afresh(|graph| graph.simplify(padded, crate::egraph::simplify::Reading::Truth))
            == Term::FALSE)
            .into(),
    )
}

fn correlations(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (terms, body) = (&graph.terms, &args[1].view()?.body);
    let is_inner =
        |variable: Term| terms.label(variable).is_some_and(|label| body.input(label).is_some());
    let link = |equality: Term| {
        let (Kind::Call(Op::Eq | Op::IsNotDistinctFrom), &[a, b]) =
            (terms.kind(equality), terms.args(equality))
        else {
            return None;
        };
        let fits = |&(inner, outer): &(Term, Term)| {
            [inner, outer].iter().all(|&side| {
                terms.has(side, Bits::VARIABLE)
                    && !terms.has(side, Bits::SUBQUERY)
                    && terms.ty(side) != DataType::Unknown
            }) && terms.all_variables(inner, is_inner)
                && terms.all_variables(outer, |variable| !is_inner(variable))
        };
        let (inner, outer) =
            [(a, b), (b, a)].into_iter().find(fits).filter(|_| !graph.is_pinned(equality))?;
        Some([equality, inner, outer].into_iter().collect::<Val>())
    };
    Some(args[0].terms()?.into_iter().filter_map(link).collect())
}

fn keeps_rows(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (kept, rest) = (args[0].view()?, args[1].view()?);
    let mut joined = rest.body.clone();
    joined.terms_mut().for_each(|term| *term = graph.resolve(*term, &kept.names));
    joined.absorb(kept.body.clone());
    // The join keeps the rows if, with nothing read of it, it is no join at all.
    let columns = graph.variables_of(&kept.body, kept.names.iter().map(|name| name.1));
    let is_outer = |input: &Input| {
        input.role != Role::Inner
            && rest.body.input(input.label).is_some()
            && !joined.filter.iter().any(|&term| graph.terms.mentions(term, input.label))
    };
    let outer: Vec<_> =
        joined.inputs.iter().filter(|input| is_outer(input)).map(|input| input.label).collect();
    joined.inputs.retain(|input| !outer.contains(&input.label));
    let [with, without] = [joined, kept.body.clone()]
        .map(|body| graph.pin(Operator::new(Head::Select, body, columns.clone())));
    Some((with == without).into())
}

fn counted_when(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (call, body) =
        (args[0].term().filter(|&call| skips_nulls(graph, call))?, &args[1].view()?.body);
    let present: Vec<Term> = graph
        .terms
        .operands(call)
        .iter()
        .map(|&arg| graph.terms.test(Op::IsNotNull, [arg]))
        .collect();
    let present = graph.terms.test(Op::And, present);
    graph.afresh(|graph| {
        graph
            .enter(body)
            .then(|| graph.simplify(present, crate::egraph::simplify::Reading::Truth).into())
    })
}

fn skips_nulls(graph: &Graph, call: Term) -> bool {
    matches!(graph.terms.kind(call), Kind::Aggregate(func, _) if !matches!(func, AggFunc::User(_) | AggFunc::SingleValue | AggFunc::Grouping))
}
