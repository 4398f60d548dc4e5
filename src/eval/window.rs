//! Window functions.

use std::ops::Range;

use num_rational::Ratio;

use super::aggregate::unbounded;
use super::machine::{Machine, Scope};
use super::operators::{order_by, pick};
use super::program::{Key, Over, Window};
use super::{Eval, EvalError, OPERANDS, Row, number};
use crate::plan::{FrameBound, FrameUnits, Op, Value, WindowFunc};

/// One partition in sorted order.
struct Partition<'a> {
    rows: &'a [Row],
    members: Vec<usize>,
    /// Where each group of peers starts in `members`, and where the last ends.
    starts: Vec<usize>,
}

impl Machine<'_> {
    pub(super) fn window(&mut self, window: &Window, scope: &Scope) -> Eval<Vec<Row>> {
        let rows = self.rows(&window.input, scope)?;
        self.spend(window.calls.len() / 4)?;
        let mut result = rows.clone();
        let mut calls_with_ties = 0;
        let is_alone = window.calls.iter().filter(|call| minds_order_of_peers(call)).count() < 2;
        for call in &window.calls {
            let mut tied = false;
            for members in self.groups(&rows, (0..rows.len()).collect(), &call.partition)? {
                let peers = self.ranked(&rows, members, &call.order)?;
                let mut partition = Partition { rows: &rows, members: Vec::new(), starts: vec![0] };
                for mut group in peers {
                    if group.len() > 1 && minds_order_of_peers(call) {
                        if let Some(choices) = &mut self.choices {
                            choices.arrange(&mut group, |a, b| is_alone && rows[a] == rows[b]);
                            self.spend(group.len().pow(2))?;
                        } else {
                            tied = true;
                            self.doubts.ties |= group.iter().any(|at| rows[*at] != rows[group[0]]);
                        }
                    }
                    partition.members.extend(group);
                    partition.starts.push(partition.members.len());
                }
                for (at, member) in partition.members.iter().enumerate() {
                    result[*member].push(self.over(call, &partition, at)?);
                }
            }
            calls_with_ties += usize::from(tied);
        }
        // Even identical rows can be ordered in one way for one call and in another for the next.
        self.doubts.ties |= calls_with_ties > 1;
        Ok(result.iter().map(|row| pick(row, &window.outputs)).collect())
    }

    fn over(&mut self, call: &Over, partition: &Partition, at: usize) -> Eval<Value> {
        let Partition { rows, members, starts } = partition;
        self.spend(members.len())?;
        let (count, group) = (members.len(), partition.group_of(at));
        let integer = |n: usize| Value::integer(n as i64);
        let share = |part: usize, whole: usize| {
            number::exact(Ratio::new(part as i128, whole.max(1) as i128), call.fold.ty)
        };
        let arg = |index: usize| {
            call.fold.args.get(index).map(|arg| &rows[members[at]][arg.slot]).ok_or(OPERANDS)
        };
        let positive = |value: &Value| {
            let n = value.as_integer().and_then(|n| usize::try_from(n).ok()).filter(|n| *n > 0);
            n.ok_or(EvalError::Unsupported("a position that is not positive"))
        };
        let values = |range: Range<usize>| {
            let values = members[range]
                .iter()
                .filter_map(|member| Some(&rows[*member][call.fold.args.first()?.slot]));
            values.filter(|value| !(call.ignore_nulls && value.is_null()))
        };
        let or_null = |value: Option<&Value>| value.cloned().unwrap_or(Value::Null);
        let value = match call.func {
            _ if call.ignore_nulls && values(0..count).any(Value::is_uncomputed) => {
                Value::UNCOMPUTED
            }
            WindowFunc::RowNumber => integer(at + 1),
            WindowFunc::Rank => integer(starts[group] + 1),
            WindowFunc::DenseRank => integer(group + 1),
            WindowFunc::PercentRank => share(starts[group], count - 1)?,
            WindowFunc::CumeDist => share(starts[group + 1], count)?,
            WindowFunc::Ntile if arg(0)?.is_null() => Value::Null,
            WindowFunc::Ntile => {
                let buckets = positive(arg(0)?)?;
                let (size, larger) = (count / buckets, count % buckets);
                let in_larger = at < larger * (size + 1);
                integer(1 + if in_larger { at / (size + 1) } else { (at - larger) / size })
            }
            WindowFunc::Lag | WindowFunc::Lead | WindowFunc::NthValue if arg(1)?.is_null() => {
                Value::Null
            }
            WindowFunc::Lag | WindowFunc::Lead => {
                let steps = arg(1)?.as_integer().ok_or(OPERANDS)?;
                let found = match (steps.unsigned_abs() as usize).checked_sub(1) {
                    None => Some(arg(0)?),
                    Some(skip) if (steps > 0) == (call.func == WindowFunc::Lead) => {
                        values(at + 1..count).nth(skip)
                    }
                    Some(skip) => values(0..at).nth_back(skip),
                };
                found.unwrap_or(arg(2)?).clone()
            }
            WindowFunc::FirstValue => or_null(values(partition.frame(call, at)?).next()),
            WindowFunc::LastValue => or_null(values(partition.frame(call, at)?).next_back()),
            WindowFunc::NthValue => {
                or_null(values(partition.frame(call, at)?).nth(positive(arg(1)?)? - 1))
            }
            WindowFunc::Aggregate(_) => {
                self.fold(&call.fold, rows, &members[partition.frame(call, at)?])?
            }
        };
        self.rounded |= self.precision.is_rounded(&value);
        Ok(value)
    }
}

fn minds_order_of_peers(call: &Over) -> bool {
    use WindowFunc::{Aggregate, CumeDist, DenseRank, PercentRank, Rank};
    let whole =
        call.frame.start == FrameBound::Unbounded && call.frame.end == FrameBound::Unbounded;
    match call.func {
        Rank | DenseRank | PercentRank | CumeDist => false,
        Aggregate(_) => call.frame.units == FrameUnits::Rows && !whole,
        _ => true,
    }
}

impl Partition<'_> {
    fn group_of(&self, at: usize) -> usize {
        self.starts.partition_point(|start| *start <= at) - 1
    }

    fn frame(&self, call: &Over, at: usize) -> Eval<Range<usize>> {
        let start = self.edge(call, at, &call.frame.start, false)?;
        Ok(start..self.edge(call, at, &call.frame.end, true)?.max(start))
    }

    /// The position of the frame's first row, or the one after its last.
    fn edge(&self, call: &Over, at: usize, bound: &FrameBound, is_end: bool) -> Eval<usize> {
        let zero = Value::integer(0);
        let (ahead, distance) = match bound {
            FrameBound::Unbounded => return Ok(if is_end { self.members.len() } else { 0 }),
            FrameBound::Preceding(distance) => (false, distance),
            FrameBound::CurrentRow => (true, &zero),
            FrameBound::Following(distance) => (true, distance),
        };
        let step = |from: usize, limit: usize| {
            let steps =
                distance.as_integer().and_then(|n| usize::try_from(n).ok()).ok_or(OPERANDS)?;
            let from = from + usize::from(is_end);
            Ok(if ahead {
                from.saturating_add(steps).min(limit)
            } else {
                from.saturating_sub(steps)
            })
        };
        let group = self.group_of(at);
        match (call.frame.units, &call.order[..]) {
            (FrameUnits::Rows, _) => step(at, self.members.len()),
            (FrameUnits::Groups, _) => Ok(self.starts[step(group, self.starts.len() - 1)?]),
            (FrameUnits::Range, [key]) if *bound != FrameBound::CurrentRow => {
                let target = match &self.rows[self.members[at]][key.slot] {
                    Value::Null => Value::Null,
                    value if ahead == key.descending => unbounded(Op::Subtract, value, distance)?,
                    value => unbounded(Op::Add, value, distance)?,
                };
                let (target, first) = ([target], [Key { slot: 0, ..*key }]);
                Ok(self.members.partition_point(|member| {
                    let order = order_by(&first, &self.rows[*member][key.slot..], &target);
                    order.is_lt() || (is_end && order.is_eq())
                }))
            }
            (FrameUnits::Range, _) => Ok(self.starts[group + usize::from(is_end)]),
        }
    }
}
