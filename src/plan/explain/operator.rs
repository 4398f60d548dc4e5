//! The `tree` format: one line for each operator, with subqueries drawn before inputs.

use super::list;
use super::names::Names;
use crate::plan::{
    Aggregate, Attribute, AttributeSet, Convention, Direction, Distribution, FieldCollation, Join,
    JoinKind, Lifetime, Named, NullDirection, Rel, RelKind, Rex, Scan, Sort,
};
use crate::tree::{Outline, TreeNode};

/// One operator's line.
pub(crate) fn label(node: &Rel) -> String {
    format!("{}{}", node.state_prefix(), Names::of(node).operator(node))
}

/// The lines of a plan, each followed by what `note` says of its operator. An operator is marked
/// with `!` if it reads a column that nothing in the plan offers it.
pub(crate) fn outline(plan: &Rel, note: &dyn Fn(&Rel) -> Option<String>) -> Outline {
    let names = Names::of(plan);
    let unbound: AttributeSet = plan.free_attributes().iter().collect();
    let mut outline = Outline::default();
    let mut pending = vec![(0, plan, false)];
    while let Some((depth, node, is_subquery)) = pending.pop() {
        let broken = !unbound.is_empty() && !node.missing_input().intersection(&unbound).is_empty();
        let mut line = if is_subquery { names.subquery(node) + ": " } else { String::new() };
        line += if broken { "!" } else { "" };
        line += &names.operator(node);
        if let Some(note) = note(node) {
            line += &format!("  {note}");
        }
        outline.push(depth, line);
        pending.extend(node.children().rev().map(|input| (depth + 1, input, false)));
        pending.extend(node.subqueries().into_iter().rev().map(|inner| (depth + 1, inner, true)));
    }
    outline
}

impl Names {
    fn operator(&self, node: &Rel) -> String {
        let name = |logical: &str| match node.algorithm() {
            Some(algorithm) => format!("{algorithm:?}"),
            None => logical.to_owned(),
        };
        let output = || self.columns(node.output());
        let mut parts = match node.kind() {
            RelKind::Scan(scan) => self.scan(node, scan),
            RelKind::Values(values) => {
                let rows = list(&values.rows, |row| format!("({})", self.expressions(row)));
                vec!["Values".into(), output(), if rows.is_empty() { "empty".into() } else { rows }]
            }
            RelKind::Filter(filter) => vec!["Filter".into(), self.expression(&filter.condition)],
            RelKind::Project(project) => {
                let alias = project.alias.as_ref().map(|alias| format!("AS {alias}"));
                vec!["Project".into(), self.named(&project.columns), alias.unwrap_or_default()]
            }
            RelKind::Join(join) => self.join(name("Join"), join),
            RelKind::Correlate(join) => self.join("Correlate".into(), join),
            RelKind::Aggregate(aggregate) => self.aggregate(name("Aggregate"), aggregate),
            RelKind::Window(window) => {
                let calls = list(&window.calls, |call| {
                    format!("{} AS {}", self.window_call(&call.value), self.column(&call.attribute))
                });
                vec!["Window".into(), format!("[{calls}]")]
            }
            RelKind::Sort(sort) => {
                self.sort(name(if sort.keys.is_empty() { "Limit" } else { "Sort" }), sort)
            }
            RelKind::SetOp(set) => {
                vec![format!("{:?}{}", set.kind, if set.all { " all" } else { "" }), output()]
            }
            RelKind::With(with) if with.materialized => {
                vec![format!("With {} materialized", with.name)]
            }
            RelKind::With(with) => vec![format!("With {}", with.name)],
            RelKind::CteRef(cte) => vec![format!("CteRef {}", cte.alias), output()],
            RelKind::Recursive(it) => {
                vec![format!("Recursive {}{}", it.name, if it.all { " all" } else { "" }), output()]
            }
            RelKind::TableFunction(call) => {
                let args = self.expressions(&call.args);
                vec![format!("TableFunction {}({args})", call.function.name), output()]
            }
            RelKind::Extension(it) => {
                vec![format!("Extension {}({})", it.label(), self.expressions(&it.args)), output()]
            }
            RelKind::Exchange(it) => vec!["Exchange".into(), self.distribution(&it.distribution)],
        };
        if !node.hints().is_empty() {
            parts.push(format!("hints=[{}]", list(node.hints(), ToString::to_string)));
        }
        parts.push(self.traits(node));
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }

    fn columns(&self, columns: &[Attribute]) -> String {
        format!("[{}]", list(columns, |column| self.column(column).to_owned()))
    }

    fn named(&self, columns: &[Named<Rex>]) -> String {
        let columns = list(columns, |named| {
            let (value, attribute) = (self.expression(&named.value), &named.attribute);
            match named.value.as_column() {
                Some(source) if source.id == attribute.id && source.name == attribute.name => value,
                Some(source) if source.id == attribute.id => {
                    format!("{value} AS {}", attribute.name)
                }
                _ => format!("{value} AS {}", self.column(attribute)),
            }
        });
        format!("[{columns}]")
    }

    fn scan(&self, node: &Rel, scan: &Scan) -> Vec<String> {
        let mut parts = vec!["Scan".to_owned(), scan.table.qualified_name()];
        let alias = scan.alias.as_ref().filter(|alias| Some(*alias) != scan.table.name.last());
        parts.extend(alias.map(|alias| format!("AS {alias}")));
        if scan.table.source.lifetime != Lifetime::Permanent {
            parts.push(format!("{:?}", scan.table.source.lifetime).to_lowercase());
        }
        parts.extend(scan.table.source.streaming.then(|| "streaming".to_owned()));
        if !scan.pushed.filters.is_empty() {
            parts.push(format!("filter=[{}]", self.expressions(&scan.pushed.filters)));
        }
        parts.extend(scan.pushed.limit.map(|rows| format!("limit={rows}")));
        if scan.pushed.projection.is_some() {
            parts.push(format!("project={}", self.columns(node.output())));
        }
        parts
    }

    fn join(&self, name: String, join: &Join) -> Vec<String> {
        if join.kind == JoinKind::Inner && join.condition.is_true() {
            return vec![name, "cross".into()];
        }
        let kind = format!("{:?}", join.kind).to_lowercase();
        vec![name, kind, format!("ON {}", self.expression(&join.condition))]
    }

    fn aggregate(&self, name: String, aggregate: &Aggregate) -> Vec<String> {
        let mut parts = vec![name];
        if !aggregate.calls.is_empty() {
            let calls = list(&aggregate.calls, |call| {
                format!("{} AS {}", self.aggregate_call(&call.value), self.column(&call.attribute))
            });
            parts.push(format!("[{calls}]"));
        }
        if !aggregate.keys.is_empty() {
            parts.push(format!("BY {}", self.named(&aggregate.keys)));
        }
        if let Some(sets) = &aggregate.grouping_sets {
            let sets = list(sets, |set| {
                let keys = set.iter().filter_map(|position| aggregate.keys.get(*position));
                format!("({})", list(keys, |key| self.column(&key.attribute).to_owned()))
            });
            parts.push(format!("SETS [{sets}]"));
        }
        parts
    }

    fn sort(&self, name: String, sort: &Sort) -> Vec<String> {
        let mut parts = vec![name];
        if !sort.keys.is_empty() {
            parts.push(format!("[{}]", self.sort_keys(&sort.keys)));
        }
        parts.extend(sort.offset.as_ref().map(|rows| format!("offset={}", self.expression(rows))));
        parts.extend(sort.fetch.as_ref().map(|rows| format!("fetch={}", self.expression(rows))));
        parts
    }

    fn distribution(&self, distribution: &Distribution) -> String {
        match distribution {
            Distribution::Hash(keys) => {
                format!("hash({})", list(keys, |key| self.by_id(*key).to_owned()))
            }
            other => format!("{other:?}").to_lowercase(),
        }
    }

    /// The declared traits that the operator's own text does not show.
    fn traits(&self, node: &Rel) -> String {
        let Some(traits) = node.declared_traits() else { return String::new() };
        let mut parts = Vec::new();
        if let Convention::Engine(engine) = traits.convention {
            parts.push(format!("engine={engine}"));
        }
        let sorts = matches!(node.kind(), RelKind::Sort(sort) if !sort.keys.is_empty());
        if !traits.collation.fields.is_empty() && !sorts {
            parts.push(format!("order=[{}]", list(&traits.collation.fields, |it| self.field(it))));
        }
        if traits.distribution != Distribution::Any && !matches!(node.kind(), RelKind::Exchange(_))
        {
            parts.push(format!("distribution={}", self.distribution(&traits.distribution)));
        }
        if parts.is_empty() { String::new() } else { format!("{{{}}}", parts.join(", ")) }
    }

    fn field(&self, field: &FieldCollation) -> String {
        let (direction, usual) = match field.direction {
            Direction::Ascending => ("", NullDirection::Last),
            Direction::StrictlyAscending => (" STRICTLY ASC", NullDirection::Last),
            Direction::Descending => (" DESC", NullDirection::First),
            Direction::StrictlyDescending => (" STRICTLY DESC", NullDirection::First),
            Direction::Clustered => (" CLUSTERED", NullDirection::Unspecified),
        };
        let nulls = match field.nulls {
            nulls if nulls == usual => "",
            NullDirection::First => " NULLS FIRST",
            NullDirection::Last => " NULLS LAST",
            NullDirection::Unspecified => " NULLS ANYWHERE",
        };
        format!("{}{direction}{nulls}", self.by_id(field.column))
    }
}
