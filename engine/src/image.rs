//! A data folder as another process can read it, whether or not a server is using it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::catalog::{CATALOG_FILE, Catalog};
use crate::table::{Outbox, TableImage};
use crate::table_name::{TableId, TableName};
use crate::{DataFolder, Error, Platform, Result};

/// A round fails only if a table is flushed within the moment between two images.
const MAX_ROUNDS: usize = 100;

type Images = Vec<(TableName, TableId, Result<TableImage>)>;

pub(crate) struct FolderImage {
    pub(crate) catalog_file: Vec<u8>,
    pub(crate) catalog: Catalog,
    /// Those of the catalog, each as it was at some moment while the image was taken.
    pub(crate) tables: Images,
}

impl FolderImage {
    pub(crate) fn catalog_of(DataFolder { platform, path }: &DataFolder) -> Result<Catalog> {
        let path = path.join(CATALOG_FILE);
        Catalog::parse(&platform.read(&path)?, &path)
    }

    pub(crate) fn take(platform: &Platform, folder: &Path) -> Result<Self> {
        let path = folder.join(CATALOG_FILE);
        let mut catalog_file = platform.read(&path).map_err(|error| match error.is_missing_file() {
            true => {
                Error::Invalid(format!("{} is not a data folder: it has no file `{CATALOG_FILE}`", folder.display()))
            }
            false => error,
        })?;
        let mut taken = BTreeMap::new();
        loop {
            let catalog = Catalog::parse(&catalog_file, &path)?;
            let take = |id: TableId| TableImage::take(platform, &id.folder(folder));
            let tables = catalog.tables().map(|(name, id)| (name, id, taken.remove(&id).unwrap_or_else(|| take(id))));
            let mut tables: Vec<_> = tables.collect();
            align(&mut tables, platform, folder)?;
            // A table that was dropped meanwhile has lost files, and that is no damage.
            let latest = platform.read(&path)?;
            let named: Vec<_> = Catalog::parse(&latest, &path)?.tables().map(|(_, id)| id).collect();
            if tables.iter().all(|(_, id, _)| named.contains(id)) {
                return Ok(Self { catalog_file, catalog, tables });
            }
            catalog_file = latest;
            taken = tables.into_iter().map(|(_, id, image)| (id, image)).collect();
        }
    }
}

/// Takes images again until every table that sends parcels agrees with their receivers. The receiver must have none
/// that was made after the sender's image, and the sender must still hold each that the receiver lacks.
fn align(tables: &mut Images, platform: &Platform, folder: &Path) -> Result<()> {
    let outbox_of = |image: &Result<TableImage>| image.as_ref().ok()?.outbox().ok();
    let mut outboxes: BTreeMap<TableId, (Outbox, u64)> =
        tables.iter().filter_map(|(_, id, image)| Some((*id, outbox_of(image)?))).collect();
    // What a table was last found to be behind. If a new image has not helped, it has lost that for good.
    let mut excused = Vec::new();
    for _ in 0..MAX_ROUNDS * tables.len().max(1) {
        let has_old_schema = |receiver| {
            let mut images = tables.iter().filter(|(_, id, _)| *id == receiver).flat_map(|(.., image)| image);
            images.any(|image| !image.has_current_schema(platform))
        };
        let mut behind = Vec::new();
        for (&id, (outbox, _)) in &outboxes {
            for (&receiver, route) in &outbox.routes {
                let Some((theirs, _)) = outboxes.get(&receiver) else { continue };
                let received = theirs.received.get(&id).copied().unwrap_or_default();
                let awaits_some = route.waiting.back().is_some_and(|last| last.number > received);
                if received < route.delivered {
                    behind.push((receiver, Some((id, route.delivered))));
                } else if awaits_some && has_old_schema(receiver) {
                    behind.push((receiver, None));
                }
            }
            for (&sender, &received) in &outbox.received {
                if outboxes.get(&sender).is_some_and(|(_, next_seq)| *next_seq < received) {
                    behind.push((sender, Some((id, received))));
                }
            }
        }
        let Some((id, cause)) = behind.into_iter().find(|found| !excused.contains(found)) else { return Ok(()) };
        excused.extend(cause.is_some().then_some((id, cause)));
        outboxes.remove(&id);
        for (_, _, image) in tables.iter_mut().filter(|(_, other, _)| *other == id) {
            *image = TableImage::take(platform, &id.folder(folder));
            outboxes.extend(outbox_of(image).map(|outbox| (id, outbox)));
        }
    }
    Err(Error::Invalid(format!("The tables in {} change too fast to be read together", folder.display())))
}
