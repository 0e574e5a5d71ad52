//! What indexes prove: how many rows of a span can match.

/// What is proved about one granule under one condition, before any column is decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No row matches, so the granule is never read.
    Disqualified,
    /// Each row must be tested. Always a safe answer: doubt costs time, never rows.
    Ambivalent,
    /// Every row matches, so the test is skipped. One row where the condition is NULL rules this out.
    Qualified,
}

/// The number of matching rows lies in `at_least..=at_most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowBounds {
    /// So many rows are sure to match.
    pub at_least: u32,
    /// No more than so many can.
    pub at_most: u32,
}

impl RowBounds {
    /// For so many rows, of which it is known only whether some pass and whether some fail.
    #[inline]
    pub fn of_set(some_pass: bool, some_fail: bool, rows: u32) -> Self {
        match (some_pass, some_fail) {
            (false, _) => Self::exactly(0),
            (true, false) => Self::exactly(rows),
            (true, true) => Self { at_least: 1, at_most: rows.saturating_sub(1) },
        }
    }

    /// The number of matches is known.
    pub fn exactly(matches: u32) -> Self {
        Self { at_least: matches, at_most: matches }
    }

    /// Any number of the rows may match.
    pub fn unknown(rows: u32) -> Self {
        Self { at_least: 0, at_most: rows }
    }

    /// Whether no other index could add anything.
    pub fn is_exact(self) -> bool {
        self.at_least == self.at_most
    }

    /// What the bounds mean for a span of so many rows.
    pub fn verdict(self, rows: u32) -> Verdict {
        if self.at_most == 0 {
            Verdict::Disqualified
        } else if self.at_least >= rows {
            Verdict::Qualified
        } else {
            Verdict::Ambivalent
        }
    }

    pub(crate) fn and(self, other: Self, rows: u32) -> Self {
        Self {
            at_least: self.at_least.saturating_sub(rows.saturating_sub(other.at_least)),
            at_most: self.at_most.min(other.at_most),
        }
    }

    pub(crate) fn or(self, other: Self, rows: u32) -> Self {
        Self {
            at_least: self.at_least.max(other.at_least),
            at_most: self.at_most.saturating_add(other.at_most).min(rows),
        }
    }

    /// The bounds on the rows that fail.
    pub(crate) fn complement(self, rows: u32) -> Self {
        Self { at_least: rows.saturating_sub(self.at_most), at_most: rows.saturating_sub(self.at_least) }
    }

    /// Adds what another index proves about the same test.
    pub(crate) fn tighten(&mut self, other: Self) {
        self.at_least = self.at_least.max(other.at_least);
        self.at_most = self.at_most.min(other.at_most);
    }
}
