//! Relations. Each one's output is its plan's columns, in order.

use substrait_prost as proto;
use substrait_prost::expression::nested;
use substrait_prost::join_rel::JoinType;
use substrait_prost::read_rel::{NamedTable, ReadType, VirtualTable};
use substrait_prost::rel::RelType;
use substrait_prost::rel_common::{Emit, EmitKind};
use substrait_prost::set_rel::SetOp as Operation;
use substrait_prost::r#type::{Nullability, Struct};

use super::{Writer, boxed, rel};
use crate::Result;
use crate::interop::build::{self, at, invalid, named, unsupported};
use crate::interop::substrait::Budget;
use crate::interop::substrait::types::write_type;
use crate::plan::{
    Attribute, DataType, Join, JoinKind, Named, Op, Rel, RelKind, Rex, SetKind, SetOp, Sort,
    SubqueryKind,
};
use crate::tree::grow;

impl Writer {
    pub(super) fn relation(&mut self, plan: &Rel) -> Result<proto::Rel> {
        self.budget.enter()?;
        let columns = plan.output().iter().map(|column| Budget::COLUMN + column.name.len());
        self.budget.spend(columns.sum())?;
        let written = grow(|| self.operator(plan));
        self.budget.leave();
        written.map_err(|error| at(error, plan.origin()))
    }

    fn operator(&mut self, plan: &Rel) -> Result<proto::Rel> {
        match plan.kind() {
            RelKind::Scan(scan) => {
                let names = scan.table.name.iter().map(ToString::to_string).collect();
                let columns =
                    scan.table.columns.iter().map(|column| (column.name.to_string(), column.ty));
                read(columns, ReadType::NamedTable(NamedTable { names, advanced_extension: None }))
            }
            RelKind::Values(values) => {
                let row = |writer: &mut Self, row: &[Rex]| {
                    let fields = row.iter().zip(&values.columns);
                    let fields = fields.map(|(value, column)| writer.converted(value, column.ty));
                    Ok(nested::Struct { fields: fields.collect::<Result<_>>()? })
                };
                let expressions =
                    self.over(&[], |writer| values.rows.iter().map(|r| row(writer, r)).collect())?;
                let columns = values
                    .columns
                    .iter()
                    .enumerate()
                    .map(|(at, column)| (format!("column{at}"), column.ty));
                read(columns, ReadType::VirtualTable(VirtualTable { expressions }))
            }
            RelKind::Filter(filter) => Ok(rel(RelType::Filter(Box::new(proto::FilterRel {
                input: boxed(self.relation(&filter.input)?),
                condition: boxed(
                    self.over(&[&filter.input], |writer| writer.expression(&filter.condition))?,
                ),
                ..Default::default()
            })))),
            RelKind::Project(project) => self.project(&project.input, &project.columns),
            RelKind::Window(window) => {
                let expressions = self.over(&[&window.input], |writer| {
                    window.calls.iter().map(|call| writer.window(call)).collect()
                })?;
                Ok(appended(self.relation(&window.input)?, expressions))
            }
            RelKind::Aggregate(aggregate) => self.aggregate(aggregate),
            RelKind::Join(join) => self.join(join),
            RelKind::Correlate(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => {
                let matches = build::filter(join.right.clone(), join.condition.clone());
                let exists = build::subquery(SubqueryKind::Exists, Vec::new(), matches)?;
                let test = if join.kind == JoinKind::Semi { exists } else { build::not(exists) };
                self.relation(&build::filter(join.left.clone(), test))
            }
            RelKind::Sort(sort) => self.sort(sort),
            RelKind::SetOp(set) => self.set(set),
            RelKind::With(with) => {
                if with.definition.is_volatile() {
                    return Err(unsupported(
                        "a shared subplan with a volatile or unknown function in Substrait",
                    ));
                }
                self.ctes.push((with.id, with.definition.clone()));
                let body = self.relation(&with.body);
                self.ctes.pop();
                body
            }
            RelKind::CteRef(reference) => {
                let found = self.ctes.iter().rev().find(|(id, _)| *id == reference.id);
                let (_, definition) =
                    found.cloned().ok_or_else(|| invalid("a reference outside its WITH"))?;
                self.relation(&definition)
            }
            RelKind::Exchange(exchange) => self.relation(&exchange.input),
            RelKind::Correlate(_) => Err(unsupported("a lateral join in Substrait")),
            RelKind::Recursive(_) => Err(unsupported("a recursive query in Substrait")),
            RelKind::TableFunction(_) => Err(unsupported("a table function in Substrait")),
            RelKind::Extension(extension) => Err(extension.unsupported_in("Substrait", plan)),
        }
    }

    pub(super) fn project(&mut self, input: &Rel, columns: &[Named<Rex>]) -> Result<proto::Rel> {
        let (mut mapping, mut computed) = (Vec::new(), Vec::new());
        self.over(&[input], |writer| {
            for Named { attribute, value } in columns {
                let own =
                    |column: &Attribute| input.output().iter().position(|own| own.id == column.id);
                // Engines name columns, so a second use of one must be a column of its own.
                match value
                    .as_column()
                    .and_then(own)
                    .filter(|at| !mapping.contains(at) && value.ty() == attribute.ty)
                {
                    Some(position) => mapping.push(position),
                    None => {
                        mapping.push(input.output().len() + computed.len());
                        // DataFusion names a column after its constant, and then takes that
                        // constant for the column, though a union or an outer join makes it vary.
                        let is_inner_constant =
                            value.as_literal().is_some() && writer.budget.depth > 1;
                        let value = match is_inner_constant {
                            true => &build::call(
                                Op::Case,
                                [Rex::boolean(true), value.clone(), value.clone()],
                            )?,
                            false => value,
                        };
                        computed.push(writer.converted(value, attribute.ty)?);
                    }
                }
            }
            Ok(())
        })?;
        let width = input.output().len() + computed.len();
        let result = appended(self.relation(input)?, computed);
        Ok(if mapping.iter().copied().eq(0..width) { result } else { emitting(result, &mapping) })
    }

    fn join(&mut self, join: &Join) -> Result<proto::Rel> {
        let (left, right) = (boxed(self.relation(&join.left)?), boxed(self.relation(&join.right)?));
        let kind = match join.kind {
            JoinKind::Inner if join.condition.is_true() => {
                return Ok(rel(RelType::Cross(Box::new(proto::CrossRel {
                    left,
                    right,
                    ..Default::default()
                }))));
            }
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Outer,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
        };
        let expression = boxed(
            self.over(&[&join.left, &join.right], |writer| writer.expression(&join.condition))?,
        );
        let join =
            proto::JoinRel { left, right, expression, r#type: kind.into(), ..Default::default() };
        Ok(rel(RelType::Join(Box::new(join))))
    }

    fn sort(&mut self, sort: &Sort) -> Result<proto::Rel> {
        let mut result = self.relation(&sort.input)?;
        if !sort.keys.is_empty() {
            let sorts = self.over(&[&sort.input], |writer| writer.sort_fields(&sort.keys))?;
            result = rel(RelType::Sort(Box::new(proto::SortRel {
                input: boxed(result),
                sorts,
                ..Default::default()
            })));
        }
        if sort.offset.is_none() && sort.fetch.is_none() {
            return Ok(result);
        }
        let mut count = |count: &Option<Rex>| {
            count
                .as_ref()
                .map(|count| self.converted(count, DataType::BigInt).map(Box::new))
                .transpose()
        };
        Ok(rel(RelType::Fetch(Box::new(proto::FetchRel {
            input: boxed(result),
            offset_expr: count(&sort.offset)?,
            count_expr: count(&sort.fetch)?,
            ..Default::default()
        }))))
    }

    fn set(&mut self, set: &SetOp) -> Result<proto::Rel> {
        let op = match (set.kind, set.all) {
            (SetKind::Union, true) => Operation::UnionAll,
            (SetKind::Union, false) => Operation::UnionDistinct,
            (SetKind::Intersect, true) => Operation::IntersectionMultisetAll,
            (SetKind::Intersect, false) => Operation::IntersectionMultiset,
            (SetKind::Except, true) => Operation::MinusPrimaryAll,
            (SetKind::Except, false) => Operation::MinusPrimary,
        };
        let inputs = set.inputs.iter().map(|input| {
            let columns = input.output().iter().zip(&set.columns).map(|(own, common)| Named {
                attribute: common.clone(),
                ..named("", Rex::column(own))
            });
            self.project(input, &columns.collect::<Vec<_>>())
        });
        Ok(rel(RelType::Set(proto::SetRel {
            inputs: inputs.collect::<Result<_>>()?,
            op: op.into(),
            ..Default::default()
        })))
    }
}

fn read(columns: impl Iterator<Item = (String, DataType)>, source: ReadType) -> Result<proto::Rel> {
    let (names, types): (Vec<_>, Vec<_>) = columns.unzip();
    let types = types.into_iter().map(write_type).collect::<Result<_>>()?;
    let fields =
        Struct { types, type_variation_reference: 0, nullability: Nullability::Required.into() };
    Ok(rel(RelType::Read(Box::new(proto::ReadRel {
        base_schema: Some(proto::NamedStruct { names, r#struct: Some(fields) }),
        read_type: Some(source),
        ..Default::default()
    }))))
}

/// `input` with a column more for each of `expressions`.
fn appended(input: proto::Rel, expressions: Vec<proto::Expression>) -> proto::Rel {
    if expressions.is_empty() {
        return input;
    }
    rel(RelType::Project(Box::new(proto::ProjectRel {
        input: boxed(input),
        expressions,
        ..Default::default()
    })))
}

/// `input` with only the columns at `positions`. Unlike a projection this nests no message, and
/// protobuf decoders commonly stop at a hundred levels.
fn emitting(mut input: proto::Rel, positions: &[usize]) -> proto::Rel {
    let common = match &mut input.rel_type {
        Some(RelType::Read(read)) => &mut read.common,
        Some(RelType::Filter(filter)) => &mut filter.common,
        Some(RelType::Project(project)) => &mut project.common,
        Some(RelType::Aggregate(aggregate)) => &mut aggregate.common,
        Some(RelType::Join(join)) => &mut join.common,
        Some(RelType::Cross(cross)) => &mut cross.common,
        Some(RelType::Sort(sort)) => &mut sort.common,
        Some(RelType::Fetch(fetch)) => &mut fetch.common,
        Some(RelType::Set(set)) => &mut set.common,
        _ => unreachable!("no other relation is written"),
    };
    let emit = &mut common.get_or_insert_default().emit_kind;
    let output_mapping = positions.iter().map(|position| match emit {
        Some(EmitKind::Emit(earlier)) => earlier.output_mapping[*position],
        _ => *position as i32,
    });
    *emit = Some(EmitKind::Emit(Emit { output_mapping: output_mapping.collect() }));
    input
}
