//! Operators and drafts as text for people: close to SQL, on one line.

use std::ops::Bound;

use super::Graph;
use crate::egraph::ir::{Class, Grouping, Head, Input, Kind, Operator, Role, Term, ValueSet};
use crate::plan::{Op, SetKind, SubqueryKind};

/// How many operators deep inputs are spelled out, and the most inputs of an operator that are.
const DEPTH: u32 = 2;
const WIDTH: usize = 12;

fn joined<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    show: impl FnMut(T) -> String,
) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

impl Graph {
    pub fn show(&self, operator: &Operator) -> String {
        Shower { graph: self, operator, depth: DEPTH }.operator()
    }

    pub fn show_term(&self, operator: &Operator, term: Term) -> String {
        Shower { graph: self, operator, depth: DEPTH }.term(term)
    }

    /// The form that a class has now.
    pub fn shown_member(&self, class: Class) -> &Operator {
        &self.member(self.live(class).next().unwrap_or(self.class(class).members[0])).operator
    }

    fn column_name(&self, class: Class, index: usize, depth: u32) -> String {
        if let Some(table) = self.table_of(class) {
            return table.columns[index].name.to_string();
        }
        let operator = self.shown_member(class);
        let from = operator.outputs.get(index).filter(|_| depth > 0).and_then(|&term| {
            match self.terms.kind(term) {
                Kind::Column(label, index) => {
                    Some((operator.body.input(label)?.class, index as usize))
                }
                _ => None,
            }
        });
        from.map_or_else(
            || format!("c{}", index + 1),
            |(class, index)| self.column_name(class, index, depth - 1),
        )
    }
}

struct Shower<'a> {
    graph: &'a Graph,
    operator: &'a Operator,
    depth: u32,
}

impl Shower<'_> {
    fn class(&self, class: Class, args: &[Term]) -> String {
        let text = match self.graph.table_of(class) {
            Some(table) => return table.name.join("."),
            None if self.depth == 0 || self.operator.body.inputs.len() > WIDTH => "…".into(),
            None => {
                Self { operator: self.graph.shown_member(class), depth: self.depth - 1, ..*self }
                    .operator()
            }
        };
        if args.is_empty() {
            format!("({text})")
        } else {
            format!("({text})[{}]", self.terms(args))
        }
    }

    fn alias(&self, input: &Input) -> String {
        let name = |input: &Input| {
            self.graph
                .table_of(input.class)
                .and_then(|table| table.name.last())
                .map_or("r", |name| name)
        };
        let namesakes: Vec<&Input> =
            self.operator.body.inputs.iter().filter(|other| name(other) == name(input)).collect();
        match namesakes.iter().position(|other| other.label == input.label) {
            Some(position) if namesakes.len() > 1 => format!("{}{}", name(input), position + 1),
            _ => name(input).into(),
        }
    }

    fn input(&self, input: &Input) -> String {
        let (class, alias) = (self.class(input.class, &input.args), self.alias(input));
        if class == alias { class } else { format!("{class} AS {alias}") }
    }

    fn terms(&self, terms: &[Term]) -> String {
        joined(terms, ", ", |&term| self.term(term))
    }

    fn conjuncts(&self, terms: &[Term]) -> String {
        match terms {
            [] => "TRUE".into(),
            [only] => self.term(*only),
            _ => joined(terms, " AND ", |&term| {
                if self.graph.terms.is(term, Op::Or) { self.operand(term) } else { self.term(term) }
            }),
        }
    }

    fn operator(&self) -> String {
        let Operator { head, body, outputs, order } = self.operator;
        match head {
            Head::Scan(table) => {
                return format!(
                    "TABLE {}",
                    self.graph.tables[*table as usize].table.name.join(".")
                );
            }
            Head::Opaque(index) => return format!("OPAQUE {}", index + 1),
            Head::Values { rows: 0 } => return "NO ROWS".into(),
            Head::Values { .. } => {
                return format!(
                    "VALUES {}",
                    joined(self.operator.rows(), ", ", |row| format!("({})", self.terms(row)))
                );
            }
            Head::FullJoin => {
                let sides = joined(&body.inputs, " FULL JOIN ", |input| self.input(input));
                return format!(
                    "SELECT {} FROM {sides} ON {}",
                    self.terms(outputs),
                    self.conjuncts(&body.filter)
                );
            }
            Head::Set { kind, all } => {
                let word = match kind {
                    SetKind::Union => " UNION ",
                    SetKind::Intersect => " INTERSECT ",
                    SetKind::Except => " EXCEPT ",
                };
                let branch =
                    |(input, row)| format!("SELECT {} FROM {}", self.terms(row), self.input(input));
                return joined(
                    body.inputs.iter().zip(self.operator.rows()),
                    &format!("{word}{}", if *all { "ALL " } else { "" }),
                    branch,
                );
            }
            _ => {}
        }
        let mut text = format!("SELECT {}", self.terms(outputs)).trim_end().to_owned();
        let inner =
            joined(body.inputs.iter().filter(|input| input.role == Role::Inner), ", ", |input| {
                self.input(input)
            });
        let mut clause = |keyword: &str, content: String| {
            if !content.is_empty() {
                text += &format!(" {keyword} {content}");
            }
        };
        clause("FROM", inner);
        for input in body.inputs.iter().filter(|input| input.role != Role::Inner) {
            clause(
                if input.role == Role::Left { "LEFT JOIN" } else { "MARK JOIN" },
                format!("{} ON {}", self.input(input), self.conjuncts(&input.on)),
            );
        }
        clause(
            "WHERE",
            if body.filter.is_empty() { String::new() } else { self.conjuncts(&body.filter) },
        );
        match head {
            Head::Aggregate { keys: 0, grouping: Grouping::Keyed } => {
                clause("GROUP BY", "TRUE".into())
            }
            Head::Aggregate { grouping: Grouping::Sets(sets), .. } => {
                clause(
                    "GROUP BY GROUPING SETS",
                    joined(&**sets, ", ", |set| {
                        format!("({})", joined(set, ", ", |&key| self.term(outputs[key])))
                    }),
                );
            }
            Head::Aggregate { keys, .. } => clause("GROUP BY", self.terms(&outputs[..*keys])),
            _ => clause("ORDER BY", self.terms(order)),
        }
        if let Head::Limit { offset, fetch } = head {
            clause("LIMIT", self.terms(fetch.as_slice()));
            clause("OFFSET", self.terms(offset.as_slice()));
        }
        text
    }

    fn operand(&self, term: Term) -> String {
        let is_infix = match self.graph.terms.kind(term) {
            Kind::Call(op) => !matches!(
                op,
                Op::Func(_) | Op::User(_) | Op::Case | Op::Coalesce | Op::NullIf | Op::Cast
            ),
            kind => kind == Kind::Within,
        };
        if is_infix { format!("({})", self.term(term)) } else { self.term(term) }
    }

    fn term(&self, term: Term) -> String {
        let terms = &self.graph.terms;
        let args = terms.args(term);
        if terms.size(term) > 400 {
            return "…".into();
        }
        let alias = |label| {
            self.operator.body.input(label).map_or("outer".into(), |input| self.alias(input))
        };
        match terms.kind(term) {
            Kind::Literal(_) => terms.value(term).map(ToString::to_string).unwrap_or_default(),
            Kind::Set(_) => terms.set(term).map(|set| show_set("x", set)).unwrap_or_default(),
            Kind::Column(label, index) => {
                let name = self
                    .operator
                    .body
                    .input(label)
                    .map(|input| self.graph.column_name(input.class, index as usize, 4));
                format!("{}.{}", alias(label), name.unwrap_or_else(|| format!("c{}", index + 1)))
            }
            Kind::Flag(label) => format!("MATCHED({})", alias(label)),
            Kind::Param(index) => format!("@{}", index + 1),
            Kind::Placeholder(index) => terms.placeholder_name(index).to_string(),
            Kind::Within => terms
                .set(args[1])
                .map(|set| set.with_values(terms.ty(args[0])).unwrap_or_else(|| (**set).clone()))
                .map(|set| show_set(&self.operand(args[0]), &set))
                .unwrap_or_default(),
            Kind::Call(op) => self.call(op, term),
            Kind::Aggregate(func, distinct) if args.is_empty() && !distinct => {
                format!("{}(*)", func.name())
            }
            Kind::Aggregate(func, distinct) => format!(
                "{}({}{})",
                func.name(),
                if distinct { "DISTINCT " } else { "" },
                self.terms(args)
            ),
            Kind::Filtered => {
                format!("{} FILTER (WHERE {})", self.term(args[0]), self.term(args[1]))
            }
            Kind::Window(spec) => {
                let spec = terms.window(spec);
                let (partition, order) = args[spec.arguments + 1..].split_at(spec.partition);
                let parts = [("PARTITION BY", partition), ("ORDER BY", order)]
                    .into_iter()
                    .filter(|part| !part.1.is_empty());
                format!(
                    "{}({}) OVER ({})",
                    spec.func.name(),
                    self.terms(&args[..spec.arguments]),
                    joined(parts, " ", |(words, keys)| format!("{words} {}", self.terms(keys)))
                )
            }
            Kind::SortKey(descending, nulls_first) => {
                let nulls = if nulls_first == descending {
                    ""
                } else if nulls_first {
                    " NULLS FIRST"
                } else {
                    " NULLS LAST"
                };
                format!("{}{}{nulls}", self.term(args[0]), if descending { " DESC" } else { "" })
            }
            Kind::Subquery(kind, class, operands) => {
                let (operands, args) = args.split_at(operands as usize);
                match kind {
                    SubqueryKind::Scalar => self.class(class, args),
                    SubqueryKind::Exists => format!("EXISTS {}", self.class(class, args)),
                    SubqueryKind::Any(op) => format!(
                        "({}) {} ANY {}",
                        self.terms(operands),
                        op.name(),
                        self.class(class, args)
                    ),
                }
            }
        }
    }

    fn call(&self, op: Op, term: Term) -> String {
        let args = self.graph.terms.args(term);
        let word = || op.name().replace("is-", "is ").replace("not-", "not ").to_uppercase();
        match op {
            Op::Not => format!("NOT {}", self.operand(args[0])),
            Op::Negate => format!("-{}", self.operand(args[0])),
            Op::IsNull | Op::IsNotNull | Op::IsTrue => {
                format!("{} {}", self.operand(args[0]), word())
            }
            Op::In => format!("{} IN ({})", self.operand(args[0]), self.terms(&args[1..])),
            Op::Like => format!("{} LIKE {}", self.operand(args[0]), self.operand(args[1])),
            Op::Cast => format!("CAST({} AS {})", self.term(args[0]), self.graph.terms.ty(term)),
            Op::Case => {
                let arms = joined(args.chunks_exact(2), " ", |arm| {
                    format!("WHEN {} THEN {}", self.term(arm[0]), self.term(arm[1]))
                });
                format!("CASE {arms} ELSE {} END", self.term(args[args.len() - 1]))
            }
            Op::Func(_) | Op::User(_) | Op::Coalesce | Op::NullIf => {
                format!("{}({})", op.name(), self.terms(args))
            }
            Op::And => self.conjuncts(args),
            _ => joined(args, &format!(" {} ", word()), |&arg| self.operand(arg)),
        }
    }
}

fn show_set(value: &str, set: &ValueSet) -> String {
    let complement = set.complement();
    match (set.points(), complement.points()) {
        (Some(points), _) if points.len() == 1 => return format!("{value} = {}", points[0]),
        (_, Some(points)) if points.len() == 1 => return format!("{value} <> {}", points[0]),
        (Some(points), _) => {
            return format!("{value} IN ({})", joined(points, ", ", ToString::to_string));
        }
        (_, Some(points)) => {
            return format!("{value} NOT IN ({})", joined(points, ", ", ToString::to_string));
        }
        _ => {}
    }
    let range = |(low, high): (Bound<_>, Bound<_>)| match (low, high) {
        (Bound::Included(low), Bound::Included(high)) if low == high => format!("{value} = {low}"),
        (Bound::Included(low), Bound::Included(high)) => {
            format!("{value} BETWEEN {low} AND {high}")
        }
        _ => {
            let side = |bound: Bound<&crate::plan::Value>, sign: &str| match bound {
                Bound::Included(limit) => Some(format!("{value} {sign}= {limit}")),
                Bound::Excluded(limit) => Some(format!("{value} {sign} {limit}")),
                Bound::Unbounded => None,
            };
            joined([side(low, ">"), side(high, "<")].into_iter().flatten(), " AND ", |text| text)
        }
    };
    let text = joined(set.ranges(), " OR ", range);
    if set.ranges().count() > 1 { format!("({text})") } else { text }
}
