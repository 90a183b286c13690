//! Turns Ctrl-C and like signals into a request to stop, so that traces are finished and the terminal is restored.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::signal;
use signal_hook::flag;

use super::Ending;
use crate::lang::{Diagnostic, Result};

#[cfg(unix)]
const SIGNALS: [i32; 3] = [signal::SIGINT, signal::SIGTERM, signal::SIGHUP];
#[cfg(not(unix))]
const SIGNALS: [i32; 2] = [signal::SIGINT, signal::SIGTERM];

/// Whether a signal has asked the command to stop, and which.
pub(super) struct Interrupt {
    stop: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl Interrupt {
    /// A signal sets `stop`. A second Ctrl-C ends the process at once.
    pub(super) fn catch(stop: Arc<AtomicBool>) -> Result<Self> {
        let interrupt = Self { stop, signal: Arc::default() };
        let failed = |error| Diagnostic::rig(format!("cannot catch signals: {error}"));
        flag::register_conditional_default(signal::SIGINT, interrupt.stop.clone()).map_err(failed)?;
        for signal in SIGNALS {
            flag::register_usize(signal, interrupt.signal.clone(), signal as usize).map_err(failed)?;
            flag::register(signal, interrupt.stop.clone()).map_err(failed)?;
        }
        Ok(interrupt)
    }

    pub(super) fn flag(&self) -> &AtomicBool {
        &self.stop
    }

    /// A command that was interrupted does not get to say that nothing failed.
    pub(super) fn or(&self, ending: Ending) -> Ending {
        match self.signal.load(Ordering::Relaxed) {
            _ if !self.stop.load(Ordering::Relaxed) => ending,
            0 => Ending::Signal(signal::SIGINT as u8),
            number => Ending::Signal(number as u8),
        }
    }
}
