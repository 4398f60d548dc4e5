//! The statements that the shells `mysql` and `sqlite3` send. Their commands, the data, and the
//! semicolons within a routine become blanks, so that every position stays.

use super::client::blanked;
use crate::Result;
use crate::sql::Dialect;
use crate::sql::dialect::spec::Tables;
use crate::sql::names::{invalid, unsupported};
use crate::sql::split::next_piece;
use crate::tree::Origin;

/// The newest server whose conditional comments are read.
const VERSION: u32 = 80499;
const ROUTINES: &[&str] = &["EVENT", "FUNCTION", "PROCEDURE", "TRIGGER"];
const OTHER_OBJECTS: &[&str] = &["DATABASE", "INDEX", "SCHEMA", "TABLE", "VIEW"];
const DATA: &[&str] = &["DELETE", "INSERT", "REPLACE", "UPDATE"];
/// What END closes that BEGIN did not open.
const COMPOUNDS: &[&str] = &["CASE", "IF", "LOOP", "REPEAT", "WHILE"];

/// What is known of the statement so far.
#[derive(Default)]
struct Statement<'s> {
    first: &'s str,
    last: &'s str,
    is_routine: Option<bool>,
    open_blocks: usize,
}

fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|it| word.eq_ignore_ascii_case(it))
}

impl<'s> Statement<'s> {
    fn push(&mut self, piece: &'s str, rest: &str) {
        // Some scripts have no semicolons.
        if self.first.is_empty() || (self.is_data() && is_any(piece, &["CREATE"])) {
            self.first = piece;
        } else if self.is_routine.is_none() && is_any(self.first, &["CREATE"]) {
            let is_routine = is_any(piece, ROUTINES);
            self.is_routine = (is_routine || is_any(piece, OTHER_OBJECTS)).then_some(is_routine);
        } else if self.is_routine == Some(true) && self.last != "." {
            let next = rest.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
            let closes = is_any(piece, &["END"])
                && is_any(self.last, &[";", "BEGIN"])
                && !next.is_some_and(|next| is_any(next, COMPOUNDS));
            self.open_blocks += usize::from(is_any(piece, &["BEGIN"]));
            self.open_blocks = self.open_blocks.saturating_sub(usize::from(closes));
        }
        self.last = piece;
    }

    fn is_data(&self) -> bool {
        is_any(self.first, DATA)
    }
}

pub(super) fn sent(script: &str, dialect: Dialect) -> Result<String> {
    let has_engines = dialect.spec().ddl.tables == Tables::StorageEngines;
    let mut rest = script.strip_prefix('\u{feff}').unwrap_or(script);
    let (mut text, mut statement) = (String::with_capacity(rest.len()), Statement::default());
    let (mut delimiter, mut is_conditional) = (";", false);
    while let Some(first) = rest.chars().next() {
        let line = || &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
        let until = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let is_between = statement.first.is_empty();
        let mut length = 1;
        if is_between && has_engines && rest.get(..10).is_some_and(|it| is_any(it, &["DELIMITER "]))
        {
            (delimiter, length) = (line().split_whitespace().nth(1).unwrap_or(";"), line().len());
        } else if is_between && !has_engines && first == '.' {
            if rest.starts_with(".read") {
                let what = "a command that reads a file; put its text here";
                return Err(unsupported(what, end_of(&text)));
            }
            length = line().len();
        } else if first == ';' || rest.starts_with(delimiter) {
            let is_inner = match rest.starts_with(delimiter) {
                true => delimiter == ";" && statement.open_blocks > 0,
                false => statement.is_routine == Some(true),
            };
            if is_inner {
                statement.last = ";";
            } else {
                length = rest.strip_prefix(delimiter).map_or(1, |_| delimiter.len());
                text.push(';');
                text.extend(blanked(&rest[..length]).skip(1));
                (statement, rest) = (Statement::default(), &rest[length..]);
                continue;
            }
        } else if let Some(opening) = condition(rest).filter(|_| has_engines) {
            (length, is_conditional) = (opening, true);
        } else if is_conditional && rest.starts_with("*/") {
            (length, is_conditional) = (2, false);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            length = comment.find("*/").map_or(rest.len(), |at| at + 4);
        } else if rest.starts_with("--") || (has_engines && first == '#') {
            // A migration's markers are comments.
            let is_kept = first == '-' || rest.starts_with("# ---");
            length = line().len();
            if is_kept {
                text.push_str(line());
                rest = &rest[length..];
                continue;
            }
        } else {
            let is_bracketed = !has_engines && first == '[';
            let (whole, is_blank) = match first {
                _ if is_bracketed => (until("]"), false),
                _ if first.is_alphabetic() || first == '_' => (word_length(rest, delimiter), false),
                _ => next_piece(rest, dialect).unwrap_or((rest.len(), true)),
            };
            let (piece, after) = rest.split_at(whole);
            if !is_blank {
                statement.push(piece, after);
            }
            if is_any(statement.first, &["UPDATE"])
                && is_any(piece, &["sqlite_master", "sqlite_schema"])
            {
                return Err(unsupported("a change to the text of a schema", end_of(&text)));
            } else if statement.is_data() {
                text.extend(blanked(piece));
            } else if is_bracketed && !piece.contains('`') {
                text.push_str(&piece.replacen('[', "`", 1).replace(']', "`"));
            } else {
                text.push_str(piece);
            }
            rest = after;
            continue;
        }
        text.extend(blanked(&rest[..length]));
        rest = &rest[length..];
    }
    match statement.open_blocks {
        0 => Ok(text),
        _ => Err(invalid("a BEGIN before this has no END", end_of(&text))),
    }
}

/// A word ends at the delimiter, as in `END$$`.
fn word_length(text: &str, delimiter: &str) -> usize {
    let ends = |(at, c): &(usize, char)| {
        !(c.is_alphanumeric() || "_$".contains(*c)) || text[*at..].starts_with(delimiter)
    };
    text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at)
}

/// The length of the start of a comment whose text the server runs, such as `/*!40101`.
fn condition(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("/*!")?;
    let digits = &rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())];
    (digits.is_empty() || digits.parse::<u32>().is_ok_and(|it| it <= VERSION))
        .then_some(3 + digits.len())
}

/// The place after a text.
fn end_of(text: &str) -> Origin {
    let line = text.matches('\n').count() as u32 + 1;
    let column = text.chars().rev().take_while(|c| *c != '\n').count() as u32 + 1;
    Origin::new((line, column), (line, column + 1))
}
