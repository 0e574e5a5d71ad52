//! One file's rows, from being parsed to the destination.

use std::collections::HashMap;

use grainlog_ingest::file::{Ending, Piece};
use grainlog_ingest::{Records, Timeline, arrival_time};
use grainlog_types::Result;

use crate::Import;
use crate::digest::Point;
use crate::fingerprint::Fingerprint;
use crate::summary::FileCounts;

/// The next text of a file, and its rows.
pub(crate) struct Parsed {
    pub(crate) piece: Piece<'static>,
    pub(crate) records: Records,
    pub(crate) ending: Ending,
}

pub(crate) struct Sink<'a> {
    pub(crate) import: &'a Import,
    pub(crate) timeline: Timeline,
    /// Made with the first piece. A stream has none.
    pub(crate) fingerprint: Option<Fingerprint>,
    /// Whether each row names its own table, as in line protocol.
    pub(crate) names_tables: bool,
    pub(crate) counts: FileCounts,
}

impl Sink<'_> {
    /// Gives the rows their times, and stores those that are new. An error is the destination's.
    pub(crate) fn take(&mut self, Parsed { piece, records, ending }: &mut Parsed) -> Result<()> {
        if let Some(fingerprint) = &mut self.fingerprint {
            records
                .first_timed_position()
                .into_iter()
                .for_each(|at| fingerprint.note_timed_line(piece.end_of_line(at)));
            if self.names_tables {
                records.retain(|table, position| piece.offset_of(position) >= fingerprint.loaded(table));
            }
        }
        let dateless = self.timeline.complete_dates(records, arrival_time());
        let untimed = self.timeline.fill_gaps(records, arrival_time());
        self.import.summary.add_doubts(records, untimed, dateless);

        let unfinished = piece.unfinished_line().filter(|_| *ending == Ending::End && self.fingerprint.is_some());
        if let Some((position, last_rows)) = unfinished.and_then(|position| records.split_off(position)) {
            let (finished, last_text) = piece.split_at(position);
            self.store(piece, finished, records, None)?;
            let start = self.fingerprint.as_ref().map(Fingerprint::point);
            // Half of a character is read as U+FFFD, which the whole text will not have.
            return self.store(piece, last_text.trim_end_matches(char::REPLACEMENT_CHARACTER), &last_rows, start);
        }
        self.store(piece, &piece.text, records, None)?;
        if *ending == Ending::End && self.counts.is_empty() && !self.names_tables {
            // A file with no rows still leaves a table to query.
            self.import.destination.make_table(&self.import.job.table)?;
        }
        Ok(())
    }

    /// `text` is the next of the file, all of `piece` or a part of it. `unfinished_from` is as for [`Fingerprint::mark`].
    fn store(
        &mut self,
        piece: &Piece<'_>,
        text: &str,
        records: &Records,
        unfinished_from: Option<Point>,
    ) -> Result<()> {
        let Self { import, counts, .. } = self;
        let (tables, mut marks) = (records.tables(), HashMap::new());
        if let Some(fingerprint) = &mut self.fingerprint {
            fingerprint.advance(text);
            // With a mark for a piece that has only rejected lines, the next run does not report them again.
            let is_known = !self.names_tables && fingerprint.has_mark(&import.job.table);
            let marked = tables.iter().copied().chain(
                (is_known && tables.is_empty() && !records.rejections().is_empty()).then_some(&*import.job.table),
            );
            marks.extend(marked.map(|table| (table.to_owned(), fingerprint.mark(table, unfinished_from))));
        }
        if records.row_count() + records.rejections().len() > 0 {
            let stored = import.destination.store(&counts.name, records, marks)?;
            import.summary.add_piece(counts, piece, records, stored);
        }
        Ok(())
    }
}
