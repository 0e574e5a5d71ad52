//! A condition on rows, as the caller states it. It is plain data, so it can cross a network.

use serde::{Deserialize, Serialize};

use crate::Pattern;

/// Names a column within its table. Ids are never used twice, so a column dropped and added again is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

impl ColumnId {
    /// `_seq`, a row's number in order of arrival: a UInt64 that every table has.
    pub const SEQ: Self = Self(0);
    /// `_row`: a String with a JSON object of the keys that the row has.
    pub const ROW: Self = Self(u32::MAX);
    /// A Map from String to String of the row's keys that `*` does not show as columns.
    pub const LATER_KEYS: Self = Self(u32::MAX - 1);
    /// A column that no row has.
    pub const ABSENT: Self = Self(Self::FIRST_ENTRY - 1);
    const FIRST_ENTRY: u32 = 1 << 31;
    /// An entry's id has its number in these low bits, and its view above them.
    const NUMBER_BITS: u32 = 24;

    /// A String column that holds one key of a Map. A request numbers those that it reads, and a part those it stores.
    pub fn of_entry(number: usize) -> Self {
        Self(Self::FIRST_ENTRY + number as u32)
    }

    /// The same entry, read in another of the ways that the engine numbers. [`Self::of_entry`] gives view 0.
    pub fn with_view(self, view: u8) -> Self {
        Self(self.0 | u32::from(view) << Self::NUMBER_BITS)
    }

    /// What [`Self::with_view`] was given. It is 0 for any column but an entry.
    #[inline]
    pub fn view(self) -> u8 {
        self.entry_number().map_or(0, |_| ((self.0 - Self::FIRST_ENTRY) >> Self::NUMBER_BITS) as u8)
    }

    /// Whether it is worked out from a table's columns: the whole row, its later keys, or a Map's entry.
    #[inline]
    pub fn is_computed(self) -> bool {
        self.0 >= Self::FIRST_ENTRY
    }

    /// The inverse of [`Self::of_entry`].
    #[inline]
    pub fn entry_number(self) -> Option<usize> {
        (Self::FIRST_ENTRY..Self::LATER_KEYS.0)
            .contains(&self.0)
            .then_some((self.0 % (1 << Self::NUMBER_BITS)) as usize)
    }
}

/// A condition in SQL's three-valued logic. A row matches when it is true.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Predicate {
    /// `None` is NULL.
    Constant(Option<bool>),
    /// A test of one column's value.
    Column(ColumnId, ColumnTest),
    /// A condition that only the caller can evaluate, by its position in the caller's list. No index knows it.
    Opaque(usize),
    /// NULL stays NULL.
    Not(Box<Predicate>),
    /// With no children it is true.
    And(Vec<Predicate>),
    /// With no children it is false.
    Or(Vec<Predicate>),
}

/// A test of one value. On NULL, every test but `IsNull` gives NULL.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ColumnTest {
    /// True of NULL, and false of every other value.
    IsNull,
    /// The value is on the left. NaN passes `NotEqual` and fails the rest.
    Compare(Comparison, Literal),
    /// True when the value equals a member. The list may be unsorted, and may hold what the column cannot.
    In(Vec<Literal>),
    /// True when the pattern matches. The column is a String.
    Text(Pattern),
    /// True when some string at this place passes. The column is an Array or a Map that holds only Strings.
    Within(NestedStrings, Box<ColumnTest>),
}

/// Some strings of an Array or a Map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NestedStrings {
    /// Each item of an Array.
    Item,
    /// Each key of a Map.
    Key,
    /// Each value of a Map.
    Value,
}

/// How a value must relate to a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

/// A constant. Numbers compare by their exact value, whatever the column's type: `status < 404.5` is `status <= 404`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Literal {
    /// Also a Bool as 0 or 1, and a date or time in the column's own unit.
    Int(i128),
    /// It may be NaN, which equals nothing.
    Float(f64),
    /// For a String or a UUID column.
    Bytes(Vec<u8>),
}
