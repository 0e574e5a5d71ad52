//! One request's way from its body to storage.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::BufRead;
use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};
use grainlog_engine::DEFAULT_DATABASE;
use grainlog_forward::RoutedRequest;
use grainlog_ingest::push::Outlet;
use grainlog_ingest::{DEFAULT_TABLE, Records, Rejection, arrival_time};
use grainlog_sql::{ATOMIC_INPUT_BYTES, Database, Rights};
use grainlog_types::{Error, ErrorCode, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::access::User;
use crate::http::{Peer, RequestEncoding, body};

/// For shippers that let the URL's path be set, but not its query.
const OPTION_HEADERS: [(&str, &str); 2] = [("x-grainlog-table", "table"), ("x-grainlog-database", "database")];

/// Loki's name for whose logs these are, and the column that it fills.
const TENANT_HEADER: &str = "x-scope-orgid";
const TENANT_COLUMN: &str = "tenant";

pub(super) struct Shipment {
    database: Arc<Database>,
    user: User,
    peer: SocketAddr,
    options: HashMap<String, String>,
    tenant: Option<String>,
    pub(super) headers: HeaderMap,
    /// What must be undone to read the body, in order.
    pub(super) encodings: [Option<RequestEncoding>; 2],
}

/// What a request that comes again, byte for byte, stands for.
#[derive(Clone, Copy)]
pub(super) enum Repeat {
    MoreRows,
    /// A retry after a lost reply, provided that each record has its own time. The text names the body's format.
    Retry(&'static str),
}

/// What became of a request.
pub(super) struct Delivery<T, R> {
    /// What the reader returned.
    pub(super) read: T,
    pub(super) rejected: R,
    /// How many records it had, with those that were rejected.
    pub(super) record_count: usize,
}

impl Shipment {
    /// Has `deliver` store a request, if its user may write, and counts it if it fails.
    pub(super) async fn take<T, F: Future<Output = Result<T>>>(
        database: Arc<Database>,
        request: Request,
        deliver: impl FnOnce(Self, Body) -> F,
    ) -> Result<T> {
        let count = |error: &Error| database.note_failed_write(error);
        let (shipment, body) = Self::open(database.clone(), request).inspect_err(count)?;
        deliver(shipment, body).await.inspect_err(count)
    }

    fn open(database: Arc<Database>, request: Request) -> Result<(Self, Body)> {
        let (head, body) = request.into_parts();
        let sender = head.extensions.get::<User>().zip(head.extensions.get::<Peer>());
        let (user, peer) = sender.ok_or_else(|| Error::new(ErrorCode::AccessDenied, "The request has no user"))?;
        user.require(Rights::Ingest, "send logs")?;
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let from_headers = OPTION_HEADERS
            .iter()
            .filter_map(|(header, name)| Some((name.to_string(), text(head.headers.get(*header)?))));
        let from_url = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let options = from_headers.chain(from_url).collect();
        let tenant = head.headers.get(TENANT_HEADER).map(text).filter(|tenant| !tenant.is_empty());
        let (user, peer, encodings) =
            (user.clone(), peer.address(), [RequestEncoding::of_request(&head.headers)?, None]);
        Ok((Self { database, user, peer, options, tenant, headers: head.headers, encodings }, body))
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

    /// Empty records that have the request's table and tenant.
    pub(super) fn records(&self) -> Records {
        let records = Records::for_table(self.table());
        match &self.tenant {
            Some(tenant) => records.labelled(TENANT_COLUMN, tenant),
            None => records,
        }
    }

    pub(super) fn write(&self) -> Result<RoutedRequest> {
        let database = self.option("database").unwrap_or(DEFAULT_DATABASE);
        RoutedRequest::open(&self.database, self.user.sending_from(self.peer), database, self.peer.to_string())
    }

    /// Runs `write` on the decoded body.
    pub(super) async fn with_body<T: Send + 'static>(
        self,
        body: Body,
        write: impl FnOnce(&Self, &mut dyn BufRead) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        body::stream_decoded(self.encodings, body, move |source| write(&self, source)).await
    }

    /// Stores the rows that `read` finds in the whole body, unless it fails.
    pub(super) async fn deliver<T: Send + 'static, R: Extend<Rejection> + Default + Send + 'static>(
        self,
        body: Body,
        repeat: Repeat,
        read: impl FnOnce(&[u8], &Self, &mut Outlet<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Delivery<T, R>> {
        body::check_declared_size(&self.headers, ATOMIC_INPUT_BYTES)?;
        let work = self.with_body(body, move |shipment, source| {
            let mut bytes = Vec::new();
            body::read_rest(source, &mut bytes, ATOMIC_INPUT_BYTES)?;
            let (mut write, mut rejected) = (shipment.write()?, R::default());
            let mut take = |records: &Records| {
                records.hand_to(&mut write, arrival_time()).map(|rejections| rejected.extend(rejections))
            };
            let mut outlet = Outlet::new(shipment.records(), arrival_time(), &mut take);
            let read = read(&bytes, shipment, &mut outlet)?;
            outlet.flush()?;
            let record_count = outlet.record_count();
            let digest = match repeat {
                Repeat::Retry(format) if outlet.has_all_times() => Some(shipment.digest(format, &bytes)),
                _ => None,
            };
            write.store(digest)?;
            write.commit()?;
            Ok(Delivery { read, rejected, record_count })
        });
        work.await
    }

    /// A hash of all that decides the request's rows. The table is left out, as each table remembers its own requests.
    fn digest(&self, format: &str, body: &[u8]) -> u128 {
        let mut hasher = Xxh3::new();
        // No header can hold a newline.
        for text in [format, "\n", self.tenant.as_deref().unwrap_or_default(), "\n"] {
            hasher.update(text.as_bytes());
        }
        hasher.update(body);
        hasher.digest128()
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
