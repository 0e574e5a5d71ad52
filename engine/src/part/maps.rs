//! A Map from String to String, stored as a column for each of its keys. JSON is such a Map, of its paths.
//!
//! The Map's own pages hold each row's shape: which keys it has, in their order. A key's column holds the values, and
//! is stored as any other column is, so reading one key touches no other.
//!
//! ```text
//! shape: for each entry, a varint: one more than the zigzag distance of its key's number from that of the key before
//!        or 0, and then the key and the value, each after its length
//! names: count varint; the numbers in the order of their names; where each name ends. Both lists are plain numbers.
//!        then the names: a Map's id u32 and a key
//! ```

use std::mem::replace;

use grainlog_index::{ByteReader, ColumnId, Damage, Domain, map_entries, put_bytes, put_varint};
use grainlog_types::ColumnType;

use super::run_values::RunValues;
use crate::codec::search;
use crate::codec::words::{self, Words};
use crate::column::{Coded, Column, Interner, STORED, Sparse, Strings};
use crate::zigzag::{unzigzag, zigzag};

/// Keys past these limits, and a key's second entry in one row, stay within the shape.
const MAX_NAMES: usize = 1 << 17;
const MAX_KEY_BYTES: usize = 256;

fn name_of(map: ColumnId, key: &[u8], name: &mut Vec<u8>) {
    name.clear();
    name.extend(map.0.to_le_bytes());
    name.extend(key);
}

/// Numbers the keys of a part's Maps. Those that one run brings are numbered in the order of their names, as keys with
/// one prefix tend to come together, and the distances between them are then short.
#[derive(Default)]
pub(super) struct MapSplitter {
    names: Interner,
    /// The columns of JSON's paths, which are NULL in a row that lacks them. Any other has the empty string there.
    nullable: foldhash::HashSet<ColumnId>,
    pub(super) has_unnamed: bool,
}

/// One key's column in the making.
#[derive(Default)]
struct EntryColumn<'a> {
    key: &'a [u8],
    is_nullable: bool,
    values: Interner,
    rows: Vec<u32>,
    codes: Vec<u32>,
    /// The last of the distinct Maps that had the key, from 1.
    last_map: usize,
}

impl MapSplitter {
    /// One run of a Map as its shapes, and a column for each key. A value that is the column's default is left out.
    pub(super) fn split(
        &mut self,
        map: ColumnId,
        ty: &ColumnType,
        maps: &Coded,
    ) -> (Coded, Vec<(ColumnId, Sparse<RunValues>)>) {
        let (mut columns, mut slots) = (Vec::<EntryColumn<'_>>::new(), foldhash::HashMap::default());
        // Until the keys have their numbers, a shape has each one's position among `columns`.
        let (mut shapes, mut shape, mut name) = (Interner::default(), Vec::new(), Vec::new());
        // For each distinct Map: its shape's code, and its stretch of `cells`.
        let (mut parts, mut cells, mut names) = (Vec::new(), Vec::new(), self.names.len());
        for (stored, number) in maps.values.iter().zip(1..) {
            let first_cell = cells.len();
            shape.clear();
            for (key, value) in map_entries(stored) {
                let slot = *slots.entry(key).or_insert_with(|| {
                    name_of(map, key, &mut name);
                    let is_known = self.names.contains(&name);
                    let has_name = is_known || key.len() <= MAX_KEY_BYTES && names < MAX_NAMES;
                    self.has_unnamed |= !has_name;
                    has_name.then(|| {
                        names += usize::from(!is_known);
                        let is_nullable = matches!(ty, ColumnType::Json(json) if !json.is_empty_if_absent(key));
                        columns.push(EntryColumn { key, is_nullable, ..EntryColumn::default() });
                        columns.len() - 1
                    })
                });
                match slot.filter(|&slot| replace(&mut columns[slot].last_map, number) != number) {
                    Some(slot) => {
                        put_varint(&mut shape, slot as u64 + 1);
                        let is_stored = columns[slot].is_nullable || !value.is_empty();
                        cells.extend(is_stored.then(|| (slot as u32, columns[slot].values.intern(value))));
                    }
                    None => put_spelled([key, value], &mut shape),
                }
            }
            parts.push((shapes.intern(&shape), first_cell..cells.len()));
        }
        let mut codes = Vec::with_capacity(maps.codes.len());
        for (&code, row) in maps.codes.iter().zip(0..) {
            let (shape, own) = &parts[code as usize];
            codes.push(*shape);
            for &(slot, code) in &cells[own.clone()] {
                columns[slot as usize].rows.push(row);
                columns[slot as usize].codes.push(code);
            }
        }
        let numbers = self.number(map, &columns);
        let nullable = columns.iter().zip(&numbers).filter(|(column, _)| column.is_nullable);
        self.nullable.extend(nullable.map(|(_, &number)| ColumnId::of_entry(number as usize)));
        let finish = |(EntryColumn { values, rows, codes, .. }, &number)| {
            let values = RunValues::Bytes(Coded { values: values.into_strings(), codes });
            (ColumnId::of_entry(number as usize), Sparse { rows: Some(rows), values })
        };
        let shapes = Coded { values: with_numbers(shapes.strings(), &numbers), codes };
        (shapes, columns.into_iter().zip(&numbers).map(finish).collect())
    }

    /// The id by which the schema knows the type of one of the part's columns.
    pub(super) fn typed_id(&self, id: ColumnId) -> ColumnId {
        if self.nullable.contains(&id) { id.with_view(STORED) } else { id }
    }

    /// The number of each column's key.
    fn number(&mut self, map: ColumnId, columns: &[EntryColumn<'_>]) -> Vec<u32> {
        let (mut slots, mut numbers, mut name) = (Vec::from_iter(0..columns.len()), vec![0; columns.len()], Vec::new());
        slots.sort_unstable_by_key(|&slot| columns[slot].key);
        for slot in slots {
            name_of(map, columns[slot].key, &mut name);
            numbers[slot] = self.names.intern(&name);
        }
        numbers
    }

    /// The section of names, which is empty if there are none.
    pub(super) fn finish(&self) -> Vec<u8> {
        let (names, mut out) = (self.names.strings(), Vec::new());
        if names.len() > 0 {
            let mut order: Vec<_> = (0..names.len() as u64).collect();
            order.sort_unstable_by_key(|&number| names.get(number as usize));
            put_varint(&mut out, names.len() as u64);
            words::encode_numbers(&order, &mut out);
            words::encode_numbers(&names.ends().collect::<Vec<_>>(), &mut out);
            out.extend(&names.data);
        }
        out
    }
}

fn put_spelled(entry: [&[u8]; 2], shape: &mut Vec<u8>) {
    shape.push(0);
    entry.into_iter().for_each(|text| put_bytes(shape, text));
}

/// The shapes as they are stored, from those that have each key's position among `numbers`.
fn with_numbers(shapes: &Strings, numbers: &[u32]) -> Strings {
    let mut stored = Strings::default();
    for shape in shapes.iter() {
        let (mut reader, mut previous) = (ByteReader::new(shape), 0);
        while let Ok(position) = reader.size() {
            match position.checked_sub(1).map(|slot| i64::from(numbers[slot])) {
                Some(number) => put_varint(&mut stored.data, zigzag(number - replace(&mut previous, number)) + 1),
                None => put_spelled([(); 2].map(|()| reader.bytes().unwrap_or_default()), &mut stored.data),
            }
        }
        stored.end_string();
    }
    stored
}

/// The keys of a part's Maps.
pub(super) struct EntryNames<'a> {
    count: usize,
    order: Words<'a>,
    ends: Words<'a>,
    names: &'a [u8],
}

impl<'a> EntryNames<'a> {
    pub(super) fn open(section: &'a [u8]) -> Result<Self, Damage> {
        const NO_NAMES: &[u8] = &[0; 5];
        let mut reader = ByteReader::new(if section.is_empty() { NO_NAMES } else { section });
        let count = reader.size()?.min(MAX_NAMES);
        let (order, ends) = (Words::parse_numbers(&mut reader, count)?, Words::parse_numbers(&mut reader, count)?);
        Ok(Self { count, order, ends, names: reader.rest() })
    }

    fn name(&self, number: usize) -> Option<&'a [u8]> {
        let end = (number < self.count).then(|| self.ends.get(number))?;
        self.names.get(number.checked_sub(1).map_or(0, |before| self.ends.get(before)) as usize..end as usize)
    }

    /// The column of one key.
    pub(super) fn find(&self, map: ColumnId, key: &[u8]) -> Option<ColumnId> {
        let mut name = Vec::new();
        name_of(map, key, &mut name);
        let number_at = |position| self.order.get(position) as usize;
        let found = search(self.count, |position| self.name(number_at(position)).cmp(&Some(&name)));
        found.map(|position| ColumnId::of_entry(number_at(position)))
    }

    /// Appends the Maps of `rows`, which have these shapes. `read` appends the values of one key's column.
    pub(super) fn assemble(
        &self,
        rows: &[u32],
        shapes: &Coded,
        read: impl Fn(ColumnId, &[u32], &mut Column) -> Result<(), Damage>,
        out: &mut Column,
    ) -> Result<(), Damage> {
        let (mut slots, mut keys) = (foldhash::HashMap::default(), Vec::<KeyRows<'_>>::new());
        let mut parse = |shape| {
            let (mut reader, mut entries, mut number) = (ByteReader::new(shape), Vec::new(), 0usize);
            while !reader.rest().is_empty() {
                entries.push(match reader.varint()?.checked_sub(1) {
                    None => ShapeEntry::Spelled([reader.bytes()?, reader.bytes()?]),
                    Some(distance) => {
                        number = number.wrapping_add_signed(unzigzag(distance) as isize);
                        ShapeEntry::Named(*slots.entry(number).or_insert_with(|| {
                            let key = self.name(number).and_then(|name| name.get(size_of::<u32>()..));
                            keys.push(KeyRows { number, key, rows: Vec::new() });
                            keys.len() - 1
                        }))
                    }
                });
            }
            Ok(entries)
        };
        let parsed = shapes.values.iter().map(&mut parse).collect::<Result<Vec<_>, Damage>>()?;
        let shape_of = |code: u32| parsed.get(code as usize).map_or(&[][..], Vec::as_slice);
        for (&row, &code) in rows.iter().zip(&shapes.codes) {
            for entry in shape_of(code) {
                if let ShapeEntry::Named(slot) = *entry {
                    keys[slot].rows.push(row);
                }
            }
        }
        // All keys' values lie end to end, and each key has a cursor into them.
        let (mut values, mut cursors) = (Column::new(Domain::Bytes), Vec::new());
        for KeyRows { number, key, rows } in &keys {
            let key = key.filter(|_| rows.is_sorted_by(|a, b| a < b)).ok_or(Damage("a Map's keys are malformed"))?;
            cursors.push((key, values.len()));
            read(ColumnId::of_entry(*number), rows, &mut values)?;
        }
        for &code in &shapes.codes {
            put_varint(&mut out.strings.data, shape_of(code).len() as u64);
            for entry in shape_of(code) {
                let texts = match *entry {
                    ShapeEntry::Spelled(texts) => texts,
                    ShapeEntry::Named(slot) => {
                        let (key, next) = &mut cursors[slot];
                        [*key, values.strings.get(replace(next, *next + 1))]
                    }
                };
                texts.into_iter().for_each(|text| put_bytes(&mut out.strings.data, text));
            }
            out.strings.end_string();
        }
        Ok(())
    }
}

enum ShapeEntry<'a> {
    /// By its position among the keys that the rows at hand have.
    Named(usize),
    Spelled([&'a [u8]; 2]),
}

/// The rows that have one key.
struct KeyRows<'a> {
    number: usize,
    key: Option<&'a [u8]>,
    rows: Vec<u32>,
}
