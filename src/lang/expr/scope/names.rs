//! A scope's names. Each rule has a scope of its own, so the many that they have in common are shared and not copied.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::lang::expr::{ExprKind, Type};

/// A name, with its meaning and its type.
pub(super) type Named = (SmolStr, ExprKind, Type);

/// In the order they were added. A later name hides an earlier one.
#[derive(Clone, Debug, Default)]
pub(in crate::lang::expr) struct Names {
    shared: Arc<Shared>,
    own: Vec<Named>,
}

#[derive(Clone, Debug, Default)]
struct Shared {
    all: Vec<Named>,
    /// The position of the last with each name.
    last: FxHashMap<SmolStr, usize>,
}

impl Names {
    pub(in crate::lang::expr) fn push(&mut self, named: Named) {
        self.own.push(named);
    }

    /// For the kinds of name that there may be thousands of.
    pub(super) fn push_shared(&mut self, named: Named) {
        let Shared { all, last } = Arc::make_mut(&mut self.shared);
        for named in self.own.drain(..).chain([named]) {
            last.insert(named.0.clone(), all.len());
            all.push(named);
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<&Named> {
        let own = self.own.iter().rev().find(|(known, ..)| known == name);
        own.or_else(|| Some(&self.shared.all[*self.shared.last.get(name)?]))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Named> {
        self.shared.all.iter().chain(&self.own)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Named> {
        Arc::make_mut(&mut self.shared).all.iter_mut().chain(&mut self.own)
    }
}

impl FromIterator<Named> for Names {
    fn from_iter<I: IntoIterator<Item = Named>>(all: I) -> Self {
        Self { shared: Arc::default(), own: all.into_iter().collect() }
    }
}
