//! The patterns that are new, have surged or have vanished.

use std::collections::BTreeMap;

use grainlog_types::Result;
use grainlog_types::lexer::quote_name;

use super::comparison::Comparison;
use super::surprise::{SLICES, burstiness, needed_among, surprise};
use super::{ChangeKind, Finding};
use crate::patterns::{Cluster, cluster, count_shapes};

/// Among millions of rows a tiny change is sure, and still tells nothing.
const MIN_SURGE: f64 = 2.0;
/// A pattern has vanished if it has no more than this share of its expected rows.
const MAX_REMAINDER: f64 = 0.1;
/// The usual pattern's growth is taken from those that expect so many rows, if there are so many of them.
const STEADY_ROWS: f64 = 10.0;
const MIN_STEADY_PATTERNS: usize = 5;
/// More traffic raises every pattern, and is no surge of any. Beyond this it is an incident all the same.
const MAX_USUAL_GROWTH: f64 = 2.0;

#[derive(Clone, Copy, Default)]
struct Counts {
    rows: u64,
    slices: [u64; SLICES],
}

impl Counts {
    fn before(&self) -> u64 {
        self.slices.iter().sum()
    }
}

/// Also gives how the rate of the usual pattern has changed, if there are enough patterns to tell.
pub(super) fn find(comparison: &mut Comparison<'_>) -> Result<(Vec<Finding>, Option<f64>)> {
    let Some(message) = comparison.table.main.message.as_deref().map(quote_name) else { return Ok((Vec::new(), None)) };
    let mut shapes = BTreeMap::<String, Counts>::new();
    for (slice, span) in comparison.slices.into_iter().chain([comparison.period]).enumerate() {
        let matches = comparison.matches(&comparison.question.search, span)?;
        for (shape, rows, _) in count_shapes(comparison.source, &message, None, &matches)? {
            let counts = shapes.entry(shape).or_default();
            *counts.slices.get_mut(slice).unwrap_or(&mut counts.rows) += rows;
        }
    }
    let totals: Vec<_> = shapes.iter().map(|(shape, counts)| (shape.as_str(), counts.rows + counts.before())).collect();
    let by_shape: Vec<_> = shapes.values().collect();
    let counted = |pattern: Cluster| {
        let sum = |count: &dyn Fn(&Counts) -> u64| pattern.shapes.iter().map(|&shape| count(by_shape[shape])).sum();
        let counts =
            Counts { rows: sum(&|own| own.rows), slices: std::array::from_fn(|at| sum(&|own| own.slices[at])) };
        (pattern, counts)
    };
    let patterns: Vec<_> = cluster(&totals).into_iter().map(counted).collect();

    let (scale, needed) = (comparison.time_scale, needed_among(2 * patterns.len() as u64));
    let growth = usual_growth(patterns.iter().map(|(_, counts)| counts), scale);
    let finding = |(pattern, counts): (Cluster, Counts)| {
        let (rows, before) = (counts.rows, counts.before());
        let expected = before as f64 * scale;
        let allowance = growth.unwrap_or(1.0).clamp(1.0, MAX_USUAL_GROWTH);
        let (change, scale) = match before {
            0 => (ChangeKind::New, scale),
            _ if rows as f64 >= MIN_SURGE * allowance * expected => (ChangeKind::Surged, scale * allowance),
            _ if rows as f64 <= MAX_REMAINDER * expected => (ChangeKind::Vanished, scale),
            _ => return None,
        };
        let noise = burstiness(counts.slices, [1.0; SLICES], change != ChangeKind::Vanished);
        let surprise = Some(surprise(rows, before, scale) / noise).filter(|&surprise| surprise > needed)?;
        Some(Finding { change, what: pattern.text, term: pattern.term, rows, expected, surprise, also: Vec::new() })
    };
    Ok((patterns.into_iter().filter_map(finding).collect(), growth))
}

/// The median, which one flood or one outage does not move.
fn usual_growth<'a>(patterns: impl Iterator<Item = &'a Counts>, scale: f64) -> Option<f64> {
    let expected = patterns.map(|counts| (counts.rows as f64, counts.before() as f64 * scale));
    let mut ratios: Vec<_> =
        expected.filter(|&(_, expected)| expected >= STEADY_ROWS).map(|(rows, expected)| rows / expected).collect();
    ratios.sort_by(f64::total_cmp);
    (ratios.len() >= MIN_STEADY_PATTERNS).then(|| ratios[ratios.len() / 2])
}
