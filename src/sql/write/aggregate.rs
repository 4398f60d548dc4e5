//! GROUP BY, in all its forms.

use std::sync::Arc;

use super::Writer;
use super::fragment::{Binding, Expr, Traits};
use super::passed::{elements, select_array};
use super::select::{Columns, Group, Item, Select, Stage};
use super::text::LINE;
use super::usage::{Place, Reads};
use crate::plan::{AggCall, AggFunc, Aggregate, DataType, ExprId, Named, Rex, Value};
use crate::sql::dialect::spec::Feature;
use crate::tree::TreeNode;
use crate::{Error, Result};

impl Writer {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Select> {
        if let Some(elements) = elements(aggregate) {
            return select_array(self, &aggregate.calls[0].attribute, &elements);
        }
        if self.target.spec.meaning.total_of_nothing != Some(true)
            && let Some(split) = super::lacking::split_empty_sets(aggregate)
        {
            return self.select(&split);
        }
        let calls = self.usage.needed(&aggregate.calls);
        let operands =
            calls.iter().filter(|call| call.value.func != AggFunc::Grouping).flat_map(|call| {
                let call = &call.value;
                call.args.iter().chain(&call.filter).chain(call.order.iter().map(|key| &key.expr))
            });
        let keys = aggregate.keys.iter().map(|key| &key.value);
        let reads = self.usage.enter(keys.chain(operands), Place::Operand)?;
        let mut select = self.select(&aggregate.input)?;
        // Some engines take neither as the order of a call.
        let is_odd = |part: &Rex| {
            let column = part.as_column().and_then(|it| select.columns.get(&it.id));
            column.is_some_and(|it| it.is_constant() || it.has(Traits::SUBQUERY))
        };
        if calls.iter().flat_map(|call| &call.value.order).any(|key| key.expr.exists(is_odd)) {
            self.nest_input(&mut select, aggregate, Vec::new());
        }
        let imported = self.fit_aggregate_input(&mut select, aggregate, &reads);
        let keys = self.keys(&mut select, aggregate, &imported)?;

        let sets = aggregate.grouping_sets.as_deref();
        let is_grouped =
            |key: usize| sets.is_none_or(|sets| sets.iter().flatten().any(|&k| k == key));
        let mut columns = Columns::default();
        self.within(&mut select.columns, |writer| {
            for (index, (key, value)) in aggregate.keys.iter().zip(&keys).enumerate() {
                let value = match is_grouped(index) {
                    true => value.clone(),
                    false => writer.expr(&Rex::literal(Value::Null, key.attribute.ty))?,
                };
                columns.insert(key.attribute.id, value);
            }
            for call in &calls {
                let value = match call.value.func {
                    AggFunc::Grouping => writer.grouping(call, aggregate, &keys, &is_grouped)?,
                    _ => writer.aggregate_call(call)?,
                };
                columns.insert(call.attribute.id, value);
            }
            Ok::<(), Error>(())
        })?;
        select.columns = columns;
        select.stage = Stage::Grouped;
        select.group = Some(match sets {
            None => {
                let mut distinct: Vec<Expr> = Vec::new();
                for key in keys.into_iter().filter(|key| !key.is_constant()) {
                    if !distinct.iter().any(|other| other.is_same(&key)) {
                        distinct.push(key);
                    }
                }
                Group {
                    distinct: calls.is_empty() && !distinct.is_empty(),
                    keys: distinct,
                    sets: None,
                }
            }
            Some([]) => {
                select.having.push(Expr::constant("FALSE"));
                Group { keys: Vec::new(), sets: None, distinct: false }
            }
            Some([only]) if only.is_empty() => {
                Group { keys: Vec::new(), sets: None, distinct: false }
            }
            Some(sets) => {
                self.target.require(Feature::GroupingSets, "grouping sets");
                Group { sets: Some(grouping_sets(sets, &keys)), keys, distinct: false }
            }
        });
        self.usage.leave(reads);
        Ok(select)
    }

    /// Makes the input a derived table, with `extra` columns. Under grouping sets PostgreSQL would
    /// compute its columns before its joins, so it is a fence if one of them can fail.
    fn nest_input(
        &mut self,
        select: &mut Select,
        aggregate: &Aggregate,
        extra: Vec<Item>,
    ) -> Vec<Expr> {
        let can_fail =
            self.offers(select, Traits::FAILS) || extra.iter().any(|it| it.1.has(Traits::FAILS));
        if aggregate.grouping_sets.is_some() && can_fail && select.limit.is_empty() {
            select.limit = [LINE, "OFFSET 0"].concat();
        }
        self.nest_with(select, &aggregate.input, extra)
    }

    /// Nests the input if need be. Returns the columns of enclosing queries that it now provides.
    fn fit_aggregate_input(
        &mut self,
        select: &mut Select,
        aggregate: &Aggregate,
        reads: &Reads,
    ) -> Vec<ExprId> {
        // A call over the columns of an enclosing query would aggregate that query's rows.
        let mut outer_ids = Vec::new();
        let mut outer: Vec<Item> = Vec::new();
        for (id, _) in self.usage.references(reads).collect::<Vec<_>>() {
            if !select.columns.contains_key(&id)
                && !outer_ids.contains(&id)
                && let Some(value) = self.outer_column(id)
            {
                outer_ids.push(id);
                outer.push((Arc::default(), value));
            }
        }
        if select.stage > Stage::Rows
            || self.offers(select, Traits::VOLATILE)
            || !outer.is_empty()
            || self.traits_over(select, reads).has(Traits::OUTER)
            || !self.can_inline(select, reads, false)
        {
            let fields = self.nest_input(select, aggregate, outer);
            select.columns.extend(outer_ids.iter().copied().zip(fields));
        }
        outer_ids
    }

    /// The grouping keys. Those that cannot be written twice are computed in a derived table.
    fn keys(
        &mut self,
        select: &mut Select,
        aggregate: &Aggregate,
        imported: &[ExprId],
    ) -> Result<Vec<Expr>> {
        let mut keys = self.within(&mut select.columns, |writer| {
            let keys =
                aggregate.keys.iter().map(|key| writer.expr_as(&key.value, key.attribute.ty));
            keys.collect::<Result<Vec<Expr>>>()
        })?;
        // Some engines take two bare copies of a column for one key, even through a derived table.
        if aggregate.grouping_sets.is_some() && !self.target.has(Feature::RepeatedKey) {
            for index in (0..keys.len()).rev() {
                let (earlier, [key, ..]) = keys.split_at_mut(index) else { continue };
                if key.has(Traits::FIELD) && earlier.iter().any(|other| other.is_same(key)) {
                    key.text = format!("COALESCE({})", key.text).into();
                    key.traits = key.traits.without(Traits::FIELD);
                }
            }
        }
        let all_constant = keys.iter().all(Expr::is_constant);
        let needs_column = |(index, key): (usize, &Expr)| {
            if aggregate.grouping_sets.is_some() {
                // Each key turns NULL on its own, so none may be written in terms of another.
                !key.has(Traits::FIELD) || keys[..index].iter().any(|other| other.is_same(key))
            } else {
                // Engines flatten AND and OR, and then no longer recognise the key.
                key.has(Traits::VOLATILE | Traits::SUBQUERY | Traits::PARAMETER)
                    || key.binding <= Binding::Not
                    || (all_constant && index == 0)
                    || !(key.has(Traits::FIELD)
                        || key.is_constant()
                        || self.target.has(Feature::KeysAnywhere))
            }
        };
        if keys.iter().enumerate().any(needs_column) {
            self.compute_keys(select, aggregate, imported, &mut keys);
        }
        for key in &mut keys {
            key.traits = key.traits.without(Traits::FAILS) | Traits::COMPUTED_ONCE;
        }
        Ok(keys)
    }

    /// Nests the input, with a column for each key.
    fn compute_keys(
        &mut self,
        select: &mut Select,
        aggregate: &Aggregate,
        imported: &[ExprId],
        keys: &mut [Expr],
    ) {
        let mut items: Vec<Item> = Vec::new();
        let mut reused = Vec::new();
        for (key, value) in aggregate.keys.iter().zip(&*keys) {
            let column = aggregate.input.output().iter().map(|column| column.id).find(|&id| {
                self.usage.is_needed(id)
                    && !reused.contains(&Some(id))
                    && select.columns.get(&id).is_some_and(|column| column.is_same(value))
            });
            items.extend(column.is_none().then(|| (key.attribute.name.clone(), value.clone())));
            reused.push(column);
        }
        items.extend(imported.iter().map(|id| (Arc::default(), select.columns[id].clone())));

        let mut fields = self.nest_input(select, aggregate, items).into_iter();
        for (key, column) in keys.iter_mut().zip(reused) {
            let field = column.map_or_else(|| fields.next(), |id| select.columns.get(&id).cloned());
            key.clone_from(&field.unwrap_or_else(|| key.clone()));
        }
        select.columns.extend(imported.iter().copied().zip(fields));
    }

    fn grouping(
        &mut self,
        call: &Named<AggCall>,
        aggregate: &Aggregate,
        keys: &[Expr],
        is_grouped: &dyn Fn(usize) -> bool,
    ) -> Result<Expr> {
        let ty = call.attribute.ty;
        if aggregate.grouping_sets.is_none() {
            return self.expr(&Rex::literal(Value::integer(0), ty));
        }
        let mut operands = Vec::new();
        for arg in &call.value.args {
            let Some(key) = aggregate.keys.iter().position(|key| key.value == *arg) else {
                return Err(Error::Invalid("GROUPING of what is not a key".into(), arg.origin()));
            };
            operands.push(is_grouped(key).then(|| &*keys[key].text));
        }
        let own = self.target.aggregate_type(AggFunc::Grouping, DataType::Null, DataType::Integer);
        let all: Option<Vec<&str>> = operands.iter().copied().collect();
        let (mut text, natural) =
            match all.filter(|all| all.len() == 1 || self.target.has(Feature::GroupingOfSeveral)) {
                Some(all) => (format!("GROUPING({})", all.join(", ")), own),
                None => {
                    let bits = operands.iter().rev().zip(0..63).map(|(key, bit)| match key {
                        Some(key) => format!("{} * GROUPING({key})", 1i64 << bit),
                        None => (1i64 << bit).to_string(),
                    });
                    (format!("({})", bits.collect::<Vec<_>>().join(" + ")), DataType::Unknown)
                }
            };
        if natural != ty {
            text =
                format!("CAST({text} AS {})", self.target.type_name(ty, aggregate.input.origin())?);
        }
        let traits = Traits::LOCAL | Traits::COMPUTED_ONCE;
        Ok(Expr { text: text.into(), binding: Binding::Atom, traits })
    }
}

/// ROLLUP or CUBE if the sets are one, else GROUPING SETS.
fn grouping_sets(sets: &[Vec<usize>], keys: &[Expr]) -> String {
    let list = |set: &[usize]| {
        let keys: Vec<&str> = set.iter().map(|&key| &*keys[key].text).collect();
        format!("({})", keys.join(", "))
    };
    let mut sorted: Vec<Vec<usize>> = sets.to_vec();
    for set in &mut sorted {
        set.sort_unstable();
        set.dedup();
    }
    sorted.sort_by(|left, right| (left.len(), left).cmp(&(right.len(), right)));
    let widest = &sorted[sorted.len() - 1];
    let within = |set: &[usize], other: &[usize]| set.iter().all(|key| other.contains(key));
    let is_chain = sorted.iter().enumerate().all(|(size, set)| set.len() == size)
        && sorted.windows(2).all(|pair| within(&pair[0], &pair[1]));
    if is_chain {
        let added =
            sorted.windows(2).flat_map(|pair| pair[1].iter().filter(|k| !pair[0].contains(k)));
        return format!("ROLLUP {}", list(&added.copied().collect::<Vec<_>>()));
    }
    if 1usize.checked_shl(widest.len() as u32) == Some(sorted.len())
        && sorted.windows(2).all(|pair| pair[0] != pair[1] && within(&pair[0], widest))
    {
        return format!("CUBE {}", list(widest));
    }
    let sets: Vec<String> = sets.iter().map(|set| list(set)).collect();
    format!("GROUPING SETS ({})", sets.join(", "))
}
