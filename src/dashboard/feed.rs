//! The latest messages, as the dashboard lists them.

use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::diagnostic::Result;
use crate::engine::Observer;
use crate::trace::{ClientId, End, Event, Harm, Message, What};

const MESSAGES_KEPT: usize = 200;

#[derive(Default)]
pub(super) struct Feed {
    pub(super) events: u64,
    /// Oldest first, with consecutive ids.
    pub(super) messages: VecDeque<Logged>,
}

pub(super) struct Logged {
    pub(super) message: Rc<Message>,
    pub(super) first_receiver: Option<ClientId>,
    pub(super) receivers: usize,
    pub(super) harms: SmallVec<[Harm; 1]>,
}

impl Feed {
    fn logged(&mut self, message: &Message) -> Option<&mut Logged> {
        let position = message.id.0.checked_sub(self.messages.front()?.message.id.0)?;
        self.messages.get_mut(position as usize)
    }
}

impl Observer for Feed {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.events += 1;
        match event.what {
            What::Message(End::Sent, message) => {
                if self.messages.len() == MESSAGES_KEPT {
                    self.messages.pop_front();
                }
                self.messages.push_back(Logged {
                    message: message.clone(),
                    first_receiver: None,
                    receivers: 0,
                    harms: SmallVec::new(),
                });
            }
            What::Message(End::Received, message) => {
                if let Some(logged) = self.logged(message) {
                    logged.first_receiver.get_or_insert(event.client.id);
                    logged.receivers += 1;
                }
            }
            What::Harmed { message, harm, .. } => {
                let is_new = |logged: &&mut Logged| logged.harms.iter().all(|known| known.word() != harm.word());
                self.logged(message).filter(is_new).into_iter().for_each(|logged| logged.harms.push(harm));
            }
            _ => {}
        }
        Ok(())
    }
}
