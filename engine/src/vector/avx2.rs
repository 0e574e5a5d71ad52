//! The kernels that a compiler does not find by itself, for x86-64 processors since Haswell and Zen.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::LazyLock;

use super::{Lane, NumberTest};

/// A number that starts anywhere in a byte then lies within 4 bytes.
const MAX_WIDTH: usize = 25;

/// For each mask of eight rows, the positions of its set bits.
static KEPT_POSITIONS: [[u8; 8]; 256] = {
    let (mut table, mut mask) = ([[0; 8]; 256], 0usize);
    while mask < 256 {
        let (mut rest, mut kept) = (mask, 0);
        while rest != 0 {
            table[mask][kept] = rest.trailing_zeros() as u8;
            (rest, kept) = (rest & (rest - 1), kept + 1);
        }
        mask += 1;
    }
    table
};

/// Proof that the processor has every feature that this file enables.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    #[inline]
    pub(super) fn detect() -> Option<Self> {
        static IS_THERE: LazyLock<bool> = LazyLock::new(|| {
            is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt")
                && is_x86_feature_detected!("popcnt")
        });
        IS_THERE.then_some(Self(()))
    }

    #[inline(always)]
    pub(super) fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn run<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: `self` proves that the features are there.
        unsafe { run(kernel) }
    }

    #[inline]
    pub(super) fn unpack<L: Lane>(self, bytes: &[u8], width: usize, out: &mut [L]) -> usize {
        // SAFETY: `self` proves that the features are there.
        if width <= MAX_WIDTH { unsafe { unpack(bytes, width, out) } } else { 0 }
    }

    #[inline]
    pub(super) fn mark(self, bytes: &[u8], width: usize, test: NumberTest, marks: &mut [u8]) -> usize {
        // SAFETY: `self` proves that the features are there.
        if width <= MAX_WIDTH { unsafe { mark(bytes, width, test, marks) } } else { 0 }
    }

    /// How many rows are kept, of how many looked at.
    #[inline]
    pub(super) fn retain_marked(self, slots: &mut [u32], marks: &[u8]) -> (usize, usize) {
        // SAFETY: `self` proves that the features are there.
        unsafe { retain(slots, marks.as_chunks().0.iter().map(|marks| u32::from_le_bytes(*marks))) }
    }

    /// How many rows are kept, of how many looked at.
    #[inline]
    pub(super) fn retain_flagged(self, slots: &mut [u32], flags: &[u8]) -> (usize, usize) {
        // SAFETY: `self` proves that the features are there.
        unsafe { retain_flagged(slots, flags) }
    }
}

/// Defines a cast between a vector and an array.
macro_rules! cast {
    ($name:ident: $from:ty => $to:ty) => {
        #[inline(always)]
        fn $name(value: $from) -> $to {
            // SAFETY: both types are plain integers, for which every pattern of bits is a value.
            unsafe { transmute::<$from, $to>(value) }
        }
    };
}

cast!(of_bytes: [u8; 32] => __m256i);
cast!(of_lanes: [u32; 8] => __m256i);
cast!(to_lanes: __m256i => [u32; 8]);

#[target_feature(enable = "avx2")]
fn unpack<L: Lane>(bytes: &[u8], width: usize, out: &mut [L]) -> usize {
    8 * by_eights(bytes, width, out.as_chunks_mut::<8>().0, |numbers| {
        to_lanes(numbers).map(|number| L::cut(number.into()))
    })
}

#[target_feature(enable = "avx2")]
fn mark(bytes: &[u8], width: usize, test: NumberTest, marks: &mut [u8]) -> usize {
    let (each, top_bits) =
        (|lane: u32| of_lanes([lane; 8]), |lanes| _mm256_movemask_ps(_mm256_castsi256_ps(lanes)) as u8);
    match test {
        NumberTest::Range { first, count, negated } => {
            // The comparison is of signed numbers, so both sides have their top bit flipped.
            let (first, count, flip) = (each(first ^ 1 << 31), each(count ^ 1 << 31), if negated { 0xff } else { 0 });
            by_eights(bytes, width, marks, |numbers| {
                top_bits(_mm256_cmpgt_epi32(count, _mm256_sub_epi32(numbers, first))) ^ flip
            })
        }
        NumberTest::Bits(bits) => {
            let bits = each(bits.reverse_bits());
            by_eights(bytes, width, marks, |numbers| top_bits(_mm256_sllv_epi32(bits, numbers)))
        }
    }
}

/// Fills `out` with what `convert` makes of each eight numbers. Returns how much of it was filled.
///
/// A load may not pass the end of `bytes`, where a hundred narrow numbers can lie. So those come from a padded copy.
#[inline]
#[target_feature(enable = "avx2")]
fn by_eights<T>(bytes: &[u8], width: usize, out: &mut [T], convert: impl Fn(__m256i) -> T) -> usize {
    // Eight numbers take `width` bytes. Each half of a vector loads four of them, and a shuffle gives each its own lane.
    let upper_start = 4 * width / 8;
    let first_bits: [u32; 8] = std::array::from_fn(|lane| (lane * width - lane / 4 * upper_start * 8) as u32);
    let shuffle = of_lanes(first_bits.map(|bit| bit / 8 * 0x0101_0101 + 0x0302_0100));
    let (shifts, mask) = (of_lanes(first_bits.map(|bit| bit % 8)), _mm256_set1_epi32((1 << width) - 1));
    let fill = |bytes: &[u8], out: &mut [T]| {
        let Some(spare) = bytes.len().checked_sub(upper_start + size_of::<__m128i>()) else { return 0 };
        let count = spare.checked_div(width).map_or(out.len(), |more| out.len().min(more + 1));
        for (eight, slot) in out[..count].iter_mut().enumerate() {
            // SAFETY: `eight * width` is at most `spare`, so both loads end within `bytes`.
            let loaded = unsafe {
                let lower = bytes.as_ptr().add(eight * width);
                _mm256_loadu2_m128i(lower.add(upper_start).cast(), lower.cast())
            };
            *slot = convert(_mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(loaded, shuffle), shifts), mask));
        }
        count
    };
    let (done, mut padded) = (fill(bytes, out), [0; 64]);
    let rest = bytes.get(done * width..).unwrap_or_default();
    match padded.get_mut(..rest.len()).filter(|_| done < out.len()) {
        Some(start) => start.copy_from_slice(rest),
        None => return done,
    }
    done + fill(&padded, &mut out[done..])
}

#[target_feature(enable = "avx2,popcnt")]
fn retain_flagged(slots: &mut [u32], flags: &[u8]) -> (usize, usize) {
    let passing = |flags: &[u8; 32]| !_mm256_movemask_epi8(_mm256_cmpeq_epi8(of_bytes(*flags), _mm256_setzero_si256()));
    retain(slots, flags.as_chunks().0.iter().map(|flags| passing(flags) as u32))
}

/// `passing` has a bit for each of 32 slots in turn.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn retain(slots: &mut [u32], passing: impl Iterator<Item = u32>) -> (usize, usize) {
    let (mut kept, mut done) = (0, 0);
    for passing in passing.take(slots.len() / 32) {
        if passing & passing.wrapping_sub(1) == 0 {
            // Under a rare condition there is none or one, and which it is cannot be guessed.
            slots[kept] = slots[done + passing.trailing_zeros() as usize % 32];
            kept += usize::from(passing != 0);
        } else {
            for (mask, first) in passing.to_le_bytes().into_iter().zip((done..).step_by(8)) {
                let positions = _mm_cvtsi64_si128(i64::from_le_bytes(KEPT_POSITIONS[usize::from(mask)]));
                let rows = of_lanes(slots[first..].first_chunk().copied().unwrap_or_default());
                // All eight are stored, but never past those just loaded.
                let packed = _mm256_permutevar8x32_epi32(rows, _mm256_cvtepu8_epi32(positions));
                slots[kept..kept + 8].copy_from_slice(&to_lanes(packed));
                kept += mask.count_ones() as usize;
            }
        }
        done += 32;
    }
    (kept, done)
}
