//! Verifying every stored byte, and setting aside what is damaged so that the rest can be used.

use std::path::{Path, PathBuf};

use crate::catalog::{CATALOG_FILE, Catalog, DAMAGED_FOLDER, SYSTEM_DATABASE};
use crate::disk::Disk;
use crate::error::WriteFailure;
use crate::image::FolderImage;
use crate::limits::DEFAULT_UNFLUSHED_BYTES;
use crate::part::PartId;
use crate::table::{MANIFEST_FILE, TableContext, TableFile, TableImage, UnflushedBudget};
use crate::table_name::{TableId, TableName};
use crate::{DataFolder, Error, Platform, Result, Table, TimeSpan, stored};

/// What a check of a data folder went through, and what it found.
#[derive(Debug, Default)]
pub struct Report {
    /// How many tables were checked. The server's own are checked too, and are left out of these three counts.
    pub tables: usize,
    /// How many parts their manifests list.
    pub parts: usize,
    /// The rows of those parts, and of the logs.
    pub rows: u64,
    /// Empty if all is sound.
    pub findings: Vec<Finding>,
    /// The logs that end in a torn or damaged last write, which the next start sets aside.
    pub unfinished_logs: Vec<PathBuf>,
    /// The folder to which damaged files have gone, if any has.
    pub set_aside_in: Option<PathBuf>,
}

/// One file that is damaged or cannot be read.
#[derive(Debug)]
pub struct Finding {
    /// The database and the table. `None` for the catalog.
    pub table: Option<(String, String)>,
    /// It names the file.
    pub error: Error,
    /// What setting the file aside costs.
    pub loss: Loss,
    /// Whether [`set_damage_aside`] has dealt with it.
    pub is_settled: bool,
}

/// What it costs to go on without a damaged file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The file holds a second copy.
    Nothing,
    /// A whole part.
    Part {
        /// How many rows it held.
        rows: u64,
        /// When they happened, if the table has a time column.
        times: Option<TimeSpan>,
    },
    /// Some records of the log.
    Writes {
        /// How many acknowledged rows they held.
        rows: u64,
    },
    /// There is no going on: the manifest or a file of keys is lost, or something other than damage is in the way.
    Table,
}

/// Changes nothing, so a server may be using the folder.
pub fn check(DataFolder { platform, path: folder }: &DataFolder) -> Result<Report> {
    Checker { platform, folder, aside: None, report: Report::default() }.run()
}

/// As [`check`], and then leaves each table with what is sound of it. No server may be using the folder.
pub fn set_damage_aside(DataFolder { platform, path: folder }: &DataFolder) -> Result<Report> {
    // Before the lock, which would leave its file in a folder that is none of ours.
    FolderImage::take(platform, folder)?;
    let _lock = platform.lock(folder)?;
    let aside = folder.join(DAMAGED_FOLDER).join(platform.clock.since_epoch().as_millis().to_string());
    Checker { platform, folder, aside: Some(aside), report: Report::default() }.run()
}

struct Checker<'a> {
    platform: &'a Platform,
    folder: &'a Path,
    /// Where damaged files are to go. `None` if nothing may change.
    aside: Option<PathBuf>,
    report: Report,
}

impl Checker<'_> {
    fn run(mut self) -> Result<Report> {
        let FolderImage { catalog_file, catalog, tables } = FolderImage::take(self.platform, self.folder)?;
        if let Err(error) = stored::check_copies(&catalog_file, &self.folder.join(CATALOG_FILE)) {
            let is_settled = self.aside.is_some();
            if is_settled {
                catalog.store(self.platform, self.folder).map_err(WriteFailure::into_error)?;
            }
            self.report.findings.push(Finding { table: None, error, loss: Loss::Nothing, is_settled });
        }
        for (name, id, image) in tables {
            let counted_before = (self.report.parts, self.report.rows);
            let (mut flaws, mut damaged_files) = (Vec::new(), Vec::new());
            let examined = image.and_then(|image| self.examine(&image, &mut flaws, &mut damaged_files));
            match &*name.database {
                SYSTEM_DATABASE => (self.report.parts, self.report.rows) = counted_before,
                _ => self.report.tables += 1,
            }
            // An outage says nothing of the table.
            examined.clone().or_else(|error| if error.is_unavailable() { Err(error) } else { Ok(()) })?;
            flaws.extend(examined.err().map(|error| (error, Loss::Table)));
            let can_go_on = flaws.iter().all(|(_, loss)| *loss != Loss::Table);
            let aside = self.aside.clone().filter(|_| can_go_on && !flaws.is_empty());
            if let Some(aside) = &aside {
                self.salvage(id, &name, &damaged_files, aside)?;
            }
            let table = Some((name.database, name.table));
            let finding = |(error, loss)| Finding { table: table.clone(), error, loss, is_settled: aside.is_some() };
            self.report.findings.extend(flaws.into_iter().map(finding));
        }
        Ok(self.report)
    }

    fn examine(
        &mut self,
        image: &TableImage,
        flaws: &mut Vec<(Error, Loss)>,
        files: &mut Vec<TableFile>,
    ) -> Result<()> {
        let copies = stored::check_copies(&image.manifest_file, &image.folder.join(MANIFEST_FILE));
        flaws.extend(copies.err().map(|error| (error, Loss::Nothing)));
        for (file, bytes) in &image.key_files {
            flaws.extend(
                stored::check_copies(bytes, &file.path(&image.folder)).err().map(|error| (error, Loss::Nothing)),
            );
        }
        for (listed, part) in &image.parts {
            self.report.parts += 1;
            match part.as_ref().map_err(Error::clone).and_then(|part| part.verify()) {
                Err(error) if matches!(error, Error::Damaged { .. }) || error.is_missing_file() => {
                    flaws.push((error, Loss::Part { rows: listed.rows.into(), times: listed.times }));
                    files.push(TableFile::Part(listed.id));
                }
                verified => verified?,
            }
        }
        let (replay, sound_lengths) = image.replay()?;
        self.report.rows += image.rows_with(&replay);
        let unsound = image.log.iter().zip(sound_lengths).filter(|((_, bytes), sound)| bytes.len() > *sound);
        let unsound = unsound.map(|((number, _), _)| TableFile::Wal(*number));
        match replay.check() {
            Ok(()) => self.report.unfinished_logs.extend(unsound.map(|file| file.path(&image.folder))),
            Err(error) => {
                flaws.push((error, Loss::Writes { rows: replay.lost_rows() }));
                files.extend(unsound);
            }
        }
        Ok(())
    }

    /// The files are put aside first. If a crash follows, the next check finds the parts missing, and goes on.
    fn salvage(&mut self, id: TableId, name: &TableName, files: &[TableFile], aside: &Path) -> Result<()> {
        let (platform, folder, kept) = (self.platform, id.folder(self.folder), id.folder(aside));
        let mut lost: Vec<PartId> = Vec::new();
        if !files.is_empty() {
            platform.create_folder(&kept)?;
            for &file in files {
                let (from, to) = (file.path(&folder), file.path(&kept));
                if let TableFile::Part(id) = file {
                    lost.push(id);
                    match platform.files.rename(&from, &to).map_err(Error::io("move", &from)) {
                        Err(error) if error.is_missing_file() => {}
                        moved => moved?,
                    }
                } else {
                    platform.write(&to, &platform.read(&from)?)?;
                }
            }
            platform.sync(&kept)?;
            platform.sync_parents(&kept)?;
            self.report.set_aside_in = Some(aside.to_owned());
        }
        let disk = Disk::new(platform, self.folder);
        Catalog::upgrade(platform, self.folder, &disk)?;
        let budget = UnflushedBudget::new(DEFAULT_UNFLUSHED_BYTES, platform.clock.clone());
        Table::salvage(TableContext { platform: platform.clone(), disk, budget, folder, id, name: name.clone() }, &lost)
    }
}
