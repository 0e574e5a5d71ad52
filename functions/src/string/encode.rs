//! Values in other notations: hexadecimal, Base64, and sizes for people to read.

use arrow::array::{Array, AsArray};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use grainlog_types::text::{lossy, write_float};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, TypeFamily, decimal, uuid_from_column};

use super::rewriting;
use crate::call::{ArgumentKind, Call};
use crate::column::{Floats, Integers, Texts, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::number::with_decimals_as_floats;
use crate::width::width;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("hex", hex).or(&["hex"]),
    define("unhex", |call| decoding(call, "hexadecimal", from_hex)).or(&["unhex"]),
    define("base64Encode", |call| rewriting(call, |text, out| out.extend(BASE64_STANDARD.encode(text).bytes())))
        .or(&["to_base64"]),
    define("base64Decode", |call| decoding(call, "Base64", |text| BASE64_STANDARD.decode(text).ok()))
        .or(&["from_base64"]),
    define("tryBase64Decode", |call| {
        rewriting(call, |text, out| out.extend(BASE64_STANDARD.decode(text).unwrap_or_default()))
    }),
    define("base64URLEncode", |call| {
        rewriting(call, |text, out| out.extend(BASE64_URL_SAFE_NO_PAD.encode(text).bytes()))
    }),
    define("base64URLDecode", |call| decoding(call, "Base64 for URLs", from_url_base64)),
    define("tryBase64URLDecode", |call| {
        rewriting(call, |text, out| out.extend(from_url_base64(text).unwrap_or_default()))
    }),
    define("bin", bin).or(&["bin"]),
    define("formatReadableDecimalSize", |call| {
        with_decimals_as_floats(call, |call| readable(call, 1000.0, DECIMAL_SIZE_UNITS))
    }),
    define("formatReadableSize", |call| with_decimals_as_floats(call, |call| readable(call, 1024.0, SIZE_UNITS))),
    define("formatReadableQuantity", |call| {
        with_decimals_as_floats(call, |call| readable(call, 1000.0, QUANTITY_UNITS))
    }),
];

const SIZE_UNITS: &[&str] = &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB", " ZiB", " YiB"];
const DECIMAL_SIZE_UNITS: &[&str] = &[" B", " KB", " MB", " GB", " TB", " PB", " EB", " ZB", " YB"];
const QUANTITY_UNITS: &[&str] = &[
    "",
    " thousand",
    " million",
    " billion",
    " trillion",
    " quadrillion",
    " quintillion",
    " sextillion",
    " septillion",
    " octillion",
    " nonillion",
    " decillion",
    " undecillion",
    " duodecillion",
    " tredecillion",
    " quattuordecillion",
    " quindecillion",
    " sexdecillion",
    " septendecillion",
    " octodecillion",
    " novemdecillion",
    " vigintillion",
];
/// ClickHouse writes a number this large, or larger, with an exponent.
const MAX_PLAIN_AMOUNT: f64 = 1e60;

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(
        bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789ABCDEF"[usize::from(digit)]),
    );
}

/// An integer is written without its leading zero bytes, and a float, a Decimal or a DateTime64 as its bytes lie in memory.
fn hex(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    let ty = call.ty(0).clone();
    match ty.family() {
        TypeFamily::String => return rewriting(call, write_hex),
        TypeFamily::Nothing | TypeFamily::Nested | TypeFamily::Enum | TypeFamily::Dynamic => {
            return Err(call.wrong_type(0, "a scalar"));
        }
        TypeFamily::FixedString
        | TypeFamily::Address
        | TypeFamily::Integer
        | TypeFamily::Float
        | TypeFamily::Decimal
        | TypeFamily::Bool
        | TypeFamily::Date
        | TypeFamily::DateTime
        | TypeFamily::Uuid => {}
    }
    Ok(Function::unary(ColumnType::String, move |column| {
        let each = |write: &dyn Fn(usize, &mut Vec<u8>)| {
            text_column(column.len(), |row, out| {
                write(row, out);
                Ok(())
            })
        };
        if let Some(values) = column.as_fixed_size_binary_opt() {
            return each(&|row, out| match values.value(row) {
                bytes if ty != ColumnType::Uuid => write_hex(bytes, out),
                uuid => write_hex(uuid_from_column(uuid.try_into().unwrap_or_default()).as_bytes(), out),
            });
        }
        if ty.is_decimal() {
            let units = decimal::units(column)?;
            return each(&|row, out| write_hex(&units[row].to_le_bytes()[..width(&ty)], out));
        }
        let (bits, width) = (Integers::bits_of(column)?, width(&ty));
        if ty.is_float() || matches!(ty, ColumnType::DateTime64(..)) {
            return each(&|row, out| write_hex(&bits[row].to_le_bytes()[..width], out));
        }
        each(&|row, out| write_hex(&bits[row].to_be_bytes()[(bits[row].leading_zeros() as usize / 8).min(7)..], out))
    }))
}

/// The same bytes as `hex` writes.
fn bin(call: Call<'_>) -> Result<Function> {
    Ok(hex(call)?.wrap(ColumnType::String, |hex, operands, rows| {
        let column = hex.call(operands, rows)?;
        let digits = Texts::of(&column)?;
        text_column(rows, |row, out| {
            let bytes = from_hex(digits.bytes(row)).unwrap_or_default();
            out.extend(bytes.into_iter().flat_map(|byte| (0..8).rev().map(move |bit| b'0' + ((byte >> bit) & 1))));
            Ok(())
        })
    }))
}

/// With its padding or without.
fn from_url_base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.strip_suffix(b"==").or(text.strip_suffix(b"=")).unwrap_or(text)).ok()
}

/// An odd digit at the start is a byte of its own.
fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let byte = |digits: &[u8]| {
        digits.iter().try_fold(0, |byte, &digit| Some(byte * 16 + char::from(digit).to_digit(16)? as u8))
    };
    text.rchunks(2).rev().map(byte).collect()
}

fn decoding(call: Call<'_>, notation: &'static str, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    let function = Function::unary(ColumnType::String, move |column| {
        let texts = Texts::of(column)?;
        text_column(column.len(), |row, out| {
            let text = texts.bytes(row);
            let invalid = || Error::new(ErrorCode::IncorrectData, format!("'{:.100}' is not {notation}", lossy(text)));
            out.extend(decode(text).ok_or_else(invalid)?);
            Ok(())
        })
    });
    Ok(function.failing_if(true))
}

fn readable(call: Call<'_>, step: f64, units: &'static [&'static str]) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[])?;
    Ok(Function::unary(ColumnType::String, move |column| {
        let Floats(values) = Floats::of(column)?;
        text_column(values.len(), |row, out| {
            let (mut value, mut unit) = (values[row], 0);
            while value.abs() >= step && unit + 1 < units.len() {
                (value, unit) = (value / step, unit + 1);
            }
            // An odd number of eighths lies midway between two hundredths. ClickHouse rounds it up, and Rust to even.
            if (value * 8.0).abs() % 2.0 == 1.0 {
                value = value.abs().next_up().copysign(value);
            }
            if value.abs() < MAX_PLAIN_AMOUNT {
                out.extend(format!("{value:.2}").bytes())
            } else {
                write_float(value, out)
            }
            out.extend_from_slice(units[unit].as_bytes());
            Ok(())
        })
    }))
}
