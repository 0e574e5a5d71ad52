//! A tool's result: a JSON object with one list, small enough for an agent to read, that says what it leaves out.

use std::ops::ControlFlow;

use grainlog_types::{Error, ErrorCode, Result};
use serde::Serialize;

pub(super) const MAX_ROWS: usize = 1000;
/// Of a result's members, before the few words that say what was cut. It is about 20,000 of a model's tokens.
const MAX_BYTES: usize = 64 << 10;
/// So that one stack trace does not take the room of every other row.
const MAX_VALUE_BYTES: usize = 4 << 10;

pub(super) struct Reply {
    /// The members that come before the list, as JSON, each followed by a comma.
    head: String,
    items: Vec<String>,
    bytes: usize,
    limit: usize,
    /// Why the list lacks its end.
    cut: Option<String>,
}

impl Reply {
    /// Of at most `limit` items.
    pub(super) fn new(limit: usize) -> Result<Self> {
        if !(1..=MAX_ROWS).contains(&limit) {
            return Err(Error::new(ErrorCode::BadArguments, format!("`limit` is from 1 to {MAX_ROWS}, not {limit}")));
        }
        Ok(Self { head: String::new(), items: Vec::new(), bytes: 0, limit, cut: None })
    }

    /// Adds a member before the list.
    pub(super) fn describe(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        let member = format!("\"{name}\":{},", to_json(value)?);
        self.bytes += member.len();
        self.head += &member;
        if self.bytes > MAX_BYTES {
            let message = format!("The result's `{name}` alone would take over {} KiB. Ask for fewer", MAX_BYTES >> 10);
            return Err(Error::new(ErrorCode::TooManyRowsOrBytes, message));
        }
        Ok(())
    }

    /// Adds an item, given as JSON, unless the reply is full. So offer one more than the limit, if there is one.
    pub(super) fn push(&mut self, item: String) -> ControlFlow<()> {
        let (count, bytes) = (self.items.len(), self.bytes + item.len() + ",".len());
        if self.cut.is_none() && count == self.limit {
            let advice = if count < MAX_ROWS { "Raise `limit`, or ask" } else { "Ask" };
            self.cut = Some(format!("There are more than these {count}. {advice} more narrowly."));
        } else if self.cut.is_none() && bytes > MAX_BYTES {
            let size = MAX_BYTES >> 10;
            self.cut = Some(format!("Only {count} fit in {size} KiB. Ask for fewer fields, or more narrowly."));
        }
        if self.cut.is_some() {
            return ControlFlow::Break(());
        }
        self.bytes = bytes;
        self.items.push(item);
        ControlFlow::Continue(())
    }

    /// As [`Self::push`] for each, until the reply is full.
    pub(super) fn extend(&mut self, items: impl IntoIterator<Item = Result<String>>) -> Result<()> {
        for item in items {
            if self.push(item?).is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn finish(self, list_name: &str) -> Result<String> {
        let cut = self.cut.map(|cut| to_json(&cut)).transpose()?.map(|cut| format!("\"cut\":{cut},"));
        Ok(format!("{{{}{}\"{list_name}\":[{}]}}", self.head, cut.unwrap_or_default(), self.items.join(",")))
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::new(ErrorCode::LogicalError, cause.to_string()))
}

/// A long text's start, and how much is missing.
pub(super) fn shortened(mut text: String) -> String {
    if text.len() > MAX_VALUE_BYTES {
        let end = text.floor_char_boundary(MAX_VALUE_BYTES);
        let missing = text.len() - end;
        text.replace_range(end.., &format!("… [cut: {missing} more bytes]"));
    }
    text
}

/// As [`shortened`], for a value in JSON. A long array or object becomes a string.
pub(super) fn shortened_json(json: &str) -> Result<String> {
    if json.len() <= MAX_VALUE_BYTES {
        return Ok(json.to_owned());
    }
    to_json(&shortened(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())))
}
