//! `grainlog backup` and `grainlog restore`.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;
use grainlog_client::counted;
use grainlog_engine::{Backup, Backups, Platform};
use indicatif::HumanBytes;

use super::{say, time};

#[derive(clap::Args)]
pub(crate) struct BackupOptions {
    /// The data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The folder of backups, which is made if it is missing. Only the files that it lacks are copied
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Afterwards, remove all but the newest N backups [default: keep all]
    #[arg(long, value_name = "N")]
    keep: Option<NonZero<usize>>,
}

#[derive(clap::Args)]
pub(crate) struct RestoreOptions {
    /// The folder of backups
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// The new data folder, which must be missing or empty
    #[arg(long, value_name = "DIR", required_unless_present = "list")]
    data: Option<PathBuf>,
    /// The number of the backup [default: the newest]
    #[arg(long, value_name = "N")]
    backup: Option<u64>,
    /// Show the backups, and restore none
    #[arg(long, conflicts_with_all = ["data", "backup"])]
    list: bool,
}

pub(super) fn back_up(options: &BackupOptions) -> Result<()> {
    let backups = Backups::new(Platform::real(), &options.to);
    let backup = backups.take(&options.data)?;
    say(&format!("Made {}. Copied {}.", describe(&backup), HumanBytes(backup.copied_bytes)));
    if let Some(keep) = options.keep {
        say(&format!("Removed {}.", counted(backups.keep_newest(keep.get())? as u64, "older backup")));
    }
    Ok(())
}

pub(super) fn restore(options: &RestoreOptions) -> Result<()> {
    let backups = Backups::new(Platform::real(), &options.from);
    match &options.data {
        Some(data) => say(&format!("Restored {}.", describe(&backups.restore(options.backup, data)?))),
        None => {
            for backup in backups.list()? {
                say(&backup.map_or_else(|error| error.to_string(), |backup| describe(&backup)));
            }
        }
    }
    Ok(())
}

fn describe(backup: &Backup) -> String {
    let (tables, rows) = (counted(backup.tables as u64, "table"), counted(backup.rows, "row"));
    format!(
        "backup {} of {}: {tables}, {rows}, {}",
        backup.number,
        time(backup.taken_at as i64),
        HumanBytes(backup.bytes)
    )
}
