//! Row expressions while they are worked on: interned, typed, and cheap to compare.
//!
//! Only the terms of a finished operator enter the e-graph, where each class caches its best term.
//! A term's hash depends on its content alone. Calls are built in `make`, and traversed in `walk`.

mod make;
mod walk;

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bits::{Bits, Shape};
use super::language::{Class, Label};
use super::typing::Typing;
use super::value_set::ValueSet;
use crate::plan::{AggFunc, DataType, Frame, Op, SubqueryKind, Value, WindowFunc};
use crate::tree::Origin;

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
    /// The user's name for its column.
    pub name: Option<Arc<str>>,
}

#[derive(Debug, Clone, Copy)]
struct Info {
    hash: u64,
    bits: Bits,
    /// A superset of the labels below, one bit per label modulo 64.
    labels: u64,
    size: u32,
    note: u32,
}

/// The arena of terms.
#[derive(Debug)]
pub(crate) struct Terms {
    pub typing: Typing,
    /// The NULL of type UNKNOWN, once it has been made.
    pub untyped_null: Option<Term>,
    /// The kinds of call that cannot fail in this plan, though they could in another.
    pub(super) harmless: FxHashSet<Shape>,
    nodes: IndexMap<(Kind, DataType, Args), Info, FxBuildHasher>,
    values: IndexSet<Value, FxBuildHasher>,
    sets: IndexSet<Rc<ValueSet>, FxBuildHasher>,
    windows: IndexSet<WindowSpec, FxBuildHasher>,
    placeholders: IndexSet<Arc<str>, FxBuildHasher>,
    notes: Vec<Note>,
    /// The sort key and the bits of each subquery's class.
    subqueries: FxHashMap<(SubqueryKind, Class), (u64, Bits)>,
}

/// Combines two hashes, in order.
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let x = (a.rotate_left(23) ^ b).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x ^ (x >> 29)
}

pub(crate) fn hash_of(value: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Terms {
    pub fn new(typing: Typing) -> Self {
        let mut terms = Self {
            untyped_null: None,
            harmless: FxHashSet::default(),
            typing,
            nodes: IndexMap::with_capacity_and_hasher(768, FxBuildHasher),
            values: IndexSet::default(),
            sets: IndexSet::default(),
            windows: IndexSet::default(),
            placeholders: IndexSet::default(),
            notes: vec![Note::default()],
            subqueries: FxHashMap::default(),
        };
        terms.literal(Value::Boolean(false), DataType::Boolean);
        terms.literal(Value::Boolean(true), DataType::Boolean);
        terms
    }

    fn entry(&self, term: Term) -> (&(Kind, DataType, Args), &Info) {
        self.nodes.get_index(term.0 as usize).expect("a term of this arena")
    }

    pub fn kind(&self, term: Term) -> Kind {
        self.entry(term).0.0
    }

    pub fn ty(&self, term: Term) -> DataType {
        self.entry(term).0.1
    }

    pub fn args(&self, term: Term) -> &[Term] {
        &self.entry(term).0.2
    }

    /// The operands, copied so that terms can be built while they are read.
    pub fn operands(&self, term: Term) -> Args {
        Args::from_slice(self.args(term))
    }

    pub fn hash(&self, term: Term) -> u64 {
        self.entry(term).1.hash
    }

    /// The pattern bits of the term and all below it.
    pub fn bits(&self, term: Term) -> Bits {
        self.entry(term).1.bits
    }

    pub fn has(&self, term: Term, bits: Bits) -> bool {
        self.bits(term).meets(bits)
    }

    /// The number of nodes as a tree, saturating.
    pub fn size(&self, term: Term) -> u32 {
        self.entry(term).1.size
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
            Kind::Literal(index) => Some(&self.values[index as usize]),
            _ => None,
        }
    }

    pub fn is_null(&self, term: Term) -> bool {
        self.value(term).is_some_and(Value::is_null)
    }

    pub fn set(&self, term: Term) -> Option<&Rc<ValueSet>> {
        match self.kind(term) {
            Kind::Set(index) => Some(&self.sets[index as usize]),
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
        &self.windows[index as usize]
    }

    pub fn placeholder_name(&self, index: u32) -> &Arc<str> {
        &self.placeholders[index as usize]
    }

    pub fn note(&self, term: Term) -> &Note {
        &self.notes[self.entry(term).1.note as usize]
    }

    /// Edits a computed term's note. Leaves have none, since unrelated blocks share them.
    pub fn annotate(&mut self, term: Term, edit: impl FnOnce(&mut Note)) {
        if !self.args(term).is_empty() || matches!(self.kind(term), Kind::Aggregate(..)) {
            let mut note = self.note(term).clone();
            edit(&mut note);
            self.nodes[term.0 as usize].note = self.notes.len() as u32;
            self.notes.push(note);
        }
    }

    /// Returns `new`, which takes the note of the term that it replaces unless it has its own.
    pub fn inherit(&mut self, old: Term, new: Term) -> Term {
        let note = self.entry(old).1.note;
        if note != 0 && self.entry(new).1.note == 0 && !self.args(new).is_empty() {
            self.nodes[new.0 as usize].note = note;
        }
        new
    }

    /// A hash of what the term's own node is, the same in every arena.
    pub fn kind_hash(&self, kind: Kind) -> u64 {
        match kind {
            Kind::Literal(index) => mix(1, hash_of(&self.values[index as usize])),
            Kind::Set(index) => mix(2, hash_of(&self.sets[index as usize])),
            Kind::Window(index) => mix(3, hash_of(self.window(index))),
            Kind::Placeholder(index) => mix(4, hash_of(self.placeholder_name(index))),
            Kind::Subquery(kind, class, _) => {
                mix(hash_of(&kind), self.subqueries[&(kind, class)].0)
            }
            kind => hash_of(&kind),
        }
    }

    fn intern(&mut self, kind: Kind, ty: DataType, args: Args) -> Term {
        let key = (kind, ty, args);
        if let Some(index) = self.nodes.get_index_of(&key) {
            return Term(index as u32);
        }
        let mut info = Info {
            hash: mix(self.kind_hash(kind), hash_of(&ty)),
            bits: Bits::of_term(self, kind, ty, &key.2),
            labels: match kind {
                Kind::Column(label, _) | Kind::Flag(label) => label.bit(),
                _ => 0,
            },
            size: 1,
            note: 0,
        };
        if let Kind::Subquery(kind, class, _) = kind {
            info.bits |= self.subqueries[&(kind, class)].1;
        }
        for &arg in &key.2 {
            let below = self.entry(arg).1;
            info.hash = mix(info.hash, below.hash);
            info.bits |= below.bits;
            info.labels |= below.labels;
            info.size = info.size.saturating_add(below.size);
        }
        Term(self.nodes.insert_full(key, info).0 as u32)
    }

    pub fn literal(&mut self, value: Value, ty: DataType) -> Term {
        let ty = self.typing.of_literal(&value, ty);
        let index = self.values.insert_full(value).0 as u32;
        self.intern(Kind::Literal(index), ty, Args::new())
    }

    pub fn null(&mut self, ty: DataType) -> Term {
        let null = self.literal(Value::Null, ty);
        if ty == DataType::Unknown {
            self.untyped_null = Some(null);
        }
        null
    }

    pub fn integer(&mut self, value: i64) -> Term {
        let ty = if i32::try_from(value).is_ok() { DataType::Integer } else { DataType::BigInt };
        self.literal(Value::integer(value), ty)
    }

    pub fn leaf(&mut self, kind: Kind, ty: DataType) -> Term {
        self.intern(kind, self.typing.stored(ty), Args::new())
    }

    pub fn column(&mut self, label: Label, index: usize, ty: DataType) -> Term {
        self.leaf(Kind::Column(label, index as u32), ty)
    }

    pub fn flag(&mut self, label: Label) -> Term {
        self.leaf(Kind::Flag(label), DataType::Boolean)
    }

    /// An input's flag, if any term has read it.
    pub fn existing_flag(&self, label: Label) -> Option<Term> {
        let index =
            self.nodes.get_index_of(&(Kind::Flag(label), DataType::Boolean, Args::new()))?;
        Some(Term(index as u32))
    }

    pub fn placeholder(&mut self, name: &Arc<str>, ty: DataType) -> Term {
        let index = self.placeholders.insert_full(name.clone()).0 as u32;
        self.leaf(Kind::Placeholder(index), ty)
    }

    pub fn set_term(&mut self, set: impl Into<Rc<ValueSet>>) -> Term {
        let index = self.sets.insert_full(set.into()).0 as u32;
        self.intern(Kind::Set(index), DataType::Null, Args::new())
    }

    pub fn within(&mut self, value: Term, set: impl Into<Rc<ValueSet>>) -> Term {
        let set = self.set_term(set);
        self.make(Kind::Within, DataType::Boolean, [value, set])
    }

    pub fn window_kind(&mut self, spec: WindowSpec) -> Kind {
        Kind::Window(self.windows.insert_full(spec).0 as u32)
    }

    /// Tells the arena what it must know of a class before a subquery over it is made.
    pub fn declare_subquery(&mut self, kind: SubqueryKind, class: Class, key: u64, bits: Bits) {
        self.subqueries.entry((kind, class)).or_insert((key, bits));
    }
}
