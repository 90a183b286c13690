//! Reads the text of a trace expression.

use smol_str::SmolStr;

use super::grammar::{Grammar, Limit, PartId, PartKind, Signature};
use super::operand::{Argument, Count, TraceOperand};
use crate::lang::{Duration, Expression, Mistake, Node, Result, Scope, Span, Type, Value, suggest};

pub(super) const KEYWORDS: [&str; 10] =
    ["empty", "all", "none", "any", "not", "let", "if", "else", "within", "not_before"];
/// One bit of a `u64` each, with one to spare for a new name.
pub(super) const MOST_VARIABLES: usize = 63;
const DEEPEST: usize = 50;
const MOST_PARTS: usize = 10_000;

type Parsed<T> = Result<T, Mistake>;

struct TraceParser<'p> {
    grammar: &'p mut Grammar,
    /// The parameters.
    scope: &'p Scope,
    node: &'p Node,
    text: &'p str,
    at: usize,
    variables: Vec<SmolStr>,
    depth: usize,
}

/// Adds the expression in `node` to a grammar that knows every name already.
pub(super) fn parse(node: &Node, variables: &[SmolStr], scope: &Scope, grammar: &mut Grammar) -> Result<PartId> {
    let text = &node.text()?;
    let mut parser = TraceParser { grammar, scope, node, text, at: 0, variables: variables.to_vec(), depth: 0 };
    let whole = parser.expression().and_then(|part| match parser.rest() {
        "" => Ok(part),
        _ => Err(parser.expected("an operator or the end").help(r"the operators are `/\`, `\/`, `|` and `>>`")),
    });
    whole.map_err(|mistake| node.place.blame(text, mistake))
}

impl<'p> TraceParser<'p> {
    fn rest(&mut self) -> &'p str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn take(&mut self, symbol: &str) -> bool {
        let is_next = self.rest().starts_with(symbol);
        self.at += if is_next { symbol.len() } else { 0 };
        is_next
    }

    fn need(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn peek_word(&mut self) -> &'p str {
        self.rest().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("")
    }

    fn take_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.take(word)
    }

    fn word(&mut self, what: &str) -> Parsed<(&'p str, Span)> {
        let word = self.peek_word();
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.at += word.len();
        Ok((word, Span::new(self.at - word.len(), self.at)))
    }

    fn expected(&mut self, what: &str) -> Mistake {
        let length = self.peek_word().len().max(self.rest().chars().next().map_or(0, char::len_utf8));
        let span = Span::new(self.at, self.at + length);
        let found = if length == 0 { "the end".into() } else { format!("`{}`", span.of(self.text)) };
        Mistake::new(span, format!("expected {what}, found {found}"))
    }

    fn add(&mut self, kind: PartKind) -> Parsed<PartId> {
        if self.grammar.parts.len() >= MOST_PARTS {
            let message = format!("a trace expression can have at most {MOST_PARTS} parts");
            return Err(Mistake::new(Span::new(self.at, self.at), message));
        }
        Ok(self.grammar.add(kind))
    }

    fn join(&mut self, parts: Vec<PartId>, kind: fn(Vec<PartId>) -> PartKind) -> Parsed<PartId> {
        if let [only] = parts[..] { Ok(only) } else { self.add(kind(parts)) }
    }

    fn list<T>(&mut self, between: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(between) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn expression(&mut self) -> Parsed<PartId> {
        let start = self.text.len() - self.rest().len();
        if self.depth == DEEPEST {
            let message = format!("a trace expression can nest at most {DEEPEST} deep");
            return Err(Mistake::new(Span::new(start, start), message).help("name a part of it under `where:`"));
        }
        self.depth += 1;
        let parts = self.list("|", Self::union)?;
        let mut whole = self.join(parts, PartKind::Shuffle)?;
        let span = Span::new(start, self.text[..self.at].trim_end().len());
        if self.take(">>") {
            if !self.is_event(whole) {
                return Err(Mistake::new(span, "a filter starts with an event, or a union of events")
                    .help("put the filter in brackets"));
            }
            let inside = self.expression()?;
            let outside = if self.take(":") { self.expression()? } else { self.add(PartKind::All)? };
            whole = self.add(PartKind::Filter([whole, inside, outside]))?;
        }
        self.depth -= 1;
        Ok(whole)
    }

    fn is_event(&self, part: PartId) -> bool {
        match &self.grammar.part(part).kind {
            PartKind::Either(parts) => parts.iter().all(|part| self.is_event(*part)),
            kind => matches!(kind, PartKind::Any | PartKind::Event { .. }),
        }
    }

    fn union(&mut self) -> Parsed<PartId> {
        let parts = self.list(r"\/", Self::intersection)?;
        self.join(parts, PartKind::Either)
    }

    fn intersection(&mut self) -> Parsed<PartId> {
        let mut whole = self.sequence()?;
        while self.take(r"/\") {
            let right = self.sequence()?;
            whole = self.add(PartKind::Both(whole, right))?;
        }
        Ok(whole)
    }

    fn sequence(&mut self) -> Parsed<PartId> {
        let mut parts = vec![self.suffixed()?];
        while self.rest().starts_with(['(', '{']) || !matches!(self.peek_word(), "" | "else") {
            parts.push(self.suffixed()?);
        }
        self.join(parts, PartKind::Then)
    }

    fn suffixed(&mut self) -> Parsed<PartId> {
        let start = self.text.len() - self.rest().len();
        let mut body = self.atom()?;
        loop {
            let repeat = |least, most| PartKind::Repeat { body, least: Count::Fixed(least), most };
            let kind = if self.take("?") {
                repeat(0, Some(Count::Fixed(1)))
            } else if self.take("*") {
                repeat(0, None)
            } else if self.take("+") {
                repeat(1, None)
            } else if self.take("!") {
                PartKind::Prefix(body)
            } else if self.take_word("within") {
                self.bound(body, Limit::Within, start)?
            } else if self.take_word("not_before") {
                self.bound(body, Limit::NotBefore, start)?
            } else if !self.is_at_let() && self.take("{") {
                self.counts(body)?
            } else {
                return Ok(body);
            };
            body = self.add(kind)?;
        }
    }

    fn is_at_let(&mut self) -> bool {
        let start = self.at;
        let is_let = self.take("{") && self.take_word("let");
        self.at = start;
        is_let
    }

    fn counts(&mut self, body: PartId) -> Parsed<PartKind> {
        let start = self.at;
        let count = |parser: &mut Self| {
            let span = parser.code("a number of times")?;
            match span.of(parser.text).parse() {
                Ok(count) => Ok(Count::Fixed(count)),
                Err(_) => parser.operand(span, Expression::bare).map(Count::Computed),
            }
        };
        let least = count(self)?;
        let most = if !self.take(",") {
            Some(least.clone())
        } else if self.rest().starts_with('}') {
            None
        } else {
            Some(count(self)?)
        };
        if matches!((&least, &most), (Count::Fixed(least), Some(Count::Fixed(most))) if least > most) {
            return Err(Mistake::new(Span::new(start, self.at), "the smaller number comes first"));
        }
        self.need("}")?;
        Ok(PartKind::Repeat { body, least, most })
    }

    fn bound(&mut self, body: PartId, limit: Limit, start: usize) -> Parsed<PartKind> {
        let what = "a length of time, such as `2s`";
        let written: Vec<&str> = self.text[start..self.at].split_whitespace().collect();
        let brackets = [("${", "}"), ("(", ")")];
        let span = if let Some((_, closing)) = brackets.iter().find(|(opening, _)| self.take(opening)) {
            let span = self.code(what)?;
            self.need(closing)?;
            span
        } else {
            let (_, first) = self.word(what)?;
            if self.text[self.at..].starts_with('.') && self.take(".") { first.to(self.word(what)?.1) } else { first }
        };
        let operand = self.operand(span, Expression::bare)?;
        let value = operand.reads.is_empty().then(|| operand.expression.eval(&mut Default::default()));
        let Some(Ok(Value::Duration(micros @ 0..))) = value else {
            let help = "it can use parameters, but no variable";
            return Err(Mistake::new(span, format!("this must be {what}")).help(help));
        };
        let length = Duration::from_micros(micros as u64);
        Ok(PartKind::Bound { body, limit, length, text: format!("{} {length}", written.join(" ")).into() })
    }

    fn atom(&mut self) -> Parsed<PartId> {
        if self.take("(") {
            let inner = self.expression()?;
            self.need(")")?;
            return Ok(inner);
        }
        if self.is_at_let() {
            return self.scoped();
        }
        let is_negated = self.take_word("not");
        let (word, span) = self.word("an event, a name or a bracket")?;
        let named = |signatures: &[Signature]| signatures.iter().position(|signature| signature.name == word);
        let kind = match (word, named(&self.grammar.events), named(&self.grammar.definitions)) {
            (_, Some(event), _) => {
                let signature = self.grammar.events[event].clone();
                PartKind::Event { event, arguments: self.arguments(&signature, span, true)?, is_negated }
            }
            _ if is_negated => return Err(Mistake::new(span, "`not` goes before an event")),
            (_, _, Some(definition)) => {
                let signature = self.grammar.definitions[definition].clone();
                PartKind::Call(definition, self.arguments(&signature, span, false)?)
            }
            ("empty", ..) => PartKind::Empty,
            ("all", ..) => PartKind::All,
            ("any", ..) => PartKind::Any,
            ("none", ..) => PartKind::Either(Vec::new()),
            ("if", ..) => self.conditional()?,
            _ if KEYWORDS.contains(&word) => return Err(Mistake::new(span, format!("`{word}` cannot stand here"))),
            _ => {
                let known = self.grammar.events.iter().chain(&self.grammar.definitions).map(|known| &known.name);
                return Err(Mistake::new(span, format!("nothing under `events:` or `where:` is called `{word}`"))
                    .maybe_help(suggest(word, known)));
            }
        };
        self.add(kind)
    }

    fn conditional(&mut self) -> Parsed<PartKind> {
        self.need("(")?;
        let span = self.code("a condition")?;
        let condition = self.operand(span, Expression::condition)?;
        self.need(")")?;
        let then = self.expression()?;
        let otherwise = if self.take_word("else") { self.expression()? } else { self.add(PartKind::Empty)? };
        Ok(PartKind::If(condition, [then, otherwise]))
    }

    fn scoped(&mut self) -> Parsed<PartId> {
        let outer = self.variables.len();
        self.need("{")?;
        self.need("let")?;
        for (name, span) in self.list(",", |parser| parser.word("a variable's name"))? {
            if name == "_" || self.scope_of(self.variables.iter()).check_name(name, &self.node.place).is_err() {
                return Err(Mistake::new(span, format!("`{name}` cannot be used as a name"))
                    .help("it is taken by a parameter, a variable or the expression language"));
            }
            if self.variables.len() == MOST_VARIABLES {
                return Err(Mistake::new(span, format!("at most {MOST_VARIABLES} variables can be in scope")));
            }
            self.variables.push(name.into());
        }
        self.need(";")?;
        let body = self.expression()?;
        self.need("}")?;
        let declared = outer..self.variables.len();
        self.variables.truncate(outer);
        declared.rev().try_fold(body, |body, variable| self.add(PartKind::Let(variable, body)))
    }

    /// Their bracket must touch the name, since one that does not begins the next part. An event may go without.
    fn arguments(&mut self, signature: &Signature, name: Span, is_event: bool) -> Parsed<Vec<Argument>> {
        let argument = |parser: &mut Self| {
            let span = parser.code("a value")?;
            let text = span.of(parser.text);
            match parser.variables.iter().position(|variable| variable == text) {
                Some(variable) => Ok(Argument::Variable(variable, text.into())),
                None if text == "_" && is_event => Ok(Argument::Anything),
                None => parser.operand(span, Expression::bare).map(Argument::Computed),
            }
        };
        let mut arguments = Vec::new();
        if self.text[self.at..].starts_with('(') && self.take("(") {
            arguments = self.list(",", argument)?;
            self.need(")")?;
        } else if is_event {
            return Ok(arguments);
        }
        if arguments.len() != signature.parameters.len() {
            let (wanted, given) = (crate::lang::counted(signature.parameters.len(), "value"), arguments.len());
            return Err(Mistake::new(name, format!("`{}` takes {wanted}, not {given}", signature.name))
                .help(format!("it is declared as `{}`", signature.spell(signature.parameters.iter()))));
        }
        Ok(arguments)
    }

    /// Passes over an ordinary expression, up to a comma or a bracket that is not its own.
    fn code(&mut self, what: &str) -> Parsed<Span> {
        let rest = self.rest();
        let (mut depth, mut quote, mut is_escaped) = (0, None, false);
        let end = rest.find(|c| {
            match (quote, c) {
                _ if std::mem::take(&mut is_escaped) => {}
                (Some(_), '\\') => is_escaped = true,
                (Some(opening), _) if c == opening => quote = None,
                (None, '"' | '\'') => quote = Some(c),
                (None, '(' | '[' | '{') => depth += 1,
                (None, ')' | ']' | '}' | ',') if depth == 0 => return true,
                (None, ')' | ']' | '}') => depth -= 1,
                _ => {}
            }
            false
        });
        let length = rest[..end.unwrap_or(rest.len())].trim_end().len();
        if length == 0 {
            return Err(self.expected(what));
        }
        self.at += length;
        Ok(Span::new(self.at - length, self.at))
    }

    fn scope_of<'n>(&self, variables: impl Iterator<Item = &'n SmolStr>) -> Scope {
        let mut scope = self.scope.clone();
        for name in variables {
            scope.add_local(name, Type::Any);
        }
        scope
    }

    fn operand(&self, span: Span, read: fn(&Node, &Scope) -> Result<Expression>) -> Parsed<TraceOperand> {
        let text = span.of(self.text);
        let node = Node::scalar(&self.node.place, Value::text(text));
        // A variable is read if the expression means nothing without it.
        let is_read = |name: &SmolStr| {
            text.contains(name.as_str())
                && read(&node, &self.scope_of(self.variables.iter().filter(|other| *other != name))).is_err()
        };
        let reads: Vec<_> = self.variables.iter().cloned().enumerate().filter(|(_, name)| is_read(name)).collect();
        let expression = read(&node, &self.scope_of(reads.iter().map(|(_, name)| name))).map_err(|error| {
            Mistake::new(span, error.message())
                .help("a variable comes from `let` or a parameter, and text needs quotes")
        })?;
        Ok(TraceOperand { expression, reads })
    }
}
