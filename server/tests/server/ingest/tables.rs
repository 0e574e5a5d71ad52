//! CSV and TSV as people save them.

use super::scratch::{Scratch, assert_says};

#[test]
fn a_spreadsheets_csv_keeps_its_quotes_and_zeros() {
    let content = "\u{feff}time,message,zip\r\n2026-03-01 10:00:00,\"a, \"\"b\"\"\r\nc\",02134\r\n";
    assert_eq!(Scratch::of(content, &[]).rows("* EXCEPT _file"), [r#"2026-03-01 10:00:00|a, "b"\nc|02134"#]);
}

#[test]
fn each_way_of_saving_gives_the_clean_files_rows() {
    let clean = "time,message,took\n2026-03-01 10:00:00,up,1.5\n2026-03-01 10:00:01,down,2\n";
    let (header, body) = clean.split_once('\n').unwrap();
    let variants = [
        clean.to_owned(),
        clean.replace(',', ";"),
        clean.replace(',', ";").replace("1.5", "1,5"),
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace(',', ", "),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', ",,\n"),
        clean.replace('\n', "\n\n,,\n"),
        clean.replace("time,message", "Time,MESSAGE"),
        clean.trim_end().to_owned(),
        format!("\u{feff}{clean}"),
        format!("Export of 1 March\n\n{clean}"),
        format!("Server log,,\nMade by ops,,\n{clean}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        format!("{header}\n{}", body.replacen('\n', &format!("\n{header}\n"), 1)),
        clean.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
    ];
    let scratch = Scratch::new();
    for (number, content) in variants.iter().enumerate() {
        scratch.append(&format!("files/{number:02}"), content);
    }
    scratch.import(&["files", "--again"]);
    let rows = |number| {
        [("00", "up|1.5"), ("01", "down|2")]
            .map(|(second, rest)| format!("2026-03-01 10:00:{second}|files/{number:02}|{rest}"))
    };
    assert_eq!(scratch.rows("*"), (0..variants.len()).flat_map(rows).collect::<Vec<_>>());
}

#[test]
fn a_column_is_text_if_any_value_has_a_leading_zero_or_most_are_words() {
    let scratch = Scratch::of("msg,zip,id,n\na,10115,1234,1\nb,02134,beef,n/a\nc,94103,f00d,3\n", &[]);
    assert_eq!(scratch.rows("zip, id, n, n_str"), ["10115|1234|1|NULL", "02134|beef|NULL|n/a", "94103|f00d|3|NULL"]);
}

#[test]
fn a_column_of_numbers_may_start_with_a_placeholder() {
    let scratch = Scratch::new();
    scratch.append("a", "msg,took\na,n/a\nb,2\nc,0.5\n");
    assert_says(&scratch.import(&["a"]), &["1 value did not fit", "took_str"]);
    assert_eq!(scratch.rows("took * 2, took_str"), ["NULL|n/a", "4|NULL", "1|NULL"]);
}

#[test]
fn a_first_row_with_numbers_is_no_header() {
    let scratch = Scratch::new();
    scratch.append("a.csv", "1,ada\n2,bob\n");
    assert_says(&scratch.import(&["a.csv"]), &["2 rows, as plain text"]);
}

#[test]
fn a_header_alone_leaves_an_empty_table() {
    assert_eq!(Scratch::of("time,message\n", &[]).query("SELECT count() FROM logs"), ["0"]);
}

#[test]
fn a_date_and_a_clock_may_have_a_column_each() {
    let scratch = Scratch::of("Date,Time,Content\n2026-03-01,\"10:00:00,250\",up\n", &[]);
    assert_eq!(scratch.rows("ts, Content"), ["2026-03-01 10:00:00.250000000|up"]);
}

#[test]
fn a_bad_row_costs_no_other() {
    let scratch = Scratch::new();
    scratch.append("a.csv", "msg,n\na,1\nb,c,2\n\"open,3\nd,4\ne\n");
    assert_says(&scratch.import(&["a.csv"]), &["Rejected 1 line", "more fields than the header", "a.csv:3: b,c,2"]);
    assert_eq!(scratch.rows("message, n"), ["a|1", "\"open|3", "d|4", "e|NULL"]);
}
