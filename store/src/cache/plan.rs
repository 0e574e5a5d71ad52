//! From the bytes that a read wants to the requests that fetch them.

use std::ops::Range;

use super::CachedFile;
use crate::journal::format::PIECE_BYTES;

/// Two ranges this close are fetched with what lies between. That takes a millisecond, where a request costs more than that
/// in processor time alone.
const JOINED_GAP: usize = 96 << 10;

impl CachedFile {
    /// For each request, the patches that it will bring, in order. The ranges are aligned.
    pub(super) fn plan(&self, mut ranges: Vec<Range<usize>>, max_bytes: usize) -> Vec<Vec<Range<usize>>> {
        ranges.retain(|range| !self.gaps(range).is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, joined| {
            let is_near = next.start <= joined.end + JOINED_GAP;
            joined.end = if is_near { joined.end.max(next.end) } else { joined.end };
            is_near
        });
        let mut requests: Vec<Vec<Range<usize>>> = Vec::new();
        for Range { mut start, end } in ranges.iter().flat_map(|range| self.gaps(range)) {
            while start < end {
                // A request is for one object.
                let limit = |first: usize| (first + max_bytes).min((first + 1).next_multiple_of(PIECE_BYTES));
                let patch = start..end.min(limit(start));
                start = patch.end;
                let can_join = |request: &&mut Vec<Range<usize>>| {
                    patch.start <= request[request.len() - 1].end + JOINED_GAP && patch.end <= limit(request[0].start)
                };
                match requests.last_mut().filter(can_join) {
                    Some(request) => request.push(patch),
                    None => requests.push(vec![patch]),
                }
            }
        }
        requests
    }

    /// The bytes of the range that no patch has or will have.
    pub(super) fn gaps(&self, range: &Range<usize>) -> Vec<Range<usize>> {
        let (mut gaps, mut start) = (Vec::new(), range.start);
        for (patch, _) in self.overlapping(range) {
            gaps.extend((start < patch.start).then_some(start..patch.start));
            start = patch.end;
        }
        gaps.extend((start < range.end).then_some(start..range.end));
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::super::Stage;
    use super::*;

    const K: usize = 1 << 10;

    #[test]
    fn near_ranges_share_a_request_and_none_crosses_an_object() {
        let mut file = CachedFile::default();
        file.set(32 * K..48 * K, Stage::Filed);
        let across = PIECE_BYTES - 16 * K..PIECE_BYTES + 16 * K;
        let wanted = vec![64 * K..80 * K, across.clone(), 0..16 * K, 32 * K..48 * K, 1024 * K..1600 * K];
        let expected = [
            vec![0..32 * K, 48 * K..80 * K],
            Vec::from_iter(Some(1024 * K..1536 * K)),
            Vec::from_iter(Some(1536 * K..1600 * K)),
            Vec::from_iter(Some(across.start..PIECE_BYTES)),
            Vec::from_iter(Some(PIECE_BYTES..across.end)),
        ];
        assert_eq!(file.plan(wanted, 512 * K), expected);
    }
}
