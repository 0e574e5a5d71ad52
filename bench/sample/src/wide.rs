//! The shop's day as its services would log it in JSON, with no schema agreed among them.
//!
//! | the logs are | because |
//! | --- | --- |
//! | wide | Each merchant has fields of its own, and each service has features with theirs. |
//! | sparse | A row is about one merchant and one feature. |
//! | drifting | Each hour's release brings a feature and retires one. Services differ in how they write a level or a number. |

use std::io::{self, Write};

use fastrand::Rng;

use crate::{Event, Generator};

const HOUR_NANOS: i64 = 3_600_000_000_000;
const MERCHANTS: f64 = 2500.0;
const FIELDS_PER_MERCHANT: u64 = 3;
/// How many of a service's features are in use at one time.
const LIVE_FEATURES: i64 = 6;
const FEATURE_FIELDS: [&str; 8] = ["arm", "attempt", "cached", "cost", "stage", "items", "sampled", "score"];
const CHOICES: [&str; 7] = ["amber", "basic", "express", "fallback", "manual", "premium", "trial"];
const ZONES: [&str; 3] = ["north-a", "north-b", "south-a"];

/// Gives the [`Generator`]'s events as nested objects, one to a line.
pub struct WideGenerator {
    events: Generator,
    random: Rng,
    start_nanos: i64,
}

impl WideGenerator {
    /// As [`Generator::new`].
    pub fn new(rows: u64, seed: u64, end_seconds: i64) -> Self {
        let start_nanos = end_seconds * 1_000_000_000 - 24 * HOUR_NANOS;
        Self { events: Generator::new(rows, seed, end_seconds), random: Rng::with_seed(!seed), start_nanos }
    }

    /// Returns false, and writes nothing, after the last row.
    pub fn write_row(&mut self, out: &mut impl Write) -> io::Result<bool> {
        let Some(event) = self.events.next_event() else { return Ok(false) };
        let hour = (event.time - self.start_nanos) / HOUR_NANOS;
        let (seconds, nanos) = (event.time / 1_000_000_000, event.time % 1_000_000_000);
        write!(out, r#"{{"ts":"{seconds}.{nanos:09}","service":"{}","#, event.service)?;
        write_level(event, out)?;
        // Rust and JSON escape alike the few characters that the shop's messages need it for.
        write!(out, r#","message":{:?},"ctx":{{"#, event.message)?;
        write_origin(event, hour, out)?;
        write_request(event, hour, &mut self.random, out)?;
        write_feature(event, hour, &mut self.random, out)?;
        write_merchant(event, &mut self.random, out)?;
        out.write_all(b"}}\n").map(|()| true)
    }
}

/// Two services log with Pino.
fn write_level(event: &Event, out: &mut impl Write) -> io::Result<()> {
    match ["trace", "debug", "info", "warn", "error", "fatal"].iter().position(|name| *name == event.level) {
        Some(step) if matches!(event.service, "gateway" | "search") => write!(out, r#""level":{}0"#, step + 1),
        _ => write!(out, r#""level":"{}""#, event.level),
    }
}

/// All of it follows from the host and its release.
fn write_origin(event: &Event, hour: i64, out: &mut impl Write) -> io::Result<()> {
    let Event { service, host, .. } = event;
    let seed = service.bytes().fold(hour as u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let (commit, instance) = (Rng::with_seed(seed).u64(..), Rng::with_seed(seed ^ (host << 48)).u64(..));
    let zone = ZONES[*host as usize % ZONES.len()];
    write!(out, r#""host":{{"name":"{service}-{host}","zone":"{zone}","instance":"i-{instance:016x}"}},"#)?;
    write!(out, r#""release":{{"number":"4.{hour}.0","commit":"{commit:016x}"}},"#)
}

fn write_request(event: &Event, hour: i64, random: &mut Rng, out: &mut impl Write) -> io::Result<()> {
    let Event { request_id, customer, status, latency_micros, bytes, .. } = event;
    write!(out, r#""request":{{"id":"{request_id:016x}","customer":{customer},"status":{status},"#)?;
    let (millis, micros) = (latency_micros / 1000, latency_micros % 1000);
    match event.service {
        // The first releases count whole milliseconds.
        _ if hour < 6 => write!(out, r#""took_ms":{millis},"#)?,
        "payments" => write!(out, r#""took_ms":"{millis}.{micros:03}","#)?,
        _ => write!(out, r#""took_ms":{millis}.{micros:03},"#)?,
    }
    if random.u8(..20) == 0 { out.write_all(br#""bytes":"-"}"#) } else { write!(out, r#""bytes":{bytes}}}"#) }
}

fn write_feature(event: &Event, hour: i64, random: &mut Rng, out: &mut impl Write) -> io::Result<()> {
    write!(out, r#","{}":{{"feature_{}":{{"#, event.service, hour + random.i64(0..LIVE_FEATURES))?;
    let first = random.usize(..FEATURE_FIELDS.len());
    for step in 0..random.usize(2..6) {
        let field = (first + step) % FEATURE_FIELDS.len();
        write!(out, r#"{}"{}":"#, if step > 0 { "," } else { "" }, FEATURE_FIELDS[field])?;
        write_value(field as u64, random, out)?;
    }
    out.write_all(b"}}")
}

/// One request in four is for a merchant, and a few merchants have most of those.
fn write_merchant(event: &Event, random: &mut Rng, out: &mut impl Write) -> io::Result<()> {
    let mut request = Rng::with_seed(event.request_id);
    if request.u8(..4) > 0 {
        return Ok(());
    }
    let (merchant, field) = ((request.f64().powi(3) * MERCHANTS) as u64, random.u64(..FIELDS_PER_MERCHANT));
    write!(out, r#","merchant":{{"m{merchant}":{{"field_{field}":"#)?;
    write_value(field, random, out)?;
    out.write_all(b"}}")
}

/// A field's number decides its type.
fn write_value(field: u64, random: &mut Rng, out: &mut impl Write) -> io::Result<()> {
    match field % 4 {
        0 => write!(out, r#""{}""#, CHOICES[random.usize(..CHOICES.len())]),
        1 => write!(out, "{}", random.u32(..1000)),
        2 => write!(out, "{}", random.bool()),
        _ => write!(out, "{}.{:02}", random.u32(..500), random.u32(..100)),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use serde_json::Value;

    use super::*;

    fn note_kinds(path: &str, value: &Value, kinds: &mut BTreeMap<String, BTreeSet<&'static str>>) {
        let kind = match value {
            Value::Object(members) => {
                return members.iter().for_each(|(key, value)| note_kinds(&format!("{path}/{key}"), value, kinds));
            }
            Value::String(_) => "text",
            _ if value.is_f64() => "fraction",
            _ => "other",
        };
        kinds.entry(path.to_owned()).or_default().insert(kind);
    }

    #[test]
    fn rows_are_json_with_thousands_of_keys_of_which_some_drift() {
        let (mut generator, mut text) = (WideGenerator::new(10_000, 1, 86_400), Vec::new());
        while generator.write_row(&mut text).unwrap() {}
        let (mut kinds, mut events) = (BTreeMap::new(), Generator::new(10_000, 1, 86_400));
        for row in serde_json::Deserializer::from_slice(&text).into_iter::<Value>().map(Result::unwrap) {
            assert_eq!(row["message"], *events.next_event().unwrap().message);
            note_kinds("", &row, &mut kinds);
        }
        assert!(events.next_event().is_none() && kinds.len() > 2000, "{} keys", kinds.len());
        let drifting: Vec<_> = kinds.iter().filter(|(_, kinds)| kinds.len() > 1).map(|(key, _)| key).collect();
        assert_eq!(drifting, ["/ctx/request/bytes", "/ctx/request/took_ms", "/level"]);
    }
}
