//! How each aggregate function is put to DataFusion's, and how their results become ours.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, ListArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, cast, nullif, take};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::{array_agg, count, min_max, sum};
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_expr::expressions::Column;
use grainlog_types::decimal::{MAX_PRECISION, power_of_ten};
use grainlog_types::{ColumnType, Result};

use super::sketch::{self, Frequent, Parameters, Quantiles, Uniq};
use super::{Aggregate, AggregateKind, quantile, top_k};
use crate::block_encoding::schema_of;
use crate::columns::{default_for_null, row_numbers, scatter, true_rows};
use crate::error::from_datafusion;
use crate::ordering;
use crate::syntax::ast::Direction;

pub(super) fn bind_function(
    function: Arc<AggregateUDF>,
    input: &DataType,
    distinct: bool,
) -> Result<Arc<AggregateFunctionExpr>> {
    let builder = AggregateExprBuilder::new(function, vec![Arc::new(Column::new("0", 0))]);
    let builder = builder.schema(schema_of([input.clone()])).alias("").with_distinct(distinct).ignore_nulls();
    builder.build().map(Arc::new).map_err(from_datafusion)
}

impl Aggregate {
    /// The functions to run over the prepared column. Each must pass over NULLs.
    pub(crate) fn accumulators(&self) -> Vec<Arc<AggregateUDF>> {
        match self.kind {
            _ if self.estimates => vec![self.sketch(false)],
            AggregateKind::Count | AggregateKind::Null => vec![count::count_udaf()],
            AggregateKind::Sum => vec![sum::sum_udaf()],
            AggregateKind::Avg => vec![sum::sum_udaf(), count::count_udaf()],
            AggregateKind::Max => vec![min_max::max_udaf()],
            AggregateKind::TopK => vec![top_k::function(self.parameters[0] as usize)],
            AggregateKind::Min
            | AggregateKind::Any
            | AggregateKind::AnyLast
            | AggregateKind::ArgMin
            | AggregateKind::ArgMax => vec![min_max::min_udaf()],
            AggregateKind::Quantile { .. } | AggregateKind::GroupArray => vec![array_agg::array_agg_udaf()],
        }
    }

    /// With `refuses_order`, it fails as if for lack of memory once its result would depend on the order of the rows.
    pub(super) fn sketch(&self, refuses_order: bool) -> Arc<AggregateUDF> {
        let is_whole = self.inputs[0].ty().is_integer();
        let parameters =
            Parameters { values: self.parameters.clone(), is_whole, refuses_order, may_spill: self.may_spill };
        match self.kind {
            AggregateKind::Quantile { .. } => sketch::function::<Quantiles>(parameters),
            AggregateKind::TopK => sketch::function::<Frequent>(parameters),
            _ => sketch::function::<Uniq>(parameters),
        }
    }

    /// [`Self::accumulators`], bound to the type of the prepared column. Without `distinct`, that has no repeats.
    pub(crate) fn functions(&self, input: &DataType, distinct: bool) -> Result<Vec<Arc<AggregateFunctionExpr>>> {
        self.accumulators().into_iter().map(|function| bind_function(function, input, distinct)).collect()
    }

    /// The type of what [`Self::prepare`] gives.
    pub(crate) fn prepared_type(&self) -> Result<DataType> {
        let no_rows: Vec<_> = self.inputs.iter().map(|input| input.ty().defaults(0)).collect();
        Ok(self.prepare(&no_rows, 0, 0)?.data_type().clone())
    }

    /// Whether its accumulators must see each value once.
    pub(crate) fn is_distinct(&self) -> bool {
        self.distinct && !self.estimates
    }

    pub(crate) fn totals_distinct_floats(&self) -> bool {
        self.distinct && matches!(self.kind, AggregateKind::Sum | AggregateKind::Avg) && self.inputs[0].ty().is_float()
    }

    /// The column for the accumulators, with NULL in each row to pass over. `first_row` numbers the stream's rows.
    pub(crate) fn prepare(&self, inputs: &[ArrayRef], rows: usize, first_row: u64) -> Result<ArrayRef> {
        let (arguments, condition) = inputs.split_at(self.arguments().len());
        let mut kept = arguments
            .iter()
            .fold(None, |kept, column| NullBuffer::union(kept.as_ref(), column.logical_nulls().as_ref()));
        if let ([condition], Some(expr)) = (condition, self.inputs.last()) {
            let passed = NullBuffer::new(true_rows(&grainlog_functions::truth(condition, expr.ty())?));
            kept = NullBuffer::union(kept.as_ref(), Some(&passed));
        }
        let ty = self.arguments().first().map_or(&ColumnType::Nothing, |argument| argument.ty().base());
        let values = match self.kind {
            AggregateKind::Count | AggregateKind::Null if !self.distinct || *ty == ColumnType::Nothing => {
                return Ok(Arc::new(BooleanArray::new(BooleanBuffer::new_unset(rows), kept)));
            }
            AggregateKind::Count if arguments.len() > 1 || ty.is_nested() => {
                let keys = arguments.iter().map(|column| ordering::sort_key(column, Direction::default()));
                ordering::encode(&keys.map(|key| Ok((key?, SortOptions::default()))).collect::<Result<Vec<_>>>()?)?
            }
            AggregateKind::Count | AggregateKind::Min | AggregateKind::Max if ty.is_float() => {
                ordering::float_ranks(&arguments[0], self.direction())?
            }
            AggregateKind::Sum | AggregateKind::Avg if ty.is_float() => cast(&arguments[0], &DataType::Float64)?,
            AggregateKind::Sum | AggregateKind::Avg if ty.is_decimal() => {
                cast(&arguments[0], &ColumnType::Decimal(MAX_PRECISION, 0).arrow_type())?
            }
            AggregateKind::Sum | AggregateKind::Avg if ty.is_signed_integer() => cast(&arguments[0], &DataType::Int64)?,
            AggregateKind::Sum | AggregateKind::Avg => cast(&arguments[0], &DataType::UInt64)?,
            AggregateKind::Any | AggregateKind::AnyLast | AggregateKind::ArgMin | AggregateKind::ArgMax => {
                ordering::encode(&self.contest(arguments, first_row)?)?
            }
            AggregateKind::TopK => ordering::encode(&[(arguments[0].clone(), SortOptions::default())])?,
            AggregateKind::Quantile { .. } if self.estimates => cast(&arguments[0], &DataType::Float64)?,
            _ => arguments[0].clone(),
        };
        let values = if self.estimates && self.kind == AggregateKind::Count { Uniq::hashes(values)? } else { values };
        match kept {
            Some(kept) if kept.null_count() > values.null_count() => {
                Ok(nullif(&values, &BooleanArray::new(!kept.inner(), None))?)
            }
            _ => Ok(values),
        }
    }

    /// The order in which the wanted value comes first, and NaN last.
    pub(super) fn direction(&self) -> Direction {
        Direction { descending: matches!(self.kind, AggregateKind::Max | AggregateKind::ArgMax), nulls_first: false }
    }

    /// Columns whose least row holds the wanted value in its last: any key, the row's number, and the value.
    fn contest(&self, arguments: &[ArrayRef], first_row: u64) -> Result<Vec<(ArrayRef, SortOptions)>> {
        let mut columns = Vec::with_capacity(3);
        if let Some(key) = arguments.get(1) {
            columns.push((ordering::sort_key(key, self.direction())?, self.direction().options()));
        }
        let arrival = SortOptions { descending: self.kind == AggregateKind::AnyLast, nulls_first: false };
        columns.push((row_numbers(first_row, arguments[0].len()), arrival));
        columns.push((arguments[0].clone(), SortOptions::default()));
        Ok(columns)
    }

    /// `results` has a column for each accumulator. A group with no rows to count gets the type's default.
    pub(crate) fn finish(&self, results: &[ArrayRef]) -> Result<ArrayRef> {
        let result = &results[0];
        match self.kind {
            AggregateKind::Null => Ok(self.ty.defaults(result.len())),
            AggregateKind::Count => default_for_null(cast(result, &DataType::UInt64)?, &self.ty),
            AggregateKind::Min | AggregateKind::Max if self.ty.is_float() => {
                default_for_null(ordering::floats_from_ranks(result, &self.ty.arrow_type())?, &self.ty)
            }
            AggregateKind::Sum | AggregateKind::Min | AggregateKind::Max => default_for_null(result.clone(), &self.ty),
            AggregateKind::Avg => self.average(result, &results[1]),
            AggregateKind::Any | AggregateKind::AnyLast | AggregateKind::ArgMin | AggregateKind::ArgMax => {
                let samples: Vec<_> = self.arguments().iter().map(|argument| argument.ty().defaults(0)).collect();
                let winners = ordering::decode(result, &self.contest(&samples, 0)?)?;
                scatter(&winners[winners.len() - 1], arrow::compute::is_not_null(result)?.values(), &self.ty)
            }
            AggregateKind::Quantile { .. } if self.estimates => {
                quantile::shape(result.as_fixed_size_list().values(), self.parameters.len(), false, &self.ty)
            }
            AggregateKind::Quantile { exact, .. } => {
                quantile::finish(result.as_list(), &self.parameters, exact, &self.ty)
            }
            AggregateKind::GroupArray => self.first_items(result.as_list(), result.as_list::<i32>().values()),
            AggregateKind::TopK => {
                let like = [(self.inputs[0].ty().defaults(0), SortOptions::default())];
                self.first_items(result.as_list(), &ordering::decode(result.as_list::<i32>().values(), &like)?[0])
            }
        }
    }

    fn average(&self, sums: &ArrayRef, counts: &ArrayRef) -> Result<ArrayRef> {
        let sums = cast(sums, &DataType::Float64)?;
        let per_one = power_of_ten(self.inputs[0].ty().scale()) as f64;
        let of_no_rows = Some(f64::NAN).filter(|_| !self.ty.is_nullable());
        let pairs = sums.as_primitive::<Float64Type>().iter().zip(counts.as_primitive::<Int64Type>().values());
        let averages = pairs.map(|(sum, count)| sum.map(|sum| sum / per_one / *count as f64).or(of_no_rows));
        Ok(Arc::new(averages.collect::<Float64Array>()))
    }

    /// `items` stand in for the lists' own.
    fn first_items(&self, lists: &ListArray, items: &ArrayRef) -> Result<ArrayRef> {
        let most = self.parameters.first().map_or(usize::MAX, |most| *most as usize);
        let length = |row| if lists.is_null(row) { 0 } else { most.min(lists.value_length(row) as usize) };
        let starts = lists.value_offsets();
        let kept = (0..lists.len()).flat_map(|row| (starts[row] as u32..).take(length(row)));
        let items = take(items, &UInt32Array::from_iter_values(kept), None)?;
        let offsets = OffsetBuffer::from_lengths((0..lists.len()).map(length));
        Ok(Arc::new(ListArray::try_new(ColumnType::arrow_item(self.inputs[0].ty()), offsets, items, None)?))
    }
}
