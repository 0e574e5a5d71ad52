//! A line on standard error that shows how a slow statement is doing.

use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use grainlog_protocol::Progress;

use super::report;

/// The time between drawings. A statement that ends sooner shows no line, which would only flicker.
const PERIOD: Duration = Duration::from_millis(125);
/// The terminal echoes Ctrl-C as `^C`. If that wrapped, the line could no longer be erased.
const ROOM_FOR_ECHO: usize = 3;

/// It draws only on a terminal. Failing to is no reason to fail the statement.
pub(super) struct ProgressLine {
    terminal: Term,
    started: Instant,
    due: Instant,
    visible: bool,
}

impl ProgressLine {
    pub(super) fn new() -> Self {
        let started = Instant::now();
        Self { terminal: Term::buffered_stderr(), started, due: started + PERIOD, visible: false }
    }

    pub(super) fn update(&mut self, progress: &Progress) {
        let now = Instant::now();
        if now < self.due || !self.terminal.is_term() {
            return;
        }
        let width = usize::from(self.terminal.size().1).saturating_sub(ROOM_FOR_ECHO);
        let text = report::progress(progress, now - self.started);
        self.replace(&style(truncate_str(&text, width, "")).dim().for_stderr().to_string());
        (self.due, self.visible) = (now + PERIOD, true);
    }

    pub(super) fn erase(&mut self) {
        if std::mem::take(&mut self.visible) {
            self.replace("");
        }
    }

    fn replace(&self, text: &str) {
        _ = self
            .terminal
            .clear_line()
            .and_then(|()| self.terminal.write_str(text))
            .and_then(|()| self.terminal.flush());
    }
}
