//! The store's objects, and their names. These types are frozen: a later version needs its own.
//!
//! ```text
//! identity                          what the store is for, its id and the cluster's secret
//! log/<number>.commit               a Commit. Numbers count up from 1, with no gap
//! log/<number>.checkpoint           the Tree after that commit, which replaces the commits up to it
//! log/<epoch>.wanted                empty: another node asks that writer to stop
//! files/<epoch>-<number>.<piece>    a large file, in pieces of 16 MiB
//! readers/<id>                      empty: a check or a backup is reading
//! ```
//!
//! The first three are `"GLOGSTOR"`, the format version as a u32, a bincode body, and a CRC-32 of all that.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, ErrorKind};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAGIC: &[u8] = b"GLOGSTOR";
/// That of the engine's files when stores began.
const FORMAT_VERSION: u32 = 2;

pub(crate) const LOG_FOLDER: &str = "log";
pub(crate) const FILES_FOLDER: &str = "files";
pub(crate) const READERS_FOLDER: &str = "readers";
/// Each piece is one plain put, which is safe to repeat. A multipart upload that a crash cuts short would be paid for
/// and never listed, and it costs no fewer requests.
pub(crate) const PIECE_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Commit {
    /// Makes a node the writer. Its number is that writer's **epoch**.
    Claim { node: u128, address: Option<String> },
    /// With the epoch, no two writers' commits have the same bytes. The last of a writer that stops cleanly resigns.
    Changes { epoch: u64, changes: Vec<Change>, resigns: bool },
}

/// Paths are from the top of the data folder, as in `tables/1/manifest`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Change {
    CreateFolder(String),
    /// In place of any file of that name. The time is in seconds since 1970.
    Create {
        path: String,
        content: Content,
        time: u64,
    },
    /// To a small file: a u32 length, and so many bytes as an LZ4 block.
    Append {
        path: String,
        block: Bytes,
    },
    Rename {
        from: String,
        to: String,
    },
    /// A file, or a folder and all that is in it.
    Remove(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Content {
    /// Its bytes are in the commits, as the blocks that were appended.
    Small(Vec<Bytes>),
    Large(LargeFile),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LargeFile {
    pub(crate) id: FileId,
    pub(crate) len: u64,
}

/// No two large files ever have the same, so one that has been fetched never goes stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FileId {
    /// Of the writer that uploaded it.
    pub(crate) epoch: u64,
    pub(crate) number: u64,
}

/// A data folder after some commit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) number: u64,
    /// `None` if the last has resigned.
    pub(crate) writer: Option<Writer>,
    /// The claims that took over from a writer who had not resigned. See [`crate::journal`].
    pub(crate) fences: Vec<u64>,
    /// By path. The top is the empty one.
    pub(crate) folders: BTreeMap<String, Folder>,
}

/// The node that has claimed the store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writer {
    /// The number of its claim.
    pub epoch: u64,
    /// Each process has its own.
    pub node: u128,
    /// Where other nodes reach it. `None` for one that runs alone.
    pub address: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Folder {
    /// The commit that last changed one of its files.
    pub(crate) revision: u64,
    pub(crate) files: BTreeMap<String, File>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct File {
    pub(crate) revision: u64,
    pub(crate) time: u64,
    pub(crate) content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogObject {
    Commit,
    Checkpoint,
    Wanted,
}

impl LogObject {
    const EXTENSIONS: [(Self, &str); 3] =
        [(Self::Commit, "commit"), (Self::Checkpoint, "checkpoint"), (Self::Wanted, "wanted")];

    /// The digits make a listing come in the order of the numbers.
    pub(crate) fn name(self, number: u64) -> String {
        format!("{LOG_FOLDER}/{number:020}.{}", Self::EXTENSIONS[self as usize].1)
    }

    /// The kind is `None` for what a crash has left of a write to a folder.
    pub(crate) fn parse(name: &str) -> Option<(u64, Option<Self>)> {
        let (number, extension) = name.strip_prefix(LOG_FOLDER)?.strip_prefix('/')?.split_once('.')?;
        let (kind, own) = Self::EXTENSIONS.into_iter().find(|(_, own)| extension.starts_with(own))?;
        Some((number.parse().ok().filter(|_| number.len() == 20)?, (extension == own).then_some(kind)))
    }
}

impl FileId {
    pub(crate) fn object(self, piece: usize) -> String {
        format!("{FILES_FOLDER}/{self}.{piece}")
    }

    /// From a name that starts with one and a dot, and with the rest of that name.
    pub(crate) fn parse(name: &str) -> Option<(Self, &str)> {
        let (id, rest) = name.split_once('.')?;
        let (epoch, number) = id.split_once('-')?;
        let parsed = Self { epoch: epoch.parse().ok()?, number: u64::from_str_radix(number, 16).ok()? };
        (parsed.to_string() == id).then_some((parsed, rest))
    }

    pub(crate) fn as_number(self) -> u128 {
        u128::from(self.epoch) << 64 | u128::from(self.number)
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.epoch, self.number)
    }
}

impl LargeFile {
    pub(crate) fn objects(self) -> impl Iterator<Item = String> {
        (0..(self.len as usize).div_ceil(PIECE_BYTES)).map(move |piece| self.id.object(piece))
    }
}

pub(crate) fn seal(form: &impl Serialize) -> io::Result<Bytes> {
    let mut bytes = [MAGIC, &FORMAT_VERSION.to_le_bytes()].concat();
    bincode::serde::encode_into_std_write(form, &mut bytes, bincode::config::standard()).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes.into())
}

/// `name` is the object's.
pub(crate) fn unseal<T: DeserializeOwned>(bytes: &[u8], name: &str) -> io::Result<T> {
    let flawed = |why: &str| io::Error::new(ErrorKind::InvalidData, format!("its object {name} {why}"));
    let sound = bytes.split_last_chunk().filter(|(rest, checksum)| crc32fast::hash(rest).to_le_bytes() == **checksum);
    let parts = sound.and_then(|(rest, _)| rest.strip_prefix(MAGIC)?.split_first_chunk());
    let (version, body) = parts.ok_or_else(|| flawed("is damaged, or is not Grainlog's"))?;
    if u32::from_le_bytes(*version) > FORMAT_VERSION {
        return Err(flawed("needs a newer Grainlog"));
    }
    let decoded = bincode::serde::decode_from_slice(body, bincode::config::standard());
    decoded.map(|(form, _)| form).map_err(|_| flawed("is malformed"))
}
