//! A key's type widens only while every value stays exact, wherever the values are and whatever else is under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{ArrayRef, Float64Array, Int64Array, UInt64Array};
use grainlog_engine::{Batch, ColumnRole, ReadRequest, Table, TableSchema, Transform};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::ColumnType::{self, Float64, Int64, UInt64};
use grainlog_types::{Block, Field};

use crate::model::{self, Model, Value};

const KEY: ColumnId = ColumnId(2);
const EXACT: u64 = 1 << 53;

fn table_with_key() -> Model {
    let model = Model::new(model::schema(&[("Nullable(Int64)", &[])], &[], 8));
    model.table.add_keys(&[Field::new("took", UInt64.nullable())]).unwrap();
    model
}

fn batch(values: ArrayRef) -> [Batch; 1] {
    [Batch::dense(vec![KEY], Block::new(vec![values]))]
}

fn unsigned(values: &[u64]) -> [Batch; 1] {
    batch(Arc::new(UInt64Array::from(values.to_vec())))
}

fn widened(table: &Table, to: ColumnType) -> ColumnType {
    table.widen(KEY, to).unwrap().column(KEY).unwrap().ty.base().clone()
}

/// In order of arrival.
fn values(table: &Table, name: &str) -> Vec<Value> {
    let column = table.schema().column_named(name).unwrap().id;
    model::read(table, ReadRequest { columns: vec![column], ..model::everything(table) }).unwrap().0.concat()
}

#[test]
fn stored_rows_read_as_the_wider_type_and_are_not_written_again() {
    let mut model = table_with_key();
    model.table.append(&unsigned(&[5, EXACT])).unwrap();
    model.table.flush().unwrap();
    let parts =
        |model: &Model| model.table.snapshot().parts().unwrap().into_iter().map(|part| part.name).collect::<Vec<_>>();
    let before = parts(&model);
    model.table.append(&unsigned(&[7])).unwrap();
    assert_eq!(widened(&model.table, Int64), Int64);
    model.table.append(&batch(Arc::new(Int64Array::from(vec![-3])))).unwrap();
    assert_eq!(widened(&model.table, Float64), Float64);
    model.table.commit(model.table.append(&batch(Arc::new(Float64Array::from(vec![0.25])))).unwrap()).unwrap();
    assert_eq!((widened(&model.table, Int64), parts(&model)), (Float64, before));
    for step in 0..4 {
        assert_eq!(values(&model.table, "took"), [5.0, EXACT as f64, 7.0, -3.0, 0.25].map(Value::Float));
        match step {
            1 => model.table.optimize().unwrap(),
            _ => model = model.reopen(|_| {}).unwrap(),
        }
    }
}

#[test]
fn a_value_that_would_change_is_in_the_way_until_it_is_gone() {
    let places: [fn(&Table, &[Batch]); 3] = [
        |table, rows| _ = table.append(rows).unwrap(),
        |table, rows| table.commit(table.append(rows).unwrap()).unwrap(),
        |table, rows| table.append(rows).and_then(|_| table.flush()).unwrap(),
    ];
    for (store, (value, to)) in
        places.iter().flat_map(|store| [(store, (u64::MAX, Int64)), (store, (EXACT + 1, Float64))])
    {
        let model = table_with_key();
        store(&model.table, &unsigned(&[1, value]));
        let schema = model.table.schema();
        for _ in 0..2 {
            assert!(Arc::ptr_eq(&model.table.widen(KEY, to.clone()).unwrap(), &schema));
        }
        let large = Predicate::Column(KEY, ColumnTest::Compare(Comparison::Greater, Literal::Int(1)));
        model.table.delete(&schema, model::request(&[], large), Vec::new(), &Arc::default()).unwrap();
        assert_eq!(widened(&model.table, to.clone()), to);
    }
}

#[test]
fn a_column_that_is_declared_or_that_an_expression_reads_keeps_its_type() {
    let model = table_with_key();
    assert_eq!(model.table.widen(ColumnId(1), Float64).unwrap(), model.table.schema());
    assert_eq!(model.table.schema().columns[0].ty, Int64.nullable());
    let compute = |name: &str, text: &str| {
        let add =
            |schema: &mut TableSchema| _ = schema.add_column(name, Int64, ColumnRole::Default(text.into()), Vec::new());
        model.table.alter(add).unwrap();
    };
    compute("a", "mistook + 1");
    assert_eq!(widened(&model.table, Int64), Int64);
    compute("b", "`took` + 1");
    assert_eq!(widened(&model.table, Float64), Int64);
}

#[test]
fn a_late_write_keeps_as_text_what_the_wider_type_cannot_hold() {
    let mut model = table_with_key();
    model.table.add_keys(&[Field::new("took_str", Int64.nullable())]).unwrap();
    let (table, schema) = (model.table.clone(), model.table.schema());
    let admitted = table.admit(&schema, &unsigned(&[4, u64::MAX, EXACT + 1]), None).unwrap();
    assert_eq!([widened(&table, Int64), widened(&table, Float64)], [Int64, Float64]);
    table.commit(admitted.append().unwrap().ticket).unwrap();
    drop(table);
    for _ in 0..2 {
        let text = |number: u64| Value::Text(number.to_string());
        assert_eq!(values(&model.table, "took"), [Value::Float(4.0), Value::Null, Value::Null]);
        assert_eq!(values(&model.table, "took_str_str"), [Value::Null, text(u64::MAX), text(EXACT + 1)]);
        model = model.reopen(|_| {}).unwrap();
    }
}

/// Copies a column into the first, and meanwhile tries once to widen the key.
struct Meddler {
    table: Arc<Table>,
    input: [ColumnId; 1],
    has_tried: AtomicBool,
}

impl Transform for Meddler {
    fn inputs(&self) -> &[ColumnId] {
        &self.input
    }

    fn outputs(&self) -> &[ColumnId] {
        &[ColumnId(1)]
    }

    fn apply(&self, block: &Block) -> grainlog_types::Result<Vec<ArrayRef>> {
        if !self.has_tried.swap(true, Relaxed) {
            widened(&self.table, Float64);
        }
        Ok(vec![arrow::compute::cast(&block.columns[0], &Int64.arrow_type())?])
    }
}

#[test]
fn a_key_widens_during_a_migration_unless_that_reads_it() {
    for (input, expected) in [(ColumnId(1), Value::Float(9.0)), (KEY, Value::Int(9))] {
        let model = table_with_key();
        model.table.append(&unsigned(&[9])).unwrap();
        let meddler = Meddler { table: model.table.clone(), input: [input], has_tried: AtomicBool::new(false) };
        model.table.migrate(&Arc::default(), |_| Ok(Some(Box::new(meddler)))).unwrap();
        assert_eq!(values(&model.table, "took"), [expected]);
        assert_eq!(widened(&model.table, Float64), Float64);
    }
}
