//! Values of a fixed number of bytes: FixedString and IPv6.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use grainlog_types::{Result, StringColumn};

use super::numbers::Integers;
use super::texts::strings;
use crate::meter::check_size;

/// Each value is filled up with zeros, or cut.
pub(crate) fn fixed_column<T: AsRef<[u8]>>(width: usize, values: impl ExactSizeIterator<Item = T>) -> Result<ArrayRef> {
    check_size(width * values.len())?;
    let mut bytes = vec![0; width * values.len()];
    for (place, value) in bytes.chunks_exact_mut(width).zip(values) {
        let length = value.as_ref().len().min(width);
        place[..length].copy_from_slice(&value.as_ref()[..length]);
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_new(width as i32, bytes.into(), None)?))
}

/// The values of a String or a FixedString column, the latter with all their zeros.
pub(crate) fn byte_strings(column: &dyn Array) -> Result<StringColumn> {
    column.as_fixed_size_binary_opt().map_or_else(|| strings(column).cloned(), |fixed| Ok(fixed.iter().collect()))
}

/// Without the zeros at its end.
pub(crate) fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}

/// The addresses of an IPv6 column, or those of an IPv4 column by their place within IPv6.
pub(crate) fn addresses(column: &dyn Array) -> Result<Vec<Ipv6Addr>> {
    Ok(match column.as_fixed_size_binary_opt() {
        Some(wide) => {
            (0..wide.len()).map(|row| <[u8; 16]>::try_from(wide.value(row)).unwrap_or_default().into()).collect()
        }
        None => Integers::of(column)?.bits.iter().map(|&bits| Ipv4Addr::from(bits as u32).to_ipv6_mapped()).collect(),
    })
}
