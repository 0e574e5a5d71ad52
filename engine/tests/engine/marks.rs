//! Marks are stored in one step with their rows.

use std::fs;

use grainlog_engine::{Error, Mark, MarkChange, Once, Result};

use crate::model::{self, Model, files, log_rows};

fn mark(value: u8) -> Mark {
    Mark { key: u128::MAX / 3, value: vec![value] }
}

fn write(model: &mut Model, times: std::ops::Range<i64>, replaces: Option<u8>, value: u8) -> Result<()> {
    let (schema, rows) = (model.table.schema(), log_rows(times));
    let change = MarkChange::new(mark(value), replaces.map(|old| vec![old]));
    let batch = (!rows.is_empty()).then(|| model::batch(&schema, &rows));
    model.table.commit(model.table.admit(&schema, batch.as_slice(), Some(Once::ByMark(&change)))?.append()?.ticket)?;
    model.remember(rows);
    Ok(())
}

fn marks(model: &Model) -> Vec<Mark> {
    model.table.marks(|_| true)
}

#[test]
fn a_mark_outlasts_a_restart_and_a_flush() {
    let mut model = Model::new(model::log_schema(8));
    write(&mut model, 0..10, None, 1).unwrap();
    let mut model = model.reopen(|_| {}).unwrap();
    assert_eq!(marks(&model), [mark(1)]);
    write(&mut model, 0..0, Some(1), 2).unwrap();
    model.table.flush().unwrap();
    let model = model.reopen(|_| {}).unwrap();
    assert_eq!(marks(&model), [mark(2)]);
    model.verify();
}

#[test]
fn a_torn_write_loses_its_mark_with_its_rows() {
    let mut model = Model::new(model::log_schema(8));
    write(&mut model, 0..10, None, 1).unwrap();
    let synced = fs::metadata(&files(&model.table_folder(), "wal")[0]).unwrap().len();
    write(&mut model, 10..20, Some(1), 2).unwrap();
    let tear = |folder: &_| {
        fs::File::options().write(true).open(&files(folder, "wal")[0]).unwrap().set_len(synced + 60).unwrap();
    };
    let mut model = model.reopen(tear).unwrap();
    model.rows.truncate(10);
    model.verify();
    assert_eq!(marks(&model), [mark(1)]);
}

#[test]
fn a_write_that_missed_another_stores_nothing() {
    let mut model = Model::new(model::log_schema(8));
    write(&mut model, 0..10, None, 1).unwrap();
    assert!(matches!(write(&mut model, 0..10, None, 1), Err(Error::MarkMoved)));
    assert!(matches!(write(&mut model, 10..20, Some(7), 8), Err(Error::MarkMoved)));
    model.reopen(|_| {}).unwrap().verify();
}

#[test]
fn emptying_a_table_forgets_its_marks() {
    let mut model = Model::new(model::log_schema(8));
    write(&mut model, 0..10, None, 1).unwrap();
    model.table.truncate().unwrap();
    assert_eq!(marks(&model.reopen(|_| {}).unwrap()), []);
}

#[test]
fn a_writer_cannot_pass_a_mark_off_as_a_parcel() {
    let model = Model::new(model::log_schema(8));
    let change = MarkChange::new(Mark { key: u128::MAX - 1, value: vec![0; 32] }, None);
    assert!(matches!(
        model.table.admit(&model.table.schema(), &[], Some(Once::ByMark(&change))),
        Err(Error::Invalid(_))
    ));
}
