//! Where the lines of a plain log have their time.

use std::ops::Range;

use super::Line;
use crate::time::{Stamp, TimeReader, recent_epoch_at};

/// A time is sought this many words into a line: past a level, a thread, a host or a file's name.
const WORDS_SEARCHED: usize = 7;
/// A thread's name with spaces in it moves the time along.
const WORDS_OF_SLACK: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(super) struct TimePosition {
    /// The time is sought up to this word of a line, counted from 0.
    last_word: usize,
    /// Whether a bare count since 1970 is a time here.
    takes_epochs: bool,
}

pub(super) struct FoundTime {
    pub(super) stamp: Stamp,
    pub(super) range: Range<usize>,
    word: usize,
    is_epoch: bool,
}

impl TimePosition {
    /// `None` if the lines have no time, or only some mention one.
    pub(super) fn learn(lines: &[Line<'_>], times: &TimeReader<'_>) -> Option<Self> {
        let anywhere = Self { last_word: WORDS_SEARCHED - 1, takes_epochs: true };
        let unindented = lines.iter().filter(|line| !is_indented(&line.text));
        let found: Vec<_> = unindented.map(|line| anywhere.find(&line.text, times)).collect();
        let votes = |&(word, is_epoch): &(usize, bool)| {
            found.iter().flatten().filter(|time| (time.word, time.is_epoch) == (word, is_epoch)).count()
        };
        // Of places with equal votes, the earliest wins.
        let positions = (0..WORDS_SEARCHED).rev().flat_map(|word| [(word, true), (word, false)]);
        let (word, takes_epochs) = positions.max_by_key(votes)?;
        let position = Self { last_word: if word == 0 { 0 } else { word + WORDS_OF_SLACK }, takes_epochs };
        let is_hit = |time: &FoundTime| time.word <= position.last_word && (takes_epochs || !time.is_epoch);
        let hits = found.iter().flatten().filter(|time| is_hit(time)).count();
        // Stack traces may make up most of a log, but the less a time stands out, the more lines must have one.
        let starts_timed = found.first()?.as_ref().is_some_and(is_hit);
        let lines_per_hit = match (word == 0 && !takes_epochs, starts_timed) {
            (true, true) => 50,
            (true, false) => 20,
            (false, true) if hits > 1 || word == 0 => 5,
            (false, _) if hits > 1 => 2,
            (false, _) => 1,
        };
        (hits * lines_per_hit >= found.len()).then_some(position)
    }

    /// `None` for a line that continues the one before it.
    pub(super) fn find(self, line: &str, times: &TimeReader<'_>) -> Option<FoundTime> {
        if is_indented(line) {
            return None;
        }
        let bytes = line.as_bytes();
        let starts_word =
            |&at: &usize| bytes[at].is_ascii_alphanumeric() && (at == 0 || b" \t|,;[(<=\"".contains(&bytes[at - 1]));
        let mut starts = (0..bytes.len()).filter(starts_word).enumerate().take(self.last_word + 1);
        starts.find_map(|(word, start)| {
            let calendar = times.prefix(&line[start..]);
            let epoch = || recent_epoch_at(&line[start..]).map(|(nanos, length)| (Stamp::Instant(nanos), length));
            let (stamp, length) = calendar.or_else(|| self.takes_epochs.then(epoch)?)?;
            // A field before the time may be a word in one line and a dash in the next, so a dash counts as a word.
            let word = if word == 0 { usize::from(line[..start].trim_ascii_start().contains("- ")) } else { word };
            Some(FoundTime { stamp, range: start..start + length, word, is_epoch: calendar.is_none() })
        })
    }
}

/// One space may only pad a level.
fn is_indented(line: &str) -> bool {
    line.starts_with('\t') || line.starts_with("  ")
}
