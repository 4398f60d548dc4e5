//! Code that a script runs: DO blocks, calls of its own routines, and statements that a query makes.
//! Unless `guarded` can follow it, it is not run. What it may add is not trusted, and if it may
//! undo something it is refused.

use rustc_hash::FxHashSet;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::ddl::Script;
use super::reader::Reader;
use super::session::statements;
use crate::Result;
use crate::sql::names::{invalid, unsupported};
use crate::sql::parse;

/// The phrases by which code may undo what was declared before it.
const UNDOING: &[&str] = &[
    "ADD",
    "ALTER",
    "CHANGE",
    "CONVERT TO",
    "DISABLE TRIGGER",
    "DROP",
    "ENGINE",
    "INHERIT",
    "INHERITS",
    "MODIFY",
    "RENAME",
    "REPLACE FUNCTION",
    "REPLACE VIEW",
    "ROW LEVEL",
    "SET SCHEMA",
    "USING INDEX",
];

/// The uses of those phrases that undo nothing by themselves.
const HARMLESS: &[&str] = &[
    "ADD CHECK",
    "ADD CONSTRAINT",
    "ADD FOREIGN",
    "ADD PRIMARY",
    "ADD TABLE",
    "ADD UNIQUE",
    "ADD VALUE",
    "ALTER DATABASE",
    "ALTER DEFAULT",
    "ALTER PUBLICATION",
    "ALTER ROLE",
    "ALTER SEQUENCE",
    "ALTER TABLE",
    "ALTER TYPE",
    "DROP POLICY",
    "DROP ROLE",
    "DROP TRIGGER",
];

/// The functions of extensions that change a table's columns.
const ALTERING: &[&str] = &["ADDGEOMETRYCOLUMN", "DROPGEOMETRYCOLUMN"];

/// The statements that are read where code holds them.
const ADDING: &[&str] = &["ALTER TABLE", "ALTER TYPE", "CREATE UNIQUE INDEX"];

/// The words of code, those in its strings too, in upper case.
fn words(code: &[Token]) -> Vec<String> {
    let text = code.iter().map(|token| token.to_string().to_ascii_uppercase() + " ");
    let text: String = text.collect();
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Script {
    /// Reads a statement whose strings are code.
    pub(super) fn block(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, is_made) = (reader.here(), !reader.sees("DO"));
        self.schema.warnings.push(invalid("what this runs is not trusted", at));
        let mut code = reader.rest();
        code.extend(is_made.then(|| Token::make_keyword("EXECUTE")));
        self.run_code(words(&code), code, reader)
    }

    /// Reads a statement that defines nothing by itself, but may call a routine that does.
    pub(super) fn calls(&mut self, reader: &mut Reader) -> Result<()> {
        let tokens = reader.rest();
        let calls = tokens.windows(2).filter(|pair| pair[1] == Token::LParen);
        let called = words(&calls.map(|pair| pair[0].clone()).collect::<Vec<_>>());
        self.run_code(called, Vec::new(), reader)
    }

    /// Runs `code` and the bodies of the routines that `pending` leads to.
    fn run_code(
        &mut self,
        mut pending: Vec<String>,
        mut code: Vec<Token>,
        reader: &Reader,
    ) -> Result<()> {
        let (start, mut seen) = (reader.parser.token_at(0).span, FxHashSet::default());
        while let Some(word) = pending.pop() {
            for routine in self.schema.routines.named(&word).filter(|_| !seen.contains(&word)) {
                pending.extend(words(&routine.body));
                code.extend(routine.body.iter().cloned());
            }
            seen.insert(word);
        }
        let mut text = format!(" {} ", words(&code).join(" "));
        let has = |text: &str, phrase: &str| text.contains(&format!(" {phrase} "));
        let kinds =
            ["TABLE", "VIEW", "MATERIALIZED", "INDEX", "FUNCTION", "TYPE", "DOMAIN", "SCHEMA"];
        let verbs = ["CREATE", "ALTER", "DROP", "REPLACE"];
        let is_ddl =
            verbs.iter().any(|verb| kinds.iter().any(|it| has(&text, &format!("{verb} {it}"))));
        // Such code reaches what it does not name.
        let reaches = ["EXECUTE", "CASCADE", "INDEX", "FUNCTION"]
            .iter()
            .any(|it| seen.contains(*it))
            || seen.iter().any(|word| self.namesakes(word) + self.schema.types.namesakes(word) > 0);
        for phrase in HARMLESS {
            text = text.replace(&format!(" {phrase} "), "  ");
        }
        let undoing = UNDOING.iter().find(|phrase| is_ddl && reaches && has(&text, phrase));
        let altering = ALTERING.iter().find(|name| seen.contains(**name));
        if let Some(phrase) = undoing.or(altering).filter(|_| !self.is_empty()) {
            let what = format!("{phrase} in code that the script runs; state its effect outside");
            return Err(unsupported(what, parse::origin(start)));
        }
        if is_ddl {
            self.has_run_unknown = true;
            let was_unsure = std::mem::replace(&mut self.is_unsure, true);
            self.additions(&code, start, 2);
            self.is_unsure = was_unsure;
        }
        Ok(())
    }

    /// Reads the constraints and labels that the strings of some code may add.
    fn additions(&mut self, code: &[Token], span: Span, depth: usize) {
        let dialect = self.schema.dialect;
        for token in code.iter().filter(|_| depth > 0) {
            let Token::SingleQuotedString(text) = token else { continue };
            let tokens = parse::tokenize(text, dialect).unwrap_or_default();
            let tokens: Vec<Token> = tokens.into_iter().map(|it| it.token).collect();
            self.additions(&tokens, span, depth - 1);
            let placed = tokens.into_iter().map(|token| TokenWithSpan::new(token, span));
            for (statement, _) in statements(placed.collect()) {
                // A template or another language is no statement, and adds nothing that is known.
                let _ = parse::with_parser(statement, dialect, |parser| {
                    let reader = &mut Reader { parser, dialect };
                    while !reader.at_end() && !ADDING.iter().any(|words| reader.sees(words)) {
                        reader.skip();
                    }
                    self.statement(reader)
                });
            }
        }
    }
}
