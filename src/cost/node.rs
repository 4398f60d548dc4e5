//! What a cost model or an estimator may ask about an operator. Nothing is worked out until it does.

use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::{Column, CteId, Rel, RelKind, Rex, Table};
use crate::tree::TreeNode;

/// An operator that is being priced or estimated: one of a plan, or one that the search considers.
#[derive(Clone, Copy)]
pub struct Node<'a>(pub(crate) &'a dyn Describe);

/// What a [`Node`] does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeKind {
    /// It reads a table.
    Scan,
    /// It tests conditions.
    Filter,
    /// It computes columns.
    Project,
    /// It joins two inputs.
    Join,
    /// It groups rows.
    Aggregate,
    /// Anything else.
    Other,
}

/// The answers behind a [`Node`]. `input` picks one of its inputs; `None` is the node itself.
pub(crate) trait Describe {
    fn kind(&self) -> NodeKind;
    fn tables(&self, input: Option<usize>) -> Vec<Arc<Table>>;
    fn columns(&self, input: Option<usize>) -> Vec<Column>;
    fn expressions(&self) -> Vec<Rex>;
}

impl Node<'_> {
    /// What it does.
    pub fn kind(&self) -> NodeKind {
        self.0.kind()
    }

    /// The tables that it scans or has below it, each once and in the order of their names. Those
    /// that only a subquery in an expression reads are left out.
    pub fn tables(&self) -> Vec<Arc<Table>> {
        by_name(self.0.tables(None))
    }

    /// The [tables](Self::tables) of one input, if it has that. Input 1 of a join is the build side.
    pub fn input_tables(&self, input: usize) -> Vec<Arc<Table>> {
        by_name(self.0.tables(Some(input)))
    }

    /// The columns of its rows, whether or not anything reads them, in no particular order.
    pub fn columns(&self) -> Vec<Column> {
        self.0.columns(None)
    }

    /// The [columns](Self::columns) of one input, if it has that.
    pub fn input_columns(&self, input: usize) -> Vec<Column> {
        self.0.columns(Some(input))
    }

    /// What it computes: the conjuncts of a filter or a join, projected columns, keys, and the
    /// arguments of aggregate and window calls.
    ///
    /// The search rewrites expressions, so `a > 1` may come as `a >= 2`. A column has its type and,
    /// where there is one, its name. Its id and the plan of a subquery may be stand-ins.
    pub fn expressions(&self) -> Vec<Rex> {
        self.0.expressions()
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables: Vec<String> = self.tables().iter().map(|it| it.qualified_name()).collect();
        write!(f, "{:?} over {tables:?}", self.kind())
    }
}

fn by_name(mut tables: Vec<Arc<Table>>) -> Vec<Arc<Table>> {
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    tables.dedup_by(|a, b| a.name == b.name);
    tables
}

/// The tables below a plan, and below the `definitions` of the CTEs that it reads.
pub(crate) fn tables_below(plan: &Rel, definitions: &FxHashMap<CteId, Rel>) -> Vec<Arc<Table>> {
    let (mut tables, mut pending, mut seen) = (Vec::new(), vec![plan], FxHashSet::default());
    while let Some(node) = pending.pop() {
        match node.kind() {
            _ if !seen.insert(node.address()) => {}
            RelKind::Scan(scan) => tables.push(scan.table.clone()),
            RelKind::CteRef(read) => pending.extend(definitions.get(&read.id)),
            _ => pending.extend(node.children()),
        }
    }
    tables
}

/// Which work of a plan's operator is meant.
#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    Itself,
    /// Storing its rows, or reading them back.
    Store,
    /// Looking its rows up in those of a subquery.
    Lookup(&'a Rel),
}

/// An operator of a plan.
pub(super) struct Planned<'a> {
    pub plan: &'a Rel,
    pub task: Task<'a>,
    pub definitions: &'a FxHashMap<CteId, Rel>,
}

impl Planned<'_> {
    fn part(&self, input: Option<usize>) -> Option<&Rel> {
        match (input, self.task) {
            (None, _) | (Some(0), Task::Store) => Some(self.plan),
            (Some(1), Task::Lookup(subquery)) => Some(subquery),
            (Some(_), Task::Store) => None,
            (Some(at), _) => self.plan.children().nth(at),
        }
    }
}

impl Describe for Planned<'_> {
    fn kind(&self) -> NodeKind {
        match self.plan.kind() {
            _ if !matches!(self.task, Task::Itself) => NodeKind::Other,
            RelKind::Scan(_) => NodeKind::Scan,
            RelKind::Filter(_) => NodeKind::Filter,
            RelKind::Project(_) => NodeKind::Project,
            RelKind::Join(_) | RelKind::Correlate(_) => NodeKind::Join,
            RelKind::Aggregate(_) => NodeKind::Aggregate,
            _ => NodeKind::Other,
        }
    }

    fn tables(&self, input: Option<usize>) -> Vec<Arc<Table>> {
        self.part(input).map_or(Vec::new(), |plan| tables_below(plan, self.definitions))
    }

    fn columns(&self, input: Option<usize>) -> Vec<Column> {
        self.part(input).map_or(Vec::new(), Rel::schema)
    }

    fn expressions(&self) -> Vec<Rex> {
        let all = self.plan.expressions().filter(|_| matches!(self.task, Task::Itself));
        match self.kind() {
            NodeKind::Filter | NodeKind::Join => {
                all.flat_map(Rex::conjuncts).filter(|it| !it.is_true()).cloned().collect()
            }
            _ => all.cloned().collect(),
        }
    }
}
