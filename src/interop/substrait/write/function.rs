//! Declares the function of a call: the standard's if that has the signature, else DataFusion's.

use substrait_prost::expression::RexType;
use substrait_prost::expression::literal::LiteralType;
use substrait_prost::function_argument::ArgType;
use substrait_prost::{Expression, FunctionArgument, FunctionOption};

use super::Writer;
use crate::Result;
use crate::interop::build::unsupported;
use crate::interop::substrait::functions::{ENGINE_URN, Identity, STANDARD_URN, standard, text_of};
use crate::interop::substrait::types::short_name;
use crate::plan::{DataType, Foreign, Rex, UserFunction};
use crate::sql;

/// An operand, and the type that it is converted to.
pub(super) type Operand = (Rex, DataType);

pub(super) fn unchanged(args: &[Rex]) -> Vec<Operand> {
    args.iter().map(|arg| (arg.clone(), arg.ty())).collect()
}

/// What a call calls.
#[derive(Clone, Copy)]
pub(super) enum Callee<'n> {
    /// The standard's function of this name if there is one for the operands.
    Standard(&'n str),
    /// DataFusion's function of this name.
    Engine(&'n str),
    User(UserFunction),
}

/// A function's anchor, with the arguments and options of a call.
pub(super) struct Application {
    pub anchor: u32,
    pub arguments: Vec<FunctionArgument>,
    pub options: Vec<FunctionOption>,
}

impl Writer {
    pub(super) fn application(
        &mut self,
        callee: Callee,
        operands: &[Operand],
    ) -> Result<Application> {
        let (mut arguments, mut types) = (Vec::new(), Vec::new());
        for (rex, ty) in operands {
            let argument = match text_of(rex).filter(|_| *ty == Foreign::symbol_type()) {
                Some(choice) => {
                    self.budget.spend(choice.len())?;
                    types.push("req");
                    ArgType::Enum(choice.into())
                }
                None => {
                    let mut value = self.converted(rex, *ty)?;
                    let shifts = matches!(callee, Callee::Standard("add" | "subtract"))
                        && operands[0].1 == DataType::Timestamp;
                    let narrowed = if shifts { narrow_interval(&mut value) } else { None };
                    types.push(narrowed.unwrap_or(short_name(*ty)));
                    ArgType::Value(value)
                }
            };
            arguments.push(FunctionArgument { arg_type: Some(argument) });
        }
        let engines = |name: &str| (ENGINE_URN.to_owned(), format!("{name}:{}", types.join("_")));
        let mut options = Vec::new();
        let (urn, name) = match callee {
            Callee::Engine(name) => engines(name),
            Callee::Standard(name) => {
                let variadic = matches!(name, "and" | "or" | "coalesce" | "concat");
                match standard(name, if variadic { &types[..1] } else { &types }).next() {
                    Some((file, signature)) => {
                        (format!("{STANDARD_URN}{file}"), format!("{name}:{signature}"))
                    }
                    None => engines(name),
                }
            }
            Callee::User(function) => match Identity::of(function) {
                Some(identity) => {
                    options = identity.options;
                    if identity.name.contains(':') || identity.urn != ENGINE_URN {
                        (identity.urn, identity.name)
                    } else {
                        engines(&identity.name)
                    }
                }
                None if sql::is_portable(function) => engines(function.name.as_str()),
                None => {
                    let name = function.label().replace("{}", "…");
                    return Err(unsupported(format!("`{name}` of another engine in Substrait")));
                }
            },
        };
        self.budget
            .spend(name.len() + options.iter().map(prost::Message::encoded_len).sum::<usize>())?;
        Ok(Application { anchor: self.anchor(urn, name), arguments, options })
    }
}

/// Makes a constant of only months, or of only days and seconds, one of the two types of interval
/// that the standard adds to a timestamp, and gives that type's short name.
fn narrow_interval(value: &mut Expression) -> Option<&'static str> {
    let Some(RexType::Literal(literal)) = &mut value.rex_type else { return None };
    let Some(LiteralType::IntervalCompound(both)) = literal.literal_type else { return None };
    let (long, short) = (both.interval_year_to_month?, both.interval_day_to_second?);
    let (kind, name) =
        match ((long.years, long.months), (short.days, short.seconds, short.subseconds)) {
            (_, (0, 0, 0)) => (LiteralType::IntervalYearToMonth(long), "iyear"),
            // DataFusion holds the seconds as 32-bit milliseconds.
            ((0, 0), (_, -86_400..=86_400, 0)) => (LiteralType::IntervalDayToSecond(short), "iday"),
            _ => return None,
        };
    literal.literal_type = Some(kind);
    Some(name)
}
