//! Arrow and ArrowStream.
//!
//! A stream is a run of messages: a schema, and then dictionaries and batches. Each is [`CONTINUATION`], the size of
//! its metadata as u32, the metadata as a flatbuffer, and a body. A size of zero ends the stream. A file is
//! [`FILE_MAGIC`], some zeros, a stream, an index, the size of the index as u32, and the magic again.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::convert::fb_to_schema;
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use arrow::ipc::{self, CompressionType, Message, root_as_message_with_opts};
use flatbuffers::{InvalidFlatbuffer, VerifierOptions};
use grainlog_types::{Error, ErrorCode, Result};
use lz4_flex::frame::FrameDecoder;

use super::{Target, arrow_batch, guarded, has_more, unreadable};
use crate::network_error;
use crate::size::VALUE_BYTES;
use crate::wire::{Input, Limit, malformed, to_count};

const FORMAT: &str = "Arrow";
const FILE_MAGIC: &[u8; 6] = b"ARROW1";
pub(super) const CONTINUATION: [u8; 4] = [0xFF; 4];

/// How deep a column's type may nest, as in a table.
pub(super) const MAX_DEPTH: usize = 32;
/// About what a table of a flatbuffer takes once it has become part of a schema.
const TABLE_BYTES: usize = 256;

/// Streams may follow one another, as after `cat`.
pub(super) fn read(source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    while has_more(source)? {
        let mut stream = Stream::default();
        while !stream.has_ended && has_more(source)? {
            match stream.read_message(&mut Input::new(source, Limit::BLOCK)) {
                Err(error) if error.code == ErrorCode::NetworkError => return Err(cut_short()),
                batch => batch?.map_or(Ok(()), |batch| arrow_batch::send(FORMAT, &batch, target))?,
            }
        }
        if stream.is_in_file {
            return skip_index(source);
        }
    }
    Ok(())
}

/// The index is of no use to a reader of the whole file, but it shows that the file is whole, and that none follows.
fn skip_index(source: &mut dyn BufRead) -> Result<()> {
    let mut rest = Vec::new();
    source.take(Limit::SCHEMA.bytes() as u64).read_to_end(&mut rest).map_err(network_error)?;
    match rest.strip_suffix(FILE_MAGIC).and_then(<[u8]>::split_last_chunk) {
        // Writers may pad the stream to a multiple of 64 bytes.
        Some((index, size)) if index.len().abs_diff(u32::from_le_bytes(*size) as usize) < 64 => Ok(()),
        _ => Err(unreadable(FORMAT, "the file is cut short, or other data follows it")),
    }
}

/// The library's own readers allocate whatever a message claims, so messages are cut and checked here.
#[derive(Default)]
struct Stream {
    schema: Option<SchemaRef>,
    dictionaries: HashMap<i64, ArrayRef>,
    /// What each of them takes. They count towards the limit of every batch that follows.
    dictionary_bytes: HashMap<i64, usize>,
    is_in_file: bool,
    has_ended: bool,
}

impl Stream {
    fn read_message(&mut self, input: &mut Input) -> Result<Option<RecordBatch>> {
        let length = self.read_length(input)?;
        self.has_ended = length == 0;
        if self.has_ended {
            return Ok(None);
        }
        let held = input.spend(self.dictionary_bytes.values().sum(), 1)?;
        Limit::SCHEMA.check(length)?;
        let metadata = input.items(length, 1)?;
        let message = verify_message(FORMAT, &metadata)?;
        let body = Buffer::from_vec(input.items(claimed(message.bodyLength()), 1)?);
        let (batch, dictionary) = (message.header_as_record_batch(), message.header_as_dictionary_batch());
        batch.or_else(|| dictionary?.data()).map_or(Ok(()), |batch| check_claims(batch, &body, input))?;
        if let Some(dictionary) = dictionary {
            let bytes = self.dictionary_bytes.entry(dictionary.id()).or_default();
            *bytes = input.spent() - held + if dictionary.isDelta() { *bytes } else { 0 };
        }
        if message.header_as_schema().is_some_and(|schema| schema.endianness() != ipc::Endianness::Little) {
            return Err(unreadable(FORMAT, "its numbers are big-endian"));
        }

        let version = &message.version();
        guarded(FORMAT, || match (self.schema.clone(), message.header_as_schema(), batch, dictionary) {
            (None, Some(schema), ..) => {
                let fields: Fields = fb_to_schema(schema).fields().iter().map(with_binary).collect();
                self.schema = Some(Schema::new(fields).into());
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

    /// Reads up to a message's metadata, and gives its size.
    fn read_length(&mut self, input: &mut Input) -> Result<usize> {
        let mut marker = input.fixed()?;
        while self.schema.is_none() && [*b"ARRO", *b"W1\0\0", [0; 4]].contains(&marker) {
            self.is_in_file |= FILE_MAGIC.starts_with(&marker);
            marker = input.fixed()?;
        }
        if marker != CONTINUATION {
            return Err(unreadable(FORMAT, "a message does not start as one"));
        }
        Ok(u32::from_le_bytes(input.fixed()?) as usize)
    }
}

/// ClickHouse writes any bytes as text, which the library would refuse. Binary has the same layout, and takes them.
fn with_binary(field: &FieldRef) -> FieldRef {
    fn convert(ty: &DataType) -> DataType {
        use DataType::*;

        match ty {
            Utf8 => Binary,
            LargeUtf8 => LargeBinary,
            Utf8View => BinaryView,
            Dictionary(keys, values) => Dictionary(keys.clone(), convert(values).into()),
            RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), with_binary(values)),
            List(item) => List(with_binary(item)),
            LargeList(item) => LargeList(with_binary(item)),
            FixedSizeList(item, length) => FixedSizeList(with_binary(item), *length),
            Map(entries, is_sorted) => Map(with_binary(entries), *is_sorted),
            Struct(members) => Struct(members.iter().map(with_binary).collect()),
            other => other.clone(),
        }
    }
    field.as_ref().clone().with_data_type(convert(field.data_type())).into()
}

/// A flatbuffer may point to one table or string many times, so its size does not bound that of the schema it holds.
pub(super) fn verify_message<'a>(format: &str, metadata: &'a [u8]) -> Result<Message<'a>> {
    let options = VerifierOptions {
        // The message, the schema, the innermost field and that field's type are tables too.
        max_depth: MAX_DEPTH + 4,
        max_tables: Limit::SCHEMA.bytes() / TABLE_BYTES,
        max_apparent_size: Limit::SCHEMA.bytes(),
        ..VerifierOptions::default()
    };
    root_as_message_with_opts(&options, metadata).map_err(|cause| match cause {
        InvalidFlatbuffer::DepthLimitReached => too_deep(),
        InvalidFlatbuffer::TooManyTables | InvalidFlatbuffer::ApparentSizeTooLarge => Limit::SCHEMA.error(),
        cause => unreadable(format, cause),
    })
}

fn check_claims(batch: ipc::RecordBatch, body: &[u8], input: &mut Input) -> Result<()> {
    for node in batch.nodes().into_iter().flatten() {
        input.spend(claimed(node.length()), VALUE_BYTES)?;
    }
    let mut unclaimed = body.len();
    for buffer in batch.buffers().into_iter().flatten() {
        let bytes = body.get(claimed(buffer.offset())..).and_then(|rest| rest.get(..claimed(buffer.length())));
        let bytes = bytes.ok_or_else(|| unreadable(FORMAT, "a buffer lies outside its message"))?;
        // The library copies a buffer that is not aligned, once for each column that names it.
        unclaimed = unclaimed.checked_sub(bytes.len()).ok_or_else(|| unreadable(FORMAT, "its buffers overlap"))?;
        // A compressed buffer starts with its plain size, or with -1 if it was left as it is.
        let Some((compression, (size, packed))) = batch.compression().zip(bytes.split_first_chunk()) else { continue };
        let size = input.spend(claimed(i64::from_le_bytes(*size).max(0)), 1)? as u64;
        // The library reads LZ4 to its end, however far that is past the size.
        if size > 0
            && compression.codec() == CompressionType::LZ4_FRAME
            && io::copy(&mut FrameDecoder::new(packed).take(size + 1), &mut io::sink()).ok() != Some(size)
        {
            return Err(unreadable(FORMAT, "a buffer does not decompress to its stated size"));
        }
    }
    Ok(())
}

fn claimed(number: i64) -> usize {
    to_count(number as u64)
}

pub(super) fn too_deep() -> Error {
    malformed(format!("A column's type may nest at most {MAX_DEPTH} deep"))
}

fn cut_short() -> Error {
    unreadable(FORMAT, "it is cut short")
}
