//! Kernels that use the widest vectors of the processor at hand, so that one build is fast on all.
//!
//! ARM always has NEON, and the compiler uses it for the portable loops. On x86-64, AVX2 is looked for at run time.

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::ops::Range;

/// Past this, the processor has seen the pattern and fetches ahead by itself.
const MAX_PREFETCH_BYTES: usize = 2048;

/// What numbers are unpacked into. Codes, ids and lengths fit a `u32`, of which a vector holds twice as many.
pub(crate) trait Lane: Copy + Default + Into<u64> {
    /// Keeps the low bits.
    fn cut(value: u64) -> Self;
}

impl Lane for u32 {
    #[inline(always)]
    fn cut(value: u64) -> Self {
        value as u32
    }
}

impl Lane for u64 {
    #[inline(always)]
    fn cut(value: u64) -> Self {
        value
    }
}

/// Runs a portable kernel, compiled for wide vectors if there are any. Only what is inlined into it gains.
#[inline(always)]
pub(crate) fn widely<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        return avx2.run(kernel);
    }
    kernel()
}

/// Unpacks as many of the first numbers of `width` bits as vectors can, and returns how many that was.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn unpack<L: Lane>(bytes: &[u8], width: usize, out: &mut [L]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        return avx2.unpack(bytes, width, out);
    }
    0
}

/// A test of small numbers that vectors can make as they unpack them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NumberTest {
    /// The `count` numbers from `first` on pass, or all others do.
    Range { first: u32, count: u32, negated: bool },
    /// A number passes if this has its bit set.
    Bits(u32),
}

impl NumberTest {
    #[inline(always)]
    pub(crate) fn passes(self, number: u32) -> bool {
        match self {
            Self::Range { first, count, negated } => (number.wrapping_sub(first) < count) != negated,
            Self::Bits(bits) => bits.unbounded_shr(number) & 1 == 1,
        }
    }

    /// Whether some number within the range, which is not empty, may pass.
    pub(crate) fn may_pass_within(self, numbers: Range<u64>) -> bool {
        match self {
            Self::Range { first, count, negated } => {
                let (first, end) = (u64::from(first), u64::from(first) + u64::from(count));
                if negated {
                    numbers.start < first || numbers.end > end
                } else {
                    first < numbers.end && end > numbers.start
                }
            }
            Self::Bits(bits) => (numbers.start..numbers.end.min(32)).any(|number| bits >> number & 1 == 1),
        }
    }
}

/// Sets a bit of `marks` for each of the first numbers of `width` bits that passes, as far as vectors can. Returns how
/// many bytes of marks that was.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn mark(bytes: &[u8], width: usize, test: NumberTest, marks: &mut [u8]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        return avx2.mark(bytes, width, test, marks);
    }
    0
}

/// 0, 1, 2 and so on.
pub(crate) fn numbers_below(end: usize) -> Vec<u32> {
    let mut numbers = Vec::with_capacity(end);
    widely(
        #[inline(always)]
        || numbers.extend(0..end as u32),
    );
    numbers
}

/// Asks the processor for the first of these bytes, so that their cache misses overlap.
#[inline]
pub(crate) fn prefetch(bytes: &[u8]) {
    prefetch_from(bytes.as_ptr(), bytes.len());
}

/// Likewise for the start of what follows these bytes, up to as much again.
#[inline]
pub(crate) fn prefetch_after(bytes: &[u8]) {
    prefetch_from(bytes.as_ptr_range().end, bytes.len());
}

/// Likewise for the first and the last of these bytes.
#[inline(always)]
pub(crate) fn prefetch_ends(bytes: &[u8]) {
    prefetch_line(bytes.as_ptr());
    prefetch_line(bytes.as_ptr_range().end);
}

/// Likewise for one small item.
#[inline(always)]
pub(crate) fn prefetch_item<T>(item: &T) {
    prefetch_line(std::ptr::from_ref(item).cast());
}

#[inline]
fn prefetch_from(start: *const u8, len: usize) {
    let offsets = (0..len.min(MAX_PREFETCH_BYTES) + start.addr() % 64).step_by(64);
    offsets.for_each(|offset| prefetch_line(start.wrapping_add(offset)));
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch_line(address: *const u8) {
    // SAFETY: every x86-64 has SSE, and a prefetch of any address neither faults nor has an effect to be seen.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}

/// Keeps `rows[i]` if bit `i` of the marks is set. None is set past the last row.
pub(crate) fn retain_marked(rows: &mut Vec<u32>, marks: &[u8]) {
    let progress = (0, 0);
    #[cfg(target_arch = "x86_64")]
    let progress = avx2::Avx2::detect().map_or(progress, |avx2| avx2.retain_marked(rows, marks));
    let kept = retain_marked_from(rows, marks, progress);
    rows.truncate(kept);
}

/// `done` is a multiple of eight.
fn retain_marked_from(slots: &mut [u32], marks: &[u8], (mut kept, done): (usize, usize)) -> usize {
    for (mut marks, first) in marks[done / 8..].iter().copied().zip((done..).step_by(8)) {
        while marks != 0 {
            slots[kept] = slots[first + marks.trailing_zeros() as usize];
            (kept, marks) = (kept + 1, marks & (marks - 1));
        }
    }
    kept
}

/// Keeps the rows whose flag is not zero.
pub(crate) fn retain_flagged(rows: &mut Vec<u32>, flags: &[u8]) {
    let slots = &mut rows[..flags.len()];
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        let (kept, done) = avx2.retain_flagged(slots, flags);
        let kept = retain_flagged_from(slots, flags, kept, done);
        return rows.truncate(kept);
    }
    let kept = retain_flagged_from(slots, flags, 0, 0);
    rows.truncate(kept);
}

/// Passes over eight failures at a time, and otherwise has no branch to mispredict.
fn retain_flagged_from(slots: &mut [u32], flags: &[u8], mut kept: usize, done: usize) -> usize {
    for (flags, first) in flags[done..].chunks(8).zip((done..).step_by(8)) {
        if flags.first_chunk() != Some(&[0; 8]) {
            for (&flag, position) in flags.iter().zip(first..) {
                slots[kept] = slots[position];
                kept += usize::from(flag != 0);
            }
        }
    }
    kept
}

/// Keeps the rows whose value passes. `values[i]` belongs to `rows[i]`.
#[inline]
pub(crate) fn retain<T: Copy>(rows: &mut Vec<u32>, values: &[T], passes: impl Fn(T) -> bool) {
    retain_flagged(rows, &map(values, |value| passes(value).into()));
}

/// A flag for each value.
#[inline]
pub(crate) fn map<T: Copy>(values: &[T], flag_of: impl Fn(T) -> u8) -> Vec<u8> {
    let mut flags = vec![0; values.len()];
    widely(
        #[inline(always)]
        || flags.iter_mut().zip(values).for_each(|(flag, &value)| *flag = flag_of(value)),
    );
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wide_and_the_portable_filter_keep_the_flagged_rows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (one_in, len) = (random.u8(1..40), random.usize(..150));
            let flag = |_| if random.u8(..one_in) == 0 { random.u8(1..) } else { 0 };
            let flags: Vec<u8> = (0..len).map(flag).collect();
            let all: Vec<u32> = (0..flags.len() as u32).map(|row| row * 3).collect();
            let expected: Vec<_> = all.iter().copied().filter(|row| flags[*row as usize / 3] != 0).collect();
            let mark = |flags: &[u8]| flags.iter().rev().fold(0, |marks, &flag| marks << 1 | u8::from(flag != 0));
            let marks: Vec<_> = flags.chunks(8).map(mark).collect();
            let (mut wide, mut portable) = (all.clone(), all.clone());
            retain_marked(&mut wide, &marks);
            let kept = retain_marked_from(&mut portable, &marks, (0, 0));
            assert_eq!((&wide[..], &portable[..kept]), (&expected[..], &expected[..]));
            let (mut wide, mut portable) = (all.clone(), all);
            retain_flagged(&mut wide, &flags);
            let kept = retain_flagged_from(&mut portable, &flags, 0, 0);
            assert_eq!((&wide[..], &portable[..kept]), (&expected[..], &expected[..]));
        }
    }
}
