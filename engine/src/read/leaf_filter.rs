//! One test of one column, on a page as it is encoded.

use grainlog_index::{Damage, Leaf};

use super::source::Source;
use crate::codec::NullMask;
use crate::codec::text::TextPage;
use crate::codec::words::Words;
use crate::column::{Column, ColumnLayout, for_each_common};
use crate::page::{PageValues, SparsePage};
use crate::vector::retain_flagged;

/// A leaf of the condition, within one run.
pub(super) struct LeafFilter<'a> {
    pub(super) source: &'a Source,
    pub(super) run: u32,
    pub(super) node: usize,
    pub(super) leaf: &'a Leaf,
    pub(super) layout: ColumnLayout,
}

impl LeafFilter<'_> {
    /// Keeps the rows whose value passes.
    pub(super) fn retain(&self, page: &PageValues<'_>, rows: &mut Vec<u32>) -> Result<(), Damage> {
        let (leaf, domain) = (self.leaf, self.layout.domain);
        match page {
            PageValues::Constant(value) => rows.truncate(if leaf.passes(*value) { rows.len() } else { 0 }),
            PageValues::Memory { column, first_row } => {
                rows.retain(|&row| leaf.passes(column.get_as(first_row + row as usize, domain)));
            }
            PageValues::Words(nulls, words) => {
                if retain_by_nulls(leaf, *nulls, rows) {
                    retain_words(leaf, words, rows);
                }
            }
            PageValues::Text(nulls, page) => {
                if retain_by_nulls(leaf, *nulls, rows) {
                    self.retain_text(page, rows)?;
                }
            }
            PageValues::Sparse(page) => self.retain_sparse(page, rows)?,
            PageValues::Computed(read) => {
                let mut column = Column::new(domain);
                read(rows, &mut column)?;
                retain_flagged(
                    rows,
                    &(0..rows.len()).map(|row| leaf.passes(column.get(row)).into()).collect::<Vec<_>>(),
                );
            }
        }
        Ok(())
    }

    fn retain_sparse(&self, page: &SparsePage<'_>, rows: &mut Vec<u32>) -> Result<(), Damage> {
        let (places, values) = page.find(rows);
        let mut passing = values.clone();
        if !passing.is_empty() {
            self.retain(&page.values, &mut passing)?;
        }
        let mut passes = vec![u8::from(self.leaf.passes(page.default)); rows.len()];
        places.iter().for_each(|&place| passes[place as usize] = 0);
        for_each_common(&values, &passing, |position, _| passes[places[position] as usize] = 1);
        retain_flagged(rows, &passes);
        Ok(())
    }

    fn retain_text(&self, page: &TextPage<'_>, rows: &mut Vec<u32>) -> Result<(), Damage> {
        let lexicon = self.source.lexicon(self.leaf.column, self.run)?;
        page.retain(self.leaf, lexicon.map(|lexicon| &self.source.findings(self.node, &lexicon).templates), rows)
    }
}

fn retain_words(leaf: &Leaf, words: &Words<'_>, rows: &mut Vec<u32>) {
    match leaf.word_range() {
        Some((range, negated)) => words.retain_range(range, negated, rows),
        None if leaf.tests_dictionaries() => words.retain(rows, |words, rows| leaf.retain_words(words, rows)),
        None => leaf.retain_words(&words.to_vec(rows), rows),
    }
}

/// Settles the rows that the NULL mask can. Returns whether the values of the rest must still be tested.
fn retain_by_nulls(leaf: &Leaf, nulls: NullMask<'_>, rows: &mut Vec<u32>) -> bool {
    let on_any_value = leaf.on_any_value();
    if !nulls.is_empty() || on_any_value == Some(false) {
        let (null_passes, value_may_pass) = (leaf.passes(None), on_any_value != Some(false));
        rows.retain(|&row| if nulls.is_null(row) { null_passes } else { value_may_pass });
    }
    on_any_value.is_none() && !rows.is_empty()
}
