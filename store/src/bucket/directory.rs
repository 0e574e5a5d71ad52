//! A folder as a bucket, for `file://`. The one in `object_store` does not fsync, and lets other accounts read.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use grainlog_engine::Platform;

use super::{Bucket, Listed, OnArrival, unavailable, unless_missing};

pub(super) struct Directory(pub(super) PathBuf);

impl Directory {
    fn read(&self, name: &str, range: Option<Range<u64>>) -> io::Result<Bytes> {
        let Some(range) = range else { return fs::read(self.0.join(name)).map(Bytes::from) };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        match File::open(self.0.join(name))?.read_exact_at(&mut bytes, range.start) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(ErrorKind::NotFound.into()),
            read => read.map(|()| bytes.into()),
        }
    }

    fn write(&self, name: &str, bytes: &[u8], may_replace: bool) -> io::Result<()> {
        let path = self.0.join(name);
        let folder = path.parent().unwrap_or(&self.0);
        if !folder.exists() {
            Platform::real().files.create_folder(folder)?;
            // One that cannot be opened is not of our making.
            folder.ancestors().skip(1).flat_map(File::open).try_for_each(|parent| parent.sync_all())?;
        }
        // What a crash leaves of it starts as the object's name does, and is collected with that.
        let prefix = format!("{}.", name.rsplit('/').next().unwrap_or(name));
        let mut draft = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
        draft.write_all(bytes).and_then(|()| draft.as_file().sync_data())?;
        let named = if may_replace { draft.persist(&path) } else { draft.persist_noclobber(&path) };
        // Even if the name is taken: this may be the retry of a write that got no further than here.
        sync(folder).and(named.map(drop).map_err(|failure| failure.error))
    }

    fn names(&self, folder: &str) -> io::Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for entry in unless_missing(fs::read_dir(self.0.join(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let Some(metadata) = unless_missing(entry.metadata())? else { continue };
            let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            listed.push(Listed { name: format!("{folder}/{}", entry.file_name().display()), modified });
        }
        Ok(listed)
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Any failure but the one kind that answers the request is an outage.
fn or_outage<T>(outcome: io::Result<T>, answer: Option<ErrorKind>) -> io::Result<T> {
    outcome.map_err(|error| if Some(error.kind()) == answer { error } else { unavailable(error) })
}

impl Bucket for Directory {
    fn start_get(&self, name: &str, range: Option<Range<u64>>, on_arrival: OnArrival) {
        on_arrival(or_outage(self.read(name, range), Some(ErrorKind::NotFound)));
    }

    fn put(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        or_outage(self.write(name, &bytes, true), None)
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        or_outage(self.write(name, &bytes, false), Some(ErrorKind::AlreadyExists))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Listed>> {
        or_outage(self.names(folder), None)
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        or_outage(names.iter().try_for_each(|name| unless_missing(fs::remove_file(self.0.join(name))).map(drop)), None)
    }
}
