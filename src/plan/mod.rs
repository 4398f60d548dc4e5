//! Typed relational plans: [`Rel`] operators over [`Rex`] row expressions.
//!
//! A column is an [`Attribute`] with an [`ExprId`]. No operator sees one id from two of its inputs,
//! and a reference to an id that no input produces is a correlation with an enclosing operator.

mod aggregate;
mod attribute;
mod catalog;
mod function;
mod op;
mod operators;
mod rel;
mod rex;
mod statistics;
mod symbol;
mod types;
mod value;

pub use aggregate::{
    AggCall, AggFunc, Direction, Frame, FrameBound, FrameUnits, NullDirection, SortKey, WindowCall,
    WindowFunc,
};
pub use attribute::{Attribute, ExprId, Named};
pub use catalog::{Catalog, Column, ForeignKey, Table};
pub use function::{Func, NullBehavior, UserFunction, Volatility};
pub use op::Op;
pub use operators::{
    Aggregate, CteId, CteRef, Filter, Join, JoinKind, Project, Recursive, RelKind, Scan, SetKind,
    SetOp, Sort, TableFunction, Values, Window, With,
};
pub use rel::Rel;
pub use rex::{Rex, RexKind, SubqueryKind};
pub use statistics::{ColumnStatistics, TableStatistics};
pub use symbol::Symbol;
pub use types::DataType;
pub use value::{Decimal, Float, Interval, Value};
