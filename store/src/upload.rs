//! A large file on its way to the store. It is sent a piece at a time, so none of it needs room on the disk.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use grainlog_engine::AppendFile;
use parking_lot::Mutex;

use crate::cache::Hold;
use crate::journal::format::{Change, Content, FileId, LargeFile, PIECE_BYTES};
use crate::term::Term;

pub(crate) struct Upload {
    term: Arc<Term>,
    path: String,
    id: FileId,
    /// Keeps the collector from pieces that no commit names yet.
    _hold: Hold,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With any piece whose put has failed, as that may have arrived.
    sent_bytes: usize,
    unsent: Vec<u8>,
    is_closed: bool,
    is_named: bool,
}

impl Upload {
    pub(crate) fn start(term: Arc<Term>, path: String) -> io::Result<Self> {
        let id = term.new_file_id()?;
        Ok(Self { _hold: term.store.cache.hold(id), term, path, id, state: Mutex::default() })
    }

    fn send(&self, state: &mut State) -> io::Result<()> {
        self.term.check()?;
        let (start, piece) = (state.sent_bytes, Bytes::from(std::mem::take(&mut state.unsent)));
        state.sent_bytes += piece.len();
        self.term.store.bucket.put(&self.id.object(start / PIECE_BYTES), piece.clone())?;
        // What was just written is soon queried and merged.
        self.term.store.cache.keep(self.id, start, &piece);
        Ok(())
    }

    /// Nothing may follow a failure, as a piece would be missing.
    fn while_open(&self, work: impl FnOnce(&mut State) -> io::Result<()>) -> io::Result<()> {
        let state = &mut *self.state.lock();
        if state.is_closed {
            return Err(io::Error::other("its upload has ended"));
        }
        work(state).inspect_err(|_| state.is_closed = true)
    }
}

impl AppendFile for Upload {
    fn append(&self, mut bytes: &[u8]) -> io::Result<()> {
        self.while_open(|state| {
            while let Some(fitting) = bytes.split_off(..PIECE_BYTES - state.unsent.len()) {
                state.unsent.extend_from_slice(fitting);
                self.send(state)?;
            }
            state.unsent.extend_from_slice(bytes);
            Ok(())
        })
    }

    fn truncate(&self, _len: u64) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        self.while_open(|state| {
            if !state.unsent.is_empty() {
                self.send(state)?;
            }
            let content = Content::Large(LargeFile { id: self.id, len: state.sent_bytes as u64 });
            let time = self.term.store.clock.since_epoch().as_secs();
            self.term.change(Change::Create { path: self.path.clone(), content, time })?;
            (state.is_named, state.is_closed) = (true, true);
            Ok(())
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let State { is_named: false, sent_bytes: len @ 1.., .. } = *self.state.get_mut() {
            self.term.abandon(LargeFile { id: self.id, len: len as u64 });
        }
    }
}
