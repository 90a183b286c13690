//! Makes a payload, with random values in it, that is meant to fit a JSON Schema.

use serde_json::{Map, Value as Json, json};

use super::references::Documents;
use crate::campaign::draft::text::constant;
use crate::campaign::export::spelling::term;
use crate::lang::Value;

const DEEPEST: usize = 12;
/// Below this, only what is required is made, so that a schema which contains itself comes to an end.
const DEEPEST_OPTIONAL: usize = 3;
const MOST_PARTS: usize = 2000;
/// How far a number ranges where its schema leaves an end open.
const USUAL_SPAN: f64 = 100.0;

/// A payload as a scenario writes it: text in it may hold `${...}`.
pub(super) fn fitting(documents: &Documents, schema: &Json) -> Option<Json> {
    Maker { documents, parts_left: MOST_PARTS }.make(schema, 0)
}

/// Whether what fits is a string.
pub(super) fn is_string(documents: &Documents, schema: &Json) -> bool {
    let mut flat = Map::new();
    Maker { documents, parts_left: MOST_PARTS }.flatten(schema, &mut flat, 0);
    let schema = Json::Object(flat);
    kind(&schema) == Some("string") || schema["const"].is_string() || schema["enum"][0].is_string()
}

/// Its type, or the first of its types that is not null.
fn kind(schema: &Json) -> Option<&str> {
    let first = schema["type"].as_array().and_then(|kinds| kinds.iter().find(|kind| *kind != "null"));
    first.unwrap_or(&schema["type"]).as_str()
}

struct Maker<'d> {
    documents: &'d Documents,
    parts_left: usize,
}

impl Maker<'_> {
    /// `schema` with its `allOf`, and one of its alternatives, folded into it.
    fn flatten(&mut self, schema: &Json, into: &mut Map<String, Json>, depth: usize) -> Option<()> {
        if self.parts_left == 0 || depth >= DEEPEST {
            return None;
        }
        self.parts_left -= 1;
        let schema = self.documents.resolve(schema);
        for (name, value) in schema.as_object().into_iter().flatten() {
            match (name.as_str(), into.get_mut(name), value) {
                ("properties", Some(Json::Object(known)), Json::Object(more)) => {
                    for (name, own) in more {
                        let both = known.get(name).map(|other| json!({"allOf": [other, own]}));
                        known.insert(name.clone(), both.unwrap_or_else(|| own.clone()));
                    }
                }
                ("required", Some(Json::Array(known)), Json::Array(more)) => known.extend(more.iter().cloned()),
                _ => _ = into.insert(name.clone(), value.clone()),
            }
        }
        let first_real = |name: &str| schema[name].as_array()?.iter().find(|one| one["type"] != "null");
        for part in
            schema["allOf"].as_array().into_iter().flatten().chain(first_real("oneOf")).chain(first_real("anyOf"))
        {
            self.flatten(part, into, depth + 1)?;
        }
        (*schema != false).then_some(())
    }

    fn make(&mut self, schema: &Json, depth: usize) -> Option<Json> {
        let mut flat = Map::new();
        self.flatten(schema, &mut flat, depth)?;
        let schema = Json::Object(flat);
        if let Some(value) = schema.get("const") {
            return Some(constant(value));
        }
        if let Some(choices) = schema["enum"].as_array() {
            let spelt = |choice: &Json| term(&serde_json::from_value::<Value>(choice.clone()).ok()?);
            return match choices.iter().map(spelt).collect::<Option<Vec<_>>>() {
                Some(words) if words.len() > 1 => Some(format!("${{random_choice([{}])}}", words.join(", ")).into()),
                _ => choices.first().map(constant),
            };
        }
        let given =
            [&schema["examples"][0], &schema["example"], &schema["default"]].into_iter().find(|it| !it.is_null());
        match kind(&schema) {
            Some("object") => self.object(&schema, depth),
            None if schema["properties"].is_object() || schema["required"].is_array() => self.object(&schema, depth),
            Some("array") => self.array(&schema, depth),
            Some("integer") => number(&schema, 1.0),
            Some("number") => number(&schema, 0.1).or_else(|| number(&schema, 1e-6)),
            Some("boolean") => Some("${random_choice([true, false])}".into()),
            Some("null") => Some(Json::Null),
            _ => text(&schema, given),
        }
    }

    fn object(&mut self, schema: &Json, depth: usize) -> Option<Json> {
        let required: Vec<&str> =
            schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str).collect();
        let mut fields = Map::new();
        for (name, own) in schema["properties"].as_object().into_iter().flatten() {
            if required.contains(&name.as_str()) {
                fields.insert(name.clone(), self.make(own, depth + 1)?);
            } else if depth < DEEPEST_OPTIONAL {
                fields.extend(self.make(own, depth + 1).map(|value| (name.clone(), value)));
            }
        }
        for name in required {
            if !fields.contains_key(name) {
                fields.insert(name.into(), self.make(&schema["additionalProperties"], depth + 1)?);
            }
        }
        Some(fields.into())
    }

    fn array(&mut self, schema: &Json, depth: usize) -> Option<Json> {
        if let Some(each) = schema["items"].as_array() {
            return each.iter().map(|own| self.make(own, depth + 1)).collect();
        }
        let usual = u64::from(depth < DEEPEST_OPTIONAL && schema["maxItems"] != 0);
        (0..schema["minItems"].as_u64().unwrap_or(0).max(usual))
            .map(|_| self.make(&schema["items"], depth + 1))
            .collect()
    }
}

/// A random multiple of the schema's own step, or else of `step`.
fn number(schema: &Json, step: f64) -> Option<Json> {
    let step =
        schema["multipleOf"].as_f64().filter(|own| *own > 0.0 && (step < 1.0 || own.fract() == 0.0)).unwrap_or(step);
    let steps = |name: &str| schema[name].as_f64().map(|end| (end / step * 1e6).round() / 1e6);
    let low = [steps("minimum").map(f64::ceil), steps("exclusiveMinimum").map(|end| end.floor() + 1.0)];
    let high = [steps("maximum").map(f64::floor), steps("exclusiveMaximum").map(|end| end.ceil() - 1.0)];
    let span = (USUAL_SPAN / step).ceil();
    let (low, high) = match (low.into_iter().flatten().reduce(f64::max), high.into_iter().flatten().reduce(f64::min)) {
        (Some(low), Some(high)) => (low, high),
        (Some(low), None) => (low, low.max(0.0) + span),
        (None, Some(high)) => (if high > 0.0 { 0.0 } else { high - span }, high),
        (None, None) => (0.0, span),
    };
    // Beyond this, a float cannot tell one whole number from the next.
    let (low, high) = (low.max(-9e15) as i64, high.min(9e15) as i64);
    let whole = format!("random_int({low}, {high})");
    let per_one = (1.0 / step).round();
    let value = match step {
        1.0 => whole,
        ..1.0 if (per_one * step - 1.0).abs() < 1e-9 => format!("{whole} / {per_one}"),
        _ => format!("{whole} * {step}"),
    };
    (low <= high).then(|| format!("${{{value}}}").into())
}

/// A pattern is met only by an example that the schema gives.
fn text(schema: &Json, given: Option<&Json>) -> Option<Json> {
    if !schema["pattern"].is_null() {
        return given.map(constant);
    }
    let formatted = match schema["format"].as_str() {
        Some("date-time") => return Some("${iso_time()}".into()),
        Some("uuid") => return Some("${uuid()}".into()),
        Some("date") => Some("${slice(iso_time(), 0, 10)}"),
        Some("time") => Some("${slice(iso_time(), 11)}"),
        Some("duration") => Some("PT1M"),
        Some("email" | "idn-email") => Some("device@example.com"),
        Some("hostname" | "idn-hostname") => Some("device.example"),
        Some("uri" | "iri" | "url") => Some("https://device.example/"),
        Some("ipv4") => Some("192.0.2.1"),
        Some("ipv6") => Some("2001:db8::1"),
        _ => None,
    };
    let length = schema["maxLength"].as_u64().unwrap_or(4).min(4).max(schema["minLength"].as_u64().unwrap_or(0));
    let filler = (length <= 1000).then(|| "text".chars().cycle().take(length as usize).collect());
    given.map(constant).or(formatted.map(Json::from)).or(filler.map(Json::String))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_to_its_ends_and_its_step() {
        let made = |schema, step| number(&schema, step).map(|made| made.as_str().unwrap().to_owned());
        assert_eq!(made(json!({"minimum": 0}), 1.0).unwrap(), "${random_int(0, 100)}");
        assert_eq!(made(json!({"exclusiveMinimum": 0, "maximum": 0.3}), 0.1).unwrap(), "${random_int(1, 3) / 10}");
        assert_eq!(
            made(json!({"minimum": 3, "exclusiveMaximum": 20, "multipleOf": 5}), 1.0).unwrap(),
            "${random_int(1, 3) * 5}"
        );
        assert_eq!(made(json!({"maximum": -5}), 1.0).unwrap(), "${random_int(-105, -5)}");
        assert_eq!(made(json!({"minimum": 0.2, "maximum": 0.8}), 1.0), None);
    }
}
