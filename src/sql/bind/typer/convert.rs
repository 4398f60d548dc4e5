//! Implicit conversions. Where a dialect converts otherwise than [`Rex::checked_call`], its casts
//! are put in first.

use super::{Typer, integer};
use crate::plan::{DataType, Op, Rex, RexKind, Shape, Value, meet, unify};
use crate::sql::dialect::spec::{Constants, Lists, Meeting};
use crate::sql::types::{is_padded, narrowed};
use crate::tree::Origin;
use crate::{Error, Result};

impl Typer<'_> {
    /// NULLIF, which gives its first operand either as it was compared or unconverted.
    pub(super) fn null_if(self, mut args: Vec<Rex>) -> Result<Rex> {
        if let Some(own) = self.own_call(Op::NullIf, &args) {
            return Ok(own);
        }
        let [first, second] = &mut args[..] else { return self.call(Op::NullIf, args) };
        // These have operators of their own for wider types.
        let is_time = matches!(first.ty(), DataType::Date | DataType::Timestamp);
        if self.spec().conversions.converts_first && !is_time && first.ty() != DataType::Real {
            let ty = second.ty();
            if first.ty().is_number() && ty == DataType::Unknown && !second.is_untyped() {
                return self.opaque_call(Op::NullIf, args, None);
            }
            if first.ty().is_integer() && ty.is_exact() && !ty.is_integer() {
                let is_sized = !self.spec().types.drops_modifiers;
                *first = first.clone().cast_to(if is_sized {
                    DataType::decimal(19, 0)
                } else {
                    DataType::Numeric
                });
            }
            return self.call(Op::NullIf, args);
        }
        let (value, mut compared) = (first.clone(), args.clone());
        self.round_to_fit(compared.iter_mut().collect(), Meeting::Compared);
        let call = self.call(Op::NullIf, args.clone())?;
        if compared == args
            && (call.ty() == value.ty()
                || value.is_untyped() && value.ty() != DataType::Null
                || call.ty().is_opaque() && !is_time)
        {
            return Ok(call);
        }
        let (equal, value) = (self.call(Op::Eq, compared)?, self.findings.reuse(&value)?);
        self.call(Op::Case, vec![equal, Rex::literal(Value::Null, value.ty()), value])
    }

    /// Converts the values of one column, and gives its type.
    pub(in crate::sql::bind) fn merge(self, values: &mut [Rex], place: &str) -> Result<DataType> {
        let given = values.to_vec();
        self.align(values.iter_mut().collect(), Meeting::Merged)?;
        let foreign = values.iter().any(|value| value.ty().is_opaque());
        let ty = unify(values.iter_mut()).or(foreign.then_some(DataType::Unknown));
        let ty = ty.ok_or_else(|| mismatch(values.iter(), place))?;
        if !self.is_agreed(&given, values) {
            self.findings.pass_whole();
        }
        let ty = (self.spec().conversions.merged)(ty, values);
        let is_loose = self.spec().types.drops_modifiers
            && given.iter().any(|it| it.ty().finite() != ty.finite() && !it.is_untyped());
        Ok(match ty {
            DataType::Decimal(..) if is_loose => DataType::Numeric,
            DataType::ExtendedDecimal(..) if is_loose => DataType::ExtendedNumeric,
            _ => ty,
        })
    }

    /// Whether it is known that the engine converts these operands so.
    pub(in crate::sql::bind) fn is_agreed(self, given: &[Rex], converted: &[Rex]) -> bool {
        use DataType::*;
        let has = |ty| given.iter().any(|operand| operand.ty() == ty);
        let agrees = |(given, converted): (&Rex, &Rex)| match (given.ty(), converted.ty()) {
            (from, to) if from == to || matches!(from, Null | Unknown) => true,
            (Real, Double) => has(Double),
            (from, Double) if from.is_exact() => !has(Real),
            (from, Varchar(_)) => from.is_integer() || from == Date,
            (Varchar(_), to) => {
                let is_read = matches!(converted.kind(), RexKind::Literal(_));
                is_read
                    && !(has(Date) && has(Timestamp))
                    && (to.is_opaque() || matches!(to, Date | Time | Timestamp))
            }
            (from, to) => from.widens_to(to) || to == DataType::timestamp_tz(),
        };
        let digits = || given.iter().filter_map(|operand| operand.ty().digits());
        let fits = || {
            digits()
                .map(|it| it.0)
                .max()
                .zip(digits().map(|it| it.1).max())
                .is_none_or(|(whole, scale)| whole + scale <= 38)
        };
        let agreed = self.spec().conversions.implicit.is_some()
            || (given.iter().zip(converted).all(agrees) && fits());
        if !agreed {
            self.dispute("an implicit conversion");
        }
        agreed
    }

    /// Applies the dialect's own rules to operands that meet.
    pub(in crate::sql::bind) fn align(
        self,
        mut values: Vec<&mut Rex>,
        meeting: Meeting,
    ) -> Result<()> {
        if let Some(own) = self.spec().typing {
            own.meet(&mut values, meeting, &self);
            return Ok(());
        }
        let rules = &self.spec().conversions;
        // Rows that are values compare with NULL equal to NULL, and rows that are written out do not.
        let is_record = |value: &&mut Rex| matches!(value.ty().shape(), Some(Shape::Row(fields)) if fields.is_empty());
        if meeting != Meeting::Merged && values.iter().any(is_record) {
            self.findings.pass_whole();
        }
        let first = values.first().map(|value| value.ty());

        if values.iter().all(|value| Some(value.ty()) == first) {
            return Ok(());
        }
        // Where an engine makes strings of what meets a string, it does so with an enum's labels.
        let is_enum = |value: &Rex| matches!(value.ty().shape(), Some(Shape::Enum(_)));
        let mut types = values.iter().map(|value| value.ty()).filter(|ty| *ty != DataType::Null);
        if meeting == Meeting::Merged && types.next().is_some_and(|own| types.any(|ty| ty != own)) {
            for value in values.iter_mut().filter(|value| is_enum(value)) {
                if rules.forces_branches {
                    **value = value.clone().cast_to(DataType::TEXT);
                } else if self.spec().engine.is_none() && rules.implicit.is_none() {
                    self.findings.pass_whole();
                }
            }
        }
        // Two constants that meet each other first no longer take a narrower type.
        let leading = || {
            values.iter().take_while(|it| {
                it.as_literal().is_some() && matches!(it.ty(), DataType::Integer | DataType::Null)
            })
        };
        let is_settled = leading().count() > 1 && leading().any(|it| it.ty() == DataType::Integer);
        if rules.constants == Constants::NarrowIntegers
            && !is_settled
            && matches!(meeting, Meeting::Merged | Meeting::Computed)
        {
            let types = narrowed(&values.iter().map(|value| (**value).clone()).collect::<Vec<_>>());
            for (value, ty) in values.iter_mut().zip(types) {
                **value = value.clone().cast_to(ty);
            }
        }
        let is_varying = |value: &&mut Rex| value.ty().is_string() && value.ty() != DataType::TEXT;
        let is_merged = meeting == Meeting::Merged
            && values.iter().filter(|value| !value.is_untyped()).all(is_varying)
            && values.iter().any(is_varying);
        if is_merged
            || (meeting == Meeting::Listed && Rex::lists_varchars(values.iter().map(|it| &**it)))
        {
            for value in values.iter_mut().filter(|value| matches!(value.kind(), RexKind::Param(_)))
            {
                **value =
                    Rex::new(value.kind().clone(), DataType::VARCHAR).with_origin(value.origin());
            }
        }
        if let (Some(false), Meeting::Compared, [a, b]) = (rules.implicit, meeting, &mut values[..])
        {
            compare_padded(a, b);
            compare_padded(b, a);
        }
        let others = values.iter().filter(|value| !value.ty().is_string() && !value.is_untyped());
        let Some(target) = others.map(|value| value.ty()).try_fold(DataType::Null, meet) else {
            return Ok(());
        };
        let has = |test: fn(&Rex) -> bool| values.iter().any(|value| test(value));
        let converts_text =
            has(|value| value.ty().is_string() && !value.is_untyped()) && target != DataType::Null;
        let converts_truth =
            has(|value| value.ty() == DataType::Boolean) && target != DataType::Boolean;
        if rules.implicit == Some(false) && !target.is_opaque() && (converts_text || converts_truth)
        {
            return Err(mismatch(values.iter().map(|value| &**value), "one operation"));
        }
        let stays_real = has(|value| value.ty() == DataType::Real)
            && !has(|value| value.ty() == DataType::Double)
            && (rules.stays_real)(meeting);
        let narrowest = values
            .iter()
            .map(|value| value.ty())
            .filter(|ty| ty.is_integer())
            .max()
            .filter(|_| target.is_integer());
        let target = if stays_real { DataType::Real } else { target };
        for value in &mut values {
            let ty = match value.ty() {
                ty if stays_real && ty.is_exact() => Some(target),
                DataType::Boolean if rules.constants == Constants::NarrowIntegers => narrowest,
                ty if ty.is_string() && target.is_number() => (rules.text)(target, meeting),
                _ => None,
            };
            **value = ty.into_iter().fold(value.clone(), Rex::cast_to);
        }
        self.round_to_fit(values, meeting);
        Ok(())
    }

    /// Where no decimal type holds all the values, some engines give up digits after the point.
    fn round_to_fit(self, values: Vec<&mut Rex>, meeting: Meeting) {
        let whole = |value: &&mut Rex| (self.spec().conversions.whole_digits)(value.ty(), meeting);
        let is_exact = !values.iter().any(|value| value.ty().is_float());
        let Some(whole) = values.iter().filter_map(whole).max().filter(|_| is_exact) else {
            return;
        };
        for value in values {
            if value.ty().digits().is_some_and(|(_, scale)| whole + scale > 38) {
                *value = value.clone().cast_to(DataType::decimal(whole, 38 - whole));
            }
        }
    }

    /// Gives a value and all that BETWEEN or IN compares it with one type, if the engine does. False if
    /// only the engine knows that type, and comparing in pairs might convert otherwise.
    pub(in crate::sql::bind) fn share_type(self, mut values: Vec<&mut Rex>) -> Result<bool> {
        let own = values[0].ty();
        if self.spec().meaning.lists == Lists::All && self.spec().typing.is_some() {
            return self.align(values, Meeting::Listed).map(|()| true);
        }
        if self.spec().meaning.lists != Lists::All || own.is_opaque() {
            return Ok(true);
        }
        let is_foreign = |value: &&mut Rex| value.ty().is_opaque() && !value.is_untyped();
        if values.iter().any(is_foreign) {
            return Ok(values.iter().all(|value| value.ty() == own || value.ty().is_opaque()));
        }
        if self.spec().conversions.implicit.is_none() {
            let has = |ty| values.iter().any(|value| value.ty() == ty);
            let is_mixed = has(DataType::Date) && has(DataType::Timestamp) && has(DataType::TEXT);
            return Ok(
                !is_mixed && (own.is_float() || !values.iter().any(|value| value.ty().is_float()))
            );
        }
        self.align(values.iter_mut().map(|value| &mut **value).collect(), Meeting::Listed)?;
        unify(values);
        Ok(true)
    }

    /// A value where a condition is wanted.
    pub(in crate::sql::bind) fn truth(self, value: Rex) -> Result<Rex> {
        let (rules, ty) = (&self.spec().conversions, value.ty());
        if let Some(own) = self.spec().typing.filter(|_| ty != DataType::Boolean) {
            let at = value.origin();
            return Ok(own.truth(value, &self).with_origin(at));
        }
        match ty {
            DataType::Boolean => Ok(value),
            _ if value.is_untyped() => Ok(value.coerce_to(DataType::Boolean)),
            DataType::Unknown => Ok(value),
            _ if ty.is_number() && (rules.is_condition)(ty) => {
                self.call(Op::NotEq, vec![value, integer(0)])
            }
            _ if ty == DataType::Null || (rules.is_condition)(ty) => {
                Ok(value.cast_to(DataType::Boolean))
            }
            _ if rules.implicit.is_none() && ty.is_number() => {
                self.dispute("a number as a condition");
                Ok(self.opaque("{}", vec![value], DataType::Boolean))
            }
            _ => Err(Error::Type(format!("a condition must be BOOLEAN, not {ty}"), value.origin())),
        }
    }

    /// A string where any number is wanted, at the type that the engine reads it as.
    pub(super) fn number_from(self, value: Rex) -> Rex {
        let ty = (self.spec().conversions.text)(DataType::Numeric, Meeting::Computed);
        ty.filter(|_| value.ty().is_string()).into_iter().fold(value, Rex::cast_to)
    }
}

/// A padded string is compared with TEXT as text, and with a VARCHAR as a padded string.
fn compare_padded(padded: &mut Rex, other: &mut Rex) {
    if !is_padded(padded.ty()) || !other.ty().is_string() || other.is_untyped() {
        return;
    }
    if other.ty() == DataType::TEXT {
        *padded = padded.clone().cast_to(DataType::TEXT);
    } else if padded.ty() == crate::sql::types::padded("BPCHAR", None) {
        *other = other.clone().cast_to(padded.ty());
    }
}

fn mismatch<'r>(values: impl Iterator<Item = &'r Rex>, place: &str) -> Error {
    let mut values = values.filter(|value| !value.is_untyped());
    let first = values.next().map_or(DataType::Null, Rex::ty);
    let odd = values.find(|value| DataType::common(first, value.ty()).is_none());
    let (second, at) =
        odd.map_or((DataType::TEXT, Origin::UNKNOWN), |value| (value.ty(), value.origin()));
    Error::Type(format!("{first} and {second} cannot meet in {place}"), at)
}
