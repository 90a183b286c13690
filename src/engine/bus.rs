//! The seam between the engine and a broker.

use std::rc::Rc;

use crate::lang::{Filter, Result};
use crate::mqtt::{ClientId, Message, Publication};

/// A real broker that every message must pass through before anyone gets it.
///
/// The hub keeps the sessions and decides who gets what, so that every bus gives the same verdicts.
pub(crate) trait Bus {
    /// May be called again for the same filter. Returns the broker's retained messages, if it keeps its own.
    fn subscribe(&mut self, _client: ClientId, _filter: &Filter) -> Result<Option<Vec<Publication>>> {
        Ok(None)
    }

    fn unsubscribe(&mut self, _client: ClientId, _filter: &Filter) -> Result<()> {
        Ok(())
    }

    /// Returns once the broker has delivered each message to its subscribers.
    fn carry(&mut self, _messages: &[Rc<Message>]) -> Result<()> {
        Ok(())
    }

    /// What others have published straight to the broker since this was last asked.
    fn overheard(&mut self) -> Result<Vec<Publication>> {
        Ok(Vec::new())
    }
}

/// No broker at all.
pub(crate) struct Memory;

impl Bus for Memory {}
