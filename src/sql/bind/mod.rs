//! From syntax trees to plans. Names become attributes, and the dialect becomes operators.
//!
//! Every part of a syntax tree is either given its meaning or refused: structs are taken apart in
//! full, so that a clause which a later `sqlparser` adds fails to compile.

mod aggregate;
mod arithmetic;
mod call;
mod cast;
mod convert;
mod cte;
mod expr;
mod from;
mod function;
mod group;

mod join;
mod known;
mod literal;
#[cfg(test)]
mod meanings;
mod naming;
mod opaque;
mod order;
mod predicate;
mod query;
mod scope;
mod select;
mod set_op;
mod table_function;
mod temporal;
mod wildcard;
mod window;

use std::sync::Arc;

use indexmap::IndexSet;
use sqlparser::ast;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use self::cte::Cte;
use self::expr::Place;
pub(super) use self::naming::UNNAMED;
use self::query::renamed;
use self::scope::{Level, Scope};
use super::names::{amend, invalid, unsupported};
use super::{Dialect, limits, parse};
use crate::Result;
use crate::plan::{
    Attribute, Catalog, DataType, Filter, Named, Project, Rel, RelKind, Rex, RexKind, Volatility,
    pattern,
};
use crate::tree::{Origin, TreeNode, grow};

/// The plan of one query.
///
/// ```
/// use isoplan::sql::{self, Dialect, Schema};
///
/// let schema = Schema::from_ddl("CREATE TABLE pet (name text, age int)", Dialect::Generic)?;
/// let plan = sql::bind("SELECT name FROM pet WHERE age > 3", &schema, Dialect::Generic)?;
/// assert_eq!(&*plan.output()[0].name, "name");
/// # Ok::<(), isoplan::Error>(())
/// ```
///
/// # Errors
/// If the text is not exactly one query, or is one that cannot be read exactly.
pub fn bind(sql: &str, catalog: &dyn Catalog, dialect: Dialect) -> Result<Rel> {
    let mut statements = statements(sql, dialect)?.into_iter();
    match (statements.next(), statements.next()) {
        (Some(only), None) => bind_tokens(only, catalog, dialect),
        (_, Some(second)) => {
            let at = second.first().map(|token| parse::origin(token.span)).unwrap_or_default();
            Err(invalid("one query was expected, but a second statement starts here", at))
        }
        (None, None) => Err(invalid("the text holds no query", Origin::UNKNOWN)),
    }
}

/// The plans of all queries in a text, which semicolons separate. There may be none.
///
/// # Errors
/// If a statement is no query, or cannot be read exactly.
pub fn bind_all(sql: &str, catalog: &dyn Catalog, dialect: Dialect) -> Result<Vec<Rel>> {
    let statements = statements(sql, dialect)?.into_iter();
    statements.map(|tokens| bind_tokens(tokens, catalog, dialect)).collect()
}

fn statements(sql: &str, dialect: Dialect) -> Result<Vec<Vec<TokenWithSpan>>> {
    limits::QUERY_BYTES.check(sql.len(), Origin::UNKNOWN)?;
    Ok(parse::statements(parse::tokenize(sql, dialect)?))
}

fn bind_tokens(tokens: Vec<TokenWithSpan>, catalog: &dyn Catalog, dialect: Dialect) -> Result<Rel> {
    let mut unused = numbered_parameters(&tokens);
    parse::with_parser(tokens, dialect, |parser| {
        let mut binder = Binder::new(catalog, dialect);
        binder.here = parse::position(parser);
        let query = parse::query(parser, dialect)?;
        let plan = binder.query(&query).map_err(|error| parse::at_keyword(parser, error))?;
        if dialect.is_like_postgres() {
            plan.require_one_type_per_parameter()?;
        }

        let used = plan.parameters();
        unused.retain(|name| !used.contains_key(name));
        let untyped = |name| Rex::new(RexKind::Param(name), DataType::Unknown);
        Ok(plan.with_unused_parameters(unused.into_iter().map(untyped)))
    })
}

/// The parameters that a caller supplies by position, also in parts of the text that the plan leaves out.
fn numbered_parameters(tokens: &[TokenWithSpan]) -> IndexSet<Arc<str>> {
    let name = |token: &TokenWithSpan| match &token.token {
        Token::Placeholder(name) if name.strip_prefix(['$', '?'])?.parse::<u16>().is_ok() => {
            Some(name.as_str().into())
        }
        _ => None,
    };
    tokens.iter().filter_map(name).collect()
}

/// The plan of a view, whose first columns get these names.
pub(super) fn bind_view(
    tokens: Vec<TokenWithSpan>,
    names: &[Arc<str>],
    catalog: &dyn Catalog,
    dialect: Dialect,
) -> Result<Rel> {
    renamed(bind_tokens(tokens, catalog, dialect)?, names, Origin::UNKNOWN)
}

/// A condition on the columns of one table.
pub(super) fn bind_check(
    condition: &ast::Expr,
    columns: &[Attribute],
    catalog: &dyn Catalog,
    dialect: Dialect,
) -> Result<Rex> {
    let mut binder = Binder::new(catalog, dialect);
    binder.levels.push(Level::new(Scope::of(Vec::new(), columns)));
    let condition = binder.condition(condition)?;
    // What held of `now()` when a row was written may not hold today.
    let may_change = |node: &Rex| match node.kind() {
        RexKind::Call(op, _) => op.volatility() != Volatility::Immutable,
        kind => matches!(kind, RexKind::Subquery(..) | RexKind::Param(_)),
    };
    if let Some(found) = condition.find(may_change) {
        return Err(unsupported("a value that does not follow from the row alone", found.origin()));
    }
    Ok(condition)
}

struct Binder<'a> {
    catalog: &'a dyn Catalog,
    dialect: Dialect,
    /// The queries that enclose what is being bound, the innermost last.
    levels: Vec<Level<'a>>,
    /// The common table expressions in scope, the innermost last.
    ctes: Vec<Cte>,
    /// Where the next expression stands.
    place: Place,
    depth: usize,
    /// How many nodes were copied so far.
    copies: usize,
    /// The latest name, literal or keyword: where an error points that has no better place.
    here: Origin,
    /// Whether a sum or a rounding has given a DECIMAL(38, 0) that is no HUGEINT to DuckDB.
    has_wide_decimals: bool,
    /// Whether a table so far has a column of that type.
    has_wide_columns: bool,
}

impl<'a> Binder<'a> {
    fn new(catalog: &'a dyn Catalog, dialect: Dialect) -> Self {
        let (levels, ctes) = (Vec::new(), Vec::new());
        Self {
            catalog,
            dialect,
            levels,
            ctes,
            place: Place::Value,
            depth: 0,
            copies: 0,
            here: Origin::UNKNOWN,
            has_wide_decimals: false,
            has_wide_columns: false,
        }
    }

    /// Notes that binding has reached this text.
    fn reach(&mut self, span: Span) -> Origin {
        let origin = parse::origin(span);
        if origin.is_known() {
            self.here = origin;
        }
        origin
    }

    /// Runs `bind` one level of nesting deeper.
    fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.descend()?;
        let depth = self.depth;
        let bound = grow(|| bind(self));
        self.depth = depth - 1;
        bound.map_err(|error| {
            amend(error, |_, at| *at = if at.is_known() { *at } else { self.here })
        })
    }

    /// Counts one more level of the plan, until the enclosing [`nested`](Self::nested) ends.
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        limits::DEPTH.check(self.depth, self.here)
    }

    /// Refuses the first of these constructs that is present.
    fn refuse<const N: usize>(&self, constructs: [(bool, &str); N]) -> Result<()> {
        match constructs.into_iter().find(|(present, _)| *present) {
            Some((_, what)) => Err(unsupported(what, self.here)),
            None => Ok(()),
        }
    }

    /// A second use of an expression. Later passes see the plan as a tree, so uses of uses are
    /// counted: they could make it exponentially large.
    fn reuse(&mut self, expr: &Rex) -> Result<Rex> {
        if expr.tree_pattern_bits().contains(pattern::VOLATILE) {
            return Err(unsupported(
                "a volatile expression whose value is used twice",
                expr.origin(),
            ));
        }
        self.count_expr(expr)?;
        Ok(expr.clone())
    }

    fn count_expr(&mut self, expr: &Rex) -> Result<()> {
        for node in expr.preorder() {
            self.count(1)?;
            if let Some(plan) = node.subquery() {
                grow(|| self.count_plan(plan))?;
            }
        }
        Ok(())
    }

    fn count_plan(&mut self, plan: &Rel) -> Result<()> {
        for node in plan.preorder() {
            self.count(1)?;
            node.expressions().try_for_each(|expr| self.count_expr(expr))?;
        }
        Ok(())
    }

    fn count(&mut self, nodes: usize) -> Result<()> {
        self.copies += nodes;
        limits::COPIES.check(self.copies, self.here)
    }
}

fn filter(input: Rel, condition: Option<Rex>) -> Rel {
    let Some(condition) = condition else { return input };
    let origin = condition.origin();
    Rel::new(RelKind::Filter(Filter { input, condition })).with_origin(origin)
}

fn project(input: Rel, columns: Vec<Named<Rex>>) -> Rel {
    let origin = input.origin();
    Rel::new(RelKind::Project(Project { input, columns, alias: None })).with_origin(origin)
}

/// A new output column that holds `value`.
fn computed(name: impl Into<Arc<str>>, value: Rex) -> Named<Rex> {
    let nullable = match (value.as_column(), value.as_literal()) {
        (Some(column), _) => column.nullable,
        (_, literal) => literal.is_none_or(|value| value.is_null()),
    };
    Named { attribute: Attribute::new(name, value.ty()).with_nullable(nullable), value }
}
