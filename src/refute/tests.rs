use super::*;
use crate::plan::{Algorithm, Distribution, Exchange, Rel, RelKind};
use crate::sql::{self, Dialect, Schema};
use crate::tree::TreeNode;

const DDL: &str = "
    CREATE TABLE p (id INT PRIMARY KEY, n INT NOT NULL CHECK (n > 100), boss INT REFERENCES p (id));
    CREATE TABLE c (a INT, b INT NOT NULL REFERENCES p (id), s VARCHAR(3), UNIQUE (a, b));";

fn schema() -> Schema {
    Schema::from_ddl(DDL, Dialect::Generic).unwrap()
}

fn bind(query: &str) -> Rel {
    sql::bind(query, &schema(), Dialect::Generic).unwrap()
}

#[test]
fn generated_databases_meet_every_constraint() {
    let (schema, mut rows) = (schema(), 0);
    for seed in 0..100 {
        let database = random_database(schema.tables(), &schema, 6, seed);
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        let script =
            format!("PRAGMA foreign_keys = ON; {DDL} {}", inserts(&database, str::to_owned));
        sqlite.execute_batch(&script).unwrap_or_else(|error| panic!("{script}\n{error}"));
        rows += database.row_count();
    }
    assert!(rows > 500, "only {rows} rows");
}

#[test]
fn a_new_error_is_a_disagreement_only_if_claimed() {
    let guarded = bind("SELECT CASE WHEN a <> 0 THEN b / a END FROM c");
    let bare = bind("SELECT b / a FROM c");
    let found =
        |claim| disagreement(&guarded, &bare, &schema(), claim, Effort::databases(200)).unwrap();
    assert!(found(Claim::default()).is_none());
    let finding = found(Claim { no_new_errors: true, ..Claim::default() }).unwrap();
    assert!(finding.to_string().ends_with("-- right fails: division by zero\n"), "{finding}");
}

#[test]
fn a_missing_exchange_or_sort_shows() {
    let plan = bind("SELECT a, count(*) FROM c GROUP BY a");
    let gather = |input: &Rel| {
        Rel::new(RelKind::Exchange(Exchange {
            input: input.clone(),
            distribution: Distribution::Single,
        }))
    };
    let with = |change: &dyn Fn(&Rel) -> Rel| {
        plan.transform_up(|node| matches!(node.kind(), RelKind::Aggregate(_)).then(|| change(node)))
    };
    let is_wrong = |physical: Rel| {
        let claim = Claim { partitions: Some(2), ..Claim::default() };
        disagreement(&plan, &physical, &schema(), claim, Effort::databases(300)).unwrap().is_some()
    };
    assert!(!is_wrong(with(&|node| node.map_children(gather))));
    assert!(is_wrong(with(&gather)));
    assert!(is_wrong(with(&|node| node
        .map_children(gather)
        .with_algorithm(Algorithm::StreamingAggregate))));
}
