//! Tacit's untrusted server. It computes on ciphertexts, and never holds a secret key.
//!
//! ```
//! use analytics_server::{Config, Embedded};
//!
//! // On a free loopback port, until it is dropped.
//! let server = Embedded::start(Config::default())?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod compute;
mod embedded;
mod error;
mod paper;
mod routes;
mod stored;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use analytics::store::Store;
use axum::serve::ListenerExt;
use ckks_core::Engine;

pub use embedded::Embedded;

/// How a server runs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The engine that computes.
    pub engine: Engine,
    /// Where it keeps data sets and models; with none, it keeps nothing.
    pub store: Option<Arc<Store>>,
}

/// Serves on `listener` until `stop` resolves, and blocks this thread meanwhile.
pub fn serve(
    listener: TcpListener,
    config: Config,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    // One thread moves the bytes; jobs run on threads of their own, and on rayon's.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener =
            tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, routes::router(config)).with_graceful_shutdown(stop).await
    })
}
