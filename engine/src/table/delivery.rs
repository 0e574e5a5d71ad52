//! One write to several tables, which a crash leaves in all of them or in none: rows, and what views make of them.
//!
//! 1. The rows for other tables go into the first table's record, as [parcels](super::outbox). One fsync decides all.
//! 2. Only then is each parcel appended to its receiver's log, in one record with its number.
//! 3. Once that is synced, the sender lets go of the parcel. Until then a flush copies it to the manifest.
//!
//! After a crash the sender has every parcel that may not have arrived, and the receiver's number tells which have.
//!
//! A parcel names columns by id and holds their stored form, so it must arrive before its receiver's columns change.
//! Senders share the receiver's `inbox` lock until their parcel is in their log. Whoever changes a column takes that
//! lock alone, and has the waiting parcels delivered first.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};

use grainlog_index::Damage;
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};

use super::outbox::{Parcel, received_mark};
use super::{Admitted, Table, Ticket};
use crate::table_name::TableId;
use crate::wal::decode_rows;
use crate::{Error, Result, TableSchema};

/// A receiver with parcels in its log, and what syncs them. `None` if it has been dropped.
type HandedOver = Option<(Arc<Table>, Ticket)>;

/// The tables that one exchanges parcels with.
#[derive(Default)]
pub(super) struct Peers {
    /// One that could not be opened is not here, and its parcels wait.
    receivers: BTreeMap<TableId, Weak<Table>>,
    senders: BTreeMap<TableId, Weak<Table>>,
    /// The parcels up to this number were found at the start, so they may have arrived already.
    last_inherited: u64,
}

/// Encoded rows that fit their receiver for as long as this lives.
pub(super) struct Packed<'a> {
    pub(super) receiver: &'a Table,
    pub(super) rows: Vec<u8>,
    _inbox: RwLockReadGuard<'a, ()>,
}

impl<'a> Admitted<'a> {
    /// Makes a write to another table part of this one. Its rows are as durable as this write's, and are stored once.
    pub fn send_on(&mut self, mut other: Self) -> Result<()> {
        let mut parcels = std::mem::take(&mut other.parcels);
        parcels.extend(Some(other).filter(|other| other.has_rows_to_store()));
        for parcel in parcels {
            if parcel.table.id == self.table.id || parcel.once.is_some() {
                return Err(Error::Invalid("A parcel must be for another table, and have no mark".into()));
            }
            // Parcels must not pile up behind one that cannot be delivered.
            if self.table.log.lock().outbox.routes.get(&parcel.table.id).is_some_and(|route| route.is_blocked) {
                self.table.deliver_to(|receiver| receiver == parcel.table.id)?;
            }
            let Some(((_, claim), (record, _))) = self.record.as_mut().zip(parcel.record.as_ref()) else { continue };
            claim.absorb(self.table.claim_room(record.len(), &self.table.schema())?);
            self.parcels.push(parcel);
        }
        Ok(())
    }
}

impl Table {
    /// One parcel for each receiver. Their locks are taken in the order of their ids.
    pub(super) fn pack<'a>(&self, mut writes: Vec<Admitted<'a>>) -> Result<Vec<Packed<'a>>> {
        writes.sort_by_key(|write| write.table.id);
        let mut parcels: Vec<Packed<'a>> = Vec::new();
        for Admitted { table: receiver, mut rows, generations, record, .. } in writes {
            let mut parcel = parcels.pop_if(|last| last.receiver.id == receiver.id).unwrap_or_else(|| Packed {
                receiver,
                rows: Vec::new(),
                _inbox: receiver.inbox.read(),
            });
            let history = receiver.admitting.lock();
            let has_changed = receiver.bring_up_to_date(&history, &generations, &mut rows)?;
            // After a crash, the id of a key that was only in memory could come to mean another.
            if !receiver.has_stored_all_keys() {
                receiver.store_schema(TableSchema::clone(&receiver.schema()))?;
            }
            let record = match record.filter(|_| !has_changed) {
                Some((record, _)) => record,
                None => receiver.record(&receiver.schema(), &rows, None)?,
            };
            parcel.rows.extend(record.encoded_rows());
            self.connect(receiver);
            parcels.push(parcel);
        }
        Ok(parcels)
    }

    fn connect(&self, receiver: &Self) {
        self.sends_parcels.store(true, Relaxed);
        self.peers.lock().receivers.insert(receiver.id, receiver.itself.clone());
        receiver.peers.lock().senders.insert(self.id, self.itself.clone());
    }

    /// Finds the receivers of the parcels that it was opened with, and forgets the tables that no longer exist.
    /// Returns the highest id that it knew of.
    pub(crate) fn find_peers(&self, tables: &BTreeMap<TableId, Result<Arc<Self>>>) -> Option<TableId> {
        let mut log = self.log.lock();
        let (last_inherited, outbox) = (log.next_seq, &mut log.outbox);
        let highest = outbox.routes.keys().chain(outbox.received.keys()).max().copied();
        outbox.routes.retain(|receiver, _| tables.contains_key(receiver));
        outbox.received.retain(|sender, _| tables.contains_key(sender));
        let receivers: Vec<_> = outbox.routes.keys().flat_map(|id| &tables[id]).collect();
        drop(log);
        self.peers.lock().last_inherited = last_inherited;
        receivers.into_iter().for_each(|receiver| self.connect(receiver));
        highest
    }

    /// Delivers the parcels that are synced. One that cannot be delivered is safe where it is, so that is only logged.
    pub(crate) fn deliver(&self) {
        if self.sends_parcels.load(Relaxed) {
            _ = self.deliver_to(|_| true);
        }
    }

    fn deliver_to(&self, is_chosen: impl Fn(TableId) -> bool) -> Result<()> {
        let _delivering = self.delivering.lock();
        let (committed, log) = (self.committed.load(SeqCst), self.log.lock());
        let ready = log.outbox.routes.iter().filter(|(id, _)| is_chosen(**id)).filter_map(|(&id, route)| {
            let synced = Vec::from_iter(route.waiting.iter().take_while(|parcel| parcel.number <= committed).cloned());
            Some((id, synced.last()?.number, synced))
        });
        let ready: Vec<_> = ready.collect();
        drop(log);
        // All are appended before any is synced, so that one commit to a store serves them all.
        let mut appended = Vec::new();
        for (id, last, parcels) in ready {
            let Some(receiver) = self.peers.lock().receivers.get(&id).map(Weak::upgrade) else { continue };
            let ticket = receiver.map(|receiver| self.hand_over(&parcels, &receiver).map(|ticket| (receiver, ticket)));
            appended.push((id, last, ticket.transpose()));
        }
        let finish = |(id, last, ticket): (_, _, Result<HandedOver>)| {
            let synced = ticket.and_then(|it| it.map_or(Ok(()), |(receiver, ticket)| receiver.sync_until(ticket)));
            self.note_delivery(id, last, synced)
        };
        Vec::from_iter(appended.into_iter().map(finish)).into_iter().collect()
    }

    /// Appends the parcels that the receiver lacks to its log, as one record.
    fn hand_over(&self, parcels: &[Parcel], receiver: &Self) -> Result<Ticket> {
        // A log that an earlier process wrote may show what the disk will never get. So the receiver's is not believed,
        // and nothing is taken from the sender's, until it has been flushed.
        receiver.check_writable()?;
        receiver.flush_if_inherited()?;
        let received = receiver.log.lock().outbox.received.get(&self.id).copied().unwrap_or_default();
        let arrived = received.min(self.peers.lock().last_inherited);
        let parcels = &parcels[parcels.partition_point(|parcel| parcel.number <= arrived)..];
        let Some(last) = parcels.last() else { return Ok(Ticket::NOTHING) };
        self.flush_if_inherited()?;
        let schema = receiver.schema();
        let rows = parcels.iter().map(|parcel| decode_rows(parcel.rows(), &schema));
        let rows = rows.collect::<Result<Vec<_>, Damage>>().map_err(Error::damaged(&self.folder))?;
        let rows = rows.into_iter().flatten().collect();
        Ok(receiver.admit_parcels(&schema, rows, received_mark(self.id, last.number))?.append()?.ticket)
    }

    fn note_delivery(&self, receiver: TableId, last: u64, outcome: Result<()>) -> Result<()> {
        let mut log = self.log.lock();
        let Some(route) = log.outbox.routes.get_mut(&receiver) else { return Ok(()) };
        // The parcels of a table that has been dropped go with it.
        if let Err(error) = outcome.or_else(unless_dropped) {
            if !std::mem::replace(&mut route.is_blocked, true) {
                tracing::error!(table = %self.name, "A view's rows wait in their source's log. {error}");
            }
            return Err(error);
        }
        route.waiting.retain(|parcel| parcel.number > last);
        (route.delivered, route.is_blocked) = (last, false);
        Ok(())
    }

    /// Returns once every parcel that has been stored for this table has arrived. No more are stored while the result lives.
    pub(super) fn close_inbox(&self) -> Result<RwLockWriteGuard<'_, ()>> {
        let closed = self.inbox.write();
        for sender in self.senders() {
            let log = sender.log.lock();
            let last = log.outbox.routes.get(&self.id).and_then(|route| route.waiting.back()).map(|last| last.number);
            drop(log);
            if let Some(last) = last {
                sender.sync_until(Ticket(last)).or_else(unless_dropped)?;
                sender.deliver_to(|receiver| receiver == self.id)?;
            }
        }
        Ok(closed)
    }

    /// As [`Self::commit_all`], with the rows that other tables have stored for this one.
    pub fn commit_with_parcels(&self) -> Result<u64> {
        self.close_inbox().and_then(|_closed| self.commit_all())
    }

    /// Rids the senders' logs of the parcels that have arrived, which may hold the very values that a user wants gone.
    pub(super) fn erase_parcels(&self) {
        // A sender that cannot flush has said so, and that must not undo a removal which is done.
        self.senders().iter().for_each(|sender| _ = sender.flush());
    }

    fn senders(&self) -> Vec<Arc<Self>> {
        let senders = &mut self.peers.lock().senders;
        senders.retain(|_, sender| sender.strong_count() > 0);
        senders.values().filter_map(Weak::upgrade).collect()
    }
}

fn unless_dropped(error: Error) -> Result<()> {
    if matches!(error, Error::UnknownTable { .. }) { Ok(()) } else { Err(error) }
}
