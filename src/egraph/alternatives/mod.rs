//! The rewrites that only sometimes pay. Each takes a block and offers other forms of it, which the
//! rules in `rules/tradeoffs.rules` add beside it for the extractor to price.
//!
//! None moves a term that can fail onto more rows, or reads twice what may differ between reads.

mod eager;
mod fuse;
mod lookup;
mod reduce;

use super::graph::Graph;
use super::language::{Body, Grouping, Head, Input, Label, Operator, Relation, Role};
use super::term::{Kind, Term};
use crate::plan::Op;

impl Graph {
    /// Whether a term reads no input but these.
    fn reads_only(&self, term: Term, inputs: &[Label]) -> bool {
        let inside = |variable| self.terms.label(variable).is_none_or(|it| inputs.contains(&it));
        self.terms.all_variables(term, inside)
    }

    /// The two columns that a conjunct equates.
    fn equated_columns(&self, conjunct: Term) -> Option<[Term; 2]> {
        let is_column = |term| matches!(self.terms.kind(term), Kind::Column(..));
        let sides: [Term; 2] = self.terms.args(conjunct).try_into().ok()?;
        (self.terms.is(conjunct, Op::Eq)
            && self.is_ordered(Op::Eq, &sides)
            && sides.into_iter().all(is_column))
        .then_some(sides)
    }

    /// The columns that `conjuncts` make equal to `column`, itself first.
    fn equal_columns(&self, column: Term, conjuncts: &[Term]) -> Vec<Term> {
        let (mut equal, mut next) = (vec![column], 0);
        while let Some(&known) = equal.get(next) {
            for [a, b] in conjuncts.iter().filter_map(|conjunct| self.equated_columns(*conjunct)) {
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
    fn own_conjuncts(&self, body: &Body, input: &Input) -> Vec<Term> {
        let own = |term: &Term| {
            self.terms.mentions(*term, input.label)
                && self.reads_only(*term, &[input.label])
                && self.is_movable(*term)
        };
        body.filter.iter().copied().filter(own).collect()
    }

    fn is_movable(&self, term: Term) -> bool {
        use super::bits::Bits;
        !self.terms.has(term, Bits::FALLIBLE | Bits::TIES)
    }

    /// The aggregate with these groups that an input without arguments reads, with fresh labels.
    fn aggregate_of(&mut self, input: &Input, wanted: &Grouping) -> Option<(Operator, usize)> {
        let fits = |it: &Operator| matches!(&it.head, Head::Aggregate { grouping, .. } if grouping == wanted);
        let operator = self.operator_where(input.class, fits).filter(|_| input.args.is_empty())?;
        let Head::Aggregate { keys, .. } = operator.head else { return None };
        Some((self.instantiate(&operator, &[]), keys))
    }

    fn grouped(&mut self, body: Body, keys: &[Term], calls: &[Term]) -> Relation {
        let head = Head::Aggregate { keys: keys.len(), grouping: Grouping::Keyed };
        self.build(Operator::new(head, body, [keys, calls].concat()))
    }

    /// Makes a block read `relation` in place of the inputs `gone`, with its columns for `old`.
    fn read_instead(
        &mut self,
        block: &mut Operator,
        gone: &[Label],
        old: &[Term],
        relation: Relation,
    ) {
        block.body.inputs.retain(|input| !gone.contains(&input.label));
        for term in block.terms_mut() {
            *term = self.rename(*term, old, &relation.columns);
        }
        block.body.absorb(relation.body);
    }
}

fn is_factor(input: &Input) -> bool {
    input.role == Role::Inner && input.args.is_empty()
}
