//! The values of a scope's locals. Those of a message are borrowed from it, or made only when they are read.

use smol_str::SmolStr;

use crate::lang::{Filter, Value};

/// Some values, and after them the locals of some messages.
#[derive(Clone, Copy, Default)]
pub(crate) struct Locals<'a> {
    values: &'a [Value],
    messages: &'a [MessageLocals<'a>],
}

/// What one message brings: `msg`, `topic`, the captures and `packet`.
#[derive(Clone, Copy)]
pub(crate) struct MessageLocals<'a> {
    msg: &'a Value,
    topic: &'a SmolStr,
    /// It matches the topic. There are no captures without one.
    filter: Option<&'a Filter>,
    message: &'a dyn HasPacket,
    first_capture: u32,
    count: u32,
}

/// A message, as far as expressions know it.
pub(crate) trait HasPacket {
    /// What they see as `packet`, or as `request`.
    fn packet(&self) -> Value;
}

impl<'a> MessageLocals<'a> {
    #[inline]
    pub(crate) fn new(
        msg: &'a Value,
        topic: &'a SmolStr,
        filter: Option<&'a Filter>,
        message: &'a dyn HasPacket,
    ) -> Self {
        let count = 3 + filter.map_or(0, Filter::name_count) as u32;
        Self { msg, topic, filter, message, first_capture: 2, count }
    }

    /// As a later event sees its trigger: with no `topic`.
    #[inline]
    pub(crate) fn without_topic(self) -> Self {
        Self { first_capture: 1, count: self.count - 1, ..self }
    }

    pub(crate) fn count(&self) -> usize {
        self.count as usize
    }

    /// `topic`, or a capture.
    #[inline]
    fn text(&self, slot: usize) -> Option<&'a str> {
        if slot == 0 || slot + 1 == self.count as usize {
            return None;
        }
        match slot.checked_sub(self.first_capture as usize) {
            Some(number) => Some(self.filter?.capture(self.topic, number)),
            None => Some(self.topic),
        }
    }

    fn value(&self, slot: usize) -> Value {
        match self.text(slot) {
            Some(text) => Value::text(text),
            None if slot == 0 => self.msg.clone(),
            None => self.message.packet(),
        }
    }

    pub(crate) fn values(self) -> impl Iterator<Item = Value> {
        (0..self.count as usize).map(move |slot| self.value(slot))
    }
}

impl<'a> Locals<'a> {
    pub(crate) fn of(values: &'a [Value]) -> Self {
        Self { values, messages: &[] }
    }

    pub(crate) fn followed_by(self, messages: &'a [MessageLocals<'a>]) -> Self {
        Self { messages, ..self }
    }

    pub(crate) fn of_messages(messages: &'a [MessageLocals<'a>]) -> Self {
        Self { values: &[], messages }
    }

    /// The message that has this local, and the local's place among that message's.
    #[inline]
    fn owner(&self, slot: usize) -> Option<(&'a MessageLocals<'a>, usize)> {
        let mut slot = slot.checked_sub(self.values.len())?;
        for message in self.messages {
            if slot < message.count as usize {
                return Some((message, slot));
            }
            slot -= message.count as usize;
        }
        None
    }

    /// `None` if it would have to be made.
    #[inline]
    pub(super) fn standing(&self, slot: usize) -> Option<&'a Value> {
        if slot < self.values.len() {
            return Some(&self.values[slot]);
        }
        if let (message, 0) = self.owner(slot)? { Some(message.msg) } else { None }
    }

    /// `None` unless it is a message's `topic` or one of its captures.
    #[inline]
    pub(super) fn text(&self, slot: usize) -> Option<&'a str> {
        let (message, slot) = self.owner(slot)?;
        message.text(slot)
    }

    /// Whether a message's topic alone decides this local.
    pub(crate) fn is_of_topic(&self, slot: usize) -> bool {
        self.text(slot).is_some()
    }

    pub(super) fn value(&self, slot: usize) -> Value {
        match self.owner(slot) {
            Some((message, slot)) => message.value(slot),
            None => self.values[slot].clone(),
        }
    }

    pub(crate) fn to_vec(self) -> Vec<Value> {
        let mut all = self.values.to_vec();
        for message in self.messages {
            all.extend(message.values());
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl HasPacket for i64 {
        fn packet(&self) -> Value {
            Value::Int(*self)
        }
    }

    #[test]
    fn a_trigger_comes_before_its_answer_and_has_no_topic() {
        let (filter, topic) = (Filter::parse("+/+room/a/#rest").unwrap(), "x/7/a/b/c".into());
        let trigger = MessageLocals::new(&Value::Bool(true), &topic, Some(&filter), &1).without_topic();
        let answer = MessageLocals::new(&Value::Null, &topic, None, &2);
        let messages = [trigger, answer];
        let locals = Locals::of_messages(&messages);
        let all: Vec<String> = (0..7).map(|slot| locals.value(slot).to_string()).collect();
        assert_eq!(all, ["true", "7", "b/c", "1", "null", "x/7/a/b/c", "2"]);
        assert_eq!(locals.to_vec().iter().map(Value::to_string).collect::<Vec<_>>(), all);
    }
}
