//! Pattern bits: what occurs in a term or below a class, in one word.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::block::{Grouping, Head, Operator, Role};
use super::term::{Kind, Term, Terms};
use crate::plan::effects::Operand;
use crate::plan::range::Ranges;
use crate::plan::{DataType, Func, Op, Rel, Rex, RexKind, SetKind, Value};
use crate::tree::hash_of;

/// A set of things that occur. Scalar operators share the upper half, so a bit may be a false alarm.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Bits(u64);

macro_rules! bits {
    ($($(#[$doc:meta])* $name:ident $position:literal)*) => {
        impl Bits { $($(#[$doc])* pub const $name: Self = Self(1 << $position);)* }
    };
}

bits! {
/// Something that can raise an error. A proof takes arithmetic for unbounded.
FALLIBLE 0

/// A constant that no SQL text would keep: a NULL whose type no cast can name, or a date outside
/// the years that all engines read.
UNWRITABLE 1
/// A limit or window that may pick among tied rows.
TIES 2
SUBQUERY 3
AGGREGATE_CALL 4
PARAM 5
/// A column, flag or parameter.
VARIABLE 6
WITHIN 7
VALUES 8
SELECT 9
LIMIT 10
WINDOW 11
KEYED 12
SCALAR 13
GROUPING_SETS 14
FULL_JOIN 15
UNION 16
INTERSECT 17
EXCEPT 18
LEFT 19
MARK 20
SORT 21
SCAN 22
/// A node without the operands that its kind needs. Only a faulty rule builds one.
MALFORMED 23
    FLAG 24
}

impl Bits {
    pub const NONE: Self = Self(0);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn of_kind(kind: Kind) -> Self {
        let shared = |hash: u64| Self(1 << (25 + (hash >> 8) % 39));
        match kind {
            Kind::Column(..) => Self::VARIABLE,
            Kind::Flag(_) => Self::VARIABLE | Self::FLAG,
            Kind::Window(_) => Self::WINDOW,
            Kind::Param(_) => Self::VARIABLE | Self::PARAM,
            Kind::Within => Self::WITHIN,
            Kind::Subquery(..) => Self::SUBQUERY,
            Kind::Call(_) => shared(kind.quick_hash()),
            Kind::Aggregate(..) => Self::AGGREGATE_CALL | shared(hash_of(&kind)),
            _ => Self::NONE,
        }
    }

    /// The bits of a term's own node.
    pub fn of_term(terms: &Terms, kind: Kind, ty: DataType, args: &[Term]) -> Self {
        if matches!(kind, Kind::Column(..)) && args.is_empty() {
            return Self::VARIABLE;
        }
        let tests = [
            (Self::FALLIBLE, can_fail(terms, kind, ty, args)),
            (Self::MALFORMED, !terms.has_form(kind, args)),
            (Self::UNWRITABLE, terms.is_unwritable(kind, ty)),
        ];
        tests
            .into_iter()
            .filter(|test| test.1)
            .fold(Self::of_kind(kind), |bits, test| bits | test.0)
    }

    pub fn of_head(head: &Head) -> Self {
        match head {
            Head::Scan(_) => Self::SCAN,
            Head::Opaque(_) => Self::NONE,
            Head::Values { .. } => Self::VALUES,
            Head::Select => Self::SELECT,
            Head::Sort => Self::SORT,
            Head::Limit { .. } => Self::LIMIT,
            Head::Window => Self::WINDOW,
            Head::Aggregate { grouping: Grouping::Keyed, .. } => Self::KEYED,
            Head::Aggregate { grouping: Grouping::Scalar, .. } => Self::SCALAR,
            Head::Aggregate { grouping: Grouping::Sets(_), .. } => Self::GROUPING_SETS,
            Head::FullJoin => Self::FULL_JOIN,
            Head::Set { kind: SetKind::Union, .. } => Self::UNION,
            Head::Set { kind: SetKind::Intersect, .. } => Self::INTERSECT,
            Head::Set { kind: SetKind::Except, .. } => Self::EXCEPT,
        }
    }

    /// The bits of an operator and its terms, but not of its inputs' classes.
    pub fn of_operator(terms: &Terms, operator: &Operator) -> Self {
        let roles = operator.body.inputs.iter().map(|input| match input.role {
            Role::Inner => Self::NONE,
            Role::Left => Self::LEFT,
            Role::Mark => Self::MARK,
        });
        let terms = operator.terms().map(|term| terms.bits(term));
        roles.chain(terms).fold(Self::of_head(&operator.head), BitOr::bitor)
    }
}

/// Whether a node itself can fail, whatever its operands do.
pub(crate) fn can_fail(terms: &Terms, kind: Kind, ty: DataType, args: &[Term]) -> bool {
    match kind {
        Kind::Call(Op::Like | Op::Func(Func::ILike)) if ends_plainly(terms, args) => false,
        Kind::Call(op) => {
            let operand = |&arg: &Term| Operand::new(terms.ty(arg), terms.value(arg));
            let effects = op.effects(ty, |index| args.get(index).map(operand));
            let signature = || signature(op, ty, args.iter().map(|&arg| terms.ty(arg)));
            match terms.semantics.total {
                true => effects.fails,
                false => {
                    effects.can_fail()
                        && !terms.harmless.borrow().contains(&signature())
                        && !terms.gives_ordinary_moment(kind, ty, args)
                }
            }
        }
        Kind::Aggregate(func, _) => func.effects(ty, false).can_fail(),
        Kind::Window(spec) => {
            terms.window(spec).func.can_fail(ty, |index| terms.value(*args.get(index)?))
        }
        _ => false,
    }
}

/// Whether the pattern of a LIKE is like `$1 || '%'`, and so cannot end in its escape character.
fn ends_plainly(terms: &Terms, args: &[Term]) -> bool {
    let &[_, pattern, escape] = args else { return false };
    let end = terms.args(pattern).last().filter(|_| terms.is(pattern, Op::Func(Func::Concat)));
    match (end.and_then(|&it| terms.value(it)), terms.value(escape)) {
        (Some(Value::String(end)), Some(Value::String(escape))) => {
            &**end == "%" && &**escape == "\\" && !terms.has(pattern, Bits::VARIABLE)
        }
        _ => false,
    }
}

/// An operator with the types of its result and its operands.
pub(super) type Signature = (Op, SmallVec<[DataType; 3]>);

fn signature(op: Op, ty: DataType, operands: impl Iterator<Item = DataType>) -> Signature {
    (op, operands.chain([ty]).collect())
}

/// The signatures of which a plan has only calls that its ranges show to be safe. A term is the same in
/// every block, so it cannot look at where its columns come from.
pub(crate) fn harmless_calls(plan: &Rel) -> FxHashSet<Signature> {
    let (ranges, mut seen) = (Ranges::within(plan), FxHashSet::default());
    let mut safe = FxHashMap::<Signature, bool>::default();
    let mut pending = Vec::from_iter(plan.preorder_with_subqueries().flat_map(Rel::expressions));
    while let Some(rex) = pending.pop() {
        if rex.operands().is_empty() || !seen.insert(rex.address()) {
            continue;
        }
        pending.extend(rex.operands());
        if let (RexKind::Call(op, args), true) = (rex.kind(), rex.ty().is_number()) {
            *safe.entry(signature(*op, rex.ty(), args.iter().map(Rex::ty))).or_insert(true) &=
                !rex.effects_within(&ranges).can_fail();
        }
    }
    safe.into_iter().filter_map(|(signature, safe)| safe.then_some(signature)).collect()
}

impl BitOr for Bits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Bits {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOrAssign for Bits {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
