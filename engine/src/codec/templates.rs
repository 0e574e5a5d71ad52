//! The templates that the pages of one lexicon refer to by number.
//!
//! ```text
//! count u32, with the kind of list in its top two bits
//! 0, templates whose variables are all loose, and 1, whole values:
//!     where each ends u32, their bytes
//! 2, templates with fields:
//!     pieces u32, where each template and then each piece ends u32
//!     for each template u16: twice the bits that a row packs, plus 1 if it has loose fields
//!     for each template: twice the length of its fields varint, plus 1 if it is in pieces; its fields; and then its
//!         text, or the number of each piece varint
//!     the pieces' text
//! ```
//!
//! Stack traces and other long texts seldom repeat whole, but their lines do. So those are stored once, as **pieces**.

use std::io;

use grainlog_index::template::{Template, has_variables};
use grainlog_index::{ByteReader, Damage, put_bytes, put_varint};

use crate::column::{Interner, Strings};

const KIND_SHIFT: u32 = 30;
const WHOLE_VALUES: u32 = 1;
const WITH_FIELDS: u32 = 2;

/// A shorter template is read in place, as it would gain little from pieces.
const MIN_BYTES_IN_PIECES: usize = 160;
/// A piece ends with its line, or else at the first space or comma after this many bytes.
const LONG_PIECE_BYTES: usize = 80;
/// About what it takes to list a piece and refer to it.
const PIECE_OVERHEAD_BYTES: usize = 6;

/// The distinct templates of a lexicon that is being written.
#[derive(Default)]
pub(crate) struct TemplatesBuilder {
    /// Each is the length of its fields, its fields, and its text.
    entries: Interner,
    entry: Vec<u8>,
}

impl TemplatesBuilder {
    /// Returns its id.
    pub(crate) fn add(&mut self, template: Template<'_>) -> u32 {
        self.entry.clear();
        put_bytes(&mut self.entry, template.fields);
        self.entry.extend_from_slice(template.text);
        self.entries.intern(&self.entry)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.entries.strings().data.len()
    }

    pub(crate) fn finish(self) -> io::Result<Vec<u8>> {
        let templates = self.entries.strings().iter().map(|entry| {
            let mut entry = ByteReader::new(entry);
            Template { fields: entry.bytes().unwrap_or_default(), text: entry.rest() }
        });
        let (templates, mut stored) = (templates.collect::<Vec<_>>(), Strings::default());
        if !templates.iter().any(|template| has_variables(template.text)) {
            templates.iter().for_each(|template| stored.push(template.text));
            return Templates::encode(&stored);
        }
        let (mut sizes, mut pieces) = (Vec::new(), Interner::default());
        for (template, is_in_pieces) in templates.iter().zip(gain_from_pieces(&templates)) {
            let (bits, has_loose) = template.row_size().map_err(|damage| io::Error::other(damage.0))?;
            sizes.extend(u16::try_from(bits << 1 | u32::from(has_loose)).map_err(io::Error::other)?.to_le_bytes());
            put_varint(&mut stored.data, (template.fields.len() as u64) << 1 | u64::from(is_in_pieces));
            stored.data.extend(template.fields);
            match is_in_pieces {
                true => {
                    pieces_of(template.text).for_each(|piece| put_varint(&mut stored.data, pieces.intern(piece).into()))
                }
                false => stored.data.extend(template.text),
            }
            stored.end_string();
        }
        pieces.strings().iter().for_each(|piece| stored.push(piece));
        let counts = [WITH_FIELDS << KIND_SHIFT | templates.len() as u32, pieces.len() as u32].map(u32::to_le_bytes);
        Ok([counts.as_flattened(), &ends_of(&stored)?, &sizes, &stored.data].concat())
    }
}

fn pieces_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let line = memchr::memchr(b'\n', &rest[..rest.len().min(LONG_PIECE_BYTES)]);
        let clause = || Some(LONG_PIECE_BYTES + memchr::memchr3(b'\n', b' ', b',', rest.get(LONG_PIECE_BYTES..)?)?);
        rest.split_off(..line.or_else(clause).map_or(rest.len(), |last| last + 1)).filter(|piece| !piece.is_empty())
    })
}

/// For each template, whether its share of the pieces that it would use is under half its size.
fn gain_from_pieces(templates: &[Template<'_>]) -> Vec<bool> {
    let (mut pieces, mut uses) = (Interner::default(), Vec::<usize>::new());
    let mut piece_ids = |template: &Template<'_>| -> Vec<usize> {
        let text = if template.text.len() < MIN_BYTES_IN_PIECES { &[] } else { template.text };
        pieces_of(text).map(|piece| pieces.intern(piece) as usize).collect()
    };
    let ids: Vec<_> = templates.iter().map(&mut piece_ids).collect();
    uses.resize(pieces.len(), 0);
    ids.iter().flatten().for_each(|&id| uses[id] += 1);
    let share = |&id: &usize| (pieces.strings().get(id).len() + PIECE_OVERHEAD_BYTES) / uses[id] + 1;
    let gains = |(ids, template): (&Vec<usize>, &Template<'_>)| {
        !ids.is_empty() && 2 * ids.iter().map(share).sum::<usize>() < template.text.len()
    };
    ids.iter().zip(templates).map(gains).collect()
}

fn ends_of(strings: &Strings) -> io::Result<Vec<u8>> {
    // There are never more strings than bytes, but for one empty one, so this bounds their count too.
    if strings.data.len() + 1 >= 1 << KIND_SHIFT {
        return Err(io::Error::other("a lexicon's templates take over 1 GiB"));
    }
    Ok(strings.ends().flat_map(|end| (end as u32).to_le_bytes()).collect())
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Templates<'a> {
    kind: u32,
    count: u32,
    ends: &'a [[u8; 4]],
    row_sizes: &'a [[u8; 2]],
    bytes: &'a [u8],
}

impl<'a> Templates<'a> {
    /// A list of distinct whole values, which may be any bytes.
    pub(crate) fn encode(values: &Strings) -> io::Result<Vec<u8>> {
        let count = WHOLE_VALUES << KIND_SHIFT | values.len() as u32;
        Ok([&count.to_le_bytes()[..], &ends_of(values)?, &values.data].concat())
    }

    pub(crate) fn open(section: &'a [u8]) -> Result<Self, Damage> {
        let mut reader = ByteReader::new(section);
        let head = reader.u32()?;
        let (kind, count) = (head >> KIND_SHIFT, head % (1 << KIND_SHIFT));
        let (pieces, sized) = if kind == WITH_FIELDS { (reader.u32()?, count) } else { (0, 0) };
        let ends = reader.take((count as usize + pieces as usize) * size_of::<u32>())?.as_chunks().0;
        let row_sizes = reader.take(sized as usize * size_of::<u16>())?.as_chunks().0;
        Ok(Self { kind, count, ends, row_sizes, bytes: reader.rest() })
    }

    pub(crate) fn len(&self) -> usize {
        self.count as usize
    }

    /// If so, no byte of them is a marker.
    pub(super) fn are_whole_values(&self) -> bool {
        self.kind == WHOLE_VALUES
    }

    /// What rows of these templates take: the bits that they pack, and how many of them have loose fields.
    #[inline]
    pub(super) fn size_of_rows(&self, ids: &[u32]) -> (usize, u32) {
        let size = |&id: &u32| self.row_sizes.get(id as usize).map_or(0, |size| usize::from(u16::from_le_bytes(*size)));
        let (sizes, loose) = ids.iter().map(size).fold((0, 0), |(sizes, loose), size| (sizes + size, loose + size % 2));
        ((sizes - loose) / 2, loose as u32)
    }

    /// A text that is stored in pieces is put together in `buffer`.
    #[inline]
    pub(super) fn get<'b>(&self, id: u32, buffer: &'b mut Vec<u8>) -> Result<Template<'b>, Damage>
    where
        'a: 'b,
    {
        let mut entry = ByteReader::new(self.entry(id as usize)?);
        let head = if self.kind == WITH_FIELDS { entry.size()? } else { 0 };
        let fields = entry.take(head >> 1)?;
        if head & 1 == 0 {
            return Ok(Template { text: entry.rest(), fields });
        }
        buffer.clear();
        while !entry.rest().is_empty() {
            buffer.extend_from_slice(self.entry(entry.size()?.saturating_add(self.len()))?);
        }
        Ok(Template { text: buffer, fields })
    }

    #[inline]
    fn entry(&self, position: usize) -> Result<&'a [u8], Damage> {
        let end_of = |position: usize| self.ends.get(position).map(|end| u32::from_le_bytes(*end) as usize);
        let start = position.checked_sub(1).map_or(Some(0), end_of);
        start.zip(end_of(position)).and_then(|(start, end)| self.bytes.get(start..end)).ok_or(Damage::OUT_OF_BOUNDS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_long_templates_share_are_stored_once() {
        let random = &mut fastrand::Rng::with_seed(1);
        let frame = |_| {
            [format!("\tat shop.Handler{}.handle(Handler.java:", random.alphabetic()).as_bytes(), b"\xf8)\n"].concat()
        };
        let frames: Vec<_> = (0..3000).map(frame).collect();
        let texts: Vec<_> = frames.chunks(30).chain(frames.chunks(1).take(1)).map(<[_]>::concat).collect();
        let mut builder = TemplatesBuilder::default();
        let ids: Vec<_> = texts.iter().map(|text| builder.add(Template { text, fields: &[] })).collect();
        let (whole, stored) = (builder.bytes(), builder.finish().unwrap());
        assert!(stored.len() * 10 < whole);
        let templates = Templates::open(&stored).unwrap();
        assert!(ids.iter().zip(&texts).all(|(&id, text)| templates.get(id, &mut Vec::new()).unwrap().text == text));
    }
}
