//! What the benches share: a process for each thread count, and a budget of time.
//!
//! The four budgets make ten minutes. No point starts once its share is spent, however slow the machine.
#![allow(dead_code, reason = "each bench uses a part")]

use std::env;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use bench::suite::{Case, Kind};
use bench::{Setting, Task, Unfit};
use ckks_core::Engine;
use criterion::{Bencher, Criterion, SamplingMode};

/// As in `tacit`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rayon's global pool, which an embedded server computes on, takes its size from this, once.
const THREADS: &str = "RAYON_NUM_THREADS";
const SECONDS: &str = "TACIT_BENCH_SECONDS";

/// Each ring with as many levels as are secure on it, up to 10.
pub const RINGS: [(usize, usize); 5] =
    [(1 << 12, 0), (1 << 13, 2), (1 << 14, 8), (1 << 15, 10), (1 << 16, 10)];

pub struct Harness {
    criterion: Criterion,
    name: &'static str,
    pub backend: Engine,
    deadline: Instant,
}

/// Runs `points` on each backend, at 1, 4 and all threads, in about `seconds` at most.
pub fn run(name: &'static str, seconds: f64, points: fn(&mut Harness)) -> ExitCode {
    let seconds = env::var(SECONDS).map_or(seconds, |text| text.parse().expect("a number of seconds"));
    if env::var_os(THREADS).is_some() {
        let backends = Engine::available();
        for &backend in &backends {
            let criterion = Criterion::default()
                .sample_size(10)
                .nresamples(10_000)
                .warm_up_time(Duration::from_millis(100))
                .measurement_time(Duration::from_millis(300))
                .configure_from_args();
            let deadline = Instant::now() + Duration::from_secs_f64(seconds / backends.len() as f64);
            points(&mut Harness { criterion, name, backend, deadline });
        }
        return ExitCode::SUCCESS;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut counts = vec![1, cores.min(4), cores];
    counts.dedup();
    let succeeds = |threads: &usize| {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(env::args_os().skip(1)).env(THREADS, threads.to_string());
        again.env(SECONDS, (seconds / counts.len() as f64).to_string()).status().unwrap().success()
    };
    if counts.iter().all(succeeds) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl Harness {
    /// One point, unless the time is spent.
    pub fn point(&mut self, id: &str, routine: impl FnMut(&mut Bencher<'_>)) {
        let group = format!("{}/{}/threads={}", self.name, self.backend.name(), rayon::current_num_threads());
        if Instant::now() > self.deadline {
            return eprintln!("{group}/{id}: skipped, for the time is spent; raise {SECONDS}");
        }
        self.criterion.benchmark_group(group).sampling_mode(SamplingMode::Flat).bench_function(id, routine);
    }

    /// A circuit of the suite, unless it needs more levels.
    pub fn circuit(&mut self, case: &Case, (ring, depth): (usize, usize)) {
        let setting = Setting { backend: self.backend, ring: Some(ring), depth, ..Setting::default() };
        if !case.rehearse(&setting).is_err_and(|error| Unfit::explains(&error)) {
            self.case(case, &setting, &format!("ring={ring}"));
        }
    }

    /// A job of the suite, on this many rows or pixels.
    pub fn job(&mut self, case: &Case, size: usize) {
        let setting = Setting { backend: self.backend, batch: Some(size), ..Setting::default() };
        self.case(case, &setting, &format!("size={size}"));
    }

    fn case(&mut self, case: &Case, setting: &Setting, label: &str) {
        // Set up at first use, so that a point which the filter leaves out costs nothing.
        let mut task = None;
        self.point(&format!("{}/{label}", case.name), |bencher| {
            let task = &*task.get_or_insert_with(|| case.prepare(setting).unwrap());
            bencher.iter_custom(|calls| match case.kind {
                // Inside the pool, there is no hand-over from the main thread to measure.
                Kind::Circuit(_) => rayon::scope(|_| time(task, calls)),
                Kind::Planned { .. } => time(task, calls),
            });
        });
    }
}

fn time(task: &Task, calls: u64) -> Duration {
    let start = Instant::now();
    let (result, elapsed) = (task.repeat(calls).unwrap(), start.elapsed());
    result.check().unwrap();
    elapsed
}
