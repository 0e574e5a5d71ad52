//! A lexicon: the templates and the term index that consecutive runs of a String column share.
//!
//! Each run is stored in one of three ways, chosen from its data. With few distinct values, each value is a template
//! of its own. Otherwise the text is cut into templates and variables. If even those hardly repeat, pages are plain.
//! The term index is the same in all three.

use std::io;

use grainlog_index::fold::Constants;
use grainlog_index::{Damage, TermIndexBuilder, VariableTokens, template};

use crate::codec::Templates;
use crate::column::{Coded, Interner, Strings, Tally};

/// A full lexicon is closed and another begun. That bounds a merge's memory, and the postings that one search reads.
const MAX_BYTES: usize = 16 << 20;
const MAX_GRANULES: u32 = 4096;
/// A lexicon can be closed only between runs, and one run may hold millions of terms. Its dictionary stops at this size.
const MAX_TERM_INDEX_BYTES: usize = 3 * MAX_BYTES;
/// To cut a value and index its tokens takes several times its size. A longer one is stored plain, with the rest of its
/// run, and every search reads its granule.
const MAX_CUT_BYTES: usize = 4 << 20;
/// Values are kept whole if each is used this often, on average.
const WHOLE_VALUE_USES: usize = 16;
/// Plain pages compress to about this fraction, and templates are not compressed. So a run is cut only if its new
/// templates are a smaller fraction of its text.
const PLAIN_COMPRESSION: usize = 5;

/// The distinct values of a run as templates: each one's id and its variables.
pub(super) struct Templated {
    pub(super) ids: Vec<u32>,
    /// `None` if every value is a template of its own.
    pub(super) variables: Option<Strings>,
}

pub(super) struct LexiconBuilder {
    templates: Interner,
    terms: Option<TermIndexBuilder>,
    granules: u32,
    /// Folding is not worth its time in a part that will soon be merged.
    folds: bool,
}

impl LexiconBuilder {
    pub(super) fn new(with_terms: bool, folds: bool) -> Self {
        let terms = with_terms.then(|| TermIndexBuilder::new(MAX_TERM_INDEX_BYTES));
        Self { templates: Interner::default(), terms, granules: 0, folds }
    }

    pub(super) fn granules(&self) -> u32 {
        self.granules
    }

    pub(super) fn is_full(&self) -> bool {
        let bytes = self.templates.strings().data.len() + self.terms.as_ref().map_or(0, TermIndexBuilder::memory);
        bytes >= MAX_BYTES || self.granules >= MAX_GRANULES
    }

    /// Returns the run as templates unless it is better left plain, and the filter of its variables if it has one.
    pub(super) fn add_run(
        &mut self,
        column: &Coded,
        granules: &[Tally],
    ) -> Result<(Option<Templated>, Option<Vec<u8>>), Damage> {
        self.granules += granules.len() as u32;
        let (values, rows) = (&column.values, column.codes.len());
        let is_whole = values.len() <= rows / WHOLE_VALUE_USES && values.iter().all(template::can_be_whole);
        let (mut own, mut ids, mut variables) = (Interner::default(), Vec::new(), Strings::default());
        let (mut template, mut tokens) = (Vec::new(), VariableTokens::default());
        let mut has_uncut = false;
        for value in values.iter() {
            template.clear();
            if value.len() > MAX_CUT_BYTES {
                has_uncut = true;
                self.terms.iter_mut().for_each(|terms| terms.note_unread(&mut tokens));
            } else if is_whole {
                template.extend_from_slice(value);
            } else {
                template::cut(value, &mut template, &mut variables.data, |token| {
                    self.terms.iter_mut().for_each(|terms| terms.note_variable(token, &mut tokens));
                });
            }
            variables.end_string();
            tokens.end_value();
            ids.push(own.intern(&template));
        }
        let own = own.strings();
        let filter = self.terms.as_mut().map(|terms| {
            index_granules(terms, own, &ids, &tokens, granules);
            terms.end_run(rows)
        });
        let filter = filter.filter(|_| !is_whole);
        drop(tokens);

        let new_bytes: usize = own.iter().filter(|template| !self.templates.contains(template)).map(<[u8]>::len).sum();
        let members = granules.iter().flat_map(|granule| &granule.members);
        let plain_bytes: usize = members.map(|&(code, _)| values.get(code as usize).len()).sum();
        if has_uncut || (!is_whole && new_bytes * PLAIN_COMPRESSION > plain_bytes) {
            return Ok((None, filter));
        }
        if self.folds && !is_whole {
            return Ok((Some(self.fold(own, ids, &variables, granules)?), filter));
        }
        let shared_ids: Vec<_> = own.iter().map(|template| self.templates.intern(template)).collect();
        ids.iter_mut().for_each(|id| *id = shared_ids[*id as usize]);
        Ok((Some(Templated { ids, variables: (!is_whole).then_some(variables) }), filter))
    }

    /// `ids` are positions among `templates`. The term index has seen them as they were cut, so it holds no constant.
    fn fold(
        &mut self,
        templates: &Strings,
        mut ids: Vec<u32>,
        variables: &Strings,
        granules: &[Tally],
    ) -> Result<Templated, Damage> {
        let mut rows = vec![0; ids.len()];
        granules.iter().flat_map(|granule| &granule.members).for_each(|&(code, count)| rows[code as usize] += count);
        let mut constants: Vec<_> = templates.iter().map(Constants::new).collect();
        let values = ids.iter().zip(variables.iter()).zip(rows);
        let equal: Vec<_> =
            values.map(|((&id, variables), rows)| constants[id as usize].add(variables, rows)).collect();
        let folded = constants.into_iter().map(Constants::fold).collect::<Result<Vec<_>, _>>()?;

        // For each template, its id in the lexicon as it was cut and as folded, once a value has needed that.
        let (mut shared_ids, mut left) = (vec![[None; 2]; templates.len()], Strings::default());
        for ((id, variables), equal) in ids.iter_mut().zip(variables.iter()).zip(equal) {
            let folded = folded[*id as usize].as_ref().filter(|folded| folded.fits(equal));
            match folded {
                Some(folded) => folded.put_variables(variables, &mut left.data),
                None => left.data.extend_from_slice(variables),
            }
            left.end_string();
            let template = folded.map_or(templates.get(*id as usize), |folded| &folded.template);
            let shared_id = &mut shared_ids[*id as usize][usize::from(folded.is_some())];
            *id = *shared_id.get_or_insert_with(|| self.templates.intern(template));
        }
        Ok(Templated { ids, variables: Some(left) })
    }

    /// The templates, and the term index if there is one.
    pub(super) fn finish(self) -> io::Result<(Vec<u8>, Option<Vec<u8>>)> {
        let templates = Templates::encode(self.templates.strings())?;
        Ok((templates, self.terms.map(TermIndexBuilder::finish).transpose()?))
    }
}

/// Counts each granule's rows by template, so that a template's terms are posted once however many rows share it.
fn index_granules(
    terms: &mut TermIndexBuilder,
    templates: &Strings,
    ids: &[u32],
    tokens: &VariableTokens,
    granules: &[Tally],
) {
    let mut templates: Vec<_> = templates.iter().map(|template| (terms.terms_of(template), 0)).collect();
    for granule in granules {
        for &(code, rows) in &granule.members {
            templates[ids[code as usize] as usize].1 += rows;
            terms.add_variables(tokens, code as usize, rows);
        }
        for &(code, _) in &granule.members {
            if let (template_terms, rows @ 1..) = &mut templates[ids[code as usize] as usize] {
                terms.add_template(template_terms, std::mem::take(rows));
            }
        }
        terms.end_granule();
    }
}
