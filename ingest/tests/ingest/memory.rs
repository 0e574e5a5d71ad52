//! Ways to feed a catalog in memory, and to read it back.

use grainlog_ingest::line_protocol::Parser;
pub(crate) use grainlog_ingest::memory::Memory;
use grainlog_ingest::memory::Table;
use grainlog_ingest::{Catalog, ColumnOrigin, RowWriter};
use grainlog_types::{Error, ErrorCode, Field};

/// 2001-09-09 01:46:40 UTC.
pub(crate) const ARRIVAL: i64 = 1_000_000_000_000_000_000;

/// Each is `name Type`, and may end in ` COMPUTED`.
pub(crate) fn declared(columns: &[&str]) -> Vec<(Field, ColumnOrigin)> {
    let column = |text: &&str| {
        let (text, origin) = text
            .strip_suffix(" COMPUTED")
            .map_or((*text, ColumnOrigin::Declared), |text| (text, ColumnOrigin::Computed));
        let (name, ty) = text.split_once(' ').expect("a name and a type");
        (Field::new(name, ty.parse().expect("a type")), origin)
    };
    columns.iter().map(column).collect()
}

pub(crate) trait Rejected {
    fn rejected_lines(&self) -> Vec<String>;
}

impl Rejected for Memory {
    fn rejected_lines(&self) -> Vec<String> {
        self.rejected.iter().map(|(_, line)| String::from_utf8_lossy(line).into_owned()).collect()
    }
}

pub(crate) trait Contents {
    fn declaration(&self) -> Vec<String>;

    /// A column's values as text, with `NULL` for each row that gave it none.
    fn values(&self, name: &str) -> Vec<String>;
}

impl Contents for Table {
    fn declaration(&self) -> Vec<String> {
        self.columns.iter().map(|(name, column)| format!("{name} {}", column.ty)).collect()
    }

    fn values(&self, name: &str) -> Vec<String> {
        assert!(self.columns.iter().any(|column| column.0 == name), "no {name:?} among {:?}", self.declaration());
        for batch in &self.batches {
            for given in &batch.columns {
                let count = given.rows.as_ref().map_or(batch.rows, Vec::len);
                assert_eq!((given.values.len(), given.values.data_type()), (count, &given.column.ty.arrow_type()));
                assert!(given.rows.iter().all(|rows| rows.is_sorted_by(|row, next| row < next)));
            }
        }
        self.rows().expect("values as text").iter_mut().map(|row| row.remove(name).unwrap_or("NULL".into())).collect()
    }
}

/// One sender's stream.
pub(crate) struct Stream {
    pub(crate) parser: Parser,
    pub(crate) writer: RowWriter<Memory>,
}

impl Stream {
    pub(crate) fn new() -> Self {
        let mut memory = Memory::default();
        memory.refused_names.extend([
            ("forbidden".into(), Error::new(ErrorCode::BadArguments, "No table may have that name")),
            ("one_too_many".into(), Error::new(ErrorCode::LimitExceeded, "There are too many tables")),
        ]);
        Self { parser: Parser::default(), writer: RowWriter::new(memory) }
    }

    /// A stream to a catalog in which the table `t` is declared.
    pub(crate) fn to_table(columns: &[&str]) -> Self {
        let mut stream = Self::new();
        stream.writer.catalog().declare("t", declared(columns));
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
