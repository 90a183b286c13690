//! A `run:` or `http:` step as it is written, and its checks.

use serde::Deserialize;

use super::{Pairs, Polling, RequestStep, RequestTemplate};
use crate::data::folder_of;
use crate::device::Owner;
use crate::judge::acceptance::request::{OF_A_COMMAND, OF_A_REQUEST};
use crate::lang::{Content, Domain, Duration, Env, Expression, Named, Node, Result, Scope, Template, Type, Value};

const EVERY: Duration = Duration::from_micros(100_000);
const TIMEOUT: Duration = Duration::from_secs(10);
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Request")]
pub(crate) struct RequestText {
    /// A command, whose answer `expect:` reads.
    run: Option<Node>,
    #[serde(default)]
    env: Named<Node>,
    stdin: Option<Node>,
    /// Such as `GET http://localhost:8080/state`.
    http: Option<Node>,
    #[serde(default)]
    headers: Named<Node>,
    json: Option<Node>,
    body: Option<Node>,
    expect: Option<Node>,
    /// Names for parts of the answer, which later steps can read.
    #[serde(default)]
    keep: Named<Node>,
    within: Option<Node>,
    throughout: Option<Node>,
    /// How often it asks again.
    every: Option<Node>,
    timeout: Option<Node>,
}

impl RequestStep {
    /// `None` if this is another kind of step. What it keeps is added to `scope`, for the steps after it.
    pub(in crate::judge::acceptance) fn load(node: &Node, scope: &mut Scope) -> Result<Option<Self>> {
        if node.get("run").or(node.get("http")).is_none() {
            return Ok(None);
        }
        let text: RequestText = node.read()?;
        for (keys, owner) in [(&["env", "stdin"][..], "run"), (&["headers", "json", "body"], "http")] {
            if let Some((key, stray)) = keys.iter().find_map(|key| Some((key, node.get(key)?)))
                && node.get(owner).is_none()
            {
                return Err(stray.place.error(format!("`{key}:` goes with `{owner}:`")));
            }
        }
        let acting = Owner::Test.running(scope);
        let (template, names) = match (&text.run, &text.http) {
            (Some(command), None) => (text.command(command, &acting)?, OF_A_COMMAND),
            (None, Some(line)) => (text.request(line, &acting)?, OF_A_REQUEST),
            _ => return Err(node.place.error("a step has `run:` or `http:`, not both").help("start each with `- `")),
        };
        let mut answered = scope.clone().with_clock();
        for (name, ty) in names {
            answered.add_local(name, ty);
        }
        let polling = text.polling(scope)?;
        let mut keep = Vec::new();
        for (name, value) in &text.keep.0 {
            let value = Template::read(value, &answered)?;
            answered.check_name(name, &name.place)?;
            scope.add_variable(name, value.ty())?;
            keep.push(value);
        }
        let usual_timeout = if let Polling::Within(length) = polling { length.max(TIMEOUT) } else { TIMEOUT };
        Ok(Some(Self {
            place: node.place.clone(),
            expect: text.expect.as_ref().map(|condition| Expression::condition(condition, &answered)).transpose()?,
            every: scope.optional_period(&text.every)?.unwrap_or(EVERY),
            timeout: scope.optional_period(&text.timeout)?.unwrap_or(usual_timeout),
            template,
            keep,
            polling,
        }))
    }
}

fn is_fixed(template: &Template) -> bool {
    template.expressions().into_iter().all(Expression::is_constant)
}

fn pairs(named: &Named<Node>, scope: &Scope) -> Result<Pairs> {
    named.0.iter().map(|(name, value)| Ok((name.value.clone(), Template::read(value, scope)?))).collect()
}

impl RequestText {
    fn polling(&self, scope: &Scope) -> Result<Polling> {
        match (&self.within, &self.throughout, &self.every) {
            (Some(within), Some(_), _) => Err(within.place.error("a step has `within:` or `throughout:`, not both")),
            (Some(length), ..) => scope.period(length).map(Polling::Within),
            (_, Some(length), _) => scope.period(length).map(Polling::Throughout),
            (.., Some(every)) => Err(every.place.error("`every:` goes with `within:` or `throughout:`")),
            _ => Ok(Polling::Once),
        }
    }

    /// Nothing that is worked out during the run can choose the program, or be read by a shell as code.
    fn command(&self, node: &Node, scope: &Scope) -> Result<RequestTemplate> {
        let literal = |word: &str| Node::scalar(&node.place, Value::text(word));
        let nodes = match &node.content {
            Content::List(words) if !words.is_empty() => words.to_vec(),
            _ => {
                node.text()?;
                vec![literal("sh"), literal("-ec"), node.clone()]
            }
        };
        let words = nodes.iter().map(|word| Template::read(word, scope)).collect::<Result<Vec<_>>>()?;
        if !is_fixed(&words[0]) {
            return Err(nodes[0].place.error("only a program's arguments can be worked out during the run"));
        }
        let (mut in_shell, mut takes_code) = (false, false);
        for (word, node) in words.iter().zip(&nodes) {
            if !is_fixed(word) && takes_code {
                let help = "write the command as a list, `[program, \"${value}\"]`, or pass the value under `env:`";
                return Err(node.place.error("a value from the run cannot go into a shell line").help(help));
            }
            let text = if is_fixed(word) { word.eval(&mut Env::default())?.to_string() } else { String::new() };
            let is_flag = text.starts_with('-');
            takes_code = in_shell && is_flag && (takes_code || !text.starts_with("--") && text.contains('c'));
            in_shell |= SHELLS.contains(&text.rsplit('/').next().unwrap_or_default());
        }
        Ok(RequestTemplate::Run {
            words,
            folder: folder_of(node.place.file()).join("."),
            env: pairs(&self.env, scope)?,
            stdin: self.stdin.as_ref().map(|stdin| Template::read(stdin, scope)).transpose()?,
        })
    }

    /// `GET http://...`, or the URL alone.
    fn request(&self, node: &Node, scope: &Scope) -> Result<RequestTemplate> {
        let line = node.text()?;
        let (method, address) = match line.split_once(' ') {
            Some((method, address)) if METHODS.contains(&method) => (method, address.trim()),
            _ if self.json.is_some() || self.body.is_some() => ("POST", line.as_str()),
            _ => ("GET", line.as_str()),
        };
        if !["http://", "https://", "${"].iter().any(|start| address.starts_with(start)) {
            let help = format!("a method, if there is one, is one of {}", METHODS.join(", "));
            return Err(node.expected("a request such as `GET http://localhost:8080/things`").help(help));
        }
        let address = Node::scalar(&node.place, Value::text(address));
        Template::within(&address, scope, "http", &Domain::Of(Type::Text))?;
        let body = match (&self.json, &self.body) {
            (Some(_), Some(body)) => return Err(body.place.error("a request has `json:` or `body:`, not both")),
            (Some(body), _) | (_, Some(body)) if ["GET", "HEAD"].contains(&method) => {
                return Err(body.place.error(format!("a {method} request sends nothing")));
            }
            (json, body) => json.as_ref().or(body.as_ref()),
        };
        Ok(RequestTemplate::Http {
            method: method.into(),
            url: Expression::embedded(&address, scope, &Type::Text)?,
            headers: pairs(&self.headers, scope)?,
            body: body.map(|body| Template::read(body, scope)).transpose()?,
            is_json: self.json.is_some(),
        })
    }
}
