//! The patterns that are new, have surged or have vanished.

use foldhash::HashMap;
use grainlog_types::Result;
use grainlog_types::lexer::quote_name;

use super::comparison::Comparison;
use super::history::{Counts, Peers, SLICES, Verdict, Weights};
use super::surprise::needed_among;
use super::{ChangeKind, Finding, Subject, has_vanished};
use crate::patterns::{Cluster, cluster, count_shapes, term_for_shape};

/// Among millions of rows a tiny change is sure, and still tells nothing.
const MIN_SURGE: f64 = 2.0;
/// The usual pattern's growth is taken from those that expect so many rows, if there are so many of them.
const STEADY_ROWS: f64 = 10.0;
const MIN_STEADY_PATTERNS: usize = 3;
/// More traffic raises every pattern, and is no surge of any. Beyond this it is an incident all the same.
const MAX_USUAL_GROWTH: f64 = 2.0;
/// One shape is told apart from its pattern if it has this share of the pattern's rows.
const MIN_SHARE_OF_PATTERN: f64 = 0.05;

#[derive(Clone, Copy, Default)]
struct Tally {
    rows: u64,
    slices: Counts,
}

impl Tally {
    fn before(&self) -> u64 {
        self.slices.iter().sum()
    }

    fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, slices: std::array::from_fn(|at| self.slices[at] + other.slices[at]) }
    }
}

/// Those of the period's and the baseline's messages, in their order.
pub(super) struct Shapes(Vec<(String, Tally)>);

impl Shapes {
    pub(super) fn count(comparison: &mut Comparison<'_>) -> Result<Self> {
        let mut shapes = HashMap::<String, Tally>::default();
        let Some(message) = comparison.table.main.message.as_deref().map(quote_name) else {
            return Ok(Self(Vec::new()));
        };
        for (slice, span) in comparison.slices.into_iter().chain([comparison.period]).enumerate() {
            let matches = comparison.matches(&comparison.question.search, span)?;
            for (shape, rows, _) in count_shapes(comparison.source, &message, None, &matches)? {
                let tally = shapes.entry(shape).or_default();
                *tally.slices.get_mut(slice).unwrap_or(&mut tally.rows) += rows;
            }
        }
        let mut shapes = Vec::from_iter(shapes);
        shapes.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Self(shapes))
    }

    pub(super) fn cluster(&self) -> Vec<Cluster> {
        cluster(&Vec::from_iter(self.0.iter().map(|(shape, tally)| (shape.as_str(), tally.rows + tally.before()))))
    }

    /// `patterns` are from [`Self::cluster`].
    pub(super) fn judge(&self, comparison: &mut Comparison<'_>, patterns: Vec<Cluster>) -> Result<Vec<Finding>> {
        let shapes = &self.0;
        let tally_of =
            |pattern: &Cluster| pattern.shapes.iter().map(|&at| shapes[at].1).fold(Tally::default(), Tally::plus);
        let tallies: Vec<_> = patterns.iter().map(tally_of).collect();

        let (weights, allowance) = (comparison.time_weights(), allowance(comparison, &tallies)?);
        let (needed, needed_of_shape) = (needed_among(2 * patterns.len() as u64), needed_among(shapes.len() as u64));
        // Patterns are written by different code, so only those that last say anything of each other.
        let peers =
            Peers::of(&[1; SLICES], &Vec::from_iter(tallies.iter().map(|tally| tally.slices)), &weights).loosely();
        let mut findings = Vec::new();
        for (Cluster { shapes: members, text, term }, tally) in patterns.into_iter().zip(tallies) {
            let Tally { rows, slices } = tally;
            let is_clear =
                |expected: f64| rows as f64 >= MIN_SURGE * allowance * expected || has_vanished(rows, expected);
            let peers = if tally.before() == 0 { Peers::NONE } else { peers };
            if let Some(verdict) = peers.judge((rows, &slices, &weights), needed, is_clear) {
                findings.push(Finding::of_pattern((text, term), rows, &verdict, &weights));
            } else if let Some(mut finding) = odd_shape(&members, shapes, tally, &weights, needed_of_shape) {
                // Its term also finds the shapes that differ only in their spaces.
                finding.rows = comparison.count(&comparison.question.narrowed(&finding.term), comparison.period)?;
                findings.push(finding);
            }
        }
        Ok(findings)
    }
}

/// How much more traffic there is: the growth of the median pattern, which one flood does not move. A search's rows may
/// all have grown for a bad reason, as errors do, so the whole table must have grown as well.
fn allowance(comparison: &mut Comparison<'_>, patterns: &[Tally]) -> Result<f64> {
    let scale = comparison.time_scale;
    let growth = |rows: u64, before: u64| rows as f64 / (before as f64 * scale);
    let steady = patterns.iter().filter(|tally| tally.before() as f64 * scale >= STEADY_ROWS);
    let mut ratios: Vec<_> = steady.map(|tally| growth(tally.rows, tally.before())).collect();
    ratios.sort_by(f64::total_cmp);
    let Some(&median) = ratios.get(ratios.len() / 2).filter(|_| ratios.len() >= MIN_STEADY_PATTERNS) else {
        return Ok(1.0);
    };
    let (rows, before) = (comparison.count("", comparison.period)?, comparison.count("", comparison.baseline)?);
    Ok(median.min(growth(rows, before)).clamp(1.0, MAX_USUAL_GROWTH))
}

/// `replica is corrupt` joins the pattern `replica is <*>`, whose total need not change. So a pattern's shapes are
/// compared as a field's values are.
fn odd_shape(
    members: &[usize],
    shapes: &[(String, Tally)],
    whole: Tally,
    by_time: &Weights,
    needed: f64,
) -> Option<Finding> {
    let is_large = |tally: &Tally| tally.rows > 0 && tally.rows as f64 >= MIN_SHARE_OF_PATTERN * whole.rows as f64;
    let weights = std::array::from_fn(|at| (whole.slices[at] as f64 / whole.rows as f64).min(by_time[at]));
    let finding = |&member: &usize| {
        let (shape, Tally { rows, slices }) = &shapes[member];
        let others = members.iter().filter(|&&other| other != member).map(|&other| shapes[other].1);
        let others: Vec<_> = others.filter(|other| other.before() > 0).map(|other| other.slices).collect();
        let is_clear = |expected: f64| *rows as f64 >= MIN_SURGE * expected;
        let verdict = Peers::of(slices, &others, &weights).judge((*rows, slices, &weights), needed, is_clear)?;
        Some(Finding::of_pattern((shape.clone(), term_for_shape(shape)), *rows, &verdict, by_time))
    };
    let large = members.iter().filter(|&&member| members.len() > 1 && is_large(&shapes[member].1));
    large.filter_map(finding).max_by(|a, b| a.surprise.total_cmp(&b.surprise))
}

impl Finding {
    fn of_pattern((what, term): (String, String), rows: u64, verdict: &Verdict, weights: &Weights) -> Self {
        let expected = verdict.expected(weights);
        let change = match verdict.before {
            0 => ChangeKind::New,
            _ if rows as f64 > expected => ChangeKind::Surged,
            _ => ChangeKind::Vanished,
        };
        let (kind, surprise) = (Subject::Pattern, verdict.surprise);
        Self { kind, change, what, term, rows, expected, surprise, also: Vec::new() }
    }
}
