//! A catalog in memory, and ways to feed it and to read it back.

use std::collections::BTreeMap;

use grainlog_ingest::line_protocol::Parser;
use grainlog_ingest::{Batch, Catalog, Column, Fill, RowWriter};
use grainlog_types::main_columns::{TimeClues, rank_times};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{Error, ErrorCode, Field, Result};

/// 2001-09-09 01:46:40 UTC.
pub(crate) const ARRIVAL: i64 = 1_000_000_000_000_000_000;

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) tables: BTreeMap<String, Table>,
    /// The reason and the line.
    pub(crate) rejected: Vec<(String, Vec<u8>)>,
    pub(crate) alterations: usize,
    created: usize,
}

pub(crate) struct Table {
    id: usize,
    pub(crate) columns: Vec<Column>,
    pub(crate) batches: Vec<Batch>,
}

#[derive(PartialEq)]
pub(crate) struct Version {
    name: String,
    id: usize,
    width: usize,
}

impl Catalog for Memory {
    type Table = Version;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Version> {
        if name == "forbidden" {
            return Err(Error::new(ErrorCode::BadArguments, "No table may have that name"));
        }
        if name == "one_too_many" {
            return Err(Error::new(ErrorCode::LimitExceeded, "There are too many tables"));
        }
        if !self.tables.contains_key(name) {
            self.declare(name, &["ts DateTime64(9, 'UTC')"]);
        }
        self.alterations += usize::from(!wanted.is_empty());
        let table = self.tables.get_mut(name).expect("just made");
        for field in wanted {
            if table.columns.iter().all(|column| column.field.name != field.name) {
                table.columns.push(Column { field: field.clone(), fill: Fill::TypeDefault, time_rank: None });
            }
        }
        Ok(Version { name: name.to_owned(), id: table.id, width: table.columns.len() })
    }

    fn columns(&self, table: &Version) -> Vec<Column> {
        let mut columns = self.tables[&table.name].columns.clone();
        let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
        for (rank, position) in rank_times(&fields, |_| TimeClues::default()).into_iter().enumerate() {
            columns[position].time_rank = Some(rank);
        }
        columns
    }

    fn append(&mut self, version: &Version, batches: Vec<Batch>) -> Result<()> {
        if let Some(table) = self.tables.get_mut(&version.name).filter(|table| table.id == version.id) {
            table.batches.extend(batches);
        }
        Ok(())
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.rejected.push((reason.to_owned(), line.to_vec()));
    }
}

impl Memory {
    /// Makes a table, in place of any of that name. A column is `name Type`, and may end in ` DEFAULT` or ` COMPUTED`.
    pub(crate) fn declare(&mut self, name: &str, columns: &[&str]) {
        self.created += 1;
        let columns = columns.iter().map(|text| column(text)).collect();
        self.tables.insert(name.to_owned(), Table { id: self.created, columns, batches: Vec::new() });
    }

    pub(crate) fn rejected_lines(&self) -> Vec<String> {
        self.rejected.iter().map(|(_, line)| String::from_utf8_lossy(line).into_owned()).collect()
    }
}

pub(crate) fn column(text: &str) -> Column {
    let (text, fill) = [(" DEFAULT", Fill::Expression), (" COMPUTED", Fill::AlwaysComputed), ("", Fill::TypeDefault)]
        .into_iter()
        .find_map(|(suffix, fill)| Some((text.strip_suffix(suffix)?, fill)))
        .expect("the empty suffix");
    let (name, ty) = text.split_once(' ').expect("a name and a type");
    Column { field: Field::new(name, ty.parse().expect("a type")), fill, time_rank: None }
}

impl Table {
    pub(crate) fn declaration(&self) -> Vec<String> {
        self.columns.iter().map(|column| format!("{} {}", column.field.name, column.field.ty)).collect()
    }

    /// A column's values as text. `NULL` is NULL, and `DEFAULT` is left to the column's expression.
    pub(crate) fn values(&self, name: &str) -> Vec<String> {
        let position = self.columns.iter().position(|column| column.field.name == name);
        let position = position.unwrap_or_else(|| panic!("no column {name:?} among {:?}", self.declaration()));
        let Column { field: Field { ty, .. }, fill, .. } = &self.columns[position];
        let mut values = Vec::new();
        for Batch { columns, block } in &self.batches {
            let given = columns.iter().position(|&column| column == position).map(|at| block.columns[at].clone());
            if given.is_none() && *fill != Fill::TypeDefault {
                values.resize(values.len() + block.rows, "DEFAULT".to_owned());
                continue;
            }
            let array = given.unwrap_or_else(|| ty.defaults(block.rows));
            assert_eq!((array.len(), array.data_type()), (block.rows, &ty.arrow_type()));
            assert!(ty.is_nullable() || array.null_count() == 0);
            let writer = ValueWriter::new(&*array, ty, Style::Raw).expect("a writer");
            values.extend((0..block.rows).map(|row| {
                let mut text = Vec::new();
                if array.is_null(row) {
                    text.extend(b"NULL")
                } else {
                    writer.write(row, &mut text)
                }
                String::from_utf8(text).expect("UTF-8")
            }));
        }
        values
    }
}

/// One sender's stream.
pub(crate) struct Stream {
    pub(crate) parser: Parser,
    pub(crate) writer: RowWriter<Memory>,
}

impl Stream {
    pub(crate) fn new() -> Self {
        Self { parser: Parser::default(), writer: RowWriter::new(Memory::default()) }
    }

    /// A stream to a catalog in which the table `t` is declared.
    pub(crate) fn to_table(columns: &[&str]) -> Self {
        let mut stream = Self::new();
        stream.writer.catalog().declare("t", columns);
        stream
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let mut bytes = bytes.as_ref();
        while !bytes.is_empty() {
            self.parser.read_from(&mut bytes, 1 << 16).expect("a slice reads");
            self.drain();
        }
        self
    }

    pub(crate) fn drain(&mut self) {
        self.writer.note_arrival(ARRIVAL);
        while let Some(line) = self.parser.next_line() {
            match line {
                Ok(row) => self.writer.write(&row).expect("memory takes every row"),
                Err(bad) => self.writer.catalog().reject(bad.reason, bad.excerpt),
            }
        }
    }

    pub(crate) fn end(&mut self) -> Memory {
        self.parser.read_from(&mut std::io::empty(), 0).expect("nothing reads");
        self.drain();
        self.writer.flush().expect("memory takes every row");
        std::mem::take(self.writer.catalog())
    }
}

pub(crate) fn ingest(bytes: impl AsRef<[u8]>) -> Memory {
    Stream::new().send(bytes).end()
}
