//! A block on the wire.
//!
//! | field | |
//! | --- | --- |
//! | [`BLOCK_INFO`] | only within a connection |
//! | varint, varint | the numbers of columns and of rows |
//! | string, string, 0, data | for each column: its name, its type, a zero byte from revision 54454, its values |

use std::io::BufRead;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_empty_array};
use arrow::compute::{cast, take};
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, Result};

use crate::Revision;
use crate::column::{packed_text_bytes, read_column, write_column, write_column_by_paths};
use crate::size::{BLOCK_BYTES, in_pieces};
use crate::wire::{Input, Limit, Output, malformed};

/// Numbered fields that only a cluster uses: 1 is "overflow rows", 2 is "bucket", and 0 ends them.
const BLOCK_INFO: [u8; 8] = [1, 0, 2, 0xFF, 0xFF, 0xFF, 0xFF, 0];

/// About what a column costs in memory for each byte of its type's name, whatever its rows.
const BYTES_PER_TYPE_BYTE: usize = 256;

/// Cutting a block copies its other columns too, so one with no more text than this in its dictionaries stays whole.
const MAX_TEXT_UNPACKED_AT_ONCE: usize = 4 * BLOCK_BYTES;

/// A block with the names and types of its columns. The default has no columns, and ends a run of blocks.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// One for each column of the block.
    pub fields: Arc<[Field]>,
    /// The rows.
    pub block: Block,
}

impl Data {
    /// Columns with no rows, which tell the peer what follows.
    pub fn header(fields: Arc<[Field]>) -> Self {
        let block = Block::new(fields.iter().map(|field| new_empty_array(&field.ty.arrow_type())).collect());
        Self { fields, block }
    }

    /// Whether this is the empty block that ends a run of blocks.
    pub fn is_end(&self) -> bool {
        self.fields.is_empty()
    }

    /// Reads one block of `FORMAT Native`.
    pub fn read_native(source: &mut dyn BufRead) -> Result<Self> {
        PackedData::read_native(source)?.unpack()
    }
}

/// A block as it arrived, with its LowCardinality strings still in their dictionaries. Written out, it may be
/// thousands of times larger.
#[derive(Clone, Debug)]
pub struct PackedData(Data);

impl PackedData {
    pub(crate) fn read_native(source: &mut dyn BufRead) -> Result<Self> {
        read_block(source, Revision::FILE, str::parse).map_err(|error| match error.code {
            ErrorCode::NetworkError => malformed("The Native data ends in the middle of a block"),
            _ => error,
        })
    }

    /// As [`Data::is_end`].
    pub fn is_end(&self) -> bool {
        self.0.is_end()
    }

    /// All the rows as one block, unless that would be larger than a block may be.
    pub fn unpack(self) -> Result<Data> {
        Limit::BLOCK.check(self.text_bytes())?;
        self.unpacked(self.0.block.columns.clone(), self.0.block.rows)
    }

    /// Gives the rows to `sink`: as one block, or as many small ones if the dictionaries stand for much text.
    pub fn unpack_in_pieces(self, sink: &mut dyn FnMut(Data) -> Result<()>) -> Result<()> {
        let Block { columns, rows } = &self.0.block;
        if self.text_bytes() <= MAX_TEXT_UNPACKED_AT_ONCE {
            let whole = self.unpacked(columns.clone(), *rows)?;
            drop(self);
            return sink(whole);
        }
        in_pieces(columns, 0..*rows, &mut |rows| {
            // A slice would keep all of its list's items, and so unpack them all.
            let positions = UInt32Array::from_iter_values(rows.start as u32..rows.end as u32);
            let piece = columns.iter().map(|column| take(column, &positions, None)).collect::<Result<_, _>>()?;
            sink(self.unpacked(piece, rows.len())?)
        })
    }

    fn text_bytes(&self) -> usize {
        self.0.block.columns.iter().map(|column| packed_text_bytes(column)).sum()
    }

    fn unpacked(&self, mut columns: Vec<ArrayRef>, rows: usize) -> Result<Data> {
        for (column, field) in columns.iter_mut().zip(self.0.fields.iter()) {
            let plain = field.ty.arrow_type();
            if *column.data_type() != plain {
                *column = cast(column, &plain)?;
            }
        }
        Ok(Data { fields: self.0.fields.clone(), block: Block { columns, rows } })
    }
}

pub(crate) fn write_block(fields: &[Field], block: &Block, revision: Revision, out: &mut Vec<u8>) {
    write_block_head(fields.len(), block.rows, revision, out);
    for (field, column) in fields.iter().zip(&block.columns) {
        write_field(field, revision, out);
        write_column(column, &field.ty, out);
    }
}

/// As [`write_block`], with JSON by its paths and not as text.
pub(crate) fn write_block_by_paths(
    fields: &[Field],
    block: &Block,
    revision: Revision,
    out: &mut Vec<u8>,
) -> Result<()> {
    write_block_head(fields.len(), block.rows, revision, out);
    fields.iter().zip(&block.columns).try_for_each(|(field, column)| {
        write_field(field, revision, out);
        write_column_by_paths(column, &field.ty, out)
    })
}

fn write_field(Field { name, ty }: &Field, revision: Revision, out: &mut Vec<u8>) {
    let type_name = match ty {
        // Readers of files may predate zones, so ClickHouse leaves this one out.
        ColumnType::DateTime(_) if revision == Revision::FILE => "DateTime".to_owned(),
        _ => ty.to_string(),
    };
    write_column_head(name, &type_name, revision, out);
}

pub(crate) fn write_block_head(columns: usize, rows: usize, revision: Revision, out: &mut Vec<u8>) {
    if revision != Revision::FILE {
        out.extend_from_slice(&BLOCK_INFO);
    }
    out.put_varint(columns as u64);
    out.put_varint(rows as u64);
}

pub(crate) fn write_column_head(name: &str, type_name: &str, revision: Revision, out: &mut Vec<u8>) {
    out.put_string(name);
    out.put_string(type_name);
    if revision >= Revision::CUSTOM_SERIALIZATION {
        out.push(0);
    }
}

pub(crate) fn read_block(
    source: &mut dyn BufRead,
    revision: Revision,
    parse_type: fn(&str) -> Result<ColumnType>,
) -> Result<PackedData> {
    let input = &mut Input::new(source, Limit::BLOCK);
    if revision != Revision::FILE {
        skip_block_info(input)?;
    }
    let (count, rows) = (input.count()?, input.count()?);
    if count == 0 && rows > 0 {
        return Err(malformed("A block has rows and no columns"));
    }
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let name = input.string()?;
        let (ty, column) = read_typed_column(input, rows, revision, parse_type)
            .map_err(|error| Error::new(error.code, format!("Column `{name}`: {}", error.message)))?;
        fields.push(Field { name, ty });
        columns.push(column);
    }
    Ok(PackedData(Data { fields: fields.into(), block: Block { columns, rows } }))
}

fn read_typed_column(
    input: &mut Input,
    rows: usize,
    revision: Revision,
    parse_type: fn(&str) -> Result<ColumnType>,
) -> Result<(ColumnType, ArrayRef)> {
    let ty = parse_type(&read_type_name(input)?)?;
    if revision >= Revision::CUSTOM_SERIALIZATION && input.byte()? != 0 {
        return Err(Error::new(ErrorCode::NotImplemented, "Sparse serialization is not implemented"));
    }
    let column = read_column(input, &ty, rows)?;
    Ok((ty, column))
}

/// Counts the memory that a column of that type will take.
pub(crate) fn read_type_name(input: &mut Input) -> Result<String> {
    let name = input.string()?;
    input.spend(name.len(), BYTES_PER_TYPE_BYTE)?;
    Ok(name)
}

fn skip_block_info(input: &mut Input) -> Result<()> {
    loop {
        match input.varint()? {
            0 => return Ok(()),
            1 => input.items(1, 1)?,
            2 => input.items(1, 4)?,
            field => return Err(malformed(format!("A block's info has the unknown field {field}"))),
        };
    }
}
