//! A query that outgrows its memory goes to disk, and gives what it would have given in memory.

use fastrand::Rng;
use grainlog_types::ErrorCode;

use crate::harness::{Fixture, pick, run_in};

const LITTLE_MEMORY: &str = "SETTINGS max_memory_usage = '512Ki'";

fn logs() -> Fixture {
    Fixture::with(&[
        "CREATE TABLE t (n UInt32, few UInt8, id String, maybe Nullable(Int32), f Float64, tags Array(String))
         ORDER BY few SETTINGS index_granularity = 32",
        "INSERT INTO t SELECT number, number % 3, concat('request ', toString(cityHash64(number % 9000))),
            if(number % 5 = 0, NULL, toInt32(intHash64(number) % 7000) - 3000),
            multiIf(number % 97 = 0, nan, number % 89 = 0, -0.0, toFloat64(number % 6000)),
            [toString(number % 4000), if(number % 500 = 0, repeat('x', 9000), '')]
         FROM numbers(12000)",
        "SYSTEM FLUSH TABLE t",
    ])
}

/// Returns whether it spilled.
#[track_caller]
fn agrees(fixture: &mut Fixture, sql: &str, threads: usize) -> bool {
    let (in_memory, written) = (fixture.run(sql), fixture.database.spilled_bytes().1);
    let on_disk = fixture.run(&format!("{sql} {LITTLE_MEMORY}, max_threads = {threads}"));
    let difference = in_memory.iter().zip(&on_disk).position(|(a, b)| a != b);
    assert_eq!(difference.map(|row| (row, &in_memory[row], &on_disk[row])), None, "{sql}");
    assert!(in_memory.len() == on_disk.len() && !in_memory.is_empty(), "{sql}");
    fixture.database.spilled_bytes().1 > written
}

#[test]
fn each_step_that_spills_gives_the_same_rows_in_the_same_order() {
    let mut fixture = logs();
    for sql in [
        "SELECT id, count(), min(f), max(f), avg(maybe) FROM t GROUP BY id ORDER BY count() DESC, id LIMIT 300",
        "SELECT id, few, sum(n), max(id), any(n), argMax(tags, f), groupArray(n) FROM t GROUP BY id, few ORDER BY id, few",
        "SELECT f + 0, tags, quantileExact(n), topK(2)(few) FROM t GROUP BY f + 0, tags ORDER BY 3, 1, 2",
        "SELECT uniqExact(id), uniqExact(n, few), sum(DISTINCT maybe), count(), uniqExactIf(f, few = 1) FROM t",
        "SELECT few, uniqExact(id), min(n), avg(DISTINCT maybe), groupArray(3)(n) FROM t GROUP BY few ORDER BY few",
        "SELECT DISTINCT id, few FROM t",
        "SELECT DISTINCT f, tags FROM t ORDER BY reverse(id), n",
        "SELECT id FROM t UNION DISTINCT SELECT concat(id, '!') FROM t",
        "SELECT * FROM t ORDER BY reverse(id) DESC",
        "SELECT n, tags FROM t ORDER BY f + 0 DESC NULLS FIRST, tags LIMIT 20 OFFSET 11000",
        "SELECT * FROM t ORDER BY maybe DESC, id",
        "SELECT n FROM t ORDER BY id LIMIT 3000 OFFSET 8000",
        "SELECT n, row_number() OVER (ORDER BY id), count() OVER (), lag(tags) OVER (ORDER BY n) FROM t",
    ] {
        for threads in [1, 4] {
            assert!(agrees(&mut fixture, sql, threads), "{sql} has not spilled");
        }
    }
    assert_eq!(fixture.database.spilled_bytes().0, 0);
}

#[test]
fn random_windows_give_the_same_values_from_disk() {
    let (mut fixture, random) = (logs(), &mut Rng::with_seed(1));
    let mut spilled = 0;
    for _ in 0..12 {
        let function = pick(random, &["sum(n)", "min(id)", "count(maybe)", "rank()", "ntile(7)", "leadInFrame(id, 3)"]);
        let partition = pick(random, &["", "PARTITION BY few", "PARTITION BY id"]);
        let order = pick(random, &["maybe", "maybe DESC NULLS FIRST", "n"]);
        let frame = pick(
            random,
            &["", "ROWS BETWEEN 5 PRECEDING AND 700 FOLLOWING", "RANGE BETWEEN 40 PRECEDING AND 2 PRECEDING"],
        );
        let sql = format!("SELECT n, tags, {function} OVER ({partition} ORDER BY {order} {frame}) FROM t");
        spilled += usize::from(agrees(&mut fixture, &sql, 1));
    }
    assert_eq!(spilled, 12);
}

#[test]
fn many_calls_on_one_window_spill_together() {
    let sums: Vec<_> = (0..20).map(|more| format!("sum(n + {more}) OVER ()")).collect();
    assert!(agrees(&mut logs(), &format!("SELECT {} FROM t LIMIT 3", sums.join(", ")), 1));
}

#[test]
fn spilling_stops_at_its_cap_and_leaves_nothing_behind() {
    let mut fixture = Fixture::new();
    let files = |fixture: &Fixture| std::fs::read_dir(fixture.database.engine().scratch_folder()).unwrap().count();
    let before = files(&fixture);
    fixture.database.limit_spill(2 << 20);
    for sql in [
        "SELECT count() FROM numbers() GROUP BY number",
        "SELECT uniqExact(number) FROM numbers()",
        "SELECT count() FROM (SELECT DISTINCT number FROM numbers())",
        "SELECT number FROM numbers() ORDER BY -number",
        "SELECT rank() OVER (ORDER BY number) FROM numbers()",
    ] {
        let error = fixture.error(&format!("{sql} {LITTLE_MEMORY}"));
        assert!(error.code == ErrorCode::NotEnoughSpace && error.message.contains("--max-spill"), "{sql}: {error}");
        assert_eq!(fixture.database.spilled_bytes().0, 0, "{sql}");
    }
    assert_eq!(files(&fixture), before);
}

#[test]
fn a_step_that_repeats_a_large_value_gives_small_blocks() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (k UInt8, n UInt16, s String) ORDER BY n",
        "INSERT INTO t SELECT 1, number, if(number = 0, repeat('x', 900000), '') FROM numbers(200)",
    ]);
    for sql in [
        "SELECT e.s FROM t l JOIN (SELECT k, s FROM t WHERE n = 0) e ON l.k = e.k",
        "SELECT (SELECT max(s) FROM t) FROM t",
        "SELECT repeat('x', 900000 + n) FROM t",
        "SELECT max(s) OVER () FROM t",
        "SELECT nth_value(s, 1) OVER (ORDER BY n) FROM t",
        "SELECT s, arrayJoin(splitByChar(',', repeat(',', 199))) FROM t WHERE n = 0",
        "SELECT repeat('x', 900000 + n) AS large FROM t ORDER BY -n",
        "SELECT repeat('x', 900000 + n) AS large, count() FROM t GROUP BY large, n + 0.5",
    ] {
        let rows = fixture.rows(&format!("{sql} SETTINGS max_memory_usage = '64Mi'"));
        let sizes: Vec<_> = rows.map(|block| block.unwrap_or_else(|error| panic!("{sql}: {error}")).rows).collect();
        assert!(sizes.iter().sum::<usize>() == 200 && sizes.iter().all(|rows| *rows < 10), "{sql}: {sizes:?}");
    }
}

#[test]
fn heavy_queries_at_once_all_finish_within_the_limit() {
    let fixture = logs();
    fixture.database.limit_query_memory(1 << 20);
    let sql = "SELECT count(), max(rows) FROM (SELECT id, count() AS rows FROM t GROUP BY id)";
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let mut session = fixture.database.session("").unwrap();
            scope.spawn(move || assert_eq!(run_in(&mut session, sql), ["9000\t2"]));
        }
    });
}
