//! A topic as scenarios write it: levels that are plain, wildcards, or computed by `${...}`.

use smol_str::{SmolStr, SmolStrBuilder};

use super::eval::Evaluator;
use super::{Cause, Env, EvalResult, Expr, ExprKind, Expression, Scope, Type};
use crate::lang::{Diagnostic, Filter, Level, Node, Result, Value, topic};

/// A topic or a topic filter whose levels may be computed.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    whole: Expression,
    /// With `+` for each computed level.
    shape: Filter,
    /// The computed levels, by position, each as its pieces.
    pub(super) computed: Vec<(usize, Vec<Expr>)>,
}

impl Pattern {
    /// A pattern to match topics with. A wildcard named like one of the scope's first `known` locals is that value.
    pub(crate) fn read(node: &Node, scope: &Scope, known: usize) -> Result<Self> {
        let whole = Expression::embedded(node, scope, &Type::Any)?;
        let refuse = |why: String| node.place.error(why);
        let (mut levels, mut computed) = (Vec::new(), Vec::new());
        let mut split = split(&whole)?;
        for (at, pieces) in split.iter_mut().enumerate() {
            let plain: String = pieces.iter().filter_map(plain_text).collect();
            let mut level = Level::parse(&plain).map_err(refuse)?;
            if pieces.iter().any(|piece| plain_text(piece).is_none()) && plain.contains(['+', '#']) {
                return Err(refuse("a wildcard must be a whole topic level".into()));
            }
            if let Some((kind @ ExprKind::Local(slot), ty)) = level.name().and_then(|name| scope.find(name))
                && *slot < known
            {
                *pieces = vec![Expr { kind: kind.clone(), ty: ty.clone(), span: whole.root.span }];
            }
            if pieces.iter().any(|piece| plain_text(piece).is_none()) {
                level = Level::One(None);
                computed.push((at, pieces.clone()));
            }
            levels.push(level);
        }
        let shape = Filter::of(levels).map_err(refuse)?;
        Filter::parse(&shape.to_string()).map_err(refuse)?;
        Ok(Self { whole: whole.with_root(rejoin(split, &whole.root)), shape, computed })
    }

    /// As `read`, for HTTP requests: `POST /alerts/+id`, or for any method only the path.
    pub(crate) fn of_requests(node: &Node, scope: &Scope, known: usize) -> Result<Self> {
        let pattern = Self::read(node, scope, known)?;
        let is_method = |word: &str| !word.is_empty() && word.bytes().all(|letter| letter.is_ascii_uppercase());
        let has_query = |level: &Level| matches!(level, Level::Exact(text) if text.contains('?'));
        match pattern.shape.levels() {
            levels if levels.iter().any(has_query) => {
                Err(node.place.error("a path ends before its `?`").help("read the rest in `if:`, as `request.query`"))
            }
            [Level::Exact(first), _, ..] if first.is_empty() => {
                Self::read(&Node::scalar(&node.place, Value::text(format!("+{}", node.text()?))), scope, known)
            }
            [Level::Exact(first), _, ..] if first.strip_suffix(' ').is_some_and(is_method) => Ok(pattern),
            _ => Err(node.expected("a method and a path").help("write `POST /alerts`, or `/alerts` for any method")),
        }
    }

    /// A topic to send on.
    pub(crate) fn topic(node: &Node, scope: &Scope) -> Result<Self> {
        let pattern = Self::read(node, scope, 0)?;
        if pattern.has_wildcards() {
            let help = "to use a captured level, write `${name}`";
            return Err(node.place.error("a message cannot be sent on a topic with `+` or `#`").help(help));
        }
        Ok(pattern)
    }

    pub(crate) fn shape(&self) -> &Filter {
        &self.shape
    }

    pub(crate) fn expression(&self) -> &Expression {
        &self.whole
    }

    pub(crate) fn is_computed(&self) -> bool {
        !self.computed.is_empty()
    }

    pub(crate) fn has_wildcards(&self) -> bool {
        wildcards(&self.shape) > self.computed.len()
    }

    /// Adds the named wildcards to `scope`, in the order that `Filter::captures` gives them.
    pub(crate) fn declare_captures(&self, scope: &mut Scope) -> Result<()> {
        for name in self.shape.names() {
            scope.check_name(name, &self.whole.source.place)?;
            scope.add_local(name, Type::Text);
        }
        Ok(())
    }

    /// A pattern for the topics that this one sends on, capturing each level that is just one of `names`.
    pub(crate) fn capturing(&self, names: &[SmolStr]) -> Self {
        let mut levels = self.shape.levels().to_vec();
        let mut unused: Vec<&SmolStr> = names.iter().collect();
        for (at, pieces) in &self.computed {
            if let [only] = &pieces[..]
                && let Some(found) = unused.iter().position(|name| *name == only.span.of(self.whole.text()))
            {
                levels[*at] = Level::One(Some(unused.remove(found).clone()));
            }
        }
        let shape = Filter::of(levels).expect("naming a wildcard leaves a filter whole");
        let whole = Expression::literal(Value::text(shape.to_string()), &self.whole.source.place);
        Self { whole, shape, computed: Vec::new() }
    }

    /// The same with plain text, or a `+`, as one level.
    pub(super) fn with_level(&self, at: usize, text: &str) -> Option<Self> {
        let (mut other, mut pieces) = (self.clone(), split(&self.whole).ok()?);
        let mut levels = self.shape.levels().to_vec();
        *pieces.get_mut(at)? = vec![Expr::constant(Value::text(text), self.whole.root.span)];
        levels[at] = Level::parse(text).ok()?;
        other.computed.retain(|(computed, _)| *computed != at);
        (other.shape, other.whole) = (Filter::of(levels).ok()?, self.whole.with_root(rejoin(pieces, &self.whole.root)));
        Some(other)
    }

    pub(crate) fn error(&self, message: String) -> Diagnostic {
        self.whole.source.place.error(message)
    }

    /// The text with its computed levels filled in.
    pub(crate) fn render(&self, env: &mut Env) -> EvalResult<SmolStr> {
        if !self.is_computed()
            && let Some(topic) = self.shape.as_topic()
        {
            return Ok(topic.clone());
        }
        if let Some(text) = self.whole.code.joined(env) {
            return Ok(text);
        }
        match &self.whole.root.kind {
            ExprKind::Join(pieces) => Evaluator::new(env, &self.whole.source).join(pieces),
            _ => Ok(self.whole.eval(env)?.to_string().into()),
        }
    }

    /// Whether each computed level is made only of plain text and of locals that are `allowed`.
    pub(crate) fn is_made_of(&self, allowed: impl Fn(usize) -> bool) -> bool {
        let mut pieces = self.computed.iter().flat_map(|(_, pieces)| pieces);
        pieces.all(|piece| plain_text(piece).is_some() || matches!(piece.kind, ExprKind::Local(slot) if allowed(slot)))
    }

    pub(crate) fn eval_topic(&self, env: &mut Env) -> EvalResult<SmolStr> {
        let text = self.render(env)?;
        if text == "null" && self.is_computed() {
            return Err(self.whole.stuck(Cause::Data, "there is no topic to send on, since this is null"));
        }
        topic::check(&text).map_err(|why| self.whole.stuck(Cause::Data, why))?;
        Ok(text)
    }

    /// The filter to subscribe with. A computed level may be several, but no wildcard.
    pub(crate) fn eval_filter(&self, env: &mut Env) -> EvalResult<Filter> {
        let text = self.render(env)?;
        let filter = Filter::parse(&text).map_err(|why| self.whole.stuck(Cause::Logic, why))?;
        if wildcards(&filter) + self.computed.len() != wildcards(&self.shape) {
            return Err(self.whole.stuck(Cause::Logic, format!("in `{text}`, a computed level is a wildcard")));
        }
        Ok(filter)
    }

    /// The computed levels, joined. It equals `key_of` each topic that this pattern then matches.
    pub(crate) fn key(&self, env: &mut Env) -> EvalResult<SmolStr> {
        let mut key = SmolStrBuilder::new();
        for (_, pieces) in &self.computed {
            let level = Evaluator::new(env, &self.whole.source).join(pieces)?;
            if level.contains('/') {
                return Err(self.whole.stuck(Cause::Data, format!("`{level}` is more than one topic level")));
            }
            key.push_str(&level);
            key.push('/');
        }
        Ok(key.finish())
    }

    /// For a topic that the shape matches.
    pub(crate) fn key_of(&self, topic: &str) -> SmolStr {
        let mut key = SmolStrBuilder::new();
        for (at, level) in topic.split('/').enumerate() {
            if self.computed.iter().any(|(computed, _)| *computed == at) {
                key.push_str(level);
                key.push('/');
            }
        }
        key.finish()
    }
}

fn wildcards(filter: &Filter) -> usize {
    filter.levels().iter().filter(|level| !matches!(level, Level::Exact(_))).count()
}

fn plain_text(piece: &Expr) -> Option<&str> {
    if let ExprKind::Constant(value) = &piece.kind { value.as_text() } else { None }
}

/// The pieces of each level. Parameters are filled in first, since they may hold `/`.
fn split(whole: &Expression) -> Result<Vec<Vec<Expr>>> {
    let (mut levels, mut level) = (Vec::new(), Vec::new());
    for piece in whole.pieces() {
        if !piece.is_constant() {
            level.push(piece.clone());
            continue;
        }
        let text = Evaluator::new(&mut Env::default(), &whole.source).value(piece)?.to_string();
        for (at, part) in text.split('/').enumerate() {
            if at > 0 {
                levels.push(std::mem::take(&mut level));
            }
            if !part.is_empty() {
                level.push(Expr::constant(Value::text(part), piece.span));
            }
        }
    }
    levels.push(level);
    Ok(levels)
}

fn rejoin(levels: Vec<Vec<Expr>>, whole: &Expr) -> Expr {
    let mut pieces: Vec<Expr> = Vec::new();
    for piece in levels.join(&Expr::constant(Value::text("/"), whole.span)) {
        if let Some(last) = pieces.last_mut()
            && let (Some(before), Some(text)) = (plain_text(last), plain_text(&piece))
        {
            *last = Expr::constant(Value::text(format!("{before}{text}")), whole.span);
        } else {
            pieces.push(piece);
        }
    }
    Expr { kind: ExprKind::Join(pieces), ty: Type::Text, span: whole.span }
}
