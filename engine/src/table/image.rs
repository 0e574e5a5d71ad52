//! A table's files at one moment, taken with no lock, while a server may be changing them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::TableFile;
use super::manifest::{ListedPart, MANIFEST_FILE, Manifest};
use super::outbox::Outbox;
use crate::part::OpenPart;
use crate::wal::{Replay, Replayed};
use crate::{Error, Mark, Platform, Result};

/// A try fails only if the manifest is replaced within the moment that it takes to read the log.
const MAX_TRIES: usize = 1000;

pub(crate) struct TableImage {
    pub(crate) folder: PathBuf,
    pub(crate) manifest_file: Vec<u8>,
    manifest: Manifest,
    pub(crate) key_files: Vec<(TableFile, Vec<u8>)>,
    /// A part stays readable once it is open, even if a merge removes it.
    pub(crate) parts: Vec<(ListedPart, Result<OpenPart>)>,
    /// The number and the bytes of each file.
    pub(crate) log: Vec<(u64, Vec<u8>)>,
}

impl TableImage {
    /// A file goes only after the manifest has changed. So if that is the same before and after, nothing was missed.
    pub(crate) fn take(platform: &Platform, folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST_FILE);
        let mut opened = BTreeMap::new();
        for _ in 0..MAX_TRIES {
            let manifest_file = platform.read(&path)?;
            let mut key_files = Vec::new();
            let read_keys = |file: TableFile| {
                platform.read(&file.path(folder)).inspect(|bytes| key_files.push((file, bytes.clone())))
            };
            let manifest = match Manifest::parse(&manifest_file, folder, read_keys) {
                Err(error) if error.is_missing_file() && platform.read(&path)? != manifest_file => continue,
                parsed => parsed?,
            };
            let mut open = |part: &ListedPart| {
                opened.remove(&part.id).map_or_else(|| manifest.open_part(part, platform, folder), Ok)
            };
            let parts: Vec<_> = manifest.parts.iter().map(|part| (part.clone(), open(part))).collect();
            let log = read_log(platform, folder, manifest.first_wal);
            if platform.read(&path)? == manifest_file {
                return Ok(Self { folder: folder.to_owned(), manifest_file, manifest, key_files, parts, log: log? });
            }
            opened = parts.into_iter().filter_map(|(listed, part)| Some((listed.id, part.ok()?))).collect();
        }
        Err(Error::Invalid(format!("The table in {} changes too fast to be read", folder.display())))
    }

    /// The log's records, and for each of its files the length that they take.
    pub(crate) fn replay(&self) -> Result<(Replay, Vec<usize>)> {
        let mut replay = Replay::starting_at(self.manifest.first_wal_seq, &self.manifest.schema);
        let read = |(number, bytes): &(u64, Vec<u8>)| replay.read(&TableFile::Wal(*number).path(&self.folder), bytes);
        let lengths = self.log.iter().map(read).collect::<Result<_>>()?;
        Ok((replay, lengths))
    }

    pub(crate) fn rows_with(&self, replay: &Replay) -> u64 {
        let in_parts: u64 = self.parts.iter().map(|(part, _)| u64::from(part.rows)).sum();
        in_parts + replay.records.iter().map(Replayed::rows).sum::<u64>()
    }

    /// What a restart would know of the table's parcels, and the `_seq` that it would go on with.
    pub(crate) fn outbox(&self) -> Result<(Outbox, u64)> {
        let (mut outbox, (replay, _)) = (Outbox::default(), self.replay()?);
        let logged = replay.records.into_iter().flat_map(|record| record.marks).filter(Mark::is_of_outbox);
        self.manifest.marks.of_outbox().chain(logged).for_each(|mark| outbox.note(mark));
        Ok((outbox, replay.next_seq))
    }

    pub(crate) fn has_current_schema(&self, platform: &Platform) -> bool {
        Manifest::load(platform, &self.folder).is_ok_and(|now| now.schema == self.manifest.schema)
    }
}

fn read_log(platform: &Platform, folder: &Path, first: u64) -> Result<Vec<(u64, Vec<u8>)>> {
    let live = TableFile::list(platform, folder)?.into_iter().filter_map(|file| match file {
        TableFile::Wal(number) if number >= first => {
            Some(platform.read(&file.path(folder)).map(|bytes| (number, bytes)))
        }
        _ => None,
    });
    live.collect()
}
