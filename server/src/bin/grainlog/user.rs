//! `grainlog user`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use console::Term;
use grainlog_server::{UsersFile, parse_rights, parse_user_name};
use grainlog_sql::Rights;

#[derive(clap::Subcommand)]
pub(crate) enum UserCommand {
    /// Add a user, or change one. The password is asked for, or read from standard input
    Set {
        #[arg(value_parser = parse_user_name)]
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
                file.set_user(&name, rights, &read_password()?)?;
                save(&file, &path)
            }
            Self::Key { name, file: FileFlag { users: path } } => {
                let mut file = UsersFile::read(&path)?;
                let secret =
                    file.renew_key(&name)?.with_context(|| format!("{} has no user `{name}`", path.display()))?;
                save(&file, &path)?;
                Ok(writeln!(io::stdout(), "{secret}")?)
            }
            Self::Remove { name, file: FileFlag { users: path } } => {
                let mut file = UsersFile::read(&path)?;
                ensure!(file.remove(&name), "{} has no user `{name}`", path.display());
                save(&file, &path)
            }
            Self::List { file } => {
                let list = |(name, rights)| writeln!(io::stdout(), "{name}\t{rights}");
                Ok(UsersFile::read(&file.users)?.users().try_for_each(list)?)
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
