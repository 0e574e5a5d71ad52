//! How much of a file a table holds already. A file is known by its text, whatever its name or its compression.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::file::{Encoding, Text};

use crate::digest::{Digest, Point};
use crate::inputs::{Input, Origin};
use crate::mark::{MAX_HEAD_BYTES, MarkValue, first_key};
use crate::{rotation, source};

/// A *point* is where one run stopped. A mark keeps several, so that an old copy of the file which has gone on otherwise
/// is still known up to there.
const MAX_POINTS: usize = 8;
/// Two runs of a job may write the same few lines, unless those state a time. So many bytes are no chance, though.
const MAX_PROOF_BYTES: u16 = 4096;

/// Follows a file's text from its start, and gives the marks to store with its rows.
pub(crate) struct Fingerprint {
    origin: Origin,
    encoding: Option<&'static Encoding>,
    digest: Digest,
    head: Vec<u8>,
    /// Where the first line with a time ends, or [`MAX_PROOF_BYTES`].
    proof_bytes: u16,
    /// The marks that the tables had for files that start as this one does.
    candidates: Vec<Candidate>,
    /// How much of the text each table had at the start.
    loaded: HashMap<String, u64>,
    /// The mark that this run moves, in each table that has one.
    moving: HashMap<String, MovingMark>,
    /// Whether the text had nothing more than a table has.
    is_unchanged: bool,
    /// Whether it was the start of a longer text that a table has.
    is_shorter_copy: bool,
    /// Another file, from which all or some of the text was loaded.
    original: Option<PathBuf>,
}

struct Candidate {
    table: String,
    mark: Mark,
    value: MarkValue,
}

struct MovingMark {
    /// As the table has it now.
    stored: Mark,
    /// The points of earlier runs that the mark keeps.
    earlier: Vec<Point>,
    /// Whether the rows of a line that was half written are yet to be taken back.
    retracts: bool,
}

/// What is known of a file besides its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    /// It is read to its present end.
    Whole,
    /// Its last line may yet be finished.
    Growing,
    /// It was made of a followed file, so a few lines are proof enough that it has that file's text.
    Rotated,
}

impl Fingerprint {
    pub(crate) fn new(origin: Origin, encoding: Option<&'static Encoding>, marks: Vec<(String, Mark)>) -> Self {
        let candidate = |(table, mark): (_, Mark)| Candidate { table, value: MarkValue::from_bytes(&mark.value), mark };
        Self {
            origin,
            encoding,
            digest: Digest::default(),
            head: Vec::new(),
            proof_bytes: MAX_PROOF_BYTES,
            candidates: marks.into_iter().map(candidate).collect(),
            loaded: HashMap::new(),
            moving: HashMap::new(),
            is_unchanged: false,
            is_shorter_copy: false,
            original: None,
        }
    }

    /// Finds, for each table, the furthest point of its marks up to which `text` is the same.
    pub(crate) fn compare(&mut self, mut text: Text<'_>, kind: FileKind) -> io::Result<()> {
        let points_of = |(number, candidate): (usize, &Candidate)| {
            Vec::from_iter(candidate.value.points.iter().map(|point| (*point, number)))
        };
        let mut points: Vec<_> = self.candidates.iter().enumerate().flat_map(points_of).collect();
        points.sort_by_key(|(point, _)| point.offset);
        let (mut points, mut digest, mut furthest) = (points.into_iter().peekable(), Digest::default(), None);
        // A point is judged with the byte after it.
        while points.peek().is_some() {
            let block = text.next_block()?.map(str::as_bytes);
            let mut rest = block.unwrap_or_default();
            let end = digest.offset() + rest.len() as u64;
            while let Some((point, number)) =
                points.next_if(|(point, _)| point.offset < end + u64::from(block.is_none()))
            {
                let (before, after) = rest.split_at((point.offset - digest.offset()) as usize);
                digest.advance(before);
                rest = after;
                if digest.point() == point && self.is_no_chance(&self.candidates[number].value, point, kind) {
                    let may_be_finished =
                        rest.first().map_or(kind == FileKind::Growing, |next| !b"\r\n".contains(next));
                    self.resume_at(point, number, may_be_finished);
                    furthest = Some(point.offset);
                }
            }
            digest.advance(rest);
            if block.is_none() {
                self.is_unchanged = furthest == Some(end);
                self.find_longer_text(&digest, kind);
                break;
            }
        }
        Ok(())
    }

    /// Whether a file that agrees with a mark up to `point` is that mark's file, or a copy of it.
    fn is_no_chance(&self, MarkValue { proof_bytes, origin, .. }: &MarkValue, point: Point, kind: FileKind) -> bool {
        let is_still_there = || self.digest_of(&origin.path, point.offset).is_some_and(|there| there.point() == point);
        point.offset >= u64::from(*proof_bytes)
            || origin.path == self.origin.path
            || origin.identity == self.origin.identity
            || (rotation::is_rotated_name(&self.origin.path, &origin.path)
                && (kind == FileKind::Rotated || !is_still_there()))
    }

    fn resume_at(&mut self, point: Point, candidate: usize, may_be_finished: bool) {
        let Candidate { table, mark, value } = &self.candidates[candidate];
        self.proof_bytes = self.proof_bytes.min(Some(value.proof_bytes).filter(|bytes| *bytes > 0).unwrap_or(u16::MAX));
        self.original = other_path(&value.origin, &self.origin);
        self.loaded.insert(table.clone(), point.offset);
        // Only a match with a mark's last point may move that mark. After an earlier point, the text may go on
        // otherwise than the mark's did, so it gets a mark of its own.
        self.moving.remove(table);
        if value.points.last() == Some(&point) {
            let (mut earlier, retracts) = (value.points.clone(), value.is_unfinished && may_be_finished);
            if retracts {
                earlier.pop();
                self.loaded.insert(table.clone(), earlier.last().map_or(0, |point| point.offset));
            }
            self.moving.insert(table.clone(), MovingMark { stored: mark.clone(), earlier, retracts });
        }
    }

    /// Looks for marks of a longer text, of which the `whole` of this one is the start.
    fn find_longer_text(&mut self, whole: &Digest, kind: FileKind) {
        for Candidate { table, value, .. } in &self.candidates {
            let agrees = value.points.last().is_some_and(|last| last.offset > whole.offset())
                && !value.checkpoints.is_empty()
                && value.checkpoints.starts_with(whole.checkpoints())
                && (whole.offset() >= u64::from(value.proof_bytes) || kind == FileKind::Rotated);
            // The checkpoints leave the last lines in doubt, which the original settles if it is still there.
            let differs = |there: Digest| there.checkpoints() == whole.checkpoints() && there.point() != whole.point();
            if agrees
                && self.loaded(Some(table)) < whole.offset()
                && !self.digest_of(&value.origin.path, whole.offset()).is_some_and(differs)
            {
                self.loaded.insert(table.clone(), whole.offset());
                self.moving.remove(table);
                (self.is_unchanged, self.is_shorter_copy) = (true, true);
                self.original = other_path(&value.origin, &self.origin);
            }
        }
    }

    /// Of the first `length` bytes of another file's text, if it has so many.
    fn digest_of(&self, path: &Path, length: u64) -> Option<Digest> {
        let input = Input::open(Some(path).filter(|path| path.is_file())?).ok()?;
        let (mut text, mut digest) = (source::reread(&input, self.encoding).ok()?, Digest::default());
        while digest.offset() < length {
            let block = text.next_block().ok()??.as_bytes();
            digest.advance(&block[..block.len().min((length - digest.offset()) as usize)]);
        }
        Some(digest)
    }

    /// The offset up to which a table had the text, or with `None` the furthest of any.
    pub(crate) fn loaded(&self, table: Option<&str>) -> u64 {
        table.map_or_else(|| self.loaded.values().max(), |table| self.loaded.get(table)).copied().unwrap_or(0)
    }

    pub(crate) fn has_mark(&self, table: &str) -> bool {
        self.moving.contains_key(table)
    }

    pub(crate) fn has_candidates(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.is_unchanged
    }

    pub(crate) fn is_shorter_copy(&self) -> bool {
        self.is_shorter_copy
    }

    pub(crate) fn original(&self) -> Option<&Path> {
        self.original.as_deref()
    }

    /// Takes note that a line with a time ends at `offset`.
    pub(crate) fn note_timed_line(&mut self, offset: u64) {
        self.proof_bytes = self.proof_bytes.min(offset.try_into().unwrap_or(u16::MAX));
    }

    pub(crate) fn advance(&mut self, text: &str) {
        self.digest.advance(text.as_bytes());
        self.head.extend(text.bytes().take(MAX_HEAD_BYTES - self.head.len()));
    }

    pub(crate) fn point(&self) -> Point {
        self.digest.point()
    }

    /// Moves a table's mark to the end of the text so far. The change must be stored, or the run given up. If the text
    /// ends in the middle of a line, `unfinished_from` is where that line's rows start.
    pub(crate) fn mark(&mut self, table: &str, unfinished_from: Option<Point>) -> MarkChange {
        let moving = self.moving.remove(table);
        let (key, replaces, earlier, retracts) = match moving {
            Some(MovingMark { stored, earlier, retracts }) => (stored.key, Some(stored.value), earlier, retracts),
            None => (self.free_key(table), None, Vec::new(), false),
        };
        let mut points: Vec<_> = earlier.iter().copied().chain(unfinished_from).chain([self.point()]).collect();
        points.dedup();
        points.drain(..points.len().saturating_sub(MAX_POINTS));
        let value = MarkValue {
            proof_bytes: self.proof_bytes,
            is_unfinished: unfinished_from.is_some(),
            origin: self.origin.clone(),
            checkpoints: self.digest.checkpoints().to_vec(),
            points,
        };
        let mark = Mark { key, value: value.to_bytes() };
        self.moving.insert(table.to_owned(), MovingMark { stored: mark.clone(), earlier, retracts: false });
        MarkChange { mark, replaces, is_provisional: value.is_unfinished, retracts }
    }

    fn free_key(&self, table: &str) -> u128 {
        let first = first_key(&self.head[..self.head.len().min(self.proof_bytes.into())]);
        let taken = self.candidates.iter().filter(|known| known.table == table && known.mark.key >> 32 == first >> 32);
        taken.map(|known| known.mark.key.wrapping_add(1)).max().unwrap_or(first)
    }
}

fn other_path(origin: &Origin, own: &Origin) -> Option<PathBuf> {
    Some(origin.path.clone()).filter(|path| *path != own.path && !path.as_os_str().is_empty())
}
