//! The write-ahead log: numbered files of records, one record for each write.
//!
//! ```text
//! header: "GWAL", payload length u64, first _seq u64, synced _seq u64, CRC-32 of the payload u32, CRC-32 of these u32
//! payload: to its end, [rows varint, columns varint, and each column]
//!          or a mark, as [0, key u128, length varint, value]
//! column: its id + 2^32 varint; its domain u8; if only some rows have it, those rows as a part's page lists them;
//!         NULLs as in a part; then words as in a part, or where each string ends as words and then the strings
//! ```
//!
//! A record with parcels for other tables and no rows of its own takes one `_seq`, so that it is synced, and missed, as
//! rows are.
//!
//! In format version 1 a column is its bare id and then its NULLs and values, which are of the type in the manifest.
//!
//! A crash can tear any record that was not yet synced, and keep later ones. So each header says which rows were synced
//! when it was written: those before its "synced _seq". To miss one of them is damage, and any other may be torn.

mod keys;
mod replay;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use grainlog_index::{ByteReader, ColumnId, Damage, Domain, put_varint};

pub(crate) use self::keys::LoggedKeys;
pub(crate) use self::replay::{Replay, Replayed};
use crate::codec::words::{self, Words};
use crate::codec::{self, NullMask};
use crate::column::{Column, Sparse};
use crate::error::WriteFailure;
use crate::memtable::Rows;
use crate::{AppendFile, Error, Mark, Platform, Result, TableSchema};

const MAGIC: [u8; 4] = *b"GWAL";
const HEADER_BYTES: usize = 36;
/// Added to a column's id in every record since format version 1.
const HAS_DOMAIN: u64 = 1 << 32;
/// More than a column or a mark takes beside its values.
const FRAMING_BYTES: usize = 48;

/// A write, encoded but for its header, so that the work is done before the log is locked.
pub(crate) struct Record {
    bytes: Vec<u8>,
    payload_checksum: u32,
    /// Where its rows are among the bytes.
    rows: Range<usize>,
}

impl Record {
    pub(crate) fn new(keys: &LoggedKeys, write: &[Rows], mark: Option<&Mark>) -> Self {
        let columns = write.iter().flat_map(|rows| &rows.columns);
        // With room for all that frames the values, as a buffer that has to grow is held twice for a moment.
        let framed = columns.map(|(_, column)| column.bytes() + column.values.len() / 8 + FRAMING_BYTES);
        let mark_bytes = mark.map_or(0, |mark| mark.value.len() + FRAMING_BYTES);
        let mut bytes = Vec::with_capacity(HEADER_BYTES + keys.bytes().len() + framed.sum::<usize>() + mark_bytes);
        bytes.resize(HEADER_BYTES, 0);
        bytes.extend(keys.bytes());
        let start = bytes.len();
        for rows in write {
            put_varint(&mut bytes, rows.len.into());
            put_varint(&mut bytes, rows.columns.len() as u64);
            for (id, column) in &rows.columns {
                put_varint(&mut bytes, u64::from(id.0) + HAS_DOMAIN);
                bytes.push(codec::encode_domain(column.values.domain));
                column.rows.iter().for_each(|held| codec::encode_listed_rows(held, rows.len as usize, &mut bytes));
                encode_column(&column.values, &mut bytes);
            }
        }
        let payload_checksum = crc32fast::hash(&bytes[HEADER_BYTES..]);
        let mut record = Self { payload_checksum, rows: start..bytes.len(), bytes };
        mark.into_iter().for_each(|mark| record.add_mark(mark));
        record
    }

    pub(crate) fn add_mark(&mut self, Mark { key, value }: &Mark) {
        let start = self.bytes.len();
        self.bytes.push(0);
        self.bytes.extend(key.to_le_bytes());
        put_varint(&mut self.bytes, value.len() as u64);
        self.bytes.extend(value);
        let mut checksum = crc32fast::Hasher::new_with_initial(self.payload_checksum);
        checksum.update(&self.bytes[start..]);
        self.payload_checksum = checksum.finalize();
    }

    /// For [`decode_rows`]. Those of several records may be joined.
    pub(crate) fn encoded_rows(&self) -> &[u8] {
        &self.bytes[self.rows.clone()]
    }

    pub(crate) fn len(&self) -> u64 {
        self.bytes.len() as u64
    }
}

fn encode_column(column: &Column, out: &mut Vec<u8>) {
    if !codec::encode_nulls(column.null_flags(0..column.len()), out) {
        return;
    }
    if column.domain == Domain::Bytes {
        words::encode_quickly(&column.strings.ends().collect::<Vec<_>>(), out);
        out.extend_from_slice(&column.strings.data);
    } else {
        words::encode_quickly(&column.words, out);
    }
}

fn decode_column(reader: &mut ByteReader<'_>, domain: Domain, len: usize) -> Result<Column, Damage> {
    let mut column = Column::new(domain);
    let Some(nulls) = NullMask::decode(reader, len)? else {
        column.push_repeated(None, len);
        return Ok(column);
    };
    let words: Vec<u64> = Words::parse(reader, len)?.first(len);
    if domain == Domain::Bytes {
        for end in words {
            column.strings.push(reader.take((end as usize).wrapping_sub(column.strings.data.len()))?);
        }
    } else {
        column.words = words;
    }
    (0..len).filter(|&row| nulls.is_null(row as u32)).for_each(|row| column.mark_null(row));
    Ok(column)
}

/// One file of the log. Callers append one at a time and sync one at a time, but may do both at once.
pub(crate) struct WalFile {
    file: Arc<dyn AppendFile>,
    path: PathBuf,
    len: AtomicU64,
    /// The "synced _seq" of the last record.
    recorded_synced_seq: AtomicU64,
}

impl WalFile {
    pub(crate) fn create(platform: &Platform, folder: &Path, path: PathBuf) -> Result<Self> {
        let file = platform.files.create(&path).map_err(Error::io("create", &path))?;
        platform.sync(folder)?;
        Ok(Self { file, path, len: AtomicU64::new(0), recorded_synced_seq: AtomicU64::new(0) })
    }

    pub(crate) fn append(&self, record: &mut Record, first_seq: u64, synced_seq: u64) -> Result<(), WriteFailure> {
        let mut header = MAGIC.to_vec();
        for number in [(record.bytes.len() - HEADER_BYTES) as u64, first_seq, synced_seq] {
            header.extend(number.to_le_bytes());
        }
        header.extend(record.payload_checksum.to_le_bytes());
        header.extend(crc32fast::hash(&header).to_le_bytes());
        record.bytes[..HEADER_BYTES].copy_from_slice(&header);

        if let Err(error) = self.file.append(&record.bytes).map_err(Error::io("write to", &self.path)) {
            let undone = self.file.truncate(self.len.load(SeqCst)).is_ok();
            return Err(if undone { WriteFailure::Undone(error) } else { WriteFailure::InDoubt(error) });
        }
        self.len.fetch_add(record.bytes.len() as u64, SeqCst);
        self.recorded_synced_seq.store(synced_seq, SeqCst);
        Ok(())
    }

    /// Appends an empty record that says which rows are synced, unless the last record says so already. One that was
    /// written during the latest fsync does not. Without this, damage to that fsync's rows could pass for a torn write.
    pub(crate) fn record_synced(&self, next_seq: u64, synced_seq: u64) -> Result<(), WriteFailure> {
        if self.recorded_synced_seq.load(SeqCst) == synced_seq {
            return Ok(());
        }
        self.append(&mut Record::new(&LoggedKeys::default(), &[], None), next_seq, synced_seq)
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync().map_err(Error::io("sync", &self.path))
    }
}

struct Header {
    payload_len: u64,
    first_seq: u64,
    synced_seq: u64,
    payload_checksum: u32,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (fields, checksum) = bytes.get(..HEADER_BYTES)?.split_last_chunk()?;
        let mut reader = ByteReader::new(fields.strip_prefix(&MAGIC)?);
        (crc32fast::hash(fields) == u32::from_le_bytes(*checksum)).then_some(Self {
            payload_len: reader.u64().ok()?,
            first_seq: reader.u64().ok()?,
            synced_seq: reader.u64().ok()?,
            payload_checksum: reader.u32().ok()?,
        })
    }
}

pub(crate) fn decode_rows(encoded: &[u8], schema: &TableSchema) -> Result<Vec<Rows>, Damage> {
    decode_payload(0, encoded, schema).map(|record| record.write)
}

fn decode_payload(first_seq: u64, payload: &[u8], schema: &TableSchema) -> Result<Replayed, Damage> {
    let mut reader = ByteReader::new(payload);
    let (mut write, mut marks) = (Vec::new(), Vec::new());
    while !reader.rest().is_empty() {
        let len = reader.varint()? as u32;
        if len == 0 {
            let key = u128::from(reader.u64()?) | u128::from(reader.u64()?) << 64;
            let length = reader.varint()?;
            marks.push(Mark { key, value: reader.take(length as usize)?.to_vec() });
            continue;
        }
        let columns = (0..reader.varint()?).map(|_| {
            let tagged_id = reader.varint()?;
            let id = ColumnId(tagged_id as u32);
            let layout = schema.layout(id).map_err(|_| Damage("a record names a column that its table lacks"))?;
            let domain = if tagged_id < HAS_DOMAIN { layout.domain } else { codec::decode_domain(reader.u8()?) };
            domain.check_widens_to(layout.domain)?;
            let listed = codec::decode_listed_rows(&mut reader, len as usize)?;
            let rows = listed.map(|listed| listed.within(0..len as usize)).transpose()?.map(|(_, rows)| rows);
            let values = decode_column(&mut reader, domain, rows.as_ref().map_or(len as usize, Vec::len))?;
            Ok((id, Sparse { rows, values }))
        });
        write.push(Rows { len, columns: columns.collect::<Result<_, _>>()? });
    }
    Ok(Replayed { first_seq, write, marks })
}
