//! Compiles a JSON Schema that is written in the scenario, or in a file of JSON or YAML.

use std::error::Error;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::{Retrieve, Uri, Validator};
use serde_json::Value as Json;
use url::Url;

use crate::data::Files;
use crate::device::machine::LoadContext;
use crate::lang::{Content, Diagnostic, Node, Result};

const LARGEST: u64 = 8 << 20;
const MOST_REFERRED: usize = 1000;

impl LoadContext<'_> {
    pub(super) fn schema(&mut self, node: &Node) -> Result<Validator> {
        let (path, schema) = match node.content {
            Content::Map(_) => (PathBuf::from(node.place.file()), json_of(node)),
            _ => {
                let path = self.folder(node).join(self.word(node)?);
                let located = |error: Diagnostic| if path.exists() { error } else { node.place.point(error) };
                let schema = read(&path, self.files).map_err(located)?;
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
            self.files.open(path, None)?;
        }
        Ok(validator)
    }
}

fn read(path: &Path, files: &mut Files) -> Result<Json> {
    if path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml") {
        return files.yaml(path).map(|node| json_of(&node));
    }
    serde_json::from_reader(files.open(path, None)?.take(LARGEST)).map_err(|error| {
        Diagnostic::new(format!("this is not JSON: {error}")).at_line(path.display(), error.line() as u64)
    })
}

fn json_of(node: &Node) -> Json {
    match &node.content {
        Content::Scalar(value) => serde_json::to_value(value).unwrap_or_default(),
        Content::List(items) => items.iter().map(json_of).collect(),
        Content::Map(entries) => entries.iter().map(|(name, node)| (name.to_string(), json_of(node))).collect(),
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
        Ok(read(&path, &mut Files::default()).map_err(|error| error.message().to_owned())?)
    }
}
