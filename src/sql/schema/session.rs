//! Runs a script: cuts it into statements, and follows its transactions and its client's commands.

use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::client::{Event, Sent};
use super::ddl::Script;
use super::reader::Reader;
use super::search::SearchPath;
use super::shell;
use crate::Result;
use crate::sql::dialect::spec::Tables;
use crate::sql::limits;
use crate::sql::names::{invalid, unsupported};
use crate::sql::parse::{self, is_word};
use crate::tree::Origin;

struct Session {
    script: Script,
    /// Where the open transaction began.
    transaction: Option<Origin>,
    /// The script at its start, and at each of its savepoints.
    saved: Vec<(Arc<str>, Script)>,
    /// Without a rollback, nothing needs saving.
    has_rollback: bool,
    /// Whether the statements now go to another database than the earlier ones.
    has_moved: bool,
}

pub(super) fn run(ddl: &str, script: Script) -> Result<Script> {
    let dialect = script.schema.dialect;
    limits::SCHEMA_BYTES.check(ddl.len(), Origin::UNKNOWN)?;
    let Sent { text, events, .. } = match dialect.spec().ddl.tables {
        Tables::Standard => Sent::read(ddl, dialect)?,
        _ => Sent::read(&shell::sent(ddl, dialect)?, dialect)?,
    };
    let tokens = parse::tokenize(&text, dialect)?;
    let has_rollback = tokens.iter().any(|it| is_any(&it.token, &["ROLLBACK", "ABORT"]));
    let mut session =
        Session { script, transaction: None, saved: Vec::new(), has_rollback, has_moved: false };
    let (mut events, mut is_unsure) = (events.into_iter().peekable(), false);
    for (statement, is_element) in statements(tokens) {
        let ends = [statement.first(), statement.last()];
        let [start, end] = ends.map(|it| it.map(|it| place(parse::origin(it.span))));
        let (mut is_executed, mut is_in_part) = (false, false);
        while let Some((at, event)) = events.next_if(|(at, _)| Some(place(*at)) <= end) {
            match event {
                Event::Unsure | Event::Sure => {
                    is_unsure = event == Event::Unsure;
                    is_in_part |= Some(place(at)) > start;
                }
                Event::Execute => is_executed = true,
                Event::Connect { may_move } => {
                    session.has_moved |= may_move && !session.script.is_empty();
                    session.script.search_path.reconnect();
                }
            }
            if is_in_part {
                return Err(unsupported("a part of a statement under an unknown condition", at));
            }
        }
        session.script.is_unsure = is_unsure;
        parse::with_parser(statement, dialect, |parser| {
            let reader = &mut Reader { parser, dialect };
            match () {
                _ if is_executed => session.script.block(reader),
                _ if is_element => SearchPath::within_new_schema(&mut session.script, reader),
                _ => session.statement(reader),
            }
        })?;
    }
    match session.transaction {
        Some(at) => Err(invalid("this transaction is never committed", at)),
        None => Ok(session.script),
    }
}

fn place(at: Origin) -> (u32, u32) {
    (at.line, at.column)
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}

/// The statements, each with whether it is an element of the CREATE SCHEMA before it. Spark ends none
/// with a semicolon, so each CREATE starts a new one.
pub(super) fn statements(tokens: Vec<TokenWithSpan>) -> Vec<(Vec<TokenWithSpan>, bool)> {
    let (mut found, mut own) = (Vec::new(), Vec::<TokenWithSpan>::new());
    // The blocks of a function's body and the brackets of a rule hold semicolons.
    let (mut blocks, mut brackets, mut is_element) = (0usize, 0usize, false);
    for token in tokens {
        let is_at =
            |at: usize, words: &[&str]| own.get(at).is_some_and(|it| is_any(&it.token, words));
        let last = own.last().map_or(&Token::EOF, |last| &last.token);
        let is_part = matches!(last, Token::Comma | Token::LParen | Token::Period)
            || is_any(last, &["GRANT", "REVOKE", "SHOW", "FOR"]);
        let is_rule = is_at(1, &["RULE"]) || is_at(3, &["RULE"]);
        match &token.token {
            Token::LParen if is_rule => brackets += 1,
            Token::RParen => brackets = brackets.saturating_sub(1),
            word if is_word(word, "ATOMIC") && is_word(last, "BEGIN") => blocks += 1,
            word if blocks > 0 && is_word(word, "CASE") && !is_part_of_name(last) => blocks += 1,
            word if blocks > 0 && is_word(word, "END") && !is_part_of_name(last) => blocks -= 1,
            _ => {}
        }
        let ends = token.token == Token::SemiColon && blocks + brackets == 0;
        let is_in_body = || !is_at(1, &["TABLE"]) && (1..own.len()).any(|at| is_at(at, &["BEGIN"]));
        if ends || (is_word(&token.token, "CREATE") && !is_part && !is_in_body()) {
            let opens_schema = is_at(0, &["CREATE"]) && is_at(1, &["SCHEMA"]);
            found.extend((!own.is_empty()).then(|| (std::mem::take(&mut own), is_element)));
            (blocks, brackets, is_element) = (0, 0, !ends && (is_element || opens_schema));
        }
        own.extend((!ends).then_some(token));
    }
    found.extend((!own.is_empty()).then_some((own, is_element)));
    found
}

fn is_part_of_name(before: &Token) -> bool {
    *before == Token::Period || is_word(before, "AS")
}

impl Session {
    fn statement(&mut self, reader: &mut Reader) -> Result<()> {
        let at = reader.here();
        let controls = ["BEGIN", "COMMIT", "RELEASE", "ROLLBACK", "SAVEPOINT", "START"];
        if reader.tables() == Tables::StorageEngines && controls.iter().any(|it| reader.sees(it)) {
            // Each definition commits by itself.
        } else if reader.eat_any(&["BEGIN", "START TRANSACTION"]) {
            self.begin(at);
        } else if reader.eat("SAVEPOINT") {
            self.save(reader.name()?);
        } else if reader.eat("RELEASE") {
            reader.eat("SAVEPOINT");
            let name = reader.name()?;
            let found = self.saved.iter().rposition(|(own, _)| *own == name);
            self.saved.truncate(found.unwrap_or(usize::MAX));
        } else if reader.eat_any(&["COMMIT", "END"]) {
            self.end(reader);
        } else if reader.eat_any(&["ROLLBACK", "ABORT"]) {
            self.script.require_sure(at)?;
            reader.eat_any(&["WORK", "TRANSACTION"]);
            let is_partial = reader.eat_any(&["TO SAVEPOINT", "TO"]);
            let name = if is_partial { reader.name()? } else { "".into() };
            let Some(found) = self.saved.iter().rposition(|(own, _)| *own == name) else {
                return Err(invalid("the start of what this undoes is not in the script", at));
            };
            self.saved.truncate(found + 1);
            self.script = self.saved[found].1.clone();
            if !is_partial {
                self.end(reader);
            }
        } else if self.has_moved && Script::defines(reader) {
            return Err(unsupported("definitions in a second database; give one at a time", at));
        } else {
            self.script.statement(reader)?;
        }
        Ok(())
    }

    fn begin(&mut self, at: Origin) {
        if self.transaction.is_none() {
            self.transaction = Some(at);
            self.save("".into());
        }
    }

    fn save(&mut self, name: Arc<str>) {
        self.saved.extend(self.has_rollback.then(|| (name, self.script.clone())));
    }

    fn end(&mut self, reader: &Reader) {
        (self.transaction, self.saved) = (None, Vec::new());
        self.script.search_path.end_transaction();
        if reader.has("AND CHAIN") {
            self.begin(reader.here());
        }
    }
}
