//! Selection by the k-th min.
//!
//! Each granule guarantees some matching rows that are no worse than its worst value: its min, under DESC. Once the
//! best guarantees add up to K rows, a granule whose best value is worse than the last of them holds no winner.
//! Taking the K best maxes would be wrong, since a granule's max says nothing of its other rows.

use std::collections::BinaryHeap;

/// `R` is a rank, where lower is better.
pub struct KthMin<R> {
    k: u64,
    /// The fewest and best guarantees that reach K, with the worst on top.
    guarantees: BinaryHeap<(R, u32)>,
    rows: u64,
}

impl<R: Ord> KthMin<R> {
    /// For a search that wants the best `k` rows.
    pub fn new(k: u64) -> Self {
        Self { k, guarantees: BinaryHeap::new(), rows: 0 }
    }

    /// Records that `rows` matching rows, not counted before, rank at `worst` or better.
    pub fn guarantee(&mut self, worst: R, rows: u32) {
        self.rows += u64::from(rows);
        self.guarantees.push((worst, rows));
        while let Some(&(_, rows)) = self.guarantees.peek()
            && self.rows - u64::from(rows) >= self.k
        {
            self.rows -= u64::from(rows);
            self.guarantees.pop();
        }
    }

    /// No winner ranks worse than this. One may equal it.
    pub fn get(&self) -> Option<&R> {
        self.guarantees.peek().filter(|_| self.rows >= self.k).map(|(rank, _)| rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_appears_at_k_rows_and_only_tightens() {
        let mut kth = KthMin::new(5);
        let bounds = [(30, 2), (50, 2), (40, 1), (60, 9), (10, 3), (5, 5)].map(|(worst, rows)| {
            kth.guarantee(worst, rows);
            kth.get().copied()
        });
        assert_eq!(bounds, [None, None, Some(50), Some(50), Some(30), Some(5)]);
    }
}
