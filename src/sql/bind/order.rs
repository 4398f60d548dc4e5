//! ORDER BY, LIMIT, OFFSET and FETCH; also DISTINCT ON and WITH TIES, which number the rows.

use sqlparser::ast::{self, Expr, LimitClause, OrderByKind, OrderByOptions, OrderBySort};

use super::scope::{Level, Scope};
use super::select::{Output, as_output};
use super::typer::{Typer, as_integer};
use super::{Binder, filter, project, refuse};
use crate::plan::{
    Attribute, DataType, Func, Named, Op, Project, Rel, RelKind, Rex, RexKind, Sort, SortKey,
    Value, Window, WindowCall, WindowFunc,
};

use crate::sql::dialect::spec::Using;
use crate::sql::names::{invalid, unnested};
use crate::tree::{Origin, grow};
use crate::{Error, Result};

/// The clauses that follow a query's body.
#[derive(Default)]
pub(super) struct Tail<'a> {
    order: Option<&'a OrderByKind>,
    /// The body, if it is no SELECT block.
    body: Option<&'a ast::SetExpr>,
    offset: Option<&'a Expr>,
    limit: Option<&'a Expr>,
    fetch: Option<&'a ast::Fetch>,
}

impl<'a> Tail<'a> {
    pub(super) fn of(query: &'a ast::Query, at: Origin) -> Result<Self> {
        let ast::Query {
            with: _,
            body,
            order_by,
            limit_clause,
            fetch,
            locks: _,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let (offset, limit, by) = match limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref(), !limit_by.is_empty())
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => {
                (Some(offset), Some(limit), false)
            }
            None => (None, None, false),
        };
        refuse(
            at,
            [
                (for_clause.is_some() || format_clause.is_some(), "a format for the result"),
                (settings.is_some(), "SETTINGS"),
                (!pipe_operators.is_empty(), "pipe operators"),
                (by, "LIMIT BY"),
                (order_by.as_ref().is_some_and(|order| order.interpolate.is_some()), "INTERPOLATE"),
                (fetch.as_ref().is_some_and(|fetch| fetch.percent), "FETCH with PERCENT"),
                (fetch.is_some() && limit.is_some(), "both LIMIT and FETCH"),
            ],
        )?;
        Ok(Tail {
            body: Some(&**body).filter(|body| !matches!(body, ast::SetExpr::Select(_))),
            order: order_by.as_ref().map(|order| &order.kind),
            offset,
            limit,
            fetch: fetch.as_ref(),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.order.is_none()
            && self.offset.is_none()
            && self.limit.is_none()
            && self.fetch.is_none()
    }
}

/// What a sort key compares.
pub(super) enum Target {
    /// The select item at this position.
    Output(usize),
    /// An expression over the block's input.
    Expr(Rex),
}

/// A sort key of a block whose select list is yet to be computed.
pub(super) struct Key {
    pub(super) target: Target,
    pub(super) direction: Direction,
}

/// Whether a key descends, and whether NULLs come first if the query says so.
type Direction = (bool, Option<bool>);

impl Key {
    pub(super) fn new(target: Target) -> Self {
        Self { target, direction: (false, Some(false)) }
    }

    pub(super) fn expr_mut(&mut self) -> Option<&mut Rex> {
        match &mut self.target {
            Target::Expr(expr) => Some(expr),
            Target::Output(_) => None,
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn order_by(&mut self, tail: &Tail<'a>, outputs: &[Output]) -> Result<Vec<Key>> {
        let key = |binder: &Self, target, options| {
            Ok(Key { target, direction: direction(options, binder.typer()) })
        };
        match tail.order {
            None => Ok(Vec::new()),
            Some(OrderByKind::All(options)) => {
                (0..outputs.len()).map(|at| key(self, Target::Output(at), options)).collect()
            }
            Some(OrderByKind::Expressions(keys)) => {
                let bind = |ast::OrderByExpr { expr, options, with_fill }: &'a ast::OrderByExpr| {
                    let target = self.sort_target(expr, outputs).or_else(|error| {
                        let alike = tail.body.and_then(|body| spelled_alike(body, expr));
                        alike
                            .filter(|_| !self.dialect.spec().names.strict_tables)
                            .map(Target::Output)
                            .ok_or(error)
                    })?;
                    self.refuse([(with_fill.is_some(), "WITH FILL")])?;
                    key(self, target, options)
                };
                keys.iter().map(bind).collect()
            }
        }
    }

    /// The keys of a window or of an aggregate, where a number is just a number.
    pub(super) fn sort_keys(&mut self, keys: &'a [ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let bind = |ast::OrderByExpr { expr, options, with_fill }: &'a ast::OrderByExpr| {
            let expr = self.expr(expr)?;
            self.refuse([(with_fill.is_some(), "WITH FILL")])?;
            Ok(sort_key(self.typer(), expr, direction(options, self.typer())))
        };
        keys.iter().map(bind).collect()
    }

    /// A select item by name or position, or else an expression.
    pub(super) fn sort_target(&mut self, expr: &'a Expr, outputs: &[Output]) -> Result<Target> {
        let (key, collation) = match unnested(expr) {
            Expr::Collate { expr, collation } if self.dialect.spec().names.collates_positions => {
                (unnested(expr), Some(collation))
            }
            key => (key, None),
        };
        let position = match key {
            Expr::Identifier(name) if self.is_of_left_table(name) => None,
            Expr::Identifier(name) => self.output_named(name, outputs)?,
            other => self.ordinal(other, outputs.len())?,
        };
        match (position, collation) {
            (None, _) => self.expr(expr).map(Target::Expr),
            (Some(at), None) => Ok(Target::Output(at)),
            (Some(at), Some(collation)) => {
                let value = self.findings.reuse(&outputs[at].1)?;
                self.typer().collate(value, collation).map(Target::Expr)
            }
        }
    }

    /// Whether a sort key means a column that USING has merged, though a selected column has its name.
    fn is_of_left_table(&mut self, name: &ast::Ident) -> bool {
        let (dialect, level) = (self.dialect, self.level());
        let name = dialect.fold(name);
        dialect.spec().names.using == Using::OfLeftTable
            && level.scope.is_merged(&name, dialect)
            && !level.aliases.iter().any(|(alias, _)| dialect.same_name(alias, &name))
    }

    pub(super) fn output_named(
        &mut self,
        name: &ast::Ident,
        outputs: &[Output],
    ) -> Result<Option<usize>> {
        let (at, name) = (self.reach(name.span), self.dialect.fold(name));
        let mut matches =
            (0..outputs.len()).filter(|at| self.dialect.same_name(&outputs[*at].0, &name));
        let Some(first) = matches.next() else { return Ok(None) };
        if matches.any(|other| outputs[other].1 != outputs[first].1) {
            return Err(Error::Name(
                format!("ambiguous name `{name}`: several select items have it"),
                at,
            ));
        }
        Ok(Some(first))
    }

    /// The position, from 0, that a whole number stands for.
    pub(super) fn ordinal(&mut self, expr: &Expr, width: usize) -> Result<Option<usize>> {
        // An engine may drop a plus, or two signs, before it looks for a position.
        if let Expr::UnaryOp { op, expr } = expr
            && match unnested(expr) {
                Expr::Value(_) => *op == ast::UnaryOperator::Plus,
                operand => matches!(operand, Expr::UnaryOp { .. }),
            }
        {
            self.findings.pass_whole();
        }
        let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(text, false), span }) = expr
        else {
            return Ok(None);
        };
        let at = self.reach(*span);
        match text.parse::<usize>() {
            Ok(number) if (1..=width).contains(&number) => Ok(Some(number - 1)),
            Ok(_) if self.findings.excuses() => Ok(None),
            Ok(number) => Err(invalid(format!("the select list has no position {number}"), at)),
            Err(_) => Ok(None),
        }
    }

    /// Applies the tail to a body that is no SELECT block, and so shows only its output columns.
    pub(super) fn order_output(&mut self, plan: Rel, tail: &Tail<'a>) -> Result<Rel> {
        let width = plan.output().len();
        if tail.order.is_none() {
            return self.sort(plan, Vec::new(), tail, width);
        }
        let outputs: Vec<_> = plan.output().iter().map(as_output).collect();
        let level = Level::new(Scope::of(Vec::new(), plan.output()));
        let (keys, _) = self.within(level, |binder| binder.order_by(tail, &outputs))?;
        let typer = self.typer();
        let keys = keys.into_iter().map(|Key { target, direction }| {
            let expr = match target {
                Target::Output(at) => outputs[at].1.clone(),
                Target::Expr(expr) => expr,
            };
            sort_key(typer, expr, direction)
        });
        self.sort(plan, keys.collect(), tail, width)
    }

    /// Sorts and limits the rows, then keeps the first `width` columns.
    pub(super) fn sort(
        &mut self,
        mut plan: Rel,
        keys: Vec<SortKey>,
        tail: &Tail<'a>,
        width: usize,
    ) -> Result<Rel> {
        let origin = plan.origin();
        let offset = self.row_count(tail.offset)?;
        let mut fetch = match tail.fetch {
            Some(ast::Fetch { quantity: None, .. }) => {
                Some(Rex::literal(Value::integer(1), DataType::Integer))
            }
            Some(ast::Fetch { quantity, .. }) => self.row_count(quantity.as_ref())?,
            None => self.row_count(tail.limit)?,
        };
        if let Some(count) = fetch.take_if(|_| tail.fetch.is_some_and(|fetch| fetch.with_ties)) {
            self.refuse([(keys.is_empty(), "WITH TIES without ORDER BY")])?;
            let order = keys
                .iter()
                .map(|key| Ok(SortKey { expr: self.findings.reuse(&key.expr)?, ..*key }));
            let rank = WindowCall {
                order: order.collect::<Result<_>>()?,
                ..WindowCall::new(WindowFunc::Rank, Vec::new())
            };
            if plan.is_volatile() || offset.is_some() || !count.operands().is_empty() {
                self.findings.pass_whole();
            }
            plan = self.keep_up_to(plan, rank, count);
        }

        if !keys.is_empty() || offset.is_some() || fetch.is_some() {
            plan = Rel::new(RelKind::Sort(Sort { input: plan, keys, offset, fetch }))
                .with_origin(origin);
        }
        if plan.output().len() > width {
            plan =
                project(plan.clone(), plan.output()[..width].iter().map(Named::column).collect());
        }
        Ok(plan)
    }

    /// DISTINCT ON: of the rows that agree on the keys, the first in the given order.
    pub(super) fn first_of_each(
        &mut self,
        plan: Rel,
        keys: Vec<SortKey>,
        order: &[SortKey],
    ) -> Rel {
        if keys.is_empty() {
            return plan;
        }
        let partition: Vec<_> = keys.into_iter().map(|key| key.expr).collect();
        let order = order.iter().filter(|key| !partition.contains(&key.expr)).cloned().collect();
        let number =
            WindowCall { partition, order, ..WindowCall::new(WindowFunc::RowNumber, Vec::new()) };
        self.keep_up_to(plan, number, Rex::literal(Value::integer(1), DataType::Integer))
    }

    fn keep_up_to(&mut self, input: Rel, call: WindowCall, most: Rex) -> Rel {
        let origin = input.origin();
        let attribute = Attribute::new("", DataType::BigInt).with_nullable(false);
        let op = if call.func == WindowFunc::RowNumber { Op::Eq } else { Op::LtEq };
        let condition = Rex::call(op, vec![Rex::column(&attribute), most], DataType::Boolean);
        let window = Rel::new(RelKind::Window(Window {
            input,
            calls: vec![Named { attribute, value: call }],
        }));
        filter(window.with_origin(origin), Some(condition.with_origin(origin)))
    }

    fn row_count(&mut self, count: Option<&'a Expr>) -> Result<Option<Rex>> {
        let Some(count) = count else { return Ok(None) };
        let (count, _) = self.within(Level::new(Scope::default()), |binder| binder.expr(count))?;
        let count = match constant(&count) {
            Some(value) if count.as_literal().is_none() => {
                Rex::literal(Value::integer(value), DataType::BigInt).with_origin(count.origin())
            }
            _ if count.is_of_any_type() => count.operands()[0].clone().coerce_to(DataType::BigInt),
            _ if count.is_untyped() => count.coerce_to(DataType::BigInt),
            _ if count.as_call(Op::Cast).is_some_and(|arg| arg[0].is_untyped())
                && count.ty().is_integer() =>
            {
                count.operands()[0].clone().coerce_to(count.ty())
            }
            _ => count,
        };
        match count.kind() {
            RexKind::Literal(Value::Null) if self.dialect.spec().meaning.null_limit => Ok(None),
            RexKind::Literal(value) if value.as_integer().is_some_and(|count| count >= 0) => {
                Ok(Some(count))
            }
            RexKind::Literal(value)
                if value.as_integer().is_some() && self.dialect.spec().meaning.negative_limit =>
            {
                Ok(None)
            }
            RexKind::Literal(_) => Err(invalid(
                "a count of rows must be a whole number, and not negative",
                count.origin(),
            )),
            RexKind::Param(_) => Ok(Some(count)),
            _ => {
                if count.is_volatile() || count.has_subquery() || !count.references().is_empty() {
                    self.findings.pass_query();
                }
                // The engine converts it in its own way.
                Ok(Some(self.typer().opaque("{}", vec![count], DataType::BigInt)))
            }
        }
    }
}

fn direction(OrderByOptions { sort, nulls_first }: &OrderByOptions, typer: Typer) -> Direction {
    let descending = match sort {
        None | Some(OrderBySort::Asc) => false,
        Some(OrderBySort::Desc) => true,
        Some(OrderBySort::Using(operator)) => {
            let name = operator.to_string();
            if !["<", ">"].contains(&&*name) || typer.catalog.function(&[&name]).is_some() {
                typer.findings.pass_query();
            }
            name == ">"
        }
    };
    (descending, *nulls_first)
}

/// A key with its NULLs where the query or else the engine puts them.
pub(super) fn sort_key(typer: Typer, mut expr: Rex, (descending, stated): Direction) -> SortKey {
    let default =
        typer.dialect.spec().meaning.nulls_first.map(|first| first[usize::from(descending)]);
    if stated.or(default).is_none() && expr.as_column().is_none_or(|column| column.nullable) {
        typer.dispute("the place of NULLs in ORDER BY");
        let (ty, at) = (expr.ty(), expr.origin());
        expr = Rex::call(Op::Func(Func::EngineOrder), vec![expr, Rex::boolean(descending)], ty)
            .with_origin(at);
    }
    SortKey { expr, descending, nulls_first: stated.or(default).unwrap_or_default() }
}

/// The first row of a query, in its order.
pub(super) fn first_row(plan: Rel) -> Rel {
    let fetch = Some(Rex::literal(Value::integer(1), DataType::Integer));
    match plan.kind() {
        RelKind::Aggregate(it) if it.keys.is_empty() && it.grouping_sets.is_none() => plan,
        RelKind::Project(it) if !plan.is_volatile() => plan.with_kind(RelKind::Project(Project {
            input: first_row(it.input.clone()),
            ..it.clone()
        })),
        RelKind::Sort(it) if it.fetch.as_ref().is_none_or(|it| as_integer(it) > Some(0)) => {
            plan.with_kind(RelKind::Sort(Sort { fetch, ..it.clone() }))
        }
        _ => {
            let origin = plan.origin();
            Rel::new(RelKind::Sort(Sort { input: plan, keys: Vec::new(), offset: None, fetch }))
                .with_origin(origin)
        }
    }
}

/// The value of arithmetic on integer literals, as in `OFFSET (3 - 1) * 20`.
fn constant(expr: &Rex) -> Option<i64> {
    let RexKind::Call(op, args) = expr.kind() else { return as_integer(expr) };
    let [left, right] = &args[..] else { return None };
    let (left, right) = grow(|| constant(left).zip(constant(right)))?;
    match op {
        Op::Add => left.checked_add(right),
        Op::Subtract => left.checked_sub(right),
        Op::Multiply => left.checked_mul(right),
        Op::IntDivide => left.checked_div(right),
        _ => None,
    }
}

/// The position of the item in the first branch of a set operation that is spelled like `key`.
fn spelled_alike(mut body: &ast::SetExpr, key: &Expr) -> Option<usize> {
    loop {
        body = match body {
            ast::SetExpr::SetOperation { left, .. } => left,
            ast::SetExpr::Query(query) => &query.body,
            ast::SetExpr::Select(select) => {
                let items = select.projection.iter().map_while(|item| match item {
                    ast::SelectItem::UnnamedExpr(expr)
                    | ast::SelectItem::ExprWithAlias { expr, .. } => Some(expr),
                    _ => None,
                });
                return items.into_iter().position(|item| item == key);
            }
            _ => return None,
        };
    }
}
