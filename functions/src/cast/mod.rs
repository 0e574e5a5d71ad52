//! Conversion between types: CAST, INSERT, and `toInt8`, `toDate` and their kin.

mod accurate;
mod coded;
mod decimal;
mod dynamic;
mod fit;
mod from_text;
mod json;
mod literal;
mod named;
mod scalar;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use grainlog_types::dynamic::MARK;
use grainlog_types::text::{Style, ValueWriter, lossy, parse_best_effort, parse_without_guessing};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, StringColumn, TupleMembers, TypeFamily};

use crate::call::Argument;
use crate::column::{
    Lists, byte_strings, default_for_null, list_column, map_column, members, strings, text_column, tuple_column,
    unpadded, with_nulls,
};
use crate::function::{Function, Operand};
use from_text::Strictness;
pub(crate) use from_text::parse_bool;
pub use json::json_path;
pub(crate) use named::{FUNCTIONS, is_plain_conversion};
pub(crate) use scalar::{decimal_ticks, seconds, tick_range};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Bad text becomes NULL where the type allows it. NULL into a type without it is an error.
    Cast,
    /// Bad text is an error, as it would otherwise be lost. NULL into a type without it becomes the default.
    Implicit,
    /// As `Implicit`, and a value that the type cannot hold is an error, where the others wrap it around.
    Insert,
}

/// `CAST(from AS to)`. As in ClickHouse, a time keeps its zone unless `to` names one.
pub fn bind_cast(from: &ColumnType, to: &ColumnType) -> Result<Function> {
    conversion(from, &inherit_zone(from, to), Purpose::Cast)
}

/// As a cast, but NULL into a type without NULL gives the default, and text that does not parse is always an error.
pub fn convert_implicitly(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    convert(column, from, to, Purpose::Implicit)
}

/// As [`convert_implicitly`], but a value that the type cannot hold is an error that names it.
pub fn convert_for_insert(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    convert(column, from, to, Purpose::Insert)
}

/// As a cast to `to` with room for NULL, which is what text that does not parse becomes.
pub(crate) fn convert_or_null(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    convert(column, from, &to.clone().nullable(), Purpose::Cast)
}

/// The conversions of several arguments to their common type.
pub(crate) struct Conversions(Vec<Function>);

impl Conversions {
    pub(crate) fn new<'a>(arguments: impl Iterator<Item = &'a Argument>, to: &ColumnType) -> Result<Self> {
        arguments.map(|argument| conversion(&argument.ty, to, Purpose::Implicit)).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.0.iter().any(Function::can_fail)
    }

    pub(crate) fn apply<'a>(&self, operands: impl Iterator<Item = &'a Operand>) -> Result<Vec<Operand>> {
        let convert = |(conversion, operand): (&Function, &Operand)| {
            operand.map(|column| conversion.call(std::slice::from_ref(operand), column.len()))
        };
        self.0.iter().zip(operands).map(convert).collect()
    }
}

/// The zone that a time's type names, if it names one.
pub(crate) fn named_zone(ty: &ColumnType) -> Option<grainlog_types::Zone> {
    match ty.base() {
        ColumnType::DateTime(zone) | ColumnType::DateTime64(_, zone) => *zone,
        _ => None,
    }
}

fn inherit_zone(from: &ColumnType, to: &ColumnType) -> ColumnType {
    match to {
        ColumnType::DateTime(None) => ColumnType::DateTime(named_zone(from)),
        ColumnType::DateTime64(precision, None) => ColumnType::DateTime64(*precision, named_zone(from)),
        ColumnType::Nullable(inner) => inherit_zone(from, inner).nullable(),
        _ => to.clone(),
    }
}

fn conversion(from: &ColumnType, to: &ColumnType, purpose: Purpose) -> Result<Function> {
    if from == to {
        return Ok(Function::identity(to.clone()));
    }
    // Converting no rows finds the pairs of types that never convert.
    convert(&from.defaults(0), from, to, purpose)?;
    let refuses_null =
        purpose == Purpose::Cast && from.is_nullable() && !to.is_nullable() && *from != ColumnType::Dynamic;
    let can_fail = match (from.base(), to.base()) {
        (from, to) if from == to => false,
        (_, ColumnType::String) => false,
        (ColumnType::Dynamic, to) => to.is_nested(),
        (from, ColumnType::Dynamic) => from.is_nested(),
        (_, ColumnType::Enum(_)) | (ColumnType::Ipv6, ColumnType::Ipv4) => true,
        (ColumnType::String | ColumnType::FixedString(_), _) => purpose != Purpose::Cast || !to.is_nullable(),
        (ColumnType::DateTime64(from, _), ColumnType::DateTime64(to, _)) => to > from,
        (ColumnType::Date32, ColumnType::DateTime64(..)) => true,
        (from, to) => match from.family() {
            _ if from.is_decimal() || to.is_decimal() => decimal::can_overflow(from, to),
            TypeFamily::Nested | TypeFamily::String | TypeFamily::FixedString => true,
            TypeFamily::Enum | TypeFamily::Address | TypeFamily::Dynamic => false,
            TypeFamily::Float => to.is_integer() || to.is_temporal(),
            TypeFamily::Integer | TypeFamily::Bool | TypeFamily::Date | TypeFamily::DateTime => false,
            TypeFamily::Decimal | TypeFamily::Uuid | TypeFamily::Nothing => false,
        },
    };
    let (from, to) = (from.clone(), to.clone());
    let function = Function::unary(to.clone(), move |column| convert(column, &from, &to, purpose));
    Ok(function.failing_if(can_fail || refuses_null))
}

fn convert(column: &ArrayRef, from: &ColumnType, to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    use ColumnType::{Array, Dynamic, Enum, FixedString, Ipv6, Json, Map, Nothing, String, Tuple, Uuid};

    if purpose == Purpose::Cast && !to.is_nullable() && *from != Dynamic && column.logical_null_count() > 0 {
        let message = format!("Cannot convert NULL to {to}, which is not Nullable");
        return Err(Error::new(ErrorCode::CannotInsertNullInOrdinaryColumn, message));
    }
    let each = |columns: &[ArrayRef], from: &[ColumnType], to: &[ColumnType]| -> Result<Vec<ArrayRef>> {
        columns.iter().zip(from.iter().zip(to)).map(|(column, (from, to))| convert(column, from, to, purpose)).collect()
    };
    let values = match (from.base(), to.base()) {
        (Nothing, _) => return Ok(to.defaults(column.len())),
        // A binary format can give any number for an Enum.
        (from, to @ Enum(members)) if from == to && purpose == Purpose::Insert => {
            with_nulls(coded::to_members(column, members, to)?, column.nulls())?
        }
        // A computed Decimal may have more digits than its type declares, which a table must not take.
        (from, to) if from == to && (purpose != Purpose::Insert || !to.is_decimal()) => column.clone(),
        (from, Dynamic) => dynamic::to_dynamic(column, from)?,
        (FixedString(length), base) if (*length, base) != (16, &Ipv6) => {
            let texts: StringColumn = byte_strings(column)?.iter().map(|text| text.map(unpadded)).collect();
            return convert(&(Arc::new(texts) as ArrayRef), &String.nullable(), to, purpose);
        }
        (Uuid, FixedString(16)) => with_nulls(coded::uuid_bytes(column)?, column.nulls())?,
        (from, String) => with_nulls(to_text(column, from)?, column.nulls())?,
        (String, base @ Json(_)) => json::parse(column, base, purpose)?,
        // A string among Dynamic values may hold an object too.
        (Dynamic, base @ Json(_)) => json::parse(&with_nulls(to_text(column, from)?, column.nulls())?, base, purpose)?,
        (Dynamic | Json(_), base) | (Map(..) | Tuple(_), base @ Json(_)) if base.is_nested() => {
            json::parse(&dynamic::to_json(column, from)?, base, purpose)?
        }
        (Dynamic, base) => dynamic::to_scalar(column, base, purpose)?,
        (String, base) if base.is_nested() => literal::parse(column, base, purpose)?,
        (String, base) => match purpose {
            Purpose::Insert => from_text::parse(column, base, parse_without_guessing, Strictness::Refuse)?,
            Purpose::Cast if to.is_nullable() && !matches!(base, Enum(_)) => {
                from_text::parse(column, base, parse_best_effort, Strictness::Null)?
            }
            _ => from_text::parse(column, base, parse_best_effort, Strictness::Wrap)?,
        },
        (from @ (Array(_) | Map(..)), Array(item)) => {
            let Lists { offsets, items } = Lists::of(column)?;
            let items = match (from, &**item) {
                (Array(from), _) => convert(&items, from, item, purpose)?,
                (Map(key, value), Tuple(to)) if to.len() == 2 => {
                    tuple_column(to, each(members(&items)?, &[*key.clone(), *value.clone()], to)?, items.len())?
                }
                _ => return Err(cannot_convert(from, to)),
            };
            list_column(item, offsets, items)?
        }
        (from @ (Array(_) | Map(..)), Map(key, value)) => {
            let entry = [*key.clone(), *value.clone()];
            let pairs = convert(column, from, &Array(Box::new(Tuple(entry.into_iter().collect()))), purpose)?;
            let Lists { offsets, items } = Lists::of(&pairs)?;
            map_column(key, value, offsets, members(&items)?.to_vec())?
        }
        (Tuple(from), Map(key, value)) if let [Array(keys), Array(values)] = &from[..] => {
            let (left, right) = (Lists::of(&members(column)?[0])?, Lists::of(&members(column)?[1])?);
            if left.offsets != right.offsets {
                return Err(Error::new(ErrorCode::TypeMismatch, "A Map needs as many values as keys"));
            }
            let entries =
                vec![convert(&left.items, keys, key, purpose)?, convert(&right.items, values, value, purpose)?];
            map_column(key, value, left.offsets, entries)?
        }
        (Tuple(from), Tuple(to)) if let Some(sources) = members_by_name(from, to) => {
            let member = |(source, to): (Option<usize>, &ColumnType)| match source {
                Some(at) => convert(&members(column)?[at], &from[at], to, purpose),
                None => Ok(to.defaults(column.len())),
            };
            tuple_column(to, sources.into_iter().zip(to).map(member).collect::<Result<_>>()?, column.len())?
        }
        (Tuple(from), Tuple(to)) if from.len() == to.len() => {
            tuple_column(to, each(members(column)?, from, to)?, column.len())?
        }
        (from, to) if coded::is_coded(from) || coded::is_coded(to) => {
            with_nulls(coded::convert(column, from, to, purpose)?, column.nulls())?
        }
        (from, to) if from.is_decimal() || to.is_decimal() => {
            with_nulls(decimal::convert(column, from, to, purpose)?, column.nulls())?
        }
        (from, to) => {
            if purpose == Purpose::Insert {
                fit::check(column, from, to)?;
            }
            with_nulls(scalar::convert(column, from, to)?, column.nulls())?
        }
    };
    if to.is_nullable() { Ok(values) } else { default_for_null(&values, to) }
}

/// Where each member of `to` is in `from`, if the two share some name. Otherwise members go by position.
fn members_by_name(from: &TupleMembers, to: &TupleMembers) -> Option<Vec<Option<usize>>> {
    let sources: Vec<_> = to.names()?.iter().map(|name| from.position(name)).collect();
    sources.iter().any(Option::is_some).then_some(sources)
}

/// Each value as `toString` gives it, but a FixedString with its zeros. What it gives for a NULL is not defined.
pub(crate) fn to_text(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    if *ty.base() == ColumnType::String {
        return Ok(column.clone());
    }
    // Most paths hold nothing but strings, which are stored as they are.
    if *ty == ColumnType::Dynamic && strings(column)?.iter().flatten().all(|stored| stored < MARK) {
        return Ok(column.clone());
    }
    let writer = ValueWriter::new(column, ty, Style::Raw)?;
    text_column(column.len(), |row, out| {
        writer.write(row, out);
        Ok(())
    })
}

fn cannot_convert(from: &ColumnType, to: &ColumnType) -> Error {
    Error::new(ErrorCode::IllegalTypeOfArgument, format!("Cannot convert {from} to {to}"))
}

pub(crate) fn cannot_parse(code: ErrorCode, text: &str, to: &ColumnType) -> Error {
    Error::new(code, format!("Cannot parse '{}' as {to}", excerpt(text)))
}

/// The error for a row whose value `to` cannot hold.
fn misfit(column: &ArrayRef, row: usize, from: &ColumnType, to: &ColumnType) -> Error {
    let mut text = Vec::new();
    if let Ok(writer) = ValueWriter::new(column, from, Style::Raw) {
        writer.write(row, &mut text);
    }
    does_not_fit(&lossy(&text), to)
}

fn does_not_fit(value: &str, to: &ColumnType) -> Error {
    Error::new(ErrorCode::ValueIsOutOfRangeOfDataType, format!("The value {} does not fit {to}", excerpt(value)))
}

/// The start of `text`, which may be a whole log line.
fn excerpt(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(100)];
    format!("{shown}{}", if shown.len() < text.len() { "…" } else { "" })
}
