//! Changing a table while lines flow into it, and deleting for good.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use crate::harness::{Server, wait_until};
use crate::line_sender::send;

#[test]
fn a_type_is_mended_while_lines_arrive_and_no_value_is_lost() {
    let mut server = Server::start();
    send(server.line, "t n=0i,took=0i\nt n=0i,took=\"n/a\"\n").unwrap();
    let is_done = AtomicBool::new(false);
    let sent = thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let numbers = (1..).take_while(|_| !is_done.load(Relaxed));
            numbers.map(|n| send(server.line, &format!("t n={n}i,took={n}.5\n")).unwrap()).count()
        });
        wait_until("some lines have arrived", || server.sql("SELECT count() > 5 FROM t") == "1\n");
        for change in [
            "MODIFY COLUMN took Nullable(Float64)",
            "ADD COLUMN twice Nullable(Int64) MATERIALIZED n * 2",
            "ADD INDEX next n + 1 TYPE minmax",
        ] {
            server.sql(&format!("ALTER TABLE t {change}"));
        }
        is_done.store(true, Relaxed);
        sender.join().unwrap()
    });
    server.kill();
    server.restart();
    let whole = "SELECT count() FROM t WHERE took = n + 0.5 AND took_str IS NULL AND twice = n + n AND n + 1 > 1";
    assert_eq!(server.sql(whole), format!("{sent}\n"));
    assert_eq!(server.sql("SELECT took_str FROM t WHERE took IS NULL"), "n/a\n");
}

fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.into_iter().any(|entry| holds(&entry.unwrap().path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}

#[test]
fn what_is_removed_leaves_the_disk_before_the_reply() {
    let mut server = Server::start();
    for (table, statement, left) in [
        ("a", "DELETE FROM a WHERE n = 1", "2\n"),
        ("b", "ALTER TABLE b DROP COLUMN card", "1\n1\n2\n"),
        ("c", "ALTER TABLE c DROP PARTITION 20010909", "2\n"),
        ("d", "ALTER TABLE d MODIFY TTL ts + INTERVAL 1 DAY", "2\n"),
        ("e", "TRUNCATE TABLE e", ""),
    ] {
        // One copy is in a part, and one in the log.
        let secret = format!("{table} n=1i,card=\"hunterTwo\" 1000000000000000000\n");
        send(server.line, &format!("{secret}{table} n=2i\n")).unwrap();
        server.sql(&format!("SYSTEM FLUSH TABLE {table}"));
        send(server.line, &secret).unwrap();
        assert!(holds(server.data(), "hunterTwo"));
        server.sql(statement);
        assert!(!holds(server.data(), "hunterTwo"), "{statement}");
        server.kill();
        server.restart();
        assert_eq!(server.sql(&format!("SELECT n FROM {table} ORDER BY n")), left, "{statement}");
    }
}
