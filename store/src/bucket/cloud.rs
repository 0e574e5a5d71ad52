//! S3, Google Cloud Storage and Azure, through the `object_store` crate.

use std::env;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, Error, GetOptions, ObjectStore, PutMode, RetryConfig};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;
use url::Url;

use super::{Bucket, Listed, OnArrival, unavailable};

/// Enough for one round of a cold query. Writes do not count, so they never wait behind a scan.
const MAX_GETS_AT_ONCE: usize = 192;
/// A longer outage is reported to the sender, who can hold its rows better than a waiting connection can.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(20), max_backoff: Duration::from_secs(1), base: 3.0 },
    max_retries: 20,
    retry_timeout: Duration::from_secs(5),
};
/// With none of these, the S3 client asks the machine's metadata service for credentials.
const AWS_CREDENTIALS: [&str; 4] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Provider {
    Amazon,
    Google,
    Azure,
}

pub(super) struct Cloud {
    objects: Arc<dyn ObjectStore>,
    gets: Arc<Semaphore>,
    tasks: Handle,
    /// Taken when this is dropped.
    runtime: Option<Runtime>,
}

impl Cloud {
    pub(super) fn connect(provider: Provider, url: &Url) -> io::Result<Self> {
        let prefix = Path::from_url_path(url.path()).map_err(io::Error::other)?;
        let (url, within) = (url.as_str(), |all| Arc::new(PrefixStore::<Box<dyn ObjectStore>>::new(all, prefix)));
        let all: object_store::Result<Box<dyn ObjectStore>> = match provider {
            Provider::Amazon => {
                require_aws_credentials()?;
                AmazonS3Builder::from_env().with_url(url).with_retry(RETRY).build().map(|it| Box::new(it) as _)
            }
            Provider::Google => GoogleCloudStorageBuilder::from_env()
                .with_url(url)
                .with_retry(RETRY)
                .build()
                .map(|it| Box::new(it) as _),
            Provider::Azure => {
                MicrosoftAzureBuilder::from_env().with_url(url).with_retry(RETRY).build().map(|it| Box::new(it) as _)
            }
        };
        let runtime = Builder::new_multi_thread().thread_name("store").enable_all().build()?;
        let (objects, gets) = (within(all.map_err(io::Error::other)?), Arc::new(Semaphore::new(MAX_GETS_AT_ONCE)));
        Ok(Self { objects, gets, tasks: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// The caller may be on a thread of another runtime, where this one could not block.
    fn wait<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(Arc<dyn ObjectStore>) -> F,
    ) -> io::Result<T> {
        let ((sender, receiver), request) = (mpsc::sync_channel(1), request(self.objects.clone()));
        self.tasks.spawn(async move { sender.send(request.await) });
        receiver.recv().map_err(unavailable)?.map_err(|error| match error {
            // S3 also says this, with 409, of a put that overlaps another, whichever of them succeeds.
            Error::AlreadyExists { .. } => ErrorKind::AlreadyExists.into(),
            error => failure(&error),
        })
    }

    fn write(&self, name: &str, bytes: Bytes, mode: PutMode) -> io::Result<()> {
        let path = Path::from(name);
        self.wait(|objects| async move { objects.put_opts(&path, bytes.into(), mode.into()).await.map(drop) })
    }
}

/// The client does not know AWS's switch for the metadata service, and would ask that all the same.
fn require_aws_credentials() -> io::Result<()> {
    let may_not_ask = env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
    if may_not_ask && AWS_CREDENTIALS.iter().all(|name| env::var_os(name).is_none()) {
        return Err(io::Error::other("there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
    }
    Ok(())
}

/// The client's own words end before the cause, such as a refused connection.
fn failure(error: &Error) -> io::Error {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let (text, cause) = (error.to_string(), causes.last().map(ToString::to_string).unwrap_or_default());
    unavailable(if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

impl Bucket for Cloud {
    fn start_get(&self, name: &str, range: Option<Range<u64>>, on_arrival: OnArrival) {
        let (objects, gets, path) = (self.objects.clone(), self.gets.clone(), Path::from(name));
        self.tasks.spawn(async move {
            let _turn = gets.acquire().await;
            let get = async { objects.get_opts(&path, GetOptions::new().with_range(range)).await?.bytes().await };
            on_arrival(get.await.map_err(|error| match error {
                Error::NotFound { .. } => ErrorKind::NotFound.into(),
                error => failure(&error),
            }));
        });
    }

    fn put(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.write(name, bytes, PutMode::Overwrite)
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.write(name, bytes, PutMode::Create)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Listed>> {
        let listed = |object: object_store::ObjectMeta| Listed {
            name: object.location.into(),
            modified: Duration::from_millis(object.last_modified.timestamp_millis() as u64),
        };
        self.wait(|objects| objects.list(Some(&Path::from(folder))).map_ok(listed).try_collect())
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        let paths = stream::iter(Vec::from_iter(names.iter().map(|name| Ok(Path::from(name.as_str())))));
        self.wait(|objects| {
            let outcomes = objects.delete_stream(paths.boxed());
            let failures = outcomes.filter(|it| std::future::ready(!matches!(it, Err(Error::NotFound { .. }))));
            failures.map_ok(drop).try_collect()
        })
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        // The last holder may be one of its own tasks, which cannot wait for itself.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
