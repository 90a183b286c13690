//! Devices written in Rust, which take the place of a scenario's rules.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::lang::{Payload, Time, Value};
use crate::mqtt::Publication;

/// A device written in Rust. See [`Rig::device`](crate::Rig::device).
///
/// It runs on the run's own clock, so it must take the time from its [`Context`] and must not block. Every method
/// does nothing unless it is implemented.
#[allow(unused_variables, reason = "the names document the arguments")]
pub trait Device {
    /// The topic filters that it subscribes to, each time that it connects. Asked once.
    fn subscriptions(&self) -> Vec<String> {
        Vec::new()
    }

    /// It has been switched on: at the start of the run, or by a test's `add:`.
    fn start(&mut self, context: &mut Context) {}

    /// A message has reached it.
    fn receive(&mut self, context: &mut Context, topic: &str, payload: &[u8]) {}

    /// A time that it asked for with [`Context::wake_after`] has come.
    fn wake(&mut self, context: &mut Context, token: u64) {}

    /// A test's `act:` step names it. `input` is the step's `with:`, as JSON.
    fn act(&mut self, context: &mut Context, action: &str, input: &str) {}

    /// Its connection has come up, or gone down.
    fn connection(&mut self, context: &mut Context, is_up: bool) {}
}

/// Makes the device that has this position in its fleet.
pub(crate) type Maker = Arc<dyn Fn(usize) -> Box<dyn Device> + Send + Sync>;

/// What a [`Device`] can know and do. A request that cannot be met ends the run with an error.
#[derive(Debug)]
pub struct Context {
    pub(crate) now: Time,
    pub(crate) requests: Vec<Result<PluginRequest, String>>,
}

/// What a plugged-in device has asked for, which is done when its method returns.
#[derive(Debug)]
pub(crate) enum PluginRequest {
    Send(Publication),
    Wake(Time, u64),
    Set(String, Value),
}

impl Context {
    /// The time since the run began.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.now.micros())
    }

    /// Sends a message at QoS 0.
    pub fn send(&mut self, topic: &str, payload: impl AsRef<[u8]>) {
        self.send_with(topic, payload, 0, false);
    }

    /// Sends a message at QoS 0, 1 or 2, retained or not.
    pub fn send_with(&mut self, topic: &str, payload: impl AsRef<[u8]>, qos: u8, retain: bool) {
        let fit = if qos > 2 { Err(format!("there is no QoS {qos}")) } else { crate::lang::topic::check(topic) };
        let message = Publication::new(topic.into(), Payload::from_bytes(payload.as_ref()), qos, retain);
        self.requests.push(fit.map(|()| PluginRequest::Send(message)));
    }

    /// Asks for one call of [`Device::wake`] with `token`, after `delay`.
    pub fn wake_after(&mut self, delay: Duration, token: u64) {
        let micros = delay.as_micros().min(crate::lang::Duration::LONGEST.micros().into()) as u64;
        self.requests.push(Ok(PluginRequest::Wake(self.now + crate::lang::Duration::from_micros(micros), token)));
    }

    /// Sets one of the `vars:` that the scenario declares for it, which its screen and its invariants read.
    pub fn set(&mut self, variable: &str, value: impl Serialize) {
        let value = serde_json::to_value(value).and_then(Value::deserialize).map_err(|error| error.to_string());
        self.requests.push(value.map(|value| PluginRequest::Set(variable.into(), value)));
    }
}
