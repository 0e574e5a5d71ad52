//! One column of one granule, parsed and not yet decoded, whichever way it is stored.

use grainlog_index::{Damage, Domain, Scalar};

use crate::codec::text::TextPage;
use crate::codec::words::Words;
use crate::codec::{NullMask, Templates};
use crate::column::{Coded, Column, ColumnLayout, NULL, for_each_common};
use crate::vector;

pub(crate) struct Page<'a> {
    pub(crate) values: PageValues<'a>,
    pub(crate) stored_bytes: usize,
    /// Its place in a file, if the column's next page follows it there.
    pub(crate) place: &'a [u8],
}

/// Appends the values of some rows, which rise.
pub(crate) type ReadRows<'a> = Box<dyn Fn(&[u32], &mut Column) -> Result<(), Damage> + 'a>;

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each page read")]
pub(crate) enum PageValues<'a> {
    Constant(Option<Scalar<'a>>),
    /// The column may be of a narrower domain than its reader.
    Memory {
        column: &'a Column,
        first_row: usize,
    },
    Words(NullMask<'a>, Words<'a>),
    Text(NullMask<'a>, TextPage<'a>),
    Sparse(Box<SparsePage<'a>>),
    /// Put together from other pages, as a Map is from its entries.
    Computed(ReadRows<'a>),
}

/// A page in which only some rows have a value.
pub(crate) struct SparsePage<'a> {
    /// Those rows, in rising order.
    pub(crate) rows: Vec<u32>,
    /// Where the first of them has its value, if the values follow each other. With `None`, each is at its own row.
    pub(crate) first_value: Option<u32>,
    pub(crate) values: PageValues<'a>,
    /// What the other rows read.
    pub(crate) default: Option<Scalar<'static>>,
}

/// Some rows of a page whose values are in a short list.
pub(crate) struct Numbered<'a> {
    /// Each row's position in the list. The position just past its end is for a row with no value of its own.
    pub(crate) numbers: Vec<u32>,
    pub(crate) list: List<'a>,
    /// What such a row reads.
    default: Option<Scalar<'static>>,
}

/// What rows of text with one number have in common.
#[derive(Clone, Copy)]
enum Numbering {
    Values,
    Templates,
}

/// Some of its values may be no row's.
pub(crate) enum List<'a> {
    /// The page's own.
    Words(Vec<u64>),
    /// Those of all pages of a lexicon.
    Templates(Templates<'a>),
}

impl List<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Templates(templates) => templates.len(),
        }
    }
}

impl Numbered<'_> {
    /// Appends the values that these numbers stand for.
    pub(crate) fn read(&self, numbers: &[u32], out: &mut Column) -> Result<(), Damage> {
        numbers.chunk_by(|a, b| (*a.max(b) as usize) < self.list.len()).try_for_each(|numbers| {
            match &self.list {
                _ if numbers[0] as usize >= self.list.len() => out.push(self.default),
                List::Words(words) => out.words.extend(numbers.iter().map(|&number| words[number as usize])),
                List::Templates(templates) => templates.read_whole(numbers, &mut out.strings)?,
            }
            Ok(())
        })
    }
}

impl<'a> SparsePage<'a> {
    fn numbered(&self, rows: &[u32], how: Numbering) -> Option<Numbered<'a>> {
        // With NULLs among its values, a row could lack one in two ways.
        if !matches!(&self.values, PageValues::Words(nulls, _) | PageValues::Text(nulls, _) if nulls.is_empty()) {
            return None;
        }
        let (positions, values) = self.find(rows);
        let Numbered { mut numbers, list, .. } = self.values.numbered_by(&values, how)?;
        if positions.len() < rows.len() {
            let held = std::mem::replace(&mut numbers, vec![list.len() as u32; rows.len()]);
            positions.into_iter().zip(held).for_each(|(position, number)| numbers[position as usize] = number);
        }
        Some(Numbered { numbers, list, default: self.default })
    }

    /// The positions among `wanted` of the rows that have a value, and where in `values` each has it.
    pub(crate) fn find(&self, wanted: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let most = wanted.len().min(self.rows.len());
        let (mut positions, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most));
        for_each_common(wanted, &self.rows, |position, held| {
            positions.push(position as u32);
            values.push(self.first_value.map_or(self.rows[held], |first| first + held as u32));
        });
        (positions, values)
    }
}

impl<'a> Page<'a> {
    pub(crate) fn absent(layout: ColumnLayout) -> Self {
        Self::new(PageValues::Constant(layout.default), 0)
    }

    /// With no place of its own in a file.
    pub(crate) fn new(values: PageValues<'a>, stored_bytes: usize) -> Self {
        Self { values, stored_bytes, place: &[] }
    }

    /// For a scan, which wants the next page next, and would otherwise wait on memory for about as long as it works.
    #[inline]
    pub(crate) fn prefetch_next(&self) {
        vector::prefetch_after(self.place);
    }
}

impl<'a> PageValues<'a> {
    /// `rows` have `values` from the position `first` on, and the other rows read the default.
    pub(crate) fn sparse((first, rows): (u32, Vec<u32>), values: Self, layout: ColumnLayout) -> Self {
        if rows.is_empty() {
            return Self::Constant(layout.default);
        }
        Self::Sparse(Box::new(SparsePage { rows, first_value: Some(first), values, default: layout.default }))
    }

    /// `None` unless the page takes its values from a list that is shared, or is much shorter than `rows`.
    pub(crate) fn numbered(&self, rows: &[u32]) -> Option<Numbered<'a>> {
        self.numbered_by(rows, Numbering::Values)
    }

    /// Each row's template, or the number just past them all if it has no value. `None` unless the page has templates.
    pub(crate) fn template_ids(&self, rows: &[u32]) -> Option<(Templates<'a>, Vec<u32>)> {
        let Numbered { numbers, list, .. } = self.numbered_by(rows, Numbering::Templates)?;
        if let List::Templates(templates) = list { Some((templates, numbers)) } else { None }
    }

    fn numbered_by(&self, rows: &[u32], how: Numbering) -> Option<Numbered<'a>> {
        const ROWS_PER_WORD: usize = 4;
        let (nulls, list, mut numbers) = match self {
            Self::Words(nulls, words) => {
                let (distinct, numbers) = words.numbered(rows, rows.len() / ROWS_PER_WORD)?;
                (nulls, List::Words(distinct), numbers)
            }
            Self::Text(nulls, page) => {
                let ids = match how {
                    Numbering::Values => page.whole_ids()?.to_vec(rows),
                    Numbering::Templates => page.template_ids(rows)?,
                };
                (nulls, List::Templates(*page.templates()), ids)
            }
            Self::Sparse(page) => return page.numbered(rows, how),
            Self::Constant(_) | Self::Memory { .. } | Self::Computed(_) => return None,
        };
        if !nulls.is_empty() {
            let null_rows = numbers.iter_mut().zip(rows).filter(|&(_, &row)| nulls.is_null(row));
            null_rows.for_each(|(number, _)| *number = list.len() as u32);
        }
        Some(Numbered { numbers, list, default: None })
    }

    /// The positions among `rows` of those that are not NULL, with no value read if that can be helped.
    pub(crate) fn present(&self, rows: &[u32], domain: Domain) -> Result<Vec<u32>, Damage> {
        let mut positions = vector::numbers_below(rows.len());
        match self {
            Self::Constant(value) => positions.truncate(if value.is_some() { rows.len() } else { 0 }),
            Self::Memory { column, first_row } => {
                vector::retain(&mut positions, rows, |row| !column.is_null(first_row + row as usize));
            }
            Self::Words(nulls, _) | Self::Text(nulls, _) if nulls.is_empty() => {}
            Self::Words(nulls, _) | Self::Text(nulls, _) => {
                vector::retain(&mut positions, rows, |row| !nulls.is_null(row))
            }
            Self::Sparse(page) if page.default.is_none() => {
                let (held, values) = page.find(rows);
                positions = page.values.present(&values, domain)?.iter().map(|&at| held[at as usize]).collect();
            }
            Self::Sparse(_) | Self::Computed(_) => {
                let mut column = Column::new(domain);
                self.read(rows, &mut column)?;
                positions = column.present_rows();
            }
        }
        Ok(positions)
    }

    /// As [`Self::read`], for a column of bytes.
    pub(crate) fn read_coded(&self, rows: &[u32], out: &mut Coded) -> Result<(), Damage> {
        let start = out.codes.len();
        match self {
            _ if rows.is_empty() => {}
            Self::Constant(value) => out.push(*value, rows.len()),
            Self::Memory { column, first_row } => {
                rows.iter().for_each(|&row| out.push(column.get(first_row + row as usize), 1));
            }
            Self::Words(..) => return Err(Damage("a page of words is in a column of bytes")),
            Self::Text(nulls, page) if nulls.is_empty() => page.read_coded(rows, out)?,
            Self::Text(nulls, page) => {
                // Only what some row holds may be among the values, and a NULL's filler may not be.
                page.read_coded(&rows.iter().copied().filter(|&row| !nulls.is_null(row)).collect::<Vec<_>>(), out)?;
                let mut codes = out.codes.split_off(start).into_iter();
                out.codes.extend(
                    rows.iter().map(|&row| if nulls.is_null(row) { NULL } else { codes.next().unwrap_or(NULL) }),
                );
            }
            Self::Sparse(page) => {
                let (positions, values) = page.find(rows);
                page.values.read_coded(&values, out)?;
                if positions.len() < rows.len() {
                    let codes = out.codes.split_off(start);
                    out.push(page.default, rows.len());
                    positions.into_iter().zip(codes).for_each(|(at, code)| out.codes[start + at as usize] = code);
                }
            }
            Self::Computed(read) => {
                let mut column = Column::new(Domain::Bytes);
                read(rows, &mut column)?;
                (0..column.len()).for_each(|row| out.push(column.get(row), 1));
            }
        }
        Ok(())
    }

    /// Appends the values of `rows`, which rise.
    pub(crate) fn read(&self, rows: &[u32], out: &mut Column) -> Result<(), Damage> {
        let start = out.len();
        let nulls = match self {
            Self::Constant(value) => {
                out.push_repeated(*value, rows.len());
                return Ok(());
            }
            Self::Memory { column, first_row } => {
                rows.iter().for_each(|&row| out.push(column.get_as(first_row + row as usize, out.domain)));
                return Ok(());
            }
            Self::Sparse(page) => {
                let ((positions, values), mut held) = (page.find(rows), Column::new(out.domain));
                if !values.is_empty() {
                    page.values.read(&values, &mut held)?;
                }
                out.append_spread(&held, &positions, rows.len(), page.default);
                return Ok(());
            }
            Self::Computed(read) => return read(rows, out),
            Self::Words(nulls, words) => {
                words.read(rows, &mut out.words);
                nulls
            }
            Self::Text(nulls, page) => {
                page.read(rows, &mut out.strings)?;
                nulls
            }
        };
        if !nulls.is_empty() {
            let null_rows = rows.iter().zip(start..).filter(|&(&row, _)| nulls.is_null(row));
            null_rows.for_each(|(_, position)| out.mark_null(position));
        }
        Ok(())
    }
}
