//! Turns a plan into a program.
//!
//! An operator's expressions are compiled before its inputs, and claim slots as they go. So an
//! input is asked for exactly the columns that are read, and a tie between rows that differ only
//! elsewhere is no tie.

use std::sync::Arc;
use std::time::Instant;

use super::program::{self, Call, Expr, Fold, Key, Loop, Node, Over, Select, Subquery};
use super::{Budget, Eval, EvalError, Unknowns, typed, uncomputed};
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, Compute, CteId, DataType, ExprId, Join, JoinKind, Op,
    Rel, RelKind, Rex, RexKind, SetKind, Sort, SortKey, SubqueryKind, Table, Value, Window,
    WindowFunc, With,
};
use crate::tree::grow;

/// Shared subtrees are compiled once per use, so a small plan can be a huge program.
const MAX_NODES: u64 = 500_000;

/// One input of an operator whose expressions are being compiled.
struct Input {
    columns: Vec<ExprId>,
    /// The position in `columns` of each slot.
    wanted: Vec<usize>,
    /// Whether it was read since this was last cleared.
    read: bool,
}

pub(super) struct Compiler {
    unknowns: Unknowns,
    scopes: Vec<Vec<Input>>,
    /// The outermost scope that the current subquery reads.
    outermost: usize,
    nodes: Budget,
    /// How many expressions so far can fail.
    fallible: usize,
    /// The reads of CTEs whose definitions are yet to be compiled, with their columns.
    reads: Vec<(CteId, Vec<usize>)>,
    pub caches: usize,
    /// Each scan's table, and the columns that it reads.
    pub scans: Vec<(Arc<Table>, Vec<usize>)>,
    /// Whether some value is a float of 32 bits.
    pub has_reals: bool,
}

impl Compiler {
    pub fn new(unknowns: Unknowns, deadline: Option<Instant>) -> Self {
        Self {
            unknowns,
            scopes: Vec::new(),
            outermost: 0,
            nodes: Budget::new(MAX_NODES, deadline),
            fallible: 0,
            reads: Vec::new(),
            caches: 0,
            scans: Vec::new(),
            has_reals: false,
        }
    }

    pub fn all_columns(&mut self, rel: &Rel) -> Eval<Node> {
        self.node(rel, &(0..rel.output().len()).collect::<Vec<_>>())
    }

    /// An expression over whole rows of `columns`.
    pub fn over_row(&mut self, columns: &[Attribute], rex: &Rex) -> Eval<Expr> {
        self.open([columns]);
        self.scopes[0][0].wanted.extend(0..columns.len());
        self.expr(rex)
    }

    fn open<'a>(&mut self, inputs: impl IntoIterator<Item = &'a [Attribute]>) {
        let input = |columns: &[Attribute]| Input {
            columns: columns.iter().map(|column| column.id).collect(),
            wanted: Vec::new(),
            read: false,
        };
        self.scopes.push(inputs.into_iter().map(input).collect());
    }

    fn close(&mut self) -> Vec<Input> {
        self.scopes.pop().unwrap_or_default()
    }

    fn column(&mut self, id: ExprId) -> Eval<Expr> {
        let depth = self.scopes.len();
        for (level, scope) in self.scopes.iter_mut().enumerate().rev() {
            for (index, input) in scope.iter_mut().enumerate() {
                if let Some(position) = input.columns.iter().position(|column| *column == id) {
                    input.read = true;
                    self.outermost = self.outermost.min(level);
                    let slot = intern(&mut input.wanted, position);
                    return Ok(Expr::Column { up: depth - 1 - level, input: index, slot });
                }
            }
        }
        Err(EvalError::Malformed("a column that no input has"))
    }

    fn exprs<'a>(&mut self, rexes: impl IntoIterator<Item = &'a Rex>) -> Eval<Vec<Expr>> {
        rexes.into_iter().map(|rex| self.expr(rex)).collect()
    }

    fn expr(&mut self, rex: &Rex) -> Eval<Expr> {
        self.nodes.spend(1)?;
        self.has_reals |= rex.ty() == DataType::Real;
        grow(|| {
            Ok(match rex.kind() {
                RexKind::Literal(value) => Expr::Literal(typed::literal(value, rex.ty())),
                RexKind::Column(attribute) => self.column(attribute.id)?,
                RexKind::Param(name) => Expr::Param(name.clone(), rex.ty()),
                RexKind::Call(op, _) => Expr::Call(self.call(*op, rex)?),
                RexKind::Subquery(kind, operands, plan) => {
                    let before = self.fallible;
                    self.fallible += usize::from(*kind == SubqueryKind::Scalar);
                    let pairs = operands.iter().zip(plan.output());
                    let types = pairs.map(|(a, b)| typed::meeting(&[a.ty(), b.ty])).collect();
                    let operands = self.exprs(operands)?;
                    let outer = std::mem::replace(&mut self.outermost, usize::MAX);
                    let plan = match kind {
                        SubqueryKind::Exists => self.node(plan, &[])?,
                        _ => self.all_columns(plan)?,
                    };
                    let cache = (self.outermost >= self.scopes.len()).then_some(self.caches);
                    self.caches += usize::from(cache.is_some());
                    self.outermost = self.outermost.min(outer);
                    let fallible = self.fallible > before;
                    Expr::Subquery(Box::new(Subquery {
                        kind: *kind,
                        operands,
                        types,
                        plan,
                        cache,
                        fallible,
                    }))
                }
            })
        })
    }

    fn call(&mut self, op: Op, rex: &Rex) -> Eval<Box<Call>> {
        let args = self.exprs(rex.operands())?;
        let fallible = self.can_fail(rex) || args.iter().any(Expr::fallible);
        let types = rex.operands().iter().map(Rex::ty).collect();
        self.fallible += usize::from(fallible);
        let (ty, effects) = (rex.ty(), rex.effects());
        let (fails, overflows) = (effects.fails, effects.overflows);
        Ok(Box::new(Call { op, args, types, ty, fails, overflows, fallible }))
    }

    /// A function whose meaning is guessed never fails here.
    fn can_fail(&self, call: &Rex) -> bool {
        match call.kind() {
            RexKind::Call(Op::User(function), _) if uncomputed::is_tame(*function) => false,
            RexKind::Call(Op::User(_), _) if self.unknowns == Unknowns::Guessed => false,
            _ => call.effects().can_fail(),
        }
    }

    /// Whether the expression holds nothing that can fail, and no subquery.
    fn is_plain(&self, rex: &Rex) -> bool {
        match rex.kind() {
            RexKind::Call(_, args) => {
                !self.can_fail(rex) && grow(|| args.iter().all(|arg| self.is_plain(arg)))
            }
            RexKind::Subquery(..) => false,
            _ => true,
        }
    }

    /// An engine inlines a CTE that is read once, and then computes only the columns that are read.
    fn with(&mut self, with: &With, wanted: &[usize]) -> Eval<Node> {
        let body = Box::new(self.node(&with.body, wanted)?);
        let reads = Vec::from_iter(self.reads.extract_if(.., |read| read.0 == with.id));
        let value = |(at, column): (usize, &Attribute)| match &reads[..] {
            [(_, read)] if !with.materialized && !read.contains(&at) => {
                Rex::literal(Value::Null, column.ty)
            }
            _ => Rex::column(column),
        };
        let columns = Vec::from_iter(with.definition.output().iter().enumerate().map(value));
        let definition = Box::new(self.select(&with.definition, &columns)?);
        let is_repeated = reads.len() > 1 && !with.materialized;
        Ok(Node::With { id: with.id, definition, is_repeated, body })
    }

    /// The program that yields the columns of `rel` at the positions `wanted`.
    fn node(&mut self, rel: &Rel, wanted: &[usize]) -> Eval<Node> {
        self.nodes.spend(1)?;
        if wanted.iter().any(|at| *at >= rel.output().len()) {
            return Err(EvalError::Malformed("inputs of different widths"));
        }
        let outputs = || wanted.to_vec();
        let keys = || ascending(rel.output().iter().map(|column| column.ty));
        grow(|| {
            Ok(match rel.kind() {
                RelKind::Scan(scan) => {
                    self.scans.push((scan.table.clone(), outputs()));
                    Node::Scan(scan.table.clone(), outputs())
                }
                RelKind::Values(values) => {
                    let rows =
                        values.rows.iter().map(|row| self.exprs(wanted.iter().map(|at| &row[*at])));
                    Node::Values(rows.collect::<Eval<_>>()?)
                }
                RelKind::Project(project) => {
                    let columns = wanted.iter().map(|at| project.columns[*at].value.clone());
                    self.select(&project.input, &columns.collect::<Vec<_>>())?
                }
                RelKind::Filter(_) | RelKind::Join(Join { kind: JoinKind::Inner, .. }) => {
                    self.select(rel, &references(rel, wanted))?
                }
                RelKind::Join(join) => self.join(join, false, &references(rel, wanted))?,
                RelKind::Correlate(join) => self.join(join, true, &references(rel, wanted))?,
                RelKind::Aggregate(aggregate) => self.aggregate(aggregate, wanted)?,
                RelKind::Window(window) => self.window(window, wanted)?,
                RelKind::Sort(sort) => self.sort(sort, wanted)?,
                RelKind::SetOp(set) => {
                    let appends = set.kind == SetKind::Union && set.all;
                    let all: Vec<_> = (0..set.columns.len()).collect();
                    let inputs = set
                        .inputs
                        .iter()
                        .map(|input| self.node(input, if appends { wanted } else { &all }));
                    let inputs = inputs.collect::<Eval<_>>()?;
                    let outputs = if appends { (0..wanted.len()).collect() } else { outputs() };
                    Node::SetOp { kind: set.kind, all: set.all, inputs, keys: keys(), outputs }
                }
                RelKind::With(with) => self.with(with, wanted)?,
                RelKind::CteRef(cte) => {
                    self.reads.push((cte.id, outputs()));
                    Node::CteRef(cte.id, outputs())
                }
                RelKind::Recursive(recursive) => Node::Recursive {
                    id: recursive.id,
                    anchor: Box::new(self.all_columns(&recursive.anchor)?),
                    step: Box::new(self.all_columns(&recursive.step)?),
                    all: recursive.all,
                    keys: keys(),
                    outputs: outputs(),
                },
                RelKind::TableFunction(rows) => {
                    let (Some(Compute::Rows(_)), [column]) =
                        (rows.function.model.0.map(|model| model.compute), &rows.columns[..])
                    else {
                        return Err(EvalError::Unsupported("a table function"));
                    };
                    let op = Op::User(rows.function);
                    let call = self.call(op, &Rex::call(op, rows.args.clone(), column.ty))?;
                    Node::Rows(call, wanted.len())
                }
                RelKind::Extension(_) => {
                    return Err(EvalError::Unsupported("an engine's operator"));
                }
                #[allow(unreachable_patterns)]
                _ => return Err(EvalError::Unsupported("this operator")),
            })
        })
    }

    /// Computes `outputs` over `rel`, with a filter and the inner joins below it as one product.
    fn select(&mut self, rel: &Rel, outputs: &[Rex]) -> Eval<Node> {
        let (mut leaves, mut conditions) = (Vec::new(), Vec::new());
        let mut pending = vec![rel];
        if let RelKind::Filter(filter) = rel.kind() {
            conditions.push(&filter.condition);
            pending[0] = &filter.input;
        }
        while let Some(next) = pending.pop() {
            match next.kind() {
                // A condition that can fail must see the rows that later ones would discard.
                RelKind::Join(join)
                    if join.kind == JoinKind::Inner
                        && (std::ptr::eq(next, rel) || self.is_plain(&join.condition)) =>
                {
                    conditions.push(&join.condition);
                    pending.extend([&join.right, &join.left]);
                }
                _ => leaves.push(next),
            }
        }
        self.open(leaves.iter().map(|leaf| leaf.output()));
        let outputs = self.exprs(outputs)?;
        let mut conjuncts = Vec::new();
        while let Some(condition) = conditions.pop() {
            if let RexKind::Call(Op::And, operands) = condition.kind() {
                conditions.extend(operands.iter().rev());
                continue;
            }
            self.take_read();
            let expr = self.expr(condition)?;
            conjuncts.push((expr, self.take_read()));
        }
        let scope = self.close();
        let inputs = leaves.iter().zip(scope).map(|(leaf, input)| self.node(leaf, &input.wanted));
        let inputs = inputs.collect::<Eval<Vec<_>>>()?;
        let loops = nest(inputs.len(), conjuncts);
        Ok(Node::Select(Box::new(Select { inputs, loops, outputs })))
    }

    /// The innermost scope's inputs that were read since the last call.
    fn take_read(&mut self) -> Vec<usize> {
        let inputs = self.scopes.last_mut().into_iter().flatten().enumerate();
        inputs.filter_map(|(at, input)| std::mem::take(&mut input.read).then_some(at)).collect()
    }

    fn join(&mut self, join: &Join, lateral: bool, outputs: &[Rex]) -> Eval<Node> {
        self.open([join.left.output(), join.right.output()]);
        let (outputs, condition) = (self.exprs(outputs)?, self.expr(&join.condition)?);
        let mut scope = self.close();
        let right_slots = scope.pop().map(|input| input.wanted).unwrap_or_default();
        let right = if lateral {
            self.scopes.push(scope);
            let right = self.node(&join.right, &right_slots)?;
            scope = self.close();
            right
        } else {
            self.node(&join.right, &right_slots)?
        };
        let inputs = [self.node(&join.left, &scope[0].wanted)?, right];
        let widths = [scope[0].wanted.len(), right_slots.len()];
        let kind = join.kind;
        Ok(Node::Join(Box::new(program::Join {
            inputs,
            widths,
            kind,
            lateral,
            condition,
            outputs,
        })))
    }

    fn aggregate(&mut self, aggregate: &Aggregate, wanted: &[usize]) -> Eval<Node> {
        let keys = aggregate.keys.len();
        let mut slots: Vec<Rex> = aggregate.keys.iter().map(|key| key.value.clone()).collect();
        let (mut calls, mut outputs) = (Vec::new(), wanted.to_vec());
        for output in outputs.iter_mut().filter(|output| **output >= keys) {
            let (call, ty) = (
                &aggregate.calls[*output - keys].value,
                aggregate.calls[*output - keys].attribute.ty,
            );
            let fold = fold(call, ty, &mut slots);
            if call.func == AggFunc::Grouping && fold.args.iter().any(|arg| arg.slot >= keys) {
                return Err(EvalError::Malformed("GROUPING of something that is no key"));
            }
            *output = keys + calls.len();
            calls.push(fold);
        }
        let sets = aggregate.grouping_sets.clone().unwrap_or_else(|| vec![(0..keys).collect()]);
        let input = self.select(&aggregate.input, &slots)?;
        let keys = ascending(aggregate.keys.iter().map(|key| key.value.ty()));
        Ok(Node::Aggregate(Box::new(program::Aggregate { input, keys, sets, calls, outputs })))
    }

    fn window(&mut self, window: &Window, wanted: &[usize]) -> Eval<Node> {
        let passed = window.input.output();
        let (mut slots, mut calls) = (Vec::new(), Vec::new());
        for named in wanted.iter().filter_map(|at| window.calls.get(at.checked_sub(passed.len())?))
        {
            let call = &named.value;
            let func =
                if let WindowFunc::Aggregate(func) = call.func { func } else { AggFunc::Count };
            let (distinct, filter) = (call.distinct, call.filter.clone());
            let aggregate = AggCall { distinct, filter, ..AggCall::new(func, call.args.clone()) };
            calls.push(Over {
                func: call.func,
                fold: fold(&aggregate, named.attribute.ty, &mut slots),
                ignore_nulls: call.ignore_nulls,
                partition: call
                    .partition
                    .iter()
                    .map(|rex| Key::ascending(intern(&mut slots, rex.clone()), rex.ty()))
                    .collect(),
                order: sort_keys(&call.order, &mut slots),
                frame: call.frame.clone(),
            });
        }
        let places: Vec<_> = wanted
            .iter()
            .map(|at| Some(intern(&mut slots, Rex::column(passed.get(*at)?))))
            .collect();
        let mut results = slots.len()..;
        let outputs =
            places.into_iter().filter_map(|place| place.or_else(|| results.next())).collect();
        let input = self.select(&window.input, &slots)?;
        Ok(Node::Window(Box::new(program::Window { input, calls, outputs })))
    }

    fn sort(&mut self, sort: &Sort, wanted: &[usize]) -> Eval<Node> {
        let mut slots = references(&sort.input, wanted);
        let keys = sort_keys(&sort.keys, &mut slots);
        let offset = sort.offset.as_ref().map(|rex| self.expr(rex)).transpose()?;
        let fetch = sort.fetch.as_ref().map(|rex| self.expr(rex)).transpose()?;
        let input = self.select(&sort.input, &slots)?;
        Ok(Node::Sort(Box::new(program::Sort { input, width: wanted.len(), keys, offset, fetch })))
    }
}

/// The position of `item` in `items`, which gains it if need be.
fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

fn references(rel: &Rel, wanted: &[usize]) -> Vec<Rex> {
    wanted.iter().map(|at| Rex::column(&rel.output()[*at])).collect()
}

/// A key for each of the first slots, which have these types.
fn ascending(types: impl Iterator<Item = DataType>) -> Vec<Key> {
    types.enumerate().map(|(slot, ty)| Key::ascending(slot, ty)).collect()
}

fn sort_keys(keys: &[SortKey], slots: &mut Vec<Rex>) -> Vec<Key> {
    let key = |key: &SortKey| Key {
        slot: intern(slots, key.expr.clone()),
        ty: key.expr.ty(),
        descending: key.descending,
        nulls_first: key.nulls_first,
    };
    keys.iter().map(key).collect()
}

fn fold(call: &AggCall, ty: DataType, slots: &mut Vec<Rex>) -> Fold {
    let arg = |arg: &Rex| Key::ascending(intern(slots, arg.clone()), arg.ty());
    Fold {
        func: call.func,
        args: call.args.iter().map(arg).collect(),
        order: sort_keys(&call.order, slots),
        distinct: call.distinct,
        filter: call.filter.as_ref().map(|filter| intern(slots, filter.clone())),
        ty,
    }
}

/// Orders the loops so that each is joined to an outer one where possible. Conjuncts that can fail
/// go last.
fn nest(inputs: usize, mut conjuncts: Vec<(Expr, Vec<usize>)>) -> Vec<Loop> {
    let mut placed = vec![false; inputs];
    let mut loops: Vec<Loop> = Vec::new();
    while let Some(first) = placed.iter().position(|placed| !placed) {
        let joined = conjuncts.iter().filter(|(_, read)| read.len() > 1).find_map(|(_, read)| {
            let mut open = read.iter().filter(|input| !placed[**input]);
            open.next().filter(|_| open.next().is_none())
        });
        let input = joined.copied().unwrap_or(first);
        placed[input] = true;
        let last = loops.len() + 1 == inputs;
        let mut step = Loop { input, local: Vec::new(), joining: Vec::new() };
        let ready = |(expr, read): &mut (Expr, Vec<usize>)| {
            last || (!expr.fallible() && read.iter().all(|input| placed[*input]))
        };
        for (expr, read) in conjuncts.extract_if(.., ready) {
            let local = inputs > 1 && read == [input] && !expr.fallible();
            if local { &mut step.local } else { &mut step.joining }.push(expr);
        }
        loops.push(step);
    }
    loops
}
