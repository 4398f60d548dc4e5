//! Row locks. A locked table is read through a condition on its rows that is known only by the lock's
//! words, so two queries meet only if they lock alike. No SQL spells that condition: the statement is
//! never written anew.

use sqlparser::ast::Ident;

use super::scope::{Padding, Range, Scope};
use super::typer::string;
use super::{Binder, filter};
use crate::Result;
use crate::plan::{
    DataType, Model, NullBehavior, Op, Rel, RelKind, Rex, UserFunction, Value, Volatility,
};
use crate::sql::Dialect;
use crate::sql::names::unknown;
use crate::sql::parse::{Lock, origin};

/// On a witness's database, nobody else holds a lock.
const MODELS: &[Model] =
    &[Model::scalar("row lock", NullBehavior::Never, |_, _| Some(Value::Boolean(true)))];

fn covers(lock: &Lock, range: &Range, dialect: Dialect) -> bool {
    lock.tables.is_empty()
        || lock.tables.iter().any(|name| range.is_named(std::slice::from_ref(name), dialect))
}

/// The FROM clause of the outermost query with its locks. They have a plan only if each table that they
/// cover is stored, and is not padded by an outer join.
pub(super) fn apply(binder: &Binder, plan: Rel, scope: &Scope, locks: &[Lock]) -> Result<Rel> {
    let mut conditions = Vec::new();
    for lock in locks {
        let is_absent = |name: &&Ident| {
            !scope.ranges.iter().any(|it| it.is_named(std::slice::from_ref(name), binder.dialect))
        };
        if let Some(name) = lock.tables.iter().find(is_absent) {
            let known = scope.ranges.iter().filter_map(|it| it.name.last()).map(|name| &**name);
            return Err(unknown("table or alias", &name.value, known, origin(name.span)));
        }
        let covered: Vec<_> =
            scope.ranges.iter().filter(|it| covers(lock, it, binder.dialect)).collect();
        if covered.is_empty() {
            binder.findings.pass_whole();
        }
        for range in covered {
            match stored(&plan, range).filter(|_| range.padding == Padding::None) {
                Some(table) => conditions.push(condition(&lock.words, &table, range)),
                None => binder.findings.pass_whole(),
            }
        }
    }
    let condition = (!conditions.is_empty()).then(|| Rex::and(conditions));
    Ok(filter(plan, condition))
}

/// The name of the table that a range reads, if only joins lie above it.
fn stored(plan: &Rel, range: &Range) -> Option<String> {
    let (mut pending, first) = (vec![plan], range.columns.first()?);
    while let Some(next) = pending.pop() {
        match next.kind() {
            RelKind::Join(join) | RelKind::Correlate(join) => {
                pending.extend([&join.left, &join.right])
            }
            RelKind::Scan(scan) if scan.columns.iter().any(|own| own.id == first.id) => {
                return Some(scan.table.qualified_name());
            }
            _ => {}
        }
    }
    None
}

fn condition(words: &str, table: &str, range: &Range) -> Rex {
    let function = UserFunction::new(MODELS[0].name, Volatility::Stable).modelled_by(MODELS);
    let operands =
        [string(words), string(table)].into_iter().chain(range.columns.iter().map(Rex::column));
    Rex::call(
        Op::User(UserFunction { internal: true, ..function }),
        operands.collect(),
        DataType::Boolean,
    )
}
