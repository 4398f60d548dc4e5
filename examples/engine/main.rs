//! A small query engine on isoplan's public API, with its own operator, function, rule, cost model
//! and result cache. `docs/embedding.md` walks through it.

mod cost;
mod engine;
mod execute;
mod fold;
mod words;

use std::sync::Arc;

use isoplan::Result;
use isoplan::cost::DefaultCostModel;
use isoplan::optimize::{OptimizeOptions, Optimized, optimize};
use isoplan::plan::{Expr, Op, Rel, RelKind, Value, col};
use isoplan::tree::TreeNode;

use engine::{Engine, Row};
use execute::execute;
use words::Words;

const TABLES: &str = "
    CREATE TABLE posts (id INT PRIMARY KEY, author INT, score INT, topic TEXT, body TEXT);
    CREATE TABLE likes (post INT, reader INT);";

fn main() -> Result<()> {
    let mut engine = Engine::new(TABLES)?;
    engine.insert("posts", (0..100).map(post))?;
    engine.insert("likes", (0..120).map(|n| vec![Value::integer(n % 40), Value::integer(n)]))?;

    let query = engine.bind("SELECT id FROM posts WHERE fold(fold(topic)) = fold('RUST')")?;
    let best = show("The rule fires, and a constant call is computed", &query, &engine)?;
    assert!(best.rules.iter().any(|rule| rule == "fold-once"));
    assert_eq!(best.plan.to_string().matches("fold(").count(), 1);

    let query = Words::of(engine.bind("SELECT * FROM posts")?, "body")?
        .filter(col("author").eq(3))
        .filter(Expr::call(Op::IsNotNull, [col("word")]))
        .project([col("id"), col("word")])
        .build()?;
    let best = show("A filter passes the operator", &query, &engine)?;
    let text = best.plan.to_string();
    let (above, below) = text.split_once("Words").expect("the operator stays");
    assert!(!above.contains("Filter") && below.contains("author = 3") && !text.contains("NULL"));

    let query = engine.bind("SELECT * FROM posts JOIN likes ON id = post")?;
    let best = show("The cost model stores the narrow table", &query, &engine)?;
    let mut usual: OptimizeOptions = engine.options.clone();
    usual.cost_model = Arc::new(DefaultCostModel);
    assert_eq!(scans(&optimize(&query, &usual)?.plan), ["likes", "posts"]);
    assert_eq!(scans(&best.plan), ["posts", "likes"]);

    engine.remember(&engine.bind("SELECT id, author, score FROM posts WHERE score > 80")?)?;
    let sql = "SELECT id FROM posts WHERE score > 90 AND author = 3";
    let best = show("Another query reads a cached result", &engine.bind(sql)?, &engine)?;
    assert!(matches!(&scans(&best.plan)[..], [table] if table.starts_with("cached result")));

    engine.insert("posts", [post(103)])?;
    let best = show("After an insert it reads the table", &engine.bind(sql)?, &engine)?;
    assert_eq!(scans(&best.plan), ["posts"]);

    let sorted = engine.bind("SELECT id FROM posts ORDER BY id")?;
    println!("{}", execute(&sorted, &engine).expect_err("the engine cannot sort"));
    Ok(())
}

fn post(id: i64) -> Row {
    let topic = if id % 4 == 0 { "Rust" } else { "SQL" };
    let numbers = [id, id % 10, id].map(Value::integer);
    let texts = [topic, &format!("Notes on {topic}")].map(|text| Value::String(text.into()));
    [&numbers[..], &texts].concat()
}

/// Optimizes and prints a query, and checks that its rows are those of the plan as written.
fn show(title: &str, query: &Rel, engine: &Engine) -> Result<Optimized> {
    let best = engine.optimize(query)?;
    let (mut rows, mut expected) = (execute(&best.plan, engine)?, execute(query, engine)?);
    rows.sort();
    expected.sort();
    assert!(!rows.is_empty());
    assert_eq!(rows, expected);
    println!("{title} (rows: {})\n{}", rows.len(), best.plan);
    Ok(best)
}

/// The tables that a plan reads. The build side of a join comes last.
fn scans(plan: &Rel) -> Vec<String> {
    let table = |node: &Rel| match node.kind() {
        RelKind::Scan(scan) => Some(scan.table.qualified_name()),
        _ => None,
    };
    plan.preorder().filter_map(table).collect()
}
