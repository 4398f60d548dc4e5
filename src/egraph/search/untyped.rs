//! Values whose type only the engine knows.
//!
//! [`DataType::Unknown`] stands for many types. A call or a set operation that merges such a value
//! converts its other operands to a type that no cast can name, and a pass-through function may see
//! the types that the graph forgets. No rule may take these apart, so they enter the graph as functions
//! known only by name, and get their own names back when a plan is extracted.

use std::collections::BTreeSet;

use crate::egraph::graph::Graph;
use crate::egraph::ir::passed::SEPARATOR;
pub(super) use crate::egraph::ir::passed::hidden;
use crate::egraph::ir::{Kind, Term, Terms, mix};
use crate::plan::{
    AggFunc, DataType, ExprId, Model, Op, Rel, RelKind, Rex, RexKind, RowComparison, Shape,
    UserFunction, Value,
};
use crate::tree::{TreeNode, hash_of};

/// The source of a constant that has no type of its own.
const CONSTANT: u64 = 0;
/// How many nodes are followed to find where a column's type comes from.
const MOST_STEPS: usize = 500;

/// A string constant that the engine reads at the type of what it is merged with.
fn borrows_type(rex: &Rex) -> bool {
    let is_read = matches!(rex.ty().shape(), Some(Shape::Caseless(_) | Shape::Dynamic(_)));
    rex.ty().is_opaque() && !is_read && matches!(rex.as_literal(), Some(Value::String(_)))
}

/// The operator that stands for a call in the graph.
pub(super) fn hide(op: Op, operands: &[Rex], ty: DataType) -> Op {
    let converts = ty == DataType::Unknown || (ty.is_opaque() && operands.iter().any(borrows_type));
    match op {
        Op::User(_) | Op::Cast => op,
        _ if converts => Op::User(hidden(op.name())),
        _ => op,
    }
}

/// The function that stands for an aggregate in the graph.
pub(super) fn hide_aggregate(func: AggFunc, ty: DataType) -> AggFunc {
    match func {
        AggFunc::User(_)
        | AggFunc::Min
        | AggFunc::Max
        | AggFunc::SingleValue
        | AggFunc::AnyValue => func,
        _ if ty == DataType::Unknown => AggFunc::User(hidden(func.name())),
        _ => func,
    }
}

/// Keeps the type of each decimal that is compared with a value of unknown type, which an engine may
/// round to it.
pub(super) fn keep_scales(terms: &Terms, op: Op, operands: &[Rex], args: &mut [Term]) {
    const AT_TYPE: Model = Model::total("{} as {}", |_, _| None);
    let is_unknown = |it: &Rex| it.ty() == DataType::Unknown && !it.is_untyped();
    if matches!(op, Op::User(_)) || !operands.iter().any(is_unknown) {
        return;
    }
    let function = Kind::Call(Op::User(hidden(AT_TYPE.name).with_model(&AT_TYPE)));
    for (operand, arg) in operands.iter().zip(args) {
        if let ty @ DataType::Decimal(_, scale @ 1..) = operand.ty() {
            *arg = terms.make(function, ty, [*arg, terms.integer(scale.into())]);
        }
    }
}

/// Why a proof cannot be trusted, if a rule has put NULL in for an operand of unknown type: that
/// type may decide the result's.
pub(crate) fn lost_type(graph: &Graph) -> Option<String> {
    let terms = &graph.terms;

    let loses = |call: Term| {
        let (signature, operands) = terms.args(call).split_last()?;
        let Value::String(signature) = terms.value(*signature)? else { return None };
        let mut typed = operands.iter().zip(signature.split(SEPARATOR));
        typed.find(|(operand, ty)| *ty == "UNKNOWN" && terms.is_null(**operand)).map(drop)
    };
    let is_lossy =
        |term| matches!(terms.kind(term), Kind::Call(Op::User(_))) && loses(term).is_some();
    let members = terms.has_user_calls().then(|| graph.members.iter())?;
    (members
        .map(|member| &member.operator)
        .any(|operator| terms.occurs(operator.terms(), is_lossy)))
    .then(|| "a value of unknown type is always NULL, and its type may matter".into())
}

/// For a proof by value, a quotient that the engine rounds to digits that it chooses from the values
/// of its operands and from these, their scales.
pub(super) fn rounded_quotient(
    terms: &Terms,
    operands: [Term; 2],
    scales: [Option<u8>; 2],
) -> Term {
    let function = UserFunction { strict: true, ..hidden("quotient") };
    let scales = terms.literal(Value::String(format!("{scales:?}").into()), DataType::TEXT);
    let [dividend, divisor] = operands;
    terms.make(
        Kind::Call(Op::User(function)),
        DataType::ExtendedNumeric,
        [dividend, divisor, scales],
    )
}

/// The call that an operator of the graph stands for.
pub(super) fn reveal(op: Op, mut operands: Vec<Rex>, ty: DataType) -> Rex {
    let Op::User(function @ UserFunction { name, internal: true, .. }) = op else {
        return Rex::call(op, operands, ty);
    };
    if RowComparison::is(function)
        && let Some(comparison) = RowComparison::from_operands(&operands)
    {
        return comparison;
    }
    let name = name.as_str();
    if let (true, [operand]) = (function.is_keeper(), &operands[..]) {
        let changed = operand.as_literal().is_some() || operand.ty() != ty;
        return if changed { Rex::call(Op::Cast, operands, ty) } else { operands.swap_remove(0) };
    }
    Rex::call(Op::from_name(name).unwrap_or(op), operands, ty)
}

/// The aggregate that a function of the graph stands for.
pub(super) fn reveal_aggregate(func: AggFunc) -> AggFunc {
    match func {
        AggFunc::User(UserFunction { internal: true, .. }) => {
            AggFunc::from_name(func.name()).unwrap_or(func)
        }
        _ => func,
    }
}

/// The columns in which a set operation or VALUES may convert some values to the others' type. Each
/// comes with a hash of the types that meet there, if they can be traced.
pub(super) fn conversions(rel: &Rel) -> Vec<(usize, Option<u64>)> {
    let opaque = rel.output().iter().enumerate().filter(|(_, column)| column.ty.is_opaque());
    let converted = opaque.filter_map(|(at, column)| {
        let sources: Option<BTreeSet<u64>> = match rel.kind() {
            RelKind::Values(values) => {
                values.rows.iter().map(|row| Tracer::default().source(&row[at], None)).collect()
            }
            _ => (rel.children())
                .map(|input| Tracer::default().of_column(input, input.output()[at].id))
                .collect(),
        };
        let is_plain = |sources: &BTreeSet<u64>| {
            !sources.contains(&CONSTANT) && (column.ty != DataType::Unknown || sources.len() < 2)
        };
        (!sources.as_ref().is_some_and(is_plain)).then(|| (at, sources.as_ref().map(hash_of)))
    });
    converted.collect()
}

/// The function that stands for such a conversion in a proof. It takes the value and that hash.
pub(super) fn conversion() -> Op {
    Op::User(hidden("merge"))
}

/// Finds hashes that are equal only for values of one type.
#[derive(Default)]
struct Tracer {
    steps: usize,
}

impl Tracer {
    fn source(&mut self, rex: &Rex, input: Option<&Rel>) -> Option<u64> {
        match rex.kind() {
            RexKind::Literal(_) if borrows_type(rex) || rex.ty() == DataType::Unknown => {
                Some(CONSTANT)
            }
            RexKind::Column(column) if rex.ty() == DataType::Unknown => {
                self.of_column(input?, column.id)
            }
            RexKind::Call(op, operands) if rex.ty() == DataType::Unknown => {
                self.of_call(hash_of(&op.name()), operands, input)
            }
            _ => (rex.ty() != DataType::Unknown).then(|| hash_of(&rex.ty())),
        }
    }

    /// A constant operand, such as the name of a field, may decide the type of the result.
    fn of_call(&mut self, function: u64, operands: &[Rex], input: Option<&Rel>) -> Option<u64> {
        self.step()?;
        operands.iter().try_fold(function, |hash, operand| {
            let constant = operand.as_literal().map(|value| hash_of(&(value, operand.ty())));
            Some(mix(hash, constant.or_else(|| self.source(operand, input))?))
        })
    }

    fn of_column(&mut self, rel: &Rel, id: ExprId) -> Option<u64> {
        self.step()?;
        let ty = rel.output().iter().find(|column| column.id == id)?.ty;
        let (computed, calls, input) = match rel.kind() {
            RelKind::Project(project) => (&project.columns, &[][..], &project.input),
            RelKind::Aggregate(it) => (&it.keys, &it.calls[..], &it.input),
            _ if ty != DataType::Unknown => return Some(hash_of(&ty)),
            _ => return rel.children().find_map(|input| self.of_column(input, id)),
        };
        match calls.iter().find(|call| call.attribute.id == id) {
            Some(_) if ty != DataType::Unknown => Some(hash_of(&ty)),
            Some(call) if !call.value.order.is_empty() => None,
            Some(call) => {
                self.of_call(hash_of(&call.value.func.name()), &call.value.args, Some(input))
            }
            None => {
                self.source(&computed.iter().find(|it| it.attribute.id == id)?.value, Some(input))
            }
        }
    }

    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MOST_STEPS).then_some(())
    }
}
