//! The one HTTP client. Requests and replies are streams in Tacit's wire format, and are never held whole.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ckks_core::internal::{Outline, expect_reply, outline};
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Context, EvaluationKeys, KeyId};
use serde::de::{DeserializeOwned, IgnoredAny};
use ureq::http::{HeaderValue, Request, Response, request};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, AsSendBody, Body, SendBody};

use crate::address::Address;
use crate::failure::{Failure, Kind};
use crate::proxy::Proxy;
use crate::retry::Retries;
use crate::{Error, Incoming, Job, Outgoing, RECEIPT, Result, Run, pipe, serve, trust};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// How long a server may stay silent in the middle of a job.
const SILENCE_TIME: Duration = Duration::from_secs(600);
const POLL_TIME: Duration = Duration::from_secs(30);
const STREAM: &str = "application/octet-stream";
/// Each write wakes the server, which costs more than copying a small one.
const SEND_BYTES: usize = 1 << 20;
/// How much of a request is kept for a retry. A busy server refuses before any is sent, but a reverse proxy asks for
/// the body itself.
const KEPT_BYTES: u64 = 64 << 20;
const MAX_REPLY_BYTES: u64 = 64 << 20;

type Tap = dyn Fn(&[u8]) + Send + Sync;

/// What a request does to the server, which decides whether one that may have arrived is sent again.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    None,
    Unknown,
}

/// A connection to an `analytics-server`.
#[derive(Clone)]
pub struct Connection {
    server: Address,
    proxy: Option<Proxy>,
    authorization: Option<HeaderValue>,
    agent: Agent,
    retries: Retries,
    tap: Option<Arc<Tap>>,
}

impl Connection {
    /// A connection to the server at `url`, such as `http://127.0.0.1:8000`, with its bearer token if it has one.
    /// Over HTTPS it trusts the system's authorities and Mozilla's. It follows the proxy variables that curl does.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        Self::trusting(url, token, None)
    }

    /// A connection to a server inside this program, which no retry would bring back.
    pub fn embedded(url: &str) -> Result<Self> {
        Ok(Self::new(url, None)?.with_patience(Duration::ZERO))
    }

    /// As [`Connection::new`], but it trusts only the authorities in a PEM file.
    pub fn with_authority(url: &str, token: Option<&str>, file: &Path) -> Result<Self> {
        Self::trusting(url, token, Some(trust::authorities_in(file)?))
    }

    fn trusting(
        url: &str,
        token: Option<&str>,
        authorities: Option<Vec<Certificate<'static>>>,
    ) -> Result<Self> {
        let server = Address::parse(url)?;
        let proxy = Proxy::choose(&server, |name| Some(std::env::var_os(name)?.to_string_lossy().into()))?;
        let needs_tls = server.is_https || proxy.as_ref().is_some_and(Proxy::is_https);
        let authorities =
            authorities.or_else(|| needs_tls.then(trust::usual_authorities)).unwrap_or_default();
        // The server's provider, so that a build compiles only one.
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, which docs/guides/networks.md says"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(authorities.into());
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .output_buffer_size(SEND_BYTES)
            .proxy(proxy.as_ref().map(|proxy| proxy.settings.clone()))
            .tls_config(tls.build())
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_per_read(Some(SILENCE_TIME))
            .timeout_per_write(Some(SILENCE_TIME));
        Ok(Self {
            server,
            proxy,
            retries: Retries::default(),
            tap: None,
            authorization: token.map(bearer).transpose()?,
            agent: config.build().into(),
        })
    }

    /// One with sockets of its own, and a function that closes them, from any thread. Its requests then
    /// fail, those that wait for the server too.
    pub fn cancellable(&self) -> (Self, impl FnOnce() + Send + use<>) {
        let agent = Agent::new_with_config(self.agent.config().clone());
        let is_cancelled = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&is_cancelled);
        let connection =
            Self { agent: agent.clone(), ..self.clone() }.giving_up_if(move || flag.load(Ordering::Relaxed));
        (connection, move || {
            is_cancelled.store(true, Ordering::Relaxed);
            agent.shutdown();
        })
    }

    /// How long after its first failure a request may still be retried. With zero, none is.
    #[must_use]
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.retries.patience = patience;
        self
    }

    /// Shows `notice` the first failure of each request that is going to be retried.
    #[must_use]
    pub fn with_notice(mut self, notice: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.retries.notice = Arc::new(notice);
        self
    }

    /// Asks `is_cancelled` again and again, on the caller's thread, while it waits to retry.
    #[must_use]
    pub fn giving_up_if(mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.retries.is_cancelled = Arc::new(is_cancelled);
        self
    }

    /// Shows `tap` the body of each job's request, piece by piece, as it is sent.
    #[must_use]
    pub fn with_tap(self, tap: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        Self { tap: Some(Arc::new(tap)), ..self }
    }

    /// Sends `job`, `keys` and what `send` writes, and has `receive` read the reply. The server's half is run dry
    /// here, and a result that claims another scale, bound or noise is refused before `receive` gets it.
    pub fn run<J: Job, T, E: From<Error> + From<ckks_core::Error> + Send>(
        &self,
        job: &J,
        keys: &EvaluationKeys,
        run: &mut Run,
        send: impl FnOnce(&mut Outgoing<'_>, &mut Run) -> Result<(), E> + Send,
        receive: impl FnOnce(&mut Incoming<'_>, &mut Run) -> Result<T, E>,
    ) -> Result<T, E> {
        let send = |writer: &mut Outgoing<'_>, run: &mut Run| {
            writer.write(keys)?;
            send(writer, run)
        };
        self.run_without_keys(job, (keys.public_key().context(), keys.public_key().id()), run, send, receive)
    }

    /// As [`Connection::run`], for a `send` that writes the keys itself, and so need not hold them all.
    pub fn run_without_keys<J: Job, T, E: From<Error> + From<ckks_core::Error> + Send>(
        &self,
        job: &J,
        key: (&Context, KeyId),
        run: &mut Run,
        send: impl FnOnce(&mut Outgoing<'_>, &mut Run) -> Result<(), E> + Send,
        receive: impl FnOnce(&mut Incoming<'_>, &mut Run) -> Result<T, E>,
    ) -> Result<T, E> {
        let sent = OnceLock::new();
        self.ask(
            J::ROUTE,
            key,
            run,
            |writer, run| {
                let outline = outline(writer, |writer| {
                    writer.write_note(job)?;
                    send(writer, run)
                });
                outline.map(|outline| drop(sent.set(outline)))
            },
            |reader, run| {
                let request = sent.get_or_init(Outline::default);
                expect_reply(reader, |rehearsal, reply| {
                    rehearsal.replay(request, |request| serve::<J>(request, reply))
                })?;
                receive(reader, run)
            },
        )
    }

    /// Posts what `send` writes to `route` as it is written, and has `receive` read the reply. Both are
    /// under the key `id`. The bytes go on `run`, and so does the time that neither closure accounts for.
    /// Before `receive` decrypts anything, it must tell its reader what to [`expect`](expect_reply).
    ///
    /// It is retried only if the server cannot have acted on it, so the route must act on none but a whole request.
    pub fn exchange<T, E: From<Error> + From<ckks_core::Error> + Send>(
        &self,
        route: &str,
        key: (&Context, KeyId),
        run: &mut Run,
        send: impl FnOnce(&mut Outgoing<'_>, &mut Run) -> Result<(), E> + Send,
        receive: impl FnOnce(&mut Incoming<'_>, &mut Run) -> Result<T, E>,
    ) -> Result<T, E> {
        self.exchange_with(Effect::Unknown, route, key, run, send, receive)
    }

    /// As [`Connection::exchange`], for a route that changes nothing.
    pub fn ask<T, E: From<Error> + From<ckks_core::Error> + Send>(
        &self,
        route: &str,
        key: (&Context, KeyId),
        run: &mut Run,
        send: impl FnOnce(&mut Outgoing<'_>, &mut Run) -> Result<(), E> + Send,
        receive: impl FnOnce(&mut Incoming<'_>, &mut Run) -> Result<T, E>,
    ) -> Result<T, E> {
        self.exchange_with(Effect::None, route, key, run, send, receive)
    }

    fn exchange_with<T, E: From<Error> + From<ckks_core::Error> + Send>(
        &self,
        effect: Effect,
        route: &str,
        (context, id): (&Context, KeyId),
        run: &mut Run,
        send: impl FnOnce(&mut Outgoing<'_>, &mut Run) -> Result<(), E> + Send,
        receive: impl FnOnce(&mut Incoming<'_>, &mut Run) -> Result<T, E>,
    ) -> Result<T, E> {
        let (start, accounted) = (Instant::now(), run.total_seconds());
        let (source, sink) = pipe::new(if self.retries.patience.is_zero() { 0 } else { KEPT_BYTES });
        let hung_up = AtomicBool::new(false);
        let is_abandoned = &AtomicBool::new(false);
        let mut sink = Watched { pipe: sink, hung_up: &hung_up, tap: self.tap.as_deref() };
        let (response, written) = std::thread::scope(|scope| {
            let run = &mut *run;
            let writing = scope.spawn(move || {
                let write = || -> Result<(), E> {
                    let mut writer = Writer::new(&mut sink as &mut dyn Write, "the request", context, id)?;
                    send(&mut writer, run)?;
                    Ok(writer.finish().map(drop)?)
                };
                write().inspect_err(|_| is_abandoned.store(true, Ordering::Relaxed))
            });
            let response = self.post(effect, route, source, is_abandoned);
            (response, writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        // The side that fails first makes the other fail too, so only its error is reported.
        let hung_up = hung_up.into_inner();
        let (response, bytes_up) = match (response, written) {
            (Ok(response), Ok(())) => response,
            (Err(error), Ok(())) => return Err(error.into()),
            (Err(error), Err(_)) if hung_up => return Err(error.into()),
            // Tacit's server accepts no request before it has read it.
            (Ok((response, _)), Err(_)) if hung_up => {
                return Err(Failure::foreign(&self.server, response.status().as_u16()).error.into());
            }
            (_, Err(error)) => return Err(error),
        };
        let receipt = response.headers().get(RECEIPT).and_then(|receipt| receipt.to_str().ok());
        run.receipt = receipt.map(str::to_owned);
        let mut body = Reply { body: response.into_body().into_reader(), bytes: 0, broken: None };
        let read = || -> Result<T, E> {
            let name = format!("the reply from {}", self.server);
            let mut reader = Reader::under_key(&mut body as &mut dyn Read, &name, context, id)?;
            let result = receive(&mut reader, run)?;
            Ok(reader.finish().map(|()| result)?)
        };
        let result = read().map_err(|error| {
            body.broken.take().map_or(error, |cause| self.unreachable(cause).error.into())
        })?;
        run.bytes_up += bytes_up;
        run.bytes_down += body.bytes;
        let in_stages = Duration::from_secs_f64((run.total_seconds() - accounted).max(0.0));
        run.add_time("server", start.elapsed().saturating_sub(in_stages));
        Ok(result)
    }

    /// One of the small routes, whose request and reply are JSON. Only a GET or a PUT is sent again if it may have arrived.
    pub fn call<T: DeserializeOwned>(&self, method: &str, route: &str, json: Option<String>) -> Result<T> {
        self.call_with(method, route, "application/json", json.as_ref().map(String::as_bytes))
    }

    /// Puts a file at `route`.
    pub fn put_bytes(&self, route: &str, bytes: &[u8]) -> Result<()> {
        self.call_with("PUT", route, STREAM, Some(bytes)).map(|_: IgnoredAny| ())
    }

    fn call_with<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
        kind: &str,
        body: Option<&[u8]>,
    ) -> Result<T> {
        let attempt = || {
            let response = match body {
                Some(body) => self.send(method, route, kind, body),
                None => self.send(method, route, kind, ()),
            }?;
            let status = response.status();
            if !status.is_success() {
                return Err(Failure::refusal(&self.server, response));
            }
            serde_json::from_slice(&self.whole(response)?)
                .map_err(|_| Failure::foreign(&self.server, status.as_u16()))
        };
        // A second DELETE would report that there is nothing to delete.
        let is_final = |kind| kind == Kind::Cut && !matches!(method, "GET" | "PUT");
        self.retries.run(|| attempt().map_err(|failure| failure.lasting_if(is_final)))
    }

    /// Posts `bytes` to a route that answers within seconds, and gives its reply. Retrying is left to the caller.
    pub fn post_bytes(&self, route: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        self.tap.iter().for_each(|tap| tap(bytes));
        let attempt = || {
            let request =
                self.request("POST", route, STREAM).body(bytes).map_err(|error| self.unreachable(error))?;
            let request = self.agent.configure_request(request).timeout_per_read(Some(POLL_TIME)).build();
            self.whole(self.stream(self.agent.run(request).map_err(|error| self.unreachable(error))?)?)
        };
        attempt().map_err(|failure| failure.error)
    }

    fn request(&self, method: &str, route: &str, kind: &str) -> request::Builder {
        let mut request =
            Request::builder().method(method).uri(self.server.of_route(route)).header("content-type", kind);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        request
    }

    fn send(
        &self,
        method: &str,
        route: &str,
        kind: &str,
        body: impl AsSendBody,
    ) -> Result<Response<Body>, Failure> {
        let mut request = self.request(method, route, kind);
        if matches!(method, "POST" | "PUT") {
            // A refusal then comes before the body is sent, and not after.
            request = request.header("expect", "100-continue");
        }
        let request = request.body(body).map_err(|error| self.unreachable(error))?;
        self.agent.run(request).map_err(|error| self.unreachable(error))
    }

    /// The response and the size of the request. Dropping `body` stops a writer that the server no longer listens to.
    fn post(
        &self,
        effect: Effect,
        route: &str,
        mut body: pipe::PipeReader,
        is_abandoned: &AtomicBool,
    ) -> Result<(Response<Body>, u64)> {
        let response = self.retries.run(|| {
            let response = self.send("POST", route, STREAM, SendBody::from_reader(&mut body));
            response.and_then(|response| self.stream(response)).map_err(|failure| {
                failure.lasting_if(|kind| {
                    let may_have_landed = kind == Kind::Cut && body.has_ended && effect == Effect::Unknown;
                    may_have_landed || is_abandoned.load(Ordering::Relaxed) || !body.rewind()
                })
            })
        })?;
        Ok((response, body.bytes_read))
    }

    fn stream(&self, response: Response<Body>) -> Result<Response<Body>, Failure> {
        // A web page or another program's JSON can come with a 200 too.
        let is_text = |kind: &str| kind.starts_with("text/") || kind == "application/json";
        let is_reply = response.status().is_success() && !response.body().mime_type().is_some_and(is_text);
        if is_reply { Ok(response) } else { Err(Failure::refusal(&self.server, response)) }
    }

    fn whole(&self, response: Response<Body>) -> Result<Vec<u8>, Failure> {
        let reply = response.into_body().into_with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        reply.map_err(|error| self.unreachable(error))
    }

    fn unreachable(&self, error: impl Into<ureq::Error>) -> Failure {
        Failure::unreachable(&self.server, self.proxy.as_ref(), &error.into())
    }
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::Argument("the token has a control character; copy it again".into()))?;
    value.set_sensitive(true);
    Ok(value)
}

/// The writing end of a request, which notes whether its reader went away.
struct Watched<'a> {
    pipe: pipe::PipeWriter,
    hung_up: &'a AtomicBool,
    tap: Option<&'a Tap>,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.pipe.write(bytes).inspect_err(|_| self.hung_up.store(true, Ordering::Relaxed))?;
        if let Some(tap) = self.tap {
            tap(&bytes[..count]);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pipe.flush()
    }
}

/// The body of a reply. It keeps the network's error, which a [`Reader`] would report as damage.
struct Reply {
    body: ureq::BodyReader<'static>,
    bytes: u64,
    broken: Option<io::Error>,
}

impl Read for Reply {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer).map_err(|error| self.broken.insert(error).kind())?;
        // An interrupted read is tried again, and is no fault.
        self.broken = None;
        self.bytes += count as u64;
        Ok(count)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connection({})", self.server)
    }
}
