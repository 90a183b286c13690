//! Results, written for people and for other programs.

pub(crate) mod audit;
pub(crate) mod glucose;
pub(crate) mod html;
pub(crate) mod hunt;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod margins;
pub(crate) mod model;
pub(crate) mod mutation;
pub(crate) mod plain;
pub(crate) mod saved;

fn unwritable(error: impl std::fmt::Display) -> crate::lang::Diagnostic {
    crate::lang::Diagnostic::rig(format!("cannot make the report: {error}"))
}
