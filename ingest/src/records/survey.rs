//! A new column's type, where a format leaves it open and a key's first value would be a poor guide.

use foldhash::HashMap;
use grainlog_types::{ColumnType, Field};

use super::Records;
use crate::row::Value;

/// How much a format says of its values' types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Typing {
    #[default]
    Stated,
    /// JSON writes a float that is whole as it writes an integer.
    AllButNumbers,
    /// In CSV and logfmt, text may look like a number too.
    BySpelling,
}

/// The kinds of value that each table's keys have.
pub(super) struct Survey<'a> {
    typing: Typing,
    keys: HashMap<(&'a str, &'a str), ValueTally>,
}

#[derive(Default)]
struct ValueTally {
    has_floats: bool,
    has_codes: bool,
    values: usize,
    texts: usize,
    numbers: usize,
}

impl Records {
    pub(super) fn survey(&self) -> Survey<'_> {
        let mut keys: HashMap<_, ValueTally> = HashMap::default();
        for row in self.rows().filter(|_| self.typing != Typing::Stated) {
            for cell in row.cells.iter().filter(|cell| !cell.written.is_empty()) {
                let kinds = keys.entry((row.table, row.text(cell.key))).or_default();
                kinds.has_floats |= matches!(cell.value, Value::Float(_));
                kinds.has_codes |= cell.value == Value::Code;
                kinds.values += 1;
                kinds.texts += usize::from(cell.value == Value::Text);
                kinds.numbers += usize::from(matches!(cell.value, Value::Signed(_) | Value::Float(_)));
            }
        }
        Survey { typing: self.typing, keys }
    }
}

impl Survey<'_> {
    /// `field` has the type of its key's first value.
    pub(super) fn widen(&self, table: &str, field: &Field) -> Field {
        let Some(kinds) = self.keys.get(&(table, &field.name)) else { return field.clone() };
        let is_spelled = self.typing == Typing::BySpelling;
        let starts_as_text = *field.ty.base() == ColumnType::String;
        let is_number = field.ty.is_integer() || (starts_as_text && is_spelled && kinds.numbers * 2 > kinds.values);
        let wider = match is_number {
            _ if kinds.has_codes || (is_spelled && kinds.texts * 2 > kinds.values) => ColumnType::String,
            true if kinds.has_floats => ColumnType::Float64,
            true if starts_as_text => ColumnType::Int64,
            _ => return field.clone(),
        };
        Field::new(&field.name, wider.nullable())
    }
}
