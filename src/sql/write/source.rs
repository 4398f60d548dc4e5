//! What a FROM clause reads: tables, constant rows, derived tables, set operations and CTEs.

use std::sync::Arc;

use super::Writer;
use super::fragment::{Binding, Expr, Traits};
use super::identifier::column_names;
use super::passed::push_syntax;
use super::select::{Compound, From, Item, OrderKey, Select, Stage, is_unnamed};
use super::target::Target;
use super::text::{
    DEDENT, INDENT, INDEXED_MARK_LEN, LINE, OwnName, SourceId, after_qualifier, push_block,
};
use crate::plan::{
    Attribute, CteRef, DataType, Recursive, Rel, RelKind, Rex, Scan, SetKind, SetOp, TableFunction,
    Value, Values, With,
};
use crate::sql::dialect::spec::Feature;
use crate::tree::Origin;
use crate::{Error, Result};

/// The most branches of a set operation, in an engine that cannot nest them.
const MOST_FLAT_BRANCHES: usize = 500;

impl Writer {
    /// A SELECT from one source, whose columns have these names.
    fn select_from<'a>(
        &self,
        source: SourceId,
        mut text: String,
        columns: impl Iterator<Item = (&'a Attribute, &'a Arc<str>)>,
    ) -> Select {
        source.push_alias(&mut text);
        let from = From { text, sources: vec![source], ..From::default() };
        let mut select = Select { from, ..Select::default() };
        for (column, name) in columns.filter(|(column, _)| self.usage.is_needed(column.id)) {
            select.columns.insert(column.id, self.target.field(source, name));
            select.from.fields.push(name.clone());
        }
        select
    }

    pub(super) fn scan(&mut self, scan: &Scan) -> Select {
        let alias = scan.alias.as_ref().or(scan.table.name.last()).cloned().unwrap_or_default();
        let source = self.names.source(alias, OwnName::Table(scan.table.clone()));
        let mut text = String::with_capacity(64);
        let name = &scan.table.name;
        let is_bare = self.target.source.as_ref().is_some_and(|it| it.unqualified.contains(name));
        for (index, part) in name[if is_bare { name.len() - 1 } else { 0 }..].iter().enumerate() {
            text.push_str(if index == 0 { "" } else { "." });
            self.target.push_identifier(&mut text, part);
        }
        let names = scan.table.columns.iter().map(|column| &column.name);
        self.select_from(source, text, scan.columns.iter().zip(names))
    }

    pub(super) fn values(&mut self, values: &Values) -> Result<Select> {
        let mut select = Select::default();
        if values.rows.len() < 2 {
            for (index, column) in values.columns.iter().enumerate() {
                let null = Rex::literal(Value::Null, column.ty);
                let cell = values.rows.first().map_or(&null, |row| &row[index]);
                let value = self.within(&mut Default::default(), |w| w.expr_as(cell, column.ty))?;
                select.columns.insert(column.id, value);
            }
            select.filters.extend(values.rows.is_empty().then(|| Expr::constant("FALSE")));
            return Ok(select);
        }
        if !self.target.has(Feature::ColumnLists) {
            return self.select(&super::lacking::as_union(values));
        }
        let mut text = ["(", INDENT, LINE, "VALUES", INDENT].concat();
        for (index, row) in values.rows.iter().enumerate() {
            text.extend([if index == 0 { "" } else { "," }, LINE, "("]);
            for (position, (cell, column)) in row.iter().zip(&values.columns).enumerate() {
                // One cell of the column's type gives all of them that type.
                let ty = if index == 0 { column.ty } else { cell.ty() };
                let value = self.within(&mut Default::default(), |w| w.expr_as(cell, ty))?;
                text.extend([if position == 0 { "" } else { ", " }, &value.text]);
            }
            text.push_str(if row.is_empty() { "1)" } else { ")" });
        }
        text.extend([DEDENT, DEDENT, LINE, ")"]);
        Ok(self.with_column_list("v".into(), text, &values.columns))
    }

    pub(super) fn table_function(&mut self, call: &TableFunction) -> Result<Select> {
        let name = call.function.name.as_str();
        if call.function.syntax().is_some() && !call.function.internal {
            let item = self.within(&mut Default::default(), |writer| {
                writer
                    .draft(|w, out| push_syntax(w, out, call.function, &call.args, Origin::UNKNOWN))
            })?;
            // No common table expression may hide a table that the text names.
            self.names.reserve(&item.text);
            return Ok(self.with_column_list("f".into(), item.text.to_string(), &call.columns));
        }
        let mut text = self.target.function_name(call.function, Origin::UNKNOWN)?;
        text.push('(');
        for (index, arg) in call.args.iter().enumerate() {
            let value = self.within(&mut Default::default(), |writer| {
                writer.draft(|writer, out| {
                    writer.push_foreign(out, arg, Binding::Or).map(|()| Binding::Or)
                })
            })?;
            text.extend([if index == 0 { "" } else { ", " }, &value.text]);
        }
        text.push(')');
        Ok(self.with_column_list(name.into(), text, &call.columns))
    }

    /// A SELECT from a source whose alias names its columns.
    fn with_column_list(&mut self, alias: Arc<str>, text: String, columns: &[Attribute]) -> Select {
        self.target.require(Feature::ColumnLists, "a function in FROM");
        let names = names_of(columns);
        let source = self.names.source(alias, OwnName::None);
        self.names.set_columns(source, &names);
        let mut select = self.select_from(source, text, columns.iter().zip(&names));
        for (index, name) in names.iter().enumerate() {
            select.from.text.push_str(if index == 0 { " (" } else { ", " });
            self.target.push_identifier(&mut select.from.text, name);
        }
        select.from.text.push(')');
        select
    }

    /// Makes a derived table of `select`, which computes `rel`.
    pub(super) fn nest(&mut self, select: &mut Select, rel: &Rel) {
        self.nest_with(select, rel, Vec::new());
    }

    /// Like [`nest`](Self::nest), but the outer SELECT sorts as the inner one did.
    pub(super) fn nest_in_order(&mut self, select: &mut Select, rel: &Rel) {
        let order = std::mem::take(&mut select.order);
        let mut hidden = Vec::new();
        let columns: Vec<_> = (order.iter())
            .map(|key| {
                let column = rel.output().iter().find(|column| {
                    self.usage.is_needed(column.id)
                        && select.columns.get(&column.id).is_some_and(|c| c.is_same(&key.value))
                });
                hidden.extend(column.is_none().then(|| ("sort_key".into(), key.value.clone())));
                column
            })
            .collect();
        let suffixes: Vec<_> = order.iter().map(|key| key.suffix).collect();
        if select.stage == Stage::Limited {
            select.order = order;
        }
        let mut hidden = self.nest_with(select, rel, hidden).into_iter();
        for (column, suffix) in columns.into_iter().zip(suffixes) {
            let value = match column {
                Some(column) => select.columns.get(&column.id).cloned(),
                None => hidden.next(),
            };
            select.order.extend(value.map(|value| OrderKey { value, suffix }));
            select.stage = Stage::Sorted;
        }
    }

    /// Makes a derived table of `select` with some `extra` columns, and returns those.
    pub(super) fn nest_with(
        &mut self,
        select: &mut Select,
        rel: &Rel,
        extra: Vec<Item>,
    ) -> Vec<Expr> {
        let mut inner = std::mem::take(select);
        let mut ids = Vec::new();
        let mut items: Vec<Item> = Vec::new();
        for column in rel.output().iter().filter(|column| self.usage.is_needed(column.id)) {
            if let Some(value) = inner.columns.remove(&column.id) {
                ids.push(column.id);
                let name = if is_unnamed(&column.name) {
                    suggested_name(&value)
                } else {
                    column.name.clone()
                };
                items.push((name, value));
            }
        }
        let wanted = extra.len();
        items.extend(extra);
        if items.iter().any(|item| item.1.has(Traits::VOLATILE)) {
            self.target.require(Feature::SteadyColumns, "a volatile column of a derived table");
        }
        let keys = self.target.keys_to_select(&inner, items.iter().map(|item| &item.1));
        items.extend(keys.into_iter().map(|key| ("sort_key".into(), key)));
        let names = column_names(items.iter().map(|item| &item.0));
        for (item, name) in items.iter_mut().zip(&names) {
            item.0 = name.clone();
        }
        if items.is_empty() {
            items.push(placeholder());
        }
        let alias = inner.alias.take().unwrap_or_else(|| match inner.from.sources[..] {
            [only] => self.names.wanted(only),
            _ => "t".into(),
        });
        let source = self.names.source(alias, OwnName::None);
        self.names.set_columns(source, &names);
        push_block(&mut select.from.text, |out| self.finish(out, inner, &items));
        source.push_alias(&mut select.from.text);
        select.from.sources.push(source);
        let mut fields = names.iter().map(|name| self.target.field(source, name));
        select.columns = ids.into_iter().zip(&mut fields).collect();
        let extra = fields.take(wanted).collect();
        select.from.fields = names;
        extra
    }

    /// A branch of a set operation, with a placeholder if it has no columns.
    fn branch(&mut self, rel: &Rel) -> Result<(Select, Vec<Expr>)> {
        let (select, mut values) = self.query(rel)?;
        if values.is_empty() {
            values.push(placeholder().1);
        }
        Ok((select, values))
    }

    /// A branch whose strings do not take a pass-through type from the other branches.
    fn typed_branch(&mut self, rel: &Rel, is_mixed: &[bool]) -> Result<(Select, Vec<Expr>)> {
        let (select, mut values) = self.branch(rel)?;
        for ((value, own), is_mixed) in values.iter_mut().zip(rel.output()).zip(is_mixed) {
            if own.ty.is_string() && *is_mixed {
                *value = self.target.as_typed(value.clone(), own.ty, own.ty);
            }
        }
        Ok((select, values))
    }

    pub(super) fn set_operation(&mut self, set: &SetOp, rel: &Rel) -> Result<Select> {
        let operator = match set.kind {
            SetKind::Union => "UNION",
            SetKind::Intersect => "INTERSECT",
            SetKind::Except => "EXCEPT",
        };
        if set.all && set.kind != SetKind::Union {
            self.target.require(Feature::IntersectAll, "INTERSECT ALL or EXCEPT ALL");
        }
        if set.inputs.len() > MOST_FLAT_BRANCHES {
            self.target.require(Feature::NestedSetOperations, "so many branches");
        }
        let Some((first, others)) = set.inputs.split_first() else {
            return Err(Error::Invalid("a set operation has no inputs".into(), rel.origin()));
        };
        let is_mixed = |(at, column): (usize, &Attribute)| {
            let differs = |input: &Rel| input.output()[at].ty != column.ty;
            column.ty.is_opaque() || (column.ty == DataType::TEXT && set.inputs.iter().any(differs))
        };
        let is_mixed: Vec<_> = set.columns.iter().enumerate().map(is_mixed).collect();
        let (first, first_values) = self.typed_branch(first, &is_mixed)?;
        let names = names_of(&set.columns);
        // Some engines fail on such a branch if two of its columns have one name.
        let named =
            !self.target.has(Feature::FullResolution) && set.all && set.kind != SetKind::Union;
        let mut rest = String::new();
        for input in others {
            rest.extend([LINE, operator, if set.all { " ALL" } else { "" }, LINE]);
            let (select, values) = self.typed_branch(input, &is_mixed)?;
            let items = match named {
                true => names.iter().cloned().zip(values).collect(),
                false => unnamed(values),
            };
            self.push_branch(&mut rest, select, &items);
        }
        let source = self.names.source("t".into(), OwnName::None);
        self.names.set_columns(source, &names);
        let fields: Vec<Expr> = names.iter().map(|name| self.target.field(source, name)).collect();
        let columns = set.columns.iter().map(|column| column.id).zip(fields.clone()).collect();
        let compound = Some(Box::new(Compound { first, first_values, rest, fields }));
        let from = From { sources: vec![source], fields: names, compound, ..From::default() };
        Ok(Select { from, columns, ..Select::default() })
    }

    pub(super) fn with(&mut self, with: &With) -> Result<Select> {
        let name = self.names.cte(with.name.clone());
        let names = names_of(with.definition.output());
        let (text, recursive) = match with.definition.kind() {
            RelKind::Recursive(recursive) => (self.recursion(recursive, name)?, true),
            _ => {
                let (select, values) = self.branch(&with.definition)?;
                let items: Vec<Item> = names.iter().cloned().zip(values).collect();
                let once = with.materialized
                    || self.usage.traits_of(&with.definition)?.has(Traits::VOLATILE);
                let mut text = String::new();
                name.push_name(&mut text);
                text.push_str(if once { self.target.as_materialized() } else { " AS " });
                push_block(&mut text, |out| self.finish(out, select, &items));
                (text, false)
            }
        };
        let shadowed = self.ctes.insert(with.id, (name, names));
        let mut select = self.select(&with.body)?;
        self.ctes.extend(shadowed.map(|shadowed| (with.id, shadowed)));
        select.ctes.insert(0, text);
        select.recursive |= recursive;
        Ok(select)
    }

    /// Defines `select`, which computes `rel`, as a CTE of `owner` that is computed once.
    pub(super) fn materialize(
        &mut self,
        mut select: Select,
        rel: &Rel,
        owner: &mut Select,
    ) -> Select {
        self.nest(&mut select, rel);
        let source = select.from.sources[0];
        let name = self.names.cte(self.names.wanted(source));
        let mut text = String::new();
        name.push_name(&mut text);
        let reference = std::mem::replace(&mut select.from.text, text.clone());
        let (body, alias) = reference.split_at(reference.len() - INDEXED_MARK_LEN);
        text.extend([self.target.as_materialized(), body]);
        select.from.text.push_str(alias);
        owner.ctes.push(text);
        select
    }

    pub(super) fn recursive(&mut self, recursive: &Recursive) -> Result<Select> {
        let name = self.names.cte(recursive.name.clone());
        let ctes = vec![self.recursion(recursive, name)?];
        let names = names_of(&recursive.columns);
        let select = self.read_cte(name, recursive.name.clone(), &recursive.columns, &names);
        Ok(Select { ctes, recursive: true, ..select })
    }

    /// The definition of a recursive CTE.
    fn recursion(&mut self, recursive: &Recursive, name: SourceId) -> Result<String> {
        if !recursive.all && !self.target.has(Feature::RecursiveUnion) {
            return Err(self.target.unsupported("recursion with UNION", recursive.step.origin()));
        }
        let names = names_of(&recursive.columns);
        let (anchor, values) = self.branch(&recursive.anchor)?;
        let firsts =
            values.into_iter().zip(recursive.anchor.output().iter().zip(&recursive.columns));
        let values = firsts.map(|(value, (own, column))| match self.target.source {
            // An engine has taken the user's own first round as it is.
            Some(_) => value,
            None => self.target.as_typed(value, own.ty, column.ty),
        });
        let items: Vec<Item> = names.iter().cloned().zip(values).collect();
        self.ctes.insert(recursive.id, (name, names));
        let (step, values) = self.branch(&recursive.step)?;
        let mut text = String::new();
        name.push_name(&mut text);
        text.push_str(" AS ");
        push_block(&mut text, |out| {
            self.push_branch(out, anchor, &items);
            out.extend([LINE, if recursive.all { "UNION ALL" } else { "UNION" }, LINE]);
            self.push_branch(out, step, &unnamed(values));
        });
        Ok(text)
    }

    pub(super) fn cte_reference(&mut self, reference: &CteRef, rel: &Rel) -> Result<Select> {
        let Some((name, names)) = self.ctes.get(&reference.id).cloned() else {
            let message = format!("`{}` is read outside its WITH", reference.alias);
            return Err(Error::Invalid(message, rel.origin()));
        };
        Ok(self.read_cte(name, reference.alias.clone(), &reference.columns, &names))
    }

    fn read_cte(
        &mut self,
        name: SourceId,
        alias: Arc<str>,
        columns: &[Attribute],
        names: &[Arc<str>],
    ) -> Select {
        let source = self.names.source(alias, OwnName::Cte(name));
        self.names.set_columns(source, names);
        let mut text = String::new();
        name.push_name(&mut text);
        self.select_from(source, text, columns.iter().zip(names))
    }
}

/// A name such as `min_price` for a call that the user gave none, or else the empty name.
fn suggested_name(value: &Expr) -> Arc<str> {
    let word = |text: &'_ str| {
        text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
    };
    if let Some(column) = after_qualifier(&value.text).filter(|_| value.has(Traits::FIELD)) {
        return column[..word(column)].into();
    }
    let (function, rest) = value.text.split_at(word(&value.text));
    if value.binding != Binding::Atom || !rest.starts_with('(') || function == "CAST" {
        return Arc::default();
    }
    let function = function.to_ascii_lowercase();
    match after_qualifier(&rest[1..]).map(|column| column.split_at(word(column))) {
        Some((column, after)) if after.starts_with(')') => format!("{function}_{column}").into(),
        _ => function.into(),
    }
}

/// Stands in a select list that would be empty.
pub(super) fn placeholder() -> Item {
    ("one".into(), Expr::constant("1"))
}

/// The names under which a source offers these columns.
fn names_of(columns: &[Attribute]) -> Vec<Arc<str>> {
    match columns {
        [] => vec![placeholder().0],
        _ => {
            let none = Arc::default();
            column_names(
                columns.iter().map(|it| if is_unnamed(&it.name) { &none } else { &it.name }),
            )
        }
    }
}

/// A select list whose names nothing reads.
pub(super) fn unnamed(values: Vec<Expr>) -> Vec<Item> {
    values.into_iter().map(|value| (Arc::default(), value)).collect()
}

impl Target {
    /// A column of a source.
    fn field(&self, source: SourceId, name: &str) -> Expr {
        let mut text = String::with_capacity(name.len() + 8);
        source.push_qualifier(&mut text);
        self.push_identifier(&mut text, name);
        Expr { text: text.into(), binding: Binding::Atom, traits: Traits::FIELD | Traits::LOCAL }
    }

    /// A value of type `own` that PostgreSQL must take for one of type `column`, as the first of a
    /// recursive column.
    fn as_typed(&self, value: Expr, own: DataType, column: DataType) -> Expr {
        let name = match column.finite() {
            _ if !self.has_numeric() => return value,
            DataType::Numeric if own.finite() != DataType::Numeric => "NUMERIC",
            DataType::Varchar(_) if value.text.starts_with('\'') => "TEXT",
            _ => return value,
        };
        let text = format!("CAST({} AS {name})", value.text).into();
        Expr { text, binding: Binding::Atom, traits: value.traits.without(Traits::FIELD) }
    }
}
