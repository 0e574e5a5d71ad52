//! ClickHouse's HTTP interface, at `/`. It finds a request's SQL and rows, and runs the statement.

mod insert;
mod reply;
mod request;
mod sessions;

use std::io::{BufRead, Read};
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::http::header::ALLOW;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use grainlog_client::{OutputClauses, only_reads};
use grainlog_protocol::{Format, FormatOptions, network_error};
use grainlog_sql::{Outcome, Query, insert_data_offset};
use grainlog_types::text::escape_invalid;
use grainlog_types::{Error, ErrorCode, Result};

use self::insert::insert_rows;
use self::request::StatementOptions;
pub(super) use self::sessions::Sessions;
use super::OK;
use crate::access::User;
use crate::http::{Peer, RequestEncoding, body, failure, multipart};

/// SQL is held whole in memory, with the rows of any `VALUES`. Rows in a format stream, and have no limit.
const MAX_SQL_BYTES: usize = 256 << 20;
const MAX_FORM_BYTES: usize = 64 << 20;
/// How much of a body is looked at to tell whether rows follow its SQL.
const OPENING_BYTES: u64 = 256 << 10;

pub(super) async fn answer(head: Parts, body: Body, user: User, peer: Peer, sessions: Arc<Sessions>) -> Response {
    if !matches!(head.method, Method::GET | Method::HEAD | Method::POST) {
        return (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "GET, HEAD, POST")]).into_response();
    }
    let (options, body) = match read_options(&head, body).await {
        Ok(request) => request,
        Err(error) => return failure(&error),
    };
    let query_id = options.query_id.clone();
    let response = async {
        let encodings =
            [RequestEncoding::of_request(&head.headers)?, options.decompress.then_some(RequestEncoding::Frames)];
        body::stream_decoded(encodings, body, move |body| run(options, body, &user, &peer, &sessions)).await
    };
    reply::identified(response.await.unwrap_or_else(|error| failure(&error)), query_id)
}

/// Also gives what is left of the body.
async fn read_options(head: &Parts, body: Body) -> Result<(StatementOptions, Body)> {
    if let Some(boundary) = multipart::boundary(&head.headers)? {
        let form = body::read(&head.headers, body, MAX_FORM_BYTES).await?;
        return Ok((StatementOptions::parse(head, multipart::fields(form, boundary).await?)?, Body::empty()));
    }
    let options = StatementOptions::parse(head, Vec::new())?;
    if options.sql.as_ref().is_none_or(|sql| insert_data_offset(sql.as_bytes()).is_none()) {
        body::check_declared_size(&head.headers, MAX_SQL_BYTES).map_err(|error| {
            Error::new(error.code, format!("{}. For more rows, put INSERT … FORMAT in ?query=", error.message))
        })?;
    }
    Ok((options, body))
}

fn run(
    options: StatementOptions,
    body: &mut dyn BufRead,
    user: &User,
    peer: &Peer,
    sessions: &Sessions,
) -> Result<Response> {
    let StatementOptions { sql, database, read_only, settings, parameters, .. } = options;
    let has_body = !body.fill_buf().map_err(network_error)?.is_empty();
    // The body continues the URL's SQL, or holds its rows.
    let mut text = match sql {
        None if read_only && !has_body => return Ok(OK.into_response()),
        None => Vec::new(),
        Some(sql) if has_body => [sql.trim_end().trim_end_matches(';').as_bytes(), b"\n"].concat(),
        Some(sql) => sql.into_bytes(),
    };
    body.take(OPENING_BYTES).read_to_end(&mut text).map_err(network_error)?;
    let first_rows = match insert_data_offset(&text) {
        Some(offset) => text.split_off(offset),
        None => body::read_rest(body, &mut text, MAX_SQL_BYTES).map(|()| Vec::new())?,
    };
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] = text[..] {
        return Err(Error::new(ErrorCode::SyntaxError, "The SQL is UTF-16. Save the file as UTF-8"));
    }
    let sql = escape_invalid(&text);
    drop(text);
    let id = String::from_utf8_lossy(options.query_id.as_bytes()).into_owned();
    let query = Query { sql, id, settings, parameters, database, read_only, client: Some(peer.address().ip()) };

    let (progress, started) = (peer.start_query(), Instant::now());
    // Kept in case it fails. An INSERT has no FORMAT for its reply, and its rows would be costly to copy.
    let (asked, url_settings) = (only_reads(&query.sql).then(|| query.sql.clone()), query.settings.clone());
    let mut error_format = None;
    let outcome = sessions.with(user, &options.session, |session| {
        let outcome = session.execute(query, progress.clone());
        if !matches!(outcome, Ok(Outcome::Rows(_) | Outcome::Done { .. })) {
            let OutputClauses { format, settings } = asked.as_deref().map(OutputClauses::of).unwrap_or_default();
            let is_on =
                session.format_setting(FormatOptions::ERRORS_IN_JSON, &[url_settings, settings].concat()) == "1";
            error_format = is_on.then_some(format.unwrap_or(options.default_format));
        }
        outcome
    });
    Ok(match outcome {
        Err(error) => reply::in_format(failure(&error), &error, error_format),
        Ok(Outcome::Done { written }) => reply::done(&progress, written),
        Ok(Outcome::Insert(insert)) => match insert_rows(insert, &mut first_rows.as_slice().chain(body)) {
            Ok(written) => reply::done(&progress, written),
            Err(error) => reply::in_format(reply::rows_refused(&error), &error, error_format),
        },
        Ok(Outcome::Rows(rows)) => {
            let format = rows.format().map_or(Ok(options.default_format), Format::named)?;
            let mut format_options = FormatOptions::from_settings(|name| Some(rows.setting(name)));
            format_options.revision = options.native_revision;
            let error_format = (rows.setting(FormatOptions::ERRORS_IN_JSON) == "1").then_some(format);
            reply::result(rows, progress, started, format, format_options, options.reply_options)
                .unwrap_or_else(|error| reply::in_format(failure(&error), &error, error_format))
        }
    })
}
