//! Eager aggregation: groups part of a join first, by all that the rest reads of it.
//!
//! Rows of one such group meet the same rows of the rest and end in the same final group, so their
//! sum, count, least and greatest value can stand for them.

use super::{
    equal_columns, equated_columns, grouped, is_factor, is_movable, own_conjuncts, read_instead,
};
use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{
    Body, Grouping, Head, Input, Kind, Label, Operator, Relation, Role, Term, Terms,
};
use crate::plan::{AggFunc, DataType, Op, Value};

/// An aggregate call, taken apart.
struct Call {
    whole: Term,
    func: AggFunc,
    args: Vec<Term>,
    condition: Term,
    /// Whether a repeated row changes its result.
    counts: bool,
}

/// The calls of the two aggregates that replace one, and its results in terms of the upper calls.
#[derive(Default)]
struct Stages {
    lower: Vec<Term>,
    upper: Vec<Term>,
    results: Vec<Term>,
}

/// The block with the inputs that its calls read grouped first: alone, with the inputs that
/// give no key, and with those that filter too.
pub(crate) fn eager_aggregations(canon: &mut Canon, block: &Operator) -> Vec<Operator> {
    let terms = canon.terms;
    let Head::Aggregate { keys, grouping: Grouping::Keyed } = block.head else {
        return Vec::new();
    };
    let body = &block.body;
    let calls = calls_of(terms, &block.outputs[keys..]).filter(|_| body.inputs.len() > 1);
    let Some(calls) = calls.filter(|calls| calls.iter().any(|call| call.counts)) else {
        return Vec::new();
    };
    let measures = calls.iter().filter(|call| call.counts).flat_map(|call| &call.args);
    let measured = |input: &&Input| measures.clone().any(|arg| terms.mentions(*arg, input.label));
    let mut facts: Vec<&Input> = body.inputs.iter().filter(measured).collect();
    if let [only] = facts[..]
        && only.role == Role::Left
    {
        return Vec::from_iter(split_aggregate(canon, block, keys, &calls, &[only.label]));
    }
    if facts.is_empty() {
        let references =
            |input: &&Input| canon.table_of(input.class).map_or(0, |it| it.foreign_keys.len());
        facts.extend(body.inputs.iter().filter(|input| is_factor(input)).max_by_key(references));
    }
    let is_grouped = |input: &&Input| {
        canon.operator_where(input.class, |it| matches!(it.head, Head::Aggregate { .. })).is_some()
    };
    if facts.iter().any(is_grouped) || !facts.iter().any(|input| is_factor(input)) {
        return Vec::new();
    }
    let facts: Vec<Label> = facts.iter().map(|input| input.label).collect();
    let conditions = calls.iter().map(|call| &call.condition);
    let labels = block.outputs[..keys].iter().chain(conditions);
    let gives_no_key = |input: &Input| !labels.clone().any(|key| terms.mentions(*key, input.label));
    let mut parts = vec![
        reached(terms, body, &facts, |_| false),
        reached(terms, body, &facts, gives_no_key),
        reached(terms, body, &facts, |it| {
            gives_no_key(it) || !own_conjuncts(terms, body, it).is_empty()
        }),
    ];
    parts.dedup_by_key(|part| part.len());
    parts.retain(|part| {
        body.inputs.iter().any(|it| it.role != Role::Mark && !part.contains(&it.label))
    });
    parts.iter().filter_map(|part| split_aggregate(canon, block, keys, &calls, part)).collect()
}

/// Grouping sets over one aggregate by all their keys.
pub(crate) fn finest_groups_first(canon: &mut Canon, block: &Operator) -> Option<Operator> {
    let Head::Aggregate { keys, grouping: Grouping::Sets(_) } = block.head else { return None };
    let calls = calls_of(canon.terms, &block.outputs[keys..])?;
    let all: Vec<Label> = block.body.inputs.iter().map(|input| input.label).collect();
    split_aggregate(canon, block, keys, &calls, &all)
}

fn calls_of(terms: &Terms, outputs: &[Term]) -> Option<Vec<Call>> {
    let call = |&whole: &Term| {
        let (call, mut condition) = terms.unfiltered(whole);
        let Kind::Aggregate(func, distinct) = terms.kind(call) else { return None };
        let mut args = terms.args(call).to_vec();
        // These functions skip NULL, so a CASE without ELSE is a FILTER.
        if let ([arg], None) = (&mut args[..], condition)
            && let (true, &[when, then, otherwise]) = (terms.is(*arg, Op::Case), terms.args(*arg))
            && terms.is_null(otherwise)
            && terms.ty(then) == terms.ty(*arg)
        {
            (*arg, condition) = (then, Some(when));
        }
        let counts = match func {
            AggFunc::Min
            | AggFunc::Max
            | AggFunc::BoolAnd
            | AggFunc::BoolOr
            | AggFunc::Grouping => false,
            _ if distinct => false,
            AggFunc::Sum if terms.ty(call).is_float() => return None,
            AggFunc::Sum | AggFunc::Count => true,
            AggFunc::Avg if terms.ty(args[0]).is_exact() => {
                match (terms.ty(call), terms.ty(args[0])) {
                    // Spark's quotient of such sums keeps fewer digits than its average.
                    (DataType::Numeric, DataType::Decimal(15.., 3..)) => return None,
                    (DataType::Numeric | DataType::ExtendedNumeric | DataType::Double, _) => true,
                    _ => return None,
                }
            }
            _ => return None,
        };
        let condition = condition.unwrap_or(Term::TRUE);
        is_movable(terms, whole).then_some(Call { whole, func, args, condition, counts })
    };
    outputs.iter().map(call).collect()
}

/// `start`, the wanted inputs that equalities lead to from it, and the marks on those.
fn reached(
    terms: &Terms,
    body: &Body,
    start: &[Label],
    wanted: impl Fn(&Input) -> bool,
) -> Vec<Label> {
    let mut part = start.to_vec();
    let joins = |input: &Input, part: &[Label]| match input.role {
        _ if part.contains(&input.label) => false,
        Role::Inner if input.args.is_empty() => {
            let sides = body.filter.iter().filter_map(|it| equated_columns(terms, *it)).flatten();
            let own = sides.filter(|side| terms.label(*side) == Some(input.label));
            let mut equal = own.flat_map(|column| equal_columns(terms, column, &body.filter));
            wanted(input) && equal.any(|column| terms.is_over(column, part))
        }
        role => {
            let with = [part, &[input.label]].concat();
            let ready = input.on.iter().chain(&input.args).all(|it| terms.is_over(*it, &with));
            ready && (role == Role::Mark || wanted(input))
        }
    };
    while let Some(input) = body.inputs.iter().find(|input| joins(input, &part)) {
        part.push(input.label);
    }
    part
}

/// Takes the inputs `part` out of a body, with the conjuncts that read nothing else.
fn take_part(terms: &Terms, body: &mut Body, part: &[Label]) -> Body {
    // Two columns of the part that equal the same column outside it equal each other.
    let mut crossing: Vec<[Term; 2]> = Vec::new();
    for conjunct in &mut body.filter {
        let Some(mut sides) = equated_columns(terms, *conjunct) else { continue };
        sides.sort_by_key(|side| terms.is_over(*side, part));
        if !terms.is_over(sides[0], part) && terms.is_over(sides[1], part) {
            match crossing.iter().find(|seen| seen[0] == sides[0]) {
                Some(seen) => *conjunct = terms.test(Op::Eq, [seen[1], sides[1]]),
                None => crossing.push(sides),
            }
        }
    }
    let inputs = body.inputs.extract_if(.., |input| part.contains(&input.label)).collect();
    let filter = body.filter.extract_if(.., |term| terms.is_over(*term, part)).collect();
    Body { inputs, filter }
}

fn split_aggregate(
    canon: &mut Canon,
    block: &Operator,
    keys: usize,
    calls: &[Call],
    part: &[Label],
) -> Option<Operator> {
    let terms = canon.terms;
    let Head::Aggregate { grouping, .. } = &block.head else { return None };
    let mut upper =
        Operator::new(block.head.clone(), block.body.clone(), block.outputs[..keys].to_vec());
    let padded = block.body.input(part[0]).filter(|it| part.len() == 1 && it.role == Role::Left);
    let lower = match padded {
        Some(input) => {
            let kept = upper.body.inputs.iter_mut().find(|it| it.label == input.label)?;
            let filter = kept.on.extract_if(.., |term| terms.is_over(*term, part)).collect();
            let inputs = vec![Input { role: Role::Inner, on: Vec::new(), ..input.clone() }];
            Body { inputs, filter }
        }
        None => take_part(terms, &mut upper.body, part),
    };
    let is_closed =
        |input: &Input| input.on.iter().chain(&input.args).all(|it| terms.is_over(*it, part));
    if !lower.inputs.iter().all(is_closed) || !lower.terms().all(|term| is_movable(terms, term)) {
        return None;
    }
    let mut stages = Stages::default();
    for call in calls {
        stage(terms, call, part, padded.is_some(), &mut stages)?;
    }
    // A key that the part computes is grouped on as it is; of all else, the columns are.
    let is_own =
        |key: &Term| padded.is_none() && terms.is_over(*key, part) && is_movable(terms, *key);
    let (mut lower_keys, mut others): (Vec<Term>, Vec<Term>) =
        upper.outputs.iter().copied().partition(is_own);
    others.extend(upper.body.terms());
    for &call in &stages.upper {
        let (inner, condition) = terms.unfiltered(call);
        let grouping = matches!(terms.kind(inner), Kind::Aggregate(AggFunc::Grouping, _));
        let staged =
            |arg: &&Term| !grouping && !stages.lower.iter().any(|it| holds(terms, **arg, *it));
        others.extend(terms.args(inner).iter().filter(staged).copied().chain(condition));
    }
    for variable in lower.variables_of(terms, others) {
        let is_flag = matches!(terms.kind(variable), Kind::Flag(_));
        if !terms.ty(variable).equality_is_identity() || is_flag && padded.is_some() {
            return None;
        }
        lower_keys.extend((!lower_keys.contains(&variable)).then_some(variable));
    }
    if leaves_most_rows(canon, &lower, &lower_keys) || canon.determines_row(&lower, &lower_keys) {
        return None;
    }
    let old = [&lower_keys[..], &stages.lower].concat();
    let grouped = grouped(canon, lower, &lower_keys, &stages.lower);
    upper.outputs.extend(&stages.upper);
    if let Some(input) = padded {
        let (new, columns) = canon.seal(grouped, Seal::Columns);
        let kept = upper.body.inputs.iter_mut().find(|it| it.label == input.label)?;
        *kept = Input { role: Role::Left, on: std::mem::take(&mut kept.on), ..new };
        read_instead(terms, &mut upper, &[], &old, Relation { body: Body::default(), columns });
    } else {
        read_instead(terms, &mut upper, &[], &old, grouped);
    }
    // Equal keys share a column below, and GROUPING could no longer tell them apart.
    let is_repeated = |key: usize| upper.outputs[..key].contains(&upper.outputs[key]);
    if matches!(grouping, Grouping::Sets(_)) && (0..keys).any(is_repeated) {
        return None;
    }
    upper.head = Head::Aggregate { keys, grouping: grouping.clone() };
    let Relation { body, mut columns } = canon.build(upper);
    let folded = columns.split_off(keys);
    columns
        .extend(stages.results.iter().map(|result| terms.rename(*result, &stages.upper, &folded)));
    Some(Relation { body, columns }.into())
}

/// Whether statistics say that grouping a body's tables by `keys` cannot pay. Building an offer
/// takes longer than pricing it, so the hopeless ones are not made.
fn leaves_most_rows(graph: &Graph, body: &Body, keys: &[Term]) -> bool {
    let terms = &graph.terms;
    let (mut groups, mut rows) = (1.0, 0.0);
    for input in body.inputs.iter().filter(|input| input.role != Role::Mark) {
        let Some(table) = graph.table_of(input.class) else { return false };
        let Some(size) = table.statistics.rows else { return false };
        rows = size.max(rows);
        // A filter, here or on a table with an equal column, may leave few of a key's values.
        let is_filtered = |column: &Term| {
            let input = terms.label(*column).and_then(|label| body.input(label));
            input.is_some_and(|input| !own_conjuncts(terms, body, input).is_empty())
        };
        let values = keys.iter().filter_map(|key| match terms.kind(*key) {
            Kind::Column(label, at) if label == input.label => {
                let narrowed = body.inputs.len() > 1
                    && equal_columns(terms, *key, &body.filter).iter().any(is_filtered);
                table.statistics.columns.get(at as usize)?.distinct.filter(|_| !narrowed)
            }
            _ => None,
        });
        groups *= values.product::<f64>().min(size);
    }
    groups > rows / 2.0
}

/// Whether `part` is `term` or one of its operands.
fn holds(terms: &Terms, term: Term, part: Term) -> bool {
    term == part || terms.args(term).contains(&part)
}

fn filtered(terms: &Terms, func: AggFunc, ty: DataType, args: &[Term], condition: Term) -> Term {
    let call = terms.make(Kind::Aggregate(func, false), ty, args.iter().copied());
    if condition == Term::TRUE { call } else { terms.make(Kind::Filtered, ty, [call, condition]) }
}

/// Adds the lower and upper calls for `call`. The upper ones take the lower ones as arguments.
fn stage(
    terms: &Terms,
    call: &Call,
    part: &[Label],
    padded: bool,
    stages: &mut Stages,
) -> Option<()> {
    let ty = terms.ty(call.whole);
    let inside = call.args.iter().all(|arg| terms.is_over(*arg, part));
    let plain = matches!(terms.kind(terms.unfiltered(call.whole).0), Kind::Aggregate(_, false));
    // A padded row has no group, so only what skips such a row can be computed below.
    let skips_padding = call.args.iter().all(|arg| matches!(terms.kind(*arg), Kind::Column(..)));
    if !inside || !plain || call.func == AggFunc::Grouping || padded && !skips_padding {
        stages.upper.push(call.whole);
        stages.results.push(call.whole);
        return (!call.counts).then_some(());
    }
    let early = !padded && terms.is_over(call.condition, part);
    let (below, above) =
        if early { (call.condition, Term::TRUE) } else { (Term::TRUE, call.condition) };
    let mut both = |func: AggFunc, ty: DataType| {
        let mut partial = filtered(terms, func, ty, &call.args, below);
        stages.lower.push(partial);
        let or_else = |term, value| {
            let value = terms.literal(Value::integer(value), ty);
            terms.make(Kind::Call(Op::Coalesce), ty, [term, value])
        };
        if padded && call.args.is_empty() {
            partial = or_else(partial, 1);
        }
        let combine = if func == AggFunc::Count { AggFunc::Sum } else { func };
        let total = filtered(terms, combine, ty, &[partial], above);
        stages.upper.push(total);
        let zero = terms.literal(Value::integer(0), DataType::Integer);
        match func {
            AggFunc::Count => terms.make(Kind::Call(Op::Coalesce), ty, [total, zero]),
            _ => total,
        }
    };
    let result = if call.func == AggFunc::Avg {
        let sum = AggFunc::Sum.result_type(&[terms.ty(call.args[0])])?;
        let parts = [both(AggFunc::Sum, sum), both(AggFunc::Count, DataType::BigInt)];
        // Where the count is zero the sum is NULL, and so is the quotient.
        let exact = DataType::Numeric.extended_if(ty.is_extended());
        let mean = terms.make(Kind::Call(Op::Divide), exact, parts);
        if ty == exact { mean } else { terms.make(Kind::Call(Op::Cast), ty, [mean]) }
    } else {
        both(call.func, ty)
    };
    stages.results.push(terms.inherit(call.whole, result));
    Some(())
}
