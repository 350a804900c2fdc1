//! The `analytics-server` program.

mod commands;

use std::io::Write;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use analytics_server::{Config, Limits, Server, Tls, Tokens};
use ckks_core::Engine;
use clap::{Parser, value_parser};
use messages::{Message, for_operator, worded};
use tracing_appender::non_blocking::NonBlockingBuilder;

/// It asks for huge pages, which make a deep circuit quicker.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TOKENS: &str = "Environment:
  TACIT_TOKEN         The bearer token of an administrator. Off loopback, this or a named token is required
  TACIT_APPEND_TOKEN  A second token, which can only append to data sets";

/// Tacit's untrusted server: it computes on ciphertexts, and never holds a secret key.
#[derive(Parser)]
#[command(version, after_help = TOKENS, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<commands::Command>,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8000")]
    listen: String,
    /// The engine that computes: native or seal
    #[arg(long, value_name = "NAME", default_value = "native")]
    backend: Engine,
    /// Where to keep data sets, models, studies, named tokens and the audit log [default: keep nothing]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Worker threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// Serve HTTPS with this chain of certificates, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The largest request
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().max_body_mib, value_parser = value_parser!(u32).range(1..))]
    max_body_mib: u32,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_jobs, value_parser = value_parser!(u16).range(1..=256))]
    max_jobs: u16,
    /// The longest that a request may take to arrive and be computed
    #[arg(long, value_name = "S", default_value_t = Limits::default().max_seconds, value_parser = value_parser!(u32).range(1..))]
    max_seconds: u32,
    /// The longest that a client may stall
    #[arg(long, value_name = "S", default_value_t = Limits::default().stall_seconds, value_parser = value_parser!(u32).range(1..))]
    stall_seconds: u32,
    /// The slowest that a client may send or read, pauses apart; 0 for no limit
    #[arg(long, value_name = "KIB", default_value_t = Limits::default().min_kib_per_second)]
    min_kib_per_second: u32,
    /// How long requests may go on after SIGTERM or Ctrl-C
    #[arg(long, value_name = "S", default_value_t = Limits::default().grace_seconds)]
    grace_seconds: u32,
}

fn main() -> ExitCode {
    let mut arguments: Arguments = terminal::arguments();
    let done = match arguments.command.take() {
        Some(command) => command.run(),
        None => serve(arguments),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let message =
                error.downcast_ref().and_then(io::Error::get_ref).and_then(|inner| inner.downcast_ref());
            let remedies = message.map_or(&[][..], |message: &Message| &message.remedies);
            terminal::note(&format!("error: {}", worded(&error, remedies, for_operator)));
            ExitCode::FAILURE
        }
    }
}

fn serve(arguments: Arguments) -> anyhow::Result<()> {
    let threads = arguments.threads.map_or(0, |threads| threads.get().into());
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    let server = Server::bind(&arguments.listen, arguments.config()?)?;
    // If nobody reads the log, or it cannot be written, lines are dropped and the server goes on.
    let (mut log, flush) = NonBlockingBuilder::default().buffered_lines_limit(4096).finish(std::io::stderr());
    log.write_all(format!("listening on {}\n", server.url()).as_bytes())?;
    tracing_subscriber::fmt().with_target(false).with_writer(log).init();
    let served = server.run(told_to_stop());
    // The guard reports a full log on standard output, which blocks if that is the same pipe.
    let (flushing, flushed) = mpsc::channel::<()>();
    thread::spawn(move || drop((flush, flushing)));
    let _ = flushed.recv_timeout(Duration::from_secs(1));
    Ok(served?)
}

impl Arguments {
    fn config(&self) -> anyhow::Result<Config> {
        let variable = |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let mut config = Config::default();
        (config.engine, config.data_dir) = (self.backend, self.data_dir.clone());
        config.tokens =
            Tokens::new(variable("TACIT_TOKEN").as_deref(), variable("TACIT_APPEND_TOKEN").as_deref())?;
        if let (Some(certificates), Some(key)) = (&self.tls_cert, &self.tls_key) {
            config.tls = Some(Tls::from_files(certificates, key)?);
        }
        config.limits.max_body_mib = self.max_body_mib;
        config.limits.max_jobs = self.max_jobs;
        config.limits.max_seconds = self.max_seconds;
        config.limits.stall_seconds = self.stall_seconds;
        config.limits.min_kib_per_second = self.min_kib_per_second;
        config.limits.grace_seconds = self.grace_seconds;
        Ok(config)
    }
}

/// Resolves on Ctrl-C or SIGTERM. A signal that cannot be caught keeps its usual effect.
async fn told_to_stop() {
    let interrupt = async {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    };
    let terminate = async {
        #[cfg(unix)]
        if let Ok(mut signal) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
            signal.recv().await;
            return;
        }
        std::future::pending::<()>().await
    };
    futures_util::future::select(pin!(interrupt), pin!(terminate)).await;
}
