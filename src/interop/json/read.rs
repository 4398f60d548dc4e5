//! From the stored form to a plan with fresh ids. A node may be used once. A column is written once
//! however often it is used or passed on, so the bytes that it then takes are counted.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::stored::{self, Operator, Term};
use crate::plan::{
    Abilities, AggCall, Aggregate, Attribute, Collation, Column, ColumnStatistics, CteId, CteRef,
    Distribution, Exchange, ExprId, FieldCollation, Filter, ForeignKey, Frame, FrameBound, Hint,
    Interval, Join, Named, Project, Pushed, Recursive, Rel, RelKind, Rex, RexKind, Scan, SetOp,
    Sort, SortKey, Table, TableFunction, TableSource, TableStatistics, TraitSet, Value, Values,
    Window, WindowCall, With,
};
use crate::tree::{Origin, grow};

/// The most bytes that the uses of columns may take, beyond so many for each byte of the text.
const SPARE_BYTES: usize = 64 << 20;
const GROWTH: usize = 16;

/// A value, or what is wrong.
type Read<T> = Result<T, String>;

pub(super) fn plan(document: stored::Document, bytes: usize) -> Read<Rel> {
    let room = bytes.saturating_mul(GROWTH).saturating_add(SPARE_BYTES);
    let mut reader = Reader { room, ..Reader::default() };
    for column in document.columns {
        let (id, ty) = (reader.id(column.id), column.r#type.0);
        reader.columns.push(Attribute { id, name: column.name, ty, nullable: column.nullable });
    }
    for (at, table) in document.tables.into_iter().enumerate() {
        let table = reader.table(table).map_err(|problem| format!("table {at}: {problem}"))?;
        reader.tables.push(Arc::new(table));
    }
    for (at, node) in document.nodes.into_iter().enumerate() {
        let node = reader.node(node).map_err(|problem| format!("node {at}: {problem}"))?;
        node.output().iter().try_for_each(|column| reader.charge(column))?;
        reader.unused.push(Some(node));
    }
    let root = reader.unused.pop().flatten().ok_or("there is no node")?;
    match reader.unused.iter().position(Option::is_some) {
        Some(at) => Err(format!("node {at} is not used")),
        None => Ok(root),
    }
}

#[derive(Default)]
struct Reader {
    ids: FxHashMap<usize, ExprId>,
    columns: Vec<Attribute>,
    tables: Vec<Arc<Table>>,
    unused: Vec<Option<Rel>>,
    /// The bytes that are left.
    room: usize,
}

fn origin([line, column, end_line, end_column]: stored::Span) -> Origin {
    Origin::new((line, column), (end_line, end_column))
}

fn value(value: stored::Value) -> Value {
    match value {
        stored::Value::Null => Value::Null,
        stored::Value::Boolean(truth) => Value::Boolean(truth),
        stored::Value::Exact(number) => Value::Exact(number.0),
        stored::Value::Float(number) => Value::Float(number.0),
        stored::Value::String(text) => Value::String(text),
        stored::Value::Date(days) => Value::Date(days),
        stored::Value::Time(micros) => Value::Time(micros),
        stored::Value::Timestamp(micros) => Value::Timestamp(micros),
        stored::Value::Interval { months, days, micros } => {
            Value::Interval(Interval { months, days, micros })
        }
    }
}

fn bound(bound: stored::Bound) -> FrameBound {
    match bound {
        stored::Bound::Unbounded => FrameBound::Unbounded,
        stored::Bound::Preceding(distance) => FrameBound::Preceding(value(distance)),
        stored::Bound::CurrentRow => FrameBound::CurrentRow,
        stored::Bound::Following(distance) => FrameBound::Following(value(distance)),
    }
}

fn statistics(column: stored::Statistics) -> ColumnStatistics {
    ColumnStatistics {
        distinct: column.distinct,
        nulls: column.nulls,
        min: column.min.map(value),
        max: column.max.map(value),
        most_common: column.most_common.into_iter().map(|(it, rows)| (value(it), rows)).collect(),
        histogram: column.histogram.into_iter().map(value).collect(),
    }
}

impl Reader {
    fn id(&mut self, number: usize) -> ExprId {
        *self.ids.entry(number).or_insert_with(ExprId::fresh)
    }

    /// Reads each item with `read`.
    fn each<S, T>(&mut self, items: Vec<S>, read: fn(&mut Self, S) -> Read<T>) -> Read<Vec<T>> {
        items.into_iter().map(|item| read(self, item)).collect()
    }

    fn column(&mut self, at: usize) -> Read<Attribute> {
        let column =
            self.columns.get(at).cloned().ok_or_else(|| format!("there is no column {at}"))?;
        self.charge(&column).map(|()| column)
    }

    fn charge(&mut self, column: &Attribute) -> Read<()> {
        let room = self.room.checked_sub(size_of::<Attribute>() + column.name.len());
        self.room = room.ok_or("its columns are used so often that it would not fit in memory")?;
        Ok(())
    }

    fn input(&mut self, at: usize) -> Read<Rel> {
        let node =
            self.unused.get_mut(at).ok_or_else(|| format!("node {at} does not come before it"))?;
        node.take().ok_or_else(|| format!("node {at} is used twice"))
    }

    fn table(&mut self, table: stored::Table) -> Read<Table> {
        let column = |it: stored::TableColumn| Column::new(it.name, it.r#type.0, it.nullable);
        let foreign_key = |stored::ForeignKey { columns, table, referenced }| ForeignKey {
            columns,
            table,
            referenced,
        };
        let stored::Abilities { filter, projection, limit } = table.abilities;
        let stored::Cautions { apart, restricted, has_identity, opaque, declared } = table.cautions;
        let whole = |at: usize| self.tables.get(at).filter(|it| it.cautions.declared.is_none());
        let declared = declared.map(|at| whole(at).cloned().ok_or("it is declared as no table"));
        let declared = declared.transpose()?;
        Ok(Table {
            indexes: Vec::new(),
            cautions: crate::plan::Cautions { apart, restricted, has_identity, opaque, declared },
            name: table.name,
            columns: table.columns.into_iter().map(column).collect(),
            unique: table.unique,
            foreign_keys: table.foreign_keys.into_iter().map(foreign_key).collect(),
            parents: Vec::new(),
            checks: self.each(table.checks, |this, check| {
                Ok((this.each(check.columns, Self::column)?, this.expression(check.condition)?))
            })?,
            statistics: TableStatistics {
                rows: table.rows,
                columns: table.statistics.into_iter().map(statistics).collect(),
            },
            source: TableSource {
                lifetime: table.lifetime.0,
                streaming: table.streaming,
                abilities: Abilities { filter, projection, limit },
            },
        })
    }

    fn node(&mut self, stored: stored::Node) -> Read<Rel> {
        let hints = stored.hints.into_iter().map(|hint| Hint::new(&hint.name, hint.options));
        let mut node = Rel::new(self.operator(stored.op)?)
            .with_origin(origin(stored.origin))
            .with_hints(hints.collect());
        if let Some(algorithm) = stored.algorithm {
            node = node.with_algorithm(algorithm.0);
        }
        let Some(traits) = stored.traits else { return Ok(node) };
        let fields = traits.collation.into_iter().map(|field| FieldCollation {
            column: self.id(field.id),
            direction: field.direction.0,
            nulls: field.nulls.0,
        });
        let collation = Collation { fields: fields.collect() };
        let distribution = self.distribution(traits.distribution);
        Ok(node.with_traits(TraitSet::new(traits.convention.0, collation, distribution)))
    }

    fn operator(&mut self, operator: Operator) -> Read<RelKind> {
        Ok(match operator {
            Operator::Scan(scan) => RelKind::Scan(Scan {
                table: self.tables.get(scan.table).ok_or("there is no such table")?.clone(),
                alias: scan.alias,
                columns: self.each(scan.columns, Self::column)?,
                pushed: Pushed {
                    filters: self.expressions(scan.filters)?,
                    limit: scan.limit,
                    projection: scan.projection,
                },
            }),
            Operator::Values { columns, rows } => RelKind::Values(Values {
                columns: self.each(columns, Self::column)?,
                rows: self.each(rows, Self::expressions)?,
            }),
            Operator::Filter { input, condition } => RelKind::Filter(Filter {
                input: self.input(input)?,
                condition: self.expression(condition)?,
            }),
            Operator::Project { input, columns, alias } => RelKind::Project(Project {
                input: self.input(input)?,
                columns: self.each(columns, Self::named)?,
                alias,
            }),
            Operator::Join(join) => RelKind::Join(self.join(join)?),
            Operator::Correlate(join) => RelKind::Correlate(self.join(join)?),
            Operator::Aggregate { input, keys, sets, calls } => RelKind::Aggregate(Aggregate {
                input: self.input(input)?,
                keys: self.each(keys, Self::named)?,
                grouping_sets: sets,
                calls: self.each(calls, Self::aggregate_call)?,
            }),
            Operator::Window { input, calls } => RelKind::Window(Window {
                input: self.input(input)?,
                calls: self.each(calls, Self::window_call)?,
            }),
            Operator::Sort { input, keys, offset, fetch } => RelKind::Sort(Sort {
                input: self.input(input)?,
                keys: self.each(keys, Self::sort_key)?,
                offset: self.optional(offset)?,
                fetch: self.optional(fetch)?,
            }),
            Operator::SetOp { kind, all, inputs, columns } => RelKind::SetOp(SetOp {
                kind: kind.0,
                all,
                inputs: self.each(inputs, Self::input)?,
                columns: self.each(columns, Self::column)?,
            }),
            Operator::With { id, name, definition, body, materialized } => RelKind::With(With {
                materialized,
                id: CteId(self.id(id)),
                name,
                definition: self.input(definition)?,
                body: self.input(body)?,
            }),
            Operator::CteRef { id, alias, columns } => RelKind::CteRef(CteRef {
                id: CteId(self.id(id)),
                alias,
                columns: self.each(columns, Self::column)?,
            }),
            Operator::Recursive { id, name, anchor, step, all, columns } => {
                let (id, columns) = (CteId(self.id(id)), self.each(columns, Self::column)?);
                let (anchor, step) = (self.input(anchor)?, self.input(step)?);
                RelKind::Recursive(Recursive { id, name, anchor, step, all, columns })
            }
            Operator::TableFunction { function, args, columns } => {
                let (args, columns) = (self.expressions(args)?, self.each(columns, Self::column)?);
                RelKind::TableFunction(TableFunction { function: function.0, args, columns })
            }
            Operator::Exchange { input, distribution } => RelKind::Exchange(Exchange {
                input: self.input(input)?,
                distribution: self.distribution(distribution),
            }),
            Operator::Extension { name, .. } => return Err(format!("`{name}` is no operator")),
        })
    }

    fn join(&mut self, join: stored::Join) -> Read<Join> {
        let (left, right) = (self.input(join.left)?, self.input(join.right)?);
        Ok(Join { left, right, kind: join.r#type.0, condition: self.expression(join.condition)? })
    }

    fn distribution(&mut self, distribution: stored::Distribution) -> Distribution {
        match distribution {
            stored::Distribution::Any => Distribution::Any,
            stored::Distribution::Single => Distribution::Single,
            stored::Distribution::Broadcast => Distribution::Broadcast,
            stored::Distribution::Hash(keys) => {
                Distribution::Hash(keys.into_iter().map(|key| self.id(key)).collect())
            }
        }
    }

    fn expression(&mut self, expression: stored::Expression) -> Read<Rex> {
        let kind = match expression.is {
            Term::Literal(constant) => RexKind::Literal(value(constant)),
            Term::Column(at) => RexKind::Column(self.column(at)?),
            Term::Param(name) => RexKind::Param(name),
            Term::Call { op, args } => RexKind::Call(op.0, self.operands(args)?),
            Term::Subquery { kind, args, node } => {
                RexKind::Subquery(kind.0, self.operands(args)?, self.input(node)?)
            }
        };
        Ok(Rex::new(kind, expression.r#type.0).with_origin(origin(expression.origin)))
    }

    fn operands(&mut self, mut operands: stored::Operands) -> Read<Vec<Rex>> {
        grow(|| self.expressions(std::mem::take(&mut operands.0)))
    }

    fn expressions(&mut self, expressions: Vec<stored::Expression>) -> Read<Vec<Rex>> {
        self.each(expressions, Self::expression)
    }

    fn optional(&mut self, expression: Option<stored::Expression>) -> Read<Option<Rex>> {
        expression.map(|expression| self.expression(expression)).transpose()
    }

    fn named(&mut self, named: stored::Named) -> Read<Named<Rex>> {
        Ok(Named { attribute: self.column(named.column)?, value: self.expression(named.value)? })
    }

    fn sort_key(&mut self, key: stored::SortKey) -> Read<SortKey> {
        let stored::SortKey { value, descending, nulls_first } = key;
        Ok(SortKey { expr: self.expression(value)?, descending, nulls_first })
    }

    fn aggregate_call(&mut self, call: stored::AggCall) -> Read<Named<AggCall>> {
        let value = AggCall {
            func: call.function.0,
            args: self.expressions(call.args)?,
            distinct: call.distinct,
            filter: self.optional(call.filter)?,
            order: self.each(call.order, Self::sort_key)?,
        };
        Ok(Named { attribute: self.column(call.column)?, value })
    }

    fn window_call(&mut self, call: stored::WindowCall) -> Read<Named<WindowCall>> {
        let value = WindowCall {
            func: call.function.0,
            args: self.expressions(call.args)?,
            distinct: call.distinct,
            ignore_nulls: call.ignore_nulls,
            filter: self.optional(call.filter)?,
            partition: self.expressions(call.partition)?,
            order: self.each(call.order, Self::sort_key)?,
            frame: Frame::new(call.units.0, bound(call.start), bound(call.end)),
        };
        Ok(Named { attribute: self.column(call.column)?, value })
    }
}
