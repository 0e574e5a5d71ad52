//! Reading arrays, maps and tuples from their literals, such as `{'a': [1, NULL]}`.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_types::lexer::unquote_bytes;
use grainlog_types::text::lossy;
use grainlog_types::{ColumnType, ErrorCode, Result, StringColumn};

use super::{Purpose, cannot_parse, convert};
use crate::column::{list_column, map_column, offsets, strings, tuple_column};

/// Parses a String column. NULL gives the type's default.
pub(super) fn parse(column: &ArrayRef, to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    // Bad text within a literal is an error even in a cast.
    let purpose = if purpose == Purpose::Cast { Purpose::Implicit } else { purpose };
    parse_literals(&strings(column)?.iter().collect::<Vec<_>>(), to, purpose)
}

/// Works down the type, one level of all the rows at a time, so the type bounds the depth and the text does not.
fn parse_literals(literals: &[Option<&[u8]>], to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    let malformed = |text: &[u8]| cannot_parse(ErrorCode::CannotParseText, &lossy(text), to);
    let items_within = |open: &[u8], close: &[u8]| {
        let (mut lengths, mut items) = (Vec::new(), Vec::new());
        for literal in literals {
            let before = items.len();
            if let Some(text) = literal {
                let inside = text.trim_ascii().strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
                items.extend(inside.and_then(|inside| split(inside, b',')).ok_or_else(|| malformed(text))?);
            }
            lengths.push(items.len() - before);
        }
        Result::<_>::Ok((lengths, items))
    };
    match to {
        ColumnType::Array(item) => {
            let (lengths, items) = items_within(b"[", b"]")?;
            let items: Vec<_> = items.into_iter().map(unless_null).collect();
            list_column(item, offsets(lengths)?, parse_literals(&items, item, purpose)?)
        }
        ColumnType::Map(key, value) => {
            let (lengths, entries) = items_within(b"{", b"}")?;
            let pair = |entry| match split(entry, b':').as_deref() {
                Some(&[key, value]) => Ok((unless_null(key), unless_null(value))),
                _ => Err(malformed(entry)),
            };
            let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().map(pair).collect::<Result<_>>()?;
            map_column(
                key,
                value,
                offsets(lengths)?,
                vec![parse_literals(&keys, key, purpose)?, parse_literals(&values, value, purpose)?],
            )
        }
        ColumnType::Tuple(types) => {
            let (lengths, items) = items_within(b"(", b")")?;
            let (mut items, mut members) = (items.into_iter(), vec![Vec::new(); types.len()]);
            for (literal, length) in literals.iter().zip(lengths) {
                if let Some(text) = literal.filter(|_| length != types.len()) {
                    return Err(malformed(text));
                }
                members.iter_mut().for_each(|member| member.push(literal.and_then(|_| unless_null(items.next()?))));
            }
            let columns = members.iter().zip(types).map(|(member, ty)| parse_literals(member, ty, purpose));
            tuple_column(types, columns.collect::<Result<_>>()?, literals.len())
        }
        _ => {
            let text = |literal: &[u8]| unquote(literal, to).ok_or_else(|| malformed(literal));
            let texts = literals.iter().map(|literal| literal.map(text).transpose());
            let texts: ArrayRef = Arc::new(texts.collect::<Result<StringColumn>>()?);
            convert(&texts, &ColumnType::String.nullable(), to, purpose)
        }
    }
}

fn unless_null(literal: &[u8]) -> Option<&[u8]> {
    (!literal.eq_ignore_ascii_case(b"NULL")).then_some(literal)
}

/// A String must be in quotes, and any other scalar may be.
fn unquote(literal: &[u8], ty: &ColumnType) -> Option<Vec<u8>> {
    if literal.starts_with(b"'") {
        unquote_bytes(literal)
    } else {
        (!matches!(ty.base(), ColumnType::String | ColumnType::FixedString(_))).then(|| literal.to_owned())
    }
}

/// Cuts at each `separator` outside quotes and brackets. `None` if those do not close.
fn split(text: &[u8], separator: u8) -> Option<Vec<&[u8]>> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0i64, false, false);
    let pieces = text.split(|&c| {
        match c {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_quoted,
            b'\'' => is_quoted = !is_quoted,
            b'[' | b'{' | b'(' if !is_quoted => depth += 1,
            b']' | b'}' | b')' if !is_quoted => depth -= 1,
            _ => return c == separator && depth == 0 && !is_quoted,
        }
        false
    });
    let pieces: Vec<_> = pieces.map(<[u8]>::trim_ascii).collect();
    (depth == 0 && !is_quoted).then(|| if pieces == [b""] { Vec::new() } else { pieces })
}
