//! UNION, INTERSECT and EXCEPT.

use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::scope::find;
use super::typer::null;
use super::{Binder, computed, project};
use crate::Result;
use crate::plan::{Attribute, DataType, Named, Op, Rel, RelKind, Rex, RexKind, SetKind, SetOp};
use crate::sql::dialect::spec::Feature;
use crate::sql::names::invalid;
use crate::sql::types::is_collated;
use crate::tree::TreeNode;

impl<'a> Binder<'a> {
    /// A run of one operator becomes one node, so a long chain costs no depth.
    pub(super) fn set_operation(&mut self, mut body: &'a SetExpr) -> Result<Rel> {
        let (mut steps, mut waiting) = (Vec::new(), Vec::new());
        let is_flat = !self.dialect.spec().writing.has(Feature::NestedSetOperations);
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            let kind = match op {
                SetOperator::Union => SetKind::Union,
                SetOperator::Intersect => SetKind::Intersect,
                SetOperator::Except | SetOperator::Minus => SetKind::Except,
            };
            let by_name = matches!(
                set_quantifier,
                SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
            );
            let all = matches!(set_quantifier, SetQuantifier::All | SetQuantifier::AllByName);
            let binds_tighter = matches!(**right, SetExpr::SetOperation { .. });
            if binds_tighter && self.dialect.spec().engine.is_none() {
                self.dispute("the precedence of INTERSECT");
            }
            if is_flat && binds_tighter {
                // The parser has bound an INTERSECT tighter.
                waiting.push(((kind, all, by_name), &**left));
                body = right;
                continue;
            }
            steps.push(((kind, all, by_name), &**right));
            body = left;
            if !matches!(body, SetExpr::SetOperation { .. })
                && let Some((operator, left)) = waiting.pop()
            {
                steps.push((operator, body));
                body = left;
            }
        }
        steps.reverse();
        let mut plan = self.body(body)?;
        for run in steps.chunk_by(|a, b| a.0 == b.0) {
            self.descend()?;
            let mut inputs = vec![plan];
            for (_, input) in run {
                inputs.push(self.body(input)?);
            }
            let (kind, all, by_name) = run[0].0;
            if by_name {
                inputs = self.match_by_name(inputs)?;
            }
            plan = self.combine(kind, all, inputs)?;
        }
        self.speller.items.clear();
        Ok(plan)
    }

    /// Gives each input the columns of all, in one order, with NULL for those that it lacks.
    fn match_by_name(&mut self, inputs: Vec<Rel>) -> Result<Vec<Rel>> {
        let (dialect, at) = (self.dialect, self.here);
        let mut all: Vec<Attribute> = Vec::new();
        for column in inputs.iter().flat_map(Rel::output) {
            self.refuse([(column.name.is_empty(), "an unnamed column in UNION BY NAME")])?;
            if find(all.iter(), &column.name, dialect, at)?.is_none() {
                all.push(column.clone());
            }
        }
        self.findings.count(all.len() * inputs.len())?;
        let complete = |input: Rel| {
            let column = |wanted: &Attribute| {
                let own = find(input.output().iter(), &wanted.name, dialect, at)?;
                Ok(computed(wanted.name.clone(), own.map_or_else(null, Rex::column)))
            };
            Ok(project(input.clone(), all.iter().map(column).collect::<Result<_>>()?))
        };
        inputs.into_iter().map(complete).collect()
    }

    pub(super) fn combine(&mut self, kind: SetKind, all: bool, inputs: Vec<Rel>) -> Result<Rel> {
        let first = &inputs[0];
        let width = first.output().len();
        if let Some(odd) = inputs.iter().find(|input| input.output().len() != width) {
            let found = odd.output().len();
            let message = format!(
                "this query has {found} columns, but the first of its set operation has {width}"
            );
            return Err(invalid(message, odd.origin()));
        }
        let mut values = vec![Vec::with_capacity(width); inputs.len()];
        let mut columns = Vec::with_capacity(width);
        for (at, column) in first.output().iter().enumerate() {
            let mut cells: Vec<Rex> = inputs.iter().map(|input| output_value(input, at)).collect();
            if self.dialect.spec().conversions.forces_branches
                && cells.iter().any(|cell| cell.ty().is_string())
            {
                for cell in cells.iter_mut().filter(|cell| !cell.ty().is_opaque()) {
                    *cell = cell.clone().coerce_to(DataType::TEXT);
                }
            }
            let has = |test: fn(DataType) -> bool| cells.iter().any(|cell| test(cell.ty()));
            if self.dialect.spec().conversions.implicit.is_none()
                && has(DataType::is_string)
                && has(|ty| !ty.is_string() && ty != DataType::Null && !ty.is_opaque())
            {
                self.dispute("a string beside another type in a set operation");
            }
            // An engine may convert them pair by pair, and so round earlier or later.
            let is_stepwise = kind != SetKind::Union
                || (has(|ty| ty == DataType::Real) && has(|ty| ty == DataType::Double));
            let rounds = inputs.len() > 2
                && is_stepwise
                && has(DataType::is_float)
                && has(DataType::is_exact);
            // A written collation outranks the others only while it stays in its branch.
            if rounds || (self.findings.collation.get().is_some() && has(is_collated)) {
                self.findings.pass_whole();
            }
            let ty = self.typer().merge(&mut cells, "a set operation")?;
            let nullable = inputs.iter().any(|input| input.output()[at].nullable);
            columns.push(Attribute::new(column.name.clone(), ty).with_nullable(nullable));
            values.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        let origin = first.origin();
        let inputs = inputs.into_iter().zip(values).map(|(input, row)| with_values(input, row));
        let set = SetOp { kind, all, inputs: inputs.collect(), columns };
        Ok(Rel::new(RelKind::SetOp(set)).with_origin(origin))
    }
}

/// A column of a plan, or the literal in it if that has yet to take a type.
pub(super) fn output_value(plan: &Rel, at: usize) -> Rex {
    match plan.kind() {
        RelKind::Project(project) if project.columns[at].value.is_untyped() => {
            project.columns[at].value.clone()
        }
        _ => Rex::column(&plan.output()[at]).with_origin(plan.origin()),
    }
}

/// The plan with its columns replaced by values of them, which differ in type if at all.
pub(super) fn with_values(plan: Rel, values: Vec<Rex>) -> Rel {
    let pairs = || plan.output().iter().zip(&values);
    let is_call = |value: &Rex| matches!(value.kind(), RexKind::Call(op, _) if *op != Op::Cast);
    if values.iter().any(|value| value.exists(is_call)) {
        let named =
            |(column, value): (&Attribute, &Rex)| computed(column.name.clone(), value.clone());
        return project(plan.clone(), pairs().map(named).collect());
    }
    if pairs().all(|(column, value)| column.ty == value.ty()) {
        return plan;
    }
    let convert = |column: &Attribute, kept: Named<Rex>, value: Rex| {
        if column.ty == value.ty() { kept } else { computed(column.name.clone(), value) }
    };
    let RelKind::Project(inner) = plan.kind() else {
        let columns =
            pairs().map(|(column, value)| convert(column, Named::column(column), value.clone()));
        return project(plan.clone(), columns.collect());
    };
    let mut inner = inner.clone();
    for (own, (column, value)) in inner.columns.iter_mut().zip(pairs()) {
        let converted = if own.value.is_untyped()
            && value.as_column().is_none()
            && value.references().is_empty()
        {
            value.clone()
        } else {
            own.value.clone().cast_to(value.ty())
        };
        *own = convert(column, own.clone(), converted);
    }
    plan.with_kind(RelKind::Project(inner))
}
