//! Domains and other types of the script's own, and what depends on them.

use sqlparser::ast;

use super::ddl::Script;
use super::draft::Constraint;
use super::reader::Reader;
use crate::Result;
use crate::plan::DataType;
use crate::sql::parse;

pub(super) struct Domain {
    base: DataType,
    /// The words in its base type.
    needs: Vec<String>,
    /// Whether it has a NOT NULL or a CHECK.
    is_constrained: bool,
}

impl Script {
    pub(super) fn create_domain(&mut self, reader: &mut Reader) -> Result<()> {
        let name = self.search_path.place(reader.path()?);
        reader.eat("AS");
        let (base, needs) = self.type_and_needs(reader)?;
        let start = reader.parser.index();
        let is_constrained = reader.skip_past("CHECK") || reader.has_read(start, "NOT NULL");
        self.domains.push(name, Domain { base, needs, is_constrained });
        Ok(())
    }

    /// Whether one of a type's words names a domain that has constraints.
    pub(super) fn is_constrained_domain(&self, needs: &[String]) -> bool {
        let mut constrained = self.domains.entries.iter().filter(|(_, it)| it.is_constrained);
        constrained.any(|(path, _)| {
            path.last().is_some_and(|name| needs.iter().any(|word| word.eq_ignore_ascii_case(name)))
        })
    }

    /// Reads a type, and gives it with the words that may name what it depends on.
    pub(super) fn type_and_needs(&self, reader: &mut Reader) -> Result<(DataType, Vec<String>)> {
        let start = reader.parser.index();
        let written = reader.data_type()?;
        let domain = match &written {
            ast::DataType::Custom(name, _) => {
                self.domains.get(&reader.dialect.fold_all(name)?.0, reader.dialect)
            }
            _ => None,
        };
        let mut ty = domain
            .map_or_else(|| reader.dialect.data_type(&written, true, &|_| None), |it| it.base);
        if reader.eat("COLLATE") {
            ty = reader
                .dialect
                .collated(ty, &parse::attempt(reader.parser, |it| it.parse_object_name(false))?);
        }
        let mut needs = reader.words_since(start);
        needs.extend(domain.iter().flat_map(|domain| domain.needs.iter().cloned()));
        needs.sort_unstable();
        needs.dedup();
        Ok((ty, needs))
    }

    pub(super) fn alter_type(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, name) = (reader.here(), reader.path()?);
        if reader.eat("RENAME VALUE") {
            // The engine keeps a constant of an enum by identity, not by its text.
            let old = reader.token(0).clone();
            self.forget_views_where(&format!("{old} was renamed"), at, |view| view.has(&old));
            for position in 0..self.drafts.entries.len() {
                let draft = &mut self.drafts[position];
                let others = draft.columns.iter().filter(|it| matches!(it.ty, DataType::Other(_)));
                let ids: Vec<_> = others.map(|column| column.id).collect();
                let may_hold_it = |_: &_, it: &Constraint| {
                    matches!(it, Constraint::Check(_)) && ids.iter().any(|id| it.reads(*id))
                };
                if draft.forget(may_hold_it) > 0 {
                    self.warn_of_loss("CHECKs", position, at);
                }
            }
        } else if reader.eat_any(&["RENAME TO", "SET SCHEMA"]) {
            let (old, new) = (&name[name.len() - 1], reader.name()?);
            self.drafts.entries.iter_mut().for_each(|(_, draft)| draft.rename_need(old, &new));
            self.forget_domains(old);
            self.forget_views(&name, at, |_| true);
        }
        Ok(())
    }

    /// Makes the domains that have or need this name pass through as types that are not known.
    pub(super) fn forget_domains(&mut self, name: &str) {
        let is_it = |word: &str| word.eq_ignore_ascii_case(name);
        while let Some(at) = self.domains.entries.iter().position(|(path, domain)| {
            path.iter().any(|part| is_it(part)) || domain.needs.iter().any(|word| is_it(word))
        }) {
            self.domains.remove(at);
        }
    }
}
