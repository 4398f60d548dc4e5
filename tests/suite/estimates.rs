//! Estimated rows, against the true counts of the data that the statistics describe.

use isoplan::cost::Estimator;
use isoplan::plan::Metadata;
use isoplan::sql::{Dialect, Schema, bind};

const DDL: &str = "
    CREATE TABLE day (id INT PRIMARY KEY, date DATE NOT NULL, year INT NOT NULL);
    CREATE TABLE offer (part INT NOT NULL, vendor INT NOT NULL, PRIMARY KEY (part, vendor));
    CREATE TABLE sale (part INT NOT NULL, vendor INT NOT NULL, day INT, units INT NOT NULL,
                       state TEXT NOT NULL, price INT NOT NULL, note TEXT,
                       FOREIGN KEY (part, vendor) REFERENCES offer (part, vendor));
    CREATE TABLE unknown (id INT PRIMARY KEY, x INT)";

const STATISTICS: &str = r#"{"tables": {
    "day": {"rows": 36500, "columns": {
        "id": {"min": 1, "max": 36500},
        "date": {"distinct": 36500, "min": "1950-01-01", "max": "2049-12-06"},
        "year": {"distinct": 100, "min": 1950, "max": 2049}}},
    "offer": {"rows": 4000, "columns": {"part": {"distinct": 1000}, "vendor": {"distinct": 100}}},
    "sale": {"rows": 1000000, "columns": {
        "part": {"distinct": 1000}, "vendor": {"distinct": 100},
        "day": {"distinct": 1825, "nulls": 100000, "min": 18251, "max": 20075},
        "units": {"distinct": 50, "min": 1, "max": 50},
        "state": {"distinct": 11, "most_common": [["done", 900000]]},
        "price": {"distinct": 10000, "min": 0, "max": 10000, "histogram": [0, 100, 200, 300, 10000]}}}}}"#;

fn rows(sql: &str) -> f64 {
    let schema =
        Schema::from_ddl(DDL, Dialect::Generic).unwrap().with_statistics(STATISTICS).unwrap();
    Estimator::default().row_count(&bind(sql, &schema, Dialect::Generic).unwrap())
}

#[test]
fn estimates_are_within_a_tenth_of_the_truth() {
    let cases = [
        ("sale WHERE units = 7", 20_000),
        ("sale WHERE units <> 7", 980_000),
        ("sale WHERE units IN (1, 2, 3)", 60_000),
        ("sale WHERE units = 1 OR units = 2", 40_000),
        ("sale WHERE units > 10 AND units <= 20 AND units < 30", 200_000),
        ("sale WHERE day IS NULL", 100_000),
        ("sale WHERE state = 'done'", 900_000),
        ("sale WHERE state = 'lost'", 10_000),
        ("sale WHERE price < 200", 500_000),
        (
            "day WHERE date >= DATE '2000-01-01' AND date < DATE '2000-01-01' + INTERVAL '3' MONTH",
            91,
        ),
        ("day WHERE extract(year FROM date) = 2000", 366),
        ("sale JOIN day ON day = id", 900_000),
        ("sale JOIN (SELECT * FROM day WHERE year = 2001) d ON day = id", 180_000),
        ("sale s JOIN offer o ON s.part = o.part AND s.vendor = o.vendor", 1_000_000),
        ("sale JOIN day a ON day = a.id JOIN day b ON day = b.id AND a.id = b.id", 900_000),
        ("sale LEFT JOIN day ON day = id AND year = 2001", 1_000_000),
        ("day WHERE id IN (SELECT day FROM sale)", 1825),
        ("(SELECT DISTINCT units, vendor FROM sale) g", 5000),
        ("(SELECT DISTINCT id, year FROM sale JOIN day ON day = id) g", 1825),
        ("(SELECT units FROM sale UNION ALL SELECT year FROM day) u", 1_036_500),
        ("sale LIMIT 10", 10),
        ("unknown WHERE id = 3", 1),
    ];
    let wrong =
        cases.map(|(from, truth)| (from, f64::from(truth), rows(&format!("SELECT 1 FROM {from}"))));
    let wrong =
        Vec::from_iter(wrong.iter().filter(|(_, truth, rows)| (rows / truth - 1.0).abs() > 0.1));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_longer_pattern_matches_fewer_rows() {
    let like = |pattern| rows(&format!("SELECT 1 FROM sale WHERE note LIKE '{pattern}'"));
    assert!(
        like("%") > like("a%") && like("a%") > like("%abc%") && like("%abc%") > like("%abc%def%")
    );
}
