//! What a plan costs on an engine that plans its SQL again.

mod profile;

pub use profile::Engine;
