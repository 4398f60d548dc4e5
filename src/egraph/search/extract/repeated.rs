//! Computes an expression that an operator's outputs repeat once, in a projection below it.
//!
//! What can fail is moved only if it runs on every row anyway, since the projection runs outside any CASE or FILTER.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::block::Env;
use super::build::Builder;
use super::reshape::project;
use crate::egraph::ir::{Bits, Kind, Term, is_strict};
use crate::plan::{Named, Rel, Rex};

/// A projection nests the SQL one level deeper, which has to save this many nodes.
const WORTH: u32 = 16;

impl Builder<'_, '_> {
    /// Extends `input` with the expressions that `outputs` repeat, and enters them in `env`.
    pub fn hoist_repeated(&mut self, outputs: Vec<Term>, input: Rel, env: &mut Env) -> Rel {
        let terms = &self.extractor.graph.terms;
        let mut uses = IndexMap::<Term, u32, FxBuildHasher>::default();
        for output in &outputs {
            terms.walk(*output, &mut |term| {
                terms.size(term) >= 4 && {
                    let count = uses.entry(term).or_default();
                    *count += 1;
                    *count == 1
                }
            });
        }
        let mut unguarded = FxHashSet::default();
        for output in outputs.iter().filter(|_| !uses.is_empty()) {
            terms.walk(*output, &mut |term| {
                let kind = terms.kind(term);
                unguarded.insert(term) && (is_strict(kind) || matches!(kind, Kind::Aggregate(..)))
            });
        }
        uses.retain(|term, count| {
            let scalar = matches!(terms.kind(*term), Kind::Call(_) | Kind::Within);
            let saved = terms.size(*term).saturating_mul(*count - 1);
            scalar
                && saved >= WORTH
                && (!terms.has(*term, Bits::FALLIBLE) || unguarded.contains(term))
        });
        if uses.is_empty() {
            return input;
        }
        let mut columns: Vec<Named<Rex>> = Vec::new();
        for term in uses.keys() {
            let value = self.term(*term, env);
            columns.push(Named { attribute: self.attribute(*term, None), value });
        }
        for (term, column) in uses.keys().zip(&columns) {
            let address = self.extractor.positional.rex(*term).address();
            env.hoisted.insert(address, Rex::column(&column.attribute));
        }
        let read = env.read();
        let passed = input.output().iter().filter(|column| read.contains(column.id));
        let columns = passed.map(Named::column).chain(columns).collect();
        project(input, columns, None)
    }
}
