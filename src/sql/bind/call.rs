//! Calls: takes their syntax apart, and finds out what kind of function each names.

use sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::Binder;
use super::convert::extent;
use super::known::{self, Known};
use super::opaque::Template;
use crate::Result;
use crate::plan::{DataType, Declaration, FunctionKind, Op, Rex, UserFunction, Volatility};
use crate::sql::Dialect;
use crate::sql::names::{cover, unsupported};

/// What a call holds besides its name.
#[derive(Default)]
pub(super) struct Parts<'a> {
    pub(super) args: &'a [FunctionArg],
    pub(super) distinct: bool,
    pub(super) ignore_nulls: bool,
    pub(super) order: &'a [ast::OrderByExpr],
    /// Whether `order` was written as WITHIN GROUP.
    pub(super) within_group: bool,
    pub(super) filter: Option<&'a Expr>,
    pub(super) over: Option<&'a ast::WindowType>,
}

impl Parts<'_> {
    /// Whether it has nothing that only an aggregate or a window function may have.
    pub(super) fn is_plain(&self) -> bool {
        !self.distinct
            && !self.ignore_nulls
            && self.order.is_empty()
            && self.filter.is_none()
            && self.over.is_none()
    }
}

/// The name of a called function.
pub(super) struct Name {
    /// As SQL text; in lower case unless quoted.
    pub(super) text: String,
    pub(super) declared: Option<Declaration>,
}

impl Name {
    /// The function, if isoplan does not know it.
    pub(super) fn foreign(&self) -> UserFunction {
        let volatility =
            self.declared.as_ref().map_or(Volatility::Undeclared, |declared| declared.volatility);
        UserFunction::new(&self.text, volatility)
    }
}

impl<'a> Binder<'a> {
    pub(super) fn function_call(&mut self, function: &'a ast::Function) -> Result<Rex> {
        let name = self.function_name(&function.name)?;
        let start = self.here;
        let parts = self.call_parts(function)?;
        let value = if parts.over.is_some() {
            self.window_call(&name, &parts)?
        } else if !parts.is_plain() || self.is_aggregate(&name, parts.args.len()) {
            self.aggregate_call(&name, &parts)?
        } else if let Some(call) = self.call_with_words(&name, parts.args)? {
            call
        } else {
            let args = self.arguments(parts.args)?;
            let bare = matches!(function.args, FunctionArguments::None);
            start.scope(|| self.scalar_call(&name, args, bare))?
        };
        let origin = cover(start, value.origin());
        Ok(value.with_origin(origin))
    }

    pub(super) fn function_name(&mut self, name: &ast::ObjectName) -> Result<Name> {
        let (parts, at) = self.dialect.fold_all(name)?;
        self.here = at;
        let mut text = String::new();
        for (part, ident) in parts.iter().zip(name.0.iter().filter_map(|part| part.as_ident())) {
            let is_simple =
                part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
                    && !part.starts_with(|c: char| c.is_ascii_digit());
            self.refuse([(
                part.contains(['{', '}']) || part.is_empty(),
                "this name of a function",
            )])?;
            if !text.is_empty() {
                text.push('.');
            }
            if ident.quote_style.is_none() || is_simple {
                text.extend(part.chars().map(|c| c.to_ascii_lowercase()));
            } else {
                text.push_str(&ident.to_string());
            }
        }
        // DuckDB reads `x.f()` as `f(x)`.
        if let (Dialect::DuckDb, [_, .., _]) = (self.dialect, &parts[..]) {
            let operand: Vec<_> = name.0[..parts.len() - 1]
                .iter()
                .filter_map(|part| part.as_ident().cloned())
                .collect();
            let is_column = !matches!(self.resolve(&operand, at), Ok(None));
            self.refuse([(is_column, "a call after a dot")])?;
        }
        let declared = self.catalog.function(&parts.iter().map(|part| &**part).collect::<Vec<_>>());
        let system = if self.dialect == Dialect::DuckDb { "main." } else { "pg_catalog." };
        if declared.is_none() && text.starts_with(system) {
            text.drain(..system.len());
        }
        Ok(Name { text, declared })
    }

    pub(super) fn call_parts(&self, function: &'a ast::Function) -> Result<Parts<'a>> {
        let ast::Function {
            name: _,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        let has_parameters = !matches!(parameters, FunctionArguments::None);
        self.refuse([(*uses_odbc_syntax || has_parameters, "this form of call")])?;
        let ignores =
            |treatment: &ast::NullTreatment| *treatment == ast::NullTreatment::IgnoreNulls;
        let mut parts = Parts {
            ignore_nulls: null_treatment.as_ref().is_some_and(ignores),
            order: within_group,
            within_group: !within_group.is_empty(),
            filter: filter.as_deref(),
            over: over.as_ref(),
            ..Parts::default()
        };
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
            FunctionArguments::None => return Ok(parts),
            FunctionArguments::Subquery(_) => {
                return Err(unsupported("an array made from a subquery", self.here));
            }
            FunctionArguments::List(list) => list,
        };
        parts.args = args;
        parts.distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        for clause in clauses {
            match clause {
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => {
                    parts.ignore_nulls = ignores(treatment)
                }
                FunctionArgumentClause::OrderBy(order) if parts.order.is_empty() => {
                    parts.order = order
                }
                _ => return Err(unsupported("this clause in a call", self.here)),
            }
        }
        Ok(parts)
    }

    pub(super) fn arguments(&mut self, args: &'a [FunctionArg]) -> Result<Vec<Rex>> {
        let bind = |arg: &'a FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.expr(expr),
            FunctionArg::Unnamed(_) => {
                Err(unsupported("`*` as an argument of this function", self.here))
            }
            _ => Err(unsupported("arguments by name", self.here)),
        };
        args.iter().map(bind).collect()
    }

    /// A call in which words are not columns: the names of arguments, or a leading unit of time.
    fn call_with_words(&mut self, name: &Name, args: &'a [FunctionArg]) -> Result<Option<Rex>> {
        let takes_unit = [
            "timestampadd",
            "timestampdiff",
            "timediff",
            "dateadd",
            "date_add",
            "datediff",
            "date_diff",
        ];
        let unit = match args {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Identifier(unit))), _, _]
                if matches!(self.dialect, Dialect::Generic | Dialect::Spark)
                    && takes_unit.contains(&&*name.text) =>
            {
                Some(unit)
            }
            _ => None,
        };
        // Its fields are named after columns, which the plan may rename.
        let packs = name.text == "struct_pack" && self.dialect == Dialect::DuckDb;
        let has_names = packs || args.iter().any(|arg| matches!(arg, FunctionArg::Named { .. }));
        let is_deterministic =
            matches!(known::function(&name.text), Some(Known::Text | Known::Truth | Known::Value));
        if name.declared.is_some() || !(unit.is_some() || (has_names && is_deterministic)) {
            return Ok(None);
        }
        let mut call = Template::default().text(&name.text).text("(");
        for (at, arg) in args.iter().enumerate() {
            call = call.text(if at == 0 { "" } else { ", " });
            call = match (arg, unit) {
                (_, Some(unit)) if at == 0 => {
                    call.quoted(&unit.to_string().to_uppercase(), self.here)?
                }
                (FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator }, _) => {
                    call.quoted(&format_args!("{name} {operator} "), self.here)?
                        .operand(self.expr(value)?)
                }
                (FunctionArg::Unnamed(FunctionArgExpr::Expr(field)), _) if packs => {
                    let value = self.expr(field)?;
                    let name = ast::Ident::with_quote('"', &*self.implied_name(field, &value));
                    self.refuse([(name.value.is_empty(), "a field without a name")])?;
                    call.quoted(&name, self.here)?.text(" := ").operand(value)
                }
                _ => call.list(self.arguments(std::slice::from_ref(arg))?),
            };
        }
        call.text(")").finish(self, DataType::Unknown).map(Some)
    }

    /// The operands of `expr`, if it is a plain call of the function with this name.
    pub(super) fn operands_of(&self, expr: &'a Expr, name: &str) -> Option<Vec<&'a Expr>> {
        let Expr::Function(function) = expr else { return None };
        let [only] = &function.name.0[..] else { return None };
        only.as_ident().filter(|ident| ident.value.eq_ignore_ascii_case(name))?;
        let operand = |arg: &'a FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
            _ => None,
        };
        self.call_parts(function).ok().filter(Parts::is_plain)?.args.iter().map(operand).collect()
    }

    /// `bare` says that it was written without parentheses.
    fn scalar_call(&mut self, name: &Name, args: Vec<Rex>, bare: bool) -> Result<Rex> {
        if let Some(declared) = &name.declared {
            let FunctionKind::Scalar(ty) = declared.kind else {
                return Err(unsupported(
                    format!("`{}` outside FROM, as it gives rows", name.text),
                    self.here,
                ));
            };
            // The call may mean the engine's own function of this name.
            let is_overload = known::function(&name.text).is_some()
                || !matches!(self.builtin(&name.text, &args), Ok(None));
            let ty = if is_overload { DataType::Unknown } else { ty };
            return Ok(Rex::call(Op::User(name.foreign()), args, ty));
        }
        let kind = match (self.dialect, &*name.text) {
            (Dialect::DuckDb, "alias") | (Dialect::Postgres, "xmlforest") => {
                let what = format!("`{}`, whose value depends on the names of columns", name.text);
                return Err(unsupported(what, self.here));
            }
            (Dialect::DuckDb, "regexp_matches") => Some(Known::Truth),
            (Dialect::DuckDb, "generate_series") => Some(Known::Value),
            (_, name) => known::function(name),
        };
        if kind == Some(Known::Rows) {
            return self.generator(&name.text, args);
        }
        if let Some(value) = self.builtin(&name.text, &args)? {
            return Ok(value);
        }
        let at = cover(self.here, extent(&args));
        let with = |volatility, args| {
            Rex::call(Op::User(UserFunction::new(&name.text, volatility)), args, DataType::Unknown)
        };
        Ok(match kind {
            _ if bare => self.niladic(&name.text)?,
            Some(Known::Text) => self.opaque(&name.text, args, DataType::TEXT),
            Some(Known::Truth) => self.opaque(&name.text, args, DataType::Boolean),
            Some(Known::Value) => self.opaque(&name.text, args, DataType::Unknown),
            Some(Known::Stable) => with(Volatility::Stable, args),
            Some(Known::Volatile) => with(Volatility::Volatile, args),
            Some(Known::Window) => {
                return Err(crate::Error::Invalid(format!("`{}` needs OVER", name.text), at));
            }
            _ => with(Volatility::Undeclared, args),
        })
    }
}
