//! Counts and times of requests, as Prometheus text. Labels are route patterns and statuses, and so are few.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4";
const BUCKET_SECONDS: [f64; 7] = [0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0];

pub(crate) struct Metrics(Mutex<BTreeMap<&'static str, Route>>);

#[derive(Default)]
struct Route {
    by_status: BTreeMap<u16, u64>,
    within: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

impl Metrics {
    pub fn new(routes: impl Iterator<Item = &'static str>) -> Self {
        Self(Mutex::new(routes.map(|route| (route, Route::default())).collect()))
    }

    pub fn record(&self, route: &str, status: u16, time: Duration) {
        if let Some(route) = self.0.lock().unwrap_or_else(PoisonError::into_inner).get_mut(route) {
            *route.by_status.entry(status).or_default() += 1;
            route.seconds += time.as_secs_f64();
            for (count, bound) in route.within.iter_mut().zip(BUCKET_SECONDS) {
                *count += u64::from(time.as_secs_f64() <= bound);
            }
        }
    }

    pub fn text(&self, running_jobs: usize) -> String {
        let heading = |name, kind, help| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        let jobs = heading("tacit_jobs", "gauge", "Jobs that are running, or whose reply is being sent.");
        let mut counts = heading("tacit_requests_total", "counter", "Requests answered.");
        let mut times = heading("tacit_request_seconds", "histogram", "Time from headers to answer.");
        for (name, route) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            let (label, total) = (format!("route=\"{name}\""), route.by_status.values().sum::<u64>());
            for (status, count) in &route.by_status {
                counts += &format!("tacit_requests_total{{{label},status=\"{status}\"}} {count}\n");
            }
            for (count, bound) in route.within.iter().zip(BUCKET_SECONDS) {
                times += &format!("tacit_request_seconds_bucket{{{label},le=\"{bound}\"}} {count}\n");
            }
            times += &format!("tacit_request_seconds_bucket{{{label},le=\"+Inf\"}} {total}\n");
            times += &format!("tacit_request_seconds_sum{{{label}}} {}\n", route.seconds);
            times += &format!("tacit_request_seconds_count{{{label}}} {total}\n");
        }
        format!("{jobs}tacit_jobs {running_jobs}\n{counts}{times}")
    }
}
