//! What a receiver is told, and its two forms on the wire.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};
use grainlog_sql::alert::{AlertName, ERROR_ANNOTATION, ERROR_LABEL, Instance, Labels, NAME_LABEL};
use serde_json::{Value, json};

use super::stall::Trouble;

/// Alertmanager resolves an alert by itself if it hears nothing of it for so long. A restart takes far less.
const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// Go's zero time, which a webhook's alert has for an end that has not come.
const NO_END: &str = "0001-01-01T00:00:00Z";
const STALLED: &str = "GrainlogAlertsStalled";

/// Instances of one alert, which all fire or have all resolved.
pub(super) struct Notice {
    /// The labels that name the alert.
    group: Labels,
    instances: Vec<SentInstance>,
    resolved: Option<SystemTime>,
    /// How often its receiver has refused this very body.
    pub refusals: u32,
}

struct SentInstance {
    labels: Labels,
    annotations: Labels,
    since: SystemTime,
}

impl Notice {
    /// `None` if no receiver is told of any of these instances.
    pub(super) fn new<'a>(
        alert: &AlertName,
        instances: impl Iterator<Item = &'a Instance>,
        resolved: Option<SystemTime>,
    ) -> Option<Self> {
        let group = alert.labels();
        let instances = Vec::from_iter(instances.filter(|instance| instance.is_sent()).map(|instance| SentInstance {
            labels: instance.labels.clone().into_iter().chain(group.clone()).collect(),
            annotations: instance.annotations.clone(),
            since: instance.since,
        }));
        (!instances.is_empty()).then_some(Self { group, instances, resolved, refusals: 0 })
    }

    pub(super) fn of_stall(trouble: &Trouble, resolved: Option<SystemTime>) -> Self {
        let (name, error) = ((NAME_LABEL, STALLED), (ERROR_ANNOTATION, trouble.cause.as_str()));
        let instance =
            SentInstance { labels: owned([name, ERROR_LABEL]), annotations: owned([error]), since: trouble.since };
        Self { group: owned([name]), instances: vec![instance], resolved, refusals: 0 }
    }

    /// As Alertmanager writes that of its top route.
    pub(super) fn group_key(&self) -> String {
        let pairs = Vec::from_iter(self.group.iter().map(|(name, value)| format!("{name}={}", json!(value))));
        format!("{{}}:{{{}}}", pairs.join(", "))
    }

    /// The body of `POST /api/v2/alerts`.
    pub(super) fn for_alertmanager(&self) -> Value {
        let end = self.resolved.unwrap_or_else(|| SystemTime::now() + LIFETIME);
        self.instances.iter().map(|instance| instance.to_json(&instance.end_text(end))).collect()
    }

    /// Version 4 of the body that Alertmanager posts to a webhook.
    pub(super) fn for_webhook(&self) -> Value {
        let status = if self.resolved.is_some() { "resolved" } else { "firing" };
        let alerts = self.instances.iter().map(|instance| {
            let mut alert = instance.to_json(&self.resolved.map_or(NO_END.to_owned(), |end| instance.end_text(end)));
            alert["status"] = status.into();
            alert["generatorURL"] = "".into();
            alert["fingerprint"] = fingerprint(&instance.labels).into();
            alert
        });
        json!({
            "version": "4",
            "groupKey": self.group_key(),
            "truncatedAlerts": 0,
            "status": status,
            "receiver": "grainlog",
            "groupLabels": self.group,
            "commonLabels": self.common(|instance| &instance.labels),
            "commonAnnotations": self.common(|instance| &instance.annotations),
            "externalURL": "",
            "alerts": alerts.collect::<Value>(),
        })
    }

    fn common(&self, pairs: fn(&SentInstance) -> &Labels) -> Labels {
        let mut common = self.instances.first().map(pairs).cloned().unwrap_or_default();
        common.retain(|name, value| self.instances.iter().all(|instance| pairs(instance).get(name) == Some(value)));
        common
    }
}

impl SentInstance {
    fn to_json(&self, end: &str) -> Value {
        json!({"labels": self.labels, "annotations": self.annotations, "startsAt": time_text(self.since), "endsAt": end})
    }

    /// Alertmanager refuses an end before the start, which a clock that was set back would give.
    fn end_text(&self, end: SystemTime) -> String {
        time_text(end.max(self.since))
    }
}

fn owned<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn time_text(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// As Alertmanager has it: 64-bit FNV-1a of the sorted names and values, with the byte 255 after each.
fn fingerprint(labels: &Labels) -> String {
    let bytes = labels.iter().flat_map(|(name, value)| [name, value]).flat_map(|text| text.bytes().chain([255]));
    let hash =
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}
