//! One SELECT under construction, and its text once its select list is known.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Writer;
use super::fragment::{Binding, Expr, Traits};
use super::target::Target;
use super::text::{
    CLOSE_SCOPE, DEDENT, INDENT, INDEXED_MARK_LEN, LINE, SourceId, WIDTH, push_block,
};
use crate::plan::{ExprId, RelKind};
use crate::sql::dialect::spec::{Aliases, Case, Feature, Implied};
use crate::sql::names::{UNNAMED, same_in_any_case as same_name};
use crate::tree::grow;

/// How each column that is still needed is written.
pub(super) type Columns = FxHashMap<ExprId, Expr>;

/// An entry of a select list: its name, which may be empty, and its value.
pub(super) type Item = (Arc<str>, Expr);

/// The last clause that a SELECT has, in the order in which SQL evaluates them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Rows,
    Grouped,
    Windowed,
    Sorted,
    Limited,
}

/// A SELECT without its select list.
#[derive(Default)]
pub(super) struct Select {
    pub ctes: Vec<String>,
    pub recursive: bool,
    pub from: From,
    pub filters: Vec<Expr>,
    pub group: Option<Group>,
    pub having: Vec<Expr>,
    pub order: Vec<OrderKey>,
    /// LIMIT and OFFSET.
    pub limit: String,
    pub stage: Stage,
    pub columns: Columns,
    /// What to call it if it becomes a derived table.
    pub alias: Option<Arc<str>>,
}

/// A FROM clause, which is empty if it has no sources.
#[derive(Default)]
pub(super) struct From {
    pub text: String,
    pub sources: Vec<SourceId>,
    /// The names of the columns that may be read from the first source.
    pub fields: Vec<Arc<str>>,
    /// Whether the text ends in the ON of an inner join, which can take more conditions.
    pub ends_in_on: bool,
    /// The only source, if it is a set operation that `text` does not hold yet.
    pub compound: Option<Box<Compound>>,
}

/// A set operation. Its first branch names its columns, so that waits until the names are known.
pub(super) struct Compound {
    pub first: Select,
    pub first_values: Vec<Expr>,
    /// The operators and the other branches.
    pub rest: String,
    /// Its columns, as those of a derived table.
    pub fields: Vec<Expr>,
}

/// A GROUP BY clause.
pub(super) struct Group {
    pub keys: Vec<Expr>,
    /// The text of the grouping sets, in place of the list of keys.
    pub sets: Option<String>,
    /// Whether it only removes duplicates.
    pub distinct: bool,
}

/// An entry of ORDER BY.
pub(super) struct OrderKey {
    pub value: Expr,
    /// The direction and the place of NULLs.
    pub suffix: &'static str,
}

impl Writer {
    /// Appends a query's text. Returns whether it can be a branch of a set operation as it is.
    pub(super) fn finish(&mut self, out: &mut String, mut select: Select, items: &[Item]) -> bool {
        let positions: Vec<Option<usize>> = (select.order.iter())
            .map(|key| items.iter().position(|(_, value)| value.is_same(&key.value)))
            .collect();
        let sorts_by_items = positions.iter().all(Option::is_some);
        let simple = select.ctes.is_empty() && select.stage < Stage::Sorted;
        push_ctes(out, &select);

        let whole = select.filters.is_empty() && select.group.is_none() && sorts_by_items;
        let compound = select.from.compound.take_if(|compound| {
            whole
                && compound.fields.len() == items.len()
                && compound.fields.iter().zip(items).all(|(field, item)| field.is_same(&item.1))
        });
        if let Some(compound) = compound {
            self.push_compound(out, *compound, items.iter().map(|item| item.0.clone()));
            self.target.push_order(out, &select, items, &positions);
            return false;
        }

        self.flush_compound(&mut select.from);
        let bare = may_go_bare(&select, items, sorts_by_items);
        self.names.open_scope(out, &select.from.sources, bare);
        let distinct = sorts_by_items && is_distinct(&select, items);
        out.push_str(if distinct { "SELECT DISTINCT" } else { "SELECT" });
        push_list(out, items, |out, item| self.target.push_item(out, item));
        if !select.from.sources.is_empty() {
            out.extend([LINE, "FROM ", &select.from.text]);
        }
        push_clause(out, "WHERE ", &select.filters);
        if select.group.as_ref().is_some_and(|it| it.keys.is_empty())
            && !items.iter().any(|it| it.1.aggregates() && !it.1.has(Traits::WINDOW))
        {
            self.target.require(Feature::LoneHaving, "an aggregate whose values are not selected");
        }
        if !distinct {
            push_grouping(out, &mut select, items);
        }
        self.target.push_order(out, &select, items, &positions);
        out.push_str(CLOSE_SCOPE);
        simple
    }

    /// Appends a branch of a set operation.
    pub(super) fn push_branch(&mut self, out: &mut String, select: Select, items: &[Item]) {
        if !select.ctes.is_empty() {
            self.target.require(Feature::WithInBranch, "WITH in a branch of a set operation");
        }
        let mut text = String::new();
        if grow(|| self.finish(&mut text, select, items)) {
            out.push_str(&text);
        } else {
            out.push_str(if self.target.has(Feature::NestedSetOperations) {
                ""
            } else {
                "SELECT * FROM "
            });
            push_block(out, |out| out.push_str(&text));
        }
    }

    /// Makes the text of a FROM clause complete.
    pub(super) fn flush_compound(&mut self, from: &mut From) {
        if let Some(compound) = from.compound.take() {
            let names = from.fields.iter().cloned();
            push_block(&mut from.text, |out| self.push_compound(out, *compound, names));
            from.sources[0].push_alias(&mut from.text);
        }
    }

    fn push_compound(
        &mut self,
        out: &mut String,
        compound: Compound,
        names: impl Iterator<Item = Arc<str>>,
    ) {
        let items: Vec<Item> = names.zip(compound.first_values).collect();
        self.push_branch(out, compound.first, &items);
        out.push_str(&compound.rest);
    }
}

pub(super) fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name == UNNAMED
}

/// Whether PostgreSQL may name a select item after this value. It names no literal or operator.
fn suggests_name(value: &Expr) -> bool {
    let text = &*value.text;
    match value.binding {
        Binding::Atom => {
            (text.contains("::")
                || !text.starts_with(|first: char| first.is_ascii_digit() || "'$".contains(first)))
                && !["NULL", "TRUE", "FALSE"].contains(&text)
        }
        _ if text.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("EXISTS")) => true,
        _ => [" AT TIME ZONE ", " COLLATE ", " OVERLAPS ", "[", ")."]
            .iter()
            .any(|it| text.contains(it)),
    }
}

fn push_ctes(out: &mut String, select: &Select) {
    for (index, cte) in select.ctes.iter().enumerate() {
        let keyword = if select.recursive { "WITH RECURSIVE " } else { "WITH " };
        let comma = if index + 1 < select.ctes.len() { "," } else { "" };
        out.extend([if index == 0 { keyword } else { "" }, cte, comma, LINE]);
    }
}

/// Whether no name of the select list could be mistaken for a column of the only source.
fn may_go_bare(select: &Select, items: &[Item], sorts_by_items: bool) -> bool {
    const MAX_COMPARISONS: usize = 100_000;
    let fields = &select.from.fields;
    // Where two queries' columns mix, a reader needs to see which is whose.
    let correlated = select.filters.iter().any(|condition| condition.has(Traits::OUTER));
    select.from.sources.len() == 1
        && !correlated
        && items.len() * fields.len() <= MAX_COMPARISONS
        && items.iter().all(|(name, value)| {
            if is_unnamed(name) {
                return sorts_by_items;
            }
            let is_itself = value.has(Traits::FIELD)
                && value.text[INDEXED_MARK_LEN..].trim_matches(['"', '`']) == &**name;
            is_itself || !fields.iter().any(|field| same_name(field, name))
        })
}

/// Whether SELECT DISTINCT says what the GROUP BY does.
fn is_distinct(select: &Select, items: &[Item]) -> bool {
    select.group.as_ref().is_some_and(|group| {
        let is_key = |value: &Expr| group.keys.iter().any(|key| key.is_same(value));
        group.distinct
            && select.having.is_empty()
            && items.iter().all(|(_, value)| value.is_constant() || is_key(value))
            && group.keys.iter().all(|key| items.iter().any(|item| item.1.is_same(key)))
    })
}

fn push_grouping(out: &mut String, select: &mut Select, items: &[Item]) {
    let Some(group) = &select.group else { return };
    if let Some(sets) = &group.sets {
        out.extend([LINE, "GROUP BY ", sets]);
    } else if !group.keys.is_empty() {
        out.extend([LINE, "GROUP BY"]);
        push_list(out, &group.keys, |out, key| out.push_str(&key.text));
    } else if !items.iter().map(|item| &item.1).chain(&select.having).any(Expr::aggregates) {
        // Without a call nothing would say that this is an aggregate, and Spark has no `GROUP BY ()`.
        let text = Rc::from("COUNT(*) >= 0");
        select.having.push(Expr { text, binding: Binding::Comparison, traits: Traits::AGGREGATE });
    }
    push_clause(out, "HAVING ", &select.having);
}

fn push_clause(out: &mut String, keyword: &str, conditions: &[Expr]) {
    if !conditions.is_empty() {
        out.extend([LINE, keyword]);
        match conditions {
            [only] => out.push_str(&only.text),
            _ => push_conditions(out, conditions, false),
        }
    }
}

/// Appends conditions with one on each line, after others if they `continue_list`.
pub(super) fn push_conditions(out: &mut String, conditions: &[Expr], continue_list: bool) {
    for (index, condition) in conditions.iter().enumerate() {
        if index > 0 || continue_list {
            out.extend([INDENT, LINE, "AND "]);
            condition.push(out, Binding::Not);
            out.push_str(DEDENT);
        } else {
            condition.push(out, Binding::Not);
        }
    }
}

/// Appends a list after its keyword: on the same line if it fits, else with an entry on each.
fn push_list<T>(out: &mut String, entries: &[T], mut push: impl FnMut(&mut String, &T)) {
    let start = out.len();
    for (index, entry) in entries.iter().enumerate() {
        out.push_str(if index == 0 { " " } else { ", " });
        push(out, entry);
        if out.len() - start > WIDTH && entries.len() > 1 {
            out.truncate(start);
            out.push_str(INDENT);
            for (index, entry) in entries.iter().enumerate() {
                out.extend([if index == 0 { "" } else { "," }, LINE]);
                push(out, entry);
            }
            out.push_str(DEDENT);
            return;
        }
    }
}

impl Target {
    fn push_item(&self, out: &mut String, (name, value): &Item) {
        let is_implied = **name == *UNNAMED
            && !(matches!(self.spec.names.implied, Implied::Kind(_)) && suggests_name(value));
        // A word such as CURRENT_USER names its column, and may not be hidden by an alias of that name.
        let is_word = !value.has(Traits::LOCAL)
            && name.starts_with("current_")
            && value.text.eq_ignore_ascii_case(name);
        out.push_str(if is_word { name } else { &value.text });
        if !name.is_empty() && !is_implied && !is_word {
            let end = out.len();
            out.push_str(" AS ");
            self.push_identifier(out, name);
            if value.has(Traits::FIELD) && value.text[INDEXED_MARK_LEN..] == out[end + 4..] {
                out.truncate(end);
            } else if self.spec.names.case == Case::Unknown
                && out[end + 4..].starts_with(char::is_alphabetic)
                && out[end + 4..] != **name
            {
                // Some engines name a column as its table spells it, and others as the query does.
                let mut scans =
                    self.source.iter().flat_map(|it| it.plan.preorder_with_subqueries());
                if scans.any(|node| matches!(node.kind(), RelKind::Scan(scan) if scan.columns.iter().any(|it| it.name == *name))) {
                    self.has_unsure_name.set(true);
                }
            }
        }
    }

    fn push_order(&self, out: &mut String, select: &Select, items: &[Item], at: &[Option<usize>]) {
        if !select.order.is_empty() {
            // An engine names an unnamed column as it likes, perhaps as another is named.
            // To some, a column without AS is no alias, and so its name may be ambiguous.
            let all_named = items.iter().all(|item| !is_unnamed(&item.0))
                && (self.spec.names.aliases != Aliases::AfterSelect
                    || (select.from.sources.len() < 2 && !select.from.text.is_empty()));
            let is_unique =
                |name: &str| items.iter().filter(|item| same_name(&item.0, name)).count() == 1;
            let keys: Vec<_> = select.order.iter().zip(at).collect();
            out.extend([LINE, "ORDER BY"]);
            push_list(out, &keys, |out, (key, position)| {
                match **position {
                    Some(position) if all_named && is_unique(&items[position].0) => {
                        self.push_identifier(out, &items[position].0);
                    }
                    Some(position) => out.push_str(&(position + 1).to_string()),
                    None => out.push_str(&key.value.text),
                }
                out.push_str(key.suffix);
            });
        }
        out.push_str(&select.limit);
    }
}
