//! Tests of text against patterns. Each goes through the index's own [`Pattern`], so that rows and indexes agree.

use arrow::array::Array;
use grainlog_index::{Pattern, PatternError, compile_regex, escape_like, tokens};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use regex::bytes::Regex;

use crate::call::{ArgumentKind, Call};
use crate::column::{Lists, Texts, flags, integer_column, strings};
use crate::compare::Side;
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("hasToken", bind),
    define("hasTokenCaseInsensitive", bind),
    define("hasAnyTokens", has_tokens).or(&["hasAnyToken"]),
    define("hasAllTokens", has_tokens).or(&["hasAllToken"]),
    define("hasWords", has_words),
    define("like", bind),
    define("notLike", bind),
    define("ilike", bind),
    define("notILike", bind),
    define("match", bind).or(&["regexp_matches", "regexp_like"]),
    define("multiMatchAny", bind),
    define("multiSearchAny", bind),
    define("matchAnyElement", |call| in_any_element(call, Syntax::Regex)),
    define("startsWith", |call| affix(call, <[u8]>::starts_with)).or(&["starts_with"]),
    define("endsWith", |call| affix(call, <[u8]>::ends_with)).or(&["ends_with"]),
];

/// How a function reads its second argument.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    Token { ignores_case: bool },
    Tokens { needs_all: bool },
    Words,
    Like { ignores_case: bool, is_negated: bool },
    Regex,
    AnyRegex,
    AnySubstring,
    Prefix,
    Suffix,
}

/// Patterns of which any or all must match. No pattern at all matches nothing.
pub(crate) struct Matcher {
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) needs_all: bool,
    pub(crate) is_negated: bool,
}

impl Syntax {
    pub(crate) fn of_function(name: &str) -> Option<Self> {
        Some(match name {
            "hasToken" => Self::Token { ignores_case: false },
            "hasTokenCaseInsensitive" => Self::Token { ignores_case: true },
            "hasAnyTokens" => Self::Tokens { needs_all: false },
            "hasAllTokens" => Self::Tokens { needs_all: true },
            "hasWords" => Self::Words,
            "like" => Self::Like { ignores_case: false, is_negated: false },
            "notLike" => Self::Like { ignores_case: false, is_negated: true },
            "ilike" => Self::Like { ignores_case: true, is_negated: false },
            "notILike" => Self::Like { ignores_case: true, is_negated: true },
            "match" => Self::Regex,
            "multiMatchAny" => Self::AnyRegex,
            "multiSearchAny" => Self::AnySubstring,
            "startsWith" => Self::Prefix,
            "endsWith" => Self::Suffix,
            _ => return None,
        })
    }

    fn check(self, needle: &ColumnType) -> Result<()> {
        let is_text = ArgumentKind::String.includes(needle);
        let is_list = matches!(needle, ColumnType::Array(item) if ArgumentKind::String.includes(item) || **item == ColumnType::Nothing);
        let (fits, wanted) = match self {
            Self::Tokens { .. } => (is_text || is_list, "a String or an Array of them"),
            Self::AnyRegex | Self::AnySubstring => (is_list, "an Array of Strings"),
            _ => (is_text, "a String"),
        };
        let message = || format!("What is searched for must be {wanted}, not {needle}");
        if fits { Ok(()) } else { Err(Error::new(ErrorCode::IllegalTypeOfArgument, message())) }
    }

    pub(crate) fn compile(self, Side(column, ty): Side<'_>, row: usize) -> Result<Matcher> {
        self.check(ty)?;
        let is_list = ArgumentKind::Array.includes(ty);
        let needles = if is_list { Lists::of(&column.slice(row, 1))?.items } else { column.slice(row, 1) };
        let needles: Vec<_> =
            if needles.is_empty() { Vec::new() } else { strings(&needles)?.iter().flatten().collect() };
        let needs_all = matches!(self, Self::Tokens { needs_all: true });
        let is_one_token = |needle: &&[u8]| tokens(needle).next() == Some(*needle);
        let needles = match self {
            // A list holds whole tokens, so an element with a separator in it is in no text.
            Self::Tokens { .. } if is_list && needs_all && !needles.iter().all(is_one_token) => Vec::new(),
            Self::Tokens { .. } if is_list => needles.into_iter().filter(is_one_token).collect(),
            Self::Tokens { .. } => needles.into_iter().flat_map(tokens).collect(),
            _ => needles,
        };
        let patterns = needles.into_iter().map(|needle| self.patterns(needle).map_err(pattern_error));
        let is_negated = matches!(self, Self::Like { is_negated: true, .. });
        Ok(Matcher { patterns: patterns.collect::<Result<Vec<_>>>()?.concat(), needs_all, is_negated })
    }

    fn patterns(self, needle: &[u8]) -> Result<Vec<Pattern>, PatternError> {
        let between =
            |before: &[u8], after: &[u8]| Pattern::like([before, &escape_like(needle), after].concat(), false);
        let only = match self {
            Self::Words => return Pattern::words(&String::from_utf8_lossy(needle)),
            Self::Token { ignores_case } => Pattern::token(needle, ignores_case),
            Self::Tokens { .. } => Pattern::token(needle, false),
            Self::Like { ignores_case, .. } => Pattern::like(needle, ignores_case),
            Self::Regex | Self::AnyRegex => Pattern::regex(needle),
            Self::AnySubstring => between(b"%", b"%"),
            Self::Prefix => between(b"", b"%"),
            Self::Suffix => between(b"%", b""),
        };
        Ok(vec![only?])
    }
}

impl Matcher {
    fn matches(&self, text: &[u8]) -> bool {
        self.decide(|pattern| pattern.matches(text))
    }

    fn decide(&self, is_found: impl Fn(&Pattern) -> bool) -> bool {
        let mut found = self.patterns.iter().map(is_found);
        let matches =
            if self.needs_all { found.len() > 0 && found.all(|found| found) } else { found.any(|found| found) };
        matches != self.is_negated
    }
}

pub(super) fn constant_regex(call: Call<'_>, at: usize) -> Result<Regex> {
    compile_regex(call.constant_bytes(at)?).map_err(pattern_error)
}

fn pattern_error(error: PatternError) -> Error {
    let code = match error {
        PatternError::NotOneToken(_) => ErrorCode::BadArguments,
        PatternError::BadEscape(_) => ErrorCode::CannotParseEscapeSequence,
        PatternError::BadRegex(_) | PatternError::TooLong(_) => ErrorCode::CannotCompileRegexp,
    };
    Error::new(code, error.to_string())
}

fn bind(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Any], &[])?;
    let syntax = Syntax::of_function(call.name)
        .ok_or_else(|| Error::new(ErrorCode::LogicalError, format!("{} has no pattern syntax", call.name)))?;
    let ty = call.ty(1).clone();
    if let Some(needle) = &call.arguments[1].constant {
        let matcher = syntax.compile(Side(needle, &ty), 0)?;
        return Ok(Function::unary(ColumnType::UInt8, move |column| {
            let texts = Texts::of(column)?;
            Ok(flags(column.len(), |row| matcher.matches(texts.bytes(row))))
        }));
    }
    syntax.check(&ty)?;
    let function = Function::new(ColumnType::UInt8, move |operands, rows| {
        let (texts, needles) = (Texts::of(operands[0].array())?, Side(operands[1].array(), &ty));
        let order = crate::compare::partial_order(needles, needles)?;
        let (mut matcher, mut answers) = (syntax.compile(needles, 0)?, Vec::with_capacity(rows));
        for row in 0..rows {
            // Compiling costs far more than matching, and neighbouring rows often share their pattern.
            if row > 0 && !operands[1].is_constant() && order(row - 1, row).is_some_and(|order| order.is_ne()) {
                matcher = syntax.compile(needles, row)?;
            }
            answers.push(matcher.matches(texts.bytes(row)).into());
        }
        Ok(integer_column(answers, &ColumnType::UInt8))
    });
    Ok(function.failing_if(true).slow())
}

fn has_tokens(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    let syntax = Syntax::Tokens { needs_all: call.name == "hasAllTokens" };
    if ArgumentKind::Array.includes(call.ty(0)) { in_any_element(call, syntax) } else { bind(call) }
}

/// Of a text, or of any String of an array.
fn has_words(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    if ArgumentKind::Array.includes(call.ty(0)) { in_any_element(call, Syntax::Words) } else { bind(call) }
}

/// A pattern is found if some String of the array has it.
fn in_any_element(call: Call<'_>, syntax: Syntax) -> Result<Function> {
    call.expect(&[ArgumentKind::Array, ArgumentKind::Any], &[])?;
    if !matches!(call.ty(0), ColumnType::Array(item) if ArgumentKind::String.includes(item)) {
        return Err(call.wrong_type(0, "an Array of Strings"));
    }
    let matcher = syntax.compile(Side(call.constant(1)?, call.ty(1)), 0)?;
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let lists = Lists::of(column)?;
        let texts = Texts::of(&lists.items)?;
        let is_found = |row, pattern: &Pattern| {
            lists.range(row).any(|item| lists.items.is_valid(item) && pattern.matches(texts.bytes(item)))
        };
        Ok(flags(column.len(), |row| matcher.decide(|pattern| is_found(row, pattern))))
    }))
}

fn affix(call: Call<'_>, test: fn(&[u8], &[u8]) -> bool) -> Result<Function> {
    call.expect(&[ArgumentKind::String, ArgumentKind::String], &[])?;
    Ok(Function::new(ColumnType::UInt8, move |operands, rows| {
        let (texts, affixes) = (Texts::of(operands[0].array())?, Texts::of(operands[1].array())?);
        Ok(flags(rows, |row| test(texts.bytes(row), affixes.bytes(row))))
    }))
}
