//! Random values. An argument is ignored: it only tells two calls apart.

use arrow::array::ArrayRef;
use fastrand::Rng;
use grainlog_types::{ColumnType, Result};
use uuid::Uuid;

use crate::call::Call;
use crate::column::{float_column, integer_column, uuid_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("rand", |call| random(call, ColumnType::UInt32, integers)).or(&["rand", "rand32"]).raw(),
    define("rand64", |call| random(call, ColumnType::UInt64, integers)).raw(),
    define("randCanonical", |call| random(call, ColumnType::Float64, fractions)).raw(),
    define("generateUUIDv4", |call| random(call, ColumnType::Uuid, uuids)).raw(),
];

fn random(call: Call<'_>, ty: ColumnType, generate: fn(usize, &ColumnType) -> ArrayRef) -> Result<Function> {
    call.expect_count(0..=1)?;
    Ok(Function::new(ty.clone(), move |_, rows| Ok(generate(rows, &ty))).nondeterministic())
}

fn integers(rows: usize, ty: &ColumnType) -> ArrayRef {
    let mut rng = Rng::new();
    integer_column((0..rows).map(|_| rng.i64(..)).collect(), ty)
}

fn fractions(rows: usize, ty: &ColumnType) -> ArrayRef {
    let mut rng = Rng::new();
    float_column((0..rows).map(|_| rng.f64()).collect(), ty)
}

fn uuids(rows: usize, _: &ColumnType) -> ArrayRef {
    uuid_column((0..rows).map(|_| Uuid::new_v4()))
}
