//! An engine's own operators. Whatever the engine does not say of one is not assumed.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use super::{Attribute, AttributeSet, Rel, RelKind, Rex, pattern};
use crate::tree::TreeNode;
use crate::{Error, Result};

/// An operator that isoplan does not have. [`Extension::checked`] puts one in a plan.
///
/// Each provided method gives the answer that is safe for every operator. All but
/// [`rows`](Self::rows) and [`cost`](Self::cost) are promises: a false one makes plans wrong.
/// Copies of a plan have other column ids and may have no names, so an operator holds neither, and
/// finds its columns in the `node` that it is given.
///
/// ```
/// use std::sync::Arc;
///
/// use isoplan::optimize::{OptimizeOptions, optimize};
/// use isoplan::plan::*;
///
/// /// Appends a number that differs from row to row.
/// #[derive(Debug)]
/// struct Numbered;
///
/// impl UserOperator for Numbered {
///     fn name(&self) -> &str {
///         "Numbered"
///     }
///
///     fn columns(&self, inputs: &[Rel], _: &[Rex]) -> isoplan::Result<Vec<Attribute>> {
///         let passed = inputs.iter().flat_map(Rel::output).cloned();
///         Ok(passed.chain([Attribute::new("n", DataType::BigInt)]).collect())
///     }
///
///     fn unique_keys(&self, node: &Extension) -> Vec<AttributeSet> {
///         vec![node.own_columns()]
///     }
/// }
///
/// let table = Table::new(["t"], vec![Column::new("x", DataType::Integer, true)]);
/// let scan = Scan::checked(Arc::new(table), None)?;
/// let plan = Extension::checked(Arc::new(Numbered), vec![scan], Vec::new())?;
/// assert_eq!(plan.unique_keys().len(), 1);
/// let best = optimize(&plan, &OptimizeOptions::default())?.plan;
/// let RelKind::Extension(node) = best.kind() else { panic!("{best}") };
/// assert!(node.downcast_ref::<Numbered>().is_some());
/// # Ok::<(), isoplan::Error>(())
/// ```
#[allow(unused_variables, reason = "the names are for those who implement it")]
pub trait UserOperator: Any + Debug + Send + Sync {
    /// What plans call it.
    fn name(&self) -> &str;

    /// Its output over these inputs and arguments, or why it does not apply to them. A column with
    /// the id of an input's column passes that column's values on unchanged. The others are its own.
    fn columns(&self, inputs: &[Rel], args: &[Rex]) -> Result<Vec<Attribute>>;

    /// All that sets it apart from others of its type and name, as text. Operators that agree in the
    /// three are equal. With `None` it equals only itself, and a plan with it has no fingerprint.
    fn settings(&self) -> Option<String> {
        None
    }

    /// Whether its rows depend on nothing but its settings, its arguments and its inputs' rows: not
    /// on chance, on stored data, or on the order of rows that no sort below it tells apart. If not,
    /// it counts as a volatile call.
    fn is_deterministic(&self) -> bool {
        false
    }

    /// The output columns that are never NULL.
    fn not_null(&self, node: &Extension) -> AttributeSet {
        AttributeSet::default()
    }

    /// Sets of output columns on which no two rows agree, counting NULLs as equal.
    fn unique_keys(&self, node: &Extension) -> Vec<AttributeSet> {
        Vec::new()
    }

    /// The most rows that it can return.
    fn max_rows(&self, node: &Extension) -> Option<u64> {
        None
    }

    /// The passed columns on which a filter of its result may filter their input instead.
    fn filterable(&self, node: &Extension) -> AttributeSet {
        AttributeSet::default()
    }

    /// Whether it reads its inputs only through its arguments. A passed column that nothing reads
    /// then leaves [`Extension::columns`], and the inputs keep only what is passed or read.
    fn allows_pruning(&self) -> bool {
        false
    }

    /// Whether any `n` rows of each input are enough for `LIMIT n` of its result.
    fn allows_limit(&self) -> bool {
        false
    }

    /// Its estimated rows, given those of each input. `None` takes those of the largest.
    fn rows(&self, node: &Extension, inputs: &[f64]) -> Option<f64> {
        None
    }

    /// Its price without that of its inputs, in the cost model's unit. `None` prices it as a scan of
    /// the rows that go in and come out.
    fn cost(&self, node: &Extension, inputs: &[f64], rows: f64) -> Option<f64> {
        None
    }

    /// Keeps the fingerprints of two types with one name apart.
    #[doc(hidden)]
    fn rust_type(&self) -> &'static str {
        std::any::type_name::<Self>()
    }
}

/// See [`RelKind::Extension`]. It may observe the order of its inputs, and promises none itself.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Extension {
    /// What it does.
    pub operator: Arc<dyn UserOperator>,
    /// The inputs, of which no two share a column id.
    pub inputs: Vec<Rel>,
    /// Expressions over the inputs' columns.
    pub args: Vec<Rex>,
    /// The output columns.
    pub columns: Vec<Attribute>,
}

impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&*self.operator, &*other.operator);
        let is_alike = || {
            (a as &dyn Any).type_id() == (b as &dyn Any).type_id()
                && a.name() == b.name()
                && a.settings().is_some_and(|settings| Some(settings) == b.settings())
        };
        (Arc::ptr_eq(&self.operator, &other.operator) || is_alike())
            && (&self.columns, &self.args, &self.inputs)
                == (&other.columns, &other.args, &other.inputs)
    }
}

impl Extension {
    /// The operator, if it is a `T`.
    pub fn downcast_ref<T: UserOperator>(&self) -> Option<&T> {
        (&*self.operator as &dyn Any).downcast_ref()
    }

    /// The output columns that come from an input.
    pub fn passed_columns(&self) -> AttributeSet {
        let read: AttributeSet = self.inputs.iter().flat_map(Rel::output).collect();
        self.columns.iter().filter(|column| read.contains(column.id)).collect()
    }

    /// The output columns that it makes itself.
    pub fn own_columns(&self) -> AttributeSet {
        let passed = self.passed_columns();
        self.columns.iter().filter(|column| !passed.contains(column.id)).collect()
    }

    /// The operator's name, and its settings if it has any.
    pub(crate) fn label(&self) -> String {
        match self.operator.settings().filter(|settings| !settings.is_empty()) {
            Some(settings) => format!("{}<{}>", self.operator.name(), settings.escape_debug()),
            None => self.operator.name().to_owned(),
        }
    }

    /// The operators of this kind in a plan and its subqueries.
    pub(crate) fn all_in(plan: &Rel) -> impl Iterator<Item = (&Rel, &Self)> {
        let has_any = plan.tree_pattern_bits().contains(pattern::EXTENSION);
        let nodes = has_any.then(|| plan.preorder_with_subqueries()).into_iter().flatten();
        nodes.filter_map(|node| match node.kind() {
            RelKind::Extension(extension) => Some((node, extension)),
            _ => None,
        })
    }

    /// The error of a format that cannot say `node`, which is this operator.
    pub(crate) fn unsupported_in(&self, format: &str, node: &Rel) -> Error {
        let what = format!("the engine's operator `{}` in {format}", self.operator.name());
        Error::Unsupported(what, node.origin())
    }
}
