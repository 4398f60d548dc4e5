//! The recursive query that reads a column's distinct values by hopping through an index.

use std::sync::Arc;

use super::{
    Attribute, CteId, CteRef, DataType, Filter, Func, Join, JoinKind, Op, Recursive, Rel, RelKind,
    Rex, Scan, Sort, SortKey, Table, Value,
};

/// The operator that tells whether one value of a type is sorted before another.
pub(crate) fn before(ty: DataType) -> Option<Op> {
    ty.is_ordered().then_some(if ty.is_string() { Op::Func(Func::Precedes) } else { Op::Lt })
}

/// Each value but NULL that a column has in the rows whose `prefix` columns equal these outer ones.
pub(crate) fn plan(
    table: &Arc<Table>,
    prefix: &[(usize, Attribute)],
    column: usize,
) -> Option<Rel> {
    let (name, ty) = (&table.columns[column].name, table.columns[column].ty);
    let before = before(ty)?;
    let first_after = |last: Option<&Attribute>| {
        let scan = Scan::new(table.clone(), None);
        let (own, test) = (scan.columns.clone(), |op, args| Rex::call(op, args, DataType::Boolean));
        let value = Rex::column(&own[column]);
        let fixed = prefix.iter().map(|(at, it)| [&own[*at], it].map(Rex::column));
        let mut conditions = Vec::from_iter(fixed.map(|sides| test(Op::Eq, sides.into())));
        conditions.extend(match last {
            Some(last) => Some(test(before, vec![Rex::column(last), value.clone()])),
            None => own[column].nullable.then(|| test(Op::IsNotNull, vec![value.clone()])),
        });
        let mut input = Rel::new(RelKind::Scan(scan));
        if !conditions.is_empty() {
            input = Rel::new(RelKind::Filter(Filter { input, condition: Rex::and(conditions) }));
        }
        let keys = vec![SortKey { expr: value, descending: false, nulls_first: false }];
        let fetch = Some(Rex::literal(Value::integer(1), DataType::BigInt));
        Rel::new(RelKind::Sort(Sort { input, keys, offset: None, fetch }))
            .narrowed_to(&own[column..=column])
    };
    let (id, hops) = (CteId::fresh(), Arc::<str>::from(format!("each_{name}")));
    let last = Attribute::new(name.clone(), ty);
    let right = first_after(Some(&last));
    let next = right.output().to_vec();
    let left = Rel::new(RelKind::CteRef(CteRef { id, alias: hops.clone(), columns: vec![last] }));
    let join = Join { left, right, kind: JoinKind::Inner, condition: Rex::boolean(true) };
    Some(Rel::new(RelKind::Recursive(Recursive {
        id,
        name: hops,
        anchor: first_after(None),
        step: Rel::new(RelKind::Correlate(join)).narrowed_to(&next),
        all: true,
        columns: vec![Attribute::new(name.clone(), ty)],
    })))
}
