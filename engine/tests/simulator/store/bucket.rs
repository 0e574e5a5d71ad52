//! An object store in which any request may fail, lose its reply, arrive late, or be its process's last.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use grainlog_engine::UNAVAILABLE;
use grainlog_store::{Bucket, Listed, OnArrival};
use parking_lot::{Mutex, MutexGuard};

use crate::machine::Machine;

/// A fault of the code under test, which some schedule must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// A commit replaces any other of its number.
    PutHasNoCondition,
    /// A checkpoint frees the numbers of claims too.
    FencesAreDeleted,
    /// The writer deletes parts as if no other node were reading.
    ReadersAreIgnored,
}

#[derive(Clone)]
pub(super) struct Cloud {
    machine: Machine,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) objects: BTreeMap<String, Bytes>,
    /// Requests whose senders have given up on them.
    late: Vec<Write>,
    pub(super) flaw: Option<Flaw>,
    pub(super) failure_rate: f32,
    /// So many more requests fail.
    pub(super) outage: u32,
    /// How many requests have failed.
    pub(super) failures: usize,
    /// After so many more requests, the process that sends the next one dies.
    pub(super) requests_to_live: Option<u32>,
    /// After so many more, the next one's process stands still while this runs.
    pub(super) pause: Option<(u32, Box<dyn FnOnce() + Send>)>,
    /// Set while the schedule itself looks at a table.
    pub(super) is_observing: bool,
}

#[derive(Clone)]
enum Write {
    Put(String, Bytes),
    Create(String, Bytes),
    Delete(String),
}

enum Fate {
    Answered,
    Refused,
    ReplyLost,
    Late,
}

/// One process's way to the store.
pub(super) struct Client {
    cloud: Cloud,
    name: String,
    pub(super) is_dead: AtomicBool,
}

impl Cloud {
    pub(super) fn new(machine: &Machine, flaw: Option<Flaw>) -> Self {
        Self { machine: machine.clone(), state: Arc::new(Mutex::new(State { flaw, ..State::default() })) }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn client(&self, name: String) -> Arc<Client> {
        Arc::new(Client { cloud: self.clone(), name, is_dead: AtomicBool::new(false) })
    }

    fn chance(&self) -> f32 {
        self.machine.state().random.f32()
    }

    /// Carries out each late request with this chance.
    pub(super) fn deliver_late(&self, chance: f32) {
        let state = &mut *self.state();
        let arriving: Vec<_> = state.late.extract_if(.., |_| self.chance() < chance).collect();
        arriving.into_iter().for_each(|write| _ = state.apply(write));
    }

    /// How many large files have an object.
    pub(super) fn large_files(&self) -> usize {
        let state = self.state();
        let files = state.objects.keys().filter(|name| name.starts_with("files/"));
        files.map(|name| name.split('.').next()).collect::<BTreeSet<_>>().len()
    }
}

impl State {
    fn apply(&mut self, write: Write) -> io::Result<()> {
        match write {
            Write::Create(name, _)
                if self.objects.contains_key(&name)
                    && !(self.flaw == Some(Flaw::PutHasNoCondition) && name.ends_with(".commit")) =>
            {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Write::Put(name, bytes) | Write::Create(name, bytes) => {
                if self.flaw == Some(Flaw::FencesAreDeleted) && name.ends_with(".checkpoint") {
                    self.objects.retain(|other, _| !other.ends_with(".commit") || *other > name);
                }
                self.objects.insert(name, bytes);
            }
            Write::Delete(name) => _ = self.objects.remove(&name),
        }
        Ok(())
    }
}

impl Client {
    fn fate(&self, request: &str, name: &str) -> Fate {
        if self.cloud.state().is_observing {
            return Fate::Answered;
        }
        let pause = self.cloud.state().pause.take();
        match pause {
            Some((0, others)) => others(),
            Some((requests, others)) => self.cloud.state().pause = Some((requests - 1, others)),
            None => {}
        }
        self.cloud.deliver_late(0.1);
        let state = &mut *self.cloud.state();
        let dies = state.requests_to_live == Some(0);
        state.requests_to_live = state.requests_to_live.and_then(|requests| requests.checked_sub(1));
        let was_dead = self.is_dead.fetch_or(dies, Relaxed);
        let (fate, told) = match self.cloud.chance() {
            _ if was_dead => (Fate::Refused, ": is dead"),
            _ if !dies && state.outage == 0 && self.cloud.chance() >= state.failure_rate => (Fate::Answered, ""),
            ..0.4 => (Fate::Refused, ": is refused"),
            ..0.8 => (Fate::ReplyLost, ": loses its reply"),
            _ => (Fate::Late, ": will arrive late"),
        };
        state.outage = state.outage.saturating_sub(1);
        state.failures += usize::from(!matches!(fate, Fate::Answered));
        self.cloud.machine.state().note(&format!("    {}: {request} {name}{told}", self.name));
        fate
    }

    fn read<T>(&self, request: &str, name: &str, read: impl FnOnce(&State) -> io::Result<T>) -> io::Result<T> {
        if let Fate::Answered = self.fate(request, name) { read(&self.cloud.state()) } else { Err(UNAVAILABLE.into()) }
    }

    fn write(&self, request: &str, name: &str, write: Write) -> io::Result<()> {
        match self.fate(request, name) {
            Fate::Answered => return self.cloud.state().apply(write),
            // As S3 answers a conditional put that overlaps another request.
            Fate::Refused if request == "create" && self.cloud.chance() < 0.3 => {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Fate::Refused => {}
            Fate::ReplyLost => _ = self.cloud.state().apply(write),
            Fate::Late => self.cloud.state().late.push(write),
        }
        Err(UNAVAILABLE.into())
    }
}

impl Bucket for Client {
    fn start_get(&self, name: &str, range: Option<Range<u64>>, on_arrival: OnArrival) {
        let object = self.read("get", name, |state| state.objects.get(name).cloned().ok_or(ErrorKind::NotFound.into()));
        on_arrival(
            object.map(|bytes| range.map_or(bytes.clone(), |it| bytes.slice(it.start as usize..it.end as usize))),
        );
    }

    fn put(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.write("put", name, Write::Put(name.to_owned(), bytes))
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.write("create", name, Write::Create(name.to_owned(), bytes))
    }

    /// In two pages, between which anything may happen.
    fn list(&self, folder: &str) -> io::Result<Vec<Listed>> {
        let names =
            |state: &State| Vec::from_iter(state.objects.keys().filter(|name| name.starts_with(folder)).cloned());
        let mut first = self.read("list", folder, |state| Ok(names(state)))?;
        if first.len() > 2 {
            first.truncate(first.len() / 2);
            let mut rest = self.read("list on", folder, |state| Ok(names(state)))?;
            rest.retain(|name| Some(name) > first.last());
            first.append(&mut rest);
        }
        Ok(first.into_iter().map(|name| Listed { name, modified: Default::default() }).collect())
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        names.iter().try_for_each(|name| self.write("delete", name, Write::Delete(name.clone())))
    }
}
