//! A query's settings and parameters: a name, flags and a value for each, up to an empty name.

use grainlog_types::lexer::quote_string;
use grainlog_types::text::{escape_invalid, unescape};
use grainlog_types::{Error, ErrorCode, Result};

use crate::Revision;
use crate::wire::{Input, Output};

const NO_FLAGS: u64 = 0;
const CUSTOM: u64 = 2;

/// Before [`Revision::SETTINGS_AS_TEXT`] there are no flags, and only the name tells whether a value is a varint or a
/// string. So a name in neither of these lists leaves the rest of the packet unreadable.
const BINARY_NUMBERS: [&str; 14] = [
    "connect_timeout",
    "limit",
    "log_queries",
    "max_block_size",
    "max_execution_time",
    "max_insert_block_size",
    "max_memory_usage",
    "max_threads",
    "receive_timeout",
    "send_timeout",
    "use_client_time_zone",
    "use_skip_indexes",
    "use_skip_indexes_for_top_k",
    "use_top_k_dynamic_filtering",
];
const BINARY_STRINGS: [&str; 3] = ["date_time_input_format", "network_compression_method", "send_logs_level"];

pub(super) fn write_settings(settings: &[(String, String)], revision: Revision, out: &mut Vec<u8>) {
    for (name, value) in settings {
        out.put_string(name);
        if revision >= Revision::SETTINGS_AS_TEXT {
            out.put_varint(NO_FLAGS);
        } else if let (true, Ok(number)) = (BINARY_NUMBERS.contains(&name.as_str()), value.parse()) {
            out.put_varint(number);
            continue;
        }
        out.put_string(value);
    }
    out.put_string("");
}

pub(super) fn read_settings(input: &mut Input, revision: Revision) -> Result<Vec<(String, String)>> {
    read_list(input, |input, name| {
        if revision >= Revision::SETTINGS_AS_TEXT {
            read_flagged_text(input)
        } else if BINARY_NUMBERS.contains(&name) {
            Ok(input.varint()?.to_string())
        } else if BINARY_STRINGS.contains(&name) {
            input.string()
        } else {
            let message = format!("A client this old cannot send the setting `{name}` with a query. Use SET");
            Err(Error::new(ErrorCode::UnknownSetting, message))
        }
    })
}

/// A parameter's value travels as a string literal: quoted, and escaped once more.
pub(super) fn write_parameters(parameters: &[(String, String)], out: &mut Vec<u8>) {
    for (name, value) in parameters {
        out.put_string(name);
        out.put_varint(CUSTOM);
        out.put_string(quote_string(value));
    }
    out.put_string("");
}

pub(super) fn read_parameters(input: &mut Input) -> Result<Vec<(String, String)>> {
    read_list(input, |input, name| {
        let literal = read_flagged_text(input)?;
        let escaped = literal.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).ok_or_else(|| {
            Error::new(ErrorCode::CannotParseQuotedString, format!("The value of the parameter `{name}` is not quoted"))
        })?;
        Ok(escape_invalid(&unescape(escaped.as_bytes())))
    })
}

/// Skips the flags. One of them asks that an unknown setting be refused, but some drivers set it on every setting.
fn read_flagged_text(input: &mut Input) -> Result<String> {
    input.varint()?;
    Ok(escape_invalid(&input.bytes()?))
}

fn read_list(
    input: &mut Input,
    read_value: impl Fn(&mut Input, &str) -> Result<String>,
) -> Result<Vec<(String, String)>> {
    let mut list = Vec::new();
    loop {
        let name = input.string()?;
        if name.is_empty() {
            return Ok(list);
        }
        let value = read_value(input, &name)?;
        list.push((name, value));
    }
}
