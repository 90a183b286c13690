//! The user's own broker, with a connection for each client, and one of the rig's own for the tests and the monitors.

mod login;
mod retained;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::service::BrokerProgram;
use super::{Address, Upstream};
use crate::lang::{Diagnostic, Filter, Result, digest};
use crate::mqtt::{
    ClientId, ClientInfo, Connect, Leaving, Publication, Receipt, Rejection, RemoteBroker, SharedFilter, Subscription,
    Version,
};
use crate::scenario::Scenario;
use login::Logins;

pub(crate) use retained::LeftRetained;

/// How long a copy may take before the broker is held to have withheld it. Once that has happened, the wait is ten
/// times the longest that any copy took, and no less than the second of these.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const LEAST_PATIENCE: Duration = Duration::from_millis(50);
const MOST_REMEMBERED: usize = 100_000;
const MOST_UNECHOED: usize = 10_000;

pub(crate) struct Remote<'s> {
    scenario: &'s Scenario,
    logins: Logins<'s>,
    /// The rig's own is under the id of the client that tests send as.
    connections: BTreeMap<ClientId, Upstream>,
    /// What came on connections that have since ended.
    leftovers: BTreeMap<ClientId, VecDeque<Publication>>,
    /// The clients that may have something in their inbox.
    unread: BTreeSet<ClientId>,
    closed: Vec<ClientId>,
    /// The filters of the rig's own connection.
    watched: Vec<Filter>,
    /// Digests of the messages that are known, and have yet to come on that connection.
    unechoed: VecDeque<u64>,
    /// Why the rig has no connection of its own, if it has none.
    locked_out: Option<Diagnostic>,
    /// When the broker was last given something, or sent something that was waited for.
    last_active: Instant,
    slowest: Duration,
    /// The clients and topics that were waited for in vain.
    withheld: FxHashSet<(ClientId, SmolStr)>,
    next_poll: Instant,
    /// Whether the broker has failed, so that it is no use taking leave of it.
    has_failed: bool,
    /// Last, so that it outlasts the connections.
    program: Option<BrokerProgram<'s>>,
}

fn is_same(a: &Publication, b: &Publication) -> bool {
    a.topic == b.topic && a.payload.bytes() == b.payload.bytes()
}

fn digest_of(body: &Publication) -> u64 {
    digest([body.topic.as_bytes(), &body.payload.bytes()])
}

impl<'s> Remote<'s> {
    /// It first removes what the earlier runs have `left`.
    pub(crate) fn at(address: &Address, left: &LeftRetained, scenario: &'s Scenario) -> Result<Self> {
        left.remove()?;
        Self::new(Logins::new(address.clone(), scenario, Some(left.clone()))?, scenario, None)
    }

    /// For a scenario that has a command for its broker.
    pub(crate) fn start(scenario: &'s Scenario) -> Result<Self> {
        let (program, address) = BrokerProgram::start(&scenario.broker)?;
        Self::new(Logins::new(address, scenario, None)?, scenario, Some(program))
    }

    fn new(logins: Logins<'s>, scenario: &'s Scenario, program: Option<BrokerProgram<'s>>) -> Result<Self> {
        super::process::allow_many_files();
        let mut remote = Self {
            scenario,
            logins,
            connections: BTreeMap::new(),
            leftovers: BTreeMap::new(),
            unread: BTreeSet::new(),
            closed: Vec::new(),
            watched: Vec::new(),
            unechoed: VecDeque::new(),
            locked_out: None,
            last_active: Instant::now(),
            slowest: Duration::ZERO,
            withheld: FxHashSet::default(),
            next_poll: Instant::now(),
            has_failed: false,
            program,
        };
        remote.connect_own()?;
        Ok(remote)
    }

    /// Subscribes to what the judges look at, so that they see what others publish there.
    fn connect_own(&mut self) -> Result<()> {
        (self.watched, self.unechoed) = Default::default();
        let mut own = match self.logins.connect_own().map_err(|error| self.explain(error))? {
            Ok(own) => own,
            Err(error) => {
                self.locked_out = Some(error);
                return Ok(());
            }
        };
        for filter in Filter::widest(self.scenario.watched_topics()) {
            if own.subscribe(&filter.to_string(), 1)?.is_some() {
                self.watched.push(filter);
            }
        }
        own.drain()?;
        own.heard.retain(|body| !body.retain);
        self.connections.insert(self.scenario.tester(), own);
        Ok(())
    }

    /// A broker that the rig started may have said what went wrong.
    fn explain(&self, error: Diagnostic) -> Diagnostic {
        match &self.program {
            Some(program) => error.quoting(&program.last_lines()),
            None => error,
        }
    }

    /// Calls on a client's connection. `None` if it has none, or the broker has closed it.
    fn with<T>(&mut self, client: ClientId, call: impl FnOnce(&mut Upstream) -> Result<T>) -> Result<Option<T>> {
        let Some(connection) = self.connections.get_mut(&client) else { return Ok(None) };
        let result = call(connection);
        if !connection.heard.is_empty() {
            self.unread.insert(client);
        }
        if !connection.is_closed {
            self.has_failed |= result.is_err();
            return result.map(Some);
        }
        self.retire(client);
        if client == self.scenario.tester() {
            self.connect_own()?;
        } else {
            self.closed.push(client);
        }
        Ok(None)
    }

    fn retire(&mut self, client: ClientId) {
        if let Some(mut connection) = self.connections.remove(&client) {
            self.leftovers.entry(client).or_default().append(&mut connection.heard);
        }
    }

    fn inbox(&mut self, client: ClientId) -> &mut VecDeque<Publication> {
        match self.connections.get_mut(&client) {
            Some(connection) => &mut connection.heard,
            None => self.leftovers.entry(client).or_default(),
        }
    }

    fn has_copy(&mut self, clients: &[ClientId], body: &Publication) -> bool {
        clients.iter().any(|client| self.inbox(*client).iter().any(|heard| is_same(heard, body)))
    }

    fn take_copy(&mut self, client: ClientId, body: &Publication) -> bool {
        let inbox = self.inbox(client);
        inbox.iter().position(|heard| is_same(heard, body)).and_then(|at| inbox.remove(at)).is_some()
    }

    /// Leaves in the inbox of the rig's own connection only what others have published.
    fn drop_echoes(&mut self) {
        let Some(own) = self.connections.get_mut(&self.scenario.tester()) else { return };
        own.heard.retain(|body| {
            let digest = digest_of(body);
            self.unechoed.iter().position(|known| *known == digest).and_then(|at| self.unechoed.remove(at)).is_none()
        });
    }
}

impl RemoteBroker for Remote<'_> {
    fn connect(&mut self, client: &ClientInfo, connect: &Connect, resumes: bool) -> Result<Result<bool, Rejection>> {
        let mut connection = match self.logins.connect(client, connect, resumes).map_err(|error| self.explain(error))? {
            Ok(connection) => connection,
            Err(reason) => return Ok(Err(reason)),
        };
        let session_present = connection.session_present;
        connection.heard = self.leftovers.remove(&client.id).unwrap_or_default();
        self.connections.insert(client.id, connection);
        self.closed.retain(|closed| *closed != client.id);
        if resumes {
            self.with(client.id, Upstream::drain)?;
        }
        self.last_active = Instant::now();
        // MQTT 3.1 does not say.
        Ok(Ok(resumes && (session_present || connect.version == Some(Version::V31))))
    }

    fn disconnect(&mut self, client: ClientId, leaving: Leaving) -> Result<()> {
        if let Some(connection) = self.connections.get_mut(&client) {
            connection.leave(leaving);
            if leaving == Leaving::Vanishing {
                self.logins.note_will(client);
            }
        }
        self.retire(client);
        self.last_active = Instant::now();
        Ok(())
    }

    fn subscribe(&mut self, client: ClientId, subscription: &Subscription) -> Result<Option<(u8, Vec<Publication>)>> {
        let subscribe = |connection: &mut Upstream| {
            let earlier = connection.heard.len();
            let granted = connection.subscribe(&subscription.topics.to_string(), subscription.options.qos)?;
            connection.drain()?;
            let (retained, live): (Vec<_>, Vec<_>) = connection.heard.drain(earlier..).partition(|body| body.retain);
            connection.heard.extend(live);
            Ok(granted.map(|qos| (qos, retained)))
        };
        Ok(self.with(client, subscribe)?.flatten())
    }

    fn unsubscribe(&mut self, client: ClientId, topics: &SharedFilter) -> Result<()> {
        self.with(client, |connection| connection.unsubscribe(&topics.to_string())).map(drop)
    }

    fn publish(&mut self, sender: ClientId, body: &Publication) -> Result<Receipt> {
        let sender = self.scenario.bridges.get(&sender).copied().unwrap_or(sender);
        let publish = |connection: &mut Upstream| {
            let receipt = connection.publish(body)?;
            if body.qos == 0 {
                connection.catch_up()?;
            }
            Ok(receipt)
        };
        let receipt = if self.connections.contains_key(&sender) {
            self.with(sender, publish)?
        } else if sender == self.scenario.tester()
            && let Some(error) = &self.locked_out
        {
            return Err(error.clone().context("so the rig cannot send a message of its own"));
        } else {
            self.logins.connect_beside(sender)?.and_then(|mut connection| publish(&mut connection).ok())
        };
        self.last_active = Instant::now();
        let receipt = receipt.unwrap_or(Receipt::Denied);
        if receipt != Receipt::Denied {
            self.logins.note_published(sender, body);
        }
        Ok(receipt)
    }

    fn await_copy(&mut self, clients: &[ClientId], body: &Publication) -> Result<bool> {
        const TURN: Duration = Duration::from_millis(1);
        if self.has_copy(clients, body) {
            return Ok(true);
        }
        let key = (clients[0], body.topic.clone());
        let patience = match self.withheld.len() {
            0 => FIRST_PATIENCE,
            _ if self.withheld.contains(&key) => Duration::ZERO,
            _ => (10 * self.slowest).clamp(LEAST_PATIENCE, FIRST_PATIENCE),
        };
        let started = Instant::now();
        loop {
            // A broker that works in order has sent all that it will once it answers a ping.
            let is_last = self.last_active.elapsed() >= patience;
            for &client in clients {
                self.with(client, |connection| if is_last { connection.drain() } else { connection.listen(TURN) })?;
            }
            if self.has_copy(clients, body) {
                (self.slowest, self.last_active) = (self.slowest.max(started.elapsed()), Instant::now());
                self.withheld.remove(&key);
                return Ok(true);
            }
            if is_last || !clients.iter().any(|client| self.connections.contains_key(client)) {
                if self.withheld.len() < MOST_REMEMBERED {
                    self.withheld.insert(key);
                }
                return Ok(false);
            }
        }
    }

    fn take_copies(&mut self, client: ClientId, body: &Publication, filters: usize) -> Result<usize> {
        if !self.take_copy(client, body) {
            return Ok(0);
        }
        let mut copies = 1;
        if filters > 1 {
            self.with(client, Upstream::catch_up)?;
            while copies < filters && self.take_copy(client, body) {
                copies += 1;
            }
        }
        Ok(copies)
    }

    fn note_known(&mut self, body: &Publication) -> Result<()> {
        let (own, filters) =
            (self.scenario.tester(), self.watched.iter().filter(|own| own.matches(&body.topic)).count());
        if filters == 0 {
            self.take_copy(own, body);
            return Ok(());
        }
        self.with(own, |own| if filters > 1 { own.catch_up() } else { own.listen(Duration::ZERO) })?;
        self.drop_echoes();
        if self.take_copies(own, body, filters)? == 0 {
            self.unechoed.push_back(digest_of(body));
        }
        if self.unechoed.len() > MOST_UNECHOED {
            self.unechoed.pop_front();
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<bool> {
        let started = Instant::now();
        if started >= self.next_poll {
            for client in self.connections.keys().copied().collect::<Vec<_>>() {
                self.with(client, |connection| connection.listen(Duration::ZERO))?;
            }
            // However many connections there are, this takes at most a tenth of the time.
            self.next_poll = started + 10 * started.elapsed();
        }
        Ok(self.first_unknown().is_some() || !self.closed.is_empty())
    }

    fn first_unknown(&mut self) -> Option<(Option<ClientId>, Publication)> {
        self.drop_echoes();
        loop {
            let client = *self.unread.first()?;
            if let Some(body) = self.inbox(client).front().cloned() {
                self.last_active = Instant::now();
                return Some(((client != self.scenario.tester()).then_some(client), body));
            }
            self.unread.remove(&client);
        }
    }

    fn empty_inbox(&mut self, client: ClientId) {
        self.leftovers.remove(&client);
    }

    fn take_closed(&mut self) -> Vec<ClientId> {
        std::mem::take(&mut self.closed)
    }

    fn restart(&mut self) -> Result<bool> {
        let Some(program) = &mut self.program else { return Ok(false) };
        self.connections.clear();
        program.restart()?;
        self.connect_own().map(|()| true)
    }

    fn warnings(&self) -> Vec<Diagnostic> {
        self.logins.warnings()
    }
}

/// A session that was left behind would go on collecting messages.
impl Drop for Remote<'_> {
    fn drop(&mut self) {
        if self.has_failed {
            return;
        }
        for mut connection in std::mem::take(&mut self.connections).into_values() {
            connection.leave(Leaving::Goodbye);
        }
        self.logins.end_sessions();
    }
}
