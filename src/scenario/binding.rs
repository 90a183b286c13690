//! Binds a model's actions to a scenario's topics and payloads.

#[derive(Clone, Debug)]
pub(crate) struct Binding;

impl Binding {
    pub(super) fn load(_: &crate::yaml::Node, _: &mut crate::model::Context) -> crate::diagnostic::Result<Self> {
        Ok(Self)
    }
}
