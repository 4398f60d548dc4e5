//! Helpers that take a join apart, and that tell what may be done with its parts.
//!
//! A list of inputs holds each as a relation of its own, whose columns keep their names.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Input, Kind, Label, Role, Term, Terms, WindowSpec};
use crate::egraph::rules::guard::suits_names;
use crate::egraph::rules::value::{Val, View};
use crate::egraph::rules::views::relation_of;
use crate::plan::{DataType, Frame, Op, Table, WindowFunc};

super::helpers! {
    "inputs-of" (Relation) -> List: "All inputs of a join, however they are joined."
        OnTerms(|_, args| Some(args[0].body()?.inputs.iter().map(alone).collect()));
    "factors-of" (Relation) -> List: "The inner inputs of a join that read nothing from outside."
        OnTerms(|_, args| Some(args[0].body()?.inputs.iter().filter(|it| is_factor(it)).map(alone).collect()));
    "aggregates-of" (Relation) -> List grows: "The inputs of a join that are aggregates of any kind."
        OnGraph(|canon, args| Some(args[0].body()?.inputs.iter().filter(|it| is_aggregate(canon, it)).map(alone).collect()));
    "marks-of" (Relation) -> List: "For each mark of a join: its input, its ON and its flag."
        OnTerms(marks_of);
    "on-of" (Relation Relation) -> List: "The ON of an input in a join. That of an inner input is empty."
        OnTerms(|_, args| Some(args[1].body()?.input(input(&args[0])?.label)?.on.iter().copied().collect()));
    "terms-of" (Relation) -> List: "The conditions of a join, and what its inputs read from outside."
        OnTerms(|_, args| Some(args[0].body()?.terms().collect()));
    "among" (Relation Unknown) -> Scalar: "Whether an input is one of these."
        OnTerms(|_, args| Some(labels(&args[1])?.contains(&input(&args[0])?.label).into()));
    "connected" (List List Relation) -> List: "The first inputs, those of the second that a join's equalities lead to from them, and the marks on all these."
        OnTerms(connected);
    "cut-out" (List Relation) -> List: "A join in two: these inputs with the conditions that read no other, and the rest."
        OnTerms(cut_out);
    "twins" (Relation Relation) -> List grows: "For each input of a product, another factor of the second join that has the same rows."
        OnGraph(|canon, args| twins(canon, args));
    "read-from" (List Relation List) -> List grows: "What the terms or columns compute, with these twins in place of a product's inputs."
        OnGraph(|canon, args| read_from(canon, args));
    "named-like" (Unknown Unknown) -> Unknown: "The first term or input, to be printed under the user's name for the second."
        OnTerms(named_like);
    "projected" (List Relation) -> Relation: "The relation as one input that has only these columns."
        OnGraph(projected);
    "stored" (Relation) -> Scalar grows: "Whether the relation is a stored table."
        OnGraph(|canon, args| Some(table(canon, &args[0]).is_some().into()));
    "key-of" (Relation) -> List grows: "The columns of a stored table's first unique key."
        OnGraph(|canon, args| key_of(canon, &args[0]));
    "most-referring" (List) -> List grows: "The input with the most foreign keys, if there is any input."
        OnGraph(|canon, args| Some(args[0].items().iter().max_by_key(|it| table(canon, it).map_or(0, |it| it.foreign_keys.len())).into_iter().cloned().collect()));
    "barely-groups" (List Relation) -> Scalar grows: "Whether statistics say that grouping by the terms leaves more than half of the rows."
        OnGraph(|canon, args| Some(barely_groups(canon, args[1].body()?, &args[0].terms()?).into()));
    "met-in" (List Relation) -> Scalar grows: "Whether all rows of a join meet the conditions."
        OnGraph(|canon, args| met_in(canon, args));
    "local-to" (Unknown Relation) -> Scalar: "Whether the terms read only a join's columns and what the matched operator reads from outside."
        OnTerms(|terms, args| labels(&args[1]).zip(args[0].terms()).map(|(own, list)| list.iter().all(|&it| terms.is_over(it, &own)).into()));
    "harmless" (Unknown) -> Scalar: "Whether the terms can neither fail nor depend on ties, and so may be moved and repeated."
        OnTerms(|terms, args| Some(args[0].terms()?.iter().all(|&it| is_harmless(terms, it)).into()));
    "filters-on" (Relation List) -> List: "The harmless conditions that read an input and no other."
        OnTerms(|terms, args| Some(filters_on(terms, input(&args[0])?.label, &args[1].terms()?).collect()));
    "filtered-among" (List List) -> List: "The inputs that some harmless condition reads alone."
        OnTerms(|terms, args| args[1].terms().map(|all| args[0].items().iter().filter(|it| input(it).is_some_and(|it| is_filtered(terms, it.label, &all))).cloned().collect()));
    "equates-columns" (Scalar) -> Scalar: "Whether a condition is an equality of two columns, of the kind by which rows are grouped."
        OnTerms(|terms, args| Some(equated(terms, args[0].term()?).is_some().into()));
    "equal-columns" (Scalar List) -> List: "The columns that the conditions make equal to a column, itself first."
        OnTerms(|terms, args| Some(equal_columns(args[0].term()?, &equalities(terms, &args[1].terms()?)).into_iter().collect()));
    "groupable" (Scalar) -> Scalar: "Whether rows can be grouped by the term."
        OnTerms(|terms, args| Some(terms.ty(args[0].term()?).has_equality().into()));
    "is-quotient" (Scalar) -> Scalar: "Whether an average has just the digits of its sum divided by its count."
        OnTerms(|terms, args| is_quotient(terms, args[0].term()?).map(Val::from));
    "over-partition" (Scalar List) -> Scalar: "An aggregate call without DISTINCT as a window call over whole partitions by these keys."
        OnTerms(|terms, args| over_partition(terms, args[0].term()?, args[1].terms()?).map(Val::Term));
    "list-of-two" (Unknown Unknown) -> List: "A list of two items, which unlike `list` keeps lists whole."
        OnTerms(|_, args| Some(args.iter().cloned().collect()));
    "concatenated" (List) -> List: "The items of a list's lists."
        OnTerms(|_, args| Some(args[0].items().iter().flat_map(Val::items).cloned().collect()));
}

fn input(value: &Val) -> Option<&Input> {
    value.body()?.only_input()
}

fn table<'g>(graph: &'g Graph, value: &Val) -> Option<&'g Table> {
    Some(graph.table_of(input(value)?.class)?)
}

/// The labels of all inputs of a relation, or of a list of them.
fn labels(value: &Val) -> Option<Vec<Label>> {
    let mut labels = Vec::new();
    for item in value.items() {
        labels.extend(item.body()?.inputs.iter().map(|it| it.label));
    }
    Some(labels)
}

fn alone(input: &Input) -> Val {
    Body::of(input.as_inner()).into()
}

fn is_factor(input: &Input) -> bool {
    input.role == Role::Inner && input.args.is_empty()
}

fn is_aggregate(graph: &Graph, input: &Input) -> bool {
    graph.operator_where(input.class, |it| it.head.grouping().is_some()).is_some()
}

fn is_harmless(terms: &Terms, term: Term) -> bool {
    !terms.has(term, Bits::FALLIBLE | Bits::TIES)
}

fn marks_of(terms: &Terms, args: &[Val]) -> Option<Val> {
    let parts = |it: &Input| {
        Val::from_iter([alone(it), it.on.iter().copied().collect(), terms.flag(it.label).into()])
    };
    Some(args[0].body()?.inputs.iter().filter(|it| it.role == Role::Mark).map(parts).collect())
}

fn key_of(graph: &Graph, value: &Val) -> Option<Val> {
    let (key, columns) = (table(graph, value)?.unique.first()?, graph.columns(input(value)?));
    Some(key.iter().map(|&at| columns[at]).collect())
}

fn filters_on(terms: &Terms, label: Label, conjuncts: &[Term]) -> impl Iterator<Item = Term> {
    conjuncts.iter().copied().filter(move |&it| {
        terms.mentions(it, label) && terms.is_over(it, &[label]) && is_harmless(terms, it)
    })
}

fn is_filtered(terms: &Terms, label: Label, conjuncts: &[Term]) -> bool {
    filters_on(terms, label, conjuncts).next().is_some()
}

/// The two columns that a conjunct equates.
pub(super) fn equated(terms: &Terms, conjunct: Term) -> Option<[Term; 2]> {
    terms.is(conjunct, Op::Eq).then_some(())?;
    let sides: [Term; 2] = terms.args(conjunct).try_into().ok()?;
    let are_columns = sides.iter().all(|&it| matches!(terms.kind(it), Kind::Column(..)));
    (are_columns && terms.is_ordered(Op::Eq, &sides)).then_some(sides)
}

pub(super) fn equalities(terms: &Terms, conjuncts: &[Term]) -> Vec<[Term; 2]> {
    conjuncts.iter().filter_map(|&it| equated(terms, it)).collect()
}

pub(super) fn equal_columns(column: Term, equalities: &[[Term; 2]]) -> Vec<Term> {
    let (mut equal, mut next) = (vec![column], 0);
    while let Some(&known) = equal.get(next) {
        for &[a, b] in equalities {
            let other = if a == known { b } else { a };
            if (a == known || b == known) && !equal.contains(&other) {
                equal.push(other);
            }
        }
        next += 1;
    }
    equal
}

fn connected(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (mut part, wanted, body) = (labels(&args[0])?, labels(&args[1])?, args[2].body()?);
    let equalities = equalities(terms, &body.filter);
    let joins = |input: &Input, part: &[Label]| match input.role {
        _ if part.contains(&input.label) => false,
        Role::Inner | Role::Left if !wanted.contains(&input.label) => false,
        _ if is_factor(input) => {
            let own =
                equalities.iter().flatten().filter(|&&it| terms.label(it) == Some(input.label));
            let mut equal = own.flat_map(|&column| equal_columns(column, &equalities));
            equal.any(|column| terms.label(column).is_some_and(|it| part.contains(&it)))
        }
        _ => {
            let with = [part, &[input.label]].concat();
            input.terms().all(|it| terms.is_over(it, &with))
        }
    };
    while let Some(input) = body.inputs.iter().find(|input| joins(input, &part)) {
        part.push(input.label);
    }
    part.iter().map(|&label| body.input(label).map(alone)).collect()
}

fn cut_out(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (part, mut rest) = (labels(&args[0])?, args[1].body()?.clone());
    // Two columns of the part that equal the same column outside it equal each other.
    let mut crossing: Vec<[Term; 2]> = Vec::new();
    for conjunct in &mut rest.filter {
        let Some(mut sides) = equated(terms, *conjunct) else { continue };
        sides.sort_by_key(|&side| terms.is_over(side, &part));
        if !terms.is_over(sides[0], &part) && terms.is_over(sides[1], &part) {
            match crossing.iter().find(|seen| seen[0] == sides[0]) {
                Some(seen) => *conjunct = terms.test(Op::Eq, [seen[1], sides[1]]),
                None => crossing.push(sides),
            }
        }
    }
    let inputs = rest.inputs.extract_if(.., |input| part.contains(&input.label)).collect();
    let filter = rest.filter.extract_if(.., |term| terms.is_over(*term, &part)).collect();
    Some([Body { inputs, filter }, rest].into_iter().collect())
}

fn twins(graph: &Graph, args: &[Val]) -> Option<Val> {
    let mut free = Vec::from_iter(args[1].body()?.inputs.iter().filter(|it| is_factor(it)));
    let twin = |input: &Input| {
        let at = free.iter().position(|it| graph.find(it.class) == graph.find(input.class));
        Some(alone(free.remove(at.filter(|_| is_factor(input))?)))
    };
    args[0].body()?.inputs.iter().map(twin).collect()
}

fn read_from(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (terms, old, new) = (&graph.terms, &args[1].body()?.inputs, args[2].items());
    let new = new.iter().map(input).collect::<Option<Vec<_>>>()?;
    // Columns keep their positions and types, so these must be twins.
    let class = |input: &Input| graph.find(input.class);
    old.iter().map(class).eq(new.iter().copied().map(class)).then_some(())?;
    let mut twin = |variable: Term| {
        let Kind::Column(label, index) = terms.kind(variable) else { return variable };
        let at = old.iter().position(|it| it.label == label);
        at.map_or(variable, |at| terms.leaf(Kind::Column(new[at].label, index), terms.ty(variable)))
    };
    let columns = args[0].columns()?.into_iter();
    Some(columns.map(|(name, it)| Val::Named(name, terms.map_variables(it, &mut twin))).collect())
}

fn named_like(terms: &Terms, args: &[Val]) -> Option<Val> {
    let Some(mut view) = args[0].view().cloned() else {
        return Some(terms.inherit(args[1].term()?, args[0].term()?).into());
    };
    if let ([only], Some(source)) = (&mut view.body.inputs[..], &input(&args[1])?.source) {
        only.source = Some(source.clone());
    }
    Some(view.into())
}

fn projected(canon: &mut Canon, args: &[Val]) -> Option<Val> {
    let names = args[0].terms()?;
    let relation = relation_of(canon.terms, args[1].view()?, &names);
    suits_names(canon.terms, &relation.body, &relation.columns, &names).then_some(())?;
    let (input, columns) = canon.seal(relation, Seal::Columns);
    Some(View { body: Body::of(input), names: names.into_iter().zip(columns).collect() }.into())
}

fn barely_groups(graph: &Graph, body: &Body, keys: &[Term]) -> bool {
    let (terms, equalities) = (&graph.terms, equalities(&graph.terms, &body.filter));
    // A filter, here or on a table with an equal column, may leave few of a key's values.
    let is_cut =
        |column| terms.label(column).is_some_and(|it| is_filtered(terms, it, &body.filter));
    let is_narrowed = |key: Term| {
        body.inputs.len() > 1 && equal_columns(key, &equalities).into_iter().any(is_cut)
    };
    let (mut groups, mut rows) = (1.0, 0.0);
    for input in body.inputs.iter().filter(|input| input.role != Role::Mark) {
        let Some(table) = graph.table_of(input.class) else { return false };
        let Some(size) = table.statistics.rows else { return false };
        rows = size.max(rows);
        let values = keys.iter().filter_map(|&key| match terms.kind(key) {
            Kind::Column(label, at) if label == input.label && !is_narrowed(key) => {
                table.statistics.columns.get(at as usize)?.distinct
            }
            _ => None,
        });
        groups *= values.product::<f64>().min(size);
    }
    groups > rows / 2.0
}

fn met_in(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (conditions, body) = (args[0].terms()?, args[1].body()?);
    conditions.iter().all(|&it| graph.terms.is_condition(it)).then_some(())?;
    Some(Val::from(graph.afresh(|solver| {
        solver.enter(graph, body) && conditions.iter().all(|&it| solver.implies(it))
    })))
}

fn is_quotient(terms: &Terms, call: Term) -> Option<bool> {
    use DataType::{Decimal, Double, ExtendedNumeric, Numeric};
    Some(match (terms.ty(call), terms.ty(*terms.args(call).first()?)) {
        // Spark's quotient of such sums keeps fewer digits than its average.
        (Numeric, Decimal(15.., 3..)) => false,
        (Numeric | ExtendedNumeric, argument) => argument.is_exact(),
        // DuckDB rounds an average of decimals otherwise than their quotient.
        (Double, argument) => argument.is_integer(),
        _ => false,
    })
}

fn over_partition(terms: &Terms, whole: Term, partition: Vec<Term>) -> Option<Term> {
    let (call, condition) = terms.unfiltered(whole);
    // Few engines have DISTINCT in a window.
    let Kind::Aggregate(func, false) = terms.kind(call) else { return None };
    let mut args = terms.operands(call);
    let kind = terms.window_kind(WindowSpec {
        func: WindowFunc::Aggregate(func),
        distinct: false,
        ignore_nulls: false,
        frame: Frame::DEFAULT,
        arguments: args.len(),
        partition: partition.len(),
    });
    args.push(condition.unwrap_or(Term::TRUE));
    args.extend(partition);
    Some(terms.inherit(whole, terms.make(kind, terms.ty(whole), args)))
}
