//! Functions and aggregates. Only the result and the volatility matter.

use sqlparser::tokenizer::Token;

use super::ddl::Script;
use super::draft::Constraint;
use super::reader::Reader;
use crate::Result;
use crate::plan::{Column, DataType, Declaration, FunctionKind, Op, Rex, RexKind, Volatility};
use crate::tree::{Origin, TreeNode};

impl Script {
    pub(super) fn create_function(
        &mut self,
        reader: &mut Reader,
        replace: bool,
        is_aggregate: bool,
    ) -> Result<()> {
        reader.eat("IF NOT EXISTS");
        let (at, name) = (reader.here(), reader.path()?);
        let mut kind = if is_aggregate {
            FunctionKind::Aggregate(DataType::Unknown)
        } else {
            FunctionKind::Scalar(DataType::Unknown)
        };
        // Without a word on it, nothing is known; an engine would take it for volatile.
        let mut volatility = Volatility::Undeclared;
        while !reader.at_end() && !reader.sees("RETURN") && !reader.sees("BEGIN") {
            if reader.eat("RETURNS TABLE") {
                let columns = reader.list(|reader| {
                    let column = Column::new(reader.name()?, self.result_type(reader), true);
                    reader.skip_item();
                    Ok(column)
                });
                kind = FunctionKind::Table(columns.unwrap_or_default());
            } else if reader.eat("RETURNS SETOF") {
                let table = self
                    .relation(reader)
                    .ok()
                    .and_then(|table| self.drafts.get(&table, reader.dialect));
                let columns = table.iter().flat_map(|table| &table.columns);
                kind = FunctionKind::Table(
                    columns
                        .map(|column| Column::new(column.name.clone(), column.ty, true))
                        .collect(),
                );
            } else if !reader.eat("RETURNS NULL") && reader.eat("RETURNS") {
                kind = FunctionKind::Scalar(self.result_type(reader));
            } else if reader.eat_any(&["VOLATILE", "NOT DETERMINISTIC"]) {
                volatility = Volatility::Volatile;
            } else if reader.eat_any(&["IMMUTABLE", "DETERMINISTIC"]) {
                volatility = Volatility::Immutable;
            } else if reader.eat("STABLE") {
                volatility = Volatility::Stable;
            } else if reader.eat("AS TABLE") {
                kind = FunctionKind::Table(Vec::new());
                break;
            } else {
                reader.skip();
            }
        }
        // Calls are not told apart by their arguments, so overloads keep only what all of them promise.
        if let Some(old) = self.schema.functions.same(&name, reader.dialect) {
            if replace {
                self.forget_checks_with_calls(at);
            }
            let (path, old) = self.schema.functions.remove(old);
            self.overloaded.push(path, ());
            volatility = volatility.max(old.volatility);
            kind = match (kind, old.kind) {
                (new, old) if new == old => new,
                (FunctionKind::Scalar(_), FunctionKind::Scalar(_)) => {
                    FunctionKind::Scalar(DataType::Unknown)
                }
                _ => FunctionKind::Table(Vec::new()),
            };
        }
        self.schema.functions.push(name, Declaration::new(kind, volatility));
        Ok(())
    }

    pub(super) fn drop_function(&mut self, reader: &mut Reader, cascade: bool) -> Result<()> {
        let (at, name) = (reader.here(), reader.path()?);
        let Some(found) = self.schema.functions.same(&name, reader.dialect) else { return Ok(()) };
        if cascade {
            self.forget_checks_with_calls(at);
            self.cascade(&name, at);
        }
        if self.overloaded.namesakes(&name[name.len() - 1]) == 0 {
            self.schema.functions.remove(found);
        }
        Ok(())
    }

    /// The rows were checked by the old body of a function, which any other may call.
    pub(super) fn forget_checks_with_calls(&mut self, at: Origin) {
        for position in 0..self.drafts.entries.len() {
            let is_declared = |node: &Rex| {
                let RexKind::Call(Op::User(function), _) = node.kind() else { return false };
                let mut parts = function.name.as_str().split(['.', '"']);
                parts.any(|part| self.schema.functions.namesakes(part) > 0)
            };
            let calls = |_: &_, constraint: &Constraint| match constraint {
                Constraint::Check(condition) => condition.find(is_declared).is_some(),
                _ => false,
            };
            if self.drafts[position].forget(calls) > 0 {
                self.warn_of_loss("CHECKs that call functions", position, at);
            }
        }
    }

    /// A function need not keep to the length or the digits that it declares.
    fn result_type(&self, reader: &mut Reader) -> DataType {
        let is_polymorphic = matches!(reader.token(0), Token::Word(word) if word.value.to_ascii_lowercase().starts_with("any"));
        match self.type_and_needs(reader).map(|(ty, _)| ty) {
            Ok(DataType::Varchar(_)) => DataType::TEXT,
            Ok(ty) if ty.is_exact() && reader.dialect.spec().types.unbounded_decimals => {
                ty.of_parameter()
            }
            Ok(ty) if !is_polymorphic && *reader.token(0) != Token::Mod => ty,
            _ => DataType::Unknown,
        }
    }
}
