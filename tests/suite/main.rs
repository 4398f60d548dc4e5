//! The integration tests. They are one program, so that they link once.
mod corpus;
mod estimates;
mod formats;
mod plan;
mod tree;
mod write;
