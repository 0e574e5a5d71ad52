//! Syslog messages: RFC 5424, and the many habits that RFC 3164 describes. No message is refused.
//!
//! `syslog_loose` is not used, as it drops structured data that it cannot read.

mod frames;
mod origin;
mod structured;

use grainlog_types::severity::SYSLOG_NAMES;

pub use self::frames::Frames;
pub(crate) use self::origin::Origin;
use crate::level::LEVEL;
use crate::records::{Draft, Joining, MESSAGE};
use crate::row::Value;
use crate::time::{Stamp, TimeOptions, TimeReader};
use crate::{Records, message};

/// By their numbers in RFC 5424, under the names that rsyslog and `logger` use.
const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];

/// Adds the row of one datagram or frame, unless that is blank.
pub fn add_message(bytes: &[u8], options: &TimeOptions, records: &mut Records) {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_end_matches(['\n', '\r', '\0']);
    if !text.trim_ascii().is_empty() {
        let mut draft = records.draft(text, 0);
        let stamp = read_message(text, &TimeReader::new(options, None), &mut draft);
        draft.finish(stamp);
    }
}

/// For messages that have come together: joins those of a stack trace, and reads what is within each.
pub fn finish_messages(options: &TimeOptions, records: &mut Records) {
    let times = TimeReader::new(options, None);
    message::join_traces(records, &times);
    message::read_messages(records, &times);
}

/// Adds the keys of a message, which is the draft's source, and gives its time.
pub(crate) fn read_message(text: &str, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Stamp {
    draft.set_joining(Joining::Line);
    let Some((priority, rest)) = split_priority(text) else { return read_traditional(text, false, times, draft) };
    let modern = rest.strip_prefix("1 ").and_then(|rest| read_modern(rest, times, draft));
    let stamp = modern.unwrap_or_else(|| read_traditional(rest, true, times, draft));
    draft.add(LEVEL, SYSLOG_NAMES[priority % 8], Value::Tag);
    draft.mark_level_as_default();
    draft.add("facility", FACILITIES[priority / 8], Value::Tag);
    stamp
}

pub(crate) fn has_priority(text: &str) -> bool {
    split_priority(text).is_some()
}

fn split_priority(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.strip_prefix('<')?.split_once('>')?;
    Some((digits.parse().ok().filter(|priority| *priority < FACILITIES.len() * 8)?, rest))
}

/// `time host app pid msgid structured-data message`, each of which may be `-`. `None` leaves the draft as it was.
fn read_modern(text: &str, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Option<Stamp> {
    let mut parts = text.splitn(6, ' ');
    let mut next = || parts.next().map(|part| Some(part).filter(|part| *part != "-"));
    let (time, host, app, pid, id) = (next()?, next()?, next()?, next()?, next()?);
    let stamp = time.map_or(Some(Stamp::Unknown), |time| times.whole(time))?;
    let (data, message) = structured::split(parts.next().unwrap_or_default());
    // rsyslog passes on the space that followed the program's name.
    let message = message.strip_prefix(['\u{feff}', ' ']).unwrap_or(message);
    Origin { host, app, pid, message }.add_to(draft);
    if let Some(id) = id {
        draft.add("msgid", id, Value::Tag);
    }
    structured::add_to(data, draft);
    Some(stamp)
}

/// `time host app[pid]: message`, of which any but the message may be missing.
fn read_traditional(text: &str, has_priority: bool, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Stamp {
    let text = text.trim_ascii_start();
    if let Some((stamp, length)) = times.prefix(text).filter(|(stamp, _)| !stamp.is_ambiguous()) {
        Origin::split(text[length..].trim_start_matches(':')).add_to(draft);
        return stamp;
    }
    // With no time before it, a first word is no host.
    match Origin::with_tag(text).filter(|_| has_priority) {
        Some(origin) => origin.add_to(draft),
        None => draft.add(MESSAGE, text, Value::Text),
    }
    Stamp::Unknown
}
