//! All the groups of a regular expression's matches.

use arrow::array::Array;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use regex::bytes::{CaptureLocations, Regex};

use super::patterns::constant_regex;
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, TextsBuilder, check_items, list_column, offsets};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::meter::check_size;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("extractGroups", |call| extract(call, Shape::FirstMatch)),
    define("extractAllGroupsVertical", |call| extract(call, Shape::ArrayPerMatch)).or(&["extractAllGroups"]),
    define("extractAllGroupsHorizontal", |call| extract(call, Shape::ArrayPerGroup)),
];

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    FirstMatch,
    ArrayPerMatch,
    ArrayPerGroup,
}

/// Appends each group of each match. One that took no part is empty.
fn find<'a>(
    regex: &Regex,
    places: &mut CaptureLocations,
    text: &'a [u8],
    all: bool,
    found: &mut Vec<&'a [u8]>,
) -> Result<()> {
    let mut next = 0;
    while (!all || next < text.len())
        && let Some(whole) = regex.captures_read_at(places, text, next)
    {
        found
            .extend((1..places.len()).map(|group| places.get(group).map_or(&[][..], |(start, end)| &text[start..end])));
        if !all {
            break;
        }
        check_items(found.len())?;
        next = whole.start() + whole.len().max(1);
    }
    Ok(())
}

fn extract(call: Call<'_>, shape: Shape) -> Result<Function> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let regex = constant_regex(call, 1)?;
    let groups = regex.captures_len() - 1;
    if groups == 0 {
        return Err(Error::new(
            ErrorCode::BadArguments,
            format!("The regular expression of {} has no group", call.name),
        ));
    }
    let strings = ColumnType::Array(Box::new(ColumnType::String));
    let result =
        if shape == Shape::FirstMatch { strings.clone() } else { ColumnType::Array(Box::new(strings.clone())) };
    Ok(Function::unary(result, move |column| {
        let (texts, mut places, mut found) = (Texts::of(column)?, regex.capture_locations(), Vec::new());
        let (mut pieces, mut bytes, mut inner, mut outer) = (TextsBuilder::new(), 0, Vec::new(), Vec::new());
        for row in 0..column.len() {
            found.clear();
            find(&regex, &mut places, texts.bytes(row), shape != Shape::FirstMatch, &mut found)?;
            bytes += found.iter().map(|piece| piece.len()).sum::<usize>();
            check_size(bytes)?;
            check_items(pieces.len() + found.len())?;
            let matches = found.len() / groups;
            if shape == Shape::ArrayPerGroup {
                (0..groups).flat_map(|group| found.iter().skip(group).step_by(groups)).for_each(|it| pieces.push(it));
            } else {
                found.iter().for_each(|piece| pieces.push(piece));
            }
            let (arrays, length) = match shape {
                Shape::FirstMatch => (1, found.len()),
                Shape::ArrayPerMatch => (matches, groups),
                Shape::ArrayPerGroup => (groups, matches),
            };
            inner.resize(inner.len() + arrays, length);
            outer.push(arrays);
        }
        let arrays = list_column(&ColumnType::String, offsets(inner)?, pieces.finish())?;
        if shape == Shape::FirstMatch { Ok(arrays) } else { list_column(&strings, offsets(outer)?, arrays) }
    }))
}
