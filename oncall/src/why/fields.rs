//! The fields whose values are compared: columns, and the keys of maps and of JSON.

use grainlog_types::keys::EXTRA_NAME;
use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::{ColumnType, Result, TypeFamily};

use super::comparison::Comparison;
use crate::columns::Columns;

/// Of one map, the commonest so many are compared.
const MAX_KEYS: usize = 2000;
/// A longer value is a text, such as a stack trace, and no label.
const MAX_VALUE_BYTES: usize = 512;

pub(super) struct Field {
    /// As a person knows it. A map's key is shown alone, unless another field has its name.
    pub(super) label: String,
    /// As a search knows it.
    pub(super) name: String,
    /// It gives NULL or empty text for a row that lacks it.
    pub(super) sql: String,
    /// `None` if every row has it.
    pub(super) sparse: Option<Aggregates>,
    is_number: bool,
    /// Whether empty text is a value of its own, and not what a row has that lacks it.
    tells_empty: bool,
    /// Whether it is a FixedString.
    pub(super) is_padded: bool,
}

/// SQL over the rows that have a field.
pub(super) struct Aggregates {
    pub(super) count: String,
    /// Their values, each cut just past [`MAX_VALUE_BYTES`].
    pub(super) list: String,
}

/// Leaves out the message, which has its patterns, and times, whose values are always new.
pub(super) fn list(comparison: &mut Comparison<'_>) -> Result<Vec<Field>> {
    let (mut fields, mut keys) = (Vec::new(), Vec::new());
    for column in Columns::of(comparison.source, &comparison.question.table)?.all {
        let (name, ty) = (&column.name, column.ty);
        match ty.base() {
            _ if comparison.table.main.message.as_ref() == Some(name) => {}
            ColumnType::Map(..) | ColumnType::Json(_) => keys.extend(keys_of(comparison, name, &ty)?),
            _ => fields.extend(Field::of(name.clone(), name.clone(), quote_name(name), &ty)),
        }
    }
    let mut uses = foldhash::HashMap::<String, usize>::default();
    fields.iter().chain(&keys).for_each(|field| *uses.entry(field.label.clone()).or_default() += 1);
    for mut key in keys {
        if uses[&key.label] > 1 {
            key.label.clone_from(&key.name);
        }
        fields.push(key);
    }
    Ok(fields)
}

impl Field {
    /// Whether its name ends as those of ids and addresses do.
    pub(super) fn is_obscure(&self) -> bool {
        let last = self.label.rsplit(['.', '_', '-']).next().unwrap_or_default();
        ["id", "uid", "uuid", "ip", "addr", "address", "hash", "commit"]
            .iter()
            .any(|own| last.eq_ignore_ascii_case(own))
    }

    /// Whether the value is one to compare.
    pub(super) fn is_label(&self, value: &str) -> bool {
        value.len() <= MAX_VALUE_BYTES && (self.tells_empty || !value.is_empty())
    }

    /// The exporter of OpenTelemetry, for one, keeps every attribute as text.
    pub(super) fn as_number(&self) -> String {
        if self.is_number { self.sql.clone() } else { format!("toFloat64OrNull(toString({}))", self.sql) }
    }

    fn of(label: String, name: String, sql: String, ty: &ColumnType) -> Option<Self> {
        let cut = format!("substring({sql}, 1, {})", MAX_VALUE_BYTES + 1);
        let aggregates = |count: String, value: &str| Some(Aggregates { count, list: format!("groupArray({value})") });
        let sparse = match ty.family() {
            TypeFamily::Date | TypeFamily::DateTime | TypeFamily::Nested | TypeFamily::Nothing => return None,
            TypeFamily::Dynamic => return Self::of(label, name, format!("toString({sql})"), &ColumnType::String),
            TypeFamily::String if ty.is_nullable() => aggregates(format!("count({sql})"), &cut),
            TypeFamily::String => aggregates(format!("countIf({sql} != '')"), &format!("nullIf({cut}, '')")),
            _ if ty.is_nullable() => aggregates(format!("count({sql})"), &sql),
            _ => None,
        };
        let is_number = matches!(ty.family(), TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal);
        Some(Self {
            label,
            name,
            sql,
            sparse,
            is_number,
            tells_empty: ty.is_nullable(),
            is_padded: ty.family() == TypeFamily::FixedString,
        })
    }
}

/// Those that the period's rows have.
fn keys_of(comparison: &mut Comparison<'_>, name: &str, ty: &ColumnType) -> Result<Vec<Field>> {
    // A search finds a key of `_extra` by its own name only.
    let (owner, is_overflow) = (quote_name(name), name == EXTRA_NAME);
    let function = match ty.base() {
        ColumnType::Map(keys, _) if keys.family() != TypeFamily::String => return Ok(Vec::new()),
        ColumnType::Map(..) => "mapKeys",
        _ => "JSONAllPaths",
    };
    let matches = comparison.matches(&comparison.question.search, comparison.period)?;
    let keys = comparison.source.text_rows(&format!(
        "SELECT arrayJoin(_keys), sum(_rows) FROM (SELECT {function}({owner}) AS _keys, count() AS _rows {matches} GROUP BY 1) \
         GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MAX_KEYS}"
    ))?;
    let field = |key: String| {
        let (full_name, quoted) = (if is_overflow { key.clone() } else { format!("{name}.{key}") }, quote_string(&key));
        let (sql, ty) = match ty.base() {
            ColumnType::Map(_, values) if values.family() == TypeFamily::String => {
                (format!("{owner}[{quoted}]"), (**values).clone())
            }
            ColumnType::Map(_, values) if !values.is_nested() => {
                (format!("if(mapContains({owner}, {quoted}), {owner}[{quoted}], NULL)"), values.clone().nullable())
            }
            ColumnType::Json(json) => {
                (format!("getSubcolumn({owner}, {quoted})"), json.type_of(key.as_bytes()).clone())
            }
            _ => return None,
        };
        Field::of(key, full_name, sql, &ty)
    };
    Ok(keys.into_iter().filter_map(|row| field(row.into_iter().next()??)).collect())
}
