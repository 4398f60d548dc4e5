//! Functions with descriptors, rules that name functions, and the library's generic views of a node.

use isoplan::egraph::Rules;
use isoplan::interop::{calcite, json};
use isoplan::lab::{Lab, Soundness};
use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::{
    Argument, Builder, Catalog, DataType, Declaration, Expr, FunctionKind, JoinKind, NullBehavior,
    Op, Rel, RelKind, Rex, TraitDef, TraitSet, Value, Volatility, col,
};
use isoplan::sql::{Dialect, Schema, bind, write};
use isoplan::tree::{Tag, TreeNode};
use isoplan::verify::{SameOptions, Verdict, same};

const TABLES: &str =
    "CREATE TABLE t (a INT, b BIGINT, s VARCHAR(10), x TEXT); CREATE TABLE u (a INT, c INT);";

fn immutable(ty: DataType) -> Declaration {
    Declaration::new(FunctionKind::Scalar(ty), Volatility::Immutable)
}

fn half() -> Declaration {
    immutable(DataType::BigInt)
        .with_parameters([DataType::BigInt])
        .with_nulls(NullBehavior::ExactlyIfAny)
        .never_failing()
        .with_evaluation(|it| Some(Value::integer(it[0].as_integer()? / 2)))
}

struct Setup {
    schema: Schema,
    rules: Rules,
}

impl Setup {
    fn new(ddl: &str) -> Self {
        let schema = Schema::from_ddl(&format!("{TABLES}{ddl}"), Dialect::Postgres).unwrap();
        Self { schema, rules: Rules::builtin() }
    }

    fn with(self, name: &str, declaration: Declaration) -> Self {
        Self { schema: self.schema.with_function(name, declaration), ..self }
    }

    fn ruled(mut self, text: &str) -> Self {
        self.rules.add_text("mine", &format!("(format 1) {text}")).unwrap();
        self
    }

    fn plan(&self, sql: &str) -> Rel {
        bind(sql, &self.schema, Dialect::Postgres).unwrap()
    }

    fn compare(&self, left: &Rel, right: &Rel) -> Verdict {
        let mut options = SameOptions::default();
        options.search.rules = self.rules.clone();
        same(left, right, &self.schema, &options).unwrap().verdict
    }

    fn verdict(&self, left: &str, right: &str) -> Verdict {
        let plan = |item| self.plan(&format!("SELECT {item} FROM t"));
        self.compare(&plan(left), &plan(right))
    }

    fn proves(&self, left: &str, right: &str) -> bool {
        matches!(self.verdict(left, right), Verdict::Equivalent(_))
    }

    fn improve(&self, plan: &Rel) -> Rel {
        let mut options = OptimizeOptions::default();
        options.search.rules = self.rules.clone();
        optimize(plan, &options).unwrap().plan
    }

    fn optimized(&self, sql: &str) -> String {
        write(&self.improve(&self.plan(sql)), Dialect::Postgres).unwrap()
    }

    fn check(self) -> (Soundness, String) {
        let mut lab = Lab::default();
        (lab.search.rules, lab.plans) = (self.rules, 5);
        let (worst, report) = lab.check(&["mine".into()]).unwrap();
        (worst, report.to_string())
    }
}

#[test]
fn a_descriptor_folds_proves_and_refutes() {
    let it = Setup::new("").with("half", half());
    assert!(it.optimized("SELECT a FROM t WHERE b = half(9)").contains("b = 4"));
    assert!(it.proves("half(9)", "4"));
    assert!(it.proves("half(a) IS NULL", "a IS NULL"));
    assert!(it.proves("half(a)", "half(a::bigint)"));
    assert!(matches!(it.verdict("half(b)", "half(b + 1)"), Verdict::Different { .. }));
    for wrong in ["half()", "half(a, a)", "half(s)", "half(1.5)"] {
        assert!(bind(&format!("SELECT {wrong} FROM t"), &it.schema, Dialect::Postgres).is_err());
    }
}

#[test]
fn only_a_sure_value_of_the_declared_type_is_folded() {
    let int = || immutable(DataType::Integer);
    let mut stable = half();
    stable.volatility = Volatility::Stable;
    let it = Setup::new("")
        .with(
            "positive",
            int().with_evaluation(|it| (it[0].as_integer()? > 0).then(|| it[0].clone())),
        )
        .with("mistyped", int().never_failing().with_evaluation(|_| Some(Value::Boolean(true))))
        .with("stable", stable);
    assert!(it.optimized("SELECT b FROM t WHERE a = positive(1 + 2)").contains("a = 3"));
    for call in ["positive(0)", "mistyped(1)", "stable(4)"] {
        let sql = it.optimized(&format!("SELECT b FROM t WHERE a = {call}"));
        assert!(sql.contains(&call[..6]), "{sql}");
    }
}

#[test]
fn only_a_call_that_cannot_fail_is_moved() {
    let sql = "SELECT * FROM (SELECT t.a, u.c FROM t, u WHERE t.a = u.a) v WHERE f(c)";
    let is_below_join = |declaration| {
        let it = Setup::new("").with("f", declaration);
        let plan = it.improve(&it.plan(sql));
        plan.preorder().any(|node| {
            matches!(node.kind(), RelKind::Filter(it) if matches!(it.input.kind(), RelKind::Scan(_)))
        })
    };
    assert!(is_below_join(immutable(DataType::Boolean).never_failing()));
    assert!(!is_below_join(immutable(DataType::Boolean)));
}

#[test]
fn an_operand_keeps_its_type_and_shows_its_nulls() {
    let total = || immutable(DataType::Boolean).never_failing();
    let it = Setup::new("").with("f", total()).with("g", total().with_nulls(NullBehavior::IfAny));
    let joined =
        |test| it.optimized(&format!("SELECT b FROM t LEFT JOIN u ON t.a = u.a WHERE {test}"));
    assert!(joined("f(c)").contains("LEFT JOIN") && !joined("g(c)").contains("LEFT JOIN"));
    for (source, operand) in [("nullif(1, 1)", "NULL"), ("1 + 1", "2")] {
        let sql = it.optimized(&format!("SELECT f(v) FROM (SELECT {source} AS v FROM t) w"));
        assert!(!sql.contains(&format!("f({operand})")), "{sql}");
    }
}

#[test]
fn built_and_stored_calls_mean_what_bound_ones_do() {
    let it = Setup::new("").with("half", half());
    let call = Expr::function("half", &half(), [col("a")]);
    let built = Builder::scan(&it.schema, "t").project([call]).build().unwrap();
    let bound = it.plan("SELECT half(a) FROM t");
    assert_eq!(built.canonicalized(), bound.canonicalized());
    let stored = json::from_json(&json::to_json(&bound)).unwrap();
    assert!(matches!(it.compare(&stored, &bound), Verdict::Equivalent(_)));
    let other = it.plan("SELECT half(a + 1) FROM t");
    assert!(!matches!(it.compare(&stored, &other), Verdict::Equivalent(_)));
}

#[test]
fn strict_is_read_only_where_it_makes_null_of_null() {
    let create = |head: &str, options: &str| {
        format!("CREATE FUNCTION f{head} IMMUTABLE {options} LANGUAGE sql AS 'SELECT 1';")
    };
    let int = |options| create("(int) RETURNS int", options);
    for (ddl, is_strict) in [
        (int("STRICT"), true),
        (int("RETURNS NULL ON NULL INPUT"), true),
        (int("SET search_path = a, b STRICT"), true),
        (int("") + "ALTER FUNCTION f(int) STRICT;", true),
        (int("STRICT") + &create("(text) RETURNS int", "STRICT"), true),
        (int("CALLED ON NULL INPUT"), false),
        (int("SET search_path TO strict, strict"), false),
        (int("SUPPORT strict"), false),
        (int("") + "ALTER FUNCTION f(int) OWNER TO strict;", false),
        (int("STRICT") + "ALTER FUNCTION f CALLED ON NULL INPUT;", false),
        (int("STRICT") + &int("").replace("CREATE", "CREATE OR REPLACE"), false),
        (int("STRICT") + &create("(text) RETURNS int", ""), false),
        (create("(VARIADIC int[]) RETURNS int", "STRICT"), false),
        (create("(int) RETURNS SETOF int", "STRICT"), false),
        ("CREATE AGGREGATE f(int) (SFUNC = strict, STYPE = int);".into(), false),
    ] {
        let nulls = Setup::new(&ddl).schema.function(&["f"]).unwrap().nulls;
        assert_eq!(nulls == NullBehavior::IfAny, is_strict, "{ddl}");
    }
}

const PAIR: &str = "CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION fast(int) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT 1';";

#[test]
fn a_rule_makes_a_call_that_its_schema_declares() {
    let rule = format!(
        r#"(schema "{TABLES}{PAIR}")
        (rule faster (call "slow" ?x) ~> (call "fast" ?x) (example "SELECT slow(a) FROM t"))
        (rule doubled (call "fast" (call "fast" ?x)) ~> (call "fast" (* ?x 2))
          (example "SELECT fast(fast(a)) FROM t"))"#
    );
    let it = Setup::new(PAIR).ruled(&rule);
    assert!(it.proves("slow(a)", "fast(a)") && it.proves("fast(1)", "slow(1)"));
    assert!(it.proves("slow(slow(a))", "fast(a * 2)"));
    assert!(!it.proves("slow(a)", "fast(a + 1)"));
    assert!(it.optimized("SELECT slow(a) FROM t").contains("fast(a)"));
    let (soundness, report) = it.check();
    assert_eq!(soundness, Soundness::Untested, "{report}");
}

#[test]
fn a_rule_takes_a_built_in_from_the_query() {
    let it = Setup::new("").ruled(
        r#"(rule twice (call "initcap" (call "initcap" ?x)) ~> (call "initcap" ?x))
        (rule ours (call "md5" (call "initcap" ?x)) => (call "md5" ?x))"#,
    );
    assert!(it.proves("initcap(initcap(x))", "initcap(x)"));
    assert!(it.proves("initcap(initcap(s))", "initcap(s)"));
    assert!(it.proves("md5(initcap(s))", "md5(s)"));
    let sql = it.optimized("SELECT initcap(initcap(s)) FROM t");
    assert_eq!(sql.matches("initcap(").count(), 1, "{sql}");
}

#[test]
fn a_rule_keeps_apart_the_widths_that_a_function_sees() {
    let it = Setup::new("").with("hex", immutable(DataType::TEXT)).ruled(
        r#"(rule ours (call "hex" ?x) => (call "to_hex" ?x))
        (rule alike (= (call "to_hex" ?x) (call "hex" ?x)) ~> true)"#,
    );
    assert!(it.proves("hex(a)", "to_hex(a)"));
    assert!(!it.proves("hex(a)", "to_hex(a::bigint)"));
    assert!(!it.proves("to_hex(a) = hex(a::bigint)", "true"));
}

#[test]
fn a_rule_sees_no_volatile_or_undeclared_call() {
    let it = Setup::new(&PAIR.replace("IMMUTABLE", "VOLATILE"))
        .ruled(r#"(rule one (call "slow" ?x) ~> ?x) (rule two (call "other" ?x) ~> ?x)"#);
    for name in ["slow", "other"] {
        assert!(!it.proves(&format!("{name}(a)"), "a"));
        assert!(it.optimized(&format!("SELECT {name}(a) AS v FROM t")).contains(name));
    }
}

#[test]
fn a_rule_on_added_functions_is_checked_by_their_evaluations() {
    let quarter = half().with_evaluation(|it| Some(Value::integer(it[0].as_integer()? / 4)));
    let setup = |left: &str, example: &str| {
        let mut it = Setup::new("").with("half", half()).with("quarter", quarter.clone());
        it.rules.add_function("half", half()).unwrap();
        it.rules.add_function("quarter", quarter.clone()).unwrap();
        it.ruled(&format!(
            r#"(rule ours {left} ~> (call "quarter" ?x) (example "SELECT {example} FROM t"))"#
        ))
    };
    let it = setup(r#"(call "half" (call "half" ?x))"#, "half(half(a))");
    assert!(it.proves("half(half(a))", "quarter(a)"));
    assert!(it.optimized("SELECT half(half(b)) FROM t").contains("quarter(b)"));
    let (soundness, report) = it.check();
    assert_eq!(soundness, Soundness::Passed, "{report}");
    assert_eq!(setup(r#"(call "half" ?x)"#, "half(a)").check().0, Soundness::Unsound);
}

#[test]
fn call_needs_a_name_unless_a_file_defines_it() {
    let load = |text: &str| Rules::empty().add_text("mine", &format!("(format 1) {text}"));
    assert!(load("(rule r (call ?f ?x) ~> ?x)").is_err() && load("(rule r (call) ~> 1)").is_err());
    load("(define (call ?x) (list ?x)) (rule r (not ?x) (let (list ?y) (call ?x)) ~> ?y)").unwrap();
}

#[test]
fn tags_survive_on_expressions_and_operators() {
    const MARK: Tag<u8> = Tag::new("source");
    let it = Setup::new("").with("half", half());
    let plan = it.plan("SELECT half(b) FROM t, u WHERE t.a = u.a AND s LIKE x AND 1 = 1");
    let tagged = plan
        .transform_all_expressions(|rex| {
            let is_wanted = rex.as_call(Op::Like).is_some() || rex.ty() == DataType::BigInt;
            is_wanted.then(|| rex.clone().with_tag(&MARK, 1))
        })
        .transform_up(|node| {
            matches!(node.kind(), RelKind::Scan(_)).then(|| node.clone().with_tag(&MARK, 2))
        });
    let plan = it.improve(&tagged);
    assert_ne!(plan.digest(), tagged.digest());
    assert_eq!(plan.preorder().filter(|node| node.tag(&MARK) == Some(&2)).count(), 2);
    let all = plan.preorder().flat_map(Rel::expressions).flat_map(Rex::preorder);
    assert_eq!(all.filter(|rex| rex.tag(&MARK) == Some(&1)).count(), 2);
}

#[test]
fn a_node_lists_its_arguments() {
    let plan = Setup::new("").plan("SELECT t.a FROM t LEFT JOIN u ON t.a = u.a WHERE b > 0");
    let (filter, join) = (plan.preorder().nth(1).unwrap(), plan.preorder().nth(2).unwrap());
    let arguments = Vec::from_iter(join.product_iterator());
    let [Argument::Plan(_), Argument::Plan(_), Argument::Other(kind), Argument::Expression(on)] =
        &arguments[..]
    else {
        panic!("{arguments:?}")
    };
    assert_eq!(kind.downcast_ref(), Some(&JoinKind::Left));
    assert_eq!(on.map_product_iterator(|it| matches!(it, Argument::List(_))), [false, true]);
    assert_eq!(filter.map_product_iterator(|it| matches!(it, Argument::Plan(_))), [true, false]);
}

#[test]
fn normalized_expressions_compare_by_position() {
    let it = Setup::new("");
    let normalized = |test: &str| {
        let plan = it.plan(&format!("SELECT 1 FROM u v WHERE {test}"));
        assert!(!plan.is_canonicalized() && plan.canonicalized().is_canonicalized());
        let RelKind::Filter(it) = plan.preorder().nth(1).unwrap().kind() else { panic!("{plan}") };
        it.condition.normalize_expressions(it.input.output())
    };
    let test = "a > 1 AND EXISTS (SELECT 1 FROM t WHERE t.a < v.c)";
    assert_eq!(normalized(test), normalized(test));
    assert_ne!(normalized(test), normalized(&test.replace("v.c", "v.a")));
    assert_ne!(normalized("a > 1"), normalized("c > 1"));
}

#[test]
fn a_trait_of_the_users_is_compared_and_not_stored() {
    #[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
    struct Lag(u8);

    impl TraitDef for Lag {
        fn satisfies(&self, required: &Self) -> bool {
            self.0 <= required.0
        }
    }

    let with = |lag| TraitSet::default().with(Lag(lag));
    assert_eq!(with(2).with(Lag(0)), TraitSet::default());
    assert_eq!(std::collections::HashSet::from([with(1), with(1), with(2)]).len(), 2);
    assert!(with(0).satisfies(&with(1)) && !with(1).satisfies(&with(0)));
    let plan = Setup::new("").plan("SELECT a FROM t").with_traits(with(3));
    assert_eq!(plan.new_instance().trait_set().get::<Lag>(), Lag(3));
    assert_eq!(json::from_json(&json::to_json(&plan)).unwrap().trait_set(), TraitSet::default());
}

#[test]
fn calcites_strict_directions_sort_and_a_clustered_one_does_not() {
    let it = Setup::new("");
    let read = |keys: &str| {
        let text = format!("LogicalSort({keys}fetch=[1])\n  LogicalTableScan(table=[[u]])\n");
        calcite::read(&text, &it.schema).unwrap()
    };
    let sorted = |direction: &str| read(&format!("sort0=[$0], dir0=[{direction}], "));
    assert_eq!(sorted("SASC").digest(), sorted("ASC").digest());
    assert_eq!(sorted("SDESC-nulls-last").digest(), sorted("DESC-nulls-last").digest());
    assert!(matches!(it.compare(&sorted("CLU"), &sorted("CLU")), Verdict::Equivalent(_)));
    for other in [sorted("ASC"), sorted("DESC"), sorted("CLU-nulls-first"), read("")] {
        assert!(matches!(it.compare(&sorted("CLU"), &other), Verdict::Unknown { .. }));
    }
}
