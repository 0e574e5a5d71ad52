//! A number of bytes, as people write it in a flag.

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
