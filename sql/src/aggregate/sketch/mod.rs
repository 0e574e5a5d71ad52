//! The aggregates that estimate: each is exact while its values are few, and then keeps a summary of bounded size from
//! Apache DataSketches. This module makes DataFusion's accumulators of them.

mod frequent;
mod quantiles;
mod uniq;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{DataFusionError, Result, ScalarValue, internal_datafusion_err};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) use self::frequent::Frequent;
pub(super) use self::quantiles::Quantiles;
pub(super) use self::uniq::Uniq;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Parameters {
    /// The levels of a quantile, or the most items of an array.
    pub(super) values: Vec<f64>,
    /// Whether the values are whole numbers.
    pub(super) is_whole: bool,
    /// See [`super::Aggregate::sketch`].
    pub(super) refuses_order: bool,
    /// See [`super::Aggregate::allow_spill`].
    pub(super) may_spill: bool,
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

pub(super) fn function<S: Sketch>(parameters: Parameters) -> Arc<AggregateUDF> {
    let signature = Signature::any(1, Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(Function::<S> { parameters, signature, sketch: PhantomData }))
}

struct Function<S> {
    parameters: Parameters,
    signature: Signature,
    sketch: PhantomData<S>,
}

impl<S> fmt::Debug for Function<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parameters.fmt(f)
    }
}

impl<S> PartialEq for Function<S> {
    fn eq(&self, other: &Self) -> bool {
        self.parameters == other.parameters
    }
}

// No parameter is NaN.
impl<S> Eq for Function<S> {}

impl<S> Hash for Function<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parameters.values.len().hash(state);
    }
}

impl<S: Sketch> AggregateUDFImpl for Function<S> {
    fn name(&self) -> &str {
        "sketch"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(S::results(Vec::new(), &self.parameters)?.data_type().clone())
    }

    fn state_fields(&self, _: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new("state", DataType::LargeBinary, true))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup(Sketches::<S>::new(&self.parameters))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Sketches::<S>::new(&self.parameters)))
    }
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

/// For an aggregate with no keys. It gives its state or its result once.
struct OneGroup<S>(Sketches<S>);

impl<S> fmt::Debug for OneGroup<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.parameters.fmt(f)
    }
}

impl<S: Sketch> Accumulator for OneGroup<S> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.grow(1)?;
        self.0.state(EmitTo::All)?.iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.0.grow(1)?;
        ScalarValue::try_from_array(&self.0.evaluate(EmitTo::All)?, 0)
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
