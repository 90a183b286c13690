//! An acceptance test as it is written, and its checks.

use serde::Deserialize;
use smol_str::SmolStr;

use super::{Ask, Patience, Step, Test};
use crate::diagnostic::{Mistake, Result, Span, suggest};
use crate::expr::{Env, Expression, Scope, Template, Type};
use crate::model::{Context, Role, SendText};
use crate::time::{Duration, Time};
use crate::trace::ClientId;
use crate::value::Value;
use crate::yaml::{At, Node};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepText {
    wait: Option<Node>,
    wait_until: Option<Node>,
    send: Option<SendText>,
    act: Option<Node>,
    with: Option<Node>,
    expect: Option<Node>,
    within: Option<Node>,
    throughout: Option<Node>,
    grace: Option<Node>,
    /// These two make another kind of step, and are here to be suggested for a misspelling.
    #[serde(rename = "run")]
    _run: Option<Node>,
    #[serde(rename = "http")]
    _http: Option<Node>,
}

impl Test {
    /// `scope` holds the parameters and what the devices show.
    pub(crate) fn load(name: &At<SmolStr>, texts: &[Node], scope: &Scope, context: &Context) -> Result<Self> {
        if texts.is_empty() {
            return Err(name.place.error("this test has no steps").help("add `- expect: ...`"));
        }
        let mut scope = scope.clone();
        let step = |node: &Node| match Ask::load(node, &mut scope)? {
            Some(ask) => Ok(Step::Ask(Box::new(ask))),
            None => step(&node.read()?, &scope, context),
        };
        let steps: Vec<Step> = texts.iter().map(step).collect::<Result<_>>()?;
        let endless =
            steps.iter().position(|step| matches!(step, Step::Expect(_, Patience::Throughout { length: None, .. })));
        match endless.and_then(|at| texts.get(at + 1)) {
            Some(next) => {
                Err(next.place.error("this step is never reached, since the one before it lasts the whole run"))
            }
            None => Ok(Self { name: name.to_string(), steps }),
        }
    }
}

fn step(text: &At<StepText>, scope: &Scope, context: &Context) -> Result<Step> {
    let options = [
        (&text.with, "`with:` goes with `act:`", &text.act),
        (&text.within, "`within:` goes with `expect:`", &text.expect),
        (&text.throughout, "`throughout:` goes with `expect:`", &text.expect),
        (&text.grace, "`grace:` goes with `throughout:`", &text.throughout),
    ];
    for (option, rule, owner) in options {
        if let (Some(option), None) = (option, owner) {
            return Err(option.place.error(rule).help("write both in one step, under the same `- `"));
        }
    }
    let acting = Role::Test.running(scope);
    match (&text.wait, &text.wait_until, &text.send, &text.act, &text.expect) {
        (Some(length), None, None, None, None) => scope.duration(length).map(Step::Wait),
        (None, Some(time), None, None, None) => Ok(Step::WaitUntil(Time::ZERO + scope.duration(time)?)),
        (None, None, Some(send), None, None) => context.send(send, &acting, Role::Test).map(Step::Send),
        (None, None, None, Some(node), None) => {
            let (devices, action) = action(node, scope)?;
            Ok(Step::Act {
                devices,
                action,
                input: text.with.as_ref().map(|input| Template::read(input, &acting)).transpose()?,
            })
        }
        (None, None, None, None, Some(condition)) => {
            Ok(Step::Expect(Expression::condition(condition, scope)?, patience(text, scope)?))
        }
        _ => Err(text
            .place
            .error("a step does one thing: `wait:`, `wait_until:`, `send:`, `act:`, `run:`, `http:` or `expect:`")
            .help("start each with `- `")),
    }
}

fn patience(text: &StepText, scope: &Scope) -> Result<Patience> {
    match (&text.within, &text.throughout) {
        (Some(within), Some(_)) => Err(within
            .place
            .error("a step has `within:` or `throughout:`, not both")
            .help("to allow lapses, use `grace:`")),
        (_, Some(length)) => Ok(Patience::Throughout {
            length: if length.text().is_ok_and(|word| word == "run") { None } else { Some(scope.duration(length)?) },
            grace: scope.optional_duration(&text.grace)?.unwrap_or(Duration::ZERO),
        }),
        (within, None) => Ok(Patience::Within(scope.optional_duration(within)?.unwrap_or(Duration::ZERO))),
    }
}

/// `lamp.press`, `lamp[2].press`, or for a whole fleet `lamp.press`.
fn action(node: &Node, scope: &Scope) -> Result<(Vec<ClientId>, SmolStr)> {
    let text = node.text()?;
    let malformed = || node.expected("a device and an action, as in `lamp.press` or `lamp[0].press`");
    let (target, action) = text.rsplit_once('.').ok_or_else(malformed)?;
    let devices = Expression::bare(&Node::scalar(&node.place, Value::text(target)), scope)?;
    let screen = match (devices.ty(), devices.ty().item()) {
        (Type::Device(screen), _) if devices.is_constant() => screen.clone(),
        (_, Type::Device(screen)) if devices.is_constant() => screen,
        _ => return Err(malformed()),
    };
    if !screen.actions.iter().any(|known| known == action) {
        let help =
            suggest(action, &screen.actions).unwrap_or_else(|| format!("give it a rule with `action: {action}`"));
        let mistake = Mistake::new(
            Span::new(target.len() + 1, text.len()),
            format!("`{}` has no action `{action}`", screen.name),
        );
        return Err(node.place.blame(&text, mistake.help(help)));
    }
    let numbers = match devices.eval(&mut Env::default())? {
        Value::List(numbers) => numbers.to_vec(),
        number => vec![number],
    };
    Ok((numbers.iter().filter_map(Value::as_whole).map(|number| ClientId(number as usize)).collect(), action.into()))
}
