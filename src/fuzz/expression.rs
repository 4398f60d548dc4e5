//! Random row expressions, aggregate calls and window calls, as SQL text.

use super::choices::Edit::{Keep, Risk};
use super::grammar::Feature::{
    DefaultNulls, Filters, FullWindows, Greatest, MixedTypes, Quantifiers, RowEquality, RowIn,
    Standard, WrappedExists,
};
use super::grammar::{BOOL, DECIMAL, INEXACT, INT, TEXT, Type};
use super::query::{Column, Writer};
use crate::refute::sample::Draw;

const COMPARISONS: [&str; 6] = ["=", "<", "<=", "<>", ">=", ">"];
/// For each comparison, the one that holds of the swapped operands.
const MIRRORED: [usize; 6] = [0, 5, 4, 3, 2, 1];

impl Writer<'_> {
    pub(super) fn any_type(&mut self) -> Type {
        self.one_of(&self.schema.types)
    }

    /// The type of one of the columns.
    pub(super) fn type_in(&mut self, columns: &[Column]) -> Type {
        columns.get(self.pick(columns.len().max(1))).map_or(INT, |column| column.ty)
    }

    /// The type, or now and then another where types may mix.
    pub(super) fn or_another(&mut self, ty: Type, percent: usize) -> Type {
        if self.grammar.has(MixedTypes) && self.chance(percent) { self.any_type() } else { ty }
    }

    /// One of the options; an edit picks another.
    fn mutable<T: Copy>(&mut self, options: &[T]) -> T {
        options[(self.pick(options.len()) + self.edit(Risk, options.len() - 1)) % options.len()]
    }

    pub(super) fn literal(&mut self, ty: Type) -> String {
        let vocabulary = self.grammar.of(ty);
        let cast = |value: &str| format!("CAST({value} AS {})", vocabulary.name);
        let has_parameter = self.parameter.is_some_and(|(own, _)| own == ty);
        match self.pick(100) {
            97.. => cast("NULL"),
            50..70 if has_parameter => "$1".to_owned(),
            70.. if has_parameter => cast("$1"),
            _ => self.mutable(&Vec::from_iter(&vocabulary.literals)).clone(),
        }
    }

    /// A column of the type, or a literal if there is none.
    pub(super) fn column(&mut self, ty: Type, columns: &[Column]) -> String {
        let fitting: Vec<&Column> = columns.iter().filter(|column| column.ty == ty).collect();
        if fitting.is_empty() {
            return self.literal(ty);
        }
        fitting[(self.pick(fitting.len()) + self.edit(Risk, 3)) % fitting.len()].sql.clone()
    }

    pub(super) fn expression(&mut self, ty: Type, columns: &[Column], depth: usize) -> String {
        let ty = self.or_another(ty, 6);
        self.part(|w| match w.pick(if depth == 0 { 10 } else { 20 }) {
            0..=7 => w.column(ty, columns),
            8 | 9 => w.literal(ty),
            _ if ty == BOOL && !w.chance(20) => w.condition(columns, depth - 1),
            10..=13 => w.conditional(ty, columns, depth - 1),
            14 if w.may_nest() => w.scalar_subquery(ty, columns),
            _ => w.function(ty, columns, depth - 1),
        })
    }

    fn conditional(&mut self, ty: Type, columns: &[Column], depth: usize) -> String {
        let [a, b] = [(); 2].map(|()| self.expression(ty, columns, depth));
        match (self.pick(8), self.edit(Keep, 1), self.edit(Risk, 2)) {
            (0..=2, _, 1) => format!("COALESCE({b}, {a})"),
            (0..=2, _, 2) => a,
            (0..=2, 1, _) => format!("CASE WHEN {a} IS NULL THEN {b} ELSE {a} END"),
            (0..=2, ..) => format!("COALESCE({a}, {b})"),
            (3, 1, _) => format!("CASE WHEN {a} = {b} THEN NULL ELSE {a} END"),
            (3, _, 1) => format!("CASE WHEN {a} <> {b} THEN {a} END"),
            (3, ..) => format!("NULLIF({a}, {b})"),
            (4, keep, _) if self.grammar.has(Greatest) => {
                let name = self.mutable(&["GREATEST", "LEAST"]);
                if keep == 1 { format!("{name}({b}, {a})") } else { format!("{name}({a}, {b})") }
            }
            (5, ..) => {
                let [subject, first, second] = [(); 3].map(|()| self.expression(INT, columns, 0));
                format!("CASE {subject} WHEN {first} THEN {a} WHEN {second} THEN {b} END")
            }
            (_, keep, risk) => match (self.condition(columns, depth), keep, risk) {
                (test, _, 1) => format!("CASE WHEN NOT {test} THEN {b} ELSE {a} END"),
                (test, _, 2) => format!("CASE WHEN {test} THEN {a} END"),
                (test, 1, _) => format!("CASE WHEN {test} IS NOT TRUE THEN {b} ELSE {a} END"),
                (test, ..) => format!("CASE WHEN {test} THEN {a} ELSE {b} END"),
            },
        }
    }

    /// An operator or function.
    fn function(&mut self, ty: Type, columns: &[Column], depth: usize) -> String {
        match self.template(&self.grammar.of(ty).functions) {
            Some(template) if ty == INT && template.contains(" + ") && self.edit(Risk, 1) == 1 => {
                self.fill(&template.replace(" + ", " - "), columns, depth)
            }
            Some(template) => self.fill(template, columns, depth),
            None => self.literal(ty),
        }
    }

    /// A condition, in parentheses.
    pub(super) fn condition(&mut self, columns: &[Column], depth: usize) -> String {
        self.part(|w| {
            let sql = match w.pick(if depth == 0 { 14 } else { 28 }) {
                0..=7 => w.comparison(columns, depth),
                8..=13 => w.test(columns, depth),
                14..=19 => w.connective(columns, depth - 1),
                20 => {
                    let inner = w.condition(columns, depth - 1);
                    match w.mutable(&[
                        "NOT",
                        "IS TRUE",
                        "IS NOT TRUE",
                        "NOT",
                        "IS FALSE",
                        "IS NOT FALSE",
                        "IS NULL",
                    ]) {
                        "NOT" => format!("NOT {inner}"),
                        test => format!("{inner} {test}"),
                    }
                }
                21..=23 if w.may_nest() => w.subquery_test(columns, false),
                24.. => w.function(BOOL, columns, depth - 1),
                _ => w.comparison(columns, depth),
            };
            format!("({sql})")
        })
    }

    fn comparison(&mut self, columns: &[Column], depth: usize) -> String {
        let ty = self.type_in(columns);
        let left = if self.chance(30) {
            self.expression(ty, columns, depth.max(1))
        } else {
            self.column(ty, columns)
        };
        let other = if matches!(ty, INT | DECIMAL) && self.grammar.has(Standard) && self.chance(10)
        {
            [INT, DECIMAL][usize::from(ty == INT)]
        } else {
            self.or_another(ty, 25)
        };
        let right = if self.chance(55) {
            self.expression(other, columns, depth)
        } else {
            self.literal(other)
        };
        let op = (self.pick(8).saturating_sub(2) + self.edit(Risk, 5)) % 6;
        match self.edit(Keep, 3) {
            1 => format!("{right} {} {left}", COMPARISONS[MIRRORED[op]]),
            2 => format!("NOT ({left} {} {right})", COMPARISONS[(op + 3) % 6]),
            3 if matches!(op, 2 | 4) => {
                format!("{left} {} {right} OR {left} = {right}", &COMPARISONS[op][..1])
            }
            _ => format!("{left} {} {right}", COMPARISONS[op]),
        }
    }

    fn test(&mut self, columns: &[Column], depth: usize) -> String {
        let ty = self.type_in(columns);
        let value = self.expression(ty, columns, depth);
        let not = self.mutable(&["", "NOT "]);
        let [a, b] = [(); 2].map(|()| {
            let ty = self.or_another(ty, 20);
            if self.chance(25) { self.column(ty, columns) } else { self.literal(ty) }
        });
        match (self.pick(7), self.edit(Keep, 1), self.edit(Risk, 1)) {
            (0 | 1, 1, _) => format!("{not}({value} IS NULL)"),
            (0 | 1, ..) => format!("{value} IS {not}NULL"),
            (2, _, 1) => format!("{not}({value} > {a} AND {value} <= {b})"),
            (2, 1, _) => format!("{not}({value} >= {a} AND {value} <= {b})"),
            (2, ..) => format!("{value} {not}BETWEEN {a} AND {b}"),
            (3, _, 1) => format!("{not}({value} <> {a})"),
            (3, 1, _) => {
                format!("{not}COALESCE({value} <> {a}, ({value} IS NULL) <> ({a} IS NULL))")
            }
            (3, ..) => format!("{value} IS {not}DISTINCT FROM {a}"),
            (4 | 5, ..) if ty == TEXT => format!(
                "{value} {not}LIKE '{}'",
                self.mutable(&["a%", "%", "_", "%b", "a", "%a%", "a_", "", "_%"])
            ),
            (4, keep, _) if self.grammar.has(RowEquality) => {
                let [c, d] = [(); 2].map(|()| self.expression(INT, columns, 0));
                if keep == 1 {
                    format!("{not}({value} = {a} AND {c} = {d})")
                } else {
                    format!("{not}(({value}, {c}) = ({a}, {d}))")
                }
            }
            (_, _, 1) => format!("{value} {not}IN ({a}, {b}, NULL)"),
            (_, 1, _) => format!("{not}({value} = {b} OR {value} = {a})"),
            _ => format!("{value} {not}IN ({a}, {b})"),
        }
    }

    fn connective(&mut self, columns: &[Column], depth: usize) -> String {
        let op = self.mutable(&["AND", "OR"]);
        let dual = if op == "AND" { "OR" } else { "AND" };
        let [a, b] = [(); 2].map(|()| self.condition(columns, depth));
        if self.chance(20) {
            let c = self.condition(columns, 0);
            return match (self.edit(Keep, 1), self.edit(Risk, 2)) {
                (_, 1) => format!("{a} {dual} {b} {op} {c}"),
                (_, 2) => format!("({a} {dual} {b}) {op} (NOT {a} {dual} {c})"),
                (1, _) => format!("{a} {dual} ({b} {op} {c})"),
                _ => format!("({a} {dual} {b}) {op} ({a} {dual} {c})"),
            };
        }
        match (self.edit(Keep, 3), self.edit(Risk, 3)) {
            (_, 1) => a,
            (_, 2) => b,
            (_, 3) => format!("{a} {op} ({b} {dual} NOT {a})"),
            (1, _) => format!("{b} {op} {a}"),
            (2, _) => format!("NOT (NOT {a} {dual} NOT {b})"),
            (3, _) => format!("{a} {op} {b} {op} ({a} {dual} {b})"),
            _ => format!("{a} {op} {b}"),
        }
    }

    /// EXISTS, IN, ANY or ALL. In a `filter`, NULL and FALSE come to the same.
    pub(super) fn subquery_test(&mut self, columns: &[Column], filter: bool) -> String {
        let ty = self.type_in(columns);
        let value = self.part(|w| w.expression(ty, columns, 0));
        let kind = self.pick(if self.grammar.has(Quantifiers) { 8 } else { 6 });
        let not = self.mutable(&["", "NOT "]);
        if kind == 5 && self.grammar.has(RowIn) {
            let second = self.column(INT, columns);
            return format!("({value}, {second}) {not}IN ({})", self.subquery(&[ty, INT], columns));
        }
        let ty = self.or_another(ty, 15);
        let (query, alias) = (self.subquery(&[ty], columns), self.alias());
        let exists =
            format!("{not}EXISTS (SELECT 1 FROM ({query}) AS {alias} WHERE {alias}.c0 = {value})");
        match (kind, self.edit(Keep, 2), self.edit(Risk, 1)) {
            (0..=2, _, 1) => format!("{not}((SELECT COUNT(c0) FROM ({query}) AS {alias}) > 0)"),
            (0..=2, 1, _) => format!("{not}((SELECT COUNT(*) FROM ({query}) AS {alias}) > 0)"),
            (0..=2, 2, _) => format!("{not}EXISTS (SELECT DISTINCT 1 FROM ({query}) AS {alias})"),
            (0..=2, ..)
                if self.grammar.has(WrappedExists)
                    && (query.contains(" INTERSECT ") || query.contains(" EXCEPT ")) =>
            {
                format!("{not}EXISTS (SELECT 1 FROM ({query}) AS {alias})")
            }
            (0..=2, ..) => format!("{not}EXISTS ({query})"),
            (3..=5, _, 1) => exists,
            (3..=5, 1, _) if filter && not.is_empty() => exists,
            (3..=5, 1.., _) => {
                format!("{value} {not}IN (SELECT DISTINCT c0 FROM ({query}) AS {alias})")
            }
            (3..=5, ..) => format!("{value} {not}IN ({query})"),
            (_, keep, risk) => {
                let (op, all) = (self.pick(6), !not.is_empty());
                let extreme = if (op < 3) == all { "MIN" } else { "MAX" };
                let [same, opposite] = if all { ["ALL", "ANY"] } else { ["ANY", "ALL"] };
                match (keep, risk) {
                    (_, 1) if ty != BOOL => format!(
                        "{value} {} (SELECT {extreme}(c0) FROM ({query}) AS {alias})",
                        COMPARISONS[op]
                    ),
                    (1.., _) => {
                        format!("NOT ({value} {} {opposite} ({query}))", COMPARISONS[(op + 3) % 6])
                    }
                    _ => format!("{value} {} {same} ({query})", COMPARISONS[op]),
                }
            }
        }
    }

    /// The function and arguments of an aggregate call, and its FILTER clause.
    pub(super) fn aggregate(&mut self, ty: Type, columns: &[Column], in_window: bool) -> String {
        self.part(|w| {
            let nesting = std::mem::take(&mut w.nesting);
            if let Some(template) = w.template(&w.grammar.of(ty).aggregates)
                && !(in_window && template.contains("ORDER BY"))
                && w.chance(if w.grammar.outputs.contains(&ty) { 30 } else { 100 })
            {
                let call = w.fill(template, columns, 0);
                w.nesting = nesting;
                return call;
            }
            let (name, over) = match ty {
                INT => (w.mutable(&["COUNT", "SUM", "MIN", "COUNT", "SUM", "MAX"]), INT),
                DECIMAL => (w.mutable(&["SUM", "MIN", "MAX"]), DECIMAL),
                BOOL if w.grammar.has(Standard) => (w.mutable(&["BOOL_AND", "BOOL_OR"]), BOOL),
                INEXACT if w.chance(20) => (w.mutable(&["SUM", "MAX"]), INEXACT),
                INEXACT => (
                    w.mutable(&[
                        "AVG",
                        "AVG",
                        "VAR_POP",
                        "AVG",
                        "STDDEV_SAMP",
                        "AVG",
                        "VAR_SAMP",
                        "AVG",
                        "STDDEV_POP",
                    ]),
                    INT,
                ),
                _ => (w.mutable(&["MIN", "MAX"]), ty),
            };
            let depth = w.pick(3) / 2;
            let mut argument = w.expression(over, columns, depth);
            let (star, distinct, filtered) = (!w.chance(55), w.chance(15), w.chance(15));
            let filter = w.condition(columns, 0);
            w.nesting = nesting;
            let (keep, risk) = (w.edit(Keep, 1), w.edit(Risk, 3));
            let distinct = !in_window && distinct != (risk == 1);
            if name == "COUNT" && !distinct && star != (risk == 2) {
                let is_value = keep == 1 || (filtered && !w.grammar.has(Filters));
                argument = if is_value { "1" } else { "*" }.to_owned();
            }
            let distinct = if distinct { "DISTINCT " } else { "" };
            match (filtered && risk != 3, keep) {
                (true, _) if keep == 1 || !w.grammar.has(Filters) => {
                    format!("{name}({distinct}CASE WHEN {filter} THEN {argument} END)")
                }
                (true, _) if !in_window || w.grammar.has(FullWindows) => {
                    format!("{name}({distinct}{argument}) FILTER (WHERE {filter})")
                }
                _ => format!("{name}({distinct}{argument})"),
            }
        })
    }

    /// A direction and a place for NULLs.
    pub(super) fn direction(&mut self) -> &'static str {
        let explicit = [" NULLS LAST", " DESC NULLS LAST", " NULLS FIRST", " DESC NULLS FIRST"];
        if !self.grammar.has(DefaultNulls) || self.chance(40) {
            self.mutable(&explicit)
        } else {
            self.mutable(&["", " DESC"])
        }
    }

    pub(super) fn window(&mut self, ty: Type, columns: &[Column]) -> String {
        self.part(|w| {
            let partition_type = w.type_in(columns);
            let [partition, key, tiebreak] =
                [partition_type, INT, INT].map(|ty| w.column(ty, columns));
            let partition = if w.chance(65) == (w.edit(Risk, 1) == 0) {
                format!("PARTITION BY {partition} ")
            } else {
                String::new()
            };
            let order = format!("ORDER BY {key}{}", w.direction());
            let value = w.column(ty, columns);
            // A bare string has no type, and a bare number in an ORDER BY may be a position.
            let value = if value.starts_with('q') {
                value
            } else {
                format!("CAST({value} AS {})", w.grammar.of(ty).name)
            };
            let total = format!("{order}, {tiebreak}{}, {value}{}", w.direction(), w.direction());
            let bounds = w.mutable(&[
                "UNBOUNDED PRECEDING AND CURRENT ROW",
                "1 PRECEDING AND CURRENT ROW",
                "1 PRECEDING AND 1 FOLLOWING",
                "CURRENT ROW AND UNBOUNDED FOLLOWING",
                "UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
                "2 PRECEDING AND 1 PRECEDING",
                "1 FOLLOWING AND 2 FOLLOWING",
            ]);
            let (call, clause) = match w.pick(10) {
                0..=2 => (w.aggregate(ty, columns, true), String::new()),
                3 => (w.aggregate(ty, columns, true), order),
                4 if !w.grammar.has(FullWindows) => {
                    (w.aggregate(ty, columns, true), format!("{order} RANGE BETWEEN {bounds}"))
                }
                4 => (
                    w.aggregate(ty, columns, true),
                    format!("{order} {} BETWEEN {bounds}", w.mutable(&["RANGE", "GROUPS"])),
                ),
                5 => (w.aggregate(ty, columns, true), format!("{total} ROWS BETWEEN {bounds}")),
                6 | 7 if ty == INT => (w.mutable(&["RANK()", "DENSE_RANK()"]).to_owned(), order),
                8 if ty == INT => (
                    w.mutable(&["ROW_NUMBER()", "NTILE(2)", "ROW_NUMBER()", "NTILE(3)"]).to_owned(),
                    total,
                ),
                6 | 7 if ty == INEXACT => {
                    (w.mutable(&["PERCENT_RANK()", "CUME_DIST()"]).to_owned(), order)
                }
                _ if w.chance(50) => (
                    w.mutable(&["LAG(#)", "LEAD(#)", "LAG(#, 2)", "LEAD(#, 1, #)"])
                        .replace('#', &value),
                    total,
                ),
                _ => (
                    w.mutable(&["FIRST_VALUE(#)", "LAST_VALUE(#)", "NTH_VALUE(#, 2)"])
                        .replace('#', &value),
                    format!("{total} ROWS BETWEEN {bounds}"),
                ),
            };
            format!("{call} OVER ({})", format!("{partition}{clause}").trim_end())
        })
    }
}
