//! An acceptance test as it is written, and its checks.

use std::sync::Arc;

use serde::Deserialize;
use smol_str::SmolStr;

use super::{Change, RequestStep, Step, Test, Timing};
use crate::device::{LoadContext, Owner, SendText};
use crate::judge::monitor::{EventPatternText, ExpectedEvent};
use crate::lang::{
    At, Content, Duration, Either, Env, Expression, Mistake, Node, Result, Scope, Screen, Span, Template, Time, Type,
    Value, suggest,
};
use crate::mqtt::ClientId;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub(crate) struct StepText {
    /// For so long.
    wait: Option<Node>,
    /// Until this time in the run.
    wait_until: Option<Node>,
    send: Option<SendText>,
    /// Such as `lamp[0].press`.
    act: Option<Node>,
    /// The action's `input`.
    with: Option<Node>,
    /// Switches an absent device on.
    add: Option<Node>,
    /// Switches a device off.
    remove: Option<Node>,
    /// With `false`, a removed device just vanishes.
    goodbye: Option<Node>,
    /// A condition on what devices show, or an event such as `{sent: TOPIC}`.
    #[schemars(with = "Option<crate::lang::OrShort<EventPatternText>>")]
    expect: Option<Node>,
    /// It must come true in this time.
    within: Option<Node>,
    /// It must stay true this long, or with `run` to the end.
    throughout: Option<Node>,
    /// Forgives lapses this short.
    grace: Option<Node>,
    /// These make other kinds of step, and are here to be suggested for a misspelling.
    #[serde(rename = "run")]
    #[schemars(skip)]
    _run: Option<Node>,
    #[serde(rename = "http")]
    #[schemars(skip)]
    _http: Option<Node>,
    #[serde(rename = "pick")]
    #[schemars(skip)]
    _pick: Option<Node>,
    #[serde(rename = "repeat")]
    #[schemars(skip)]
    _repeat: Option<Node>,
}

/// The steps that the schema allows, but for a pattern's.
pub(crate) type StepForm = Either<StepText, super::request_step::RequestText>;

/// A line of a test whose pattern has been unfolded.
pub(crate) enum TestLine {
    Step(Node),
    /// A name has this value from here on.
    Picked(SmolStr, Value),
}

impl Test {
    /// `scope` holds the parameters and what the devices show.
    pub(crate) fn load(name: &At<SmolStr>, lines: &[TestLine], scope: &Scope, context: &LoadContext) -> Result<Self> {
        if lines.is_empty() {
            return Err(name.place.error("this test has no steps").help("add `- expect: ...`"));
        }
        let (mut scope, mut steps, mut texts) = (scope.clone(), Vec::new(), Vec::new());
        for line in lines {
            match line {
                TestLine::Picked(name, value) => scope.fix(name.clone(), value.clone()),
                TestLine::Step(node) => {
                    texts.push(node);
                    steps.push(match RequestStep::load(node, &mut scope)? {
                        Some(request) => Step::Request(Box::new(request)),
                        None => step(&node.read()?, &scope, context)?,
                    });
                }
            }
        }
        let endless =
            steps.iter().position(|step| matches!(step, Step::Expect(_, Timing::Throughout { length: None, .. })));
        if let Some(next) = endless.and_then(|at| texts.get(at + 1)) {
            return Err(next.place.error("this step is never reached, since the one before it lasts the whole run"));
        }
        Ok(Self { name: name.to_string(), steps, patience: Default::default() })
    }
}

fn step(text: &At<StepText>, scope: &Scope, context: &LoadContext) -> Result<Step> {
    let options = [
        (&text.with, "`with:` goes with `act:`", &text.act),
        (&text.goodbye, "`goodbye:` goes with `remove:`", &text.remove),
        (&text.within, "`within:` goes with `expect:`", &text.expect),
        (&text.throughout, "`throughout:` goes with `expect:`", &text.expect),
        (&text.grace, "`grace:` goes with `throughout:`", &text.throughout),
    ];
    for (option, rule, owner) in options {
        if let (Some(option), None) = (option, owner) {
            return Err(option.place.error(rule).help("write both in one step, under the same `- `"));
        }
    }
    let acting = Owner::Test.running(scope);
    let kinds = [&text.wait, &text.wait_until, &text.act, &text.expect, &text.add, &text.remove];
    let node = match (&kinds.into_iter().flatten().collect::<Vec<_>>()[..], &text.send) {
        ([], Some(send)) => return context.send(send, &acting, Owner::Test).map(Step::Send),
        ([node], None) => *node,
        _ => {
            let kinds = "`wait:`, `wait_until:`, `send:`, `act:`, `add:`, `remove:`, `run:`, `http:` or `expect:`";
            return Err(text.place.error(format!("a step does one thing: {kinds}")).help("start each with `- `"));
        }
    };
    match kinds.map(Option::is_some) {
        [true, ..] => scope.duration(node).map(Step::Wait),
        [_, true, ..] => Ok(Step::WaitUntil(Time::ZERO + scope.duration(node)?)),
        [_, _, true, ..] => {
            let (devices, action) = action(node, scope)?;
            let input = text.with.as_ref().map(|input| Template::read(input, &acting)).transpose()?;
            Ok(Step::Act { devices, action: At { place: node.place.clone(), value: action }, input })
        }
        [.., true, _, _] if matches!(node.content, Content::Map(_)) => {
            if let Some(length) = &text.throughout {
                let help = "to forbid or to count events, write a monitor with `never:` or `silence:`";
                return Err(length.place.error("an event cannot be expected `throughout:`").help(help));
            }
            let within = scope.optional_duration(&text.within)?.unwrap_or_default();
            Ok(Step::ExpectEvent(Box::new(ExpectedEvent::load(&node.read()?, scope, context)?), within))
        }
        [.., true, _, _] => Ok(Step::Expect(Expression::condition(node, scope)?, timing(text, scope)?)),
        [.., joins, _] => {
            let named =
                devices(node, scope)?.ok_or_else(|| node.expected("a device or a fleet, as in `lamp` or `lamp[2]`"));
            let change =
                Change { devices: named?.1, joins, says_goodbye: text.goodbye.is_none() || scope.flag(&text.goodbye)? };
            Ok(Step::Change(At { place: node.place.clone(), value: change }))
        }
    }
}

fn timing(text: &StepText, scope: &Scope) -> Result<Timing> {
    match (&text.within, &text.throughout) {
        (Some(within), Some(_)) => {
            let error = within.place.error("a step has `within:` or `throughout:`, not both");
            Err(error.help("to allow lapses, use `grace:`"))
        }
        (_, Some(length)) => Ok(Timing::Throughout {
            length: if length.text().is_ok_and(|word| word == "run") { None } else { Some(scope.duration(length)?) },
            grace: scope.optional_duration(&text.grace)?.unwrap_or(Duration::ZERO),
        }),
        (within, None) => Ok(Timing::Within(scope.optional_duration(within)?.unwrap_or(Duration::ZERO))),
    }
}

/// `lamp.press`, `lamp[2].press`, or for a whole fleet `lamp.press`.
fn action(node: &Node, scope: &Scope) -> Result<(Vec<ClientId>, SmolStr)> {
    let text = node.text()?;
    let malformed = || node.expected("a device and an action, as in `lamp.press` or `lamp[0].press`");
    let (target, action) = text.rsplit_once('.').ok_or_else(malformed)?;
    let (screen, devices) = devices(&Node::scalar(&node.place, Value::text(target)), scope)?.ok_or_else(malformed)?;
    if !screen.actions.iter().any(|known| known == action) {
        let help =
            suggest(action, &screen.actions).unwrap_or_else(|| format!("give it a rule with `action: {action}`"));
        let message = format!("`{}` has no action `{action}`", screen.name);
        return Err(node.place.blame(&text, Mistake::new(Span::new(target.len() + 1, text.len()), message).help(help)));
    }
    Ok((devices, action.into()))
}

/// The device or the fleet that `node` names, if it does.
fn devices(node: &Node, scope: &Scope) -> Result<Option<(Arc<Screen>, Vec<ClientId>)>> {
    let devices = Expression::bare(node, scope)?;
    let screen = match (devices.ty(), devices.ty().item()) {
        (Type::Device(screen), _) if devices.is_constant() => screen.clone(),
        (_, Type::Device(screen)) if devices.is_constant() => screen,
        _ => return Ok(None),
    };
    let numbers = match devices.eval(&mut Env::default())? {
        Value::List(numbers) => numbers.to_vec(),
        number => vec![number],
    };
    Ok(Some((screen, numbers.iter().filter_map(Value::as_whole).map(|number| ClientId(number as usize)).collect())))
}
