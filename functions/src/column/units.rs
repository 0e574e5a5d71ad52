//! Exact numbers of any type as counts of a power of ten, so that a kernel for Decimals is written once.

use std::cmp::Ordering;

use arrow::array::Array;
use arrow::buffer::ScalarBuffer;
use grainlog_types::decimal::{self, power_of_ten};
use grainlog_types::text::{Scaled, scale_float};
use grainlog_types::{ColumnType, Result, TypeFamily};

use super::numbers::Integers;

/// A column of Decimals, integers, Bools or times, in units of 10^-`scale`. One value alone stands for every row.
pub(crate) struct Units {
    pub(crate) values: ScalarBuffer<i128>,
    pub(crate) scale: u8,
}

impl Units {
    pub(crate) fn can_hold(ty: &ColumnType) -> bool {
        matches!(ty.family(), TypeFamily::Decimal | TypeFamily::Integer | TypeFamily::Bool | TypeFamily::DateTime)
    }

    pub(crate) fn of(column: &dyn Array, ty: &ColumnType) -> Result<Self> {
        let values = if ty.is_decimal() {
            decimal::units(column)?
        } else {
            let integers = Integers::of(column)?;
            (0..column.len()).map(|row| integers.exact(row)).collect()
        };
        Ok(Self { values, scale: ty.scale() })
    }

    #[inline]
    pub(crate) fn at(&self, row: usize) -> i128 {
        self.values[if self.values.len() == 1 { 0 } else { row }]
    }

    /// The value in units of another scale, cut towards zero. `None` if that is beyond 128 bits.
    #[inline]
    pub(crate) fn rescaled(&self, row: usize, scale: u8) -> Option<Scaled> {
        let (units, factor) = (self.at(row), power_of_ten(scale.abs_diff(self.scale)));
        Some(if scale >= self.scale {
            Scaled { whole: units.checked_mul(factor)?, is_exact: true }
        } else {
            Scaled { whole: units / factor, is_exact: units % factor == 0 }
        })
    }

    pub(crate) fn against(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.against_scaled(row, other.rescaled(other_row, self.scale), other.at(other_row) < 0)
    }

    /// A float counts as the digits that it is written with, so 0.1 equals a Decimal's 0.1.
    pub(crate) fn against_float(&self, row: usize, float: f64) -> Option<Ordering> {
        let rough = decimal::to_float(self.at(row), self.scale);
        // Finding the digits is slow, and only a near tie needs them.
        if (rough - float).abs() <= rough.abs() * 1e-14 {
            return Some(self.against_scaled(row, scale_float(float, self.scale), float < 0.0));
        }
        rough.partial_cmp(&float)
    }

    /// `other` is in these units, or `None` if it is too far from zero for them.
    fn against_scaled(&self, row: usize, other: Option<Scaled>, is_negative: bool) -> Ordering {
        let if_nearer_zero = if is_negative { Ordering::Greater } else { Ordering::Less };
        other.map_or(if_nearer_zero, |other| {
            self.at(row).cmp(&other.whole).then(if other.is_exact { Ordering::Equal } else { if_nearer_zero })
        })
    }
}
