//! How keys find and make their columns.

use grainlog_ingest::Tables;
use grainlog_types::{ColumnType, Field};

use crate::memory::{Contents, Rejected, Stream, declared, ingest};

#[test]
fn new_columns_of_a_line_are_added_together_in_its_order() {
    let memory = ingest("t n=1i\nt,z=a y=1i,n=\"x\",x=t\nt,z=b y=2i,n=\"y\",x=f\n");
    let names: Vec<_> = memory.tables["t"].columns.iter().map(|column| &*column.0).collect();
    assert_eq!(names, ["ts", "n", "z", "y", "x", "n_str"]);
    assert_eq!(memory.alterations, 2);
}

#[test]
fn an_overridden_value_has_no_effect() {
    let memory = ingest("t n=\"x\",n=1i\nt n=\"y\",n=2i\n");
    assert_eq!(memory.tables["t"].declaration()[1..], ["n Nullable(Int64)"]);
    let memory = ingest("t n=1i\nt n=2i,n=\"x\"\n");
    assert_eq!(memory.tables["t"].values("n"), ["1", "NULL"]);
    assert_eq!(memory.tables["t"].values("n_str"), ["NULL", "x"]);
}

#[test]
fn a_first_value_may_be_too_large_for_its_own_column() {
    let memory = ingest("t n=99999999999999999999i\nt n=1i\n");
    assert_eq!(memory.tables["t"].values("n"), ["NULL", "1"]);
    assert_eq!(memory.tables["t"].values("n_str"), ["99999999999999999999", "NULL"]);
}

#[test]
fn a_misfit_passes_a_sibling_that_is_taken_or_no_string() {
    let memory = ingest("t a=1i,b=1i,b_str=1i\nt a=\"x\",a_str=\"own\",b=\"y\"\nt a=\"z\"\n");
    let table = &memory.tables["t"];
    assert_eq!(table.values("a_str"), ["NULL", "own", "z"]);
    assert_eq!(table.values("a_str_str"), ["NULL", "x", "NULL"]);
    assert_eq!(table.values("b_str"), ["1", "NULL", "NULL"]);
    assert_eq!(table.values("b_str_str"), ["NULL", "y", "NULL"]);
}

#[test]
fn a_key_never_writes_a_computed_column_or_the_time() {
    let columns = ["at DateTime", "m String COMPUTED", "m_str String COMPUTED"];
    let memory = Stream::to_table(&columns).send("t m=\"x\",at=1000000t 2000000000").end();
    let values = ["m", "m_str", "m_str_str", "at", "at_str"].map(|name| memory.tables["t"].values(name).concat());
    assert_eq!(values, ["NULL", "NULL", "x", "1970-01-01 00:00:02", "1000000"]);
}

#[test]
fn the_time_goes_to_ts_or_the_first_date_time() {
    for (columns, name, value) in [
        (&["a DateTime", "ts DateTime64(1)"][..], "ts", "1969-12-31 23:59:58.7"),
        (&["d Date", "m DateTime64(3) COMPUTED", "a DateTime64(0)", "b DateTime"], "a", "1969-12-31 23:59:58"),
        (&["ts String", "a DateTime64(0)"], "a", "1969-12-31 23:59:58"),
        (&["ts Int64"], "ts", "-1234000000"),
        (&["k String"], "ts", "1969-12-31 23:59:58.766000000"),
        (&["ts DateTime"], "ts_str", "-1234000000"),
        (&["ts DateTime COMPUTED"], "ts_str", "-1234000000"),
    ] {
        let memory = Stream::to_table(columns).send("t n=1i -1234000000").end();
        assert_eq!(memory.tables["t"].values(name), [value], "{columns:?}");
    }
}

#[test]
fn a_key_that_another_writer_adds_first_keeps_that_type() {
    let mut stream = Stream::new();
    stream.parser.read_from(&mut &b"t a=1i\nt n=\"x\"\n"[..], 0).unwrap();
    stream.writer.write(&stream.parser.next_line().unwrap().unwrap()).unwrap();
    stream.writer.catalog().table("t", &[Field::new("n", ColumnType::Int64.nullable())]).unwrap();
    stream.writer.write(&stream.parser.next_line().unwrap().unwrap()).unwrap();
    let memory = stream.end();
    assert_eq!(memory.tables["t"].values("n"), ["NULL", "NULL"]);
    assert_eq!(memory.tables["t"].values("n_str"), ["NULL", "x"]);
}

#[test]
fn rows_that_arrive_after_a_drop_go_to_the_new_table() {
    let mut stream = Stream::new();
    stream.send("t n=1i\n").writer.catalog().declare("t", declared(&["n String", "ts DateTime"]));
    assert_eq!(stream.send("t n=2i\n").end().tables["t"].values("n"), ["2"]);
}

#[test]
fn a_row_of_a_wide_sparse_table_pays_only_for_its_own_keys() {
    let (width, rows) = (2000, 600);
    let columns: Vec<_> = (0..width).map(|n| format!("k{n} Nullable(Int64)")).chain(["ts DateTime".into()]).collect();
    let mut stream = Stream::to_table(&columns.iter().map(String::as_str).collect::<Vec<_>>());
    let memory = stream.send((0..rows).map(|row| format!("t k{}={row}i\n", row % 50)).collect::<String>()).end();
    let table = &memory.tables["t"];
    let values: usize = table.batches.iter().flat_map(|batch| &batch.columns).map(|given| given.values.len()).sum();
    assert_eq!((values, memory.look_ups), (2 * rows, 51));
    let expected = (0..rows).map(|row| if row % 50 == 7 { row.to_string() } else { "NULL".to_owned() });
    assert_eq!(table.values("k7"), expected.collect::<Vec<_>>());
}

#[test]
fn new_keys_and_wider_types_leave_the_batch_open() {
    let memory = ingest((0..100).map(|key| format!("t k{key}=1i\nt k{key}=1.5\n")).collect::<String>());
    assert_eq!(memory.tables["t"].batches.len(), 1);
    assert_eq!(memory.tables["t"].values("k1")[..5], ["NULL", "NULL", "1", "1.5", "NULL"]);
    assert!(memory.look_ups <= 1 + 3 * 100, "{} look-ups", memory.look_ups);
}

#[test]
fn keys_past_the_column_limit_go_to_one_map() {
    let ingest = |lines: String| {
        let mut stream = Stream::new();
        stream.writer.catalog().max_keys = Some(1000);
        stream.send(lines).end()
    };
    let wide: Vec<_> = (1..=1001).map(|key| format!("k{key}={key}i")).collect();
    let lines =
        format!("t {}\nt k1=1i\nt,tag=a k1=t,k2=\"x\",k2_str=\"y\",late=1.50,_extra=7i,tag=\"b\"\n", wide.join(","));
    let table = &ingest(lines).tables["t"];
    assert_eq!(table.declaration()[999..], ["k999 Nullable(Int64)", "_extra Map(String, String)"]);
    assert_eq!(table.values("k1"), ["1", "1", "NULL"]);
    let last = "{'_extra_str':'7','k2_str_str':'x','k1_str':'true','k2_str':'y','late':'1.50','tag':'b'}";
    assert_eq!(table.values("_extra"), ["{'k1000':'1000','k1001':'1001'}", "NULL", last]);

    let table = &ingest(format!("t _extra=1i,{}\n", wide.join(","))).tables["t"];
    assert_eq!((table.values("_extra"), table.values("_extra_2").len()), (vec!["1".to_owned()], 1));
}

#[test]
fn a_table_past_the_limit_costs_only_its_own_lines() {
    let memory = ingest("t n=1i\none_too_many n=2i\nt n=3i\n");
    assert_eq!(memory.tables["t"].values("n"), ["1", "3"]);
    assert_eq!(memory.rejected_lines(), ["one_too_many n=2i"]);
}
