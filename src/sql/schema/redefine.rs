//! The changes that only a table with a storage engine knows: MODIFY, CHANGE, a column's place, a new
//! engine or character set, and RENAME TABLE.

use sqlparser::tokenizer::Token;

use super::change::Change;
use super::ddl::Script;
use super::draft::{Caution, Constraint, Draft};
use super::index::Fate;
use super::label::Trust;
use super::reader::Reader;
use super::storage::{Storage, collated};
use crate::Result;
use crate::sql::parse::is_word;

/// The starts of the actions that set options, or that change no query's result.
const OPTIONS: &[&str] = &[
    "ALGORITHM",
    "ALTER INDEX",
    "AUTO_INCREMENT",
    "CHARACTER SET",
    "CHARSET",
    "COLLATE",
    "COMMENT",
    "CONVERT TO",
    "DEFAULT",
    "ENGINE",
    "KEY_BLOCK_SIZE",
    "LOCK",
    "ROW_FORMAT",
    "STATS_AUTO_RECALC",
    "STATS_PERSISTENT",
    "STATS_SAMPLE_PAGES",
];

/// Reads an action of ALTER TABLE, if it is one of these.
pub(super) fn redefine(script: &mut Script, reader: &mut Reader, table: usize) -> Result<bool> {
    let at = reader.here();
    if reader.sees("MODIFY") || reader.sees("CHANGE") {
        redefine_column(script, reader, table)?;
    } else if reader.eat_any(&["RENAME INDEX", "RENAME KEY"]) {
        let (old, _, new) = (reader.name()?, reader.eat("TO"), reader.name()?);
        script.change_constraint(table, &old, &Fate::Renamed(new), at);
    } else if OPTIONS.iter().any(|words| reader.sees(words)) {
        set_options(script, reader, table);
    } else if reader.sees("ALTER") && reader.item_has("SET INVISIBLE") {
        script.drafts[table].invisible = Some(at);
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn set_options(script: &mut Script, reader: &mut Reader, table: usize) {
    let options = Storage::peek(reader, |reader| reader.at_item_end());
    let draft = &mut script.drafts[table];
    if let Some(engine) = options.engine {
        // The new engine does not learn of the foreign keys that the old one ignored.
        for (label, constraint) in &mut draft.constraints {
            if engine > draft.enforces && matches!(constraint, Constraint::Foreign { .. }) {
                label.trust = label.trust.max(Trust::Claimed);
            }
        }
        draft.enforces = engine;
    }
    draft.collation = options.collation().or(draft.collation.take());
    if !reader.sees("CONVERT") {
        return;
    }
    let Draft { columns, needs, collation, .. } = draft.clone();
    for column in columns {
        if let Some((own, ty)) = needs.get(&column.id).and_then(|it| Some((it, it.uncollated?))) {
            let ty = collated(ty, collation.as_deref(), reader.dialect);
            let change = Change::Retype(ty, own.clone());
            script.change_column(table, &column.name, &change, reader.here());
        }
    }
}

fn redefine_column(script: &mut Script, reader: &mut Reader, table: usize) -> Result<()> {
    let renames = reader.sees("CHANGE");
    reader.skip();
    reader.eat("COLUMN");
    let (at, old) = (reader.here(), reader.name()?);
    if !renames {
        reader.parser.prev_token();
    }
    let position = script.drafts[table].position(&old, reader.dialect, at)?;
    let mut new = Draft { collation: script.drafts[table].collation.clone(), ..Draft::default() };
    let mut declared = Vec::new();
    script.item(reader, &mut new, &mut declared)?;
    let Some(column) = new.columns.pop() else { return Err(reader.expected("a column")) };
    let draft = &mut script.drafts[table];
    let own = draft.columns[position].clone();
    let is_key = draft.primary_key().is_some_and(|key| key.contains(&position));
    draft.invisible = draft.invisible.or(new.invisible);
    draft.cautions.extend(new.cautions.into_iter().map(|caution| match caution {
        Caution::Restricted(_) => Caution::Restricted(own.id),
        other => other,
    }));
    // The CHECKs that its old definition implied.
    draft.forget(|label, it| label.is("", reader.dialect) && it.reads(own.id));
    let changes = [
        Some(Change::Nullable(column.nullable && !is_key)),
        (own.ty != column.ty)
            .then(|| Change::Retype(column.ty, new.needs.remove(&column.id).unwrap_or_default())),
        (own.name != column.name).then_some(Change::Rename(column.name)),
    ];
    changes.iter().flatten().for_each(|change| script.change_column(table, &old, change, at));
    place_column(script, reader, table, position)?;
    script.edit(table, |script, draft| script.constrain(draft, declared))
}

/// Moves a column, if its definition has just ended in FIRST or in AFTER and a name.
pub(super) fn place_column(
    script: &mut Script,
    reader: &mut Reader,
    table: usize,
    from: usize,
) -> Result<()> {
    let (at, end) = (reader.here(), reader.parser.index());
    let ends_in = |word, back| is_word(&reader.parser.token_at(end - back).token, word);
    let to = if ends_in("AFTER", 2) {
        reader.parser.prev_token();
        let before = script.drafts[table].position(&reader.name()?, reader.dialect, at)?;
        before + usize::from(before < from)
    } else if ends_in("FIRST", 1) {
        0
    } else {
        return Ok(());
    };
    let column = script.drafts[table].columns.remove(from);
    script.drafts[table].columns.insert(to, column.clone());
    let name = script.drafts[table].path.clone();
    script.forget_views(&name, at, |view| view.may_see(&column.name));
    Ok(())
}

impl Script {
    /// Reads what follows RENAME TABLE.
    pub(super) fn rename_tables(&mut self, reader: &mut Reader) -> Result<()> {
        loop {
            let (at, name) = (reader.here(), self.relation(reader)?);
            let table = self.find(&name, at)?;
            reader.eat("TO");
            let new = self.search_path.place(reader.path()?);
            self.rename_table(table, new, at)?;
            if !reader.eat_token(&Token::Comma) {
                return Ok(());
            }
        }
    }
}
