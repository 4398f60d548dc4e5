//! From plans to the e-graph. Filters, projections and joins collect in one draft, which is only
//! canonicalized when another kind of operator reads it.

mod calls;
mod expression;
mod indexed;
mod lone_rows;
mod opaque;
mod skip_scan;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::untyped;
use crate::egraph::canon::{Canon, Seal, Sealed};
use crate::egraph::graph::Stored;
use crate::egraph::ir::{
    Bits, Body, Class, Grouping, Head, Input, Kind, Operator, Relation, Role, Stop, Term, Terms,
};
use crate::plan::{
    AggFunc, Aggregate, Attribute, CteId, ExprId, Join, JoinKind, Op, Rel, RelKind, Rex, Scan,
    SetKind, SetOp, Sort, With,
};
use crate::tree::grow;
use crate::{Error, Result};

pub(crate) use calls::Sites;

/// An encoded plan.
#[derive(Debug, Clone)]
pub(crate) struct Root {
    /// It has the plan's columns in their order. The id is that of the plan's own e-node.
    pub class: Class,
    /// The columns of an enclosing plan that its parameters stand for.
    pub args: Vec<Attribute>,
}

/// A projection over terms larger than this starts a new block, so that nesting cannot double them.
const LARGEST_COLUMN: u32 = 200;

/// For proofs, so many grouping sets or fewer become a union.
const MOST_SPELLED_SETS: usize = 32;

struct Cte {
    with: With,
    /// What it was encoded as, once it is read.
    sealed: Option<Sealed>,
}

struct Encoder<'a, 'g> {
    canon: &'a mut Canon<'g>,
    terms: &'g Terms,
    /// The columns that expressions can read, innermost last.
    scope: Vec<(ExprId, Term)>,
    ctes: Vec<Cte>,
    /// How often each CTE is read.
    reads: FxHashMap<CteId, usize>,
    /// The volatile leaves of this plan, of which no two are the same.
    leaves: Vec<usize>,
    /// The calls that the indexes of the scans so far hold, and that must stay as they are.
    indexed: Vec<Rex>,
}

/// A relation whose last columns are the sort keys that order it.
struct Ordered {
    relation: Relation,
    keys: Vec<Kind>,
}

pub(super) fn root(canon: &mut Canon, rel: &Rel, ordered: bool) -> Result<Root> {
    let terms = canon.terms;
    let outer: Vec<Attribute> = rel.free_attributes().to_vec();
    let label = terms.fresh_label();
    let scope = outer
        .iter()
        .enumerate()
        .map(|(index, column)| (column.id, terms.column(label, index, column.ty)));
    let scope: Vec<(ExprId, Term)> = scope.collect();
    let mut encoder = Encoder::new(canon, scope.clone());
    let result = encoder.ordered(rel)?;
    let mut operator = encoder.with_order(result, Head::Sort);
    if !ordered || operator.order.is_empty() {
        (operator.head, operator.order) = (Head::Select, Vec::new());
    }
    let (class, args) = canon.pin(operator);
    for shared in std::mem::take(&mut canon.graph.shared) {
        canon.graph.update(shared);
        canon.graph.frontier.kept.push(shared);
    }
    let attribute = |arg: &Term| {
        scope.iter().position(|entry| entry.1 == *arg).map(|index| outer[index].clone())
    };
    Ok(Root { class, args: args.iter().filter_map(attribute).collect() })
}

impl<'a, 'g> Encoder<'a, 'g> {
    fn new(canon: &'a mut Canon<'g>, scope: Vec<(ExprId, Term)>) -> Self {
        Self {
            terms: canon.terms,
            canon,
            scope,
            ctes: Vec::new(),
            reads: FxHashMap::default(),
            leaves: Vec::new(),
            indexed: Vec::new(),
        }
    }

    fn relation(&mut self, rel: &Rel) -> Result<Relation> {
        let Ordered { mut relation, .. } = self.ordered(rel)?;
        // An optimizer must still give a plan, but a proof can be given up.
        if !self.terms.semantics.written && self.terms.meter.stop() == Some(Stop::Timeout) {
            return Err(crate::Error::Limit("the time ran out".into(), rel.origin()));
        }
        relation.columns.truncate(rel.output().len());
        Ok(relation)
    }

    fn with_order(&mut self, Ordered { mut relation, keys }: Ordered, head: Head) -> Operator {
        let values = relation.columns.split_off(relation.columns.len() - keys.len());
        let terms = self.terms;
        let order = keys
            .into_iter()
            .zip(values)
            .map(|(kind, value)| terms.make(kind, terms.ty(value), [value]))
            .collect();
        Operator { head, body: relation.body, outputs: relation.columns, order }
    }

    /// Runs `f` with the columns of `rel` standing for `terms`.
    fn reading<R>(&mut self, rel: &Rel, terms: &[Term], f: impl FnOnce(&mut Self) -> R) -> R {
        let depth = self.scope.len();
        self.scope.extend(rel.output().iter().map(|column| column.id).zip(terms.iter().copied()));
        let result = f(self);
        self.scope.truncate(depth);
        result
    }

    fn ordered(&mut self, rel: &Rel) -> Result<Ordered> {
        self.terms.meter.allow_node();
        grow(|| {
            if let Some(relation) = self.opaque(rel)? {
                return Ok(Ordered { relation, keys: Vec::new() });
            }
            let relation = match rel.kind() {
                RelKind::Project(project) => {
                    let mut input = self.ordered(&project.input)?;
                    if input
                        .relation
                        .columns
                        .iter()
                        .any(|&term| self.terms.size(term) > LARGEST_COLUMN)
                    {
                        input.relation = self.canon.seal(input.relation, Seal::Bag).into();
                    }
                    let keys = input.relation.columns.split_off(project.input.output().len());
                    input.relation.columns =
                        self.reading(&project.input, &input.relation.columns, |this| {
                            this.named(&project.columns)
                        })?;
                    input.relation.columns.extend(keys);
                    if let ([only], Some(_)) = (&mut input.relation.body.inputs[..], &project.alias)
                        && self.canon.table_of(only.class).is_none()
                    {
                        only.source = Some(rel.clone());
                    }
                    return Ok(input);
                }
                RelKind::Sort(sort) => return self.sort(rel, sort),
                RelKind::With(with) => {
                    self.ctes.push(Cte { with: with.clone(), sealed: None });
                    let body = self.ordered(&with.body);
                    self.ctes.pop();
                    return body;
                }
                _ => self.unordered(rel)?,
            };
            Ok(Ordered { relation, keys: Vec::new() })
        })
    }

    fn unordered(&mut self, rel: &Rel) -> Result<Relation> {
        let mut relation = match rel.kind() {
            RelKind::Scan(scan) => self.scan(scan),
            RelKind::Filter(filter) => {
                let input = match self.lone_rows(filter)? {
                    Some(input) => input,
                    None => self.relation(&filter.input)?,
                };
                let conjuncts = self.reading(&filter.input, &input.columns, |this| {
                    this.conjuncts(&filter.condition)
                })?;
                // A WHERE directly over a product holds its join conditions, so it may run on one input.
                let guards = match filter.input.kind() {
                    RelKind::Join(_) | RelKind::Correlate(_) => input.body.discards(),
                    _ => input.body.may_lose_rows(),
                };
                return Ok(self.filter(input, conjuncts, guards));
            }
            RelKind::Join(join) => return self.join(join, false),
            RelKind::Correlate(join) => return self.join(join, true),
            RelKind::Values(values) => {
                let mut outputs = Vec::new();
                for (rex, column) in
                    values.rows.iter().flat_map(|row| row.iter().zip(&values.columns))
                {
                    let term = self.term(rex)?;
                    outputs.push(self.canon.solver().retype(term, column.ty));
                }
                let mut relation = self.canon.build(Operator::new(
                    Head::Values { rows: values.rows.len() },
                    Body::default(),
                    outputs,
                ));
                if values.rows.is_empty() {
                    relation.columns =
                        values.columns.iter().map(|column| self.terms.null(column.ty)).collect();
                }
                relation
            }
            RelKind::Aggregate(aggregate) => self.aggregate(aggregate)?,
            RelKind::Window(window) => {
                let Relation { body, mut columns } = self.relation(&window.input)?;
                let calls = self.reading(&window.input, &columns, |this| {
                    window
                        .calls
                        .iter()
                        .map(|call| this.window_call(call))
                        .collect::<Result<Vec<_>>>()
                })?;
                columns.extend(calls);
                self.canon.build(Operator::new(Head::Window, body, columns))
            }
            RelKind::SetOp(set) => self.set_operation(rel, set)?,
            RelKind::CteRef(reference) => self.cte(reference.id)?,
            _ => {
                return Err(Error::Unsupported(
                    "this operator has no logical form".into(),
                    rel.origin(),
                ));
            }
        };
        if let [only] = &mut relation.body.inputs[..] {
            only.source.get_or_insert_with(|| rel.clone());
        }
        Ok(relation)
    }

    fn scan(&mut self, scan: &Scan) -> Relation {
        self.note_indexed(scan);
        let same = |it: &Stored| Arc::ptr_eq(&it.table, &scan.table) || it.table == scan.table;
        let index = self.canon.tables.iter().position(same).unwrap_or_else(|| {
            let checks = scan
                .table
                .checks
                .iter()
                .filter_map(|(columns, check)| self.check(columns, check))
                .collect();
            self.canon.graph.tables.push(Stored { table: scan.table.clone(), checks });
            self.canon.tables.len() - 1
        });
        let member = self
            .canon
            .add(Operator::new(Head::Scan(index as u32), Body::default(), Vec::new()), &[]);
        self.canon.read(self.canon.class_of(member), Vec::new())
    }

    fn cte(&mut self, id: CteId) -> Result<Relation> {
        let index = self
            .ctes
            .iter()
            .rposition(|cte| cte.with.id == id)
            .expect("an unbound reference is opaque");
        let (input, columns) = match self.ctes[index].sealed.clone() {
            Some(sealed) => sealed,
            None => {
                // The definition sees only the CTEs before it.
                let later = self.ctes.split_off(index);
                let relation = self.relation(&later[0].with.definition);
                let reads = self.reads_of(&later[0].with);
                self.ctes.extend(later);
                if reads < 2 {
                    return relation;
                }
                let sealed = self.canon.seal(relation?, Seal::Bag);
                if self.canon.job.strategy.shares && self.canon.table_of(sealed.0.class).is_none() {
                    self.canon.graph.shared.push(sealed.0.class);
                }
                self.ctes[index].sealed.insert(sealed).clone()
            }
        };
        Ok(self.read_again(&(input, columns)))
    }

    /// Another use of a sealed relation, under a label of its own.
    fn read_again(&mut self, (input, columns): &Sealed) -> Relation {
        let mut copy = self.canon.read(input.class, input.args.clone());
        copy.columns = columns
            .iter()
            .map(|&term| self.terms.substitute(term, input.label, &copy.columns, None))
            .collect();
        copy
    }

    /// Seals a relation if `readers` hold something that can fail on the rows that it discards.
    fn fence<'t>(
        &mut self,
        relation: Relation,
        readers: impl IntoIterator<Item = &'t mut Term>,
        can_fail: bool,
    ) -> Relation {
        let readers: Vec<&mut Term> = readers.into_iter().collect();
        let can_fail = can_fail || readers.iter().any(|term| self.terms.is_pinned(**term));
        if can_fail && relation.body.discards() {
            self.seal_for(relation, readers)
        } else {
            relation
        }
    }

    /// Seals a relation, and makes `readers` read the sealed one.
    fn seal_for(&mut self, relation: Relation, mut readers: Vec<&mut Term>) -> Relation {
        let read = relation.body.variables_of(self.terms, readers.iter().map(|term| **term));
        let Relation { body, mut columns } = relation;
        columns.extend(&read);
        let (input, mut columns) = self.canon.seal(Relation { body, columns }, Seal::Columns);
        let sealed = columns.split_off(columns.len() - read.len());
        readers.iter_mut().for_each(|term| **term = self.terms.rename(**term, &read, &sealed));
        (input, columns).into()
    }

    /// If the input is a guard, the conjuncts that can fail see only the rows that it lets through.
    fn filter(&mut self, mut input: Relation, conjuncts: Vec<Term>, guards: bool) -> Relation {
        let (mut pinned, free): (Vec<Term>, Vec<Term>) =
            conjuncts.iter().partition(|&&term| guards && self.terms.is_pinned(term));
        input.body.filter.extend(free);
        if !pinned.is_empty() {
            // They still reject the rows that an outer join pads.
            let strict = self.terms.strict_variables(&pinned);
            for column in input.body.variables_of(self.terms, strict) {
                let of = self.terms.label(column).and_then(|label| input.body.input(label));
                if of.is_some_and(|it| it.role == Role::Left) {
                    input.body.filter.push(self.terms.test(Op::IsNotNull, [column]));
                }
            }
            input = self.seal_for(input, pinned.iter_mut().collect());
        }
        input.body.filter.extend(pinned);
        input
    }

    fn join(&mut self, join: &Join, lateral: bool) -> Result<Relation> {
        let left = self.relation(&join.left)?;
        let mut right = match lateral {
            true => self.reading(&join.left, &left.columns, |this| this.relation(&join.right))?,
            false => self.relation(&join.right)?,
        };
        if lateral && self.canon.has_pinned(&right.body) {
            right = self.canon.seal(right, Seal::Columns).into();
        }
        let fails_per_row = |input: &Input| {
            !input.args.is_empty() && self.canon.class(input.class).bits.meets(Bits::FALLIBLE)
        };
        let can_fail = !self.terms.semantics.total && right.body.inputs.iter().any(fails_per_row);
        let mut left = if lateral {
            self.fence(left, right.body.terms_mut().chain(&mut right.columns), can_fail)
        } else {
            left
        };
        if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
            left = self.padded(left);
        }
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Right) {
            right = self.padded(right);
        }
        let mut on = match join.condition.is_true() {
            true => Vec::new(),
            false => self.reading(&join.left, &left.columns, |this| {
                this.reading(&join.right, &right.columns, |this| this.conjuncts(&join.condition))
            })?,
        };
        if on.iter().any(|&term| self.terms.is_pinned(term)) {
            let correlated = right.body.terms_mut().chain(&mut right.columns).filter(|_| lateral);
            left = self.fence(left, on.iter_mut().chain(correlated), false);
            right = self.fence(right, &mut on, false);
        }
        let Relation { mut body, mut columns } = left;
        match join.kind {
            JoinKind::Inner | JoinKind::Full => right.body.filter.append(&mut on),
            JoinKind::Right => (body.inputs[0].role, body.inputs[0].on) = (Role::Left, on),
            JoinKind::Left => {
                (right.body.inputs[0].role, right.body.inputs[0].on) = (Role::Left, on)
            }
            JoinKind::Semi | JoinKind::Anti => {
                (right.body.inputs[0].role, right.body.inputs[0].on) = (Role::Mark, on);
                let flag = self.terms.flag(right.body.inputs[0].label);
                body.filter.push(if join.kind == JoinKind::Semi {
                    flag
                } else {
                    self.terms.test(Op::Not, [flag])
                });
                right.columns.clear();
            }
        }
        body.absorb(right.body);
        columns.extend(right.columns);
        Ok(match join.kind {
            JoinKind::Full => self.canon.build(Operator::new(Head::FullJoin, body, columns)),
            _ => Relation { body, columns },
        })
    }

    /// The relation as one inner input with plain columns.
    fn padded(&mut self, relation: Relation) -> Relation {
        if relation.is_plain(self.terms) {
            relation
        } else {
            self.canon.seal(relation, Seal::Columns).into()
        }
    }

    fn sort(&mut self, rel: &Rel, sort: &Sort) -> Result<Ordered> {
        let mut input = self.ordered(&sort.input)?;
        if !sort.keys.is_empty() {
            let columns = &mut input.relation.columns;
            columns.truncate(sort.input.output().len());
            let values = self.reading(&sort.input, columns, |this| {
                sort.keys.iter().map(|key| this.term(&key.expr)).collect::<Result<Vec<_>>>()
            })?;
            columns.extend(values);
            input.keys = sort
                .keys
                .iter()
                .map(|key| Kind::SortKey(key.descending, key.nulls_first))
                .collect();
        }
        if sort.offset.is_none() && sort.fetch.is_none() {
            return Ok(input);
        }
        let mut count = |rex: &Option<Rex>| rex.as_ref().map(|rex| self.row_count(rex)).transpose();
        let head = Head::Limit { offset: count(&sort.offset)?, fetch: count(&sort.fetch)? };
        let (keys, outputs) = (input.keys.clone(), input.relation.columns.clone());
        let limit = Operator { outputs, ..self.with_order(input, head) };
        let mut relation = self.canon.build(limit);
        if let [only] = &mut relation.body.inputs[..] {
            only.source.get_or_insert_with(|| rel.clone());
        }
        Ok(Ordered { relation, keys })
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Relation> {
        let mut input = self.relation(&aggregate.input)?;
        let keys = aggregate.keys.len();
        let spelled = match &aggregate.grouping_sets {
            None => Some(vec![(0..keys).collect()]),
            Some(sets)
                if sets.len() == 1
                    || (self.canon.job.strategy.spells_out && sets.len() <= MOST_SPELLED_SETS) =>
            {
                Some(sets.clone())
            }
            Some(_) => None,
        };
        let Some(sets) = spelled else {
            let mut outputs = self.aggregate_outputs(aggregate, &input, None)?;
            if (1..keys).any(|index| outputs[..index].contains(&outputs[index])) {
                // Keys that are different columns must stay different.
                let (class, args) = self.canon.pin(input.into());
                input = self.canon.read(class, args);
                outputs = self.aggregate_outputs(aggregate, &input, None)?;
            }
            let grouping =
                Grouping::Sets(aggregate.grouping_sets.iter().flatten().cloned().collect());
            return Ok(self.canon.build(Operator::new(
                Head::Aggregate { keys, grouping },
                input.body,
                outputs,
            )));
        };
        if let [set] = &sets[..] {
            return self.one_grouping_set(aggregate, input, set);
        }
        let sealed = self.canon.seal(input, Seal::Bag);
        let mut branches = Vec::new();
        for set in &sets {
            let input = self.read_again(&sealed);
            branches.push(self.one_grouping_set(aggregate, input, set)?);
        }
        Ok(self.canon.combine(SetKind::Union, true, branches))
    }

    fn aggregate_outputs(
        &mut self,
        aggregate: &Aggregate,
        input: &Relation,
        set: Option<&[usize]>,
    ) -> Result<Vec<Term>> {
        self.reading(&aggregate.input, &input.columns, |this| {
            let mut outputs = this.named(&aggregate.keys)?;
            for call in &aggregate.calls {
                outputs.push(match set.filter(|_| call.value.func == AggFunc::Grouping) {
                    Some(set) => {
                        let grouped =
                            |arg: &Rex| set.iter().any(|&key| aggregate.keys[key].value == *arg);
                        let bits = call
                            .value
                            .args
                            .iter()
                            .fold(0i64, |bits, arg| bits << 1 | i64::from(!grouped(arg)));
                        this.terms.literal(crate::plan::Value::integer(bits), call.attribute.ty)
                    }
                    None => this.aggregate_call(call)?,
                });
            }
            Ok(outputs)
        })
    }

    fn one_grouping_set(
        &mut self,
        aggregate: &Aggregate,
        input: Relation,
        set: &[usize],
    ) -> Result<Relation> {
        let all = self.aggregate_outputs(aggregate, &input, Some(set))?;
        let (keys, calls) = all.split_at(aggregate.keys.len());
        let grouping = if set.is_empty() { Grouping::Scalar } else { Grouping::Keyed };
        let outputs = set.iter().map(|&key| keys[key]).chain(calls.iter().copied()).collect();
        let built = self.canon.build(Operator::new(
            Head::Aggregate { keys: set.len(), grouping },
            input.body,
            outputs,
        ));
        let key = |(index, &term): (usize, &Term)| match set.iter().position(|&key| key == index) {
            Some(position) => built.columns[position],
            None => self.terms.null(self.terms.ty(term)),
        };
        let columns = keys
            .iter()
            .enumerate()
            .map(key)
            .chain(built.columns[set.len()..].iter().copied())
            .collect();
        Ok(Relation { body: built.body, columns })
    }

    fn set_operation(&mut self, rel: &Rel, set: &SetOp) -> Result<Relation> {
        let conversions = untyped::conversions(rel);
        let (mut pending, mut branches): (Vec<&Rel>, _) =
            (set.inputs.iter().rev().collect(), Vec::new());
        while let Some(input) = pending.pop() {
            // A long chain of unions is one, without building every prefix of it.
            if let RelKind::SetOp(nested) = input.kind()
                && (set.kind, nested.kind) == (SetKind::Union, SetKind::Union)
                && (nested.all || !set.all)
                && untyped::conversions(input).is_empty()
            {
                pending.extend(nested.inputs.iter().rev());
                continue;
            }
            let mut branch = self.relation(input)?;
            branch
                .columns
                .iter_mut()
                .zip(&set.columns)
                .for_each(|(term, column)| *term = self.canon.solver().retype(*term, column.ty));
            for &(at, types) in &conversions {
                let terms = self.terms;
                let types = terms.integer(types.unwrap_or_default().cast_signed());
                let kind = Kind::Call(untyped::conversion());
                branch.columns[at] =
                    terms.make(kind, set.columns[at].ty, [branch.columns[at], types]);
            }
            branches.push(branch);
        }
        let combined =
            self.canon.combine(set.kind, set.all || set.kind == SetKind::Union, branches);
        Ok(if set.kind == SetKind::Union && !set.all {
            self.canon.distinct(combined)
        } else {
            combined
        })
    }
}
