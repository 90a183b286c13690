//! What one evaluation may spend, so that no expression takes gigabytes or goes on for ever.

use super::OperationError;
use crate::lang::{Cause, Value};

const MOST_VISITED: usize = 10_000_000;
const MOST_BUILT: usize = 10_000_000;
const MOST_STEPS: usize = 200_000_000;
/// So many bytes of text take the room of one item, and about as long to go through.
const BYTES_IN_AN_ITEM: usize = size_of::<Value>();

/// What has been spent so far.
#[derive(Default)]
pub(super) struct Budget {
    /// Items that a `for` has gone over.
    visited: usize,
    /// Items in the lists and texts that were made, with all that they hold.
    built: usize,
    /// Items that operators and functions have read, and parts of the expression that a `for` has repeated.
    steps: usize,
}

impl Budget {
    /// `length` is that of the whole expression's text.
    pub(super) fn visit(&mut self, items: usize, length: usize) -> Result<(), OperationError> {
        const LETTERS_IN_A_PART: usize = 8;
        self.visited += items;
        if self.visited > MOST_VISITED {
            return Err((Cause::Logic, "this visits more than ten million items".into()));
        }
        self.step(items * (length / LETTERS_IN_A_PART))
    }

    #[inline]
    pub(super) fn build(&mut self, value: &Value) -> Result<(), OperationError> {
        self.built += size(value);
        if self.built > MOST_BUILT {
            return Err((Cause::Logic, "this builds more than ten million items in all".into()));
        }
        Ok(())
    }

    /// As `build`, for a value that takes a place in a list.
    pub(super) fn build_item(&mut self, value: &Value) -> Result<(), OperationError> {
        self.built += 1;
        self.build(value)
    }

    #[inline]
    pub(super) fn read(&mut self, value: &Value) -> Result<(), OperationError> {
        self.step(size(value))
    }

    /// Two of different lengths are told apart at once.
    #[inline]
    pub(super) fn compare(&mut self, left: &Value, right: &Value) -> Result<(), OperationError> {
        let may_be_equal = match (left, right) {
            (Value::Text(a), Value::Text(b)) => a.len() == b.len(),
            (Value::Bytes(a), Value::Bytes(b)) => a.len() == b.len(),
            (Value::List(a), Value::List(b)) => a.len() == b.len(),
            (Value::Record(a), Value::Record(b)) => a.len() == b.len(),
            _ => false,
        };
        self.step(1 + if may_be_equal { size(left) } else { 0 })
    }

    #[inline]
    fn step(&mut self, steps: usize) -> Result<(), OperationError> {
        self.steps += steps;
        if self.steps > MOST_STEPS {
            return Err((Cause::Logic, "this takes more than 200 million steps".into()));
        }
        Ok(())
    }
}

/// In items, not counting the value's own place.
#[inline]
fn size(value: &Value) -> usize {
    match value {
        Value::Text(_) | Value::Bytes(_) | Value::List(_) | Value::Record(_) => value.footprint() / BYTES_IN_AN_ITEM,
        _ => 0,
    }
}
