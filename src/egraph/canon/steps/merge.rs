//! Merges a select into the block that reads it.
//!
//! When optimizing, a merge is not made if it would put a condition that can fail beside the
//! conditions that guard it.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Bits, Body, Head, Input, Kind, Label, Operator, Relation, Role, Term};
use crate::egraph::job::Step;
use crate::egraph::solver::Reading;
use crate::plan::DataType;

/// No merge copies an expression into a term larger than this, or makes a block wider than that.
const LARGEST_TERM: u32 = 2000;
const MOST_INPUTS: usize = 120;

/// Merges into a block each select that one of its inputs equals besides its other forms.
pub(crate) fn merge_alternatives(canon: &mut Canon, member: MemberId) {
    let operator = canon.member(member).operator.clone();
    if !operator.is_block()
        || operator.head.has_sets()
        || canon.live(canon.class_of(member)).nth(canon.job.strategy.most_forms).is_some()
    {
        return;
    }
    for (index, input) in operator.body.inputs.iter().enumerate() {
        let class = canon.find(input.class);
        if canon.table_of(class).is_some() || canon.definition(class).is_some() {
            continue;
        }
        let is_select = |other: &Operator| {
            other.head == Head::Select && !canon.children(other).contains(&class)
        };
        for select in canon
            .live(class)
            .filter(|&id| is_select(&canon.member(id).operator))
            .collect::<Vec<_>>()
        {
            canon.begin(canon.member(select).rule);
            let mut merged = (*operator).clone();
            let is_merged = match input.role {
                Role::Inner => merge_input(canon, &mut merged, index, select),
                _ => {
                    let relation = canon.open(input, select);
                    regroup(canon, &mut merged, index, relation)
                }
            };
            if is_merged && !canon.is_exhausted() {
                let known = canon.members.len();
                canon.equate(member, merged, Step::MergeAlternatives.into(), false);
                for id in (known..canon.members.len()).map(|id| MemberId(id as u32)) {
                    canon.graph.member_mut(id).made_of.push(select);
                }
            }
        }
    }
}

pub(crate) fn merge_inputs(graph: &Graph, operator: &mut Operator) -> bool {
    let (mut index, mut merges) = (0, 0);
    while index < operator.body.inputs.len()
        && merges < 4 * MOST_INPUTS
        && !graph.terms.meter.is_spent()
    {
        let input = &operator.body.inputs[index];
        match graph.definition(input.class).filter(|_| input.role == Role::Inner) {
            Some(member) if merge_input(graph, operator, index, member) => merges += 1,
            _ => index += 1,
        }
    }
    merges > 0
}

/// Replaces an inner input by a select of its class, if that is allowed.
fn merge_input(graph: &Graph, operator: &mut Operator, index: usize, member: MemberId) -> bool {
    let terms = &graph.terms;
    let input = operator.body.inputs[index].clone();
    let Relation { body, columns } = graph.open(&input, member);
    if body.inputs.len() > 1 && operator.body.inputs.len() + body.inputs.len() > MOST_INPUTS {
        return false;
    }
    let mut merged = operator.clone();
    merged.replace_input_terms(terms, input.label, &columns, None);
    let largest = columns.iter().map(|&term| terms.size(term)).max().unwrap_or(0);
    let swells = |(old, new): (Term, Term)| {
        terms.size(new) > LARGEST_TERM.max(terms.size(old).saturating_add(largest))
    };
    // A column that can fail and reads no row would go to another input, even if this one is empty.
    let strays = |&term: &Term| terms.is_pinned(term) && terms.is_over(term, &[]);
    if operator.terms().zip(merged.terms()).any(swells)
        || stays_lateral(graph, &input, &body)
        || ((body.may_lose_rows() || columns.iter().any(strays))
            && needs_fence(graph, operator, &merged, input.label))
    {
        return false;
    }
    merged.body.inputs.remove(index);
    merged.body.absorb(body);
    *operator = merged;
    true
}

/// Whether an input's select holds something that can fail, and that would run without an outer
/// row if it became part of its reader.
fn stays_lateral(graph: &Graph, input: &Input, select: &Body) -> bool {
    !input.args.is_empty() && graph.has_pinned(select)
}

/// Whether something that can fail reads an input before the block's own filter has run.
fn needs_fence(graph: &Graph, before: &Operator, after: &Operator, label: Label) -> bool {
    let terms = &graph.terms;
    let reads = |term: Term| terms.mentions(term, label);
    let lateral = |input: &Input| {
        graph.class(input.class).bits.meets(Bits::FALLIBLE)
            && input.args.iter().any(|&arg| reads(arg))
    };
    !terms.semantics.total
        && (before
            .body
            .terms()
            .zip(after.body.terms())
            .any(|(old, new)| terms.is_pinned(new) && (reads(old) || terms.is_over(old, &[])))
            || before.body.inputs.iter().any(lateral))
}

/// Whether a term is NULL when all that it reads of a body is.
pub(crate) fn is_null_when_padded(graph: &Graph, term: Term, body: &Body) -> bool {
    let terms = &graph.terms;
    if let Kind::Column(label, _) = terms.kind(term) {
        return body.input(label).is_some();
    }
    let padded = terms.map_variables(term, &mut |variable| match terms.label(variable) {
        Some(label) if body.input(label).is_none() => variable,
        // A padded flag is false, but NULL once it is a column of a sealed body: allow both.
        Some(label) if terms.kind(variable) == Kind::Flag(label) => {
            terms.column(label, u32::MAX as usize, DataType::Boolean)
        }
        Some(_) => terms.null(terms.ty(variable)),
        None => variable,
    });
    let padded = graph.solver().simplify(padded, Reading::Value);
    terms.is_null(padded)
}

/// Normalizes the selects that left and mark inputs read: one that reads a single relation
/// dissolves into the ON; of a join, just the conjuncts that are about it alone stay inside.
pub(super) fn regroup_inputs(canon: &mut Canon, operator: &mut Operator) -> bool {
    let mut changed = false;
    for index in (0..operator.body.inputs.len()).rev() {
        let input = &operator.body.inputs[index];
        if input.role == Role::Inner {
            continue;
        }
        let own = [input.label];
        let is_local =
            |term: Term| !canon.terms.has(term, Bits::PARAM) && canon.terms.is_over(term, &own);
        let has_local_subquery =
            input.on.iter().any(|&term| canon.terms.has(term, Bits::SUBQUERY) && is_local(term));
        let relation = match canon.definition(input.class) {
            Some(member)
                if is_grouped(canon, operator, input, member)
                    && !input.on.iter().any(|&term| is_local(term)) =>
            {
                continue;
            }
            Some(member) => canon.open(&input.clone(), member),
            None if has_local_subquery && canon.job.strategy.flattens => {
                canon.read(input.class, input.args.clone())
            }
            None => continue,
        };
        changed |= regroup(canon, operator, index, relation);
    }
    changed
}

/// Whether a select is already as `regroup` would leave it.
fn is_grouped(graph: &Graph, operator: &Operator, input: &Input, member: MemberId) -> bool {
    let (inner, sealed) = (&graph.member(member).operator, graph.member(member).sealed);
    sealed == Some(input.role == Role::Mark)
        && inner.body.inputs.len() > 1
        && !(graph.job.strategy.flattens
            && inner.body.inputs.iter().any(|input| input.role == Role::Left))
        && input.args.is_empty()
        && inner.outputs.iter().all(|&term| graph.terms.is_variable(term))
        && operator.columns_read(&graph.terms, input).len() == inner.outputs.len()
}

/// Makes a left or mark input read `relation`, which has the same columns.
fn regroup(canon: &mut Canon, operator: &mut Operator, index: usize, relation: Relation) -> bool {
    let terms = canon.terms;
    let old = operator.body.inputs[index].clone();
    let Relation { mut body, mut columns } = relation;
    let mut on: Vec<Term> = terms.substitute_all(&old.on, old.label, &columns);
    on.append(&mut body.filter);
    let mut outside = operator.clone();
    outside.body.inputs.remove(index);
    let read = outside.columns_read(terms, &old);
    let passed = || read.iter().map(|&index| columns[index]);
    let needs_case =
        || body.inputs.is_empty() || !passed().all(|term| is_null_when_padded(canon, term, &body));
    if on.iter().copied().chain(body.terms()).chain(passed()).any(|term| terms.is_pinned(term))
        || stays_lateral(canon, &old, &body)
        || (!canon.job.strategy.flattens && needs_case())
    {
        return false;
    }
    if columns.iter().any(|&term| terms.size(term) > LARGEST_TERM / 10) {
        return false;
    }
    if canon.job.strategy.flattens {
        // One row that does not depend on the others is the same row inside and outside.
        let own: Vec<Label> = body.inputs.iter().map(|input| input.label).collect();
        let is_constant = |input: &mut Input| {
            let facts = canon.facts(input.class);
            input.role == Role::Inner
                && !input
                    .args
                    .iter()
                    .any(|&arg| own.iter().any(|&label| terms.mentions(arg, label)))
                && facts.min_rows == 1
                && facts.at_most(1)
        };
        outside.body.inputs.extend(body.inputs.extract_if(.., is_constant));
    }
    let mut later = if canon.job.strategy.flattens && old.role == Role::Left {
        later_left_joins(canon, &mut body, &on)
    } else {
        Vec::new()
    };
    let is_local = |term: Term| terms.all_variables(term, |variable| body.owns(terms, variable));
    let has_subquery = on.iter().any(|&term| terms.has(term, Bits::SUBQUERY) && is_local(term));
    let mut input = match &body.inputs[..] {
        [] => None,
        [only] if only.role == Role::Inner && !(has_subquery && canon.job.strategy.flattens) => {
            Some(only.clone())
        }
        _ => {
            let local: Vec<Term> = on.extract_if(.., |&mut term| is_local(term)).collect();
            let wanted = body.variables_of(
                terms,
                on.iter()
                    .chain(later.iter().flat_map(|input| &input.on))
                    .copied()
                    .chain(read.iter().map(|&index| columns[index])),
            );
            body.filter = local;
            // The later joins rely on finding NULL, not a constant, in a padded row.
            let mode = match old.role {
                Role::Mark => Seal::Set,
                _ if later.is_empty() => Seal::Bag,
                _ => Seal::Columns,
            };
            let (input, sealed) = canon.seal(Relation { body, columns: wanted.clone() }, mode);
            if canon.find(input.class) == canon.find(old.class) {
                return false;
            }
            on.iter_mut()
                .chain(&mut columns)
                .chain(later.iter_mut().flat_map(|input| &mut input.on))
                .for_each(|term| *term = terms.rename(*term, &wanted, &sealed));
            Some(input)
        }
    };
    let flag = match &mut input {
        Some(input) => terms.flag(input.label),
        None => terms.all_hold(on.clone()),
    };
    let body = Body { inputs: input.iter().chain(&later).cloned().collect(), filter: Vec::new() };
    outside.body.inputs.append(&mut later);
    for &index in &read {
        if !is_null_when_padded(canon, columns[index], &body) {
            columns[index] = terms.guarded(flag, columns[index]);
        }
    }
    outside.replace_input_terms(terms, old.label, &columns, Some(flag));
    if let Some(input) = input {
        let source = input.source.or(old.source);
        outside.body.inputs.insert(index, Input { role: old.role, on, source, ..input });
    }
    *operator = outside;
    true
}

/// Takes out of a padded body the left joins that can come after the padding, because they find no
/// match for a padded row and no condition reads them.
fn later_left_joins(graph: &Graph, body: &mut Body, conditions: &[Term]) -> Vec<Input> {
    let mut later = Vec::new();
    for index in (0..body.inputs.len()).rev() {
        let mut rest = body.clone();
        let input = rest.inputs.remove(index);
        let is_read = rest
            .terms()
            .chain(conditions.iter().copied())
            .any(|term| graph.terms.mentions(term, input.label));
        if input.role == Role::Left
            && input.args.is_empty()
            && !is_read
            && input.on.iter().any(|&term| is_null_when_padded(graph, term, &rest))
        {
            later.push(input);
            *body = rest;
        }
    }
    later
}
