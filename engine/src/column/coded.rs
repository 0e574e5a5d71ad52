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
    pub(crate) fn intern<'a>(mut values: impl ExactSizeIterator<Item = Option<Scalar<'a>>>) -> Self {
        const CACHE_LINE: usize = 64;
        let (mut interner, mut codes) = (Interner::default(), Vec::with_capacity(values.len()));
        let mut batch = Vec::new();
        while values.len() > 0 {
            // The values lie scattered. Touching a batch of them before hashing any lets their cache misses overlap.
            batch.extend(values.by_ref().take(64));
            std::hint::black_box(batch.iter().fold(0, |all, value| match value {
                Some(Scalar::Bytes(bytes @ [first, .., last])) => {
                    all ^ first ^ last ^ bytes[CACHE_LINE.min(bytes.len() - 1)]
                }
                _ => all,
            }));
            codes.extend(batch.drain(..).map(|value| match value {
                Some(Scalar::Bytes(bytes)) => interner.intern(bytes),
                _ => NULL,
            }));
        }
        Self { values: interner.into_strings(), codes }
    }

    /// With each distinct value once.
    pub(crate) fn of_column(column: &Column) -> Self {
        Self::intern((0..column.len()).map(|row| column.get(row)))
    }

    /// Draws rows from several sources into one column, with each distinct value once.
    pub(crate) fn gather(sources: &[&Coded], picks: &[super::Pick]) -> Self {
        let mut interner = Interner::default();
        let mut recode =
            |source: &&Coded| (0..source.values.len()).map(|code| interner.intern(source.values.get(code))).collect();
        let recoded: Vec<Vec<u32>> = sources.iter().map(&mut recode).collect();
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
