//! A value as a number, to look it up by.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Value;

impl Value {
    /// The same for equal values: numbers count by size, and records whatever the order of their fields.
    #[inline]
    pub(crate) fn digest(&self) -> u64 {
        if let Self::Int(whole) = self { FxBuildHasher.hash_one(i128::from(*whole)) } else { self.digest_of_any() }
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
