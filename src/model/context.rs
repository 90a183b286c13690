//! What every part of a scenario is loaded with: parameters, declared messages, and the way to other files.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Send, SendText};
use crate::diagnostic::{Diagnostic, Result};
use crate::expr::{Domain, Pattern, Scope, Template, Type};
use crate::files::{Files, folder_of};
use crate::topic::Filter;
use crate::yaml::Node;

pub(crate) struct Context<'a> {
    /// The parameters.
    pub(crate) scope: Scope,
    /// For each parameter, the folder that it starts from if it is a path.
    pub(crate) folders: FxHashMap<SmolStr, PathBuf>,
    pub(crate) messages: Vec<(Filter, Domain)>,
    pub(crate) files: &'a mut Files,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(files: &'a mut Files) -> Self {
        Self { scope: Scope::default(), folders: FxHashMap::default(), messages: Vec::new(), files, warnings: Vec::new() }
    }

    /// What `messages:` says of the payloads on `topics`.
    pub(crate) fn declared(&self, topics: &Filter) -> Option<&Domain> {
        self.messages.iter().find(|(filter, _)| filter.covers(topics)).map(|(_, domain)| domain)
    }

    pub(crate) fn payload_type(&self, topics: &Filter) -> Type {
        self.declared(topics).map_or(Type::Any, Domain::ty)
    }

    /// The folder that the path in `node` starts from: that of the file which wrote its first part.
    pub(crate) fn folder<'n>(&'n self, node: &'n Node) -> &'n Path {
        let text = node.text().unwrap_or_default();
        let parameter = text.strip_prefix("${").and_then(|rest| self.folders.get(rest.split('}').next()?.trim()));
        parameter.map_or(folder_of(node.place.file()), PathBuf::as_path)
    }

    /// With `checked`, the payload must be as declared. A test may well send one that is not.
    pub(crate) fn send(&self, text: &SendText, scope: &Scope, checked: bool) -> Result<Send> {
        let topic = Pattern::topic(&text.topic, scope)?;
        let any = Domain::Of(Type::Any);
        let domain = self.declared(topic.shape()).filter(|_| checked).unwrap_or(&any);
        let payload = text.payload.as_ref().filter(|payload| !payload.is_null());
        Ok(Send {
            payload: payload.map(|payload| Template::within(payload, scope, "payload", domain)).transpose()?,
            qos: text.qos.as_ref().map_or(Ok(0), |qos| scope.whole(qos, "qos", 0..=2))? as u8,
            retain: scope.flag(&text.retain)?,
            topic,
        })
    }
}
