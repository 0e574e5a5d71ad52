//! Hashes that match ClickHouse's bit for bit, so that a sample taken by one is the same in both.

use arrow::array::{Array, ArrayRef};
use grainlog_types::{ColumnType, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, byte_strings, integer_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[define("cityHash64", city_hash), define("intHash64", int_hash)];

/// MurmurHash3's finalizer, with ClickHouse's seed.
fn hash_integer(bits: u64) -> u64 {
    let mix = |bits: u64| bits ^ (bits >> 33);
    mix(mix(mix(bits ^ 0x4CF2_D2BA_AE6D_A887).wrapping_mul(0xFF51_AFD7_ED55_8CCD)).wrapping_mul(0xC4CE_B9FE_1A85_EC53))
}

/// CityHash's fold of 128 bits into 64.
fn combine(low: u64, high: u64) -> u64 {
    const FACTOR: u64 = 0x9DDF_EA08_EB38_2D69;
    let mix = |bits: u64| bits.wrapping_mul(FACTOR) ^ (bits.wrapping_mul(FACTOR) >> 47);
    mix(high ^ mix(low ^ high)).wrapping_mul(FACTOR)
}

fn hashes(column: &ArrayRef) -> Result<Vec<u64>> {
    Ok(match byte_strings(column) {
        Ok(texts) => (0..texts.len()).map(|row| naive_cityhash::cityhash64(texts.value(row))).collect(),
        Err(_) => Integers::bits_of(column)?.iter().copied().map(hash_integer).collect(),
    })
}

fn city_hash(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    let is_hashable = |ty: &ColumnType| {
        use ColumnType::{DateTime, Enum, FixedString, Ipv4, Ipv6, String};
        ArgumentKind::Number.includes(ty)
            || ty.is_date()
            || matches!(ty, String | FixedString(_) | DateTime(_) | Enum(_) | Ipv4 | Ipv6)
    };
    if let Some(at) = call.types().iter().position(|ty| !is_hashable(ty)) {
        return Err(call.wrong_type(at, "a number, a String, an Enum, an address, a Date or a DateTime"));
    }
    Ok(Function::new(ColumnType::UInt64, |operands, rows| {
        let columns = operands.iter().map(|operand| hashes(operand.array())).collect::<Result<Vec<_>>>()?;
        let in_row = |row| operands.iter().zip(&columns).map(move |(operand, hashes)| hashes[operand.index(row)]);
        let hash = |row| in_row(row).reduce(combine).unwrap_or_default() as i64;
        Ok(integer_column((0..rows).map(hash).collect(), &ColumnType::UInt64))
    }))
}

fn int_hash(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[])?;
    Ok(Function::unary(ColumnType::UInt64, |column| {
        let hash = |&bits: &i64| hash_integer(bits as u64) as i64;
        Ok(integer_column(Integers::of(column)?.bits.iter().map(hash).collect(), &ColumnType::UInt64))
    }))
}
