//! How unlikely a count is, if nothing has changed.
//!
//! A **surprise** of `s` means that chance gives such a count with a probability below e⁻ˢ. It is the Chernoff bound for
//! the period's share of all rows of a kind, in the period and the baseline together. So it needs no least count, and
//! allows for the baseline being a sample too.

/// At most this share of the questions about a steady time get a finding, for each family of candidates.
const FALSE_ALARMS: f64 = 0.002;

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
}
