//! Substrait to plans. A relation is read as a plan and the expressions that its output positions
//! stand for, so that a mere choice of columns adds no operator.

mod aggregate;
mod call;
mod expression;
mod function;
mod relation;
mod table;

use substrait_prost::Plan;
use substrait_prost::extensions::AdvancedExtension;
use substrait_prost::plan_rel::RelType;

use super::Budget;
use crate::Result;
use crate::interop::build::{self, invalid, named, unsupported};
use crate::plan::{Attribute, Catalog, Named, Rel, Rex, WindowCall};

pub(super) fn plan(plan: &Plan, catalog: &dyn Catalog) -> Result<Rel> {
    plain(&plan.advanced_extensions)?;
    if !plan.parameter_bindings.is_empty() {
        return Err(unsupported("parameter bindings"));
    }
    let producer = plan.version.as_ref().map_or("", |version| &version.producer);
    let mut reader = Reader {
        plan,
        catalog,
        functions: function::declarations(plan)?,
        datafusion: producer == "datafusion",
        isoplan: producer == "isoplan",
        outer: Vec::new(),
        budget: Budget::default(),
    };
    let trees = plan.relations.iter().filter_map(|tree| tree.rel_type.as_ref());
    let (roots, others): (Vec<_>, Vec<_>) =
        trees.partition(|tree| matches!(tree, RelType::Root(_)));
    let (rel, names) = match (roots.as_slice(), others.as_slice()) {
        ([RelType::Root(root)], _) => {
            (required(root.input.as_ref(), "input")?, root.names.as_slice())
        }
        ([], [RelType::Rel(rel)]) => (rel, &[][..]),
        _ => return Err(invalid(format!("a Substrait plan needs one root, not {}", roots.len()))),
    };
    let mut result = reader.relation(rel)?;
    if names.is_empty() {
        return Ok(result.into_plan());
    }
    if names.len() != result.columns.len() {
        return Err(invalid(format!("{} names for {} columns", names.len(), result.columns.len())));
    }
    let columns = names.iter().zip(result.columns.drain(..));
    let columns = columns.map(|(name, column)| named(name, Rex::column(&column)));
    Ok(build::project_if_needed(result.rel, columns.collect()))
}

struct Reader<'p> {
    plan: &'p Plan,
    catalog: &'p dyn Catalog,
    functions: function::Declarations<'p>,
    /// DataFusion departs from the standard in grouping sets, mark joins, AVG and LIKE.
    datafusion: bool,
    /// isoplan's own plans mark a quotient that is exact by its type.
    isoplan: bool,
    /// The inputs of the operators that hold the enclosing subqueries, innermost last.
    outer: Vec<Vec<Attribute>>,
    budget: Budget,
}

/// A relation that was read.
struct Input {
    rel: Rel,
    /// By Substrait's positions, columns of `rel`.
    columns: Vec<Attribute>,
}

impl Input {
    fn new(rel: Rel) -> Self {
        Self { columns: rel.output().to_vec(), rel }
    }

    /// A plan whose output is exactly the columns.
    fn into_plan(self) -> Rel {
        let columns = self.columns.iter().map(|column| named(&column.name, Rex::column(column)));
        build::project_if_needed(self.rel, columns.collect())
    }
}

/// What an operator's expressions can name, and the window calls met so far, if they are allowed.
struct Scope<'s> {
    columns: &'s [Attribute],
    windows: Option<Vec<Named<WindowCall>>>,
}

impl<'s> Scope<'s> {
    fn new(columns: &'s [Attribute]) -> Self {
        Self { columns, windows: None }
    }
}

fn required<'m, T>(message: Option<&'m T>, name: &str) -> Result<&'m T> {
    message.ok_or_else(|| invalid(format!("a Substrait message lacks its `{name}`")))
}

fn item<T: Clone>(items: &[T], position: impl Into<i64>) -> Result<T> {
    let position = position.into();
    let found = usize::try_from(position).ok().and_then(|position| items.get(position));
    found
        .cloned()
        .ok_or_else(|| build::unknown_name(format!("no field {position} among {}", items.len())))
}

/// Fails on an extension that changes the meaning of what carries it.
fn plain(extension: &Option<AdvancedExtension>) -> Result<()> {
    match extension.as_ref().and_then(|extension| extension.enhancement.as_ref()) {
        Some(enhancement) => {
            Err(unsupported(format!("the enhancement `{}`", enhancement.type_url)))
        }
        None => Ok(()),
    }
}
