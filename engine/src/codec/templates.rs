//! The templates that the pages of one lexicon refer to by number.
//!
//! ```text
//! count u32, with the kind of list in its top two bits
//! 0, templates whose variables are all loose, and 1, whole values:
//!     where each ends u32, their bytes
//! 2, templates with fields:
//!     pieces u32, where each template and then each piece ends u32
//!     for each template u16: twice the bits that a row packs, plus 1 if it has loose fields
//!     for each template: four times the length of its fields, plus the form of its text, varint; its fields; and its
//!         text, as `template_text` has it
//!     the pieces' text
//! ```

use std::io;

use grainlog_index::template::{Filler, Template, has_variables};
use grainlog_index::{ByteReader, Damage, put_bytes, put_varint, shape};

use super::template_text::{EDIT, PIECES, TextForm, WHOLE};
use crate::column::{Interner, Strings};

const KIND_SHIFT: u32 = 30;
const WHOLE_VALUES: u32 = 1;
const WITH_FIELDS: u32 = 2;

/// The distinct templates of a lexicon that is being written.
#[derive(Default)]
pub(crate) struct TemplatesBuilder {
    /// Each is the length of its fields, its fields, and its text.
    entries: Interner,
    uses: Vec<u32>,
    entry: Vec<u8>,
}

impl TemplatesBuilder {
    /// Notes that so many more values use it, and returns its id.
    pub(crate) fn add(&mut self, template: Template<'_>, uses: u32) -> u32 {
        self.entry.clear();
        put_bytes(&mut self.entry, template.fields);
        self.entry.extend_from_slice(template.text);
        let id = self.entries.intern(&self.entry);
        self.uses.resize(self.entries.len(), 0);
        self.uses[id as usize] = self.uses[id as usize].saturating_add(uses);
        id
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
        let texts: Vec<_> = templates.iter().map(|template| template.text).collect();
        for (template, form) in templates.iter().zip(TextForm::choose(&texts, &self.uses)) {
            let (bits, has_loose) = template.row_size().map_err(|damage| io::Error::other(damage.0))?;
            sizes.extend(u16::try_from(bits << 1 | u32::from(has_loose)).map_err(io::Error::other)?.to_le_bytes());
            put_varint(&mut stored.data, (template.fields.len() as u64) << 2 | u64::from(form.tag()));
            stored.data.extend(template.fields);
            form.put(template.text, &mut pieces, &mut stored.data);
            stored.end_string();
        }
        pieces.strings().iter().for_each(|piece| stored.push(piece));
        let counts = [WITH_FIELDS << KIND_SHIFT | templates.len() as u32, pieces.len() as u32].map(u32::to_le_bytes);
        Ok([counts.as_flattened(), &ends_of(&stored)?, &sizes, &stored.data].concat())
    }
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

    /// The same for every page of one lexicon, and for no other's while both are held.
    pub(crate) fn identity(&self) -> usize {
        self.ends.as_ptr().addr()
    }

    /// Appends templates that are each the whole of a value.
    pub(crate) fn read_whole(&self, ids: &[u32], out: &mut Strings) -> Result<(), Damage> {
        let mut buffer = Vec::new();
        ids.iter().try_for_each(|&id| self.get(id, &mut buffer).map(|value| out.push(value.text)))
    }

    /// Whether two values of this template can differ in shape.
    pub(crate) fn may_hide_words(&self, id: u32) -> Result<bool, Damage> {
        Ok(shape::may_hide_words(self.get(id, &mut Vec::new())?.text))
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

    /// A text that is not stored whole is put together in `buffer`.
    #[inline(always)]
    pub(super) fn get<'b>(&self, id: u32, buffer: &'b mut Vec<u8>) -> Result<Template<'b>, Damage>
    where
        'a: 'b,
    {
        let (form, stored) = self.stored(id as usize)?;
        if form == WHOLE {
            return Ok(stored);
        }
        buffer.clear();
        self.put_together(form, ByteReader::new(stored.text), buffer)?;
        Ok(Template { text: buffer, ..stored })
    }

    /// Makes the filler that of a template.
    pub(super) fn prepare(&self, id: u32, filler: &mut Filler<'a>, buffer: &mut Vec<u8>) -> Result<(), Damage> {
        filler.prepare(self.get(id, buffer)?.text, self.stored(id as usize)?.1.fields)
    }

    #[inline(never)]
    fn put_together(&self, form: u8, mut stored: ByteReader<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
        match form {
            PIECES => {
                while !stored.rest().is_empty() {
                    out.extend_from_slice(self.entry(stored.size()?.saturating_add(self.len()))?);
                }
            }
            EDIT => {
                let base = self.stored(stored.size()?)?.1.text;
                let (start, end) = (base.get(..stored.size()?), base.len().checked_sub(stored.size()?));
                let (start, end) = start.zip(end).ok_or(Damage::OUT_OF_BOUNDS)?;
                [start, stored.rest(), &base[end..]].into_iter().for_each(|part| out.extend_from_slice(part));
            }
            _ => return Err(Damage("a template has an unknown form")),
        }
        Ok(())
    }

    /// The form of a template's text, and the template with its text in that form.
    #[inline(always)]
    fn stored(&self, id: usize) -> Result<(u8, Template<'a>), Damage> {
        let mut entry = ByteReader::new(self.entry(id)?);
        let head = if self.kind == WITH_FIELDS { entry.size()? } else { WHOLE.into() };
        Ok((head as u8 % 4, Template { fields: entry.take(head >> 2)?, text: entry.rest() }))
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

    /// Their stored size, after checking that they come back.
    fn round_trip(texts: &[Vec<u8>]) -> usize {
        let mut builder = TemplatesBuilder::default();
        let ids: Vec<_> = texts.iter().map(|text| builder.add(Template { text, fields: &[] }, 1)).collect();
        let stored = builder.finish().unwrap();
        let templates = Templates::open(&stored).unwrap();
        assert!(ids.iter().zip(texts).all(|(&id, text)| templates.get(id, &mut Vec::new()).unwrap().text == text));
        stored.len()
    }

    #[test]
    fn what_templates_share_is_stored_once() {
        let random = &mut fastrand::Rng::with_seed(1);
        let mut line = |before: &str, letters: usize, after: &str| {
            let name: String = (0..letters).map(|_| random.lowercase()).collect();
            [before.as_bytes(), name.as_bytes(), after.as_bytes(), b"\xf8)\n"].concat()
        };
        let traces: Vec<Vec<u8>> = (0..100)
            .map(|_| (0..30).flat_map(|_| line("\tat shop.Handler", 1, ".handle(Handler.java:")).collect())
            .collect();
        assert!(round_trip(&traces) * 10 < traces.concat().len());
        let logins: Vec<_> =
            (0..100).map(|_| line("no such account as ", 6, " is known to the directory (attempt ")).collect();
        assert!(round_trip(&logins) * 3 < logins.concat().len());
        round_trip(&[traces, logins, vec![Vec::new(), b"no such account as ".to_vec()]].concat());
    }

    #[test]
    fn whole_values_may_be_any_bytes() {
        let mut values = Strings::default();
        [&b""[..], b"\xf8\x01", b"\xff"].into_iter().for_each(|value| values.push(value));
        let stored = Templates::encode(&values).unwrap();
        let templates = Templates::open(&stored).unwrap();
        assert!(templates.are_whole_values());
        assert!(values.iter().zip(0..).all(|(value, id)| templates.get(id, &mut Vec::new()).unwrap().text == value));
    }
}
