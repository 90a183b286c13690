//! What the parts of a run share: the list of its clients, and the numbering of its messages.

use std::rc::Rc;

use smol_str::SmolStr;

use super::load::TotalLoad;
use super::{ClientId, ClientInfo, Message, MessageId, Publication, Role};
use crate::lang::{Formats, Payload, Time, Topics};

/// Gives each client, each topic and each message of a run its id.
pub(crate) struct Registry<'s> {
    clients: Vec<Rc<ClientInfo>>,
    /// The client that stands for whoever publishes straight to the user's broker.
    external_sender: Option<ClientId>,
    /// Only if there are any.
    formats: Option<&'s Formats>,
    pub(crate) topics: Topics,
    sent: u64,
    held: TotalLoad,
}

/// What the link and the broker are handed with each call.
pub(crate) struct RunContext<'r, 's, O> {
    pub(crate) now: Time,
    pub(crate) registry: &'r mut Registry<'s>,
    /// What it wants done, in order.
    pub(crate) outputs: &'r mut Vec<O>,
}

impl<'s> Registry<'s> {
    pub(crate) fn new(declared: &[ClientInfo], formats: Option<&'s Formats>) -> Self {
        Self {
            clients: declared.iter().cloned().map(Rc::new).collect(),
            external_sender: None,
            formats,
            topics: Topics::new(declared.len()),
            sent: 0,
            held: TotalLoad::default(),
        }
    }

    /// Those declared, then outside clients in the order they came.
    pub(crate) fn clients(&self) -> &[Rc<ClientInfo>] {
        &self.clients
    }

    pub(crate) fn client(&self, id: ClientId) -> &Rc<ClientInfo> {
        &self.clients[id.0]
    }

    /// Adds an outside client. One that came to a service's listener is of that service's kind.
    pub(crate) fn add_client(&mut self, name: &SmolStr, service: Option<ClientId>) -> ClientId {
        let id = ClientId(self.clients.len());
        let kind = service.map_or(name, |service| &self.client(service).kind).clone();
        let role = service.map_or(Role::Guest, Role::Service);
        let instance = service.and_then(|service| self.client(service).instance.clone());
        self.clients.push(Rc::new(ClientInfo { id, name: name.clone(), kind, role, instance }));
        id
    }

    pub(crate) fn sent(&self) -> u64 {
        self.sent
    }

    /// Whether the messages that are still held, by whatever part of the run, take more memory than they may.
    pub(crate) fn holds_too_much(&self) -> bool {
        self.held.is_too_much()
    }

    /// Reads a payload by its topic's format, if the scenario gives one.
    pub(crate) fn decode(&self, topic: &str, payload: &mut Payload) {
        if let Some(formats) = self.formats {
            formats.decode(topic, payload);
        }
    }

    /// Numbers a message. `chain` is that of the message which it answers.
    #[inline(always)]
    pub(crate) fn add_message(
        &mut self,
        sender: ClientId,
        mut body: Publication,
        chain: Option<MessageId>,
        now: Time,
    ) -> Rc<Message> {
        if !body.is_request() {
            self.decode(&body.topic, &mut body.payload);
        }
        if body.topic_id.is_none() {
            body.topic_id = self.topics.id(&body.topic);
        }
        self.sent += 1;
        let id = MessageId(self.sent);
        let mut message = Message::new(id, chain.unwrap_or(id), sender, now, body);
        message.share = Some(self.held.share(message.footprint));
        Rc::new(message)
    }

    /// Numbers a message that someone published straight to the user's broker.
    pub(crate) fn add_external_message(&mut self, body: Publication, now: Time) -> Rc<Message> {
        let sender = self.external_sender.unwrap_or_else(|| self.add_client(&"broker".into(), None));
        self.external_sender = Some(sender);
        self.add_message(sender, body, None, now)
    }
}

#[cfg(test)]
impl Registry<'_> {
    /// Of outside clients with these names, numbered from 0.
    pub(crate) fn of(names: &[&str]) -> Self {
        let mut registry = Self::new(&[], None);
        for name in names {
            registry.add_client(&SmolStr::new(name), None);
        }
        registry
    }

    /// A message from the first client, with its text as its payload.
    pub(crate) fn message(&mut self, topic: &str, text: &str, qos: u8) -> Rc<Message> {
        let body = Publication::new(topic.into(), Payload::from_bytes(text.as_bytes()), qos, false);
        self.add_message(ClientId(0), body, None, Time::ZERO)
    }
}
