//! Keeps what a faulty rule builds out of the e-graph, whose other parts trust their input.
//!
//! A rule that fails a check here does not fire. None of them can tell whether a rule is sound.

use super::ast::{Rule, Shape};
use super::value::{Val, View};
use super::views::relation_of;
use crate::egraph::ir::{
    Bits, Body, Head, Input, Kind, Label, Operator, Role, Term, Terms, is_alike,
};
use crate::egraph::job::RuleId;
use crate::egraph::solver::{LONGEST_CHAIN, Solver};
use crate::plan::{DataType, Op, Value};

/// The most nodes of a term, and the most items of a list, that a rule may build.
const LARGEST: usize = 50_000;

/// The longest string, in bytes, that a rule may compute with.
const LONGEST: usize = 1 << 16;

/// A directed scalar rule is taken to be endless if it ends the longest chain of rewrites, or
/// if it still makes a term of this size much larger.
const LARGE: u32 = 2_000;

impl Terms {
    /// Whether a term is computed from one row.
    pub(super) fn is_rowwise(&self, term: Term) -> bool {
        self.is_value(term)
            && !self.has(term, Bits::AGGREGATE_CALL | Bits::WINDOW | Bits::MALFORMED)
    }
}

/// Whether a value that a rule computed is well formed, and not too large to go on with.
pub(crate) fn is_usable(terms: &Terms, value: &Val) -> bool {
    let is_fine =
        |term: Term| !terms.has(term, Bits::MALFORMED) && terms.size(term) as usize <= LARGEST;
    let Val::List(items) = value else { return value.term().is_none_or(is_fine) };
    let (mut pending, mut count) = (smallvec::SmallVec::<[&[Val]; 8]>::new(), 0);
    pending.push(items);
    while let Some(items) = pending.pop() {
        count += items.len() + 1;
        terms.meter.charge(items.len());
        if count > LARGEST || !items.iter().filter_map(Val::term).all(is_fine) {
            return false;
        }
        pending.extend(items.iter().filter(|it| matches!(it, Val::List(_))).map(Val::items));
    }
    true
}

/// Whether these can be the operands of a new call, as far as its type does not show.
pub(crate) fn suits_call(terms: &Terms, kind: Kind, args: &[Term]) -> bool {
    let is_long =
        |&arg: &Term| matches!(terms.value(arg), Some(Value::String(text)) if text.len() > LONGEST);
    !args.iter().any(is_long)
        && (!matches!(kind, Kind::Call(Op::And | Op::Or))
            || args.iter().all(|&arg| terms.is_condition(arg)))
}

/// Whether a rule may put `new` where `old` stands.
pub(crate) fn admit_term(
    solver: &mut Solver,
    id: RuleId,
    rule: &Rule,
    old: Term,
    new: Term,
) -> bool {
    let terms = solver.terms;
    let mut read = rustc_hash::FxHashSet::default();
    terms.all_variables(old, |variable| read.insert(variable) | true);
    let fits = terms.is_value(new)
        && is_alike(terms.ty(old), terms.ty(new))
        && terms.all_variables(new, |variable| read.contains(&variable))
        && match terms.has(old, Bits::AGGREGATE_CALL) {
            true => terms.ungrouped(new).iter().all(|it| terms.ungrouped(old).contains(it)),
            false => !terms.has(new, Bits::AGGREGATE_CALL),
        };
    let (before, after) = (terms.size(old), terms.size(new));
    if solver.known.chain + 1 >= LONGEST_CHAIN || (before > LARGE && after > before + before / 4) {
        log::warn!("the rule `{}` does not seem to end, and is stopped", rule.name);
        solver.job.stop_rule(id);
        return false;
    }
    if !fits {
        log::debug!("`{}` gives a term that cannot stand there", rule.name);
    }
    fits
}

/// Whether the terms among a relational form's operands suit it. Its relations have been checked.
pub(crate) fn suits_form(terms: &Terms, shape: Shape, args: &[Val]) -> Option<()> {
    let views: Vec<&View> = args.iter().filter_map(Val::view).collect();
    let resolved = |index: usize| {
        let mut list = args[index].terms()?;
        for term in &mut list {
            *term = views.iter().fold(*term, |term, view| terms.resolve(term, &view.names));
        }
        let is_visible = |&term: &Term| {
            !terms.has(term, Bits::MALFORMED)
                && views.iter().all(|view| is_visible(terms, &view.body, term, None))
        };
        list.iter().all(is_visible).then_some(list)
    };
    let all = |index: usize, test: fn(&Terms, Term) -> bool| {
        resolved(index)?.iter().all(|&term| test(terms, term)).then_some(())
    };
    let is_grouped = |terms: &Terms, term| terms.is_value(term) && !terms.has(term, Bits::WINDOW);
    match shape {
        // It only names its terms, and is also how rules ask what calls would read.
        Shape::Select => all(0, Terms::is_value),
        Shape::Left | Shape::Mark | Shape::AnyJoin => {
            has_rowwise_names(terms, args[1].view()?).then_some(())
        }
        Shape::Aggregate => all(0, Terms::is_rowwise).and(all(1, is_grouped)),
        Shape::AnyAggregate => all(1, Terms::is_rowwise).and(all(2, is_grouped)),
        Shape::ScalarAggregate => all(0, is_grouped),
        Shape::GroupingSets => (!args[0].items().is_empty())
            .then_some(())
            .and(all(1, Terms::is_rowwise))
            .and(all(2, is_grouped)),
        Shape::Window => {
            all(0, |terms, term| terms.is_value(term) && !terms.has(term, Bits::AGGREGATE_CALL))
        }
        Shape::Limit => all(3, Terms::is_rowwise)
            .and(all(0, |terms, key| terms.args(key).iter().all(|&term| terms.is_rowwise(term)))),
        Shape::Full => {
            let reads = |a: &View, b: &View| {
                let mentions = |term| b.body.inputs.iter().any(|it| terms.mentions(term, it.label));
                a.body.terms().any(mentions)
            };
            let [left, right] = views[..] else { return None };
            (!reads(left, right) && !reads(right, left)).then_some(())?;
            views.iter().all(|view| has_rowwise_names(terms, view)).then_some(())?;
            all(0, Terms::is_rowwise)?;
            all(1, |terms, term| terms.is_rowwise(term) && terms.is_condition(term))
        }
        Shape::Union
        | Shape::Intersect
        | Shape::IntersectAll
        | Shape::Except
        | Shape::ExceptAll => {
            let names: Vec<Term> = args[0].columns()?.into_iter().map(|it| it.0).collect();
            args[1].items().iter().try_for_each(|branch| {
                let relation = relation_of(terms, branch.view()?, &names);
                suits_names(terms, &relation.body, &relation.columns, &names).then_some(())
            })
        }
        _ => Some(()),
    }
}

fn has_rowwise_names(terms: &Terms, view: &View) -> bool {
    view.names.iter().all(|name| terms.is_rowwise(name.1))
}

/// Whether `columns` over a body can be read under these names.
pub(crate) fn suits_names(terms: &Terms, body: &Body, columns: &[Term], names: &[Term]) -> bool {
    columns.iter().zip(names).all(|(&term, &name)| {
        terms.is_rowwise(term)
            && is_visible(terms, body, term, None)
            && is_alike(terms.ty(term), terms.ty(name))
    })
}

/// Whether a term reads of a body only what that shows to the ON of `owner`, or else to its filter.
fn is_visible(terms: &Terms, body: &Body, term: Term, owner: Option<Label>) -> bool {
    let may_hide = |it: &Input| it.role == Role::Mark && terms.may_mention(term, it.label);
    !(terms.has(term, Bits::FLAG) || body.inputs.iter().any(may_hide))
        || terms.all_variables(term, |variable| {
            let input = terms.label(variable).and_then(|label| body.input(label));
            input.is_none_or(|input| match terms.kind(variable) {
                Kind::Flag(label) => input.role != Role::Inner && Some(label) != owner,
                _ => input.role != Role::Mark || Some(input.label) == owner,
            })
        })
}

/// Whether a body's conditions are conditions, and some order attaches all its inputs.
pub(crate) fn is_proper(terms: &Terms, body: &Body) -> bool {
    let is_fine =
        |term: Term, owner| terms.is_rowwise(term) && is_visible(terms, body, term, owner);
    let is_test = |term: Term, owner| is_fine(term, owner) && terms.is_condition(term);
    let mut waiting: Vec<_> =
        body.inputs.iter().filter(|it| !it.on.is_empty() || !it.args.is_empty()).collect();
    let are_fine = waiting.iter().all(|input| {
        input.on.iter().all(|&term| is_test(term, Some(input.label)))
            && (input.args.iter())
                .all(|&term| is_fine(term, None) && !terms.mentions(term, input.label))
    });
    while let Some(ready) = waiting.iter().position(|input| {
        let reads = |label| input.reads(terms, label);
        waiting.iter().all(|other| other.label == input.label || !reads(other.label))
    }) {
        waiting.remove(ready);
    }
    are_fine && waiting.is_empty() && body.filter.iter().all(|&term| is_test(term, None))
}

/// Whether a right side has columns of the given types, and only terms that are well formed.
pub(crate) fn has_columns(terms: &Terms, operator: &Operator, types: &[DataType]) -> bool {
    let fits = |(&term, &ty): (&Term, &DataType)| {
        terms.is_value(term)
            && is_alike(terms.ty(term), ty)
            && (operator.head == Head::Window || !terms.has(term, Bits::WINDOW))
    };
    let has = !matches!(operator.head, Head::Scan(_) | Head::Opaque(_))
        && !operator.terms().any(|term| terms.has(term, Bits::MALFORMED | Bits::UNWRITABLE))
        && (!operator.is_block() || operator.outputs.iter().zip(types).all(fits));
    if !has {
        log::debug!("a rule gives columns that cannot stand there");
    }
    has
}

/// Whether every column that an operator reads is one that it can see.
pub(crate) fn is_in_scope(terms: &Terms, operator: &Operator) -> bool {
    let body = &operator.body;
    let is_bound = |it| terms.label(it).is_none() || body.owns(terms, it);
    let sees = |term: Term, owner| {
        terms.all_variables(term, is_bound) && is_visible(terms, body, term, owner)
    };
    let is_plain = |term: Term| !terms.has(term, Bits::AGGREGATE_CALL);
    body.inputs.iter().all(|input| {
        input.on.iter().all(|&term| sees(term, Some(input.label)))
            && input.args.iter().all(|&term| sees(term, None) && !terms.mentions(term, input.label))
    }) && body.filter.iter().copied().chain(operator.head_terms()).all(|term| sees(term, None))
        && body.terms().all(is_plain)
        && (matches!(operator.head, Head::Aggregate { .. }) || operator.head_terms().all(is_plain))
}
