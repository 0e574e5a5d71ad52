//! Drawing rows from several sources into a new order, at a cost that follows the values which those rows have.

use std::borrow::Cow;
use std::sync::OnceLock;

use grainlog_index::ColumnId;

use super::sparse::{Sparse, for_each_common};
use super::{Column, ColumnLayout, Pick};

/// The sources that have one column, each with its number in the drawing.
pub(crate) type Holders<T> = Vec<(u32, T)>;

/// Which row of which source goes to each place of the result.
pub(crate) struct Drawing {
    /// The caller's number of each source that gives a row.
    sources: Vec<u32>,
    /// Their sources are positions in `sources`.
    picks: Vec<Pick>,
    /// For each source, the rows that it gives in rising order, and where each of them goes.
    given: OnceLock<Vec<(Vec<u32>, Vec<u32>)>>,
}

impl Drawing {
    /// No row may be picked twice.
    pub(crate) fn new(picks: &[Pick]) -> Self {
        const UNSEEN: u32 = u32::MAX;
        let mut numbers = vec![UNSEEN; picks.iter().map(|pick| pick.source as usize + 1).max().unwrap_or(0)];
        let mut sources = Vec::new();
        let renumber = |&Pick { source, row }: &Pick| {
            let number = &mut numbers[source as usize];
            if *number == UNSEEN {
                *number = sources.len() as u32;
                sources.push(source);
            }
            Pick { source: *number, row }
        };
        Self { picks: picks.iter().map(renumber).collect(), sources, given: OnceLock::new() }
    }

    /// Turns the columns of each source into the sources of each column, in the order of the columns' ids.
    pub(crate) fn holders<T, I: IntoIterator<Item = (ColumnId, T)>>(
        &self,
        mut columns_of: impl FnMut(usize) -> I,
    ) -> Vec<(ColumnId, Holders<T>)> {
        let mut holders = foldhash::HashMap::<ColumnId, Holders<T>>::default();
        for (&source, number) in self.sources.iter().zip(0..) {
            for (id, column) in columns_of(source as usize) {
                holders.entry(id).or_default().push((number, column));
            }
        }
        let mut holders = Vec::from_iter(holders);
        holders.sort_unstable_by_key(|(id, _)| *id);
        holders
    }

    /// The places of the result that get a value. For each, a pick names one of the holders and a position among its
    /// values.
    pub(crate) fn places<V>(&self, holders: &[(u32, &Sparse<V>)]) -> Sparse<Cow<'_, [Pick]>> {
        if holders.len() == self.sources.len() && holders.iter().all(|(_, column)| column.rows.is_none()) {
            return Sparse::dense(Cow::Borrowed(&self.picks));
        }
        let mut cells = Vec::new();
        for (&(number, column), source) in holders.iter().zip(0..) {
            let (rows, places) = &self.given()[number as usize];
            match &column.rows {
                None => cells.extend(rows.iter().zip(places).map(|(&row, &place)| (place, Pick { source, row }))),
                Some(held) => for_each_common(rows, held, |given, position| {
                    cells.push((places[given], Pick { source, row: position as u32 }));
                }),
            }
        }
        // This sort finds the stretches that are in order already, as those of one source mostly are.
        cells.sort_by_key(|(place, _)| *place);
        let (places, picks): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
        Sparse { rows: (places.len() < self.picks.len()).then_some(places), values: Cow::Owned(picks) }
    }

    pub(crate) fn gather(&self, layout: ColumnLayout, holders: &[(u32, &Sparse)]) -> Sparse {
        let sources: Vec<_> = holders.iter().map(|(_, column)| &column.values).collect();
        self.places(holders).map(|picks| Column::gather(layout.domain, &sources, &picks))
    }

    fn given(&self) -> &[(Vec<u32>, Vec<u32>)] {
        self.given.get_or_init(|| {
            let mut given = vec![Vec::new(); self.sources.len()];
            self.picks.iter().zip(0..).for_each(|(pick, place)| given[pick.source as usize].push((pick.row, place)));
            given.iter_mut().for_each(|rows| rows.sort());
            given.into_iter().map(|rows| rows.into_iter().unzip()).collect()
        })
    }
}
