//! Where the user's broker is, and how to reach it.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use percent_encoding::percent_decode_str;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::{PASSWORD, TIMEOUT};
use crate::lang::{Diagnostic, Result};
use crate::live::tls;
use crate::mqtt::Credentials;

pub(super) trait ReadWrite: Read + Write {}

impl<T: Read + Write> ReadWrite for T {}

/// A broker's URL. It never shows its password.
#[derive(Clone)]
pub(crate) struct Address {
    url: url::Url,
    password: Option<String>,
    pub(crate) trust: Trust,
    /// Made from `trust` when it is first needed, which can take long.
    tls: Arc<OnceLock<Arc<ClientConfig>>>,
}

/// PEM files for `mqtts`. With no authority, the system's are trusted.
#[derive(Clone, Default)]
pub(crate) struct Trust {
    pub(crate) authority: Option<PathBuf>,
    /// A certificate and its key.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
}

impl Address {
    pub(crate) fn parse(text: &str, trust: Trust) -> Result<Self> {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "mqtt" | "mqtts") && url.has_host());
        let mut url = url.ok_or_else(|| {
            Diagnostic::new("`--broker` does not name a broker")
                .help("write `memory`, `embedded`, `mqtt://HOST:PORT` or `mqtts://HOST:PORT`")
        })?;
        let password = url.password().map(decoded).or_else(|| std::env::var(PASSWORD).ok());
        url.set_password(None).map_err(|()| Diagnostic::new("`--broker` has no host"))?;
        Ok(Self { url, password, trust, tls: Arc::default() })
    }

    pub(in crate::live) fn credentials(&self) -> Option<Credentials> {
        let user = decoded(self.url.username());
        (!user.is_empty()).then(|| Credentials { user, password: self.password.clone().map(Vec::from) })
    }

    /// The same broker, for a client with this certificate and key.
    pub(in crate::live) fn with_identity(&self, identity: (PathBuf, PathBuf)) -> Self {
        Self { trust: Trust { identity: Some(identity), ..self.trust.clone() }, tls: Arc::default(), ..self.clone() }
    }

    fn tls(&self) -> Result<Arc<ClientConfig>> {
        if let Some(config) = self.tls.get() {
            return Ok(config.clone());
        }
        let config = tls::client(&self.trust)?;
        Ok(self.tls.get_or_init(|| config).clone())
    }

    /// The socket, and the stream to speak through: the same socket, or TLS over it.
    pub(super) fn open(&self) -> Result<(TcpStream, Box<dyn ReadWrite>)> {
        let (url, is_secure) = (&self.url, self.url.scheme() == "mqtts");
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let config = if is_secure { Some(self.tls()?) } else { None };
        let open = || -> io::Result<(TcpStream, Box<dyn ReadWrite>)> {
            let mut socket = Err(ErrorKind::NotFound.into());
            for place in (host, url.port().unwrap_or(if is_secure { 8883 } else { 1883 })).to_socket_addrs()? {
                socket = socket.or_else(|_| TcpStream::connect_timeout(&place, TIMEOUT));
            }
            let socket = socket?;
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(TIMEOUT))?;
            socket.set_write_timeout(Some(TIMEOUT))?;
            let Some(config) = config else { return Ok((socket.try_clone()?, Box::new(socket))) };
            let session = ClientConnection::new(config, host.to_owned().try_into().map_err(io::Error::other)?)
                .map_err(io::Error::other)?;
            Ok((socket.try_clone()?, Box::new(StreamOwned::new(session, socket))))
        };
        open().map_err(|error| Diagnostic::rig(format!("cannot reach the broker at {self}: {error}")))
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(out)
    }
}
