//! The best rows that a search has seen, and their order.
//!
//! Rows are sorted by one word at a time: first the coarse rank, and then, among those that tie, each next eight bytes
//! of the whole rank. A row that came without its whole rank gets it only if it ties where that matters.

use std::ops::Range;

use super::rank::{Keys, Rank};
use crate::Result;
use crate::column::Strings;
use crate::read::filter::Granule;
use crate::read::plan::Plan;
use crate::segment::GranuleId;

const UNRANKED: u32 = u32::MAX;
/// So few rows that tie are sorted by comparing their whole ranks.
const FEW_ROWS: usize = 8;

/// A granule that has given candidates.
pub(super) struct ReadGranule {
    pub(super) source: u32,
    pub(super) at: GranuleId,
    /// About what one of its rows takes, with all of its table's columns.
    pub(super) row_bytes: usize,
}

impl ReadGranule {
    pub(super) fn new(plan: &Plan, source: u32, at: GranuleId) -> Self {
        let stored = plan.sources[source as usize].run(at.run).row_bytes(at.granule);
        Self { source, at, row_bytes: stored.max(plan.output.len() * size_of::<u64>()) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct RowAddress {
    /// Its position among the [`Contest::granules`].
    pub(super) granule: u32,
    pub(super) row: u32,
}

#[derive(Clone, Copy)]
struct Candidate {
    /// Its coarse rank, except while ties are being settled.
    word: u64,
    address: RowAddress,
    /// Where its whole rank is.
    rank: u32,
}

/// The candidates of one granule.
pub(super) struct Entrants {
    granule: ReadGranule,
    rows: Vec<Candidate>,
    /// One for each row, or none at all.
    ranks: Strings,
}

impl Entrants {
    pub(super) fn new(granule: ReadGranule, rows: &[u32], coarse: &[u64], ranks: Strings) -> Self {
        let rank = |position: u32| if ranks.len() > 0 { position } else { UNRANKED };
        let candidate =
            |((&row, &word), at)| Candidate { word, address: RowAddress { granule: 0, row }, rank: rank(at) };
        let mut rows: Vec<_> = rows.iter().zip(coarse).zip(0..).map(candidate).collect();
        // Along the table's key, the candidates of a large K then come nearly in order, and sort quickly.
        if coarse.first() > coarse.last() {
            rows.reverse();
        }
        Self { granule, rows, ranks }
    }
}

#[derive(Default)]
pub(super) struct Contest {
    pub(super) granules: Vec<ReadGranule>,
    rows: Vec<Candidate>,
    /// Those that have come since the rows were last put in order, a granule at a time.
    latest: Vec<Vec<Candidate>>,
    len: usize,
    ranks: Strings,
    /// Whether many rows had to be read again for their whole ranks.
    pub(super) has_many_ties: bool,
}

impl Contest {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Rows and ranks are each held twice while they are sorted or sifted.
    pub(super) fn bytes(&self) -> usize {
        2 * (self.len * size_of::<Candidate>() + self.ranks.data.len() + self.ranks.len() * size_of::<u64>())
    }

    pub(super) fn add(&mut self, Entrants { granule, mut rows, ranks }: Entrants) {
        let (number, first_rank) = (self.granules.len() as u32, self.ranks.len() as u32);
        for row in &mut rows {
            (row.address.granule, row.rank) = (number, row.rank.saturating_add(first_rank));
        }
        self.ranks.append(&ranks);
        self.granules.push(granule);
        self.len += rows.len();
        self.latest.push(rows);
    }

    /// Drops all but the best `k` rows, of which there are as many, and returns a rank that none of those is worse than.
    pub(super) fn keep_best(&mut self, k: usize, reader: (&Plan, &Keys)) -> Result<Rank> {
        self.settle(k - 1..k, reader)?;
        let Candidate { word, rank, .. } = self.rows[k - 1];
        let kth = if rank == UNRANKED { Rank::after(word) } else { Rank::new(word, self.ranks.get(rank as usize)) };
        self.rows.truncate(k);
        self.forget_others();
        Ok(kth)
    }

    /// Removes the rows that are better than `limit`, or all rows. Returns the addresses of those among them that `page`
    /// chooses by their count, in order.
    pub(super) fn take(
        &mut self,
        limit: Option<Rank<&[u8]>>,
        page: impl FnOnce(usize) -> Range<usize>,
        reader: (&Plan, &Keys),
    ) -> Result<Vec<RowAddress>> {
        self.join_latest();
        let mut others = Vec::new();
        if let Some(limit) = limit {
            let tied = (0..self.rows.len()).filter(|&at| self.rows[at].word == limit.coarse);
            self.complete_ranks(tied.collect(), reader)?;
            let Self { rows, ranks, .. } = self;
            let whole = |row: &Candidate| ranks.get(row.rank as usize);
            let is_left =
                |row: &mut Candidate| row.word.cmp(&limit.coarse).then_with(|| whole(row).cmp(limit.bytes)).is_ge();
            others.extend(rows.extract_if(.., is_left));
        }
        let page = page(self.rows.len());
        self.settle(page.clone(), reader)?;
        let taken = std::mem::replace(&mut self.rows, others)[page].iter().map(|row| row.address).collect();
        self.forget_others();
        Ok(taken)
    }

    fn join_latest(&mut self) {
        self.latest.sort_unstable_by_key(|rows| rows[0].word);
        self.rows.reserve(self.latest.iter().map(Vec::len).sum());
        self.latest.drain(..).for_each(|rows| self.rows.extend(rows));
    }

    /// For when rows have been removed.
    fn forget_others(&mut self) {
        self.len = self.rows.len();
        if self.ranks.len() > self.len + self.len / 2 {
            let all = std::mem::take(&mut self.ranks);
            for row in self.rows.iter_mut().filter(|row| row.rank != UNRANKED) {
                self.ranks.push_from(&all, row.rank as usize);
                row.rank = self.ranks.len() as u32 - 1;
            }
        }
    }

    /// Puts at the `wanted` positions the rows that a sort would, with the better ones before them.
    fn settle(&mut self, wanted: Range<usize>, reader: (&Plan, &Keys)) -> Result<()> {
        self.join_latest();
        let (all, mut ties) = (0..self.rows.len(), Vec::new());
        order_by_words(&mut self.rows, all, &wanted, |tie| ties.push(tie));
        self.complete_ranks(ties.iter().cloned().flatten().collect(), reader)?;
        let (Self { rows, ranks, .. }, mut open) = (self, Vec::new());
        for tie in ties {
            let coarse = rows[tie.start].word;
            open.push((tie.clone(), 0));
            while let Some((tie, done)) = open.pop() {
                if tie.len() <= FEW_ROWS {
                    rows[tie].sort_unstable_by_key(|row| ranks.get(row.rank as usize));
                    continue;
                }
                let mut longest = 0;
                for row in &mut rows[tie.clone()] {
                    let rank = ranks.get(row.rank as usize);
                    (row.word, longest) = (word_at(rank, done), longest.max(rank.len()));
                }
                let done = done + size_of::<u64>();
                order_by_words(rows, tie, &wanted, |tie| open.extend((done < longest).then_some((tie, done))));
            }
            rows[tie].iter_mut().for_each(|row| row.word = coarse);
        }
        Ok(())
    }

    /// Reads the whole ranks that the rows at these positions lack.
    fn complete_ranks(&mut self, mut positions: Vec<usize>, (plan, keys): (&Plan, &Keys)) -> Result<()> {
        positions.retain(|&position| self.rows[position].rank == UNRANKED);
        self.has_many_ties |= positions.len() > FEW_ROWS.max(self.rows.len() / 4);
        let (members, spans) = by_granule(&positions.iter().map(|&at| self.rows[at].address).collect::<Vec<_>>());
        for (number, span) in spans {
            let (ReadGranule { source, at, .. }, members) = (&self.granules[number], &members[span]);
            for (&(_, member), rank) in members.iter().zip(self.ranks.len() as u32..) {
                self.rows[positions[member as usize]].rank = rank;
            }
            let mut granule = Granule::new(plan, &plan.sources[*source as usize], *at)?;
            keys.read_ranks(&mut granule, &members.iter().map(|&(row, _)| row).collect::<Vec<_>>(), &mut self.ranks)?;
            granule.finish_again();
        }
        Ok(())
    }
}

/// A row, and its position in some list.
type Member = (u32, u32);

/// The addresses by granule and then by row, and for each granule its number and where its rows are among them.
pub(super) fn by_granule(addresses: &[RowAddress]) -> (Vec<Member>, Vec<(usize, Range<usize>)>) {
    let numbers = || addresses.iter().map(|address| address.granule as usize);
    let (Some(first), Some(last)) = (numbers().min(), numbers().max()) else { return Default::default() };
    let (mut next, mut spans, mut end) = (vec![0; last - first + 1], Vec::new(), 0);
    numbers().for_each(|number| next[number - first] += 1);
    for (count, number) in next.iter_mut().zip(first..).filter(|(count, _)| **count > 0) {
        spans.push((number, end..end + *count));
        (*count, end) = (end, end + *count);
    }
    let mut members = vec![(0, 0); addresses.len()];
    for (address, position) in addresses.iter().zip(0..) {
        let next = &mut next[address.granule as usize - first];
        members[*next] = (address.row, position);
        *next += 1;
    }
    spans.iter().for_each(|(_, span)| members[span.clone()].sort_unstable_by_key(|&(row, _)| row));
    (members, spans)
}

/// Eight bytes as a number that sorts as they do. No rank is the start of another, so zeros can stand past its end.
#[inline]
fn word_at(rank: &[u8], start: usize) -> u64 {
    let rest = rank.get(start..).unwrap_or_default();
    match (rest.first_chunk(), rank.last_chunk()) {
        (Some(word), _) => u64::from_be_bytes(*word),
        (_, Some(last)) => u64::from_be_bytes(*last).unbounded_shl(8 * (8 - rest.len() as u32)),
        _ => rest.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum(),
    }
}

/// Sorts the rows of `span` by their words, as far as the `wanted` positions need. Gives each stretch of equal words
/// that reaches into those to `tied`.
fn order_by_words(
    all: &mut [Candidate],
    mut span: Range<usize>,
    wanted: &Range<usize>,
    mut tied: impl FnMut(Range<usize>),
) {
    let own = wanted.start.max(span.start)..wanted.end.min(span.end);
    if own.is_empty() {
        return;
    }
    if all[span.clone()].is_sorted_by_key(|row| row.word) {
    } else if own.len() > span.len() / 2 {
        // This sort finds the stretches that are in order already, which selecting would scramble.
        all[span.clone()].sort_by_key(|row| row.word);
    } else {
        let (_, last, after) = all[span.clone()].select_nth_unstable_by_key(own.end - 1 - span.start, |row| row.word);
        span.end = own.end + move_to_front(after, |row| row.word == last.word);
        let (before, first, _) =
            all[span.start..own.end].select_nth_unstable_by_key(own.start - span.start, |row| row.word);
        span.start += move_to_front(before, |row| row.word != first.word);
        all[own.clone()].sort_unstable_by_key(|row| row.word);
    }
    let mut start = span.start;
    for equal in all[span].chunk_by(|a, b| a.word == b.word) {
        let stretch = start..start + equal.len();
        start = stretch.end;
        if equal.len() > 1 && stretch.start < own.end && stretch.end > own.start {
            tied(stretch);
        }
    }
}

/// Returns how many rows were chosen.
fn move_to_front(rows: &mut [Candidate], is_chosen: impl Fn(&Candidate) -> bool) -> usize {
    let mut chosen = 0;
    for position in 0..rows.len() {
        if is_chosen(&rows[position]) {
            rows.swap(chosen, position);
            chosen += 1;
        }
    }
    chosen
}
