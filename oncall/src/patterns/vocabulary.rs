//! Numbers for the pieces of shapes, which are quicker to compare than their text.

use foldhash::HashMap;
use grainlog_index::shape::{self, PieceKind, pieces};

use super::evidence::is_outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PieceId(u32);

pub(super) const VARIABLE: PieceId = PieceId(0);
pub(super) const ANY_WORD: PieceId = PieceId(1);

impl PieceId {
    pub(super) fn to_bytes(self) -> [u8; 4] {
        self.0.to_le_bytes()
    }
}

pub(super) struct Vocabulary<'a> {
    ids: HashMap<&'a [u8], PieceId>,
    /// Each with whether it is an outcome.
    pieces: Vec<(&'a str, PieceKind, bool)>,
}

impl<'a> Vocabulary<'a> {
    pub(super) fn new() -> Self {
        let mut vocabulary = Self { ids: HashMap::default(), pieces: Vec::new() };
        vocabulary.read(shape::VARIABLE);
        vocabulary.read(shape::ANY_WORD);
        vocabulary
    }

    pub(super) fn read(&mut self, shape: &'a str) -> Vec<PieceId> {
        let ids = pieces(shape.as_bytes()).map(|piece| {
            *self.ids.entry(piece.text).or_insert_with(|| {
                // Pieces end between characters.
                let text = str::from_utf8(piece.text).unwrap_or_default();
                self.pieces.push((text, piece.kind, is_outcome(text)));
                PieceId(self.pieces.len() as u32 - 1)
            })
        });
        ids.collect()
    }

    pub(super) fn text(&self, id: PieceId) -> &'a str {
        self.pieces[id.0 as usize].0
    }

    pub(super) fn is_word(&self, id: PieceId) -> bool {
        self.pieces[id.0 as usize].1 == PieceKind::Word
    }

    pub(super) fn is_outcome(&self, id: PieceId) -> bool {
        self.pieces[id.0 as usize].2
    }

    pub(super) fn is_sign(&self, id: PieceId) -> bool {
        self.pieces[id.0 as usize].1 == PieceKind::Sign
    }

    /// The pieces, with the spaces of a shape that has as many.
    pub(super) fn write(&self, ids: &[PieceId], model: &str) -> String {
        let spaces = pieces(model.as_bytes()).map(|piece| if piece.is_spaced { " " } else { "" });
        spaces.zip(ids).flat_map(|(space, &id)| [space, self.text(id)]).collect()
    }
}
