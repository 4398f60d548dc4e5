//! The statements that define functions, macros, aggregates and procedures.

use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::Path;
use super::ddl::Script;
use super::overloads::{Form, Routine};
use super::reader::Reader;
use crate::Result;
use crate::plan::{DataType, Description, Op, Rex, RexKind, Shape, Symbol, Volatility};
use crate::sql::parse::is_word;
use crate::tree::{Origin, TreeNode};

const VOLATILITIES: [(&str, Volatility); 5] = [
    ("VOLATILE", Volatility::Volatile),
    ("NOT DETERMINISTIC", Volatility::Volatile),
    ("STABLE", Volatility::Stable),
    ("IMMUTABLE", Volatility::Immutable),
    ("DETERMINISTIC", Volatility::Immutable),
];

#[derive(Default)]
struct Parameters {
    signature: Vec<String>,
    has_domain: bool,
    is_variadic: bool,
    outputs: Vec<(Option<Arc<str>>, DataType)>,
}

fn volatility(reader: &mut Reader) -> Option<Volatility> {
    VOLATILITIES.into_iter().find(|(words, _)| reader.eat(words)).map(|it| it.1)
}

fn strictness(reader: &mut Reader) -> Option<bool> {
    let is_strict = reader.eat_any(&["STRICT", "RETURNS NULL ON NULL INPUT"]);
    (is_strict || reader.eat("CALLED ON NULL INPUT")).then_some(is_strict)
}

/// Passes over a token, and over a name or a setting's value after it, which is no option.
fn skip_option(reader: &mut Reader) {
    let has_name =
        matches!(reader.token(0), Token::Eq | Token::Comma | Token::Period) || reader.sees("TO");
    if !reader.eat_any(&["SET", "RESET", "LANGUAGE", "SUPPORT", "EXTENSION", "TYPE"]) && has_name {
        reader.skip();
    }
    reader.skip();
}

impl Script {
    pub(super) fn create_routine(
        &mut self,
        reader: &mut Reader,
        form: Form,
        replace: bool,
    ) -> Result<()> {
        let keep_old = reader.eat("IF NOT EXISTS");
        let (at, name) = (reader.here(), self.search_path.place(reader.path()?));
        let (start, has_parameters) = (reader.parser.index(), *reader.token(0) == Token::LParen);
        let parameters = self.parameters(reader);
        let is_text =
            matches!(reader.token(1), Token::SingleQuotedString(_)) && reader.has("LANGUAGE");
        let is_macro = form == Form::Function && has_parameters && reader.sees("AS") && !is_text;
        let mut routine = Routine::new(if is_macro { Form::Macro } else { form });
        if is_macro {
            routine.is_set = reader.sees("AS TABLE");
            routine.signature = Some(vec![routine.is_set.to_string()]);
            // The defaults of its parameters are expanded too.
            reader.rewind(start);
            routine.body = reader.rest().into();
        } else {
            let rest = reader.parser.index();
            self.function(reader, &mut routine, parameters);
            reader.rewind(rest);
            routine.body = reader.rest().into();
        }
        if let Some(old) = self
            .overloads(&name, routine.signature.as_ref())
            .first()
            .filter(|_| routine.signature.is_some())
        {
            if keep_old && !self.is_unsure {
                return Ok(());
            } else if replace {
                self.forget_checks_with_calls(at);
                (!self.is_unsure).then(|| self.schema.routines.remove(*old));
            }
        } else if self.schema.routines.namesakes(&name[name.len() - 1]) > 0 {
            // A view keeps calling the overload that it was made with.
            self.forget_views(&name, at, |_| true);
        }
        self.schema.routines.push(name, routine);
        Ok(())
    }

    /// Reads what follows the parameters of anything but a macro.
    fn function(&self, reader: &mut Reader, routine: &mut Routine, parameters: Option<Parameters>) {
        let (mut outputs, mut is_typed) = (Vec::new(), false);
        if let Some(parameters) = parameters {
            (routine.signature, routine.has_domain) =
                (Some(parameters.signature), parameters.has_domain);
            (routine.is_variadic, outputs) = (parameters.is_variadic, parameters.outputs);
        }
        while !reader.at_end() && !reader.sees("RETURN") && !reader.sees("BEGIN") {
            if reader.eat("RETURNS TABLE") {
                let columns = reader.list(|reader| {
                    let column = (Some(reader.name()?), self.result_type(reader));
                    reader.skip_item();
                    Ok(column)
                });
                (outputs, routine.is_set) = (columns.unwrap_or_default(), true);
            } else if let Some(stated) = strictness(reader) {
                routine.is_strict = stated;
            } else if reader.eat("RETURNS") {
                (routine.is_set, is_typed) = (reader.eat("SETOF"), true);
                let start = reader.parser.index();
                let table =
                    self.relation(reader).ok().and_then(|it| self.drafts.get(&it, reader.dialect));
                reader.rewind(start);
                routine.result = self.result_type(reader);
                routine.row_of = table
                    .map(|it| it.id)
                    .filter(|_| routine.result.shape() == Some(&Shape::Unknown));
            } else if let Some(stated) = volatility(reader) {
                routine.volatility = Some(stated);
            } else {
                skip_option(reader);
            }
        }
        let is_inlined = reader.sees("RETURN") && reader.dialect.spec().ddl.inlines_functions;
        routine.is_inlined = is_inlined;
        match &outputs[..] {
            // A class of Hive's may be any kind of function.
            [] if !is_typed && !routine.is_set && !is_inlined && routine.form == Form::Function => {
                routine.form = Form::Unknown
            }
            [] => {}
            [(name, ty)] => (routine.column, routine.result) = (name.clone(), *ty),
            _ => {
                let field = |((name, ty), number): (&(Option<Arc<str>>, DataType), usize)| {
                    (Symbol::new(name.as_deref().unwrap_or(&format!("column{number}"))), *ty)
                };
                let fields = outputs.iter().zip(1..).map(field).collect();
                routine.result = Description::new("RECORD", Shape::Row(fields)).into();
            }
        }
    }

    /// Passes over a list of parameters, and gives it if it can be read.
    fn parameters(&self, reader: &mut Reader) -> Option<Parameters> {
        let (start, mut all) = (reader.parser.index(), Parameters::default());
        (*reader.token(0) == Token::LParen).then_some(())?;
        let read = reader.list(|reader| self.parameter(reader, &mut all));
        reader.rewind(start);
        reader.skip();
        read.ok().map(|_| all)
    }

    fn parameter(&self, reader: &mut Reader, all: &mut Parameters) -> Result<()> {
        let mode = |reader: &mut Reader| {
            ["IN OUT", "INOUT", "OUT", "IN", "VARIADIC"].into_iter().find(|mode| reader.eat(mode))
        };
        let is_over = |reader: &Reader| {
            reader.at_item_end()
                || reader.sees("DEFAULT")
                || matches!(reader.token(0), Token::Eq | Token::Period | Token::Mod)
        };
        let (mut given, mut name, mut start) = (mode(reader), None, reader.parser.index());
        if !(reader.data_type().is_ok() && is_over(reader)) {
            reader.rewind(start);
            name = Some(reader.name()?);
            given = given.or_else(|| mode(reader));
            start = reader.parser.index();
        }
        reader.rewind(start);
        let (ty, needs) = self.type_and_needs(reader)?;
        let has_synonyms = needs.domains.is_empty()
            && (ty.is_integer() || ty.is_float() || ty == DataType::Boolean);
        all.is_variadic |= given == Some("VARIADIC");
        if given != Some("OUT") {
            all.has_domain |= !needs.domains.is_empty();
            all.signature.push(if has_synonyms {
                ty.to_string()
            } else {
                reader.text_since(start).to_lowercase()
            });
        }
        if given.is_some_and(|mode| mode.contains("OUT")) {
            reader.rewind(start);
            all.outputs.push((name, self.result_type(reader)));
        }
        reader.skip_item();
        Ok(())
    }

    /// The positions of the routines that have this name and, if one is given, this signature.
    fn overloads(&self, name: &Path, signature: Option<&Vec<String>>) -> Vec<usize> {
        let routines = &self.schema.routines;
        let found = routines.all_same(name, self.schema.dialect);
        found
            .filter(|at| signature.is_none_or(|it| routines[*at].signature.as_ref() == Some(it)))
            .collect()
    }

    /// Reads a routine's name and parameters. Gives the name, the positions of those that it may mean,
    /// and whether it surely means the only one.
    fn meant(&self, reader: &mut Reader) -> Result<(Path, Vec<usize>, bool)> {
        let (name, routines) = (reader.path()?, &self.schema.routines);
        let signature = self.parameters(reader).map(|it| it.signature);
        let exact = self.overloads(&self.search_path.place(name.clone()), signature.as_ref());
        let all = routines.positions_of(&name[name.len() - 1]).to_vec();
        let is_sure =
            exact.len() == 1 && (signature.is_some() || all.len() == 1) && !self.is_unsure;
        Ok((name, if is_sure { exact } else { all }, is_sure))
    }

    pub(super) fn alter_routine(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, (name, meant, is_sure)) = (reader.here(), self.meant(reader)?);
        if reader.sees("RENAME TO") || reader.sees("SET SCHEMA") {
            self.forget_checks_with_calls(at);
            self.forget_views(&name, at, |_| true);
            let start = reader.parser.index();
            for position in meant {
                reader.rewind(start);
                let (old, routine) = match is_sure {
                    true => self.schema.routines.remove(position),
                    false => self.schema.routines.entries[position].clone(),
                };
                self.schema.routines.push(reader.new_name(&old)?, routine);
            }
            return Ok(());
        }
        while !reader.at_end() {
            if let Some(new) = strictness(reader) {
                for position in &meant {
                    let old = &mut self.schema.routines[*position].is_strict;
                    *old = new && (is_sure || *old);
                }
            } else if let Some(new) = volatility(reader) {
                for position in &meant {
                    let old = &mut self.schema.routines[*position].volatility;
                    *old = if is_sure { Some(new) } else { old.map(|old| old.max(new)) };
                }
            } else {
                skip_option(reader);
                continue;
            }
            self.forget_checks_with_calls(at);
        }
        Ok(())
    }

    pub(super) fn drop_routine(&mut self, reader: &mut Reader, cascade: bool) -> Result<()> {
        let (at, (name, meant, is_sure)) = (reader.here(), self.meant(reader)?);
        if cascade && !meant.is_empty() {
            self.forget_checks_with_calls(at);
            self.cascade(&name, at);
        }
        if is_sure {
            self.schema.routines.remove(meant[0]);
        }
        Ok(())
    }

    /// The rows were checked by the old body of a function, which any other may call.
    pub(super) fn forget_checks_with_calls(&mut self, at: Origin) {
        let routines = std::mem::take(&mut self.schema.routines);
        let is_declared = |node: &Rex| {
            let RexKind::Call(Op::User(function), _) = node.kind() else { return false };
            function.name.as_str().split(['.', '"']).any(|part| routines.namesakes(part) > 0)
        };
        self.forget_checks(|check| check.exists(is_declared), "CHECKs that call functions", at);
        self.schema.routines = routines;
    }

    /// A function need not keep to the length or the digits that it declares.
    fn result_type(&self, reader: &mut Reader) -> DataType {
        let is_polymorphic = matches!(reader.token(0), Token::Word(word) if word.value.to_ascii_lowercase().starts_with("any"))
            || is_word(reader.token(0), "record");
        let drops_modifiers = reader.dialect.spec().types.drops_modifiers;
        match self.type_and_needs(reader) {
            Ok(_) if is_polymorphic || matches!(reader.token(0), Token::Mod | Token::Period) => {
                DataType::Unknown
            }
            Ok((ty, needs)) if !needs.domains.is_empty() => ty,
            Ok((DataType::Varchar(Some(_)), _)) if drops_modifiers => DataType::VARCHAR,
            Ok((DataType::Varchar(_), _)) => DataType::TEXT,
            Ok((ty, _)) if ty.is_exact() && reader.dialect.spec().types.unbounded_decimals => {
                ty.of_parameter()
            }
            Ok((ty, _)) if !(ty.is_opaque() && ty.to_string().contains('(')) => ty,
            _ => DataType::Unknown,
        }
    }
}
