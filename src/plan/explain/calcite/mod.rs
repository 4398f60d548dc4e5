//! The `calcite` format: the text of Calcite's `RelOptUtil.toString`, with columns by ordinal.

mod constant;
mod expression;
pub(crate) mod meaning;
mod shape;

use std::slice::from_ref;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use self::constant::{bare_literal, literal, type_name};
use super::list;
use crate::plan::{
    Aggregate, Algorithm, Attribute, CteId, Distribution, ExprId, Join, JoinKind, Rel, RelKind,
    Rex, Scan, SetKind, Sort, Value, Values, Window,
};
use crate::tree::{Origin, TreeNode, grow};
use crate::{Error, Result};

/// Shared subplans are written out at each use, which can multiply a plan's size.
const MAX_BYTES: usize = 256 << 20;

pub(super) fn print(plan: &Rel) -> Result<String> {
    let mut printer = Printer::default();
    // A named parameter takes the first number that no other has.
    let numbers = plan.parameters().into_keys().filter_map(|name| name.get(1..)?.parse().ok());
    printer.numbered_params = numbers.max().unwrap_or(0);
    printer.operator(&shape::reshape(plan)?, 0)?;
    Ok(printer.text)
}

#[derive(Default)]
struct Printer {
    text: String,
    /// The field names of each operator, by its address.
    names: FxHashMap<usize, Arc<[String]>>,
    /// How the columns of enclosing operators are written: `$cor0.NAME`.
    correlations: FxHashMap<ExprId, String>,
    variables: usize,
    /// The name and the field names of each recursive query.
    recursions: FxHashMap<CteId, (Arc<str>, Arc<[String]>)>,
    numbered_params: usize,
    named_params: IndexSet<Arc<str>>,
}

/// Calcite appends a number to a name that a row already has. The reader minds no case in them.
fn made_unique(names: impl Iterator<Item = String>) -> Arc<[String]> {
    let mut taken = FxHashSet::default();
    let unique = |name: String| {
        let numbered = (0..).map(|number| format!("{name}{number}"));
        std::iter::once(name.clone()).chain(numbered).find(|it| taken.insert(it.to_uppercase()))
    };
    names.filter_map(unique).collect()
}

fn positions(positions: impl IntoIterator<Item = usize>) -> String {
    let mut positions: Vec<usize> = positions.into_iter().collect();
    positions.sort_unstable();
    format!("{{{}}}", list(positions, |position| position.to_string()))
}

impl Printer {
    fn put(&mut self, text: &str) -> Result<()> {
        self.text.push_str(text);
        if self.text.len() > MAX_BYTES {
            return Err(Error::Limit("the plan's text exceeds 256 MB".into(), Origin::UNKNOWN));
        }
        Ok(())
    }

    fn field_names(&mut self, node: &Rel) -> Arc<[String]> {
        if let Some(names) = self.names.get(&node.address()) {
            return names.clone();
        }
        let inherited = match node.kind() {
            RelKind::Project(_) | RelKind::Recursive(_) | RelKind::Extension(_) => Vec::new(),
            RelKind::CteRef(it) => {
                self.recursions.get(&it.id).map_or(Vec::new(), |it| it.1.to_vec())
            }
            RelKind::Aggregate(aggregate) => {
                let input = self.input_names(node);
                let keys = aggregate.keys.iter().filter_map(|key| key.value.as_column());
                keys.filter_map(|key| Some(input[node.input_ordinal(key.id)?].clone())).collect()
            }
            _ => self.input_names(node).to_vec(),
        };
        let name = |(at, column): (usize, &Attribute)| match inherited.get(at) {
            Some(name) => name.clone(),
            None if column.name.is_empty() => format!("EXPR${at}"),
            // Alone, `inputs=[0]` would be the first column of the input.
            None if &*column.name == "inputs" => "inputs0".into(),
            // A record's type lists names without quotes.
            None if matches!(node.kind(), RelKind::Values(_) | RelKind::Recursive(_)) => {
                column.name.replace(|c: char| !c.is_alphanumeric() && c != '$', "_")
            }
            None => column.name.replace(|c: char| c.is_control() || "'\"[]{}".contains(c), " "),
        };
        let names = made_unique(node.output().iter().enumerate().map(name));
        self.names.insert(node.address(), names.clone());
        names
    }

    fn input_names(&mut self, node: &Rel) -> Arc<[String]> {
        let inputs: Vec<_> = grow(|| node.children().map(|it| self.field_names(it)).collect());
        made_unique(inputs.iter().flat_map(|names| names.iter().cloned()))
    }

    /// Names a variable for the row of `node`'s inputs, through which correlated plans read it.
    fn declare_variable(&mut self, node: &Rel) -> String {
        let variable = format!("$cor{}", self.variables);
        self.variables += 1;
        let names = self.input_names(node);
        let read = node.variables_set();
        for (column, name) in node.all_attributes().zip(names.iter()) {
            if read.contains(column.id) {
                self.correlations.insert(column.id, format!("{variable}.{name}"));
            }
        }
        variable
    }

    fn correlation(&mut self, column: &Attribute) -> Result<()> {
        let field = self.correlations.get(&column.id).cloned();
        self.put(&field.unwrap_or_else(|| format!("$outer.{}", column.name)))
    }

    fn operator(&mut self, node: &Rel, depth: usize) -> Result<()> {
        self.put(&"  ".repeat(depth))?;
        grow(|| {
            if let RelKind::Correlate(join) = node.kind() {
                return self.correlate(node, join, depth);
            }
            let variable = (!node.variables_set().is_empty()).then(|| self.declare_variable(node));
            self.describe(node)?;
            if let Some(variable) = variable {
                self.put(&format!(", variablesSet=[[{variable}]]"))?;
            }
            if self.text.ends_with('(') {
                self.text.pop();
            } else {
                self.put(")")?;
            }
            self.put("\n")?;
            if let Some(window) = fused_window(node) {
                return self.operator(&window.input, depth + 1);
            }
            node.children().try_for_each(|input| self.operator(input, depth + 1))
        })
    }

    fn correlate(&mut self, node: &Rel, join: &Join, depth: usize) -> Result<()> {
        let variable = self.declare_variable(node);
        let read = node.variables_set();
        let required = positions(read.iter().filter_map(|column| node.input_ordinal(column.id)));
        let kind = join_type(join.kind);
        self.put(&format!(
            "LogicalCorrelate(correlation=[{variable}], joinType=[{kind}], requiredColumns=[{required}])\n"
        ))?;
        // The left input may bind the same columns for subqueries of its own.
        let bound = self.correlations.clone();
        self.operator(&join.left, depth + 1)?;
        self.correlations = bound;
        self.operator(&join.right, depth + 1)
    }

    /// The operator's name and attributes, without the closing parenthesis.
    fn describe(&mut self, node: &Rel) -> Result<()> {
        let name = |logical: &str| match node.algorithm() {
            Some(Algorithm::HashAggregate) => "EnumerableAggregate(".to_owned(),
            Some(Algorithm::StreamingAggregate) => "EnumerableSortedAggregate(".to_owned(),
            Some(Algorithm::TopN) => "EnumerableLimitSort(".to_owned(),
            Some(join) => format!("Enumerable{join:?}("),
            None => format!("Logical{logical}("),
        };
        match node.kind() {
            RelKind::Scan(scan) => self.scan(node, scan),
            RelKind::Values(values) => self.values(node, values),
            RelKind::Filter(filter) => {
                self.wrap(node, "LogicalFilter(condition=[", from_ref(&filter.condition), "]")
            }
            RelKind::Project(project) => {
                self.put("LogicalProject(")?;
                self.fields(node, 0, |this, at| this.expression(node, &project.columns[at].value))
            }
            RelKind::Window(window) => {
                self.put("LogicalProject(")?;
                self.fields(node, 0, |this, at| match at.checked_sub(window.input.output().len()) {
                    None => this.put(&format!("${at}")),
                    Some(call) => {
                        let call = &window.calls[call];
                        this.window_call(node, &call.value, call.attribute.ty)
                    }
                })
            }
            RelKind::Join(join) | RelKind::Correlate(join) => {
                let close = format!("], joinType=[{}]", join_type(join.kind));
                self.wrap(node, &(name("Join") + "condition=["), from_ref(&join.condition), &close)
            }
            RelKind::Aggregate(aggregate) => {
                self.put(&name("Aggregate"))?;
                self.aggregate(node, aggregate)
            }
            RelKind::Sort(sort) => {
                self.put(&name("Sort"))?;
                self.sort(node, sort)
            }
            RelKind::SetOp(set) => {
                let operation = match set.kind {
                    SetKind::Union => "Union",
                    SetKind::Intersect => "Intersect",
                    SetKind::Except => "Minus",
                };
                self.put(&format!("Logical{operation}(all=[{}]", set.all))
            }
            RelKind::Recursive(recursive) => {
                let names = self.field_names(node);
                self.recursions.insert(recursive.id, (recursive.name.clone(), names));
                let (all, table) = (recursive.all, &recursive.name);
                let ty = self.record_type(node);
                self.put(&format!(
                    "LogicalRepeatUnion(all=[{all}], table=[[${table}]], type=[{ty}]"
                ))
            }
            RelKind::CteRef(reference) => {
                let table = self.recursions.get(&reference.id).map_or(&reference.alias, |it| &it.0);
                self.put(&format!("LogicalTableScan(table=[[${table}]]"))
            }
            RelKind::TableFunction(call) => {
                let function = call.function.name.as_str().to_uppercase();
                let close = format!(")], rowType=[{}]", self.record_type(node));
                let open = format!("LogicalTableFunctionScan(invocation=[{function}(");
                self.wrap(node, &open, &call.args, &close)
            }
            RelKind::Extension(it) => {
                let close = format!(")], rowType=[{}]", self.record_type(node));
                let open = format!("LogicalExtension(invocation=[{}(", it.label());
                self.wrap(node, &open, &it.args, &close)
            }
            RelKind::Exchange(exchange) => {
                let distribution = match &exchange.distribution {
                    Distribution::Hash(keys) => {
                        let keys = keys.iter().filter_map(|key| node.input_ordinal(*key));
                        format!("hash[{}]", list(keys, |key| key.to_string()))
                    }
                    other => format!("{other:?}").to_lowercase(),
                };
                self.put(&format!("LogicalExchange(distribution=[{distribution}]"))
            }
            RelKind::With(_) => {
                Err(Error::Unsupported("WITH in Calcite's text".into(), node.origin()))
            }
        }
    }

    /// `NAME=[…]` for each output column from `first` on.
    fn fields(
        &mut self,
        node: &Rel,
        first: usize,
        mut value: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        self.field_names(node).iter().enumerate().skip(first).try_for_each(|(at, name)| {
            self.key(name)?;
            value(self, at)?;
            self.put("]")
        })
    }

    /// Opens an attribute of the operator that is being printed.
    fn key(&mut self, name: &str) -> Result<()> {
        let comma = if self.text.ends_with('(') { "" } else { ", " };
        self.put(&format!("{comma}{name}=["))
    }

    fn record_type(&mut self, node: &Rel) -> String {
        let names = self.field_names(node);
        let fields = node.output().iter().zip(names.iter());
        let fields = list(fields, |(column, name)| format!("{} {name}", type_name(column.ty)));
        format!("RecordType({fields})")
    }

    fn scan(&mut self, node: &Rel, scan: &Scan) -> Result<()> {
        self.put(&format!("LogicalTableScan(table=[[{}]]", scan.table.name.join(", ")))?;
        if !scan.pushed.filters.is_empty() {
            self.wrap(node, ", filters=[[", &scan.pushed.filters, "]]")?;
        }
        if let Some(projection) = &scan.pushed.projection {
            self.put(&format!(", projects=[[{}]]", list(projection, usize::to_string)))?;
        }
        scan.pushed.limit.map_or(Ok(()), |rows| self.put(&format!(", limit=[{rows}]")))
    }

    /// The type is printed where the constants do not show it.
    fn values(&mut self, node: &Rel, values: &Values) -> Result<()> {
        use crate::plan::DataType::{Boolean, Date, Integer, Varchar};
        let evident = values.columns.iter().enumerate().all(|(at, column)| {
            let mut cells = values.rows.iter().filter_map(|row| row.get(at)?.as_literal());
            matches!(column.ty, Boolean | Date | Integer | Varchar(_))
                && cells.any(|it| !it.is_null())
        });
        let ty =
            if evident { String::new() } else { format!("type=[{}], ", self.record_type(node)) };
        let cell = |cell: &Rex| match cell.as_literal()? {
            value @ (Value::Interval(_) | Value::String(_)) if !cell.ty().is_string() => {
                Some(literal(value, cell.ty()))
            }
            value @ Value::Exact(number) if number.digits().is_none() => {
                Some(literal(value, cell.ty()))
            }
            value => Some(bare_literal(value)),
        };
        let tuples = list(&values.rows, |row| {
            format!("{{ {} }}", list(row.iter().filter_map(cell), |text| text))
        });
        self.put(&format!("LogicalValues({ty}tuples=[[{tuples}]]"))
    }

    fn aggregate(&mut self, node: &Rel, aggregate: &Aggregate) -> Result<()> {
        let ordinal =
            |key: usize| node.input_ordinal(aggregate.keys.get(key)?.value.as_column()?.id);
        self.put(&format!("group=[{}]", positions((0..aggregate.keys.len()).filter_map(ordinal))))?;
        if let Some(sets) = &aggregate.grouping_sets {
            let sets = list(sets, |set| positions(set.iter().copied().filter_map(ordinal)));
            self.put(&format!(", groups=[[{sets}]]"))?;
        }
        let first = aggregate.keys.len();
        self.fields(node, first, |this, at| {
            let call = &aggregate.calls[at - first];
            this.aggregate_call(node, &call.value, call.attribute.ty)
        })
    }

    fn sort(&mut self, node: &Rel, sort: &Sort) -> Result<()> {
        for (at, key) in sort.keys.iter().enumerate() {
            self.key(&format!("sort{at}"))?;
            self.wrap(node, "", from_ref(&key.expr), "]")?;
        }
        for (at, key) in sort.keys.iter().enumerate() {
            let direction = match (key.descending, key.nulls_first) {
                (false, false) => "ASC",
                (false, true) => "ASC-nulls-first",
                (true, true) => "DESC",
                (true, false) => "DESC-nulls-last",
            };
            self.put(&format!(", dir{at}=[{direction}]"))?;
        }
        for (name, rows) in [("offset", &sort.offset), ("fetch", &sort.fetch)] {
            let Some(rows) = rows else { continue };
            self.key(name)?;
            match rows.as_literal() {
                Some(count) => self.put(&format!("{count}]"))?,
                None => self.wrap(node, "", from_ref(rows), "]")?,
            }
        }
        Ok(())
    }
}

/// The window under a projection, if their calls can be printed as one projection with OVER.
fn fused_window(node: &Rel) -> Option<&Window> {
    let RelKind::Project(project) = node.kind() else { return None };
    let RelKind::Window(window) = project.input.kind() else { return None };
    let mut expressions = node.expressions().chain(project.input.expressions());
    (!project.input.is_volatile() && !expressions.any(Rex::has_subquery)).then_some(window)
}

fn join_type(kind: JoinKind) -> String {
    format!("{kind:?}").to_lowercase()
}
