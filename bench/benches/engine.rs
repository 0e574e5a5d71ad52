//! What do a flush, a filter and a top-K cost in the engine, with no SQL and no socket?
//!
//! The table holds the sample shop's time, service, latency and message, sorted by time. Reads run on one thread, over
//! one part of a million rows, each with the indexes off and on.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array};
use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use grainlog_engine::{
    Batch, ColumnRole, DEFAULT_DATABASE, Engine, IndexKind, ReadOptions, ReadRequest, SortKey, Table, TableSchema,
};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};
use grainlog_sample::Generator;
use grainlog_types::{Block, ColumnType, StringColumn};
use tempfile::TempDir;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH_ROWS: usize = 100_000;
const READ_BATCHES: usize = 10;

/// The fields are dropped in order, so the folder goes last.
struct Logs {
    table: Arc<Table>,
    /// The time, the service, the latency and the message.
    columns: [ColumnId; 4],
    _engine: Arc<Engine>,
    _folder: TempDir,
}

impl Logs {
    fn new() -> Self {
        let mut schema = TableSchema::default();
        let columns = [
            ("ts", ColumnType::DateTime64(9, None)),
            ("service", ColumnType::LowCardinality(Box::new(ColumnType::String))),
            ("latency_ms", ColumnType::Float64),
            ("message", ColumnType::String),
        ]
        .map(|(name, ty)| schema.add_column(name, ty, ColumnRole::Plain, vec![IndexKind::Automatic]));
        schema.order_by = vec![columns[0]];
        let folder = TempDir::new().expect("a temporary folder");
        let engine = Engine::open(folder.path()).expect("an empty folder opens");
        let table = engine.create_table(DEFAULT_DATABASE, "logs", schema).expect("a valid schema");
        Self { table, columns, _engine: engine, _folder: folder }
    }

    fn write(&self, block: Block) {
        let ticket = self.table.append(&[Batch::dense(self.columns.into(), block)]).expect("an append");
        self.table.commit(ticket).expect("a commit");
    }

    fn count_rows(&self, request: &ReadRequest) -> usize {
        let reader = self.table.snapshot().read(request.clone(), Vec::new(), Arc::default()).expect("a valid request");
        reader.map(|block| block.expect("a read").rows).sum()
    }
}

fn blocks(count: usize) -> impl Iterator<Item = Block> {
    let mut generator = Generator::new((count * BATCH_ROWS) as u64, 1, 1_800_000_000);
    (0..count).map(move |_| {
        let events: Vec<_> = std::iter::from_fn(|| generator.next_event().cloned()).take(BATCH_ROWS).collect();
        let columns: [ArrayRef; 4] = [
            Arc::new(Int64Array::from_iter_values(events.iter().map(|event| event.time))),
            Arc::new(StringColumn::from_iter_values(events.iter().map(|event| event.service))),
            Arc::new(Float64Array::from_iter_values(events.iter().map(|event| event.latency_micros as f64 / 1000.0))),
            Arc::new(StringColumn::from_iter_values(events.iter().map(|event| &event.message))),
        ];
        Block::new(columns.into())
    })
}

fn flush(criterion: &mut Criterion) {
    let block = blocks(1).next().expect("one block");
    let unflushed = || {
        let logs = Logs::new();
        logs.write(block.clone());
        logs
    };
    let mut group = criterion.benchmark_group("engine");
    group.throughput(Throughput::Elements(BATCH_ROWS as u64)).sample_size(10).bench_function("flush", |bencher| {
        bencher.iter_batched_ref(unflushed, |logs| logs.table.flush().expect("a flush"), BatchSize::PerIteration);
    });
}

fn read(criterion: &mut Criterion) {
    let logs = Logs::new();
    for block in blocks(READ_BATCHES) {
        logs.write(block);
        logs.table.flush().expect("a flush");
    }
    logs.table.optimize().expect("a merge");

    let [time, service, latency, message] = logs.columns;
    let text =
        |pattern: Result<Pattern, _>| Predicate::Column(message, ColumnTest::Text(pattern.expect("a valid pattern")));
    let payments =
        Predicate::Column(service, ColumnTest::Compare(Comparison::Equal, Literal::Bytes(b"payments".into())));
    let slow = Predicate::Column(latency, ColumnTest::Compare(Comparison::Greater, Literal::Int(10_000)));
    let mut group = criterion.benchmark_group("engine");
    for (name, predicate, top_by) in [
        ("filter_token", text(Pattern::token("deadlock", false)), None),
        ("filter_substring", text(Pattern::like("%timed out%", true)), None),
        ("filter_two_columns", Predicate::And(vec![payments, slow]), None),
        ("top_k_newest", Predicate::Constant(Some(true)), Some(time)),
        ("top_k_newest_with_token", text(Pattern::token("refused", false)), Some(time)),
        ("top_k_slowest", Predicate::Constant(Some(true)), Some(latency)),
    ] {
        for (label, is_on) in [("indexes_off", false), ("indexes_on", true)] {
            let options = ReadOptions {
                max_threads: 1,
                use_skip_indexes: is_on,
                use_skip_indexes_for_top_k: is_on,
                use_top_k_dynamic_filtering: is_on,
                ..ReadOptions::default()
            };
            // A filter only counts its rows, and a top-K fetches every column of its hundred.
            let request = ReadRequest {
                entries: Vec::new(),
                columns: top_by.map_or(Vec::new(), |_| logs.columns.into()),
                predicate: predicate.clone(),
                order: Vec::from_iter(top_by.map(|column| SortKey { column, descending: true, nulls_first: false })),
                offset: 0,
                limit: top_by.map(|_| 100),
                options,
            };
            group.bench_function(BenchmarkId::new(name, label), |bencher| bencher.iter(|| logs.count_rows(&request)));
        }
    }
}

criterion_group!(benches, flush, read);
criterion_main!(benches);
