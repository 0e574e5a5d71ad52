//! SQL that lists a table's keys and a field's values, so that each count is that of the rows which its term finds.
//!
//! In each function `rows` is a FROM clause, and perhaps a WHERE. The SQL is run as the user, so it tells of no hidden row.

use grainlog_types::ColumnType;
use grainlog_types::lexer::{quote_name, quote_string};

use crate::field::Subject;
use crate::fields::{Fields, is_text};
use crate::places;

/// Keys are listed from this many rows, so that a table's size does not matter.
const SAMPLED_ROWS: usize = 10_000;
const MAX_KEYS: usize = 500;

/// The keys of the table's maps, the paths of its JSON columns, and the keys that are only in `_extra`. It gives the name
/// by which a search finds each, and its rows in the sample, the commonest first. `None` if the table has no such column.
///
/// The sample is the first rows in `order`, which is an ORDER BY clause or empty. With a `piece` it is the first that have a
/// key with that piece in any letter case, so a rare key is found, at the cost of a scan.
pub fn keys_sql(fields: &dyn Fields, rows: &str, order: &str, piece: &str) -> Option<String> {
    let declared = places::column_names(fields).filter(|name| !fields.is_inferred(name));
    let taken: Vec<_> = declared.map(|name| quote_string(&name.to_ascii_lowercase())).collect();
    let in_maps = fields.maps().into_iter().map(|map| {
        let function = if matches!(map.ty, ColumnType::Json(_)) { "JSONAllPaths" } else { "mapKeys" };
        (format!("{function}({})", quote_name(&map.name)), format!("{}.", map.name))
    });
    let in_extra = fields.overflow("").map(|map| (format!("mapKeys({})", quote_name(&map)), String::new()));
    let holders: Vec<_> = in_maps.chain(in_extra).collect();
    let alias = |at| format!("_keys_{at}");
    let each = |write: &dyn Fn(usize, &(String, String)) -> String, separator| {
        holders.iter().enumerate().map(|(at, holder)| write(at, holder)).collect::<Vec<_>>().join(separator)
    };

    let lists = each(&|at, (keys, _)| format!("{keys} AS {}", alias(at)), ", ");
    let regex = quote_string(&format!("(?i){}", piece.chars().map(in_regex).collect::<String>()));
    let sample = match piece {
        "" => format!("SELECT {lists} {rows} {order} LIMIT {SAMPLED_ROWS}"),
        _ => {
            let has_piece = each(&|at, _| format!("matchAnyElement({}, {regex})", alias(at)), " OR ");
            format!("SELECT * FROM (SELECT {lists} {rows}) WHERE {has_piece} LIMIT {SAMPLED_ROWS}")
        }
    };
    // A key that a declared column hides goes by its map's name.
    let name = |owner: &str| {
        format!("if(has([{}], lower(_key)), concat({}, _key), _key)", taken.join(", "), quote_string(owner))
    };
    let names = each(&|at, (_, owner)| format!("arrayMap(_key -> {}, {})", name(owner), alias(at)), ", ");
    let shapes = format!("SELECT {}, count() AS _rows FROM ({sample}) GROUP BY ALL", each(&|at, _| alias(at), ", "));
    (!holders.is_empty()).then(|| {
        format!(
            "SELECT _name, sum(_rows) FROM ({shapes}) ARRAY JOIN arrayDistinct(arrayConcat({names})) AS _name \
             WHERE _name != '' AND match(_name, {regex}) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MAX_KEYS}"
        )
    })
}

fn in_regex(character: char) -> String {
    if character.is_ascii_punctuation() { format!("\\x{:02x}", u32::from(character)) } else { character.to_string() }
}

/// The commonest values of a field, each with its rows. `None` if the table can have no such field. An array's values are its
/// items, and a map's are its keys.
///
/// NULL and empty text both stand for no value, and their counts are to be added. So that neither is cut off they may come
/// first, beyond the `limit`.
pub fn values_sql(fields: &dyn Fields, name: &str, rows: &str, limit: usize) -> Option<String> {
    let places = places::all(name, fields);
    let (first, others) = places.split_first()?;
    let is_plain = !matches!(first.ty, ColumnType::Array(_) | ColumnType::Map(..) | ColumnType::Dynamic);
    if others.is_empty() && is_plain {
        let value = stored(first);
        let (blanks, limit) = match is_text(&first.ty) && first.ty.is_nullable() {
            true => (format!("ifNull({value}, '') = '' DESC, "), limit.saturating_add(2)),
            false => (String::new(), limit),
        };
        return Some(format!("SELECT {value}, count() {rows} GROUP BY 1 ORDER BY {blanks}2 DESC, 1 LIMIT {limit}"));
    }
    // The scan counts each combination of the places' values, and only those are then turned into text.
    let (mut keys, mut texts, mut is_blank) = (Vec::new(), Vec::new(), Vec::new());
    for (at, place) in places.iter().enumerate() {
        let alias = format!("_place_{at}");
        keys.push(format!("{} AS {alias}", stored(place)));
        let (values, lacks_any) = match place.ty.base() {
            ColumnType::Array(item) => {
                (format!("arrayMap(_item -> {}, {alias})", as_text("_item", item)), format!("empty({alias})"))
            }
            // A map that has no keys to list may still not be empty.
            ColumnType::Map(..) => (alias, "false".to_owned()),
            ty => (format!("[{}]", as_text(&alias, ty)), format!("{} = ''", as_text(&alias, ty))),
        };
        texts.push(values);
        is_blank.push(lacks_any);
    }
    Some(format!(
        "SELECT _value, sum(_rows) FROM (SELECT {}, count() AS _rows {rows} GROUP BY ALL) \
         ARRAY JOIN if({}, [''], arrayDistinct(arrayFilter(_text -> _text != '', arrayConcat({})))) AS _value \
         GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit}",
        keys.join(", "),
        is_blank.join(" AND "),
        texts.join(", ")
    ))
}

/// What the scan groups by.
fn stored(place: &Subject) -> String {
    let sql = &place.sql;
    match (&place.ty, &place.in_map) {
        (ColumnType::Map(_, values), _) if is_text(values) => {
            format!("arrayMap(_key -> toString(_key), mapKeys(mapFilter((_key, _text) -> _text != '', {sql})))")
        }
        (ColumnType::Map(..), _) => format!("arrayMap(_key -> toString(_key), mapKeys({sql}))"),
        (ColumnType::Dynamic, _) => format!("toString({sql})"),
        (ty, Some(in_map)) if !is_text(ty) && !ty.is_nested() => format!("if({in_map}, {sql}, NULL)"),
        _ => sql.clone(),
    }
}

/// An instant is ISO 8601 in UTC, as it is everywhere in the explorer.
fn as_text(sql: &str, ty: &ColumnType) -> String {
    match ty.base() {
        ColumnType::DateTime(_) | ColumnType::DateTime64(..) => {
            format!("ifNull(concat(replaceOne(toString(toTimezone({sql}, 'UTC')), ' ', 'T'), 'Z'), '')")
        }
        _ => format!("ifNull(toString({sql}), '')"),
    }
}
