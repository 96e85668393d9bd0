//! How fast tasks that do nothing get through Windlass. `docs/performance.md` has the method.

use std::{
    env,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use windlass_tests::{Cluster, RunnerSetup, resource};

const SLOTS: u32 = 64;
const DEFAULT_ROUNDS: usize = 5;
const LIMIT: Duration = Duration::from_secs(600);

/// Resources that each run a chain of `Dummy` tasks.
struct Load {
    resources: usize,
    steps: usize,
}

const FLEET: Load = Load { resources: 2000, steps: 5 };
const CHAIN: Load = Load { resources: 1, steps: 1000 };

impl Load {
    fn manifest(&self) -> String {
        let tasks: String =
            (0..self.steps).map(|n| format!("\n    - {{name: t{n}, kind: Dummy}}")).collect();
        let spec = format!("\n  tasks:{tasks}");
        (0..self.resources).map(|n| resource(&format!("r{n}"), &spec)).collect()
    }

    /// The seconds that `apply --wait` takes on a new installation.
    fn round(&self) -> f64 {
        let cluster = Cluster::with(&[], [RunnerSetup::named("bench").slots(SLOTS)]);
        cluster.sandbox.write("load.yaml", self.manifest());
        let mut command = cluster.command("apply -f load.yaml --wait --timeout");
        command.arg(LIMIT.as_secs().to_string());

        // The harness polls for a process's end, which would round the time up.
        let start = Instant::now();
        let output = command.output().expect("windlass starts");
        let seconds = start.elapsed().as_secs_f64();

        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(cluster.items("get --condition Ready").len(), self.resources);
        let last = cluster.describe(&format!("r{}", self.resources - 1));
        assert!((0..self.steps).all(|n| last.state_of(&format!("t{n}")) == "Succeeded"));
        seconds
    }

    /// Prints the median, least and greatest `figure`, which is given a round's seconds a task.
    fn report(&self, rounds: usize, unit: &str, decimals: usize, figure: impl Fn(f64) -> f64) {
        let tasks = (self.resources * self.steps) as f64;
        let mut figures: Vec<f64> = (0..rounds).map(|_| figure(self.round() / tasks)).collect();
        figures.sort_by(f64::total_cmp);
        let median = figures[(rounds - 1) / 2].midpoint(figures[rounds / 2]);
        let (least, greatest) = (figures[0], figures[rounds - 1]);
        println!(
            "{} x {} tasks: {median:.decimals$} {unit} ({least:.decimals$} to {greatest:.decimals$})",
            self.resources, self.steps
        );
    }
}

fn main() -> ExitCode {
    let mut arguments: Vec<String> = env::args().skip(1).collect();
    // Cargo passes this under `cargo bench`, and not under `cargo test --all-targets`.
    if arguments.pop_if(|last| last == "--bench").is_none() {
        return ExitCode::SUCCESS;
    }
    let rounds = match &arguments[..] {
        [] => Some(DEFAULT_ROUNDS),
        [rounds] => rounds.parse().ok().filter(|&rounds| rounds > 0),
        _ => None,
    };
    let Some(rounds) = rounds else {
        eprintln!("usage: tests/bench [ROUNDS], with 1 or more rounds");
        return ExitCode::from(2);
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!(
        "{build} build, {cores} cores, data in {}; median of {rounds} rounds",
        env::temp_dir().display()
    );
    FLEET.report(rounds, "tasks a second", 0, f64::recip);
    CHAIN.report(rounds, "ms a step", 3, |seconds| seconds * 1000.0);
    ExitCode::SUCCESS
}
