//! Simplifies a row expression under what is known. The result is a new term for that context
//! alone: it is never united with the old one.

use std::rc::Rc;

use super::domain::{Order, Truths};
use super::{Reading, Solver};
use crate::egraph::ir::{
    Args, Bits, Kind, Term, Terms, ValueSet, is_strict, is_unscaled, passed, scale,
};
use crate::egraph::job::{Entry, Step};
use crate::eval;
use crate::plan::{DataType, Op, Value, Volatility};
use crate::tree::grow;

/// The calls that one scope may simplify; beyond that, terms stay as they are.
const WORK: u32 = 200_000;

/// The rewrites that may follow one from another, which ends rules that undo each other.
pub(crate) const LONGEST_CHAIN: u32 = 100;

impl Solver<'_> {
    pub fn is_spent(&self) -> bool {
        self.known.spent >= WORK || self.terms.meter.is_spent()
    }

    pub fn simplify(&mut self, term: Term, reading: Reading) -> Term {
        let terms = self.terms;
        let new = match terms.kind(term) {
            Kind::Set(_) | Kind::Placeholder(_) => term,
            Kind::Literal(_) if reading == Reading::Truth && terms.is_null(term) => Term::FALSE,
            Kind::Literal(_) => term,
            Kind::Column(..) | Kind::Flag(_) | Kind::Param(_) => {
                self.decide(self.rep(term), reading)
            }
            _ if self.is_spent() => term,
            _ => {
                self.known.spent += 1;
                self.terms.meter.charge(4);
                grow(|| self.simplify_call(term, reading))
            }
        };
        if new == term {
            return term;
        }
        let new = if reading == Reading::Value { self.retype(new, terms.ty(term)) } else { new };
        let spoils = terms.has(new, Bits::UNWRITABLE) && !terms.has(term, Bits::UNWRITABLE);
        if spoils { term } else { terms.inherit(term, new) }
    }

    /// The term at the given type, if types are kept.
    pub fn retype(&mut self, term: Term, ty: DataType) -> Term {
        let terms = self.terms;
        let (semantics, from) = (terms.semantics, terms.ty(term));
        if semantics.by_value
            || semantics.stored(from) == semantics.stored(ty)
            || ty == DataType::Unknown
        {
            return term;
        }
        let cast = terms.make(Kind::Call(Op::Cast), ty, [term]);
        if terms.is_null(term) { terms.null(ty) } else { self.fold(cast).unwrap_or(cast) }
    }

    fn simplify_call(&mut self, term: Term, reading: Reading) -> Term {
        let terms = self.terms;
        if terms.is_pinned(term) {
            let new = self.simplify_pinned(term, reading);
            let is_free = !terms.is_pinned(new);
            return is_free.then(|| self.simplify_next(new, reading)).flatten().unwrap_or(new);
        }
        if terms.best_term(term) != term {
            return self.simplify(terms.best_term(term), reading);
        }
        let args = terms.operands(term);
        let shaped = match (terms.kind(term), reading) {
            (Kind::Call(Op::And), Reading::Truth) => {
                let conjuncts = self.supposing(|solver| solver.conjunction(&args));
                let all = conjuncts.map_or(Term::FALSE, |conjuncts| terms.test(Op::And, conjuncts));
                let rewritten = terms
                    .is(all, Op::And)
                    .then(|| self.rules.rewrite(self, all, reading))
                    .flatten();
                return rewritten.and_then(|term| self.simplify_next(term, reading)).unwrap_or(all);
            }
            (Kind::Call(Op::Or), Reading::Truth) => return self.disjunction(term),
            (Kind::Call(Op::IsTrue), _) => return self.simplify_truth_test(args[0], reading),
            (Kind::Call(Op::And | Op::Or | Op::Case), Reading::Value)
                if self.job.strategy.one_spelling
                    && terms.ty(term) == DataType::Boolean
                    && !self.can_be_null(term) =>
            {
                return self.simplify_truth_test(term, reading);
            }
            (Kind::Call(Op::Not), _) => match self.push_not(args[0]) {
                Some(pushed) => return self.simplify(pushed, reading),
                None => {
                    let operand = self.simplify(args[0], Reading::Value);
                    match self.push_not(operand) {
                        Some(pushed) => return self.simplify(pushed, reading),
                        None => terms.test(Op::Not, [operand]),
                    }
                }
            },
            (Kind::Call(Op::Case), _) => self.simplify_case(term, reading),
            (Kind::Filtered, _) => {
                // A rule for a plain call would not hold under the filter.
                let operands = terms.operands(args[0]);
                let operands =
                    operands.iter().map(|&arg| self.simplify(arg, Reading::Value)).collect();
                let call = terms.with_args(args[0], operands);
                let condition = self.simplify(args[1], Reading::Truth);
                terms.with_args(term, Args::from_slice(&[call, condition]))
            }
            (kind, _) => {
                let args: Args =
                    args.iter().map(|&arg| self.simplify(arg, Reading::Value)).collect();
                if is_strict(kind) && !passed::is_keeper(kind) && has_null(terms, &args) {
                    let null = terms.null(terms.ty(term));
                    return self.simplify(null, reading);
                }
                terms.with_args(term, args)
            }
        };
        if terms.is_variable(shaped) || terms.value(shaped).is_some() {
            return self.simplify(shaped, reading);
        }
        let rewritten =
            self.rewrite(shaped, reading).and_then(|term| self.simplify_next(term, reading));
        rewritten.unwrap_or_else(|| self.decide(shaped, reading))
    }

    /// Simplifies the result of a rewrite, unless too many rewrites led to it.
    pub fn simplify_next(&mut self, term: Term, reading: Reading) -> Option<Term> {
        (self.known.chain < LONGEST_CHAIN).then_some(())?;
        self.known.chain += 1;
        let simplified = self.simplify(term, reading);
        self.known.chain -= 1;
        Some(simplified)
    }

    /// A term that can fail keeps its shape, and so its guards, unless it has a form that cannot.
    fn simplify_pinned(&mut self, term: Term, reading: Reading) -> Term {
        let (terms, mut blind) = (self.terms, self.fresh());
        blind.known.spent = self.known.spent;
        let args = terms.args(term).iter().map(|&arg| match terms.kind(arg) {
            Kind::Aggregate(..) => arg,
            _ => blind.simplify(arg, Reading::Value),
        });
        let term = terms.with_args(term, args.collect());
        let term = (blind.fold(term).or_else(|| blind.without_cast(term)))
            .or_else(|| as_null(terms, term))
            .unwrap_or(term);
        let rewritten =
            terms.is_pinned(term).then(|| self.rules.rewrite_pinned(&mut blind, term, reading));
        self.known.spent = blind.known.spent;
        rewritten.flatten().and_then(|new| self.simplify_next(new, reading)).unwrap_or(term)
    }

    /// A cast, or a test of one, in a form that cannot fail.
    fn without_cast(&mut self, term: Term) -> Option<Term> {
        let is_cast = |term: &Term| self.terms.is(*term, Op::Cast);
        self.terms.args(term).iter().any(is_cast).then_some(())?;
        let test = self.as_value_set(term).unwrap_or(term);
        self.rules.rewrite(self, test, Reading::Value).filter(|&new| !self.terms.is_pinned(new))
    }

    /// One step on a term whose operands are simplified.
    fn rewrite(&mut self, term: Term, reading: Reading) -> Option<Term> {
        self.term_step(Step::FoldConstants, term, Self::fold)
            .or_else(|| self.term_step(Step::ValueSets, term, Self::as_value_set))
            .or_else(|| self.rules.rewrite(self, term, reading))
            .or_else(|| self.term_step(Step::Polynomials, term, Self::as_polynomial))
            .or_else(|| self.term_step(Step::Polynomials, term, Self::as_moved))
    }

    /// A call on constants as a literal.
    pub fn fold(&mut self, term: Term) -> Option<Term> {
        let terms = self.terms;
        let (Kind::Call(op), ty) = (terms.kind(term), terms.ty(term)) else {
            return None;
        };
        let value = self.value_of(term)?;
        // A literal of no fixed scale prints without trailing zeros.
        if let (Value::Exact(number), false) = (&value, terms.semantics.by_value)
            && is_unscaled(ty)
        {
            let from = terms.ty(*terms.args(term).first()?);
            (op == Op::Cast && u32::from(scale(from)?) == number.digits()?.1).then_some(())?;
        }
        Some(terms.literal(value, ty))
    }

    /// The value of a literal, or of a call on those and on numbers that were left unfolded.
    fn value_of(&mut self, term: Term) -> Option<Value> {
        let terms = self.terms;
        let Kind::Call(op) = terms.kind(term) else { return terms.value(term).cloned() };
        let mut args = terms.operands(term);
        if matches!(op, Op::User(function) if function.is_described()) {
            args.iter_mut().for_each(|arg| *arg = passed::unkept(terms, *arg));
        }
        let args = &args[..args.len().saturating_sub(usize::from(terms.has_signature(op)))];
        let is_known = |&arg: &Term| {
            terms.value(arg).is_some() || (is_unscaled(terms.ty(arg)) && terms.size(arg) < 64)
        };
        if terms.has(term, Bits::VARIABLE)
            || op.volatility() != Volatility::Immutable
            || !args.iter().all(is_known)
        {
            return None;
        }
        let values = args.iter().map(|&arg| self.value_of(arg)).collect::<Option<Vec<_>>>()?;
        let types: Vec<DataType> = args.iter().map(|&arg| terms.ty(arg)).collect();
        let value = eval::apply(op, &values, &types, terms.ty(term));
        if matches!(value, Err(eval::EvalError::Failed(_))) {
            self.job.ledger.enter(Entry::FailingConstant);
        }
        value.ok()
    }

    /// Turns comparisons with constants into sets, and joins the sets of one value.
    pub fn as_value_set(&mut self, term: Term) -> Option<Term> {
        let terms = self.terms;
        let mut args = terms.operands(term);
        // A comparison does not see trailing zeros.
        for arg in &mut args {
            let ty = terms.ty(*arg);
            if let Some(value) = is_unscaled(ty).then(|| self.value_of(*arg)).flatten()
                && matches!(terms.kind(term), Kind::Call(op) if op.is_comparison() || op == Op::In)
            {
                *arg = terms.literal(value, ty);
            }
        }
        let constant_for = |value: Term, constant: Term| {
            let (a, b) = (terms.ty(value), terms.ty(constant));
            let alike =
                a == b || (a.is_exact() && b.is_exact()) || (a.is_string() && b.is_string());
            let tests_order = matches!(terms.kind(term), Kind::Call(Op::Lt | Op::LtEq));
            terms
                .set_member(constant)
                .filter(|_| alike && (ValueSet::has_ranges(a) || !tests_order))
        };
        match terms.kind(term) {
            Kind::Call(op) if op.is_comparison() => {
                let (value, op, constant) = match constant_for(args[0], args[1]) {
                    Some(constant) => (args[0], op, constant),
                    None => {
                        (args[1], Order::of(op).flipped().op()?, constant_for(args[1], args[0])?)
                    }
                };
                Some(terms.within(value, ValueSet::comparing(op, constant)))
            }
            Kind::Call(Op::In) => {
                let (constants, others): (Vec<Term>, Vec<Term>) =
                    args[1..].iter().partition(|&&item| constant_for(args[0], item).is_some());
                if !others.is_empty() && (!self.job.strategy.one_spelling || others.len() > 32) {
                    return None;
                }
                let values = constants.iter().filter_map(|&item| terms.set_member(item)).collect();
                let mut tests = Vec::new();
                if !constants.is_empty() {
                    tests.push(terms.within(args[0], ValueSet::of(values)));
                }
                tests.extend(others.iter().map(|&item| terms.test(Op::Eq, [args[0], item])));
                Some(terms.test(Op::Or, tests))
            }
            Kind::Call(op @ (Op::And | Op::Or)) => {
                let joined = self.join_tests(op, args.to_vec());
                (joined.len() < args.len()).then(|| terms.test(op, joined))
            }
            Kind::Within if self.job.strategy.one_spelling => {
                let (value, set) = terms.as_within(term)?;
                let (set, domain) = (set.clone(), self.domain(value));
                let mut tight =
                    domain.set.map_or_else(|| (*set).clone(), |values| values.intersect(&set));
                if self.is_discrete(value) {
                    tight = tight.tightened()?;
                }
                (tight != *set).then(|| terms.within(value, Rc::new(tight)))
            }
            _ => None,
        }
    }

    /// Replaces a term by the constant that it is known to be.
    fn decide(&mut self, term: Term, reading: Reading) -> Term {
        let terms = self.terms;
        if !self.job.is_active(Step::KnownValues) {
            return term;
        }
        let (domain, ty) = (self.domain(term), terms.ty(term));
        let truths = domain.truths();
        let new = match domain.constant().and_then(|key| ValueSet::value(&key, ty)) {
            _ if reading == Reading::Truth && !truths.can_be(true) => Term::FALSE,
            _ if domain.is_null() => terms.null(ty),
            Some(Value::Boolean(value)) => Term::boolean(value),
            Some(value) if self.can_stand_for(&value, ty) => terms.literal(value, ty),
            _ => match (terms.kind(term), &terms.operands(term)[..]) {
                // All that is left of a test that cannot be false is that its operands are present.
                (kind @ (Kind::Within | Kind::Call(_)), args)
                    if reading == Reading::Truth
                        && truths == Truths::NOT_FALSE
                        && (kind == Kind::Within
                            || matches!(kind, Kind::Call(op) if op.is_comparison())) =>
                {
                    let operands = &args[..if kind == Kind::Within { 1 } else { 2 }];
                    let present: Args =
                        operands.iter().map(|&arg| terms.test(Op::IsNotNull, [arg])).collect();
                    let present = terms.test(Op::And, present);
                    self.simplify(present, reading)
                }
                (Kind::Call(op @ (Op::IsNull | Op::IsNotNull)), &[column])
                    if self.job.strategy.one_spelling && self.is_not_null_if_matched(column) =>
                {
                    let Some(label) = terms.label(column) else { return term };
                    let flag = terms.flag(label);
                    if op == Op::IsNull { terms.test(Op::Not, [flag]) } else { flag }
                }
                _ => term,
            },
        };
        if new != term {
            self.record_term(Step::KnownValues.into(), term, new);
        }
        new
    }

    /// Whether a literal with this value may replace an equal term of type `ty`.
    pub fn can_stand_for(&self, value: &Value, ty: DataType) -> bool {
        let fits = match value {
            Value::Exact(number) if !self.terms.semantics.by_value => {
                let digits = number.digits().map(|(_, digits)| digits);
                digits.zip(scale(ty)).is_some_and(|(digits, scale)| digits <= scale.into())
                    && eval::apply(Op::Cast, std::slice::from_ref(value), &[DataType::Numeric], ty)
                        .is_ok()
            }
            Value::String(text) => match ty {
                DataType::Varchar(Some(length)) => text.chars().count() <= length as usize,
                _ => true,
            },
            _ => true,
        };
        fits && self.terms.semantics.identity(ty)
    }

    fn simplify_truth_test(&mut self, condition: Term, reading: Reading) -> Term {
        let condition = self.simplify(condition, Reading::Truth);
        if reading == Reading::Truth || !self.can_be_null(condition) {
            condition
        } else {
            self.terms.test(Op::IsTrue, [condition])
        }
    }

    /// Each arm is read knowing that its condition is true and that no earlier one is.
    fn simplify_case(&mut self, term: Term, reading: Reading) -> Term {
        let args = self.terms.operands(term);
        let mut arms = Args::new();
        let otherwise = self.supposing(|solver| {
            for arm in args.chunks_exact(2) {
                let condition = solver.simplify(arm[0], Reading::Truth);
                let result = solver.supposing(|solver| {
                    solver.assume(condition).then(|| solver.simplify(arm[1], reading))
                });
                let Some(result) = result else { continue };
                if !solver.restrict(condition, Truths::NOT_TRUE) {
                    return result;
                }
                match &mut arms[..] {
                    [.., earlier, same] if *same == result && solver.job.strategy.one_spelling => {
                        *earlier = solver.terms.test(Op::Or, [*earlier, condition]);
                    }
                    _ => arms.extend([condition, result]),
                }
            }
            solver.simplify(args[args.len() - 1], reading)
        });
        while arms.last() == Some(&otherwise) {
            arms.truncate(arms.len() - 2);
        }
        if arms.is_empty() {
            return otherwise;
        }
        arms.push(otherwise);
        self.terms.with_args(term, arms)
    }

    /// The negation of a term, if it can be written with the NOT further in.
    pub fn push_not(&mut self, term: Term) -> Option<Term> {
        let terms = self.terms;
        let args = terms.operands(term);
        Some(match terms.kind(term) {
            Kind::Literal(_) => match terms.value(term)? {
                Value::Boolean(value) => Term::boolean(!value),
                _ => terms.null(DataType::Boolean),
            },
            Kind::Within => {
                let set = terms.set(args[1])?.complement();
                terms.within(args[0], set)
            }
            Kind::Call(Op::Not) => args[0],
            Kind::Call(Op::IsNull) => terms.test(Op::IsNotNull, args),
            Kind::Call(Op::IsNotNull) => terms.test(Op::IsNull, args),
            Kind::Call(op @ (Op::And | Op::Or)) => {
                let negated: Args = args.iter().map(|&arg| terms.test(Op::Not, [arg])).collect();
                terms.test(if op == Op::And { Op::Or } else { Op::And }, negated)
            }
            Kind::Call(Op::IsTrue) if self.job.strategy.one_spelling => {
                let untrue = self.not_true(args[0]);
                terms.test(Op::IsTrue, [untrue])
            }
            Kind::Call(op) if terms.is_ordered(op, &args) => {
                terms.test(Order::of(op).complement().op()?, args)
            }
            _ => return None,
        })
    }

    /// A condition that is true just when `condition` is not.
    pub fn not_true(&mut self, condition: Term) -> Term {
        let terms = self.terms;
        let args = terms.operands(condition);
        match terms.kind(condition) {
            Kind::Call(op @ (Op::And | Op::Or)) => {
                let parts: Args = args.iter().map(|&arg| grow(|| self.not_true(arg))).collect();
                terms.test(if op == Op::And { Op::Or } else { Op::And }, parts)
            }
            Kind::Call(Op::IsTrue) => self.not_true(args[0]),
            // Asking whether a connective is NULL would lead back here.
            Kind::Call(Op::Not)
                if matches!(terms.kind(args[0]), Kind::Call(Op::And | Op::Or | Op::Not)) =>
            {
                let pushed = self.push_not(args[0]).unwrap_or(Term::FALSE);
                self.not_true(pushed)
            }
            _ => {
                let negated =
                    self.push_not(condition).unwrap_or_else(|| terms.test(Op::Not, [condition]));
                if !self.can_be_null(condition) {
                    return negated;
                }
                let unknown = terms.test(Op::IsNull, [condition]);
                terms.test(Op::Or, [negated, unknown])
            }
        }
    }
}

fn has_null(terms: &Terms, args: &[Term]) -> bool {
    args.iter().any(|&arg| terms.is_null(passed::unkept(terms, arg)))
}

/// NULL, for a call of a strict function that is not made because an operand is NULL.
fn as_null(terms: &Terms, call: Term) -> Option<Term> {
    let args = terms.args(call);
    (matches!(terms.kind(call), Kind::Call(Op::User(it)) if it.strict)
        && has_null(terms, args)
        && !args.iter().any(|&arg| terms.is_pinned(passed::unkept(terms, arg))))
    .then(|| terms.null(terms.ty(call)))
}
