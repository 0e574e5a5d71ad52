//! Pages: one column of one granule, encoded as suits its data.
//!
//! ```text
//! 0, then a value for each row, as `words` or `text` has them
//! 1, then a bit for each row that is set for NULL, then a value or a filler for each row
//! 2, and every row is NULL
//! 3, then the rows that have a value, as `postings` has them, then those values. The others read the default.
//! ```
//!
//! A reader names the rows that it wants, in rising order, and most encodings decode only those.

mod packed;
pub(crate) mod postings;
mod template_text;
mod templates;
pub(crate) mod text;
pub(crate) mod words;

use std::cmp::Ordering;
use std::ops::Range;

use grainlog_index::{ByteReader, Damage, Domain};

use self::postings::Postings;
pub(crate) use self::templates::{Templates, TemplatesBuilder};
pub(crate) use self::text::TemplateFindings;
use crate::column::Column;

const NO_NULLS: u8 = 0;
const SOME_NULLS: u8 = 1;
const ALL_NULL: u8 = 2;
const LISTED_ROWS: u8 = 3;

/// Writes the page's NULL mask. Returns whether values must follow.
pub(crate) fn encode_nulls(is_null: impl ExactSizeIterator<Item = bool> + Clone, out: &mut Vec<u8>) -> bool {
    let nulls = is_null.clone().filter(|&is_null| is_null).count();
    if nulls == 0 || nulls == is_null.len() {
        out.push(if nulls == 0 { NO_NULLS } else { ALL_NULL });
        return nulls == 0;
    }
    out.push(SOME_NULLS);
    let start = out.len();
    out.resize(start + is_null.len().div_ceil(8), 0);
    is_null.enumerate().for_each(|(row, is_null)| out[start + row / 8] |= u8::from(is_null) << (row % 8));
    true
}

/// Starts a page that holds values only for the `listed` ones of its `rows`.
pub(crate) fn encode_listed_rows(listed: &[u32], rows: usize, out: &mut Vec<u8>) {
    out.push(LISTED_ROWS);
    postings::encode(listed, rows, out);
}

/// The rows that have a value, if the page lists them. The reader is then left at the values.
pub(crate) fn decode_listed_rows<'a>(page: &mut ByteReader<'a>, rows: usize) -> Result<Option<Postings<'a>>, Damage> {
    if page.rest().first() != Some(&LISTED_ROWS) {
        return Ok(None);
    }
    page.u8()?;
    Postings::parse(page, rows).map(Some)
}

/// A domain's number, wherever one is stored.
const DOMAINS: [Domain; 4] = [Domain::Unsigned, Domain::Signed, Domain::Float, Domain::Bytes];

pub(crate) fn encode_domain(domain: Domain) -> u8 {
    DOMAINS.iter().take_while(|&&other| other != domain).count() as u8
}

/// Looks only at the low two bits.
pub(crate) fn decode_domain(stored: u8) -> Domain {
    DOMAINS[usize::from(stored) % DOMAINS.len()]
}

/// Writes the values of a page of words.
pub(crate) fn encode_words(column: &Column, rows: Range<usize>, out: &mut Vec<u8>) {
    let is_float = column.domain == Domain::Float;
    if !column.has_nulls() {
        return words::encode(&column.words[rows], is_float, out);
    }
    // A NULL repeats its neighbour, which widens no range and no step.
    let mut previous = rows.clone().find(|&row| !column.is_null(row)).map_or(0, |row| column.words[row]);
    let filled = rows.map(|row| {
        if !column.is_null(row) {
            previous = column.words[row];
        }
        previous
    });
    words::encode(&filled.collect::<Vec<_>>(), is_float, out);
}

/// Empty if no row is NULL.
#[derive(Clone, Copy)]
pub(crate) struct NullMask<'a>(&'a [u8]);

impl<'a> NullMask<'a> {
    pub(crate) const NONE: Self = Self(&[]);

    /// `None` if every row is NULL. Otherwise the reader is left at the values.
    pub(crate) fn decode(page: &mut ByteReader<'a>, rows: usize) -> Result<Option<Self>, Damage> {
        Ok(match page.u8()? {
            NO_NULLS => Some(Self::NONE),
            SOME_NULLS => Some(Self(page.take(rows.div_ceil(8))?)),
            _ => None,
        })
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn is_null(self, row: u32) -> bool {
        self.0.get(row as usize / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 1)
    }
}

/// Returns the distinct numbers, which are below `limit`, in rising order, and appends each one's code among them.
pub(crate) fn recode(numbers: &[u32], limit: usize, first_code: u32, codes: &mut Vec<u32>) -> Result<Vec<u32>, Damage> {
    // A few numbers are sorted sooner than a table of all could be cleared and searched.
    if numbers.len() * 16 < limit {
        let mut distinct = numbers.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        codes.extend(numbers.iter().map(|number| first_code + distinct.partition_point(|other| other < number) as u32));
        return if distinct.last() < Some(&(limit as u32)) { Ok(distinct) } else { Err(Damage::OUT_OF_BOUNDS) };
    }
    let mut code_of = vec![0; limit];
    for &number in numbers {
        *code_of.get_mut(number as usize).ok_or(Damage::OUT_OF_BOUNDS)? = 1;
    }
    let (mut distinct, mut count) = (vec![0; limit], 0);
    for (code, number) in code_of.iter_mut().zip(0..) {
        distinct[count as usize] = number;
        count += std::mem::replace(code, first_code + count);
    }
    distinct.truncate(count as usize);
    codes.extend(numbers.iter().map(|&number| code_of[number as usize]));
    Ok(distinct)
}

/// A binary search of `count` packed items. `compare` says how the one at a position compares with what is sought.
pub(crate) fn search(count: usize, compare: impl Fn(usize) -> Ordering) -> Option<usize> {
    let mut left = 0..count;
    while !left.is_empty() {
        let middle = left.start.midpoint(left.end);
        match compare(middle) {
            Ordering::Less => left.start = middle + 1,
            Ordering::Greater => left.end = middle,
            Ordering::Equal => return Some(middle),
        }
    }
    None
}

/// A position past the table, which no writer makes, gives the default.
#[inline]
pub(crate) fn look_up<T: Copy + Default>(table: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&position| table.get(position as usize).copied().unwrap_or_default()).collect()
}
