//! Grouping shapes into patterns, each with a search term that finds its shapes and none of the others.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use grainlog_index::shape;
use grainlog_search::phrase;

use super::merge::{Draft, merge};
use super::vocabulary::{ANY_WORD, PieceId, Vocabulary};

/// About the most that a term holds, which leaves room in a search for the user's own terms.
const MAX_TERM_BYTES: usize = 6 << 10;
const NO_MESSAGE: &str = "(no message)";
/// A program may write a duration in any of these.
const TIME_UNITS: &[&str] = &["ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "min"];

/// The shapes of one pattern.
pub(crate) struct Cluster {
    /// Positions among the shapes that were given.
    pub(crate) shapes: Vec<usize>,
    /// For people, with `<*>` for every variable.
    pub(crate) text: String,
    /// In the search language.
    pub(crate) term: String,
}

/// A draft, the shapes that went to it, and the narrower drafts that took others which fit it.
struct Claim {
    pattern: String,
    words: Vec<PieceId>,
    shapes: Vec<usize>,
    exceptions: Vec<String>,
}

/// Each shape comes with its number of rows, which only chooses how a pattern is shown. The shapes are distinct, and
/// sorted, so that the same ones always give the same patterns.
pub(crate) fn cluster(shapes: &[(&str, u64)]) -> Vec<Cluster> {
    let (mut vocabulary, mut by_length) = (Vocabulary::new(), BTreeMap::<usize, Vec<Draft>>::new());
    for (model, (shape, _)) in shapes.iter().enumerate() {
        let pieces = vocabulary.read(shape);
        by_length.entry(pieces.len()).or_default().push(Draft { pieces, model });
    }
    let mut claims = Vec::new();
    for members in by_length.into_values() {
        claims.extend(settle(merge(members.clone(), &vocabulary), &members, shapes, &vocabulary));
    }
    let rows = |claim: &Claim| claim.shapes.iter().map(|&shape| shapes[shape].1).sum::<u64>();
    claims.sort_by_cached_key(|claim| std::cmp::Reverse(rows(claim)));
    join(claims)
}

/// Gives each member to the narrowest draft that it fits.
fn settle(
    mut drafts: Vec<Draft>,
    members: &[Draft],
    shapes: &[(&str, u64)],
    vocabulary: &Vocabulary<'_>,
) -> Vec<Claim> {
    loop {
        drafts.sort_by_cached_key(|draft| draft.pieces.iter().filter(|&&piece| piece == ANY_WORD).count());
        let written: Vec<_> =
            drafts.iter().map(|draft| vocabulary.write(&draft.pieces, shapes[draft.model].0)).collect();
        let tree = Tree::of(&drafts);
        let (mut taken, mut exceptions) = (vec![Vec::new(); drafts.len()], vec![BTreeSet::new(); drafts.len()]);
        for member in members {
            let mut fitting = tree.drafts_fitting(&member.pieces, vocabulary).into_iter();
            let Some(first) = fitting.next() else { continue };
            taken[first].push(member);
            fitting.for_each(|wider| _ = exceptions[wider].insert(first));
        }
        let is_too_long = |at: usize| {
            !taken[at].is_empty()
                && exceptions[at].iter().map(|&it| term_bytes(&written[it])).sum::<usize>() > MAX_TERM_BYTES
        };
        if !(0..drafts.len()).any(is_too_long) {
            let claim = |at: usize| Claim {
                pattern: written[at].clone(),
                words: words_of(&drafts[at], vocabulary),
                shapes: taken[at].iter().map(|member| member.model).collect(),
                exceptions: exceptions[at].iter().map(|&it| written[it].clone()).collect(),
            };
            return (0..drafts.len()).filter(|&at| !taken[at].is_empty()).map(claim).collect();
        }
        // A draft with so many exceptions is no pattern, so its shapes stand alone.
        let kept = |at: usize| if is_too_long(at) { taken[at].clone() } else { vec![&drafts[at]] };
        drafts = (0..drafts.len()).flat_map(kept).cloned().collect();
    }
}

fn words_of(draft: &Draft, vocabulary: &Vocabulary<'_>) -> Vec<PieceId> {
    let is_telling = |&piece: &PieceId| vocabulary.is_word(piece) && !TIME_UNITS.contains(&vocabulary.text(piece));
    draft.pieces.iter().copied().filter(is_telling).collect()
}

/// Claims that have the same words are one pattern, whose values are sometimes empty or sometimes longer.
fn join(claims: Vec<Claim>) -> Vec<Cluster> {
    let (mut groups, mut open) = (Vec::<(usize, Vec<Claim>)>::new(), HashMap::<Vec<PieceId>, usize>::default());
    for mut claim in claims {
        let bytes = claim.exceptions.iter().chain([&claim.pattern]).map(|it| term_bytes(it)).sum::<usize>();
        let words = std::mem::take(&mut claim.words);
        match open.get(&words).filter(|&&at| words.len() > 1 && groups[at].0 + bytes <= MAX_TERM_BYTES) {
            Some(&at) => {
                groups[at].0 += bytes;
                groups[at].1.push(claim);
            }
            None => {
                open.insert(words, groups.len());
                groups.push((bytes, vec![claim]));
            }
        }
    }
    let cluster = |(_, claims): (usize, Vec<Claim>)| Cluster {
        text: match claims[0].pattern.as_str() {
            "" => NO_MESSAGE.to_owned(),
            pattern => pattern.replace(shape::ANY_WORD, shape::VARIABLE),
        },
        term: term_of(&claims),
        shapes: claims.into_iter().flat_map(|claim| claim.shapes).collect(),
    };
    groups.into_iter().map(cluster).collect()
}

pub(crate) fn term_for_shape(pattern: &str) -> String {
    format!("_shape:{}", phrase(pattern))
}

fn term_bytes(pattern: &str) -> usize {
    term_for_shape(pattern).len() + " OR ".len()
}

/// One term, which a `-` before it excludes whole.
fn term_of(claims: &[Claim]) -> String {
    let alternatives = claims.iter().map(|claim| {
        let others = claim.exceptions.iter().filter(|&other| claims.iter().all(|own| own.pattern != *other));
        others.fold(term_for_shape(&claim.pattern), |term, other| format!("{term} -{}", term_for_shape(other)))
    });
    match (alternatives.collect::<Vec<_>>().join(" OR "), claims) {
        // NULL has no shape at all.
        (term, [only]) if only.pattern.is_empty() => format!("({term} OR -_shape:*)"),
        (term, [only]) if only.exceptions.is_empty() => term,
        (terms, _) => format!("({terms})"),
    }
}

/// Drafts of one length, with those that start alike sharing a branch.
struct Tree {
    /// From a node and a piece to the next node. The root is 0.
    branches: HashMap<(usize, PieceId), usize>,
    /// The first draft that ends at a node.
    leaves: HashMap<usize, usize>,
}

impl Tree {
    fn of(drafts: &[Draft]) -> Self {
        let mut tree = Self { branches: HashMap::default(), leaves: HashMap::default() };
        for (position, draft) in drafts.iter().enumerate() {
            let leaf = draft.pieces.iter().fold(0, |node, &piece| {
                let next = tree.branches.len() + 1;
                *tree.branches.entry((node, piece)).or_insert(next)
            });
            tree.leaves.entry(leaf).or_insert(position);
        }
        tree
    }

    /// As [`shape::fits`] has it. They come in their order.
    fn drafts_fitting(&self, pieces: &[PieceId], vocabulary: &Vocabulary<'_>) -> Vec<usize> {
        let (mut open, mut found) = (vec![(0, 0)], Vec::new());
        while let Some((node, place)) = open.pop() {
            let Some(&piece) = pieces.get(place) else {
                found.extend(self.leaves.get(&node));
                continue;
            };
            let any = (piece != ANY_WORD && !vocabulary.is_sign(piece)).then_some(ANY_WORD);
            let next = [piece].into_iter().chain(any).filter_map(|piece| self.branches.get(&(node, piece)));
            open.extend(next.map(|&next| (next, place + 1)));
        }
        found.sort_unstable();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns_of<S: AsRef<str>>(shapes: impl IntoIterator<Item = S>) -> Vec<String> {
        let shapes = BTreeSet::from_iter(shapes.into_iter().map(|shape| shape.as_ref().to_owned()));
        let clusters = cluster(&Vec::from_iter(shapes.iter().map(|shape| (shape.as_str(), 1))));
        BTreeSet::from_iter(clusters.into_iter().map(|cluster| cluster.text)).into_iter().collect()
    }

    fn name(random: &mut fastrand::Rng) -> String {
        (0..5).map(|_| random.lowercase()).collect()
    }

    #[test]
    fn names_become_variables() {
        assert_eq!(patterns_of(["user ann left", "user bob left", "user <*> left"]), ["user <*> left"]);
        assert_eq!(patterns_of(["paid by=ann via=card", "paid by=bob via=cash"]), ["paid by=<*> via=<*>"]);
        assert_eq!(
            patterns_of([r#"{"by":"ann","msg":"hi"}"#, r#"{"by":"bob","msg":"hi"}"#]),
            [r#"{"by":"<*>","msg":"hi"}"#]
        );
        let random = &mut fastrand::Rng::with_seed(1);
        let moves = (0..50).map(|_| format!("{} moved {} to the shelf", name(random), name(random)));
        assert_eq!(patterns_of(moves), ["<*> moved <*> to the shelf"]);
    }

    #[test]
    fn outcomes_and_states_stay_apart() {
        let jobs = ["red", "green", "blue", "grey", "failed"].map(|word| format!("the nightly build is {word}"));
        assert_eq!(patterns_of(jobs), ["the nightly build is <*>", "the nightly build is failed"]);
        let machine =
            ["booted", "paused", "resumed", "migrated", "halted"].map(|word| format!("the machine was {word}"));
        assert_eq!(patterns_of(&machine).len(), machine.len());
        assert_eq!(patterns_of(["event=login by=<*>", "event=logout by=<*>", "cache hit", "cache miss"]).len(), 4);
    }

    #[test]
    fn the_same_words_are_one_pattern_whatever_values_lie_between() {
        assert_eq!(patterns_of(["peer <*> () left in <*> ms", "peer <*> (<*>) left in <*> s"]).len(), 1);
    }

    /// Reads a term as the search language does. Its patterns here have no quotes.
    fn finds(term: &str, shape: &str) -> bool {
        term.split(" OR ").any(|alternative| {
            let pieces: Vec<_> = alternative.split('"').collect();
            pieces
                .chunks_exact(2)
                .all(|pair| shape::fits(shape.as_bytes(), pair[1].as_bytes()) != pair[0].contains('-'))
        })
    }

    #[test]
    fn each_term_finds_its_own_shapes_and_no_others() {
        let words = ["user", "ann", "bob", "cy", "di", "failed", "ok", "<*>", "=", ":", "paused", "a_b", "c_d", "ms"];
        for seed in 0..60 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (count, choice) = (random.usize(1..300), random.usize(3..=words.len()));
            let mut shape = || Vec::from_iter((0..random.usize(1..6)).map(|_| words[random.usize(..choice)])).join(" ");
            let shapes = BTreeSet::from_iter((0..count).map(|_| shape()));
            let shapes = Vec::from_iter(shapes.iter().map(|shape| (shape.as_str(), 1)));
            let clusters = cluster(&shapes);
            assert_eq!(clusters.iter().map(|cluster| cluster.shapes.len()).sum::<usize>(), shapes.len());
            for Cluster { shapes: mut own, term, .. } in clusters {
                own.sort_unstable();
                assert_eq!(Vec::from_iter((0..shapes.len()).filter(|&at| finds(&term, shapes[at].0))), own, "{term}");
            }
        }
    }

    #[test]
    fn a_term_stays_short_however_many_exceptions_its_pattern_has() {
        let random = &mut fastrand::Rng::with_seed(1);
        let ends = (0..600).map(|round| name(random) + if round < 20 { "" } else { "Error" });
        let shapes = BTreeSet::from_iter(ends.map(|end| format!("the job ended with {end}")));
        let clusters = cluster(&Vec::from_iter(shapes.iter().map(|shape| (shape.as_str(), 1))));
        assert!(clusters.iter().all(|cluster| cluster.term.len() < MAX_TERM_BYTES && cluster.shapes.len() == 1));
    }
}
