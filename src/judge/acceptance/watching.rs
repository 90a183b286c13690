//! Which tests are waiting on each shown value, so that a change stirs only those.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{RunningTest, TestView, Tests};
use crate::lang::{Watch, WatchPart};
use crate::mqtt::ClientId;

/// A device, and a position on its screen.
type Shown = (u32, u32);

/// For each shown value, the tests that read it, each with the part of its expectation that does.
#[derive(Default)]
pub(super) struct Readers(FxHashMap<Shown, SmallVec<[(u32, WatchPart); 1]>>);

/// The expectation of one step, and all that it reads.
pub(super) struct Watching<'s> {
    step: usize,
    watch: Watch<'s>,
    reads: Vec<Shown>,
}

impl Tests<'_> {
    /// The `at`th thing that a device shows may have changed.
    #[inline]
    pub(crate) fn note_change(&mut self, device: ClientId, at: usize) {
        let Some(readers) = self.readers.0.get(&(device.0 as u32, at as u32)) else { return };
        for &(number, part) in readers {
            let test = &mut self.running[number as usize];
            if let Some(watching) = &mut test.watching {
                watching.watch.note_change(part);
            }
            test.stir(number as usize, &mut self.stirred);
        }
    }
}

impl<'s> RunningTest<'s> {
    pub(super) fn stir(&mut self, number: usize, stirred: &mut Vec<usize>) {
        if !std::mem::replace(&mut self.is_stirred, true) {
            stirred.push(number);
        }
    }

    /// At the end of an instant: watches the condition that it is now waiting on, and no other.
    #[inline]
    pub(super) fn keep_watch(&mut self, number: usize, view: TestView, readers: &mut Readers) {
        if self.watching.as_ref().map(|watching| watching.step) != self.condition().map(|_| self.step) {
            self.change_watch(number as u32, view, readers);
        }
    }

    fn change_watch(&mut self, number: u32, view: TestView, readers: &mut Readers) {
        for shown in self.watching.take().into_iter().flat_map(|old| old.reads) {
            readers.0.entry(shown).or_default().retain(|(reader, _)| *reader != number);
        }
        let Some(condition) = self.condition() else { return };
        let mut reads = Vec::new();
        let watch = Watch::new(condition, &mut view.env(&self.kept), &mut |(device, at), part| {
            let shown = (device as u32, at as u32);
            readers.0.entry(shown).or_default().push((number, part));
            reads.push(shown);
        });
        self.watching = Some(Watching { step: self.step, watch, reads });
    }
}

impl<'s> Watching<'s> {
    pub(super) fn of_step(&mut self, step: usize) -> Option<&mut Watch<'s>> {
        if self.step == step { Some(&mut self.watch) } else { None }
    }
}
