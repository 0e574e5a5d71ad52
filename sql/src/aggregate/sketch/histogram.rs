//! `histogram`: bins that adapt to the values. As in ClickHouse, each value starts as a bin, and the two neighbours that
//! are closest and lightest merge until few enough are left. Here that is done once, at the end, so that the order of the
//! rows does not matter.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Float64Array, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use datafusion_common::Result;
use grainlog_types::ColumnType;

use super::{Parameters, Sketch, Weighted, weighted};

pub(in crate::aggregate) struct Histogram(Weighted);

impl Histogram {
    /// A bin's lower bound, its upper bound and its height.
    pub(in crate::aggregate) fn bin_type() -> ColumnType {
        ColumnType::Tuple(BIN.into_iter().collect())
    }
}

const BIN: [ColumnType; 3] = [ColumnType::Float64, ColumnType::Float64, ColumnType::Float64];

#[derive(Clone, Copy)]
struct Point {
    mean: f64,
    weight: f64,
}

/// Of merging two neighbours, as bits that sort as it does, since it is never negative.
fn cost(lower: Point, upper: Point) -> u64 {
    ((upper.mean - lower.mean).abs() * (lower.weight + upper.weight)).to_bits()
}

fn merged(mut points: Vec<Point>, most: usize) -> Vec<Point> {
    let (all, mut left) = (points.len(), points.len());
    let (mut next, mut previous) = (Vec::from_iter(1..=all), Vec::from_iter((0..=all).map(|at| at.checked_sub(1))));
    let mut pairs: BinaryHeap<_> = (1..all).map(|at| Reverse((cost(points[at - 1], points[at]), at - 1))).collect();
    while left > most
        && let Some(Reverse((known_cost, at))) = pairs.pop()
    {
        // The pair may have changed since it was queued. A point that has been merged away weighs nothing.
        let (lower, gone) = (points[at], next[at]);
        let is_current = |upper: &&Point| lower.weight > 0.0 && cost(lower, **upper) == known_cost;
        let Some(&upper) = points.get(gone).filter(is_current) else { continue };
        let weight = lower.weight + upper.weight;
        points[at] = Point { mean: lower.mean + upper.weight * (upper.mean - lower.mean) / weight, weight };
        (points[gone].weight, next[at], left) = (0.0, next[gone], left - 1);
        previous[next[at]] = Some(at);
        let changed = previous[at].into_iter().chain([at]).filter(|&lower| next[lower] < all);
        pairs.extend(changed.map(|lower| Reverse((cost(points[lower], points[next[lower]]), lower))));
    }
    points.retain(|point| point.weight > 0.0);
    points
}

impl Sketch for Histogram {
    type Values = Decimal128Array;
    type State = weighted::State;

    fn new(parameters: &Parameters) -> Result<Self> {
        Weighted::new(parameters).map(Self)
    }

    #[inline]
    fn add(&mut self, pairs: &Decimal128Array, row: usize, parameters: &Parameters) -> Result<()> {
        self.0.add(pairs, row, parameters)
    }

    fn into_state(self) -> Self::State {
        self.0.into_state()
    }

    fn merge(&mut self, state: Self::State, parameters: &Parameters) -> Result<()> {
        self.0.merge(state, parameters)
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn results(groups: Vec<Self>, parameters: &Parameters) -> Result<ArrayRef> {
        let (mut bins, mut lengths) = (Vec::new(), Vec::new());
        for Self(values) in groups {
            let points = values.floats().map(|(mean, weight)| Point { mean, weight });
            let mut points: Vec<_> = points.filter(|point| point.mean.is_finite()).collect();
            points.sort_unstable_by(|a, b| a.mean.total_cmp(&b.mean));
            let (least, greatest) = values.ends();
            let points = merged(points, parameters.most_items());
            // A bin reaches halfway to each neighbour, and takes an eighth of its height from it.
            for (at, own) in points.iter().enumerate() {
                let edge = |other: Option<&Point>, end| {
                    other.map_or((end, own.weight), |it| {
                        ((own.mean + it.mean) / 2.0, (it.weight + 3.0 * own.weight) / 4.0)
                    })
                };
                let (lower, upper) = (edge(points[..at].last(), least), edge(points.get(at + 1), greatest));
                bins.push([lower.0, upper.0, (lower.1 + upper.1) / 2.0]);
            }
            lengths.push(points.len());
        }
        let member = |at: usize| Arc::new(Float64Array::from_iter_values(bins.iter().map(|bin| bin[at]))) as ArrayRef;
        let bins = StructArray::try_new(ColumnType::arrow_members(&BIN), (0..BIN.len()).map(member).collect(), None)?;
        let (item, offsets) = (ColumnType::arrow_item(&Self::bin_type()), OffsetBuffer::from_lengths(lengths));
        Ok(Arc::new(ListArray::try_new(item, offsets, Arc::new(bins), None)?))
    }
}
