//! The corpus's valid inputs that are easy to refuse.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::corpus::Corpus;

/// What is wrong with the reading of a case.
fn problem(case: &Value) -> Option<String> {
    let text = |field: &str| case[field].as_str();
    let file = |kind: &str, field: &str| {
        let name = format!("refused-{}-{kind}.sql", text("id").unwrap());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::write(&path, text(field).unwrap()).unwrap();
        path
    };
    // One entry of that log is cut off. All the others are to be read.
    let is_log = text("id") == Some("dedup-truncated-entry");
    let from = text("from").unwrap_or("sql");
    let output = Command::new(env!("CARGO_BIN_EXE_isoplan"))
        .args(if is_log { vec!["dedup"] } else { vec!["optimize", "--format", from] })
        .args(["--from", from])
        .args(text("dialect").filter(|it| *it != "default").iter().flat_map(|it| ["--dialect", it]))
        .arg("--schema")
        .args([file("schema", "ddl"), file("query", "query")])
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    let is_read = match is_log {
        true => message.contains("queries: 5, classes: 2, unreadable: 1"),
        false => output.status.success(),
    };
    (!is_read).then(|| format!("{}: {message}", case["id"]))
}

/// The one that needs DataFusion's own plan is also in `tests/cases/substrait.toml`.
#[test]
fn every_case_is_read() {
    let Some(corpus) = Corpus::find() else { return };
    let problems: Vec<_> =
        corpus.lines("faults/refused.jsonl").iter().filter_map(problem).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
