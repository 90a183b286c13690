//! The small mistakes that can be made in an expression, each with the edit to its file that would make it.

use std::sync::Arc;

use smol_str::SmolStr;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::operator::Operator;
use super::template::Shape;
use super::{Expr, Expression, Kind, Pattern, Template, Type};
use crate::lang::topic::Level;
use crate::lang::yaml::Edit;
use crate::lang::{Span, Value};

/// A kind of mistake: what mutation testing calls an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum MutationOperator {
    Relational,
    InvertComparison,
    Logical,
    Arithmetic,
    Negation,
    IncrementConstant,
    DecrementConstant,
    WrongConstant,
    GuardTrue,
    GuardFalse,
    AnyState,
    RemoveAssignment,
    RemoveSend,
    WrongState,
    WrongTopic,
    WrongShown,
    FrozenShown,
    Timer,
    /// The rest are the network's.
    Delay,
    Drop,
    Duplicate,
    OtherFault,
}

/// `value` with one mistake in it.
pub(crate) struct Variant<T> {
    pub(crate) flaw: MutationOperator,
    /// Such as "`>` becomes `>=`". It does not depend on the values of parameters.
    pub(crate) words: String,
    /// What stands around the mistake, innermost first. It tells apart those that have the same words.
    pub(crate) context: String,
    pub(crate) edit: Edit,
    pub(crate) value: T,
}

impl MutationOperator {
    pub(crate) fn name(self) -> String {
        <&str>::from(self).into()
    }
}

impl<T> Variant<T> {
    pub(crate) fn map<U>(self, wrap: impl FnOnce(T) -> U) -> Variant<U> {
        let Self { flaw, words, context, edit, value } = self;
        Variant { flaw, words, context, edit, value: wrap(value) }
    }

    pub(crate) fn inside(mut self, context: &str) -> Self {
        self.context.push('\n');
        self.context.extend(context.split_whitespace());
        self
    }
}

/// A node in place of another, and how it is written.
struct Swap {
    flaw: MutationOperator,
    span: Span,
    text: String,
    /// Where `text` has a parameter's value in it.
    words: Option<&'static str>,
    expr: Expr,
}

impl Expr {
    fn parts(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            Kind::Field(inner, _) | Kind::Not(inner) | Kind::Negate(inner) => vec![inner],
            Kind::Index(pair) | Kind::Binary(_, pair) | Kind::Default(pair) => pair.iter_mut().collect(),
            Kind::Conditional(parts) => parts.iter_mut().collect(),
            Kind::List(parts) | Kind::Call(_, parts) | Kind::Join(parts) => parts.iter_mut().collect(),
            Kind::Each { value, list, filter } => {
                [value, list].into_iter().chain(filter).map(|part| &mut **part).collect()
            }
            _ => Vec::new(),
        }
    }

    fn with(&self, kind: Kind) -> Self {
        Self { kind, ty: self.ty.clone(), span: self.span }
    }

    fn is_simple(&self) -> bool {
        matches!(self.kind, Kind::Variable(_) | Kind::Local(_) | Kind::Item(_) | Kind::Field(..) | Kind::Index(_))
    }

    fn swap(&self, flaw: MutationOperator, text: String, kind: Kind) -> Swap {
        Swap { flaw, span: self.span, text, words: None, expr: self.with(kind) }
    }

    fn forced(&self, to: bool) -> Swap {
        self.swap(
            if to { MutationOperator::GuardTrue } else { MutationOperator::GuardFalse },
            to.to_string(),
            Kind::Constant(Value::Bool(to)),
        )
    }

    /// The opposite flag or the next number, for a whole expression.
    fn skewed(&self, ty: &Type, source: &str) -> Option<Swap> {
        let text = self.span.of(source);
        let text = if self.is_simple() { text.into() } else { format!("({text})") };
        let one = Expr::constant(Value::Int(1), self.span);
        match ty {
            Type::Bool => {
                Some(self.swap(MutationOperator::Negation, format!("not {text}"), Kind::Not(Box::new(self.clone()))))
            }
            Type::Number => {
                let sum = Kind::Binary(Operator::Add, Box::new([self.clone(), one]));
                Some(self.swap(MutationOperator::Arithmetic, format!("{text} + 1"), sum))
            }
            _ => None,
        }
    }

    fn swaps(&self, source: &str, parent: Option<&Expr>) -> Vec<Swap> {
        let mut swaps = self.own_swaps(source, parent);
        let mut copy = self.clone();
        for (at, part) in copy.parts().into_iter().enumerate() {
            swaps.extend(part.swaps(source, Some(self)).into_iter().map(|swap| {
                let mut expr = self.clone();
                *expr.parts()[at] = swap.expr;
                Swap { expr, ..swap }
            }));
        }
        swaps
    }

    fn own_swaps(&self, source: &str, parent: Option<&Expr>) -> Vec<Swap> {
        let text = self.span.of(source);
        let parent = parent.map(|parent| &parent.kind);
        let mut swaps = match &self.kind {
            Kind::Constant(_) if matches!(parent, Some(Kind::Join(_))) => Vec::new(),
            Kind::Constant(value) => self.other_constants(value, text, parent),
            Kind::Binary(operator, pair) => self.other_operators(*operator, pair, source, parent),
            Kind::Not(inner) | Kind::Negate(inner) => {
                let rest = text.strip_prefix("not").or(text.strip_prefix('-')).unwrap_or(text).trim_start();
                vec![Swap {
                    flaw: MutationOperator::Negation,
                    span: self.span,
                    text: rest.into(),
                    words: None,
                    expr: (**inner).clone(),
                }]
            }
            _ if self.ty == Type::Bool && !matches!(parent, Some(Kind::Not(_))) => {
                let is_compared = matches!(parent, Some(Kind::Binary(operator, _)) if operator.strength() >= Operator::Equal.strength());
                let text = if matches!(self.kind, Kind::Conditional(_)) { format!("({text})") } else { text.into() };
                let text = if is_compared { format!("(not {text})") } else { format!("not {text}") };
                vec![self.swap(MutationOperator::Negation, text, Kind::Not(Box::new(self.clone())))]
            }
            _ => Vec::new(),
        };
        if matches!(parent, Some(Kind::Conditional(parts)) if parts[0].span == self.span) {
            swaps.extend([self.forced(true), self.forced(false)]);
        }
        swaps
    }

    fn other_constants(&self, value: &Value, text: &str, parent: Option<&Kind>) -> Vec<Swap> {
        let constant = |flaw, text, value| self.swap(flaw, text, Kind::Constant(value));
        match (value, &self.ty, parent) {
            (Value::Bool(flag), ..) => {
                vec![constant(MutationOperator::WrongConstant, (!flag).to_string(), Value::Bool(!flag))]
            }
            (Value::Int(_) | Value::Float(_), Type::Number, _) => {
                let step = |(flaw, operator): (MutationOperator, Operator)| {
                    let next = operator.apply(value, &Value::Int(1)).ok()?;
                    let text = match text.starts_with(char::is_alphabetic) {
                        true => format!("({text} {} 1)", operator.spelling()),
                        false => next.to_string(),
                    };
                    Some(constant(flaw, text, next))
                };
                [
                    (MutationOperator::IncrementConstant, Operator::Add),
                    (MutationOperator::DecrementConstant, Operator::Subtract),
                ]
                .into_iter()
                .filter_map(step)
                .collect()
            }
            (Value::Duration(micros @ 2..), ..) => [
                (MutationOperator::Timer, "twice as long", micros.saturating_mul(2)),
                (MutationOperator::Timer, "half as long", micros / 2),
                (MutationOperator::IncrementConstant, "a second longer", micros.saturating_add(1_000_000)),
            ]
            .map(|(flaw, words, micros)| Swap {
                words: Some(words),
                ..constant(flaw, Value::Duration(micros).to_string(), Value::Duration(micros))
            })
            .into(),
            (Value::Text(word), _, Some(Kind::Binary(Operator::Equal | Operator::NotEqual, pair))) => {
                let Type::Choice(choices) = &pair[0].ty else { return Vec::new() };
                let spell = |choice: &SmolStr| match text == word && crate::lang::topic::is_name(choice) {
                    true => choice.to_string(),
                    false => format!("{choice:?}"),
                };
                let others = choices.iter().filter(|choice| *choice != word).take(MOST_ALTERNATIVES);
                others
                    .map(|choice| constant(MutationOperator::WrongConstant, spell(choice), Value::Text(choice.clone())))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    fn other_operators(&self, old: Operator, pair: &[Expr; 2], source: &str, parent: Option<&Kind>) -> Vec<Swap> {
        use MutationOperator::{Arithmetic, InvertComparison, Logical, Relational};
        use Operator::*;
        let [left, right] = pair;
        let is_ordered = pair.iter().any(|side| matches!(side.ty, Type::Number | Type::Duration));
        let others: &[(MutationOperator, Operator)] = match old {
            Less => &[(Relational, AtMost), (InvertComparison, AtLeast)],
            AtMost => &[(Relational, Less), (InvertComparison, Greater)],
            Greater => &[(Relational, AtLeast), (InvertComparison, AtMost)],
            AtLeast => &[(Relational, Greater), (InvertComparison, Less)],
            Equal if is_ordered => &[(Relational, AtLeast), (Relational, AtMost), (InvertComparison, NotEqual)],
            Equal => &[(InvertComparison, NotEqual)],
            NotEqual => &[(InvertComparison, Equal)],
            In => &[(InvertComparison, NotIn)],
            NotIn => &[(InvertComparison, In)],
            And => &[(Logical, Or)],
            Or | Implies | Iff => &[(Logical, And)],
            Add => &[(Arithmetic, Subtract)],
            Subtract => &[(Arithmetic, Add)],
            Multiply => &[(Arithmetic, Divide)],
            Divide | Remainder => &[(Arithmetic, Multiply)],
        };
        let between = Span::new(left.span.end, right.span.start).of(source);
        let is_padding = |c: char| c.is_whitespace() || c == '(' || c == ')';
        let start = right.span.start - between.trim_start_matches(is_padding).len();
        let end = left.span.end + between.trim_end_matches(is_padding).len();
        let is_bracketed = source[..self.span.start].trim_end().ends_with('(')
            && source[self.span.end..].trim_start().starts_with(')');
        let swap = |&(flaw, new): &(MutationOperator, Operator)| {
            let side = |expr: &Expr, span: Span| match expr.kind {
                Kind::Binary(inner, _) if inner.strength() < new.strength() && span == expr.span => {
                    format!("({})", span.of(source))
                }
                _ => span.of(source).to_owned(),
            };
            let left = side(left, Span::new(self.span.start, source[..start].trim_end().len()));
            let right = side(right, Span::new(source.len() - source[end..].trim_start().len(), self.span.end));
            let mut text = format!("{left} {} {right}", new.spelling());
            if new.strength() < old.strength() && matches!(parent, Some(Kind::Binary(And, _))) && !is_bracketed {
                text = format!("({text})");
            }
            self.swap(flaw, text, Kind::Binary(new, Box::new(pair.clone())))
        };
        others
            .iter()
            .filter(|(_, new)| new.gives(&left.ty, &right.ty).is_some_and(|ty| ty.meets(&self.ty)))
            .map(swap)
            .collect()
    }
}

/// How many other states, choices or words are tried in one place.
pub(crate) const MOST_ALTERNATIVES: usize = 3;

impl Expression {
    fn variant(&self, Swap { flaw, span, text, words, expr }: Swap) -> Variant<Self> {
        let old = span.of(self.text()).trim();
        let variant = Variant {
            flaw,
            words: words.map_or_else(|| format!("`{old}` becomes `{text}`"), |words| format!("`{old}` is {words}")),
            context: String::new(),
            edit: Edit::within(&self.source.place, &self.source.text, span, text),
            value: Self { root: expr, source: Arc::clone(&self.source) },
        };
        variant.inside(self.text())
    }

    pub(crate) fn variants(&self) -> Vec<Variant<Self>> {
        self.root.swaps(self.text(), None).into_iter().map(|swap| self.variant(swap)).collect()
    }

    pub(crate) fn guard_variants(&self) -> Vec<Variant<Self>> {
        let forced = [true, false].into_iter().filter(|_| !self.is_constant());
        forced.map(|to| self.variant(self.root.forced(to))).chain(self.variants()).collect()
    }

    /// For what a device shows as `name`, which is `start` at first where that is known.
    pub(crate) fn shown_variants(&self, name: &SmolStr, start: Option<Value>) -> Vec<Variant<Self>> {
        let constant = |value: &Value| {
            let text = value.as_text().map_or_else(|| value.to_string(), |text| format!("{text:?}"));
            self.root.swap(MutationOperator::FrozenShown, text, Kind::Constant(value.clone()))
        };
        let wrong = match self.ty() {
            Type::Choice(choices) => {
                choices.last().filter(|_| choices.len() > 1).map(|last| constant(&Value::text(last.clone())))
            }
            ty => self.root.skewed(ty, self.text()),
        };
        let frozen = start.filter(|start| !matches!(start, Value::Record(_) | Value::Bytes(_)) && !self.is_constant());
        let whole = |flaw, words: String, swap: Swap| Variant {
            flaw,
            words,
            context: String::new(),
            edit: Edit::named(&self.source.place, name, swap.text),
            value: Self { root: swap.expr, source: Arc::clone(&self.source) },
        };
        let wrong =
            wrong.map(|swap| whole(MutationOperator::WrongShown, format!("`{name}` shows `{}`", swap.text), swap));
        let frozen = frozen
            .map(|start| whole(MutationOperator::FrozenShown, format!("`{name}` is never redrawn"), constant(&start)));
        let inner = if self.root.is_simple() { Vec::new() } else { self.variants() };
        wrong.into_iter().chain(frozen).chain(inner).map(|variant| variant.inside(name)).collect()
    }
}

impl Template {
    /// Each word that is written out in it, with the name of its field, or `name` for the whole.
    pub(crate) fn words<'t>(&'t self, name: &'t str, found: &mut Vec<(&'t str, SmolStr)>) {
        match (&self.shape, &self.head.root.kind) {
            (Shape::Scalar, Kind::Constant(Value::Text(word))) => found.push((name, word.clone())),
            (Shape::Record(fields), _) => fields.iter().for_each(|(name, field)| field.words(name, found)),
            _ => {}
        }
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        if let (Shape::Scalar, Kind::Constant(value)) = (&self.shape, &self.head.root.kind) {
            Some(value)
        } else {
            None
        }
    }

    /// For the value of `name`, which is of type `ty`. A word may be swapped for another of that name in `words`.
    pub(crate) fn variants(&self, name: &str, ty: &Type, words: &[(&str, SmolStr)]) -> Vec<Variant<Self>> {
        let with = |shape| Self { shape, head: self.head.clone() };
        match &self.shape {
            Shape::Scalar => {
                let (head, root) = (&self.head, &self.head.root);
                let mut swaps = root.swaps(head.text(), None);
                if root.is_simple() && root.ty != Type::Bool {
                    swaps.extend(root.skewed(if *ty == Type::Any { &root.ty } else { ty }, head.text()));
                }
                if let Kind::Constant(Value::Text(word)) = &root.kind
                    && word == head.text()
                {
                    let others =
                        words.iter().filter(|(field, other)| *field == name && other != word && !other.contains('$'));
                    swaps.extend(others.take(MOST_ALTERNATIVES).map(|(_, other)| {
                        root.swap(
                            MutationOperator::WrongConstant,
                            other.to_string(),
                            Kind::Constant(Value::Text(other.clone())),
                        )
                    }));
                }
                let variant = |swap| head.variant(swap).map(|head| Self { shape: Shape::Scalar, head }).inside(name);
                swaps.into_iter().map(variant).collect()
            }
            Shape::List(items) => {
                each(items, |item| item.variants(name, &Type::Any, &[]), |items| with(Shape::List(items)))
            }
            Shape::Record(fields) => {
                let vary = |(name, field): &(SmolStr, Self)| {
                    let variants = field.variants(name, &Type::Any, words).into_iter();
                    variants.map(|variant| variant.map(|field| (name.clone(), field))).collect()
                };
                each(fields, vary, |fields| with(Shape::Record(fields)))
            }
        }
    }
}

/// The variants of a list in which one item varies.
pub(crate) fn each<T: Clone, W>(
    items: &[T],
    mut vary: impl FnMut(&T) -> Vec<Variant<T>>,
    wrap: impl Fn(Vec<T>) -> W,
) -> Vec<Variant<W>> {
    let mut variants = Vec::new();
    for (at, item) in items.iter().enumerate() {
        let put =
            |item| wrap(items[..at].iter().cloned().chain([item]).chain(items[at + 1..].iter().cloned()).collect());
        variants.extend(vary(item).into_iter().map(|variant| variant.map(put)));
    }
    variants
}

impl Pattern {
    /// A sender gets the last level wrong, or always names the first of a fleet. A subscriber hears the whole fleet.
    pub(crate) fn variants(&self, is_subscription: bool) -> Vec<Variant<Self>> {
        let (source, levels) = (self.expression().text(), self.shape().levels());
        let mut changes = Vec::new();
        if let Some(Level::Exact(last)) = levels.last().filter(|_| !is_subscription)
            && source.rsplit('/').next() == Some(last)
            && !last.is_empty()
        {
            changes.push((levels.len() - 1, Span::new(source.len() - last.len(), source.len()), "wrong"));
        }
        for (at, pieces) in &self.computed {
            let [only] = &pieces[..] else { continue };
            let (Some(start), Some(end)) = (source[..only.span.start].rfind("${"), source[only.span.end..].find('}'))
            else {
                continue;
            };
            changes.push((*at, Span::new(start, only.span.end + end + 1), if is_subscription { "+" } else { "0" }));
        }
        let variant = |(at, span, level): (usize, Span, &str)| {
            let Expression { source: origin, .. } = self.expression();
            Some(Variant {
                flaw: MutationOperator::WrongTopic,
                words: format!("`{source}` becomes `{}{level}{}`", &source[..span.start], &source[span.end..]),
                context: String::new(),
                edit: Edit::within(&origin.place, &origin.text, span, level.into()),
                value: self.with_level(at, level)?,
            })
        };
        changes.into_iter().filter_map(variant).collect()
    }
}
