//! An index or a setting never changes an answer: random awkward tables and requests against a plain scan.

use fastrand::Rng;
use grainlog_engine::{ColumnRole, IndexKind, ReadRequest, SortKey};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};
use grainlog_types::ColumnType;

use crate::model::{self, Model, Row, Value};

const FLOATS: [f64; 8] = [0.0, -0.0, 0.5, -2.25, 1e9, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
const CODES: [i64; 7] = [i64::MIN, -7, 0, 200, 404, 500, i64::MAX];
const TAGS: [&str; 5] = ["", "api", "api\0", "a-long-shared-prefix-1", "a-long-shared-prefix-2"];
/// `#` becomes digits and `@` hex digits.
const SHAPES: [&str; 16] = [
    "disk full on sda#",
    "Disk FULL",
    "req_id=@ took #ms",
    "échec de 10.0.#.# après # essais",
    "ÉCHEC à 300 \u{212a}",
    "pod x#k#p restarted",
    "session 0x@ face beef",
    "id 1234abcd-beef-0000-4a1b-0123456789a@1",
    "job deadbee1-face-4444-abcd-0123456789ab",
    "1234abcd-@-4444-abcd-0123456789ab",
    "key dGhl#IHF1aWNr+disk/IGJyb3duIGZveCBq@== full",
    "100% of #",
    "",
    "#",
    "timeout timeouts timeout",
    "a line so long that its bounds in a summary must be cut before the place where it differs: #",
];

pub(crate) fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn message(random: &mut Rng, shapes: &[&str]) -> String {
    let mut text = String::new();
    for character in pick(random, shapes).chars() {
        match character {
            '#' => text += &format!("{:0width$}", random.u8(..50), width = random.usize(1..4)),
            '@' => text += &format!("{:x}", random.u16(..)),
            other => text.push(other),
        }
    }
    text
}

/// Values come in stretches, so that whole granules qualify and whole granules do not.
fn rows(random: &mut Rng, count: usize, columns: usize) -> Vec<Row> {
    let (start, nulls) = (random.i64(-20..60), pick(random, &[0, 0, 15, 90]));
    let shapes = [(); 3].map(|()| pick(random, &SHAPES));
    let row = |number: usize| {
        let (time, stretch) = (start + number as i64 / 3 - random.i64(0..3), number / 20);
        let code = CODES[(stretch + usize::from(random.u8(..10) == 0)) % CODES.len()];
        let shape_count = 1 + stretch % 3;
        let values = [
            Value::Int(code),
            Value::Float(pick(random, &FLOATS)),
            Value::Text(message(random, &shapes[..shape_count])),
            Value::Int(random.i64(0..40)),
        ];
        let mut row = vec![Value::Int(time), Value::Text(pick(random, &TAGS).into())];
        row.extend(values.map(|value| if random.u8(..100) < nulls { Value::Null } else { value }));
        row.truncate(columns);
        row
    };
    (0..count).map(row).collect()
}

pub(crate) fn table(random: &mut Rng) -> Model {
    let (set, bloom) = (IndexKind::Set { max_values: 3 }, IndexKind::Bloom { false_positive_rate: 0.1 });
    let mut indexes = |token: bool| {
        let choices = [set, bloom, IndexKind::Automatic, if token { IndexKind::Token } else { set }];
        choices.into_iter().filter(|_| random.bool()).collect::<Vec<_>>()
    };
    let types = ["Int64", "String", "Nullable(Int64)", "Nullable(Float64)", "Nullable(String)"];
    let indexes = types.map(|ty| indexes(ty.contains("String")));
    let columns: Vec<_> = types.into_iter().zip(indexes.iter().map(Vec::as_slice)).collect();
    let order_by = pick(random, &[&[1][..], &[2, 1], &[], &[4, 5]]);
    let mut schema = model::schema(&columns, order_by, pick(random, &[1, 2, 7, 64]));
    schema.partition_by = pick(random, &[vec![], vec![], vec![ColumnId(2)], vec![ColumnId(3)]]);

    let mut model = Model::new(schema);
    for write in 0..6 {
        if write == 3 {
            let add = |schema: &mut grainlog_engine::TableSchema| {
                schema.add_column(
                    "late",
                    "Nullable(Int64)".parse().unwrap(),
                    ColumnRole::Plain,
                    vec![IndexKind::Automatic],
                );
            };
            model.table.alter(add).unwrap();
        }
        let count = pick(random, &[1, 9, 60, 300]);
        model.insert(rows(random, count, model.table.schema().columns.len()));
        match random.u8(..6) {
            0 | 1 => model.table.flush().unwrap(),
            2 | 3 => model.table.optimize().unwrap(),
            4 => model = model.reopen(|_| {}).unwrap(),
            _ => {}
        }
    }
    model
}

/// Cut from a real row, so that it matches some rows and nearly matches others.
fn pattern(random: &mut Rng, text: &str) -> Pattern {
    let characters: Vec<_> = text.chars().collect();
    let start = random.usize(..=characters.len()) * usize::from(random.u8(..4) > 0);
    let mut piece: String = characters[start..].iter().take(random.usize(1..80).min(random.usize(1..200))).collect();
    let tokens: Vec<_> = grainlog_index::tokens(text.as_bytes()).chain([&b"42"[..]]).collect();
    let mut token = String::from_utf8(pick(random, &tokens).to_vec()).unwrap();
    let ignore_case = random.bool();
    if random.u8(..3) == 0 {
        (piece, token) = (piece.to_uppercase(), token.to_lowercase());
    }
    match random.u8(..5) {
        0 | 1 => Pattern::token(&token, ignore_case),
        2 => {
            let piece = piece.replace('.', r"\.").replace('0', r"\d+");
            let (flags, [before, after]) = (
                if ignore_case { "(?i)" } else { "" },
                pick(random, &[["(", "|TOKEN )"], ["(^|[ .=-])", "($|[ .=-])"]]),
            );
            Pattern::regex(format!("{flags}{before}{piece}{}", after.replace("TOKEN", &token)))
        }
        _ => {
            let piece = piece.replacen(pick(random, &['e', '1', '~', '~']), pick(random, &["_", "%"]), 1);
            Pattern::like(
                format!("{}{piece}{}", pick(random, &["", "%", "%"]), pick(random, &["", "%", "%"])),
                ignore_case,
            )
        }
    }
    .unwrap()
}

/// The columns of [`table`] to test, each as often as it should be.
pub(crate) const TESTED: [u32; 8] = [1, 2, 3, 4, 5, 5, 5, 6];

pub(crate) fn predicate(random: &mut Rng, model: &Model, columns: &[u32], depth: u8) -> Predicate {
    if depth > 0 && random.bool() {
        let mut children: Vec<_> = (0..random.u8(1..4)).map(|_| predicate(random, model, columns, depth - 1)).collect();
        return match random.u8(..3) {
            0 => Predicate::And(children),
            1 => Predicate::Or(children),
            _ => Predicate::Not(Box::new(children.remove(0))),
        };
    }
    let column = ColumnId(pick(random, columns));
    let is_text = *model.table.schema().column(column).unwrap().ty.base() == ColumnType::String;
    let held: Vec<_> =
        model.rows.iter().filter_map(|row| row.get(column.0 as usize)).filter(|value| **value != Value::Null).collect();
    let literal = |random: &mut Rng| match held.get(random.usize(..=held.len() + held.len() / 8)).copied() {
        Some(Value::Text(text)) => Literal::Bytes(text.clone().into()),
        _ if is_text => Literal::Bytes(b"b".into()),
        Some(&Value::Int(value)) if random.bool() => Literal::Int(value.into()),
        Some(&Value::Float(value)) => Literal::Float(value),
        _ => pick(random, &[Literal::Float(20.5), Literal::Float(404.0), Literal::Int(0), Literal::Int(1 << 70)]),
    };
    use Comparison::*;
    let test = match (random.u8(..20), literal(random)) {
        (0, _) => return pick(random, &[Predicate::Opaque(0), Predicate::Opaque(0), Predicate::Constant(None)]),
        (1, _) => ColumnTest::IsNull,
        (2..5, _) => ColumnTest::In((0..pick(random, &[0, 1, 2, 3, 40])).map(|_| literal(random)).collect()),
        (9.., Literal::Bytes(text)) => ColumnTest::Text(pattern(random, str::from_utf8(&text).unwrap())),
        (_, literal) => {
            ColumnTest::Compare(pick(random, &[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]), literal)
        }
    };
    Predicate::Column(column, test)
}

fn check(model: &Model, random: &mut Rng, seed: u64) {
    let predicate = if random.u8(..8) == 0 { model::EVERY_ROW } else { predicate(random, model, &TESTED, 3) };
    check_request(model, model::request(&[0, 5, 4, 6], predicate), &[0, 1, 2, 3, 4, 5, 6], random, seed);
}

/// Reads with random switches, and either a random order by some of the `keys` or none. `_seq` must be the first column.
pub(crate) fn check_request(model: &Model, mut request: ReadRequest, keys: &[u32], random: &mut Rng, seed: u64) {
    request.options.use_skip_indexes = random.u8(..5) > 0;
    request.options.use_skip_indexes_for_top_k = random.u8(..4) > 0;
    request.options.use_top_k_dynamic_filtering = random.bool();
    request.options.optimize_read_in_order = random.bool();
    request.options.use_sorted_in_filter = random.bool();
    request.options.use_adaptive_join_driver = random.bool();
    request.options.max_threads = random.usize(..2);
    let read = |request: &ReadRequest| model::read(&model.table, request.clone()).unwrap().0;
    let (offset, limit) = (pick(random, &[0, 0, 0, 1, 9, 500]), pick(random, &[1, 1, 2, 5, 17, 100, u64::MAX]));

    if random.bool() {
        let key = |_| SortKey { nulls_first: random.u8(..4) == 0, ..model::key(pick(random, keys), random.bool()) };
        request.order = (0..3).map(key).collect();
        request.order.truncate(random.usize(1..4));
        (request.offset, request.limit) = (offset, Some(limit));
        return assert_eq!(read(&request), model.expected(&request), "seed {seed}: {request:?}");
    }
    let stored = read(&request);
    let mut arrived = stored.clone();
    arrived.sort_by_key(|row| if let Value::Int(seq) = row[0] { seq } else { panic!() });
    assert_eq!(arrived, model.expected(&request), "seed {seed}: {request:?}");
    assert_eq!(
        read(&ReadRequest { columns: Vec::new(), ..request.clone() }).len(),
        stored.len(),
        "seed {seed}: {request:?}"
    );
    let page: Vec<_> = stored.into_iter().skip(offset as usize).take(limit as usize).collect();
    assert_eq!(read(&ReadRequest { offset, limit: Some(limit), ..request.clone() }), page, "seed {seed}: {request:?}");
}

/// `GRAINLOG_SEEDS=2000` runs many more.
#[test]
fn every_answer_is_that_of_a_plain_scan() {
    for seed in 0..std::env::var("GRAINLOG_SEEDS").map_or(30, |seeds| seeds.parse().unwrap()) {
        let random = &mut Rng::with_seed(seed);
        let model = table(random);
        model.verify();
        (0..100).for_each(|_| check(&model, random, seed));
    }
}
