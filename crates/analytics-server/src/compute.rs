//! Running a job on a request, off the thread that moves the bytes.

use std::io::{self, Read, Write};
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use ckks_core::Engine;
use ckks_core::wire::{Reader, Writer};
use futures_util::TryStreamExt;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::error::Refusal;

const MAX_KEY_BYTES: usize = 256 << 20;
/// A JSON request is held whole. The medical paper's largest is 135 MB.
const MAX_JSON_BYTES: u64 = 256 << 20;
/// How long a refused client may go on sending. Most cannot read an answer until they have finished.
const DRAIN_TIME: Duration = Duration::from_secs(10);

pub(crate) type Job<E> = fn(&mut Reader<&mut dyn Read>, &mut Writer<&mut dyn Write>) -> Result<(), E>;

pub(crate) type JsonJob = fn(&[u8], Engine) -> Result<Value, Refusal>;

/// A job that reads its request to the end itself, as one must that acts on it.
pub(crate) trait WholeJob:
    FnOnce(Reader<&mut dyn Read>, &mut Writer<&mut dyn Write>) -> Result<(), Refusal> + Send + 'static
{
}
impl<F: FnOnce(Reader<&mut dyn Read>, &mut Writer<&mut dyn Write>) -> Result<(), Refusal> + Send + 'static>
    WholeJob for F
{
}

/// Computes as the request streams in. The reply is held back until the whole request has proved sound,
/// so an error is always a status.
pub(crate) async fn run(engine: Engine, body: Body, job: impl WholeJob) -> Result<Vec<u8>, Refusal> {
    let mut source = SyncIoBridge::new(reader(body));
    let task = tokio::task::spawn_blocking(move || (reply(job, engine, &mut source), source.into_inner()));
    let (reply, rest) = task.await?;
    if reply.is_err() {
        drain(rest).await;
    }
    reply
}

pub(crate) async fn run_json(job: JsonJob, engine: Engine, body: Body) -> Result<Json<Value>, Refusal> {
    let too_large = || {
        let message =
            format!("the request is past the limit of {} MiB; send fewer rows", MAX_JSON_BYTES >> 20);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let (claimed, mut source, mut bytes) = (body.size_hint().lower(), reader(body), Vec::new());
    if claimed <= MAX_JSON_BYTES {
        let read = (&mut source).take(MAX_JSON_BYTES + 1).read_to_end(&mut bytes).await;
        read.map_err(|error| {
            Refusal::new(StatusCode::BAD_REQUEST, format!("the request broke off ({error})"))
        })?;
    }
    if claimed.max(bytes.len() as u64) > MAX_JSON_BYTES {
        // The answer goes out at once, and the connection stays open for a sender that cannot read it yet.
        tokio::spawn(drain(source));
        return Err(too_large());
    }
    tokio::task::spawn_blocking(move || job(&bytes, engine)).await?.map(Json)
}

/// Refuses a request unread, in such a way that its sender gets to see why.
pub(crate) async fn refuse(body: Body, status: StatusCode, message: &str) -> Refusal {
    drain(reader(body)).await;
    Refusal::new(status, message)
}

fn reader(body: Body) -> impl AsyncBufRead + Unpin {
    StreamReader::new(body.into_data_stream().map_err(io::Error::other))
}

async fn drain(mut rest: impl AsyncBufRead + Unpin) {
    drop(tokio::time::timeout(DRAIN_TIME, tokio::io::copy_buf(&mut rest, &mut tokio::io::sink())).await);
}

fn reply(job: impl WholeJob, engine: Engine, source: &mut dyn Read) -> Result<Vec<u8>, Refusal> {
    let request = Reader::new(source, "the request", engine)?.with_key_limit(MAX_KEY_BYTES);
    let mut bytes = Vec::new();
    let mut reply =
        Writer::new(&mut bytes as &mut dyn Write, "the reply", request.context(), request.key_id())?;
    job(request, &mut reply)?;
    reply.finish()?;
    Ok(bytes)
}
