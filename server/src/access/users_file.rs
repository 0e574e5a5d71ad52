//! The file of users. Each line is `name:rights:hash`, where the hash is Argon2's PHC string, and then `:key` if the
//! user has a key for the line port.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher};
use grainlog_sql::Rights;
use tempfile::NamedTempFile;

use super::sender_key::SenderKey;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct UserEntry {
    pub(super) name: String,
    pub(super) rights: Rights,
    pub(super) hash: PasswordHash,
    pub(super) key: Option<SenderKey>,
}

fn hash_password(password: &str) -> Result<PasswordHash> {
    Argon2::default().hash_password(password.as_bytes()).map_err(|error| anyhow!("Cannot hash the password: {error}"))
}

/// Refuses what cannot be a user's name. Basic authorization and this file both end a name at a colon.
pub fn parse_user_name(name: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_alphanumeric() || "._-@".contains(c);
    ensure!(!name.is_empty() && name.chars().all(is_allowed), "a name holds letters, digits and any of . _ - @");
    Ok(name.to_owned())
}

/// `read`, `write` or `admin`, in any letter case.
pub fn parse_rights(text: &str) -> Result<Rights> {
    text.to_ascii_lowercase().parse().map_err(|_| anyhow!("the rights are one of read, write and admin"))
}

impl FromStr for UserEntry {
    type Err = anyhow::Error;

    /// No message quotes the third field, which may be a password written in by mistake.
    fn from_str(line: &str) -> Result<Self> {
        let [name, rights, hash, ref key @ ..] = line.splitn(4, ':').map(str::trim).collect::<Vec<_>>()[..] else {
            bail!("a line is name:rights:hash");
        };
        let is_argon2 = |hash: &PasswordHash| {
            hash.hash.is_some() && Algorithm::new(hash.algorithm.as_str()).is_ok() && Params::try_from(hash).is_ok()
        };
        let hash = PasswordHash::new(hash).ok().filter(is_argon2);
        let hash = hash.context("the third field is no Argon2 hash. Set a password with `grainlog user set`")?;
        let key = key.first().map(|key| key.parse()).transpose()?;
        Ok(Self { name: parse_user_name(name)?, rights: parse_rights(rights)?, hash, key })
    }
}

impl fmt::Display for UserEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.name, self.rights, self.hash)?;
        self.key.iter().try_for_each(|key| write!(f, ":{key}"))
    }
}

/// The file that `serve --users` names, as it is read or about to be written.
#[derive(Default)]
pub struct UsersFile(Vec<FileLine>);

enum FileLine {
    User(Box<UserEntry>),
    /// A comment or a blank, which an edit keeps.
    Other(String),
}

impl UsersFile {
    /// An error names the line that is wrong.
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("Cannot read {}", path.display()))?;
        let mut file = Self::default();
        for (line, number) in text.trim_start_matches('\u{FEFF}').lines().zip(1..) {
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                file.0.push(FileLine::Other(line.to_owned()));
                continue;
            }
            let place = || format!("In {} at line {number}", path.display());
            let entry: UserEntry = line.parse().with_context(place)?;
            ensure!(file.get(&entry.name).is_none(), "{}: `{}` is there twice", place(), entry.name);
            file.set(entry);
        }
        Ok(file)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &UserEntry> {
        self.0.iter().filter_map(|line| if let FileLine::User(entry) = line { Some(&**entry) } else { None })
    }

    pub(super) fn get(&self, name: &str) -> Option<&UserEntry> {
        self.entries().find(|entry| entry.name == name)
    }

    /// Each user's name and rights.
    pub fn users(&self) -> impl Iterator<Item = (&str, Rights)> {
        self.entries().map(|entry| (entry.name.as_str(), entry.rights))
    }

    /// Adds a user, or changes one. Any key for the line port stays.
    pub fn set_user(&mut self, name: &str, rights: Rights, password: &str) -> Result<()> {
        let key = self.get(name).and_then(|entry| entry.key.clone());
        self.set(UserEntry { name: parse_user_name(name)?, rights, hash: hash_password(password)?, key });
        Ok(())
    }

    /// Gives a user a new key for the line port, and returns its secret as QuestDB's clients take it. `None` if there is
    /// no such user.
    pub fn renew_key(&mut self, name: &str) -> Result<Option<String>> {
        let Some(entry) = self.get(name) else { return Ok(None) };
        let (key, secret) = SenderKey::generate()?;
        self.set(UserEntry { key: Some(key), ..entry.clone() });
        Ok(Some(format!("username={name};{secret}")))
    }

    fn set(&mut self, entry: UserEntry) {
        match self.position(&entry.name) {
            Some(position) => self.0[position] = FileLine::User(entry.into()),
            None => self.0.push(FileLine::User(entry.into())),
        }
    }

    /// Removes a user, and returns whether there was one.
    pub fn remove(&mut self, name: &str) -> bool {
        self.position(name).map(|position| self.0.remove(position)).is_some()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|line| matches!(line, FileLine::User(entry) if entry.name == name))
    }

    /// Replaces the file in one step. It keeps its owner and its mode, and a new one is for its owner alone.
    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        use std::os::unix::fs::{MetadataExt, fchown};

        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        if let Ok(old) = path.metadata() {
            fchown(&file, Some(old.uid()), Some(old.gid()))?;
            file.as_file().set_permissions(old.permissions())?;
        }
        for line in &self.0 {
            match line {
                FileLine::User(entry) => writeln!(file, "{entry}")?,
                FileLine::Other(text) => writeln!(file, "{text}")?,
            }
        }
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }
}
