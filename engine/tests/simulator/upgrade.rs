//! A data folder of format version 1 is upgraded a part at a time. Wherever that is cut short, every row stays.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::ArrayRef;
use arrow::compute::{cast, concat};
use grainlog_engine::{DEFAULT_DATABASE, Engine, FileSystem, ReadRequest, Result, SortKey, Table};
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::ColumnType;

use crate::machine::Machine;
use crate::schedule::DATA;

/// One was declared with every type and index, and ingest made the other.
const TABLES: [&str; 2] = ["fine", "lines"];

fn copy_folder(from: &Path, to: &Path, machine: &Machine) {
    machine.create_folder(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(|entry| entry.unwrap()) {
        let path = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &path, machine);
        } else {
            let file = machine.create(&path).unwrap();
            file.append(&fs::read(entry.path()).unwrap()).and_then(|()| file.sync()).unwrap();
        }
    }
    to.ancestors().for_each(|folder| machine.sync(folder).unwrap());
}

fn machine_with_version_1(seed: u64) -> Machine {
    let machine = Machine::new(seed);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../server/tests/formats/1/data");
    copy_folder(&fixture, Path::new(DATA), &machine);
    machine
}

fn open(machine: &Machine) -> Result<[Arc<Table>; 2]> {
    let engine = Engine::open_on(machine.platform(), Path::new(DATA))?;
    Ok([engine.table(DEFAULT_DATABASE, TABLES[0])?, engine.table(DEFAULT_DATABASE, TABLES[1])?])
}

/// Each column, whole, in order of arrival.
fn contents(table: &Table) -> Vec<ArrayRef> {
    let columns: Vec<_> = table.schema().columns.iter().map(|column| column.id).collect();
    let order = vec![SortKey { column: ColumnId::SEQ, descending: false, nulls_first: false }];
    let request = ReadRequest { order, ..ReadRequest::new(columns.clone(), Predicate::Constant(Some(true))) };
    let blocks = table.snapshot().read(request, Vec::new(), Arc::default()).unwrap();
    let blocks: Vec<_> = blocks.map(|block| block.unwrap()).collect();
    let whole = |column: usize| concat(&blocks.iter().map(|block| &*block.columns[column]).collect::<Vec<_>>());
    (0..columns.len()).map(|column| whole(column).unwrap()).collect()
}

fn parts_of_version_1(table: &Table, machine: &Machine) -> usize {
    // The trailer is in docs/file-format.md.
    let version = |file: Vec<u8>| file[file.len() - 16];
    table.snapshot().parts().unwrap().iter().filter(|part| version(machine.read(&part.path).unwrap()) == 1).count()
}

fn upgrade([fine, lines]: &[Arc<Table>; 2]) -> Result<()> {
    // The old parts do not say what their numbers are, and must still be read rightly.
    lines.widen(lines.schema().column_named("n").unwrap().id, ColumnType::Float64.nullable())?;
    lines.flush()?;
    [fine, lines].into_iter().try_for_each(|table| table.merge_if_due(&AtomicBool::new(false)))
}

#[test]
fn an_upgrade_that_is_cut_short_keeps_every_row() {
    let original = open(&machine_with_version_1(0)).unwrap().each_ref().map(|table| contents(table));
    let (mut interrupted, mut widened_before_upgrade) = (0, 0);
    for seed in 0..4 {
        let machine = machine_with_version_1(seed);
        loop {
            let (steps, cuts_power) = {
                let random = &mut machine.state().random;
                (random.u32(30..130), random.bool())
            };
            machine.state().steps_to_live = Some(steps);
            let is_finished = open(&machine).and_then(|tables| upgrade(&tables)).is_ok();
            machine.state().reboot(cuts_power);

            let tables = open(&machine).unwrap();
            for (table, original) in tables.iter().zip(&original) {
                let now = contents(table);
                let expected = original.iter().zip(&now).map(|(then, now)| cast(then, now.data_type()).unwrap());
                assert!(now.len() == original.len() && expected.eq(now.iter().cloned()), "seed {seed}");
            }
            let old = tables.each_ref().map(|table| parts_of_version_1(table, &machine));
            let is_widened = tables[1].schema().column_named("n").unwrap().ty.is_float();
            widened_before_upgrade += usize::from(is_widened && old[1] > 0);
            if is_finished {
                assert_eq!((old, is_widened), ([0, 0], true), "seed {seed}");
                break;
            }
            interrupted += 1;
        }
    }
    assert!(interrupted >= 4 && widened_before_upgrade > 0, "{interrupted} and {widened_before_upgrade}");
}
