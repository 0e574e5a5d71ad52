//! Seeking a token among a row's [fields](super::field) as they are stored, with no text rebuilt.

use memchr::memmem::Finder;

use super::field::{Field, PackedFields, Template, position_bits};
use super::marker::{BASE64, DIGITS, MAX_DIGITS, MIXED};
use super::tokenizer::is_token_byte;
use super::variables::{Number, Variable, packed_pairs, put_digits, put_hex};
use crate::{ByteReader, Damage};

/// Rebuilding a row's text costs less than trying more than this.
const MAX_PROBES: usize = 32;

/// The ways in which a variable's bytes can hold a token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TokenForm {
    /// Its only digits are a number.
    Decimal,
    /// Two hex digits to a byte.
    Hex,
    /// Its own bytes.
    Spelled,
}

impl TokenForm {
    const ALL: [Self; 3] = [Self::Decimal, Self::Hex, Self::Spelled];

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// One token, in any letter case, or any token with a certain start.
pub struct StoredToken {
    decimal: Option<Digits>,
    hex: Option<Digits>,
    spelled: Vec<u8>,
    is_whole: bool,
    /// For a start that is all digits, their value.
    leading_number: Option<u64>,
}

struct Digits {
    bytes: Finder<'static>,
    number: Option<Number>,
}

/// Where the rows of one template can have a token.
pub struct TokenPlaces {
    /// Nearly every template needs no more than these, and trying them all costs less than a branch does.
    first: [Probe; 2],
    more: Vec<Probe>,
    loose_forms: u8,
}

/// A packed field, and the codes with which it holds the token.
#[derive(Clone, Copy, PartialEq)]
struct Probe {
    offset: u32,
    bits: u32,
    first_code: u64,
    codes: u64,
}

impl Probe {
    const ALWAYS: Self = Self::for_code(0, 0, 0);
    const NEVER: Self = Self::for_code(0, 0, 1);

    const fn for_code(offset: u32, bits: u32, code: u64) -> Self {
        Self { offset, bits, first_code: code, codes: 1 }
    }

    #[inline]
    fn hits(self, packed: PackedFields<'_>) -> bool {
        packed.get(self.offset as usize, self.bits).wrapping_sub(self.first_code) < self.codes
    }
}

impl Digits {
    fn new(marker: u8, put: fn(&[u8], &mut Vec<u8>), digits: &[u8]) -> Option<Self> {
        let mut stored = Vec::new();
        put(digits, &mut stored);
        let variable = Variable::read(marker, &mut ByteReader::new(&stored)).ok()?;
        // A field may leave the length out.
        let bytes = Finder::new(if variable.has_length() { variable.body } else { &stored }).into_owned();
        Some(Self { bytes, number: variable.number() })
    }
}

impl StoredToken {
    /// `None` for the empty token.
    pub(super) fn new(token: &[u8]) -> Option<Self> {
        let numbers: Vec<_> = token.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
        let decimal = match numbers[..] {
            [digits] if digits.len() <= MAX_DIGITS => Digits::new(DIGITS, put_digits, digits),
            _ => None,
        };
        let hex = Some(if let [b'0', b'x' | b'X', hex @ ..] = token { hex } else { token });
        let hex = hex.filter(|hex| !hex.is_empty() && hex.iter().all(u8::is_ascii_hexdigit));
        let hex = hex.and_then(|hex| Digits::new(super::marker::LOWER_HEX, put_hex, hex));
        (!token.is_empty()).then(|| Self {
            decimal,
            hex,
            spelled: token.to_vec(),
            is_whole: true,
            leading_number: None,
        })
    }

    /// Any token that starts with a number, or with two or more letters from A to F, which a hex id could hold. `None`
    /// for another start.
    pub(super) fn starting_with(start: &[u8]) -> Option<Self> {
        let is_hex_letters = start.len() >= 2 && start.iter().all(|byte| matches!(byte, b'a'..=b'f' | b'A'..=b'F'));
        let is_number = matches!(start, [b'1'..=b'9', ..]) && start.iter().all(u8::is_ascii_digit);
        let leading_number = str::from_utf8(start).ok().filter(|_| is_number).and_then(|digits| digits.parse().ok());
        (is_hex_letters || leading_number.is_some()).then(|| {
            let bytes = || Finder::new(&packed_pairs(start).collect::<Vec<_>>()).into_owned();
            let hex = is_hex_letters.then(|| Digits { bytes: bytes(), number: None });
            Self { decimal: None, hex, spelled: start.to_vec(), is_whole: false, leading_number }
        })
    }

    fn is(&self, token: &[u8]) -> bool {
        let compared = if self.is_whole { Some(token) } else { token.get(..self.spelled.len()) };
        compared.is_some_and(|compared| compared.eq_ignore_ascii_case(&self.spelled))
    }

    /// Where the template's rows can have the token.
    pub fn places_in(&self, template: Template<'_>) -> Result<TokenPlaces, Damage> {
        let is_bound = |position: usize| template.text.get(position).is_none_or(|&byte| !is_token_byte(byte));
        let stands_alone =
            |at: usize| is_bound(at.wrapping_sub(1)) && (!self.is_whole || is_bound(at + self.spelled.len()));
        if self.find_spelled(template.text, stands_alone).is_some() {
            return Ok(TokenPlaces::ANYWHERE);
        }
        let (mut probes, mut loose_forms, mut next_offset) = (Vec::new(), 0, 0u32);
        for slot in template.slots() {
            let ((marker, field), offset) = (slot?, next_offset);
            next_offset = offset.wrapping_add(field.bits().unwrap_or(0));
            if let Some(start) = self.leading_number.filter(|_| marker != MIXED) {
                let (DIGITS, Field::Number(field), ..MAX_PROBES) = (marker, field, probes.len()) else {
                    return Ok(TokenPlaces::ANYWHERE);
                };
                probes.extend(field.codes_starting_with(start).map(|codes| Probe {
                    offset,
                    bits: field.bits,
                    first_code: codes.start,
                    codes: codes.end - codes.start,
                }));
                continue;
            }
            let (form, number) = match (marker, &self.decimal, &self.hex) {
                (BASE64, ..) => return Ok(TokenPlaces::ANYWHERE),
                (MIXED, ..) => (TokenForm::Spelled, None),
                (DIGITS, Some(digits), _) => (TokenForm::Decimal, digits.number),
                (DIGITS, None, _) | (_, _, None) => continue,
                (_, _, Some(digits)) => (TokenForm::Hex, digits.number),
            };
            match field {
                Field::Loose | Field::Sized { .. } => loose_forms |= form.bit(),
                Field::Number(_) if !self.is_whole => return Ok(TokenPlaces::ANYWHERE),
                Field::Number(field) => {
                    let code = number.and_then(|number| field.code(number));
                    probes.extend(code.map(|code| Probe::for_code(offset, field.bits, code)));
                }
                Field::Table { count, stride, values, .. } => {
                    let mut start = 0;
                    while let Some(at) = values.get(start..).and_then(|rest| self.find(form, rest)).map(|at| start + at)
                    {
                        // A number starts its entry, and elsewhere its few bytes would often turn up by chance.
                        if form != TokenForm::Decimal || at % stride == 0 {
                            probes.push(Probe::for_code(offset, position_bits(count), (at / stride) as u64));
                        }
                        start = (at / stride + 1) * stride;
                    }
                    if probes.len() > MAX_PROBES {
                        return Ok(TokenPlaces::ANYWHERE);
                    }
                }
            }
        }
        let first = [(); 2].map(|()| probes.pop().unwrap_or(Probe::NEVER));
        Ok(TokenPlaces { first, more: probes, loose_forms })
    }

    /// The first of the wanted places at which the token's own bytes start, in any case.
    fn find_spelled(&self, bytes: &[u8], is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let first = self.spelled[0];
        memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), bytes)
            .find(|&at| is_wanted(at) && bytes.get(at..at + self.spelled.len()).is_some_and(|found| self.is(found)))
    }

    fn find(&self, form: TokenForm, bytes: &[u8]) -> Option<usize> {
        match form {
            TokenForm::Decimal => self.decimal.as_ref()?.bytes.find(bytes),
            TokenForm::Hex => self.hex.as_ref()?.bytes.find(bytes),
            TokenForm::Spelled => self.find_spelled(bytes, |_| true),
        }
    }

    /// For each row, those of the [`TokenPlaces::loose_forms`] in which its loose fields may hold the token. The fields
    /// lie end to end, and each row's stop at its `ends`.
    pub fn forms_held(&self, forms: u8, loose: &[u8], ends: &[u32]) -> Vec<u8> {
        let mut held = vec![0; ends.len()];
        for form in TokenForm::ALL.into_iter().filter(|form| forms & form.bit() != 0) {
            // One search passes over many rows, since each alone is too short for vectors.
            let (mut start, mut row) = (0, 0);
            while let Some(found) = loose.get(start..).and_then(|rest| self.find(form, rest)) {
                row += ends[row..].iter().take_while(|&&end| end as usize <= start + found).count();
                let Some(&end) = ends.get(row) else { break };
                (held[row], start) = (held[row] | form.bit(), end as usize);
            }
        }
        held
    }
}

impl TokenPlaces {
    /// For a template that spells the token, or has a variable in which it cannot be sought.
    pub const ANYWHERE: Self = Self { first: [Probe::ALWAYS; 2], more: Vec::new(), loose_forms: 0 };

    /// Whether no row of the template has the token.
    pub fn is_nowhere(&self) -> bool {
        self.first[0] == Probe::NEVER && self.loose_forms == 0
    }

    /// Whether a row may have the token, whatever its loose fields hold.
    #[inline]
    pub fn is_in(&self, packed: PackedFields<'_>) -> bool {
        if packed.bytes.is_empty() {
            return self.first[0].first_code == 0;
        }
        self.first[0].hits(packed) | self.first[1].hits(packed) | self.more.iter().any(|probe| probe.hits(packed))
    }

    /// A bit for each way in which a row's loose fields can hold the token.
    #[inline]
    pub fn loose_forms(&self) -> u8 {
        self.loose_forms
    }
}
