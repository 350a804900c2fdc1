//! The one job whose reply is sent as it is made, since a client cannot wait minutes in silence.

use std::io::{Read, Write};

use axum::body::Body;
use axum::extract::State;
use ckks_core::wire::{Reader, Writer};
use compute::train::Accepted;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use crate::error::Refusal;
use crate::limits::blocking;
use crate::{Config, jobs};

const PIPE_BYTES: usize = 1 << 16;

/// Any fault of the request is still a status: the reply starts only once it has proved whole.
pub(crate) async fn train(State(config): State<Config>, body: Body) -> Result<Body, Refusal> {
    let mut source = SyncIoBridge::new(jobs::reader(body));
    let (job, context, key) = blocking(move || {
        let mut request = Reader::new(&mut source as &mut dyn Read, "the request", config.engine)?;
        let read = (Accepted::read(&mut request)?, request.context().clone(), request.key_id());
        request.finish()?;
        Ok(read)
    })
    .await?;
    let (sink, reply) = tokio::io::duplex(PIPE_BYTES);
    let mut sink = SyncIoBridge::new(sink);
    // When the client leaves or time is up, the pipe closes, and the job ends with its step.
    tokio::spawn(blocking(move || {
        let mut reply = Writer::new(&mut sink as &mut dyn Write, "the reply", &context, key)?;
        job.run(&mut reply)?;
        Ok(reply.finish().map(drop)?)
    }));
    Ok(Body::from_stream(ReaderStream::new(reply)))
}
