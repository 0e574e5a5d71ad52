//! Small numbers in as few bits as most of them need. The rest are patched, so an outlier does not widen them all.
//!
//! ```text
//! the low bits of each number, as bits
//! patches varint, and if there are any: their positions as bits, then their high bits as bits
//!
//! bits: width u8 (0 to 56, or 64), then each number in that many bits, least significant first
//! ```

use std::hint::select_unpredictable;

use grainlog_index::{ByteReader, Damage, put_varint};
use smallvec::{SmallVec, smallvec};

use crate::vector::{self, Lane, NumberTest};

/// Up to this width, one 8-byte load holds a number wherever in a byte it starts.
const MAX_UNALIGNED_WIDTH: u32 = 56;
/// A patch is slower to read than a packed number, so it must save this many bits more to be chosen.
const PATCH_PENALTY_BITS: usize = 24;
const PATCHES_AT_A_TIME: usize = 64;

/// A bit for each number. Those of a usual granule need no allocation.
type Marks = SmallVec<[u8; 128]>;

#[inline]
pub(super) fn bits_in(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

fn storable(width: u32) -> u32 {
    if width > MAX_UNALIGNED_WIDTH { u64::BITS } else { width }
}

/// How a list of numbers is best packed.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    width: u32,
    has_patches: bool,
    /// What the numbers will take, near enough to choose between encodings.
    pub(super) bits: usize,
}

pub(super) fn choose(values: &[u64]) -> Packing {
    // Four tallies, so that a run of equal widths does not wait on one counter.
    let mut counts = [[0u32; 65]; 4];
    vector::widely(
        #[inline(always)]
        || {
            let (fours, rest) = values.as_chunks::<4>();
            for four in fours {
                counts.iter_mut().zip(four).for_each(|(counts, &value)| counts[bits_in(value) as usize] += 1);
            }
            rest.iter().for_each(|&value| counts[0][bits_in(value) as usize] += 1);
        },
    );
    let count = |width: u32| counts.iter().map(|counts| counts[width as usize] as usize).sum::<usize>();
    let widest = (0..=u64::BITS).rfind(|&width| count(width) > 0).unwrap_or(0);
    let mut best =
        Packing { width: storable(widest), has_patches: false, bits: values.len() * storable(widest) as usize };
    let mut patches = 0;
    for width in (0..widest).rev() {
        patches += count(width + 1);
        let patch_bits = (bits_in(values.len() as u64) + widest - width) as usize + PATCH_PENALTY_BITS;
        let bits = values.len() * width as usize + patches * patch_bits + 32;
        if width <= MAX_UNALIGNED_WIDTH && bits < best.bits {
            best = Packing { width, has_patches: true, bits };
        }
    }
    best
}

pub(super) fn encode(values: &[u64], packing: Packing, out: &mut Vec<u8>) {
    put_bits(values, packing.width, out);
    let (mut positions, mut highs) = (Vec::new(), Vec::new());
    for (position, value) in values.iter().enumerate().take(if packing.has_patches { values.len() } else { 0 }) {
        if let Some(high @ 1..) = value.checked_shr(packing.width) {
            positions.push(position as u64);
            highs.push(high);
        }
    }
    put_varint(out, positions.len() as u64);
    for list in [positions, highs].iter().filter(|list| !list.is_empty()) {
        put_whole(list, out);
    }
}

pub(super) fn encode_unpatched(values: &[u64], out: &mut Vec<u8>) {
    put_whole(values, out);
    put_varint(out, 0);
}

fn put_whole(values: &[u64], out: &mut Vec<u8>) {
    put_bits(values, storable(bits_in(values.iter().fold(0, |all, value| all | value))), out);
}

fn mask(width: usize) -> u64 {
    u64::MAX.checked_shr(u64::BITS - width as u32).unwrap_or(0)
}

fn put_bits(values: &[u64], width: u32, out: &mut Vec<u8>) {
    out.push(width as u8);
    let mask = mask(width as usize);
    let (start, len) = (out.len(), (values.len() * width as usize).div_ceil(8));
    out.resize(start + len + size_of::<u64>(), 0);
    let bytes = &mut out[start..];
    vector::widely(
        #[inline(always)]
        || {
            // Narrow numbers are first joined into wider ones, so that fewer wait on each other below.
            let (at, done) = match width {
                ..=7 => pack_joined::<8>(values, width, bytes),
                8..=14 => pack_joined::<4>(values, width, bytes),
                15..=28 => pack_joined::<2>(values, width, bytes),
                _ => (0, 0),
            };
            pack(values[done..].iter().map(|value| value & mask), width, &mut bytes[at..]);
        },
    );
    out.truncate(start + len);
}

/// Packs the whole groups of eight, `JOINED` numbers at a time. Returns how many bytes and numbers that was.
#[inline(always)]
fn pack_joined<const JOINED: usize>(values: &[u64], width: u32, bytes: &mut [u8]) -> (usize, usize) {
    let (done, mask) = (values.len() / 8 * 8, mask(width as usize));
    let join = |group: &[u64; JOINED]| (0..JOINED).fold(0, |all, at| all | (group[at] & mask) << (at as u32 * width));
    pack(values[..done].as_chunks().0.iter().map(join), JOINED as u32 * width, bytes);
    (done / 8 * width as usize, done)
}

/// Each number is stored at once with the bits pending before it, so there is no branch on a full buffer.
#[inline(always)]
fn pack(values: impl Iterator<Item = u64>, width: u32, bytes: &mut [u8]) {
    let (mut at, mut pending, mut filled) = (0, 0u64, 0);
    for value in values {
        pending |= value << filled;
        bytes[at..at + size_of::<u64>()].copy_from_slice(&pending.to_le_bytes());
        filled += width;
        at += filled as usize / 8;
        (pending, filled) = (pending.unbounded_shr(filled & !7), filled % 8);
    }
}

#[derive(Clone, Copy, Default)]
struct Bits<'a> {
    /// Runs on past the numbers, so that more of them can be read with a whole load.
    bytes: &'a [u8],
    // Narrow, because a parsed page holds a dozen of these and is moved about.
    width: u32,
    len: u32,
}

impl<'a> Bits<'a> {
    fn parse(reader: &mut ByteReader<'a>, len: usize) -> Result<Self, Damage> {
        let width = reader.u8()?;
        if storable(width.into()) != u32::from(width) {
            return Err(Damage("a page has an impossible bit width"));
        }
        let bits = Self { bytes: reader.rest(), width: width.into(), len: len as u32 };
        reader.take(len.saturating_mul(width.into()).div_ceil(8))?;
        Ok(bits)
    }

    #[inline]
    fn get(&self, position: usize) -> u64 {
        let bit = position * self.width as usize;
        let rest = self.bytes.get(bit / 8..).unwrap_or_default();
        let loaded = match rest.first_chunk() {
            Some(whole) => u64::from_le_bytes(*whole),
            None => rest.iter().rev().fold(0, |loaded, &byte| loaded << 8 | u64::from(byte)),
        };
        loaded >> (bit % 8) & mask(self.width as usize)
    }

    fn unpack<L: Lane>(&self, out: &mut [L]) {
        let done = vector::unpack(self.bytes, self.width as usize, out);
        if done < out.len() {
            self.unpack_from(done, out);
        }
    }

    /// Marks those of the first `count` numbers that pass. They have fewer than 32 bits.
    fn mark(&self, test: NumberTest, count: usize) -> Marks {
        let mut marks: Marks = smallvec![0; count.div_ceil(8)];
        if test.may_pass_within(0..1 << self.width) {
            let done = vector::mark(self.bytes, self.width as usize, test, &mut marks);
            self.mark_from(done, test, &mut marks);
            marks.last_mut().into_iter().for_each(|last| *last &= u8::MAX >> (count.next_multiple_of(8) - count));
        }
        marks
    }

    /// With no vectors, after `done` bytes of marks.
    fn mark_from(&self, done: usize, test: NumberTest, marks: &mut [u8]) {
        if done < marks.len() {
            let mut numbers = vec![0u32; 8 * (marks.len() - done)];
            self.skip(8 * done).unpack_from(0, &mut numbers);
            for (marks, eight) in marks[done..].iter_mut().zip(numbers.as_chunks::<8>().0) {
                *marks = eight.iter().rev().fold(0, |marks, &number| marks << 1 | u8::from(test.passes(number)));
            }
        }
    }

    /// `count` is a multiple of eight.
    fn skip(&self, count: usize) -> Self {
        let bytes = self.bytes.get(count / 8 * self.width as usize..).unwrap_or_default();
        Self { bytes, len: self.len.saturating_sub(count as u32), ..*self }
    }

    /// With no vectors. `start` is a multiple of eight.
    fn unpack_from<L: Lane>(&self, start: usize, out: &mut [L]) {
        let (bytes, rest) = (self.skip(start).bytes, &mut out[start..]);
        macro_rules! by_width {
            ($($width:literal)*) => {
                match self.width {
                    0 => return rest.fill(L::default()),
                    $($width => unpack_groups::<$width, L>(bytes, rest),)*
                    _ => 0,
                }
            };
        }
        let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 64);
        rest[done..].iter_mut().zip(start + done..).for_each(|(value, position)| *value = L::cut(self.get(position)));
    }
}

/// Eight numbers take `WIDTH` bytes, so within such a group every shift is a constant. Returns how many were read.
fn unpack_groups<const WIDTH: usize, L: Lane>(bytes: &[u8], out: &mut [L]) -> usize {
    let mut done = 0;
    for (group, values) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let Some(bytes) = bytes.get(group * WIDTH..group * WIDTH + WIDTH + 8) else { break };
        for (position, value) in values.iter_mut().enumerate() {
            let loaded = bytes[position * WIDTH / 8..].first_chunk().map_or(0, |whole| u64::from_le_bytes(*whole));
            *value = L::cut(loaded >> (position * WIDTH % 8) & mask(WIDTH));
        }
        done += 8;
    }
    done
}

#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    low: Bits<'a>,
    positions: Bits<'a>,
    highs: Bits<'a>,
}

impl<'a> Packed<'a> {
    pub(super) fn parse(reader: &mut ByteReader<'a>, len: usize) -> Result<Self, Damage> {
        let low = Bits::parse(reader, len)?;
        match reader.size()? {
            0 => Ok(Self { low, positions: Bits::default(), highs: Bits::default() }),
            patches if patches > len || low.width == 64 => Err(Damage::OUT_OF_BOUNDS),
            patches => Ok(Self { low, positions: Bits::parse(reader, patches)?, highs: Bits::parse(reader, patches)? }),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.low.len as usize
    }

    #[inline]
    pub(super) fn get(&self, position: usize) -> u64 {
        // Which way a step of this search goes cannot be predicted, so it takes no branch.
        let (low, mut patch, mut span) = (self.low.get(position), 0, self.positions.len as usize);
        while span > 1 {
            let middle = patch + span / 2;
            patch = select_unpredictable(self.positions.get(middle) <= position as u64, middle, patch);
            span -= span / 2;
        }
        let is_patched = span == 1 && self.positions.get(patch) == position as u64;
        if is_patched { low | self.highs.get(patch) << self.low.width } else { low }
    }

    /// No number has more bits than this.
    pub(super) fn max_width(&self) -> usize {
        (self.low.width + self.highs.width) as usize
    }

    /// Reads the first `out.len()` numbers.
    pub(super) fn unpack<L: Lane>(&self, out: &mut [L]) {
        self.low.unpack(out);
        self.each_patch(|position, high: L| {
            let Some(value) = out.get_mut(position) else { return false };
            *value = L::cut((*value).into() | high.into() << self.low.width);
            true
        });
    }

    /// Gives `visit` each patch's position and high bits, until it returns false.
    #[inline(always)]
    fn each_patch<L: Lane>(&self, mut visit: impl FnMut(usize, L) -> bool) {
        let patches = self.positions.len as usize;
        for first in (0..patches).step_by(PATCHES_AT_A_TIME) {
            let (mut positions, mut highs) = ([0u32; PATCHES_AT_A_TIME], [L::default(); PATCHES_AT_A_TIME]);
            let count = PATCHES_AT_A_TIME.min(patches - first);
            self.positions.skip(first).unpack(&mut positions[..count.next_multiple_of(8)]);
            self.highs.skip(first).unpack(&mut highs[..count.next_multiple_of(8)]);
            if !positions[..count].iter().zip(highs).all(|(&position, high)| visit(position as usize, high)) {
                return;
            }
        }
    }

    /// Keeps `rows[i]` if the number at position `i` passes, with none of them unpacked to memory. They have fewer than
    /// 32 bits.
    pub(super) fn retain_first(&self, test: NumberTest, rows: &mut Vec<u32>) {
        let (count, width) = (rows.len(), self.low.width);
        let mut marks = self.low.mark(test, count);
        let bytes = &mut marks[..];
        let mut set = |position: usize, passes: bool| {
            if position < count {
                bytes[position / 8] = bytes[position / 8] & !(1 << (position % 8)) | u8::from(passes) << (position % 8);
            }
            position < count
        };
        let whole = |position: usize, high: u32| self.low.get(position) as u32 | high << width;
        match test {
            _ if self.positions.len == 0 => {}
            // Only patched numbers can pass, as when a rare status is sought, and their high bits nearly settle which.
            NumberTest::Range { first, count: span @ 1.., negated: false } if first >> width > 0 => {
                let (first, last) = (first >> width, first.saturating_add(span - 1) >> width);
                let likely = NumberTest::Range { first, count: last - first + 1, negated: false };
                let mut patches = vector::numbers_below(self.positions.len as usize);
                let likely = self.highs.mark(likely, patches.len());
                vector::retain_marked(&mut patches, &likely);
                for patch in patches.into_iter().map(|patch| patch as usize) {
                    let position = (self.positions.get(patch) as usize).min(count);
                    set(position, test.passes(whole(position, self.highs.get(patch) as u32)));
                }
            }
            _ if !test.may_pass_within(1 << width..1 << self.max_width()) => {
                self.each_patch(|position, _: u32| set(position, false));
            }
            _ => self.each_patch(|position, high| set(position, test.passes(whole(position, high)))),
        }
        vector::retain_marked(rows, &marks);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_comes_back_with_vectors_and_without() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, len) in (0..=MAX_UNALIGNED_WIDTH).chain([64]).flat_map(|width| [1, 8, 203].map(|len| (width, len)))
        {
            let values: Vec<_> = (0..len).map(|_| random.u64(..)).collect();
            let expected: Vec<_> = values.iter().map(|value| value & mask(width as usize)).collect();
            let mut bytes = Vec::new();
            put_bits(&values, width, &mut bytes);
            let bits = Bits::parse(&mut ByteReader::new(&bytes), len).unwrap();
            let (mut wide, mut portable, mut narrow) = (vec![0u64; len], vec![0u64; len], vec![0u32; len]);
            bits.unpack(&mut wide);
            bits.unpack_from(0, &mut portable);
            bits.unpack(&mut narrow);
            assert_eq!((&wide, &portable), (&expected, &expected), "{len} of {width} bits");
            assert!(narrow.iter().zip(&expected).all(|(&narrow, &value)| narrow == value as u32));
        }
    }

    #[test]
    fn packed_numbers_are_filtered_as_they_are_with_vectors_and_without() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..4000 {
            let (usual, widest) = (random.u32(..8), [3, 5, 12, 31][random.usize(..4)]);
            let number = |random: &mut fastrand::Rng| {
                let bits = if random.u8(..12) == 0 { widest } else { usual.min(widest) };
                random.u32(..1 << bits)
            };
            let values: Vec<_> = (0..random.usize(1..300)).map(|_| u64::from(number(&mut random))).collect();
            let first = values[random.usize(..values.len())] as u32;
            let test = match random.bool() {
                true => NumberTest::Bits(random.u32(..) & random.u32(..)),
                false => NumberTest::Range { first, count: number(&mut random), negated: random.u8(..4) == 0 },
            };
            let mut bytes = Vec::new();
            encode(&values, choose(&values), &mut bytes);
            let packed = Packed::parse(&mut ByteReader::new(&bytes), values.len()).unwrap();
            let all = Vec::from_iter(0..random.u32(1..=values.len() as u32));
            let mut kept = all.clone();
            packed.retain_first(test, &mut kept);
            assert!(kept.into_iter().eq(all.into_iter().filter(|&row| test.passes(values[row as usize] as u32))));
            let mut portable = vec![0; values.len() / 8];
            packed.low.mark_from(0, test, &mut portable);
            assert_eq!(portable, packed.low.mark(test, values.len() / 8 * 8)[..]);
        }
    }
}
