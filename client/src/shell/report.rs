//! What the shell says about a statement: its progress line and its footer.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use grainlog_protocol::Progress;
use indicatif::{DecimalBytes, HumanCount};

use crate::connection::Summary;
use crate::script::removes_rows;

/// Writes a line for the user, apart from the results. With standard error closed there is nobody to tell.
pub(super) fn say(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub(super) fn progress(progress: &Progress, elapsed: Duration) -> String {
    let Progress { read_rows, total_rows, read_bytes, .. } = *progress;
    let rows = match total_rows {
        total if total >= read_rows.max(1) => format!("{} of {}", HumanCount(read_rows), counted(total, "row")),
        _ => counted(read_rows, "row"),
    };
    let rate = HumanCount((read_rows as f64 / elapsed.as_secs_f64()) as u64);
    let seconds = elapsed.as_secs_f64();
    format!("{seconds:.1} s · read {rows} ({}, {rate} rows/s) · Ctrl-C cancels", DecimalBytes(read_bytes))
}

pub(super) fn footer(sql: &str, summary: &Summary) -> String {
    let Progress { read_rows, written_rows, .. } = summary.progress;
    let time = duration(summary.elapsed);
    let outcome = match summary.result_rows {
        _ if let Some(removal) = describe_removal(sql, written_rows).filter(|_| !summary.cancelled) => {
            format!("{removal} in {time}")
        }
        _ if written_rows > 0 => format!("Wrote {} in {time}", counted(written_rows, "row")),
        _ if summary.cancelled => format!("Cancelled after {time}"),
        Some(rows) => format!("{} in {time}", counted(rows, "row")),
        None => format!("Ok in {time}"),
    };
    match summary.granules {
        Some(granules) => {
            let (read, total) = (HumanCount(granules.read), counted(granules.total, "granule"));
            format!("{outcome}. Read {read} of {total} ({}).", counted(read_rows, "row"))
        }
        None => format!("{outcome}."),
    }
}

/// What to tell the person who ran `sql`, if it is a statement that removes rows. The server reports those
/// as `written_rows`, since the protocol has no other count.
pub fn describe_removal(sql: &str, written_rows: u64) -> Option<String> {
    removes_rows(sql).then(|| format!("Removed {}", counted(written_rows, "row")))
}

/// As in `1 row` or `2,048 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.01 => format!("{:.2} ms", seconds * 1e3),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{seconds:.2} s"),
    }
}

#[cfg(test)]
mod tests {
    use grainlog_protocol::Granules;

    use super::*;

    #[test]
    fn the_footer_says_what_the_statement_did() {
        let after = |micros| Summary { elapsed: Duration::from_micros(micros), ..Summary::default() };
        let search = Summary {
            result_rows: Some(10),
            granules: Some(Granules { read: 2, total: 9766 }),
            progress: Progress { read_rows: 2048, ..Progress::default() },
            ..after(420)
        };
        assert_eq!(footer("SELECT", &search), "10 rows in 0.42 ms. Read 2 of 9,766 granules (2,048 rows).");
        assert_eq!(footer("ALTER TABLE t DROP COLUMN delete", &after(25_000)), "Ok in 25 ms.");
        assert_eq!(footer("ALTER TABLE t DELETE WHERE 0", &after(25_000)), "Removed 0 rows in 25 ms.");
        assert_eq!(footer("DELETE", &Summary { cancelled: true, ..after(1_500_000) }), "Cancelled after 1.50 s.");
        let progress = Progress { written_rows: 1, ..Progress::default() };
        assert_eq!(footer("INSERT", &Summary { progress, ..after(2000) }), "Wrote 1 row in 2.00 ms.");
        assert_eq!(footer("DELETE", &Summary { progress, ..after(2000) }), "Removed 1 row in 2.00 ms.");
    }
}
