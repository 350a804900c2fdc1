//! A server inside another program.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use tokio::sync::oneshot;

use crate::Config;

/// A server on a free loopback port, on a thread of its own. It stops when dropped.
#[derive(Debug)]
pub struct Embedded {
    url: String,
    _stop_on_drop: oneshot::Sender<()>,
}

impl Embedded {
    /// Starts it. It takes connections as soon as this returns.
    pub fn start(config: Config) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (url, (stop, stopped)) = (config.url(listener.local_addr()?), oneshot::channel());
        let serve = move || crate::serve(listener, config, async { drop(stopped.await) });
        std::thread::Builder::new().name("analytics-server".into()).spawn(serve)?;
        Ok(Self { url, _stop_on_drop: stop })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        self.url.clone()
    }
}
