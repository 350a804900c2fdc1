//! Counts and times of requests, as Prometheus text. Labels are route patterns and statuses, and so are few.

use std::fmt;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram};
use prometheus_client::registry::Registry;

const BUCKET_SECONDS: [f64; 7] = [0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0];

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    jobs: Gauge,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
}

impl Metrics {
    /// Each of `routes` has its histogram from the start.
    pub fn new(routes: impl Iterator<Item = &'static str>) -> Self {
        let jobs = Gauge::default();
        let requests = Family::default();
        let seconds = Family::<_, _>::new_with_constructor(|| Histogram::new(BUCKET_SECONDS));
        routes.for_each(|route| drop(seconds.get_or_create(&[("route", route.into())])));
        let mut registry = Registry::with_prefix("tacit");
        registry.register("jobs", "Jobs that are running, or whose reply is being sent", jobs.clone());
        registry.register("requests", "Requests answered", requests.clone());
        registry.register("request_seconds", "Time from headers to answer", seconds.clone());
        Self { registry, jobs, requests, seconds }
    }

    pub fn record(&self, route: &str, status: u16, time: Duration) {
        self.requests.get_or_create(&[("route", route.into()), ("status", status.to_string())]).inc();
        self.seconds.get_or_create(&[("route", route.into())]).observe(time.as_secs_f64());
    }

    pub fn text(&self, running_jobs: usize) -> Result<String, fmt::Error> {
        self.jobs.set(running_jobs as i64);
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).map(|()| text)
    }
}
