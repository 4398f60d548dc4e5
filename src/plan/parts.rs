//! Where each operator keeps its inputs, its expressions and the attributes that it declares.
//! Every generic traversal goes through these lists, and each pair lists in the same order.

use smallvec::SmallVec;

use super::{Attribute, Rel, RelKind, Rex};

macro_rules! inputs {
    ($kind:expr, $iter:ident $(, $mut:tt)?) => {{
        let (first, second, rest) = match $kind {
            RelKind::Scan(_) | RelKind::Values(_) => (None, None, None),
            RelKind::CteRef(_) | RelKind::TableFunction(_) => (None, None, None),
            RelKind::Filter(it) => (Some(&$($mut)? it.input), None, None),
            RelKind::Project(it) => (Some(&$($mut)? it.input), None, None),
            RelKind::Aggregate(it) => (Some(&$($mut)? it.input), None, None),
            RelKind::Window(it) => (Some(&$($mut)? it.input), None, None),
            RelKind::Sort(it) => (Some(&$($mut)? it.input), None, None),
            RelKind::Exchange(it) => (Some(&$($mut)? it.input), None, None),
            RelKind::Join(it) | RelKind::Correlate(it) => {
                (Some(&$($mut)? it.left), Some(&$($mut)? it.right), None)
            }
            RelKind::With(it) => (Some(&$($mut)? it.definition), Some(&$($mut)? it.body), None),
            RelKind::Recursive(it) => (Some(&$($mut)? it.anchor), Some(&$($mut)? it.step), None),
            RelKind::SetOp(it) => (None, None, Some(it.inputs.$iter())),
            RelKind::Extension(it) => (None, None, Some(it.inputs.$iter())),
        };
        first.into_iter().chain(second).chain(rest.unwrap_or_default())
    }};
}

macro_rules! expressions {
    ($kind:expr, $iter:ident $(, $mut:tt)?) => {{
        let mut all = SmallVec::new();
        match $kind {
            RelKind::Scan(it) => all.extend(it.pushed.filters.$iter()),
            RelKind::Values(it) => all.extend(it.rows.$iter().flatten()),
            RelKind::Filter(it) => all.push(&$($mut)? it.condition),
            RelKind::Project(it) => all.extend(it.columns.$iter().map(|it| &$($mut)? it.value)),
            RelKind::Join(it) | RelKind::Correlate(it) => all.push(&$($mut)? it.condition),
            RelKind::Aggregate(it) => {
                all.extend(it.keys.$iter().map(|key| &$($mut)? key.value));
                for call in it.calls.$iter().map(|call| &$($mut)? call.value) {
                    all.extend(call.args.$iter().chain(call.filter.$iter()));
                    all.extend(call.order.$iter().map(|key| &$($mut)? key.expr));
                }
            }
            RelKind::Window(it) => {
                for call in it.calls.$iter().map(|call| &$($mut)? call.value) {
                    all.extend(call.args.$iter().chain(call.filter.$iter()));
                    all.extend(call.partition.$iter());
                    all.extend(call.order.$iter().map(|key| &$($mut)? key.expr));
                }
            }
            RelKind::Sort(it) => {
                all.extend(it.keys.$iter().map(|key| &$($mut)? key.expr));
                all.extend(it.offset.$iter().chain(it.fetch.$iter()));
            }
            RelKind::TableFunction(it) => all.extend(it.args.$iter()),
            RelKind::Extension(it) => all.extend(it.args.$iter()),
            RelKind::SetOp(_) | RelKind::With(_) | RelKind::CteRef(_) => {}
            RelKind::Recursive(_) | RelKind::Exchange(_) => {}
        }
        all
    }};
}

macro_rules! declared {
    ($kind:expr, $iter:ident $(, $mut:tt)?) => {
        match $kind {
            RelKind::Scan(it) => it.columns.$iter().collect(),
            RelKind::Values(it) => it.columns.$iter().collect(),
            RelKind::SetOp(it) => it.columns.$iter().collect(),
            RelKind::CteRef(it) => it.columns.$iter().collect(),
            RelKind::Recursive(it) => it.columns.$iter().collect(),
            RelKind::TableFunction(it) => it.columns.$iter().collect(),
            RelKind::Extension(it) => it.columns.$iter().collect(),
            RelKind::Project(it) => it.columns.$iter().map(|it| &$($mut)? it.attribute).collect(),
            RelKind::Window(it) => it.calls.$iter().map(|it| &$($mut)? it.attribute).collect(),
            RelKind::Aggregate(it) => {
                let keys = it.keys.$iter().map(|key| &$($mut)? key.attribute);
                keys.chain(it.calls.$iter().map(|call| &$($mut)? call.attribute)).collect()
            }
            RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_) => Vec::new(),
            RelKind::Sort(_) | RelKind::With(_) | RelKind::Exchange(_) => Vec::new(),
        }
    };
}

impl RelKind {
    pub(crate) fn inputs(&self) -> impl DoubleEndedIterator<Item = &Rel> + Clone {
        inputs!(self, iter)
    }

    pub(crate) fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Rel> {
        inputs!(self, iter_mut, mut)
    }

    pub(crate) fn expressions(&self) -> SmallVec<[&Rex; 8]> {
        expressions!(self, iter)
    }

    pub(crate) fn expressions_mut(&mut self) -> SmallVec<[&mut Rex; 8]> {
        expressions!(self, iter_mut, mut)
    }

    /// The attributes that the operator spells out, those that it passes through by id included.
    pub(crate) fn declared(&self) -> Vec<&Attribute> {
        declared!(self, iter)
    }

    pub(crate) fn declared_mut(&mut self) -> Vec<&mut Attribute> {
        declared!(self, iter_mut, mut)
    }
}
