//! The values of one field that have more than their share of the period's rows, or have all but gone.

use foldhash::HashMap;
use grainlog_search::{escape_name, term_for};
use grainlog_types::Result;

use super::census::{Census, Population};
use super::comparison::Comparison;
use super::fields::Field;
use super::has_vanished;
use super::history::{Counts, SLICES, Weights};
use super::surprise::surprise;

/// Fewer rows are never surprising enough.
pub(super) const MIN_ROWS: u64 = 5;
/// Of a field's values in a span, only the commonest so many are compared.
const MAX_VALUES: usize = 1000;
/// So many of the baseline's commonest values show how a field's counts vary.
const MAX_PEERS: usize = 200;
/// A row must be this many times as likely to have the value as it was.
const MIN_ODDS_RATIO: f64 = 1.5;
/// A number with more values than this measures something, and what matters is how high it is.
const MAX_CODES: usize = 50;
/// A value of such a number is high from this quantile of the baseline's first rows on.
const HIGH_QUANTILE: f64 = 0.99;
/// That quantile only chooses a bound, so about this many rows will do. Those beyond the bound are all counted.
const QUANTILE_ROWS: f64 = 200_000.0;

/// The period's matches, against the baseline's rows.
pub(super) struct Contrast {
    pub(super) now: Population,
    /// Its search is the question's, or else the empty one.
    pub(super) before: Population,
    /// The first of those. A counter passes their values within the baseline, and so is no news in the period.
    pub(super) first: Population,
    /// Each slice's rows beside the period's.
    pub(super) shares: Weights,
    /// What a count must rise against. When a large source falls silent the others' shares rise, though nothing has
    /// happened to them, so their rates must rise too.
    pub(super) weights: Weights,
}

/// What some rows have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trait {
    Value,
    /// They have the field, whatever its value.
    Presence,
    HighValue,
}

/// Something whose count has changed. It may still be a burst, or the field's usual churn.
#[derive(Clone)]
pub(super) struct Candidate {
    /// Its position among the fields.
    pub(super) field: usize,
    pub(super) kind: Trait,
    /// Empty unless it is a [`Trait::Value`].
    pub(super) value: String,
    pub(super) what: String,
    pub(super) term: String,
    pub(super) rows: u64,
    pub(super) before: u64,
    pub(super) surprise: f64,
}

/// What a field gives.
#[derive(Default)]
pub(super) struct Nomination {
    pub(super) risen: Vec<Candidate>,
    pub(super) gone: Vec<Candidate>,
    /// Whether it has more values than were compared, as an id does.
    pub(super) has_many_values: bool,
}

impl Contrast {
    pub(super) fn new(comparison: &mut Comparison<'_>, reference: &str) -> Result<Self> {
        let (search, period, baseline) = (&comparison.question.search, comparison.period, comparison.baseline);
        let (now, before) =
            (Population::new(comparison, search, period)?, Population::new(comparison, reference, baseline)?);
        let (rows, rows_before) = (now.rows, before.rows);
        let shares = comparison.count_by_slice(reference)?.map(|own| own as f64 / rows.max(1) as f64);
        let fall =
            if reference == search { rows_before as f64 * comparison.time_scale / rows.max(1) as f64 } else { 1.0 };
        let weights = shares.map(|share| share / fall.max(1.0));
        let first = comparison.slices[0].first_part(QUANTILE_ROWS * SLICES as f64 / rows_before.max(1) as f64);
        let first = Population::new(comparison, reference, first)?;
        Ok(Self { now, before, first, shares, weights })
    }

    /// What a count before comes to now, if nothing has changed.
    pub(super) fn scale(&self) -> f64 {
        1.0 / self.weights.iter().sum::<f64>()
    }

    pub(super) fn is_clear_rise(&self, rows: u64, expected: f64) -> bool {
        let (rows, others) = (rows as f64, |own: f64| (self.now.rows as f64 - own).max(0.0));
        rows > 1.1 * expected && rows * others(expected) >= MIN_ODDS_RATIO * expected * others(rows)
    }

    /// The surprise of these counts, or 0 unless they are a clear rise.
    pub(super) fn surprise(&self, rows: u64, before: u64) -> f64 {
        let scale = self.scale();
        if self.is_clear_rise(rows, before as f64 * scale) { surprise(rows, before, scale) } else { 0.0 }
    }

    pub(super) fn presence(&self, (position, field): (usize, &Field), rows: u64, before: u64) -> Candidate {
        let (what, term) = (format!("{}=*", field.label), format!("{}:*", escape_name(&field.name)));
        let (kind, surprise) = (Trait::Presence, self.surprise(rows, before));
        Candidate { field: position, kind, value: String::new(), what, term, rows, before, surprise }
    }

    /// Gives only the candidates that have the `needed` surprise. The values of a field that `names_a_source` are also
    /// looked for where they have gone. The censuses are of the three populations, in their order.
    pub(super) fn nominate(
        &self,
        comparison: &mut Comparison<'_>,
        (position, field): (usize, &Field),
        censuses @ [now, earlier, _]: [&Census<'_>; 3],
        names_a_source: bool,
        needed: f64,
    ) -> Result<Nomination> {
        let mut values = now.commonest(comparison, MAX_VALUES)?;
        let mut nomination = Nomination { has_many_values: values.len() == MAX_VALUES, ..Nomination::default() };
        let numbers = values.iter().filter(|(value, _)| value.parse::<f64>().is_ok()).count();
        if numbers > MAX_CODES && numbers + 1 >= values.len() * 9 / 10 {
            nomination.risen.extend(self.high_values(comparison, (position, field), censuses)?);
        }
        let candidate = |value: &str, rows: u64, before: u64, surprise: f64| {
            // A FixedString is padded with these.
            let shown = value.trim_end_matches(|end| end == '\0' && field.is_padded);
            let (what, term) = (format!("{}={shown}", field.label), term_for(&field.name, shown));
            Candidate {
                field: position,
                kind: Trait::Value,
                value: value.to_owned(),
                what,
                term,
                rows,
                before,
                surprise,
            }
        };

        let mut all_before = None;
        if names_a_source && !nomination.has_many_values {
            let before = earlier.commonest(comparison, MAX_VALUES)?;
            let now = HashMap::from_iter(values.iter().map(|(value, rows)| (value, *rows)));
            let scale = comparison.time_scale.min(1.0 / self.shares.iter().sum::<f64>());
            for (value, before) in before.iter().filter(|(value, _)| field.is_label(value)) {
                let rows = now.get(value).copied().unwrap_or(0);
                let found =
                    if has_vanished(rows, *before as f64 * scale) { surprise(rows, *before, scale) } else { 0.0 };
                nomination.gone.extend((found > needed).then(|| candidate(value, rows, *before, found)));
            }
            all_before = Some(before).filter(|before| before.len() < MAX_VALUES);
        }
        // Among ids, only one that stands out from the crowd can matter.
        let crowd = values.last().filter(|_| nomination.has_many_values).map_or(0, |(_, rows)| *rows);
        values.retain(|(value, rows)| field.is_label(value) && *rows >= 2 * crowd && self.surprise(*rows, 0) > needed);
        let before = HashMap::from_iter(match all_before {
            Some(before) => before,
            None => earlier.counts_of(comparison, &values)?,
        });
        nomination.risen.extend(values.iter().map(|(value, rows)| {
            let before = before.get(value).copied().unwrap_or(0);
            candidate(value, *rows, before, self.surprise(*rows, before))
        }));
        nomination.risen.retain(|candidate| candidate.surprise > needed);
        Ok(nomination)
    }

    fn high_values(
        &self,
        comparison: &mut Comparison<'_>,
        (position, field): (usize, &Field),
        [now, earlier, first]: [&Census<'_>; 3],
    ) -> Result<Option<Candidate>> {
        let quantile = first.quantile(comparison, HIGH_QUANTILE)?.filter(|number| number.is_normal());
        // Two digits are as many as a person wants, and hide the estimate's own error.
        let Some(bound) = quantile.and_then(|number| format!("{number:.1e}").parse::<f64>().ok()) else {
            return Ok(None);
        };
        let rows = now.count_from(comparison, bound)?;
        let before = if rows < MIN_ROWS { return Ok(None) } else { earlier.count_from(comparison, bound)? };
        let (what, term) = (format!("{}>={bound}", field.label), format!("{}:>={bound}", escape_name(&field.name)));
        let (kind, surprise) = (Trait::HighValue, self.surprise(rows, before));
        Ok(Some(Candidate { field: position, kind, value: String::new(), what, term, rows, before, surprise }))
    }

    /// The baseline's commonest values of a field, with their rows in each slice.
    pub(super) fn histories(&self, comparison: &mut Comparison<'_>, field: &Field) -> Result<HashMap<String, Counts>> {
        let mut values = Census::Asked(field, &self.before).commonest(comparison, MAX_PEERS)?;
        values.retain(|(value, _)| field.is_label(value));
        let mut histories = HashMap::<String, Counts>::default();
        for (slice, span) in comparison.slices.into_iter().enumerate() {
            let within = Population::new(comparison, &self.before.search, span)?;
            for (value, rows) in Census::Asked(field, &within).counts_of(comparison, &values)? {
                histories.entry(value).or_default()[slice] = rows;
            }
        }
        Ok(histories)
    }
}
