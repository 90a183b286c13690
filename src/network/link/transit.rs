//! Carries out the faults that act on single messages.

use std::rc::Rc;

use super::{Link, LinkContext, LinkOutput, LinkTimer};
use crate::mqtt::{End, Transit};
use crate::network::fault::Ticket;

impl Link {
    /// Decides when a message arrives, if it does, how often, and with which payload.
    pub(crate) fn carry(&mut self, mut transit: Transit, cx: &mut LinkContext) {
        let (end, client, message, is_original) = match &mut transit {
            Transit::Inbound { client, message, is_original } => (End::Sent, *client, message, *is_original),
            Transit::Outbound { client, delivery, is_original } => {
                (End::Received, *client, &mut delivery.message, *is_original)
            }
        };
        let fate = self.faults.fate(end, cx.registry.client(client), &message.body, is_original, cx.now);
        for (fault, harm) in fate.harms {
            cx.outputs.push(LinkOutput::Harmed { end, client, message: message.clone(), harm, fault });
        }
        if fate.dropped {
            return;
        }
        if let Some(mut payload) = fate.corrupted {
            cx.registry.decode(&message.body.topic, &mut payload);
            Rc::make_mut(message).body.payload = payload;
        }
        let due = cx.now + fate.delay;
        let duplicates: Vec<Transit> = (0..fate.copies).map(|_| duplicate(&transit)).collect();
        let all = [transit].into_iter().chain(duplicates);
        if let Some((ticket, longest)) = fate.hold {
            self.reordered.insert(ticket, (due, all.collect()));
            cx.outputs.push(LinkOutput::SetTimer(due + longest, LinkTimer::Release(ticket)));
        } else {
            cx.outputs.extend(all.map(|transit| LinkOutput::Arrives(due, transit)));
        }
        for ticket in fate.releases {
            cx.outputs.push(LinkOutput::SetTimer(due, LinkTimer::Release(ticket)));
        }
    }

    pub(super) fn release(&mut self, ticket: Ticket, cx: &mut LinkContext) {
        if let Some((earliest, held)) = self.reordered.remove(&ticket) {
            cx.outputs.extend(held.into_iter().map(|transit| LinkOutput::Arrives(earliest, transit)));
        }
    }
}

fn duplicate(transit: &Transit) -> Transit {
    let mut copy = transit.clone();
    let (Transit::Inbound { is_original, .. } | Transit::Outbound { is_original, .. }) = &mut copy;
    *is_original = false;
    copy
}
