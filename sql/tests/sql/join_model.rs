//! Random joins of every kind against nested loops. Constants and one-sided conditions are those that a plan may move.

use fastrand::Rng;

use crate::harness::Fixture;

const TABLES: [&str; 3] = ["a", "b", "c"];
/// `id` counts from 1, so 0 shows a side with no match. Only `n` is Nullable.
const COLUMNS: [&str; 3] = ["id", "k", "n"];
const DEFAULTS: Cells = [Some(0), Some(0), None];

type Cells = [Option<u8>; 3];
/// The cells of each table that has been joined.
type Row = Vec<Cells>;
/// `None` is NULL.
type ColumnTest = dyn Fn(&Row) -> Option<bool>;

/// Each kind's SQL, whether it keeps the unmatched rows of the left and of the right side, and which pairs it gives.
const KINDS: [(&str, [bool; 2], Pairs); 11] = [
    ("CROSS", [false, false], Pairs::All),
    ("INNER", [false, false], Pairs::All),
    ("LEFT", [true, false], Pairs::All),
    ("RIGHT", [false, true], Pairs::All),
    ("FULL", [true, true], Pairs::All),
    ("LEFT SEMI", [false, false], Pairs::FirstForLeft),
    ("RIGHT SEMI", [false, false], Pairs::FirstForRight),
    ("LEFT ANY", [true, false], Pairs::FirstForLeft),
    ("RIGHT ANY", [false, true], Pairs::FirstForRight),
    ("LEFT ANTI", [true, false], Pairs::None),
    ("RIGHT ANTI", [false, true], Pairs::None),
];

const CONSTANTS: [(&str, Option<bool>); 8] = [
    ("1", Some(true)),
    ("'prod' = 'prod'", Some(true)),
    ("0", Some(false)),
    ("1 = 0", Some(false)),
    ("1 IN (2, 3)", Some(false)),
    ("(SELECT 1) = 2", Some(false)),
    ("NULL", None),
    ("1 = NULL", None),
];

#[derive(Clone, Copy, PartialEq)]
enum Pairs {
    All,
    FirstForLeft,
    FirstForRight,
    None,
}

/// One condition, as SQL and as a function.
struct Condition {
    sql: String,
    holds: Box<ColumnTest>,
}

impl Condition {
    fn new(sql: String, holds: impl Fn(&Row) -> Option<bool> + 'static) -> Self {
        Self { sql, holds: Box::new(holds) }
    }

    fn equality([(left, x), (right, y)]: [(usize, usize); 2]) -> Self {
        let sql = format!("{}.{} = {}.{}", TABLES[left], COLUMNS[x], TABLES[right], COLUMNS[y]);
        Self::new(sql, move |row| Some(row[left][x]? == row[right][y]?))
    }

    /// It reads only the first so many tables.
    fn random(random: &mut Rng, tables: usize) -> Self {
        let [(table, column), other] = [(); 2].map(|()| (random.usize(..tables), random.usize(1..3)));
        let (name, value) = (format!("{}.{}", TABLES[table], COLUMNS[column]), random.u8(..3));
        match random.u8(..10) {
            0..3 => {
                let (sql, truth) = CONSTANTS[random.usize(..CONSTANTS.len())];
                Self::new(sql.to_owned(), move |_| truth)
            }
            3 => Self::new(format!("{name} = {value}"), move |row| Some(row[table][column]? == value)),
            4 => Self::new(format!("{name} != {value}"), move |row| Some(row[table][column]? != value)),
            5 => Self::new(format!("{name} IS NULL"), move |row| Some(row[table][column].is_none())),
            6 => Self::equality([(table, column), other]),
            7 => {
                let Self { sql, holds } = Self::random(random, tables);
                Self::new(format!("NOT ({sql})"), move |row| holds(row).map(|truth| !truth))
            }
            _ => Self::random(random, tables).joined(random.bool(), Self::random(random, tables)),
        }
    }

    fn joined(self, is_or: bool, other: Self) -> Self {
        let sql = format!("(({}) {} ({}))", self.sql, if is_or { "OR" } else { "AND" }, other.sql);
        Self::new(sql, move |row| {
            let sides = [(self.holds)(row), (other.holds)(row)];
            if sides.contains(&Some(is_or)) { Some(is_or) } else { sides[0].and(sides[1]) }
        })
    }
}

fn join(left: &[Row], right: &[Cells], width: usize, keeps: [bool; 2], pairs: Pairs, on: &Condition) -> Vec<Row> {
    let (mut rows, mut left_matched, mut right_matched) =
        (Vec::new(), vec![false; left.len()], vec![false; right.len()]);
    for (left_row, left_matched) in left.iter().zip(&mut left_matched) {
        for (cells, right_matched) in right.iter().zip(&mut right_matched) {
            let row = [&left_row[..], &[*cells]].concat();
            if (on.holds)(&row) != Some(true) {
                continue;
            }
            let is_given = match pairs {
                Pairs::All => true,
                Pairs::FirstForLeft => !*left_matched,
                Pairs::FirstForRight => !*right_matched,
                Pairs::None => false,
            };
            rows.extend(is_given.then_some(row));
            (*left_matched, *right_matched) = (true, true);
        }
    }
    let lone_left = left.iter().zip(left_matched).filter(|(_, matched)| keeps[0] && !matched);
    rows.extend(lone_left.map(|(row, _)| [&row[..], &[DEFAULTS]].concat()));
    let lone_right = right.iter().zip(right_matched).filter(|(_, matched)| keeps[1] && !matched);
    rows.extend(lone_right.map(|(cells, _)| [vec![DEFAULTS; width], vec![*cells]].concat()));
    rows
}

fn text(cells: &[Option<u8>], null: &str, separator: &str) -> String {
    cells.iter().map(|cell| cell.map_or(null.to_owned(), |value| value.to_string())).collect::<Vec<_>>().join(separator)
}

fn random_table(random: &mut Rng, fixture: &mut Fixture, name: &str) -> Vec<Cells> {
    fixture.run(&format!(
        "CREATE TABLE {name} (id UInt8, k UInt8, n Nullable(UInt8)) ORDER BY id SETTINGS index_granularity = 2"
    ));
    let rows: Vec<_> = (1..random.u8(2..8))
        .map(|id| [Some(id), Some(random.u8(..4)), Some(random.u8(..4)).filter(|n| *n < 3)])
        .collect();
    let values: String = rows.iter().map(|cells| format!("({}),", text(cells, "NULL", ","))).collect();
    fixture.run(&format!("INSERT INTO {name} VALUES {values}"));
    rows
}

/// What follows FROM, how many tables it has, and its rows.
fn random_joins(random: &mut Rng, tables: &[Vec<Cells>]) -> (String, usize, Vec<Row>) {
    let (mut sql, count) = (TABLES[0].to_owned(), random.usize(2..=3));
    let mut rows: Vec<Row> = tables[0].iter().map(|cells| vec![*cells]).collect();
    for table in 1..count {
        // The rows of an earlier join have no order, so none of them is the first match.
        let kinds = KINDS.iter().filter(|(.., pairs)| table == 1 || *pairs != Pairs::FirstForRight);
        let (kind, keeps, pairs) = *random.choice(kinds.collect::<Vec<_>>()).unwrap();
        let key = Condition::equality([random.usize(..table), table].map(|table| (table, random.usize(1..3))));
        let on = match random.u8(..4) {
            _ if kind == "CROSS" => Condition::new(String::new(), |_| Some(true)),
            0 => key,
            1 => Condition::random(random, table + 1),
            _ => key.joined(false, Condition::random(random, table + 1)),
        };
        sql += &format!(" {kind} JOIN {}{}{}", TABLES[table], if on.sql.is_empty() { "" } else { " ON " }, on.sql);
        rows = join(&rows, &tables[table], table, keeps, pairs, &on);
    }
    (sql, count, rows)
}

#[test]
fn every_kind_of_join_gives_the_rows_of_nested_loops() {
    let mut rows_compared = 0;
    for seed in 0..6 {
        let (random, mut fixture) = (&mut Rng::with_seed(seed), Fixture::new());
        let tables = TABLES.map(|name| random_table(random, &mut fixture, name));
        for _ in 0..200 {
            let (from, count, rows) = random_joins(random, &tables);
            let filter = Condition::random(random, count);
            let passing = rows.iter().filter(|row| (filter.holds)(row) == Some(true));
            let mut expected: Vec<_> = passing.map(|row| text(&row.concat(), "\\N", "\t")).collect();
            let names = TABLES[..count].iter().flat_map(|table| COLUMNS.map(|column| format!("{table}.{column}")));
            let sql = format!(
                "SELECT {} FROM {from} WHERE {} SETTINGS use_join_cardinality = {}, enable_join_runtime_filters = {}",
                names.collect::<Vec<_>>().join(", "),
                filter.sql,
                random.bool(),
                random.bool(),
            );
            let mut got = fixture.run(&sql);
            got.sort();
            expected.sort();
            assert_eq!(got, expected, "seed {seed}: {sql}");
            rows_compared += got.len();
        }
    }
    assert!(rows_compared > 1000, "only {rows_compared} rows");
}
