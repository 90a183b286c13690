//! Files that are read and written: tables, sensor and glucose logs, captures and traces.

pub(crate) mod capture;
pub(crate) mod files;
pub(crate) mod glucose;
pub(crate) mod output;
pub(crate) mod recording;
pub(crate) mod series;
pub(crate) mod table;
pub(crate) mod trace;
