//! Sizes for a planner: how many rows match, and how many distinct values a column has.

use std::sync::Arc;

use grainlog_index::{ColumnId, DistinctSketch, Scalar};
use grainlog_types::ColumnType;

use super::filter::Granule;
use super::plan::Plan;
use super::scan::Scan;
use crate::column::ColumnLayout;
use crate::segment::{GranuleId, ListedSegment};
use crate::{Error, Result};

/// An estimate costs at most this many classifications and filters, however large the table.
const SAMPLED_RUNS: usize = 32;
const SAMPLED_GRANULES: usize = 8;
const RUNS_TO_JUDGE_WORK: usize = 8;

/// Every so many of the items, evenly spread, up to `count` of them.
fn sample<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let step = items.len().div_ceil(count).max(1);
    items.iter().skip(step / 2).step_by(step)
}

/// The indexes bound the matches of some runs, and a few granules in doubt say where within the bounds the truth lies.
pub(super) fn matching_rows(plan: &Plan) -> Result<u64> {
    let (mut runs, mut total_rows) = (Vec::new(), 0.0);
    for (position, source) in plan.sources.iter().enumerate() {
        plan.open_ahead(position);
        if plan.rules_out(source)? {
            continue;
        }
        for (run, number) in source.runs()?.iter().zip(0..) {
            let bounds = plan.condition.bound_span(run.rows(), &|column| source.stored_summary(column, Some(number)));
            if bounds.map_err(source.damaged())?.at_most > 0 {
                runs.push((source, number));
                total_rows += f64::from(run.rows());
            }
        }
    }
    if plan.is_cold() {
        let mut wants = plan.wants();
        sample(&runs, SAMPLED_RUNS).for_each(|&(source, run)| wants.add_indexes(source, run));
        wants.ask();
    }
    let classified = sample(&runs, SAMPLED_RUNS).map(|&(source, run)| Ok((source, run, plan.classify(source, run)?)));
    let classified = classified.collect::<Result<Vec<_>>>()?;
    let (mut sampled_rows, mut certain, mut open, mut in_doubt) = (0.0, 0.0, 0.0, Vec::new());
    for (source, run, classification) in &classified {
        for (&rows, granule) in source.granule_rows(*run).iter().zip(0..) {
            let bounds = classification.bounds(granule as usize);
            sampled_rows += f64::from(rows);
            certain += f64::from(bounds.at_least);
            open += f64::from(bounds.at_most) - f64::from(bounds.at_least);
            in_doubt.extend((!bounds.is_exact()).then_some((source, GranuleId { run: *run, granule }, classification)));
        }
    }
    let (mut tested, mut found, mut is_partial) = (0.0, 0.0, false);
    for &(source, at, classification) in sample(&in_doubt, SAMPLED_GRANULES) {
        let (mut granule, bounds) = (Granule::new(plan, source, at)?, classification.bounds(at.granule as usize));
        let mut rows = granule.all_rows();
        match granule.filter(classification, &mut rows) {
            // The read itself may never meet this row, so it is for the read to fail.
            Ok(()) | Err(Error::Condition(_)) => {}
            Err(error) => return Err(error),
        }
        tested += f64::from(bounds.at_most) - f64::from(bounds.at_least);
        found += rows.len() as f64 - f64::from(bounds.at_least);
        is_partial = in_doubt.len() > SAMPLED_GRANULES;
    }
    // Finding none in a sample does not mean that there are none.
    let share = if tested > 0.0 { found.max(if is_partial { 0.5 } else { 0.0 }) / tested } else { 0.0 };
    Ok(((certain + share * open) * total_rows / f64::max(sampled_rows, 1.0)).round() as u64)
}

/// Runs that their summaries rule out count for nothing, and a few of the others stand for the rest.
pub(super) fn rows_to_read(plan: Plan, with_sure: bool) -> Result<u64> {
    let scan = Scan::new(plan, None)?;
    let runs = Vec::from_iter((0..scan.runs()).filter_map(|position| scan.run_at(position)));
    let sampled = Vec::from_iter(sample(&runs, RUNS_TO_JUDGE_WORK));
    if scan.plan.is_cold() {
        let mut wants = scan.plan.wants();
        sampled.iter().for_each(|&&(source, run)| wants.add_indexes(source, run));
        wants.ask();
    }
    let (mut sampled_rows, mut read_rows) = (0.0, 0.0);
    for &(source, run) in sampled {
        let classification = scan.plan.classify(source, run)?;
        for (granule, &rows) in source.granule_rows(run).iter().enumerate() {
            let bounds = classification.bounds(granule);
            sampled_rows += f64::from(rows);
            read_rows += f64::from(if bounds.at_most > 0 && (with_sure || !bounds.is_exact()) { rows } else { 0 });
        }
    }
    let rows: f64 = runs.iter().map(|&(source, run)| f64::from(source.run(run).rows())).sum();
    Ok((rows * read_rows / f64::max(sampled_rows, 1.0)) as u64)
}

/// From the segments' sketches. Where one has none, an integer column's range bounds its values, or else its rows do.
pub(super) fn distinct_values(segments: &[Arc<dyn ListedSegment>], column: ColumnId, ty: &ColumnType) -> Result<u64> {
    let (mut sketch, mut rows, mut unsketched) = (DistinctSketch::default(), 0, 0u64);
    for listed in segments {
        let segment = listed.segment()?;
        rows += u64::from(listed.rows());
        let damaged = || |damage| segment.damaged(damage);
        if let Some(own) = segment.sketch(column).map_err(damaged())? {
            sketch.merge(&own);
        } else {
            let summary = segment.summary(column, ColumnLayout::of(ty), None).map_err(damaged())?;
            unsketched += match summary.range {
                Some((min, max)) if min == max => 1,
                Some((Scalar::Word(min), Scalar::Word(max))) if ty.is_integer() => {
                    max.saturating_sub(min).saturating_add(1).min(summary.rows.into())
                }
                _ => summary.rows_in_range().into(),
            };
        }
    }
    Ok((sketch.estimate() + unsketched).min(rows))
}
