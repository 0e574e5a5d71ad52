//! A column of strings with each distinct value held once. Logs repeat, so whatever is done to a value (cutting,
//! hashing, testing, grouping) is done to far fewer of them than there are rows.

use std::ops::Range;

use grainlog_index::Scalar;

use super::{Column, Interner, Strings};

/// The code of a NULL.
pub(crate) const NULL: u32 = u32::MAX;

/// Each row's position among `values`. Unless an interner made them, two values may still be equal.
#[derive(Default)]
pub(crate) struct Coded {
    pub(crate) values: Strings,
    pub(crate) codes: Vec<u32>,
}

impl Coded {
    /// The code that the next value to be ended will have.
    pub(crate) fn next_code(&self) -> u32 {
        self.values.len() as u32
    }

    /// Appends rows that all have one value.
    #[inline]
    pub(crate) fn push(&mut self, value: Option<Scalar<'_>>, rows: usize) {
        let code = value.map_or(NULL, |_| self.next_code());
        self.codes.extend(std::iter::repeat_n(code, rows));
        if let Some(Scalar::Bytes(bytes)) = value {
            self.values.push(bytes);
        }
    }

    /// Each distinct value once.
    pub(crate) fn intern<'a>(rows: usize, value: impl Fn(usize) -> Option<&'a [u8]>) -> Self {
        let (mut interner, mut codes) = (Interner::default(), Vec::new());
        interner.intern_all(rows, value, &mut codes);
        Self { values: interner.into_strings(), codes }
    }

    /// With each distinct value once.
    pub(crate) fn of_column(column: &Column) -> Self {
        Self::intern(column.len(), |row| column.bytes(row))
    }

    /// Draws rows from several sources into one column, with each distinct value once.
    pub(crate) fn gather(sources: &[&Coded], picks: &[super::Pick]) -> Self {
        let mut interner = Interner::default();
        let mut recoded = vec![Vec::new(); sources.len()];
        for (Coded { values, .. }, codes) in sources.iter().zip(&mut recoded) {
            interner.intern_all(values.len(), |code| Some(values.get(code)), codes);
        }
        let codes = picks.iter().map(|pick| {
            let code = sources[pick.source as usize].codes[pick.row as usize];
            recoded[pick.source as usize].get(code as usize).copied().unwrap_or(NULL)
        });
        Self { codes: codes.collect(), values: interner.into_strings() }
    }

    /// Lists the distinct codes of each span of rows.
    pub(crate) fn tally(&self, spans: impl Iterator<Item = Range<usize>>) -> Vec<Tally> {
        let mut slots = vec![NULL; self.values.len()];
        let tally = |rows: Range<usize>| {
            let mut tally = Tally { members: Vec::new(), positions: Vec::with_capacity(rows.len()) };
            for &code in &self.codes[rows] {
                let Some(slot) = slots.get_mut(code as usize) else {
                    tally.positions.push(0);
                    continue;
                };
                if *slot == NULL {
                    *slot = tally.members.len() as u32;
                    tally.members.push((code, 0));
                }
                tally.members[*slot as usize].1 += 1;
                tally.positions.push((*slot).into());
            }
            tally.members.iter().for_each(|&(code, _)| slots[code as usize] = NULL);
            tally
        };
        spans.map(tally).collect()
    }
}

/// One span of a [`Coded`] column.
pub(crate) struct Tally {
    /// Each code but NULL, and how many rows have it.
    pub(crate) members: Vec<(u32, u32)>,
    /// Each row's position among the members. A NULL has the first's.
    pub(crate) positions: Vec<u64>,
}
