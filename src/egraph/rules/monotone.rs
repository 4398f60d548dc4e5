//! Keeps facts monotone. What the e-graph does not know yet it may learn later, so a clause must never
//! conclude anything from the failure of a test that can come to succeed.

use super::ast::{Clause, Expr, Form, Premise};
use super::library::Library;
use crate::tree::Origin;
use crate::{Error, Result};

pub(super) const NOT_NEGATED: &str = "can come to hold as the e-graph grows, so its failure proves \
    nothing: use it in `if`, alone or under `and`, `or`, `all` and `some`";

/// A call of a function in a fact's clause.
pub(super) struct Call {
    pub function: usize,
    pub origin: Origin,
}

/// Whether a helper, or a form in a pattern, may give more as the e-graph grows.
pub(super) fn grows(form: Form) -> bool {
    match form {
        Form::Helper(helper) => helper.grows,
        Form::Relational(shape) => !shape.is_body(),
        Form::Scan | Form::Inputs | Form::Fact(_) => true,
        _ => false,
    }
}

/// A function tries a clause only if the earlier ones fail, so nothing in it may grow.
pub(super) fn check_call(library: &Library, call: &Call) -> Result<()> {
    let (mut seen, mut pending) = (vec![call.function], Vec::new());
    pending.extend(library.functions[call.function].clauses.iter().flat_map(parts));
    while let Some(expr) = pending.pop() {
        let Expr::Form(form, args) = expr else { continue };
        pending.extend(args);
        match *form {
            Form::Defined(index) if !seen.contains(&index) => {
                seen.push(index);
                pending.extend(library.functions[index].clauses.iter().flat_map(parts));
            }
            form if grows(form) => {
                let name = &library.functions[call.function].name;
                let message = format!(
                    "a fact cannot call `{name}`: what it reads can change as the e-graph grows"
                );
                return Err(Error::Invalid(message, call.origin));
            }
            _ => {}
        }
    }
    Ok(())
}

fn parts(clause: &Clause) -> impl Iterator<Item = &Expr> {
    let premises = clause.premises.iter().flat_map(|premise| match premise {
        Premise::If(test) | Premise::Unless(test) => [Some(test), None],
        Premise::Let(pattern, value) | Premise::Choose(pattern, value) => {
            [Some(pattern), Some(value)]
        }
    });
    clause.patterns.iter().chain(premises.flatten()).chain([&clause.result])
}
