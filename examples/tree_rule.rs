//! A rule of your own on plan trees: it turns `x IN (a)` into `x = a`, skips the subtrees that hold
//! no IN list, and runs in a batch that counts its work.

use std::sync::LazyLock;

use isoplan::plan::{DataType, Op, Rel, Rex, pattern};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::tree::{Batch, RuleExecutor, RuleId, Strategy};

/// The rule reads nothing but the tree, so it may mark the subtrees on which it does nothing.
static SINGLE_IN: LazyLock<RuleId> = LazyLock::new(RuleId::fresh);

fn single_in(plan: &Rel) -> Rel {
    plan.transform_all_expressions_with_pruning(
        |bits| bits.contains(pattern::IN_LIST),
        *SINGLE_IN,
        |expression| match expression.as_call(Op::In)? {
            pair @ [_, _] => Some(Rex::call(Op::Eq, pair.to_vec(), DataType::Boolean)),
            _ => None,
        },
    )
}

fn main() -> isoplan::Result<()> {
    let ddl = "CREATE TABLE sale (id INT PRIMARY KEY, shop INT, amount INT)";
    let schema = Schema::from_ddl(ddl, Dialect::Generic)?;
    let query = "SELECT id FROM sale WHERE shop IN (7) AND amount IN (1, 2)";
    let plan = sql::bind(query, &schema, Dialect::Generic)?;

    let batch = Batch::new("simplify", Strategy::FixedPoint(10)).rule("single-in", single_in);
    let run = RuleExecutor::new([batch]).execute(&plan);

    println!("{plan}\n{}", run.tree);
    for rule in run.batches.iter().flat_map(|batch| &batch.rules) {
        println!("{}: {} runs, {} with a change", rule.name, rule.runs, rule.changes);
    }
    Ok(())
}
