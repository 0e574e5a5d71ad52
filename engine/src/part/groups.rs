//! Finding the columns that one column determines, as a pod's name does its labels.
//!
//! Such a group is stored as one code for each row, and each column's values once for each combination. A mask of each
//! combination's granules then serves all of them as a set index.

use std::cmp::Reverse;

use grainlog_index::Scalar;

use super::run_values::RunValues;
use crate::column::{NULL, Sparse};
use crate::segment::Run;

/// Each combination must serve this many rows on average.
const ROWS_PER_COMBINATION: usize = 16;
/// Reading a granule looks through all of a column's combinations.
const MAX_COMBINATIONS: usize = 4096;
/// A search tests each value of a group, as it does a set's.
const MAX_VALUE_BYTES: usize = 1024;
/// Two columns would save too little to be worth the exact counts of their own token indexes, unless one is a copy of
/// the other, as a MATERIALIZED column is of a Map's entry.
const MIN_MEMBERS: usize = 3;
/// A column whose value lasts for longer than this many rows has cheap pages of its own.
const MAX_ROWS_PER_CHANGE: usize = 64;
const MAX_LEADERS_TRIED: usize = 8;
/// Combinations that turn up in fewer granules than this are ids, which are better served by a bloom filter.
const MIN_GRANULES_PER_COMBINATION: usize = 3;

pub(super) struct Group {
    /// Positions among the columns that were given.
    pub(super) members: Vec<usize>,
    /// Each row's combination.
    pub(super) codes: Vec<u32>,
    /// For each combination, a row that has it.
    pub(super) samples: Vec<u32>,
    /// For each combination, a mask of its granules.
    pub(super) granules: Vec<u64>,
}

/// `columns` has `None` for each column that is neither words nor a String.
pub(super) fn find(columns: &[Option<&Sparse<RunValues>>], run: &Run) -> Vec<Group> {
    let rows = run.rows() as usize;
    let limit = MAX_COMBINATIONS.min(rows / ROWS_PER_COMBINATION);
    let can_join = |column: &&Sparse<RunValues>| match &column.values {
        RunValues::Words(_) => true,
        RunValues::Bytes(coded) => {
            coded.values.len() < limit && coded.values.iter().all(|value| value.len() <= MAX_VALUE_BYTES)
        }
    };
    let mut free: Vec<_> =
        columns.iter().map(|column| column.filter(can_join).filter(|column| changes_often(column, rows))).collect();
    // Only strings lead, as their codes are at hand. The one with the most values is the likeliest to determine others.
    let distinct = |(position, column): (usize, &Option<&Sparse<RunValues>>)| match &column.as_ref()?.values {
        RunValues::Bytes(coded) => Some((Reverse(coded.values.len()), position)),
        RunValues::Words(_) => None,
    };
    let mut leaders: Vec<_> = free.iter().enumerate().filter_map(distinct).collect();
    leaders.sort_unstable();

    let (mut groups, mut tried) = (Vec::new(), 0);
    for (Reverse(values), leader) in leaders {
        let Some(column) = free[leader].filter(|_| tried < MAX_LEADERS_TRIED) else { continue };
        tried += 1;
        let mut group = Group { members: vec![leader], codes: Vec::new(), samples: Vec::new(), granules: Vec::new() };
        group.start(column, values, rows);
        for (position, column) in free.iter().enumerate().filter(|(position, _)| *position != leader) {
            if column.is_some_and(|column| group.try_add(column, limit)) {
                group.members.push(position);
            }
        }
        let is_copy =
            |other: &Sparse<RunValues>| group.samples.iter().all(|&row| value_at(other, row) == value_at(column, row));
        let has_copy = group.members[1..].iter().any(|&member| free[member].is_some_and(is_copy));
        if (group.members.len() >= MIN_MEMBERS || has_copy) && group.complete(run) {
            group.members.iter().for_each(|&member| free[member] = None);
            groups.push(group);
        }
    }
    groups
}

/// For each row, a number that is the same for equal values. `None` for NULL.
fn identities(column: &Sparse<RunValues>, rows: usize) -> impl Iterator<Item = Option<u64>> {
    let mut next = 0;
    (0..rows as u32).map(move |row| {
        let is_held = column.rows.as_ref().is_none_or(|held| held.get(next) == Some(&row));
        next += usize::from(is_held);
        if is_held { column.values.identity(next - 1) } else { None }
    })
}

fn changes_often(column: &Sparse<RunValues>, rows: usize) -> bool {
    let mut previous = None;
    let mut changes = identities(column, rows).filter(|&value| std::mem::replace(&mut previous, value) != value);
    let is_constant = column.rows.is_none()
        && matches!(&column.values, RunValues::Bytes(coded) if coded.values.len() == 1 && !coded.codes.contains(&NULL));
    !is_constant && changes.nth(rows / MAX_ROWS_PER_CHANGE).is_some()
}

fn value_at(column: &Sparse<RunValues>, row: u32) -> Option<Scalar<'_>> {
    column.values.get(column.position_of(row as usize)?)
}

impl Group {
    /// Makes a combination of each of the leader's values.
    fn start(&mut self, leader: &Sparse<RunValues>, values: usize, rows: usize) {
        let mut code_of = vec![None; values + 1];
        for (identity, row) in identities(leader, rows).zip(0..) {
            self.codes.push(*code_of[identity.map_or(values, |code| code as usize)].get_or_insert_with(|| {
                self.samples.push(row);
                self.samples.len() as u32 - 1
            }));
        }
    }

    /// Takes in a column that the combinations determine, or nearly do: a pod may change its address, or get its labels
    /// late. A few such exceptions become combinations of their own.
    fn try_add(&mut self, column: &Sparse<RunValues>, limit: usize) -> bool {
        let (rows, known) = (self.codes.len(), self.samples.len());
        let most_added = (known / 4).min(limit.saturating_sub(known));
        let (mut usual, mut added) = (vec![None; known], foldhash::HashMap::default());
        let (mut moved, mut samples) = (Vec::new(), Vec::new());
        for ((value, &code), row) in identities(column, rows).zip(&self.codes).zip(0u32..) {
            if *usual[code as usize].get_or_insert(value) != value {
                let new_code = *added.entry((code, value)).or_insert_with(|| {
                    samples.push(row);
                    (known + samples.len() - 1) as u32
                });
                if samples.len() > most_added {
                    return false;
                }
                moved.push((row, new_code));
            }
        }
        moved.into_iter().for_each(|(row, code)| self.codes[row as usize] = code);
        self.samples.extend(samples);
        true
    }

    /// Gives the commonest combinations the lowest codes, which a page packs in fewer bits, and makes the masks. Returns
    /// whether the combinations are spread over the run.
    fn complete(&mut self, run: &Run) -> bool {
        let (mut counts, mut renamed) = (vec![0u32; self.samples.len()], vec![0; self.samples.len()]);
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        self.samples.sort_by_key(|&row| Reverse(counts[self.codes[row as usize] as usize]));
        self.samples.iter().zip(0..).for_each(|(&row, code)| renamed[self.codes[row as usize] as usize] = code);
        self.codes.iter_mut().for_each(|code| *code = renamed[*code as usize]);
        self.granules = vec![0; self.samples.len()];
        for (granule, rows) in run.granules().enumerate() {
            self.codes[rows].iter().for_each(|&code| self.granules[code as usize] |= 1 << granule);
        }
        let visits: usize = self.granules.iter().map(|mask| mask.count_ones() as usize).sum();
        visits >= self.samples.len() * MIN_GRANULES_PER_COMBINATION.min(run.granule_rows.len() / 2)
    }
}
