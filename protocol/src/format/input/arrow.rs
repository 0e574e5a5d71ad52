//! Arrow, ArrowStream and Parquet.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufRead, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::convert::fb_to_schema;
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use arrow::ipc::{self, root_as_message};
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::arrow_column::import;
use super::{BLOCK_BYTES, BLOCK_VALUES, Target, has_more};
use crate::network_error;
use crate::wire::{Input, Limit, malformed, to_count};

/// An Arrow file is this, some zeros, a stream, and an index that a reader of the whole file does not need.
const FILE_MAGIC: [u8; 4] = *b"ARRO";
const FILE_MAGIC_END: [u8; 4] = *b"W1\0\0";
/// Comes before the length of each message.
const CONTINUATION: [u8; 4] = [0xFF; 4];
/// About what a value takes in memory, however little it takes in the message.
const VALUE_BYTES: usize = 8;

/// Parquet starts at its end, so it is first copied to a temporary file.
const MAX_PARQUET_BYTES: u64 = 4 << 30;
/// The sizes in its footer hide how far a dictionary expands.
const MAX_PARQUET_BLOCK_ROWS: usize = 8192;

pub(super) fn read_messages(source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    let mut stream = Stream::default();
    while !stream.has_ended && has_more(source)? {
        match stream.read_message(&mut Input::new(source, Limit::BLOCK)) {
            Err(error) if error.code == ErrorCode::NetworkError => return Err(unreadable("Arrow", "it is cut short")),
            batch => batch?.map_or(Ok(()), |batch| send(&batch, target))?,
        }
    }
    // A checksum at the end of a compressed body must still be reached.
    io::copy(source, &mut io::sink()).map(drop).map_err(network_error)
}

/// The library's own readers allocate whatever a message claims, so messages are cut and checked here.
#[derive(Default)]
struct Stream {
    schema: Option<SchemaRef>,
    dictionaries: HashMap<i64, ArrayRef>,
    has_ended: bool,
}

impl Stream {
    fn read_message(&mut self, input: &mut Input) -> Result<Option<RecordBatch>> {
        let mut marker = input.fixed()?;
        while self.schema.is_none() && [FILE_MAGIC, FILE_MAGIC_END, [0; 4]].contains(&marker) {
            marker = input.fixed()?;
        }
        if marker != CONTINUATION {
            return Err(unreadable("Arrow", "a message does not start as one"));
        }
        let length = u32::from_le_bytes(input.fixed()?);
        self.has_ended = length == 0;
        if self.has_ended {
            return Ok(None);
        }
        let metadata = input.items(to_count(length.into()), 1)?;
        let message = root_as_message(&metadata).map_err(|cause| unreadable("Arrow", cause))?;
        let body = Buffer::from_vec(input.items(claimed(message.bodyLength()), 1)?);
        let (batch, dictionary) = (message.header_as_record_batch(), message.header_as_dictionary_batch());
        batch.or_else(|| dictionary?.data()).map_or(Ok(()), |batch| check_claims(batch, &body, input))?;

        let version = &message.version();
        guarded("Arrow", || match (self.schema.clone(), message.header_as_schema(), batch, dictionary) {
            (None, Some(schema), ..) => {
                self.schema = Some(fb_to_schema(schema).into());
                Ok(None)
            }
            (Some(schema), _, Some(batch), _) => {
                read_record_batch(&body, batch, schema, &self.dictionaries, None, version).map(Some)
            }
            (Some(schema), .., Some(dictionary)) => {
                read_dictionary(&body, dictionary, &schema, &mut self.dictionaries, version).map(|()| None)
            }
            _ => Err(ArrowError::IpcError("a message is out of place".into())),
        })
    }
}

fn check_claims(batch: ipc::RecordBatch, body: &[u8], input: &mut Input) -> Result<()> {
    for node in batch.nodes().into_iter().flatten() {
        input.spend(claimed(node.length()), VALUE_BYTES)?;
    }
    for buffer in batch.buffers().into_iter().flatten() {
        let bytes = body.get(claimed(buffer.offset())..).and_then(|rest| rest.get(..claimed(buffer.length())));
        let bytes = bytes.ok_or_else(|| unreadable("Arrow", "a buffer lies outside its message"))?;
        // A compressed buffer starts with its plain size, or with -1 if it was left as it is.
        if let Some(size) = bytes.first_chunk().filter(|_| batch.compression().is_some()) {
            input.spend(claimed(i64::from_le_bytes(*size).max(0)), 1)?;
        }
    }
    Ok(())
}

fn claimed(number: i64) -> usize {
    to_count(number as u64)
}

pub(super) fn read_parquet(source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    let cannot_keep = |cause: io::Error| {
        let own =
            |cause| Error::new(ErrorCode::SystemError, format!("Cannot keep Parquet in a temporary file: {cause}"));
        cause.downcast().unwrap_or_else(own)
    };
    let mut file = tempfile::tempfile().map_err(cannot_keep)?;
    match io::copy(&mut source.take(MAX_PARQUET_BYTES + 1), &mut file).map_err(cannot_keep)? {
        0 => return Ok(()),
        1..=MAX_PARQUET_BYTES => {}
        _ => {
            let message = format!("Parquet may hold at most {} GiB. Use ArrowStream", MAX_PARQUET_BYTES >> 30);
            return Err(Error::new(ErrorCode::TooManyBytes, message));
        }
    }
    let builder = guarded("Parquet", || ParquetRecordBatchReaderBuilder::try_new(file))?;
    let found = target.find_all(builder.schema().fields().iter().map(|field| field.name().as_str()))?;
    let wanted =
        ProjectionMask::roots(builder.parquet_schema(), (0..found.len()).filter(|root| found[*root].is_some()));
    let groups = builder.metadata().row_groups().iter();
    let row_bytes = groups.map(|group| claimed(group.total_byte_size()) / claimed(group.num_rows()).max(1)).max();
    let rows = (BLOCK_BYTES / row_bytes.unwrap_or(0).max(1)).min(BLOCK_VALUES / found.len());
    let builder = builder.with_projection(wanted).with_batch_size(rows.clamp(1, MAX_PARQUET_BLOCK_ROWS));
    let mut batches = guarded("Parquet", || builder.build())?;
    while let Some(batch) = guarded("Parquet", || batches.next().transpose())? {
        send(&batch, target)?;
    }
    Ok(())
}

/// Columns that the INSERT lacks are not converted, so they may be of any type.
fn send(batch: &RecordBatch, target: &mut Target) -> Result<()> {
    let names: Vec<_> = batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    let found = target.find_all(names.iter().copied())?;
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for ((name, column), _) in names.iter().zip(batch.columns()).zip(found).filter(|(_, found)| found.is_some()) {
        let (ty, column) = import(column).map_err(|error| malformed(format!("Column `{name}`: {}", error.message)))?;
        fields.push(Field::new(*name, ty));
        columns.push(column);
    }
    target.send_named(&fields, Block::new(columns))
}

/// Both libraries panic on some damaged input.
fn guarded<T, E: Display>(format: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).map_err(|_| unreadable(format, "it is damaged"))?;
    result.map_err(|cause| unreadable(format, cause))
}

fn unreadable(format: &str, cause: impl Display) -> Error {
    malformed(format!("Cannot read the data as {format}: {cause}"))
}
