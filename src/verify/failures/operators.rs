//! The sites of a plan's operators: which rows a value is computed on, and who needs it.

use std::collections::BTreeSet;

use super::{Risk, Walk, unordered, word};
use crate::egraph::ir::mix;
use crate::interop::json::{Spelled, spell_frame};
use crate::plan::{Attribute, ExprId, JoinKind, Named, Rel, RelKind, SetKind, SortKey};
use crate::tree::{TreeNode, grow};

impl Walk {
    /// Walks a plan, and returns a hash of its conditions.
    pub(super) fn plan(&mut self, rel: &Rel) -> u64 {
        if let Some((conditions, outline, open)) = self.seen.get(&rel.address()) {
            self.open.extend(open);
            self.outline.absorb(outline.clone());
            return *conditions;
        }
        let (start, outline) = (self.open.len(), std::mem::take(&mut self.outline));
        let mut conditions = grow(|| match rel.kind() {
            RelKind::With(with) => {
                self.definitions.insert(with.id, (with.definition.clone(), 0));
                let own = self.plan(&with.definition);
                self.open.truncate(start);
                let conditions = self.plan(&with.body);
                // An engine may compute such a CTE whole, whatever its readers ask for.
                if with.materialized || self.definitions[&with.id].1 > 1 {
                    self.needs(mix(word("stored"), own), self.outputs([&with.definition]));
                }
                conditions
            }
            RelKind::CteRef(read) => {
                self.definitions.get(&read.id).cloned().map_or(0, |it| self.plan(&it.0))
            }
            _ => unordered(rel.children().map(|child| self.plan(child))),
        });
        let outer = std::mem::replace(&mut self.conditions, conditions);
        let is_condition =
            matches!(rel.kind(), RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_));
        // The conjuncts of one condition may run in any order.
        let parts = rel
            .expressions()
            .flat_map(|rex| if is_condition { rex.conjuncts() } else { vec![rex] });
        let values: Vec<u64> = parts.map(|it| self.operand(it)).collect();
        self.columns(rel, &values);
        match rel.kind() {
            RelKind::Sort(_) | RelKind::Window(_) | RelKind::Extension(_) => {
                self.needs(word("key"), values.clone());
                self.needs(word("sorted"), self.outputs(rel.children()));
            }
            RelKind::SetOp(set) if set.kind != SetKind::Union || !set.all => {
                self.needs(word("key"), self.outputs(rel.children()));
            }
            RelKind::Aggregate(it) => {
                self.needs(word("key"), self.outputs([rel])[..it.keys.len()].to_vec())
            }
            _ => {}
        }
        let own = match rel.kind() {
            _ if is_condition => {
                conditions = conditions.wrapping_add(unordered(values.iter().copied()));
                self.guard_overflows(word("tested"), values.iter().copied());
                self.guard_errors(mix(conditions, unordered(values.iter().copied())), values);
                let kind = match rel.kind() {
                    RelKind::Join(it) | RelKind::Correlate(it) => word(&it.kind.spell()),
                    _ => 0,
                };
                self.close(start, kind);
                // Only a filter and an inner join may trade conditions.
                if ![0, word(&JoinKind::Inner.spell())].contains(&kind) {
                    conditions = mix(conditions, kind);
                }
                kind
            }
            RelKind::SetOp(set) => {
                if set.kind != SetKind::Union {
                    self.close(start, 0);
                }
                mix(word(&set.kind.spell()), set.all.into())
            }
            RelKind::Sort(sort) if sort.fetch.is_some() || sort.offset.is_some() => {
                let limit = values.into_iter().fold(1, mix);
                let order = self.ordering(&sort.keys);
                self.set_apart(rel, mix(limit, order));
                self.open[start..].iter_mut().for_each(|(call, _)| {
                    let name = self.names[call].clone();
                    *call = mix(*call, 1);
                    self.names.insert(*call, name);
                });
                conditions = mix(conditions, 1);
                limit
            }
            RelKind::Aggregate(it) => {
                unordered(it.keys.iter().map(|key| self.source(&key.attribute))) ^ 1
            }
            RelKind::Scan(scan) => word(&scan.table.qualified_name()),
            _ => 0,
        };
        self.outline.hash = self.outline.hash.wrapping_add(own);
        // What fails anywhere in a lateral input does so for the rows of the other.
        if let (RelKind::Correlate(_), Some((_, cause))) = (rel.kind(), &self.outline.worst) {
            self.found.0.insert((Risk::Error, mix(conditions, self.outline.hash)), cause.clone());
        }
        // Rows that do not reach the result may still fail, so here it counts how they were found.
        if is_condition
            || matches!(rel.kind(), RelKind::Aggregate(_))
            || matches!(rel.kind(), RelKind::Sort(it) if it.fetch.is_some() || it.offset.is_some())
        {
            for value in self.outputs(rel.children().chain([rel])) {
                self.guard_errors(mix(mix(conditions, self.outline.hash), value), [value]);
            }
        }
        self.conditions = outer;
        let open = BTreeSet::from_iter(self.open.drain(start..));
        self.open.extend(&open);
        self.seen
            .insert(rel.address(), (conditions, self.outline.clone(), open.into_iter().collect()));
        self.outline.absorb(outline);
        conditions
    }

    /// Notes that rows are discarded after the open failures from this position on.
    pub(super) fn close(&mut self, start: usize, how: u64) {
        for (call, before) in self.open.split_off(start) {
            self.site(mix(mix(call, before), how), call);
        }
    }

    /// Works out what each column of an operator is computed from.
    fn columns(&mut self, rel: &Rel, values: &[u64]) {
        let sources: Vec<(ExprId, u64)> = match rel.kind() {
            RelKind::Project(project) => self.computed(&project.columns),
            RelKind::Aggregate(aggregate) => {
                let mut sources = self.computed(&aggregate.keys);
                let groups = unordered(sources.iter().map(|key| key.1));
                for Named { attribute, value: call } in &aggregate.calls {
                    let name = (call.func.spell(), call.func.name());
                    let effects = call.effects(attribute.ty);
                    let source = self.folded(name, &call.args, &call.filter, attribute, effects);
                    let rows = mix(groups, call.distinct.into());
                    sources.push((attribute.id, self.over(source, rows, &call.order)));
                }
                sources
            }
            RelKind::Window(window) => {
                Vec::from_iter(window.calls.iter().map(|Named { attribute, value: call }| {
                    let name = (call.func.spell(), call.func.name());
                    let effects = call.effects(attribute.ty);
                    let source = self.folded(name, &call.args, &call.filter, attribute, effects);
                    let groups = unordered(call.partition.iter().map(|key| self.operand(key)));
                    let flags = [call.distinct, call.ignore_nulls].map(u64::from);
                    let frame = word(&spell_frame(&call.frame).to_string());
                    let rows = flags.into_iter().fold(mix(groups, frame), mix);
                    (attribute.id, self.over(source, rows, &call.order))
                }))
            }
            RelKind::TableFunction(call) => {
                by_position(rel, |at| mix(word(call.function.name.as_str()), at as u64))
            }
            RelKind::Extension(it) => {
                let (all, own) =
                    (values.iter().copied().fold(word(&it.label()), mix), it.own_columns());
                let mut sources = by_position(rel, |at| mix(all, at as u64));
                sources.retain(|(id, _)| own.contains(*id));
                sources
            }
            RelKind::Scan(scan) => {
                let table = scan.table.name.iter().map(|part| word(part)).fold(0, mix);
                let read = *self.scans.entry(table).and_modify(|count| *count += 1).or_insert(1);
                self.rereads |= read > 1;
                by_position(rel, |at| mix(mix(table, read), word(&scan.table.columns[at].name)))
            }
            RelKind::SetOp(set) => by_position(rel, |at| {
                let branches = BTreeSet::from_iter(
                    set.inputs.iter().map(|input| self.source(&input.output()[at])),
                );
                self.inherit(unordered(branches.iter().copied()), &Vec::from_iter(branches))
            }),
            RelKind::CteRef(reference) => match self.definitions.get_mut(&reference.id) {
                Some((plan, reads)) => {
                    *reads += 1;
                    let (plan, reads) = (plan.clone(), *reads);
                    self.sources.extend(by_position(rel, |at| self.source(&plan.output()[at])));
                    if reads > 1 {
                        self.rereads = true;
                        self.set_apart(rel, reads);
                    }
                    return;
                }
                None => by_position(rel, |at| mix(2, at as u64)),
            },
            RelKind::Values(_) | RelKind::Recursive(_) => {
                let all = values.iter().copied().fold(2, mix);
                by_position(rel, |at| mix(all, at as u64))
            }
            _ => Vec::new(),
        };
        self.sources.extend(sources);
    }

    /// The value of an aggregate or window call, which depends on its rows and their order.
    fn over(&mut self, call: u64, rows: u64, order: &[SortKey]) -> u64 {
        let rows = mix(mix(rows, self.ordering(order)), mix(self.conditions, self.outline.hash));
        self.inherit(mix(call, rows), &[call])
    }

    fn ordering(&mut self, keys: &[SortKey]) -> u64 {
        let parts = |key: &SortKey| {
            [self.operand(&key.expr), key.descending.into(), key.nulls_first.into()]
        };
        keys.iter().flat_map(parts).fold(0, mix)
    }

    pub(super) fn source(&self, column: &Attribute) -> u64 {
        self.sources.get(&column.id).copied().unwrap_or(1)
    }
}

fn by_position(rel: &Rel, mut source: impl FnMut(usize) -> u64) -> Vec<(ExprId, u64)> {
    rel.output().iter().enumerate().map(|(at, column)| (column.id, source(at))).collect()
}
