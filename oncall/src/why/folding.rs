//! Leaving out the field values that only repeat a better finding.
//!
//! A bad pod makes its name, its address, its node and its namespace over-represented. Those say one thing, as the pod
//! determines them. A bad version in one region says two, although they may be the very same rows.

use foldhash::HashMap;
use grainlog_types::Result;

use super::comparison::{Comparison, Span};
use super::fields::Field;
use super::history::SLICES;
use super::values::{Candidate, Contrast, Trait};
use super::{ChangeKind, Finding};

/// Some rows lie within others if this share of them does.
const NEARLY_ALL: f64 = 0.9;
/// A narrower finding explains a wider one if it has this share of the wider one's excess rows.
const MOST_OF_THE_EXCESS: f64 = 0.6;
/// A narrower finding adds to a wider one if it is this many times as far above its expected count.
const CLEARLY_WORSE: f64 = 1.5;
/// Beyond so many, one query about all the findings is likely to spare those about each.
const FEW_FINDINGS: usize = 2;

pub(super) struct Folder<'a> {
    contrast: &'a Contrast,
    fields: &'a [Field],
    /// The fields with so many values that they determine nearly any other, which then means nothing.
    ids: &'a [usize],
    /// Values that have vanished are compared in the baseline, where their rows are.
    have_vanished: bool,
    kept: Vec<(Candidate, Finding)>,
    determines: HashMap<(usize, usize), bool>,
}

impl<'a> Folder<'a> {
    pub(super) fn new(contrast: &'a Contrast, fields: &'a [Field], ids: &'a [usize], change: ChangeKind) -> Self {
        let have_vanished = change == ChangeKind::Vanished;
        Self { contrast, fields, ids, have_vanished, kept: Vec::new(), determines: HashMap::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.kept.len()
    }

    pub(super) fn keep(&mut self, candidate: Candidate, finding: Finding) {
        self.kept.push((candidate, finding));
    }

    pub(super) fn into_findings(self) -> Vec<Finding> {
        self.kept.into_iter().map(|(_, finding)| finding).collect()
    }

    /// Whether it has been folded into a finding that was kept.
    pub(super) fn fold(&mut self, comparison: &mut Comparison<'_>, candidate: &Candidate) -> Result<bool> {
        // Members of one object that are about as common come and go together.
        let object_of = |it: &Candidate| {
            self.fields[it.field]
                .label
                .rsplit_once('.')
                .map(|(object, _)| object)
                .filter(|_| it.kind == Trait::Presence)
        };
        let object = object_of(candidate);
        if let Some(sibling) = self.kept.iter().position(|(kept, _)| {
            object.is_some() && object_of(kept) == object && 5 * kept.rows.abs_diff(candidate.rows) <= kept.rows
        }) {
            self.kept[sibling].1.also.push(candidate.what.clone());
            return Ok(true);
        }
        let span = if self.have_vanished { comparison.baseline } else { comparison.period };
        if self.kept.len() > FEW_FINDINGS && self.is_apart(comparison, candidate, span)? {
            return Ok(false);
        }
        for position in 0..self.kept.len() {
            let kept = self.kept[position].0.clone();
            // A query for each pair, as the indexes serve only a WHERE.
            let shared =
                comparison.count(&comparison.question.narrowed(&format!("{} {}", candidate.term, kept.term)), span)?;
            if self.repeats(comparison, candidate, &kept, shared)? {
                if candidate.field != kept.field {
                    self.kept[position].1.also.push(candidate.what.clone());
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it shares so few rows with all the findings together that it can neither lie in one nor hold one.
    fn is_apart(&self, comparison: &mut Comparison<'_>, candidate: &Candidate, span: Span) -> Result<bool> {
        let kept = || self.kept.iter().map(|(kept, _)| kept);
        let any = Vec::from_iter(kept().map(|kept| kept.term.as_str())).join(" OR ");
        let shared = comparison.count(&comparison.question.narrowed(&format!("{} ({any})", candidate.term)), span)?;
        let least = if self.have_vanished {
            candidate.before
        } else {
            kept().fold(candidate.rows, |least, it| least.min(it.rows))
        };
        Ok((shared as f64) < NEARLY_ALL * least as f64)
    }

    /// `shared` is how many rows have both.
    fn repeats(
        &mut self,
        comparison: &mut Comparison<'_>,
        own: &Candidate,
        kept: &Candidate,
        shared: u64,
    ) -> Result<bool> {
        if self.have_vanished {
            return Ok(shared as f64 >= NEARLY_ALL * own.before as f64);
        }
        let lies_in_other = |it: &Candidate| shared as f64 >= NEARLY_ALL * it.rows as f64;
        let (is_within, is_around, scale) = (lies_in_other(own), lies_in_other(kept), self.contrast.scale());
        let excess = |it: &Candidate| it.rows as f64 - it.before as f64 * scale;
        let rise = |it: &Candidate| it.rows as f64 / (it.before + 1) as f64;
        let were_alike =
            own.before.abs_diff(kept.before) as f64 <= (1.0 - NEARLY_ALL) * own.before.max(kept.before) as f64;
        let is_explained = is_around && excess(kept) >= MOST_OF_THE_EXCESS * excess(own);
        let adds_nothing = is_within && rise(own) < CLEARLY_WORSE * rise(kept);
        if own.field == kept.field {
            return Ok(is_explained || is_within);
        } else if is_within && is_around && were_alike && (own.before == 0 || own.before == kept.before) {
            return Ok(true);
        } else if own.kind != Trait::Value || kept.kind != Trait::Value {
            // A source's own keys come and go with it.
            return Ok(adds_nothing && kept.before > 0 && own.before <= kept.before);
        }
        Ok((is_explained && self.determines(comparison, kept.field, own.field)?)
            || (adds_nothing
                && (self.ids.contains(&own.field) || self.determines(comparison, own.field, kept.field)?)))
    }

    /// Whether nearly every value of one field comes with a single value of the other, both now and just before.
    fn determines(&mut self, comparison: &mut Comparison<'_>, field: usize, other: usize) -> Result<bool> {
        if self.ids.contains(&field) {
            return Ok(false);
        } else if let Some(&known) = self.determines.get(&(field, other)) {
            return Ok(known);
        }
        let pairs = |span: Span| {
            let (sql, other, matches) =
                (&self.fields[field].sql, &self.fields[other].sql, comparison.matches("", span)?);
            Ok(format!("SELECT {sql} AS _own, {other} AS _other {matches} GROUP BY 1, 2"))
        };
        let [now, before]: [Result<String>; 2] = [comparison.period, comparison.slices[SLICES - 1]].map(pairs);
        let (both, key) = (format!("{} UNION DISTINCT {}", now?, before?), "SELECT count() AS _pairs");
        let counts = comparison
            .counts(&format!("SELECT countIf(_pairs = 1), count() FROM ({key} FROM ({both}) GROUP BY _own)"))?;
        let determines = matches!(counts[..], [single, values] if single as f64 >= NEARLY_ALL * values as f64);
        Ok(*self.determines.entry((field, other)).or_insert(determines))
    }
}
