//! The small mistakes that can be made in an expression, each with the edit to its file that would make it.

use smol_str::SmolStr;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::ExprKind::*;
use super::{Expr, ExprKind, Expression, Nesting, Operator, Pattern, Template, Type};
use crate::lang::{Edit, Level, Span, Value, is_name};
use MutationOperator::*;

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
    /// An `act:`, or a call in a service's code.
    RemoveCall,
    /// One of `--patches`.
    Patch,
    /// The rest are the network's.
    Delay,
    Drop,
    Duplicate,
    OtherFault,
}

/// `value` with one mistake in it.
pub(crate) struct Variant<T> {
    pub(crate) mutation: MutationOperator,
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
    pub(crate) fn new(mutation: MutationOperator, words: String, edit: Edit, value: T) -> Self {
        Self { mutation, words, context: String::new(), edit, value }
    }

    pub(crate) fn map_all<U>(variants: impl IntoIterator<Item = Self>, wrap: impl Fn(T) -> U) -> Vec<Variant<U>> {
        variants.into_iter().map(|variant| variant.map(&wrap)).collect()
    }

    pub(crate) fn map<U>(self, wrap: impl FnOnce(T) -> U) -> Variant<U> {
        let Self { mutation, words, context, edit, value } = self;
        Variant { mutation, words, context, edit, value: wrap(value) }
    }

    pub(crate) fn inside(mut self, context: &str) -> Self {
        self.context.push('\n');
        self.context.extend(context.split_whitespace());
        self
    }
}

/// A node in place of another, and how it is written.
struct Swap {
    mutation: MutationOperator,
    span: Span,
    text: String,
    /// Where `text` has a parameter's value in it.
    words: Option<&'static str>,
    expr: Expr,
}

impl Expr {
    fn parts(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            Field(inner, _) | Not(inner) | Negate(inner) => vec![inner],
            Index(pair) | Binary(_, pair) | Default(pair) => pair.iter_mut().collect(),
            Conditional(parts) => parts.iter_mut().collect(),
            List(parts) | Call(_, parts) | Join(parts) => parts.iter_mut().collect(),
            Each { value, list, filter } => [value, list].into_iter().chain(filter).map(|part| &mut **part).collect(),
            _ => Vec::new(),
        }
    }

    fn is_simple(&self) -> bool {
        matches!(self.kind, Variable(_) | Local(_) | Item(_) | Field(..) | Index(_))
    }

    fn swap(&self, mutation: MutationOperator, text: String, kind: ExprKind) -> Swap {
        Swap { mutation, span: self.span, text, words: None, expr: Self { kind, ty: self.ty.clone(), span: self.span } }
    }

    fn forced(&self, to: bool) -> Swap {
        self.swap(if to { GuardTrue } else { GuardFalse }, to.to_string(), Constant(Value::Bool(to)))
    }

    /// The opposite flag or the next number, for a whole expression.
    fn skewed(&self, ty: &Type, source: &str) -> Option<Swap> {
        let text = self.span.of(source);
        let text = if self.is_simple() { text.into() } else { format!("({text})") };
        let operands = Box::new([self.clone(), Expr::constant(Value::Int(1), self.span)]);
        match ty {
            Type::Bool => Some(self.swap(Negation, format!("not {text}"), Not(Box::new(self.clone())))),
            Type::Number => Some(self.swap(Arithmetic, format!("{text} + 1"), Binary(Operator::Add, operands))),
            _ => None,
        }
    }

    fn swaps(&self, source: &str, parent: Option<&Expr>) -> Vec<Swap> {
        let mut swaps = self.own_swaps(source, parent);
        for (at, part) in self.clone().parts().into_iter().enumerate() {
            for swap in part.swaps(source, Some(self)) {
                let mut expr = self.clone();
                *expr.parts()[at] = swap.expr;
                swaps.push(Swap { expr, ..swap });
            }
        }
        swaps
    }

    fn own_swaps(&self, source: &str, parent: Option<&Expr>) -> Vec<Swap> {
        let text = self.span.of(source);
        let parent = parent.map(|parent| &parent.kind);
        let mut swaps = match &self.kind {
            Constant(_) if matches!(parent, Some(Join(_))) => Vec::new(),
            Constant(value) => self.other_constants(value, text, parent),
            Binary(operator, pair) => self.other_operators(*operator, pair, source, parent),
            Not(inner) | Negate(inner) => {
                let rest = text.strip_prefix("not").or(text.strip_prefix('-')).unwrap_or(text).trim_start();
                vec![Swap { expr: (**inner).clone(), ..self.swap(Negation, rest.into(), inner.kind.clone()) }]
            }
            _ if self.ty == Type::Bool && !matches!(parent, Some(Not(_))) => {
                let is_compared = matches!(parent, Some(Binary(it, _)) if it.strength() >= Operator::Equal.strength());
                let text = if matches!(self.kind, Conditional(_)) { format!("({text})") } else { text.into() };
                let text = if is_compared { format!("(not {text})") } else { format!("not {text}") };
                vec![self.swap(Negation, text, Not(Box::new(self.clone())))]
            }
            _ => Vec::new(),
        };
        if matches!(parent, Some(Conditional(parts)) if parts[0].span == self.span) {
            swaps.extend([self.forced(true), self.forced(false)]);
        }
        swaps
    }

    fn other_constants(&self, value: &Value, text: &str, parent: Option<&ExprKind>) -> Vec<Swap> {
        let constant = |mutation, text, value| self.swap(mutation, text, Constant(value));
        match (value, &self.ty, parent) {
            (Value::Bool(flag), ..) => vec![constant(WrongConstant, (!flag).to_string(), Value::Bool(!flag))],
            (Value::Int(_) | Value::Large(_) | Value::Float(_), Type::Number, _) => {
                let step = |(mutation, operator): (MutationOperator, Operator)| {
                    let next = operator.apply(value, &Value::Int(1)).ok()?;
                    let is_named = text.starts_with(char::is_alphabetic);
                    let text = if is_named { format!("({text} {} 1)", operator.spelling()) } else { next.to_string() };
                    Some(constant(mutation, text, next))
                };
                let steps = [(IncrementConstant, Operator::Add), (DecrementConstant, Operator::Subtract)];
                steps.into_iter().filter_map(step).collect()
            }
            (Value::Duration(micros @ 2..), ..) => {
                let length = |mutation, words, micros| {
                    let length = Value::Duration(micros);
                    Swap { words: Some(words), ..constant(mutation, length.to_string(), length) }
                };
                vec![
                    length(Timer, "twice as long", micros.saturating_mul(2)),
                    length(Timer, "half as long", micros / 2),
                    length(IncrementConstant, "a second longer", micros.saturating_add(1_000_000)),
                ]
            }
            (Value::Text(word), _, Some(Binary(Operator::Equal | Operator::NotEqual, pair))) => {
                let Type::Choice(choices) = &pair[0].ty else { return Vec::new() };
                let is_bare = |choice: &str| text == word && is_name(choice);
                let spell = |choice: &SmolStr| if is_bare(choice) { choice.to_string() } else { format!("{choice:?}") };
                let others = choices.iter().filter(|choice| *choice != word).take(MOST_ALTERNATIVES);
                others.map(|choice| constant(WrongConstant, spell(choice), Value::Text(choice.clone()))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn other_operators(&self, old: Operator, pair: &[Expr; 2], source: &str, parent: Option<&ExprKind>) -> Vec<Swap> {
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
        let swap = |&(mutation, new): &(MutationOperator, Operator)| {
            let side = |expr: &Expr, span: Span| match expr.kind {
                Binary(inner, _) if inner.strength() < new.strength() && span == expr.span => {
                    format!("({})", span.of(source))
                }
                _ => span.of(source).to_owned(),
            };
            let left = side(left, Span::new(self.span.start, source[..start].trim_end().len()));
            let right = side(right, Span::new(source.len() - source[end..].trim_start().len(), self.span.end));
            let mut text = format!("{left} {} {right}", new.spelling());
            if new.strength() < old.strength() && matches!(parent, Some(Binary(And, _))) && !is_bracketed {
                text = format!("({text})");
            }
            self.swap(mutation, text, Binary(new, Box::new(pair.clone())))
        };
        let fits = |new: Operator| new.gives(&left.ty, &right.ty).is_some_and(|ty| ty.meets(&self.ty));
        others.iter().filter(|(_, new)| fits(*new)).map(swap).collect()
    }
}

/// How many other states, choices or words are tried in one place.
pub(crate) const MOST_ALTERNATIVES: usize = 3;

impl Expression {
    fn variant(&self, Swap { mutation, span, text, words, expr }: Swap) -> Variant<Self> {
        let old = span.of(self.text()).trim();
        let words = words.map_or_else(|| format!("`{old}` becomes `{text}`"), |words| format!("`{old}` is {words}"));
        let edit = Edit::within(&self.source.place, &self.source.text, span, text);
        Variant::new(mutation, words, edit, self.with_root(expr)).inside(self.text())
    }

    pub(crate) fn variants(&self) -> Vec<Variant<Self>> {
        self.root.swaps(self.text(), None).into_iter().map(|swap| self.variant(swap)).collect()
    }

    pub(crate) fn guard_variants(&self) -> Vec<Variant<Self>> {
        let forced: &[bool] = if self.is_constant() { &[] } else { &[true, false] };
        forced.iter().map(|to| self.variant(self.root.forced(*to))).chain(self.variants()).collect()
    }

    /// For what a device shows as `name`, which is `start` at first where that is known.
    pub(crate) fn shown_variants(&self, name: &SmolStr, start: Option<Value>) -> Vec<Variant<Self>> {
        let constant = |value: &Value| {
            let text = value.as_text().map_or_else(|| value.to_string(), |text| format!("{text:?}"));
            self.root.swap(FrozenShown, text, Constant(value.clone()))
        };
        let wrong = match self.ty() {
            Type::Choice(choices) => {
                choices.iter().skip(1).next_back().map(|last| constant(&Value::text(last.clone())))
            }
            ty => self.root.skewed(ty, self.text()),
        };
        let frozen = start.filter(|start| !matches!(start, Value::Record(_) | Value::Bytes(_)) && !self.is_constant());
        let whole = |mutation, words: String, swap: Swap| {
            Variant::new(mutation, words, Edit::named(&self.source.place, name, swap.text), self.with_root(swap.expr))
        };
        let wrong = wrong.map(|swap| whole(WrongShown, format!("`{name}` shows `{}`", swap.text), swap));
        let frozen = frozen.map(|start| whole(FrozenShown, format!("`{name}` is never redrawn"), constant(&start)));
        let inner = if self.root.is_simple() { Vec::new() } else { self.variants() };
        wrong.into_iter().chain(frozen).chain(inner).map(|variant| variant.inside(name)).collect()
    }
}

impl Template {
    /// Each word that is written out in it, with the name of its field, or `name` for the whole.
    pub(crate) fn words<'t>(&'t self, name: &'t str, found: &mut Vec<(&'t str, SmolStr)>) {
        match (&self.nesting, &self.head.root.kind) {
            (Nesting::Scalar, Constant(Value::Text(word))) => found.push((name, word.clone())),
            (Nesting::Record(fields), _) => {
                for (name, field) in fields {
                    field.words(name, found);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        let (Nesting::Scalar, Constant(value)) = (&self.nesting, &self.head.root.kind) else { return None };
        Some(value)
    }

    /// For the value of `name`, which is of type `ty`. A word may be swapped for another of that name in `words`.
    pub(crate) fn variants(&self, name: &str, ty: &Type, words: &[(&str, SmolStr)]) -> Vec<Variant<Self>> {
        let with = |nesting| Self { nesting, head: self.head.clone() };
        match &self.nesting {
            Nesting::Scalar => {
                let (head, root) = (&self.head, &self.head.root);
                let mut swaps = root.swaps(head.text(), None);
                if root.is_simple() && root.ty != Type::Bool {
                    swaps.extend(root.skewed(if *ty == Type::Any { &root.ty } else { ty }, head.text()));
                }
                if let Constant(Value::Text(word)) = &root.kind
                    && word == head.text()
                {
                    let others =
                        words.iter().filter(|(field, other)| *field == name && other != word && !other.contains('$'));
                    for (_, other) in others.take(MOST_ALTERNATIVES) {
                        swaps.push(root.swap(WrongConstant, other.to_string(), Constant(Value::Text(other.clone()))));
                    }
                }
                let variant =
                    |swap| head.variant(swap).map(|head| Self { nesting: Nesting::Scalar, head }).inside(name);
                swaps.into_iter().map(variant).collect()
            }
            Nesting::List(items) => {
                each(items, |item| item.variants(name, &Type::Any, &[]), |items| with(Nesting::List(items)))
            }
            Nesting::Record(fields) => {
                let vary = |(name, field): &(SmolStr, Self)| {
                    Variant::map_all(field.variants(name, &Type::Any, words), |field| (name.clone(), field))
                };
                each(fields, vary, |fields| with(Nesting::Record(fields)))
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
        variants.extend(Variant::map_all(vary(item), |item| wrap([&items[..at], &[item], &items[at + 1..]].concat())));
    }
    variants
}

impl Pattern {
    /// A sender gets the last level wrong, or always names the first of a fleet. A subscriber hears the whole fleet.
    pub(crate) fn variants(&self, is_subscription: bool) -> Vec<Variant<Self>> {
        let (source, levels) = (self.expression().text(), self.shape().levels());
        let mut changes = Vec::new();
        if !is_subscription
            && let Some(Level::Exact(last)) = levels.last()
            && source.rsplit('/').next() == Some(last)
            && !last.is_empty()
        {
            changes.push((levels.len() - 1, Span::new(source.len() - last.len(), source.len()), "wrong"));
        }
        for (at, pieces) in &self.computed {
            let [only] = &pieces[..] else { continue };
            let Some(start) = source[..only.span.start].rfind("${") else { continue };
            let Some(end) = source[only.span.end..].find('}') else { continue };
            changes.push((*at, Span::new(start, only.span.end + end + 1), if is_subscription { "+" } else { "0" }));
        }
        let origin = &self.expression().source;
        let variant = |(at, span, level): (usize, Span, &str)| {
            let words = format!("`{source}` becomes `{}{level}{}`", &source[..span.start], &source[span.end..]);
            let edit = Edit::within(&origin.place, &origin.text, span, level.into());
            Some(Variant::new(WrongTopic, words, edit, self.with_level(at, level)?))
        };
        changes.into_iter().filter_map(variant).collect()
    }
}
