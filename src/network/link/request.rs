//! Carries out the faults that act on an HTTP request, or on its answer.

use std::rc::Rc;

use super::{Link, LinkContext, LinkOutput};
use crate::lang::Time;
use crate::mqtt::{ClientId, End, Message};
use crate::network::fault::Leg;

/// How a request's way to its device ends, or its answer's way back.
pub(crate) enum Passage {
    Arrives(Time),
    /// The caller gets this status instead.
    Fails(Time, u16),
    Lost,
}

impl Link {
    /// `end` is the device's: it receives the request, and sends the answer.
    pub(crate) fn carry_request(
        &mut self,
        end: End,
        device: ClientId,
        request: &Rc<Message>,
        cx: &mut LinkContext,
    ) -> Passage {
        let leg = Leg { end, client: cx.registry.client(device), qos: 0 };
        let fate = self.faults.fate(leg, &request.body, true, cx.now);
        for (fault, harm) in fate.harms {
            cx.outputs.push(LinkOutput::Harmed { end, client: device, message: request.clone(), harm, fault });
        }
        match fate.failure {
            _ if fate.dropped => Passage::Lost,
            Some(status) => Passage::Fails(cx.now + fate.delay, status),
            None => Passage::Arrives(cx.now + fate.delay),
        }
    }
}
