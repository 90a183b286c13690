//! An AsyncAPI document and the local files that it refers to, as one tree in which each `$ref` can be followed.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use crate::campaign::draft::text::fresh_name;
use crate::data::{Files, files::tidy};
use crate::lang::{Content, Diagnostic, Result};

pub(super) const REMOTE: &str = "x-not-fetched";
const MOST_FILES: usize = 1000;
const LONGEST_CHAIN: usize = 100;

pub(super) struct Documents {
    /// A list with each file's content. Each `$ref` in it is a JSON Pointer from the top of that list.
    tree: Json,
    /// The URLs that were not fetched. Each has become an object with only the key `REMOTE`.
    pub(super) remote: IndexSet<String>,
}

/// Calls `visit` on each object that has a `$ref`, with the way to it.
fn each_reference(
    value: &mut Json,
    way: &mut Vec<String>,
    visit: &mut dyn FnMut(&mut Json, &[String]) -> Result<()>,
) -> Result<()> {
    if value["$ref"].is_string() {
        return visit(value, way);
    }
    let children: Vec<(String, &mut Json)> = match value {
        Json::Object(fields) => fields.iter_mut().map(|(name, child)| (name.clone(), child)).collect(),
        Json::Array(items) => items.iter_mut().enumerate().map(|(at, child)| (at.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    for (step, child) in children {
        way.push(step);
        each_reference(child, way, visit)?;
        way.pop();
    }
    Ok(())
}

/// An error at the line that `way` leads to. JSON is YAML too, so that works for both.
pub(super) fn error_at<S: AsRef<str>>(file: &Path, way: &[S], message: String) -> Diagnostic {
    let Ok(root) = Files::default().yaml(file) else { return Diagnostic::new(message).in_file(file.display()) };
    let mut node = &root;
    for step in way.iter().map(AsRef::as_ref) {
        let child = match &node.content {
            Content::List(items) => step.parse().ok().and_then(|at: usize| items.get(at)),
            _ => node.get(step),
        };
        node = child.unwrap_or(node);
    }
    node.place.error(message)
}

impl Documents {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let mut paths: IndexSet<PathBuf> = [tidy(path)].into();
        let (mut contents, mut remote, mut references) = (Vec::new(), IndexSet::new(), Vec::new());
        while let Some(path) = paths.get_index(contents.len()).cloned() {
            let mut content = Files::default().json(&path)?;
            each_reference(&mut content, &mut Vec::new(), &mut |object, way| {
                let written = object["$ref"].as_str().unwrap_or_default().to_owned();
                let way = [way, &["$ref".into()]].concat();
                let (file, pointer) = written.split_once('#').unwrap_or((&written, ""));
                let [file, pointer] = [file, pointer].map(|part| percent_decode_str(part).decode_utf8_lossy());
                if file.contains("://") {
                    remote.insert(written);
                    *object = json!({REMOTE: true});
                    return Ok(());
                }
                let target = if file.is_empty() { path.clone() } else { tidy(&path.with_file_name("").join(&*file)) };
                if !target.is_file() {
                    return Err(error_at(&path, &way, format!("there is no file at `{}`", target.display())));
                }
                if paths.len() > MOST_FILES {
                    return Err(error_at(&path, &way, format!("the document refers to more than {MOST_FILES} files")));
                }
                *object = json!({"$ref": format!("/{}{pointer}", paths.insert_full(target).0)});
                references.push((object.clone(), path.clone(), way));
                Ok(())
            })?;
            contents.push(content);
        }
        let documents = Self { tree: Json::Array(contents), remote };
        for (reference, path, way) in references {
            if documents.resolve(&reference).is_null() {
                return Err(error_at(&path, &way, "this `$ref` leads to nothing, or only back to itself".into()));
            }
        }
        Ok(documents)
    }

    pub(super) fn root(&self) -> &Json {
        &self.tree[0]
    }

    /// What `value` refers to, or else itself.
    pub(super) fn resolve<'j>(&'j self, mut value: &'j Json) -> &'j Json {
        for _ in 0..LONGEST_CHAIN {
            let Some(pointer) = value["$ref"].as_str() else { return value };
            // A pointer may itself pass through a reference.
            let step = |value: &'j Json, step: &str| {
                let value = value["$ref"].as_str().and_then(|pointer| self.tree.pointer(pointer)).unwrap_or(value);
                value.pointer(&format!("/{step}")).unwrap_or(&Json::Null)
            };
            value = pointer.split('/').skip(1).fold(&self.tree, step);
        }
        &Json::Null
    }

    /// The value at the end of `way`, following references. It is null if there is none.
    pub(super) fn at<'j>(&'j self, value: &'j Json, way: &[&str]) -> &'j Json {
        way.iter().fold(self.resolve(value), |value, step| self.resolve(&value[step]))
    }

    /// A JSON Schema that needs no other file, for a payload that fits any of `schemas`.
    pub(super) fn standalone(&self, schemas: &[&Json]) -> Json {
        let own = match schemas {
            [only] if self.resolve(only).is_object() => self.resolve(only).clone(),
            _ => json!({"anyOf": schemas}),
        };
        let (mut parts, mut names) = (vec![own], IndexMap::<String, String>::new());
        let mut done = 0;
        while done < parts.len() {
            let mut found = Vec::new();
            let mut rename = |object: &mut Json, _: &[String]| {
                let pointer = object["$ref"].as_str().unwrap_or_default().to_owned();
                if !names.contains_key(&pointer) {
                    let taken: Vec<String> = names.values().cloned().collect();
                    names.insert(pointer.clone(), fresh_name(pointer.rsplit('/').next().unwrap_or(""), "part", &taken));
                    found.push(self.resolve(object).clone());
                }
                *object = json!({"$ref": format!("#/definitions/{}", names[&pointer])});
                Ok(())
            };
            each_reference(&mut parts[done], &mut Vec::new(), &mut rename).expect("renaming cannot fail");
            // These would move the place that the new references start from.
            if let Some(part) = parts[done].as_object_mut() {
                part.retain(|name, _| !["$id", "$schema", "definitions"].contains(&name.as_str()));
            }
            parts.append(&mut found);
            done += 1;
        }
        let mut parts = parts.into_iter();
        let mut schema =
            serde_json::Map::from_iter([("$schema".into(), json!("http://json-schema.org/draft-07/schema#"))]);
        schema.extend(parts.next().and_then(|own| own.as_object().cloned()).unwrap_or_default());
        if !names.is_empty() {
            schema.insert("definitions".into(), names.into_values().zip(parts).collect());
        }
        schema.into()
    }
}
