//! What commits do to the tree of files.

use std::io::{self, ErrorKind};

use bytes::Bytes;

use super::format::{Change, Commit, Content, File, LargeFile, Tree, Writer};

/// What some changes have taken out of a tree.
#[derive(Default)]
pub(crate) struct Removed {
    pub(crate) large: Vec<LargeFile>,
    pub(crate) small_bytes: usize,
}

impl Removed {
    fn add(&mut self, file: File) {
        match file.content {
            Content::Large(large) => self.large.push(large),
            small => self.small_bytes += small.inline_bytes(),
        }
    }
}

impl Content {
    fn inline_bytes(&self) -> usize {
        if let Self::Small(blocks) = self { blocks.iter().map(Bytes::len).sum() } else { 0 }
    }
}

/// Its folder's path, and its name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Tree {
    /// Takes the next commit.
    pub(crate) fn apply(&mut self, commit: Commit) -> Removed {
        self.number += 1;
        let mut removed = Removed::default();
        match commit {
            Commit::Claim { node, address } => {
                let earlier = self.writer.replace(Writer { epoch: self.number, node, address });
                self.fences.extend(earlier.map(|_| self.number));
            }
            Commit::Changes { changes, resigns, .. } => {
                // Each was possible when the writer made it.
                changes.into_iter().for_each(|change| _ = self.change(change, &mut removed));
                self.writer.take_if(|_| resigns);
            }
        }
        removed
    }

    /// A change that fails has done nothing.
    pub(crate) fn change(&mut self, change: Change, removed: &mut Removed) -> io::Result<()> {
        let revision = self.number;
        match change {
            Change::CreateFolder(path) => {
                let with_parents = path.match_indices('/').map(|(end, _)| &path[..end]).chain([&path[..]]);
                with_parents.for_each(|path| _ = self.folders.entry(path.to_owned()).or_default());
            }
            Change::Create { path, content, time } => self.insert(&path, File { revision, time, content }, removed)?,
            Change::Append { path, block } => {
                let (folder, name) = split(&path);
                let folder = self.folders.get_mut(folder).ok_or(ErrorKind::NotFound)?;
                let Some(File { content: Content::Small(blocks), revision: own, .. }) = folder.files.get_mut(name)
                else {
                    return Err(ErrorKind::NotFound.into());
                };
                blocks.push(block);
                (folder.revision, *own) = (revision, revision);
            }
            Change::Rename { from, to } => {
                self.insert(&to, File { revision, ..self.file(&from)?.clone() }, removed)?;
                self.take(&from);
            }
            Change::Remove(path) if self.folders.contains_key(&path) => {
                let is_within =
                    |own: &str| own.strip_prefix(&path).is_some_and(|it| it.is_empty() || it.starts_with('/'));
                let gone = self.folders.extract_if(.., |own, _| is_within(own));
                gone.flat_map(|(_, folder)| folder.files.into_values()).for_each(|file| removed.add(file));
            }
            Change::Remove(path) => removed.add(self.take(&path).ok_or(ErrorKind::NotFound)?),
        }
        Ok(())
    }

    fn insert(&mut self, path: &str, file: File, removed: &mut Removed) -> io::Result<()> {
        let (folder, name) = split(path);
        let folder = match folder {
            "" => self.folders.entry(String::new()).or_default(),
            _ => self.folders.get_mut(folder).ok_or(ErrorKind::NotFound)?,
        };
        folder.revision = self.number;
        folder.files.insert(name.to_owned(), file).into_iter().for_each(|replaced| removed.add(replaced));
        Ok(())
    }

    fn take(&mut self, path: &str) -> Option<File> {
        let (folder, name) = split(path);
        let folder = self.folders.get_mut(folder)?;
        folder.files.remove(name).inspect(|_| folder.revision = self.number)
    }

    pub(crate) fn file(&self, path: &str) -> io::Result<&File> {
        let (folder, name) = split(path);
        self.folders.get(folder).and_then(|folder| folder.files.get(name)).ok_or(ErrorKind::NotFound.into())
    }

    pub(crate) fn has_folder(&self, path: &str) -> bool {
        path.is_empty() || self.folders.contains_key(path)
    }

    /// The names of the files and the folders in a folder.
    pub(crate) fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let files = self.folders.get(path).into_iter().flat_map(|folder| folder.files.keys().map(String::as_str));
        let below = self.folders.range(path.to_owned()..).map(|(own, _)| own).take_while(|own| own.starts_with(path));
        let folders = below.map(|own| split(own)).filter(|(parent, name)| *parent == path && !name.is_empty());
        let names = files.chain(folders.map(|(_, name)| name)).map(str::to_owned);
        if self.has_folder(path) { Ok(names.collect()) } else { Err(ErrorKind::NotFound.into()) }
    }

    pub(crate) fn large_files(&self) -> impl Iterator<Item = LargeFile> {
        self.contents().filter_map(|content| if let Content::Large(large) = content { Some(*large) } else { None })
    }

    /// About the size of a checkpoint.
    pub(crate) fn inline_bytes(&self) -> usize {
        self.contents().map(Content::inline_bytes).sum()
    }

    fn contents(&self) -> impl Iterator<Item = &Content> {
        self.folders.values().flat_map(|folder| folder.files.values()).map(|file| &file.content)
    }
}
