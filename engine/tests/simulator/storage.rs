//! Files and folders, each as the kernel's cache has it and as the medium has it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

/// Names a file or a folder, whatever it is called.
#[derive(Clone, Copy)]
pub(crate) struct Inode(usize);

const ROOT: Inode = Inode(0);

enum Node {
    File(File),
    Folder(Folder),
}

#[derive(Default)]
pub(crate) struct File {
    pub(crate) created: Duration,
    pub(crate) cached: Vec<u8>,
    stored: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
}

#[derive(Default)]
pub(crate) struct Folder {
    pub(crate) cached: BTreeMap<String, Inode>,
    stored: BTreeMap<String, Inode>,
    /// Each is atomic. A name with no inode is removed.
    unsynced: Vec<Vec<(String, Option<Inode>)>>,
}

pub(crate) struct Storage {
    nodes: Vec<Node>,
}

impl File {
    pub(crate) fn append(&mut self, bytes: &[u8]) {
        self.unsynced.push(Change::Write { offset: self.cached.len(), bytes: bytes.to_vec() });
        self.cached.extend(bytes);
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.unsynced.push(Change::Truncate(len));
        self.cached.resize(len, 0);
    }

    /// Writes back the pieces that `keeps` chooses, and forgets the others. The cache goes on showing them all, which
    /// is what Linux does after a failed fsync.
    fn write_back(&mut self, sector_bytes: usize, keeps: &mut dyn FnMut() -> bool) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Truncate(len) if keeps() => self.stored.resize(len, 0),
                Change::Truncate(_) => {}
                Change::Write { offset, bytes } => {
                    // A file's new length can reach the medium without its new bytes.
                    if keeps() {
                        self.stored.resize(self.stored.len().max(offset + bytes.len()), 0);
                    }
                    for (piece, start) in bytes.chunks(sector_bytes).zip((offset..).step_by(sector_bytes)) {
                        if keeps() {
                            self.stored.resize(self.stored.len().max(start + piece.len()), 0);
                            self.stored[start..][..piece.len()].copy_from_slice(piece);
                        }
                    }
                }
            }
        }
    }
}

impl Folder {
    pub(crate) fn change(&mut self, names: Vec<(String, Option<Inode>)>) {
        apply(&names, &mut self.cached);
        self.unsynced.push(names);
    }

    fn write_back(&mut self, keeps: &mut dyn FnMut() -> bool) {
        self.unsynced.drain(..).filter(|_| keeps()).for_each(|names| apply(&names, &mut self.stored));
    }
}

fn apply(names: &[(String, Option<Inode>)], entries: &mut BTreeMap<String, Inode>) {
    for (name, inode) in names {
        match inode {
            Some(inode) => entries.insert(name.clone(), *inode),
            None => entries.remove(name),
        };
    }
}

impl Storage {
    pub(crate) fn new() -> Self {
        Self { nodes: vec![Node::Folder(Folder::default())] }
    }

    pub(crate) fn find(&mut self, path: &Path) -> io::Result<Inode> {
        path.iter().skip(1).try_fold(ROOT, |folder, name| {
            self.folder(folder)?.cached.get(name.to_str().unwrap()).copied().ok_or(ErrorKind::NotFound.into())
        })
    }

    pub(crate) fn file(&mut self, inode: Inode) -> io::Result<&mut File> {
        match &mut self.nodes[inode.0] {
            Node::File(file) => Ok(file),
            Node::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(crate) fn folder(&mut self, inode: Inode) -> io::Result<&mut Folder> {
        match &mut self.nodes[inode.0] {
            Node::Folder(folder) => Ok(folder),
            Node::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    /// The folder that holds a path, and the path's name in it.
    pub(crate) fn parent(&mut self, path: &Path) -> io::Result<(&mut Folder, String)> {
        let parent = self.find(path.parent().unwrap())?;
        Ok((self.folder(parent)?, path.file_name().unwrap().to_str().unwrap().to_owned()))
    }

    pub(crate) fn add_file(&mut self, path: &Path) -> io::Result<Inode> {
        self.add(path, Node::File(File::default()))
    }

    pub(crate) fn add_folder(&mut self, path: &Path) -> io::Result<Inode> {
        self.add(path, Node::Folder(Folder::default()))
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<Inode> {
        let inode = Inode(self.nodes.len());
        let (parent, name) = self.parent(path)?;
        parent.change(vec![(name, Some(inode))]);
        self.nodes.push(node);
        Ok(inode)
    }

    pub(crate) fn sync(&mut self, inode: Inode) {
        match &mut self.nodes[inode.0] {
            Node::File(file) => file.write_back(1 << 30, &mut || true),
            Node::Folder(folder) => folder.write_back(&mut || true),
        }
    }

    /// A file loses some of its unsynced bytes for good. A folder's changes stay in the journal, for a later sync.
    pub(crate) fn fail_to_sync(&mut self, inode: Inode, random: &mut Rng) {
        if let Node::File(file) = &mut self.nodes[inode.0] {
            file.unsynced.retain(|change| matches!(change, Change::Truncate(_)) || random.bool());
        }
    }

    /// Each file and folder keeps all, none or some of what was not synced, in any combination.
    pub(crate) fn cut_power(&mut self, random: &mut Rng) {
        let sector_bytes = [16, 64, 512][random.usize(..3)];
        for node in &mut self.nodes {
            let share = [0.0, 0.5, 0.9, 1.0][random.usize(..4)];
            let keeps = &mut || random.f32() < share;
            match node {
                Node::File(file) => {
                    file.write_back(sector_bytes, keeps);
                    file.cached.clone_from(&file.stored);
                }
                Node::Folder(folder) => {
                    folder.write_back(keeps);
                    folder.cached.clone_from(&folder.stored);
                }
            }
        }
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.bytes_under(ROOT)
    }

    fn bytes_under(&self, inode: Inode) -> usize {
        match &self.nodes[inode.0] {
            Node::File(file) => file.cached.len(),
            Node::Folder(folder) => folder.cached.values().map(|&child| self.bytes_under(child)).sum(),
        }
    }
}
