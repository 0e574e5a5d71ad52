//! Checksums and cryptographic digests of text.

use arrow::array::Array;
use grainlog_types::{ColumnType, Result};
use md5::{Digest, Md5};
use ring::digest::{self, Algorithm};

use crate::call::Call;
use crate::column::{byte_strings, fixed_column, integer_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("MD5", |call| digesting(call, Md5::output_size(), |bytes| Md5::digest(bytes))),
    define("SHA1", |call| sha(call, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    define("SHA256", |call| sha(call, &digest::SHA256)),
    define("SHA384", |call| sha(call, &digest::SHA384)),
    define("SHA512", |call| sha(call, &digest::SHA512)),
    define("SHA512_256", |call| sha(call, &digest::SHA512_256)),
    define("CRC32", crc).or(&["crc32"]),
];

/// A FixedString counts with the zeros at its end.
fn expect_bytes(call: Call<'_>) -> Result<()> {
    call.expect_count(1..=1)?;
    match call.ty(0) {
        ColumnType::String | ColumnType::FixedString(_) | ColumnType::Ipv6 => Ok(()),
        _ => Err(call.wrong_type(0, "a String")),
    }
}

fn digesting<T: AsRef<[u8]>>(
    call: Call<'_>,
    width: usize,
    digest: impl Fn(&[u8]) -> T + Send + Sync + 'static,
) -> Result<Function> {
    expect_bytes(call)?;
    Ok(Function::unary(ColumnType::FixedString(width), move |column| {
        let texts = byte_strings(column)?;
        fixed_column(width, (0..texts.len()).map(|row| digest(texts.value(row))))
    }))
}

fn sha(call: Call<'_>, algorithm: &'static Algorithm) -> Result<Function> {
    digesting(call, algorithm.output_len(), move |bytes| digest::digest(algorithm, bytes))
}

fn crc(call: Call<'_>) -> Result<Function> {
    expect_bytes(call)?;
    Ok(Function::unary(ColumnType::UInt32, |column| {
        let texts = byte_strings(column)?;
        let sums = (0..texts.len()).map(|row| crc32fast::hash(texts.value(row)).into());
        Ok(integer_column(sums.collect(), &ColumnType::UInt32))
    }))
}
