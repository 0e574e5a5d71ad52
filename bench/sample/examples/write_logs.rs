//! Writes the same generated rows as line protocol and as JSON lines, for `bench/race`.
//!
//! It is an example rather than a binary, so that `cargo install` finds just one program in the workspace.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};

use grainlog_sample::{Event, Generator};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rows, seed, end_seconds, lines_path, json_path] = &arguments[..] else {
        return Err("usage: write_logs ROWS SEED END_SECONDS LINES_FILE JSON_FILE".into());
    };
    let mut generator = Generator::new(rows.parse()?, seed.parse()?, end_seconds.parse()?);
    let mut lines = BufWriter::new(File::create(lines_path)?);
    let mut json = BufWriter::new(File::create(json_path)?);
    let mut line = Vec::new();
    while let Some(event) = generator.next_event() {
        line.clear();
        event.write_line(&mut line);
        lines.write_all(&line)?;
        write_json(event, &mut json)?;
    }
    lines.flush()?;
    Ok(json.flush()?)
}

fn write_json(event: &Event, out: &mut impl Write) -> std::io::Result<()> {
    let Event { time, service, host, level, status, latency_micros, bytes, customer, request_id, .. } = event;
    let (seconds, nanos) = (time / 1_000_000_000, time % 1_000_000_000);
    write!(out, r#"{{"ts":"{seconds}.{nanos:09}","service":"{service}","host":"{service}-{host}","level":"{level}","#)?;
    write!(out, r#""status":{status},"latency_ms":{}.{:03},"#, latency_micros / 1000, latency_micros % 1000)?;
    write!(out, r#""bytes":{bytes},"customer":{customer},"request_id":"{request_id:016x}","message":"#)?;
    serde_json::to_writer(&mut *out, &event.message)?;
    out.write_all(b"}\n")
}
