//! Searching text for several constant needles at once.

use arrow::array::Array;
use grainlog_index::compile_regex;
use grainlog_types::text::lossy;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use regex::bytes::Regex;

use super::utf8::count_characters;
use crate::call::{ArgumentKind, Call};
use crate::column::{Lists, Texts, flags, integer_column, list_column, offsets};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("multiSearchAnyCaseInsensitive", |call| any(call, Needle::Ascii)),
    define("multiSearchAnyUTF8", |call| any(call, Needle::Characters)),
    define("multiSearchAnyCaseInsensitiveUTF8", |call| any(call, Needle::Unicode)),
    define("multiSearchFirstPosition", |call| first_position(call, Needle::Bytes)),
    define("multiSearchFirstPositionCaseInsensitive", |call| first_position(call, Needle::Ascii)),
    define("multiSearchFirstPositionUTF8", |call| first_position(call, Needle::Characters)),
    define("multiSearchFirstPositionCaseInsensitiveUTF8", |call| first_position(call, Needle::Unicode)),
    define("multiSearchFirstIndex", |call| first_index(call, Needle::Bytes)),
    define("multiSearchFirstIndexCaseInsensitive", |call| first_index(call, Needle::Ascii)),
    define("multiSearchFirstIndexUTF8", |call| first_index(call, Needle::Characters)),
    define("multiSearchFirstIndexCaseInsensitiveUTF8", |call| first_index(call, Needle::Unicode)),
    define("multiSearchAllPositions", |call| all_positions(call, Needle::Bytes)),
    define("multiSearchAllPositionsCaseInsensitive", |call| all_positions(call, Needle::Ascii)),
    define("multiSearchAllPositionsUTF8", |call| all_positions(call, Needle::Characters)),
    define("multiSearchAllPositionsCaseInsensitiveUTF8", |call| all_positions(call, Needle::Unicode)),
    define("multiMatchAnyIndex", |call| first_index(call, Needle::Regex)),
    define("multiMatchAllIndices", all_indices),
];

/// ClickHouse's limit.
const MAX_NEEDLES: usize = 255;

#[derive(Clone, Copy, PartialEq)]
enum Needle {
    Bytes,
    /// In any case of ASCII's letters.
    Ascii,
    /// As `Bytes`, but positions count characters.
    Characters,
    /// In any case, and positions count characters.
    Unicode,
    Regex,
}

impl Needle {
    fn pattern(self, needle: &[u8]) -> String {
        let escaped = || needle.iter().map(|byte| format!(r"\x{byte:02x}")).collect::<String>();
        match self {
            Self::Bytes | Self::Characters => format!("(?-u:{})", escaped()),
            Self::Ascii => format!("(?i-u:{})", escaped()),
            Self::Unicode | Self::Regex => format!("(?i:{})", regex::escape(&lossy(needle))),
        }
    }

    /// As in ClickHouse, an empty text does not have even an empty needle.
    fn is_in(self, regex: &Regex, text: &[u8]) -> bool {
        (self == Self::Regex || !text.is_empty()) && regex.is_match(text)
    }

    /// From 1, or else 0.
    fn position(self, regex: &Regex, text: &[u8]) -> i64 {
        let before = |start| match self {
            Self::Characters | Self::Unicode => count_characters(&text[..start]),
            _ => start,
        };
        regex.find(text).filter(|_| !text.is_empty()).map_or(0, |found| before(found.start()) as i64 + 1)
    }
}

/// The Strings of a constant array.
pub(crate) fn needles_at(call: Call<'_>, at: usize) -> Result<Vec<Vec<u8>>> {
    match call.ty(at) {
        ColumnType::Array(item)
            if !item.is_nullable() && matches!(item.base(), ColumnType::String | ColumnType::Nothing) =>
        {
            let needles = Lists::of(call.constant(at)?)?.items;
            (0..needles.len()).map(|at| Ok(Texts::of(&needles)?.bytes(at).to_vec())).collect()
        }
        _ => Err(call.wrong_type(at, "an Array of Strings")),
    }
}

fn needles(call: Call<'_>) -> Result<Vec<Vec<u8>>> {
    call.expect(&[ArgumentKind::String, ArgumentKind::Array], &[])?;
    let needles = needles_at(call, 1)?;
    if needles.len() > MAX_NEEDLES {
        let message = format!("{} takes at most {MAX_NEEDLES} needles, not {}", call.name, needles.len());
        return Err(Error::new(ErrorCode::NumberOfArgumentsDoesntMatch, message));
    }
    Ok(needles)
}

pub(super) fn cannot_compile(error: impl ToString) -> Error {
    Error::new(ErrorCode::CannotCompileRegexp, error.to_string())
}

/// One search for all of the needles. `None` if there are none.
fn together(call: Call<'_>, kind: Needle) -> Result<Option<Regex>> {
    let patterns: Vec<_> = needles(call)?.iter().map(|needle| kind.pattern(needle)).collect();
    (!patterns.is_empty()).then(|| Regex::new(&patterns.join("|")).map_err(cannot_compile)).transpose()
}

fn apart(call: Call<'_>, kind: Needle) -> Result<Vec<Regex>> {
    let compile = |needle: &Vec<u8>| match kind {
        Needle::Regex => compile_regex(needle).map_err(cannot_compile),
        _ => Regex::new(&kind.pattern(needle)).map_err(cannot_compile),
    };
    needles(call)?.iter().map(compile).collect()
}

fn any(call: Call<'_>, kind: Needle) -> Result<Function> {
    let regex = together(call, kind)?;
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let texts = Texts::of(column)?;
        Ok(flags(column.len(), |row| regex.as_ref().is_some_and(|regex| kind.is_in(regex, texts.bytes(row)))))
    }))
}

pub(super) fn measuring(measure: impl Fn(&[u8]) -> i64 + Send + Sync + 'static) -> Function {
    Function::unary(ColumnType::UInt64, move |column| {
        let texts = Texts::of(column)?;
        Ok(integer_column((0..column.len()).map(|row| measure(texts.bytes(row))).collect(), &ColumnType::UInt64))
    })
}

fn first_position(call: Call<'_>, kind: Needle) -> Result<Function> {
    let regex = together(call, kind)?;
    Ok(measuring(move |text| regex.as_ref().map_or(0, |regex| kind.position(regex, text))))
}

fn first_index(call: Call<'_>, kind: Needle) -> Result<Function> {
    let regexes = apart(call, kind)?;
    Ok(measuring(move |text| regexes.iter().position(|regex| kind.is_in(regex, text)).map_or(0, |at| at as i64 + 1)))
}

/// For each row, an array of what `measure` makes of each needle and its number.
fn listing(
    regexes: Vec<Regex>,
    measure: impl Fn(&Regex, i64, &[u8]) -> Option<i64> + Send + Sync + 'static,
) -> Function {
    Function::unary(ColumnType::Array(Box::new(ColumnType::UInt64)), move |column| {
        let (texts, mut numbers) = (Texts::of(column)?, Vec::new());
        let count = |row| {
            let before = numbers.len();
            numbers.extend(regexes.iter().zip(1..).filter_map(|(regex, at)| measure(regex, at, texts.bytes(row))));
            numbers.len() - before
        };
        let offsets = offsets((0..column.len()).map(count).collect())?;
        list_column(&ColumnType::UInt64, offsets, integer_column(numbers, &ColumnType::UInt64))
    })
}

fn all_positions(call: Call<'_>, kind: Needle) -> Result<Function> {
    Ok(listing(apart(call, kind)?, move |regex, _, text| Some(kind.position(regex, text))))
}

fn all_indices(call: Call<'_>) -> Result<Function> {
    Ok(listing(apart(call, Needle::Regex)?, |regex, at, text| regex.is_match(text).then_some(at)))
}
