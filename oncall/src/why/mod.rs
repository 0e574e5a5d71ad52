//! What is different about a period: its messages and its fields, against those of a baseline.

mod census;
mod comparison;
mod fields;
mod folding;
mod history;
mod messages;
mod nominees;
mod shares;
mod surprise;
mod values;

use std::fmt;

use grainlog_types::Result;
use serde::{Serialize, Serializer};

use self::comparison::Comparison;
pub use self::comparison::empty_baseline;
use crate::scope::{Period, Question};
use crate::source::Source;

/// How a period differs from its baseline.
#[derive(Clone, Debug, Serialize)]
pub struct Changes {
    /// With both its ends.
    pub period: Period,
    /// The one that was used, which is cut to the table's rows.
    pub baseline: Period,
    /// All that match in the period.
    pub rows: u64,
    /// How many would, at the baseline's rate.
    pub expected: f64,
    /// The most telling first.
    pub changes: Vec<Change>,
}

/// One difference that chance does not explain.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Whether it is of a pattern or of a field.
    pub kind: Subject,
    /// What has happened to it.
    pub change: ChangeKind,
    /// The pattern, or `key=value`. `key=*` is for having the key at all, and `key>=N` for high values.
    pub what: String,
    /// In the period.
    pub rows: u64,
    /// For a pattern by its rate in the baseline, and for a field by its share of the baseline's rows.
    pub expected: f64,
    /// The question's search with [`Self::term`]. In the period it finds just those rows.
    pub search: String,
    /// The newest message. For what has vanished, it is from the baseline.
    pub sample: Option<String>,
    /// The fields that say the same.
    pub also: Vec<String>,
    /// One term, which a `-` before it excludes.
    #[serde(skip)]
    pub term: String,
}

/// What has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A kind of message.
    Pattern,
    /// A field's value.
    Field,
}

/// How it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// A pattern that the baseline lacks.
    New,
    /// A pattern that comes far faster than it did.
    Surged,
    /// A pattern or a value that has all but stopped.
    Vanished,
    /// A value that has more than its share of the rows.
    OverRepresented,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pattern => "pattern",
            Self::Field => "field",
        })
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "new",
            Self::Surged => "surged",
            Self::Vanished => "vanished",
            Self::OverRepresented => "over-represented",
        })
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for ChangeKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A change, before it is ranked among the others.
struct Finding {
    kind: Subject,
    change: ChangeKind,
    what: String,
    term: String,
    rows: u64,
    expected: f64,
    surprise: f64,
    also: Vec<String>,
}

/// Gives at most `limit` changes. The question's period needs a start. The baseline is by default the time just before,
/// four times as long.
pub fn why(source: &mut dyn Source, question: &Question, baseline: Option<Period>, limit: usize) -> Result<Changes> {
    let mut comparison = Comparison::new(source, question, baseline)?;
    let Comparison { period, baseline, time_scale, .. } = comparison;
    let rows = comparison.count(&question.search, period)?;
    let before = comparison.count(&question.search, baseline)?;
    let shapes = messages::Shapes::count(&mut comparison)?;
    // Clustering takes no queries, and so need not wait for those of the fields.
    let (clusters, nominees) = std::thread::scope(|scope| {
        let clustering = scope.spawn(|| shapes.cluster());
        let nominees = nominees::nominate(&mut comparison);
        (clustering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), nominees)
    });
    let (nominees, patterns) = (nominees?, shapes.judge(&mut comparison, clusters)?);
    let vanished = patterns.iter().filter(|pattern| pattern.change == ChangeKind::Vanished);
    let vanished_rows = vanished.map(|pattern| pattern.expected).sum();
    let fields = nominees.map_or(Ok(Vec::new()), |nominees| nominees.judge(&mut comparison, vanished_rows, limit))?;
    let mut changes = Vec::new();
    for Finding { kind, change, what, term, rows, expected, also, .. } in rank(patterns, fields, limit) {
        let (search, span) = (question.narrowed(&term), if change == ChangeKind::Vanished { baseline } else { period });
        let sample =
            question.with_search(&search).within(span.into()).newest_message(comparison.source, &comparison.table)?;
        changes.push(Change { kind, change, what, rows, expected: rounded(expected), search, sample, also, term });
    }
    let expected = rounded(before as f64 * time_scale);
    Ok(Changes { period: period.into(), baseline: baseline.into(), rows, expected, changes })
}

/// Whether no more than a fifth of the expected rows are left.
fn has_vanished(rows: u64, expected: f64) -> bool {
    5.0 * rows as f64 <= expected
}

/// Neither kind crowds the other out of its half of the list.
fn rank(mut patterns: Vec<Finding>, mut fields: Vec<Finding>, limit: usize) -> Vec<Finding> {
    let sort = |findings: &mut Vec<Finding>| {
        findings.sort_by(|a, b| b.surprise.total_cmp(&a.surprise).then_with(|| a.what.cmp(&b.what)));
    };
    let room_beside = |others: &[Finding]| limit - others.len().min(limit / 2);
    let (pattern_room, field_room) = (room_beside(&fields), room_beside(&patterns));
    for (findings, room) in [(&mut patterns, pattern_room), (&mut fields, field_room)] {
        sort(findings);
        findings.truncate(room);
    }
    patterns.append(&mut fields);
    sort(&mut patterns);
    patterns.truncate(limit);
    patterns
}

fn rounded(expected: f64) -> f64 {
    (expected * 100.0).round() / 100.0
}
