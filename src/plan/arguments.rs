//! The arguments that a node was made from, for code that treats all kinds of node alike.

use std::any::Any;
use std::fmt;

use super::{AggCall, Attribute, Named, Rel, RelKind, Rex, RexKind, SortKey, WindowCall};

/// One argument of a node.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Argument<'a> {
    /// An input, or the plan of a subquery.
    Plan(&'a Rel),
    /// An expression.
    Expression(&'a Rex),
    /// A column that the node declares or reads.
    Attribute(&'a Attribute),
    /// The items of a list or an option, or the fields of a named value, a call or a sort key.
    List(Vec<Argument<'a>>),
    /// Anything else, such as a kind of join or an alias.
    Other(&'a dyn Field),
}

/// An argument that can be printed, or read at its own type.
pub trait Field: Any + fmt::Debug {}

impl<T: Any + fmt::Debug> Field for T {}

impl dyn Field {
    /// The argument, if it is a `T`.
    pub fn downcast_ref<T: Any>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

trait AsArgument {
    fn argument(&self) -> Argument<'_>;
}

/// The arguments for some values. One in brackets holds no plan, expression or column.
macro_rules! arguments {
    (@ [$value:expr]) => { Argument::Other(&$value) };
    (@ ($value:expr)) => { $value.argument() };
    ($($value:tt)*) => { vec![$(arguments!(@ $value)),*] };
}

macro_rules! as_argument {
    ($($ty:ty: |$it:ident| $argument:expr;)*) => {$(
        impl AsArgument for $ty {
            fn argument(&self) -> Argument<'_> {
                let $it = self;
                $argument
            }
        }
    )*};
}

as_argument! {
    Rel: |it| Argument::Plan(it);
    Rex: |it| Argument::Expression(it);
    Attribute: |it| Argument::Attribute(it);
    Option<Rex>: |it| Argument::List(it.iter().map(Argument::Expression).collect());
    SortKey: |it| Argument::List(arguments!((it.expr) [it.descending] [it.nulls_first]));
    AggCall: |it| Argument::List(arguments!([it.func] (it.args) [it.distinct] (it.filter) (it.order)));
    WindowCall: |it| Argument::List(arguments! {
        [it.func] (it.args) [it.distinct] [it.ignore_nulls] (it.filter) (it.partition) (it.order) [it.frame]
    });
}

impl<T: AsArgument> AsArgument for Vec<T> {
    fn argument(&self) -> Argument<'_> {
        Argument::List(self.iter().map(T::argument).collect())
    }
}

impl<T: AsArgument> AsArgument for Named<T> {
    fn argument(&self) -> Argument<'_> {
        Argument::List(vec![self.attribute.argument(), self.value.argument()])
    }
}

impl Rel {
    /// The fields of the operator, in the order of their declaration. A scan has those of its
    /// [`Pushed`](super::Pushed) last. An operator of the user's has its inputs, expressions and columns.
    pub fn product_iterator(&self) -> impl Iterator<Item = Argument<'_>> {
        let arguments = match self.kind() {
            RelKind::Scan(it) => arguments! {
                [it.table] [it.alias] (it.columns) (it.pushed.filters) [it.pushed.limit] [it.pushed.projection]
            },
            RelKind::Values(it) => arguments! { (it.columns) (it.rows) },
            RelKind::Project(it) => arguments! { (it.input) (it.columns) [it.alias] },
            RelKind::Join(it) | RelKind::Correlate(it) => {
                arguments! { (it.left) (it.right) [it.kind] (it.condition) }
            }
            RelKind::Aggregate(it) => {
                arguments! { (it.input) (it.keys) [it.grouping_sets] (it.calls) }
            }
            RelKind::Window(it) => arguments! { (it.input) (it.calls) },
            RelKind::Sort(it) => arguments! { (it.input) (it.keys) (it.offset) (it.fetch) },
            RelKind::SetOp(it) => arguments! { [it.kind] [it.all] (it.inputs) (it.columns) },
            RelKind::With(it) => {
                arguments! { [it.id] [it.name] (it.definition) (it.body) [it.materialized] }
            }
            RelKind::CteRef(it) => arguments! { [it.id] [it.alias] (it.columns) },
            RelKind::Recursive(it) => {
                arguments! { [it.id] [it.name] (it.anchor) (it.step) [it.all] (it.columns) }
            }
            RelKind::TableFunction(it) => arguments! { [it.function] (it.args) (it.columns) },
            RelKind::Exchange(it) => arguments! { (it.input) [it.distribution] },
            kind => (kind.inputs().map(Argument::Plan))
                .chain(kind.expressions().into_iter().map(Argument::Expression))
                .chain(kind.declared().into_iter().map(Argument::Attribute))
                .collect(),
        };
        arguments.into_iter()
    }

    /// What `f` gives for each argument of [`product_iterator`](Self::product_iterator).
    pub fn map_product_iterator<'a, T>(&'a self, f: impl FnMut(Argument<'a>) -> T) -> Vec<T> {
        self.product_iterator().map(f).collect()
    }
}

impl Rex {
    /// The fields of the expression's [`kind`](Self::kind), in order.
    pub fn product_iterator(&self) -> impl Iterator<Item = Argument<'_>> {
        let arguments = match self.kind() {
            RexKind::Literal(value) => arguments! { [*value] },
            RexKind::Column(column) => arguments! { (column) },
            RexKind::Param(name) => arguments! { [*name] },
            RexKind::Call(op, operands) => arguments! { [*op] (operands) },
            RexKind::Subquery(kind, operands, plan) => arguments! { [*kind] (operands) (plan) },
        };
        arguments.into_iter()
    }

    /// What `f` gives for each argument of [`product_iterator`](Self::product_iterator).
    pub fn map_product_iterator<'a, T>(&'a self, f: impl FnMut(Argument<'a>) -> T) -> Vec<T> {
        self.product_iterator().map(f).collect()
    }
}
