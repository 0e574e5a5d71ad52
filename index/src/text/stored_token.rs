//! Seeking a token among a row's [fields](super::field) as they are stored, with no text rebuilt.

use memchr::memmem::Finder;

use super::field::{Field, PackedFields, Template, position_bits};
use super::marker::{BASE64, DIGITS, MAX_DIGITS, MIXED};
use super::tokenizer::tokens;
use super::variables::{Number, Variable, packed_pairs, put_digits, put_hex};
use crate::{ByteReader, Damage};

/// The ways in which a variable's bytes can hold a token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenForm {
    /// Its only digits are a number.
    Decimal,
    /// Two hex digits to a byte.
    Hex,
    /// Its own bytes.
    Spelled,
}

impl TokenForm {
    /// How many there are.
    pub const COUNT: usize = 3;
}

/// One token, in any letter case, or any token with a certain start.
pub struct StoredToken {
    decimal: Option<Digits>,
    hex: Option<Digits>,
    spelled: Vec<u8>,
    is_whole: bool,
}

struct Digits {
    bytes: Finder<'static>,
    number: Option<Number>,
}

/// Where the rows of one template can have a token.
#[derive(Default)]
pub struct TokenPlaces {
    /// The template spells it, or has a variable in which it cannot be sought.
    is_anywhere: bool,
    /// The offset and the bits of a packed field, and a code with which that holds the token.
    codes: Vec<(u32, u32, u64)>,
    loose_forms: [bool; TokenForm::COUNT],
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
        (!token.is_empty()).then(|| Self { decimal, hex, spelled: token.to_vec(), is_whole: true })
    }

    /// Any token that starts with two or more letters from A to F, which a hex id could hold. `None` for another start.
    pub(super) fn starting_with(start: &[u8]) -> Option<Self> {
        let is_hex_letters = start.iter().all(|byte| matches!(byte, b'a'..=b'f' | b'A'..=b'F'));
        (start.len() >= 2 && is_hex_letters).then(|| {
            let bytes = Finder::new(&packed_pairs(start).collect::<Vec<_>>()).into_owned();
            Self { decimal: None, hex: Some(Digits { bytes, number: None }), spelled: start.to_vec(), is_whole: false }
        })
    }

    fn is(&self, token: &[u8]) -> bool {
        let compared = if self.is_whole { Some(token) } else { token.get(..self.spelled.len()) };
        compared.is_some_and(|compared| compared.eq_ignore_ascii_case(&self.spelled))
    }

    /// Where the template's rows can have the token.
    pub fn places_in(&self, template: Template<'_>) -> Result<TokenPlaces, Damage> {
        let anywhere = || Ok(TokenPlaces { is_anywhere: true, ..TokenPlaces::default() });
        if tokens(template.text).any(|token| self.is(token)) {
            return anywhere();
        }
        let (mut places, mut next_offset) = (TokenPlaces::default(), 0u32);
        for slot in template.slots() {
            let ((marker, field), offset) = (slot?, next_offset);
            next_offset = offset.wrapping_add(field.bits().unwrap_or(0));
            let (form, number) = match (marker, &self.decimal, &self.hex) {
                (BASE64, ..) => return anywhere(),
                (MIXED, ..) => (TokenForm::Spelled, None),
                (DIGITS, Some(digits), _) => (TokenForm::Decimal, digits.number),
                (DIGITS, None, _) | (_, _, None) => continue,
                (_, _, Some(digits)) => (TokenForm::Hex, digits.number),
            };
            match field {
                Field::Loose | Field::Sized { .. } => places.loose_forms[form as usize] = true,
                Field::Number(_) if !self.is_whole => return anywhere(),
                Field::Number(field) => places
                    .codes
                    .extend(number.and_then(|number| field.code(number)).map(|code| (offset, field.bits, code))),
                Field::Table { count, stride, values } => {
                    // A number starts its entry, and elsewhere its few bytes would often turn up by chance.
                    let holds =
                        |value: &[u8]| self.find(form, value).is_some_and(|at| at == 0 || form != TokenForm::Decimal);
                    let codes = values.chunks(stride).zip(0..).filter(|(value, _)| holds(value));
                    places.codes.extend(codes.map(|(_, code)| (offset, position_bits(count), code)));
                }
            }
        }
        Ok(places)
    }

    fn find(&self, form: TokenForm, bytes: &[u8]) -> Option<usize> {
        match form {
            TokenForm::Decimal => self.decimal.as_ref()?.bytes.find(bytes),
            TokenForm::Hex => self.hex.as_ref()?.bytes.find(bytes),
            TokenForm::Spelled => {
                let first = self.spelled[0];
                memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), bytes)
                    .find(|&at| bytes.get(at..at + self.spelled.len()).is_some_and(|found| self.is(found)))
            }
        }
    }

    /// Whether each row's loose fields may hold the token in this form. They lie end to end, and each stops at its `ends`.
    pub fn holders(&self, form: TokenForm, loose: &[u8], ends: &[u32]) -> Vec<bool> {
        let (mut flags, mut start, mut row) = (vec![false; ends.len()], 0, 0);
        // One search passes over many rows, since each alone is too short for vectors.
        while let Some(found) = loose.get(start..).and_then(|rest| self.find(form, rest)) {
            row += ends[row..].iter().take_while(|&&end| end as usize <= start + found).count();
            let Some(&end) = ends.get(row) else { break };
            (flags[row], start) = (true, end as usize);
        }
        flags
    }
}

impl TokenPlaces {
    /// Whether no row of the template has the token.
    pub fn is_nowhere(&self) -> bool {
        !self.is_anywhere && self.codes.is_empty() && self.loose_forms == [false; _]
    }

    /// Whether a row may have the token. `is_loose` says if it is among [`StoredToken::holders`].
    #[inline]
    pub fn may_hold(&self, packed: PackedFields<'_>, mut is_loose: impl FnMut(TokenForm) -> bool) -> bool {
        let forms = [TokenForm::Decimal, TokenForm::Hex, TokenForm::Spelled];
        self.is_anywhere
            || self.codes.iter().any(|&(offset, bits, code)| packed.get(offset as usize, bits) == code)
            || forms.into_iter().any(|form| self.loose_forms[form as usize] && is_loose(form))
    }
}
