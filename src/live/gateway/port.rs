//! A port at which the gateway accepts clients, and which a fault can close for a while.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::task::JoinHandle;

use super::{SWEEP, Shared, connection};
use crate::live::Listener;
use crate::live::process::{resume_listening, stop_listening};
use crate::mqtt::ClientId;

pub(super) struct Port {
    /// `None` if it is for guests.
    pub(super) service: Option<ClientId>,
    pub(super) listener: Listener,
    accepted: Arc<AtomicU64>,
    /// `None` while it is closed.
    accepting: Option<JoinHandle<()>>,
}

impl Port {
    /// These must be called within the gateway's runtime.
    pub(super) fn new(listener: Listener, service: Option<ClientId>, shared: &Arc<Shared>) -> io::Result<Self> {
        let mut port = Self { service, listener, accepted: Arc::default(), accepting: None };
        port.accept(shared)?;
        Ok(port)
    }

    fn accept(&mut self, shared: &Arc<Shared>) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener.socket.try_clone()?)?;
        let (service, accepted, own) = (self.service, self.accepted.clone(), shared.clone());
        self.accepting = Some(shared.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let number = accepted.fetch_add(1, Ordering::Relaxed);
                        own.spawn(connection::serve(stream, service, number, own.clone()));
                    }
                    // Out of file descriptors, most likely, until some client leaves.
                    Err(_) => tokio::time::sleep(SWEEP).await,
                }
            }
        }));
        Ok(())
    }

    /// Where the system cannot close a port and keep it, it stays open, and the link resets each connection.
    pub(super) fn set_open(&mut self, is_open: bool, shared: &Arc<Shared>) -> io::Result<()> {
        match &self.accepting {
            None if is_open => {
                resume_listening(&self.listener.socket)?;
                self.accept(shared)?;
            }
            Some(task) if !is_open && stop_listening(&self.listener.socket, self.listener.address) => {
                task.abort();
                self.accepting = None;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The port for guests outlasts the run.
impl Drop for Port {
    fn drop(&mut self) {
        if self.accepting.is_none() {
            let _ = resume_listening(&self.listener.socket);
        }
    }
}
