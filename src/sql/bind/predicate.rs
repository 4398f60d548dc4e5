//! Comparisons and the other tests, of single values, rows and subqueries.

use sqlparser::ast::{self, BinaryOperator as Binary, Expr, InTarget};

use super::Binder;
use super::expr::Place;
use super::order::first_row;
use super::set_op::{output_value, with_values};
use super::typer::{Template, extent, logic, negate_if, not, test};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, RexKind, Shape, SubqueryKind, unify};
use crate::sql::Dialect;
use crate::sql::dialect::spec::{Lists, Meeting};
use crate::sql::names::{cover, invalid, plain_call, unnested, unsupported};
use crate::tree::TreeNode;

impl<'a> Binder<'a> {
    /// Binds `expr` if it is a test.
    pub(super) fn predicate(&mut self, expr: &'a Expr, place: Place) -> Result<Option<Rex>> {
        Ok(Some(match expr {
            Expr::IsNull(value) => self.null_test(Op::IsNull, value)?,
            Expr::IsNotNull(value) => self.null_test(Op::IsNotNull, value)?,
            Expr::IsUnknown(value) => test(Op::IsNull, self.condition(value)?),
            Expr::IsNotUnknown(value) => test(Op::IsNotNull, self.condition(value)?),
            Expr::IsTrue(value) => test(Op::IsTrue, self.condition(value)?),
            Expr::IsNotTrue(value) => not(test(Op::IsTrue, self.condition(value)?)),
            Expr::IsFalse(value) => test(Op::IsTrue, not(self.condition(value)?)),
            Expr::IsNotFalse(value) => not(test(Op::IsTrue, not(self.condition(value)?))),
            Expr::IsNotDistinctFrom(left, right) => {
                self.compare(Op::IsNotDistinctFrom, left, right)?
            }
            Expr::IsDistinctFrom(left, right) => {
                not(self.compare(Op::IsNotDistinctFrom, left, right)?)
            }
            Expr::Between { expr, negated, low, high } => {
                negate_if(*negated, self.between(expr, low, high)?)
            }
            Expr::In { expr, target, negated, global } => {
                let row = self.row(expr)?;
                let found = match target {
                    InTarget::List(list) if !global => self.in_list(row, list)?,
                    InTarget::Subquery(query) if !global => self.any(Op::Eq, row, query)?,
                    _ => return Err(unsupported("this form of IN", self.here)),
                };
                let is_value = place != Place::Filter && matches!(target, InTarget::Subquery(_));
                if is_value && !self.dialect.spec().meaning.in_is_standard {
                    let place = Rex::boolean(place == Place::NegatedValue);
                    return Ok(Some(
                        self.typer()
                            .disputed("IN as a value", vec![negate_if(*negated, found), place]),
                    ));
                }
                negate_if(*negated, found)
            }
            Expr::AnyOp { left, compare_op, right, is_some: _ } => {
                self.quantified(left, compare_op, right, false)?
            }
            Expr::AllOp { left, compare_op, right } => {
                self.quantified(left, compare_op, right, true)?
            }
            Expr::Exists { subquery, negated } => {
                let plan = self.query(subquery)?;
                let origin = plan.origin();
                let exists = Rex::new(
                    RexKind::Subquery(SubqueryKind::Exists, Vec::new(), plan),
                    DataType::Boolean,
                );
                negate_if(*negated, exists.with_origin(origin))
            }
            Expr::Like { negated, any, expr: text, pattern, escape_char }
            | Expr::ILike { negated, any, expr: text, pattern, escape_char } => {
                let op = if matches!(expr, Expr::Like { .. }) {
                    Op::Like
                } else {
                    Op::Func(Func::ILike)
                };
                let quantifier = plain_call(pattern)
                    .filter(|(name, ..)| ["all", "any", "some"].contains(&&**name));
                self.refuse([(
                    quantifier.as_ref().is_some_and(|(name, ..)| name != "all"),
                    "this form of LIKE with a quantifier",
                )])?;
                let every = quantifier.map(|(.., patterns)| patterns);
                if *any || every.is_some() {
                    self.refuse([(escape_char.is_some(), "ESCAPE with ANY or ALL")])?;
                    let join = if *any { Op::Or } else { Op::And };
                    let patterns = every.unwrap_or_else(|| vec![pattern]);
                    return Ok(Some(logic(join, self.like_each(op, text, &patterns, *negated)?)));
                }
                let args =
                    self.exprs([&**text, pattern].into_iter().chain(escape_char.as_deref()))?;
                negate_if(*negated, self.typer().like(op, args)?)
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                let args =
                    self.exprs([&**expr, pattern].into_iter().chain(escape_char.as_deref()))?;
                let syntax =
                    if args.len() == 3 { "{} SIMILAR TO {} ESCAPE {}" } else { "{} SIMILAR TO {}" };
                negate_if(*negated, self.typer().opaque(syntax, args, DataType::Boolean))
            }
            Expr::RLike { negated, expr, pattern, regexp } => {
                let args = self.exprs([&**expr, pattern])?;
                let syntax = if *regexp { "{} REGEXP {}" } else { "{} RLIKE {}" };
                negate_if(*negated, self.typer().opaque(syntax, args, DataType::Boolean))
            }
            _ => return Ok(None),
        }))
    }

    /// A value that is compared, so that the names of its fields do not matter.
    fn compared(&mut self, expr: &'a Expr) -> Result<Rex> {
        match unnested(expr) {
            Expr::Tuple(fields) if fields.len() > 1 => {
                let fields = self.nested(|binder| binder.exprs(fields))?;
                self.speller.forget();

                self.typer().call(Op::Func(Func::Row), fields)
            }
            _ => self.expr(expr).map(|value| self.typer().as_compared(value)),
        }
    }

    /// The fields of a row, or a single value.
    fn row(&mut self, expr: &'a Expr) -> Result<Vec<Rex>> {
        let value = self.compared(expr)?;
        Ok(value.as_call(Op::Func(Func::Row)).map_or_else(|| vec![value.clone()], <[Rex]>::to_vec))
    }

    fn null_test(&mut self, op: Op, value: &'a Expr) -> Result<Rex> {
        let whole = self.compared(value)?;
        let written = whole.as_call(Op::Func(Func::Row));
        // The test does not look into a field that is a row itself.
        let may_be_row = |it: &Rex| {
            matches!(it.ty().shape(), Some(Shape::Row(_)))
                || (!it.is_untyped() && self.dialect.may_be_row(it.ty()))
        };
        if written.is_some_and(|all| all.iter().any(may_be_row)) {
            self.findings.pass_whole();
        }
        let fields = written.map_or_else(|| vec![whole.clone()], <[Rex]>::to_vec);
        let by_fields = self.dialect.spec().meaning.rows_by_fields == Some(true);
        if fields.len() > 1 && !by_fields {
            self.findings.pass_query();
        }
        // A row with some NULL fields may be neither NULL nor not NULL.
        if let [only] = &fields[..]
            && !only.is_untyped()
            && self.dialect.may_be_row(only.ty())
        {
            let syntax = if op == Op::IsNull { "{} IS NULL" } else { "{} IS NOT NULL" };
            return Ok(self.typer().opaque(syntax, fields, DataType::Boolean));
        }
        Ok(logic(Op::And, fields.into_iter().map(|field| test(op, field)).collect()))
    }

    pub(super) fn compare(&mut self, op: Op, left: &'a Expr, right: &'a Expr) -> Result<Rex> {
        let (left, right) = (self.compared(left)?, self.compared(right)?);
        match (left.as_call(Op::Func(Func::Row)), right.as_call(Op::Func(Func::Row))) {
            (Some(left), Some(right)) => self.compare_rows(op, left.to_vec(), right.to_vec()),
            (None, None) => self.typer().call(op, vec![left, right]),
            _ => {
                // A row beside a subquery stands for its columns, which a plan cannot say.
                self.findings.pass_query();
                Ok(self.typer().opaque("{} = {}", vec![left, right], DataType::Boolean))
            }
        }
    }

    fn compare_rows(&mut self, op: Op, left: Vec<Rex>, right: Vec<Rex>) -> Result<Rex> {
        if left.len() != right.len() {
            let message = format!("a row of {} values meets one of {}", left.len(), right.len());
            return Err(invalid(message, cover(extent(&left), extent(&right))));
        }
        let by_fields =
            self.dialect.spec().meaning.rows_by_fields.or((left.len() == 1).then_some(true));
        let as_structs = by_fields == Some(false) && left.len() > 1;
        let is_order = !matches!(op, Op::Eq | Op::NotEq | Op::IsNotDistinctFrom);
        let is_repeated = left.len() > 1 && left.iter().chain(&right).any(Rex::is_volatile);
        if (is_order && (as_structs || is_repeated))
            || (by_fields.is_none() && op != Op::IsNotDistinctFrom)
        {
            self.typer().dispute("a comparison of rows");
            let template =
                Template::default().text("(").list(left).text(") ").text(op.name()).text(" (");
            return Ok(template.list(right).text(")").finish(self.typer(), DataType::Boolean));
        }
        if as_structs {
            left.iter().zip(&right).for_each(|(a, b)| self.typer().meet_as_fields(a, b));
        }
        let mut pairs = left.into_iter().zip(right);
        if !is_order {
            let each = if as_structs { Op::IsNotDistinctFrom } else { op };
            let tests =
                pairs.map(|(a, b)| self.typer().call(each, vec![a, b])).collect::<Result<_>>()?;
            let all = logic(if each == Op::NotEq { Op::Or } else { Op::And }, tests);
            return Ok(negate_if(as_structs && op == Op::NotEq, all));
        }
        let strict = if matches!(op, Op::Lt | Op::LtEq) { Op::Lt } else { Op::Gt };
        let last = pairs.next_back().map(|(a, b)| vec![a, b]).unwrap_or_default();
        let last = self.typer().call(op, last)?;
        let all = pairs.try_rfold(last, |rest, (a, b)| -> Result<Rex> {
            self.descend()?;
            let again = vec![self.findings.reuse(&a)?, self.findings.reuse(&b)?];
            let tied = logic(Op::And, vec![self.typer().call(Op::Eq, again)?, rest]);
            Ok(logic(Op::Or, vec![self.typer().call(strict, vec![a, b])?, tied]))
        })?;
        Ok(if all.as_call(Op::Or).is_some() { all.written_as_rows() } else { all })
    }

    fn between(&mut self, value: &'a Expr, low: &'a Expr, high: &'a Expr) -> Result<Rex> {
        let (mut value, mut low, mut high) = (self.row(value)?, self.row(low)?, self.row(high)?);
        if let ([value], [low], [high]) = (&mut value[..], &mut low[..], &mut high[..])
            && (value.is_volatile() || !self.typer().share_type(vec![value, low, high])?)
        {
            let args = vec![value.clone(), low.clone(), high.clone()];
            return Ok(self.typer().opaque("{} BETWEEN {} AND {}", args, DataType::Boolean));
        }
        let again = self.reuse_all(&value)?;
        let bounds = vec![
            self.compare_rows(Op::GtEq, value, low)?,
            self.compare_rows(Op::LtEq, again, high)?,
        ];
        Ok(logic(Op::And, bounds))
    }

    fn reuse_all(&mut self, values: &[Rex]) -> Result<Vec<Rex>> {
        values.iter().map(|value| self.findings.reuse(value)).collect()
    }

    fn in_list(&mut self, mut row: Vec<Rex>, list: &'a [Expr]) -> Result<Rex> {
        if row.len() == 1 {
            row.extend(self.exprs(list)?);
            if let Some(odd) = row.iter().find(|item| item.as_call(Op::Func(Func::Row)).is_some()) {
                return Err(invalid("a single value meets a row", odd.origin()));
            }
            return self.in_values(row);
        }
        let mut items = list.iter().map(|item| self.row(item)).collect::<Result<Vec<_>>>()?;
        for (at, field) in row.iter_mut().enumerate() {
            items
                .iter()
                .filter_map(|item| item.get(at))
                .for_each(|it| self.typer().meet_as_fields(field, it));
            let others = items.iter_mut().filter_map(|item| item.get_mut(at));
            let is_known = self.typer().share_type([field].into_iter().chain(others).collect())?;
            self.refuse([(!is_known, "a list of rows whose fields differ in an unknown type")])?;
        }
        let equal = |item| {
            let left = self.reuse_all(&row)?;
            self.compare_rows(Op::Eq, left, item)
        };
        Ok(logic(Op::Or, items.into_iter().map(equal).collect::<Result<_>>()?))
    }

    /// Whether the first value is among the others. PostgreSQL finds a common type only for the items
    /// that read no column of their own query, and compares the others one by one.
    fn in_values(&mut self, mut values: Vec<Rex>) -> Result<Rex> {
        let own = values[0].ty();
        let reads_column = |item: &Rex| item.exists(|part| part.as_column().is_some());
        let converts = |item: &Rex| {
            let alike = |test: fn(DataType) -> bool| test(own) && test(item.ty());
            let is_like_value = alike(DataType::is_exact) || alike(DataType::is_string);
            item.ty() != own && !item.is_untyped() && !is_like_value
        };
        let splits = self.dialect.spec().meaning.lists == Lists::ConstantsOfIn
            && values.len() > 2
            && values[1..].iter().any(converts);
        let scope = &self.level().scope;
        let is_unclear = |part: &Rex| {
            part.has_subquery() || part.as_column().is_some_and(|column| !scope.owns(column.id))
        };
        let unclear = splits && values[1..].iter().any(|item| item.exists(is_unclear));
        if unclear {
            self.findings.pass_whole();
        }
        let apart: Vec<Rex> = values.extract_if(1.., |item| splits && reads_column(item)).collect();
        let mut tests = Vec::new();
        for item in apart {
            let value = self.findings.reuse(&values[0])?;
            tests.push(self.typer().call(Op::Eq, vec![value, item])?);
        }
        if values.len() > 1 || tests.is_empty() {
            tests.insert(0, self.typer().call(Op::In, values)?);
        }
        Ok(logic(Op::Or, tests))
    }

    pub(super) fn scalar_subquery(&mut self, query: &'a ast::Query) -> Result<Rex> {
        let plan = self.query(query)?;
        let origin = plan.origin();
        let [only] = plan.output() else {
            let message = format!(
                "a subquery that is used as a value must have one column, not {}",
                plan.output().len()
            );
            return Err(invalid(message, origin));
        };
        let ty = only.ty;
        self.typer().hand_on(ty);
        let plan = if self.dialect.spec().meaning.takes_first_row { first_row(plan) } else { plan };
        Ok(Rex::new(RexKind::Subquery(SubqueryKind::Scalar, Vec::new(), plan), ty)
            .with_origin(origin))
    }

    /// Whether `row op` some row of the query.
    fn any(&mut self, op: Op, mut row: Vec<Rex>, query: &'a ast::Query) -> Result<Rex> {
        let plan = self.query(query)?;
        let origin = cover(extent(&row), plan.origin());
        if row.len() != plan.output().len() {
            let message =
                format!("{} values meet a subquery of {} columns", row.len(), plan.output().len());
            return Err(invalid(message, origin));
        }
        if row.len() > 1 && op != Op::Eq {
            self.findings.pass_query();
        }
        self.typer().note_sources(plan.output(), &plan);
        let mut columns = Vec::with_capacity(row.len());
        for (at, operand) in row.iter_mut().enumerate() {
            let mut column = output_value(&plan, at);
            if column.ty().is_string() {
                column = Rex::column(&plan.output()[at]);
            }
            let given = [operand.clone(), column.clone()];
            self.typer().align(vec![&mut *operand, &mut column], Meeting::Subquery)?;
            if unify([&mut *operand, &mut column]).is_none()
                && !operand.ty().is_opaque()
                && !column.ty().is_opaque()
            {
                let message = format!("{} meets a subquery of {}", operand.ty(), column.ty());
                return Err(crate::Error::Type(message, origin));
            }
            // An engine may compare these without the zone, unlike two values.
            let has_zone = |it: &Rex| it.ty().shape() == Some(&Shape::Instant) || it.is_untyped();
            if DataType::common(operand.ty(), column.ty()).is_none()
                || (has_zone(operand) && !given.iter().all(has_zone) && !operand.is_untyped())
                || !self.typer().is_agreed(&given, &[operand.clone(), column.clone()])
            {
                self.findings.pass_whole();
            }
            // At a foreign type, nothing is assumed of the order that the default collation gives.
            if !self.dialect.spec().meaning.byte_order
                && !matches!(op, Op::Eq | Op::NotEq)
                && column.ty().is_string()
            {
                *operand = operand.clone().cast_to(DataType::named("TEXT"));
                column = column.cast_to(DataType::named("TEXT"));
            }
            columns.push(column);
        }
        let plan = with_values(plan, columns);
        Ok(Rex::new(RexKind::Subquery(SubqueryKind::Any(op), row, plan), DataType::Boolean)
            .with_origin(origin))
    }

    /// ANY or ALL. The second is the negation of the first with the opposite comparison.
    fn quantified(
        &mut self,
        left: &'a Expr,
        written: &Binary,
        right: &'a Expr,
        all: bool,
    ) -> Result<Rex> {
        let op = comparison(written, self.dialect)
            .filter(|op| op.is_comparison())
            .map(|op| if all { op.opposite() } else { op });
        let row = self.row(left)?;
        let found = match (op, unnested(right), array_elements(right)) {
            (Some(op), Expr::Subquery(query), _) => self.any(op, row, query)?,
            (
                Some(op),
                Expr::Function(ast::Function {
                    name,
                    args: ast::FunctionArguments::Subquery(query),
                    ..
                }),
                _,
            ) if name.to_string().eq_ignore_ascii_case("array") => self.any(op, row, query)?,
            (None, Expr::Subquery(query), _) => {
                let rows = RexKind::Subquery(SubqueryKind::Exists, row, self.query(query)?);
                self.findings.pass_whole();
                Rex::new(rows, DataType::Boolean)
            }
            // The elements of an array do not take their type from what they are compared with.
            (Some(Op::Eq), _, Some(elements))
                if row.iter().all(|it| it.ty().is_exact() || it.ty().is_string()) =>
            {
                self.in_list(row, elements)?
            }
            _ => {
                if row.len() > 1 {
                    self.findings.pass_query();
                }
                let template =
                    Template::default().list(row).text(" ").quoted(written, self.here)?;
                let template =
                    template.text(if all { " ALL(" } else { " ANY(" }).operand(self.expr(right)?);
                return Ok(template.text(")").finish(self.typer(), DataType::Boolean));
            }
        };
        Ok(negate_if(all, found))
    }

    /// The test against each pattern of LIKE ANY or LIKE ALL.
    fn like_each(
        &mut self,
        op: Op,
        text: &'a Expr,
        list: &[&'a Expr],
        negated: bool,
    ) -> Result<Vec<Rex>> {
        let text = self.expr(text)?;
        if text.ty().is_opaque() {
            self.findings.pass_whole();
        }
        let patterns = match list {
            [only] => match (array_elements(only), unnested(only)) {
                (Some(elements), _) => elements.iter().collect(),
                (_, Expr::Tuple(elements)) => elements.iter().collect(),
                (_, Expr::Value(_)) if self.dialect.spec().syntax.hive_forms => list.to_vec(),
                _ => Vec::new(),
            },
            _ => list.to_vec(),
        };
        self.refuse([(patterns.is_empty(), "LIKE ANY or ALL of anything but a list of patterns")])?;
        let matches = |pattern| {
            let args = vec![self.findings.reuse(&text)?, self.expr(pattern)?];
            Ok(negate_if(negated, self.typer().like(op, args)?))
        };
        patterns.into_iter().map(matches).collect()
    }
}

/// The elements of a flat array that is written out. `pg_dump` prints IN so, with a cast to `text[]`.
fn array_elements(expr: &Expr) -> Option<&[Expr]> {
    let is_string = |element: &Expr| {
        matches!(
            element,
            Expr::Cast {
                data_type: ast::DataType::Text | ast::DataType::CharacterVarying(None),
                ..
            }
        )
    };
    match unnested(expr) {
        Expr::Array(ast::Array { elem, .. }) => {
            let is_scalar = |element: &Expr| match unnested(element) {
                Expr::Cast { data_type, .. } => !matches!(data_type, ast::DataType::Array(_)),
                Expr::Value(value) => !matches!(value.value, ast::Value::Placeholder(_)),
                other => matches!(other, Expr::UnaryOp { .. }),
            };
            // The elements meet each other before they meet the value.
            let cast = |element: &Expr| match unnested(element) {
                Expr::Cast {
                    data_type:
                        ast::DataType::Integer(_) | ast::DataType::BigInt(_) | ast::DataType::Numeric(_),
                    ..
                } => None,
                Expr::Cast { data_type, .. } => Some(data_type.clone()),
                _ => None,
            };
            let first = cast(elem.first()?);
            elem.iter().all(|element| is_scalar(element) && cast(element) == first).then_some(elem)
        }
        Expr::Cast {
            expr,
            data_type: ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(ty, None)),
            ..
        } if **ty == ast::DataType::Text && matches!(unnested(expr), Expr::Array(_)) => {
            array_elements(expr).filter(|elements| elements.iter().all(is_string))
        }
        _ => None,
    }
}

pub(super) fn comparison(op: &Binary, dialect: Dialect) -> Option<Op> {
    Some(match op {
        Binary::Eq => Op::Eq,
        Binary::NotEq => Op::NotEq,
        Binary::Lt => Op::Lt,
        Binary::LtEq => Op::LtEq,
        Binary::Gt => Op::Gt,
        Binary::GtEq => Op::GtEq,
        Binary::Spaceship if dialect.spec().syntax.hive_forms => Op::IsNotDistinctFrom,
        _ => return None,
    })
}
