//! Window calls: `OVER` inside a projection, and the groups of a Window operator.

use super::call::{Callee, stated};
use super::cursor::{CURLY, Cursor, SQUARE};
use super::outline::Operator;
use super::rex::Scope;
use super::{Input, Reader, aggregate};
use crate::Result;
use crate::interop::build::{self, at, named, unsupported};
use crate::plan::{
    Attribute, DataType, Foreign, Frame, FrameBound, FrameUnits, Named, Op, Rex, RexKind, SortKey,
    Value, Volatility, WindowCall, WindowFunc, calcite,
};

impl Reader<'_> {
    /// The result of a call of `callee` and its stated type, if an OVER clause comes next.
    pub(super) fn over(
        &mut self,
        (callee, ty): (&Callee, Option<DataType>),
        args: &[Rex],
        distinct: bool,
        text: &mut Cursor,
        scope: &mut Scope,
    ) -> Result<Option<Rex>> {
        let mut window = WindowCall::new(WindowFunc::RowNumber, args.to_vec());
        window.distinct = distinct;
        window.ignore_nulls = text.eat("IGNORE NULLS");
        if !text.eat("OVER (") {
            return if window.ignore_nulls { Err(text.expected("`OVER`")) } else { Ok(None) };
        }
        let Some(mut calls) = scope.windows.take() else {
            return Err(build::invalid("a window call belongs in a projection"));
        };
        if text.eat("PARTITION BY") {
            window.partition = text.commas(|text| self.rex(text, scope))?;
        }
        if text.eat("ORDER BY") {
            window.order = text.commas(|text| sort_direction(self.rex(text, scope)?, text))?;
        }
        window.frame = self.frame(text)?;
        text.expect(")")?;
        let reads =
            |arg: &Rex| calls.iter().any(|call| arg.references().contains(call.attribute.id));
        if window.args.iter().any(reads) {
            return Err(build::invalid("window calls cannot nest"));
        }
        let result = lower(callee, ty, &window, &mut calls);
        scope.windows = Some(calls);
        result.map(Some)
    }

    /// `window#0=[window(partition {0} order by [1 DESC] rows … aggs [SUM($2)])]`
    pub(super) fn window(&mut self, operator: &Operator, input: Input) -> Result<Input> {
        operator.only(|key| key.starts_with("window#"))?;
        let mut scope = Scope::new(&input.row);
        let mut outputs: Vec<_> = input.rel.output().iter().map(Named::column).collect();
        let mut calls = Vec::new();
        for (group, (_, value)) in operator.attributes.iter().enumerate() {
            let mut text = *value;
            text.expect("window(")?;
            let mut window = WindowCall::new(WindowFunc::RowNumber, Vec::new());
            if text.eat("partition") {
                window.partition = text.list(CURLY, |text| scope.position(text))?;
            }
            if text.eat("order by") {
                window.order = text.list(SQUARE, |text| self.sort_key(text, &mut scope))?;
            }
            window.frame = self.frame(&mut text)?;
            text.expect("aggs")?;
            let results = text.list(SQUARE, |text| {
                let callee = Callee::read(text)?;
                (window.args, window.distinct) = self.arguments(text, &mut scope)?;
                window.ignore_nulls = text.eat("IGNORE NULLS");
                lower(&callee, None, &window, &mut calls).map_err(|error| at(error, value.origin()))
            })?;
            text.expect(")")?;
            text.finish()?;
            let results = results.into_iter().enumerate();
            outputs.extend(results.map(|(index, rex)| named(&format!("w{group}$o{index}"), rex)));
        }
        Ok(Input::new(build::project_if_needed(build::window(input.rel, calls), outputs)))
    }

    /// A field of a collation: `1 DESC-nulls-last`.
    pub(super) fn sort_key(&mut self, text: &mut Cursor, scope: &mut Scope) -> Result<SortKey> {
        sort_direction(scope.position(text)?, text)
    }
}

/// Reads how `expr` sorts. Unless it says otherwise, NULL is the greatest value. That a direction is
/// strict, and so has no ties, is not assumed.
pub(super) fn sort_direction(expr: Rex, text: &mut Cursor) -> Result<SortKey> {
    if text.eat("CLU") {
        return Ok(clustered(expr, text));
    }
    let descending =
        !(text.eat("ASC") || text.eat("SASC")) && (text.eat("DESC") || text.eat("SDESC"));
    let nulls_first = if text.eat("-nulls-first") || text.eat("NULLS FIRST") {
        true
    } else {
        !(text.eat("-nulls-last") || text.eat("NULLS LAST")) && descending
    };
    Ok(SortKey { expr, descending, nulls_first })
}

/// A key that only brings equal values together. It sorts by a function of which nothing is known.
fn clustered(expr: Rex, text: &mut Cursor) -> SortKey {
    let nulls = ["-nulls-first", "-nulls-last"].into_iter().find(|words| text.eat(words));
    let name = format!("CLUSTERED{}", nulls.unwrap_or_default().replace('-', "_").to_uppercase());
    let rank = Op::User(Foreign::Calcite.function(&name, Volatility::Stable));
    let expr = Rex::call(rank, vec![expr], DataType::BigInt);
    SortKey { expr, descending: false, nulls_first: false }
}

impl Reader<'_> {
    fn frame(&self, text: &mut Cursor) -> Result<Frame> {
        let units = [
            ("ROWS", FrameUnits::Rows),
            ("RANGE", FrameUnits::Range),
            ("GROUPS", FrameUnits::Groups),
        ];
        let Some((_, units)) = units.into_iter().find(|(word, _)| text.eat(word)) else {
            return Ok(Frame::DEFAULT);
        };
        if !text.eat("BETWEEN") {
            return Ok(Frame::new(units, self.bound(text, "PRECEDING")?, FrameBound::CurrentRow));
        }
        let start = self.bound(text, "PRECEDING")?;
        text.expect("AND")?;
        Ok(Frame::new(units, start, self.bound(text, "FOLLOWING")?))
    }

    /// One end of a frame; `outward` is the only side on which it can be unbounded.
    fn bound(&self, text: &mut Cursor, outward: &str) -> Result<FrameBound> {
        if text.eat("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        if text.eat("UNBOUNDED") {
            text.expect(outward)?;
            return Ok(FrameBound::Unbounded);
        }
        let start = *text;
        let distance = match self.literal(text)?.as_ref().map(Rex::kind) {
            Some(RexKind::Literal(value)) if *value != Value::Null => value.clone(),
            _ => return Err(start.expected("a constant")),
        };
        if text.eat("PRECEDING") {
            return Ok(FrameBound::Preceding(distance));
        }
        text.expect("FOLLOWING")?;
        Ok(FrameBound::Following(distance))
    }
}

/// The value of `callee` over `window`, whose plain calls are added to `calls`.
fn lower(
    callee: &Callee,
    ty: Option<DataType>,
    window: &WindowCall,
    calls: &mut Vec<Named<WindowCall>>,
) -> Result<Rex> {
    let mut emit = |func, args, ty| {
        let attribute = Attribute::new("", ty);
        let column = Rex::column(&attribute);
        calls.push(Named { attribute, value: WindowCall { func, args, ..window.clone() } });
        column
    };
    let func = match callee {
        Callee::Calcite(name) => calcite::window(name, &window.args, window.ignore_nulls),
        _ => Some(callee.own_window()?),
    };
    if let Some(func) = func
        && let Some((func, args, usual)) = build::window_function(func, &window.args)?
    {
        return Ok(emit(func, args, if callee.name().is_empty() { stated(ty)? } else { usual }));
    }
    if callee.name().starts_with("GROUPING") {
        return Err(unsupported("GROUPING over a window"));
    }
    aggregate::lower(callee, ty, window.args.clone(), &mut |func, args, ty| {
        emit(WindowFunc::Aggregate(func), args, ty)
    })
}
