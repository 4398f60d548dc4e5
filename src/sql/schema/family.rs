//! Inheritance and partitions. A scan of a parent reads its descendants' rows, and a change to it
//! reaches their definitions.

use rustc_hash::FxHashSet;

use super::Names;
use super::ddl::Script;
use super::draft::{Constraint, Draft};
use crate::plan::ExprId;
use crate::sql::names::invalid;
use crate::tree::Origin;

impl Names<Draft> {
    /// The position of a table, and then those of its descendants.
    pub(super) fn family(&self, position: usize) -> Vec<usize> {
        self.reach(position, |from| {
            let find = |id: &_| self.entries.iter().position(|(_, draft)| draft.id == *id);
            from.children.iter().filter_map(find).collect()
        })
    }

    /// The position of a table, and then those of its ancestors.
    pub(super) fn lineage(&self, position: usize) -> Vec<usize> {
        self.reach(position, |from| {
            (0..self.entries.len()).filter(|at| self[*at].children.contains(&from.id)).collect()
        })
    }

    fn reach(&self, start: usize, step: impl Fn(&Draft) -> Vec<usize>) -> Vec<usize> {
        let (mut found, mut seen, mut next) = (vec![start], FxHashSet::from_iter([start]), 0);
        while let Some(&from) = found.get(next) {
            found.extend(step(&self[from]).into_iter().filter(|at| seen.insert(*at)));
            next += 1;
        }
        found
    }

    /// Whether a key of a table also holds in each of its partitions.
    pub(super) fn partitions_uphold(&self, position: usize, key: &[ExprId]) -> bool {
        let has_key = |draft: &Draft| {
            draft.constraints.iter().any(|(_, constraint)| {
                let Constraint::Unique { columns, .. } = constraint else { return false };
                draft.names(columns) == self[position].names(key)
            })
        };
        !self[position].has_lone_index || self.family(position).iter().all(|at| has_key(&self[*at]))
    }

    /// The tables that inherit from one, and so put rows that escape its constraints in its scan.
    pub(super) fn heirs(&self, position: usize) -> Vec<&Draft> {
        if self[position].children.is_empty() || self[position].is_partitioned {
            return Vec::new();
        }
        self.family(position)[1..].iter().map(|at| &self[*at]).collect()
    }
}

impl Script {
    pub(super) fn adopt(&mut self, parent: usize, child: usize, at: Origin) {
        let id = self.drafts[child].id;
        self.drafts[parent].children.push(id);
        if self.drafts[parent].ignored.is_some() {
            self.ignore_table(child, "its parent is", at);
        }
    }

    pub(super) fn disown(&mut self, parent: usize, child: usize) {
        let id = self.drafts[child].id;
        self.drafts[parent].children.retain(|other| *other != id);
    }

    /// Gives up on a table whose columns are in doubt, and on its descendants. Their names stay
    /// taken, lest they come to mean other tables.
    pub(super) fn ignore_table(&mut self, position: usize, cause: &str, at: Origin) {
        for member in self.drafts.family(position) {
            let (name, draft) = &mut self.drafts.entries[member];
            let message = format!("the table `{}` is ignored: {cause}", name.join("."));
            let warning = invalid(message, at);
            draft.forget(|_, _| true);
            draft.columns.clear();
            if draft.ignored.replace(warning.clone()).is_none() {
                self.schema.warnings.push(warning);
            }
        }
    }
}
