//! Functions of dates and times.

mod fields;
mod format;
mod make;
mod parse;
mod shift;
mod start;
mod unit;
mod unix;

use arrow::array::Array;
use grainlog_types::calendar::{FIRST_SECOND, LAST_SECOND, SECONDS_PER_DAY, WallClock};
use grainlog_types::{ColumnType, Result, Zone};

use crate::call::Call;
use crate::cast::{named_zone, seconds};
use crate::column::Integers;
pub(crate) use fields::FUNCTIONS as FIELDS;
pub(crate) use format::FUNCTIONS as FORMAT;
pub(crate) use make::FUNCTIONS as MAKING;
pub(crate) use parse::FUNCTIONS as PARSING;
pub(crate) use shift::FUNCTIONS as SHIFTS;
pub(crate) use start::FUNCTIONS as STARTS;
pub(crate) use unix::FUNCTIONS as UNIX;

/// An argument that is a date or a time, with the zone in which to read it.
#[derive(Clone)]
struct Moment {
    ty: ColumnType,
    zone: Option<Zone>,
}

impl Moment {
    /// The argument at `at`, in the zone that the call's optional last argument names, or else in its own.
    fn new(call: Call<'_>, at: usize, zone_at: usize) -> Result<Self> {
        call.expect_count(zone_at..=zone_at + 1)?;
        let ty = call.ty(at).clone();
        if !ty.is_temporal() {
            return Err(call.wrong_type(at, "a Date, a DateTime or a DateTime64"));
        }
        Ok(Self { zone: call.zone(zone_at)?.or(named_zone(&ty)), ty })
    }

    fn is_date(&self) -> bool {
        self.ty.is_date()
    }

    fn clock(&self) -> WallClock {
        WallClock::new(self.zone.unwrap_or(Zone::UTC))
    }

    /// Whole seconds since 1970, kept within the years 0 to 9999 so that no arithmetic on them overflows.
    fn instants(&self, column: &dyn Array, clock: &WallClock) -> Result<Vec<i64>> {
        let mut instants = seconds(column, &self.ty, clock)?;
        instants.iter_mut().for_each(|instant| *instant = (*instant).clamp(FIRST_SECOND, LAST_SECOND));
        Ok(instants)
    }

    /// What the wall clock shows, in seconds since 1970.
    fn local_seconds(&self, column: &dyn Array) -> Result<Vec<i64>> {
        if self.is_date() {
            return Ok(Integers::of(column)?.bits.iter().map(|days| days * SECONDS_PER_DAY).collect());
        }
        let clock = self.clock();
        Ok(self.instants(column, &clock)?.into_iter().map(|instant| clock.local(instant)).collect())
    }

    /// Applies `of_day` to each row's day, once for each run of rows that share one.
    fn map_days(&self, column: &dyn Array, of_day: impl Fn(i64) -> i64) -> Result<Vec<i64>> {
        let (mut today, mut answer) = (0..0, 0);
        let each = |local: i64| {
            if !today.contains(&local) {
                let day = local.div_euclid(SECONDS_PER_DAY);
                (today, answer) = (day * SECONDS_PER_DAY..(day + 1) * SECONDS_PER_DAY, of_day(day));
            }
            answer
        };
        Ok(self.local_seconds(column)?.into_iter().map(each).collect())
    }
}
