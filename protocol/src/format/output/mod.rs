//! Writing a result. A format for programs has the bytes that ClickHouse gives it, unless a library lays them out.

mod arrow;
mod cell;
mod csv;
mod display;
mod json;
mod parquet;
mod row_binary;
mod sharing;
mod tab_separated;
mod table;
mod vertical;

use std::time::Duration;

use grainlog_types::text::{Cells, Style, TimeStyle, write_list};
use grainlog_types::{Block, Error, ErrorCode, Field, Result};

use self::arrow::ArrowWriter;
use self::display::Row;
pub use self::display::{printable, printable_json};
pub use self::sharing::Sharing;
use super::{Format, FormatFamily, FormatOptions, Header, JsonRow, TableStyle};
use crate::Revision;
use crate::block::{write_block, write_block_by_paths};
use crate::size::BLOCK_BYTES;

/// A table ends once it has this many rows, or [`BLOCK_BYTES`] of text, so that a long result needs no more memory than a short one.
const TABLE_ROWS: usize = 10_000;
/// Lines are written on several threads in pieces of this many.
const PIECE_ROWS: usize = 1024;

/// What the formats JSON and JSONCompact say of a query after its rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// How long the query took.
    pub elapsed: Duration,
    /// The rows that it read from tables.
    pub read_rows: u64,
    /// The size of those rows.
    pub read_bytes: u64,
}

/// Writes some rows that depend on no others, given how many came before them.
type WriteRows<'a> = dyn Fn(&Block, usize, &mut Vec<u8>) -> Result<()> + Sync + 'a;

/// Writes one result, block by block. The caller may empty `out` between any two calls.
pub struct ResultWriter {
    family: FormatFamily,
    options: FormatOptions,
    fields: Vec<Field>,
    /// The rows so far, held ones included.
    rows: usize,
    table: HeldRows,
    arrow: Option<Box<ArrowWriter>>,
    sharing: Sharing,
}

impl ResultWriter {
    /// Writes the format's header, if it has one.
    pub fn start(format: Format, options: FormatOptions, fields: &[Field], out: &mut Vec<u8>) -> Result<Self> {
        let Format { name, family, header } = format;
        match family {
            FormatFamily::TabSeparated => tab_separated::write_header(header.lines(fields), Style::Escaped, out)?,
            FormatFamily::TabSeparatedRaw => tab_separated::write_header(header.lines(fields), Style::Raw, out)?,
            FormatFamily::Csv => csv::write_header(header, fields, options.csv_delimiter, out),
            FormatFamily::Json(_) => json::open_document(fields, out),
            FormatFamily::JsonLines(JsonRow::Text) | FormatFamily::RowBinaryWithDefaults => {
                return Err(Error::new(ErrorCode::UnknownFormat, format!("The format {name} is only for INSERT")));
            }
            FormatFamily::JsonLines(_) => json::write_header(header.lines(fields), out),
            FormatFamily::RowBinary => row_binary::write_header(header.lines(fields), out),
            _ => {}
        }
        let arrow = ArrowWriter::start(family, &options, fields)?.map(Box::new);
        Ok(Self {
            family,
            options,
            fields: fields.to_vec(),
            rows: 0,
            table: HeldRows::default(),
            arrow,
            sharing: Sharing::default(),
        })
    }

    /// Lets it write a large block on several threads.
    pub fn with_sharing(self, sharing: Sharing) -> Self {
        Self { sharing, ..self }
    }

    /// The most rows to give [`Self::write`] at once. A format may repeat the columns' names, however long, in each row.
    pub fn rows_at_once(&self) -> usize {
        let names: usize = self.fields.iter().map(|field| field.name.len()).sum();
        match self.family {
            FormatFamily::Json(_) | FormatFamily::JsonLines(_) | FormatFamily::Tskv | FormatFamily::Vertical => {
                (BLOCK_BYTES / names.max(1)).max(1)
            }
            _ => usize::MAX,
        }
    }

    /// Writes the next rows. Tables and Parquet may hold them back until a later call.
    pub fn write(&mut self, block: &Block, out: &mut Vec<u8>) -> Result<()> {
        let Self { family, ref fields, ref options, ref sharing, rows: earlier, .. } = *self;
        self.rows += block.rows;
        let mut by_pieces = |write: &WriteRows<'_>| {
            let pieces = block.rows / PIECE_ROWS;
            if pieces < 2 {
                return write(block, earlier, out);
            }
            let written = sharing.map((0..pieces).collect(), |piece| {
                let ([start, end], mut bytes) = ([piece, piece + 1].map(|at| block.rows * at / pieces), Vec::new());
                write(&block.slice(start, end - start), earlier + start, &mut bytes).map(|()| bytes)
            });
            out.reserve(written.iter().flatten().map(Vec::len).sum());
            written.into_iter().try_for_each(|bytes| bytes.map(|bytes| out.extend(bytes)))
        };
        match family {
            FormatFamily::TabSeparated => {
                by_pieces(&|rows, _, out| tab_separated::write_rows(fields, rows, Style::Escaped, options.times, out))?
            }
            FormatFamily::TabSeparatedRaw => {
                by_pieces(&|rows, _, out| tab_separated::write_rows(fields, rows, Style::Raw, options.times, out))?
            }
            FormatFamily::Csv => by_pieces(&|rows, _, out| csv::write_rows(fields, rows, options, out))?,
            FormatFamily::Tskv => {
                by_pieces(&|rows, _, out| tab_separated::write_pairs(fields, rows, options.times, out))?
            }
            FormatFamily::Json(shape) => {
                by_pieces(&|rows, earlier, out| json::write_document_rows(fields, rows, shape, options, earlier, out))?;
            }
            FormatFamily::JsonLines(shape) => {
                by_pieces(&|rows, _, out| json::write_lines(fields, rows, shape, options, out))?
            }
            FormatFamily::RowBinary | FormatFamily::RowBinaryWithDefaults => {
                by_pieces(&|rows, _, out| row_binary::write_rows(fields, rows, options.writes_json_text, out))?
            }
            FormatFamily::Native => match options.revision.unwrap_or(Revision::FILE) {
                revision if options.native_has_json_text => write_block(fields, block, revision, out),
                revision => write_block_by_paths(fields, block, revision, out)?,
            },
            FormatFamily::ArrowFile | FormatFamily::ArrowStream | FormatFamily::Parquet => {
                self.arrow.iter_mut().try_for_each(|arrow| arrow.write(fields, block, sharing, out))?;
            }
            FormatFamily::Values => {
                by_pieces(&|rows, earlier, out| write_values(fields, rows, earlier, options.times, out))?
            }
            FormatFamily::Null => {}
            FormatFamily::Table(_) | FormatFamily::Vertical => {
                for row in display::rows(fields, block, options.times)? {
                    self.table.add(row);
                    if self.table.bytes >= BLOCK_BYTES {
                        self.table.draw(self.family, fields, options, out);
                    }
                }
                if self.family == FormatFamily::Vertical || self.table.rows.len() >= TABLE_ROWS {
                    self.flush(out);
                }
            }
        }
        Ok(())
    }

    /// Ends a whole result. Without this, a format that has a footer cannot pass for one.
    pub fn finish(&mut self, statistics: Statistics, out: &mut Vec<u8>) -> Result<()> {
        self.flush(out);
        if let FormatFamily::Json(_) = self.family {
            json::close_document(self.rows, statistics, out);
        }
        self.arrow.take().map_or(Ok(()), |arrow| arrow.finish(&self.sharing, out))
    }

    /// Ends a result that has failed: within a JSON format if the options ask for that, and otherwise with a line of text.
    pub fn fail(&mut self, error: &Error, out: &mut Vec<u8>) {
        let text = error.to_string();
        match self.family {
            FormatFamily::Json(_) if self.options.has_errors_in_json => {
                json::close_failed_document(self.rows, &text, out)
            }
            FormatFamily::JsonLines(shape) if self.options.has_errors_in_json => {
                json::write_error_line(shape, &text, out)
            }
            _ => out.extend_from_slice(format!("{text}\n").as_bytes()),
        }
    }

    /// Writes the rows that a table holds back.
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        self.table.draw(self.family, &self.fields, &self.options, out);
    }
}

/// The rows that a table holds back until it knows its widths.
#[derive(Default)]
struct HeldRows {
    rows: Vec<Row>,
    bytes: usize,
    /// How many rows have been drawn before these.
    earlier: usize,
}

impl HeldRows {
    fn add(&mut self, row: Row) {
        self.bytes += row.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
        self.rows.push(row);
    }

    /// Writes the rows, and lets them go.
    fn draw(&mut self, family: FormatFamily, fields: &[Field], options: &FormatOptions, out: &mut Vec<u8>) {
        let Self { rows, earlier, .. } = std::mem::take(self);
        self.earlier = earlier + rows.len();
        let as_table = match family {
            _ if rows.is_empty() => return,
            FormatFamily::Table(style) => table::draw(style, fields, &rows, earlier, options.width),
            _ => None,
        };
        let hides_nulls = options.hides_nulls || family == FormatFamily::Table(TableStyle::Bare);
        out.extend_from_slice(
            as_table.unwrap_or_else(|| vertical::draw(fields, &rows, earlier, hides_nulls)).as_bytes(),
        );
    }
}

impl Format {
    /// The whole output of a statement that failed before its first row. `None` unless it is one of the JSON formats.
    pub fn error_in_json(self, error: &Error) -> Option<Vec<u8>> {
        let (text, mut out) = (error.to_string(), Vec::new());
        match self.family {
            FormatFamily::Json(_) => {
                json::open_document(&[], &mut out);
                json::close_failed_document(0, &text, &mut out);
            }
            FormatFamily::JsonLines(shape) => json::write_error_line(shape, &text, &mut out),
            _ => return None,
        }
        Some(out)
    }
}

impl Header {
    fn lines(self, fields: &[Field]) -> Vec<Vec<String>> {
        let texts: [fn(&Field) -> String; 2] = [|field| field.name.clone(), |field| field.ty.to_string()];
        texts[..self as usize].iter().map(|text| fields.iter().map(text).collect()).collect()
    }
}

/// As after `INSERT … VALUES`. `earlier` rows have been written before these.
fn write_values(fields: &[Field], block: &Block, earlier: usize, times: TimeStyle, out: &mut Vec<u8>) -> Result<()> {
    let columns = Cells::of_block(fields, block, Style::Quoted, times)?;
    for row in 0..block.rows {
        out.extend((earlier + row > 0).then_some(b','));
        write_list([b"(", b",", b")"], &columns, out, |cells, out| cells.write(row, out));
    }
    Ok(())
}
