//! The part of a script that reaches the engine. psql and migration tools read it first: their
//! commands, and the parts that they leave out, become blanks, so that every position stays.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::sql::Dialect;
use crate::sql::names::{invalid, unsupported};
use crate::sql::split::next_piece;
use crate::tree::Origin;

/// What a command means for the statements after it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Event {
    /// Whether they run depends on a value that the script does not give.
    Unsure,
    Sure,
    /// The next one's result is run as statements.
    Execute,
    /// They run in a new session, perhaps on another database.
    Connect {
        may_move: bool,
    },
}

/// The comments that start the two parts of a migration, without blanks, dashes or capitals.
const MIGRATIONS: &[(&str, &str)] = &[
    ("migrate:up", "migrate:down"),
    ("+gooseup", "+goosedown"),
    ("+migrateup", "+migratedown"),
    ("!ups", "!downs"),
    ("upmigration", "downmigration"),
    ("//", "//@undo"),
    ("", "createabove/dropbelow"),
];

/// An open `\if`.
struct Branch {
    at: Origin,
    /// Whether the present part runs, and whether an earlier one has, if that is known.
    runs: Option<bool>,
    has_run: Option<bool>,
}

#[derive(Default)]
pub(super) struct Sent {
    pub(super) text: String,
    pub(super) events: Vec<(Origin, Event)>,
    branches: Vec<Branch>,
    variables: FxHashMap<String, String>,
    database: Option<String>,
    /// Where the statement so far starts, as an offset in `text` and as a place.
    statement: Option<(usize, Origin)>,
    /// Where the latest statement starts, ended or not.
    latest: Origin,
    /// Whether `\quit` has run, if that is known.
    has_quit: Option<bool>,
    /// The comment that ends the part which undoes a migration, while in one.
    resumes_at: Option<&'static str>,
    /// Whether a comment has said no more than "up".
    has_plain_up: bool,
}

impl Sent {
    pub(super) fn read(script: &str, dialect: Dialect) -> Result<Self> {
        // As for the tokenizer, a lone carriage return ends a line.
        let script = &script.replace('\r', if script.contains('\n') { "\r" } else { "\n" });
        let mut sent = Self { has_quit: Some(false), ..Self::default() };
        let (mut rest, mut place) = (script.strip_prefix('\u{feff}').unwrap_or(script), (1, 1));
        // The rows of a COPY start on the line after it.
        let mut has_rows = false;
        while let Some((mut length, mut is_blank)) = next_piece(rest, dialect) {
            let is_data = has_rows && place.1 == 1;
            let is_command = !is_data && rest.starts_with('\\');
            let is_marker = place.1 == 1 && rest.starts_with("# ---");
            if is_command {
                length = command_length(rest);
            } else if is_data || is_marker || rest.starts_with("--") {
                (length, is_blank) = (rest.find(['\r', '\n']).unwrap_or(rest.len()).max(1), true);
            }
            let (piece, start) = (&rest[..length], place);
            for character in piece.chars() {
                place = if character == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
            }
            let at = Origin::new(start, place);
            rest = &rest[length..];
            if is_data {
                has_rows = piece != "\\.";
            } else if is_marker || piece.starts_with("--") {
                sent.comment(piece, at)?;
            }
            if is_command && sent.resumes_at.is_none() {
                let ends = sent.command(&piece[1..], at)?;
                has_rows |= sent.runs() != Some(false) && reads_rows(&piece[1..]);
                sent.text.push(if ends { ';' } else { ' ' });
                sent.text.extend(blanked(&piece[1..]));
            } else if is_data || is_marker || sent.runs() == Some(false) {
                sent.text.extend(blanked(piece));
            } else {
                if piece == ";" {
                    let from = sent.statement.take().map(|(from, _)| from);
                    if let Some(from) = from.filter(|from| reads_rows(&sent.text[*from..])) {
                        let copy = sent.text.split_off(from);
                        sent.text.extend(blanked(&copy));
                        has_rows = true;
                    }
                } else if !is_blank {
                    sent.latest = sent.statement.get_or_insert((sent.text.len(), at)).1;
                }
                sent.text.push_str(piece);
            }
        }
        sent.events.sort_by_key(|(at, _)| (at.line, at.column));
        match sent.branches.pop().filter(|_| sent.has_quit != Some(true)) {
            Some(open) => Err(invalid("this `\\if` has no `\\endif`", open.at)),
            None => Ok(sent),
        }
    }

    /// Whether the text here runs, if that is known.
    fn runs(&self) -> Option<bool> {
        let own = both(self.has_quit.map(|it| !it), Some(self.resumes_at.is_none()));
        both(own, self.branches.last().map_or(Some(true), |branch| branch.runs))
    }

    fn comment(&mut self, comment: &str, at: Origin) -> Result<()> {
        let letters = comment.chars().filter(|c| !c.is_whitespace() && !"-#".contains(*c));
        let text: String = letters.take(40).flat_map(char::to_lowercase).collect();
        self.has_plain_up |= text == "up";
        let plain = (self.has_plain_up && text == "down").then_some("up");
        let undoing = MIGRATIONS.iter().find(|(_, down)| text.starts_with(down)).map(|it| it.0);
        match (undoing.or(plain), self.resumes_at) {
            (Some(_), Some(_)) => {
                let what = "a migration whose start is not marked; leave out the parts that undo";
                return Err(unsupported(what, at));
            }
            (Some(up), None) => self.resumes_at = Some(up),
            (None, Some(up))
                if text == up || (!["", "up"].contains(&up) && text.starts_with(up)) =>
            {
                self.resumes_at = self.resumes_at.filter(|_| up.is_empty());
            }
            _ => {}
        }
        Ok(())
    }

    /// Follows one of psql's commands, and says whether it ends a statement.
    fn command(&mut self, command: &str, at: Origin) -> Result<bool> {
        let mut words = command.split_whitespace();
        let (name, words) = (words.next().unwrap_or_default(), Vec::from_iter(words));
        let before = self.runs();
        let ends = ["g", "gx", "gset", "gexec", "watch", "crosstabview", ";"].contains(&name);
        match name {
            "if" | "elif" | "else" | "endif" => self.branch(name, &words, at)?,
            _ if before == Some(false) => return Ok(false),
            "." | "i" | "ir" | "include" | "include_relative" => {
                return Err(unsupported("a command that reads a file; put its text here", at));
            }
            "e" | "edit" | "ef" | "ev" | "r" | "reset" | "gdesc" => {
                return Err(unsupported("a command that changes or withholds a statement", at));
            }
            "q" | "quit" => self.has_quit = before,
            "c" | "connect" => {
                let database = words.iter().find(|word| !word.starts_with("-reuse"));
                let database = database.filter(|it| **it != "-").map(|it| it.replace('"', ""));
                let may_move = database.is_some() && database != self.database;
                self.database = database.or(self.database.take());
                self.events.push((at, Event::Connect { may_move }));
            }
            "set" | "unset" | "getenv" if !words.is_empty() => {
                let is_known = name == "set" && before == Some(true);
                match self.value(&words[1..]).filter(|_| is_known) {
                    Some(value) => self.variables.insert(words[0].to_owned(), value),
                    None => self.variables.remove(words[0]),
                };
            }
            "gset" | "prompt" => self.variables.clear(),
            "gexec" => self.events.push((self.latest, Event::Execute)),
            _ => {}
        }
        if before.is_none() != self.runs().is_none() {
            self.events.push((at, if before.is_some() { Event::Unsure } else { Event::Sure }));
        }
        self.statement.take_if(|_| ends);
        Ok(ends)
    }

    fn branch(&mut self, name: &str, condition: &[&str], at: Origin) -> Result<()> {
        let has_run = match name {
            "if" => Some(false),
            _ => {
                let open = self.branches.pop();
                open.ok_or_else(|| invalid(format!("this `\\{name}` has no `\\if`"), at))?.has_run
            }
        };
        if name != "endif" {
            let holds = if name == "else" { Some(true) } else { self.truth(condition) };
            let is_due = has_run.map(|it| !it);
            let outer = self.branches.last().map_or(Some(true), |branch| branch.runs);
            let runs = both(outer, both(is_due, holds));
            let has_run = both(is_due, holds.map(|it| !it)).map(|it| !it);
            self.branches.push(Branch { at, runs, has_run });
        }
        Ok(())
    }

    /// The value of a command's arguments, if they are one plain word or a variable that is known.
    fn value(&self, words: &[&str]) -> Option<String> {
        let [word] = words else { return None };
        if let Some(tested) = word.strip_prefix(":{?") {
            return self.variables.get(tested.strip_suffix('}')?).map(|_| "true".into());
        }
        match word.strip_prefix(':') {
            Some(variable) => self.variables.get(variable).cloned(),
            None => Some(word.trim_matches('\'').into()).filter(|_| !word.contains(['`', ':'])),
        }
    }

    /// psql takes any start of a word for the whole, if no other word has it.
    fn truth(&self, words: &[&str]) -> Option<bool> {
        let value = self.value(words)?.to_ascii_lowercase();
        let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&value));
        let (yes, no) = (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"]));
        (yes != no).then_some(yes)
    }
}

/// AND, in three values.
fn both(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

pub(super) fn blanked(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| if matches!(c, '\r' | '\n') { c } else { ' ' })
}

/// A command ends with its line, or at a backslash outside quotes. After two, SQL goes on.
fn command_length(text: &str) -> usize {
    if text[1..].starts_with(['\\', ';']) {
        return 2;
    }
    let takes_line = ["\\!", "\\copy", "\\h", "\\sf", "\\sv"].iter().any(|it| text.starts_with(it));
    let mut quote = None;
    let end = text.char_indices().skip(1).find(|&(_, c)| {
        match quote {
            Some(open) if c == open => quote = None,
            None if matches!(c, '\'' | '"' | '`') => quote = Some(c),
            _ => {}
        }
        matches!(c, '\r' | '\n') || (c == '\\' && quote.is_none() && !takes_line)
    });
    end.map_or(text.len(), |(at, _)| at)
}

/// Whether a statement or command is a COPY whose rows follow in the script.
fn reads_rows(statement: &str) -> bool {
    let is = |word: &str, wanted: &str| word.trim_end_matches(';').eq_ignore_ascii_case(wanted);
    let words = || statement.split_whitespace();
    words().next().is_some_and(|first| is(first, "copy"))
        && words().zip(words().skip(1)).any(|(a, b)| is(a, "from") && is(b, "stdin"))
}
