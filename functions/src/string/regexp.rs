//! Taking and replacing what a regular expression matches. It is read just as `match` reads it.

use arrow::array::Array;
use grainlog_index::compile_regex;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use regex::bytes::Regex;

use super::needles::{cannot_compile, measuring};
use super::patterns::constant_regex;
use super::split::splitting;
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::meter::check_size;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("extract", extract),
    define("extractAll", extract_all),
    define("regexpExtract", regexp_extract).or(&["regexp_extract"]),
    define("countMatches", |call| count_matches(call, b"")),
    define("countMatchesCaseInsensitive", |call| count_matches(call, b"(?i)")),
    define("replaceRegexpOne", |call| replace(call, 1)),
    define("replaceRegexpAll", |call| replace(call, usize::MAX)).or(&["regexp_replace"]),
];

/// The first group, or the whole match if there is no group.
fn default_group(regex: &Regex) -> usize {
    usize::from(regex.captures_len() > 1)
}

fn existing_group(regex: &Regex, group: i64) -> Result<usize> {
    usize::try_from(group)
        .ok()
        .filter(|group| *group < regex.captures_len())
        .ok_or_else(|| Error::new(ErrorCode::BadArguments, format!("The regular expression has no group {group}")))
}

fn extract(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let regex = constant_regex(call, 1)?;
    Ok(extracting(default_group(&regex), regex))
}

fn regexp_extract(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[ArgumentKind::Integer])?;
    let regex = constant_regex(call, 1)?;
    let group = if call.len() > 2 { existing_group(&regex, call.constant_integer(2)?)? } else { default_group(&regex) };
    Ok(extracting(group, regex))
}

fn extracting(group: usize, regex: Regex) -> Function {
    Function::unary(ColumnType::String, move |column| {
        let (texts, mut groups) = (Texts::of(column)?, regex.capture_locations());
        text_column(column.len(), |row, out| {
            let text = texts.bytes(row);
            let (start, end) = regex.captures_read(&mut groups, text).and(groups.get(group)).unwrap_or_default();
            out.extend_from_slice(&text[start..end]);
            Ok(())
        })
    })
}

/// As in ClickHouse, an empty match ends the search.
fn extract_all(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let regex = constant_regex(call, 1)?;
    let group = default_group(&regex);
    Ok(splitting(0, move |text, pieces| {
        for groups in regex.captures_iter(text).take_while(|groups| !groups[0].is_empty()) {
            pieces.push(groups.get(group).map_or(&[], |found| found.as_bytes()));
        }
    }))
}

/// Empty matches do not count.
fn count_matches(call: Call<'_>, flags: &[u8]) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let regex = compile_regex([flags, call.constant_bytes(1)?].concat()).map_err(cannot_compile)?;
    Ok(measuring(move |text| regex.find_iter(text).filter(|found| !found.is_empty()).count() as i64))
}

enum Piece {
    Byte(u8),
    Group(usize),
}

/// `\0` to `\9` stand for groups, and `\\` for a backslash.
fn replacement(template: &[u8], regex: &Regex) -> Result<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    loop {
        let (piece, after) = match rest {
            [] => return Ok(pieces),
            [b'\\', digit @ b'0'..=b'9', after @ ..] => {
                (Piece::Group(existing_group(regex, (digit - b'0').into())?), after)
            }
            [b'\\', byte @ b'\\', after @ ..] | [byte, after @ ..] => (Piece::Byte(*byte), after),
        };
        pieces.push(piece);
        rest = after;
    }
}

fn replace(call: Call<'_>, at_most: usize) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 3], &[])?;
    let regex = constant_regex(call, 1)?;
    let pieces = replacement(call.constant_bytes(2)?, &regex)?;
    let at_most = if call.constant_bytes(1)?.is_empty() { 0 } else { at_most };
    Ok(Function::unary(ColumnType::String, move |column| {
        let (texts, mut groups) = (Texts::of(column)?, regex.capture_locations());
        text_column(column.len(), |row, out| {
            let (text, mut done, mut next, mut replaced) = (texts.bytes(row), 0, 0, 0);
            // The regex's own iterator would pass over an empty match that directly follows another match.
            while replaced < at_most
                && next <= text.len()
                && let Some(found) = regex.captures_read_at(&mut groups, text, next)
            {
                next = found.end() + usize::from(found.is_empty());
                out.extend_from_slice(&text[done..found.start()]);
                for piece in &pieces {
                    match *piece {
                        Piece::Byte(byte) => out.push(byte),
                        Piece::Group(group) => {
                            let (start, end) = groups.get(group).unwrap_or_default();
                            out.extend_from_slice(&text[start..end]);
                        }
                    }
                    check_size(out.len())?;
                }
                (done, replaced) = (found.end(), replaced + 1);
            }
            out.extend_from_slice(&text[done..]);
            Ok(())
        })
    }))
}
