//! Reading and writing ClickHouse's formats.

use grainlog_protocol::{Format, FormatOptions, InputBlock, ResultWriter, Statistics, read_rows};
use grainlog_types::{Block, Error, ErrorCode, Field, Result};

/// A few bytes can stand for any number of rows, and the first blocks show all that the rest would.
const MAX_BLOCKS: usize = 3;

/// Columns from their names and types.
pub fn fields(columns: &[(&str, &str)]) -> Vec<Field> {
    columns.iter().map(|(name, ty)| Field::new(*name, ty.parse().unwrap())).collect()
}

/// The blocks of an INSERT. Each must be of the types that it announces, and no error may be blamed on the server.
pub fn read(format: &str, columns: &[Field], mut bytes: &[u8]) -> Result<Vec<InputBlock>> {
    let mut blocks = Vec::new();
    let outcome = read_rows(Format::named(format)?, FormatOptions::default(), columns, &mut bytes, &mut |rows| {
        assert_eq!(rows.fields.len(), rows.block.columns.len());
        for (field, column) in rows.fields.iter().zip(&rows.block.columns) {
            assert_eq!((column.data_type(), column.len()), (&field.ty.arrow_type(), rows.block.rows));
            assert!(field.ty.is_nullable() || column.null_count() == 0);
        }
        blocks.push(rows);
        if blocks.len() < MAX_BLOCKS { Ok(()) } else { Err(Error::new(ErrorCode::QueryWasCancelled, "Enough")) }
    });
    match outcome {
        Err(error) if error.code == ErrorCode::LogicalError => panic!("{error}"),
        Err(error) if error.code != ErrorCode::QueryWasCancelled => Err(error),
        _ => Ok(blocks),
    }
}

/// A whole result of one block.
pub fn write(format: &str, fields: &[Field], block: &Block) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let mut writer = ResultWriter::start(Format::named(format)?, FormatOptions::default(), fields, &mut out)?;
    writer.write(block, &mut out)?;
    writer.finish(Statistics::default(), &mut out)?;
    Ok(out)
}
