//! The `analytics-server` program.

use std::net::TcpListener;
use std::num::NonZeroU16;
use std::process::ExitCode;

use analytics_server::Config;
use anyhow::anyhow;
use ckks_core::Engine;
use clap::Parser;

/// Tacit's untrusted server: it computes on ciphertexts, and never holds a secret key.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8000")]
    listen: String,
    /// The engine that computes: native or seal
    #[arg(long, value_name = "NAME", default_value = "native")]
    backend: Engine,
    /// Where to keep data sets and models [default: keep nothing]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<std::path::PathBuf>,
    /// Worker threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { listen, backend, data_dir, threads }: Arguments) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, |n| n.get().into())).build_global()?;
    let store = data_dir.map(|folder| analytics::store::Store::open(folder, backend)).transpose()?;
    let listener = TcpListener::bind(&listen).map_err(|error| {
        anyhow!("cannot listen on {listen} ({error}); choose another address with --listen")
    })?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    let mut config = Config::default();
    (config.engine, config.store) = (backend, store.map(Into::into));
    Ok(analytics_server::serve(listener, config, std::future::pending())?)
}
