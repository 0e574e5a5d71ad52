//! Window functions must give what their definitions do, row by row.

use fastrand::Rng;

use crate::harness::Fixture;

#[derive(Clone, Copy)]
struct Row {
    id: i64,
    group: i64,
    key: Option<i64>,
    value: Option<i64>,
}

fn text(value: Option<i64>, null: &str) -> String {
    value.map_or(null.to_owned(), |value| value.to_string())
}

/// `None` is UNBOUNDED.
fn bound(offset: Option<i64>, unbounded: &str) -> String {
    match offset {
        None => format!("UNBOUNDED {unbounded}"),
        Some(0) => "CURRENT ROW".to_owned(),
        Some(offset) => format!("{} {}", offset.abs(), if offset < 0 { "PRECEDING" } else { "FOLLOWING" }),
    }
}

#[test]
fn every_frame_holds_the_rows_that_its_bounds_name() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let mut sometimes = |range| Some(random.i64(range)).filter(|_| random.u8(..5) > 0);
        let mut rows: Vec<_> =
            (0..25).map(|id| Row { id, group: id % 2, key: sometimes(-4..5), value: sometimes(0..100) }).collect();
        let (start, end) = (sometimes(-3..4), sometimes(-3..4));
        let (start, end) = start.zip(end).map_or((start, end), |(a, b)| (Some(a.min(b)), Some(a.max(b))));
        let (by_rows, descends, nulls_first) = (random.bool(), random.bool(), random.bool());
        let listed = rows
            .iter()
            .map(|row| format!("({}, {}, {}, {})", row.id, row.group, text(row.key, "NULL"), text(row.value, "NULL")));
        let mut fixture = Fixture::with(&[
            "CREATE TABLE t (id UInt8, g UInt8, k Nullable(Int8), v Nullable(UInt8)) ORDER BY id",
            &format!("INSERT INTO t VALUES {}", listed.collect::<Vec<_>>().join(", ")),
        ]);
        let sql = format!(
            "SELECT id, count() OVER w, sum(v) OVER w, sum(v / 1) OVER w, min(v) OVER w, nth_value(v, 2) OVER w,
                rank() OVER w, dense_rank() OVER w, ntile(5) OVER w
             FROM t WINDOW w AS (PARTITION BY g ORDER BY k {} NULLS {} {} BETWEEN {} AND {})",
            if descends { "DESC" } else { "ASC" },
            if nulls_first { "FIRST" } else { "LAST" },
            if by_rows { "ROWS" } else { "RANGE" },
            bound(start, "PRECEDING"),
            bound(end, "FOLLOWING"),
        );

        let place =
            |row: &Row| row.key.map_or(if nulls_first { -99 } else { 99 }, |key| if descends { -key } else { key });
        rows.sort_by_key(|row| (row.group, place(row)));
        let mut expected = Vec::new();
        for partition in rows.chunk_by(|a, b| a.group == b.group) {
            let tiles = (0..5).flat_map(|tile| std::iter::repeat_n(tile + 1, (partition.len() + 4 - tile) / 5));
            for ((at, row), tile) in (0..).zip(partition).zip(tiles) {
                let reach = |offset: i64| if by_rows || row.key.is_some() { offset } else { 0 };
                let in_frame = (0..).zip(partition).filter(|(other_at, other)| {
                    let distance = if by_rows { other_at - at } else { place(other) - place(row) };
                    start.is_none_or(|start| distance >= reach(start)) && end.is_none_or(|end| distance <= reach(end))
                });
                let frame: Vec<_> = in_frame.map(|(_, row)| row.value).collect();
                let sum = frame.iter().flatten().copied().reduce(|a, b| a + b);
                let mut earlier: Vec<_> = partition.iter().map(place).filter(|other| *other < place(row)).collect();
                let rank = earlier.len() + 1;
                earlier.dedup();
                let values = [sum, sum, frame.iter().flatten().copied().min(), frame.get(1).copied().flatten()];
                let values = values.map(|value| text(value, "\\N")).join("\t");
                expected.push(format!("{}\t{}\t{values}\t{rank}\t{}\t{tile}", row.id, frame.len(), earlier.len() + 1));
            }
        }
        assert_eq!(fixture.run(&sql), expected, "seed {seed}: {sql}");
    }
}
