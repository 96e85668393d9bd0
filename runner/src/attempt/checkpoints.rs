//! An attempt's checkpoints on their way to the scheduler.

use std::sync::Arc;

use tokio::sync::watch;
use windlass_proto::v1::{Checkpoint, runner_message::Body};

use super::{Halt, Stop};
use crate::{ids::AttemptId, services::Services};

/// Numbers and sends the checkpoints of one attempt.
pub struct Checkpoints {
    services: Arc<Services>,
    id: AttemptId,
    sent: u64,
    stored: watch::Sender<u64>,
}

impl Checkpoints {
    pub(super) fn new(services: Arc<Services>, id: AttemptId, stored: watch::Sender<u64>) -> Self {
        Self { services, id, sent: 0, stored }
    }

    /// Journals and sends `content`. It reaches the scheduler ahead of the attempt's result.
    pub fn send(&mut self, content: Checkpoint) {
        self.sent += 1;
        let checkpoint =
            Checkpoint { attempt_id: self.id.to_string(), sequence: self.sent, ..content };
        self.services.journal.checkpoint(&self.id, checkpoint.clone());
        self.services.link.send(Body::Checkpoint(checkpoint));
    }

    /// Waits until the scheduler has stored all that were sent.
    pub async fn stored(&self, stop: &Stop) -> Result<(), Halt> {
        let mut stored = self.stored.subscribe();
        let acknowledged = async { stored.wait_for(|&stored| stored >= self.sent).await.is_ok() };
        stop.unless_requested(acknowledged).await.map(drop)
    }
}
