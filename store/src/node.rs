//! An engine on a store. It starts by following whoever writes, and may take over.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use grainlog_engine::{DataFolder, Engine, Error, Result};
use parking_lot::Mutex;

use crate::bucket::unavailable;
use crate::collector::Collector;
use crate::journal::format::{FileId, LogObject};
use crate::term::Term;
use crate::{ReaderReport, Store, files};

/// A writer answers queries without asking the store if it has been confirmed within this time. So a node of a cluster
/// waits this long between its claim and its first write, by when the old writer has stopped showing old rows. Only how
/// fresh a read is depends on this, and no acknowledgement does.
pub const READ_LEASE: Duration = Duration::from_secs(3);

/// One process's part in a store.
pub struct Node {
    store: Arc<Store>,
    engine: Arc<Engine>,
    id: u128,
    address: Option<String>,
    /// Held across every change of role, and while the engine follows. It comes before the other locks.
    role: Mutex<Role>,
    term: Mutex<Option<Arc<Term>>>,
    /// Why its last term ended.
    loss: Mutex<Option<Error>>,
    collector: Mutex<Option<Collector>>,
}

#[derive(Default)]
struct Role {
    /// The commit that the engine shows, if it has been following since it last wrote.
    followed: Option<u64>,
    /// When it may first write, after its claim.
    leads_from: Duration,
}

impl Node {
    /// Reads the commits. Its engine has no tables until it [follows](Self::follow) or [leads](Self::lead_if_due).
    /// `id` is new for each process, and `address` is where other nodes reach it.
    pub fn open(store: Store, id: u128, address: Option<String>, scratch: &Path) -> Result<Self> {
        store.read_on()?;
        let store = Arc::new(store);
        let engine = Engine::on_store(files::for_reader(&store).platform, &store.root, scratch);
        let (role, term, loss, collector) = Default::default();
        Ok(Self { store, engine, id, address, role, term, loss, collector })
    }

    /// The same one in every role.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// What it is a node of.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// As it was opened with.
    pub fn id(&self) -> u128 {
        self.id
    }

    /// Whether it has claimed the store, and knows of no end to that.
    pub fn has_claim(&self) -> bool {
        self.term.lock().as_ref().is_some_and(|term| term.check().is_ok())
    }

    /// Why it last stopped being the writer, unless it is so again.
    pub fn loss(&self) -> Option<Error> {
        let term = self.term.lock().clone();
        term.map_or_else(|| self.loss.lock().clone(), |term| self.ending_of(&term))
    }

    /// The store's files as the holder of the claim has them.
    pub fn folder(&self) -> Result<DataFolder> {
        self.living_term().map(|term| files::for_writer(&term))
    }

    /// The store's files as they have been committed.
    pub fn committed_folder(&self) -> DataFolder {
        files::for_reader(&self.store)
    }

    fn living_term(&self) -> Result<Arc<Term>> {
        let term = self.term.lock().clone().ok_or_else(|| self.engine.not_the_writer())?;
        self.ending_of(&term).map_or(Ok(term), Err)
    }

    fn ending_of(&self, term: &Term) -> Option<Error> {
        term.check().err().map(self.store.error("write to"))
    }

    /// Returns whether it has a claim. If that has ended, the engine stops writing.
    fn settle(&self, role: &mut Role) -> bool {
        let Some(term) = self.term.lock().clone() else { return false };
        let Some(why) = self.ending_of(&term) else { return true };
        // A commit that is under way may still change the tree. None can begin after it.
        term.between_commits(|| ());
        self.engine.stop_leading(&why);
        (role.followed, *self.loss.lock()) = (None, Some(why));
        *self.term.lock() = None;
        false
    }

    /// Has the engine show every commit that was made before the call, by asking the store. A writer does nothing.
    pub fn follow(&self) -> Result<()> {
        self.follow_by(|| self.store.read_on())
    }

    /// As [`Self::follow`], with what the writer's [`Store::commits_after`] has given.
    pub fn follow_commits(&self, after: u64, commits: &[Bytes]) -> Result<()> {
        self.follow_by(|| self.store.take_commits(after, commits))
    }

    fn follow_by(&self, update: impl FnOnce() -> Result<()>) -> Result<()> {
        let role = &mut *self.role.lock();
        if !self.settle(role) {
            update()?;
        }
        self.show_commits(role)
    }

    fn show_commits(&self, role: &mut Role) -> Result<()> {
        let number = self.store.number();
        if !self.engine.is_writer() && role.followed != Some(number) {
            // A node that runs alone has nobody to pass a write on to, so its sender is told why.
            let loss = self.loss().filter(|_| self.address.is_none());
            self.engine.follow(&loss.unwrap_or_else(|| self.engine.not_the_writer()))?;
            role.followed = Some(number);
        }
        Ok(())
    }

    /// Claims the store as it was when it was last read. Returns false if it has changed since.
    pub fn claim(&self) -> Result<bool> {
        let role = &mut *self.role.lock();
        if self.settle(role) {
            return Ok(true);
        }
        let earlier = self.store.writer().filter(|writer| writer.node != self.id && writer.address.is_some());
        let term = Term::claim(&self.store, self.id, self.address.clone()).map_err(self.store.error("claim"))?;
        let Some(term) = term else { return Ok(false) };
        let wait = if earlier.is_some() && self.address.is_some() { READ_LEASE } else { Duration::ZERO };
        role.leads_from = self.store.clock.elapsed() + wait;
        *self.collector.lock() = Some(Collector::new(term.clone()));
        *self.term.lock() = Some(term);
        Ok(true)
    }

    /// Claims the store from whoever has it. A writer so busy that it always gets there first is asked to stop.
    pub fn take_over(&self, pause: impl Fn()) -> Result<()> {
        const MAX_TRIES: usize = 50;
        for _ in 0..MAX_TRIES {
            if self.claim()? {
                return Ok(());
            }
            if let Some(writer) = self.store.writer() {
                let asked = self.store.bucket.put(&LogObject::Wanted.name(writer.epoch), Bytes::new());
                asked.map_err(self.store.error("claim"))?;
            }
            pause();
            self.follow()?;
        }
        Err(self.store.error("claim")(unavailable("its writer does not stop")))
    }

    /// Opens the tables for writing, if it has a claim and has waited long enough. Returns whether it is the writer.
    pub fn lead_if_due(&self) -> Result<bool> {
        let role = &mut *self.role.lock();
        if self.settle(role) && !self.engine.is_writer() && self.store.clock.elapsed() >= role.leads_from {
            self.engine.lead(self.folder()?.platform)?;
        }
        Ok(self.engine.is_writer())
    }

    /// For a node with a claim: returns once it is sure that no other has acknowledged a write before the call.
    pub fn confirm(&self) -> Result<()> {
        // With a margin for clocks that run at different speeds.
        self.with_term(|term| term.confirm(READ_LEASE - READ_LEASE / 10))
    }

    /// For a node with a claim, about twice within each [`READ_LEASE`]. It is one request.
    pub fn look_for_successor(&self) -> Result<()> {
        self.with_term(Term::look_for_successor)
    }

    fn with_term(&self, work: impl FnOnce(&Term) -> io::Result<()>) -> Result<()> {
        work(&*self.living_term()?).map_err(self.store.error("reach"))
    }

    /// What its queries may still read, for the writer's [`Self::tidy`].
    pub fn report(&self) -> ReaderReport {
        let role = self.role.lock();
        let named = self.named_files();
        let held = self.store.cache.held().into_iter();
        // Tables from before it last wrote hold files of no one tree.
        match role.followed.filter(|&number| number == self.store.number()) {
            Some(number) => ReaderReport { number, held: held.filter(|id| !named.contains(id)).collect() },
            None => ReaderReport { number: role.followed.unwrap_or_default(), held: held.collect() },
        }
    }

    fn named_files(&self) -> BTreeSet<FileId> {
        let mut named = BTreeSet::from_iter(self.store.tree.read().large_files().map(|file| file.id));
        let term = self.term.lock().clone();
        term.inspect(|term| term.with_tree(|tree| named.extend(tree.large_files().map(|file| file.id))));
        named
    }

    /// The background's step. Every node tidies its cache, and the writer the store too. `readers` are the reports of all
    /// other nodes, or `None` while some may not have been heard from.
    pub fn tidy(&self, readers: Option<&[ReaderReport]>) -> Result<()> {
        let named = self.named_files();
        self.store.cache.tidy(|id| named.contains(&id));
        if !self.has_claim() {
            return Ok(());
        }
        // The engine does not sync the removal of a file.
        self.with_term(Term::commit)?;
        self.collect(|collector| collector.collect(readers, false))
    }

    /// Leaves the store free for the next writer, and quick to open. `sweeps` is for a writer that has only been brief.
    pub fn resign(&self, readers: Option<&[ReaderReport]>, sweeps: bool) -> Result<()> {
        if !self.has_claim() {
            return Ok(());
        }
        if sweeps {
            self.with_term(Term::commit)?;
            self.collect(|collector| {
                collector.sweep_next();
                collector.collect(None, false)
            })?;
        }
        self.with_term(Term::resign)?;
        self.settle(&mut self.role.lock());
        self.collect(|collector| collector.collect(readers, true))
    }

    fn collect(&self, work: impl FnOnce(&mut Collector) -> io::Result<()>) -> Result<()> {
        self.collector.lock().as_mut().map_or(Ok(()), work).map_err(self.store.error("tidy"))
    }
}
