//! The webhook on changes of conditions.
//!
//! Alerts go out one at a time, in the order of the fleet's revisions. The revision up to which all
//! have arrived is stored with the fleet. Whatever could not be kept in memory beyond that, over a
//! restart or a long outage of the receiver, is made up for by sending the present state of each
//! resource that has changed since.

mod message;
mod watcher;
mod webhook;

use std::{
    collections::VecDeque,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use reqwest::Url;
use tokio::{sync::Notify, time::sleep};

pub(super) use self::watcher::AlertWatcher;
use self::{
    message::Alert,
    webhook::{Undelivered, Webhook},
};
use super::TelemetryError;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Alerts {
    webhook: Webhook,
    /// Oldest first. An alert stays until it has arrived.
    outbox: Mutex<VecDeque<Arc<Alert>>>,
    posted: Notify,
}

impl Alerts {
    pub fn new(url: &Url, secret_file: &Path) -> Result<Arc<Self>, TelemetryError> {
        let webhook = Webhook::new(url, secret_file)?;
        Ok(Arc::new(Self { webhook, outbox: Mutex::default(), posted: Notify::new() }))
    }

    /// Sends what is in the outbox, for ever.
    pub async fn deliver(self: Arc<Self>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let Some(alert) = self.outbox().front().cloned() else {
                self.posted.notified().await;
                continue;
            };
            match self.webhook.send(&alert).await {
                Ok(()) => {}
                Err(refusal @ Undelivered::Rejected(_)) => {
                    tracing::error!(id = alert.id, %refusal, "an alert is dropped");
                }
                Err(cause) => {
                    tracing::warn!(id = alert.id, %cause, "an alert will be sent again");
                    sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                    continue;
                }
            }
            pause = FIRST_PAUSE;
            // The outbox is emptied when the scheduler stops leading.
            self.outbox().pop_front_if(|first| Arc::ptr_eq(first, &alert));
        }
    }

    fn outbox(&self) -> MutexGuard<'_, VecDeque<Arc<Alert>>> {
        self.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
