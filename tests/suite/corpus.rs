//! Finds and loads the third-party corpus, which is not part of the repository.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use isoplan::sql::{Dialect, Schema};

/// The names of the files of pairs.
pub const SETS: [&str; 8] =
    ["calcite", "spark", "tpcc", "tpch", "job", "tpcds", "mutants", "traps"];

/// The names of the workloads, and of their schemas.
pub const WORKLOADS: [&str; 3] = ["tpch", "tpcds", "job"];

pub struct Corpus(PathBuf);

/// Two queries and their label.
pub struct Pair {
    pub id: String,
    pub schema: Arc<Schema>,
    pub left: String,
    pub right: String,
    /// The whole line, for fields such as `expect`, `note` and `witness`.
    pub fields: serde_json::Value,
}

impl Corpus {
    /// The corpus at `ISOPLAN_CORPUS`, or else at `../shared/corpus`. Without one the caller is to
    /// skip its test, except under `CI`, where this fails.
    pub fn find() -> Option<Self> {
        let default = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
        let root = std::env::var_os("ISOPLAN_CORPUS").map_or(default, PathBuf::from);
        if root.join("pairs").is_dir() {
            return Some(Self(root));
        }
        assert!(std::env::var_os("CI").is_none(), "no corpus at {}", root.display());
        eprintln!("skipped: no corpus at {}; set ISOPLAN_CORPUS", root.display());
        None
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    /// The objects of a file of JSON lines.
    pub fn lines(&self, file: &str) -> Vec<serde_json::Value> {
        self.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn pairs(&self, set: &str) -> Vec<Pair> {
        let pair = |fields: serde_json::Value| {
            let text = |field: &str| fields[field].as_str().unwrap().to_owned();
            let schema = match fields["schema"].as_str() {
                Some(path) => schema(self.read(&format!("pairs/{path}"))),
                None => schema(text("ddl")),
            };
            Pair { id: text("id"), schema, left: text("left"), right: text("right"), fields }
        };
        self.lines(&format!("pairs/{set}.jsonl")).into_iter().map(pair).collect()
    }

    /// A workload's schema with its statistics, and its queries with their names, in name order.
    pub fn workload(&self, name: &str) -> (Schema, Vec<(String, String)>) {
        let statistics = self.read(&format!("workloads/{name}/stats.json"));
        let schema =
            schema(self.read(&format!("schemas/{name}.sql"))).with_statistics(&statistics).unwrap();
        (schema, self.queries(name))
    }

    /// The SQL files of a workload with their names, in name order.
    pub fn queries(&self, name: &str) -> Vec<(String, String)> {
        let files = fs::read_dir(self.0.join("workloads").join(name)).unwrap();
        let mut queries: Vec<_> = files
            .filter_map(|file| {
                let file = file.unwrap().file_name().into_string().unwrap();
                Some((
                    file.strip_suffix(".sql")?.to_owned(),
                    self.read(&format!("workloads/{name}/{file}")),
                ))
            })
            .collect();
        queries.sort();
        queries
    }
}

fn schema(ddl: String) -> Arc<Schema> {
    static READ: LazyLock<Mutex<HashMap<String, Arc<Schema>>>> = LazyLock::new(Mutex::default);
    let read = |ddl: &String| Arc::new(Schema::from_ddl(ddl, Dialect::Generic).unwrap());
    READ.lock().unwrap().entry(ddl).or_insert_with_key(read).clone()
}
