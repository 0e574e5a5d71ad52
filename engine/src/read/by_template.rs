//! An expression that goes by a text's shape, worked out for one row of each template and not for every row.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use grainlog_index::{Damage, Domain};

use crate::Result;
use crate::codec::Templates;
use crate::column::Column;
use crate::page::PageValues;

const UNSET: u32 = u32::MAX;
/// The template's rows may differ in shape, so each has a result of its own.
const VARIES: u32 = u32::MAX - 1;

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
        if results.iter().fold(0, |most, &result| result.max(most)) < VARIES {
            return Ok(lookup);
        }
        let (mut wanted, mut example_of) = (Vec::new(), HashMap::default());
        for position in (0..rows.len()).filter(|&position| results[position] >= VARIES) {
            let id = ids[position];
            let result = known.get(id as usize).ok_or(Damage::OUT_OF_BOUNDS)?;
            if let Some(&example) = example_of.get(&id) {
                lookup.waiting.push((position, example));
                continue;
            }
            if result.load(Relaxed) == VARIES || ((id as usize) < templates.len() && templates.may_hide_words(id)?) {
                result.store(VARIES, Relaxed);
            } else {
                example_of.insert(id, wanted.len());
                lookup.kept.push((result, wanted.len()));
            }
            lookup.waiting.push((position, wanted.len()));
            wanted.push(rows[position]);
        }
        page.read(&wanted, &mut lookup.examples).map(|()| lookup)
    }

    /// The result of each row. `compute` gives a number for each of some values.
    pub(super) fn finish(self, compute: impl FnOnce(Column) -> Result<Vec<u32>>) -> Result<Vec<u32>> {
        let Some(mut results) = self.results else { return compute(self.examples) };
        if !self.waiting.is_empty() {
            let computed = compute(self.examples)?;
            self.kept.into_iter().for_each(|(result, example)| result.store(computed[example], Relaxed));
            self.waiting.into_iter().for_each(|(position, example)| results[position] = computed[example]);
        }
        Ok(results)
    }
}
