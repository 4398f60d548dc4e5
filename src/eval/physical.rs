//! Runs a physical plan as a partitioned engine would, so that a missing sort or exchange shows.
//!
//! Each operator runs on one partition of its inputs at a time. An algorithm that needs an order
//! relies on it, and one that promises none scrambles its output.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::operators::{order, order_by};
use super::program::Key;
use super::{Budget, Database, Doubts, Eval, EvalError, Program, Row, Rows, Run, number, temporal};
use crate::plan::{
    Aggregate, Algorithm, Attribute, Direction, Distribution, ExprId, FieldCollation, Join,
    NullDirection, Op, Project, Rel, RelKind, Rex, Sort, Value, Values, With,
};
use crate::tree::{TreeNode, grow};

type Partitions = Vec<Vec<Row>>;

struct Engine<'a> {
    database: &'a Database,
    partitions: usize,
    /// The enclosing definitions, each with its rows as constants.
    definitions: Vec<With>,
    doubts: Doubts,
    budget: Budget,
}

/// One of the results that the plan may give, so ties are no doubt.
pub(super) fn run(plan: &Rel, partitions: usize, database: &Database, budget: Budget) -> Run {
    let doubts = Doubts::default();
    let mut engine = Engine { database, partitions, definitions: Vec::new(), doubts, budget };
    let result = engine.single(plan).map(|rows| Rows { rows, ranks: None, doubts: engine.doubts });
    Run { result, work: engine.budget.spent(), reach: 0 }
}

impl Engine<'_> {
    fn single(&mut self, rel: &Rel) -> Eval<Vec<Row>> {
        let [rows] = self
            .run(rel)?
            .try_into()
            .map_err(|_| EvalError::Malformed("several partitions where one is needed"))?;
        Ok(rows)
    }

    /// The rows of `rel` by its meaning alone.
    fn logical(&mut self, rel: Rel) -> Eval<Vec<Row>> {
        let closed = self
            .definitions
            .iter()
            .rfold(rel, |body, with| Rel::new(RelKind::With(With { body, ..with.clone() })));
        let run = Program::new(&closed, None)?
            .run(self.database, self.budget.renewed(self.budget.left()));
        self.budget.charge(run.work + 50);
        let Rows { rows, doubts, .. } = run.result?;
        self.doubts.volatile |= doubts.volatile;
        self.doubts.rounding |= doubts.rounding;
        Ok(rows)
    }

    fn run(&mut self, rel: &Rel) -> Eval<Partitions> {
        grow(|| match rel.kind() {
            RelKind::Scan(_) => {
                let traits = rel.declared_traits().cloned().unwrap_or_default();
                let mut rows = self.logical(rel.clone())?;
                let key = |field: &FieldCollation| {
                    let slot = slot(rel, field.column)?;
                    Ok(Key {
                        slot,
                        ty: rel.output()[slot].ty,
                        descending: matches!(
                            field.direction,
                            Direction::Descending | Direction::StrictlyDescending
                        ),
                        nulls_first: field.nulls == NullDirection::First,
                    })
                };
                let keys = traits.collation.fields.iter().map(key).collect::<Eval<Vec<_>>>()?;
                rows.sort_by(|a, b| order_by(&keys, a, b));
                self.spread(rel, rows, &traits.distribution)
            }
            RelKind::Exchange(exchange) => {
                let rows = self.run(&exchange.input)?.into_iter().flatten().rev().collect();
                self.spread(rel, rows, &exchange.distribution)
            }
            RelKind::With(with) => {
                let rows = self.single(&with.definition)?;
                self.definitions.push(With {
                    definition: constant(with.definition.output(), rows),
                    ..with.clone()
                });
                let result = self.run(&with.body);
                self.definitions.pop();
                result
            }
            RelKind::Recursive(_) => Ok(vec![self.logical(rel.clone())?]),
            kind => {
                let lateral = matches!(kind, RelKind::Correlate(_));
                let inputs = rel.children().take(if lateral { 1 } else { usize::MAX });
                let mut inputs = inputs.map(|input| self.run(input)).collect::<Eval<Vec<_>>>()?;
                let count = inputs.first().map_or(1, Vec::len);
                if inputs.iter().any(|input| input.len() != count) {
                    return Err(EvalError::Malformed(
                        "inputs with different numbers of partitions",
                    ));
                }
                let mut partition = |at: usize| {
                    inputs.iter_mut().map(|input| std::mem::take(&mut input[at])).collect()
                };
                (0..count).map(|at| self.operator(rel, partition(at))).collect()
            }
        })
    }

    fn spread(&self, rel: &Rel, rows: Vec<Row>, distribution: &Distribution) -> Eval<Partitions> {
        let slots = match distribution {
            Distribution::Single => return Ok(vec![rows]),
            Distribution::Broadcast => return Ok(vec![rows; self.partitions]),
            Distribution::Hash(columns) => {
                Some(columns.iter().map(|id| slot(rel, *id)).collect::<Eval<Vec<_>>>()?)
            }
            Distribution::Any => None,
        };
        let mut partitions = vec![Vec::new(); self.partitions];
        for (at, row) in rows.into_iter().enumerate() {
            let target =
                slots.as_ref().map_or(at, |slots| hash(slots.iter().map(|slot| &row[*slot])));
            partitions[target % self.partitions].push(row);
        }
        Ok(partitions)
    }

    /// Runs one operator on one partition of each input.
    fn operator(&mut self, rel: &Rel, inputs: Vec<Vec<Row>>) -> Eval<Vec<Row>> {
        let on = |rel: &Rel, inputs: Vec<Vec<Row>>| {
            let mut inputs = inputs.into_iter();
            rel.map_children(|child| {
                inputs.next().map_or_else(|| child.clone(), |rows| constant(child.output(), rows))
            })
        };
        match (rel.algorithm(), rel.kind()) {
            (Some(Algorithm::MergeJoin), RelKind::Join(join)) => {
                for (keys, rows) in merge_keys(join).iter().zip(&inputs) {
                    if !rows.is_sorted_by(|a, b| order_by(keys, a, b).is_le()) {
                        return Err(EvalError::Malformed("a merge join of unsorted rows"));
                    }
                }
                self.logical(on(rel, inputs))
            }
            (Some(Algorithm::StreamingAggregate), RelKind::Aggregate(aggregate))
                if !aggregate.keys.is_empty() =>
            {
                let mut rows = Vec::new();
                for run in self.runs(aggregate, &inputs[0])? {
                    rows.extend(self.logical(on(rel, vec![run]))?);
                }
                Ok(rows)
            }
            (Some(Algorithm::Presorted), RelKind::Sort(sort)) => self.logical(on(
                &Rel::new(RelKind::Sort(Sort { keys: Vec::new(), ..sort.clone() })),
                inputs,
            )),
            (Some(Algorithm::HashJoin | Algorithm::HashAggregate), _) => {
                Ok(self.logical(on(rel, inputs))?.into_iter().rev().collect())
            }
            _ => self.logical(on(rel, inputs)),
        }
    }

    /// Splits rows where their grouping keys change.
    fn runs(&mut self, aggregate: &Aggregate, rows: &[Row]) -> Eval<Partitions> {
        let input = constant(aggregate.input.output(), rows.to_vec());
        let project = Project { input, columns: aggregate.keys.clone(), alias: None };
        let keys = self.logical(Rel::new(RelKind::Project(project)))?;
        let mut rows = rows.iter().cloned();
        let runs = keys.chunk_by(|a, b| a.iter().zip(b).all(|(a, b)| order(a, b).is_eq()));
        Ok(runs.map(|run| rows.by_ref().take(run.len()).collect()).collect())
    }
}

fn slot(rel: &Rel, id: ExprId) -> Eval<usize> {
    rel.output()
        .iter()
        .position(|column| column.id == id)
        .ok_or(EvalError::Malformed("a trait of a column that is not there"))
}

fn constant(columns: &[Attribute], rows: Vec<Row>) -> Rel {
    let row = |row: Row| {
        row.into_iter().zip(columns).map(|(value, column)| Rex::literal(value, column.ty)).collect()
    };
    Rel::new(RelKind::Values(Values {
        columns: columns.to_vec(),
        rows: rows.into_iter().map(row).collect(),
    }))
}

/// Each input's side of the conjuncts that equate a column of one with a column of the other.
fn merge_keys(join: &Join) -> [Vec<Key>; 2] {
    let key =
        |rel: &Rel, rex: &Rex| Some(Key::ascending(slot(rel, rex.as_column()?.id).ok()?, rex.ty()));
    let pair = |left: &Rex, right: &Rex| key(&join.left, left).zip(key(&join.right, right));
    let pairs = join.condition.conjuncts().into_iter().filter_map(|conjunct| {
        match conjunct.as_call(Op::Eq)? {
            [a, b] => pair(a, b).or_else(|| pair(b, a)),
            _ => None,
        }
    });
    <(Vec<_>, Vec<_>)>::from_iter(pairs).into()
}

/// A hash under which values that compare equal agree.
fn hash<'v>(values: impl Iterator<Item = &'v Value>) -> usize {
    let mut hasher = FxHasher::default();
    for value in values {
        match (value, number::to_float(value), temporal::instant(value)) {
            (_, Ok(number), _) => ((number * 1024.0) as i64).hash(&mut hasher),
            (_, _, Ok(instant)) => instant.hash(&mut hasher),
            (Value::String(text), ..) => text.trim_end().to_ascii_lowercase().hash(&mut hasher),
            (Value::Interval(interval), ..) => temporal::span(*interval).hash(&mut hasher),
            _ => value.hash(&mut hasher),
        }
    }
    (hasher.finish() >> 9) as usize
}
