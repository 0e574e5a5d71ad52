//! Parquet: `PAR1`, the pages of each row group's columns, a footer, the footer's size as u32, and `PAR1` again.
//!
//! The `parquet` crate believes what a file says of itself. It recurses as deep as a schema nests and takes as much
//! memory as a size claims, and either can end the process in a way that cannot be caught. So the footer and the
//! pages' headers are read and checked here, and the library decodes the values and puts the rows together.

mod codec;
mod cursor;
mod delta;
mod levels;
mod memory;
mod pages;
mod row_group;
mod schema;
mod thrift;

use std::fs::{File, Permissions};
use std::io::{self, BufRead, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::Arc;

use grainlog_types::{Error, ErrorCode, Result};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};

use self::row_group::{ParquetFile, RowGroup};
use self::thrift::Struct;
use super::{Target, arrow_batch, guarded, unreadable};
use crate::wire::Limit;

const FORMAT: &str = "Parquet";
const MAGIC: [u8; 4] = *b"PAR1";
/// The footer's size and [`MAGIC`].
const TAIL_BYTES: usize = 8;
const MAX_FILE_BYTES: u64 = 4 << 30;

// The fields of FileMetaData.
const ROW_GROUPS: i64 = 4;

pub(super) fn read(source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    let (file, size) = copy_to_file(source)?;
    if size == 0 {
        return Ok(());
    }
    let (footer, pages_end) = read_footer(&file, size)?;
    let footer = Struct::read(&footer)?;
    let (schema, fields) = schema::read(footer)?;
    let roots = schema.root_schema().get_fields();
    let found = target.find_all(roots.iter().map(|root| root.name()))?;
    let wanted = ProjectionMask::roots(&schema, (0..roots.len()).filter(|root| found[*root].is_some()));
    let file = ParquetFile {
        file: Arc::new(file),
        pages_end,
        is_wanted: (0..schema.num_columns()).map(|leaf| wanted.leaf_included(leaf)).collect(),
        levels: guarded(FORMAT, || parquet_to_arrow_field_levels(&schema, wanted, Some(&fields)))?,
        metadata: ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema.into(), None), Vec::new()),
    };
    for group in footer.children(ROW_GROUPS).ok_or_else(|| damaged("it has no list of row groups"))? {
        RowGroup::new(&file, group)?.read(&mut |batch| arrow_batch::send(FORMAT, batch, target))?;
    }
    Ok(())
}

/// Parquet starts at its end, so all of it must have arrived. The file has no name, and goes when it is closed.
fn copy_to_file(source: &mut dyn BufRead) -> Result<(File, usize)> {
    let mut file = tempfile::tempfile().map_err(temporary_file_error)?;
    file.set_permissions(Permissions::from_mode(0o600)).map_err(temporary_file_error)?;
    let size = io::copy(&mut source.take(MAX_FILE_BYTES + 1), &mut file).map_err(temporary_file_error)?;
    if size > MAX_FILE_BYTES {
        let message = format!("Parquet may hold at most {} GiB. Use ArrowStream", MAX_FILE_BYTES >> 30);
        return Err(Error::new(ErrorCode::TooManyBytes, message));
    }
    Ok((file, size as usize))
}

/// Also gives where the footer starts.
fn read_footer(file: &File, file_size: usize) -> Result<(Vec<u8>, usize)> {
    let not_parquet = || damaged("it does not end with PAR1, so it is cut short, encrypted or in another format");
    let (mut tail, footer_end) = ([0; TAIL_BYTES], file_size.checked_sub(TAIL_BYTES).ok_or_else(not_parquet)?);
    file.read_exact_at(&mut tail, footer_end as u64).map_err(temporary_file_error)?;
    let [a, b, c, d, magic @ ..] = tail;
    if magic != MAGIC {
        return Err(not_parquet());
    }
    let size = u32::from_le_bytes([a, b, c, d]) as usize;
    let start = footer_end.checked_sub(size).ok_or_else(|| damaged("its footer is larger than the file"))?;
    Limit::FOOTER.check(size)?;
    let mut footer = vec![0; size];
    file.read_exact_at(&mut footer, start as u64).map_err(temporary_file_error)?;
    Ok((footer, start))
}

/// A failure of the source keeps its own error.
fn temporary_file_error(cause: io::Error) -> Error {
    let own = |cause| Error::new(ErrorCode::SystemError, format!("Cannot keep Parquet in a temporary file: {cause}"));
    cause.downcast().unwrap_or_else(own)
}

fn damaged(cause: &str) -> Error {
    unreadable(FORMAT, cause)
}
