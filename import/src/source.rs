//! An input's text, read and decoded on a thread of its own.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use grainlog_ingest::file::{Encoding, MAGIC_BYTES, Text, decompress};
use indicatif::ProgressBar;

use crate::inputs::Input;

const QUEUED_BLOCKS: usize = 16;
const POLL: Duration = Duration::from_millis(50);
/// After a file has lost its name, its writer may need a moment to open the new one.
const ROTATION_GRACE: Duration = Duration::from_secs(5);
/// So many of the first bytes, and of the last that were read, are compared with the file before each further read. If they have changed, it was
/// truncated, even if it has grown as long again since.
const CHECKED_BYTES: usize = 256;

/// Set while none of the followed paths leads to the file, as after it has been rotated or deleted.
pub(crate) type UnnamedFlag = Arc<AtomicBool>;

/// What is known of a followed file before it is read.
#[derive(Clone)]
pub(crate) struct Following {
    unnamed: UnnamedFlag,
    /// Once the file starts otherwise, it has been truncated, even if none of it had been read.
    first_bytes: Vec<u8>,
}

impl Following {
    pub(crate) fn from_now(input: &Input, unnamed: &UnnamedFlag) -> Self {
        let mut first_bytes = Vec::new();
        // The reading itself meets any error again.
        _ = FileCursor::new(input).take(CHECKED_BYTES as u64).read_to_end(&mut first_bytes);
        Self { unnamed: unnamed.clone(), first_bytes }
    }

    pub(crate) fn has_text(&self) -> bool {
        self.first_bytes.len() >= MAGIC_BYTES
    }
}

pub(crate) enum SourceEvent {
    Text(String),
    /// Nothing came in time.
    Silence,
    End,
    Broken(io::Error),
}

pub(crate) struct Source {
    blocks: Receiver<io::Result<String>>,
    /// Dropping this ends the thread's wait for the file to grow.
    _wanted: Arc<()>,
}

impl Source {
    /// With `follows`, the text ends only once the file is truncated, or has been unnamed and quiet for a while.
    pub(crate) fn open(
        input: &Input,
        encoding: Option<&'static Encoding>,
        follows: Option<Following>,
        progress: ProgressBar,
    ) -> io::Result<Self> {
        let (sender, blocks) = mpsc::sync_channel(QUEUED_BLOCKS);
        let wanted = Arc::new(());
        let cursor = FileCursor::new(input);
        let bytes: Box<dyn Read + Send> = match follows {
            _ if input.is_stream => Box::new(input.file.clone()),
            Some(following) => {
                Box::new(FollowedFile { cursor, following, wanted: Arc::downgrade(&wanted), last_bytes: Vec::new() })
            }
            None => Box::new(cursor),
        };
        thread::Builder::new().name("read".into()).spawn(move || {
            if let Err(error) = send_blocks(progress.wrap_read(bytes), encoding, &sender) {
                _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { blocks, _wanted: wanted })
    }

    pub(crate) fn next(&self) -> SourceEvent {
        match self.blocks.recv_timeout(POLL) {
            Ok(Ok(text)) => SourceEvent::Text(text),
            Ok(Err(error)) => SourceEvent::Broken(error),
            Err(RecvTimeoutError::Timeout) => SourceEvent::Silence,
            Err(RecvTimeoutError::Disconnected) => SourceEvent::End,
        }
    }
}

/// Another reading of a file, from its start to its present end.
pub(crate) fn reread(input: &Input, encoding: Option<&'static Encoding>) -> io::Result<Text<'static>> {
    Text::new(decompress(FileCursor::new(input))?, encoding)
}

/// False for a compressed file that is still being written.
pub(crate) fn unpacks_to_its_end(input: &Input) -> bool {
    decompress(FileCursor::new(input)).and_then(|mut bytes| io::copy(&mut bytes, &mut io::sink())).is_ok()
}

fn send_blocks(
    bytes: impl Read,
    encoding: Option<&'static Encoding>,
    sender: &SyncSender<io::Result<String>>,
) -> io::Result<()> {
    let mut text = Text::new(decompress(bytes)?, encoding)?;
    while let Some(block) = text.next_block()?
        && sender.send(Ok(block.to_owned())).is_ok()
    {}
    Ok(())
}

/// Reads an open file from a position of its own, so that several readers can share the file.
struct FileCursor {
    file: Arc<File>,
    position: u64,
}

impl FileCursor {
    fn new(input: &Input) -> Self {
        Self { file: input.file.clone(), position: 0 }
    }
}

impl Read for FileCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|count| self.position += *count as u64)
    }
}

/// Waits at the end of a file for more, as `tail -f` does.
struct FollowedFile {
    cursor: FileCursor,
    following: Following,
    wanted: Weak<()>,
    last_bytes: Vec<u8>,
}

impl FollowedFile {
    fn is_intact_before(&self, position: u64) -> bool {
        let has_at = |offset, known: &[u8]| {
            let mut present = vec![0; known.len()];
            self.cursor.file.read_exact_at(&mut present, offset).is_ok() && present == known
        };
        has_at(0, &self.following.first_bytes) && has_at(position - self.last_bytes.len() as u64, &self.last_bytes)
    }
}

impl Read for FollowedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (position, mut last_named) = (self.cursor.position, Instant::now());
        while self.wanted.strong_count() > 0 && last_named.elapsed() < ROTATION_GRACE {
            let count = self.cursor.read(buffer)?;
            if !self.is_intact_before(position) {
                break;
            }
            if count > 0 {
                self.last_bytes.extend_from_slice(&buffer[count.saturating_sub(CHECKED_BYTES)..count]);
                self.last_bytes.drain(..self.last_bytes.len().saturating_sub(CHECKED_BYTES));
                return Ok(count);
            }
            if !self.following.unnamed.load(Relaxed) {
                last_named = Instant::now();
            }
            thread::sleep(POLL);
        }
        // The decoders read on after an end, and must find it again.
        self.wanted = Weak::new();
        Ok(0)
    }
}
