//! Decides the fate of each message on one leg of its journey, and when each outage begins and ends.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Fault, FaultKind, Outage, Picks};
use crate::lang::{Dice, Duration, Payload, Time};
use crate::mqtt::{Ack, ClientId, ClientInfo, End, Harm, Publication};

/// A run's faults, each with its hits and its random numbers so far.
pub(crate) struct Faults {
    seed: u64,
    pub(super) states: Vec<FaultState>,
    tickets: u64,
}

pub(super) struct FaultState {
    pub(super) fault: Fault,
    pub(super) text: Rc<str>,
    /// For an outage, how many of its two edges have been taken.
    pub(super) edges: u8,
    /// Names its dice. It leaves out `for`, so that ending a fault early does not change its past.
    stream: String,
    pub(super) hits: u64,
    tallies: FxHashMap<ClientId, ClientTally>,
}

/// What one fault remembers of one client.
struct ClientTally {
    originals: u64,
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
    pub(crate) client: &'c ClientInfo,
    /// To a receiver, it is no higher than the subscription's.
    pub(crate) qos: u8,
}

/// What the faults do to one message on one leg.
#[derive(Debug, Default)]
pub(crate) struct Fate {
    /// What was done, and by which fault.
    pub(crate) harms: SmallVec<[(usize, Harm); 2]>,
    pub(crate) dropped: bool,
    pub(crate) delay: Duration,
    pub(crate) copies: usize,
    pub(crate) corrupted: Option<Payload>,
    /// It is held until its ticket is released, or for this long after its delay.
    pub(crate) hold: Option<(Ticket, Duration)>,
    /// The held messages that go on right behind this one.
    pub(crate) releases: SmallVec<[Ticket; 1]>,
}

impl Faults {
    pub(crate) fn new(seed: u64, faults: impl IntoIterator<Item = Fault>) -> Self {
        let mut all = Self { seed, states: Vec::new(), tickets: 0 };
        for fault in faults {
            all.add(fault);
        }
        all
    }

    pub(crate) fn add(&mut self, fault: Fault) {
        let mut stream = Fault { length: None, ..fault.clone() }.to_string();
        while self.states.iter().any(|state| state.stream == stream) {
            stream += " again";
        }
        let text = fault.to_string().into();
        self.states.push(FaultState { text, fault, stream, edges: 0, hits: 0, tallies: FxHashMap::default() });
    }

    /// Makes `at` the end of a fault's window. One that has not begun by then is forgotten, and true is returned.
    pub(crate) fn stop(&mut self, number: usize, at: Time) -> bool {
        let state = &mut self.states[number];
        let never_began = at <= state.fault.after;
        if never_began {
            self.states.remove(number);
        } else if state.fault.is_active(at) {
            state.fault.length = Some(at - state.fault.after);
            state.text = state.fault.to_string().into();
        }
        never_began
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Each fault, with how many messages it has hit.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&Fault, u64)> {
        self.states.iter().map(|state| (&state.fault, state.hits))
    }

    pub(crate) fn text(&self, number: usize) -> Rc<str> {
        self.states[number].text.clone()
    }

    /// The fault, if any, that keeps this acknowledgement from getting through.
    pub(crate) fn withholds(&mut self, end: End, client: &ClientInfo, ack: Ack, now: Time) -> Option<usize> {
        let mut withheld = None;
        for (number, state) in self.states.iter_mut().enumerate() {
            let picks = state.fault.picks;
            if state.fault.kind == FaultKind::Withhold(ack)
                && state.fault.is_on(end, client, now)
                && state.tally(self.seed, client).picks(picks, true)
            {
                state.hits += 1;
                withheld = withheld.or(Some(number));
            }
        }
        withheld
    }

    /// A copy that `duplicate` made is not `original`: no fault counts it, and none copies it again.
    pub(crate) fn fate(&mut self, leg: Leg, message: &Publication, is_original: bool, now: Time) -> Fate {
        let client = leg.client;
        let mut picked = SmallVec::<[usize; 4]>::new();
        let mut passed = SmallVec::<[usize; 4]>::new();
        for (number, state) in
            self.states.iter_mut().enumerate().filter(|(_, state)| state.fault.sees(leg, message, now))
        {
            let (picks, kind) = (state.fault.picks, state.fault.kind);
            let hit = state.tally(self.seed, client).picks(picks, is_original)
                && (is_original || kind != FaultKind::Duplicate);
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

    pub(crate) fn next_edge(&self) -> Option<Time> {
        self.states.iter().filter_map(FaultState::next_edge).min()
    }

    /// An outage that begins (true) or ends (false) by `now`, with its number. Each edge is given once.
    pub(crate) fn take_edge(&mut self, now: Time) -> Option<(usize, Outage, bool)> {
        let (number, state) =
            self.states.iter_mut().enumerate().find(|(_, state)| state.next_edge().is_some_and(|edge| edge <= now))?;
        state.edges += 1;
        Some((number, state.fault.outage()?, state.edges == 1))
    }

    pub(crate) fn names(&self, number: usize, client: &ClientInfo) -> bool {
        self.states[number].names(client)
    }

    pub(crate) fn count_hits(&mut self, number: usize, hits: u64) {
        self.states[number].hits += hits;
    }

    /// The number of an outage of this kind that the client is under.
    pub(crate) fn outage(&self, outage: Outage, client: &ClientInfo, now: Time) -> Option<usize> {
        let is_on =
            |state: &FaultState| state.edges == 1 && state.fault.outage() == Some(outage) && state.fault.is_active(now);
        self.states.iter().position(|state| is_on(state) && state.names(client))
    }

    /// The latest outage that has begun for this client.
    pub(crate) fn last_outage(&self, client: &ClientInfo) -> Option<Rc<str>> {
        let begun = self.states.iter().filter(|state| state.edges > 0 && !state.fault.is_skew() && state.names(client));
        begun.max_by_key(|state| state.fault.after).map(|state| state.text.clone())
    }
}

impl Fault {
    fn is_on(&self, end: End, client: &ClientInfo, now: Time) -> bool {
        self.leg.as_ref().map_or(end == End::Sent, |(leg, who)| *leg == end && who.is(client)) && self.is_active(now)
    }

    fn sees(&self, leg: Leg, message: &Publication, now: Time) -> bool {
        !matches!(self.kind, FaultKind::Withhold(_) | FaultKind::Outage { .. })
            && self.is_on(leg.end, leg.client, now)
            && self.leg_qos.is_none_or(|qos| qos == leg.qos)
            && self.qos.is_none_or(|qos| qos == message.qos)
            && self.topics.as_ref().is_none_or(|topics| topics.matches(&message.topic))
    }
}

impl FaultState {
    fn tally(&mut self, seed: u64, client: &ClientInfo) -> &mut ClientTally {
        let (id, name) = client.identity();
        let dice = || Dice::stream(seed, &["fault", &self.stream, name]);
        self.tallies.entry(id).or_insert_with(|| ClientTally { originals: 0, dice: dice(), holding: None })
    }

    fn next_edge(&self) -> Option<Time> {
        self.fault.outage()?;
        [Some(self.fault.after), self.fault.end()].get(usize::from(self.edges)).copied().flatten()
    }

    fn names(&self, client: &ClientInfo) -> bool {
        self.fault.client().is_none_or(|who| who.is(client))
    }
}

impl ClientTally {
    fn picks(&mut self, picks: Picks, is_original: bool) -> bool {
        self.originals += u64::from(is_original);
        match picks {
            Picks::All => true,
            Picks::Percent(percent) => self.dice.fraction() * 100.0 < percent,
            Picks::Every(count) => is_original && self.originals.is_multiple_of(count),
            Picks::First(count) => is_original && self.originals <= count,
            Picks::Nth(count) => is_original && self.originals == count,
        }
    }

    fn strike(
        &mut self,
        kind: FaultKind,
        message: &Publication,
        ticket: Ticket,
        now: Time,
        fate: &mut Fate,
    ) -> Option<Harm> {
        let mut delay = |least: Duration, spread: Duration| {
            let delay = least + self.dice.up_to(spread);
            fate.delay = fate.delay + delay;
            Harm::Delayed(delay)
        };
        Some(match kind {
            FaultKind::Delay { mean, jitter } => {
                let least = mean.micros().saturating_sub(jitter.micros());
                delay(Duration::from_micros(least), Duration::from_micros((mean + jitter).micros() - least))
            }
            FaultKind::Jitter(most) => delay(Duration::ZERO, most),
            FaultKind::Drop | FaultKind::Withhold(_) | FaultKind::Outage { .. } => return None,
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
        })
    }
}
