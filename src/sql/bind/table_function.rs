//! Functions that give rows. They pass through, so all that matters is which columns they have.

use sqlparser::ast::{self, JoinConstraint};

use super::Binder;
use super::call::Parts;
use super::from::Item;
use super::scope::{Level, Scope};
use crate::Result;
use crate::plan::{Attribute, DataType, JoinKind, Rel, RelKind, TableFunction, UserFunction};
use crate::sql::dialect::spec::FunctionAlias;
use crate::sql::names::unsupported;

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
        let (sure, names) = (name.columns(&args), self.dialect.spec().names.function_alias);
        let is_open = sure.is_none();
        let mut columns: Vec<_> =
            sure.into_iter().flatten().map(|(name, ty)| Attribute::new(name, ty)).collect();
        if is_open {
            columns.extend(listed.iter().map(|_| Attribute::new("", DataType::Unknown)));
        }
        if columns.is_empty() {
            if name.declared.is_none() && name.kind(args.len()).is_none() {
                let what = format!(
                    "`{}` in FROM without its columns; name them, as in `AS t(a, b)`",
                    name.text
                );
                return Err(unsupported(what, self.here));
            }
            self.findings.pass_whole();
            columns.push(Attribute::new(
                if names == FunctionAlias::Table { "col" } else { &name.text },
                DataType::Unknown,
            ));
        }
        // The alias of a function that gives plain values also names its column.
        let mut synonym = None;
        if let (Some(alias), [only]) = (alias, &mut columns[..])
            && names != FunctionAlias::Table
            && name.text.rsplit('.').next() == Some(&only.name)
        {
            let own = std::mem::replace(&mut only.name, self.dialect.fold(&alias.name).into());
            synonym =
                Some(own).filter(|_| names == FunctionAlias::TableAndSynonym && listed.is_empty());
        }
        let function = TableFunction {
            function: UserFunction::new(&name.text, name.volatility()),
            args,
            columns,
        };
        let plan = Rel::new(RelKind::TableFunction(function)).with_origin(self.here);
        let (plan, mut scope) = self.derived(plan, alias, vec![name.text.as_str().into()])?;
        (scope.ranges[0].synonym, scope.ranges[0].is_open) = (synonym, is_open);
        Ok((plan, scope))
    }

    /// LATERAL VIEW, which is a lateral join to a function.
    pub(super) fn lateral_view(&mut self, left: Item, view: &'a ast::LateralView) -> Result<Item> {
        let ast::LateralView { lateral_view, lateral_view_name, lateral_col_alias, outer } = view;
        let (ast::Expr::Function(function), Some(name)) =
            (lateral_view, lateral_view_name.0.last().and_then(|part| part.as_ident()))
        else {
            return Err(unsupported("LATERAL VIEW of anything but a function", self.here));
        };
        let parts = Parts::of(function, self.here)?;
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
