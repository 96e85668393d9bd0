//! Logs, with no line lost or doubled when a stream breaks.

use std::collections::BTreeMap;

use windlass_client::stream::{Next, next};
use windlass_proto::v1::{LogsRequest, LogsResponse, Run, Task};

use crate::{
    client::Client,
    error::Result,
    key::Key,
    status::{Progressing, TaskExt},
};

/// For each task's attempt, the number of the first line that has not been shown.
#[derive(Default)]
struct Cursors(BTreeMap<(u32, u32), u64>);

impl Cursors {
    fn get(&self, task_index: u32, attempt: u32) -> u64 {
        self.0.get(&(task_index, attempt)).copied().unwrap_or(0)
    }

    /// Drops the lines that were shown before.
    fn advance(&mut self, mut response: LogsResponse) -> LogsResponse {
        let cursor = self.0.entry((response.task_index, response.attempt));
        let cursor = cursor.or_default();
        let new = response.next_line.saturating_sub(*cursor);
        let old = (response.lines.len() as u64).saturating_sub(new);
        response.lines.drain(..old as usize);
        *cursor = response.next_line.max(*cursor);
        response
    }
}

/// Reads the logs of one run into `sink`.
pub struct LogReader<S> {
    client: Client,
    key: Key,
    cursors: Cursors,
    sink: S,
}

impl<S, F> LogReader<S>
where
    S: FnMut(LogsResponse) -> F,
    F: Future<Output = Result<()>>,
{
    pub fn new(client: Client, key: Key, sink: S) -> Self {
        Self { client, key, cursors: Cursors::default(), sink }
    }

    fn request(&self, run: u32, rest: LogsRequest) -> LogsRequest {
        LogsRequest {
            name: self.key.name.clone(),
            namespace: self.key.namespace.clone(),
            run,
            ..rest
        }
    }

    async fn show(&mut self, response: LogsResponse) -> Result<()> {
        let response = self.cursors.advance(response);
        if response.lines.is_empty() {
            return Ok(());
        }
        (self.sink)(response).await
    }

    /// Reads what `request` asks of one task of `run`.
    pub async fn task(&mut self, run: &Run, request: LogsRequest) -> Result<()> {
        let mut request = self.request(run.number, request);
        loop {
            let mut stream = self.client.logs(request.clone()).await?;
            loop {
                let response = match next(&mut stream).await? {
                    Next::Message(response) => response,
                    Next::End => return Ok(()),
                    Next::Broken => break,
                };
                if let Some(task) = run.tasks.get(response.task_index as usize) {
                    request.task = task.path();
                }
                request.attempt = response.attempt;
                request.first_line = response.next_line;
                request.tail = 0;
                self.show(response).await?;
            }
            if request.attempt == 0 && request.follow {
                request.attempt = self.first_unread_attempt(run, &request.task).await?;
                request.tail = 0;
            }
        }
    }

    /// Where to go on after a break that came before any line: by now "the latest attempt" may
    /// be a later one than it was in `before`. 0 if the task has still had none.
    async fn first_unread_attempt(&self, before: &Run, name: &str) -> Result<u32> {
        let named: Vec<&Task> = before.tasks.iter().filter(|it| it.answers_to(name)).collect();
        let [task] = named.as_slice() else {
            return Ok(0);
        };
        let now = self.client.run(&self.key, before.number).await?;
        let since = now.tasks.get(task.index as usize);
        let attempt = task.attempts.last().or(since.and_then(|it| it.attempts.first()));
        Ok(attempt.map_or(0, |attempt| attempt.number))
    }

    /// Follows every task of a run until it has ended.
    pub async fn whole_run(&mut self, number: u32, mut tail: u32) -> Result<()> {
        loop {
            let request = LogsRequest { follow: true, tail, ..Default::default() };
            let mut stream = self.client.logs(self.request(number, request)).await?;
            // The stream carries all tasks only if the run was still active when it was opened,
            // and starts each at its latest attempt.
            let run = self.client.run(&self.key, number).await?;
            if run.has_ended() {
                drop(stream);
                return self.catch_up(&run, tail).await;
            }
            self.catch_up(&run, tail).await?;
            loop {
                match next(&mut stream).await? {
                    Next::Message(response) => self.show(response).await?,
                    Next::End => return Ok(()),
                    Next::Broken => break,
                }
            }
            tail = 0;
        }
    }

    /// Reads every attempt of a run that has ended, or of an active one all but each task's latest.
    async fn catch_up(&mut self, run: &Run, tail: u32) -> Result<()> {
        for task in &run.tasks {
            let count = task.attempts.len().saturating_sub((!run.has_ended()).into());
            for attempt in &task.attempts[..count] {
                let request = LogsRequest {
                    task: task.path(),
                    attempt: attempt.number,
                    first_line: self.cursors.get(task.index, attempt.number),
                    // A follower is given time for the lines that a runner has yet to deliver.
                    follow: run.has_ended(),
                    tail,
                    ..Default::default()
                };
                self.task(run, request).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replay_shows_only_the_lines_that_are_new() {
        let mut cursors = Cursors::default();
        let mut shown = |attempt, lines: &str, next_line| {
            let response = LogsResponse {
                attempt,
                lines: lines.chars().map(String::from).collect(),
                next_line,
                ..Default::default()
            };
            cursors.advance(response).lines.concat()
        };
        assert_eq!(shown(1, "abc", 3), "abc");
        assert_eq!(shown(1, "ab", 2), "");
        assert_eq!(shown(1, "cde", 5), "de");
        assert_eq!(shown(2, "a", 1), "a");
    }
}
