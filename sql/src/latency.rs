//! How long queries and writes have taken, as counts within fixed bounds.

use std::time::Duration;

/// From a warm top-K query to a scan of a large store, in steps of 1, 2.5 and 5.
const BOUNDS_IN_MICROSECONDS: [u64; 16] = [
    500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000,
    10_000_000, 30_000_000, 60_000_000,
];

/// A histogram of durations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Latencies {
    /// Each duration is counted at the first bound that it does not pass. The last count is for those beyond all.
    counts: [u64; BOUNDS_IN_MICROSECONDS.len() + 1],
    total: Duration,
}

impl Latencies {
    pub(crate) fn add(&mut self, duration: Duration) {
        self.counts[BOUNDS_IN_MICROSECONDS.partition_point(|&bound| Duration::from_micros(bound) < duration)] += 1;
        self.total += duration;
    }

    /// Each bound in rising order, and how many durations were at most that long.
    pub fn within_bounds(&self) -> impl Iterator<Item = (Duration, u64)> {
        BOUNDS_IN_MICROSECONDS.iter().zip(&self.counts).scan(0, |within, (&bound, count)| {
            *within += count;
            Some((Duration::from_micros(bound), *within))
        })
    }

    /// How many durations it has.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their sum.
    pub fn total(&self) -> Duration {
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_counts_the_durations_that_equal_it() {
        let (mut latencies, millisecond) = (Latencies::default(), Duration::from_millis(1));
        let durations = [Duration::ZERO, millisecond, millisecond + Duration::from_nanos(1), Duration::from_secs(61)];
        durations.into_iter().for_each(|duration| latencies.add(duration));
        for (bound, within) in latencies.within_bounds() {
            assert_eq!(within, durations.iter().filter(|duration| **duration <= bound).count() as u64, "{bound:?}");
        }
        assert_eq!((latencies.count(), latencies.total()), (4, durations.iter().sum()));
    }
}
