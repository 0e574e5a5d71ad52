//! One file, from its text to the destination.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use grainlog_ingest::file::{Ending, Stream};
use grainlog_ingest::{Records, arrival_time};
use grainlog_ingest::{Timeline, YearSurvey};
use grainlog_types::Error;
use grainlog_types::calendar::NANOS_PER_SECOND;

use crate::Import;
use crate::fingerprint::{self, Fingerprint};
use crate::inputs::Input;
use crate::source::{self, Source, SourceEvent, UnnamedFlag};
use crate::summary::FileCounts;

/// The column for the path of a row's file. It is ClickHouse's name, and leaves `file` to the logs that have such a key.
const FILE_COLUMN: &str = "_file";

/// Text that trickles in waits this long for more.
const MAX_WAIT: Duration = Duration::from_millis(200);
/// After this much silence, an entry is taken to have all of its stack trace.
const PAUSE: Duration = Duration::from_millis(500);

pub(crate) enum LoadFailure {
    File(String),
    Destination(Error),
}

impl From<io::Error> for LoadFailure {
    fn from(error: io::Error) -> Self {
        let is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
        Self::File(if is_cut { format!("It is cut short: {error}") } else { error.to_string() })
    }
}

fn unreadable(error: Error) -> LoadFailure {
    LoadFailure::File(error.message)
}

/// Loads what is new in the input, or with `again` all of it.
pub(crate) fn run(
    import: &Import,
    input: &Input,
    follows: Option<UnnamedFlag>,
    again: bool,
) -> Result<(), LoadFailure> {
    let name = input.path.to_string_lossy();
    let is_live = input.is_stream || follows.is_some();
    let source = Source::open(input, follows, import.summary.progress())?;
    let mut load = FileLoad {
        import,
        input,
        again,
        is_live,
        stream: Stream::new(&name, &import.job.reading),
        records: Records::for_table(&import.job.table).labelled(FILE_COLUMN, &name),
        timeline: Timeline::new(&import.job.reading.times),
        fingerprint: None,
        names_tables: false,
        counts: FileCounts::new(&name),
    };
    let loaded = load.drain(&source);
    import.summary.add_file(load.counts, loaded.is_ok());
    loaded
}

struct FileLoad<'a> {
    import: &'a Import,
    input: &'a Input,
    again: bool,
    /// Whether the text is still being written, so that a pause means that its writer has no more for now.
    is_live: bool,
    stream: Stream,
    records: Records,
    timeline: Timeline,
    /// Made with the first piece. A stream has none.
    fingerprint: Option<Fingerprint>,
    /// Whether each row names its own table, as in line protocol.
    names_tables: bool,
    counts: FileCounts,
}

impl FileLoad<'_> {
    fn drain(&mut self, source: &Source) -> Result<(), LoadFailure> {
        // When the first and the last of the text came that may not be stored yet.
        let (mut oldest, mut newest) = (None::<Instant>, None::<Instant>);
        let is_past = |time: Option<Instant>, wait| time.is_some_and(|time| time.elapsed() >= wait);
        while !self.import.is_stopping() && !self.has_nothing_new() {
            match source.next() {
                SourceEvent::Text(text) => {
                    self.stream.push(&text);
                    newest = Some(Instant::now());
                    oldest = oldest.or(newest);
                }
                SourceEvent::Silence if self.is_live && is_past(newest, PAUSE) => {
                    self.store_piece(Ending::Pause)?;
                    (oldest, newest) = (None, None);
                }
                SourceEvent::Silence => {}
                SourceEvent::End => return self.store_piece(Ending::End),
                SourceEvent::Broken(error) => {
                    self.store_piece(Ending::Pause)?;
                    return Err(error.into());
                }
            }
            if self.stream.is_due() || (self.is_live && is_past(oldest, MAX_WAIT)) {
                self.store_piece(Ending::More)?;
                oldest = None;
            }
        }
        if self.is_live { self.store_piece(Ending::Pause) } else { Ok(()) }
    }

    fn has_nothing_new(&self) -> bool {
        !self.is_live && !self.names_tables && self.fingerprint.as_ref().is_some_and(Fingerprint::is_unchanged)
    }

    fn store_piece(&mut self, ending: Ending) -> Result<(), LoadFailure> {
        let Some(reader) = self.stream.reader(ending).map_err(unreadable)? else { return Ok(()) };
        let lacks_years = reader.lacks_years();
        (self.counts.format, self.names_tables) = (reader.describe(), reader.names_tables());
        if self.fingerprint.is_none() && !self.input.is_stream {
            self.prepare(lacks_years)?;
        }

        let Self { import, records, timeline, counts, .. } = self;
        let piece = self.stream.parse(ending, records).map_err(unreadable)?;
        if let Some(fingerprint) = self.fingerprint.as_ref().filter(|_| self.names_tables) {
            records.retain(|table, position| piece.offset_of(position) >= fingerprint.loaded(table));
        }
        timeline.add_years(records, arrival_time());
        let untimed = timeline.fill_gaps(records, arrival_time());
        let tables = records.tables();

        let mut marks = HashMap::new();
        if let Some(fingerprint) = &mut self.fingerprint {
            fingerprint.advance(piece.text);
            // With a mark for a piece that has only rejected lines, the next run does not report them again.
            let is_known = !self.names_tables && fingerprint.has_mark(&import.job.table);
            let marked = tables.iter().copied().chain(
                (is_known && tables.is_empty() && !records.rejections().is_empty()).then_some(&*import.job.table),
            );
            marks.extend(marked.map(|table| (table.to_owned(), fingerprint.mark(table))));
        }
        if records.row_count() + records.rejections().len() > 0 {
            let stored = import.destination.store(&counts.name, records, marks).map_err(LoadFailure::Destination)?;
            import.summary.add_piece(counts, &piece, records, untimed, stored);
        } else if ending == Ending::End && counts.is_empty() && !self.names_tables {
            // A file with no rows still leaves a table to query.
            import.destination.make_table(&import.job.table).map_err(LoadFailure::Destination)?;
        }
        Ok(())
    }

    /// Finds how much of the file is loaded already and, if its times state no year, which years the rest has.
    fn prepare(&mut self, lacks_years: bool) -> Result<(), LoadFailure> {
        let table = Some(&*self.import.job.table).filter(|_| !self.names_tables);
        let candidates =
            self.import.destination.marks(table, fingerprint::possible_keys(self.stream.sample().as_bytes()));
        let mut fingerprint = Fingerprint::new(candidates.map_err(LoadFailure::Destination)?);
        if !self.again {
            // The load itself meets any error again, after the rows that come before it.
            _ = source::reread(self.input).and_then(|text| fingerprint.compare(text));
        }
        self.counts.was_known = fingerprint.loaded(table) > 0;
        // The tables of a file of line protocol may each have come to another offset, so all of it is read.
        let start = if self.names_tables { 0 } else { fingerprint.loaded(table) };
        self.stream.resume_at(start);
        if lacks_years && !fingerprint.is_unchanged() {
            let modified = self.input.file.metadata()?.mtime().saturating_mul(NANOS_PER_SECOND);
            self.timeline.reckon_years(self.survey_years(start)?, modified);
        }
        self.fingerprint = Some(fingerprint);
        Ok(())
    }

    fn survey_years(&self, start: u64) -> Result<YearSurvey, LoadFailure> {
        let mut stream = Stream::new(&self.counts.name, &self.import.job.reading);
        stream.resume_at(start);
        let (mut text, mut records, mut survey) =
            (source::reread(self.input)?, Records::default(), YearSurvey::default());
        while let Ok(Some(block)) = text.next_block() {
            stream.push(block);
            if stream.is_due() {
                stream.parse(Ending::More, &mut records).map_err(unreadable)?;
                survey.observe(&mut records);
            }
        }
        stream.parse(Ending::End, &mut records).map_err(unreadable)?;
        survey.observe(&mut records);
        Ok(survey)
    }
}
