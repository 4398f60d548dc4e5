//! The e-graph: egg's, with the analysis that keeps each class's members, facts and pattern bits.
//!
//! Every union is an equality that holds for all databases and all values of the parameters.

use std::rc::Rc;
use std::sync::Arc;

use egg::{Analysis, DidMerge, EGraph, Id, Symbol};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bits::Bits;
use super::encode::Sites;
use super::facts::Facts;
use super::known::Known;
use super::language::{Body, Class, Head, Input, Label, Node, Operator, Relation, Role, Shape};
use super::profile::Profile;
use super::proof::Trace;
use super::rules::Rules;
use super::rules::datalog::Answers;
use super::rules::guard::Runaways;
use super::schedule::Progress;
use super::search::{Meter, Search};
use super::term::{Kind, Term, Terms, hash_of, mix};
use super::typing::{Goal, Typing};
use crate::plan::{Attribute, DataType, Rel, SubqueryKind, Table};
use crate::tree::grow;

/// A relational e-node. Ids ascend in the order of creation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId(pub u32);

#[derive(Debug)]
pub(crate) struct Member {
    pub operator: Rc<Operator>,
    /// Its e-node in egg.
    pub node: Id,
    /// The pattern bits of the operator and its terms.
    pub bits: Bits,
    /// A retired member is no longer matched, but can still be extracted.
    pub retired: bool,
    /// The rule whose firing made it.
    pub rule: Option<Symbol>,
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
    /// What occurs in any member, or below one.
    pub bits: Bits,
    /// A hash of its content, by which inputs are sorted.
    pub key: u64,
    /// When it last gained a member or a fact.
    pub changed: u32,
    /// What has been asked of it about the facts that rule files define.
    pub answers: Answers,
}

#[derive(Debug)]
pub(crate) enum Data {
    /// A row expression's best term and its size.
    Row(Term, u32),
    Rel(ClassData),
    /// Adds nothing to what a class has.
    Unchanged,
}

/// The analysis. The graph works out a new node's data before adding it, and stages it here.
pub(crate) struct Layer {
    typing: Typing,
    staged: Data,
    clock: u32,
    /// The rest of the graph, while egg's runner owns the e-graph.
    pub parked: Option<Box<Graph>>,
}

impl Analysis<Node> for Layer {
    type Data = Data;

    fn make(egraph: &mut EGraph<Node, Self>, _: &Node, _: Id) -> Data {
        std::mem::replace(&mut egraph.analysis.staged, Data::Unchanged)
    }

    // Parents are revisited by the scheduler, which must rebuild them and not only their data.
    fn merge(&mut self, into: &mut Data, from: Data) -> DidMerge {
        match (into, from) {
            (Data::Rel(into), Data::Rel(from)) => {
                self.clock += 1;
                into.changed = self.clock;
                if from.members[0] < into.members[0] {
                    into.key = from.key;
                }
                into.members.extend(from.members);
                into.members.sort_unstable();
                into.bits |= from.bits;
                into.answers.absorb(from.answers);
                Rc::make_mut(&mut into.facts).absorb(&from.facts, self.typing);
            }
            (Data::Row(best, size), Data::Row(term, smaller))
                if (smaller, term) < (*size, *best) =>
            {
                (*best, *size) = (term, smaller);
            }
            _ => {}
        }
        DidMerge(false, false)
    }
}

/// A plan that the e-graph does not look into.
#[derive(Debug)]
pub(crate) struct Opaque {
    pub rel: Rel,
    /// The same with blanks for its parameters, by which leaves are compared.
    pub closed: Rel,
    /// The enclosing plan's columns that it reads: its class's parameters.
    pub params: Vec<Attribute>,
}

pub(crate) struct Graph {
    pub egraph: EGraph<Node, Layer>,
    pub terms: Terms,
    pub tables: Vec<Arc<Table>>,
    pub opaques: Vec<Opaque>,
    pub sites: Sites,
    pub members: Vec<Member>,
    pub search: Search,
    pub rules: Rules,
    pub profile: Profile,
    /// What holds of the rows of the block that is being worked on.
    pub known: Known,
    /// The steps taken, if a proof is to be shown.
    pub trace: Option<Trace>,
    /// The rule that is firing.
    pub firing: Option<Symbol>,
    /// The members that the firing rule built or found.
    pub touched: Vec<MemberId>,
    /// Whether a rule that holds only where nothing fails has fired.
    pub assumed_errors: bool,
    /// Whether a plan has a scalar subquery that may have several rows.
    pub saw_many_rows: bool,
    /// Whether a plan has a limit or window that may pick among tied rows.
    pub saw_ties: bool,
    /// Whether a call on constants was found to fail.
    pub saw_failing_constant: bool,
    /// The terms that undirected scalar rules have made.
    pub equal_rows: Vec<Term>,
    pub progress: Progress,
    pub meter: Meter,
    pub runaways: Runaways,
    /// While a plan is encoded: classes that it reads more than once. They are left whole, so that
    /// the form that shares them stays among the alternatives.
    pub shared: Vec<Class>,
    /// The inputs of each block whose steps are running, outermost first, as a hash.
    pub normalizing: Vec<u64>,
    rows: FxHashMap<Term, Id>,
    member_of: FxHashMap<Id, MemberId>,
    next_label: u32,
}

impl Layer {
    pub fn egraph(typing: Typing) -> EGraph<Node, Self> {
        EGraph::new(Self { typing, staged: Data::Unchanged, clock: 0, parked: None })
    }
}

impl Graph {
    pub fn new(goal: Goal, search: &Search) -> Self {
        Self::with_typing(Typing { goal, by_value: false }, search)
    }

    pub fn with_typing(typing: Typing, search: &Search) -> Self {
        Self {
            egraph: Layer::egraph(typing),
            terms: Terms::new(typing),
            tables: Vec::new(),
            opaques: Vec::new(),
            sites: Sites::default(),
            members: Vec::new(),
            search: search.clone(),
            rules: search.rules.clone(),
            profile: Profile::new(search),
            known: Known::default(),
            trace: None,
            firing: None,
            touched: Vec::new(),
            assumed_errors: false,
            saw_many_rows: false,
            saw_ties: false,
            saw_failing_constant: false,
            equal_rows: Vec::new(),
            progress: Progress::default(),
            meter: Meter::new(search),
            runaways: Runaways::default(),
            shared: Vec::new(),
            normalizing: Vec::new(),
            rows: FxHashMap::default(),
            member_of: FxHashMap::default(),
            next_label: 1 << 24,
        }
    }

    pub fn proving(&self) -> bool {
        self.terms.typing.goal == Goal::Prove
    }

    /// Whether the term must stay behind the filters and CASEs that guard it.
    pub fn is_pinned(&self, term: Term) -> bool {
        !self.proving() && self.terms.has(term, Bits::FALLIBLE)
    }

    /// Whether a body holds something that must not run for more rows than it does.
    pub fn has_pinned(&self, body: &Body) -> bool {
        let fails = |input: &Input| self.class(input.class).bits.meets(Bits::FALLIBLE);
        !self.proving()
            && (body.terms().any(|term| self.is_pinned(term)) || body.inputs.iter().any(fails))
    }

    pub fn clock(&self) -> u32 {
        self.egraph.analysis.clock
    }

    pub fn find(&self, class: Class) -> Class {
        Class(self.egraph.find(class.0))
    }

    pub fn class(&self, class: Class) -> &ClassData {
        match &self.egraph[class.0].data {
            Data::Rel(data) => data,
            _ => unreachable!("a `Class` is only made from a relational node"),
        }
    }

    /// Changes a class's data, and notes that it changed.
    pub fn update(&mut self, class: Class, edit: impl FnOnce(&mut ClassData)) {
        self.egraph.analysis.clock += 1;
        let now = self.clock();
        if let Data::Rel(data) = &mut self.egraph[class.0].data {
            edit(data);
            data.changed = now;
        }
    }

    pub fn facts(&self, class: Class) -> &Rc<Facts> {
        &self.class(class).facts
    }

    pub fn member(&self, id: MemberId) -> &Member {
        &self.members[id.0 as usize]
    }

    pub fn member_mut(&mut self, id: MemberId) -> &mut Member {
        &mut self.members[id.0 as usize]
    }

    pub fn class_of(&self, id: MemberId) -> Class {
        self.find(Class(self.member(id).node))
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

    /// The table that a class is a scan of.
    pub fn table_of(&self, class: Class) -> Option<&Arc<Table>> {
        self.class(class).members.iter().find_map(|&id| match self.member(id).operator.head {
            Head::Scan(table) => Some(&self.tables[table as usize]),
            _ => None,
        })
    }

    /// The classes that an operator reads, as inputs or in subqueries.
    pub fn children(&self, operator: &Operator) -> SmallVec<[Class; 8]> {
        let mut classes: SmallVec<_> =
            operator.body.inputs.iter().map(|input| self.find(input.class)).collect();
        for term in operator.terms().filter(|&term| self.terms.has(term, Bits::SUBQUERY)) {
            self.terms.walk(term, &mut |term| {
                if let Kind::Subquery(_, class, _) = self.terms.kind(term) {
                    classes.push(self.find(class));
                }
                self.terms.has(term, Bits::SUBQUERY)
            });
        }
        classes
    }

    pub fn fresh_label(&mut self) -> Label {
        self.next_label += 1;
        Label(self.next_label)
    }

    /// All columns of an input.
    pub fn columns(&mut self, input: &Input) -> Vec<Term> {
        let facts = self.facts(input.class).clone();
        let columns = facts.types.iter().enumerate();
        columns.map(|(index, &ty)| self.terms.column(input.label, index, ty)).collect()
    }

    /// A new inner input.
    pub fn input(&mut self, class: Class, args: Vec<Term>) -> Input {
        let label = self.fresh_label();
        Input { label, class, role: Role::Inner, on: Vec::new(), args, source: None }
    }

    /// All of a class's rows and columns.
    pub fn read(&mut self, class: Class, args: Vec<Term>) -> Relation {
        let input = self.input(class, args);
        Relation { columns: self.columns(&input), body: Body::of(input) }
    }

    /// A subquery expression. `args` are the compared operands, then the class's arguments.
    pub fn subquery(&mut self, kind: SubqueryKind, class: Class, args: Vec<Term>) -> Term {
        let class = self.find(class);
        let data = self.class(class);
        let (key, operands) = (data.key, args.len() - data.params.len());
        let mut bits = data.bits & (Bits::FALLIBLE | Bits::TIES);
        let mut ty = DataType::Boolean;
        if kind == SubqueryKind::Scalar {
            ty = data.facts.types[0];
            if !data.facts.at_most(1) {
                bits |= Bits::FALLIBLE;
                self.saw_many_rows = true;
            }
        }
        self.terms.declare_subquery(kind, class, key, bits);
        self.terms.make(Kind::Subquery(kind, class, operands as u32), ty, args)
    }

    /// The e-class of a row expression.
    pub fn add_term(&mut self, term: Term) -> Id {
        if let Some(&id) = self.rows.get(&term) {
            return id;
        }
        let args = self.terms.operands(term);
        let mut children: SmallVec<[Id; 2]> =
            args.iter().map(|&arg| grow(|| self.add_term(arg))).collect();
        let mut kind = self.terms.kind(term);
        if let Kind::Subquery(_, class, _) = &mut kind {
            children.push(std::mem::replace(&mut class.0, Id::from(0)));
        }
        self.egraph.analysis.staged = Data::Row(term, self.terms.size(term));
        let id = self.egraph.add_uncanonical(Node::Row(kind, self.terms.ty(term), children));
        self.egraph.analysis.staged = Data::Unchanged;
        self.rows.insert(term, id);
        id
    }

    /// The smallest term known to equal this one.
    pub fn best_term(&self, term: Term) -> Term {
        match self.rows.get(&term).map(|&id| &self.egraph[id].data) {
            Some(&Data::Row(best, _)) => best,
            _ => term,
        }
    }

    /// Adds a finished operator as it is, unless the graph has it.
    pub fn add(&mut self, mut operator: Operator, params: &[DataType]) -> MemberId {
        let mut children =
            Vec::with_capacity(operator.outputs.len() + 4 * operator.body.inputs.len());
        let mut inputs = Vec::with_capacity(operator.body.inputs.len());
        for input in &mut operator.body.inputs {
            input.class = self.find(input.class);
            children.push(input.class.0);
            children.extend(input.on.iter().chain(&input.args).map(|&term| self.add_term(term)));
            inputs.push((input.role, input.on.len(), input.args.len()));
        }
        let rest = operator.body.filter.iter().copied().chain(operator.head_terms());
        children.extend(rest.map(|term| self.add_term(term)));
        let shape = Rc::new(Shape {
            head: operator.head.clone(),
            params: params.to_vec(),
            inputs,
            counts: (operator.body.filter.len(), operator.outputs.len()),
        });
        let node = Node::Rel(shape, children.into());
        let id = match self.egraph.lookup(node.clone()) {
            Some(class) => self.rediscover(Class(class), operator, node),
            None => {
                let id = MemberId(self.members.len() as u32);
                let hazards = self.hazards(&operator);
                // Rules may split a limit in ways that show ties where the query as a whole has none.
                self.saw_ties |= hazards.meets(Bits::TIES) && self.progress.roots.is_empty();
                let data = ClassData {
                    members: SmallVec::from_slice(&[id]),
                    facts: Rc::new(self.derive(&operator)),
                    params: params.into(),
                    bits: self.bits_below(&operator) | hazards,
                    key: self.content_key(&operator),
                    changed: self.clock(),
                    answers: Answers::default(),
                };
                self.egraph.analysis.staged = Data::Rel(data);
                let node = self.egraph.add_uncanonical(node);
                self.enrol(operator, node)
            }
        };
        self.touched.push(id);
        id
    }

    /// The member of `class` for a node that egg already has.
    fn rediscover(&mut self, class: Class, operator: Operator, node: Node) -> MemberId {
        let same = |member: &Member| {
            let old = &member.operator;
            let pairs = || old.body.inputs.iter().zip(&operator.body.inputs);
            old.head == operator.head
                && old.body.inputs.len() == operator.body.inputs.len()
                && old.body.filter.len() == operator.body.filter.len()
                && pairs().all(|(a, b)| {
                    (self.find(a.class), a.role, a.on.len()) == (b.class, b.role, b.on.len())
                })
                && old.terms().eq(operator.terms())
        };
        let members = self.class(class).members.iter().copied();
        if let Some(id) =
            members.filter(|&id| same(self.member(id))).min_by_key(|&id| self.member(id).retired)
        {
            return id;
        }
        // It is congruent to a member, through terms that were found equal.
        let node = self.egraph.add_uncanonical(node);
        let id = self.enrol(operator, node);
        self.update(class, |data| data.members.push(id));
        id
    }

    fn enrol(&mut self, operator: Operator, node: Id) -> MemberId {
        let id = MemberId(self.members.len() as u32);
        let (rule, checked) = (self.firing, self.clock());
        let (bits, operator) = (Bits::of_operator(&self.terms, &operator), Rc::new(operator));
        self.members.push(Member {
            operator,
            node,
            bits,
            retired: false,
            rule,
            checked,
            sealed: None,
        });
        self.member_of.insert(node, id);
        id
    }

    /// The member that an e-node of egg stands for.
    pub fn member_at(&self, node: Id) -> Option<MemberId> {
        self.member_of.get(&node).copied()
    }

    pub fn bits_below(&self, operator: &Operator) -> Bits {
        let below = self.children(operator).into_iter().map(|class| self.class(class).bits);
        below.fold(Bits::of_operator(&self.terms, operator), |a, b| a | b)
    }

    /// A hash of an operator and of its inputs' keys.
    pub fn content_key(&self, operator: &Operator) -> u64 {
        let head = match &operator.head {
            Head::Scan(table) => hash_of(&self.tables[*table as usize].name),
            Head::Limit { offset, fetch } => {
                hash_of(&[offset, fetch].map(|count| count.map(|term| self.terms.hash(term))))
            }
            head => hash_of(head),
        };
        let inputs =
            operator.body.inputs.iter().map(|input| {
                mix(self.class(input.class).key, hash_of(&(input.role, input.on.len())))
            });
        let terms = operator.terms().map(|term| self.terms.hash(term));
        inputs.chain(terms).fold(mix(head, operator.body.filter.len() as u64), mix)
    }

    /// A copy of an operator with fresh labels, and `args` in place of its parameters.
    pub fn instantiate(&mut self, operator: &Operator, args: &[Term]) -> Operator {
        let mut copy = operator.clone();
        let first = self.next_label + 1;
        copy.body.inputs.iter_mut().for_each(|input| input.label = self.fresh_label());
        self.rewrite_variables(&mut copy, |terms, variable| {
            let ty = terms.ty(variable);
            match terms.kind(variable) {
                Kind::Column(label, index) => {
                    terms.leaf(Kind::Column(Label(first + label.0), index), ty)
                }
                Kind::Flag(label) => terms.flag(Label(first + label.0)),
                Kind::Param(index) => args[index as usize],
                _ => variable,
            }
        });
        copy
    }

    /// Replaces every column, flag and parameter of an operator at once.
    pub fn rewrite_variables(
        &mut self,
        operator: &mut Operator,
        mut f: impl FnMut(&mut Terms, Term) -> Term,
    ) {
        for term in operator.terms_mut() {
            *term = self.terms.map_variables(*term, &mut f);
        }
    }

    /// The parameters of a class, as terms.
    pub fn params(&mut self, class: Class) -> Vec<Term> {
        let types = self.class(class).params.clone();
        types.iter().zip(0..).map(|(&ty, index)| self.terms.leaf(Kind::Param(index), ty)).collect()
    }
}
