//! A quick test of whether a view may serve a query, by tables, pattern bits, columns and ranges.
//!
//! A view's part is worked out once, in a graph of its own, and so holds no term. The test only saves work: what
//! passes it is still matched in full.

use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Class, Head, Input, Kind, Operator, Role, Term, ValueSet, mix};
use crate::plan::{Op, Table};
use crate::tree::{grow, hash_of};

/// A hash of a table's name, or of an opaque plan.
type Leaf = u64;
/// A hash of a term, in which a column is known by its table and position.
type Shape = u64;

/// What a query must have for a view to serve it.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    blocks: Vec<NeededBlock>,
    /// Every leaf that it reads.
    leaves: Vec<Leaf>,
    bits: Bits,
}

#[derive(Debug, Default)]
struct NeededBlock {
    /// The leaves that a query cannot do without, and the columns of each that the view mentions.
    leaves: Vec<(Leaf, Vec<usize>)>,
    /// Its conditions on those: a value and its range or else a whole test, and the text.
    conditions: Vec<(Shape, Option<ValueSet>, Arc<str>)>,
    /// Whether it does more than read a table, so that having some of a query's rows saves work.
    saves_work: bool,
}

/// What a query has.
#[derive(Default)]
pub(crate) struct Offers {
    blocks: Vec<Block>,
    /// The blocks that read each leaf.
    readers: FxHashMap<Leaf, Vec<usize>>,
    bits: Bits,
}

#[derive(Default)]
struct Block {
    leaves: Vec<(Leaf, Option<Arc<Table>>, Vec<usize>)>,
    ranges: Vec<(Shape, ValueSet)>,
    tests: Vec<Shape>,
}

/// How well a view may serve, the best first.
#[derive(Debug, Clone)]
pub(crate) enum Fit {
    Whole,
    /// It has only some of the rows, those that meet this condition.
    Part(Arc<str>),
    /// It reads the query's tables, but cannot serve.
    Near(Miss),
    Far,
}

/// Why a view does not serve.
#[derive(Debug, Clone)]
pub(crate) enum Miss {
    Column(Arc<Table>, usize),
    Rows(Arc<str>),
    Other(Arc<str>),
    Operators,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(table, at) => {
                write!(f, "it lacks {}.{}", table.qualified_name(), table.columns[*at].name)
            }
            Self::Rows(condition) => write!(f, "it has only the rows where {condition}"),
            Self::Other(reason) => f.write_str(reason),
            Self::Operators => {
                f.write_str("it groups, limits or combines rows, and the query does not")
            }
        }
    }
}

impl Fit {
    pub fn rank(&self) -> u8 {
        match self {
            Self::Whole => 0,
            Self::Part(_) => 1,
            Self::Near(Miss::Rows(_)) => 2,
            Self::Near(_) => 3,
            Self::Far => 4,
        }
    }
}

fn leaf_of(graph: &Graph, class: Class) -> Option<Leaf> {
    graph.class(class).members.iter().find_map(|&id| match graph.member(id).operator.head {
        Head::Scan(at) => Some(hash_of(&graph.tables[at as usize].table.name)),
        Head::Opaque(at) => Some(graph.opaques[at as usize].rel.semantic_hash()),
        _ => None,
    })
}

fn shape_of(graph: &Graph, operator: &Operator, term: Term) -> Option<Shape> {
    let terms = &graph.terms;
    match terms.kind(term) {
        Kind::Column(label, at) => {
            Some(mix(hash_of(&graph.table_of(operator.body.input(label)?.class)?.name), at.into()))
        }
        Kind::Flag(_) | Kind::Param(_) | Kind::Subquery(..) => None,
        _ if terms.size(term) > 64 => None,
        // Commutative operands are sorted by their inputs' positions.
        kind => terms.args(term).iter().try_fold(terms.kind_hash(kind), |sum, &arg| {
            Some(sum.wrapping_add(mix(1, shape_of(graph, operator, arg)?)))
        }),
    }
}

/// All kinds of aggregate count as one.
fn kinds(bits: Bits) -> Bits {
    let groups = bits.meets(Bits::KEYED | Bits::SCALAR | Bits::GROUPING_SETS);
    let others = Bits::LIMIT | Bits::WINDOW | Bits::UNION;
    (bits & others) | if groups { Bits::KEYED } else { Bits::NONE }
}

impl Needs {
    /// Those of the view with this definition.
    pub fn of(graph: &Graph, definition: Class) -> Self {
        let leaves = graph.below(&[definition]).into_iter().filter_map(|it| leaf_of(graph, it));
        let mut needs = Self { leaves: leaves.collect(), ..Self::default() };
        needs.add(graph, definition, &mut FxHashSet::default());
        needs.bits = kinds(needs.bits);
        needs
    }

    /// How many leaves it reads. The more, the more work it may save.
    pub fn size(&self) -> usize {
        self.leaves.len()
    }

    fn add(&mut self, graph: &Graph, class: Class, seen: &mut FxHashSet<Class>) {
        if !seen.insert(graph.find(class)) {
            return;
        }
        let (terms, operator) = (&graph.terms, graph.shown_member(class));
        self.bits |= Bits::of_head(&operator.head);
        let needed =
            Vec::from_iter(operator.body.inputs.iter().filter(|it| is_needed(graph, operator, it)));
        let saves_work = operator.body.inputs.len() > 1 || operator.head.grouping().is_some();
        let mut block = NeededBlock { saves_work, ..NeededBlock::default() };
        for input in &needed {
            let Some(leaf) = leaf_of(graph, input.class) else {
                grow(|| self.add(graph, input.class, seen));
                continue;
            };
            block.leaves.push((leaf, operator.columns_read(terms, input)));
            if !operator.is_block() {
                self.blocks.push(std::mem::take(&mut block));
            }
        }
        let labels = Vec::from_iter(needed.iter().map(|it| it.label));
        for &condition in operator.body.filter.iter().filter(|&&it| terms.is_over(it, &labels)) {
            let (tested, range) = match (terms.as_within(condition), terms.kind(condition)) {
                (Some((value, set)), _) => (value, Some(ValueSet::clone(set))),
                // These may follow from other conditions.
                (_, Kind::Call(Op::Or | Op::IsNotNull | Op::IsNull)) => continue,
                (_, Kind::Call(op))
                    if op.is_comparison()
                        && terms.size(condition) == 3
                        && terms.args(condition).iter().all(|&it| terms.is_variable(it)) =>
                {
                    continue;
                }
                _ => (condition, None),
            };
            let text = graph.show_term(operator, condition).into();
            block.conditions.extend(shape_of(graph, operator, tested).map(|it| (it, range, text)));
        }
        self.blocks.extend((!block.leaves.is_empty()).then_some(block));
    }

    /// How well the view may serve a query.
    pub fn fit(&self, query: &Offers) -> Fit {
        let is_read = |leaf: &Leaf| query.readers.contains_key(leaf);
        let mut needed = self.blocks.iter().flat_map(|block| &block.leaves);
        if !self.leaves.iter().any(is_read) || !needed.all(|it| is_read(&it.0)) {
            return Fit::Far;
        }
        if !query.bits.contains(self.bits) {
            return Fit::Near(Miss::Operators);
        }
        let best = |needed: &NeededBlock| {
            let readers = query.readers[&needed.leaves[0].0].iter();
            readers.map(|&at| needed.fit(&query.blocks[at])).min_by_key(Fit::rank)
        };
        self.blocks.iter().filter_map(best).max_by_key(Fit::rank).unwrap_or(Fit::Whole)
    }
}

/// False if a query that lacks this input may still be served.
fn is_needed(graph: &Graph, operator: &Operator, input: &Input) -> bool {
    let is_parent = |table: &Arc<Table>| {
        let tested = Operator { outputs: Vec::new(), order: Vec::new(), ..operator.clone() };
        let read = tested.columns_read(&graph.terms, input);
        operator.body.inputs.len() > 1
            && read.iter().all(|column| table.unique.iter().any(|key| key.contains(column)))
            && graph
                .tables
                .iter()
                .flat_map(|it| &it.table.foreign_keys)
                .any(|it| it.table == table.name)
    };
    input.role == Role::Inner
        && operator.head != Head::FullJoin
        && !(graph.facts(input.class).at_most(1) && operator.body.inputs.len() > 1)
        && !(operator.is_block() && graph.table_of(input.class).is_some_and(is_parent))
}

impl NeededBlock {
    fn fit(&self, block: &Block) -> Fit {
        for (leaf, mentioned) in &self.leaves {
            let mut lacking = None;
            let is_covered =
                block.leaves.iter().filter(|it| it.0 == *leaf).any(|(_, table, read)| {
                    let column = read.iter().find(|it| mentioned.binary_search(it).is_err());
                    lacking = table.as_ref().zip(column);
                    lacking.is_none()
                });
            if !is_covered {
                return lacking
                    .map_or(Fit::Far, |(table, &at)| Fit::Near(Miss::Column(table.clone(), at)));
            }
        }
        let mut fit = Fit::Whole;
        for (shape, range, text) in &self.conditions {
            let asked = || block.ranges.iter().filter(|it| it.0 == *shape).map(|it| &it.1);
            match range {
                None if block.tests.contains(shape) => {}
                Some(range) if asked().any(|it| it.is_subset(range)) => {}
                Some(range)
                    if self.saves_work && asked().any(|it| !it.intersect(range).is_empty()) =>
                {
                    fit = Fit::Part(text.clone());
                }
                // Of all values, only a range with an open end is likely to be a large share.
                Some(range) if self.saves_work && asked().next().is_none() && is_open(range) => {
                    fit = Fit::Part(text.clone());
                }
                _ => return Fit::Near(Miss::Rows(text.clone())),
            }
        }
        fit
    }
}

fn is_open(range: &ValueSet) -> bool {
    range.ranges().any(|(low, high)| low == Bound::Unbounded || high == Bound::Unbounded)
}

impl Offers {
    /// Those of the classes that a search has reached.
    pub fn of(graph: &Graph) -> Self {
        let mut offers = Self::default();
        for &class in &graph.frontier.reachable {
            offers.bits |= kinds(graph.class(class).own_bits);
            // It may be all of the query.
            offers.readers.extend(leaf_of(graph, class).map(|leaf| (leaf, Vec::new())));
        }
        for id in graph.frontier.reachable.iter().flat_map(|&class| graph.live(class)) {
            offers.add(Block::of(graph, &graph.member(id).operator));
        }
        for &root in &graph.frontier.roots {
            let (leaf, table) = (leaf_of(graph, root), graph.table_of(root).cloned());
            let leaves =
                leaf.map(|it| (it, table, Vec::from_iter(0..graph.facts(root).types.len())));
            offers.add(Block { leaves: leaves.into_iter().collect(), ..Block::default() });
        }
        offers
    }

    fn add(&mut self, mut block: Block) {
        // Each view is tested against each of these, so none is kept twice.
        let mut seen = FxHashSet::default();
        block.ranges.retain(|range| seen.insert(range.clone()));
        for (leaf, ..) in &block.leaves {
            let readers = self.readers.entry(*leaf).or_default();
            if readers.last() != Some(&self.blocks.len()) {
                readers.push(self.blocks.len());
            }
        }
        self.blocks.push(block);
    }
}

impl Block {
    fn of(graph: &Graph, operator: &Operator) -> Self {
        let (terms, body, mut block) = (&graph.terms, &operator.body, Self::default());
        let solver = &mut graph.solver();
        let is_possible = operator.is_block() && solver.enter(graph, body);
        for input in &body.inputs {
            let Some(leaf) = leaf_of(graph, input.class) else { continue };
            let read = operator.columns_read(terms, input);
            solver.supposing(|solver| {
                let is_matched = input.role == Role::Inner
                    || (solver.see(graph, input) && solver.assume_all(&input.on));
                for &at in read.iter().filter(|_| is_possible && is_matched) {
                    let column = terms.column(input.label, at, graph.facts(input.class).types[at]);
                    let range = solver.domain(column).set.map(|it| ValueSet::clone(&it));
                    block.ranges.extend(
                        range.and_then(|it| Some((shape_of(graph, operator, column)?, it))),
                    );
                }
            });
            block.leaves.push((leaf, graph.table_of(input.class).cloned(), read));
        }
        for condition in body.terms() {
            match terms.as_within(condition) {
                Some((value, _)) if terms.is_variable(value) => {}
                Some((value, set)) => block
                    .ranges
                    .extend(shape_of(graph, operator, value).map(|it| (it, ValueSet::clone(set)))),
                None => block.tests.extend(shape_of(graph, operator, condition)),
            }
        }
        block
    }
}
