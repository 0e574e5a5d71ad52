//! ClickHouse's order of values, put in terms that Arrow and DataFusion sort rightly.
//!
//! They hold NaN to be the greatest float and -0 to be less than 0, and few of their kernels take nested types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Field, Float64Type, UInt64Type};
use arrow::row::{RowConverter, SortField};
use grainlog_types::Result;

use crate::syntax::ast::Direction;

const SIGN: u64 = 1 << 63;

impl Direction {
    pub(crate) fn options(self) -> SortOptions {
        SortOptions { descending: self.descending, nulls_first: self.nulls_first }
    }

    fn nan_is_greatest(self) -> bool {
        self.descending == self.nulls_first
    }
}

/// A flat column that Arrow, given `direction.options()`, sorts as ClickHouse sorts `column`.
pub(crate) fn sort_key(column: &ArrayRef, direction: Direction) -> Result<ArrayRef> {
    let key = without_floats(column, direction)?;
    if !key.data_type().is_nested() {
        return Ok(key);
    }
    encode(&[(key, SortOptions { descending: false, nulls_first: !direction.nan_is_greatest() })])
}

fn without_floats(column: &ArrayRef, direction: Direction) -> Result<ArrayRef> {
    let list = |offsets: &OffsetBuffer<i32>, items: &ArrayRef, nulls: Option<&NullBuffer>| -> Result<ArrayRef> {
        let items = without_floats(items, direction)?;
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(field, offsets.clone(), items, nulls.cloned())?))
    };
    match column.data_type() {
        // Adding zero turns -0 into 0.
        DataType::Float32 | DataType::Float64 => map_floats(column, |value| rank(value + 0.0, direction)),
        DataType::Null => Ok(Arc::new(BooleanArray::new_null(column.len()))),
        DataType::List(_) => list(column.as_list::<i32>().offsets(), column.as_list::<i32>().values(), column.nulls()),
        DataType::Map(..) => {
            let entries: ArrayRef = Arc::new(column.as_map().entries().clone());
            list(column.as_map().offsets(), &entries, column.nulls())
        }
        DataType::Struct(_) => {
            let members = column.as_struct().columns().iter().map(|member| without_floats(member, direction));
            let members = members.collect::<Result<Vec<_>>>()?;
            let fields = members.iter().map(|member| Field::new("", member.data_type().clone(), true)).collect();
            Ok(Arc::new(StructArray::try_new_with_length(fields, members, column.nulls().cloned(), column.len())?))
        }
        _ => Ok(column.clone()),
    }
}

/// Integers that order as the floats do, with NaN where `direction` puts it. [`floats_from_ranks`] undoes it.
pub(crate) fn float_ranks(column: &ArrayRef, direction: Direction) -> Result<ArrayRef> {
    map_floats(column, |value| rank(value, direction))
}

fn map_floats(column: &ArrayRef, map: impl Fn(f64) -> u64) -> Result<ArrayRef> {
    Ok(Arc::new(cast(column, &DataType::Float64)?.as_primitive::<Float64Type>().unary::<_, UInt64Type>(map)))
}

/// The least and the greatest rank are both NaN's.
fn rank(value: f64, direction: Direction) -> u64 {
    match value.to_bits() {
        _ if value.is_nan() && direction.nan_is_greatest() => u64::MAX,
        _ if value.is_nan() => 0,
        bits if bits & SIGN == 0 => bits | SIGN,
        bits => !bits,
    }
}

pub(crate) fn floats_from_ranks(ranks: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let float = |rank: u64| f64::from_bits(if rank & SIGN == 0 { !rank } else { rank ^ SIGN });
    Ok(cast(&ranks.as_primitive::<UInt64Type>().unary::<_, Float64Type>(float), to)?)
}

/// Each row as bytes that compare as its values do, one column after the other.
pub(crate) fn encode(columns: &[(ArrayRef, SortOptions)]) -> Result<ArrayRef> {
    let arrays: Vec<_> = columns.iter().map(|(column, _)| column.clone()).collect();
    let rows = converter(columns)?.convert_columns(&arrays)?;
    Ok(Arc::new(LargeBinaryArray::from_iter_values(rows.iter())))
}

/// Undoes [`encode`] for the rows that are not NULL. `like` gives the types and options that they were encoded with.
pub(crate) fn decode(encoded: &ArrayRef, like: &[(ArrayRef, SortOptions)]) -> Result<Vec<ArrayRef>> {
    let converter = converter(like)?;
    let parser = converter.parser();
    Ok(converter.convert_rows(encoded.as_binary::<i64>().iter().flatten().map(|bytes| parser.parse(bytes)))?)
}

fn converter(columns: &[(ArrayRef, SortOptions)]) -> Result<RowConverter> {
    let fields =
        columns.iter().map(|(column, options)| SortField::new_with_options(column.data_type().clone(), *options));
    Ok(RowConverter::new(fields.collect())?)
}
