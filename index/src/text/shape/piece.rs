//! The pieces of a shape: words, signs and variables.

/// Stands for what varies from line to line by its look alone, such as a number or a path.
pub const VARIABLE: &str = "<*>";
/// In a pattern, stands for any one word or variable.
pub const ANY_WORD: &str = "<_>";

/// These end a word wherever they are. A dot or a dash within a word belongs to it.
const SEPARATORS: &[u8] = b"=,;:()[]{}<>\"'`|";
const SENTENCE_ENDS: &[u8] = b".!?";

/// What a piece is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PieceKind {
    /// It has a letter, or in a template a marker.
    Word,
    /// Punctuation.
    Sign,
    /// [`VARIABLE`]
    Variable,
    /// [`ANY_WORD`]
    AnyWord,
}

/// One piece of a text.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    /// Never empty.
    pub text: &'a [u8],
    /// What it is.
    pub kind: PieceKind,
    /// Whether white space comes before it. That is kept for the reader, and never compared.
    pub is_spaced: bool,
}

/// Where a piece ends depends only on what follows its start. So a word can be replaced, and the others stay as they are.
pub fn pieces(mut text: &[u8]) -> impl Iterator<Item = Piece<'_>> + Clone {
    std::iter::from_fn(move || {
        let spaces = text.iter().position(|&byte| !is_blank(byte))?;
        let (kind, length) = first_piece(&text[spaces..]);
        let piece = Piece { text: &text[spaces..][..length], kind, is_spaced: spaces > 0 };
        text = &text[spaces + length..];
        Some(piece)
    })
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte.is_ascii_control()
}

/// Whether the byte starts a character of Chinese, Japanese or Korean, which may have no space beside it.
pub(super) fn starts_unspaced_character(byte: u8) -> bool {
    matches!(byte, 0xe3..=0xef)
}

/// The length of the characters of such scripts that start the text.
pub(super) fn unspaced_length(text: &[u8]) -> usize {
    let characters = text.as_chunks::<3>().0.iter().take_while(|bytes| starts_unspaced_character(bytes[0]));
    3 * characters.take_while(|bytes| str::from_utf8(*bytes).is_ok()).count()
}

fn first_piece(text: &[u8]) -> (PieceKind, usize) {
    match text[0] {
        b'<' if text.starts_with(VARIABLE.as_bytes()) => return (PieceKind::Variable, VARIABLE.len()),
        b'<' if text.starts_with(ANY_WORD.as_bytes()) => return (PieceKind::AnyWord, ANY_WORD.len()),
        first if SEPARATORS.contains(&first) => return (PieceKind::Sign, 1),
        first if starts_unspaced_character(first) => {
            return (PieceKind::Word, unspaced_length(text).max(1));
        }
        _ => {}
    }
    let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphabetic);
    let ends_word = |&at: &usize| match text[at] {
        // As in `can't`.
        b'\'' => !is_letter(at - 1) || !is_letter(at + 1),
        byte if byte.is_ascii_alphabetic() => false,
        byte => is_blank(byte) || SEPARATORS.contains(&byte) || starts_unspaced_character(byte),
    };
    let run = &text[..(1..text.len()).find(ends_word).unwrap_or(text.len())];
    match run.iter().rposition(|byte| !SENTENCE_ENDS.contains(byte)) {
        Some(last) if !run.iter().all(u8::is_ascii_punctuation) => (PieceKind::Word, last + 1),
        _ => (PieceKind::Sign, run.len()),
    }
}
