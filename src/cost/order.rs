//! Join enumeration: the cheapest bushy tree over a [`JoinGraph`].
//!
//! Dynamic programming over connected pairs of sets is exact. When its budget of pairs runs out,
//! a greedy tree is improved by dynamic programming over the ranges of its leaves.

use rustc_hash::FxHashMap;

use super::advice::{Advice, Step};
use super::estimate::MAX_ROWS;
use super::graph::{InputSet, JoinGraph, Link, Vertex, members, only, single};
use super::model::Work;

/// Up to this many unconnected parts of a graph are multiplied in every order.
const ALL_PRODUCTS: usize = 4;

/// A join tree and its cost, without that of the inputs themselves.
#[derive(Debug, Clone, Default)]
pub(crate) struct JoinOrder {
    /// The probe and build side of each join, inputs before the joins that read them.
    pub joins: Vec<(InputSet, InputSet)>,
    pub cost: f64,
    pub rows: f64,
    /// False if the budget ran out.
    pub exact: bool,
}

/// The best known tree for a set of inputs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Part {
    pub set: InputSet,
    /// The probe side of its top join; empty for an input.
    probe: InputSet,
    /// The inputs that its inner inputs have an equality class with.
    hashes_with: InputSet,
    pub rows: f64,
    pub cost: f64,
}

struct Search<'a> {
    graph: &'a JoinGraph,
    advice: &'a dyn Advice,
    /// Whether the rows of a set depend on its tree, as they do once an estimator corrects them.
    corrects_rows: bool,
    neighbours: Vec<InputSet>,
    best: FxHashMap<InputSet, Part>,
    budget: usize,
}

impl JoinGraph {
    /// The cheapest order that is found within `budget` steps, which is reduced by those taken.
    /// `polish` allows cubic work on a greedy tree. There is no order if the attached inputs
    /// depend on each other in a cycle.
    pub fn order(
        &self,
        advice: &dyn Advice,
        budget: &mut usize,
        polish: bool,
    ) -> Option<JoinOrder> {
        let (cost, rows) = (self.filter_cost(advice), self.vertices[0].rows);
        let mut order = JoinOrder { joins: Vec::new(), cost, rows, exact: true };
        let inputs = self.vertices.len();
        if inputs == 1 {
            return Some(order);
        }
        let mut best = FxHashMap::default();
        best.reserve(1 << inputs.min(7));
        best.extend((0..inputs).map(|input| (only(input), self.leaf(input))));
        // Small blocks are always affordable, however many came before them.
        let allowed = (*budget).max(500);
        let (neighbours, corrects_rows) = (self.neighbours(), advice.corrects_rows());
        let mut search =
            Search { graph: self, advice, corrects_rows, neighbours, best, budget: allowed };
        order.exact = search.exhaustive().is_some();
        *budget = budget.saturating_sub(allowed - search.budget);
        if !order.exact {
            search.greedy()?;
            if polish {
                search.ranges();
            }
        }
        let whole = search.best.get(&self.all())?;
        (order.cost, order.rows) = (order.cost + whole.cost, whole.rows);
        search.unfold(self.all(), &mut order.joins);
        Some(order)
    }

    /// The cost of the filters on single inputs, which is the same in every order.
    pub fn filter_cost(&self, advice: &dyn Advice) -> f64 {
        let filtered = self.vertices.iter().enumerate().filter(|(_, it)| !it.filters.is_empty());
        let price = |(input, vertex): (usize, &Vertex)| {
            let step = Step::Filter(only(input), &vertex.filters);
            advice.price(Work::Filter { rows: vertex.unfiltered_rows }, step)
        };
        filtered.map(price).sum()
    }

    /// The rows of the join of two parts, whose own rows may have been corrected.
    fn corrected_rows(&self, advice: &dyn Advice, a: &Part, b: &Part) -> f64 {
        let change = |part: &Part| part.rows.max(1.0) / self.rows(part.set).max(1.0);
        let rows = (self.rows(a.set | b.set) * change(a) * change(b)).clamp(1.0, MAX_ROWS);
        advice.rows(Step::Join(self, a.set, b.set), rows)
    }

    pub fn leaf(&self, input: usize) -> Part {
        let vertex = &self.vertices[input];
        let hashes_with = if self.attached & only(input) == 0 { vertex.hashes_with } else { 0 };
        Part { set: only(input), probe: 0, hashes_with, rows: vertex.rows, cost: 0.0 }
    }

    /// Whether two disjoint sets may be joined.
    pub fn can_join(&self, a: InputSet, b: InputSet) -> bool {
        self.attached == 0
            || match (self.attachment(a), self.attachment(b)) {
                (None, None) => true,
                (Some(input), None) => self.is_ready(input, b),
                (None, Some(input)) => self.is_ready(input, a),
                (Some(_), Some(_)) => false,
            }
    }

    /// The join of two parts into `rows`, with the cheaper of them as the build side.
    #[inline]
    pub fn join(&self, advice: &dyn Advice, a: &Part, b: &Part, rows: f64) -> Part {
        let (a, b) = if self.attachment(a.set).is_some() { (b, a) } else { (a, b) };
        let hashed = a.hashes_with & b.set != 0 || self.is_hashed(a.set, b.set);
        let price = |probe: &Part, build: &Part, rows| {
            let work = Work::join(hashed, probe.rows, build.rows, rows);
            (advice.price(work, Step::Join(self, probe.set, build.set)), probe.set)
        };
        let (mut cost, mut probe) = price(a, b, rows);
        let mirrored = match self.attachment(b.set).map(|input| &self.vertices[input]) {
            Some(lateral) if lateral.operand.reads != 0 => {
                cost += (a.rows - 1.0).max(0.0) * lateral.operand.repeat;
                None
            }
            // SQL has no right semi join, and a right anti join only as an outer join and a filter.
            Some(vertex) if vertex.operand.link != Link::Left => {
                vertex.as_left.as_ref().map(|(_, factor)| price(b, a, a.rows * factor))
            }
            _ => Some(price(b, a, rows)),
        };
        if let Some(mirrored) = mirrored.filter(|mirrored| mirrored.0 < cost) {
            (cost, probe) = mirrored;
        }
        let hashes_with = a.hashes_with | b.hashes_with;
        Part { set: a.set | b.set, probe, hashes_with, rows, cost: a.cost + b.cost + cost }
    }

    /// For each input, those that it may be joined to directly. The inner inputs are connected.
    pub(super) fn neighbours(&self) -> Vec<InputSet> {
        let inner = self.all() & !self.attached;
        let mut edges = vec![0; self.vertices.len()];
        fn connect(edges: &mut [InputSet], a: InputSet, b: InputSet) {
            members(a).for_each(|input| edges[input] |= b & !only(input));
            members(b).for_each(|input| edges[input] |= a & !only(input));
        }
        let classes = self.classes.iter().map(|class| class.inputs);
        let predicates = self.predicates.iter().filter(|p| p.conjunct.care != super::Care::Last);
        for set in classes.chain(predicates.map(|predicate| predicate.inputs)) {
            connect(&mut edges, set, set);
        }
        for input in members(self.attached) {
            let vertex = &self.vertices[input];
            let needs = vertex.needs_any.iter().fold(vertex.needs, |all, any| all | any);
            connect(&mut edges, only(input), if needs == 0 { inner } else { needs });
        }
        let rows = |input: usize| self.vertices[input].rows;
        let mut components = Vec::new();
        let mut unseen = inner;
        while unseen != 0 {
            let mut component = only(unseen.trailing_zeros() as usize);
            let mut frontier = component;
            while frontier != 0 {
                frontier = members(frontier).fold(0, |all, input| all | edges[input]);
                frontier &= inner & !component;
                component |= frontier;
            }
            unseen &= !component;
            components.extend(members(component).min_by(|a, b| rows(*a).total_cmp(&rows(*b))));
        }
        components.sort_by(|a, b| rows(*a).total_cmp(&rows(*b)));
        let reach = if components.len() <= ALL_PRODUCTS { ALL_PRODUCTS } else { 1 };
        for (at, input) in components.iter().enumerate() {
            for other in components[at + 1..].iter().take(reach) {
                connect(&mut edges, only(*input), only(*other));
            }
        }
        edges
    }
}

/// The subsets of `set` that are not empty, each after its own subsets.
fn subsets(set: InputSet) -> impl Iterator<Item = InputSet> {
    let mut subset: InputSet = 0;
    std::iter::from_fn(move || {
        subset = subset.wrapping_sub(set) & set;
        (subset != 0).then_some(subset)
    })
}

impl Search<'_> {
    fn around(&self, set: InputSet) -> InputSet {
        members(set).fold(0, |all, input| all | self.neighbours[input])
    }

    /// The rows of the join of the best trees for two sets.
    fn rows(&self, a: InputSet, b: InputSet) -> f64 {
        match self.corrects_rows {
            true => self.graph.corrected_rows(self.advice, &self.best[&a], &self.best[&b]),
            false => self.graph.rows(a | b),
        }
    }

    fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    /// Tries the join of `a` with the best tree for `b`.
    #[inline]
    fn consider(&mut self, a: &Part, b: InputSet) {
        let Some(b) = self.best.get(&b).copied() else { return };
        if !self.graph.can_join(a.set, b.set) {
            return;
        }
        let (graph, advice, set) = (self.graph, self.advice, a.set | b.set);
        let corrected = self.corrects_rows.then(|| graph.corrected_rows(advice, a, &b));
        let improve = |known: &mut Part| {
            if a.cost + b.cost < known.cost {
                let part = graph.join(advice, a, &b, corrected.unwrap_or(known.rows));
                if part.cost < known.cost {
                    *known = part;
                }
            }
        };
        let first = || graph.join(advice, a, &b, corrected.unwrap_or_else(|| graph.rows(set)));
        self.best.entry(set).and_modify(improve).or_insert_with(first);
    }

    /// Visits every connected set with every connected complement, smaller sets first.
    fn exhaustive(&mut self) -> Option<()> {
        for input in (0..self.neighbours.len()).rev() {
            self.complements(only(input), self.neighbours[input])?;
            self.grow_first(only(input), self.neighbours[input], only(input) | (only(input) - 1))?;
        }
        Some(())
    }

    fn grow_first(&mut self, set: InputSet, around: InputSet, barred: InputSet) -> Option<()> {
        let frontier = around & !barred;
        for added in subsets(frontier) {
            self.complements(set | added, around | self.around(added))?;
        }
        for added in subsets(frontier) {
            self.grow_first(set | added, around | self.around(added), barred | frontier)?;
        }
        Some(())
    }

    fn complements(&mut self, set: InputSet, around: InputSet) -> Option<()> {
        self.spend()?;
        let Some(first) = self.best.get(&set).copied() else { return Some(()) };
        let mut barred = set | (only(set.trailing_zeros() as usize) - 1);
        for input in members(around & !barred) {
            self.spend()?;
            self.consider(&first, only(input));
            barred |= only(input);
            self.grow_second(&first, only(input), self.neighbours[input] & !barred, barred)?;
        }
        Some(())
    }

    fn grow_second(
        &mut self,
        first: &Part,
        set: InputSet,
        frontier: InputSet,
        barred: InputSet,
    ) -> Option<()> {
        let barred = barred | frontier;
        for added in subsets(frontier) {
            self.spend()?;
            self.consider(first, set | added);
            let next = self.around(added) & !barred;
            if next != 0 {
                self.grow_second(first, set | added, next, barred)?;
            }
        }
        Some(())
    }

    /// Joins the two trees with the smallest result until one is left.
    fn greedy(&mut self) -> Option<()> {
        let mut trees: Vec<InputSet> = Vec::new();
        let mut pairs: Vec<(f64, InputSet, InputSet)> = Vec::new();
        let mut arriving: Vec<InputSet> = (0..self.neighbours.len()).rev().map(only).collect();
        loop {
            while let Some(new) = arriving.pop() {
                let around = self.around(new);
                let open = |old: &&InputSet| around & **old != 0 && self.graph.can_join(**old, new);
                let pair = |old: &InputSet| (self.rows(*old, new), *old, new);
                pairs.extend(trees.iter().filter(open).map(pair));
                trees.push(new);
            }
            if trees.len() == 1 {
                return Some(());
            }
            let (_, a, b) = *pairs.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
            let first = self.best[&a];
            self.consider(&first, b);
            trees.retain(|tree| tree & (a | b) == 0);
            pairs.retain(|(_, x, y)| (x | y) & (a | b) == 0);
            arriving.push(a | b);
        }
    }

    /// Finds the best tree that keeps the leaves of the present one in their order.
    fn ranges(&mut self) {
        let mut prefixes: Vec<InputSet> = vec![0];
        let mut pending = vec![self.graph.all()];
        while let Some(set) = pending.pop() {
            match self.best[&set].probe {
                0 => prefixes.push(prefixes[prefixes.len() - 1] | set),
                probe => pending.extend([set & !probe, probe]),
            }
        }
        for length in 2..prefixes.len() {
            for range in prefixes.windows(length + 1) {
                for middle in &range[1..length] {
                    let (a, b) = (middle & !range[0], range[length] & !middle);
                    if let Some(first) = self.best.get(&a).copied()
                        && members(b).any(|input| self.neighbours[input] & a != 0)
                    {
                        self.consider(&first, b);
                    }
                }
            }
        }
    }

    fn unfold(&self, set: InputSet, joins: &mut Vec<(InputSet, InputSet)>) {
        if single(set).is_none() {
            let probe = self.best[&set].probe;
            self.unfold(probe, joins);
            self.unfold(set & !probe, joins);
            joins.push((probe, set & !probe));
        }
    }
}
