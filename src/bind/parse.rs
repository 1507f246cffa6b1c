//! Text to `sqlparser`'s tree, within limits of size and nesting.

use sqlparser::ast::{Expr, OrderByExpr};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::expr::Checked;

const MAX_BYTES: usize = 8000;
/// Names, operators and brackets. A chain such as `a + a + …` nests without recursion in the parser, so this bounds it.
const MAX_WORDS: usize = 400;
const MAX_NESTING: usize = 24;

/// `expr` or `expr as name`.
pub(super) struct SelectItem {
    pub(super) tree: Expr,
    pub(super) alias: Option<String>,
}

pub(super) fn expression(text: &str) -> Checked<Expr> {
    parse(text, |parser| parser.parse_expr())
}

pub(super) fn select_item(text: &str) -> Checked<SelectItem> {
    parse(text, |parser| {
        let tree = parser.parse_expr()?;
        // Without `as`, a keyword such as `desc` is a slip, not a name.
        let has_alias = parser.parse_keyword(Keyword::AS)
            || is_keyword(&parser.peek_token().token, Keyword::NoKeyword);
        let alias = if has_alias {
            Some(parser.parse_identifier()?.value)
        } else {
            None
        };
        Ok(SelectItem { tree, alias })
    })
}

pub(super) fn sort_key(text: &str) -> Checked<OrderByExpr> {
    parse(text, |parser| parser.parse_order_by_expr())
}

/// Parses by `rule`, which must use up the whole text.
fn parse<T>(text: &str, rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Checked<T> {
    let mut tokens = tokenize(text)?;
    if tokens
        .first()
        .is_some_and(|token| is_keyword(token, Keyword::SELECT))
    {
        return Err("A subquery goes in brackets: (select …).".into());
    }
    call_filtered_metrics(&mut tokens);

    let dialect = PostgreSqlDialect {};
    let mut parser = Parser::new(&dialect)
        .with_recursion_limit(MAX_NESTING)
        .with_tokens(tokens);
    let parsed = rule(&mut parser).map_err(explain)?;
    match parser.peek_token().token {
        Token::EOF => Ok(parsed),
        Token::Comma => Err("Give each expression as its own item of the list.".into()),
        extra => Err(format!(
            "Unexpected `{extra}`. Name a column with `expr as name`."
        )),
    }
}

/// The tokens of a text that is not too long, without its whitespace.
fn tokenize(text: &str) -> Checked<Vec<Token>> {
    if text.len() > MAX_BYTES {
        return Err(format!(
            "It is too long: it has {} bytes, and the limit is {MAX_BYTES}.",
            text.len()
        ));
    }
    let dialect = PostgreSqlDialect {};
    let mut tokens = Tokenizer::new(&dialect, text)
        .tokenize()
        .map_err(|error| format!("{}.", error.message))?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));

    let words = tokens.iter().filter(|token| counts_as_word(token)).count();
    if words > MAX_WORDS {
        return Err(format!(
            "It is too long: it has {words} names and operators, and the limit is {MAX_WORDS}."
        ));
    }
    Ok(tokens)
}

/// A long list of values does not nest, so only the limit of bytes applies to it.
fn counts_as_word(token: &Token) -> bool {
    !matches!(
        token,
        Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
    )
}

fn explain(error: ParserError) -> String {
    match error {
        ParserError::RecursionLimitExceeded => format!("It nests more than {MAX_NESTING} deep."),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            format!("{message}.")
        }
    }
}

fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

/// `revenue filter (where …)` is no PostgreSQL, but as `revenue() filter (where …)` it parses.
fn call_filtered_metrics(tokens: &mut Vec<Token>) {
    while let Some(name_at) = tokens.windows(3).position(starts_filtered_name) {
        tokens.insert(name_at + 1, Token::LParen);
        tokens.insert(name_at + 2, Token::RParen);
    }
}

fn starts_filtered_name(tokens: &[Token]) -> bool {
    matches!(tokens, [Token::Word(_), filter, Token::LParen] if is_keyword(filter, Keyword::FILTER))
}
