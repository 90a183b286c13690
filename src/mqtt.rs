//! MQTT with no I/O: packets, messages, the simulated client and our broker.

mod client;
mod denial;
mod event;
mod identity;
mod message;

pub(crate) use crate::lang::value::Properties;
pub(crate) use client::Buffer;
pub(crate) use denial::Denial;
pub(crate) use event::{End, Event, EventKind, Harm};
pub(crate) use identity::{ClientId, ClientInfo, ClientPattern, Role};
pub(crate) use message::{Ack, Message, MessageId, Publication};
