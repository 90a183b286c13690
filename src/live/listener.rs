//! The ports that the rig listens on, and those that it keeps free for services.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::lang::{Diagnostic, Result};

/// The system does not know that these are spoken for, and may offer one to another run.
static RESERVED: Mutex<Vec<u16>> = Mutex::new(Vec::new());

/// A bound port.
pub(crate) struct Listener {
    pub(super) socket: TcpListener,
    pub(crate) address: SocketAddr,
}

/// A port that is closed, so that a service can listen on it, and that no other run is given meanwhile.
pub(super) struct Reservation(u16);

fn reserved() -> MutexGuard<'static, Vec<u16>> {
    RESERVED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Listener {
    pub(crate) fn open(address: SocketAddr) -> Result<Self> {
        let open = || loop {
            let reserved = reserved();
            let listener = TcpListener::bind(address)?;
            if address.port() == 0 && reserved.contains(&listener.local_addr()?.port()) {
                continue;
            }
            listener.set_nonblocking(true)?;
            super::process::make_room_for_clients(&listener);
            return Ok(Self { address: listener.local_addr()?, socket: listener });
        };
        open().map_err(|error: std::io::Error| {
            Diagnostic::rig(format!("cannot listen on {address}: {error}")).help("choose another port")
        })
    }

    /// Another handle to the same port.
    pub(crate) fn share(&self) -> Result<Self> {
        let cannot = |error| Diagnostic::rig(format!("cannot listen on {}: {error}", self.address));
        Ok(Self { socket: self.socket.try_clone().map_err(cannot)?, address: self.address })
    }

    pub(super) fn reserve(self) -> Reservation {
        reserved().push(self.address.port());
        Reservation(self.address.port())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        reserved().retain(|port| *port != self.0);
    }
}
