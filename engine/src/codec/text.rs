//! A page of strings: a list of entries, each a template and its fields or, in a plain page, just bytes.
//!
//! ```text
//! flags u8
//! if SHARED: the number of entries varint, and each row's entry, as words. Otherwise each row has an entry of its own.
//! if TEMPLATED: each entry's template id, as words
//! if PACKED: the entries' packed fields end to end, after their length in bytes varint. Then the number of entries that
//!     have a payload varint. Their templates say which those are. Otherwise every entry has one, or none does.
//! if PAYLOADS (the entries' loose fields, or their bytes):
//!     the length of each payload, as words
//!     their total varint, and the payloads end to end: as they are, as an LZ4 block, or as a Zstandard frame
//! ```

use std::borrow::Cow;
use std::cell::RefCell;
use std::io;

use grainlog_index::template::{PackedFields, RowFields};
use grainlog_index::{ByteReader, Damage, put_bytes, put_varint};
use lzzzz::lz4;
use zstd::bulk::{Compressor, Decompressor};

use super::packed::bits_in;
use super::words::{self, Words};
use super::{Templates, look_up, recode};
use crate::column::{Coded, Strings};

const TEMPLATED: u8 = 1;
const PAYLOADS: u8 = 2;
const SHARED: u8 = 4;
const LZ4: u8 = 8;
const ZSTD: u8 = 16;
const PACKED: u8 = 32;

const ZSTD_LEVEL: i32 = 1;
/// Below this, a frame's header and tables eat what it would save.
const MIN_COMPRESSED_BYTES: usize = 128;
/// If a page has this many entries for each row that is wanted, fetching those rows' ids beats unpacking them all.
const FEW_OF_THE_ENTRIES: usize = 32;
/// Once one entry in this many is wanted, locating them all beats passing over the others.
const DENSE_ENTRIES: usize = 8;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// Row `i` holds distinct value `positions[i]`. Each has a template id if any does, and likewise a payload:
/// its [`RowFields`] if it has a template, and otherwise its bytes.
pub(crate) fn encode(ids: Option<&[u64]>, payloads: &[&[u8]], positions: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
    let has_payloads = payloads.iter().any(|payload| !payload.is_empty());
    // Ids alone gain nothing from being shared.
    let is_shared = has_payloads && gains_from_sharing(ids, payloads, positions.len());
    let own: Vec<_> = (0..if is_shared { payloads.len() as u64 } else { 0 }).collect();
    let entries = (if is_shared { &own } else { positions }).iter().map(|&entry| entry as usize);

    let flags = out.len();
    out.push(0);
    if is_shared {
        out[flags] |= SHARED;
        put_varint(out, payloads.len() as u64);
        words::encode(positions, false, out);
    }
    if let Some(ids) = ids {
        out[flags] |= TEMPLATED;
        words::encode(&entries.clone().map(|entry| ids[entry]).collect::<Vec<_>>(), false, out);
    }
    if !has_payloads {
        return Ok(());
    }
    let (mut packed, mut lengths, mut bytes) = (BitWriter::default(), Vec::with_capacity(entries.len()), Vec::new());
    for payload in entries.map(|entry| payloads[entry]) {
        let fields =
            if ids.is_some() { RowFields::of(payload) } else { RowFields { loose: payload, ..RowFields::default() } };
        packed.append(fields.packed, fields.bits);
        lengths.push(fields.loose.len() as u64);
        if !fields.loose.is_empty() {
            bytes.extend_from_slice(fields.loose);
        }
    }
    if ids.is_some() && (packed.bits > 0 || lengths.contains(&0)) {
        out[flags] |= PACKED;
        put_bytes(out, &packed.finish());
        lengths.retain(|&length| length > 0);
        put_varint(out, lengths.len() as u64);
    }
    if !bytes.is_empty() {
        words::encode(&lengths, false, out);
        put_varint(out, bytes.len() as u64);
        let (compression, stored) = compress(bytes, ids.is_some())?;
        out[flags] |= PAYLOADS | compression;
        out.extend(stored);
    }
    Ok(())
}

/// Whether to store each distinct value once, and a position for each row.
fn gains_from_sharing(ids: Option<&[u64]>, payloads: &[&[u8]], rows: usize) -> bool {
    // A few repeats are left to compression.
    payloads.len() * 3 <= rows * 2
        && ids.is_none_or(|ids| {
            let id_bits = bits_in(ids.iter().fold(0, |all, id| all | id ^ ids[0])) as usize;
            let bits = payloads
                .iter()
                .map(|payload| RowFields::of(payload))
                .map(|row| id_bits + row.bits + 8 * row.loose.len());
            let saved_bits = bits.sum::<usize>() * (rows - payloads.len()) / payloads.len();
            saved_bits >= rows * payloads.len().ilog2() as usize
        })
}

/// Strings of bits, end to end.
#[derive(Default)]
struct BitWriter {
    bytes: Vec<u8>,
    bits: usize,
    /// The bits that do not yet make a byte.
    pending: u16,
}

impl BitWriter {
    /// The bits of the last byte that are past `bits` are zero.
    #[inline]
    fn append(&mut self, bytes: &[u8], bits: usize) {
        let shift = self.bits % 8;
        self.bytes.extend(bytes.iter().map(|&byte| {
            let joined = self.pending | u16::from(byte) << shift;
            self.pending = joined >> 8;
            joined as u8
        }));
        self.bits += bits;
        if self.bytes.len() > self.bits / 8 {
            self.pending = self.bytes.pop().unwrap_or(0).into();
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.bytes.extend((!self.bits.is_multiple_of(8)).then_some(self.pending as u8));
        self.bytes
    }
}

/// Loose fields are dense already, so they gain only from repeats, and LZ4 gives a row of them back four times sooner.
fn compress(bytes: Vec<u8>, are_variables: bool) -> io::Result<(u8, Vec<u8>)> {
    let (compression, compressed) = match are_variables {
        _ if bytes.len() < MIN_COMPRESSED_BYTES => return Ok((0, bytes)),
        true => {
            let mut block = Vec::new();
            lz4::compress_to_vec(&bytes, &mut block, lz4::ACC_LEVEL_DEFAULT)?;
            (LZ4, block)
        }
        false => COMPRESSOR.with_borrow_mut(|compressor| {
            compressor.set_compression_level(ZSTD_LEVEL)?;
            compressor.compress(&bytes).map(|frame| (ZSTD, frame))
        })?,
    };
    // Left as they are, payloads are read in place, which is worth an eighth of their size.
    Ok(if compressed.len() + compressed.len() / 8 < bytes.len() { (compression, compressed) } else { (0, bytes) })
}

pub(crate) struct TextPage<'a> {
    flags: u8,
    entries: usize,
    positions: Option<Words<'a>>,
    ids: Option<Words<'a>>,
    /// From the packed fields on.
    payloads: ByteReader<'a>,
    templates: Templates<'a>,
}

/// Where an entry's fields are.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) template: u32,
    /// Its position among the payloads, or past them all if it has none.
    pub(super) payload: u32,
    pub(super) first_bit: usize,
}

impl<'a> TextPage<'a> {
    pub(crate) fn parse(mut reader: ByteReader<'a>, rows: usize, templates: Templates<'a>) -> Result<Self, Damage> {
        let flags = reader.u8()?;
        let (entries, positions) = match flags & SHARED {
            0 => (rows, None),
            _ => (reader.size()?.min(rows), Some(Words::parse(&mut reader, rows)?)),
        };
        let ids = (flags & TEMPLATED != 0).then(|| Words::parse(&mut reader, entries)).transpose()?;
        Ok(Self { flags, entries, positions, ids, payloads: reader, templates })
    }

    /// A page in which each row's value is the whole of a template.
    pub(crate) fn of_whole_values(ids: Words<'a>, rows: usize, templates: Templates<'a>) -> Self {
        let payloads = ByteReader::new(&[]);
        Self { flags: TEMPLATED, entries: rows, positions: None, ids: Some(ids), payloads, templates }
    }

    pub(super) fn templates(&self) -> &Templates<'a> {
        &self.templates
    }

    pub(super) fn entries(&self) -> usize {
        self.entries
    }

    /// The entry of each of `rows`. `None` if each row has its own.
    pub(super) fn entries_of(&self, rows: &[u32]) -> Option<Vec<u32>> {
        self.positions.map(|positions| positions.to_vec(rows))
    }

    /// Each row's template, if that is the whole of its value.
    fn whole_ids(&self) -> Option<Words<'a>> {
        self.ids.filter(|_| self.flags & (PACKED | PAYLOADS | SHARED) == 0)
    }

    /// For each of `rows`, which rise, the flag that `flag` gives its template's id. `None` if the page is plain.
    pub(super) fn template_flags(
        &self,
        rows: &[u32],
        flag: impl FnOnce(&[u32]) -> Result<Vec<u8>, Damage>,
    ) -> Result<Option<Vec<u8>>, Damage> {
        let Some(ids) = self.ids else { return Ok(None) };
        let Some(positions) = self.positions else { return flag(&ids.to_vec(rows)).map(Some) };
        let positions: Vec<u32> = positions.to_vec(rows);
        if rows.len() * FEW_OF_THE_ENTRIES < self.entries {
            let mut codes = Vec::new();
            let entries = recode(&positions, self.entries, 0, &mut codes)?;
            return Ok(Some(look_up(&flag(&ids.to_vec(&entries))?, &codes)));
        }
        let ids: Vec<u32> = ids.first(self.entries);
        Ok(Some(match rows.len() < self.entries {
            true => flag(&look_up(&ids, &positions))?,
            false => look_up(&flag(&ids)?, &positions),
        }))
    }

    /// Appends the values of `rows`, which rise.
    pub(crate) fn read(&self, rows: &[u32], out: &mut Strings) -> Result<(), Damage> {
        let Some(positions) = self.positions else { return self.read_entries(rows, out) };
        // A scattered winner has no repeats to look for.
        if let [_] = rows
            && let [entry] = positions.to_vec::<u32>(rows)[..]
            && (entry as usize) < self.entries
        {
            return self.read_entries(&[entry], out);
        }
        let mut coded = Coded::default();
        self.read_coded(rows, &mut coded)?;
        coded.codes.iter().for_each(|&code| out.push(coded.values.get(code as usize)));
        Ok(())
    }

    /// Appends the values of `rows`, which rise, rebuilding once each that the page knows to repeat.
    pub(crate) fn read_coded(&self, rows: &[u32], out: &mut Coded) -> Result<(), Damage> {
        let first_code = out.next_code();
        if let Some(positions) = self.positions {
            let entries = recode(&positions.to_vec(rows), self.entries, first_code, &mut out.codes)?;
            self.read_entries(&entries, &mut out.values)
        } else if let Some(ids) = self.whole_ids() {
            let ids = recode(&ids.to_vec(rows), self.templates.len(), first_code, &mut out.codes)?;
            let mut buffer = Vec::new();
            ids.into_iter()
                .try_for_each(|id| self.templates.get(id, &mut buffer).map(|value| out.values.push(value.text)))
        } else {
            out.codes.extend(first_code..first_code + rows.len() as u32);
            self.read_entries(rows, &mut out.values)
        }
    }

    /// `entries` rise.
    pub(super) fn locate(&self, entries: &[u32]) -> Vec<Entry> {
        let Some(ids) = self.ids.filter(|_| self.flags & PACKED != 0) else {
            let ids = self.ids.map_or_else(|| vec![0; entries.len()], |ids| ids.to_vec(entries));
            return entries
                .iter()
                .zip(ids)
                .map(|(&payload, template)| Entry { template, payload, first_bit: 0 })
                .collect();
        };
        // A row's template says how much it takes, so the page need not.
        let ids: Vec<u32> = ids.first(entries.last().map_or(0, |&last| last as usize + 1));
        let (templates, first) = (self.templates, entries.first().map_or(0, |&first| first as usize));
        let pass = |passed: &mut (usize, u32), ids: &[u32]| {
            let (bits, payloads) = templates.size_of_rows(ids);
            *passed = (passed.0 + bits, passed.1 + payloads);
        };
        let entry = |passed: &mut (usize, u32), template: u32| {
            let (first_bit, payload) = *passed;
            pass(passed, &[template]);
            Entry { template, payload: if passed.1 > payload { payload } else { u32::MAX }, first_bit }
        };
        let (mut passed, mut next) = (templates.size_of_rows(&ids[..first]), first);
        if entries.len() * DENSE_ENTRIES > ids.len() - first {
            let all: Vec<_> = ids[first..].iter().map(move |&id| entry(&mut passed, id)).collect();
            let pick = |&wanted: &u32| all[wanted as usize - first];
            return if all.len() == entries.len() { all } else { entries.iter().map(pick).collect() };
        }
        let locate = move |&wanted: &u32| {
            pass(&mut passed, &ids[std::mem::replace(&mut next, wanted as usize + 1)..wanted as usize]);
            entry(&mut passed, ids[wanted as usize])
        };
        entries.iter().map(locate).collect()
    }

    /// All entries' packed fields.
    pub(super) fn packed(&self) -> &'a [u8] {
        let mut reader = self.payloads;
        if self.flags & PACKED == 0 { &[] } else { reader.bytes().unwrap_or_default() }
    }

    /// `entries` rise.
    fn read_entries(&self, entries: &[u32], out: &mut Strings) -> Result<(), Damage> {
        let (entries, packed, mut buffer) = (self.locate(entries), self.packed(), Vec::new());
        let last = entries.iter().rfind(|entry| entry.payload != u32::MAX);
        let (lengths, bytes) = self.payloads(last.map_or(0, |last| last.payload as usize + 1))?;
        let (mut payloads, mut passed) = (ByteReader::new(&bytes), 0);
        for entry in entries {
            let mut payload = &[][..];
            if let Some([skipped @ .., length]) = lengths.get(passed..entry.payload as usize + 1) {
                payloads.take(skipped.iter().fold(0u32, |sum, &length| sum.wrapping_add(length)) as usize)?;
                (payload, passed) = (payloads.take(*length as usize)?, entry.payload as usize + 1);
            }
            if self.ids.is_none() {
                out.push(payload);
                continue;
            }
            let template = self.templates.get(entry.template, &mut buffer)?;
            match payload.is_empty() && template.fields.is_empty() {
                true => out.data.extend_from_slice(template.text),
                false => {
                    template.fill(PackedFields { bytes: packed, first_bit: entry.first_bit }, payload, &mut out.data)?
                }
            }
            out.end_string();
        }
        Ok(())
    }

    /// Where each payload ends, and the bytes of all.
    pub(super) fn all_payloads(&self) -> Result<(Vec<u32>, Cow<'a, [u8]>), Damage> {
        let (mut ends, bytes) = self.payloads(self.entries)?;
        ends.iter_mut().fold(0u32, |start, length| {
            *length = length.saturating_add(start);
            *length
        });
        Ok((ends, bytes))
    }

    /// The lengths of the first `count` payloads, and the bytes of those at least. Both are empty if the page has none.
    fn payloads(&self, count: usize) -> Result<(Vec<u32>, Cow<'a, [u8]>), Damage> {
        if self.flags & PAYLOADS == 0 || count == 0 {
            return Ok(Default::default());
        }
        let (mut reader, mut all) = (self.payloads, self.entries);
        if self.flags & PACKED != 0 {
            reader.bytes()?;
            all = all.min(reader.size()?);
        }
        let lengths: Vec<u32> = Words::parse(&mut reader, all)?.first(count.min(all));
        let (len, stored) = (reader.varint()? as u32 as usize, reader.rest());
        let bytes = match self.flags & (LZ4 | ZSTD) {
            0 => Some(Cow::Borrowed(stored)),
            LZ4 => {
                let wanted = lengths.iter().fold(0u32, |sum, &length| sum.wrapping_add(length));
                lz4_start(stored, len.min(wanted as usize)).map(Cow::Owned)
            }
            _ => DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(stored, len)).ok().map(Cow::Owned),
        };
        Ok((lengths, bytes.ok_or(Damage("a page does not decompress"))?))
    }
}

/// The first `len` bytes that an LZ4 block holds.
fn lz4_start(block: &[u8], len: usize) -> Option<Vec<u8>> {
    // The library takes its sizes as C's `int`.
    i32::try_from(block.len().max(len)).ok()?;
    let mut bytes = vec![0; len];
    (lz4::decompress_partial(block, &mut bytes, len).ok()? == len).then_some(bytes)
}
