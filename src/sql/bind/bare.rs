//! Columns that a group does not determine, in the dialects that take them from some row of it.

use super::order::sort_key;
use super::typer::Typer;
use crate::plan::{AggCall, AggFunc, Attribute, Named, Rex};
use crate::sql::dialect::spec::BareColumns;
use crate::sql::dialect::typing::Site;

/// The column's value in some row of the group, by a call that is added to `calls` if it is new.
pub(super) fn any_value(calls: &mut Vec<Named<AggCall>>, column: &Attribute) -> Rex {
    let value = AggCall::new(AggFunc::AnyValue, vec![Rex::column(column)]);
    let at = calls.iter().position(|known| known.value == value).unwrap_or_else(|| {
        calls.push(Named { attribute: column.new_instance().with_nullable(true), value });
        calls.len() - 1
    });
    Rex::column(&calls[at].attribute)
}

/// Adds the calls of [`any_value`] to a block's own, whose MIN or MAX may pick the row.
pub(super) fn add(
    typer: Typer,
    mut bare: Vec<Named<AggCall>>,
    is_total: bool,
    calls: &mut Vec<Named<AggCall>>,
) {
    // Over no rows, an engine may still compute what a derived table's column stands for.
    let is_stored = |call: &Named<AggCall>| matches!(&typer.sources(&call.value.args[0])[..], [only] if only.as_column().is_some());
    if is_total && !bare.iter().all(is_stored) {
        typer.findings.pass_whole();
    }
    let is_extreme = |call: &&AggCall| matches!(call.func, AggFunc::Min | AggFunc::Max);
    let extremes: Vec<_> = calls.iter().map(|call| &call.value).filter(is_extreme).collect();
    match extremes[..] {
        _ if bare.is_empty()
            || typer.dialect.spec().meaning.bare_columns != BareColumns::ExtremeRow => {}
        [] => {}
        [only] if only.filter.is_none() && !only.distinct && !only.args[0].is_volatile() => {
            let key =
                sort_key(typer, only.args[0].clone(), (only.func == AggFunc::Max, Some(false)));
            bare.iter_mut().for_each(|call| call.value.order = vec![key.clone()]);
        }
        _ => typer.findings.pass_whole(),
    }
    calls.append(&mut bare);
}
