use super::lines;
use crate::harness::{Server, wait_until};
use crate::line_sender::send;

#[test]
fn the_cap_drops_the_oldest_partitions_of_any_table_and_spares_the_newest() {
    let server = Server::start_with(&["--max-disk", "500kB"]);
    let write = |table: &str, day: u64, rows: u64| {
        // Random numbers, so that a row takes 8 bytes however it is encoded.
        let line = |line: &str| line.replacen(" n=", &format!(" noise={}u,n=", fastrand::u64(..)), 1) + "\n";
        send(server.line, &lines(table, day, 0..rows).lines().map(line).collect::<String>()).unwrap();
        server.sql(&format!("SYSTEM FLUSH TABLE {table}"));
    };
    write("quiet", 1, 10);
    write("also", 2, 10);
    write("also", 20, 10);
    (3..=18).for_each(|day| write("busy", day, 4000));
    let used = || server.sql("SELECT sum(bytes_on_disk) FROM system.parts").trim().parse::<u64>().unwrap();
    wait_until("the tables fit", || used() <= 500_000);
    let days = |table| server.sql(&format!("SELECT DISTINCT toDayOfMonth(ts) AS day FROM {table} ORDER BY day"));
    assert_eq!([days("quiet"), days("also")], ["1\n", "20\n"]);
    let kept: Vec<u64> = days("busy").lines().map(|day| day.parse().unwrap()).collect();
    assert!(kept[0] > 3 && kept.len() > 3 && kept.iter().copied().eq(kept[0]..=18), "{kept:?}");
}

#[test]
fn a_retention_is_given_to_tables_made_on_the_fly_and_to_no_other() {
    let server = Server::start_with(&["--retention", "1h"]);
    server.sql("CREATE TABLE declared (ts DateTime, n Int64) ENGINE = MergeTree ORDER BY ts");
    for table in ["declared", "made"] {
        send(server.line, &format!("{table} n=1i 1000000000000000000\n{table} n=2i\n")).unwrap();
        server.sql(&format!("SYSTEM FLUSH TABLE {table}"));
    }
    wait_until("the old row expires", || server.sql("SELECT n FROM made") == "2\n");
    assert_eq!(server.sql("SELECT n FROM declared ORDER BY n"), "1\n2\n");
}
