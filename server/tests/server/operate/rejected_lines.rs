use std::fs;

use crate::harness::Server;
use crate::line_sender::send;

fn bad_lines(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|number| format!("logs n=bad{number}\n")).collect()
}

#[test]
fn the_latest_outlast_a_crash_until_they_are_truncated() {
    let mut server = Server::start();
    (0..5).for_each(|turn| send(server.line, &bad_lines(turn * 7000..(turn + 1) * 7000)).unwrap());
    server.restart();
    let kept = "SELECT count(), any(line), anyLast(line) FROM system.rejected_lines";
    assert_eq!(server.sql(kept), "10000\tlogs n=bad25000\tlogs n=bad34999\n");
    let listed = "SELECT count() FROM system.tables WHERE name = 'rejected_lines'
        UNION ALL SELECT count() FROM system.databases WHERE name = 'system'";
    assert_eq!(server.sql(listed), "1\n1\n");

    server.sql("TRUNCATE TABLE system.rejected_lines");
    send(server.line, &bad_lines(0..1)).unwrap();
    server.restart();
    assert_eq!(server.sql(kept), "1\tlogs n=bad0\tlogs n=bad0\n");
}

#[test]
fn damage_to_them_costs_no_good_row() {
    let mut server = Server::start();
    send(server.line, &bad_lines(0..1)).unwrap();
    server.kill();
    fs::write(server.data().join("tables/1/manifest"), "junk").unwrap();
    server.restart();
    send(server.line, "logs n=bad\nlogs n=1i\n").unwrap();
    assert_eq!(server.sql("SELECT n FROM logs"), "1\n");
    server.sql("TRUNCATE system.rejected_lines");
    assert_eq!(server.sql("SELECT count() FROM system.rejected_lines"), "0\n");
}
