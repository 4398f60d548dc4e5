//! What an engine brings itself: operators, plans made node by node, prices and estimates.

use std::sync::Arc;

use isoplan::Error;
use isoplan::cost::{CostModel, DefaultCostModel, Estimator, Node, NodeKind, RowEstimator, Work};
use isoplan::egraph::Search;
use isoplan::interop::json::{from_json, to_json};
use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::*;
use isoplan::sql::{self, Dialect, Schema};
use isoplan::tree::TreeNode;
use isoplan::verify::{PlanCache, SameOptions, SameResult, Verdict, fingerprint, same};

fn schema() -> Schema {
    let ddl = "CREATE TABLE t (a INT, b INT, c TEXT);
               CREATE TABLE u (id INT PRIMARY KEY, x INT);
               CREATE TABLE w (k INT, p TEXT, q TEXT, r TEXT, s TEXT, v TEXT)";
    let rows = r#"{"tables": {"t": {"rows": 10000}, "u": {"rows": 1000}, "w": {"rows": 900}}}"#;
    Schema::from_ddl(ddl, Dialect::Generic).unwrap().with_statistics(rows).unwrap()
}

fn bind(query: &str) -> Rel {
    sql::bind(query, &schema(), Dialect::Generic).unwrap()
}

fn verdict(left: &Rel, right: &Rel) -> Verdict {
    same(left, right, &schema(), &SameOptions::default()).unwrap().verdict
}

/// Passes its inputs' columns on and appends `n`. It promises all that it can if it is `open`.
#[derive(Debug, Clone, Copy)]
struct Tagger {
    seed: Option<u8>,
    is_deterministic: bool,
    open: bool,
}

const OPEN: Tagger = Tagger { seed: Some(1), is_deterministic: true, open: true };
const CLOSED: Tagger = Tagger { open: false, ..OPEN };

impl UserOperator for Tagger {
    fn name(&self) -> &str {
        "Tagger"
    }

    fn columns(&self, inputs: &[Rel], _: &[Rex]) -> isoplan::Result<Vec<Attribute>> {
        let passed = inputs.iter().flat_map(Rel::output).cloned();
        Ok(passed.chain([Attribute::new("n", DataType::BigInt)]).collect())
    }

    fn settings(&self) -> Option<String> {
        self.seed.map(|seed| format!("{seed}, {}", self.open))
    }

    fn is_deterministic(&self) -> bool {
        self.is_deterministic
    }

    fn not_null(&self, node: &Extension) -> AttributeSet {
        node.own_columns().iter().filter(|_| self.open).collect()
    }

    fn unique_keys(&self, node: &Extension) -> Vec<AttributeSet> {
        Vec::from_iter(self.open.then(|| node.own_columns()))
    }

    fn filterable(&self, node: &Extension) -> AttributeSet {
        node.passed_columns().iter().filter(|_| self.open).collect()
    }

    fn allows_pruning(&self) -> bool {
        self.open
    }

    fn allows_limit(&self) -> bool {
        self.open
    }
}

/// Passes on the input's column at this position, and says nothing else but what makes it equal.
#[derive(Debug)]
struct Pick(usize);

impl UserOperator for Pick {
    fn name(&self) -> &str {
        "Tagger"
    }

    fn columns(&self, inputs: &[Rel], _: &[Rex]) -> isoplan::Result<Vec<Attribute>> {
        Ok(vec![inputs[0].output()[self.0].clone()])
    }

    fn settings(&self) -> Option<String> {
        Some(String::new())
    }

    fn is_deterministic(&self) -> bool {
        true
    }

    fn max_rows(&self, _: &Extension) -> Option<u64> {
        Some(1)
    }

    fn cost(&self, _: &Extension, _: &[f64], _: f64) -> Option<f64> {
        Some(1e9)
    }
}

/// The operator over a query, with its first column as the argument.
fn over(operator: impl UserOperator, query: &str) -> Rel {
    let input = bind(query);
    let args = vec![Rex::column(&input.output()[0])];
    Extension::checked(Arc::new(operator), vec![input], args).unwrap()
}

/// A query over a table `e` with the columns of `plan`, which then takes that table's place.
fn around(plan: &Rel, query: &str) -> Rel {
    let columns: Vec<_> = plan.output().iter().map(|it| format!("{} {}", it.name, it.ty)).collect();
    let ddl = format!("CREATE TABLE e ({}); CREATE TABLE z (y INT)", columns.join(", "));
    let schema = Schema::from_ddl(&ddl, Dialect::Generic).unwrap();
    sql::bind(query, &schema, Dialect::Generic).unwrap().transform_up_with_subqueries(|node| {
        let RelKind::Scan(scan) = node.kind() else { return None };
        let copy = (scan.table.qualified_name() == "e").then(|| plan.new_instance())?;
        let named =
            |(new, old): (&Attribute, _)| Named { attribute: new.clone(), value: Rex::column(old) };
        let columns = scan.columns.iter().zip(copy.output()).map(named).collect();
        Project::checked(copy.clone(), columns).ok()
    })
}

fn best_with(plan: &Rel, change: impl FnOnce(&mut OptimizeOptions)) -> Rel {
    let mut options = OptimizeOptions::default();
    change(&mut options);
    let optimized = optimize(plan, &options).unwrap();
    optimized.plan.validate().unwrap();
    assert!(optimized.cost_after <= optimized.cost_before);
    assert_eq!(optimized.plan.row_type(), plan.row_type());
    optimized.plan
}

fn best(plan: &Rel) -> Rel {
    best_with(plan, |_| ())
}

/// The text of a plan above its first own operator, and from there on.
fn halves(plan: &Rel) -> (String, String) {
    let text = plan.to_string();
    let (above, below) = text.split_once("Extension").expect(&text);
    (above.into(), below.into())
}

#[test]
fn an_operator_survives_copies_and_is_printed() {
    let plan = over(OPEN, "SELECT a, b FROM t WHERE b > 0");
    let copy = plan.new_instance();
    copy.validate().unwrap();
    assert!(copy != plan && copy.digest() == plan.digest());
    assert_eq!(copy.semantic_hash(), plan.semantic_hash());
    for plan in [&copy, plan.canonicalized()] {
        let RelKind::Extension(node) = plan.kind() else { panic!("{plan}") };
        assert_eq!((node.passed_columns().len(), node.own_columns().len()), (2, 1));
        assert!(node.downcast_ref::<Tagger>().is_some() && node.downcast_ref::<Pick>().is_none());
    }
    assert!(plan.tree_pattern_bits().contains(pattern::EXTENSION) && !plan.is_volatile());
    assert_eq!((plan.unique_keys().len(), plan.constraints().len()), (1, 3));
    assert!(over(CLOSED, "SELECT a, b FROM t WHERE b > 0").constraints().is_empty());
    for text in [plan.to_string(), plan.to_dot(), plan.explain(Format::Calcite).unwrap()] {
        assert!(text.contains("Tagger"), "{text}");
    }
}

#[test]
fn formats_that_lack_an_operator_say_so() {
    let plan =
        around(&over(OPEN, "SELECT a FROM t"), "SELECT y FROM z WHERE y IN (SELECT a FROM e)");
    let errors = [
        sql::write(&plan, Dialect::Generic).unwrap_err(),
        from_json(&to_json(&plan)).unwrap_err(),
        #[cfg(feature = "substrait")]
        isoplan::interop::substrait::to_bytes(&plan).unwrap_err(),
    ];
    for error in errors {
        assert!(
            matches!(&error, Error::Unsupported(what, _) if what.contains("Tagger")),
            "{error}"
        );
    }
}

#[test]
fn different_operators_are_never_confused() {
    let query = "SELECT a, b FROM t";
    let counted = |plan: Rel| around(&plan, "SELECT count(*) FROM e");
    let search = Search::default();
    for (a, b) in [
        (over(OPEN, query), over(Tagger { seed: Some(2), ..OPEN }, query)),
        (over(OPEN, query), over(OPEN, "SELECT a, b FROM t WHERE a > 0")),
        (over(OPEN, "SELECT a FROM t ORDER BY a"), over(OPEN, "SELECT a FROM t ORDER BY a DESC")),
        (over(Pick(0), query), over(Pick(1), query)),
        (counted(over(Pick(0), query)), counted(over(CLOSED, query))),
    ] {
        assert!(!a.same_result(&b) && a.same_result(&a.new_instance()), "{a}");
        assert!(matches!(verdict(&a, &b), Verdict::Unknown { .. }), "{a}");
        assert_ne!(fingerprint(&a, &search).unwrap(), fingerprint(&b, &search).unwrap());
        let mut cache = PlanCache::default();
        cache.insert(&a, ()).unwrap();
        assert!(cache.get(&b).is_none() && cache.get(&a.new_instance()).is_some());
    }
    let [a, b] = ["a > 1 AND a > 2", "a > 2"]
        .map(|test| around(&over(OPEN, query), &format!("SELECT n FROM e WHERE {test}")));
    assert!(matches!(verdict(&a, &b), Verdict::Equivalent(_)));

    let [a, b] = [(); 2].map(|()| over(Tagger { seed: None, ..OPEN }, query));
    assert!(a.same_result(&a.new_instance()) && !a.same_result(&b));
    let random = over(Tagger { is_deterministic: false, ..OPEN }, query);
    assert!(!random.same_result(&random));
    assert!(matches!(verdict(&random, &random), Verdict::Unknown { .. }));
    for plan in [a, random] {
        assert!(matches!(fingerprint(&plan, &search), Err(Error::Unsupported(..))));
        assert!(PlanCache::default().insert(&plan, ()).is_err());
    }
}

#[test]
fn rules_use_what_an_operator_promises() {
    let query = "SELECT DISTINCT n FROM e WHERE n IS NOT NULL";
    let (open, _) = halves(&best(&around(&over(OPEN, "SELECT a FROM t"), query)));
    assert!(!open.contains("Aggregate") && !open.contains("Filter"), "{open}");
    let (closed, _) = halves(&best(&around(&over(CLOSED, "SELECT a FROM t"), query)));
    assert!(closed.contains("Aggregate") && closed.contains("Filter"), "{closed}");
    let one = over(Pick(0), "SELECT a FROM t");
    assert!(!halves(&best(&around(&one, "SELECT DISTINCT a FROM e"))).0.contains("Aggregate"));
    let estimator = Estimator::default();
    assert!(estimator.row_count(&one) == 1.0 && estimator.cost(&one) > 1e9);
}

#[test]
fn only_what_is_allowed_and_safe_is_pushed() {
    let input = "SELECT a, b, c, x FROM t, u WHERE b = id";
    let query = "SELECT n FROM e WHERE x = 7 AND n > 3 AND 10 / b > 1";
    let plan = best(&around(&over(OPEN, input), query));
    let (above, below) = halves(&plan);
    assert!(above.contains("n > 3") && above.contains("b > 1") && !above.contains("= 7"), "{plan}");
    let (head, join) = below.split_once("Join").unwrap();
    assert!(join.contains("x = 7") && head.contains("[b, n]"), "{plan}");

    let (above, below) = halves(&best(&around(&over(CLOSED, input), query)));
    assert!(above.contains("x = 7") && below.contains("[a, b, c, x, n]"), "{above}{below}");

    for (operator, query, is_pushed) in [
        (OPEN, "SELECT n FROM e LIMIT 3 OFFSET 2", true),
        (OPEN, "SELECT n FROM e WHERE a = 1 LIMIT 5", true),
        (OPEN, "SELECT n FROM e WHERE n > 1 LIMIT 5", false),
        (OPEN, "SELECT n FROM e ORDER BY n LIMIT 5", false),
        (CLOSED, "SELECT n FROM e LIMIT 5", false),
    ] {
        let (above, below) = halves(&best(&around(&over(operator, input), query)));
        assert!(above.contains("fetch") && below.contains("fetch=5") == is_pushed, "{query}");
    }
}

#[test]
fn a_volatile_argument_keeps_its_rows() {
    let args = vec![bind("SELECT random()").expressions().next().unwrap().clone()];
    let plan = Extension::checked(Arc::new(OPEN), vec![bind("SELECT a FROM t")], args).unwrap();
    let plan = Builder::from(plan).filter(col("a").is_null()).build().unwrap();
    assert!(halves(&best(&plan)).0.contains("Filter"));
}

#[test]
fn a_filter_passes_through_nested_operators_and_a_sort_stays() {
    let inner = over(OPEN, "SELECT a, b FROM t ORDER BY b");
    let outer = Extension::checked(Arc::new(OPEN), vec![inner], Vec::new()).unwrap();
    let plan = Builder::from(outer).filter(col("a").is_null()).project([col("a")]).build().unwrap();
    let text = best(&plan).to_string();
    let (_, below) = text.rsplit_once("Extension").unwrap();
    assert!(below.contains("IS NULL") && below.contains("Sort [t.b]"), "{text}");
}

#[test]
fn an_operator_may_stand_anywhere() {
    let random = Tagger { is_deterministic: false, ..OPEN };
    for query in [
        "SELECT l.n FROM e l JOIN e r ON l.a = r.b WHERE l.b = 1",
        "SELECT y FROM z WHERE EXISTS (SELECT 1 FROM e WHERE a = y AND b = 2)",
        "SELECT y, n FROM z LEFT JOIN e ON a = y AND b = 2",
        "SELECT y, m FROM z, LATERAL (SELECT n AS m FROM e WHERE a = y LIMIT 1) l",
        "WITH c AS (SELECT * FROM e) SELECT a FROM c WHERE b = 1 UNION SELECT b FROM c",
        "SELECT a, rank() OVER (ORDER BY n) FROM e ORDER BY b LIMIT 2",
        "SELECT count(*) FROM e",
    ] {
        for operator in [OPEN, CLOSED, random] {
            let plan = around(&over(operator, "SELECT a, b FROM t ORDER BY c"), query);
            let physical = best_with(&plan, |it| (it.physical, it.partitions) = (true, 4));
            assert!(halves(&physical).1.contains("Exchange"), "{physical}");
            let verdict = verdict(&plan, &best(&plan));
            assert!(!matches!(verdict, Verdict::Different { .. }), "{query}");
            let engine = Some(isoplan::cost::Engine::Unnamed);
            assert!(best_with(&plan, |it| it.engine = engine) == plan);
        }
    }
}

fn number(value: i64) -> Rex {
    Rex::literal(Value::integer(value), DataType::Integer)
}

fn first(plan: &Rel) -> Rex {
    Rex::column(&plan.output()[0])
}

#[test]
fn every_operator_has_a_constructor() -> isoplan::Result<()> {
    let mut table = Table::new(["t"], vec![Column::new("a", DataType::BigInt, true)]);
    table.foreign_keys.push(ForeignKey::new(vec![0], ["u"], vec![0]));
    let scan = Scan::checked(Arc::new(table), None)?;
    let one = Values::checked(vec![Attribute::new("i", DataType::Integer)], vec![vec![number(1)]])?;

    let id = CteId::fresh();
    let last = CteRef::checked(id, "r", &one)?;
    let small =
        Filter::checked(last.clone(), Rex::checked_call(Op::Lt, vec![first(&last), number(9)])?)?;
    let next = Named::computed("i", Rex::checked_call(Op::Add, vec![first(&last), number(1)])?);
    let counting = Recursive::checked(id, "r", one, Project::checked(small, vec![next])?, true)?;
    let union = SetOp::checked(SetKind::Union, true, vec![counting, scan.clone()])?;
    assert_eq!(union.row_type(), [DataType::BigInt]);

    let id = CteId::fresh();
    let read = CteRef::checked(id, "c", &union)?;
    let function = UserFunction::new("spread", Volatility::Immutable);
    let columns = vec![Attribute::new("s", DataType::BigInt)];
    let rows = TableFunction::checked(function, vec![first(&read)], columns)?;
    assert!(rows.validate().is_err() && read.validate().is_err());
    let lateral = Join::checked_lateral(read.clone(), rows, JoinKind::Left, Rex::boolean(true))?;
    let other = scan.new_instance();
    let equal = Rex::checked_call(Op::Eq, vec![first(&read), first(&other)])?;
    let join = Join::checked(lateral, other, JoinKind::Semi, equal)?;
    let count = Named::aggregate("n", AggCall::new(AggFunc::Count, Vec::new()))?;
    let keys = vec![Named::computed("k", first(&join))];
    let groups = Aggregate::checked(join, keys, Some(vec![vec![0], vec![]]), vec![count])?;
    let value = WindowCall::new(WindowFunc::Rank, Vec::new());
    let rank = Named { attribute: Attribute::new("rank", DataType::BigInt), value };
    let ranked = Exchange::checked(Window::checked(groups, vec![rank])?, Distribution::Single)?;
    let key = SortKey { expr: first(&ranked), descending: true, nulls_first: false };
    let top = Sort::checked(ranked, vec![key], Some(number(1)), Some(number(2)))?;
    let plan = With::checked(id, "c", union, top, false)?;
    plan.validate()?;
    assert!(sql::write(&best(&plan), Dialect::Generic)?.contains("RECURSIVE"));
    Ok(())
}

#[test]
fn constructors_refuse_what_does_not_fit() {
    let (t, pair) = (bind("SELECT a FROM t"), bind("SELECT a, c FROM t"));
    let (it, yes) = (|| t.clone(), || Rex::boolean(true));
    let column = || vec![Attribute::new("i", DataType::Integer)];
    let lag = WindowCall::new(WindowFunc::Lag, Vec::new());
    let results = [
        Values::checked(column(), vec![Vec::new()]),
        Filter::checked(it(), number(1)),
        Project::checked(it(), vec![Named::column(&t.output()[0]); 2]),
        Join::checked(it(), it(), JoinKind::Semi, yes()),
        Join::checked_lateral(it(), pair.clone(), JoinKind::Full, yes()),
        Aggregate::checked(it(), Vec::new(), Some(vec![vec![0]]), Vec::new()),
        Window::checked(it(), vec![Named { attribute: column().remove(0), value: lag }]),
        Sort::checked(it(), Vec::new(), None, Some(number(-1))),
        SetOp::checked(SetKind::Union, true, Vec::new()),
        SetOp::checked(SetKind::Union, true, vec![it(), pair.clone()]),
        Recursive::checked(CteId::fresh(), "r", it(), pair.clone(), true),
        Exchange::checked(it(), Distribution::Hash(vec![ExprId::fresh()])),
        Extension::checked(Arc::new(Pick(0)), vec![it(), it()], Vec::new()),
    ];
    for (at, result) in results.iter().enumerate() {
        assert!(result.is_err(), "{at}");
    }
    assert!(Named::aggregate("s", AggCall::new(AggFunc::Sum, vec![yes(), yes()])).is_err());
}

/// The default prices, and a surcharge.
#[derive(Debug)]
struct Surcharge(fn(Work, &Node) -> f64);

impl CostModel for Surcharge {
    fn cost(&self, work: Work) -> f64 {
        DefaultCostModel.cost(work)
    }

    fn cost_of(&self, work: Work, node: &Node) -> f64 {
        self.cost(work) + self.0(work, node)
    }
}

fn priced(query: &str, surcharge: fn(Work, &Node) -> f64) -> Rel {
    best_with(&bind(query), |it| it.cost_model = Arc::new(Surcharge(surcharge)))
}

fn names(tables: Vec<Arc<Table>>) -> String {
    tables.iter().map(|table| table.qualified_name()).collect()
}

/// The tables on the build side of the join that runs first.
fn built(plan: &Rel) -> String {
    let join = plan.postorder().find(|it| matches!(it.kind(), RelKind::Join(_))).unwrap();
    let table = |node: &Rel| match node.kind() {
        RelKind::Scan(scan) => Some(scan.table.clone()),
        _ => None,
    };
    names(join.children().next_back().unwrap().preorder().filter_map(table).collect())
}

#[test]
fn a_model_sees_tables_and_widths() {
    let query = "SELECT * FROM u, w WHERE id = k";
    assert_eq!(built(&priced(query, |_, _| 0.0)), "w");
    let by_width = priced(query, |work, node| match work {
        Work::HashJoin { build, .. } => build * node.input_columns(1).len() as f64,
        _ => 0.0,
    });
    assert_eq!(built(&by_width), "u");
    let by_table = priced(query, |work, node| match work {
        Work::HashJoin { .. } if names(node.input_tables(1)) == "w" => 1e6,
        _ => 0.0,
    });
    assert_eq!(built(&by_table), "u");
}

#[test]
fn a_table_that_is_dear_to_scan_is_read_once() {
    let query = "SELECT id FROM u WHERE x = x UNION ALL SELECT id FROM u WHERE x = x";
    let scans = |plan: Rel| plan.to_string().matches("Scan u").count();
    assert_eq!(scans(priced(query, |_, _| 0.0)), 2);
    let remote = |_, node: &Node| match (node.kind(), &*names(node.tables())) {
        (NodeKind::Scan, "u") => 1e6,
        _ => 0.0,
    };
    assert_eq!(scans(priced(query, remote)), 1);
}

#[test]
fn a_dear_condition_waits_for_a_selective_join() {
    let query = "SELECT a FROM t, u WHERE b = id AND x = 3 AND c LIKE '%x%y' AND 10 / a > 1";
    let is_late = |plan: Rel| plan.to_string().split_once("Join").unwrap().0.contains("LIKE");
    assert!(!is_late(priced(query, |_, _| 0.0)));
    let plan = priced(query, |work, node| {
        let is_dear = |rex: &Rex| {
            rex.as_call(Op::Like)
                .and_then(|it| it[0].as_column())
                .is_some_and(|it| &*it.name == "c")
        };
        match work {
            Work::Filter { rows } if node.expressions().iter().any(is_dear) => 500.0 * rows,
            _ => 0.0,
        }
    });
    assert!(matches!(verdict(&plan, &bind(query)), Verdict::Equivalent(_)));
    let text = plan.to_string();
    assert!(is_late(plan) && text.contains("AND 10 DIV t.a > 1"), "{text}");
}

#[test]
fn only_a_model_that_sees_nodes_prices_projections() {
    #[derive(Debug)]
    struct Flat;
    impl CostModel for Flat {
        fn cost(&self, _: Work) -> f64 {
            1.0
        }
    }
    let plan = bind("SELECT upper(c), a FROM t");
    assert_eq!(Estimator::new(Arc::new(Flat)).cost(&plan), 1.0);
    let per_column = Surcharge(|_, node| node.expressions().len() as f64);
    assert_eq!(
        Estimator::new(Arc::new(per_column)).cost(&plan),
        Estimator::default().cost(&plan) + 2.0
    );
}

#[test]
fn every_question_about_every_node_has_an_answer() {
    let curious = |_, node: &Node| {
        let inputs = (0..3).map(|at| node.input_tables(at).len() + node.input_columns(at).len());
        let own = node.tables().len() + node.columns().len() + node.expressions().len();
        (own + inputs.sum::<usize>()) as f64
    };
    for query in [
        "SELECT 1, y FROM (VALUES (1), (2)) v (y)",
        "SELECT a, sum(b) FILTER (WHERE b > 1), count(DISTINCT c) FROM t GROUP BY ROLLUP (a)",
        "SELECT rank() OVER (PARTITION BY a ORDER BY b + 1) FROM t FULL JOIN u ON a = x ORDER BY c LIMIT 3",
        "SELECT a FROM t WHERE b NOT IN (SELECT x FROM u) OR a > (SELECT 1 / k FROM w WHERE p = c)",
        "WITH g AS (SELECT k FROM w GROUP BY k) SELECT k FROM g EXCEPT SELECT id FROM u, g WHERE x < k",
        "SELECT a FROM t LEFT JOIN u ON a = x, w WHERE k = b AND p = 'a' AND NOT EXISTS (SELECT 1 FROM u WHERE x = k)",
    ] {
        let verdict = verdict(&bind(query), &priced(query, curious));
        assert!(!matches!(verdict, Verdict::Different { .. }), "{query}");
    }
}

/// Gives the nodes of one kind over these tables so many rows.
#[derive(Debug)]
struct Known(NodeKind, &'static str, f64);

impl RowEstimator for Known {
    fn rows(&self, node: &Node, estimate: f64) -> f64 {
        if node.kind() == self.0 && names(node.tables()) == self.1 { self.2 } else { estimate }
    }
}

#[test]
fn an_estimator_steers_the_plan() {
    let chain = "SELECT c FROM t, u, w WHERE a = id AND b = k";
    for (query, known, expected) in [
        ("SELECT x FROM u, w WHERE id = k", Known(NodeKind::Scan, "w", 1e6), "u"),
        ("SELECT x FROM t, u WHERE id = a AND b <> 1", Known(NodeKind::Filter, "t", 2.0), "t"),
        (chain, Known(NodeKind::Join, "tu", 2.0), "u"),
        (
            "SELECT x, n FROM u, (SELECT a, count(*) AS n FROM t GROUP BY a) g WHERE x < n",
            Known(NodeKind::Aggregate, "t", 2.0),
            "t",
        ),
    ] {
        assert_ne!(built(&best(&bind(query))), expected, "{query}");
        let plan = best_with(&bind(query), |it| it.estimator = Some(Arc::new(known)));
        assert_eq!(built(&plan), expected, "{plan}");
    }
    for (rows, expected) in [(7.0, 7.0), (0.0, 1.0), (-1.0, 1000.0), (f64::NAN, 1000.0)] {
        let known = Arc::new(Known(NodeKind::Scan, "u", rows));
        let estimator = Estimator::default().with_estimator(known);
        assert_eq!(estimator.row_count(&bind("SELECT x FROM u")), expected);
    }
}
