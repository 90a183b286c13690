//! Turns text into a tree of what was written, before any name has a meaning.

use smol_str::SmolStr;

use super::Operator;
use super::lex::{self, Token};
use crate::lang::{Mistake, Span, Value};

const DEEPEST: usize = 64;

pub(super) const KEYWORDS: [&str; 12] =
    ["and", "or", "not", "implies", "iff", "in", "if", "else", "for", "true", "false", "null"];

/// A node of the tree as it was written.
#[derive(Debug)]
pub(super) struct Ast {
    pub(super) syntax: Syntax,
    pub(super) span: Span,
}

#[derive(Debug)]
pub(super) struct Ident {
    pub(super) text: SmolStr,
    pub(super) span: Span,
}

#[derive(Debug)]
pub(super) enum Syntax {
    Literal(Value),
    Name(SmolStr),
    Field(Box<Ast>, Ident),
    Index(Box<[Ast; 2]>),
    Not(Box<Ast>),
    Negate(Box<Ast>),
    Binary(Operator, Box<[Ast; 2]>),
    Conditional(Box<[Ast; 3]>),
    List(Vec<Ast>),
    Each { value: Box<Ast>, item: Ident, list: Box<Ast>, filter: Option<Box<Ast>> },
    Call(Ident, Vec<Ast>),
}

/// Part of a string: plain text, or what stood in a `${...}`.
#[derive(Debug)]
pub(super) enum Piece {
    Text(String, Span),
    Code(Ast),
}

pub(super) fn expression(text: &str) -> Result<Ast, Mistake> {
    Ok(ExprParser::new(text, 0)?.whole(&Token::End)?.0)
}

pub(super) fn template(text: &str) -> Result<Vec<Piece>, Mistake> {
    let mut pieces = Vec::new();
    let mut at = 0;
    while let Some(found) = text[at..].find("${").map(|offset| at + offset) {
        if text[at..found].ends_with('$') {
            pieces.push(Piece::Text(format!("{}{{", &text[at..found]), Span::new(at, found + 2)));
            at = found + 2;
            continue;
        }
        if found > at {
            pieces.push(Piece::Text(text[at..found].into(), Span::new(at, found)));
        }
        if !text[found..].contains('}') {
            return Err(Mistake::new(Span::new(found, found + 2), "this `${` has no closing `}`"));
        }
        let (ast, end) = ExprParser::new(text, found + 2)?.whole(&Token::Close)?;
        pieces.push(Piece::Code(ast));
        at = end;
    }
    if at < text.len() {
        pieces.push(Piece::Text(text[at..].into(), Span::new(at, text.len())));
    }
    Ok(pieces)
}

struct ExprParser<'a> {
    text: &'a str,
    /// The last one is never passed.
    tokens: Vec<(Token, Span)>,
    at: usize,
    depth: usize,
}

impl<'a> ExprParser<'a> {
    fn new(text: &'a str, start: usize) -> Result<Self, Mistake> {
        Ok(Self { text, tokens: lex::tokens(text, start)?, at: 0, depth: 0 })
    }

    /// An expression followed by `last`, and the byte after that.
    fn whole(mut self, last: &Token) -> Result<(Ast, usize), Mistake> {
        let ast = self.conditional()?;
        match &self.tokens[self.at] {
            (token, span) if token == last => Ok((ast, span.end)),
            (Token::End, _) => Err(self.wanted("`}`")),
            _ => Err(self.wanted("an operator, such as `and` or `+`")),
        }
    }

    fn span(&self) -> Span {
        self.tokens[self.at].1
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span, syntax: Syntax) -> Ast {
        Ast { syntax, span: start.to(self.tokens[self.at - 1].1) }
    }

    fn spelling(&self, ahead: usize) -> &str {
        match self.tokens.get(self.at + ahead) {
            Some((Token::Word(word), _)) => word,
            Some((Token::Symbol(symbol), _)) => symbol,
            _ => "",
        }
    }

    fn take(&mut self, spelling: &str) -> bool {
        let found = self.spelling(0) == spelling;
        self.at += usize::from(found);
        found
    }

    fn need(&mut self, spelling: &str) -> Result<(), Mistake> {
        if self.take(spelling) { Ok(()) } else { Err(self.wanted(&format!("`{spelling}`"))) }
    }

    fn wanted(&self, what: &str) -> Mistake {
        let message = match &self.tokens[self.at] {
            (Token::End | Token::Close, _) => format!("the expression ends where it needs {what}"),
            (_, span) => format!("expected {what}, found `{}`", span.of(self.text)),
        };
        Mistake::new(self.span(), message)
    }

    fn name(&mut self) -> Result<Ident, Mistake> {
        let (Token::Word(text), span) = self.tokens[self.at].clone() else { return Err(self.wanted("a name")) };
        self.at += 1;
        Ok(Ident { text, span })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Ast, Mistake>) -> Result<Ast, Mistake> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Mistake::new(self.span(), format!("an expression can nest at most {DEEPEST} deep")));
        }
        let ast = parse(self);
        self.depth -= 1;
        ast
    }

    fn conditional(&mut self) -> Result<Ast, Mistake> {
        let start = self.span();
        let value = self.binary(0)?;
        if !self.take("if") {
            return Ok(value);
        }
        let condition = self.binary(0)?;
        self.need("else")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(self.since(start, Syntax::Conditional(Box::new([condition, value, otherwise]))))
    }

    /// The operator that comes next, and how many tokens spell it.
    fn operator(&self) -> Option<(Operator, usize)> {
        match (self.spelling(0), self.spelling(1)) {
            ("not", "in") => Some((Operator::NotIn, 2)),
            (spelling, _) => Some((Operator::spelt(spelling)?, 1)),
        }
    }

    /// Takes every operator that binds at least as tightly as `weakest`.
    fn binary(&mut self, weakest: u8) -> Result<Ast, Mistake> {
        let start = self.span();
        let mut left = self.prefixed()?;
        let mut compared = false;
        while let Some((operator, length)) = self.operator().filter(|(operator, _)| operator.strength() >= weakest) {
            if operator.compares() && compared {
                return Err(Mistake::new(self.span(), "comparisons cannot be chained").help("join them with `and`"));
            }
            compared = operator.compares();
            self.at += length;
            let from_the_left = operator != Operator::Implies;
            let right = self.nested(|parser| parser.binary(operator.strength() + u8::from(from_the_left)))?;
            left = self.since(start, Syntax::Binary(operator, Box::new([left, right])));
        }
        Ok(left)
    }

    fn prefixed(&mut self) -> Result<Ast, Mistake> {
        let start = self.span();
        let syntax = if self.take("not") {
            Syntax::Not(Box::new(self.nested(|parser| parser.binary(Operator::Equal.strength()))?))
        } else if self.take("-") {
            Syntax::Negate(Box::new(self.nested(Self::prefixed)?))
        } else {
            return self.suffixed();
        };
        Ok(self.since(start, syntax))
    }

    fn suffixed(&mut self) -> Result<Ast, Mistake> {
        let start = self.span();
        let mut ast = self.simple()?;
        loop {
            let syntax = if self.take(".") {
                Syntax::Field(Box::new(ast), self.name()?)
            } else if self.take("[") {
                let index = self.nested(Self::conditional)?;
                self.need("]")?;
                Syntax::Index(Box::new([ast, index]))
            } else {
                return Ok(ast);
            };
            ast = self.since(start, syntax);
        }
    }

    fn simple(&mut self) -> Result<Ast, Mistake> {
        let (token, start) = self.tokens[self.at].clone();
        let syntax = match (token, self.spelling(0)) {
            (Token::Literal(value), _) => Syntax::Literal(value),
            (_, "true") => Syntax::Literal(Value::Bool(true)),
            (_, "false") => Syntax::Literal(Value::Bool(false)),
            (_, "null") => Syntax::Literal(Value::Null),
            (_, "(") => {
                self.at += 1;
                let inner = self.nested(Self::conditional)?;
                self.need(")")?;
                return Ok(inner);
            }
            (_, "[") => {
                self.at += 1;
                let (mut items, each) = self.items("]")?;
                let syntax = if each { items.remove(0).syntax } else { Syntax::List(items) };
                return Ok(self.since(start, syntax));
            }
            (Token::Word(text), word) if !KEYWORDS.contains(&word) && self.spelling(1) == "(" => {
                self.at += 2;
                let syntax = Syntax::Call(Ident { text, span: start }, self.items(")")?.0);
                return Ok(self.since(start, syntax));
            }
            (Token::Word(text), word) if !KEYWORDS.contains(&word) => Syntax::Name(text),
            _ => return Err(self.wanted("a value")),
        };
        self.at += 1;
        Ok(Ast { syntax, span: start })
    }

    /// Items up to `close`, and whether they are a single `value for item in list`.
    fn items(&mut self, close: &str) -> Result<(Vec<Ast>, bool), Mistake> {
        let mut items = Vec::new();
        while !self.take(close) {
            let item = self.nested(Self::conditional)?;
            if items.is_empty() && self.take("for") {
                let each = self.each(item)?;
                self.need(close)?;
                return Ok((vec![each], true));
            }
            items.push(item);
            if !self.take(",") {
                self.need(close)?;
                break;
            }
        }
        Ok((items, false))
    }

    fn each(&mut self, value: Ast) -> Result<Ast, Mistake> {
        let item = self.name()?;
        self.need("in")?;
        let list = Box::new(self.nested(|parser| parser.binary(0))?);
        let filter = if self.take("if") { Some(Box::new(self.nested(|parser| parser.binary(0))?)) } else { None };
        Ok(self.since(value.span, Syntax::Each { value: Box::new(value), item, list, filter }))
    }
}
