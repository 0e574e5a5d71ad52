//! Writes generated JSON logs with thousands of keys to standard output, for `bench/wide`.

use std::error::Error;
use std::io::{BufWriter, Write};

use grainlog_sample::WideGenerator;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rows, seed, end_seconds] = &arguments[..] else {
        return Err("usage: write_wide_logs ROWS SEED END_SECONDS".into());
    };
    let mut generator = WideGenerator::new(rows.parse()?, seed.parse()?, end_seconds.parse()?);
    let mut out = BufWriter::with_capacity(1 << 20, std::io::stdout().lock());
    while generator.write_row(&mut out)? {}
    Ok(out.flush()?)
}
