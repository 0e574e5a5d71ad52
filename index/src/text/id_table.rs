//! A table of all the ids that a run of rows has, for ids that recur far apart.
//!
//! A page stores an id once however many of its rows have it. But a trace that passes through several services has rows
//! in several pages, if the table is sorted by service. Then the ids are better stored once for the run.

use super::field::{Field, Template, position_bits};
use super::marker::is_marker;
use super::variables::Variable;
use crate::{ByteReader, put_varint};

/// Anything shorter is about as small as its position in a table.
const MIN_ID_BYTES: usize = 6;

/// The one field of a template that is one variable.
pub struct IdTable {
    marker: [u8; 1],
    field: Vec<u8>,
    bits: u32,
}

impl IdTable {
    /// `ids` are the variables of the template's distinct values. `None` unless it is one variable, and they are long.
    pub fn new<'a>(template: &[u8], ids: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let marker = <[u8; 1]>::try_from(template).ok().filter(|&[marker]| is_marker(marker))?;
        let ids = ids.map(|stored| Some((Variable::read(marker[0], &mut ByteReader::new(stored)).ok()?, stored)));
        let ids = ids.collect::<Option<Vec<_>>>()?;
        let (mut values, mut field) = (Vec::new(), Vec::new());
        Field::table(&ids, &mut values).put(&mut field);
        let is_worth_it = ids.len() > 1 && values.len() >= ids.len() * MIN_ID_BYTES;
        is_worth_it.then(|| Self { marker, field, bits: position_bits(ids.len()) })
    }

    /// What to store in place of the template as it was cut.
    pub fn template(&self) -> Template<'_> {
        Template { text: &self.marker, fields: &self.field }
    }

    /// Appends the [`RowFields`](super::layout::RowFields) of the id at this position.
    pub fn pack(&self, position: u32, out: &mut Vec<u8>) {
        put_varint(out, self.bits.into());
        out.extend(position.to_le_bytes().into_iter().take(self.bits.div_ceil(8) as usize));
    }
}
