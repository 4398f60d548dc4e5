//! The strings that stand for types, operators and other choices in stored plans. They are part of
//! the format: add to them, never change one.

use num_rational::Ratio;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::plan::{
    AggFunc, Algorithm, Convention, DataType, Decimal, Direction, Equality, Float, FrameUnits,
    JoinKind, Lifetime, NullDirection, Op, SetKind, SubqueryKind, Symbol, UserFunction, Volatility,
    WindowFunc,
};

pub(crate) trait Spelled: Copy {
    /// What an error calls it.
    const NOUN: &str;
    fn spell(self) -> String;
    fn read(word: &str) -> Option<Self>;
}

/// A value that is stored as one string.
pub(super) struct Word<T>(pub T);

impl<T: Spelled> Serialize for Word<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.spell())
    }
}

impl<'de, T: Spelled> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        T::read(&word)
            .map(Word)
            .ok_or_else(|| D::Error::custom(format!("`{word}` is no {}", T::NOUN)))
    }
}

macro_rules! words {
    ($($ty:ident $noun:literal { $($variant:ident $word:literal)* })*) => {$(
        impl Spelled for $ty {
            const NOUN: &str = $noun;

            fn spell(self) -> String {
                match self { $(Self::$variant => $word,)* }.to_owned()
            }

            fn read(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }
    )*};
}

words! {
    JoinKind "join type" {
        Inner "inner" Left "left" Right "right" Full "full" Semi "semi" Anti "anti"
    }
    SetKind "set operation" { Union "union" Intersect "intersect" Except "except" }
    FrameUnits "frame unit" { Rows "rows" Range "range" Groups "groups" }
    Lifetime "lifetime" { Permanent "permanent" Temporary "temporary" Anonymous "anonymous" }
    NullDirection "null direction" { First "first" Last "last" Unspecified "unspecified" }
    Volatility "volatility" {
        Immutable "immutable" Stable "stable" Undeclared "undeclared" Volatile "volatile"
    }
    Equality "equality" {
        Absent "absent" Unknown "unknown" Equivalence "equivalence" Identity "identity"
    }
    Direction "direction" {
        Ascending "asc" StrictlyAscending "strictly_asc"
        Descending "desc" StrictlyDescending "strictly_desc" Clustered "clustered"
    }
    Algorithm "algorithm" {
        HashJoin "hash_join" MergeJoin "merge_join" NestedLoopJoin "nested_loop_join"
        HashAggregate "hash_aggregate" StreamingAggregate "streaming_aggregate" TopN "top_n"
        Presorted "presorted"
    }
}

macro_rules! spelled {
    ($ty:ident $noun:literal, |$value:ident| $spell:expr, |$word:ident| $read:expr) => {
        impl Spelled for $ty {
            const NOUN: &str = $noun;

            fn spell(self) -> String {
                let $value = self;
                $spell
            }

            fn read($word: &str) -> Option<Self> {
                $read
            }
        }
    };
}

spelled!(
    UserFunction "function",
    |function| {
        let flags = [(function.strict, "strict "), (function.ordered, "ordered "), (function.internal, "internal ")];
        let flags: String = flags.iter().filter_map(|(holds, word)| holds.then_some(*word)).collect();
        format!("{flags}{}:{}", function.volatility.spell(), function.name)
    },
    |word| {
        let (words, name) = word.split_once(':')?;
        let (flags, volatility) = words.rsplit_once(' ').unwrap_or(("", words));
        let [strict, ordered, internal] = ["strict", "ordered", "internal"].map(|it| flags.contains(it));
        Some(UserFunction { strict, ordered, internal, ..UserFunction::new(name, Volatility::read(volatility)?) })
    }
);

spelled!(
    Op "operator",
    |op| if let Op::User(function) = op { function.spell() } else { op.name().into() },
    |word| Op::from_name(word).or_else(|| UserFunction::read(word).map(Op::User))
);

spelled!(
    AggFunc "aggregate",
    |func| if let AggFunc::User(function) = func { function.spell() } else { func.name().into() },
    |word| AggFunc::from_name(word).or_else(|| UserFunction::read(word).map(AggFunc::User))
);

spelled!(
    WindowFunc "window function",
    |func| if let WindowFunc::Aggregate(func) = func { func.spell() } else { func.name().into() },
    |word| WindowFunc::from_name(word).or_else(|| AggFunc::read(word).map(WindowFunc::Aggregate))
);

spelled!(
    SubqueryKind "kind of subquery",
    |kind| match kind {
        SubqueryKind::Scalar => "scalar".into(),
        SubqueryKind::Exists => "exists".into(),
        SubqueryKind::Any(op) => format!("{} any", op.spell()),
    },
    |word| match word {
        "scalar" => Some(SubqueryKind::Scalar),
        "exists" => Some(SubqueryKind::Exists),
        _ => Op::read(word.strip_suffix(" any")?).map(SubqueryKind::Any),
    }
);

spelled!(
    Convention "convention",
    |convention| match convention {
        Convention::Logical => "logical".into(),
        Convention::Physical => "physical".into(),
        Convention::Engine(name) => format!("engine:{name}"),
    },
    |word| match word {
        "logical" => Some(Convention::Logical),
        "physical" => Some(Convention::Physical),
        _ => Some(Convention::Engine(Symbol::new(word.strip_prefix("engine:")?))),
    }
);

spelled!(Float "float", |float| format!("{:e}", float.0), |word| word.parse().ok().map(Float));

spelled!(Decimal "exact number", |number| number.to_string(), |word| read_exact(word));

spelled!(DataType "type", |ty| super::types::spell(ty), |word| super::types::read(word));

fn read_exact(word: &str) -> Option<Decimal> {
    if let Some((numerator, denominator)) = word.split_once('/') {
        let denominator = denominator.parse().ok().filter(|denominator| *denominator > 0)?;
        return Some(Decimal(Ratio::new(numerator.parse().ok()?, denominator)));
    }
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    Decimal::new(format!("{whole}{fraction}").parse().ok()?, fraction.len().try_into().ok()?)
}
