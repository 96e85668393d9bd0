//! A job's events, read into the log in order. They are not always saved in order.

use serde::Deserialize;
use serde_json::Value;

use super::{
    api::{Api, PAGE_SIZE, Page},
    error::ApiError,
    job::JobRef,
};
use crate::attempt::Log;

#[derive(Deserialize)]
struct Event {
    counter: u64,
    event: String,
    stdout: Option<String>,
    host_name: Option<String>,
    play: Option<String>,
    task: Option<String>,
    #[serde(default)]
    event_data: Value,
}

/// How far one job's events have been read.
#[derive(Default)]
pub struct Cursor {
    /// Every event up to this one is in the log, or is noted there as missing.
    pub counter: u64,
    /// The latest play and task.
    pub place: Option<String>,
    /// The latest failure on a host that was not ignored.
    pub failure: Option<String>,
}

impl Cursor {
    /// Logs new events, each line after `label`. It stops before a gap, unless this is the `last`
    /// reading.
    pub async fn read(
        &mut self,
        api: &Api,
        job: JobRef,
        last: bool,
        label: &str,
        log: &mut Log,
    ) -> Result<(), ApiError> {
        let path = format!("{}/job_events", job.path());
        loop {
            let before = self.counter;
            let query = [
                ("counter__gt", &*before.to_string()),
                ("order_by", "counter"),
                ("page_size", PAGE_SIZE),
                ("no_truncate", "1"),
            ];
            let page: Page<Event> = api.get(&path, &query).await?;
            for event in page.results {
                let Some(missing) = event.counter.checked_sub(self.counter + 1) else {
                    continue;
                };
                if missing > 0 && !last {
                    return Ok(());
                } else if missing > 0 {
                    let note = format!("{label}[windlass: AWX lacks {missing} of the events here]");
                    log.line(&note).await;
                }
                let text = console::strip_ansi_codes(event.stdout.as_deref().unwrap_or_default());
                let lines = text.lines().map(|line| format!("{label}{line}\n"));
                log.line(&lines.collect::<String>()).await;
                self.note(&event);
            }
            if page.next.is_none() || self.counter == before {
                return Ok(());
            }
        }
    }

    fn note(&mut self, event: &Event) {
        self.counter = event.counter;
        let [host, play, task] = [&event.host_name, &event.play, &event.task]
            .map(|text| text.as_deref().unwrap_or_default());
        if !task.is_empty() {
            self.place = Some(format!("play `{play}`, task `{task}`"));
        }
        let verb = match event.event.as_str() {
            "runner_on_failed" if event.event_data["ignore_errors"] != true => "failed",
            "runner_on_unreachable" => "was unreachable",
            _ => return,
        };
        let cause = event.event_data["res"]["msg"].as_str();
        let cause = cause.map(|text| format!(": {text}")).unwrap_or_default();
        self.failure = Some(format!("host `{host}` {verb} at task `{task}`{cause}"));
    }
}
