//! The rules of MQTT that an outside client can break with well-formed packets. Our broker puts up with each, as others
//! may not.

use rustc_hash::FxHashMap;

use crate::mqtt::{Ack, ClientId, Delivery};

/// By client and packet id, the QoS of the last message that it was handed with that id.
#[derive(Default)]
pub(super) struct HandedIds(FxHashMap<ClientId, Vec<u8>>);

pub(super) const DUP_AT_QOS_0: &str = "set the DUP flag on a message at QoS 0";
/// The wire cannot tell these two apart.
pub(crate) const RESENT_WITHOUT_DUP: &str =
    "sent a message again without the DUP flag, or else forgot it and gave its packet id to another just like it";
pub(super) const ID_IN_USE: &str = "gave a new message the packet id of one that was not yet acknowledged";

impl HandedIds {
    pub(super) fn add(&mut self, client: ClientId, id: u16, delivery: &Delivery) {
        let by_id = self.0.entry(client).or_default();
        by_id.resize(by_id.len().max(usize::from(id) + 1), 0);
        by_id[usize::from(id)] = delivery.qos;
    }

    /// What is wrong with an acknowledgement from this client, if anything.
    pub(super) fn check(&self, client: ClientId, ack: Ack, id: u16) -> Option<String> {
        let qos = self.0.get(&client).and_then(|by_id| by_id.get(usize::from(id))).copied().unwrap_or(0);
        let packet = || ack.word().to_uppercase();
        match (ack, qos) {
            (Ack::Pubrel, _) | (Ack::Puback, 1) | (Ack::Pubrec | Ack::Pubcomp, 2) => None,
            (_, 0) => Some(format!("sent a {} for the packet id {id}, which no message to it had", packet())),
            _ => Some(format!("answered a message at QoS {qos} with a {}", packet())),
        }
    }
}
