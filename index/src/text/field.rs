//! A template as it is stored: its text, and a **field** for each of its variables, which says how rows keep that.
//!
//! A row's fields are of two sorts. **Packed** ones have a fixed number of bits, and lie end to end. **Loose** ones are
//! whole bytes, as [`cut`](super::template::cut) writes them. A field is a tag u8, and then mostly varints:
//!
//! ```text
//! 0                          loose. So is each variable after the last field.
//! 1, head                    loose, less the length with which it starts, which is the same in all rows
//! 2, count, stride, head,    packed: a position among these loose values, each `stride` bytes apart. Unless `head` is 0,
//!     the values                 it is their length, which they leave out.
//! 3 + least digits,          packed: a number less the base, in its marker's radix
//!     bits u8, base
//! ```

use std::ops::Range;

use super::marker::{MAX_DIGITS, markers};
use super::variables::{FIRST_NUMBERS, Number, Variable};
use crate::bytes::word_at_bit;
use crate::{ByteReader, Damage, put_varint};

const LOOSE: u8 = 0;
const SIZED: u8 = 1;
const TABLE: u8 = 2;
const NUMBER: u8 = 3;
/// One 8-byte load holds this many bits, wherever in a byte they start.
const MAX_FIELD_BITS: u32 = 56;

/// What many rows share.
#[derive(Clone, Copy, Default)]
pub struct Template<'a> {
    /// UTF-8, with a marker for each variable.
    pub text: &'a [u8],
    /// Empty if every variable is loose.
    pub fields: &'a [u8],
}

/// The packed fields of one row, among those of others.
#[derive(Clone, Copy, Default)]
pub struct PackedFields<'a> {
    /// Least significant bit first.
    pub bytes: &'a [u8],
    /// Where the row's own start.
    pub first_bit: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Loose,
    Sized { head: u64 },
    Table { count: usize, stride: usize, head: u64, values: &'a [u8] },
    Number(NumberField),
}

#[derive(Clone, Copy)]
pub(super) struct NumberField {
    /// Zeros fill a shorter number up to this. If it is 0, the number is decimal in its stored form, which has its zeros.
    pub(super) least_digits: u8,
    pub(super) bits: u32,
    pub(super) base: u64,
}

impl NumberField {
    /// `None` if the field cannot hold the number.
    #[inline]
    pub(super) fn code(self, number: Number) -> Option<u64> {
        number.with_least_digits(self.least_digits)?.checked_sub(self.base).filter(|code| code >> self.bits == 0)
    }

    /// The codes of a decimal field whose numbers begin with the digits of `start`, which is not 0.
    pub(super) fn codes_starting_with(self, start: u64) -> impl Iterator<Item = Range<u64>> {
        let by_length = (start.ilog10() as usize + 1..=MAX_DIGITS).zip(0..).map(move |(digits, more)| {
            let first = start * 10u64.pow(more) + if self.least_digits == 0 { FIRST_NUMBERS[digits] } else { 0 };
            first.saturating_sub(self.base)..(first + 10u64.pow(more)).saturating_sub(self.base).min(1 << self.bits)
        });
        by_length.filter(|codes| !codes.is_empty())
    }
}

/// The bits that a position among so many values takes.
#[inline]
pub(super) fn position_bits(count: usize) -> u32 {
    usize::BITS - count.saturating_sub(1).leading_zeros()
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub(super) fn read(fields: &mut ByteReader<'a>) -> Result<Self, Damage> {
        Ok(match fields.u8().unwrap_or(LOOSE) {
            LOOSE => Self::Loose,
            SIZED => Self::Sized { head: fields.varint()? },
            TABLE => {
                let (count, stride, head) = (fields.size()?, fields.size()?.max(1), fields.varint()?);
                Self::Table { count, stride, head, values: fields.take(count.saturating_mul(stride))? }
            }
            tag => Self::Number(NumberField {
                least_digits: tag - NUMBER,
                bits: u32::from(fields.u8()?).min(MAX_FIELD_BITS),
                base: fields.varint()?,
            }),
        })
    }

    /// A table of these variables, each with its stored bytes. It borrows `values`, which starts empty.
    pub(super) fn table(variables: &[(Variable<'_>, &[u8])], values: &'a mut Vec<u8>) -> Self {
        let head = variables.first().filter(|(first, _)| first.has_length()).map_or(0, |(first, _)| first.head);
        let head = if variables.iter().all(|(variable, _)| variable.head == head) { head } else { 0 };
        let kept = variables.iter().map(|&(variable, stored)| if head == 0 { stored } else { variable.body });
        let stride = kept.clone().map(<[u8]>::len).max().unwrap_or(0);
        for value in kept {
            values.extend_from_slice(value);
            values.resize(values.len() + stride - value.len(), 0);
        }
        Self::Table { count: variables.len(), stride, head, values }
    }

    pub(super) fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Loose => out.push(LOOSE),
            Self::Sized { head } => {
                out.push(SIZED);
                put_varint(out, head);
            }
            Self::Table { count, stride, head, values } => {
                out.push(TABLE);
                put_varint(out, count as u64);
                put_varint(out, stride as u64);
                put_varint(out, head);
                out.extend(values);
            }
            Self::Number(NumberField { least_digits, bits, base }) => {
                out.extend([NUMBER + least_digits, bits as u8]);
                put_varint(out, base);
            }
        }
    }

    /// `None` for a loose field.
    pub(super) fn bits(self) -> Option<u32> {
        match self {
            Self::Loose | Self::Sized { .. } => None,
            Self::Table { count, .. } => Some(position_bits(count)),
            Self::Number(number) => Some(number.bits),
        }
    }
}

impl PackedFields<'_> {
    /// The field of at most 56 bits that starts `offset` bits into the row. Past the last byte there are zeros.
    #[inline]
    pub fn get(self, offset: usize, bits: u32) -> u64 {
        word_at_bit(self.bytes, self.first_bit + offset) & ((1 << bits) - 1)
    }

    #[inline]
    pub(super) fn take(&mut self, bits: u32) -> u64 {
        let field = self.get(0, bits);
        self.first_bit += bits as usize;
        field
    }
}

impl<'a> Template<'a> {
    /// Each variable's marker and field.
    pub(super) fn slots(self) -> impl Iterator<Item = Result<(u8, Field<'a>), Damage>> {
        let mut fields = ByteReader::new(self.fields);
        markers(self.text).map(move |marker| Ok((marker, Field::read(&mut fields)?)))
    }

    /// The bits of a row's packed fields, and whether it has loose ones.
    pub fn row_size(self) -> Result<(u32, bool), Damage> {
        self.slots().try_fold((0, false), |(all, has_loose), slot| {
            Ok(slot?.1.bits().map_or((all, true), |bits| (all + bits, has_loose)))
        })
    }
}
