//! `/metrics`, in Prometheus's text format.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Extension, Router};
use grainlog_engine::{Engine, Health};
use grainlog_sql::{Database, TableCounts};
use grainlog_store::Traffic;

use crate::access::{Gate, PortCounts, User};
use crate::storage::StoreNode;

const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn routes(database: Arc<Database>, gate: Arc<Gate>, node: Option<Arc<StoreNode>>) -> Router {
    // Any user may read, so being one is enough.
    let metrics = async move |_: Extension<User>| {
        let mut text = MetricsText::default();
        text.add_tables(database.engine(), &database);
        text.add_health(database.engine().health());
        text.add_activity(&database, &gate);
        node.iter().for_each(|node| text.add_store(node.traffic(), database.engine().is_writer()));
        ([(CONTENT_TYPE, MEDIA_TYPE)], text.0)
    };
    Router::new().route("/metrics", get(metrics))
}

#[derive(Default)]
struct MetricsText(String);

#[derive(Clone, Copy)]
struct TableState {
    rows: u64,
    /// The number of parts and their bytes. `None` if one is damaged.
    parts: Option<(u64, u64)>,
    damaged_parts: usize,
    is_writable: bool,
}

impl MetricsText {
    fn add_tables(&mut self, engine: &Engine, database: &Database) {
        let label = |database: &str, table: &str| labels(&[("database", database), ("table", table)]);
        let (names, mut counts) = (engine.table_names(), database.writer().table_counts());
        // A series that starts at zero lets Prometheus see its first increase.
        for (database, table) in &names {
            if !counts.iter().any(|(known_database, known, _)| (known_database, known) == (database, table)) {
                counts.push((database.clone(), table.clone(), TableCounts::default()));
            }
        }
        let counts: Vec<_> = counts.iter().map(|(database, table, counts)| (label(database, table), *counts)).collect();
        self.add("written_rows_total", "Rows written.", &counts, |counts| Some(counts.written_rows));
        self.add("rejected_lines_total", "Lines that were not stored.", &counts, |counts| Some(counts.rejected_lines));
        self.add("spilled_values_total", "Values kept as text beside their column.", &counts, |counts| {
            Some(counts.spilled_values)
        });
        self.add("expired_on_arrival_rows_total", "Rows that were past the TTL when they came.", &counts, |counts| {
            Some(counts.expired_rows)
        });

        let stored = |database: &str, table: &str| {
            let table = engine.table(database, table).ok()?;
            let snapshot = table.snapshot();
            Some(TableState {
                rows: snapshot.rows(),
                parts: snapshot.part_totals().ok(),
                damaged_parts: snapshot.damaged_parts(),
                // On a store, a table that fails is opened again by whichever node then writes.
                is_writable: engine.is_remote() || table.is_writable(),
            })
        };
        let tables: Vec<_> =
            names.iter().map(|(database, table)| (label(database, table), stored(database, table))).collect();
        self.add("table_rows", "Rows stored.", &tables, |table| Some(table.as_ref()?.rows));
        self.add("table_parts", "Parts on disk.", &tables, |table| Some(table.as_ref()?.parts?.0));
        self.add("table_bytes", "Bytes of the parts on disk.", &tables, |table| Some(table.as_ref()?.parts?.1));
        self.add("table_readable", "0 if the table cannot be opened, or has a damaged part.", &tables, |table| {
            Some(table.is_some_and(|table| table.parts.is_some() && table.damaged_parts == 0).into())
        });
        self.add("table_writable", "0 if the table refuses writes until a restart.", &tables, |table| {
            Some(table.is_some_and(|table| table.is_writable).into())
        });
    }

    fn add_health(&mut self, health: Health) {
        for (name, help, value) in [
            ("disk_full", "1 while the disk is full.", Some(health.is_disk_full.into())),
            ("disk_free_bytes", "Room left on the data folder's disk.", health.free_bytes),
            ("disk_full_writes_total", "Writes refused for a full disk.", Some(health.refused_writes)),
            ("damaged_parts", "Parts in which a read has met damage.", Some(health.damaged_parts as u64)),
        ] {
            self.add(name, help, &[(String::new(), value)], |value| *value);
        }
    }

    fn add_store(&mut self, traffic: Traffic, is_writer: bool) {
        let Traffic { gets, puts, lists, deletes, fetched_bytes, sent_bytes, cached_bytes } = traffic;
        let requests = [("get", gets), ("put", puts), ("list", lists), ("delete", deletes)];
        let requests = requests.map(|(kind, count)| (labels(&[("kind", kind)]), count));
        self.add("store_requests_total", "Requests to the store, without retries.", &requests, |count| Some(*count));
        for (name, help, value) in [
            ("store_fetched_bytes_total", "Bytes read from the store.", fetched_bytes),
            ("store_sent_bytes_total", "Bytes written to the store.", sent_bytes),
            ("cache_bytes", "What the cache holds.", cached_bytes),
            ("is_writer", "1 while this node writes to the store.", is_writer.into()),
        ] {
            self.add(name, help, &[(String::new(), value)], |value| Some(*value));
        }
    }

    fn add_activity(&mut self, database: &Database, gate: &Gate) {
        let (queries, (spill_bytes, spilled_bytes)) = (database.query_counts(), database.spilled_bytes());
        for (name, help, value) in [
            ("queries_total", "Statements started.", queries.started),
            ("failed_queries_total", "Statements that failed.", queries.failed),
            ("running_queries", "Statements running.", queries.running),
            ("query_spill_bytes", "What running queries have on disk.", spill_bytes),
            ("query_spill_written_bytes_total", "What queries have written to disk.", spilled_bytes),
            ("failed_logins_total", "Refusals for a wrong or missing password.", gate.failed_logins()),
        ] {
            self.add(name, help, &[(String::new(), value)], |value| Some(*value));
        }
        let label = |port: Arc<PortCounts>| (labels(&[("port", port.name)]), port);
        let ports: Vec<_> = gate.port_counts().into_iter().map(label).collect();
        self.add("open_connections", "Connections open.", &ports, |port| Some(port.open.load(Relaxed).into()));
        self.add("connections_total", "Connections accepted.", &ports, |port| Some(port.accepted.load(Relaxed)));
        self.add("refused_connections_total", "Connections past --max-connections.", &ports, |port| {
            Some(port.refused.load(Relaxed))
        });
        self.add("build_info", "Always 1.", &[(labels(&[("version", env!("CARGO_PKG_VERSION"))]), ())], |()| Some(1));
    }

    /// Each of the `series` comes with its labels.
    fn add<T>(&mut self, name: &str, help: &str, series: &[(String, T)], value: impl Fn(&T) -> Option<u64>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(self.0, "# HELP grainlog_{name} {help}\n# TYPE grainlog_{name} {kind}");
        for (labels, value) in series.iter().filter_map(|(labels, source)| Some((labels, value(source)?))) {
            _ = writeln!(self.0, "grainlog_{name}{labels} {value}");
        }
    }
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let label = |(name, value): &(&str, &str)| {
        format!(r#"{name}="{}""#, value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
    };
    format!("{{{}}}", pairs.iter().map(label).collect::<Vec<_>>().join(","))
}
