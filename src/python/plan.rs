//! Plans and expressions to walk and print.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};

use super::error::raise;
use super::parse_dialect;
use crate::interop::json;
use crate::plan::{DataType, Format, Rel, RelKind, Rex, RexKind};
use crate::sql;
use crate::tree::TreeNode;

/// An `isoplan.Column`.
pub(super) fn column<'py>(
    py: Python<'py>,
    name: &str,
    ty: DataType,
    nullable: bool,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("isoplan._results")?.call_method1("Column", (name, ty.to_string(), nullable))
}

/// An immutable relational plan: an operator and its inputs. It can be pickled.
#[pyclass(frozen, module = "isoplan._core")]
pub(super) struct Plan(pub Rel);

impl Plan {
    fn write<T: Send>(
        &self,
        py: Python,
        write: impl FnOnce(&Rel) -> crate::Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| write(&self.0)).map_err(|error| raise(py, error, None))
    }
}

#[pymethods]
impl Plan {
    #[getter]
    fn operator(&self) -> &'static str {
        match self.0.kind() {
            RelKind::Scan(_) => "Scan",
            RelKind::Values(_) => "Values",
            RelKind::Filter(_) => "Filter",
            RelKind::Project(_) => "Project",
            RelKind::Join(_) => "Join",
            RelKind::Correlate(_) => "Correlate",
            RelKind::Aggregate(_) => "Aggregate",
            RelKind::Window(_) => "Window",
            RelKind::Sort(_) => "Sort",
            RelKind::SetOp(_) => "SetOp",
            RelKind::With(_) => "With",
            RelKind::CteRef(_) => "CteRef",
            RelKind::Recursive(_) => "Recursive",
            RelKind::TableFunction(_) => "TableFunction",
            RelKind::Exchange(_) => "Exchange",
            RelKind::Extension(_) => "Extension",
        }
    }

    #[getter]
    fn inputs(&self) -> Vec<Plan> {
        self.0.children().cloned().map(Plan).collect()
    }

    #[getter]
    fn expressions(&self) -> Vec<Expression> {
        self.0.expressions().cloned().map(Expression).collect()
    }

    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.output().iter().map(|it| column(py, &it.name, it.ty, it.nullable)).collect()
    }

    #[getter]
    fn table(&self) -> Option<String> {
        match self.0.kind() {
            RelKind::Scan(scan) => Some(scan.table.name.join(".")),
            _ => None,
        }
    }

    /// This operator and all below it, parents first, those of subqueries included.
    fn walk<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        let nodes: Vec<_> = self.0.preorder_with_subqueries().cloned().map(Plan).collect();
        PyList::new(py, nodes)?.try_iter()
    }

    /// The plan as a query, by default in the dialect that it was read in.
    #[pyo3(signature = (dialect = None))]
    fn sql(&self, py: Python, dialect: Option<&str>) -> PyResult<String> {
        let own = sql::Source::of(&self.0).map(|(source, _)| source.dialect).unwrap_or_default();
        let dialect = dialect.map_or(Ok(own), parse_dialect)?;
        self.write(py, |plan| sql::translate(plan, own, dialect))
    }

    /// The plan as an indented "tree", as "calcite" prints it, or as a "dot" graph.
    #[pyo3(signature = (format = "tree"))]
    fn explain(&self, py: Python, format: &str) -> PyResult<String> {
        let format = match format {
            "tree" => Format::Tree,
            "calcite" => Format::Calcite,
            "dot" => Format::Dot,
            _ => return Err(PyValueError::new_err(format!("unknown format `{format}`"))),
        };
        self.write(py, |plan| plan.explain(format))
    }

    /// The plan in isoplan's own JSON, which loses nothing.
    fn json(&self, py: Python) -> String {
        py.detach(|| json::to_json(&self.0))
    }

    /// The plan as binary Substrait.
    #[cfg(feature = "substrait")]
    fn substrait(&self, py: Python) -> PyResult<Vec<u8>> {
        self.write(py, crate::interop::substrait::to_bytes)
    }

    /// The plan as Substrait JSON.
    #[cfg(feature = "substrait")]
    fn substrait_json(&self, py: Python) -> PyResult<String> {
        self.write(py, crate::interop::substrait::to_json)
    }

    fn __repr__(&self) -> String {
        self.0.tree_string()
    }

    fn _repr_html_<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("isoplan._html")?.call_method1("code", (self.0.tree_string(),))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        Ok((py.import("isoplan._core")?.getattr("plan_from_json")?, (self.json(py),)))
    }
}

/// An immutable, typed row expression.
#[pyclass(frozen, module = "isoplan._core")]
pub(super) struct Expression(Rex);

#[pymethods]
impl Expression {
    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.kind() {
            RexKind::Literal(_) => "literal",
            RexKind::Column(_) => "column",
            RexKind::Param(_) => "parameter",
            RexKind::Call(..) => "call",
            RexKind::Subquery(..) => "subquery",
        }
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        match self.0.kind() {
            RexKind::Column(column) => Some(&column.name),
            RexKind::Param(name) => Some(name),
            RexKind::Call(op, _) => Some(op.name()),
            RexKind::Literal(_) | RexKind::Subquery(..) => None,
        }
    }

    #[getter(r#type)]
    fn data_type(&self) -> String {
        self.0.ty().to_string()
    }

    #[getter]
    fn operands(&self) -> Vec<Expression> {
        self.0.operands().iter().cloned().map(Expression).collect()
    }

    #[getter]
    fn subquery(&self) -> Option<Plan> {
        self.0.subquery().cloned().map(Plan)
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
