//! The rows of CSV and TSV.

use super::header::Header;
use super::splitter::{Splitter, with_decimal_point};
use super::{Ending, MAX_RECORD_BYTES, TOO_LONG};
use crate::Records;
use crate::row::Value;
use crate::time::TimeReader;

const TOO_MANY_FIELDS: &str = "The row has more fields than the header: one that holds the delimiter needs quotes";

pub(super) fn read(
    header: &Header,
    text: &str,
    ending: Ending,
    times: &TimeReader<'_>,
    records: &mut Records,
) -> usize {
    let mut splitter = Splitter::new(text, header.delimiter, ending);
    let mut fields = Vec::new();
    while let Some((source, position)) = splitter.next_row(&mut fields) {
        while fields.pop_if(|field| field.trim_ascii().is_empty()).is_some() {}
        if fields.is_empty() || source.trim_start_matches('\u{feff}') == header.source {
            continue;
        }
        if fields.len() > header.names.len() || source.len() > MAX_RECORD_BYTES {
            records.reject(position, if source.len() > MAX_RECORD_BYTES { TOO_LONG } else { TOO_MANY_FIELDS }, source);
            continue;
        }
        let mut draft = records.draft(source, position);
        for (name, field) in header.names.iter().zip(&fields) {
            let trimmed = field.trim_ascii();
            match Value::of_untyped(trimmed) {
                _ if trimmed.is_empty() => {}
                Value::Text => match with_decimal_point(trimmed).filter(|_| header.has_decimal_commas) {
                    Some(number) => draft.add(name, &number, Value::of_untyped(&number)),
                    None => draft.add(name, if header.is_padded { trimmed } else { field }, Value::Text),
                },
                value => draft.add(name, trimmed, value),
            }
        }
        let stamp = draft.assign_roles(times);
        draft.finish(stamp);
    }
    splitter.position
}
