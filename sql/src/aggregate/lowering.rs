//! How each aggregate function is put to DataFusion's, and how their results become ours.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, ListArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, cast, nullif, take};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::{array_agg, count, min_max, sum};
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;
use grainlog_types::decimal::{MAX_PRECISION, power_of_ten};
use grainlog_types::{ColumnType, Result};

use super::grouped::bind_function;
use super::name::{Over, WeightedMethod};
use super::sketch::{self, Frequent, Histogram, Members, Parameters, Quantiles, Uniq, Weighted};
use super::{Aggregate, AggregateKind, quantile, top_k};
use crate::columns::{default_for_null, row_numbers, scatter, true_rows};
use crate::error::from_datafusion;
use crate::ordering;
use crate::syntax::ast::Direction;

impl Aggregate {
    /// How many functions run over the prepared column.
    pub(crate) fn accumulator_count(&self) -> usize {
        1 + usize::from(self.kind == AggregateKind::Avg)
    }

    /// Each must pass over NULLs.
    fn accumulators(&self) -> Result<Vec<Arc<AggregateUDF>>> {
        Ok(match self.kind {
            AggregateKind::WeightedQuantile { .. } | AggregateKind::Histogram => vec![self.sketch(false)?],
            _ if self.has_sketch => vec![self.sketch(false)?],
            AggregateKind::Count | AggregateKind::Null => vec![count::count_udaf()],
            AggregateKind::Sum => vec![sum::sum_udaf()],
            AggregateKind::Avg => vec![sum::sum_udaf(), count::count_udaf()],
            AggregateKind::Max => vec![min_max::max_udaf()],
            AggregateKind::TopK | AggregateKind::GroupUniqArray => {
                vec![top_k::function(self.most_items(), self.kind == AggregateKind::TopK)]
            }
            AggregateKind::Min
            | AggregateKind::Any
            | AggregateKind::AnyLast
            | AggregateKind::ArgMin
            | AggregateKind::ArgMax => vec![min_max::min_udaf()],
            AggregateKind::Quantile { .. } | AggregateKind::GroupArray => vec![array_agg::array_agg_udaf()],
        })
    }

    fn most_items(&self) -> usize {
        self.parameters.first().map_or(usize::MAX, |most| *most as usize)
    }

    /// With `refuses_order`, it fails as if for lack of memory once its result would depend on the order of the rows.
    pub(super) fn sketch(&self, refuses_order: bool) -> Result<Arc<AggregateUDF>> {
        let (values, value_type) = (self.parameters.clone(), self.inputs[0].ty().base().clone());
        let parameters = Parameters { kind: self.kind, values, value_type, refuses_order, may_spill: self.may_spill };
        let function = match self.kind {
            AggregateKind::Quantile { .. } => sketch::function::<Quantiles>(parameters),
            AggregateKind::WeightedQuantile { .. } => sketch::function::<Weighted>(parameters),
            AggregateKind::Histogram => sketch::function::<Histogram>(parameters),
            AggregateKind::GroupUniqArray => sketch::function::<Members>(parameters),
            AggregateKind::TopK => sketch::function::<Frequent>(parameters),
            _ => sketch::function::<Uniq>(parameters),
        };
        function.map_err(from_datafusion)
    }

    /// The functions to run over a prepared column of this type. Without `distinct`, that has no repeats.
    pub(crate) fn functions(&self, input: &DataType, distinct: bool) -> Result<Vec<Arc<AggregateFunctionExpr>>> {
        if self.over != Over::Rows {
            return self.functions_of_elements(input);
        }
        self.accumulators()?.into_iter().map(|function| bind_function(function, input, distinct)).collect()
    }

    /// The type of what [`Self::prepare`] gives.
    pub(crate) fn prepared_type(&self) -> Result<DataType> {
        let no_rows: Vec<_> = self.inputs.iter().map(|input| input.ty().defaults(0)).collect();
        Ok(self.prepare(&no_rows, 0, 0)?.data_type().clone())
    }

    /// Whether its accumulators must see each value once.
    pub(crate) fn is_distinct(&self) -> bool {
        self.distinct && !self.has_sketch && self.over == Over::Rows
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
            _ if self.over != Over::Rows => self.prepare_elements(arguments, first_row)?,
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
            AggregateKind::WeightedQuantile { method, .. } => Weighted::pairs(method, arguments, ty)?,
            AggregateKind::Histogram => Weighted::pairs(WeightedMethod::Exact, arguments, &ColumnType::Float64)?,
            AggregateKind::GroupUniqArray if *ty == ColumnType::String => arguments[0].clone(),
            AggregateKind::TopK | AggregateKind::GroupUniqArray => {
                ordering::encode(&[(arguments[0].clone(), SortOptions::default())])?
            }
            AggregateKind::Quantile { .. } if self.has_sketch => cast(&arguments[0], &DataType::Float64)?,
            _ => arguments[0].clone(),
        };
        let is_uniq = self.has_sketch && self.kind == AggregateKind::Count && self.over == Over::Rows;
        let values = if is_uniq { Uniq::hashes(values)? } else { values };
        match kept {
            Some(kept) if kept.null_count() > 0 && values.nulls() != Some(&kept) => {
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
            _ if self.over != Over::Rows => self.finish_elements(results),
            AggregateKind::Null => Ok(self.ty.defaults(result.len())),
            AggregateKind::Count => default_for_null(cast(result, &DataType::UInt64)?, &self.ty),
            AggregateKind::Min | AggregateKind::Max if self.ty.is_float() => {
                default_for_null(ordering::floats_from_ranks(result, &self.ty.arrow_type())?, &self.ty)
            }
            AggregateKind::Sum | AggregateKind::Min | AggregateKind::Max => default_for_null(result.clone(), &self.ty),
            AggregateKind::Histogram => Ok(result.clone()),
            AggregateKind::Avg => self.average(result, &results[1]),
            AggregateKind::Any | AggregateKind::AnyLast | AggregateKind::ArgMin | AggregateKind::ArgMax => {
                let samples: Vec<_> = self.arguments().iter().map(|argument| argument.ty().defaults(0)).collect();
                let winners = ordering::decode(result, &self.contest(&samples, 0)?)?;
                scatter(&winners[winners.len() - 1], arrow::compute::is_not_null(result)?.values(), &self.ty)
            }
            AggregateKind::Quantile { .. } if self.has_sketch => {
                quantile::shape(result.as_fixed_size_list().values(), self.parameters.len(), false, &self.ty)
            }
            AggregateKind::Quantile { exact, .. } => {
                quantile::finish(result.as_list(), &self.parameters, exact, &self.ty)
            }
            AggregateKind::WeightedQuantile { method, .. } => {
                let quantiles = Weighted::quantiles(result, method, self.inputs[0].ty().base());
                quantile::shape(&quantiles, self.parameters.len(), method == WeightedMethod::Exact, &self.ty)
            }
            AggregateKind::GroupArray => self.first_items(result.as_list(), result.as_list::<i32>().values()),
            AggregateKind::GroupUniqArray if *self.inputs[0].ty().base() == ColumnType::String => {
                self.first_items(result.as_list(), result.as_list::<i32>().values())
            }
            AggregateKind::TopK | AggregateKind::GroupUniqArray => {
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
        let most = self.most_items();
        let length = |row| if lists.is_null(row) { 0 } else { most.min(lists.value_length(row) as usize) };
        let starts = lists.value_offsets();
        let kept = (0..lists.len()).flat_map(|row| (starts[row] as u32..).take(length(row)));
        let items = take(items, &UInt32Array::from_iter_values(kept), None)?;
        let offsets = OffsetBuffer::from_lengths((0..lists.len()).map(length));
        Ok(Arc::new(ListArray::try_new(ColumnType::arrow_item(self.inputs[0].ty()), offsets, items, None)?))
    }
}
