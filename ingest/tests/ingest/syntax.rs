//! What is a line, and what is a bad one.

use crate::memory::{Contents, Rejected, Stream, ingest};

const MIB: usize = 1 << 20;

#[test]
fn each_kind_of_value_makes_its_type() {
    let memory = ingest("t,rack=r4 a=-3i,b=3u,c=3,d=T,e=\"x\",f=2000001t,g=-1n 5\n");
    let table = &memory.tables["t"];
    let expected = [
        ("ts", "DateTime64(9, 'UTC')", "1970-01-01 00:00:00.000000005"),
        ("rack", "LowCardinality(Nullable(String))", "r4"),
        ("a", "Nullable(Int64)", "-3"),
        ("b", "Nullable(UInt64)", "3"),
        ("c", "Nullable(Float64)", "3"),
        ("d", "Nullable(Bool)", "true"),
        ("e", "Nullable(String)", "x"),
        ("f", "Nullable(DateTime64(9, 'UTC'))", "1970-01-01 00:00:02.000001000"),
        ("g", "Nullable(DateTime64(9, 'UTC'))", "1969-12-31 23:59:59.999999999"),
    ];
    assert_eq!(table.declaration(), expected.map(|(name, ty, _)| format!("{name} {ty}")));
    for (name, _, value) in expected {
        assert_eq!(table.values(name), [value]);
    }
}

#[test]
fn floats_have_many_spellings() {
    for (written, value) in [
        ("+7", "7"),
        ("007.50", "7.5"),
        ("-.5", "-0.5"),
        ("6.", "6"),
        ("12E-1", "1.2"),
        ("nan", "nan"),
        ("+Inf", "inf"),
    ] {
        assert_eq!(ingest(format!("t v={written}")).tables["t"].values("v"), [value], "{written}");
    }
}

#[test]
fn a_backslash_escapes_only_what_needs_it() {
    for (written, as_tag, as_string) in [
        (r"a\ b\,c\=d", "a b,c=d", r"a\ b\,c\=d"),
        (r#"\"q\""#, r#"\"q\""#, r#""q""#),
        (r"\\srv\\", r"\srv\", r"\srv\"),
        (r"\n\é\t", r"\n\é\t", r"\n\é\t"),
        ("a\\\r\\\nb", "a\r\nb", "a\r\nb"),
        ("a\rb\tc=d", "a\rb\tc=d", "a\rb\tc=d"),
    ] {
        let memory = ingest(format!("t,tag={written} text=\"{written}\"\n"));
        assert_eq!(memory.tables["t"].values("tag"), [as_tag]);
        assert_eq!(memory.tables["t"].values("text"), [as_string]);
    }
}

#[test]
fn untidy_lines_equal_the_clean_one() {
    for text in [
        "t,k=v n=1i 7",
        "t,k=v n=1i 7\r\n",
        "t,k=v n=1i 7\r",
        "\u{feff}t,k=v n=1i 7\n",
        "# a \"note\\\n\u{feff}\r\n \t\n  # more\r\nt,k=v n=1i 7\n\n",
        " \tt,k=v  \tn=1i\t 7 \t\n",
    ] {
        let memory = ingest(text);
        assert_eq!((memory.tables.len(), memory.rejected.len()), (1, 0), "{text:?}");
        let values = ["k", "n", "ts"].map(|name| memory.tables["t"].values(name).concat());
        assert_eq!(values, ["v", "1", "1970-01-01 00:00:00.000000007"], "{text:?}");
    }
}

#[test]
fn tags_alone_make_a_row() {
    let memory = ingest("t,k=a -1\nt,k= \r\nt,k=c\r\n");
    assert_eq!(memory.tables["t"].values("k"), ["a", "", "c"]);
    let arrival = "2001-09-09 01:46:40.000000000";
    assert_eq!(memory.tables["t"].values("ts"), ["1969-12-31 23:59:59.999999999", arrival, arrival]);
}

#[test]
fn bytes_that_are_not_utf8_are_replaced_everywhere() {
    let memory = ingest(b"t\xff,k\xc3=\xe2\x82\\ x s=\"\xf0\x9f\\\"\xc3\xa9\"\n");
    let table = &memory.tables["t\u{fffd}"];
    assert_eq!(table.values("k\u{fffd}"), ["\u{fffd} x"]);
    assert_eq!(table.values("s"), ["\u{fffd}\"é"]);
}

#[test]
fn a_bad_line_names_its_cause_and_creates_nothing() {
    for (line, cause) in [
        (",k=v n=1i", "measurement"),
        ("word", "no tags and no fields"),
        ("t,=v n=1i", "key is empty"),
        ("t n=1i,", "key is empty"),
        ("t n=1i, m=2i", "key is empty"),
        ("t,k n=1i", "tag is not"),
        ("t 12", "field is not"),
        ("t,k=two words n=1i", "field is not"),
        ("t n=,m=1i", "empty value"),
        ("t n=yes", "double quotes"),
        ("t n=1.5u", "double quotes"),
        ("t n=-i", "double quotes"),
        ("t n=-", "double quotes"),
        ("t n=.", "double quotes"),
        ("t n=1e", "double quotes"),
        ("t n=0x1f", "double quotes"),
        ("t s=\"a\"b\"", "needs a backslash"),
        ("t s=\"a", "closing quote"),
        ("t n=1i 1.5", "Int64"),
        ("t n=1i -", "Int64"),
        ("t n=1i 5,", "Int64"),
        ("t n=1i -9223372036854775809", "Int64"),
        ("t n=1i 5 6", "follows the timestamp"),
        ("forbidden n=1i", "that name"),
    ] {
        for ending in ["", "\n", "\r\n"] {
            let memory = ingest(format!("{line}{ending}"));
            assert_eq!(memory.rejected_lines(), [line]);
            assert!(memory.rejected[0].0.contains(cause), "{line}: {}", memory.rejected[0].0);
            assert!(memory.tables.is_empty(), "{line}");
        }
    }
}

#[test]
fn a_stream_that_ends_in_a_backslash_is_reported() {
    assert_eq!(ingest(r"t,dir=C:\").rejected_lines(), [r"t,dir=C:\"]);
}

#[test]
fn a_bad_line_runs_over_escaped_newlines_only() {
    let memory = ingest("t n=x\\\nt n=8i\nt n=1i\nt n=y\\\\\nt n=2i\n");
    assert_eq!(memory.rejected_lines(), ["t n=x\\\nt n=8i", "t n=y\\\\"]);
    assert_eq!(memory.tables["t"].values("n"), ["1", "2"]);
}

#[test]
fn the_limit_is_one_mebibyte_without_the_line_ending() {
    for ending in ["\n", "\r\n", ""] {
        let line = |length: usize| format!("t s=\"{}\"{ending}", "x".repeat(length - 6));
        assert_eq!(ingest(line(MIB)).tables["t"].values("s")[0].len(), MIB - 6);
        let memory = ingest(line(MIB + 1));
        assert!(memory.tables.is_empty() && memory.rejected[0].0.contains("1 MiB"));
        assert_eq!(memory.rejected_lines(), [&line(MIB)[..1024]]);
    }
}

#[test]
fn a_quote_that_stays_open_past_the_limit_costs_only_its_line() {
    let good = format!("t,pad={} n=1i\n", "x".repeat(1000));
    let mut stream = Stream::new();
    stream.send("t s=\"torn\n").send(good.repeat(1100));
    assert_eq!(stream.writer.catalog().rejected_lines(), ["t s=\"torn"]);
    assert_eq!(stream.end().tables["t"].values("n").len(), 1100);
}

#[test]
fn silence_ends_only_an_open_quote() {
    let mut stream = Stream::new();
    for piece in ["t s=\"torn\nt n=1i\nt n=", "2i\nt s=\"sl", "ow\"\nt n=3i\n"] {
        stream.send(piece).parser.note_silence();
        stream.drain();
        stream.parser.shrink();
    }
    let memory = stream.end();
    assert_eq!(memory.rejected_lines(), ["t s=\"torn", "t s=\"sl"]);
    assert_eq!(memory.tables["t"].values("n"), ["1", "2", "3"]);
}

/// If a line were scanned from its start for each byte, these would take hours.
#[test]
fn long_lines_may_come_a_byte_at_a_time() {
    let repeats = 20_000;
    let many_strings = format!("t {}n=1i\n", "s=\"\n\",".repeat(repeats));
    let many_newlines = format!("t s=\"{}\",n=2i\n", "\n".repeat(5 * repeats));
    let many_escapes = format!("t,k={} n=3i\n", "\\\n".repeat(2 * repeats));
    let open_quotes = "t s=\"x\n".repeat(repeats);
    let mut stream = Stream::new();
    for byte in [many_strings, many_newlines, many_escapes, open_quotes].concat().bytes() {
        stream.send([byte]);
    }
    let memory = stream.end();
    assert_eq!(memory.tables["t"].values("n"), ["1", "2", "3"]);
    assert_eq!(memory.rejected.len(), repeats);
}
