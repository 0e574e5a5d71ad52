//! `grainlog user`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use console::Term;
use grainlog_sql::Rights;

use super::sender_key::SenderKey;
use super::users_file::{Entry, UsersFile, hash_password, parse_name, parse_rights};

#[derive(clap::Subcommand)]
pub(crate) enum UserCommand {
    /// Add a user, or change one. The password is asked for, or read from standard input
    Set {
        #[arg(value_parser = parse_name)]
        name: String,
        /// read, write or admin. Each includes those before it
        #[arg(long, value_parser = parse_rights)]
        rights: Rights,
        #[command(flatten)]
        file: FileFlag,
    },
    /// Give a user a new key for the line port, and print its secret as QuestDB's clients take it
    Key {
        name: String,
        #[command(flatten)]
        file: FileFlag,
    },
    /// Remove a user
    Remove {
        name: String,
        #[command(flatten)]
        file: FileFlag,
    },
    /// Show each user's rights
    List {
        #[command(flatten)]
        file: FileFlag,
    },
}

#[derive(clap::Args)]
pub(crate) struct FileFlag {
    /// The file of users, as given to `serve`
    #[arg(long, value_name = "FILE")]
    users: PathBuf,
}

impl UserCommand {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Set { name, rights, file: FileFlag { users: path } } => {
                let mut file = if path.exists() { UsersFile::read(&path)? } else { UsersFile::default() };
                let key = file.get(&name).and_then(|entry| entry.key.clone());
                file.set(Entry { name, rights, hash: hash_password(&read_password()?)?, key });
                save(&file, &path)
            }
            Self::Key { name, file: FileFlag { users: path } } => {
                let mut file = UsersFile::read(&path)?;
                let entry = file.get(&name).with_context(|| format!("{} has no user `{name}`", path.display()))?;
                let (key, secret) = SenderKey::generate()?;
                file.set(Entry { key: Some(key), ..entry.clone() });
                save(&file, &path)?;
                Ok(writeln!(io::stdout(), "username={name};{secret}")?)
            }
            Self::Remove { name, file: FileFlag { users: path } } => {
                let mut file = UsersFile::read(&path)?;
                ensure!(file.remove(&name), "{} has no user `{name}`", path.display());
                save(&file, &path)
            }
            Self::List { file } => {
                let list = |entry: &Entry| writeln!(io::stdout(), "{}\t{}", entry.name, entry.rights);
                Ok(UsersFile::read(&file.users)?.entries().try_for_each(list)?)
            }
        }
    }
}

fn save(file: &UsersFile, path: &Path) -> Result<()> {
    file.write(path).with_context(|| format!("Cannot write {}", path.display()))?;
    eprintln!("Saved {}. A running server reads it again on SIGHUP.", path.display());
    Ok(())
}

fn read_password() -> Result<String> {
    let password = if io::stdin().is_terminal() {
        let ask = |prompt| Term::stderr().write_str(prompt).and_then(|()| Term::stderr().read_secure_line());
        let password = ask("Password: ")?;
        ensure!(password == ask("Again: ")?, "The two passwords differ");
        password
    } else {
        let line = io::stdin().lines().next().transpose().context("Cannot read a password from standard input")?;
        line.unwrap_or_default().trim_start_matches('\u{FEFF}').to_owned()
    };
    ensure!(!password.is_empty(), "The password is empty. Type one, or pipe it to standard input");
    Ok(password)
}
