//! The way to the mailbox.

use ::protocol::Connection;
use mailbox::{Hash, Poll, Reply, Roster};

use crate::{Error, Result};

/// Passes messages on. Nothing that it gives is trusted.
pub(crate) trait Relay: Send + Sync {
    /// Sends `message`, unless it is empty, and waits a moment for what `poll` asks.
    fn exchange(&self, roster: &Roster, poll: &Poll, message: &[u8]) -> Result<Reply>;
}

impl Relay for Connection {
    fn exchange(&self, roster: &Roster, poll: &Poll, message: &[u8]) -> Result<Reply> {
        let post =
            || self.post_bytes(&format!("/v1/studies/{}/messages", roster.id()), &poll.to_bytes(message));
        let reply = match post() {
            // Any party can open the mailbox, so a study outlives its server's folder.
            Err(::protocol::Error::Refused { status: 404, .. }) => {
                register(self, roster).and_then(|()| post())
            }
            reply => reply,
        };
        Reply::parse(&reply?).ok_or_else(|| Error::Tampered("the server's reply is damaged".into()))
    }
}

pub(crate) fn register(server: &Connection, roster: &Roster) -> ::protocol::Result<()> {
    server
        .call::<Hash>("PUT", &format!("/v1/studies/{}", roster.id()), serde_json::to_string(roster).ok())
        .map(drop)
}

/// Whether the same call may work in a moment.
pub(crate) fn is_passing(error: &Error) -> bool {
    matches!(
        error,
        Error::Server(
            ::protocol::Error::Unreachable { .. }
                | ::protocol::Error::Refused { status: 500 | 502..=504 | 507, .. }
                | ::protocol::Error::Refused { retry_after: Some(_), .. }
        )
    )
}
