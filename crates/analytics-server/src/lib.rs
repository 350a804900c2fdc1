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

mod access;
mod compute;
mod connections;
mod embedded;
mod error;
mod gate;
mod limits;
mod metrics;
mod paper;
mod routes;
mod stored;
mod tls;
mod training;

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;

use analytics::store::Store;
use ckks_core::Engine;

pub use access::Tokens;
pub use embedded::Embedded;
pub use limits::Limits;
pub use tls::Tls;

/// How a server runs. Nothing here comes from the environment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The engine that computes.
    pub engine: Engine,
    /// Where it keeps data sets and models; with none, it keeps nothing.
    pub store: Option<Arc<Store>>,
    /// Who may use it.
    pub tokens: Tokens,
    /// With this, it speaks only HTTPS.
    pub tls: Option<Tls>,
    /// What it allows a client.
    pub limits: Limits,
}

impl Config {
    /// Refuses an address other than loopback, unless there is a token.
    pub fn allows(&self, address: IpAddr) -> io::Result<()> {
        match is_loopback(address) || self.tokens.are_needed() {
            true => Ok(()),
            false => Err(invalid(format!(
                "{address} is open to other machines, and there is no token; set TACIT_TOKEN, or listen on 127.0.0.1"
            ))),
        }
    }

    /// The URL of such a server at `address`.
    pub fn url(&self, address: SocketAddr) -> String {
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }
}

/// Serves on `listener` until `stop` resolves and the requests under way are answered, or their grace is
/// over. It blocks this thread meanwhile.
pub fn serve(
    listener: TcpListener,
    config: Config,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let address = listener.local_addr()?.ip();
    config.allows(address)?;
    if !is_loopback(address) && config.tls.is_none() {
        tracing::warn!("tokens cross the network in the clear; give --tls-cert and --tls-key");
    }
    listener.set_nonblocking(true)?;
    // One thread moves the bytes; jobs run on threads of their own, and on rayon's.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        connections::serve(tokio::net::TcpListener::from_std(listener)?, config, stop).await;
        Ok(())
    });
    // Work that is left has nobody to answer, and the store is safe to leave at any moment.
    runtime.shutdown_background();
    served
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.into())
}
