//! What the callback plugin reports, and what a playbook's run amounts to so far.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read},
};

use serde::Deserialize;
use windlass_spec::JsonMap;

/// One line that `windlass_events.py` writes.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Play {
        name: String,
    },
    /// The play that has just started has no host.
    NoHosts,
    Task {
        name: String,
        gathers: bool,
        tags: BTreeSet<String>,
    },
    Start {
        host: String,
    },
    Result(HostResult),
    Set {
        data: JsonMap,
    },
    Recap(Recap),
}

/// How a task ended on a host.
#[derive(Deserialize)]
pub struct HostResult {
    pub host: String,
    pub task: String,
    pub status: String,
    pub cause: String,
}

/// The end of a playbook that was not cut short.
#[derive(Deserialize)]
pub struct Recap {
    /// The hosts that failed for good, or were unreachable.
    pub failed: Vec<String>,
    pub data: JsonMap,
    /// The names in `data` that were set under `no_log`.
    pub hidden: Vec<String>,
}

/// The plugin's file, read as it grows.
pub struct Events {
    file: File,
    partial_line: Vec<u8>,
}

impl Events {
    pub fn new(file: File) -> Self {
        Self { file, partial_line: Vec::new() }
    }

    /// The events that have been written whole since the last call.
    pub fn take_new(&mut self) -> Vec<io::Result<Event>> {
        if let Err(error) = self.file.read_to_end(&mut self.partial_line) {
            return vec![Err(error)];
        }
        let whole = memchr::memrchr(b'\n', &self.partial_line).map_or(0, |end| end + 1);
        let lines = self.partial_line[..whole].split_inclusive(|&byte| byte == b'\n');
        let events = lines.map(|line| Ok(serde_json::from_slice(line)?)).collect();
        self.partial_line.drain(..whole);
        events
    }
}

/// The sum of the events so far.
#[derive(Default)]
pub struct Report {
    play: String,
    task: String,
    running: BTreeSet<String>,
    statuses: BTreeMap<String, usize>,
    /// The tags of each task that has started and does more than gather facts.
    pub work: BTreeSet<BTreeSet<String>>,
    /// How many plays have had hosts. Each batch of a `serial` play counts.
    pub plays_with_hosts: usize,
    /// Each host's last failure that was not ignored. It may have been rescued since.
    pub failures: BTreeMap<String, HostResult>,
    /// Each task that has changed something, with its host.
    pub changed: Vec<String>,
    pub skipped: usize,
    pub recap: Option<Recap>,
    /// Why an event could not be read.
    pub read_error: Option<io::Error>,
}

impl Report {
    pub fn add(&mut self, event: io::Result<Event>) {
        match event {
            Ok(Event::Play { name }) => {
                self.play = name;
                self.plays_with_hosts += 1;
                self.begin(String::new());
            }
            Ok(Event::NoHosts) => self.plays_with_hosts = self.plays_with_hosts.saturating_sub(1),
            Ok(Event::Task { name, gathers, tags }) => {
                self.work.extend((!gathers).then_some(tags));
                self.begin(name);
            }
            Ok(Event::Start { host }) => drop(self.running.insert(host)),
            Ok(Event::Result(result)) => {
                self.running.remove(&result.host);
                *self.statuses.entry(result.status.clone()).or_default() += 1;
                match result.status.as_str() {
                    "failed" | "unreachable" => {
                        drop(self.failures.insert(result.host.clone(), result))
                    }
                    "changed" => self.changed.push(format!("{}: {}", result.host, result.task)),
                    "skipped" => self.skipped += 1,
                    _ => {}
                }
            }
            Ok(Event::Set { .. }) => {}
            Ok(Event::Recap(recap)) => self.recap = Some(recap),
            Err(error) => self.read_error = Some(error),
        }
    }

    fn begin(&mut self, task: String) {
        self.task = task;
        self.statuses.clear();
    }

    /// Such as "play `Drain`, task `Stop the agent`: 2 ok, running on web3".
    pub fn progress(&self) -> String {
        const NAMED: usize = 3;
        let Self { play, task, .. } = self;
        if task.is_empty() {
            return format!("play `{play}`");
        }
        let counts = self.statuses.iter();
        let mut parts: Vec<_> = counts.map(|(word, n)| format!("{n} {word}")).collect();
        if !self.running.is_empty() {
            let named: Vec<_> = self.running.iter().take(NAMED).cloned().collect();
            parts.push(format!("running on {}", named.join(", ")));
        }
        if self.running.len() > NAMED {
            parts.push(format!("and {} more", self.running.len() - NAMED));
        }
        let colon = if parts.is_empty() { "" } else { ": " };
        format!("play `{play}`, task `{task}`{colon}{}", parts.join(", "))
    }
}
