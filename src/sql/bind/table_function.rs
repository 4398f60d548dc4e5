//! Functions that give rows. They pass through, so all that matters is which columns they have.

use sqlparser::ast::{self, JoinConstraint};

use super::Binder;
use super::from::Item;
use super::scope::{Clause, Level, Scope, StandIn};
use crate::Result;
use crate::plan::{
    Attribute, DataType, Func, FunctionKind, JoinKind, Op, Rel, RelKind, Rex, RexKind,
    TableFunction, UserFunction, Volatility, pattern,
};
use crate::sql::Dialect;
use crate::sql::names::unsupported;
use crate::tree::TreeNode;

pub(super) enum Source<'a> {
    Call(&'a ast::ObjectName, &'a [ast::FunctionArg]),
    Unnest(&'a [ast::Expr]),
}

impl<'a> Binder<'a> {
    pub(super) fn table_function(
        &mut self,
        source: Source<'a>,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Item> {
        let (args, _) = self.within(Level::new(Scope::default()), |binder| match source {
            Source::Call(_, args) => binder.arguments(args),
            Source::Unnest(args) => binder.exprs(args),
        })?;
        let unnest = ast::ObjectName::from(vec![ast::Ident::new("unnest")]);
        let name =
            self.function_name(if let Source::Call(name, _) = source { name } else { &unnest })?;
        let listed = alias.map_or(&[][..], |alias| &alias.columns);
        let typed = listed.iter().any(|column| column.data_type.is_some());
        self.refuse([(typed, "types in a function's list of columns")])?;
        let (mut columns, volatility) = match name.declared {
            Some(declared) => match declared.kind {
                FunctionKind::Table(columns) if !columns.is_empty() => (
                    columns
                        .iter()
                        .map(|column| Attribute::new(column.name.clone(), column.ty))
                        .collect(),
                    declared.volatility,
                ),
                FunctionKind::Table(_) | FunctionKind::Aggregate(_) => {
                    (Vec::new(), declared.volatility)
                }
                FunctionKind::Scalar(ty) => {
                    (vec![Attribute::new(&*name.text, ty)], declared.volatility)
                }
            },
            None => match self.known_columns(&name.text, &args) {
                Some(columns) => (columns, Volatility::Immutable),
                None => (Vec::new(), Volatility::Undeclared),
            },
        };
        if columns.is_empty() {
            columns.extend(listed.iter().map(|_| Attribute::new("", DataType::Unknown)));
        }
        if columns.is_empty() {
            let what = format!(
                "`{}` in FROM without its columns; name them, as in `AS t(a, b)`",
                name.text
            );
            return Err(unsupported(what, self.here));
        }
        // The alias of a function that gives plain values also names its column.
        let mut synonym = None;
        if let (Some(alias), [only]) = (alias, &mut columns[..])
            && self.dialect != Dialect::Spark
            && *only.name == *name.text
        {
            let own = std::mem::replace(&mut only.name, self.dialect.fold(&alias.name).into());
            synonym = Some(own).filter(|_| self.dialect == Dialect::DuckDb && listed.is_empty());
        }
        let function =
            TableFunction { function: UserFunction::new(&name.text, volatility), args, columns };
        let plan = Rel::new(RelKind::TableFunction(function)).with_origin(self.here);
        let (plan, mut scope) = self.derived(plan, alias, vec![name.text.as_str().into()])?;
        scope.ranges[0].synonym = synonym;
        Ok((plan, scope))
    }

    /// A function in the select list that gives rows: its value repeats the block's row for each.
    pub(super) fn generator(&mut self, name: &str, args: Vec<Rex>) -> Result<Rex> {
        let spreads = self.dialect == Dialect::DuckDb && args.iter().any(is_struct);
        // As a join that reads nothing of the row, it would be called once for all rows.
        let varies = !self.level().scope.ranges.is_empty()
            && args.iter().any(|arg| arg.tree_pattern_bits().contains(pattern::VOLATILE))
            && !args.iter().any(|arg| arg.exists(|part| part.as_column().is_some()));
        self.refuse([
            (spreads, "`unnest` of a struct, which gives a column for each field"),
            (varies, "a function that gives rows from volatile arguments that read no column"),
        ])?;
        let columns = self.known_columns(name, &args).unwrap_or_default();
        let at = self.here;
        let level = self.level();
        let is_simple =
            level.clause == Clause::Select && !level.in_aggregate && level.generator.is_none();
        let ([only], true) = (&columns[..], is_simple) else {
            return Err(unsupported(
                format!("`{name}` here, as it gives rows; call it in FROM"),
                at,
            ));
        };
        let value = Rex::column(only);
        level.stand_ins.insert(only.id, StandIn::Rows);
        let function = UserFunction::new(name, Volatility::Immutable);
        level.generator = Some(TableFunction { function, args, columns });
        Ok(value)
    }

    fn known_columns(&self, name: &str, args: &[Rex]) -> Option<Vec<Attribute>> {
        let any = DataType::Unknown;
        let is_map = |arg: &Rex| arg.ty().to_string().starts_with("MAP");
        let columns: &[(&str, DataType)] = match (name, args) {
            ("generate_series" | "range", _) if args.iter().all(|arg| arg.ty().is_integer()) => {
                let widest = args.iter().map(Rex::ty).fold(DataType::Integer, DataType::max);
                match self.dialect {
                    Dialect::Spark => &[("id", DataType::BigInt)],
                    Dialect::DuckDb => &[(name, DataType::BigInt)],
                    _ => &[(name, widest)],
                }
            }
            ("generate_series" | "range", _) | ("unnest", [_]) => &[(name, any)],
            ("explode" | "explode_outer", [arg]) if is_map(arg) => &[("key", any), ("value", any)],
            ("explode" | "explode_outer", [_]) => &[("col", any)],
            ("posexplode" | "posexplode_outer", [arg]) if !is_map(arg) => {
                &[("pos", DataType::Integer), ("col", any)]
            }
            ("json_each" | "jsonb_each" | "json_each_text" | "jsonb_each_text", _)
                if self.dialect.is_like_postgres() =>
            {
                &[("key", any), ("value", any)]
            }
            ("json_array_elements" | "jsonb_array_elements", _) => &[("value", any)],
            ("json_array_elements_text" | "jsonb_array_elements_text", _) => {
                &[("value", DataType::TEXT)]
            }
            (
                "json_object_keys"
                | "jsonb_object_keys"
                | "regexp_split_to_table"
                | "string_to_table",
                _,
            ) => &[(name, DataType::TEXT)],
            _ => return None,
        };
        Some(columns.iter().map(|(name, ty)| Attribute::new(*name, *ty)).collect())
    }

    /// Spark's LATERAL VIEW, which is a lateral join to a function.
    pub(super) fn lateral_view(&mut self, left: Item, view: &'a ast::LateralView) -> Result<Item> {
        let ast::LateralView { lateral_view, lateral_view_name, lateral_col_alias, outer } = view;
        let (ast::Expr::Function(function), Some(name)) =
            (lateral_view, lateral_view_name.0.last().and_then(|part| part.as_ident()))
        else {
            return Err(unsupported("LATERAL VIEW of anything but a function", self.here));
        };
        let parts = self.call_parts(function)?;
        self.refuse([(!parts.is_plain(), "this call in LATERAL VIEW")])?;
        let columns = lateral_col_alias
            .iter()
            .map(|name| ast::TableAliasColumnDef { name: name.clone(), data_type: None });
        let alias = ast::TableAlias {
            explicit: true,
            name: name.clone(),
            columns: columns.collect(),
            at: None,
        };
        let kind = if *outer { JoinKind::Left } else { JoinKind::Inner };
        self.join(left, kind, &JoinConstraint::None, self.levels.len(), |binder| {
            binder.table_function(Source::Call(&function.name, parts.args), Some(&alias))
        })
    }
}

fn is_struct(value: &Rex) -> bool {
    let ty = value.ty().to_string();
    match value.kind() {
        RexKind::Call(Op::Func(Func::Row), _) => true,
        RexKind::Call(Op::User(function), _)
            if function.name.as_str().starts_with("struct_pack") =>
        {
            true
        }
        _ => ty.starts_with("STRUCT") && !ty.ends_with(']'),
    }
}
