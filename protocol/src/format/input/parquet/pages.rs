//! The pages of one column in one row group. Each is a header in Thrift, and then its levels and its values.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use grainlog_types::{Error, Result};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::codec::Codec;
use super::cursor::Cursor;
use super::delta::Strings;
use super::levels::longest_row;
use super::memory::PageMemory;
use super::thrift::Struct;
use super::{damaged, temporary_file_error};
use crate::size::{self, BLOCK_BYTES};
use crate::wire::{Limit, malformed};

// The fields of PageHeader.
const PAGE_TYPE: i64 = 1;
const PLAIN_SIZE: i64 = 2;
const STORED_SIZE: i64 = 3;
const CHECKSUM: i64 = 4;
const DATA_HEADER: i64 = 5;
const DICTIONARY_HEADER: i64 = 7;
const DATA_V2_HEADER: i64 = 8;
// The values of PageType.
const DATA_PAGE: usize = 0;
const INDEX_PAGE: usize = 1;
const DICTIONARY_PAGE: usize = 2;
const DATA_PAGE_V2: usize = 3;
/// The first field of each type's own header.
const VALUE_COUNT: i64 = 1;

/// A header has no length, so these are tried in turn. It is large only if its statistics quote large values.
const HEADER_SIZES: [usize; 3] = [1 << 10, 64 << 10, 16 << 20];
/// What the library keeps for a page, however small.
const PAGE_OVERHEAD: usize = 128;
/// A view of a string, which is also the widest number.
const VALUE_BYTES: usize = 16;
/// A batch is meant to take [`BLOCK_BYTES`] in all. If one column alone would take this, the batch is made smaller.
const MAX_COLUMN_BATCH_BYTES: usize = 4 * BLOCK_BYTES;

/// The Julian days, in 1677 and 2262, between which the library can turn an INT96 into nanoseconds. Beyond, it wraps.
const INT96_DAYS: Range<u32> = 2_333_837..2_547_339;

/// What the columns of a row group share.
pub(super) struct Shared {
    pub(super) file: Arc<File>,
    pub(super) memory: PageMemory,
    /// How many rows the library reads at a time.
    pub(super) batch_rows: usize,
    /// Set with the failure, if a column's rows have turned out far larger than the footer suggests.
    pub(super) needs_smaller_batches: AtomicBool,
    /// The library passes an error on only as text, so the first one is kept here.
    pub(super) failure: OnceLock<Error>,
}

/// Where the levels are in a data page's body.
struct Levels {
    /// `None` if they are in the old encoding that has no runs.
    repetitions: Option<Range<usize>>,
    /// Where the values start.
    end: usize,
}

/// Where a column's pages are in a row group.
#[derive(Clone)]
pub(super) struct Chunk {
    pub(super) column: ColumnDescPtr,
    pub(super) codec: Codec,
    pub(super) bytes: Range<usize>,
    /// With NULLs and empty lists.
    pub(super) values: usize,
}

/// About what one value takes once decoded, with its levels and its offsets, and less the text of a string.
pub(super) fn value_size(column: &ColumnDescriptor) -> usize {
    fixed_width(column).unwrap_or(0).max(VALUE_BYTES) + 8 * column.max_rep_level() as usize
}

fn fixed_width(column: &ColumnDescriptor) -> Option<usize> {
    (column.physical_type() == PhysicalType::FIXED_LEN_BYTE_ARRAY).then(|| column.type_length() as usize)
}

pub(super) struct Pages {
    shared: Arc<Shared>,
    /// What is left of it.
    chunk: Chunk,
    /// The memory that is held for the latest page.
    page_bytes: usize,
    /// The batch that was being read when that page was.
    page_batch: usize,
    /// The memory of the pages that lie wholly within the present batch, and that a smaller batch would not need.
    passed_in_batch: usize,
}

impl Pages {
    pub(super) fn new(shared: Arc<Shared>, chunk: Chunk) -> Self {
        Self { shared, chunk, page_bytes: 0, page_batch: 0, passed_in_batch: 0 }
    }

    fn next_page(&mut self) -> Result<Option<Page>> {
        while self.chunk.values > 0 {
            self.pass_page();
            let header = self.read_header()?;
            match self.read_page(Struct::read(&header)?)? {
                // It stays in memory to the end of the row group.
                Some(page) if page.is_dictionary_page() => {
                    self.page_bytes = 0;
                    return Ok(Some(page));
                }
                // The library would take a page with no values for the end of the column.
                Some(page) if page.num_values() > 0 => return Ok(Some(page)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn pass_page(&mut self) {
        let (bytes, batch) = (std::mem::take(&mut self.page_bytes), self.shared.memory.batch());
        self.shared.memory.pass(bytes);
        let was_within_batch = std::mem::replace(&mut self.page_batch, batch) == batch;
        self.passed_in_batch = if was_within_batch { self.passed_in_batch + bytes } else { 0 };
    }

    fn read_header(&mut self) -> Result<Vec<u8>> {
        for size in HEADER_SIZES {
            let bytes = self.peek(size.min(self.chunk.bytes.len()))?;
            if let Ok(header) = Struct::read(&bytes) {
                self.chunk.bytes.start += header.size();
                return Ok(bytes);
            }
        }
        Err(damaged("a page is missing, or its header is damaged"))
    }

    /// Fields are numbered as in `DictionaryPageHeader`, `DataPageHeader` and `DataPageHeaderV2` of `parquet.thrift`.
    fn read_page(&mut self, header: Struct) -> Result<Option<Page>> {
        let details = |id| header.child(id).ok_or_else(|| damaged("a page's header is incomplete"));
        let small = |details: Struct, id| u32::try_from(details.count(id)?).map_err(|_| damaged("a size is too large"));
        Ok(Some(match header.count(PAGE_TYPE)? {
            DICTIONARY_PAGE => {
                let details = details(DICTIONARY_HEADER)?;
                let (num_values, encoding) = (small(details, VALUE_COUNT)?, encoding(details, 2)?);
                let body = self.read_body(header, 0, self.chunk.codec)?;
                self.hold(num_values as usize, VALUE_BYTES)?;
                self.check_times(&body)?;
                Page::DictionaryPage { buf: body.into(), num_values, encoding, is_sorted: false }
            }
            DATA_PAGE => {
                let details = details(DATA_HEADER)?;
                let (def_level_encoding, rep_level_encoding) = (encoding(details, 3)?, encoding(details, 4)?);
                let num_values = small(details, VALUE_COUNT)?;
                let body = self.read_body(header, 0, self.chunk.codec)?;
                let levels = self.find_levels(&body, [rep_level_encoding, def_level_encoding], num_values)?;
                let encoding = encoding(details, 2)?;
                let (buf, statistics) = (self.check_values(body, levels, encoding, num_values as usize)?.into(), None);
                Page::DataPage { buf, num_values, encoding, def_level_encoding, rep_level_encoding, statistics }
            }
            DATA_PAGE_V2 => {
                let details = details(DATA_V2_HEADER)?;
                let num_values = small(details, VALUE_COUNT)?;
                let (def_levels_byte_len, rep_levels_byte_len) = (small(details, 5)?, small(details, 6)?);
                let end = def_levels_byte_len as usize + rep_levels_byte_len as usize;
                let levels = Levels { repetitions: Some(0..rep_levels_byte_len as usize), end };
                let codec = if details.flag(7) == Some(false) { Codec::NONE } else { self.chunk.codec };
                let body = self.read_body(header, end, codec)?;
                let encoding = encoding(details, 4)?;
                let body = self.check_values(body, levels, encoding, num_values as usize)?;
                Page::DataPageV2 {
                    buf: body.into(),
                    num_values,
                    encoding,
                    num_nulls: small(details, 2)?,
                    num_rows: small(details, 3)?,
                    def_levels_byte_len,
                    rep_levels_byte_len,
                    is_compressed: false,
                    statistics: None,
                }
            }
            INDEX_PAGE => return self.read_body(header, 0, Codec::NONE).map(|_| None),
            _ => return Err(damaged("a page has an unknown type")),
        }))
    }

    /// The first `levels` bytes are never compressed.
    fn read_body(&mut self, header: Struct, levels: usize, codec: Codec) -> Result<Vec<u8>> {
        let stored_size = header.count(STORED_SIZE)?;
        let plain_size = if codec == Codec::NONE { stored_size } else { header.count(PLAIN_SIZE)? };
        if stored_size > self.chunk.bytes.len() || levels > stored_size.min(plain_size) {
            return Err(damaged("a page's sizes do not fit its column"));
        }
        self.hold(1, PAGE_OVERHEAD.saturating_add(plain_size.max(stored_size)))?;
        let stored = self.peek(stored_size)?;
        self.chunk.bytes.start += stored_size;
        if header.integer(CHECKSUM).is_some_and(|expected| expected as u32 != crc32fast::hash(&stored)) {
            return Err(damaged("a page does not match its checksum"));
        }
        if codec == Codec::NONE {
            return Ok(stored);
        }
        let mut plain = vec![0; plain_size];
        plain[..levels].copy_from_slice(&stored[..levels]);
        codec.decompress(&stored[levels..], &mut plain[levels..])?;
        Ok(plain)
    }

    /// In the first version of data pages, the header does not tell where the levels are.
    fn find_levels(&self, body: &[u8], encodings: [Encoding; 2], values: u32) -> Result<Levels> {
        let (column, mut rest) = (&self.chunk.column, Cursor(body));
        let mut skip = |highest: i16, encoding| {
            let size = match encoding {
                _ if highest == 0 => 0,
                Encoding::RLE => rest.take(4)?.iter().rfold(0, |size, byte| size << 8 | usize::from(*byte)),
                _ => (values as usize * (highest.ilog2() + 1) as usize).div_ceil(8),
            };
            let start = body.len() - rest.0.len();
            rest.take(size).map(|_| start..start + size)
        };
        let repetitions = skip(column.max_rep_level(), encodings[0])?;
        let end = skip(column.max_def_level(), encodings[1])?.end;
        Ok(Levels { repetitions: (encodings[0] == Encoding::RLE).then_some(repetitions), end })
    }

    /// Holds the memory that a batch will take for a data page's values. Gives the body as the library is to see it.
    fn check_values(&mut self, mut body: Vec<u8>, levels: Levels, encoding: Encoding, count: usize) -> Result<Vec<u8>> {
        let left = self.chunk.values.checked_sub(count);
        self.chunk.values = left.ok_or_else(|| damaged("a page has more values than its column"))?;
        let (mut in_batch, mut batch_bytes) = (count.min(self.shared.batch_rows), 0);
        // A batch has a bounded number of rows, but one row's list may be all of the page.
        if let highest @ 1.. = self.chunk.column.max_rep_level() {
            let longest = levels.repetitions.and_then(|bytes| longest_row(&body[bytes], highest, count));
            Limit::ROW.check(longest.unwrap_or(0) * size::VALUE_BYTES)?;
            in_batch = count.min(in_batch.saturating_mul(longest.unwrap_or(count)));
            batch_bytes = in_batch.saturating_mul(value_size(&self.chunk.column));
        }
        if encoding == Encoding::PLAIN {
            self.check_times(&body[levels.end..])?;
        } else if [Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY].contains(&encoding) {
            self.hold(count, Strings::BYTES_PER_VALUE)?;
            self.hold(1, body.len())?;
            let strings = Strings::read(&body[levels.end..], encoding == Encoding::DELTA_BYTE_ARRAY, count)?;
            let (total, longest) = strings.sizes()?;
            batch_bytes = batch_bytes.saturating_add(total.min(in_batch.saturating_mul(longest)));
            let mut rewritten = body[..levels.end].to_vec();
            strings.write(&mut rewritten);
            body = rewritten;
        }
        if self.shared.batch_rows > 1 && batch_bytes.saturating_add(self.passed_in_batch) > MAX_COLUMN_BATCH_BYTES {
            self.shared.needs_smaller_batches.store(true, Relaxed);
            return Err(Limit::PAGES.error());
        }
        self.hold(1, batch_bytes).map(|()| body)
    }

    /// An INT96 is the nanoseconds within a day as u64, and then the day as u32.
    fn check_times(&self, plain_values: &[u8]) -> Result<()> {
        let is_in_range = |&[.., a, b, c, d]: &[u8; 12]| INT96_DAYS.contains(&u32::from_le_bytes([a, b, c, d]));
        let column = &self.chunk.column;
        if column.physical_type() == PhysicalType::INT96 && !plain_values.as_chunks().0.iter().all(is_in_range) {
            let name = column.path().string();
            return Err(malformed(format!("Column `{name}`: an INT96 time must be between the years 1677 and 2262")));
        }
        Ok(())
    }

    fn hold(&mut self, count: usize, size: usize) -> Result<()> {
        let bytes = count.saturating_mul(size);
        self.shared.memory.hold(bytes).map(|()| self.page_bytes += bytes)
    }

    fn peek(&self, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.shared.file.read_exact_at(&mut bytes, self.chunk.bytes.start as u64).map_err(temporary_file_error)?;
        Ok(bytes)
    }
}

fn encoding(details: Struct, id: i64) -> Result<Encoding> {
    let number = details.integer(id);
    let known = Encoding::VARIANTS.iter().copied().find(|known| Some(*known as i64) == number);
    known.ok_or_else(|| damaged("a page has an unknown encoding"))
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.next_page().map_err(|error| ParquetError::General(self.shared.failure.get_or_init(|| error).to_string()))
    }

    /// A row may go on in the next page, so only the last page is sure to end one.
    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        Ok(self.chunk.values == 0)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Err(every_row_is_read())
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        Err(every_row_is_read())
    }
}

/// The library peeks and skips only to pass over rows.
fn every_row_is_read() -> ParquetError {
    ParquetError::General("an INSERT passes over no rows".into())
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
