//! One column of one granule, parsed and not yet decoded, whichever way it is stored.

use grainlog_index::{Damage, Domain, Scalar};

use crate::codec::NullMask;
use crate::codec::text::TextPage;
use crate::codec::words::Words;
use crate::column::{Coded, Column, ColumnLayout, NULL, for_each_common};

pub(crate) struct Page<'a> {
    pub(crate) values: PageValues<'a>,
    pub(crate) stored_bytes: usize,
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

impl SparsePage<'_> {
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

impl Page<'_> {
    pub(crate) fn absent(layout: ColumnLayout) -> Self {
        Self { values: PageValues::Constant(layout.default), stored_bytes: 0 }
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
