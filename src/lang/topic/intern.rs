//! Numbers a run's topics, so that what each one matches is worked out once and then found without its text.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::ops::{Index, Range};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

/// A topic's number in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TopicId(NonZeroU32);

/// The topics that have numbers. Those that come once it is full get none, and are matched afresh each time.
///
/// The parts of a run share one: a clone is the same table.
#[derive(Clone)]
pub(crate) struct Topics(Rc<RefCell<Table>>);

struct Table {
    ids: FxHashMap<SmolStr, TopicId>,
    room: usize,
}

/// A list for each numbered topic, within a bound.
pub(crate) struct PerTopic<T> {
    /// By topic, where its list is in `items`.
    places: Vec<Option<(u32, NonZeroU32)>>,
    known: Vec<TopicId>,
    /// The lists that are kept, and after them perhaps one that is not.
    items: Vec<T>,
    kept: usize,
}

impl TopicId {
    fn position(self) -> usize {
        self.0.get() as usize - 1
    }
}

impl Topics {
    /// For a system with so many devices or monitors.
    pub(crate) fn new(size: usize) -> Self {
        Self(Rc::new(RefCell::new(Table { ids: FxHashMap::default(), room: 8192 + 8 * size })))
    }

    /// Always the same for one topic.
    pub(crate) fn id(&self, topic: &SmolStr) -> Option<TopicId> {
        let mut table = self.0.borrow_mut();
        table.ids.get(topic.as_str()).copied().or_else(|| table.add(topic))
    }
}

impl Table {
    /// A long topic takes the room of several.
    #[cold]
    fn add(&mut self, topic: &SmolStr) -> Option<TopicId> {
        self.room = self.room.checked_sub(1 + topic.len() / 64)?;
        let id = TopicId(NonZeroU32::MIN.saturating_add(self.ids.len() as u32));
        self.ids.insert(topic.clone(), id);
        Some(id)
    }
}

impl<T> Default for PerTopic<T> {
    fn default() -> Self {
        Self { places: Vec::new(), known: Vec::new(), items: Vec::new(), kept: 0 }
    }
}

impl<T> PerTopic<T> {
    const MOST_ITEMS: usize = 1 << 20;

    /// Where this topic's list is, until the next call. If it has none, `list` adds the items to the end of a vector,
    /// and says whether they may be kept.
    #[inline]
    pub(crate) fn find(&mut self, id: Option<TopicId>, list: impl FnOnce(&mut Vec<T>) -> bool) -> Range<usize> {
        match id.and_then(|id| *self.places.get(id.position())?) {
            Some((start, past_end)) => start as usize..past_end.get() as usize - 1,
            None => self.add(id, list),
        }
    }

    #[inline(never)]
    fn add(&mut self, id: Option<TopicId>, list: impl FnOnce(&mut Vec<T>) -> bool) -> Range<usize> {
        self.items.truncate(self.kept);
        let (start, may_keep) = (self.kept, list(&mut self.items));
        if let Some(id) = id
            && may_keep
            && self.items.len() <= Self::MOST_ITEMS
        {
            self.kept = self.items.len();
            self.places.resize(self.places.len().max(id.position() + 1), None);
            self.places[id.position()] = Some((start as u32, NonZeroU32::MIN.saturating_add(self.kept as u32)));
            self.known.push(id);
        }
        start..self.items.len()
    }

    pub(crate) fn clear(&mut self) {
        for id in self.known.drain(..) {
            self.places[id.position()] = None;
        }
        self.kept = 0;
    }
}

impl<T> Index<Range<usize>> for PerTopic<T> {
    type Output = [T];

    fn index(&self, place: Range<usize>) -> &[T] {
        &self.items[place]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_keep_their_numbers_once_there_is_no_room_for_more() {
        let topics = Topics::new(1);
        let id = |number: usize| topics.id(&number.to_string().into());
        let first: Vec<_> = (0..9000).map(id).collect();
        assert_eq!(first.iter().flatten().count(), 8200);
        assert_eq!(first, (0..9000).map(id).collect::<Vec<_>>());
    }

    #[test]
    fn a_list_is_made_again_only_if_it_was_not_kept() {
        let topics = Topics::new(0);
        let [a, b, c] = ["a", "b", "c"].map(|topic| topics.id(&topic.into()));
        let find = |lists: &mut PerTopic<u8>, id, items: &[u8], may_keep| {
            let place = lists.find(id, |all| {
                all.extend(items);
                may_keep
            });
            lists[place].to_vec()
        };
        let lists = &mut PerTopic::default();
        for (id, items, may_keep) in [(c, &[][..], true), (b, &[1], false), (None, &[2], true), (a, &[3, 4], true)] {
            assert_eq!(find(lists, id, items, may_keep), items);
        }
        assert_eq!([a, b, c, None].map(|id| find(lists, id, &[9], false)), [vec![3, 4], vec![9], vec![], vec![9]]);
        lists.clear();
        assert_eq!(find(lists, a, &[5], true), [5]);
    }
}
