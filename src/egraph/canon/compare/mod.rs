//! The last resorts of a proof: steps that compare two classes by cases, where no rule makes them meet.

mod blocks;
mod branches;
mod cells;
mod sets;
mod totals;

use super::Canon;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Class, Head, Operator};
use crate::egraph::job::Step;

pub(crate) use blocks::compare_blocks;

/// Larger graphs have too many pairs.
const MOST_CLASSES: usize = 400;

/// The most pairs of classes that one step compares in an iteration.
const MOST_PAIRS: usize = 24;

/// The work after which a search starts no more comparisons.
const MOST_WORK: u64 = 120_000;

/// Runs `compare-sets` or `compare-totals` on the roots, or on all classes once the rules find nothing.
pub(crate) fn compare_classes(canon: &mut Canon, step: Step) {
    let (frontier, began) = (&canon.frontier, canon.terms.meter.work());
    if frontier.compared.get() >= MOST_WORK {
        return;
    }
    let is_settled = canon.clock == frontier.began && frontier.reachable.len() <= MOST_CLASSES;
    let mut classes = Vec::from_iter(frontier.roots.iter().map(|&root| canon.find(root)));
    let others = frontier.reachable.iter().rev().filter(|it| is_settled && !classes.contains(it));
    classes.extend(Vec::from_iter(others.copied()));
    let may_meet = |a: Class, b: Class| {
        canon.find(a) != canon.find(b)
            && canon.class(a).params == canon.class(b).params
            && canon.facts(a).types.len() == canon.facts(b).types.len()
    };
    let mut members = Vec::new();
    for &class in classes.iter().filter(|&&it| classes.iter().any(|&other| may_meet(it, other))) {
        let (first, oldest) = (member_for(canon, class, false), canon.live(class).next());
        members.extend(
            first.into_iter().chain(oldest.filter(|_| oldest != first)).map(|it| (it, false)),
        );
        members.extend(member_for(canon, class, true).filter(|_| is_settled).map(|it| (it, true)));
    }
    let equal = match step {
        Step::CompareSets => {
            equal_pairs(canon, &members, may_meet, sets::tuples, sets::is_alike, sets::compare)
        }
        _ => {
            equal_pairs(canon, &members, may_meet, totals::forms, totals::is_alike, cells::compare)
        }
    };
    frontier.compared.update(|work| work + canon.terms.meter.work() - began);
    for (member, other, positions) in equal {
        let (class, theirs) = (canon.class_of(other), canon.member(other).operator.clone());
        let mut relation = canon.read(class, canon.params(class));
        relation.columns = positions.into_iter().map(|at| relation.columns[at]).collect();
        canon.begin(None);
        let operator = if theirs.head == Head::Sort { (*theirs).clone() } else { relation.into() };
        canon.equate(member, operator, step.into(), true);
    }
}

/// Pairs of members with the same rows, each with the position in the second of each column of the first.
fn equal_pairs<F>(
    graph: &Graph,
    members: &[(MemberId, bool)],
    may_meet: impl Fn(Class, Class) -> bool,
    forms: fn(&Graph, MemberId, bool) -> Vec<F>,
    is_alike: fn(&F, &F) -> bool,
    compare: fn(&Graph, &F, &F) -> Option<Vec<usize>>,
) -> Vec<(MemberId, MemberId, Vec<usize>)> {
    let until = graph.terms.meter.work() + MOST_WORK - graph.frontier.compared.get();
    let with_forms = |&(id, as_written): &(MemberId, bool)| {
        forms(graph, id, as_written).into_iter().map(move |form| (id, form))
    };
    let all: Vec<(MemberId, F)> = members.iter().flat_map(with_forms).collect();
    let pairs = all.iter().enumerate().flat_map(|(at, a)| all[..at].iter().map(move |b| (a, b)));
    let reads = |a: MemberId, b: MemberId| {
        let Operator { head, body, .. } = &*graph.member(a).operator;
        (head == &Head::Select && !body.discards())
            && matches!(&body.inputs[..], [only] if graph.find(only.class) == graph.class_of(b))
    };
    let candidates = pairs.filter(|((a, x), (b, y))| {
        may_meet(graph.class_of(*a), graph.class_of(*b))
            && is_alike(x, y)
            && !reads(*a, *b)
            && !reads(*b, *a)
    });
    let mut equal: Vec<(MemberId, MemberId, Vec<usize>)> = Vec::new();
    for ((a, x), (b, y)) in
        candidates.take(MOST_PAIRS).take_while(|_| graph.terms.meter.work() < until)
    {
        let is_taken =
            |id: MemberId| equal.iter().any(|it| graph.class_of(it.0) == graph.class_of(id));
        if !is_taken(*a) && !is_taken(*b) {
            equal.extend(compare(graph, x, y).map(|positions| (*a, *b, positions)));
        }
    }
    equal
}

/// The member that stands for a class here. That is the first that it ever had, or else the select
/// that it is, or else its oldest live one, if possible no window or limit.
fn member_for(graph: &Graph, class: Class, as_written: bool) -> Option<MemberId> {
    if as_written {
        return graph.class(class).members.iter().copied().min();
    }
    let is_ordered = |id: &MemberId| {
        matches!(graph.member(*id).operator.head, Head::Window | Head::Limit { .. })
    };
    graph.definition(class).or_else(|| graph.live(class).min_by_key(is_ordered))
}

/// A member with labels of its own.
fn detached(graph: &Graph, member: MemberId) -> Operator {
    let mut copy = graph.member(member).operator.detach(&graph.terms);
    graph.refresh_references(&mut copy);
    copy
}

/// The first orders of so many positions.
fn orders(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |orders, last| {
        let with_last = |order: &Vec<usize>| {
            let at = |at: usize| [&order[..at], &[last], &order[at..]].concat();
            Vec::from_iter((0..=last).rev().map(at))
        };
        orders.iter().flat_map(with_last).take(6).collect()
    })
}
