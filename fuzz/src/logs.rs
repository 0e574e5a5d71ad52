//! Reading logs into a table that only remembers its rows.

use std::collections::BTreeMap;

use grainlog_ingest::file::{Ending, Options, Stream};
use grainlog_ingest::{Batch, Catalog, Column, Fill, Records, RowWriter};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{Field, Result};

/// The text of each value that is not NULL, by its column's name.
pub type StoredRow = BTreeMap<String, String>;

/// What became of some records.
#[derive(Debug, Default, PartialEq)]
pub struct Stored {
    columns: Vec<Field>,
    pub rows: Vec<StoredRow>,
    /// The reason for each line that gave no row.
    pub rejected: Vec<String>,
}

/// The records of a whole file. An error means that it was refused as a whole.
pub fn parse(text: &str, options: &Options) -> Result<Records> {
    let (mut stream, mut records) = (Stream::for_shipper(options), Records::for_table("t"));
    stream.push(text);
    stream.parse(Ending::End, &mut records)?;
    Ok(records)
}

/// Puts the records through the writer.
pub fn store(records: &Records) -> Stored {
    let rejected = records.rejections().iter().map(|rejection| rejection.reason.clone()).collect();
    let mut writer = RowWriter::new(Stored { rejected, ..Stored::default() });
    records.rows().for_each(|row| writer.write(&row).unwrap());
    writer.flush().unwrap();
    std::mem::take(writer.catalog())
}

impl Catalog for Stored {
    type Table = usize;

    fn table(&mut self, _name: &str, wanted: &[Field]) -> Result<usize> {
        for field in wanted {
            if self.columns.iter().all(|known| known.name != field.name) {
                self.columns.push(field.clone());
            }
        }
        Ok(self.columns.len())
    }

    fn columns(&self, count: &usize) -> Vec<Column> {
        self.columns[..*count]
            .iter()
            .map(|field| Column { field: field.clone(), fill: Fill::TypeDefault, time_rank: None })
            .collect()
    }

    fn append(&mut self, _table: &usize, batches: Vec<Batch>) -> Result<()> {
        for Batch { columns, block } in batches {
            let mut rows = vec![StoredRow::new(); block.rows];
            for (position, column) in columns.into_iter().zip(&block.columns) {
                let Field { name, ty } = &self.columns[position];
                let writer = ValueWriter::new(column, ty, Style::Raw)?;
                for (at, row) in rows.iter_mut().enumerate().filter(|(at, _)| column.is_valid(*at)) {
                    let mut text = Vec::new();
                    writer.write(at, &mut text);
                    row.insert(name.clone(), String::from_utf8(text).unwrap());
                }
            }
            self.rows.extend(rows);
        }
        Ok(())
    }

    fn reject(&mut self, reason: &str, _line: &[u8]) {
        self.rejected.push(reason.to_owned());
    }
}
