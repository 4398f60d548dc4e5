//! Calls: takes their syntax apart, and finds out what kind of function each names.

use sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::Binder;
use super::naming::implied_name;
use super::typer::{Name, Template};
use crate::Result;
use crate::plan::{DataType, Rex, Volatility};
use crate::sql::dialect::Kind;
use crate::sql::names::{cover, unsupported};
use crate::tree::Origin;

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
    pub(super) separator: Option<&'a ast::Value>,
    pub(super) over: Option<&'a ast::WindowType>,
}

impl<'a> Parts<'a> {
    pub(super) fn of(function: &'a ast::Function, at: Origin) -> Result<Self> {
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
        if *uses_odbc_syntax || has_parameters {
            return Err(unsupported("this form of call", at));
        }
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
                return Err(unsupported("an array made from a subquery", at));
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
                FunctionArgumentClause::Separator(text) => parts.separator = Some(&text.value),
                _ => return Err(unsupported("this clause in a call", at)),
            }
        }
        Ok(parts)
    }

    /// Whether it has nothing that only an aggregate or a window function may have.
    pub(super) fn is_plain(&self) -> bool {
        !self.distinct
            && !self.ignore_nulls
            && self.order.is_empty()
            && self.filter.is_none()
            && self.separator.is_none()
            && self.over.is_none()
    }
}

impl<'a> Binder<'a> {
    pub(super) fn function_call(&mut self, function: &'a ast::Function) -> Result<Rex> {
        let name = self.function_name(&function.name)?;
        let start = self.here;
        let parts = Parts::of(function, start)?;
        let value = if let Some(both) = name.as_quotient() {
            let (call, quotient): (fn(&mut Self, &Name, &Parts<'a>) -> _, _) = match parts.over {
                Some(_) => (Self::window_call, "avg over"),
                None => (Self::aggregate_call, "avg"),
            };
            let both = [call(self, &both[0], &parts)?, call(self, &both[1], &parts)?];
            let level = self.level();
            let operands = level.aggregates.iter().flat_map(|it| &it.value.args);
            if operands
                .chain(level.windows.iter().flat_map(|it| &it.value.args))
                .any(Rex::is_volatile)
            {
                self.findings.pass_whole();
            }
            self.typer()
                .own_function(quotient, &both)
                .ok_or_else(|| unsupported("this AVG", start))?
        } else if parts.over.is_some() {
            self.window_call(&name, &parts)?
        } else if !parts.is_plain() || name.is_aggregate(parts.args.len()) {
            self.aggregate_call(&name, &parts)?
        } else if let Some(call) = self.call_with_words(&name, parts.args)? {
            call
        } else {
            let args = self.arguments(parts.args)?;
            let bare = matches!(function.args, FunctionArguments::None);
            self.here = start;
            start.scope(|| self.typer().scalar_call(&name, args, bare))?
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
        // `x.f()` may mean `f(x)`.
        if self.dialect.spec().syntax.friendly_forms && parts.len() > 1 {
            let operand: Vec<_> = name.0[..parts.len() - 1]
                .iter()
                .filter_map(|part| part.as_ident().cloned())
                .collect();
            let is_column = !matches!(self.resolve(&operand, at), Ok(None));
            self.refuse([(is_column, "a call after a dot")])?;
        }
        let declared = self.catalog.function(&parts.iter().map(|part| &**part).collect::<Vec<_>>());
        let system = self.dialect.spec().names.system_schema;
        if declared.is_none() && text.starts_with(system) {
            text.drain(..system.len());
        }
        Ok(Name::new(text, declared, self.dialect))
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
                if self.dialect.spec().syntax.hive_forms && takes_unit.contains(&&*name.text) =>
            {
                Some(unit)
            }
            _ => None,
        };
        // Its fields are named after columns, which the plan may rename.
        let packs = name.text == "struct_pack";
        let has_names = packs || args.iter().any(|arg| matches!(arg, FunctionArg::Named { .. }));
        if unit.is_none() && !has_names {
            return Ok(None);
        }
        self.speller.forget();
        let is_builtin = name.declared.is_none() && name.kind(args.len()) == Some(Kind::Scalar);
        if unit.is_none() && !(is_builtin && name.volatility() == Volatility::Immutable) {
            self.findings.pass_whole();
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
                (
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(
                        field @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_)),
                    )),
                    _,
                ) if packs => {
                    let value = self.expr(field)?;
                    let name =
                        ast::Ident::with_quote('"', &*implied_name(field, &value, self.dialect));
                    self.refuse([(name.value.is_empty(), "a field without a name")])?;
                    call.quoted(&name, self.here)?.text(" := ").operand(value)
                }
                _ => call.list(self.arguments(std::slice::from_ref(arg))?),
            };
        }
        Ok(Some(call.text(")").finish(self.typer(), DataType::Unknown)))
    }
}
