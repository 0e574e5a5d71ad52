//! SIGKILL under load: every acknowledged row is there, exactly once.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use grainlog_client::Client;
use parking_lot::Mutex;

use crate::harness::{Server, wait_until};
use crate::line_sender::send;

const KILLS: u64 = 6;
const WRITERS: u64 = 4;

/// Each stream has a number, and rows numbered from 1.
#[derive(Default)]
struct Ledger {
    streams: AtomicU64,
    /// The number of rows of each stream that was acknowledged.
    acknowledged: Mutex<BTreeMap<u64, u64>>,
}

impl Ledger {
    fn write_until_refused(&self, address: SocketAddr) {
        loop {
            let stream = self.streams.fetch_add(1, Relaxed);
            let mut random = Rng::with_seed(stream);
            let rows = random.u64(1..600);
            // Two days make two partitions, and a new key now and then puts changes of schema in the way of a kill.
            let line = |row: u64| {
                let (key, time) = (stream / 8, random.u64(..2 * 86_400_000_000_000));
                format!("t,k{key}=v stream={stream}i,row={row}i,message=\"row {row} of stream {stream}\" {time}\n")
            };
            if send(address, &(1..=rows).map(line).collect::<String>()).is_err() {
                return;
            }
            self.acknowledged.lock().insert(stream, rows);
        }
    }

    fn check(&self, server: &Server) {
        let answer = server.sql(
            "SELECT stream, count(), uniqExact(row), max(row) FROM t \
             WHERE message = concat('row ', toString(row), ' of stream ', toString(stream)) GROUP BY stream",
        );
        let mut stored = BTreeMap::new();
        for line in answer.lines() {
            let numbers: Vec<u64> = line.split('\t').map(|number| number.parse().unwrap()).collect();
            let [stream, rows, distinct, last] = numbers[..] else { panic!("unexpected row {line}") };
            assert_eq!((distinct, last), (rows, rows), "stream {stream} is no prefix of what was sent");
            stored.insert(stream, rows);
        }
        for (stream, rows) in self.acknowledged.lock().iter() {
            assert_eq!(stored.get(stream), Some(rows), "stream {stream} was acknowledged");
        }
        let total: u64 = stored.values().sum();
        assert_eq!(server.sql("SELECT count(), uniqExact(_seq) FROM t"), format!("{total}\t{total}\n"));
    }
}

/// Puts flushes and merges in the way of a kill.
fn compact_until_refused(mut client: Client) {
    let statements = ["SYSTEM FLUSH TABLE t", "SYSTEM FLUSH TABLE t", "OPTIMIZE TABLE t FINAL"];
    for statement in statements.iter().cycle() {
        thread::sleep(Duration::from_millis(20));
        if client.query(statement).is_err() {
            return;
        }
    }
}

#[test]
fn every_acknowledged_row_survives_repeated_kills_exactly_once() {
    let mut server = Server::start();
    let ledger = &Ledger::default();
    send(server.line, "t stream=1000000i,row=1i,message=\"row 1 of stream 1000000\" 0\n").unwrap();
    let mut random = Rng::with_seed(1);
    for kill in 0..KILLS {
        let target = ledger.acknowledged.lock().len() + random.usize(4..20);
        thread::scope(|scope| {
            let address = server.line;
            for _ in 0..WRITERS {
                scope.spawn(move || ledger.write_until_refused(address));
            }
            if kill % 3 > 0 {
                let client = server.client();
                scope.spawn(move || compact_until_refused(client));
            }
            // On its own thread, so that the kill which stops the others comes even if this gives up.
            let is_due = move || ledger.acknowledged.lock().len() >= target;
            let waited = scope.spawn(move || wait_until("streams are acknowledged", is_due)).join();
            server.kill();
            waited.unwrap();
        });
        server.restart();
        ledger.check(&server);
    }
}
