//! The names and numbers of an Enum.

use crate::{Error, ErrorCode, Result};

/// The members of an Enum8 or an Enum16. A column holds their numbers, and sorts by them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct EnumType {
    is_wide: bool,
    /// In the order of their numbers. There is at least one.
    members: Vec<(String, i16)>,
    /// Positions among `members`, in the order of their names.
    by_name: Vec<usize>,
}

impl EnumType {
    /// An Enum16 if it `is_wide`, and otherwise an Enum8. No name or number may repeat.
    pub fn new(is_wide: bool, members: Vec<(String, i64)>) -> Result<Self> {
        let narrow = |(name, number): (String, i64)| match i16::try_from(number) {
            Ok(number) if is_wide || i8::try_from(number).is_ok() => Ok((name, number)),
            _ => {
                let message = format!("The number {number} of '{name}' does not fit Enum{}", 8 << u8::from(is_wide));
                Err(Error::new(ErrorCode::ArgumentOutOfBound, message))
            }
        };
        let mut members = members.into_iter().map(narrow).collect::<Result<Vec<_>>>()?;
        members.sort_by_key(|(_, number)| *number);
        let mut by_name = Vec::from_iter(0..members.len());
        by_name.sort_by_key(|&at| &members[at].0);
        let repeats = members.windows(2).any(|pair| pair[0].1 == pair[1].1)
            || by_name.windows(2).any(|pair| members[pair[0]].0 == members[pair[1]].0);
        if repeats || members.is_empty() {
            return Err(Error::new(ErrorCode::SyntaxError, "An Enum needs members, each with its own name and number"));
        }
        Ok(Self { is_wide, members, by_name })
    }

    /// Whether it is an Enum16.
    pub fn is_wide(&self) -> bool {
        self.is_wide
    }

    /// Each name with its number, the least first.
    pub fn members(&self) -> &[(String, i16)] {
        &self.members
    }

    /// The least number, which a row has that gives none.
    pub fn default_number(&self) -> i16 {
        self.members[0].1
    }

    /// The name of the member with this number.
    pub fn name_of(&self, number: i128) -> Option<&str> {
        let at = self.members.binary_search_by_key(&number, |(_, own)| (*own).into()).ok()?;
        Some(&self.members[at].0)
    }

    /// The number of the member with this name.
    pub fn number_of(&self, name: &[u8]) -> Option<i16> {
        let at = self.by_name.binary_search_by_key(&name, |&at| self.members[at].0.as_bytes()).ok()?;
        Some(self.members[self.by_name[at]].1)
    }

    /// The number of the member that the text names, or else whose number it spells.
    pub fn parse(&self, text: &str) -> Option<i16> {
        let spelled = || text.parse().ok().filter(|number: &i16| self.name_of((*number).into()).is_some());
        self.number_of(text.as_bytes()).or_else(spelled)
    }
}
