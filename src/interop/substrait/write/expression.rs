//! Expressions other than function calls. Substrait converts nothing by itself, so operands that
//! meet in a plan are cast to one type here.

use substrait_prost::expression::cast::FailureBehavior;
use substrait_prost::expression::field_reference::outer_reference::OuterReferenceType;
use substrait_prost::expression::field_reference::{
    OuterReference, ReferenceType, RootReference, RootType,
};
use substrait_prost::expression::subquery::set_comparison::{ComparisonOp, ReductionOp};
use substrait_prost::expression::subquery::set_predicate::PredicateOp;
use substrait_prost::expression::subquery::{self, SubqueryType};
use substrait_prost::expression::{self as proto, RexType, reference_segment};
use substrait_prost::sort_field::{SortDirection, SortKind};
use substrait_prost::{DynamicParameter, Expression, SortField};

use super::{Writer, boxed};
use crate::Result;
use crate::interop::build::{at, call, integer, invalid, named, unsupported};
use crate::interop::substrait::functions::{casts_alike, text_of};
use crate::interop::substrait::types::{nearest, write_literal, write_type};
use crate::plan::{Attribute, DataType, Func, Named, Op, Rel, Rex, RexKind, SortKey, SubqueryKind};
use crate::tree::grow;

pub(super) fn wrap(kind: RexType) -> Expression {
    Expression { rex_type: Some(kind) }
}

/// The type at which all of `operands` meet.
pub(super) fn common<'r>(operands: impl IntoIterator<Item = &'r Rex>) -> DataType {
    let types = operands.into_iter().map(Rex::ty);
    types.fold(DataType::Null, |a, b| DataType::common(a, b).unwrap_or(DataType::Unknown))
}

impl Writer {
    pub(super) fn expression(&mut self, rex: &Rex) -> Result<Expression> {
        self.budget.enter()?;
        self.budget.spend(text_of(rex).map_or(0, str::len))?;
        let written = grow(|| match rex.kind() {
            RexKind::Literal(value) => Ok(wrap(RexType::Literal(write_literal(value, rex.ty())?))),
            RexKind::Column(column) => self.field(column),
            RexKind::Param(name) => parameter(name, rex.ty()),
            RexKind::Call(op, args) => self.call(*op, args, rex.ty()),
            RexKind::Subquery(kind, operands, plan) => self.subquery(*kind, operands, plan),
        });
        self.budget.leave();
        written.map_err(|error| at(error, rex.origin()))
    }

    /// `rex` as a value of `ty`, which holds all its values.
    pub(super) fn converted(&mut self, rex: &Rex, ty: DataType) -> Result<Expression> {
        let ty = match (nearest(rex.ty()), nearest(ty)) {
            (_, DataType::Unknown | DataType::Null)
            | (DataType::Varchar(_), DataType::Varchar(_)) => rex.ty(),
            (from, to) if from == to => rex.ty(),
            // Any decimal stands for a number of no fixed scale.
            (from, DataType::Numeric) if from.is_integer() => DataType::Decimal(19, 0),
            (from, DataType::Numeric) if from.is_exact() => rex.ty(),
            _ => ty,
        };
        self.expression(&rex.clone().cast_to(ty))
    }

    pub(super) fn cast(
        &mut self,
        operand: &Rex,
        ty: DataType,
        failure: FailureBehavior,
    ) -> Result<Expression> {
        let from = operand.ty();
        let is_whole = from.digits().is_some_and(|(_, scale)| scale == 0)
            || matches!(operand.kind(), RexKind::Call(Op::Func(Func::Trunc | Func::Round | Func::Floor | Func::Ceil), args) if args.len() == 1);
        let input = match ty.finite() {
            DataType::Numeric if from.is_exact() => return self.converted(operand, ty),
            DataType::Numeric if from != DataType::Null => {
                return Err(unsupported(format!(
                    "a cast of {from} to a decimal of no fixed scale in Substrait"
                )));
            }
            DataType::Varchar(Some(length)) if ty != DataType::VARCHAR && !from.widens_to(ty) => {
                let text = operand.clone().cast_to(DataType::TEXT);
                let length = integer(length.try_into().unwrap_or(i32::MAX));
                return self
                    .expression(&call(Op::Func(Func::Substring), [text, integer(1), length])?);
            }
            DataType::Varchar(_) if from.is_string() => return self.expression(operand),
            _ if !casts_alike(from, ty, failure == FailureBehavior::ReturnNull) => {
                return Err(unsupported(format!("this cast of {from} to {ty} in Substrait")));
            }
            // Substrait's cast truncates where the plan's rounds.
            _ if ty.is_integer() && from.is_exact() && !is_whole => {
                self.expression(&call(Op::Func(Func::Round), [operand.clone()])?)?
            }
            _ if ty.is_integer() && from.is_float() && !is_whole => {
                return Err(unsupported(
                    "a cast of a float to the nearest even integer in Substrait",
                ));
            }
            _ => self.expression(operand)?,
        };
        cast(input, ty, failure)
    }

    fn field(&self, column: &Attribute) -> Result<Expression> {
        let mut scopes = (0..).zip(self.scopes.iter().rev());
        let found = scopes.find_map(|(steps, scope)| {
            Some((steps, scope.iter().position(|id| *id == column.id)?))
        });
        let (steps, position) =
            found.ok_or_else(|| invalid(format!("no input has the column `{}`", column.name)))?;
        let field = reference_segment::StructField { field: position as i32, child: None };
        let segment = proto::ReferenceSegment {
            reference_type: Some(reference_segment::ReferenceType::StructField(Box::new(field))),
        };
        #[expect(deprecated, reason = "the only form that engines read today")]
        let root = match steps {
            0 => RootType::RootReference(RootReference {}),
            _ => RootType::OuterReference(OuterReference {
                outer_reference_type: Some(OuterReferenceType::StepsOut(steps)),
            }),
        };
        Ok(wrap(RexType::Selection(Box::new(proto::FieldReference {
            reference_type: Some(ReferenceType::DirectReference(segment)),
            root_type: Some(root),
        }))))
    }

    fn subquery(&mut self, kind: SubqueryKind, operands: &[Rex], plan: &Rel) -> Result<Expression> {
        let (mut needles, mut columns) = (Vec::new(), Vec::new());
        for (operand, column) in operands.iter().zip(plan.output()) {
            let column = named("", Rex::column(column));
            let ty = common([operand, &column.value]);
            needles.push(self.converted(operand, ty)?);
            columns.push(Named { attribute: Attribute::new("", ty), ..column });
        }
        let rows = boxed(if columns.is_empty() {
            self.relation(plan)?
        } else {
            self.project(plan, &columns)?
        });
        let subquery = match kind {
            SubqueryKind::Scalar => {
                SubqueryType::Scalar(Box::new(subquery::Scalar { input: rows }))
            }
            SubqueryKind::Exists => SubqueryType::SetPredicate(Box::new(subquery::SetPredicate {
                predicate_op: PredicateOp::Exists.into(),
                tuples: rows,
            })),
            SubqueryKind::Any(Op::Eq) => {
                SubqueryType::InPredicate(Box::new(subquery::InPredicate {
                    needles,
                    haystack: rows,
                }))
            }
            SubqueryKind::Any(op) => {
                let comparison = match op {
                    Op::Lt => ComparisonOp::Lt,
                    Op::LtEq => ComparisonOp::Le,
                    Op::Gt => ComparisonOp::Gt,
                    Op::GtEq => ComparisonOp::Ge,
                    _ => ComparisonOp::Ne,
                };
                SubqueryType::SetComparison(Box::new(subquery::SetComparison {
                    reduction_op: ReductionOp::Any.into(),
                    comparison_op: comparison.into(),
                    left: needles.pop().map(Box::new),
                    right: rows,
                }))
            }
        };
        Ok(wrap(RexType::Subquery(Box::new(proto::Subquery { subquery_type: Some(subquery) }))))
    }

    pub(super) fn sort_fields(&mut self, keys: &[SortKey]) -> Result<Vec<SortField>> {
        let field = |key: &SortKey| {
            let direction = match (key.descending, key.nulls_first) {
                (false, true) => SortDirection::AscNullsFirst,
                (false, false) => SortDirection::AscNullsLast,
                (true, true) => SortDirection::DescNullsFirst,
                (true, false) => SortDirection::DescNullsLast,
            };
            Ok(SortField {
                expr: Some(self.expression(&key.expr)?),
                sort_kind: Some(SortKind::Direction(direction.into())),
            })
        };
        keys.iter().map(field).collect()
    }
}

pub(super) fn cast(
    input: Expression,
    ty: DataType,
    failure: FailureBehavior,
) -> Result<Expression> {
    let cast = proto::Cast {
        r#type: Some(write_type(ty)?),
        input: boxed(input),
        failure_behavior: failure.into(),
    };
    Ok(wrap(RexType::Cast(Box::new(cast))))
}

fn parameter(name: &str, ty: DataType) -> Result<Expression> {
    let position =
        name.strip_prefix(['$', '?']).and_then(|number| number.parse::<u32>().ok()?.checked_sub(1));
    let parameter_reference =
        position.ok_or_else(|| unsupported(format!("the named parameter {name} in Substrait")))?;
    Ok(wrap(RexType::DynamicParameter(DynamicParameter {
        r#type: Some(write_type(ty)?),
        parameter_reference,
    })))
}
