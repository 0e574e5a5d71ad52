//! How unlikely a count is, if nothing has changed.
//!
//! A **surprise** of `s` means that chance gives such a count with a probability below e⁻ˢ. It is the Chernoff bound for
//! the period's share of all rows of a kind, in the period and the baseline together. So it needs no least count, and
//! allows for the baseline being a sample too.

/// The baseline is counted in this many equal slices, to see how much a count varies with no cause.
pub(super) const SLICES: usize = 4;
/// At most this share of the questions about a steady time get a finding, for each of the two kinds.
const FALSE_ALARMS: f64 = 0.005;

/// The least surprise that is not to be expected of any among so many candidates.
pub(super) fn needed_among(candidates: u64) -> f64 {
    (candidates.max(1) as f64 / FALSE_ALARMS).ln()
}

/// Of `rows` where `scale` times `before` were expected, in either direction, if rows come independently.
pub(super) fn surprise(rows: u64, before: u64, scale: f64) -> f64 {
    let (total, share) = ((rows + before) as f64, scale / (1.0 + scale));
    let part =
        |count: u64, share: f64| if count == 0 { 0.0 } else { count as f64 * (count as f64 / (total * share)).ln() };
    part(rows, share) + part(before, 1.0 - share)
}

/// Logs come in bursts, and a burst is one event however many rows it has. This is how many times more the slices' counts
/// vary than independent rows would, given each slice's weight. A surprise is to be divided by it.
///
/// A change that began a little before the period must not pass for the usual noise. So the last slice is left out if it
/// leans the way of the change.
pub(super) fn burstiness(counts: [u64; SLICES], weights: [f64; SLICES], has_risen: bool) -> f64 {
    let slices: Vec<_> = counts.iter().zip(weights).filter(|(_, weight)| *weight > 0.0).collect();
    let rate_of = |slices: &[(&u64, f64)]| {
        slices.iter().map(|(count, _)| **count as f64).sum::<f64>()
            / slices.iter().map(|(_, weight)| weight).sum::<f64>()
    };
    let slices = match slices.split_last() {
        Some((last, earlier)) if earlier.len() > 1 && (rate_of(&[*last]) > rate_of(earlier)) == has_risen => earlier,
        _ => &slices[..],
    };
    let rate = rate_of(slices);
    if slices.len() < 2 || rate == 0.0 {
        return 1.0;
    }
    let squares = slices.iter().map(|&(&count, weight)| (count as f64 - rate * weight).powi(2) / (rate * weight));
    (squares.sum::<f64>() / (slices.len() - 1) as f64).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chance_reaches_a_surprise_no_more_often_than_it_says() {
        let mut random = fastrand::Rng::with_seed(1);
        for total in [5, 40, 400] {
            let surprises = (0..20_000).map(|_| {
                let rows = (0..total).filter(|_| random.f64() < 0.2).count() as u64;
                if rows * 5 > total { surprise(rows, total - rows, 0.25) } else { 0.0 }
            });
            let reached = surprises.filter(|&surprise| surprise > 3.0).count();
            assert!(reached > 0 && f64::from(reached as u32) < 20_000.0 * (-3.0f64).exp(), "{reached}");
        }
    }

    #[test]
    fn an_earlier_burst_is_noise_and_an_early_start_is_not() {
        assert_eq!(burstiness([100, 100, 100, 100], [1.0; SLICES], true), 1.0);
        assert_eq!(burstiness([0, 400, 0, 0], [1.0; SLICES], true), 400.0);
        assert_eq!(burstiness([0, 0, 0, 400], [1.0; SLICES], true), 1.0);
        assert_eq!(burstiness([0, 0, 0, 400], [1.0; SLICES], false), 400.0);
        assert_eq!(burstiness([10, 0, 30, 20], [1.0, 0.0, 3.0, 2.0], false), 1.0);
    }
}
