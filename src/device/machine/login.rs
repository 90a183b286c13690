//! Who a device or a service is to the user's own broker.

use std::path::PathBuf;

use serde::Deserialize;

use super::LoadContext;
use super::connection::per_device;
use crate::lang::{At, Env, Node, Result, Template};
use crate::mqtt::Version;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Login")]
pub(crate) struct LoginText {
    pub(super) username: Option<Node>,
    pub(super) password: Option<Node>,
    /// The environment variable that holds the password.
    pub(super) password_env: Option<Node>,
    /// A PEM file.
    pub(super) certificate: Option<Node>,
    pub(super) key: Option<Node>,
    /// Of MQTT: 3.1.1 or 5.
    pub(super) version: Option<Node>,
}

/// A login whose parts may use `i`.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoginTemplate {
    username: Option<At<Template>>,
    password: Option<At<Template>>,
    password_env: Option<At<Template>>,
    /// The certificate and the key, each with the folder that its path starts from.
    identity: Option<[(PathBuf, At<Template>); 2]>,
    version: Option<Version>,
}

/// What it leaves out is as the rig's own connection has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Login {
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Password>,
    /// A certificate and its key.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
    pub(crate) version: Option<Version>,
}

#[derive(Clone, Debug)]
pub(crate) enum Password {
    Text(String),
    /// The name of the environment variable that holds it.
    Variable(At<String>),
}

impl LoginTemplate {
    pub(crate) fn load(text: &LoginText, context: &LoadContext) -> Result<Self> {
        let LoginText { username, password, password_env, certificate, key, version } = text;
        let needs = [
            (password, username, "a password needs a `username:`"),
            (password_env, username, "a password needs a `username:`"),
            (certificate, key, "a certificate needs its `key:`"),
            (key, certificate, "a key needs its `certificate:`"),
        ];
        for (given, needed, rule) in needs {
            if let (Some(node), None) = (given, needed) {
                return Err(node.place.error(rule));
            }
        }
        if let (Some(_), Some(node)) = (password, password_env) {
            return Err(node.place.error("give `password:` or `password_env:`, not both"));
        }
        let path = |node: &Option<Node>, name| -> Result<_> {
            Ok(node.as_ref().map(|node| context.folder(node).to_owned()).zip(per_device(node, name, context)?))
        };
        let version = context.scope.given(version)?.map(|node| match &*context.scope.constant(node)?.to_string() {
            "3.1.1" => Ok(Version::V311),
            "5" | "5.0" => Ok(Version::V5),
            _ => Err(node.expected("`3.1.1` or `5`")),
        });
        Ok(Self {
            username: per_device(username, "username", context)?,
            password: per_device(password, "password", context)?,
            password_env: per_device(password_env, "password_env", context)?,
            identity: path(certificate, "certificate")?.zip(path(key, "key")?).map(Into::into),
            version: version.transpose()?,
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.username.is_none() && self.identity.is_none() && self.version.is_none()
    }

    /// For the one with this number in its fleet.
    pub(crate) fn of(&self, position: usize) -> Result<Login> {
        let text = |setting: &At<Template>| -> Result<String> {
            Ok(setting.eval(&mut Env { position, ..Env::default() })?.to_string())
        };
        let password = match (&self.password, &self.password_env) {
            (Some(password), _) => Some(Password::Text(text(password)?)),
            (_, Some(name)) => Some(Password::Variable(At { place: name.place.clone(), value: text(name)? })),
            _ => None,
        };
        let identity = match &self.identity {
            Some([(folder, certificate), (keys_folder, key)]) => {
                Some((folder.join(text(certificate)?), keys_folder.join(text(key)?)))
            }
            None => None,
        };
        Ok(Login { username: self.username.as_ref().map(text).transpose()?, password, identity, version: self.version })
    }
}
