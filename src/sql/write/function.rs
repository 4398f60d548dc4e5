//! The built-in scalar functions in each dialect, and functions that pass through by name.

use super::Writer;
use super::cast::exact_under_double;
use super::fragment::{Binding, Draft};
use super::operator::{string_of, wrong_arity};
use super::passed::push_syntax;
use super::target::Target;
use super::usage::is_nonzero;
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, UserFunction};
use crate::sql::dialect::spec::{Computes, FIELDS};
use crate::tree::Origin;

impl Writer {
    /// Appends a plain call.
    pub(super) fn push_named(
        &mut self,
        out: &mut Draft,
        name: &str,
        args: &[Rex],
    ) -> Result<Binding> {
        out.text.extend([name, "("]);
        self.push_operands(out, args)?;
        out.push(")");
        Ok(Binding::Atom)
    }

    /// Appends `template`, which needs no parentheses, with operand `n` for each `$n`, and the same
    /// in parentheses unless it is atomic for each `#n`. `$*` stands for all of them.
    pub(super) fn push_template(
        &mut self,
        out: &mut Draft,
        template: &str,
        args: &[Rex],
    ) -> Result<Binding> {
        let (mut rest, mut seen) = (template, 0u8);
        while let Some(at) = rest.find(['$', '#']) {
            out.push(&rest[..at]);
            let (sigil, index) = (rest.as_bytes()[at], rest.as_bytes()[at + 1]);
            rest = &rest[at + 2..];
            if index == b'*' {
                self.push_operands(out, args)?;
                continue;
            }
            let index = index - b'0';
            let arg = &args[usize::from(index)];
            if seen & (1 << index) != 0 && arg.is_volatile() {
                return Err(self
                    .target
                    .unsupported("this call on a volatile operand", arg.origin()));
            }
            seen |= 1 << index;
            let least = if sigil == b'#' { Binding::Atom } else { Binding::Or };
            self.push_operand(out, arg, least)?;
        }
        out.push(rest);
        Ok(Binding::Atom)
    }

    pub(super) fn push_user_function(
        &mut self,
        out: &mut Draft,
        function: UserFunction,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Binding> {
        if function.syntax().is_some() {
            return push_syntax(self, out, function, args, rex.origin());
        }
        let name = self.target.function_name(function, rex.origin())?;
        out.text.extend([&name, "("]);
        self.push_arguments(out, &name, args)?;
        out.push(")");
        Ok(Binding::Atom)
    }

    pub(super) fn push_function(
        &mut self,
        out: &mut Draft,
        func: Func,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Binding> {
        if !func.signature().arity.contains(&args.len()) {
            return Err(wrong_arity(rex, func.name()));
        }
        let (start, spelling) = (out.text.len(), self.target.spec.writing.function);
        match func {
            Func::Concat => {
                for (index, arg) in args.iter().enumerate() {
                    out.push(if index == 0 { "" } else { " || " });
                    let chained = index == 0 && arg.as_call(Op::Func(func)).is_some();
                    self.push_operand(
                        out,
                        arg,
                        if chained { Binding::Concat } else { Binding::Atom },
                    )?;
                }
                Ok(Binding::Concat)
            }
            Func::FloatDivide => self.push_float_division(out, args),
            Func::Extract => self.push_extract(out, args, rex),
            Func::TryCast if spelling(func, args).is_some() => {
                self.push_template(out, "TRY_CAST($0 AS ", args)?;
                out.text.extend([&self.target.type_name(rex.ty(), rex.origin())?, ")"]);
                Ok(Binding::Atom)
            }
            Func::Abs | Func::Greatest | Func::Least => {
                let name = func.name().to_ascii_uppercase();
                self.push_typed(out, Op::Func(func), args, rex, |w, out| {
                    w.push_named(out, &name, args)
                })
            }
            _ => {
                let is_whole = matches!(args, [number] if number.ty().is_integer());
                let template = match func {
                    Func::UnicodeUpper => Some("UPPER($0)"),
                    Func::UnicodeLower => Some("LOWER($0)"),
                    Func::CurrentDate => Some("CURRENT_DATE"),
                    Func::CurrentTimestamp => Some("CURRENT_TIMESTAMP"),
                    Func::Floor | Func::Ceil | Func::Round | Func::Trunc if is_whole => Some("#0"),
                    Func::EngineOrder => None,
                    _ => spelling(func, args),
                };
                let Some(template) = template else {
                    return Err(self
                        .target
                        .unsupported(format_args!("this call of {}", func.name()), rex.origin()));
                };
                let binding = match template {
                    "" => self.push_named(out, &func.name().to_ascii_uppercase(), args)?,
                    _ => self.push_template(out, template, args)?,
                };
                let types: Vec<_> = args.iter().map(Rex::ty).collect();
                let natural = match Op::Func(func).result_type(&types) {
                    _ if template == "#0" => args[0].ty(),
                    Some(ty) if ty.is_integer() || func == Func::Sign => {
                        self.target.type_of(Op::Func(func), args, ty)
                    }
                    _ => rex.ty(),
                };
                self.target.retype(out, (start, binding), natural, rex.ty())
            }
        }
    }

    fn push_float_division(&mut self, out: &mut Draft, args: &[Rex]) -> Result<Binding> {
        if self.target.computes(Op::Divide, args, DataType::Double)
            == Computes::By(Op::Func(Func::FloatDivide))
        {
            // Its `/` converts exact operands to DOUBLE by itself.
            let plain = |arg: &Rex| exact_under_double(arg).unwrap_or_else(|| arg.clone());
            self.push_operand(out, &plain(&args[0]), Binding::Product)?;
            out.push(" / ");
            return self
                .push_operand(out, &plain(&args[1]), Binding::Sign)
                .map(|()| Binding::Product);
        }
        if is_nonzero(&args[1]) {
            return self.push_infix(out, Op::Divide, args);
        }
        let infinity = crate::plan::Value::Float(crate::plan::Float(f64::INFINITY));
        let args = [args[0].clone(), args[1].clone(), Rex::literal(infinity, args[0].ty())];
        let template = match exact_under_double(&args[1]) {
            Some(_) => "CASE WHEN #1 = 0 THEN #0 * $2 ELSE #0 / #1 END",
            // The angle has the sign of the zero.
            None => "CASE WHEN #1 = 0 THEN #0 * $2 * ATAN2($1, -1) ELSE #0 / #1 END",
        };
        self.push_template(out, template, &args)
    }

    fn push_extract(&mut self, out: &mut Draft, args: &[Rex], rex: &Rex) -> Result<Binding> {
        let is_word = |field: &&str| field.bytes().all(|byte| byte.is_ascii_lowercase());
        let (spec, field) =
            (self.target.spec, string_of(&args[0]).filter(is_word).unwrap_or_default());
        let plain = format!("EXTRACT({} FROM $1)", field.to_ascii_uppercase());
        let has_plain =
            FIELDS.contains(&field) || (spec.meaning.has_field)(field, DataType::Timestamp);
        let (template, natural) = match (spec.writing.field)(field, rex.ty()) {
            Some(own) => own,
            None if has_plain => {
                let op = Op::Func(Func::Extract);
                let ty = Rex::checked_call(op, args.to_vec()).map_or(rex.ty(), |call| call.ty());
                (&*plain, self.target.type_of(op, args, ty))
            }
            None => {
                return Err(self
                    .target
                    .unsupported(format_args!("EXTRACT of {}", args[0]), rex.origin()));
            }
        };
        let start = out.text.len();
        let binding = self.push_template(out, template, args)?;
        if natural.is_extended() && !rex.ty().is_integer() {
            return Ok(binding);
        }
        self.target.retype(out, (start, binding), natural, rex.ty())
    }
}

impl Target {
    /// A function's name or syntax as the user wrote it. A name that SQL would not take for one is quoted.
    pub(super) fn function_name(&self, function: UserFunction, at: Origin) -> Result<String> {
        let name = function.name.as_str();
        if function.internal {
            return Err(self
                .unsupported("a construct that is known only by its text in another dialect", at));
        }
        let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '.');
        let quote = self.spec.writing.quote;
        let mut outside_quotes = name.split(['"', '`']).step_by(2);
        let is_name = name.matches(['"', '`']).count().is_multiple_of(2)
            && outside_quotes.all(|part| part.chars().all(is_word));
        let mut text = String::new();
        match function.syntax().or(is_name.then_some(name)) {
            Some(spelled) => text = spelled.replace('\0', "\0\0"),
            None => super::text::push_quoted(&mut text, name, quote),
        }
        Ok(text)
    }
}
