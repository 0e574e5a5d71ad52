//! Large rows take a small multiple of their size, and many of them no more than a few do.
//!
//! This is a program of its own, since it counts every allocation of the process.

// Helpers fail a test by panicking, just as the tests themselves do.
#![allow(clippy::unwrap_used)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use grainlog_engine::{
    Batch, ColumnRole, DEFAULT_DATABASE, Engine, IndexKind, ReadOptions, ReadRequest, Table, TableSchema,
};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};
use grainlog_types::{Block, ColumnType, StringColumn};
use parking_lot::Mutex;
use tempfile::TempDir;

const MIB: usize = 1 << 20;
const ID: ColumnId = ColumnId(1);
const TEXT: ColumnId = ColumnId(2);

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static ONE_TEST_AT_A_TIME: Mutex<()> = Mutex::new(());

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller makes the same promises that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The most memory that `work` adds at any moment. Capacity counts, whether or not it is ever touched.
fn peak_of(work: impl FnOnce()) -> usize {
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    work();
    PEAK.load(Relaxed) - before
}

fn create(folder: &TempDir, indexes: &[IndexKind], order_by: &[ColumnId]) -> Arc<Table> {
    let mut schema = TableSchema::default();
    schema.add_column("id", ColumnType::Int64, ColumnRole::Plain, Vec::new());
    schema.add_column("text", ColumnType::String, ColumnRole::Plain, indexes.to_vec());
    schema.order_by = order_by.to_vec();
    Engine::open(folder.path()).unwrap().create_table(DEFAULT_DATABASE, "t", schema).unwrap()
}

fn batch(rows: &[(i64, &str)]) -> [Batch; 1] {
    let ids = Int64Array::from_iter_values(rows.iter().map(|row| row.0));
    let texts = StringColumn::from_iter_values(rows.iter().map(|row| row.1));
    [Batch::dense(vec![ID, TEXT], Block::new(vec![Arc::new(ids), Arc::new(texts)]))]
}

fn ids_where(table: &Table, predicate: Predicate) -> Vec<i64> {
    let options = ReadOptions::default();
    let request = ReadRequest { options, ..ReadRequest::new(vec![ID], predicate) };
    let blocks = table.snapshot().read(request, Vec::new(), Arc::default()).unwrap().map(Result::unwrap);
    let mut ids: Vec<_> =
        blocks.flat_map(|block| block.columns[0].as_primitive::<Int64Type>().values().to_vec()).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn a_huge_row_takes_a_small_multiple_of_its_size_and_is_found() {
    let _alone = ONE_TEST_AT_A_TIME.lock();
    let random = &mut fastrand::Rng::with_seed(1);
    let every_index =
        [IndexKind::Token, IndexKind::Set { max_values: 0 }, IndexKind::Bloom { false_positive_rate: 0.01 }];
    let mut noise = |bytes: usize, separator: &str, alphabet: &[u8]| {
        let token = |_| String::from_utf8((0..7).map(|_| alphabet[random.usize(..alphabet.len())]).collect()).unwrap();
        (0..bytes / (7 + separator.len())).map(token).collect::<Vec<_>>().join(separator)
    };
    let cases = [
        ("one word", "x".repeat(MIB), ID),
        ("one token with digits", noise(MIB, "", b"ghijklmn01234567"), ID),
        ("one token in the key", "x".repeat(5 * MIB), TEXT),
        ("many words", noise(5 * MIB, " ", b"ghijklmnopqrstuv"), ID),
        ("many numbers", noise(5 * MIB, " ", b"0123456789"), ID),
    ];
    for (what, text, key) in cases {
        let (folder, text) = (TempDir::new().unwrap(), format!("start {text}tail 4711"));
        let rows = [(1, "disk full"), (2, &text), (3, "start 42")];
        let (small, huge, mut reopened) = (batch(&rows[..1]), batch(&rows[1..]), None);
        let peak = peak_of(|| {
            let table = create(&folder, &every_index, &[key]);
            table.append(&small).and_then(|_| table.flush()).unwrap();
            table.commit(table.append(&huge).unwrap()).unwrap();
            drop(table);
            let table = Engine::open(folder.path()).unwrap().table(DEFAULT_DATABASE, "t").unwrap();
            table.optimize().unwrap();
            reopened = Some(table);
        });
        println!("{what}: {:.1} times the row", peak as f64 / text.len() as f64);
        assert!(peak < 12 * text.len() + 2 * MIB, "{what}");

        let (table, token) = (reopened.unwrap(), text.split(' ').nth(1).unwrap());
        let patterns = [token, "4711", "42", "start", "tail", "full"].map(|needle| Pattern::token(needle, false));
        let pieces =
            [Pattern::like("%tail 47%", false), Pattern::like("%TAIL%", true), Pattern::regex("ai[a-z] 4711$")];
        for pattern in patterns.into_iter().chain(pieces).map(Result::unwrap) {
            let expected = rows.iter().filter(|row| pattern.matches(row.1.as_bytes())).map(|row| row.0);
            let found = ids_where(&table, Predicate::Column(TEXT, ColumnTest::Text(pattern.clone())));
            assert_eq!(found, expected.collect::<Vec<_>>(), "{what}");
        }
        let equal = ColumnTest::Compare(Comparison::Equal, Literal::Bytes(text.clone().into()));
        assert_eq!(ids_where(&table, Predicate::Column(TEXT, equal)), [2], "{what}");
    }
}

/// Each part has one large row among many small ones, and the large ones sort together.
#[test]
fn merges_and_deletes_do_not_hold_all_the_large_rows_at_once() {
    const PARTS: i64 = 12;
    let _alone = ONE_TEST_AT_A_TIME.lock();
    let folder = TempDir::new().unwrap();
    let table = create(&folder, &[], &[ID]);
    for part in 0..PARTS {
        let large = format!("{part}{}", "x".repeat(15 * MIB));
        let small = (0..500).map(|row| (1000 + row, "small"));
        table.append(&batch(&small.chain([(part, &*large)]).collect::<Vec<_>>())).and_then(|_| table.flush()).unwrap();
    }
    let is_small = Predicate::Column(ID, ColumnTest::Compare(Comparison::GreaterOrEqual, Literal::Int(1000)));
    let peak = peak_of(|| {
        table.optimize().unwrap();
        table.delete(&table.schema(), ReadRequest::new(Vec::new(), is_small), Vec::new(), &Arc::default()).unwrap();
    });
    println!("{} MiB", peak / MIB);
    assert!(peak < 256 * MIB);
    assert_eq!(table.snapshot().parts().unwrap().len(), 1);
    assert_eq!(ids_where(&table, Predicate::Constant(Some(true))), Vec::from_iter(0..PARTS));
}
