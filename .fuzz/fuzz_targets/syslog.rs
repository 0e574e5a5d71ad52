//! Any bytes give rows, and the same ones however the stream is cut into reads. A message that is written as RFC 5424
//! says comes back whole.
#![no_main]

use grainlog_fuzz::logs::{self, Stored};
use grainlog_ingest::Records;
use grainlog_ingest::syslog::{Frames, finish_messages};
use grainlog_ingest::time::TimeOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&piece, stream)) = input.split_first() else { return };
    let (whole, cut) = (receive(stream, usize::MAX), receive(stream, usize::from(piece % 16) + 1));
    assert_eq!(whole.0, cut.0);
    assert_eq!(whole.1, cut.1);

    let text = String::from_utf8_lossy(stream);
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace(']', r"\]");
    let message = format!("<14>1 2026-03-01T10:00:00Z host app - - [id key=\"{escaped}\"] >{text}<");
    let (stored, _) = receive(format!("{} {message}", message.len()).as_bytes(), usize::MAX);
    assert!(stored.rejected.is_empty() && stored.rows.len() == 1, "{stored:?}");
    assert_eq!((&stored.rows[0]["id.key"], &stored.rows[0]["message"]), (&text.to_string(), &format!(">{text}<")));
});

/// Also gives each row's own time.
fn receive(stream: &[u8], piece: usize) -> (Stored, Vec<Option<i64>>) {
    let (mut frames, mut records, options) = (Frames::default(), Records::for_table("t"), TimeOptions::default());
    for mut piece in stream.chunks(piece) {
        while !piece.is_empty() {
            frames.read_from(&mut piece, &options, &mut records).unwrap();
        }
    }
    frames.read_from(&mut std::io::empty(), &options, &mut records).unwrap();
    finish_messages(&options, &mut records);
    (logs::store(&records), records.rows().map(|row| row.time()).collect())
}
