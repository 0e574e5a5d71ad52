//! Judging a count by how it went during the baseline.
//!
//! Logs come in bursts, and a burst is one event however many rows it has. **Burstiness** is how many times more a count
//! varies between the baseline's slices than independent rows would. A surprise is divided by it.

use super::surprise::surprise;

/// The baseline is counted in this many equal slices.
pub(super) const SLICES: usize = 4;
/// A change may have begun so many slices before the period. It must then be this many times as large.
const MAX_EARLY_SLICES: usize = 2;
const EARLY_MARGIN: f64 = 2.0;
/// A count this many times that of the worst slice is news, whatever happened in that slice.
const RECORD_MARGIN: f64 = 3.0;
/// Four slices can overstate a count's burstiness by chance. The more peers there are to go by, the more it is doubted:
/// with this many, it is divided by [`MOST_DOUBT`].
const MANY_PEERS: usize = 8;
const MOST_DOUBT: f64 = 3.0;
/// The median and the ninth decile of what [`burstiness`] gives for independent rows.
const USUAL_MEDIAN: f64 = 0.79;
const USUAL_NINTH_DECILE: f64 = 2.08;

/// The rows of each slice.
pub(super) type Counts = [u64; SLICES];
/// How large each slice is beside the period, in time or in rows.
pub(super) type Weights = [f64; SLICES];

/// What others of a count's kind, such as its field's other values, say of it.
#[derive(Clone, Copy)]
pub(super) struct Peers {
    burstiness: f64,
    /// What the count's own burstiness is divided by.
    doubt: f64,
    /// The most rows that one which came or went had in a slice, at the period's size.
    passing_rows: f64,
}

/// A count that holds up.
pub(super) struct Verdict {
    pub(super) surprise: f64,
    /// How many of the first slices it was compared with, and its rows there.
    slices: usize,
    pub(super) before: u64,
}

impl Peers {
    pub(super) const NONE: Self = Self { burstiness: 1.0, doubt: 1.0, passing_rows: 0.0 };
    pub(super) const STEADIEST: Self = Self { doubt: MOST_DOUBT, ..Self::NONE };

    /// A count that lasted through the baseline is like the others that did. Any other may be one of those that come and
    /// go, as the ids of sessions do.
    pub(super) fn of(own: &Counts, others: &[Counts], weights: &Weights) -> Self {
        let lasts = |counts: &Counts| counts.iter().zip(weights).all(|(&count, &weight)| count > 0 || weight == 0.0);
        let peers = others.iter().filter(|&counts| !lasts(own) || lasts(counts));
        let mut all: Vec<_> = peers.map(|counts| burstiness(counts, weights)).collect();
        all.sort_by(f64::total_cmp);
        // The highest is left out, as it may be an earlier incident.
        let Some(last) = all.len().checked_sub(2) else { return Self::NONE };
        let burstiness = match lasts(own) {
            true => all[last.min(all.len() / 2)] / USUAL_MEDIAN,
            false => all[last.min(all.len() * 9 / 10)] / USUAL_NINTH_DECILE,
        };
        let passing: Vec<_> = others.iter().filter(|&counts| !lasts(own) && !lasts(counts)).collect();
        let highest = passing.iter().map(|counts| highest_rate(*counts, &weights.map(|weight| weight.min(1.0))));
        let passing_rows = if passing.len() > 2 { highest.fold(0.0, f64::max) } else { 0.0 };
        let doubt = 1.0 + (MOST_DOUBT - 1.0) * all.len().min(MANY_PEERS) as f64 / MANY_PEERS as f64;
        Self { burstiness: burstiness.max(1.0), doubt, passing_rows }
    }

    /// For counts that may each be bursty in their own way.
    pub(super) fn loosely(self) -> Self {
        Self { doubt: 1.0, ..self }
    }

    /// `is_clear` says whether the rows differ enough from an expected count to matter.
    pub(super) fn judge(
        self,
        (rows, counts, weights): (u64, &Counts, &Weights),
        needed: f64,
        is_clear: impl Fn(f64) -> bool,
    ) -> Option<Verdict> {
        let has_risen = rows as f64 > rate(counts, weights);
        let leans = |slice: usize, kept: usize| {
            let usual = rate(&counts[..kept], &weights[..kept]) * weights[slice];
            if has_risen { counts[slice] as f64 > usual } else { (counts[slice] as f64) < usual }
        };
        if has_risen && (rows as f64) < 2.0 * self.passing_rows {
            return None;
        }
        // A change that began before the period must pass neither for noise nor for the usual.
        (SLICES - MAX_EARLY_SLICES..=SLICES).rev().find_map(|kept| {
            let (before, weight) = (counts[..kept].iter().sum::<u64>(), weights[..kept].iter().sum::<f64>());
            let margin = if kept == SLICES { 1.0 } else { EARLY_MARGIN.powi(if has_risen { 1 } else { -1 }) };
            let steady = if kept == SLICES && leans(kept - 1, kept - 1) { kept - 1 } else { kept };
            let own = burstiness(&counts[..steady], &weights[..steady]) / self.doubt;
            let mut found = surprise(rows, before, 1.0 / weight) / own.max(self.burstiness);
            let record = RECORD_MARGIN * highest_rate(&counts[..kept], &weights[..kept]);
            if rows as f64 > record {
                found = found.max(surprise(rows, (record * weight).ceil() as u64, 1.0 / weight) / self.burstiness);
            }
            let began_early = (kept..SLICES).all(|slice| leans(slice, kept));
            (weight > 0.0 && began_early && found > needed && is_clear(margin * before as f64 / weight))
                .then_some(Verdict { surprise: found, slices: kept, before })
        })
    }
}

impl Verdict {
    pub(super) fn expected(&self, weights: &Weights) -> f64 {
        self.before as f64 / weights[..self.slices].iter().sum::<f64>()
    }
}

/// The rows that the period would have.
fn rate(counts: &[u64], weights: &[f64]) -> f64 {
    counts.iter().sum::<u64>() as f64 / weights.iter().sum::<f64>()
}

fn highest_rate(counts: &[u64], weights: &[f64]) -> f64 {
    let rates = counts.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0);
    rates.map(|(&count, weight)| count as f64 / weight).fold(0.0, f64::max)
}

/// Pearson's statistic for each degree of freedom.
fn burstiness(counts: &[u64], weights: &[f64]) -> f64 {
    let (rate, slices) = (rate(counts, weights), counts.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0));
    let freedom = slices.clone().count().saturating_sub(1);
    let squares = slices.map(|(&count, weight)| (count as f64 - rate * weight).powi(2) / (rate * weight));
    if freedom > 0 && rate > 0.0 { squares.sum::<f64>() / freedom as f64 } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected count, if the rows hold up.
    fn judged(rows: u64, counts: Counts, others: &[Counts]) -> Option<f64> {
        let weights = [1.0; SLICES];
        let is_clear = |expected: f64| rows as f64 >= 2.0 * expected || rows as f64 <= expected / 5.0;
        let verdict = Peers::of(&counts, others, &weights).judge((rows, &counts, &weights), 10.0, is_clear);
        verdict.map(|verdict| verdict.expected(&weights))
    }

    #[test]
    fn an_earlier_burst_is_noise_unless_it_is_far_outdone() {
        assert_eq!(judged(400, [100, 100, 100, 100], &[]), Some(100.0));
        assert_eq!(judged(500, [0, 400, 0, 0], &[]), None);
        assert_eq!(judged(2000, [0, 400, 0, 0], &[]), Some(100.0));
        assert_eq!(judged(0, [0, 0, 0, 400], &[]), None);
        assert_eq!(judged(0, [0, 0, 400, 0], &[]), None);
    }

    #[test]
    fn a_change_that_began_early_is_compared_with_the_time_before_it() {
        assert_eq!(judged(1000, [0, 0, 0, 400], &[]), Some(100.0));
        assert_eq!(judged(1000, [10, 10, 900, 1000], &[]), Some(10.0));
        assert_eq!(judged(0, [500, 500, 100, 0], &[]), Some(500.0));
    }

    #[test]
    fn a_newcomer_must_outdo_those_that_come_and_go() {
        let sessions = [[30, 0, 0, 0], [0, 25, 0, 0], [0, 0, 40, 0], [0, 0, 10, 20], [0, 0, 0, 35]];
        assert_eq!(judged(45, [0; SLICES], &sessions), None);
        assert_eq!(judged(400, [0; SLICES], &sessions), Some(0.0));
        assert_eq!(judged(45, [0; SLICES], &[[30; SLICES]; 5]), Some(0.0));
    }
}
