//! Helpers about an engine's own constructs, which pass through and are known only by name.

use serde_json::Value as Json;

use super::ranges::tested;
use crate::egraph::ir::{Args, Bits, Kind, Term, Terms, passed};
use crate::egraph::rules::value::Val;
use crate::plan::{DataType, Op, Shape, UserFunction, Value, Volatility};

/// The most values of an IN that each get a test of containment.
const MOST_DOCUMENTS: usize = 16;

super::helpers! {
    "operands-of" (Scalar Scalar) -> List: "The operands of a call that passes through, if it has this name, such as `date_trunc` or `{} AT TIME ZONE {}`."
        OnTerms(|terms, args| call(terms, text_of(terms, args[0].term()?)?, args[1].term()?).map(Val::from_iter));
    "containment" (Scalar) -> Scalar: "A test with `@>` that follows from a test of a field of a JSONB value, or of an array's elements."
        OnTerms(|terms, args| args[0].term().and_then(|test| in_document(terms, test).or_else(|| in_array(terms, test))).map(Val::Term));
    "uuids-shown" (Scalar Scalar) -> List: "The UUIDs that a cast shows as the texts of a set, if each text shows one."
        OnTerms(uuids_shown);
    "self-typed" (Scalar) -> Scalar: "The term so that it needs no neighbour for its type. None if a cast may not restore how the type compares, as with a collation."
        OnTerms(|terms, args| self_typed(terms, args[0].term()?).map(Val::Term));
}

pub(crate) fn text_of(terms: &Terms, term: Term) -> Option<&str> {
    if let Value::String(text) = terms.value(term)? { Some(text) } else { None }
}

/// The operands that a call which passes through was written with.
pub(crate) fn operands_of(terms: &Terms, call: Term) -> Option<Args> {
    let Kind::Call(op @ Op::User(function)) = terms.kind(call) else { return None };
    let count = terms.args(call).len().checked_sub(terms.has_signature(op).into())?;
    (function.volatility <= Volatility::Stable)
        .then(|| terms.args(call)[..count].iter().map(|&arg| passed::unkept(terms, arg)).collect())
}

fn call(terms: &Terms, name: &str, term: Term) -> Option<Args> {
    matches!(terms.kind(term), Kind::Call(op) if op.name() == name)
        .then(|| operands_of(terms, term))?
}

/// A call as it would be read from SQL. `signature` has the types of its operands.
fn build(terms: &Terms, name: &str, ty: DataType, args: &[Term], signature: String) -> Term {
    let op = Op::User(UserFunction::new(name, Volatility::Immutable));
    let signature = terms.has_signature(op).then(|| text(terms, signature));
    terms.make(Kind::Call(op), ty, args.iter().copied().chain(signature))
}

fn text(terms: &Terms, text: String) -> Term {
    terms.literal(Value::String(text.into()), DataType::TEXT)
}

fn contains(terms: &Terms, whole: Term, part: Term) -> Term {
    let ty = terms.ty(whole);
    let other =
        if terms.value(part).is_some() { "untyped".into() } else { terms.ty(part).to_string() };
    build(terms, "{} @> {}", DataType::Boolean, &[whole, part], format!("{ty};{other}"))
}

/// `->>` shows a number or a truth value as it does the string of the same letters.
fn in_document(terms: &Terms, test: Term) -> Option<Term> {
    let (mut field, mut values) = (test, Vec::new());
    if let Some((shown, set)) = tested(terms, test) {
        call(terms, "{} ->> {}", shown)?;
        for value in set.points()? {
            let Value::String(text) = value else { return None };
            (!text.starts_with(['[', '{']) && text.len() < 200).then_some(())?;
            values.push(Json::from(&**text).to_string());
            let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte));
            let is_number = is_plain && serde_json::from_str::<Json>(text).is_ok();
            values.extend(
                (is_number || ["true", "false"].contains(&&**text)).then(|| text.to_string()),
            );
        }
        field = shown;
    } else if let (true, &[a, b]) = (terms.is(test, Op::Eq), terms.args(test)) {
        let (inner, value) = if terms.value(a).is_some() { (b, a) } else { (a, b) };
        call(terms, "{} -> {}", inner)?;
        let value = if terms.is(value, Op::Cast) { terms.args(value)[0] } else { value };
        let value = text_of(terms, value).filter(|it| serde_json::from_str::<Json>(it).is_ok())?;
        (field, values) = (inner, vec![value.to_owned()]);
    }
    while let Some(args) =
        call(terms, "{} ->> {}", field).or_else(|| call(terms, "{} -> {}", field))
    {
        let &[outer, key] = &args[..] else { return None };
        let key = if terms.is(key, Op::Cast) && terms.ty(key) == DataType::TEXT {
            terms.args(key)[0]
        } else {
            key
        };
        let key = Json::from(text_of(terms, key)?);
        values.iter_mut().for_each(|value| *value = format!("{{{key}: {value}}}"));
        field = outer;
    }
    (terms.ty(field).is_jsonb()
        && terms.is_variable(field)
        && (1..=MOST_DOCUMENTS).contains(&values.len()))
    .then(|| {
        terms.test(Op::Or, values.into_iter().map(|it| contains(terms, field, text(terms, it))))
    })
}

fn in_array(terms: &Terms, test: Term) -> Option<Term> {
    let &[item, array] = &call(terms, "{} = ANY({})", test)?[..] else { return None };
    let (Some(&Shape::Array(ty)), true) = (terms.ty(array).shape(), terms.is_variable(array))
    else {
        return None;
    };
    // The elements of an array of a domain have constraints, and a type of their own.
    let name = terms.ty(array).to_string().to_ascii_uppercase();
    let is_typed = ["TEXT[]", "INTEGER[]", "BIGINT[]", "UUID[]"].contains(&&*name);
    let takes_text =
        is_typed || name.starts_with("VARCHAR") || matches!(ty.shape(), Some(Shape::Enum(_)));
    // A parameter without a type takes that of the elements.
    let is_open =
        matches!(terms.kind(item), Kind::Placeholder(_)) && terms.ty(item) == DataType::Unknown;
    let item = if is_open { terms.make(Kind::Call(Op::Cast), ty, [item]) } else { item };
    let part = match terms.value(item) {
        Some(Value::String(value)) if takes_text && !ty.is_integer() => {
            text(terms, format!("{{\"{}\"}}", value.replace('\\', "\\\\").replace('"', "\\\"")))
        }
        Some(value) if is_typed && ty.is_integer() && value.fits(ty) => {
            text(terms, format!("{{{}}}", value.as_integer()?))
        }
        None if is_typed
            && terms.ty(item) == terms.semantics.stored(ty)
            && !terms.has(item, Bits::VARIABLE) =>
        {
            build(terms, "ARRAY[{}]", terms.ty(array), &[item], ty.to_string())
        }
        _ => return None,
    };
    Some(contains(terms, array, part))
}

fn uuids_shown(terms: &Terms, args: &[Val]) -> Option<Val> {
    let cast = args[0].term()?;
    let ty = terms.ty(*terms.args(cast).first()?);
    matches!(terms.ty(cast), DataType::Varchar(None | Some(36..))).then_some(())?;
    let fits = |(at, byte): (usize, u8)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
    };
    let uuid = |value: &Value| {
        matches!(value, Value::String(text) if text.len() == 36 && text.bytes().enumerate().all(fits))
            .then(|| terms.literal(value.clone(), ty))
    };
    terms.set(args[1].term()?)?.points()?.into_iter().map(uuid).collect()
}

fn self_typed(terms: &Terms, term: Term) -> Option<Term> {
    let ty = terms.ty(term);
    if !ty.is_opaque() {
        return Some(term);
    }
    matches!(ty.shape(), Some(Shape::Instant | Shape::Uuid | Shape::Enum(_))).then_some(())?;
    // A proof reads the cast of a quoted string as the string.
    let quoted = text_of(terms, term).filter(|_| terms.semantics.written);
    Some(quoted.map_or(term, |it| terms.make(Kind::Call(Op::Cast), ty, [text(terms, it.into())])))
}
