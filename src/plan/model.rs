//! What is known of an engine's own function or a declared one, though no rule takes it apart.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::{DataType, Evaluation, NullBehavior, Op, Rex, UserFunction, Value, Volatility};

/// The behaviour of a function that passes through.
pub(crate) struct Model {
    /// The function's name, or its SQL with `{}` for each operand.
    pub name: &'static str,
    pub nulls: NullBehavior,
    /// Whether some operands are an error.
    pub fails: bool,
    /// Whether those are only extreme ones, which no witness holds.
    pub is_tame: bool,
    /// Whether its value is that of its only operand, wherever it does not fail.
    pub is_check: bool,
    pub compute: Compute,
}

/// Gives a result of the given type; `None` where it is not sure, or the engine would fail.
#[derive(Clone, Copy)]
pub(crate) enum Compute {
    /// From the operands. If a NULL among them makes the result NULL, it is not called with one.
    Scalar(fn(&[Value], DataType) -> Option<Value>),
    /// From the operands of each row, NULLs too, in the call's order.
    Aggregate(fn(&[Vec<Value>], DataType) -> Option<Value>),
    /// From the operands, the only column of the rows that it gives.
    Rows(fn(&[Value]) -> Option<Vec<Value>>),
    /// As a catalog declares it, if it does.
    Declared(Option<Evaluation>),
}

impl Model {
    /// A scalar function that never fails, and is NULL just where an operand is.
    pub const fn total(
        name: &'static str,
        compute: fn(&[Value], DataType) -> Option<Value>,
    ) -> Self {
        Self::scalar(name, NullBehavior::ExactlyIfAny, compute)
    }

    /// A scalar function that never fails.
    pub const fn scalar(
        name: &'static str,
        nulls: NullBehavior,
        compute: fn(&[Value], DataType) -> Option<Value>,
    ) -> Self {
        Self {
            name,
            nulls,
            fails: false,
            is_tame: false,
            is_check: false,
            compute: Compute::Scalar(compute),
        }
    }

    /// An aggregate that never fails.
    pub const fn aggregate(
        name: &'static str,
        compute: fn(&[Vec<Value>], DataType) -> Option<Value>,
    ) -> Self {
        let compute = Compute::Aggregate(compute);
        Self {
            name,
            nulls: NullBehavior::Unknown,
            fails: false,
            is_tame: false,
            is_check: false,
            compute,
        }
    }

    /// A function that gives its operand or fails.
    pub const fn check(
        name: &'static str,
        compute: fn(&[Value], DataType) -> Option<Value>,
    ) -> Self {
        Self { is_check: true, ..Self::total(name, compute).failing() }
    }

    /// The same, but some operands are an error.
    pub const fn failing(self) -> Self {
        Self { fails: true, ..self }
    }

    /// A call of this function, if it has one operand.
    pub fn call(&'static self, operand: Rex, ty: DataType) -> Rex {
        let function = UserFunction::new(self.name, Volatility::Immutable).with_model(self);
        let origin = operand.origin();
        Rex::call(Op::User(function), vec![operand], ty).with_origin(origin)
    }

    /// The value of the scalar function of this name, if it is sure and the operands are constants
    /// other than NULL.
    pub fn fold(models: &[Self], name: &str, operands: &[Rex], ty: DataType) -> Option<Value> {
        let constant = |operand: &Rex| operand.as_literal().filter(|it| !it.is_null()).cloned();
        let values: Vec<Value> = operands.iter().map(constant).collect::<Option<_>>()?;
        match models.iter().find(|model| model.name == name)?.compute {
            Compute::Scalar(compute) => compute(&values, ty),
            _ => None,
        }
    }
}

impl UserFunction {
    pub(crate) fn with_model(self, model: &'static Model) -> Self {
        Self { model: Modelled(Some(model)), ..self }
    }
}

/// A function's model, if it is known. It follows from the name, and so never tells two functions apart.
#[derive(Clone, Copy, Default)]
pub(crate) struct Modelled(pub Option<&'static Model>);

impl fmt::Debug for Modelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}

impl PartialEq for Modelled {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Modelled {}

impl PartialOrd for Modelled {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Modelled {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Modelled {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
