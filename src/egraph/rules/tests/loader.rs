use std::path::{Path, PathBuf};

use super::super::BUILTIN;
use super::*;

/// Each text marks with `‸` where its error must point.
#[test]
fn malformed_files_are_refused_with_their_place() {
    let fact = "(fact (f (scan _ _)))";
    let cases = [
        ("‸(rule r (not ?x) ~> ?x", "never closed"),
        ("(set a)‸)", "closes nothing"),
        ("(rule r ‸\"why", "never closed"),
        ("‸(rul r)", "expected `(rule"),
        ("(rule ‸(not ?x) ~> ?x)", "expected a name"),
        ("(rule ‸r ~> true)", "lacks a left side"),
        ("(rule ‸r (not ?x))", "lacks `=>`"),
        ("(rule r (not ?x) ‸~>)", "right side is missing"),
        ("(rule ‸r ?x ~> ?x)", "must start with an operator"),
        ("(rule ‸merge-blocks (not ?x) ~> ?x)", "already a rule or step"),
        ("(rule r \"é\" (not ?x) ~> ‸?y)", "`?y` is not bound"),
        ("(rule r (not ?x) ~> (and ‸?y...))", "`?y` is not bound"),
        ("(rule r (and ?xs...) (unless (some (not ?y) ?xs true)) ~> ‸?y)", "not bound"),
        ("(rule r (and ?xs...) ~> (either (and (each ?y ?xs ?y)) ‸?y))", "not bound"),
        ("(define (f (not ?y)) ?y) (define (f _) ‸?y)", "not bound"),
        ("(rule r (not ?x) ~> ‸_)", "has no value"),
        ("(rule r (not ?x) ~> ‸x)", "no constant"),
        ("(rule r (not ?x) ~> ‸(not ?x ?x))", "does not take 2"),
        ("(rule r (not ?x) (if ‸(not-nul ?x)) ~> ?x)", "did you mean `not-null`"),
        ("(rule r (filter ?p ?r) ~> (filter ?p ‸true))", "a scalar where a relation"),
        ("(rule r (filter ?p ?r) ~> (filter (not ‸?r) ?r))", "a relation where a scalar"),
        ("(rule r (filter ?p ?r) ~> (filter (and ‸?r) ?r))", "a relation where a scalar"),
        ("(rule r (filter _ ?r) ~> ‸(f ?r)) (define (f _) (not true))", "a scalar where a rel"),
        ("(rule r (not ?x) ~> ‸(f ?x ?x)) (define (f ?x) ?x)", "`f` takes 1 operands"),
        ("(define (f ?x) ?x) (define ‸(f ?x ?y) ?x)", "has 1 operands elsewhere"),
        ("(define ‸(upper ?x) ?x)", "is built in"),
        ("‸(define (f ?x))", "expected `(define"),
        ("(rule r (and ‸?xs... ?y) ~> ?y)", "may only end"),
        ("(rule r (and ?x ‸?x...) ~> ?x)", "already bound"),
        ("(rule r (filter ?p ‸?r...) ~> ?r)", "among the operands"),
        ("(rule r (not ‸(holds ?x)) ~> ?x)", "can only start"),
        ("(rule r (not ‸(not-null ?x)) ~> ?x)", "cannot stand in a pattern"),
        ("(rule r (filter _ _) ~> ‸(scan \"t\" (list)))", "cannot stand in an expression"),
        ("(fact ‸(g))", "first operand"),
        ("(fact (g ‸(not _)))", "a scalar where a relation"),
        ("FACT (define ‸(f _) true)", "already names"),
        ("FACT (rule r (filter _ ?r) (if ‸(f ?r 1)) => ?r)", "takes 1 operands"),
        ("FACT (rule r (filter _ ?r) (unless ‸(f ?r)) => ?r)", "proves nothing"),
        ("FACT (rule r (filter _ ?r) (let false ‸(f ?r)) => ?r)", "proves nothing"),
        ("FACT (fact (g ?r) (if (not ‸(f ?r))))", "proves nothing"),
        ("FACT (fact (g ?r) (if (case ‸(f ?r) false true)))", "proves nothing"),
        ("FACT (fact (g (inputs ?l)) (if (none (keep ?r ?l ‸(f ?r)))))", "proves nothing"),
        ("FACT (fact (g (inputs ?l)) (unless (all ?r ?l ‸(f ?r))))", "proves nothing"),
        ("FACT (define (g ?r) (if ‸(f ?r)) false)", "only rules and facts"),
        ("(fact (g ?r) (unless ‸(never-empty ?r)))", "proves nothing"),
        ("(fact (g (inputs ?l)) (unless (some ‸(union _ _) ?l true)))", "proves nothing"),
        (
            "(fact (g ?r) (if ‸(a ?r))) (define (a ?r) (not (b ?r))) (define (b ?r) (at-most 1 ?r))",
            "a fact cannot call `a`",
        ),
        ("(schedule (phase p (sets ‸nowhere)))", "no set `nowhere`"),
        ("(schedule (phase p (nodes ‸-1)))", "expected a count"),
        ("(schedule ‸(p))", "expected `(phase"),
    ];
    for (marked, message) in cases {
        let marked = marked.replace("FACT", fact);
        let column = marked.chars().position(|c| c == '‸').unwrap() + 1;
        let mut rules = Rules::empty();
        let text = format!("(format 1)\r\n{}", marked.replace('‸', ""));
        let error = rules.add_text("x.rules", &text).expect_err(&marked).to_string();
        assert!(error.starts_with(&format!("x.rules:2:{column}: ")), "{marked}: {error}");
        assert!(error.contains(message), "{marked}: {error}");
        assert_eq!(rules.version(), Rules::empty().version());
        assert!(rules.0.names.is_empty());
    }
}

#[test]
fn the_format_and_the_size_of_lists_are_limited() {
    let (deep, long) = ("(".repeat(100_000), format!("({})", "a ".repeat(100_000)));
    for (text, message) in [
        ("(format 2)", "reads rule format 1"),
        ("(set a)", "starts with `(format 1)`"),
        (&deep, "too deep"),
        (&long, "too long"),
    ] {
        assert!(Rules::empty().add_text("x", text).unwrap_err().to_string().contains(message));
    }
    assert_eq!(Rules::empty().add_text("x", "; nothing yet"), Ok(()));
}

#[test]
fn a_function_hides_its_namesakes_in_other_files() {
    let search = only("(define (f ?x) ?x) (rule first (abs ?x) ~> (f ?x))");
    let search =
        with_text(search.rules, "(define (f _ ?y) ?y) (rule second (sign ?x) ~> (f 0 ?x))");
    assert!(proves(&search, "SELECT abs(a), sign(b) FROM t", "SELECT a, b FROM t"));
}

#[test]
fn the_folder_holds_the_embedded_rules() {
    let folder = Rules::load(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("rules")]).unwrap();
    let summary = |rules: &Rules| {
        let names = rules.rules().map(|(_, rule)| (rule.name, rule.set.clone()));
        (names.collect::<Vec<_>>(), rules.version())
    };
    assert_eq!(summary(&folder), summary(&Rules::builtin()));
}

#[test]
fn encodings_and_line_endings_change_no_rule() {
    let folder = std::env::temp_dir().join(format!("isoplan-rules-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let encodings: [fn(String) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let content = |rules: &Rules| {
        let texts = rules.rules().map(|(_, it)| (it.why.clone(), it.examples.clone(), it.origin));
        (texts.collect::<Vec<_>>(), rules.version())
    };
    let paths: [PathBuf; 1] = [folder.clone()];
    for encode in encodings {
        for (name, text) in BUILTIN {
            std::fs::write(folder.join(name), encode(text.replace('\r', ""))).unwrap();
        }
        assert_eq!(content(&Rules::load(&paths).unwrap()), content(&Rules::builtin()));
    }
    std::fs::write(folder.join("z.rules"), b"(format 1)\n; caf\xe9").unwrap();
    let error = Rules::load(&paths).unwrap_err().to_string();
    std::fs::remove_dir_all(&folder).unwrap();
    assert!(error.contains("z.rules:2:6: the text is not valid UTF-8"), "{error}");
    assert!(Rules::load(&paths).unwrap_err().to_string().starts_with("cannot read"));
}

#[test]
fn every_rule_with_a_condition_has_a_query_that_it_stops() {
    use crate::egraph::rules::ast::{Expr, Form, Premise};
    // A `let` that only makes up names tests nothing.
    fn is_name(value: &Expr) -> bool {
        match value {
            Expr::Form(Form::Each, args) => is_name(&args[2]),
            Expr::Form(Form::Helper(helper), _) => helper.name == "fresh",
            _ => false,
        }
    }
    let is_condition =
        |premise: &Premise| !matches!(premise, Premise::Let(_, value) if is_name(value));
    let rules = Rules::builtin();
    let lacking = rules
        .rules()
        .map(|it| it.1)
        .filter(|rule| rule.stopped.is_empty() && rule.clause.premises.iter().any(is_condition));
    assert_eq!(Vec::from_iter(lacking.map(|rule| rule.name.as_str())), [""; 0]);
}
