//! The file of users, as a whole. [`super::users_line`] has the form of its lines.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use argon2::{Argon2, PasswordHasher};
use grainlog_sql::User;
use tempfile::NamedTempFile;

use super::name::parse_name;
use super::sender_key::SenderKey;
use super::token::{Token, random_secret};
use super::users_line::{Fact, Login, UserLine};

/// All that the file says of one user.
#[derive(Clone)]
pub struct UserEntry {
    /// The name, the rights and the limits.
    pub user: User,
    pub(super) login: Login,
    /// In the file's order.
    pub tokens: Vec<Token>,
}

impl UserEntry {
    fn add(&mut self, fact: &Fact) -> Result<()> {
        let User { name, only, rows, .. } = &mut self.user;
        match fact {
            Fact::Login(_) => {}
            Fact::Only(grant) => only.push(grant.clone()),
            Fact::Rows(search) => ensure!(rows.replace(search.clone()).is_none(), "`{name}` has two row filters"),
            Fact::Token(token) => {
                let label = &token.label;
                ensure!(
                    self.tokens.iter().all(|known| known.label != *label),
                    "`{name}` has a token `{label}` already"
                );
                self.tokens.push(token.clone());
            }
        }
        Ok(())
    }
}

/// The file that `serve --users` names, as it is read or about to be written.
#[derive(Default)]
pub struct UsersFile(Vec<FileLine>);

enum FileLine {
    User(UserLine),
    /// A comment or a blank, which an edit keeps.
    Other(String),
}

impl UsersFile {
    /// An error names the line that is wrong.
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("Cannot read {}", path.display()))?;
        let lines = text.trim_start_matches('\u{FEFF}').lines().zip(1..).map(|(line, number)| {
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                return Ok(FileLine::Other(line.to_owned()));
            }
            line.parse().map(FileLine::User).with_context(|| format!("In {} at line {number}", path.display()))
        });
        let file = Self(lines.collect::<Result<_>>()?);
        file.entries().map_err(|error| anyhow!("In {} {error:#}", path.display()))?;
        Ok(file)
    }

    /// Each with its number.
    fn user_lines(&self) -> impl Iterator<Item = (&UserLine, usize)> {
        let lines = self.0.iter().zip(1..);
        lines.filter_map(|(line, number)| if let FileLine::User(line) = line { Some((line, number)) } else { None })
    }

    /// By name. A limit for a name that is no user's is an error, as a typing mistake would leave its user with none.
    pub fn entries(&self) -> Result<BTreeMap<String, UserEntry>> {
        let mut entries = BTreeMap::new();
        for (UserLine { name, fact }, number) in self.user_lines() {
            let Fact::Login(login) = fact else { continue };
            let entry =
                UserEntry { user: User::new(name, login.rights), login: Login::clone(login), tokens: Vec::new() };
            ensure!(entries.insert(name.clone(), entry).is_none(), "at line {number}: `{name}` is there twice");
        }
        for (UserLine { name, fact }, number) in self.user_lines() {
            let entry = entries.get_mut(name).with_context(|| format!("there is no user `{name}`"));
            entry.and_then(|entry| entry.add(fact)).with_context(|| format!("at line {number}"))?;
        }
        Ok(entries)
    }

    /// Fails if there is no such user.
    pub fn entry(&self, name: &str) -> Result<UserEntry> {
        self.entries()?.remove(name).with_context(|| format!("The file has no user `{name}`"))
    }

    /// Adds a user, or gives one these rights and limits in place of their own. Their key and their tokens stay.
    /// With no password, they get one that nobody knows.
    pub fn set_user(&mut self, User { name, rights, only, rows }: User, password: Option<String>) -> Result<()> {
        let password = password.map_or_else(random_secret, Ok)?;
        let hash = Argon2::default().hash_password(password.as_bytes());
        let hash = hash.map_err(|error| anyhow!("Cannot hash the password: {error}"))?;
        let key = self.entry(&parse_name(&name)?).ok().and_then(|entry| entry.login.key);
        self.set_login(&name, Login { rights, hash, key });
        self.remove_facts(&name, |fact| matches!(fact, Fact::Only(_) | Fact::Rows(_)));
        only.into_iter().map(Fact::Only).chain(rows.map(Fact::Rows)).for_each(|fact| self.add(&name, fact));
        Ok(())
    }

    /// Gives a user a new key for the line port, and returns its secret as QuestDB's clients take it.
    pub fn renew_key(&mut self, name: &str) -> Result<String> {
        let (login, (key, secret)) = (self.entry(name)?.login, SenderKey::generate()?);
        self.set_login(name, Login { key: Some(key), ..login });
        Ok(format!("username={name};{secret}"))
    }

    /// Gives a user one more token, and returns its label and its secret. With no label it is numbered.
    pub fn add_token(&mut self, name: &str, label: Option<String>, lifetime: Option<Duration>) -> Result<[String; 2]> {
        let mut entry = self.entry(name)?;
        let numbers = entry.tokens.iter().filter_map(|token| token.label.parse::<u32>().ok());
        let label = label.unwrap_or_else(|| (u64::from(numbers.max().unwrap_or(0)) + 1).to_string());
        let (token, secret) = Token::generate(label.clone(), lifetime)?;
        let fact = Fact::Token(token);
        entry.add(&fact)?;
        self.add(name, fact);
        Ok([label, secret])
    }

    /// Fails if the user has no such token.
    pub fn revoke_token(&mut self, name: &str, label: &str) -> Result<()> {
        let labels = Vec::from_iter(self.entry(name)?.tokens.into_iter().map(|token| token.label));
        if !labels.iter().any(|known| known == label) {
            // It is not quoted, as it may be the token itself.
            bail!("`{name}` has no token with that label. Their tokens' labels are [{}]", labels.join(", "));
        }
        self.remove_facts(name, |fact| matches!(fact, Fact::Token(token) if token.label == label));
        Ok(())
    }

    /// Removes a user, with their tokens. It fails if there is none.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.entry(name).map(|_| self.remove_facts(name, |_| true))
    }

    fn set_login(&mut self, name: &str, login: Login) {
        let is_own = |line: &UserLine| line.name == name && matches!(line.fact, Fact::Login(_));
        let number = self.user_lines().find(|(line, _)| is_own(line)).map(|(_, number)| number);
        let line = FileLine::User(UserLine { name: name.to_owned(), fact: Fact::Login(login.into()) });
        match number {
            Some(number) => self.0[number - 1] = line,
            None => self.0.push(line),
        }
    }

    /// After the user's last line.
    fn add(&mut self, name: &str, fact: Fact) {
        let last = self.user_lines().filter(|(line, _)| line.name == name).last().map(|(_, number)| number);
        self.0.insert(last.unwrap_or(self.0.len()), FileLine::User(UserLine { name: name.to_owned(), fact }));
    }

    fn remove_facts(&mut self, name: &str, goes: impl Fn(&Fact) -> bool) {
        self.0.retain(|line| !matches!(line, FileLine::User(line) if line.name == name && goes(&line.fact)));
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
                FileLine::User(line) => writeln!(file, "{line}")?,
                FileLine::Other(text) => writeln!(file, "{text}")?,
            }
        }
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }
}
