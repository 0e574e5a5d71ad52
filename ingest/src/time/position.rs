//! Where a line of text has its time.

use std::ops::Range;

use grainlog_types::severity::Severity;

use super::epoch::{recent_epoch_at, tai64_at};
use super::{LogTime, Stamp, TimeReader};

/// A time is sought this many words into a line: past a level, a thread, a host or a file's name.
const WORDS_SEARCHED: usize = 7;
/// In brackets it is sought further, if most lines have one, as uWSGI's do.
const WORDS_SEARCHED_FOR_BRACKETS: usize = 24;
/// A line's own time lies within so many bytes.
const MAX_PREFIX_BYTES: usize = 256;
/// A thread's name with spaces in it moves the time along.
const WORDS_OF_SLACK: usize = 2;
/// A level that is padded on the left lacks no more characters than this.
const MAX_PADDING: usize = 5;

/// Where the lines of one log have theirs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimePosition {
    /// The time is sought up to this word of a line, counted from 0.
    last_word: usize,
    spelling: Spelling,
}

/// What counts as a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spelling {
    Dated,
    /// A bare count since 1970, or a date and a time.
    Epoch,
    /// A time of day with no date, or else with one.
    Clock,
}

pub(crate) struct FoundTime {
    pub(crate) stamp: Stamp,
    pub(crate) range: Range<usize>,
    word: usize,
    spelling: Spelling,
}

impl FoundTime {
    /// The time that a line states beyond doubt, whatever the lines around it are like.
    pub(crate) fn own(line: &str, times: &TimeReader<'_>) -> Option<Self> {
        let found = may_have_time(line, times).then(|| TimePosition::anywhere(Spelling::Dated).find(line, times))??;
        (found.heads(line) && !found.stamp.is_ambiguous()).then_some(found)
    }

    /// Whether a line starts with a time of any kind, as an entry of a log does.
    pub(crate) fn heads_line(line: &str, times: &TimeReader<'_>) -> bool {
        may_have_time(line, times)
            && TimePosition::anywhere(Spelling::Clock).find(line, times).is_some_and(|found| found.heads(line))
    }

    /// Whether it is part of the line's prefix, and not a time that the line only mentions.
    fn heads(&self, line: &str) -> bool {
        let before = &line[..self.range.start];
        let is_prefix = |word: &str| {
            Severity::is_word(word.trim_matches(|edge: char| !edge.is_alphabetic()))
                || word.contains(|character: char| character.is_ascii_digit() || character == ']')
        };
        self.word == 0 || before.ends_with('[') || (self.word <= 2 && before.split_ascii_whitespace().all(is_prefix))
    }
}

impl TimePosition {
    const fn anywhere(spelling: Spelling) -> Self {
        Self { last_word: WORDS_SEARCHED - 1, spelling }
    }

    /// `None` if the lines have no time, or only some mention one.
    pub(crate) fn learn(lines: &[&str], times: &TimeReader<'_>) -> Option<Self> {
        let lines: Vec<_> = lines.iter().copied().filter(|line| !is_indented(line)).collect();
        let find_all = |spelling| Vec::from_iter(lines.iter().map(|line| Self::anywhere(spelling).find(line, times)));
        let clocks = || {
            let found = find_all(Spelling::Clock).into_iter().zip(&lines);
            Vec::from_iter(found.map(|(time, line)| time.filter(|time| time.heads(line))))
        };
        let found = find_all(Spelling::Epoch);
        let dated = Self::after_marker(&lines, &found).or_else(|| Self::likeliest(&found));
        dated.or_else(|| Self::likeliest(&clocks())).or_else(|| Self::far_in_brackets(&lines, times))
    }

    fn far_in_brackets(lines: &[&str], times: &TimeReader<'_>) -> Option<Self> {
        let far = Self { last_word: WORDS_SEARCHED_FOR_BRACKETS - 1, spelling: Spelling::Dated };
        let has_one = |line: &&&str| far.find(line, times).is_some_and(|time| line[..time.range.start].ends_with('['));
        (lines.iter().filter(has_one).count() * 2 > lines.len()).then_some(far)
    }

    /// For entries of many lines that each start with a marker and a time, such as `# Time:` or `=INFO REPORT====`.
    fn after_marker(lines: &[&str], found: &[Option<FoundTime>]) -> Option<Self> {
        let dated = lines.iter().zip(found).filter_map(|(line, time)| Some((line, time.as_ref()?)));
        let mut dated = dated.filter(|(_, time)| time.spelling == Spelling::Dated).peekable();
        let word = dated.peek()?.1.word;
        let marked = dated.clone().filter(|(line, time)| line.starts_with(['#', '=']) && time.word == word).count();
        let is_usual = marked * 2 > dated.count() && marked * 50 >= lines.len();
        is_usual.then_some(Self { last_word: word, spelling: Spelling::Dated })
    }

    fn likeliest(found: &[Option<FoundTime>]) -> Option<Self> {
        let votes = |place: &(usize, Spelling)| {
            found.iter().flatten().filter(|time| (time.word, time.spelling) == *place).count()
        };
        // Of places with equal votes, the earliest wins.
        let spellings = [Spelling::Clock, Spelling::Epoch, Spelling::Dated];
        let places = (0..WORDS_SEARCHED).rev().flat_map(|word| spellings.map(|spelling| (word, spelling)));
        let (word, spelling) = places.max_by_key(votes)?;
        let position = Self { last_word: if word == 0 { 0 } else { word + WORDS_OF_SLACK }, spelling };
        let is_hit =
            |time: &FoundTime| time.word <= position.last_word && [Spelling::Dated, spelling].contains(&time.spelling);
        let hits = found.iter().flatten().filter(|time| is_hit(time)).count();
        // Stack traces may make up most of a log, but the less a time stands out, the more lines must have one.
        let starts_timed = found.first()?.as_ref().is_some_and(is_hit);
        let lines_per_hit = match (word == 0 && spelling != Spelling::Epoch, starts_timed) {
            (true, true) => 50,
            (true, false) => 20,
            (false, true) if hits > 1 || word == 0 => 5,
            (false, _) if hits > 1 => 2,
            (false, _) => 1,
        };
        (hits * lines_per_hit >= found.len()).then_some(position)
    }

    /// `None` for a line that has none there.
    pub(crate) fn find(self, line: &str, times: &TimeReader<'_>) -> Option<FoundTime> {
        if is_indented(line) {
            return None;
        }
        let bytes = line.as_bytes();
        let starts_word = |&at: &usize| match bytes[..at] {
            [] => bytes[0].is_ascii_alphanumeric() || bytes[0] == b'@',
            [.., b' ' | b'\t' | b'|' | b',' | b';' | b'[' | b'(' | b'<' | b'>' | b'=' | b'"'] | [.., b':', b':'] => {
                bytes[at].is_ascii_alphanumeric()
            }
            _ => false,
        };
        let mut starts = (0..bytes.len()).filter(starts_word).enumerate().take(self.last_word + 1);
        starts.find_map(|(word, start)| {
            let ((stamp, length), spelling) = self.read(&line[start..], times)?;
            // A field before the time may be a word in one line and a dash in the next, so a dash counts as a word.
            let word = if word == 0 { usize::from(line[..start].trim_ascii_start().contains("- ")) } else { word };
            Some(FoundTime { stamp, range: start..start + length, word, spelling })
        })
    }

    #[inline]
    fn read(self, text: &str, times: &TimeReader<'_>) -> Option<((Stamp, usize), Spelling)> {
        let instant = |(nanos, length)| (Stamp::Instant(nanos), length);
        if let Some(dated) = times.prefix(text).or_else(|| tai64_at(text).map(instant)) {
            return Some((dated, Spelling::Dated));
        }
        let other = match self.spelling {
            Spelling::Dated => None,
            Spelling::Epoch => recent_epoch_at(text).map(instant),
            Spelling::Clock => LogTime::read_clock(text).filter(|_| !times.has_pattern()),
        };
        other.map(|other| (other, self.spelling))
    }
}

/// A quick look, which most lines of text fail. A time with no colon, such as `260301 100000`, must start its line.
#[inline]
fn may_have_time(line: &str, times: &TimeReader<'_>) -> bool {
    let start = &line.as_bytes()[..line.len().min(MAX_PREFIX_BYTES)];
    let is_in_clock = |at: usize| matches!(start[at.saturating_sub(1)..], [b'0'..=b'9', b':', b'0'..=b'9', ..]);
    matches!(start, [b'0'..=b'9' | b'@', ..] | [b'[', b'0'..=b'9', ..])
        || memchr::memchr_iter(b':', start).any(is_in_clock)
        || times.has_pattern()
}

/// One space may only pad a number, and a few more a level.
#[inline]
fn is_indented(line: &str) -> bool {
    let pads_level = || {
        let rest = line.trim_start_matches(' ');
        line.len() - rest.len() <= MAX_PADDING && rest.split([' ', ':']).next().is_some_and(Severity::is_word)
    };
    line.starts_with('\t') || (line.starts_with("  ") && !pads_level())
}
