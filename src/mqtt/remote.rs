//! What our broker needs of the user's own, when it stands in front of that.

use super::{ClientId, ClientInfo, Connect, Publication, Rejection, SharedFilter, Subscription};
use crate::lang::{Diagnostic, Result};

/// How a connection to the user's broker is closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaving {
    /// With a DISCONNECT.
    Goodbye,
    /// Without, so that the broker publishes the will.
    Vanishing,
}

/// What the user's broker says of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Receipt {
    Taken,
    Denied,
    /// Only MQTT 5 can tell of a denial, and only at QoS 1 or 2.
    Unconfirmed,
}

/// The user's broker, with a connection for each client. Each call returns once that broker has dealt with it.
///
/// What comes on a connection waits in its client's inbox. If the broker closes one, calls on it do nothing.
pub(crate) trait RemoteBroker {
    /// Says whether the broker had kept the session. It is made to forget that unless the client `resumes` one.
    fn connect(&mut self, client: &ClientInfo, connect: &Connect, resumes: bool) -> Result<Result<bool, Rejection>>;

    fn disconnect(&mut self, client: ClientId, leaving: Leaving) -> Result<()>;

    /// The QoS that it grants and its retained messages, or `None` if it denies the subscription.
    fn subscribe(&mut self, client: ClientId, subscription: &Subscription) -> Result<Option<(u8, Vec<Publication>)>>;

    fn unsubscribe(&mut self, client: ClientId, topics: &SharedFilter) -> Result<()>;

    /// A sender with no connection is given one for the purpose.
    fn publish(&mut self, sender: ClientId, body: &Publication) -> Result<Receipt>;

    /// Waits until one of these clients has this message in its inbox, or until the broker seems to have withheld it.
    /// Says whether one has.
    fn await_copy(&mut self, clients: &[ClientId], body: &Publication) -> Result<bool>;

    /// Takes the client's copies of a message out of its inbox, and says how many there were. There are at most as
    /// many as it has filters that match.
    fn take_copies(&mut self, client: ClientId, body: &Publication, filters: usize) -> Result<usize>;

    /// A message has been numbered, so the copy that comes for the judges is not to be taken for another.
    fn note_known(&mut self, body: &Publication) -> Result<()>;

    /// Reads what has come meanwhile, and says whether there is now something in an inbox or a connection has closed.
    fn poll(&mut self) -> Result<bool>;

    /// The first message in any inbox, which stays there until it is taken. It is with its client, unless it has come for
    /// the judges.
    fn first_unknown(&mut self) -> Option<(Option<ClientId>, Publication)>;

    fn empty_inbox(&mut self, client: ClientId);

    /// The clients whose connections the broker has closed since this was last called.
    fn take_closed(&mut self) -> Vec<ClientId>;

    /// Stops the broker and starts it again, if the rig started it, and says whether it did.
    fn restart(&mut self) -> Result<bool>;

    fn warnings(&self) -> Vec<Diagnostic>;
}
