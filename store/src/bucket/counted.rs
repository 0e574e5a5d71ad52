//! Counts the requests to a bucket, as each is paid for.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use grainlog_engine::UNAVAILABLE;
use parking_lot::Mutex;

use super::{Bucket, Listed, OnArrival};

/// What a process has asked of its store since the start. The client's retries are not counted.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "each is what its name says")]
pub struct Traffic {
    pub gets: u64,
    pub puts: u64,
    pub lists: u64,
    pub deletes: u64,
    pub fetched_bytes: u64,
    pub sent_bytes: u64,
    /// The requests that the store did not carry out or answer, retries and all.
    pub failures: u64,
}

pub(crate) struct Counted {
    bucket: Arc<dyn Bucket>,
    traffic: Arc<Mutex<Traffic>>,
}

impl Counted {
    pub(crate) fn new(bucket: Arc<dyn Bucket>) -> Self {
        Self { bucket, traffic: Arc::default() }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        *self.traffic.lock()
    }

    fn count_put(&self, bytes: &Bytes) {
        let traffic = &mut *self.traffic.lock();
        traffic.puts += 1;
        traffic.sent_bytes += bytes.len() as u64;
    }
}

/// A name that is missing or taken is an answer like any other.
fn count_failure<T>(traffic: &Mutex<Traffic>, outcome: io::Result<T>) -> io::Result<T> {
    outcome.inspect_err(|error| traffic.lock().failures += u64::from(error.kind() == UNAVAILABLE))
}

impl Bucket for Counted {
    fn start_get(&self, name: &str, range: Option<Range<u64>>, on_arrival: OnArrival) {
        let traffic = self.traffic.clone();
        traffic.lock().gets += 1;
        let arrive = move |outcome: io::Result<Bytes>| {
            let count = |bytes: &Bytes| traffic.lock().fetched_bytes += bytes.len() as u64;
            on_arrival(count_failure(&traffic, outcome.inspect(count)))
        };
        self.bucket.start_get(name, range, Box::new(arrive));
    }

    fn put(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.count_put(&bytes);
        count_failure(&self.traffic, self.bucket.put(name, bytes))
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.count_put(&bytes);
        count_failure(&self.traffic, self.bucket.create(name, bytes))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Listed>> {
        self.traffic.lock().lists += 1;
        count_failure(&self.traffic, self.bucket.list(folder))
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        self.traffic.lock().deletes += 1;
        count_failure(&self.traffic, self.bucket.delete(names))
    }
}
