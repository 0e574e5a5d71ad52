//! `extractKeyValuePairs`: the pairs within noisy text, such as `user=bob took="5 s"`.

use arrow::array::Array;
use grainlog_types::text::unescape;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, TextsBuilder, map_column, offsets};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("extractKeyValuePairs", |call| extract(call, false)).or(&["str_to_map", "mapFromString"]),
    define("extractKeyValuePairsWithEscaping", |call| extract(call, true)),
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Text,
    AfterKey,
    AfterPair,
    Quote,
    Escape,
}

/// The role of each byte.
struct Punctuation([Role; 256]);

impl Punctuation {
    fn role_of_first(&self, text: &[u8]) -> Option<Role> {
        text.first().map(|byte| self.0[usize::from(*byte)])
    }

    /// Takes what comes before the next byte with one of these roles, and that byte. Gives no role at the end.
    #[inline]
    fn take_until<'a>(&self, rest: &mut &'a [u8], ends: &[Role]) -> (&'a [u8], Option<Role>) {
        let (text, mut at) = (*rest, 0);
        while let Some(role) = text.get(at..).and_then(|unread| self.role_of_first(unread)) {
            if role != Role::Text && ends.contains(&role) {
                *rest = &text[at + 1..];
                return (&text[..at], Some(role));
            }
            at += if role == Role::Escape { 2 } else { 1 };
        }
        *rest = &[];
        // An escape at the very end escapes nothing, and is dropped.
        (&text[..text.len() - (at - text.len())], None)
    }

    /// After the opening quote. `None` if it is never closed.
    fn quoted<'a>(&self, rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let (text, end) = self.take_until(rest, &[Role::Quote]);
        end.map(|_| text)
    }

    /// As in ClickHouse, a quote within a key or a value starts it afresh.
    fn next_pair<'a>(&self, rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let key = loop {
            while self.role_of_first(rest) == Some(Role::Escape) {
                *rest = &rest[1..];
            }
            match self.take_until(rest, &[Role::AfterKey, Role::AfterPair, Role::Quote]) {
                (_, None) => return None,
                (key @ [_, ..], Some(Role::AfterKey)) => break key,
                (_, Some(Role::Quote)) => {
                    let key = self.quoted(rest)?;
                    if !key.is_empty() && self.role_of_first(rest) == Some(Role::AfterKey) {
                        *rest = &rest[1..];
                        break key;
                    }
                }
                _ => {}
            }
        };
        let (mut value, end) = self.take_until(rest, &[Role::AfterPair, Role::Quote]);
        if end == Some(Role::Quote) {
            value = self.quoted(rest)?;
            self.take_until(rest, &[Role::AfterPair]);
        }
        Some((key, value))
    }
}

/// `extractKeyValuePairs(text[, after_key[, between_pairs[, quote]]])`
fn extract(call: Call<'_>, has_escapes: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[ArgumentKind::String; 3])?;
    let mut roles = [Role::Text; 256];
    if has_escapes {
        roles[usize::from(b'\\')] = Role::Escape;
    }
    for (at, role, default) in [(1, Role::AfterKey, ":"), (2, Role::AfterPair, " ,;"), (3, Role::Quote, "\"")] {
        let bytes = if at < call.len() { call.constant_bytes(at)? } else { default.as_bytes() };
        let is_taken = |byte: &u8| roles[usize::from(*byte)] != Role::Text;
        if (role != Role::AfterPair && bytes.len() > 1) || bytes.iter().any(is_taken) {
            let message =
                "The separator after a key and the quote must be one byte each, and no byte may have two roles";
            return Err(Error::new(ErrorCode::BadArguments, message));
        }
        bytes.iter().for_each(|byte| roles[usize::from(*byte)] = role);
    }
    let (punctuation, text) = (Punctuation(roles), || Box::new(ColumnType::String));
    Ok(Function::unary(ColumnType::Map(text(), text()), move |column| {
        let (texts, mut keys, mut values) = (Texts::of(column)?, TextsBuilder::new(), TextsBuilder::new());
        let count = |row| {
            let (mut rest, before) = (texts.bytes(row), keys.len());
            while let Some((key, value)) = punctuation.next_pair(&mut rest) {
                for (pieces, piece) in [(&mut keys, key), (&mut values, value)] {
                    if has_escapes { pieces.push(&unescape(piece)) } else { pieces.push(piece) }
                }
            }
            keys.len() - before
        };
        let offsets = offsets((0..column.len()).map(count).collect())?;
        map_column(&ColumnType::String, &ColumnType::String, offsets, vec![keys.finish(), values.finish()])
    }))
}
