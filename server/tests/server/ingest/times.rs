//! Where a row's time comes from.

use std::time::{Duration, UNIX_EPOCH};

use super::scratch::{Scratch, assert_says};

const TEN: &str = "2026-03-01 10:00:00";
const TEN_AS_EPOCH: u64 = 1_772_359_200;

#[track_caller]
fn times(content: &str, flags: &[&str]) -> Vec<String> {
    Scratch::of(content, flags).rows("ts")
}

#[test]
fn an_epochs_size_decides_its_unit() {
    let values = ["1772359200", "1772359200000", "\"1772359200000000\"", "1772359200000000000", "1.7723592e9"];
    assert_eq!(times(&values.map(|value| format!("{{\"ts\":{value}}}\n")).concat(), &[]), [TEN; 5]);
}

#[test]
fn a_number_that_is_no_time_stays_in_its_column() {
    let values = ["12.5", "99999999999", "9999999999999999999", "-1772359200", "1e30", "1e9x", ".", "e9"];
    let content = values.map(|value| format!("{{\"time\":\"{value}\"}}\n")).concat();
    assert_eq!(Scratch::of(content, &[]).rows("time"), values);
}

#[test]
fn an_epochs_fraction_is_read_exactly() {
    assert_eq!(times("{\"ts\":1772359200.123}", &[]), ["2026-03-01 10:00:00.123000000"]);
}

#[test]
fn a_fraction_may_follow_a_comma_and_have_any_length() {
    let scratch = Scratch::of("2026-03-01 10:00:00,250 WARN slow\n2026-03-01 10:00:00.2504 up\n", &[]);
    assert_eq!(
        scratch.rows("ts, message"),
        ["2026-03-01 10:00:00.250000000|WARN slow", "2026-03-01 10:00:00.250400000|up"]
    );
}

#[test]
fn offsets_may_change_within_a_file() {
    let content = "2026-03-01T12:00:00+02:00 a\n2026-03-01 04:30:00 -0530 b\n[01/Mar/2026:11:00:00 +0100] c\n2026-03-01 10:00:00 d\n";
    assert_eq!(times(content, &[]), [TEN; 4]);
}

/// The times of files that were last changed at `modified`.
fn times_as_of(modified: u64, contents: &[String]) -> Vec<String> {
    let scratch = Scratch::new();
    for (number, content) in contents.iter().enumerate() {
        scratch
            .append(&format!("files/{number:02}"), content)
            .set_modified(UNIX_EPOCH + Duration::from_secs(modified))
            .unwrap();
    }
    scratch.import(&["files"]);
    scratch.rows("ts")
}

#[test]
fn each_systems_spelling_is_known() {
    let lines = [
        "2026/03/01 10:00:00 [error] 7#7: *1 open() failed",
        "[Sun Mar 01 10:00:00.000000 2026] [core:error] [pid 7] AH00126: bad",
        "[Sun Mar 01 10:00:00 2026] [notice] up",
        "Mar  1 10:00:00 gw cron[7]: run",
        "03-01 10:00:00.000  1702  2395 D WindowManager: up",
        "260301 100000 148 INFO dfs.DataNode: up",
        "26/03/01 10:00:00 INFO spark.Executor: up",
        "20260301-10:00:00:0|Step|30002312|up",
        "I0301 10:00:00.000000       1 main.go:7] up",
        "1772359200.000 512 10.0.0.1 TCP_MISS/200",
        "- 1772359200 2026.03.01 node7 up",
        "api.log.1.2026-01-05_13:53:08 2026-03-01 10:00:00.000 7 INFO up",
        "INFO  [main] 2026-03-01 10:00:00,000 Server.java:7 - up",
        "7:M 01 Mar 2026 10:00:00.000 * Ready",
        "01-Mar-2026 10:00:00.000 INFO [main] up",
        "Mar 01, 2026 10:00:00 AM org.example.Main run",
        "2026-03-01 11:00:00.000 CET [7] LOG:  up",
        "[01-Mar-2026 11:00:00 Europe/Berlin] PHP Warning:  x",
        "7,2026-03-01 10:00:00,up",
        "Sun, 01 Mar 2026 10:00:00 GMT up",
        "type=SYSCALL msg=audit(1772359200.000:7): arch=c000003e",
    ];
    let found = times_as_of(TEN_AS_EPOCH, &lines.map(|line| format!("{line}\n{line}\n")));
    let wrong: Vec<_> = lines.iter().zip(found.chunks(2)).filter(|(_, times)| *times != [TEN; 2]).collect();
    assert_eq!((wrong, found.len()), (Vec::new(), lines.len() * 2));
}

#[test]
fn a_dash_may_stand_for_the_word_before_the_time() {
    assert_eq!(times("- 1772359200 a\n- 1772359200 b\nALERT 1772359200 c\n", &[]), [TEN; 3]);
}

#[test]
fn a_missing_year_is_reckoned_back_from_the_files_last_change() {
    let new_year = ["Dec 31 23:59:59 gw cron[7]: a\nJan  1 00:00:01 gw cron[7]: b\n".to_owned()];
    assert_eq!(times_as_of(TEN_AS_EPOCH, &new_year), ["2025-12-31 23:59:59", "2026-01-01 00:00:01"]);
    let near =
        ["Mar  2 09:00:00 gw a: b\n", "Mar  2 11:00:00 gw a: b\n", "Feb 29 10:00:00 gw a: b\n"].map(str::to_owned);
    assert_eq!(times_as_of(TEN_AS_EPOCH, &near), ["2026-03-02 09:00:00", "2025-03-02 11:00:00", "2024-02-29 10:00:00"]);
}

#[test]
fn a_row_with_no_time_takes_that_of_a_neighbour_or_of_arrival() {
    let scratch = Scratch::new();
    scratch.append("a", "{\"msg\":\"first\"}\n{\"time\":1772359200}\n{\"time\":\"n/a\",\"msg\":\"up\"}\n");
    scratch.append("b", "{\"msg\":\"alone\"}\n");
    assert_says(&scratch.import(&["a", "b"]), &["3 rows had no known time"]);
    let rows = scratch.rows("if(abs(toUnixTimestamp(ts) - toUnixTimestamp(now())) < 600, 'now', toString(ts)), time");
    assert_eq!(rows, [format!("{TEN}|NULL"), format!("{TEN}|NULL"), format!("{TEN}|n/a"), "now|NULL".to_owned()]);
}

#[test]
fn day_and_month_are_never_guessed() {
    for content in [
        "01/03/2026 10:00:00 up\n",
        "time,msg\n01.03.2026 10:00,up\n",
        "01/03/26 10:00:00 up\n",
        "date,time,msg\n01/03/2026,10:00:00,up\n",
    ] {
        let scratch = Scratch::new();
        scratch.append("a", content);
        assert_says(&scratch.refuse(&["a"]), &["ambiguous", "--time-format"]);
    }
    assert_eq!(times("01/03/2026 10:00:00 up\n", &["--time-format", "%d/%m/%Y %H:%M:%S"]), [TEN]);
    assert_eq!(times("date,time,msg\n01/03/2026,10:00:00,up\n", &["--time-format", "%d/%m/%Y %H:%M:%S"]), [TEN]);
    assert_eq!(times("01/03/2026 10:00:00 a\n13/03/2026 10:00:00 b\n", &[])[0], TEN);
    assert_eq!(times("03/01/2026 10:00:00 a\n03/13/2026 10:00:00 b\n", &[])[0], TEN);
}

#[test]
fn a_time_zone_applies_only_where_none_is_stated() {
    let content = "2026-03-01 11:00:00 a\n2026-07-01 12:00:00 b\n2026-03-01 10:00:00Z c\n";
    assert_eq!(times(content, &["--timezone", "europe/berlin"]), [TEN, "2026-07-01 10:00:00", TEN]);
    assert_says(&Scratch::new().refuse(&["-", "--timezone", "Mars"]), &["Europe/Berlin"]);
}

#[test]
fn the_times_key_can_be_named() {
    let content = "{\"time\":\"2001-01-01T00:00:00Z\",\"at\":{\"start\":\"2026-03-01T10:00:00Z\"}}\n";
    let scratch = Scratch::of(content, &["--time-field", "at.start"]);
    assert_eq!(scratch.rows("ts, time"), [format!("{TEN}|2001-01-01T00:00:00Z")]);
    assert_says(&scratch.refuse(&["app.log", "--again", "--time-field", "begin"]), &["--time-field begin"]);
    assert_says(
        &scratch.refuse(&["app.log", "--again", "--time-format", "%d.%m.%Y"]),
        &["No time matches --time-format"],
    );
}
