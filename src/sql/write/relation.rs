//! Folds an operator into the SELECT of its input, or nests that where folding would change the
//! meaning or repeat work.

use super::Writer;
use super::fragment::{Expr, Traits};
use super::operator::flatten;
use super::select::{Columns, OrderKey, Select, Stage, push_conditions};
use super::text::LINE;
use super::usage::{Place, Reads, natural_number};
use crate::Result;
use crate::plan::{Filter, Op, Project, Rel, RelKind, Rex, Sort, Window, pattern};
use crate::sql::dialect::spec::Feature;
use crate::tree::{TreeNode, grow};

/// Traits of a condition that must not run before the conditions below it.
pub(super) const ORDERED: Traits = Traits::FAILS.union(Traits::VOLATILE);

impl Writer {
    /// A SELECT for `rel`, with all its columns.
    pub(super) fn query(&mut self, rel: &Rel) -> Result<(Select, Vec<Expr>)> {
        let reads = self.usage.enter_columns(rel.output());
        let mut select = self.select(rel)?;
        if !self
            .target
            .keys_to_select(&select, rel.output().iter().map(|column| &select.columns[&column.id]))
            .is_empty()
        {
            self.nest_in_order(&mut select, rel);
        }
        self.usage.leave(reads);
        let values = rel.output().iter().map(|column| select.columns[&column.id].clone()).collect();
        Ok((select, values))
    }

    /// A SELECT for `rel`, with the columns that the operators above it read.
    pub(super) fn select(&mut self, rel: &Rel) -> Result<Select> {
        self.usage.count_operator(rel)?;
        self.usage.volatile.extend(rel.volatile_columns());
        grow(|| match rel.kind() {
            RelKind::Scan(scan) => Ok(self.scan(scan)),
            RelKind::Values(values) => self.values(values),
            RelKind::Filter(filter) => self.filter(filter),
            RelKind::Project(project) => self.project(project),
            RelKind::Join(join) => self.join(join, false),
            RelKind::Correlate(join) => self.join(join, true),
            RelKind::Aggregate(aggregate) => self.aggregate(aggregate),
            RelKind::Window(window) => self.window(window),
            RelKind::Sort(sort) => self.sort(sort),
            RelKind::SetOp(set) => self.set_operation(set, rel),
            RelKind::With(with) => self.with(with),
            RelKind::CteRef(reference) => self.cte_reference(reference, rel),
            RelKind::Recursive(recursive) => self.recursive(recursive),
            RelKind::TableFunction(call) => self.table_function(call),
            RelKind::Extension(extension) => Err(extension.unsupported_in("SQL", rel)),
            RelKind::Exchange(exchange) => self.select(&exchange.input),
        })
    }

    /// Runs `body`, which writes a subquery or lateral input. A volatile one keeps its unread columns: if
    /// the only one that reads the outer row went, an engine would run it just once.
    pub(super) fn subplan<T>(
        &mut self,
        plan: &Rel,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.usage.keeps_all;
        self.usage.keeps_all |= plan.is_volatile() && !plan.free_attributes().is_empty();
        let result = body(self);
        self.usage.keeps_all = outer;
        result
    }

    /// Whether `select` has a column that such a subplan must not lose.
    pub(super) fn keeps_outer_column(&self, select: &Select) -> bool {
        self.usage.keeps_all && self.offers(select, Traits::OUTER)
    }

    /// Runs `body` with `columns` as the innermost scope.
    pub(super) fn within<T>(
        &mut self,
        columns: &mut Columns,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scopes.push(std::mem::take(columns));
        let result = body(self);
        *columns = self.scopes.pop().unwrap_or_default();
        result
    }

    /// The operands of a conjunction, without any that is just TRUE.
    pub(super) fn conjuncts(&mut self, condition: &Rex) -> Result<Vec<Expr>> {
        self.note_tested(condition);
        let mut operands = flatten(Op::And, std::slice::from_ref(condition));
        operands.retain(|operand| !operand.is_true());
        self.conjunct_list(&operands)
    }

    /// The traits that an operator's expressions have once the columns of `select` are put in.
    pub(super) fn traits_over(&self, select: &Select, reads: &Reads) -> Traits {
        let columns = self.usage.references(reads).filter_map(|(id, _)| select.columns.get(&id));
        columns.fold(reads.traits, |traits, column| traits | column.traits)
    }

    /// Whether an operator can write the columns of `select` where it reads them. If it `passes`
    /// them on, they may be written again above it.
    pub(super) fn can_inline(&self, select: &Select, reads: &Reads, passes: bool) -> bool {
        self.usage.references(reads).all(|(id, place)| {
            let Some(column) = select.columns.get(&id) else { return true };
            match place {
                Place::SortKey => true,
                Place::Subquery if column.is_constant() && reads.traits.has(Traits::VOLATILE) => {
                    false
                }
                // In a subquery, an aggregate or window call would belong to that subquery.
                Place::Subquery => {
                    select.group.is_none() && !column.has(Traits::WINDOW) && column.is_cheap()
                }
                _ if column.is_cheap() => true,
                Place::Operand if column.has(Traits::VOLATILE) => false,
                _ => self.usage.is_read_once(reads, id, passes),
            }
        })
    }

    /// Whether a column that is still needed has one of these traits.
    pub(super) fn offers(&self, select: &Select, traits: Traits) -> bool {
        select.columns.iter().any(|(&id, column)| column.has(traits) && self.usage.is_needed(id))
    }

    /// Readies `select` for one more condition, in WHERE or, if `last` allows it, in HAVING.
    pub(super) fn admit_condition(
        &mut self,
        select: &mut Select,
        rel: &Rel,
        reads: &Reads,
        last: Stage,
    ) {
        let earlier = if select.group.is_some() { &select.having } else { &select.filters };
        if select.stage > last
            || !self.can_inline(select, reads, true)
            || self.offers(select, Traits::VOLATILE)
            || earlier.iter().any(|condition| condition.has(Traits::VOLATILE))
        {
            self.nest(select, rel);
        } else if !earlier.is_empty() && self.traits_over(select, reads).has(ORDERED) {
            // The conjuncts of one clause run in any order, but ON comes before WHERE.
            if select.group.is_none() && select.from.ends_in_on {
                push_conditions(&mut select.from.text, &select.filters, true);
                select.filters.clear();
            } else {
                self.nest(select, rel);
            }
        }
    }

    fn filter(&mut self, filter: &Filter) -> Result<Select> {
        let reads = self.usage.enter([&filter.condition], Place::Operand)?;
        let mut select = self.select(&filter.input)?;
        let last =
            if self.target.lacks_having(&select, self.usage.references(&reads).map(|it| it.0)) {
                Stage::Rows
            } else {
                Stage::Grouped
            };
        self.admit_condition(&mut select, &filter.input, &reads, last);
        let conditions = self.within(&mut select.columns, |w| w.conjuncts(&filter.condition))?;
        let clause = if select.group.is_some() { &mut select.having } else { &mut select.filters };
        clause.extend(conditions);
        self.usage.leave(reads);
        Ok(select)
    }

    fn project(&mut self, project: &Project) -> Result<Select> {
        let live = self.usage.needed(&project.columns);
        let reads = self.usage.enter(live.iter().map(|column| &column.value), Place::Column)?;
        let mut select = self.select(&project.input)?;
        // A call that may be an aggregate, or sees the order of rows, keeps the input that it had.
        let regroups = select.stage > Stage::Rows && !project.input.ends_select();
        let is_lost = |(&id, column): (&_, &Expr)| {
            column.has(Traits::VOLATILE)
                && self.usage.references(&reads).all(|(read, _)| read != id)
                && !select.order.iter().any(|key| key.value.is_same(column))
        };
        let is_window = |part: &Rex| {
            part.as_column()
                .and_then(|it| select.columns.get(&it.id))
                .is_some_and(|it| it.has(Traits::WINDOW))
        };
        let may_aggregate = live.iter().any(|it| {
            it.value.tree_pattern_bits().contains(pattern::UNDECLARED) && it.value.exists(is_window)
        });
        if reads.traits.has(Traits::VOLATILE)
            && (regroups
                || may_aggregate
                || select.stage >= Stage::Sorted
                || self.offers(&select, Traits::VOLATILE))
        {
            self.nest(&mut select, &project.input);
        } else if select.columns.iter().any(is_lost) {
            self.nest_in_order(&mut select, &project.input);
        }
        // A select list is computed before its LIMIT, on rows that the plan has dropped by now.
        if (select.stage == Stage::Limited && reads.traits.has(ORDERED))
            || !self.can_inline(&select, &reads, false)
            || self.lacks_outer_columns(&select, &reads)
            || self.keeps_outer_column(&select)
        {
            self.nest_in_order(&mut select, &project.input);
        }
        select.columns = self.within(&mut select.columns, |writer| {
            let columns = live.iter().map(|column| {
                Ok((column.attribute.id, writer.expr_as(&column.value, column.attribute.ty)?))
            });
            columns.collect::<Result<Columns>>()
        })?;
        if project.alias.is_some() {
            select.alias.clone_from(&project.alias);
        }
        self.usage.leave(reads);
        Ok(select)
    }

    fn window(&mut self, window: &Window) -> Result<Select> {
        let live = self.usage.needed(&window.calls);
        if live.is_empty() {
            return self.select(&window.input);
        }
        let operands = live.iter().flat_map(|call| {
            let call = &call.value;
            let order = call.order.iter().map(|key| &key.expr);
            call.args.iter().chain(&call.filter).chain(&call.partition).chain(order)
        });
        let reads = self.usage.enter(operands, Place::Operand)?;
        let mut select = self.select(&window.input)?;
        // PostgreSQL allows no aggregate in a FILTER, even that of a window.
        let filters_groups =
            select.group.is_some() && live.iter().any(|call| call.value.filter.is_some());
        if select.stage > Stage::Windowed
            || filters_groups
            || self.traits_over(&select, &reads).has(Traits::WINDOW)
            || self.offers(&select, Traits::SUBQUERY | Traits::VOLATILE)
            || !self.can_inline(&select, &reads, true)
        {
            self.nest(&mut select, &window.input);
        }
        for call in live {
            let value = self.within(&mut select.columns, |writer| writer.window_call(call))?;
            select.columns.insert(call.attribute.id, value);
        }
        select.stage = Stage::Windowed;
        self.usage.leave(reads);
        Ok(select)
    }

    fn sort(&mut self, sort: &Sort) -> Result<Select> {
        let keys = self.target.placing_nulls(&sort.keys);
        let keys: Vec<_> = keys.iter().map(|key| self.target.sort_key(key)).collect();
        let reads = self.usage.enter(keys.iter().map(|(key, _)| *key), Place::SortKey)?;
        let mut select = self.select(&sort.input)?;
        if sort.keys.is_empty() {
            if select.stage == Stage::Limited {
                self.nest_in_order(&mut select, &sort.input);
            }
        } else {
            if select.stage == Stage::Limited || !self.can_inline(&select, &reads, true) {
                self.nest(&mut select, &sort.input);
            }
            select.order.clear();
            select.stage = Stage::Sorted;
        }
        for (key, suffix) in keys {
            let value = self.within(&mut select.columns, |writer| writer.expr(key))?;
            // A constant orders nothing, and an integer would be read as a position.
            if !value.is_constant() && !select.order.iter().any(|key| key.value.is_same(&value)) {
                select.order.push(OrderKey { value, suffix });
            }
        }
        if sort.fetch.is_none() && sort.offset.is_some() && !self.target.has(Feature::LoneOffset) {
            select.limit.extend([LINE, "LIMIT ", &i64::MAX.to_string()]);
        }
        for (keyword, count) in [("LIMIT ", &sort.fetch), ("OFFSET ", &sort.offset)] {
            if let Some(count) = count {
                let count = match natural_number(count) {
                    Some(number) => number.to_string().into(),
                    None => {
                        self.within(&mut Columns::default(), |writer| writer.untyped(count))?.text
                    }
                };
                select.limit.extend([LINE, keyword, &count]);
                select.stage = Stage::Limited;
            }
        }
        self.usage.leave(reads);
        Ok(select)
    }
}
