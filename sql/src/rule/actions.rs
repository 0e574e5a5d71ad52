//! What each kind of rule does to a batch.

use arrow::array::AsArray;
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use grainlog_types::{ColumnType, Result, StringColumn, StringColumnBuilder};
use regex::bytes::Regex;

use super::expression::RuleExpression;
use super::placing::{is_time, key_type, spelled_type};
use super::rows::{KeyedRows, TypedValues, only};
use super::{Action, Rule, RuleCounts, message};

const NO_ROOM: &str = "The table has no room for a column of the key";

/// What a rule did to one batch.
pub(super) struct Outcome {
    pub(super) changed: BooleanBuffer,
    failed: BooleanBuffer,
    error: String,
}

impl Outcome {
    fn fail(&mut self, rows: &BooleanBuffer, error: Option<&str>) {
        if let Some(error) = error.filter(|_| rows.has_true()) {
            (self.failed, self.error) = (&self.failed | rows, error.to_owned());
        }
    }

    /// The rows in which any value may have changed.
    pub(super) fn touched(&self) -> BooleanBuffer {
        &self.changed | &self.failed
    }

    pub(super) fn counts(self) -> RuleCounts {
        let rows_changed = (&self.changed & &!&self.failed).count_set_bits() as u64;
        RuleCounts { rows_changed, rows_failed: self.failed.count_set_bits() as u64, last_error: self.error }
    }
}

impl Rule {
    pub(super) fn run(&self, rows: &mut KeyedRows<'_>) -> Result<RuleCounts> {
        let outcome = self.run_on(rows, &BooleanBuffer::new_set(rows.len()))?;
        if matches!(self.action, Action::Drop) {
            rows.drop_rows(&outcome.changed)?;
        }
        Ok(outcome.counts())
    }

    /// Changes those of the rows that are `within`. The rows that are to be dropped are only named, as changed.
    pub(super) fn run_on(&self, rows: &mut KeyedRows<'_>, within: &BooleanBuffer) -> Result<Outcome> {
        let none = BooleanBuffer::new_unset(rows.len());
        let (mut outcome, mut chosen) =
            (Outcome { changed: none.clone(), failed: none, error: String::new() }, within.clone());
        if let Some(condition) = &self.condition {
            let evaluated = condition.evaluate(rows, within)?;
            outcome.fail(&evaluated.failed, evaluated.error.as_deref());
            chosen = if evaluated.failed == *within {
                BooleanBuffer::new_unset(rows.len())
            } else {
                evaluated.true_rows()?
            };
        }
        outcome.changed = match &self.action {
            Action::Drop => chosen,
            Action::Remove(keys) => keys.iter().try_fold(outcome.changed.clone(), |changed, key| {
                remove(key, rows, &chosen).map(|had| &changed | &had)
            })?,
            Action::Rename { from, to } => rename(from, to, rows, &chosen, &mut outcome)?,
            Action::Set { key, value } => set(key, value, rows, &chosen, &mut outcome)?,
            Action::Parse { key, regex } => parse(key, regex, rows, &chosen, &mut outcome)?,
        };
        Ok(outcome)
    }
}

/// Takes out a key wherever a row has it: in its column, in a map, or within the message. If it named an object, that
/// object's keys go too. The message alone leaves the keys that were read from it.
fn remove(key: &str, rows: &mut KeyedRows<'_>, chosen: &BooleanBuffer) -> Result<BooleanBuffer> {
    let schema = rows.schema().clone();
    if message::is_message(&schema, key) {
        return rows.remove(key, chosen);
    }
    let inner_key = message::inner_name(key);
    let is_within = |name: &[u8], key: &str| {
        name.strip_prefix(key.as_bytes()).is_some_and(|rest| rest.first().is_none_or(|next| *next == b'.'))
    };
    let is_unwanted = |name: &[u8]| is_within(name, key) || is_within(name, &inner_key);
    let mut had =
        &rows.remove(key, chosen)? | &message::remove_inner(rows, chosen, key, |name| is_within(name.as_bytes(), key))?;
    for column in schema.columns.iter().filter(|column| column.is_ordinary()) {
        if column.name != key && is_unwanted(column.name.as_bytes()) {
            had = &had | &rows.remove(&column.name, chosen)?;
        }
        if matches!(column.ty.base(), ColumnType::Map(keys, _) if *keys.base() == ColumnType::String) {
            let entry = key.strip_prefix(&column.name).and_then(|rest| rest.strip_prefix('.'));
            let is_entry = |name: &[u8]| is_unwanted(name) || entry.is_some_and(|entry| is_within(name, entry));
            had = &had | &rows.clear_entries(column, |row, name| chosen.value(row) && is_entry(name))?;
        }
    }
    Ok(had)
}

fn rename(
    from: &str,
    to: &str,
    rows: &mut KeyedRows<'_>,
    chosen: &BooleanBuffer,
    outcome: &mut Outcome,
) -> Result<BooleanBuffer> {
    let own = rows.values(from)?;
    let misfits = rows.sibling_of(from).map(|sibling| rows.values(&sibling)).transpose()?;
    let mut moved = BooleanBuffer::new_unset(rows.len());
    for values in [own].into_iter().chain(misfits) {
        let given = &(&values.given()? & chosen) & &!&moved;
        let homeless = rows.set(to, &values, &given, || key_type(&values.ty))?;
        outcome.fail(&homeless, Some(NO_ROOM));
        moved = &moved | &(&given & &!&homeless);
    }
    for name in [from.to_owned()].into_iter().chain(rows.sibling_of(from)) {
        rows.clear(&name, &moved)?;
    }
    Ok(moved)
}

fn set(
    key: &str,
    value: &RuleExpression,
    rows: &mut KeyedRows<'_>,
    chosen: &BooleanBuffer,
    outcome: &mut Outcome,
) -> Result<BooleanBuffer> {
    let evaluated = value.evaluate(rows, chosen)?;
    outcome.fail(&evaluated.failed, evaluated.error.as_deref());
    // Where the condition has failed, the value may be one that was to be hidden.
    let (concerned, new) = (chosen | &outcome.failed, &evaluated.values);
    let new = match new.ty.base() {
        ColumnType::Nothing => TypedValues::nulls(rows.len()),
        _ => TypedValues { values: only(&new.values, &(chosen & &!&outcome.failed))?, ty: new.ty.clone() },
    };
    let (old_texts, new_texts) = (rows.texts(key)?, new.to_texts()?);
    let mut changed = distinct(&old_texts, &new_texts)?.values() & &concerned;
    if is_time(rows.schema(), key) {
        changed = &changed & &new.given()?;
    }
    let reads_itself = rows.schema().column_named(key).is_some_and(|column| evaluated.inputs.contains(&column.id));
    let change = message::Change { key, old: &old_texts, new: &new_texts, rows: &changed };
    // An expression that cannot even be bound may have been a redaction too.
    let is_redaction = reads_itself || (evaluated.inputs.is_empty() && evaluated.failed.has_true());
    message::keep_in_step(rows, &change, is_redaction)?;
    let homeless = rows.set(key, &new, &changed, || key_type(&new.ty))?;
    outcome.fail(&homeless, Some(NO_ROOM));
    Ok(&changed | &rows.clear_extra(key, &concerned)?)
}

/// A row that the regex does not match is left as it is, and so is the key of a group that takes no part in the match.
fn parse(
    key: &str,
    regex: &Regex,
    rows: &mut KeyedRows<'_>,
    chosen: &BooleanBuffer,
    outcome: &mut Outcome,
) -> Result<BooleanBuffer> {
    let named =
        regex.capture_names().enumerate().filter_map(|(group, name)| Some((group, name?, StringColumnBuilder::new())));
    let (mut groups, mut places, texts) = (Vec::from_iter(named), regex.capture_locations(), rows.texts(key)?);
    for (text, is_chosen) in texts.iter().zip(chosen) {
        let text = text.filter(|text| is_chosen && regex.captures_read(&mut places, text).is_some());
        for (group, _, values) in &mut groups {
            values.append_option(text.and_then(|text| places.get(*group).map(|(start, end)| &text[start..end])));
        }
    }
    let mut changed = BooleanBuffer::new_unset(rows.len());
    for (_, name, mut values) in groups {
        let found: StringColumn = values.finish();
        let found = TypedValues::texts(found);
        let given = found.given()?;
        let homeless = rows.set(name, &found, &given, || spelled_type(name, found.values.as_binary()))?;
        outcome.fail(&homeless, Some(NO_ROOM));
        changed = &changed | &given;
    }
    Ok(changed)
}
