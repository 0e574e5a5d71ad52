//! What a request's URL and headers ask for.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use grainlog_protocol::{Format, Revision};
use grainlog_types::text::escape_invalid;
use grainlog_types::{Error, ErrorCode, Result};
use percent_encoding::percent_decode_str;
use uuid::Uuid;

use super::reply::ReplyOptions;
use super::sessions::SessionRequest;
use crate::http::{PASSWORD_PARAMETERS, ReplyEncoding, USER_PARAMETERS};

/// Credentials are checked earlier. There are no quotas, stack traces or buffers to size.
const IGNORED: [&[&str]; 3] = [&USER_PARAMETERS, &PASSWORD_PARAMETERS, &["quota_key", "stacktrace", "buffer_size"]];

pub(super) struct StatementOptions {
    pub(super) sql: Option<String>,
    pub(super) query_id: HeaderValue,
    /// Empty for the session's own.
    pub(super) database: String,
    /// A link or a crawler can make a GET, so it changes nothing.
    pub(super) read_only: bool,
    pub(super) settings: Vec<(String, String)>,
    pub(super) parameters: Vec<(String, String)>,
    pub(super) session: SessionRequest,
    pub(super) default_format: Format,
    pub(super) native_revision: Option<Revision>,
    pub(super) reply_options: ReplyOptions,
    /// Whether the body is in the native protocol's frames.
    pub(super) decompress: bool,
}

impl StatementOptions {
    /// The fields of a `form` add to the URL's parameters.
    pub(super) fn parse(head: &Parts, form: Vec<(String, String)>) -> Result<Self> {
        let header =
            |name: &str| head.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        let mut url = UrlParameters(decode_query(head.uri.query().unwrap_or_default()).chain(form).collect());
        url.0.retain(|(key, _)| !IGNORED.iter().any(|names| names.contains(&key.as_str())));

        let mut either = |parameter, name| url.take(parameter).or_else(|| header(name)).unwrap_or_default();
        let id = either("query_id", "x-clickhouse-query-id");
        let id = if id.is_empty() { Uuid::new_v4().to_string() } else { id };
        let database = either("database", "x-clickhouse-database");
        let format = either("default_format", "x-clickhouse-format");
        Ok(Self {
            sql: url.take("query"),
            query_id: id.try_into().map_err(|_| bad_argument("A query_id cannot hold control characters"))?,
            database,
            read_only: head.method != Method::POST,
            session: SessionRequest {
                id: url.take("session_id").unwrap_or_default(),
                timeout: url.take_number("session_timeout")?.map(Duration::from_secs),
                must_exist: url.take_switch("session_check")?,
                closes: url.take_switch("close_session")?,
            },
            default_format: if format.is_empty() { Format::TAB_SEPARATED } else { Format::named(&format)? },
            native_revision: url
                .take_number("client_protocol_version")?
                .filter(|n| *n > 0)
                .map(Revision::agree)
                .transpose()?,
            reply_options: ReplyOptions {
                waits: url.take_switch("wait_end_of_query")? | url.take_switch("http_wait_end_of_query")?,
                encoding: match (url.take_switch("compress")?, url.take_switch("enable_http_compression")?) {
                    (true, _) => Some(ReplyEncoding::Frames),
                    (false, true) => ReplyEncoding::accepted(&head.headers),
                    (false, false) => None,
                },
            },
            decompress: url.take_switch("decompress")?,
            parameters: url.take_prefixed("param_"),
            settings: url.0,
        })
    }
}

/// `form_urlencoded` would put U+FFFD in place of the bytes that a literal or a parameter may hold.
fn decode_query(query: &str) -> impl Iterator<Item = (String, String)> {
    let decode = |text: &str| escape_invalid(&Cow::from(percent_decode_str(&text.replace('+', " "))));
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(move |(name, value)| (decode(name), decode(value)))
}

/// The URL's parameters. Those that nothing takes are settings.
struct UrlParameters(Vec<(String, String)>);

impl UrlParameters {
    /// Of a name that repeats, the last value wins.
    fn take(&mut self, name: &str) -> Option<String> {
        self.0.extract_if(.., |(key, _)| key == name).last().map(|(_, value)| value)
    }

    fn take_prefixed(&mut self, prefix: &str) -> Vec<(String, String)> {
        let taken = self.0.extract_if(.., |(key, _)| key.starts_with(prefix));
        taken.map(|(key, value)| (key[prefix.len()..].to_owned(), value)).collect()
    }

    fn take_number(&mut self, name: &str) -> Result<Option<u64>> {
        let number =
            |text: String| u64::from_str(&text).map_err(|_| bad_argument(format!("{name} is a number, not `{text}`")));
        self.take(name).map(number).transpose()
    }

    fn take_switch(&mut self, name: &str) -> Result<bool> {
        match self.take(name).map(|text| text.to_ascii_lowercase()).as_deref() {
            None | Some("0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(text) => Err(bad_argument(format!("{name} is 0 or 1, not `{text}`"))),
        }
    }
}

fn bad_argument(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::BadArguments, message)
}
