//! The token index: a term dictionary with postings, and a bloom filter of variables for each run.
//!
//! A term is a token of a template, such as `refused` or `ssh#`, or the whole of a mixed variable. Numbers and ids
//! would swamp a dictionary, so it knows only their shape, and the bloom filter tells one from another. A posting
//! counts the rows of a granule that hold the term, which bounds a search from below as well as from above.
//!
//! A value that is one UUID has only its first and last group in the filter. Its rows are also posted under a term for
//! the three short groups, which a search for the whole UUID settles by the other two.
//!
//! A term that is too long or is not UTF-8, or that comes when the dictionary is full, is left out. Its rows are posted
//! under the **stand-in**, the marker of a mixed variable, which to a search is a shape that any token may have. Its hash
//! goes to the bloom filter, so a search for a whole token still rules granules out, and only one for a piece reads them.
//!
//! Each [inner word](super::script) of a token is a term too, after the byte 01. One that has a digit is left out as
//! above, and posted under 01 and the stand-in.
//!
//! ```text
//! granules u32, with bit 31 set if there is a word list and bit 30 if inner words are terms; dictionary length u64
//! dictionary: an FST from each term to the offset of its list
//! if there is a word list: its length u32, and the bytes that `word_list` has
//! lists: [length varint][a posting for each granule with the term]. Terms that always go together share one.
//! posting: twice its rows varint, plus 1 unless its granule follows the last one's; if so, granules since that varint
//! ```

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use hashbrown::HashMap;
use tantivy_fst::MapBuilder;
use tantivy_fst::raw::Fst;

use super::fragment::Fragment;
use super::marker::{self, MIXED, UUID_GROUP};
use super::script::each_inner_word;
use super::search::{Alternative, TextSearch, TokenNeed, token_hash, variable_hash};
use super::template::{self, VariableToken};
use super::{tokens, word_list};
use crate::skip::probe_bloom;
use crate::{BloomBuilder, ByteReader, Damage, Pattern, RowBounds, Section, put_bytes, put_varint};

const HEADER_BYTES: usize = 12;
/// Far more than any writer gives an index. A search allocates for each granule, so a wrong count must not reach it.
const MAX_GRANULES: usize = 1 << 20;
const MALFORMED: Damage = Damage("a term dictionary is malformed");
/// Longer tokens are data and not words. Each would take more than its own size, and slow every search for a piece.
const MAX_TERM_BYTES: usize = 64;
const MAX_LENGTH_BYTES: usize = 5;
const HAS_WORD_LIST: u32 = 1 << 31;
/// Format 1 lacks it.
const HAS_INNER_WORDS: u32 = 1 << 30;
/// A word list is kept if the postings take this many times its size, so that it adds little.
const POSTINGS_PER_WORD_LIST: usize = 8;
const STAND_IN: &[u8] = &[MIXED];
/// Starts the term of an inner word. It is a separator, so no token has it.
const INNER: u8 = 1;
const INNER_STAND_IN: &[u8] = &[INNER, MIXED];

/// Builds the term index of some consecutive runs, a granule at a time.
pub struct TermIndexBuilder {
    max_memory: usize,
    ids: HashMap<Vec<u8>, u32>,
    terms: Vec<Postings>,
    /// The terms that the open granule holds.
    open_terms: Vec<u32>,
    granules: u32,
    variables: BloomBuilder,
    memory: usize,
}

#[derive(Default)]
struct Postings {
    list: Vec<u8>,
    last_granule: u32,
    open_rows: u32,
}

/// The variable tokens of a list of values, worked out once however many granules hold each value.
#[derive(Default)]
pub struct VariableTokens {
    hashes: Vec<u64>,
    mixed_terms: Vec<u32>,
    /// Where each value's tokens end in the two lists.
    ends: Vec<(usize, usize)>,
    /// The values whose tokens were never looked at.
    unread: Vec<usize>,
}

/// The terms of one template, worked out once however many rows share it.
#[derive(Default)]
pub struct TemplateTerms {
    ids: Vec<u32>,
    /// Of the terms that are left out of the dictionary.
    hashes: Vec<u64>,
}

impl VariableTokens {
    fn start(&self, value: usize) -> (usize, usize) {
        value.checked_sub(1).map_or((0, 0), |previous| self.ends[previous])
    }

    /// Closes the open value, and opens the next.
    pub fn end_value(&mut self) {
        // A row counts once for a term, however often it repeats it.
        let start = self.start(self.ends.len()).1;
        if self.mixed_terms.len() > start + 1 {
            let mut own = self.mixed_terms.split_off(start);
            own.sort_unstable();
            own.dedup();
            self.mixed_terms.append(&mut own);
        }
        self.ends.push((self.hashes.len(), self.mixed_terms.len()));
    }
}

impl TermIndexBuilder {
    /// The dictionary takes no new term once [`Self::memory`] has reached `max_memory`.
    pub fn new(max_memory: usize) -> Self {
        let (ids, terms, open_terms, variables) = Default::default();
        Self { max_memory, ids, terms, open_terms, granules: 0, variables, memory: 0 }
    }

    /// The terms of a template, for [`Self::add_template`].
    pub fn terms_of(&mut self, template: &[u8]) -> TemplateTerms {
        let mut terms = TemplateTerms::default();
        // A mixed variable is a term by its own text, which `note_variable` is given.
        for token in tokens(template).filter(|token| *token != [MIXED]) {
            terms.ids.push(match marker::of_uuid_groups(token[0]) {
                Some(groups) => self.id(&[groups]),
                None => self.id_or_stand_in(token, &mut terms.hashes),
            });
            // `ssh2` is one word, though its marker is not ASCII.
            if !marker::is_always_ascii(token) {
                self.note_inner_words(token, &mut terms.ids, &mut terms.hashes);
            }
        }
        if matches!(*template, [only] if marker::of_uuid_groups(only).is_some()) {
            terms.ids.push(self.id(&[UUID_GROUP]));
        }
        terms.ids.sort_unstable();
        terms.ids.dedup();
        terms
    }

    /// If the term is left out, its hash is added to `hashes`.
    #[inline]
    fn id_or_stand_in(&mut self, term: &[u8], hashes: &mut Vec<u64>) -> u32 {
        if self.has_room_for(term) {
            return self.id(term);
        }
        hashes.push(token_hash(term));
        self.id(STAND_IN)
    }

    #[inline]
    fn has_room_for(&self, term: &[u8]) -> bool {
        term.len() <= MAX_TERM_BYTES && (self.memory < self.max_memory || self.ids.contains_key(term))
    }

    #[inline]
    fn note_inner_words(&mut self, token: &[u8], ids: &mut Vec<u32>, hashes: &mut Vec<u64>) {
        each_inner_word(token, |word| {
            let term = [&[INNER], word].concat();
            let is_kept = !word.iter().any(u8::is_ascii_digit) && self.has_room_for(&term);
            hashes.extend((!is_kept).then(|| token_hash(word)));
            ids.push(self.id(if is_kept { &term } else { INNER_STAND_IN }));
        });
    }

    fn id(&mut self, term: &[u8]) -> u32 {
        *self.ids.entry_ref(term).or_insert_with(|| {
            self.memory += term.len() + 2 * size_of::<Postings>();
            self.terms.push(Postings::default());
            self.terms.len() as u32 - 1
        })
    }

    /// Records that so many more rows of the open granule have a template with these terms.
    #[inline]
    pub fn add_template(&mut self, terms: &TemplateTerms, rows: u32) {
        terms.hashes.iter().for_each(|&hash| self.variables.add_hash(hash));
        self.add_rows(&terms.ids, rows);
    }

    #[inline]
    fn add_rows(&mut self, terms: &[u32], rows: u32) {
        for &term in terms {
            let postings = &mut self.terms[term as usize];
            if postings.open_rows == 0 {
                self.open_terms.push(term);
            }
            postings.open_rows += rows;
        }
    }

    /// Adds a token to the open value of `tokens`.
    #[inline]
    pub fn note_variable(&mut self, token: VariableToken<'_>, tokens: &mut VariableTokens) {
        let token = match token {
            VariableToken::Shaped(token) => return tokens.hashes.push(variable_hash(token)),
            VariableToken::Mixed(token) => token,
        };
        if template::can_be_whole(token) {
            tokens.mixed_terms.push(self.id_or_stand_in(token, &mut tokens.hashes));
        } else {
            tokens.hashes.push(token_hash(token));
            tokens.mixed_terms.push(self.id(STAND_IN));
        }
        self.note_inner_words(token, &mut tokens.mixed_terms, &mut tokens.hashes);
    }

    /// Takes the open value of `tokens` to hold any token at all, so that every search reads its granules.
    pub fn note_unread(&mut self, tokens: &mut VariableTokens) {
        tokens.mixed_terms.extend([STAND_IN, INNER_STAND_IN].map(|term| self.id(term)));
        tokens.unread.push(tokens.ends.len());
    }

    /// Records that so many more rows of the open granule hold the variables of this value.
    #[inline]
    pub fn add_variables(&mut self, tokens: &VariableTokens, value: usize, rows: u32) {
        let (start, end) = (tokens.start(value), tokens.ends[value]);
        tokens.hashes[start.0..end.0].iter().for_each(|&hash| self.variables.add_hash(hash));
        self.add_rows(&tokens.mixed_terms[start.1..end.1], rows);
        if tokens.unread.contains(&value) {
            self.variables.add_everything();
        }
    }

    /// Posts the open granule's counts, and opens the next.
    pub fn end_granule(&mut self) {
        self.memory += 3 * self.open_terms.len();
        for term in self.open_terms.drain(..) {
            let postings = &mut self.terms[term as usize];
            let gap = self.granules - postings.last_granule;
            put_varint(&mut postings.list, u64::from(postings.open_rows) << 1 | u64::from(gap != 1));
            if gap != 1 {
                put_varint(&mut postings.list, gap.into());
            }
            (postings.last_granule, postings.open_rows) = (self.granules, 0);
        }
        self.variables.end_granule();
        self.granules += 1;
    }

    /// The bloom filter of the variables since the last run ended.
    pub fn end_run(&mut self) -> BloomBuilder {
        std::mem::take(&mut self.variables)
    }

    /// About how many bytes the builder holds.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The bytes of a [`TermIndex`].
    pub fn finish(self) -> std::io::Result<Vec<u8>> {
        self.finish_with(POSTINGS_PER_WORD_LIST)
    }

    pub(crate) fn finish_with(self, postings_per_word_list: usize) -> std::io::Result<Vec<u8>> {
        let mut terms: Vec<_> = self.ids.into_iter().collect();
        terms.sort_unstable();
        let words = word_list::encode(terms.iter().map(|(term, _)| &term[..]).filter(|term| term[0] != INNER));
        let (mut dictionary, mut lists, mut offsets) = (MapBuilder::memory(), Vec::new(), HashMap::new());
        for (term, id) in terms {
            let offset = offsets.entry(&self.terms[id as usize].list).or_insert_with_key(|list| {
                let offset = lists.len() as u64;
                put_bytes(&mut lists, list);
                offset
            });
            dictionary.insert(term, *offset).map_err(std::io::Error::other)?;
        }
        let dictionary = dictionary.into_inner().map_err(std::io::Error::other)?;
        let (flag, words) = match u32::try_from(words.len()) {
            Ok(len) if words.len() * postings_per_word_list <= lists.len() => {
                (HAS_WORD_LIST, [&len.to_le_bytes(), &words[..]].concat())
            }
            _ => (0, Vec::new()),
        };
        let head = self.granules | flag | HAS_INNER_WORDS;
        let header = [&head.to_le_bytes()[..], &(dictionary.len() as u64).to_le_bytes()].concat();
        Ok([header, dictionary, words, lists].concat())
    }
}

/// A stored term index, read in place.
pub struct TermIndex<'a> {
    section: Section<'a>,
    granules: usize,
    dictionary: Fst<&'a [u8]>,
    /// Where the word list is, if there is one.
    words: Option<Range<usize>>,
    lists_start: usize,
    has_inner_words: bool,
}

/// What one term index says of one leaf: for each alternative of its search, the counts for each token needed.
pub struct TermMatches(Vec<Vec<TokenCounts>>);

impl TermMatches {
    /// Whether each alternative needs a token that none of these granules has a term for.
    pub(crate) fn rule_out(&self, granules: Range<usize>) -> bool {
        let is_absent = |token: &TokenCounts| {
            let is_zero = |counts: &Counts| counts.spelled | counts.shaped | counts.uuids == 0;
            token.by_granule.is_empty()
                || token.by_granule.get(granules.clone()).is_some_and(|own| own.iter().all(is_zero))
        };
        self.0.iter().all(|tokens| tokens.iter().any(is_absent))
    }
}

struct TokenCounts {
    /// Empty if no term matched.
    by_granule: Vec<Counts>,
    variable_hash: Option<u64>,
    uuid_hashes: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    /// Rows that are sure to match the whole pattern.
    certain: u32,
    /// Rows with a matching term that is spelled out, some perhaps counted twice.
    spelled: u32,
    /// Rows with a term such as `ssh#`, which matches only if its variable has the right value.
    shaped: u32,
    /// Rows that are one UUID, in whose short groups the token may be.
    uuids: u32,
}

impl<'a> TermIndex<'a> {
    /// Reads the dictionary. A term's postings are read when a search finds it.
    pub fn open(section: Section<'a>) -> Result<Self, Damage> {
        let mut header = ByteReader::new(section.read(0, HEADER_BYTES)?);
        let (head, dictionary_bytes) = (header.u32()?, header.u64()? as usize);
        let granules = (head & !(HAS_WORD_LIST | HAS_INNER_WORDS)) as usize;
        if granules > MAX_GRANULES {
            return Err(MALFORMED);
        }
        let bytes = section.read(HEADER_BYTES, dictionary_bytes)?;
        let dictionary = guarded(|| Fst::new(bytes))?.map_err(|_| MALFORMED)?;
        let (mut lists_start, mut words) = (HEADER_BYTES + dictionary_bytes, None);
        if head & HAS_WORD_LIST != 0 {
            let start = lists_start + size_of::<u32>();
            lists_start = start + ByteReader::new(section.read(lists_start, size_of::<u32>())?).u32()? as usize;
            words = Some(start..lists_start);
        }
        Ok(Self { section, granules, dictionary, words, lists_start, has_inner_words: head & HAS_INNER_WORDS != 0 })
    }

    /// `None` if some match needs no token.
    pub(crate) fn find(&self, search: &TextSearch) -> Result<Option<TermMatches>, Damage> {
        let is_unknown = |alternative: &Alternative| {
            alternative.tokens.first().is_none_or(|first| first.is_inner_word && !self.has_inner_words)
        };
        if search.alternatives.iter().any(is_unknown) {
            return Ok(None);
        }
        let counts_of = |alternative: &Alternative| {
            let mut counts = Vec::<TokenCounts>::new();
            for need in &alternative.tokens {
                // One token that no row has rules the whole alternative out.
                if counts.last().is_none_or(|last| !last.by_granule.is_empty()) {
                    counts.push(guarded(|| self.count(need, search.pattern.as_ref()))??);
                }
            }
            Ok(counts)
        };
        Ok(Some(TermMatches(search.alternatives.iter().map(counts_of).collect::<Result<_, _>>()?)))
    }

    fn count(&self, need: &TokenNeed, pattern: Option<&Pattern>) -> Result<TokenCounts, Damage> {
        let mut by_granule = Vec::new();
        self.each_term(need, |term, offset| {
            by_granule.resize(self.granules, Counts::default());
            let is_certain = pattern.is_some_and(|pattern| pattern.matches_every_holder(term));
            let is_shaped = template::has_variables(term);
            let start = self.lists_start.saturating_add(offset as usize);
            let mut list = self.list(start)?;
            let mut granule = 0usize;
            while !list.rest().is_empty() {
                let posting = list.varint()?;
                granule = granule.saturating_add(if posting & 1 == 1 { list.size()? } else { 1 });
                let rows = (posting >> 1) as u32;
                let counts = by_granule.get_mut(granule).ok_or(Damage::OUT_OF_BOUNDS)?;
                let sum = match is_shaped {
                    true if term == [UUID_GROUP] => &mut counts.uuids,
                    true => &mut counts.shaped,
                    false => &mut counts.spelled,
                };
                *sum = sum.saturating_add(rows);
                counts.certain = counts.certain.max(if is_certain { rows } else { 0 });
            }
            Ok(())
        })?;
        Ok(TokenCounts { by_granule, variable_hash: need.variable_hash, uuid_hashes: need.uuid_hashes })
    }

    fn list(&self, start: usize) -> Result<ByteReader<'a>, Damage> {
        let head = self.section.read(start, self.section.len.saturating_sub(start).min(MAX_LENGTH_BYTES))?;
        let mut reader = ByteReader::new(head);
        let length = reader.size()?;
        Ok(ByteReader::new(self.section.read(start + head.len() - reader.rest().len(), length)?))
    }

    /// Gives each matching term and the offset of its list, in no order.
    fn each_term(
        &self,
        need: &TokenNeed,
        mut visit: impl FnMut(&[u8], u64) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        let Some((words, middle)) = self.words.as_ref().zip(need.middle.as_ref()) else {
            return self.walk(need, visit);
        };
        let likely = word_list::likely_holders(self.section.read(words.start, words.len())?, middle);
        let mut matching = likely.into_iter().filter(|term| need.fragment.may_match(term));
        matching.try_for_each(|term| visit(term, self.dictionary.get(term).ok_or(MALFORMED)?.value()))
    }

    /// A substring's search visits every node, and the FST's own stream spends most of its time on keeping order and
    /// bounds.
    fn walk(&self, need: &TokenNeed, mut visit: impl FnMut(&[u8], u64) -> Result<(), Damage>) -> Result<(), Damage> {
        let (mut term, mut branches, fragment) = (Vec::new(), Vec::new(), &need.fragment);
        let (mut node, mut state, mut offset) = (self.dictionary.root(), Fragment::START, 0u64);
        if need.is_inner_word {
            let Some(edge) = node.find_input(INNER).map(|position| node.transition(position)) else { return Ok(()) };
            (node, offset) = (self.dictionary.node(edge.addr), edge.out.value());
        }
        loop {
            if node.is_final() && fragment.is_match(state) {
                visit(&term, offset.wrapping_add(node.final_output().value()))?;
            }
            let mut next = None;
            for edge in node.transitions() {
                let state = fragment.accept(state, edge.inp);
                // A node is written after those it leads to, so any other edge could close a cycle.
                if edge.addr >= node.addr() {
                    return Err(MALFORMED);
                } else if state.can_match() && edge.inp != INNER {
                    let branch = (term.len(), edge.inp, edge.addr, state, offset.wrapping_add(edge.out.value()));
                    branches.extend(next.replace(branch));
                }
            }
            let Some((depth, byte, address, next_state, next_offset)) = next.or_else(|| branches.pop()) else {
                return Ok(());
            };
            term.truncate(depth);
            term.push(byte);
            (node, state, offset) = (self.dictionary.node(address), next_state, next_offset);
        }
    }
}

/// The FST's reader trusts its bytes, and panics on wrong ones. It only reads, so nothing is left half done.
fn guarded<T>(read: impl FnOnce() -> T) -> Result<T, Damage> {
    panic::catch_unwind(AssertUnwindSafe(read)).map_err(|_| MALFORMED)
}

/// A term index's matches, as they bear on one of its runs.
pub struct RunTerms<'a> {
    /// From [`TermIndex::search`].
    pub matches: &'a TermMatches,
    /// Where the run starts among the index's granules.
    pub first_granule: usize,
    /// From [`TermIndexBuilder::end_run`], if the run was cut into templates and variables.
    pub variables: Option<Section<'a>>,
}

impl RunTerms<'_> {
    /// The mask of the granules that may hold all these variables.
    fn holders(&self, hashes: impl IntoIterator<Item = u64>) -> Result<u64, Damage> {
        let Some(filter) = self.variables else { return Ok(u64::MAX) };
        hashes.into_iter().try_fold(u64::MAX, |all, hash| Ok(all & probe_bloom(filter, &[hash], u64::MAX)?))
    }

    pub(crate) fn tighten(&self, bounds: &mut [RowBounds]) -> Result<(), Damage> {
        let mut any = vec![RowBounds::exactly(0); bounds.len()];
        for alternative in
            self.matches.0.iter().filter(|tokens| tokens.iter().all(|token| !token.by_granule.is_empty()))
        {
            let mut all = vec![RowBounds::unknown(u32::MAX); bounds.len()];
            for token in alternative {
                let counts = token.by_granule.get(self.first_granule..).and_then(|rest| rest.get(..bounds.len()));
                let counts = counts.ok_or(Damage::OUT_OF_BOUNDS)?;
                let has_variable =
                    self.holders(token.variable_hash.filter(|_| counts.iter().any(|counts| counts.shaped > 0)))?;
                let has_uuid = self.holders(
                    token.uuid_hashes.filter(|_| counts.iter().any(|counts| counts.uuids > 0)).into_iter().flatten(),
                )?;
                for (granule, (all, counts)) in all.iter_mut().zip(counts).enumerate() {
                    let within = |mask: u64, rows: u32| if mask >> granule & 1 == 1 { rows } else { 0 };
                    let variable = within(has_variable, counts.shaped).saturating_add(within(has_uuid, counts.uuids));
                    all.tighten(RowBounds {
                        at_least: counts.certain,
                        at_most: counts.spelled.saturating_add(variable),
                    });
                }
            }
            any.iter_mut().zip(all).for_each(|(any, all)| *any = any.or(all, u32::MAX));
        }
        bounds.iter_mut().zip(any).for_each(|(bounds, any)| bounds.tighten(any));
        Ok(())
    }
}
