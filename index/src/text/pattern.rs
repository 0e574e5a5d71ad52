//! `hasToken`, `hasWords`, `LIKE` and `match`: the one implementation, for indexes, row filters and SQL functions alike.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock, Weak};

use grainlog_types::severity::Severity;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::marker::BASE64;
use super::phrase::Phrase;
use super::re2::regex_syntax_of;
use super::template::has_variables;
use super::tokenizer::is_token_byte;

/// An alternation of 30,000 trace ids fits.
const MAX_PATTERN_BYTES: usize = 1 << 20;
/// A compiled pattern may take this much, and so much more for each byte of its text. Only repetition makes a short
/// pattern large, and a query can hold hundreds of short ones.
const COMPILED_BYTES: usize = 1 << 20;
const COMPILED_BYTES_PER_BYTE: usize = 128;
/// The long s and the kelvin sign.
const FOLDING_TO_ASCII: [(&str, u8); 2] = [("\u{17f}", b's'), ("\u{212a}", b'k')];

/// A compiled search of text. Cheap to clone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Source", try_from = "Source")]
pub struct Pattern(Arc<Compiled>);

/// Why a pattern cannot be compiled. Each holds what to tell the user.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    /// The needle of `hasToken` holds a separator.
    #[error("{0}")]
    NotOneToken(String),
    /// A LIKE pattern ends in a lone backslash.
    #[error("{0}")]
    BadEscape(String),
    /// The regular expression is malformed, or too large once compiled.
    #[error("{0}")]
    BadRegex(String),
    /// The pattern's text has this many bytes, which is past the limit.
    #[error("A pattern may have {most} MiB, and this one has {0} bytes", most = MAX_PATTERN_BYTES >> 20)]
    TooLong(usize),
}

#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub(super) enum Source {
    Token {
        needle: Vec<u8>,
        ignore_case: bool,
    },
    Like {
        pattern: Vec<u8>,
        ignore_case: bool,
    },
    /// A LIKE of the text with its ASCII letters in lower case.
    LoweredLike(Vec<u8>),
    Regex(Vec<u8>),
    /// The matches of a [`Phrase`], as it is written, that start or end within a token.
    InnerWords(String),
    /// The levels that have one of these severities. `None` stands for text that is no level.
    Severity(Vec<Option<Severity>>),
}

struct Compiled {
    source: Source,
    matcher: Matcher,
    /// If not, its own bytes could be taken for a template's markers.
    is_utf8: bool,
    /// Empty unless this is a LIKE.
    like: Vec<LikePiece>,
}

enum Matcher {
    Token(Finder<'static>),
    /// In lower case.
    FoldedToken(Vec<u8>),
    Contains(Finder<'static>),
    /// In ASCII's lower case. Compiling a regular expression that ignores case takes as long as a short query does.
    FoldedContains(Finder<'static>),
    Lowered(Pattern),
    Regex(Regex),
    /// Its classes take long to compile, so that waits for the first text that is not ASCII.
    InnerWords(String, OnceLock<Option<Regex>>),
    Severity(Vec<Option<Severity>>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LikePiece {
    Text(Vec<u8>),
    AnyCharacter,
    AnyText,
}

impl Pattern {
    /// `hasToken`, or `hasTokenCaseInsensitive`, which folds ASCII only. An empty needle matches nothing.
    pub fn token(needle: impl AsRef<[u8]>, ignore_case: bool) -> Result<Self, PatternError> {
        Source::Token { needle: needle.as_ref().into(), ignore_case }.try_into()
    }

    /// `LIKE`, or `ILIKE`, which folds Unicode. `_` is one UTF-8 character, and `%` any bytes.
    pub fn like(pattern: impl AsRef<[u8]>, ignore_case: bool) -> Result<Self, PatternError> {
        Source::Like { pattern: pattern.as_ref().into(), ignore_case }.try_into()
    }

    /// `match`: an unanchored regular expression in RE2's syntax, in which `.` matches a newline too.
    pub fn regex(pattern: impl AsRef<[u8]>) -> Result<Self, PatternError> {
        Source::Regex(pattern.as_ref().into()).try_into()
    }

    /// `hasWords`: the patterns of which a text matches one or more just if it has the phrase.
    pub fn words(phrase: &str) -> Result<Vec<Self>, PatternError> {
        let parsed = Phrase::parse(phrase);
        let of_tokens = match (parsed.as_token(), parsed.as_substring()) {
            (Some(token), _) => Self::token(token, true),
            (_, Some(text)) => Self::like([b"%", &*escape_like(text.as_bytes()), b"%"].concat(), true),
            _ => Self::regex(parsed.between_separators()),
        };
        let has_edge = parsed.first_word().or(parsed.last_word()).is_some();
        [of_tokens].into_iter().chain(has_edge.then(|| Source::InnerWords(phrase.into()).try_into())).collect()
    }

    /// Matches the levels that have one of these severities. `None` stands for text that is no level.
    pub fn severities(wanted: Vec<Option<Severity>>) -> Result<Self, PatternError> {
        Source::Severity(wanted).try_into()
    }

    /// The pattern that matches a text just if this one matches its `lower`. A regular expression has none.
    pub fn before_lowering(&self) -> Option<Self> {
        match &self.0.source {
            // No capital is left in lower case.
            Source::Token { needle, ignore_case: false } if needle.iter().any(u8::is_ascii_uppercase) => {
                Self::token("", false).ok()
            }
            Source::Token { needle, .. } => Self::token(needle, true).ok(),
            Source::Like { pattern, ignore_case: false } => Source::LoweredLike(pattern.clone()).try_into().ok(),
            Source::Like { .. } | Source::LoweredLike(_) => Some(self.clone()),
            Source::Regex(_) | Source::InnerWords(_) | Source::Severity(_) => None,
        }
    }

    /// Whether the text passes. Indexes must agree with this.
    pub fn matches(&self, text: &[u8]) -> bool {
        let stands_alone = |start: usize, len: usize| {
            let is_token = |byte: Option<&u8>| byte.is_some_and(|&byte| is_token_byte(byte));
            !is_token(text[..start].last()) && !is_token(text.get(start + len))
        };
        match &self.0.matcher {
            Matcher::Token(finder) => {
                let len = finder.needle().len();
                len > 0 && finder.find_iter(text).any(|start| stands_alone(start, len))
            }
            Matcher::FoldedToken(needle) => needle.first().is_some_and(|&first| {
                memchr::memchr2_iter(first, first.to_ascii_uppercase(), text).any(|start| {
                    let found = text.get(start..start + needle.len());
                    found.is_some_and(|found| stands_alone(start, needle.len()) && found.eq_ignore_ascii_case(needle))
                })
            }),
            Matcher::Contains(finder) => finder.find(text).is_some(),
            Matcher::FoldedContains(finder) => finder.find(&folded_to_ascii(text)).is_some(),
            Matcher::Lowered(pattern) => pattern.matches(&text.to_ascii_lowercase()),
            Matcher::Regex(regex) => regex.is_match(text),
            Matcher::InnerWords(regex, compiled) => {
                // Only its size could make it fail, and the pattern of the same phrase's tokens has been compiled.
                let compile = || RegexBuilder::new(regex).size_limit(usize::MAX).build().ok();
                !text.is_ascii() && compiled.get_or_init(compile).as_ref().is_some_and(|regex| regex.is_match(text))
            }
            Matcher::Severity(wanted) => wanted.contains(&Severity::of(text)),
        }
    }

    /// Whether the pattern matches whatever fills the template's variables.
    ///
    /// A marker is part of a token, and in a LIKE only `%` can pass over it, so a match of the template itself carries
    /// over to the text. A regular expression's match carries over if it took no marker, and looked at none: only a word
    /// boundary, which takes a marker for a separator, looks at a neighbour that a variable could change.
    pub(crate) fn matches_every_filling(&self, template: &[u8]) -> bool {
        let (source, regex) = match (&self.0.source, &self.0.matcher) {
            (Source::Regex(source), Matcher::Regex(regex)) => (source, regex),
            (Source::InnerWords(_) | Source::Severity(_), _) => return false,
            _ => return self.0.is_utf8 && self.matches(template),
        };
        let reach = usize::from(source.windows(2).any(|pair| matches!(pair, br"\b" | br"\B")));
        regex.find_iter(template).any(|found| {
            !has_variables(&template[found.start().saturating_sub(reach)..template.len().min(found.end() + reach)])
        })
    }

    /// Whether no variable can be part of a match, so that the template matches just if its texts do. A token with a
    /// variable in it has a digit, is all hex, is not UTF-8, or lies in base64.
    pub(crate) fn ignores_variables(&self, template: &[u8]) -> bool {
        matches!(&self.0.source, Source::Token { needle, .. }
            if self.0.is_utf8 && !needle.iter().any(u8::is_ascii_digit) && !needle.iter().all(u8::is_ascii_hexdigit))
            && !template.contains(&BASE64)
    }

    /// Whether the pattern matches every text that has this term among its tokens.
    pub(super) fn matches_every_holder(&self, term: &[u8]) -> bool {
        let floats = matches!(&self.0.like[..], [LikePiece::AnyText, .., LikePiece::AnyText]);
        (floats || matches!(self.0.source, Source::Token { .. })) && self.0.is_utf8 && self.matches(term)
    }

    /// What every match starts with, and whether every text that starts so is a match.
    pub(crate) fn prefix(&self) -> (&[u8], bool) {
        match (&self.0.source, &self.0.like[..]) {
            (Source::Like { ignore_case: false, .. }, [LikePiece::Text(prefix), rest @ ..]) => {
                (prefix, rest == [LikePiece::AnyText])
            }
            (_, pieces) => (b"", pieces == [LikePiece::AnyText]),
        }
    }

    pub(super) fn source(&self) -> &Source {
        &self.0.source
    }

    pub(super) fn like_pieces(&self) -> &[LikePiece] {
        &self.0.like
    }
}

impl TryFrom<Source> for Pattern {
    type Error = PatternError;

    /// A search of every field puts one pattern to hundreds of columns. While it is in use, they all share it.
    fn try_from(source: Source) -> Result<Self, PatternError> {
        thread_local! {
            /// By the hash of each one's source.
            static IN_USE: RefCell<HashMap<u64, Weak<Compiled>>> = RefCell::default();
        }
        let (hash, known) = IN_USE.with_borrow(|all| {
            let hash = all.hasher().hash_one(&source);
            (hash, all.get(&hash).and_then(Weak::upgrade).filter(|known| known.source == source))
        });
        if let Some(known) = known {
            return Ok(Self(known));
        }
        let new = Self::compile(source)?;
        IN_USE.with_borrow_mut(|all| {
            if all.len() == all.capacity() {
                all.retain(|_, pattern| pattern.strong_count() > 0);
                all.reserve(all.len());
            }
            all.insert(hash, Arc::downgrade(&new.0));
        });
        Ok(new)
    }
}

impl Pattern {
    fn compile(source: Source) -> Result<Self, PatternError> {
        let mut like = Vec::new();
        let matcher = match &source {
            Source::Token { needle, .. } if !needle.iter().all(|&byte| is_token_byte(byte)) => {
                let needle = String::from_utf8_lossy(needle);
                return Err(PatternError::NotOneToken(format!(
                    "The needle '{needle}' holds a separator, so it is not one token. \
                     Use hasAllTokens, which splits its needle, or LIKE"
                )));
            }
            Source::Token { needle, ignore_case: true } => Matcher::FoldedToken(needle.to_ascii_lowercase()),
            Source::Token { needle, .. } => Matcher::Token(Finder::new(needle).into_owned()),
            Source::Like { pattern, ignore_case } => {
                like = parse_like(pattern)?;
                match &like[..] {
                    [LikePiece::AnyText, LikePiece::Text(text), LikePiece::AnyText] if !ignore_case => {
                        Matcher::Contains(Finder::new(text).into_owned())
                    }
                    [LikePiece::AnyText, LikePiece::Text(text), LikePiece::AnyText] if text.is_ascii() => {
                        Matcher::FoldedContains(Finder::new(&text.to_ascii_lowercase()).into_owned())
                    }
                    pieces => Matcher::Regex(compile(&like_as_regex(pieces, *ignore_case), pattern)?),
                }
            }
            Source::LoweredLike(pattern) => {
                like = parse_like(pattern)?;
                Matcher::Lowered(Self::like(pattern, false)?)
            }
            Source::Regex(pattern) => Matcher::Regex(compile_regex(pattern)?),
            Source::InnerWords(phrase) => {
                let regex = Phrase::parse(phrase).within_tokens();
                let no_edge = || PatternError::BadRegex(format!("'{phrase:.200}' neither starts nor ends with a word"));
                Matcher::InnerWords(regex.ok_or_else(no_edge)?, OnceLock::new())
            }
            Source::Severity(wanted) => Matcher::Severity(wanted.clone()),
        };
        let is_utf8 = str::from_utf8(source.text()).is_ok();
        Ok(Self(Arc::new(Compiled { source, matcher, is_utf8, like })))
    }
}

impl Source {
    fn text(&self) -> &[u8] {
        match self {
            Self::Token { needle: text, .. }
            | Self::Like { pattern: text, .. }
            | Self::LoweredLike(text)
            | Self::Regex(text) => text,
            Self::InnerWords(phrase) => phrase.as_bytes(),
            Self::Severity(_) => b"",
        }
    }
}

impl From<Pattern> for Source {
    fn from(pattern: Pattern) -> Self {
        pattern.0.source.clone()
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = match &self.0.source {
            Source::Token { ignore_case: false, .. } => "hasToken",
            Source::Token { .. } => "hasTokenCaseInsensitive",
            Source::Like { ignore_case: false, .. } => "like",
            Source::Like { .. } => "ilike",
            Source::LoweredLike(_) => "lowered like",
            Source::Regex(_) => "match",
            Source::InnerWords(_) => "inner words",
            Source::Severity(wanted) => return write!(f, "severity{wanted:?}"),
        };
        write!(f, "{function}('{}')", self.0.source.text().escape_ascii())
    }
}

/// The text with each character that Unicode folds to an ASCII letter as that letter in lower case.
pub(super) fn folded_to_ascii(text: &[u8]) -> Vec<u8> {
    let mut folded = text.to_ascii_lowercase();
    for (wide, letter) in FOLDING_TO_ASCII.iter().filter(|_| !text.is_ascii()) {
        let (mut narrowed, mut copied) = (Vec::new(), 0);
        for start in memchr::memchr_iter(wide.as_bytes()[0], &folded) {
            if folded[start..].starts_with(wide.as_bytes()) {
                narrowed.extend(folded[copied..start].iter().chain([letter]));
                copied = start + wide.len();
            }
        }
        folded.splice(..copied, narrowed);
    }
    folded
}

/// The regular expression that [`Pattern::regex`] searches with, for callers that need its groups.
pub fn compile_regex(pattern: impl AsRef<[u8]>) -> Result<Regex, PatternError> {
    let pattern = pattern.as_ref();
    check_length(pattern)?;
    compile(&regex_syntax_of(pattern), pattern)
}

fn check_length(pattern: &[u8]) -> Result<(), PatternError> {
    if pattern.len() > MAX_PATTERN_BYTES { Err(PatternError::TooLong(pattern.len())) } else { Ok(()) }
}

fn compile(regex: &str, as_written: &[u8]) -> Result<Regex, PatternError> {
    let limit = COMPILED_BYTES + COMPILED_BYTES_PER_BYTE * as_written.len();
    RegexBuilder::new(regex).size_limit(limit).build().map_err(|error| {
        // The lines before the last draw the rewritten pattern, which the user never wrote.
        let (error, as_written) = (error.to_string(), String::from_utf8_lossy(as_written));
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        PatternError::BadRegex(format!(
            "Cannot compile the regular expression or pattern '{as_written:.200}': {reason}"
        ))
    })
}

/// The LIKE pattern that matches just this text.
pub fn escape_like(text: &[u8]) -> Vec<u8> {
    text.iter().flat_map(|&byte| br"\%_".contains(&byte).then_some(b'\\').into_iter().chain([byte])).collect()
}

/// A backslash escapes `%`, `_` and itself. Before anything else it is an ordinary character.
fn parse_like(pattern: &[u8]) -> Result<Vec<LikePiece>, PatternError> {
    check_length(pattern)?;
    let mut pieces = Vec::new();
    let mut bytes = pattern.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        let literal = match byte {
            b'%' | b'_' => {
                let wildcard = if byte == b'%' { LikePiece::AnyText } else { LikePiece::AnyCharacter };
                if byte == b'_' || pieces.last() != Some(&wildcard) {
                    pieces.push(wildcard);
                }
                continue;
            }
            b'\\' if bytes.peek().is_none() => {
                let pattern = String::from_utf8_lossy(pattern);
                return Err(PatternError::BadEscape(format!(
                    "The LIKE pattern '{pattern}' ends in an unfinished escape"
                )));
            }
            b'\\' => bytes.next_if(|next| matches!(next, b'%' | b'_' | b'\\')).unwrap_or(b'\\'),
            other => other,
        };
        match pieces.last_mut() {
            Some(LikePiece::Text(text)) => text.push(literal),
            _ => pieces.push(LikePiece::Text(vec![literal])),
        }
    }
    Ok(pieces)
}

fn like_as_regex(pieces: &[LikePiece], ignore_case: bool) -> String {
    // Leaving an end unanchored, in place of a wildcard, lets the regex engine search for the literal.
    let is_open = |piece: Option<&LikePiece>| piece == Some(&LikePiece::AnyText);
    let mut regex = String::from(if ignore_case { "(?si)" } else { "(?s)" });
    regex += if is_open(pieces.first()) { "" } else { r"\A" };
    for (position, piece) in pieces.iter().enumerate() {
        match piece {
            LikePiece::Text(text) => {
                for chunk in text.utf8_chunks() {
                    regex += &regex::escape(chunk.valid());
                    regex.extend(chunk.invalid().iter().map(|byte| format!(r"(?-u:\x{byte:02x})")));
                }
            }
            LikePiece::AnyCharacter => regex += ".",
            LikePiece::AnyText if position == 0 || position == pieces.len() - 1 => {}
            LikePiece::AnyText => regex += "(?-u:.)*",
        }
    }
    regex + if is_open(pieces.last()) { "" } else { r"\z" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_matches_only_whole() {
        let has =
            |needle, ignore_case, text: &str| Pattern::token(needle, ignore_case).unwrap().matches(text.as_bytes());
        assert!(has("retry", false, "retrying no_retry") && has("ReTry", true, "retrying, RETRY"));
        assert!(!has("retry", false, "retrying Retry") && !has("caf", false, "café") && !has("É", true, "é"));
        assert!(!has("", false, "a  b") && !has("", true, ""));
        assert!(Pattern::token("a_b", false).unwrap_err().to_string().contains("hasAllTokens"));
    }

    #[test]
    fn a_regex_is_proved_on_a_template_only_if_it_matches_the_text() {
        let proves = |regex: &str, text: &str| {
            let (pattern, mut template) = (Pattern::regex(regex).unwrap(), Vec::new());
            crate::template::cut(text.as_bytes(), &mut template, &mut Vec::new(), &mut Vec::new());
            let is_proved = pattern.matches_every_filling(&template);
            assert!(!is_proved || pattern.matches(text.as_bytes()), "{regex} on {text}");
            is_proved
        };
        assert!(proves(r"(?i)(^|\W)TOOK($|\W)", "it took 15 ms") && proves(r"\btook\b", "it took 15 ms"));
        assert!(!proves(r"ssh\b", "ssh2") && !proves(r"took \d", "took 15 ms"));
        let pieces = ["", "^", "$", r"\b", r"\B", "s", r"\W", "(?-u:[^0-9])", "(?m)$"];
        for number in 0..pieces.len().pow(3) {
            let regex: String = (0..3).map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).collect();
            ["s2", "15s", "7", "s 42 s", " 1\n", "é1é"].iter().for_each(|text| _ = proves(&regex, text));
        }
    }

    #[test]
    fn ignoring_case_in_an_ascii_needle_agrees_with_the_regex_engine() {
        let cases = (0..0x80u8).flat_map(|byte| super::super::fragment::cases_of(byte.into()).ranges().to_vec());
        let wide = cases.flat_map(|range| range.start()..=range.end()).filter(|case| !case.is_ascii());
        let known = FOLDING_TO_ASCII.iter().flat_map(|(wide, _)| wide.chars());
        assert_eq!(wide.collect::<std::collections::BTreeSet<_>>(), known.collect());

        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["s", "K", "i", "[", "{", "\u{17f}", "\u{212a}", "İ", "ı", "Ł", "™"];
        let mut some = |kinds: usize, most: usize| -> String {
            (0..random.usize(1..=most)).map(|_| pieces[random.usize(..kinds)]).collect()
        };
        for _ in 0..40 {
            let like = format!("%{}%", some(5, 3));
            let regex = Regex::new(&like_as_regex(&parse_like(like.as_bytes()).unwrap(), true)).unwrap();
            let pattern = Pattern::like(&like, true).unwrap();
            for text in (0..200).map(|_| some(pieces.len(), 12)) {
                assert_eq!(pattern.matches(text.as_bytes()), regex.is_match(text.as_bytes()), "{like} on {text}");
            }
        }
    }

    #[test]
    fn a_token_that_ignores_variables_matches_a_template_just_if_it_matches_the_text() {
        let mut random = fastrand::Rng::with_seed(2);
        let pieces = ["x", "X", "g", "beef", "0", "0x", "é", " ", " ", " 12345678-beef-0000-4a1b-0123456789ab "];
        let needles = ["x", "g", "xg", "beef", "beefg", "xbeef", "é", "0x", "g0", ""];
        let patterns =
            needles.iter().flat_map(|needle| [false, true].map(|fold| Pattern::token(needle, fold).unwrap()));
        let patterns: Vec<_> = patterns.filter(|pattern| pattern.ignores_variables(b"")).collect();
        assert_eq!(patterns.len(), 12);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut template = Vec::new();
            crate::template::cut(text.as_bytes(), &mut template, &mut Vec::new(), &mut Vec::new());
            for pattern in &patterns {
                assert_eq!(pattern.matches(&template), pattern.matches(text.as_bytes()), "{pattern:?} on {text}");
            }
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_match_themselves() {
        let like =
            |pattern: &[u8], ignore_case, text: &[u8]| Pattern::like(pattern, ignore_case).unwrap().matches(text);
        assert!(like(b"CAF\xe9%", true, b"caf\xe9 \xff") && !like(b"caf\xc9", true, b"caf\xe9"));
        assert!(
            like(b"\xc3%", false, "é".as_bytes()) && like(b"a%c", false, b"a\xf8c") && !like(b"a_c", false, b"a\xf8c")
        );
        assert!(Pattern::token(b"A\xff", true).unwrap().matches(b"- a\xff -"));
        let regex = Pattern::regex(b"^[\xf0-\xff]+.\\Q\xe9.\\E$").unwrap();
        assert!(regex.matches(b"\xf8\xff\x80\xe9.") && !regex.matches(b"\xe0\x80\xe9."));
    }

    #[test]
    fn like_knows_wildcards_escapes_and_unicode_case() {
        for (pattern, ignore_case, text, matches) in [
            ("", false, "", true),
            ("%", false, "a\nb", true),
            ("a_c", false, "aéc", true),
            ("a__c", false, "aéc", false),
            ("a%c", false, "abcd", false),
            (r"%5\%", false, "95%", true),
            (r"%5\%", false, "950", false),
            (r"a\b", false, r"a\b", true),
            ("%.*%", false, "ab", false),
            ("CAFÉ%", true, "café au lait", true),
            ("%k%", true, "5 \u{212a}", true),
        ] {
            assert_eq!(Pattern::like(pattern, ignore_case).unwrap().matches(text.as_bytes()), matches, "{pattern}");
        }
        assert!(matches!(Pattern::like("a\\", false), Err(PatternError::BadEscape(_))));
    }
}
