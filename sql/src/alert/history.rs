//! Which events are forgotten when there are too many.

use std::collections::{BTreeMap, BinaryHeap};

use super::name::AlertName;

/// Says for each event whether it is among those that fit in `budget` bytes. `events` are the alerts' names and the
/// events' sizes, oldest first.
///
/// The owner with the most history gives way first, and of their alerts the one with the most, from its oldest event.
/// So an alert that flaps leaves the others theirs, and so does a team with many alerts.
pub(super) fn fit(events: &[(&AlertName, usize)], budget: usize) -> Vec<bool> {
    let mut by_alert = BTreeMap::<&AlertName, (usize, Vec<usize>)>::new();
    for (position, (alert, size)) in events.iter().enumerate().rev() {
        let (bytes, newest_first) = by_alert.entry(alert).or_default();
        *bytes += size;
        newest_first.push(position);
    }
    let mut by_owner = BTreeMap::<&str, (usize, BinaryHeap<_>)>::new();
    for (alert, history) in by_alert {
        let (bytes, histories) = by_owner.entry(&alert.owner).or_default();
        *bytes += history.0;
        histories.push(history);
    }
    let mut total: usize = by_owner.values().map(|(bytes, _)| bytes).sum();
    let mut owners = Vec::from_iter(by_owner.into_values());
    let mut largest: BinaryHeap<(usize, usize)> = owners.iter().map(|(bytes, _)| *bytes).zip(0..).collect();
    let mut is_kept = vec![true; events.len()];
    while total > budget
        && let Some((owner_bytes, owner)) = largest.pop()
        && let Some((alert_bytes, mut newest_first)) = owners[owner].1.pop()
        && let Some(oldest) = newest_first.pop()
    {
        let size = events[oldest].1;
        (is_kept[oldest], total) = (false, total - size);
        owners[owner].1.push((alert_bytes - size, newest_first));
        largest.push((owner_bytes - size, owner));
    }
    is_kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loudest_owner_and_alert_lose_their_oldest_events() {
        let named = |owner: &str, name: &str| AlertName { owner: owner.into(), name: name.into() };
        let (quiet, flapping) = (named("pay", "quiet"), named("pay", "flapping"));
        let many = Vec::from_iter((0..20).map(|number| named("web", &number.to_string())));
        let mut events = vec![(&quiet, 10); 2];
        events.extend([(&flapping, 10); 8]);
        events.extend(many.iter().map(|alert| (alert, 10)));

        let is_kept = fit(&events, 100);
        assert_eq!(is_kept[..10], [true, true, false, false, false, false, false, true, true, true]);
        assert_eq!(is_kept[10..].iter().filter(|is_kept| **is_kept).count(), 5);
        assert_eq!(fit(&events, 300), [true; 30]);
        assert_eq!(fit(&events, 0), [false; 30]);
    }
}
