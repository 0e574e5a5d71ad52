//! The set index. A run lists each value once, with the granules that hold it, so a test runs once for each value.
//!
//! ```text
//! mask width u8, is_bytes u8
//! mask of the granules whose values are all listed
//! to the end: [value: a varint word, or a length and bytes][mask of the granules that hold it]
//! ```

use hashbrown::HashMap;

use super::mask_from_bytes;
use crate::{ByteReader, Damage, RowBounds, Scalar, put_bytes, put_varint};

/// A set is a second copy of its values, uncompressed, and a search tests them all.
const MAX_VALUE_BYTES: usize = 1024;

/// Builds the set index of one run, a granule at a time.
pub struct SetBuilder<'a> {
    max_values: usize,
    granules: usize,
    complete: u64,
    masks: HashMap<Scalar<'a>, u64>,
    /// How many distinct values the open granule has, and whether one of them is too long to list.
    distinct: usize,
    has_long_value: bool,
    previous: Option<Scalar<'a>>,
}

impl<'a> SetBuilder<'a> {
    /// A granule with more than `max_values` distinct values, or with a very long one, overflows, and the index says
    /// nothing of it.
    pub fn new(max_values: usize) -> Self {
        Self {
            max_values,
            granules: 0,
            complete: 0,
            masks: HashMap::new(),
            distinct: 0,
            has_long_value: false,
            previous: None,
        }
    }

    /// Adds a value, other than NULL, to the open granule. Returns whether the granule's values still fit.
    #[inline]
    pub fn add(&mut self, value: Scalar<'a>) -> bool {
        if matches!(value, Scalar::Bytes(bytes) if bytes.len() > MAX_VALUE_BYTES) {
            self.has_long_value = true;
        } else if self.previous.replace(value) != Some(value) {
            let (mask, bit) = (self.masks.entry(value).or_default(), 1 << self.granules);
            self.distinct += usize::from(*mask & bit == 0);
            *mask |= bit;
        }
        self.fits()
    }

    #[inline]
    fn fits(&self) -> bool {
        self.distinct <= self.max_values && !self.has_long_value
    }

    /// Closes the open granule, and opens the next.
    pub fn end_granule(&mut self) {
        self.complete |= u64::from(self.fits()) << self.granules;
        (self.granules, self.distinct, self.has_long_value, self.previous) = (self.granules + 1, 0, false, None);
    }

    /// `None` if every granule overflowed.
    pub fn finish(self) -> Option<Vec<u8>> {
        let width = self.granules.div_ceil(8);
        let mut entries: Vec<_> = self.masks.into_iter().filter(|(_, mask)| mask & self.complete != 0).collect();
        entries.sort_unstable();
        let mut out = vec![width as u8, u8::from(matches!(entries.first(), Some((Scalar::Bytes(_), _))))];
        out.extend(&self.complete.to_le_bytes()[..width]);
        for (value, mask) in entries {
            match value {
                Scalar::Word(word) => put_varint(&mut out, word),
                Scalar::Bytes(bytes) => put_bytes(&mut out, bytes),
            }
            out.extend(&mask.to_le_bytes()[..width]);
        }
        (self.complete != 0).then_some(out)
    }
}

/// Tightens each granule's bounds. `values` counts each granule's rows that are not NULL.
pub(crate) fn probe(
    index: &[u8],
    passes: impl Fn(Scalar<'_>) -> bool,
    values: &[u32],
    bounds: &mut [RowBounds],
) -> Result<(), Damage> {
    let mut reader = ByteReader::new(index);
    let (width, is_bytes) = (usize::from(reader.u8()?), reader.u8()? != 0);
    let complete = mask_from_bytes(reader.take(width)?);
    let (mut some_pass, mut some_fail) = (0, 0);
    while !reader.rest().is_empty() {
        let value = if is_bytes { Scalar::Bytes(reader.bytes()?) } else { Scalar::Word(reader.varint()?) };
        *(if passes(value) { &mut some_pass } else { &mut some_fail }) |= mask_from_bytes(reader.take(width)?);
    }
    for (granule, (bounds, &values)) in bounds.iter_mut().zip(values).enumerate() {
        let holds = |mask: u64| mask >> granule & 1 == 1;
        if holds(complete) {
            bounds.tighten(RowBounds::of_set(holds(some_pass), holds(some_fail), values));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_settles_granules_until_it_overflows() {
        let mut builder = SetBuilder::new(2);
        for granule in ["aaa", "aba", "bbb", "abc"] {
            let fits = granule.as_bytes().chunks(1).all(|value| builder.add(Scalar::Bytes(value)));
            assert_eq!(fits, granule != "abc");
            builder.end_granule();
        }
        let mut bounds = [RowBounds::unknown(3); 4];
        probe(&builder.finish().unwrap(), |value| value == Scalar::Bytes(b"a"), &[3; 4], &mut bounds).unwrap();
        assert_eq!(bounds.map(|bounds| (bounds.at_least, bounds.at_most)), [(3, 3), (1, 2), (0, 0), (0, 3)]);
    }
}
