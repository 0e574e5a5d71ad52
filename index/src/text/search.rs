//! What a pattern needs of a text, in terms that templates and the term dictionary can rule out.

use std::cmp::Reverse;

use memchr::memmem::Finder;

use super::fragment::{Fragment, Piece};
use super::marker::{self, MIXED};
use super::pattern::{LikePiece, Pattern, Source, folded_to_ascii};
use super::phrase::{EdgeWord, Phrase};
use super::re2::regex_syntax_of;
use super::regex_literals::{MAX_ALTERNATIVES, RegexLiterals};
use super::stored_token::StoredToken;
use super::template::{self, VariableToken};
use super::tokenizer::{is_token_byte, tokens};
use super::uuid;
use super::variables::decimal_head;
use crate::Scalar;
use crate::skip::hash;

/// Each token that is sought walks the term dictionary once.
const MAX_TOKENS: usize = 6;

/// A text can match only if it meets one of the alternatives.
pub(crate) struct TextSearch {
    pub(super) alternatives: Vec<Alternative>,
    pub(super) pattern: Option<Pattern>,
}

/// One way to match, such as a branch of a regular expression: the text must hold all its pieces and tokens.
pub(super) struct Alternative {
    pieces: Vec<Fragment>,
    pub(super) tokens: Vec<TokenNeed>,
}

/// Some token of the text must match `fragment`.
pub(super) struct TokenNeed {
    pub(super) fragment: Fragment,
    /// Whether what is sought is an [inner word](super::script) of a token, and not a token.
    pub(super) is_inner_word: bool,
    /// If the whole token is known, its key in the bloom filter of variables.
    pub(super) variable_hash: Option<u64>,
    /// The whole token is known to be UTF-8 with no digit, so no mixed variable is it.
    is_word: bool,
    /// If the token is sought within a whole UUID, the keys of that UUID's first and last group.
    pub(super) uuid_hashes: Option<[u64; 2]>,
    /// If the token may start with anything, and what it must hold is ASCII, that in lower case.
    pub(super) middle: Option<Finder<'static>>,
    /// If enough is known to seek it among stored variables.
    stored: Option<StoredToken>,
}

impl TextSearch {
    /// `None` if nothing can be ruled out.
    pub(crate) fn for_pattern(pattern: &Pattern) -> Option<Self> {
        let alternatives = match pattern.source() {
            Source::Token { needle, ignore_case } => {
                let token = TokenNeed::new(Piece { text: needle, at_start: true, at_end: true }, *ignore_case);
                // Only ASCII is folded here, which the hash allows for.
                let token =
                    TokenNeed { stored: StoredToken::new(needle), variable_hash: Some(token_hash(needle)), ..token };
                vec![Alternative { pieces: Vec::new(), tokens: vec![token] }]
            }
            like @ (Source::Like { .. } | Source::LoweredLike(_)) => {
                let ignore_case = !matches!(like, Source::Like { ignore_case: false, .. });
                let all = pattern.like_pieces();
                let pieces = all.iter().enumerate().filter_map(|(position, piece)| match piece {
                    LikePiece::Text(text) => {
                        Some(Piece { text, at_start: position == 0, at_end: position + 1 == all.len() })
                    }
                    _ => None,
                });
                vec![Alternative::new(&pieces.collect::<Vec<_>>(), ignore_case)]
            }
            Source::Regex(regex) => {
                let hir = regex_syntax::ParserBuilder::new().utf8(false).build().parse(&regex_syntax_of(regex)).ok()?;
                RegexLiterals::of(&hir).iter().map(Alternative::of_branch).collect()
            }
            Source::InnerWords(phrase) => Alternative::at_inner_words(&Phrase::parse(phrase)),
            Source::Severity(_) => return None,
        };
        Some(Self { alternatives, pattern: Some(pattern.clone()) })
    }

    pub(crate) fn for_members(members: &[Vec<u8>]) -> Option<Self> {
        if members.len() > MAX_ALTERNATIVES {
            return None;
        }
        let whole = |text: &Vec<u8>| Alternative::new(&[Piece { text, at_start: true, at_end: true }], false);
        Some(Self { alternatives: members.iter().map(whole).collect(), pattern: None })
    }

    /// The tokens that every match holds, and that can be sought among stored variables. The rarest come first.
    pub(crate) fn stored_tokens(&self) -> impl Iterator<Item = &StoredToken> {
        let needs = if let [only] = &self.alternatives[..] { &only.tokens[..] } else { &[] };
        needs.iter().filter_map(|need| need.stored.as_ref())
    }

    pub(crate) fn may_match(&self, template: &[u8]) -> bool {
        let seeks_inner_words = matches!(self.pattern.as_ref().map(Pattern::source), Some(Source::InnerWords(_)));
        if seeks_inner_words && marker::is_always_ascii(template) {
            return false;
        }
        self.alternatives.iter().any(|Alternative { pieces, tokens: needs }| match &pieces[..] {
            [] => needs.iter().all(|need| tokens(template).any(|token| need.may_be(token))),
            pieces => pieces.iter().all(|piece| piece.may_match(template)),
        })
    }
}

impl Alternative {
    fn new(pieces: &[Piece<'_>], ignore_case: bool) -> Self {
        Self {
            pieces: pieces.iter().take(MAX_TOKENS).map(|&piece| Fragment::new(piece, ignore_case)).collect(),
            tokens: TokenNeed::all_in(pieces, ignore_case),
        }
    }

    /// What bounds a regular expression's literal bounds a token, and need not be an end of the text.
    fn of_branch(branch: &RegexLiterals) -> Self {
        let bounded: Vec<_> = branch.pieces().collect();
        let loose = bounded.iter().take(MAX_TOKENS).map(|&piece| Piece { at_start: false, at_end: false, ..piece });
        Self {
            pieces: loose.map(|piece| Fragment::new(piece, branch.ignore_case)).collect(),
            tokens: TokenNeed::all_in(&bounded, branch.ignore_case),
        }
    }

    /// One for each choice of the phrase's ends that lie within a token. The inner words come first among its tokens,
    /// as most indexes have none, and then the others need not be looked up.
    fn at_inner_words(phrase: &Phrase) -> Vec<Self> {
        let edges = [phrase.first_word(), phrase.last_word()];
        let is_one_word = phrase.filled_pieces().eq(edges[0].map(|word| word.text));
        let choices = [[true, false], [false, true], [true, true]].into_iter();
        let possible = choices.filter(|is_inner| (0..2).all(|end| !is_inner[end] || edges[end].is_some()));
        let alternative = |is_inner: [bool; 2]| {
            let inner = (0..2).filter_map(|end| Some(TokenNeed::inner(edges[end].filter(|_| is_inner[end])?, end)));
            let between = phrase.pieces_between(is_inner);
            let between: Vec<_> =
                between.map(|(text, [at_start, at_end])| Piece { text: text.as_bytes(), at_start, at_end }).collect();
            let loose =
                phrase.filled_pieces().map(|text| Piece { text: text.as_bytes(), at_start: false, at_end: false });
            Self {
                pieces: loose.take(MAX_TOKENS).map(|piece| Fragment::new(piece, true)).collect(),
                tokens: inner.chain(TokenNeed::all_in(&between, true)).collect(),
            }
        };
        possible.take(if is_one_word { 1 } else { usize::MAX }).map(alternative).collect()
    }
}

impl TokenNeed {
    fn all_in(pieces: &[Piece<'_>], ignore_case: bool) -> Vec<Self> {
        let (mut tokens, is_separator) = (Vec::new(), |byte: &&u8| !is_token_byte(**byte));
        for piece in pieces {
            let last = piece.text.iter().filter(is_separator).count();
            tokens.extend(piece.text.split(|byte| is_separator(&byte)).enumerate().map(|(position, text)| Piece {
                text,
                at_start: piece.at_start || position > 0,
                at_end: piece.at_end || position < last,
            }));
        }
        // A lone character of a token rules out too little to be worth every posting that it would read.
        tokens.retain(|token| token.text.len() > usize::from(!(token.at_start && token.at_end)));
        // The end of a number or an id could be that of any variable, and seeking it would walk the whole dictionary.
        if tokens.iter().any(|token| token.at_start) {
            tokens.retain(|token| token.at_start || !is_number_or_id(token.text));
        }
        // A number or an id is rarer than a word, and a long token than a short one.
        tokens
            .sort_by_key(|token| Reverse((token.at_start && token.at_end && has_digit(token.text), token.text.len())));
        tokens.dedup();
        // A value that is one UUID can hold a piece this long only by being it.
        let uuid = pieces.iter().find_map(|piece| piece.text.get(..uuid::CHARACTERS));
        let [first, .., last] = uuid::GROUPS;
        let uuid_hashes = uuid.map(|uuid| [first, last].map(|group| variable_hash(&uuid[group])));
        tokens.into_iter().take(MAX_TOKENS).map(|token| Self { uuid_hashes, ..Self::new(token, ignore_case) }).collect()
    }

    fn new(token: Piece<'_>, ignore_case: bool) -> Self {
        let is_whole = token.at_start && token.at_end;
        let variable_hash = (is_whole && (token.text.is_ascii() || !ignore_case)).then(|| token_hash(token.text));
        let is_word = is_whole && !has_digit(token.text) && template::can_be_whole(token.text);
        // Even where case is ignored, no character beyond ASCII can stand for a hex digit.
        let is_variable = is_whole && !is_word && (!ignore_case || token.text.iter().all(u8::is_ascii_hexdigit));
        let stored = match token.text {
            whole if is_variable => StoredToken::new(whole),
            start if token.at_start => StoredToken::starting_with(start),
            _ => None,
        };
        let middle = (!token.at_start && token.text.is_ascii())
            .then(|| Finder::new(&token.text.to_ascii_lowercase()).into_owned());
        let fragment = Fragment::new(token, ignore_case);
        Self { fragment, is_inner_word: false, variable_hash, is_word, uuid_hashes: None, middle, stored }
    }

    /// For the word at the start of a phrase if `end` is 0, and at its end if that is 1.
    fn inner(word: EdgeWord<'_>, end: usize) -> Self {
        let [at_start, at_end] = [0, 1].map(|own| own == end || !word.is_partial);
        let need = Self::new(Piece { text: word.text.as_bytes(), at_start, at_end }, true);
        Self { is_inner_word: true, middle: None, stored: None, ..need }
    }

    fn may_be(&self, token: &[u8]) -> bool {
        match *token {
            [MIXED] => !self.is_word,
            [marker] => self.fragment.may_match(&[marker::of_uuid_groups(marker).unwrap_or(marker)]),
            _ => self.fragment.may_match(token),
        }
    }
}

fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

fn is_number_or_id(text: &[u8]) -> bool {
    has_digit(text) && text.iter().all(u8::is_ascii_hexdigit)
}

/// Any token's key in the filter of variables. Where case is ignored, an ASCII needle matches a few other characters.
pub(super) fn token_hash(token: &[u8]) -> u64 {
    if token.is_ascii() { variable_hash(token) } else { variable_hash(&folded_to_ascii(token)) }
}

/// A shaped token's key in the filter of variables, and so part of the stored format. It is of letters and digits,
/// which one bit puts in lower case, so that one filter serves searches that mind case and those that do not.
#[inline]
pub(super) fn variable_hash(token: &[u8]) -> u64 {
    if token.len() <= 3 && token.iter().all(u8::is_ascii_digit) {
        // The filter is exact for keys this small.
        return decimal_head(token);
    }
    let (words, rest) = token.as_chunks();
    let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte | 0x20));
    let words = words.iter().map(|word| u64::from_le_bytes(*word) | u64::from_le_bytes([0x20; 8]));
    words.chain([last]).fold(0, |state, word| hash(Scalar::Word(state ^ word)))
}

/// `None` if the text has no token that the filter of variables would hold.
pub(crate) fn longest_variable_hash(text: &[u8]) -> Option<u64> {
    let mut tokens = Vec::new();
    template::cut(text, &mut Vec::new(), &mut Vec::new(), &mut tokens);
    let shaped = tokens.into_iter().filter_map(|token| match token {
        VariableToken::Shaped(token) => Some(token),
        VariableToken::Mixed(_) => None,
    });
    shaped.max_by_key(|token| token.len()).map(variable_hash)
}
