//! The heads of calls: their names, and the operators that isoplan prints under its own.

use super::cursor::{Cursor, is_word};
use crate::Result;
use crate::interop::build::{invalid, unknown_name};
use crate::plan::calcite::OWN;
use crate::plan::{AggFunc, DataType, Func, Op, Rex, UserFunction, Volatility, WindowFunc};

/// What a call calls.
pub(super) enum Callee {
    /// A function's name, or an operator such as `<=`, `IS NOT NULL` or `> SOME`, in upper case.
    Calcite(String),
    /// An operator of the plan, by its own name.
    Own(String),
    /// A function that the plan knew only by name.
    Named(UserFunction),
}

impl Callee {
    pub fn read(text: &mut Cursor) -> Result<Self> {
        use Volatility::*;
        if text.eat(OWN) {
            let mut volatilities = [Immutable, Stable, Undeclared, Volatile].into_iter();
            return Ok(match volatilities.find(|it| text.eat(&format!("{it:?} '"))) {
                Some(volatility) => Self::Named(UserFunction::new(&text.quoted()?, volatility)),
                None => Self::Own(text.take_while(is_of_name).to_lowercase()),
            });
        }
        text.skip_space();
        let start = *text;
        let name = text.take_while(is_of_name);
        if !text.rest().starts_with('(') {
            *text = start;
            text.word();
        }
        match text.since(start).rest() {
            "" => Err(start.expected("an expression")),
            word if word.len() < name.len() => Ok(Self::Calcite(word.to_uppercase())),
            _ => Ok(Self::Calcite(name.trim_end().to_uppercase())),
        }
    }

    /// Calcite's name for it; empty if it is not Calcite's.
    pub fn name(&self) -> &str {
        if let Self::Calcite(name) = self { name } else { "" }
    }

    /// The call of an operator that is not Calcite's.
    pub fn own_scalar(&self, args: Vec<Rex>, ty: Option<DataType>) -> Result<Rex> {
        let op = match self {
            Self::Named(function) => Op::User(*function),
            Self::Own(name) | Self::Calcite(name) => {
                Op::from_name(name).ok_or_else(|| unknown(name))?
            }
        };
        let ty = stated(ty)?;
        let applies = match op {
            Op::Cast | Op::Func(Func::TryCast) => args.len() == 1,
            _ => (op.result_type(&args.iter().map(Rex::ty).collect::<Vec<_>>()))
                .is_some_and(|result| DataType::common(result, ty).is_some()),
        };
        if !applies {
            return Err(invalid(format!("`{}` gives no {ty} for these operands", op.name())));
        }
        Ok(Rex::call(op, args, ty))
    }

    /// The aggregate or window function that is not Calcite's.
    pub fn own_window(&self) -> Result<WindowFunc> {
        match self {
            Self::Named(function) => Ok(WindowFunc::Aggregate(AggFunc::User(UserFunction {
                ordered: true,
                ..*function
            }))),
            Self::Own(name) | Self::Calcite(name) => {
                WindowFunc::from_name(name).ok_or_else(|| unknown(name))
            }
        }
    }
}

fn is_of_name(c: char) -> bool {
    is_word(c) || " +-*/%<>=!|.".contains(c)
}

fn unknown(name: &str) -> crate::Error {
    unknown_name(format!("isoplan has no such operator as `{name}` here"))
}

/// The type of a call that is not Calcite's.
pub(super) fn stated(ty: Option<DataType>) -> Result<DataType> {
    ty.ok_or_else(|| invalid("this call needs a `:TYPE`"))
}
