//! The first look that a dialect with a [`Typing`] takes at each construct.

use super::{Typer, extent};
use crate::plan::{Attribute, DataType, Op, Rel, Rex, Shape};
use crate::sql::dialect::typing::{Site, Typing};

impl Site for Typer<'_> {
    fn sources(&self, value: &Rex) -> Vec<Rex> {
        self.findings.sources.borrow().of(value, None)
    }

    fn pass_whole(&self) {
        self.findings.pass_whole();
    }

    fn respell(&self) {
        self.findings.is_respelled.set(true);
    }

    fn keep_text(&self) {
        self.findings.keeps_text.set(true);
    }

    fn opaque(&self, name: &str, operands: Vec<Rex>, ty: DataType) -> Rex {
        Typer::opaque(*self, name, operands, ty)
    }
}

impl Typer<'_> {
    /// What the dialect makes of a construct with these operands, if it has its own way.
    pub(super) fn own(
        self,
        operands: &[Rex],
        ask: impl FnOnce(&dyn Typing, &dyn Site) -> Option<Rex>,
    ) -> Option<Rex> {
        let value = ask(self.spec().typing?, &self)?;
        let at = if operands.is_empty() { self.here } else { extent(operands) };
        Some(if value.origin().is_known() { value } else { value.with_origin(at) })
    }

    pub(super) fn own_call(self, op: Op, operands: &[Rex]) -> Option<Rex> {
        self.own(operands, |own, site| own.call(op, operands, site))
    }

    pub(in crate::sql::bind) fn own_function(self, name: &str, operands: &[Rex]) -> Option<Rex> {
        self.own(operands, |own, site| own.function(name, operands, site))
    }

    /// Notes a value of this type that a subquery or a window function hands on.
    pub(in crate::sql::bind) fn hand_on(self, ty: DataType) {
        let is_collated =
            matches!(ty.shape(), Some(Shape::Collated | Shape::Caseless(_) | Shape::Unknown));
        if is_collated && self.spec().typing.is_some_and(|own| !own.keeps_collation()) {
            self.findings.pass_whole();
        }
    }

    /// Notes where the columns of an item of FROM, or of the subquery of IN, come from.
    pub(in crate::sql::bind) fn note_sources(self, columns: &[Attribute], plan: &Rel) {
        if let Some(own) = self.spec().typing {
            self.findings.sources.borrow_mut().note(columns, plan);
            columns.iter().for_each(|column| own.read(&Rex::column(column), &self));
        }
    }
}
