//! Fills in the templates of a grammar.

use std::collections::BTreeMap;

use super::query::{Column, Writer};
use crate::refute::sample::Draw;

impl<'a> Writer<'a> {
    /// One of the templates, if there are any.
    pub(super) fn template(&mut self, templates: &'a [String]) -> Option<&'a str> {
        templates.get(self.pick(templates.len().max(1))).map(String::as_str)
    }

    /// A query from its template, whose operands read its `{from}` or its `{ordered}`.
    pub(super) fn fill_query(&mut self, template: &str) -> String {
        let (name, source) = match template.contains("{ordered}") {
            true => ("{ordered}", self.ordered_source()),
            false => ("{from}", self.from(&[])),
        };
        let nesting = std::mem::take(&mut self.nesting);
        let sql = self.fill(template, &source.columns, 1);
        self.nesting = nesting;
        sql.replace(name, &source.sql)
    }

    pub(super) fn fill(&mut self, template: &str, columns: &[Column], depth: usize) -> String {
        let grammar = self.grammar;
        let mut numbered = BTreeMap::new();
        let mut pieces = template.split('{');
        let mut sql = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or_default();
            let text = match name.chars().collect::<Vec<_>>()[..] {
                [ty @ 'a'..='z'] => self.expression(ty, columns, depth),
                [ty @ 'a'..='z', '1'..='9'] => {
                    numbered.entry(name).or_insert_with(|| self.column(ty, columns)).clone()
                }
                [ty @ 'A'..='Z'] => grammar.of(ty.to_ascii_lowercase()).name.clone(),
                _ if grammar.words.contains_key(name) => grammar.words[name].clone(),
                _ => {
                    sql = format!("{sql}{{{piece}");
                    continue;
                }
            };
            sql = sql + &text + rest;
        }
        sql
    }
}
