//! The text of a row expression, with what its reader must know: how tightly it binds, and where
//! it may stand.

use std::ops::BitOr;
use std::rc::Rc;

/// An expression up to this long may be written more than once rather than named.
const CHEAP_LENGTH: usize = 64;

/// How tightly an expression's outermost operator binds, loosest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Concat,
    Sum,
    Product,
    Sign,
    Atom,
}

/// What limits where an expression may be written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Traits(u16);

impl Traits {
    pub const NONE: Self = Self(0);
    /// It is just a column of one of its SELECT's sources.
    pub const FIELD: Self = Self(1);
    /// It depends on its SELECT's rows.
    pub const LOCAL: Self = Self(1 << 1);
    /// It reads an enclosing query's columns.
    pub const OUTER: Self = Self(1 << 2);
    pub const AGGREGATE: Self = Self(1 << 3);
    pub const WINDOW: Self = Self(1 << 4);
    pub const SUBQUERY: Self = Self(1 << 5);
    pub const PARAMETER: Self = Self(1 << 6);
    pub const VOLATILE: Self = Self(1 << 7);
    pub const FAILS: Self = Self(1 << 8);
    /// It is a grouping key or a call that an engine computes once, however often it is written.
    pub const COMPUTED_ONCE: Self = Self(1 << 9);

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether any of `other` is among these.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn only(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

/// A written expression.
#[derive(Debug, Clone)]
pub(super) struct Expr {
    pub text: Rc<str>,
    pub binding: Binding,
    pub traits: Traits,
}

impl Expr {
    pub fn constant(text: &str) -> Self {
        Self { text: text.into(), binding: Binding::Atom, traits: Traits::NONE }
    }

    pub fn has(&self, traits: Traits) -> bool {
        self.traits.has(traits)
    }

    pub fn aggregates(&self) -> bool {
        self.has(Traits::AGGREGATE)
    }

    /// Whether it is the same in every row, and nothing is lost by not evaluating it.
    pub fn is_constant(&self) -> bool {
        let varies = Traits::LOCAL | Traits::OUTER | Traits::VOLATILE | Traits::SUBQUERY;
        !self.has(varies | Traits::PARAMETER)
    }

    /// Whether it may be written several times.
    pub fn is_cheap(&self) -> bool {
        !self.has(Traits::VOLATILE | Traits::SUBQUERY)
            && (self.text.len() <= CHEAP_LENGTH || self.has(Traits::FIELD | Traits::COMPUTED_ONCE))
    }

    /// Whether both have one value. Two volatile calls do not, even if they look alike.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.text, &other.text)
            || (!self.has(Traits::VOLATILE) && self.text == other.text)
    }

    /// Appends it where an operator must bind at least so tightly.
    pub fn push(&self, out: &mut String, least: Binding) {
        if self.binding < least {
            out.extend(["(", &self.text, ")"]);
        } else {
            out.push_str(&self.text);
        }
    }
}

/// An expression that is being written.
#[derive(Default)]
pub(super) struct Draft {
    pub text: String,
    pub traits: Traits,
}

impl Draft {
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Puts parentheses around the text from `start` if it binds less tightly than `least`.
    pub fn enclose(&mut self, start: usize, binding: Binding, least: Binding) {
        if binding < least {
            self.text.insert(start, '(');
            self.text.push(')');
        }
    }
}
