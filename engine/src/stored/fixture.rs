//! For tests: the data folder and the backup that a release of version 1 wrote.

use std::path::Path;

use super::{Stored, decode, encode};

/// Checks that these files of the fixture of version 1 end in just the bytes that would be written for them today.
pub(crate) fn assert_written_as_in_v1<T: Stored>(files: &[&str]) {
    for file in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../server/tests/formats/1").join(file);
        let bytes = std::fs::read(&path).unwrap();
        let (before, value) = decode::<T>(&bytes, &path).unwrap();
        assert_eq!(encode(&value).unwrap(), bytes[before.len()..], "{file}");
    }
}
