//! Going through every field for the values whose counts have changed.

use grainlog_types::Result;

use super::census::{FIELDS_IN_A_QUERY, MAX_LISTED_VALUES};
use super::comparison::Comparison;
use super::fields::{self, Field};
use super::surprise::needed_among;
use super::values::{Candidate, Contrast, MIN_ROWS, Nomination, Trait};

/// With fewer matches than this in the baseline, the matches are compared with all of its rows.
const MIN_BASELINE_ROWS: u64 = 30;
const MAX_VALUES_OF_A_FIELD: usize = 3;
/// Each takes a few queries to confirm.
const MAX_CANDIDATES: usize = 100;
/// Of those, so many may be keys. A release can bring hundreds, which would hide all else.
const MAX_KEYS: usize = 20;
/// A query lists about so many values at most, which bounds the memory.
const VALUES_IN_A_QUERY: u64 = 200_000;

/// The candidates of all fields, the best first.
pub(super) struct Nominees {
    pub(super) contrast: Contrast,
    pub(super) fields: Vec<Field>,
    pub(super) found: Candidates,
}

#[derive(Default)]
pub(super) struct Candidates {
    pub(super) risen: Vec<Candidate>,
    pub(super) gone: Vec<Candidate>,
    /// The surprise that each must have.
    pub(super) needed: f64,
    /// The fields that are ids.
    pub(super) ids: Vec<usize>,
}

/// A field that enough of the period's rows have.
struct Present<'a> {
    field: (usize, &'a Field),
    rows: u64,
    before: u64,
}

/// `None` if the period has too few rows.
pub(super) fn nominate(comparison: &mut Comparison<'_>) -> Result<Option<Nominees>> {
    let search = &comparison.question.search;
    let mut contrast = Contrast::new(comparison, search)?;
    if contrast.now.rows < MIN_ROWS {
        return Ok(None);
    } else if contrast.before.rows < MIN_BASELINE_ROWS && !search.trim().is_empty() {
        contrast = Contrast::new(comparison, "")?;
    }
    let fields = fields::list(comparison)?;
    let found = candidates_among(comparison, &contrast, &fields)?;
    Ok(Some(Nominees { contrast, fields, found }))
}

impl Present<'_> {
    /// How many values it has, if those are few enough to list.
    fn listed(&self) -> Option<u64> {
        Some(self.rows + self.before).filter(|&values| values <= MAX_LISTED_VALUES)
    }
}

/// Takes as many fields as one query may list.
fn next_batch<'a, 'f>(rest: &mut &'a [Present<'f>]) -> Option<&'a [Present<'f>]> {
    let totals = rest.iter().take(FIELDS_IN_A_QUERY).scan(0, |total, field| {
        *total += field.listed().unwrap_or(0);
        Some(*total)
    });
    let count = totals.take_while(|&total| total <= VALUES_IN_A_QUERY).count();
    rest.split_off(..count.max(1))
}

fn candidates_among(comparison: &mut Comparison<'_>, contrast: &Contrast, fields: &[Field]) -> Result<Candidates> {
    let holders = contrast.now.count_holders(comparison, &Vec::from_iter(fields))?;
    // No field can have more values that are common enough to compare.
    let needed = needed_among(fields.len() as u64 + holders.iter().sum::<u64>() / MIN_ROWS);
    let present = fields.iter().enumerate().zip(holders).filter(|&(_, rows)| contrast.surprise(rows, 0) > needed);
    let mut present = Vec::from_iter(present.map(|(field, rows)| Present { field, rows, before: 0 }));
    let holders = contrast.before.count_holders(comparison, &Vec::from_iter(present.iter().map(|it| it.field.1)))?;
    present.iter_mut().zip(holders).for_each(|(field, before)| field.before = before);

    let (mut found, mut rest) = (Candidates { needed, ..Candidates::default() }, &present[..]);
    let by_merit = |a: &Candidate, b: &Candidate| {
        // Of those that say the same the first is shown, and a name is read better than an id or an address.
        let obscurity = |it: &Candidate| (fields[it.field].is_obscure(), it.what.len());
        b.surprise.total_cmp(&a.surprise).then_with(|| obscurity(a).cmp(&obscurity(b)))
    };
    while let Some(batch) = next_batch(&mut rest) {
        let wanted = Vec::from_iter(batch.iter().map(|it| (it.field.1, it.listed().is_some())));
        let [now, earlier, first] =
            [&contrast.now, &contrast.before, &contrast.first].map(|it| it.censuses(comparison, &wanted));
        let (now, earlier, first) = (now?, earlier?, first?);
        for (at, &Present { field, rows, before }) in batch.iter().enumerate() {
            let names_a_source =
                2 * before > contrast.before.rows && contrast.before.search == comparison.question.search;
            let Nomination { mut risen, gone, has_many_values } =
                contrast.nominate(comparison, field, [&now[at], &earlier[at], &first[at]], names_a_source, needed)?;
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
    }
    for candidates in [&mut found.risen, &mut found.gone] {
        candidates.sort_by(by_merit);
        let mut keys = 0..;
        candidates.retain(|candidate| candidate.kind != Trait::Presence || keys.next() < Some(MAX_KEYS));
        candidates.truncate(MAX_CANDIDATES);
    }
    Ok(found)
}
