//! Properties of the readers of files and of syslog, on seeded input that is damaged at random.

use fastrand::Rng;
use grainlog_ingest::file::{Ending, Format, Options, Stream};
use grainlog_ingest::syslog::Frames;
use grainlog_ingest::time::TimeOptions;
use grainlog_ingest::{Records, RowWriter};
use serde_json::{Map, Value};

use crate::memory::{Contents, Memory};

/// The format, its header, and some records.
const SAMPLES: [(Format, &str, &[&str]); 16] = [
    (Format::Json, "", &["{\"ts\":1772359200.5,\"a\":{\"b\":[1,\"é\"]},\"msg\":\"\\ud83d\\n\"}\n", "{\"a\":-1e3}\r\n"]),
    (Format::Json, "[{},\n", &["{\"a\":\n\"}\\\"é\"},", " {\"b\":{\"c\":null}},\n"]),
    (Format::Logfmt, "", &["time=2026-03-01T10:00:00Z msg=\"a \\\"é\" b= c\n", "panic: no\n"]),
    (Format::Csv, "Title\ntime,msg,n\n", &["2026-03-01 10:00,\"a,\"\"\né\",1\n", ",b,007\r\n"]),
    (Format::LineProtocol, "", &["t,a=b\\ é c=\"d\ne\",f=1i 5\n", "# note\n", "t bad\n"]),
    (Format::Docker, "", &["{\"log\":\"é \",\"stream\":\"stdout\"}\n", "{\"log\":\"b\\n\",\"stream\":\"stdout\"}\n"]),
    (Format::Cri, "", &["2026-03-01T10:00:00Z stdout P é\n", "2026-03-01T10:00:01Z stdout F \n", "0 stderr F c\n"]),
    (Format::Access, "", &["::1 - é [01/Mar/2026:11:00:00 +0100] \"GET /\\\" HTTP/1.1\" 200 5 \"-\" \"a b\" 0.1\n"]),
    (Format::Syslog, "", &["<14>1 - gw é - - [a@1 b=\"\\]\"][c] d\n", "<3>2026-03-01 10:00:00 gw a[1]: b\n"]),
    (
        Format::Plain,
        "",
        &["[Sun Mar 01 10:00:00 2026] [error] é\n", "  at a.B\n", "\x1b[1m2026-03-01 1:00:00,5 PM +01 b\n"],
    ),
    (Format::Plain, "", &["INFO [é] 260301 100000 up\n", "W 1772359200.5 b\n", "no time\n"]),
    (
        Format::Cri,
        "",
        &[
            "2026-03-01T10:00:00Z stdout F ERROR é\n",
            "2026-03-01T10:00:00Z stdout F \tat a.B(B.java:1)\n",
            "2026-03-01T10:00:00Z stderr F a=1 b=2\n",
        ],
    ),
    (
        Format::Compose,
        "",
        &[
            "a-1  | {\"n\":1}\n",
            "b-1  | Traceback (most recent call last):\n",
            "b-1  |   File \"é\"\n",
            "b-1  | KeyError: 1\n",
        ],
    ),
    (
        Format::W3c,
        "#Fields: date time a\n",
        &["2026-03-01 10:00:00 \"é b\"\n", "#Fields: b date time\n", "#Fields: date time a\n"],
    ),
    (
        Format::Json,
        "",
        &[
            "{\"Records\":[{\"eventTime\":1772359200,\"a\":\"é\"},{\"eventTime\":1772359201}]}\n",
            "{\"log\":\"{\\\"a\\\":1}\"}\n",
        ],
    ),
    (Format::Logfmt, "", &["a='é b' c=1\n", "panic: no\n", "\n", "goroutine 1 [running]:\n", "\t/a.go:1 +0x1\n"]),
];

/// Takes a character out here and there, or puts in one that some format gives a meaning.
fn damage(text: &str, random: &mut Rng) -> String {
    let mut damaged = String::new();
    for character in text.chars() {
        match random.u8(..60) {
            0 => {}
            1 => damaged.extend([
                random.choice("\"\\,\n\r {}[]=:.é0\x1b".chars().collect::<Vec<_>>()).expect("some"),
                character,
            ]),
            _ => damaged.push(character),
        }
    }
    damaged
}

/// Every column's values, and the rejected lines.
fn outcome(feed: impl FnOnce(&mut dyn FnMut(&Records))) -> (Vec<(String, Vec<String>)>, Vec<String>) {
    let (mut writer, mut rejected) = (RowWriter::new(Memory::default()), Vec::new());
    feed(&mut |records| {
        records.rows().try_for_each(|row| writer.write(&row)).expect("memory takes any row");
        rejected.extend(records.rejections().iter().map(|bad| bad.reason.clone()));
    });
    writer.flush().expect("memory takes any row");
    let tables = writer.catalog().tables.values();
    let columns =
        tables.flat_map(|table| table.columns.iter().map(|column| (column.0.clone(), table.values(&column.0))));
    (columns.collect(), rejected)
}

#[test]
fn rows_do_not_depend_on_how_a_file_is_cut_into_reads_and_runs() {
    for seed in 0..96 {
        let mut random = Rng::with_seed(seed);
        let (format, header, samples) = SAMPLES[seed as usize % SAMPLES.len()];
        let options = Options { format: Some(format), ..Options::default() };
        let start = header.to_owned() + &samples.concat().repeat(1000);
        let rest: String = (0..60).map(|_| samples[random.usize(..samples.len())]).collect();
        let rest = damage(&rest, &mut random) + "\n";
        let read = |cuts: &[usize], restart_at: usize| {
            outcome(|take| {
                let (mut stream, mut records) = (Stream::new("", &options), Records::for_table("t"));
                stream.push(&start);
                let (mut at, mut offset, mut consumed) = (0, 0, 0);
                for (number, &cut) in cuts.iter().enumerate() {
                    if number == restart_at {
                        stream = Stream::new("", &options);
                        stream.resume_at(offset);
                        consumed = 0;
                        stream.push(&start);
                        stream.push(&rest[..at]);
                    }
                    stream.push(&rest[std::mem::replace(&mut at, cut)..cut]);
                    let piece = stream.parse(Ending::More, &mut records).expect("a readable file");
                    consumed += piece.text.len() as u64;
                    offset = consumed;
                    take(&records);
                }
                stream.push(&rest[at..]);
                stream.parse(Ending::End, &mut records).expect("a readable file");
                take(&records);
            })
        };
        let mut cuts: Vec<_> = (0..200).map(|_| rest.floor_char_boundary(random.usize(..rest.len()))).collect();
        cuts.sort_unstable();
        assert!(read(&cuts, random.usize(..cuts.len())) == read(&[], 0), "seed {seed}: {rest}");
    }
}

#[test]
fn whatever_format_is_guessed_each_byte_is_accounted_for() {
    for seed in 0..3000 {
        let mut random = Rng::with_seed(seed);
        let (_, header, samples) = SAMPLES[random.usize(..SAMPLES.len())];
        let text = damage(&damage(&(header.to_owned() + &samples.concat()), &mut random), &mut random) + "\n";
        let (mut stream, mut records) = (Stream::new("a.csv", &Options::default()), Records::for_table("t"));
        stream.push(&text);
        match stream.parse(Ending::End, &mut records) {
            Ok(piece) => assert!(text[piece.text.len()..].chars().all(|rest| "[], \r\n".contains(rest)), "{text}"),
            Err(error) => assert!(error.message.contains("--time-format"), "{text}: {error}"),
        }
        assert!(records.is_sound());
    }
}

fn random_object(random: &mut Rng, depth: u8) -> Map<String, Value> {
    let text = |random: &mut Rng| {
        (0..random.usize(..40))
            .map(|_| random.choice(['a', '"', '\\', '\n', 'é', '😀', '\u{1}', '}']).expect("some"))
            .collect::<String>()
    };
    let value = |random: &mut Rng| match random.u8(..6) {
        0 => (random.i64(..) >> random.u32(..64)).into(),
        1 => random.bool().into(),
        2 => Value::Null,
        3 if depth > 0 => random_object(random, depth - 1).into(),
        4 => vec![Value::from(text(random)), random_object(random, 0).into()].into_iter().take(depth.into()).collect(),
        _ => text(random).into(),
    };
    (0..random.usize(..if depth > 0 { 6 } else { 2 })).map(|number| (format!("k{number}é\""), value(random))).collect()
}

fn flatten(path: &str, object: &Map<String, Value>, columns: &mut Vec<(String, Vec<String>)>) {
    for (key, value) in object {
        match value {
            Value::Null => {}
            Value::Object(inner) => flatten(&format!("{path}{key}."), inner, columns),
            Value::String(text) => columns.push((format!("{path}{key}"), vec![text.clone()])),
            _ => columns.push((format!("{path}{key}"), vec![value.to_string()])),
        }
    }
}

#[test]
fn json_reads_as_serde_wrote_it() {
    for seed in 0..500 {
        let object = random_object(&mut Rng::with_seed(seed), 2);
        let (columns, _) = outcome(|take| {
            let (mut stream, mut records) = (Stream::new("", &Options::default()), Records::for_table("t"));
            stream.push(&Value::from(object.clone()).to_string());
            stream.parse(Ending::End, &mut records).expect("JSON");
            take(&records);
        });
        let mut expected = Vec::new();
        flatten("", &object, &mut expected);
        assert_eq!(columns[1..], expected, "seed {seed}");
    }
}

#[test]
fn syslog_messages_do_not_depend_on_how_a_stream_is_cut_into_reads() {
    let messages =
        ["25 <14>1 - gw app - - - a\nbc", "<14>1 - gw é - - [a b=\"c\"] d\n", "<3>a[1]: b\0", "12 monkeys\r\n"];
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let stream: String = (0..10).map(|_| messages[random.usize(..messages.len())]).collect();
        let stream = damage(&stream, &mut random);
        let read = |size: usize| {
            outcome(|take| {
                let (mut frames, mut records) = (Frames::default(), Records::for_table("t"));
                for mut bytes in stream.as_bytes().chunks(size).chain([&[][..]]) {
                    frames.read_from(&mut bytes, &TimeOptions::default(), &mut records).expect("memory");
                }
                take(&records);
            })
        };
        assert_eq!(read(random.usize(1..9)), read(stream.len()), "seed {seed}");
    }
}

#[test]
fn a_cell_that_looks_like_a_table_does_not_replace_the_header() {
    for (text, first_column) in [
        ("id,a\n1,one\n2,\"Title\ntime;msg;n\nx;y;z\"\n", "id"),
        ("id,a\n1,one\nx,y|time|z\nx,y|b|z\nx,y|c|z\n", "id"),
        ("Report, March\nid;n;m\na;1,5;2\nb;2,5;3\n", "id"),
    ] {
        let options = Options { format: Some(Format::Csv), ..Options::default() };
        let (columns, rejected) = outcome(|take| {
            let (mut stream, mut records) = (Stream::new("", &options), Records::for_table("t"));
            stream.push(text);
            stream.parse(Ending::End, &mut records).unwrap();
            take(&records);
        });
        assert!(rejected.is_empty() && columns.iter().any(|(name, _)| name == first_column), "{text}: {columns:?}");
    }
}
