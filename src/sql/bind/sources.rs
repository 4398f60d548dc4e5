//! The expressions that a column stands for, for a dialect in which a stored column converts what it meets.

use rustc_hash::FxHashMap;

use super::typer::null;
use crate::plan::{
    AggFunc, Attribute, ExprId, Named, Op, Rel, RelKind, Rex, RexKind, SubqueryKind,
};
use crate::tree::{TreeNode, grow};

/// The sources of each column that a FROM clause has brought. See [`Site::sources`](crate::sql::dialect::typing::Site::sources).
#[derive(Default)]
pub(super) struct Sources(FxHashMap<ExprId, Vec<Rex>>);

impl Sources {
    pub(super) fn note_stored(&mut self, columns: &[Attribute]) {
        self.0.extend(columns.iter().map(|column| (column.id, vec![Rex::column(column)])));
    }

    /// Notes that these columns are a read of a plan's.
    pub(super) fn note(&mut self, columns: &[Attribute], plan: &Rel) {
        for (column, own) in columns.iter().zip(plan.output()) {
            let sources = self.of_output(plan, own);
            self.0.insert(column.id, sources);
        }
    }

    /// `inputs` give the columns that `value` reads, unless a FROM clause has brought them.
    pub(super) fn of(&self, value: &Rex, inputs: Option<&Rel>) -> Vec<Rex> {
        grow(|| match value.kind() {
            RexKind::Column(column) => match inputs.filter(|it| has(it, column)) {
                Some(input) => self.of_output(input, column),
                None => self.0.get(&column.id).cloned().unwrap_or_else(|| vec![null()]),
            },
            RexKind::Subquery(SubqueryKind::Scalar, _, plan) => {
                plan.output().first().map(|only| self.of_output(plan, only)).unwrap_or_default()
            }
            RexKind::Call(Op::Cast, operand) => self.of(&operand[0], inputs),
            _ => vec![value.clone()],
        })
    }

    fn of_output(&self, plan: &Rel, column: &Attribute) -> Vec<Rex> {
        if let Some(known) = self.0.get(&column.id) {
            return known.clone();
        }
        let computed = |columns: &[Named<Rex>], input: &Rel| {
            let own = columns.iter().find(|it| it.attribute.id == column.id);
            own.map_or_else(|| vec![null()], |it| self.of(&it.value, Some(input)))
        };
        let below = || plan.children().find(|input| has(input, column));
        match plan.kind() {
            RelKind::Scan(_) => vec![Rex::column(column)],
            RelKind::Project(project) => computed(&project.columns, &project.input),
            RelKind::Aggregate(aggregate) => {
                match aggregate
                    .calls
                    .iter()
                    .find(|it| it.attribute.id == column.id)
                    .map(|it| &it.value)
                {
                    Some(call) if call.func == AggFunc::AnyValue => {
                        self.of(&call.args[0], Some(&aggregate.input))
                    }
                    _ => computed(&aggregate.keys, &aggregate.input),
                }
            }
            RelKind::SetOp(_) => {
                let at = plan.output().iter().position(|it| it.id == column.id).unwrap_or(0);
                let branches: Vec<_> =
                    plan.children().map(|it| self.of_output(it, &it.output()[at])).collect();
                let (is_known, all) = (branches.iter().all(|it| !it.is_empty()), branches.concat());
                if is_known && all.len() <= MOST { all } else { Vec::new() }
            }
            RelKind::Values(values) => {
                let at = plan.output().iter().position(|it| it.id == column.id).unwrap_or(0);
                let cells = values.rows.iter().map(|row| &row[at]);
                let (constants, others): (Vec<_>, Vec<_>) =
                    cells.partition(|it| it.as_literal().is_some());
                constants
                    .into_iter()
                    .take(1)
                    .chain(others)
                    .flat_map(|it| self.of(it, None))
                    .collect()
            }
            RelKind::Window(_) if below().is_none() => vec![null()],
            _ => below().map(|input| grow(|| self.of_output(input, column))).unwrap_or_default(),
        }
    }
}

/// A column with more sources than this counts as unknown.
const MOST: usize = 64;

fn has(plan: &Rel, column: &Attribute) -> bool {
    plan.output().iter().any(|it| it.id == column.id)
}
