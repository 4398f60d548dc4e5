//! The shapes that a rule's premises look for in its variables, beyond what its left side says.

use rustc_hash::FxHashMap;

use crate::egraph::rules::Library;
use crate::egraph::rules::ast::{Clause, Expr, Form, Premise, Slot};
use crate::plan::Value;

/// A pattern that a variable's value, or an item of it, is matched against.
#[derive(Clone, Copy)]
pub(super) struct Hint<'r> {
    pub pattern: &'r Expr,
    /// The clause of a defined function whose variables the pattern has, if not the rule's.
    pub clause: Option<&'r Clause>,
}

#[derive(Default)]
pub(super) struct Hints<'r>(FxHashMap<Slot, Vec<Hint<'r>>>);

/// The constants in a rule. Its premises may hold only of others near them.
pub(super) fn constants(clause: &Clause) -> Vec<Value> {
    let mut pending: Vec<&Expr> = clause.patterns.iter().chain([&clause.result]).collect();
    for premise in &clause.premises {
        match premise {
            Premise::If(test) | Premise::Unless(test) => pending.push(test),
            Premise::Let(pattern, value) | Premise::Choose(pattern, value) => {
                pending.extend([pattern, value])
            }
        }
    }
    let mut found = Vec::new();
    while let Some(expression) = pending.pop() {
        match expression {
            Expr::Constant(value @ (Value::Exact(_) | Value::String(_))) => {
                found.push(value.clone())
            }
            Expr::Form(_, args) => pending.extend(args),
            _ => {}
        }
    }
    found
}

impl<'r> Hints<'r> {
    pub fn of(clause: &'r Clause, library: &'r Library) -> Self {
        let mut hints = Self::default();
        // Later variables first, so that each can hand its hints on to the one that it came from.
        hints.search(&clause.result, library);
        for premise in clause.premises.iter().rev() {
            match premise {
                Premise::If(test) | Premise::Unless(test) => hints.search(test, library),
                Premise::Let(pattern, value) | Premise::Choose(pattern, value) => {
                    hints.search(value, library);
                    hints.add(value, Hint { pattern, clause: None });
                }
            }
        }
        hints
    }

    pub fn on(&self, slot: Slot) -> &[Hint<'r>] {
        self.0.get(&slot).map_or(&[], Vec::as_slice)
    }

    fn search(&mut self, expression: &'r Expr, library: &'r Library) {
        let Expr::Form(form, args) = expression else { return };
        args.iter().for_each(|arg| self.search(arg, library));
        match (form, args.as_slice()) {
            (Form::Each | Form::Keep | Form::All | Form::Some, [pattern, list, _]) => {
                self.add(list, Hint { pattern, clause: None });
            }
            (Form::Defined(function), _) => {
                for clause in &library.functions[*function].clauses {
                    for (arg, pattern) in args.iter().zip(&clause.patterns) {
                        self.add(arg, Hint { pattern, clause: Some(clause) });
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, value: &Expr, hint: Hint<'r>) {
        match (value, hint.pattern) {
            (_, Expr::Form(Form::As, parts)) => {
                self.add(value, Hint { pattern: &parts[1], ..hint })
            }
            (Expr::Var(slot), Expr::Bind(other)) if hint.clause.is_none() => {
                let inherited = self.on(*other).to_vec();
                self.0.entry(*slot).or_default().extend(inherited);
            }
            (Expr::Var(slot), Expr::Form(..) | Expr::Constant(_)) => {
                self.0.entry(*slot).or_default().push(hint)
            }
            // A list that is made from another mostly has that one's items.
            (Expr::Form(Form::Helper(_), args), _) if !args.is_empty() => self.add(&args[0], hint),
            (Expr::Form(Form::Keep, args), _) => self.add(&args[1], hint),
            _ => {}
        }
    }
}
