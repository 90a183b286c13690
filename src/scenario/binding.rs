//! Binds a model's actions to a scenario's topics and payloads, and its states to what the devices show.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::device::{LoadContext, Owner, Send, SendText};
use crate::lang::{
    At, Duration, Env, Filter, Many, Named, Node, Pattern, Payload, Place, Result, Template, Type, Value,
};
use crate::mqtt::Publication;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Binding")]
pub(super) struct BindingText {
    #[serde(default)]
    captures: Named<Node>,
    #[serde(default)]
    inputs: Named<SendText>,
    #[serde(default)]
    outputs: Named<Many<SendText>>,
    #[serde(default)]
    watch: Many<Node>,
    #[serde(default)]
    counters: Many<String>,
    #[serde(default)]
    plays: Many<At<String>>,
    quiescence: Option<Node>,
    period: Option<Node>,
    patience: Option<Node>,
    log: Option<LogText>,
    #[serde(default)]
    screens: Vec<ScreenText>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Log")]
struct LogText {
    parameter: At<String>,
    columns: Named<Node>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Screen")]
struct ScreenText {
    #[serde(default, rename = "in")]
    states: Many<At<String>>,
    on: Option<Node>,
    expect: Node,
}

/// How a model's inputs, outputs and states appear in one scenario.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) place: Option<Place>,
    pub(crate) captures: Vec<(SmolStr, SmolStr)>,
    /// These two have the locals `name` and `input`.
    pub(crate) inputs: Vec<(At<SmolStr>, Vec<Send>)>,
    pub(crate) outputs: Vec<(At<SmolStr>, Vec<Send>)>,
    /// More topics on which any message counts as an output.
    pub(crate) watch: Vec<Filter>,
    counters: Vec<String>,
    /// The devices that a walk takes the place of.
    pub(crate) plays: Vec<At<String>>,
    pub(crate) quiescence: Duration,
    /// Between the inputs of an exported test.
    pub(crate) period: Duration,
    pub(crate) patience: Duration,
    pub(crate) log: Option<InputLog>,
    pub(crate) screens: Vec<ScreenCheck>,
}

/// How inputs reach a device that replays a file.
#[derive(Clone, Debug)]
pub(crate) struct InputLog {
    pub(crate) parameter: At<String>,
    /// With the local `msg`.
    pub(crate) columns: Vec<(SmolStr, Template)>,
}

/// Something that a person should see.
#[derive(Clone, Debug)]
pub(crate) struct ScreenCheck {
    /// With none, it applies in all.
    pub(crate) states: Vec<At<String>>,
    pub(crate) on: Option<Filter>,
    /// Gives the text of a condition. With `on`, it has the locals `count` and `msg`.
    pub(crate) expect: Template,
}

impl Default for Binding {
    fn default() -> Self {
        Self {
            place: None,
            captures: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            watch: Vec::new(),
            counters: Vec::new(),
            plays: Vec::new(),
            quiescence: Duration::from_micros(100_000),
            period: Duration::from_secs(1),
            patience: Duration::from_micros(500_000),
            log: None,
            screens: Vec::new(),
        }
    }
}

impl Binding {
    pub(super) fn load(node: &Node, context: &mut LoadContext) -> Result<Self> {
        let (text, usual, scope) = (node.read::<BindingText>()?, Self::default(), &context.scope);
        let with = |locals: &[&str]| {
            let mut scope = scope.clone();
            for name in locals {
                scope.add_local(name, Type::Any);
            }
            scope
        };
        let sends = |name: &At<SmolStr>, texts: &[SendText]| {
            let sends = texts.iter().map(|text| context.send(text, &with(&["name", "input"]), Owner::Test));
            Ok((name.clone(), sends.collect::<Result<_>>()?))
        };
        let filter = |node: &Node| Ok(Pattern::read(node, scope, 0)?.eval_filter(&mut Env::default())?);
        let capture = |node: &Node| match scope.constant(node)?.to_string() {
            text if text.contains(['+', '#']) => Err(node.expected("a topic level with no wildcard")),
            text => Ok(text.into()),
        };
        let screen = |text: &ScreenText| {
            let expect = Template::read(&text.expect, &with(if text.on.is_some() { &["count", "msg"] } else { &[] }))?;
            Ok(ScreenCheck { states: text.states.0.clone(), on: text.on.as_ref().map(filter).transpose()?, expect })
        };
        let log = |text: &LogText| -> Result<InputLog> {
            if !context.folders.contains_key(text.parameter.as_str()) {
                let error = text.parameter.place.error(format!("there is no parameter `{}`", text.parameter.value));
                return Err(error.help("name the one that holds the path of the log"));
            }
            let columns = text.columns.load_each(|node| Template::read(node, &with(&["msg"])))?;
            Ok(InputLog { parameter: text.parameter.clone(), columns })
        };
        let period = scope.optional_period(&text.period)?.unwrap_or(usual.period);
        let patience = scope.optional_period(&text.patience)?.unwrap_or(Duration::from_micros(period.micros() / 2));
        if let Some(node) = &text.patience
            && patience >= period
        {
            return Err(node.place.error(format!("`patience:` must be shorter than `period:`, which is {period}")));
        }
        let inputs = text.inputs.0.iter().map(|(name, text)| sends(name, std::slice::from_ref(text)));
        Ok(Self {
            place: Some(node.place.clone()),
            captures: text.captures.load_each(capture)?,
            inputs: inputs.collect::<Result<_>>()?,
            outputs: text.outputs.0.iter().map(|(name, texts)| sends(name, &texts.0)).collect::<Result<_>>()?,
            watch: text.watch.0.iter().map(filter).collect::<Result<_>>()?,
            quiescence: scope.optional_period(&text.quiescence)?.unwrap_or(usual.quiescence),
            log: text.log.as_ref().map(log).transpose()?,
            screens: text.screens.iter().map(screen).collect::<Result<_>>()?,
            counters: text.counters.0,
            plays: text.plays.0,
            period,
            patience,
        })
    }

    /// The `number`th input of a run, with that number in its counting fields.
    pub(crate) fn numbered(&self, message: &Publication, number: usize) -> Publication {
        let counts = |name: &SmolStr| self.counters.iter().any(|counter| counter == name);
        match message.payload.value() {
            Value::Record(fields) if fields.iter().any(|(name, _)| counts(name)) => {
                let field = |(name, value): &(SmolStr, Value)| {
                    (name.clone(), if counts(name) { Value::Int(number as i64) } else { value.clone() })
                };
                let payload = Payload::from_value(Value::Record(fields.iter().map(field).collect()));
                Publication::new(message.topic.clone(), payload, message.qos, message.retain)
            }
            _ => message.clone(),
        }
    }
}
