//! The user's own words for the expressions that no rewrite has touched.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Writer;
use super::fragment::{Binding, Draft, Expr, Traits};
use super::select::{Item, Select};
use super::text::unmarked;
use super::usage::own_traits;
use crate::Result;
use crate::plan::{DataType, Op, Rex, RexKind};
use crate::sql::Source;
use crate::sql::dialect::spec::Implied;
use crate::sql::source::{Form, Spelling};
use crate::sql::text::Tokens;
use crate::tree::{TreeNode, grow, hash_of};

/// How many spellings are tried for one expression.
const MOST_TRIED: usize = 8;

/// A statement's spellings, by the hash of their topmost parts.
pub(super) struct Spellings {
    source: Arc<Source>,
    by_top: FxHashMap<u64, SmallVec<[usize; 2]>>,
}

/// What each leaf of a spelling stands for now.
type Leaves<'r> = SmallVec<[(&'r Rex, &'r Rex); 4]>;

impl Spellings {
    pub(super) fn new(source: Arc<Source>) -> Self {
        let mut by_top = FxHashMap::<_, SmallVec<_>>::default();
        for (at, spelling) in source.spellings.iter().enumerate() {
            // A number is its own best spelling.
            let is_number =
                spelling.value.as_literal().is_some() && spelling.value.ty() == DataType::Integer;
            if !is_number && !spelling.is_rooted {
                by_top.entry(top(&spelling.value, 2)).or_default().push(at);
            }
        }
        Self { source, by_top }
    }

    /// A spelling of `rex`, and the operands for its leaves.
    fn find<'r>(&'r self, rex: &'r Rex) -> Option<(&'r Spelling, Vec<&'r Rex>)> {
        let candidates = self.by_top.get(&top(rex, 2))?.iter().take(MOST_TRIED);
        candidates.map(|at| &self.source.spellings[*at]).find_map(|spelling| {
            let mut found = Leaves::new();
            let is_written = |(own, _): &(&Rex, _)| {
                spelling.leaves.iter().any(|(_, leaf)| is_same_leaf(leaf, own))
            };
            (matches(&spelling.value, rex, &mut found) && found.iter().all(is_written))
                .then_some(())?;
            let operand = |(_, leaf): &(_, Rex)| {
                found.iter().find(|(own, _)| is_same_leaf(leaf, own)).map(|(_, now)| *now)
            };
            Some((spelling, spelling.leaves.iter().map(operand).collect::<Option<_>>()?))
        })
    }
}

/// The operator that stands for this one and for its mirror image.
pub(super) fn unmirrored(op: Op) -> Op {
    match op {
        Op::Gt => Op::Lt,
        Op::GtEq => Op::LtEq,
        _ => op,
    }
}

fn top(rex: &Rex, depth: u8) -> u64 {
    match rex.kind() {
        RexKind::Literal(value) => hash_of(&value),
        RexKind::Column(column) => hash_of(&column.name),
        RexKind::Call(op, operands) => {
            let operands =
                operands.iter().filter(|_| depth > 0).map(|operand| top(operand, depth - 1));
            hash_of(&(unmirrored(*op), operands.fold(0, u64::wrapping_add)))
        }
        _ => 0,
    }
}

fn is_same_leaf(a: &Rex, b: &Rex) -> bool {
    match (a.as_column(), b.as_column()) {
        (Some(a), Some(b)) => a.id == b.id,
        _ => a.kind() == b.kind(),
    }
}

/// Whether `rex` is what was bound, but for the identity of columns and the order of two operands that commute.
fn matches<'r>(bound: &'r Rex, rex: &'r Rex, leaves: &mut Leaves<'r>) -> bool {
    if bound.ty() != rex.ty() {
        return false;
    }
    match (bound.kind(), rex.kind()) {
        (RexKind::Literal(a), RexKind::Literal(b)) => return a == b,
        (RexKind::Column(a), RexKind::Column(b)) if a.name == b.name => {}
        (RexKind::Param(a), RexKind::Param(b)) if a == b => {}
        (RexKind::Call(op, own), RexKind::Call(other, operands)) if own.len() == operands.len() => {
            let known = leaves.len();
            if op == other && own.iter().zip(operands).all(|(a, b)| grow(|| matches(a, b, leaves)))
            {
                return true;
            }
            leaves.truncate(known);
            let commutes = matches!(op, Op::Eq | Op::NotEq | Op::Add | Op::Multiply) && op == other;
            let is_mirror = op != other && unmirrored(*op) == unmirrored(*other);
            let mut swapped = own.iter().zip(operands.iter().rev());
            return (commutes || is_mirror)
                && own.len() == 2
                && swapped.all(|(a, b)| grow(|| matches(a, b, leaves)));
        }
        _ => return false,
    }
    let earlier = leaves
        .iter()
        .find(|(own, _)| is_same_leaf(own, bound))
        .map(|(_, now)| is_same_leaf(now, rex));
    earlier.unwrap_or_else(|| {
        leaves.push((bound, rex));
        true
    })
}

impl Writer {
    /// Appends an expression in the user's words, if there are any for it.
    pub(super) fn push_as_spelled(
        &mut self,
        out: &mut Draft,
        rex: &Rex,
    ) -> Result<Option<Binding>> {
        let Some(spellings) = self.spellings.clone().filter(|_| rex.as_column().is_none()) else {
            return Ok(None);
        };
        let Some((spelling, operands)) = spellings.find(rex) else { return Ok(None) };
        let text = &spellings.source.text;
        let mut rest = text.bytes(&spelling.tokens);
        let between =
            |out: &mut Draft, bytes: Tokens| out.push(&text.as_str()[bytes].replace('\0', "\0\0"));
        let mut leaves: Vec<_> =
            spelling.leaves.iter().map(|(tokens, _)| text.bytes(tokens)).zip(operands).collect();
        leaves.sort_by_key(|(bytes, _)| bytes.start);
        for (bytes, operand) in leaves {
            between(out, rest.start..bytes.start);
            let start = out.text.len();
            self.push_foreign(out, operand, Binding::Atom)?;
            // An operand may be longer than a name, and begin or end otherwise.
            let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            if text.as_str().as_bytes().get(bytes.end).is_some_and(is_word) {
                out.push(" ");
            }
            if out.text.as_bytes()[..start].last().is_some_and(is_word) {
                out.text.insert(start, ' ');
            }
            rest.start = bytes.end;
        }
        between(out, rest);
        out.traits = rex.preorder().map(own_traits).fold(out.traits, Traits::union);
        Ok(Some(match spelling.form {
            Form::Closed => Binding::Atom,
            Form::Product => Binding::Product,
            Form::Sum => Binding::Sum,
            Form::Comparison => Binding::Comparison,
            Form::Loose => Binding::Or,
        }))
    }

    /// Gives the user's text to each item of the result that the engine names after its text. `None` if one
    /// would then mean something else.
    pub(super) fn spell_unnamed(&self, items: &mut [Item], select: &Select) -> Option<()> {
        let (Implied::Text(_) | Implied::WrittenText(_), Some(source)) =
            (self.target.spec.names.implied, &self.target.source)
        else {
            return Some(());
        };
        for (at, (_, value)) in
            items.iter_mut().enumerate().filter(|(_, (name, _))| name.is_empty())
        {
            let tokens = source.items.get(at)?.clone()?;
            self.reads_alike(value, tokens.clone(), source, select)?;
            value.text =
                source.text.as_str()[source.text.bytes(&tokens)].replace('\0', "\0\0").into();
        }
        Some(())
    }

    /// Whether these tokens are `value` but for case, spacing and qualifiers, and name the same columns.
    fn reads_alike(
        &self,
        value: &Expr,
        mut tokens: Tokens,
        source: &Source,
        select: &Select,
    ) -> Option<()> {
        let (text, sources) = (&source.text, &select.from.sources);
        let (own, qualifiers) = unmarked(&value.text)
            .filter(|_| select.from.compound.is_none() || !value.has(Traits::FIELD))?;
        let unquoted = |token: usize| text.token(token).trim_matches(['"', '`']);
        let mut rest = own.as_str();
        while let Some(mut at) = tokens.next() {
            rest = rest.trim_start();
            if let Some((_, table)) =
                qualifiers.iter().find(|(start, _)| *start == own.len() - rest.len())
            {
                let is_sure = if text.is(at + 1, ".") {
                    let alias = unquoted(at);
                    at = tokens.nth(1)?;
                    sources.iter().all(|other| {
                        self.names.wanted(*other).eq_ignore_ascii_case(alias) == (other == table)
                    })
                } else {
                    sources
                        .iter()
                        .all(|other| other == table || !self.names.may_offer(*other, unquoted(at)))
                };
                is_sure.then_some(())?;
            }
            let token = text.token(at);
            let (head, tail) = rest.split_at_checked(token.len())?;
            (head == token || (head.eq_ignore_ascii_case(token) && !token.starts_with('\'')))
                .then_some(())?;
            rest = tail;
        }
        rest.trim().is_empty().then_some(())
    }
}
