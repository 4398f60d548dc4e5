//! Lazy aggregation: an aggregate over groups becomes one over the rows that were grouped.

use super::super::value::Val;
use crate::egraph::canon::Seal;
use crate::egraph::graph::Graph;
use crate::egraph::language::{Body, Grouping, Head, Input, Operator, Relation, Role};
use crate::egraph::term::{Args, Kind, Term};
use crate::plan::{AggFunc, Op, SetKind};

super::helpers! {
    "ungrouped" (Relation) -> Relation "An aggregate with one aggregate among its inputs replaced by that one's rows."
        |graph, args| graph.ungrouped(args[0].operator()?).map(Val::from);
    "ungrouped-branches" (Relation) -> Relation "An aggregate of a union with the aggregates in its branches replaced by their rows."
        |graph, args| graph.ungrouped_branches(args[0].operator()?).map(Val::from);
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

impl Graph {
    fn ungrouped(&mut self, operator: &Operator) -> Option<Operator> {
        let Head::Aggregate { keys, grouping: Grouping::Keyed | Grouping::Scalar } = operator.head
        else {
            return None;
        };
        let (body, outputs) =
            self.ungroup(&operator.body, &operator.outputs, keys, Grouping::Keyed)?;
        Some(Operator { body, outputs, ..operator.clone() })
    }

    /// Opens the first input of this grouping for which every call can be put in terms of its rows.
    fn ungroup(
        &mut self,
        body: &Body,
        outputs: &[Term],
        keys: usize,
        grouping: Grouping,
    ) -> Option<(Body, Vec<Term>)> {
        body.inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| {
                input.role == Role::Inner
                    || (input.role == Role::Left && grouping == Grouping::Keyed)
            })
            .find_map(|(index, input)| {
                let is_grouped = |other: &Operator| {
                    matches!(&other.head, Head::Aggregate { grouping: own, .. } if *own == grouping)
                        && !self.children(other).contains(&self.find(input.class))
                };
                let inner = self.operator_where(input.class, is_grouped)?;
                let Head::Aggregate { keys: inner_keys, .. } = inner.head else { return None };
                let mut inner = self.instantiate(&inner, &input.args);
                let counts = inner
                    .outputs
                    .iter()
                    .map(|&call| {
                        // A scalar aggregate's row may stand for no row at all.
                        grouping == Grouping::Keyed
                            && self.is_plain_sum(call)
                            && self
                                .terms
                                .value(self.terms.args(call)[0])
                                .is_some_and(|one| one.as_integer() == Some(1))
                    })
                    .collect();
                let flag =
                    (input.role == Role::Left).then(|| self.pad(&mut inner, inner_keys, input));
                let groups = Groups {
                    input: input.clone(),
                    keys: inner_keys,
                    columns: inner.outputs,
                    flag,
                    counts,
                };
                let is_safe = |&term: &Term| self.terms.typing.identity(self.terms.ty(term));
                if !groups.columns[..inner_keys].iter().all(is_safe)
                    || body
                        .terms()
                        .chain(groups.columns.iter().copied())
                        .any(|term| self.is_pinned(term))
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
                    *term = self.per_key(*term, &groups)?;
                }
                let mut new = outputs[..keys]
                    .iter()
                    .map(|&key| self.per_key(key, &groups))
                    .collect::<Option<Vec<_>>>()?;
                for &call in &outputs[keys..] {
                    new.push(self.over_rows(call, &groups)?);
                }
                body.absorb(inner.body);
                Some((body, new))
            })
    }

    /// Makes an aggregate read its rows as a left input like `input`. Returns that one's flag.
    fn pad(&mut self, aggregate: &mut Operator, keys: usize, input: &Input) -> Term {
        let mut wanted = aggregate.outputs[..keys].to_vec();
        let is_call = |call: Term| matches!(self.terms.kind(call), Kind::Aggregate(..));
        wanted.extend(
            aggregate.outputs[keys..]
                .iter()
                .filter(|&&call| is_call(call))
                .flat_map(|&call| self.terms.args(call)),
        );
        let (rows, columns) = self.seal(
            Relation { body: std::mem::take(&mut aggregate.body), columns: wanted.clone() },
            Seal::Columns,
        );
        aggregate.outputs.iter_mut().for_each(|term| *term = self.rename(*term, &wanted, &columns));
        let flag = self.terms.flag(rows.label);
        aggregate.body = Body::of(Input { role: Role::Left, on: input.on.clone(), ..rows });
        flag
    }

    /// A term that reads only the keys of the groups, for their rows.
    fn per_key(&mut self, term: Term, groups: &Groups) -> Option<Term> {
        let label = groups.input.label;
        let is_key = |variable| !matches!(self.terms.kind(variable), Kind::Column(of, index) if of == label && index as usize >= groups.keys);
        self.terms
            .all_variables(term, is_key)
            .then(|| self.terms.substitute(term, label, &groups.columns, groups.flag))
    }

    fn over_rows(&mut self, call: Term, groups: &Groups) -> Option<Term> {
        let Kind::Aggregate(func, distinct) = self.terms.kind(call) else { return None };
        let is_extreme =
            matches!(func, AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr);
        if distinct && !is_extreme {
            return self.per_key(call, groups).filter(|_| !matches!(func, AggFunc::User(_)));
        }
        if !is_extreme && (func != AggFunc::Sum || !self.terms.ty(call).is_exact()) {
            return None;
        }
        let share = self.share(self.terms.args(call)[0], func, groups)?;
        self.call(Kind::Aggregate(func, false), Args::from_slice(&[share]))
    }

    /// A term for each row of a group, such that `func` over those gives `term` for the group.
    fn share(&mut self, term: Term, func: AggFunc, groups: &Groups) -> Option<Term> {
        let args = self.terms.operands(term);
        let is_zero = |graph: &Self, term: Term| {
            graph.terms.value(term).and_then(crate::plan::Value::as_integer) == Some(0)
        };
        let sums = func == AggFunc::Sum;
        if let Some(same) = self.per_key(term, groups) {
            return (!sums || is_zero(self, term) || self.terms.is_null(term)).then_some(same);
        }
        let shares: Option<Args> = match self.terms.kind(term) {
            Kind::Column(_, index) => {
                let call = groups.columns[index as usize];
                return (self.terms.kind(call) == Kind::Aggregate(func, false))
                    .then(|| self.terms.args(call)[0]);
            }
            Kind::Call(Op::Case) => {
                let is_condition = |index: usize| index.is_multiple_of(2) && index + 1 < args.len();
                args.iter()
                    .enumerate()
                    .map(|(index, &arg)| {
                        if is_condition(index) {
                            self.per_key(arg, groups)
                        } else {
                            self.share(arg, func, groups)
                        }
                    })
                    .collect()
            }
            Kind::Call(Op::Coalesce) if sums && args.len() == 2 && is_zero(self, args[1]) => {
                args.iter().map(|&arg| self.share(arg, func, groups)).collect()
            }
            // The number of rows that a group or its padding stands for.
            Kind::Call(Op::Coalesce)
                if sums && args.len() == 2 && args[1] == self.terms.integer(1) =>
            {
                let is_count = matches!(self.terms.kind(args[0]), Kind::Column(label, index) if label == groups.input.label && groups.counts[index as usize]);
                return is_count.then_some(args[1]);
            }
            Kind::Call(Op::Multiply)
                if sums
                    && self.terms.typing.by_value
                    && crate::egraph::typing::regroups(self.terms.ty(term)) =>
            {
                let factors: Vec<Option<Term>> =
                    args.iter().map(|&arg| self.per_key(arg, groups)).collect();
                let is_linear = factors.iter().filter(|factor| factor.is_none()).count() == 1;
                factors
                    .iter()
                    .zip(&args)
                    .map(|(factor, &arg)| {
                        factor.or_else(|| self.share(arg, func, groups)).filter(|_| is_linear)
                    })
                    .collect()
            }
            _ => None,
        };
        self.call(self.terms.kind(term), shares?)
    }

    fn ungrouped_branches(&mut self, operator: &Operator) -> Option<Operator> {
        let (
            Head::Aggregate { keys, grouping: grouping @ (Grouping::Keyed | Grouping::Scalar) },
            [only],
            false,
        ) = (&operator.head, &operator.body.inputs[..], operator.body.discards())
        else {
            return None;
        };
        let union = self.operator_where(only.class, |other| {
            matches!(other.head, Head::Set { kind: SetKind::Union, .. })
        })?;
        let union = self.instantiate(&union, &only.args);
        let calls = &operator.outputs[*keys..];
        if !calls.iter().all(|&call| matches!(self.terms.kind(call), Kind::Aggregate(func, _) if !matches!(func, AggFunc::User(_)))) {
            return None;
        }
        // The sums that have a value in every group. In them, a zero may just as well be NULL.
        let mut total: Vec<bool> = self.afresh(|graph| {
            graph.known.grouped = *grouping == Grouping::Keyed;
            graph.see(only);
            calls.iter().map(|&call| !graph.can_be_null(call)).collect()
        });
        let (mut branches, mut changed) = (Vec::new(), false);
        for (input, row) in union.body.inputs.iter().zip(union.rows()) {
            let Relation { body, columns } = self.opened(input);
            let row: Vec<Term> = row
                .iter()
                .map(|&term| self.terms.substitute(term, input.label, &columns, None))
                .collect();
            let outputs: Vec<Term> = operator
                .outputs
                .iter()
                .map(|&term| self.terms.substitute(term, only.label, &row, None))
                .collect();
            let mut ungrouped = self.ungroup(&body, &outputs, *keys, Grouping::Keyed);
            // A scalar aggregate's row is there even if no row was grouped, and then holds NULLs or zeros.
            if ungrouped.is_none()
                && *grouping == Grouping::Scalar
                && body.inputs.len() == 1
                && !body.discards()
                && let Some(args) = outputs
                    .iter()
                    .map(|&call| self.terms.args(call).first().copied())
                    .collect::<Option<Vec<Term>>>()
            {
                let counts: Vec<bool> = outputs
                    .iter()
                    .zip(&args)
                    .map(|(&call, &arg)| self.is_plain_sum(call) && self.without_zero(arg) != arg)
                    .collect();
                let is_simple = |(&arg, &count): (&Term, &bool)| {
                    count || self.terms.is_null(arg) || self.terms.label(arg).is_some()
                };
                if args.iter().zip(&counts).all(is_simple) {
                    ungrouped = self.ungroup(&body, &outputs, 0, Grouping::Scalar);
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
        let total: Vec<bool> = calls
            .iter()
            .zip(total)
            .map(|(&call, total)| total && self.is_plain_sum(call))
            .collect();
        let mut relations = Vec::new();
        for (body, outputs) in branches {
            let mut columns = outputs[..*keys].to_vec();
            for (&call, &total) in outputs[*keys..].iter().zip(&total) {
                columns.extend(
                    self.terms
                        .operands(call)
                        .into_iter()
                        .map(|arg| if total { self.without_zero(arg) } else { arg }),
                );
            }
            relations.push(Relation { body, columns });
        }
        let Relation { body, columns } = self.combine(SetKind::Union, true, relations);
        let (mut outputs, mut rest) = (columns[..*keys].to_vec(), columns[*keys..].iter().copied());
        for (&call, total) in calls.iter().zip(total) {
            let call = self
                .terms
                .with_args(call, rest.by_ref().take(self.terms.args(call).len()).collect());
            let zero = self.terms.integer(0);
            outputs.push(if total {
                self.call(Kind::Call(Op::Coalesce), Args::from_slice(&[call, zero]))?
            } else {
                call
            });
        }
        Some(Operator { body, outputs, ..operator.clone() })
    }

    fn is_plain_sum(&self, call: Term) -> bool {
        self.terms.kind(call) == Kind::Aggregate(AggFunc::Sum, false)
            && self.terms.ty(call).is_exact()
    }

    /// `x` for `COALESCE(x, 0)`.
    fn without_zero(&self, term: Term) -> Term {
        match *self.terms.args(term) {
            [value, zero]
                if self.terms.is(term, Op::Coalesce)
                    && self.terms.value(zero).and_then(crate::plan::Value::as_integer)
                        == Some(0) =>
            {
                value
            }
            _ => term,
        }
    }
}
