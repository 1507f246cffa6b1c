//! Text to `sqlparser`'s tree, within limits of size and nesting.

use sqlparser::ast::{Expr, OrderByExpr};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::Checked;

const MAX_BYTES: usize = 8000;
/// Names, operators and brackets. A chain such as `a + a + …` nests without recursion in the parser, so this bounds it.
const MAX_WORDS: usize = 400;
const MAX_NESTING: usize = 24;

pub fn expression(text: &str) -> Checked<Expr> {
    parse(text, |parser| parser.parse_expr())
}

/// `expr` or `expr as name`.
pub fn named(text: &str) -> Checked<(Expr, Option<String>)> {
    parse(text, |parser| {
        let expr = parser.parse_expr()?;
        // Without `as`, a keyword such as `desc` is a slip, not a name.
        let is_named = parser.parse_keyword(Keyword::AS)
            || matches!(parser.peek_token().token, Token::Word(word) if word.keyword == Keyword::NoKeyword);
        let alias = is_named.then(|| parser.parse_identifier()).transpose()?;
        Ok((expr, alias.map(|alias| alias.value)))
    })
}

pub fn sort_key(text: &str) -> Checked<OrderByExpr> {
    parse(text, |parser| parser.parse_order_by_expr())
}

fn parse<T>(text: &str, rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Checked<T> {
    let too_long = || {
        format!(
            "It is too long: the limit is {MAX_BYTES} bytes and {MAX_WORDS} names and operators."
        )
    };
    if text.len() > MAX_BYTES {
        return Err(too_long());
    }
    let dialect = PostgreSqlDialect {};
    let mut tokens = Tokenizer::new(&dialect, text)
        .tokenize()
        .map_err(|error| format!("{}.", error.message))?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let is_value = |token: &&Token| {
        matches!(
            token,
            Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
        )
    };
    if tokens.len() - tokens.iter().filter(is_value).count() > MAX_WORDS {
        return Err(too_long());
    }
    if tokens
        .iter()
        .any(|token| is_keyword(token, Keyword::SELECT))
    {
        return Err("There are no subqueries. Use filter (where …), then, or any_line(…).".into());
    }
    let mut parser = Parser::new(&dialect)
        .with_recursion_limit(MAX_NESTING)
        .with_tokens(call_filtered_metrics(tokens));
    let parsed = rule(&mut parser).map_err(|error| match error {
        ParserError::RecursionLimitExceeded => format!("It nests more than {MAX_NESTING} deep."),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            format!("{message}.")
        }
    })?;
    match parser.peek_token().token {
        Token::EOF => Ok(parsed),
        Token::Comma => Err("Give each expression as its own item of the list.".into()),
        extra => Err(format!(
            "Unexpected `{extra}`. Name a column with `expr as name`."
        )),
    }
}

fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

/// `revenue filter (where …)` is no PostgreSQL, but as `revenue() filter (where …)` it parses.
fn call_filtered_metrics(mut tokens: Vec<Token>) -> Vec<Token> {
    let starts = |at: &[Token]| {
        matches!(at[0], Token::Word(_))
            && is_keyword(&at[1], Keyword::FILTER)
            && at[2] == Token::LParen
    };
    while let Some(at) = tokens.windows(3).position(starts) {
        tokens.splice(at + 1..at + 1, [Token::LParen, Token::RParen]);
    }
    tokens
}
