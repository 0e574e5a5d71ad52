//! One file, from its text to pieces of rows.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::panic::resume_unwind;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use grainlog_ingest::file::{Ending, Piece, Stream};
use grainlog_ingest::{DateSurvey, Records, Timeline, pod_names};
use grainlog_types::Error;
use grainlog_types::calendar::NANOS_PER_SECOND;

use crate::fingerprint::{FileKind, Fingerprint};
use crate::inputs::Input;
use crate::sink::{Parsed, Sink};
use crate::source::{self, Following, Source, SourceEvent};
use crate::summary::FileCounts;
use crate::{Import, mark};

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

/// How an input is read.
#[derive(Clone, Copy)]
pub(crate) enum Reading<'a> {
    /// To its present end.
    Whole,
    /// The same, for a copy that rotation has made of a followed file.
    Rotated,
    /// Until it is truncated, or has been unnamed for a while.
    Followed(&'a Following),
}

/// Why a load has ended well.
#[derive(PartialEq, Eq)]
pub(crate) enum Loaded {
    ToItsEnd,
    /// The file is the start of a longer one that is loaded. Only more text can show it to be another.
    NothingOfACopy,
}

/// Loads what is new in the input, or with `again` all of it.
pub(crate) fn run(import: &Import, input: &Input, reading: Reading<'_>, again: bool) -> Result<Loaded, LoadFailure> {
    let (name, options) = (input.path.to_string_lossy(), &import.job.reading);
    let (kind, follows) = match reading {
        Reading::Whole => (FileKind::Whole, None),
        Reading::Rotated => (FileKind::Rotated, None),
        Reading::Followed(following) => (FileKind::Growing, Some(following.clone())),
    };
    let source = Source::open(input, options.encoding, follows, import.summary.progress())?;
    let mut load = FileLoad {
        again,
        kind,
        is_live: input.is_stream || kind == FileKind::Growing,
        is_abandoned: false,
        stream: Stream::new(&name, options),
        waiting: None,
        spare: None,
        sink: Sink {
            import,
            timeline: Timeline::new(&options.times),
            fingerprint: None,
            names_tables: false,
            counts: FileCounts::new(&name),
        },
        input,
    };
    let loaded = load.drain(&source);
    let Sink { counts, fingerprint, .. } = load.sink;
    let is_copy = fingerprint.is_some_and(|fingerprint| fingerprint.is_shorter_copy());
    // Nobody has asked for a rotated copy, so it is named only for its rows.
    import.summary.add_file(counts, loaded.is_ok() && kind != FileKind::Rotated);
    loaded.map(|()| if is_copy { Loaded::NothingOfACopy } else { Loaded::ToItsEnd })
}

/// Every row gets the file's path, and the names of a pod that this gives.
fn labelled_records(table: &str, input: &Input) -> Records {
    let records = Records::for_table(table).labelled(FILE_COLUMN, &input.path.to_string_lossy());
    let paths = [std::path::absolute(&input.path).unwrap_or_default(), input.origin().path];
    let names = paths.iter().find_map(|path| pod_names(path.to_str()?));
    names.into_iter().flatten().fold(records, |records, (key, name)| records.labelled(key, name))
}

struct FileLoad<'a> {
    input: &'a Input,
    again: bool,
    kind: FileKind,
    /// Whether the text is still being written, so that a pause means that its writer has no more for now.
    is_live: bool,
    /// Whether a followed file must be read anew before any of it is stored.
    is_abandoned: bool,
    stream: Stream,
    /// Is stored while the next piece is parsed. The rows of a live file never wait.
    waiting: Option<Parsed>,
    /// Its memory serves the next piece.
    spare: Option<Records>,
    sink: Sink<'a>,
}

impl FileLoad<'_> {
    fn drain(&mut self, source: &Source) -> Result<(), LoadFailure> {
        // When the first and the last of the text came that may not be stored yet.
        let (mut oldest, mut newest) = (None::<Instant>, None::<Instant>);
        let is_past = |time: Option<Instant>, wait| time.is_some_and(|time| time.elapsed() >= wait);
        while !self.sink.import.is_stopping() && !self.has_nothing_new() {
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
        let is_unchanged = self.sink.fingerprint.as_ref().is_some_and(Fingerprint::is_unchanged);
        self.is_abandoned || (!self.is_live && !self.sink.names_tables && is_unchanged)
    }

    fn store_piece(&mut self, ending: Ending) -> Result<(), LoadFailure> {
        let Some(reader) = self.stream.reader(ending).map_err(unreadable)? else { return Ok(()) };
        let lacks_dates = reader.lacks_dates();
        (self.sink.counts.format, self.sink.names_tables) = (reader.describe(), reader.names_tables());
        if self.sink.fingerprint.is_none() && !self.input.is_stream {
            self.prepare(lacks_dates)?;
        }
        if self.is_abandoned {
            return Ok(());
        }

        let Self { stream, sink, .. } = self;
        let mut records = self.spare.take().unwrap_or_else(|| labelled_records(&sink.import.job.table, self.input));
        let mut parse = || stream.parse(ending, &mut records).map(Piece::into_owned).map_err(unreadable);
        let piece = match self.waiting.take() {
            None => parse()?,
            Some(mut earlier) => {
                let piece = thread::scope(|scope| {
                    let parsing = thread::Builder::new().name("parse".into()).spawn_scoped(scope, parse)?;
                    let stored = sink.take(&mut earlier).map_err(LoadFailure::Destination);
                    stored.and(parsing.join().unwrap_or_else(|panic| resume_unwind(panic)))
                });
                self.spare = Some(earlier.records);
                piece?
            }
        };
        let mut parsed = Parsed { piece, records, ending };
        if ending == Ending::More && !self.is_live {
            self.waiting = Some(parsed);
            return Ok(());
        }
        sink.take(&mut parsed).map_err(LoadFailure::Destination).map(|()| self.spare = Some(parsed.records))
    }

    /// Finds how much of the file is loaded already and, if its times state no year or no day, which the rest has.
    fn prepare(&mut self, lacks_dates: bool) -> Result<(), LoadFailure> {
        let Sink { import, names_tables, .. } = self.sink;
        let (table, encoding) = (Some(&*import.job.table).filter(|_| !names_tables), import.job.reading.encoding);
        let marks = import.destination.marks(table, mark::possible_keys(self.stream.sample().as_bytes()));
        let mut fingerprint = Fingerprint::new(self.input.origin(), encoding, marks.map_err(LoadFailure::Destination)?);
        if !self.again {
            // The load itself meets any error again, after the rows that come before it.
            _ = source::reread(self.input, encoding).and_then(|text| fingerprint.compare(text, self.kind));
            // If the file has been truncated meanwhile, another text was compared than the one at hand.
            let is_in_doubt = || fingerprint.has_candidates() && !self.still_starts_with_sample();
            self.is_abandoned = self.is_live && (fingerprint.is_shorter_copy() || is_in_doubt());
        }
        self.sink.counts.was_known = fingerprint.loaded(table) > 0;
        self.sink.counts.original = fingerprint.original().map(Path::to_owned);
        // The tables of a file of line protocol may each have come to another offset, so all of it is read.
        let start = if names_tables { 0 } else { fingerprint.loaded(table) };
        self.stream.resume_at(start);
        if lacks_dates && !fingerprint.is_unchanged() {
            let modified = self.input.file.metadata()?.mtime().saturating_mul(NANOS_PER_SECOND);
            let survey = self.survey_dates(start)?;
            self.sink.timeline.reckon_dates(survey, modified);
        }
        self.sink.fingerprint = Some(fingerprint);
        Ok(())
    }

    fn still_starts_with_sample(&self) -> bool {
        let Ok(mut text) = source::reread(self.input, self.sink.import.job.reading.encoding) else { return false };
        let (sample, start) = (self.stream.sample(), text.next_block().ok().flatten());
        start.is_some_and(|start| start.starts_with(sample) || sample.starts_with(start))
    }

    fn survey_dates(&self, start: u64) -> Result<DateSurvey, LoadFailure> {
        let options = &self.sink.import.job.reading;
        let mut stream = Stream::new(&self.sink.counts.name, options);
        stream.resume_at(start);
        let (mut text, mut records, mut survey) =
            (source::reread(self.input, options.encoding)?, Records::default(), DateSurvey::default());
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
