//! Finding the places at which shapes hold a variable word.

use foldhash::{HashMap, HashSet};

use super::evidence::Slot;
use super::vocabulary::{ANY_WORD, PieceId, VARIABLE, Vocabulary};

/// Each round can only make patterns more alike, and the first few find nearly all.
const MAX_ROUNDS: usize = 4;
/// Fewer shapes than this that differ at several places may well be different messages.
const MIN_SCATTERED_SHAPES: usize = 8;
/// A word is rare in a shape if the commonest one there is in this many times as many shapes.
const RARITY: u32 = 4;

/// Some shapes of one length, with [`ANY_WORD`] where they differ.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) pieces: Vec<PieceId>,
    /// One of the shapes, whose spacing it is written with.
    pub(super) model: usize,
}

/// The drafts all have one length. Each fits one of those that are returned.
pub(super) fn merge(mut drafts: Vec<Draft>, vocabulary: &Vocabulary<'_>) -> Vec<Draft> {
    for _ in 0..MAX_ROUNDS {
        let before = drafts.len();
        if before < 2 {
            break;
        }
        drafts = merge_values_of_keys(drafts, vocabulary);
        drafts = merge_at_single_places(drafts, vocabulary);
        drafts = merge_rare_words(drafts, vocabulary);
        if drafts.len() == before {
            break;
        }
    }
    drafts
}

impl Draft {
    fn slot(&self, place: usize, vocabulary: &Vocabulary<'_>) -> Slot {
        let piece = |offset| place.checked_add_signed(offset).and_then(|place| self.pieces.get(place));
        Slot::of(|offset| piece(offset).map_or("", |&piece| vocabulary.text(piece)))
    }

    fn words(&self, vocabulary: &Vocabulary<'_>) -> usize {
        self.pieces.iter().filter(|&&piece| vocabulary.is_word(piece)).count()
    }

    /// Its pieces, with [`ANY_WORD`] for each variable and for each word that `is_blank` picks.
    fn blanked(&self, vocabulary: &Vocabulary<'_>, is_blank: impl Fn(usize, PieceId) -> bool) -> Vec<PieceId> {
        let pieces = self.pieces.iter().enumerate();
        let is_open = |place, piece| piece == VARIABLE || (vocabulary.is_word(piece) && is_blank(place, piece));
        pieces.map(|(place, &piece)| if is_open(place, piece) { ANY_WORD } else { piece }).collect()
    }
}

/// Makes the first member of the group stand for them all, and leaves the others with no pieces.
fn unite(drafts: &mut [Draft], group: &[usize]) {
    for &other in &group[1..] {
        let pieces = std::mem::take(&mut drafts[other].pieces);
        let differing = drafts[group[0]].pieces.iter_mut().zip(pieces).filter(|(own, other)| *own != other);
        differing.for_each(|(own, _)| *own = ANY_WORD);
    }
}

/// Unites the drafts that have one key, if `is_one_pattern` agrees.
fn merge_by_key(
    mut drafts: Vec<Draft>,
    key: impl Fn(&Draft) -> Vec<PieceId>,
    is_one_pattern: impl Fn(&[&Draft], &[PieceId]) -> bool,
) -> Vec<Draft> {
    let mut groups = HashMap::<_, Vec<usize>>::default();
    drafts.iter().enumerate().for_each(|(position, draft)| groups.entry(key(draft)).or_default().push(position));
    for (key, group) in groups.iter().filter(|(_, group)| group.len() > 1) {
        if is_one_pattern(&Vec::from_iter(group.iter().map(|&member| &drafts[member])), key) {
            unite(&mut drafts, group);
        }
    }
    drafts.retain(|draft| !draft.pieces.is_empty());
    drafts
}

/// `user=ann team=red` and `user=bob team=blue`.
fn merge_values_of_keys(drafts: Vec<Draft>, vocabulary: &Vocabulary<'_>) -> Vec<Draft> {
    let key = |draft: &Draft| {
        draft.blanked(vocabulary, |place, piece| {
            let follows_sign = place > 0 && vocabulary.is_sign(draft.pieces[place - 1]);
            follows_sign && !vocabulary.is_outcome(piece) && draft.slot(place, vocabulary) == Slot::Value
        })
    };
    merge_by_key(drafts, key, |_, _| true)
}

/// `ann moved north to shelf` and `bob moved south to shelf`, where no two shapes differ at just one place.
fn merge_rare_words(drafts: Vec<Draft>, vocabulary: &Vocabulary<'_>) -> Vec<Draft> {
    if drafts.len() < MIN_SCATTERED_SHAPES {
        return drafts;
    }
    let mut uses = HashMap::<(usize, PieceId), u32>::default();
    drafts
        .iter()
        .flat_map(|draft| draft.pieces.iter().copied().enumerate())
        .for_each(|at| *uses.entry(at).or_default() += 1);
    let key = |draft: &Draft| {
        let words = draft.pieces.iter().copied().enumerate().filter(|&(_, piece)| vocabulary.is_word(piece));
        let most = words.map(|at| uses[&at]).max().unwrap_or(0);
        draft
            .blanked(vocabulary, |place, piece| uses[&(place, piece)] * RARITY <= most && !vocabulary.is_outcome(piece))
    };
    merge_by_key(drafts, key, |group, key| {
        let values = |place: usize| HashSet::from_iter(group.iter().map(|draft| draft.pieces[place])).len();
        let varying: Vec<_> = (0..key.len()).map(values).filter(|&values| values > 1).collect();
        let context = key.iter().filter(|&&piece| vocabulary.is_word(piece)).count();
        group.len() >= MIN_SCATTERED_SHAPES
            && context >= varying.len().max(2)
            && varying.iter().all(|&values| values >= 4)
    })
}

/// `user ann left` and `user bob left`.
fn merge_at_single_places(mut drafts: Vec<Draft>, vocabulary: &Vocabulary<'_>) -> Vec<Draft> {
    // A sum, so that one place can be taken out of it. If two collide, their pattern is only wider than it need be.
    let hash_of = |draft: &Draft| {
        draft.pieces.iter().enumerate().fold(0u64, |sum, (place, &piece)| sum.wrapping_add(hash_at(place, piece)))
    };
    let mut hashes: Vec<_> = drafts.iter().map(hash_of).collect();
    for place in 0..drafts.first().map_or(0, |first| first.pieces.len()) {
        let others = |(position, draft): (usize, &Draft)| {
            let piece = *draft.pieces.get(place).filter(|&&piece| !vocabulary.is_sign(piece))?;
            Some((hashes[position].wrapping_sub(hash_at(place, piece)), position))
        };
        let mut sorted: Vec<_> = drafts.iter().enumerate().filter_map(others).collect();
        sorted.sort_unstable();
        for alike in sorted.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            let (first, word) = (&drafts[alike[0].1], |member: usize| vocabulary.text(drafts[member].pieces[place]));
            let slot = first.slot(place, vocabulary);
            let context = first.words(vocabulary) - usize::from(vocabulary.is_word(first.pieces[place]));
            let members = alike.iter().map(|&(_, member)| member);
            let stays_apart = |member: usize| {
                vocabulary.is_outcome(drafts[member].pieces[place]) || slot.is_state(word(member), alike.len())
            };
            let group: Vec<_> = members.filter(|&member| !stays_apart(member)).collect();
            if slot.holds_variable(&Vec::from_iter(group.iter().map(|&member| word(member))), context) {
                unite(&mut drafts, &group);
                hashes[group[0]] = hash_of(&drafts[group[0]]);
            }
        }
    }
    drafts.retain(|draft| !draft.pieces.is_empty());
    drafts
}

/// Both kinds of variable hash alike.
fn hash_at(place: usize, piece: PieceId) -> u64 {
    let piece = if piece == VARIABLE { ANY_WORD } else { piece };
    xxhash_rust::xxh3::xxh3_64_with_seed(&piece.to_bytes(), place as u64)
}
