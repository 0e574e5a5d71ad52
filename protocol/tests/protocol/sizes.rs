//! A few bytes that stand for far more are read, and written, a small block at a time.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int8Array, Int32Array, ListArray, RecordBatch, RunArray, StringArray,
    StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{self, Int32Type};
use arrow::ipc::writer::StreamWriter;
use grainlog_protocol::{Format, FormatOptions, ResultWriter, read_rows};
use grainlog_types::{Block, ColumnType, Field, StringColumn};
use parquet::arrow::ArrowWriter;
use parquet::basic::Encoding;
use parquet::file::properties::{WriterProperties, WriterVersion};

use crate::formats::write;

/// Twice the size to which blocks are cut.
const MOST_BYTES: usize = 16 << 20;
const ROWS: usize = 200;

fn large() -> String {
    "x".repeat(500_000)
}

/// Gives each block's one column to `visit`, and returns how many rows there were.
fn read_small_blocks(format: &str, bytes: &[u8], mut visit: impl FnMut(&ArrayRef)) -> usize {
    let (columns, mut rows) = ([Field::new("m", ColumnType::String)], 0);
    let outcome = read_rows(
        Format::named(format).expect("known"),
        FormatOptions::default(),
        &columns,
        &mut &*bytes,
        &mut |input| {
            let column = &input.block.columns[0];
            assert!(column.to_data().get_slice_memory_size()? <= MOST_BYTES, "{format}");
            visit(column);
            rows += input.block.rows;
            Ok(())
        },
    );
    assert_eq!(outcome, Ok(()), "{format}");
    rows
}

fn batch(column: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("m", Arc::new(column) as ArrayRef)]).expect("one column")
}

fn arrow_stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).expect("any schema");
    writer.write(batch).and_then(|()| writer.into_inner()).expect("memory takes it")
}

fn parquet(batch: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).expect("any schema");
    writer.write(batch).and_then(|()| writer.into_inner()).expect("memory takes it")
}

#[test]
fn a_dictionary_or_a_run_that_repeats_a_large_value_gives_small_blocks() {
    let (large, values) = (large(), StringArray::from(vec![large()]));
    let runs = batch(RunArray::<Int32Type>::try_new(&Int32Array::from(vec![ROWS as i32]), &values).unwrap());
    let dictionary = batch(DictionaryArray::new(Int8Array::from(vec![0; ROWS]), Arc::new(values)));
    let fields = [Field::new("m", "LowCardinality(String)".parse().unwrap())];
    let native = write(
        Format::NATIVE,
        None,
        &fields,
        &Block::new(vec![Arc::new(StringColumn::from_iter_values(vec![&*large; ROWS]))]),
    );
    for (format, bytes) in [
        ("ArrowStream", arrow_stream(&dictionary)),
        ("ArrowStream", arrow_stream(&runs)),
        ("Parquet", parquet(&dictionary, WriterProperties::default())),
        ("Native", native),
    ] {
        assert!(bytes.len() < 2 * large.len(), "{format}");
        let check =
            |column: &ArrayRef| assert!(column.as_binary::<i64>().iter().all(|text| text == Some(large.as_bytes())));
        assert_eq!(read_small_blocks(format, &bytes, check), ROWS, "{format}");
    }
}

#[test]
fn runs_within_a_tuple_keep_their_rows_and_take_its_nulls() {
    let runs = RunArray::<Int32Type>::try_new(&vec![2, 4].into(), &StringArray::from(vec!["a", "b"])).unwrap();
    let member = datatypes::Field::new("r", runs.data_type().clone(), true);
    let tuples =
        StructArray::new(vec![member].into(), vec![Arc::new(runs)], Some(vec![true, false, true, true].into()));
    let check = |column: &ArrayRef| {
        let texts: Vec<_> = column.as_struct().column(0).as_binary::<i64>().iter().collect();
        assert_eq!(texts, [Some("a"), None, Some("b"), Some("b")].map(|text| text.map(str::as_bytes)));
    };
    assert_eq!(read_small_blocks("ArrowStream", &arrow_stream(&batch(tuples)), check), 4);
}

#[test]
fn native_dictionaries_within_lists_are_cut_between_rows() {
    let (large, item) = (large(), "LowCardinality(Nullable(String))".parse().unwrap());
    let items = (0..ROWS).flat_map(|row| [Some(large.clone()), None, Some(row.to_string())]);
    let offsets = OffsetBuffer::from_lengths([3; ROWS]);
    let lists = ListArray::new(ColumnType::arrow_item(&item), offsets, Arc::new(items.collect::<StringColumn>()), None);
    let fields = [Field::new("m", ColumnType::Array(item.into()))];
    let bytes = write(Format::NATIVE, None, &fields, &Block::new(vec![Arc::new(lists.clone())]));
    let mut start = 0;
    let check = |column: &ArrayRef| {
        assert!(*column.as_list::<i32>() == lists.slice(start, column.len()));
        start += column.len();
    };
    assert_eq!(read_small_blocks("Native", &bytes, check), ROWS);
}

/// The small rows fill a first batch, so the reader starts again after it has sent some.
#[test]
fn shared_prefixes_that_grow_late_give_each_row_once() {
    const SMALL_ROWS: usize = 9000;
    let large = large();
    let text = |row: usize| format!("{}{row}", if row < SMALL_ROWS { "" } else { &large });
    let column = batch(StringArray::from_iter_values((0..SMALL_ROWS + ROWS).map(text)));
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_data_page_row_count_limit(SMALL_ROWS)
            .set_write_batch_size(1000);
        let bytes =
            parquet(&column, properties.set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BYTE_ARRAY).build());
        let mut rows = 0..;
        let check = |column: &ArrayRef| {
            assert!(
                column.as_binary::<i64>().iter().zip(&mut rows).all(|(read, row)| read == Some(text(row).as_bytes()))
            );
        };
        assert_eq!(read_small_blocks("Parquet", &bytes, check), SMALL_ROWS + ROWS);
    }
}

#[test]
fn long_lists_among_empty_ones_give_each_row_once() {
    let length = |row: usize| if (8300..8330).contains(&row) { 60_000 } else { 0 };
    let offsets = OffsetBuffer::<i32>::from_lengths((0..100_000).map(length));
    let items = Arc::new(Int8Array::from(vec![7; 30 * 60_000]));
    let item = datatypes::Field::new_list_field(items.data_type().clone(), false);
    let bytes = parquet(&batch(ListArray::new(item.into(), offsets, items, None)), WriterProperties::default());
    let mut rows = 0..;
    let check = |column: &ArrayRef| {
        assert!(column.as_list::<i32>().offsets().lengths().zip(&mut rows).all(|(read, row)| read == length(row)));
    };
    assert_eq!(read_small_blocks("Parquet", &bytes, check), 100_000);
}

#[test]
fn a_table_holds_back_little_text() {
    let (fields, mut out) = ([Field::new("m", ColumnType::String)], Vec::new());
    let mut writer = ResultWriter::start(Format::TABLE, FormatOptions::default(), &fields, &mut out).unwrap();
    let block = Block::new(vec![Arc::new(StringColumn::from_iter_values(vec![large()]))]);
    (0..20).for_each(|_| writer.write(&block, &mut out).unwrap());
    assert!(out.len() > 8 << 20);
}

#[test]
fn a_tall_value_is_not_padded_to_many_times_its_size() {
    let tall = "x".repeat(1000) + &"\n".repeat(500_000);
    let (fields, block) = (
        [Field::new("m".repeat(500), ColumnType::String)],
        Block::new(vec![Arc::new(StringColumn::from_iter_values(vec![&*tall]))]),
    );
    for format in [Format::TABLE, Format::VERTICAL] {
        assert!((tall.len()..3 * tall.len()).contains(&write(format, None, &fields, &block).len()));
    }
}
