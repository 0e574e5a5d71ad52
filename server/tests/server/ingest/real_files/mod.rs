//! Logs as real programs write them.

mod layouts;
mod pods;
mod text;
mod times;

use super::scratch::Scratch;

/// Imports the text, less a first newline, under this name. With Windows' line ends or no last one it is the same.
#[track_caller]
fn check(name: &str, text: &str, sql: &str, expected: &[&str]) {
    let text = text.strip_prefix('\n').unwrap_or(text);
    let on_windows = if text.contains('\r') { text.to_owned() } else { text.replace('\n', "\r\n") };
    for text in [text, on_windows.trim_end()] {
        let scratch = Scratch::new();
        scratch.append(name, text);
        scratch.import(&[name]);
        assert_eq!(scratch.query(sql), expected, "{text:?}");
    }
}

#[track_caller]
fn check_times(name: &str, text: &str, expected: &[&str]) {
    check(name, text, "SELECT ts FROM logs ORDER BY ts", expected);
}
