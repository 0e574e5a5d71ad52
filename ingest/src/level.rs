//! The level that a line of plain text states, or that a number stands for. What a level means is for
//! [`Severity`] to say.

pub(crate) use grainlog_types::main_columns::LEVEL_NAME as LEVEL;
use grainlog_types::severity::{SYSLOG_NAMES, Severity};

/// A level is sought this many words into a line: past a time, a process id, a thread's name and a logger's.
const WORDS_SEARCHED: usize = 7;
/// Levels that are more often the first word of a sentence, unless they are in capitals.
const SENTENCE_STARTS: [&str; 3] = ["log", "note", "fine"];
/// Pino and Bunyan number these 10, 20 and so forth.
const PINO_NAMES: [&str; 6] = ["trace", "debug", "info", "warn", "error", "fatal"];

/// The name of a number on syslog's scale or on Pino's.
#[inline]
pub(crate) fn of_number(written: &str) -> Option<&'static str> {
    let whole = match written.as_bytes() {
        [b'0'..=b'9', ..] => written.split_once('.').map_or(Some(written), |(whole, fraction)| {
            (!fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0')).then_some(whole)
        })?,
        _ => return None,
    };
    match *whole.as_bytes() {
        [digit @ b'0'..=b'7'] => Some(SYSLOG_NAMES[usize::from(digit - b'0')]),
        [tens @ b'1'..=b'6', b'0'] => Some(PINO_NAMES[usize::from(tens - b'1')]),
        _ => None,
    }
}

/// The name of one of OpenTelemetry's severity numbers. Each stands for four, which count from 1.
pub(crate) fn of_otel_number(number: i64) -> Option<&'static str> {
    ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"].get(usize::try_from(number.checked_sub(1)?).ok()? / 4).copied()
}

/// As logcat and glog abbreviate levels.
pub(crate) fn of_letter(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'V' => "VERBOSE",
        b'D' => "DEBUG",
        b'I' => "INFO",
        b'W' => "WARN",
        b'E' => "ERROR",
        b'F' => "FATAL",
        _ => return None,
    })
}

pub(crate) fn is_upper_case_name(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_uppercase()) && Severity::is_word(word)
}

/// The level that the first line of a message states, as it is written.
pub(crate) fn find(text: &str) -> Option<&str> {
    let line = &text[..memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len())];
    // An access log's message is a request, as in `GET /INFO HTTP/1.1`.
    if let [start @ .., b' ', b'H', b'T', b'T', b'P', b'/', _, b'.', _] = line.as_bytes()
        && memchr::memchr_iter(b' ', start).count() == 1
    {
        return None;
    }
    let mut words = line.as_bytes().split(|byte| matches!(byte, b' ' | b'\t' | b'|')).filter(|word| !word.is_empty());
    let (mut previous, mut follows_numbers) = (&b""[..], true);
    for index in 0..WORDS_SEARCHED {
        let word = words.next()?;
        let follows_time = follows_numbers && previous.contains(&b':');
        let ends_a_prefix = word.ends_with(b":") && (previous.ends_with(b":") || previous == b"PHP");
        let found = match word {
            // logcat writes `1702  2395 D Tag: …` or `D/Tag( 1702): …`, and Tornado `[W 260301 …`.
            [letter] if index >= 2 && follows_numbers => of_letter(*letter),
            [letter, b'/', ..] | [b'[', letter] | [b'[' | b'<', letter, b']' | b'>'] if index == 0 => {
                of_letter(*letter)
            }
            // .NET's console.
            b"fail:" if index == 0 => Some("fail"),
            _ => in_word(word, index == 0 || follows_time || ends_a_prefix),
        };
        if found.is_some() {
            return found;
        }
        follows_numbers =
            follows_numbers && !word.iter().any(|byte| byte.is_ascii_alphabetic() && !b"TZ".contains(byte));
        previous = word;
    }
    None
}

/// Loggers join a level to what is around it: `[core:error]`, `production.ERROR:`, `[77]:LOG:`, `ERRO[0000]`. One that
/// is not in capitals must be in brackets or lead the line, or it could be part of a sentence.
fn in_word(word: &[u8], is_leading: bool) -> Option<&str> {
    let mut start = 0;
    for name in word.split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | 0x80..)) {
        let (before, after) = (&word[..start], &word[start + name.len()..]);
        start += name.len() + 1;
        if name.len() < 3 {
            continue;
        }
        let is_closed = matches!(after, [b']' | b'>' | b')', ..]);
        let is_bracketed = matches!(word[0], b'[' | b'<' | b'(') && (is_closed || after.is_empty());
        let is_first = is_leading && before.iter().all(u8::is_ascii_punctuation) && !matches!(after, [b'=' | b'(', ..]);
        let is_named = before.ends_with(b"level=") || before.ends_with(b"lvl=");
        if !(is_bracketed || is_first || is_named || name.iter().all(u8::is_ascii_uppercase)) {
            continue;
        }
        let Some(name) = str::from_utf8(name).ok().filter(|name| Severity::is_word(name)) else { continue };
        let is_in_path = word.contains(&b'/') && !word.contains(&b']');
        let is_in_other_name = match (before.last(), after) {
            (Some(b'='), _) => !is_named,
            (Some(b'.' | b'-'), _) if before.iter().any(u8::is_ascii_alphanumeric) => {
                !is_closed && !after.starts_with(b":") && !before.ends_with(b"]-")
            }
            (_, [b'.' | b'-' | b'=', next, ..]) => next.is_ascii_alphanumeric(),
            _ => false,
        };
        let starts_sentence = !is_bracketed
            && !is_upper_case_name(name)
            && SENTENCE_STARTS.iter().any(|start| start.eq_ignore_ascii_case(name));
        if !(is_in_path || is_in_other_name || starts_sentence) {
            return Some(name);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn a_level_is_found_however_it_is_joined_to_its_prefix() {
        for (line, level) in [
            ("production.ERROR: gave up", "ERROR"),
            ("192.0.2.4(5122):app@shop:[77]:LOG:  connected", "LOG"),
            ("[core:error] [pid 7] bad", "error"),
            ("ERROR:root:gave up", "ERROR"),
            ("MainThread::INFO::vdsm", "INFO"),
            ("ERRO[0000] gave up", "ERRO"),
            ("[shop::cart][WARN] slow", "WARN"),
            ("[Server thread/INFO]: up", "INFO"),
            ("<auth.info> up", "info"),
            ("[INFO ] up", "INFO"),
            ("2026-03-01T10:00:00Z\twarn\tslow", "warn"),
            ("nsd[7]: info: up", "info"),
            ("PHP Warning:  x", "Warning"),
            ("cart level=debug up", "debug"),
            ("1702  2395 D WindowManager: up", "DEBUG"),
            ("fail: Shop.Cart[0]", "fail"),
        ] {
            assert_eq!(find(line), Some(level), "{line}");
        }
    }

    #[test]
    fn a_word_of_a_path_a_name_or_a_sentence_is_no_level() {
        for line in [
            "GET /INFO 500",
            "GET https://a/ERROR/b",
            "opened error.log and INFO.txt",
            "set LOG_LEVEL and state=ERROR",
            "3 error(s) found",
            "404 error pages",
            "Log in failed",
            "error=none",
            "gave up\nERROR in the second line",
        ] {
            assert_eq!(find(line), None, "{line}");
        }
    }
}
