//! Functions whose value comes from the query's start, the session or the server. Each binds to a constant.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::{Int64Array, UInt16Array, UInt32Array};
use grainlog_types::{ColumnType, Result, Zone};

use super::Binder;
use crate::error::{argument_count, bad_arguments};
use crate::expr::Expr;
use crate::{REVISION, VERSION};

const SECONDS_IN_A_DAY: u64 = 86_400;

#[derive(Clone, Copy)]
pub(super) enum ServerValue {
    Now,
    Now64,
    DaysAgo(u16),
    Version,
    Revision,
    Database,
    User,
    Text(&'static str),
}

/// These names are taken in any letter case.
const FUNCTIONS: &[(&str, ServerValue)] = &[
    ("now", ServerValue::Now),
    ("current_timestamp", ServerValue::Now),
    ("now64", ServerValue::Now64),
    ("today", ServerValue::DaysAgo(0)),
    ("current_date", ServerValue::DaysAgo(0)),
    ("yesterday", ServerValue::DaysAgo(1)),
    ("version", ServerValue::Version),
    ("revision", ServerValue::Revision),
    ("currentDatabase", ServerValue::Database),
    ("database", ServerValue::Database),
    ("timezone", ServerValue::Text("UTC")),
    ("serverTimezone", ServerValue::Text("UTC")),
    ("displayName", ServerValue::Text("grainlog")),
    ("currentUser", ServerValue::User),
    ("current_user", ServerValue::User),
    ("user", ServerValue::User),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|(name, _)| *name)
}

pub(super) fn find(name: &str) -> Option<ServerValue> {
    FUNCTIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
}

impl Binder<'_> {
    pub(super) fn server_value(&mut self, name: &str, value: ServerValue, arguments: &[Expr]) -> Result<Expr> {
        let (most, wanted) = match value {
            ServerValue::Now => (1, "0 or 1"),
            ServerValue::Now64 => (2, "0 to 2"),
            _ => (0, "none"),
        };
        if arguments.len() > most {
            return Err(argument_count(name, wanted, arguments.len()));
        }
        self.has_read_clock |= matches!(value, ServerValue::Now | ServerValue::Now64 | ServerValue::DaysAgo(_));
        let now = self.now.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(match value {
            ServerValue::Now => {
                let seconds = UInt32Array::from_value(now.as_secs() as u32, 1);
                Expr::constant(Arc::new(seconds), ColumnType::DateTime(zone(arguments.first())?))
            }
            ServerValue::Now64 => {
                let precision = arguments.first().map_or(Some(3), Expr::as_u64).filter(|precision| *precision <= 9);
                let precision =
                    precision.ok_or_else(|| bad_arguments("The precision of now64 is a constant from 0 to 9"))?;
                let ticks = Int64Array::from_value((now.as_nanos() / 10u128.pow(9 - precision as u32)) as i64, 1);
                Expr::constant(Arc::new(ticks), ColumnType::DateTime64(precision as u8, zone(arguments.get(1))?))
            }
            ServerValue::DaysAgo(days) => {
                let day = ((now.as_secs() / SECONDS_IN_A_DAY) as u16).saturating_sub(days);
                Expr::constant(Arc::new(UInt16Array::from_value(day, 1)), ColumnType::Date)
            }
            ServerValue::Version => Expr::string(&format!("{}.{}.{}", VERSION.0, VERSION.1, VERSION.2)),
            ServerValue::Revision => {
                Expr::constant(Arc::new(UInt32Array::from_value(REVISION as u32, 1)), ColumnType::UInt32)
            }
            ServerValue::Database => Expr::string(&self.context()?.current_database),
            ServerValue::User => Expr::string(&self.context()?.user.name),
            ServerValue::Text(text) => Expr::string(text),
        })
    }
}

fn zone(argument: Option<&Expr>) -> Result<Option<Zone>> {
    let parse = |name: &Expr| {
        name.as_str()
            .and_then(|name| name.parse().ok())
            .ok_or_else(|| bad_arguments(format!("Unknown time zone {name}")))
    };
    argument.map(parse).transpose()
}
