//! Hashes that match ClickHouse's bit for bit, so that a sample taken by one is the same in both.

use arrow::array::{Array, ArrayRef, AsArray};
use grainlog_types::{ColumnType, PhysicalType, Result, decimal, uuid_from_column};
use md5::{Digest, Md5};
use siphasher::sip::SipHasher24;
use xxhash_rust::{xxh3, xxh32, xxh64};

use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, Lists, Texts, integer_column, members};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("cityHash64", |call| hash(call, Hash { mixes_numbers: true, ..wide(naive_cityhash::cityhash64, fold) })),
    define("sipHash64", |call| hash(call, wide(sip_hash, |a, b| sip_hash(&side_by_side(a, b))))),
    define("halfMD5", |call| hash(call, wide(half_md5, |a, b| half_md5(&side_by_side(a, b))))),
    define("xxHash64", |call| hash(call, wide(|bytes| xxh64::xxh64(bytes, 0), fold))),
    define("xxh3", |call| hash(call, wide(xxh3::xxh3_64, fold))),
    define("xxHash32", |call| {
        let narrow = wide(|bytes| xxh32::xxh32(bytes, 0).into(), |a, b| int_hash_32((a as u32).into()) ^ b);
        hash(call, Hash { result: ColumnType::UInt32, of_integer: int_hash_32, ..narrow })
    }),
    define("intHash32", |call| int_hash(call, ColumnType::UInt32, int_hash_32)),
    define("intHash64", |call| int_hash(call, ColumnType::UInt64, int_hash_64)),
];

/// What each of ClickHouse's hashes gives for no arguments.
const OF_NOTHING: u64 = 0xE28D_BDE7_FE22_E41C;
/// For a NULL within an array, a map or a tuple.
const OF_NULL: u64 = 0xC58A_D2DA_03D9_A871;

struct Hash {
    result: ColumnType,
    of_bytes: fn(&[u8]) -> u64,
    /// For the length of an array.
    of_integer: fn(u64) -> u64,
    /// Whether a number of up to 64 bits goes through `of_integer` too, and not as bytes.
    mixes_numbers: bool,
    /// Adds the hash of a further value to that of those before it.
    combine: fn(u64, u64) -> u64,
}

fn wide(of_bytes: fn(&[u8]) -> u64, combine: fn(u64, u64) -> u64) -> Hash {
    Hash { result: ColumnType::UInt64, of_bytes, of_integer: int_hash_64, mixes_numbers: false, combine }
}

fn sip_hash(bytes: &[u8]) -> u64 {
    SipHasher24::new().hash(bytes)
}

fn half_md5(bytes: &[u8]) -> u64 {
    (u128::from_be_bytes(Md5::digest(bytes).into()) >> 64) as u64
}

fn side_by_side(first: u64, second: u64) -> [u8; 16] {
    (u128::from(first) | (u128::from(second) << 64)).to_le_bytes()
}

/// MurmurHash3's finalizer, with ClickHouse's seed.
fn int_hash_64(bits: u64) -> u64 {
    let mix = |bits: u64| bits ^ (bits >> 33);
    mix(mix(mix(bits ^ 0x4CF2_D2BA_AE6D_A887).wrapping_mul(0xFF51_AFD7_ED55_8CCD)).wrapping_mul(0xC4CE_B9FE_1A85_EC53))
}

/// Thomas Wang's hash of 64 bits to 32, with rotations for its right shifts, and ClickHouse's seed.
fn int_hash_32(bits: u64) -> u64 {
    let (bits, mix) = (bits ^ 0x75D9_543D_E018_BF45, |bits: u64, by| bits ^ bits.rotate_right(by));
    mix(mix(mix((!bits).wrapping_add(bits << 18), 31).wrapping_mul(21), 11).wrapping_mul(65), 22) & u64::from(u32::MAX)
}

/// CityHash's fold of 128 bits into 64.
fn fold(low: u64, high: u64) -> u64 {
    const FACTOR: u64 = 0x9DDF_EA08_EB38_2D69;
    let mix = |bits: u64| bits.wrapping_mul(FACTOR) ^ (bits.wrapping_mul(FACTOR) >> 47);
    mix(high ^ mix(low ^ high)).wrapping_mul(FACTOR)
}

impl Hash {
    /// Adds a column to each row's hash so far, if there is one. One value alone stands for every row.
    fn add(&self, so_far: Option<Vec<u64>>, column: &ArrayRef, ty: &ColumnType, rows: usize) -> Result<Vec<u64>> {
        let joined = |own: Vec<u64>, so_far: Option<Vec<u64>>| match so_far {
            Some(so_far) => {
                so_far.into_iter().zip(own.into_iter().cycle()).map(|(a, b)| (self.combine)(a, b)).collect()
            }
            None if own.len() == rows => own,
            None => vec![own[0]; rows],
        };
        let item = match ty.physical() {
            PhysicalType::Tuple([]) => return Ok(so_far.unwrap_or_else(|| vec![OF_NOTHING; rows])),
            PhysicalType::Tuple(types) => {
                let add = |so_far, (column, ty)| self.add(so_far, column, ty, rows).map(Some);
                return Ok(members(column)?.iter().zip(types).try_fold(so_far, add)?.unwrap_or_default());
            }
            PhysicalType::Array(item) => item.clone(),
            PhysicalType::Map(key, value) => ColumnType::Tuple([key, value].into_iter().cloned().collect()),
            _ => {
                let mut own = self.of_scalars(column, ty)?;
                if let Some(nulls) = column.logical_nulls() {
                    own.iter_mut().zip(&nulls).filter(|(_, is_valid)| !is_valid).for_each(|(hash, _)| *hash = OF_NULL);
                }
                return Ok(joined(own, so_far));
            }
        };
        let lists = Lists::of(column)?;
        let items = self.add(None, &lists.items, &item, lists.items.len())?;
        let mut hashes =
            joined(lists.offsets.lengths().map(|length| (self.of_integer)(length as u64)).collect(), so_far);
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = items[lists.range(row)].iter().copied().fold(*hash, self.combine);
        }
        Ok(hashes)
    }

    /// A value's bytes are those that ClickHouse holds it in.
    fn of_scalars(&self, column: &ArrayRef, ty: &ColumnType) -> Result<Vec<u64>> {
        let (rows, of_bytes) = (0..column.len(), self.of_bytes);
        Ok(match ty.physical() {
            PhysicalType::Nothing => vec![OF_NULL; rows.len()],
            PhysicalType::String => {
                let texts = Texts::of(column)?;
                rows.map(|row| of_bytes(texts.bytes(row))).collect()
            }
            PhysicalType::FixedBytes(_) => {
                let hash = |bytes: &[u8]| match bytes.try_into() {
                    Ok(bytes) if *ty.base() == ColumnType::Uuid => {
                        let (high, low) = uuid_from_column(bytes).as_u64_pair();
                        of_bytes(&side_by_side(high, low))
                    }
                    _ => of_bytes(bytes),
                };
                rows.map(|row| hash(column.as_fixed_size_binary().value(row))).collect()
            }
            PhysicalType::Int128 => {
                decimal::units(column)?.iter().map(|units| of_bytes(&units.to_le_bytes())).collect()
            }
            // To ClickHouse, a DateTime64 is a Decimal, and so no plain number.
            _ if self.mixes_numbers && !matches!(ty.base(), ColumnType::Decimal(..) | ColumnType::DateTime64(..)) => {
                Integers::bits_of(column)?.iter().copied().map(self.of_integer).collect()
            }
            _ => {
                let width = column.data_type().primitive_width().unwrap_or(1);
                Integers::bits_of(column)?.iter().map(|bits| of_bytes(&bits.to_le_bytes()[..width])).collect()
            }
        })
    }
}

fn hash(call: Call<'_>, hash: Hash) -> Result<Function> {
    let types = call.types();
    Ok(Function::new(hash.result.clone(), move |operands, rows| {
        let mut hashes = None;
        for (operand, ty) in operands.iter().zip(&types) {
            hashes = Some(hash.add(hashes, operand.array(), ty, rows)?);
        }
        let hashes = hashes.unwrap_or_else(|| vec![OF_NOTHING; rows]);
        Ok(integer_column(hashes.into_iter().map(|hash| hash as i64).collect(), &hash.result))
    }))
}

fn int_hash(call: Call<'_>, result: ColumnType, hash: fn(u64) -> u64) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[])?;
    Ok(Function::unary(result.clone(), move |column| {
        Ok(integer_column(Integers::of(column)?.bits.iter().map(|&bits| hash(bits as u64) as i64).collect(), &result))
    }))
}
