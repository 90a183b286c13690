//! A YAML value, nested or not, with expressions embedded in its strings.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use smol_str::SmolStr;

use super::eval::{Evaluator, LARGEST};
use super::{Cause, Domain, Env, EvalError, EvalResult, Expr, ExprKind, Expression, Scope, Type};
use crate::lang::{Content, Duration, Node, Result, Value, suggest};

/// A checked YAML value, whose strings may hold `${...}`.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub(crate) nesting: Nesting,
    /// Stands for the whole in errors, and is the whole for a scalar.
    pub(crate) head: Expression,
}

/// What kind of YAML value a template is, with the templates inside it.
#[derive(Clone, Debug)]
pub(crate) enum Nesting {
    Scalar,
    List(Vec<Template>),
    Record(Vec<(SmolStr, Template)>),
}

impl Template {
    pub(crate) fn read(node: &Node, scope: &Scope) -> Result<Self> {
        Self::within(node, scope, "", &Domain::Of(Type::Any))
    }

    /// As `read`, but plain text such as `10s` is a length of time. For parameters and starting values.
    pub(crate) fn initial(node: &Node, scope: &Scope) -> Result<Self> {
        match &node.content {
            Content::Scalar(Value::Text(text)) if text.parse::<Duration>().is_ok() => Self::length(node, scope),
            _ => Self::read(node, scope),
        }
    }

    /// A template for the thing called `name`, refused if it can be seen to fall outside `domain`.
    pub(crate) fn within(node: &Node, scope: &Scope, name: &str, domain: &Domain) -> Result<Self> {
        let wanted = domain.ty();
        let any = Domain::Of(Type::Any);
        let (nesting, head) = match &node.content {
            Content::Scalar(_) if wanted == Type::Duration => return Self::length(node, scope),
            Content::Scalar(Value::Text(_)) => (Nesting::Scalar, Expression::embedded(node, scope, &wanted)?),
            Content::Scalar(value) => (Nesting::Scalar, Expression::literal(value.clone(), &node.place)),
            Content::List(items) => {
                let items = items.iter().map(|item| Self::read(item, scope)).collect::<Result<_>>()?;
                (Nesting::List(items), Expression::literal(Value::Null, &node.place))
            }
            Content::Map(entries) => {
                let fields = entries.iter().map(|(key, node)| {
                    let domain = match domain {
                        Domain::Record(fields) => {
                            let Some(field) = fields.iter().find(|field| field.name == key.value) else {
                                let error =
                                    key.place.error(format!("`{name}` is declared with no field `{}`", key.value));
                                return Err(error.maybe_help(suggest(key, fields.iter().map(|field| &field.name))));
                            };
                            &field.domain
                        }
                        _ => &any,
                    };
                    Ok((key.value.clone(), Self::within(node, scope, &format!("{name}.{}", key.value), domain)?))
                });
                (Nesting::Record(fields.collect::<Result<_>>()?), Expression::literal(Value::Null, &node.place))
            }
        };
        let template = Self { nesting, head };
        template.check_against(node, name, domain)?;
        Ok(template)
    }

    fn check_against(&self, node: &Node, name: &str, domain: &Domain) -> Result<()> {
        let ty = self.ty();
        if !ty.meets(&domain.ty()) {
            let is_plain = ty == Type::Text && !self.head.text().contains("${");
            let help = is_plain.then(|| format!("an expression is written `${{{}}}`", self.head.text()));
            return Err(node.place.error(format!("`{name}` must be {domain}, but this is {ty}")).maybe_help(help));
        }
        match (&self.nesting, &self.head.root.kind, domain) {
            (Nesting::Record(_), _, Domain::Record(fields)) => {
                match fields.iter().find(|field| !field.optional && node.get(&field.name).is_none()) {
                    Some(field) => Err(node.place.error(format!("`{name}` needs its declared field `{}`", field.name))),
                    None => Ok(()),
                }
            }
            (Nesting::Scalar, ExprKind::Constant(value), _) if *value != Value::Null => {
                self.head.expect(&domain.ty())?;
                domain.check(&name, value).map_err(|why| node.place.error(why))
            }
            (Nesting::Scalar, ..) => self.head.expect(&domain.ty()),
            _ => Ok(()),
        }
    }

    /// A length of time: `10s`, `${2 * period}` or `${n}s`.
    pub(crate) fn length(node: &Node, scope: &Scope) -> Result<Self> {
        let Content::Scalar(Value::Text(_)) = &node.content else {
            return Err(node.expected("a length of time with its unit, such as `500ms` or `10s`"));
        };
        let mut template = Self { nesting: Nesting::Scalar, head: Expression::embedded(node, scope, &Type::Any)? };
        if template.ty() != Type::Text {
            template.head.expect(&Type::Duration)?;
        }
        if template.head.root.is_constant() {
            let length = template.eval_length(&mut Env::default())?;
            template.head = template.head.with_root(Expr::constant(length.into(), template.head.root.span));
        }
        Ok(template)
    }

    /// A length of time that something repeats by.
    pub(crate) fn period(node: &Node, scope: &Scope) -> Result<Self> {
        let period = Self::length(node, scope)?;
        if period.head.is_constant() {
            period.eval_period(&mut Env::default())?;
        }
        Ok(period)
    }

    pub(crate) fn eval_period(&self, env: &mut Env) -> EvalResult<Duration> {
        match self.eval_length(env)? {
            Duration::ZERO => Err(self.stuck(Cause::Logic, "a period must be longer than zero")),
            period => Ok(period),
        }
    }

    pub(crate) fn ty(&self) -> Type {
        match &self.nesting {
            Nesting::Scalar => self.head.ty().clone(),
            Nesting::List(items) => Type::list_of(items.iter().map(Self::ty)),
            Nesting::Record(fields) => {
                Type::Record(fields.iter().map(|(name, field)| (name.clone(), field.ty())).collect())
            }
        }
    }

    /// Its value, if that is known at load.
    pub(crate) fn known(&self) -> Option<Value> {
        let is_constant = self.expressions().iter().all(|part| part.is_constant());
        if is_constant { self.eval(&mut Env::default()).ok() } else { None }
    }

    pub(crate) fn reads_locals(&self) -> bool {
        self.expressions().iter().any(|expression| expression.reads_first_locals(usize::MAX))
    }

    pub(crate) fn expressions(&self) -> Vec<&Expression> {
        match &self.nesting {
            Nesting::Scalar => vec![&self.head],
            Nesting::List(items) => items.iter().flat_map(Self::expressions).collect(),
            Nesting::Record(fields) => fields.iter().flat_map(|(_, field)| field.expressions()).collect(),
        }
    }

    pub(crate) fn texts(&self) -> Vec<&str> {
        self.expressions().into_iter().map(Expression::text).collect()
    }

    pub(crate) fn stuck(&self, cause: Cause, message: impl Into<String>) -> EvalError {
        self.head.stuck(cause, message)
    }

    #[inline]
    pub(crate) fn eval(&self, env: &mut Env) -> EvalResult<Value> {
        self.eval_at(0, env)
    }

    /// As `eval`, for a whole number or a truth that is quick to work out, with these variables in place of `env`'s.
    #[inline(always)]
    pub(crate) fn eval_plainly(&self, variables: &[Value], env: &Env) -> Option<Value> {
        self.head.code.scalar(variables, env)
    }

    /// `depth` is how many lists and records it stands in.
    #[inline(always)]
    fn eval_at(&self, depth: usize, env: &mut Env) -> EvalResult<Value> {
        match &self.nesting {
            Nesting::Scalar => {}
            Nesting::List(items) => return eval_list(items, depth + 1, env),
            Nesting::Record(fields) => return eval_record(fields, depth + 1, env),
        }
        match self.head.eval(env)? {
            // A message that is passed on whole has not grown.
            value @ (Value::Text(_) | Value::Bytes(_)) if depth == 0 => Ok(value),
            value @ (Value::Text(_) | Value::Bytes(_) | Value::List(_) | Value::Record(_))
                if !is_manageable(&value, depth, &mut { LARGEST }) =>
            {
                Err(self.stuck(Cause::Logic, "this value has grown too large or too deep"))
            }
            value => Ok(value),
        }
    }

    /// A length of time that is written out, and that can be a period.
    #[inline]
    pub(crate) fn as_period(&self) -> Option<Duration> {
        let ExprKind::Constant(Value::Duration(micros @ 1..)) = self.head.root.kind else { return None };
        Some(Duration::from_micros(micros as u64)).filter(|length| *length <= Duration::LONGEST)
    }

    pub(crate) fn eval_length(&self, env: &mut Env) -> EvalResult<Duration> {
        match self.head.eval(env)? {
            Value::Duration(micros) => match u64::try_from(micros).map(Duration::from_micros) {
                Ok(length) if length <= Duration::LONGEST => Ok(length),
                _ => Err(self.stuck(Cause::Logic, format!("{} is negative or too long", Value::Duration(micros)))),
            },
            Value::Text(text) => text.parse().map_err(|why| self.stuck(Cause::Data, why)),
            other => Err(self.stuck(Cause::Data, format!("{} is not a length of time", other.quoted()))),
        }
    }
}

impl Expression {
    /// A value that is put into a URL during the run is escaped, so that it stays one part of it.
    pub(crate) fn eval_url(&self, env: &mut Env) -> EvalResult<String> {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
        let pieces = self.pieces();
        let spell = |piece| match Evaluator::new(env, &self.source).value(piece)? {
            Value::Null => Err(self.stuck(Cause::Data, "a value that it needs is still null")),
            value if pieces.len() == 1 || Expr::is_constant(piece) => Ok(value.to_string()),
            // However it is escaped, this would be read as a step up the path.
            value if value.as_text() == Some("..") => Err(self.stuck(Cause::Data, "`..` cannot be a part of a URL")),
            value => Ok(utf8_percent_encode(&value.to_string(), RESERVED).to_string()),
        };
        pieces.iter().map(spell).collect()
    }
}

fn eval_list(items: &[Template], depth: usize, env: &mut Env) -> EvalResult<Value> {
    items.iter().map(|item| item.eval_at(depth, env)).collect::<Result<_, _>>().map(Value::List)
}

fn eval_record(fields: &[(SmolStr, Template)], depth: usize, env: &mut Env) -> EvalResult<Value> {
    // Collected in one allocation, which a fallible iterator would not allow.
    let mut first_error = None;
    let mut value = |field: &Template| {
        field.eval_at(depth, env).unwrap_or_else(|error| {
            first_error.get_or_insert(error);
            Value::Null
        })
    };
    let record = fields.iter().map(|(name, field)| (name.clone(), value(field))).collect();
    first_error.map_or(Ok(Value::Record(record)), Err)
}

/// Whether a value can be stored and sent without exhausting the stack or memory. A device that wraps
/// or doubles what it holds on every message would otherwise do so.
fn is_manageable(value: &Value, depth: usize, budget: &mut usize) -> bool {
    // JSON that is any deeper is read as text.
    const DEEPEST: usize = 127;
    let size = match value {
        Value::Text(text) => 1 + text.len() / 16,
        Value::Bytes(bytes) => 1 + bytes.len() / 16,
        _ => 1,
    };
    if size > *budget || depth > DEEPEST {
        return false;
    }
    *budget -= size;
    match value {
        Value::List(items) => items.iter().all(|item| is_manageable(item, depth + 1, budget)),
        Value::Record(fields) => fields.iter().all(|(_, item)| is_manageable(item, depth + 1, budget)),
        _ => true,
    }
}
