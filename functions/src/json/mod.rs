//! Reading JSON out of strings. Each function takes the text and then a path of keys and indices.

mod path;
mod simple;
mod typed;
mod value;

use arrow::array::{Array, ArrayRef};
use arrow::compute::filter;
use grainlog_types::text::{JsonWriter, Masked, mask};
use grainlog_types::{ColumnType, EnumType, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{
    Integers, Texts, flags, integer_column, list_column, offsets, split_nulls, text_column, tuple_column, with_nulls,
};
use crate::definition::{Definition, define};
use crate::function::Function;
pub(crate) use path::FUNCTIONS as PATHS;
pub(crate) use simple::FUNCTIONS as SIMPLE;
use value::{Json, Scalar, is_integer, is_long_integer};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("isValidJSON", |call| call.expect_count(1..=1).and_then(|()| has(call))).dropping_low_cardinality(),
    define("JSONHas", has).dropping_low_cardinality(),
    define("JSONLength", length).dropping_low_cardinality(),
    define("JSONArrayLength", array_length).or(&["json_array_length"]),
    define("JSONType", kind).dropping_low_cardinality(),
    define("JSONExtract", extract).dropping_low_cardinality(),
    define("JSONExtractString", |call| extract_as(call, ColumnType::String)).dropping_low_cardinality(),
    define("JSONExtractInt", |call| extract_number(call, ColumnType::Int64)).dropping_low_cardinality(),
    define("JSONExtractUInt", |call| extract_number(call, ColumnType::UInt64)).dropping_low_cardinality(),
    define("JSONExtractFloat", |call| extract_number(call, ColumnType::Float64)).dropping_low_cardinality(),
    define("JSONExtractBool", extract_bool).dropping_low_cardinality(),
    define("JSONExtractRaw", |call| at_path(call, ColumnType::String, raw_column)).dropping_low_cardinality(),
    define("JSONExtractArrayRaw", extract_array_raw),
    define("JSONExtractKeys", extract_keys),
    define("JSONExtractKeysAndValues", extract_pairs),
    define("JSONExtractKeysAndValuesRaw", extract_raw_pairs),
    define("toJSONString", to_json),
];

/// For each row, the value at the path. `None` if there is none, or if the text is not JSON.
type Found<'a> = Vec<Option<Json<'a>>>;

enum Step<'a> {
    Key(Texts<'a>),
    Index(Integers),
}

fn at_path(
    call: Call<'_>,
    result: ColumnType,
    finish: impl Fn(Found<'_>) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    call.expect_kind(0, ArgumentKind::String)?;
    if let Some(at) = call.types().iter().position(|ty| !ArgumentKind::String.includes(ty) && !ty.is_integer()) {
        return Err(call.wrong_type(at, "a key or an index"));
    }
    let arguments = call.len();
    Ok(Function::new(result, move |operands, rows| {
        let texts = Texts::of(operands[0].array())?;
        let steps = operands[1..arguments].iter().map(|step| {
            Texts::of(step.array()).map(Step::Key).or_else(|_| Integers::of(step.array()).map(Step::Index))
        });
        let path = steps.collect::<Result<Vec<_>>>()?;
        let documents: Vec<_> = (0..rows).map(|row| mask(texts.bytes(row))).collect();
        let find = |row: usize| {
            let document = Json::parse(Masked { text: &documents[row], bytes: texts.bytes(row) })?;
            path.iter().try_fold(document, |value, step| match step {
                Step::Key(keys) => value.member(keys.bytes(row)),
                Step::Index(indices) => value.nth(indices.saturated(row)),
            })
        };
        finish((0..rows).map(find).collect())
    }))
}

fn or_null(found: Found<'_>) -> Vec<Json<'_>> {
    found.into_iter().map(|value| value.unwrap_or(Json::NULL)).collect()
}

fn has(call: Call<'_>) -> Result<Function> {
    at_path(call, ColumnType::UInt8, |found| Ok(flags(found.len(), |row| found[row].is_some())))
}

fn length(call: Call<'_>) -> Result<Function> {
    at_path(call, ColumnType::UInt64, |found| {
        let length =
            |value: &Option<Json<'_>>| value.map_or(0, |value| value.elements().len() + value.members().len()) as i64;
        Ok(integer_column(found.iter().map(length).collect(), &ColumnType::UInt64))
    })
}

/// NULL for anything but an array.
fn array_length(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    at_path(call, ColumnType::UInt64.nullable(), |found| {
        let length = |value: Option<Json<'_>>| Some(value.filter(|value| value.is_array())?.elements().len() as i64);
        let (lengths, valid) = split_nulls(found.into_iter().map(length));
        with_nulls(integer_column(lengths, &ColumnType::UInt64), Some(&valid))
    })
}

/// ClickHouse numbers each kind by a letter that stands for it.
fn kind(call: Call<'_>) -> Result<Function> {
    let names = ["Null", "String", "Array", "Bool", "Double", "Int64", "UInt64", "Object"];
    let members = names.into_iter().zip(b"\0\"[bdiu{").map(|(name, letter)| (name.to_owned(), i64::from(*letter)));
    let ty = ColumnType::Enum(EnumType::new(false, members.collect())?.into());
    at_path(call, ty.clone(), move |found| {
        let letter = |value: Json<'_>| match value.scalar() {
            None if value.is_array() => b'[',
            None => b'{',
            Some(Scalar::Null) => 0,
            Some(Scalar::Bool(_)) => b'b',
            Some(Scalar::Number(number)) if !is_integer(number) => b'd',
            Some(Scalar::Number(number)) if number.parse::<i64>().is_ok() => b'i',
            Some(Scalar::Number(number)) if !is_long_integer(number) => b'u',
            Some(Scalar::Number(_) | Scalar::String(_)) => b'"',
        };
        Ok(integer_column(or_null(found).into_iter().map(|value| letter(value).into()).collect(), &ty))
    })
}

/// `JSONExtract(json, path…, 'Type')`.
fn extract(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=usize::MAX)?;
    let last = call.len() - 1;
    extract_as(Call { arguments: &call.arguments[..last], ..call }, call.constant_text(last)?.parse()?)
}

fn extract_as(call: Call<'_>, ty: ColumnType) -> Result<Function> {
    typed::column(Vec::new(), &ty)?;
    at_path(call, ty.clone(), move |found| typed::column(or_null(found), &ty))
}

/// Unlike `JSONExtract`, these take no boolean for a number.
fn extract_number(call: Call<'_>, ty: ColumnType) -> Result<Function> {
    at_path(call, ty.clone(), move |found| {
        typed::column(or_null(found.into_iter().map(|value| value.filter(|value| !value.is_bool())).collect()), &ty)
    })
}

/// Unlike `JSONExtract`, it takes only a boolean or an integer.
fn extract_bool(call: Call<'_>) -> Result<Function> {
    at_path(call, ColumnType::UInt8, |found| {
        Ok(flags(found.len(), |row| match found[row].and_then(Json::scalar) {
            Some(Scalar::Bool(truth)) => truth,
            Some(Scalar::Number(number)) => {
                is_integer(number) && !is_long_integer(number) && !matches!(number, "0" | "-0")
            }
            _ => false,
        }))
    })
}

fn raw_column(found: Found<'_>) -> Result<ArrayRef> {
    text_column(found.len(), |row, out| {
        found[row].iter().for_each(|value| value.write(out));
        Ok(())
    })
}

/// Gives the length of each list, and all their items.
type ListItems = fn(Vec<Json<'_>>) -> (Vec<usize>, Result<ArrayRef>);

fn string_lists(call: Call<'_>, items: ListItems) -> Result<Function> {
    at_path(call, ColumnType::Array(Box::new(ColumnType::String)), move |found| {
        let (lengths, items) = items(or_null(found));
        list_column(&ColumnType::String, offsets(lengths)?, items?)
    })
}

fn extract_array_raw(call: Call<'_>) -> Result<Function> {
    string_lists(call, |values| {
        let (lengths, elements) = typed::flatten(values, Json::elements);
        (lengths, raw_column(elements.into_iter().map(Some).collect()))
    })
}

fn extract_keys(call: Call<'_>) -> Result<Function> {
    string_lists(call, |values| {
        let (lengths, members) = typed::flatten(values, Json::members);
        (lengths, typed::column(members.into_iter().map(|(key, _)| key).collect(), &ColumnType::String))
    })
}

/// An object's members as (key, value) tuples. `read` gives the values, and which of them to keep.
fn pairs(
    call: Call<'_>,
    value: ColumnType,
    read: impl Fn(Vec<Json<'_>>) -> Result<(ArrayRef, Vec<bool>)> + Send + Sync + 'static,
) -> Result<Function> {
    let types = [ColumnType::String, value];
    let pair = ColumnType::Tuple(types.iter().cloned().collect());
    at_path(call, ColumnType::Array(Box::new(pair.clone())), move |found| {
        let (lengths, members) = typed::flatten(or_null(found), Json::members);
        let (keys, values) = members.into_iter().unzip();
        let (values, kept) = read(values)?;
        let pairs = tuple_column(&types, vec![typed::column(keys, &ColumnType::String)?, values], kept.len())?;
        let mut are_kept = kept.iter();
        let lengths = lengths.into_iter().map(|length| are_kept.by_ref().take(length).filter(|it| **it).count());
        list_column(&pair, offsets(lengths.collect())?, filter(&pairs, &kept.into())?)
    })
}

/// `JSONExtractKeysAndValues(json, path…, 'Type')` leaves out the members that the type cannot hold.
fn extract_pairs(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=usize::MAX)?;
    let last = call.len() - 1;
    let ty: ColumnType = call.constant_text(last)?.parse()?;
    typed::column(Vec::new(), &ty)?;
    pairs(Call { arguments: &call.arguments[..last], ..call }, ty.clone(), move |values| typed::read(values, &ty))
}

fn extract_raw_pairs(call: Call<'_>) -> Result<Function> {
    pairs(call, ColumnType::String, |values| {
        let all = vec![true; values.len()];
        Ok((raw_column(values.into_iter().map(Some).collect())?, all))
    })
}

fn to_json(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    let ty = call.ty(0).clone();
    Ok(Function::unary(ColumnType::String, move |column| {
        let (writer, mut scratch) = (JsonWriter::new(column, &ty, false)?, Vec::new());
        text_column(column.len(), |row, out| {
            writer.write(row, None, &mut scratch, out);
            Ok(())
        })
    }))
}
