//! Relational plan nodes.

use std::sync::Arc;

use super::{Attribute, JoinKind, Named, RelKind};
use crate::tree::Origin;

/// An immutable, typed relational plan. Cloning shares it.
#[derive(Debug, Clone)]
pub struct Rel(Arc<Node>);

#[derive(Debug, Clone)]
struct Node {
    kind: RelKind,
    output: Arc<[Attribute]>,
    origin: Origin,
}

impl Rel {
    /// A plan node. Nothing is checked.
    pub fn new(kind: RelKind) -> Self {
        let output = output_of(&kind);
        Self(Arc::new(Node { kind, output, origin: Origin::UNKNOWN }))
    }

    /// What this operator is.
    pub fn kind(&self) -> &RelKind {
        &self.0.kind
    }

    /// Its output columns.
    pub fn output(&self) -> &[Attribute] {
        &self.0.output
    }

    /// The text that it came from.
    pub fn origin(&self) -> Origin {
        self.0.origin
    }

    /// The same plan with another origin.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        Arc::make_mut(&mut self.0).origin = origin;
        self
    }

    /// The node's address: a key for memo tables, valid while the node lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl PartialEq for Rel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.kind() == other.kind()
    }
}

fn output_of(kind: &RelKind) -> Arc<[Attribute]> {
    fn attributes<T>(named: &[Named<T>]) -> impl Iterator<Item = Attribute> {
        named.iter().map(|named| named.attribute.clone())
    }
    fn padded(input: &Rel, pad: bool) -> impl Iterator<Item = Attribute> {
        input
            .output()
            .iter()
            .map(move |column| column.clone().with_nullable(column.nullable || pad))
    }
    match kind {
        RelKind::Scan(scan) => scan.columns.as_slice().into(),
        RelKind::Values(values) => values.columns.as_slice().into(),
        RelKind::SetOp(set) => set.columns.as_slice().into(),
        RelKind::CteRef(cte) => cte.columns.as_slice().into(),
        RelKind::Recursive(recursive) => recursive.columns.as_slice().into(),
        RelKind::TableFunction(function) => function.columns.as_slice().into(),
        RelKind::Filter(filter) => filter.input.0.output.clone(),
        RelKind::Sort(sort) => sort.input.0.output.clone(),
        RelKind::With(with) => with.body.0.output.clone(),
        RelKind::Project(project) => attributes(&project.columns).collect(),
        RelKind::Aggregate(aggregate) => {
            attributes(&aggregate.keys).chain(attributes(&aggregate.calls)).collect()
        }
        RelKind::Window(window) => {
            padded(&window.input, false).chain(attributes(&window.calls)).collect()
        }
        RelKind::Join(join) | RelKind::Correlate(join) => match join.kind {
            JoinKind::Semi | JoinKind::Anti => join.left.0.output.clone(),
            kind => padded(&join.left, matches!(kind, JoinKind::Right | JoinKind::Full))
                .chain(padded(&join.right, matches!(kind, JoinKind::Left | JoinKind::Full)))
                .collect(),
        },
    }
}
