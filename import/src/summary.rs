//! What an import tells its user: a progress bar, a line for each file, and a closing summary.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use chrono::DateTime;
use grainlog_forward::Receipt;
use grainlog_ingest::file::Piece;
use grainlog_ingest::{Records, Rejection};
use grainlog_protocol::printable;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::destination::Stored;

const MAX_REASONS: usize = 20;
const MAX_NAMES: usize = 5;
const EXAMPLE_BYTES: usize = 120;

pub(crate) struct Summary {
    progress: ProgressBar,
    started: Instant,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    rows: usize,
    rejected: usize,
    /// Rows whose text gave no time.
    untimed: usize,
    /// Rows whose text gave only the time of day.
    dateless: usize,
    /// Rows with bytes that are not text in their encoding.
    undecodable: usize,
    /// Zones' names that have several meanings.
    ambiguous_zones: BTreeSet<&'static str>,
    /// Rows that a rule has dropped.
    dropped: usize,
    /// Rows that were past their table's TTL.
    expired: usize,
    /// The earliest and the latest.
    times: Option<(i64, i64)>,
    tables: BTreeSet<String>,
    spilled: BTreeMap<String, u64>,
    reasons: Vec<RejectionGroup>,
    failed_files: usize,
    has_known_files: bool,
}

struct RejectionGroup {
    text: String,
    count: usize,
    example: String,
}

pub(crate) struct FileCounts {
    pub(crate) name: String,
    pub(crate) format: String,
    /// Whether an earlier run had loaded some of it.
    pub(crate) was_known: bool,
    /// The other file that it was loaded from then.
    pub(crate) original: Option<PathBuf>,
    rows: usize,
    rejected: usize,
}

impl FileCounts {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), format: String::new(), was_known: false, original: None, rows: 0, rejected: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows + self.rejected == 0
    }
}

impl Summary {
    pub(crate) fn new(total_bytes: Option<u64>) -> Self {
        let (progress, template) = match total_bytes {
            Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes} of {total_bytes}, {msg}, {eta} left"),
            None => (ProgressBar::new_spinner(), "{spinner} {bytes}, {msg}"),
        };
        ProgressStyle::with_template(template).into_iter().for_each(|style| progress.set_style(style));
        progress.set_message(count(0, "row"));
        Self { progress, started: Instant::now(), totals: Mutex::default() }
    }

    pub(crate) fn progress(&self) -> ProgressBar {
        self.progress.clone()
    }

    /// Counts what may have been read wrongly.
    pub(crate) fn add_doubts(&self, records: &Records, untimed: usize, dateless: usize) {
        let undecodable = records.undecodable_rows();
        let totals = &mut *self.totals.lock();
        totals.untimed += untimed;
        totals.dateless += dateless;
        totals.undecodable += undecodable;
        totals.ambiguous_zones.extend(records.ambiguous_zone());
    }

    pub(crate) fn add_piece(
        &self,
        file: &mut FileCounts,
        piece: &Piece<'_>,
        records: &Records,
        Stored { rejections, receipt: Receipt { spilled, expired_rows, dropped_rows, .. } }: Stored,
    ) {
        let rows =
            (records.row_count() + records.rejections().len()).saturating_sub(rejections.len() + dropped_rows as usize);
        file.rows += rows;
        file.rejected += rejections.len();
        let totals = &mut *self.totals.lock();
        totals.rows += rows;
        totals.rejected += rejections.len();
        totals.dropped += dropped_rows as usize;
        totals.expired += expired_rows as usize;
        spilled.into_iter().for_each(|(column, values)| *totals.spilled.entry(column).or_default() += values);
        totals.tables.extend(records.tables().into_iter().filter(|_| rows > 0).map(str::to_owned));
        for time in records.rows().filter_map(|row| row.time()) {
            totals.times = Some(totals.times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
        for Rejection { position, reason, excerpt, .. } in rejections {
            if let Some(known) = totals.reasons.iter_mut().find(|known| known.text == reason) {
                known.count += 1;
            } else if totals.reasons.len() < MAX_REASONS {
                let text = &excerpt[..excerpt.floor_char_boundary(EXAMPLE_BYTES)];
                let example = format!("{}:{}: {text}", file.name, piece.line_of(position));
                totals.reasons.push(RejectionGroup { text: reason, count: 1, example });
            }
        }
        self.progress.set_message(count(totals.rows, "row"));
    }

    pub(crate) fn add_file(&self, file: FileCounts, is_whole: bool) {
        let FileCounts { name, format, was_known, original, rows, rejected } = file;
        self.totals.lock().has_known_files |= was_known;
        let loaded = count(rows, if was_known { "new row" } else { "row" });
        match (rows, rejected) {
            (0, 0) if !is_whole => {}
            (0, 0) if was_known => {
                let copy = original.map(|original| format!(", as it is a copy of {}", original.display()));
                self.say(&format!("{name}: nothing new{} (--again loads it again)", copy.unwrap_or_default()));
            }
            (0, 0) => self.say(&format!("{name}: no rows")),
            (_, 0) => self.say(&format!("{name}: {loaded}, as {format}")),
            _ => self.say(&format!("{name}: {loaded} and {rejected} rejected, as {format}")),
        }
    }

    pub(crate) fn fail(&self, path: &Path, cause: &str) {
        self.totals.lock().failed_files += 1;
        self.warn(path, cause);
    }

    pub(crate) fn warn(&self, path: &Path, cause: &str) {
        let line = format!("grainlog: {}: {cause}", path.display());
        _ = self.progress.suspend(|| writeln!(io::stderr(), "{}", printable(&line, &['\n'])));
    }

    /// Prints the summary. Fails if a file could not be read, or if all that was read was rejected.
    pub(crate) fn finish(self) -> Result<()> {
        self.progress.finish_and_clear();
        let totals = std::mem::take(&mut *self.totals.lock());
        let (rows, seconds) = (count(totals.rows, "row"), self.started.elapsed().as_secs_f64());
        match totals.times.filter(|_| totals.rows > 0) {
            Some((first, last)) => {
                let tables = name_some(totals.tables.into_iter().collect(), "table");
                let [first, last] = [first, last].map(|time| DateTime::from_timestamp_nanos(time).format("%F %T"));
                self.say(&format!("Imported {rows} into {tables} in {seconds:.1} s, from {first} to {last} UTC."));
            }
            None => self.say(&format!("Imported {rows}.")),
        }
        if totals.untimed > 0 {
            self.say(&format!(
                "{} had no known time, and took that of a neighbour or of arrival. \
                 --time-field and --time-format can say where it is.",
                count(totals.untimed, "row")
            ));
        }
        if totals.dateless > 0 {
            let rows = count(totals.dateless, "row");
            self.say(&format!("{rows} had only a time of day, and took the date from the file's last change."));
        }
        if !totals.ambiguous_zones.is_empty() {
            let zones = Vec::from_iter(totals.ambiguous_zones).join(" and ");
            self.say(&format!(
                "{zones} can mean several time zones, and was taken for UTC. --timezone says which it is."
            ));
        }
        if totals.undecodable > 0 {
            self.say(&format!(
                "{} had bytes that are not text in UTF-8 or the stated encoding, which became U+FFFD. \
                 --encoding names a file's encoding. To load it again, first delete its rows.",
                count(totals.undecodable, "row")
            ));
        }
        if totals.dropped > 0 {
            self.say(&format!("The table's rules dropped {}.", count(totals.dropped, "row")));
        }
        if totals.expired > 0 {
            self.say(&format!(
                "{} had already expired under the table's TTL, and will be removed. \
                 To keep old rows, change the TTL and import with --again.",
                count(totals.expired, "row")
            ));
        }
        if !totals.spilled.is_empty() {
            let values = count(totals.spilled.values().sum::<u64>() as usize, "value");
            let columns = name_some(totals.spilled.into_keys().collect(), "column");
            self.say(&format!("{values} did not fit the column's type, and went as text to {columns}."));
        }
        if totals.rejected > 0 {
            self.say(&format!("Rejected {}:", count(totals.rejected, "line")));
        }
        for RejectionGroup { text, count, example } in &totals.reasons {
            self.say(&format!("{count:>7}  {text}"));
            self.say(&format!("         first at {example}"));
        }
        ensure!(totals.failed_files == 0, "{} could not be read to the end", count(totals.failed_files, "file"));
        ensure!(totals.rows > 0 || totals.rejected == 0 || totals.has_known_files, "Every line was rejected");
        Ok(())
    }

    fn say(&self, line: &str) {
        // A closed standard output is no reason to stop loading.
        _ = self.progress.suspend(|| writeln!(io::stdout(), "{}", printable(line, &[])));
    }
}

fn name_some(names: Vec<String>, noun: &str) -> String {
    if names.len() <= MAX_NAMES { names.join(", ") } else { count(names.len(), noun) }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
