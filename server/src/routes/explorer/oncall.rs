//! The patterns of the page's search, and what has changed in its time.

use std::time::Instant;

use chrono::{DateTime, Utc};
use grainlog_oncall::{Period, Question};
use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use crate::source::SessionSource;

const MAX_PATTERNS: usize = 100;
const MAX_CHANGES: usize = 20;

#[derive(Deserialize)]
pub(super) struct RowsQuestion {
    database: String,
    table: String,
    search: String,
    zone: String,
    /// ISO 8601.
    from: Option<String>,
    to: Option<String>,
    arrived: String,
}

/// What was found, with the term that the page adds to its search for each entry.
#[derive(Serialize)]
pub(super) struct Found<T> {
    #[serde(flatten)]
    found: T,
    terms: Vec<String>,
    milliseconds: f64,
}

pub(super) fn patterns(caller: &Caller, question: RowsQuestion) -> Result<Found<grainlog_oncall::Patterns>> {
    answer(caller, question, |source, question| {
        let found = grainlog_oncall::patterns(source, question, MAX_PATTERNS)?;
        Ok((found.patterns.iter().map(|pattern| pattern.term.clone()).collect(), found))
    })
}

/// `None` if there are no rows to compare with, which the page explains in its own terms.
pub(super) fn why(caller: &Caller, question: RowsQuestion) -> Result<Option<Found<grainlog_oncall::Changes>>> {
    let found = answer(caller, question, |source, question| {
        let found = grainlog_oncall::why(source, question, None, MAX_CHANGES)?;
        Ok((found.changes.iter().map(|change| change.term.clone()).collect(), found))
    });
    found.map(Some).or_else(|error| if error == grainlog_oncall::empty_baseline() { Ok(None) } else { Err(error) })
}

fn answer<T>(
    Caller { database: server, user, peer }: &Caller,
    RowsQuestion { database, table, search, zone, from, to, arrived }: RowsQuestion,
    find: impl FnOnce(&mut SessionSource, &Question) -> Result<(Vec<String>, T)>,
) -> Result<Found<T>> {
    let unreadable =
        |text: &str| Error::new(ErrorCode::BadArguments, format!("The explorer's request cannot have `{text}`"));
    let time =
        |end: Option<String>| end.map(|text| text.parse::<DateTime<Utc>>().map_err(|_| unreadable(&text))).transpose();
    let arrived = Some(arrived.parse().map_err(|_| unreadable(&arrived))?);
    let question =
        Question { table, search, zone: Some(zone), period: Period { from: time(from)?, to: time(to)? }, arrived };
    let session = SessionSource::new(user.session(server, &database)?);
    let (mut source, started) =
        (session.for_client(peer.address().ip()).stopped_by(peer.start_query()), Instant::now());
    let (terms, found) = find(&mut source, &question)?;
    Ok(Found { found, terms, milliseconds: started.elapsed().as_secs_f64() * 1000.0 })
}
