//! The program's log, on standard error. If nobody reads it, lines are dropped and the server goes on.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

const QUEUED_LINES: usize = 4096;
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// Dropping it gives the last lines a moment to get out.
pub struct Log {
    queue: Queue,
    flushed: Receiver<()>,
}

/// Lines, and then `None`.
#[derive(Clone)]
struct Queue(SyncSender<Option<Vec<u8>>>);

impl Log {
    pub fn start() -> io::Result<Self> {
        let ((sender, lines), (done, flushed)) = (sync_channel(QUEUED_LINES), sync_channel(1));
        let (queue, writer) = (Queue(sender.clone()), Queue(sender));
        std::thread::Builder::new().name("log".into()).spawn(move || {
            while let Ok(Some(line)) = lines.recv() {
                drop(io::stderr().write_all(&line));
            }
            done.send(())
        })?;
        tracing_subscriber::fmt().with_target(false).with_writer(move || writer.clone()).init();
        Ok(Self { queue, flushed })
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        drop(self.queue.0.try_send(None));
        let _ = self.flushed.recv_timeout(FLUSH_TIME);
    }
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        drop(self.0.try_send(Some(line.to_vec())));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
