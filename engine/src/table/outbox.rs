//! What a table knows of the parcels that it sends and receives. `delivery.rs` moves them.
//!
//! A **parcel** is rows for another table that are stored in one record with the rows that they were made from. Its
//! number is the `_seq` that comes after that record. All of this is stored as marks, whose values start with a table's
//! id and a number, as little-endian u64:
//!
//! | key | in | the table | the number | then |
//! | --- | --- | --- | --- | --- |
//! | `PARCEL_KEY` | the sender's log, and its manifest while the parcel waits | the receiver | the parcel's | the rows, as in the log |
//! | `RECEIVED_KEY` | the receiver's log, in one record with the rows, and its manifest | the sender | the last parcel's | |
//! | `DELIVERED_KEY` | the sender's manifest | the receiver | that of the last parcel that it has let go of | |

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::Mark;
use crate::mark::{DELIVERED_KEY, PARCEL_KEY, RECEIVED_KEY};
use crate::table_name::TableId;

const HEADING_BYTES: usize = 2 * size_of::<u64>();

#[derive(Default)]
pub(crate) struct Outbox {
    /// By the receiver.
    pub(crate) routes: BTreeMap<TableId, Route>,
    /// By the sender: the number of its last parcel whose rows are in this table's log.
    pub(crate) received: BTreeMap<TableId, u64>,
}

/// The parcels for one table.
#[derive(Default)]
pub(crate) struct Route {
    /// Oldest first. Each stays until the receiver has synced its rows.
    pub(crate) waiting: VecDeque<Parcel>,
    /// The number of the last one that has left `waiting`.
    pub(crate) delivered: u64,
    /// Whether the latest try to deliver them failed.
    pub(super) is_blocked: bool,
}

#[derive(Clone)]
pub(crate) struct Parcel {
    pub(crate) number: u64,
    mark: Arc<Mark>,
}

impl Parcel {
    pub(super) fn rows(&self) -> &[u8] {
        &self.mark.value[HEADING_BYTES..]
    }
}

fn mark(key: u128, TableId(table): TableId, number: u64, rest: &[u8]) -> Mark {
    Mark { key, value: [&table.to_le_bytes(), &number.to_le_bytes(), rest].concat() }
}

pub(super) fn parcel_mark(receiver: TableId, number: u64, rows: &[u8]) -> Mark {
    mark(PARCEL_KEY, receiver, number, rows)
}

pub(super) fn received_mark(sender: TableId, number: u64) -> Mark {
    mark(RECEIVED_KEY, sender, number, &[])
}

impl Outbox {
    /// Takes in a mark of a manifest or of a record.
    pub(super) fn note(&mut self, mark: Mark) {
        let [table, number, ..] = mark.value.as_chunks().0 else { return };
        let (table, number) = (TableId(u64::from_le_bytes(*table)), u64::from_le_bytes(*number));
        match mark.key {
            PARCEL_KEY => self.routes.entry(table).or_default().waiting.push_back(Parcel { number, mark: mark.into() }),
            RECEIVED_KEY => _ = self.received.insert(table, number),
            DELIVERED_KEY => self.routes.entry(table).or_default().delivered = number,
            _ => {}
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.routes.values().all(|route| route.waiting.is_empty())
    }

    /// For a manifest.
    pub(super) fn received_marks(&self) -> impl Iterator<Item = Mark> {
        self.received.iter().map(|(&sender, &number)| received_mark(sender, number))
    }

    /// For a manifest that covers the log up to this `_seq`.
    pub(super) fn sent_marks(&self, end_seq: u64) -> impl Iterator<Item = Mark> {
        self.routes.iter().flat_map(move |(&receiver, route)| {
            let covered = route.waiting.iter().take_while(move |parcel| parcel.number <= end_seq);
            let delivered = mark(DELIVERED_KEY, receiver, route.delivered, &[]);
            covered.map(|parcel| Mark::clone(&parcel.mark)).chain([delivered])
        })
    }
}
