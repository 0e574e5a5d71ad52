//! The field values that have changed: finding candidates in every field, and keeping those that hold up.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use grainlog_types::Result;

use super::comparison::Comparison;
use super::fields::{self, Field};
use super::folding::Folder;
use super::history::{Counts, Peers};
use super::surprise::needed_among;
use super::values::{Candidate, Contrast, MIN_ROWS, Nomination, Trait};
use super::{ChangeKind, Finding, Subject, has_vanished};

/// With fewer matches than this in the baseline, the matches are compared with all of its rows.
const MIN_BASELINE_ROWS: u64 = 30;
const MAX_VALUES_OF_A_FIELD: usize = 3;
/// Each takes a few queries to confirm.
const MAX_CANDIDATES: usize = 100;
/// Of those, so many may be keys. A release can bring hundreds, which would hide all else.
const MAX_KEYS: usize = 20;
/// The rows that have a field are counted for so many fields at once.
const FIELDS_IN_A_QUERY: usize = 500;

/// `vanished_rows` are those that the patterns which have vanished would have had.
pub(super) fn find(comparison: &mut Comparison<'_>, vanished_rows: f64, limit: usize) -> Result<Vec<Finding>> {
    let search = &comparison.question.search;
    let mut contrast = Contrast::new(comparison, search)?;
    if contrast.rows < MIN_ROWS {
        return Ok(Vec::new());
    } else if contrast.rows_before < MIN_BASELINE_ROWS && !search.trim().is_empty() {
        contrast = Contrast::new(comparison, "")?;
    }
    let fields = fields::list(comparison)?;
    let Candidates { risen, mut gone, needed, ids } = nominate(comparison, &contrast, &fields)?;
    // Its own messages tell of a source that has them.
    gone.retain(|candidate| candidate.before as f64 * comparison.time_scale > 1.5 * vanished_rows);
    let mut judge = Judge { contrast: &contrast, fields: &fields, needed, histories: HashMap::default() };
    let mut findings = Vec::new();
    for (candidates, change) in [(risen, ChangeKind::OverRepresented), (gone, ChangeKind::Vanished)] {
        let mut folder = Folder::new(&contrast, &fields, &ids, change);
        for candidate in &candidates {
            if !folder.fold(comparison, candidate)?
                && folder.len() < limit
                && let Some(finding) = judge.confirm(comparison, candidate, change)?
            {
                folder.keep(candidate.clone(), finding);
            }
        }
        findings.extend(folder.into_findings());
    }
    Ok(findings)
}

/// Of all fields, the best first.
struct Candidates {
    risen: Vec<Candidate>,
    gone: Vec<Candidate>,
    /// The surprise that each must have.
    needed: f64,
    /// The fields that are ids.
    ids: Vec<usize>,
}

fn nominate(comparison: &mut Comparison<'_>, contrast: &Contrast, fields: &[Field]) -> Result<Candidates> {
    let all: Vec<_> = fields.iter().enumerate().collect();
    let holders = count_holders(comparison, &all, &contrast.matches, contrast.rows)?;
    // No field can have more values that are common enough to compare.
    let needed = needed_among(fields.len() as u64 + holders.iter().sum::<u64>() / MIN_ROWS);
    let present = all.into_iter().zip(holders).filter(|&(_, rows)| contrast.surprise(rows, 0) > needed);
    let (present, holders): (Vec<_>, Vec<_>) = present.unzip();
    let holders_before = count_holders(comparison, &present, &contrast.matches_before, contrast.rows_before)?;
    let mut found = Candidates { risen: Vec::new(), gone: Vec::new(), needed, ids: Vec::new() };
    let by_merit = |a: &Candidate, b: &Candidate| {
        // Of those that say the same the first is shown, and a name is read better than an id or an address.
        let obscurity = |it: &Candidate| (fields[it.field].is_obscure(), it.what.len());
        b.surprise.total_cmp(&a.surprise).then_with(|| obscurity(a).cmp(&obscurity(b)))
    };
    for ((&field, rows), before) in present.iter().zip(holders).zip(holders_before) {
        let names_a_source = 2 * before > contrast.rows_before && contrast.reference == comparison.question.search;
        let Nomination { mut risen, gone, has_many_values } =
            contrast.nominate(comparison, field, names_a_source, needed)?;
        found.ids.extend(has_many_values.then_some(field.0));
        // A value whose rows another has taken over, as an old version's, is no news of its own.
        let risen_rows: u64 = risen.iter().filter(|it| it.kind == Trait::Value).map(|it| it.rows).sum();
        let gone = gone.into_iter().filter(|it| it.before as f64 * comparison.time_scale > 2.0 * risen_rows as f64);
        found.gone.extend(gone.take(MAX_VALUES_OF_A_FIELD));
        // A value that is in nearly all the rows with the field says more than that they have it.
        if risen.iter().all(|value| (value.rows as f64) < 0.9 * rows as f64) {
            risen.extend(Some(contrast.presence(field, rows, before)).filter(|it| it.surprise > needed));
        }
        risen.sort_by(by_merit);
        found.risen.extend(risen.into_iter().take(MAX_VALUES_OF_A_FIELD));
    }
    for candidates in [&mut found.risen, &mut found.gone] {
        candidates.sort_by(by_merit);
        let mut keys = 0..;
        candidates.retain(|candidate| candidate.kind != Trait::Presence || keys.next() < Some(MAX_KEYS));
        candidates.truncate(MAX_CANDIDATES);
    }
    Ok(found)
}

/// How many of the `total` rows have each field.
fn count_holders(
    comparison: &mut Comparison<'_>,
    fields: &[(usize, &Field)],
    matches: &str,
    total: u64,
) -> Result<Vec<u64>> {
    let sums: Vec<_> = fields.iter().filter_map(|(_, field)| field.count_sql.as_deref()).collect();
    let mut counts = Vec::new();
    for sums in sums.chunks(FIELDS_IN_A_QUERY) {
        counts.extend(comparison.counts(&format!("SELECT {} {matches}", sums.join(", ")))?);
    }
    let mut counts = counts.into_iter();
    Ok(fields.iter().map(|(_, field)| field.count_sql.as_ref().and_then(|_| counts.next()).unwrap_or(total)).collect())
}

struct Judge<'a> {
    contrast: &'a Contrast,
    fields: &'a [Field],
    needed: f64,
    /// Of the fields that have been asked about.
    histories: HashMap<usize, HashMap<String, Counts>>,
}

impl Judge<'_> {
    /// Counts it again by its own term, so that the finding's search has just its rows, and allows for bursts and churn.
    fn confirm(
        &mut self,
        comparison: &mut Comparison<'_>,
        candidate: &Candidate,
        change: ChangeKind,
    ) -> Result<Option<Finding>> {
        let Candidate { what, term, .. } = candidate.clone();
        let (question, contrast, field) = (comparison.question, self.contrast, &self.fields[candidate.field]);
        let rows = comparison.count(&question.narrowed(&term), comparison.period)?;
        // Against all of the baseline's rows, the search's own terms would come out on top.
        if contrast.reference != question.search && rows == contrast.rows && names(&question.search, field) {
            return Ok(None);
        }
        let slices = comparison.count_by_slice(&question.with_search(&contrast.reference).narrowed(&term))?;
        let by_time = comparison.time_weights();
        let (weights, shown) = match change {
            ChangeKind::Vanished => (&by_time, &by_time),
            _ => (&contrast.weights, &contrast.shares),
        };
        let is_clear = |expected| match change {
            ChangeKind::Vanished => has_vanished(rows, expected),
            _ => contrast.is_clear_rise(rows, expected),
        };
        let judge = |peers: Peers| peers.judge((rows, &slices, weights), self.needed, is_clear);
        // Peers take several queries, which a count that fails even among the steadiest is spared.
        let verdict = match candidate.kind {
            Trait::Value if judge(Peers::STEADIEST).is_some() => {
                let histories = match self.histories.entry(candidate.field) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => unknown.insert(contrast.histories(comparison, field)?),
                };
                let others = histories.iter().filter(|(value, _)| **value != candidate.value);
                judge(Peers::of(&slices, &Vec::from_iter(others.map(|(_, counts)| *counts)), weights))
            }
            _ => judge(Peers::NONE),
        };
        Ok(verdict.map(|verdict| {
            let (kind, expected, surprise) = (Subject::Field, verdict.expected(shown), verdict.surprise);
            Finding { kind, change, what, term, rows, expected, surprise, also: Vec::new() }
        }))
    }
}

/// Whether the search has a term on the field.
fn names(search: &str, field: &Field) -> bool {
    let mut named = search.split([' ', '(']).filter_map(|term| Some(term.split_once(':')?.0));
    named.any(|name| name.eq_ignore_ascii_case(&field.label))
}
