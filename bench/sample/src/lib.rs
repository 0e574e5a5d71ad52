//! A day of made-up logs from an online shop, for the demo and the benchmarks. One seed always gives the same logs.

mod event;
mod messages;
mod wide;

use fastrand::Rng;

pub use crate::event::Event;
use crate::messages::{KINDS, MessageKind};
pub use crate::wide::WideGenerator;

const DAY_MICROS: u64 = 86_400_000_000;
const HOSTS_PER_SERVICE: u64 = 12;
const CUSTOMERS: f64 = 500_000.0;
const LINES_PER_REQUEST: u64 = 4;
/// The lines of one request are scattered among this many of their neighbours.
const REQUEST_SPREAD: u64 = 200;

/// One line in this many comes through a slow shipper, [`LAG_LINES`] late.
const LAGGING_SHARE: u64 = 64;
/// A multiple of the share, so that late lines take each other's turns and no two lines have the same time.
const LAG_LINES: u64 = LAGGING_SHARE * 40;

/// Gives events in order of arrival, which is nearly the order of their times.
pub struct Generator {
    random: Rng,
    seed: u64,
    rows: u64,
    given: u64,
    start_micros: i64,
    /// For each of [`KINDS`], the sum of the weights up to and including its own.
    weight_limits: Vec<u32>,
    event: Event,
}

impl Generator {
    /// `rows` events over the day that ends at `end_seconds` since 1970.
    pub fn new(rows: u64, seed: u64, end_seconds: i64) -> Self {
        let add_up = |sum: &mut u32, kind: &MessageKind| {
            *sum += kind.weight;
            Some(*sum)
        };
        Self {
            random: Rng::with_seed(seed),
            seed,
            rows,
            given: 0,
            start_micros: end_seconds * 1_000_000 - DAY_MICROS as i64,
            weight_limits: KINDS.iter().scan(0, add_up).collect(),
            event: Event::default(),
        }
    }

    /// The event's memory is reused for the next.
    pub fn next_event(&mut self) -> Option<&Event> {
        if self.given == self.rows {
            return None;
        }
        let Self { random, event, .. } = self;
        let draw = random.u32(..*self.weight_limits.last()?);
        let kind = &KINDS[self.weight_limits.partition_point(|&limit| limit <= draw)];

        let step = (DAY_MICROS / self.rows.saturating_add(LAG_LINES)).max(1);
        let turn = if self.given.is_multiple_of(LAGGING_SHARE) { self.given } else { self.given + LAG_LINES };
        event.time = (self.start_micros + (turn * step + random.u64(..step)) as i64) * 1000;

        let request_number = (self.given + random.u64(..REQUEST_SPREAD)) / LINES_PER_REQUEST;
        let mut request = Rng::with_seed(request_number ^ self.seed.rotate_left(40));
        event.request_id = request.u64(..);
        // A few customers make most of the requests.
        event.customer = (request.f64().powi(3) * CUSTOMERS) as u64 + 1;
        event.host = request.u64(1..=HOSTS_PER_SERVICE);

        (event.service, event.level, event.status) = (kind.service, kind.level, kind.status);
        event.latency_micros = (long_tail(random) * f64::from(kind.typical_ms) * 1000.0) as u64;
        event.bytes = (long_tail(random) * 1500.0) as u64;
        kind.write_message(event, random);
        self.given += 1;
        Some(&self.event)
    }

    /// Appends events as line protocol until `out` holds at least `bytes`. Returns their number: zero at the end.
    pub fn write_lines(&mut self, out: &mut Vec<u8>, bytes: usize) -> u64 {
        let before = self.given;
        while out.len() < bytes
            && let Some(event) = self.next_event()
        {
            event.write_line(out);
        }
        self.given - before
    }
}

/// Log-logistic with a median of 1: one draw in a hundred is above 10, and one in a million above 1,000.
fn long_tail(random: &mut Rng) -> f64 {
    let quantile = random.f64();
    (quantile / (1.0 - quantile)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_fixes_the_lines() {
        let lines = |seed| {
            let mut lines = Vec::new();
            assert_eq!(Generator::new(500, seed, 0).write_lines(&mut lines, usize::MAX), 500);
            lines
        };
        assert!(lines(1) == lines(1) && lines(1) != lines(2));
    }

    #[test]
    fn times_are_distinct_and_within_the_day() {
        let mut generator = Generator::new(10_000, 1, 86_400);
        let mut times: Vec<_> = std::iter::from_fn(|| Some(generator.next_event()?.time)).collect();
        assert!(!times.is_sorted());
        times.sort_unstable();
        assert!(times.is_sorted_by(|a, b| a < b));
        assert!(times[0] >= 0 && times[9_999] < 86_400_000_000_000);
    }
}
