//! A block as bytes, in Arrow's stream format, for a spilled file or a plan's constants.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use grainlog_types::{Block, Error, ErrorCode, Result};

use crate::block_size::bytes_of;

/// The columns are named by their positions.
pub(crate) fn schema_of(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let fields = types.into_iter().enumerate().map(|(position, ty)| Field::new(position.to_string(), ty, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn to_batch(schema: SchemaRef, block: Block) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(block.rows));
    Ok(RecordBatch::try_new_with_options(schema, block.columns, &options)?)
}

pub(crate) fn from_batch(batch: RecordBatch) -> Block {
    let (_, columns, rows) = batch.into_parts();
    Block { columns, rows }
}

pub(crate) fn encode(block: &Block) -> Result<Vec<u8>> {
    const HEADER_BYTES: usize = 1024;
    let schema = schema_of(block.columns.iter().map(|column| column.data_type().clone()));
    let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes_of(block) + HEADER_BYTES), &schema)?;
    writer.write(&to_batch(schema, block.clone())?)?;
    Ok(writer.into_inner()?)
}

pub(crate) fn decode(bytes: Vec<u8>) -> Result<Block> {
    let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
    batch.map(from_batch).ok_or_else(|| Error::new(ErrorCode::CannotReadAllData, "A block's bytes are cut short"))
}
