use std::thread;

use crate::harness::Server;
use crate::line_sender::send;

#[test]
fn keys_past_the_column_limit_are_kept_in_a_map_however_senders_race() {
    let server = Server::start();
    let port = server.line;
    thread::scope(|scope| {
        for sender in 0..4 {
            let fields: Vec<_> = (0..1200).map(|key| format!("s{sender}k{key}={key}i")).collect();
            scope.spawn(move || send(port, &format!("wide,sender={sender} {}\n", fields.join(","))).unwrap());
        }
    });
    for _ in 0..2 {
        let sql = "SELECT count(), countIf(_extra[concat('s', sender, 'k1199')] = '1199') FROM wide";
        assert_eq!(server.sql(sql), "4\t4\n");
        server.sql("SYSTEM FLUSH TABLE wide");
    }
    assert_eq!(server.sql("SELECT count() FROM system.rejected_lines"), "0\n");
}
