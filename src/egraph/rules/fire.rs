//! Tries one rule at one term or member.

use super::super::bits::Bits;
use super::super::graph::{Graph, MemberId};
use super::super::language::{Grouping, Head, Operator, Role};
use super::super::profile::RuleId;
use super::super::simplify::Reading;
use super::super::term::{Kind, Term};
use super::ast::{Expr, Form, Rule, Shape};
use super::matcher::{Firing, has_shape};
use super::value::Val;

impl Rule {
    /// Whether the left side's outermost form can match this operator.
    pub fn can_match(&self, operator: &Operator) -> bool {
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

impl Graph {
    /// Whether a rule takes part in this search.
    pub fn is_active(&self, id: RuleId, rule: &Rule) -> bool {
        self.rules.is_enabled(id)
            && rule.only_for.is_none_or(|goal| goal == self.terms.typing.goal)
            && (self.proving() || !rule.assumes_errors)
    }

    /// What the first directed rule that matches makes of a term.
    pub fn apply_scalar_rules(&mut self, term: Term, reading: Reading) -> Option<Term> {
        let (kind, bits) = (self.terms.kind(term), self.terms.bits(term));
        self.rules.0.scalar.get(&kind)?;
        let rules = self.rules.clone();
        rules.0.scalar[&kind].iter().find_map(|&id| {
            let rule = rules.rule(id).filter(|rule| self.is_active(id, rule))?;
            if reading == Reading::Value && matches!(rule.pattern(), Expr::Form(Form::Holds, _)) {
                return None;
            }
            if self.search.pattern_filter && !bits.contains(rule.required) {
                self.profile.count(id).skipped_by_bits += 1;
                return None;
            }
            let new = self.rewrite_term(id, term)?;
            self.record_term(id, term, new);
            Some(new)
        })
    }

    /// What a scalar rule makes of a term, under what is known.
    pub fn rewrite_term(&mut self, id: RuleId, term: Term) -> Option<Term> {
        let rules = self.rules.clone();
        let (rule, start) =
            (rules.rule(id).filter(|_| !self.runaways.contains(id))?, self.profile.start());
        self.profile.count(id).searches += 1;
        let mut result = None;
        Firing::new(self, &rules.0, rule.clause.slots).value(
            rule.pattern(),
            &term.into(),
            &mut |this| {
                this.premises(&rule.clause.premises, &mut |this| {
                    result = this
                        .evaluate(&rule.clause.result)
                        .and_then(|value| value.term())
                        .filter(|&new| new != term && this.work > 0)
                        .filter(|&new| this.graph.admit_term(id, term, new));
                    result.is_some()
                })
            },
        );
        self.profile.stop(id, start);
        self.assumed_errors |= rule.assumes_errors && result.is_some();
        result
    }

    /// Fires a relational rule at a member: until it is retired, or in every way that it matches.
    pub fn fire(&mut self, id: RuleId, member: MemberId) {
        let rules = self.rules.clone();
        let (Some(rule), top) = (rules.rule(id), self.member(member).operator.clone()) else {
            return;
        };
        let Expr::Form(Form::Relational(shape), args) = rule.pattern() else { return };
        if self.runaways.contains(id) {
            return;
        }
        let (class, first) = (self.class_of(member), self.members.len());
        self.firing = Some(rule.name);
        let mut firing = Firing::new(self, &rules.0, rule.clause.slots);
        firing.top = Some(top.clone());
        // `place` puts the right side where the left side was.
        let conclude = |this: &mut Firing, place: &dyn Fn(&mut Graph, &Val) -> Option<Operator>| {
            this.premises(&rule.clause.premises, &mut |this| {
                this.graph.begin_firing();
                let Some(value) = this.evaluate(&rule.clause.result).filter(|_| this.work > 0)
                else {
                    return false;
                };
                for alternative in value.items() {
                    let operator =
                        alternative.operator().cloned().or_else(|| place(this.graph, alternative));
                    if let Some(operator) = operator.filter(|operator| {
                        this.graph.is_in_scope(operator)
                            && this.graph.has_columns(operator, &this.graph.facts(class).types)
                    }) {
                        let changed = this.graph.equate(member, operator, id, rule.retires);
                        this.graph.assumed_errors |= changed && rule.assumes_errors;
                    }
                }
                this.graph.member(member).retired || this.graph.is_exhausted()
            })
        };
        match shape {
            Shape::Operator => {
                firing.value(&args[0], &Val::Operator(top.clone()), &mut |this| {
                    conclude(this, &|_, _| None)
                });
            }
            Shape::Under => {
                // The input of grouping sets is never replaced.
                let is_pinned =
                    matches!(top.head, Head::Aggregate { grouping: Grouping::Sets(_), .. });
                let _ = top.body.inputs.iter().enumerate().any(|(index, input)| {
                    if !firing.fits(&args[1], input) || is_pinned {
                        return false;
                    }
                    let known: Val =
                        firing.graph.known_about(&top.body, input).into_iter().collect();
                    let place = |graph: &mut Graph, value: &Val| {
                        let (mut parent, names) = ((*top).clone(), graph.columns(input));
                        let relation = graph.relation_of(value.view()?, &names);
                        let in_scope = |&term: &Term| {
                            !graph.terms.mentions(term, input.label)
                                || relation.body.input(input.label).is_some()
                        };
                        relation.columns.iter().all(in_scope).then_some(())?;
                        graph
                            .suits_names(&relation.body, &relation.columns, &names)
                            .then_some(())?;
                        graph.replace_input(&mut parent, index, relation);
                        graph.is_proper(&parent.body).then_some(parent)
                    };
                    // Nothing is known of most inputs, and then there is nothing to open them for.
                    !known.items().is_empty()
                        && firing.value(&args[0], &known, &mut |this| {
                            this.input(&args[1], input, &mut |this| conclude(this, &place))
                        })
                });
            }
            shape if shape.is_body() => {
                let place = |graph: &mut Graph, value: &Val| {
                    let view = value.view()?;
                    let mut operator = Operator { body: view.body.clone(), ..(*top).clone() };
                    operator
                        .outputs
                        .iter_mut()
                        .chain(&mut operator.order)
                        .for_each(|term| *term = graph.resolve(*term, &view.names));
                    Some(operator)
                };
                firing.body(rule.pattern(), &top.body, &mut |this| conclude(this, &place));
            }
            shape => {
                let names = firing.graph.read(class, Vec::new()).columns;
                let place = |graph: &mut Graph, value: &Val| {
                    Some(graph.relation_of(value.view()?, &names).into())
                };
                firing.operator(*shape, args, &top, &names, &mut |this| conclude(this, &place));
            }
        }
        self.firing = None;
        self.watch_width(id, first);
    }

    /// Whether every column that an operator reads is one that it can see.
    fn is_in_scope(&self, operator: &Operator) -> bool {
        let body = &operator.body;
        let sees = |term: Term, owner| {
            self.terms.all_variables(term, |variable| match self.terms.kind(variable) {
                Kind::Column(label, _) => body
                    .input(label)
                    .is_some_and(|input| input.role != Role::Mark || Some(label) == owner),
                Kind::Flag(label) => body
                    .input(label)
                    .is_some_and(|input| input.role != Role::Inner && Some(label) != owner),
                _ => true,
            })
        };
        let is_plain = |term: Term| !self.terms.has(term, Bits::AGGREGATE_CALL);
        body.inputs.iter().all(|input| {
            input.on.iter().all(|&term| sees(term, Some(input.label)))
                && input
                    .args
                    .iter()
                    .all(|&term| sees(term, None) && !self.terms.mentions(term, input.label))
        }) && body.filter.iter().copied().chain(operator.head_terms()).all(|term| sees(term, None))
            && body.terms().all(is_plain)
            && (matches!(operator.head, Head::Aggregate { .. })
                || operator.head_terms().all(is_plain))
    }
}
