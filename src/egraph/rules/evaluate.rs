//! Evaluates the premises and right sides of rules. `None` means that the rule does not fire.

use super::super::graph::Graph;
use super::super::term::{Args, Kind, Term};
use super::ast::{Expr, Form};
use super::matcher::Firing;
use super::value::Val;
use crate::plan::{DataType, Op, Value};

/// Defined functions may call each other this deep.
const DEEPEST: u32 = 60;

impl Firing<'_> {
    pub fn holds(&mut self, test: &Expr) -> bool {
        self.evaluate(test).and_then(|value| value.term()) == Some(Term::TRUE)
    }

    pub fn evaluate(&mut self, expr: &Expr) -> Option<Val> {
        match expr {
            Expr::Var(slot) => Some(self.slots[*slot].clone()),
            Expr::Constant(value) => Some(self.graph.constant(value).into()),
            Expr::Form(form, args) => {
                let value = crate::tree::grow(|| self.evaluate_form(*form, args))?;
                if !self.graph.is_usable(&value) {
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
        let values = args
            .iter()
            .map(|arg| self.evaluate(arg))
            .collect::<Option<smallvec::SmallVec<[Val; 4]>>>()?;
        match form {
            Form::Scalar(kind) => {
                let operands =
                    values.iter().flat_map(Val::items).map(Val::term).collect::<Option<Args>>()?;
                self.graph.call(kind, operands).map(Val::Term)
            }
            Form::Relational(shape) => {
                let graph = &mut *self.graph;
                let view =
                    graph.suits_form(shape, &values).and_then(|()| graph.construct(shape, &values));
                let view = view.filter(|view| graph.is_proper(&view.body));
                if view.is_none() {
                    log::debug!("{:?} describes a {shape:?} that cannot be built", graph.firing);
                }
                view.map(Val::from)
            }
            Form::As => Some(Val::Named(values[0].named()?.0, values[1].term()?)),
            Form::List => Some(values.iter().flat_map(Val::items).cloned().collect()),
            Form::Helper(helper) if helper.name == "above" => {
                Some(self.graph.row_terms(self.top.as_ref()?).into_iter().collect())
            }
            Form::Helper(helper) => (helper.run)(self.graph, &values),
            Form::Custom(index) => self.library.helpers[index].call(self.graph, &values),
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

impl Graph {
    pub(super) fn constant(&mut self, value: &Value) -> Term {
        let ty = match value {
            Value::String(_) => DataType::TEXT,
            Value::Exact(number) => match number.digits() {
                Some((whole, 0)) if i32::try_from(whole).is_ok() => DataType::Integer,
                Some((whole, 0)) if i64::try_from(whole).is_ok() => DataType::BigInt,
                Some((_, scale)) => DataType::Decimal(38, scale as u8),
                None => DataType::Numeric,
            },
            Value::Null => DataType::Null,
            Value::Boolean(_) => DataType::Boolean,
            Value::Float(_) => DataType::Double,
            Value::Date(_) => DataType::Date,
            Value::Time(_) => DataType::Time,
            Value::Timestamp(_) => DataType::Timestamp,
            Value::Interval(_) => DataType::Interval,
        };
        self.terms.literal(value.clone(), ty)
    }

    /// A call whose type follows from its operands; `None` if they do not suit it.
    pub fn call(&mut self, kind: Kind, mut args: Args) -> Option<Term> {
        self.suits_call(kind, &args).then_some(())?;
        let types: Vec<DataType> = args.iter().map(|&arg| self.terms.ty(arg)).collect();
        let ty = match kind {
            Kind::Within => self.terms.set(*args.get(1)?).map(|_| DataType::Boolean)?,
            Kind::Call(Op::And | Op::Or) => DataType::Boolean,
            Kind::Call(Op::Not) if matches!(args[..], [Term::TRUE | Term::FALSE]) => {
                return Some(Term::boolean(args[0] == Term::FALSE));
            }
            Kind::Call(Op::Coalesce | Op::Add | Op::Multiply) if args.len() == 1 => {
                return Some(args[0]);
            }
            Kind::Call(Op::Add | Op::Multiply) if args.len() > 2 && self.terms.typing.by_value => {
                DataType::Numeric
            }
            Kind::Call(Op::Case) if args.len().is_multiple_of(2) => return None,
            Kind::Call(Op::Case) if args.len() == 1 => return Some(args[0]),
            Kind::Call(op) => op.result_type(&types)?,
            Kind::Aggregate(func, _) => func.result_type(&types)?,
            _ => *types.first()?,
        };
        // A bare NULL or number in a rule takes the type of the other results.
        if matches!(kind, Kind::Call(Op::Case | Op::Coalesce)) {
            let last = args.len() - 1;
            for (index, arg) in args.iter_mut().enumerate() {
                let is_result = kind == Kind::Call(Op::Coalesce) || index % 2 == 1 || index == last;
                if is_result
                    && (self.terms.is_null(*arg) || (ty.is_float() && self.terms.ty(*arg) != ty))
                {
                    *arg = if self.terms.is_null(*arg) {
                        self.terms.null(ty)
                    } else {
                        self.terms.make(Kind::Call(Op::Cast), ty, [*arg])
                    };
                }
            }
        }
        Some(self.terms.make(kind, ty, args))
    }
}
