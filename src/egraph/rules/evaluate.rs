//! Evaluates the premises and right sides of rules. `None` means that the rule does not fire.

use super::Rules;
use super::ast::{Expr, Form, Run};
use super::fire::results;
use super::guard::{is_proper, is_usable, suits_form};
use super::matcher::Firing;
use super::value::{Val, constant};
use super::views::{construct, typed_call};
use crate::egraph::canon::Canon;
use crate::egraph::ir::{Args, Term};

/// Defined functions may call each other this deep.
const DEEPEST: u32 = 60;

impl Firing<'_, '_> {
    pub fn holds(&mut self, test: &Expr) -> bool {
        self.evaluate(test).and_then(|value| value.term()) == Some(Term::TRUE)
    }

    pub fn evaluate(&mut self, expr: &Expr) -> Option<Val> {
        match expr {
            Expr::Var(slot) => Some(self.slots[*slot].clone()),
            Expr::Constant(value) => Some(constant(self.terms, value).into()),
            Expr::Form(form, args) => {
                self.terms.meter.charge(4);
                let value = crate::tree::grow(|| self.evaluate_form(*form, args))?;
                let is_checked = matches!(form, Form::Defined(_) | Form::Either | Form::Keep);
                if !is_checked && !is_usable(self.terms, &value) {
                    log::debug!("{form:?} gives something malformed or too large");
                    // No other clause or branch may take this for a test that failed.
                    self.work = 0;
                    return None;
                }
                Some(value)
            }
            // `_` is a flag that nothing reads.
            _ => Some(Term::TRUE.into()),
        }
    }

    fn evaluate_form(&mut self, form: Form, args: &[Expr]) -> Option<Val> {
        match form {
            Form::Either => return args.iter().find_map(|arg| self.evaluate(arg)),
            Form::Each | Form::Keep | Form::All | Form::Some => return self.over_items(form, args),
            _ => {}
        }
        let mut values = smallvec::SmallVec::<[Val; 4]>::new();
        for arg in args {
            values.push(self.evaluate(arg)?);
        }
        let operands =
            || values.iter().flat_map(Val::items).map(Val::term).collect::<Option<Args>>();
        match form {
            Form::Scalar(kind) => typed_call(self.terms, kind, operands()?).map(Val::Term),
            Form::Call(name) => self.make_call(name, operands()?).map(Val::Term),
            Form::Relational(shape) => {
                let (terms, canon) = (self.terms, self.canon.as_mut()?);
                let view = suits_form(terms, shape, &values)
                    .and_then(|()| construct(canon, shape, &values));
                let view = view.filter(|view| is_proper(terms, &view.body));
                if view.is_none() {
                    log::debug!("a rule describes a {shape:?} that cannot be built");
                }
                view.map(Val::from)
            }
            Form::As => Some(Val::Named(values[0].named()?.0, values[1].term()?)),
            Form::List => Some(values.iter().flat_map(Val::items).cloned().collect()),
            Form::Above => Some(self.top.as_ref()?.row_terms(self.terms).into_iter().collect()),
            Form::Helper(helper) => match helper.run {
                Run::OnTerms(run) => run(self.terms, &values),
                Run::OnKnown(run) => run(self.solver, &values),
                Run::OnGraph(run) => run(self.canon.as_mut()?, &values),
                Run::OnRules(run) => run(self.canon.as_ref()?, self.library, &values),
                Run::AsRule(name) => results_of(self.canon.as_mut()?, name, &values[0]),
            },
            Form::Custom(index) => self.library.helpers[index].call(self.terms, &values),
            Form::Fact(index) => self.ask(index, &values).map(Val::from),
            Form::Defined(index) => self.call_defined(index, &values),
            _ => None,
        }
    }

    fn over_items(&mut self, form: Form, args: &[Expr]) -> Option<Val> {
        let list = self.evaluate(&args[1])?;
        let mut results = Vec::new();
        for item in list.items() {
            let mut result = None;
            self.value(&args[0], item, &mut |this| {
                result = match form {
                    Form::Each => this.evaluate(&args[2]),
                    _ => this.holds(&args[2]).then(|| item.clone()),
                };
                result.is_some()
            });
            // Once the work is spent, a failed match says nothing.
            self.work.checked_sub(1)?;
            match (form, result) {
                (Form::Each, None) => return None,
                (Form::All, None) => return Some(false.into()),
                (Form::Some, Some(_)) => return Some(true.into()),
                (_, result) => results.extend(result),
            }
        }
        Some(match form {
            Form::All | Form::Some => matches!(form, Form::All).into(),
            _ => results.into_iter().collect(),
        })
    }

    fn call_defined(&mut self, index: usize, values: &[Val]) -> Option<Val> {
        if self.depth == DEEPEST {
            self.work = 0;
            return None;
        }
        self.depth += 1;
        let library = self.library;
        let result = library.functions[index].clauses.iter().find_map(|clause| {
            let mut result = None;
            self.in_clause(clause, values, &mut |this| {
                result = this.evaluate(&clause.result);
                result.is_some()
            });
            result
        });
        self.depth -= 1;
        result
    }
}

/// All that a built-in rule makes of a block.
fn results_of(canon: &mut Canon, name: &str, block: &Val) -> Option<Val> {
    let (Val::Operator(block), library) = (block, Rules::builtin().0) else { return None };
    let rule = library.named(name).filter(|rule| rule.can_match(block) && block.is_block())?;
    let (types, mut all) =
        (Vec::from_iter(block.outputs.iter().map(|it| canon.terms.ty(*it))), Vec::new());
    results(canon, &library, rule, block, &types, &mut |_, operators| {
        all.extend(operators);
        false
    });
    Some(all.into_iter().collect())
}
