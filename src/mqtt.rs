//! MQTT with no I/O: packets, messages, the simulated client and our broker.
//!
//! A client and the broker never call each other. Each is handed a packet or a timer, and answers with a list of
//! outputs for its caller to carry out.

mod broker;
mod client;
mod denial;
mod directory;
mod event;
mod identity;
mod load;
mod message;
mod packet;
mod packet_ids;
mod registry;
mod rejection;
mod remote;
mod router;

pub(crate) use crate::lang::Properties;
pub(crate) use broker::{Broker, BrokerOutput, BrokerTimer, Sessions, Transit};
pub(crate) use client::{Buffer, Client, ClientOptions, ClientOutput, ExactlyOnce};
pub(crate) use denial::Denial;
pub(crate) use directory::Directory;
pub(crate) use event::{End, Event, EventKind, Harm};
pub(crate) use identity::{ClientId, ClientInfo, ClientPattern, Role};
pub(crate) use load::Load;
pub(crate) use message::{Ack, Message, MessageId, Publication};
pub(crate) use packet::{
    ClientPacket, Connect, Connection, ConnectionId, Credentials, Delivery, Peer, Reason, Response, RetainHandling,
    ServerPacket, SharedFilter, SubscribeOptions, Subscription, Version, Will, WirePacket,
};
pub(crate) use registry::{Registry, RunContext};
pub(crate) use rejection::Rejection;
pub(crate) use remote::{Leaving, Receipt, RemoteBroker};
pub(crate) use router::{Copies, Memory, Router};
