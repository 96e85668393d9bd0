//! A disk that is nearly full, and one that takes no write at all.

use tonic::Code;
use windlass_proto::v1::ApplyRequest;
use windlass_tests::{Cluster, Process, RunnerSetup, block_on, resource, tool};

use super::{READY, exec, numbered::Account, one_runner, serial, until_paused};

/// More than any disk has free.
const ALWAYS_SHORT: [&str; 2] = ["--min-free-disk", "1000PiB"];

/// Stands in for a full disk: every write of one process to a file fails, to its own log too.
struct FullDisk<'a> {
    cluster: &'a Cluster,
    pid: u32,
}

impl<'a> FullDisk<'a> {
    fn of(cluster: &'a Cluster, pid: u32) -> Option<Self> {
        tool("prlimit", "a full disk")?;
        let disk = Self { cluster, pid };
        disk.limit_files_to("0");
        Some(disk)
    }

    fn make_room(self) {
        self.limit_files_to("unlimited");
    }

    fn limit_files_to(&self, size: &str) {
        let sandbox = &self.cluster.sandbox;
        let mut command = sandbox.command("prlimit");
        command.args([format!("--pid={}", self.pid), format!("--fsize={size}:")]);
        Process::spawn(sandbox, &mut command).finish().succeeds();
    }
}

#[test]
fn a_scheduler_that_cannot_write_acknowledges_nothing_and_recovers() {
    let mut cluster = one_runner(&[]);
    let script = "record start; pass-gate go; seq 1 100; record end";
    cluster.apply(&serial("old", &[exec("work", script)]));
    cluster.trace.wait_for("start");
    let Some(disk) = FullDisk::of(&cluster, cluster.scheduler.pid()) else {
        return;
    };
    let request = ApplyRequest {
        manifest: serial("new", &[exec("work", "record new")]),
        ..ApplyRequest::default()
    };
    let refusal = block_on(cluster.scheduler.api().resources().apply(request)).unwrap_err();
    assert_eq!(refusal.code(), Code::Unavailable);
    assert!(refusal.message().contains("disk"), "{refusal}");
    cluster.sandbox.open("go");
    cluster.trace.wait_for("end");
    disk.make_room();

    let later = serial("later", &[exec("work", "true")]);
    cluster.apply_and_wait(&later).succeeds();
    assert_eq!(cluster.settled("old").ready(), READY);
    let log = cluster.run("logs old work -f");
    assert_eq!(Account::of(log.lines(), Some(100)).unmarked(), 0, "{log}");
    cluster.scheduler.restart();
    assert_eq!(cluster.items("get").len(), 2);
    assert_eq!(cluster.trace.lines(), ["start", "end"]);
}

#[test]
fn a_runner_that_cannot_write_delivers_what_it_has_and_starts_nothing() {
    let cluster = one_runner(&[]);
    let script = "record start; pass-gate go; seq 1 100";
    cluster.apply(&serial("old", &[exec("work", script)]));
    cluster.trace.wait_for("start");
    let Some(disk) = FullDisk::of(&cluster, cluster.runners[0].pid()) else {
        return;
    };
    cluster.apply(&serial("new", &[exec("work", "record new")]));
    until_paused(&cluster, "short of disk");
    cluster.sandbox.open("go");
    assert_eq!(cluster.settled("old").ready(), READY);
    let log = cluster.run("logs old work -f");
    assert_eq!(Account::of(log.lines(), Some(100)), Account::whole(100));
    assert_eq!(cluster.trace.lines(), ["start"]);
    disk.make_room();

    assert_eq!(cluster.settled("new").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["start", "new"]);
}

#[test]
fn a_scheduler_that_is_short_of_disk_drops_logs_and_uploads_but_keeps_results() {
    let cluster = one_runner(&ALWAYS_SHORT);
    let manifest = serial("app", &[exec("work", "seq 1 100")]);
    cluster.apply_and_wait(&manifest).succeeds();
    let log = cluster.run("logs app work -f");
    assert_eq!(log.lines(), ["[windlass: 100 lines cut]"]);

    cluster.sandbox.write("site/index.html", "hello");
    let spec = "{source: {path: site}, tasks: [{name: work, kind: Dummy}]}";
    let upload = cluster.feed("apply -f -", resource("site", spec)).says("disk");
    assert_ne!(upload.code, Some(0));
    assert_eq!(cluster.items("get").len(), 1);
}

#[test]
fn a_runner_that_is_short_of_disk_leaves_the_work_to_another() {
    let mut cluster = Cluster::with(&[], [RunnerSetup::named("a").flags(&ALWAYS_SHORT)]);
    until_paused(&cluster, "short of disk");
    cluster.apply(&serial("app", &[exec("work", "record $RUNNER")]));
    cluster.add_runner(RunnerSetup::named("b"));

    assert_eq!(cluster.settled("app").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["b"]);
}
