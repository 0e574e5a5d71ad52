//! The three forms of a stored template's text. Rare templates are many, and most are nearly the same as another.
//!
//! ```text
//! 0 whole    the text
//! 1 pieces   the number of each piece varint
//! 2 edit     the id of a whole template varint, the bytes of its start and of its end that are kept varints, and the
//!            text between them
//! ```
//!
//! Stack traces and other long texts seldom repeat whole, but their lines do. So those are stored once, as **pieces**.

use grainlog_index::put_varint;

use crate::column::Interner;

pub(super) const WHOLE: u8 = 0;
pub(super) const PIECES: u8 = 1;
pub(super) const EDIT: u8 = 2;

/// A shorter text would gain little from pieces.
const MIN_BYTES_IN_PIECES: usize = 160;
/// A piece ends with its line, or else at the first space or comma after this many bytes.
const LONG_PIECE_BYTES: usize = 80;
/// About what it takes to list a piece and refer to it, or to say what an edit keeps.
const OVERHEAD_BYTES: usize = 6;
/// A template that this many values have is not made an edit, which each of them would wait for.
const COMMON_USES: u32 = 128;
/// How many of the whole texts that sort before one are tried as its base.
const BASES_TRIED: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextForm {
    Whole,
    Pieces,
    Edit { base: u32, start: usize, end: usize },
}

impl TextForm {
    /// For each text, given how many values use it.
    pub(super) fn choose(texts: &[&[u8]], uses: &[u32]) -> Vec<Self> {
        let mut forms: Vec<_> =
            gain_from_pieces(texts).map(|gains| if gains { Self::Pieces } else { Self::Whole }).collect();
        let mut sorted: Vec<_> = (0..texts.len()).filter(|&id| forms[id] == Self::Whole).collect();
        sorted.sort_unstable_by_key(|&id| (texts[id], id));
        let mut bases = Vec::<usize>::new();
        for id in sorted {
            let edits = bases.iter().rev().take(BASES_TRIED).map(|&base| (base, shared_ends(texts[base], texts[id])));
            match edits.filter(|_| uses[id] < COMMON_USES).max_by_key(|(_, (start, end))| start + end) {
                Some((base, (start, end))) if 2 * (start + end) > texts[id].len() + OVERHEAD_BYTES => {
                    forms[id] = Self::Edit { base: base as u32, start, end }
                }
                _ => bases.push(id),
            }
        }
        forms
    }

    pub(super) fn tag(self) -> u8 {
        match self {
            Self::Whole => WHOLE,
            Self::Pieces => PIECES,
            Self::Edit { .. } => EDIT,
        }
    }

    pub(super) fn put(self, text: &[u8], pieces: &mut Interner, out: &mut Vec<u8>) {
        match self {
            Self::Whole => out.extend(text),
            Self::Pieces => pieces_of(text).for_each(|piece| put_varint(out, pieces.intern(piece).into())),
            Self::Edit { base, start, end } => {
                [base.into(), start as u64, end as u64].into_iter().for_each(|number| put_varint(out, number));
                out.extend(&text[start..text.len() - end]);
            }
        }
    }
}

/// How many bytes at the start of the two are the same, and how many more at the end.
fn shared_ends(a: &[u8], b: &[u8]) -> (usize, usize) {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    (start, a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count())
}

fn pieces_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let line = memchr::memchr(b'\n', &rest[..rest.len().min(LONG_PIECE_BYTES)]);
        let clause = || Some(LONG_PIECE_BYTES + memchr::memchr3(b'\n', b' ', b',', rest.get(LONG_PIECE_BYTES..)?)?);
        rest.split_off(..line.or_else(clause).map_or(rest.len(), |last| last + 1)).filter(|piece| !piece.is_empty())
    })
}

/// For each text, whether its share of the pieces that it would use is under a third of its size.
fn gain_from_pieces(texts: &[&[u8]]) -> impl Iterator<Item = bool> {
    let mut pieces = Interner::default();
    let piece_ids = |&text: &&[u8]| -> Vec<usize> {
        let text = if text.len() < MIN_BYTES_IN_PIECES { &[] } else { text };
        pieces_of(text).map(|piece| pieces.intern(piece) as usize).collect()
    };
    let ids: Vec<_> = texts.iter().map(piece_ids).collect();
    let mut uses = vec![0; pieces.len()];
    ids.iter().flatten().for_each(|&id| uses[id] += 1);
    ids.into_iter().zip(texts).map(move |(ids, text)| {
        let share = |&id: &usize| (pieces.strings().get(id).len() + OVERHEAD_BYTES) / uses[id] + 1;
        !ids.is_empty() && 3 * ids.iter().map(share).sum::<usize>() < text.len()
    })
}
