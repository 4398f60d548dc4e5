//! Expressions that name their columns, to be resolved against an operator's input.

use std::fmt;
use std::sync::Arc;

use super::{Builder, Scope};
use crate::Result;
use crate::plan::{AggFunc, DataType, Declaration, Float, Op, Rex, RexKind, SubqueryKind, Value};
use crate::tree::grow;

type Resolver = dyn Fn(&Scope) -> Result<Rex> + Send + Sync;

/// An expression for a [`Builder`], which resolves its names and checks its types.
///
/// Numbers, strings, truth values and [`Rex`]es convert into it, the first three as constants.
/// `+`, `-`, `*`, `/` (exact, never truncating) and `!` work on it.
#[derive(Clone)]
pub struct Expr {
    resolver: Arc<Resolver>,
    pub(super) name: Option<Arc<str>>,
}

/// The column called `name` or `table.name`.
pub fn col(name: &str) -> Expr {
    let name = name.to_owned();
    Expr::new(move |scope| scope.find(&name).map(Rex::column))
}

macro_rules! binary {
    ($($method:ident $op:ident $doc:literal)*) => {$(
        #[doc = $doc]
        pub fn $method(self, other: impl Into<Expr>) -> Self {
            Self::call(Op::$op, [self, other.into()])
        }
    )*};
}

impl Expr {
    pub(super) fn new(resolver: impl Fn(&Scope) -> Result<Rex> + Send + Sync + 'static) -> Self {
        Self { resolver: Arc::new(resolver), name: None }
    }

    pub(super) fn resolve(&self, scope: &Scope) -> Result<Rex> {
        grow(|| (self.resolver)(scope))
    }

    /// A call of any operator or function, typed as by [`Rex::checked_call`].
    pub fn call(op: Op, operands: impl IntoIterator<Item = Expr>) -> Self {
        let operands: Vec<Expr> = operands.into_iter().collect();
        Self::new(move |scope| Rex::checked_call(op, scope.resolve_all(&operands)?))
    }

    /// A call of a user's scalar function, as by [`Declaration::call`].
    pub fn function(
        name: &str,
        declaration: &Declaration,
        operands: impl IntoIterator<Item = Expr>,
    ) -> Self {
        let (name, declaration) = (name.to_owned(), declaration.clone());
        let operands: Vec<Expr> = operands.into_iter().collect();
        Self::new(move |scope| declaration.call(&name, scope.resolve_all(&operands)?))
    }

    /// Whether `query` has a row.
    pub fn exists(query: Builder) -> Self {
        Self::new(move |_| {
            let kind = RexKind::Subquery(SubqueryKind::Exists, Vec::new(), query.partial()?);
            Ok(Rex::new(kind, DataType::Boolean))
        })
    }

    /// The only value of `query`.
    pub fn scalar(query: Builder) -> Self {
        Self::new(move |_| {
            let plan = query.partial()?;
            let ty = plan.output().first().map_or(DataType::Null, |column| column.ty);
            Ok(Rex::new(RexKind::Subquery(SubqueryKind::Scalar, Vec::new(), plan), ty))
        })
    }

    /// `self IN (query)`.
    pub fn in_query(self, query: Builder) -> Self {
        Self::new(move |scope| {
            let operands = vec![self.resolve(scope)?];
            let kind = RexKind::Subquery(SubqueryKind::Any(Op::Eq), operands, query.partial()?);
            Ok(Rex::new(kind, DataType::Boolean))
        })
    }

    binary! {
        eq Eq "`self = other`"
        not_eq NotEq "`self <> other`"
        lt Lt "`self < other`"
        lt_eq LtEq "`self <= other`"
        gt Gt "`self > other`"
        gt_eq GtEq "`self >= other`"
        and And "`self AND other`"
        or Or "`self OR other`"
    }

    /// `self IS NULL`
    pub fn is_null(self) -> Self {
        Self::call(Op::IsNull, [self])
    }

    /// `CAST(self AS ty)`
    pub fn cast(self, ty: DataType) -> Self {
        Self::new(move |scope| Ok(self.resolve(scope)?.cast_to(ty)))
    }

    /// The same expression, naming the column that holds it.
    pub fn alias(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// A sort key with the least value first and NULLs last.
    pub fn asc(self) -> Order {
        Order { expr: self, descending: false, nulls_first: false }
    }

    /// A sort key with NULLs and then the greatest value first.
    pub fn desc(self) -> Order {
        Order { expr: self, descending: true, nulls_first: true }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expr").field("name", &self.name).finish_non_exhaustive()
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $op:ident)*) => {$(
        impl<T: Into<Expr>> std::ops::$trait<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self::call(Op::$op, [self, other.into()])
            }
        }
    )*};
}

arithmetic! { Add add Add  Sub sub Subtract  Mul mul Multiply  Div div Divide }

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::call(Op::Not, [self])
    }
}

impl From<Rex> for Expr {
    fn from(typed: Rex) -> Self {
        Self::new(move |_| Ok(typed.clone()))
    }
}

macro_rules! constants {
    ($($rust:ty, $sql:ident, $value:expr;)*) => {$(
        impl From<$rust> for Expr {
            fn from(value: $rust) -> Self {
                Rex::literal($value(value), DataType::$sql).into()
            }
        }
    )*};
}

constants! {
    bool, Boolean, Value::Boolean;
    i32, Integer, |value| Value::integer(i64::from(value));
    i64, BigInt, Value::integer;
    f64, Double, |value| Value::Float(Float(value));
    &str, TEXT, |value| Value::String(Arc::from(value));
}

/// A key for [`Builder::sort`], from [`Expr::asc`] or [`Expr::desc`].
#[derive(Debug, Clone)]
pub struct Order {
    pub(super) expr: Expr,
    pub(super) descending: bool,
    pub(super) nulls_first: bool,
}

impl Order {
    /// The same key with NULLs before all values, or after them.
    pub fn nulls_first(self, nulls_first: bool) -> Self {
        Self { nulls_first, ..self }
    }
}

/// A call for [`Builder::aggregate`].
#[derive(Debug, Clone)]
pub struct Measure {
    pub(super) name: Arc<str>,
    pub(super) func: AggFunc,
    pub(super) args: Vec<Expr>,
    pub(super) distinct: bool,
    pub(super) filter: Option<Expr>,
}

impl Measure {
    /// `func(args) AS name`
    pub fn new(name: &str, func: AggFunc, args: impl IntoIterator<Item = Expr>) -> Self {
        let args = args.into_iter().collect();
        Self { name: name.into(), func, args, distinct: false, filter: None }
    }

    /// The same call over distinct arguments.
    pub fn distinct(self) -> Self {
        Self { distinct: true, ..self }
    }

    /// The same call over the rows on which `condition` is true.
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }
}
