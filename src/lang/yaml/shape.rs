//! Reads nodes into types that derive `Deserialize`, with every error pointing into the file.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use smol_str::SmolStr;

use super::{Content, Node, Place};
use crate::lang::{Diagnostic, Result, Value, suggest};

/// A value with the place where it was written.
#[derive(Clone, Debug)]
pub(crate) struct At<T> {
    pub(crate) place: Place,
    pub(crate) value: T,
}

/// One item, or a list of them.
#[derive(Clone, Debug)]
pub(crate) struct Many<T>(pub(crate) Vec<T>);

/// A map whose keys are the user's own names, in the order written.
#[derive(Clone, Debug)]
pub(crate) struct Named<T>(pub(crate) Vec<(At<SmolStr>, T)>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl Node {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self.clone()).map_err(|error| error.at(self).0)
    }
}

thread_local! {
    /// serde has no way to hand a visitor anything but data, so the node being read is passed beside it.
    static CURRENT: Cell<Option<Node>> = const { Cell::new(None) };
}

/// Reads a `T` from a visitor's input, with the node that the input is.
struct WithNode<T>(PhantomData<T>);

trait FromNode<'de>: Sized {
    fn from_node<D: Deserializer<'de>>(node: Node, input: D) -> Result<Self, D::Error>;
}

impl<'de, T: FromNode<'de>> Visitor<'de> for WithNode<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a YAML node")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        T::from_node(CURRENT.take().ok_or_else(|| de::Error::custom("only YAML has places"))?, input)
    }
}

fn with_node<'de, T: FromNode<'de>, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    input.deserialize_newtype_struct("Node", WithNode(PhantomData))
}

impl<'de> FromNode<'de> for Node {
    fn from_node<D: Deserializer<'de>>(node: Node, _: D) -> Result<Self, D::Error> {
        Ok(node)
    }
}

impl<'de, T: Deserialize<'de>> FromNode<'de> for At<T> {
    fn from_node<D: Deserializer<'de>>(node: Node, input: D) -> Result<Self, D::Error> {
        Ok(At { place: node.place, value: T::deserialize(input)? })
    }
}

impl<'de, T: Deserialize<'de>> FromNode<'de> for Many<T> {
    fn from_node<D: Deserializer<'de>>(node: Node, input: D) -> Result<Self, D::Error> {
        Ok(Many(match node.content {
            Content::List(_) | Content::Scalar(Value::Null) => Vec::deserialize(input)?,
            _ => vec![T::deserialize(input)?],
        }))
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_node(input)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_node(input)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_node(input)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Named::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Named<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("names and values")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut input: A) -> Result<Self, A::Error> {
        while let Some((At::<String> { place, value }, item)) = input.next_entry()? {
            self.0.push((At { place, value: value.into() }, item));
        }
        Ok(self)
    }
}

/// An error in reading a node. It is located at the innermost node that it passes through.
#[derive(Debug)]
pub(crate) struct ReadError(Diagnostic);

impl ReadError {
    fn at(self, node: &Node) -> Self {
        if self.0.location().is_some() { self } else { Self(node.place.point(self.0)) }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for ReadError {}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Diagnostic::new(message.to_string()))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self(Diagnostic::new(format!("unknown key `{key}`")).maybe_help(suggest(key, known)))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self(Diagnostic::new(format!("`{word}` is not a choice here")).maybe_help(suggest(word, known)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self(Diagnostic::new(format!("`{key}:` is missing here")))
    }
}

impl IntoDeserializer<'_, ReadError> for Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Node {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match &self.content {
            Content::List(_) => return self.deserialize_seq(visitor),
            Content::Map(_) => return self.deserialize_map(visitor),
            Content::Scalar(Value::Null) => visitor.visit_unit(),
            Content::Scalar(Value::Bool(flag)) => visitor.visit_bool(*flag),
            Content::Scalar(Value::Int(number)) => visitor.visit_i64(*number),
            Content::Scalar(Value::Large(number)) => visitor.visit_u64(*number),
            Content::Scalar(Value::Float(number)) => visitor.visit_f64(*number),
            Content::Scalar(other) => visitor.visit_str(&other.to_string()),
        }
        .map_err(|error: ReadError| error.at(&self))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.content {
            Content::Scalar(Value::Bool(flag)) => visitor.visit_bool(flag),
            _ => Err(ReadError(self.expected("`true` or `false`"))),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_str(&self.text().map_err(ReadError)?).map_err(|error: ReadError| error.at(&self))
    }

    /// A key with nothing after it is not a missing key: what reads it decides what nothing means.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ReadError> {
        CURRENT.set(Some(self.clone()));
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let items = match &self.content {
            Content::List(items) => &items[..],
            Content::Scalar(Value::Null) => &[],
            _ => return Err(ReadError(self.expected("a list").help("start each item with `- `"))),
        };
        visitor.visit_seq(SeqDeserializer::new(items.iter().cloned())).map_err(|error: ReadError| error.at(&self))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let entries = match &self.content {
            Content::Map(entries) => &entries[..],
            Content::Scalar(Value::Null) => &[],
            _ => return Err(ReadError(self.expected("keys and values, as in `key: value`"))),
        };
        let entries = entries.iter().map(|(key, value)| (Node::of_key(key), value.clone()));
        visitor.visit_map(MapDeserializer::new(entries)).map_err(|error: ReadError| error.at(&self))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, ReadError> {
        let word = self.text().map_err(ReadError)?;
        visitor.visit_enum(word.as_str().into_deserializer()).map_err(|error: ReadError| error.at(&self))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str bytes byte_buf unit unit_struct
        tuple tuple_struct identifier ignored_any
    }
}
