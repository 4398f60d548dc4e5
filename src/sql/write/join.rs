//! Joins, nested as the plan nests them. An input's conditions move to WHERE or ON where that keeps
//! both the rows and the order of the joins; otherwise the input becomes a derived table.

use super::Writer;
use super::fragment::{Binding, Expr, Traits};
use super::relation::ORDERED;
use super::select::{Select, Stage, push_conditions};
use super::source::{placeholder, unnamed};
use super::text::{LINE, push_block};
use super::usage::{Place, Reads};
use crate::Result;
use crate::plan::{Join, JoinKind, Op, Rel, Rex};
use crate::sql::dialect::spec::Feature;

/// What a join does to the rows of one input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    /// Never pads them: its conditions can wait for WHERE.
    Kept,
    /// Uses only those that match, and pads for the others: its conditions can go in ON.
    Matched,
    /// Both keeps and pads them.
    Full,
}

impl Writer {
    pub(super) fn join(&mut self, join: &Join, lateral: bool) -> Result<Select> {
        if join.kind == JoinKind::Right && !self.target.has(Feature::NestedJoins) {
            let (left, right) = (join.right.clone(), join.left.clone());
            return self.join(&Join { left, right, kind: JoinKind::Left, ..join.clone() }, lateral);
        }
        let keyword = match (join.kind, self.target.spec.writing.semi_joins) {
            (JoinKind::Inner, _) => "JOIN ",
            (JoinKind::Left, _) => "LEFT JOIN ",
            (JoinKind::Right, _) => "RIGHT JOIN ",
            (JoinKind::Full, _) => "FULL JOIN ",
            (JoinKind::Semi, Some([semi, _])) if !lateral => semi,
            (JoinKind::Anti, Some([_, anti])) if !lateral => anti,
            _ => return self.exists(join, lateral),
        };
        if lateral {
            self.target.require(Feature::Lateral, "LATERAL");
        } else if join.kind == JoinKind::Full {
            self.target.require(Feature::FullJoin, "FULL JOIN");
        }
        let (left_side, right_side) = match join.kind {
            JoinKind::Inner => (Side::Kept, Side::Kept),
            JoinKind::Right => (Side::Matched, Side::Kept),
            JoinKind::Full => (Side::Full, Side::Full),
            _ => (Side::Kept, Side::Matched),
        };
        let mut reads = self.usage.enter([&join.condition], Place::Operand)?;
        if lateral {
            self.usage.add_subquery(&mut reads, &join.right)?;
        }
        let mut left = self.select(&join.left)?;
        self.fit_input(&mut left, &join.left, &reads, left_side);
        let mut right;
        if lateral {
            right = self.subplan(&join.right, |writer| {
                let mut right = writer.within(&mut left.columns, |w| w.select(&join.right))?;
                writer.nest(&mut right, &join.right);
                Ok(right)
            })?;
        } else {
            right = self.select(&join.right)?;
            self.fit_input(&mut right, &join.right, &reads, right_side);
            let is_right =
                join.kind == JoinKind::Right && !self.target.has(Feature::FilterBelowRightJoin);
            let is_nested = right.from.sources.len() > 1 && !self.target.has(Feature::NestedJoins);
            if is_nested || (is_right && !right.filters.is_empty()) {
                self.nest(&mut right, &join.right);
            }
        }
        // Either input's columns may bring a call that can fail into ON.
        if (self.traits_over(&left, &reads) | self.traits_over(&right, &reads)).has(ORDERED) {
            for (input, rel) in [(&mut left, &join.left), (&mut right, &join.right)] {
                if !input.filters.is_empty() && !lateral {
                    self.nest(input, rel);
                }
            }
        }
        // Some engines run a full join only by an equality of its sides, so each gets a constant.
        let mut link = Vec::new();
        if join.kind == JoinKind::Full
            && !self.target.has(Feature::AnyFullJoin)
            && lacks_equality(join)
        {
            for (input, rel) in [(&mut left, &join.left), (&mut right, &join.right)] {
                link.extend(self.nest_with(input, rel, vec![placeholder()]));
            }
        }
        self.flush_compound(&mut left.from);
        self.flush_compound(&mut right.from);

        left.columns.extend(right.columns);
        let mut on = self.within(&mut left.columns, |writer| writer.conjuncts(&join.condition))?;
        if let [left, right] = &link[..] {
            let text = format!("{} = {}", left.text, right.text).into();
            on.push(Expr { text, binding: Binding::Comparison, traits: Traits::LOCAL });
        }
        if left_side == Side::Matched {
            on.append(&mut left.filters);
        }

        let plain_on = lateral && !self.target.has(Feature::SubqueryInLateralOn);
        if plain_on && join.kind == JoinKind::Inner && on.iter().any(|it| it.has(Traits::SUBQUERY))
        {
            left.filters.append(&mut on);
        }
        if right_side == Side::Matched { &mut on } else { &mut left.filters }.extend(right.filters);
        let cross = on.is_empty() && join.kind == JoinKind::Inner;
        let out = &mut left.from.text;
        out.extend([LINE, if cross { "CROSS JOIN " } else { keyword }]);
        out.push_str(if lateral { "LATERAL " } else { "" });
        if right.from.sources.len() > 1 {
            push_block(out, |out| out.push_str(&right.from.text));
        } else {
            out.push_str(&right.from.text);
        }
        if !cross {
            out.push_str(if on.is_empty() { " ON TRUE" } else { " ON " });
            push_conditions(out, &on, false);
        }
        left.from.ends_in_on = !cross && !plain_on && join.kind == JoinKind::Inner;
        left.from.sources.extend(right.from.sources);
        left.ctes.extend(right.ctes);
        left.recursive |= right.recursive;
        left.alias = None;
        self.usage.leave(reads);
        Ok(left)
    }

    /// Nests an input of a join unless its FROM clause can stand for it.
    fn fit_input(&mut self, input: &mut Select, rel: &Rel, reads: &Reads, side: Side) {
        // A subquery is a join too, which must stay below this one.
        let pinned = Traits::VOLATILE | Traits::SUBQUERY;
        let conditions_move = match side {
            _ if self.traits_over(input, reads).has(ORDERED) => input.filters.is_empty(),
            Side::Full => input.filters.is_empty(),
            _ => !input.filters.iter().any(|condition| condition.has(pinned)),
        };
        // Computed after the join, an expression would not be NULL in a padded row.
        let columns_move = !self.offers(input, pinned)
            && (side == Side::Kept
                || input
                    .columns
                    .iter()
                    .all(|(&id, column)| column.has(Traits::FIELD) || !self.usage.is_needed(id)));
        if input.stage > Stage::Rows
            || input.from.sources.is_empty()
            || !conditions_move
            || !columns_move
            || !self.can_inline(input, reads, true)
        {
            self.nest(input, rel);
        }
    }

    /// A semi or anti join as a condition on its left input.
    fn exists(&mut self, join: &Join, lateral: bool) -> Result<Select> {
        let mut outer = self.usage.enter([&join.condition], Place::Subquery)?;
        if lateral {
            self.usage.add_subquery(&mut outer, &join.right)?;
        }
        let mut left = self.select(&join.left)?;
        self.admit_condition(&mut left, &join.left, &outer, Stage::Rows);
        let mut traits = self.traits_over(&left, &outer).only(ORDERED);
        self.usage.leave(outer);

        let inner = self.usage.enter([&join.condition], Place::Operand)?;
        let mut right = if lateral {
            self.within(&mut left.columns, |writer| writer.select(&join.right))?
        } else {
            self.select(&join.right)?
        };
        if !lateral && self.usage.traits_of(&join.right)?.has(Traits::VOLATILE) {
            // The join draws its right input once; a subquery would draw it for each row.
            right = self.materialize(right, &join.right, &mut left);
            traits = traits | Traits::VOLATILE;
        }
        self.admit_condition(&mut right, &join.right, &inner, Stage::Rows);
        let conditions = self.within(&mut left.columns, |writer| {
            writer.within(&mut right.columns, |writer| writer.conjuncts(&join.condition))
        })?;
        right.filters.splice(0..0, conditions);
        self.usage.leave(inner);

        let mut text = String::from(if join.kind == JoinKind::Anti { "NOT " } else { "" });
        self.push_exists(&mut text, right);
        traits = traits | Traits::SUBQUERY | Traits::LOCAL;
        left.filters.push(Expr { text: text.into(), binding: Binding::Not, traits });
        Ok(left)
    }

    /// Appends the test whether `select` has a row.
    pub(super) fn push_exists(&mut self, out: &mut String, select: Select) {
        out.push_str("EXISTS ");
        let mut values = vec![Expr::constant("1")];
        values.extend(self.target.keys_to_select(&select, [].iter()));
        push_block(out, |out| self.finish(out, select, &unnamed(values)));
    }
}

/// Whether a join's condition is not constant, and equates nothing of one input with the other.
fn lacks_equality(join: &Join) -> bool {
    let sides = [join.left.output_set(), join.right.output_set()];
    let side_of = |operand: &Rex| {
        let read = operand.references();
        sides
            .iter()
            .position(|side| !read.is_empty() && !operand.has_subquery() && read.is_subset(side))
    };
    let links = |conjunct: &&Rex| match conjunct.as_call(Op::Eq) {
        Some([left, right]) => {
            side_of(left).zip(side_of(right)).is_some_and(|(left, right)| left != right)
        }
        _ => false,
    };
    join.condition.as_literal().is_none() && !join.condition.conjuncts().iter().any(links)
}
