//! The field values that have changed: those of the nominees that hold up.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use grainlog_types::Result;

use super::comparison::Comparison;
use super::fields::Field;
use super::folding::Folder;
use super::history::{Counts, Peers};
use super::nominees::{Candidates, Nominees};
use super::values::{Candidate, Contrast, Trait};
use super::{ChangeKind, Finding, Subject, has_vanished};

impl Nominees {
    /// `vanished_rows` are those that the patterns which have vanished would have had.
    pub(super) fn judge(
        self,
        comparison: &mut Comparison<'_>,
        vanished_rows: f64,
        limit: usize,
    ) -> Result<Vec<Finding>> {
        let Self { contrast, fields, found: Candidates { risen, mut gone, needed, ids } } = self;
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
        if contrast.before.search != question.search && rows == contrast.now.rows && names(&question.search, field) {
            return Ok(None);
        }
        let slices = comparison.count_by_slice(&question.with_search(&contrast.before.search).narrowed(&term))?;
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
