//! Reading queries: plans, errors and their places, spellings of files, and limits.

use std::fmt::Write;

use isoplan::Error;
use isoplan::plan::Rel;
use isoplan::sql::{self, Dialect, Schema};
use isoplan::tree::TreeNode;
use isoplan::verify::{self, Verdict};

use crate::corpus::{Corpus, SETS, WORKLOADS};

fn schema() -> Schema {
    Schema::from_ddl(include_str!("../binder/schema.sql"), Dialect::Postgres).unwrap()
}

fn bind(text: &str) -> isoplan::Result<Rel> {
    sql::bind(text, &schema(), Dialect::Generic)
}

/// Each line is a query, perhaps after a dialect and a colon. The snapshot has its output columns
/// and its plan as SQL, or else the error and the text that it points at.
#[test]
fn queries() {
    let (schema, mut report) = (schema(), String::new());
    for line in include_str!("../binder/queries.sql").lines() {
        let named = line.split_once(": ").and_then(|(name, text)| Some((name.parse().ok()?, text)));
        let (dialect, text) = named.unwrap_or((Dialect::Generic, line));
        writeln!(report, "{line}").unwrap();
        match sql::bind(text, &schema, dialect) {
            Ok(plan) => {
                assert_eq!(plan.validate(), Ok(()), "{line}");
                let columns: Vec<_> =
                    plan.output().iter().map(|it| format!("{} {}", it.name, it.ty)).collect();
                let written = crate::written_anew(&plan, dialect);
                let again = sql::bind(&written, &schema, dialect);
                assert_eq!(again.map(|again| again.output().len()), Ok(columns.len()), "{written}");
                let written: Vec<_> = written.split_whitespace().collect();
                writeln!(report, "  ({})\n  {}", columns.join(", ").trim(), written.join(" "))
            }
            Err(error) => {
                let at = error.origin();
                assert!(at.is_known(), "{line}: {error}");
                let place: String = text
                    .chars()
                    .take(at.end_column as usize - 1)
                    .skip(at.column as usize - 1)
                    .collect();
                writeln!(report, "  {error}\n  at {}: {place}", at.column)
            }
        }
        .unwrap();
    }
    insta::assert_snapshot!(report);
}

#[test]
fn the_way_a_file_is_saved_changes_no_plan() {
    let clean = "SELECT a, 'x  y' FROM t\nWHERE b > 1 -- note\nORDER BY a";
    let plan = |text: &str| crate::written_anew(&bind(text).unwrap(), Dialect::Generic);
    for variant in [
        format!("\u{feff}{clean};;\n"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("FROM t", "FROM\u{a0}t\u{200b}"),
        clean.replace("SELECT a", "/* a; /* b */ */ select A").replace("FROM t", "From T"),
    ] {
        assert_eq!(plan(&variant), plan(clean), "{variant:?}");
    }
}

#[test]
fn each_statement_numbers_its_own_parameters() {
    let text = "SELECT ';' FROM t WHERE a = ?;\n; SELECT id FROM u WHERE c = ?";
    let plans = sql::bind_all(text, &schema(), Dialect::Generic).unwrap();
    assert_eq!(plans.len(), 2);
    assert!(plans.iter().all(|plan| plan.tree_string().contains("?1")));
    assert_eq!(bind(text).unwrap_err().origin().line, 2);
    assert!(bind("-- nothing").is_err());
}

#[test]
fn hints_reach_the_join() {
    let plan = bind("SELECT /*+ BROADCAST(u), merge(t, u) */ c FROM t JOIN u USING (id)").unwrap();
    let hints: Vec<_> = plan.preorder().flat_map(Rel::hints).map(ToString::to_string).collect();
    assert_eq!(hints, ["BROADCAST(u)", "MERGE(t, u)"]);
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(count: usize, open: &str, core: &str, close: &str) -> String {
    format!("{}{core}{}", open.repeat(count), close.repeat(count))
}

#[test]
fn large_queries_bind_on_a_small_stack() {
    let queries = [
        format!("SELECT 1 FROM t WHERE {}", joined(20_000, " OR ", |n| format!("a = {n}"))),
        format!("SELECT 1 FROM t WHERE a IN ({})", joined(10_000, ", ", |n| n.to_string())),
        format!("SELECT {} FROM t", joined(3000, " + ", |_| "a".into())),
        format!("SELECT {} FROM t", nested(900, "(", "a", ")")),
        format!("SELECT {} FROM t", nested(900, "CASE WHEN p THEN ", "a", " END")),
        format!("SELECT {} FROM t", joined(3000, ", ", |n| format!("sum(a + {n}) AS s{n}"))),
        format!("SELECT 1 FROM {}", nested(200, "(", "t", ")")),
        joined(5000, " UNION ALL ", |n| format!("SELECT {n}")),
        format!("SELECT 1 FROM {}", joined(200, ", ", |n| format!("u AS u{n}"))),
        nested(900, "SELECT a FROM (", "SELECT a FROM t", ") AS x"),
        nested(900, "SELECT a FROM t WHERE a IN (", "SELECT a FROM t", ")"),
    ];
    let run = move || queries.iter().for_each(|query| drop(bind(query).unwrap()));
    std::thread::Builder::new().stack_size(512 * 1024).spawn(run).unwrap().join().unwrap();
}

#[test]
fn queries_beyond_the_limits_are_refused() {
    let doubled = joined(40, ", ", |n| format!("x{n} + x{n} AS x{}", n + 1));
    for query in [
        format!("SELECT {}", nested(1_000_000, "(", "1", ")")),
        format!("SELECT {}true", "NOT ".repeat(10_000)),
        format!("SELECT 1{}", "+1".repeat(100_000)),
        format!("SELECT 1{}", "::int".repeat(50_000)),
        format!("SELECT {}", nested(40, "(", "true", " BETWEEN false AND true)")),
        format!("SELECT a AS x0, {doubled} FROM t"),
        format!("SELECT 1 FROM t GROUP BY CUBE ({})", joined(40, ", ", |n| format!("a + {n}"))),
        format!("SELECT 1 FROM {}", joined(1001, ", ", |_| "(SELECT 1)".into())),
        format!("SELECT 1 -- {}", "x".repeat(5 << 20)),
    ] {
        let outcome = bind(&query).map(drop);
        assert!(matches!(outcome, Err(Error::Limit(..))), "{query:.40}: {outcome:?}");
    }
    assert!(bind(&format!("SELECT '{}'", "(".repeat(5000))).is_ok());
}

#[test]
fn every_workload_query_binds_to_a_valid_plan() {
    let Some(corpus) = Corpus::find() else { return };
    for name in WORKLOADS {
        let (schema, queries) = corpus.workload(name);
        assert_eq!(schema.warnings(), []);
        for (id, query) in queries {
            for dialect in [Dialect::Generic, Dialect::DuckDb] {
                let plan = sql::bind(&query, &schema, dialect).and_then(|plan| plan.validate());
                assert_eq!(plan, Ok(()), "{name} {id} in {dialect}");
            }
        }
    }
}

#[test]
fn every_query_of_a_pair_binds_to_a_valid_plan() {
    let Some(corpus) = Corpus::find() else { return };
    let (mut total, mut refused) = (0, Vec::new());
    for pair in SETS.iter().flat_map(|set| corpus.pairs(set)) {
        for query in [&pair.left, &pair.right] {
            total += 1;
            match sql::bind(query, &*pair.schema, Dialect::Generic) {
                Ok(plan) => assert_eq!(plan.validate(), Ok(()), "{}: {query}", pair.id),
                Err(error) => refused.push(format!(
                    "{} ({}): {error}: {query:.400}",
                    pair.id, pair.fields["expect"]
                )),
            }
        }
    }
    assert!(
        refused.is_empty(),
        "{} of {total} are refused:\n{}",
        refused.len(),
        refused.join("\n")
    );
}

#[test]
fn proofs_assume_no_locale_that_the_dialect_leaves_open() {
    let schema = schema();
    for (left, right, dialect) in [
        (
            "SELECT id FROM t WHERE s > 'a' AND s < 'B'",
            "SELECT id FROM t WHERE false",
            Dialect::Postgres,
        ),
        (
            "SELECT id FROM t WHERE s < ANY (SELECT 'B') AND s = 'a'",
            "SELECT id FROM t WHERE false",
            Dialect::Postgres,
        ),
        ("SELECT upper(lower(s)) FROM t", "SELECT upper(s) FROM t", Dialect::DuckDb),
    ] {
        let is_proved = |dialect| {
            let [left, right] =
                [left, right].map(|text| sql::bind(text, &schema, dialect).unwrap());
            let comparison = verify::same(&left, &right, &schema, &Default::default()).unwrap();
            matches!(comparison.verdict, Verdict::Equivalent(_))
        };
        assert!(is_proved(Dialect::Generic) && !is_proved(dialect), "{left}");
    }
}

#[test]
fn a_row_may_be_neither_null_nor_not_null() {
    let schema = schema();
    for dialect in [Dialect::Generic, Dialect::Postgres] {
        let [left, right] = ["NOT (w IS NULL)", "w IS NOT NULL"].map(|test| {
            let query = format!("SELECT 1 FROM (SELECT ROW(a, b) AS w FROM t) AS x WHERE {test}");
            sql::bind(&query, &schema, dialect).unwrap()
        });
        let comparison = verify::same(&left, &right, &schema, &Default::default()).unwrap();
        assert!(!matches!(comparison.verdict, Verdict::Equivalent(_)), "{dialect}");
    }
}
