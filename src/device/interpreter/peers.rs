//! A device's part in discovery: it keeps its lists of peers, and announces itself.

use super::{Act, Interpreter, Reaction, Stimulus, skip};
use crate::lang::{Cause, EvalResult, Locals, Time, Value};
use crate::mqtt::Publication;

const MOST_PEERS: usize = 10_000;

/// The position in `list` of the peer that has `peer`'s name.
pub(crate) fn position_of(peer: &Value, list: &[Value]) -> Option<usize> {
    list.iter().position(|known| known.field("name") == peer.field("name"))
}

impl Interpreter<'_> {
    pub(crate) fn peers(&self, list: usize) -> &[Value] {
        if let Value::List(peers) = &self.variables[self.machine.peers[list].variable] { peers } else { &[] }
    }

    pub(super) fn discover(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        for list in 0..self.machine.peers.len() {
            match stimulus {
                Stimulus::Message(message) => match self.read_announcement(list, message, now) {
                    Ok(Some((peer, is_wanted))) => self.update(list, peer, is_wanted, now, out)?,
                    Ok(None) => {}
                    Err(why) => skip(self.machine.rules.len() + list, why, out)?,
                },
                // It would never hear of those that leave while it is away. The rest come back as it connects.
                Stimulus::Connection(false) if !self.machine.connection.persistent => {
                    while let Some(peer) = self.peers(list).last().cloned() {
                        self.update(list, peer, false, now, out)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The peer that the message is about, if any, and whether it now belongs in the list.
    fn read_announcement(
        &mut self,
        list: usize,
        message: &Publication,
        now: Time,
    ) -> EvalResult<Option<(Value, bool)>> {
        let (peers, number) = (&self.machine.peers[list], self.machine.rules.len() + list);
        let is_own = self.announced.as_ref().is_some_and(|own| own.topic == message.topic);
        let topics = self.subscriptions.iter().find(|(listener, _)| *listener == number && !is_own);
        let Some(captures) = topics.and_then(|(_, topics)| topics.captures(&message.topic)) else { return Ok(None) };
        let name = [("name".into(), Value::text(captures[0]))].into_iter();
        match message.payload.value() {
            Value::Record(fields) => {
                let peer = Value::Record(name.chain(fields.iter().filter(|(key, _)| key != "name").cloned()).collect());
                let env = &mut self.env(now, Locals::of(std::slice::from_ref(&peer)));
                let is_wanted = peers.filter.as_ref().map_or(Ok(true), |filter| filter.holds(env))?;
                Ok(Some((peer, is_wanted)))
            }
            _ if message.payload.bytes().is_empty() => Ok(Some((Value::Record(name.collect()), false))),
            other => {
                let why = format!("an announcement is a JSON object, or empty, but this is {}", other.quoted());
                Err(peers.topics.expression().stuck(Cause::Data, why))
            }
        }
    }

    fn update(&mut self, list: usize, peer: Value, is_wanted: bool, now: Time, out: &mut Reaction) -> EvalResult {
        let mut peers = self.peers(list).to_vec();
        let change = match (position_of(&peer, &peers), is_wanted) {
            (None, false) => return Ok(()),
            (None, true) if peers.len() == MOST_PEERS => {
                let why = format!("a device can hold at most {MOST_PEERS} peers in one list");
                return Err(self.machine.peers[list].topics.expression().stuck(Cause::Logic, why));
            }
            (None, true) => {
                peers.push(peer.clone());
                Some(peer)
            }
            (Some(at), true) => {
                peers[at] = peer;
                None
            }
            (Some(at), false) => Some(peers.remove(at)),
        };
        self.variables[self.machine.peers[list].variable] = Value::List(peers.into());
        let Some(peer) = change else { return Ok(()) };
        self.respond(Stimulus::Peer { list, joins: is_wanted, peer: &peer }, now, out)
    }

    pub(super) fn announce(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        let Some(send) = &self.machine.announcement else { return Ok(()) };
        if let Stimulus::Connection(_) = stimulus {
            self.announced = None;
        }
        if self.announced.is_none() && !matches!(stimulus, Stimulus::Connection(true)) {
            return Ok(());
        }
        let message = send.eval(&mut self.env(now, Locals::default()))?;
        if self.announced.as_ref().is_none_or(|last| last.payload.value() != message.payload.value()) {
            self.announced = Some(Box::new(message.clone()));
            out.acts.push(Act::Send(message));
        }
        Ok(())
    }

    /// What withdraws its announcement, if it has made one.
    pub(crate) fn withdrawal(&mut self, now: Time) -> EvalResult<Option<Publication>> {
        if self.announced.take().is_some() { self.will(now) } else { Ok(None) }
    }
}
