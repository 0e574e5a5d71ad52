//! What a restart finds after a kill.

use std::fs;
use std::path::Path;

use grainlog_engine::{Engine, Error};

use crate::model::{self, Model, files, log_rows};

fn three_writes() -> Model {
    let mut model = Model::new(model::log_schema(8));
    (0..3).for_each(|write| model.insert(log_rows(write * 10..write * 10 + 10)));
    model
}

fn edit_wal(edit: impl FnOnce(&mut Vec<u8>)) -> impl FnOnce(&Path) {
    |folder| {
        let path = &files(folder, "wal")[0];
        let mut bytes = fs::read(path).unwrap();
        edit(&mut bytes);
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_torn_last_write_is_set_aside_and_later_writes_go_on() {
    let mut model = three_writes().reopen(edit_wal(|bytes| bytes.truncate(bytes.len() - 5))).unwrap();
    model.rows.truncate(20);
    model.verify();
    assert_eq!(files(&model.table_folder(), "torn").len(), 1);
    model.insert(log_rows(50..60));
    model.reopen(|_| {}).unwrap().verify();
}

#[test]
fn a_bad_earlier_write_is_an_error_that_names_the_file() {
    let error = three_writes().reopen(edit_wal(|bytes| bytes[60] ^= 1)).err().unwrap();
    assert!(matches!(&error, Error::Damaged { path, .. } if path.ends_with("1.wal")), "{error}");
}

#[test]
fn a_missing_log_file_is_noticed() {
    let mut model = three_writes();
    // A flush that fails leaves the log with two files.
    fs::create_dir(model.table_folder().join("1.part")).unwrap();
    model.table.flush().unwrap_err();
    model.insert(log_rows(50..60));
    let error = model.reopen(|folder| fs::remove_file(&files(folder, "wal")[0]).unwrap()).err().unwrap();
    assert!(error.to_string().contains("missing"), "{error}");
}

#[test]
fn files_that_a_crash_left_behind_double_no_row() {
    let model = three_writes();
    let wal = fs::read(model.table_folder().join("1.wal")).unwrap();
    model.table.flush().unwrap();
    let model = model.reopen(|folder| {
        fs::write(folder.join("1.wal"), wal).unwrap();
        fs::copy(folder.join("1.part"), folder.join("2.part")).unwrap();
    });
    let model = model.unwrap();
    model.verify();
    assert_eq!((files(&model.table_folder(), "wal").len(), files(&model.table_folder(), "part").len()), (0, 1));
}

#[test]
fn a_lost_catalog_costs_no_table() {
    let model = three_writes();
    let (catalog, manifest) = (model.folder.path().join("catalog"), model.table_folder().join("manifest"));
    let Model { engine, table, folder, .. } = model;
    drop((engine, table));
    fs::remove_file(catalog).unwrap();
    assert!(matches!(Engine::open(folder.path()), Err(Error::Damaged { .. })) && manifest.exists());
}
