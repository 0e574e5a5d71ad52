//! A flipped bit gives the right answer or an error that names the file.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::{BooleanArray, Int64Array};
use grainlog_engine::{Batch, DataFolder, Engine, Error, OpaqueCondition, ReadRequest, Ttl};
use grainlog_index::{ColumnId, ColumnTest, Pattern, Predicate};
use grainlog_types::Block;

use crate::model::{self, Model};

#[test]
fn no_flipped_bit_gives_a_wrong_answer_or_escapes_a_check() {
    let mut model = Model::new(model::log_schema(64));
    model.insert(model::log_rows(0..1500));
    model.table.flush().unwrap();
    (0..4).for_each(|write| model.insert(model::log_rows(1770 + write * 5..1775 + write * 5)));
    // The last write is left alone: nothing tells damage to it from a write that a crash cut short.
    let earlier_writes = fs::read(model.table_folder().join("2.wal")).unwrap().len();
    model.insert(model::log_rows(2000..2005));
    let search = Predicate::Column(ColumnId(3), ColumnTest::Text(Pattern::token("refused", false).unwrap()));
    let in_order = ReadRequest { order: vec![model::key(1, false)], ..model::request(&[1], search) };
    let requests = [in_order, model::everything(&model.table)];
    let expected = requests.each_ref().map(|request| model.expected(request));
    let Model { engine, table, folder, .. } = model;
    drop((engine, table));

    let mut random = fastrand::Rng::with_seed(1);
    for (name, has_two_copies) in
        [("tables/1/1.part", false), ("tables/1/2.wal", false), ("tables/1/manifest", true), ("catalog", true)]
    {
        let path = folder.path().join(name);
        let (whole, mut errors) = (fs::read(&path).unwrap(), 0);
        let len = if name.ends_with("wal") { earlier_writes } else { whole.len() };
        let names_it = |error: &Error| matches!(error, Error::Damaged { path: named, .. } if *named == path);
        for flip in 0..60 {
            let mut bytes = whole.clone();
            // Half of the flips go to the end, where the footer is.
            let from_end = random.usize(..if flip % 2 == 0 { len } else { len.min(300) });
            bytes[len - 1 - from_end] ^= 1 << random.u8(..8);
            fs::write(&path, bytes).unwrap();
            let findings = grainlog_engine::check(&DataFolder::local(folder.path())).unwrap().findings;
            assert!(matches!(&findings[..], [finding] if names_it(&finding.error)), "{name}: {findings:?}");
            for (request, expected) in requests.iter().zip(&expected) {
                let table = Engine::open(folder.path()).and_then(|engine| engine.table("default", "t"));
                match table.and_then(|table| model::read(&table, request.clone())) {
                    Ok((rows, _)) => assert_eq!(&rows, expected),
                    Err(error) if names_it(&error) => errors += 1,
                    Err(other) => panic!("{other}"),
                }
            }
        }
        assert_eq!(errors == 0, has_two_copies, "{name}");
        fs::write(&path, whole).unwrap();
    }
}

#[test]
fn a_damaged_table_leaves_the_others_working() {
    let model = Model::new(model::log_schema(64));
    model.engine.create_table("default", "other", model::log_schema(64)).unwrap();
    let model = model.reopen(|folder| fs::write(folder.join("../2/manifest"), "junk").unwrap()).unwrap();
    assert!(matches!(model.engine.table("default", "other"), Err(Error::Damaged { .. })));
    model.engine.drop_table("default", "other").unwrap();
    model.verify();
}

#[test]
fn a_part_in_the_place_of_another_is_noticed() {
    let mut model = Model::new(model::log_schema(64));
    for rows in [0..20, 20..30] {
        model.insert(model::log_rows(rows));
        model.table.flush().unwrap();
    }
    let model = model.reopen(|folder| _ = fs::copy(folder.join("2.part"), folder.join("1.part"))).unwrap();
    let error = model::read(&model.table, model::everything(&model.table)).unwrap_err();
    assert!(matches!(&error, Error::Damaged { path, .. } if path.ends_with("1.part")), "{error}");
}

#[test]
fn a_part_that_is_cut_short_under_a_reader_gives_an_error_and_is_not_merged() {
    // The last cut leaves each page in place, so it causes no fault.
    let cuts: [fn(u64) -> u64; 4] = [|_| 0, |_| 4096, |len| len / 2, |len| len - 1];
    for (cut, was_read) in cuts.into_iter().flat_map(|cut| [(cut, false), (cut, true)]) {
        let mut model = Model::new(model::log_schema(64));
        for rows in [0..3000, 3000..3010] {
            model.insert(model::log_rows(rows));
            model.table.flush().unwrap();
        }
        if was_read {
            model.verify();
        }
        let path = model.table_folder().join("1.part");
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_len(cut(file.metadata().unwrap().len())).unwrap();
        let read = model::read(&model.table, model::everything(&model.table)).map(drop);
        for error in [read, model.table.optimize()].map(Result::unwrap_err) {
            assert!(matches!(&error, Error::Damaged { path: named, .. } if *named == path), "{error}");
        }
        assert_eq!((model.engine.health().damaged_parts, model::files(&model.table_folder(), "part").len()), (1, 2));
    }
}

/// Cuts a file short the first time that it is asked about some rows, and lets them all pass.
struct CutsShort(PathBuf);

impl OpaqueCondition for CutsShort {
    fn columns(&self) -> &[ColumnId] {
        &[ColumnId(1)]
    }

    fn evaluate(&self, block: &Block) -> grainlog_types::Result<BooleanArray> {
        fs::File::create(&self.0).unwrap();
        Ok(vec![true; block.rows].into())
    }
}

#[test]
fn a_part_that_is_cut_short_in_the_middle_of_a_read_gives_none_of_its_zeros() {
    let mut model = Model::new(model::log_schema(64));
    model.insert(model::log_rows(0..3000));
    model.table.flush().unwrap();
    model.verify();
    let cut = Arc::new(CutsShort(model.table_folder().join("1.part")));
    let request = model::request(&[2, 3], Predicate::Opaque(0));
    let mut reader = model.table.snapshot().read(request, vec![cut], Arc::default()).unwrap();
    let first = reader.next().map(|block| block.map(|block| block.rows));
    assert!(matches!(first, Some(Err(Error::Damaged { .. }))) && reader.next().is_none(), "{first:?}");
}

#[test]
fn a_damaged_part_stops_neither_the_merges_nor_the_expiry_of_the_others() {
    let mut schema = model::schema(&[("DateTime64(0)", &[])], &[1], 64);
    schema.ttl = Some(Ttl { column: ColumnId(1), seconds: 1, whole_parts_only: false });
    let model = Model::new(schema);
    for time in [1, 2].into_iter().chain([4_000_000_000; 6]) {
        let block = Block::new(vec![Arc::new(Int64Array::from(vec![time]))]);
        model.table.append(&[Batch::dense(vec![ColumnId(1)], block)]).and_then(|_| model.table.flush()).unwrap();
    }
    fs::File::create(model.table_folder().join("1.part")).unwrap();
    model.table.expire_if_due(&AtomicBool::new(false)).unwrap();
    model.table.merge_if_due(&AtomicBool::new(false)).unwrap();
    assert_eq!((model.table.snapshot().rows(), model::files(&model.table_folder(), "part").len()), (7, 2));
}
