//! A value as a number: to look it up by, or to tell it from every other.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;

use super::Value;

impl Value {
    /// The same for equal values: numbers count by size, and records whatever the order of their fields. Unequal
    /// ones often have the same too.
    #[inline]
    pub(crate) fn digest(&self) -> u64 {
        if let Self::Int(whole) = self { FxBuildHasher.hash_one(i128::from(*whole)) } else { self.digest_of_any() }
    }

    /// Adds all that there is to it, so that only a value which no expression can tell from it adds the same.
    pub(crate) fn add_to_digest(&self, digest: &mut impl Hasher) {
        std::mem::discriminant(self).hash(digest);
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(digest),
            Self::Int(number) | Self::Duration(number) => number.hash(digest),
            Self::Large(number) => number.hash(digest),
            Self::Float(number) => number.to_bits().hash(digest),
            Self::Text(text) => text.hash(digest),
            Self::Bytes(bytes) => bytes.hash(digest),
            Self::List(items) => {
                items.len().hash(digest);
                for item in items.iter() {
                    item.add_to_digest(digest);
                }
            }
            Self::Record(fields) => {
                fields.len().hash(digest);
                for (name, field) in fields.iter() {
                    name.hash(digest);
                    field.add_to_digest(digest);
                }
            }
        }
    }

    fn digest_of_any(&self) -> u64 {
        match self {
            Self::Text(text) => FxBuildHasher.hash_one(text.as_str()),
            Self::Bytes(bytes) => FxBuildHasher.hash_one(bytes),
            Self::Bool(flag) => FxBuildHasher.hash_one(flag),
            Self::Duration(micros) => FxBuildHasher.hash_one(micros),
            Self::List(items) => items.iter().fold(0, |all, item| FxBuildHasher.hash_one((all, item.digest()))),
            Self::Record(fields) => fields
                .iter()
                .fold(0, |all, (name, field)| all ^ FxBuildHasher.hash_one((name.as_str(), field.digest()))),
            other => match other.as_wide() {
                Some(whole) => FxBuildHasher.hash_one(whole),
                None => FxBuildHasher.hash_one(other.as_number().map(f64::to_bits)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::hash::DefaultHasher;

    use super::*;

    #[test]
    fn values_that_are_nearly_alike_add_different_things() {
        let texts = r#"null false 0 0.5 "" "0" [] [0] [[]] [[],0] [[0]] {} {"a":0} {"a":0,"b":0} {"b":0,"a":0}"#;
        let digest = |text| {
            let mut digest = DefaultHasher::new();
            serde_json::from_str::<Value>(text).unwrap().add_to_digest(&mut digest);
            digest.finish()
        };
        assert_eq!(texts.split(' ').map(digest).collect::<BTreeSet<_>>().len(), texts.split(' ').count());
    }
}
