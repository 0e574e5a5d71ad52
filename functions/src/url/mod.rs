//! The parts of a URL.
//!
//! Logs hold paths with no host, hosts with no scheme, and text that is no URL at all. So these functions cut at
//! punctuation just where ClickHouse does, and neither check nor normalise as a URL parser would.

mod parameters;
mod parts;

use std::ops::Range;

use arrow::array::Array;
use grainlog_types::{ColumnType, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, integer_column, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::string::{needles_at, rewrite_first, rewriting, splitting};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("protocol", |call| taking(call, parts::scheme)),
    define("domain", |call| taking(call, parts::host)),
    define("domainWithoutWWW", |call| taking(call, parts::host_without_www)),
    define("topLevelDomain", |call| taking(call, parts::top_level_domain)),
    define("netloc", |call| taking(call, parts::authority)),
    define("port", port),
    define("path", |call| taking(call, parts::path)),
    define("pathFull", |call| taking(call, parts::path_and_rest)),
    define("queryString", |call| taking(call, |url| parts::query(url).map(after_mark))),
    define("fragment", |call| taking(call, |url| parts::fragment(url).map(after_mark))),
    define("queryStringAndFragment", |call| taking(call, parts::query_and_fragment_without_mark)),
    define("cutWWW", |call| cutting(call, parts::www)),
    define("cutQueryString", |call| cutting(call, parts::query)),
    define("cutFragment", |call| cutting(call, parts::fragment)),
    define("cutQueryStringAndFragment", |call| cutting(call, parts::query_and_fragment)),
    define("extractURLParameter", extract_parameter),
    define("extractURLParameters", |call| listing(call, |parameter| parameter)),
    define("extractURLParameterNames", |call| listing(call, parameters::name)),
    define("cutURLParameter", cut_parameters),
    define("decodeURLComponent", |call| rewriting(call, |text, out| out.extend(percent_decode(text)))),
    define("decodeURLFormComponent", |call| rewriting(call, decode_form)),
    define("encodeURLComponent", |call| rewriting(call, encode)),
    define("encodeURLFormComponent", |call| rewriting(call, encode_form)),
];

/// All but what RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Finds where a part is.
type Part = fn(&[u8]) -> Option<Range<usize>>;

fn after_mark(part: Range<usize>) -> Range<usize> {
    part.start + 1..part.end
}

fn taking(call: Call<'_>, part: Part) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(rewrite_first(move |url, out| out.extend_from_slice(&url[part(url).unwrap_or_default()])))
}

fn cutting(call: Call<'_>, part: Part) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(rewrite_first(move |url, out| {
        let part = part(url).unwrap_or_default();
        out.extend_from_slice(&url[..part.start]);
        out.extend_from_slice(&url[part.end..]);
    }))
}

/// `port(url[, default])`
fn port(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[ArgumentKind::Integer])?;
    let default = if call.len() > 1 { call.constant_integer(1)? } else { 0 };
    let default = u16::try_from(default).map_err(|_| call.wrong_type(1, "a UInt16"))?;
    Ok(Function::unary(ColumnType::UInt16, move |column| {
        let urls = Texts::of(column)?;
        let ports = (0..column.len()).map(|row| parts::port(urls.bytes(row)).unwrap_or(default).into());
        Ok(integer_column(ports.collect(), &ColumnType::UInt16))
    }))
}

fn extract_parameter(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    Ok(Function::new(ColumnType::String, |operands, rows| {
        let (urls, names) = (Texts::of(operands[0].array())?, Texts::of(operands[1].array())?);
        text_column(rows, |row, out| {
            let (url, name) = (urls.bytes(row), names.bytes(row));
            if let Some(found) = parameters::find(url, name) {
                out.extend_from_slice(&url[found.start + name.len() + 1..found.end]);
            }
            Ok(())
        })
    }))
}

fn listing(call: Call<'_>, piece: fn(&[u8]) -> &[u8]) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(splitting(0, move |url, pieces| parameters::all(url).for_each(|parameter| pieces.push(piece(parameter)))))
}

/// `cutURLParameter(url, name)`, or with an array of names.
fn cut_parameters(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Any], &[])?;
    let is_list = ArgumentKind::Array.includes(call.ty(1));
    let names = if is_list { needles_at(call, 1)? } else { vec![call.constant_bytes(1)?.to_vec()] };
    Ok(rewrite_first(move |url, out| {
        let start = out.len();
        out.extend_from_slice(url);
        for name in &names {
            let cut = parameters::with_separator(&out[start..], name).unwrap_or_default();
            out.drain(start + cut.start..start + cut.end);
        }
    }))
}

fn encode(text: &[u8], out: &mut Vec<u8>) {
    percent_encode(text, ESCAPED).for_each(|piece| out.extend_from_slice(piece.as_bytes()));
}

fn encode_form(text: &[u8], out: &mut Vec<u8>) {
    for (at, word) in text.split(|byte| *byte == b' ').enumerate() {
        out.extend((at > 0).then_some(b'+'));
        encode(word, out);
    }
}

fn decode_form(text: &[u8], out: &mut Vec<u8>) {
    for (at, word) in text.split(|byte| *byte == b'+').enumerate() {
        out.extend((at > 0).then_some(b' '));
        out.extend(percent_decode(word));
    }
}
