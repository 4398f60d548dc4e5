//! What a plan remembers of the SQL that it was read from: the statement's text, and the names of views.
//!
//! Each is a tag that holds the plan for which it is true. A transform hands a node's tags on to the
//! node that replaces it, so a tag counts only while its node still equals that plan.

use std::sync::Arc;

use super::Dialect;
use super::text::{Text, Tokens};
use crate::plan::{Column, Lifetime, Named, Op, Project, Rel, RelKind, Rex, Scan, Table};
use crate::tree::{Tag, TreeNode};

/// A statement as the user wrote it.
pub(crate) struct Source {
    pub(crate) dialect: Dialect,
    pub(super) text: Text,
    pub(super) spellings: Vec<Spelling>,
    /// The outermost select list, as far as its items are expressions.
    pub(super) items: Vec<Option<Tokens>>,
    /// The full names of the tables that it leaves the search path to find.
    pub(super) unqualified: Vec<Vec<Arc<str>>>,
    /// Whether only this text is sure to give its columns' names, types and digits.
    pub(super) keeps_text: bool,
    /// The first construct whose meaning depends on an engine that was not named.
    pub(crate) dispute: Option<&'static str>,
    /// Whether it locks rows, which no other text is sure to do alike.
    pub(super) locks: bool,
    /// What the text was bound to.
    pub(super) plan: Rel,
    /// The same with parameters of no known type, if the engine types each by the value that it is given.
    pub(super) general: Option<Rel>,
}

/// An expression, and the text that means it wherever its leaves have the same types.
pub(super) struct Spelling {
    /// Whether the words could mean something else in another query.
    pub(super) is_rooted: bool,
    pub(super) value: Rex,
    pub(super) tokens: Tokens,
    /// The columns and parameters within those tokens, in order.
    pub(super) leaves: Vec<(Tokens, Rex)>,
    pub(super) form: Form,
}

/// The outermost syntax of a [`Spelling`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// It needs no parentheses anywhere.
    Closed,
    Product,
    Sum,
    Comparison,
    /// Any other operator.
    Loose,
}

struct Claim {
    source: Arc<Source>,
    /// A plan that gives what the statement gives.
    equal: Rel,
}

const SOURCE: Tag<Claim> = Tag::private("source");

impl Source {
    /// The statement's words for one of its expressions.
    pub(crate) fn words(&self, rex: &Rex) -> Option<&str> {
        let spelling = self.spellings.iter().find(|it| it.value.address() == rex.address())?;
        Some(&self.text.as_str()[self.text.bytes(&spelling.tokens)])
    }

    pub(crate) fn names_engine(&self) -> bool {
        self.dialect.spec().engine.is_some()
    }

    pub(crate) fn has_infinite_dates(&self) -> bool {
        self.dialect.spec().types.infinite_dates
    }

    /// The statement that `plan` comes from, and whether the plan is known to give the same.
    pub(crate) fn of(plan: &Rel) -> Option<(&Arc<Self>, bool)> {
        plan.tag(&SOURCE).map(|claim| (&claim.source, claim.equal == *plan))
    }

    /// Whether only the text of the plan's statement stands for it.
    pub(crate) fn passes_whole(plan: &Rel) -> bool {
        let is_text =
            |plan: &Rel| matches!(plan.kind(), RelKind::TableFunction(it) if it.function.internal);
        Self::of(plan).is_some_and(|(source, _)| is_text(&source.plan))
    }

    /// The plan as it is for all values that its engine takes for its parameters.
    pub(crate) fn general(plan: &Rel) -> &Rel {
        match Self::of(plan) {
            Some((source, true)) => source.general.as_ref().unwrap_or(plan),
            _ => plan,
        }
    }

    /// Notes that `plan` gives what the statement gives.
    pub(crate) fn claim(self: &Arc<Self>, plan: Rel) -> Rel {
        let equal = plan.without_tag(&SOURCE);
        equal.clone().with_tag(&SOURCE, Claim { source: self.clone(), equal })
    }
}

/// A use of a view.
struct View {
    name: Vec<Arc<str>>,
    alias: Option<Arc<str>>,
    plan: Rel,
}

const VIEW: Tag<View> = Tag::private("view");

/// The plan of a view, under a projection that may be renamed or converted without changing it.
pub(super) fn named_view(plan: Rel, name: Vec<Arc<str>>, alias: Option<Arc<str>>) -> Rel {
    let columns = plan.output().iter().map(Named::column).collect();
    let input = plan.clone().with_tag(&VIEW, View { name, alias, plan });
    Rel::new(RelKind::Project(Project { input, columns, alias: None }))
}

/// A plan in which each view is a table of that name.
pub(crate) struct ViewsAsTables {
    pub(crate) plan: Rel,
    views: Vec<(Arc<Table>, Rel)>,
    /// Whether a table is all that each view is: none is volatile or gives its rows in an order.
    pub(crate) is_faithful: bool,
}

impl ViewsAsTables {
    /// `rows` estimates the size of a view.
    pub(crate) fn new(plan: &Rel, mut rows: impl FnMut(&Rel) -> Option<f64>) -> Self {
        let (mut views, mut is_faithful) = (Vec::<(Arc<Table>, Rel)>::new(), true);
        let has_views = plan.preorder_with_subqueries().any(|node| node.tag(&VIEW).is_some());
        let as_scan = |node: &Rel| {
            let view = node.tag(&VIEW)?;
            is_faithful &= !view.plan.is_volatile() && !is_sorted(&view.plan);
            (view.plan == *node).then_some(())?;
            let at =
                views.iter().position(|(table, _)| table.name == view.name).unwrap_or_else(|| {
                    views.push((table_for(view, rows(node)).into(), view.plan.clone()));
                    views.len() - 1
                });
            let scan = Scan {
                columns: node.output().to_vec(),
                ..Scan::new(views[at].0.clone(), view.alias.clone())
            };
            Some(Rel::new(RelKind::Scan(scan)))
        };
        let plan =
            if has_views { plan.transform_down_with_subqueries(as_scan) } else { plan.clone() };
        Self { plan, views, is_faithful }
    }

    /// A plan that was made from this one, with the views' own plans in place of their tables.
    pub(crate) fn expand(&self, plan: Rel) -> Rel {
        if self.views.is_empty() {
            return plan;
        }
        plan.transform_up_with_subqueries(|node| {
            let RelKind::Scan(scan) = node.kind() else { return None };
            let (_, view) = self.views.iter().find(|(table, _)| table.name == scan.table.name)?;
            let input = view.new_instance();
            let column = |(attribute, own): (&crate::plan::Attribute, _)| Named {
                attribute: attribute.clone(),
                value: Rex::column(own),
            };
            let columns = scan.columns.iter().zip(input.output()).map(column).collect();
            let plan = Rel::new(RelKind::Project(Project { input, columns, alias: None }));
            Some(named_view(plan, scan.table.name.clone(), scan.alias.clone()))
        })
    }
}

/// The same plan, in which a view is no more than its definition. A view of a table with row
/// security keeps its name, since it reads with its owner's rights.
#[must_use]
pub fn expand_views(plan: &Rel) -> Rel {
    fn without_names(plan: &Rel) -> Rel {
        let is_secured = |node: &Rel| matches!(node.kind(), RelKind::Scan(scan) if scan.table.source.lifetime == Lifetime::Anonymous);
        if plan.tag(&VIEW).is_some() && plan.preorder_with_subqueries().any(is_secured) {
            return plan.clone();
        }
        let inputs =
            plan.children().map(|input| crate::tree::grow(|| without_names(input))).collect();
        plan.with_new_children(inputs).map_subqueries(without_names).without_tag(&VIEW)
    }
    if plan.preorder_with_subqueries().all(|node| node.tag(&VIEW).is_none()) {
        return plan.clone();
    }
    match Source::of(plan) {
        Some((source, true)) => source.claim(without_names(plan)),
        _ => without_names(plan),
    }
}

/// A view's columns, with its keys and what is never NULL.
fn table_for(view: &View, rows: Option<f64>) -> Table {
    let (output, conditions) = (view.plan.output(), view.plan.constraints());
    let tested =
        conditions.iter().filter_map(|condition| condition.as_call(Op::IsNotNull)?[0].as_column());
    let present: Vec<_> = tested.map(|column| column.id).collect();
    let columns = output
        .iter()
        .map(|column| Column::new(column.name.clone(), column.ty, !present.contains(&column.id)));
    let mut table = Table::new(view.name.iter().cloned(), columns.collect());
    let positions = |key: &crate::plan::AttributeSet| {
        (0..output.len()).filter(|at| key.contains(output[*at].id)).collect()
    };
    table.unique =
        view.plan.unique_keys().iter().filter(|key| !key.is_empty()).map(positions).collect();
    table.statistics.rows = rows;
    table
}

fn is_sorted(plan: &Rel) -> bool {
    plan.exists(|node| matches!(node.kind(), RelKind::Sort(sort) if !sort.keys.is_empty()))
}
