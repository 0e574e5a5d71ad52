//! The metrics that tell of the server as a whole.

use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use grainlog_engine::{Engine, Platform};
use grainlog_sql::{Database, User};
use grainlog_store::{CacheUsage, Traffic};

use super::text::{Labels, MetricsText};
use crate::access::Gate;
use crate::last_backup::last_backup;
use crate::storage::StoreNode;

pub(super) fn add(text: &mut MetricsText, database: &Database, gate: &Gate, node: Option<&StoreNode>) {
    add_storage(text, database.engine(), node);
    add_queries_and_writes(text, database);
    add_access(text, gate);
    add_alerts(text, database);
    node.into_iter().for_each(|node| add_store(text, node, database.engine().is_writer()));
}

fn add_storage(text: &mut MetricsText, engine: &Engine, node: Option<&StoreNode>) {
    let health = engine.health();
    text.add_one("disk_full", "1 while the disk is full.", u64::from(health.is_disk_full));
    // A store has no limit, but the cache and the queries that spill still fill a disk.
    let free_bytes = health.free_bytes.or_else(|| Platform::real().files.free_bytes(engine.scratch_folder()));
    text.add_one("disk_free_bytes", "Room left on the data folder's disk.", free_bytes);
    text.add_one("disk_full_writes_total", "Writes refused for a full disk.", health.refused_writes);
    text.add_one("damaged_parts", "Parts in which a read has met damage.", health.damaged_parts as u64);
    text.add_one("unflushed_bytes", "The memory of rows that are in no part yet.", engine.unflushed_bytes() as u64);

    let taken_at = node.map_or_else(|| last_backup(engine.scratch_folder()), |node| node.store().last_backup());
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let age = taken_at.map(|taken_at| now.saturating_sub(taken_at));
    text.add_one("last_backup_age_seconds", "The time since the last whole backup began.", age);
}

fn add_queries_and_writes(text: &mut MetricsText, database: &Database) {
    let (queries, (spill_bytes, spilled_bytes)) = (database.query_counts(), database.spilled_bytes());
    text.add_one("queries_total", "Statements started.", queries.started);
    text.add_one("failed_queries_total", "Statements that failed.", queries.failed);
    text.add_one("running_queries", "Statements running.", queries.running);
    text.add_one("query_spill_bytes", "What running queries have on disk.", spill_bytes);
    text.add_one("query_spill_written_bytes_total", "What queries have written to disk.", spilled_bytes);
    let kinds = [("select", queries.selects), ("other", queries.others)];
    let kinds = kinds.map(|(kind, latencies)| (Labels::of(&[("kind", kind)]), latencies));
    text.add_histogram("query_duration_seconds", "From a statement's start to its end.", &kinds);

    let (writes, failed) = ([(Labels::default(), database.writer().latencies())], database.failed_writes());
    text.add_histogram("write_duration_seconds", "The time to store a write and make it durable.", &writes);
    let causes = [("sender", failed.by_sender), ("server", failed.by_server)];
    text.add_by("failed_writes_total", "Writes that failed, by whose fault it was.", "cause", &causes);
}

fn add_access(text: &mut MetricsText, gate: &Gate) {
    text.add_one("failed_logins_total", "Refusals for a wrong or missing password.", gate.failed_logins());
    let ports = Vec::from_iter(gate.port_counts().into_iter().map(|port| (Labels::of(&[("port", port.name)]), port)));
    text.add("open_connections", "Connections open.", &ports, |port| Some(port.open.load(Relaxed).into()));
    text.add("connections_total", "Connections accepted.", &ports, |port| Some(port.accepted.load(Relaxed)));
    text.add("refused_connections_total", "Connections past --max-connections.", &ports, |port| {
        Some(port.refused.load(Relaxed))
    });
}

fn add_alerts(text: &mut MetricsText, database: &Database) {
    // Only the writer has them in memory. Another node would read the store, and hold a scrape up during an outage.
    let Some(Ok(counts)) = database.engine().is_writer().then(|| database.alerts().counts(&User::default())) else {
        return;
    };
    text.add_by("alerts", "Stored alerts.", "state", &counts.by_state);
    text.add_one("alert_notices_queued", "Changes of alerts that wait for a receiver.", counts.queued_notices);
    text.add_one("alert_notices_lost_total", "Changes of alerts that were given up.", counts.lost_notices);
    text.add_one("alert_failed_deliveries_total", "Requests that a receiver did not take.", counts.failed_deliveries);
}

fn add_store(text: &mut MetricsText, node: &StoreNode, is_writer: bool) {
    let Traffic { gets, puts, lists, deletes, failures, fetched_bytes, sent_bytes } = node.store().traffic();
    let requests = [("get", gets), ("put", puts), ("list", lists), ("delete", deletes)];
    text.add_by("store_requests_total", "Requests to the store, without retries.", "kind", &requests);
    text.add_one("store_failed_requests_total", "Requests to the store that failed in spite of retries.", failures);
    text.add_one("store_fetched_bytes_total", "Bytes read from the store.", fetched_bytes);
    text.add_one("store_sent_bytes_total", "Bytes written to the store.", sent_bytes);
    text.add_one("store_writable", "1 while this node can take writes.", u64::from(node.takes_writes()));
    text.add_one("is_writer", "1 while this node writes to the store.", u64::from(is_writer));

    let CacheUsage { bytes, max_bytes, misses, evicted_bytes } = node.store().cache_usage();
    text.add_one("cache_bytes", "What the cache holds.", bytes);
    text.add_one("cache_limit_bytes", "The most that the cache may hold.", max_bytes);
    text.add_one("cache_misses_total", "Reads that had to wait for the store.", misses);
    text.add_one("cache_evicted_bytes_total", "What the cache has dropped to make room.", evicted_bytes);
}
