//! The value of a total in terms of its cells, and what is known of their sizes.

use super::{Cell, Cells, Comparison, arithmetic, compared, has_value, is_additive, is_same};
use crate::egraph::canon::compare::totals::{equated, variable};
use crate::egraph::ir::{Input, Kind, Term, ValueSet};
use crate::egraph::solver::Solver;
use crate::plan::{AggFunc, DataType, Op, Value};

impl Comparison<'_> {
    /// What is known of the sizes of the cells.
    pub(super) fn sizes(&self, solver: &mut Solver, open: Cells, filled: &[Cells]) -> Vec<Term> {
        let (terms, mut facts) = (&self.graph.terms, Vec::new());
        for (at, cell) in self.cells.iter().enumerate() {
            let has_row = compared(terms, cell.size, Op::GtEq, 1);
            let is_open = open >> at & 1 == 1;
            facts.extend(is_open.then(|| compared(terms, cell.size, Op::GtEq, 0)));
            facts.extend(
                (is_open && cell.is_single).then(|| compared(terms, cell.size, Op::LtEq, 1)),
            );
            for test in self.own_rows(cell) {
                let is_elsewhere = solver.not_true(test);
                facts.push(
                    terms
                        .test(Op::Or, [is_elsewhere].into_iter().chain(is_open.then_some(has_row))),
                );
            }
        }
        let size = |set: &Cells| {
            let cells = self.cells.iter().enumerate().filter(|(at, _)| (set & open) >> at & 1 == 1);
            arithmetic(terms, Op::Add, cells.map(|(_, cell)| cell.size).collect())
        };
        facts.extend(filled.iter().map(|set| compared(terms, size(set), Op::GtEq, 1)));
        facts
    }

    /// Learns that a sum of positive multiples of sizes is at least the least factor among cells that
    /// are not all empty. False if that cannot be.
    pub(super) fn bound_sums(
        &self,
        solver: &mut Solver,
        tests: [Term; 2],
        open: Cells,
        filled: &[Cells],
    ) -> bool {
        let terms = &self.graph.terms;
        let multiple = |&term: &Term| {
            let (factor, size) = match (terms.is(term, Op::Multiply), terms.args(term)) {
                (true, &[a, b]) if terms.value(a).is_some() => (a, b),
                (true, &[a, b]) => (b, a),
                _ => (terms.integer(1), term),
            };
            let factor = terms.value(factor).filter(|&it| *it > Value::integer(0))?;
            Some((self.cells.iter().position(|cell| cell.size == size)?, factor))
        };
        terms.all_parts(tests, |it| terms.is(it, Op::Add)).into_iter().all(|sum| {
            let Some(parts) = terms.args(sum).iter().map(multiple).collect::<Option<Vec<_>>>()
            else {
                return true;
            };
            let summed = parts.iter().fold(0, |cells: Cells, part| cells | 1 << part.0);
            let least =
                |set: &Cells| parts.iter().filter(|it| set >> it.0 & 1 == 1).map(|it| it.1).min();
            let bound =
                filled.iter().filter(|&set| set & open & !summed == 0).filter_map(least).max();
            let bound = bound.cloned().unwrap_or(Value::integer(0));
            solver.assume(terms.within(sum, ValueSet::comparing(Op::GtEq, bound)))
        })
    }

    pub(super) fn is_count(&self, total: usize) -> bool {
        let one = self.graph.terms.integer(1);
        let mut own = self.pieces.iter().filter(|piece| piece.total == total);
        match self.totals[total].func {
            AggFunc::Sum => own.all(|piece| (piece.factor, piece.value) == (one, one)),
            func => func == AggFunc::Count,
        }
    }

    /// The conditions under which a row that the blocks read is in a cell.
    fn own_rows(&self, cell: &Cell) -> Vec<Term> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let [only] = &self.joins[cell.join].inputs[..] else { return Vec::new() };
        let is_in = |row: &Input| {
            terms.test(Op::And, terms.substitute_all(&cell.filter, only.label, &graph.columns(row)))
        };
        self.blocks[0].body.inputs.iter().filter(|row| is_same(row, only)).map(is_in).collect()
    }

    /// Takes from the parts of a count of distinct values those whose value is fixed and in no other
    /// part. Gives one or zero for each such value.
    fn fixed_values(&self, solver: &mut Solver, parts: &mut Vec<(usize, Term, Term)>) -> Vec<Term> {
        let (terms, mut counts) = (&self.graph.terms, Vec::new());
        for (cell, _, value) in parts.clone() {
            let Cell { join, filter, .. } = &self.cells[cell];
            let is_outer =
                |term| terms.all_variables(term, |it| !self.joins[*join].owns(terms, it));
            let is_point = |&&test: &&Term| {
                terms.as_within(test).is_some_and(|(of, set)| of == value && set.point().is_some())
            };
            let test = (equated(terms, filter, value, is_outer).map(|(at, _)| filter[at]))
                .or_else(|| filter.iter().find(is_point).copied());
            let Some(test) = test.filter(|_| !is_outer(value)) else { continue };
            let mut can = |part: &(usize, Term, Term), test: Term| {
                let test = terms.rename(test, &[value], &[part.2]);
                let filter = self.cells[part.0].filter.iter().copied();
                solver.is_possible(terms.test(Op::And, filter.chain([test])))
            };
            let (own, others): (Vec<_>, Vec<_>) = parts.iter().partition(|part| can(part, test));
            let differs = self.graph.solver().not_true(test);
            if !own.is_empty() && !own.iter().any(|part| can(part, differs)) {
                let sizes = own.iter().map(|part| self.cells[part.0].size).collect();
                let any = compared(terms, arithmetic(terms, Op::Add, sizes), Op::GtEq, 1);
                let arms = [any, terms.integer(1), terms.integer(0)];
                counts.push(terms.make(Kind::Call(Op::Case), DataType::BigInt, arms));
                *parts = others;
            }
        }
        counts
    }

    /// A total that has rows, in terms of its cells. `facts` gets what is known of their unknowns.
    pub(super) fn value(
        &mut self,
        solver: &mut Solver,
        at: usize,
        open: Cells,
        facts: &mut Vec<Term>,
    ) -> Term {
        let (terms, total) = (&self.graph.terms, self.totals[at]);
        let parts = self.parts(at, open).map(|(cell, piece, value)| (cell, piece.factor, value));
        let (mut parts, ty) = (Vec::from_iter(parts), terms.ty(total.name));
        let counts = total.func == AggFunc::Count && total.distinct && terms.semantics.by_value;
        let mut fixed = if counts { self.fixed_values(solver, &mut parts) } else { Vec::new() };
        let is_outer = |cells: &[Cell], cell: usize, value: Term| {
            terms.all_variables(value, |it| !self.joins[cells[cell].join].owns(terms, it))
        };
        let mut unknown = |func, distinct, ty, mut parts: Vec<(usize, Term)>| {
            parts.sort_unstable();
            let entry = self.unknowns.entry((func, distinct, ty, parts));
            let name = *entry.or_insert_with(|| variable(terms, ty));
            facts.extend(has_value(func).then(|| terms.test(Op::IsNotNull, [name])));
            name
        };
        if !fixed.is_empty() {
            let rest = Vec::from_iter(parts.iter().map(|part| (part.0, part.2)));
            fixed.extend((!rest.is_empty()).then(|| unknown(total.func, true, ty, rest)));
            return arithmetic(terms, Op::Add, fixed);
        }
        // The sum of a cell that has at most one row is that row's value, or else zero.
        if is_additive(terms, total) {
            let share = |&(cell, factor, value): &(usize, Term, Term)| {
                let mut factors = vec![factor];
                if is_outer(&self.cells, cell, value) && !solver.can_be_null(value) {
                    factors.extend([value, self.cells[cell].size]);
                } else {
                    factors.push(unknown(
                        AggFunc::Sum,
                        false,
                        terms.ty(value),
                        vec![(cell, value)],
                    ));
                }
                arithmetic(terms, Op::Multiply, factors)
            };
            return arithmetic(terms, Op::Add, parts.iter().map(share).collect());
        }
        let picks = matches!(total.func, AggFunc::Min | AggFunc::Max | AggFunc::AnyValue);
        match parts[..] {
            [(cell, _, value), ..]
                if picks
                    && is_outer(&self.cells, cell, value)
                    && parts.iter().all(|part| part.2 == value) =>
            {
                value
            }
            [(cell, _, value)] if picks && self.cells[cell].is_single => {
                let func = if ty.is_exact() { AggFunc::Sum } else { AggFunc::AnyValue };
                unknown(func, false, terms.ty(value), vec![(cell, value)])
            }
            _ => unknown(
                total.func,
                total.distinct,
                ty,
                parts.iter().map(|it| (it.0, it.2)).collect(),
            ),
        }
    }
}
