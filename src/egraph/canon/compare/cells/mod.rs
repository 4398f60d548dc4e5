//! Compares two blocks by counting.
//!
//! The conditions of all totals cut the rows of each join into *cells*. A count is then a sum of the
//! cells' sizes, an exact sum one of the cells' sums, and any other total a function of its cells. For
//! each way in which totals can be with or without rows, the solver compares the blocks in these terms.

mod pieces;
mod values;

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{pairings, same_condition};
use super::branches::branches;
use super::orders;
use super::totals::{Form, Total, variable};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Input, Kind, Operator, Term, Terms, ValueSet};
use crate::egraph::solver::{Reading, Solver};
use crate::plan::{AggFunc, DataType, Op, Value};

/// A set of cells is a word.
type Cells = u64;

/// Longer conditions, and more of them, have too many cells.
const LARGEST_CONDITION: u32 = 100;
const MOST_CONDITIONS: usize = 14;
/// The most tests of the blocks' own row that are split on.
const MOST_OUTER_TESTS: usize = 4;
/// The most cases and work of one comparison.
const MOST_CASES: usize = 200;
const MOST_WORK: u64 = 40_000;

/// The position in `b` of each output of `a`, if the two have the same rows.
pub(super) fn compare(graph: &Graph, a: &Form, b: &Form) -> Option<Vec<usize>> {
    let mut found = Vec::new();
    pairings(graph, &a.block.body, &b.block.body, &mut Vec::new(), &mut found);
    let keys = orders(a.keys.len());
    let ways = found.iter().flat_map(|inputs| keys.iter().map(move |keys| (inputs, keys)));
    let until = graph.terms.meter.work() + MOST_WORK;
    ways.take(6).find_map(|(inputs, keys)| {
        Comparison::new(graph, a, &aligned(graph, a, b, inputs, keys)?, until)?.run()
    })
}

/// `b` over the inputs and keys of `a`, if those at these positions are the same.
fn aligned(graph: &Graph, a: &Form, b: &Form, inputs: &[usize], keys: &[usize]) -> Option<Form> {
    let (terms, mut form) = (&graph.terms, b.clone());
    let keys = Vec::from_iter(keys.iter().map(|&at| b.keys[at]));
    let fits = |(&x, &y)| {
        let (s, t) = (terms.ty(x), terms.ty(y));
        s == t || (terms.semantics.interchangeable(s, t) && s.is_integer() && t.is_integer())
    };
    keys.iter().zip(&a.keys).all(fits).then_some(())?;
    form.terms_mut().for_each(|term| *term = terms.rename(*term, &keys, &a.keys));
    for (input, &at) in a.block.body.inputs.iter().zip(inputs) {
        let (label, columns) = (b.block.body.inputs[at].label, graph.columns(input));
        let flag = Some(terms.flag(input.label));
        form.terms_mut().for_each(|term| *term = terms.substitute(*term, label, &columns, flag));
    }
    let mut pairs = a.block.body.inputs.iter().zip(inputs);
    pairs.all(|(input, &at)| is_same(input, &form.block.body.inputs[at])).then_some(form)
}

fn is_same(a: &Input, b: &Input) -> bool {
    (a.class, a.role, &a.args, a.on.len()) == (b.class, b.role, &b.args, b.on.len())
        && a.on.iter().all(|term| b.on.contains(term))
        && b.on.iter().all(|term| a.on.contains(term))
}

/// Some of the values of a total: those of the rows of one join that meet a condition.
struct Piece {
    total: usize,
    join: usize,
    condition: Term,
    /// What a sum multiplies the value by.
    factor: Term,
    value: Term,
}

/// The rows of a join that meet the same conditions.
struct Cell {
    join: usize,
    filter: Vec<Term>,
    size: Term,
    is_single: bool,
    /// The pieces that it is part of, each with its value here.
    values: Vec<(usize, Term)>,
}

/// A call and its type, and the cell and value of each of its parts.
type Unknown = (AggFunc, bool, DataType, Vec<(usize, Term)>);

struct Comparison<'a> {
    graph: &'a Graph,
    blocks: [&'a Operator; 2],
    totals: Vec<&'a Total>,
    /// Bodies without a filter, whose inputs that are not inner neither add nor remove a row.
    joins: Vec<Body>,
    pieces: Vec<Piece>,
    cells: Vec<Cell>,
    unknowns: FxHashMap<Unknown, Term>,
    /// For each output of the first block, those of the second that equalled it in all cases so far.
    partners: Vec<Vec<usize>>,
    cases: usize,
    /// The meter's reading at which to give up.
    until: u64,
}

fn is_additive(terms: &Terms, total: &Total) -> bool {
    let ty = terms.ty(total.name);
    (total.func, total.distinct) == (AggFunc::Sum, false)
        && terms.semantics.by_value
        && ty.is_exact()
        && !ty.is_extended()
}

/// Whether a total of some values is never NULL. An engine's own sum may be, if it is no number.
fn has_value(func: AggFunc) -> bool {
    !matches!(func, AggFunc::User(_))
}

fn arithmetic(terms: &Terms, op: Op, operands: Vec<Term>) -> Term {
    match operands[..] {
        [only] => only,
        _ => terms.make(Kind::Call(op), DataType::Numeric, operands),
    }
}

fn compared(terms: &Terms, term: Term, op: Op, count: i64) -> Term {
    terms.within(term, ValueSet::comparing(op, Value::integer(count)))
}

impl<'a> Comparison<'a> {
    fn new(graph: &'a Graph, a: &'a Form, b: &'a Form, until: u64) -> Option<Self> {
        let (width, is_sorted) = (a.block.outputs.len(), a.block.head == Head::Sort);
        let partners = |at| Vec::from_iter((0..width).filter(|&other| !is_sorted || other == at));
        let mut this = Self {
            graph,
            blocks: [&a.block, &b.block],
            totals: a.totals.iter().chain(&b.totals).collect(),
            joins: Vec::new(),
            pieces: Vec::new(),
            cells: Vec::new(),
            unknowns: FxHashMap::default(),
            partners: (0..width).map(partners).collect(),
            cases: 0,
            until,
        };
        for (at, total) in this.totals.clone().into_iter().enumerate() {
            let select = Operator::new(Head::Select, total.rows.clone(), vec![total.value]);
            for branch in branches(graph, select, false)? {
                let (join, rows) = this.place(branch.detach(&graph.terms))?;
                let condition = graph.terms.test(Op::And, rows.body.filter);
                (graph.terms.size(condition) <= LARGEST_CONDITION).then_some(())?;
                let (factor, value) = (graph.terms.integer(1), rows.outputs[0]);
                this.add_piece(Piece { total: at, join, condition, factor, value })?;
            }
        }
        // What only one block reads could cancel out, but hardly ever does.
        let is_shared = |join: usize| {
            let own = || this.pieces.iter().filter(move |piece| piece.join == join);
            own().any(|it| it.total < a.totals.len()) == own().any(|it| it.total >= a.totals.len())
        };
        (a.totals.is_empty() || b.totals.is_empty() || (0..this.joins.len()).all(is_shared))
            .then_some(this)
    }

    fn run(mut self) -> Option<Vec<usize>> {
        let (solver, [a, b]) = (&mut self.graph.solver(), self.blocks.map(|block| &block.body));
        let common = Vec::from_iter(a.filter.iter().copied().filter(|it| b.filter.contains(it)));
        (solver.see_inputs(self.graph, a) && solver.assume_all(&common)).then_some(())?;
        let tests = self.outer_tests(solver);
        self.in_each_outer_case(solver, &tests).then_some(())?;
        let mut positions = Vec::new();
        for partners in &self.partners {
            positions.push(*partners.iter().find(|at| !positions.contains(*at))?);
        }
        Some(positions)
    }

    fn is_spent(&self, solver: &Solver) -> bool {
        solver.is_spent() || self.graph.terms.meter.work() >= self.until
    }

    /// The tests of the blocks' row that decide which cells there are.
    fn outer_tests(&self, solver: &Solver) -> Vec<Term> {
        let terms = &self.graph.terms;
        let is_outer = |term| {
            terms.all_variables(term, |it| self.joins.iter().all(|join| !join.owns(terms, it)))
        };
        let connects = |term| matches!(terms.kind(term), Kind::Call(Op::And | Op::Or));
        let conditions = || self.pieces.iter().map(|piece| piece.condition);
        let mut tests = terms.parts(conditions(), connects, |it| !connects(it) && is_outer(it));
        let variables = terms.all_parts(conditions(), |it| terms.is_variable(it) && is_outer(it));
        tests.extend(variables.into_iter().map(|it| terms.test(Op::IsNull, [it])));
        let mut seen = FxHashSet::default();
        tests.retain(|&test| seen.insert(test) && solver.domain(test).constant().is_none());
        tests.truncate(MOST_OUTER_TESTS);
        tests
    }

    fn in_each_outer_case(&mut self, solver: &mut Solver, tests: &[Term]) -> bool {
        if let Some((&test, rest)) = tests.split_first() {
            return [test, solver.not_true(test)].into_iter().all(|case| {
                solver.supposing(|solver| {
                    let case = solver.simplify(case, Reading::Truth);
                    !solver.assume(case) || self.in_each_outer_case(solver, rest)
                })
            });
        }
        self.cells.clear();
        self.unknowns.clear();
        let is_cut = (0..self.joins.len()).all(|join| {
            solver.supposing(|solver| {
                if !solver.see_inputs(self.graph, &self.joins[join]) {
                    return true;
                }
                let own = self.pieces.iter().enumerate().filter(|(_, piece)| piece.join == join);
                let mut conditions: Vec<(Term, Vec<usize>)> = Vec::new();
                for (at, piece) in own {
                    let condition = solver.simplify(piece.condition, Reading::Truth);
                    match conditions.iter_mut().find(|known| known.0 == condition) {
                        Some(known) => known.1.push(at),
                        None => conditions.push((condition, vec![at])),
                    }
                }
                conditions.len() <= MOST_CONDITIONS && self.cut(solver, join, &conditions, &[], &[])
            })
        });
        if !is_cut {
            return false;
        }
        let mut sets = Vec::from_iter((0..self.totals.len()).map(|total| self.cells_of(total)));
        sets.sort_by_key(|set| (set.count_ones(), *set));
        sets.dedup();
        let mut cases = Vec::new();
        add_cases(&sets, Cells::MAX, &[], &mut cases);
        self.cases += cases.len();
        self.cases <= MOST_CASES
            && cases.iter().all(|(open, filled)| {
                !self.is_spent(solver)
                    && solver.supposing(|solver| self.agree(solver, *open, filled))
            })
    }

    /// Adds the cells of the rows that pass `tests`, which are part of `pieces`. False if they are too many.
    fn cut(
        &mut self,
        solver: &mut Solver,
        join: usize,
        conditions: &[(Term, Vec<usize>)],
        tests: &[Term],
        pieces: &[usize],
    ) -> bool {
        let terms = &self.graph.terms;
        let all = terms.test(Op::And, tests.iter().copied());
        if (conditions.is_empty() && pieces.is_empty()) || !solver.is_possible(all) {
            return true;
        }
        if let Some(((condition, own), rest)) = conditions.split_first() {
            let cases = [(*condition, &own[..]), (solver.not_true(*condition), &[])];
            return cases.into_iter().all(|(test, own)| {
                self.cut(solver, join, rest, &[tests, &[test]].concat(), &[pieces, own].concat())
            });
        }
        let filter = terms.split(Op::And, solver.simplify(all, Reading::Truth)).to_vec();
        let values = solver.supposing(|solver| {
            solver.assume_all(&filter);
            let value = |&at: &usize| match &self.pieces[at] {
                piece if self.totals[piece.total].distinct => (at, piece.value),
                piece => (at, solver.simplify(piece.value, Reading::Value)),
            };
            pieces.iter().map(value).collect()
        });
        let rows = Body { inputs: self.joins[join].inputs.clone(), filter };
        let (size, is_single) =
            (variable(terms, DataType::BigInt), self.graph.determines_row(&rows, &[]));
        self.cells.push(Cell { join, filter: rows.filter, size, is_single, values });
        self.cells.len() <= Cells::BITS as usize && !self.is_spent(solver)
    }

    /// The cell, the piece and the value of each part of a total.
    fn parts(&self, total: usize, cells: Cells) -> impl Iterator<Item = (usize, &Piece, Term)> {
        let cells = self.cells.iter().enumerate().filter(move |(at, _)| cells >> at & 1 == 1);
        let parts = cells.flat_map(move |(at, cell)| {
            cell.values.iter().map(move |&(piece, value)| (at, &self.pieces[piece], value))
        });
        parts.filter(move |part| part.1.total == total)
    }

    fn cells_of(&self, total: usize) -> Cells {
        self.parts(total, Cells::MAX).fold(0, |cells, part| cells | 1 << part.0)
    }

    /// Whether the blocks agree in the case that just the totals with an open cell have rows.
    fn agree(&mut self, solver: &mut Solver, open: Cells, filled: &[Cells]) -> bool {
        let terms = &self.graph.terms;
        let names = Vec::from_iter(self.totals.iter().map(|total| total.name));
        let (mut known, mut values) = (Vec::new(), Vec::new());
        let mut facts = self.sizes(solver, open, filled);
        for (at, &name) in names.iter().enumerate() {
            if self.cells_of(at) & open == 0 {
                known.push(terms.null(terms.ty(name)));
                values.push(name);
                continue;
            }
            let value = self.value(solver, at, open, &mut facts);
            for it in [name, value].into_iter().filter(|_| has_value(self.totals[at].func)) {
                facts.push(match self.is_count(at) {
                    true => compared(terms, it, Op::GtEq, 1),
                    false => terms.test(Op::IsNotNull, [it]),
                });
            }
            known.push(name);
            values.push(value);
        }
        let mut assume = |fact: Term| {
            let fact = solver.simplify(fact, Reading::Truth);
            solver.assume(fact)
        };
        if !facts.into_iter().all(&mut assume) {
            return true;
        }
        // What is known of a total as a whole is lost among its cells, so that is used first.
        let spelled = |solver: &mut Solver, term: Term, reading: Reading| {
            let term = solver.simplify(terms.rename(term, &names, &known), reading);
            solver.simplify(terms.rename(term, &names, &values), reading)
        };
        let [a, b] = self.blocks.map(|block| {
            spelled(solver, terms.test(Op::And, block.body.filter.iter().copied()), Reading::Truth)
        });
        if !self.bound_sums(solver, [a, b], open, filled) {
            return true;
        }
        if !same_condition(solver, &[a], &[b]) {
            return false;
        }
        if !solver.is_possible(a) || !solver.assume_all(&[a, b]) {
            return true;
        }
        let [a, b] = self.blocks;
        let mut equal = |x: Term, y: Term| {
            pairwise(terms, x, y, &mut |x, y| {
                let [x, y] = [x, y].map(|term| spelled(solver, term, Reading::Value));
                solver.always_equal(x, y)
            })
        };
        a.order.iter().zip(&b.order).all(|(&x, &y)| equal(x, y))
            && self.partners.iter_mut().zip(&a.outputs).all(|(partners, &output)| {
                partners.retain(|&at| equal(output, b.outputs[at]));
                !partners.is_empty()
            })
    }
}

/// Lets each of `sets` have some rows, and then none. In a case only the `open` cells may have rows, and
/// each of the `filled` sets has one.
fn add_cases(sets: &[Cells], open: Cells, filled: &[Cells], cases: &mut Vec<(Cells, Vec<Cells>)>) {
    let Some((&set, rest)) = sets.split_first().filter(|_| cases.len() <= MOST_CASES) else {
        return cases.push((open, filled.to_vec()));
    };
    if set & open == 0 || filled.iter().any(|other| other & open & !set == 0) {
        return add_cases(rest, open, filled, cases);
    }
    add_cases(rest, open, &[filled, &[set]].concat(), cases);
    add_cases(rest, open & !set, filled, cases);
}

/// Whether two terms of a head make the same calls over many rows, on terms that are `equal`.
fn pairwise(terms: &Terms, a: Term, b: Term, equal: &mut dyn FnMut(Term, Term) -> bool) -> bool {
    let spans_rows = |term: Term| {
        let is_key = matches!(terms.kind(term), Kind::SortKey(..));
        is_key || terms.is_aggregate(term) || terms.is_window(term)
    };
    if !spans_rows(a) && !spans_rows(b) {
        return equal(a, b);
    }
    let (own, others) = (terms.args(a), terms.args(b));
    (terms.kind(a), terms.ty(a), own.len()) == (terms.kind(b), terms.ty(b), others.len())
        && own.iter().zip(others).all(|(&x, &y)| pairwise(terms, x, y, equal))
}
