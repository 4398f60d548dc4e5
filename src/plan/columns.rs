//! Which columns an operator reads, produces and passes on.

use std::fmt::Write;

use indexmap::IndexMap;

use super::{Attribute, AttributeSet, Column, Distribution, ExprId, Named, Rel, RelKind, Rex};
use crate::tree::{TreeNode, grow};

impl Rel {
    /// The output columns as a set.
    pub fn output_set(&self) -> AttributeSet {
        self.output().iter().collect()
    }

    /// The columns of the inputs, left to right. A column's position here is its ordinal.
    pub fn all_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.children().flat_map(Self::output)
    }

    /// The columns of the inputs as a set.
    pub fn input_set(&self) -> AttributeSet {
        self.all_attributes().collect()
    }

    /// The position of a column among those that this operator's expressions can read: Calcite's
    /// `$n`. For a scan, that is its position in the table.
    pub fn input_ordinal(&self, id: ExprId) -> Option<usize> {
        self.readable().position(|column| column.id == id)
    }

    /// The columns that the operator's expressions read without a correlation.
    pub(crate) fn readable(&self) -> impl Iterator<Item = &Attribute> {
        let own = match self.kind() {
            RelKind::Scan(scan) => scan.columns.as_slice(),
            _ => &[],
        };
        own.iter().chain(self.all_attributes())
    }

    /// The columns that come into being at this operator.
    pub fn produced_attributes(&self) -> AttributeSet {
        let inputs = self.input_set();
        self.kind().declared().into_iter().filter(|column| !inputs.contains(column.id)).collect()
    }

    /// The columns that this operator's expressions read, also from within their subqueries.
    pub fn references(&self) -> AttributeSet {
        let mut references = AttributeSet::default();
        for expression in self.expressions() {
            expression.add_references(&mut references);
        }
        if let RelKind::Exchange(exchange) = self.kind()
            && let Distribution::Hash(keys) = &exchange.distribution
        {
            references.extend(self.all_attributes().filter(|column| keys.contains(&column.id)));
        }
        references
    }

    /// The columns that this operator reads and no input has. In a subquery or on the right of a
    /// lateral join they are correlations; anywhere else they are a mistake.
    pub fn missing_input(&self) -> AttributeSet {
        let references = self.references();
        if references.is_empty() {
            return references;
        }
        let found = self.readable().filter(|column| references.contains(column.id)).collect();
        references.difference(&found)
    }

    /// `"!"` if the operator has [missing input](Self::missing_input), else `""`.
    pub fn state_prefix(&self) -> &'static str {
        if self.missing_input().is_empty() { "" } else { "!" }
    }

    /// The columns that the whole plan reads from enclosing operators: none for a complete query.
    /// Computed once.
    pub fn free_attributes(&self) -> &[Attribute] {
        self.free_cache().get_or_init(|| {
            let mut free = self.missing_input();
            grow(|| match self.kind() {
                RelKind::Correlate(join) => {
                    let left = join.left.output_set();
                    let right = join.right.free_attributes().iter();
                    free.extend(join.left.free_attributes());
                    free.extend(right.filter(|column| !left.contains(column.id)));
                }
                _ => free.extend(self.children().flat_map(Self::free_attributes)),
            });
            free.iter().cloned().collect()
        })
    }

    /// The input columns that this operator binds for correlated plans: those that its subqueries
    /// read and, for a lateral join, those of the left input that the right one reads.
    pub fn variables_set(&self) -> AttributeSet {
        let lateral = match self.kind() {
            RelKind::Correlate(join) => Some(&join.right),
            _ => None,
        };
        let correlated = self.subqueries().into_iter().chain(lateral);
        let read: AttributeSet = correlated.flat_map(Self::free_attributes).collect();
        self.readable().filter(|column| read.contains(column.id)).collect()
    }

    /// For each column that a projection or a grouping key gives a new id, the expression behind
    /// it, in output order.
    pub fn alias_map(&self) -> IndexMap<ExprId, Rex> {
        let named: &[Named<Rex>] = match self.kind() {
            RelKind::Project(project) => &project.columns,
            RelKind::Aggregate(aggregate) if aggregate.grouping_sets.is_none() => &aggregate.keys,
            _ => &[],
        };
        let aliases = named.iter().filter(|named| !named.passes_through());
        aliases.map(|named| (named.attribute.id, named.value.clone())).collect()
    }

    /// The name, type and nullability of each output column.
    pub fn schema(&self) -> Vec<Column> {
        let column = |it: &Attribute| Column::new(it.name.clone(), it.ty, it.nullable);
        self.output().iter().map(column).collect()
    }

    /// Fresh columns like those of its output, of which any may be NULL.
    pub(crate) fn fresh_columns(&self) -> Vec<Attribute> {
        self.output().iter().map(|column| column.new_instance().with_nullable(true)).collect()
    }

    /// The [schema](Self::schema), a column to a line.
    pub fn schema_string(&self) -> String {
        let mut text = String::from("root\n");
        for Attribute { name, ty, nullable, .. } in self.output() {
            let _ = writeln!(text, " |-- {name}: {ty} (nullable = {nullable})");
        }
        text
    }
}

impl Named<Rex> {
    /// A column that passes through with its id.
    pub fn column(attribute: &Attribute) -> Self {
        Self { attribute: attribute.clone(), value: Rex::column(attribute) }
    }

    /// Whether this is a column that keeps its id.
    pub fn passes_through(&self) -> bool {
        self.value.as_column().is_some_and(|column| column.id == self.attribute.id)
    }
}
