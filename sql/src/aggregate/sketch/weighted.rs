//! `quantileExactWeighted`, `quantileTiming` and `quantileTDigest`: the total weight of each distinct value.
//!
//! A t-digest depends on the order of its rows. This gives what one does before it has merged any values, and where they
//! are many it rounds them, which depends only on which values there are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, FixedSizeListArray, UInt64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, UInt64Type};
use datafusion_common::Result;
use foldhash::fast::RandomState;
use grainlog_types::ColumnType;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::quantiles::is_time_to_estimate;
use super::{Parameters, Sketch};
use crate::aggregate::name::{AggregateKind, WeightedMethod};

/// A longer timing counts as this.
const MAX_TIMING: f64 = 30_000.0;
/// From so many timings on, ClickHouse takes the lower of two middle values in place of the upper.
const MANY_TIMINGS: u64 = 5672;
const MANY_WEIGHTED_TIMINGS: u64 = 32;
/// Rounding leaves 11 bits of a float's 52, and so moves it by at most 0.025%.
const ROUNDED_BITS: u32 = 41;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Share {
    weight: u64,
    rows: u64,
}

#[derive(Serialize, Deserialize)]
pub(in crate::aggregate) struct State {
    shares: Vec<(u64, Share)>,
    is_rounded: bool,
}

pub(in crate::aggregate) struct Weighted {
    /// By the bits of each value, as [`word_type`] holds it.
    shares: HashMap<u64, Share, RandomState>,
    /// For a digest: the least and the greatest value.
    ends: (f64, f64),
    is_rounded: bool,
}

/// The type of 64 bits that holds the values.
fn word_type(method: WeightedMethod, ty: &ColumnType) -> DataType {
    match method {
        WeightedMethod::Exact if ty.is_unsigned_integer() => DataType::UInt64,
        WeightedMethod::Exact if !ty.is_float() => DataType::Int64,
        _ => DataType::Float64,
    }
}

/// A histogram keeps its values as a digest does.
fn method_of(parameters: &Parameters) -> WeightedMethod {
    if let AggregateKind::WeightedQuantile { method, .. } = parameters.kind { method } else { WeightedMethod::Digest }
}

impl Weighted {
    /// The prepared column: a value's bits above its weight, or NULL for a value that does not count.
    pub(in crate::aggregate) fn pairs(
        method: WeightedMethod,
        arguments: &[ArrayRef],
        ty: &ColumnType,
    ) -> grainlog_types::Result<ArrayRef> {
        let values = cast(&arguments[0], &word_type(method, ty))?;
        let of_float = |value: f64| match method {
            _ if value.is_nan() => None,
            WeightedMethod::Timing if !(0.0..=i64::MAX as f64).contains(&value) => None,
            WeightedMethod::Timing => Some(value.abs().trunc().min(MAX_TIMING).to_bits()),
            WeightedMethod::Digest if !ty.is_temporal() => Some(f64::from(value as f32).to_bits()),
            _ => Some(value.to_bits()),
        };
        let bits: UInt64Array = match values.data_type() {
            DataType::Float64 => values.as_primitive::<Float64Type>().unary_opt(of_float),
            DataType::Int64 => values.as_primitive::<Int64Type>().unary(|value| value as u64),
            _ => values.as_primitive().clone(),
        };
        let weights = arguments.get(1).map(|weights| cast(weights, &DataType::UInt64)).transpose()?;
        let weights = weights.as_ref().map(|weights| weights.as_primitive::<UInt64Type>());
        let pair = |row| (i128::from(bits.value(row)) << 64) | i128::from(weights.map_or(1, |it| it.value(row)));
        Ok(Arc::new(Decimal128Array::new((0..bits.len()).map(pair).collect(), bits.nulls().cloned())))
    }

    /// For each group and then each level, from what [`Sketch::results`] gave.
    pub(in crate::aggregate) fn quantiles(results: &ArrayRef, method: WeightedMethod, ty: &ColumnType) -> ArrayRef {
        let bits = results.as_fixed_size_list().values().as_primitive::<UInt64Type>();
        match word_type(method, ty) {
            DataType::Float64 => Arc::new(bits.unary::<_, Float64Type>(f64::from_bits)),
            DataType::Int64 => Arc::new(bits.unary::<_, Int64Type>(|bits| bits as i64)),
            _ => Arc::new(bits.clone()),
        }
    }

    /// For a digest: each value with its weight.
    pub(super) fn floats(&self) -> impl Iterator<Item = (f64, f64)> {
        self.shares.iter().map(|(bits, share)| (f64::from_bits(*bits), share.weight as f64))
    }

    /// The least and the greatest of those that are finite.
    pub(super) fn ends(&self) -> (f64, f64) {
        let finite = || self.floats().map(|(value, _)| value).filter(|value| value.is_finite());
        (finite().fold(f64::INFINITY, f64::min), finite().fold(f64::NEG_INFINITY, f64::max))
    }

    #[inline]
    fn add_share(&mut self, bits: u64, share: Share) {
        let rounded = || bits.wrapping_add(1 << (ROUNDED_BITS - 1)) >> ROUNDED_BITS << ROUNDED_BITS;
        let bits = if self.is_rounded { rounded() } else { bits };
        let known = self.shares.entry(bits).or_default();
        *known = Share { weight: known.weight.saturating_add(share.weight), rows: known.rows + share.rows };
    }

    #[inline]
    fn add_and_round(&mut self, bits: u64, share: Share, parameters: &Parameters) {
        self.add_share(bits, share);
        if !self.is_rounded && method_of(parameters) == WeightedMethod::Digest && !parameters.value_type.is_temporal() {
            self.ends = (self.ends.0.min(f64::from_bits(bits)), self.ends.1.max(f64::from_bits(bits)));
            if is_time_to_estimate(self.shares.len(), self.ends) {
                self.round();
            }
        }
    }

    fn round(&mut self) {
        self.is_rounded = true;
        std::mem::take(&mut self.shares).into_iter().for_each(|(bits, share)| self.add_share(bits, share));
    }
}

impl Sketch for Weighted {
    type Values = Decimal128Array;
    type State = State;

    fn new(_: &Parameters) -> Result<Self> {
        Ok(Self { shares: HashMap::default(), ends: (f64::INFINITY, f64::NEG_INFINITY), is_rounded: false })
    }

    #[inline]
    fn add(&mut self, pairs: &Decimal128Array, row: usize, parameters: &Parameters) -> Result<()> {
        let (bits, weight) = ((pairs.value(row) >> 64) as u64, pairs.value(row) as u64);
        if weight > 0 || method_of(parameters) == WeightedMethod::Exact {
            self.add_and_round(bits, Share { weight, rows: 1 }, parameters);
        }
        Ok(())
    }

    fn into_state(self) -> State {
        State { shares: self.shares.into_iter().collect(), is_rounded: self.is_rounded }
    }

    fn merge(&mut self, state: State, parameters: &Parameters) -> Result<()> {
        if state.is_rounded && !self.is_rounded {
            self.round();
        }
        state.shares.into_iter().for_each(|(bits, share)| self.add_and_round(bits, share, parameters));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.shares.allocation_size()
    }

    /// For each group, the bits of a quantile at each level.
    fn results(groups: Vec<Self>, parameters: &Parameters) -> Result<ArrayRef> {
        let (levels, word) = (&parameters.values, word_type(method_of(parameters), &parameters.value_type));
        let mut quantiles = Vec::with_capacity(groups.len() * levels.len());
        for State { mut shares, .. } in groups.into_iter().map(Self::into_state) {
            shares.sort_unstable_by(|&(a, _), &(b, _)| match word {
                DataType::Float64 => f64::from_bits(a).total_cmp(&f64::from_bits(b)),
                DataType::Int64 => (a as i64).cmp(&(b as i64)),
                _ => a.cmp(&b),
            });
            quantiles.extend(levels.iter().map(|&level| quantile(&shares, level, parameters.kind)));
        }
        let (item, quantiles) = (Field::new_list_field(DataType::UInt64, true), UInt64Array::from(quantiles));
        Ok(Arc::new(FixedSizeListArray::try_new(Arc::new(item), levels.len() as i32, Arc::new(quantiles), None)?))
    }
}

/// The shares are in the order of their values.
fn quantile(shares: &[(u64, Share)], level: f64, kind: AggregateKind) -> Option<u64> {
    let total: f64 = shares.iter().map(|(_, share)| share.weight as f64).sum();
    let wanted = match kind {
        AggregateKind::WeightedQuantile { method: WeightedMethod::Digest, .. } => {
            return interpolated(shares, level * total).map(f64::to_bits);
        }
        AggregateKind::WeightedQuantile { method: WeightedMethod::Timing, has_weights, .. }
            if (total as u64) < if has_weights { MANY_WEIGHTED_TIMINGS } else { MANY_TIMINGS } =>
        {
            (level * total).floor() + 1.0
        }
        _ => (level * total).ceil(),
    };
    let mut reached = 0.0;
    let found = shares.iter().find(|(_, share)| {
        reached += share.weight as f64;
        reached >= wanted
    });
    found.or(shares.last()).map(|(bits, _)| *bits)
}

/// Each row stands at the middle of its weight, or covers all of it if that is 1. A place between two rows is interpolated.
fn interpolated(shares: &[(u64, Share)], place: f64) -> Option<f64> {
    let (mut reached, mut previous) = (0.0, None::<(f64, f64)>);
    for &(bits, Share { weight, rows }) in shares {
        let (value, margin) =
            (f64::from_bits(bits), if weight == rows { 0.0 } else { weight as f64 / rows as f64 / 2.0 });
        let (start, end) = (reached + margin, reached + weight as f64 - margin);
        match previous {
            Some((lower, from)) if place < start => {
                let fraction = (place - from) / (start - from);
                return Some((1.0 - fraction) * lower + fraction * value);
            }
            _ if place <= end => return Some(value),
            _ => (reached, previous) = (reached + weight as f64, Some((value, end))),
        }
    }
    previous.map(|(greatest, _)| greatest)
}
