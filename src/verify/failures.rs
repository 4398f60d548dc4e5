//! Where a plan can fail. Two plans that are equal wherever neither fails, and that have the same
//! sites, also fail on the same databases.
//!
//! A site is a hash of what a call computes from which columns, under which guards and on which
//! rows. Fingerprints hold these hashes, so they are made of the words of the stored plan format.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::egraph::ir::mix;
use crate::interop::json::{Spelled, spell_value};
use crate::plan::effects::Effects;
use crate::plan::range::Ranges;
use crate::plan::{
    Attribute, Builder, CteId, ExprId, JoinKind, Named, Op, Rel, RelKind, Rex, RexKind, SetKind,
    SubqueryKind, UserFunction, Volatility,
};
use crate::tree::{TreeNode, grow};

/// What can go wrong in an expression, the lesser first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    /// A scalar subquery, which fails only if it may have several rows.
    ManyRows,
    Error,
}

/// The sites of one plan, each with the expression that it is about.
#[derive(Default)]
pub(crate) struct Failures(BTreeMap<(Risk, u64), Rex>);

impl Failures {
    pub fn of(rel: &Rel) -> Self {
        let mut walk = Walk { ranges: Ranges::within(rel), ..Walk::default() };
        walk.plan(rel);
        // Equal results may come from different rows of a table that is read twice.
        if walk.rereads {
            walk.close(0, 0);
        }
        for (call, _) in std::mem::take(&mut walk.open) {
            walk.site(call, call);
        }
        // An engine does not compute a column that nothing reads.
        for (column, at) in rel.output().iter().zip(0..) {
            walk.guard(mix(word("output"), at), [walk.source(column)]);
        }
        walk.found
    }

    /// `many_rows` says that a scalar subquery may have several rows.
    pub fn sites(&self, many_rows: bool) -> impl Iterator<Item = (u64, &Rex)> {
        self.0
            .iter()
            .filter(move |(key, _)| many_rows || key.0 == Risk::Error)
            .map(|(key, rex)| (key.1, rex))
    }

    /// The expressions at the sites that `other` lacks.
    pub fn beyond<'a>(&'a self, other: &'a Self, many_rows: bool) -> impl Iterator<Item = &'a Rex> {
        let shared: BTreeSet<u64> = other.sites(many_rows).map(|site| site.0).collect();
        self.sites(many_rows).filter(move |site| !shared.contains(&site.0)).map(|site| site.1)
    }
}

fn word(text: &str) -> u64 {
    text.bytes().map(u64::from).fold(text.len() as u64, mix)
}

fn unordered(hashes: impl IntoIterator<Item = u64>) -> u64 {
    hashes.into_iter().fold(0, u64::wrapping_add)
}

/// A hash of a plan's tables, groups and limits, and something in it that can raise an error.
#[derive(Clone, Default)]
struct Outline {
    hash: u64,
    error: Option<Rex>,
}

impl Outline {
    fn absorb(&mut self, other: Self) {
        *self = Self {
            hash: self.hash.wrapping_add(other.hash),
            error: other.error.or(self.error.take()),
        };
    }
}

/// The hashes of a failure and of the conditions before it.
type Open = (u64, u64);

#[derive(Default)]
struct Walk {
    found: Failures,
    /// The expression that each failure's hash stands for.
    names: FxHashMap<u64, Rex>,
    /// For a value that is computed from something worse than an overflow, the risk and its cause.
    risks: FxHashMap<u64, (Risk, Rex)>,
    /// For a value that is computed from calls that can overflow, their hash and one of them.
    overflows: FxHashMap<u64, (u64, Rex)>,
    /// The failures after which no row has been discarded yet. Those that stay open run on just
    /// the rows of the result, however these were found.
    open: Vec<Open>,
    /// A hash of the conditions below the operator at hand.
    conditions: u64,
    /// Of the operator at hand, as far as it has been walked.
    outline: Outline,
    ranges: Ranges,
    /// What each column is computed from.
    sources: FxHashMap<ExprId, u64>,
    /// Each CTE's definition, and how often it has been read.
    definitions: FxHashMap<CteId, (Rel, u64)>,
    /// How often each table has been read.
    scans: FxHashMap<u64, u64>,
    /// Whether some table or CTE has been read twice.
    rereads: bool,
    /// For each call, its hash and whether something in it can fail.
    calls: FxHashMap<usize, (Option<u64>, bool)>,
    /// For each plan, its conditions, its outline, and the failures that are open at its top.
    seen: FxHashMap<usize, (u64, Outline, Vec<Open>)>,
}

impl Walk {
    fn site(&mut self, hash: u64, call: u64) {
        self.found.0.entry((Risk::Error, hash)).or_insert_with(|| self.names[&call].clone());
    }

    /// Notes something that can fail on the rows of the operator at hand.
    fn failure(&mut self, call: u64, rex: &Rex) {
        self.names.insert(call, rex.clone());
        self.open.push((call, self.conditions));
    }

    /// Notes what a call, which computes `value` from `operands`, can do.
    fn call(&mut self, value: u64, operands: &[u64], effects: Effects, rex: impl Fn() -> Rex) {
        if effects.can_fail() {
            self.failure(value, &rex());
        }
        self.inherit(value, operands);
        if effects.fails {
            self.risks.insert(value, (Risk::Error, self.outline.error.insert(rex()).clone()));
        } else if effects.overflows {
            self.overflows.insert(value, (value, rex()));
        }
    }

    /// Notes that computing `value` means computing `operands`.
    fn inherit(&mut self, value: u64, operands: &[u64]) -> u64 {
        self.risks.extend(self.risk(operands.iter().copied()).map(|risk| (value, risk)));
        let causes = operands.iter().filter_map(|it| self.overflows.get(it).cloned());
        let cause = causes.reduce(|(a, rex), (b, _)| (a.wrapping_add(b), rex));
        self.overflows.extend(cause.map(|cause| (value, cause)));
        value
    }

    fn risk(&self, values: impl IntoIterator<Item = u64>) -> Option<(Risk, Rex)> {
        values
            .into_iter()
            .filter_map(|value| self.risks.get(&value))
            .max_by_key(|risk| risk.0)
            .cloned()
    }

    /// Notes something that decides whether these values are computed at all.
    fn guard(&mut self, hash: u64, values: impl IntoIterator<Item = u64> + Clone) {
        self.guard_errors(hash, values.clone());
        self.guard_overflows(hash, values);
    }

    fn guard_errors(&mut self, hash: u64, values: impl IntoIterator<Item = u64>) {
        if let Some((risk, cause)) = self.risk(values) {
            self.found.0.insert((risk, hash), cause);
        }
    }

    fn guard_overflows(&mut self, hash: u64, values: impl IntoIterator<Item = u64>) {
        for (cause, rex) in values.into_iter().filter_map(|it| self.overflows.get(&it)) {
            self.found.0.insert((Risk::Error, mix(hash, *cause)), rex.clone());
        }
    }

    /// Notes that an operator needs these values, whether or not anything above it does.
    fn needs(&mut self, how: u64, values: Vec<u64>) {
        values.into_iter().for_each(|value| self.guard(mix(how, value), [value]));
    }

    fn outputs<'a>(&self, plans: impl IntoIterator<Item = &'a Rel>) -> Vec<u64> {
        plans.into_iter().flat_map(Rel::output).map(|column| self.source(column)).collect()
    }

    /// Tells a plan's columns from the same columns of other rows.
    fn set_apart(&mut self, rel: &Rel, mark: u64) {
        for (column, source) in rel.output().iter().zip(self.outputs([rel])) {
            let marked = self.inherit(mix(source, mark), &[source]);
            self.sources.insert(column.id, marked);
        }
    }

    /// Walks a plan, and returns a hash of its conditions.
    fn plan(&mut self, rel: &Rel) -> u64 {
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
        self.columns(rel);
        match rel.kind() {
            RelKind::Sort(_) | RelKind::Window(_) => {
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
                let turns = sort.keys.iter().flat_map(|key| [key.descending, key.nulls_first]);
                self.set_apart(rel, turns.map(u64::from).fold(limit, mix));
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
        self.outline.absorb(Outline { hash: own, error: None });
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
    fn close(&mut self, start: usize, how: u64) {
        for (call, before) in self.open.split_off(start) {
            self.site(mix(mix(call, before), how), call);
        }
    }

    /// Works out what each column of an operator is computed from.
    fn columns(&mut self, rel: &Rel) {
        let sources: Vec<(ExprId, u64)> = match rel.kind() {
            RelKind::Project(project) => self.computed(&project.columns),
            RelKind::Aggregate(aggregate) => {
                let mut sources = self.computed(&aggregate.keys);
                for Named { attribute, value: call } in &aggregate.calls {
                    let name = (call.func.spell(), call.func.name());
                    sources.push(self.folded(
                        name,
                        &call.args,
                        &call.filter,
                        attribute,
                        call.effects(attribute.ty),
                    ));
                }
                sources
            }
            RelKind::Window(window) => {
                Vec::from_iter(window.calls.iter().map(|Named { attribute, value: call }| {
                    let name = (call.func.spell(), call.func.name());
                    self.folded(
                        name,
                        &call.args,
                        &call.filter,
                        attribute,
                        call.effects(attribute.ty),
                    )
                }))
            }
            RelKind::TableFunction(call) => {
                by_position(rel, |at| mix(word(call.function.name.as_str()), at as u64))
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
            RelKind::Values(_) | RelKind::Recursive(_) => by_position(rel, |at| mix(2, at as u64)),
            _ => Vec::new(),
        };
        self.sources.extend(sources);
    }

    fn source(&self, column: &Attribute) -> u64 {
        self.sources.get(&column.id).copied().unwrap_or(1)
    }

    fn computed(&mut self, columns: &[Named<Rex>]) -> Vec<(ExprId, u64)> {
        columns
            .iter()
            .map(|it| (it.attribute.id, self.expression(&it.value).unwrap_or(0)))
            .collect()
    }

    /// The source of an aggregate or window call, given how its function is stored and shown.
    fn folded(
        &mut self,
        (stored, shown): (String, &str),
        args: &[Rex],
        filter: &Option<Rex>,
        result: &Attribute,
        effects: Effects,
    ) -> (ExprId, u64) {
        let operands: Vec<u64> = args.iter().chain(filter).map(|arg| self.operand(arg)).collect();
        let source = operands.iter().copied().fold(word(&stored), mix);
        let rex = || {
            Rex::call(
                Op::User(UserFunction::new(shown, Volatility::Immutable)),
                args.to_vec(),
                result.ty,
            )
        };
        if filter.is_some() && args.iter().any(|arg| self.holds_failure(arg)) {
            self.failure(source, &rex());
        }
        self.call(source, &operands, effects, rex);
        (result.id, source)
    }

    fn operand(&mut self, rex: &Rex) -> u64 {
        self.expression(rex).unwrap_or_else(|| constant(rex))
    }

    /// Whether something in an expression that was walked can fail.
    fn holds_failure(&self, rex: &Rex) -> bool {
        rex.has_subquery() || self.calls.get(&rex.address()).is_some_and(|call| call.1)
    }

    /// A hash of what the expression computes from which columns, or `None` for a constant.
    fn expression(&mut self, rex: &Rex) -> Option<u64> {
        let (op, args) = match rex.kind() {
            RexKind::Column(column) => return Some(self.source(column)),
            RexKind::Call(op, args) => (*op, args),
            RexKind::Subquery(kind, args, plan) => {
                return Some(self.subquery(rex, *kind, args, plan));
            }
            RexKind::Param(name) => return Some(word(name)),
            RexKind::Literal(_) => return None,
        };
        if let Some(&(hash, _)) = self.calls.get(&rex.address()) {
            return hash;
        }
        let hashes: Vec<Option<u64>> =
            grow(|| args.iter().map(|arg| self.expression(arg)).collect());
        if hashes.iter().all(Option::is_none) && value_of(rex).is_some() {
            self.calls.insert(rex.address(), (None, false));
            return None;
        }
        let operands =
            hashes.iter().zip(args).map(|(hash, arg)| hash.unwrap_or_else(|| constant(arg)));
        let operands: Vec<u64> = operands.collect();
        let (name, place): (Op, fn(u64) -> u64) = match op {
            Op::Add | Op::Multiply | Op::Eq | Op::NotEq | Op::And | Op::Or => (op, |_| 0),
            Op::In => (op, |index| index.min(1)),
            Op::Gt => (Op::Lt, |index| 1 - index),
            Op::GtEq => (Op::LtEq, |index| 1 - index),
            _ => (op, |index| index),
        };
        let placed = operands.iter().zip(0..).map(|(&operand, index)| mix(place(index), operand));
        let hash = mix(mix(word(&name.spell()), word(&rex.ty().spell())), unordered(placed));
        // The same call under another guard fails on other rows.
        if matches!(op, Op::Case | Op::Coalesce)
            && args[1..].iter().any(|it| self.holds_failure(it))
        {
            self.failure(hash, rex);
        }
        if matches!(op, Op::Case | Op::Coalesce | Op::And | Op::Or | Op::In) {
            self.guard(operands.iter().copied().fold(hash, mix), operands.iter().copied());
        }
        let effects = rex.effects_within(&self.ranges);
        self.call(hash, &operands, effects, || rex.clone());
        let can_fail = effects.can_fail() || args.iter().any(|arg| self.holds_failure(arg));
        self.calls.insert(rex.address(), (Some(hash), can_fail));
        Some(hash)
    }

    fn subquery(&mut self, rex: &Rex, kind: SubqueryKind, args: &[Rex], plan: &Rel) -> u64 {
        let mut values: Vec<u64> = args.iter().map(|arg| self.operand(arg)).collect();
        let (start, outer) = (self.open.len(), std::mem::take(&mut self.outline));
        let conditions = self.plan(plan);
        self.close(start, 0);
        let outline = std::mem::replace(&mut self.outline, outer);
        values.extend(plan.output().iter().map(|column| self.source(column)));
        let hash = values.iter().copied().fold(mix(word(&kind.spell()), conditions), mix);
        let own = (kind == SubqueryKind::Scalar).then(|| (Risk::ManyRows, rex.clone()));
        let own = outline.error.clone().map(|cause| (Risk::Error, cause)).or(own);
        self.outline.absorb(Outline { hash: 0, error: outline.error });
        self.inherit(hash, &values);
        let worst = self.risk(values).into_iter().chain(own).max_by_key(|risk| risk.0);
        self.risks.extend(worst.map(|risk| (hash, risk)));
        self.guard_errors(mix(mix(hash, outline.hash), self.conditions), [hash]);
        hash
    }
}

fn constant(rex: &Rex) -> u64 {
    value_of(rex).map_or(0, |value| word(&spell_value(&value)))
}

fn by_position(rel: &Rel, mut source: impl FnMut(usize) -> u64) -> Vec<(ExprId, u64)> {
    rel.output().iter().enumerate().map(|(at, column)| (column.id, source(at))).collect()
}

/// The value of a small expression of constants.
fn value_of(rex: &Rex) -> Option<crate::plan::Value> {
    fn within(rex: &Rex, depth: u32) -> Option<crate::plan::Value> {
        let RexKind::Call(op, args) = rex.kind() else { return rex.as_literal().cloned() };
        let values = args
            .iter()
            .map(|arg| within(arg, depth.checked_sub(1)?))
            .collect::<Option<Vec<_>>>()?;
        crate::eval::apply(*op, &values, &args.iter().map(Rex::ty).collect::<Vec<_>>(), rex.ty())
            .ok()
    }
    within(rex, 6)
}

/// The conjuncts of one WHERE or ON may be reordered, so one that can fail may run on one input of
/// its join before the other has turned out to be empty.
pub(crate) fn has_fallible_join_condition(plan: &Rel) -> bool {
    let is_product = |node: &Rel| match node.kind() {
        RelKind::Join(join) | RelKind::Correlate(join) => join.condition.is_true(),
        _ => false,
    };
    plan.preorder_with_subqueries().any(|node| match node.kind() {
        RelKind::Filter(filter) => is_product(&filter.input) && has_fallible_condition(node),
        _ => has_fallible_condition(node),
    })
}

/// Whether an operator is a filter or join whose condition can fail.
pub(crate) fn has_fallible_condition(node: &Rel) -> bool {
    let alone = |condition: &Rex| {
        Builder::values(&["condition"], [vec![condition.clone().into()]]).partial()
    };
    matches!(node.kind(), RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_))
        && node
            .expressions()
            .flat_map(alone)
            .any(|it| Failures::of(&it).sites(false).next().is_some())
}
