//! `why`, with the ends of its periods as a person gives them.

use grainlog_oncall::{Changes, Period, Question, Source};
use grainlog_types::{Error, ErrorCode, Result};

use super::advice::advised;
use super::moment::{checked, now_at};

/// The question's period ends now, unless it has an end. A `baseline` that is open at both ends leaves the choice to
/// [`grainlog_oncall::why`]. It also gives hints, as [`advised`] does.
pub fn why(
    source: &mut dyn Source,
    mut question: Question,
    baseline: Period,
    limit: usize,
) -> Result<(Changes, Vec<String>)> {
    let wrong = |message| Err(Error::new(ErrorCode::BadArguments, message));
    if question.period.from.is_none() {
        return wrong("Say with `from` when the time in question starts, as in 15m for the last 15 minutes");
    }
    if baseline.from.is_some() != baseline.to.is_some() {
        return wrong("A baseline needs both its start and its end");
    }
    if question.period.to.is_none() {
        question.period = checked(Period { to: Some(now_at(source)?), ..question.period })?;
    }
    let found = grainlog_oncall::why(source, &question, baseline.from.map(|_| baseline), limit);
    advised(source, &question, found, |found| found.rows > 0 || found.expected > 0.0)
}
