//! The formats in which one line is one record.

use super::prefixed::Prefixed;
use crate::access::Access;
use crate::records::{Draft, MESSAGE};
use crate::row::Value;
use crate::time::{Stamp, TimeReader};
use crate::{Records, json, logfmt, syslog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LineFormat {
    Json,
    Logfmt,
    Access,
    /// Whole messages, which start with a priority.
    Syslog,
    /// Another program's line, after the name of its container.
    Prefixed,
}

impl LineFormat {
    /// The format of a line that is a record with a time of its own, whatever the lines around it are.
    #[inline]
    pub(super) fn with_time(line: &str, times: &TimeReader<'_>) -> Option<Self> {
        let has_time = |format: &Self| {
            let stamp = format.read(line, times, &mut Records::default().draft(line, 0));
            matches!(stamp, Some(Ok(Stamp::Instant(_) | Stamp::Yearless(_))))
        };
        [Self::Json, Self::Syslog, Self::Logfmt, Self::Access].into_iter().filter(|it| it.may_be(line)).find(has_time)
    }

    /// A quick look, which most other lines fail.
    #[inline]
    pub(super) fn may_be(self, line: &str) -> bool {
        match self {
            Self::Json => line.trim_ascii_start().starts_with('{'),
            Self::Logfmt => logfmt::starts_with_pair(line),
            Self::Access => Access::may_be(line),
            Self::Syslog => syslog::has_priority(line),
            Self::Prefixed => Prefixed::split(line).is_some(),
        }
    }

    /// Adds the line's row or rejects it, and returns true, unless it is not in this format.
    #[inline]
    pub(super) fn add(self, line: &str, position: usize, times: &TimeReader<'_>, records: &mut Records) -> bool {
        let mut draft = records.draft(line, position);
        match self.read(line, times, &mut draft) {
            Some(Ok(stamp)) => draft.finish(stamp),
            Some(Err(reason)) => records.reject(position, reason, line),
            None => return false,
        }
        true
    }

    /// `None` if the line is not in this format, and an error if it is but is broken.
    #[inline]
    fn read(self, line: &str, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Option<Result<Stamp, &'static str>> {
        Some(match self {
            Self::Json => json::read_record(line, times, draft),
            Self::Logfmt if logfmt::pair_count(line) == 0 => return None,
            Self::Logfmt => logfmt::read_record(line, times, draft),
            Self::Access => {
                let access = Access::split(line, times)?;
                draft.add(MESSAGE, access.request, Value::Text);
                Ok(access.add_fields(draft))
            }
            Self::Syslog if Self::Json.may_be(line) => return None,
            Self::Syslog => Ok(syslog::read_message(line, times, draft)),
            Self::Prefixed => Ok(Prefixed::split(line)?.add_to(times, draft)),
        })
    }
}
