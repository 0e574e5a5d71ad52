//! Sizes, addresses and time zones, as people write them in a flag.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use grainlog_types::Zone;

const UNITS: [&str; 4] = ["k", "m", "g", "t"];

/// `500MB` counts in thousands, and `4GiB` or `4G` in 1,024s.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = UNITS.iter().zip(1..).find_map(|(prefix, power)| match unit.trim().strip_prefix(prefix)? {
        "" | "ib" => Some(1024f64.powi(power)),
        "b" => Some(1000f64.powi(power)),
        _ => None,
    });
    let bytes = scale.zip(number.trim().parse::<f64>().ok()).map(|(scale, number)| (scale * number) as u64);
    bytes.filter(|bytes| *bytes > 0).ok_or_else(|| "write a number and a unit, as in 500MB or 4GiB".to_owned())
}

/// Whether a port is open, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listening {
    /// `HOST:PORT`. Of a name with several addresses, the first counts.
    On(SocketAddr),
    /// `off`.
    Off,
}

impl Listening {
    /// `None` if it is off.
    pub fn address(self) -> Option<SocketAddr> {
        match self {
            Self::On(address) => Some(address),
            Self::Off => None,
        }
    }
}

impl FromStr for Listening {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("off") {
            return Ok(Self::Off);
        }
        let advise = |error| format!("{error}. Write HOST:PORT, as in 127.0.0.1:9000, or off");
        text.to_socket_addrs().map_err(advise)?.next().map(Self::On).ok_or_else(|| "the host has no address".to_owned())
    }
}

impl fmt::Display for Listening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::On(address) => address.fmt(f),
            Self::Off => f.write_str("off"),
        }
    }
}

/// A name such as `Europe/Berlin`, in any letter case.
pub fn parse_zone(name: &str) -> Result<Zone, &'static str> {
    let found = chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
    found.ok_or("it is not the name of a time zone, such as UTC, Europe/Berlin or America/New_York")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_its_unit() {
        let sizes = ["4GiB", "4g", " 1.5 kib", "500MB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [4 << 30, 4 << 30, 1536, 500_000_000]);
        assert!(["", "4", "0GB", "-1GB", "4 gigs", "GB", "1,5GB"].iter().all(|text| parse_size(text).is_err()));
    }
}
