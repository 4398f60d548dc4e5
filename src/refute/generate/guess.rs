//! Finds an operand for a function that has a model but no inverse, by trying likely ones.

use serde_json::Value as Json;

use super::pattern;
use super::world::{Term, TermCall, World};
use crate::eval::temporal::DAY;
use crate::eval::{alike, compute, json, order};
use crate::plan::{DataType, Shape, Value};
use crate::refute::sample::{self, Draw};

/// The days of 1900 and of 2100, between which a date is sought.
const DAYS: (i32, i32) = (-25_567, 47_482);

/// A call of which one operand may vary.
struct Trial<'c> {
    call: &'c TermCall,
    args: Vec<Value>,
    at: usize,
}

impl Trial<'_> {
    /// The call's value with this operand, or one near it.
    fn with(&mut self, operand: &Value, world: &mut World) -> Option<Value> {
        world.budget.spend(24).ok()?;
        self.args[self.at] = match self.call.types[self.at] {
            DataType::Unknown => operand.clone(),
            ty => sample::fit(operand, ty)?,
        };
        compute(self.call.op, &self.args, &self.call.types, self.call.ty)
            .ok()
            .filter(|it| !it.is_null())
    }
}

impl World<'_> {
    /// An operand of the call, and a value of it with which the call has the value `wanted`.
    pub(super) fn guess<'c>(
        &mut self,
        call: &'c TermCall,
        wanted: &Value,
    ) -> Option<(&'c Term, Value)> {
        let open = (0..call.args.len()).filter(|at| !call.args[*at].is_constant());
        let at = self.rng.choice(Vec::from_iter(open))?;
        let others = call.args.iter().enumerate();
        let args = others.map(|(other, arg)| if other == at { None } else { self.known(arg) });
        let args = Vec::from_iter(args.map(|value| value.unwrap_or(Value::Null)));
        let mut candidates = self.candidates(&args, call.types[at], wanted);
        self.rng.shuffle(&mut candidates);
        let mut trial = Trial { call, args, at };
        let is_wanted = |value: Option<Value>| {
            value.is_some_and(|it| alike(&[it], std::slice::from_ref(wanted)))
        };
        let found = candidates.iter().any(|it| is_wanted(trial.with(it, self)))
            || self.dates(&mut trial, wanted).iter().any(|it| is_wanted(trial.with(it, self)));
        found.then(|| (&call.args[at], trial.args.swap_remove(at)))
    }

    /// Values that are made from the wanted one and from the other operands.
    fn candidates(&mut self, others: &[Value], ty: DataType, wanted: &Value) -> Vec<Value> {
        let text_of = |value: &Value| match sample::fit(value, DataType::TEXT) {
            Some(Value::String(text)) => text.to_string(),
            _ => value.to_string(),
        };
        let own = text_of(wanted);
        let mut all = vec![wanted.clone(), Value::List([wanted.clone()].into())];
        let mut texts = vec![own.clone()];
        let document = match wanted {
            Value::Json(text) => json::parse(text),
            _ => json::parse(&own).filter(Json::is_number),
        };
        let document = document.unwrap_or_else(|| own.clone().into());
        for other in others.iter().filter(|it| !it.is_null()) {
            all.extend([other.clone(), Value::List([other.clone()].into())]);
            all.extend(sample::beside(other, ty, self.rng.bool(), self.rng));
            match other {
                Value::List(items) => {
                    all.extend(
                        items.iter().flat_map(|it| [it.clone(), Value::List([it.clone()].into())]),
                    );
                }
                Value::String(part) => {
                    texts.extend([
                        format!("{own}{part}a"),
                        format!("a{part}{own}"),
                        format!("a{part}b{part}{own}"),
                    ]);
                    texts.extend([(); 3].map(|()| pattern::example(part, self.rng)));
                    let path =
                        part.trim_matches(['{', '}']).trim_start_matches("$.").rsplit(['.', ',']);
                    let nested =
                        path.fold(document.clone(), |inner, key| Json::from_iter([(key, inner)]));
                    all.push(json::value(nested));
                    all.extend(crate::eval::typed::read(part, ty).or_else(|| json::read(part)));
                }
                _ => {
                    let count =
                        other.as_integer().filter(|it| (0..9).contains(it)).unwrap_or(0) as usize;
                    all.push(json::value(Json::Array(vec![document.clone(); count + 1])));
                    all.push(Value::List(vec![wanted.clone(); count + 1].into()));
                }
            }
        }
        if let (Some(Shape::Array(element)), Some(count @ 0..9)) = (ty.shape(), wanted.as_integer())
        {
            all.push(Value::List((0..count).map(|n| sample::plain(*element, n)).collect()));
        }
        all.extend(texts.into_iter().map(|text| Value::String(text.into())));
        all.extend([(); 2].map(|()| sample::random(ty, self.spread, self.rng)));
        all
    }

    /// Dates that may give the wanted value: where a function that rises or falls with them reaches
    /// it, and the days, months and hours after a plain one.
    fn dates(&mut self, trial: &mut Trial, wanted: &Value) -> Vec<Value> {
        let mut side = |day: i32| Some(order(&trial.with(&Value::Date(day), self)?, wanted));
        let (Some(first), Some(last)) = (side(DAYS.0), side(DAYS.1)) else { return Vec::new() };
        let (mut low, mut high) = DAYS;
        while first != last && high - low > 1 {
            let middle = low.midpoint(high);
            if side(middle) == Some(first) { low = middle } else { high = middle }
        }
        let start = 10_957 + 366 * self.rng.i32(0..2);
        let near = [high + self.rng.one_of(&[0, 0, 1, 20, 200]), high, low];
        let days = near.into_iter().chain((0..12).map(|n| start + 31 * n)).chain(start..start + 31);
        let hours =
            (1..24).map(|hour| Value::Timestamp(i64::from(start) * DAY + hour * (DAY / 24)));
        days.map(Value::Date).chain(hours).collect()
    }
}
