//! The seam between the engine and a broker, and the side of it that needs no broker.

use std::rc::Rc;

use crate::diagnostic::Result;
use crate::topic::{Filter, Index};
use crate::trace::{ClientId, Message};

pub(crate) trait Bus {
    fn subscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()>;

    /// Returns the message as it comes out, and lists who gets it: each once, in the order they were declared.
    fn publish(&mut self, message: Rc<Message>, recipients: &mut Vec<ClientId>) -> Result<Rc<Message>>;
}

/// Routes the part of MQTT that simulated devices use: subscriptions, wildcards and the rule for `$` topics.
#[derive(Default)]
pub(crate) struct Memory {
    subscribers: Index<ClientId>,
}

impl Memory {
    /// False if the client has this subscription already. Clients must subscribe one after another.
    pub(crate) fn add(&mut self, client: ClientId, filter: &Filter) -> bool {
        let subscribers = self.subscribers.entries(filter);
        let is_new = subscribers.last() != Some(&client);
        subscribers.extend(is_new.then_some(client));
        is_new
    }

    /// Lists each subscriber once for each of its filters that matches.
    pub(crate) fn matches(&self, topic: &str, subscribers: &mut Vec<ClientId>) {
        self.subscribers.each_match(topic, |client| subscribers.push(*client));
        subscribers.sort_unstable();
    }
}

impl Bus for Memory {
    fn subscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()> {
        self.add(client, filter);
        Ok(())
    }

    fn publish(&mut self, message: Rc<Message>, recipients: &mut Vec<ClientId>) -> Result<Rc<Message>> {
        self.matches(&message.body.topic, recipients);
        recipients.dedup();
        Ok(message)
    }
}
