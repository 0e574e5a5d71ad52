//! Which condition of an AND drives it.
//!
//! The driver tests every row of a granule, and each of the others seeks only to the rows that are left. So the best
//! driver is the one that rules out the most rows for its cost. That depends on the data and changes along a table, so
//! it is measured while the read runs, and the others get a turn whenever one would be a small share of the time spent.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use grainlog_index::Cost;
use smallvec::SmallVec;

/// Timing every granule would cost more than a cheap condition does.
const SAMPLE_EVERY: u32 = 4;
/// A condition drives for one granule once the read has spent this many times what that would cost.
const FIRST_TRIAL_AFTER: f32 = 4.0;
const LATER_TRIALS_AFTER: f32 = 48.0;

/// What is known of one child of an AND as its driver. Threads may overwrite each other's updates, which loses
/// only a sample.
pub(super) struct Record {
    nanos_per_row: Shared,
    /// The share of rows that it rules out.
    yield_: Shared,
    /// The time that the whole AND has taken since this child last drove, in nanoseconds for each row.
    waited: Shared,
    /// It gets another trial once `waited` is this many times its own cost, so that trials stay a small share of the time.
    patience: Shared,
}

struct Shared(AtomicU32);

impl Shared {
    fn new(value: f32) -> Self {
        Self(AtomicU32::new(value.to_bits()))
    }

    fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    fn set(&self, value: f32) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl Record {
    pub(super) fn new(cost: Cost) -> Self {
        let guess = match cost {
            Cost::Word => 2.0,
            Cost::Bytes => 4.0,
            Cost::Pattern => 6.0,
            Cost::Opaque => 20.0,
        };
        Self {
            nanos_per_row: Shared::new(guess),
            yield_: Shared::new(0.5),
            waited: Shared::new(0.0),
            patience: Shared::new(FIRST_TRIAL_AFTER),
        }
    }

    /// Lower drives sooner.
    fn cost_per_row_ruled_out(&self) -> f32 {
        self.nanos_per_row.get() / self.yield_.get().max(1e-3)
    }

    fn is_due_a_trial(&self) -> bool {
        self.waited.get() > self.patience.get() * self.nanos_per_row.get()
    }
}

/// The order in which to test one granule.
pub(super) struct Turn<'a> {
    /// Ids of nodes, with the driver first.
    pub(super) children: SmallVec<[usize; 8]>,
    pub(super) is_timed: bool,
    /// By node id.
    records: &'a [Record],
}

impl<'a> Turn<'a> {
    pub(super) fn new(records: &'a [Record], mut children: SmallVec<[usize; 8]>, granule: u32) -> Self {
        // Read once, since a key that another thread changes in the middle of a sort is no order at all.
        let mut keyed: SmallVec<[_; 8]> =
            children.iter().map(|&child| (records[child].cost_per_row_ruled_out(), child)).collect();
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        children.iter_mut().zip(keyed).for_each(|(slot, (_, child))| *slot = child);
        let is_timed = children.len() > 1 && granule.is_multiple_of(SAMPLE_EVERY);
        if is_timed && let Some(position) = children.iter().position(|&child| records[child].is_due_a_trial()) {
            children[..=position].rotate_right(1);
        }
        Self { children, is_timed, records }
    }

    /// The driver took `driving` to leave `left` of `rows`, and the whole AND took `total`.
    pub(super) fn record(&self, rows: usize, left: usize, driving: Duration, total: Duration) {
        let per_row = |time: Duration| time.as_nanos() as f32 / rows as f32;
        let driver = &self.records[self.children[0]];
        let weight = if driver.patience.get() == FIRST_TRIAL_AFTER { 1.0 } else { 0.5 };
        let blend = |known: &Shared, sample: f32| known.set(known.get() + weight * (sample - known.get()));
        // A page fault or a context switch only ever adds time, so a slow sample is believed only in part.
        let ceiling = driver.nanos_per_row.get() * if weight == 1.0 { 8.0 } else { 2.0 };
        blend(&driver.nanos_per_row, per_row(driving).clamp(0.01, ceiling.max(0.01)));
        blend(&driver.yield_, 1.0 - left as f32 / rows as f32);
        driver.waited.set(0.0);
        driver.patience.set((driver.patience.get() * 2.0).min(LATER_TRIALS_AFTER));
        for other in self.children[1..].iter().map(|&child| &self.records[child]) {
            other.waited.set(other.waited.get() + per_row(total) * SAMPLE_EVERY as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Drives 1,000 granules with conditions of these (nanoseconds a row, share of rows left), and counts who drove.
    fn turns(records: &[Record], conditions: [(u64, f64); 3]) -> [u32; 3] {
        let mut turns = [0; 3];
        for granule in 0..1000 {
            let turn = Turn::new(records, (0..3).collect(), granule);
            let (nanos, share) = conditions[turn.children[0]];
            turns[turn.children[0]] += 1;
            if turn.is_timed {
                let time = Duration::from_nanos(nanos * 1000);
                turn.record(1000, (share * 1000.0) as usize, time, time.mul_f64(1.0 + share));
            }
        }
        turns
    }

    #[test]
    fn the_driver_follows_the_data_and_a_dear_condition_seldom_gets_a_turn() {
        let records = [Cost::Word, Cost::Word, Cost::Opaque].map(Record::new);
        let [_, selective, dear] = turns(&records, [(2, 0.9), (2, 0.01), (200, 0.0)]);
        assert!(selective > 900 && dear < 5, "{selective} {dear}");
        assert!(turns(&records, [(2, 0.01), (2, 0.9), (200, 0.0)])[0] > 900);
    }
}
