//! `system.rejected_lines`: the latest lines that ingest could not take.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{Contents, Listing};

const KEPT_LINES: usize = 10_000;
const KEPT_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct RejectedLines(Mutex<VecDeque<Arc<RejectedLine>>>);

struct RejectedLine {
    time: SystemTime,
    source: String,
    reason: String,
    line: String,
}

impl RejectedLines {
    pub(crate) fn push(&self, source: &str, reason: &str, line: &[u8]) {
        let [source, reason, line] = [source.as_bytes(), reason.as_bytes(), line].map(cut);
        let rejected = Arc::new(RejectedLine { time: SystemTime::now(), source, reason, line });
        let mut lines = self.0.lock();
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(rejected);
    }
}

fn cut(bytes: &[u8]) -> String {
    // A few bytes more are read, so that a character at the edge is left out whole and not shown as damaged.
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(KEPT_BYTES + char::MAX_LEN_UTF8)]);
    text[..text.floor_char_boundary(KEPT_BYTES)].to_owned()
}

pub(super) fn contents(lines: Option<&RejectedLines>) -> Contents {
    let lines = Vec::from(lines.map(|lines| lines.0.lock().clone()).unwrap_or_default());
    Listing::new(&lines)
        .microseconds("ts", |line| line.time)
        .text("source", |line| &line.source)
        .text("reason", |line| &line.reason)
        .text("line", |line| &line.line)
        .finish()
}
