//! Parameters: their defaults, and the values that `--set` or a trace gives them.

use std::path::PathBuf;
use std::str::FromStr;

use smol_str::SmolStr;

use super::sources::Sources;
use crate::device::LoadContext;
use crate::lang::{At, Diagnostic, Duration, Env, Node, Result, Template, Type, Value};

/// A value for a parameter, as `--set` gives it.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub(crate) name: SmolStr,
    /// Text is read as whatever the parameter's default is.
    pub(crate) value: Value,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
        Ok(Self { name: name.into(), value: Value::text(value) })
    }
}

impl Setting {
    /// From a scenario's `params`, as a trace holds them.
    pub(crate) fn all_in(params: &Value) -> Vec<Self> {
        let Value::Record(fields) = params else { return Vec::new() };
        fields.iter().map(|(name, value)| Self { name: name.clone(), value: value.clone() }).collect()
    }

    /// As it is typed.
    pub(crate) fn flag(&self) -> [String; 2] {
        ["--set".into(), format!("{}={}", self.name, self.value)]
    }

    fn like(&self, default: &Value) -> Result<Value> {
        let value = match (&self.value, default) {
            (Value::Text(_), Value::Text(_)) => self.value.clone(),
            (Value::Text(text), _) => as_yaml_reads(text).unwrap_or_else(|| self.value.clone()),
            (value, _) => value.clone(),
        };
        let wanted = Type::of(default);
        if !Type::of(&value).meets(&wanted) {
            let message = format!("the parameter `{}` must be {wanted}, not {}", self.name, value.quoted());
            return Err(Diagnostic::new(message).help(format!("its default is {}", default.quoted())));
        }
        Ok(value)
    }
}

/// The value that is not text which `text` would be in a scenario, if any.
fn as_yaml_reads(text: &str) -> Option<Value> {
    if let Ok(length) = text.parse::<Duration>() {
        return Some(length.into());
    }
    let node = Node::parse("--set", text.into()).ok()?;
    let value = Template::read(&node, &Default::default()).ok()?.eval(&mut Env::default()).ok()?;
    match value {
        Value::Text(_) => None,
        Value::Null => (text == "null").then_some(value),
        Value::List(_) | Value::Record(_) => text.starts_with(['[', '{']).then_some(value),
        _ => Some(value),
    }
}

/// Adds the parameters to `context`, and returns them as a record for a trace. A later file's default wins.
/// A case's `values` replace those defaults.
pub(super) fn resolve(
    sources: &Sources,
    values: &[(At<SmolStr>, Node)],
    settings: &[Setting],
    context: &mut LoadContext,
) -> Result<Value> {
    let mut waiting: Vec<&(At<SmolStr>, Node)> = Vec::new();
    for entry in sources.iter().flat_map(|source| &source.params.0).chain(values) {
        match waiting.iter_mut().find(|(name, _)| name.value == entry.0.value) {
            Some(earlier) => *earlier = entry,
            None => waiting.push(entry),
        }
    }
    let mut record = Vec::new();
    while !waiting.is_empty() {
        // A default may use any other parameter, so take whichever can be worked out.
        let ready = waiting.iter().position(|(_, node)| Template::initial(node, &context.scope).is_ok());
        let (name, node) = waiting.remove(ready.unwrap_or(0));
        let default = Template::initial(node, &context.scope)?.eval(&mut Env::default())?;
        let (value, folder) = match settings.iter().rfind(|setting| setting.name == name.value) {
            Some(setting) => (setting.like(&default)?, PathBuf::new()),
            None => (default, context.folder(node).to_owned()),
        };
        let recorded = if let Value::Duration(_) = value { Value::text(value.to_string()) } else { value.clone() };
        record.push((name.value.clone(), recorded));
        context.scope.add_parameter(name, value)?;
        context.folders.insert(name.value.clone(), folder);
    }
    Ok(Value::Record(record.into()))
}
