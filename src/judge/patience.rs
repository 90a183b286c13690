//! How much more time than a scenario gives it a judge allows, so that a hunt can tell what is late from what is wrong.

use crate::lang::Duration;

/// None, by default.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Patience {
    /// What is added to each deadline.
    pub(crate) total: Duration,
    /// About how long a message may have been held up, which can bring messages closer together too.
    pub(crate) held: Duration,
}
