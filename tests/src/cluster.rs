//! A scheduler, its runners and a client.

use std::ops::Deref;

use windlass_proto::v1::ListRunnersRequest;

use crate::{Cli, Runner, RunnerSetup, Sandbox, Scheduler, Trace, block_on, until};

/// What most tests need. It derefs to a [`Cli`] that is pointed at the scheduler.
pub struct Cluster {
    /// The runners, in the order of their start.
    pub runners: Vec<Runner>,
    /// The scheduler.
    pub scheduler: Scheduler,
    /// What tasks have recorded.
    pub trace: Trace,
    /// The files and gates.
    pub sandbox: Sandbox,
    cli: Cli,
}

impl Cluster {
    /// A scheduler and two connected runners, `a` and `b`.
    #[track_caller]
    pub fn start() -> Self {
        Self::with(&[], ["a", "b"].map(RunnerSetup::named))
    }

    /// A scheduler with these flags, and these runners, connected.
    #[track_caller]
    pub fn with(flags: &[&str], runners: impl IntoIterator<Item = RunnerSetup>) -> Self {
        let sandbox = Sandbox::new();
        let scheduler = Scheduler::start(&sandbox, flags);
        let start = |setup| Runner::start(&sandbox, &scheduler.url(), setup);
        let cluster = Self {
            runners: runners.into_iter().map(start).collect(),
            trace: sandbox.trace(),
            cli: scheduler.cli(),
            scheduler,
            sandbox,
        };
        for runner in &cluster.runners {
            cluster.wait_for_runner(runner.name());
        }
        cluster
    }

    /// Starts another runner, and waits until it is connected.
    #[track_caller]
    pub fn add_runner(&mut self, setup: RunnerSetup) {
        let runner = Runner::start(&self.sandbox, &self.scheduler.url(), setup);
        self.wait_for_runner(runner.name());
        self.runners.push(runner);
    }

    /// The runner of that name.
    #[track_caller]
    pub fn runner(&mut self, name: &str) -> &mut Runner {
        let found = self.runners.iter_mut().find(|it| it.name() == name);
        found.expect("a runner of that name was started")
    }

    /// Waits until the scheduler lists a runner as connected.
    #[track_caller]
    pub fn wait_for_runner(&self, name: &str) {
        let mut client = self.scheduler.api().runners();
        until(&format!("runner {name} to connect"), || {
            block_on(client.list(ListRunnersRequest::default())).is_ok_and(|list| {
                list.get_ref().runners.iter().any(|it| it.name == name && it.connected)
            })
        });
    }
}

impl Deref for Cluster {
    type Target = Cli;

    fn deref(&self) -> &Cli {
        &self.cli
    }
}
