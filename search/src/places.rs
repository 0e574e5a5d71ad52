//! Where a table keeps the values of the field that a search names.

use grainlog_types::Field;
use grainlog_types::main_columns::{LEVEL_NAME, MESSAGE_NAME};

use crate::field::Subject;
use crate::fields::{Fields, is_text};
use crate::pattern;

/// `*:word` searches every field.
pub(crate) const EVERY_FIELD: &str = "*";

/// The places that the table's definition gives the name. A row filter reads no other, as a sender chooses a map's keys.
pub(crate) fn named(name: &str, fields: &dyn Fields) -> Vec<Subject> {
    let Some(level) = fields.level().filter(|_| name.eq_ignore_ascii_case(LEVEL_NAME)) else {
        return Subject::holders(name, fields);
    };
    let sent = sent_beside(&level, LEVEL_NAME, fields);
    let is_meant = sent.is_some() || fields.named_in_any_case(name).is_none();
    let mut places = Subject::holders(if is_meant { &level.name } else { name }, fields);
    places.extend(sent.into_iter().flat_map(|sent| Subject::holders(&sent.name, fields)));
    Subject::note_spill(&mut places);
    places
}

/// What a term with no field searches.
pub(crate) fn of_text(message: Field, fields: &dyn Fields) -> Vec<Subject> {
    let sent = sent_beside(&message, MESSAGE_NAME, fields).filter(|sent| is_text(&sent.ty));
    [message].into_iter().chain(sent).map(Subject::of).collect()
}

/// Ingest writes a row's message and level under its own names, also where the table declares them under others.
fn sent_beside(main: &Field, name: &str, fields: &dyn Fields) -> Option<Field> {
    fields.named(name).filter(|_| main.name != name && fields.is_inferred(name))
}

/// Those, and the key of this name in each map, unless a declared column has the name. Which keys a map has is known
/// only to its rows, so all maps are tested. One that lacks the key is ruled out by its indexes.
pub(crate) fn all(name: &str, fields: &dyn Fields) -> Vec<Subject> {
    let mut places = named(name, fields);
    if places.iter().all(|place| place.is_guess || fields.is_inferred(&place.column)) {
        places.extend(fields.maps().iter().filter_map(|map| Subject::guessed_entry(map, name)));
        Subject::note_spill(&mut places);
    }
    places
}

/// Whether the name means something whatever the rows hold.
pub(crate) fn is_known(name: &str, fields: &dyn Fields) -> bool {
    name == EVERY_FIELD || pattern::test_named(name).is_some() || named(name, fields).iter().any(|it| !it.is_guess)
}

/// The candidate that `name` is likeliest to be a misspelling of. Letter case is no distance.
pub(crate) fn nearest(name: &str, candidates: impl IntoIterator<Item = String>) -> Option<String> {
    let (wanted, most) = (name.to_lowercase(), name.len().div_ceil(4));
    let alike = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(name.len()) <= most);
    let distances = alike.map(|candidate| (strsim::osa_distance(&wanted, &candidate.to_lowercase()), candidate));
    distances.min().filter(|(distance, _)| *distance <= most).map(|(_, candidate)| candidate)
}

pub(crate) fn column_names(fields: &dyn Fields) -> impl Iterator<Item = String> {
    let level = fields.level().map(|_| LEVEL_NAME.to_owned());
    fields.listed().into_iter().map(|field| field.name).chain(level)
}

pub(crate) fn no_such_field(name: &str, nearest: Option<&str>) -> String {
    match nearest {
        Some(nearest) => format!("There is no field `{name}`. Did you mean `{nearest}`?"),
        None => format!("There is no field `{name}`. To search for this text, put it in quotes"),
    }
}
