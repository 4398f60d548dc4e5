//! Expressions other than function calls.

use substrait_prost::expression::cast::FailureBehavior;
use substrait_prost::expression::field_reference::outer_reference::OuterReferenceType;
use substrait_prost::expression::field_reference::{ReferenceType, RootType};
use substrait_prost::expression::subquery::SubqueryType;
use substrait_prost::expression::subquery::set_comparison::{ComparisonOp, ReductionOp};
use substrait_prost::expression::subquery::set_predicate::PredicateOp;
use substrait_prost::expression::{self as proto, RexType, reference_segment};
use substrait_prost::sort_field::{SortDirection, SortKind};
use substrait_prost::r#type::Kind;
use substrait_prost::{Expression, SortField};

use super::{Reader, Scope, item, required};
use crate::Result;
use crate::interop::build::{self, call, invalid, unsupported};
use crate::interop::substrait::Budget;
use crate::interop::substrait::functions::casts_alike;
use crate::interop::substrait::types::{
    read_literal, read_type, second_digits, unsigned_bits, variant_name,
};
use crate::plan::{
    Attribute, DataType, Foreign, Func, Op, Rex, RexKind, SortKey, SubqueryKind, Value, Volatility,
};
use crate::tree::grow;

impl Reader<'_> {
    pub(super) fn expression(&mut self, expression: &Expression, scope: &mut Scope) -> Result<Rex> {
        self.budget.enter()?;
        let rex = grow(|| self.rex(expression, scope));
        self.budget.leave();
        rex
    }

    pub(super) fn expressions(
        &mut self,
        all: &[Expression],
        scope: &mut Scope,
    ) -> Result<Vec<Rex>> {
        all.iter().map(|expression| self.expression(expression, scope)).collect()
    }

    pub(super) fn condition(
        &mut self,
        condition: &Expression,
        columns: &[Attribute],
    ) -> Result<Rex> {
        build::condition(self.expression(condition, &mut Scope::new(columns))?)
    }

    fn operand(&mut self, operand: Option<&Expression>, scope: &mut Scope) -> Result<Rex> {
        self.expression(required(operand, "operand")?, scope)
    }

    /// The ELSE of a conditional.
    fn otherwise(&mut self, result: Option<&Expression>, scope: &mut Scope) -> Result<Rex> {
        result.map_or(Ok(Rex::literal(Value::Null, DataType::Null)), |result| {
            self.expression(result, scope)
        })
    }

    fn rex(&mut self, expression: &Expression, scope: &mut Scope) -> Result<Rex> {
        match expression
            .rex_type
            .as_ref()
            .ok_or_else(|| unsupported("an expression of unknown kind"))?
        {
            RexType::Literal(literal) => read_literal(literal),
            RexType::Selection(reference) => self.field(reference, scope),
            RexType::ScalarFunction(function) => self.scalar(function, scope),
            RexType::WindowFunction(function) => self.window(function, scope),
            RexType::Cast(cast) => self.cast(cast, scope),
            RexType::Subquery(subquery) => {
                self.subquery(required(subquery.subquery_type.as_ref(), "subquery_type")?, scope)
            }
            RexType::IfThen(case) => {
                // DataFusion gives the operand of a simple CASE as a first clause without a result.
                let (operand, clauses) = match case.ifs.split_first() {
                    Some((first, rest)) if first.then.is_none() => {
                        (Some(first.r#if.as_ref()), rest)
                    }
                    _ => (None, case.ifs.as_slice()),
                };
                let mut args = Vec::new();
                for clause in clauses {
                    let test = self.operand(clause.r#if.as_ref(), scope)?;
                    args.push(match operand {
                        Some(operand) => call(Op::Eq, [self.repeated(operand, scope)?, test])?,
                        None => test,
                    });
                    args.push(self.operand(clause.then.as_ref(), scope)?);
                }
                args.push(self.otherwise(case.r#else.as_deref(), scope)?);
                call(Op::Case, args)
            }
            RexType::SwitchExpression(switch) => {
                let mut args = Vec::new();
                for clause in &switch.ifs {
                    let value = read_literal(required(clause.r#if.as_ref(), "if")?)?;
                    args.push(call(
                        Op::Eq,
                        [self.repeated(switch.r#match.as_deref(), scope)?, value],
                    )?);
                    args.push(self.operand(clause.then.as_ref(), scope)?);
                }
                args.push(self.otherwise(switch.r#else.as_deref(), scope)?);
                call(Op::Case, args)
            }
            RexType::SingularOrList(list) if list.options.is_empty() => Ok(Rex::boolean(false)),
            RexType::SingularOrList(list) => {
                let value = self.operand(list.value.as_deref(), scope)?;
                call(Op::In, std::iter::once(value).chain(self.expressions(&list.options, scope)?))
            }
            RexType::DynamicParameter(parameter) => {
                let name = format!("${}", u64::from(parameter.parameter_reference) + 1);
                let ty = read_type(required(parameter.r#type.as_ref(), "type")?)?;
                Ok(Rex::new(RexKind::Param(name.into()), ty))
            }
            _ => {
                Err(unsupported(format!("the Substrait expression `{}`", variant_name(expression))))
            }
        }
    }

    /// An operand that the plan holds more than once.
    fn repeated(&mut self, operand: Option<&Expression>, scope: &mut Scope) -> Result<Rex> {
        self.budget.copy(required(operand, "operand")?)?;
        let operand = self.operand(operand, scope)?;
        if operand.is_volatile() {
            return Err(unsupported("comparing a volatile or unknown function's result twice"));
        }
        Ok(operand)
    }

    fn field(&self, reference: &proto::FieldReference, scope: &Scope) -> Result<Rex> {
        let nested = || unsupported("a reference to anything but a column");
        let Some(ReferenceType::DirectReference(segment)) = &reference.reference_type else {
            return Err(nested());
        };
        let position = match &segment.reference_type {
            Some(reference_segment::ReferenceType::StructField(field)) if field.child.is_none() => {
                field.field
            }
            _ => return Err(nested()),
        };
        let columns = match &reference.root_type {
            None | Some(RootType::RootReference(_)) => scope.columns,
            Some(RootType::OuterReference(outer)) => {
                #[expect(deprecated, reason = "the only form that engines write today")]
                let Some(OuterReferenceType::StepsOut(steps @ 1..)) = outer.outer_reference_type
                else {
                    return Err(unsupported("an outer reference without `steps_out`"));
                };
                let enclosing = self.outer.iter().rev().nth(steps as usize - 1);
                enclosing.ok_or_else(|| invalid("an outer reference leads out of the plan"))?
            }
            Some(_) => return Err(nested()),
        };
        Ok(Rex::column(&item(columns, position)?))
    }

    fn cast(&mut self, cast: &proto::Cast, scope: &mut Scope) -> Result<Rex> {
        let target = required(cast.r#type.as_ref(), "type")?;
        let ty = read_type(target)?;
        let mut operand = self.operand(cast.input.as_deref(), scope)?;
        let from = operand.ty();
        let is_try = cast.failure_behavior() == FailureBehavior::ReturnNull;
        let is_known = match (&target.kind, unsigned_bits(target), second_digits(target)) {
            _ if from == DataType::Null || operand.as_literal() == Some(&Value::Null) => true,
            (Some(Kind::FixedChar(_)), ..) => false,
            (Some(Kind::Varchar(_)), ..) => from.widens_to(ty),
            (_, Some(bits), _) => (operand.as_literal().and_then(Value::as_integer))
                .is_some_and(|value| i128::from(value) >> bits == 0),
            // A plan does not know how many digits a second has.
            (_, _, Some(digits)) if from != DataType::Date => {
                digits >= 9 && casts_alike(from, ty, is_try)
            }
            _ if from == DataType::Interval => false,
            _ => {
                // The standard does not say how a cast rounds or prints.
                let is_plain = from.widens_to(ty)
                    || (from.is_exact() && ty.is_float())
                    || from.digits().zip(ty.digits()).is_some_and(|(from, to)| from.1 <= to.1)
                    || (from.is_integer() && ty.is_string())
                    || (from.is_string() && ty == DataType::Date);
                casts_alike(from, ty, is_try) && (is_plain || self.datafusion || self.isoplan)
            }
        };
        if !is_known {
            let rest = proto::Cast { r#type: Some(target.clone()), input: None, ..*cast };
            let spelling = format!("cast:{}", serde_json::json!(rest));
            let mut function = Foreign::Substrait.function(&spelling, Volatility::Immutable);
            function.strict = true;
            return Ok(Rex::call(Op::User(function), vec![operand], ty));
        }
        if ty.is_integer() && from.is_number() && from.digits().is_none_or(|(_, scale)| scale > 0) {
            operand = call(Op::Func(Func::Trunc), [operand])?;
        }
        if is_try && !from.widens_to(ty) {
            return Ok(Rex::call(Op::Func(Func::TryCast), vec![operand], ty));
        }
        Ok(operand.cast_to(ty))
    }

    fn subquery(&mut self, subquery: &SubqueryType, scope: &mut Scope) -> Result<Rex> {
        let mut negated = false;
        let (kind, operands, plan) = match subquery {
            SubqueryType::Scalar(scalar) => (SubqueryKind::Scalar, Vec::new(), &scalar.input),
            SubqueryType::SetPredicate(test) if test.predicate_op() == PredicateOp::Exists => {
                (SubqueryKind::Exists, Vec::new(), &test.tuples)
            }
            SubqueryType::SetPredicate(_) => return Err(unsupported("the UNIQUE predicate")),
            SubqueryType::InPredicate(test) => {
                (SubqueryKind::Any(Op::Eq), self.expressions(&test.needles, scope)?, &test.haystack)
            }
            SubqueryType::SetComparison(test) => {
                let op = match test.comparison_op() {
                    ComparisonOp::Eq => Op::Eq,
                    ComparisonOp::Ne => Op::NotEq,
                    ComparisonOp::Lt => Op::Lt,
                    ComparisonOp::Le => Op::LtEq,
                    ComparisonOp::Gt => Op::Gt,
                    ComparisonOp::Ge => Op::GtEq,
                    ComparisonOp::Unspecified => {
                        return Err(invalid("a set comparison lacks its operator"));
                    }
                };
                negated = match test.reduction_op() {
                    ReductionOp::Unspecified => {
                        return Err(invalid("a set comparison is neither ANY nor ALL"));
                    }
                    reduction => reduction == ReductionOp::All,
                };
                let kind = SubqueryKind::Any(if negated { op.opposite() } else { op });
                (kind, vec![self.operand(test.left.as_deref(), scope)?], &test.right)
            }
        };
        self.budget.spend(scope.columns.len() * Budget::COLUMN)?;
        self.outer.push(scope.columns.to_vec());
        let plan = self.input(plan);
        self.outer.pop();
        let result = build::subquery(kind, operands, plan?.into_plan())?;
        Ok(if negated { build::not(result) } else { result })
    }

    pub(super) fn sort_keys(
        &mut self,
        fields: &[SortField],
        scope: &mut Scope,
    ) -> Result<Vec<SortKey>> {
        let key = |field: &SortField| {
            let direction = match field.sort_kind {
                Some(SortKind::Direction(direction)) => SortDirection::try_from(direction).ok(),
                _ => None,
            };
            let (descending, nulls_first) = match direction {
                Some(SortDirection::AscNullsFirst) => (false, true),
                Some(SortDirection::AscNullsLast) => (false, false),
                Some(SortDirection::DescNullsFirst) => (true, true),
                Some(SortDirection::DescNullsLast) => (true, false),
                _ => return Err(unsupported("a sort that is neither ascending nor descending")),
            };
            Ok(SortKey { expr: self.operand(field.expr.as_ref(), scope)?, descending, nulls_first })
        };
        fields.iter().map(key).collect()
    }
}
