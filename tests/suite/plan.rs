//! What plans say about themselves: columns, constraints, canonical forms, traits and pushdown.

use std::sync::Arc;

use isoplan::Error;
use isoplan::cost::Estimator;
use isoplan::plan::{
    Abilities, AggFunc, Algorithm, Attribute, Builder, Catalog, Cluster, Collation, Convention,
    Direction, Distribution, Expr, FieldCollation, Hint, JoinKind, Measure, NullDirection, Rel,
    RelKind, Rex, SetKind, Table, TraitSet, col, pattern,
};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::tree::TreeNode;

pub fn schema() -> Schema {
    let ddl = "CREATE TABLE dept (id INT PRIMARY KEY, name TEXT NOT NULL, code INT UNIQUE);
               CREATE TABLE emp (id INT PRIMARY KEY, dept INT REFERENCES dept (id), name TEXT,
                                 pay DECIMAL(7, 2) CHECK (pay > 0), hired DATE);";
    Schema::from_ddl(ddl, Dialect::Generic).unwrap()
}

pub fn bind(query: &str) -> Rel {
    sql::bind(query, &schema(), Dialect::Generic).unwrap()
}

/// [`schema`] with sources that can do everything.
pub struct Able;

impl Catalog for Able {
    fn table(&self, name: &[&str]) -> Option<Arc<Table>> {
        let mut table = Table::clone(&*schema().table(name)?);
        table.source.abilities = Abilities::ALL;
        Some(Arc::new(table))
    }
}

fn names<'a>(columns: impl IntoIterator<Item = &'a Attribute>) -> Vec<&'a str> {
    columns.into_iter().map(|column| &*column.name).collect()
}

fn first(plan: &Rel, pattern: isoplan::tree::TreePattern) -> &Rel {
    plan.preorder_with_subqueries().find(|node| node.node_patterns().contains(pattern)).unwrap()
}

#[test]
fn operators_know_their_columns() {
    let plan = bind(
        "SELECT pay * 2 AS twice FROM emp WHERE EXISTS (SELECT 1 FROM dept WHERE code = emp.dept)",
    );
    assert_eq!(names(plan.produced_attributes().iter()), ["twice"]);
    assert_eq!(plan.alias_map()[&plan.output()[0].id].to_string(), "pay * 2");
    assert!(plan.schema_string().starts_with("root\n |-- twice: DECIMAL("));
    assert!(plan.free_attributes().is_empty());

    let filter = first(&plan, pattern::FILTER);
    assert_eq!(names(filter.references().iter()), ["dept"]);
    assert_eq!(names(filter.variables_set().iter()), ["dept"]);
    assert_eq!(filter.input_ordinal(filter.output()[3].id), Some(3));
    assert_eq!(filter.state_prefix(), "");

    let inner = filter.subqueries()[0];
    assert_eq!(names(inner.free_attributes()), ["dept"]);
    assert_eq!(names(first(inner, pattern::FILTER).missing_input().iter()), ["dept"]);
    assert!(inner.to_string().contains("!Filter") && !plan.to_string().contains('!'));
    assert!(matches!(inner.validate(), Err(Error::Name(..))));
}

#[test]
fn bits_and_transforms_reach_into_subqueries_only_when_asked() {
    let plan = bind(
        "SELECT id FROM emp WHERE dept IN (SELECT id FROM dept WHERE random() < 1 OR code = 7)",
    );
    assert!(plan.tree_pattern_bits().contains_all([pattern::OR, pattern::SUBQUERY]));
    assert!(!plan.tree_pattern_bits().contains(pattern::JOIN) && plan.is_volatile());

    let rule = |it: &Rex| it.as_call(isoplan::plan::Op::Or).map(|operands| operands[1].clone());
    assert!(plan.transform_all_expressions(rule).ptr_eq(&plan));
    assert!(!plan.transform_all_expressions_with_subqueries(rule).is_volatile());

    let mut scans = 0;
    let same = plan.transform_down_with_subqueries(|node| {
        scans += usize::from(matches!(node.kind(), RelKind::Scan(_)));
        None
    });
    assert_eq!((scans, same.id()), (2, plan.id()));
}

#[test]
fn constraints_follow_aliases_and_stop_at_padding() {
    let known = |query| bind(query).constraints().iter().map(Rex::to_string).collect::<Vec<_>>();
    assert_eq!(
        known("SELECT pay AS p FROM emp WHERE pay > 5 AND dept = 1"),
        ["p > 5", "p IS NOT NULL"]
    );
    assert!(known("SELECT d.name FROM emp LEFT JOIN dept d ON d.name = 'x'").is_empty());
    assert!(known("SELECT dept FROM emp WHERE dept = 1 GROUP BY ROLLUP (dept)").is_empty());
    assert!(known("SELECT dept FROM emp WHERE dept > random()").is_empty());
    assert_eq!(
        known("SELECT id FROM emp WHERE id > 1 UNION SELECT id FROM dept"),
        ["id IS NOT NULL"]
    );
}

#[test]
fn keys_survive_joins_that_match_once() {
    let keys = |query| {
        bind(query).unique_keys().iter().map(|key| names(key.iter()).join("+")).collect::<Vec<_>>()
    };
    assert_eq!(keys("SELECT e.id AS e, d.id AS d FROM emp e JOIN dept d ON e.dept = d.id"), ["e"]);
    assert_eq!(keys("SELECT e.id AS e, d.id AS d FROM emp e, dept d"), ["e+d"]);
    assert_eq!(keys("SELECT count(*) FROM emp"), [""]);
    assert!(keys("SELECT code FROM dept").is_empty());
    assert!(keys("SELECT e.id FROM emp e RIGHT JOIN dept d ON e.dept = d.id").is_empty());
}

#[test]
fn a_join_splits_its_condition() {
    let plan = bind(
        "SELECT 1 FROM emp e JOIN dept d ON d.id = e.dept AND e.id < d.code AND e.id = e.dept",
    );
    let RelKind::Join(join) = first(&plan, pattern::JOIN).kind() else { unreachable!() };
    let info = join.join_info();
    assert_eq!((info.left_keys, info.right_keys, info.non_equi.len()), (vec![1], vec![0], 2));
}

#[test]
fn canonical_forms_ignore_cosmetics_and_nothing_else() {
    let schema = schema();
    let bind = |query| sql::bind(query, &schema, Dialect::Generic).unwrap();
    let plan = bind(
        "SELECT id + dept FROM emp WHERE pay > 1 AND (dept IN (1, 2) AND EXISTS (SELECT 1 FROM dept WHERE code = emp.id))
         AND EXISTS (SELECT 2 FROM emp)",
    );
    let alike = bind(
        "SELECT e.dept + e.id AS x FROM (SELECT * FROM emp) e WHERE EXISTS (SELECT 2 FROM emp z)
         AND EXISTS (SELECT 1 FROM dept d WHERE e.id = d.code) AND e.dept IN (2, 1) AND 1 < e.pay",
    );
    assert_eq!(plan.canonicalized(), alike.canonicalized());
    assert_eq!(plan.semantic_hash(), alike.semantic_hash());
    assert_ne!(plan.digest(), alike.digest());
    assert_eq!(plan.digest(), plan.new_instance().digest());
    assert_ne!(plan, plan.new_instance());

    for [left, right] in [
        ["SELECT id - dept FROM emp", "SELECT dept - id FROM emp"],
        ["SELECT a.id FROM emp a, emp b", "SELECT b.id FROM emp a, emp b"],
        ["SELECT id FROM emp WHERE id > dept", "SELECT id FROM emp WHERE id < dept"],
        [
            "SELECT (SELECT max(b.id) FROM emp b WHERE b.dept = a.id) FROM emp a",
            "SELECT (SELECT max(b.id) FROM emp b WHERE b.dept = b.id) FROM emp a",
        ],
    ] {
        assert_ne!(bind(left).canonicalized(), bind(right).canonicalized(), "{left}");
    }
}

#[test]
fn traits_satisfy_weaker_ones() {
    use Direction::*;
    let plan = bind("SELECT * FROM emp ORDER BY id DESC, dept");
    let sort = first(&plan, pattern::SORT);
    let [id, dept] = [0, 1].map(|at| sort.output()[at].id);
    let order = |column, direction, nulls| Collation {
        fields: vec![FieldCollation { column, direction, nulls }],
    };
    let has = sort.trait_set().collation;
    assert!(has.satisfies(&order(id, Descending, NullDirection::First)));
    assert!(has.satisfies(&order(id, Clustered, NullDirection::Unspecified)));
    assert!(!has.satisfies(&order(id, Descending, NullDirection::Last)));
    assert!(!has.satisfies(&order(id, StrictlyDescending, NullDirection::First)));
    assert!(!has.satisfies(&order(dept, Ascending, NullDirection::Last)));

    let (one, two) = (Distribution::Hash(vec![id]), Distribution::Hash(vec![dept, id]));
    assert!(
        one.satisfies(&two) && !two.satisfies(&one) && !Distribution::Broadcast.satisfies(&one)
    );

    let physical = TraitSet::new(Convention::Physical, Collation::default(), Distribution::Any);
    let top = sort.clone().with_algorithm(Algorithm::TopN);
    assert!(top.trait_set().satisfies(&physical) && !sort.trait_set().satisfies(&physical));
    assert!(top != *sort && top.to_logical() == *sort && sort.to_logical().ptr_eq(sort));
}

#[test]
fn sources_take_what_they_can() {
    let query =
        "SELECT name FROM (SELECT * FROM emp WHERE pay > 5 LIMIT 3 OFFSET 1) e WHERE dept = 1";
    let pushed =
        |query| sql::bind(query, &Able, Dialect::Generic).unwrap().push_into_scans().to_string();
    assert!(pushed(query).ends_with("Scan emp filter=[pay > 5] limit=4\n"), "{}", pushed(query));
    assert!(pushed(query).contains("Filter dept = 1"));

    let text = pushed("SELECT name FROM emp WHERE pay > 5 AND dept > random() ORDER BY id LIMIT 3");
    assert!(text.ends_with("Scan emp filter=[pay > 5] project=[id, dept, name]\n"), "{text}");

    let plain = bind(query);
    assert!(plain.push_into_scans().ptr_eq(&plain));
}

#[test]
fn the_builder_makes_what_sql_makes() {
    let schema = schema();
    let (emp, dept) = (Builder::scan(&schema, "emp"), Builder::scan(&schema, "dept"));
    let peers = emp.clone().alias("a").join(
        JoinKind::Left,
        emp.clone().alias("b"),
        col("a.dept").eq(col("b.dept")),
    );
    let has_staff = Expr::exists(emp.clone().filter(col("dept").eq(dept.field("id"))));
    for (built, query) in [
        (
            peers.project([col("b.id") + 1]),
            "SELECT b.id + 1 FROM emp a LEFT JOIN emp b ON a.dept = b.dept",
        ),
        (
            dept.clone().filter(!has_staff),
            "SELECT * FROM dept WHERE NOT EXISTS (SELECT * FROM emp WHERE dept = dept.id)",
        ),
        (
            emp.clone().aggregate(
                [col("dept")],
                [Measure::new("n", AggFunc::Count, [col("name")]).distinct()],
            ),
            "SELECT dept, count(DISTINCT name) FROM emp GROUP BY dept",
        ),
        (
            dept.clone().set_op(SetKind::Except, true, dept.clone()),
            "SELECT * FROM dept EXCEPT ALL SELECT * FROM dept",
        ),
    ] {
        let bound = sql::bind(query, &schema, Dialect::Generic).unwrap();
        assert_eq!(built.build().unwrap().canonicalized(), bound.canonicalized(), "{query}");
    }

    let staff = emp.filter(col("dept").eq(dept.field("id"))).limit(0, Some(1));
    let lateral = dept.join(JoinKind::Inner, staff, true.into()).hint(Hint::new("merge", ["emp"]));
    assert!(lateral.build().unwrap().to_string().starts_with("Correlate cross hints=[MERGE(emp)]"));
}

#[test]
fn the_builder_reports_its_first_mistake() {
    let schema = schema();
    let (emp, dept) = (Builder::scan(&schema, "emp"), Builder::scan(&schema, "dept"));
    for (built, message) in [
        (Builder::scan(&schema, "nope").filter(col("x")), "unknown table `nope`"),
        (emp.clone().project([col("nope")]), "unknown column `nope`"),
        (emp.clone().join(JoinKind::Inner, dept.clone(), col("id").eq(1)), "ambiguous column `id`"),
        (emp.clone().filter(col("pay")), "a condition is not of type BOOLEAN"),
        (
            emp.clone().project([col("hired") * 2]),
            "type error: `*` does not apply to (DATE, INTEGER)",
        ),
        (emp.clone().project([dept.field("code")]), "column `code` is not in scope"),
        (
            emp.clone().set_op(SetKind::Union, true, dept.clone()),
            "type error: expected 5 columns, found 3",
        ),
        (emp.project([Expr::scalar(dept)]), "type error: a subquery's columns do not fit its use"),
    ] {
        assert_eq!(built.build().unwrap_err().to_string(), message);
    }
}

#[test]
fn a_cluster_answers_metadata_queries() {
    let cluster = Cluster::new(Arc::new(schema()), Arc::new(Estimator::default()));
    let table = Table::clone(&cluster.catalog().table(&["dept"]).unwrap()).with_row_count(50.0);
    let plan = Builder::table(table).build().unwrap();
    let condition = cluster.expression(&plan, col("id").eq(7)).unwrap();
    assert_eq!(cluster.metadata().row_count(&plan), 50.0);
    assert!((cluster.metadata().selectivity(&plan, &condition) - 0.02).abs() < 1e-9);
    assert_eq!(cluster.metadata().unique_keys(&cluster.scan("emp").build().unwrap()).len(), 1);
}
