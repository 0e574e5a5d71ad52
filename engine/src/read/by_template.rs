//! An expression that goes by a text's shape, worked out for one row of each template and not for every row.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use grainlog_index::shape::has_unspaced_words;
use grainlog_index::{Damage, Domain};

use crate::Result;
use crate::codec::Templates;
use crate::column::Column;
use crate::page::PageValues;

/// The top bits of what is known of a template. A result is a number of a group or a flag, and far smaller.
const UNKNOWN: u32 = 1 << 31;
/// Its rows must be looked at, as one with words in a variable has a shape of its own.
const HIDES: u32 = 1 << 30;
/// No row of it has been met.
const UNSET: u32 = u32::MAX;

/// A number for each template of one lexicon, and one more for the rows with no value. Threads may share it.
#[derive(Default)]
pub(super) struct TemplateResults(Vec<AtomicU32>);

impl TemplateResults {
    pub(super) fn new(templates: &Templates<'_>) -> Self {
        Self((0..=templates.len()).map(|_| AtomicU32::new(UNSET)).collect())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// The results of one page's rows, as far as they are known, and the values to compute the others from.
pub(super) struct Lookup<'r> {
    /// `None` if the page has no templates, and every row is an example.
    results: Option<Vec<u32>>,
    examples: Column,
    /// For each row whose result is not known, its position and that of the example that stands for it.
    waiting: Vec<(usize, usize)>,
    /// Where to keep the results of the examples that stand for a whole template.
    kept: Vec<(&'r AtomicU32, usize)>,
}

impl<'r> Lookup<'r> {
    pub(super) fn new(
        page: &PageValues<'_>,
        rows: &[u32],
        known: impl FnOnce(&Templates<'_>) -> Option<&'r TemplateResults>,
    ) -> Result<Self, Damage> {
        let mut lookup =
            Self { results: None, examples: Column::new(Domain::Bytes), waiting: Vec::new(), kept: Vec::new() };
        let templated = page.template_ids(rows).and_then(|(templates, ids)| Some((known(&templates)?, templates, ids)));
        let Some((TemplateResults(known), templates, ids)) = templated else {
            return page.read(rows, &mut lookup.examples).map(|()| lookup);
        };
        let result_of = |&id: &u32| known.get(id as usize).map_or(UNSET, |result| result.load(Relaxed));
        let results = lookup.results.insert(ids.iter().map(result_of).collect());
        if results.iter().fold(0, |all, &result| all | result) < HIDES {
            return Ok(lookup);
        }
        // The first row of a template shows whether it can hide words.
        for (result, &id) in results.iter_mut().zip(&ids).filter(|(result, _)| **result == UNSET) {
            let known = known.get(id as usize).ok_or(Damage::OUT_OF_BOUNDS)?;
            if known.load(Relaxed) == UNSET {
                let may_hide = (id as usize) < templates.len() && templates.may_hide_words(id)?;
                _ = known.compare_exchange(UNSET, if may_hide { UNKNOWN | HIDES } else { UNKNOWN }, Relaxed, Relaxed);
            }
            *result = known.load(Relaxed);
        }
        let suspects: Vec<_> = (0..rows.len()).filter(|&position| results[position] & HIDES != 0).collect();
        let (mut texts, mut stands_alone) = (Column::new(Domain::Bytes), vec![false; rows.len()]);
        if !suspects.is_empty() {
            page.read(&Vec::from_iter(suspects.iter().map(|&position| rows[position])), &mut texts)?;
        }
        for (text, &position) in suspects.iter().enumerate() {
            stands_alone[position] = texts.bytes(text).is_some_and(has_unspaced_words);
        }

        let (mut wanted, mut example_of) = (Vec::new(), HashMap::default());
        for (position, result) in results.iter_mut().enumerate() {
            let (id, mut example) = (ids[position], wanted.len());
            if !stands_alone[position] {
                if *result & UNKNOWN == 0 {
                    *result &= !HIDES;
                    continue;
                }
                example = *example_of.entry(id).or_insert_with(|| {
                    lookup.kept.push((&known[id as usize], example));
                    example
                });
            }
            lookup.waiting.push((position, example));
            wanted.extend((example == wanted.len()).then_some(rows[position]));
        }
        if !wanted.is_empty() {
            page.read(&wanted, &mut lookup.examples)?;
        }
        Ok(lookup)
    }

    /// The result of each row. `compute` gives a number for each of some values.
    pub(super) fn finish(self, compute: impl FnOnce(Column) -> Result<Vec<u32>>) -> Result<Vec<u32>> {
        let Some(mut results) = self.results else { return compute(self.examples) };
        if !self.waiting.is_empty() {
            let computed = compute(self.examples)?;
            self.kept
                .into_iter()
                .for_each(|(result, example)| result.store(result.load(Relaxed) & HIDES | computed[example], Relaxed));
            self.waiting.into_iter().for_each(|(position, example)| results[position] = computed[example]);
        }
        Ok(results)
    }
}
