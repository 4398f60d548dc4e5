//! Values of the types that compare loosely: [`Shape::Dynamic`] and [`Shape::Caseless`].

use std::cmp::Ordering;

use super::{DataType, Description, Equality, Float, Shape, Value};

impl DataType {
    /// The type of strings that compare without case.
    pub(crate) fn caseless(length: Option<u32>) -> Self {
        let name = length.map_or("VARCHAR".into(), |length| format!("VARCHAR({length})"));
        Description::new(&name, Shape::Caseless(length)).into()
    }

    /// The plain string type of the same length, if this one compares without case.
    pub(crate) fn with_case(self) -> Option<Self> {
        if let Some(Shape::Caseless(length)) = self.shape() {
            Some(Self::Varchar(*length))
        } else {
            None
        }
    }

    /// The type of a column that holds values of any class, and mostly those of the type `usual`.
    /// With [`Null`](Self::Null), it is the type of the results of arithmetic on such columns.
    pub(crate) fn dynamic(usual: Self) -> Self {
        let (name, equality) = match usual {
            // Only these can hold both `0.0` and `-0.0`, or both `1` and `1.0`.
            Self::Double => ("REAL", Equality::Equivalence),
            Self::Unknown => ("ANY", Equality::Equivalence),
            Self::Null => ("NUMBER", Equality::Equivalence),
            Self::BigInt => ("INTEGER", Equality::Identity),
            Self::Date => ("DATE", Equality::Identity),
            Self::Timestamp => ("DATETIME", Equality::Identity),
            _ => ("NUMERIC", Equality::Identity),
        };
        Description::new(name, Shape::Dynamic(usual)).ordered_with(equality).into()
    }
}

impl Value {
    /// The value that a column of the type [`Shape::Dynamic`]`(usual)` keeps for this one.
    pub(crate) fn stored_as(&self, usual: DataType) -> Self {
        let number = match self {
            Self::Boolean(truth) => Self::integer((*truth).into()),
            _ if usual == DataType::Unknown => return self.clone(),
            Self::String(text) => match Self::leading_number(text) {
                Some((number, rest)) if rest.chars().all(Self::is_blank) => number,
                _ => return self.clone(),
            },
            _ => self.clone(),
        };
        match (number, usual) {
            // A result of arithmetic is in no column, so `1.0` stays a float.
            (number, DataType::Null) => number,
            (Self::Exact(exact), DataType::Double) => {
                Self::Float(Float(*exact.0.numer() as f64 / *exact.0.denom() as f64))
            }
            (Self::Float(Float(float)), _)
                if usual != DataType::Double
                    && float.fract() == 0.0
                    && float.abs() < i64::MAX as f64 =>
            {
                Self::integer(float as i64)
            }
            (number, _) => number,
        }
    }

    /// Whether a character may stand around the text of a number.
    pub(crate) fn is_blank(it: char) -> bool {
        matches!(it, ' ' | '\t'..='\r')
    }

    /// The integer or float with which a text starts, after any blanks, and the rest of the text.
    pub(crate) fn leading_number(text: &str) -> Option<(Self, &str)> {
        let text = text.trim_start_matches(Self::is_blank);
        let run = text.bytes().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        (1..=run).rev().find_map(|end| {
            let (digits, rest) = text.split_at(end);
            let float = || digits.parse().ok().map(|float| Self::Float(Float(float)));
            Some((digits.parse().ok().map(Self::integer).or_else(float)?, rest))
        })
    }

    /// Whether two strings are equal under every collation that ignores case, if they all agree.
    pub(crate) fn equal_caseless(left: &str, right: &str) -> Option<bool> {
        let is_plain =
            |text: &str| text.bytes().all(|it| (b' '..=b'~').contains(&it)) && !text.ends_with(' ');
        let equal = left.eq_ignore_ascii_case(right);
        (equal || (is_plain(left) && is_plain(right))).then_some(equal)
    }

    /// The order of two strings under every collation that ignores case, if they all agree.
    pub(crate) fn compare_caseless(left: &str, right: &str) -> Option<Ordering> {
        if Self::equal_caseless(left, right)? {
            return Some(Ordering::Equal);
        }
        let mut pairs = left.bytes().zip(right.bytes());
        let Some((a, b)) = pairs.find(|(a, b)| !a.eq_ignore_ascii_case(b)) else {
            return Some(left.len().cmp(&right.len()));
        };
        let is_ranked = |byte: u8| byte.is_ascii_alphanumeric() || byte == b' ';
        (is_ranked(a) && is_ranked(b)).then(|| a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase()))
    }
}
