//! The properties that MQTT 5 sends beside a payload.

use serde::{Deserialize, Serialize};

/// What MQTT 5 adds to a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Properties {
    pub(crate) is_utf8: Option<bool>,
    pub(crate) expiry_seconds: Option<u32>,
    pub(crate) content_type: Option<String>,
    pub(crate) response_topic: Option<String>,
    pub(crate) correlation_data: Option<Vec<u8>>,
    pub(crate) user: Vec<(String, String)>,
}
