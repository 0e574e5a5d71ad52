//! IPv4 and IPv6 addresses as text.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

/// Four numbers with dots between them. As in ClickHouse, zeros may lead a number, which is still decimal.
pub fn parse_ipv4(text: &str) -> Option<Ipv4Addr> {
    let (mut numbers, mut octets) = (text.split('.'), [0; 4]);
    for octet in &mut octets {
        *octet = numbers.next().filter(|digits| !digits.starts_with('+'))?.parse().ok()?;
    }
    numbers.next().is_none().then_some(octets.into())
}

/// An IPv6 address, or an IPv4 address as its place within them: `::ffff:10.0.0.1`.
pub fn parse_ipv6(text: &str) -> Option<Ipv6Addr> {
    match text.rsplit_once(':') {
        None => Some(parse_ipv4(text)?.to_ipv6_mapped()),
        Some((start, end)) => text.parse().ok().or_else(|| format!("{start}:{}", parse_ipv4(end)?).parse().ok()),
    }
}

/// The short form of RFC 5952. As in ClickHouse, an address of 17 to 32 bits also ends as an IPv4 address does.
pub fn write_ipv6(address: Ipv6Addr, out: &mut Vec<u8>) {
    _ = match u32::try_from(address.to_bits()) {
        Ok(bits @ 0x10000..) => write!(out, "::{}", Ipv4Addr::from_bits(bits)),
        _ => write!(out, "{address}"),
    };
}
