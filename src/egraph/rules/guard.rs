//! Keeps what a faulty rule builds out of the e-graph, whose other parts trust their input.
//!
//! A rule that fails a check here does not fire. None of them can tell whether a rule is sound.

use super::super::bits::Bits;
use super::super::graph::Graph;
use super::super::language::{Body, Head, Label, Operator, Role};
use super::super::profile::RuleId;
use super::super::simplify::LONGEST_CHAIN;
use super::super::term::{Kind, Term, Terms};
use super::ast::Shape;
use super::value::{Val, View};
use crate::plan::{AggFunc, DataType, Op, Value};

/// The most nodes of a term, and the most items of a list, that a rule may build.
const LARGEST: usize = 50_000;

/// The longest string, in bytes, that a rule may compute with.
const LONGEST: usize = 1 << 16;

/// A directed scalar rule is taken to be endless if it ends the longest chain of rewrites, or
/// if it still makes a term of this size much larger.
const LARGE: u32 = 2_000;

/// A relational rule is, if it keeps outdoing its widest operator by half, from so many inputs and
/// conjuncts on.
const WIDE: usize = 48;
const MOST_RECORDS: u32 = 2;

/// Watches for growth that the scheduler's budgets do not count: that of terms and of single e-nodes.
#[derive(Debug, Default)]
pub(crate) struct Runaways {
    /// The rules that fire no more in this search.
    stopped: Vec<RuleId>,
    /// Each rule's widest operator, and how many such records it has set.
    records: rustc_hash::FxHashMap<RuleId, (usize, u32)>,
}

impl Runaways {
    pub(super) fn contains(&self, id: RuleId) -> bool {
        self.stopped.contains(&id)
    }
}

/// Whether an operator can have so many operands.
pub(super) fn takes(op: Op, count: usize) -> bool {
    match op {
        Op::Not | Op::IsNull | Op::IsNotNull | Op::IsTrue | Op::Negate | Op::Cast => count == 1,
        Op::Case => count >= 3 && count % 2 == 1,
        Op::Like => count == 3,
        Op::And | Op::Or | Op::Func(_) | Op::User(_) => true,
        Op::In | Op::Add | Op::Multiply => count >= 2,
        Op::Coalesce => count >= 1,
        _ => count == 2,
    }
}

impl Terms {
    /// Whether a term stands for a value, unlike a set or a sort key.
    fn is_value(&self, term: Term) -> bool {
        !matches!(self.kind(term), Kind::Set(_) | Kind::SortKey(..))
    }

    fn is_condition(&self, term: Term) -> bool {
        self.is_value(term) && is_alike(self.ty(term), DataType::Boolean)
    }

    /// Whether a node has the number and kinds of operands that its readers count on.
    pub(crate) fn has_form(&self, kind: Kind, args: &[Term]) -> bool {
        let are_values = |args: &[Term]| args.iter().all(|&arg| self.is_value(arg));
        match (kind, args) {
            (Kind::Call(op), _) => takes(op, args.len()) && are_values(args),
            (Kind::Within, &[value, set]) => {
                self.is_value(value) && self.set(set).is_some_and(|set| set.suits(self.ty(value)))
            }
            (Kind::Filtered, &[call, condition]) => {
                matches!(self.kind(call), Kind::Aggregate(..))
                    && self.is_condition(condition)
                    && !self.has(condition, Bits::AGGREGATE_CALL)
            }
            (Kind::Aggregate(AggFunc::User(_), _) | Kind::Subquery(..), _) => true,
            (Kind::Aggregate(func, _), _) => {
                (func == AggFunc::Count || args.first().is_some_and(|&arg| self.is_value(arg)))
                    && args
                        .iter()
                        .all(|&arg| self.set(arg).is_none() && !self.has(arg, Bits::AGGREGATE_CALL))
            }
            (Kind::Window(spec), _) => {
                args.len() > self.window(spec).arguments + self.window(spec).partition
            }
            (Kind::SortKey(..), &[key]) => self.is_value(key),
            (Kind::Within | Kind::Filtered | Kind::SortKey(..), _) => false,
            _ => args.is_empty(),
        }
    }

    fn has_window(&self, term: Term) -> bool {
        let mut found = false;
        self.walk(term, &mut |term| {
            found |= matches!(self.kind(term), Kind::Window(_));
            !found
        });
        found
    }

    /// Whether a term is computed from one row.
    fn is_rowwise(&self, term: Term) -> bool {
        self.is_value(term)
            && !self.has(term, Bits::AGGREGATE_CALL | Bits::MALFORMED)
            && !self.has_window(term)
    }

    /// Whether a term reads a column outside all aggregate calls.
    fn reads_ungrouped(&self, term: Term, mut is_barred: impl FnMut(Term) -> bool) -> bool {
        let mut found = false;
        self.walk(term, &mut |term| {
            found |= self.label(term).is_some() && is_barred(term);
            !matches!(self.kind(term), Kind::Aggregate(..) | Kind::Filtered)
        });
        found
    }
}

fn is_alike(a: DataType, b: DataType) -> bool {
    a == b || [a, b].contains(&DataType::Unknown) || DataType::common(a, b).is_some()
}

impl Graph {
    /// Whether a value that a rule computed is well formed, and not too large to go on with.
    pub(super) fn is_usable(&self, value: &Val) -> bool {
        let is_fine = |term: Term| {
            !self.terms.has(term, Bits::MALFORMED) && self.terms.size(term) as usize <= LARGEST
        };
        let Val::List(items) = value else { return value.term().is_none_or(is_fine) };
        let (mut pending, mut count) = (smallvec::SmallVec::<[&[Val]; 8]>::new(), 0);
        pending.push(items);
        while let Some(items) = pending.pop() {
            count += items.len() + 1;
            if count > LARGEST || !items.iter().filter_map(Val::term).all(is_fine) {
                return false;
            }
            pending.extend(items.iter().filter(|it| matches!(it, Val::List(_))).map(Val::items));
        }
        true
    }

    /// Whether these can be the operands of a new call, as far as its type does not show.
    pub(super) fn suits_call(&self, kind: Kind, args: &[Term]) -> bool {
        let is_long = |&arg: &Term| matches!(self.terms.value(arg), Some(Value::String(text)) if text.len() > LONGEST);
        !args.iter().any(is_long)
            && (!matches!(kind, Kind::Call(Op::And | Op::Or))
                || args.iter().all(|&arg| self.terms.is_condition(arg)))
    }

    /// Whether a rule may put `new` where `old` stands.
    pub(super) fn admit_term(&mut self, id: RuleId, old: Term, new: Term) -> bool {
        let terms = &self.terms;
        let mut read = rustc_hash::FxHashSet::default();
        terms.all_variables(old, |variable| read.insert(variable) | true);
        let fits = terms.is_value(new)
            && is_alike(terms.ty(old), terms.ty(new))
            && terms.all_variables(new, |variable| read.contains(&variable))
            && match terms.has(old, Bits::AGGREGATE_CALL) {
                true => !terms.reads_ungrouped(new, |variable| {
                    !terms.reads_ungrouped(old, |other| other == variable)
                }),
                false => !terms.has(new, Bits::AGGREGATE_CALL),
            };
        let (before, after) = (terms.size(old), terms.size(new));
        if self.known.chain + 1 >= LONGEST_CHAIN || (before > LARGE && after > before + before / 4)
        {
            self.stop_rule(id);
            return false;
        }
        if !fits {
            log::debug!("`{}` gives a term that cannot stand there", self.rules.name(id));
        }
        fits
    }

    /// Looks at the members that a rule has just made, from position `first` on.
    pub(super) fn watch_width(&mut self, id: RuleId, first: usize) {
        let bodies = self.members[first..].iter().map(|member| &member.operator.body);
        let widths = bodies.map(|body| body.inputs.len() + body.terms().count());
        let Some(width) = widths.max().filter(|&width| width > WIDE) else { return };
        let record = self.runaways.records.entry(id).or_default();
        if width > record.0 + record.0 / 2 {
            *record = (width, record.1 + 1);
            if record.1 > MOST_RECORDS {
                self.stop_rule(id);
            }
        }
    }

    fn stop_rule(&mut self, id: RuleId) {
        log::warn!("the rule `{}` does not seem to end, and is stopped", self.rules.name(id));
        self.runaways.stopped.push(id);
    }

    /// Whether the terms among a relational form's operands suit it. Its relations have been checked.
    pub(super) fn suits_form(&mut self, shape: Shape, args: &[Val]) -> Option<()> {
        let views: Vec<&View> = args.iter().filter_map(Val::view).collect();
        let resolved = |graph: &mut Self, index: usize| {
            let mut terms = args[index].terms()?;
            for term in &mut terms {
                *term = views.iter().fold(*term, |term, view| graph.resolve(term, &view.names));
            }
            let is_visible = |&term: &Term| {
                !graph.terms.has(term, Bits::MALFORMED)
                    && views.iter().all(|view| graph.is_visible(&view.body, term, None))
            };
            terms.iter().all(is_visible).then_some(terms)
        };
        let all = |graph: &mut Self, index: usize, test: fn(&Terms, Term) -> bool| {
            resolved(graph, index)?.iter().all(|&term| test(&graph.terms, term)).then_some(())
        };
        let is_grouped = |terms: &Terms, term| terms.is_value(term) && !terms.has_window(term);
        match shape {
            // It only names its terms, and is also how rules ask what calls would read.
            Shape::Select => all(self, 0, Terms::is_value),
            Shape::Left | Shape::Mark => self.has_rowwise_names(args[1].view()?).then_some(()),
            Shape::Aggregate => all(self, 0, Terms::is_rowwise).and(all(self, 1, is_grouped)),
            Shape::ScalarAggregate => all(self, 0, is_grouped),
            Shape::GroupingSets => (!args[0].items().is_empty())
                .then_some(())
                .and(all(self, 1, Terms::is_rowwise))
                .and(all(self, 2, is_grouped)),
            Shape::Window => all(self, 0, |terms, term| {
                terms.is_value(term) && !terms.has(term, Bits::AGGREGATE_CALL)
            }),
            Shape::Limit => all(self, 3, Terms::is_rowwise).and(all(self, 0, |terms, key| {
                terms.args(key).iter().all(|&term| terms.is_rowwise(term))
            })),
            Shape::Full => {
                let reads = |a: &View, b: &View| {
                    let mentions =
                        |term| b.body.inputs.iter().any(|it| self.terms.mentions(term, it.label));
                    a.body.terms().any(mentions)
                };
                let [left, right] = views[..] else { return None };
                (!reads(left, right) && !reads(right, left)).then_some(())?;
                views.iter().all(|view| self.has_rowwise_names(view)).then_some(())?;
                all(self, 0, Terms::is_rowwise)?;
                all(self, 1, |terms, term| terms.is_rowwise(term) && terms.is_condition(term))
            }
            Shape::Union
            | Shape::Intersect
            | Shape::IntersectAll
            | Shape::Except
            | Shape::ExceptAll => {
                let names: Vec<Term> = args[0].columns()?.into_iter().map(|it| it.0).collect();
                args[1].items().iter().try_for_each(|branch| {
                    let relation = self.relation_of(branch.view()?, &names);
                    self.suits_names(&relation.body, &relation.columns, &names).then_some(())
                })
            }
            _ => Some(()),
        }
    }

    fn has_rowwise_names(&self, view: &View) -> bool {
        view.names.iter().all(|name| self.terms.is_rowwise(name.1))
    }

    /// Whether `columns` over a body can be read under these names.
    pub(super) fn suits_names(&self, body: &Body, columns: &[Term], names: &[Term]) -> bool {
        columns.iter().zip(names).all(|(&term, &name)| {
            self.terms.is_rowwise(term)
                && self.is_visible(body, term, None)
                && is_alike(self.terms.ty(term), self.terms.ty(name))
        })
    }

    /// Whether a term reads of a body only what that shows to the ON of `owner`, or else to its filter.
    fn is_visible(&self, body: &Body, term: Term, owner: Option<Label>) -> bool {
        self.terms.all_variables(term, |variable| {
            let input = self.terms.label(variable).and_then(|label| body.input(label));
            input.is_none_or(|input| match self.terms.kind(variable) {
                Kind::Flag(label) => input.role != Role::Inner && Some(label) != owner,
                _ => input.role != Role::Mark || Some(input.label) == owner,
            })
        })
    }

    /// Whether a body's conditions are conditions, and some order attaches all its inputs.
    pub(super) fn is_proper(&self, body: &Body) -> bool {
        let is_fine =
            |term: Term, owner| self.terms.is_rowwise(term) && self.is_visible(body, term, owner);
        let is_test = |term: Term, owner| is_fine(term, owner) && self.terms.is_condition(term);
        let mut waiting: Vec<_> =
            body.inputs.iter().filter(|it| !it.on.is_empty() || !it.args.is_empty()).collect();
        let are_fine = waiting.iter().all(|input| {
            input.on.iter().all(|&term| is_test(term, Some(input.label)))
                && (input.args.iter())
                    .all(|&term| is_fine(term, None) && !self.terms.mentions(term, input.label))
        });
        while let Some(ready) = waiting.iter().position(|input| {
            let reads = |label| {
                input.on.iter().chain(&input.args).any(|&term| self.terms.mentions(term, label))
            };
            waiting.iter().all(|other| other.label == input.label || !reads(other.label))
        }) {
            waiting.remove(ready);
        }
        are_fine && waiting.is_empty() && body.filter.iter().all(|&term| is_test(term, None))
    }

    /// Whether a right side has columns of the given types, and only terms that are well formed.
    pub(super) fn has_columns(&self, operator: &Operator, types: &[DataType]) -> bool {
        let fits = |(&term, &ty): (&Term, &DataType)| {
            self.terms.is_value(term)
                && is_alike(self.terms.ty(term), ty)
                && (operator.head == Head::Window || !self.terms.has_window(term))
        };
        let has = !matches!(operator.head, Head::Scan(_) | Head::Opaque(_))
            && !operator.terms().any(|term| self.terms.has(term, Bits::MALFORMED))
            && (!operator.is_block() || operator.outputs.iter().zip(types).all(fits));
        if !has {
            log::debug!("{:?} gives columns that cannot stand there", self.firing);
        }
        has
    }
}
