//! SQLite's operators. Its tests all bind alike, below `<`, and `||` binds tighter than `*`.

use sqlparser::ast::{self, BinaryOperator, Expr, UnaryOperator};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::sql::dialect::typing::Grammar;
use crate::sql::names::unnested;

pub(super) struct Operators;

const TEST: u8 = 50;
/// Just above AND.
const LOW_BOUND: u8 = 25;

impl Grammar for Operators {
    fn name_quotes(&self) -> &'static str {
        "\"`["
    }

    fn without_comments(&self, _: &str) -> Option<String> {
        None
    }

    fn respell(&self, tokens: &mut Vec<TokenWithSpan>) {
        let mut precedes_string = false;
        for TokenWithSpan { token, .. } in tokens.iter_mut().rev() {
            let has_alias = precedes_string;
            if !matches!(token, Token::Whitespace(_)) {
                precedes_string = matches!(token, Token::SingleQuotedString(_));
            }
            match token {
                // There are no typed constants, so this is a column and its alias.
                Token::Word(word)
                    if has_alias && [DATE, TIME, TIMESTAMP].contains(&word.keyword) =>
                {
                    *token = Token::make_word(&word.value, Some('`'));
                }
                // Unlike IS NULL, it takes no right operand.
                Token::Word(word)
                    if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull") =>
                {
                    *token = Token::CustomBinaryOperator("ISNULL".into());
                }
                Token::Word(word) if word.quote_style == Some('[') => word.quote_style = Some('`'),
                _ => {}
            }
        }
    }

    fn binds(&self, first: &Token, second: &Token) -> Option<u8> {
        use Token::*;
        Some(match first {
            StringConcat | Arrow | LongArrow => 95,
            Ampersand | Pipe | ShiftLeft | ShiftRight => 70,
            Lt | LtEq | Gt | GtEq => 55,
            Eq | DoubleEq | Neq | CustomBinaryOperator(_) => TEST,
            _ => match (keyword(first), keyword(second)) {
                (IS | NOTNULL, _) | (NOT, NULL) => TEST,
                (NOT, word) | (word, _) if [IN, LIKE, GLOB, REGEXP, BETWEEN].contains(&word) => {
                    TEST
                }
                _ => return None,
            },
        })
    }

    fn prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        None
    }

    fn infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Result<Expr, ParserError>> {
        let (first, second) = (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token);
        if matches!(first, Token::CustomBinaryOperator(_)) {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(left.clone().into())));
        }
        let negated = keyword(first) == NOT;
        let word = keyword(if negated { second } else { first });
        if ![IS, LIKE, GLOB, REGEXP, BETWEEN].contains(&word) {
            return None;
        }
        (0..=usize::from(negated)).for_each(|_| parser.advance_token());
        Some(test(parser, left.clone().into(), word, negated))
    }
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { NoKeyword }
}

/// The rest of a test, after its keyword.
fn test(
    parser: &mut Parser,
    expr: Box<Expr>,
    word: Keyword,
    negated: bool,
) -> Result<Expr, ParserError> {
    let operand = |parser: &mut Parser| parser.parse_subexpr(TEST).map(Box::new);
    let not = |negated: bool, expr: Expr| match negated {
        true => Expr::UnaryOp { op: UnaryOperator::Not, expr: Expr::Nested(expr.into()).into() },
        false => expr,
    };
    Ok(match word {
        IS => {
            let negated = parser.parse_keyword(NOT) != parser.parse_keywords(&[DISTINCT, FROM]);
            let right = operand(parser)?;
            let constant =
                if let Expr::Value(it) = unnested(&right) { Some(&it.value) } else { None };
            match (constant, negated) {
                (Some(ast::Value::Null), false) => Expr::IsNull(expr),
                (Some(ast::Value::Null), true) => Expr::IsNotNull(expr),
                (Some(ast::Value::Boolean(true)), false) => Expr::IsTrue(expr),
                (Some(ast::Value::Boolean(true)), true) => Expr::IsNotTrue(expr),
                (Some(ast::Value::Boolean(false)), false) => Expr::IsFalse(expr),
                (Some(ast::Value::Boolean(false)), true) => Expr::IsNotFalse(expr),
                (_, false) => Expr::IsNotDistinctFrom(expr, right),
                (_, true) => Expr::IsDistinctFrom(expr, right),
            }
        }
        BETWEEN => {
            let low = parser.parse_subexpr(LOW_BOUND)?.into();
            parser.expect_keyword_is(AND)?;
            Expr::Between { expr, negated, low, high: operand(parser)? }
        }
        LIKE => {
            let pattern = operand(parser)?;
            let escape_char = parser.parse_keyword(ESCAPE).then(|| operand(parser)).transpose()?;
            Expr::Like { negated, any: false, expr, pattern, escape_char }
        }
        _ => {
            let op = if word == GLOB { BinaryOperator::Glob } else { BinaryOperator::Regexp };
            not(negated, Expr::BinaryOp { left: expr, op, right: operand(parser)? })
        }
    })
}
