//! SQL text with marks for what is decided last: indentation, table aliases and qualifiers.
//!
//! A mark is a NUL and a letter, and for some letters one more character that holds an index. A NUL
//! in a user's text is doubled, so nothing that a user wrote is read as a mark.

use std::ops::Range;
use std::sync::Arc;

use super::identifier::Taken;
use super::target::Target;
use crate::Result;
use crate::plan::Table;
use crate::sql::dialect::spec::Parameters;
use crate::sql::names::same_in_any_case;
use crate::tree::Origin;

/// A line break.
pub(super) const LINE: &str = "\0n";
/// A space that [`break_lines`] may turn into a line break.
pub(super) const SPACE: &str = "\0s";
/// Later lines go one level deeper.
pub(super) const INDENT: &str = "\0>";
/// Undoes [`INDENT`].
pub(super) const DEDENT: &str = "\0<";
/// Ends what [`Names::open_scope`] began.
pub(super) const CLOSE_SCOPE: &str = "\0)";
/// Text longer than this is spread over several lines.
pub(super) const WIDTH: usize = 84;
/// The length of a mark that holds an index, such as a qualifier or an alias.
pub(super) const INDEXED_MARK_LEN: usize = 6;

/// Indentation stops growing here, so that the output stays linear in the plan.
const MAX_INDENT: usize = 32;
/// Indexes are stored as the characters from here on, which have no gap.
const FIRST_INDEX: u32 = 0x1_0000;
/// How many indexes there are.
pub(super) const MAX_INDEXES: usize = 0x10_0000;

/// Turns the [`SPACE`] marks at these positions into line breaks.
pub(super) fn break_lines(text: &mut String, positions: &[usize]) {
    for &position in positions {
        text.replace_range(position..position + SPACE.len(), LINE);
    }
}

/// Appends a user's text between quotes, which are doubled inside it.
pub(super) fn push_quoted(out: &mut String, text: &str, quote: char) {
    out.push(quote);
    for character in text.chars() {
        if character == quote || character == '\0' {
            out.push(character);
        }
        out.push(character);
    }
    out.push(quote);
}

/// Appends what `body` writes as an indented block in parentheses.
pub(super) fn push_block<T>(out: &mut String, body: impl FnOnce(&mut String) -> T) -> T {
    out.extend(["(", INDENT, LINE]);
    let result = body(out);
    out.extend([DEDENT, LINE, ")"]);
    result
}

fn push_mark(out: &mut String, letter: char, index: usize) {
    // `Usage` refuses a plan long before the indexes run out.
    let index = char::from_u32(FIRST_INDEX + index as u32).unwrap_or(char::MAX);
    out.extend(['\0', letter, index]);
}

/// Splits text at its first mark: what precedes it, its letter, its index and what follows.
fn split_mark(text: &str) -> Option<(&str, char, usize, &str)> {
    let at = text.bytes().position(|byte| byte == 0)?;
    let mut rest = text[at + 1..].chars();
    let letter = rest.next()?;
    let index = match letter {
        'q' | 'a' | 'c' | '(' | '?' => rest.next()? as u32 - FIRST_INDEX,
        _ => 0,
    };
    Some((&text[..at], letter, index as usize, rest.as_str()))
}

/// `text` without its marks of layout, or `None` if it has others than qualifiers. Each qualifier comes
/// with the length of what precedes it.
pub(super) fn unmarked(mut text: &str) -> Option<(String, Vec<(usize, SourceId)>)> {
    let (mut plain, mut qualifiers) = (String::new(), Vec::new());
    while let Some((before, letter, index, rest)) = split_mark(text) {
        plain.push_str(before);
        match letter {
            'q' => qualifiers.push((plain.len(), SourceId(index))),
            's' | 'n' | '<' | '>' => {}
            _ => return None,
        }
        text = rest;
    }
    Some((plain + text, qualifiers))
}

/// What follows the qualifier with which `text` starts, if it does.
pub(super) fn after_qualifier(text: &str) -> Option<&str> {
    text.get(INDEXED_MARK_LEN..).filter(|_| text.starts_with("\0q"))
}

/// An entry of a FROM clause, or a common table expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct SourceId(usize);

impl SourceId {
    /// Appends `alias.`, where the SELECT needs it.
    pub(super) fn push_qualifier(self, out: &mut String) {
        push_mark(out, 'q', self.0);
    }

    /// Appends ` AS alias`, unless the source goes by that name anyway.
    pub(super) fn push_alias(self, out: &mut String) {
        push_mark(out, 'a', self.0);
    }

    /// Appends the name of a common table expression.
    pub(super) fn push_name(self, out: &mut String) {
        push_mark(out, 'c', self.0);
    }
}

/// What a source is called when it has no alias.
pub(super) enum OwnName {
    None,
    Table(Arc<Table>),
    Cte(SourceId),
}

struct Source {
    wanted: Arc<str>,
    own: OwnName,
    /// Whether a nested query reads it, so that nothing nested may take its alias.
    correlated: bool,
    /// The names of its columns, if it is no table and they are known.
    columns: Option<Vec<Arc<str>>>,
}

struct Scope {
    sources: Range<usize>,
    /// Whether the columns of its only source may go without a qualifier.
    bare: bool,
}

/// What the marks of one statement refer to.
#[derive(Default)]
pub(super) struct Names {
    sources: Vec<Source>,
    ctes: Vec<SourceId>,
    /// Words that no common table expression may be called.
    reserved: Vec<Arc<str>>,
    scopes: Vec<Scope>,
    scope_sources: Vec<SourceId>,
}

impl Names {
    /// A new source, which will be called `wanted` if that is free.
    pub(super) fn source(&mut self, wanted: Arc<str>, own: OwnName) -> SourceId {
        let wanted = if wanted.is_empty() { "t".into() } else { wanted };
        self.sources.push(Source { wanted, own, correlated: false, columns: None });
        SourceId(self.sources.len() - 1)
    }

    /// A new common table expression. Its name will hide no table and no other one.
    pub(super) fn cte(&mut self, wanted: Arc<str>) -> SourceId {
        let id = self.source(wanted, OwnName::None);
        self.ctes.push(id);
        id
    }

    pub(super) fn reserve(&mut self, text: &str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.reserved.extend(words.chain(text.split(['"', '`'])).map(Arc::from));
    }

    /// The name that a source asked for.
    pub(super) fn wanted(&self, source: SourceId) -> Arc<str> {
        self.sources[source.0].wanted.clone()
    }

    /// Notes the names of all columns of a source.
    pub(super) fn set_columns(&mut self, source: SourceId, names: &[Arc<str>]) {
        self.sources[source.0].columns = Some(names.to_vec());
    }

    /// Whether a source may have a column of this name.
    pub(super) fn may_offer(&self, source: SourceId, name: &str) -> bool {
        match &self.sources[source.0] {
            Source { own: OwnName::Table(table), .. } => {
                table.columns.iter().any(|it| same_in_any_case(&it.name, name))
            }
            Source { columns, .. } => {
                columns.as_ref().is_none_or(|all| all.iter().any(|it| same_in_any_case(it, name)))
            }
        }
    }

    /// Notes that `text` is written inside a query nested in the one whose columns it reads.
    pub(super) fn correlate(&mut self, mut text: &str) {
        while let Some((_, letter, index, rest)) = split_mark(text) {
            if letter == 'q' {
                self.sources[index].correlated = true;
            }
            text = rest;
        }
    }

    /// Begins a SELECT over these sources.
    pub(super) fn open_scope(&mut self, out: &mut String, sources: &[SourceId], bare: bool) {
        let start = self.scope_sources.len();
        self.scope_sources.extend(sources);
        push_mark(out, '(', self.scopes.len());
        self.scopes.push(Scope { sources: start..self.scope_sources.len(), bare });
    }

    /// The finished statement.
    pub(super) fn render(&self, mut text: &str, target: &Target) -> Result<String> {
        let mut out = String::with_capacity(text.len() * 3 / 2);
        let mut chosen: Vec<Arc<str>> = self.sources.iter().map(|s| s.wanted.clone()).collect();
        self.name_ctes(&mut chosen);
        let mut taken = Taken::default();
        if target.spec.meaning.rows_by_fields != Some(true) {
            self.reserve_columns(&mut taken);
        }
        let mut open: Vec<&Scope> = Vec::new();
        let mut bare = None;
        let mut depth = 0;
        let anonymous = parameters_are_in_order(text);
        while let Some((plain, letter, index, rest)) = split_mark(text) {
            out.push_str(plain);
            text = rest;
            match letter {
                's' => out.push(' '),
                'n' => {
                    out.push('\n');
                    out.extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT)));
                }
                '>' => depth += 1,
                '<' => depth -= 1,
                '(' => {
                    self.name_sources(&self.scopes[index], &mut taken, &mut chosen);
                    open.push(&self.scopes[index]);
                    bare = self.bare_source(&self.scopes[index]);
                }
                ')' => {
                    for source in open.pop().into_iter().flat_map(|scope| self.of(scope)) {
                        if self.sources[source].correlated {
                            taken.release(&chosen[source]);
                        }
                    }
                    bare = open.last().and_then(|scope| self.bare_source(scope));
                }
                'q' if bare == Some(index) => {}
                'q' => {
                    push_name(&mut out, &chosen[index], target);
                    out.push('.');
                }
                'a' => {
                    let own = match &self.sources[index].own {
                        OwnName::None => None,
                        OwnName::Table(table) => table.name.last(),
                        OwnName::Cte(cte) => Some(&chosen[cte.0]),
                    };
                    if own != Some(&chosen[index]) {
                        out.push_str(" AS ");
                        push_name(&mut out, &chosen[index], target);
                    }
                }
                'c' => push_name(&mut out, &chosen[index], target),
                '?' if anonymous => out.push('?'),
                '?' if target.spec.writing.parameters == Parameters::Positional => {
                    let what = "positional parameters that are repeated or out of order";
                    return Err(target.unsupported(what, Origin::UNKNOWN));
                }
                '?' => out.extend(["?", &index.to_string()]),
                _ => out.push('\0'),
            }
        }
        out.push_str(text);
        Ok(out)
    }

    fn of(&self, scope: &Scope) -> impl Iterator<Item = usize> {
        self.scope_sources[scope.sources.clone()].iter().map(|source| source.0)
    }

    fn bare_source(&self, scope: &Scope) -> Option<usize> {
        self.of(scope).next().filter(|&source| scope.bare && !self.sources[source].correlated)
    }

    fn name_ctes(&self, chosen: &mut [Arc<str>]) {
        if self.ctes.is_empty() {
            return;
        }
        let mut taken = Taken::default();
        self.reserved.iter().for_each(|word| taken.reserve(word));
        for source in &self.sources {
            if let OwnName::Table(table) = &source.own
                && let Some(name) = table.name.last()
            {
                taken.reserve(name);
            }
        }
        for cte in &self.ctes {
            chosen[cte.0] = taken.claim(&self.sources[cte.0].wanted);
        }
    }

    /// Some engines read `v.a` as a field of a column `v` of a nested query, so no enclosing source gets such a name.
    fn reserve_columns(&self, taken: &mut Taken) {
        let mut outer = Taken::default();
        let correlated = self.sources.iter().filter(|source| source.correlated);
        correlated.for_each(|source| outer.reserve(&source.wanted));
        for source in &self.sources {
            let stored =
                if let OwnName::Table(table) = &source.own { &table.columns[..] } else { &[] };
            let names =
                stored.iter().map(|column| &column.name).chain(source.columns.iter().flatten());
            names.filter(|name| outer.has(name)).for_each(|name| taken.reserve(name));
        }
    }

    /// Names a SELECT's sources apart from each other and from the enclosing ones in `taken`.
    fn name_sources(&self, scope: &Scope, taken: &mut Taken, chosen: &mut [Arc<str>]) {
        for source in self.of(scope) {
            chosen[source] = taken.claim(&self.sources[source].wanted);
        }
        for source in self.of(scope).filter(|&source| !self.sources[source].correlated) {
            taken.release(&chosen[source]);
        }
    }
}

/// Appends the positional parameter with this number, from 1.
pub(super) fn push_parameter(out: &mut String, number: u16) {
    push_mark(out, '?', number.into());
}

/// Whether a plain `?` would give each positional parameter its number.
fn parameters_are_in_order(mut text: &str) -> bool {
    if !text.contains('?') {
        return true;
    }
    let mut seen = 0;
    while let Some((_, letter, index, rest)) = split_mark(text) {
        if letter == '?' {
            seen += 1;
            if index != seen {
                return false;
            }
        }
        text = rest;
    }
    true
}

/// Appends an identifier to finished text, in which a NUL is not doubled.
fn push_name(out: &mut String, name: &str, target: &Target) {
    let start = out.len();
    target.push_identifier(out, name);
    if name.contains('\0') {
        let single = out.split_off(start).replace("\0\0", "\0");
        out.push_str(&single);
    }
}
