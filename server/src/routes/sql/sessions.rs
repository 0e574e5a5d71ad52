//! Sessions that last beyond a request, so that SET and USE work over HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use grainlog_sql::{Database, Session};
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::Mutex;

use crate::access::User;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_SESSIONS: usize = 10_000;
const MAX_ID_BYTES: usize = 256;

pub(super) struct SessionRequest {
    /// Empty for a session that ends with the request.
    pub(super) id: String,
    pub(super) timeout: Option<Duration>,
    pub(super) must_exist: bool,
    pub(super) closes: bool,
}

pub(crate) struct Sessions {
    database: Arc<Database>,
    /// By the user's name and the id, so that nobody can enter another's session.
    named: Mutex<HashMap<SessionKey, NamedSession>>,
}

type SessionKey = (String, String);

struct NamedSession {
    user: User,
    session: Arc<Mutex<Session>>,
    expires: Instant,
}

impl NamedSession {
    fn is_live(&self, now: Instant) -> bool {
        self.user.check_current().is_ok() && (now < self.expires || Arc::strong_count(&self.session) > 1)
    }
}

impl Sessions {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { database, named: Mutex::default() }
    }

    /// Requests that share a session take turns at it.
    pub(super) fn with<T>(
        &self,
        user: &User,
        request: &SessionRequest,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        if request.id.is_empty() {
            return work(&mut user.session(&self.database, "")?);
        }
        let timeout = request.timeout.unwrap_or(DEFAULT_TIMEOUT);
        if timeout > MAX_TIMEOUT || request.id.len() > MAX_ID_BYTES {
            let seconds = MAX_TIMEOUT.as_secs();
            let message =
                format!("A session_id has at most {MAX_ID_BYTES} bytes, and session_timeout is at most {seconds}");
            return Err(Error::new(ErrorCode::BadArguments, message));
        }
        let key = (user.name().to_owned(), request.id.clone());
        let session = self.find_or_open(user, &key, request.must_exist)?;
        let result = work(&mut session.lock());
        if request.closes {
            self.named.lock().remove(&key);
        } else if let Some(named) = self.named.lock().get_mut(&key) {
            named.expires = Instant::now() + timeout;
        }
        result
    }

    fn find_or_open(&self, user: &User, key: &SessionKey, must_exist: bool) -> Result<Arc<Mutex<Session>>> {
        let (mut named, now) = (self.named.lock(), Instant::now());
        if let Some(found) = named.get(key).filter(|found| found.is_live(now)) {
            return Ok(found.session.clone());
        }
        if must_exist {
            return Err(Error::new(ErrorCode::SessionNotFound, format!("There is no session `{}`", key.1)));
        }
        if named.len() >= MAX_SESSIONS {
            named.retain(|_, session| session.is_live(now));
        }
        if named.len() >= MAX_SESSIONS {
            let message = format!("There are already {MAX_SESSIONS} sessions. Try again once some have expired");
            return Err(Error::new(ErrorCode::TooManySimultaneousQueries, message));
        }
        let session = Arc::new(Mutex::new(user.session(&self.database, "")?));
        named.insert(key.clone(), NamedSession { user: user.clone(), session: session.clone(), expires: now });
        Ok(session)
    }
}
