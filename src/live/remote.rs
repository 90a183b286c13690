//! Passes every message through the user's own broker, over one connection.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::upstream::{Protocol, TIMEOUT};
use super::{Address, Upstream};
use crate::lang::{Filter, Index, Result};
use crate::mqtt::{ClientId, Copies, Message, Publication, Router};

/// The user's broker, as a router.
pub(crate) struct Remote {
    upstream: Upstream,
    /// Under each filter, who wants it. `None` is the monitors.
    wanted: Index<Option<ClientId>>,
    /// Each filter that the connection is subscribed to.
    subscribed: Index<()>,
    /// Whether this broker sends a copy for each filter that matches, once that has been seen.
    copies_for_each_filter: Option<bool>,
}

impl Remote {
    /// Also subscribes to `watched`, so that monitors see what others publish there.
    pub(crate) fn connect(address: &Address, watched: &[Filter]) -> Result<Self> {
        let mut remote = Self {
            upstream: Upstream::connect_in(Protocol::V311, address, None)?,
            wanted: Index::default(),
            subscribed: Index::default(),
            copies_for_each_filter: None,
        };
        for filter in watched {
            remote.want(None, filter)?;
        }
        Ok(remote)
    }

    /// Returns the retained messages. A broker flags them only in answer to a subscription.
    fn want(&mut self, who: Option<ClientId>, filter: &Filter) -> Result<Vec<Publication>> {
        let wanting = self.wanted.entries(filter);
        if !wanting.contains(&who) {
            wanting.push(who);
        }
        *self.subscribed.entries(filter) = vec![()];
        self.upstream.subscribe(filter, 2)?;
        self.upstream.catch_up()?;
        let (retained, others): (Vec<_>, Vec<_>) = self.upstream.heard.drain(..).partition(|body| body.retain);
        self.upstream.heard = others.into();
        Ok(retained)
    }

    fn filters_matching(&self, topic: &str) -> usize {
        let mut count = 0;
        self.subscribed.each_match(topic, |()| count += 1);
        count
    }

    /// Takes one copy of a message out of what was heard, and says whether there was one.
    fn take_heard(&mut self, body: &Publication) -> bool {
        let is_same = |heard: &Publication| heard.topic == body.topic && heard.payload.bytes() == body.payload.bytes();
        let Some(at) = self.upstream.heard.iter().position(is_same) else { return false };
        self.upstream.heard.remove(at);
        true
    }

    /// Takes a message's spare copies out of what was heard, for a broker that may send them.
    fn take_copies(&mut self, body: &Publication) -> Result<()> {
        let spare = self.filters_matching(&body.topic).saturating_sub(1);
        if spare > 0 && self.copies_for_each_filter != Some(false) {
            self.upstream.catch_up()?;
            let mut taken = 0;
            while taken < spare && self.take_heard(body) {
                taken += 1;
            }
            self.copies_for_each_filter.get_or_insert(taken > 0);
        }
        Ok(())
    }
}

impl Router for Remote {
    fn subscribe(&mut self, client: ClientId, filter: &Filter) -> Result<Option<Vec<Publication>>> {
        self.want(Some(client), filter).map(Some)
    }

    fn unsubscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()> {
        let wanting = self.wanted.entries(filter);
        wanting.retain(|who| *who != Some(client));
        if !wanting.is_empty() {
            return Ok(());
        }
        self.subscribed.entries(filter).clear();
        self.upstream.unsubscribe(filter)
    }

    fn carry(&mut self, messages: &[Rc<Message>]) -> Result<Vec<Copies>> {
        for Message { body, .. } in messages.iter().map(Rc::as_ref) {
            self.upstream.publish(body)?;
            if self.filters_matching(&body.topic) == 0 {
                continue;
            }
            let deadline = Instant::now() + TIMEOUT;
            while !self.take_heard(body) {
                if Instant::now() > deadline {
                    let error = self.upstream.failed(format_args!("did not deliver {body}"));
                    return Err(error.help("do its access rules allow that topic?"));
                }
                self.upstream.listen(Duration::from_millis(100))?;
            }
            self.take_copies(body)?;
        }
        Ok(Vec::new())
    }

    fn take_external(&mut self) -> Result<Vec<Publication>> {
        self.upstream.listen(Duration::ZERO)?;
        let mut external = Vec::new();
        for _ in 0..self.upstream.heard.len() {
            let Some(body) = self.upstream.heard.pop_front() else { break };
            self.take_copies(&body)?;
            external.push(body);
        }
        Ok(external)
    }
}
