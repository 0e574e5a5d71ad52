//! Rebuilding the text of a template's rows.

use super::field::{Field, NumberField, PackedFields, position_bits};
use super::marker::{self, DIGITS, is_marker, markers_in_word};
use super::variables::{Variable, spell_number};
use crate::{ByteReader, Damage};

/// A piece of text up to this length is copied as a block of it, and the surplus taken back. That needs no call.
const BLOCK_BYTES: usize = 32;

/// A template that has been taken apart once, for any number of its rows. It can then be used for another.
#[derive(Default)]
pub struct Filler<'a> {
    /// With a block to spare at its end.
    text: Vec<u8>,
    variables: Vec<Slot<'a>>,
    /// The length of the text after the last variable.
    last_piece: usize,
}

struct Slot<'a> {
    /// The length of the text between the last variable and this one.
    piece: usize,
    marker: u8,
    field: Field<'a>,
}

impl<'a> Filler<'a> {
    /// Takes the two halves of a [`Template`](super::field::Template).
    pub fn prepare(&mut self, mut text: &[u8], fields: &'a [u8]) -> Result<(), Damage> {
        self.text.clear();
        self.text.reserve(text.len() + BLOCK_BYTES);
        self.text.extend_from_slice(text);
        self.text.extend_from_slice(&[0; BLOCK_BYTES]);
        self.variables.clear();
        let mut fields = ByteReader::new(fields);
        while let Some(piece) = marker::find(text, markers_in_word, is_marker) {
            self.variables.push(Slot { piece, marker: text[piece], field: Field::read(&mut fields)? });
            text = &text[piece + 1..];
        }
        self.last_piece = text.len();
        Ok(())
    }

    /// Appends the text of the row that has these fields.
    pub fn fill(&self, mut packed: PackedFields<'_>, loose: &[u8], out: &mut Vec<u8>) -> Result<(), Damage> {
        let (mut text, mut loose) = (&self.text[..], ByteReader::new(loose));
        for &Slot { piece, marker, field } in &self.variables {
            copy_start(text, piece, out);
            text = &text[piece + 1..];
            let variable = match field {
                Field::Loose => Variable::read(marker, &mut loose)?,
                Field::Sized { head } => Variable::read_after(marker, head, &mut loose)?,
                Field::Table { count, stride, head, values } => {
                    let value = values.get(packed.take(position_bits(count)) as usize * stride..);
                    let value = &mut ByteReader::new(value.unwrap_or_default());
                    if head == 0 { Variable::read(marker, value)? } else { Variable::read_after(marker, head, value)? }
                }
                Field::Number(NumberField { least_digits, bits, base }) => {
                    let number = base.wrapping_add(packed.take(bits));
                    if least_digits > 0 {
                        spell_number(marker, number, least_digits, out);
                        continue;
                    }
                    Variable { marker: DIGITS, head: number, body: &[] }
                }
            };
            variable.spell(out);
        }
        copy_start(text, self.last_piece, out);
        Ok(())
    }
}

#[inline(always)]
fn copy_start(text: &[u8], len: usize, out: &mut Vec<u8>) {
    match text.first_chunk::<BLOCK_BYTES>() {
        Some(block) if len <= BLOCK_BYTES => {
            let end = out.len() + len;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&text[..len]),
    }
}

#[cfg(test)]
impl super::field::Template<'_> {
    pub(crate) fn fill(self, packed: PackedFields<'_>, loose: &[u8], out: &mut Vec<u8>) -> Result<(), Damage> {
        let mut filler = Filler::default();
        filler.prepare(self.text, self.fields)?;
        filler.fill(packed, loose, out)
    }
}
