//! A request's body as it comes off the socket.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use futures::{StreamExt, stream};
use grainlog_types::{Error, ErrorCode};
use hyper::body::Incoming;
use tokio::runtime::Handle;
use tokio::time::timeout;

/// How long, and with what pauses, a refused request may go on sending before its connection is closed.
const DRAIN_TIME: Duration = Duration::from_secs(30);
const DRAIN_PAUSE: Duration = Duration::from_secs(1);

/// A body that fails, with an [`Error`], once its sender has been silent for `patience`.
pub(super) fn guarded(body: Incoming, patience: Duration) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    let chunks = Unread(Some(Body::new(body).into_data_stream()));
    Body::from_stream(
        stream::unfold(chunks, move |mut chunks| async move {
            let error = match timeout(patience, chunks.0.as_mut()?.next()).await {
                Ok(Some(Ok(chunk))) => return Some((Ok(chunk), chunks)),
                Ok(None) => None,
                Ok(Some(Err(cause))) => {
                    Some(Error::new(ErrorCode::IncorrectData, format!("The request is cut short: {cause}")))
                }
                Err(_) => {
                    let message = format!("The request's body paused for more than {} s", patience.as_secs());
                    Some(Error::new(ErrorCode::TimeoutExceeded, message))
                }
            };
            chunks.0 = None;
            Some((Err(error?), chunks))
        })
        .fuse(),
    )
}

/// Most clients read no reply until they have sent their whole request. So the rest of a body that nobody wants is
/// still taken, or they would see a broken pipe in place of the error.
struct Unread(Option<BodyDataStream>);

impl Drop for Unread {
    fn drop(&mut self) {
        if let (Some(mut chunks), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            let drain = async move { while let Ok(Some(Ok(_))) = timeout(DRAIN_PAUSE, chunks.next()).await {} };
            runtime.spawn(async { timeout(DRAIN_TIME, drain).await });
        }
    }
}
