//! The lines of klog and glog, which Kubernetes' own programs write.

use crate::records::Draft;
use crate::row::Value;
use crate::{json, level, logfmt};

/// `[E0301 10:00:00.000000] thread file:line] text`. A plain log's reader has taken the part in brackets already.
pub(crate) struct KlogLine<'a> {
    level: Option<&'static str>,
    caller: &'a str,
    text: &'a str,
}

impl<'a> KlogLine<'a> {
    #[inline]
    pub(crate) fn split(line: &'a str) -> Option<Self> {
        let (level, rest) = match line.as_bytes() {
            [letter @ (b'I' | b'W' | b'E' | b'F'), b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] => {
                (level::of_letter(*letter), line.splitn(3, ' ').nth(2)?.trim_ascii_start())
            }
            _ => (None, line),
        };
        let thread = Some(rest.bytes().take_while(u8::is_ascii_digit).count()).filter(|digits| *digits > 0)?;
        let (caller, text) = rest[thread..].strip_prefix(' ')?.split_once(' ')?;
        let caller = caller.strip_suffix(']')?;
        caller.rsplit_once(':')?.1.parse::<u32>().ok().map(|_| Self { level, caller, text })
    }

    /// A structured line's text is a quoted message, and then logfmt.
    pub(crate) fn add_to(&self, draft: &mut Draft<'_>) {
        self.level.into_iter().for_each(|level| draft.add(level::LEVEL, level, Value::Tag));
        draft.add("caller", self.caller, Value::Tag);
        let Some((message, pairs)) = self.text.strip_prefix('"').and_then(json::split_quoted) else { return };
        if pairs.is_empty() || logfmt::only_pairs(pairs) > 0 {
            logfmt::add_quoted("msg", message, draft);
            _ = logfmt::read(pairs, draft);
        }
    }
}
