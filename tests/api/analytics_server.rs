//! What release 0.1 documents of `analytics-server`.

use std::fmt::Debug;
use std::future::Future;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use analytics_server::{Config, Embedded, Limits, Server, Tls, Tokens};
use ckks_core::Engine;

traits! { Tokens: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Default + Debug }
methods! { impl Tokens {
    new: fn(Option<&str>, Option<&str>) -> std::io::Result<Self>;
}}

traits! { Embedded: Send + Sync + Unpin + Debug }
methods! { impl Embedded {
    start: fn(Config) -> std::io::Result<Self>;
    url: fn(&Self) -> String;
}}

fields! { Limits {
    max_body_mib: u32,
    max_jobs: u16,
    max_seconds: u32,
    stall_seconds: u32,
    grace_seconds: u32,
    ..
}}
traits! { Limits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default }
methods! { impl Limits {
    none: fn() -> Self;
}}

traits! { Server: Send + Sync + Unpin + Debug }
methods! { impl Server {
    bind: fn(&str, Config) -> std::io::Result<Self>;
    url: fn(&Self) -> String;
    run [A: Future<Output = ()> + Send + 'static]: fn(Self, A) -> std::io::Result<()>;
}}

traits! { Tls: Send + Sync + Unpin + Clone + Debug }
methods! { impl Tls {
    from_files: fn(&Path, &Path) -> std::io::Result<Self>;
}}

fields! { Config {
    engine: Engine,
    data_dir: Option<PathBuf>,
    tokens: Tokens,
    tls: Option<Tls>,
    limits: Limits,
    ..
}}
traits! { Config: Send + Sync + Unpin + Clone + Debug + Default }
