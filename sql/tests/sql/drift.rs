//! Senders with no schema, whose keys are sparse and change their types.

use fastrand::Rng;
use grainlog_ingest::Records;
use grainlog_ingest::file::{Ending, Options, Stream};
use grainlog_sql::OpenWrite;

use crate::harness::{Fixture, pick};

fn open(fixture: &Fixture) -> OpenWrite {
    fixture.database.writer().open_request(Default::default(), "default", "test".into())
}

/// Returns how many rows were rejected.
fn hand(write: &mut OpenWrite, json_lines: &str) -> usize {
    let (mut stream, mut records) = (Stream::for_shipper(&Options::default()), Records::for_table("t"));
    stream.push(json_lines);
    stream.parse(Ending::End, &mut records).unwrap();
    records.hand_to(write, 1_775_552_400_000_000_000).unwrap().len()
}

fn finish(mut write: OpenWrite) {
    write.store().unwrap();
    write.commit().unwrap();
}

fn send(fixture: &Fixture, json_lines: &str) {
    let mut write = open(fixture);
    assert_eq!(hand(&mut write, json_lines), 0);
    finish(write);
}

#[test]
fn a_value_that_is_only_held_keeps_its_column_from_widening() {
    let mut fixture = Fixture::new();
    let mut write = open(&fixture);
    hand(&mut write, r#"{"id":9007199254740993,"n":1}"#);
    hand(&mut write, r#"{"id":0.5,"n":0.5}"#);
    finish(write);
    let rows = fixture.run("SELECT id, id_str, n FROM t ORDER BY _seq");
    assert_eq!(rows, ["9007199254740993\t\\N\t1", "\\N\t0.5\t0.5"]);
}

#[test]
fn a_value_that_another_senders_widening_would_change_is_kept_as_text() {
    let mut fixture = Fixture::new();
    let mut slow = open(&fixture);
    hand(&mut slow, "{\"n\":9007199254740993}\n{\"n\":2}\n{\"other\":1}\n");
    send(&fixture, r#"{"n":0.5}"#);
    hand(&mut slow, r#"{"n":1.5}"#);
    finish(slow);
    let rows = ["0.5\t\\N", "\\N\t9007199254740993", "2\t\\N", "\\N\t\\N", "1.5\t\\N"];
    assert_eq!(fixture.run("SELECT n, n_str FROM t ORDER BY _seq"), rows);
    assert_eq!(fixture.reopen().run("SELECT n, n_str FROM t ORDER BY _seq"), rows);
}

#[test]
fn a_request_that_widens_a_column_is_still_one_write() {
    let mut fixture = Fixture::new();
    let mut tries = [open(&fixture), open(&fixture)];
    for piece in [r#"{"n":1}"#, r#"{"n":0.5}"#] {
        tries.iter_mut().for_each(|write| _ = hand(write, piece));
    }
    for mut write in tries {
        write.store_once(7).unwrap();
        write.commit().unwrap();
    }
    assert_eq!(fixture.run("SELECT n FROM t ORDER BY _seq"), ["1", "0.5"]);
}

#[test]
fn expressions_see_sparse_keys_and_a_row_that_fails_takes_only_its_own() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (ts DateTime, d Int64 DEFAULT 7, by Nullable(Int64), q Nullable(Int64) MATERIALIZED intDiv(d, by)) ORDER BY ts",
    ]);
    let mut write = open(&fixture);
    let rows = [r#"{"a":1}"#, r#"{"by":0,"a":2,"b":2}"#, r#"{"by":2,"d":8,"c":3}"#, r#"{"by":0}"#, r#"{"by":1,"a":5}"#];
    assert_eq!(hand(&mut write, &rows.join("\n")), 2);
    finish(write);
    let rows = ["7\t\\N\t1\t\\N\t\\N", "8\t4\t\\N\t\\N\t3", "7\t7\t5\t\\N\t\\N"];
    assert_eq!(fixture.run("SELECT d, q, a, b, c FROM t ORDER BY _seq"), rows);
}

#[test]
fn a_key_with_no_negative_value_takes_integers_beyond_int64() {
    const KEYS: [&str; 4] = ["every", "rare", "of_pod", "constant"];
    let row = |n: u64| {
        let rare = if n.is_multiple_of(97) { format!(",\"rare\":{}", n * n) } else { String::new() };
        format!("{{\"every\":{},\"pod\":\"p{}\",\"of_pod\":{},\"constant\":7{rare}}}\n", n * 1000, n % 9, n % 9 * 7919)
    };
    let answers = |fixture: &mut Fixture| {
        let conditions = ["= 7", "< 9410", "> 15838", "IN (0, 7919, 9409, 3000)", "BETWEEN 5 AND 400000"];
        let queries = KEYS.iter().flat_map(|key| {
            let totals =
                conditions.map(|test| format!("SELECT count(), sum({key}) FROM t WHERE pod != '' AND {key} {test}"));
            totals.into_iter().chain([format!("SELECT {key} FROM t WHERE pod != '' ORDER BY {key} DESC LIMIT 5")])
        });
        queries.map(|sql| fixture.run(&sql)).collect::<Vec<_>>()
    };
    let all = |value: &str| format!("{{{}}}", KEYS.map(|key| format!("\"{key}\":{value}")).join(","));
    let mut fixture = Fixture::new();
    send(&fixture, &(0..3000).map(row).collect::<String>());
    let expected = answers(&mut fixture);
    let mut slow = open(&fixture);
    hand(&mut slow, &[all("-1"), all("2")].join("\n"));
    send(&fixture, &all("18446744073709551615"));
    finish(slow);
    for step in ["SELECT 1", "SYSTEM FLUSH TABLE t", "OPTIMIZE TABLE t FINAL"] {
        fixture.run(step);
        fixture = fixture.reopen();
        assert_eq!(answers(&mut fixture), expected, "after {step}");
        for key in KEYS {
            let later = fixture.run(&format!("SELECT {key}, {key}_str FROM t WHERE pod IS NULL ORDER BY _seq"));
            assert_eq!(later, ["18446744073709551615\t\\N", "\\N\t-1", "2\t\\N"], "after {step}");
        }
    }
}

const KEYS: [&str; 3] = ["a", "b", "c"];
/// As it is sent, and as its column and its sibling must read.
const VALUES: [(&str, &str); 7] = [
    ("5", "5\t\\N"),
    ("-70", "-70\t\\N"),
    ("0.25", "0.25\t\\N"),
    ("1e3", "1000\t\\N"),
    ("\"-\"", "\\N\t-"),
    ("\"10.50\"", "10.5\t10.50"),
    ("\"3\"", "3\t\\N"),
];

/// Some pieces of a request, with each row's key and what it must read. Each row's `id` is its place in `expected`.
fn pieces(random: &mut Rng, expected: &mut Vec<(&str, &str)>) -> Vec<String> {
    let piece = |_| {
        let key = pick(random, &KEYS);
        // A bare number is among them, as a key that has only had text stays text.
        let mut values = vec![VALUES[random.usize(..4)]];
        values.extend((0..random.usize(..3)).map(|_| VALUES[random.usize(..VALUES.len())]));
        random.shuffle(&mut values);
        let line = |(sent, read)| {
            expected.push((key, read));
            format!("{{\"id\":{},\"{key}\":{sent}}}\n", expected.len() - 1)
        };
        values.into_iter().map(line).collect()
    };
    (0..3).map(piece).collect()
}

#[test]
fn no_value_depends_on_how_senders_take_turns() {
    for seed in 0..24 {
        let (mut random, mut fixture, mut expected) = (Rng::with_seed(seed), Fixture::new(), Vec::new());
        let mut requests: Vec<_> = (0..5).map(|_| (open(&fixture), pieces(&mut random, &mut expected))).collect();
        if seed % 2 == 0 {
            std::thread::scope(|scope| {
                for (mut write, pieces) in requests.drain(..) {
                    scope.spawn(move || {
                        pieces.iter().for_each(|piece| _ = hand(&mut write, piece));
                        finish(write);
                    });
                }
            });
        }
        while !requests.is_empty() {
            let turn = random.usize(..requests.len());
            match requests[turn].1.pop() {
                Some(piece) => _ = hand(&mut requests[turn].0, &piece),
                None => finish(requests.swap_remove(turn).0),
            }
            if random.u8(..8) == 0 {
                fixture.database.engine().flush().unwrap();
            }
        }
        drop(requests);
        // Every column that the queries name then exists, and each has widened.
        send(&fixture, "{\"a\":0.5,\"b\":0.5,\"c\":0.5}\n{\"a\":\"x\",\"b\":\"x\",\"c\":\"x\"}\n");
        for _ in 0..2 {
            for key in KEYS {
                let rows = fixture.run(&format!("SELECT {key}, {key}_str FROM t WHERE id IS NOT NULL ORDER BY id"));
                let wanted = expected.iter().map(|(own, read)| if *own == key { *read } else { "\\N\t\\N" });
                assert_eq!(rows, Vec::from_iter(wanted), "seed {seed}, key {key}");
            }
            fixture = fixture.reopen();
        }
    }
}
