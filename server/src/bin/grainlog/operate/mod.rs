//! Looking after a data folder: checks and backups.

mod backup;
mod check;
mod place;

use std::io::{self, Write};

use anyhow::Result;
use chrono::DateTime;

#[derive(clap::Subcommand)]
pub(crate) enum OperateCommand {
    /// Verify every stored byte of a data folder or a store, or of backups
    Check(check::CheckOptions),
    /// Back up a data folder or a store, even one that a server is using
    Backup(backup::BackupOptions),
    /// Make a new data folder or store from a backup
    Restore(backup::RestoreOptions),
}

impl OperateCommand {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Check(options) => check::run(&options),
            Self::Backup(options) => backup::back_up(&options),
            Self::Restore(options) => backup::restore(&options),
        }
    }
}

/// The exit status tells how the work went, so a closed output does not stop it.
fn say(line: &str) {
    _ = writeln!(io::stdout(), "{line}");
}

fn time(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0).map_or_else(|| seconds.to_string(), |time| time.to_string())
}
