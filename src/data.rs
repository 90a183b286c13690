//! Files that are read and written: tables, sensor and glucose logs, captures and traces.

pub(crate) mod capture;
pub(crate) mod files;
pub(crate) mod glucose;
mod output;
mod recording;
pub(crate) mod series;
mod table;
mod trace;

pub(crate) use files::{BUILT_IN, Files, SHIPPED, folder_of, is_yaml};
pub(crate) use output::{Output, cannot_write};
pub(crate) use recording::Recording;
pub(crate) use table::{DateOrder, FileOptions, InputFile, TextEncoding, TextInput, decode_text, encoding_named};
pub(crate) use trace::{TraceHeader, TraceLine, TraceWriter};
