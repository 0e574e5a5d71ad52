//! What a term tests: a column or a map's entry, and how each type compares with what was typed.

use std::ops::Bound;

use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::text::parse_instant;
use grainlog_types::{ColumnType, Field, TypeFamily, Zone};

use crate::fields::{Fields, is_text};
use crate::literal::{is_day, is_number, literal, member_named, number, reads_back};
use crate::sql::{Sql, like_pattern};
use crate::value::{Text, Value};

/// A column or a map's entry, with the SQL that reads it.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) column: String,
    pub(crate) sql: String,
    pub(crate) ty: ColumnType,
    /// The condition that a row has it at all, where few rows do. The indexes can answer that for any term.
    presence: Option<String>,
    /// Whether another place holds the values that do not suit this one.
    pub(crate) may_spill: bool,
    /// Whether it is there for any name, so that no row may ever have had it.
    pub(crate) is_guess: bool,
    is_entry: bool,
    /// For a map's entry, the condition that the map has its key.
    pub(crate) in_map: Option<String>,
    /// Whether a value may have been copied from where it was shown, with U+FFFD for bytes that are not UTF-8.
    is_as_shown: bool,
    /// In which a time with no offset is meant, if not in the type's.
    zone: Option<Zone>,
}

impl Subject {
    pub(crate) fn of(Field { name, ty }: Field) -> Self {
        Self {
            sql: quote_name(&name),
            column: name,
            ty,
            presence: None,
            may_spill: false,
            is_guess: false,
            is_entry: false,
            in_map: None,
            is_as_shown: false,
            zone: None,
        }
    }

    /// Every place that holds values of the field of this name, or else of this name in another case, or else the entry
    /// `map.key`. Ingest keeps a value that does not fit its column in `<name>_str`, and one that has no column in a map.
    pub(crate) fn holders(name: &str, fields: &dyn Fields) -> Vec<Self> {
        let sibling_of = |name: &str| fields.named(&format!("{name}{SPILL_SUFFIX}"));
        let in_any_case = || {
            let sibling = || fields.named_in_any_case(&format!("{name}{SPILL_SUFFIX}"));
            let stem = |sibling: Field| Some(sibling.name.strip_suffix(SPILL_SUFFIX)?.to_owned());
            fields.named_in_any_case(name).map(|column| column.name).or_else(|| stem(sibling()?))
        };
        let is_exact = fields.named(name).or_else(|| sibling_of(name)).is_some();
        let spelled = if is_exact { None } else { in_any_case() };
        let mut key = spelled.clone().unwrap_or_else(|| name.to_owned());
        let mut holders = Vec::from_iter(fields.named(&key).map(Self::of).or_else(|| Self::entry(name, fields)));
        holders.extend(spelled.and_then(|_| Self::overflowing(name, fields)));
        holders.extend(Self::overflowing(&key, fields));
        // A value moves on to `<name>_str_str` if the sibling cannot take it.
        loop {
            let sibling = sibling_of(&key);
            key.push_str(SPILL_SUFFIX);
            holders.extend(Self::overflowing(&key, fields));
            let Some(sibling) = sibling.map(Self::of) else { break };
            let presence = sibling.ty.is_nullable().then(|| format!("{} IS NOT NULL", sibling.sql));
            holders.extend(is_text(&sibling.ty).then_some(Self { presence, ..sibling }));
        }
        Self::note_spill(&mut holders);
        holders
    }

    /// Where a field has several places, a value that does not suit the first may be in another.
    pub(crate) fn note_spill(places: &mut [Self]) {
        if let [first, _, ..] = places {
            first.may_spill = true;
        }
    }

    fn entry(name: &str, fields: &dyn Fields) -> Option<Self> {
        let entry = name
            .match_indices('.')
            .find_map(|(dot, _)| Self::entry_of(&fields.named(&name[..dot])?, &name[dot + 1..]))?;
        // As in SQL, a text that the row lacks is empty.
        Some(if is_text(&entry.ty) { Self { in_map: None, ..entry } } else { entry })
    }

    /// The entry that a key's own name may mean.
    pub(crate) fn guessed_entry(map: &Field, key: &str) -> Option<Self> {
        Some(Self { column: key.to_owned(), is_guess: true, may_spill: true, ..Self::entry_of(map, key)? })
    }

    fn entry_of(Field { name, ty }: &Field, key: &str) -> Option<Self> {
        let (owner, quoted) = (quote_name(name), quote_string(key));
        let (sql, ty, in_map) = match ty {
            ColumnType::Map(keys, values) if is_text(keys) => {
                (format!("{owner}[{quoted}]"), &**values, Some(format!("mapContains({owner}, {quoted})")))
            }
            ColumnType::Json(json) => (format!("getSubcolumn({owner}, {quoted})"), json.type_of(key.as_bytes()), None),
            _ => return None,
        };
        Some(Self { sql, in_map, is_entry: true, ..Self::of(Field::new(name, ty.clone())) })
    }

    fn overflowing(key: &str, fields: &dyn Fields) -> Option<Self> {
        let (map, quoted) = (quote_name(&fields.overflow(key)?), quote_string(key));
        let (sql, presence) = (format!("{map}[{quoted}]"), Some(format!("mapContains({map}, {quoted})")));
        Some(Self { sql, presence, is_guess: true, ..Self::of(Field::new(key, ColumnType::String)) })
    }

    /// This, to be tested for `value` by someone in `zone`. A key that a map lacks reads as its type's default, which
    /// must not pass for a value.
    pub(crate) fn sought_for(mut self, value: &Value, zone: Option<Zone>) -> Self {
        if !is_text(&self.ty) || value.may_be_empty() {
            self.presence = self.presence.or_else(|| self.in_map.clone());
        }
        // A row shows the times within a map as the map has them.
        Self { zone: zone.filter(|_| !self.is_entry), is_as_shown: true, ..self }
    }

    /// The condition that a row has a value here.
    pub(crate) fn is_filled(&self) -> Sql {
        match &self.presence {
            Some(presence) => Sql::ColumnTest(presence.clone()),
            None if is_text(&self.ty) && !self.ty.is_nullable() => Sql::ColumnTest(format!("notEmpty({})", self.sql)),
            None => Sql::ColumnTest(format!("{} IS NOT NULL", self.sql)),
        }
    }

    /// Whether it only takes the values that the field's own column does not.
    pub(crate) fn is_fallback(&self) -> bool {
        self.presence.is_some()
    }

    /// This text as a time in the zone of `time`. What is no time is NULL.
    pub(crate) fn read_as(&self, time: &ColumnType) -> Self {
        let zone = quote_string(time.zone().name());
        let sql = format!("parseDateTime64BestEffortOrNull({}, 6, {zone})", self.sql);
        Self { sql, ty: ColumnType::DateTime64(6, Some(time.zone())).nullable(), ..self.clone() }
    }

    /// A test of this, as it goes into the search. Under a NOT it must not be NULL: `-service:cron` keeps the rows that
    /// have no service, where SQL's NOT would drop them.
    pub(crate) fn guarded(&self, test: Sql, is_negated: bool) -> Sql {
        let known = Some(format!("{} IS NOT NULL", self.sql)).filter(|_| is_negated && self.ty.is_nullable());
        let known = known.filter(|known| Some(known) != self.presence.as_ref());
        Sql::All(
            self.presence
                .clone()
                .map(Sql::ColumnTest)
                .into_iter()
                .chain([test])
                .chain(known.map(Sql::ColumnTest))
                .collect(),
        )
    }

    /// As [`Self::is`], but text may be anywhere within this.
    pub(crate) fn holds(&self, value: &Value) -> Result<Sql, &'static str> {
        match value {
            Value::Text(text) if text.is_entire => self.is(value),
            Value::Text(text) => Ok(text.within(&self.sql)),
            Value::Set(members) => {
                Ok(Sql::Any(members.iter().map(|text| Text::quoted(text).within(&self.sql)).collect()))
            }
            Value::Present | Value::Range(..) | Value::Regex(_) => self.is(value),
        }
    }

    /// The condition that the whole of this is the value. An error says what the field holds.
    pub(crate) fn is(&self, value: &Value) -> Result<Sql, &'static str> {
        let sql = &self.sql;
        Ok(Sql::ColumnTest(match value {
            Value::Present
                if matches!(self.ty.base(), ColumnType::String | ColumnType::Array(_) | ColumnType::Map(..)) =>
            {
                format!("notEmpty({sql})")
            }
            Value::Present if matches!(self.ty.base(), ColumnType::Dynamic | ColumnType::Enum(_)) => {
                format!("notEmpty(toString({sql}))")
            }
            Value::Present if matches!(self.ty, ColumnType::Json(_)) => format!("notEmpty(JSONAllPaths({sql}))"),
            Value::Present => format!("{sql} IS NOT NULL"),
            Value::Text(text) => self.equals(text)?,
            Value::Set(members) => {
                let tests = members.iter().map(|member| self.equals(&Text::quoted(member)).map(Sql::ColumnTest));
                return tests.filter(|test| test.is_ok() || !self.may_spill).collect::<Result<_, _>>().map(Sql::Any);
            }
            Value::Range(Bound::Unbounded, Bound::Unbounded) => return self.is(&Value::Present),
            Value::Range(lower, upper) => return self.between(lower, upper),
            Value::Regex(regex) => format!("match({}, {})", self.as_text(), quote_string(regex)),
        }))
    }

    fn as_text(&self) -> String {
        if is_text(&self.ty) { self.sql.clone() } else { format!("toString({})", self.sql) }
    }

    fn equals(&self, text: &Text) -> Result<String, &'static str> {
        let sql = &self.sql;
        Ok(match (text.whole(), self.ty.base()) {
            (Some(whole), ColumnType::Array(item)) if !item.is_nested() => {
                format!("has({sql}, {})", literal(whole, item)?)
            }
            // `007` is text that has gone to the sibling, and 7 is another value.
            (Some(whole), ty) if text.is_entire && self.may_spill && is_number(ty) && !reads_back(whole) => {
                return Err("numbers");
            }
            (Some(day), ColumnType::DateTime(_) | ColumnType::DateTime64(..)) if is_day(day) => {
                let day = quote_string(day);
                match self.zone.filter(|zone| *zone != self.ty.zone()).map(|zone| quote_string(zone.name())) {
                    // Indexes serve `toDate` only in UTC.
                    Some(zone) => format!(
                        "{sql} >= toDateTime64({day}, 0, {zone}) AND {sql} < toDateTime64(toDate32({day}) + 1, 0, {zone})"
                    ),
                    None => format!("toDate({sql}) = {day}"),
                }
            }
            (Some(whole), ColumnType::String | ColumnType::FixedString(_) | ColumnType::Dynamic)
                if !text.is_quoted && whole.chars().any(char::is_alphabetic) =>
            {
                format!("{} ILIKE {}", self.as_text(), like_pattern(&text.pieces))
            }
            (Some(whole), ColumnType::String) if self.is_as_shown && whole.contains(char::REPLACEMENT_CHARACTER) => {
                // `toValidUTF8` gives one for a whole stretch of such bytes.
                let mut valid: Vec<_> = whole.chars().collect();
                valid.dedup_by(|a, b| a == b && *a == char::REPLACEMENT_CHARACTER);
                let (whole, valid) = (quote_string(whole), quote_string(&String::from_iter(valid)));
                format!("({sql} = {whole} OR NOT isValidUTF8({sql}) AND toValidUTF8({sql}) = {valid})")
            }
            // As text, a value of any kind can be compared, so that a NOT keeps the rows that hold another.
            (Some(whole), ColumnType::Dynamic) if text.is_quoted || !whole.chars().any(char::is_alphabetic) => {
                format!("{} = {}", self.as_text(), quote_string(whole))
            }
            // No row has a name that the Enum lacks.
            (Some(whole), ty @ ColumnType::Enum(_)) => {
                format!("{sql} = {}", quote_string(member_named(whole, ty).unwrap_or(whole)))
            }
            (Some(whole), ty) if ty.is_float() && whole.parse().is_ok_and(f64::is_nan) => format!("isNaN({sql})"),
            (Some(whole), ty) if !ty.is_nested() => format!("{sql} = {}", self.literal(whole, ty)?),
            _ => format!("{} ILIKE {}", self.as_text(), like_pattern(&text.pieces)),
        })
    }

    fn between(&self, lower: &Bound<String>, upper: &Bound<String>) -> Result<Sql, &'static str> {
        let limits = [(lower, ">"), (upper, "<")].into_iter().filter_map(|(bound, operator)| match bound {
            Bound::Included(limit) => Some((format!("{operator}="), limit)),
            Bound::Excluded(limit) => Some((operator.to_owned(), limit)),
            Bound::Unbounded => None,
        });
        // Numbers that arrived as text would otherwise sort 99 after 500.
        let is_numeric_text = is_text(&self.ty) && limits.clone().all(|(_, limit)| number(limit).is_some());
        let (sql, ty) = match is_numeric_text {
            true => (format!("toFloat64OrNull({})", self.sql), &ColumnType::Float64),
            false => (self.sql.clone(), &self.ty),
        };
        let tests = limits
            .clone()
            .map(|(operator, limit)| Ok(Sql::ColumnTest(format!("{sql} {operator} {}", self.literal(limit, ty)?))));
        let known = is_numeric_text.then(|| Ok(Sql::ColumnTest(format!("{sql} IS NOT NULL"))));
        // A Dynamic value of another kind gives NULL, which a NOT would not turn into a match.
        let is_comparable =
            |(_, limit): (_, &String)| Ok(Sql::ColumnTest(format!("isNotNull({sql} = {})", literal(limit, ty)?)));
        tests
            .chain(known)
            .chain(limits.filter(|_| *ty == ColumnType::Dynamic).map(is_comparable))
            .collect::<Result<_, _>>()
            .map(Sql::All)
    }

    fn literal(&self, text: &str, ty: &ColumnType) -> Result<String, &'static str> {
        let literal = literal(text, ty)?;
        let moves = |zone: &Zone| parse_instant(text, *zone) != parse_instant(text, ty.zone());
        Ok(match self.zone.filter(|_| ty.family() == TypeFamily::DateTime).filter(moves) {
            Some(zone) => format!("toDateTime64({literal}, {}, {})", ty.precision(), quote_string(zone.name())),
            None => literal,
        })
    }
}
