//! What does a line cost on one core, from its bytes to columns? Nothing is stored.
//!
//! The lines are the sample shop's: about 220 bytes, with three tags, six fields and a timestamp.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use grainlog_ingest::line_protocol::Parser;
use grainlog_ingest::memory::Memory;
use grainlog_ingest::{Row, RowWriter};
use grainlog_sample::Generator;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: u64 = 100_000;
/// The server's sizes for a lone sender.
const READ_BYTES: usize = 256 << 10;
const BATCH_BYTES: usize = 2 << 20;

fn for_each_row(mut lines: &[u8], mut visit: impl FnMut(Row<'_>)) {
    let mut parser = Parser::default();
    while parser.read_from(&mut lines, READ_BYTES).expect("a slice reads") > 0 {
        while let Some(line) = parser.next_line() {
            visit(line.expect("the sample has no bad line"));
        }
    }
}

fn line_protocol(criterion: &mut Criterion) {
    let mut lines = Vec::new();
    Generator::new(ROWS, 1, 1_800_000_000).write_lines(&mut lines, usize::MAX);
    let mut group = criterion.benchmark_group("line_protocol");
    group.throughput(Throughput::Elements(ROWS));
    group.bench_function("parse", |bencher| bencher.iter(|| for_each_row(&lines, |row| _ = black_box(row))));
    group.bench_function("parse_to_columns", |bencher| {
        let mut writer = RowWriter::new(Memory::default());
        bencher.iter(|| {
            for_each_row(&lines, |row| {
                writer.write(&row).expect("memory takes every row");
                if writer.pending_bytes() >= BATCH_BYTES {
                    writer.flush().expect("memory takes every row");
                    writer.catalog().tables.values_mut().for_each(|table| table.batches.clear());
                }
            });
        });
    });
}

criterion_group!(benches, line_protocol);
criterion_main!(benches);
