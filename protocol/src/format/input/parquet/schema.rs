//! A file's columns. The footer lists them as a tree, depth first, with the number of children at each node.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use base64::prelude::{BASE64_STANDARD, Engine};
use grainlog_types::Result;
use grainlog_types::text::lossy;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::thrift::Struct;
use super::{FORMAT, damaged};
use crate::format::input::arrow::{self as ipc, MAX_DEPTH, too_deep};
use crate::format::input::guarded;
use crate::wire::{Allowance, Limit};

// The fields of FileMetaData, KeyValue and SchemaElement.
const SCHEMA: i64 = 2;
const KEY_VALUES: i64 = 5;
const KEY: i64 = 1;
const VALUE: i64 = 2;
const PHYSICAL_TYPE: i64 = 1;
const WIDTH: i64 = 2;
const REPETITION: i64 = 3;
const NAME: i64 = 4;
const CHILDREN: i64 = 5;
const CONVERTED_TYPE: i64 = 6;
const SCALE: i64 = 7;
const PRECISION: i64 = 8;
const LOGICAL_TYPE: i64 = 10;

/// About what the library keeps for each node, and for each name in a node's path.
const NODE_BYTES: usize = 512;
const NAME_BYTES: usize = 32;

/// The columns as the file stores them, and the Arrow types to read them as.
pub(super) fn read(footer: Struct) -> Result<(SchemaDescriptor, Fields)> {
    let mut elements = footer.children(SCHEMA).ok_or_else(|| damaged("it has no schema"))?;
    let root = read_node(&mut elements, 0, 0, &mut Allowance::new(Limit::SCHEMA))?;
    if elements.next().is_some() {
        return Err(damaged("its schema has more than one root"));
    }
    let hints = arrow_hints(footer)?;
    guarded(FORMAT, || {
        let schema = SchemaDescriptor::new(root.into());
        let natural = parquet_to_arrow_schema(&schema, Some(&hints));
        natural.map(|natural| (schema, natural.fields().iter().map(with_views).collect()))
    })
}

/// `path_bytes` counts the names above the node, of which the library gives each leaf a copy.
fn read_node<'a>(
    elements: &mut impl Iterator<Item = Struct<'a>>,
    depth: usize,
    path_bytes: usize,
    memory: &mut Allowance,
) -> Result<Type> {
    // A list or a map takes two levels, and the root and the leaf one each.
    if depth > 2 * MAX_DEPTH + 1 {
        return Err(too_deep());
    }
    let element = elements.next().ok_or_else(|| damaged("its schema has fewer columns than it claims"))?;
    let name = element.binary(NAME).unwrap_or_default();
    let path_bytes = path_bytes + NAME_BYTES + name.len();
    memory.spend(1, NODE_BYTES + path_bytes)?;
    let name = lossy(name);
    let repetition = match element.integer(REPETITION) {
        Some(1) => Repetition::OPTIONAL,
        Some(2) => Repetition::REPEATED,
        _ => Repetition::REQUIRED,
    };
    let number = element.integer(CONVERTED_TYPE);
    let converted = ConvertedType::VARIANTS.iter().copied().find(|known| Some(*known as i64) == number);
    let (converted, logical) =
        (converted.unwrap_or(ConvertedType::NONE), element.child(LOGICAL_TYPE).and_then(logical_type));
    let children = element.integer(CHILDREN).unwrap_or(0);
    if let Some(number) = element.integer(PHYSICAL_TYPE).filter(|_| children == 0 && depth > 0) {
        let physical = PhysicalType::VARIANTS.iter().copied().find(|known| *known as i64 == number);
        let physical = physical.ok_or_else(|| damaged("a column has an unknown type"))?;
        // Text is read as bytes, because the library would refuse a whole file for one byte that is not UTF-8.
        let is_text = [ConvertedType::UTF8, ConvertedType::JSON].contains(&converted);
        let small = |id| element.integer(id).and_then(|number| number.try_into().ok()).unwrap_or(-1);
        let leaf = Type::primitive_type_builder(&name, physical)
            .with_repetition(repetition)
            .with_converted_type(if is_text { ConvertedType::NONE } else { converted })
            .with_logical_type(logical)
            .with_length(small(WIDTH))
            .with_scale(small(SCALE))
            .with_precision(small(PRECISION));
        return guarded(FORMAT, || leaf.build());
    }
    let children = (0..children).map(|_| read_node(elements, depth + 1, path_bytes, memory).map(Arc::new));
    let group = Type::group_type_builder(&name).with_converted_type(converted).with_logical_type(logical);
    let group = group.with_fields(children.collect::<Result<_>>()?);
    guarded(FORMAT, || if depth == 0 { group } else { group.with_repetition(repetition) }.build())
}

/// The union's fields are numbered as in `parquet.thrift`. Those left out here mean bytes or text.
fn logical_type(union: Struct) -> Option<LogicalType> {
    let unit = |time: Struct| {
        let units = [(1, TimeUnit::MILLIS), (2, TimeUnit::MICROS), (3, TimeUnit::NANOS)];
        let unit = time.child(2)?;
        units.into_iter().find_map(|(id, known)| unit.child(id).map(|_| known))
    };
    let (id, details) = (1..=15).find_map(|id| Some((id, union.child(id)?)))?;
    Some(match id {
        2 => LogicalType::Map,
        3 => LogicalType::List,
        5 => LogicalType::decimal(details.integer(1)?.try_into().ok()?, details.integer(2)?.try_into().ok()?),
        6 => LogicalType::Date,
        7 => LogicalType::time(details.flag(1)?, unit(details)?),
        8 => LogicalType::timestamp(details.flag(1)?, unit(details)?),
        10 => {
            let bits = [8, 16, 32, 64].into_iter().find(|bits| details.integer(1) == Some(i64::from(*bits)))?;
            LogicalType::integer(bits, details.flag(2)?)
        }
        11 => LogicalType::Unknown,
        15 => LogicalType::Float16,
        _ => return None,
    })
}

/// Arrow's writers add their own schema, which alone has such things as time zones.
fn arrow_hints(footer: Struct) -> Result<Vec<KeyValue>> {
    let mut pairs = footer.children(KEY_VALUES).into_iter().flatten();
    let pair = pairs.find(|pair| pair.binary(KEY) == Some(ARROW_SCHEMA_META_KEY.as_bytes()));
    let Some(text) = pair.and_then(|pair| pair.binary(VALUE)) else { return Ok(Vec::new()) };
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| damaged("its Arrow schema is not Base64"))?;
    let has_frame = bytes.len() > 8 && bytes.starts_with(&ipc::CONTINUATION);
    ipc::verify_message(FORMAT, if has_frame { &bytes[8..] } else { &bytes })?;
    Ok(vec![KeyValue::new(ARROW_SCHEMA_META_KEY.into(), lossy(text).into_owned())])
}

/// A view points into its page, so a value that a dictionary repeats takes its memory only once. Every other type that
/// could take more memory than its values do is made a plain one.
fn with_views(field: &FieldRef) -> FieldRef {
    fn convert(ty: &DataType) -> DataType {
        use DataType::*;

        match ty {
            Binary | LargeBinary | Utf8 | LargeUtf8 | Utf8View => BinaryView,
            Dictionary(_, values) => convert(values),
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                List(with_views(item))
            }
            Map(entries, is_sorted) => Map(with_views(entries), *is_sorted),
            Struct(members) => Struct(members.iter().map(with_views).collect()),
            other => other.clone(),
        }
    }
    Field::new(field.name(), convert(field.data_type()), field.is_nullable()).into()
}
