//! Writing a page of strings.

use std::cell::RefCell;
use std::io;

use grainlog_index::template::RowFields;
use grainlog_index::{put_bytes, put_varint};
use lzzzz::lz4;
use zstd::bulk::Compressor;

use super::numerals::{self, Numeral};
use super::{LZ4, NUMERALS, PACKED, PAYLOADS, SHARED, TEMPLATED, ZSTD};
use crate::codec::packed::bits_in;
use crate::codec::words;

const ZSTD_LEVEL: i32 = 1;
/// Below this, a frame's header and tables eat what it would save.
const MIN_COMPRESSED_BYTES: usize = 128;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
}

/// Row `i` holds distinct value `positions[i]`. Each has a template id if any does, and likewise a payload:
/// its [`RowFields`] if it has a template, and otherwise its bytes.
pub(crate) fn encode(ids: Option<&[u64]>, payloads: &[&[u8]], positions: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
    let has_payloads = payloads.iter().any(|payload| !payload.is_empty());
    if ids.is_none()
        && has_payloads
        && let Some(numerals) = payloads.iter().map(|text| Numeral::parse(text)).collect::<Option<Vec<_>>>()
    {
        out.push(NUMERALS);
        numerals::encode(&numerals, positions, out);
        return Ok(());
    }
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
