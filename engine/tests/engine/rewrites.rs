//! Deletes and migrations, against the plain list of rows.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use grainlog_engine::{ColumnRole, Error, IndexKind, ReadProgress, ReadRequest, TableSchema, Transform};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};
use grainlog_types::{Block, ErrorCode, StringColumn};

use crate::model::{self, IsEven, Model, Value, files, log_rows};

const NUMBER: ColumnId = ColumnId(2);
const MESSAGE: ColumnId = ColumnId(3);

/// Two parts, and rows in memory.
fn drop_last_column(schema: &mut TableSchema) -> grainlog_types::Result<Option<Box<dyn Transform>>> {
    schema.remove_column(schema.columns[schema.columns.len() - 1].id);
    Ok(None)
}

fn stored(schema: TableSchema) -> Model {
    let mut model = Model::new(schema);
    for start in [0, 500, 1000] {
        model.table.flush().unwrap();
        model.insert(log_rows(start..start + 700));
    }
    model
}

fn compare(column: u32, comparison: Comparison, value: i128) -> Predicate {
    Predicate::Column(ColumnId(column), ColumnTest::Compare(comparison, Literal::Int(value)))
}

fn refused() -> Predicate {
    Predicate::Column(MESSAGE, ColumnTest::Text(Pattern::token("refused", false).unwrap()))
}

fn delete(model: &Model, predicate: Predicate) -> u64 {
    model
        .table
        .delete(&model.table.schema(), ReadRequest::new(Vec::new(), predicate), vec![Arc::new(IsEven)], &Arc::default())
        .unwrap()
}

fn disk_holds(model: &Model, text: &str) -> bool {
    let mut files = fs::read_dir(model.table_folder()).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    files.any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
}

/// Turns the number into text, and fails on one value.
struct NumberToText(i64);

impl Transform for NumberToText {
    fn inputs(&self) -> &[ColumnId] {
        &[NUMBER]
    }

    fn outputs(&self) -> &[ColumnId] {
        &[NUMBER]
    }

    fn apply(&self, block: &Block) -> grainlog_types::Result<Vec<ArrayRef>> {
        let numbers = block.columns[0].as_primitive::<Int64Type>();
        if numbers.iter().any(|number| number == Some(self.0)) {
            return Err(grainlog_types::Error::new(ErrorCode::CannotConvertType, "unlucky"));
        }
        Ok(vec![Arc::new(numbers.iter().map(|number| Some(number?.to_string())).collect::<StringColumn>())])
    }
}

fn retype(model: &Model, unlucky: i64) -> Result<(), Error> {
    model.table.migrate(&Arc::default(), |schema| {
        schema.change_column(ColumnId(2), |column| column.ty = "Nullable(String)".parse().unwrap());
        Ok(Some(Box::new(NumberToText(unlucky))))
    })
}

#[test]
fn a_delete_removes_just_the_rows_that_match() {
    let mut random = fastrand::Rng::with_seed(7);
    for granule_rows in [1, 7, 1024] {
        let mut model = stored(model::log_schema(granule_rows));
        for _ in 0..6 {
            let early = compare(1, Comparison::Less, random.i128(0..900));
            let predicate = match random.u8(..4) {
                0 => early,
                1 => Predicate::And(vec![Predicate::Opaque(0), Predicate::Not(Box::new(early))]),
                2 => compare(2, Comparison::Greater, random.i128(5000..11_000)),
                _ => refused(),
            };
            let doomed = model.expected(&model::request(&[0], predicate.clone()));
            assert_eq!(delete(&model, predicate), doomed.len() as u64);
            model.rows.retain(|row| !doomed.iter().any(|seq| seq[0] == row[0]));
            model.verify();
        }
        model.reopen(|_| {}).unwrap().verify();
    }
}

#[test]
fn what_is_deleted_leaves_every_file() {
    let secret = || vec![vec![Value::Int(5), Value::Null, Value::Text("refused swordfish".into())]];
    let removals: [fn(&Model); 3] = [
        |model| assert!(delete(model, refused()) > 0),
        |model| assert!(model.table.truncate().unwrap() > 0),
        |model| model.table.migrate(&Arc::default(), drop_last_column).unwrap(),
    ];
    for remove in removals {
        let mut model = stored(model::log_schema(8));
        model.insert(secret());
        model.table.flush().unwrap();
        model.insert(secret());
        fs::write(model.table_folder().join("1.torn"), "swordfish").unwrap();
        assert!(disk_holds(&model, "swordfish"));
        remove(&model);
        assert!(!disk_holds(&model, "swordfish"));
    }
}

#[test]
fn a_dropped_partition_goes_from_parts_and_from_memory() {
    let mut schema = model::log_schema(8);
    schema.partition_by = vec![NUMBER];
    let mut model = Model::new(schema);
    let rows = || (0..30).map(|time| vec![Value::Int(time), Value::Int(time % 3)]).collect();
    model.insert(rows());
    model.table.flush().unwrap();
    model.insert(rows());
    for (partition, rows) in [(1, 20), (99, 0)] {
        let partition = Block::new(vec![Arc::new(Int64Array::from(vec![partition]))]);
        assert_eq!(model.table.drop_partition(&partition).unwrap(), rows);
    }
    model.rows.retain(|row| row[2] != Value::Int(1));
    model.reopen(|_| {}).unwrap().verify();
}

#[test]
fn a_migration_converts_stored_rows_and_those_that_a_writer_had_prepared() {
    let mut model = stored(model::log_schema(7));
    let before = model.table.schema();
    let prepared = model::batch(&before, &log_rows(3..4));
    retype(&model, -1).unwrap();
    model.table.commit(model.table.admit(&before, &[prepared], None).unwrap().append().unwrap().ticket).unwrap();
    model.rows.push([vec![Value::Int(2100)], log_rows(3..4).remove(0)].concat());
    for row in &mut model.rows {
        let Value::Int(number) = row[2] else { panic!() };
        row[2] = Value::Text(number.to_string());
    }
    model.verify();
    model.reopen(|_| {}).unwrap().verify();
}

#[test]
fn a_migration_that_fails_or_is_cancelled_changes_nothing() {
    let model = stored(model::log_schema(7));
    let Value::Int(in_the_last_part) = model.rows[2099][2] else { panic!() };
    assert!(matches!(retype(&model, in_the_last_part), Err(Error::Condition(_))));
    let progress = Arc::new(ReadProgress::default());
    progress.cancel();
    let cancelled = model.table.migrate(&progress, drop_last_column);
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    assert_eq!(files(&model.table_folder(), "part").len(), 3);
    model.verify();
}

#[test]
fn a_migration_may_not_change_what_stored_rows_mean() {
    let model = stored(model::log_schema(7));
    let changes: [fn(&mut TableSchema); 3] = [
        |schema| schema.remove_column(ColumnId(1)),
        |schema| schema.change_column(ColumnId(2), |column| column.ty = "Float64".parse().unwrap()),
        |schema| schema.order_by.clear(),
    ];
    for change in changes {
        let refused = model.table.migrate(&Arc::default(), |schema| {
            change(schema);
            Ok(None)
        });
        assert!(matches!(refused, Err(Error::Invalid(_))));
    }
}

#[test]
fn an_added_index_reaches_stored_parts_and_an_added_column_leaves_them_alone() {
    let model = stored(model::schema(&[("Int64", &[]), ("Int64", &[]), ("String", &[])], &[1], 8));
    let parts = files(&model.table_folder(), "part");
    let add_column = |schema: &mut TableSchema| {
        schema.add_column("new", "Nullable(Int64)".parse().unwrap(), ColumnRole::Plain, Vec::new());
        Ok(None)
    };
    model.table.migrate(&Arc::default(), add_column).unwrap();
    assert_eq!(files(&model.table_folder(), "part"), parts);

    let add_index = |schema: &mut TableSchema| {
        schema.change_column(ColumnId(3), |column| column.indexes.push(IndexKind::Token));
        Ok(None)
    };
    model.table.migrate(&Arc::default(), add_index).unwrap();
    let (rows, counts) = model::read(&model.table, model::request(&[1], refused())).unwrap();
    assert_eq!((rows, counts.granules_read), (vec![vec![Value::Int(777)]], 1));
    model.verify();
}
