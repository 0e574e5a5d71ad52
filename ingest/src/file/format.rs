//! The names of the formats, and of line protocol's units of time.

use std::str::FromStr;

/// A format of logs, as `--format` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An object a line, an array of objects, or objects that span lines.
    Json,
    /// `key=value` pairs.
    Logfmt,
    /// A header and rows, cut by commas, semicolons, tabs or vertical bars.
    Csv,
    /// As CSV, cut by tabs.
    Tsv,
    /// InfluxDB's.
    LineProtocol,
    /// What Docker's `json-file` driver writes.
    Docker,
    /// What containerd and CRI-O write for a pod.
    Cri,
    /// What `docker compose logs` and `kubectl logs --prefix` print.
    Compose,
    /// Zeek's logs and W3C's extended format, in which a comment names the columns.
    W3c,
    /// A web server's common or combined log.
    Access,
    /// Messages with a priority, or the files that a syslog daemon writes.
    Syslog,
    /// Lines of any text, with stack traces joined to the line before.
    Plain,
}

/// The first name of each is the one that is shown.
const NAMES: [(Format, &[&str]); 12] = [
    (Format::Json, &["json", "ndjson", "jsonl", "JSONEachRow"]),
    (Format::Logfmt, &["logfmt"]),
    (Format::Csv, &["csv"]),
    (Format::Tsv, &["tsv"]),
    (Format::LineProtocol, &["line-protocol", "line", "influx"]),
    (Format::Docker, &["docker"]),
    (Format::Cri, &["cri"]),
    (Format::Compose, &["compose"]),
    (Format::W3c, &["w3c", "zeek"]),
    (Format::Access, &["access", "nginx", "apache"]),
    (Format::Syslog, &["syslog"]),
    (Format::Plain, &["plain", "text"]),
];

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        let choices = || format!("the formats are {}", NAMES.map(|(_, names)| names[0]).join(", "));
        found.map(|(format, _)| *format).ok_or_else(choices)
    }
}

/// The unit of line protocol's timestamps.
#[derive(Clone, Copy, Debug)]
pub struct Precision {
    /// `None` if each timestamp's size tells.
    nanos: Option<i64>,
}

impl Precision {
    /// Each timestamp's size tells its unit.
    pub const AUTO: Self = Self { nanos: None };

    pub(super) fn nanos(self, time: i64) -> Option<i64> {
        // InfluxDB 3's bounds, which hold until the year 2128.
        let by_size = || match time.unsigned_abs() {
            ..5_000_000_000 => 1_000_000_000,
            5_000_000_000..5_000_000_000_000 => 1_000_000,
            5_000_000_000_000..5_000_000_000_000_000 => 1_000,
            _ => 1,
        };
        time.checked_mul(self.nanos.unwrap_or_else(by_size))
    }
}

impl Default for Precision {
    fn default() -> Self {
        Self { nanos: Some(1) }
    }
}

impl FromStr for Precision {
    type Err = &'static str;

    /// As InfluxDB 1, 2 and 3 name them.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let nanos = match name {
            "" | "n" | "ns" | "nanosecond" => 1,
            "u" | "µ" | "us" | "microsecond" => 1_000,
            "ms" | "millisecond" => 1_000_000,
            "s" | "second" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            "auto" => return Ok(Self::AUTO),
            _ => return Err("the precisions are ns, us, ms, s, m, h and auto"),
        };
        Ok(Self { nanos: Some(nanos) })
    }
}
