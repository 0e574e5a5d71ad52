//! Result formats. What is expected of those for programs is ClickHouse's own output for the same values.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, ListArray, MapArray, StructArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use fastrand::Rng;
use grainlog_protocol::{Format, FormatOptions, ResultWriter, Sharing, Statistics};
use grainlog_types::{Block, ColumnType, ErrorCode, Field, StringColumn};
use unicode_width::UnicodeWidthStr;

pub(crate) fn write(format: Format, width: Option<usize>, fields: &[Field], block: &Block) -> Vec<u8> {
    let mut out = Vec::new();
    let mut options = FormatOptions::default();
    options.width = width;
    let mut writer = ResultWriter::start(format, options, fields, &mut out).unwrap();
    writer.write(block, &mut out).unwrap();
    writer.finish(Statistics::default(), &mut out).unwrap();
    out
}

fn text(format: &str, width: Option<usize>, columns: &[(&str, &str, ArrayRef)]) -> String {
    let fields: Vec<_> = columns.iter().map(|(name, ty, _)| Field::new(*name, ty.parse().unwrap())).collect();
    let block = Block::new(columns.iter().map(|(.., column)| column.clone()).collect());
    String::from_utf8(write(Format::named(format).unwrap(), width, &fields, &block)).unwrap()
}

fn strings(values: &[&str]) -> ArrayRef {
    Arc::new(StringColumn::from_iter_values(values))
}

fn numbers(values: &[u32]) -> ArrayRef {
    Arc::new(UInt32Array::from(values.to_vec()))
}

#[test]
fn a_large_block_on_several_threads_gives_what_its_rows_do_a_few_at_a_time() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..12 {
        let data = crate::random::data_of(rng, 2500);
        for name in ["TabSeparated", "CSV", "JSON", "JSONEachRow", "RowBinary", "Values"] {
            let written = |step: usize| {
                let backwards = |count, task: &(dyn Fn(usize) + Sync)| {
                    std::thread::scope(|threads| {
                        (0..count).rev().for_each(|number| _ = threads.spawn(move || task(number)))
                    });
                };
                let (format, mut out) = (Format::named(name).unwrap(), Vec::new());
                let writer = ResultWriter::start(format, FormatOptions::default(), &data.fields, &mut out).unwrap();
                let mut writer = writer.with_sharing(Sharing::new(backwards));
                (0..data.block.rows)
                    .step_by(step)
                    .for_each(|first| writer.write(&data.block.slice(first, step), &mut out).unwrap());
                writer.finish(Statistics::default(), &mut out).unwrap();
                out
            };
            assert!(written(2500) == written(50), "{name} of {:?}", data.fields);
        }
    }
}

#[test]
fn formats_for_programs_match_clickhouse() {
    let (string, number) = (ColumnType::String, ColumnType::UInt32);
    let one_of = |length| OffsetBuffer::from_lengths([length]);
    let list = ListArray::new(ColumnType::arrow_item(&string), one_of(2), strings(&["a", "b\""]), None);
    let members = vec![numbers(&[1]), strings(&["a"])];
    let entries = StructArray::new(ColumnType::arrow_entry_members(&number, &string), members.clone(), None);
    let map = MapArray::new(ColumnType::arrow_entries(&number, &string), one_of(1), entries, None, false);
    let tuple = StructArray::new(ColumnType::arrow_members(&[number, string]), members, None);
    let columns: [(&str, &str, ArrayRef); 7] = [
        ("s\t", "String", strings(&["x\"/\n\u{1}\u{2028}"])),
        ("n", "Nullable(String)", Arc::new(StringColumn::new_null(1))),
        ("f", "Float64", Arc::new(Float64Array::from(vec![f64::NAN]))),
        ("d", "DateTime('UTC')", numbers(&[1])),
        ("a", "Array(String)", Arc::new(list)),
        ("m", "Map(UInt32, String)", Arc::new(map)),
        ("t", "Tuple(UInt32, String)", Arc::new(tuple)),
    ];
    let rest = "\t\\N\tnan\t1970-01-01 00:00:01\t['a','b\"']\t{1:'a'}\t(1,'a')\n";
    let types = "String\tNullable(String)\tFloat64\tDateTime(\\'UTC\\')\tArray(String)\tMap(UInt32, String)\tTuple(UInt32, String)";
    assert_eq!(
        text("tsvWithNamesAndTypes", None, &columns),
        format!("s\\t\tn\tf\td\ta\tm\tt\n{types}\nx\"/\\n\u{1}\u{2028}{rest}")
    );
    assert_eq!(text("TabSeparatedRaw", None, &columns), format!("x\"/\n\u{1}\u{2028}{rest}"));
    assert_eq!(
        text("CSVWithNames", None, &columns),
        "\"s\t\",\"n\",\"f\",\"d\",\"a\",\"m\",\"t.1\",\"t.2\"\n\
         \"x\"\"/\n\u{1}\u{2028}\",\\N,nan,\"1970-01-01 00:00:01\",\"['a','b\"\"']\",\"{1:'a'}\",1,\"a\"\n"
    );
    assert_eq!(
        text("JSONEachRow", None, &columns).trim_end(),
        r#"{"s\t":"x\"\/\n\u0001\u2028","n":null,"f":null,"d":"1970-01-01 00:00:01","a":["a","b\""],"m":{"1":"a"},"t":[1,"a"]}"#
    );
    assert_eq!(text("Null", None, &columns), "");
}

#[test]
fn an_empty_tuple_keeps_its_column_in_csv() {
    let fields = [Field::new("t", ColumnType::Tuple(Default::default())), Field::new("n", ColumnType::UInt32)];
    let block = Block::new(vec![Arc::new(StructArray::new_empty_fields(1, None)), numbers(&[7])]);
    assert_eq!(write(Format::named("CSVWithNames").unwrap(), None, &fields, &block), b"\"t\",\"n\"\n,7\n");
}

#[test]
fn an_unknown_format_lists_the_known_ones() {
    let error = Format::named("Avro").unwrap_err();
    assert!(error.code == ErrorCode::UnknownFormat && error.message.contains("JSONEachRow"), "{error}");
}

#[test]
fn a_table_wraps_text_to_fit_and_otherwise_turns_vertical() {
    let messages = strings(&["connection refused by the upstream", "接続\n\u{1b}[2Jgone"]);
    let columns = [("n", "UInt32", numbers(&[7, 502])), ("message", "String", messages)];
    let table = r"
┌─────┬────────────────────────┐
│   n │ message                │
├─────┼────────────────────────┤
│   7 │ connection refused by  │
│     │ the upstream           │
│ 502 │ 接続                   │
│     │ \u{1b}[2Jgone          │
└─────┴────────────────────────┘
";
    assert_eq!(text("Table", Some(32), &columns), table.trim_start());
    let vertical = r"
Row 1:
──────
n:       7
message: connection refused by the upstream

Row 2:
──────
n:       502
message: 接続
         \u{1b}[2Jgone
";
    assert_eq!(text("Vertical", None, &columns), vertical.trim_start());
    assert_eq!(text("Table", Some(20), &columns), vertical.trim_start());
}

#[test]
fn a_table_is_aligned_safe_and_whole_whatever_its_text() {
    const PIECES: [&str; 12] =
        ["z", "zzzzzzz", " ", "  ", "\n", "\r", "語", "e\u{301}", "👩‍💻", "\u{1b}", "\u{9b}", "\u{202E}"];
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let cells: [String; 3] =
            std::array::from_fn(|_| (0..rng.usize(..60)).map(|_| rng.choice(PIECES).unwrap()).collect());
        let columns = [(cells[0].as_str(), "String", strings(&[&cells[1]])), ("", "String", strings(&[&cells[2]]))];
        let width = rng.usize(47..120);
        let table = text("Table", Some(width), &columns);

        let drawn = table.lines().next().unwrap().width();
        assert!(drawn <= width && table.lines().all(|line| line.width() == drawn), "seed {seed}:\n{table}");
        assert!(!table.contains(['\r', '\u{1b}', '\u{9b}', '\u{202E}']), "seed {seed}");
        for kept in ["z", "語", "👩‍💻"] {
            assert_eq!(table.matches(kept).count(), cells.concat().matches(kept).count(), "seed {seed}");
        }
    }
}
