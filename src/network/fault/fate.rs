//! Decides the fate of each message and each packet, on one leg of its journey.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::index::FaultIndex;
use super::{Fault, FaultKind, Outage, Picks, Spread};
use crate::lang::{Agenda, Dice, Duration, Filter, HttpRequest, Payload, Time};
use crate::mqtt::{ClientId, ClientInfo, End, Harm, Publication, Response};

/// A run's faults, each with its hits and its random numbers so far.
#[derive(Default)]
pub(crate) struct Faults {
    seed: u64,
    pub(super) states: Vec<FaultState>,
    pub(super) index: FaultIndex,
    /// When each next begins or ends.
    pub(super) edges: Agenda,
    streams: FxHashSet<Rc<str>>,
    tickets: u64,
    /// Whether any fault so far is one that `Fault::is_on_wire`.
    pub(crate) are_on_wire: bool,
    /// Whether the run's clock has started.
    pub(crate) have_begun: bool,
}

pub(super) struct FaultState {
    pub(super) fault: Fault,
    pub(super) text: Rc<str>,
    /// How many of its beginnings and ends have been taken.
    pub(super) edges: u64,
    /// Names its dice. It leaves out `for`, so that ending a fault early does not change its past.
    stream: Rc<str>,
    pub(super) hits: u64,
    tallies: FxHashMap<ClientId, ClientTally>,
}

/// What one fault remembers of one client.
struct ClientTally {
    originals: u64,
    /// How many more are hit in the burst that is going on.
    burst_left: u64,
    dice: Dice,
    /// The message held for reordering, and until when at most.
    holding: Option<(Ticket, Time)>,
}

/// Names a message that is held back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket(u64);

/// One half of a message's journey: from its sender to the broker, or from the broker to one receiver.
#[derive(Clone, Copy)]
pub(crate) struct Leg<'c> {
    pub(crate) end: End,
    pub(crate) client: &'c Rc<ClientInfo>,
    /// To a receiver, it is no higher than the subscription's.
    pub(crate) qos: u8,
}

/// What the faults do to one message on one leg.
#[derive(Debug, Default)]
pub(crate) struct Fate {
    /// What was done, and by which fault.
    pub(crate) harms: SmallVec<[(usize, Harm); 2]>,
    pub(crate) dropped: bool,
    /// The status that a request is answered with.
    pub(crate) failure: Option<u16>,
    pub(crate) delay: Duration,
    pub(crate) copies: usize,
    pub(crate) corrupted: Option<Payload>,
    /// It is held until its ticket is released, or for this long after its delay.
    pub(crate) hold: Option<(Ticket, Duration)>,
    /// The held messages that go on right behind this one.
    pub(crate) releases: SmallVec<[Ticket; 1]>,
}

/// What `lag` and `throttle` do to one packet.
#[derive(Default)]
pub(crate) struct Slowing {
    /// How long it takes to put on the wire.
    pub(crate) sending: Duration,
    /// How long it then travels.
    pub(crate) lag: Duration,
    /// The first fault that does either.
    pub(crate) fault: Option<usize>,
}

impl Faults {
    pub(crate) fn new(seed: u64, faults: impl IntoIterator<Item = Fault>) -> Self {
        let mut all = Self { seed, ..Self::default() };
        for fault in faults {
            all.add(fault);
        }
        all
    }

    pub(crate) fn add(&mut self, fault: Fault) {
        let mut stream = Fault { length: None, ..fault.clone() }.to_string();
        while self.streams.contains(&*stream) {
            stream += " again";
        }
        let (text, stream) = (fault.to_string().into(), Rc::<str>::from(stream));
        self.streams.insert(stream.clone());
        self.are_on_wire |= fault.is_on_wire();
        self.states.push(FaultState { text, fault, stream, edges: 0, hits: 0, tallies: FxHashMap::default() });
        self.file(self.states.len() - 1);
    }

    fn file(&mut self, number: usize) {
        self.index.add(number, &self.states[number].fault);
        self.edges.set(number, self.states[number].next_edge());
    }

    /// Makes `at` the end of a fault's window. One that has not begun by then is forgotten, and true is returned.
    pub(crate) fn stop(&mut self, number: usize, at: Time) -> bool {
        let state = &mut self.states[number];
        let never_began = at <= state.fault.after;
        if never_began {
            self.streams.remove(&self.states.remove(number).stream);
        } else if state.fault.is_active(at) {
            state.fault.length = Some(at - state.fault.after);
            state.text = state.fault.to_string().into();
        }
        (self.index, self.edges) = Default::default();
        for number in 0..self.states.len() {
            self.file(number);
        }
        never_began
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Whether they have only ever acted on single messages, and will act on no more of these clients'.
    pub(crate) fn are_spent(&self, clients: &[Rc<ClientInfo>], now: Time) -> bool {
        self.states.iter().all(|state| state.fault.kind.is_on_transits() && state.is_spent(clients, now))
    }

    /// Each fault, with how many messages it has hit.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&Fault, u64)> {
        self.states.iter().map(|state| (&state.fault, state.hits))
    }

    pub(crate) fn text(&self, number: usize) -> Rc<str> {
        self.states[number].text.clone()
    }

    pub(crate) fn get(&self, number: usize) -> &Fault {
        &self.states[number].fault
    }

    pub(crate) fn count_hits(&mut self, number: usize, hits: u64) {
        self.states[number].hits += hits;
    }

    /// The first of the faults that apply to a packet and pick it. Each of them has then fired.
    fn hit(&mut self, client: &ClientInfo, is_original: bool, applies: impl Fn(&Fault) -> bool) -> Option<usize> {
        let mut first = None;
        for number in self.index.about(client) {
            let state = &mut self.states[number];
            if applies(&state.fault) && state.picks(self.seed, client, is_original) {
                state.hits += 1;
                first = first.or(Some(number));
            }
        }
        first
    }

    /// The fault, if any, that keeps this response from getting through.
    pub(crate) fn withholds(&mut self, end: End, client: &ClientInfo, response: Response, now: Time) -> Option<usize> {
        self.hit(client, true, |fault| fault.kind == FaultKind::Withhold(response) && fault.is_on(end, client, now))
    }

    /// The fault, if any, that ends the connection in the middle of this message.
    pub(crate) fn cuts(&mut self, leg: Leg, message: &Publication, is_original: bool, now: Time) -> Option<usize> {
        self.hit(leg.client, is_original, |fault| fault.kind == FaultKind::Cut && fault.sees(leg, message, now))
    }

    pub(crate) fn splits(&mut self, client: &ClientInfo, now: Time) -> bool {
        self.hit(client, true, |fault| fault.kind == FaultKind::Split && fault.is_on(End::Received, client, now))
            .is_some()
    }

    /// The outage, if any, that turns away this client's CONNECT.
    pub(crate) fn turns_away(&mut self, client: &ClientInfo, now: Time) -> Option<Outage> {
        let closes = |outage| matches!(outage, Outage::Disconnect | Outage::Flap { .. });
        let closed = self.outage(closes, client, now).or_else(|| self.outage(Outage::closes_port, client, now));
        if let Some(number) = closed {
            self.count_hits(number, 1);
            return self.get(number).outage();
        }
        let rejects = |fault: &Fault| {
            matches!(fault.outage(), Some(Outage::Reject(_))) && fault.names(client) && fault.is_active(now)
        };
        self.hit(client, true, rejects).and_then(|number| self.get(number).outage())
    }

    pub(crate) fn throttles(&self, end: End, client: &ClientInfo, now: Time) -> bool {
        let mut faults = self.index.about(client).into_iter().map(|number| self.get(number));
        faults.any(|fault| matches!(fault.kind, FaultKind::Throttle(_)) && fault.is_on(end, client, now))
    }

    /// For a packet of `size` bytes that is sent at `now`, and whose turn comes at `start`.
    pub(crate) fn slowing(&mut self, end: End, client: &ClientInfo, size: usize, now: Time, start: Time) -> Slowing {
        let mut slowing = Slowing::default();
        for number in self.index.about(client) {
            let state = &mut self.states[number];
            match state.fault.kind {
                _ if !state.fault.is_on(end, client, now) => continue,
                FaultKind::Lag(spread) => {
                    slowing.lag = slowing.lag + spread.draw(&mut state.tally(self.seed, client).dice);
                }
                FaultKind::Throttle(rate) => {
                    // What is still waiting when the fault ends goes at once.
                    let left = state.fault.end().map_or(Duration::LONGEST, |end| end.max(start) - start);
                    slowing.sending = slowing.sending.max(rate.time_for(size).min(left));
                }
                _ => continue,
            }
            state.hits += 1;
            slowing.fault = slowing.fault.or(Some(number));
        }
        slowing
    }

    /// False if `fate` would neither count nor touch this MQTT message.
    #[inline]
    pub(crate) fn may_act(&mut self, end: End, client: &Rc<ClientInfo>, message: &Publication, now: Time) -> bool {
        self.index.on_transit(end, client, message).iter().any(|number| self.states[*number].fault.is_active(now))
    }

    /// A copy that `duplicate` made is not `original`: no fault counts it, and none copies it again.
    pub(crate) fn fate(&mut self, leg: Leg, message: &Publication, is_original: bool, now: Time) -> Fate {
        let client = leg.client;
        let mut picked = SmallVec::<[usize; 4]>::new();
        let mut passed = SmallVec::<[usize; 4]>::new();
        let of_requests: Vec<usize>;
        let suited = if message.is_request() {
            of_requests = (0..self.states.len()).filter(|number| self.get(*number).suits_requests()).collect();
            &of_requests
        } else {
            self.index.on_transit(leg.end, client, message)
        };
        for &number in suited {
            let state = &mut self.states[number];
            let kind = state.fault.kind;
            if !state.fault.sees(leg, message, now) {
                continue;
            }
            // Its service may not be ready without the answer, and until it is, no delay would end.
            let is_spared =
                !self.have_begun && message.is_request() && matches!(kind, FaultKind::Delay(_) | FaultKind::Jitter(_));
            let hit = state.picks(self.seed, client, is_original)
                && (is_original || kind != FaultKind::Duplicate)
                && !is_spared;
            if hit { picked.push(number) } else { passed.push(number) }
        }
        let mut fate = Fate::default();
        if let Some(number) = picked.iter().find(|number| self.states[**number].fault.kind == FaultKind::Drop) {
            fate.dropped = true;
            fate.harms.push((*number, Harm::Dropped));
            // Two faults that drop the same message have both fired.
            for number in picked {
                self.states[number].hits += u64::from(self.states[number].fault.kind == FaultKind::Drop);
            }
            return fate;
        }
        for number in passed {
            fate.releases.extend(self.states[number].tally(self.seed, client).holding.take().map(|(ticket, _)| ticket));
        }
        for number in picked {
            self.tickets += 1;
            let state = &mut self.states[number];
            let kind = state.fault.kind;
            if let Some(harm) =
                state.tally(self.seed, client).strike(kind, message, Ticket(self.tickets), now, &mut fate)
            {
                state.hits += 1;
                fate.harms.push((number, harm));
            }
        }
        fate
    }
}

impl Fault {
    fn is_on(&self, end: End, client: &ClientInfo, now: Time) -> bool {
        end == self.end_of_journey() && self.is_active(now) && self.names(client)
    }

    fn sees(&self, leg: Leg, message: &Publication, now: Time) -> bool {
        let is_on_path =
            |topics: &Filter| message.is_request() && topics.matches(HttpRequest::method_and_path(&message.topic).1);
        self.is_on(leg.end, leg.client, now)
            && self.leg_qos.is_none_or(|qos| qos == leg.qos)
            && self.qos.is_none_or(|qos| qos == message.qos)
            && self.topics.as_ref().is_none_or(|topics| topics.matches(&message.topic) || is_on_path(topics))
            && self.condition.as_ref().is_none_or(|condition| condition.holds(message))
    }
}

impl Spread {
    fn draw(self, dice: &mut Dice) -> Duration {
        let least = self.mean.saturating_sub(self.jitter);
        least + dice.up_to((self.mean + self.jitter).saturating_sub(least))
    }
}

impl FaultState {
    fn is_spent(&self, clients: &[Rc<ClientInfo>], now: Time) -> bool {
        if self.fault.end().is_some_and(|end| end <= now) {
            return true;
        }
        let (Picks::First(count) | Picks::Nth(count)) = self.fault.picks else { return false };
        let is_past = |tally: &ClientTally| tally.originals >= count && tally.burst_left == 0;
        let mut named = clients.iter().filter(|client| self.fault.names(client));
        named.all(|client| self.tallies.get(&client.identity().0).is_some_and(is_past))
    }

    fn tally(&mut self, seed: u64, client: &ClientInfo) -> &mut ClientTally {
        let (id, name) = client.identity();
        let dice = || Dice::stream(seed, &["fault", &self.stream, name]);
        let tally = || ClientTally { originals: 0, burst_left: 0, dice: dice(), holding: None };
        self.tallies.entry(id).or_insert_with(tally)
    }

    /// Counts one more of the client's messages, and says whether it is hit.
    fn picks(&mut self, seed: u64, client: &ClientInfo, is_original: bool) -> bool {
        let (picks, burst) = (self.fault.picks, self.fault.burst);
        let tally = self.tally(seed, client);
        tally.originals += u64::from(is_original);
        if tally.burst_left > 0 {
            tally.burst_left -= u64::from(is_original);
            return true;
        }
        let is_picked = match picks {
            Picks::All => true,
            // Bursts begin just so often that this share of all messages is in one.
            Picks::Percent(percent) => {
                tally.dice.fraction() * 100.0 < percent / (1.0 + (burst - 1) as f64 * (1.0 - percent / 100.0))
            }
            Picks::Every(count) => is_original && tally.originals.is_multiple_of(count),
            Picks::First(count) => is_original && tally.originals <= count,
            Picks::Nth(count) => is_original && tally.originals == count,
        };
        if is_picked {
            tally.burst_left = burst - 1;
        }
        is_picked
    }
}

impl ClientTally {
    fn strike(
        &mut self,
        kind: FaultKind,
        message: &Publication,
        ticket: Ticket,
        now: Time,
        fate: &mut Fate,
    ) -> Option<Harm> {
        let mut delay = |delay: Duration| {
            fate.delay = fate.delay + delay;
            Harm::Delayed(delay)
        };
        Some(match kind {
            FaultKind::Delay(spread) => delay(spread.draw(&mut self.dice)),
            FaultKind::Jitter(most) => delay(self.dice.up_to(most)),
            FaultKind::Fail(status) => Harm::Failed(*fate.failure.get_or_insert(status)),
            FaultKind::Duplicate => {
                fate.copies += 1;
                Harm::Duplicated
            }
            FaultKind::Reorder(within) => {
                // While one is held the next must pass, or nothing would change places.
                if let Some((held, _)) = self.holding.take().filter(|(_, until)| now < *until) {
                    fate.releases.push(held);
                    return None;
                }
                if fate.hold.is_some() {
                    return None;
                }
                self.holding = Some((ticket, now + within));
                fate.hold = Some((ticket, within));
                Harm::Reordered
            }
            FaultKind::Corrupt => {
                let mut bytes = fate.corrupted.as_ref().unwrap_or(&message.payload).bytes().into_owned();
                bytes.resize(bytes.len().max(1), 0);
                let bit = self.dice.position(bytes.len() * 8);
                bytes[bit / 8] ^= 1 << (bit % 8);
                fate.corrupted = Some(Payload::from_bytes(&bytes));
                Harm::Corrupted
            }
            _ => return None,
        })
    }
}
