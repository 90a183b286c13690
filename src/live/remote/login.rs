//! Who each client is to the user's broker: its id, login, certificate, version and session.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::LeftRetained;
use crate::device::{Login, Password};
use crate::judge::ObservationKind;
use crate::lang::{Diagnostic, Duration, Result};
use crate::live::upstream::{Denied, Greeting};
use crate::live::{Address, Upstream};
use crate::mqtt::{ClientId, ClientInfo, Connect, Credentials, Leaving, Publication, Rejection, Role, Version};
use crate::scenario::Scenario;

/// A session is timed by the run's clock, so the broker is asked to keep it for at least so many seconds of its own.
const SHORTEST_EXPIRY: u32 = 86_400;
const UNSPECIFIED: Rejection = Rejection(0x80);

pub(super) struct Logins<'s> {
    scenario: &'s Scenario,
    /// The rig's own, which a client has too unless it has another.
    common: Account,
    /// As each client last connected.
    accounts: BTreeMap<ClientId, Account>,
    /// The client ids that the broker keeps a session for.
    sessions: BTreeMap<ClientId, String>,
    /// Why, for each kind of client that was not let in.
    rejected: BTreeMap<SmolStr, Diagnostic>,
    /// The wills that the broker holds.
    wills: BTreeMap<ClientId, Publication>,
    /// `None` if the broker ends with the run.
    left: Option<LeftRetained>,
}

#[derive(Clone)]
pub(super) struct Account {
    address: Address,
    credentials: Option<Credentials>,
    version: Version,
}

impl Account {
    fn with(&self, login: &Login) -> Result<Self> {
        let password = match &login.password {
            Some(Password::Text(text)) => Some(text.clone()),
            Some(Password::Variable(name)) => Some(std::env::var(&name.value).map_err(|_| {
                let error = name.place.error("the environment variable that is named for this password is not set");
                error.help("give the name of a variable that holds the password, or write `password:`")
            })?),
            None => None,
        };
        let own = login.username.clone().map(|user| Credentials { user, password: password.map(Vec::from) });
        Ok(Self {
            address: login.identity.clone().map_or_else(|| self.address.clone(), |own| self.address.with_identity(own)),
            credentials: own.or_else(|| self.credentials.clone()),
            version: login.version.unwrap_or(self.version),
        })
    }

    /// With a clean session that ends with the connection.
    pub(super) fn connect(&self, client_id: Option<&str>) -> Result<Result<Upstream, Denied>> {
        let (client_id, credentials) = (client_id.map(String::from), self.credentials.clone());
        let greeting = Greeting { client_id, credentials, ..Greeting::default() };
        Upstream::greet(&self.address, self.version, |_| Ok(greeting.clone()))
    }

    fn end_session(&self, client_id: &str) -> Result<()> {
        if let Ok(mut connection) = self.connect(Some(client_id))? {
            connection.leave(Leaving::Goodbye);
        }
        Ok(())
    }
}

impl<'s> Logins<'s> {
    /// There is no `left` if the broker is the one that the scenario has a command for.
    pub(super) fn new(address: Address, scenario: &'s Scenario, left: Option<LeftRetained>) -> Result<Self> {
        let mut common = Account { credentials: address.credentials(), address, version: Version::V5 };
        if left.is_none() {
            common = common.with(&scenario.broker.login)?;
        }
        let (accounts, sessions, rejected, wills) = Default::default();
        Ok(Self { scenario, common, accounts, sessions, rejected, wills, left })
    }

    /// The inner error is why the rig is not let in, if the clients may have logins of their own and so can go on.
    pub(super) fn connect_own(&mut self) -> Result<Result<Upstream>> {
        match self.common.connect(None)? {
            Ok(connection) => {
                self.common.version = connection.version;
                Ok(Ok(connection))
            }
            Err(denied) if self.scenario.logins.is_empty() && !self.scenario.is_open() => Err(denied.error),
            Err(denied) => Ok(Err(denied.error)),
        }
    }

    fn account_of(&self, client: &ClientInfo, connect: &Connect) -> Result<Account> {
        let mut account = self.common.clone();
        account.version = connect.version.unwrap_or(account.version);
        // Where the gateway has passwords, a login is meant for that.
        if connect.credentials.is_some() && self.scenario.gateway.passwords.is_empty() {
            account.credentials.clone_from(&connect.credentials);
        }
        match self.scenario.logins.get(&client.identity().0) {
            Some(login) => account.with(login),
            None => Ok(account),
        }
    }

    pub(super) fn connect(
        &mut self,
        client: &ClientInfo,
        connect: &Connect,
        resumes: bool,
    ) -> Result<Result<Upstream, Rejection>> {
        let (account, client_id) = (self.account_of(client, connect)?, client.name.as_str());
        let is_kept = connect.session_expiry > Duration::ZERO;
        let seconds = u32::try_from(connect.session_expiry.seconds() as u64).unwrap_or(u32::MAX).max(SHORTEST_EXPIRY);
        let greeting = |version| {
            // The CONNECT is to be the client's own, so an old session is ended by a clean connection before it.
            let goes_on = if version == Version::V5 { !connect.clean_start } else { is_kept };
            if goes_on && !resumes {
                account.end_session(client_id)?;
            }
            Ok(Greeting {
                client_id: Some(client_id.into()),
                credentials: account.credentials.clone(),
                resumes: resumes || goes_on,
                session_expiry: if is_kept { seconds } else { 0 },
                will: connect.will.as_ref().map(|will| will.body.clone()),
            })
        };
        match Upstream::greet(&account.address, account.version, greeting)? {
            Ok(connection) => {
                if is_kept {
                    self.sessions.insert(client.id, client_id.into());
                } else {
                    self.sessions.remove(&client.id);
                }
                self.wills.extend(connect.will.as_ref().map(|will| (client.id, will.body.clone())));
                self.accounts.insert(client.id, Account { version: connection.version, ..account });
                Ok(Ok(connection))
            }
            Err(Denied { reason, error }) => {
                if client.role != Role::Guest {
                    let warning = Diagnostic::new(format!("`{}` was not let in: {}", client.label(), error.message()));
                    self.rejected.entry(client.kind.clone()).or_insert(warning.help(advice(reason)));
                }
                Ok(Err(reason.unwrap_or(UNSPECIFIED)))
            }
        }
    }

    /// A connection with a client's login and another id, which leaves its session alone. `None` if it is not let in.
    pub(super) fn connect_beside(&self, client: ClientId) -> Result<Option<Upstream>> {
        Ok(self.account(client).connect(None)?.ok())
    }

    fn account(&self, client: ClientId) -> &Account {
        self.accounts.get(&client).unwrap_or(&self.common)
    }

    pub(super) fn note_published(&self, client: ClientId, body: &Publication) {
        if let (Some(left), true) = (&self.left, body.retain) {
            left.add(body.topic.clone(), self.account(client).clone());
        }
    }

    /// The broker has published this client's will.
    pub(super) fn note_will(&self, client: ClientId) {
        if let Some(will) = self.wills.get(&client) {
            self.note_published(client, will);
        }
    }

    /// Stops if the broker has gone.
    pub(super) fn end_sessions(&self) {
        for (client, client_id) in &self.sessions {
            if self.accounts[client].end_session(client_id).is_err() {
                return;
            }
        }
    }

    pub(super) fn warnings(&self) -> Vec<Diagnostic> {
        if self.scenario.watches(ObservationKind::Rejected) {
            return Vec::new();
        }
        self.rejected.values().cloned().collect()
    }
}

fn advice(reason: Option<Rejection>) -> &'static str {
    if reason.is_some_and(Rejection::is_about_login) {
        "give it a `username:` and a `password:` under `connection:`, or expect this with `rejected:`"
    } else {
        "each client has its own connection, so check your broker's limits, or expect this with `rejected:`"
    }
}
