//! Which rewrites are worth making, given two opinions that err in different ways.

use super::server::Estimate;

/// What isoplan and the server's planner think of a rewrite.
#[derive(Debug)]
pub(super) struct Opinions {
    pub own_cost: f64,
    pub server_cost: f64,
    /// Each cost as a share of the input's.
    own: f64,
    server: f64,
    /// Whether isoplan would make this rewrite without a server.
    is_sure: bool,
}

impl Opinions {
    pub fn new(own: (f64, f64), is_sure: bool, input: &Estimate, rewrite: &Estimate) -> Self {
        let share = |before: f64, after: f64| (after + 1.0) / (before + 1.0);
        Self {
            own_cost: own.1,
            server_cost: rewrite.cost(),
            own: share(own.0, own.1),
            server: share(input.cost(), rewrite.cost()),
            is_sure,
        }
    }

    fn wins(&self) -> bool {
        (self.is_sure && self.server < 2.0) || (self.server < 0.5 && self.own < 1.0)
    }
}

/// The candidates that win against the input, the best first.
pub(super) fn ranked<T>(mut candidates: Vec<T>, opinions: impl Fn(&T) -> &Opinions) -> Vec<T> {
    let score = |it: &T| opinions(it).own * opinions(it).server;
    candidates.retain(|it| opinions(it).wins());
    candidates.sort_by(|a, b| score(a).total_cmp(&score(b)));
    candidates
}
