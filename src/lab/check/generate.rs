//! Random plans that have the shape of a rule's left side. Whether one meets the rule's conditions
//! is left to chance, so that a rule with too few of them meets the plans that break it.

use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::hints::{self, Hints};
use super::sample::{self, AGGREGATES, COMPARISONS};
use super::scalar::{call, is_aggregate};
use crate::egraph::rules::Library;
use crate::egraph::rules::ast::{Expr, Form, Rule, Shape, Slot};
use crate::plan::DataType::{BigInt, Boolean, Integer};
use crate::plan::{
    Aggregate, Attribute, Builder, Filter, Join, JoinKind, Named, Op, Project, Rel, RelKind, Rex,
    RexKind, Scan, SetKind, Sort, SortKey, SubqueryKind, Table, Value, Window, WindowCall,
    WindowFunc,
};
use crate::refute::sample::Draw;

pub(super) static ANY: Expr = Expr::Any;

/// The forms that stand in for a variable, the commoner more than once.
const FILLERS: [Shape; 21] = {
    use Shape::*;
    [
        Filter,
        Filter,
        Filter,
        Join,
        Join,
        Left,
        Left,
        Mark,
        Mark,
        Select,
        Aggregate,
        Aggregate,
        ScalarAggregate,
        Limit,
        Union,
        Window,
        Full,
        GroupingSets,
        Intersect,
        Except,
        Under,
    ]
};

pub(super) struct Generator<'r> {
    pub rng: Rng,
    rule: Option<&'r Rule>,
    tables: &'r [Arc<Table>],
    library: &'r Library,
    hints: Hints<'r>,
    pub constants: Vec<Value>,
    /// What the scalar variables stand for so far.
    pub bound: FxHashMap<Slot, Rex>,
    /// How many made-up expressions and operators enclose the one that is being made.
    pub depth: u32,
}

impl<'r> Generator<'r> {
    /// A generator for `rule`, or for a step.
    pub fn new(
        rule: Option<&'r Rule>,
        library: &'r Library,
        tables: &'r [Arc<Table>],
        rng: Rng,
    ) -> Self {
        let hints = rule.map(|rule| Hints::of(&rule.clause, library)).unwrap_or_default();
        let constants = rule.map(|rule| hints::constants(&rule.clause)).unwrap_or_default();
        Self { rng, rule, tables, library, hints, constants, bound: FxHashMap::default(), depth: 0 }
    }

    /// A plan for the rule, or any plan for a step; `None` if the choices made do not fit together.
    pub fn plan(&mut self) -> Option<Rel> {
        match self.rule {
            Some(rule) if rule.scalar_head().is_some() => self.around(rule.pattern()),
            Some(rule) => self.relation(rule.pattern(), &[]).and_then(|plan| self.finish(plan)),
            None => self.filler(&[]).and_then(|plan| self.finish(plan)),
        }
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.rng.f32() < probability
    }

    pub fn nested<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let made = make(self);
        self.depth -= 1;
        made
    }

    /// What `make` gives for a variable, or for an item of one: mostly in a shape that a premise
    /// looks for.
    pub fn item<T>(&mut self, variable: &Expr, make: impl FnOnce(&mut Self, &'r Expr) -> T) -> T {
        let hint = match variable {
            Expr::Bind(slot) | Expr::Var(slot) | Expr::Rest(slot)
                if self.depth < 4 && self.chance(0.8) =>
            {
                self.rng.choice(self.hints.on(*slot)).copied()
            }
            _ => None,
        };
        let Some(hint) = hint else { return make(self, &ANY) };
        let Some(clause) = hint.clause else { return self.nested(|this| make(this, hint.pattern)) };
        let hints = std::mem::replace(&mut self.hints, Hints::of(clause, self.library));
        let bound = std::mem::take(&mut self.bound);
        let made = self.nested(|this| make(this, hint.pattern));
        (self.hints, self.bound) = (hints, bound);
        made
    }

    /// A pattern for each operand, with `...` standing for a few.
    pub fn spread(&mut self, patterns: &'r [Expr]) -> Vec<&'r Expr> {
        let mut spread = Vec::new();
        for pattern in patterns {
            let copies = if matches!(pattern, Expr::Rest(_)) { self.rng.usize(..4) } else { 1 };
            spread.extend(std::iter::repeat_n(pattern, copies));
        }
        spread
    }

    /// What `make` gives for each item of a list pattern; a variable stands for `count` items.
    fn items<T>(
        &mut self,
        list: &'r Expr,
        count: std::ops::RangeInclusive<usize>,
        mut make: impl FnMut(&mut Self, &'r Expr) -> Option<T>,
    ) -> Option<Vec<T>> {
        match list {
            Expr::Form(Form::Both, args) => self.items(&args[1], count, make),
            Expr::Form(Form::List, items) => {
                self.spread(items).into_iter().map(|item| make(self, item)).collect()
            }
            _ => {
                let mut all = Vec::new();
                for _ in 0..self.rng.usize(count) {
                    all.extend(self.item(list, |this, shape| match shape {
                        Expr::Form(Form::List, items) => {
                            this.spread(items).into_iter().map(|item| make(this, item)).collect()
                        }
                        _ => make(this, shape).map(|made| vec![made]),
                    })?);
                }
                Some(all)
            }
        }
    }

    fn conditions(
        &mut self,
        list: &'r Expr,
        count: std::ops::RangeInclusive<usize>,
        columns: &[Attribute],
    ) -> Option<Vec<Rex>> {
        self.items(list, count, |this, shape| match shape {
            Expr::Any => this.condition(columns),
            _ => this.scalar(shape, Some(Boolean), columns),
        })
    }

    /// Mostly plain columns, as keys and outputs mostly are.
    fn outputs(
        &mut self,
        list: &'r Expr,
        most: usize,
        columns: &[Attribute],
    ) -> Option<Vec<Named<Rex>>> {
        self.items(list, 1..=most, |this, shape| {
            let plain = sample::column(&mut this.rng, columns, Integer)
                .filter(|_| matches!(shape, Expr::Any) && this.chance(0.7));
            plain.or_else(|| this.scalar(shape, None, columns)).map(named)
        })
    }

    /// A plan that evaluates an expression of this shape, where more or less is known of its columns.
    fn around(&mut self, pattern: &'r Expr) -> Option<Rel> {
        let mut input = match self.rng.u8(..8) {
            0 => self.nested(|this| this.operator(Shape::Left, &[], &[]))?,
            1 => self.nested(|this| this.operator(Shape::Filter, &[], &[]))?,
            // The last table has the types with the most room.
            2..=4 => Rel::new(RelKind::Scan(Scan::new(self.tables.last()?.clone(), None))),
            _ => self.scan(&[])?,
        };
        let columns = input.output().to_vec();
        if is_aggregate(pattern) {
            let calls = vec![self.aggregate_call(pattern, &columns)?];
            let mut keys =
                if self.rng.bool() { self.outputs(&ANY, 2, &columns)? } else { Vec::new() };
            keys.extend(
                calls[0].value.args.first().filter(|_| self.chance(0.25)).cloned().map(named),
            );
            return Some(Rel::new(RelKind::Aggregate(Aggregate {
                input,
                keys,
                grouping_sets: None,
                calls,
            })));
        }
        let value = self.scalar(pattern, None, &columns)?;
        if self.chance(0.15) {
            let read: Vec<Attribute> = value.references().iter().cloned().collect();
            input = filter(input, self.condition(&read));
        }
        let is_for_truth = matches!(pattern, Expr::Form(Form::Holds, _));
        if value.ty() == Boolean && self.chance(if is_for_truth { 0.9 } else { 0.3 }) {
            return Some(project(filter(input, [value]), self.outputs(&ANY, 1, &columns)?));
        }
        Some(project(input, vec![named(value)]))
    }

    /// Puts something above a plan that reads some of its columns.
    fn finish(&mut self, plan: Rel) -> Option<Rel> {
        let plan = match self.rng.u8(..12) {
            0 => filter(plan.clone(), self.condition(plan.output())),
            1 => return self.over(Shape::Aggregate, &[], plan),
            2 => return self.over(Shape::ScalarAggregate, &[], plan),
            _ => plan,
        };
        let share = self.rng.one_of(&[0.15, 0.4, 1.0]);
        let mut kept: Vec<_> =
            plan.output().iter().filter(|_| self.chance(share)).map(Named::column).collect();
        if kept.is_empty() {
            kept.push(Named::column(self.rng.choice(plan.output())?));
        }
        Some(project(plan, kept))
    }

    /// A relation that matches `pattern`. It may read the columns `outer`.
    fn relation(&mut self, pattern: &'r Expr, outer: &[Attribute]) -> Option<Rel> {
        match pattern {
            Expr::Bind(_) | Expr::Var(_) | Expr::Rest(_) => {
                self.item(pattern, |this, shape| this.relation(shape, outer))
            }
            Expr::Form(Form::Both, args) => self.relation(&args[1], outer),
            Expr::Form(Form::Relational(Shape::Operator), _) => self.filler(outer),
            Expr::Form(Form::Relational(shape), args) => self.operator(*shape, args, outer),
            _ if self.chance([0.4, 0.25, 0.1, 0.0][self.depth.min(3) as usize]) => {
                self.nested(|this| this.filler(outer))
            }
            _ => self.scan(outer),
        }
    }

    fn filler(&mut self, outer: &[Attribute]) -> Option<Rel> {
        let shape = self.rng.one_of(&FILLERS);
        self.operator(shape, &[], outer)
    }

    fn scan(&mut self, outer: &[Attribute]) -> Option<Rel> {
        let scan = Rel::new(RelKind::Scan(Scan::new(self.rng.choice(self.tables)?.clone(), None)));
        let correlation =
            (!outer.is_empty() && self.chance(0.85)).then(|| self.link(scan.output(), outer));
        Some(filter(scan, correlation.flatten()))
    }

    /// A comparison across two sides, mostly an equality and often of a key.
    fn link(&mut self, left: &[Attribute], right: &[Attribute]) -> Option<Rex> {
        let mut side = |columns: &[Attribute]| {
            let keys: Vec<_> =
                columns.iter().filter(|column| column.name.ends_with("id")).cloned().collect();
            let key =
                sample::column(&mut self.rng, &keys, Integer).filter(|_| self.rng.u8(..4) == 0);
            key.or_else(|| sample::column(&mut self.rng, columns, Integer))
        };
        let operands = [side(left)?, side(right)?];
        match self.rng.u8(..12) {
            0 => call(Op::IsNotDistinctFrom, operands),
            1 | 2 => call(self.rng.one_of(&COMPARISONS), operands),
            _ => call(Op::Eq, operands),
        }
    }

    /// An operator of this shape. Operands that `args` lacks may be anything.
    fn operator(&mut self, shape: Shape, args: &'r [Expr], outer: &[Attribute]) -> Option<Rel> {
        let arg = |at: usize| args.get(at).unwrap_or(&ANY);
        let set = |kind, all| (kind, all, arg(1));
        let (kind, all, branches) = match shape {
            Shape::Join
                if !matches!(arg(1), Expr::Form(..)) && !args.is_empty() && self.chance(0.25) =>
            {
                return self.relation(arg(0), outer);
            }
            Shape::Join => return self.join(JoinKind::Inner, [arg(1), arg(0), &ANY], outer),
            Shape::Left => return self.join(JoinKind::Left, [arg(0), arg(1), arg(2)], outer),
            Shape::Full => return self.join(JoinKind::Full, [arg(2), arg(3), arg(1)], outer),
            Shape::Mark => return self.mark([arg(0), arg(1), arg(2), arg(3)], outer),
            Shape::Union => set(SetKind::Union, true),
            Shape::Intersect | Shape::IntersectAll => {
                set(SetKind::Intersect, shape == Shape::IntersectAll)
            }
            Shape::Except | Shape::ExceptAll => set(SetKind::Except, shape == Shape::ExceptAll),
            _ => {
                return self
                    .relation(args.last().unwrap_or(&ANY), outer)
                    .and_then(|input| self.over(shape, args, input));
            }
        };
        let width = self.rng.usize(1..=2);
        let mut branches = self.items(branches, 2..=2, |this, branch| {
            let input = this.relation(branch, outer)?;
            let columns = (0..width).map(|_| this.any_scalar(Integer, input.output()).map(named));
            Some(project(input.clone(), columns.collect::<Option<_>>()?))
        })?;
        // Many rules about set operations need branches that are alike.
        if let Some(first) = branches.first().filter(|_| self.chance(0.3)).map(Rel::new_instance) {
            branches.truncate(self.rng.usize(1..=2));
            branches.push(filter(
                first.clone(),
                self.condition(first.output()).filter(|_| self.rng.bool()),
            ));
        }
        branches
            .into_iter()
            .map(Builder::from)
            .reduce(|left, right| left.set_op(kind, all, right))?
            .partial()
            .ok()
    }

    fn join(
        &mut self,
        kind: JoinKind,
        [left, right, on]: [&'r Expr; 3],
        outer: &[Attribute],
    ) -> Option<Rel> {
        let lateral = kind != JoinKind::Full && self.chance(0.3);
        let left = self.relation(left, outer)?;
        let right = self.relation(right, if lateral { left.output() } else { &[] })?;
        let mut conditions = self.on(on, &left, &right, lateral)?;
        if kind == JoinKind::Inner && self.chance(0.15) {
            conditions.clear();
        }
        let operator = if lateral { RelKind::Correlate } else { RelKind::Join };
        Some(Rel::new(operator(Join { left, right, kind, condition: Rex::and(conditions) })))
    }

    fn on(
        &mut self,
        pattern: &'r Expr,
        left: &Rel,
        right: &Rel,
        lateral: bool,
    ) -> Option<Vec<Rex>> {
        let most = usize::from(self.rng.bool());
        let mut conditions =
            self.conditions(pattern, 0..=most, &[left.output(), right.output()].concat())?;
        if !matches!(pattern, Expr::Form(Form::List, items) if items.is_empty())
            && self.chance(if lateral { 0.15 } else { 0.85 })
        {
            conditions.extend(self.link(left.output(), right.output()));
        }
        Some(conditions)
    }

    /// EXISTS or IN, as a filter, a negated filter or a column.
    fn mark(&mut self, [left, right, on, name]: [&'r Expr; 4], outer: &[Attribute]) -> Option<Rel> {
        let lateral = self.chance(0.3);
        let left = self.relation(left, outer)?;
        let right = self.relation(right, if lateral { left.output() } else { &[] })?;
        let kind = if self.chance(0.35) {
            let [sought, found] =
                [&left, &right].map(|side| sample::column(&mut self.rng, side.output(), Integer));
            RexKind::Subquery(
                SubqueryKind::Any(Op::Eq),
                vec![sought?],
                project(right, vec![named(found?)]),
            )
        } else {
            let conditions = self.on(on, &left, &right, lateral)?;
            RexKind::Subquery(SubqueryKind::Exists, Vec::new(), filter(right, conditions))
        };
        let flag = Rex::new(kind, Boolean);
        let choice = self.rng.u8(..8);
        if let (Expr::Bind(slot) | Expr::Var(slot), true) =
            (name, matches!(name, Expr::Var(_)) || choice == 7)
        {
            self.bound.insert(*slot, flag);
            return Some(left);
        }
        Some(match choice {
            0..=2 => filter(left, [flag]),
            3 | 4 => filter(left, call(Op::Not, [flag])),
            5 => filter(left.clone(), call(Op::Or, [flag, self.condition(left.output())?])),
            _ => project(
                left.clone(),
                left.output().iter().map(Named::column).chain([named(flag)]).collect(),
            ),
        })
    }

    /// An operator with one input.
    fn over(&mut self, shape: Shape, args: &'r [Expr], mut input: Rel) -> Option<Rel> {
        let arg = |at: usize| args.get(at).unwrap_or(&ANY);
        let columns = input.output().to_vec();
        Some(match shape {
            Shape::Filter => filter(input, self.conditions(arg(0), 1..=2, &columns)?),
            Shape::Under => {
                let mut conditions = self.conditions(arg(0), 1..=1, &columns)?;
                if self.chance(0.3) {
                    let (left, kind) =
                        (self.scan(&[])?, self.rng.one_of(&[JoinKind::Inner, JoinKind::Left]));
                    let mut on: Vec<Rex> = self.link(left.output(), &columns).into_iter().collect();
                    on.extend(conditions.pop_if(|_| self.rng.bool()));
                    input = Rel::new(RelKind::Join(Join {
                        left,
                        right: input,
                        kind,
                        condition: Rex::and(on),
                    }));
                }
                filter(input, conditions)
            }
            Shape::Aggregate | Shape::ScalarAggregate | Shape::GroupingSets => {
                let first = usize::from(shape == Shape::GroupingSets);
                let (keys, calls, least) = match shape {
                    Shape::ScalarAggregate => (Vec::new(), arg(0), 1),
                    _ => (self.outputs(arg(first), 2 + first, &columns)?, arg(first + 1), 0),
                };
                let calls = self
                    .items(calls, least..=2, |this, shape| this.aggregate_call(shape, &columns))?;
                let subset = |_| (0..keys.len()).filter(|_| self.rng.u8(..3) > 0).collect();
                let grouping_sets = (first == 1).then(|| (0..2).map(subset).collect());
                Rel::new(RelKind::Aggregate(Aggregate { input, keys, grouping_sets, calls }))
            }
            Shape::Window => {
                let ranks = [WindowFunc::RowNumber, WindowFunc::Rank];
                let func = self.rng.one_of(&AGGREGATES);
                let operand = sample::column(&mut self.rng, &columns, Integer)?;
                let (ty, mut value) = match self.rng.choice(ranks).filter(|_| self.chance(0.4)) {
                    Some(rank) => (BigInt, WindowCall::new(rank, Vec::new())),
                    None => (
                        func.result_type(&[operand.ty()])?,
                        WindowCall::new(WindowFunc::Aggregate(func), vec![operand]),
                    ),
                };
                value.partition.extend(
                    sample::column(&mut self.rng, &columns, Integer).filter(|_| self.chance(0.75)),
                );
                if value.args.is_empty() || self.chance(0.3) {
                    value.order = self.sort_keys(&columns);
                }
                let calls = vec![Named { attribute: Attribute::new("w", ty), value }];
                Rel::new(RelKind::Window(Window { input, calls }))
            }
            Shape::Limit => {
                let is_unsorted = matches!(arg(0), Expr::Form(Form::List, keys) if keys.is_empty())
                    || self.chance(0.1);
                let keys = if is_unsorted { Vec::new() } else { self.sort_keys(&columns) };
                let [offset, fetch] =
                    [(1, [0, 0, 0, 1, 2]), (2, [1, 1, 2, 3, 0])].map(|(at, usual)| match arg(at) {
                        Expr::Constant(rows) => rows.as_integer().map(sample::count),
                        _ => Some(sample::count(self.rng.one_of(&usual)))
                            .filter(|_| self.chance(0.9)),
                    });
                Rel::new(RelKind::Sort(Sort { input, keys, offset, fetch }))
            }
            _ => project(input, self.outputs(arg(0), 3, &columns)?),
        })
    }

    fn sort_keys(&mut self, columns: &[Attribute]) -> Vec<SortKey> {
        let key = |_| {
            let expr = sample::column(&mut self.rng, columns, Integer)?;
            Some(SortKey { expr, descending: self.rng.bool(), nulls_first: self.rng.bool() })
        };
        let mut keys: Vec<SortKey> = (0..2).filter_map(key).collect();
        keys.truncate(self.rng.usize(1..=2));
        keys
    }
}

fn named(value: Rex) -> Named<Rex> {
    let name = value.as_column().map_or_else(|| "e".into(), |column| column.name.clone());

    Named { attribute: Attribute::new(name, value.ty()), value }
}

pub(super) fn filter(input: Rel, conditions: impl IntoIterator<Item = Rex>) -> Rel {
    match Rex::and(conditions) {
        condition if condition.is_true() => input,
        condition => Rel::new(RelKind::Filter(Filter { input, condition })),
    }
}

pub(super) fn project(input: Rel, columns: Vec<Named<Rex>>) -> Rel {
    Rel::new(RelKind::Project(Project { input, columns, alias: None }))
}
