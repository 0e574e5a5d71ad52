//! The values of a field that have more than their share of a span's rows.

use foldhash::HashMap;
use grainlog_search::{escape_name, term_for};
use grainlog_types::Result;
use grainlog_types::lexer::quote_string;

use super::comparison::{Comparison, Span};
use super::fields::Field;
use super::surprise::surprise;
use crate::row::count_in;

/// Fewer rows are never surprising enough.
pub(super) const MIN_ROWS: u64 = 5;
/// Of a field's values in a span, only the commonest so many are compared.
const MAX_VALUES: usize = 1000;
/// A longer value is a text, such as a stack trace, and no label.
const MAX_VALUE_BYTES: usize = 512;
/// A row must be this many times as likely to have the value as it was.
const MIN_ODDS_RATIO: f64 = 1.5;
/// A number with more values than this measures something, and what matters is how high it is.
const MAX_CODES: usize = 50;
/// A value of such a number is high from this quantile of the baseline on.
const HIGH_QUANTILE: f64 = 0.99;

/// That quantile is taken from about this many rows. It only chooses a bound, and the rows beyond that are all counted.
const QUANTILE_ROWS: f64 = 200_000.0;

/// Some rows of a search, against others.
pub(super) struct Contrast {
    /// FROM and WHERE.
    pub(super) matches: String,
    pub(super) rows: u64,
    pub(super) matches_before: String,
    pub(super) rows_before: u64,
    /// The earliest of those, for a quantile.
    sample_before: String,
    /// What a count before comes to now, if nothing has changed.
    pub(super) scale: f64,
}

/// What some rows have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trait {
    Value,
    /// They have the field, whatever its value.
    Presence,
    HighValue,
}

/// Something that has more than its share of the rows. It may still be chance, or the field's usual churn.
#[derive(Clone)]
pub(super) struct Candidate {
    /// Its position among the fields.
    pub(super) field: usize,
    pub(super) kind: Trait,
    pub(super) what: String,
    pub(super) term: String,
    pub(super) rows: u64,
    pub(super) before: u64,
    pub(super) surprise: f64,
}

/// What a field gives.
#[derive(Default)]
pub(super) struct Nomination {
    pub(super) candidates: Vec<Candidate>,

    /// Whether it has more values than were compared, as an id does.
    pub(super) has_many_values: bool,
}

impl Contrast {
    /// `search` is the one that `span` is counted for, and `search_before` the one for `before`.
    pub(super) fn new(
        comparison: &mut Comparison<'_>,
        (search, span): (&str, Span),
        (search_before, before): (&str, Span),
    ) -> Result<Self> {
        let (rows, rows_before) = (comparison.count(search, span)?, comparison.count(search_before, before)?);
        let (matches, matches_before) = (comparison.matches(search, span)?, comparison.matches(search_before, before)?);
        let sample = before.first_part(QUANTILE_ROWS / rows_before.max(1) as f64);
        let sample_before = comparison.matches(search_before, sample)?;
        Ok(Self {
            matches,
            rows,
            matches_before,
            rows_before,
            sample_before,
            scale: rows as f64 / rows_before.max(1) as f64,
        })
    }

    /// The surprise of these counts, or 0 unless they are a clear rise in share.
    pub(super) fn surprise(&self, rows: u64, before: u64) -> f64 {
        let expected = before as f64 * self.scale;
        let others = |own: f64| (self.rows as f64 - own).max(0.0);
        let is_clear = rows as f64 > 1.1 * expected
            && rows as f64 * others(expected) >= MIN_ODDS_RATIO * expected * others(rows as f64);
        if is_clear && rows >= MIN_ROWS { surprise(rows, before, self.scale) } else { 0.0 }
    }

    fn candidate(
        &self,
        (field, kind): (usize, Trait),
        (what, term): (String, String),
        rows: u64,
        before: u64,
    ) -> Candidate {
        Candidate { field, kind, what, term, rows, before, surprise: self.surprise(rows, before) }
    }

    pub(super) fn presence(&self, (position, field): (usize, &Field), rows: u64, before: u64) -> Candidate {
        let names = (format!("{}=*", field.label), format!("{}:*", escape_name(&field.name)));
        self.candidate((position, Trait::Presence), names, rows, before)
    }

    /// Gives only the candidates that have at least this surprise.
    pub(super) fn nominate(
        &self,
        comparison: &mut Comparison<'_>,
        (position, field): (usize, &Field),
        least: f64,
    ) -> Result<Nomination> {
        let (sql, mut nomination) = (&field.sql, Nomination::default());
        let commonest = format!("AND {sql} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MAX_VALUES}");
        let mut values = value_counts(comparison, &format!("SELECT {sql}, count() {} {commonest}", self.matches))?;
        nomination.has_many_values = values.len() == MAX_VALUES;

        if field.is_number && values.len() > MAX_CODES {
            nomination.candidates.extend(self.high_values(comparison, (position, field))?);
        }
        // Among ids, only one that stands out from the crowd can matter.
        let crowd = values.last().filter(|_| nomination.has_many_values).map_or(0, |(_, rows)| *rows);
        values.retain(|(value, rows)| {
            (1..=MAX_VALUE_BYTES).contains(&value.len()) && *rows >= 2 * crowd && self.surprise(*rows, 0) >= least
        });
        if !values.is_empty() {
            let listed = Vec::from_iter(values.iter().map(|(value, _)| quote_string(value))).join(", ");
            let before = format!("SELECT {sql}, count() {} AND {sql} IN ({listed}) GROUP BY 1", self.matches_before);
            let before = HashMap::from_iter(value_counts(comparison, &before)?);
            nomination.candidates.extend(values.iter().map(|(value, rows)| {
                let names = (format!("{}={value}", field.label), term_for(&field.name, value));
                self.candidate((position, Trait::Value), names, *rows, before.get(value).copied().unwrap_or(0))
            }));
        }
        nomination.candidates.retain(|candidate| candidate.surprise >= least);
        Ok(nomination)
    }

    fn high_values(
        &self,
        comparison: &mut Comparison<'_>,
        (position, field): (usize, &Field),
    ) -> Result<Option<Candidate>> {
        let sql = &field.sql;
        let quantile = format!("SELECT quantile({HIGH_QUANTILE})({sql}) {}", self.sample_before);
        let quantile = comparison.source.text_rows(&quantile)?.into_iter().flatten().flatten().next();
        let quantile = quantile.and_then(|text| text.parse::<f64>().ok()).filter(|number| number.is_normal());
        // Two digits are as many as a person wants, and hide the estimate's own error.
        let Some(bound) = quantile.and_then(|number| format!("{number:.1e}").parse::<f64>().ok()) else {
            return Ok(None);
        };
        let mut count = |matches: &str| comparison.counts(&format!("SELECT count() {matches} AND {sql} >= {bound}"));
        let rows = count(&self.matches)?.iter().sum();
        let before = if rows < MIN_ROWS { return Ok(None) } else { count(&self.matches_before)?.iter().sum() };
        let names = (format!("{}>={bound}", field.label), format!("{}:>={bound}", escape_name(&field.name)));
        Ok(Some(self.candidate((position, Trait::HighValue), names, rows, before)))
    }
}

fn value_counts(comparison: &mut Comparison<'_>, sql: &str) -> Result<Vec<(String, u64)>> {
    let rows = comparison.source.text_rows(sql)?.into_iter();
    Ok(rows.filter_map(|mut row| Some((row.first_mut()?.take()?, count_in(&row, 1)))).collect())
}
