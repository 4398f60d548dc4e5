//! Typed relational plans: [`Rel`] operators over [`Rex`] row expressions.
//!
//! A column is an [`Attribute`] with an [`ExprId`]. No operator sees one id from two of its inputs,
//! and a reference to an id that no input produces is a correlation with an enclosing operator.

mod aggregate;
mod arguments;
mod attribute;
mod attribute_set;
mod builder;
mod canonical;
mod catalog;
mod cluster;
mod coerce;
mod columns;
mod constraints;
mod construct;
mod declaration;
mod description;
pub(crate) mod effects;
mod explain;
mod expressions;
mod extension;
mod foreign;
mod function;
mod hint;
mod index;
mod loose;
mod model;
mod normalize;
mod op;
mod operators;
pub(crate) mod order;
mod parameters;
mod parse;
mod parts;
pub mod pattern;
mod provenance;
mod pushdown;
pub(crate) mod range;
mod rel;
mod rex;
mod rows;
pub(crate) mod skip_scan;
mod statistics;
mod steady;
mod symbol;
mod trait_def;
mod traits;
mod types;
mod typing;
mod validate;
mod value;

pub use aggregate::{
    AggCall, AggFunc, Direction, Frame, FrameBound, FrameUnits, NullDirection, SortKey, WindowCall,
    WindowFunc,
};
pub use arguments::{Argument, Field};
pub use attribute::{Attribute, ExprId, Named};
pub use attribute_set::AttributeSet;
pub use builder::{Builder, Expr, Measure, Order, col};
pub use canonical::Digest;
pub(crate) use catalog::Cautions;
pub use catalog::{Abilities, Catalog, Column, ForeignKey, Lifetime, Table, TableSource};
pub use cluster::{Cluster, Metadata};
pub(crate) use coerce::{meet, unify};
pub use constraints::JoinInfo;
pub use declaration::{Declaration, Evaluation, FunctionKind};
pub use description::{Description, Equality, Shape};
pub use explain::Format;
pub(crate) use explain::calcite::meaning as calcite;
pub use extension::{Extension, UserOperator};
pub(crate) use foreign::Foreign;
pub use function::{Func, NullBehavior, UserFunction, Volatility};
pub use hint::Hint;
pub use index::{Index, IndexMethod};
pub(crate) use model::{Compute, Model};
pub use op::Op;
pub use operators::{
    Aggregate, CteId, CteRef, Exchange, Filter, Join, JoinKind, Project, Pushed, Recursive,
    RelKind, Scan, SetKind, SetOp, Sort, TableFunction, Values, Window, With,
};
pub use rel::{Rel, RelId};
pub use rex::{Rex, RexKind, SubqueryKind};
pub(crate) use rows::RowComparison;
pub use statistics::{ColumnStatistics, TableStatistics};
pub use symbol::Symbol;
pub use trait_def::TraitDef;
pub use traits::{Algorithm, Collation, Convention, Distribution, FieldCollation, TraitSet};
pub use types::DataType;
pub use value::{Decimal, Float, Interval, Value};
