//! `system.processes` and `system.query_log`: the queries that run, and the latest that have ended.

use std::sync::Arc;

use arrow::datatypes::{Float64Type, Int32Type, UInt16Type};
use grainlog_types::{ColumnType, Error};

use super::{Contents, Listing};
use crate::User;
use crate::columns::micros;
use crate::process::{Finished, Process, Start};

const MICROS_IN_A_DAY: i64 = 86_400_000_000;

pub(crate) fn processes(running: &[Process], viewer: Option<&User>) -> Contents {
    let read = |query: &Process| shown(query.progress.counts(), &query.start, viewer);
    Listing::new(running)
        .text("user", |query| &query.start.user.name)
        .text("query_id", |query| &query.start.id)
        .number::<Float64Type>("elapsed", ColumnType::Float64, |query| {
            Some(query.start.instant.elapsed().as_secs_f64())
        })
        .flag("is_cancelled", |query| query.progress.check_cancelled().is_err())
        .count("read_rows", |query| read(query).read_rows)
        .count("read_bytes", |query| read(query).read_bytes)
        .count("total_rows_approx", |query| read(query).total_rows)
        .count("memory_usage", |query| shown(query.memory.held() as u64, &query.start, viewer))
        .text("query", |query| &query.start.text)
        .text("current_database", |query| &query.start.database)
        .finish()
}

/// A measure of a query's work, or zero if the viewer may not know it.
fn shown<T: Default>(measure: T, query: &Start, viewer: Option<&User>) -> T {
    if viewer.is_some_and(|viewer| query.shows_work_to(viewer)) { measure } else { T::default() }
}

pub(super) fn finished(queries: &[Arc<Finished>], viewer: Option<&User>) -> Contents {
    let read = |query: &Arc<Finished>| shown(query.read, &query.start, viewer);
    let end = |query: &Arc<Finished>| query.start.time + query.duration;
    Listing::new(queries)
        .text("type", |query| match (&query.error, query.has_started) {
            (None, _) => "QueryFinish",
            (Some(_), false) => "ExceptionBeforeStart",
            (Some(_), true) => "ExceptionWhileProcessing",
        })
        .number::<UInt16Type>("event_date", ColumnType::Date, |query| {
            Some((micros(end(query)) / MICROS_IN_A_DAY) as u16)
        })
        .seconds("event_time", end)
        .microseconds("event_time_microseconds", end)
        .seconds("query_start_time", |query| query.start.time)
        .microseconds("query_start_time_microseconds", |query| query.start.time)
        .count("query_duration_ms", |query| query.duration.as_millis() as u64)
        .count("read_rows", |query| read(query).read_rows)
        .count("read_bytes", |query| read(query).read_bytes)
        .count("written_rows", |query| query.written.rows)
        .count("written_bytes", |query| query.written.bytes)
        .count("result_rows", |query| query.result_rows)
        .count("memory_usage", |query| shown(query.peak_memory, &query.start, viewer))
        .text("current_database", |query| &query.start.database)
        .text("query", |query| &query.start.text[..query.text_length])
        .text("query_kind", |query| query.kind)
        .number::<Int32Type>("exception_code", ColumnType::Int32, |query| {
            Some(query.error.as_ref().map_or(0, |error| error.code.number()))
        })
        .text("exception", |query| query.error.as_ref().map(Error::to_string).unwrap_or_default())
        .text("user", |query| &query.start.user.name)
        .text("query_id", |query| &query.start.id)
        .count("granules_total", |query| read(query).granules_total)
        .count("granules_disqualified", |query| read(query).granules_disqualified)
        .count("granules_qualified", |query| read(query).granules_qualified)
        .count("granules_ambivalent", |query| read(query).granules_ambivalent)
        .count("granules_pruned_by_threshold", |query| read(query).granules_pruned_by_threshold)
        .count("granules_read", |query| read(query).granules_read)
        .count("nodes_used", |query| 1 + query.start.helpers.lock().len() as u64)
        .count("store_requests", |query| read(query).store_requests)
        .count("store_bytes", |query| read(query).store_bytes)
        .finish()
}
