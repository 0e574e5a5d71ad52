//! Which writes a table has taken lately, so that one which is sent again after a lost reply is stored once.
//!
//! A receipt is 16 bytes: the high 96 bits of the write's digest, and below them its time in seconds since 1970. On the
//! disk, receipts are the value of the mark with key 0. In the log that mark adds one, and in a manifest it has them all.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashSet;

use crate::Mark;
use crate::limits::MAX_RECEIPTS;

pub(super) const RECEIPTS_KEY: u128 = 0;
const KEPT_SECONDS: u32 = 600;

#[derive(Clone, Copy)]
pub(super) struct Receipt(u128);

impl Receipt {
    pub(super) fn new(digest: u128, now: Duration) -> Self {
        Self(digest >> u32::BITS << u32::BITS | u128::from(now.as_secs() as u32))
    }

    fn digest(self) -> u128 {
        self.0 >> u32::BITS
    }

    pub(super) fn to_mark(self) -> Mark {
        Mark { key: RECEIPTS_KEY, value: self.0.to_le_bytes().into() }
    }
}

#[derive(Default)]
pub(super) struct Receipts {
    oldest_first: VecDeque<Receipt>,
    digests: HashSet<u128>,
}

impl Receipts {
    /// Whether there is one for the same write, from the ten minutes before `now`.
    pub(super) fn has(&mut self, receipt: Receipt, now: Duration) -> bool {
        self.forget_old(now);
        self.digests.contains(&receipt.digest())
    }

    /// Takes in the value of a mark.
    pub(super) fn add(&mut self, stored: &[u8]) {
        for receipt in stored.as_chunks().0.iter().map(|bytes| Receipt(u128::from_le_bytes(*bytes))) {
            // A replay can bring a digest again, which had grown old in between. Only the later one counts.
            if !self.digests.insert(receipt.digest()) {
                self.oldest_first.retain(|earlier| earlier.digest() != receipt.digest());
            }
            self.oldest_first.push_back(receipt);
            if self.oldest_first.len() > MAX_RECEIPTS {
                self.forget_oldest();
            }
        }
    }

    /// For a manifest. `None` if there are none.
    pub(super) fn current(&mut self, now: Duration) -> Option<Mark> {
        self.forget_old(now);
        let value: Vec<_> = self.oldest_first.iter().flat_map(|receipt| receipt.0.to_le_bytes()).collect();
        (!value.is_empty()).then_some(Mark { key: RECEIPTS_KEY, value })
    }

    fn forget_old(&mut self, now: Duration) {
        // In either direction, as the clock may have been set back.
        let is_old = |receipt: &Receipt| (receipt.0 as u32).abs_diff(now.as_secs() as u32) > KEPT_SECONDS;
        while self.oldest_first.front().is_some_and(is_old) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        if let Some(oldest) = self.oldest_first.pop_front() {
            self.digests.remove(&oldest.digest());
        }
    }
}
