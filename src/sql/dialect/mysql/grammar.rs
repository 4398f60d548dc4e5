//! MySQL's own operators and forms of calls.

use sqlparser::ast::{self, BinaryOperator, DateTimeField, Expr, Ident, UnaryOperator};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tokens;
use crate::sql::dialect::typing::Grammar;
use crate::sql::parse::is_word;

pub(super) struct Operators;

type Parsed = Result<Expr, ParserError>;

/// The precedence of a sign.
const SIGN: u8 = 105;

/// The operator that these tokens start, its precedence, and whether a NOT comes first.
fn operator(first: &Token, second: &Token) -> Option<(BinaryOperator, u8, bool)> {
    let is_regexp = |token| is_word(token, "regexp") || is_word(token, "rlike");
    Some(match first {
        _ if is_word(first, "xor") => (BinaryOperator::Xor, 15, false),
        _ if is_regexp(first) => (BinaryOperator::Regexp, 60, false),
        _ if is_word(first, "not") && is_regexp(second) => (BinaryOperator::Regexp, 60, true),
        Token::Pipe => (BinaryOperator::BitwiseOr, 62, false),
        Token::Ampersand => (BinaryOperator::BitwiseAnd, 64, false),
        _ if is_word(first, "mod") => (BinaryOperator::Modulo, 90, false),
        _ if is_word(first, "div") || *first == Token::DuckIntDiv => {
            (BinaryOperator::DuckIntegerDivide, 90, false)
        }
        Token::Caret => (BinaryOperator::Custom("^".into()), 100, false),
        Token::Arrow => (BinaryOperator::Arrow, 130, false),
        Token::LongArrow => (BinaryOperator::LongArrow, 130, false),
        _ => return None,
    })
}

impl Grammar for Operators {
    fn name_quotes(&self) -> &'static str {
        "`"
    }

    fn runs_comment(&self, text: &str) -> bool {
        text.starts_with('!')
    }

    fn without_comments(&self, text: &str) -> Option<String> {
        (text.contains('#') || text.contains("--")).then(|| tokens::without_comments(text))
    }

    fn respell(&self, tokens: &mut Vec<TokenWithSpan>) {
        tokens::respell(tokens);
    }

    fn binds(&self, first: &Token, second: &Token) -> Option<u8> {
        operator(first, second).map(|(_, precedence, _)| precedence)
    }

    fn prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        let (first, second) = (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token);
        let calls = |name| is_word(first, name) && *second == Token::LParen;
        let read: fn(&mut Parser, Span) -> Parsed = match first {
            Token::ExclamationMark => |parser, _| unary(parser, UnaryOperator::Not),
            // It is dropped, so that `ORDER BY +a` names an alias.
            Token::Plus => |parser, _| Ok(Expr::Nested(parser.parse_subexpr(SIGN)?.into())),
            Token::Tilde => |parser, _| unary(parser, UnaryOperator::BitwiseNot),
            Token::AtSign | Token::AtAt => variable,
            _ if *second == Token::Period => return None,
            _ if is_word(first, "end") => {
                return Some(parser.parse_identifier().map(Expr::Identifier));
            }
            _ if is_word(first, "interval") => interval,
            _ if is_word(first, "binary") => binary,
            _ if calls("convert") => convert,
            _ if calls("timestampdiff") || calls("timestampadd") => with_unit,
            _ => return None,
        };
        let span = parser.next_token().span;
        Some(read(parser, span))
    }

    fn infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Parsed> {
        let next = parser.peek_token_ref();
        let tests = ["in", "like", "between", "regexp", "rlike", "not"];
        // Such a test belongs to the upper bound.
        if matches!(left, Expr::Between { .. }) && tests.iter().any(|it| is_word(&next.token, it)) {
            return Some(parser.expected_ref("parentheses around the upper bound", next));
        }
        let (op, precedence, negated) =
            operator(&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token)?;
        (0..=usize::from(negated)).for_each(|_| parser.advance_token());
        let op = if negated { BinaryOperator::Custom("NOT REGEXP".into()) } else { op };
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| Expr::BinaryOp {
            left: left.clone().into(),
            op,
            right: right.into(),
        }))
    }
}

fn unary(parser: &mut Parser, op: UnaryOperator) -> Parsed {
    Ok(Expr::UnaryOp { op, expr: parser.parse_subexpr(SIGN)?.into() })
}

fn text(text: String, span: Span) -> Expr {
    Expr::Value(ast::Value::SingleQuotedString(text).with_span(span))
}

fn call(name: Ident, operands: Vec<Expr>) -> Expr {
    let args = operands.into_iter().map(|it| ast::FunctionArg::Unnamed(it.into())).collect();
    let list = ast::FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(ast::Function {
        name: vec![name].into(),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn word(parser: &mut Parser, what: &str) -> Result<Ident, ParserError> {
    let next = parser.next_token();
    match &next.token {
        Token::Word(word) if word.value.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            Ok(Ident::with_span(next.span, word.value.to_lowercase()))
        }
        _ => parser.expected(what, next),
    }
}

/// `@name`, `@@name` or `@name := value`, as a call of a function of that name.
fn variable(parser: &mut Parser, _: Span) -> Parsed {
    let sigil = parser.get_current_token().token.to_string();
    let name = Ident::new(sigil + &word(parser, "the name of a variable")?.value);
    let value =
        parser.consume_token(&Token::Assignment).then(|| parser.parse_expr()).transpose()?;
    Ok(call(name, value.into_iter().collect()))
}

fn interval(parser: &mut Parser, _: Span) -> Parsed {
    let value = parser.parse_expr()?.into();
    let unit = DateTimeField::Custom(word(parser, "a unit of time")?);
    Ok(Expr::Interval(ast::Interval {
        value,
        leading_field: Some(unit),
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }))
}

fn binary(parser: &mut Parser, _: Span) -> Parsed {
    Ok(call(Ident::new("binary"), vec![parser.parse_subexpr(SIGN)?]))
}

fn convert(parser: &mut Parser, _: Span) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let expr = parser.parse_expr()?;
    let converted = if parser.parse_keyword(Keyword::USING) {
        call(Ident::new(format!("using {}", word(parser, "a character set")?)), vec![expr])
    } else {
        parser.expect_token(&Token::Comma)?;
        let data_type = parser.parse_data_type()?;
        Expr::Cast { kind: ast::CastKind::Cast, expr: expr.into(), data_type, format: None }
    };
    parser.expect_token(&Token::RParen).map(|_| converted)
}

/// A call whose first operand is a unit of time, which becomes a string.
fn with_unit(parser: &mut Parser, span: Span) -> Parsed {
    let name = Ident::with_span(span, parser.get_current_token().token.to_string());
    parser.expect_token(&Token::LParen)?;
    let unit = word(parser, "a unit of time")?;
    let mut operands = vec![text(unit.value, unit.span)];
    for _ in 0..2 {
        parser.expect_token(&Token::Comma)?;
        operands.push(parser.parse_expr()?);
    }
    parser.expect_token(&Token::RParen).map(|_| call(name, operands))
}
