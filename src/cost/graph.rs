//! The join hypergraph of one block, and the estimated rows of each set of its inputs.
//!
//! The estimate of a set does not depend on the order in which it was joined, so orders compete on
//! equal terms. Equalities are closed into classes, each of which counts once per input.

use smallvec::SmallVec;

use super::advice::{Advice, Step};
use super::derive;
use super::estimate::{MAX_ROWS, Spread, combinations, groups};
use super::scope::{Scope, mixed};
use super::selectivity::{common_domain, join_values};
use crate::plan::{Op, Rex, RexKind};

/// A set of a block's inputs, one bit each.
pub(crate) type InputSet = u128;

/// The most inputs that a block may have.
pub(crate) const MAX_INPUTS: usize = InputSet::BITS as usize;

pub(crate) fn only(input: usize) -> InputSet {
    1 << input
}

/// The input of a set that has just one.
pub(crate) fn single(set: InputSet) -> Option<usize> {
    (set != 0 && set & (set - 1) == 0).then(|| set.trailing_zeros() as usize)
}

/// The inputs in a set, ascending.
pub(crate) fn members(mut set: InputSet) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let input = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(input)
    })
}

/// How an input joins the others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Link {
    #[default]
    Inner,
    Left,
    Semi,
    Anti,
    /// Keeps every row once, and tells it whether it has a match.
    Mark,
}

/// What may be done with a conjunct.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Care {
    /// Anything: others may be derived from it.
    Free,
    /// It can fail: it stays whole, and comes after the others of its operator.
    Whole,
    /// It runs a subquery per row, so it waits for all joins.
    Last,
}

#[derive(Debug, Clone)]
pub(crate) struct Conjunct {
    pub rex: Rex,
    pub care: Care,
}

/// One input, as the caller describes it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Operand {
    pub link: Link,
    pub on: Vec<Conjunct>,
    /// The other inputs that it reads, if it is lateral.
    pub reads: InputSet,
    /// The cost of running it once, if it is lateral.
    pub repeat: f64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Vertex {
    pub operand: Operand,
    /// The conjuncts that read this input alone, and run before its join.
    pub filters: Vec<Conjunct>,
    pub unfiltered_rows: f64,
    /// Its rows after `filters`.
    pub rows: f64,
    /// The logarithm of what it multiplies a set's rows by.
    factor: f64,
    /// All of these must be joined before an attached input, and one of each set in `needs_any`.
    pub needs: InputSet,
    pub needs_any: SmallVec<[InputSet; 2]>,
    /// The inputs that it has an equality with.
    pub hashes_with: InputSet,
    /// Of an anti join: a column that is NULL in just the rows that a left join would pad, and the
    /// rows of that left join for each of its own.
    pub as_left: Option<(Rex, f64)>,
}

/// Expressions of inner inputs that are all equal.
#[derive(Debug, Clone, Default)]
pub(super) struct EqualityClass {
    pub inputs: InputSet,
    /// Once estimated, one per input, those with the fewest values first.
    pub members: SmallVec<[Member; 3]>,
}

#[derive(Debug, Clone)]
pub(super) struct Member {
    pub input: usize,
    pub rex: Rex,
    /// Whether it is a key of its table.
    pub is_key: bool,
    /// The logarithms of its share that is not NULL, and of its number of values.
    known: f64,
    values: f64,
}

/// Any other conjunct over several inputs, or over an attached one.
#[derive(Debug, Clone)]
pub(super) struct Predicate {
    pub conjunct: Conjunct,
    pub inputs: InputSet,
    /// The inputs of its two sides, if it is an equality that a hash join can use.
    pub sides: Option<(InputSet, InputSet)>,
    /// The logarithm of the share that passes.
    pub factor: f64,
}

/// A block's inputs and conjuncts, sorted by what they connect.
#[derive(Debug, Clone, Default)]
pub(crate) struct JoinGraph {
    pub(super) vertices: Vec<Vertex>,
    /// The inputs that can only be attached to others: all but the inner ones that are not lateral.
    pub(super) attached: InputSet,
    pub(super) classes: Vec<EqualityClass>,
    pub(super) predicates: Vec<Predicate>,
    /// For pairs of inputs that join on several columns: the later input, the pair, and the
    /// logarithm of how many more rows match than if the columns were independent.
    composites: Vec<(usize, InputSet, f64)>,
}

impl JoinGraph {
    /// Builds the graph of at most [`MAX_INPUTS`] operands, of which at least one is inner and not
    /// lateral, and narrows `scope` to the block's result. With `infer`, it adds the conjuncts on
    /// single inputs that the others imply.
    pub fn new(
        scope: &mut Scope,
        operands: Vec<Operand>,
        filter: Vec<Conjunct>,
        infer: bool,
    ) -> Self {
        Self::advised(scope, operands, filter, infer, None)
    }

    /// The same, with the rows of each filtered input as `advice` corrects them.
    pub(super) fn advised(
        scope: &mut Scope,
        operands: Vec<Operand>,
        filter: Vec<Conjunct>,
        infer: bool,
        advice: Option<&dyn Advice>,
    ) -> Self {
        let mut graph = Self::default();
        for (input, operand) in operands.into_iter().enumerate() {
            if operand.link != Link::Inner || operand.reads != 0 {
                graph.attached |= only(input);
            }
            let unfiltered_rows = scope.rows[input];
            graph.vertices.push(Vertex { operand, unfiltered_rows, ..Vertex::default() });
        }
        filter.into_iter().for_each(|conjunct| graph.add(scope, conjunct));
        for input in members(graph.attached) {
            let vertex = &mut graph.vertices[input];
            let local = |conjunct: &mut Conjunct| scope.inputs_of(&conjunct.rex) == only(input);
            vertex.filters.extend(vertex.operand.on.extract_if(.., local));
        }
        graph.keep_one_member_per_input();
        let implied = if infer { graph.infer(scope) } else { Vec::new() };
        graph.estimate_filters(scope, advice);
        graph.estimate_classes(scope);
        members(graph.attached).for_each(|input| graph.estimate_attached(scope, input, infer));
        for (index, predicate) in graph.predicates.iter_mut().enumerate() {
            let share = scope.apply(&predicate.conjunct.rex);
            predicate.factor = implied.get(index).copied().flatten().unwrap_or(share).ln();
        }
        graph.predicates.sort_by_key(|predicate| predicate.conjunct.care);
        graph
    }

    pub fn all(&self) -> InputSet {
        InputSet::MAX >> (MAX_INPUTS - self.vertices.len())
    }

    /// The estimated rows of the join of `set`, after every conjunct that it can evaluate.
    pub fn rows(&self, set: InputSet) -> f64 {
        if let Some(input) = single(set) {
            return self.vertices[input].rows;
        }
        let mut log: f64 = members(set).map(|input| self.vertices[input].factor).sum();
        for class in &self.classes {
            let present = class.inputs & set;
            if present & present.wrapping_sub(1) != 0 {
                let mut joined = class.members.iter().filter(|m| present & only(m.input) != 0);
                log += joined.next().map_or(0.0, |first| first.known);
                log += joined.map(|member| member.known - member.values).sum::<f64>();
            }
        }
        let mut corrected = usize::MAX;
        for &(input, pair, factor) in &self.composites {
            if pair & set == pair && input != corrected {
                (corrected, log) = (input, log + factor);
            }
        }
        let covered = self.predicates.iter().filter(|p| p.inputs & set == p.inputs);
        (log + covered.map(|predicate| predicate.factor).sum::<f64>()).exp().clamp(1.0, MAX_ROWS)
    }

    fn add(&mut self, scope: &Scope, conjunct: Conjunct) {
        let free = self.all() & !self.attached;
        let sides = scope.sides(&conjunct.rex);
        let inputs = match sides.map_or_else(|| scope.inputs_of(&conjunct.rex), |(a, b)| a | b) {
            _ if conjunct.care == Care::Last => self.all(),
            0 => only(free.trailing_zeros() as usize),
            inputs => inputs,
        };
        if let Some(input) = single(inputs).filter(|_| inputs & self.attached == 0) {
            return self.vertices[input].filters.push(conjunct);
        }
        let pair = sides.and_then(|(a, b)| single(a).zip(single(b)));
        if let (Some((a, b)), RexKind::Call(Op::Eq, args)) = (pair, conjunct.rex.kind())
            && conjunct.care == Care::Free
            && inputs & self.attached == 0
            && (args.iter().all(|arg| !arg.ty().is_opaque())
                || (args[0].ty() == args[1].ty() && args[0].ty().has_equality()))
        {
            return self.equate([(a, &args[0]), (b, &args[1])]);
        }
        let sides = sides.filter(|_| conjunct.care != Care::Last);
        self.predicates.push(Predicate { conjunct, inputs, sides, factor: 0.0 });
    }

    fn equate(&mut self, pair: [(usize, &Rex); 2]) {
        let [a, b] = pair.map(|(input, rex)| {
            let holds = |class: &EqualityClass| {
                class.members.iter().any(|member| member.input == input && member.rex == *rex)
            };
            self.classes.iter().position(holds).unwrap_or_else(|| {
                let member =
                    Member { input, rex: rex.clone(), is_key: false, known: 0.0, values: 0.0 };
                let members = SmallVec::from_iter([member]);
                self.classes.push(EqualityClass { inputs: only(input), members });
                self.classes.len() - 1
            })
        });
        if a != b {
            let merged = self.classes.remove(a.max(b));
            let kept = &mut self.classes[a.min(b)];
            kept.inputs |= merged.inputs;
            kept.members.extend(merged.members);
        }
    }

    /// Two members of a class in one input are compared there, and one of them does the joining.
    fn keep_one_member_per_input(&mut self) {
        for class in &mut self.classes {
            for member in std::mem::take(&mut class.members) {
                let vertex = &mut self.vertices[member.input];
                vertex.hashes_with |= class.inputs & !only(member.input);
                match class.members.iter().find(|kept| kept.input == member.input) {
                    Some(kept) => {
                        let rex = derive::equality(kept.rex.clone(), member.rex);
                        vertex.filters.push(Conjunct { rex, care: Care::Free });
                    }
                    None => class.members.push(member),
                }
            }
        }
    }

    /// Adds implied filters. Returns, by predicate, the share that is left for it to filter.
    fn infer(&mut self, scope: &mut Scope) -> Vec<Option<f64>> {
        let mut shares = Vec::with_capacity(self.predicates.len());
        for predicate in &self.predicates {
            let mut taken = 1.0;
            for input in members(predicate.inputs & !self.attached) {
                let filters = &mut self.vertices[input].filters;
                taken *= derive::from_disjunction(scope, &predicate.conjunct, input, filters);
            }
            let left = || (scope.selectivity(&predicate.conjunct.rex) / taken).min(1.0);
            shares.push((taken < 1.0).then(left));
        }
        for class in &self.classes {
            derive::across_class(scope, class, &mut self.vertices);
        }
        shares
    }

    fn estimate_filters(&mut self, scope: &mut Scope, advice: Option<&dyn Advice>) {
        for (input, vertex) in self.vertices.iter_mut().enumerate() {
            vertex.filters.sort_by_key(|conjunct| conjunct.care);
            let share: f64 = vertex.filters.iter().map(|filter| scope.apply(&filter.rex)).product();
            vertex.rows = (vertex.unfiltered_rows * share).max(vertex.unfiltered_rows.min(1.0));
            if let Some(advice) = advice.filter(|_| !vertex.filters.is_empty()) {
                vertex.rows = advice.rows(Step::Filter(only(input), &vertex.filters), vertex.rows);
            }
            vertex.factor = vertex.rows.max(1e-9).ln();
            scope.rows[input] = vertex.rows;
        }
    }

    fn estimate_classes(&mut self, scope: &mut Scope) {
        let mut spreads: Vec<SmallVec<[(usize, Spread); 3]>> = Vec::new();
        for class in &mut self.classes {
            let of_class: SmallVec<[_; 3]> =
                class.members.iter().map(|m| (m.input, scope.spread(&m.rex))).collect();
            let common = common_domain(of_class.iter().map(|(_, spread)| spread));
            let distinct = of_class.iter().fold(MAX_ROWS, |least, (_, s)| least.min(s.distinct));
            let fresh = mixed(mixed(of_class[0].1.source.label, spreads.len()), 0);
            let equal =
                of_class.iter().map(|(_, it)| it.equal).find(|it| *it != 0).unwrap_or(fresh);
            for (member, (_, spread)) in class.members.iter_mut().zip(&of_class) {
                member.is_key = spread.key_size == 1;
                member.known = (1.0 - spread.nulls).max(1e-9).ln();
                member.values = join_values(spread, common).ln();
                let Some(slot) = scope.slot(&member.rex) else { continue };
                let mut joined =
                    Spread { distinct, domain: common, equal, nulls: 0.0, ..spread.clone() };
                for (_, other) in &of_class {
                    joined.guessed &= other.guessed;
                    if other.low <= joined.high && joined.low <= other.high {
                        joined.low = joined.low.max(other.low);
                        joined.high = joined.high.min(other.high);
                    }
                }
                if joined.key_size == 1 {
                    joined.source.rows = joined.source.rows.min(distinct);
                }
                scope.narrowed.push((slot, joined));
            }
            class.members.sort_by(|a, b| a.values.total_cmp(&b.values));
            spreads.push(of_class);
        }
        for (later, vertex) in self.vertices.iter().enumerate() {
            let first = self.composites.len();
            for earlier in members(vertex.hashes_with & (only(later) - 1)) {
                let pair = only(earlier) | only(later);
                let shared = self.classes.iter().zip(&spreads);
                let shared = shared.filter(|(class, _)| class.inputs & pair == pair);
                if shared.clone().count() < 2 {
                    continue;
                }
                let side = |wanted| -> Vec<&Spread> {
                    let all = shared.clone().flat_map(|(_, spreads)| spreads);
                    all.filter(|(input, _)| *input == wanted).map(|(_, spread)| spread).collect()
                };
                let values = |(class, _): (&EqualityClass, _)| {
                    let ends = class.members.iter().filter(|m| pair & only(m.input) != 0);
                    ends.fold(0.0, |most, member| member.values.max(most))
                };
                let independent = shared.clone().map(values).sum::<f64>().exp().min(MAX_ROWS);
                let together = composite_values(&side(earlier), &side(later), independent);
                self.composites.push((later, pair, (independent / together).ln()));
            }
            self.composites[first..].sort_by(|a, b| b.2.total_cmp(&a.2));
        }
    }

    fn estimate_attached(&mut self, scope: &mut Scope, input: usize, infer: bool) {
        let vertex = &mut self.vertices[input];
        vertex.operand.on.sort_by_key(|conjunct| conjunct.care);
        vertex.needs = vertex.operand.reads;
        let (mut own, mut outer, mut witness) = (Vec::new(), Vec::new(), None);
        let (mut independent, mut known, mut others) = (1.0, 1.0, 1.0);
        for conjunct in &vertex.operand.on {
            scope.each_column(&conjunct.rex, &mut |column, of| {
                let free = infer && conjunct.care == Care::Free;
                match derive::stand_ins(&self.classes, column).filter(|_| free) {
                    Some(class) => vertex.needs_any.push(class.inputs),
                    None => vertex.needs |= only(of) & !only(input),
                }
            });
            let sides = scope.sides(&conjunct.rex);
            let own_side = sides.and_then(|(a, b)| [a, b].iter().position(|s| *s == only(input)));
            let (Some(side), RexKind::Call(_, args)) = (own_side, conjunct.rex.kind()) else {
                others *= scope.selectivity(&conjunct.rex);
                continue;
            };
            let (mine, theirs) = (scope.spread(&args[side]), scope.spread(&args[1 - side]));
            let common = common_domain([&mine, &theirs].into_iter());
            independent *= join_values(&mine, common).max(join_values(&theirs, common));
            independent = independent.min(MAX_ROWS);
            known *= (1.0 - mine.nulls) * (1.0 - theirs.nulls);
            if let (Link::Semi, Some(slot)) = (vertex.operand.link, scope.slot(&args[1 - side])) {
                let distinct = theirs.distinct.min(mine.distinct);
                scope.narrowed.push((slot, Spread { distinct, nulls: 0.0, ..theirs.clone() }));
            }
            let strict = conjunct.rex.as_call(Op::Eq).is_some() && args[side].as_column().is_some();
            witness = witness.or(strict.then(|| args[side].clone()));
            own.push(mine);
            outer.push(theirs);
            vertex.hashes_with = InputSet::MAX;
        }
        let values = match own.len() {
            0 | 1 => independent,
            _ => composite_values(&Vec::from_iter(&own), &Vec::from_iter(&outer), independent),
        };
        let matches = vertex.rows * known * others / values;
        let matched = (groups(&own, vertex.rows) / values).min(1.0).min(matches) * known;
        let factor = match vertex.operand.link {
            Link::Inner => matches,
            Link::Left => matches + 1.0 - matched,
            Link::Semi => matched,
            // Few queries ask for the rows without a match when there are none.
            Link::Anti => (1.0 - matched).max(0.1),
            Link::Mark => 1.0,
        };
        vertex.factor = factor.max(1e-12).ln();
        let witness = witness.filter(|_| vertex.operand.link == Link::Anti);
        vertex.as_left = witness.map(|column| (column, matches + 1.0 - matched));
        if vertex.operand.link == Link::Left {
            scope.padded[input] = ((1.0 - matched) / factor).max(0.05);
        }
    }
}

/// The number of values of a join key of several columns, which would be `independent` if the
/// columns were.
fn composite_values(left: &[&Spread], right: &[&Spread], independent: f64) -> f64 {
    let one_source = |side: &[&Spread]| side.iter().all(|s| s.source.label == side[0].source.label);
    // Once a whole key is matched, further columns of the same two tables tend to follow from it.
    let key = |side: &[&Spread], other: &[&Spread]| {
        let covers = |size: u32| {
            let parts = side.iter().filter(|spread| spread.key_size == size).count();
            size > 0 && parts >= size as usize && (parts == side.len() || one_source(other))
        };
        let covered = one_source(side) && side.iter().any(|spread| covers(spread.key_size));
        covered.then(|| side[0].source.domain)
    };
    let values = match (key(left, right), key(right, left)) {
        (Some(left), Some(right)) => left.max(right),
        (Some(key), None) | (None, Some(key)) => key,
        (None, None) => {
            let most = |side: &[&Spread]| {
                combinations(side.iter().copied(), |s| (s.domain, s.source.domain))
            };
            (most(left).max(most(right)) * independent).sqrt()
        }
    };
    values.min(independent).max(1.0)
}
