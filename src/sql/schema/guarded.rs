//! The DO blocks that migrations write to be safe to run twice: plain statements, under a test of
//! the catalog or under a handler for what exists already.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::ddl::Script;
use super::draft::Constraint;
use super::label::Trust;
use super::reader::Reader;
use crate::Result;
use crate::sql::parse::{self, is_word};

/// Blocks that nest more deeply are not followed.
const MOST_LEVELS: usize = 20;
const STATEMENTS: &[&str] =
    &["ALTER", "COMMENT", "CREATE", "DELETE", "DROP", "GRANT", "INSERT", "REVOKE", "UPDATE"];

type Tokens = Vec<TokenWithSpan>;

enum Step {
    Statement(Tokens),
    If(Tokens, Vec<Step>, Vec<Step>),
    /// Steps whose errors are ignored, and whether those are only about what exists already.
    Caught(Vec<Step>, bool),
}

/// Takes the tokens before a word or a semicolon, and passes over that.
fn until(reader: &mut Reader, ends: impl Fn(&Token) -> bool) -> Option<Tokens> {
    let mut tokens = Vec::new();
    while !ends(reader.token(0)) {
        tokens.push((!reader.at_end()).then(|| reader.parser.next_token())?);
    }
    reader.skip();
    Some(tokens)
}

fn steps(reader: &mut Reader, levels: usize) -> Option<Vec<Step>> {
    let (mut found, levels) = (Vec::new(), levels.checked_sub(1)?);
    let is_end = |token: &Token| *token == Token::SemiColon;
    while !["ELSE", "END", "EXCEPTION", "WHEN"].iter().any(|word| reader.sees(word)) {
        if reader.eat("BEGIN") {
            found.extend(block(reader, levels)?);
        } else if reader.eat("IF") {
            let condition = until(reader, |token| is_word(token, "THEN"))?;
            let chosen = steps(reader, levels)?;
            let other = if reader.eat("ELSE") { steps(reader, levels)? } else { Vec::new() };
            (reader.eat("END IF") && reader.eat_token(&Token::SemiColon)).then_some(())?;
            found.push(Step::If(condition, chosen, other));
        } else if reader.eat_any(&["NULL", "RAISE"]) {
            until(reader, is_end)?;
        } else {
            STATEMENTS.iter().find(|word| reader.sees(word))?;
            found.push(Step::Statement(until(reader, is_end)?));
        }
    }
    Some(found)
}

/// Reads what follows BEGIN.
fn block(reader: &mut Reader, levels: usize) -> Option<Vec<Step>> {
    let mut body = steps(reader, levels)?;
    if reader.eat("EXCEPTION") {
        let mut is_duplicate = true;
        while reader.eat("WHEN") {
            let errors = until(reader, |token| is_word(token, "THEN"))?;
            let mut names = errors.iter().map(|it| it.token.to_string().to_ascii_lowercase());
            is_duplicate &= names.all(|name| name == "or" || name.starts_with("duplicate_"));
            steps(reader, levels).filter(Vec::is_empty)?;
        }
        body = vec![Step::Caught(body, is_duplicate)];
    }
    (reader.eat("END") && (reader.eat_token(&Token::SemiColon) || reader.at_end())).then_some(body)
}

/// The catalog that `EXISTS (SELECT … FROM catalog WHERE a = 'x' AND …)` reads, and those pairs.
fn probe(reader: &mut Reader) -> Option<(String, Vec<(String, String)>)> {
    (reader.eat("EXISTS") && reader.eat_token(&Token::LParen) && reader.eat("SELECT"))
        .then_some(())?;
    if !reader.sees("FROM") {
        reader.skip();
    }
    let catalog = reader.eat("FROM").then(|| reader.path().ok())??.join(".");
    let mut pairs = Vec::new();
    while reader.eat(if pairs.is_empty() { "WHERE" } else { "AND" }) {
        let column = reader.name().ok().filter(|_| reader.eat_token(&Token::Eq))?;
        let Token::SingleQuotedString(value) = reader.parser.next_token().token else {
            return None;
        };
        pairs.push((column.to_string(), value));
    }
    pairs.sort();
    (reader.eat_token(&Token::RParen) && reader.at_end()).then_some((catalog, pairs))
}

impl Script {
    /// Runs a DO block, if all of it can be followed.
    pub(super) fn follow(&mut self, reader: &mut Reader) -> bool {
        let (start, span, dialect) =
            (reader.parser.index(), reader.parser.peek_token_ref().span, reader.dialect);
        reader.eat_any(&["DO LANGUAGE plpgsql", "DO"]);
        let code = reader.parser.next_token().token;
        reader.eat("LANGUAGE plpgsql");
        let is_whole = reader.at_end();
        reader.rewind(start);
        let (Token::SingleQuotedString(code), true) = (code, is_whole) else { return false };
        let mut tokens = parse::tokenize(&code, dialect).unwrap_or_default();
        tokens.iter_mut().for_each(|token| token.span = span);
        let read = parse::with_parser(tokens, dialect, |parser| {
            let reader = &mut Reader { parser, dialect };
            let body = reader.eat("BEGIN").then(|| block(reader, MOST_LEVELS)).flatten();
            Ok(body.filter(|_| reader.at_end()))
        });
        let (Ok(Some(body)), mut after) = (read, self.clone()) else { return false };
        run_steps(&mut after, &body, Some(true)).map(|()| *self = after).is_ok()
    }
}

fn read<T>(
    script: &mut Script,
    tokens: &Tokens,
    reading: fn(&mut Script, &mut Reader) -> Result<T>,
) -> Result<T> {
    let dialect = script.schema.dialect;
    parse::with_parser(tokens.clone(), dialect, |parser| {
        reading(script, &mut Reader { parser, dialect })
    })
}

/// `runs` says whether the steps run, if that is known.
fn run_steps(script: &mut Script, steps: &[Step], runs: Option<bool>) -> Result<()> {
    let was_unsure = script.is_unsure;
    script.is_unsure |= runs.is_none();
    for step in steps.iter().filter(|_| runs != Some(false)) {
        match step {
            Step::Statement(tokens) => read(script, tokens, Script::statement)?,
            Step::If(condition, chosen, other) => {
                read(script, condition, Script::calls)?;
                let holds = read(script, condition, |script, reader| Ok(holds(script, reader)))?;
                run_steps(script, chosen, holds)?;
                run_steps(script, other, holds.map(|it| !it))?;
            }
            Step::Caught(body, is_duplicate) => {
                let runs = match &body[..] {
                    [Step::Statement(only)] if *is_duplicate => read(script, only, is_new)?,
                    _ => None,
                };
                run_steps(script, body, runs)?;
            }
        }
    }
    script.is_unsure = was_unsure;
    Ok(())
}

/// Whether the one column or constraint that a statement adds is new, if that is known.
fn is_new(script: &mut Script, reader: &mut Reader) -> Result<Option<bool>> {
    if !reader.eat_any(&["ALTER TABLE ONLY", "ALTER TABLE"]) {
        return Ok(None);
    }
    let table = script.relation(reader)?;
    let exists = if reader.eat("ADD CONSTRAINT") {
        has_label(script, &reader.name()?, false).filter(|exists| !exists)
    } else if reader.eat("ADD COLUMN") && !reader.sees("IF") {
        has_column(script, &table, &reader.name()?)
    } else {
        None
    };
    // A key's index, or a further action, may fail by itself.
    let may_fail = reader.has("UNIQUE") || reader.has("PRIMARY KEY") || reader.has("ADD");
    Ok(exists.filter(|_| !may_fail).map(|exists| !exists))
}

/// The value of a test of the catalog, if the script so far decides it.
fn holds(script: &Script, reader: &mut Reader) -> Option<bool> {
    let is_negated = reader.eat("NOT");
    let (catalog, pairs) = probe(reader)?;
    let pairs: Vec<_> = pairs.iter().map(|(column, value)| (&**column, &**value)).collect();
    let exists = match (catalog.trim_start_matches("pg_catalog."), &pairs[..]) {
        ("information_schema.columns", [("column_name", column), ("table_name", table)]) => {
            let [only] = script.drafts.positions_of(table) else { return None };
            let name = &script.drafts.entries[*only].0;
            let is_it = script.namesakes(table) == 1 && **script.drafts[*only].name() == **table;
            has_column(script, name, column).filter(|_| is_it)
        }
        (
            "information_schema.columns",
            [("column_name", column), ("table_name", table), ("table_schema", schema)],
        ) => has_column(script, &vec![(*schema).into(), (*table).into()], column),
        ("pg_constraint", [("conname", name)])
        | ("information_schema.table_constraints", [("constraint_name", name)]) => {
            has_label(script, name, false)
        }
        ("pg_indexes", [("indexname", name)]) => has_label(script, name, true),
        // A further condition can only make a test false.
        ("information_schema.table_constraints", [("constraint_name", name), ..]) => {
            has_label(script, name, false).filter(|exists| !exists)
        }
        _ => None,
    };
    Some(exists? != is_negated)
}

fn has_column(script: &Script, table: &super::Path, column: &str) -> Option<bool> {
    let draft = &script.drafts[script.drafts.same(table, script.schema.dialect)?];
    let is_known = draft.ignored.is_none() && !draft.may_be_dropped && !draft.is_view;
    is_known.then(|| draft.columns.iter().any(|own| *own.name == *column))
}

/// Whether some table has a constraint, or else an index, of this name.
fn has_label(script: &Script, name: &str, is_index: bool) -> Option<bool> {
    let dialect = script.schema.dialect;
    let all = script.drafts.entries.iter().flat_map(|(_, draft)| &draft.constraints);
    let mut named = all.filter(|(label, _)| label.may_be(name, dialect)).peekable();
    if named.peek().is_none() {
        return (!script.has_run_unknown).then_some(false);
    }
    let is_sure = named.any(|(label, constraint)| {
        let is_kept = label.layout.is_some() || !matches!(constraint, Constraint::Unused);
        let is_it = label.is(name, dialect) && label.is_index == is_index;
        is_it && is_kept && label.trust == Trust::Enforced
    });
    is_sure.then_some(true)
}
