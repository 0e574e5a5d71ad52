//! The places that alerts are sent to. Only flags name them.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, Url};
use xxhash_rust::xxh3::xxh3_64;

use super::notice::Notice;

const TIMEOUT: Duration = Duration::from_secs(10);
const ALERTMANAGER_PATH: &str = "/api/v2/alerts";

// These are plain text, as clap would quote a URL that it refuses, with any password in it.
#[derive(clap::Args)]
#[command(next_help_heading = "Alerts")]
pub(crate) struct ReceiverOptions {
    /// Send alerts to this Alertmanager, as in http://127.0.0.1:9093. It may be repeated
    #[arg(long, value_name = "URL", value_delimiter = ' ')]
    alertmanager: Vec<String>,
    /// Post Alertmanager's webhook body to this URL when an alert fires or resolves. It may be repeated
    #[arg(long, value_name = "URL", value_delimiter = ' ')]
    alert_webhook: Vec<String>,
}

impl ReceiverOptions {
    pub(crate) fn receivers(&self) -> Result<Vec<Receiver>> {
        let mut receivers = Vec::<Receiver>::new();
        for (api, urls) in [(Api::Alertmanager, &self.alertmanager), (Api::Webhook, &self.alert_webhook)] {
            for url in urls.iter().filter(|url| !url.is_empty()) {
                let receiver = Receiver::new(api, url)?;
                ensure!(receivers.iter().all(|other| other.key != receiver.key), "{} is given twice", receiver.label);
                receivers.push(receiver);
            }
        }
        Ok(receivers)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Api {
    Alertmanager,
    Webhook,
}

pub(crate) struct Receiver {
    api: Api,
    url: Url,
    client: Client,
    /// For the log. It has the host alone, as a webhook's path or query often is its secret.
    pub(super) label: String,
    /// Names its place in the history, on every node and after a restart. A new password leaves it the same.
    pub(super) key: String,
}

/// Why a receiver has not taken a notice.
pub(super) struct Refusal {
    pub cause: String,
    /// Whether it is the body that was refused, so that other notices may yet be taken.
    pub blames_the_notice: bool,
}

impl Receiver {
    fn new(api: Api, text: &str) -> Result<Self> {
        let flag = if api == Api::Alertmanager { "--alertmanager" } else { "--alert-webhook" };
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.with_context(|| format!("{flag} takes a URL that starts with http:// or https://"))?;
        if api == Api::Alertmanager {
            let path = url.path().trim_end_matches('/');
            url.set_path(&format!("{}{ALERTMANAGER_PATH}", path.strip_suffix(ALERTMANAGER_PATH).unwrap_or(path)));
        }
        let label = format!("{flag} {}", url.origin().ascii_serialization());
        let key = xxh3_64(format!("{label}{}?{}", url.path(), url.query().unwrap_or_default()).as_bytes());
        let client = Client::builder()
            .user_agent(concat!("Grainlog/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT)
            // A redirect would turn the POST into a GET, whose success would lose the notice.
            .redirect(Policy::none())
            .no_proxy()
            // Nothing runs between requests, so nothing would notice that a kept connection has closed.
            .pool_max_idle_per_host(0)
            .build()
            .with_context(|| format!("Cannot set up {label}"))?;
        Ok(Self { api, url, client, label, key: format!("{key:016x}") })
    }

    /// Alertmanager keeps alerts only in memory, and only for a while.
    pub(super) fn needs_reminders(&self) -> bool {
        self.api == Api::Alertmanager
    }

    pub(super) async fn send(&self, notice: &Notice) -> Result<(), Refusal> {
        let body = if self.api == Api::Alertmanager { notice.for_alertmanager() } else { notice.for_webhook() };
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let reply = request.body(body.to_string()).send().await.map_err(|error| Refusal {
            cause: format!("{:#}", anyhow!(error.without_url())),
            blames_the_notice: false,
        })?;
        let status = reply.status();
        let bad_bodies = [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];
        let refusal =
            || Refusal { cause: format!("it answered {status}"), blames_the_notice: bad_bodies.contains(&status) };
        status.is_success().then_some(()).ok_or_else(refusal)
    }
}
