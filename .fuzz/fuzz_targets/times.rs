//! Every reader of times agrees with `chrono` on RFC 3339, and with the other readers wherever both give an instant.
#![no_main]

use chrono::DateTime;
use grainlog_types::Zone;
use grainlog_types::calendar::{NANOS_PER_SECOND, WallClock};
use grainlog_types::text::{
    DateOrder, LogTime, TimePattern, parse_best_effort, parse_date, parse_instant, parse_log_epoch,
    parse_without_guessing,
};

const ZONES: [Zone; 3] = [Zone::UTC, Zone::America__Sao_Paulo, Zone::Australia__Lord_Howe];
/// What comes before this is a `--time-format`.
const PATTERN_END: char = '|';
/// No zone is this many seconds from UTC, so logs take such an offset for the start of the message.
const BEYOND_ZONES: i32 = 15 * 3600;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let zone = ZONES[text.len() % ZONES.len()];
    let clock = WallClock::new(zone);
    if let Some((pattern, text)) = text.split_once(PATTERN_END)
        && let Some((_, length)) = pattern.parse().ok().and_then(|pattern: TimePattern| pattern.read(text, &clock))
    {
        assert!(text.is_char_boundary(length));
    }

    let (plain, certain, best) =
        (parse_instant(text, zone), parse_without_guessing(text, zone), parse_best_effort(text, zone));
    assert_eq!(parse_date(text).is_some(), plain.is_some());
    // Only a short number, such as `202603`, is a Unix time to one and a month to the others.
    if text.trim_ascii().len() >= "20260301".len() {
        assert!(plain.is_none_or(|plain| certain == Some(plain)));
        assert!(certain.is_none_or(|certain| best == Some(certain)));
    }

    let in_log = LogTime::read(text, Some(DateOrder::DayFirst)).and_then(|found| {
        assert!(text.is_char_boundary(found.length));
        found.stamp(&clock)?.instant().filter(|_| found.length == text.len())
    });
    let in_log = in_log.or_else(|| parse_log_epoch(text)).map(i128::from);
    // Eight or fourteen digits are a date to SQL, and may be a count to a log.
    if let (Some(plain), Some(in_log)) = (plain, in_log)
        && ![8, 14].contains(&text.bytes().take_while(u8::is_ascii_digit).count())
    {
        assert_eq!(plain, in_log);
    }

    // chrono also takes U+2212 as a minus sign, which RFC 3339 does not.
    if let Some(time) = DateTime::parse_from_rfc3339(text).ok().filter(|_| text.is_ascii()) {
        let nanos =
            i128::from(time.timestamp()) * i128::from(NANOS_PER_SECOND) + i128::from(time.timestamp_subsec_nanos());
        assert_eq!(plain, Some(nanos));
        // A log's times are the nanoseconds that 64 bits hold, which end in 1677 and 2262.
        if time.offset().local_minus_utc().abs() < BEYOND_ZONES && nanos.abs() < i128::from(i64::MAX - NANOS_PER_SECOND)
        {
            assert_eq!(in_log, Some(nanos));
        }
    }
});
