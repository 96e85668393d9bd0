//! What a release has stored opens in every later one.
//!
//! Each numbered folder holds the database and key that a scheduler of that format's version left
//! after applying `stored.yaml`. A released folder never changes. `tests/keep-format` makes the next.

use std::fs;

use windlass_tests::{Cluster, RunnerSetup, repository};

#[test]
fn a_database_of_each_version_opens_whole_and_its_failed_run_can_be_retried() {
    let mut cluster = Cluster::with(&[], []);
    let entries = fs::read_dir(repository().join("tests/e2e/formats")).unwrap();
    let mut versions: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    versions.retain(|folder| folder.join("windlass.db").exists());
    assert!(!versions.is_empty());

    for version in versions {
        cluster.runners.clear();
        cluster.scheduler.kill();
        let data_dir = cluster.scheduler.data_dir();
        for file in ["windlass.db-wal", "windlass.db-shm", "scheduler.commits"] {
            fs::remove_file(data_dir.join(file)).unwrap();
        }
        for file in ["windlass.db", "secrets.key"] {
            fs::write(data_dir.join(file), fs::read(version.join(file)).unwrap()).unwrap();
        }
        cluster.scheduler.restart();
        cluster.add_runner(RunnerSetup::named("new"));

        assert_eq!(cluster.items("get -l tier=web").len(), 1);
        assert_eq!(cluster.describe("ready").ready(), ("True", "AppliedSucceed"));
        assert_eq!(cluster.describe("failed").ready(), ("False", "TaskFailed"));
        cluster.run("logs failed build").says("a stored line");

        cluster.run("retry failed --wait").succeeds();
        let stored = [
            "from the stored source",
            "from the stored artifact",
            "from-the-stored-secret",
            "from-the-stored-output",
        ];
        assert_eq!(cluster.trace.take(), stored);

        // The same documents still mean the same, so applying them starts nothing.
        let documents = repository().join("tests/e2e/formats/stored.yaml");
        cluster.run_with("diff -f", &[documents.to_str().unwrap()]).succeeds();
    }
}
