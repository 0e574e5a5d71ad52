//! One node's time as the writer, from its claim until it resigns, is fenced, or no longer knows what it has committed.
//!
//! A change shows in the writer's own tree at once, and waits in a queue. A commit takes all that are waiting, of every
//! table, so writers who wait together share one request.

use std::io;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use crate::Store;
use crate::bucket::unavailable;
use crate::journal::format::{Change, Commit, FileId, LargeFile, LogObject, Tree, seal, unseal};
use crate::journal::{self, Removed, commit_name};

pub(crate) struct Term {
    pub(crate) store: Arc<Store>,
    pub(crate) epoch: u64,
    /// Whether other nodes may ask it for its commits.
    is_shared: bool,
    /// Held across each request that depends on the next number. It comes before `state`.
    committing: Mutex<()>,
    state: Mutex<State>,
}

struct State {
    /// With the changes that are waiting.
    tree: Tree,
    waiting: Vec<Change>,
    /// How many changes it has made, and how many of them are committed.
    made: u64,
    committed: u64,
    next_file: u64,
    /// A time at which it is known to have been the writer still.
    confirmed_at: Duration,
    has_committed_lately: bool,
    /// For the collector.
    removed: Removed,
    /// Why it has ended.
    end: Option<String>,
}

impl Term {
    /// Tries for the number after the last that the store is known to have. `None` if another node has had that.
    pub(crate) fn claim(store: &Arc<Store>, node: u128, address: Option<String>) -> io::Result<Option<Arc<Self>>> {
        let (epoch, confirmed_at, is_shared) = (store.number() + 1, store.clock.elapsed(), address.is_some());
        let claim = Commit::Claim { node, address };
        let bytes = seal(&claim)?;
        if journal::create(&*store.bucket, &*store.clock, &commit_name(epoch), &bytes)?.is_some()
            || !journal::is_beyond_checkpoints(&*store.bucket, epoch)?
        {
            return Ok(None);
        }
        store.take_own_commit(claim, bytes, is_shared);
        let state = Mutex::new(State {
            tree: store.tree.read().clone(),
            waiting: Vec::new(),
            made: 0,
            committed: 0,
            // So that a store which is put back to an earlier state gives no id twice.
            next_file: node as u64,
            confirmed_at,
            has_committed_lately: false,
            removed: Removed::default(),
            end: None,
        });
        Ok(Some(Arc::new(Self { store: store.clone(), epoch, is_shared, committing: Mutex::new(()), state })))
    }

    pub(crate) fn with_tree<T>(&self, read: impl FnOnce(&Tree) -> T) -> T {
        read(&self.state.lock().tree)
    }

    fn living(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        state.end.clone().map_or(Ok(state), |why| Err(unavailable(why)))
    }

    /// Fails, and says why, once it has ended.
    pub(crate) fn check(&self) -> io::Result<()> {
        self.living().map(drop)
    }

    /// Gives the change's position, for [`Self::commit_through`].
    pub(crate) fn change(&self, change: Change) -> io::Result<u64> {
        let mut state = self.living()?;
        state.tree.change(change.clone(), &mut Removed::default())?;
        state.waiting.push(change);
        state.made += 1;
        Ok(state.made)
    }

    pub(crate) fn new_file_id(&self) -> io::Result<FileId> {
        let mut state = self.living()?;
        state.next_file = state.next_file.wrapping_add(1);
        Ok(FileId { epoch: self.epoch, number: state.next_file })
    }

    pub(crate) fn is_committed(&self, position: u64) -> bool {
        self.state.lock().committed >= position
    }

    /// Returns once every change so far is in the store.
    pub(crate) fn commit(&self) -> io::Result<()> {
        let made = self.living()?.made;
        self.commit_through(made)
    }

    pub(crate) fn commit_through(&self, position: u64) -> io::Result<()> {
        if self.is_committed(position) {
            return Ok(());
        }
        let committing = self.committing.lock();
        if self.is_committed(position) { Ok(()) } else { self.put_next(false, &committing) }
    }

    /// Commits what is waiting, and leaves the store free for any node to claim at once.
    pub(crate) fn resign(&self) -> io::Result<()> {
        let committing = self.committing.lock();
        self.put_next(true, &committing)?;
        self.end("this node has stopped writing".into());
        Ok(())
    }

    fn put_next(&self, resigns: bool, _committing: &MutexGuard<'_, ()>) -> io::Result<()> {
        let Store { bucket, clock, .. } = &*self.store;
        let (changes, made) = self.living().map(|mut state| (take(&mut state.waiting), state.made))?;
        let (commit, started) = (Commit::Changes { epoch: self.epoch, changes, resigns }, clock.elapsed());
        let name = commit_name(self.store.number() + 1);
        let put = seal(&commit).and_then(|bytes| Ok((journal::create(&**bucket, &**clock, &name, &bytes)?, bytes)));
        match put {
            Ok((None, bytes)) => {
                let Removed { large, small_bytes } = self.store.take_own_commit(commit, bytes, self.is_shared);
                let state = &mut *self.state.lock();
                (state.committed, state.confirmed_at, state.has_committed_lately) = (made, started, true);
                state.removed.large.extend(large);
                state.removed.small_bytes += small_bytes;
                Ok(())
            }
            Ok((Some(other), _)) => Err(self.end(describe_successor(&other))),
            // The put may yet arrive. Only a new claim settles what the store has.
            Err(error) => Err(self.end(format!("the store does not take writes just now: {error}"))),
        }
    }

    /// Returns once it is known to have been the writer within `lease`.
    pub(crate) fn confirm(&self, lease: Duration) -> io::Result<()> {
        let Store { bucket, clock, .. } = &*self.store;
        let called_at = clock.elapsed();
        let is_recent = || self.living().map(|state| state.confirmed_at + lease > called_at);
        if is_recent()? {
            return Ok(());
        }
        let _committing = self.committing.lock();
        if is_recent()? {
            return Ok(());
        }
        // A fence is never deleted, so if the next number is free, nobody has taken over.
        let started = clock.elapsed();
        match bucket.find(&commit_name(self.store.number() + 1))? {
            Some(other) => Err(self.end(describe_successor(&other))),
            None => self.living().map(|mut state| state.confirmed_at = started),
        }
    }

    /// One request, which tells whether another node has taken over, or wants to. A busy writer learns the first from its
    /// commits, and may leave the other node no gap for its claim.
    pub(crate) fn look_for_successor(&self) -> io::Result<()> {
        if !take(&mut self.living()?.has_committed_lately) {
            return self.confirm(Duration::ZERO);
        }
        match self.store.bucket.find(&LogObject::Wanted.name(self.epoch))? {
            Some(_) => Err(self.end("another node has started, and is taking the store over".into())),
            None => Ok(()),
        }
    }

    /// The first reason is the one that is kept.
    fn end(&self, why: String) -> io::Error {
        unavailable(self.state.lock().end.get_or_insert(why))
    }

    /// Runs `work` while no commit is under way.
    pub(crate) fn between_commits<T>(&self, work: impl FnOnce() -> T) -> T {
        let _committing = self.committing.lock();
        work()
    }

    /// What commits have removed since the last call, and what was uploaded in vain.
    pub(crate) fn take_removed(&self) -> Removed {
        take(&mut self.state.lock().removed)
    }

    pub(crate) fn abandon(&self, file: LargeFile) {
        self.state.lock().removed.large.push(file);
    }
}

fn describe_successor(claim: &Bytes) -> String {
    match unseal(claim, "") {
        Ok(Commit::Claim { address: Some(address), .. }) => format!("the node {address} has taken the store over"),
        _ => "another process has taken the store over".into(),
    }
}
