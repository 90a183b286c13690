//! Splits an expression's text into tokens.

use smol_str::SmolStr;

use crate::lang::{Duration, Mistake, Span, Value};

/// Bounds the depth of the tree, and so the stack that walking it takes.
const MOST_TOKENS: usize = 1000;

const SYMBOLS: [&str; 17] = ["==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "(", ")", "[", "]", ",", "."];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Literal(Value),
    Word(SmolStr),
    Symbol(&'static str),
    /// The `}` that closes a `${`.
    Close,
    End,
}

/// The tokens from byte `start` up to and including the first `}`, or the end.
pub(super) fn tokens(text: &str, start: usize) -> Result<Vec<(Token, Span)>, Mistake> {
    let mut tokens = Vec::new();
    let mut at = start;
    loop {
        at = text.len() - text[at..].trim_start().len();
        let moved = |span: Span| Span::new(at + span.start, at + span.end);
        let (token, length) = token(&text[at..]).map_err(|mistake| Mistake { span: moved(mistake.span), ..mistake })?;
        let span = Span::new(at, at + length);
        if tokens.len() == MOST_TOKENS {
            return Err(Mistake::new(span, format!("an expression can have at most {MOST_TOKENS} parts")));
        }
        at += length;
        let last = matches!(token, Token::Close | Token::End);
        tokens.push((token, span));
        if last {
            return Ok(tokens);
        }
    }
}

fn token(text: &str) -> Result<(Token, usize), Mistake> {
    let Some(first) = text.chars().next() else { return Ok((Token::End, 0)) };
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    match first {
        '}' => Ok((Token::Close, 1)),
        '"' | '\'' => string(text, first),
        '0'..='9' => number(text),
        _ if first.is_alphabetic() || first == '_' => {
            let length = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
            Ok((Token::Word(text[..length].into()), length))
        }
        _ => Err(Mistake::new(Span::new(0, first.len_utf8()), format!("`{first}` has no meaning in an expression"))
            .maybe_help(instead_of(first).map(str::to_owned))),
    }
}

fn instead_of(character: char) -> Option<&'static str> {
    Some(match character {
        '&' => "write `and`",
        '|' => "write `or`",
        '!' => "write `not`",
        '=' => "compare with `==`",
        '?' | ':' => "write `a if condition else b`, or `default(a, b)`",
        '$' => "this is already an expression: write the name without `${...}`",
        '^' => "write `pow(a, b)`",
        _ => return None,
    })
}

fn number(text: &str) -> Result<(Token, usize), Mistake> {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        b'-' | b'+' => matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric(),
    };
    let length = (1..text.len()).find(|at| !continues(*at)).unwrap_or(text.len());
    let (word, span) = (&text[..length], Span::new(0, length));
    let value = match (word.parse::<u64>(), word.parse::<f64>()) {
        (Ok(whole), _) => whole.into(),
        (_, Ok(number)) if number.is_finite() && word.contains(['.', 'e', 'E']) => Value::Float(number),
        (_, Ok(_)) => return Err(Mistake::new(span, format!("`{word}` is too large a number"))),
        _ => word.parse::<Duration>().map_err(|why| Mistake::new(span, why))?.into(),
    };
    Ok((Token::Literal(value), length))
}

fn string(text: &str, quote: char) -> Result<(Token, usize), Mistake> {
    const ESCAPES: &str = r#"the escapes are `\n`, `\t`, `\\`, `\"` and `\'`"#;
    let mut content = String::new();
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        content.push(match character {
            _ if character == quote => return Ok((Token::Literal(Value::text(content)), at + 1)),
            '\\' => match characters.next() {
                Some((_, 'n')) => '\n',
                Some((_, 't')) => '\t',
                Some((_, escaped @ ('\\' | '"' | '\''))) => escaped,
                _ => return Err(Mistake::new(Span::new(at, at + 1), ESCAPES)),
            },
            _ => character,
        });
    }
    Err(Mistake::new(Span::new(0, 1), format!("this text has no closing {quote}")))
}
