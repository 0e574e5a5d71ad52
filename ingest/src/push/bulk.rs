//! Elasticsearch's `_bulk`: a line that names an action, and then a line with its document.

use std::sync::Arc;

use grainlog_types::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Outlet, malformed};
use crate::file::{Ending, Lines, MAX_RECORD_BYTES, TOO_LONG};
use crate::json::{self, Flaw};
use crate::records::Typing;
use crate::row::Value;
use crate::time::{TimeOptions, TimeReader};

/// The reply has an item for each.
const MAX_ITEMS: usize = 500_000;
/// As in Elasticsearch. The reply repeats it for each item.
const MAX_INDEX_BYTES: usize = 255;

const ONLY_ADDS: &str = "Rows can be added with `index` and `create`, but not updated or deleted";

/// What the reply must say again about one action.
pub struct BulkItem {
    pub action: &'static str,
    pub index: Arc<str>,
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

#[derive(Deserialize)]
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
    let times = TimeReader::new(&options, None);
    let mut lines = Lines::new(&body, Ending::End).zip(1..);
    let (default_index, mut items) = (Arc::<str>::from(default_index), Vec::new());
    outlet.records.typing = Typing::AllButNumbers;
    while let Some((line, number)) = lines.find(|(line, _)| !line.is_blank()) {
        let bad = |cause: &dyn std::fmt::Display| malformed("a bulk request", format!("line {number} {cause}"));
        let action = serde_json::from_str(&line.text).map_err(|cause| bad(&format!("is no action ({cause})")))?;
        let (action, target) = match action {
            Action::Index(target) => ("index", target),
            Action::Create(target) => ("create", target),
            Action::Update(target) => ("update", target),
            Action::Delete(target) => ("delete", target),
        };
        let document = match action {
            "delete" => line.text.clone(),
            _ => lines.next().ok_or_else(|| bad(&"has no document after it"))?.0.text,
        };
        let id = target.id.map(|id| serde_json::from_str(id.get()).unwrap_or_else(|_| id.get().to_owned()));
        let item = BulkItem { action, index: target.index.map_or_else(|| default_index.clone(), Arc::from), id };
        if item.index.len() > MAX_INDEX_BYTES {
            return Err(bad(&"is for an index whose name is over 255 bytes"));
        }
        outlet.add(|records, position| {
            records.switch_table(table.unwrap_or_else(|| without_date(&item.index)));
            if matches!(action, "update" | "delete") || document.len() > MAX_RECORD_BYTES {
                let reason = if document.len() > MAX_RECORD_BYTES { TOO_LONG } else { ONLY_ADDS };
                return records.reject(position, reason, &document);
            }
            let mut draft = records.draft(&document, position);
            item.id.iter().for_each(|id| draft.add("_id", id, Value::Text));
            match json::read_object(&document, &mut draft) {
                Ok(()) => {
                    let stamp = draft.assign_roles(&times);
                    draft.finish(stamp);
                }
                Err(Flaw(reason)) => records.reject(position, reason, &document),
            }
        })?;
        items.push(item);
        if items.len() > MAX_ITEMS {
            return Err(Error::new(
                ErrorCode::TooManyBytes,
                format!("A bulk request may hold at most {MAX_ITEMS} actions"),
            ));
        }
    }
    if items.is_empty() { Err(malformed("a bulk request", "it is empty")) } else { Ok(items) }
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
