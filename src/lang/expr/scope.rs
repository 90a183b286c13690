//! The names that an expression may use where it stands, and the settings that are computed at load.

use std::ops::RangeInclusive;
mod names;

use std::sync::Arc;

use smol_str::SmolStr;

use super::parse::KEYWORDS;
use super::{Domain, Env, Expr, ExprKind, Screen, Template, Type};
use crate::lang::{At, Duration, Node, Place, Result, Value, is_name};
use names::Names;

/// Names that the rig gives a meaning somewhere, so that the user's own cannot hide them.
const RESERVED: [&str; 8] = ["i", "now", "msg", "topic", "trigger", "tick", "row", "input"];

/// The names that are defined at one place in a file, each with its meaning and its type.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub(super) names: Names,
    pub(super) locals: usize,
    /// Shared with every scope that is made from this one.
    pub(super) reads_packets: Arc<std::sync::atomic::AtomicBool>,
    /// A bit for each `PacketPart` that has been read.
    pub(super) packet_parts: Arc<std::sync::atomic::AtomicU8>,
    variables: usize,
    pub(super) has_clock: bool,
    pub(super) has_dice: bool,
    /// Whether `old(...)` can be used. The state, the time and the variables as they were then follow the locals.
    pub(super) has_past: bool,
}

impl Scope {
    /// Refuses a name of the user's that an expression could not spell, or that would hide another.
    pub(crate) fn check_name(&self, name: &str, place: &Place) -> Result<()> {
        let why = if !is_name(name) {
            "use letters, digits and `_`, starting with a letter"
        } else if KEYWORDS.contains(&name) || RESERVED.contains(&name) {
            "that word has a meaning of its own in expressions"
        } else if self.find(name).is_some() {
            "a parameter, variable or capture here already has that name"
        } else {
            return Ok(());
        };
        Err(place.error(format!("`{name}` cannot be used as a name")).help(why))
    }

    pub(crate) fn is_keyword(word: &str) -> bool {
        KEYWORDS.contains(&word)
    }

    /// Whether the rig gives this name a meaning somewhere.
    pub(crate) fn reserves(name: &str) -> bool {
        Self::is_keyword(name) || RESERVED.contains(&name) || ["state", "packet", "trigger_packet"].contains(&name)
    }

    pub(crate) fn add_parameter(&mut self, name: &At<SmolStr>, value: Value) -> Result<()> {
        self.check_name(name, &name.place)?;
        self.fix(name.value.clone(), value);
        Ok(())
    }

    /// Gives a parameter a value for each `i`. Unless they are all the same, settings can no longer read it.
    pub(crate) fn vary_parameter(&mut self, name: &str, values: Vec<Value>) {
        let Some((_, kind, ty)) = self.names.iter_mut().find(|(known, ..)| known == name) else { return };
        let span = Default::default();
        *ty = Type::list_of(values.iter().map(Type::of)).item();
        *kind = if values.iter().all(|value| *value == values[0]) {
            ExprKind::Constant(values[0].clone())
        } else {
            let position = Expr { kind: ExprKind::Position, ty: Type::Number, span };
            ExprKind::Index(Box::new([Expr::constant(Value::List(values.into()), span), position]))
        };
    }

    pub(crate) fn add_variable(&mut self, name: &At<SmolStr>, ty: Type) -> Result<()> {
        self.check_name(name, &name.place)?;
        self.names.push_shared((name.value.clone(), ExprKind::Variable(self.variables), ty));
        self.variables += 1;
        Ok(())
    }

    /// Locals are numbered as they are added. `Env::locals` must hold their values in that order.
    pub(crate) fn add_local(&mut self, name: &str, ty: Type) {
        self.names.push((name.into(), ExprKind::Local(self.locals), ty));
        self.locals += 1;
    }

    pub(crate) fn add_position(&mut self) {
        self.names.push(("i".into(), ExprKind::Position, Type::Number));
    }

    pub(crate) fn add_state(&mut self, states: Arc<[SmolStr]>) {
        self.names.push(("state".into(), ExprKind::State, Type::Choice(states)));
    }

    /// A fleet is a list of its devices.
    pub(crate) fn add_screen(&mut self, screen: Screen) {
        let (name, is_fleet) = (screen.name.replace('-', "_").into(), screen.is_fleet);
        let mut numbers = screen.devices.clone().map(|number| Value::Int(number as i64));
        let device = Type::Device(Arc::new(screen));
        let value = if is_fleet { Value::List(numbers.collect()) } else { numbers.next().unwrap_or_default() };
        self.names.push_shared((name, ExprKind::Constant(value), if is_fleet { Type::list(device) } else { device }));
    }

    pub(crate) fn with_clock(mut self) -> Self {
        self.names.push(("now".into(), ExprKind::Now, Type::Duration));
        Self { has_clock: true, ..self }
    }

    pub(crate) fn with_dice(self) -> Self {
        Self { has_dice: true, ..self }
    }

    /// For a contract, which reads the clock and throws no dice.
    pub(crate) fn for_contract(&self, has_past: bool) -> Self {
        Self { has_dice: false, has_past, ..self.clone().with_clock() }
    }

    /// Gives a name a value from here on, whatever it had before.
    pub(crate) fn fix(&mut self, name: SmolStr, value: Value) {
        self.names.push((name, ExprKind::Constant(value.clone()), Type::of(&value)));
    }

    pub(crate) fn locals(&self) -> usize {
        self.locals
    }

    pub(super) fn find(&self, name: &str) -> Option<(&ExprKind, &Type)> {
        self.names.find(name).map(|(_, kind, ty)| (kind, ty))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &SmolStr> {
        self.names.iter().map(|(name, ..)| name)
    }

    fn parameters(&self) -> Self {
        let names = self.names.iter().filter(|(_, kind, _)| matches!(kind, ExprKind::Constant(_))).cloned().collect();
        Self { names, ..Self::default() }
    }

    /// The value of a setting, which can depend on parameters alone.
    pub(crate) fn constant(&self, node: &Node) -> Result<Value> {
        Ok(Template::read(node, &self.parameters())?.eval(&mut Env::default())?)
    }

    /// A setting that is absent, or null because its parameter is.
    pub(crate) fn given<'a>(&self, node: &'a Option<Node>) -> Result<Option<&'a Node>> {
        let Some(node) = node else { return Ok(None) };
        Ok((node.is_null() || self.constant(node)? != Value::Null).then_some(node))
    }

    pub(crate) fn duration(&self, node: &Node) -> Result<Duration> {
        Ok(Template::length(node, &self.parameters())?.eval_length(&mut Env::default())?)
    }

    pub(crate) fn period(&self, node: &Node) -> Result<Duration> {
        Ok(Template::period(node, &self.parameters())?.eval_period(&mut Env::default())?)
    }

    pub(crate) fn optional_duration(&self, node: &Option<Node>) -> Result<Option<Duration>> {
        self.given(node)?.map(|node| self.duration(node)).transpose()
    }

    pub(crate) fn optional_period(&self, node: &Option<Node>) -> Result<Option<Duration>> {
        self.given(node)?.map(|node| self.period(node)).transpose()
    }

    pub(crate) fn whole(&self, node: &Node, key: &str, range: RangeInclusive<i64>) -> Result<i64> {
        let value = self.constant(node)?;
        let domain = Domain::Whole(Some(*range.start()), Some(*range.end()));
        domain.check(&key, &value).map_err(|why| node.place.error(why))?;
        Ok(value.as_whole().unwrap_or_default())
    }

    pub(crate) fn flag(&self, node: &Option<Node>) -> Result<bool> {
        let Some(node) = node else { return Ok(false) };
        match self.constant(node)? {
            Value::Bool(flag) => Ok(flag),
            _ => Err(node.expected("`true` or `false`")),
        }
    }
}
