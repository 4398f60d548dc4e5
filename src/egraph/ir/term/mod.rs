//! Row expressions while they are worked on: interned, typed, and cheap to compare.
//!
//! Only the terms of a finished operator enter the e-graph, where each class caches its best term.
//! A term's hash depends on its content alone. Calls are built in `make`, and traversed in `walk`.

mod form;
mod make;
mod meaning;
mod moments;
mod walk;

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::mem::discriminant;
use std::ops::Bound;
use std::rc::Rc;
use std::sync::Arc;

use elsa::{FrozenIndexSet, FrozenVec};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bits::{Bits, Signature};
use super::block::{Class, Label};
use super::budget::Meter;
use super::passed;
use super::semantics::Semantics;
use super::value_set::ValueSet;
use crate::Result;
use crate::plan::{AggFunc, DataType, Frame, Op, SubqueryKind, Value, WindowFunc};
use crate::tree::{Origin, Tags, hash_of};

pub(crate) use form::{arity_suits, is_alike};
pub(crate) use meaning::is_strict;

/// A row expression in a [`Terms`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u32);

pub(crate) type Args = SmallVec<[Term; 4]>;

impl Term {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub fn boolean(value: bool) -> Self {
        Self(value.into())
    }
}

/// What a term computes from its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    /// A constant: see [`Terms::value`].
    Literal(u32),
    /// The second operand of `Within`: see [`Terms::set`].
    Set(u32),
    /// A column of an input, by position.
    Column(Label, u32),
    /// Whether a left or mark input has a matching row. Never NULL.
    Flag(Label),
    /// A parameter of the operator's class, which its parent supplies.
    Param(u32),
    /// A query parameter: see [`Terms::placeholder_name`].
    Placeholder(u32),
    /// A scalar operator. `>` and `>=` never occur: their operands are swapped.
    Call(Op),
    /// Whether a value lies in a `Set`; NULL if the value is.
    Within,
    /// An aggregate call, and whether it is DISTINCT. Trailing sort keys order its rows.
    Aggregate(AggFunc, bool),
    /// An aggregate call and its FILTER condition.
    Filtered,
    /// A window call (see [`Terms::window`]) over: arguments, FILTER, partition, sort keys.
    Window(u32),
    /// A sort key: whether it descends, and whether NULLs come first.
    SortKey(bool, bool),
    /// A subquery that is no input of its block. Its operands are those that `Any` compares (their
    /// count is the last field), then the arguments for the class's parameters.
    Subquery(SubqueryKind, Class, u32),
}

impl Kind {
    /// A hash that tells most kinds of one arena apart. The derived one takes much longer.
    pub fn quick_hash(self) -> u64 {
        match self {
            Self::Column(label, index) => u64::from(label.0) << 32 | u64::from(index),
            Self::Literal(index) => !u64::from(index),
            Self::Call(op) if !matches!(op, Op::Func(_) | Op::User(_)) => {
                hash_of(&discriminant(&op))
            }
            _ => hash_of(&self),
        }
    }
}

/// All of a window call but its operands.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct WindowSpec {
    pub func: WindowFunc,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub frame: Frame,
    pub arguments: usize,
    pub partition: usize,
}

/// Where a computed term came from. It never affects equality.
#[derive(Debug, Clone, Default)]
pub(crate) struct Note {
    pub origin: Origin,
    pub tags: Tags,
    /// The user's name for its column.
    pub name: Option<Arc<str>>,
}

struct Entry {
    kind: Kind,
    ty: DataType,
    args: Args,
    hash: u64,
    bits: Bits,
    /// A superset of the labels below, one bit per label modulo 64.
    labels: u64,
    size: u32,
    note: Cell<u32>,
    /// An earlier term with the same entry in the index.
    next: Option<Term>,
}

/// Values that are stored once each, and known by their numbers.
struct Pool<T>(FrozenIndexSet<Box<T>, FxBuildHasher>);

impl<T: Eq + Hash> Pool<T> {
    fn new() -> Self {
        Self(FrozenIndexSet::default())
    }

    fn number(&self, value: T) -> u32 {
        self.0.get_index_of(&value).unwrap_or_else(|| self.0.insert_full(value.into()).0) as u32
    }
}

/// The arena of terms. It only grows, and a term never changes, so making one needs no `&mut`.
pub(crate) struct Terms {
    pub semantics: Semantics,
    pub meter: Rc<Meter>,
    /// The kinds of call that cannot fail in this plan, though they could in another.
    pub harmless: RefCell<FxHashSet<Signature>>,
    /// Whether notes stay as they are, since the plan that is being encoded is not the user's.
    pub is_quiet: Cell<bool>,
    /// The calls of the functions that rules name.
    pub bound: RefCell<passed::Bound>,
    entries: FrozenVec<Box<Entry>>,
    /// The latest term for each quick hash.
    index: RefCell<FxHashMap<u64, Term>>,
    values: Pool<Value>,
    sets: Pool<Rc<ValueSet>>,
    windows: Pool<WindowSpec>,
    placeholders: Pool<Arc<str>>,
    notes: FrozenVec<Box<Note>>,
    /// The sort key and the bits of each subquery's class.
    subqueries: RefCell<FxHashMap<(SubqueryKind, Class), (u64, Bits)>>,
    /// For a term that a smaller one equals in every context, that one.
    better: RefCell<FxHashMap<Term, Term>>,
    next_label: Cell<u32>,
}

/// Combines two hashes, in order.
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let x = (a.rotate_left(23) ^ b).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x ^ (x >> 29)
}

impl Terms {
    pub fn new(semantics: Semantics, meter: Rc<Meter>) -> Self {
        let terms = Self {
            semantics,
            meter,
            harmless: RefCell::default(),
            is_quiet: Cell::new(false),
            bound: RefCell::default(),
            entries: Vec::with_capacity(768).into(),
            index: FxHashMap::with_capacity_and_hasher(768, FxBuildHasher).into(),
            values: Pool::new(),
            sets: Pool::new(),
            windows: Pool::new(),
            placeholders: Pool::new(),
            notes: vec![Box::default()].into(),
            subqueries: RefCell::default(),
            better: RefCell::default(),
            next_label: Cell::new(1 << 24),
        };
        terms.literal(Value::Boolean(false), DataType::Boolean);
        terms.literal(Value::Boolean(true), DataType::Boolean);
        terms
    }

    fn entry(&self, term: Term) -> &Entry {
        &self.entries[term.0 as usize]
    }

    pub fn kind(&self, term: Term) -> Kind {
        self.entry(term).kind
    }

    pub fn ty(&self, term: Term) -> DataType {
        self.entry(term).ty
    }

    pub fn args(&self, term: Term) -> &[Term] {
        &self.entry(term).args
    }

    /// The operands, copied so that terms can be built while they are read.
    pub fn operands(&self, term: Term) -> Args {
        Args::from_slice(self.args(term))
    }

    pub fn hash(&self, term: Term) -> u64 {
        self.entry(term).hash
    }

    /// The pattern bits of the term and all below it.
    pub fn bits(&self, term: Term) -> Bits {
        self.entry(term).bits
    }

    pub fn has(&self, term: Term, bits: Bits) -> bool {
        self.bits(term).meets(bits)
    }

    /// The number of nodes as a tree, saturating.
    pub fn size(&self, term: Term) -> u32 {
        self.entry(term).size
    }

    pub fn is(&self, term: Term, op: Op) -> bool {
        self.kind(term) == Kind::Call(op)
    }

    /// Whether this is a column, a flag or a parameter.
    pub fn is_variable(&self, term: Term) -> bool {
        matches!(self.kind(term), Kind::Column(..) | Kind::Flag(_) | Kind::Param(_))
    }

    /// The input that a column or flag belongs to.
    pub fn label(&self, term: Term) -> Option<Label> {
        match self.kind(term) {
            Kind::Column(label, _) | Kind::Flag(label) => Some(label),
            _ => None,
        }
    }

    pub fn value(&self, term: Term) -> Option<&Value> {
        match self.kind(term) {
            Kind::Literal(index) => Some(&self.values.0[index as usize]),
            _ => None,
        }
    }

    pub fn is_null(&self, term: Term) -> bool {
        self.value(term).is_some_and(Value::is_null)
    }

    pub fn set(&self, term: Term) -> Option<&Rc<ValueSet>> {
        match self.kind(term) {
            Kind::Set(index) => Some(&self.sets.0[index as usize]),
            _ => None,
        }
    }

    /// The value and the set of a `Within`.
    pub fn as_within(&self, term: Term) -> Option<(Term, &Rc<ValueSet>)> {
        match (self.kind(term), self.args(term)) {
            (Kind::Within, &[value, set]) => Some((value, self.set(set)?)),
            _ => None,
        }
    }

    /// An aggregate call without its FILTER, and that condition.
    pub fn unfiltered(&self, call: Term) -> (Term, Option<Term>) {
        match (self.kind(call), self.args(call)) {
            (Kind::Filtered, &[call, condition]) => (call, Some(condition)),
            _ => (call, None),
        }
    }

    pub fn window(&self, index: u32) -> &WindowSpec {
        &self.windows.0[index as usize]
    }

    pub fn placeholder_name(&self, index: u32) -> &Arc<str> {
        &self.placeholders.0[index as usize]
    }

    pub fn note(&self, term: Term) -> &Note {
        &self.notes[self.entry(term).note.get() as usize]
    }

    /// Edits a computed term's note. Leaves have none, since unrelated blocks share them.
    pub fn annotate(&self, term: Term, edit: impl FnOnce(&mut Note)) {
        let is_computed =
            !self.args(term).is_empty() || matches!(self.kind(term), Kind::Aggregate(..));
        if is_computed && !self.is_quiet.get() {
            let mut note = self.note(term).clone();
            edit(&mut note);
            self.entry(term).note.set(self.notes.len() as u32);
            self.notes.push(note.into());
        }
    }

    /// Returns `new`, which takes the note of the term that it replaces unless it has its own.
    pub fn inherit(&self, old: Term, new: Term) -> Term {
        let note = self.entry(old).note.get();
        if note != 0 && self.entry(new).note.get() == 0 && !self.args(new).is_empty() {
            self.entry(new).note.set(note);
        }
        new
    }

    /// A hash of what the term's own node is, the same in every arena.
    pub fn kind_hash(&self, kind: Kind) -> u64 {
        match kind {
            Kind::Literal(index) => mix(1, hash_of(&self.values.0[index as usize])),
            Kind::Set(index) => mix(2, hash_of(&self.sets.0[index as usize])),
            Kind::Window(index) => mix(3, hash_of(self.window(index))),
            Kind::Placeholder(index) => mix(4, hash_of(self.placeholder_name(index))),
            Kind::Subquery(kind, class, _) => {
                mix(hash_of(&kind), self.subqueries.borrow()[&(kind, class)].0)
            }
            kind => hash_of(&kind),
        }
    }

    /// The term, if it has been made; if not, where the index would have it.
    fn find(&self, kind: Kind, ty: DataType, args: &[Term]) -> Result<Term, u64> {
        let quick = hash_of(&(kind.quick_hash(), discriminant(&ty), args));
        let latest = self.index.borrow().get(&quick).copied();
        let is_it = |&term: &Term| {
            let entry = self.entry(term);
            entry.kind == kind && entry.ty == ty && *entry.args == *args
        };
        std::iter::successors(latest, |&term| self.entry(term).next).find(is_it).ok_or(quick)
    }

    fn intern(&self, kind: Kind, ty: DataType, args: Args) -> Term {
        self.meter.charge(2 + args.len());
        let quick = match self.find(kind, ty, &args) {
            Ok(term) => return term,
            Err(quick) => quick,
        };
        let (mut hash, mut bits) =
            (mix(self.kind_hash(kind), hash_of(&ty)), Bits::of_term(self, kind, ty, &args));
        let (mut labels, mut size) = (0, 1u32);
        match kind {
            Kind::Column(label, _) | Kind::Flag(label) => labels = label.bit(),
            Kind::Subquery(kind, class, _) => bits |= self.subqueries.borrow()[&(kind, class)].1,
            _ => {}
        }
        for below in args.iter().map(|&arg| self.entry(arg)) {
            (hash, bits) = (mix(hash, below.hash), bits | below.bits);
            (labels, size) = (labels | below.labels, size.saturating_add(below.size));
        }
        self.meter.charge(8 + args.len());
        let term = Term(self.entries.len() as u32);
        let (note, next) = (0.into(), self.index.borrow_mut().insert(quick, term));
        self.entries.push(Box::new(Entry { kind, ty, args, hash, bits, labels, size, note, next }));
        term
    }

    pub fn is_unwritable(&self, kind: Kind, ty: DataType) -> bool {
        let is_distant = |bound| matches!(bound, Bound::Included(it) | Bound::Excluded(it) if Value::is_distant_date(it));
        self.semantics.written
            && match kind {
                Kind::Literal(at) => match &self.values.0[at as usize] {
                    Value::Null => ty == DataType::Unknown,
                    value => value.is_distant_date(),
                },
                Kind::Set(at) => {
                    self.sets.0[at as usize].ranges().any(|(a, b)| is_distant(a) || is_distant(b))
                }
                _ => false,
            }
    }

    pub fn has_user_calls(&self) -> bool {
        self.entries.iter().any(|it| matches!(it.kind, Kind::Call(Op::User(_))))
    }

    pub fn fresh_label(&self) -> Label {
        self.next_label.update(|label| label + 1);
        Label(self.next_label.get())
    }

    /// The smallest term known to equal this one.
    pub fn best_term(&self, mut term: Term) -> Term {
        while let Some(&better) = self.better.borrow().get(&term) {
            term = better;
        }
        term
    }

    /// Notes that two terms are equal in every context, and returns the better one.
    pub fn unite(&self, a: Term, b: Term) -> Term {
        let mut both = [a, b].map(|term| self.best_term(term));
        both.sort_by_key(|&term| (self.size(term), term));
        // Subqueries that are equal as their classes are need no help, and the older names a class that is gone.
        if both[0] != both[1]
            && (self.size(both[0]) < self.size(both[1]) || !self.has(a, Bits::SUBQUERY))
        {
            self.better.borrow_mut().insert(both[1], both[0]);
        }
        both[0]
    }

    pub fn literal(&self, value: Value, ty: DataType) -> Term {
        self.meter.charge(if let Value::String(text) = &value { text.len() / 8 } else { 0 });
        let ty = self.semantics.of_literal(&value, ty);
        let index = self.values.number(value);
        self.intern(Kind::Literal(index), ty, Args::new())
    }

    pub fn null(&self, ty: DataType) -> Term {
        self.literal(Value::Null, ty)
    }

    pub fn integer(&self, value: i64) -> Term {
        let ty = if i32::try_from(value).is_ok() { DataType::Integer } else { DataType::BigInt };
        self.literal(Value::integer(value), ty)
    }

    pub fn leaf(&self, kind: Kind, ty: DataType) -> Term {
        self.intern(kind, self.semantics.stored(ty), Args::new())
    }

    pub fn column(&self, label: Label, index: usize, ty: DataType) -> Term {
        self.leaf(Kind::Column(label, index as u32), ty)
    }

    pub fn flag(&self, label: Label) -> Term {
        self.leaf(Kind::Flag(label), DataType::Boolean)
    }

    /// An input's flag, if any term has read it.
    pub fn existing_flag(&self, label: Label) -> Option<Term> {
        self.find(Kind::Flag(label), DataType::Boolean, &[]).ok()
    }

    pub fn placeholder(&self, name: &Arc<str>, ty: DataType) -> Term {
        let index = self.placeholders.number(name.clone());
        self.leaf(Kind::Placeholder(index), ty)
    }

    pub fn set_term(&self, set: impl Into<Rc<ValueSet>>) -> Term {
        let index = self.sets.number(set.into());
        self.intern(Kind::Set(index), DataType::Null, Args::new())
    }

    pub fn within(&self, value: Term, set: impl Into<Rc<ValueSet>>) -> Term {
        let set = self.set_term(set);
        self.make(Kind::Within, DataType::Boolean, [value, set])
    }

    pub fn window_kind(&self, spec: WindowSpec) -> Kind {
        Kind::Window(self.windows.number(spec))
    }

    /// Tells the arena what it must know of a class before a subquery over it is made.
    pub fn declare_subquery(&self, kind: SubqueryKind, class: Class, key: u64, bits: Bits) {
        self.subqueries.borrow_mut().entry((kind, class)).or_insert((key, bits));
    }
}
