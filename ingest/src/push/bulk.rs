//! Elasticsearch's documents. In `_bulk`, a line names an action, and the next line is its document.

use std::sync::Arc;

use grainlog_types::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Outlet, RecordSink, malformed};
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};
use crate::lines::{Ending, Lines};
use crate::records::Typing;
use crate::row::Value;
use crate::time::{Sender, TimeOptions, TimeReader};
use crate::{Records, json};

/// The most actions in one request. The reply has an item for each, so this bounds its size.
const MAX_ITEMS: usize = 500_000;
/// As in Elasticsearch.
const MAX_INDEX_BYTES: usize = 255;

const ONLY_ADDS: &str = "Rows can be added with `index` and `create`, but not updated or deleted";
const NO_ACTION: &str = r#"An action such as {"index":{}} must come before each document"#;
const NO_DOCUMENT: &str = "The action has no document after it";
const LONG_INDEX: &str = "The index's name is over 255 bytes";

/// What the reply must say again about one action.
pub struct BulkItem {
    /// The name of the action, such as `index` or `create`.
    pub action: &'static str,
    /// The index that it names, or else the request's.
    pub index: Arc<str>,
    /// The `_id` that the sender gave it.
    pub id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action<'a> {
    Index(#[serde(borrow)] Target<'a>),
    Create(#[serde(borrow)] Target<'a>),
    Update(#[serde(borrow)] Target<'a>),
    Delete(#[serde(borrow)] Target<'a>),
}

#[derive(Default, Deserialize)]
struct Target<'a> {
    #[serde(rename = "_index")]
    index: Option<String>,
    #[serde(borrow, rename = "_id")]
    id: Option<&'a RawValue>,
}

/// An action that names no index has `default_index`. Its row goes to `table`, or else to that of its index.
pub fn read_bulk(
    body: &[u8],
    default_index: &str,
    table: Option<&str>,
    outlet: &mut Outlet<'_>,
) -> Result<Vec<BulkItem>> {
    let (body, options) = (String::from_utf8_lossy(body), TimeOptions::default());
    let documents = Documents::new(&options, table);
    let mut lines = Lines::new(&body, Ending::End).peekable();
    let (default_index, mut items, mut has_actions) = (Arc::<str>::from(default_index), Vec::new(), false);
    while let Some(line) = lines.find(|line| !line.is_blank()) {
        let parsed = parse_action(&line.text);
        let is_action = parsed.is_some();
        has_actions |= is_action;
        let (action, target) = parsed.unwrap_or(("index", Target::default()));
        let document = match action {
            "delete" => None,
            _ if is_action => lines.next(),
            // Senders match items to documents by their order, so a broken action and its document are one item.
            _ => lines.next_if(|next| !next.is_blank() && parse_action(&next.text).is_none()),
        };
        let refusal = match action {
            _ if !is_action => Some(NO_ACTION),
            "update" | "delete" => Some(ONLY_ADDS),
            _ => document.is_none().then_some(NO_DOCUMENT),
        };
        let index = target.index.filter(|index| !index.is_empty()).map_or_else(|| default_index.clone(), Arc::from);
        let item = BulkItem { action, index, id: target.id.map(json::text_of) };
        let text = &document.as_ref().unwrap_or(&line).text;
        outlet.add(|records, position| documents.add(&item, text, refusal, records, position))?;
        items.push(item);
        if items.len() > MAX_ITEMS {
            let message = format!("A bulk request may hold at most {MAX_ITEMS} actions");
            return Err(Error::new(ErrorCode::TooManyBytes, message));
        }
    }
    if has_actions { Ok(items) } else { Err(malformed("a bulk request", NO_ACTION)) }
}

/// A body that is the one document of `item`, on any number of lines.
pub fn read_document(body: &[u8], item: &BulkItem, table: Option<&str>, outlet: &mut Outlet<'_>) -> Result<()> {
    let (body, options) = (String::from_utf8_lossy(body), TimeOptions::default());
    let text = body.trim_start_matches('\u{feff}');
    outlet.add(|records, position| Documents::new(&options, table).add(item, text, None, records, position))
}

fn parse_action(line: &str) -> Option<(&'static str, Target<'_>)> {
    Some(match serde_json::from_str(line).ok()? {
        Action::Index(target) => ("index", target),
        Action::Create(target) => ("create", target),
        Action::Update(target) => ("update", target),
        Action::Delete(target) => ("delete", target),
    })
}

/// Makes rows of documents.
struct Documents<'a> {
    times: TimeReader<'a>,
    table: Option<&'a str>,
}

impl<'a> Documents<'a> {
    fn new(options: &'a TimeOptions, table: Option<&'a str>) -> Self {
        Self { times: TimeReader::new(options, None).for_sender(Sender::ElasticShipper), table }
    }

    fn add(&self, item: &BulkItem, text: &str, refusal: Option<&str>, records: &mut Records, position: usize) {
        records.typing = Typing::AllButNumbers;
        if item.index.len() > MAX_INDEX_BYTES {
            records.switch_table("");
            return records.reject(position, LONG_INDEX, text);
        }
        records.switch_table(self.table.unwrap_or_else(|| without_date(&item.index)));
        let is_too_long = text.len() + item.id.as_ref().map_or(0, String::len) > MAX_RECORD_BYTES;
        if let Some(reason) = refusal.or(is_too_long.then_some(TOO_LONG)) {
            return records.reject(position, reason, text);
        }
        let mut draft = records.draft(text, position);
        item.id.iter().for_each(|id| draft.add("_id", id, Value::Text));
        match json::read_record(text, &self.times, &mut draft) {
            Ok(stamp) => draft.finish(stamp),
            Err(reason) => records.reject(position, reason, text),
        }
    }
}

/// `logstash` for `logstash-2026.03.01`. Shippers start an index each day, where one table has a partition for each.
fn without_date(index: &str) -> &str {
    let has_shape = |end: &[u8], shape: &str| {
        end.iter().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
            b'9' => byte.is_ascii_digit(),
            b'-' => b"-._".contains(byte),
            _ => *byte == wanted,
        })
    };
    let stem = |shape: &str| {
        let (stem, end) = index.split_at_checked(index.len().checked_sub(shape.len())?)?;
        (!stem.is_empty() && has_shape(end.as_bytes(), shape)).then_some(stem)
    };
    ["-2099-99-99", "-2099-99", "-20999999"].into_iter().find_map(stem).unwrap_or(index)
}
