//! The script's own types: enums, composite types and domains, and what depends on them.

use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::Path;
use super::ddl::Script;
use super::draft::{Caution, Constraint, Needs};
use super::overloads::{Form, Routine};
use super::reader::Reader;
use super::storage;
use crate::Result;
use crate::plan::{Attribute, DataType, Description, Equality, Rex, RexKind, Shape, Symbol};
use crate::sql::dialect::spec::Tables;
use crate::sql::names::unsupported;
use crate::sql::types::{has_precision, is_padded, length_of};
use crate::sql::{bind, identifier, parse};
use crate::tree::{Origin, TreeNode, grow};

/// The operators whose meaning isoplan takes for granted.
const OPERATORS: &[&str] = &["=", "<>", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "||"];

/// A type with more parts is not described. Each level of nesting may double them.
const MOST_PARTS: usize = 1000;

/// The constraints of a domain. No proof uses them, since a value of its type may escape them.
#[derive(Debug, Clone)]
pub(super) struct Domain {
    /// What its CHECKs call VALUE.
    pub(super) value: Attribute,
    pub(super) checks: Vec<Rex>,
    /// Whether it has a constraint that is not known.
    pub(super) is_opaque: bool,
}

/// The length of a type, if it is a CHAR.
pub(super) fn char_length(written: &ast::DataType) -> Option<u32> {
    let (ast::DataType::Char(length) | ast::DataType::Character(length)) = written else {
        return None;
    };
    length_of(length).or(Some(1))
}

impl Script {
    /// Reads a type, and gives it with what it depends on.
    pub(super) fn type_and_needs(&self, reader: &mut Reader) -> Result<(DataType, Needs)> {
        let (start, dialect) = (reader.parser.index(), reader.dialect);
        if reader.tables() == Tables::StorageEngines {
            let own = self.search_path.place(vec!["".into()]);
            return storage::column_type(reader, self.defaults.collation(&own).as_deref());
        }
        let written = reader.data_type()?;
        let find = |name: &ast::ObjectName| {
            let name = dialect.fold_all(name).ok()?.0.iter().map(|it| (**it).into()).collect();
            self.find_type(name).map(|at| self.schema.types[at].0)
        };
        let mut ty = dialect.data_type(&written, true, &find);
        if parts(ty).nth(MOST_PARTS).is_some() {
            ty = DataType::named(&written.to_string());
        }
        if reader.eat("COLLATE") {
            let collation = parse::attempt(reader.parser, |it| it.parse_object_name(false))?;
            ty = dialect.collated(ty, &collation);
        }
        let mut needs = Needs { words: reader.words_since(start), ..Needs::default() };
        let is_domain = |(_, it): &(DataType, Needs)| !it.domains.is_empty();
        let has_modifier = written.to_string().contains('(')
            || matches!(written, ast::DataType::Interval { fields: Some(_), .. });
        needs.is_finer = (has_modifier && has_precision(ty))
            || is_padded(ty)
            || needs.words.iter().any(|word| self.schema.types.named(word).any(is_domain));
        needs.padded = char_length(&written);
        for word in needs.words.clone() {
            let inherited = self.schema.types.named(&word).flat_map(|(_, it)| it.words.clone());
            needs.words.extend(inherited);
        }
        needs.words.sort_unstable();
        needs.words.dedup();
        if let ast::DataType::Custom(name, _) = &written {
            let name = dialect.fold_all(name)?.0.iter().map(|it| (**it).into()).collect();
            needs.domains.extend(
                self.find_type(name).iter().flat_map(|at| &self.schema.types[*at].1.domains),
            );
        }
        Ok((ty, needs))
    }

    pub(super) fn find_type(&self, name: Path) -> Option<usize> {
        self.schema.types.on_path(&name, &self.search_path.schemas(), self.schema.dialect)
    }

    pub(super) fn spelled(&self, name: &Path) -> String {
        name.iter().map(|part| identifier(part, self.schema.dialect)).collect::<Vec<_>>().join(".")
    }

    fn define_type(&mut self, name: Path, ty: DataType, needs: Needs, at: Origin) -> Result<()> {
        if let Some(old) = self.schema.types.same(&name, self.schema.dialect) {
            self.require_sure(at)?;
            self.schema.types.remove(old);
        }
        self.schema.types.push(name, (ty, needs));
        Ok(())
    }

    pub(super) fn create_type(&mut self, reader: &mut Reader) -> Result<()> {
        let keep_old = reader.eat("IF NOT EXISTS");
        let (at, name) = (reader.here(), self.search_path.place(reader.path()?));
        if keep_old && self.schema.types.same(&name, reader.dialect).is_some() {
            return Ok(());
        }
        let (spelled, mut needs) = (self.spelled(&name), Needs::default());
        let shape = if reader.eat("AS ENUM") {
            // A query may give the labels.
            reader.list(label).map_or(Shape::Unknown, Shape::Enum)
        } else if reader.eat("AS") && *reader.token(0) == Token::LParen {
            Shape::Row(reader.list(|reader| {
                let (field, (ty, own)) = (reader.name()?, self.type_and_needs(reader)?);
                needs.words.extend(own.words);
                Ok((Symbol::new(&field), ty))
            })?)
        } else {
            Shape::Unknown
        };
        self.define_type(name, Description::new(&spelled, shape).into(), needs, at)
    }

    pub(super) fn create_domain(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, name) = (reader.here(), self.search_path.place(reader.path()?));
        reader.eat("AS");
        let (mut ty, mut needs) = self.type_and_needs(reader)?;
        let start = reader.parser.index();
        if reader.skip_past("COLLATE") {
            let collation = parse::attempt(reader.parser, |it| it.parse_object_name(false))?;
            ty = reader.dialect.collated(ty, &collation);
        }
        reader.rewind(start);
        let value = Attribute::new("value", ty);
        self.domains.push(Domain { value, checks: Vec::new(), is_opaque: false });
        needs.domains.push(self.domains.len() - 1);
        self.constrain_domain(reader, self.domains.len() - 1);
        self.define_type(name, ty, needs, at)
    }

    fn constrain_domain(&mut self, reader: &mut Reader, position: usize) {
        let domain = &mut self.domains[position];
        while !reader.at_end() {
            if reader.eat("NOT NULL") {
                domain.value.nullable = false;
            } else if reader.eat("CHECK") {
                let (value, dialect) = (std::slice::from_ref(&domain.value), reader.dialect);
                let bind = |it| bind::bind_check(&it, value, &self.schema, dialect);
                match reader.condition().and_then(bind) {
                    Ok(check) => domain.checks.push(check),
                    Err(_) => domain.is_opaque = true,
                }
            } else {
                reader.skip();
            }
        }
    }

    pub(super) fn alter_type(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, name) = (reader.here(), reader.path()?);
        let (last, found) = (&name[name.len() - 1], self.find_type(name.clone()));
        if reader.sees("RENAME TO") || reader.sees("SET SCHEMA") {
            self.require_sure(at)?;
            let old = found.map_or(&name, |found| &self.schema.types.entries[found].0);
            let new = reader.new_name(old)?;
            let needs = self.drafts.entries.iter_mut().flat_map(|(_, it)| it.needs.values_mut());
            let needs = needs.chain(self.schema.types.entries.iter_mut().map(|(_, it)| &mut it.1));
            needs
                .filter(|it| it.has(last))
                .for_each(|it| it.words.extend(new.iter().map(|it| it.to_string())));
            self.forget_views(&name, at, |_| true);
            let Some((_, entry)) = found.map(|found| self.schema.types.remove(found)) else {
                return Ok(());
            };
            let (ty, is_domain, name) =
                (entry.0, !entry.1.domains.is_empty(), Symbol::new(&self.spelled(&new)));
            self.schema.types.push(new, entry);
            if let (DataType::Other(old), false) = (ty, is_domain) {
                self.retype(None, ty, Description { name, ..old.clone() }.into(), at);
            }
            return Ok(());
        }
        let Some((ty, needs)) = found.map(|found| self.schema.types[found].clone()) else {
            return Ok(());
        };
        if let Some(&domain) = needs.domains.last() {
            if reader.eat_any(&["ADD", "SET"]) {
                self.constrain_domain(reader, domain);
            }
        } else if let Some(Shape::Enum(labels)) = ty.shape() {
            let new = match self.relabel(reader, labels.clone(), ty, at)? {
                Some(_) if self.is_unsure => Description::new(&ty.to_string(), Shape::Scalar)
                    .ordered_with(Equality::Identity),
                Some(labels) => Description::new(&ty.to_string(), Shape::Enum(labels)),
                None => return Ok(()),
            };
            self.retype(None, ty, new.into(), at);
        } else if reader.has("ATTRIBUTE") {
            self.retype(None, ty, DataType::named(&ty.to_string()), at);
            self.forget_views(&name, at, |_| true);
            for position in 0..self.drafts.entries.len() {
                if self.drafts[position].is_typed && self.drafts[position].needs(last) {
                    self.ignore_table(position, &format!("its type `{last}` was changed"), at);
                }
            }
        }
        Ok(())
    }

    /// The labels of an enum after an action, if that changes them.
    fn relabel(
        &mut self,
        reader: &mut Reader,
        mut labels: Vec<Symbol>,
        ty: DataType,
        at: Origin,
    ) -> Result<Option<Vec<Symbol>>> {
        if reader.eat("ADD VALUE") {
            reader.eat("IF NOT EXISTS");
            let (new, is_after) = (label(reader)?, reader.sees("AFTER"));
            let neighbor =
                reader.eat_any(&["BEFORE", "AFTER"]).then(|| label(reader)).transpose()?;
            let place = labels.iter().position(|it| Some(*it) == neighbor);
            if labels.contains(&new) {
                return Ok(None);
            }
            labels.insert(place.map_or(labels.len(), |at| at + usize::from(is_after)), new);
        } else if reader.eat("RENAME VALUE") {
            // The engine keeps a constant of an enum by identity, not by its text.
            let old = label(reader)?;
            reader.eat("TO");
            let new = label(reader)?;
            labels.iter_mut().filter(|it| **it == old).for_each(|it| *it = new);
            self.forget_views_where(&format!("'{old}' was renamed"), at, |view| {
                view.has(old.as_str())
            });
            let holds = |check: &Rex| check.exists(|it| parts(it.ty()).any(|part| part == ty));
            self.forget_checks(holds, "CHECKs", at);
        } else {
            return Ok(None);
        }
        Ok(Some(labels))
    }

    /// An operator of the user's need not mean what its symbol does.
    pub(super) fn create_operator(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, mut symbol) = (reader.here(), String::new());
        while !matches!(reader.token(0), Token::LParen | Token::EOF) {
            match reader.parser.next_token().token {
                Token::Period => symbol.clear(),
                part => symbol += &part.to_string(),
            }
        }
        let mut operands = Vec::new();
        if OPERATORS.contains(&&*symbol) {
            reader.list(|reader| {
                if reader.eat_any(&["LEFTARG", "RIGHTARG"]) && reader.eat_token(&Token::Eq) {
                    operands.push(self.type_and_needs(reader)?);
                }
                reader.skip_item();
                Ok(())
            })?;
        } else {
            // Its function may be volatile.
            self.schema.routines.push(vec![symbol.into()], Routine::new(Form::Function));
        }
        let all = |is: fn(DataType) -> bool| {
            operands.iter().all(|(ty, it)| is(*ty) && it.domains.is_empty())
        };
        if !operands.is_empty() && (all(DataType::is_string) || all(DataType::is_number)) {
            return Err(unsupported("an operator that may take the place of a built-in one", at));
        }
        for (ty, needs) in operands {
            let is_it = |(own, its): &(DataType, Needs)| *own == ty && its.domains == needs.domains;
            if let Some((name, _)) = self.schema.types.entries.iter().find(|(_, it)| is_it(it)) {
                let unknown = DataType::named(&self.spelled(name));
                self.retype(needs.domains.last().copied(), ty, unknown, at);
            }
        }
        Ok(())
    }

    /// Puts one type in place of another, everywhere or where it stands for a domain.
    fn retype(&mut self, domain: Option<usize>, old: DataType, new: DataType, at: Origin) {
        let map = |ty: &mut DataType, needs: Option<&Needs>| {
            if domain.is_none_or(|domain| needs.is_some_and(|it| it.domains.contains(&domain))) {
                *ty = replaced(*ty, old, new);
            }
        };
        let map_check = |check: &Rex| {
            check.transform_up(|node| {
                let (mut kind, ty) = (node.kind().clone(), replaced(node.ty(), old, new));
                if let RexKind::Column(column) = &mut kind {
                    column.ty = ty;
                }
                (ty != node.ty()).then(|| Rex::new(kind, ty))
            })
        };
        let mut changed = Vec::new();
        for (_, draft) in &mut self.drafts.entries {
            for column in &mut draft.columns {
                let before = column.ty;
                map(&mut column.ty, draft.needs.get(&column.id));
                changed.extend((column.ty != before).then_some(column.id));
            }
            for (_, constraint) in draft.constraints.iter_mut().filter(|_| domain.is_none()) {
                if let Constraint::Check(check) = constraint {
                    *check = map_check(check);
                }
            }
        }
        self.schema.types.entries.iter_mut().for_each(|(_, (ty, needs))| map(ty, Some(needs)));
        for (_, routine) in &mut self.schema.routines.entries {
            let takes_it = |ty: DataType| domain.is_some() && replaced(ty, old, new) != ty;
            routine.result = if takes_it(routine.result) {
                DataType::Unknown
            } else {
                replaced(routine.result, old, new)
            };
        }
        if new.equality() != old.equality() {
            let reads = |check: &Rex| changed.iter().any(|id| check.references().contains(*id));
            self.forget_checks(reads, "CHECKs", at);
        }
    }

    /// Gives up on some CHECKs, which the engine goes on enforcing in a form that is not known.
    pub(super) fn forget_checks(&mut self, test: impl Fn(&Rex) -> bool, what: &str, at: Origin) {
        for position in 0..self.drafts.entries.len() {
            let draft = &mut self.drafts[position];
            if draft.forget(|_, it| matches!(it, Constraint::Check(check) if test(check))) > 0 {
                draft.cautions.push(Caution::Opaque);
                self.warn_of_loss(what, position, at);
            }
        }
    }

    /// Drops a type and, with CASCADE, makes those that need it pass through as types that are not known.
    pub(super) fn forget_type(&mut self, name: Path, cascade: bool) {
        let (last, found) = (name[name.len() - 1].clone(), self.find_type(name));
        found.into_iter().for_each(|found| drop(self.schema.types.remove(found)));
        while let Some(at) =
            self.schema.types.entries.iter().position(|(_, it)| cascade && it.1.has(&last))
        {
            self.schema.types.remove(at);
        }
    }
}

fn label(reader: &mut Reader) -> Result<Symbol> {
    let Token::SingleQuotedString(text) = reader.token(0) else {
        return Err(reader.expected("a label"));
    };
    let label = Symbol::new(text);
    reader.skip();
    Ok(label)
}

/// A type and those within it.
fn parts(ty: DataType) -> impl Iterator<Item = DataType> {
    let mut pending = vec![ty];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        match next.shape() {
            Some(Shape::Array(element)) => pending.push(*element),
            Some(Shape::Map(key, value)) => pending.extend([key, value]),
            Some(Shape::Row(fields)) => pending.extend(fields.iter().map(|(_, ty)| ty)),
            _ => {}
        }
        Some(next)
    })
}

/// `ty` with `new` for `old`, also among its parts.
fn replaced(ty: DataType, old: DataType, new: DataType) -> DataType {
    let part = |part: DataType| grow(|| replaced(part, old, new));
    match ty.shape() {
        _ if ty == old => new,
        _ if parts(ty).all(|part| part != old) => ty,
        Some(Shape::Array(element)) => {
            let element = part(*element);
            Description::new(&format!("{element}[]"), Shape::Array(element)).into()
        }
        Some(Shape::Row(fields)) => {
            let fields = fields.iter().map(|(name, ty)| (*name, part(*ty))).collect();
            Description::new(&ty.to_string(), Shape::Row(fields)).into()
        }
        _ => DataType::named(&ty.to_string()),
    }
}
