//! Keeps one run's retained messages from the next.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smol_str::SmolStr;

use super::login::Account;
use crate::lang::{Payload, Result};
use crate::mqtt::{Leaving, Publication};

/// The topics on which a command's runs have left a retained message, each with who may remove it.
#[derive(Clone, Default)]
pub(crate) struct LeftRetained(Arc<Mutex<BTreeMap<SmolStr, Account>>>);

impl LeftRetained {
    fn topics(&self) -> MutexGuard<'_, BTreeMap<SmolStr, Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, topic: SmolStr, account: Account) {
        self.topics().insert(topic, account);
    }

    pub(super) fn remove(&self) -> Result<()> {
        for (topic, account) in std::mem::take(&mut *self.topics()) {
            if let Ok(mut connection) = account.connect(None)? {
                connection.publish(&Publication::new(topic, Payload::from_bytes(&[]), 1, true))?;
                connection.leave(Leaving::Goodbye);
            }
        }
        Ok(())
    }
}
