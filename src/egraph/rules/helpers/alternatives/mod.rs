//! The rewrites that only sometimes pay. Each takes a block and offers other forms of it, which the
//! rules in `rules/tradeoffs.rules` add beside it for the extractor to price.
//!
//! None moves a term that can fail onto more rows, or reads twice what may differ between reads.

mod eager;
mod fuse;
mod lookup;
mod reduce;

use crate::egraph::canon::Canon;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{
    Bits, Body, Grouping, Head, Input, Kind, Label, Operator, Relation, Role, Term, Terms,
};
use crate::plan::Op;

pub(super) use eager::{eager_aggregations, finest_groups_first};
pub(super) use fuse::fused_aggregates;
pub(super) use lookup::{aggregates_as_windows, lazy_aggregations};
pub(super) use reduce::{distinct_marks, semi_join_reductions, semi_joins_as_joins};

/// The two columns that a conjunct equates.
pub(crate) fn equated_columns(terms: &Terms, conjunct: Term) -> Option<[Term; 2]> {
    let is_column = |term| matches!(terms.kind(term), Kind::Column(..));
    let sides: [Term; 2] = terms.args(conjunct).try_into().ok()?;
    (terms.is(conjunct, Op::Eq)
        && terms.is_ordered(Op::Eq, &sides)
        && sides.into_iter().all(is_column))
    .then_some(sides)
}

/// The columns that `conjuncts` make equal to `column`, itself first.
pub(crate) fn equal_columns(terms: &Terms, column: Term, conjuncts: &[Term]) -> Vec<Term> {
    let (mut equal, mut next) = (vec![column], 0);
    while let Some(&known) = equal.get(next) {
        for [a, b] in conjuncts.iter().filter_map(|conjunct| equated_columns(terms, *conjunct)) {
            let other = if a == known { b } else { a };
            if (a == known || b == known) && !equal.contains(&other) {
                equal.push(other);
            }
        }
        next += 1;
    }
    equal
}

/// The conjuncts that filter one input by itself, and are safe to repeat or move.
pub(crate) fn own_conjuncts(terms: &Terms, body: &Body, input: &Input) -> Vec<Term> {
    let own = |term: &Term| {
        terms.mentions(*term, input.label)
            && terms.is_over(*term, &[input.label])
            && is_movable(terms, *term)
    };
    body.filter.iter().copied().filter(own).collect()
}

pub(crate) fn is_movable(terms: &Terms, term: Term) -> bool {
    !terms.has(term, Bits::FALLIBLE | Bits::TIES)
}

/// The aggregate with these groups that an input without arguments reads, with fresh labels.
pub(crate) fn aggregate_of(
    graph: &Graph,
    input: &Input,
    wanted: &Grouping,
) -> Option<(Operator, usize)> {
    let fits =
        |it: &Operator| matches!(&it.head, Head::Aggregate { grouping, .. } if grouping == wanted);
    let operator = graph.operator_where(input.class, fits).filter(|_| input.args.is_empty())?;
    let Head::Aggregate { keys, .. } = operator.head else { return None };
    Some((operator.instantiate(&graph.terms, &[]), keys))
}

pub(crate) fn grouped(canon: &mut Canon, body: Body, keys: &[Term], calls: &[Term]) -> Relation {
    let head = Head::Aggregate { keys: keys.len(), grouping: Grouping::Keyed };
    canon.build(Operator::new(head, body, [keys, calls].concat()))
}

/// Makes a block read `relation` in place of the inputs `gone`, with its columns for `old`.
pub(crate) fn read_instead(
    terms: &Terms,
    block: &mut Operator,
    gone: &[Label],
    old: &[Term],
    relation: Relation,
) {
    block.body.inputs.retain(|input| !gone.contains(&input.label));
    for term in block.terms_mut() {
        *term = terms.rename(*term, old, &relation.columns);
    }
    block.body.absorb(relation.body);
}

pub(crate) fn is_factor(input: &Input) -> bool {
    input.role == Role::Inner && input.args.is_empty()
}
