//! Labels for the columns and subqueries of one plan: as short as they can be while no two are alike.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::{Attribute, ExprId, Rel, RelKind};

/// Without a plan, a column's label is its name.
#[derive(Default)]
pub(super) struct Names {
    columns: FxHashMap<ExprId, String>,
    subqueries: FxHashMap<usize, usize>,
}

impl Names {
    /// A column is `name` if no other has that name, else `alias.name` if it comes from a table,
    /// and has `#2`, `#3` and so on appended if that is still not enough.
    pub fn of(plan: &Rel) -> Self {
        let mut names = Self::default();
        let mut declared: Vec<(&Attribute, Option<&str>)> = Vec::new();
        for node in plan.preorder_with_subqueries() {
            let qualifier = match node.kind() {
                RelKind::Scan(scan) => scan.alias.as_ref().or(scan.table.name.last()),
                RelKind::CteRef(cte) => Some(&cte.alias),
                RelKind::Project(project) => project.alias.as_ref(),
                _ => None,
            };
            let columns = node.kind().declared().into_iter().rev();
            declared.extend(columns.map(|column| (column, qualifier.map(|alias| &**alias))));
            for subquery in node.inner_children() {
                let number = names.subqueries.len() + 1;
                names.subqueries.entry(subquery.address()).or_insert(number);
            }
        }
        declared.extend(plan.free_attributes().iter().map(|column| (column, None)));
        // Lower operators first, so that a column is named where it is produced.
        declared.reverse();
        let mut seen = FxHashSet::default();
        declared.retain(|(column, _)| seen.insert(column.id));

        let mut namesakes: FxHashMap<&str, usize> = FxHashMap::default();
        for (column, _) in &declared {
            *namesakes.entry(&column.name).or_default() += 1;
        }
        let mut uses: FxHashMap<String, usize> = FxHashMap::default();
        for (column, qualifier) in declared {
            let name = &*column.name;
            let label = match qualifier {
                Some(alias) if namesakes[name] > 1 && !name.is_empty() => format!("{alias}.{name}"),
                _ => name.to_owned(),
            };
            let count = uses.entry(label.clone()).or_default();
            *count += 1;
            let plain = *count == 1 && !label.is_empty();
            names.columns.insert(column.id, if plain { label } else { format!("{label}#{count}") });
        }
        names
    }

    pub fn column<'a>(&'a self, column: &'a Attribute) -> &'a str {
        match self.columns.get(&column.id) {
            Some(label) => label,
            None if column.name.is_empty() => "#",
            None => &column.name,
        }
    }

    pub fn by_id(&self, id: ExprId) -> &str {
        self.columns.get(&id).map_or("?", String::as_str)
    }

    pub fn subquery(&self, plan: &Rel) -> String {
        match self.subqueries.get(&plan.address()) {
            Some(number) => format!("subquery {number}"),
            None => "subquery".to_owned(),
        }
    }
}
