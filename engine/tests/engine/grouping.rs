//! Groups made within the scan are those of a plain scan, and cost no reading where summaries say it all.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use fastrand::Rng;
use grainlog_engine::{Computed, Input, Measure, ReadProgress, ReadRequest};
use grainlog_index::ColumnId;
use grainlog_types::{Block, ColumnType};

use crate::model::{self, IsEven, Model, Row, Value};
use crate::plain_scan::{TESTED, pick, predicate, table};

/// The first column, rounded down to a multiple of this.
struct Bucket(i64);

impl Computed for Bucket {
    fn columns(&self) -> &[ColumnId] {
        &[ColumnId(1)]
    }

    fn result_type(&self) -> &ColumnType {
        &ColumnType::Int64
    }

    fn monotonic_words(&self) -> Option<std::ops::RangeInclusive<u64>> {
        Some(0..=u64::MAX)
    }

    fn evaluate(&self, block: &Block) -> grainlog_types::Result<ArrayRef> {
        Ok(Arc::new(
            block.columns[0].as_primitive::<Int64Type>().unary::<_, Int64Type>(|time| time - time.rem_euclid(self.0)),
        ))
    }
}

/// The measures of each group, under its keys written out.
fn groups(model: &Model, request: ReadRequest, keys: &[Input], measures: &[Measure]) -> (BTreeMap<String, Row>, u64) {
    let progress = Arc::new(ReadProgress::default());
    let (snapshot, opaque) = (model.table.snapshot(), vec![Arc::new(IsEven) as _]);
    let mut reader = snapshot.group(request, opaque, progress.clone(), keys, measures).unwrap();
    let blocks = reader.next_batch().unwrap();
    assert!(reader.is_finished());
    let row = |(block, row): (&Block, usize)| {
        let values: Row = block.columns.iter().map(|column| model::value(column, row)).collect();
        (format!("{:?}", &values[..keys.len()]), values[keys.len()..].to_vec())
    };
    let rows = || blocks.iter().flat_map(|block| (0..block.rows).map(move |row| (block, row)));
    let groups: BTreeMap<_, _> = rows().map(row).collect();
    assert_eq!(groups.len(), rows().count());
    (groups, progress.counts().granules_read)
}

/// The rows, the count of column 5, the sum and the least of column 3, and the greatest of column 4.
fn measure(rows: &[&Row]) -> Row {
    let integers = || rows.iter().filter_map(|row| if let Value::Int(value) = row[3] { Some(value) } else { None });
    let floats = rows.iter().filter_map(|row| if let Value::Float(value) = row[4] { Some(value) } else { None });
    vec![
        Value::Int(rows.len() as i64),
        Value::Int(rows.iter().filter(|row| row[5] != Value::Null).count() as i64),
        integers().reduce(i64::wrapping_add).map_or(Value::Null, Value::Int),
        integers().min().map_or(Value::Null, Value::Int),
        floats.max_by(|a, b| b.is_nan().cmp(&a.is_nan()).then(a.total_cmp(b))).map_or(Value::Null, Value::Float),
    ]
}

#[test]
fn every_grouping_is_that_of_a_plain_scan() {
    let column = |id| Input::Column(ColumnId(id));
    let measures = [
        Measure::Rows,
        Measure::Count(column(5)),
        Measure::Sum(column(3)),
        Measure::Min(column(3)),
        Measure::Max(column(4)),
    ];
    for seed in 0..12 {
        let random = &mut Rng::with_seed(seed);
        let model = table(random);
        for _ in 0..50 {
            let predicate = if random.bool() { model::EVERY_ROW } else { predicate(random, &model, &TESTED, 2) };
            let mut request = model::request(&[0, 1, 2, 3, 4, 5, 6], predicate);
            request.options.use_skip_indexes = random.u8(..5) > 0;
            let keys: Vec<u32> = (0..random.u8(..4)).map(|_| random.u32(..7)).collect();
            let chosen = pick(random, &[&[0][..], &[0, 1, 3, 4], &[0, 1, 2, 3, 4]]);

            let rows = model.expected(&request);
            let mut members: BTreeMap<String, Vec<&Row>> =
                keys.is_empty().then(|| ("[]".into(), Vec::new())).into_iter().collect();
            for row in &rows {
                let value = |&key: &u32| match row[key as usize] {
                    Value::Int(time) if key == 1 => Value::Int(time - time.rem_euclid(20)),
                    ref other => other.clone(),
                };
                members.entry(format!("{:?}", keys.iter().map(value).collect::<Row>())).or_default().push(row);
            }
            let measured = |rows: Vec<&Row>| chosen.iter().map(|&position| measure(&rows)[position].clone()).collect();
            let expected: BTreeMap<_, Row> = members.into_iter().map(|(key, rows)| (key, measured(rows))).collect();

            let inputs: Vec<_> = keys
                .iter()
                .map(|&key| if key == 1 { Input::Computed(Arc::new(Bucket(20))) } else { column(key) })
                .collect();
            let measures: Vec<_> = chosen.iter().map(|&position| measures[position].clone()).collect();
            assert_eq!(
                groups(&model, request.clone(), &inputs, &measures).0,
                expected,
                "seed {seed}: {keys:?} {request:?}"
            );
        }
    }
}

#[test]
fn a_histogram_reads_only_the_granules_that_straddle_a_bucket() {
    let mut model = Model::new(model::log_schema(50));
    model.insert(model::log_rows(25..10_025));
    model.table.flush().unwrap();
    let measures = [Measure::Rows, Measure::Max(Input::Column(ColumnId(1)))];
    let (groups, read) =
        groups(&model, model::request(&[], model::EVERY_ROW), &[Input::Computed(Arc::new(Bucket(1000)))], &measures);
    assert_eq!((&groups["[Int(3000)]"], groups.len(), read), (&vec![Value::Int(1000), Value::Int(3999)], 11, 10));
}
