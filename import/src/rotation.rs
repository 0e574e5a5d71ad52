//! The files that rotation makes of a followed one.
//!
//! With logrotate's `copytruncate`, the lines that came since the last look at a file are only in its copy. So each time
//! that the file starts anew, its own thread first loads what is new in the copies. It alone knows when a copy is
//! whole, and how much of it is stored.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::inputs::{self, FileId, Input, Revision};
use crate::source;

/// Besides numbers and dates, what rotation adds to a name.
const ENDINGS: [&[u8]; 4] = [b"gz", b"zst", b"old", b"bak"];
const SEPARATORS: &[u8] = b".-_";
/// So much of the end of a copy is compared with the file.
const COMPARED_BYTES: u64 = 4096;

/// Whether `path` is such as `app.log.1` or `app.log-20260301.gz`, beside `app.log`.
pub(crate) fn is_rotated_name(path: &Path, of: &Path) -> bool {
    unrotated_paths(path).any(|shorter| shorter == of)
}

/// The paths of which `path` may be a rotated name.
pub(crate) fn unrotated_paths(path: &Path) -> impl Iterator<Item = PathBuf> {
    let shorten = |name: &&[u8]| {
        let separator = name.iter().rposition(|byte| SEPARATORS.contains(byte))?;
        let ending = &name[separator + 1..];
        let is_stamp = ending.first().is_some_and(u8::is_ascii_digit)
            && ending.iter().all(|byte| byte.is_ascii_digit() || b"TZ:".contains(byte));
        (is_stamp || ENDINGS.contains(&ending)).then_some(separator)
    };
    let names =
        std::iter::successors(path.file_name().map(OsStrExt::as_bytes), move |name| Some(&name[..shorten(name)?]));
    names.skip(1).map(|name| path.with_file_name(std::ffi::OsStr::from_bytes(name)))
}

/// What the threads of one import know of the files that they have read.
pub(crate) struct Rotations {
    started: SystemTime,
    /// Each file as it was when it was last read. `None` while a thread follows it.
    read: Mutex<HashMap<FileId, Option<Revision>>>,
}

impl Rotations {
    pub(crate) fn new() -> Self {
        Self { started: SystemTime::now(), read: Mutex::default() }
    }

    pub(crate) fn note(&self, file: FileId, read: Option<Revision>) {
        self.read.lock().insert(file, read);
    }

    /// The finished copies of `live` that have been made since the start and not read, oldest first.
    pub(crate) fn unread_copies(&self, live: &Input) -> Vec<(Input, Metadata)> {
        // Rotation happens where a link leads.
        let path = live.origin().path;
        let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path()).filter(|copy| is_rotated_name(copy, &path) && copy.is_file());
        let opened = paths.filter_map(|copy| {
            let mut copy = Input::open(&copy).ok()?;
            if live.path.file_name() == path.file_name() {
                copy.path = live.path.with_file_name(copy.path.file_name()?);
            }
            copy.file.metadata().ok().map(|metadata| (copy, metadata))
        });
        let mut copies: Vec<_> = opened
            .filter(|(copy, metadata)| self.is_unread(copy, metadata) && is_finished(copy, metadata, live))
            .collect();
        copies.sort_by_key(|(_, metadata)| metadata.modified().ok());
        copies
    }

    fn is_unread(&self, copy: &Input, metadata: &Metadata) -> bool {
        // A compressor keeps the time of the text, which may be of long ago. So does `cp -p`, but only of the live text.
        let made = metadata.created().ok().filter(|_| !copy.is_compressed());
        let was_read = |read: &Option<Revision>| read.is_none_or(|read| read == Revision::of(metadata));
        metadata.modified().ok().max(made) >= Some(self.started)
            && !self.read.lock().get(&inputs::id(metadata)).is_some_and(was_read)
    }
}

/// A file is truncated only once its copy is whole. Until then, the file itself has all that the copy has.
fn is_finished(copy: &Input, metadata: &Metadata, live: &Input) -> bool {
    if copy.is_compressed() {
        return source::unpacks_to_its_end(copy);
    }
    let start = metadata.len().saturating_sub(COMPARED_BYTES);
    let end_of = |input: &Input| {
        let mut bytes = vec![0; (metadata.len() - start) as usize];
        input.file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
    };
    end_of(copy).is_some_and(|end| end_of(live) != Some(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotated_name_adds_only_numbers_and_known_endings() {
        let is_rotated = |name: &str| is_rotated_name(&Path::new("d").join(name), Path::new("d/app.log"));
        let rotated = ["app.log.1", "app.log-20260301.gz", "app.log.2026-03-01T10:00", "app.log.old", "app.log.2.zst"];
        assert_eq!(rotated.map(is_rotated), [true; 5]);
        assert_eq!(["app.log", "app.log.errors", "app.log2", "app.2.log", "e/app.log.1"].map(is_rotated), [false; 5]);
    }
}
