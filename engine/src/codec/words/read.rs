//! Reading and filtering a list, with as little of it decoded as will do.

use std::ops::RangeInclusive;

use grainlog_index::{ByteReader, Damage, Domain, word};

use super::{
    CONSTANT, DECIMAL, DICTIONARY, FLAGS, NEAR_SIGNED_ZERO, NEAR_ZERO, PLAIN, POWERS_OF_TEN, RISING, WANDERING,
    decimal_word,
};
use crate::codec::packed::Packed;
use crate::vector::{self, Lane, NumberTest};
use crate::zigzag::unzigzag;

/// Fetching one word costs about as much as unpacking this many.
const FETCH_COST: usize = 16;
/// Finding where a range lies among packed numbers costs about as much as decoding this many.
const RANGE_SEARCH_COST: usize = 128;
const NARROW_BITS: usize = 5;

/// A parsed list, of which nothing is unpacked yet.
#[derive(Clone, Copy)]
pub(crate) struct Words<'a> {
    base: u64,
    step: u64,
    body: Body<'a>,
    decimal_power: Option<f64>,
}

#[derive(Clone, Copy)]
enum Body<'a> {
    Constant,
    Plain(Packed<'a>),
    Gaps { gaps: Packed<'a>, is_rising: bool },
    Dictionary { distinct: Packed<'a>, positions: Packed<'a> },
}

impl<'a> Words<'a> {
    /// Leaves the reader just past the list.
    pub(crate) fn parse(reader: &mut ByteReader<'a>, len: usize) -> Result<Self, Damage> {
        let (mut encoding, mut decimal_power) = (reader.u8()?, None);
        if encoding == DECIMAL {
            decimal_power = Some(*POWERS_OF_TEN.get(usize::from(reader.u8()?)).ok_or(Damage::OUT_OF_BOUNDS)?);
            encoding = reader.u8()?;
        }
        let base = match encoding & FLAGS {
            NEAR_ZERO => reader.varint()?,
            NEAR_SIGNED_ZERO => word::from_i64(unzigzag(reader.varint()?)),
            _ => reader.u64()?,
        };
        encoding &= !FLAGS;
        let step = if encoding == CONSTANT { 0 } else { reader.varint()? };
        let body = match encoding {
            CONSTANT => Body::Constant,
            PLAIN => Body::Plain(Packed::parse(reader, len)?),
            RISING | WANDERING => Body::Gaps { gaps: Packed::parse(reader, len)?, is_rising: encoding == RISING },
            DICTIONARY => {
                let count = reader.size()?.min(len);
                Body::Dictionary { distinct: Packed::parse(reader, count)?, positions: Packed::parse(reader, len)? }
            }
            _ => return Err(Damage("a page has an unknown encoding")),
        };
        Ok(Self { base, step, body, decimal_power })
    }

    /// For what [`super::encode_numbers`] wrote.
    pub(crate) fn parse_numbers(reader: &mut ByteReader<'a>, len: usize) -> Result<Self, Damage> {
        Ok(Self { base: 0, step: 1, body: Body::Plain(Packed::parse(reader, len)?), decimal_power: None })
    }

    /// The list that has, for each of `positions`, this one's word there. Both must be plain.
    pub(crate) fn at_positions(self, positions: Self) -> Result<Self, Damage> {
        let (Body::Plain(distinct), Body::Plain(positions)) = (self.body, positions.body) else {
            return Err(Damage("a page has an unknown encoding"));
        };
        Ok(Self { body: Body::Dictionary { distinct, positions }, ..self })
    }

    /// The same numbers in a domain that may be wider. Only the header changes: a float is a decimal with no digits.
    #[inline]
    pub(crate) fn widened(mut self, from: Domain, to: Domain) -> Self {
        if from != to {
            self.base = word::widen(self.base, from, if to == Domain::Float { Domain::Signed } else { to });
            self.decimal_power = (to == Domain::Float).then_some(1.0);
        }
        self
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.body, Body::Constant)
    }

    /// One word, which takes no time to speak of if the list is plain.
    #[inline]
    pub(crate) fn get(&self, position: usize) -> u64 {
        match self.body {
            Body::Plain(packed) => self.word_of(packed.get(position)).unwrap_or_default(),
            _ => self.to_vec(&[position as u32])[0],
        }
    }

    /// Appends the words of `rows`, which rise and lie within the list.
    pub(crate) fn read<L: Lane>(&self, rows: &[u32], out: &mut Vec<L>) {
        self.read_rows(Wanted::Listed(rows), out);
    }

    pub(crate) fn to_vec<L: Lane>(self, rows: &[u32]) -> Vec<L> {
        let mut words = Vec::new();
        self.read(rows, &mut words);
        words
    }

    /// The first `count` words.
    pub(crate) fn first<L: Lane>(self, count: usize) -> Vec<L> {
        let mut words = Vec::new();
        self.read_rows(Wanted::First(count), &mut words);
        words
    }

    fn read_rows<L: Lane>(&self, rows: Wanted<'_>, out: &mut Vec<L>) {
        let start = out.len();
        match self.body {
            Body::Constant => return out.resize(start + rows.len(), L::cut(self.word_of(0).unwrap_or_default())),
            Body::Plain(packed) => select(&packed, rows, out),
            Body::Gaps { gaps, is_rising: true } => add_up(&gaps, rows, out, |gap| gap),
            Body::Gaps { gaps, is_rising: false } => add_up(&gaps, rows, out, |gap| unzigzag(gap) as u64),
            Body::Dictionary { distinct, positions } => {
                select(&positions, rows, out);
                let words = &mut out[start..];
                if rows.len() * FETCH_COST >= distinct.len() {
                    let table: Vec<L> = Self { body: Body::Plain(distinct), ..*self }.first(distinct.len());
                    let look_up = |position: u64| table.get(position as usize).copied().unwrap_or_default();
                    return words.iter_mut().for_each(|word| *word = look_up((*word).into()));
                }
                words.iter_mut().for_each(|word| *word = L::cut(distinct.get((*word).into() as u32 as usize)));
            }
        }
        self.unscale(&mut out[start..]);
    }

    /// From the numbers that are stored to their words.
    fn unscale<L: Lane>(&self, values: &mut [L]) {
        let Self { base, step, decimal_power, .. } = *self;
        #[inline(always)]
        fn change<L: Lane>(values: &mut [L], to: impl Fn(u64) -> u64) {
            values.iter_mut().for_each(|value| *value = L::cut(to((*value).into())));
        }
        vector::widely(
            #[inline(always)]
            || {
                match step {
                    1 if base == 0 => {}
                    1 => change(values, |value| value.wrapping_add(base)),
                    _ => change(values, |value| value.wrapping_mul(step).wrapping_add(base)),
                }
                let Some(power) = decimal_power else { return };
                let offset = |value: u64| (word::to_i64(value) as u64).wrapping_add(1 << 51);
                if values.iter().fold(0, |all, &value| all | offset(value.into())) >> 52 != 0 {
                    return change(values, |value| decimal_word(word::to_i64(value), power));
                }
                // Vectors cannot convert a wide integer, but one this small can be written into a float's low bits.
                let float = |offset: u64| f64::from_bits(2f64.powi(52).to_bits() | offset);
                change(values, |value| word::from_f64((float(offset(value)) - float(1 << 51)) / power));
            },
        );
    }

    /// The word that a stored number stands for, which never falls as the number rises. `None` past the last word.
    fn word_of(&self, number: u64) -> Option<u64> {
        let word = number.checked_mul(self.step)?.checked_add(self.base)?;
        Some(self.decimal_power.map_or(word, |power| decimal_word(word::to_i64(word), power)))
    }

    /// Keeps the rows whose word is within the range, or those whose word is not if `negated`.
    ///
    /// Where it can, it moves the range into the stored numbers, and compares those as they are.
    pub(crate) fn retain_range(&self, range: RangeInclusive<u64>, negated: bool, rows: &mut Vec<u32>) {
        match self.body {
            Body::Plain(packed) if packed.max_width() < 32 && rows.len() >= RANGE_SEARCH_COST => {
                let first_above = |is_below: &dyn Fn(u64) -> bool| {
                    (0..=packed.max_width()).rev().fold(0u64, |count, bit| {
                        let more = count + (1 << bit);
                        if self.word_of(more - 1).is_some_and(is_below) { more } else { count }
                    }) as u32
                };
                let first = first_above(&|word| word < *range.start());
                let count = first_above(&|word| word <= *range.end()).saturating_sub(first);
                retain_numbers(&packed, NumberTest::Range { first, count, negated }, rows);
            }
            Body::Gaps { gaps, is_rising: true } => {
                let mut numbers = Vec::<u64>::new();
                add_up(&gaps, Wanted::Listed(rows), &mut numbers, |gap| gap);
                let count = |is_below: &dyn Fn(u64) -> bool| {
                    numbers.partition_point(|&number| self.word_of(number).is_some_and(is_below))
                };
                let first = count(&|word| word < *range.start());
                let end = count(&|word| word <= *range.end()).max(first);
                if negated {
                    rows.drain(first..end);
                } else {
                    rows.truncate(end);
                    rows.drain(..first);
                }
            }
            _ => {
                let (low, high) = range.into_inner();
                self.retain(rows, |words, rows| {
                    vector::retain(rows, words, |word| ((low <= word) & (word <= high)) != negated);
                });
            }
        }
    }

    /// Filters rows with `keep`, which is given rows and their words. If the list is a dictionary of fewer words than
    /// there are rows, it is given those instead.
    pub(crate) fn retain(&self, rows: &mut Vec<u32>, mut keep: impl FnMut(&[u64], &mut Vec<u32>)) {
        let Some(Dictionary { distinct, positions }) = self.dictionary(rows.len()) else {
            return keep(&self.to_vec(rows), rows);
        };
        let mut passing = vector::numbers_below(distinct.len());
        keep(&distinct, &mut passing);
        let (Some(&first), Some(&last)) = (passing.first(), passing.last()) else { return rows.clear() };
        if passing.len() == distinct.len() {
            return;
        }
        if last - first + 1 == passing.len() as u32 {
            retain_numbers(&positions, NumberTest::Range { first, count: last - first + 1, negated: false }, rows);
        } else if last < u32::BITS {
            retain_numbers(&positions, NumberTest::Bits(passing.iter().map(|position| 1 << position).sum()), rows);
        } else {
            let (mut passes, mut numbers) = (vec![false; distinct.len()], Vec::<u32>::new());
            passing.into_iter().for_each(|position| passes[position as usize] = true);
            select(&positions, Wanted::Listed(rows), &mut numbers);
            vector::retain(rows, &numbers, |position| passes.get(position as usize) == Some(&true));
        }
    }

    /// If the list is a dictionary of at most `limit` words, those and the position of each of `rows` among them. Some
    /// of the words may be no row's.
    pub(crate) fn numbered(&self, rows: &[u32], limit: usize) -> Option<(Vec<u64>, Vec<u32>)> {
        let (Dictionary { distinct, positions }, mut numbers) = (self.dictionary(limit)?, Vec::new());
        select(&positions, Wanted::Listed(rows), &mut numbers);
        Some((distinct, numbers))
    }

    /// Very narrow numbers count as positions among all that they could be.
    fn dictionary(&self, limit: usize) -> Option<Dictionary<'a>> {
        match self.body {
            Body::Dictionary { distinct, positions } if distinct.len() <= limit => Some(Dictionary {
                distinct: Self { body: Body::Plain(distinct), ..*self }.first(distinct.len()),
                positions,
            }),
            Body::Plain(positions) if positions.max_width() <= NARROW_BITS && 1 << positions.max_width() <= limit => {
                let distinct = (0..1 << positions.max_width()).map_while(|number| self.word_of(number)).collect();
                Some(Dictionary { distinct, positions })
            }
            _ => None,
        }
    }
}

struct Dictionary<'a> {
    distinct: Vec<u64>,
    positions: Packed<'a>,
}

/// Keeps the rows, which rise, whose stored number passes.
fn retain_numbers(packed: &Packed<'_>, test: NumberTest, rows: &mut Vec<u32>) {
    if packed.max_width() < 32 && rows.last().is_some_and(|&last| last as usize + 1 == rows.len()) {
        return packed.retain_first(test, rows);
    }
    let mut numbers = Vec::<u32>::new();
    select(packed, Wanted::Listed(rows), &mut numbers);
    // Each arm gets a loop with no choice left in it.
    match test {
        NumberTest::Range { first, count, negated } => {
            vector::retain(rows, &numbers, |number| NumberTest::Range { first, count, negated }.passes(number));
        }
        NumberTest::Bits(bits) => vector::retain(rows, &numbers, |number| NumberTest::Bits(bits).passes(number)),
    }
}

#[derive(Clone, Copy)]
enum Wanted<'a> {
    First(usize),
    Listed(&'a [u32]),
}

impl Wanted<'_> {
    fn len(self) -> usize {
        match self {
            Self::First(count) => count,
            Self::Listed(rows) => rows.len(),
        }
    }
}

/// Appends, for each of `rows`, the sum of the steps up to it.
fn add_up<L: Lane>(gaps: &Packed<'_>, rows: Wanted<'_>, out: &mut Vec<L>, to_step: impl Fn(u64) -> u64) {
    let add = |sum: u64, gap: &L| sum.wrapping_add(to_step((*gap).into()));
    unpack_selected(gaps, rows, out, |values| match rows {
        // Vectors add up the stretch between two rows, where a running sum takes one gap at a time.
        Wanted::Listed(rows) if rows.len() * FETCH_COST < values.len() => vector::widely(
            #[inline(always)]
            || {
                let (mut sum, mut next) = (0, 0);
                for row in rows.iter().map(|&row| row as usize) {
                    (sum, next) = (values[next..=row].iter().fold(sum, add), row + 1);
                    values[row] = L::cut(sum);
                }
            },
        ),
        _ => {
            let mut sum = 0;
            for value in values {
                sum = add(sum, value);
                *value = L::cut(sum);
            }
        }
    });
}

fn select<L: Lane>(packed: &Packed<'_>, rows: Wanted<'_>, out: &mut Vec<L>) {
    match rows {
        Wanted::Listed(rows) if rows.len() * FETCH_COST < packed.len() => {
            out.extend(rows.iter().map(|&row| L::cut(packed.get(row as usize))));
        }
        _ => unpack_selected(packed, rows, out, |_| {}),
    }
}

/// Unpacks up to the last of `rows`, lets `finish` rework those numbers, and keeps the ones asked for.
fn unpack_selected<L: Lane>(packed: &Packed<'_>, rows: Wanted<'_>, out: &mut Vec<L>, finish: impl Fn(&mut [L])) {
    let start = out.len();
    let unpacked = match rows {
        Wanted::First(count) => count,
        Wanted::Listed(rows) => rows.last().map_or(0, |&last| last as usize + 1),
    };
    out.resize(start + unpacked, L::default());
    let values = &mut out[start..];
    packed.unpack(values);
    finish(values);
    if let Wanted::Listed(rows) = rows
        && rows.len() < unpacked
    {
        rows.iter().enumerate().for_each(|(position, &row)| values[position] = values[row as usize]);
        out.truncate(start + rows.len());
    }
}
