//! What every part of a scenario is loaded with: parameters, declared messages, and the way to other files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Envelope, Send, SendText, payloads};
use crate::data::{Files, folder_of};
use crate::lang::{Diagnostic, Domain, Filter, Formats, Node, Pattern, Payload, Result, Scope, Screen, Template, Type};
use crate::mqtt::Publication;

/// Who a rule or a message belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Device,
    /// It says what must happen, so nothing in it is random, and it need give only the fields that matter.
    Specification,
    /// It may well send what is not as declared.
    Test,
}

impl Owner {
    /// Adds to `scope` what can be known only during a run.
    pub(crate) fn running(self, scope: &Scope) -> Scope {
        if self == Self::Specification { scope.clone().with_clock() } else { scope.clone().with_clock().with_dice() }
    }
}

/// The parameters, declared messages, formats and files that loading needs.
pub(crate) struct LoadContext<'a> {
    /// The parameters.
    pub(crate) scope: Scope,
    /// For each parameter, the folder that it starts from if it is a path.
    pub(crate) folders: FxHashMap<SmolStr, PathBuf>,
    pub(crate) messages: Vec<(Filter, Domain)>,
    pub(crate) formats: Arc<Formats>,
    /// What each of `formats` decodes to.
    pub(super) format_types: Vec<Type>,
    /// Every kind of device, if any is attached to another.
    pub(crate) outlines: Vec<Screen>,
    pub(crate) files: &'a mut Files,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl<'a> LoadContext<'a> {
    pub(crate) fn new(files: &'a mut Files) -> Self {
        Self {
            scope: Scope::default(),
            folders: FxHashMap::default(),
            messages: Vec::new(),
            formats: Arc::default(),
            format_types: Vec::new(),
            outlines: Vec::new(),
            files,
            warnings: Vec::new(),
        }
    }

    /// What `messages:` says of the payloads on `topics`.
    pub(crate) fn declared(&self, topics: &Filter) -> Option<&Domain> {
        self.messages.iter().find(|(filter, _)| filter.covers(topics)).map(|(_, domain)| domain)
    }

    pub(crate) fn payload_type(&self, topics: &Filter) -> Type {
        self.declared(topics).map(Domain::ty).or_else(|| self.format_type(topics).cloned()).unwrap_or(Type::Any)
    }

    /// The folder that the path in `node` starts from: that of the file which wrote its first part.
    pub(crate) fn folder<'n>(&'n self, node: &'n Node) -> &'n Path {
        let text = node.text().unwrap_or_default();
        let parameter = text.strip_prefix("${").and_then(|rest| self.folders.get(rest.split('}').next()?.trim()));
        parameter.map_or(folder_of(node.place.file()), PathBuf::as_path)
    }

    pub(crate) fn send(&self, text: &SendText, scope: &Scope, owner: Owner) -> Result<Send> {
        let topic = Pattern::topic(&text.topic, scope)?;
        let domain = &match (self.declared(topic.shape()), owner) {
            (Some(declared), Owner::Device) => declared.clone(),
            (Some(declared), Owner::Specification) => declared.partial(),
            _ => Domain::Of(Type::Any),
        };
        let payload = text.payload.as_ref().filter(|payload| !payload.is_null());
        if let (Some(payload), Some(ty)) = (payload, self.format_type(topic.shape())) {
            payloads::check_fields(payload, "payload", ty)?;
        }
        let mut fixed = Publication::new(Default::default(), Payload::from_bytes(&[]), 0, false);
        // A specification gives only the fields that matter, and a format would fill in the rest.
        let is_formatted = owner != Owner::Specification && self.may_have_format(topic.shape(), topic.is_computed());
        Ok(Send {
            payload: payload.map(|payload| Template::within(payload, scope, "payload", domain)).transpose()?,
            envelope: Envelope::load(text, scope, owner, &mut fixed)?,
            qos: fixed.qos,
            retain: fixed.retain,
            formats: is_formatted.then(|| self.formats.clone()),
            topic,
        })
    }
}
