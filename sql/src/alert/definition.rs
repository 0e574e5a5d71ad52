//! What CREATE ALERT stores.

use std::time::Duration;

use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::name::AlertName;
use super::row::Labels;
use crate::error::bad_arguments;

const MAX_NAME_BYTES: usize = 200;
/// Of the query and its parameters together.
const MAX_QUERY_BYTES: usize = 64 << 10;
const MAX_SECONDS: u64 = 366 * 86_400;

/// A query, and when to run it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// With its owner's.
    pub name: AlertName,
    /// That of the tables which the query names without one.
    pub database: String,
    /// As it was written.
    pub query: String,
    /// The values of the query's `{name:Type}`.
    pub parameters: Vec<(String, String)>,
    pub(crate) every_seconds: u64,
    /// How long a row must stay in the result before it fires.
    pub(crate) for_seconds: u64,
    /// The labels that are the same in every row, such as `'pay' AS team`. A failure has them too, and so goes to the
    /// same people.
    pub(crate) fixed_labels: Labels,
}

impl Definition {
    /// The time between runs.
    pub fn period(&self) -> Duration {
        Duration::from_secs(self.every_seconds)
    }

    pub(super) fn check(&self) -> Result<()> {
        let too_long = |what: &str, most: usize| {
            Err(Error::new(ErrorCode::LimitExceeded, format!("An alert's {what} may have at most {most} bytes")))
        };
        let parameter_bytes: usize = self.parameters.iter().map(|(name, value)| name.len() + value.len()).sum();
        let name = &self.name.name;
        if name.is_empty() || name.contains(char::is_control) {
            Err(bad_arguments("An alert's name cannot be empty, or hold a control character"))
        } else if name.len() > MAX_NAME_BYTES {
            too_long("name", MAX_NAME_BYTES)
        } else if self.query.len() + parameter_bytes > MAX_QUERY_BYTES {
            too_long("query, with its parameters,", MAX_QUERY_BYTES)
        } else if !(1..=MAX_SECONDS).contains(&self.every_seconds) {
            Err(bad_arguments("EVERY takes from 1 second to 366 days"))
        } else if self.for_seconds > MAX_SECONDS {
            Err(bad_arguments("FOR takes at most 366 days"))
        } else {
            Ok(())
        }
    }
}
