//! Eager aggregation: groups part of a join first, by all that the rest reads of it.
//!
//! Rows of one such group meet the same rows of the rest and end in the same final group, so their
//! sum, count, least and greatest value can stand for them.

use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Label, Operator, Relation, Role};
use super::super::term::{Kind, Term};
use super::is_factor;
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

impl Graph {
    /// The block with the inputs that its calls read grouped first: alone, with the inputs that
    /// give no key, and with those that filter too.
    pub fn eager_aggregations(&mut self, block: &Operator) -> Vec<Operator> {
        let Head::Aggregate { keys, grouping: Grouping::Keyed } = block.head else {
            return Vec::new();
        };
        let body = &block.body;
        let calls = self.calls_of(&block.outputs[keys..]).filter(|_| body.inputs.len() > 1);
        let Some(calls) = calls.filter(|calls| calls.iter().any(|call| call.counts)) else {
            return Vec::new();
        };
        let measures = calls.iter().filter(|call| call.counts).flat_map(|call| &call.args);
        let measured =
            |input: &&Input| measures.clone().any(|arg| self.terms.mentions(*arg, input.label));
        let mut facts: Vec<&Input> = body.inputs.iter().filter(measured).collect();
        if let [only] = facts[..]
            && only.role == Role::Left
        {
            return Vec::from_iter(self.split_aggregate(block, keys, &calls, &[only.label]));
        }
        if facts.is_empty() {
            let references =
                |input: &&Input| self.table_of(input.class).map_or(0, |it| it.foreign_keys.len());
            facts
                .extend(body.inputs.iter().filter(|input| is_factor(input)).max_by_key(references));
        }
        let is_grouped = |input: &&Input| {
            self.operator_where(input.class, |it| matches!(it.head, Head::Aggregate { .. }))
                .is_some()
        };
        if facts.iter().any(is_grouped) || !facts.iter().any(|input| is_factor(input)) {
            return Vec::new();
        }
        let facts: Vec<Label> = facts.iter().map(|input| input.label).collect();
        let conditions = calls.iter().map(|call| &call.condition);
        let labels = block.outputs[..keys].iter().chain(conditions);
        let gives_no_key =
            |input: &Input| !labels.clone().any(|key| self.terms.mentions(*key, input.label));
        let mut parts = vec![
            self.reached(body, &facts, |_| false),
            self.reached(body, &facts, gives_no_key),
            self.reached(body, &facts, |it| {
                gives_no_key(it) || !self.own_conjuncts(body, it).is_empty()
            }),
        ];
        parts.dedup_by_key(|part| part.len());
        parts.retain(|part| {
            body.inputs.iter().any(|it| it.role != Role::Mark && !part.contains(&it.label))
        });
        parts.iter().filter_map(|part| self.split_aggregate(block, keys, &calls, part)).collect()
    }

    /// Grouping sets over one aggregate by all their keys.
    pub fn finest_groups_first(&mut self, block: &Operator) -> Option<Operator> {
        let Head::Aggregate { keys, grouping: Grouping::Sets(_) } = block.head else { return None };
        let calls = self.calls_of(&block.outputs[keys..])?;
        let all: Vec<Label> = block.body.inputs.iter().map(|input| input.label).collect();
        self.split_aggregate(block, keys, &calls, &all)
    }

    fn calls_of(&self, outputs: &[Term]) -> Option<Vec<Call>> {
        let call = |&whole: &Term| {
            let (call, mut condition) = self.terms.unfiltered(whole);
            let Kind::Aggregate(func, distinct) = self.terms.kind(call) else { return None };
            let mut args = self.terms.args(call).to_vec();
            // These functions skip NULL, so a CASE without ELSE is a FILTER.
            if let ([arg], None) = (&mut args[..], condition)
                && let (true, &[when, then, otherwise]) =
                    (self.terms.is(*arg, Op::Case), self.terms.args(*arg))
                && self.terms.is_null(otherwise)
                && self.terms.ty(then) == self.terms.ty(*arg)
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
                AggFunc::Sum if self.terms.ty(call).is_float() => return None,
                AggFunc::Sum | AggFunc::Count => true,
                AggFunc::Avg if self.terms.ty(args[0]).is_exact() => {
                    match (self.terms.ty(call), self.terms.ty(args[0])) {
                        // Spark's quotient of such sums keeps fewer digits than its average.
                        (DataType::Numeric, DataType::Decimal(15.., 3..)) => return None,
                        (DataType::Numeric | DataType::ExtendedNumeric | DataType::Double, _) => {
                            true
                        }
                        _ => return None,
                    }
                }
                _ => return None,
            };
            let condition = condition.unwrap_or(Term::TRUE);
            self.is_movable(whole).then_some(Call { whole, func, args, condition, counts })
        };
        outputs.iter().map(call).collect()
    }

    /// `start`, the wanted inputs that equalities lead to from it, and the marks on those.
    fn reached(&self, body: &Body, start: &[Label], wanted: impl Fn(&Input) -> bool) -> Vec<Label> {
        let mut part = start.to_vec();
        let joins = |input: &Input, part: &[Label]| match input.role {
            _ if part.contains(&input.label) => false,
            Role::Inner if input.args.is_empty() => {
                let sides = body.filter.iter().filter_map(|it| self.equated_columns(*it)).flatten();
                let own = sides.filter(|side| self.terms.label(*side) == Some(input.label));
                let mut equal = own.flat_map(|column| self.equal_columns(column, &body.filter));
                wanted(input) && equal.any(|column| self.reads_only(column, part))
            }
            role => {
                let with = [part, &[input.label]].concat();
                let ready =
                    input.on.iter().chain(&input.args).all(|it| self.reads_only(*it, &with));
                ready && (role == Role::Mark || wanted(input))
            }
        };
        while let Some(input) = body.inputs.iter().find(|input| joins(input, &part)) {
            part.push(input.label);
        }
        part
    }

    /// Takes the inputs `part` out of a body, with the conjuncts that read nothing else.
    fn take_part(&mut self, body: &mut Body, part: &[Label]) -> Body {
        // Two columns of the part that equal the same column outside it equal each other.
        let mut crossing: Vec<[Term; 2]> = Vec::new();
        for conjunct in &mut body.filter {
            let Some(mut sides) = self.equated_columns(*conjunct) else { continue };
            sides.sort_by_key(|side| self.reads_only(*side, part));
            if !self.reads_only(sides[0], part) && self.reads_only(sides[1], part) {
                match crossing.iter().find(|seen| seen[0] == sides[0]) {
                    Some(seen) => *conjunct = self.terms.test(Op::Eq, [seen[1], sides[1]]),
                    None => crossing.push(sides),
                }
            }
        }
        let inputs = body.inputs.extract_if(.., |input| part.contains(&input.label)).collect();
        let filter = body.filter.extract_if(.., |term| self.reads_only(*term, part)).collect();
        Body { inputs, filter }
    }

    fn split_aggregate(
        &mut self,
        block: &Operator,
        keys: usize,
        calls: &[Call],
        part: &[Label],
    ) -> Option<Operator> {
        let Head::Aggregate { grouping, .. } = &block.head else { return None };
        let mut upper =
            Operator::new(block.head.clone(), block.body.clone(), block.outputs[..keys].to_vec());
        let padded =
            block.body.input(part[0]).filter(|it| part.len() == 1 && it.role == Role::Left);
        let lower = match padded {
            Some(input) => {
                let kept = upper.body.inputs.iter_mut().find(|it| it.label == input.label)?;
                let filter = kept.on.extract_if(.., |term| self.reads_only(*term, part)).collect();
                let inputs = vec![Input { role: Role::Inner, on: Vec::new(), ..input.clone() }];
                Body { inputs, filter }
            }
            None => self.take_part(&mut upper.body, part),
        };
        let is_closed =
            |input: &Input| input.on.iter().chain(&input.args).all(|it| self.reads_only(*it, part));
        if !lower.inputs.iter().all(is_closed) || !lower.terms().all(|term| self.is_movable(term)) {
            return None;
        }
        let mut stages = Stages::default();
        for call in calls {
            self.stage(call, part, padded.is_some(), &mut stages)?;
        }
        // A key that the part computes is grouped on as it is; of all else, the columns are.
        let is_own =
            |key: &Term| padded.is_none() && self.reads_only(*key, part) && self.is_movable(*key);
        let (mut lower_keys, mut others): (Vec<Term>, Vec<Term>) =
            upper.outputs.iter().copied().partition(is_own);
        others.extend(upper.body.terms());
        for &call in &stages.upper {
            let (inner, condition) = self.terms.unfiltered(call);
            let grouping = matches!(self.terms.kind(inner), Kind::Aggregate(AggFunc::Grouping, _));
            let staged =
                |arg: &&Term| !grouping && !stages.lower.iter().any(|it| self.holds(**arg, *it));
            others.extend(self.terms.args(inner).iter().filter(staged).copied().chain(condition));
        }
        for variable in self.variables_of(&lower, others) {
            let is_flag = matches!(self.terms.kind(variable), Kind::Flag(_));
            if !self.terms.ty(variable).equality_is_identity() || is_flag && padded.is_some() {
                return None;
            }
            lower_keys.extend((!lower_keys.contains(&variable)).then_some(variable));
        }
        if self.leaves_most_rows(&lower, &lower_keys) || self.determines_row(&lower, &lower_keys) {
            return None;
        }
        let old = [&lower_keys[..], &stages.lower].concat();
        let grouped = self.grouped(lower, &lower_keys, &stages.lower);
        upper.outputs.extend(&stages.upper);
        if let Some(input) = padded {
            let (new, columns) = self.seal(grouped, super::super::canon::Seal::Columns);
            let kept = upper.body.inputs.iter_mut().find(|it| it.label == input.label)?;
            *kept = Input { role: Role::Left, on: std::mem::take(&mut kept.on), ..new };
            self.read_instead(&mut upper, &[], &old, Relation { body: Body::default(), columns });
        } else {
            self.read_instead(&mut upper, &[], &old, grouped);
        }
        // Equal keys share a column below, and GROUPING could no longer tell them apart.
        let is_repeated = |key: usize| upper.outputs[..key].contains(&upper.outputs[key]);
        if matches!(grouping, Grouping::Sets(_)) && (0..keys).any(is_repeated) {
            return None;
        }
        upper.head = Head::Aggregate { keys, grouping: grouping.clone() };
        let Relation { body, mut columns } = self.build(upper);
        let folded = columns.split_off(keys);
        columns.extend(
            stages.results.iter().map(|result| self.rename(*result, &stages.upper, &folded)),
        );
        Some(Relation { body, columns }.into())
    }

    /// Whether statistics say that grouping a body's tables by `keys` cannot pay. Building an offer
    /// takes longer than pricing it, so the hopeless ones are not made.
    fn leaves_most_rows(&self, body: &Body, keys: &[Term]) -> bool {
        let (mut groups, mut rows) = (1.0, 0.0);
        for input in body.inputs.iter().filter(|input| input.role != Role::Mark) {
            let Some(table) = self.table_of(input.class) else { return false };
            let Some(size) = table.statistics.rows else { return false };
            rows = size.max(rows);
            // A filter, here or on a table with an equal column, may leave few of a key's values.
            let is_filtered = |column: &Term| {
                let input = self.terms.label(*column).and_then(|label| body.input(label));
                input.is_some_and(|input| !self.own_conjuncts(body, input).is_empty())
            };
            let values = keys.iter().filter_map(|key| match self.terms.kind(*key) {
                Kind::Column(label, at) if label == input.label => {
                    let narrowed = body.inputs.len() > 1
                        && self.equal_columns(*key, &body.filter).iter().any(is_filtered);
                    table.statistics.columns.get(at as usize)?.distinct.filter(|_| !narrowed)
                }
                _ => None,
            });
            groups *= values.product::<f64>().min(size);
        }
        groups > rows / 2.0
    }

    /// Whether `part` is `term` or one of its operands.
    fn holds(&self, term: Term, part: Term) -> bool {
        term == part || self.terms.args(term).contains(&part)
    }

    fn filtered(&mut self, func: AggFunc, ty: DataType, args: &[Term], condition: Term) -> Term {
        let call = self.terms.make(Kind::Aggregate(func, false), ty, args.iter().copied());
        if condition == Term::TRUE {
            call
        } else {
            self.terms.make(Kind::Filtered, ty, [call, condition])
        }
    }

    /// Adds the lower and upper calls for `call`. The upper ones take the lower ones as arguments.
    fn stage(
        &mut self,
        call: &Call,
        part: &[Label],
        padded: bool,
        stages: &mut Stages,
    ) -> Option<()> {
        let ty = self.terms.ty(call.whole);
        let inside = call.args.iter().all(|arg| self.reads_only(*arg, part));
        let plain = matches!(
            self.terms.kind(self.terms.unfiltered(call.whole).0),
            Kind::Aggregate(_, false)
        );
        // A padded row has no group, so only what skips such a row can be computed below.
        let skips_padding =
            call.args.iter().all(|arg| matches!(self.terms.kind(*arg), Kind::Column(..)));
        if !inside || !plain || call.func == AggFunc::Grouping || padded && !skips_padding {
            stages.upper.push(call.whole);
            stages.results.push(call.whole);
            return (!call.counts).then_some(());
        }
        let early = !padded && self.reads_only(call.condition, part);
        let (below, above) =
            if early { (call.condition, Term::TRUE) } else { (Term::TRUE, call.condition) };
        let mut both = |graph: &mut Self, func: AggFunc, ty: DataType| {
            let mut partial = graph.filtered(func, ty, &call.args, below);
            stages.lower.push(partial);
            let mut or_else = |term, value| {
                let value = graph.terms.literal(Value::integer(value), ty);
                graph.terms.make(Kind::Call(Op::Coalesce), ty, [term, value])
            };
            if padded && call.args.is_empty() {
                partial = or_else(partial, 1);
            }
            let combine = if func == AggFunc::Count { AggFunc::Sum } else { func };
            let total = graph.filtered(combine, ty, &[partial], above);
            stages.upper.push(total);
            let zero = graph.terms.literal(Value::integer(0), DataType::Integer);
            match func {
                AggFunc::Count => graph.terms.make(Kind::Call(Op::Coalesce), ty, [total, zero]),
                _ => total,
            }
        };
        let result = if call.func == AggFunc::Avg {
            let sum = AggFunc::Sum.result_type(&[self.terms.ty(call.args[0])])?;
            let parts =
                [both(self, AggFunc::Sum, sum), both(self, AggFunc::Count, DataType::BigInt)];
            // Where the count is zero the sum is NULL, and so is the quotient.
            let exact = DataType::Numeric.extended_if(ty.is_extended());
            let mean = self.terms.make(Kind::Call(Op::Divide), exact, parts);
            if ty == exact { mean } else { self.terms.make(Kind::Call(Op::Cast), ty, [mean]) }
        } else {
            both(self, call.func, ty)
        };
        stages.results.push(self.terms.inherit(call.whole, result));
        Some(())
    }
}
