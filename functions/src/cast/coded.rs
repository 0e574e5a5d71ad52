//! Conversions of the types whose values stand for names or addresses: Enum, IPv4 and IPv6.

use std::net::Ipv6Addr;

use arrow::array::{Array, ArrayRef, AsArray};
use grainlog_types::{ColumnType, EnumType, Error, ErrorCode, Result, uuid_from_column};

use super::{Purpose, cannot_convert, misfit, to_text};
use crate::call::ArgumentKind;
use crate::column::{Integers, addresses, fixed_column, integer_column, with_nulls};

pub(super) fn is_coded(ty: &ColumnType) -> bool {
    matches!(ty, ColumnType::Enum(_) | ColumnType::Ipv4 | ColumnType::Ipv6)
}

/// One of the types is coded, and neither is a String. Pays no heed to NULLs, but never fails on what lies under one.
pub(super) fn convert(column: &ArrayRef, from: &ColumnType, to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    use ColumnType::{Enum, FixedString, Ipv4, Ipv6, Uuid};

    let through = |column: &ArrayRef, from: &ColumnType, to: &ColumnType| {
        super::convert(column, from, &to.clone().nullable(), purpose)
    };
    match (from, to) {
        (Ipv4, Ipv6) => fixed_column(16, addresses(column)?.iter().map(|address| address.octets())),
        (Ipv6, Ipv4) => {
            let narrow = |(row, address): (usize, &Ipv6Addr)| match address.to_ipv4_mapped() {
                Some(narrow) => Ok(narrow.to_bits().into()),
                None if column.is_null(row) || address.is_unspecified() => Ok(0),
                None => Err(Error::new(ErrorCode::CannotConvertType, misfit(column, row, from, to).message)),
            };
            Ok(integer_column(addresses(column)?.iter().enumerate().map(narrow).collect::<Result<_>>()?, to))
        }
        (FixedString(16), Ipv6) | (Ipv6, FixedString(16)) => Ok(column.clone()),
        (Uuid, Ipv6) => uuid_bytes(column),
        (Enum(old), Enum(new)) => {
            let is_moved =
                |(name, number): &&(String, i16)| new.number_of(name.as_bytes()).is_some_and(|it| it != *number);
            match old.members().iter().find(is_moved) {
                // What is to be stored keeps its name.
                _ if purpose == Purpose::Insert => {
                    let names = with_nulls(to_text(column, from)?, column.nulls())?;
                    through(&names, &ColumnType::String, to)
                }
                Some((name, _)) => {
                    Err(Error::new(ErrorCode::CannotConvertType, format!("'{name}' has another number in {to}")))
                }
                None => to_members(column, new, to),
            }
        }
        (_, Enum(members)) if ArgumentKind::Integer.includes(from) => to_members(column, members, to),
        (_, Ipv4) if ArgumentKind::Integer.includes(from) => through(column, from, &ColumnType::UInt32),
        _ if !is_coded(to)
            && let Some(number) = from.underlying_integer() =>
        {
            through(column, number, to)
        }
        _ => Err(cannot_convert(from, to)),
    }
}

/// The 16 bytes of each UUID as they are written. Arrow and Parquet may hold other values of that width so.
pub(super) fn uuid_bytes(column: &ArrayRef) -> Result<ArrayRef> {
    let stored = column.as_fixed_size_binary().value_data().as_chunks().0;
    fixed_column(16, stored.iter().map(|bytes| uuid_from_column(*bytes).into_bytes()))
}

/// Integers as an Enum. Each must be the number of a member.
pub(super) fn to_members(column: &ArrayRef, members: &EnumType, to: &ColumnType) -> Result<ArrayRef> {
    let numbers = Integers::of(column)?;
    match (0..column.len()).find(|&row| column.is_valid(row) && members.name_of(numbers.exact(row)).is_none()) {
        Some(row) => {
            Err(Error::new(ErrorCode::UnknownElementOfEnum, format!("{to} has no number {}", numbers.exact(row))))
        }
        None => Ok(integer_column(numbers.bits.to_vec(), to)),
    }
}
