//! One request's way from its body to storage.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};
use grainlog_engine::DEFAULT_DATABASE;
use grainlog_ingest::push::Outlet;
use grainlog_ingest::{Records, Rejection};
use grainlog_sql::{Database, Rights};
use grainlog_types::{Error, ErrorCode, Result};

use crate::access::User;
use crate::http::{Peer, body};
use crate::intake::{self, DEFAULT_TABLE, Write};

/// A body up to this size, once decompressed, is stored whole or not at all.
pub(super) const WHOLE_BYTES: usize = 64 << 20;

/// For shippers that let the URL's path be set, but not its query.
const OPTION_HEADERS: [(&str, &str); 2] = [("x-grainlog-table", "table"), ("x-grainlog-database", "database")];

pub(super) struct Shipment {
    database: Arc<Database>,
    sender: String,
    options: HashMap<String, String>,
    pub(super) headers: HeaderMap,
}

impl Shipment {
    /// Fails unless the request's user may write.
    pub(super) fn open(database: Arc<Database>, request: Request) -> Result<(Self, Body)> {
        let (head, body) = request.into_parts();
        let sender = head.extensions.get::<User>().zip(head.extensions.get::<Peer>());
        let (user, peer) = sender.ok_or_else(|| Error::new(ErrorCode::AccessDenied, "The request has no user"))?;
        user.require(Rights::Write, "send logs")?;
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let from_headers = OPTION_HEADERS
            .iter()
            .filter_map(|(header, name)| Some((name.to_string(), text(head.headers.get(*header)?))));
        let from_url = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let options = from_headers.chain(from_url).collect();
        Ok((Self { database, sender: peer.address().to_string(), options, headers: head.headers }, body))
    }

    pub(super) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn parse_option<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.parse_option_with(name, str::parse)
    }

    pub(super) fn parse_option_with<T, E: Display>(
        &self,
        name: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let wrong = |cause| Error::new(ErrorCode::BadArguments, format!("The parameter `{name}` is wrong: {cause}"));
        self.option(name).map(parse).transpose().map_err(wrong)
    }

    pub(super) fn table(&self) -> &str {
        self.option("table").unwrap_or(DEFAULT_TABLE)
    }

    pub(super) fn write(&self) -> Write<'_> {
        Write::new(&self.database, self.option("database").unwrap_or(DEFAULT_DATABASE), self.sender.clone())
    }

    /// Stores the rows that `read` finds in the whole body, unless it fails. Folds their rejections into `tally`.
    pub(super) async fn deliver<T: Send + 'static, R: Extend<Rejection> + Send + 'static>(
        self,
        body: Body,
        mut tally: R,
        read: impl FnOnce(&[u8], &Self, &mut Outlet<'_>) -> Result<T> + Send + 'static,
    ) -> Result<(T, R)> {
        body::check_declared_size(&self.headers, WHOLE_BYTES)?;
        let headers = self.headers.clone();
        let work = body::stream(&headers, body, move |source| {
            let mut bytes = Vec::new();
            body::read_rest(source, &mut bytes, WHOLE_BYTES)?;
            let mut write = self.write();
            let mut take = |records: &Records| write.add(records).map(|rejections| tally.extend(rejections));
            let mut outlet = Outlet::new(self.table(), intake::now(), &mut take);
            let result = read(&bytes, &self, &mut outlet)?;
            outlet.flush()?;
            write.store(&HashMap::new())?;
            write.commit()?;
            Ok((result, tally))
        });
        work.await
    }
}

pub(super) fn is_json(headers: &HeaderMap) -> bool {
    content_type(headers).ends_with("json")
}

/// In lower case, and without its parameters.
pub(super) fn content_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// How many records were rejected, and the first of them.
#[derive(Default)]
pub(super) struct Rejected {
    pub(super) count: usize,
    pub(super) first: Option<Rejection>,
}

impl Extend<Rejection> for Rejected {
    fn extend<I: IntoIterator<Item = Rejection>>(&mut self, rejections: I) {
        for rejection in rejections {
            self.count += 1;
            self.first.get_or_insert(rejection);
        }
    }
}
