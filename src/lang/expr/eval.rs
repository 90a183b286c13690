//! Works out the value of a checked expression.

mod budget;
mod claim;
mod gap;
mod tally;
mod watch;

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::{SmolStr, SmolStrBuilder};

use super::{Cause, EvalError, EvalResult, Expr, ExprKind, ExprSource, Function, Locals, Operator, ShownValue, Type};
use crate::lang::{Dice, Mistake, Moment, Time, Value};
use budget::Budget;

pub(crate) use gap::{Gaps, gap_between};
pub(crate) use watch::{Watch, WatchPart};

/// The most items or bytes in a computed value, so that one that keeps doubling stops early.
pub(super) const LARGEST: usize = 1_000_000;

/// Why an operator or a function has no result.
pub(super) type OperationError = (Cause, String);

pub(super) fn bounded(size: usize) -> Result<(), OperationError> {
    if size > LARGEST {
        return Err((Cause::Logic, format!("the result has more than {LARGEST} items or bytes")));
    }
    Ok(())
}

/// The values behind the names in a `Scope`.
pub(crate) struct Env<'a> {
    pub(crate) now: Time,
    /// The calendar at time zero.
    pub(crate) origin: Moment,
    pub(crate) position: usize,
    pub(crate) state: &'a str,
    pub(crate) variables: &'a [Value],
    pub(crate) locals: Locals<'a>,
    /// What each device shows, by its number.
    pub(crate) screens: &'a [Vec<Value>],
    pub(crate) dice: Option<&'a mut Dice>,
}

impl Default for Env<'_> {
    fn default() -> Self {
        let (now, origin, locals) = (Time::ZERO, Moment::ORIGIN, Locals::default());
        Self { now, origin, position: 0, state: "", variables: &[], locals, screens: &[], dice: None }
    }
}

impl Env<'_> {
    pub(super) fn moment(&self) -> Moment {
        self.origin + self.now.elapsed()
    }
}

/// One evaluation of one expression.
pub(super) struct Evaluator<'e, 'a> {
    env: &'e mut Env<'a>,
    source: &'e Arc<ExprSource>,
    items: Vec<Value>,
    budget: Budget,
    shown_read: Option<&'e mut Vec<ShownValue>>,
    gaps: Option<&'e mut Gaps>,
    /// Calls that have been worked out already.
    known: &'e [(&'e Expr, EvalResult<Value>)],
}

impl<'e, 'a> Evaluator<'e, 'a> {
    pub(super) fn new(env: &'e mut Env<'a>, source: &'e Arc<ExprSource>) -> Self {
        Self { env, source, items: Vec::new(), budget: Budget::default(), shown_read: None, gaps: None, known: &[] }
    }

    pub(super) fn shown_read(self, expr: &Expr) -> Vec<ShownValue> {
        let mut read = Vec::new();
        // What was read on the way to an error is as telling as the rest.
        let _ = Evaluator { shown_read: Some(&mut read), ..Evaluator::new(self.env, self.source) }.value(expr);
        let mut names = rustc_hash::FxHashSet::default();
        read.retain(|shown| names.insert(shown.name.clone()));
        read
    }

    #[cold]
    fn error(&self, expr: &Expr, (cause, message): OperationError) -> EvalError {
        EvalError(Box::new((cause, Mistake::new(expr.span, message), self.source.clone())))
    }

    #[cold]
    fn unfit(&self, expr: &Expr, value: &Value, wanted: &str) -> EvalError {
        let text = expr.span.of(&self.source.text);
        self.error(expr, (Cause::Data, format!("`{text}` is {}, {wanted}", value.quoted())))
    }

    pub(super) fn truth(&mut self, expr: &'e Expr) -> EvalResult<bool> {
        if let ExprKind::Binary(operator, pair) = &expr.kind
            && let Some(Value::Bool(flag)) = self.on_wholes(*operator, pair)
        {
            return Ok(flag);
        }
        match &*self.view(expr)? {
            Value::Bool(flag) => Ok(*flag),
            other => Err(self.unfit(expr, other, "not true or false")),
        }
    }

    /// The value, borrowed where it already stands somewhere.
    #[inline]
    fn view(&mut self, expr: &'e Expr) -> EvalResult<Cow<'e, Value>> {
        match self.standing(expr) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => self.compute(expr).map(Cow::Owned),
        }
    }

    #[inline]
    fn standing(&self, expr: &'e Expr) -> Option<&'e Value> {
        match &expr.kind {
            ExprKind::Constant(value) => Some(value),
            ExprKind::Variable(slot) => Some(&self.env.variables[*slot]),
            ExprKind::Local(slot) => self.env.locals.standing(*slot),
            ExprKind::Field(base, name) => self.standing_field(base, name),
            _ => None,
        }
    }

    /// Apart, so that `standing` is not recursive and can be inlined.
    #[inline(never)]
    fn standing_field(&self, base: &'e Expr, name: &str) -> Option<&'e Value> {
        self.standing(base)?.field(name)
    }

    pub(super) fn value(&mut self, expr: &'e Expr) -> EvalResult<Value> {
        self.view(expr).map(Cow::into_owned)
    }

    fn compute(&mut self, expr: &'e Expr) -> EvalResult<Value> {
        Ok(match &expr.kind {
            ExprKind::Constant(_) | ExprKind::Variable(_) => self.value(expr)?,
            ExprKind::Local(slot) => self.env.locals.value(*slot),
            ExprKind::Item(depth) => self.items[*depth].clone(),
            ExprKind::Position => Value::Int(self.env.position as i64),
            ExprKind::State => Value::text(self.env.state),
            ExprKind::Now => self.env.now.elapsed().into(),
            ExprKind::Shown(device, at) => self.shown(device, *at)?,
            ExprKind::Field(base, name) => {
                let record = self.view(base)?;
                let missing = || self.unfit(base, &record, &format!("which has no field `{name}`"));
                record.field(name).ok_or_else(missing)?.clone()
            }
            ExprKind::Index(pair) => {
                let (whole, key) = (self.view(&pair[0])?, self.view(&pair[1])?);
                part(&whole, &key)
                    .ok_or_else(|| self.unfit(&pair[0], &whole, &format!("which has no item {}", key.quoted())))?
            }
            ExprKind::Not(inner) => Value::Bool(!self.truth(inner)?),
            ExprKind::Negate(inner) => {
                let value = self.view(inner)?;
                Operator::Multiply.apply(&Value::Int(-1), &value).map_err(|error| self.error(expr, error))?
            }
            ExprKind::Binary(operator, pair) => self.binary(expr, *operator, pair)?,
            ExprKind::Conditional(parts) => {
                let chosen = if self.truth(&parts[0])? { &parts[1] } else { &parts[2] };
                self.value(chosen)?
            }
            ExprKind::List(items) => Value::List(items.iter().map(|item| self.item(item)).collect::<Result<_, _>>()?),
            ExprKind::Each { value, list, filter } => self.each(value, list, filter.as_deref())?,
            ExprKind::Has(path) => Value::Bool(self.present(path)?.is_some()),
            ExprKind::Default(pair) => self.present(&pair[0])?.map_or_else(|| self.value(&pair[1]), Ok)?,
            ExprKind::Call(function, arguments) => {
                if let Some((_, known)) = self.known.iter().find(|(call, _)| std::ptr::eq(*call, expr)) {
                    return known.clone();
                }
                let values: SmallVec<[Value; 3]> =
                    arguments.iter().map(|argument| self.value(argument)).collect::<Result<_, _>>()?;
                if let Some(gaps) = &mut self.gaps {
                    gaps.note_call(function.name, &values);
                }
                self.call(function, &values).map_err(|error| self.error(expr, error))?
            }
            ExprKind::Join(pieces) => {
                let text = Value::Text(self.join(pieces)?);
                self.budget.build(&text).map_err(|error| self.error(expr, error))?;
                text
            }
        })
    }

    fn shown(&mut self, device: &'e Expr, at: usize) -> EvalResult<Value> {
        let number = self.view(device)?;
        let screen = |number: i64| Some((number as usize, self.env.screens.get(number as usize)?.get(at)?));
        let found = number.as_whole().and_then(screen);
        let (number, value) = found.ok_or_else(|| self.unfit(device, &number, "not a device"))?;
        if let (Some(read), Type::Device(screen)) = (&mut self.shown_read, &device.ty) {
            read.push(ShownValue { device: number, name: screen.spell(number, at), value: value.clone() });
        }
        Ok(value.clone())
    }

    /// The commonest case, with no copies: both sides are whole numbers that stand somewhere.
    #[inline]
    fn on_wholes(&self, operator: Operator, [left, right]: &'e [Expr; 2]) -> Option<Value> {
        let (&Value::Int(a), &Value::Int(b)) = (self.standing(left)?, self.standing(right)?) else { return None };
        operator.quickly(a, b)
    }

    fn binary(&mut self, expr: &Expr, operator: Operator, [left, right]: &'e [Expr; 2]) -> EvalResult<Value> {
        Ok(Value::Bool(match operator {
            Operator::And => self.truth(left)? && self.truth(right)?,
            Operator::Or => self.truth(left)? || self.truth(right)?,
            Operator::Implies => !self.truth(left)? || self.truth(right)?,
            Operator::Iff => self.truth(left)? == self.truth(right)?,
            _ => {
                let (left, right) = (self.view(left)?, self.view(right)?);
                if let Some(gaps) = &mut self.gaps {
                    gaps.note_operation(operator, &left, &right);
                }
                if let (&Value::Int(a), &Value::Int(b)) = (&*left, &*right)
                    && let Some(value) = operator.quickly(a, b)
                {
                    return Ok(value);
                }
                if let Some(value) = operator.quickly_on_reals(&left, &right) {
                    return Ok(value);
                }
                return self.operate(operator, &left, &right).map_err(|error| self.error(expr, error));
            }
        }))
    }

    pub(super) fn items_of(&mut self, list: &'e Expr) -> EvalResult<Arc<[Value]>> {
        let whole = self.view(list)?;
        let Value::List(items) = &*whole else { return Err(self.unfit(list, &whole, "not a list")) };
        self.budget.visit(items.len(), self.source.text.len()).map_err(|error| self.error(list, error))?;
        Ok(items.clone())
    }

    /// A value that is to go into a list.
    fn item(&mut self, expr: &'e Expr) -> EvalResult<Value> {
        let value = self.value(expr)?;
        self.budget.build_item(&value).map_err(|error| self.error(expr, error))?;
        Ok(value)
    }

    fn call(&mut self, function: &Function, arguments: &[Value]) -> Result<Value, OperationError> {
        for argument in arguments {
            if function.reads_items || argument.as_text().is_some() {
                self.budget.read(argument)?;
            }
        }
        let Some(result) = (function.run)(arguments, self.env) else {
            let arguments: Vec<_> = arguments.iter().map(Value::quoted).collect();
            return Err((Cause::Data, format!("cannot work out {}({})", function.name, arguments.join(", "))));
        };
        let result = result?;
        self.budget.build(&result)?;
        Ok(result)
    }

    fn operate(&mut self, operator: Operator, left: &Value, right: &Value) -> Result<Value, OperationError> {
        match (operator, right) {
            (Operator::In | Operator::NotIn, Value::List(items)) => {
                return Ok(Value::Bool(self.is_among(left, items)? == (operator == Operator::In)));
            }
            (Operator::Equal | Operator::NotEqual, _) => self.budget.compare(left, right)?,
            (_, Value::Text(_)) => self.budget.read(right)?,
            _ => {}
        }
        let result = operator.apply(left, right)?;
        self.budget.build(&result)?;
        Ok(result)
    }

    /// As `in`, paying only for the items that it has to look at.
    fn is_among(&mut self, wanted: &Value, items: &[Value]) -> Result<bool, OperationError> {
        for item in items {
            self.budget.compare(wanted, item)?;
            if item == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn each(&mut self, value: &'e Expr, list: &'e Expr, filter: Option<&'e Expr>) -> EvalResult<Value> {
        let mut values = Vec::new();
        for item in self.items_of(list)?.iter() {
            values.extend(self.with_item(item, filter, |this| this.item(value))?);
        }
        Ok(Value::List(values.into()))
    }

    /// Does `work` for one item of a `for`, unless the filter leaves it out.
    fn with_item<T>(
        &mut self,
        item: &Value,
        filter: Option<&'e Expr>,
        work: impl FnOnce(&mut Self) -> EvalResult<T>,
    ) -> EvalResult<Option<T>> {
        self.items.push(item.clone());
        let kept = filter.map_or(Ok(true), |filter| self.truth(filter));
        let result = kept.and_then(|kept| if kept { work(self).map(Some) } else { Ok(None) });
        self.items.pop();
        result
    }

    /// The value, unless it is missing or null.
    fn present(&mut self, path: &'e Expr) -> EvalResult<Option<Value>> {
        match self.value(path) {
            Ok(Value::Null) => Ok(None),
            Err(error) if error.cause() == Cause::Data => Ok(None),
            other => other.map(Some),
        }
    }

    pub(super) fn join(&mut self, pieces: &'e [Expr]) -> EvalResult<SmolStr> {
        if let [only] = pieces
            && let Some(Value::Text(text)) = self.standing(only)
        {
            return Ok(text.clone());
        }
        let mut text = SmolStrBuilder::new();
        let mut length = 0;
        for piece in pieces {
            let value = self.view(piece)?;
            let part = match &*value {
                Value::Text(part) => Cow::Borrowed(part.as_str()),
                Value::Bytes(_) | Value::List(_) | Value::Record(_) => Cow::Owned(value.to_string()),
                short => {
                    write!(text, "{short}").expect("text in memory can be written");
                    continue;
                }
            };
            length += part.len();
            bounded(length).map_err(|error| self.error(piece, error))?;
            text.push_str(&part);
        }
        Ok(text.finish())
    }
}

/// A negative position counts from the end.
pub(super) fn part(whole: &Value, key: &Value) -> Option<Value> {
    let position = |length: usize| {
        let at = key.as_whole()?;
        usize::try_from(if at < 0 { at + length as i64 } else { at }).ok()
    };
    match whole {
        Value::List(items) => items.get(position(items.len())?).cloned(),
        Value::Bytes(bytes) => bytes.get(position(bytes.len())?).map(|byte| Value::Int((*byte).into())),
        _ => whole.field(key.as_text()?).cloned(),
    }
}
