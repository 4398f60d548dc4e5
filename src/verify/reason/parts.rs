//! The clauses of two queries that have no counterpart in the other.
//!
//! Each query is taken apart into tables, joins, conditions, groupings, orders and result columns.
//! Their expressions are restated over the tables' own columns, so aliases and nesting vanish. This
//! only guides the user, and no verdict rests on it.

use rustc_hash::FxHashMap;

use crate::egraph::Search;
use crate::egraph::search::Space;
use crate::plan::{
    AggFunc, Attribute, Column, CteId, DataType, ExprId, Filter, Frame, Func, JoinKind, Named, Op,
    Project, Rel, RelKind, Rex, RexKind, Scan, SortKey, SubqueryKind, Table, UserFunction,
    WindowFunc,
};
use crate::tree::{Origin, TreeNode, grow};

/// The most operators and expressions of a query that are looked at.
const MOST_NODES: usize = 50_000;
/// A larger expression is known by its column's name where it is read.
const LARGEST: usize = 100;
/// With more parts than this left over, none is simplified to see whether it has a counterpart.
const MOST_SIMPLIFIED: usize = 32;

/// The kinds of part, the most telling first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Role {
    Condition,
    Column(usize),
    /// An ORDER BY or LIMIT.
    Order,
    Operator,
    Table,
}

#[derive(Clone)]
pub(super) struct Part {
    pub role: Role,
    /// Over the tables' columns. What is no expression is a column whose name describes it.
    pub value: Rex,
    /// As the user wrote it.
    pub written: Option<Rex>,
    pub origin: Origin,
}

/// Things that are equal if they have the same description and operands, each as a column.
#[derive(Default)]
pub(super) struct Leaves {
    columns: FxHashMap<(String, Vec<Rex>), Attribute>,
    /// The operands of each, and the function that it calls if that is known only by name.
    pub made_of: FxHashMap<ExprId, (Vec<Rex>, Option<UserFunction>)>,
    /// The stored columns whose table has an alias, under that.
    qualified: FxHashMap<ExprId, Rex>,
}

impl Leaves {
    /// A part's text, for want of the user's own.
    pub fn text(&self, part: &Part) -> String {
        text(&part.written.as_ref().map_or(part.value.clone(), |it| self.named(it, &part.value)))
    }

    fn named(&self, written: &Rex, value: &Rex) -> Rex {
        match written.kind() {
            RexKind::Column(column) => self.qualified.get(&column.id).unwrap_or(value).clone(),
            RexKind::Call(..) if written.operands().len() == value.operands().len() => {
                let operands = written.operands().iter().zip(value.operands());
                value.with_new_children(operands.map(|(a, b)| grow(|| self.named(a, b))).collect())
            }
            _ => value.clone(),
        }
    }
}

/// An expression as SQL would have it.
fn text(value: &Rex) -> String {
    let spelled = value.transform_down(|rex| {
        let syntax = syntax(rex)?;
        let operand = |it: &Rex| match syntax.starts_with('{') && is_infix(it) {
            true => format!("({})", grow(|| text(it))),
            false => grow(|| text(it)),
        };
        let operands = rex.operands().iter().map(operand).chain(std::iter::repeat(String::new()));
        let text =
            String::from_iter(syntax.split("{}").zip(operands).map(|(a, b)| a.to_owned() + &b));
        let is_operand = rex.address() != value.address() && is_infix(rex);
        Some(Rex::column(&Attribute::new(
            if is_operand { format!("({text})") } else { text },
            rex.ty(),
        )))
    });
    spelled.to_string()
}

/// The SQL of a call that a plan shows otherwise, with `{}` for each operand.
fn syntax(call: &Rex) -> Option<&'static str> {
    match call.kind() {
        RexKind::Call(Op::User(function), _) => function.syntax(),
        RexKind::Call(Op::IsNotDistinctFrom, _) => Some("{} IS NOT DISTINCT FROM {}"),
        _ => None,
    }
}

fn is_infix(rex: &Rex) -> bool {
    match rex.kind() {
        RexKind::Call(Op::User(_), _) => syntax(rex).is_some_and(|it| it.starts_with('{')),
        RexKind::Call(Op::Func(func), _) => *func == Func::Concat,
        RexKind::Call(op, _) => !matches!(op, Op::Cast | Op::Case | Op::Coalesce | Op::NullIf),
        _ => false,
    }
}

/// The parts that only the left query has, and those that only the right has.
pub(super) fn unmatched(
    plans: [&Rel; 2],
    ordered: bool,
    search: &Search,
) -> ([Vec<Part>; 2], Leaves) {
    let attempt = |numbers_scans| {
        let mut leaves = Leaves::default();
        let parts = plans.map(|plan| Reader::parts(plan, &mut leaves, ordered, numbers_scans));
        let [Some(left), Some(right)] = parts else { return None };
        let mut parts = without_common([left, right], |part| Some(part.value.clone()));
        if parts[0].len() + parts[1].len() <= MOST_SIMPLIFIED {
            let mut space = Space::proving(search, false);
            let columns = Vec::from_iter(parts.iter().flatten().map(|it| it.value.clone()));
            let row = row_for(&columns);
            parts = without_common(parts, |part| {
                Some(space.encode(&plan_for(part, &row), false).ok()?.class)
            });
        }
        Some((parts, leaves)).filter(|(parts, _)| parts.iter().any(|side| !side.is_empty()))
    };
    // Two reads of a table may stand in either order, so they are told apart only if need be.
    let (mut parts, leaves) = attempt(false).or_else(|| attempt(true)).unwrap_or_default();
    parts.iter_mut().for_each(|side| side.sort_by_key(|part| part.role));
    let [left, right] = &mut parts;
    let count = |side: &[Part], role| side.iter().filter(|part| part.role == role).count();
    for at in 0..left.len() {
        let role = left[at].role;
        if count(left, role) == 1 && count(right, role) == 1 {
            right.iter_mut().filter(|it| it.role == role).for_each(|it| narrow(&mut left[at], it));
        }
    }
    (parts, leaves)
}

fn without_common<K: std::hash::Hash + Eq>(
    parts: [Vec<Part>; 2],
    mut key: impl FnMut(&Part) -> Option<K>,
) -> [Vec<Part>; 2] {
    let keyed = parts.map(|side| Vec::from_iter(side.into_iter().map(|it| (key(&it), it))));
    [0, 1].map(|side| {
        let mut others = FxHashMap::<_, usize>::default();
        for (key, part) in &keyed[1 - side] {
            *others.entry((key, part.role)).or_default() += 1;
        }
        let own = keyed[side].iter().filter(|(key, part)| {
            let count = others.get_mut(&(key, part.role)).filter(|it| key.is_some() && **it > 0);
            // A condition says the same however often it is repeated.
            count.map(|count| *count -= usize::from(part.role != Role::Condition)).is_none()
        });
        own.map(|it| it.1.clone()).collect()
    })
}

/// A table with the columns that the expressions read.
fn row_for(values: &[Rex]) -> Rel {
    let nodes = values.iter().flat_map(Rex::preorder);
    let columns: indexmap::IndexSet<&Attribute> = nodes.filter_map(Rex::as_column).collect();
    let declared = columns.iter().map(|it| Column::new(it.name.clone(), it.ty, it.nullable));
    let table = Table::new(["row"], declared.collect());
    let columns = columns.into_iter().cloned().collect();
    Rel::new(RelKind::Scan(Scan { columns, ..Scan::new(table.into(), None) }))
}

fn plan_for(part: &Part, row: &Rel) -> Rel {
    let (input, value) = (row.clone(), part.value.clone());
    Rel::new(match part.role {
        Role::Condition => RelKind::Filter(Filter { input, condition: value }),
        _ => {
            let columns = vec![Named { attribute: Attribute::new("", value.ty()), value }];
            RelKind::Project(Project { input, columns, alias: None })
        }
    })
}

/// Moves two parts down to the smallest calls that hold all of their difference.
fn narrow(a: &mut Part, b: &mut Part) {
    while let (RexKind::Call(f, xs), RexKind::Call(g, ys)) = (a.value.kind(), b.value.kind())
        && (f, xs.len()) == (g, ys.len())
        && !matches!(f, Op::User(_))
    {
        let differing = Vec::from_iter((0..xs.len()).filter(|&at| xs[at] != ys[at]));
        let [at] = differing[..] else { return };
        if xs[at].operands().is_empty() || ys[at].operands().is_empty() {
            return;
        }
        for part in [&mut *a, &mut *b] {
            part.value = part.value.operands()[at].clone();
            part.written = part.written.as_ref().and_then(|it| it.operands().get(at).cloned());
            part.origin = part.written.as_ref().map_or(part.origin, Rex::origin);
        }
    }
}

struct Reader<'a> {
    leaves: &'a mut Leaves,
    parts: Vec<Part>,
    /// What each column holds, and the user's expression for it.
    columns: FxHashMap<ExprId, (Rex, Option<Rex>)>,
    definitions: FxHashMap<CteId, Vec<Attribute>>,
    /// How often each table was read so far, if its reads are told apart.
    scans: Option<FxHashMap<String, usize>>,
    ordered: bool,
    nodes: std::ops::Range<usize>,
}

impl<'a> Reader<'a> {
    fn parts(
        plan: &Rel,
        leaves: &'a mut Leaves,
        ordered: bool,
        numbers_scans: bool,
    ) -> Option<Vec<Part>> {
        let (columns, definitions, parts) = Default::default();
        let (scans, nodes) = (numbers_scans.then(FxHashMap::default), 0..MOST_NODES);
        let mut this = Self { leaves, parts, columns, definitions, scans, ordered, nodes };
        this.plan(plan)?;
        for (column, number) in plan.output().iter().zip(1..) {
            let (value, written) = this.columns.get(&column.id)?.clone();
            let origin = written.as_ref().map_or(Origin::UNKNOWN, Rex::origin);
            this.parts.push(Part { role: Role::Column(number), value, written, origin });
        }
        Some(this.parts)
    }

    /// The column for `description`, which is shown as `name`.
    fn leaf(
        &mut self,
        description: String,
        name: &str,
        operands: Vec<Rex>,
        like: &Attribute,
    ) -> Rex {
        let Leaves { columns, made_of, .. } = &mut *self.leaves;
        Rex::column(columns.entry((description, operands)).or_insert_with_key(|key| {
            let name = name.chars().take(4 * LARGEST).collect::<String>().into();
            let column = Attribute { name, ..like.new_instance() };
            made_of.insert(column.id, (key.1.clone(), None));
            column
        }))
    }

    /// The column for something that `text` describes in full.
    fn described(&mut self, text: String, operands: Vec<Rex>, ty: DataType) -> Rex {
        self.leaf(text.clone(), &text, operands, &Attribute::new("", ty))
    }

    fn add(&mut self, role: Role, text: String, operands: Vec<Rex>, origin: Origin) {
        let value = self.described(text, operands, DataType::Boolean);
        self.parts.push(Part { role, value, written: None, origin });
    }

    fn plan(&mut self, plan: &Rel) -> Option<()> {
        self.nodes.next()?;
        match plan.kind() {
            RelKind::With(with) => {
                self.definitions.insert(with.id, with.definition.output().into())
            }
            RelKind::Recursive(it) => self.definitions.insert(it.id, it.anchor.output().into()),
            _ => None,
        };
        plan.children().try_for_each(|input| grow(|| self.plan(input)))?;
        let mut origins = plan.expressions().map(Rex::origin);
        // The origin of a sort is that of its whole query.
        let own = Some(plan.origin()).filter(|_| !matches!(plan.kind(), RelKind::Sort(_)));
        let origin = origins.find(|it| it.is_known()).or(own).unwrap_or_default();
        match plan.kind() {
            RelKind::Scan(scan) => {
                let table = scan.table.name.last()?.to_string();
                let reads = self.scans.as_mut().map(|it| it.entry(table.clone()).or_default());
                let read = reads.map_or(0, |count| std::mem::replace(count, *count + 1));
                for column in &scan.columns {
                    let key = format!("{table} {read} {}", column.name);
                    let value = self.leaf(key, &column.name, Vec::new(), column);
                    self.columns.insert(column.id, (value, None));
                    self.leaves.qualified.extend(scan.alias.as_ref().map(|alias| {
                        let name = format!("{alias}.{}", column.name);
                        (column.id, Rex::column(&Attribute::new(name, column.ty)))
                    }));
                }
                self.add(Role::Table, format!("a read of {table}"), Vec::new(), origin);
            }
            RelKind::Filter(filter) => self.conditions(&filter.condition)?,
            RelKind::Project(project) => {
                project.columns.iter().try_for_each(|it| self.define(it).map(drop))?
            }
            RelKind::Join(join) | RelKind::Correlate(join) => {
                self.conditions(&join.condition)?;
                if join.kind != JoinKind::Inner {
                    let text = format!("{:?} JOIN", join.kind).to_uppercase();
                    let at = Some(join.right.origin()).filter(|it| it.is_known());
                    self.add(Role::Operator, text, Vec::new(), at.unwrap_or(origin));
                }
            }
            RelKind::Aggregate(it) => {
                let mut keys =
                    it.keys.iter().map(|key| self.define(key)).collect::<Option<Vec<_>>>()?;
                keys.sort_by_cached_key(Rex::to_string);
                if !keys.is_empty() {
                    let sets = it.grouping_sets.as_ref().map(|it| format!(" in {} sets", it.len()));
                    let text = format!("grouping by {}{}", list(&keys), sets.unwrap_or_default());
                    self.add(Role::Operator, text, keys, origin);
                }
                for Named { attribute, value: call } in &it.calls {
                    let (mut operands, order) = (self.all(&call.args)?, self.order(&call.order)?);
                    let mut text = call_text(call.func.name(), call.distinct, &operands, &order.0);
                    if call.func == AggFunc::AnyValue {
                        text = format!("{} of any row of the group", list(&operands));
                    }
                    operands.extend(order.1);
                    self.filter(call.filter.as_ref(), &mut text, &mut operands)?;
                    self.call(attribute, call.func, text, operands);
                }
            }
            RelKind::Window(it) => {
                for Named { attribute, value: call } in &it.calls {
                    let (mut operands, order) = (self.all(&call.args)?, self.order(&call.order)?);
                    let mut text = call_text(call.func.name(), call.distinct, &operands, "");
                    self.filter(call.filter.as_ref(), &mut text, &mut operands)?;
                    let keys = self.all(&call.partition)?;
                    let over = [
                        if keys.is_empty() {
                            String::new()
                        } else {
                            format!("PARTITION BY {}", list(&keys))
                        },
                        order.0,
                        if call.frame == Frame::DEFAULT {
                            String::new()
                        } else {
                            call.frame.to_string()
                        },
                    ];
                    text += &format!(" OVER ({})", over.join(" ").trim());
                    operands.extend(keys.into_iter().chain(order.1));
                    let func = if let WindowFunc::Aggregate(func) = call.func {
                        func
                    } else {
                        AggFunc::Count
                    };
                    self.call(attribute, func, text, operands);
                }
            }
            RelKind::Sort(sort) => {
                let (mut text, operands) = self.order(&sort.keys)?;
                let counts = [("LIMIT", &sort.fetch), ("OFFSET", &sort.offset)];
                let counts = counts
                    .iter()
                    .filter_map(|(word, it)| Some(format!(" {word} {}", it.as_ref()?)));
                let counts = String::from_iter(counts);
                text += &counts;
                if self.ordered || !counts.is_empty() {
                    self.add(Role::Order, text.trim().into(), operands, origin);
                }
            }
            RelKind::SetOp(set) => {
                let word =
                    format!("{:?}{}", set.kind, if set.all { " all" } else { "" }).to_uppercase();
                for (at, column) in set.columns.iter().enumerate() {
                    let reads =
                        Vec::from_iter(set.inputs.iter().map(|it| Rex::column(&it.output()[at])));
                    let mut values = self.all(&reads)?;
                    values.sort_by_cached_key(Rex::to_string);
                    values.dedup();
                    let value = match &values[..] {
                        [only] => only.clone(),
                        _ => self.described(format!("one of {}", list(&values)), values, column.ty),
                    };
                    self.columns.insert(column.id, (value, None));
                }
                self.add(Role::Operator, word, Vec::new(), origin);
            }
            RelKind::CteRef(read) => {
                self.rename(&read.columns, &self.definitions.get(&read.id)?.clone())?
            }
            RelKind::Recursive(it) => {
                self.rename(&it.columns, it.anchor.output())?;
                self.add(Role::Operator, "WITH RECURSIVE".into(), Vec::new(), origin);
            }
            RelKind::With(_) | RelKind::Exchange(_) => {}
            kind => {
                let operands =
                    plan.expressions().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?;
                let function =
                    if let RelKind::TableFunction(it) = kind { Some(it.function) } else { None };
                let name = match kind {
                    RelKind::Extension(it) => it.label(),
                    _ => function.map_or("VALUES ", UserFunction::label).into(),
                };
                let text = format!("{name}({})", list(&operands));
                for (at, column) in plan.output().iter().enumerate() {
                    let value = self.leaf(format!("{text} {at}"), &column.name, Vec::new(), column);
                    self.columns.insert(column.id, (value, None));
                }
                if !plan.output().is_empty() {
                    self.add(Role::Table, text, operands, origin);
                    let made = self.parts.last()?.value.as_column()?.id;
                    self.leaves.made_of.get_mut(&made)?.1 = function;
                }
            }
        }
        Some(())
    }

    fn rename(&mut self, new: &[Attribute], old: &[Attribute]) -> Option<()> {
        for (new, old) in new.iter().zip(old) {
            self.columns.insert(new.id, self.columns.get(&old.id)?.clone());
        }
        Some(())
    }

    fn call(&mut self, column: &Attribute, func: AggFunc, text: String, operands: Vec<Rex>) {
        let value = self.described(text, operands, column.ty);
        let made = value.as_column().and_then(|leaf| self.leaves.made_of.get_mut(&leaf.id));
        if let (Some(made), AggFunc::User(function)) = (made, func) {
            made.1 = Some(function);
        }
        self.columns.insert(column.id, (value, None));
    }

    fn filter(
        &mut self,
        filter: Option<&Rex>,
        text: &mut String,
        operands: &mut Vec<Rex>,
    ) -> Option<()> {
        if let Some(filter) = filter {
            let condition = self.value(filter)?;
            *text += &format!(" FILTER (WHERE {})", self::text(&condition));
            operands.push(condition);
        }
        Some(())
    }

    /// The text of an ORDER BY, and what it sorts by.
    fn order(&mut self, keys: &[SortKey]) -> Option<(String, Vec<Rex>)> {
        let values = keys.iter().map(|key| self.value(&key.expr)).collect::<Option<Vec<_>>>()?;
        let shown = |(key, value): (&SortKey, &Rex)| {
            // Whichever place the dialect gives NULLs by default, a key with it has no words for it.
            let nulls = if key.nulls_first { " NULLS FIRST" } else { " NULLS LAST" };
            let is_usual = key.nulls_first == key.descending
                || value.as_column().is_some_and(|it| !it.nullable);
            format!(
                "{}{}{}",
                text(value),
                if key.descending { " DESC" } else { "" },
                if is_usual { "" } else { nulls }
            )
        };
        let text = Vec::from_iter(keys.iter().zip(&values).map(shown)).join(", ");
        Some((if text.is_empty() { text } else { format!("ORDER BY {text}") }, values))
    }

    fn conditions(&mut self, condition: &Rex) -> Option<()> {
        for written in condition.conjuncts() {
            let (value, origin) = (self.value(written)?, written.origin());
            self.parts.push(Part {
                role: Role::Condition,
                value,
                written: Some(written.clone()),
                origin,
            });
        }
        Some(())
    }

    fn define(&mut self, column: &Named<Rex>) -> Option<Rex> {
        let value = self.value(&column.value)?;
        let earlier = column.value.as_column().and_then(|it| self.columns.get(&it.id)?.1.clone());
        let written = earlier
            .filter(|it| it.origin().is_known() && it.as_column().is_none())
            .unwrap_or_else(|| column.value.clone());
        self.columns.insert(column.attribute.id, (value.clone(), Some(written)));
        Some(value)
    }

    fn all(&mut self, written: &[Rex]) -> Option<Vec<Rex>> {
        written.iter().map(|rex| grow(|| self.value(rex))).collect()
    }

    fn value(&mut self, written: &Rex) -> Option<Rex> {
        self.nodes.next()?;
        let mut operands = self.all(written.operands())?;
        Some(match written.kind() {
            RexKind::Column(column) => match self.columns.get(&column.id)?.0.clone() {
                value if value.preorder().nth(LARGEST).is_none() => value,
                value => self.leaf(String::new(), &column.name, vec![value], column),
            },
            RexKind::Call(op, _) => Rex::call(*op, operands, written.ty()),
            RexKind::Subquery(kind, _, plan) => {
                self.plan(plan)?;
                let outputs = self.all(&Vec::from_iter(plan.output().iter().map(Rex::column)))?;
                let (tested, select) = (list(&operands), format!("(SELECT {} …)", list(&outputs)));
                let text = match kind {
                    SubqueryKind::Exists => "EXISTS (…)".into(),
                    SubqueryKind::Any(Op::Eq) => format!("{tested} IN {select}"),
                    SubqueryKind::Any(op) => format!("{tested} {} ANY {select}", op.name()),
                    _ => select,
                };
                operands.extend(outputs.into_iter().filter(|_| *kind != SubqueryKind::Exists));
                self.described(text, operands, written.ty())
            }
            _ => written.clone(),
        })
    }
}

fn list(values: &[Rex]) -> String {
    Vec::from_iter(values.iter().map(text)).join(", ")
}

fn call_text(name: &str, distinct: bool, args: &[Rex], order: &str) -> String {
    let args = if args.is_empty() && name == "count" { "*".into() } else { list(args) };
    let inside = format!("{}{args} {order}", if distinct { "DISTINCT " } else { "" });
    format!("{}({})", name.split('(').next().unwrap_or(name), inside.trim_end())
}
