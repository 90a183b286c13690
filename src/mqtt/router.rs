//! What carries a message from our broker's input to its subscribers: nothing, or rumqttd.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{ClientId, Message};
use crate::lang::{Filter, Payload, Result};

/// The topic and payload of one message, as a router handed them over for each subscriber.
pub(crate) type Copies = FxHashMap<ClientId, (SmolStr, Payload)>;

/// Our broker keeps the sessions and chooses the recipients, so that every router gives the same verdicts.
pub(crate) trait Router {
    /// False if `carry` does nothing.
    fn carries(&self) -> bool {
        true
    }

    /// May be called again for the same filter.
    fn subscribe(&mut self, _client: ClientId, _filter: &Filter) -> Result<()> {
        Ok(())
    }

    fn unsubscribe(&mut self, _client: ClientId, _filter: &Filter) -> Result<()> {
        Ok(())
    }

    /// Returns once each message has come through. A router with a connection for each subscriber also returns
    /// the copies of each.
    fn carry(&mut self, _messages: &[Rc<Message>]) -> Result<Vec<Copies>> {
        Ok(Vec::new())
    }
}

/// No router: subscribers get the message itself.
pub(crate) struct Memory;

impl Router for Memory {
    fn carries(&self) -> bool {
        false
    }
}
