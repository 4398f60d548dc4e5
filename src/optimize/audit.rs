//! What an engine shows of a plan besides its rows. Equal plans may differ in it, so it is compared
//! once a plan is extracted.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Views;
use crate::plan::range::Ranges;
use crate::plan::{Attribute, CteId, ExprId, Named, Op, Rel, RelKind, Rex, RexKind, Table};
use crate::sql::ViewsAsTables;
use crate::tree::{TreeNode, grow, hash_of};

/// Whether `new` may not take the place of `old`. An engine pushes conditions into views too.
pub(super) fn refuses(old: &Rel, new: &Rel, views: &ViewsAsTables, stored: &Views) -> bool {
    drops_cte(old, new)
        || exposes_failure(&views.expand(old.clone()), &views.expand(new.clone()), stored)
}

/// Whether `new` no longer reads a CTE from around it. That is a fence, or makes volatile calls.
fn drops_cte(old: &Rel, new: &Rel) -> bool {
    let kept = new.free_ctes();
    old.free_ctes().iter().any(|(_, read)| kept.iter().all(|(_, other)| other.id != read.id))
}

/// Whether an engine could run something of `new` that can fail on rows that `old` keeps from it.
fn exposes_failure(old: &Rel, new: &Rel, stored: &Views) -> bool {
    let exposed = Exposure::of(new, stored);
    !exposed.is_empty() && {
        let known = Exposure::of(old, stored);
        exposed.into_iter().any(|it| !known.contains(&it) && !known.contains(&(it.0, false)))
    }
}

/// A hash of a table and one of its columns, and whether the column is read through a grouping key.
type Stored = (u64, bool);
/// A call that can fail, and a stored column that it reads.
type Risk = (Op, Stored);

/// A value as an engine sees it once it has put definitions in for columns.
#[derive(Clone, Default)]
struct Source {
    columns: FxHashSet<Stored>,
    risks: FxHashSet<Risk>,
    /// The scans and aggregates that it reads, by their addresses.
    inputs: FxHashSet<usize>,
    /// Whether it also reads something that no condition is pushed below.
    waits: bool,
    /// Its columns of stored views, while no condition or join has dropped a row of those. Until then it does no
    /// harm to push a condition on them.
    unfiltered: FxHashSet<Stored>,
}

impl Source {
    fn absorb(mut self, other: Self) -> Self {
        self.columns.extend(other.columns);
        self.risks.extend(other.risks);
        self.inputs.extend(other.inputs);
        self.unfiltered.extend(other.unfiltered);
        self.waits |= other.waits;
        self
    }

    /// The value as a key of this aggregate.
    fn grouped(self, aggregate: &Rel) -> Self {
        Self {
            columns: self.columns.into_iter().map(|(column, _)| (column, true)).collect(),
            risks: self.risks.into_iter().map(|(op, (column, _))| (op, (column, true))).collect(),
            inputs: FxHashSet::from_iter([aggregate.address()]),
            ..self
        }
    }
}

/// An engine pushes a condition down to the tables that it reads, past every join and filter. Only an
/// aggregate call, a window, a limit or a stored CTE stops it, and a rewrite may have removed that.
struct Exposure<'a> {
    stored: &'a Views,
    ranges: Ranges,
    sources: FxHashMap<ExprId, Source>,
    reads: FxHashMap<CteId, usize>,
    inlined: FxHashMap<CteId, Rel>,
    found: FxHashSet<(Risk, bool)>,
}

impl<'a> Exposure<'a> {
    /// What can fail in conditions that reach stored columns, and whether the condition waits.
    fn of(plan: &Rel, stored: &'a Views) -> FxHashSet<(Risk, bool)> {
        // No condition reads what the topmost projection computes.
        let skipped = usize::from(matches!(plan.kind(), RelKind::Project(_)));
        let read = plan.preorder_with_subqueries().skip(skipped).flat_map(Rel::expressions);
        let can_fail = |it: &Rex| matches!(it.kind(), RexKind::Call(..)) && it.effects().can_fail();
        if !read.flat_map(TreeNode::preorder).any(can_fail) {
            return FxHashSet::default();
        }
        Self::visiting(plan, stored).found
    }

    fn visiting(plan: &Rel, stored: &'a Views) -> Self {
        let (sources, reads, inlined, found) = Default::default();
        let mut this =
            Self { stored, ranges: Ranges::within(plan), sources, reads, inlined, found };
        for rel in plan.preorder_with_subqueries() {
            if let RelKind::CteRef(cte) = rel.kind() {
                *this.reads.entry(cte.id).or_default() += 1;
            }
        }
        this.visit(plan);
        this
    }

    /// A column of a table. That of a stored view stands for those that it was made of, if a condition could reach them.
    fn scanned(&self, rel: &Rel, table: &Table) -> Vec<Source> {
        let (none, definition) = (Views::default(), self.stored.definition(table));
        let below = definition.map(|plan| (plan.output(), Exposure::visiting(plan, &none)));
        let source = |at| {
            let own = FxHashSet::from_iter([(hash_of(&(&table.name, at)), false)]);
            let source =
                Source { inputs: FxHashSet::from_iter([rel.address()]), ..Source::default() };
            match below.as_ref().map(|(output, below)| below.column(&output[at])) {
                None => Source { columns: own, ..source },
                Some(made) if made.waits => Source { unfiltered: own, ..source },
                Some(made) => Source {
                    unfiltered: made.columns.iter().map(|it| (it.0, false)).collect(),
                    ..source
                },
            }
        };
        (0..rel.output().len()).map(source).collect()
    }

    fn visit(&mut self, rel: &Rel) {
        if let RelKind::With(with) = rel.kind()
            && !with.materialized
            && self.reads.get(&with.id) == Some(&1)
        {
            self.inlined.insert(with.id, with.definition.clone());
        }
        grow(|| rel.children().chain(rel.inner_children()).for_each(|input| self.visit(input)));
        let computed = |it: &Named<Rex>| self.source(&it.value);
        let merged = |inputs: &[Rel]| {
            let column = |at| {
                let sources = inputs.iter().map(|input| self.column(&input.output()[at]));
                let merged = sources.reduce(Source::absorb)?;
                Some(Source { inputs: FxHashSet::from_iter([rel.address()]), ..merged })
            };
            (0..rel.output().len()).map_while(column).collect()
        };
        let sources: Vec<Source> = match rel.kind() {
            RelKind::Scan(scan) => self.scanned(rel, &scan.table),
            RelKind::Project(project) => project.columns.iter().map(computed).collect(),
            RelKind::Aggregate(it) => {
                it.keys.iter().map(|key| computed(key).grouped(rel)).collect()
            }
            RelKind::SetOp(set) => merged(&set.inputs),
            RelKind::CteRef(cte) => {
                let columns = self.inlined.get(&cte.id).map_or(&[][..], Rel::output);
                columns.iter().map(|column| self.column(column)).collect()
            }
            RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_) => {
                for conjunct in rel.expressions().flat_map(Rex::conjuncts) {
                    let Source { risks, inputs, waits, .. } = self.source(conjunct);
                    // A join's condition is not pushed into an aggregate.
                    let pushed = risks.into_iter().filter(|(_, it)| !it.1 || inputs.len() == 1);
                    self.found
                        .extend(pushed.map(|(op, (column, _))| ((op, (column, false)), waits)));
                }
                for column in rel.output().iter().filter(|_| !self.stored.is_empty()) {
                    if let Some(source) = self.sources.get_mut(&column.id) {
                        source.columns.extend(source.unfiltered.drain());
                    }
                }
                return;
            }
            RelKind::Sort(sort) if sort.offset.is_none() && sort.fetch.is_none() => return,
            RelKind::With(_) => return,
            _ => Vec::new(),
        };
        let sources = sources.into_iter().map(Some).chain(std::iter::repeat(None));
        for (column, source) in rel.output().iter().zip(sources) {
            match source {
                Some(source) => self.sources.insert(column.id, source),
                None => self.sources.remove(&column.id),
            };
        }
    }

    fn column(&self, column: &Attribute) -> Source {
        let known = self.sources.get(&column.id).cloned();
        known.unwrap_or(Source { waits: true, ..Source::default() })
    }

    fn source(&self, rex: &Rex) -> Source {
        let operands = rex.operands().iter().map(|operand| grow(|| self.source(operand)));
        let mut source = operands.reduce(Source::absorb).unwrap_or_default();
        match rex.kind() {
            RexKind::Column(column) => return self.column(column),
            RexKind::Call(op, _) if rex.effects_within(&self.ranges).can_fail() => {
                source.risks.extend(source.columns.iter().map(|column| (*op, *column)));
            }
            _ => {}
        }
        source
    }
}
