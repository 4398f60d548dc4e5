//! The integration tests. They are one program, so that they link once.
mod binder;
mod calcite_plans;
mod cases;
mod cli;
mod corpus;
mod engine_types;
mod estimates;
mod formats;
mod lab;
mod optimizer;
mod plan;
mod pruning;
mod same_corpus;
mod same_result;
mod schema;
mod tree;
mod write;
