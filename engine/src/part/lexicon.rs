//! A lexicon: the templates and the term index that consecutive runs of a String column share.
//!
//! Each run is stored in one of three ways, chosen from its data. With few distinct values, each value is a template
//! of its own. Otherwise the text is cut into templates and variables. If even those hardly repeat, pages are plain.
//! The term index is the same in all three.

use std::io;

use grainlog_index::template::Template;
use grainlog_index::{Damage, TermIndexBuilder, VariableTokens, template};

use super::packing::{CutRun, Packer, Uses, pack_as_ids};
use crate::codec::TemplatesBuilder;
use crate::column::{Coded, Strings, Tally};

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

/// The distinct values of a run as templates: each one's id and its fields.
pub(super) struct Templated {
    pub(super) ids: Vec<u32>,
    /// `None` if every value is a template of its own.
    pub(super) variables: Option<Strings>,
}

pub(super) struct LexiconBuilder {
    templates: TemplatesBuilder,
    packer: Packer,
    terms: Option<TermIndexBuilder>,
    granules: u32,
    /// Such a table is large, and no other run needs it. A page is read with all its lexicon's templates.
    has_id_table: bool,
}

impl LexiconBuilder {
    pub(super) fn new(with_terms: bool, _is_merged: bool) -> Self {
        let terms = with_terms.then(|| TermIndexBuilder::new(MAX_TERM_INDEX_BYTES));
        Self {
            templates: TemplatesBuilder::default(),
            packer: Packer::default(),
            terms,
            granules: 0,
            has_id_table: false,
        }
    }

    pub(super) fn granules(&self) -> u32 {
        self.granules
    }

    pub(super) fn is_full(&self) -> bool {
        let bytes =
            self.templates.bytes().max(self.packer.bytes()) + self.terms.as_ref().map_or(0, TermIndexBuilder::memory);
        bytes >= MAX_BYTES || self.granules >= MAX_GRANULES || self.has_id_table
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
        let (mut cut, mut tokens) = (CutRun::default(), VariableTokens::default());
        let (mut template, mut own_tokens, mut has_uncut) = (Vec::new(), Vec::new(), false);
        for value in values.iter() {
            template.clear();
            if value.len() > MAX_CUT_BYTES {
                has_uncut = true;
                self.terms.iter_mut().for_each(|terms| terms.note_unread(&mut tokens));
            } else if is_whole {
                template.extend_from_slice(value);
            } else {
                template::cut(value, &mut template, &mut cut.variables.data, &mut own_tokens);
                if let Some(terms) = &mut self.terms {
                    own_tokens.iter().for_each(|&token| terms.note_variable(token, &mut tokens));
                }
                own_tokens.clear();
            }
            cut.variables.end_string();
            tokens.end_value();
            cut.ids.push(cut.templates.intern(&template));
        }
        let own = cut.templates.strings();
        let filter = self.terms.as_mut().map(|terms| {
            index_granules(terms, own, &cut.ids, &tokens, granules);
            terms.end_run(rows)
        });
        drop((tokens, own_tokens));
        if is_whole {
            let ids = values.iter().map(|text| self.templates.add(Template { text, fields: &[] }, u32::MAX));
            return Ok(((!has_uncut).then(|| Templated { ids: ids.collect(), variables: None }), None));
        }

        let new_bytes: usize = own.iter().filter(|template| !self.packer.knows(template)).map(<[u8]>::len).sum();
        let (mut uses, mut plain_bytes) = (vec![Uses::default(); values.len()], 0);
        for &(code, count) in granules.iter().flat_map(|granule| &granule.members) {
            let uses = &mut uses[code as usize];
            (uses.rows, uses.pages) = (uses.rows + count, uses.pages + 1);
            plain_bytes += values.get(code as usize).len();
        }
        if has_uncut || new_bytes * PLAIN_COMPRESSION > plain_bytes {
            return Ok((None, filter));
        }
        // The term index has seen the templates as they were cut, so it holds no constant that a layout folds.
        let as_ids = pack_as_ids(&cut, &uses, &mut self.templates);
        self.has_id_table |= as_ids.is_some();
        let (ids, fields) = as_ids.unwrap_or_else(|| self.packer.pack(&cut, &uses, &mut self.templates));
        Ok((Some(Templated { ids, variables: Some(fields) }), filter))
    }

    /// The templates, and the term index if there is one.
    pub(super) fn finish(self) -> io::Result<(Vec<u8>, Option<Vec<u8>>)> {
        Ok((self.templates.finish()?, self.terms.map(TermIndexBuilder::finish).transpose()?))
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
