//! Small structures on disk: the catalog, a manifest, a file of keys, a part's footer, or a backup's list of files.
//!
//! The types that the engine works with are never written. Each converts to and from a frozen form in [`v2`], so it can
//! gain a field or a variant, and old folders still open. What was written in [`v1`] is upgraded as it is read.
//!
//! ```text
//! body: bincode, in its standard configuration
//! trailer: body length u64, format version u32, CRC-32 of all before it u32, "GRAINLOG"
//! ```
//!
//! A file that is nothing else holds all this twice. Many rows hang on its few bytes, so one flaw must not cost them.

mod upgrade;
pub(crate) mod v1;
pub(crate) mod v2;

use std::io;
use std::path::Path;

use grainlog_index::{ByteReader, Damage};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::WriteFailure;
use crate::{Error, Platform, Result};

/// Rises whenever an older release could not read what a newer one writes, in any file.
pub(crate) const FORMAT_VERSION: u32 = 2;
const MAGIC: [u8; 8] = *b"GRAINLOG";
const TRAILER_BYTES: usize = 24;
const MALFORMED: Damage = Damage("its metadata is malformed");

/// The newest form of a file that holds one structure.
pub(crate) trait FileForm: Serialize + DeserializeOwned {
    /// Reads a body of format version 1.
    fn from_v1(body: &[u8]) -> Result<Self, Damage>;
}

pub(crate) fn serialize(form: &impl Serialize) -> io::Result<Vec<u8>> {
    bincode::serde::encode_to_vec(form, bincode::config::standard()).map_err(io::Error::other)
}

pub(crate) fn deserialize<T: DeserializeOwned>(body: &[u8]) -> Result<T, Damage> {
    bincode::serde::decode_from_slice(body, bincode::config::standard()).map(|(form, _)| form).map_err(|_| MALFORMED)
}

/// Adds the trailer to a body.
pub(crate) fn seal(mut body: Vec<u8>, version: u32) -> Vec<u8> {
    body.extend((body.len() as u64).to_le_bytes());
    body.extend(version.to_le_bytes());
    body.extend(crc32fast::hash(&body).to_le_bytes());
    body.extend(MAGIC);
    body
}

/// Checks the trailer with which `file` ends. Returns what comes before the body, the format version, and the body.
pub(crate) fn unseal<'a>(file: &'a [u8], path: &Path) -> Result<(&'a [u8], u32, &'a [u8])> {
    match split(file).map_err(Error::damaged(path))? {
        (_, 0, _) => Err(Error::damaged(path)(MALFORMED)),
        (_, version, _) if version > FORMAT_VERSION => Err(Error::NewerFormat { path: path.to_owned(), version }),
        known => Ok(known),
    }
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

/// How many bytes the body and the trailer take with which `file` ends, if the trailer is to be believed.
pub(crate) fn sealed_len(file: &[u8]) -> usize {
    let body_len = ByteReader::new(&file[file.len().saturating_sub(TRAILER_BYTES)..]).u64().unwrap_or_default();
    TRAILER_BYTES + Some(body_len as usize).filter(|&len| len < file.len()).unwrap_or_default()
}

/// Whether a file ends as every structure does.
pub(crate) fn has_trailer(file: &[u8]) -> bool {
    file.ends_with(&MAGIC)
}

/// The format version and the body of whichever copy in the file is sound.
pub(crate) fn sound_copy<'a>(file: &'a [u8], path: &Path) -> Result<(u32, &'a [u8])> {
    match unseal(file, path) {
        Err(damage @ Error::Damaged { .. }) => unseal(&file[..file.len() / 2], path).map_err(|_| damage),
        unsealed => unsealed,
    }
    .map(|(_, version, body)| (version, body))
}

/// Decodes whichever copy in the file is sound, and gives the format version that it was written in.
pub(crate) fn parse<T: FileForm>(file: &[u8], path: &Path) -> Result<(u32, T)> {
    let (version, body) = sound_copy(file, path)?;
    let form = if version == FORMAT_VERSION { deserialize(body) } else { T::from_v1(body) };
    Ok((version, form.map_err(Error::damaged(path))?))
}

/// An error if either copy in the file is damaged.
pub(crate) fn check_copies(file: &[u8], path: &Path) -> Result<()> {
    let (first, second) = file.split_at(file.len() / 2);
    if first == second { Ok(()) } else { Err(Error::damaged(path)(Damage("one of its two copies is unreadable"))) }
}

/// Reads a file, and warns if only one of its copies is sound.
pub(crate) fn read(platform: &Platform, path: &Path) -> Result<Vec<u8>> {
    let file = platform.read(path)?;
    if let Err(damage) = check_copies(&file, path) {
        sound_copy(&file, path)?;
        tracing::warn!("{damage}. The other is used");
    }
    Ok(file)
}

pub(crate) fn load<T: FileForm>(platform: &Platform, path: &Path) -> Result<T> {
    parse(&read(platform, path)?, path).map(|(_, form)| form)
}

/// Writes a file that nothing names yet, and syncs it, though not its folder.
pub(crate) fn write(platform: &Platform, path: &Path, form: &impl FileForm) -> Result<()> {
    let body = serialize(form).map_err(Error::io("encode", path))?;
    platform.write(path, &seal(body, FORMAT_VERSION).repeat(2))
}

/// Replaces the file atomically and durably.
pub(crate) fn store(platform: &Platform, folder: &Path, name: &str, form: &impl FileForm) -> Result<(), WriteFailure> {
    let path = folder.join(name);
    let draft = path.with_extension("new");
    write(platform, &draft, form).map_err(WriteFailure::Undone)?;
    match platform.files.rename(&draft, &path).map_err(Error::io("replace", &path)) {
        // POSIX promises that a rename which fails has changed nothing, unless it met an I/O error.
        Err(error) if error.is_disk_full() => Err(WriteFailure::Undone(error)),
        renamed => renamed.and_then(|()| platform.sync(folder)).map_err(WriteFailure::InDoubt),
    }
}
