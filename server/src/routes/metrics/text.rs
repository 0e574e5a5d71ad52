//! Prometheus's text format.

use std::fmt::Write;

use grainlog_sql::Latencies;

pub(super) const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
pub(super) struct MetricsText(pub(super) String);

/// Pairs such as `kind="get"`, with commas between them.
#[derive(Default)]
pub(super) struct Labels(String);

impl Labels {
    pub(super) fn of(pairs: &[(&str, &str)]) -> Self {
        let label = |(name, value): &(&str, &str)| {
            format!(r#"{name}="{}""#, value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
        };
        Self(pairs.iter().map(label).collect::<Vec<_>>().join(","))
    }

    fn and(&self, name: &str, value: &str) -> Self {
        let more = Self::of(&[(name, value)]);
        if self.0.is_empty() { more } else { Self(format!("{},{}", self.0, more.0)) }
    }
}

impl MetricsText {
    /// A counter if its name ends in `_total`, and otherwise a gauge. A series with no value is left out.
    pub(super) fn add<T>(&mut self, name: &str, help: &str, series: &[(Labels, T)], value: impl Fn(&T) -> Option<u64>) {
        self.declare(name, help, if name.ends_with("_total") { "counter" } else { "gauge" });
        for (labels, value) in series.iter().filter_map(|(labels, source)| Some((labels, value(source)?))) {
            self.add_sample(name, labels, value);
        }
    }

    /// As [`Self::add`], for one series with no labels.
    pub(super) fn add_one(&mut self, name: &str, help: &str, value: impl Into<Option<u64>>) {
        self.add(name, help, &[(Labels::default(), value.into())], |value| *value);
    }

    /// As [`Self::add`], with a series for each value of one label.
    pub(super) fn add_by(&mut self, name: &str, help: &str, label: &str, values: &[(&str, u64)]) {
        let series: Vec<_> = values.iter().map(|(key, value)| (Labels::of(&[(label, key)]), *value)).collect();
        self.add(name, help, &series, |value| Some(*value));
    }

    pub(super) fn add_histogram(&mut self, name: &str, help: &str, series: &[(Labels, Latencies)]) {
        self.declare(name, help, "histogram");
        let [bucket, sum, count] = ["bucket", "sum", "count"].map(|suffix| format!("{name}_{suffix}"));
        for (labels, latencies) in series {
            for (bound, within) in latencies.within_bounds() {
                self.add_sample(&bucket, &labels.and("le", &bound.as_secs_f64().to_string()), within);
            }
            self.add_sample(&bucket, &labels.and("le", "+Inf"), latencies.count());
            self.add_sample(&sum, labels, latencies.total().as_secs_f64());
            self.add_sample(&count, labels, latencies.count());
        }
    }

    fn declare(&mut self, name: &str, help: &str, kind: &str) {
        _ = writeln!(self.0, "# HELP grainlog_{name} {help}\n# TYPE grainlog_{name} {kind}");
    }

    fn add_sample(&mut self, name: &str, Labels(labels): &Labels, value: impl std::fmt::Display) {
        let (open, close) = if labels.is_empty() { ("", "") } else { ("{", "}") };
        _ = writeln!(self.0, "grainlog_{name}{open}{labels}{close} {value}");
    }
}
