//! The cases of `tests/cases`, as far as they need no engine. `docs/testing.md` has their format.
//! `ISOPLAN_CASES` keeps those whose `file/id` holds its text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct File {
    version: u32,
    #[serde(flatten)]
    cases: BTreeMap<String, Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    note: String,
    dialect: Option<String>,
    to_dialect: Option<String>,
    from: Option<String>,
    planner: Option<String>,
    through: Option<String>,
    options: Vec<String>,
    engine: Option<String>,
    schema: String,
    setup: String,
    parameters: Vec<toml::Value>,
    query: Option<String>,
    left: Option<String>,
    right: Option<String>,
    ordered: Option<bool>,
    rows: Option<toml::Value>,
    verdict: Option<String>,
    assumes: Option<BTreeSet<String>>,
    merged: Option<bool>,
    keeps: Vec<String>,
    lacks: Vec<String>,
    error: Option<String>,
    may_refuse: bool,
}

enum Failure {
    /// isoplan took its input to be bad, with this message.
    Refused(String),
    Wrong(String),
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Wrong(problem())) }
}

/// Text without its layout and the case of its letters.
fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Case {
    /// What keeps this from being a case that checks something.
    fn flaw(&self) -> Option<&'static str> {
        let is_query = self.query.is_some();
        let translates = self.to_dialect.is_some() || self.from.is_some() || self.through.is_some();
        let own_engine = !matches!(self.dialect.as_deref(), None | Some("portable" | "generic"));
        let runs = self.engine.as_ref().map_or(own_engine && self.from.is_none(), |e| e != "none");
        let on_output = !self.keeps.is_empty() || !self.lacks.is_empty() || self.rows.is_some();
        let on_pair = self.verdict.is_some() || self.merged.is_some() || self.assumes.is_some();
        let on_engine = !self.parameters.is_empty() || self.ordered.is_some();
        let flaws = [
            (self.note.is_empty(), "has no note"),
            (self.left.is_some() == is_query, "needs either a query or a pair"),
            (self.left.is_some() != self.right.is_some(), "has half a pair"),
            (if is_query { on_pair } else { on_output }, "mixes a query's and a pair's fields"),
            (!(on_pair || on_output || is_query && runs) && self.error.is_none(), "checks nothing"),
            (self.may_refuse && !translates, "may be refused, but is no translation"),
            (!runs && (on_engine || self.rows.is_some()), "has fields for an engine, but none"),
            (!self.setup.is_empty() && !runs && self.from.is_none(), "has a setup, but no engine"),
        ];
        flaws.into_iter().find_map(|(has, flaw)| has.then_some(flaw))
    }

    fn run(&self, schema: &Path, command: &[&str], texts: &[&str]) -> Result<String, Failure> {
        let output = Command::new(env!("CARGO_BIN_EXE_isoplan"))
            .args(command)
            .args([Path::new("--schema"), schema])
            .args(self.dialect.iter().flat_map(|dialect| ["--dialect", dialect]))
            .args(texts.iter().flat_map(|text| ["-e", text]))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.code() {
            Some(0 | 1 | 3) => Ok(String::from_utf8(output.stdout).unwrap()),
            Some(2) if !message.contains("internal error") => Err(Failure::Refused(message)),
            _ => Err(Failure::Wrong(format!("{}: {message}", output.status))),
        }
    }

    /// Runs a command on the case's own queries, with its options.
    fn ask(&self, schema: &Path, command: &[&str]) -> Result<String, Failure> {
        let mut texts: Vec<_> =
            [&self.query, &self.left, &self.right].into_iter().flatten().cloned().collect();
        let mut from = self.from.as_deref().unwrap_or("sql");
        if let Some(through) = &self.through {
            let format = if through == "substrait" { "substrait-json" } else { through };
            for text in &mut texts {
                *text =
                    self.run(schema, &["explain", "--from", from, "--format", format], &[text])?;
            }
            from = through;
        }
        let mut command = [command, &["--from", from]].concat();
        command.extend(self.options.iter().map(String::as_str));
        self.run(schema, &command, &texts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn check_query(&self, schema: &Path, query: &str) -> Result<(), Failure> {
        let mut command = vec!["optimize"];
        command.extend(self.to_dialect.iter().flat_map(|dialect| ["--to-dialect", dialect]));
        if !self.options.iter().any(|option| option == "--engine") {
            command.extend(["--engine", "none"]);
        }
        let output = self.ask(schema, &command)?;
        let has = |text: &str| plain(&output).contains(&plain(text));
        for text in &self.keeps {
            require(has(text), || format!("the output lacks `{text}`:\n{output}"))?;
        }
        for text in &self.lacks {
            require(!has(text), || format!("the output has `{text}`:\n{output}"))?;
        }
        if self.to_dialect.is_none() && self.from.is_none() && self.through.is_none() {
            let answer = self.run(schema, &["same", "--json"], &[query, &output])?;
            let verdict = &serde_json::from_str::<Value>(&answer).unwrap()["verdict"];
            require(verdict != "different", || format!("the output differs:\n{output}{answer}"))?;
        }
        Ok(())
    }

    fn check_pair(&self, schema: &Path) -> Result<(), Failure> {
        let answer: Value = serde_json::from_str(&self.ask(schema, &["same", "--json"])?).unwrap();
        let verdict = answer["verdict"].as_str().unwrap();
        let is_expected = match self.verdict.as_deref() {
            Some("not-equivalent") => matches!(verdict, "different" | "unknown"),
            expected => expected.is_none_or(|expected| expected == verdict),
        };
        let assumes = BTreeSet::deserialize(&answer["assumes"]).unwrap_or_default();
        let is_assumed = self.assumes.as_ref().is_none_or(|expected| *expected == assumes);
        require(is_expected && is_assumed, || format!("the answer is {answer}"))?;

        // `dedup` takes none of the options that say what to compare.
        let differs = matches!(self.verdict.as_deref(), Some("not-equivalent" | "different"));
        if let Some(expected) =
            self.merged.or((differs && self.options.is_empty()).then_some(false))
        {
            let classes = self.ask(schema, &["dedup"])?.lines().count();
            require((classes == 1) == expected, || format!("dedup finds {classes} classes"))?;
        }
        Ok(())
    }

    fn problem(&self, id: &str) -> Option<String> {
        if let Some(flaw) = self.flaw() {
            return Some(format!("the case {flaw}"));
        }
        let lacks_feature = !cfg!(feature = "substrait")
            && [&self.from, &self.through].iter().any(|f| f.as_deref() == Some("substrait"));
        if self.planner.is_some() || lacks_feature {
            return None;
        }
        let schema = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("case-{id}.sql"));
        std::fs::write(&schema, &self.schema).unwrap();
        let outcome = match &self.query {
            Some(query) => self.check_query(&schema, query),
            None => self.check_pair(&schema),
        };
        match (outcome, &self.error) {
            (Ok(()), None) => None,
            (Ok(()), Some(_)) => Some("it is not refused".into()),
            (Err(Failure::Refused(_)), None) if self.may_refuse => None,
            (Err(Failure::Refused(message)), Some(text)) if message.contains(text) => None,
            (Err(Failure::Refused(message) | Failure::Wrong(message)), _) => Some(message),
        }
    }
}

#[test]
fn every_case_holds() {
    let mut cases = BTreeMap::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap() {
        let path = entry.unwrap().path();
        let file: File = toml::from_str(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert_eq!(file.version, 1, "{}", path.display());
        for (id, case) in file.cases {
            let name = format!("{}/{id}", path.file_stem().unwrap().display());
            assert!(cases.insert(id, (name.clone(), case)).is_none(), "the id of {name} is taken");
        }
    }
    let filter = std::env::var("ISOPLAN_CASES").unwrap_or_default();
    cases.retain(|_, (name, _)| name.contains(&filter));
    assert!(!cases.is_empty(), "no case matches `{filter}`");
    let mut problems: Vec<_> = cases
        .par_iter()
        .filter_map(|(id, (name, case))| Some(format!("{name}: {}", case.problem(id)?.trim_end())))
        .collect();
    problems.sort();
    let (failed, all) = (problems.len(), cases.len());
    assert!(problems.is_empty(), "{}\n\n{failed} of {all} cases fail", problems.join("\n\n"));
}
