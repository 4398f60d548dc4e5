//! Which rewrites are worth making, given two opinions that err in different ways.
//!
//! The server knows its own plans, but overprices subplans and repeated probes, and trusts that a scan
//! under a LIMIT soon finds its rows. isoplan prices those better, but only guesses at the plan. So both
//! must see a win, or one a clear win to which the other does not object.

use isoplan::plan::{Rel, RelKind};

use super::server::Estimate;

/// The share of the input's cost below which the server sees a clear win.
const CLEAR_WIN: f64 = 0.5;
/// The share that is enough if both see it.
const AGREED_WIN: f64 = 0.8;
/// The shares above which isoplan, and the server, object.
const OWN_OBJECTION: f64 = 1.5;
const SERVER_OBJECTION: f64 = 2.0;
/// What a plan may cost, against the input, if neither stops early.
const TOLERATED: f64 = 1.5;
/// So small a share of the rows may well lie together, at the far end of a scan.
const RARE: f64 = 0.1;
/// Another plan takes the place of isoplan's own only if it is better by this factor.
const LEAD: f64 = 1.5;

/// What isoplan and the server's planner think of a rewrite. Each cost is a share of the input's.
#[derive(Debug, Clone, Copy)]
pub(super) struct Opinions {
    /// Whether isoplan would make this rewrite without a server.
    is_sure: bool,
    own: f64,
    server: f64,
    /// The server's, if nothing stops early.
    worst: f64,
    /// Whether stopping early depends on finding rare rows.
    seeks_rare_rows: bool,
}

impl Opinions {
    /// `own` has isoplan's costs of the input and of `plan`, and `server` the server's views of them.
    pub fn new(plan: &Rel, is_sure: bool, own: [f64; 2], server: [&Estimate; 2]) -> Self {
        let share = |[before, after]: [f64; 2]| (after + 1.0) / (before + 1.0);
        let rows_of = |name: &str| {
            plan.preorder_with_subqueries().find_map(|node| match node.kind() {
                RelKind::Scan(scan) if **scan.table.name.last()? == *name => {
                    scan.table.statistics.rows
                }
                _ => None,
            })
        };
        Self {
            is_sure,
            own: share(own),
            server: share(server.map(Estimate::cost)),
            worst: share(server.map(Estimate::worst_cost)),
            seeks_rare_rows: server[1].hit_rate(rows_of).is_some_and(|rate| rate < RARE),
        }
    }

    /// The server's opinion, with half a mind to its worst case.
    fn wary(self) -> f64 {
        (self.server * self.worst).sqrt()
    }

    fn wins(self) -> bool {
        let is_safe = self.worst <= if self.seeks_rare_rows { 1.0 } else { TOLERATED };
        let is_same_plan = self.server == 1.0 && self.worst == 1.0;
        let by_own = self.is_sure
            && self.wary() <= SERVER_OBJECTION.min(1.0 / self.own)
            && (is_safe || !self.seeks_rare_rows);
        let by_server =
            self.server <= CLEAR_WIN / self.own.max(1.0).powi(2) && self.own <= OWN_OBJECTION;
        let by_both = self.server.max(self.own) <= AGREED_WIN;
        !is_same_plan && (by_own || (is_safe && (by_server || by_both)))
    }

    fn score(self) -> f64 {
        self.own * self.wary() / if self.is_sure { LEAD } else { 1.0 }
    }
}

/// The candidates that win against the input, the best first.
pub(super) fn ranked<T>(mut candidates: Vec<T>, opinions: impl Fn(&T) -> Opinions) -> Vec<T> {
    candidates.retain(|it| opinions(it).wins());
    candidates.sort_by(|a, b| opinions(a).score().total_cmp(&opinions(b).score()));
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_must_see_a_win_and_the_other_not_object() {
        for (what, is_sure, [own, server, worst], seeks_rare_rows, wins) in [
            ("probes that the server overprices", true, [0.1, 1.8, 1.8], false, true),
            ("a plan that isoplan misjudged", true, [0.1, 30.0, 30.0], false, false),
            ("what the server does itself", true, [0.1, 1.0, 1.0], false, false),
            ("the input's LIMIT is a trap", true, [0.36, 4.5, 0.046], false, true),
            ("a page of common rows", true, [0.012, 0.001, 4.2], false, true),
            ("a page of rare rows", true, [0.01, 0.009, 12.0], true, false),
            ("a scan for a rare row", true, [0.08, 0.0006, 1.4], true, false),
            ("a small win that both see", false, [0.7, 0.75, 0.75], false, true),
            ("a win that isoplan missed", false, [1.0, 0.05, 0.05], false, true),
            ("a narrow win that isoplan doubts", false, [1.2, 0.46, 0.46], false, false),
            ("a LIMIT that fools the server", false, [19.0, 0.48, 0.01], false, false),
            ("a gamble of the server's", false, [1.0, 0.02, 13.0], false, false),
        ] {
            let opinions = Opinions { is_sure, own, server, worst, seeks_rare_rows };
            assert_eq!(opinions.wins(), wins, "{what}");
        }
    }
}
