//! A multipart form, in which clients send SQL and parameters that are too long for a URL.

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use futures::stream;
use grainlog_types::text::escape_invalid;
use grainlog_types::{Error, ErrorCode, Result};

const MAX_FIELDS: usize = 10_000;

/// `None` unless the body is such a form.
pub(crate) fn boundary(headers: &HeaderMap) -> Result<Option<String>> {
    let media = headers.get(CONTENT_TYPE).and_then(|media| media.to_str().ok());
    let form = media.filter(|media| media.get(..10).is_some_and(|kind| kind.eq_ignore_ascii_case("multipart/")));
    form.map(multer::parse_boundary).transpose().map_err(malformed)
}

/// The names and values, which mean what they do in a URL.
pub(crate) async fn fields(body: Vec<u8>, boundary: String) -> Result<Vec<(String, String)>> {
    let mut form = multer::Multipart::new(stream::iter([Ok::<_, Error>(body)]), boundary);
    let mut fields = Vec::new();
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        if field.file_name().is_some() {
            return Err(Error::new(ErrorCode::NotImplemented, "External tables, sent as files, are not implemented"));
        }
        if fields.len() == MAX_FIELDS {
            return Err(Error::new(ErrorCode::TooManyBytes, format!("A form may have at most {MAX_FIELDS} fields")));
        }
        let name = field.name().unwrap_or_default().to_owned();
        fields.push((name, escape_invalid(&field.bytes().await.map_err(malformed)?)));
    }
    Ok(fields)
}

fn malformed(cause: multer::Error) -> Error {
    Error::new(ErrorCode::IncorrectData, format!("Cannot read the multipart form: {cause}"))
}
