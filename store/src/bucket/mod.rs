//! The few requests that Grainlog makes of an object store.

mod cloud;
mod counted;
mod directory;
mod url;

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;

use bytes::Bytes;
use grainlog_engine::UNAVAILABLE;

pub(crate) use self::counted::Counted;
pub use self::counted::Traffic;
pub use self::url::StoreUrl;

/// Takes the outcome of a request, on any thread.
pub type OnArrival = Box<dyn FnOnce(io::Result<Bytes>) + Send>;

/// Objects under names such as `log/7.commit`. A write that has returned shows in every later get and listing.
///
/// A request that fails may have been carried out all the same, or may yet be. Its error is of the kind `NotFound` or
/// `AlreadyExists` only where the store has said just that, and is otherwise [`UNAVAILABLE`].
pub trait Bucket: Send + Sync {
    /// Starts to read an object, or some of it.
    fn start_get(&self, name: &str, range: Option<Range<u64>>, on_arrival: OnArrival);

    /// In place of any object of that name. A reader finds all of it or none.
    fn put(&self, name: &str, bytes: Bytes) -> io::Result<()>;

    /// As [`Self::put`], if the name is free. Of all who try at once, one succeeds.
    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()>;

    /// The objects in a folder, such as `log`.
    fn list(&self, folder: &str) -> io::Result<Vec<Listed>>;

    /// An object that is missing is no error.
    fn delete(&self, names: &[String]) -> io::Result<()>;
}

/// One object of a listing.
pub struct Listed {
    /// With its folder.
    pub name: String,
    /// When it was written, by the store's clock.
    pub modified: Duration,
}

impl dyn Bucket + '_ {
    pub(crate) fn get(&self, name: &str) -> io::Result<Bytes> {
        self.get_each([name.to_owned()]).map(|mut objects| objects.remove(0))
    }

    /// `None` if there is no such object.
    pub(crate) fn find(&self, name: &str) -> io::Result<Option<Bytes>> {
        unless_missing(self.get(name))
    }

    /// Side by side.
    pub(crate) fn get_each(&self, names: impl IntoIterator<Item = String>) -> io::Result<Vec<Bytes>> {
        let start = |name: String| {
            let (sender, receiver) = mpsc::sync_channel(1);
            self.start_get(&name, None, Box::new(move |outcome| _ = sender.send(outcome)));
            receiver
        };
        let receivers: Vec<_> = names.into_iter().map(start).collect();
        receivers.into_iter().map(|receiver| receiver.recv().map_err(unavailable)?).collect()
    }
}

pub(crate) fn unavailable(why: impl Display) -> io::Error {
    io::Error::new(UNAVAILABLE, why.to_string())
}

pub(crate) fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
