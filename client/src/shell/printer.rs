//! Runs one statement, with its rows on standard output as they come and its progress on standard error.

use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_protocol::{
    Data, Format, FormatOptions, Progress, ResultWriter, Statistics, network_error, printable, read_rows,
};
use grainlog_types::{Field, Result};

use super::Failure;
use super::progress_line::ProgressLine;
use crate::Client;
use crate::connection::{Observer, Summary, no_rows};

pub(super) struct Printer<'a> {
    format: Format,
    options: FormatOptions,
    interrupted: &'a AtomicBool,
    rows_to_insert: Option<Box<dyn BufRead + 'a>>,
    writer: Option<ResultWriter>,
    pending: Vec<u8>,
    progress_line: ProgressLine,
    output_error: Option<io::Error>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(format: Format, options: FormatOptions, interrupted: &'a AtomicBool) -> Self {
        let (rows_to_insert, writer, pending, output_error) = Default::default();
        let progress_line = ProgressLine::new();
        Self { format, options, interrupted, rows_to_insert, writer, pending, progress_line, output_error }
    }

    pub(super) fn insert_from(&mut self, rows: impl BufRead + 'a) {
        self.rows_to_insert = Some(Box::new(rows));
    }

    pub(super) fn run(mut self, client: &mut Client, sql: &str) -> Result<Summary, Failure> {
        let result = client.execute(sql, &mut self);
        self.progress_line.erase();
        if let Some(error) = self.output_error {
            return Err(error.into());
        }
        if let Some(writer) = self.writer.as_mut().filter(|_| !self.interrupted.load(Relaxed)) {
            match &result {
                Ok(Summary { elapsed, progress: Progress { read_rows, read_bytes, .. }, .. }) => {
                    let statistics = Statistics { elapsed: *elapsed, read_rows: *read_rows, read_bytes: *read_bytes };
                    writer.finish(statistics, &mut self.pending)?;
                }
                Err(_) => writer.flush(&mut self.pending),
            }
            self.print_pending()?;
        }
        Ok(result?)
    }

    fn print_pending(&mut self) -> io::Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let mut stdout = io::stdout().lock();
        if !stdout.is_terminal() {
            return stdout.write_all(&pending).and_then(|()| stdout.flush());
        }
        if !pending.is_empty() {
            self.progress_line.erase();
        }
        // Formats for programs leave control characters as they are. A line at a time, so that Ctrl-C stops a flood.
        for line in String::from_utf8_lossy(&pending).split_inclusive('\n') {
            if self.interrupted.load(Relaxed) {
                break;
            }
            stdout.write_all(printable(line, &['\n', '\t']).as_bytes())?;
        }
        stdout.flush()
    }
}

impl Observer for Printer<'_> {
    fn data(&mut self, Data { fields, block }: Data) -> Result<()> {
        match &mut self.writer {
            Some(writer) => writer.write(&block, &mut self.pending)?,
            None => self.writer = Some(ResultWriter::start(self.format, self.options, &fields, &mut self.pending)?),
        }
        self.print_pending().map_err(|error| network_error(self.output_error.insert(error).kind().into()))
    }

    fn send_rows(&mut self, columns: &[Field], send: &mut dyn FnMut(Data) -> Result<()>) -> Result<()> {
        let rows = self.rows_to_insert.as_mut().ok_or_else(no_rows)?;
        read_rows(self.format, self.options, columns, rows, &mut |block| send(block.into_data()))
    }

    fn tick(&mut self, progress: &Progress) -> bool {
        self.progress_line.update(progress);
        self.interrupted.load(Relaxed)
    }
}
