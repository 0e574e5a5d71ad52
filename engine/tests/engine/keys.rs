//! A table's keys: what adding one costs, and that they outlast crashes, damage and backups.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grainlog_engine::{
    Backups, ColumnRole, DataFolder, Engine, Loss, MAX_KEYS, SHOWN_COLUMNS, Table, TableSchema, check, set_damage_aside,
};
use grainlog_index::ColumnId;
use grainlog_types::keys::extra_type;
use grainlog_types::{ColumnType, Field};

use crate::model::{self, Model, Value};

fn keys(numbers: std::ops::Range<usize>) -> Vec<Field> {
    numbers.map(|number| Field::new(format!("k{number}"), ColumnType::Int64.nullable())).collect()
}

fn names(schema: &TableSchema) -> Vec<&str> {
    schema.columns.iter().map(|column| column.name.as_str()).collect()
}

fn empty_table() -> Model {
    Model::new(model::schema(&[("Int64", &[])], &[1], 8))
}

/// Adds keys, and a row that has every column.
fn grow(model: &mut Model, numbers: std::ops::Range<usize>) {
    let width = model.table.add_keys(&keys(numbers)).unwrap().columns.len() as i64;
    model.insert(vec![(0..width).map(Value::Int).collect()]);
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort();
    paths
}

fn flip(path: &Path, at: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_key_is_as_durable_as_its_first_row_and_stays_out_of_the_manifest() {
    let mut model = empty_table();
    let manifest = |model: &Model| fs::read(model.table_folder().join("manifest")).unwrap();
    let before = manifest(&model);
    grow(&mut model, 0..300);
    assert_eq!(manifest(&model), before);
    let schema = model.table.schema();
    for _ in 0..2 {
        model = model.reopen(|_| {}).unwrap();
        assert_eq!(model.table.schema(), schema);
        model.verify();
        model.table.flush().unwrap();
    }
    assert!(manifest(&model).len() < before.len() + 100);

    let key_files = files(&model.table_folder(), "keys");
    grow(&mut model, 0..300);
    model.table.optimize().unwrap();
    assert_eq!((key_files.len(), files(&model.table_folder(), "keys")), (1, key_files));
}

#[test]
fn keys_and_declared_columns_keep_their_order_in_few_files() {
    let mut model = empty_table();
    for step in 0..40 {
        grow(&mut model, step..step + 1);
        if step % 9 == 0 {
            let name = format!("declared{step}");
            let declare = |schema: &mut TableSchema| {
                schema.add_column(&name, ColumnType::Int64.nullable(), ColumnRole::Plain, Vec::new());
            };
            model.table.alter(declare).unwrap();
        }
        model.table.flush().unwrap();
    }
    assert!(files(&model.table_folder(), "keys").len() <= 5);
    let schema = model.table.schema();
    let model = model.reopen(|_| {}).unwrap();
    assert_eq!(model.table.schema(), schema);
    assert_eq!(schema.declared_columns().count(), 6);
    model.verify();
}

#[test]
fn a_key_that_is_dropped_moved_or_declared_stays_so() {
    let mut model = empty_table();
    grow(&mut model, 0..4);
    let changes: [fn(&mut TableSchema); 3] = [
        |schema| schema.move_column(ColumnId(5), None),
        |schema| schema.change_column(ColumnId(2), |key| key.declare()),
        |schema| schema.remove_column(ColumnId(3)),
    ];
    for change in changes {
        let migration = |schema: &mut TableSchema| {
            change(schema);
            Ok(None)
        };
        model.table.migrate(&Arc::default(), migration).unwrap();
        let columns = model.table.schema().columns.clone();
        model = model.reopen(|_| {}).unwrap();
        assert_eq!(model.table.schema().columns, columns);
    }
    let schema = model.table.schema();
    assert_eq!(names(&schema), ["k3", "c0", "k0", "k2"]);
    assert_eq!(
        schema.columns.iter().map(|column| column.is_inferred()).collect::<Vec<_>>(),
        [true, false, false, true]
    );
}

#[test]
fn a_full_table_takes_only_its_map_and_declared_columns() {
    let model = empty_table();
    let text = |name: &str| Field::new(name, ColumnType::String.nullable());
    model.table.add_keys(&keys(0..50_000)).unwrap();
    model.table.add_keys(&[text("message"), text("_seq"), text("k7"), text("Level"), text("_extra")]).unwrap();
    let schema = model.table.add_keys(&keys(0..MAX_KEYS)).unwrap();
    assert_eq!((schema.columns.len(), schema.room_for_keys(), schema.extra_column()), (1 + MAX_KEYS, 0, None));
    model.table.add_keys(&[text("late"), Field::new(schema.extra_name(), extra_type())]).unwrap();
    let declare =
        |schema: &mut TableSchema| _ = schema.add_column("d", ColumnType::Int8, ColumnRole::Plain, Vec::new());
    model.table.alter(declare).unwrap();

    let schema = model.reopen(|_| {}).unwrap().table.schema();
    let id = |name: &str| schema.column_named(name).unwrap().id;
    let main = schema.main_columns();
    assert_eq!((main.message.as_deref(), main.level.as_deref()), (Some("message"), Some("Level")));
    assert_eq!((schema.column_named("late"), schema.extra_column()), (None, Some(id("_extra_2"))));
    let shown = ["k998", "k999", "message", "_extra_2", "d"].map(|name| schema.is_shown(id(name)));
    assert_eq!(shown, [true, false, false, false, true]);
    assert_eq!(schema.leading_columns().count(), SHOWN_COLUMNS + 2);
}

#[test]
fn a_file_of_keys_outlives_the_loss_of_either_copy() {
    let places: [fn(usize) -> usize; 2] = [|_| 5, |len| len - 30];
    for place in places {
        let mut model = empty_table();
        grow(&mut model, 0..20);
        model.table.flush().unwrap();
        let model = model.reopen(|folder| flip(&files(folder, "keys")[0], place)).unwrap();
        model.verify();
        let data = model.folder.path().to_owned();
        let losses = || check(&DataFolder::local(&data)).unwrap().findings.iter().map(|it| it.loss).collect::<Vec<_>>();
        assert_eq!(losses(), [Loss::Nothing]);
        let model = model.reopen(|_| drop(set_damage_aside(&DataFolder::local(&data)).unwrap())).unwrap();
        assert_eq!((losses(), files(&model.table_folder(), "keys").len()), (Vec::new(), 1));
        model.verify();

        let path = files(&model.table_folder(), "keys").remove(0);
        places.iter().for_each(|place| flip(&path, place));
        assert_eq!(losses(), [Loss::Table]);
        let error = model.reopen(|_| {}).err().unwrap().to_string();
        assert!(error.contains(path.to_str().unwrap()), "{error}");
    }
}

#[test]
fn the_loss_of_a_record_costs_no_later_one_its_keys() {
    let mut model = empty_table();
    (0..3).for_each(|_| grow(&mut model, 0..3));
    let data = model.folder.path().to_owned();
    let mut model = model
        .reopen(|folder| {
            flip(&files(folder, "wal")[0], |_| 60);
            assert_eq!(set_damage_aside(&DataFolder::local(&data)).unwrap().findings[0].loss, Loss::Writes { rows: 1 });
        })
        .unwrap();
    model.rows.remove(0);
    assert_eq!(names(&model.table.schema()), ["c0", "k0", "k1", "k2"]);
    model.verify();
}

#[test]
fn a_backup_has_the_keys_of_its_files_and_of_its_log() {
    let mut model = empty_table();
    grow(&mut model, 0..5);
    model.table.flush().unwrap();
    grow(&mut model, 5..9);
    let elsewhere = tempfile::tempdir().unwrap();
    let backups = Backups::new(DataFolder::local(&elsewhere.path().join("backups")));
    backups.take(&DataFolder::local(model.folder.path())).unwrap();
    backups.restore(None, &DataFolder::local(&elsewhere.path().join("data"))).unwrap();
    let restored: Arc<Table> = Engine::open(&elsewhere.path().join("data")).unwrap().table("default", "t").unwrap();
    assert_eq!(restored.schema(), model.table.schema());
    model.table = restored;
    model.verify();
}
