//! `quantile`: the values, and then a DDSketch, which counts them in buckets that widen with their size. Unlike a sample
//! or a t-digest, it is the same in whatever order they come.

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray, Float64Array};
use arrow::datatypes::{DataType, Field};
use datafusion_common::Result;
use datasketches::ddsketch::{DdSketch, DdSketchBuilder, StoreKind};
use serde::{Deserialize, Serialize};

use super::{Parameters, Sketch, unexpected};
use crate::aggregate::quantile::interpolated;

/// As in ClickHouse.
const MAX_EXACT: usize = 8192;
/// Small enough that a whole number below 1,000, such as a status, rounds back to itself.
const RELATIVE_ERROR: f64 = 0.0005;
/// Values beyond this that lie close together are ids or times, which an error relative to their size would swamp.
const FAR_FROM_ZERO: f64 = 1e6;

/// Whether so many values, with these ends, are no longer kept as they are. More values never change that back.
pub(super) fn is_time_to_estimate(count: usize, (least, greatest): (f64, f64)) -> bool {
    count > MAX_EXACT && !(least > FAR_FROM_ZERO && greatest < 2.0 * least)
}

pub(in crate::aggregate) struct Quantiles {
    /// Those that are not in the sketch.
    values: Vec<f64>,
    /// The least and the greatest of those.
    ends: (f64, f64),
    sketch: Option<Box<Estimated>>,
}

struct Estimated {
    finite: DdSketch,
    /// How many are negative infinity, and how many positive.
    infinite: [u64; 2],
}

impl Estimated {
    #[inline]
    fn add(&mut self, value: f64) {
        if value.is_finite() { self.finite.update(value) } else { self.infinite[usize::from(value > 0.0)] += 1 }
    }

    fn quantile(&self, level: f64, is_whole: bool) -> Result<Option<f64>> {
        let ([below, above], finite) = (self.infinite.map(|count| count as f64), self.finite.total_weight() as f64);
        let place = (level * (below + finite + above - 1.0)).round() - below;
        if !(0.0..finite).contains(&place) {
            return Ok(Some(f64::INFINITY.copysign(place)));
        }
        let estimate = self.finite.quantile(place / (finite - 1.0).max(1.0)).map_err(unexpected)?;
        Ok(estimate.map(|value| if is_whole { value.round() } else { value }))
    }
}

impl Quantiles {
    #[inline]
    fn add_value(&mut self, value: f64) -> Result<()> {
        match &mut self.sketch {
            _ if value.is_nan() => {}
            Some(sketch) => sketch.add(value),
            None => {
                self.values.push(value);
                self.ends = (self.ends.0.min(value), self.ends.1.max(value));
                if is_time_to_estimate(self.values.len(), self.ends) {
                    self.estimate()?;
                }
            }
        }
        Ok(())
    }

    fn estimate(&mut self) -> Result<&mut Estimated> {
        let mut sketch = match self.sketch.take() {
            Some(sketch) => sketch,
            None => {
                let finite = DdSketchBuilder::new(RELATIVE_ERROR).store(StoreKind::UnboundedDense).build();
                Box::new(Estimated { finite: finite.map_err(unexpected)?, infinite: [0; 2] })
            }
        };
        std::mem::take(&mut self.values).into_iter().for_each(|value| sketch.add(value));
        Ok(self.sketch.insert(sketch))
    }
}

#[derive(Serialize, Deserialize)]
pub(in crate::aggregate) enum State {
    Exact(Vec<f64>),
    Estimated(Vec<u8>, [u64; 2]),
}

impl Sketch for Quantiles {
    type Values = Float64Array;
    type State = State;

    fn new(_: &Parameters) -> Result<Self> {
        Ok(Self { values: Vec::new(), ends: (f64::INFINITY, f64::NEG_INFINITY), sketch: None })
    }

    #[inline]
    fn add(&mut self, values: &Float64Array, row: usize, _: &Parameters) -> Result<()> {
        self.add_value(values.value(row))
    }

    fn into_state(self) -> State {
        self.sketch.map_or(State::Exact(self.values), |it| State::Estimated(it.finite.serialize(), it.infinite))
    }

    fn merge(&mut self, state: State, _: &Parameters) -> Result<()> {
        match state {
            State::Exact(values) => values.into_iter().try_for_each(|value| self.add_value(value)),
            State::Estimated(finite, [below, above]) => {
                let own = self.estimate()?;
                own.infinite = [own.infinite[0] + below, own.infinite[1] + above];
                DdSketch::deserialize(&finite).and_then(|other| own.finite.merge(&other)).map_err(unexpected)
            }
        }
    }

    fn bytes(&self) -> usize {
        self.values.capacity() * size_of::<f64>() + self.sketch.as_ref().map_or(0, |it| it.finite.estimated_size())
    }

    /// For each group, a quantile at each level.
    fn results(groups: Vec<Self>, Parameters { values: levels, value_type, .. }: &Parameters) -> Result<ArrayRef> {
        let mut quantiles = Vec::with_capacity(groups.len() * levels.len());
        for Self { mut values, sketch, .. } in groups {
            for &level in levels {
                quantiles.push(match &sketch {
                    Some(sketch) => sketch.quantile(level, value_type.is_integer())?,
                    None => interpolated(&mut values, level),
                });
            }
        }
        let (item, quantiles) = (Field::new_list_field(DataType::Float64, true), Float64Array::from(quantiles));
        Ok(Arc::new(FixedSizeListArray::try_new(Arc::new(item), levels.len() as i32, Arc::new(quantiles), None)?))
    }
}
