//! Optimized plans, logical and physical, run beside their inputs on small databases.

use super::*;
use crate::refute::{Claim, Effort, disagreement};
use crate::sql::{Dialect, Schema, bind, write};

const DDL: &str = "
    CREATE TABLE shop (id INT PRIMARY KEY, city VARCHAR(9) NOT NULL, size INT);
    CREATE TABLE item (id INT PRIMARY KEY, kind VARCHAR(9), price INT NOT NULL);
    CREATE TABLE sale (shop INT NOT NULL REFERENCES shop (id), item INT REFERENCES item (id),
                       day INT NOT NULL, amount INT);
    CREATE TABLE stock (shop INT NOT NULL, item INT NOT NULL, units INT, PRIMARY KEY (shop, item));";

/// The schema with random statistics, so that each seed makes other plans the cheapest.
pub(crate) fn schema(rng: &mut fastrand::Rng) -> Schema {
    let tables = [
        ("shop", 3, &["city", "size"][..]),
        ("item", 4, &["kind", "price"]),
        ("sale", 7, &["shop", "item", "day", "amount"]),
        ("stock", 5, &["shop", "item", "units"]),
    ];
    let entries = tables.map(|(table, digits, columns)| {
        let rows = 10u32.pow(rng.u32(digits - 2..=digits));
        let column =
            |name| format!(r#""{name}": {{"distinct": {}}}"#, rows.min(10u32.pow(rng.u32(1..4))));
        let columns = columns.iter().map(column).collect::<Vec<_>>().join(", ");
        format!(r#""{table}": {{"rows": {rows}, "columns": {{{columns}}}}}"#)
    });
    let statistics = format!(r#"{{"tables": {{{}}}}}"#, entries.join(", "));
    Schema::from_ddl(DDL, Dialect::Generic).unwrap().with_statistics(&statistics).unwrap()
}

/// A query of at most five inputs, of the shapes that the cost-based rules act on.
pub(crate) fn random_query(rng: &mut fastrand::Rng) -> String {
    let mut pick = |options: &[&'static str]| options[rng.usize(..options.len())];
    let from = [
        pick(&[
            "sale s",
            "sale s",
            "(SELECT shop, item, day, sum(amount) AS amount FROM sale GROUP BY 1, 2, 3) s",
        ]),
        pick(&[
            "JOIN shop h ON h.id = s.shop",
            "JOIN shop h ON h.size = s.shop",
            "LEFT JOIN shop h ON h.size = s.day",
        ]),
        pick(&[
            "JOIN item i ON i.id = s.item",
            "LEFT JOIN item i ON i.id = s.item AND i.price > 1",
            "JOIN item i ON i.price = h.size",
        ]),
        pick(&["", "", "JOIN stock k ON k.shop = s.shop AND k.item = s.item"]),
    ];
    let filter = [
        pick(&[
            "TRUE",
            "h.city = 'a'",
            "s.shop < 3",
            "(h.city = 'a' AND i.price = 1 OR h.city = 'b' AND i.price = 2)",
        ]),
        pick(&[
            "TRUE",
            "i.kind = 'a'",
            "EXISTS (SELECT 1 FROM stock t WHERE t.shop = h.id AND t.units > 1)",
            "NOT EXISTS (SELECT 1 FROM sale t WHERE t.item = s.item AND t.day > s.day)",
            "(s.day = 1 OR s.item IN (SELECT item FROM stock))",
            "s.amount > (SELECT avg(t.amount) FROM sale t WHERE t.item = s.item)",
            "s.amount = (SELECT max(t.amount) FROM sale t WHERE t.shop = s.shop)",
        ]),
    ];
    let (select, rest) =
        match pick(&["rows", "top", "groups", "groups", "total", "distinct", "rollup"]) {
            "rows" => ("s.day, h.city, i.price", pick(&["", "ORDER BY s.day DESC, i.price"])),
            "top" => ("s.day, s.amount, i.kind", "ORDER BY s.day, s.amount, i.kind LIMIT 2"),
            "groups" => (
                pick(&[
                    "h.city, sum(s.amount), count(*)",
                    "h.city, avg(s.amount), min(i.price)",
                    "h.city, sum(i.price), count(DISTINCT s.day)",
                ]),
                pick(&[
                    "GROUP BY h.city",
                    "GROUP BY h.id, h.city, h.size",
                    "GROUP BY h.city, i.kind ORDER BY 1",
                ]),
            ),
            "total" => (
                pick(&[
                    "count(*), max(s.day)",
                    "sum(s.amount * i.price)",
                    "count(s.amount), avg(s.day)",
                ]),
                "",
            ),
            "distinct" => ("DISTINCT h.city, i.kind", ""),
            _ => ("h.city, i.kind, sum(s.amount), count(*)", "GROUP BY ROLLUP (h.city, i.kind)"),
        };
    format!("SELECT {select} FROM {} WHERE {} {rest}", from.join(" "), filter.join(" AND "))
}

/// Optimizes `sql`, and checks all that is promised of the result.
fn checked(sql: &str, schema: &Schema, partitions: Option<usize>) -> Optimized {
    checked_on(30, sql, schema, partitions)
}

fn checked_on(
    databases: usize,
    sql: &str,
    schema: &Schema,
    partitions: Option<usize>,
) -> Optimized {
    let input = bind(sql, schema, Dialect::Generic).unwrap();
    let physical = partitions.is_some();
    let options =
        OptimizeOptions { physical, partitions: partitions.unwrap_or(1), ..Default::default() };
    let optimized = optimize(&input, &options).unwrap();
    let plan = &optimized.plan;
    plan.validate().unwrap_or_else(|error| panic!("{sql}\n{plan}\n{error}"));
    assert!(optimized.cost_after <= optimized.cost_before, "{sql}");
    let columns =
        |plan: &Rel| Vec::from_iter(plan.output().iter().map(|it| (it.name.clone(), it.ty)));
    assert_eq!(columns(plan), columns(&input), "{sql}");
    let claim = Claim { no_new_errors: true, partitions, ..Claim::default() };
    if let Some(finding) =
        disagreement(&input, plan, schema, claim, Effort::databases(databases)).unwrap()
    {
        panic!("{sql}\n{plan}\n{finding}");
    }
    optimized
}

#[test]
fn random_queries_keep_their_rows_whatever_the_statistics() {
    let seeds = std::env::var("ISOPLAN_SEEDS").map_or(80, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let partitions = [None, None, Some(1), Some(3)][seed as usize % 4];
        checked(&random_query(&mut rng), &schema(&mut rng), partitions);
    }
}

#[test]
fn what_fails_without_reading_a_row_runs_only_for_rows_that_reach_it() {
    for sql in [
        "SELECT k FROM (SELECT (SELECT count(*) FROM item) k FROM sale) q JOIN shop ON id = k WHERE k / k IS NULL",
        "SELECT k FROM (SELECT size k FROM shop JOIN stock ON shop = id) q WHERE k IN (SELECT min(0) / min(0) FROM shop)",
        "SELECT q.id FROM (SELECT id, 3 / 0 AS k FROM shop) q JOIN sale ON day = k",
        "SELECT h.id FROM shop h JOIN stock ON shop = h.id WHERE 1 / (SELECT count(*) FROM item) > 0",
        "SELECT h.id FROM shop h JOIN stock k ON k.shop = h.id WHERE 1 / (SELECT count(*) FROM sale WHERE day = size) > 0",
    ] {
        for seed in 0..3 {
            checked(sql, &schema(&mut fastrand::Rng::with_seed(seed)), None);
        }
    }
}

#[test]
fn what_fails_does_not_run_where_an_empty_input_left_it_no_row() {
    for sql in [
        "SELECT id FROM (SELECT id, size FROM shop, sale) q WHERE 1 / size = 1",
        "WITH q AS (SELECT id, size FROM shop, sale) SELECT a.id FROM q a WHERE 1 / size = 1",
        "SELECT id FROM item WHERE EXISTS (SELECT 1 FROM (SELECT day FROM shop, sale) q WHERE 1 / price = 1 AND day < id)",
        "SELECT id FROM shop, LATERAL (SELECT day FROM sale WHERE 1 / amount = 1 AND shop = id) l",
        "SELECT id FROM shop, LATERAL (SELECT day FROM sale WHERE 1 / size = 1) l",
        "SELECT id FROM shop, LATERAL (SELECT n FROM (SELECT count(1 / day) n FROM sale GROUP BY item) g WHERE n = id) l",
        "SELECT id, n FROM shop LEFT JOIN LATERAL (SELECT n FROM (SELECT count(1 / day) n FROM sale GROUP BY item) g WHERE n = id) l ON TRUE",
    ] {
        for seed in 0..3 {
            checked_on(300, sql, &schema(&mut fastrand::Rng::with_seed(seed)), None);
        }
    }
}

#[test]
fn no_constant_is_made_that_fails_while_an_engine_plans() {
    let schema = schema(&mut fastrand::Rng::with_seed(0));
    let text = |sql| write(&checked(sql, &schema, None).plan, Dialect::Postgres).unwrap();
    assert!(text("SELECT 1 / 0 FROM shop").contains("1 / 0"));
    let made = text("SELECT 7 / size FROM shop JOIN stock ON shop = id WHERE size = 0");
    assert!(!made.contains("7 / 0"), "{made}");
}

#[test]
fn a_filter_derived_from_an_or_is_one_list_or_range() {
    let sql = "SELECT day FROM sale JOIN item ON id = item WHERE kind = 'a' AND amount BETWEEN 1 AND 3 \
               OR kind IN ('b', 'c') AND amount BETWEEN 5 AND 6 OR kind = 'd' AND amount BETWEEN 2 AND 5";
    let plan = checked(sql, &Schema::from_ddl(DDL, Dialect::Generic).unwrap(), None).plan;
    let text = write(&plan, Dialect::Generic).unwrap();
    assert!(text.contains("amount BETWEEN 1 AND 6"), "{text}");
    assert!(
        text.lines().any(|line| line.matches('\'').count() == 8 && !line.contains(" OR ")),
        "{text}"
    );
}

#[test]
fn every_operator_is_extracted_and_implemented() {
    let queries = [
        "SELECT 1 AS one, 'a' AS letter",
        "SELECT * FROM (VALUES (1, 'a'), (2, NULL)) v (n, s) JOIN shop ON n = id",
        "SELECT id FROM shop WHERE FALSE",
        "SELECT size = 1.5 FROM shop WHERE NOT (size = 1.5 AND id = 1)",
        "SELECT id, id, size + 1 FROM shop ORDER BY city DESC, id LIMIT 2 OFFSET 1",
        "SELECT * FROM shop FULL JOIN item ON size = price AND kind = 'a'",
        "SELECT h.id, k FROM shop h LEFT JOIN (SELECT shop, 1 AS k FROM stock) t ON t.shop = h.id",
        "SELECT size, city FROM shop UNION SELECT price, kind FROM item ORDER BY 2, 1",
        "SELECT shop FROM sale INTERSECT ALL SELECT id FROM shop EXCEPT SELECT item FROM stock",
        "SELECT count(*) FROM (SELECT id FROM shop UNION ALL SELECT id FROM item) u",
        "SELECT count(*) FROM sale GROUP BY 'constant' || 'key'",
        "SELECT day, rank() OVER (PARTITION BY shop ORDER BY day), sum(amount) OVER () FROM sale",
        "SELECT shop, grouping(day), count(*) FILTER (WHERE amount > 1) FROM sale GROUP BY CUBE (shop, day)",
        "SELECT id FROM shop WHERE size NOT IN (SELECT amount FROM sale)",
        "SELECT id, (SELECT day FROM sale WHERE shop = h.id) FROM shop h WHERE size = 1",
        "SELECT id, EXISTS (SELECT 1 FROM sale WHERE shop = h.id AND day > h.size) FROM shop h",
        "SELECT id, d FROM shop h, LATERAL (SELECT day + h.size AS d FROM sale ORDER BY 1 LIMIT 1) l",
        "SELECT 6 / amount FROM sale JOIN shop ON id = shop WHERE amount <> 0 AND size NOT IN (1, 2, 5)",
        "SELECT CASE WHEN size > 0 THEN 6 / size END FROM shop WHERE size BETWEEN 0 AND 1 OR size > 4",
        "WITH c AS (SELECT shop, sum(amount) AS s FROM sale GROUP BY 1) SELECT * FROM c a JOIN c b ON a.s < b.s",
        "WITH c AS (SELECT id, random() AS r FROM shop) SELECT a.id FROM c a, c b WHERE a.id = b.id AND a.r = b.r",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT city FROM r, shop WHERE n = id",
    ];
    for (seed, sql) in (0..).zip(queries) {
        let schema = schema(&mut fastrand::Rng::with_seed(seed));
        write(&checked(sql, &schema, None).plan, Dialect::Generic).unwrap();
        checked(sql, &schema, Some(1));
        checked(sql, &schema, Some(3));
    }
}
