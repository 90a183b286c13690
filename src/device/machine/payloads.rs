//! The `payloads:` section: each topic's format, with the `.proto` files and JSON Schemas that it names.

mod proto;
mod schema;

use std::sync::Arc;

use serde::Deserialize;
use smol_str::SmolStr;

use super::LoadContext;
use crate::lang::{
    At, Content, Filter, Formats, Level, Many, Named, Node, Packing, PayloadFormat, PayloadLayout, Result, Type,
    suggest,
};

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Format")]
pub(crate) struct FormatText {
    format: Option<Node>,
    packed: Option<At<Named<Node>>>,
    protobuf: Option<Node>,
    message: Option<Node>,
    #[serde(default)]
    imports: Many<Node>,
    encoding: Option<Node>,
    schema: Option<Node>,
}

impl LoadContext<'_> {
    /// Comes before any rule is loaded.
    pub(crate) fn load_payloads(&mut self, entries: Vec<&(At<SmolStr>, Node)>) -> Result<()> {
        let mut formats: Vec<(Filter, PayloadFormat)> = Vec::new();
        for (topic, node) in entries {
            let text = self.scope.constant(&Node::of_key(topic))?.to_string();
            let filter = Filter::parse(&text).map_err(|why| topic.place.error(why))?;
            if let Some((wider, _)) = formats.iter().find(|(wider, _)| wider.covers(&filter)) {
                let message = format!("`{wider}` comes first, and takes all of these topics");
                return Err(topic.place.error(message).help("put the narrower one first"));
            }
            formats.push((filter, self.format(node)?));
        }
        self.format_types = formats.iter().map(|(_, format)| type_of(&format.layout)).collect();
        self.formats = Arc::new(Formats(formats));
        Ok(())
    }

    fn format(&mut self, node: &Node) -> Result<PayloadFormat> {
        let text = match node.content {
            Content::Map(_) => node.read()?,
            _ => FormatText { format: Some(node.clone()), ..FormatText::default() },
        };
        if let (None, Some(stray)) = (&text.protobuf, text.message.iter().chain(&text.imports.0).next()) {
            return Err(stray.place.error("this goes with `protobuf:`, which names a `.proto` file"));
        }
        let mut encoding = match &text.encoding {
            Some(node) => Some(self.word(node)?.parse().map_err(|_| node.expected("`hex` or `base64`"))?),
            None => None,
        };
        let layout = match (&text.format, &text.packed, &text.protobuf) {
            (None, None, None) if encoding.is_some() && text.schema.is_none() => PayloadLayout::Bytes,
            (None, None, None) => PayloadLayout::Json,
            (Some(node), None, None) => match self.word(node)?.as_str() {
                "json" => PayloadLayout::Json,
                "text" => PayloadLayout::Text,
                "bytes" => PayloadLayout::Bytes,
                "cbor" => PayloadLayout::Cbor,
                word @ ("hex" | "base64") if encoding.is_none() => {
                    encoding = word.parse().ok();
                    PayloadLayout::Bytes
                }
                word => {
                    let help = match word {
                        "protobuf" => Some("write `{protobuf: FILE.proto, message: NAME}`".into()),
                        "packed" => Some("write `{packed: {battery: u8, celsius: i16 / 100}}`".into()),
                        _ => suggest(word, ["json", "text", "bytes", "hex", "base64", "cbor"]),
                    };
                    return Err(node.place.error(format!("`{word}` is not a format here")).maybe_help(help));
                }
            },
            (None, Some(fields), None) => {
                let spellings = fields.0.iter().map(|(_, node)| self.word(node)).collect::<Result<Vec<_>>>()?;
                let packing = Packing::parse(spellings).map_err(|(at, why)| fields.0[at].1.place.error(why))?;
                PayloadLayout::Packed(fields.0.iter().map(|(name, _)| name.value.clone()).collect(), packing)
            }
            (None, None, Some(file)) => PayloadLayout::Protobuf(self.proto(file, &text.message, &text.imports.0)?),
            _ => return Err(node.place.error("a topic has one of `format:`, `packed:` and `protobuf:`")),
        };
        let schema = text.schema.as_ref().map(|schema| self.schema(schema)).transpose()?;
        Ok(PayloadFormat { layout, encoding, schema })
    }

    fn word(&self, node: &Node) -> Result<String> {
        node.text()?;
        Ok(self.scope.constant(node)?.to_string())
    }

    /// Whether any of `topics` has a format.
    pub(super) fn may_have_format(&self, topics: &Filter, is_computed: bool) -> bool {
        // A computed level may turn out to be several.
        self.formats.0.iter().any(|(filter, _)| is_computed || overlap(filter, topics))
    }

    /// What the payloads on `topics` decode to, if one format takes them all.
    pub(super) fn format_type(&self, topics: &Filter) -> Option<&Type> {
        let at = self.formats.0.iter().position(|(filter, _)| overlap(filter, topics))?;
        self.formats.0[at].0.covers(topics).then(|| &self.format_types[at])
    }
}

/// Whether some topic may match both.
fn overlap(a: &Filter, b: &Filter) -> bool {
    let (mut a, mut b) = (a.levels().iter(), b.levels().iter());
    loop {
        match (a.next(), b.next()) {
            (None, None) | (Some(Level::Rest(_)), _) | (_, Some(Level::Rest(_))) => return true,
            (Some(Level::Exact(a)), Some(Level::Exact(b))) if a != b => return false,
            (None, _) | (_, None) => return false,
            _ => {}
        }
    }
}

fn type_of(layout: &PayloadLayout) -> Type {
    match layout {
        PayloadLayout::Text => Type::Text,
        PayloadLayout::Packed(names, _) => Type::Record(names.iter().map(|name| (name.clone(), Type::Any)).collect()),
        PayloadLayout::Protobuf(message) => proto::type_of(message),
        _ => Type::Any,
    }
}

/// Refuses a field that is written in a payload and that its format lacks.
pub(super) fn check_fields(node: &Node, name: &str, ty: &Type) -> Result<()> {
    match (&node.content, ty) {
        (Content::List(items), Type::List(item)) => {
            for node in items.iter() {
                check_fields(node, name, item)?;
            }
        }
        (Content::Map(entries), Type::Record(fields)) => {
            for (key, node) in entries.iter() {
                let Some((_, ty)) = fields.iter().find(|(known, _)| *known == key.value) else {
                    let error = key.place.error(format!("in this topic's format, `{name}` has no field `{}`", **key));
                    return Err(error.maybe_help(suggest(key, fields.iter().map(|(known, _)| known))));
                };
                check_fields(node, &format!("{name}.{}", key.value), ty)?;
            }
        }
        _ => {}
    }
    Ok(())
}
