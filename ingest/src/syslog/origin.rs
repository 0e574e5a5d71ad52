//! Who sent a syslog message.

use grainlog_types::severity::Severity;

use crate::records::{Draft, MESSAGE};
use crate::row::Value;

#[derive(Default)]
pub(crate) struct Origin<'a> {
    pub(super) host: Option<&'a str>,
    pub(crate) app: Option<&'a str>,
    pub(crate) pid: Option<&'a str>,
    pub(super) message: &'a str,
}

impl<'a> Origin<'a> {
    /// `host app[pid]: message`. A program that logs to its own machine leaves the host out.
    pub(crate) fn split(text: &'a str) -> Self {
        let text = text.trim_ascii_start();
        Self::with_tag(text).unwrap_or_else(|| match text.split_once(' ') {
            Some((host, rest)) if is_host(host) => {
                Self { host: Some(host), ..Self::with_tag(rest).unwrap_or(Self { message: rest, ..Self::default() }) }
            }
            _ => Self { message: text, ..Self::default() },
        })
    }

    /// `app: message` or `app[pid]: message`.
    pub(super) fn with_tag(text: &'a str) -> Option<Self> {
        let (tag, message) = text.split_once(' ').unwrap_or((text, ""));
        let name = tag.strip_suffix(':');
        let (app, pid) = match name.unwrap_or(tag).strip_suffix(']').and_then(|name| name.rsplit_once('[')) {
            Some((app, pid)) => (app, Some(pid)),
            None => (name?, None),
        };
        (!app.is_empty()).then_some(Self { host: None, app: Some(app), pid, message })
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.host.is_some_and(|host| !Severity::is_word(host)) && self.app.is_some_and(|app| !Severity::is_word(app))
    }

    pub(crate) fn add_to(&self, draft: &mut Draft<'_>) {
        draft.add(MESSAGE, self.message, Value::Text);
        for (key, text) in [("host", self.host), ("app", self.app)] {
            if let Some(text) = text {
                draft.add(key, text, Value::Tag);
            }
        }
        if let Some(pid) = self.pid {
            draft.add("pid", pid, Value::of_untyped(pid));
        }
    }
}

fn is_host(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphanumeric() || first == ':')
        && word.chars().all(|character| character.is_alphanumeric() || "-_.:/@".contains(character))
}
