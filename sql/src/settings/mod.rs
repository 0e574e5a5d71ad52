//! The settings in force, and how each kind is read and shown.

mod limits;
mod list;
mod tuning;

use std::time::Duration;

use grainlog_engine::ReadOptions;
use grainlog_types::{Error, ErrorCode, Result, Zone};
use serde::{Deserialize, Serialize};

pub(crate) use list::SETTINGS;

use self::limits::Limits;

use crate::error::{bad_arguments, unknown};
use crate::syntax::Parser;

/// More threads than any machine has cores for.
const MAX_THREADS: u64 = 1024;
const THROW: &str = "throw";

/// The values in force for a session or a query.
#[derive(Clone)]
pub(crate) struct Settings {
    pub options: Options,
    /// The most rows in a result. Zero means any number.
    pub limit: u64,
    pub offset: u64,
    pub limits: Limits,
    pub dialect: Dialect,
    /// `session_timezone`, unless that is UTC.
    pub zone: Option<Zone>,
    /// Zero means no limit, in both.
    pub max_execution_time: Duration,
    pub max_memory_usage: u64,
    /// A step that reads so many rows is shared among a cluster's nodes. Zero means never.
    pub min_rows_to_spread: u64,
    /// 1 and 2 both refuse every statement that writes.
    pub readonly: u64,
    /// A table's name, with or without its database, and a condition for every read of it.
    pub table_filters: Vec<(String, String)>,
    /// The values that were given and have no field above.
    texts: Vec<(&'static str, String)>,
}

impl Default for Settings {
    fn default() -> Self {
        let (options, limit, max_execution_time, max_memory_usage, readonly, table_filters, texts) = Default::default();
        // Fewer are grouped in less time than it takes to reach another node.
        let min_rows_to_spread = 500_000;
        Self {
            options,
            limit,
            offset: 0,
            limits: Limits::default(),
            dialect: Dialect::default(),
            zone: None,
            max_execution_time,
            max_memory_usage,
            min_rows_to_spread,
            readonly,
            table_filters,
            texts,
        }
    }
}

/// A FORMAT clause, and the settings that go with it.
pub(crate) struct Format {
    pub name: Option<String>,
    pub settings: Settings,
}

impl Format {
    pub(crate) fn setting(&self, name: &str) -> &str {
        self.settings.text_of(name)
    }
}

/// What changes the work of a query, and never its answer.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Options {
    pub read: ReadOptions,
    pub use_join_cardinality: bool,
    pub enable_join_runtime_filters: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { read: ReadOptions::default(), use_join_cardinality: true, enable_join_runtime_filters: true }
    }
}

/// What changes the meaning of a query's text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dialect {
    pub cast_keep_nullable: bool,
    pub prefer_column_name_to_alias: bool,
}

pub(crate) struct Setting {
    pub name: &'static str,
    kind: SettingKind,
}

enum SettingKind {
    Switch(fn(&mut Options) -> &mut bool, &'static str),
    Dialect(fn(&mut Dialect) -> &mut bool, &'static str),
    MaxThreads,
    /// A whole number, perhaps with a suffix such as `Gi`.
    Count(fn(&mut Settings) -> &mut u64, &'static str),
    /// What happens past a limit. It sets the field, if it is any of these and not `throw`.
    OverflowMode(fn(&mut Limits) -> &mut bool, &'static [&'static str]),
    MaxExecutionTime,
    TimeZone,
    Readonly,
    TableFilters,
    /// A format obeys it. These are the values that it takes, the default first.
    Format(&'static [&'static str]),
    /// It only tunes ClickHouse, so any value is taken and has no effect. This is its default.
    Tuning(&'static str),
    /// It would change an answer. Only this value is taken.
    Fixed(&'static str),
}

impl Settings {
    pub(crate) fn assign(&mut self, assignments: &[(String, String)]) -> Result<()> {
        for (name, value) in assignments {
            let Some(setting) = SETTINGS.iter().find(|setting| setting.name == name) else {
                let known = SETTINGS.iter().map(|setting| setting.name);
                let is_misspelled = || known.clone().any(|known| strsim::osa_distance(known, name) <= 2);
                if tuning::has(name) && !is_misspelled() {
                    continue;
                }
                return Err(unknown(ErrorCode::UnknownSetting, "setting", name, known));
            };
            let value = if value.eq_ignore_ascii_case("DEFAULT") { &Self::default().value(setting) } else { value };
            self.assign_one(setting, value)?;
        }
        Ok(())
    }

    /// The assignments that take the defaults to these.
    pub(crate) fn changes(&self) -> Vec<(String, String)> {
        let defaults = Self::default();
        let changed = SETTINGS.iter().filter(|setting| self.value(setting) != defaults.value(setting));
        changed.map(|setting| (setting.name.to_owned(), self.value(setting))).collect()
    }

    /// Whether the two are alike in what can only hold for a whole statement.
    pub(crate) fn agrees_on_whole_query(&self, other: &Self) -> bool {
        // A limit that only allows a partial answer is also met by the whole one.
        let failing = |it: &Self| {
            let time = Some(it.max_execution_time).filter(|time| !it.limits.breaks_on_timeout && !time.is_zero());
            (time, it.limits.that_fail())
        };
        let ((time, (reads, groups)), (other_time, (other_reads, other_groups))) = (failing(self), failing(other));
        (self.max_memory_usage, self.zone, &self.table_filters)
            == (other.max_memory_usage, other.zone, &other.table_filters)
            && (time.is_none() || time == other_time)
            && (reads.is_none() || reads == other_reads)
            && (groups.is_none() || groups == other_groups)
    }

    fn assign_one(&mut self, setting: &'static Setting, value: &str) -> Result<()> {
        let Setting { name, kind } = setting;
        let wrong = |wanted: &str| bad_arguments(format!("The setting {name} takes {wanted}, not `{value}`"));
        let flag = || number(value).filter(|flag| *flag <= 1).map(|flag| flag == 1).ok_or_else(|| wrong("0 or 1"));
        match *kind {
            SettingKind::Switch(field, _) => *field(&mut self.options) = flag()?,
            SettingKind::Dialect(field, _) => *field(&mut self.dialect) = flag()?,
            SettingKind::MaxThreads if value.starts_with("auto") => self.options.read.max_threads = 0,
            SettingKind::MaxThreads => {
                let threads = number(value).filter(|threads| *threads <= MAX_THREADS);
                self.options.read.max_threads = threads.ok_or_else(|| wrong(&format!("0 to {MAX_THREADS}")))? as usize;
            }
            SettingKind::Count(field, _) => *field(self) = bytes(value).ok_or_else(|| wrong("a whole number"))?,
            SettingKind::OverflowMode(field, others) => {
                if value != THROW && !others.contains(&value) {
                    return Err(wrong(&format!("'{THROW}' or one of {others:?}")));
                }
                *field(&mut self.limits) = value != THROW;
                self.keep_text(name, value);
            }
            SettingKind::TimeZone => {
                let zone = if value.is_empty() { Ok(Zone::UTC) } else { value.parse() };
                self.zone = Some(zone.map_err(|_| wrong("a zone such as 'Asia/Tokyo'"))?).filter(|it| *it != Zone::UTC);
                self.keep_text(name, value);
            }
            SettingKind::MaxExecutionTime => {
                let seconds = value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                self.max_execution_time = seconds.ok_or_else(|| wrong("a number of seconds"))?;
            }
            SettingKind::Readonly => match number(value)
                .filter(|level| *level <= 2)
                .ok_or_else(|| wrong("0, 1 or 2"))?
            {
                0 if self.readonly != 0 => {
                    return Err(Error::new(ErrorCode::Readonly, "The setting readonly cannot be switched off again"));
                }
                level => self.readonly = level,
            },
            SettingKind::TableFilters => {
                let filters = Parser::new(value, &[]).whole_text_map();
                self.table_filters = filters.map_err(|_| wrong("a map such as {'logs': 'status = 500'}"))?;
                self.keep_text(name, value);
            }
            SettingKind::Format(choices) => {
                let value = number(value).map_or_else(|| value.to_owned(), |number| number.to_string());
                let choice = choices.iter().find(|choice| **choice == value);
                self.keep_text(name, choice.ok_or_else(|| wrong(&format!("one of {choices:?}")))?);
            }
            SettingKind::Tuning(_) => self.keep_text(name, value),
            SettingKind::Fixed(only)
                if value == only || number(value).is_some_and(|value| Some(value) == number(only)) => {}
            SettingKind::Fixed(only) => {
                let message = format!("The setting {name} = '{value}' is not implemented: it can only be '{only}'");
                return Err(Error::new(ErrorCode::NotImplemented, message));
            }
        }
        Ok(())
    }

    pub(crate) fn value(&self, setting: &Setting) -> String {
        match setting.kind {
            SettingKind::Switch(field, _) => u8::from(*field(&mut { self.options })).to_string(),
            SettingKind::Dialect(field, _) => u8::from(*field(&mut { self.dialect })).to_string(),
            SettingKind::MaxThreads => self.options.read.max_threads.to_string(),
            SettingKind::Count(field, _) => {
                field(&mut Self { table_filters: Vec::new(), texts: Vec::new(), ..*self }).to_string()
            }
            SettingKind::MaxExecutionTime => self.max_execution_time.as_secs_f64().to_string(),
            SettingKind::Readonly => self.readonly.to_string(),
            SettingKind::TableFilters
            | SettingKind::OverflowMode(..)
            | SettingKind::TimeZone
            | SettingKind::Format(_)
            | SettingKind::Tuning(_)
            | SettingKind::Fixed(_) => self.text(setting).to_owned(),
        }
    }

    fn keep_text(&mut self, name: &'static str, value: &str) {
        self.texts.retain(|(known, _)| *known != name);
        self.texts.push((name, value.to_owned()));
    }

    /// Of a setting that a format obeys.
    pub(crate) fn text_of(&self, name: &str) -> &str {
        SETTINGS.iter().find(|setting| setting.name == name).map_or("", |setting| self.text(setting))
    }

    fn text(&self, setting: &Setting) -> &str {
        let default = match setting.kind {
            SettingKind::TableFilters => "{}",
            SettingKind::OverflowMode(..) => THROW,
            SettingKind::Format(&[default, ..]) | SettingKind::Tuning(default) | SettingKind::Fixed(default) => default,
            _ => "",
        };
        self.texts.iter().find(|(name, _)| *name == setting.name).map_or(default, |(_, value)| value)
    }
}

impl Setting {
    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.kind, SettingKind::Fixed(_))
    }

    pub(crate) fn description(&self) -> &'static str {
        match self.kind {
            SettingKind::Switch(_, description)
            | SettingKind::Dialect(_, description)
            | SettingKind::Count(_, description) => description,
            SettingKind::MaxThreads => "The most threads that work on a query. Zero means one for each core.",
            SettingKind::OverflowMode(..) => "Whether a query fails past its limit, or ends with what it has.",
            SettingKind::TimeZone => "The zone of each time whose type names none. Empty means UTC.",
            SettingKind::MaxExecutionTime => "The seconds after which a query is stopped. Zero means never.",
            SettingKind::Readonly => "1 or 2 refuses every statement that writes, and cannot be undone.",
            SettingKind::TableFilters => "For each table that it names, a condition on every read of that table.",
            SettingKind::Format(_) => "Changes how a format is read or written.",
            SettingKind::Tuning(_) => "Taken for the sake of ClickHouse's clients. It has no effect.",
            SettingKind::Fixed(_) => "Only this value is implemented.",
        }
    }
}

/// Drivers write a switch as `1`, `true` or `True`, and a number of seconds as `0` or `0.0`.
fn number(value: &str) -> Option<u64> {
    match value.trim() {
        flag if flag.eq_ignore_ascii_case("true") => Some(1),
        flag if flag.eq_ignore_ascii_case("false") => Some(0),
        digits => digits.strip_suffix(".0").unwrap_or(digits).parse().ok(),
    }
}

/// A number, and perhaps one of ClickHouse's suffixes: `500M`, `2Gi`.
fn bytes(value: &str) -> Option<u64> {
    let (value, step) = value.strip_suffix('i').map_or((value, 1000u64), |value| (value, 1024));
    let suffixed = ['K', 'M', 'G', 'T']
        .into_iter()
        .zip(1..)
        .find_map(|(unit, power)| Some((value.strip_suffix([unit, unit.to_ascii_lowercase()])?, step.pow(power))));
    let (digits, unit) = suffixed.unwrap_or((value, 1));
    number(digits)?.checked_mul(unit)
}
