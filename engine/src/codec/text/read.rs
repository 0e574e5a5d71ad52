//! Reading some rows of a page of strings, with as little of it decoded as will do.

use std::borrow::Cow;
use std::cell::RefCell;

use grainlog_index::template::{Filler, PackedFields};
use grainlog_index::{ByteReader, Damage};
use lzzzz::lz4;
use zstd::bulk::Decompressor;

use super::numerals::Numerals;
use super::{LZ4, NUMERALS, PACKED, PAYLOADS, SHARED, TEMPLATED, ZSTD};
use crate::codec::words::Words;
use crate::codec::{Templates, look_up, recode};
use crate::column::{Coded, Strings};

/// If a page has this many entries for each row that is wanted, fetching those rows' ids beats unpacking them all.
const FEW_OF_THE_ENTRIES: usize = 32;
/// Once one entry in this many is wanted, locating them all beats passing over the others.
const DENSE_ENTRIES: usize = 8;
/// So many entries are rebuilt a template at a time. In the order of their rows, the processor would guess wrong at
/// nearly every variable.
const MANY_ENTRIES: usize = 96;
/// Room for this much is made at once, which spares most of the copies that growing by steps would take.
const USUAL_VALUE_BYTES: usize = 64;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) struct TextPage<'a> {
    flags: u8,
    entries: usize,
    positions: Option<Words<'a>>,
    ids: Option<Words<'a>>,
    /// From the packed fields on.
    payloads: ByteReader<'a>,
    templates: Templates<'a>,
}

/// Where an entry's fields are.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) template: u32,
    /// Its position among the payloads, or past them all if it has none.
    pub(super) payload: u32,
    pub(super) first_bit: usize,
}

/// The first of a page's payloads, end to end.
#[derive(Default)]
pub(super) struct Payloads<'a> {
    pub(super) ends: Vec<u32>,
    pub(super) bytes: Cow<'a, [u8]>,
}

impl Payloads<'_> {
    /// Empty if it has none.
    #[inline]
    pub(super) fn of(&self, entry: &Entry) -> Result<&[u8], Damage> {
        let Some(&end) = self.ends.get(entry.payload as usize) else { return Ok(&[]) };
        let start = entry.payload.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        self.bytes.get(start as usize..end as usize).ok_or(Damage::OUT_OF_BOUNDS)
    }
}

impl<'a> TextPage<'a> {
    pub(crate) fn parse(mut reader: ByteReader<'a>, rows: usize, templates: Templates<'a>) -> Result<Self, Damage> {
        let flags = reader.u8()?;
        let (entries, positions) = match flags & SHARED {
            0 => (rows, None),
            _ => (reader.size()?.min(rows), Some(Words::parse(&mut reader, rows)?)),
        };
        let ids = (flags & TEMPLATED != 0).then(|| Words::parse(&mut reader, entries)).transpose()?;
        Ok(Self { flags, entries, positions, ids, payloads: reader, templates })
    }

    /// A page in which each row's value is the whole of a template.
    pub(crate) fn of_whole_values(ids: Words<'a>, rows: usize, templates: Templates<'a>) -> Self {
        let payloads = ByteReader::new(&[]);
        Self { flags: TEMPLATED, entries: rows, positions: None, ids: Some(ids), payloads, templates }
    }

    pub(crate) fn templates(&self) -> &Templates<'a> {
        &self.templates
    }

    pub(crate) fn is_templated(&self) -> bool {
        self.ids.is_some()
    }

    pub(super) fn entries(&self) -> usize {
        self.entries
    }

    /// `None` unless the page holds numerals.
    pub(super) fn numerals(&self) -> Result<Option<Numerals<'a>>, Damage> {
        (self.flags & NUMERALS != 0).then(|| Numerals::parse(self.payloads, self.entries)).transpose()
    }

    /// The entry of each of `rows`. `None` if each row has its own.
    pub(super) fn entries_of(&self, rows: &[u32]) -> Option<Vec<u32>> {
        self.positions.map(|positions| positions.to_vec(rows))
    }

    /// Each row's template, if that is the whole of its value.
    pub(crate) fn whole_ids(&self) -> Option<Words<'a>> {
        self.ids.filter(|_| self.flags & (PACKED | PAYLOADS | SHARED) == 0)
    }

    /// The template of each of `rows`, which rise. `None` if the page is plain.
    pub(crate) fn template_ids(&self, rows: &[u32]) -> Option<Vec<u32>> {
        let ids = self.ids?;
        Some(match self.entries_of(rows) {
            Some(entries) => look_up(&ids.first(self.entries), &entries),
            None => ids.to_vec(rows),
        })
    }

    /// For each of `rows`, which rise, the flag that `flag` gives its template's id. `None` if the page is plain.
    pub(super) fn template_flags(
        &self,
        rows: &[u32],
        flag: impl FnOnce(&[u32]) -> Result<Vec<u8>, Damage>,
    ) -> Result<Option<Vec<u8>>, Damage> {
        let Some(ids) = self.ids else { return Ok(None) };
        let Some(positions) = self.positions else { return flag(&ids.to_vec(rows)).map(Some) };
        let positions: Vec<u32> = positions.to_vec(rows);
        if rows.len() * FEW_OF_THE_ENTRIES < self.entries {
            let mut codes = Vec::new();
            let entries = recode(&positions, self.entries, 0, &mut codes)?;
            return Ok(Some(look_up(&flag(&ids.to_vec(&entries))?, &codes)));
        }
        let ids: Vec<u32> = ids.first(self.entries);
        Ok(Some(match rows.len() < self.entries {
            true => flag(&look_up(&ids, &positions))?,
            false => look_up(&flag(&ids)?, &positions),
        }))
    }

    /// Appends the values of `rows`, which rise.
    pub(crate) fn read(&self, rows: &[u32], out: &mut Strings) -> Result<(), Damage> {
        let is_quicker_coded = match self.ids {
            Some(_) if self.whole_ids().is_some() => rows.len() > self.templates.len(),
            Some(ids) => rows.len() >= MANY_ENTRIES && !ids.is_constant(),
            None => false,
        };
        if self.positions.is_none() && !is_quicker_coded {
            return self.rebuild(rows, false, out).map(drop);
        }
        // A scattered winner has no repeats to look for.
        if let ([_], Some(positions)) = (rows, self.positions)
            && let [entry] = positions.to_vec::<u32>(rows)[..]
            && (entry as usize) < self.entries
        {
            return self.rebuild(&[entry], false, out).map(drop);
        }
        let mut coded = Coded::default();
        self.read_coded(rows, &mut coded)?;
        out.push_picked(coded.values, &coded.codes);
        Ok(())
    }

    /// Appends the values of `rows`, which rise, rebuilding once each that the page knows to repeat.
    pub(crate) fn read_coded(&self, rows: &[u32], out: &mut Coded) -> Result<(), Damage> {
        let (first_code, first_row) = (out.next_code(), out.codes.len());
        if let Some(positions) = self.positions {
            let entries = recode(&positions.to_vec(rows), self.entries, first_code, &mut out.codes)?;
            self.read_in_any_order(&entries, first_row, out)
        } else if let Some(ids) = self.whole_ids() {
            let ids = recode(&ids.to_vec(rows), self.templates.len(), first_code, &mut out.codes)?;
            self.templates.read_whole(&ids, &mut out.values)
        } else {
            out.codes.extend(first_code..first_code + rows.len() as u32);
            self.read_in_any_order(rows, first_row, out)
        }
    }

    /// Appends the values of `entries`, which rise. The codes from `first_row` on count them in that order, and are
    /// changed if they come in another.
    fn read_in_any_order(&self, entries: &[u32], first_row: usize, out: &mut Coded) -> Result<(), Damage> {
        let first_code = out.next_code();
        if let Some(places) = self.rebuild(entries, entries.len() >= MANY_ENTRIES, &mut out.values)? {
            out.codes[first_row..]
                .iter_mut()
                .for_each(|code| *code = first_code + places[(*code - first_code) as usize]);
        }
        Ok(())
    }

    /// `entries` rise.
    pub(super) fn locate(&self, entries: &[u32]) -> Vec<Entry> {
        let Some(ids) = self.ids.filter(|_| self.flags & PACKED != 0) else {
            let ids = self.ids.map_or_else(|| vec![0; entries.len()], |ids| ids.to_vec(entries));
            return entries
                .iter()
                .zip(ids)
                .map(|(&payload, template)| Entry { template, payload, first_bit: 0 })
                .collect();
        };
        // A row's template says how much it takes, so the page need not.
        let ids: Vec<u32> = ids.first(entries.last().map_or(0, |&last| last as usize + 1));
        let (templates, first) = (self.templates, entries.first().map_or(0, |&first| first as usize));
        let pass = |passed: &mut (usize, u32), ids: &[u32]| {
            let (bits, payloads) = templates.size_of_rows(ids);
            *passed = (passed.0 + bits, passed.1 + payloads);
        };
        let entry = |passed: &mut (usize, u32), template: u32| {
            let (first_bit, payload) = *passed;
            pass(passed, &[template]);
            Entry { template, payload: if passed.1 > payload { payload } else { u32::MAX }, first_bit }
        };
        let (mut passed, mut next) = (templates.size_of_rows(&ids[..first]), first);
        if entries.len() * DENSE_ENTRIES > ids.len() - first {
            let all: Vec<_> = ids[first..].iter().map(move |&id| entry(&mut passed, id)).collect();
            let pick = |&wanted: &u32| all[wanted as usize - first];
            return if all.len() == entries.len() { all } else { entries.iter().map(pick).collect() };
        }
        let locate = move |&wanted: &u32| {
            pass(&mut passed, &ids[std::mem::replace(&mut next, wanted as usize + 1)..wanted as usize]);
            entry(&mut passed, ids[wanted as usize])
        };
        entries.iter().map(locate).collect()
    }

    /// All entries' packed fields.
    pub(super) fn packed(&self) -> &'a [u8] {
        let mut reader = self.payloads;
        if self.flags & PACKED == 0 { &[] } else { reader.bytes().unwrap_or_default() }
    }

    /// Appends the values of `entries`, which rise. If it takes the leave to reorder them, it returns where each is.
    fn rebuild(&self, entries: &[u32], may_reorder: bool, out: &mut Strings) -> Result<Option<Vec<u32>>, Damage> {
        if let Some(numerals) = self.numerals()? {
            numerals.read(entries, out);
            return Ok(None);
        }
        if let Some(ids) = self.ids.filter(|_| self.flags & (PACKED | PAYLOADS) == 0) {
            return self.templates.read_whole(&ids.to_vec(entries), out).map(|()| None);
        }
        let (mut entries, mut places) = (self.locate(entries), None);
        let last = entries.iter().rfind(|entry| entry.payload != u32::MAX);
        let payloads = self.payloads(last.map_or(0, |last| last.payload as usize + 1))?;
        if self.ids.is_none() {
            return entries.iter().try_for_each(|entry| payloads.of(entry).map(|value| out.push(value))).map(|()| None);
        }
        if may_reorder && !entries.is_sorted_by_key(|entry| entry.template) {
            places = Some(group_by_template(&mut entries));
        }
        out.reserve(entries.len(), entries.len() * USUAL_VALUE_BYTES);
        let (packed, mut filler, mut buffer) = (self.packed(), Filler::default(), Vec::new());
        for same in entries.chunk_by(|a, b| a.template == b.template) {
            self.templates.prepare(same[0].template, &mut filler, &mut buffer)?;
            for entry in same {
                filler.fill(
                    PackedFields { bytes: packed, first_bit: entry.first_bit },
                    payloads.of(entry)?,
                    &mut out.data,
                )?;
                out.end_string();
            }
        }
        Ok(places)
    }

    pub(super) fn all_payloads(&self) -> Result<Payloads<'a>, Damage> {
        self.payloads(self.entries)
    }

    /// At least the first `count`, if the page has any.
    fn payloads(&self, count: usize) -> Result<Payloads<'a>, Damage> {
        if self.flags & PAYLOADS == 0 || count == 0 {
            return Ok(Default::default());
        }
        let (mut reader, mut all) = (self.payloads, self.entries);
        if self.flags & PACKED != 0 {
            reader.bytes()?;
            all = all.min(reader.size()?);
        }
        let (mut ends, mut wanted): (Vec<u32>, _) = (Words::parse(&mut reader, all)?.first(count.min(all)), 0u32);
        for length in &mut ends {
            wanted = wanted.wrapping_add(*length);
            *length = wanted;
        }
        let (len, stored) = (reader.varint()? as u32 as usize, reader.rest());
        let bytes = match self.flags & (LZ4 | ZSTD) {
            0 => Some(Cow::Borrowed(stored)),
            LZ4 => lz4_start(stored, len.min(wanted as usize)).map(Cow::Owned),
            _ => DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(stored, len)).ok().map(Cow::Owned),
        };
        Ok(Payloads { ends, bytes: bytes.ok_or(Damage("a page does not decompress"))? })
    }
}

/// Brings the entries of each template together, though a few templates may be mixed. Returns each one's new position.
fn group_by_template(entries: &mut Vec<Entry>) -> Vec<u32> {
    const BUCKETS: usize = 1024;
    let (mut next, bucket) = ([0u32; BUCKETS], |entry: &Entry| entry.template as usize % BUCKETS);
    entries.iter().for_each(|entry| next[bucket(entry)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut grouped = entries.clone();
    let place = |entry: &Entry| {
        let place = next[bucket(entry)];
        (grouped[place as usize], next[bucket(entry)]) = (*entry, place + 1);
        place
    };
    let places = entries.iter().map(place).collect();
    *entries = grouped;
    places
}

/// The first `len` bytes that an LZ4 block holds.
fn lz4_start(block: &[u8], len: usize) -> Option<Vec<u8>> {
    // The library takes its sizes as C's `int`.
    i32::try_from(block.len().max(len)).ok()?;
    let mut bytes = vec![0; len];
    (lz4::decompress_partial(block, &mut bytes, len).ok()? == len).then_some(bytes)
}
