//! Finding and ending all that descends from a process, through `/proc`.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::Read,
    sync::{Arc, LazyLock},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use parking_lot::Mutex;
use procfs_core::FromRead;
use tokio::time::{Instant, sleep};
use windlass_proto::Backoff;

use super::environment::{ATTEMPT_MARKER, RUNNER_MARKER};
use crate::ids::RunnerId;

/// How long to go on killing. A process that is stuck in the kernel outlasts any signal.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

static BOOT_ID: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());

/// The leader of a process group, named so that a later owner of its pid is not mistaken for it.
#[derive(Clone, prost::Message)]
pub struct Root {
    #[prost(int32, tag = "1")]
    pid: i32,
    #[prost(uint64, tag = "2")]
    start_ticks: u64,
    #[prost(string, tag = "3")]
    boot_id: String,
}

impl Root {
    #[cfg(test)]
    pub(super) fn started_earlier(self) -> Self {
        Self { start_ticks: self.start_ticks - 1, ..self }
    }

    /// Sends TERM to it alone, unless it `was_asked` to end, and waits until it has or `grace` is over.
    pub async fn wind_down(self, was_asked: bool, grace: Duration) {
        let is_itself = |stat: Stat| stat.start_ticks == self.start_ticks && !stat.zombie;
        let lives = || self.boot_id == *BOOT_ID && Stat::read(self.pid).is_some_and(is_itself);
        let began = Instant::now();
        if lives() && !was_asked {
            let _ = kill(Pid::from_raw(self.pid), Signal::SIGTERM);
        }
        while lives() && began.elapsed() < grace {
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub(super) fn of(pid: Pid) -> Self {
        let start_ticks = Stat::read(pid.as_raw()).map_or(0, |stat| stat.start_ticks);
        Self { pid: pid.as_raw(), start_ticks, boot_id: BOOT_ID.clone() }
    }
}

#[derive(Clone, Copy)]
struct Stat {
    pid: i32,
    parent: i32,
    group: i32,
    start_ticks: u64,
    zombie: bool,
}

impl Stat {
    fn read(pid: i32) -> Option<Self> {
        // Each process pays for this, and the kernel gives the whole line at the first read.
        let mut line = [0; 2048];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
        let it = procfs_core::process::Stat::from_read(&line[..length]).ok()?;
        let zombie = matches!(it.state, 'Z' | 'X');
        Some(Self { pid, parent: it.ppid, group: it.pgrp, start_ticks: it.starttime, zombie })
    }
}

/// The processes that carry a marker, and those related to them by descent or by group.
#[derive(Clone)]
pub struct ProcessTree(Arc<Tracing>);

struct Tracing {
    runner: RunnerId,
    is_marker: Box<dyn Fn(&str) -> bool + Send + Sync>,
    groups: HashSet<i32>,
    /// Members by pid, with their start. They stay members when the link to them is gone.
    known: Mutex<HashMap<i32, u64>>,
}

impl ProcessTree {
    pub fn new(
        runner: &RunnerId,
        roots: impl IntoIterator<Item = Root>,
        is_marker: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let this_boot = roots.into_iter().filter(|root| root.boot_id == *BOOT_ID);
        let known: HashMap<_, _> = this_boot.map(|root| (root.pid, root.start_ticks)).collect();
        Self(Arc::new(Tracing {
            runner: runner.clone(),
            is_marker: Box::new(is_marker),
            groups: known.keys().copied().collect(),
            known: Mutex::new(known),
        }))
    }

    /// The living members that are not in `group`.
    pub(super) async fn outside(&self, group: Pid) -> Vec<Pid> {
        let outside = self.living().await.into_iter().filter(|stat| stat.group != group.as_raw());
        outside.map(|stat| Pid::from_raw(stat.pid)).collect()
    }

    pub(super) async fn gone(&self) {
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(200));
        while !self.living().await.is_empty() {
            sleep(backoff.pause()).await;
        }
    }

    /// Kills every member, and those that they fork meanwhile.
    pub async fn kill(&self) {
        let deadline = Instant::now() + KILL_TIMEOUT;
        loop {
            let living = self.living().await;
            if living.is_empty() {
                return;
            }
            if Instant::now() > deadline {
                return tracing::warn!(processes = living.len(), "some processes outlived KILL");
            }
            for stat in living {
                let _ = kill(Pid::from_raw(stat.pid), Signal::SIGKILL);
            }
            sleep(Duration::from_millis(5)).await;
        }
    }

    async fn living(&self) -> Vec<Stat> {
        let tracing = self.0.clone();
        tokio::task::spawn_blocking(move || tracing.scan()).await.unwrap_or_default()
    }
}

impl Tracing {
    fn scan(&self) -> Vec<Stat> {
        let mut known = self.known.lock();
        let (mut members, mut others): (Vec<_>, Vec<_>) = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .filter_map(|entry| Stat::read(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .filter(|stat| stat.pid != Pid::this().as_raw())
            .partition(|stat| {
                known.get(&stat.pid) == Some(&stat.start_ticks) || self.marks(stat.pid)
            });
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            // A group's number can be reused too, so it counts only while a member is in it.
            let group = self.groups.get(&member.group);
            let related = |stat: &mut Stat| stat.parent == member.pid || group == Some(&stat.group);
            members.extend(others.extract_if(.., related));
            next += 1;
        }
        known.extend(members.iter().map(|stat| (stat.pid, stat.start_ticks)));
        members.retain(|stat| !stat.zombie);
        members
    }

    fn marks(&self, pid: i32) -> bool {
        let Ok(environment) = fs::read(format!("/proc/{pid}/environ")) else {
            return false;
        };
        let environment = String::from_utf8_lossy(&environment);
        let value = |name: &str| {
            environment.split('\0').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        value(RUNNER_MARKER) == Some(self.runner.as_str())
            && value(ATTEMPT_MARKER).is_some_and(&self.is_marker)
    }
}
