//! Tells a file's format, and the order of its dates, from its first lines.

use grainlog_types::Result;

use super::directives::Directives;
use super::documents::ItemScan;
use super::header::{DELIMITERS, Header};
use super::line_format::LineFormat;
use super::prefixed::Prefixed;
use super::text_log::TextLog;
use super::{Format, MAX_RECORD_BYTES, Measurements, Options, Reader, RecordSyntax, container, refusal, wrapper};
use crate::access::Access;
use crate::lines::{Ending, Line, Lines};
use crate::row::Value;
use crate::syslog::{self, Origin};
use crate::time::{DateOrder, Sender, Stamp, TimeOptions, TimePosition, TimeReader};
use crate::{Records, json, level, logfmt};

/// How many lines a sample should have, if the file does.
pub(super) const SAMPLE_LINES: usize = 1000;

impl Reader {
    /// `sample` is the start of the text of the file `name`. An error names what is wrong or unclear, and the remedy.
    pub(super) fn detect(name: &str, sample: &str, options: &Options, sender: Sender) -> Result<Self> {
        let of_syntax = |syntax| Self {
            syntax,
            times: options.times.clone(),
            order: None,
            time_key: None,
            lacks_dates: false,
            sender,
        };
        if let Some(Format::LineProtocol) = options.format {
            return Ok(of_syntax(RecordSyntax::LineProtocol(Measurements::new(options))));
        }
        let sample = Sample::new(sample, &options.times, sender)?;
        let mut reader = of_syntax(match options.format {
            Some(format) => sample.syntax_of(format, options),
            None => sample.guess_syntax(name, options),
        });
        let mut records = reader.read_sample(sample.text);
        if options.times.field.is_none() {
            reader.time_key = records.likeliest_time_key(&reader.time_reader());
        }
        if reader.time_key.is_some() {
            records = reader.read_sample(sample.text);
        }
        // With no order, such a date stays in its column, and its row takes another time.
        reader.order =
            date_order(&mut records).or_else(|error| if sender == Sender::Person { Err(error) } else { Ok(None) })?;
        if reader.order.is_some() {
            records = reader.read_sample(sample.text);
        }
        reader.lacks_dates = records.stamps().any(|stamp| matches!(stamp, Stamp::Yearless(_) | Stamp::Dateless(_)));
        if sender == Sender::Person {
            check_time_flags(&mut records, &options.times)?;
        }
        Ok(reader)
    }

    fn read_sample(&self, sample: &str) -> Records {
        let mut records = Records::default();
        self.read_rows(&sample[self.header_bytes()..], Ending::End, &Directives::default(), &mut records);
        records
    }
}

/// A flag that finds no time at all is a mistake.
fn check_time_flags(records: &mut Records, times: &TimeOptions) -> Result<()> {
    let has_no_time = records.stamps().all(|stamp| *stamp == Stamp::Unknown);
    let Some(example) = records.first_source(|_| has_no_time) else { return Ok(()) };
    match (&times.field, &times.pattern) {
        (None, None) => Ok(()),
        (_, Some(_)) => Err(unclear("No time matches --time-format", example)),
        (Some(field), _) => {
            let problem = format!("No row has a known time under --time-field {field}. It may need --time-format");
            Err(unclear(&problem, example))
        }
    }
}

/// A number over 12 proves which one is the day. Nothing else does.
fn date_order(records: &mut Records) -> Result<Option<DateOrder>> {
    let is_day_first = records.stamps().any(|stamp| matches!(stamp, Stamp::UnclearOrder(13.., _)));
    let is_month_first = records.stamps().any(|stamp| matches!(stamp, Stamp::UnclearOrder(_, 13..)));
    match records.first_source(Stamp::is_ambiguous) {
        None => Ok(None),
        Some(_) if is_day_first && !is_month_first => Ok(Some(DateOrder::DayFirst)),
        Some(_) if is_month_first && !is_day_first => Ok(Some(DateOrder::MonthFirst)),
        Some(example) => Err(unclear(
            "Its dates are ambiguous: they do not show which number is the day and which the month. \
             Say so with --time-format, such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%y %H:%M:%S'",
            example,
        )),
    }
}

fn unclear(problem: &str, example: &str) -> grainlog_types::Error {
    let line = example.lines().next().unwrap_or_default();
    refusal(format!("{problem}. The first row is: {}", &line[..line.floor_char_boundary(200)]))
}

struct Sample<'a> {
    text: &'a str,
    /// The lines of `text` that are not blank.
    lines: Vec<Line<'a>>,
    times: TimeReader<'a>,
}

impl<'a> Sample<'a> {
    fn new(text: &'a str, options: &'a TimeOptions, sender: Sender) -> Result<Self> {
        let mut all = Lines::new(text, Ending::End);
        let lines: Vec<_> = all.by_ref().filter(|line| !line.is_blank()).take(SAMPLE_LINES).collect();
        let first = lines.first().map_or("", |line| &line.text);
        // A shipper passes on any NUL in a line, but UTF-16 and compressed bytes show in their first two characters.
        let is_binary = |start: char| start == char::REPLACEMENT_CHARACTER || (start.is_control() && start != '\t');
        if first.contains('\0') && (sender == Sender::Person || first.chars().take(2).any(is_binary)) {
            return Err(refusal(
                "It is not text, or is UTF-16 with no byte order mark. Save it as UTF-8, or name it with --encoding",
            ));
        }
        Ok(Self { text: &text[..all.position], lines, times: TimeReader::new(options, None) })
    }

    fn syntax_of(&self, format: Format, options: &Options) -> RecordSyntax {
        let table = |delimiters| {
            let header = Header::find(self.text, delimiters, true, &self.times);
            header.or_else(|| Header::first_row(self.text, delimiters)).map(RecordSyntax::Delimited)
        };
        let records = |format| RecordSyntax::Lines(TextLog::Records(format));
        match format {
            Format::Json if self.is_json_documents() || self.opens_array() => RecordSyntax::JsonDocuments,
            Format::Json if options.format.is_some() => RecordSyntax::Lines(TextLog::OnlyJson),
            Format::Json => records(LineFormat::Json),
            Format::Logfmt => records(LineFormat::Logfmt),
            Format::Csv => table(DELIMITERS).unwrap_or_else(|| self.plain(false)),
            Format::Tsv => table(b"\t").unwrap_or_else(|| self.plain(false)),
            Format::LineProtocol => RecordSyntax::LineProtocol(Measurements::new(options)),
            Format::Docker => RecordSyntax::Docker,
            Format::Cri => RecordSyntax::Cri,
            Format::Compose => records(LineFormat::Prefixed),
            Format::W3c => RecordSyntax::Directed,
            Format::Access => records(LineFormat::Access),
            Format::Syslog if self.mostly(syslog::has_priority) => records(LineFormat::Syslog),
            Format::Syslog => self.plain(true),
            Format::Plain => self.plain(false),
        }
    }

    fn guess_syntax(&self, name: &str, options: &Options) -> RecordSyntax {
        let is_table = name.split('.').skip(1).any(|end| ["csv", "tsv"].contains(&&*end.to_ascii_lowercase()));
        let format = if self.is_json_documents() || self.is_json_lines() {
            if self.is_docker() { Format::Docker } else { Format::Json }
        } else if self.mostly(|line| container::split_cri(line).is_some()) {
            Format::Cri
        } else if self.has_directives() {
            Format::W3c
        } else if !is_table && self.mostly(|line| Prefixed::split(line).is_some_and(|line| line.is_typical)) {
            Format::Compose
        } else if self.mostly(|line| Access::split(line, &self.times).is_some()) {
            Format::Access
        } else if self.mostly(syslog::has_priority) {
            Format::Syslog
        } else if self.is_line_protocol() {
            Format::LineProtocol
        } else if self.is_logfmt() {
            Format::Logfmt
        } else {
            let header = Header::find(self.text, DELIMITERS, is_table, &self.times);
            let header = header.or_else(|| Header::between_spaces(self.text, &self.times));
            return header.map_or_else(|| self.plain(self.is_syslog_file()), RecordSyntax::Delimited);
        };
        self.syntax_of(format, options)
    }

    fn plain(&self, is_syslog: bool) -> RecordSyntax {
        let texts = self.lines.iter().map(|line| &*line.text).filter(|line| !LineFormat::Json.may_be(line));
        let position = TimePosition::learn(&texts.collect::<Vec<_>>(), &self.times);
        RecordSyntax::Lines(position.map_or(TextLog::Untimed, |position| TextLog::Timed { position, is_syslog }))
    }

    fn has_directives(&self) -> bool {
        let mut comments = self.lines.iter().take_while(|line| line.text.starts_with('#'));
        comments.any(|line| Directives::is_list_of_fields(&line.text))
    }

    fn count(&self, holds: impl Fn(&str) -> bool) -> usize {
        self.lines.iter().filter(|line| holds(&line.text)).count()
    }

    /// Whether `holds` is true of at least half of the lines. A plain log may quote another format, so if the first line
    /// starts with a time and fails the test, nine lines in ten must pass it.
    fn mostly(&self, holds: impl Fn(&str) -> bool) -> bool {
        let Some(first) = self.lines.first() else { return false };
        let starts_plain = !holds(&first.text) && self.times.prefix(first.text.trim_start_matches('[')).is_some();
        self.count(holds) * 10 >= self.lines.len() * if starts_plain { 9 } else { 5 }
    }

    fn is_json_lines(&self) -> bool {
        // A line that is far too long may fill the whole sample, and so be cut short.
        let is_object = |line: &str| (line.len() > MAX_RECORD_BYTES && line.starts_with('{')) || is_json_object(line);
        self.count(is_object) > 0
            && (self.mostly(|line| line.trim_start().starts_with('{')) || is_object(&self.lines[0].text))
    }

    /// For JSON: whether an array's first object comes after items of other kinds, as in `[null, {…}]`.
    fn opens_array(&self) -> bool {
        let before_objects = self.text.trim_start().split('{').next().unwrap_or_default();
        before_objects.starts_with('[') && !before_objects.contains(']')
    }

    fn is_json_documents(&self) -> bool {
        let text = self.text.trim_start();
        match text.strip_prefix('[').map(str::trim_start) {
            Some(items) => items.starts_with('{') || items.trim_end() == "]",
            None => {
                let first = ItemScan::default().find_end(text).map(|length| &text[..length]);
                let is_lone_line = self.lines.first().is_some_and(|line| is_json_object(&line.text));
                // A long list of events may not end within the sample.
                let is_long_list = first.is_none() && self.lines.len() > 1 && wrapper::opens_list(text);
                !is_lone_line && (first.is_some_and(is_json_object) || is_long_list)
            }
        }
    }

    /// Docker ends each whole line's `log` with a newline, and a line without one is joined to the next. Shippers write
    /// the same keys with no newline, so that newline is what tells the two apart.
    fn is_docker(&self) -> bool {
        let is_docker_line = |line: &str| {
            let mut records = Records::default();
            let mut draft = records.draft(line, 0);
            json::read_object(line, &mut draft).is_ok()
                && draft.find("stream").is_some()
                && draft.value_of("log").is_some_and(|log| log.ends_with('\n'))
        };
        self.count(is_docker_line) > 0
    }

    /// `ERROR code=5` is valid line protocol too, so a line counts only if it has what no sentence would.
    fn is_line_protocol(&self) -> bool {
        let mut records = Records::default();
        Measurements::new(&Options::default()).read(self.text, Ending::End, &mut records);
        let is_typical = |row: &crate::Row<'_>| {
            let is_typed = row.cells.iter().any(|cell| !matches!(cell.value, Value::Float(_) | Value::Bool(_)));
            let is_name = row.table.starts_with(char::is_alphabetic) && !row.table.contains(['=', ':']);
            (row.time.is_some() || is_typed) && is_name && !level::is_upper_case_name(row.table)
        };
        let typical = records.rows().filter(is_typical).count();
        typical > 0 && typical * 2 >= records.row_count() + records.rejections().len()
    }

    fn is_logfmt(&self) -> bool {
        let has_pairs = |line: &str| logfmt::pair_count(line) > 0;
        self.mostly(has_pairs) || self.lines.first().is_some_and(|line| logfmt::pair_count(&line.text) > 2)
    }

    /// Whether most lines that start with a time go on with `host program[pid]:`.
    fn is_syslog_file(&self) -> bool {
        let timed = self.lines.iter().filter_map(|line| {
            let (stamp, length) = self.times.prefix(&line.text)?;
            Some((stamp, Origin::split(line.text[length..].strip_prefix(' ')?)))
        });
        let timed: Vec<_> = timed.collect();
        let whole = timed.iter().filter(|(_, origin)| origin.is_whole()).count();
        // After any other time than syslog's own, two words and a colon could be a sentence.
        let is_certain = timed.iter().any(|(stamp, origin)| {
            origin.is_whole()
                && (matches!(stamp, Stamp::Yearless(_)) || origin.pid.is_some() || origin.app == Some("kernel"))
        });
        is_certain && whole * 3 >= timed.len() * 2
    }
}

fn is_json_object(text: &str) -> bool {
    json::read_object(text, &mut Records::default().draft(text, 0)).is_ok()
}
