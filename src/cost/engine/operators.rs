//! Each operator that is no join: what it asks of its input, and what it adds.

use std::rc::Rc;

use super::block::{Definitions, is_bare};
use super::{Cost, Need, Outlook, Path, Planner};
use crate::cost::estimate::{Estimate, Spread};
use crate::cost::estimator::{ROUNDS, grouped, result, row_count, with_scope};
use crate::plan::{
    AggFunc, Aggregate, Attribute, CteRef, JoinKind, Named, Project, Recursive, Rel, RelKind, Rex,
    SetKind, SetOp, Sort, SortKey, Window, WindowCall,
};
use crate::tree::TreeNode;

pub(super) fn ascending(expr: &Rex) -> SortKey {
    SortKey { expr: expr.clone(), descending: false, nulls_first: false }
}

fn leaf(estimate: Estimate, cost: Cost) -> Path {
    Path { cost, estimate: Rc::new(estimate), pending: Vec::new(), partitions: 1.0 }
}

/// The conditions that read no other columns of `plan` than these, and the rest.
fn split(filters: &[Rex], plan: &Rel, is_open: impl Fn(&Attribute) -> bool) -> [Vec<Rex>; 2] {
    let is_closed =
        |column: &Attribute| !is_open(column) && plan.output().iter().any(|it| it.id == column.id);
    let (below, above) =
        filters.iter().cloned().partition(|it| !it.references().iter().any(is_closed));
    [below, above]
}

/// The keys of an aggregate, less those of a table whose primary key it has. DISTINCT keeps all.
fn deciding_keys(aggregate: &Aggregate) -> Vec<Rex> {
    let mut keys: Vec<&Named<Rex>> = aggregate.keys.iter().collect();
    for plan in aggregate.input.preorder().filter(|_| !aggregate.calls.is_empty()) {
        let RelKind::Scan(scan) = plan.kind() else { continue };
        let position = |key: &Named<Rex>| {
            scan.columns
                .iter()
                .position(|it| key.value.as_column().is_some_and(|key| key.id == it.id))
        };
        let is_whole = |primary: &&Vec<usize>| {
            primary.iter().all(|at| keys.iter().any(|key| position(key) == Some(*at)))
        };
        if let Some(primary) = scan.table.unique.first().filter(is_whole) {
            keys.retain(|key| position(key).is_none_or(|at| primary.contains(&at)));
        }
    }
    keys.into_iter().map(|key| Rex::column(&key.attribute)).collect()
}

impl Planner {
    pub(super) fn operator(&mut self, plan: &Rel, need: &Need) -> Option<Path> {
        let (profile, width) = (self.profile, plan.output().len());
        let stored = |rows: f64| Cost::streaming(rows * profile.emit);
        let path = match plan.kind() {
            RelKind::Join(join) if join.kind == JoinKind::Full => {
                let left = self.settled(&join.left, &Need::default())?;
                let right = self.settled(&join.right, &Need::default())?;
                let rows = left.estimate.rows + right.estimate.rows;
                let columns = [&left, &right].map(|side| side.estimate.columns.clone()).concat();
                let cost = left.cost.after(right.cost.total + profile.hash(rows));
                leaf(Estimate { rows, columns }, cost)
            }
            RelKind::Scan(_) | RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_) => {
                return self.block(plan, need);
            }
            RelKind::Project(project) => return self.project(project, need),
            RelKind::Aggregate(aggregate) => return self.aggregate(plan, aggregate, need),
            RelKind::Window(window) => return self.window(plan, window, need),
            RelKind::Sort(sort) => return self.sort(plan, sort, need),
            RelKind::SetOp(set) => return self.set(plan, set, need),
            RelKind::With(with) => return self.path(&with.body, need),
            RelKind::Exchange(exchange) => return self.path(&exchange.input, need),
            RelKind::CteRef(read) => return self.cte(plan, read, need),
            RelKind::Values(values) => {
                let literal = |row: usize, at: usize| values.rows[row].get(at)?.as_literal();
                let estimate = Estimate::values(values.rows.len(), width, literal);
                let cost = stored(estimate.rows).plus(self.work(plan.expressions(), 1.0)?);
                leaf(estimate, cost)
            }
            RelKind::TableFunction(_) => {
                let rows = self.outlook.unknown_rows();
                leaf(Estimate::opaque(rows, width), stored(rows))
            }
            RelKind::Recursive(recursive) => self.recursive(recursive)?,
            // No engine that reads SQL has it.
            RelKind::Extension(_) => return None,
        };
        self.finish(plan, path, &need.filters, need, &[])
    }

    /// Filters the rows of `plan`, and sorts them unless they are `sorted` as needed.
    fn finish(
        &mut self,
        plan: &Rel,
        mut path: Path,
        filters: &[Rex],
        need: &Need,
        sorted: &[SortKey],
    ) -> Option<Path> {
        if !filters.is_empty() {
            let before = path.estimate.rows;
            path.estimate = Rc::new(with_scope(&[(plan, &path.estimate)], |scope| {
                scope.bias = self.outlook.bias();
                let share: f64 = filters.iter().map(|filter| scope.apply(filter)).product();
                result(scope, 1, (before * share).max(before.min(1.0)))
            }));
            let tests = self.tests(&Vec::from_iter(filters), before, path.estimate.rows * 2.0)?;
            path.cost = path.cost.plus(tests);
        }
        if !sorted.starts_with(&need.order) {
            path.cost = self.sorted(path.cost, path.estimate.rows, need)?;
        }
        Some(path)
    }

    /// The cost of rows that came in no order, once they are in the one that is needed.
    pub(super) fn sorted(&mut self, cost: Cost, rows: f64, need: &Need) -> Option<Cost> {
        let keys = self.work(need.order.iter().map(|key| &key.expr), rows)?;
        Some(cost.blocked_by(keys + self.profile.sort(rows, need.rows)))
    }

    fn project(&mut self, project: &Project, need: &Need) -> Option<Path> {
        let need = Definitions::of(&project.columns).need(need);
        let mut path = self.path(&project.input, &need)?;
        let rows = path.estimate.rows;
        let live = project.columns.iter().filter(|it| self.usage.reads(&it.attribute));
        let (later, now): (Vec<Rex>, Vec<Rex>) =
            live.map(|it| it.value.clone()).partition(Rex::has_subquery);
        path.pending.extend(later);
        path.cost = path.cost.plus(self.work(&now, rows)?);
        let columns = with_scope(&[(&project.input, &path.estimate)], |scope| {
            let spread = |it: &Named<Rex>| match self.usage.reads(&it.attribute) {
                true => scope.spread(&it.value),
                false => Spread::unknown(rows),
            };
            project.columns.iter().map(spread).collect()
        });
        Some(Path { estimate: Rc::new(Estimate { rows, columns }), ..path })
    }

    fn sort(&mut self, plan: &Rel, sort: &Sort, need: &Need) -> Option<Path> {
        let order = sort.keys.clone();
        if sort.offset.is_none() && sort.fetch.is_none() {
            let rows = need.rows.filter(|_| order.starts_with(&need.order));
            let path = self.path(&sort.input, &Need { order, rows, ..need.clone() })?;
            return self.finish(plan, path, &[], need, &sort.keys);
        }
        let skipped = sort.offset.as_ref().map_or(0.0, row_count);
        let fetch = sort.fetch.as_ref().map(row_count);
        let rows = fetch.map(|fetch| skipped + fetch);
        let input = self.path(&sort.input, &Need { order, rows, ..Need::default() })?;
        let read = rows.unwrap_or(f64::INFINITY).min(input.estimate.rows);
        let mut total = input.cost_of(rows) + self.work(&input.pending, read)?;
        if input.partitions > 1.0 {
            let all = input.estimate.rows;
            total += self.profile.sort(all, None) + all * self.profile.window;
        }
        let cost = Cost { first: input.cost_of(Some(skipped)), total };
        let path = leaf((*input.estimate).clone().limited(skipped, fetch), cost);
        self.finish(plan, path, &need.filters, need, &sort.keys)
    }

    fn aggregate(&mut self, plan: &Rel, aggregate: &Aggregate, need: &Need) -> Option<Path> {
        let Aggregate { input, keys, calls, grouping_sets: sets } = aggregate;
        let is_key = |column: &Attribute| keys.iter().any(|key| key.attribute.id == column.id);
        let [below, above] = split(&need.filters, plan, |it| sets.is_none() && is_key(it));
        let definitions = Definitions::of(keys);
        let below = definitions.need(&Need { filters: below, ..Need::default() });
        let all = self.settled(input, &below)?;
        let (profile, rows) = (self.profile, all.estimate.rows);
        let estimate = grouped(aggregate, &all.estimate);
        let groups = estimate.rows;

        let passes = sets.as_ref().map_or(1, Vec::len) as f64;
        let distinct = calls.iter().filter(|call| call.value.distinct).count() as f64;
        let each_distinct = match profile.decorrelates {
            true => profile.hash_groups(rows, rows / 2.0, keys.len() + 1),
            false => groups * profile.sort(rows / groups, None),
        };
        let fed = calls.iter().map(|call| if call.value.filter.is_some() { 0.5 } else { 2.0 });
        let folds = rows * profile.call * (2.0 + fed.sum::<f64>()) + distinct * each_distinct;
        let mut work = self.work(plan.expressions(), rows)? + passes * folds;
        if all.partitions > 1.0 {
            work += profile.hash_groups(rows, all.partitions, 1);
        }
        if keys.is_empty() {
            let least = self.extremes(aggregate, &below).unwrap_or(f64::INFINITY);
            let cost = Cost::default().after(least.min(all.cost.total + work));
            return self.finish(plan, leaf(estimate, cost), &above, need, &need.order);
        }
        let hashing = passes * profile.hash_groups(rows, groups / passes, keys.len());
        let hashed = leaf(estimate, all.cost.blocked_by(work + hashing));
        let mut best = self.finish(plan, hashed.clone(), &above, need, &[])?;
        if sets.is_some() || profile.indexes.is_none() {
            return Some(best);
        }

        // The groups may also be folded one after another, and DISTINCT calls allow nothing else.
        let sorted_by = deciding_keys(aggregate);
        let leading = need.order.iter().take_while(|key| sorted_by.contains(&key.expr));
        let mut order: Vec<SortKey> = leading.cloned().collect();
        let gives_order = order.len() == need.order.len();
        for key in sorted_by {
            if order.iter().all(|it| it.expr != key) {
                order.push(ascending(&key));
            }
        }
        let wanted = need.rows.filter(|_| gives_order && above.is_empty());
        let in_order = Need {
            order: definitions.keys(&order),
            sorts_whole: calls.is_empty(),
            rows: wanted.map(|wanted| wanted * rows / groups),
            ..below
        };
        let cost = self.settled(input, &in_order)?.cost.plus(work + groups * profile.emit);
        let streamed = self.finish(plan, Path { cost, ..hashed }, &above, need, &order)?;
        if distinct > 0.0 || streamed.cost_of(need.rows) < best.cost_of(need.rows) {
            best = streamed;
        }
        Some(best)
    }

    /// The cost of reading each MIN and MAX of one table off an end of an index, if there are no other calls.
    fn extremes(&mut self, aggregate: &Aggregate, below: &Need) -> Option<f64> {
        let is_table = |it: &Rel| {
            matches!(it.kind(), RelKind::Scan(_) | RelKind::Filter(_) | RelKind::Project(_))
        };
        self.profile.indexes.as_ref().filter(|_| aggregate.input.preorder().all(is_table))?;
        let first = |call: &Named<crate::plan::AggCall>| {
            let descending = match (call.value.func, &call.value.filter) {
                (AggFunc::Min, None) => false,
                (AggFunc::Max, None) => true,
                _ => return None,
            };
            let expr = call.value.args.first()?.clone();
            let order = vec![SortKey { expr, descending, nulls_first: descending }];
            let path =
                self.path(&aggregate.input, &Need { order, rows: Some(1.0), ..below.clone() })?;
            Some(path.cost_of(Some(1.0)))
        };
        aggregate.calls.iter().map(first).sum()
    }

    fn window(&mut self, plan: &Rel, window: &Window, need: &Need) -> Option<Path> {
        let calls = || window.calls.iter().map(|call| &call.value);
        let partitions =
            |it: &Attribute| calls().all(|call| call.partition.contains(&Rex::column(it)));
        let [filters, above] = split(&need.filters, plan, partitions);
        let mut orders: Vec<Vec<SortKey>> = Vec::new();
        for WindowCall { partition, order, .. } in calls() {
            let keys = partition.iter().map(ascending).chain(order.iter().cloned()).collect();
            if !orders.contains(&keys) {
                orders.push(keys);
            }
        }
        let order = orders.first().cloned().unwrap_or_default();
        let mut path = self.settled(&window.input, &Need { filters, order, ..Need::default() })?;
        let (rows, mut estimate) = (path.estimate.rows, (*path.estimate).clone());
        estimate.columns.resize(plan.output().len(), Spread::unknown(rows));
        // About one row of each partition has a given rank.
        let partitions = with_scope(&[(&window.input, &path.estimate)], |scope| {
            let count = |call: &WindowCall| {
                let keys: Vec<Spread> = call.partition.iter().map(|it| scope.spread(it)).collect();
                crate::cost::estimate::groups(&keys, rows)
            };
            calls().map(count).collect::<Vec<f64>>()
        });
        let added =
            estimate.columns.iter_mut().rev().zip(window.calls.iter().zip(partitions).rev());
        for (spread, (_, count)) in added.filter(|(_, (call, _))| call.value.args.is_empty()) {
            let size = (rows / count).max(1.0);
            *spread = Spread { low: 1.0, high: size, guessed: false, ..Spread::unknown(size) };
        }
        path.cost = path.cost.plus(rows * self.profile.window * orders.len() as f64);
        if orders.len() > 1 || orders.iter().any(Vec::is_empty) {
            path.cost =
                path.cost.blocked_by(self.profile.sort(rows, None) * (orders.len() - 1) as f64);
        }
        let sorted = orders.pop().unwrap_or_default();
        self.finish(plan, leaf(estimate, path.cost), &above, need, &sorted)
    }

    fn set(&mut self, plan: &Rel, set: &SetOp, need: &Need) -> Option<Path> {
        let is_append = set.all && set.kind == SetKind::Union;
        // The branches are merged in order only if each is a bare table.
        let keeps_order = is_append && (need.order.is_empty() || set.inputs.iter().all(is_bare));
        let filtered = Need { filters: need.filters.clone(), ..Need::default() };
        let asked = if keeps_order { need } else { &filtered };
        let branch = |input: &Rel| {
            self.settled(input, &Definitions::pairing(&set.columns, input.output()).need(asked))
        };
        let branches: Vec<Path> = set.inputs.iter().map(branch).collect::<Option<_>>()?;
        let estimates: Vec<&Estimate> = branches.iter().map(|it| &*it.estimate).collect();
        let estimate = Estimate::set(set.kind, set.all, &estimates);
        let rows: f64 = estimates.iter().map(|it| it.rows).sum();
        let mut cost = Cost::streaming(rows * self.profile.call);
        for branch in &branches {
            cost = Cost { first: cost.first + branch.cost.first, ..cost.plus(branch.cost.total) };
        }
        if !is_append {
            cost =
                cost.blocked_by(self.profile.hash_groups(rows, estimate.rows, set.columns.len()));
        }
        self.finish(plan, leaf(estimate, cost), &[], need, &asked.order)
    }

    fn recursive(&mut self, recursive: &Recursive) -> Option<Path> {
        let first = self.settled(&recursive.anchor, &Need::default())?;
        self.rounds.insert(recursive.id, first.estimate.clone());
        let step = self.settled(&recursive.step, &Need::default())?;
        // A skip scan goes from each value of a column to the next.
        let is_limited =
            |it: &Rel| matches!(it.kind(), RelKind::Sort(sort) if sort.fetch.is_some());
        let skipped = first.estimate.columns.first().filter(|_| recursive.step.exists(is_limited));
        let rounds = skipped.map_or(ROUNDS, |column| column.domain);
        let rounds = if self.outlook == Outlook::Sparse { rounds.min(ROUNDS) } else { rounds };
        let rows = first.estimate.rows + rounds * step.estimate.rows;
        let cost = first.cost.plus(rounds * (step.cost.total + self.profile.group));
        Some(leaf(Estimate::opaque(rows, recursive.columns.len()), cost))
    }

    /// The definition of a CTE that is planned anew for this read.
    pub(super) fn inlined(&self, read: &CteRef) -> Option<Rel> {
        let cte = self.usage.ctes.get(&read.id).filter(|cte| !cte.is_fenced)?;
        (cte.reads == 1 || !self.profile.stores_ctes).then(|| cte.definition.clone())
    }

    fn cte(&mut self, plan: &Rel, read: &CteRef, need: &Need) -> Option<Path> {
        if let Some(definition) = self.inlined(read) {
            let need = Definitions::pairing(&read.columns, definition.output()).need(need);
            return self.path(&definition, &need);
        }
        let estimate = match self.usage.ctes.get(&read.id).map(|cte| cte.definition.clone()) {
            Some(definition) => {
                let Path { cost, estimate, .. } = self.settled(&definition, &Need::default())?;
                self.once
                    .insert(definition.address(), cost.total + estimate.rows * self.profile.emit);
                estimate
            }
            None => self.rounds.get(&read.id).cloned().unwrap_or_else(|| {
                Rc::new(Estimate::opaque(self.outlook.unknown_rows(), read.columns.len()))
            }),
        };
        let cost = Cost::streaming(estimate.rows * self.profile.emit);
        self.finish(
            plan,
            Path { cost, estimate, pending: Vec::new(), partitions: 1.0 },
            &need.filters,
            need,
            &[],
        )
    }
}
