//! Reading a part of format version 1, until it has been written again.
//!
//! Its pages, summaries and sets are still as they are written today. Text is now cut in another way, so its bloom
//! filters and term indexes are left unused.

use std::collections::BTreeMap;
use std::sync::Arc;

use grainlog_index::{ColumnId, Damage, Domain};

use super::footer::{CONTRADICTION, ColumnEntry, Directory, Extent, Footer, LexiconExtents, RunEntry, RunExtents};
use crate::codec::encode_domain;
use crate::segment::RunIndex;
use crate::stored::{self, v1};

/// The domain of each column of a table when it was last written in version 1, whose parts do not record that.
pub(crate) type V1Domains = Arc<BTreeMap<ColumnId, Domain>>;

/// The footer, and the directory of each of its columns.
pub(super) fn upgrade(body: &[u8], domains: &V1Domains) -> Result<(Footer, Vec<Directory>), Damage> {
    let v1::Footer { data_len, partition, level, runs, columns } = stored::deserialize(body)?;
    if columns.iter().any(|column| column.runs.len() != runs.len()) {
        return Err(CONTRADICTION);
    }
    let common_columns = columns.len() as u32;
    let run = |v1::Run { granule_rows, granule_bytes }| RunEntry {
        granule_rows,
        granule_bytes,
        common_columns,
        ..RunEntry::default()
    };
    let entry = |column: &v1::ColumnExtents| ColumnEntry {
        id: column.id,
        domain: encode_domain(domains.get(&ColumnId(column.id)).copied().unwrap_or(Domain::Bytes)),
        is_split: false,
        directory: Extent::default(),
    };
    let footer = Footer {
        data_len,
        partition,
        level,
        runs: runs.into_iter().map(run).collect(),
        columns: columns.iter().map(entry).collect(),
        entry_names: Extent::default(),
        has_unnamed_entries: false,
    };
    Ok((footer, columns.into_iter().map(directory).collect()))
}

fn directory(v1::ColumnExtents { summaries, runs, lexicons, statistics, .. }: v1::ColumnExtents) -> Directory {
    let run = |run: v1::RunExtents| {
        let sets = run.indexes.into_iter().filter(|(kind, _)| *kind == RunIndex::Set as u8);
        Some(RunExtents {
            pages: extent(run.pages),
            // They come before the pages.
            offsets: extent(run.pages),
            group: None,
            summaries: extent(run.summaries),
            indexes: sets.map(|(kind, set)| (kind, extent(set))).collect(),
            lexicon: Some(run.lexicon).filter(|_| !lexicons.is_empty()),
            lexicon_granule: run.lexicon_granule,
        })
    };
    let lexicon = |lexicon: &v1::LexiconExtents| LexiconExtents { templates: extent(lexicon.templates), terms: None };
    Directory {
        summaries: extent(summaries),
        runs: runs.into_iter().map(run).collect(),
        lexicons: lexicons.iter().map(lexicon).collect(),
        statistics: statistics.into_iter().map(|(kind, section)| (kind, extent(section))).collect(),
    }
}

fn extent(v1::Extent { start, len }: v1::Extent) -> Extent {
    Extent { start, len }
}
