//! Branches of a union that read the same inputs are one select with an OR.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Input, Kind, Operator, Relation, Role, Term, Terms, ValueSet};
use crate::egraph::rules::value::{Val, View};
use crate::egraph::rules::views::{opened_view, relation_of};
use crate::egraph::solver::Reading;
use crate::plan::{Op, SetKind, Value};

super::helpers! {
    "joined-branches" (List List Scalar) -> List: "The branches with two made one: two that differ only in their filters, or the halves of a left join. They must not overlap, unless the last operand is TRUE."
        OnGraph(joined_branches);
    "widest-union" () -> Scalar: "The most branches that a union of the queries themselves has."
        OnGraph(|canon, _| Some(widest_union(canon)));
    "each-value" (Scalar) -> List: "For a test that a value is one of some constants, a test for each of them."
        OnTerms(|terms, args| each_value(terms, args[0].term()?));
}

fn each_value(terms: &Terms, test: Term) -> Option<Val> {
    let (value, set) = terms.as_within(test)?;
    let is = |point: &Value| terms.within(value, ValueSet::of(vec![point.clone()]));
    Some(set.points()?.into_iter().map(is).collect())
}

fn widest_union(graph: &Graph) -> Val {
    let written = graph.members.iter().filter(|it| it.rule.is_none()).map(|it| &it.operator);
    let unions = written.filter(|it| matches!(it.head, Head::Set { kind: SetKind::Union, .. }));
    graph.terms.integer(unions.map(|it| it.body.inputs.len()).max().unwrap_or(0) as i64).into()
}

/// Unions with more branches than this are not searched for pairs.
const MOST_BRANCHES: usize = 16;

fn joined_branches(canon: &mut Canon, args: &[Val]) -> Option<Val> {
    let (names, mut branches) = (args[0].terms()?, args[1].items().to_vec());
    (branches.len() <= MOST_BRANCHES).then_some(())?;
    let mut selects = Vec::new();
    for branch in &branches {
        let opened = opened_view(canon, branch.view()?)?;
        selects.push(Operator::from(relation_of(canon.terms, &opened, &names)));
    }
    let may_overlap = args[2].term()? == Term::TRUE;
    let mut pairs =
        (0..selects.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let (first, second, joined) = pairs.find_map(|(first, second)| {
        Some((first, second, join_branches(canon, &selects[first], &selects[second], may_overlap)?))
    })?;
    branches.remove(second);
    branches[first] =
        View { body: joined.body, names: names.into_iter().zip(joined.columns).collect() }.into();
    Some(branches.into_iter().collect())
}

fn join_branches(
    canon: &mut Canon,
    a: &Operator,
    b: &Operator,
    may_overlap: bool,
) -> Option<Relation> {
    join_selects(canon, a, b, may_overlap)
        .or_else(|| as_left_join(canon, a, b))
        .or_else(|| as_left_join(canon, b, a))
        .or_else(|| {
            let [a, b] = (!may_overlap).then(|| with_all_marks(canon, a, b))??;
            join_selects(canon, &a, &b, false)
        })
        .or_else(|| {
            let [a, b] = may_overlap.then(|| over_common_inputs(canon, a, b))??;
            join_selects(canon, &a, &b, true)
        })
}

/// Two selects of the same product, each with the marks of both.
fn with_all_marks(graph: &Graph, a: &Operator, b: &Operator) -> Option<[Operator; 2]> {
    let (terms, mut a, mut b) = (&graph.terms, a.clone(), b.clone());
    let joined = |select: &Operator| {
        Vec::from_iter(select.body.inputs.iter().filter(|it| it.role != Role::Mark).cloned())
    };
    let (own, others) = (joined(&a), joined(&b));
    let is_plain = |it: &Input| (it.role == Role::Inner && it.args.is_empty()).then_some(it.class);
    let classes = |inputs: &[Input]| inputs.iter().map(is_plain).collect::<Option<Vec<_>>>();
    (classes(&own)? == classes(&others)? && !own.is_empty()).then_some(())?;
    for (input, other) in own.iter().zip(&others) {
        b.replace_input_terms(terms, other.label, &graph.columns(input), None);
    }
    b.body.inputs.retain(|input| input.role == Role::Mark);
    let reads_mark =
        |it: &Input| b.body.inputs.iter().any(|m| m.label != it.label && it.reads(terms, m.label));
    (!b.body.inputs.iter().any(reads_mark)).then_some(())?;
    for mark in std::mem::take(&mut b.body.inputs) {
        let is_same = |it: &&Input| {
            (it.class, it.role, &it.args) == (mark.class, mark.role, &mark.args)
                && it.on == terms.substitute_all(&mark.on, mark.label, &graph.columns(it))
        };
        match a.body.inputs.iter().find(is_same).map(|it| terms.flag(it.label)) {
            Some(flag) => b.replace_input_terms(terms, mark.label, &[], Some(flag)),
            None => a.body.inputs.push(mark),
        }
    }
    b.body.inputs.clone_from(&a.body.inputs);
    Some([a, b])
}

/// Two selects with the same inputs, and the same rows but for duplicates: what only one of them
/// read becomes a mark.
fn over_common_inputs(canon: &mut Canon, a: &Operator, b: &Operator) -> Option<[Operator; 2]> {
    let is_plain = |input: &&Input| input.role == Role::Inner && input.args.is_empty();
    let mut unpaired: Vec<&Input> = a.body.inputs.iter().filter(is_plain).collect();
    let mut common = Vec::new();
    let label = |input: &Input| {
        let partner = unpaired.iter().position(|other| other.class == input.class);
        let Some(partner) = partner.filter(|_| is_plain(&input)) else { return input.label };
        common.push(unpaired.remove(partner).clone());
        common[common.len() - 1].label
    };
    let labels: Vec<_> = b.body.inputs.iter().map(label).collect();
    (!common.is_empty()).then_some(())?;
    let mut both = [a.clone(), b.clone()];
    both[1].relabel(canon.terms, &labels);
    let mut inputs = common.clone();
    for select in &mut both {
        inputs.extend(rest_as_mark(canon, select, &common)?);
    }
    both.iter_mut().for_each(|select| select.body.inputs = inputs.clone());
    Some(both)
}

/// Takes all but the `kept` inputs out of a select, and returns the mark, if any, that its filter
/// now tests for them. It fails if the outputs need them.
fn rest_as_mark(canon: &mut Canon, select: &mut Operator, kept: &[Input]) -> Option<Option<Input>> {
    let terms = canon.terms;
    let own: Vec<Term> = kept.iter().flat_map(|input| canon.columns(input)).collect();
    let read = select.body.variables_of(terms, select.outputs.iter().copied());
    let stand_ins = canon.afresh(|solver| {
        solver.enter(canon.graph, &select.body).then_some(())?;
        let stand_in =
            |&column: &Term| own.iter().copied().find(|&it| solver.rep(it) == solver.rep(column));
        read.iter().map(stand_in).collect::<Option<Vec<Term>>>()
    })?;
    select.outputs.iter_mut().for_each(|term| *term = terms.rename(*term, &read, &stand_ins));
    let Body { inputs, filter } = &mut select.body;
    let is_other = |input: &mut Input| kept.iter().all(|it| it.label != input.label);
    let inputs: Vec<Input> = inputs.extract_if(.., is_other).collect();
    if inputs.is_empty() {
        return Some(None);
    }
    let reads_other =
        |term: &mut Term| inputs.iter().any(|input| terms.mentions(*term, input.label));
    let body = Body { filter: filter.extract_if(.., reads_other).collect(), inputs };
    let (mark, _) = canon.seal(Relation { body, columns: Vec::new() }, Seal::Set);
    filter.push(terms.flag(mark.label));
    Some(Some(Input { role: Role::Mark, ..mark }))
}

/// The left join whose matched rows are `matched`, and whose padded rows are the anti join `padded`.
fn as_left_join(canon: &mut Canon, matched: &Operator, padded: &Operator) -> Option<Relation> {
    let terms = canon.terms;
    let marks = padded.body.inputs.iter().enumerate().filter(|(_, input)| input.role == Role::Mark);
    marks.into_iter().find_map(|(index, mark)| {
        let flag = terms.flag(mark.label);
        let unmatched = terms.test(Op::Not, [flag]);
        let mut body = padded.body.clone();
        body.filter.remove(body.filter.iter().position(|&term| term == unmatched)?);
        body.inputs[index].role = Role::Left;
        // This only guesses at the outputs; the two halves of the guess are then compared.
        let mut free: Vec<&Input> = body.inputs.iter().collect();
        let label = |input: &Input| {
            // A mark has no columns and an inner input no flag; a left input has both.
            let fits = |other: &&Input| {
                other.class == input.class && [input.role, Role::Left].contains(&other.role)
            };
            Some(free.remove(free.iter().position(fits)?).label)
        };
        let labels = matched.body.inputs.iter().map(label).collect::<Option<Vec<_>>>()?;
        let mut guess = matched.clone();
        guess.relabel(terms, &labels);
        let own = canon.columns(mark);
        let columns: Vec<Term> = canon.afresh(|solver| {
            solver.enter(canon.graph, &guess.body);
            let column = |(&found, &otherwise): (&Term, &Term)| match own
                .iter()
                .find(|&&column| solver.rep(column) == solver.rep(found))
            {
                Some(&column) if terms.is_null(otherwise) => column,
                _ if solver.simplify(otherwise, Reading::Value)
                    == solver.simplify(found, Reading::Value) =>
                {
                    otherwise
                }
                _ => terms.make(Kind::Call(Op::Case), terms.ty(found), [flag, found, otherwise]),
            };
            guess.outputs.iter().zip(&padded.outputs).map(column).collect()
        });
        let is_half = |(condition, half): (Term, &Operator)| {
            let mut own = Operator::new(Head::Select, body.clone(), columns.clone());
            own.body.filter.push(condition);
            canon.pin(own) == canon.pin(half.clone())
        };
        [(flag, matched), (unmatched, padded)]
            .into_iter()
            .all(is_half)
            .then_some(Relation { body, columns })
    })
}

fn join_selects(graph: &Graph, a: &Operator, b: &Operator, may_overlap: bool) -> Option<Relation> {
    let terms = &graph.terms;
    let same_class = |(x, y): (&Input, &Input)| (x.class, x.role) == (y.class, y.role);
    if a.body.inputs.len() != b.body.inputs.len()
        || !a.body.inputs.iter().zip(&b.body.inputs).all(same_class)
    {
        return None;
    }
    let mut b = b.clone();
    b.relabel(terms, &a.body.inputs.iter().map(|input| input.label).collect::<Vec<_>>());
    let same_terms =
        |x: &[Term], y: &[Term]| x.len() == y.len() && x.iter().all(|term| y.contains(term));
    if !a
        .body
        .inputs
        .iter()
        .zip(&b.body.inputs)
        .all(|(x, y)| same_terms(&x.on, &y.on) && x.args == y.args)
    {
        return None;
    }
    let [p, q] = [a, &b].map(|select| terms.test(Op::And, select.body.filter.clone()));
    if !may_overlap && graph.afresh(|solver| solver.enter(graph, &a.body) && solver.is_possible(q))
    {
        return None;
    }
    // Each filter may have turned an output into a constant or an equal column.
    let variables = a.body.variables_of(terms, [p, q]);
    let is_output_of = |select: &Operator, index: usize, term: Term| {
        term == select.outputs[index]
            || graph.afresh(|solver| {
                solver.enter(graph, &select.body)
                    && solver.simplify(term, Reading::Value)
                        == solver.simplify(select.outputs[index], Reading::Value)
            })
    };
    let column = |index: usize| {
        let mut candidates =
            [a.outputs[index], b.outputs[index]].into_iter().chain(variables.iter().copied());
        let common =
            candidates.find(|&term| is_output_of(a, index, term) && is_output_of(&b, index, term));
        let (x, y) = (a.outputs[index], b.outputs[index]);
        let ty = terms.semantics.join(terms.ty(x), terms.ty(y));
        common.or_else(|| {
            (!may_overlap && !a.body.inputs.is_empty())
                .then(|| terms.make(Kind::Call(Op::Case), ty, [p, x, y]))
        })
    };
    let columns = (0..a.outputs.len()).map(column).collect::<Option<_>>()?;
    Some(Relation {
        body: Body { inputs: a.body.inputs.clone(), filter: vec![terms.test(Op::Or, [p, q])] },
        columns,
    })
}
