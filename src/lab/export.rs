//! Saturated e-graphs, for the tools that draw them and extract from them.

use std::fmt::Write;

use egg::{Id, Language};
use serde_json::{Map, Value, json};

use super::{Case, Lab};
use crate::Result;
use crate::egraph::graph::{Graph, Node, Shape};
use crate::egraph::ir::{Grouping, Head, Kind};
use crate::egraph::search::Space;
use crate::plan::DataType;
use crate::tree::dot_string;

/// A form in which to export an e-graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// A Graphviz digraph, with a cluster for each e-class.
    Dot,
    /// The JSON of the `egraph-serialize` crate. Every e-node costs 1.
    Serialized,
}

/// An e-class. Its position among the classes is its number.
struct Listed {
    /// Its SQL type, or `relation`.
    sort: String,
    /// Each e-node's label and children.
    nodes: Vec<(String, Vec<usize>)>,
}

impl Lab {
    /// The e-graph of a case once the rules have run: that of optimizing a query, or of proving a pair.
    pub fn export(&self, case: &Case, format: Export) -> Result<String> {
        let mut space = match case.right {
            Some(_) => Space::proving(&self.search, true),
            None => Space::optimizing(&self.search, self.search.meter()),
        };
        let plans = std::iter::once(&case.left).chain(&case.right);
        let roots = plans.map(|plan| Ok(space.encode(plan, !self.ignore_order)?.class));
        let roots = roots.collect::<Result<Vec<_>>>()?;
        space.saturate(&roots);
        let mut graph = space.graph;
        graph.0.rebuild();

        let mut ids: Vec<Id> = graph.0.classes().map(|class| class.id).collect();
        ids.sort_unstable();
        let number = |graph: &Graph, id: Id| ids.partition_point(|other| *other < graph.0.find(id));
        let mut classes = Vec::new();
        for id in &ids {
            let nodes = graph.0[*id].nodes.clone();
            let sort = match &nodes[0] {
                Node::Row(_, ty, _) => ty.to_string(),
                Node::Rel(..) => "relation".into(),
            };
            let describe = |node: &Node| {
                let children = node.children().iter().map(|child| number(&graph, *child)).collect();
                let label = match node {
                    Node::Row(kind, ty, _) => row_label(&graph, *kind, *ty),
                    Node::Rel(shape, _) => operator_label(&graph, shape),
                };
                (label, children)
            };
            classes.push(Listed { sort, nodes: nodes.iter().map(describe).collect() });
        }
        let mut roots: Vec<usize> =
            roots.iter().map(|root| number(&graph, (*root).into())).collect();
        roots.dedup();
        Ok(match format {
            Export::Dot => dot(&classes, &roots),
            Export::Serialized => format!("{:#}\n", serialized(&classes, &roots)),
        })
    }
}

fn row_label(graph: &Graph, kind: Kind, ty: DataType) -> String {
    match kind {
        Kind::Column(input, column) => format!("${}.{column}", input.0),
        Kind::Flag(input) => format!("matched ${}", input.0),
        Kind::Call(op) => op.name().into(),
        Kind::Aggregate(func, distinct) => {
            func.name().to_owned() + if distinct { "-distinct" } else { "" }
        }
        Kind::Window(spec) => format!("{} over", graph.terms.window(spec).func.name()),
        Kind::Subquery(kind, ..) => format!("{kind:?}").to_lowercase(),
        Kind::SortKey(descending, nulls_first) => {
            format!(
                "{} nulls {}",
                if descending { "desc" } else { "asc" },
                if nulls_first { "first" } else { "last" }
            )
        }
        Kind::Within | Kind::Filtered => format!("{kind:?}").to_lowercase(),
        _ => {
            let leaf = graph.terms.leaf(kind, ty);
            graph.show_term(&graph.members[0].operator, leaf)
        }
    }
}

/// The head, then how the children divide: each input with its conditions and arguments, the filter
/// and the outputs.
fn operator_label(graph: &Graph, shape: &Shape) -> String {
    let mut label = match &shape.head {
        Head::Scan(table) => {
            return format!("scan {}", graph.tables[*table as usize].table.qualified_name());
        }
        Head::Opaque(number) => return format!("opaque {number}"),
        Head::Values { rows } => format!("values rows={rows}"),
        Head::Limit { offset, fetch } => {
            let shown = |count: &Option<_>| {
                count.map_or("none".into(), |it| graph.show_term(&graph.members[0].operator, it))
            };
            format!("limit offset={} fetch={}", shown(offset), shown(fetch))
        }
        Head::Aggregate { grouping: Grouping::Scalar, .. } => "scalar-aggregate".into(),
        Head::Aggregate { keys, grouping: Grouping::Keyed } => format!("aggregate keys={keys}"),
        Head::Aggregate { keys, grouping: Grouping::Sets(sets) } => {
            format!("aggregate keys={keys} sets={sets:?}")
        }
        Head::Set { kind, all } => {
            format!("{kind:?}{}", if *all { "-all" } else { "" }).to_lowercase()
        }
        head => format!("{head:?}").to_lowercase(),
    };
    for &(role, on, args) in &shape.inputs {
        label += &format!(" {role:?}").to_lowercase();
        if on + args > 0 {
            let _ = write!(label, "(on={on}, args={args})");
        }
    }
    label + &format!(" where={} outputs={}", shape.counts.0, shape.counts.1)
}

fn dot(classes: &[Listed], roots: &[usize]) -> String {
    let mut dot = String::from(
        "digraph egraph {\n  compound=true;\n  node [shape=box, style=rounded, fontname=monospace];\n",
    );
    for (class, Listed { sort, nodes }) in classes.iter().enumerate() {
        let style = if roots.contains(&class) { "bold" } else { "dotted" };
        let _ = writeln!(
            dot,
            "  subgraph cluster_{class} {{\n    style={style}; fontsize=10; label={};",
            dot_string(sort)
        );
        for (at, (label, _)) in nodes.iter().enumerate() {
            let _ = writeln!(dot, "    n{class}_{at} [label={}];", dot_string(label));
        }
        dot.push_str("  }\n");
    }
    for (class, listed) in classes.iter().enumerate() {
        for (at, (_, children)) in listed.nodes.iter().enumerate() {
            for (position, child) in children.iter().enumerate() {
                // Graphviz cannot end an edge at the cluster that it starts in.
                let head = if *child == class {
                    String::new()
                } else {
                    format!(", lhead=cluster_{child}")
                };
                let _ = writeln!(
                    dot,
                    "  n{class}_{at} -> n{child}_0 [label={position}, fontsize=9{head}];"
                );
            }
        }
    }
    dot + "}\n"
}

/// In this format a child is any one node of its class.
fn serialized(classes: &[Listed], roots: &[usize]) -> Value {
    let (mut nodes, mut data) = (Map::new(), Map::new());
    for (class, listed) in classes.iter().enumerate() {
        data.insert(class.to_string(), json!({"type": listed.sort}));
        for (at, (label, children)) in listed.nodes.iter().enumerate() {
            let children: Vec<String> = children.iter().map(|child| format!("{child}.0")).collect();
            let node = json!({"op": label, "children": children, "eclass": class.to_string(), "cost": 1.0});
            nodes.insert(format!("{class}.{at}"), node);
        }
    }
    let roots: Vec<String> = roots.iter().map(usize::to_string).collect();
    json!({"nodes": nodes, "root_eclasses": roots, "class_data": data})
}
