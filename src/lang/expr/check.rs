//! Gives each name its meaning and each node its type, or says why it cannot.

use smol_str::SmolStr;

use super::function::{FUNCTIONS, Function, Needs};
use super::parse::{Ast, Ident, Piece, Syntax};
use super::{Expr, ExprKind, Operator, Scope, Type};
use crate::lang::{Mistake, Span, Value, counted, suggest};

pub(super) fn expression(ast: &Ast, text: &str, scope: &Scope, hint: &Type) -> Result<Expr, Mistake> {
    Checker { text, scope, items: Vec::new(), is_past: false }.check(ast, hint)
}

/// An expression alone keeps its type. With anything beside it, the result is text.
pub(super) fn pieces(pieces: &[Piece], text: &str, scope: &Scope, hint: &Type) -> Result<Expr, Mistake> {
    let whole = Span::new(0, text.len());
    let check = |piece: &Piece| match piece {
        Piece::Text(text, span) => Ok(Expr::constant(Value::text(text), *span)),
        Piece::Code(ast) => expression(ast, text, scope, hint),
    };
    let mut pieces: Vec<Expr> = pieces.iter().map(check).collect::<Result<_, _>>()?;
    match pieces.len() {
        0 => Ok(Expr::constant(Value::text(""), whole)),
        1 => Ok(pieces.remove(0)),
        _ => Ok(Expr { kind: ExprKind::Join(pieces), ty: Type::Text, span: whole }),
    }
}

pub(super) fn expect(expr: &Expr, text: &str, wanted: &Type) -> Result<(), Mistake> {
    if !expr.ty.meets(wanted) {
        let message = format!("expected {wanted}, but `{}` is {}", expr.span.of(text), expr.ty);
        return Err(Mistake::new(expr.span, message));
    }
    is_a_choice(expr, wanted)
}

/// Text that is written out must be among the choices that it stands beside.
fn is_a_choice(expr: &Expr, wanted: &Type) -> Result<(), Mistake> {
    let inner = match (&expr.kind, wanted) {
        (ExprKind::Constant(Value::Text(word)), Type::Choice(choices)) if !choices.contains(word) => {
            let mistake = Mistake::new(expr.span, format!("`{word}` is not {wanted}"));
            return Err(mistake.maybe_help(suggest(word, choices.iter())));
        }
        (ExprKind::List(items), _) => &items[..],
        (ExprKind::Conditional(parts), _) => &parts[1..],
        _ => &[],
    };
    for part in inner {
        is_a_choice(part, wanted)?;
    }
    Ok(())
}

/// A node's meaning and its type.
type Checked = Result<(ExprKind, Type), Mistake>;

struct Checker<'a> {
    text: &'a str,
    scope: &'a Scope,
    items: Vec<(SmolStr, Type)>,
    /// Inside `old(...)`.
    is_past: bool,
}

impl Checker<'_> {
    /// `hint` is the type of what this stands beside, whose choices can be written as bare words.
    fn check(&mut self, ast: &Ast, hint: &Type) -> Result<Expr, Mistake> {
        let (kind, ty) = match &ast.syntax {
            Syntax::Literal(value) => return Ok(Expr::constant(value.clone(), ast.span)),
            Syntax::Name(name) => self.name(name, ast.span, hint)?,
            Syntax::Field(base, name) => self.field(base, name)?,
            Syntax::Index(pair) => self.index(pair)?,
            Syntax::Not(inner) => (ExprKind::Not(Box::new(self.typed(inner, &Type::Bool)?)), Type::Bool),
            Syntax::Negate(inner) => self.negation(inner)?,
            Syntax::Binary(operator, pair) => self.binary(*operator, pair, ast.span)?,
            Syntax::Conditional(parts) => {
                let parts =
                    [self.typed(&parts[0], &Type::Bool)?, self.check(&parts[1], hint)?, self.check(&parts[2], hint)?];
                let ty = parts[1].ty.clone().or(parts[2].ty.clone());
                (ExprKind::Conditional(Box::new(parts)), ty)
            }
            Syntax::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.check(item, hint)).collect::<Result<_, _>>()?;
                let ty = Type::list_of(items.iter().map(|item| item.ty.clone()));
                (ExprKind::List(items), ty)
            }
            Syntax::Each { value, item, list, filter } => self.each(value, item, list, filter.as_deref())?,
            Syntax::Call(name, arguments) => self.call(name, arguments, ast.span)?,
        };
        Ok(Expr { kind, ty, span: ast.span })
    }

    fn typed(&mut self, ast: &Ast, wanted: &Type) -> Result<Expr, Mistake> {
        let expr = self.check(ast, wanted)?;
        expect(&expr, self.text, wanted)?;
        Ok(expr)
    }

    fn name(&self, name: &SmolStr, span: Span, hint: &Type) -> Checked {
        let choices = if let Type::Choice(choices) = hint { &choices[..] } else { &[] };
        if let Some(depth) = self.items.iter().rposition(|(item, _)| item == name) {
            return Ok((ExprKind::Item(depth), self.items[depth].1.clone()));
        }
        match self.scope.find(name) {
            Some((kind, ty)) if kind.is_packet() && !choices.contains(name) => {
                self.scope.reads_packets.store(true, std::sync::atomic::Ordering::Relaxed);
                Ok((kind.clone(), ty.clone()))
            }
            Some((kind, ty)) if ty.meets(hint) || !choices.contains(name) => {
                let kind = match (kind, self.scope.locals) {
                    (ExprKind::State, first) if self.is_past => ExprKind::Local(first),
                    (ExprKind::Now, first) if self.is_past => ExprKind::Local(first + 1),
                    (ExprKind::Variable(slot), first) if self.is_past => ExprKind::Local(first + 2 + slot),
                    _ => kind.clone(),
                };
                Ok((kind, ty.clone()))
            }
            _ if choices.contains(name) => Ok((ExprKind::Constant(Value::Text(name.clone())), Type::Text)),
            _ => {
                let known = self.scope.names().chain(choices).chain(self.items.iter().map(|(item, _)| item));
                let help = suggest(name, known).filter(|help| *hint != Type::Text || help.starts_with("did"));
                let help = help.or_else(|| (*hint == Type::Text).then(|| format!("text goes in quotes: \"{name}\"")));
                Err(Mistake::new(span, format!("nothing is called `{name}` here")).maybe_help(help))
            }
        }
    }

    fn field(&mut self, base: &Ast, name: &Ident) -> Checked {
        let base = self.check(base, &Type::Any)?;
        let (spelling, field) = (base.span.of(self.text), &name.text);
        if base.kind.is_packet() {
            self.scope.note_packet_field(field);
        }
        let find = |fields: &[(SmolStr, Type)], complaint: String| {
            let names = fields.iter().map(|(known, _)| known);
            let at = names.clone().position(|known| known == field);
            at.ok_or_else(|| Mistake::new(name.span, complaint).maybe_help(suggest(field, names)))
        };
        let ty = match &base.ty {
            Type::Any => Type::Any,
            Type::Record(fields) => fields[find(fields, format!("`{spelling}` has no field `{field}`"))?].1.clone(),
            Type::Device(screen) => {
                let complaint = format!("`{}` shows nothing called `{field}`", screen.name);
                let at = find(&screen.shows, complaint).map_err(|mistake| match mistake.help {
                    Some(_) => mistake,
                    None => mistake.help("list it under the device's `show:`"),
                })?;
                let ty = screen.shows[at].1.clone();
                return Ok((ExprKind::Shown(Box::new(base), at), ty));
            }
            ty => {
                let help = matches!(ty.item(), Type::Device(_))
                    .then(|| format!("write `{spelling}[0].{field}`, or `forall(d.{field} for d in {spelling})`"));
                let message = format!("`{spelling}` is {ty}, which has no fields");
                return Err(Mistake::new(base.span, message).maybe_help(help));
            }
        };
        Ok((ExprKind::Field(Box::new(base), field.clone()), ty))
    }

    fn index(&mut self, [base, index]: &[Ast; 2]) -> Checked {
        if let Syntax::Literal(Value::Text(text)) = &index.syntax {
            return self.field(base, &Ident { text: text.clone(), span: index.span });
        }
        let base = self.check(base, &Type::Any)?;
        let spelling = base.span.of(self.text);
        let wanted = match &base.ty {
            Type::Any => Type::Any,
            Type::List(_) => Type::Number,
            Type::Record(_) => Type::Text,
            ty => return Err(Mistake::new(base.span, format!("`{spelling}` is {ty}, not a list or a fleet"))),
        };
        let index = self.typed(index, &wanted)?;
        if let (ExprKind::Constant(Value::List(items)), ExprKind::Constant(Value::Int(at))) = (&base.kind, &index.kind)
            && *at >= items.len() as i64
        {
            let message = format!("`{spelling}` has {}, numbered from 0", counted(items.len(), "member"));
            return Err(Mistake::new(index.span, message));
        }
        let ty = base.ty.item();
        Ok((ExprKind::Index(Box::new([base, index])), ty))
    }

    fn negation(&mut self, inner: &Ast) -> Checked {
        let inner = self.check(inner, &Type::Any)?;
        if inner.ty != Type::Duration {
            expect(&inner, self.text, &Type::Number)?;
        }
        let ty = inner.ty.clone();
        Ok((ExprKind::Negate(Box::new(inner)), ty))
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Ast; 2], span: Span) -> Checked {
        let left = self.check(left, &Type::Any)?;
        let right = self.check(right, &left.ty)?;
        if matches!(operator, Operator::Equal | Operator::NotEqual | Operator::In | Operator::NotIn) {
            is_a_choice(&right, &left.ty)?;
        }
        if matches!(operator, Operator::Equal | Operator::NotEqual) {
            is_a_choice(&left, &right.ty)?;
        }
        let Some(ty) = operator.gives(&left.ty, &right.ty) else {
            let either = |ty: Type| left.ty == ty || right.ty == ty;
            let help = match operator {
                _ if !either(Type::Number) => None,
                Operator::Subtract if matches!(left.ty.item(), Type::Device(_)) => {
                    Some(format!("here, write `{}[{}]`", left.span.of(self.text), right.span.of(self.text)))
                }
                _ if either(Type::Text) => Some("convert one with `number(...)` or `text(...)`".into()),
                _ => either(Type::Duration).then(|| "give the number a unit, as in `5s`".into()),
            };
            let side = |expr: &Expr| format!("`{}` ({})", expr.span.of(self.text), expr.ty);
            let message = format!("`{}` cannot take {} and {}", operator.spelling(), side(&left), side(&right));
            return Err(Mistake::new(span, message).maybe_help(help));
        };
        Ok((ExprKind::Binary(operator, Box::new([left, right])), ty))
    }

    fn each(&mut self, value: &Ast, item: &Ident, list: &Ast, filter: Option<&Ast>) -> Checked {
        let list = self.typed(list, &Type::list(Type::Any))?;
        self.items.push((item.text.clone(), list.ty.item()));
        let value = self.check(value, &Type::Any)?;
        let filter = filter.map(|filter| self.typed(filter, &Type::Bool)).transpose()?.map(Box::new);
        self.items.pop();
        let ty = Type::list(value.ty.clone());
        Ok((ExprKind::Each { value: Box::new(value), list: Box::new(list), filter }, ty))
    }

    fn call(&mut self, name: &Ident, arguments: &[Ast], span: Span) -> Checked {
        let refuse = |message: String| Err(Mistake::new(span, message));
        match (name.text.as_str(), arguments) {
            ("has", [path]) => return Ok((ExprKind::Has(Box::new(self.check(path, &Type::Any)?)), Type::Bool)),
            ("old", [value]) if self.scope.has_past => {
                let was_past = std::mem::replace(&mut self.is_past, true);
                let value = self.check(value, &Type::Any)?;
                self.is_past = was_past;
                return Ok((value.kind, value.ty));
            }
            ("old", _) => return refuse("`old` takes one value, and only under `ensures:`".into()),
            ("has", _) => return refuse("`has` takes one field, as in `has(msg.battery)`".into()),
            ("default", [path, otherwise]) => {
                let path = self.check(path, &Type::Any)?;
                let otherwise = self.check(otherwise, &path.ty)?;
                let ty = path.ty.clone().or(otherwise.ty.clone());
                return Ok((ExprKind::Default(Box::new([path, otherwise])), ty));
            }
            ("default", _) => {
                return refuse("`default` takes a field and a value, as in `default(msg.battery, 100)`".into());
            }
            _ => {}
        }
        let Some(function) = FUNCTIONS.iter().find(|function| function.name == name.text) else {
            let known = FUNCTIONS.iter().map(|function| function.name).chain(["has", "default"]);
            let mistake = Mistake::new(name.span, format!("there is no function `{}`", name.text));
            return Err(mistake.maybe_help(suggest(&name.text, known)));
        };
        let (name, least, most) = (function.name, *function.arguments.start(), *function.arguments.end());
        let complaint = match function.needs {
            Needs::Clock if self.is_past => format!("`old` cannot take `{name}`; use `old(now)`"),
            Needs::Clock if !self.scope.has_clock => {
                format!("`{name}` reads the clock, which only rules and monitors can")
            }
            Needs::Dice if !self.scope.has_dice => {
                format!("`{name}` is random, which only a device's rules and variables can be")
            }
            _ if arguments.len() < least => format!("`{name}` needs {}", counted(least, "argument")),
            _ if arguments.len() > most => format!("`{name}` takes at most {}", counted(most, "argument")),
            _ => return self.arguments(function, arguments),
        };
        refuse(complaint)
    }

    fn arguments(&mut self, function: &'static Function, arguments: &[Ast]) -> Checked {
        let arguments = arguments.iter().enumerate().map(|(at, argument)| self.typed(argument, &function.takes(at)));
        let arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
        let ty = function.gives(arguments.first().map_or(&Type::Any, |first| &first.ty));
        Ok((ExprKind::Call(function, arguments), ty))
    }
}
