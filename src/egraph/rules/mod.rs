//! Rule files: their loader, and the engine that matches and fires their rules.

pub(crate) mod ast;
mod calls;
mod compile;
mod custom;
mod datalog;
mod evaluate;
mod fire;
mod guard;
mod helpers;
mod library;
mod matcher;
mod monotone;
mod rows;
mod scope;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod views;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use self::ast::Rule;
use self::compile::in_file;
use crate::egraph::ir::mix;
use crate::egraph::job::{RuleId, Step};
use crate::tree::{Origin, hash_of};
use crate::{Error, Result};

pub(crate) use ast::Phase;
pub(crate) use fire::fire;
pub(crate) use library::Library;
pub use library::Operand;
pub(crate) use rows::{Directed, unite_rows};

macro_rules! embed {
    ($($name:literal)*) => {
        &[$((concat!($name, ".rules"), include_str!(concat!("../../../rules/", $name, ".rules"))),)*]
    };
}

/// The files of `rules/`, in the order in which loading that folder reads them.
const BUILTIN: &[(&str, &str)] = embed! {
    "views"
    "indexes"
    "pages"
    "probes"
    "running"
    "fan-out"
    "unions"
    "aggregate-calls"
    "aggregate"
    "case"
    "conditional"
    "decorrelate"
    "facts"
    "full-join"
    "functions"
    "limit"
    "logic"
    "lookups"
    "pushdown"
    "quantified"
    "rounding"
    "set"
    "tradeoffs"
    "twins"
    "window"
};

/// The schema of the examples in a file that names none.
pub(crate) const EXAMPLE_SCHEMA: &str = include_str!("../../../rules/examples.sql");

/// A set of rewrite rules. Cloning shares it.
#[derive(Clone)]
pub struct Rules(pub(crate) Arc<Library>);

impl Rules {
    /// The rules that isoplan comes with.
    pub fn builtin() -> Self {
        static RULES: LazyLock<Rules> = LazyLock::new(|| {
            let mut rules = Rules::empty();
            if let Err(error) = rules.add_files(BUILTIN) {
                panic!("a built-in rule is malformed: {error}");
            }
            rules
        });
        RULES.clone()
    }

    /// No rules. Queries are still put in canonical form.
    pub fn empty() -> Self {
        let enabled = vec![true; Step::ALL.len()];
        Self(Arc::new(Library { enabled, ..Library::default() }))
    }

    /// Just the rules in these files, or in the `.rules` files of these folders.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut rules = Self::empty();
        rules.add_paths(paths.iter().map(PathBuf::as_path))?;
        Ok(rules)
    }

    /// Adds the rules in a file, or in the `.rules` files of a folder. After an error the set is unchanged.
    pub fn add_path(&mut self, path: &Path) -> Result<()> {
        self.add_paths([path].into_iter())
    }

    fn add_paths<'a>(&mut self, mut paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let mut texts = Vec::new();
        paths.try_for_each(|path| read_path(path, &mut texts))?;
        self.add_files(&texts.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>())
    }

    /// Adds the rules in `text`. Errors name `file`, with the line and column; the set is then unchanged.
    pub fn add_text(&mut self, file: &str, text: &str) -> Result<()> {
        self.add_files(&[(file, text)])
    }

    fn add_files(&mut self, files: &[(&str, &str)]) -> Result<()> {
        let mut library = Library::clone(&self.0);
        compile::compile(&mut library, files)?;
        // A checkout with other line endings holds the same rules.
        let lines = files.iter().flat_map(|file| file.1.trim_start_matches('\u{feff}').lines());
        library.version = lines.map(|line| hash_of(&line)).fold(library.version, mix);
        self.0 = Arc::new(library);
        Ok(())
    }

    /// Turns off a rule, a step of canonicalization, or all the rules of a set.
    pub fn disable(&mut self, name: &str) -> Result<()> {
        let in_set = self.rules().filter(|(_, rule)| *rule.set == *name).map(|(id, _)| id);
        let ids: Vec<RuleId> =
            self.0.position(name).map_or_else(|| in_set.collect(), |id| vec![id]);
        if ids.is_empty() {
            let nearest = (0..self.len())
                .map(|id| self.name(RuleId(id)))
                .min_by_key(|other| strsim::levenshtein(name, other));
            let message = format!(
                "there is no rule, step or set `{name}`; the nearest is `{}`",
                nearest.unwrap_or_default()
            );
            return Err(Error::Name(message, Origin::UNKNOWN));
        }
        ids.into_iter().for_each(|id| self.set_enabled(id, false));
        Ok(())
    }

    /// The sentence on why the rule or step of this name holds.
    pub fn why(&self, name: &str) -> Option<&str> {
        let id = self.0.position(name)?;
        Some(self.rule(id).map_or_else(|| Step::ALL[id.0].why(), |rule| &rule.why))
    }

    /// The sentence on why its result may run faster, if that is worth telling a user.
    pub fn faster(&self, name: &str) -> Option<&str> {
        let id = self.0.position(name)?;
        self.rule(id).map_or_else(|| Step::ALL[id.0].faster(), |rule| rule.faster.as_deref())
    }

    pub(crate) fn set_enabled(&mut self, id: RuleId, enabled: bool) {
        Arc::make_mut(&mut self.0).enabled[id.0] = enabled;
    }

    /// The number of steps and rules.
    pub(crate) fn len(&self) -> usize {
        self.0.enabled.len()
    }

    pub(crate) fn is_enabled(&self, id: RuleId) -> bool {
        self.0.enabled[id.0]
    }

    /// The rule with this id, unless it is a step.
    pub(crate) fn rule(&self, id: RuleId) -> Option<&Rule> {
        self.0.rule(id)
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (RuleId, &Rule)> {
        (Step::ALL.len()..).map(RuleId).zip(&self.0.rules)
    }

    pub(crate) fn name(&self, id: RuleId) -> &'static str {
        self.rule(id).map_or_else(|| Step::ALL[id.0].name(), |rule| rule.name.as_str())
    }

    /// A hash of the rules' text and of what is disabled.
    pub(crate) fn version(&self) -> u64 {
        let disabled = (0..self.len()).filter(|&at| !self.0.enabled[at]);
        disabled.map(|at| at as u64).fold(self.0.version, mix)
    }
}

/// Appends the name and text of a file, or of each `.rules` file of a folder in the order of names.
fn read_path(path: &Path, texts: &mut Vec<(String, String)>) -> Result<()> {
    let name = path.display().to_string();
    let unreadable = |error: std::io::Error| {
        Error::Invalid(format!("cannot read {name}: {error}"), Origin::UNKNOWN)
    };
    if !path.is_dir() {
        let text = crate::sql::decode(&std::fs::read(path).map_err(unreadable)?);
        let text = text.map_err(|error| in_file(&name, &error))?;
        texts.push((name, text));
        return Ok(());
    }
    let entries =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(unreadable)?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension == "rules") && !file.is_dir()
    });
    let place = |file: &Path| BUILTIN.iter().position(|it| file.ends_with(it.0));
    files.sort_by_key(|file| (place(file).unwrap_or(BUILTIN.len()), file.clone()));
    files.iter().try_for_each(|file| read_path(file, texts))
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rules({} rules, version {:016x})", self.0.rules.len(), self.version())
    }
}
