//! Helpers about lists, named columns and relations.

use crate::egraph::canon::Canon;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Head, Input, Kind, Operator, Role, Term, Terms};
use crate::egraph::rules::value::Val;
use crate::egraph::rules::views::{opened_view, part_over, relation_of};
use crate::egraph::solver::Reading;
use crate::plan::{AggFunc, DataType, Op, SetKind};

super::helpers! {
    "none" (List) -> Scalar: "Whether a list is empty."
        OnTerms(|_, args| Some(args[0].items().is_empty().into()));
    "member" (Scalar List) -> Scalar: "Whether a list has the term."
        OnTerms(|_, args| Some(args[1].items().iter().any(|item| item.is_same(&args[0])).into()));
    "without" (List Unknown) -> List: "The items of a list that are not among the others."
        OnTerms(|_, args| Some(args[0].items().iter().filter(|item| !args[1].items().iter().any(|other| other.is_same(item))).cloned().collect()));
    "zip" (List List) -> List: "The pairs of items at the same position."
        OnTerms(|_, args| Some(args[0].items().iter().zip(args[1].items()).map(|(a, b)| [a.clone(), b.clone()].into_iter().collect::<Val>()).collect()));
    "in-pairs" (List) -> List: "The items two by two. An odd one out is a list of one."
        OnTerms(|_, args| Some(args[0].items().chunks(2).map(|pair| Val::List(pair.into())).collect()));
    "names" (List) -> List: "The names of columns."
        OnTerms(|_, args| Some(args[0].columns()?.into_iter().map(|column| column.0).collect()));
    "values" (List) -> List: "What columns compute."
        OnTerms(|_, args| Some(args[0].terms()?.into_iter().collect()));
    "fresh" (Scalar) -> Scalar: "A column with a new name that computes the term."
        OnTerms(fresh);
    "expand" (Scalar List) -> Scalar: "The term with the names of columns replaced by what they compute."
        OnTerms(|terms, args| Some(terms.resolve(args[0].term()?, &args[1].columns()?).into()));
    "read-in" (Scalar Relation) -> Scalar: "What a term means in a relation, by that relation's names."
        OnTerms(|terms, args| Some(terms.resolve(args[0].term()?, &args[1].view()?.names).into()));
    "only" (List List) -> List: "What the conditions imply of these columns alone, in terms of what they compute."
        OnTerms(only);
    "reads" (Unknown Unknown) -> Scalar: "Whether the terms, or a relation's own terms, read one of the columns, or a column of the relation."
        OnTerms(reads);
    "closed" (Unknown) -> Scalar: "Whether a relation reads no column from outside, or terms read no column at all."
        OnTerms(closed);
    "inside" (Unknown Relation) -> Scalar: "Whether the terms read only columns of the relation."
        OnTerms(inside);
    "outside" (Unknown Relation) -> Scalar: "Whether the terms read no column of the relation."
        OnTerms(|terms, args| Some((reads(terms, args)?.term()? == Term::FALSE).into()));
    "columns-in" (Unknown Relation) -> List: "The columns of a relation that the terms, or another relation's own terms, read."
        OnTerms(|terms, args| Some(args[1].view()?.body.variables_of(terms, own_terms(&args[0])?).into_iter().collect()));
    "unique" (List Relation) -> Scalar grows: "Whether no two rows of the relation agree on the terms."
        OnGraph(|canon, args| agreeing(canon.terms, args).map(|(body, given)| canon.determines_row(&body, &given).into()));
    "determines" (List Relation Unknown) -> Scalar grows: "Whether rows that agree on the first terms agree on the last."
        OnGraph(|canon, args| determines(canon, args));
    "deterministic" (Relation) -> Scalar grows: "Whether the relation may be read twice."
        OnGraph(|canon, args| deterministic(canon, args));
    "nothing-else" (Relation) -> Scalar: "Whether the relation has no inputs and no filter."
        OnTerms(|_, args| args[0].view().map(|view| (view.body.inputs.is_empty() && view.body.filter.is_empty()).into()));
    "never-empty" (Relation) -> Scalar grows: "Whether the relation always has a row."
        OnGraph(|canon, args| Some((canon.row_bounds(&args[0].view()?.body).0 > 0).into()));
    "at-most" (Scalar Relation) -> Scalar grows: "Whether the relation has no more rows than this."
        OnGraph(|canon, args| at_most(canon, args));
    "few-branches" (List Relation) -> Scalar grows: "Whether copying the relation into each branch keeps the plan small."
        OnGraph(|canon, args| few_branches(canon, args));
    "rejects-nulls" (List List) -> Scalar: "Whether the conditions are never all true if these columns are NULL."
        OnGraph(|canon, args| rejects_nulls(canon, args));
    "in-every-set" (List List) -> List: "The keys that every grouping set has."
        OnTerms(|_, args| Some(args[0].items().iter().filter(|key| args[1].items().iter().all(|set| set.items().iter().any(|other| other.named() == key.named()))).cloned().collect()));
    "over-no-rows" (Scalar) -> Scalar: "An aggregate call's value over no rows."
        OnTerms(|terms, args| terms.over_no_rows(args[0].term()?).map(Val::Term));
    "ignores-duplicates" (Scalar) -> Scalar: "Whether repeating rows leaves an aggregate call's value as it is."
        OnTerms(|terms, args| Some(matches!(terms.kind(args[0].term()?), Kind::Aggregate(AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr, _) | Kind::Aggregate(_, true)).into()));
    "no-input" () -> Relation: "The relation of one row and no columns."
        OnGraph(|_, _| Some(Body::default().into()));
    "unnamed" (Relation) -> Relation: "The relation with just its inputs' own columns."
        OnTerms(|_, args| Some(args[0].view()?.body.clone().into()));
    "opened" (Relation) -> Relation grows: "A relation of one input, as the select that the input stands for."
        OnGraph(|canon, args| opened_view(canon, args[0].view()?).map(Val::from));
    "cannot-fail" (Relation) -> Scalar grows: "Whether the relation may be computed for more rows than it was."
        OnGraph(|canon, args| args[0].view().map(|view| (!canon.has_pinned(&view.body)).into()));
    "correlations" (List Relation) -> List: "Each equality between the relation and the outer row, with its inner and its outer side."
        OnTerms(correlations);
    "skipped-if-null" (Scalar) -> List: "The arguments of an aggregate call that skips rows in which one is NULL."
        OnTerms(|terms, args| args[0].term().filter(|&call| skips_nulls(terms, call)).map(|call| terms.args(call).iter().copied().collect()));
    "same" (Unknown Unknown) -> Scalar: "Whether two terms, or two lists, are the same."
        OnTerms(|_, args| Some(args[0].is_same(&args[1]).into()));
    "triple" (Unknown Unknown Unknown) -> List: "A list of three items, which unlike `list` keeps lists whole."
        OnTerms(|_, args| Some(args.iter().cloned().collect()));
    "length-of" (List) -> Scalar: "The number of items."
        OnTerms(|terms, args| Some(terms.integer(args[0].items().len() as i64).into()));
    "counted-when" (Scalar Relation) -> Scalar grows: "The condition under which an aggregate call does not skip a row of the relation."
        OnGraph(|canon, args| counted_when(canon, args));
    "never-null-in" (Scalar Relation) -> Scalar grows: "Whether the term is never NULL in the relation's rows."
        OnGraph(|canon, args| args[0].term().zip(args[1].view()).map(|(term, view)| canon.afresh(|solver| solver.enter(canon.graph, &view.body) && !solver.can_be_null(term)).into()));
    "is-distinct" (Scalar) -> Scalar: "Whether an aggregate call has DISTINCT."
        OnTerms(|terms, args| Some(matches!(terms.kind(args[0].term()?), Kind::Aggregate(_, true)).into()));
    "picks-row" (Scalar) -> Scalar: "Whether an aggregate call gives the value in some row, which all such calls of its aggregate share."
        OnTerms(|terms, args| Some(matches!(terms.kind(args[0].term()?), Kind::Aggregate(AggFunc::AnyValue, _)).into()));
    "keeps-rows" (Relation Relation) -> Scalar: "Whether joining the second relation loses no row of the first."
        OnGraph(keeps_rows);
}

fn fresh(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (value, label) = (args[0].term()?, terms.fresh_label());
    Some(Val::Named(terms.column(label, 0, terms.ty(value)), value))
}

fn only(terms: &Terms, args: &[Val]) -> Option<Val> {
    let columns = args[1].columns()?;
    let names: Vec<Term> = columns.iter().map(|column| column.0).collect();
    let mut found = Vec::new();
    for condition in args[0].terms()? {
        // A group or partition holds values that are equal, so only identical ones fare alike in any test.
        let is_safe = |term: Term| {
            let compares =
                matches!(terms.kind(term), Kind::Within | Kind::Call(Op::IsNull | Op::IsNotNull))
                    || matches!(terms.kind(term), Kind::Call(op) if op.is_comparison());
            (compares && terms.args(term).iter().all(|&arg| terms.size(arg) == 1))
                || terms.all_variables(term, |variable| terms.is_identity(variable))
        };
        let part = part_over(terms, condition, &names).filter(|&term| is_safe(term));
        found.extend(
            part.map(|term| terms.resolve(term, &columns)).filter(|&term| !terms.is_pinned(term)),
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

fn reads(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (names, view) = match args[1].view() {
        Some(view) => (view.names.clone(), Some(view)),
        None => (args[1].columns()?, None),
    };
    let is_theirs = |variable: Term| {
        names.iter().any(|name| name.0 == variable)
            || view
                .zip(terms.label(variable))
                .is_some_and(|(view, label)| view.body.input(label).is_some())
    };
    Some(
        own_terms(&args[0])?
            .into_iter()
            .any(|term| !terms.all_variables(term, |variable| !is_theirs(variable)))
            .into(),
    )
}

fn closed(terms: &Terms, args: &[Val]) -> Option<Val> {
    let is_own = |variable: Term| {
        args[0]
            .view()
            .zip(terms.label(variable))
            .is_some_and(|(view, label)| view.body.input(label).is_some())
    };
    Some(own_terms(&args[0])?.into_iter().all(|term| terms.all_variables(term, is_own)).into())
}

fn inside(terms: &Terms, args: &[Val]) -> Option<Val> {
    let view = args[1].view()?;
    let is_own = |variable: Term| {
        view.names.iter().any(|name| name.0 == variable) || view.body.owns(terms, variable)
    };
    Some(args[0].terms()?.into_iter().all(|term| terms.all_variables(term, is_own)).into())
}

fn agreeing(terms: &Terms, args: &[Val]) -> Option<(Body, Vec<Term>)> {
    let relation = relation_of(terms, args[1].view()?, &args[0].terms()?);
    Some((relation.body, relation.columns))
}

fn determines(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (body, given) = agreeing(&graph.terms, args)?;
    let wanted = relation_of(&graph.terms, args[1].view()?, &args[2].terms()?).columns;
    let agreement = graph.agreement(&body, &given);
    Some(wanted.iter().all(|&term| agreement.covers_exactly(term)).into())
}

fn deterministic(graph: &Graph, args: &[Val]) -> Option<Val> {
    let body = &args[0].view()?.body;
    let may_differ = if graph.terms.semantics.same_ties { Bits::NONE } else { Bits::TIES };
    Some(
        (!body.inputs.iter().any(|input| graph.class(input.class).bits.meets(may_differ))
            && !body.terms().any(|term| graph.terms.has(term, may_differ)))
        .into(),
    )
}

fn at_most(graph: &Graph, args: &[Val]) -> Option<Val> {
    let count = graph.afresh(|solver| Some(solver.simplify(args[0].term()?, Reading::Value)))?;
    let count = u64::try_from(graph.terms.value(count)?.as_integer()?).ok()?;
    Some(graph.row_bounds(&args[1].view()?.body).1.is_some_and(|most| most <= count).into())
}

fn few_branches(graph: &Graph, args: &[Val]) -> Option<Val> {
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

fn rejects_nulls(graph: &Graph, args: &[Val]) -> Option<Val> {
    let terms = &graph.terms;
    let nulls: Vec<(Term, Term)> = args[1]
        .columns()?
        .into_iter()
        .map(|(name, _)| (name, terms.null(terms.ty(name))))
        .collect();
    let all = terms.make(Kind::Call(Op::And), DataType::Boolean, args[0].terms()?);
    let padded = terms.resolve(all, &nulls);
    Some((graph.solver().simplify(padded, Reading::Truth) == Term::FALSE).into())
}

fn correlations(terms: &Terms, args: &[Val]) -> Option<Val> {
    let body = &args[1].view()?.body;
    let is_inner = |variable: Term| body.owns(terms, variable);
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
            [(a, b), (b, a)].into_iter().find(fits).filter(|_| !terms.is_pinned(equality))?;
        Some([equality, inner, outer].into_iter().collect::<Val>())
    };
    Some(args[0].terms()?.into_iter().filter_map(link).collect())
}

fn keeps_rows(canon: &mut Canon, args: &[Val]) -> Option<Val> {
    let (kept, rest) = (args[0].view()?, args[1].view()?);
    let mut joined = rest.body.clone();
    joined.terms_mut().for_each(|term| *term = canon.terms.resolve(*term, &kept.names));
    joined.absorb(kept.body.clone());
    // The join keeps the rows if, with nothing read of it, it is no join at all.
    let columns = kept.body.variables_of(canon.terms, kept.names.iter().map(|name| name.1));
    let is_outer = |input: &Input| {
        input.role != Role::Inner
            && rest.body.input(input.label).is_some()
            && !canon.terms.any_mentions(&joined.filter, input.label)
    };
    let outer: Vec<_> =
        joined.inputs.iter().filter(|input| is_outer(input)).map(|input| input.label).collect();
    joined.inputs.retain(|input| !outer.contains(&input.label));
    let [with, without] = [joined, kept.body.clone()]
        .map(|body| canon.pin(Operator::new(Head::Select, body, columns.clone())));
    Some((with == without).into())
}

fn counted_when(graph: &Graph, args: &[Val]) -> Option<Val> {
    let terms = &graph.terms;
    let (call, body) =
        (args[0].term().filter(|&call| skips_nulls(terms, call))?, &args[1].view()?.body);
    let present: Vec<Term> =
        terms.operands(call).iter().map(|&arg| terms.test(Op::IsNotNull, [arg])).collect();
    let present = terms.test(Op::And, present);
    graph.afresh(|solver| {
        solver.enter(graph, body).then(|| solver.simplify(present, Reading::Truth).into())
    })
}

fn skips_nulls(terms: &Terms, call: Term) -> bool {
    matches!(terms.kind(call), Kind::Aggregate(func, _) if func.skips_nulls())
}
