//! Row expressions while they are worked on: interned, typed, and cheap to compare.
//!
//! Only the terms of a finished operator enter the e-graph, where each class caches its best term.
//! A term's hash depends on its content alone, and commutative operands are sorted by it.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::bits::Bits;
use super::language::{Class, Label};
use super::typing::Typing;
use super::value_set::ValueSet;
use crate::plan::{AggFunc, DataType, Frame, Func, Op, SubqueryKind, Value, WindowFunc};
use crate::tree::{Origin, grow};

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
            typing,
            nodes: IndexMap::with_capacity_and_hasher(256, FxBuildHasher),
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

    /// Whether some part of one of the terms passes the test.
    pub fn occurs(&self, terms: impl Iterator<Item = Term>, test: impl Fn(Term) -> bool) -> bool {
        let mut found = false;
        for term in terms {
            self.walk(term, &mut |part| {
                found |= test(part);
                !found
            });
        }
        found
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

    /// A call that yields a truth value.
    pub fn test(&mut self, op: Op, args: impl IntoIterator<Item = Term>) -> Term {
        self.make(Kind::Call(op), DataType::Boolean, args)
    }

    /// `CASE WHEN condition THEN value END`.
    pub fn guarded(&mut self, condition: Term, value: Term) -> Term {
        let ty = self.ty(value);
        let null = self.null(ty);
        self.make(Kind::Call(Op::Case), ty, [condition, value, null])
    }

    /// A term with operands. It is put in order, but not simplified.
    pub fn make(&mut self, kind: Kind, ty: DataType, args: impl IntoIterator<Item = Term>) -> Term {
        let mut args: Args = args.into_iter().collect();
        let kind = match kind {
            Kind::Call(op @ (Op::And | Op::Or)) => return self.connect(op, &args),
            Kind::Call(op @ (Op::Gt | Op::GtEq)) => {
                args.reverse();
                Kind::Call(if op == Op::Gt { Op::Lt } else { Op::LtEq })
            }
            Kind::Call(Op::Case) => {
                if let Some(rest) = args.last().filter(|&&rest| self.is(rest, Op::Case)).copied() {
                    args.pop();
                    args.extend_from_slice(self.args(rest));
                }
                kind
            }
            kind => kind,
        };
        let unordered = self.unordered(kind, &args);
        args[unordered].sort_by_key(|&arg| self.rank(arg));
        let ty = self.typing.of_call(self, kind, ty, &args);
        self.intern(kind, ty, args)
    }

    /// The positions of the operands whose order means nothing.
    pub fn unordered(&self, kind: Kind, args: &[Term]) -> std::ops::Range<usize> {
        let loose = self.typing.reorders();
        let all = |test: fn(DataType) -> bool| args.iter().all(|&arg| test(self.ty(arg)));
        match kind {
            Kind::Call(Op::And | Op::Or | Op::Eq | Op::NotEq | Op::IsNotDistinctFrom) => {
                0..args.len()
            }
            Kind::Call(Op::Add | Op::Multiply)
                if loose && all(|ty| ty.is_exact() || ty.is_float()) =>
            {
                0..args.len()
            }
            Kind::Call(Op::Func(Func::Greatest | Func::Least))
                if loose
                    && all(DataType::equality_is_identity)
                    && (self.typing.by_value
                        || args.iter().all(|&arg| self.ty(arg) == self.ty(args[0]))) =>
            {
                0..args.len()
            }
            Kind::Call(Op::In) if loose => 1..args.len(),
            Kind::Aggregate(AggFunc::Count, _) => 0..args.len(),
            Kind::Window(index) => {
                let spec = self.window(index);
                spec.arguments + 1..spec.arguments + 1 + spec.partition
            }
            _ => 0..0,
        }
    }

    /// The order of commutative operands: variables by position, then calls, then constants. Where
    /// guards matter, what can fail comes last and keeps its order.
    pub fn rank(&self, term: Term) -> (u8, u64) {
        match self.kind(term) {
            _ if !self.typing.reorders() && self.has(term, Bits::FALLIBLE) => (4, 0),
            Kind::Column(label, index) => (0, u64::from(label.0) << 32 | u64::from(index)),
            Kind::Param(index) => (1, index.into()),
            Kind::Literal(_) => (3, self.hash(term)),
            _ => (2, self.hash(term)),
        }
    }

    fn connect(&mut self, op: Op, operands: &[Term]) -> Term {
        let unit = Term::boolean(op == Op::And);
        let mut args = Args::new();
        for &operand in operands {
            if self.is(operand, op) {
                args.extend_from_slice(self.args(operand));
            } else if operand == Term::boolean(op == Op::Or) {
                return operand;
            } else if operand != unit {
                args.push(operand);
            }
        }
        args.sort_by_key(|&arg| self.rank(arg));
        args.dedup();
        match args[..] {
            [] => unit,
            [only] => only,
            _ => self.intern(Kind::Call(op), DataType::Boolean, args),
        }
    }

    /// The operands of an AND or OR; any other term is its own only operand.
    pub fn split(&self, op: Op, term: Term) -> Args {
        if self.is(term, op) {
            self.operands(term)
        } else if term == Term::boolean(op == Op::And) {
            Args::new()
        } else {
            Args::from_slice(&[term])
        }
    }

    /// The same kind of term over other operands.
    pub fn with_args(&mut self, term: Term, args: Args) -> Term {
        if *args == *self.args(term) {
            return term;
        }
        let new = self.make(self.kind(term), self.ty(term), args);
        self.inherit(term, new)
    }

    /// Replaces the outermost subterms for which `f` has an answer.
    pub fn replace(
        &mut self,
        term: Term,
        f: &mut impl FnMut(&mut Self, Term) -> Option<Term>,
    ) -> Term {
        self.replace_with(term, f, &mut FxHashMap::default())
    }

    fn replace_with(
        &mut self,
        term: Term,
        f: &mut impl FnMut(&mut Self, Term) -> Option<Term>,
        memo: &mut FxHashMap<Term, Term>,
    ) -> Term {
        if let Some(new) = f(self, term) {
            return new;
        }
        let size = self.size(term);
        if size == 1 {
            return term;
        }
        let mut args = self.operands(term);
        if size < 64 {
            args.iter_mut().for_each(|arg| *arg = self.replace_with(*arg, f, memo));
            return self.with_args(term, args);
        }
        // A large term may be a graph whose tree is exponential.
        if let Some(&new) = memo.get(&term) {
            return new;
        }
        grow(|| args.iter_mut().for_each(|arg| *arg = self.replace_with(*arg, f, memo)));
        let new = self.with_args(term, args);
        memo.insert(term, new);
        new
    }

    /// Replaces every column, flag and parameter at once.
    pub fn map_variables(
        &mut self,
        term: Term,
        f: &mut impl FnMut(&mut Self, Term) -> Term,
    ) -> Term {
        self.replace(term, &mut |terms, term| {
            if terms.is_variable(term) {
                Some(f(terms, term))
            } else {
                (!terms.has(term, Bits::VARIABLE)).then_some(term)
            }
        })
    }

    /// Replaces the columns of one input by the terms at their positions, and its flag by `flag`.
    pub fn substitute(
        &mut self,
        term: Term,
        label: Label,
        columns: &[Term],
        flag: Option<Term>,
    ) -> Term {
        self.replace(term, &mut |terms, term| match terms.kind(term) {
            Kind::Column(of, index) if of == label => columns.get(index as usize).copied(),
            Kind::Flag(of) if of == label => flag,
            _ => (!terms.may_mention(term, label)).then_some(term),
        })
    }

    /// Visits subterms from the top, entering those for which `f` is true. A large shared subterm
    /// is entered once.
    pub fn walk(&self, term: Term, f: &mut impl FnMut(Term) -> bool) {
        let mut stack: SmallVec<[Term; 16]> = SmallVec::from_slice(&[term]);
        let mut entered = rustc_hash::FxHashSet::default();
        while let Some(term) = stack.pop() {
            if f(term) && (self.size(term) < 64 || entered.insert(term)) {
                stack.extend(self.args(term).iter().rev().copied());
            }
        }
    }

    /// Whether `test` holds of every column, flag and parameter in the term.
    pub fn all_variables(&self, term: Term, mut test: impl FnMut(Term) -> bool) -> bool {
        let mut holds = true;
        self.walk(term, &mut |term| {
            holds = holds && (!self.is_variable(term) || test(term));
            holds
        });
        holds
    }

    /// Appends the term's columns, flags and parameters that `found` lacks.
    pub fn variables(&self, term: Term, found: &mut Vec<Term>) {
        self.all_variables(term, |variable| {
            if !found.contains(&variable) {
                found.push(variable);
            }
            true
        });
    }

    /// False only if the term reads nothing of this input.
    pub fn may_mention(&self, term: Term, label: Label) -> bool {
        self.entry(term).1.labels & label.bit() != 0
    }

    /// Whether the term reads a column or the flag of this input.
    pub fn mentions(&self, term: Term, label: Label) -> bool {
        self.may_mention(term, label)
            && !self.all_variables(term, |variable| self.label(variable) != Some(label))
    }
}
