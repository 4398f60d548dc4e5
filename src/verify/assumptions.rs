//! What a plan holds that a proof about it must own up to.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::egraph::ir::held_scale;
use crate::egraph::ir::{hash_of, mix};
use crate::plan::effects::Effects;
use crate::plan::range::Ranges;

use crate::plan::{
    AggFunc, Attribute, Builder, CteId, DataType, ExprId, Func, Named, Op, Rel, RelKind, Rex,
    RexKind, SetKind, SubqueryKind, UserFunction, Volatility, WindowCall, WindowFunc,
};
use crate::tree::{TreeNode, grow};

#[derive(Default)]
pub(crate) struct Survey {
    /// A function whose calls may differ.
    volatile: Option<&'static str>,
    pub undeclared: BTreeSet<&'static str>,
    /// Whether some call can raise an error other than an overflow.
    pub can_fail: bool,
    /// The calls that can fail or overflow, each by a hash of what it computes from which columns, under
    /// which guards and on which rows. Equal plans with the same ones fail alike.
    failures: BTreeSet<u64>,
    /// The scalar subqueries, likewise.
    subqueries: BTreeSet<u64>,
    /// Whether something can tell equal numbers of different types apart.
    pub sees_types: bool,
    /// Whether something can see the scale of a NUMERIC, and whether a decimal, a constant or a
    /// quotient may give it one.
    sees_scale: bool,
    makes_scale: bool,
    /// The failures after which no row has been discarded yet, each with a hash of the conditions before
    /// it. Those that stay open run on just the rows of the result, however these were found.
    open: Vec<(u64, u64)>,
    /// A hash of the conditions below the operator at hand.
    conditions: u64,
    ranges: Ranges,
    /// What each column is computed from.
    sources: FxHashMap<ExprId, u64>,
    definitions: FxHashMap<CteId, Rel>,
    /// For each call, its hash and whether something in it can fail.
    calls: FxHashMap<usize, (Option<u64>, bool)>,
    /// For each plan, a hash of its conditions, and the failures that are open at its top.
    seen: FxHashMap<usize, (u64, Vec<(u64, u64)>)>,
}

impl Survey {
    pub fn of(rel: &Rel) -> Self {
        let mut survey = Self { ranges: Ranges::within(rel), ..Self::default() };
        survey.plan(rel);
        survey.failures.extend(survey.open.drain(..).map(|(call, _)| call));
        survey
    }

    /// A hash of what can fail. `many_rows` says that a scalar subquery may have several rows.
    pub fn failures(&self, many_rows: bool) -> u64 {
        hash_of(&(
            &self.failures,
            many_rows.then_some(&self.subqueries).filter(|it| !it.is_empty()),
        ))
    }

    /// Why nothing can be proved of the plan, if that is so.
    pub fn obstacle(&self) -> Option<String> {
        match self.volatile {
            Some(name) => {
                Some(format!("`{name}` is volatile, so two runs of a query need not agree"))
            }
            None => (self.sees_scale && self.makes_scale).then(|| {
                "a query prints a NUMERIC, whose trailing zeros isoplan does not follow".into()
            }),
        }
    }

    fn function(&mut self, function: UserFunction) {
        match function.volatility {
            Volatility::Volatile => self.volatile = Some(function.name.as_str()),
            Volatility::Undeclared => drop(self.undeclared.insert(function.label())),
            _ => {}
        }
    }

    fn aggregate(&mut self, func: AggFunc, args: &[Rex], ty: DataType) {
        if let AggFunc::User(function) = func {
            self.function(function);
            self.sees_types |= args.iter().any(|arg| arg.ty().is_exact());
        }
        self.makes_scale |= func == AggFunc::Avg;
        // Only an average of a known scale is spelled out as a rounded quotient.
        let is_spelled = func == AggFunc::Avg && args.iter().all(|arg| held_scale(arg).is_some());
        let divides =
            !matches!(func, AggFunc::Sum | AggFunc::Min | AggFunc::Max | AggFunc::SingleValue);
        self.sees_types |= ty == DataType::ExtendedNumeric && divides && !is_spelled;
    }

    /// Notes a call that can fail on the rows of the operator at hand.
    fn failure(&mut self, call: u64, effects: Effects) {
        self.can_fail |= effects.fails;
        self.open.extend(effects.can_fail().then_some((call, self.conditions)));
    }

    /// Surveys a plan, and returns a hash of its conditions.
    fn plan(&mut self, rel: &Rel) -> u64 {
        if let Some((conditions, open)) = self.seen.get(&rel.address()) {
            self.open.extend(open);
            return *conditions;
        }
        let start = self.open.len();
        let mut conditions = grow(|| match rel.kind() {
            RelKind::With(with) => {
                self.definitions.insert(with.id, with.definition.clone());
                self.plan(&with.definition);
                self.open.truncate(start);
                self.plan(&with.body)
            }
            RelKind::CteRef(read) => {
                self.definitions.get(&read.id).cloned().map_or(0, |it| self.plan(&it))
            }
            _ => rel.children().map(|child| self.plan(child)).fold(0, u64::wrapping_add),
        });
        let outer = std::mem::replace(&mut self.conditions, conditions);
        for rex in rel.expressions() {
            self.expression(rex);
        }
        self.columns(rel);
        match rel.kind() {
            RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_) => {
                let conjuncts = rel.expressions().flat_map(Rex::conjuncts);
                let hashes: Vec<u64> = conjuncts.map(|it| self.operand(it)).collect();
                conditions = hashes.into_iter().fold(conditions, u64::wrapping_add);
                self.close(start);
            }
            RelKind::SetOp(set) if set.kind != SetKind::Union => self.close(start),
            RelKind::Sort(sort) if sort.fetch.is_some() || sort.offset.is_some() => {
                self.open[start..].iter_mut().for_each(|(call, _)| *call = mix(*call, 1));
                conditions = mix(conditions, 1);
            }
            _ => {}
        }
        self.conditions = outer;
        let open = BTreeSet::from_iter(self.open.drain(start..));
        self.open.extend(&open);
        self.seen.insert(rel.address(), (conditions, open.into_iter().collect()));
        conditions
    }

    /// Notes that rows are discarded after the open failures from this position on.
    fn close(&mut self, start: usize) {
        self.failures.extend(self.open.drain(start..).map(|(call, before)| mix(call, before)));
    }

    /// Works out what each column of an operator is computed from.
    fn columns(&mut self, rel: &Rel) {
        let sources: Vec<(ExprId, u64)> = match rel.kind() {
            RelKind::Project(project) => self.computed(&project.columns),
            RelKind::Aggregate(aggregate) => {
                let mut sources = self.computed(&aggregate.keys);
                for Named { attribute, value: call } in &aggregate.calls {
                    self.aggregate(call.func, &call.args, attribute.ty);
                    let source = self.folded(hash_of(&call.func), &call.args, call.filter.as_ref());
                    self.failure(source, call.effects(attribute.ty));
                    sources.push((attribute.id, source));
                }
                sources
            }
            RelKind::Window(window) => {
                let source = |Named { attribute, value: call }: &Named<WindowCall>| {
                    // LAG and LEAD convert their default.
                    self.sees_types |= attribute.ty.is_opaque() && call.args.len() > 2;
                    if let WindowFunc::Aggregate(func) = call.func {
                        self.aggregate(func, &call.args, attribute.ty);
                        self.sees_types |= func == AggFunc::Avg && attribute.ty.is_extended();
                    }
                    let source = self.folded(hash_of(&call.func), &call.args, call.filter.as_ref());
                    self.failure(source, call.effects(attribute.ty));
                    (attribute.id, source)
                };
                window.calls.iter().map(source).collect()
            }
            RelKind::TableFunction(call) => {
                self.function(call.function);
                by_position(rel, |at| hash_of(&(call.function.name.as_str(), at)))
            }
            RelKind::Scan(scan) => {
                by_position(rel, |at| hash_of(&(&scan.table.name, &scan.table.columns[at].name)))
            }
            RelKind::SetOp(set) => by_position(rel, |at| {
                let branches = set.inputs.iter().map(|input| self.source(&input.output()[at]));
                let distinct: BTreeSet<u64> = branches.collect();
                distinct.into_iter().fold(0, u64::wrapping_add)
            }),
            RelKind::CteRef(reference) => match self.definitions.get(&reference.id) {
                Some(plan) => by_position(rel, |at| self.source(&plan.output()[at])),
                None => by_position(rel, |at| hash_of(&at)),
            },
            RelKind::Values(_) | RelKind::Recursive(_) => by_position(rel, |at| hash_of(&at)),
            _ => Vec::new(),
        };
        self.sources.extend(sources);
    }

    fn source(&self, column: &Attribute) -> u64 {
        self.sources.get(&column.id).copied().unwrap_or(1)
    }

    fn computed(&mut self, columns: &[Named<Rex>]) -> Vec<(ExprId, u64)> {
        let source = |it: &Named<Rex>| (it.attribute.id, self.expression(&it.value).unwrap_or(0));
        columns.iter().map(source).collect()
    }

    /// The source of an aggregate or window call.
    fn folded(&mut self, function: u64, args: &[Rex], filter: Option<&Rex>) -> u64 {
        let source =
            args.iter().chain(filter).fold(function, |hash, arg| mix(hash, self.operand(arg)));
        if filter.is_some() && args.iter().any(|arg| self.holds_failure(arg)) {
            self.open.push((source, self.conditions));
        }
        source
    }

    fn operand(&mut self, rex: &Rex) -> u64 {
        self.expression(rex).unwrap_or_else(|| hash_of(&value_of(rex)))
    }

    /// Whether something in an expression that was surveyed can fail.
    fn holds_failure(&self, rex: &Rex) -> bool {
        rex.has_subquery() || self.calls.get(&rex.address()).is_some_and(|call| call.1)
    }

    /// A hash of what the expression computes from which columns, or `None` for a constant.
    fn expression(&mut self, rex: &Rex) -> Option<u64> {
        self.makes_scale |= matches!(rex.ty().finite(), DataType::Decimal(_, 1..));
        let (op, args) = match rex.kind() {
            RexKind::Column(column) => return Some(self.source(column)),
            RexKind::Call(op, args) => (*op, args),
            RexKind::Subquery(kind, args, plan) => {
                let operands =
                    args.iter().fold(hash_of(kind), |hash, arg| mix(hash, self.operand(arg)));
                let start = self.open.len();
                let conditions = self.plan(plan);
                self.close(start);
                let sources = plan.output().iter().map(|column| self.source(column));
                let hash = sources.fold(mix(operands, conditions), mix);
                self.subqueries
                    .extend((*kind == SubqueryKind::Scalar).then(|| mix(hash, self.conditions)));
                return Some(hash);
            }
            RexKind::Param(name) => return Some(hash_of(name)),
            RexKind::Literal(_) => {
                self.makes_scale |= rex.ty().finite() == DataType::Numeric;
                return None;
            }
        };
        if let Some(&(hash, _)) = self.calls.get(&rex.address()) {
            return hash;
        }
        let hashes: Vec<Option<u64>> =
            grow(|| args.iter().map(|arg| self.expression(arg)).collect());
        let is_constant = hashes.iter().all(Option::is_none) && value_of(rex).is_some();
        let operands = hashes.iter().zip(args).enumerate().map(|(index, (hash, arg))| {
            let place = match op {
                Op::Add | Op::Multiply | Op::Eq | Op::NotEq | Op::And | Op::Or => 0,
                Op::Gt | Op::GtEq => 1 - index as u64,
                _ => index as u64,
            };
            mix(place, hash.unwrap_or_else(|| hash_of(&value_of(arg))))
        });
        let name = match op {
            Op::Gt => Op::Lt,
            Op::GtEq => Op::LtEq,
            _ => op,
        };
        let hash = (!is_constant)
            .then(|| mix(hash_of(&(name, rex.ty())), operands.fold(0, u64::wrapping_add)));
        let mut can_fail = args.iter().any(|arg| self.holds_failure(arg));
        if let Some(hash) = hash {
            // The same call under another guard fails on other rows.
            if matches!(op, Op::Case | Op::Coalesce)
                && args[1..].iter().any(|it| self.holds_failure(it))
            {
                self.open.push((hash, self.conditions));
            }
            let effects = rex.effects_within(&self.ranges);
            can_fail |= effects.can_fail();
            self.failure(hash, effects);
            self.makes_scale |= op == Op::Divide;
            match op {
                Op::User(function) => self.function(function),
                _ if effects.volatile => self.volatile = Some(op.name()),
                _ => {}
            }
        }
        if sees_type(op, args, rex.ty()) {
            self.sees_types = true;
            self.sees_scale |= args.iter().any(|arg| arg.ty().finite() == DataType::Numeric);
        }
        // The digits of a rounded quotient depend on the scales of its operands.
        self.sees_types |= (op, rex.ty()) == (Op::Divide, DataType::ExtendedNumeric)
            && args.iter().any(|arg| held_scale(arg).is_none());
        self.calls.insert(rex.address(), (hash, can_fail));
        hash
    }
}

fn by_position(rel: &Rel, source: impl Fn(usize) -> u64) -> Vec<(ExprId, u64)> {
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

/// Whether a call's result depends on the type or scale of a number, and not only on its value. A
/// function known by name is told apart by its operands' types, so only a hidden scale matters there.
fn sees_type(op: Op, args: &[Rex], result: DataType) -> bool {
    let prints = result.is_string() || result.is_opaque();
    args.iter().map(|arg| arg.ty().finite()).any(|ty| match op {
        Op::User(_) => ty == DataType::Numeric,
        _ if result == DataType::Unknown => ty == DataType::Numeric,
        Op::Func(Func::Row) => ty.is_exact(),
        Op::Cast | Op::Func(Func::TryCast) => {
            (result.is_opaque() && ty.is_exact())
                || (prints
                    && matches!(
                        ty,
                        DataType::Decimal(_, 1..) | DataType::Numeric | DataType::Other(_)
                    ))
                || (op != Op::Cast && result.is_exact())
        }
        _ => false,
    })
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
        && node.expressions().flat_map(alone).any(|it| {
            let survey = Survey::of(&it);
            survey.can_fail || !survey.failures.is_empty()
        })
}
