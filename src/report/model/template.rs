//! Writes a suite in any format, by giving its JSON form to a Jinja template.

use std::io::{self, Write};
use std::path::Path;

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde_json::Value as Json;

use crate::lang::{Diagnostic, Result};
use crate::model::Source;

const LARGEST: usize = 256 << 20;

struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `template` is a file, or `pytest`.
pub(crate) fn render(template: &Path, json: &str) -> Result<String> {
    let source = match template.to_str() {
        Some(name @ "pytest") => Source { file: name.into(), text: include_str!("pytest.jinja").into() },
        _ => Source::open(template)?,
    };
    let context = value(serde_json::from_str(json).map_err(|error| Diagnostic::rig(error.to_string()))?);
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let is_markup = template.to_string_lossy().split('.').skip(1).any(|part| matches!(part, "html" | "htm" | "xml"));
    environment.set_auto_escape_callback(move |_| if is_markup { AutoEscape::Html } else { AutoEscape::None });
    let mut text = Bounded(Vec::new());
    let parsed = environment.template_from_named_str(&source.file, &source.text);
    if let Some(error) = parsed.map_or_else(Some, |parsed| parsed.render_captured_to(context, &mut text).err()) {
        let cause = match (error.kind(), error.detail()) {
            (minijinja::ErrorKind::WriteFailure, _) => format!("it writes more than {} MB", LARGEST >> 20),
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        };
        let line = source.text.lines().nth(error.line().unwrap_or(1).saturating_sub(1)).unwrap_or(source.end());
        let part = error.range().and_then(|range| source.text.get(range)).unwrap_or(line);
        let help = "a template sees what `--json` prints: `model`, `method`, and `tests` with `inputs` and `outputs`";
        return Err(source.error(part, format!("this template fails: {cause}")).help(help));
    }
    Ok(String::from_utf8_lossy(&text.0).into_owned() + "\n")
}

fn value(json: Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_u64().into(),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let fields = fields.into_iter().map(|(name, field)| (name, value(field)));
            fields.collect::<std::collections::BTreeMap<_, _>>().into()
        }
    }
}
