//! How the rows of a result become labels and annotations.

use std::collections::BTreeMap;

use grainlog_types::text::{Cells, Style, TimeStyle, escape_invalid};
use grainlog_types::{Block, Error, ErrorCode, Field, Result, TypeFamily};

use crate::error::bad_arguments;

/// Names with their values. Annotations have the same form.
pub type Labels = BTreeMap<String, String>;

/// The label that holds the alert's name.
pub const NAME_LABEL: &str = "alertname";
/// Starts the name of each other label and annotation that Grainlog adds.
const OWN_PREFIX: &str = "grainlog_";
/// Put before a column's name that would pass for one of ours, as Prometheus does with a target's labels.
const COLUMN_PREFIX: &str = "exported_";
/// How many rows had these labels, if there were several.
const ROWS_ANNOTATION: &str = "grainlog_rows";

const MAX_ROWS: usize = 1000;
const MAX_COLUMNS: usize = 64;
/// Of all names and values of one result.
const MAX_BYTES: usize = 1 << 20;
const MAX_VALUE_BYTES: usize = 1024;

/// What one run has found: the annotations for each set of labels.
#[derive(Debug, Default)]
pub struct Findings(pub(super) BTreeMap<Labels, Labels>);

impl Findings {
    /// Reads a result. It stops at once, with an error, if that is too large to send to anyone.
    pub fn read(fields: &[Field], blocks: impl Iterator<Item = Result<Block>>) -> Result<Self> {
        let (names, mut found) = (label_names(fields)?, BTreeMap::<Labels, (Labels, u64)>::new());
        let (mut rows, mut bytes, mut scratch) = (0, 0, Vec::new());
        for block in blocks {
            let block = block?;
            rows += block.rows;
            if rows > MAX_ROWS {
                return Err(too_large(&format!("{MAX_ROWS} rows")));
            }
            let columns = Cells::of_block(fields, &block, Style::Raw, TimeStyle::Simple)?;
            for row in 0..block.rows {
                let (mut labels, mut annotations) = (Labels::new(), Labels::new());
                for ((field, name), cells) in fields.iter().zip(&names).zip(&columns) {
                    let text = (!cells.is_null(row)).then(|| value_text(field, cells.text(row, &mut scratch)));
                    // To Alertmanager, an empty label is the same as none.
                    let Some(text) = text.filter(|text| !text.is_empty()) else { continue };
                    bytes += name.len() + text.len();
                    if is_label(field) { &mut labels } else { &mut annotations }.insert(name.clone(), text);
                }
                if bytes > MAX_BYTES {
                    return Err(too_large(&format!("{} MiB", MAX_BYTES >> 20)));
                }
                found.entry(labels).or_insert((annotations, 0)).1 += 1;
            }
        }
        let counted = found.into_iter().map(|(labels, (mut annotations, rows))| {
            annotations.extend((rows > 1).then(|| (ROWS_ANNOTATION.to_owned(), rows.to_string())));
            (labels, annotations)
        });
        Ok(Self(counted.collect()))
    }
}

/// The labels of the columns that have a `constant` text. It fails if the columns cannot be those of an alert.
pub(crate) fn fixed_labels<'a>(fields: &[Field], constants: impl Iterator<Item = Option<&'a [u8]>>) -> Result<Labels> {
    let columns = fields.iter().zip(label_names(fields)?).zip(constants).filter(|((field, _), _)| is_label(field));
    let labels = columns.filter_map(|((field, name), constant)| Some((name, value_text(field, constant?))));
    Ok(labels.filter(|(_, text)| !text.is_empty()).collect())
}

/// Addresses and ids count as text, as they say what a row is about and measure nothing.
fn is_label(field: &Field) -> bool {
    use TypeFamily::{Address, Dynamic, Enum, FixedString, String, Uuid};
    matches!(field.ty.family(), String | FixedString | Enum | Address | Uuid | Dynamic)
}

fn label_names(fields: &[Field]) -> Result<Vec<String>> {
    if fields.len() > MAX_COLUMNS {
        return Err(too_large(&format!("{MAX_COLUMNS} columns")));
    }
    let names = Vec::from_iter(fields.iter().map(|field| label_name(&field.name)));
    for (later, name) in names.iter().enumerate() {
        if let Some(earlier) = names[..later].iter().position(|other| other == name) {
            let (a, b) = (&fields[earlier].name, &fields[later].name);
            return Err(bad_arguments(format!("The columns `{a}` and `{b}` would both be sent as `{name}`. Use AS")));
        }
    }
    Ok(names)
}

/// Alertmanager before 0.27 refuses a name that is not `[a-zA-Z_][a-zA-Z0-9_]*`, and that of an annotation too.
fn label_name(column: &str) -> String {
    let words = column.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_");
    if name == NAME_LABEL || name.starts_with(OWN_PREFIX) {
        format!("{COLUMN_PREFIX}{name}")
    } else if name.starts_with(|c: char| !c.is_ascii_digit()) {
        name
    } else {
        format!("_{name}")
    }
}

fn value_text(field: &Field, mut bytes: &[u8]) -> String {
    if field.ty.family() == TypeFamily::FixedString {
        bytes = &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
    }
    // A few bytes more are read, so that a character at the edge is left out whole and not shown as damaged.
    cut(escape_invalid(&bytes[..bytes.len().min(MAX_VALUE_BYTES + char::MAX_LEN_UTF8)]))
}

pub(super) fn cut(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_VALUE_BYTES));
    text
}

fn too_large(limit: &str) -> Error {
    Error::new(ErrorCode::LimitExceeded, format!("An alert's result may have at most {limit}, and this has more"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_column_gets_a_name_that_alertmanager_takes() {
        let columns = ["service", "count()", "http.status", "sum(a + b)", "5xx", "服务", "alertname", "grainlog.rows"];
        let names =
            ["service", "count", "http_status", "sum_a_b", "_5xx", "_", "exported_alertname", "exported_grainlog_rows"];
        assert_eq!(columns.map(label_name), names);
    }
}
