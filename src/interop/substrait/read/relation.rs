//! Relations other than aggregates.

use substrait_prost as proto;
use substrait_prost::join_rel::JoinType;
use substrait_prost::read_rel::ReadType;
use substrait_prost::rel::RelType;
use substrait_prost::rel_common::EmitKind;
use substrait_prost::set_rel::SetOp;

use super::table::{adopt_type, table_column};
use super::{Input, Reader, Scope, item, plain, required};
use crate::Result;
use crate::interop::build::{self, invalid, named, unsupported};
use crate::interop::substrait::Budget;
use crate::interop::substrait::types::{read_type, variant_name};
use crate::plan::{
    Attribute, AttributeSet, Join, JoinKind, Named, Op, Rel, RelKind, Rex, Scan, SetKind, Sort,
    SubqueryKind, Value,
};
use crate::tree::grow;

impl Reader<'_> {
    pub(super) fn relation(&mut self, rel: &proto::Rel) -> Result<Input> {
        self.budget.enter()?;
        let input = grow(|| self.operator(rel))?;
        self.budget.leave();
        self.budget.spend((input.columns.len() + input.rel.output().len()) * Budget::COLUMN)?;
        Ok(input)
    }

    pub(super) fn input(&mut self, rel: &Option<Box<proto::Rel>>) -> Result<Input> {
        self.relation(required(rel.as_deref(), "input")?)
    }

    fn operator(&mut self, rel: &proto::Rel) -> Result<Input> {
        macro_rules! with_common {
            ($message:ident, $result:expr) => {{
                plain(&$message.advanced_extension)?;
                (&$message.common, $result)
            }};
        }
        let kind =
            rel.rel_type.as_ref().ok_or_else(|| unsupported("a relation of unknown kind"))?;
        let (common, mut result) = match kind {
            RelType::Read(read) => with_common!(read, self.read(read)?),
            RelType::Filter(filter) => with_common!(filter, {
                let input = self.input(&filter.input)?;
                required(filter.condition.as_ref(), "condition")?;
                self.filtered(input, &filter.condition)?
            }),
            RelType::Project(project) => with_common!(project, self.project(project)?),
            RelType::Aggregate(aggregate) => with_common!(aggregate, self.aggregate(aggregate)?),
            RelType::Sort(sort) => {
                with_common!(sort, self.sort(&sort.input, &sort.sorts, &None, &None)?)
            }
            RelType::Fetch(fetch) => with_common!(fetch, {
                if fetch.offset_expr.is_none() && fetch.count_expr.is_none() {
                    return Err(unsupported("a fetch without `offset_expr` and `count_expr`"));
                }
                self.sort(&fetch.input, &[], &fetch.offset_expr, &fetch.count_expr)?
            }),
            RelType::TopN(top) if top.mode() != proto::FetchMode::WithTies => {
                with_common!(top, self.sort(&top.input, &top.sorts, &top.offset, &top.count)?)
            }
            RelType::Cross(cross) => with_common!(cross, {
                let (left, right) = (self.input(&cross.left)?, self.input(&cross.right)?);
                joined(left, right, JoinKind::Inner, Rex::boolean(true))
            }),
            RelType::Join(join) => with_common!(join, {
                let joined = self.join(join)?;
                self.filtered(joined, &join.post_join_filter)?
            }),
            RelType::Set(set) => with_common!(set, self.set(set)?),
            RelType::Reference(reference) => return self.reference(reference.subtree_ordinal),
            _ => {
                return Err(unsupported(format!("the Substrait relation `{}`", variant_name(rel))));
            }
        };
        if let Some(common) = common {
            plain(&common.advanced_extension)?;
            if let Some(EmitKind::Emit(emit)) = &common.emit_kind {
                let columns = emit.output_mapping.iter().map(|at| item(&result.columns, *at));
                result.columns = columns.collect::<Result<_>>()?;
            }
        }
        Ok(result)
    }

    /// A copy of a shared subplan. A cycle of references ends at the limit on depth.
    fn reference(&mut self, ordinal: i32) -> Result<Input> {
        let tree = usize::try_from(ordinal).ok().and_then(|at| self.plan.relations.get(at));
        let Some(proto::plan_rel::RelType::Rel(shared)) = tree.and_then(|it| it.rel_type.as_ref())
        else {
            return Err(invalid("a reference must lead to a relation that is no root"));
        };
        self.budget.copy(shared)?;
        let input = self.relation(shared)?;
        if input.rel.is_volatile() {
            return Err(unsupported("a shared subplan that calls a volatile or unknown function"));
        }
        Ok(input)
    }

    fn read(&mut self, read: &proto::ReadRel) -> Result<Input> {
        let schema = required(read.base_schema.as_ref(), "base_schema")?;
        let types = schema.r#struct.as_ref().map_or(&[][..], |fields| &fields.types);
        if types.len() != schema.names.len() {
            return Err(unsupported("a schema with nested fields"));
        }
        let declared = schema.names.iter().zip(types);
        let mut input = match required(read.read_type.as_ref(), "read_type")? {
            ReadType::NamedTable(table) => {
                plain(&table.advanced_extension)?;
                let name: Vec<_> = table.names.iter().map(String::as_str).collect();
                let mut table = build::table(self.catalog, &name)?;
                for (column, ty) in declared.clone() {
                    adopt_type(&mut table, column, ty);
                }
                let scan = Scan::new(table, None);
                let columns = declared.map(|(column, ty)| table_column(&scan, column, ty));
                Input {
                    columns: columns.collect::<Result<_>>()?,
                    rel: Rel::new(RelKind::Scan(scan)),
                }
            }
            ReadType::VirtualTable(table) => {
                let columns =
                    declared.map(|(name, ty)| Ok(Attribute::new(name.as_str(), read_type(ty)?)));
                let rows = table.expressions.iter();
                let rows = rows.map(|row| self.expressions(&row.fields, &mut Scope::new(&[])));
                Input::new(build::values(
                    columns.collect::<Result<_>>()?,
                    rows.collect::<Result<_>>()?,
                )?)
            }
            _ => return Err(unsupported("a read of anything but a named or a virtual table")),
        };
        input = self.filtered(input, &read.filter)?;
        if let Some(select) = read.projection.as_ref().and_then(|mask| mask.select.as_ref()) {
            let columns = select.struct_items.iter().map(|field| match field.child {
                None => item(&input.columns, field.field),
                Some(_) => Err(unsupported("a projection of nested fields")),
            });
            input.columns = columns.collect::<Result<_>>()?;
        }
        Ok(input)
    }

    fn filtered(
        &mut self,
        input: Input,
        condition: &Option<Box<proto::Expression>>,
    ) -> Result<Input> {
        let Some(condition) = condition else { return Ok(input) };
        let condition = self.condition(condition, &input.columns)?;
        Ok(Input { rel: build::filter(input.rel, condition), columns: input.columns })
    }

    fn project(&mut self, project: &proto::ProjectRel) -> Result<Input> {
        let input = self.input(&project.input)?;
        let mut scope = Scope { columns: &input.columns, windows: Some(Vec::new()) };
        let values = self.expressions(&project.expressions, &mut scope)?;
        let rel = build::window(input.rel, scope.windows.unwrap_or_default());
        Ok(extended(Input { rel, columns: input.columns }, values))
    }

    fn sort(
        &mut self,
        input: &Option<Box<proto::Rel>>,
        keys: &[proto::SortField],
        offset: &Option<Box<proto::Expression>>,
        fetch: &Option<Box<proto::Expression>>,
    ) -> Result<Input> {
        let Input { rel, columns } = self.input(input)?;
        let keys = self.sort_keys(keys, &mut Scope::new(&columns))?;
        let mut count = |count: &Option<Box<proto::Expression>>| match count {
            Some(count) => build::row_count(self.expression(count, &mut Scope::new(&[]))?),
            None => Ok(None),
        };
        let offset =
            count(offset)?.filter(|offset| offset.as_literal() != Some(&Value::integer(0)));
        let mut sort = Sort { offset, fetch: count(fetch)?, keys, input: rel.clone() };
        if let RelKind::Sort(inner @ Sort { offset: None, fetch: None, .. }) = rel.kind()
            && sort.keys.is_empty()
        {
            (sort.input, sort.keys) = (inner.input.clone(), inner.keys.clone());
        }
        Ok(Input { rel: Rel::new(RelKind::Sort(sort)), columns })
    }

    fn join(&mut self, join: &proto::JoinRel) -> Result<Input> {
        let (left, right) = (self.input(&join.left)?, self.input(&join.right)?);
        let condition = match &join.expression {
            Some(condition) => {
                self.condition(condition, &[&left.columns[..], &right.columns].concat())?
            }
            None => Rex::boolean(true),
        };
        Ok(match join.r#type() {
            JoinType::Inner => joined(left, right, JoinKind::Inner, condition),
            JoinType::Left => joined(left, right, JoinKind::Left, condition),
            JoinType::Right => joined(left, right, JoinKind::Right, condition),
            JoinType::Outer => joined(left, right, JoinKind::Full, condition),
            JoinType::LeftSemi => joined(left, right, JoinKind::Semi, condition),
            JoinType::LeftAnti => joined(left, right, JoinKind::Anti, condition),
            JoinType::RightSemi => joined(right, left, JoinKind::Semi, condition),
            JoinType::RightAnti => joined(right, left, JoinKind::Anti, condition),
            JoinType::LeftMark => self.marked(left, right, condition)?,
            JoinType::RightMark => self.marked(right, left, condition)?,
            other => return Err(unsupported(format!("the join type {}", other.as_str_name()))),
        })
    }

    /// `kept` with one more column: the OR of `condition` over `other`. DataFusion's is never NULL.
    fn marked(&self, kept: Input, other: Input, condition: Rex) -> Result<Input> {
        if other.rel.is_volatile() {
            return Err(unsupported(
                "a mark join whose input calls a volatile or unknown function",
            ));
        }
        let mark = if self.datafusion {
            build::subquery(SubqueryKind::Exists, Vec::new(), build::filter(other.rel, condition))?
        } else {
            let truths = build::project(other.rel, vec![named("", condition)]);
            build::subquery(SubqueryKind::Any(Op::Eq), vec![Rex::boolean(true)], truths)?
        };
        Ok(extended(kept, vec![mark]))
    }

    fn set(&mut self, set: &proto::SetRel) -> Result<Input> {
        let inputs = set.inputs.iter().map(|input| Ok(self.relation(input)?.into_plan()));
        let mut inputs: Vec<Rel> = inputs.collect::<Result<_>>()?;
        let (kind, all) = match set.op() {
            SetOp::UnionAll => (SetKind::Union, true),
            SetOp::UnionDistinct => (SetKind::Union, false),
            SetOp::MinusPrimary => (SetKind::Except, false),
            SetOp::MinusPrimaryAll => (SetKind::Except, true),
            SetOp::IntersectionMultiset => (SetKind::Intersect, false),
            SetOp::IntersectionMultisetAll => (SetKind::Intersect, true),
            SetOp::IntersectionPrimary => {
                if inputs.len() > 2 {
                    let others = build::set_op(SetKind::Union, true, inputs.split_off(1))?;
                    inputs.push(others);
                }
                (SetKind::Intersect, false)
            }
            other => return Err(unsupported(format!("the set operation {}", other.as_str_name()))),
        };
        Ok(Input::new(build::set_op(kind, all, inputs)?))
    }
}

fn joined(left: Input, right: Input, kind: JoinKind, condition: Rex) -> Input {
    let mut columns = left.columns;
    if !matches!(kind, JoinKind::Semi | JoinKind::Anti) {
        columns.extend(right.columns);
    }
    if matches!(kind, JoinKind::Left | JoinKind::Right | JoinKind::Full) {
        columns.iter_mut().for_each(|column| column.nullable = true);
    }
    let join = Join { left: left.rel, right: right.rel, kind, condition };
    Input { rel: Rel::new(RelKind::Join(join)), columns }
}

/// `input` with a column more for each of `values`.
pub(super) fn extended(input: Input, values: Vec<Rex>) -> Input {
    let Input { rel, mut columns } = input;
    let own: AttributeSet = rel.output().iter().collect();
    let mut computed = Vec::new();
    for value in values {
        match value.as_column() {
            Some(column) if own.contains(column.id) => columns.push(column.clone()),
            _ => {
                let column = named("", value);
                columns.push(column.attribute.clone());
                computed.push(column);
            }
        }
    }
    if computed.is_empty() {
        return Input { rel, columns };
    }
    let read: AttributeSet = columns.iter().collect();
    let passed = rel.output().iter().filter(|column| read.contains(column.id)).map(Named::column);
    Input { rel: build::project(rel.clone(), passed.chain(computed).collect()), columns }
}
