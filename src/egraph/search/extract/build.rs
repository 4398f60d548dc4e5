//! Turns the chosen e-nodes into a plan with named columns. Only columns that are read are computed.

use std::sync::Arc;

use super::Extractor;
use super::block::Env;
use super::choose::Choice;
use super::positional::test;
use super::reshape::{arranged, distinct_union, filtered, is_sorted_by, project};
use crate::Result;
use crate::egraph::ir::{Grouping, Head, Kind, Operator, Term};
use crate::egraph::search::untyped::reveal_aggregate;
use crate::plan::order::pass_on;
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, CteId, CteRef, DataType, Join, JoinKind, Named, Op,
    Rel, RelKind, Rex, Scan, SetKind, SetOp, Sort, SortKey, SubqueryKind, Value, Values, Window,
    WindowCall, WindowFunc, With,
};
use crate::tree::grow;

/// A plan for a class, and the attribute of each of the class's columns that is read. The plan may
/// have other columns too.
pub(super) struct Built {
    pub rel: Rel,
    pub columns: Vec<Option<Attribute>>,
}

impl Built {
    fn whole(rel: Rel) -> Self {
        Self { columns: rel.output().iter().cloned().map(Some).collect(), rel }
    }

    pub fn attributes(&self) -> Vec<Attribute> {
        self.columns.iter().flatten().cloned().collect()
    }

    /// The plan with the columns that are read and no others.
    pub fn exact(self) -> Rel {
        let columns = self.attributes();
        arranged(self.rel, &columns, None, None)
    }
}

struct Definition {
    id: CteId,
    name: Option<Arc<str>>,
    rel: Rel,
}

pub(super) struct Builder<'a, 'g> {
    pub extractor: &'a mut Extractor<'g>,
    pub choice: &'a Choice,
    /// By group, the columns that some reader needs.
    needed: Vec<Vec<bool>>,
    definitions: Vec<Option<Definition>>,
    /// By group, whether its opaque plan is in the result already.
    placed: Vec<bool>,
}

impl Extractor<'_> {
    pub(super) fn build_root(
        &mut self,
        choice: &Choice,
        args: &[Rex],
        output: Option<&[Attribute]>,
    ) -> Result<Rel> {
        let (needed, count) = (self.needed_columns(choice), self.groups.len());
        let definitions = (0..count).map(|_| None).collect();
        let mut builder =
            Builder { extractor: self, choice, needed, definitions, placed: vec![false; count] };
        let built = builder.operator(0, args, None);
        let columns = built.attributes();
        let mut plan = arranged(built.rel, &columns, output, None);
        for group in choice.used().rev() {
            if let Some(Definition { id, name, rel }) = builder.definitions[group].take() {
                let name = name.unwrap_or_else(|| "shared".into());
                plan = Rel::new(RelKind::With(With {
                    id,
                    name,
                    definition: rel,
                    body: plan,
                    materialized: false,
                }));
            }
        }
        Ok(plan)
    }

    fn needed_columns(&self, choice: &Choice) -> Vec<Vec<bool>> {
        let terms = &self.graph.terms;
        let mut needed = vec![Vec::new(); self.groups.len()];
        for group in choice.used() {
            needed[group] =
                vec![group == 0; self.graph.class(self.groups[group].class).facts.types.len()];
        }
        for group in choice.used().rev() {
            let candidate = self.chosen(choice, group);
            let operator = &candidate.operator;
            let mut own = std::mem::take(&mut needed[group]);
            // SQL has no relation without columns, so these keep at least one.
            let kept = match operator.head {
                Head::Aggregate { keys, .. } => keys.max(usize::from(!own.contains(&true))),
                Head::Set { kind: SetKind::Union, .. } => usize::from(!own.contains(&true)),
                Head::Set { .. } | Head::Values { .. } => own.len(),
                _ => 0,
            };
            own.iter_mut().take(kept).for_each(|column| *column = true);
            let outputs = operator.outputs.iter().zip(own.iter().cycle());
            let outputs = outputs.filter(|(_, read)| **read).map(|(term, _)| *term);
            for term in operator.body.terms().chain(operator.order.iter().copied()).chain(outputs) {
                terms.all_variables(term, |variable| {
                    if let Kind::Column(label, column) = terms.kind(variable) {
                        needed[candidate.children[label.index()].0][column as usize] = true;
                    }
                    true
                });
            }
            for (term, class) in terms.subqueries(operator.terms()) {
                if !matches!(terms.kind(term), Kind::Subquery(SubqueryKind::Exists, ..)) {
                    needed[self.group_of(class)].fill(true);
                }
            }
            needed[group] = own;
        }
        needed
    }
}

impl Builder<'_, '_> {
    /// The plan of a group as its reader sees it. `source` is what the user wrote in its place.
    pub fn group(&mut self, group: usize, args: &[Rex], source: Option<&Rel>) -> Built {
        let alias = match source.map(Rel::kind) {
            Some(RelKind::Project(project)) => project.alias.clone(),
            Some(RelKind::CteRef(cte)) => Some(cte.alias.clone()),
            _ => None,
        };
        let mut built = match self.choice.shared[group] {
            true => self.reference(group, alias, source),
            false => {
                let built = grow(|| self.operator(group, args, source));
                let is_leaf = matches!(built.rel.kind(), RelKind::Scan(_) | RelKind::CteRef(_));
                match alias.filter(|_| !is_leaf) {
                    Some(alias) => {
                        let columns = built.attributes();
                        let rel = arranged(built.rel, &columns, None, Some(alias));
                        self.spread_out(group, rel)
                    }
                    None => built,
                }
            }
        };
        if let Some(source) = source {
            built.rel = built.rel.with_provenance_of(source);
            if !source.hints().is_empty() {
                built.rel = built.rel.with_hints(source.hints().to_vec());
            }
        }
        built
    }

    /// `rel`, whose columns are the needed ones of `group`, in order.
    fn spread_out(&self, group: usize, rel: Rel) -> Built {
        let mut output = rel.output().iter().cloned();
        let columns = self.needed[group].iter().map(|read| read.then(|| output.next()).flatten());
        Built { columns: columns.collect(), rel }
    }

    fn reference(&mut self, group: usize, alias: Option<Arc<str>>, source: Option<&Rel>) -> Built {
        let mut definition = self.definitions[group].take().unwrap_or_else(|| {
            let rel = grow(|| self.operator(group, &[], None)).exact();
            Definition { id: CteId::fresh(), name: None, rel }
        });
        let written = match source.map(Rel::kind) {
            Some(RelKind::CteRef(cte)) => self.extractor.context.names.get(&cte.id).cloned(),
            _ => None,
        };
        definition.name = definition.name.or(written);
        let alias = alias.or(definition.name.clone()).unwrap_or_else(|| "shared".into());
        let columns = definition.rel.output().iter().map(Attribute::new_instance).collect();
        let rel = Rel::new(RelKind::CteRef(CteRef { id: definition.id, alias, columns }));
        self.definitions[group] = Some(definition);
        self.spread_out(group, rel)
    }

    fn operator(&mut self, group: usize, args: &[Rex], source: Option<&Rel>) -> Built {
        let graph = self.extractor.graph;
        let operator = self.extractor.chosen(self.choice, group).operator.clone();
        let mut env = Env::new(args, operator.body.inputs.len());
        let mut built = match &operator.head {
            Head::Scan(table) => {
                let alias = match source.map(Rel::kind) {
                    Some(RelKind::Scan(scan)) => scan.alias.clone(),
                    _ => None,
                };
                let scan = Scan::new(graph.tables[*table as usize].table.clone(), alias);
                Built::whole(Rel::new(RelKind::Scan(scan)))
            }
            Head::Opaque(at) => Built::whole(self.opaque(group, *at as usize, args)),
            Head::Values { .. } => {
                let types = &graph.class(self.extractor.groups[group].class).facts.types;
                let columns = types.iter().map(|ty| Attribute::new("", *ty)).collect();
                let rows = operator.rows().map(|row| self.terms(row, &env)).collect();
                Built::whole(Rel::new(RelKind::Values(Values { columns, rows })))
            }
            Head::Set { kind, all } => self.set(group, &operator, *kind, *all, env),
            Head::FullJoin => {
                let [left, right] = [0, 1].map(|input| self.input(group, input, &mut env));
                env.columns.iter_mut().flatten().flatten().for_each(|it| it.nullable = true);
                let condition = Rex::and(self.terms(&operator.body.filter, &env));
                let join = Join { left, right, kind: JoinKind::Full, condition };
                self.select(group, &operator, Rel::new(RelKind::Join(join)), &env)
            }
            head => {
                let body = self.body(group, &mut env);
                let read = operator.outputs.iter().zip(&self.needed[group]).filter(|it| *it.1);
                let read = read.map(|it| *it.0).chain(operator.order.iter().copied()).collect();
                let body = self.hoist_repeated(read, body, &mut env);
                match head {
                    Head::Aggregate { keys, grouping } => {
                        self.aggregate(group, &operator, *keys, grouping, body, &env)
                    }
                    Head::Window => self.window(group, &operator, body, &env),
                    Head::Limit { .. }
                        if operator.outputs.iter().any(|it| graph.terms.is_pinned(*it)) =>
                    {
                        self.limit_of_columns(group, &operator, body, &env)
                    }
                    _ => {
                        let sorted = self.sort(&operator, body, &env);
                        self.select(group, &operator, sorted, &env)
                    }
                }
            }
        };
        for (column, _) in built.columns.iter_mut().zip(&self.needed[group]).filter(|it| !it.1) {
            *column = None;
        }
        built
    }

    fn opaque(&mut self, group: usize, at: usize, args: &[Rex]) -> Rel {
        let mut rel = self.extractor.context.opaques[at].clone();
        if std::mem::replace(&mut self.placed[group], true) {
            rel = rel.new_instance();
        }
        let params = &self.extractor.graph.opaques[at].params;
        if params.is_empty() {
            return rel;
        }
        rel.transform_all_expressions_with_subqueries(|rex| {
            let id = rex.as_column()?.id;
            args.get(params.iter().position(|param| param.id == id)?).cloned()
        })
    }

    /// A new column for the value of `term`, with the name that the user gave it.
    pub fn attribute(&self, term: Term, value: Option<&Rex>) -> Attribute {
        let terms = &self.extractor.graph.terms;
        let named = |term| terms.note(term).name.clone();
        match value.and_then(Rex::as_column) {
            Some(column) => column.new_instance(),
            None => {
                let name = named(term).or_else(|| named(terms.unfiltered(term).0));
                Attribute::new(name.unwrap_or_default(), terms.ty(term))
            }
        }
    }

    fn select(&mut self, group: usize, operator: &Operator, input: Rel, env: &Env) -> Built {
        let needed = self.needed[group].clone();
        let read = operator.outputs.iter().zip(needed).filter(|it| it.1);
        let values = read.map(|(term, _)| (*term, self.term(*term, env))).collect();
        self.columns(group, input, values, env)
    }

    /// Gives the values of a group's needed columns attributes, by a projection if some need one.
    fn columns(&self, group: usize, input: Rel, values: Vec<(Term, Rex)>, env: &Env) -> Built {
        // A column of an enclosing query is no column of this plan, and could not be padded.
        let own = |value: &Rex| {
            let column = value.as_column()?;
            let outer =
                env.params.iter().any(|arg| arg.as_column().is_some_and(|it| it.id == column.id));
            (!outer).then(|| column.clone())
        };
        if values.iter().all(|(_, value)| own(value).is_some()) {
            let mut values = values.iter();
            let column = |read: &bool| own(&read.then(|| values.next())??.1);
            return Built { columns: self.needed[group].iter().map(column).collect(), rel: input };
        }
        let named = |(term, value)| Named { attribute: self.attribute(term, Some(&value)), value };
        self.spread_out(group, project(input, values.into_iter().map(named).collect(), None))
    }

    fn sort_keys(&mut self, keys: &[Term], env: &Env) -> Vec<SortKey> {
        let terms = &self.extractor.graph.terms;
        let key = |term: &Term| {
            let Kind::SortKey(descending, nulls_first) = terms.kind(*term) else { return None };
            Some(SortKey { expr: self.term(terms.args(*term)[0], env), descending, nulls_first })
        };
        keys.iter().filter_map(key).collect()
    }

    fn sort(&mut self, operator: &Operator, input: Rel, env: &Env) -> Rel {
        let keys = self.sort_keys(&operator.order, env);
        let graph = self.extractor.graph;
        let has_nulls = |at: usize| {
            let value = graph.terms.args(operator.order[at])[0];
            graph.afresh(|solver| !solver.enter(graph, &operator.body) || solver.can_be_null(value))
        };
        let [offset, fetch] = match operator.head {
            Head::Limit { offset, fetch } => [offset, fetch].map(|it| Some(self.term(it?, env))),
            _ if keys.is_empty() || is_sorted_by(&input, keys.clone(), has_nulls) => return input,
            _ => [None, None],
        };
        Rel::new(RelKind::Sort(Sort { input, keys, offset, fetch }))
    }

    /// A limit with its outputs computed below it, as in one SELECT. That is where those that can
    /// fail were written.
    fn limit_of_columns(
        &mut self,
        group: usize,
        operator: &Operator,
        input: Rel,
        env: &Env,
    ) -> Built {
        let limit = self.sort(operator, input.clone(), env);
        let RelKind::Sort(mut sort) = limit.kind().clone() else {
            unreachable!("a limit is a sort")
        };
        let read = operator.outputs.iter().zip(self.needed[group].clone()).filter(|it| it.1);
        let named = |(&term, _)| {
            let value = self.term(term, env);
            Named { attribute: self.attribute(term, Some(&value)), value }
        };
        let mut columns: Vec<Named<Rex>> = read.map(named).collect();
        sort.keys.iter_mut().for_each(|key| key.expr = pass_on(&mut columns, &key.expr));
        sort.input = project(input, columns, None);
        self.spread_out(group, Rel::new(RelKind::Sort(sort)))
    }

    fn aggregate(
        &mut self,
        group: usize,
        operator: &Operator,
        key_count: usize,
        grouping: &Grouping,
        input: Rel,
        env: &Env,
    ) -> Built {
        let terms = &self.extractor.graph.terms;
        let (mut keys, mut calls) = (Vec::new(), Vec::new());
        for &term in &operator.outputs[..key_count] {
            let value = self.term(term, env);
            let mut attribute = self.attribute(term, Some(&value));
            attribute.nullable |= matches!(grouping, Grouping::Sets(_));
            keys.push(Named { attribute, value });
        }
        let input = if matches!(grouping, Grouping::Sets(_)) {
            with_distinct_keys(input, &mut keys)
        } else {
            input
        };
        for (at, &term) in operator.outputs.iter().enumerate().skip(key_count) {
            let (call, filter) = terms.unfiltered(term);
            let (true, Kind::Aggregate(func, distinct)) =
                (self.needed[group][at], terms.kind(call))
            else {
                continue;
            };
            let operands = terms.args(call);
            let plain =
                operands.iter().take_while(|it| !matches!(terms.kind(**it), Kind::SortKey(..)));
            let (args, order) = operands.split_at(plain.count());
            let key = |arg: &Term| {
                Some(keys[operator.outputs.iter().position(|key| key == arg)?].value.clone())
            };
            let args = match func {
                AggFunc::Grouping => args.iter().filter_map(key).collect(),
                _ => self.terms(args, env),
            };
            let order = self.sort_keys(order, env);
            let filter = filter.map(|condition| self.term(condition, env));
            let func = reveal_aggregate(func);
            let value = AggCall { func, args, distinct, filter, order };
            calls.push(Named { attribute: self.attribute(term, None), value });
        }
        if calls.is_empty()
            && *grouping == Grouping::Keyed
            && let Some(union) = distinct_union(&input, &keys)
        {
            return self.spread_out(group, union);
        }
        // SQL's aggregate without keys has a row even for no input, which a count can tell.
        let count = (keys.is_empty() && *grouping == Grouping::Keyed).then(|| {
            let attribute = Attribute::new("row_count", DataType::BigInt).with_nullable(false);
            let value = AggCall::new(AggFunc::Count, Vec::new());
            calls.push(Named { attribute: attribute.clone(), value });
            test(
                Op::Gt,
                [Rex::column(&attribute), Rex::literal(Value::integer(0), DataType::Integer)],
            )
        });
        let grouping_sets =
            if let Grouping::Sets(sets) = grouping { Some(sets.to_vec()) } else { None };
        let rel = Rel::new(RelKind::Aggregate(Aggregate { input, keys, grouping_sets, calls }));
        self.spread_out(group, filtered(rel, count))
    }

    fn window(&mut self, group: usize, operator: &Operator, mut input: Rel, env: &Env) -> Built {
        let terms = &self.extractor.graph.terms;
        let (mut values, mut calls, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (&term, _) in operator.outputs.iter().zip(self.needed[group].clone()).filter(|it| it.1)
        {
            let Kind::Window(spec) = terms.kind(term) else {
                values.push((term, self.term(term, env)));
                continue;
            };
            let spec = terms.window(spec);
            let (args, rest) = terms.args(term).split_at(spec.arguments);
            let (partition, order) = rest[1..].split_at(spec.partition);
            let mut value = WindowCall {
                func: match spec.func {
                    WindowFunc::Aggregate(func) => WindowFunc::Aggregate(reveal_aggregate(func)),
                    func => func,
                },
                args: self.terms(args, env),
                distinct: spec.distinct,
                ignore_nulls: spec.ignore_nulls,
                filter: (rest[0] != Term::TRUE).then(|| self.term(rest[0], env)),
                partition: self.terms(partition, env),
                order: self.sort_keys(order, env),
                frame: spec.frame.clone(),
            };
            // DuckDB refuses some subqueries in an OVER clause, so they are computed beneath it.
            let sort_keys = value.order.iter_mut().map(|key| &mut key.expr);
            for key in value.partition.iter_mut().chain(sort_keys).filter(|key| key.has_subquery())
            {
                let attribute = Attribute::new("", key.ty());
                let value = std::mem::replace(key, Rex::column(&attribute));
                keys.push(Named { attribute, value });
            }
            let attribute = self.attribute(term, None);
            values.push((term, Rex::column(&attribute)));
            calls.push(Named { attribute, value });
        }
        if !keys.is_empty() {
            let kept = |column: &Attribute| Named {
                attribute: column.clone(),
                value: Rex::column(column),
            };
            let columns = input.output().iter().map(kept).chain(keys).collect();
            input = project(input, columns, None);
        }
        let rel = if calls.is_empty() {
            input
        } else {
            Rel::new(RelKind::Window(Window { input, calls }))
        };
        self.columns(group, rel, values, env)
    }

    fn set(
        &mut self,
        group: usize,
        operator: &Operator,
        kind: SetKind,
        all: bool,
        mut env: Env,
    ) -> Built {
        let mut inputs = Vec::new();
        for (at, row) in operator.rows().enumerate() {
            let input = self.input(group, at, &mut env);
            let read = row.iter().zip(self.needed[group].clone()).filter(|it| it.1);
            let values = read.map(|(term, _)| (*term, self.term(*term, &env))).collect();
            inputs.push(self.columns(group, input, values, &env).exact());
        }
        let types = &self.extractor.graph.class(self.extractor.groups[group].class).facts.types;
        let types = types.iter().zip(&self.needed[group]).filter(|it| *it.1);
        let column = |(at, (ty, _)): (usize, (&DataType, _))| {
            let mut names = inputs.iter().map(|input: &Rel| &input.output()[at].name);
            Attribute::new(names.find(|name| !name.is_empty()).cloned().unwrap_or_default(), *ty)
        };
        let columns = types.enumerate().map(column).collect();
        self.spread_out(group, Rel::new(RelKind::SetOp(SetOp { kind, all, inputs, columns })))
    }
}

/// Gives each repeated key a column of its own, since GROUPING tells keys apart by their expressions.
fn with_distinct_keys(input: Rel, keys: &mut [Named<Rex>]) -> Rel {
    let mut columns: Vec<Named<Rex>> = input.output().iter().map(Named::column).collect();
    for index in 1..keys.len() {
        if keys[..index].iter().any(|key| key.value == keys[index].value) {
            let attribute = keys[index].attribute.new_instance();
            let value = std::mem::replace(&mut keys[index].value, Rex::column(&attribute));
            columns.push(Named { attribute, value });
        }
    }
    match columns.len() > input.output().len() {
        true => Rel::new(RelKind::Project(crate::plan::Project { input, columns, alias: None })),
        false => input,
    }
}
