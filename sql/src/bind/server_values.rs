//! Functions whose value comes from the query's start, the session or the server. Each is the same for every row.

use std::sync::Arc;

use arrow::array::{UInt16Array, UInt32Array};
use grainlog_types::{ColumnType, Result, Zone};

use super::Binder;
use crate::error::{argument_count, bad_arguments};
use crate::expr::{Expr, comma_separated};
use crate::plan::{ClockValue, Deferred};
use crate::{REVISION, VERSION};

#[derive(Clone, Copy)]
pub(super) enum ServerValue {
    Now,
    Now64,
    DaysAgo(u16),
    Version,
    Revision,
    NativePort,
    Database,
    User,
    SessionZone,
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
    ("tcpPort", ServerValue::NativePort),
    ("currentDatabase", ServerValue::Database),
    ("database", ServerValue::Database),
    ("timezone", ServerValue::SessionZone),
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
        let session_zone = self.session_zone();
        let mut clock = |value: ClockValue, ty| match self.defer(Deferred::Clock(value)) {
            Ok(id) => Expr::deferred(id, format!("{name}({})", comma_separated(arguments)), value.at(self.now), ty),
            Err(_) => Expr::constant(value.at(self.now), ty),
        };
        Ok(match value {
            ServerValue::Now => clock(ClockValue::Seconds, ColumnType::DateTime(zone(arguments.first())?)),
            ServerValue::Now64 => {
                let precision = arguments.first().map_or(Some(3), Expr::as_u64).filter(|precision| *precision <= 9);
                let digits =
                    precision.ok_or_else(|| bad_arguments("The precision of now64 is a constant from 0 to 9"))?;
                clock(ClockValue::Ticks(digits as u8), ColumnType::DateTime64(digits as u8, zone(arguments.get(1))?))
            }
            ServerValue::DaysAgo(days) if session_zone.is_some() => {
                let today = Expr::call("toDate", vec![clock(ClockValue::Seconds, ColumnType::DateTime(session_zone))])?;
                Expr::call("minus", vec![today, Expr::unsigned(days.into())])?
            }
            ServerValue::SessionZone => Expr::string(session_zone.unwrap_or(Zone::UTC).name()),
            ServerValue::DaysAgo(days) => clock(ClockValue::DaysAgo(days), ColumnType::Date),
            ServerValue::Version => Expr::string(format!("{}.{}.{}", VERSION.0, VERSION.1, VERSION.2)),
            ServerValue::Revision => {
                Expr::constant(Arc::new(UInt32Array::from_value(REVISION as u32, 1)), ColumnType::UInt32)
            }
            ServerValue::NativePort => {
                let port = self.environment()?.native_port().unwrap_or(0);
                Expr::constant(Arc::new(UInt16Array::from_value(port, 1)), ColumnType::UInt16)
            }
            ServerValue::Database => Expr::string(self.environment()?.current_database()),
            ServerValue::User => Expr::string(&self.environment()?.user().name),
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
