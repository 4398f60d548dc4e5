//! The analysis: what egg keeps for each class, and what happens when classes change.
//!
//! Every union is an equality that holds for all databases and all values of the parameters.

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use egg::{Analysis, DidMerge, EGraph, Id};
use ref_cast::RefCast;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Graph;
use super::facts::{derive, hazards};
use super::language::Node;
use super::opaque::Opaque;
use super::stored::StoredView;
use super::trace::Trace;
use crate::egraph::ir::{Bits, Class, Facts, Kind, Label, Operator, Term, Terms};
use crate::egraph::job::{Entry, Job, RuleId};
use crate::egraph::solver::ScalarRules;
use crate::plan::{DataType, Table};

/// A relational e-node. Ids ascend in the order of creation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId(pub u32);

/// A relational e-node in the form that rules read, and its history. egg knows nothing of either.
#[derive(Debug)]
pub(crate) struct Member {
    pub operator: Rc<Operator>,
    /// The id of the e-node itself, which is where a proof starts or ends.
    pub node: Class,
    /// A retired member is no longer matched, but can still be extracted.
    pub retired: bool,
    /// The rule whose firing made it.
    pub rule: Option<RuleId>,
    /// The members that it was made of, if it is a whole right side.
    pub made_of: SmallVec<[MemberId; 2]>,
    /// When it was last put in canonical form.
    pub checked: u32,
    /// Whether its columns are in canonical order, as a set (`true`) or as a bag.
    pub sealed: Option<bool>,
}

/// What is known of a relational class.
#[derive(Debug)]
pub(crate) struct ClassData {
    /// Oldest first.
    pub members: SmallVec<[MemberId; 2]>,
    pub facts: Rc<Facts>,
    pub params: Rc<[DataType]>,
    /// What occurs in any member itself, and in any member or below one.
    pub own_bits: Bits,
    pub bits: Bits,
    /// A hash of its content, by which inputs are sorted.
    pub key: u64,
    /// When it last gained or retired a member, or gained a fact.
    pub changed: u32,
    /// What has been asked of it about the facts that rule files define.
    pub answers: FxHashMap<Question, Answer>,
}

/// A fact of a rule file, and its operands after the relation in prefix order.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub fact: usize,
    pub operands: Vec<Token>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Token {
    Term(Term),
    /// Starts a list of so many items.
    List(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    True,
    /// Not derived by the given time.
    Open(u32),
}

#[derive(Debug)]
pub(crate) enum Data {
    /// A row expression's smallest term.
    Row(Term),
    Rel(ClassData),
    /// What `remake` gives for an e-node that has nothing new to say.
    Nothing,
}

/// A table, with its CHECKs over [`Label::SELF`].
pub(crate) struct Stored {
    pub table: Arc<Table>,
    pub checks: Vec<Term>,
}

/// The part of the graph that a saturation works on.
#[derive(Debug, Default)]
pub(crate) struct Frontier {
    /// The classes whose members matter. If there are two, the search ends when they are one.
    pub roots: Vec<Class>,
    /// Further classes to keep rewriting: subplans that may be computed once and shared.
    pub kept: Vec<Class>,
    /// The classes below those, through members that are not retired; children first.
    pub reachable: Vec<Class>,
    /// When all of those were last canonical.
    pub settled: Option<u32>,
    /// When the iteration began.
    pub began: u32,
    /// The work that comparisons of classes have taken.
    pub compared: Cell<u64>,
    /// The members that the graph may have, and those among them that rules may offer.
    pub most_members: usize,
    pub most_offers: usize,
}

pub(crate) struct Layer {
    pub terms: Rc<Terms>,
    pub job: Rc<Job>,
    pub rules: Rc<dyn ScalarRules>,
    /// Brings the frontier back to canonical form. That is the work of the next folder.
    pub canonicalize: fn(&mut Graph),
    pub tables: Vec<Stored>,
    pub opaques: Vec<Opaque>,
    pub views: Vec<StoredView>,
    /// The DISTINCTs that a proof's plans spell as recursive queries.
    pub skip_scans: Vec<Class>,
    pub members: Vec<Member>,
    pub frontier: Frontier,
    /// While a plan is encoded: classes that it reads more than once. They are left whole, so that
    /// the form that shares them stays among the alternatives.
    pub shared: Vec<Class>,
    /// The terms that undirected scalar rules have made.
    pub equal_rows: Vec<Term>,
    /// The steps taken, if a proof is to be shown.
    pub trace: Option<Trace>,
    /// It ticks whenever a class changes.
    pub clock: u32,
    /// Whether a [batch](Graph::batch) is under way.
    pub(super) is_open: bool,
    /// See [`Graph::open_at`].
    pub(super) opened: RefCell<FxHashMap<(MemberId, Label), Rc<Operator>>>,
    pub(super) rows: FxHashMap<Term, Id>,
    pub(super) member_of: FxHashMap<Class, MemberId>,
}

impl Layer {
    pub fn new(
        terms: Rc<Terms>,
        job: Rc<Job>,
        rules: Rc<dyn ScalarRules>,
        canonicalize: fn(&mut Graph),
    ) -> Self {
        let (tables, opaques, members, frontier, shared, equal_rows, opened, rows, member_of) =
            Default::default();
        Self {
            terms,
            job,
            rules,
            canonicalize,
            tables,
            opaques,
            views: Vec::new(),
            skip_scans: Vec::new(),
            members,
            frontier,
            shared,
            equal_rows,
            trace: None,
            clock: 0,
            is_open: false,
            opened,
            rows,
            member_of,
        }
    }
}

impl Analysis<Node> for Layer {
    type Data = Data;

    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, _: Id) -> Data {
        let graph = Graph::ref_cast(egraph);
        let term = |id: &Id| match egraph[*id].data {
            Data::Row(term) => term,
            _ => unreachable!("the shape says which children are row expressions"),
        };
        let (shape, operator) = match node {
            Node::Rel(shape, children) => (shape, shape.operator(children, term)),
            Node::Row(kind, ty, children) => {
                let (kind, operands) = match (*kind, &children[..]) {
                    (Kind::Subquery(kind, _, compared), [operands @ .., class]) => {
                        (Kind::Subquery(kind, (*class).into(), compared), operands)
                    }
                    plain => plain,
                };
                return Data::Row(graph.terms.make(kind, *ty, operands.iter().map(term)));
            }
        };
        let (own_bits, hazards) =
            (Bits::of_operator(&graph.terms, &operator), hazards(graph, &operator));
        // Rules may split a limit in ways that show ties where the query as a whole has none.
        if hazards.meets(Bits::TIES) && graph.frontier.roots.is_empty() {
            graph.job.ledger.enter(Entry::Ties);
        }
        let below = graph.children(&operator).into_iter().map(|class| graph.class(class).bits);
        Data::Rel(ClassData {
            members: SmallVec::new(),
            facts: Rc::new(derive(graph, &operator)),
            params: shape.params[..].into(),
            own_bits,
            bits: below.fold(own_bits | hazards, |a, b| a | b),
            key: graph.content_key(&operator),
            changed: graph.clock,
            answers: FxHashMap::default(),
        })
    }

    /// Deriving facts is dear, so it is spared where `modify` has done it or no rule will look.
    fn remake(egraph: &mut EGraph<Node, Self>, node: &Node, id: Id) -> Data {
        let graph = Graph::ref_cast(egraph);
        let is_due = |&member: &MemberId| graph.is_stale(member) && !graph.is_exhausted();
        let is_asked = || graph.frontier.reachable.contains(&id.into());
        match node {
            Node::Rel(..) if !(graph.class(id.into()).members.iter().any(is_due) && is_asked()) => {
                Data::Nothing
            }
            _ => Self::make(egraph, node, id),
        }
    }

    fn merge(&mut self, into: &mut Data, from: Data) -> DidMerge {
        match (into, from) {
            (Data::Row(best), Data::Row(other)) => {
                let old = std::mem::replace(best, self.terms.unite(*best, other));
                DidMerge(*best != old, *best != other)
            }
            (Data::Rel(into), Data::Rel(from)) => {
                let old = (into.members.len(), into.bits, into.facts.clone());
                if from.members.first().is_some_and(|oldest| *oldest < into.members[0]) {
                    into.key = from.key;
                }
                into.members.extend(from.members);
                into.members.sort_unstable();
                into.own_bits |= from.own_bits;
                into.bits |= from.bits;
                into.answers.extend(from.answers.into_iter().filter(|it| it.1 == Answer::True));
                Rc::make_mut(&mut into.facts).absorb(&from.facts, self.terms.semantics);
                let grew = (into.members.len(), into.bits, &into.facts) != (old.0, old.1, &old.2);
                if grew {
                    self.clock += 1;
                    into.changed = self.clock;
                }
                DidMerge(grew, true)
            }
            _ => DidMerge(false, false),
        }
    }

    /// Congruence neither sorts nor merges blocks, so what reads a changed class is built anew.
    ///
    /// egg also calls this from within `add` and `union`, when an operator may be half built.
    /// Those calls wait for the end of their batch, and then all changed classes go in one pass,
    /// children first, so that no reader is built twice.
    fn modify(egraph: &mut EGraph<Node, Self>, _: Id) {
        let graph = Graph::ref_cast_mut(egraph);
        if !graph.is_open && graph.frontier.settled != Some(graph.clock) {
            graph.is_open = true;
            (graph.canonicalize)(graph);
            graph.is_open = false;
        }
    }
}
