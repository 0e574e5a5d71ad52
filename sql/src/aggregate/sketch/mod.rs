//! The aggregates that keep a summary of their own for each group, and can be fed within the scan. Those that estimate
//! are exact while their values are few, and then keep to a bounded size.

mod frequent;
mod histogram;
mod members;
mod quantiles;
mod uniq;
mod weighted;

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray};
use arrow::datatypes::{DataType, Field};
use datafusion_common::{DataFusionError, Result, internal_datafusion_err};
use datafusion_expr::{AggregateUDF, EmitTo, GroupsAccumulator};
use grainlog_types::ColumnType;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) use self::frequent::Frequent;
pub(super) use self::histogram::Histogram;
pub(super) use self::members::Members;
pub(super) use self::quantiles::Quantiles;
pub(super) use self::uniq::Uniq;
pub(super) use self::weighted::Weighted;
use super::grouped;
use super::name::AggregateKind;

#[derive(Clone)]
pub(super) struct Parameters {
    pub(super) kind: AggregateKind,
    /// The levels of a quantile, or the most items of an array.
    pub(super) values: Vec<f64>,
    /// Of the first argument.
    pub(super) value_type: ColumnType,
    /// See [`super::Aggregate::sketch`].
    pub(super) refuses_order: bool,
    /// See [`super::Aggregate::allow_spill`].
    pub(super) may_spill: bool,
}

impl Parameters {
    fn most_items(&self) -> usize {
        self.values.first().map_or(usize::MAX, |most| *most as usize)
    }
}

/// What one group keeps.
pub(super) trait Sketch: Sized + Send + Sync + 'static {
    /// The prepared column.
    type Values: Array + 'static;
    /// What it hands on to another.
    type State: Serialize + DeserializeOwned;

    fn new(parameters: &Parameters) -> Result<Self>;

    /// The row is not NULL.
    fn add(&mut self, values: &Self::Values, row: usize, parameters: &Parameters) -> Result<()>;

    fn into_state(self) -> Self::State;

    fn merge(&mut self, state: Self::State, parameters: &Parameters) -> Result<()>;

    /// Beyond its own size.
    fn bytes(&self) -> usize;

    /// A row for each group.
    fn results(groups: Vec<Self>, parameters: &Parameters) -> Result<ArrayRef>;
}

/// For what cannot fail with the arguments that we give it.
fn unexpected(error: impl fmt::Display) -> DataFusionError {
    internal_datafusion_err!("A sketch failed: {error}")
}

pub(super) fn function<S: Sketch>(parameters: Parameters) -> Result<Arc<AggregateUDF>> {
    let result = S::results(Vec::new(), &parameters)?.data_type().clone();
    let states = vec![Arc::new(Field::new("state", DataType::LargeBinary, true))];
    Ok(grouped::function(result, states, move || Ok(Box::new(Sketches::<S>::new(&parameters)))))
}

struct Sketches<S> {
    groups: Vec<S>,
    /// The sum of their [`Sketch::bytes`].
    bytes: usize,
    parameters: Parameters,
}

impl<S: Sketch> Sketches<S> {
    fn new(parameters: &Parameters) -> Self {
        Self { groups: Vec::new(), bytes: 0, parameters: parameters.clone() }
    }

    fn grow(&mut self, count: usize) -> Result<()> {
        while self.groups.len() < count {
            self.groups.push(S::new(&self.parameters)?);
            self.bytes += self.groups.last().map_or(0, S::bytes);
        }
        Ok(())
    }

    /// Gives `change` each row with its group's sketch.
    #[inline]
    fn change(&mut self, groups: &[usize], change: impl Fn(&mut S, usize, &Parameters) -> Result<()>) -> Result<()> {
        let mut rows = 0..groups.len();
        for same in groups.chunk_by(|a, b| a == b) {
            let sketch = &mut self.groups[same[0]];
            self.bytes -= sketch.bytes();
            let changed = rows.by_ref().take(same.len()).try_for_each(|row| change(sketch, row, &self.parameters));
            self.bytes += sketch.bytes();
            changed?;
        }
        Ok(())
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<S> {
        let taken = emit_to.take_needed(&mut self.groups);
        self.bytes -= taken.iter().map(S::bytes).sum::<usize>();
        taken
    }
}

impl<S: Sketch> GroupsAccumulator for Sketches<S> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        let values: &S::Values = values[0].as_any().downcast_ref().ok_or_else(|| unexpected(values[0].data_type()))?;
        let counts =
            |row| values.is_valid(row) && filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row));
        self.grow(count)?;
        self.change(
            groups,
            |sketch, row, parameters| if counts(row) { sketch.add(values, row, parameters) } else { Ok(()) },
        )
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        let states = states[0].as_binary::<i64>();
        self.grow(count)?;
        self.change(groups, |sketch, row, parameters| {
            let decoded = bincode::serde::decode_from_slice(states.value(row), bincode::config::legacy());
            sketch.merge(decoded.map_err(unexpected)?.0, parameters)
        })
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let encode =
            |sketch: S| bincode::serde::encode_to_vec(sketch.into_state(), bincode::config::legacy()).map(Some);
        let states: LargeBinaryArray =
            self.take(emit_to).into_iter().map(encode).collect::<Result<_, _>>().map_err(unexpected)?;
        Ok(vec![Arc::new(states)])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (mut apart, rows) = (Self::new(&self.parameters), values[0].len());
        apart.update_batch(values, &Vec::from_iter(0..rows), filter, rows)?;
        apart.state(EmitTo::All)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        S::results(self.take(emit_to), &self.parameters)
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<S>() + self.bytes
    }
}
