//! What a plan holds that a proof about it must own up to.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::egraph::term::{hash_of, mix};

use crate::plan::{
    AggFunc, Attribute, Builder, CteId, DataType, ExprId, Func, Named, Op, Rel, RelKind, Rex,
    RexKind, UserFunction, Volatility, WindowCall, WindowFunc,
};
use crate::tree::{TreeNode, grow};

#[derive(Default)]
pub(crate) struct Survey {
    /// A function whose calls may differ.
    volatile: Option<&'static str>,
    pub undeclared: BTreeSet<&'static str>,
    /// Whether some call can raise an error other than an overflow.
    pub can_fail: bool,
    /// The arithmetic that can overflow, each by a hash of its operator, type and source columns. Plans
    /// with the same arithmetic are taken to overflow alike.
    pub arithmetic: BTreeSet<u64>,
    /// Whether something can tell equal numbers of different types apart.
    pub sees_types: bool,
    /// Whether something can see the scale of a NUMERIC, and whether a decimal, a constant or a
    /// quotient may give it one.
    sees_scale: bool,
    makes_scale: bool,
    /// How many calls that can overflow were seen.
    overflowing: usize,
    /// What each column is computed from.
    sources: FxHashMap<ExprId, u64>,
    definitions: FxHashMap<CteId, Rel>,
    calls: FxHashMap<usize, Option<u64>>,
    seen: FxHashSet<usize>,
}

impl Survey {
    pub fn of(rel: &Rel) -> Self {
        let mut survey = Self::default();
        survey.plan(rel);
        survey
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
            Volatility::Undeclared => drop(self.undeclared.insert(function.name.as_str())),
            _ => {}
        }
    }

    fn aggregate(&mut self, func: AggFunc, args: &[Rex]) {
        if let AggFunc::User(function) = func {
            self.function(function);
            self.sees_types |= args.iter().any(|arg| arg.ty().is_exact());
        }
        self.makes_scale |= func == AggFunc::Avg;
        self.can_fail |= func.effects(DataType::Unknown, false).fails;
    }

    fn plan(&mut self, rel: &Rel) {
        if !self.seen.insert(rel.address()) {
            return;
        }
        if let RelKind::With(with) = rel.kind() {
            self.definitions.insert(with.id, with.definition.clone());
        }
        grow(|| rel.children().for_each(|child| self.plan(child)));
        for rex in rel.expressions() {
            self.expression(rex);
        }
        let sources: Vec<(ExprId, u64)> = match rel.kind() {
            RelKind::Project(project) => self.computed(&project.columns),
            RelKind::Aggregate(aggregate) => {
                let mut sources = self.computed(&aggregate.keys);
                for Named { attribute, value: call } in &aggregate.calls {
                    self.aggregate(call.func, &call.args);
                    sources.push((attribute.id, self.folded(hash_of(&call.func), &call.args)));
                }
                sources
            }
            RelKind::Window(window) => {
                let source = |Named { attribute, value: call }: &Named<WindowCall>| {
                    self.can_fail |= call.effects(attribute.ty).fails;
                    // LAG and LEAD convert their default.
                    self.sees_types |= attribute.ty.is_opaque() && call.args.len() > 2;
                    if let WindowFunc::Aggregate(func) = call.func {
                        self.aggregate(func, &call.args);
                    }
                    (attribute.id, self.folded(hash_of(&call.func), &call.args))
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
    fn folded(&mut self, function: u64, args: &[Rex]) -> u64 {
        args.iter().fold(function, |hash, arg| mix(hash, self.expression(arg).unwrap_or(0)))
    }

    /// A hash of what the expression computes from which columns, or `None` for a constant.
    fn expression(&mut self, rex: &Rex) -> Option<u64> {
        self.makes_scale |= matches!(rex.ty(), DataType::Decimal(_, 1..));
        let (op, args) = match rex.kind() {
            RexKind::Column(column) => return Some(self.source(column)),
            RexKind::Call(op, args) => (*op, args),
            RexKind::Subquery(_, args, plan) => {
                for arg in args {
                    self.expression(arg);
                }
                self.plan(plan);
                return Some(2);
            }
            RexKind::Param(name) => return Some(hash_of(name)),
            RexKind::Literal(_) => {
                self.makes_scale |= rex.ty() == DataType::Numeric;
                return None;
            }
        };
        if let Some(&hash) = self.calls.get(&rex.address()) {
            return hash;
        }
        let before = self.overflowing;
        let hashes: Vec<Option<u64>> =
            grow(|| args.iter().map(|arg| self.expression(arg)).collect());
        let is_constant = hashes.iter().all(Option::is_none) && value_of(rex).is_some();
        let operands = hashes.iter().zip(args).enumerate().map(|(index, (hash, arg))| {
            mix(
                if matches!(op, Op::Add | Op::Multiply) { 0 } else { index as u64 },
                hash.unwrap_or_else(|| hash_of(&value_of(arg))),
            )
        });
        let hash = (!is_constant)
            .then(|| mix(hash_of(&(op, rex.ty())), operands.fold(0, u64::wrapping_add)));
        if let Some(hash) = hash {
            self.can_fail |= rex.effects().fails;
            self.call(op, args, rex.ty(), hash);
            // The same arithmetic under another guard overflows on other rows.
            if matches!(op, Op::Case | Op::Coalesce) && self.overflowing > before {
                self.arithmetic.insert(hash);
            }
        }
        if sees_type(op, args, rex.ty()) {
            self.sees_types = true;
            self.sees_scale |= args.iter().any(|arg| arg.ty() == DataType::Numeric);
        }
        self.calls.insert(rex.address(), hash);
        hash
    }

    fn call(&mut self, op: Op, args: &[Rex], ty: DataType, hash: u64) {
        self.makes_scale |= op == Op::Divide;
        match op {
            Op::User(function) => self.function(function),
            Op::Func(func) if func.volatility() == Volatility::Volatile => {
                self.volatile = Some(func.name())
            }
            Op::IntDivide
                if args[1].as_literal().and_then(crate::plan::Value::as_integer) != Some(-1) => {}
            // A DATE has no time of day in PostgreSQL.
            Op::Func(Func::Extract) if args[1].ty() == DataType::Date => {
                let field = args[0].as_literal().map(ToString::to_string).unwrap_or_default();
                self.can_fail |= ["hour", "minute", "second"].iter().any(|it| field.contains(it));
            }
            Op::Divide if !ty.is_float() => {}
            Op::Cast if !ty.is_float() || args[0].ty() != DataType::Numeric => {}
            Op::Add
            | Op::Divide
            | Op::Cast
            | Op::Subtract
            | Op::Multiply
            | Op::Negate
            | Op::IntDivide
            | Op::Func(Func::Abs | Func::Exp) => {
                self.overflowing += 1;
                self.arithmetic.insert(hash);
            }
            _ => {}
        }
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
    args.iter().map(Rex::ty).any(|ty| match op {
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
        && node.expressions().flat_map(alone).any(|it| Survey::of(&it).can_fail)
}
