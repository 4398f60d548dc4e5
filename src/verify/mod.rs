//! Decides whether two queries give the same result.

pub(crate) mod counterexample;

pub use counterexample::Witness;
