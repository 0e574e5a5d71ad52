//! Streams generated logs to the line port.

use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use chrono::Utc;
use grainlog_client::Client;
use grainlog_sample::Generator;
use indicatif::{DecimalBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::incident::Incident;

const SEED: u64 = 1;
const WRITE_BYTES: usize = 256 << 10;

/// Gives the incident that it has planted.
pub(super) fn load(rows: u64, line: SocketAddr, client: &mut Client, out: &mut impl Write) -> anyhow::Result<Incident> {
    let style = ProgressStyle::with_template("{spinner} {msg:8} {bar:36} {human_pos} of {human_len} lines")?;
    let bar = ProgressBar::new(rows).with_style(style).with_message("Sending").with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));

    let (start, now) = (Instant::now(), Utc::now());
    let mut incident = Incident::plan(rows, SEED, now)?;
    let generator = Generator::new(rows - incident.lines(), SEED, now.timestamp());
    let sent_bytes = send(generator, &mut incident, line, &bar).context("The server did not take the logs")?;
    let seconds = start.elapsed().as_secs_f64();
    // So that no flush or merge competes with the timed queries.
    bar.set_message("Merging");
    client.query("OPTIMIZE TABLE logs FINAL")?;
    let merged_seconds = start.elapsed().as_secs_f64();
    bar.finish_and_clear();

    let stored_rows = number(client, "SELECT count() FROM logs")?;
    ensure!(stored_rows >= rows, "The server holds {stored_rows} of the {rows} lines that it acknowledged");
    let stored_bytes = number(client, "SELECT sum(bytes_on_disk) FROM system.parts WHERE table = 'logs'")?;
    let (rows, sent, stored) = (HumanCount(rows), DecimalBytes(sent_bytes), DecimalBytes(stored_bytes));
    writeln!(
        out,
        "{rows} lines were durable and searchable after {seconds:.1} s, and merged after {merged_seconds:.1} s."
    )?;
    writeln!(out, "Their {sent} take {stored} on disk, with every column indexed.\n")?;
    Ok(incident)
}

/// Returns the number of bytes, once the server has acknowledged them.
fn send(mut generator: Generator, incident: &mut Incident, address: SocketAddr, bar: &ProgressBar) -> io::Result<u64> {
    let mut stream = TcpStream::connect(address)?;
    let (mut lines, mut count, mut bytes, mut has_more) = (Vec::new(), 0, 0, true);
    while has_more {
        let event = generator.next_event();
        has_more = event.is_some();
        count += incident.write_lines_until(event.map_or(i64::MAX, |event| event.time), &mut lines);
        if let Some(event) = event {
            incident.write_line(event, &mut lines);
            count += 1;
        }
        if lines.len() >= WRITE_BYTES || !has_more {
            stream.write_all(&lines)?;
            bytes += lines.len() as u64;
            lines.clear();
            bar.set_position(count);
        }
    }
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream, &mut io::sink())?;
    Ok(bytes)
}

fn number(client: &mut Client, sql: &str) -> anyhow::Result<u64> {
    Ok(client.query(sql)?.to_tab_separated()?.trim().parse()?)
}
