//! The field values that are over-represented: finding candidates in every field, and keeping those that hold up.

use foldhash::HashMap;
use grainlog_types::Result;

use super::comparison::{Comparison, Span};
use super::fields::{self, Field};
use super::folding::Folder;
use super::surprise::{SLICES, burstiness, needed_among};
use super::values::{Candidate, Contrast, MIN_ROWS, Trait};
use super::{ChangeKind, Finding};

/// With fewer matches than this in the baseline, the matches are compared with all of its rows.
const MIN_BASELINE_ROWS: u64 = 30;
const MAX_VALUES_OF_A_FIELD: usize = 3;
/// Each takes a few queries to confirm.
const MAX_CANDIDATES: usize = 100;
/// Of those, so many may be keys. A release can bring hundreds, which would hide all else.
const MAX_KEYS: usize = 20;
/// The rows that have a field are counted for so many fields at once.
const FIELDS_IN_A_QUERY: usize = 500;
/// In a field whose values come and go, a finding must be this many times as surprising as what it usually gives,
/// and have this share of the rows.
const CHURN_MARGIN: f64 = 4.0;
const MIN_SHARE_AMID_CHURN: f64 = 0.01;

/// `growth` is how the rate of the usual pattern has changed.
pub(super) fn find(comparison: &mut Comparison<'_>, growth: Option<f64>, limit: usize) -> Result<Vec<Finding>> {
    let search = comparison.question.search.clone();
    let mut reference = search.as_str();
    let (period, baseline) = (comparison.period, comparison.baseline);
    let mut contrast = Contrast::new(comparison, (&search, period), (reference, baseline))?;
    if contrast.rows < MIN_ROWS {
        return Ok(Vec::new());
    } else if contrast.rows_before < MIN_BASELINE_ROWS && !search.trim().is_empty() {
        reference = "";
        contrast = Contrast::new(comparison, (&search, period), (reference, baseline))?;
    } else if let Some(growth) = growth {
        // When a large source falls silent the others' shares rise, though nothing has happened to them.
        contrast.scale = contrast.scale.max(comparison.time_scale * growth.min(1.0));
    }
    let fields = fields::list(comparison)?;
    let (candidates, needed, ids) = nominate(comparison, &contrast, &fields)?;
    let mut judge =
        Judge { contrast: &contrast, fields: &fields, reference, needed, weights: None, churn: HashMap::default() };
    let mut folder = Folder::new(&contrast, &fields, ids);
    for candidate in &candidates {
        if folder.fold(comparison, candidate)? || folder.len() == limit {
            continue;
        }
        if let Some(finding) = judge.confirm(comparison, candidate, &candidates)? {
            folder.keep(candidate.clone(), finding);
        }
    }
    Ok(folder.into_findings())
}

/// The best candidates first, the surprise that they need, and the fields that are ids.
fn nominate(
    comparison: &mut Comparison<'_>,
    contrast: &Contrast,
    fields: &[Field],
) -> Result<(Vec<Candidate>, f64, Vec<usize>)> {
    let all: Vec<_> = fields.iter().enumerate().collect();
    let holders = count_holders(comparison, &all, &contrast.matches, contrast.rows)?;
    let (present, holders): (Vec<_>, Vec<_>) =
        all.into_iter().zip(holders).filter(|(_, rows)| *rows >= MIN_ROWS).unzip();
    let holders_before = count_holders(comparison, &present, &contrast.matches_before, contrast.rows_before)?;
    // No field can have more values that are common enough to compare.
    let needed = needed_among(fields.len() as u64 + holders.iter().sum::<u64>() / MIN_ROWS);
    let (mut candidates, mut ids) = (Vec::new(), Vec::new());
    for ((&field, rows), before) in present.iter().zip(holders).zip(holders_before) {
        if contrast.surprise(rows, 0) < needed {
            continue;
        }
        let mut nomination = contrast.nominate(comparison, field, needed)?;
        ids.extend(nomination.has_many_values.then_some(field.0));
        // A value that is in nearly all the rows with the field says more than that they have it.
        if nomination.candidates.iter().all(|value| (value.rows as f64) < 0.9 * rows as f64) {
            nomination.candidates.push(contrast.presence(field, rows, before));
        }
        nomination.candidates.sort_by(|a, b| b.surprise.total_cmp(&a.surprise));
        candidates.extend(nomination.candidates.into_iter().take(MAX_VALUES_OF_A_FIELD));
    }
    candidates.retain(|candidate| candidate.surprise > needed);
    // Of those that say the same, the first is shown, and a short one is read best.
    candidates.sort_by(|a, b| b.surprise.total_cmp(&a.surprise).then(a.what.len().cmp(&b.what.len())));
    let mut keys = 0..;
    candidates.retain(|candidate| candidate.kind != Trait::Presence || keys.next() < Some(MAX_KEYS));
    candidates.truncate(MAX_CANDIDATES);
    Ok((candidates, needed, ids))
}

/// How many of the `total` rows have each field.
fn count_holders(
    comparison: &mut Comparison<'_>,
    fields: &[(usize, &Field)],
    matches: &str,
    total: u64,
) -> Result<Vec<u64>> {
    let (sums, mut counts) =
        (Vec::from_iter(fields.iter().filter_map(|(_, field)| field.count_sql.as_deref())), Vec::new());
    for sums in sums.chunks(FIELDS_IN_A_QUERY) {
        counts.extend(comparison.counts(&format!("SELECT {} {matches}", sums.join(", ")))?);
    }
    let mut counts = counts.into_iter();
    Ok(fields.iter().map(|(_, field)| field.count_sql.as_ref().and_then(|_| counts.next()).unwrap_or(total)).collect())
}

struct Judge<'a> {
    contrast: &'a Contrast,
    fields: &'a [Field],
    /// The search that the baseline's rows match.
    reference: &'a str,
    needed: f64,
    /// The rows of each slice.
    weights: Option<[u64; SLICES]>,
    /// For some fields, the candidates that the last slice gives against the earlier ones.
    churn: HashMap<usize, Vec<Candidate>>,
}

impl Judge<'_> {
    /// Counts it again by its own term, so that the finding's search has just its rows, and allows for bursts and churn.
    fn confirm(
        &mut self,
        comparison: &mut Comparison<'_>,
        candidate: &Candidate,
        all: &[Candidate],
    ) -> Result<Option<Finding>> {
        let Candidate { what, term, .. } = candidate.clone();
        let (question, contrast) = (comparison.question, self.contrast);
        let rows = comparison.count(&question.narrowed(&term), comparison.period)?;
        // Against all of the baseline's rows, the search's own terms would come out on top.
        if self.reference != question.search && rows == contrast.rows && self.restates(&question.search, candidate) {
            return Ok(None);
        }
        let slices = comparison.count_by_slice(&question.with_search(self.reference).narrowed(&term))?;
        let weights = match self.weights {
            Some(weights) => weights,
            None => *self.weights.insert(comparison.count_by_slice(self.reference)?),
        };
        let before = slices.iter().sum();
        let surprise = contrast.surprise(rows, before) / burstiness(slices, weights.map(|rows| rows as f64), true);
        if surprise <= self.needed {
            return Ok(None);
        }
        let usual = self.usual_surprise(comparison, candidate, all)?;
        if usual > 0.0
            && (surprise < CHURN_MARGIN * usual || (rows as f64) < MIN_SHARE_AMID_CHURN * contrast.rows as f64)
        {
            return Ok(None);
        }
        let expected = before as f64 * contrast.scale;
        Ok(Some(Finding {
            change: ChangeKind::OverRepresented,
            what,
            term,
            rows,
            expected,
            surprise,
            also: Vec::new(),
        }))
    }

    fn restates(&self, search: &str, candidate: &Candidate) -> bool {
        let label = &self.fields[candidate.field].label;
        search
            .split([' ', '('])
            .any(|term| term.split_once(':').is_some_and(|(name, _)| name.eq_ignore_ascii_case(label)))
    }

    /// The greatest surprise that the candidate's field gives when nothing is wrong. Ids of jobs and sessions are new in any
    /// period, and a counter is always higher. So the same question is asked of the baseline's last slice.
    fn usual_surprise(
        &mut self,
        comparison: &mut Comparison<'_>,
        candidate: &Candidate,
        all: &[Candidate],
    ) -> Result<f64> {
        let last = comparison.slices[SLICES - 1];
        if candidate.kind == Trait::Presence {
            return Ok(0.0);
        } else if !self.churn.contains_key(&candidate.field) {
            let earlier = Span { to: last.from, ..comparison.baseline };
            let rehearsal = Contrast::new(comparison, (self.reference, last), (self.reference, earlier))?;
            let field = (candidate.field, &self.fields[candidate.field]);
            let found = match rehearsal.rows.min(rehearsal.rows_before) {
                0 => Vec::new(),
                _ => rehearsal.nominate(comparison, field, 0.75 * self.needed)?.candidates,
            };
            self.churn.insert(candidate.field, found);
        }
        // What is also found now is the same change, which began before the period did.
        let others = self.churn[&candidate.field].iter().filter(|then| {
            then.kind == candidate.kind && all.iter().all(|now| now.kind != Trait::Value || now.term != then.term)
        });
        // A longer period has room for longer-lived values.
        let stretch = (comparison.time_scale * SLICES as f64).max(1.0);
        Ok(others.map(|then| then.surprise * stretch).fold(0.0, f64::max))
    }
}
