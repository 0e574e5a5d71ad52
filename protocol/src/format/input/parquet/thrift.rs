//! Thrift's compact protocol, in which Parquet writes its footer and the headers of its pages.
//!
//! A value is looked up in the bytes where it lies, so reading takes no memory, whatever lengths the bytes claim.
//!
//! | value | bytes |
//! | --- | --- |
//! | struct | For each field a byte and its value, and then 0. The byte has the kind in its low half, and in its high half how far the field's id is past the last one. If that is 0, the id follows. |
//! | list, set | A byte with the items' kind in its low half and their number in its high half, and the items. If the number is 15, the real one follows the byte. |
//! | map | The number of pairs and, if there are any, a byte with the two kinds, and the pairs |
//! | integer | A varint, with the sign in its lowest bit |
//! | binary | A varint length, and that many bytes |
//! | bool | In a field it is the kind itself, and anywhere else a byte. |

use grainlog_types::Result;

use super::cursor::Cursor;
use super::damaged;

const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// Parquet's own structs nest less than half as deep.
const MAX_DEPTH: usize = 24;

/// A struct's bytes, which are known to be well formed. A field of another kind than is asked for counts as absent.
#[derive(Clone, Copy)]
pub(super) struct Struct<'a>(&'a [u8]);

impl<'a> Struct<'a> {
    /// The struct with which `bytes` start.
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = Cursor(bytes);
        skip_item(&mut rest, STRUCT, 0)?;
        Ok(Self(&bytes[..bytes.len() - rest.0.len()]))
    }

    pub(super) fn size(self) -> usize {
        self.0.len()
    }

    pub(super) fn integer(self, id: i64) -> Option<i64> {
        match self.field(id)? {
            (BYTE, mut value) => Some(i64::from(value.byte().ok()? as i8)),
            (I16 | I32 | I64, mut value) => value.signed().ok(),
            _ => None,
        }
    }

    /// A field that must be there, and that holds a number of things or of bytes.
    pub(super) fn count(self, id: i64) -> Result<usize> {
        let count = self.integer(id).and_then(|number| number.try_into().ok());
        count.ok_or_else(|| damaged("a size is missing or negative"))
    }

    pub(super) fn flag(self, id: i64) -> Option<bool> {
        let (kind, _) = self.field(id)?;
        [TRUE, FALSE].contains(&kind).then_some(kind == TRUE)
    }

    pub(super) fn binary(self, id: i64) -> Option<&'a [u8]> {
        let (_, mut value) = self.field(id).filter(|(kind, _)| *kind == BINARY)?;
        value.count().and_then(|length| value.take(length)).ok()
    }

    pub(super) fn child(self, id: i64) -> Option<Self> {
        let (_, value) = self.field(id).filter(|(kind, _)| *kind == STRUCT)?;
        Self::read(value.0).ok()
    }

    /// The items of a list of structs.
    pub(super) fn children(self, id: i64) -> Option<impl Iterator<Item = Self> + use<'a>> {
        let (_, mut items) = self.field(id).filter(|(kind, _)| *kind == LIST)?;
        let (_, count) = list_head(&mut items).ok().filter(|(kind, count)| *kind == STRUCT || *count == 0)?;
        Some((0..count).map_while(move |_| Self::read(items.0).inspect(|item| items.0 = &items.0[item.size()..]).ok()))
    }

    /// A field's kind, and the bytes from its value on.
    fn field(self, wanted: i64) -> Option<(u8, Cursor<'a>)> {
        let (mut rest, mut id) = (Cursor(self.0), 0);
        loop {
            let kind = field_head(&mut rest, &mut id).ok().filter(|kind| *kind != STOP)?;
            if id == wanted {
                return Some((kind, rest));
            }
            skip_field(&mut rest, kind, 0).ok()?;
        }
    }
}

/// Moves `id` on to the next field, and returns that field's kind.
fn field_head(bytes: &mut Cursor, id: &mut i64) -> Result<u8> {
    let head = bytes.byte()?;
    let (step, kind) = (head >> 4, head & 0x0F);
    *id = if step == 0 && kind != STOP { bytes.signed()? } else { id.saturating_add(step.into()) };
    Ok(kind)
}

/// The kind of the items, and their number.
fn list_head(bytes: &mut Cursor) -> Result<(u8, usize)> {
    let head = bytes.byte()?;
    Ok((head & 0x0F, if head >> 4 == 15 { bytes.count()? } else { (head >> 4).into() }))
}

fn skip_field(bytes: &mut Cursor, kind: u8, depth: usize) -> Result<()> {
    if [TRUE, FALSE].contains(&kind) { Ok(()) } else { skip_item(bytes, kind, depth) }
}

/// Every item takes at least a byte, so a false count ends where the bytes do.
fn skip_item(bytes: &mut Cursor, kind: u8, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(damaged("its metadata nests too deep"));
    }
    match kind {
        TRUE | FALSE | BYTE => bytes.byte().map(drop),
        I16 | I32 | I64 => bytes.unsigned().map(drop),
        DOUBLE => bytes.take(8).map(drop),
        UUID => bytes.take(16).map(drop),
        BINARY => bytes.count().and_then(|length| bytes.take(length)).map(drop),
        LIST | SET => {
            let (kind, count) = list_head(bytes)?;
            (0..count).try_for_each(|_| skip_item(bytes, kind, depth + 1))
        }
        MAP => {
            let count = bytes.count()?;
            let kinds = if count == 0 { 0 } else { bytes.byte()? };
            let mut pairs = (0..count).flat_map(|_| [kinds >> 4, kinds & 0x0F]);
            pairs.try_for_each(|kind| skip_item(bytes, kind, depth + 1))
        }
        STRUCT => loop {
            match field_head(bytes, &mut 0)? {
                STOP => return Ok(()),
                kind => skip_field(bytes, kind, depth + 1)?,
            }
        },
        _ => Err(damaged("its metadata is not Thrift")),
    }
}
