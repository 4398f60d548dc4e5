//! Tries one relational rule at one member.

use std::rc::Rc;

use super::ast::{Expr, Form, Offer, Rule, Shape};
use super::guard::{has_columns, is_in_scope, is_proper, suits_names};
use super::library::Library;
use super::matcher::{Firing, has_shape};
use super::value::{Val, View};
use super::views::{known_about, relation_of};
use crate::egraph::canon::Canon;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Facts, Operator, Term};
use crate::egraph::job::{Entry, RuleId};
use crate::plan::DataType;

impl Rule {
    /// Whether the left side's outermost form can match this operator.
    pub(super) fn can_match(&self, operator: &Operator) -> bool {
        match self.pattern() {
            Expr::Form(Form::Relational(Shape::Operator), _) => true,
            Expr::Form(Form::Relational(shape), _) if shape.is_body() || *shape == Shape::Under => {
                operator.is_block()
            }
            Expr::Form(Form::Relational(shape), _) => has_shape(&operator.head, *shape),
            _ => false,
        }
    }
}

/// Fires a relational rule at a member: until it is retired, or in every way that it matches.
pub(crate) fn fire(canon: &mut Canon, library: &Library, id: RuleId, member: MemberId) {
    let (Some(rule), top) = (library.rule(id), canon.member(member).operator.clone()) else {
        return;
    };
    if !rule.can_match(&top) || (rule.offer.is_some() && !takes_offers(canon, library, member)) {
        return;
    }
    let facts = canon.facts(canon.class_of(member)).clone();
    canon.begin(Some(id));
    results(canon, library, rule, &top, &facts.types, &mut |canon, operators| {
        for operator in operators {
            if canon.equate(member, operator, id, rule.retires) {
                log::debug!("by `{}`", rule.name);
                if rule.assumes_errors {
                    canon.job.ledger.enter(Entry::Errors(id));
                }
            }
        }
        canon.begin(Some(id));
        canon.member(member).retired || canon.is_exhausted()
    });
}

/// Final offers undo each other and their combinations multiply, so one gets no offer of its own,
/// and a search takes only so many.
fn takes_offers(graph: &Graph, library: &Library, member: MemberId) -> bool {
    let is_final =
        |rule: Option<RuleId>| rule.and_then(|id| library.rule(id)?.offer) == Some(Offer::Final);
    if is_final(graph.member(member).rule) {
        return false;
    }
    let (members, most) = (&graph.members, graph.frontier.most_offers);
    let has_room =
        members.len() <= most || members.iter().filter(|it| is_final(it.rule)).count() <= most;
    if !has_room {
        graph.job.ledger.enter(Entry::Declined);
    }
    has_room
}

/// Hands `each` what every match of a rule makes of an operator with columns of these types, until
/// it returns true.
pub(super) fn results(
    canon: &mut Canon,
    library: &Library,
    rule: &Rule,
    top: &Rc<Operator>,
    types: &[DataType],
    each: &mut dyn FnMut(&mut Canon, Vec<Operator>) -> bool,
) {
    let Expr::Form(Form::Relational(shape), args) = rule.pattern() else { return };
    let (terms, mut solver) = (canon.terms, canon.solver());
    let mut firing = Firing::new(&mut solver, library, rule.clause.slots);
    (firing.canon, firing.top) = (Some(canon), Some(top.clone()));
    // A rule may have to do something for each column.
    firing.work = firing.work.saturating_mul(1 + types.len() as u32 / 4);
    // `place` puts the right side where the left side was.
    let mut conclude =
        |this: &mut Firing, place: &dyn Fn(&mut Canon, &View) -> Option<Operator>| {
            this.premises(&rule.clause.premises, &mut |this| {
                let value = this.evaluate(&rule.clause.result).filter(|_| this.work > 0);
                let (Some(value), Some(canon)) = (value, &mut this.canon) else { return false };
                let placed = value
                    .items()
                    .iter()
                    .filter_map(|it| it.operator().cloned().or_else(|| place(canon, it.view()?)));
                let fitting = placed
                    .filter(|it| is_in_scope(terms, it) && has_columns(terms, it, types))
                    .collect();
                each(canon, fitting) || rule.once
            })
        };
    match shape {
        Shape::Operator => firing
            .value(&args[0], &Val::Operator(top.clone()), &mut |this| conclude(this, &|_, _| None)),
        // The input of grouping sets is never replaced.
        Shape::Under if top.head.has_sets() => false,
        Shape::Under => top.body.inputs.iter().enumerate().any(|(index, input)| {
            if !firing.fits(&args[1], input) {
                return false;
            }
            let known: Val = known_about(firing.graph(), &top.body, input).into_iter().collect();
            let place = |canon: &mut Canon, view: &View| in_place_of_input(canon, top, index, view);
            // Nothing is known of most inputs, and then there is nothing to open them for.
            !known.items().is_empty()
                && firing.value(&args[0], &known, &mut |this| {
                    this.input(&args[1], input, &mut |this| conclude(this, &place))
                })
        }),
        shape if shape.is_body() => {
            let place = |_: &mut Canon, view: &View| {
                let mut operator = Operator { body: view.body.clone(), ..(**top).clone() };
                let head = operator.outputs.iter_mut().chain(&mut operator.order);
                head.for_each(|term| *term = terms.resolve(*term, &view.names));
                Some(operator)
            };
            firing.body(rule.pattern(), &top.body, &mut |this| conclude(this, &place))
        }
        _ if !firing.has_body(args, top) => false,
        shape => {
            let names = Facts::unknown(types.to_vec()).columns(terms, terms.fresh_label());
            let place = |_: &mut Canon, view: &View| Some(relation_of(terms, view, &names).into());
            firing.operator(*shape, args, top, &names, &mut |this| conclude(this, &place))
        }
    };
}

fn in_place_of_input(
    canon: &mut Canon,
    top: &Operator,
    index: usize,
    view: &View,
) -> Option<Operator> {
    let (terms, label) = (canon.terms, top.body.inputs[index].label);
    let (mut parent, names) = (top.clone(), canon.columns(&top.body.inputs[index]));
    let relation = relation_of(terms, view, &names);
    let in_scope =
        |&term: &Term| !terms.mentions(term, label) || relation.body.input(label).is_some();
    (relation.columns.iter().all(in_scope)
        && suits_names(terms, &relation.body, &relation.columns, &names))
    .then_some(())?;
    canon.replace_input(&mut parent, index, relation);
    is_proper(terms, &parent.body).then_some(parent)
}
