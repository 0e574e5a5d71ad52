//! A line within a line: a message that is wholly JSON, logfmt, klog or a line of an access log.

use foldhash::HashSet;
use grainlog_types::main_columns::TIME_NAME;

use super::aliases;
use crate::access::Access;
use crate::colours::ESCAPE;
use crate::klog::KlogLine;
use crate::level::LEVEL;
use crate::records::{Draft, MESSAGE};
use crate::row::{Cell, Span};
use crate::time::{Stamp, TimeReader};
use crate::{json, logfmt};

/// What rsyslog's convention puts before JSON.
const CEE_COOKIE: &str = "@cee:";
/// Up to this many pairs of keys are compared one by one, which allocates nothing.
const FEW_PAIRS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InnerFormat {
    Json,
    Logfmt,
    Klog,
    Access,
}

/// What an inner record says of its row.
pub(super) struct InnerRecord {
    pub(super) level: Option<String>,
    pub(super) stamp: Option<Stamp>,
}

impl InnerFormat {
    /// One pass shows that most text is no record, and has no colour codes. klog's lines may have none of these bytes.
    #[inline]
    pub(super) fn is_ruled_out(message: &str) -> bool {
        let may_be_klog = matches!(message.as_bytes(), [b' ' | b'0'..=b'9', ..] | [_, b'0'..=b'9', ..]);
        !may_be_klog && memchr::memchr3(b'"', b'=', ESCAPE, message.as_bytes()).is_none()
    }

    /// A quick look, which most text fails. It may yet turn out to be no record.
    #[inline]
    pub(super) fn likely(message: &str) -> Option<Self> {
        let text = Self::record_in(message);
        match text.as_bytes() {
            [b'{', .., b'}'] => Some(Self::Json),
            _ if KlogLine::split(text).is_some() => Some(Self::Klog),
            _ if logfmt::starts_with_pair(text) && logfmt::only_pairs(text) >= 2 => Some(Self::Logfmt),
            _ if Access::may_be(text) => Some(Self::Access),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn record_in(message: &str) -> &str {
        let text = message.trim_ascii();
        text.strip_prefix(CEE_COOKIE).map_or(text, str::trim_ascii_start)
    }

    /// Adds the record's keys to its row, and gives its level and its time if they are wanted. `message` reads as `span`.
    /// `None` if it is no such record after all.
    pub(super) fn add_to(
        self,
        message: &str,
        span: Span,
        wants_level: bool,
        wants_time: bool,
        times: &TimeReader<'_>,
        draft: &mut Draft<'_>,
    ) -> Option<InnerRecord> {
        let (first, text) = (draft.cells().len(), Self::record_in(message));
        let offset = span.start + (text.as_ptr().addr() - message.as_ptr().addr());
        let mut inner = draft.within(text, Span { start: offset, end: offset + text.len() });
        let Some(mut stamp) = self.read(text, times, &mut inner) else {
            draft.truncate(first);
            return None;
        };
        if wants_time && stamp == Stamp::Unknown {
            stamp = inner.find_time(times);
        }
        let level = wants_level.then(|| take_level(&mut inner)).flatten();
        keep_apart(first, draft);
        let is_clear = wants_time && stamp != Stamp::Unknown && !stamp.is_ambiguous();
        Some(InnerRecord { level, stamp: is_clear.then_some(stamp) })
    }

    /// `text` is the draft's source. Gives the time if the format has a place for one.
    pub(super) fn read(self, text: &str, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Option<Stamp> {
        match self {
            Self::Json => json::read_object(text, draft).ok()?,
            Self::Logfmt => logfmt::read(text, draft).ok()?,
            Self::Klog => KlogLine::split(text)?.add_to(draft),
            Self::Access => return Access::split(text, times).map(|access| access.add_fields(draft)),
        }
        Some(Stamp::Unknown)
    }
}

fn take_level(inner: &mut Draft<'_>) -> Option<String> {
    let Some(at) = inner.find(LEVEL) else {
        let cells = inner.cells().iter().map(|cell| (inner.read_bytes(cell.key), || inner.read(cell.written)));
        return aliases::level_among(cells).map(|alias| alias.name.to_owned());
    };
    let level = inner.read(inner.cells()[at].written).to_owned();
    inner.remove(at);
    Some(level)
}

/// An inner key, from the cell `first` on, never replaces an outer one: it becomes `message.key`.
fn keep_apart(first: usize, draft: &mut Draft<'_>) {
    let (outer, inner) = draft.cells().split_at(first);
    let key = |cell: &Cell| draft.read_bytes(cell.key);
    let many = (outer.len() * inner.len() > FEW_PAIRS).then(|| HashSet::from_iter(outer.iter().map(key)));
    let is_taken = |own: &[u8]| match &many {
        _ if own == TIME_NAME.as_bytes() => true,
        Some(keys) => keys.contains(own),
        None => outer.iter().any(|cell| key(cell) == own),
    };
    let taken: Vec<_> = (first..).zip(inner).filter(|(_, cell)| is_taken(key(cell))).map(|(at, _)| at).collect();
    for at in taken {
        let (parent, key) = (draft.span(MESSAGE), draft.cells()[at].key);
        draft.cell_mut(at).key = draft.nested_key(parent, key);
    }
}
