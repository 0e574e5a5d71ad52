//! `grainlog user`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use console::Term;
use grainlog_server::{UserEntry, UsersFile, parse_age, parse_grant, parse_name, parse_rights, parse_row_filter};
use grainlog_sql::{Grant, Rights, User};

#[derive(clap::Subcommand)]
pub(crate) enum UserCommand {
    /// Add a user, or change one. The password is asked for, or read from standard input
    Set {
        #[arg(value_parser = parse_name)]
        name: String,
        /// ingest adds rows and reads none, read only reads, write does both, and admin also changes and removes
        #[arg(long, value_parser = parse_rights)]
        rights: Rights,
        /// Hide all but this database or table. The flag may repeat
        #[arg(long, value_name = "DB[.TABLE]", value_parser = parse_grant)]
        only: Vec<Grant>,
        /// Limit every read to the rows that this search finds, as in 'tenant:"pay"'
        #[arg(long, value_name = "SEARCH", value_parser = parse_row_filter, allow_hyphen_values = true)]
        rows: Option<String>,
        /// For a user who logs in only with a token, a key or a certificate
        #[arg(long)]
        no_password: bool,
        #[command(flatten)]
        file: FileFlag,
    },
    /// Give a user a new token, which stands for their password, and print it
    Token {
        name: String,
        /// What to revoke it by [default: a number]
        #[arg(long, value_parser = parse_name)]
        label: Option<String>,
        /// How long it lasts, as in 90d [default: until it is revoked]
        #[arg(long, value_name = "AGE", value_parser = parse_age)]
        expires: Option<Duration>,
        #[command(flatten)]
        file: FileFlag,
    },
    /// Revoke one of a user's tokens
    Revoke {
        name: String,
        label: String,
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
    /// Show each user's rights, limits and tokens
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
            Self::Set { name, rights, only, rows, no_password, file } => {
                set(User { name, rights, only, rows }, !no_password, &file.users)
            }
            Self::Token { name, label, expires, file } => {
                let [label, secret] = edit(&file.users, |file| file.add_token(&name, label, expires))?;
                eprintln!("It is shown only this once. To revoke it: grainlog user revoke {name} {label}");
                Ok(writeln!(io::stdout(), "{secret}")?)
            }
            Self::Revoke { name, label, file } => edit(&file.users, |file| file.revoke_token(&name, &label)),
            Self::Key { name, file } => Ok(writeln!(io::stdout(), "{}", edit(&file.users, |it| it.renew_key(&name))?)?),
            Self::Remove { name, file } => edit(&file.users, |file| file.remove(&name)),
            Self::List { file } => {
                let entries = UsersFile::read(&file.users)?.entries()?;
                Ok(entries.values().try_for_each(|entry| writeln!(io::stdout(), "{}", listed(entry)))?)
            }
        }
    }
}

fn set(user: User, has_password: bool, path: &Path) -> Result<()> {
    let mut file = if path.exists() { UsersFile::read(path)? } else { UsersFile::default() };
    let (name, rights) = (user.name.clone(), user.describe_rights());
    let earlier = file.entry(&name).ok().map(|entry| entry.user.describe_rights()).filter(|it| *it != rights);
    file.set_user(user, has_password.then(read_password).transpose()?)?;
    save(&file, path)?;
    eprintln!("`{name}` has: {rights}");
    earlier.iter().for_each(|earlier| eprintln!("In place of: {earlier}"));
    Ok(())
}

fn listed(UserEntry { user, tokens, .. }: &UserEntry) -> String {
    let tokens = tokens.iter().map(|token| match token.expires {
        Some(time) => format!("\ttoken {} until {time}", token.label),
        None => format!("\ttoken {}", token.label),
    });
    format!("{}\t{}{}", user.name, user.describe_rights(), String::from_iter(tokens))
}

fn edit<T>(path: &Path, change: impl FnOnce(&mut UsersFile) -> Result<T>) -> Result<T> {
    let mut file = UsersFile::read(path)?;
    let outcome = change(&mut file).with_context(|| format!("Cannot change {}", path.display()))?;
    save(&file, path).map(|()| outcome)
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
