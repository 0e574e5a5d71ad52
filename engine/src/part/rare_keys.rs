//! The rare keys of one run: a directory from each key to its values, and the keys that each row has.
//!
//! The directory serves a condition on a key. The rows' keys serve whoever wants whole rows, and would otherwise have
//! to visit every key.
//!
//! ```text
//! directory: count varint; the keys' numbers, rising; where each key's values end. Both lists are plain numbers.
//! values: each key's, as `rare_values` has them
//! row keys: a page for each granule, which is empty if none of its rows has a rare key
//!     the count of distinct sets of keys varint; each row's set, as words; each set's size, as words
//!     the keys of each set, as words that are positions in the directory
//! ```

use std::io;

use grainlog_index::{ByteReader, ColumnId, Damage, Section, put_varint};

use super::pages;
use super::rare_values::EncodedValues;
use crate::codec::search;
use crate::codec::words::{self, Words};
use crate::segment::Run;

/// A key's number in the directory, which is small for a table's column and for a Map's entry alike.
fn number_of(id: ColumnId) -> u64 {
    id.entry_number().map_or(u64::from(id.0) * 2, |entry| entry as u64 * 2 + 1)
}

#[derive(Default)]
pub(super) struct EncodedKeys {
    pub(super) directory: Vec<u8>,
    pub(super) values: Vec<u8>,
    pub(super) row_keys: Vec<u8>,
}

pub(super) fn encode(mut keys: Vec<(ColumnId, EncodedValues)>, run: &Run) -> io::Result<EncodedKeys> {
    let mut encoded = EncodedKeys::default();
    if keys.is_empty() {
        return Ok(encoded);
    }
    keys.sort_unstable_by_key(|(id, _)| number_of(*id));
    let mut ends = Vec::new();
    for (_, values) in &keys {
        encoded.values.extend(&values.bytes);
        ends.push(encoded.values.len() as u64);
    }
    put_varint(&mut encoded.directory, keys.len() as u64);
    words::encode_numbers(&keys.iter().map(|(id, _)| number_of(*id)).collect::<Vec<_>>(), &mut encoded.directory);
    words::encode_numbers(&ends, &mut encoded.directory);
    encoded.row_keys = encode_row_keys(&keys, run)?;
    Ok(encoded)
}

fn encode_row_keys(keys: &[(ColumnId, EncodedValues)], run: &Run) -> io::Result<Vec<u8>> {
    // A Map's own pages name its rows' entries.
    let columns = || keys.iter().zip(0u32..).filter(|((id, _), _)| id.entry_number().is_none());
    // A counting sort by row. Each row's start moves up as its keys are put in place, and so becomes its end.
    let mut ends = vec![0; run.rows() as usize];
    columns().flat_map(|((_, values), _)| &values.rows).for_each(|&row| ends[row as usize] += 1);
    let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    if total == 0 {
        return Ok(Vec::new());
    }
    let mut by_row = vec![0; total];
    for ((_, values), position) in columns() {
        for &row in &values.rows {
            by_row[ends[row as usize]] = position;
            ends[row as usize] += 1;
        }
    }
    let keys_of = |row: usize| &by_row[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]];
    pages::encode_with_offsets(run.granule_rows.len(), |granule, out| {
        let (mut numbers, mut sizes, mut members) = (foldhash::HashMap::default(), Vec::new(), Vec::new());
        let number_set = |row| {
            *numbers.entry(keys_of(row)).or_insert_with_key(|set| {
                members.extend(set.iter().copied().map(u64::from));
                sizes.push(set.len() as u64);
                sizes.len() as u64 - 1
            })
        };
        let sets: Vec<_> = run.granule(granule as u32).map(number_set).collect();
        if !members.is_empty() {
            put_varint(out, sizes.len() as u64);
            [sets, sizes, members].iter().for_each(|list| words::encode(list, false, out));
        }
        Ok(())
    })
}

/// One run's directory of rare keys.
pub(super) struct RareKeys<'a> {
    count: usize,
    numbers: Words<'a>,
    ends: Words<'a>,
    values: Section<'a>,
}

impl<'a> RareKeys<'a> {
    /// `None` if the run has none.
    pub(super) fn open(directory: Section<'a>, values: Section<'a>) -> Result<Option<Self>, Damage> {
        if directory.len == 0 {
            return Ok(None);
        }
        let mut reader = ByteReader::new(directory.read_all()?);
        let count = Some(reader.size()?).filter(|&count| count <= values.len).ok_or(Damage::OUT_OF_BOUNDS)?;
        let (numbers, ends) = (Words::parse_numbers(&mut reader, count)?, Words::parse_numbers(&mut reader, count)?);
        Ok(Some(Self { count, numbers, ends, values }))
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    /// The table's column at a position. `None` for a Map's entry.
    pub(super) fn column(&self, position: usize) -> Option<ColumnId> {
        let number = self.numbers.get(position);
        number.is_multiple_of(2).then_some(ColumnId((number / 2) as u32))
    }

    pub(super) fn find(&self, id: ColumnId) -> Option<usize> {
        search(self.count, |position| self.numbers.get(position).cmp(&number_of(id)))
    }

    /// The values of the key at a position.
    pub(super) fn values(&self, position: usize) -> Result<Section<'a>, Damage> {
        let start = position.checked_sub(1).map_or(0, |before| self.ends.get(before)) as usize;
        let end = Some(self.ends.get(position) as usize).filter(|end| (start..=self.values.len).contains(end));
        let len = end.ok_or(Damage::OUT_OF_BOUNDS)? - start;
        Ok(Section { start: self.values.start.saturating_add(start), len, ..self.values })
    }

    /// The positions of the keys that any of `rows` has. They rise, and count from the start of the run.
    pub(super) fn of_rows(&self, row_keys: Section<'_>, run: &Run, mut rows: &[u32]) -> Result<Vec<usize>, Damage> {
        let mut is_held = vec![0u64; self.count.div_ceil(64)];
        for (span, granule) in run.granules().zip(0..).filter(|_| row_keys.len > 0) {
            let own;
            (own, rows) = rows.split_at(rows.partition_point(|&row| (row as usize) < span.end));
            let page = if own.is_empty() { &[] } else { pages::page(row_keys, row_keys, granule)? };
            if !page.is_empty() {
                let own: Vec<_> = own.iter().map(|row| row - span.start as u32).collect();
                for key in self.keys_in(page, span.len(), &own)? {
                    *is_held.get_mut(key as usize / 64).ok_or(Damage::OUT_OF_BOUNDS)? |= 1 << (key % 64);
                }
            }
        }
        let held = is_held.into_iter().enumerate().flat_map(|(word, bits)| {
            let left = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            left.take_while(|&bits| bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        });
        Ok(held.filter(|&position| position < self.count).collect())
    }

    /// The keys that some rows of one granule have, perhaps more than once.
    fn keys_in(&self, page: &[u8], granule_rows: usize, rows: &[u32]) -> Result<Vec<u32>, Damage> {
        let mut reader = ByteReader::new(page);
        let set_count = reader.size()?.min(granule_rows);
        let mut is_wanted = vec![false; set_count];
        for set in Words::parse(&mut reader, granule_rows)?.to_vec::<u32>(rows) {
            *is_wanted.get_mut(set as usize).ok_or(Damage::OUT_OF_BOUNDS)? = true;
        }
        let (mut members, mut total) = (Vec::new(), 0u32);
        for (size, is_wanted) in
            Words::parse(&mut reader, set_count)?.first::<u32>(set_count).into_iter().zip(is_wanted)
        {
            let end = total.checked_add(size).filter(|_| size as usize <= self.count).ok_or(Damage::OUT_OF_BOUNDS)?;
            if is_wanted {
                members.extend(total..end);
            }
            total = end;
        }
        Ok(Words::parse(&mut reader, total as usize)?.to_vec(&members))
    }
}
