//! Docker's json-file and CRI logs, which cut a long line into pieces.

use super::lines::without_colours;
use super::{Ending, Lines, MAX_RECORD_BYTES};
use crate::Records;
use crate::json::{self, Flaw};
use crate::records::{Draft, MESSAGE};
use crate::row::Value;
use crate::time::{Stamp, TimeReader};

const STREAM: &str = "stream";
const STDERR: &str = "stderr";

/// The draft has its message and its stream.
pub(super) struct Piece {
    stamp: Stamp,
    ends_line: bool,
}

type ReadPiece = fn(&str, &mut Draft<'_>, &TimeReader<'_>) -> Result<Piece, &'static str>;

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
                Err(reason) => records.reject(line.position, reason, &line.text),
                Ok(Piece { stamp, ends_line }) => {
                    let open = &mut open[usize::from(draft.value_of(STREAM) == Some(STDERR))];
                    let text = draft.value_of(MESSAGE).unwrap_or_default();
                    if let Some(open) = open {
                        open.text.push_str(text);
                    } else {
                        *open = (!ends_line).then(|| OpenLine { row, text: text.to_owned() });
                        draft.finish(stamp);
                    }
                    if let Some(whole) = open.take_if(|open| ends_line || open.text.len() > MAX_RECORD_BYTES) {
                        records.set_message(whole.row, &whole.text);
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
    open.iter().flatten().for_each(|unfinished| records.set_message(unfinished.row, &unfinished.text));
    lines.position
}

/// `{"log":"text\n","stream":"stdout","time":"…"}`, where a piece that is not the last has no newline.
pub(super) fn docker_piece(line: &str, draft: &mut Draft<'_>, times: &TimeReader<'_>) -> Result<Piece, &'static str> {
    json::read_object(line, draft).map_err(|Flaw(reason)| reason)?;
    let stamp = draft.assign_roles(times);
    if let Some(stream) = draft.find(STREAM) {
        draft.cell_mut(stream).value = Value::Tag;
    }
    let Some(message) = draft.find(MESSAGE) else { return Ok(Piece { stamp, ends_line: true }) };
    let mut written = draft.cells()[message].written;
    let text = draft.read(written);
    let content = text.strip_suffix('\n').map(|content| content.trim_end_matches('\r'));
    let ends_line = content.is_some();
    let content = content.unwrap_or(text);
    if content.contains('\x1b') {
        let plain = without_colours(content).into_owned();
        written = draft.span(&plain);
    } else {
        written.end = written.start + content.len();
    }
    draft.cell_mut(message).written = written;
    draft.add_level();
    Ok(Piece { stamp, ends_line })
}

/// `time stream tags text`, where the tag `P` marks a piece that is not the last.
pub(super) fn cri_piece(line: &str, draft: &mut Draft<'_>, times: &TimeReader<'_>) -> Result<Piece, &'static str> {
    let (time, stream, ends_line, text) = split_cri(line).ok_or("The line is not `time stream P|F text`")?;
    draft.add(MESSAGE, text, Value::Text);
    draft.add(STREAM, stream, Value::Tag);
    draft.add_level();
    Ok(Piece { stamp: times.whole(time).unwrap_or(Stamp::Unknown), ends_line })
}

pub(super) fn split_cri(line: &str) -> Option<(&str, &str, bool, &str)> {
    let mut parts = line.splitn(4, ' ');
    let (time, stream) = (parts.next()?, parts.next().filter(|stream| ["stdout", STDERR].contains(stream))?);
    let tag = parts.next()?.split(':').next().filter(|tag| ["P", "F"].contains(tag))?;
    Some((time, stream, tag == "F", parts.next().unwrap_or_default()))
}
