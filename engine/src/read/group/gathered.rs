//! What one thread has gathered for one measure, whichever kind that is.

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray};
use arrow::datatypes::Field;
use grainlog_index::{Domain, Summary};
use grainlog_types::{ColumnType, ErrorCode};

use super::chosen::Winners;
use super::distinct::DistinctPairs;
use super::fetch::{Memo, Reading};
use super::groups::Ids;
use super::lists::Lists;
use super::quantiles::GroupValues;
use super::totals::Totals;
use super::values::{Codes, Values};
use super::{Choice, Folding, Input, Measure};
use crate::codec::look_up;
use crate::column::{Column, ColumnLayout};
use crate::read::filter::Granule;
use crate::read::memory::{Need, Reservation};
use crate::read::plan::{Plan, empty_columns, unreadable};
use crate::read::scan::Scan;
use crate::{Error, Result};

pub(super) struct Gathered {
    state: State,
    memo: Memo,
}

enum State {
    Totals(Totals),
    Distinct(DistinctPairs),
    Values(GroupValues),
    Listed(Lists),
    Chosen(Winners),
    Folded(Box<dyn Folding>),
}

/// The matching rows of one granule, once their groups are known.
pub(super) struct GroupedRows<'r, 'a> {
    pub(super) plan: &'r Plan,
    pub(super) granule: &'r mut Granule<'a>,
    /// From [`super::chosen::place_of`].
    pub(super) place: u64,
    /// It may be empty if no measure needs a value.
    pub(super) rows: &'r [u32],
    pub(super) count: usize,
    pub(super) ids: Ids,
    /// If each id is not a row's, how many rows it stands for.
    pub(super) tallies: Option<Vec<u32>>,
    /// How many groups there are by now.
    pub(super) groups: usize,
    /// Measures of one column, as an average's sum and count are, share its decoding.
    pub(super) last_read: Option<(&'r Input, Column)>,
}

impl<'r, 'a> GroupedRows<'r, 'a> {
    fn reading<'s>(&'s mut self, input: &'s Input) -> Reading<'s, 'a> {
        Reading { plan: self.plan, granule: self.granule, input }
    }

    /// The groups and the values of the rows.
    fn read(&mut self, input: &'r Input, memo: &mut Memo) -> Result<(&Ids, &Column)> {
        let rows = self.rows;
        let column = match self.last_read.take().filter(|(last, _)| last.is_same(input)) {
            Some((_, column)) => column,
            None => self.reading(input).values(rows, memo)?.into_rows(),
        };
        Ok((&self.ids, &self.last_read.insert((input, column)).1))
    }

    fn present(&mut self, input: &Input, memo: &mut Memo) -> Result<Vec<u32>> {
        let rows = self.rows;
        match self.last_read.as_ref().filter(|(last, _)| last.is_same(input)) {
            Some((_, column)) => Ok(column.present_rows()),
            None => self.reading(input).present(rows, memo),
        }
    }
}

/// Tells the caller to group in some other way, as these measures cannot be handed on unfinished.
pub(super) fn out_of_memory() -> Error {
    Error::Condition(grainlog_types::Error::new(
        ErrorCode::MemoryLimitExceeded,
        "The groups' values do not fit in memory",
    ))
}

fn mismatch() -> Error {
    Error::Invalid("A measure was given the state of another".into())
}

impl Gathered {
    pub(super) fn new(measure: &Measure, plan: &Plan) -> Result<Self> {
        let refusal = |ty: &ColumnType| Error::Invalid(format!("The engine cannot total values of type {ty}"));
        let of_words = |input: &Input| match input.ty(plan)? {
            ty if ColumnLayout::of(ty).domain == Domain::Bytes => Err(refusal(ty)),
            _ => Ok(()),
        };
        let totals = |ty: &ColumnType| Totals::new(measure, ty).map(State::Totals).ok_or_else(|| refusal(ty));
        let state = match measure {
            Measure::Rows => totals(&ColumnType::UInt64)?,
            Measure::Count(input) | Measure::Sum(input) | Measure::Min(input) | Measure::Max(input) => {
                totals(input.ty(plan)?)?
            }
            Measure::Distinct(_) => State::Distinct(DistinctPairs::new()),
            Measure::Quantiles(input, _) => of_words(input).map(|()| State::Values(GroupValues::default()))?,
            Measure::Listed(_) => State::Listed(Lists::default()),
            Measure::Chosen(_, choice) => {
                choice.key.iter().try_for_each(of_words).map(|()| State::Chosen(Winners::default()))?
            }
            Measure::Folded(fold) => State::Folded(fold.start().map_err(Error::Condition)?),
        };
        Ok(Self { state, memo: Memo::default() })
    }

    pub(super) fn bytes(&self) -> usize {
        let own = match &self.state {
            State::Totals(totals) => totals.bytes(),
            State::Distinct(pairs) => pairs.bytes(),
            State::Values(lists) => lists.bytes(),
            State::Listed(lists) => lists.bytes(),
            State::Chosen(winners) => winners.bytes(),
            State::Folded(folding) => folding.bytes(),
        };
        own + self.memo.bytes()
    }

    /// For [`Measure::Rows`] with no keys.
    pub(super) fn add_count(&mut self, rows: usize) {
        if let State::Totals(totals) = &mut self.state {
            totals.add_rows(&Ids::One(0), rows, 1);
        }
    }

    /// For a measure that has an [input](Measure::input), with no keys: some values of that, from `place` on.
    pub(super) fn add_values(&mut self, measure: &Measure, place: u64, values: Column) -> Result<()> {
        let (ids, rows) = (&Ids::One(0), values.len());
        match (&mut self.state, measure) {
            _ if rows == 0 => {}
            (State::Totals(totals), Measure::Count(_)) => totals.add_rows(ids, values.present_rows().len(), 1),
            (State::Totals(totals), _) => totals.add_values(ids, &values, 1),
            (State::Distinct(pairs), _) => pairs.add(ids, &Values::new(values, Codes::Rows), rows),
            (State::Values(lists), _) => lists.add(ids, &values, 1),
            (State::Listed(lists), _) => lists.add(place, ids, &values),
            (State::Chosen(_) | State::Folded(_), _) => return Err(mismatch()),
        }
        Ok(())
    }

    /// `summary` is given only if it says all that the measure needs.
    pub(super) fn add<'r>(
        &mut self,
        measure: &'r Measure,
        grouped: &mut GroupedRows<'r, '_>,
        summary: Option<Summary<'_>>,
    ) -> Result<()> {
        let (&mut GroupedRows { plan, place, rows, count, groups, .. }, memo) = (&mut *grouped, &mut self.memo);
        match (&mut self.state, measure) {
            (State::Totals(totals), _) if let Some(summary) = summary => {
                totals.add_summary(&grouped.ids, &summary, groups)
            }
            (State::Totals(totals), Measure::Rows) => match &grouped.tallies {
                Some(tallies) => totals.add_tallies(&grouped.ids, tallies, groups),
                None => totals.add_rows(&grouped.ids, count, groups),
            },
            (State::Totals(totals), Measure::Count(input)) => match grouped.present(input, memo)? {
                all if all.len() == count => totals.add_rows(&grouped.ids, count, groups),
                some => totals.add_rows(&grouped.ids.take(&some), some.len(), groups),
            },
            (State::Totals(totals), Measure::Sum(input) | Measure::Min(input) | Measure::Max(input)) => {
                grouped.read(input, memo).map(|(ids, values)| totals.add_values(ids, values, groups))?;
            }
            (State::Distinct(pairs), Measure::Distinct(input)) => {
                let values = grouped.reading(input).values(rows, memo)?;
                pairs.add(&grouped.ids, &values, count);
            }
            (State::Values(lists), Measure::Quantiles(input, _)) => {
                grouped.read(input, memo).map(|(ids, values)| lists.add(ids, values, groups))?;
            }
            (State::Listed(lists), Measure::Listed(input)) => {
                grouped.read(input, memo).map(|(ids, values)| lists.add(place, ids, values))?;
            }
            (State::Chosen(winners), Measure::Chosen(value, choice)) => {
                choose(winners, (value, choice), grouped, memo)?
            }
            (State::Folded(folding), Measure::Folded(fold)) => {
                let layouts = plan.schema.layouts(fold.columns())?;
                let mut columns = empty_columns(&layouts);
                grouped.granule.read(&layouts, rows, &mut columns)?;
                let block = plan.to_block(fold.columns(), columns, count)?;
                folding.add(&block, &grouped.ids.each(count), groups).map_err(Error::Condition)?;
            }
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    /// `ids` says which of these `groups` each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32], groups: usize) -> Result<()> {
        match (&mut self.state, other.state) {
            (State::Totals(own), State::Totals(other)) => own.merge(other, ids),
            (State::Distinct(own), State::Distinct(other)) => own.merge(other, ids),
            (State::Values(own), State::Values(other)) => own.merge(other, ids, groups),
            (State::Listed(own), State::Listed(other)) => own.merge(other, ids),
            (State::Chosen(own), State::Chosen(other)) => own.merge(other, ids, groups),
            (State::Folded(own), State::Folded(other)) => {
                other
                    .into_states(ids.len())
                    .and_then(|states| own.merge(&states, ids, groups))
                    .map_err(Error::Condition)?;
            }
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    /// Each group's result. `memory` is for values that have not been read until now.
    pub(super) fn finish(
        self,
        measure: &Measure,
        scan: &Scan,
        groups: usize,
        memory: &mut Reservation,
    ) -> Result<ArrayRef> {
        match (self.state, measure) {
            (State::Totals(totals), _) => totals.finish(groups).map_err(unreadable),
            (State::Distinct(pairs), _) => pairs.finish(groups, scan.plan.threads),
            (State::Values(lists), Measure::Quantiles(input, levels)) => {
                let ty = input.ty(&scan.plan)?.clone().nullable();
                let found = lists.finish(levels, ColumnLayout::of(&ty).domain, groups, scan.plan.threads)?;
                let found = found.into_arrow(&ty).map_err(unreadable)?;
                let item = Arc::new(Field::new_list_field(ty.arrow_type(), true));
                Ok(Arc::new(FixedSizeListArray::new(item, levels.len() as i32, found, None)))
            }
            (State::Listed(lists), _) if !lists.fits() => Err(out_of_memory()),
            (State::Listed(lists), Measure::Listed(input)) => lists.finish(input.ty(&scan.plan)?, groups),
            (State::Chosen(winners), Measure::Chosen(value, choice)) => {
                winners.finish(scan, (value, choice), groups, |bytes| {
                    memory
                        .try_grow(bytes, Need::Spillable)
                        .map_err(Error::Condition)?
                        .then_some(())
                        .ok_or_else(out_of_memory)
                })
            }
            (State::Folded(folding), _) => folding.finish(groups).map_err(Error::Condition),
            _ => Err(mismatch()),
        }
    }
}

fn choose(
    winners: &mut Winners,
    (value, choice): (&Input, &Choice),
    grouped: &mut GroupedRows<'_, '_>,
    memo: &mut Memo,
) -> Result<()> {
    let mut present = None;
    if matches!(value, Input::Column(_)) && value.ty(grouped.plan)?.is_nullable() {
        present = Some(grouped.present(value, memo)?).filter(|present| present.len() < grouped.count);
    }
    let rows = grouped.rows;
    let mut keys =
        choice.key.as_ref().map(|key| grouped.reading(key).values(rows, memo).map(|it| it.into_rows())).transpose()?;
    let GroupedRows { ids, place, groups, .. } = grouped;
    match present {
        None => winners.add(choice, ids, keys.as_ref(), (*place, rows), *groups),
        Some(present) => {
            keys.iter_mut().for_each(|keys| keys.keep(&present));
            winners.add(choice, &ids.take(&present), keys.as_ref(), (*place, &look_up(rows, &present)), *groups);
        }
    }
    Ok(())
}
