//! When a data folder was last backed up. A backup is taken by another process, so it leaves the time in a file there,
//! as seconds since 1970 in decimal.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use grainlog_engine::LAST_BACKUP_FILE;

/// Leaves the time of a backup, in seconds since 1970, for the folder's server to report.
pub fn note_backup(data: &Path, taken_at: u64) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(data)?;
    write!(draft, "{taken_at}")?;
    // The server could not read a file that root's backup had made. Any other user has no right to give one away.
    _ = fchown(draft.as_file(), Some(fs::metadata(data)?.uid()), None);
    draft.as_file().sync_data()?;
    Ok(draft.persist(data.join(LAST_BACKUP_FILE)).map(drop)?)
}

/// `None` if there has been none.
pub(crate) fn last_backup(data: &Path) -> Option<u64> {
    fs::read_to_string(data.join(LAST_BACKUP_FILE)).ok()?.parse().ok()
}
