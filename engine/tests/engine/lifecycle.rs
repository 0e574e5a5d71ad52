//! Writes, snapshots, merges and drops, as they meet one another.

use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::{Engine, Error, IndexKind, Maintenance, ReadProgress};

use crate::model::{self, EVERY_ROW, Model, Value, files, log_rows};

fn eventually(is_so: impl Fn() -> bool) {
    assert!((0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        is_so()
    }));
}

#[test]
fn rows_are_seen_only_once_committed() {
    let model = Model::new(model::log_schema(8));
    let ticket = model.table.append(&[model::batch(&model.table.schema(), &log_rows(0..5))]).unwrap();
    assert_eq!(model.table.snapshot().rows(), 0);
    model.table.commit(ticket).unwrap();
    assert_eq!(model.table.snapshot().rows(), 5);
}

#[test]
fn a_snapshot_outlives_the_files_that_a_merge_replaced() {
    let mut model = Model::new(model::log_schema(8));
    for write in 0..70 {
        model.insert(log_rows(write..write + 3));
        model.table.flush().unwrap();
    }
    let reader = model.table.snapshot().read(model::request(&[3], EVERY_ROW), Vec::new(), Arc::default()).unwrap();
    model.table.optimize().unwrap();
    assert_eq!(files(&model.table_folder(), "part").len(), 1);
    assert_eq!(reader.map(|block| block.unwrap().rows).sum::<usize>(), 210);
    model.verify();
}

#[test]
fn maintenance_commits_and_merges_unasked() {
    let mut model = Model::new(model::log_schema(8));
    let _maintenance = Maintenance::start(&model.engine).unwrap();
    for write in 0..8 {
        model.insert(log_rows(write..write + 3));
        model.table.flush().unwrap();
    }
    eventually(|| model.table.snapshot().parts().unwrap().len() < 6);
    model.verify();
    model.table.append(&[model::batch(&model.table.schema(), &log_rows(0..1))]).unwrap();
    eventually(|| model.table.snapshot().rows() == 25);
}

#[test]
fn with_no_maintenance_writers_flush_for_themselves() {
    let model = Model::new(model::schema(&[("String", &[])], &[], 1024));
    let write = [model::batch(&model.table.schema(), &vec![vec![Value::Text("x".repeat(1 << 20))]; 30])];
    let last = (0..7).map(|_| model.table.append(&write).unwrap()).max().unwrap();
    model.table.commit(last).unwrap();
    let parts = model.table.snapshot().parts().unwrap();
    assert_eq!((model.table.snapshot().rows(), parts.len()), (210, 1));
    assert!(parts[0].granules > 5, "long rows end a granule early");
}

#[test]
fn concurrent_writers_flushes_and_merges_keep_every_row_once() {
    let model = Model::new(model::log_schema(8));
    let table = &model.table;
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                for write in 0..25 {
                    let first = writer * 250 + write * 10;
                    table
                        .commit(table.append(&[model::batch(&table.schema(), &log_rows(first..first + 10))]).unwrap())
                        .unwrap();
                    assert!(table.snapshot().rows() >= (write as u64 + 1) * 10);
                }
            });
        }
        scope.spawn(|| (0..15).for_each(|_| table.flush().unwrap()));
        (0..5).for_each(|_| table.optimize().unwrap());
    });
    let model = model.reopen(|_| {}).unwrap();
    let by_time =
        grainlog_engine::ReadRequest { order: vec![model::key(1, false)], ..model::request(&[1, 2, 3], EVERY_ROW) };
    assert_eq!(model::read(&model.table, by_time).unwrap().0, log_rows(0..1000));
}

#[test]
fn a_part_with_several_lexicons_finds_tokens_in_each() {
    let mut model = Model::new(model::schema(
        &[("Int64", &[]), ("Nullable(Int64)", &[]), ("String", &[IndexKind::Token])],
        &[1],
        1,
    ));
    model.insert(log_rows(0..9000));
    model.table.flush().unwrap();
    model.verify();
    let token = grainlog_index::ColumnTest::Text(grainlog_index::Pattern::token("refused", false).unwrap());
    let search = model::request(&[3], grainlog_index::Predicate::Column(grainlog_index::ColumnId(3), token));
    let (rows, counts) = model::read(&model.table, search.clone()).unwrap();
    assert_eq!((rows, counts.granules_read), (model.expected(&search), 9));
}

#[test]
fn a_dropped_table_takes_no_more_rows_and_leaves_no_files() {
    let mut model = Model::new(model::log_schema(8));
    model.insert(log_rows(0..5));
    model.engine.drop_table("default", "t").unwrap();
    let refused = model.table.append(&[model::batch(&model.table.schema(), &log_rows(0..5))]);
    assert!(matches!(refused, Err(Error::UnknownTable { .. })) && !model.table_folder().exists());
}

#[test]
fn a_second_engine_on_one_folder_is_refused() {
    let model = Model::new(model::log_schema(8));
    assert!(matches!(Engine::open(model.folder.path()), Err(Error::Locked(_))));
}

#[test]
fn a_cancelled_read_stops() {
    let mut model = Model::new(model::log_schema(8));
    model.insert(log_rows(0..5));
    let progress = Arc::new(ReadProgress::default());
    let mut reader =
        model.table.snapshot().read(model::everything(&model.table), Vec::new(), progress.clone()).unwrap();
    progress.cancel();
    assert!(matches!(reader.next(), Some(Err(Error::Cancelled))) && reader.next().is_none());
}
