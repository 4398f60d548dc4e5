//! The values that a term can take, given what is known.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, Bound};
use std::rc::Rc;

use super::Solver;
use super::polynomial::as_remainder;
use crate::egraph::ir::{Bits, Kind, Term, ValueSet, scale};
use crate::plan::{
    AggFunc, DataType, Func, NullBehavior, Op, Shape, SubqueryKind, Value, WindowFunc,
};

/// A set of truth values: FALSE, TRUE and NULL, from the lowest bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Truths(u8);

impl Truths {
    pub const FALSE: Self = Self(1);
    pub const TRUE: Self = Self(2);
    pub const NOT_TRUE: Self = Self(5);
    pub const NOT_FALSE: Self = Self(6);

    pub fn new(no: bool, yes: bool, null: bool) -> Self {
        Self(u8::from(no) | u8::from(yes) << 1 | u8::from(null) << 2)
    }

    pub fn can_be(self, value: bool) -> bool {
        self.0 & (1 << u8::from(value)) != 0
    }

    pub fn can_be_null(self) -> bool {
        self.0 & 4 != 0
    }

    pub fn negated(self) -> Self {
        Self::new(self.can_be(true), self.can_be(false), self.can_be_null())
    }
}

/// The ways in which two values that are not NULL can compare: less, equal and greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Order(u8);

impl Order {
    pub const NONE: Self = Self(0);
    pub const LESS: Self = Self(1);
    pub const EQUAL: Self = Self(2);
    pub const GREATER: Self = Self(4);
    pub const ANY: Self = Self(7);
    const OPS: [Op; 6] = [Op::Lt, Op::Eq, Op::LtEq, Op::Gt, Op::NotEq, Op::GtEq];

    /// The orders under which a comparison is true.
    pub fn of(op: Op) -> Self {
        Self(Self::OPS.iter().position(|&other| other == op).map_or(7, |index| index as u8 + 1))
    }

    /// The comparison that is true under just these orders.
    pub fn op(self) -> Option<Op> {
        Self::OPS.get(usize::from(self.0).checked_sub(1)?).copied()
    }

    pub fn complement(self) -> Self {
        Self(!self.0 & 7)
    }

    pub fn flipped(self) -> Self {
        Self(self.0 & 2 | (self.0 & 1) << 2 | self.0 >> 2)
    }
}

impl BitAnd for Order {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Order {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A superset of the values that a term takes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Domain {
    pub null: bool,
    /// Whether it can be FALSE and TRUE. For other types both say whether it can be anything but NULL.
    truths: [bool; 2],
    /// Its values other than NULL, if they are bounded.
    pub set: Option<Rc<ValueSet>>,
}

impl From<Truths> for Domain {
    fn from(truths: Truths) -> Self {
        Self {
            null: truths.can_be_null(),
            truths: [false, true].map(|v| truths.can_be(v)),
            set: None,
        }
    }
}

impl Domain {
    pub const ANYTHING: Self = Self { null: true, truths: [true; 2], set: None };
    pub const NOT_NULL: Self = Self { null: false, truths: [true; 2], set: None };
    pub const NULL: Self = Self { null: true, truths: [false; 2], set: None };

    pub fn within(set: Rc<ValueSet>, null: bool) -> Self {
        let truths = [!set.is_empty(); 2];
        Self { null, truths, set: (truths[0] && !set.is_everything()).then_some(set) }
    }

    fn at_least(least: i64) -> Self {
        Self::within(Rc::new(ValueSet::comparing(Op::GtEq, Value::integer(least))), false)
    }

    pub fn or_null(self, null: bool) -> Self {
        Self { null, ..self }
    }

    pub fn truths(&self) -> Truths {
        Truths::new(self.truths[0], self.truths[1], self.null)
    }

    /// Whether it is never anything but NULL.
    pub fn is_null(&self) -> bool {
        self.truths == [false; 2]
    }

    pub fn is_impossible(&self) -> bool {
        self.is_null() && !self.null
    }

    pub fn is_anything(&self) -> bool {
        *self == Self::ANYTHING
    }

    /// The one value that it always has, NULL aside.
    pub fn constant(&self) -> Option<Value> {
        match self.truths {
            _ if self.null => None,
            [no, yes] if no != yes => Some(Value::Boolean(yes)),
            _ => self.set.as_ref()?.point().cloned(),
        }
    }

    pub fn both(&self, other: &Self) -> Self {
        let null = self.null && other.null;
        let truths = [0, 1].map(|i| self.truths[i] && other.truths[i]);
        match (&self.set, &other.set) {
            _ if truths == [false; 2] => Self::NULL.or_null(null),
            (Some(a), Some(b)) if b.point().is_some_and(|point| a.contains(point)) => {
                Self::within(b.clone(), null)
            }
            (Some(a), Some(b)) if a != b => Self::within(Rc::new(a.intersect(b)), null),
            (a, b) => Self { null, truths, set: a.as_ref().or(b.as_ref()).cloned() },
        }
    }

    pub fn either(domains: &[Self]) -> Self {
        let null = domains.iter().any(|domain| domain.null);
        let truths = [0, 1].map(|i| domains.iter().any(|domain| domain.truths[i]));
        let present = domains.iter().filter(|domain| !domain.is_null());
        match present.map(|domain| domain.set.as_deref()).collect::<Option<Vec<_>>>() {
            Some(sets) if !sets.is_empty() => {
                Self::within(Rc::new(ValueSet::union_all(&sets)), null)
            }
            _ => Self { null, truths, set: None },
        }
    }

    /// The lowest and highest bound of its values.
    pub fn hull(&self) -> (Bound<&Value>, Bound<&Value>) {
        let unbounded = (Bound::Unbounded, Bound::Unbounded);
        let Some(set) = &self.set else { return unbounded };
        set.ranges().reduce(|(low, _), (_, high)| (low, high)).unwrap_or(unbounded)
    }
}

/// How strings with keys in these sets can compare under a collation that ignores case.
fn caseless_order(a: &ValueSet, b: &ValueSet) -> Order {
    let known = match (a.point(), b.point()) {
        (Some(Value::String(a)), Some(Value::String(b))) => Value::compare_caseless(a, b),
        _ => None,
    };
    match known {
        Some(Ordering::Less) => Order::LESS,
        Some(Ordering::Equal) => Order::EQUAL,
        Some(Ordering::Greater) => Order::GREATER,
        None if a.intersect(b).is_empty() => Order::EQUAL.complement(),
        None => Order::ANY,
    }
}

/// How far below a term its domain is worked out from.
const DEPTH: u32 = 8;

impl Solver<'_> {
    pub fn domain(&self, term: Term) -> Domain {
        self.domain_to(term, if self.terms.size(term) < 2000 { DEPTH } else { 2 })
    }

    pub fn can_be_null(&self, term: Term) -> bool {
        self.terms.value(term).map_or_else(|| self.domain(term).null, Value::is_null)
    }

    /// Whether a term's values are whole steps apart, and sets of them have one spelling.
    pub fn is_discrete(&self, term: Term) -> bool {
        let ty = self.terms.ty(term);
        let is_enum = matches!(ty.shape(), Some(Shape::Enum(_)));
        self.job.strategy.one_spelling && (scale(ty) == Some(0) || ty == DataType::Date || is_enum)
    }

    /// The domain in the spelling that suits the term's type.
    pub fn fit(&self, term: Term, domain: Domain) -> Domain {
        let is_loose = |set: &&Rc<ValueSet>| set.point().and_then(Value::as_integer).is_none();
        let tight = domain
            .set
            .as_ref()
            .filter(|set| self.is_discrete(term) && is_loose(set))
            .and_then(|set| set.tightened());
        tight.map_or(domain.clone(), |set| Domain::within(Rc::new(set), domain.null))
    }

    /// Whether a column of a left input is NULL only in rows without a match.
    pub fn is_not_null_if_matched(&self, column: Term) -> bool {
        let Kind::Column(label, index) = self.terms.kind(column) else { return false };
        self.known.inputs.get(&label).is_some_and(|input| {
            input.padded
                && (input.facts.not_null[index as usize]
                    || self.known.not_null_if_matched.contains(&column))
        })
    }

    /// How `a` can compare to `b` by the comparisons of the two that are known.
    fn stated_order(&self, a: Term, b: Term) -> Order {
        let (a, b) = (self.rep(a), self.rep(b));
        match self.known.orders.get(&(a.min(b), a.max(b))) {
            _ if a == b => Order::EQUAL,
            Some(&order) if a < b => order,
            Some(order) => order.flipped(),
            None => Order::ANY,
        }
    }

    /// How `a` can compare to `b` where neither is NULL.
    pub fn order(&self, a: Term, b: Term) -> Order {
        let mut order = self.stated_order(a, b);
        if self.rep(a) == self.rep(b) {
            return order;
        }
        let (a, b) = (self.rep(a), self.rep(b));
        let left = self.domain_to(a, 2);
        let Some(s) = &left.set else { return order };
        let right = self.domain_to(b, 2);
        let ty = self.terms.ty(a);
        let Some(t) = right.set.as_ref().filter(|_| ValueSet::are_alike(ty, self.terms.ty(b)))
        else {
            return order;
        };
        if ValueSet::has_keys(ty) && !ValueSet::has_ranges(ty) {
            return order & caseless_order(s, t);
        }
        let can_be_below = |low: Bound<&Value>, high: Bound<&Value>| match (low, high) {
            (Bound::Included(x) | Bound::Excluded(x), Bound::Included(y) | Bound::Excluded(y)) => {
                x < y
            }
            _ => true,
        };
        for (possible, case) in [
            (can_be_below(left.hull().0, right.hull().1), Order::LESS),
            (can_be_below(right.hull().0, left.hull().1), Order::GREATER),
            (!s.intersect(t).is_empty(), Order::EQUAL),
        ] {
            if !possible {
                order = order & case.complement();
            }
        }
        order
    }

    fn domain_to(&self, term: Term, depth: u32) -> Domain {
        self.terms.meter.charge(3);
        let term = if self.terms.is_variable(term) { self.rep(term) } else { term };
        let derived =
            if depth == 0 { Domain::ANYTHING } else { self.derived_domain(term, depth - 1) };
        let derived = match self.terms.ty(term).shape() {
            Some(Shape::Enum(labels)) if !self.terms.semantics.written && !labels.is_empty() => {
                let last = ValueSet::comparing(Op::LtEq, Value::integer(labels.len() as i64 - 1));
                derived
                    .both(&Domain::at_least(0).or_null(true))
                    .both(&Domain::within(last.into(), true))
            }
            _ => derived,
        };
        let size = |domain: &Domain| domain.set.as_ref().map_or(0, |set| set.size());
        match self.known.domains.get(&term) {
            Some(assumed) => {
                self.terms.meter.charge((size(assumed) + size(&derived)) / 4);
                assumed.both(&derived)
            }
            None => derived,
        }
    }

    fn derived_domain(&self, term: Term, depth: u32) -> Domain {
        let terms = self.terms;
        let args = terms.args(term);
        let of = |index: usize| self.domain_to(args[index], depth);
        let all = || (0..args.len()).map(of);
        let any_null = || {
            args.iter().any(|&arg| match terms.value(arg) {
                Some(value) => value.is_null(),
                None => self.domain_to(arg, depth).null,
            })
        };
        match terms.kind(term) {
            Kind::Literal(_) => match terms.value(term) {
                Some(&Value::Boolean(value)) => Truths::new(!value, value, false).into(),
                Some(Value::Null) => Domain::NULL,
                _ => terms.set_member(term).map_or(Domain::NOT_NULL, |member| {
                    Domain::within(Rc::new(ValueSet::comparing(Op::Eq, member)), false)
                }),
            },
            Kind::Column(..) | Kind::Param(_) if terms.ty(term) == DataType::Null => Domain::NULL,
            Kind::Column(label, index) => match self.known.inputs.get(&label) {
                Some(input) if !input.padded => {
                    Domain::ANYTHING.or_null(!input.facts.not_null[index as usize])
                }
                Some(_) => {
                    let flag =
                        terms.existing_flag(label).and_then(|flag| self.known.domains.get(&flag));
                    match flag.map(Domain::truths) {
                        Some(Truths::FALSE) => Domain::NULL,
                        Some(Truths::TRUE) if self.is_not_null_if_matched(term) => Domain::NOT_NULL,
                        _ => Domain::ANYTHING,
                    }
                }
                None => Domain::ANYTHING,
            },
            Kind::Flag(_) | Kind::Set(_) | Kind::Subquery(SubqueryKind::Exists, ..) => {
                Domain::NOT_NULL
            }
            Kind::Within => {
                let (value, Some(set)) = (of(0), terms.set(args[1])) else {
                    return Domain::ANYTHING;
                };
                match &value.set {
                    _ if value.is_null() => value,
                    Some(values) => Truths::new(
                        !values.is_subset(set),
                        !values.intersect(set).is_empty(),
                        value.null,
                    )
                    .into(),
                    None => Truths::new(!set.is_everything(), !set.is_empty(), value.null).into(),
                }
            }
            Kind::Call(op) if terms.is_ordered(op, args) => {
                let (order, true_if) = (self.order(args[0], args[1]), Order::of(op));
                let can = |orders: Order| order & orders != Order::NONE;
                Truths::new(can(true_if.complement()), can(true_if), any_null()).into()
            }
            Kind::Call(Op::Not) => of(0).truths().negated().into(),
            Kind::Call(op @ (Op::IsNull | Op::IsNotNull)) => {
                let value = of(0);
                let is_null = Truths::new(!value.is_null(), value.null, false);
                if op == Op::IsNull { is_null } else { is_null.negated() }.into()
            }
            Kind::Call(Op::IsTrue) => {
                let truths = of(0).truths();
                Truths::new(
                    truths.can_be(false) || truths.can_be_null(),
                    truths.can_be(true),
                    false,
                )
                .into()
            }
            Kind::Call(op @ (Op::And | Op::Or)) => {
                let flip = |truths: Truths| if op == Op::Or { truths.negated() } else { truths };
                let (mut no, mut yes, mut null) = (false, true, false);
                for truths in all().map(|domain| flip(domain.truths())) {
                    no |= truths.can_be(false);
                    yes &= truths.can_be(true);
                    null |= truths.can_be_null();
                }
                flip(Truths::new(no, yes, null)).into()
            }
            Kind::Call(Op::Case) => {
                let results = (1..args.len()).step_by(2).chain([args.len() - 1]);
                Domain::either(&results.map(of).collect::<Vec<_>>())
            }
            Kind::Call(Op::Coalesce) => {
                let domains: Vec<Domain> = all().collect();
                Domain::either(&domains).or_null(domains.iter().all(|domain| domain.null))
            }
            Kind::Call(Op::Func(Func::Length | Func::Position)) => {
                Domain::at_least(0).or_null(any_null())
            }
            Kind::Call(Op::Func(Func::Extract)) if terms.extracts_infinities(term) => {
                Domain::ANYTHING.or_null(any_null())
            }
            Kind::Call(Op::Add | Op::Subtract) => {
                let set = self.arithmetic_set(term, depth);
                set.map_or(Domain::ANYTHING, |set| Domain::within(set.into(), true))
                    .or_null(any_null())
            }
            Kind::Call(op) => match op.null_behavior() {
                NullBehavior::Never => Domain::NOT_NULL,
                NullBehavior::ExactlyIfAny | NullBehavior::OnlyIfAny => {
                    Domain::ANYTHING.or_null(any_null())
                }
                _ => Domain::ANYTHING,
            },
            Kind::Aggregate(func, _) => {
                self.aggregate_domain(func, term, self.known.grouped, depth)
            }
            Kind::Filtered => match terms.kind(args[0]) {
                Kind::Aggregate(func, _) => self.aggregate_domain(func, args[0], false, depth),
                _ => Domain::ANYTHING,
            },
            Kind::Window(spec) => match terms.window(spec).func {
                WindowFunc::RowNumber | WindowFunc::Rank | WindowFunc::DenseRank => {
                    Domain::at_least(1)
                }
                WindowFunc::Aggregate(AggFunc::Count) => Domain::at_least(0),
                _ => Domain::ANYTHING,
            },
            _ => Domain::ANYTHING,
        }
    }

    /// A set that holds a remainder or a difference, if one is known.
    fn arithmetic_set(&self, term: Term, depth: u32) -> Option<ValueSet> {
        let against = |op, value| ValueSet::comparing(op, Value::integer(value));
        if let Some((dividend, divisor)) = as_remainder(self.terms, term) {
            let values = self.domain_to(dividend, depth).set;
            let most = |sign| match &values {
                Some(values) if values.intersect(&against(sign, 0)).is_empty() => 0,
                _ => divisor - 1,
            };
            return Some(
                against(Op::GtEq, -most(Op::Lt)).intersect(&against(Op::LtEq, most(Op::Gt))),
            );
        }
        let (a, b) = self.as_difference(term)?;
        Some(against(self.stated_order(a, b).op()?, 0))
    }

    fn aggregate_domain(&self, func: AggFunc, call: Term, has_rows: bool, depth: u32) -> Domain {
        let args = self.terms.args(call);
        // The argument of a call over another call belongs to rows that nothing is known of.
        let of = |arg: Term| match self.terms.has(arg, Bits::AGGREGATE_CALL) {
            true => Domain::ANYTHING,
            false => self.domain_to(arg, depth),
        };
        let has_values = has_rows && args.iter().all(|&arg| !of(arg).null);
        match func {
            AggFunc::Count => Domain::at_least(has_values.into()),
            AggFunc::Grouping => Domain::at_least(0),
            AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr => {
                of(args[0]).or_null(!has_values)
            }
            AggFunc::Sum if self.terms.ty(call).is_exact() => {
                let least = match of(args[0]).hull().0 {
                    Bound::Included(least) => least.as_integer().filter(|&least| least >= 0),
                    _ => None,
                };
                least.map_or(Domain::ANYTHING, Domain::at_least).or_null(!has_values)
            }
            AggFunc::Sum | AggFunc::Avg => Domain::ANYTHING.or_null(!has_values),
            _ => Domain::ANYTHING,
        }
    }

    /// Whether the terms are known to be equal and not NULL, and one may replace the other.
    pub fn are_equal(&self, a: Term, b: Term) -> bool {
        self.terms.can_equate(a, b)
            && !self.can_be_null(a)
            && !self.can_be_null(b)
            && self.order(a, b) == Order::EQUAL
    }
}
