//! The cheapest order and algorithms for a block's joins.
//!
//! From each likely first input, the others are added greedily: by a hash table on either side, by a
//! probe for each row so far, or by a plain loop. Only the last two keep an order.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access::{Read, cheapest};
use super::block::Block;
use super::{Cost, Need, Outlook, Path, Planner, share};
use crate::cost::estimate::{Estimate, Spread, groups};
use crate::cost::graph::{
    Care, Conjunct, InputSet, JoinGraph, Link, MAX_INPUTS, Operand, members, only, single,
};
use crate::cost::scope::{Scope, Slot};
use crate::plan::{Attribute, ExprId, Rel, RelKind, Rex};

/// How many of a wide join's smallest inputs are tried as its first.
const STARTS: usize = 4;
/// A row of a partial result is taken to cost the later joins as much as this many probes of a hash table.
const BURDEN: f64 = 4.0;

/// The share of a scan for rare rows that is reckoned with. It is all, if they are those with a match
/// in a range of unknown width.
const FAR: f64 = 0.3;

/// A planner that takes loops to be free also picks an order with this many times the rows.
const BLUNDER: f64 = 10.0;

struct Joins<'a> {
    planner: &'a mut Planner,
    block: &'a Block,
    graph: &'a JoinGraph,
    /// All the rows of each input that pass its own conditions.
    whole: Vec<Read>,
    /// By input, the others with which it shares a condition.
    neighbors: Vec<InputSet>,
    takes_probes: Vec<bool>,
    /// The cost of one probe of an input from these of its neighbors.
    probes: FxHashMap<(usize, InputSet), f64>,
}

impl Planner {
    pub(super) fn block(&mut self, plan: &Rel, need: &Need) -> Option<Path> {
        let mut block = self.merged(plan, &need.filters);
        (block.inputs.len() < MAX_INPUTS).then_some(())?;
        self.widest = self.widest.max(block.inputs.len());
        let mut slots: FxHashMap<ExprId, Slot> = FxHashMap::default();
        let mut estimates = Vec::with_capacity(block.inputs.len());
        for (input, it) in block.inputs.iter().enumerate() {
            let columns = it.plan.output().iter().enumerate();
            let live = columns.filter(|(_, column)| self.usage.reads(column));
            slots.extend(live.map(|(column, it)| (it.id, Slot { input, column })));
            estimates.push(match it.plan.kind() {
                RelKind::Scan(scan) => self.table(&scan.table),
                _ => {
                    self.input(&it.plan, &Need { filters: it.own.clone(), ..Need::default() })?
                        .estimate
                }
            });
        }
        let locate = |id| slots.get(&id).copied();
        let mut scope = Scope::new(estimates.iter().map(|it| &**it), &locate);
        scope.bias = self.outlook.bias();
        let mut keys = Vec::new();
        if self.decorrelated {
            let is_outer = |it: &Rex| it.references().iter().any(|it| !slots.contains_key(&it.id));
            for link in block.filters.extract_if(.., |it| !it.has_subquery() && is_outer(it)) {
                scope.each_column(&link, &mut |column, _| keys.push(scope.spread(column)));
            }
        }
        let inputs_of = |scope: &Scope, column: &Attribute| {
            scope.inputs_of(&block.definitions.expand(&Rex::column(column)))
        };
        let conjuncts = |list: &[Rex]| -> Vec<Conjunct> {
            let care = |rex: &Rex| if rex.has_subquery() { Care::Whole } else { Care::Free };
            list.iter().map(|rex| Conjunct { rex: rex.clone(), care: care(rex) }).collect()
        };
        let operands = block.inputs.iter().map(|it| {
            let free = it.plan.free_attributes().iter();
            let reads = free.fold(0, |reads, column| reads | inputs_of(&scope, column));
            Operand { link: it.link, on: conjuncts(&it.on), reads, repeat: 0.0 }
        });
        let operands = operands.collect();
        let graph = JoinGraph::new(&mut scope, operands, conjuncts(&block.filters), true);
        let rows = graph.rows(graph.all());
        let spread = |column: &Attribute| match self.usage.reads(column) {
            true => scope.spread(&block.definitions.expand(&Rex::column(column))).within(rows),
            false => Spread::unknown(rows),
        };
        let columns = plan.output().iter().map(spread).collect();

        let need =
            Need { order: block.definitions.keys(&need.order), filters: Vec::new(), ..*need };
        let sorted_input = need.order.first().and_then(|key| single(scope.inputs_of(&key.expr)));
        let neighbors = (0..block.inputs.len()).map(|input| graph.neighbors_of(input)).collect();
        let takes_probes = block.inputs.iter().map(|it| self.takes_probes(&it.plan)).collect();
        let (whole, probes) = Default::default();
        let mut joins = Joins {
            planner: self,
            block: &block,
            graph: &graph,
            whole,
            neighbors,
            takes_probes,
            probes,
        };
        let has_guessed = scope.has_guessed;
        let Read { mut cost, scanned, .. } = joins.cheapest(&need, sorted_input)?;
        let rare = block.rare_share();
        // The planner trusts that a scan soon meets the rows that it wants, but they may lie together.
        if self.misjudges && self.outlook == Outlook::Gloomy && rows < rare * scanned {
            cost.first = cost.first.max(cost.of(if has_guessed && rare > 1.0 { 1.0 } else { FAR }));
        }
        let (estimate, partitions) = (Rc::new(Estimate { rows, columns }), groups(&keys, rows));
        Some(Path { cost, estimate, pending: Vec::new(), partitions })
    }

    /// The path of an input that is no table. An engine that decorrelates runs a lateral one once.
    fn input(&mut self, plan: &Rel, need: &Need) -> Option<Path> {
        let is_lateral = self.profile.decorrelates && !plan.free_attributes().is_empty();
        let before = self.decorrelated;
        self.decorrelated |= is_lateral;
        let path = self.settled(plan, need);
        self.decorrelated = before;
        path
    }
}

impl Joins<'_> {
    fn cheapest(&mut self, need: &Need, sorted_input: Option<usize>) -> Option<Read> {
        let (graph, rows) = (self.graph, self.graph.rows(self.graph.all()));
        if graph.all() == 1 {
            return self.read(0, Vec::new(), need);
        }
        let whole =
            members(graph.all()).map(|input| self.read(input, Vec::new(), &Need::default()));
        self.whole = whole.collect::<Option<_>>()?;
        let share = share(need.rows, rows);
        let is_start = |input: &usize| {
            !graph.is_lateral(*input) && matches!(graph.link(*input), Link::Inner | Link::Semi)
        };
        let mut starts: Vec<usize> = members(graph.all()).filter(is_start).collect();
        starts.sort_by(|a, b| graph.rows(only(*a)).total_cmp(&graph.rows(only(*b))));
        if starts.len() > STARTS + 1 {
            starts.drain(STARTS..starts.len() - 1);
        }
        let mut ways = Vec::new();
        for start in starts {
            let (first, is_sorted) = (self.whole[start], need.order.is_empty());
            let share = if is_sorted { share } else { 1.0 };
            let Some(cost) = self.extend(start, first.cost, share, false) else { continue };
            let cost = if is_sorted { cost } else { self.planner.sorted(cost, rows, need)? };
            ways.push(Read { cost, rows, ..first });
        }
        if let Some(start) = sorted_input.filter(|it| graph.attachment(only(*it)).is_none()) {
            let own = self.block.inputs[start].plan.output();
            let is_own = |column: &Attribute| own.iter().any(|it| it.id == column.id);
            let order =
                need.order.iter().take_while(|key| key.expr.references().iter().all(is_own));
            let order: Vec<_> = order.cloned().collect();
            if order.len() == need.order.len() || !need.sorts_whole {
                let wanted = need.rows.map(|wanted| wanted * graph.rows(only(start)) / rows);
                let first =
                    self.read(start, Vec::new(), &Need { order, rows: wanted, ..need.clone() })?;
                // No planner sorts an input only to stop early above it.
                let is_sorted = first.cost.first < 0.9 * first.cost.total
                    || first.cost.total <= self.whole[start].cost.total;
                let cost = is_sorted.then(|| self.extend(start, first.cost, share, true)).flatten();
                ways.extend(cost.map(|cost| Read { cost, rows, ..first }));
            }
        }
        cheapest(ways, share)
    }

    /// An input under its own conditions and these.
    fn read(&mut self, input: usize, mut filters: Vec<Rex>, need: &Need) -> Option<Read> {
        let it = &self.block.inputs[input];
        filters.extend(self.graph.filters(input).chain(&it.own).cloned());
        let need = Need { filters, order: need.order.clone(), ..*need };
        if let RelKind::Scan(scan) = it.plan.kind() {
            return self.planner.access(scan, &need);
        }
        let Path { cost, estimate, .. } = self.planner.input(&it.plan, &need)?;
        Some(Read { cost, rows: estimate.rows, scanned: estimate.rows })
    }

    /// Joins all other inputs to the first, so that a share of the result is cheap.
    fn extend(&mut self, start: usize, mut cost: Cost, share: f64, in_order: bool) -> Option<Cost> {
        let (graph, profile, mut set) = (self.graph, self.planner.profile, only(start));
        // The side of a semi join can come first once it has no duplicates, if one input meets it.
        let mut allowed = graph.all();
        if graph.link(start) == Link::Semi {
            (!self.is_misjudged(0, start)).then_some(())?;
            let rows = graph.rows(set);
            cost = cost.blocked_by(profile.hash_groups(rows, rows, 1));
            allowed = members(self.neighbors[start] & !graph.attached)
                .filter(|input| graph.is_ready(start, only(*input)))
                .fold(0, |all, input| all | only(input));
        }
        while set != graph.all() {
            let ready = members(allowed & !set).filter(|input| graph.is_ready(*input, set));
            let is_near = |input: &usize| self.neighbors[*input] & set != 0;
            let (near, far): (Vec<usize>, Vec<usize>) = ready.partition(is_near);
            let (rows, mut best) = (graph.rows(set), None::<(f64, usize, Cost)>);
            for input in if near.is_empty() { far } else { near } {
                let output = graph.rows(set | only(input));
                let joined = self.join(set, input, cost, [rows, output], share, in_order)?;
                let score = joined.of(share) + share * output * BURDEN * profile.hash_probe;
                if best.is_none_or(|(least, ..)| score < least) {
                    best = Some((score, input, joined));
                }
            }
            let (_, input, joined) = best?;
            (set, cost, allowed) = (set | only(input), joined, graph.all());
        }
        Some(cost)
    }

    /// The cost of joining an input to `rows` of a set, which gives `output` rows.
    fn join(
        &mut self,
        set: InputSet,
        input: usize,
        outer: Cost,
        [rows, output]: [f64; 2],
        share: f64,
        in_order: bool,
    ) -> Option<Cost> {
        let (graph, profile) = (self.graph, self.planner.profile);
        let (inner, own) = (self.whole[input].cost, graph.rows(only(input)));
        let is_lateral = graph.is_lateral(input);
        let mut options = Vec::with_capacity(4);
        let is_reached = self.takes_probes[input] && self.neighbors[input] & set != 0;
        if profile.indexes.is_some() && (is_lateral || is_reached) {
            options.push(outer.plus(rows * self.probe(set, input)?));
        }
        let is_hashed = graph.is_hashed(set, only(input)) || is_lateral;
        let is_misjudged = self.is_misjudged(set, input);
        if !is_lateral {
            // A planner that expects one outer row does not keep the inner ones.
            let loops = match is_misjudged {
                true => BLUNDER * rows.max(output).max(own) * inner.total,
                false => rows * own * profile.emit,
            };
            options.push(outer.after(inner.total).plus(loops));
        }
        if is_hashed && !is_misjudged && !in_order && (profile.decorrelates || !is_lateral) {
            let hashed = |probe: Cost, [probed, built]: [f64; 2], build: Cost| {
                probe.after(build.total + profile.hash(built)).plus(probed * profile.hash_probe)
            };
            options.push(hashed(outer, [rows, own], inner));
            if profile.decorrelates || matches!(graph.link(input), Link::Inner | Link::Left) {
                options.push(hashed(inner, [own, rows], outer));
            }
        }
        let best = options.into_iter().min_by(|a, b| a.of(share).total_cmp(&b.of(share)))?;
        // What is no equality is tested on the pairs that the equalities leave.
        let is_new = |inputs: InputSet| inputs & only(input) != 0 && inputs & !set == only(input);
        let tested = graph.predicates.iter().filter(|it| is_new(it.inputs) && it.sides.is_none());
        let (mut pairs, mut work) = (output, 0.0);
        for predicate in tested {
            pairs = (pairs / predicate.factor.exp()).min(rows * own.max(1.0));
            work += self.planner.work([&predicate.conjunct.rex], pairs)?;
        }
        Some(best.plus(work + pairs.max(output) * profile.emit))
    }

    /// Whether the planner may well take a set for one row, and so loop over an input that it should
    /// hash. It knows nothing of the values of a stored CTE, little of an aggregate's or an expression's,
    /// and its errors multiply with each join.
    fn is_misjudged(&self, set: InputSet, input: usize) -> bool {
        let (graph, planner) = (self.graph, &*self.planner);
        let kind = |input: usize| self.block.inputs[input].plan.kind();
        let is_doubted = planner.outlook == Outlook::Gloomy && self.block.inputs.len() > 3;
        let mut keys = graph.classes.iter().flat_map(|class| &class.members);
        let has_computed_key = is_doubted && keys.any(|key| key.rex.as_column().is_none());
        let is_unknown = |input: usize| match kind(input) {
            RelKind::CteRef(read) => planner.inlined(read).is_none() || has_computed_key,
            RelKind::Aggregate(_) => has_computed_key,
            _ => false,
        };
        let is_subquery = matches!(graph.link(input), Link::Semi | Link::Anti);
        planner.misjudges
            && ((is_unknown(input) && members(set).any(is_unknown))
                || (is_doubted && is_subquery && matches!(kind(input), RelKind::Join(_))))
    }

    /// The cost of finding an input's matches for one row of a set.
    fn probe(&mut self, set: InputSet, input: usize) -> Option<f64> {
        let (graph, key) = (self.graph, (input, set & self.neighbors[input]));
        if let Some(cost) = self.probes.get(&key) {
            return Some(*cost);
        }
        let stops = matches!(graph.link(input), Link::Semi | Link::Anti);
        let need = Need { rows: stops.then_some(1.0), ..Need::default() };
        let mut on =
            if self.takes_probes[input] { graph.place(set, only(input)).on } else { Vec::new() };
        on.retain(|it| !it.has_subquery());
        let Read { cost, rows, .. } = self.read(input, on, &need)?;
        let cost = cost.of(share(need.rows, rows));
        Some(*self.probes.entry(key).or_insert(cost))
    }
}
