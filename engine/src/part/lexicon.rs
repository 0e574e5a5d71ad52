//! A lexicon: the templates and the term index that consecutive runs of a String column share.
//!
//! Each run is stored in one of three ways, chosen from its data. With few distinct values, each value is a template
//! of its own. Otherwise the text is cut into templates and variables. If even those hardly repeat, pages are plain.
//! The term index is the same in all three.

use std::io;

use grainlog_index::template::Template;
use grainlog_index::{TermIndexBuilder, VariableTokens, template};

use super::packing::{CutRun, Packer, Uses, pack_as_ids};
use crate::codec::TemplatesBuilder;
use crate::codec::text::Numeral;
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
/// Plain pages compress to about this fraction, and templates often not at all. So a run is cut only if its new
/// templates are a smaller fraction of its text.
const PLAIN_COMPRESSION: usize = 5;
/// A page of numerals is searched as fast as one of numbers, so a false hit of its filter costs little.
const SMALL_NUMBERS_RATE: f64 = 0.03;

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
    pub(super) fn new(with_terms: bool) -> Self {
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
            self.templates.bytes().max(self.packer.memory()) + self.terms.as_ref().map_or(0, TermIndexBuilder::memory);
        bytes >= MAX_BYTES || self.granules >= MAX_GRANULES || self.has_id_table
    }

    /// Returns the run as templates unless it is better left plain, and the filter of its variables if it has one.
    pub(super) fn add_run(&mut self, column: &Coded, granules: &[Tally]) -> (Option<Templated>, Option<Vec<u8>>) {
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
            if Numeral::are_all_small(values) {
                terms.end_run().finish(SMALL_NUMBERS_RATE)
            } else {
                terms.end_run().finish_automatic(rows)
            }
        });
        drop((tokens, own_tokens));
        if is_whole {
            let ids = values.iter().map(|text| self.templates.add(Template { text, fields: &[] }, u32::MAX));
            return ((!has_uncut).then(|| Templated { ids: ids.collect(), variables: None }), None);
        }

        let new_bytes: usize = own.iter().filter(|template| !self.packer.knows(template)).map(<[u8]>::len).sum();
        let (mut uses, mut plain_bytes) = (vec![Uses::default(); values.len()], 0);
        for &(code, count) in granules.iter().flat_map(|granule| &granule.members) {
            let uses = &mut uses[code as usize];
            (uses.rows, uses.pages) = (uses.rows + count, uses.pages + 1);
            plain_bytes += values.get(code as usize).len();
        }
        if has_uncut || new_bytes * PLAIN_COMPRESSION > plain_bytes {
            return (None, filter);
        }
        // The term index has seen the templates as they were cut, so it holds no constant that a layout folds.
        let as_ids = pack_as_ids(&cut, &uses, &mut self.templates);
        self.has_id_table |= as_ids.is_some();
        // A plain page holds these as numbers, whose encodings follow their spread better than a template's field.
        if as_ids.is_none() && values.iter().all(|value| Numeral::parse(value).is_some()) {
            return (None, filter);
        }
        let (ids, fields) = as_ids.unwrap_or_else(|| self.packer.pack(&cut, &uses, &mut self.templates));
        (Some(Templated { ids, variables: Some(fields) }), filter)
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

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use grainlog_index::{
        ByteReader, ColumnId, ColumnTest, Comparison, Condition, Domain, Literal, Node, Pattern, Predicate, Scalar,
    };

    use super::*;
    use crate::codec::text::{self, TextPage};
    use crate::codec::{TemplateFindings, Templates};

    const PAGE_ROWS: usize = 128;

    /// One lexicon's templates, and each page with its rows.
    struct Stored<'a> {
        templates: Vec<u8>,
        pages: Vec<(Vec<u8>, &'a [Vec<u8>])>,
    }

    fn store(rows: &[Vec<u8>], run_pages: usize) -> Stored<'_> {
        let (mut lexicon, mut pages) = (LexiconBuilder::new(true), Vec::new());
        for run in rows.chunks(run_pages * PAGE_ROWS) {
            let column = Coded::intern(run.len(), |row| Some(&run[row]));
            let spans = (0..run.len()).step_by(PAGE_ROWS).map(|start| start..run.len().min(start + PAGE_ROWS));
            let tallies = column.tally(spans);
            let templated = lexicon.add_run(&column, &tallies).0;
            let payloads = templated.as_ref().map_or(Some(&column.values), |templated| templated.variables.as_ref());
            for (tally, rows) in tallies.iter().zip(run.chunks(PAGE_ROWS)) {
                let (codes, mut page) = (tally.members.iter().map(|&(code, _)| code as usize), Vec::new());
                let ids: Option<Vec<_>> =
                    templated.as_ref().map(|all| codes.clone().map(|code| all.ids[code].into()).collect());
                let payloads: Vec<_> = codes.filter_map(|code| Some(payloads?.get(code))).collect();
                text::encode(ids.as_deref(), &payloads, &tally.positions, &mut page).unwrap();
                pages.push((page, rows));
            }
        }
        Stored { templates: lexicon.finish().unwrap().0, pages }
    }

    impl Stored<'_> {
        fn bytes(&self) -> usize {
            self.templates.len() + self.pages.iter().map(|(page, _)| page.len()).sum::<usize>()
        }

        /// Some rows of each page come back, and are filtered as their values are.
        fn check(&self, predicate: &Predicate, random: &mut Rng) {
            let condition = Condition::bind(predicate, &|_| Some(Domain::Bytes)).unwrap();
            let [Node::Leaf(leaf)] = condition.nodes() else { panic!("one test is one leaf") };
            let (templates, findings) = (Templates::open(&self.templates).unwrap(), TemplateFindings::default());
            for (page, values) in &self.pages {
                let page = TextPage::parse(ByteReader::new(page), values.len(), templates).unwrap();
                let (one_in, mut read) = ([1, 1, 3, 40][random.usize(..4)], Strings::default());
                let mut rows: Vec<_> = (0..values.len() as u32).filter(|_| random.u8(..one_in) == 0).collect();
                page.read(&rows, &mut read).unwrap();
                assert!(read.iter().eq(rows.iter().map(|&row| &values[row as usize])));
                let passes = |&row: &u32| leaf.passes(Some(Scalar::Bytes(&values[row as usize])));
                let passing: Vec<_> = rows.iter().copied().filter(passes).collect();
                page.retain(leaf, Some(&findings), &mut rows).unwrap();
                assert_eq!(rows, passing, "{predicate:?}");
            }
        }
    }

    /// `#` becomes a digit, `@` a hex digit, `*` a character of base64, `?` any byte, and `$` a number that drifts.
    fn draw(shape: &[u8], drift: usize, random: &mut Rng) -> Vec<u8> {
        let expand = |&byte: &u8| match byte {
            b'#' => vec![random.digit(10) as u8],
            b'@' => vec![random.digit(16) as u8],
            b'*' => vec![if random.u8(..32) == 0 { b'/' } else { random.alphanumeric() as u8 }],
            b'?' => vec![random.u8(..)],
            b'$' => (drift + random.usize(..40)).to_string().into(),
            other => vec![other],
        };
        shape.iter().flat_map(expand).collect()
    }

    const UUID: &[u8] = b"@@@@@@@@-@@@@-4@@@-a@@@-@@@@@@@@@@@@";

    /// Each value is used about `uses` times, within `spread` rows.
    fn rows(shapes: &[&[u8]], count: usize, (uses, spread): (usize, usize), random: &mut Rng) -> Vec<Vec<u8>> {
        let value = |row: usize| {
            let number = (row + random.usize(..spread)) / uses;
            let random = &mut Rng::with_seed(number as u64);
            draw(shapes[random.usize(..shapes.len())], number, random)
        };
        (0..count).map(value).collect()
    }

    #[test]
    fn pages_of_any_bytes_come_back_and_are_filtered_as_their_values_are() {
        let shapes: [&[u8]; 14] = [
            b"$",
            b"-$.#1",
            b"0.0#",
            UUID,
            b"@@@@@@@@@@@@@@@@",
            b"",
            b"ssh2 from 10.0.#.$ took #.## ms",
            b"ssh2 gave #0# to x#k, 0x@@@ at ##:0#",
            b"key=******************************== for ###############",
            b"caf\xe9 \xf8# of ??",
            b"\xff\xfb",
            b"beef @@@@ and @@@@@@@@-@@@@-4@@@-a@@@-@@@@@@@@@@@@ disk",
            b"disk full",
            b"????????",
        ];
        for seed in 0..std::env::var("GRAINLOG_SEEDS").map_or(30, |seeds| seeds.parse().unwrap()) {
            let random = &mut Rng::with_seed(seed);
            let shapes: Vec<_> = (0..random.usize(1..5)).map(|_| shapes[random.usize(..shapes.len())]).collect();
            let repeats = [(1, 1), (4, 1), (4, 400), (40, 1)][random.usize(..4)];
            let rows = rows(&shapes, random.usize(1..1200), repeats, random);
            let stored = store(&rows, random.usize(1..9));
            for _ in 0..8 {
                let text = &rows[random.usize(..rows.len())];
                let tokens: Vec<_> = grainlog_index::tokens(text).chain([&b"7"[..]]).collect();
                let piece = text[random.usize(..=text.len())..].iter().take(12).filter(|&&byte| byte != b'\\');
                let like: Vec<_> = b"%".iter().chain(piece).chain(b"%").copied().collect();
                let test = match random.u8(..4) {
                    3 => {
                        let member = |_| Literal::Bytes(rows[random.usize(..rows.len())].clone());
                        ColumnTest::In((0..40).map(member).collect())
                    }
                    0 => ColumnTest::Compare(Comparison::Equal, Literal::Bytes(text.clone())),
                    1 => ColumnTest::Text(Pattern::token(tokens[random.usize(..tokens.len())], random.bool()).unwrap()),
                    _ => ColumnTest::Text(Pattern::like(like, random.bool()).unwrap()),
                };
                let test = Predicate::Column(ColumnId(1), test);
                stored.check(&if random.u8(..4) == 0 { Predicate::Not(Box::new(test)) } else { test }, random);
            }
        }
    }

    #[test]
    fn no_changed_byte_of_a_page_or_a_template_causes_a_panic() {
        let random = &mut Rng::with_seed(1);
        let rows = rows(
            &[UUID, b"from 10.0.#.$ at 0x@@@ for x#k#", b"key ************************ ###############"],
            100,
            (2, 1),
            random,
        );
        let Stored { templates, pages } = store(&rows, 1);
        let test = Predicate::Column(ColumnId(1), ColumnTest::Text(Pattern::token("17", false).unwrap()));
        let condition = Condition::bind(&test, &|_| Some(Domain::Bytes)).unwrap();
        let [Node::Leaf(leaf)] = condition.nodes() else { panic!("one test is one leaf") };
        let read = |[templates, page]: &[Vec<u8>; 2]| {
            let page = TextPage::parse(ByteReader::new(page), rows.len(), Templates::open(templates)?)?;
            let mut all: Vec<_> = (0..rows.len() as u32).collect();
            let (one, every) = (page.read(&[77], &mut Strings::default()), page.read(&all, &mut Strings::default()));
            page.retain(leaf, Some(&TemplateFindings::default()), &mut all).and(one).and(every)
        };
        let refusals = (0..1500).filter(|round| {
            let mut stored = [templates.clone(), pages[0].0.clone()];
            let at = random.usize(..stored[round % 2].len().min(300));
            stored[round % 2][at] = [0, 0xff, random.u8(..8), random.u8(..)][random.usize(..4)];
            read(&stored).is_err()
        });
        assert!(refusals.count() > 0);
    }

    #[test]
    fn ids_take_little_more_than_their_bytes() {
        let (random, base64) = (&mut Rng::with_seed(1), [b'*'; 200]);
        let every_row = Predicate::Column(ColumnId(1), ColumnTest::Text(Pattern::like("%", false).unwrap()));
        for (shape, repeats, most_bytes) in [
            (UUID, (1, 1), 16.3),
            (UUID, (4, 1), 4.5),
            // These recur in other pages than their own.
            (UUID, (8, 1000), 4.0),
            (b"from 10.##.1##.$", (1, 1), 3.5),
            (b"$.#", (1, 1), 1.5),
            (&base64, (1, 1), 151.5),
        ] {
            let rows = rows(&[shape], 4096, repeats, random);
            let stored = store(&rows, 64);
            stored.check(&every_row, random);
            let bytes = stored.bytes() as f64 / rows.len() as f64;
            assert!(bytes < most_bytes, "{bytes} for {}", shape.escape_ascii());
        }
    }
}
