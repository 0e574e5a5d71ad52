//! `grainlog check`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use grainlog_client::counted;
use grainlog_engine::{Backups, DataFolder, Finding, Loss};
use grainlog_store::StoreUrl;

use super::place::Place;
use super::{say, time};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("folder").required(true).multiple(true))]
pub(crate) struct CheckOptions {
    /// A data folder. A server may be using it
    #[arg(long, value_name = "DIR", group = "folder")]
    data: Option<PathBuf>,
    /// A store, in place of a folder
    #[arg(long, value_name = "URL", group = "folder")]
    store: Option<StoreUrl>,
    /// A folder of backups, or the URL of one
    #[arg(long, value_name = "DIR|URL", group = "folder", conflicts_with_all = ["data", "store"], value_parser = Place::of_backups)]
    backups: Option<Place>,
    /// Move damaged files to DIR/damaged, so that the other rows can be used. The server must be stopped
    #[arg(long, conflicts_with = "backups")]
    set_aside: bool,
}

pub(super) fn run(options: &CheckOptions) -> Result<()> {
    if let Some(backups) = &options.backups {
        return backups.read(check_backups);
    }
    let tables = Place::of_tables(options.data.as_deref(), options.store.as_ref())?;
    let report = match options.set_aside {
        true => tables.write(|data| grainlog_engine::set_damage_aside(&data))?,
        false => tables.read(|data| Ok(grainlog_engine::check(&data)?))?,
    };
    report.findings.iter().for_each(|finding| say(&describe(finding)));
    for log in &report.unfinished_logs {
        say(&format!("{} ends in a write that is unfinished or damaged. A start sets that aside.", log.display()));
    }
    say(&format!(
        "Checked {}, {} and {}: {}.",
        counted(report.tables as u64, "table"),
        counted(report.parts as u64, "part"),
        counted(report.rows, "row"),
        if report.findings.is_empty() {
            "no damage".to_owned()
        } else {
            counted(report.findings.len() as u64, "problem")
        },
    ));
    if let Some(folder) = &report.set_aside_in {
        say(&format!("The damaged files are now in {}.", folder.display()));
    }
    if report.findings.iter().any(|finding| finding.loss == Loss::Table) {
        bail!(
            "A table cannot be used. If its manifest or a file of its keys is lost, restore a backup or drop the table"
        );
    }
    if report.findings.iter().any(|finding| !finding.is_settled) {
        bail!("There is damage. Restore a backup, or stop the server and check again with --set-aside");
    }
    Ok(())
}

fn describe(Finding { table, error, loss, is_settled, .. }: &Finding) -> String {
    let table = table.as_ref().map(|(database, table)| format!("Table {database:?}.{table:?}: ")).unwrap_or_default();
    let cost = match *loss {
        Loss::Nothing => " No row is lost.".to_owned(),
        Loss::Part { rows, times: Some(times) } => {
            format!(" It held {} from {} to {}.", counted(rows, "row"), time(times.first), time(times.last))
        }
        Loss::Part { rows, times: None } => format!(" It held {}.", counted(rows, "row")),
        Loss::Writes { rows } => format!(" The log lacks {}, among the last that were written.", counted(rows, "row")),
        Loss::Table => String::new(),
    };
    let outcome = match (is_settled, loss) {
        (false, _) => "",
        (true, Loss::Nothing) => " Mended.",
        (true, _) => " Set aside.",
    };
    format!("{table}{error}.{cost}{outcome}")
}

fn check_backups(folder: DataFolder) -> Result<()> {
    let backups = Backups::new(folder);
    let errors = backups.verify()?;
    errors.iter().for_each(|error| say(&format!("{error}.")));
    if !errors.is_empty() {
        bail!("There is damage. Delete those files and back up again: any that the server still has is copied anew");
    }
    say(&format!("Checked {}: no damage.", counted(backups.list()?.len() as u64, "backup")));
    Ok(())
}
