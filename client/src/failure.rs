//! How a command says that it has failed, to a program that has asked for JSON.

use grainlog_protocol::printable_json;
use grainlog_types::ErrorCode;
use grainlog_types::text::write_json_string;

/// One line. `exception` is the member in which ClickHouse's JSON formats have an error's text.
pub fn failure_as_json(text: &str, code: Option<ErrorCode>) -> String {
    let mut quoted = Vec::new();
    write_json_string(text.as_bytes(), &mut quoted);
    let code = code.map(|code| format!(r#","code":{},"name":"{}""#, code.number(), code.name())).unwrap_or_default();
    format!(r#"{{"exception":{}{code}}}"#, printable_json(&String::from_utf8_lossy(&quoted)))
}
