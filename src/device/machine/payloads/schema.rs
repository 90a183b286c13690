//! Compiles a JSON Schema that is written in the scenario, or in a file of JSON or YAML.

use std::error::Error;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::{Retrieve, Uri, Validator};
use serde_json::Value as Json;
use url::Url;

use crate::data::Files;
use crate::device::machine::LoadContext;
use crate::lang::{Content, Diagnostic, Node, Result};

const MOST_REFERRED: usize = 1000;

impl LoadContext<'_> {
    pub(super) fn schema(&mut self, node: &Node) -> Result<Validator> {
        let (path, schema) = match node.content {
            Content::Map(_) => (PathBuf::from(node.place.file()), node.to_json()),
            _ => {
                let path = self.folder(node).join(self.word(node)?);
                let located = |error: Diagnostic| if path.exists() { error } else { node.place.point(error) };
                let schema = self.files.json(&path).map_err(located)?;
                (path, schema)
            }
        };
        let referred = ReferredFiles::default();
        let mut options = jsonschema::options().should_validate_formats(true).with_retriever(referred.clone());
        if let Some(base) = std::path::absolute(&path).ok().and_then(|path| Url::from_file_path(path).ok()) {
            options = options.with_base_uri(base.as_str());
        }
        let validator = options.build(&schema).map_err(|error| {
            let at = Some(error.instance_path().to_string()).filter(|at| !at.is_empty()).map(|at| format!(" at {at}"));
            node.place.error(format!("this JSON Schema cannot be used{}: {error}", at.unwrap_or_default()))
        })?;
        for path in referred.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            self.files.open(path, &Default::default())?;
        }
        Ok(validator)
    }
}

/// Follows a `$ref` to another file, and notes which. Nothing is fetched from the network.
#[derive(Clone, Default)]
struct ReferredFiles(Arc<Mutex<Vec<PathBuf>>>);

impl Retrieve for ReferredFiles {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Json, Box<dyn Error + Send + Sync>> {
        let path =
            Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        let path = path.ok_or("a `$ref` can name only a file, so save that schema beside this one")?;
        let mut referred = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if referred.len() == MOST_REFERRED {
            return Err(format!("it refers to more than {MOST_REFERRED} files").into());
        }
        referred.push(path.clone());
        Ok(Files::default().json(&path).map_err(|error| error.message().to_owned())?)
    }
}
