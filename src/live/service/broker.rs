//! The broker that a scenario starts. It keeps to the wall's clock, as one that the user has started does.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Program, scratch_folder};
use crate::lang::{Diagnostic, Result};
use crate::live::clock::ProgramClock;
use crate::live::listener::Reservation;
use crate::live::request::Environment;
use crate::live::{Address, Listener, Trust};
use crate::scenario::BrokerSettings;

pub(in crate::live) struct BrokerProgram<'s> {
    program: Program<'s>,
    _port: Reservation,
    _scratch: tempfile::TempDir,
}

impl<'s> BrokerProgram<'s> {
    /// Returns once it listens.
    pub(in crate::live) fn start(settings: &'s BrokerSettings) -> Result<(Self, Address)> {
        let service = settings.program.as_ref().ok_or_else(|| Diagnostic::rig("the broker has no command"))?;
        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, service.port));
        let listener = Listener::open(wanted).map_err(|error| service.place.point(error))?;
        let (address, scratch) = (listener.address, scratch_folder()?);
        let env = vec![
            ("MQTT_HOST".into(), address.ip().to_string()),
            ("MQTT_PORT".into(), address.port().to_string()),
            ("MQRIG_TMP".into(), scratch.path().display().to_string()),
        ];
        let clock = ProgramClock::Wall(Instant::now());
        let environment = Environment { clock, env, hosts: Arc::default(), secrets: Arc::default() };
        let program = Program::new(service, address, environment, false);
        let mut broker = Self { program, _port: listener.reserve(), _scratch: scratch };
        broker.wait_until_ready()?;
        let scheme = if settings.authority.is_some() { "mqtts" } else { "mqtt" };
        let trust = Trust { authority: settings.authority.clone(), identity: None };
        Ok((broker, Address::parse(&format!("{scheme}://{address}"), trust)?))
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        loop {
            while self.program.start_next()? {}
            if self.program.is_ready(true)? {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub(in crate::live) fn restart(&mut self) -> Result<()> {
        self.program.stop();
        self.program.begin()?;
        self.wait_until_ready()
    }

    pub(in crate::live) fn last_lines(&self) -> Vec<String> {
        self.program.report().tail().to_vec()
    }
}

/// The run's verdicts are in by now, so a teardown that fails changes nothing.
impl Drop for BrokerProgram<'_> {
    fn drop(&mut self) {
        self.program.stop();
        self.program.tear_down();
    }
}
