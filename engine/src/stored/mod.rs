//! Small structures on disk: the catalog, a manifest, a part's footer, or a backup's list of files.
//!
//! The types that the engine works with are never written. Each converts to and from a frozen form in [`v1`], so it can
//! gain a field or a variant, and old folders still open.
//!
//! ```text
//! body: bincode, in its standard configuration
//! trailer: body length u64, format version u32, CRC-32 of all before it u32, "GRAINLOG"
//! ```
//!
//! A file that is nothing else holds all this twice. Many rows hang on its few bytes, so one flaw must not cost them.

#[cfg(test)]
pub(crate) mod fixture;
pub(crate) mod v1;

use std::io;
use std::path::Path;

use grainlog_index::{ByteReader, Damage};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::WriteFailure;
use crate::{Error, Platform, Result};

/// Rises whenever an older release could not read what a newer one writes, in any file.
const FORMAT_VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"GRAINLOG";
const TRAILER_BYTES: usize = 24;
const MALFORMED: Damage = Damage("its metadata is malformed");

/// A type that is kept on the disk. A new format version adds a form here, and a way to read the old one stays.
pub(crate) trait Stored: Sized {
    /// Its form in version 1.
    type V1: Serialize + DeserializeOwned;

    fn to_v1(&self) -> Self::V1;

    fn from_v1(stored: Self::V1) -> Result<Self, Damage>;
}

impl<T: Stored> Stored for Vec<T> {
    type V1 = Vec<T::V1>;

    fn to_v1(&self) -> Self::V1 {
        self.iter().map(T::to_v1).collect()
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        stored.into_iter().map(T::from_v1).collect()
    }
}

/// The structure in the newest version, with its trailer.
pub(crate) fn encode(value: &impl Stored) -> io::Result<Vec<u8>> {
    let mut bytes =
        bincode::serde::encode_to_vec(value.to_v1(), bincode::config::standard()).map_err(io::Error::other)?;
    bytes.extend((bytes.len() as u64).to_le_bytes());
    bytes.extend(FORMAT_VERSION.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes.extend(MAGIC);
    Ok(bytes)
}

/// Decodes the structure with which `file` ends, and returns what comes before it too.
pub(crate) fn decode<'a, T: Stored>(file: &'a [u8], path: &Path) -> Result<(&'a [u8], T)> {
    let (before, version, body) = split(file).map_err(Error::damaged(path))?;
    let value = match version {
        0 => Err(MALFORMED),
        1 => deserialize(body).and_then(T::from_v1),
        _ => return Err(Error::NewerFormat { path: path.to_owned(), version }),
    };
    Ok((before, value.map_err(Error::damaged(path))?))
}

fn deserialize<T: DeserializeOwned>(body: &[u8]) -> Result<T, Damage> {
    bincode::serde::decode_from_slice(body, bincode::config::standard()).map(|(form, _)| form).map_err(|_| MALFORMED)
}

fn split(file: &[u8]) -> Result<(&[u8], u32, &[u8]), Damage> {
    let body_end = file.len().checked_sub(TRAILER_BYTES).ok_or(Damage("it is cut short"))?;
    let mut trailer = ByteReader::new(&file[body_end..]);
    let (body_len, version, checksum) = (trailer.u64()?, trailer.u32()?, trailer.u32()?);
    if trailer.rest() != MAGIC {
        return Err(Damage("it does not end as a Grainlog file does"));
    }
    let body_start = (body_end as u64).checked_sub(body_len).ok_or(Damage::OUT_OF_BOUNDS)? as usize;
    if crc32fast::hash(&file[body_start..file.len() - MAGIC.len() - size_of_val(&checksum)]) != checksum {
        return Err(Damage("the checksum of its metadata does not match"));
    }
    Ok((&file[..body_start], version, &file[body_start..body_end]))
}

/// Whether a file ends as every structure does.
pub(crate) fn has_trailer(file: &[u8]) -> bool {
    file.ends_with(&MAGIC)
}

/// Decodes whichever copy in the file is sound.
pub(crate) fn parse<T: Stored>(file: &[u8], path: &Path) -> Result<T> {
    match decode(file, path) {
        Err(damage @ Error::Damaged { .. }) => decode(&file[..file.len() / 2], path).map_err(|_| damage),
        decoded => decoded,
    }
    .map(|(_, value)| value)
}

/// An error if either copy in the file is damaged.
pub(crate) fn check_copies(file: &[u8], path: &Path) -> Result<()> {
    let (first, second) = file.split_at(file.len() / 2);
    if first == second { Ok(()) } else { Err(Error::damaged(path)(Damage("one of its two copies is unreadable"))) }
}

pub(crate) fn load<T: Stored>(platform: &Platform, path: &Path) -> Result<T> {
    let file = platform.read(path)?;
    let value = parse(&file, path)?;
    if let Err(damage) = check_copies(&file, path) {
        tracing::warn!("{damage}. The other is used");
    }
    Ok(value)
}

/// Replaces the file atomically and durably.
pub(crate) fn store(platform: &Platform, folder: &Path, name: &str, value: &impl Stored) -> Result<(), WriteFailure> {
    let path = folder.join(name);
    let draft = path.with_extension("new");
    let copy = encode(value).map_err(Error::io("encode", &path));
    copy.and_then(|copy| platform.write(&draft, &copy.repeat(2))).map_err(WriteFailure::Undone)?;
    match platform.files.rename(&draft, &path).map_err(Error::io("replace", &path)) {
        // POSIX promises that a rename which fails has changed nothing, unless it met an I/O error.
        Err(error) if error.is_disk_full() => Err(WriteFailure::Undone(error)),
        renamed => renamed.and_then(|()| platform.sync(folder)).map_err(WriteFailure::InDoubt),
    }
}
