//! From a plan to its stored form. Everything is numbered in order of first use.

use std::sync::Arc;

use indexmap::IndexSet;

use super::stored::{self, Operator, Term};
use super::words::Word;
use crate::plan::{
    AggCall, Attribute, ColumnStatistics, Distribution, ExprId, FrameBound, Join, Named, Rel,
    RelKind, Rex, RexKind, SortKey, Table, TraitSet, Value, WindowCall,
};
use crate::tree::{Origin, grow};

pub(super) fn document(plan: &Rel) -> stored::Document {
    let mut writer = Writer::default();
    writer.node(plan);
    let columns = std::mem::take(&mut writer.columns).into_iter().map(|column| stored::Column {
        id: writer.id(column.id),
        name: column.name,
        r#type: Word(column.ty),
        nullable: column.nullable,
    });
    stored::Document {
        format: super::FORMAT.into(),
        version: super::VERSION,
        columns: columns.collect(),
        tables: writer.tables.into_iter().map(|(_, table)| table).collect(),
        nodes: writer.nodes,
    }
}

#[derive(Default)]
struct Writer {
    ids: IndexSet<ExprId>,
    columns: IndexSet<Attribute>,
    tables: Vec<(Arc<Table>, stored::Table)>,
    nodes: Vec<stored::Node>,
}

fn span(origin: Origin) -> stored::Span {
    [origin.line, origin.column, origin.end_line, origin.end_column]
}

pub(super) fn value(value: &Value) -> stored::Value {
    match value {
        Value::Null => stored::Value::Null,
        Value::Boolean(truth) => stored::Value::Boolean(*truth),
        Value::Exact(number) => stored::Value::Exact(Word(*number)),
        Value::Float(number) => stored::Value::Float(Word(*number)),
        Value::String(text) => stored::Value::String(text.clone()),
        Value::Date(days) => stored::Value::Date(*days),
        Value::Time(micros) => stored::Value::Time(*micros),
        Value::Timestamp(micros) => stored::Value::Timestamp(*micros),
        Value::Interval(it) => {
            stored::Value::Interval { months: it.months, days: it.days, micros: it.micros }
        }
        // No plan holds one.
        _ => stored::Value::String(value.to_string().into()),
    }
}

pub(super) fn bound(bound: &FrameBound) -> stored::Bound {
    match bound {
        FrameBound::Unbounded => stored::Bound::Unbounded,
        FrameBound::Preceding(distance) => stored::Bound::Preceding(value(distance)),
        FrameBound::CurrentRow => stored::Bound::CurrentRow,
        FrameBound::Following(distance) => stored::Bound::Following(value(distance)),
    }
}

fn statistics(column: &ColumnStatistics) -> stored::Statistics {
    let ColumnStatistics { distinct, nulls, min, max, most_common, histogram } = column;
    stored::Statistics {
        distinct: *distinct,
        nulls: *nulls,
        min: min.as_ref().map(value),
        max: max.as_ref().map(value),
        most_common: most_common.iter().map(|(common, rows)| (value(common), *rows)).collect(),
        histogram: histogram.iter().map(value).collect(),
    }
}

impl Writer {
    fn id(&mut self, id: ExprId) -> usize {
        self.ids.insert_full(id).0
    }

    fn column(&mut self, column: &Attribute) -> usize {
        self.id(column.id);
        self.columns.insert_full(column.clone()).0
    }

    fn columns(&mut self, columns: &[Attribute]) -> Vec<usize> {
        columns.iter().map(|column| self.column(column)).collect()
    }

    fn node(&mut self, node: &Rel) -> usize {
        let hint = |hint: &crate::plan::Hint| stored::Hint {
            name: hint.name.clone(),
            options: hint.options.clone(),
        };
        let stored = stored::Node {
            op: grow(|| self.operator(node.kind())),
            hints: node.hints().iter().map(hint).collect(),
            algorithm: node.algorithm().map(Word),
            traits: node.declared_traits().map(|traits| self.traits(traits)),
            origin: span(node.origin()),
        };
        self.nodes.push(stored);
        self.nodes.len() - 1
    }

    fn operator(&mut self, kind: &RelKind) -> Operator {
        match kind {
            RelKind::Scan(scan) => Operator::Scan(stored::Scan {
                table: self.table(&scan.table),
                columns: self.columns(&scan.columns),
                alias: scan.alias.clone(),
                filters: self.expressions(&scan.pushed.filters),
                limit: scan.pushed.limit,
                projection: scan.pushed.projection.clone(),
            }),
            RelKind::Values(values) => Operator::Values {
                columns: self.columns(&values.columns),
                rows: values.rows.iter().map(|row| self.expressions(row)).collect(),
            },
            RelKind::Filter(filter) => Operator::Filter {
                input: self.node(&filter.input),
                condition: self.expression(&filter.condition),
            },
            RelKind::Project(project) => Operator::Project {
                input: self.node(&project.input),
                columns: self.named(&project.columns),
                alias: project.alias.clone(),
            },
            RelKind::Join(join) => Operator::Join(self.join(join)),
            RelKind::Correlate(join) => Operator::Correlate(self.join(join)),
            RelKind::Aggregate(aggregate) => Operator::Aggregate {
                input: self.node(&aggregate.input),
                keys: self.named(&aggregate.keys),
                sets: aggregate.grouping_sets.clone(),
                calls: aggregate.calls.iter().map(|call| self.aggregate_call(call)).collect(),
            },
            RelKind::Window(window) => Operator::Window {
                input: self.node(&window.input),
                calls: window.calls.iter().map(|call| self.window_call(call)).collect(),
            },
            RelKind::Sort(sort) => Operator::Sort {
                input: self.node(&sort.input),
                keys: self.sort_keys(&sort.keys),
                offset: self.optional(&sort.offset),
                fetch: self.optional(&sort.fetch),
            },
            RelKind::SetOp(set) => Operator::SetOp {
                kind: Word(set.kind),
                all: set.all,
                inputs: set.inputs.iter().map(|input| self.node(input)).collect(),
                columns: self.columns(&set.columns),
            },
            RelKind::With(with) => Operator::With {
                id: self.id(with.id.0),
                name: with.name.clone(),
                definition: self.node(&with.definition),
                body: self.node(&with.body),
                materialized: with.materialized,
            },
            RelKind::CteRef(reference) => Operator::CteRef {
                id: self.id(reference.id.0),
                alias: reference.alias.clone(),
                columns: self.columns(&reference.columns),
            },
            RelKind::Recursive(recursive) => Operator::Recursive {
                id: self.id(recursive.id.0),
                name: recursive.name.clone(),
                anchor: self.node(&recursive.anchor),
                step: self.node(&recursive.step),
                all: recursive.all,
                columns: self.columns(&recursive.columns),
            },
            RelKind::TableFunction(call) => Operator::TableFunction {
                function: Word(call.function),
                args: self.expressions(&call.args),
                columns: self.columns(&call.columns),
            },
            RelKind::Extension(it) => Operator::Extension {
                name: it.operator.name().into(),
                rust_type: it.operator.rust_type().into(),
                settings: it.operator.settings(),
                inputs: it.inputs.iter().map(|input| self.node(input)).collect(),
                args: self.expressions(&it.args),
                columns: self.columns(&it.columns),
            },
            RelKind::Exchange(exchange) => Operator::Exchange {
                input: self.node(&exchange.input),
                distribution: self.distribution(&exchange.distribution),
            },
        }
    }

    fn table(&mut self, table: &Arc<Table>) -> usize {
        let same = |(known, _): &(Arc<Table>, _)| Arc::ptr_eq(known, table) || known == table;
        if let Some(position) = self.tables.iter().position(same) {
            return position;
        }
        let Table {
            indexes: _,
            parents: _,
            name,
            columns,
            unique,
            foreign_keys,
            checks,
            statistics: stats,
            source,
            cautions,
        } = &**table;
        let declared = cautions.declared.as_ref().map(|declared| self.table(declared));
        let columns = columns.iter().map(|column| stored::TableColumn {
            name: column.name.clone(),
            r#type: Word(column.ty),
            nullable: column.nullable,
        });
        let foreign_keys = foreign_keys.iter().map(|key| stored::ForeignKey {
            columns: key.columns.clone(),
            table: key.table.clone(),
            referenced: key.referenced.clone(),
        });
        let checks = checks.iter().map(|(columns, condition)| stored::Check {
            columns: self.columns(columns),
            condition: self.expression(condition),
        });
        let crate::plan::Abilities { filter, projection, limit } = source.abilities;
        let crate::plan::Cautions { apart, restricted, has_identity, opaque, .. } =
            cautions.clone();
        let stored = stored::Table {
            cautions: stored::Cautions { apart, restricted, has_identity, opaque, declared },
            name: name.clone(),
            columns: columns.collect(),
            lifetime: Word(source.lifetime),
            streaming: source.streaming,
            abilities: stored::Abilities { filter, projection, limit },
            unique: unique.clone(),
            foreign_keys: foreign_keys.collect(),
            checks: checks.collect(),
            rows: stats.rows,
            statistics: stats.columns.iter().map(statistics).collect(),
        };
        self.tables.push((table.clone(), stored));
        self.tables.len() - 1
    }

    fn join(&mut self, join: &Join) -> stored::Join {
        stored::Join {
            left: self.node(&join.left),
            right: self.node(&join.right),
            r#type: Word(join.kind),
            condition: self.expression(&join.condition),
        }
    }

    fn traits(&mut self, traits: &TraitSet) -> stored::Traits {
        let collation = traits.collation.fields.iter().map(|field| stored::Field {
            id: self.id(field.column),
            direction: Word(field.direction),
            nulls: Word(field.nulls),
        });
        stored::Traits {
            convention: Word(traits.convention),
            collation: collation.collect(),
            distribution: self.distribution(&traits.distribution),
        }
    }

    fn distribution(&mut self, distribution: &Distribution) -> stored::Distribution {
        match distribution {
            Distribution::Any => stored::Distribution::Any,
            Distribution::Single => stored::Distribution::Single,
            Distribution::Broadcast => stored::Distribution::Broadcast,
            Distribution::Hash(keys) => {
                stored::Distribution::Hash(keys.iter().map(|key| self.id(*key)).collect())
            }
        }
    }

    fn expression(&mut self, node: &Rex) -> stored::Expression {
        let args = stored::Operands(grow(|| self.expressions(node.operands())));
        let is = match node.kind() {
            RexKind::Literal(constant) => Term::Literal(value(constant)),
            RexKind::Column(column) => Term::Column(self.column(column)),
            RexKind::Param(name) => Term::Param(name.clone()),
            RexKind::Call(op, _) => Term::Call { op: Word(*op), args },
            RexKind::Subquery(kind, _, plan) => {
                Term::Subquery { kind: Word(*kind), args, node: self.node(plan) }
            }
        };
        stored::Expression { is, r#type: Word(node.ty()), origin: span(node.origin()) }
    }

    fn expressions(&mut self, nodes: &[Rex]) -> Vec<stored::Expression> {
        nodes.iter().map(|node| self.expression(node)).collect()
    }

    fn optional(&mut self, node: &Option<Rex>) -> Option<stored::Expression> {
        node.as_ref().map(|node| self.expression(node))
    }

    fn named(&mut self, columns: &[Named<Rex>]) -> Vec<stored::Named> {
        let named = |named: &Named<Rex>| stored::Named {
            column: self.column(&named.attribute),
            value: self.expression(&named.value),
        };
        columns.iter().map(named).collect()
    }

    fn sort_keys(&mut self, keys: &[SortKey]) -> Vec<stored::SortKey> {
        let key = |key: &SortKey| stored::SortKey {
            value: self.expression(&key.expr),
            descending: key.descending,
            nulls_first: key.nulls_first,
        };
        keys.iter().map(key).collect()
    }

    fn aggregate_call(
        &mut self,
        Named { attribute, value: call }: &Named<AggCall>,
    ) -> stored::AggCall {
        stored::AggCall {
            column: self.column(attribute),
            function: Word(call.func),
            args: self.expressions(&call.args),
            distinct: call.distinct,
            filter: self.optional(&call.filter),
            order: self.sort_keys(&call.order),
        }
    }

    fn window_call(&mut self, named: &Named<WindowCall>) -> stored::WindowCall {
        let call = &named.value;
        stored::WindowCall {
            column: self.column(&named.attribute),
            function: Word(call.func),
            args: self.expressions(&call.args),
            units: Word(call.frame.units),
            start: bound(&call.frame.start),
            end: bound(&call.frame.end),
            distinct: call.distinct,
            ignore_nulls: call.ignore_nulls,
            filter: self.optional(&call.filter),
            partition: self.expressions(&call.partition),
            order: self.sort_keys(&call.order),
        }
    }
}
