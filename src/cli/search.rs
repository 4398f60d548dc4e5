//! The options of a search: its rules, budgets and scheduler.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ValueEnum, ValueHint};
use isoplan::egraph::{self, Budget, Rules, Search};

use super::failure::Failure;

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Scheduler {
    /// Skips rules where they cannot match or had no effect
    Pruning,
    /// Runs every rule everywhere
    Simple,
    /// Bans rules that match too often for a while
    Backoff,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Search")]
#[group(id = "search")]
pub(super) struct Options {
    /// A rule file or a folder of them, in place of the built-in rule files
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    rules: Vec<PathBuf>,
    /// A rule file or a folder of them, besides the others
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    add_rules: Vec<PathBuf>,
    /// Turn off a rule, a step of canonicalization or a set of rules
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    disable: Vec<String>,
    /// The most iterations of the rules
    #[arg(long, value_name = "N", default_value_t = Budget::default().iterations)]
    max_iterations: usize,
    /// The most operators that rules may add to the e-graph
    #[arg(long, value_name = "N", default_value_t = Budget::default().nodes)]
    max_nodes: usize,
    /// Also stop each search after this long, which makes results depend on the machine
    #[arg(long, value_name = "MS")]
    timeout_ms: Option<u64>,
    /// What decides which rules run in an iteration
    #[arg(long, value_enum, default_value = "pruning")]
    scheduler: Scheduler,
    /// Try rules even where something that they need is absent
    #[arg(long)]
    no_pattern_filter: bool,
    /// Try rules again even where they had no effect and nothing has changed
    #[arg(long)]
    no_ineffective_filter: bool,
}

impl Options {
    pub fn search(&self) -> Result<Search, Failure> {
        let mut search = Search::default();
        if !self.rules.is_empty() {
            search.rules = Rules::load(&self.rules)?;
        }
        for path in &self.add_rules {
            search.rules.add_path(path)?;
        }
        for name in &self.disable {
            search.rules.disable(name)?;
        }
        search.budget.iterations = self.max_iterations;
        search.budget.nodes = self.max_nodes;
        search.timeout = self.timeout_ms.map(Duration::from_millis);
        search.pattern_filter = !self.no_pattern_filter;
        search.ineffective_filter = !self.no_ineffective_filter;
        search.scheduler = match self.scheduler {
            Scheduler::Pruning => egraph::Scheduler::Pruning,
            Scheduler::Simple => egraph::Scheduler::Simple,
            Scheduler::Backoff => egraph::Scheduler::Backoff,
        };
        Ok(search)
    }
}
