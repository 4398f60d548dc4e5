//! Random queries as SQL text. A query's columns are named `c0`, `c1` and so on.

use super::choices::Edit::{self, Keep, Risk};
use super::choices::Reader;
use super::grammar::Feature::{
    Bags, DistinctOn, Fetch, FullJoins, Lateral, Qualify, Recursion, Standard, TotalOrders,
};
use super::grammar::{Grammar, INT, Type};
use super::schema::{Field, RandomSchema};
use crate::refute::sample::Draw;

/// Something that an expression can read.
#[derive(Debug, Clone)]
pub(super) struct Column {
    pub sql: String,
    pub ty: Type,
}

/// Part of a FROM clause.
pub(super) struct Source {
    pub sql: String,
    pub columns: Vec<Column>,
    /// Conditions that an edit moved from an ON to the WHERE clause.
    moved: Vec<String>,
    /// Whether it is a join outside parentheses.
    joined: bool,
}

pub(super) struct Writer<'a> {
    pub reader: Reader,
    pub grammar: &'a Grammar,
    pub schema: &'a RandomSchema<'a>,
    /// The type and the value of `$1`.
    pub parameter: Option<(Type, &'a serde_json::Value)>,
    /// How many more levels of queries may be nested here.
    pub nesting: usize,
    /// How many more queries and joins the statement may have.
    size: usize,
    aliases: usize,
    /// The common table expressions in scope.
    definitions: Vec<(String, Vec<Type>)>,
}

impl Draw for Writer<'_> {
    fn pick(&mut self, bound: usize) -> usize {
        self.reader.pick(bound)
    }
}

impl<'a> Writer<'a> {
    pub fn new(reader: Reader, grammar: &'a Grammar, schema: &'a RandomSchema<'a>) -> Self {
        let definitions = Vec::new();
        Self {
            reader,
            grammar,
            schema,
            parameter: None,
            nesting: 3,
            size: 0,
            aliases: 0,
            definitions,
        }
    }

    /// True so many times in a hundred; false is the simpler choice.
    pub fn chance(&mut self, percent: usize) -> bool {
        self.pick(100) >= 100 - percent
    }

    pub fn edit(&mut self, edit: Edit, alternatives: usize) -> usize {
        self.reader.edit(edit, alternatives)
    }

    /// Writes a piece of syntax whose choices shrink as one.
    pub fn part<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.reader.enter();
        let result = write(self);
        self.reader.leave(outer);
        result
    }

    pub fn may_nest(&self) -> bool {
        self.nesting > 0 && self.size > 0
    }

    pub fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("q{}", self.aliases)
    }

    fn types(&mut self, most: usize) -> Vec<Type> {
        self.part(|w| (0..=w.pick(most)).map(|_| w.any_type()).collect())
    }

    pub fn statement(&mut self) -> String {
        self.size = self.one_of(&[8, 1, 2, 2, 3, 3, 4, 5]);
        let (ty, grammar) = (self.any_type(), self.grammar);
        let values = &grammar.of(ty).parameters;
        let value = values.get(self.pick(values.len().max(1))).filter(|_| self.chance(30));
        self.parameter = value.map(|value| (ty, value));
        if let Some(template) = self.template(&grammar.statements).filter(|_| self.chance(30)) {
            return self.fill_query(template);
        }
        let types = self.types(3);
        let mut with = String::new();
        if self.chance(12) {
            let (name, columns) = ("shared".to_owned(), [vec![INT], self.types(2)].concat());
            with = if self.chance(15) && grammar.has(Recursion) {
                self.definitions.push((name, vec![INT]));
                let all = self.part(|w| w.one_of(&["ALL ", ""]));
                format!(
                    "WITH RECURSIVE shared (c0) AS (SELECT a FROM t0 UNION {all}SELECT c0 + 1 FROM shared WHERE c0 BETWEEN 0 AND 2) "
                )
            } else {
                let definition = self.subquery(&columns, &[]);
                self.definitions.push((name, columns));
                format!("WITH shared AS ({definition}) ")
            };
        }
        let query = self.query(&types, &[]);
        if self.chance(20) {
            return with + &self.ordered(&query, types.len(), false);
        }
        with + &query
    }

    /// A query one level down, which may read `outer`.
    pub fn subquery(&mut self, types: &[Type], outer: &[Column]) -> String {
        self.nested(|w| w.query(types, outer))
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let nesting = self.nesting;
        (self.nesting, self.size) = (nesting.saturating_sub(1), self.size.saturating_sub(1));
        let sql = write(self);
        self.nesting = nesting;
        sql
    }

    pub fn scalar_subquery(&mut self, ty: Type, outer: &[Column]) -> String {
        let sql = self.nested(|w| match w.pick(8) {
            0..=5 => w.part(|w| w.select(&[ty], outer, true)),
            6 if w.grammar.has(Lateral) => w.query(&[ty], outer) + " /* may fail */",
            _ => {
                let (query, alias) = (w.query(&[ty], outer), w.alias());
                format!("SELECT * FROM ({query}) AS {alias} ORDER BY 1{} LIMIT 1", w.direction())
            }
        });
        format!("({sql})")
    }

    fn query(&mut self, types: &[Type], outer: &[Column]) -> String {
        self.part(|w| {
            let sql = match w.pick(20) {
                16..=18 if w.may_nest() => w.set_operation(types, outer),
                19 => {
                    let query = w.part(|w| w.select(types, outer, false));
                    w.ordered(&query, types.len(), true)
                }
                _ => w.select(types, outer, false),
            };
            let alias = w.alias();
            match w.edit(Keep, 2) {
                1 => format!("SELECT * FROM ({sql}) AS {alias}"),
                2 => format!(
                    "SELECT * FROM (WITH {alias} AS ({sql}) SELECT * FROM {alias}) AS {alias}w"
                ),
                _ => sql,
            }
        })
    }

    /// The query with an ORDER BY, and perhaps a limit.
    fn ordered(&mut self, query: &str, width: usize, limited: bool) -> String {
        self.part(|w| {
            let count = if w.chance(25) && !w.grammar.has(TotalOrders) { 1 } else { width };
            let key = |at| {
                let name = if w.chance(50) { format!("c{at}") } else { format!("{}", at + 1) };
                name + w.direction()
            };
            let keys: Vec<String> = (0..count).map(key).collect();
            let fetch = w.one_of(&[2, 1, 3, 1, 2, 0]) + w.edit(Risk, 1);
            let skip = w.pick(4).saturating_sub(1) + w.edit(Risk, 1);
            let is_endless = w.chance(25) && w.grammar.has(Standard);
            let limit = match skip {
                _ if !limited && !w.chance(50) => String::new(),
                _ if is_endless => format!(" OFFSET {}", skip.max(1)),
                0 => format!(" LIMIT {fetch}"),
                1 if w.grammar.has(Fetch) => {
                    format!(" OFFSET 1 ROWS FETCH FIRST {fetch} ROWS ONLY")
                }
                _ => format!(" LIMIT {fetch} OFFSET {skip}"),
            };
            let alias = w.alias();
            let is_limited = query.contains(" LIMIT ") || query.contains(" OFFSET ");
            let source = match w.chance(50) || is_limited {
                true => format!("SELECT * FROM ({query}) AS {alias}"),
                false => query.to_owned(),
            };
            format!("{source} ORDER BY {}{limit}", keys.join(", "))
        })
    }

    fn set_operation(&mut self, types: &[Type], outer: &[Column]) -> String {
        let operators = [
            "UNION ALL",
            "UNION",
            "UNION ALL",
            "INTERSECT",
            "EXCEPT",
            "INTERSECT ALL",
            "EXCEPT ALL",
        ];
        let known = if self.grammar.has(Bags) { 7 } else { 5 };
        let operator = operators[(self.pick(known) + self.edit(Risk, known - 1)) % known];
        let [left, right] = [(); 2].map(|()| self.subquery(types, outer));
        let [l, r] = [(); 2].map(|()| self.alias());
        let (first, second) =
            (format!("SELECT * FROM ({left}) AS {l}"), format!("SELECT * FROM ({right}) AS {r}"));
        let (keep, risk) = (self.edit(Keep, 2), self.edit(Risk, 2));
        let as_exists = |equal: &str, distinct: &str| {
            let tests: Vec<String> =
                (0..types.len()).map(|at| format!("{l}.c{at} {equal} {r}.c{at}")).collect();
            let not = if operator.starts_with("EXCEPT") { "NOT " } else { "" };
            format!(
                "SELECT {distinct}* FROM ({left}) AS {l} WHERE {not}EXISTS ({second} WHERE {})",
                tests.join(" AND ")
            )
        };
        match (operator, keep, risk) {
            ("INTERSECT" | "EXCEPT", _, 1) => as_exists("=", "DISTINCT "),
            ("INTERSECT" | "EXCEPT" | "INTERSECT ALL" | "EXCEPT ALL", _, 1..) => {
                as_exists("IS NOT DISTINCT FROM", "")
            }
            ("INTERSECT" | "EXCEPT", 1, _) => as_exists("IS NOT DISTINCT FROM", "DISTINCT "),
            ("UNION", 1, _) => {
                format!("SELECT DISTINCT * FROM ({first} UNION ALL {second}) AS {l}u")
            }
            (_, 1.., _) if !operator.starts_with("EXCEPT") => {
                format!("{second} {operator} {first}")
            }
            _ => format!("{first} {operator} {second}"),
        }
    }

    /// One SELECT. A `single` one aggregates without keys.
    fn select(&mut self, types: &[Type], outer: &[Column], single: bool) -> String {
        let Source { sql: from, columns: own, moved: mut filters, .. } = self.from(outer);
        // Own columns come up more often than outer ones.
        let correlated = !outer.is_empty() && self.chance(25);
        let visible = if correlated { [&own, &own, outer].concat() } else { own.clone() };
        self.part(|w| {
            if !outer.is_empty() && w.chance(70) {
                filters.push(w.link(&own, outer, false));
            }
            if w.chance(45) {
                filters.push(w.condition(&visible, 2));
            }
            if w.may_nest() && w.chance(25) {
                filters.push(w.part(|w| w.subquery_test(&visible, true)));
            }
        });
        let filter = match (&filters[..], self.edit(Keep, 2)) {
            ([], _) => String::new(),
            (_, 1) => format!(" WHERE ({}) IS TRUE", filters.join(" AND ")),
            (_, 2) => format!(
                " WHERE {}",
                filters.iter().rev().cloned().collect::<Vec<_>>().join(" AND ")
            ),
            _ => format!(" WHERE {}", filters.join(" AND ")),
        };
        let source = format!("FROM {from}{filter}");
        self.part(|w| match w.pick(20) {
            shape if single || (13..=18).contains(&shape) => w.grouped(types, &own, &source, single),
            shape => {
                let (mut columns, nesting) = (visible, w.nesting);
                if shape == 12 || shape == 19 {
                    let windows: Vec<Column> = types.iter().map(|ty| Column { sql: w.window(*ty, &own), ty: *ty }).collect();
                    columns = [&windows[..], &windows, &windows, &own].concat();
                    w.nesting = 0;
                }
                let outputs = w.outputs(types, &columns);
                w.nesting = nesting;
                let distinct = w.chance(15) != (w.edit(Risk, 1) == 1);
                let (alias, names) = (w.alias(), (0..types.len()).map(|at| format!("c{at}")).collect::<Vec<_>>().join(", "));
                match (distinct, w.edit(Keep, 1), w.pick(30)) {
                    (_, _, 28) if w.grammar.has(DistinctOn) => {
                        format!("SELECT * FROM (SELECT DISTINCT ON (c0) {outputs} {source} ORDER BY {names}) AS {alias}")
                    }
                    (_, _, 29) if w.grammar.has(Qualify) => {
                        format!("SELECT {outputs} {source} QUALIFY {} <= 2", w.window(INT, &own))
                    }
                    (true, 1, _) => format!("SELECT {names} FROM (SELECT {outputs} {source}) AS {alias} GROUP BY {names}"),
                    (true, ..) => format!("SELECT DISTINCT {outputs} {source}"),
                    _ => format!("SELECT {outputs} {source}"),
                }
            }
        })
    }

    fn outputs(&mut self, types: &[Type], columns: &[Column]) -> String {
        let output = |(at, ty): (usize, &Type)| {
            let depth = self.pick(4).saturating_sub(1);
            format!("{} AS c{at}", self.expression(*ty, columns, depth))
        };
        types.iter().enumerate().map(output).collect::<Vec<_>>().join(", ")
    }

    fn grouped(&mut self, types: &[Type], own: &[Column], source: &str, single: bool) -> String {
        let mut keys: Vec<Column> = Vec::new();
        for _ in 0..if single { 0 } else { self.one_of(&[1, 0, 1, 2, 2]) } {
            let key = self.one_of(own);
            let sql = if key.ty == INT && self.chance(12) {
                format!("({} % 2)", key.sql)
            } else {
                key.sql
            };
            if keys.iter().all(|known| known.sql != sql) {
                keys.push(Column { sql, ty: key.ty });
            }
        }
        let mut calls: Vec<Column> = types
            .iter()
            .chain(&[INT])
            .map(|ty| Column { sql: self.aggregate(*ty, own, false), ty: *ty })
            .collect();
        let mut names: Vec<&str> = keys.iter().map(|key| key.sql.as_str()).collect();
        let sets = if self.grammar.has(Standard) { self.pick(16) } else { 0 };
        let (keep, risk, extra) =
            (self.edit(Keep, 1), self.edit(Risk, 2), &own[self.pick(own.len())].sql);
        let group = match (&names[..], sets + risk) {
            ([], _) => String::new(),
            ([a], 13) if keep == 1 => format!(" GROUP BY GROUPING SETS (({a}), ())"),
            ([a, b], 13) if keep == 1 => format!(" GROUP BY GROUPING SETS (({a}), ({b}, {a}), ())"),
            ([a, ..], 11) => {
                format!(" GROUP BY GROUPING SETS (({a}), ({}))", names[names.len() - 1])
            }
            ([a, ..], 12) if keep == 0 => {
                format!(" GROUP BY {a}, ROLLUP ({})", names[names.len() - 1])
            }
            ([a, b], 14) if keep == 1 => {
                format!(" GROUP BY GROUPING SETS (({b}), ({a}, {b}), (), ({a}))")
            }
            (_, 13) => format!(" GROUP BY ROLLUP ({})", names.join(", ")),
            (_, 14) => format!(" GROUP BY CUBE ({})", names.join(", ")),
            ([a, ..], 12 | 15) => {
                format!(" GROUP BY GROUPING SETS (({}), ({a}))", names.join(", "))
            }
            _ => {
                names.extend((risk > 0).then_some(extra.as_str()));
                names.rotate_left(keep);
                format!(" GROUP BY {}", names.join(", "))
            }
        };
        if let (11..=15, Some(key)) = (sets, keys.last()) {
            calls.push(Column { sql: format!("GROUPING({})", key.sql), ty: INT });
        }
        // A subquery could not tell its own aggregates from these.
        let nesting = std::mem::take(&mut self.nesting);
        let columns = [&calls[..], &keys, &keys].concat();
        let outputs = self.outputs(types, &columns);
        let having = self.chance(25).then(|| self.condition(&columns, 1));
        self.nesting = nesting;
        let is_aggregate = !keys.is_empty() || calls.iter().any(|call| outputs.contains(&call.sql));
        let (alias, keep) = (self.alias(), self.edit(Keep, 1));
        let names = (0..types.len()).map(|at| format!("c{at}")).collect::<Vec<_>>().join(", ");
        let is_distinct = self.chance(if sets > 10 { 35 } else { 10 }) != (self.edit(Risk, 1) == 1);
        let select = if is_distinct { "SELECT DISTINCT" } else { "SELECT" };
        match having {
            Some(having) if keep == 1 || !is_aggregate => {
                format!(
                    "{select} {names} FROM (SELECT {outputs}, {having} AS h, COUNT(*) AS n {source}{group}) AS {alias} WHERE h"
                )
            }
            Some(having) => format!("{select} {outputs} {source}{group} HAVING {having}"),
            None if is_aggregate => format!("{select} {outputs} {source}{group}"),
            None => {
                format!(
                    "{select} {names} FROM (SELECT {outputs}, COUNT(*) AS n {source}) AS {alias}"
                )
            }
        }
    }

    /// A comparison of a column from each side, mostly an equality.
    fn link(&mut self, left: &[Column], right: &[Column], equality: bool) -> String {
        self.part(|w| {
            let ty = if w.chance(25) && !equality { w.type_in(left) } else { INT };
            let other = w.or_another(ty, 12);
            let (a, b) = (w.column(ty, left), w.column(other, right));
            let operators = ["=", "=", "=", "=", "=", "=", "=", "IS NOT DISTINCT FROM", "<", "<>"];
            match (w.one_of(&operators), w.edit(Risk, 2)) {
                _ if equality => format!("{a} = {b}"),
                ("=", 1) => format!("{a} IS NOT DISTINCT FROM {b}"),
                ("=", 2) => format!("{a} <= {b}"),
                (_, 1..) => format!("{b} = {a}"),
                (operator, _) => format!("{a} {operator} {b}"),
            }
        })
    }

    pub fn from(&mut self, outer: &[Column]) -> Source {
        self.part(|w| {
            let mut source = w.source(outer);
            for _ in 0..w.one_of(&[0, 0, 0, 1, 1, 1, 2, 3]).min(w.size) {
                w.size = w.size.saturating_sub(1);
                source = w.part(|w| w.join(source, outer));
            }
            source
        })
    }

    fn join(&mut self, left: Source, outer: &[Column]) -> Source {
        let shape = self.pick(20);
        let lateral = shape >= 18 && self.grammar.has(Lateral) && self.may_nest();
        let right = match shape {
            _ if lateral => self.derived(&left.columns, "LATERAL "),
            17 if self.size > 0 => {
                self.size -= 1;
                let first = self.source(&[]);
                let nested = self.part(|w| w.join(first, &[]));
                Source { sql: format!("({})", nested.sql), joined: false, ..nested }
            }
            _ => self.source(outer),
        };
        let kinds = [
            "JOIN",
            "LEFT JOIN",
            "JOIN",
            "LEFT JOIN",
            "JOIN",
            "RIGHT JOIN",
            "FULL JOIN",
            "CROSS JOIN",
        ];
        let known = if lateral { 4 } else { 8 };
        let kind = kinds[(self.pick(known) + self.edit(Risk, known - 1)) % known];
        let link = if lateral && !self.chance(30) {
            "TRUE".to_owned()
        } else {
            self.link(
                &left.columns,
                &right.columns,
                kind == "FULL JOIN" && !self.grammar.has(FullJoins),
            )
        };
        let columns = [left.columns, right.columns].concat();
        let mut moved = [left.moved, right.moved].concat();
        let mut on = link;
        let (keep, risk) = (self.edit(Keep, 1), self.edit(Risk, 1));
        if self.chance(35) {
            let extra = self.condition(&columns, 1);
            if risk == 1 { moved.push(extra) } else { on = format!("{on} AND {extra}") }
        }
        let (l, r) = (left.sql, right.sql);
        let sql = match (kind, keep) {
            ("CROSS JOIN", _) => format!("{l} CROSS JOIN {r}"),
            (_, 1) if !lateral => {
                let l = if left.joined { format!("({l})") } else { l };
                let mirrored = if kind.starts_with('L') {
                    kind.replace("LEFT", "RIGHT")
                } else {
                    kind.replace("RIGHT", "LEFT")
                };
                format!("{r} {mirrored} {l} ON {on}")
            }
            _ => format!("{l} {kind} {r} ON {on}"),
        };
        Source { sql, columns, moved, joined: true }
    }

    fn derived(&mut self, outer: &[Column], prefix: &str) -> Source {
        let types = [vec![INT], self.types(2)].concat();
        let query = self.subquery(&types, outer);
        self.numbered(&format!("{prefix}({query})"), &types)
    }

    /// A derived table that is ordered by all of its columns.
    pub fn ordered_source(&mut self) -> Source {
        let types = [vec![INT], self.types(3)].concat();
        let query = self.subquery(&types, &[]);
        let query = self.ordered(&query, types.len(), false);
        self.numbered(&format!("({query})"), &types)
    }

    /// Limits and groupings of two columns, each over the last, with no join or filter between.
    fn stack(&mut self) -> Source {
        let (table, types) = (self.part(Self::table), [INT; 2]);
        let [a, b] = types.map(|ty| self.column(ty, &table.columns));
        let mut query = format!("SELECT {a} AS c0, {b} AS c1 FROM {}", table.sql);
        for level in 0..self.one_of(&[1, 2, 2, 3, 3, 4, 4, 5]) {
            query = self.part(|w| {
                if !w.chance([15, 30, 60][level.min(2)]) {
                    return w.ordered(&query, types.len(), true);
                }
                let input = w.numbered(&format!("({query})"), &types);
                w.grouped(&types, &input.columns, &format!("FROM {}", input.sql), false)
            });
        }
        self.numbered(&format!("({query})"), &types)
    }

    /// A source whose columns are `c0`, `c1` and so on.
    fn numbered(&mut self, sql: &str, types: &[Type]) -> Source {
        let alias = self.alias();
        let column = |(at, ty): (usize, &Type)| Column { sql: format!("{alias}.c{at}"), ty: *ty };
        Source {
            sql: format!("{sql} AS {alias}"),
            columns: types.iter().enumerate().map(column).collect(),
            moved: Vec::new(),
            joined: false,
        }
    }

    fn source(&mut self, outer: &[Column]) -> Source {
        self.part(|w| match (w.pick(40), w.definitions.last().cloned()) {
            (10..=25, Some((name, types))) => w.numbered(&name, &types),
            (26..=37, _) if w.may_nest() => {
                let correlated = w.chance(15);
                w.derived(if correlated { outer } else { &[] }, "")
            }
            (38, _) if w.grammar.has(Standard) => {
                let types = [INT, w.any_type()];
                let rows: Vec<String> = (0..=w.pick(3))
                    .map(|_| format!("({}, {})", w.literal(types[0]), w.literal(types[1])))
                    .collect();
                let values = w.numbered(&format!("(VALUES {})", rows.join(", ")), &types);
                Source { sql: values.sql + " (c0, c1)", ..values }
            }
            (39, _) => {
                let [l, r] = [(); 2].map(|()| w.pick(w.schema.tables.len()));
                let kinds = ["JOIN", "LEFT JOIN", "FULL JOIN", "RIGHT JOIN"];
                let kind = kinds[(w.pick(4) + w.edit(Risk, 3)) % 4];
                let join = if w.chance(30) {
                    format!("NATURAL {kind} (SELECT a, r AS z FROM t{r}) AS r")
                } else {
                    format!("{kind} (SELECT a, r AS z FROM t{r}) AS r USING (a)")
                };
                w.numbered(
                    &format!("(SELECT a AS c0, l.id AS c1, z AS c2 FROM t{l} AS l {join})"),
                    &[INT; 3],
                )
            }
            (2..=4, _) if w.may_nest() => {
                w.size -= 1;
                w.stack()
            }
            (5..=9, _) if w.may_nest() => {
                let ty = w.any_type();
                let Some(template) = w.template(&w.grammar.of(ty).sources) else {
                    return w.table();
                };
                let query = w.nested(|w| w.fill_query(template));
                w.numbered(&format!("({query})"), &[INT, ty])
            }
            _ => w.table(),
        })
    }

    fn table(&mut self) -> Source {
        let (index, alias) = (self.pick(self.schema.tables.len()), self.alias());
        let (name, parent) = (format!("t{index}"), format!("t{}", index.saturating_sub(1)));
        let all = format!("SELECT * FROM {name}");
        // Each risky edit keeps the meaning under some constraint.
        let sql = match (self.edit(Keep, 3), self.edit(Risk, 10)) {
            (_, 1) => format!("(SELECT DISTINCT * FROM {name})"),
            (_, 2) => format!("({all} WHERE a IS NOT NULL)"),
            (_, 3) => format!("({all} WHERE a > 0)"),
            (_, 4) => format!("(SELECT c.* FROM {name} AS c JOIN {parent} AS p ON c.r = p.id)"),
            (_, 5) => {
                format!("(SELECT c.* FROM {name} AS c LEFT JOIN {parent} AS p ON c.r = p.id)")
            }
            (_, 6) => format!("(SELECT p.* FROM {name} AS c JOIN {name} AS p ON c.id = p.id)"),
            (_, 7) => format!("({all} WHERE r IN (SELECT id FROM {parent}))"),
            (_, 8) => format!("({all} WHERE a < r UNION ALL {all} WHERE a >= r)"),
            (_, 9) => {
                format!("({all} AS c WHERE EXISTS (SELECT 1 FROM {name} AS p WHERE p.a = c.a))")
            }
            (_, 10) => format!("({all} INTERSECT {all})"),
            (1, _) => format!("({all})"),
            (2, _) => format!("({all} WHERE a < 2 UNION ALL {all} WHERE a >= 2 OR a IS NULL)"),
            (3, _) => format!(
                "(SELECT c.* FROM {name} AS c LEFT JOIN (SELECT DISTINCT a FROM {parent}) AS p ON c.r = p.a)"
            ),
            _ => name,
        };
        let column =
            |field: &Field| Column { sql: format!("{alias}.{}", field.name), ty: field.ty };
        Source {
            sql: format!("{sql} AS {alias}"),
            columns: self.schema.tables[index].iter().map(column).collect(),
            moved: Vec::new(),
            joined: false,
        }
    }
}
