//! What a call of a routine's name may be. Calls are not told apart by their arguments, so a name
//! keeps only what all its overloads promise, the engine's own among them.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::Schema;
use super::draft::DraftId;
use crate::plan::{Column, DataType, Declaration, FunctionKind, NullBehavior, Shape, Volatility};
use crate::sql::dialect::Kind;
use crate::sql::parse::is_word;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Form {
    Function,
    /// Its body takes the place of a call, so it is whatever that calls.
    Macro,
    Aggregate,
    Procedure,
    Unknown,
}

/// One overload.
#[derive(Debug, Clone)]
pub(super) struct Routine {
    pub(super) form: Form,
    /// The types of its inputs. Equal ones are surely the same.
    pub(super) signature: Option<Vec<String>>,
    pub(super) has_domain: bool,
    /// Whether it gathers its last operands in an array, which is not NULL where they are.
    pub(super) is_variadic: bool,
    pub(super) is_strict: bool,
    pub(super) result: DataType,
    /// The table whose rows are its result, and whose columns may yet change.
    pub(super) row_of: Option<DraftId>,
    /// The name of its only output.
    pub(super) column: Option<Arc<str>>,
    pub(super) is_set: bool,
    pub(super) volatility: Option<Volatility>,
    /// Whether its body decides its volatility.
    pub(super) is_inlined: bool,
    pub(super) body: Arc<[Token]>,
}

impl Routine {
    pub(super) fn new(form: Form) -> Self {
        Self {
            form,
            signature: None,
            has_domain: false,
            is_variadic: false,
            is_strict: false,
            result: DataType::Unknown,
            row_of: None,
            column: None,
            is_set: false,
            volatility: None,
            is_inlined: form == Form::Macro,
            body: Arc::default(),
        }
    }
}

/// It may be an aggregate, give any rows or be volatile.
fn anything() -> Declaration {
    Declaration::new(FunctionKind::Table(Vec::new()), Volatility::Undeclared)
}

fn merged(a: Declaration, b: Declaration) -> Declaration {
    use FunctionKind::*;
    let kind = match (a.kind, b.kind) {
        (Aggregate(a), Aggregate(b)) if a != b => Aggregate(DataType::Unknown),
        (Scalar(own), Scalar(other)) if own != other || a.column != b.column => {
            Scalar(DataType::Unknown)
        }
        (a, b) if a == b => a,
        _ => Table(Vec::new()),
    };
    let nulls = if a.nulls == b.nulls { a.nulls } else { NullBehavior::Unknown };
    let mut both = Declaration::new(kind, a.volatility.max(b.volatility)).with_nulls(nulls);
    both.column = a.column;
    both
}

impl Schema {
    pub(super) fn declaration(&self, name: &[&str]) -> Option<Declaration> {
        let last = name.last()?;
        let all = self.routines.all(name, self.dialect).map(|(_, at)| &self.routines[at]);
        let own: Vec<_> = all.filter(|it| it.form != Form::Procedure).collect();
        (!own.is_empty()).then_some(())?;
        let builtins = self.dialect.builtins(&last.to_ascii_lowercase());
        let builtins = builtins.iter().filter(|_| name.len() == 1).map(|builtin| {
            let kind = match builtin.kind {
                Kind::Scalar => FunctionKind::Scalar(DataType::Unknown),
                Kind::Rows | Kind::Table => FunctionKind::Table(Vec::new()),
                Kind::Aggregate | Kind::Ordered | Kind::Window => {
                    FunctionKind::Aggregate(DataType::Unknown)
                }
            };
            Declaration::new(kind, builtin.volatility)
        });
        let all: Vec<_> = own.iter().map(|it| self.overload(last, it)).chain(builtins).collect();
        let has_aggregate = all.iter().any(|it| matches!(it.kind, FunctionKind::Aggregate(_)));
        let is_vague = all.contains(&anything());
        // A plan gives a domain its base type, so an equal operand could pick another overload.
        let tells_domains = all.len() > 1 && own.iter().any(|it| it.has_domain);
        let mut whole = all.into_iter().reduce(merged)?;
        whole.volatility = if tells_domains { Volatility::Volatile } else { whole.volatility };
        let is_mixed = has_aggregate != matches!(whole.kind, FunctionKind::Aggregate(_));
        Some(if is_vague || is_mixed { anything() } else { whole })
    }

    /// Whether all calls of this name mean one function, which gets its operands at its own types.
    pub(crate) fn has_one_signature(&self, name: &[&str]) -> bool {
        let is_typed = |types: &Vec<String>| !types.iter().any(|ty| ty.contains("any"));
        name.last().is_some_and(|last| {
            self.routines.namesakes(last) == 1
                && self.dialect.builtins(last).is_empty()
                && (self.routines.named(last))
                    .all(|it| !it.is_inlined && it.signature.as_ref().is_some_and(is_typed))
        })
    }

    fn overload(&self, name: &str, routine: &Routine) -> Declaration {
        let (ty, mut volatility) =
            (routine.result, routine.volatility.unwrap_or(Volatility::Volatile));
        if routine.is_inlined {
            let (is_aggregate, found) = match self.expanded(routine) {
                Some(found) => found,
                None if routine.form == Form::Macro => return anything(),
                None => (false, Volatility::Undeclared),
            };
            volatility = routine.volatility.map_or(found, |stated| stated.max(found));
            // Of several bodies, only some may call the aggregate.
            let bodies = routine
                .body
                .windows(2)
                .filter(|it| it[0] == Token::RParen && is_word(&it[1], "AS"));
            if is_aggregate && bodies.count() > 1 {
                return anything();
            } else if is_aggregate && routine.form == Form::Macro {
                return Declaration::new(FunctionKind::Aggregate(ty), volatility);
            }
        }
        let kind = match (routine.form, ty.shape()) {
            (Form::Unknown, _) => return anything(),
            (Form::Aggregate, _) => {
                // The engine takes it for immutable, whatever its functions are.
                let is_steady = |token: &Token| match token {
                    Token::Word(word) => self.routines.named(&word.value).all(|it| {
                        it.form != Form::Function || it.volatility == Some(Volatility::Immutable)
                    }),
                    _ => true,
                };
                volatility = if routine.body.iter().all(is_steady) {
                    Volatility::Immutable
                } else {
                    Volatility::Undeclared
                };
                FunctionKind::Aggregate(ty)
            }
            _ if !routine.is_set => FunctionKind::Scalar(ty),
            (_, Some(Shape::Row(fields)))
                if routine.column.is_none() || self.dialect.may_be_row(ty) =>
            {
                FunctionKind::Table(
                    fields.iter().map(|(name, ty)| Column::new(name.as_str(), *ty, true)).collect(),
                )
            }
            _ if ty == DataType::Unknown || self.dialect.may_be_row(ty) => {
                FunctionKind::Table(Vec::new())
            }
            _ => FunctionKind::Table(vec![Column::new(
                routine.column.as_deref().unwrap_or(name),
                ty,
                true,
            )]),
        };
        // For a NULL, a strict function that gives rows gives none.
        let is_strict = routine.is_strict
            && !routine.is_variadic
            && matches!(kind, FunctionKind::Scalar(_))
            && !self.may_quantify(routine);
        let nulls = if is_strict { NullBehavior::IfAny } else { NullBehavior::Unknown };
        let mut declaration = Declaration::new(kind, volatility).with_nulls(nulls);
        declaration.column.clone_from(&routine.column);
        declaration
    }

    /// PostgreSQL inlines a STRICT body in SQL even if it has `= ANY`, which is false for NULL and an empty array.
    fn may_quantify(&self, routine: &Routine) -> bool {
        let text = |token: &Token| match token {
            Token::Word(word) => word.value.clone(),
            other => other.to_string(),
        };
        let text = Vec::from_iter(routine.body.iter().map(text)).join(" ").to_lowercase();
        let is_foreign = routine.body.windows(2).any(|pair| {
            is_word(&pair[0], "LANGUAGE") && ["PLPGSQL", "C"].iter().any(|it| is_word(&pair[1], it))
        });
        let mut words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        !is_foreign
            && words
                .any(|it| matches!(it, "any" | "some" | "all") || self.routines.namesakes(it) > 0)
    }

    /// Whether a body calls an aggregate, and its volatility, if it is no more than a value.
    fn expanded(&self, routine: &Routine) -> Option<(bool, Volatility)> {
        let (mut is_aggregate, mut volatility) = (false, Volatility::Immutable);
        let (mut pending, mut seen) = (vec![routine], FxHashSet::default());
        while let Some(routine) = pending.pop() {
            (routine.is_inlined && !routine.is_set).then_some(())?;
            volatility = volatility.max(routine.volatility.unwrap_or(Volatility::Immutable));
            for (at, token) in routine.body.iter().enumerate() {
                let Token::Word(word) = token else { continue };
                let follows_bracket = at > 0 && routine.body[at - 1] == Token::LParen;
                if is_word(token, "OVER")
                    || is_word(token, "SELECT")
                    || (follows_bracket && is_word(token, "FROM"))
                {
                    return None;
                }
                let name = word.value.to_ascii_lowercase();
                if name.starts_with("current_") || name.starts_with("localtime") {
                    volatility = volatility.max(Volatility::Stable);
                }
                if routine.body.get(at + 1) != Some(&Token::LParen) || !seen.insert(name.clone()) {
                    continue;
                }
                pending.extend(self.routines.named(&name));
                let builtins = self.dialect.builtins(&name);
                let is_known = word.keyword != Keyword::NoKeyword
                    || self.routines.namesakes(&name) + builtins.len() > 0;
                is_known.then_some(())?;
                for builtin in builtins.iter().filter(|it| it.kind != Kind::Table) {
                    (!matches!(builtin.kind, Kind::Rows | Kind::Window)).then_some(())?;
                    is_aggregate |= builtin.kind != Kind::Scalar;
                    volatility = volatility.max(builtin.volatility);
                }
            }
        }
        Some((is_aggregate, volatility))
    }
}
