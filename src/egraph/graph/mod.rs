//! The e-graph: egg's, with our language and our analysis, read in terms of classes and members.

mod analysis;
mod facts;
mod keys;
mod language;
mod opaque;
mod open;
mod show;
mod stored;
mod trace;

use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;

use egg::{Analysis, EGraph, Id};
use ref_cast::RefCast;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use self::analysis::Member;
use self::facts::derive;
use self::trace::UNTRACED;
use crate::egraph::ir::{
    Bits, Body, Class, Facts, Head, Input, Kind, Operator, Relation, Role, Stop, Term, mix,
};
use crate::egraph::job::{Entry, RuleId};
use crate::egraph::solver::{Relations, Solver};
use crate::plan::{DataType, SubqueryKind, Table};
use crate::tree::{grow, hash_of};

pub(crate) use analysis::{Answer, ClassData, Data, Layer, MemberId, Question, Stored, Token};
pub(crate) use language::{Node, Shape};
pub(crate) use opaque::{Opaque, may_pick_ties};
pub(crate) use stored::{StoredView, ViewForm, ViewRows};
pub(crate) use trace::{Shown, Trace};

/// egg's e-graph under a name of our own. The fields of the analysis read as its own.
#[derive(RefCast)]
#[repr(transparent)]
pub(crate) struct Graph(pub EGraph<Node, Layer>);

impl Deref for Graph {
    type Target = Layer;

    fn deref(&self) -> &Layer {
        &self.0.analysis
    }
}

impl DerefMut for Graph {
    fn deref_mut(&mut self) -> &mut Layer {
        &mut self.0.analysis
    }
}

impl Relations for Graph {
    fn facts(&self, class: Class) -> &Rc<Facts> {
        self.facts(class)
    }
}

/// Reading.
impl Graph {
    /// A solver that knows nothing yet.
    pub fn solver(&self) -> Solver<'_> {
        Solver::new(&self.terms, &self.job, &*self.rules)
    }

    /// Runs `f` with one.
    pub fn afresh<R>(&self, f: impl FnOnce(&mut Solver) -> R) -> R {
        f(&mut self.solver())
    }

    pub fn find(&self, class: Class) -> Class {
        self.0.find(class.into()).into()
    }

    pub fn class(&self, class: Class) -> &ClassData {
        match &self.0[class.into()].data {
            Data::Rel(data) => data,
            _ => unreachable!("a `Class` is only made from a relational node"),
        }
    }

    pub fn facts(&self, class: Class) -> &Rc<Facts> {
        &self.class(class).facts
    }

    pub fn class_of(&self, id: MemberId) -> Class {
        self.find(self.member(id).node)
    }

    /// The member that an e-node of egg stands for.
    pub fn member_at(&self, node: Class) -> Option<MemberId> {
        self.member_of.get(&node).copied()
    }

    /// The table that a class is a scan of.
    pub fn table_of(&self, class: Class) -> Option<&Arc<Table>> {
        self.class(class).members.iter().find_map(|&id| match self.member(id).operator.head {
            Head::Scan(table) => Some(&self.tables[table as usize].table),
            _ => None,
        })
    }

    /// All columns of an input.
    pub fn columns(&self, input: &Input) -> Vec<Term> {
        self.facts(input.class).columns(&self.terms, input.label)
    }

    /// Whether a body holds something that must not run for more rows than it does.
    pub fn has_pinned(&self, body: &Body) -> bool {
        let fails = |input: &Input| self.class(input.class).bits.meets(Bits::FALLIBLE);
        !self.terms.semantics.total
            && (body.terms().any(|term| self.terms.is_pinned(term))
                || body.inputs.iter().any(fails))
    }

    pub fn member(&self, id: MemberId) -> &Member {
        &self.members[id.0 as usize]
    }

    /// The members that are not retired, oldest first.
    pub fn live(&self, class: Class) -> impl Iterator<Item = MemberId> {
        self.class(class).members.iter().copied().filter(|&id| !self.member(id).retired)
    }

    /// The oldest live operator of a class that passes `test`.
    pub fn operator_where(
        &self,
        class: Class,
        test: impl Fn(&Operator) -> bool,
    ) -> Option<Rc<Operator>> {
        self.live(class)
            .map(|id| &self.member(id).operator)
            .find(|operator| test(operator))
            .cloned()
    }

    /// The classes that an operator reads, as inputs or in subqueries.
    pub fn children(&self, operator: &Operator) -> SmallVec<[Class; 8]> {
        self.terms.meter.charge(1 + operator.body.inputs.len() + operator.outputs.len() / 4);
        let subqueries = self.terms.subqueries(operator.terms()).into_iter().map(|it| it.1);
        operator
            .body
            .inputs
            .iter()
            .map(|it| it.class)
            .chain(subqueries)
            .map(|it| self.find(it))
            .collect()
    }

    /// A new inner input.
    pub fn input(&self, class: Class, args: Vec<Term>) -> Input {
        let label = self.terms.fresh_label();
        Input { label, class, role: Role::Inner, on: Vec::new(), args, source: None }
    }

    /// All of a class's rows and columns.
    pub fn read(&self, class: Class, args: Vec<Term>) -> Relation {
        let input = self.input(class, args);
        Relation { columns: self.columns(&input), body: Body::of(input) }
    }

    /// A subquery expression. `args` are the compared operands, then the class's arguments.
    pub fn subquery(&self, kind: SubqueryKind, class: Class, args: Vec<Term>) -> Term {
        let class = self.find(class);
        let data = self.class(class);
        let (key, operands) = (data.key, args.len() - data.params.len());
        let mut bits = data.bits & (Bits::FALLIBLE | Bits::TIES);
        let mut ty = DataType::Boolean;
        if kind == SubqueryKind::Scalar {
            ty = data.facts.types[0];
            if !data.facts.at_most(1) {
                bits |= Bits::FALLIBLE;
                self.job.ledger.enter(Entry::OneRow);
            }
        }
        self.terms.declare_subquery(kind, class, key, bits);
        self.terms.make(Kind::Subquery(kind, class, operands as u32), ty, args)
    }

    /// The parameters of a class, as terms.
    pub fn params(&self, class: Class) -> Vec<Term> {
        let types = self.class(class).params.clone();
        types.iter().zip(0..).map(|(&ty, index)| self.terms.leaf(Kind::Param(index), ty)).collect()
    }

    /// The classes that live members lead to from `roots`, children first.
    pub fn below(&self, roots: &[Class]) -> Vec<Class> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut stack: Vec<(Class, bool)> =
            roots.iter().rev().map(|&root| (self.find(root), false)).collect();
        while let Some((class, done)) = stack.pop() {
            if done {
                order.push(class);
            } else if seen.insert(class) {
                stack.push((class, true));
                stack.extend(
                    self.live(class)
                        .flat_map(|id| self.children(&self.member(id).operator))
                        .map(|child| (child, false)),
                );
            }
        }
        order
    }

    /// Whether a member has a finite plan of live members that does not read its own class.
    pub fn is_founded(&self, id: MemberId) -> bool {
        self.has_plan(id, &mut vec![self.class_of(id)], &mut FxHashSet::default())
    }

    fn has_plan(
        &self,
        id: MemberId,
        open: &mut Vec<Class>,
        founded: &mut FxHashSet<Class>,
    ) -> bool {
        self.children(&self.member(id).operator).into_iter().all(|class| {
            if founded.contains(&class) || open.contains(&class) || self.terms.meter.is_spent() {
                return founded.contains(&class);
            }
            open.push(class);
            let has_plan =
                grow(|| self.live(class).take(4).any(|id| self.has_plan(id, open, founded)));
            open.pop();
            has_plan && founded.insert(class)
        })
    }

    /// A hash of an operator and of its inputs' keys.
    pub fn content_key(&self, operator: &Operator) -> u64 {
        let head = match &operator.head {
            Head::Scan(table) => hash_of(&self.tables[*table as usize].table.name),
            Head::Limit { offset, fetch } => {
                hash_of(&[offset, fetch].map(|count| count.map(|term| self.terms.hash(term))))
            }
            head => hash_of(head),
        };
        let inputs =
            operator.body.inputs.iter().map(|input| {
                mix(self.class(input.class).key, hash_of(&(input.role, input.on.len())))
            });
        let list = operator.terms().map(|term| self.terms.hash(term));
        inputs.chain(list).fold(mix(head, operator.body.filter.len() as u64), mix)
    }

    /// When a class, or anything below it, last changed.
    pub fn last_change(&self, class: Class) -> u32 {
        self.below(&[class]).into_iter().map(|class| self.class(class).changed).max().unwrap_or(0)
    }

    /// Whether a live member reads a class that has changed since it was put in canonical form.
    pub fn is_stale(&self, id: MemberId) -> bool {
        let member = self.member(id);
        let is_newer = |&child: &Class| self.class(child).changed > member.checked;
        !member.retired && self.children(&member.operator).iter().any(is_newer)
    }

    /// Why the search has to end, if it has.
    pub fn reason_to_stop(&self) -> Option<Stop> {
        match self.frontier.roots[..] {
            [a, b] if self.find(a) == self.find(b) => Some(Stop::Proved),
            [_, ..] if self.members.len() > self.frontier.most_members => Some(Stop::NodeLimit),
            _ => self.terms.meter.stop(),
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.reason_to_stop().is_some()
    }
}

/// Changing.
impl Graph {
    /// Runs `f`, and only then lets the analysis canonicalize what it changed.
    pub fn batch<R>(&mut self, f: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.is_open, true);
        let result = f(self);
        self.is_open = outer;
        Layer::modify(&mut self.0, Id::from(0));
        result
    }

    pub fn member_mut(&mut self, id: MemberId) -> &mut Member {
        &mut self.members[id.0 as usize]
    }

    pub fn class_mut(&mut self, class: Class) -> &mut ClassData {
        match &mut self.0[class.into()].data {
            Data::Rel(data) => data,
            _ => unreachable!("a `Class` is only made from a relational node"),
        }
    }

    /// The same, noting that the class changes.
    pub fn update(&mut self, class: Class) -> &mut ClassData {
        self.clock += 1;
        self.class_mut(class).changed = self.clock;
        self.class_mut(class)
    }

    /// Gives a member's class the facts that follow from what its inputs now have.
    pub fn derive_again(&mut self, id: MemberId) {
        let class = self.class_of(id);
        let mut facts = Facts::clone(self.facts(class));
        facts.absorb(&derive(self, &self.member(id).operator), self.terms.semantics);
        if facts != **self.facts(class) {
            self.update(class).facts = facts.into();
        }
    }

    /// Unites the classes of two terms, and says whether they were apart.
    pub fn unite_terms(&mut self, a: Term, b: Term) -> bool {
        let (a, b) = (self.add_term(a), self.add_term(b));
        self.0.union_trusted(a, b, *UNTRACED)
    }

    fn add_term(&mut self, term: Term) -> Id {
        if let Some(&id) = self.rows.get(&term) {
            return id;
        }
        let operands = self.terms.operands(term).into_iter();
        let mut children: SmallVec<_> = operands.map(|arg| grow(|| self.add_term(arg))).collect();
        let mut kind = self.terms.kind(term);
        if let Kind::Subquery(_, class, _) = &mut kind {
            children.push(std::mem::replace(class, Class(0)).into());
        }
        let id = self.0.add_uncanonical(Node::Row(kind, self.terms.ty(term), children));
        if let Data::Row(best) = self.0[id].data {
            self.terms.unite(term, best);
        }
        self.rows.insert(term, id);
        id
    }

    /// Adds a finished operator as it is, unless the graph has it.
    pub fn add(
        &mut self,
        mut operator: Operator,
        params: &[DataType],
        rule: Option<RuleId>,
    ) -> MemberId {
        let mut children =
            Vec::with_capacity(operator.outputs.len() + 4 * operator.body.inputs.len());
        for input in &mut operator.body.inputs {
            input.class = self.find(input.class);
            children.push(input.class.into());
            children.extend(input.on.iter().chain(&input.args).map(|&term| self.add_term(term)));
        }
        let rest = operator.body.filter.iter().copied().chain(operator.head_terms());
        children.extend(rest.map(|term| self.add_term(term)));
        self.terms.meter.charge(20 + children.len());
        let node = Node::Rel(Shape::of(&operator, params).into(), children.into());
        let class = self.0.lookup(node.clone());
        if let Some(id) = class.and_then(|class| self.member_like(class.into(), &operator)) {
            return id;
        }
        let (id, node) = (MemberId(self.members.len() as u32), self.0.add_uncanonical(node).into());
        let (operator, checked) = (operator.into(), self.clock);
        self.members.push(Member {
            operator,
            node,
            retired: false,
            rule,
            made_of: Default::default(),
            checked,
            sealed: None,
        });
        self.member_of.insert(node, id);
        // If egg had the e-node, it is congruent to a member through terms that were found equal.
        if class.is_some() { self.update(node) } else { self.class_mut(node) }.members.push(id);
        id
    }

    /// The member of a class that is this very operator, a live one if possible.
    fn member_like(&self, class: Class, operator: &Operator) -> Option<MemberId> {
        let is_same = |&id: &MemberId| {
            let old = &self.member(id).operator;
            let mut pairs = old.body.inputs.iter().zip(&operator.body.inputs);
            old.head == operator.head
                && old.body.inputs.len() == operator.body.inputs.len()
                && old.body.filter.len() == operator.body.filter.len()
                && pairs.all(|(a, b)| {
                    (self.find(a.class), a.role, a.on.len()) == (b.class, b.role, b.on.len())
                })
                && old.terms().eq(operator.terms())
        };
        let members = self.class(class).members.iter().copied();
        members.filter(is_same).min_by_key(|&id| self.member(id).retired)
    }
}
