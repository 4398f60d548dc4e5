//! DO blocks. They are not run, so one that looks as if it changed a table or view is refused.

use super::reader::Reader;
use crate::Result;
use crate::sql::names::unsupported;
use crate::tree::Origin;

/// The phrases by which a block may undo what was declared before it.
const UNDOING: &[&str] = &[
    "ADD",
    "ALTER",
    "DISABLE TRIGGER",
    "DROP",
    "INHERIT",
    "INHERITS",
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

pub(super) fn check(reader: &mut Reader, at: Origin) -> Result<()> {
    let mut words = String::from(" ");
    for token in reader.query() {
        let text = token.token.to_string().to_ascii_uppercase();
        let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        parts.filter(|word| !word.is_empty()).for_each(|word| words.extend([word, " "]));
    }
    for phrase in HARMLESS {
        words = words.replace(&format!(" {phrase} "), "  ");
    }
    match UNDOING.iter().find(|phrase| words.contains(&format!(" {phrase} "))) {
        Some(phrase) => Err(unsupported(format!("{phrase} in a DO block; state it outside"), at)),
        None => Ok(()),
    }
}
