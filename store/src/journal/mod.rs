//! The chain of commits. Each is put only if its number is free, and that alone decides who writes. No clock does.
//!
//! A node becomes the writer by putting a claim at the next number. The writer before it then finds its own next number
//! taken, and can commit nothing more.
//!
//! Old commits are deleted once a checkpoint covers them, which frees their numbers again. Two rules keep that safe:
//!
//! - A claim that took over from a writer who had not resigned is a **fence**, and is never deleted. However long that
//!   writer sleeps, the fence is at the number that it will try next.
//! - A node that was slow to claim may put its claim at a freed number. So a claim counts only if a listing after it shows
//!   no checkpoint that covers it, both for its maker and for whoever reads it.

pub(crate) mod format;
mod tree;

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use grainlog_engine::Clock;

pub use self::format::Writer;
use self::format::{Commit, LOG_FOLDER, LogObject, Tree, unseal};
pub(crate) use self::tree::Removed;
use crate::Bucket;
use crate::bucket::{unavailable, unless_missing};

/// A read starts again whenever a checkpoint has overtaken it, which takes seconds to happen twice.
const MAX_READS: usize = 5;
const MAX_PUTS: usize = 8;
/// The bucket's client has its own retries, so this is passed after about two of ours in an outage.
const MAX_PUTTING: Duration = Duration::from_secs(8);

/// What takes a tree to the newest.
pub(crate) struct Update {
    /// To start from, in place of the tree.
    pub(crate) checkpoint: Option<Tree>,
    pub(crate) commits: Vec<Commit>,
}

/// Has every commit that was made before the call. `number` is the last that the caller has.
pub(crate) fn read_after(bucket: &dyn Bucket, number: u64) -> io::Result<Update> {
    let mut lacking = number + 1;
    for _ in 0..MAX_READS {
        let listing = Listing::take(bucket)?;
        if listing.last() < number {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("it has lost its commits from {number} back")));
        }
        let (start, skips) = (number.max(listing.checkpoint), listing.checkpoint > number);
        let checkpoint = skips.then(|| LogObject::Checkpoint.name(start));
        let names: Vec<_> = checkpoint.into_iter().chain((start + 1..=listing.last()).map(commit_name)).collect();
        lacking = (start + 1..).find(|number| listing.commits.binary_search(number).is_err()).unwrap_or_default();
        let Some(objects) = unless_missing(bucket.get_each(names.iter().cloned()))? else { continue };
        let mut objects = objects.iter().zip(&names);
        let checkpoint = objects.by_ref().take(skips.into()).map(|(bytes, name)| unseal(bytes, name)).next();
        let commits = objects.map(|(bytes, name)| unseal(bytes, name)).collect::<io::Result<Vec<_>>>()?;
        let first_claim = commits.iter().zip(start + 1..).find(|(commit, _)| matches!(commit, Commit::Claim { .. }));
        if first_claim.map_or(Ok(true), |(_, number)| is_beyond_checkpoints(bucket, number))? {
            return Ok(Update { checkpoint: checkpoint.transpose()?, commits });
        }
    }
    match lacking <= Listing::take(bucket)?.last() && bucket.find(&commit_name(lacking))?.is_none() {
        true if is_beyond_checkpoints(bucket, lacking)? => {
            Err(io::Error::new(ErrorKind::InvalidData, format!("it has lost its object {}", commit_name(lacking))))
        }
        _ => Err(unavailable("it changes too fast to be read")),
    }
}

/// The tree after every commit that was made before the call.
pub(crate) fn read_newest(bucket: &dyn Bucket) -> io::Result<Tree> {
    let Update { checkpoint, commits } = read_after(bucket, 0)?;
    let mut tree = checkpoint.unwrap_or_default();
    commits.into_iter().for_each(|commit| _ = tree.apply(commit));
    Ok(tree)
}

/// Whether no checkpoint covers this number, so that it has never been freed.
pub(crate) fn is_beyond_checkpoints(bucket: &dyn Bucket, number: u64) -> io::Result<bool> {
    Ok(Listing::take(bucket)?.checkpoint < number)
}

pub(crate) fn commit_name(number: u64) -> String {
    LogObject::Commit.name(number)
}

/// Puts an object whose bytes no other node would put. Gives the other bytes that have its name, if any do. After an
/// error it is not known whether the object is there, or will be.
pub(crate) fn create(bucket: &dyn Bucket, clock: &dyn Clock, name: &str, bytes: &Bytes) -> io::Result<Option<Bytes>> {
    let (start, mut failure) = (clock.elapsed(), unavailable("its puts keep overlapping others"));
    for _ in (0..MAX_PUTS).take_while(|&tries| tries == 0 || clock.elapsed() - start < MAX_PUTTING) {
        match bucket.create(name, bytes.clone()) {
            Ok(()) => return Ok(None),
            // An earlier try may have succeeded and lost its reply, so only the bytes tell whose it is.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => match bucket.find(name) {
                Ok(Some(found)) => return Ok((found != *bytes).then_some(found)),
                Ok(None) => {}
                Err(error) => failure = error,
            },
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// A listing is no snapshot. But a checkpoint is put before anything below it is deleted. So if the listing goes from low
/// numbers to high, then whatever it misses for having been deleted, it shows a checkpoint that covers it.
struct Listing {
    /// The newest, or 0.
    checkpoint: u64,
    /// Sorted.
    commits: Vec<u64>,
}

impl Listing {
    fn take(bucket: &dyn Bucket) -> io::Result<Self> {
        let (mut listing, mut objects) = (Self { checkpoint: 0, commits: Vec::new() }, bucket.list(LOG_FOLDER)?);
        // A folder, or one of S3's directory buckets, lists in no order, and may so miss both of two checkpoints while the
        // one replaces the other. That does not happen twice within seconds.
        if !objects.is_sorted_by_key(|object| object.name.clone()) {
            objects.append(&mut bucket.list(LOG_FOLDER)?);
        }
        for object in objects {
            match LogObject::parse(&object.name) {
                Some((number, Some(LogObject::Checkpoint))) => listing.checkpoint = listing.checkpoint.max(number),
                Some((number, Some(LogObject::Commit))) => listing.commits.push(number),
                _ => {}
            }
        }
        listing.commits.sort_unstable();
        Ok(listing)
    }

    fn last(&self) -> u64 {
        self.commits.last().map_or(self.checkpoint, |&last| last.max(self.checkpoint))
    }
}
