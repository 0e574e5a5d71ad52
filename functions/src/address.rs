//! IPv4 and IPv6 addresses, and their ranges. `toIPv4` and `toIPv6` are among the casts.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::array::{Array, ArrayRef};
use grainlog_types::text::{lossy, parse_ipv4, parse_ipv6, write_ipv6};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, TypeFamily};

use crate::call::{ArgumentKind, Call};
use crate::cast::{convert_implicitly, convert_or_null};
use crate::column::{
    Integers, Texts, addresses, default_for_null, fixed_column, flags, integer_column, text_column, tuple_column,
};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("IPv4NumToString", |call| ipv4_text(call, |address, out| _ = write!(out, "{address}"))).or(&["inet_ntoa"]),
    define("IPv4NumToStringClassC", |call| ipv4_text(call, write_class_c)),
    define("IPv6NumToString", |call| ipv6_text(call, 1)).or(&["inet6_ntoa"]),
    define("cutIPv6", |call| ipv6_text(call, 3)),
    define("IPv4StringToNum", |call| from_text(call, ColumnType::Ipv4, Misfit::Error)).or(&["inet_aton"]),
    define("IPv4StringToNumOrNull", |call| from_text(call, ColumnType::Ipv4, Misfit::Null)),
    define("IPv4StringToNumOrDefault", |call| from_text(call, ColumnType::Ipv4, Misfit::Zero)),
    define("IPv6StringToNum", |call| from_text(call, ColumnType::Ipv6, Misfit::Error)).or(&["inet6_aton"]),
    define("IPv6StringToNumOrNull", |call| from_text(call, ColumnType::Ipv6, Misfit::Null)),
    define("IPv6StringToNumOrDefault", |call| from_text(call, ColumnType::Ipv6, Misfit::Zero)),
    define("IPv4ToIPv6", ipv4_to_ipv6),
    define("isIPv4String", |call| is_address(call, |text| parse_ipv4(text).is_some())),
    define("isIPv6String", |call| is_address(call, |text| text.contains(':') && parse_ipv6(text).is_some())),
    define("isIPAddressInRange", is_in_range).raw(),
    define("IPv4CIDRToRange", |call| range_of(call, ColumnType::Ipv4)),
    define("IPv6CIDRToRange", |call| range_of(call, ColumnType::Ipv6)),
];

/// The bits before those of an IPv4 address, in its place within IPv6.
const MAPPED_PREFIX: u32 = 96;

/// What text that is no address gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Misfit {
    Error,
    Null,
    Zero,
}

/// The first argument is an address of this type, or the number or the bytes that hold one.
fn expect_address(call: Call<'_>, ty: &ColumnType, arguments: usize) -> Result<()> {
    call.expect_count(arguments..=arguments)?;
    match (ty, call.ty(0)) {
        (ColumnType::Ipv4, ColumnType::Ipv4) | (ColumnType::Ipv6, ColumnType::Ipv6 | ColumnType::FixedString(16)) => {}
        (ColumnType::Ipv4, number) if number.is_unsigned_integer() && *number != ColumnType::UInt64 => {}
        (ColumnType::Ipv4, _) => return Err(call.wrong_type(0, "an IPv4 or a UInt32")),
        _ => return Err(call.wrong_type(0, "an IPv6 or a FixedString(16)")),
    }
    (1..arguments).try_for_each(|at| call.expect_kind(at, ArgumentKind::Integer))
}

fn ipv4_text(call: Call<'_>, write: fn(Ipv4Addr, &mut Vec<u8>)) -> Result<Function> {
    expect_address(call, &ColumnType::Ipv4, 1)?;
    Ok(Function::unary(ColumnType::String, move |column| {
        let numbers = Integers::of(column)?.bits;
        text_column(column.len(), |row, out| {
            write(Ipv4Addr::from_bits(numbers[row] as u32), out);
            Ok(())
        })
    }))
}

fn write_class_c(address: Ipv4Addr, out: &mut Vec<u8>) {
    let [a, b, c, _] = address.octets();
    _ = write!(out, "{a}.{b}.{c}.xxx");
}

/// With three arguments, the last two say how many bytes to clear at the end: of an IPv6 address, and of an IPv4 one.
fn ipv6_text(call: Call<'_>, arguments: usize) -> Result<Function> {
    expect_address(call, &ColumnType::Ipv6, arguments)?;
    let mut cleared = [0; 2];
    for at in 1..arguments {
        cleared[at - 1] =
            u32::try_from(call.constant_integer(at)?).ok().filter(|bytes| *bytes <= 16).ok_or_else(|| {
                Error::new(ErrorCode::ArgumentOutOfBound, format!("{} can clear 0 to 16 bytes", call.name))
            })?;
    }
    Ok(Function::unary(ColumnType::String, move |column| {
        let all = addresses(column)?;
        text_column(all.len(), |row, out| {
            let bytes = cleared[usize::from(all[row].to_ipv4_mapped().is_some())];
            write_ipv6(Ipv6Addr::from_bits(all[row].to_bits() & mask(128 - 8 * bytes)), out);
            Ok(())
        })
    }))
}

fn from_text(call: Call<'_>, ty: ColumnType, misfit: Misfit) -> Result<Function> {
    call.expect_count(1..=1)?;
    let from = call.ty(0).clone();
    if !matches!(from, ColumnType::String | ColumnType::FixedString(_)) {
        return Err(call.wrong_type(0, "a String"));
    }
    let result = if ty == ColumnType::Ipv4 { ColumnType::UInt32 } else { ColumnType::FixedString(16) };
    let function = Function::unary(if misfit == Misfit::Null { result.nullable() } else { result }, move |column| {
        let texts = convert_or_null(column, &from, &ColumnType::String)?;
        match misfit {
            Misfit::Error => convert_implicitly(&texts, &ColumnType::String, &ty),
            Misfit::Null => convert_or_null(&texts, &ColumnType::String, &ty),
            Misfit::Zero => default_for_null(&convert_or_null(&texts, &ColumnType::String, &ty)?, &ty),
        }
    });
    Ok(function.failing_if(misfit == Misfit::Error))
}

fn ipv4_to_ipv6(call: Call<'_>) -> Result<Function> {
    expect_address(call, &ColumnType::Ipv4, 1)?;
    let result = if *call.ty(0) == ColumnType::Ipv4 { ColumnType::Ipv6 } else { ColumnType::FixedString(16) };
    Ok(Function::unary(result, |column| fixed_column(16, addresses(column)?.iter().map(Ipv6Addr::octets))))
}

fn is_address(call: Call<'_>, test: fn(&str) -> bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let texts = Texts::of(column)?;
        Ok(flags(column.len(), |row| str::from_utf8(texts.bytes(row)).is_ok_and(test)))
    }))
}

/// Ones in the first `bits` places.
fn mask(bits: u32) -> u128 {
    !u128::MAX.checked_shr(bits).unwrap_or(0)
}

/// An address of either version, by its place within IPv6.
#[derive(Clone, Copy)]
struct Address {
    bits: u128,
    is_ipv4: bool,
}

impl Address {
    fn parse(text: &str) -> Result<Self> {
        let address = parse_ipv6(text).ok_or_else(|| malformed(text, "an IPv4 or IPv6 address"))?;
        Ok(Self { bits: address.to_bits(), is_ipv4: !text.contains(':') })
    }

    /// A network such as `10.0.0.0/8`, and its mask.
    fn parse_network(text: &str) -> Result<(Self, u128)> {
        let wrong = || malformed(text, "a network such as 10.0.0.0/8");
        let (address, length) = text.split_once('/').ok_or_else(wrong)?;
        let address = Self::parse(address)?;
        let length = u32::from(length.parse::<u8>().map_err(|_| wrong())?);
        let length = if address.is_ipv4 { MAPPED_PREFIX + length } else { length };
        if length > 128 { Err(wrong()) } else { Ok((address, mask(length))) }
    }
}

fn malformed(text: &str, wanted: &str) -> Error {
    Error::new(ErrorCode::CannotParseText, format!("'{text:.100}' is not {wanted}"))
}

/// As in ClickHouse, NULL is in no network, and an address is in none of the other version.
fn is_in_range(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Any, ArgumentKind::String], &[])?;
    let ty = call.ty(0).base().clone();
    if !matches!(ty.family(), TypeFamily::String | TypeFamily::Address) {
        return Err(call.wrong_type(0, "a String, an IPv4 or an IPv6"));
    }
    let parse = |texts: &ArrayRef, row| Address::parse_network(&lossy(Texts::of(texts)?.bytes(row)));
    let constant = call.arguments[1].constant.as_ref().filter(|network| network.is_valid(0));
    let constant = constant.map(|network| parse(network, 0)).transpose()?;
    let can_fail = ty == ColumnType::String || constant.is_none();
    let function = Function::new(ColumnType::UInt8, move |operands, rows| {
        let (given, [no_address, no_network]) = (&operands[0], [0, 1].map(|at| operands[at].null_test()));
        let typed = if ty == ColumnType::String { None } else { Some(addresses(given.array())?) };
        let is_within = |row| {
            if no_address(row) || no_network(row) {
                return Ok(false);
            }
            let address = match &typed {
                Some(all) => Address { bits: all[given.index(row)].to_bits(), is_ipv4: ty == ColumnType::Ipv4 },
                None => Address::parse(&lossy(Texts::of(given.array())?.bytes(row)))?,
            };
            let (network, mask) = constant.map_or_else(|| parse(operands[1].array(), row), Ok)?;
            Ok(address.is_ipv4 == network.is_ipv4 && (address.bits ^ network.bits) & mask == 0)
        };
        let answers = (0..rows).map(is_within).collect::<Result<Vec<_>>>()?;
        Ok(flags(rows, |row| answers[row]))
    });
    Ok(function.failing_if(can_fail))
}

/// The first and the last address of the network that an address is in, given the length of its prefix.
fn range_of(call: Call<'_>, ty: ColumnType) -> Result<Function> {
    expect_address(call, &ty, 2)?;
    let (types, skipped) = (vec![ty.clone(); 2], if ty == ColumnType::Ipv4 { MAPPED_PREFIX } else { 0 });
    Ok(Function::new(ColumnType::Tuple(types.clone().into()), move |operands, rows| {
        let (all, lengths) = (addresses(operands[0].array())?, Integers::of(operands[1].array())?);
        let end = |rest: u128| {
            let bits = (0..rows).map(|row| {
                let mask = mask(skipped + lengths.saturated(row).clamp(0, 128) as u32);
                all[operands[0].index(row)].to_bits() & mask | rest & !mask
            });
            match ty {
                ColumnType::Ipv4 => Ok(integer_column(bits.map(|bits| bits as i64).collect(), &ty)),
                _ => fixed_column(16, bits.map(u128::to_be_bytes)),
            }
        };
        tuple_column(&types, vec![end(0)?, end(u128::MAX)?], rows)
    }))
}
