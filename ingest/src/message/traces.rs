//! Joins the rows that are the lines of one stack trace. A container's runtime, syslog and most shippers give each line
//! a record and a time of its own.

use std::collections::BTreeMap;

use grainlog_types::calendar::NANOS_PER_SECOND;

use super::continuation::{Entry, Shape, is_record};
use crate::limits::MAX_RECORD_BYTES;
use crate::records::{Joining, MESSAGE, is_time_key};
use crate::row::Cell;
use crate::time::TimeReader;
use crate::{Records, Row};

/// The lines of one trace are written together, so a longer pause ends it.
const MAX_PAUSE_NANOS: u64 = 5 * NANOS_PER_SECOND as u64;
/// Other writers' lines may come between two of them: this many, within this time.
const MAX_ROWS_BETWEEN: usize = 32;
const MAX_NANOS_BETWEEN: u64 = NANOS_PER_SECOND as u64;

/// An entry with the lines that have joined it.
struct Gathered {
    entry: Entry,
    text: String,
    last_row: usize,
}

pub(crate) fn join_traces(records: &mut Records, times: &TimeReader<'_>) {
    // By the number of each entry's first row, and for each row that has joined one that number.
    let (mut entries, mut firsts) = (BTreeMap::<usize, Gathered>::new(), BTreeMap::<usize, usize>::new());
    let mut last_unusual = None;
    for number in (0..records.row_count()).filter(|&number| records.joining(number) == Joining::Line) {
        let line = message_of(&records.row(number));
        let shape = Shape::of(line);
        // An ordinary line can only go on with a trace, and most logs have none near.
        if shape == Shape::Other && last_unusual.is_none_or(|last| number - last > MAX_ROWS_BETWEEN + 1) {
            continue;
        }
        if shape != Shape::Other {
            last_unusual = Some(number);
        }
        let Some(previous) = previous_line(records, number) else { continue };
        let first = firsts.get(&previous).copied().unwrap_or(previous);
        let start = || {
            let text = message_of(&records.row(first));
            let entry = Entry::starting_with(text, records.joining(first) == Joining::Heading, times)?;
            Some(Gathered { entry, text: text.to_owned(), last_row: first })
        };
        let Some(mut gathered) = entries.remove(&first).or_else(start) else { continue };
        if gathered.text.len() + line.len() < MAX_RECORD_BYTES && gathered.entry.takes(line, shape, times) {
            gathered.text.extend(["\n", line]);
            (gathered.last_row, last_unusual) = (number, Some(number));
            firsts.insert(number, first);
        }
        entries.extend((gathered.last_row > first).then_some((first, gathered)));
    }
    for (first, Gathered { text, last_row, .. }) in entries {
        records.set_message(first, text.trim_ascii_end(), records.extent(last_row).1);
    }
    records.remove_rows(firsts.into_keys());
}

/// The position before which no later text could change a row. It is asked before the traces are joined, since the
/// rows from there on must be read again together with that text.
pub(crate) fn settled_before(records: &Records) -> Option<usize> {
    let end = records.row_count();
    let is_open = |&number: &usize| {
        let is_last_of_its_writer = || (number + 1..end).all(|later| !have_one_writer(records, number, later));
        records.joining(number) != Joining::Never
            && (number + 1..end).all(|between| may_come_between(records, number, between))
            && !is_record(message_of(&records.row(number)))
            && is_last_of_its_writer()
    };
    (end.saturating_sub(MAX_ROWS_BETWEEN + 1)..end).find(is_open).map(|number| records.extent(number).0)
}

/// The row that the same writer wrote last, if that is near enough to be of one entry with this.
fn previous_line(records: &Records, number: usize) -> Option<usize> {
    let near = (number.saturating_sub(MAX_ROWS_BETWEEN + 1)..number).rev();
    let mut lines = near.take_while(|&earlier| records.joining(earlier) != Joining::Never);
    let previous = lines.find(|&earlier| have_one_writer(records, earlier, number))?;
    let is_near = are_within(records, previous, number, MAX_PAUSE_NANOS)
        && (previous + 1..number).all(|between| may_come_between(records, previous, between));
    is_near.then_some(previous)
}

fn may_come_between(records: &Records, line: usize, other: usize) -> bool {
    records.joining(other) != Joining::Never && are_within(records, line, other, MAX_NANOS_BETWEEN)
}

fn are_within(records: &Records, first: usize, second: usize, nanos: u64) -> bool {
    records.stamp(first).distance(records.stamp(second)).is_none_or(|distance| distance <= nanos)
}

/// Whether two rows differ only in their message and their time, so that joining them loses no key.
fn have_one_writer(records: &Records, first: usize, second: usize) -> bool {
    let (first, second) = (records.row(first), records.row(second));
    let is_same = |(own, other): (&Cell, &Cell)| {
        let key = first.bytes(own.key);
        key == second.bytes(other.key)
            && (key == MESSAGE.as_bytes()
                || first.bytes(own.written) == second.bytes(other.written)
                || is_time_key(key))
    };
    first.table == second.table
        && first.cells.len() == second.cells.len()
        && first.cells.iter().zip(second.cells).all(is_same)
}

#[inline]
fn message_of<'a>(row: &Row<'a>) -> &'a str {
    let message = row.cells.iter().rfind(|cell| row.bytes(cell.key) == MESSAGE.as_bytes());
    message.map_or("", |cell| row.text(cell.written))
}
