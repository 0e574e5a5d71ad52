//! The flags of `serve` that say how much to keep.

use std::time::Duration;

use grainlog_engine::{Engine, RowPolicy, TableName};
use tracing::{info, warn};

use crate::flags::parse_size;

const DAY: u64 = 86_400;
/// `m` is left out: it means minutes in some programs and months in others, and the wrong guess deletes data.
const UNITS: [(&str, u64); 6] = [("s", 1), ("min", 60), ("h", 3600), ("d", DAY), ("w", 7 * DAY), ("y", 365 * DAY)];
const MAX_SECONDS: u64 = 100 * 365 * DAY;

#[derive(clap::Args)]
pub(crate) struct RetentionOptions {
    /// How long a table that is made on the fly keeps its rows, as in 30d [default: for ever]
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    retention: Option<Duration>,
    /// Drop the oldest partitions while the tables take more than this, as in 500GB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_disk: Option<u64>,
}

impl RetentionOptions {
    pub(crate) fn apply(&self, engine: &Engine) {
        let mut retention = engine.retention();
        (retention.new_tables, retention.max_bytes) = (self.retention, self.max_disk);
        engine.set_retention(retention);
        self.retention.into_iter().for_each(|age| tell_of_other_tables(engine, age));
    }
}

/// Whoever adds the flag or changes it may well expect it to reach the tables that exist.
fn tell_of_other_tables(engine: &Engine, wanted: Duration) {
    let flag = format!("--retention {}", spell_age(wanted.as_secs()));
    for (database, name) in engine.table_names() {
        let Ok(schema) = engine.table(&database, &name).map(|table| table.schema()) else { continue };
        let table = TableName::new(&database, &name);
        let keeps = match schema.ttl.map(|ttl| ttl.seconds) {
            _ if matches!(schema.row_policy, RowPolicy::Discard | RowPolicy::Refuse) => continue,
            Some(seconds) if seconds == wanted.as_secs() => continue,
            // Not an age, so someone has written it for this table.
            Some(0) => {
                info!(%table, "{flag} leaves this table as it was: it has a TTL of its own");
                continue;
            }
            Some(seconds) => spell_age(seconds),
            None => "ever".to_owned(),
        };
        warn!(%table, "{flag} leaves this table as it was: it keeps its rows for {keeps}. To change that, use ALTER TABLE … MODIFY TTL");
    }
}

/// In the longest unit up to a day that holds it.
fn spell_age(seconds: u64) -> String {
    let mut units = UNITS.into_iter().filter(|(_, length)| *length <= DAY);
    let (unit, length) = units.rfind(|(_, length)| seconds.is_multiple_of(*length)).unwrap_or(UNITS[0]);
    format!("{}{unit}", seconds / length)
}

/// A length of time, as in `30d`.
pub fn parse_age(text: &str) -> Result<Duration, String> {
    let seconds = UNITS.iter().find_map(|(unit, seconds)| {
        text.to_ascii_lowercase().trim().strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(*seconds)
    });
    let age = seconds.filter(|seconds| (1..=MAX_SECONDS).contains(seconds)).map(Duration::from_secs);
    age.ok_or_else(|| "write a whole number and s, min, h, d, w or y, as in 30d, from 1s to 100y".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_needs_a_unit_that_is_beyond_doubt() {
        let ages = ["30d", "12H", " 2 w", "5min", "1y"].map(|text| parse_age(text).unwrap().as_secs());
        assert_eq!(ages, [30 * DAY, 12 * 3600, 14 * DAY, 300, 365 * DAY]);
        assert!(["", "30", "3m", "0d", "-1d", "1.5d", "5ms", "101y"].iter().all(|text| parse_age(text).is_err()));
    }
}
