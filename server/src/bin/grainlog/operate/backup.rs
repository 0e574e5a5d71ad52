//! `grainlog backup` and `grainlog restore`.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;
use grainlog_client::counted;
use grainlog_engine::{Backup, Backups, DataFolder};
use grainlog_store::{Purpose, StoreUrl};
use indicatif::HumanBytes;

use super::place::Place;
use super::{say, time};

#[derive(clap::Args)]
pub(crate) struct BackupOptions {
    /// The data folder
    #[arg(long, value_name = "DIR", required_unless_present = "store")]
    data: Option<PathBuf>,
    /// The store whose tables to back up, in place of a folder
    #[arg(long, value_name = "URL")]
    store: Option<StoreUrl>,
    /// The folder of backups or the URL of one, which is made if it is missing. Only the files that it lacks are copied
    #[arg(long, value_name = "DIR|URL", value_parser = Place::of_backups)]
    to: Place,
    /// Afterwards, remove all but the newest N backups [default: keep all]
    #[arg(long, value_name = "N")]
    keep: Option<NonZero<usize>>,
}

#[derive(clap::Args)]
pub(crate) struct RestoreOptions {
    /// The folder of backups, or the URL of one
    #[arg(long, value_name = "DIR|URL", value_parser = Place::of_backups)]
    from: Place,
    /// The new data folder, which must be missing or empty
    #[arg(long, value_name = "DIR", required_unless_present_any = ["list", "store"])]
    data: Option<PathBuf>,
    /// A new store to restore to, in place of a folder
    #[arg(long, value_name = "URL")]
    store: Option<StoreUrl>,
    /// The number of the backup [default: the newest]
    #[arg(long, value_name = "N")]
    backup: Option<u64>,
    /// Show the backups, and restore none
    #[arg(long, conflicts_with_all = ["data", "store", "backup"])]
    list: bool,
}

pub(super) fn back_up(options: &BackupOptions) -> Result<()> {
    let mut removed = None;
    let mut take = |data: &DataFolder, backups: Backups| {
        backups.take(data).inspect(|_| removed = options.keep.map(|keep| backups.keep_newest(keep.get())))
    };
    let tables = Place::of_tables(options.data.as_deref(), options.store.as_ref())?;
    let backup = tables.back_up(|data| options.to.write(|folder| take(&data, Backups::new(folder))))?;
    say(&format!("Made {}. Copied {}.", describe(&backup), HumanBytes(backup.copied_bytes)));
    if let Some(removed) = removed {
        say(&format!("Removed {}.", counted(removed? as u64, "older backup")));
    }
    Ok(())
}

pub(super) fn restore(options: &RestoreOptions) -> Result<()> {
    let target = match (&options.store, &options.data) {
        (Some(url), _) => Some(Place::Store(url.clone(), Purpose::Tables)),
        (None, data) => data.clone().map(Place::Folder),
    };
    options.from.read(|folder| {
        let backups = Backups::new(folder);
        match target {
            Some(target) => {
                say(&format!("Restored {}.", describe(&target.write(|data| backups.restore(options.backup, &data))?)))
            }
            None => {
                for backup in backups.list()? {
                    say(&backup.map_or_else(|error| error.to_string(), |backup| describe(&backup)));
                }
            }
        }
        Ok(())
    })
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
