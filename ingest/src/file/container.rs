//! Docker's json-file and CRI logs, which cut a long line into pieces.

use super::text_log::add_unusual;
use crate::limits::MAX_RECORD_BYTES;
use crate::lines::{Ending, Lines};
use crate::records::{Draft, Joining, MESSAGE};
use crate::row::Value;
use crate::time::{Stamp, TimeReader};
use crate::{Records, json};

const STREAM: &str = "stream";
const STDERR: &str = "stderr";

/// The draft has its message and its stream.
pub(super) struct Piece {
    stamp: Stamp,
    ends_line: bool,
}

/// Gives `None` for a line that the runtime did not write, and an error for one that is broken.
type ReadPiece = fn(&str, &mut Draft<'_>, &TimeReader<'_>) -> Option<Result<Piece, &'static str>>;

/// A line whose first piece has made its row.
struct OpenLine {
    row: usize,
    text: String,
}

/// Stops where neither stream is in the middle of a line.
pub(super) fn read(mut lines: Lines<'_>, times: &TimeReader<'_>, records: &mut Records, piece: ReadPiece) -> usize {
    let mut open: [Option<OpenLine>; 2] = [None, None];
    let mut settled = (0, records.bookmark());
    while let Some(line) = lines.next() {
        if !line.is_blank() && !line.is_refused(records) {
            let row = records.row_count();
            let mut draft = records.draft(&line.text, line.position);
            match piece(&line.text, &mut draft, times) {
                None => add_unusual(&line.text, line.position, times, records),
                Some(Err(reason)) => records.reject(line.position, reason, &line.text),
                Some(Ok(Piece { stamp, ends_line })) => {
                    let open = &mut open[usize::from(draft.value_of(STREAM) == Some(STDERR))];
                    let text = draft.value_of(MESSAGE).unwrap_or_default();
                    if let Some(open) = open {
                        open.text.push_str(text);
                    } else {
                        *open = (!ends_line).then(|| OpenLine { row, text: text.to_owned() });
                        draft.set_joining(Joining::Line);
                        draft.finish(stamp);
                    }
                    if let Some(whole) = open.take_if(|open| ends_line || open.text.len() > MAX_RECORD_BYTES) {
                        records.set_message(whole.row, &whole.text, line.position);
                    }
                }
            }
        }
        if open.iter().all(Option::is_none) {
            settled = (lines.position, records.bookmark());
        }
    }
    if lines.ending != Ending::End {
        records.rewind(settled.1);
        return settled.0;
    }
    open.iter().flatten().for_each(|unfinished| records.set_message(unfinished.row, &unfinished.text, lines.position));
    lines.position
}

/// `{"log":"text\n","stream":"stdout","time":"…"}`, where a piece that is not the last has no newline.
pub(super) fn docker_piece(
    line: &str,
    draft: &mut Draft<'_>,
    times: &TimeReader<'_>,
) -> Option<Result<Piece, &'static str>> {
    let read = line.trim_ascii_start().starts_with('{').then(|| json::read_record(line, times, draft))?;
    Some(read.map(|stamp| {
        if let Some(stream) = draft.find(STREAM) {
            draft.cell_mut(stream).value = Value::Tag;
        }
        let Some(message) = draft.find(MESSAGE) else { return Piece { stamp, ends_line: true } };
        let written = draft.cells()[message].written;
        let content = draft.read(written).strip_suffix('\n').map(|content| content.trim_end_matches('\r').len());
        draft.cell_mut(message).written.end = content.map_or(written.end, |length| written.start + length);
        Piece { stamp, ends_line: content.is_some() }
    }))
}

/// `time stream tags text`, where the tag `P` marks a piece that is not the last.
pub(super) fn cri_piece(
    line: &str,
    draft: &mut Draft<'_>,
    times: &TimeReader<'_>,
) -> Option<Result<Piece, &'static str>> {
    let (time, stream, ends_line, text) = split_cri(line)?;
    draft.add(MESSAGE, text, Value::Text);
    draft.add(STREAM, stream, Value::Tag);
    Some(Ok(Piece { stamp: times.whole(time).unwrap_or(Stamp::Unknown), ends_line }))
}

pub(super) fn split_cri(line: &str) -> Option<(&str, &str, bool, &str)> {
    let mut parts = line.splitn(4, ' ');
    let (time, stream) = (parts.next()?, parts.next().filter(|stream| ["stdout", STDERR].contains(stream))?);
    let tag = parts.next()?.split(':').next().filter(|tag| ["P", "F"].contains(tag))?;
    Some((time, stream, tag == "F", parts.next().unwrap_or_default()))
}
