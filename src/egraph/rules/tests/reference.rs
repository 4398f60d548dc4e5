//! Keeps docs/rules.md true: its tables come from the code, and its rules load.

use std::path::Path;

use super::super::ast::{SHAPES, Sort};
use super::super::helpers;
use super::*;
use crate::egraph::job::Step;

fn sort_name(sort: &Sort) -> &'static str {
    match sort {
        Sort::Unknown => "any",
        sort => sort.name().trim_start_matches("a "),
    }
}

fn helper_table() -> String {
    let mut all: Vec<_> = helpers::all().collect();
    all.sort_by_key(|helper| helper.name);
    assert!(all.windows(2).all(|pair| pair[0].name != pair[1].name), "two helpers share a name");
    let rows = all.into_iter().map(|helper| {
        let call: Vec<&str> =
            [helper.name].into_iter().chain(helper.operands.iter().map(sort_name)).collect();
        let mark = if helper.grows { " ↑" } else { "" };
        format!(
            "| `({})`{mark} | {} | {} |\n",
            call.join(" "),
            sort_name(&helper.result),
            helper.doc
        )
    });
    format!("| Helper | Result | Meaning |\n|---|---|---|\n{}", rows.collect::<String>())
}

fn step_table() -> String {
    let rows = Step::ALL.iter().map(|step| format!("| `{}` | {} |\n", step.name(), step.why()));
    format!("| Step | Why it holds |\n|---|---|\n{}", rows.collect::<String>())
}

fn page() -> (std::path::PathBuf, String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/rules.md");
    let text = std::fs::read_to_string(&path).unwrap().replace('\r', "");
    (path, text)
}

#[test]
fn the_tables_of_helpers_and_steps_are_current() {
    let (path, old) = page();
    let mut new = old.clone();
    for table in [helper_table(), step_table()] {
        let start = new.find(table.lines().next().unwrap()).unwrap();
        let end = new[start..].find("\n\n").map_or(new.len(), |length| start + length + 1);
        new.replace_range(start..end, &table);
    }
    if std::env::var_os("ISOPLAN_UPDATE").is_some() {
        return std::fs::write(path, new).unwrap();
    }
    assert!(new == old, "run `ISOPLAN_UPDATE=1 cargo test --lib rules::tests::reference`");
}

#[test]
fn every_relational_form_is_described_and_every_example_loads() {
    let (_, text) = page();
    for (name, ..) in SHAPES {
        assert!(text.contains(&format!("`({name} ")), "{name}");
    }
    let blocks = text.split("```lisp\n").skip(1).map(|block| block.split("```").next().unwrap());
    let mut rules = Rules::empty();
    rules.add_text("rules.md", &blocks.collect::<String>()).unwrap();
    assert!(rules.rules().count() >= 2);
}
