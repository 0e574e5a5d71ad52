//! The tools `search`, `patterns` and `why`.

use grainlog_oncall::{Change, Pattern};
use grainlog_types::Result;

use super::arguments::{PatternsArguments, SearchArguments, WhyArguments, period};
use super::reply::{Reply, shortened, shortened_json, to_json};
use crate::lines::{Line, LineSearch, Selection, advised, json_object};
use crate::source::StreamingSource;

const USUAL_LINES: usize = 20;
const USUAL_PATTERNS: usize = 30;
const USUAL_CHANGES: usize = 20;

pub(super) fn search(source: &mut dyn StreamingSource, arguments: SearchArguments) -> Result<String> {
    let limit = arguments.limit.unwrap_or(USUAL_LINES);
    let (mut reply, question) = (Reply::new(limit)?, arguments.question(source)?);
    let selection = arguments.fields.filter(|names| !names.is_empty()).map_or(Selection::RowAndMain, Selection::Named);
    let search = LineSearch::start(source, &question, selection)?;
    let matches = search.count(source);
    let (matches, hints) = search.advised(source, matches, |matches| *matches > 0)?;
    let lines = search.latest(source, limit + 1)?;
    reply.describe("matches", &matches)?;
    add_hints(hints, &mut reply)?;
    let as_json = |line: &Line| {
        let members = line.shown.iter().map(|member| Ok((member.name.as_str(), shortened_json(&member.json)?)));
        Ok(json_object(members.collect::<Result<Vec<_>>>()?))
    };
    reply.extend(lines.iter().rev().map(as_json))?;
    reply.finish("lines")
}

pub(super) fn patterns(source: &mut dyn StreamingSource, arguments: PatternsArguments) -> Result<String> {
    let limit = arguments.limit.unwrap_or(USUAL_PATTERNS);
    let (mut reply, question) = (Reply::new(limit)?, arguments.question(source)?);
    let found = grainlog_oncall::patterns(source, &question, limit + 1);
    let (found, hints) = advised(source, &question, found, |found| found.rows > 0)?;
    reply.describe("rows", &found.rows)?;
    reply.describe("distinct", &found.distinct)?;
    add_hints(hints, &mut reply)?;
    // A search stays whole, as a piece of one would find other rows.
    let as_json =
        |it: Pattern| to_json(&Pattern { pattern: shortened(it.pattern), sample: it.sample.map(shortened), ..it });
    reply.extend(found.patterns.into_iter().map(as_json))?;
    reply.finish("patterns")
}

pub(super) fn why(source: &mut dyn StreamingSource, arguments: WhyArguments) -> Result<String> {
    let limit = arguments.limit.unwrap_or(USUAL_CHANGES);
    let (mut reply, question) = (Reply::new(limit)?, arguments.question(source)?);
    let baseline =
        period(source, [("baseline_from", &arguments.baseline_from), ("baseline_to", &arguments.baseline_to)])?;
    let (found, hints) = crate::lines::why(source, question, baseline, limit + 1)?;
    reply.describe("period", &found.period)?;
    reply.describe("baseline", &found.baseline)?;
    reply.describe("rows", &found.rows)?;
    reply.describe("expected", &found.expected)?;
    add_hints(hints, &mut reply)?;
    let as_json = |it: Change| to_json(&Change { what: shortened(it.what), sample: it.sample.map(shortened), ..it });
    reply.extend(found.changes.into_iter().map(as_json))?;
    reply.finish("changes")
}

fn add_hints(hints: Vec<String>, reply: &mut Reply) -> Result<()> {
    if hints.is_empty() { Ok(()) } else { reply.describe("hints", &Vec::from_iter(hints.into_iter().map(shortened))) }
}
