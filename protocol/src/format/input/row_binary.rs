//! RowBinary, whose layout is beside its writer. Rows are turned into native columns, which are then read as such.

use std::io::BufRead;

use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, PhysicalType, Result, any_number};

use super::{BLOCK_BYTES, BLOCK_VALUES, InputBlock, Target, has_more, in_row};
use crate::block::read_type_name;
use crate::column::{read_as_json, read_column, stored_form, write_values};
use crate::format::{Format, FormatFamily, Header};
use crate::wire::{Input, Limit, Output, malformed};

pub(super) fn read(format: Format, source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    if !has_more(source)? {
        return Ok(());
    }
    let mut fields = read_header(format.header, &mut Input::new(source, Limit::SCHEMA), target).map_err(cut_short)?;
    let as_read = |ty: &ColumnType| match ty {
        ColumnType::LowCardinality(inner) => (**inner).clone(),
        ColumnType::Json(_) if target.options.reads_json_text => ColumnType::String,
        _ => ty.clone(),
    };
    let types: Vec<_> = fields.iter().map(|field| with_leaves(&field.ty, &as_read)).collect();
    // An object is handed on as its text.
    let as_given = |ty: &ColumnType| if matches!(ty, ColumnType::Json(_)) { ColumnType::String } else { ty.clone() };
    fields.iter_mut().zip(&types).for_each(|(field, ty)| field.ty = with_leaves(ty, &as_given));
    let (mut earlier_rows, has_defaults) = (0, format.family == FormatFamily::RowBinaryWithDefaults);
    while has_more(source)? {
        let mut columns: Vec<_> = types.iter().map(NativeColumn::new).collect();
        let mut omitted = vec![Vec::new(); if has_defaults { fields.len() } else { 0 }];
        let (mut rows, mut bytes) = (0, 0);
        while bytes < BLOCK_BYTES && rows * fields.len() < BLOCK_VALUES && has_more(source)? {
            rows += 1;
            let input = &mut Input::new(source, Limit::ROW);
            let row = columns.iter_mut().enumerate().try_for_each(|(position, column)| {
                let is_omitted = has_defaults && input.byte()? != 0;
                omitted.get_mut(position).into_iter().for_each(|flags| flags.push(is_omitted));
                if is_omitted { column.push_filler(input) } else { column.read(input) }
            });
            row.map_err(|error| in_row(earlier_rows + rows, cut_short(error)))?;
            bytes += input.spent();
        }
        let decode = |(column, field): (NativeColumn, &Field)| {
            let mut native = Vec::new();
            column.append_to(&mut native);
            let stored =
                |ty: &ColumnType| if *ty == ColumnType::Dynamic { ColumnType::String.nullable() } else { ty.clone() };
            read_column(&mut Input::new(&mut &native[..], Limit::BLOCK), &with_leaves(&field.ty, &stored), rows)
        };
        let block = Block::new(columns.into_iter().zip(&fields).map(decode).collect::<Result<_>>()?);
        if has_defaults {
            let omitted = omitted.into_iter().enumerate().filter(|(_, flags)| flags.contains(&true));
            let omitted = omitted.map(|(position, flags)| (position, flags.into())).collect();
            (target.sink)(InputBlock { fields: fields[..].into(), block, omitted })?;
        } else {
            target.send_named(&fields, block)?;
        }
        earlier_rows += rows;
    }
    Ok(())
}

fn cut_short(error: Error) -> Error {
    match error.code {
        ErrorCode::NetworkError => {
            Error::new(ErrorCode::CannotReadAllData, "The data is cut short, or has other types")
        }
        _ => error,
    }
}

fn read_header(header: Header, input: &mut Input, target: &mut Target) -> Result<Vec<Field>> {
    if header == Header::None {
        return Ok(target.columns.to_vec());
    }
    let count = input.count()?;
    let mut names = (0..count).map(|_| input.string()).collect::<Result<Vec<_>>>()?;
    if !target.options.uses_header {
        names = target.columns.iter().map(|column| column.name.clone()).collect();
    }
    if names.len() != count {
        return Err(malformed(format!("The number of columns is {count}, and not {}", names.len())));
    }
    let positions = target.find_all(names.iter().map(String::as_str))?;
    let describe = |(name, position): (String, Option<usize>)| match (header, position) {
        (Header::NamesAndTypes, _) => Ok(Field::new(name, read_type_name(input)?.parse()?)),
        (_, Some(position)) => Ok(target.columns[position].clone()),
        (_, None) => {
            Err(malformed(format!("The INSERT has no column `{name}`, which cannot be skipped without its type")))
        }
    };
    names.into_iter().zip(positions).map(describe).collect()
}

/// The type, with each one changed that is within its arrays, maps and tuples.
fn with_leaves(ty: &ColumnType, change: &dyn Fn(&ColumnType) -> ColumnType) -> ColumnType {
    let inner = |ty: &ColumnType| with_leaves(ty, change);
    match ty {
        ColumnType::Array(item) => ColumnType::Array(inner(item).into()),
        ColumnType::Map(key, value) => ColumnType::Map(inner(key).into(), inner(value).into()),
        ColumnType::Tuple(members) => ColumnType::Tuple(members.with_types(members.iter().map(inner))),
        leaf => change(leaf),
    }
}

/// In the native layout, a column is its own bytes and then those of each of its parts.
struct NativeColumn {
    shape: Shape,
    bytes: Vec<u8>,
    parts: Vec<Self>,
}

enum Shape {
    Packed {
        default: Vec<u8>,
    },
    String,
    Nullable,
    List {
        total: u64,
    },
    Tuple,
    /// It becomes a String of its text.
    Json(ColumnType),
    /// It becomes a Nullable String of its stored form.
    Dynamic,
}

impl NativeColumn {
    fn new(ty: &ColumnType) -> Self {
        let physical = ty.physical();
        let members = || physical.members().into_iter().map(Self::new).collect();
        let (shape, parts) = match physical {
            _ if let ColumnType::Nullable(inner) = ty => (Shape::Nullable, vec![Self::new(inner)]),
            _ if matches!(ty, ColumnType::Json(_)) => (Shape::Json(ty.clone()), Vec::new()),
            _ if *ty == ColumnType::Dynamic => (Shape::Dynamic, vec![Self::new(&ColumnType::String)]),
            PhysicalType::String => (Shape::String, Vec::new()),
            PhysicalType::Array(_) | PhysicalType::Map(..) => (Shape::List { total: 0 }, members()),
            PhysicalType::Tuple(_) => (Shape::Tuple, members()),
            any_number!() | PhysicalType::Bool | PhysicalType::FixedBytes(_) | PhysicalType::Nothing => {
                let mut default = Vec::new();
                write_values(&ty.defaults(1), ty, &mut default);
                (Shape::Packed { default }, Vec::new())
            }
        };
        Self { shape, bytes: Vec::new(), parts }
    }

    fn read(&mut self, input: &mut Input) -> Result<()> {
        let mut read_parts = |input: &mut Input| self.parts.iter_mut().try_for_each(|part| part.read(input));
        match &mut self.shape {
            Shape::Packed { default } => input.append_items(1, default.len(), &mut self.bytes),
            Shape::String => {
                let length = input.count()?;
                input.spend(1, size_of::<u64>())?;
                self.bytes.put_varint(length as u64);
                input.append_items(length, 1, &mut self.bytes)
            }
            Shape::Nullable => {
                let is_null = input.byte()? != 0;
                self.bytes.push(is_null.into());
                if is_null { self.parts[0].push_filler(input) } else { read_parts(input) }
            }
            Shape::List { total } => {
                let count = input.count()?;
                input.spend(count.saturating_add(1), size_of::<u64>())?;
                *total += count as u64;
                self.bytes.put_u64(*total);
                (0..count).try_for_each(|_| read_parts(input))
            }
            Shape::Tuple => read_parts(input),
            Shape::Json(ty) => {
                let mut text = Vec::new();
                read_as_json(input, ty, &mut text).map(|()| self.bytes.put_string(text))
            }
            Shape::Dynamic => {
                let mut text = Vec::new();
                let stored = read_as_json(input, &ColumnType::Dynamic, &mut text).and_then(|()| stored_form(&text))?;
                self.bytes.push(stored.is_none().into());
                self.parts[0].bytes.put_string(stored.unwrap_or_default());
                Ok(())
            }
        }
    }

    /// Adds the type's default, for a value that the input does not hold.
    fn push_filler(&mut self, input: &mut Input) -> Result<()> {
        let before = self.bytes.len();
        match &self.shape {
            Shape::Packed { default } => self.bytes.extend_from_slice(default),
            Shape::String => self.bytes.push(0),
            Shape::Json(_) => self.bytes.put_string("{}"),
            Shape::Nullable | Shape::Dynamic => self.bytes.push(1),
            Shape::List { total } => self.bytes.put_u64(*total),
            Shape::Tuple => {}
        }
        if !matches!(self.shape, Shape::List { .. }) {
            self.parts.iter_mut().try_for_each(|part| part.push_filler(input))?;
        }
        input.spend(self.bytes.len() - before + size_of::<u64>(), 1).map(drop)
    }

    fn append_to(mut self, out: &mut Vec<u8>) {
        out.append(&mut self.bytes);
        self.parts.into_iter().for_each(|part| part.append_to(out));
    }
}
