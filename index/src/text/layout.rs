//! Choosing the [fields](super::field) of a template from the values that it has, and packing values into them.
//!
//! [`cut`](super::template::cut) sees one message at a time, so it takes out `ssh2`'s 2 and `HTTP/1.1`'s ones along
//! with what really varies. About a third of the variables in real logs are such constants, and a layout **folds** them
//! back into the template. Most of the rest are numbers in a narrow range, or one of a few values.

use hashbrown::HashMap;

use super::field::{Field, NumberField, Template, position_bits};
use super::marker::{self, DIGITS, MIXED, can_be_whole};
use super::variables::{Number, Variable};
use crate::{ByteReader, put_varint};

/// Variables after so many stay loose.
const MAX_SLOTS: usize = 64;
/// A layout is chosen from this many values at most. The few that then do not fit are outliers, best kept loose.
const SAMPLED_VALUES: usize = 1024;
/// A variable is folded unless more than one row in this many has another value.
const ROWS_FOR_AN_EXCEPTION: u64 = 64;
/// A table is for values that recur all through a run. Those that recur in nearby rows are left to the page.
const ROWS_FOR_A_TABLE_VALUE: u64 = 4;
const MAX_TABLE_VALUES: usize = 256;
/// A wider number is likely an id that nearby rows repeat, which a page finds only among loose bytes.
const MAX_NUMBER_BITS: u32 = 32;
/// About what the length of a row's loose bytes adds for each variable among them.
const LOOSE_PENALTY_BITS: u64 = 3;

/// How the values of one template, as it was cut, are stored.
pub struct Layout {
    text: Vec<u8>,
    fields: Vec<u8>,
    slots: Vec<(u8, Slot)>,
    bits: u32,
}

enum Slot {
    Constant(Vec<u8>),
    Loose,
    Sized { head: u64 },
    Table { codes: HashMap<Vec<u8>, u64>, bits: u32 },
    Number(NumberField),
}

/// One value's fields, on their way to a page: the bits that are packed varint, those bits, and the loose bytes.
#[derive(Clone, Copy, Default)]
pub struct RowFields<'a> {
    /// How many bits are packed.
    pub bits: usize,
    /// Those bits.
    pub packed: &'a [u8],
    /// The other fields.
    pub loose: &'a [u8],
}

impl<'a> RowFields<'a> {
    /// For variables that stay as they were cut. If there are none, nothing is written.
    #[inline]
    pub fn put_loose(variables: &[u8], out: &mut Vec<u8>) {
        if !variables.is_empty() {
            out.push(0);
            out.extend_from_slice(variables);
        }
    }

    /// The inverse of [`Self::put_loose`] and [`Layout::pack`].
    #[inline]
    pub fn of(bytes: &'a [u8]) -> Self {
        let mut reader = ByteReader::new(bytes);
        let bits = reader.size().unwrap_or(0);
        Self { bits, packed: reader.take(bits.div_ceil(8)).unwrap_or_default(), loose: reader.rest() }
    }
}

/// One variable of one sampled value.
#[derive(Clone, Copy)]
struct Sample<'a> {
    variable: Variable<'a>,
    stored: &'a [u8],
    rows: u64,
}

impl Layout {
    /// `values` has the variables of each distinct value, with its number of rows. `None` if no layout pays for itself.
    pub fn choose<'a>(template: &[u8], values: impl ExactSizeIterator<Item = (&'a [u8], u32)>) -> Option<Self> {
        let step = values.len().div_ceil(SAMPLED_VALUES).max(1);
        let mut values: Vec<_> =
            values.step_by(step).map(|(variables, rows)| (ByteReader::new(variables), rows)).collect();
        let mut layout = Self { text: Vec::new(), fields: Vec::new(), slots: Vec::new(), bits: 0 };
        let (mut samples, mut saved_bits) = (Vec::new(), 0);
        for piece in template.split_inclusive(|&byte| marker::is_marker(byte)) {
            layout.text.extend_from_slice(piece);
            let Some(&marker) = piece.last().filter(|&&last| marker::is_marker(last) && layout.slots.len() < MAX_SLOTS)
            else {
                continue;
            };
            samples.clear();
            for (rest, rows) in &mut values {
                let (variable, stored) = Variable::read_with_bytes(marker, rest).ok()?;
                samples.push(Sample { variable, stored, rows: u64::from(*rows) });
            }
            saved_bits += layout.add_slot(&samples, step as u64);
        }
        // The rows that do not fit need the template as it was cut, so this one may be a second copy.
        (saved_bits / 8 > (layout.text.len() + layout.fields.len()) as u64).then_some(layout)
    }

    /// Gives the marker that ends the text its cheapest field, and returns the bits saved. A sample stands for `step` values.
    fn add_slot(&mut self, samples: &[Sample<'_>], step: u64) -> u64 {
        let rows_where = |is_counted: &dyn Fn(&Sample<'_>) -> bool| -> u64 {
            samples.iter().filter(|sample| is_counted(sample)).map(|sample| sample.rows * step).sum()
        };
        let (rows, Sample { variable, stored, .. }) = (rows_where(&|_| true), samples[samples.len() / 2]);
        let loose_bits = samples.iter().map(|sample| sample.rows * step * 8 * sample.stored.len() as u64).sum::<u64>()
            + rows * LOOSE_PENALTY_BITS;
        // A template is UTF-8, and a mixed variable need not be.
        if rows_where(&|sample| !is_same(sample.stored, stored)) * ROWS_FOR_AN_EXCEPTION <= rows
            && (variable.marker != MIXED || can_be_whole(variable.body))
        {
            self.text.pop();
            variable.spell(&mut self.text);
            self.slots.push((variable.marker, Slot::Constant(stored.to_vec())));
            return loose_bits;
        }
        let (mut bits, mut field, mut slot) = (loose_bits, Field::Loose, Slot::Loose);
        if variable.has_length() && samples.iter().all(|sample| sample.variable.head == variable.head) {
            (bits, field, slot) =
                (bits - 8 * rows, Field::Sized { head: variable.head }, Slot::Sized { head: variable.head });
        }
        if let Some(number) = number_field(samples).filter(|number| rows * u64::from(number.bits) < bits) {
            (bits, field, slot) = (rows * u64::from(number.bits), Field::Number(number), Slot::Number(number));
        }
        let mut values = Vec::new();
        // Looking a value up costs a writer more than a subtraction does, so a table must save a bit in each row.
        if let Some((distinct, table_bits)) = table(samples, rows, bits.saturating_sub(rows)) {
            let distinct: Vec<_> = distinct.iter().map(|sample| (sample.variable, sample.stored)).collect();
            let codes = distinct.iter().map(|(_, stored)| stored.to_vec()).zip(0..).collect();
            field = Field::table(&distinct, &mut values);
            (bits, slot) = (table_bits, Slot::Table { codes, bits: position_bits(distinct.len()) });
        }
        field.put(&mut self.fields);
        self.bits += field.bits().unwrap_or(0);
        self.slots.push((variable.marker, slot));
        loose_bits - bits
    }

    /// About how many bytes it holds.
    pub fn memory(&self) -> usize {
        let entries =
            self.slots.iter().map(|(_, slot)| if let Slot::Table { codes, .. } = slot { 1 + codes.len() } else { 1 });
        self.text.len() + 2 * self.fields.len() + entries.sum::<usize>() * size_of::<Slot>()
    }

    /// What to store in place of the template as it was cut.
    pub fn template(&self) -> Template<'_> {
        Template { text: &self.text, fields: &self.fields }
    }

    /// Appends a value's [`RowFields`], given its variables. If it does not fit, writes nothing and returns false.
    #[inline]
    pub fn pack(&self, variables: &[u8], out: &mut Vec<u8>) -> bool {
        let start = out.len();
        let fits = self.try_to_pack(variables, out).is_some();
        if !fits || out[start..] == [0] {
            out.truncate(start);
        }
        fits
    }

    #[inline]
    fn try_to_pack(&self, variables: &[u8], out: &mut Vec<u8>) -> Option<()> {
        put_varint(out, self.bits.into());
        let mut at = out.len();
        out.extend(std::iter::repeat_n(0, self.bits.div_ceil(8) as usize));
        let (mut rest, mut pending, mut filled) = (ByteReader::new(variables), 0u128, 0);
        for (marker, slot) in &self.slots {
            let (variable, stored) = Variable::read_with_bytes(*marker, &mut rest).ok()?;
            let (code, bits) = match slot {
                Slot::Number(field) => (field.code(variable.number()?)?, field.bits),
                Slot::Table { codes, bits } => (*codes.get(stored)?, *bits),
                Slot::Constant(constant) if is_same(constant, stored) => continue,
                Slot::Loose => {
                    out.extend_from_slice(stored);
                    continue;
                }
                Slot::Sized { head } if *head == variable.head => {
                    out.extend_from_slice(variable.body);
                    continue;
                }
                Slot::Constant(_) | Slot::Sized { .. } => return None,
            };
            (pending, filled) = (pending | u128::from(code) << filled, filled + bits);
            if filled >= u64::BITS {
                out[at..at + size_of::<u64>()].copy_from_slice(&(pending as u64).to_le_bytes());
                (at, pending, filled) = (at + size_of::<u64>(), pending >> u64::BITS, filled - u64::BITS);
            }
        }
        let last = &mut out[at..at + filled.div_ceil(8) as usize];
        last.iter_mut().zip((0..).step_by(8)).for_each(|(byte, shift)| *byte = (pending as u64 >> shift) as u8);
        if !rest.rest().is_empty() {
            out.extend_from_slice(rest.rest());
        }
        Some(())
    }
}

/// Variables are a few bytes long, and compared sooner than a call of `memcmp` returns.
#[inline]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

fn number_field(samples: &[Sample<'_>]) -> Option<NumberField> {
    let numbers: Vec<Number> = samples.iter().map(|sample| sample.variable.number()).collect::<Option<_>>()?;
    let ends = |least_digits: u8| {
        let mut values = numbers.iter().map(|number| number.with_least_digits(least_digits));
        let (min, max) =
            values.try_fold((u64::MAX, 0), |(min, max), value| Some((min.min(value?), max.max(value?))))?;
        Some((least_digits, min, max))
    };
    let padded = numbers.iter().find(|number| number.is_padded).map_or(1, |number| number.digits);
    let (least_digits, min, max) = ends(padded).or_else(|| ends(0).filter(|_| samples[0].variable.marker == DIGITS))?;
    let bits = Some(u64::BITS - (max - min).leading_zeros()).filter(|&bits| bits <= MAX_NUMBER_BITS)?;
    // What the bits hold beyond the range seen is shared between its ends, for the values still to come.
    Some(NumberField { least_digits, bits, base: min.saturating_sub(((1 << bits) - 1 - (max - min)) / 2) })
}

/// The distinct values, and the bits that table and rows take, if those are under `bits_to_beat`.
fn table<'a>(samples: &[Sample<'a>], rows: u64, bits_to_beat: u64) -> Option<(Vec<Sample<'a>>, u64)> {
    let sampled_rows: u64 = samples.iter().map(|sample| sample.rows).sum();
    let most = MAX_TABLE_VALUES.min((sampled_rows / ROWS_FOR_A_TABLE_VALUE) as usize);
    let (mut seen, mut distinct, mut stride, mut bits) = (hashbrown::HashSet::new(), Vec::new(), 0, 0);
    for sample in samples {
        if seen.insert(sample.stored) {
            distinct.push(*sample);
            stride = stride.max(sample.stored.len());
            bits = rows * u64::from(position_bits(distinct.len())) + 8 * (distinct.len() * stride) as u64;
            (distinct.len() <= most && bits < bits_to_beat).then_some(())?;
        }
    }
    distinct.sort_unstable_by_key(|sample| sample.stored);
    // With one value the field would have no bits, and a row with no fields is taken for its template's text.
    (distinct.len() > 1).then_some((distinct, bits))
}

#[cfg(test)]
mod tests {
    use super::super::template::{self, PackedFields};
    use super::*;

    #[test]
    fn each_variable_takes_the_bits_that_its_values_need() {
        let text = |n: u32| {
            let (status, id, exception) =
                ([200, 404, 503][n as usize % 3], u128::from(n) * (u128::MAX / 1009), n == 50);
            format!(
                "ssh2 from 10.{}.{}.{} at :{:02} gave {status} to 0x{id:032x}",
                u8::from(exception),
                n % 251,
                n % 256,
                n % 60
            )
        };
        let cut = |n: u32| {
            let (mut template, mut variables) = (Vec::new(), Vec::new());
            template::cut(text(n).as_bytes(), &mut template, &mut variables, &mut Vec::new());
            (template, variables)
        };
        let values: Vec<_> = (0..1000).map(cut).collect();
        let layout = Layout::choose(&values[0].0, values.iter().map(|(_, variables)| (&variables[..], 1))).unwrap();
        assert_eq!(layout.template().text, b"ssh2 from 10.0.\xf8.\xf8 at :\xf8 gave \xf8 to 0x\xf9");
        for (n, (_, variables)) in (0..).zip(&values) {
            let (mut bytes, mut back) = (Vec::new(), Vec::new());
            assert_eq!(layout.pack(variables, &mut bytes), n != 50);
            if n != 50 {
                let row = RowFields::of(&bytes);
                assert_eq!((row.bits, row.loose.len()), (8 + 8 + 6 + 2, 16));
                layout.template().fill(PackedFields { bytes: row.packed, first_bit: 0 }, row.loose, &mut back).unwrap();
                assert_eq!(back, text(n).as_bytes());
            }
        }
    }
}
