//! RowBinary, whose layout is beside its writer. Rows are turned into native columns, which are then read as such.

use std::io::BufRead;

use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, PhysicalType, Result, any_number, any_scalar};

use super::{BLOCK_BYTES, BLOCK_VALUES, Target, has_more, in_row};
use crate::block::read_type_name;
use crate::column::read_column;
use crate::format::Header;
use crate::wire::{Input, Limit, Output, malformed};

pub(super) fn read(header: Header, source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    if !has_more(source)? {
        return Ok(());
    }
    let mut fields = read_header(header, &mut Input::new(source, Limit::SCHEMA), target).map_err(cut_short)?;
    fields.iter_mut().for_each(|field| field.ty = without_dictionaries(&field.ty));
    let mut earlier_rows = 0;
    while has_more(source)? {
        let mut columns: Vec<_> = fields.iter().map(|field| NativeColumn::new(&field.ty)).collect();
        let (mut rows, mut bytes) = (0, 0);
        while bytes < BLOCK_BYTES && rows * fields.len() < BLOCK_VALUES && has_more(source)? {
            rows += 1;
            let input = &mut Input::new(source, Limit::ROW);
            let row = columns.iter_mut().try_for_each(|column| column.read(input));
            row.map_err(|error| in_row(earlier_rows + rows, cut_short(error)))?;
            bytes += input.spent();
        }
        let decode = |(column, field): (NativeColumn, &Field)| {
            let mut native = Vec::new();
            column.append_to(&mut native);
            read_column(&mut Input::new(&mut &native[..], Limit::BLOCK), &field.ty, rows)
        };
        target.send_named(&fields, Block::new(columns.into_iter().zip(&fields).map(decode).collect::<Result<_>>()?))?;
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

fn without_dictionaries(ty: &ColumnType) -> ColumnType {
    let inner = |ty| Box::new(without_dictionaries(ty));
    match ty.physical() {
        PhysicalType::Array(item) => ColumnType::Array(inner(item)),
        PhysicalType::Map(key, value) => ColumnType::Map(inner(key), inner(value)),
        PhysicalType::Tuple(members) => ColumnType::Tuple(members.iter().map(without_dictionaries).collect()),
        any_scalar!() if let ColumnType::LowCardinality(ty) = ty => *inner(ty),
        any_scalar!() => ty.clone(),
    }
}

/// In the native layout, a column is its own bytes and then those of each of its parts.
struct NativeColumn {
    shape: Shape,
    bytes: Vec<u8>,
    parts: Vec<Self>,
}

enum Shape {
    Packed { width: usize },
    String,
    Nullable,
    List { total: u64 },
    Tuple,
}

impl NativeColumn {
    fn new(ty: &ColumnType) -> Self {
        let physical = ty.physical();
        let members = || physical.members().into_iter().map(Self::new).collect();
        let (shape, parts) = match physical {
            _ if let ColumnType::Nullable(inner) = ty => (Shape::Nullable, vec![Self::new(inner)]),
            PhysicalType::String => (Shape::String, Vec::new()),
            PhysicalType::Array(_) | PhysicalType::Map(..) => (Shape::List { total: 0 }, members()),
            PhysicalType::Tuple(_) => (Shape::Tuple, members()),
            any_number!() | PhysicalType::Bool | PhysicalType::FixedBytes(_) | PhysicalType::Nothing => {
                (Shape::Packed { width: physical.width().expect("these types have a width") }, Vec::new())
            }
        };
        Self { shape, bytes: Vec::new(), parts }
    }

    fn read(&mut self, input: &mut Input) -> Result<()> {
        let mut read_parts = |input: &mut Input| self.parts.iter_mut().try_for_each(|part| part.read(input));
        match &mut self.shape {
            Shape::Packed { width } => input.append_items(1, *width, &mut self.bytes),
            Shape::String => {
                let length = input.count()?;
                input.spend(1, size_of::<u64>())?;
                self.bytes.put_varint(length as u64);
                input.append_items(length, 1, &mut self.bytes)
            }
            Shape::Nullable => {
                let is_null = input.byte()? != 0;
                self.bytes.push(is_null.into());
                if !is_null {
                    return read_parts(input);
                }
                // Zeros read as the filler of any type that can be Nullable.
                let mut zeros = &[0; PhysicalType::MAX_WIDTH][..];
                let filler = &mut Input::new(&mut zeros, Limit::ROW);
                read_parts(filler)?;
                input.spend(filler.spent(), 1).map(drop)
            }
            Shape::List { total } => {
                let count = input.count()?;
                input.spend(count.saturating_add(1), size_of::<u64>())?;
                *total += count as u64;
                self.bytes.put_u64(*total);
                (0..count).try_for_each(|_| read_parts(input))
            }
            Shape::Tuple => read_parts(input),
        }
    }

    fn append_to(mut self, out: &mut Vec<u8>) {
        out.append(&mut self.bytes);
        self.parts.into_iter().for_each(|part| part.append_to(out));
    }
}
