//! What a row's message has to say, whichever file, shipper or socket brought it.
//!
//! A parser only finds a record's own keys. Then `traces` joins the rows that are lines of one stack trace, `aliases`
//! finds a message or a level under another name, and `inner` reads a message that is itself a record.

mod aliases;
mod continuation;
mod edit;
mod inner;
mod traces;

pub use self::aliases::is_message_alias;
pub(crate) use self::continuation::is_crash;
pub use self::edit::{InnerField, inner_fields, with_inner_value};
use self::inner::InnerFormat;
pub(crate) use self::traces::{join_traces, settled_before};
use crate::colours::{has_colours, without_colours};
use crate::key_list::KeyList;
use crate::level::{self, LEVEL};
use crate::records::{Draft, Joining, MESSAGE};
use crate::row::Value;
use crate::time::{FoundTime, Stamp, TimeReader};
use crate::{Records, Row, pod};

/// Where shippers put the path of the file that a line is from.
static PATH_KEYS: KeyList = KeyList::new(&["log.file.path", "filename", "filepath", "file"]);
/// Holds the level of a syslog message whose text states another.
const PRIORITY: &str = "priority";

/// The positions of the cells that matter here.
#[derive(Default)]
struct KnownCells {
    message: Option<usize>,
    level: Option<usize>,
    path: Option<usize>,
}

impl KnownCells {
    #[inline]
    fn of(row: &Row<'_>) -> Self {
        let mut known = Self::default();
        for (at, cell) in row.cells.iter().enumerate() {
            match row.bytes(cell.key) {
                key if key == MESSAGE.as_bytes() => known.message = Some(at),
                key if key == LEVEL.as_bytes() => known.level = Some(at),
                key if PATH_KEYS.has(key) && pod::pod_names(row.text(cell.written)).is_some() => known.path = Some(at),
                _ => {}
            }
        }
        known
    }
}

/// Gives each row the level, the keys and any missing time that its message holds.
pub(crate) fn read_messages(records: &mut Records, times: &TimeReader<'_>) {
    // The rows' own text cannot be read while keys are added to it.
    let (mut text, mut level) = (String::new(), String::new());
    for number in 0..records.row_count() {
        let row = records.row(number);
        let known = KnownCells::of(&row);
        let source = known.message.or_else(|| aliases::message(&row)).map(|at| row.cells[at].written);
        let message = source.map_or("", |source| row.text(source));
        let is_plain_text = InnerFormat::is_ruled_out(message);
        let plain = (!is_plain_text && has_colours(message)).then(|| without_colours(message));
        let message = plain.as_deref().unwrap_or(message);
        let format = if is_plain_text { None } else { InnerFormat::likely(message) };

        level.clear();
        let alias = known.level.is_none().then(|| aliases::level(&row)).flatten();
        match alias {
            Some(alias) => level.push_str(alias.name),
            None if known.level.is_some() || format.is_some() => {}
            None => write_level_in(message, &mut level),
        }
        let lacks_time = records.stamp(number) == Stamp::Unknown;
        let is_line = records.joining(number) == Joining::Line;
        let mut stamp = (lacks_time && is_line).then(|| FoundTime::own(message, times).map(|own| own.stamp)).flatten();
        let has_new_message = plain.is_some() || (source.is_some() && known.message.is_none());
        if !has_new_message && format.is_none() && level.is_empty() && stamp.is_none() && known.path.is_none() {
            continue;
        }

        let (has_colours, is_level_default) = (plain.is_some(), alias.is_some_and(|alias| alias.is_default));
        text.clear();
        text.push_str(if has_colours || format.is_some() { message } else { "" });
        let mut draft = records.redraft(number);
        let mut source = source.unwrap_or_default();
        if has_colours {
            source = draft.span(&text);
            known.message.into_iter().for_each(|at| draft.cell_mut(at).written = source);
        }
        let outer_cells = draft.cells().len();
        if has_new_message && known.message.is_none() {
            let key = draft.span(MESSAGE);
            draft.push(key, source, Value::Text);
        }
        if let Some(path) = known.path {
            add_pod_names(path, &mut draft);
        }
        let takes_level = known.level.is_none() && (level.is_empty() || is_level_default) || draft.has_default_level();
        match format.and_then(|format| format.add_to(&text, source, takes_level, lacks_time, times, &mut draft)) {
            Some(inner) => {
                stamp = inner.stamp.or(stamp);
                if let Some(stated) = inner.level {
                    level = stated;
                }
            }
            None if format.is_some() && known.level.is_none() && level.is_empty() => write_level_in(&text, &mut level),
            None => {}
        }
        draft.mark_derived_from(outer_cells);
        if !level.is_empty() {
            set_level(&level, known.level, &mut draft);
        }
        draft.finish_again(stamp);
    }
}

fn write_level_in(message: &str, level: &mut String) {
    level.push_str(level::find(message).unwrap_or_default());
    level.make_ascii_uppercase();
}

fn set_level(level: &str, at: Option<usize>, draft: &mut Draft<'_>) {
    let written = draft.span(level);
    match at {
        None => draft.add_outer(LEVEL, written, Value::Tag),
        Some(at) => {
            let replaced = std::mem::replace(&mut draft.cell_mut(at).written, written);
            if draft.find(PRIORITY).is_none() {
                draft.add_outer(PRIORITY, replaced, Value::Tag);
            }
        }
    }
}

fn add_pod_names(path: usize, draft: &mut Draft<'_>) {
    let path = draft.read(draft.cells()[path].written).to_owned();
    for (key, name) in pod::pod_names(&path).into_iter().flatten() {
        if draft.find(key).is_none() {
            draft.add(key, name, Value::Tag);
        }
    }
}
