//! What a catalog says of a user's function, and the calls that carry it into a plan.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{
    Column, Compute, DataType, Model, NullBehavior, Op, Rex, UserFunction, Value, Volatility,
};
use crate::{Error, Result};

/// Computes a function from its operands. `None` means that it fails on them, or is not sure.
pub type Evaluation = fn(&[Value]) -> Option<Value>;

/// What a catalog knows of a user's function. All of it is trusted.
///
/// Parameters, NULL behaviour, failure and evaluation count only for a scalar function, and the last
/// three only if it is immutable or stable and its result has a known type.
///
/// ```
/// use isoplan::plan::{DataType, Declaration, FunctionKind, NullBehavior, Value, Volatility};
/// use isoplan::sql::{Dialect, Schema, bind};
///
/// let is_even = Declaration::new(FunctionKind::Scalar(DataType::Boolean), Volatility::Immutable)
///     .with_parameters([DataType::BigInt])
///     .with_nulls(NullBehavior::ExactlyIfAny)
///     .never_failing()
///     .with_evaluation(|operands| Some(Value::Boolean(operands[0].as_integer()? % 2 == 0)));
/// let schema = Schema::default().with_function("is_even", is_even);
/// assert!(bind("SELECT is_even(4)", &schema, Dialect::Generic).is_ok());
/// assert!(bind("SELECT is_even(4, 2)", &schema, Dialect::Generic).is_err());
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Declaration {
    /// What it gives.
    pub kind: FunctionKind,
    /// Whether two calls with the same operands agree.
    pub volatility: Volatility,
    /// What FROM calls a scalar result, unless that is the function's name.
    pub column: Option<Arc<str>>,
    /// The types that it takes, if it has one signature. [`DataType::Unknown`] takes any value.
    pub parameters: Option<Vec<DataType>>,
    /// When its result is NULL.
    pub nulls: NullBehavior,
    /// Whether some operands are an error. A call that cannot fail may be moved past a filter.
    pub can_fail: bool,
    evaluation: Option<ByAddress>,
}

/// What a user's function gives.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum FunctionKind {
    /// A value for each row.
    Scalar(DataType),
    /// A value for each group.
    Aggregate(DataType),
    /// Rows with these columns; none are listed if they are not known.
    Table(Vec<Column>),
}

/// Equal ones compute the same. One function may have several addresses.
#[derive(Debug, Clone, Copy)]
struct ByAddress(Evaluation);

impl PartialEq for ByAddress {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Declaration {
    /// A function that takes any operands, may fail and cannot be computed.
    pub fn new(kind: FunctionKind, volatility: Volatility) -> Self {
        let (column, parameters, evaluation) = (None, None, None);
        let nulls = NullBehavior::Unknown;
        Self { kind, volatility, column, parameters, nulls, can_fail: true, evaluation }
    }

    /// The same function with this one signature. A call must have as many operands. Each is converted
    /// if that loses nothing or makes a double of a number, and is otherwise an error.
    #[must_use]
    pub fn with_parameters(self, types: impl IntoIterator<Item = DataType>) -> Self {
        Self { parameters: Some(types.into_iter().collect()), ..self }
    }

    /// The same function with this NULL behaviour. SQL's STRICT is [`NullBehavior::IfAny`].
    #[must_use]
    pub fn with_nulls(self, nulls: NullBehavior) -> Self {
        Self { nulls, ..self }
    }

    /// The same function, for which no operands are an error.
    #[must_use]
    pub fn never_failing(self) -> Self {
        Self { can_fail: false, ..self }
    }

    /// The same function with a way to compute it, for constants and witnesses, if it is immutable.
    /// That is not called with a NULL that makes the result NULL. A result of another type is ignored.
    #[must_use]
    pub fn with_evaluation(self, evaluation: Evaluation) -> Self {
        Self { evaluation: Some(ByAddress(evaluation)), ..self }
    }

    /// How it is computed, if that is known.
    pub fn evaluation(&self) -> Option<Evaluation> {
        self.evaluation.map(|it| it.0)
    }

    /// A call of this function, as binding `name(operands)` gives it.
    ///
    /// # Errors
    /// If the function is not scalar, or the operands do not suit its parameters.
    pub fn call(&self, name: &str, operands: Vec<Rex>) -> Result<Rex> {
        let FunctionKind::Scalar(ty) = self.kind else {
            return Err(mismatch(format!("`{name}` is no scalar function"), &operands));
        };
        let function = self.describe(UserFunction::new(name, self.volatility), ty);
        Ok(Rex::call(Op::User(function), self.convert(name, operands)?, ty))
    }

    /// The operands at the types of the parameters.
    pub(crate) fn convert(&self, name: &str, operands: Vec<Rex>) -> Result<Vec<Rex>> {
        let Some(parameters) = &self.parameters else { return Ok(operands) };
        let all = operands.iter().zip(parameters).map(|(it, ty)| passed(it.clone(), *ty));
        all.collect::<Option<_>>().filter(|_| operands.len() == parameters.len()).ok_or_else(|| {
            let wanted = Vec::from_iter(parameters.iter().map(DataType::to_string)).join(", ");
            let given = Vec::from_iter(operands.iter().map(|it| it.ty().to_string())).join(", ");
            mismatch(format!("`{name}` takes ({wanted}), not ({given})"), &operands)
        })
    }

    /// The function of a scalar call of type `ty`, with what is declared of it.
    pub(crate) fn describe(&self, function: UserFunction, ty: DataType) -> UserFunction {
        // No NULL or constant can stand for a value whose type is not known.
        if function.volatility > Volatility::Stable || ty == DataType::Unknown {
            return function;
        }
        let function = UserFunction { strict: self.nulls.is_strict(), ..function };
        let evaluation = self.evaluation().filter(|_| function.volatility == Volatility::Immutable);
        let says_no_more = matches!(self.nulls, NullBehavior::IfAny | NullBehavior::Unknown);
        match says_no_more && self.can_fail && evaluation.is_none() {
            true => function,
            false => function.with_model(model(self.nulls, self.can_fail, evaluation)),
        }
    }
}

fn mismatch(message: String, operands: &[Rex]) -> Error {
    Error::Type(message, operands.first().map(Rex::origin).unwrap_or_default())
}

/// An operand as a parameter of type `ty` gets it. A parameter has no length, precision or scale.
fn passed(operand: Rex, ty: DataType) -> Option<Rex> {
    let (from, to) = (operand.ty(), ty.of_parameter());
    let is_same = from == to
        || to == DataType::Unknown
        || (from.is_string() && to.is_string())
        || (from.is_exact() && to.finite() == DataType::Numeric);
    if is_same {
        return Some(operand);
    }
    if operand.is_untyped() && (to.is_opaque() || operand.as_literal().is_none()) {
        return Some(operand.coerce_to(to));
    }
    let converts = operand.is_untyped()
        || from == DataType::Unknown
        || from.widens_to(to)
        || (from.is_number() && to == DataType::Double)
        || operand.as_literal().is_some_and(|value| value.fits(to));
    converts.then(|| operand.cast_to(to))
}

/// Models last as long as the process, and a program's code has only so many evaluations.
fn model(nulls: NullBehavior, fails: bool, evaluation: Option<Evaluation>) -> &'static Model {
    type Models = FxHashMap<(NullBehavior, bool, Option<usize>), &'static Model>;
    static MODELS: LazyLock<Mutex<Models>> = LazyLock::new(Mutex::default);
    let mut models = MODELS.lock().unwrap_or_else(PoisonError::into_inner);
    models.entry((nulls, fails, evaluation.map(|it| it as usize))).or_insert_with(|| {
        let compute = Compute::Declared(evaluation);
        Box::leak(Box::new(Model { fails, compute, ..Model::scalar("", nulls, |_, _| None) }))
    })
}

impl UserFunction {
    /// The evaluation that it was declared with.
    pub(crate) fn evaluation(self) -> Option<Evaluation> {
        if let Compute::Declared(evaluation) = self.model.0?.compute { evaluation } else { None }
    }

    /// Whether its declaration says more than a schema's can.
    pub(crate) fn is_described(self) -> bool {
        self.model.0.is_some_and(|model| matches!(model.compute, Compute::Declared(_)))
    }

    /// Whether anything says how to compute it.
    pub(crate) fn is_computed(self) -> bool {
        self.model.0.is_some_and(|model| !matches!(model.compute, Compute::Declared(None)))
    }
}
