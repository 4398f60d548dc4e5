//! Finding things by names that may be qualified.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Path;
use crate::sql::Dialect;
use crate::sql::names::is_default_schema;

/// Things under qualified names, in the order of their definition.
#[derive(Debug, Clone)]
pub(super) struct Names<T> {
    pub(super) entries: Vec<(Path, T)>,
    /// The entries for each last part of a name, in lower case.
    index: FxHashMap<String, Vec<usize>>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), index: FxHashMap::default() }
    }
}

impl<T> Index<usize> for Names<T> {
    type Output = T;

    fn index(&self, at: usize) -> &T {
        &self.entries[at].1
    }
}

impl<T> IndexMut<usize> for Names<T> {
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut self.entries[at].1
    }
}

impl<T> Names<T> {
    /// Matches of this rank or lower are the same name, spelled with or without the default schema.
    const SAME: u8 = 1;

    pub(super) fn push(&mut self, name: Path, value: T) {
        let key = name.last().map(|last| last.to_ascii_lowercase()).unwrap_or_default();
        self.index.entry(key).or_default().push(self.entries.len());
        self.entries.push((name, value));
    }

    pub(super) fn remove(&mut self, at: usize) -> (Path, T) {
        for positions in self.index.values_mut() {
            positions.retain(|position| *position != at);
            positions.iter_mut().for_each(|position| *position -= usize::from(*position > at));
        }
        self.entries.remove(at)
    }

    /// Removes the entries whose names pass a test, and gives those names.
    pub(super) fn remove_where(&mut self, test: impl Fn(&Path) -> bool) -> Vec<Path> {
        let mut removed = Vec::new();
        for (name, value) in std::mem::take(self).entries {
            if test(&name) { removed.push(name) } else { self.push(name, value) }
        }
        removed
    }

    /// How many entries, in any schema, have this name in any case.
    pub(super) fn namesakes(&self, name: &str) -> usize {
        self.positions_of(name).len()
    }

    pub(super) fn positions_of(&self, name: &str) -> &[usize] {
        self.index.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }

    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.positions_of(name).iter().map(|at| &self[*at])
    }

    /// The matches, each with its rank: the full name, the name in the default schema, or the end of
    /// a name in some other schema.
    pub(super) fn all<'a>(
        &'a self,
        name: &'a [impl AsRef<str>],
        dialect: Dialect,
    ) -> impl Iterator<Item = (u8, usize)> + Clone {
        let rank = move |own: &Path| {
            let shared = own.len().min(name.len());
            let ends_alike = own
                .iter()
                .rev()
                .zip(name.iter().rev())
                .all(|(a, b)| dialect.same_name(a, b.as_ref()));
            let own_rest = own.len().checked_sub(shared + 1).map(|at| &*own[at]);
            let given_rest = name.len().checked_sub(shared + 1).map(|at| name[at].as_ref());
            match (own_rest, given_rest) {
                _ if !ends_alike => None,
                (None, None) => Some(0),
                (Some(schema), _) | (_, Some(schema)) if is_default_schema(schema) => {
                    Some(Self::SAME)
                }
                (Some(_), _) => Some(2),
                // What precedes a schema's name is a database.
                (None, Some(_)) => (shared > 1).then_some(2),
            }
        };
        let last = name.last().filter(|_| !self.entries.is_empty());
        let candidates = last.map_or(&[][..], |last| self.positions_of(last.as_ref()));
        candidates.iter().filter_map(move |at| Some((rank(&self.entries[*at].0)?, *at)))
    }

    pub(super) fn all_same<'a>(
        &'a self,
        name: &'a Path,
        dialect: Dialect,
    ) -> impl Iterator<Item = usize> {
        self.all(name, dialect).filter(|(rank, _)| *rank <= Self::SAME).map(|(_, at)| at)
    }

    /// The one best match, and its rank.
    pub(super) fn find(&self, name: &[impl AsRef<str>], dialect: Dialect) -> Option<(u8, usize)> {
        let ranked = self.all(name, dialect);
        let best = ranked.clone().min()?;
        (ranked.filter(|(rank, _)| *rank == best.0).count() == 1).then_some(best)
    }

    /// The entry that a new definition of this name would replace.
    pub(super) fn same(&self, name: &[impl AsRef<str>], dialect: Dialect) -> Option<usize> {
        self.find(name, dialect).filter(|(rank, _)| *rank <= Self::SAME).map(|(_, at)| at)
    }

    /// The entry in the first of these schemas that has the name, or else in the default one.
    pub(super) fn on_path(
        &self,
        name: &[impl AsRef<str>],
        schemas: &[Arc<str>],
        dialect: Dialect,
    ) -> Option<usize> {
        let [only] = name else { return self.find(name, dialect).map(|(_, at)| at) };
        let found = schemas.iter().find_map(|it| self.same(&[it, only.as_ref()], dialect));
        found.or_else(|| self.same(name, dialect))
    }

    pub(super) fn get(&self, name: &[impl AsRef<str>], dialect: Dialect) -> Option<&T> {
        self.find(name, dialect).map(|(_, at)| &self.entries[at].1)
    }
}
