//! Clauses of a query that `sqlparser` lacks. Each becomes tokens that it knows, or is taken out and
//! noted. A token that is put in has no place in the text, and a word that is put in to mark something
//! is one that no user can write without quotes.

use std::collections::VecDeque;

use sqlparser::ast::Ident;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::is_word;
use crate::sql::Dialect;
use crate::sql::dialect::spec::Syntax;

/// Starts the last sort key of a window whose frame excludes rows; the rest says which.
pub(in crate::sql) const EXCLUDE: &str = " EXCLUDE ";
/// The name of an argument that holds all further ones.
pub(in crate::sql) const VARIADIC: &str = "VARIADIC ";
/// The field that stands for all of a row's.
pub(in crate::sql) const ALL_FIELDS: &str = "*";
/// The function whose arguments are the calls of ROWS FROM. A list of columns is a cast to TABLE.
pub(in crate::sql) const ROWS_FROM: &str = "rows from";

/// A clause such as FOR UPDATE.
pub(in crate::sql) struct Lock {
    /// Its words in upper case, without the tables.
    pub words: String,
    pub tables: Vec<Ident>,
}

/// What was taken out of a query.
#[derive(Default)]
pub(in crate::sql) struct Omitted {
    /// The locks of the outermost query.
    pub locks: Vec<Lock>,
    pub has_inner_lock: bool,
    /// The first token of each clause without which the query may mean something else.
    pub places: Vec<Span>,
    /// Whether the rest may have other columns.
    pub changes_columns: bool,
    /// Whether the query draws a sample.
    pub samples: bool,
}

/// What is known of the tokens so far within one pair of parentheses.
#[derive(Default)]
struct Group {
    kind: Kind,
    /// The position of its first token.
    start: usize,
    has_from: bool,
    has_select: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Kind {
    #[default]
    Plain,
    Substring,
    RowsFrom,
    GroupingSets,
    /// GROUPING SETS within others, which are just more members of those.
    InnerSets,
}

const UNITS: &str = "ROWS|RANGE|GROUPS";
const CLAUSES: &str = "WHERE|GROUP|HAVING|QUALIFY|WINDOW";
const ENDS: &str = "ORDER|LIMIT|OFFSET|UNION|INTERSECT|EXCEPT";

struct Respeller {
    syntax: &'static Syntax,
    rest: VecDeque<TokenWithSpan>,
    done: Vec<TokenWithSpan>,
    group: Group,
    outer: Vec<Group>,
    /// Where the contents of the parentheses that were closed last start.
    closed: usize,
    omitted: Omitted,
}

pub(in crate::sql) fn respell(
    tokens: Vec<TokenWithSpan>,
    dialect: Dialect,
) -> (Vec<TokenWithSpan>, Omitted) {
    let mut it = Respeller {
        syntax: &dialect.spec().syntax,
        done: Vec::with_capacity(tokens.len()),
        rest: tokens.into(),
        group: Group::default(),
        outer: Vec::new(),
        closed: 0,
        omitted: Omitted::default(),
    };
    while let Some(next) = it.rest.front() {
        let left = it.rest.len();
        match &next.token {
            Token::Word(word) if word.quote_style.is_none() && !it.follows(".") => {
                it.word(&word.value.to_ascii_uppercase());
            }
            Token::Mul if it.follows(") .") => it.replace(1, [marker(ALL_FIELDS)]),
            _ => {}
        }
        if it.rest.len() == left {
            it.keep();
        }
    }
    (it.done, it.omitted)
}

fn marker(text: &str) -> Token {
    Token::make_word(text, None)
}

/// Whether a token is one of these words or symbols, which `|` separates.
fn is(token: &Token, choices: &str) -> bool {
    choices.split('|').any(|choice| match (token, choice) {
        (Token::LParen, "(") | (Token::RParen, ")") | (Token::Comma, ",") => true,
        (Token::Period, ".") | (Token::Mul, "*") | (Token::Mod, "%") => true,
        (Token::Word(_), "name") | (Token::Number(..), "number") => true,
        _ => is_word(token, choice) && choice.starts_with(char::is_uppercase),
    })
}

impl Respeller {
    fn peek(&self, at: usize) -> &Token {
        self.rest.get(at).map_or(&Token::EOF, |next| &next.token)
    }

    /// Whether the tokens from `at` on match these choices, which spaces separate.
    fn has(&self, at: usize, pattern: &str) -> bool {
        pattern.split(' ').enumerate().all(|(step, choices)| is(self.peek(at + step), choices))
    }

    fn follows(&self, pattern: &str) -> bool {
        let mut before = self.done.iter().rev();
        pattern.rsplit(' ').all(|choices| before.next().is_some_and(|it| is(&it.token, choices)))
    }

    /// The position of the first of these tokens from `from` on, outside further brackets, or else the
    /// end of the current ones.
    fn until(&self, from: usize, choices: &str) -> usize {
        let mut depth = 0usize;
        let ends = |at: &usize| {
            match self.peek(*at) {
                Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
                Token::RParen | Token::RBracket | Token::RBrace if depth == 0 => return true,
                Token::RParen | Token::RBracket | Token::RBrace => depth -= 1,
                token => return depth == 0 && is(token, choices),
            }
            false
        };
        (from..self.rest.len()).find(ends).unwrap_or(self.rest.len())
    }

    /// The position after the parentheses that open at `at`.
    fn after(&self, at: usize) -> usize {
        self.until(at + 1, ")") + 1
    }

    /// The position of the last of these words from `from` on, outside further parentheses.
    fn last(&self, from: usize, choices: &str) -> Option<usize> {
        let mut depth = 0;
        (from..self.done.len()).rfind(|at| {
            let token = &self.done[*at].token;
            depth += i32::from(*token == Token::RParen) - i32::from(*token == Token::LParen);
            depth == 0 && is(token, choices)
        })
    }

    fn insert(&mut self, at: usize, tokens: impl IntoIterator<Item = Token>) {
        self.done.splice(at..at, tokens.into_iter().map(TokenWithSpan::wrap));
    }

    /// Puts these tokens in place of the next `count`.
    fn replace(&mut self, count: usize, tokens: impl IntoIterator<Item = Token>) {
        self.rest.drain(..count.min(self.rest.len()));
        self.insert(self.done.len(), tokens);
    }

    /// Takes out so many tokens, whose meaning is then lost.
    fn omit(&mut self, count: usize) {
        self.omitted.places.extend(self.rest.front().map(|first| first.span));
        self.replace(count, []);
    }

    /// Puts in `SELECT *`, at the place of the next token.
    fn select_all(&mut self) {
        let span = self.rest.front().map_or(Span::empty(), |next| next.span);
        self.done.push(TokenWithSpan::new(Token::make_keyword("SELECT"), span));
        self.replace(0, [Token::Mul]);
        self.group.has_select = true;
    }

    fn open(&mut self, kind: Kind) {
        let group = Group { kind, start: self.done.len(), ..Group::default() };
        self.outer.push(std::mem::replace(&mut self.group, group));
    }

    fn keep(&mut self) {
        let Some(next) = self.rest.pop_front() else { return };
        match next.token {
            Token::LParen => {
                let kind = match self.done.last().map(|last| &last.token) {
                    Some(name) if is_word(name, ROWS_FROM) => Kind::RowsFrom,
                    Some(name) if is_word(name, "substring") => Kind::Substring,
                    _ if self.follows("GROUPING SETS") => Kind::GroupingSets,
                    _ => Kind::Plain,
                };
                self.done.push(next);
                self.open(kind);
            }
            Token::RParen => {
                let group =
                    std::mem::replace(&mut self.group, self.outer.pop().unwrap_or_default());
                self.closed = group.start;
                self.done.extend((group.kind != Kind::InnerSets).then_some(next));
            }
            _ => self.done.push(next),
        }
    }

    /// Looks at the clause that the next word starts. If it takes no token, that word is kept.
    fn word(&mut self, word: &str) {
        let keyword = Token::make_keyword;
        let (kind, friendly) = (self.group.kind, self.syntax.friendly_forms);
        match word {
            "SELECT" => self.group.has_select = true,
            "FROM" => self.group.has_from = true,
            "UNION" | "INTERSECT" | "EXCEPT" if !self.follows("*") => {
                (self.group.has_from, self.group.has_select) = (false, false);
            }
            "WHERE" | "GROUP" | "HAVING" | "QUALIFY"
                if friendly && self.group.has_from && !self.group.has_select =>
            {
                self.select_all();
            }
            "FOR" | "LOCK" => self.lock(),
            "EXCLUDE" if self.follows("PRECEDING|FOLLOWING|ROW") => self.exclusion(),
            "PRECEDING" | "FOLLOWING" => self.frame_offset(),
            "VARIADIC" if self.syntax.postfix_forms && self.follows("(|,") => {
                if !self.has(1, ")|,|.") {
                    self.replace(1, [marker(VARIADIC), Token::RArrow]);
                }
            }
            "SIMILAR" if kind == Kind::Substring && !self.has(1, "TO") => {
                self.replace(1, [keyword("FROM")]);
                let escape = self.until(0, "ESCAPE|SIMILAR");
                if self.has(escape, "ESCAPE") {
                    self.rest[escape].token = keyword("FOR");
                }
            }
            "FETCH" if self.has(1, "FIRST|NEXT (") && self.has(self.after(2), "ROW|ROWS ONLY") => {
                let end = self.after(2);
                self.rest.drain(end..end + 2);
                self.replace(2, [keyword("LIMIT")]);
            }
            "ASYMMETRIC" if self.follows("BETWEEN") => self.replace(1, []),
            "SYMMETRIC" if self.follows("BETWEEN") => self.omit(1),
            "DISTINCT" if self.follows("GROUP BY") => self.omit(1),
            "ALL" if self.follows("GROUP BY") && self.has(1, "ROLLUP|CUBE|GROUPING") => {
                self.replace(1, []);
            }
            "GROUPING"
                if matches!(kind, Kind::GroupingSets | Kind::InnerSets)
                    && self.has(1, "SETS (") =>
            {
                self.replace(3, []);
                self.open(Kind::InnerSets);
            }
            "SEARCH" if self.follows(")") && self.has(1, "DEPTH|BREADTH FIRST BY") => {
                self.omitted.changes_columns = true;
                self.omit(self.until(0, "SET") + 2);
            }
            "CYCLE" if self.follows(")") && self.has(1, "name ,|SET") => {
                let using = self.until(1, "USING|FROM|SELECT|CYCLE");
                if self.has(using, "USING") {
                    self.omitted.changes_columns = true;
                    self.omit(using + 2);
                }
            }
            _ if friendly && self.friendly_form(word) => {}
            _ => self.source(word),
        }
    }

    /// The clauses of the items of FROM.
    fn source(&mut self, word: &str) {
        let keyword = Token::make_keyword;
        match word {
            "ROWS"
                if self.has(1, "FROM (")
                    && self.follows("FROM|JOIN|LATERAL|,|(")
                    && (self.group.has_from || self.follows("(|JOIN|LATERAL")) =>
            {
                self.replace(2, [marker(ROWS_FROM)]);
            }
            "AS" if self.follows(")") && self.has(1, "( name name") => {
                let function = self.closed.checked_sub(2).map(|at| &self.done[at].token);
                match (self.group.kind, function) {
                    (Kind::RowsFrom, _) => self.replace(1, [Token::DoubleColon, keyword("TABLE")]),
                    // Without an alias, the item goes by the name of its function.
                    (_, Some(name @ Token::Word(_)))
                        if self.group.has_from && !self.has(2, "SELECT|WITH|VALUES|TABLE|FROM") =>
                    {
                        self.replace(1, [keyword("AS"), name.clone()]);
                    }
                    _ => {}
                }
            }
            "LATERAL" if self.has(1, "XMLTABLE|JSON_TABLE (") => self.replace(1, []),
            "TABLESAMPLE" if self.has(1, "name (") || self.has(1, "(") => {
                let end = self.after(if self.has(1, "(") { 1 } else { 2 });
                self.omitted.samples = true;
                self.omit(if self.has(end, "REPEATABLE (") { self.after(end + 1) } else { end });
            }
            _ => {}
        }
    }

    /// Whether the word starts one of DuckDB's own clauses.
    fn friendly_form(&mut self, word: &str) -> bool {
        let keyword = Token::make_keyword;
        match word {
            "ASOF" if self.has(1, "JOIN|INNER|LEFT|RIGHT|FULL|SEMI|ANTI") => self.omit(1),
            "POSITIONAL" if self.has(1, "JOIN") => {
                self.omit(1);
                self.replace(0, [keyword("CROSS")]);
            }
            "USING" | "TABLESAMPLE" if word != "USING" || self.has(1, "SAMPLE") => {
                let ends = "JOIN|INNER|LEFT|RIGHT|FULL|CROSS|NATURAL|ON|SELECT|,";
                self.omitted.samples = true;
                self.omit(self.until(1, &[CLAUSES, ENDS, ends].join("|")));
            }
            "LIMIT" if self.has(1, "number %|PERCENT") && !self.has(3, "number|(") => {
                self.omit(3);
            }
            "COLUMNS" if self.has(1, "(") => {
                if self.follows("(|,|[ *") {
                    self.done.pop();
                }
                self.omitted.changes_columns = true;
                self.omit(self.after(1));
                self.replace(0, [marker("some columns")]);
            }
            // The parser knows only some of its clauses, and none is read.
            "PIVOT" if self.group.has_from && self.has(1, "(") => {
                self.omit(self.after(1));
                let [open, close, one] =
                    [Token::LParen, Token::RParen, Token::Number("1".into(), false)];
                self.replace(
                    0,
                    [keyword("PIVOT"), open.clone(), marker("count"), open.clone(), close.clone()],
                );
                self.replace(
                    0,
                    [keyword("FOR"), marker("key"), keyword("IN"), open, one, close.clone(), close],
                );
            }
            "LIKE" | "ILIKE" | "SIMILAR" | "NOT" if self.follows("SELECT|,|. *") => {
                self.omitted.changes_columns = true;
                self.omit(self.until(0, ",|FROM"));
            }
            // The statement, of which only the source is read.
            "PIVOT" | "UNPIVOT" | "PIVOT_WIDER" | "PIVOT_LONGER"
                if !self.group.has_from && !self.group.has_select && self.has(1, "name|(") =>
            {
                let source = self.until(1, "ON|USING|GROUP");
                self.rest.drain(source..self.until(source, ENDS));
                self.omitted.changes_columns = true;
                self.select_all();
                self.omit(1);
                self.replace(0, [keyword("FROM")]);
                self.group.has_from = true;
            }
            _ => return false,
        }
        true
    }

    fn lock(&mut self) {
        let forms =
            ["FOR UPDATE|SHARE", "FOR KEY SHARE", "FOR NO KEY UPDATE", "LOCK IN SHARE MODE"];
        let Some(form) = forms.iter().find(|form| self.has(0, form)) else { return };
        let length = form.split(' ').count();
        let after = "OF|NOWAIT|SKIP|FOR|LOCK|LIMIT|OFFSET|FETCH|)";
        let is_last =
            self.rest.len() == length || self.has(length, after) || self.has(length, ENDS);
        if !is_last || self.group.kind == Kind::Substring {
            return;
        }
        let mut words: Vec<_> = self.rest.drain(..length).collect();
        let mut tables = Vec::new();
        while self.has(0, if tables.is_empty() { "OF name" } else { ", name" }) {
            tables.extend(self.rest.drain(..2).skip(1).filter_map(|name| match name.token {
                Token::Word(word) => Some(word.into_ident(name.span)),
                _ => None,
            }));
        }
        if let Some(form) = ["NOWAIT", "SKIP LOCKED"].iter().find(|form| self.has(0, form)) {
            words.extend(self.rest.drain(..form.split(' ').count()));
        }
        let words = Vec::from_iter(words.iter().map(|it| it.token.to_string().to_uppercase()));
        match self.outer.is_empty() {
            true => self.omitted.locks.push(Lock { words: words.join(" "), tables }),
            false => self.omitted.has_inner_lock = true,
        }
    }

    fn exclusion(&mut self) {
        let forms = ["NO OTHERS )", "CURRENT ROW )", "GROUP )", "TIES )"];
        let found = forms.iter().find(|form| self.has(1, form));
        let Some(form) = found else { return };
        let Some(frame) = self.last(self.group.start, UNITS) else { return };
        self.replace(form.split(' ').count(), []);
        if *form != forms[0] {
            let key = marker(&format!("{EXCLUDE}{}", form.trim_end_matches(" )")));
            match self.last(self.group.start, "ORDER") {
                Some(_) => self.insert(frame, [Token::Comma, key]),
                None => {
                    self.insert(
                        frame,
                        [Token::make_keyword("ORDER"), Token::make_keyword("BY"), key],
                    );
                }
            }
        }
    }

    /// The parser would take any offset that starts with a string for an interval.
    fn frame_offset(&mut self) {
        const LONGEST: usize = 32;
        let from = self.group.start.max(self.done.len().saturating_sub(LONGEST));
        let Some(before) = self.last(from, "BETWEEN|AND|ROWS|RANGE|GROUPS|SELECT|FROM|,") else {
            return;
        };
        let mut offset = self.done[before + 1..].iter().map(|it| &it.token);
        if self.last(from, UNITS).is_some()
            && matches!(offset.next(), Some(Token::SingleQuotedString(_)))
            && !matches!(offset.next(), Some(Token::Word(unit)) if unit.keyword != Keyword::NoKeyword)
        {
            self.insert(before + 1, [Token::LParen]);
            self.replace(0, [Token::RParen]);
        }
    }
}
