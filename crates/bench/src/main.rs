//! The `bench` program. Every measurement checks its decrypted result, and fails if it is wrong.

mod encryptors;
mod nemesis;
mod report;

use std::process::ExitCode;

use anyhow::Result;
use ckks_core::Engine;
use clap::{Parser, Subcommand};

/// Tacit's benchmarks.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Worker threads [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The engine
    #[arg(long, global = true, value_name = "NAME", default_value = "native")]
    backend: Engine,
}

#[derive(Subcommand)]
enum Command {
    /// Each encryptor's time online, and in total with its precomputation
    Encryptors,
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

fn run(Arguments { command, json, threads, backend }: Arguments) -> Result<()> {
    // Measuring from inside the pool leaves out the hand-over from the main thread.
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build()?.install(|| {
        match command {
            Command::Encryptors => report::print(&encryptors::measure(backend)?, json),
        }
    })
}
