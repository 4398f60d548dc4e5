//! Undeclared calls in a proof. One may be volatile, an aggregate or give rows, so all that is known
//! is that the same call on the same rows answers alike.
//!
//! Each call becomes a function of its own over all the rows of its operator. No rule moves anything
//! through such a function or takes it for another, and equal inputs still give equal results.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::opaque::split_filter;
use crate::egraph::search::untyped::hidden;
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, DataType, Filter, Join, JoinKind, Named, Op, Rel,
    RelKind, Rex, RexKind, TableFunction, UserFunction, Values, Window, WindowCall, WindowFunc,
};
use crate::tree::{TreeNode, grow};

/// The places at which the plans of a proof make undeclared calls.
#[derive(Debug, Default)]
pub(crate) struct Sites {
    /// Each site's text without its operands, and the tables below it.
    all: Vec<(Rel, BTreeSet<Vec<Arc<str>>>)>,
    /// For each plan, the sites that it has.
    plans: Vec<BTreeSet<usize>>,
}

/// A call, with all around it that decides whether it runs.
struct Call {
    site: usize,
    function: UserFunction,
    operands: Vec<Rex>,
    result: Attribute,
}

impl Sites {
    /// Whether all plans make the same calls.
    pub fn agree(&self) -> bool {
        self.plans.windows(2).all(|pair| pair[0] == pair[1])
    }

    /// The plan with a function of its own in place of each call.
    pub fn isolate(&mut self, plan: &Rel) -> Rel {
        self.plans.push(BTreeSet::new());
        self.visit(plan)
    }

    /// The first site with this text that the plan does not have yet, and its function.
    fn site(&mut self, text: &Rel, name: &str, below: &Rel) -> (usize, UserFunction) {
        let table = |rel: &Rel| match rel.kind() {
            RelKind::Scan(scan) => Some(scan.table.name.clone()),
            _ => None,
        };
        let key = (text.canonicalized().clone(), below.preorder().filter_map(table).collect());
        let own = self.plans.last_mut().expect("a plan is being isolated");
        let found = (0..self.all.len()).find(|at| !own.contains(at) && self.all[*at] == key);
        let site = found.unwrap_or(self.all.len());
        self.all.extend(found.is_none().then_some(key));
        own.insert(site);
        (site, hidden(&format!("{name}#{site}")))
    }

    fn visit(&mut self, rel: &Rel) -> Rel {
        if !rel.is_volatile() {
            return rel.clone();
        }
        let is_whole = rel.is_kept() || matches!(rel.kind(), RelKind::Recursive(_));
        if !is_whole && !rel.makes_volatile_call() {
            return rel.map_children(|input| grow(|| self.visit(input)));
        }
        match self.split(rel).filter(|_| !is_whole) {
            Some(split) => grow(|| self.visit(&split)).narrowed_to(rel.output()),
            // The encoder makes a leaf of it.
            None => {
                self.site(&text_of(Rex::boolean(true)), "", rel);
                rel.clone()
            }
        }
    }

    /// An operator as others, of which one less makes a call.
    fn split(&mut self, rel: &Rel) -> Option<Rel> {
        let is_guarded = match rel.kind() {
            _ if rel.is_kept() => return None,
            RelKind::Join(join) if join.kind == JoinKind::Inner => {
                let product = Join { condition: Rex::boolean(true), ..join.clone() };
                let input = Rel::new(RelKind::Join(product));
                let condition = join.condition.clone();
                return Some(Rel::new(RelKind::Filter(Filter { input, condition })));
            }
            RelKind::Aggregate(it) => {
                it.grouping_sets.is_some() || it.calls.iter().any(|it| it.value.filter.is_some())
            }
            RelKind::Window(it) => it.calls.iter().any(|it| it.value.filter.is_some()),
            RelKind::Filter(_) | RelKind::Project(_) | RelKind::Sort(_) => false,
            _ => return None,
        };
        if !rel.expressions().any(Rex::is_volatile) {
            return Some(self.with_own_aggregates(rel));
        }
        if is_guarded {
            return None;
        }
        let rel = split_filter(rel, Rex::is_volatile).unwrap_or_else(|| rel.clone());
        let (is_filter, mut calls) = (matches!(rel.kind(), RelKind::Filter(_)), Vec::new());
        let rest = rel.map_expressions(|rex| match is_filter {
            true => Rex::and(rex.conjuncts().iter().map(|it| self.lift(it, &rel, &mut calls))),
            false => self.lift(rex, &rel, &mut calls),
        });
        calls.sort_by_key(|call| call.site);
        let input = rel.children().next()?;
        let passes_columns = !matches!(rel.kind(), RelKind::Project(_))
            || rest.references().iter().any(|column| input.output_set().contains(column.id));
        Some(rest.with_new_children(vec![computed(input, calls, is_filter, passes_columns)]))
    }

    /// An aggregate or window with a function of its own for each undeclared aggregate.
    fn with_own_aggregates(&mut self, rel: &Rel) -> Rel {
        let mut rename = |func: &mut AggFunc| {
            if let AggFunc::User(function) = func
                && function.effects().volatile
            {
                let text = text_of(Rex::call(Op::User(*function), Vec::new(), DataType::Unknown));
                let (_, own) = self.site(&text, function.name.as_str(), rel);
                *function = UserFunction { ordered: true, ..own };
            }
        };
        let mut kind = rel.kind().clone();
        match &mut kind {
            RelKind::Aggregate(it) => it.calls.iter_mut().for_each(|it| rename(&mut it.value.func)),
            RelKind::Window(it) => it.calls.iter_mut().for_each(|it| {
                if let WindowFunc::Aggregate(func) = &mut it.value.func {
                    rename(func);
                }
            }),
            _ => {}
        }
        rel.with_kind(kind)
    }

    /// The expression with a column in place of each call.
    fn lift(&mut self, rex: &Rex, holder: &Rel, calls: &mut Vec<Call>) -> Rex {
        use Op::*;
        let name = match rex.kind() {
            _ if !rex.is_volatile() => return rex.clone(),
            RexKind::Call(op @ (And | Or | In | Case | Coalesce), _) => op.name(),
            RexKind::Call(op, _) if rex.effects().volatile => op.name(),
            RexKind::Call(..) => {
                return rex.map_children(|it| grow(|| self.lift(it, holder, calls)));
            }
            _ => "subquery",
        };
        let mut operands = Vec::new();
        let (site, function) = self.site(&text_of(blanked(rex, &mut operands)), name, holder);
        let result = Attribute::new("", rex.ty());
        let column = Rex::column(&result);
        calls.push(Call { site, function, operands, result });
        column
    }
}

fn text_of(rex: Rex) -> Rel {
    let columns = vec![Attribute::new("", rex.ty())];
    Rel::new(RelKind::Values(Values { columns, rows: vec![vec![rex]] }))
}

/// The expression with a blank for each operand that counts by its value alone. What can fail does
/// not, since the call may catch the error, and nor does a constant, which may choose an overload.
fn blanked(rex: &Rex, operands: &mut Vec<Rex>) -> Rex {
    let blank = |rex: &Rex, operands: &mut Vec<Rex>| {
        operands.push(rex.clone());
        Rex::new(RexKind::Param(format!("@{}", operands.len()).into()), rex.ty())
    };
    let stays = rex.is_volatile() || rex.exists(|part| part.effects().can_fail());
    let rex = match rex.kind() {
        RexKind::Literal(_) | RexKind::Param(_) => return rex.clone(),
        _ if !stays => return blank(rex, operands),
        _ => rex.map_children(|operand| grow(|| blanked(operand, operands))),
    };
    let RexKind::Subquery(kind, compared, plan) = rex.kind() else { return rex };
    let outer = plan.free_attributes();
    let closed = plan.transform_all_expressions_with_subqueries(|part| {
        let id = part.as_column()?.id;
        outer.iter().any(|column| column.id == id).then(|| blank(part, operands))
    });
    Rex::new(RexKind::Subquery(*kind, compared.clone(), closed), rex.ty())
}

/// `input` with the results of the calls. In a condition they keep its rows. Elsewhere they give any
/// number of rows for each, or for all together if no other column is read.
fn computed(input: &Rel, calls: Vec<Call>, is_condition: bool, passes_columns: bool) -> Rel {
    let order = match input.kind() {
        RelKind::Sort(sort) => sort.keys.clone(),
        _ => Vec::new(),
    };
    let group = Attribute::new("", DataType::BigInt);
    let is_grouped = input.grouping().is_some();
    let input = if is_grouped { with_group(input, &group) } else { input.clone() };
    let (mut over_rows, mut over_all) = (Vec::new(), Vec::new());
    for Call { function, operands, result, .. } in &calls {
        let attribute = if is_condition { result.clone() } else { group.new_instance() };
        let (func, order) = (AggFunc::User(*function), order.clone());
        let args = [&operands[..], is_grouped.then(|| Rex::column(&group)).as_slice()].concat();
        let value = AggCall { order: order.clone(), ..AggCall::new(func, args.clone()) };
        over_all.push(Named { attribute: attribute.clone(), value });
        let value = WindowCall { order, ..WindowCall::new(WindowFunc::Aggregate(func), args) };
        over_rows.push(Named { attribute, value });
    }
    let args = over_rows.iter().map(|call| Rex::column(&call.attribute)).collect();
    let left = Rel::new(match passes_columns {
        true => RelKind::Window(Window { input, calls: over_rows }),
        false => RelKind::Aggregate(Aggregate {
            input,
            keys: Vec::new(),
            grouping_sets: None,
            calls: over_all,
        }),
    });
    if is_condition {
        return left;
    }
    let columns = calls.into_iter().map(|call| call.result).collect();
    let rows = TableFunction { function: hidden("results"), args, columns };
    let right = Rel::new(RelKind::TableFunction(rows));
    let join = Join { left, right, kind: JoinKind::Inner, condition: Rex::boolean(true) };
    Rel::new(RelKind::Correlate(join))
}

/// A grouped SELECT with a column that stands for the rows of each group.
fn with_group(rel: &Rel, group: &Attribute) -> Rel {
    let RelKind::Aggregate(aggregate) = rel.kind() else {
        return rel.map_children(|input| grow(|| with_group(input, group)));
    };
    let mut aggregate = aggregate.clone();
    let value = AggCall::new(AggFunc::User(hidden("group")), Vec::new());
    aggregate.calls.push(Named { attribute: group.clone(), value });
    rel.with_kind(RelKind::Aggregate(aggregate))
}
