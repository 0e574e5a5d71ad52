//! How much of a file a table holds already. A file is known by its text, whatever its name or its compression.
//!
//! A table has a mark for each file. All numbers are little-endian, and the hash is XXH3's of 64 bits.
//!
//! ```text
//! key:   a serial number u32, the length of the head u32, the hash of the head u64
//! value: for each of the last runs, oldest first: the offset at which it stopped u64, the hash of all before that u64
//! ```
//!
//! The head, the first KiB, only finds the marks that are worth checking. Files with one head differ in their serial.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;

use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::file::Text;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

const HEAD_BYTES: usize = 1024;
/// A *point* is where one run stopped. A mark keeps several, so that an old copy of the file, which ends at an earlier
/// point, is still known.
const MAX_POINTS: usize = 8;
const POINT_BYTES: usize = 16;

/// The keys that the marks of a file which starts as `text` does can have, in order. The file may have been shorter than
/// a whole head when its mark was made.
pub(crate) fn possible_keys(text: &[u8]) -> Vec<RangeInclusive<u128>> {
    let mut firsts: Vec<_> = (0..=text.len().min(HEAD_BYTES)).map(|length| first_key(&text[..length])).collect();
    firsts.sort_unstable();
    firsts.into_iter().map(|first| first..=first | u128::from(u32::MAX)).collect()
}

/// The key with the serial number 0.
fn first_key(head: &[u8]) -> u128 {
    u128::from(xxh3_64(head)) << 64 | (head.len() as u128) << 32
}

fn point(offset: u64, hasher: &Xxh3) -> [u8; POINT_BYTES] {
    (u128::from(hasher.digest()) << 64 | u128::from(offset)).to_le_bytes()
}

/// Follows a file's text from its start, and gives the marks to store with its rows.
#[derive(Default)]
pub(crate) struct Fingerprint {
    hasher: Xxh3,
    offset: u64,
    head: Vec<u8>,
    /// The marks that the tables had for files that start as this one does, each with its table's name.
    candidates: Vec<(String, Mark)>,
    /// How much of the text each table had at the start.
    loaded: HashMap<String, u64>,
    /// The mark that this run moves, in each table that has one.
    moving: HashMap<String, MovingMark>,
    /// Whether the text ended just where the furthest mark does.
    is_unchanged: bool,
}

struct MovingMark {
    /// As the table has it now.
    stored: Mark,
    /// The points of earlier runs that the mark keeps.
    earlier: Vec<u8>,
}

impl Fingerprint {
    pub(crate) fn new(candidates: Vec<(String, Mark)>) -> Self {
        Self { candidates, ..Self::default() }
    }

    /// Finds, for each table, the furthest point of its marks up to which `text` is the same.
    pub(crate) fn compare(&mut self, mut text: Text<'_>) -> io::Result<()> {
        let mut points: Vec<_> = self
            .candidates
            .iter()
            .flat_map(|(table, mark)| mark.value.as_chunks().0.iter().map(move |point| (point, table, mark)))
            .map(|(point, table, mark)| (u128::from_le_bytes(*point) as u64, point, table, mark))
            .collect();
        points.sort_by_key(|(offset, ..)| *offset);
        let mut points = points.into_iter().peekable();
        let (mut hasher, mut position, mut furthest) = (Xxh3::new(), 0, None);
        // Past the last point, one more read tells whether the file has grown.
        while points.peek().is_some() || furthest == Some(position) {
            let Some(block) = text.next_block()? else {
                self.is_unchanged = furthest == Some(position);
                break;
            };
            let (mut rest, end) = (block.as_bytes(), position + block.len() as u64);
            while let Some((offset, known, table, mark)) = points.next_if(|(offset, ..)| *offset <= end) {
                let (before, after) = rest.split_at((offset - position) as usize);
                hasher.update(before);
                (rest, position) = (after, offset);
                if *known != point(offset, &hasher) {
                    continue;
                }
                furthest = Some(offset);
                self.loaded.insert(table.clone(), offset);
                // Only a match with a mark's last point may move that mark. After an earlier point, the text may go on
                // otherwise than the mark's did, so it gets a mark of its own.
                self.moving.remove(table);
                if mark.value.ends_with(known) {
                    let earlier =
                        mark.value[mark.value.len().saturating_sub((MAX_POINTS - 1) * POINT_BYTES)..].to_vec();
                    self.moving.insert(table.clone(), MovingMark { stored: mark.clone(), earlier });
                }
            }
            hasher.update(rest);
            position = end;
        }
        Ok(())
    }

    /// The offset up to which a table had the text, or with `None` the furthest of any.
    pub(crate) fn loaded(&self, table: Option<&str>) -> u64 {
        table.map_or_else(|| self.loaded.values().max(), |table| self.loaded.get(table)).copied().unwrap_or(0)
    }

    pub(crate) fn has_mark(&self, table: &str) -> bool {
        self.moving.contains_key(table)
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.is_unchanged
    }

    pub(crate) fn advance(&mut self, text: &str) {
        self.hasher.update(text.as_bytes());
        self.offset += text.len() as u64;
        self.head.extend(text.bytes().take(HEAD_BYTES - self.head.len()));
    }

    /// Moves a table's mark to the end of the text so far. The change must be stored, or the run given up.
    pub(crate) fn mark(&mut self, table: &str) -> MarkChange {
        let point = point(self.offset, &self.hasher);
        if let Some(MovingMark { stored, earlier }) = self.moving.get_mut(table) {
            let replaces = Some(std::mem::replace(&mut stored.value, [earlier, &point[..]].concat()));
            return MarkChange { mark: stored.clone(), replaces };
        }
        let first = first_key(&self.head);
        let taken = self.candidates.iter().filter(|(name, mark)| name == table && mark.key >> 32 == first >> 32);
        let mark =
            Mark { key: taken.map(|(_, mark)| mark.key.wrapping_add(1)).max().unwrap_or(first), value: point.into() };
        self.moving.insert(table.to_owned(), MovingMark { stored: mark.clone(), earlier: Vec::new() });
        MarkChange { mark, replaces: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tables keep their marks from one release to the next.
    #[test]
    fn the_bytes_of_a_mark_never_change() {
        let mut fingerprint = Fingerprint::default();
        fingerprint.advance("abc");
        let Mark { key, value } = fingerprint.mark("t").mark;
        assert_eq!(key, 0x78af_5f94_892f_3950_0000_0003_0000_0000);
        assert_eq!(value, [3u64.to_le_bytes(), 0x78af_5f94_892f_3950u64.to_le_bytes()].concat());
        assert!(possible_keys(b"abc and more").iter().any(|keys| keys.contains(&(key + 1))));
    }
}
